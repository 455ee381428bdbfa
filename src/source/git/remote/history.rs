//! Walks commits, and deepens the cache only as far as a question needs.

use std::collections::{BTreeSet, BinaryHeap, HashMap, HashSet};

use super::objects::{Commit, Miss, Objects};
use super::request::{FetchRequest, Filter};
use super::{ObjectId, Repository, locked};
use crate::Result;

/// Most ranges are a month of work, so the first depth usually settles them.
const DEPTHS: [u32; 3] = [64, 512, 4096];

impl Repository {
    /// Every commit that leads to `tip`, newest first, with its trees.
    pub fn history(&self, tip: &ObjectId) -> Result<Vec<Commit>> {
        let read =
            |objects: &Objects| Walk::new(objects, tip, &HashSet::new())?.with_trees(objects);
        if let Some(commits) =
            self.try_read(tip, read, |_| whole_history(tip, vec![tip.clone()]))?
        {
            return Ok(commits);
        }
        self.shallow_history(tip).ok_or_else(|| self.missing(tip))
    }

    /// What there is of the history of a remote that is itself a shallow clone.
    fn shallow_history(&self, tip: &ObjectId) -> Option<Vec<Commit>> {
        if self.transport.is_offline() {
            return None;
        }
        let objects = self.objects(tip.format()).ok()?;
        let mut walk = Walk::new(&objects, tip, &HashSet::new()).ok()?;
        walk.absent.clear();
        let commits = walk.with_trees(&objects).ok()?;
        (!commits.is_empty()).then_some(commits)
    }

    /// The commits that lead to `new` but not to `old`, newest first, with their trees.
    pub fn commits_between(&self, old: &ObjectId, new: &ObjectId) -> Result<Vec<Commit>> {
        let read = |objects: &Objects| {
            let before = Walk::new(objects, old, &HashSet::new())?;
            let range = Walk::new(objects, new, &before.ids())?;
            // A root is new only if it is not among ancestors of `old` that are yet to be fetched.
            let has_root = range
                .commits
                .values()
                .any(|commit| commit.parents.is_empty());
            if has_root && !before.absent.is_empty() && !self.transport.has_lost(old) {
                return Err(Miss::Absent);
            }
            range.with_trees(objects)
        };
        let requests = |_: Option<&Objects>| {
            let wants = vec![new.clone(), old.clone()];
            let shallow = DEPTHS
                .map(|depth| FetchRequest::of(new, wants.clone(), Some(depth), Filter::NoBlobs));
            shallow
                .into_iter()
                .chain(whole_history(new, wants))
                .collect()
        };
        let mut ranges = locked(&self.ranges);
        ranges
            .entry((old.clone(), new.clone()))
            .or_insert_with(|| self.read(new, read, requests))
            .clone()
    }

    /// Whether `old` is `new` or one of its ancestors; none if a bounded look cannot tell.
    pub fn descends_from(&self, new: &ObjectId, old: &ObjectId) -> Option<bool> {
        if new == old {
            return Some(true);
        }
        let read = |objects: &Objects| {
            let range = Walk::new(
                objects,
                new,
                &Walk::new(objects, old, &HashSet::new())?.ids(),
            )?;
            let found = range
                .commits
                .values()
                .any(|commit| commit.parents.contains(old));
            if found || range.absent.is_empty() {
                Ok(found)
            } else {
                Err(Miss::Absent)
            }
        };
        let requests = self.deeper_commits(new);
        let mut descents = locked(&self.descents);
        *descents
            .entry((old.clone(), new.clone()))
            .or_insert_with(|| self.read(new, read, |_| requests.clone()).ok())
    }

    /// The newest commit on `tip`'s line of first parents, `tip` included, that was committed at or
    /// before `time`, in seconds since 1970. `None` if the whole line is younger.
    pub fn commit_at(&self, tip: &ObjectId, time: i64) -> Result<Option<Commit>> {
        let read = |objects: &Objects| {
            let mut commit = objects.commit(tip)?;
            while commit.time > time {
                match commit.parents.first() {
                    Some(parent) => commit = objects.commit(parent)?,
                    None => return Ok(None),
                }
            }
            Ok(Some(commit))
        };
        let requests = |_: Option<&Objects>| {
            let mut requests = self.deeper_commits(tip);
            requests.extend(whole_history(tip, vec![tip.clone()]));
            requests
        };
        match self.try_read(tip, read, requests)? {
            Some(found) => Ok(found),
            None if self.transport.has_lost(tip) => Err(self.missing(tip)),
            None if self.shallow_history(tip).is_some() => Ok(None),
            None => Err(self.missing(tip)),
        }
    }

