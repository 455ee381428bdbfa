//! The three versions that a merge, rebase, cherry-pick or stash in the user's work tree brings together.

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use git2::{Commit, IndexEntry, Oid, Repository, RepositoryState};

use super::work_tree::{COMMITS_SEARCHED, Checkpoint, WorkTree};
use crate::base::path;
use crate::content::merge::by_git::Versions;
use crate::content::tree::Tree;

/// Arrays hold the common base, then `HEAD`'s side, then the other, as git's stages do.
pub struct Merging {
    git: Mutex<WorkTree>,
    commits: [Oid; 3],
    unmerged: Vec<Unmerged>,
    /// The files as git wrote them, conflict markers included.
    written: Option<Oid>,
    /// The user's own work is being put on top of `HEAD`, as in a rebase.
    is_replay: bool,
}

struct Unmerged {
    path: String,
    /// The blob and mode of each stage.
    stages: [Option<(Oid, u32)>; 3],
}

impl Merging {
    /// The merge that git has begun in the work tree around `path`, and not committed.
    pub fn under_way(path: &Path) -> Option<Self> {
        let git = WorkTree::around(path)?;
        let repository = &git.repository;
        let unmerged = unmerged(repository)?;
        let (commits, is_replay) = match named_commits(repository) {
            Some(found) => found,
            None if unmerged.is_empty() => return None,
            None => unnamed_commits(repository, &unmerged)?,
        };
        let written = repository.refname_to_id("AUTO_MERGE").ok();
        Some(Self {
            unmerged,
            written,
            is_replay,
            ..Self::of(git, commits)
        })
    }

    /// The commit that last changed the file at `path`, if that was a merge.
    pub fn last_of(path: &Path) -> Option<Self> {
        let git = WorkTree::around(path)?;
        let id = git.changes(path).find_map(|change| match change {
            Checkpoint::Commit(id) => Some(id),
            Checkpoint::Index => None,
        })?;
        let parents: Vec<Oid> = git.repository.find_commit(id).ok()?.parent_ids().collect();
        let [first, second] = parents[..] else {
            return None;
        };
        let base = git.repository.merge_base(first, second).ok()?;
        Some(Self::of(git, [base, first, second]))
    }

    /// For a merge whose sides git has forgotten, as after a rebase: all three are `HEAD`.
    pub fn forgotten(path: &Path) -> Option<Self> {
        let git = WorkTree::around(path)?;
        let head = commit(&git.repository, "HEAD")?.id();
        Some(Self::of(git, [head; 3]))
    }

    fn of(git: WorkTree, commits: [Oid; 3]) -> Self {
        Self {
            git: Mutex::new(git),
            commits,
            unmerged: Vec::new(),
            written: None,
            is_replay: false,
        }
    }

    /// Tells this merge from any other.
    pub fn name(&self) -> String {
        self.commits.map(|id| id.to_string()).join(" ")
    }

    /// Whether `HEAD`'s side, and whether the other, may have changed anything at or below `path`.
    pub fn changed(&self, path: &Path) -> [bool; 2] {
        let git = self.git();
        let Some(inside) = git.inside(path) else {
            return [false; 2];
        };
        let mut unmerged = self.unmerged.iter();
        if unmerged.any(|file| path::strip(&file.path, &inside).is_some()) {
            return [true; 2];
        }
        let [base, head, other] = self
            .commits
            .map(|id| id_at(&git.repository.find_commit(id).ok()?, &inside));
        [head != base, other != base]
    }

    /// The files at or below `path`; a single file has the empty path.
    pub fn read(&self, path: &Path) -> Versions {
        let git = self.git();
        let Some(inside) = git.inside(path) else {
            return Versions::default();
        };
        let read = |id| git.read_tree(id, &inside).unwrap_or_default();
        let mut trees: [Tree; 3] = self.commits.map(read);
        for file in &self.unmerged {
            let Some(name) = path::strip(&file.path, &inside) else {
                continue;
            };
            // Within a folder git follows renames, so a stage may lie under the other side's name.
            if !name.is_empty() && self.commits[1] != self.commits[2] {
                continue;
            }
            for (tree, stage) in trees.iter_mut().zip(file.stages) {
                let loaded = stage.and_then(|(id, mode)| git.load([(String::new(), id, mode)]));
                tree.set(name, loaded.and_then(|mut loaded| loaded.remove("")));
            }
        }
        let [base, head, other] = trees;
        let (mine, incoming) = if self.is_replay {
            (other, head)
        } else {
            (head, other)
        };
        Versions {
            base,
            mine,
            incoming,
            written: self.written.map(read).unwrap_or_default(),
        }
    }

