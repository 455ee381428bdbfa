//! One upstream repository: reads from the cache, and fetches what the cache lacks.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use git2::ObjectFormat;

use super::cache::Folder;
use super::objects::{Commit, Miss, NodeKind, Objects};
use super::request::{FetchRequest, Filter, RefListing};
use super::transport::Transport;
use super::{ObjectId, RunState, locked, url};
use crate::base::limits;
use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListedFile {
    /// From the repository's root; lossy if it is not UTF-8.
    pub path: String,
    pub kind: NodeKind,
    pub id: ObjectId,
}

/// Answers about an old and a new commit, which many skills share.
type ByRange<T> = Mutex<HashMap<(ObjectId, ObjectId), T>>;

pub struct Repository {
    pub(super) transport: Transport,
    pub(super) folder: Folder,
    pub(super) listing: Mutex<Option<Arc<RefListing>>>,
    pub(super) resolved: Mutex<HashMap<String, Result<ObjectId>>>,
    /// The commits that references have moved to since an earlier run.
    pub(super) moved_tips: Mutex<BTreeSet<ObjectId>>,
    /// Those of them whose recent ancestors came with a request for blobs.
    pub(super) deepened_tips: Mutex<BTreeSet<ObjectId>>,
    pub(super) ranges: ByRange<Result<Vec<Commit>>>,
    pub(super) descents: ByRange<Option<bool>>,
    pub(super) surveys: crate::base::parallel::Memo<
        (ObjectId, super::marked::Sought),
        Result<Arc<super::marked::MarkedHistory>>,
    >,
    pub(super) opened: Mutex<Vec<(ObjectFormat, Arc<Objects>)>>,
    /// What this run has asked for, so that a cache lost halfway is refilled in one fetch.
    wanted_blobs: Mutex<BTreeSet<ObjectId>>,
    /// Where those blobs are, for a remote that will not serve blobs by id.
    listed_commits: Mutex<BTreeSet<ObjectId>>,
}

impl Repository {
    pub(super) fn new(url: &str, shared: Arc<RunState>) -> Self {
        let folder = Folder::new(&shared.settings.cache_dir, url::identity(url));
        Self {
            transport: Transport::new(url, folder.scratch_path(), shared),
            folder,
            listing: Mutex::default(),
            resolved: Mutex::default(),
            moved_tips: Mutex::default(),
            deepened_tips: Mutex::default(),
            ranges: Mutex::default(),
            descents: Mutex::default(),
            surveys: Default::default(),
            opened: Mutex::default(),
            wanted_blobs: Mutex::default(),
            listed_commits: Mutex::default(),
        }
    }

    /// Fetches the absent commits in one go, with their trees but no history and no blobs. If the
    /// remote has lost one, the others still arrive.
    pub fn fetch_commits(&self, commits: &[ObjectId]) -> Result<()> {
        self.fetch_absent(commits, Objects::has_snapshot, snapshots)
    }

    /// Fetches the absent blobs in one go.
    pub fn fetch_blobs(&self, ids: &[ObjectId]) -> Result<()> {
        locked(&self.wanted_blobs).extend(ids.iter().cloned());
        // If this fails, the plain requests below still get the blobs.
        self.fetch_blobs_with_ancestors(ids);
        self.fetch_absent(
            ids,
            |objects, id| Ok(objects.has(id)),
            |first, wants| self.blobs(first, wants),
        )
    }

    /// Every entry but the trees at or below `under`, sorted by path.
    pub fn list(&self, commit: &ObjectId, under: &str) -> Result<Vec<ListedFile>> {
        locked(&self.listed_commits).insert(commit.clone());
        self.read_snapshot(commit, |objects| list(objects, commit, under))
    }

    /// The id of the tree or blob at `path`.
    pub fn id_at(&self, commit: &ObjectId, path: &str) -> Result<Option<ObjectId>> {
        self.read_snapshot(commit, |objects| {
            Ok(objects.entry_at(commit, path)?.map(|entry| entry.id))
        })
    }

    pub fn is_folder(&self, commit: &ObjectId, path: &str) -> Result<bool> {
        self.read_snapshot(commit, |objects| {
            let entry = objects.entry_at(commit, path)?;
            Ok(entry.is_some_and(|entry| entry.kind.is_none()))
        })
    }

    /// The names in a folder; none if there is no such folder.
    pub fn names_in(&self, commit: &ObjectId, folder: &str) -> Result<Vec<String>> {
        self.read_snapshot(commit, |objects| {
            match objects.entry_at(commit, folder)? {
                Some(entry) if entry.kind.is_none() => Ok(objects
                    .tree(&entry.id)?
                    .iter()
                    .map(|it| it.name.clone())
                    .collect()),
                _ => Ok(Vec::new()),
            }
        })
    }

    /// When the commit says that it was committed, in seconds since 1970.
    pub fn commit_time(&self, commit: &ObjectId) -> Result<i64> {
        self.read_snapshot(commit, |objects| Ok(objects.commit(commit)?.time))
    }

    pub fn blob_size(&self, id: &ObjectId) -> Result<u64> {
        self.read_blob(id, |objects| objects.blob_size(id))
    }

