//! Opens a harness in which git has merged two branches, or has begun to.

use std::collections::BTreeSet;

use crate::Result;
use crate::entry::{Entries, EntryState};
use crate::harness::LOCK_FILE;
use crate::harness::branches::{Contest, Merge};
use crate::harness::workspace::{HarnessLock, Workspace};
use crate::model::lock::Locked;
use crate::model::manifest::Entry;
use crate::model::release::{self, ReleaseTag};
use crate::plan::{Item, Plan};
use crate::source::Sources;
use crate::source::git::Git;

/// What the next commit mends of git's work.
pub struct Repairs {
    /// Git has left the harness unmerged, so that no other command can open it.
    pub is_merging: bool,
    pub entries: Vec<(String, Joined)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Joined {
    /// Both branches changed the entry.
    Both,
    /// One branch removed it, and the other worked on it.
    Kept,
    /// One branch removed it, and the other only updated it.
    Removed,
    /// Its lock entry was made of two versions' lines.
    Stitched,
}

impl Repairs {
    /// For `--locked`, which may not mend anything.
    pub fn refuse(&self) -> Result<()> {
        let why = match self.entries.first() {
            _ if self.is_merging => "git has left two branches' changes unmerged".to_owned(),
            Some((name, _)) => {
                format!("{name}: its entry in {LOCK_FILE} was stitched together from two branches")
            }
            None => return Ok(()),
        };
        Err(super::would_change(why))
    }

    /// The patches of a contested entry that have a new number in `item`.
    pub fn renumbered<'a>(workspace: &Workspace, item: &'a Item) -> Vec<&'a str> {
        let sides = workspace.contest(&item.name).into_iter();
        let sides = sides.flat_map(Contest::sides);
        let known: BTreeSet<&str> = sides.flat_map(|side| side.series.file_names()).collect();
        let patches = item.replay().into_iter().flat_map(|replay| &replay.patches);
        let names = patches.map(|patch| patch.file.as_str());
        names.filter(|name| !known.contains(name)).collect()
    }

    /// Passing over an entry that is being mended would write a lock that drops one branch's work.
    pub fn allow_keep_going(&self, plan: &Plan) -> bool {
        let mut items = self.entries.iter().filter_map(|(name, _)| plan.item(name));
        !items.any(Item::is_blocked)
    }
}

/// The workspace with the manifest and lock that the merge should have made.
pub fn open(claim: HarnessLock, git: &Git) -> Result<(Workspace, Repairs)> {
    let mut workspace = Workspace::open_to_merge(claim)?;
    let merge = workspace.merge.take();
    let mut repairs = Repairs {
        is_merging: merge.is_some(),
        entries: Vec::new(),
    };
    if let Some(mut merge) = merge.or_else(|| badly_committed(&workspace, git)) {
        let sources = workspace.sources(git);
        for (name, contest) in &mut merge.contests {
            if is_other_newer(&sources, workspace.manifest.skills.get(name), contest) {
                contest.swap();
            }
            let joined = if contest.is_removed {
                Joined::Removed
            } else if merge.kept.contains(name) {
                Joined::Kept
            } else if merge.is_committed {
                Joined::Stitched
            } else {
                Joined::Both
            };
            repairs.entries.push((name.clone(), joined));
        }
        drop(sources);
        workspace.take_up(merge);
    }
    for (name, locked) in unstitched(&workspace, git) {
        repairs.entries.push((name.clone(), Joined::Stitched));
        workspace.lock.skills.insert(name, locked);
    }
    Ok((workspace, repairs))
}

/// The last merge commit, if it left entries that no other machine could build.
fn badly_committed(workspace: &Workspace, git: &Git) -> Option<Merge> {
    let mut merge = Merge::committed(workspace.harness(), workspace.records())?;
    let sources = workspace.sources(git);
    let entries = Entries::new(workspace, &sources, &workspace.manifest);
    let mut broken = BTreeSet::new();
    for (name, contest) in &merge.contests {
        let state = entries.state(name);
        if state.wanted.is_some() && contest.other.is_some() && is_stitched(&state, contest) {
            broken.insert(name.clone());
        }
    }
    let text = workspace.manifest_text().ok()?;
    merge.narrow(&broken, text, &workspace.manifest, &workspace.lock);
    (!broken.is_empty()).then_some(merge)
}

