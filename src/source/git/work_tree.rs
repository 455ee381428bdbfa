//! Reads a git work tree that is the user's: its index and its history.

use std::path::{Path, PathBuf};

use crate::base::limits::Budget;
use crate::base::{fs, path};
use crate::content::tree::{File, Mode, Tree};

/// How far back to look for the commits that changed a path.
pub(super) const COMMITS_SEARCHED: usize = 500;

/// `None` if `folder` is not the top of a clone, or has no remote called `origin`.
pub fn origin_url(folder: &Path) -> Option<String> {
    let config = git2::Config::open(&folder.join(".git").join("config")).ok()?;
    config.get_string("remote.origin.url").ok()
}

/// A state of the work tree's files that git has recorded.
#[derive(Clone, Copy, Debug)]
pub enum Checkpoint {
    Index,
    Commit(git2::Oid),
}

pub struct WorkTree {
    pub(super) repository: git2::Repository,
    root: PathBuf,
}

impl WorkTree {
    /// The top of the work tree that holds `path` once symlinks are followed. Cheaper than opening it.
    pub fn top_above(path: &Path) -> Option<PathBuf> {
        let real = fs::real_path(path).ok()?;
        let mut above = real.ancestors().skip(1);
        above
            .find(|folder| fs::exists(&folder.join(".git")))
            .map(Path::to_owned)
    }

    pub fn around(path: &Path) -> Option<Self> {
        let root = Self::top_above(path)?;
        Some(Self {
            repository: git2::Repository::open(&root).ok()?,
            root,
        })
    }

    pub fn has_commits(&self) -> bool {
        self.repository.head().is_ok()
    }

    pub fn checks_out_symlinks(&self) -> bool {
        let config = self.repository.config();
        config
            .and_then(|config| config.get_bool("core.symlinks"))
            .unwrap_or(true)
    }

    /// Whether an ignore pattern matches `file` in `folder`, whether or not it is there.
    pub fn ignores(&self, folder: &Path, file: &str) -> bool {
        self.inside(folder).is_some_and(|inside| {
            let file = path::join(&inside, file);
            self.repository.is_path_ignored(file).unwrap_or(false)
        })
    }

    pub(super) fn inside(&self, path: &Path) -> Option<String> {
        Some(fs::slashed(
            fs::real_path(path).ok()?.strip_prefix(&self.root).ok()?,
        ))
    }

    /// The files at or below `path`; a single file has the empty path. `None` if git has none there.
    pub fn read(&self, checkpoint: Checkpoint, path: &Path) -> Option<Tree> {
        let inside = self.inside(path)?;
        let index = match checkpoint {
            Checkpoint::Index => self.repository.index().ok()?,
            Checkpoint::Commit(id) => return self.read_tree(id, &inside),
        };
        let entries =
            (index.find_prefix(inside.as_str()).ok()?..).map_while(|position| index.get(position));
        let files = entries
            .take_while(|entry| entry.path.starts_with(inside.as_bytes()))
            .filter_map(|entry| {
                let name = String::from_utf8_lossy(&entry.path);
                Some((
                    path::strip(&name, &inside)?.to_owned(),
                    entry.id,
                    entry.mode,
                ))
            });
        self.load(files)
    }

    /// `id` is that of a commit or of a tree.
    pub(super) fn read_tree(&self, id: git2::Oid, inside: &str) -> Option<Tree> {
        let top = self.repository.find_object(id, None).ok()?;
        let top = top.peel_to_tree().ok()?;
        let entry = top.get_path(Path::new(inside)).ok()?;
        let Ok(folder) = self.repository.find_tree(entry.id()) else {
            return self.load([(String::new(), entry.id(), entry.filemode() as u32)]);
        };
        let mut files = Vec::new();
        let walked = folder.walk(git2::TreeWalkMode::PreOrder, |prefix, entry| {
            if entry.kind() == Some(git2::ObjectType::Blob) {
                let name = String::from_utf8_lossy(entry.name_bytes());
                files.push((
                    format!("{prefix}{name}"),
                    entry.id(),
                    entry.filemode() as u32,
                ));
            }
            git2::TreeWalkResult::Ok
        });
        walked.ok()?;
        self.load(files)
    }

    pub(super) fn load(
        &self,
        files: impl IntoIterator<Item = (String, git2::Oid, u32)>,
    ) -> Option<Tree> {
        let objects = self.repository.odb().ok()?;
        let mut budget = Budget::default();
        let mut tree = Tree::default();
        for (name, id, mode) in files {
            budget
                .spend(&name, objects.read_header(id).ok()?.0 as u64)
                .ok()?;
            let mode = match mode {
                0o120000 => Mode::Link,
                0o100755 => Mode::Executable,
                _ => Mode::Plain,
            };
            tree.insert(name, File::new(objects.read(id).ok()?.data(), mode));
        }
        (!tree.is_empty()).then_some(tree)
    }

    /// The checkpoints that changed `path`, newest first. As in `git log`, a merge that took one
    /// parent's version changed nothing.
    pub fn changes(&self, path: &Path) -> impl Iterator<Item = Checkpoint> {
        let head = self
            .repository
            .head()
            .and_then(|head| head.peel_to_commit())
            .ok();
        let committed = head
            .as_ref()
            .and_then(|head| self.read(Checkpoint::Commit(head.id()), path));
        let staged = (self.read(Checkpoint::Index, path) != committed).then_some(Checkpoint::Index);

        let inside = PathBuf::from(self.inside(path).unwrap_or_default());
        let id_in =
            move |commit: &git2::Commit| Some(commit.tree().ok()?.get_path(&inside).ok()?.id());
        let mut next = head;
        let commits = std::iter::from_fn(move || {
            let commit = next.take()?;
            let own = id_in(&commit);
            let unchanged_from = commit.parents().find(|parent| id_in(parent) == own);
            let change = unchanged_from
                .is_none()
                .then_some(Checkpoint::Commit(commit.id()));
            let parent = unchanged_from
                .map(|parent| parent.id())
                .or(commit.parent_id(0).ok());
            next = parent.and_then(|id| self.repository.find_commit(id).ok());
            Some(change)
        });
        staged
            .into_iter()
            .chain(commits.take(COMMITS_SEARCHED).flatten())
    }
}