    fn git(&self) -> MutexGuard<'_, WorkTree> {
        self.git.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn unmerged(repository: &Repository) -> Option<Vec<Unmerged>> {
    let index = repository.index().ok()?;
    let mut files = Vec::new();
    for conflict in index.conflicts().ok()?.flatten() {
        let entries = [conflict.ancestor, conflict.our, conflict.their];
        let path = String::from_utf8_lossy(&entries.iter().flatten().next()?.path).into_owned();
        let stages = entries.map(|entry| entry.map(|IndexEntry { id, mode, .. }| (id, mode)));
        files.push(Unmerged { path, stages });
    }
    Some(files)
}

fn commit<'a>(repository: &'a Repository, name: &str) -> Option<Commit<'a>> {
    repository.revparse_single(name).ok()?.peel_to_commit().ok()
}

fn id_at(commit: &Commit, path: &str) -> Option<Oid> {
    Some(commit.tree().ok()?.get_path(Path::new(path)).ok()?.id())
}

/// The commits of an operation that git keeps a note of, and whether it is a replay.
fn named_commits(repository: &Repository) -> Option<([Oid; 3], bool)> {
    let head = commit(repository, "HEAD")?.id();
    // A version that does not exist, such as a first commit's parent, reads as empty.
    let none = Oid::from_bytes(&[0; 20]).ok()?;
    if let Some(other) = commit(repository, "MERGE_HEAD") {
        let base = repository.merge_base(head, other.id());
        return Some(([base.unwrap_or(none), head, other.id()], false));
    }
    if let Some(reverted) = commit(repository, "REVERT_HEAD") {
        return Some(([reverted.id(), head, reverted.parent_id(0).ok()?], true));
    }
    // `REBASE_HEAD` outlives its rebase, and is there too at a stop to edit a finished commit.
    let is_picking = repository.state() != RepositoryState::Clean
        && !repository.path().join("rebase-merge/amend").exists();
    let picked = commit(repository, "CHERRY_PICK_HEAD")
        .or_else(|| commit(repository, "REBASE_HEAD").filter(|_| is_picking))?;
    Some((
        [picked.parent_id(0).unwrap_or(none), head, picked.id()],
        true,
    ))
}

/// Git keeps no note of a stash, a squash or `cherry-pick -n`, so their commit is the one that holds
/// the index's third stage. Without one, the stages are all that is known.
fn unnamed_commits(repository: &Repository, unmerged: &[Unmerged]) -> Option<([Oid; 3], bool)> {
    let head = commit(repository, "HEAD")?.id();
    let holds = |id: &Oid| {
        let Ok(commit) = repository.find_commit(*id) else {
            return false;
        };
        // A path that the commit lacks may be the other side's new name for a file.
        let pairs = unmerged.iter().filter_map(|file| {
            let staged = file.stages[2].map(|(id, _)| id);
            Some(Some(id_at(&commit, &file.path)?) == staged)
        });
        let matches: Vec<bool> = pairs.collect();
        let is_deletion = unmerged.iter().all(|file| file.stages[2].is_none());
        !matches.contains(&false) && (is_deletion || !matches.is_empty())
    };
    let stashes = repository.reflog("refs/stash").ok();
    let stashes = stashes
        .iter()
        .flat_map(|log| log.iter().map(|it| it.id_new()));
    let mut branches = repository.revwalk().ok()?;
    branches.push_glob("refs/heads").ok()?;
    branches.push_glob("refs/remotes").ok()?;
    branches.hide(head).ok()?;
    let fetched = commit(repository, "FETCH_HEAD").map(|commit| commit.id());
    let mut candidates = stashes
        .chain(fetched)
        .chain(branches.flatten().take(COMMITS_SEARCHED));
    let Some(other) = candidates.find(holds) else {
        return Some(([head; 3], true));
    };
    let parent = repository.find_commit(other).ok()?.parent_id(0).ok();
    let is_squash = repository.path().join("SQUASH_MSG").exists();
    let base = if is_squash {
        repository.merge_base(head, other).ok()
    } else {
        parent
    };
    Some(([base.unwrap_or(head), head, other], !is_squash))
}