/// Whether the entry is made of the two sides' parts, and does not build what it says it does.
fn is_stitched(state: &EntryState, contest: &Contest) -> bool {
    let Some(locked) = state.workspace().lock.skills.get(&state.name) else {
        return false;
    };
    let sides = || contest.sides().map(|side| &side.locked);
    // A hash of its own means that a command has built the entry since.
    if sides().all(|side| side.installed != locked.installed) || sides().any(|it| it == locked) {
        return false;
    }
    if sides().all(|side| side.pin() != locked.pin()) {
        return sides()
            .any(|side| side.upstream == locked.upstream && side.origin != locked.origin)
            && sides().any(|side| side.origin == locked.origin);
    }
    let patches = state.series().and_then(|series| series.patches());
    let stack = patches.and_then(|patches| state.stack_of(locked, patches));
    state.upstream().is_ok() && !stack.is_ok_and(|it| it.top().digest() == locked.installed)
}

/// A rebase leaves no trace of its sides. An entry with one version's commit and another's hash
/// becomes the newer of the two, and the plan finds the version that each patch was written for.
fn unstitched(workspace: &Workspace, git: &Git) -> Vec<(String, Locked)> {
    let sources = workspace.sources(git);
    let entries = Entries::new(workspace, &sources, &workspace.manifest);
    let mend = |name: &str, locked: &Locked| {
        let state = entries.state(name);
        if state.contest().is_some() || !locked.origin.revision.is_immutable() {
            return None;
        }
        let installed = state.installed.map(|install| &install.locked);
        let known = || state.past_entries().chain(installed);
        let alike = || known().filter(|it| it.selection == locked.selection);
        let by_commit =
            alike().find(|it| it.origin == locked.origin && it.upstream != locked.upstream)?;
        let by_hash =
            alike().find(|it| it.upstream == locked.upstream && it.origin != locked.origin)?;
        // The history may hold the stitched entry too, so upstream says which of them is true.
        let read = sources.read(&locked.origin, &locked.selection).ok()??;
        if read.tree.digest() != by_commit.upstream {
            return None;
        }
        let newer = if is_newer(&sources, by_hash, by_commit) {
            by_hash
        } else {
            by_commit
        };
        Some(Locked {
            origin: newer.origin.clone(),
            upstream: newer.upstream,
            ..locked.clone()
        })
    };
    let locked = workspace.lock.skills.iter();
    locked
        .filter_map(|(name, locked)| Some((name.clone(), mend(name, locked)?)))
        .collect()
}

/// The side to build on is the one that the merged manifest asks for, then the one that moved, then the newer.
fn is_other_newer(sources: &Sources, wanted: Option<&Entry>, contest: &Contest) -> bool {
    let Some(other) = &contest.other else {
        return false;
    };
    let (lead, other) = (&contest.lead.locked, &other.locked);
    let is_wanted = |locked: &Locked| wanted.is_some_and(|entry| locked.satisfies(entry));
    if is_wanted(lead) != is_wanted(other) {
        return is_wanted(other);
    }
    let has_moved = |locked: &Locked| {
        let base = contest.base.as_ref().map(|base| &base.locked);
        base.is_none_or(|base| {
            base.origin != locked.origin
                || (!base.origin.revision.is_immutable() && base.upstream != locked.upstream)
        })
    };
    if has_moved(lead) != has_moved(other) {
        return has_moved(other);
    }
    lead.origin != other.origin && is_newer(sources, other, lead)
}

/// For an entry with a `version`. A fix to an older line is no descendant of a newer release, nor the reverse.
fn release_of(sources: &Sources, locked: &Locked) -> Option<nodejs_semver::Version> {
    release::range_of(locked.reference.as_deref()?)?;
    let commit = locked.origin.commit()?;
    let tags = sources
        .repository(&locked.origin.repository)
        .ok()?
        .tags()
        .ok()?;
    let names = tags.iter().filter(|(_, id)| *id == commit);
    names
        .filter_map(|(name, _)| Some(ReleaseTag::parse(name)?.version))
        .max()
}

fn is_newer(sources: &Sources, this: &Locked, that: &Locked) -> bool {
    if this.origin.repository != that.origin.repository {
        return false;
    }
    if let (Some(new), Some(old)) = (release_of(sources, this), release_of(sources, that)) {
        return new > old;
    }
    let (this, that) = (&this.origin, &that.origin);
    if let (Some(new), Some(old)) = (this.commit(), that.commit()) {
        return sources
            .repository(&this.repository)
            .is_ok_and(|repository| {
                repository
                    .fetch_commits(&[new.clone(), old.clone()])
                    .is_ok()
                    && repository.descends_from(new, old) == Some(true)
            });
    }
    this.revision.version().is_some()
        && sources
            .archives
            .supersedes(&this.repository, &this.revision, &that.revision)
}