    /// An update is followed by the question whether it builds on the locked commit. Asking for the
    /// moved tips' ancestors along with the changed files saves that question's round trip.
    pub(super) fn fetch_blobs_with_ancestors(&self, blobs: &[ObjectId]) -> Option<()> {
        let first = blobs.first()?;
        let mut tips = locked(&self.moved_tips).clone();
        if tips.is_empty() {
            return None;
        }
        let held = self.objects(first.format()).ok()?;
        let mut wants: BTreeSet<&ObjectId> = blobs.iter().filter(|id| !held.has(id)).collect();
        if wants.is_empty() {
            return None;
        }
        tips.retain(|tip| lacks_recent_ancestors(&held, tip));
        if tips.is_empty() {
            return None;
        }
        drop(held);
        locked(&self.moved_tips).retain(|tip| !tips.contains(tip));
        let arrived = wants.first().copied()?;
        wants.extend(&tips);
        // No filter applies to an object that is wanted by its id.
        let wants = wants.into_iter().cloned().collect();
        let request = FetchRequest::of(first, wants, Some(DEPTHS[0]), Filter::CommitsOnly);
        let read = |objects: &Objects| objects.has(arrived).then_some(()).ok_or(Miss::Absent);
        self.try_read(first, read, |_| vec![request.clone()])
            .ok()??;
        locked(&self.deepened_tips).extend(tips);
        Some(())
    }

    /// Requests for ever more of `tip`'s ancestors, without their trees.
    fn deeper_commits(&self, tip: &ObjectId) -> Vec<FetchRequest> {
        let done = usize::from(locked(&self.deepened_tips).contains(tip));
        DEPTHS[done..]
            .iter()
            .map(|depth| {
                FetchRequest::of(tip, vec![tip.clone()], Some(*depth), Filter::CommitsOnly)
            })
            .collect()
    }
}

/// Whether `tip` is cached, but its line of first parents breaks off within the first depth.
fn lacks_recent_ancestors(objects: &Objects, tip: &ObjectId) -> bool {
    let mut next = tip.clone();
    for _ in 0..DEPTHS[0] {
        let Ok(commit) = objects.commit(&next) else {
            return next != *tip;
        };
        match commit.parents.into_iter().next() {
            Some(parent) => next = parent,
            None => break,
        }
    }
    false
}

fn whole_history(tip: &ObjectId, wants: Vec<ObjectId>) -> Vec<FetchRequest> {
    vec![
        FetchRequest::of(tip, wants, None, Filter::NoBlobs),
        FetchRequest::all_refs(tip.format(), Filter::Everything),
    ]
}

/// As much of a commit's ancestry as the cache holds.
#[derive(Default)]
struct Walk {
    commits: HashMap<ObjectId, Commit>,
    absent: HashSet<ObjectId>,
}

impl Walk {
    fn new(objects: &Objects, tip: &ObjectId, stop_at: &HashSet<ObjectId>) -> Result<Self, Miss> {
        let mut walk = Self::default();
        let mut pending = vec![tip.clone()];
        while let Some(id) = pending.pop() {
            if stop_at.contains(&id) || walk.commits.contains_key(&id) {
                continue;
            }
            if objects.has(&id) {
                let commit = objects.commit(&id)?;
                pending.extend(commit.parents.iter().cloned());
                walk.commits.insert(commit.id.clone(), commit);
            } else {
                walk.absent.insert(id);
            }
        }
        Ok(walk)
    }

    fn ids(&self) -> HashSet<ObjectId> {
        self.commits.keys().chain(&self.absent).cloned().collect()
    }

    /// The commits newest first, if all are here with their trees. A parent never comes before its
    /// child, whatever their clocks said.
    fn with_trees(mut self, objects: &Objects) -> Result<Vec<Commit>, Miss> {
        for id in self.absent.iter().chain(self.commits.keys()) {
            if !objects.has_snapshot(id)? {
                return Err(Miss::Absent);
            }
        }
        let mut children: HashMap<ObjectId, usize> = HashMap::new();
        for parent in self.commits.values().flat_map(|commit| &commit.parents) {
            *children.entry(parent.clone()).or_default() += 1;
        }
        let tips = self
            .commits
            .values()
            .filter(|commit| !children.contains_key(&commit.id));
        let mut ready: BinaryHeap<_> = tips
            .map(|commit| (commit.time, commit.id.clone()))
            .collect();
        let mut ordered = Vec::with_capacity(self.commits.len());
        while let Some(commit) = ready.pop().and_then(|(_, id)| self.commits.remove(&id)) {
            for parent in commit.parents.iter().filter_map(|id| self.commits.get(id)) {
                let waiting = children.entry(parent.id.clone()).or_insert(1);
                *waiting -= 1;
                if *waiting == 0 {
                    ready.push((parent.time, parent.id.clone()));
                }
            }
            ordered.push(commit);
        }
        Ok(ordered)
    }
}
