//! The versions of an entry that the lock's git history knows.

use super::EntryState;
use crate::content::patch::Patch;
use crate::content::stack::Stack;
use crate::harness::Harness;
use crate::model::lock::{Lock, Locked};
use crate::source::git::work_tree::{Checkpoint, WorkTree};

/// How many earlier versions of the lock, or of upstream, are looked at.
pub(super) const VERSIONS_TRIED: usize = 24;

pub(super) fn lock_at(git: &WorkTree, checkpoint: Checkpoint, harness: &Harness) -> Option<Lock> {
    let file = git.read(checkpoint, &harness.lock_path())?;
    Lock::parse(file.text("")?).ok()
}

impl EntryState<'_> {
    /// This entry in the lock's history, newest first.
    pub fn past_entries(&self) -> impl Iterator<Item = &Locked> {
        self.past().map(|(_, locked)| locked)
    }

    /// Each different build in the lock's history that can still be made, newest first.
    pub fn past_stacks(&self) -> impl Iterator<Item = (&Locked, Stack)> {
        let mut past: Vec<_> = self.past().collect();
        past.dedup_by_key(|(_, locked)| *locked);
        past.into_iter()
            .filter_map(|(checkpoint, locked)| Some((locked, self.stack_at(checkpoint, locked)?)))
    }

    fn past(&self) -> impl Iterator<Item = (Checkpoint, &Locked)> {
        let locks = self.entries.past_locks.get_or_init(|| {
            let lock_path = self.harness().lock_path();
            let Some(git) = WorkTree::around(&lock_path) else {
                return Vec::new();
            };
            let changes = git.changes(&lock_path).take(VERSIONS_TRIED);
            changes
                .filter_map(|it| Some((it, lock_at(&git, it, self.harness())?)))
                .collect()
        });
        locks
            .iter()
            .filter_map(|(checkpoint, lock)| Some((*checkpoint, lock.skills.get(&self.name)?)))
    }

    /// A sync rewrites patches, so an earlier lock needs the patches of its own commit.
    pub(super) fn stack_at(&self, checkpoint: Checkpoint, locked: &Locked) -> Option<Stack> {
        let folder = self.harness().path(&self.series().ok()?.location(""));
        let files = WorkTree::around(&folder)?.read(checkpoint, &folder);
        let patches: Vec<Patch> = files
            .unwrap_or_default()
            .iter()
            .filter_map(|(name, file)| Patch::parse(name, file.bytes()).ok())
            .collect();
        self.stack_of(locked, &patches).ok()
    }
}