    pub fn blob(&self, id: &ObjectId) -> Result<Vec<u8>> {
        self.read_blob(id, |objects| objects.blob(id))
    }

    fn read_snapshot<T>(
        &self,
        commit: &ObjectId,
        read: impl Fn(&Objects) -> Result<T, Miss>,
    ) -> Result<T> {
        self.read(commit, read, |_| snapshots(commit, vec![commit.clone()]))
    }

    fn read_blob<T>(&self, id: &ObjectId, read: impl Fn(&Objects) -> Result<T, Miss>) -> Result<T> {
        self.read(id, read, |held| {
            let wanted = locked(&self.wanted_blobs).clone();
            let lost = wanted
                .into_iter()
                .filter(|other| other != id && !held.is_some_and(|held| held.has(other)));
            self.blobs(id, lost.chain([id.clone()]).collect())
        })
    }

    /// Ways to get blobs, from the cheapest to the one that any server allows.
    fn blobs(&self, first: &ObjectId, wants: Vec<ObjectId>) -> Vec<FetchRequest> {
        let commits: Vec<ObjectId> = locked(&self.listed_commits).iter().cloned().collect();
        let mut requests = vec![FetchRequest::of(first, wants, None, Filter::NoBlobs)];
        if !commits.is_empty() {
            requests.push(FetchRequest::of(
                first,
                commits,
                Some(1),
                Filter::Everything,
            ));
        }
        requests.push(FetchRequest::all_refs(first.format(), Filter::Everything));
        requests
    }

    fn fetch_absent(
        &self,
        ids: &[ObjectId],
        has: impl Fn(&Objects, &ObjectId) -> Result<bool, Miss>,
        requests: impl Fn(&ObjectId, Vec<ObjectId>) -> Vec<FetchRequest>,
    ) -> Result<()> {
        let mut outcome = Ok(());
        for format in [ObjectFormat::Sha1, ObjectFormat::Sha256] {
            let ids: BTreeSet<&ObjectId> = ids.iter().filter(|id| id.format() == format).collect();
            let Some(first) = ids.first() else { continue };
            let absent = |held: Option<&Objects>| -> Vec<ObjectId> {
                ids.iter()
                    .copied()
                    .filter(|id| !held.is_some_and(|held| matches!(has(held, id), Ok(true))))
                    .cloned()
                    .collect()
            };
            // What the remote has lost is no reason to try a costlier request.
            let settled = |objects: &Objects| {
                ids.iter().try_for_each(|id| {
                    if has(objects, id)? || self.transport.has_lost(id) {
                        Ok(())
                    } else {
                        Err(Miss::Absent)
                    }
                })
            };
            let fetched = self.try_read(first, settled, |held| requests(first, absent(held)));
            let still_absent = absent(self.objects(format).ok().as_deref());
            outcome = outcome.and(match (fetched, still_absent.first()) {
                (Err(error), _) => Err(error),
                (Ok(_), Some(id)) => Err(self.missing(id)),
                (Ok(_), None) => Ok(()),
            });
        }
        outcome
    }

    pub(super) fn missing(&self, id: &ObjectId) -> Error {
        self.transport.missing(id.short())
    }
}

/// Ways to get commits with their trees, from the cheapest to the one that any server allows.
fn snapshots(first: &ObjectId, wants: Vec<ObjectId>) -> Vec<FetchRequest> {
    vec![
        FetchRequest::of(first, wants.clone(), Some(1), Filter::NoBlobs),
        FetchRequest::of(first, wants, Some(1), Filter::Everything),
        FetchRequest::all_refs(first.format(), Filter::Everything),
    ]
}

/// A few small trees can name each other into billions of paths, so the walk counts as it goes.
fn list(objects: &Objects, commit: &ObjectId, under: &str) -> Result<Vec<ListedFile>, Miss> {
    let mut pending = Vec::from_iter(
        objects
            .entry_at(commit, under)?
            .map(|top| (top.name, top.kind, top.id, 0)),
    );
    let mut listed = Vec::new();
    let mut entries = 0;
    let mut path_bytes = 0;
    while let Some((path, kind, id, depth)) = pending.pop() {
        if let Some(kind) = kind {
            listed.push(ListedFile { path, kind, id });
            continue;
        }
        if depth > limits::REPOSITORY_DEPTH {
            let limit = limits::REPOSITORY_DEPTH;
            return Err(Error::failed(format!(
                "folders are nested deeper than the limit of {limit}"
            ))
            .into());
        }
        for entry in objects.tree(&id)?.iter() {
            let path = if path.is_empty() {
                entry.name.clone()
            } else {
                [&path, "/", &entry.name].concat()
            };
            entries += 1;
            path_bytes += path.len() as u64;
            if entries > limits::REPOSITORY_ENTRIES {
                let limit = limits::REPOSITORY_ENTRIES;
                return Err(Error::failed(format!(
                    "there are more files and folders than the limit of {limit}"
                ))
                .into());
            }
            limits::check_size("the list of paths", path_bytes, limits::FILE_BYTES)?;
            pending.push((path, entry.kind, entry.id.clone(), depth + 1));
        }
    }
    listed.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    Ok(listed)
}
