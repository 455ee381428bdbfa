//! The files of a committed entry that git neither records nor checks out.

use std::path::PathBuf;

use super::{Base, EntryState, LiveFiles};
use crate::Result;
use crate::content::tree::Tree;
use crate::source::git::work_tree::{Checkpoint, WorkTree};

pub(super) struct Ignored {
    pub git: WorkTree,
    /// An ignore pattern has no effect on these.
    pub indexed: Tree,
    folder: PathBuf,
}

impl Ignored {
    /// `None` if git does not track the entry.
    pub fn of(files: &LiveFiles) -> Option<Self> {
        let git = WorkTree::around(&files.path)?;
        Some(Self {
            indexed: git.read(Checkpoint::Index, &files.path)?,
            folder: files.path.clone(),
            git,
        })
    }

    pub fn covers(&self, file: &str) -> bool {
        let is_single_file = self.indexed.contains("");
        !is_single_file && !self.indexed.contains(file) && self.git.ignores(&self.folder, file)
    }

    /// `tree` as git would record it.
    pub fn without(&self, tree: &Tree) -> Tree {
        let kept = tree.iter().filter(|(path, _)| !self.covers(path));
        kept.map(|(path, file)| (path, file.clone())).collect()
    }

    /// Git's version says nothing of a file that git ignores. That file is as we last `installed`
    /// it or, in a fresh clone, yet to be installed.
    pub fn correct(
        &self,
        base: &mut Base,
        files: &LiveFiles,
        installed: Option<&Tree>,
    ) -> Result<()> {
        let live = files.including(base.tree.paths())?.tree(&base.locked);
        let from_git = base.tree.clone();
        let changes = from_git.changes(installed.unwrap_or(&live));
        for change in changes.iter().filter(|it| self.covers(it.path)) {
            if installed.is_some() || change.after.is_none() {
                base.tree.set(change.path, change.after.cloned());
            }
        }
        if base.tree != from_git {
            base.locked.installed = base.tree.digest();
        }
        Ok(())
    }
}

impl EntryState<'_> {
    /// `committed` with the files of `built` that it lacks only because git ignores them.
    pub fn with_ignored_files(&self, committed: &Tree, built: &Tree) -> Tree {
        let mut tree = committed.clone();
        if let Some(ignored) = self.files().ok().flatten().and_then(Ignored::of) {
            for (path, file) in built.iter() {
                if !committed.contains(path) && ignored.covers(path) {
                    tree.insert(path, file.clone());
                }
            }
        }
        tree
    }
}
