//! Finds the trees that a lock entry names by their hashes.

use super::{EntryState, borrowed};
use crate::content::patch::Patch;
use crate::content::stack::Stack;
use crate::content::tree::Tree;
use crate::model::lock::{Locked, LockedPatch};
use crate::model::origin::Origin;
use crate::{Error, Result};

impl EntryState<'_> {
    /// Upstream as it was locked, before rules and patches.
    pub fn upstream(&self) -> Result<&Tree> {
        let not_locked =
            || Error::failed("it is not installed").run(&["install", &self.name], "installs it");
        let locked = self.locked.ok_or_else(not_locked)?;
        borrowed(self.upstream.get_or_init(|| self.find_upstream(locked)))
    }

    /// Spares the search for the locked upstream, if `tree` is it.
    pub fn offer_upstream(&self, tree: &Tree) {
        if self
            .locked
            .is_some_and(|locked| locked.upstream == tree.digest())
        {
            self.upstream.get_or_init(|| Ok(tree.clone()));
        }
    }

    /// Like [`Self::upstream`], for any version of this entry's lock.
    pub fn upstream_of(&self, locked: &Locked) -> Result<Tree> {
        if self
            .locked
            .is_some_and(|own| own.upstream == locked.upstream)
        {
            return self.upstream().cloned();
        }
        self.find_upstream(locked)
    }

    /// Any tree with the locked hash will do: stored, fetched, live, or upstream's current one.
    fn find_upstream(&self, locked: &Locked) -> Result<Tree> {
        if let Some(tree) = self.workspace().store.get(locked.upstream) {
            return Ok(tree);
        }
        let sources = self.entries.sources;
        let has_hash = |tree: &Tree| tree.digest() == locked.upstream;
        let read = |origin: &Origin| -> Result<Option<Tree>> {
            let upstream = sources.read(origin, &locked.selection)?;
            Ok(upstream.map(|upstream| upstream.tree).filter(has_hash))
        };
        let from_live = || {
            let files = self.files().ok()??;
            locked
                .recognise(&files.tree(locked), files.platform)
                .filter(has_hash)
        };
        let from_current = || {
            let entry = self.wanted?;
            let current = sources
                .resolve(&entry.source, entry.reference.as_deref())
                .ok()??;
            if !entry.whole {
                return read(&current.origin).ok()?;
            }
            let was = Some(&locked.origin);
            let plugin = sources.whole_of(&self.name, entry, &current, &current.origin, was);
            read(&plugin.ok()??).ok()?
        };
        let error = match (read(&locked.origin), locked.origin.commit()) {
            (Ok(Some(tree)), _) => return Ok(tree),
            (Err(error), _) => error.about("the locked version cannot be had"),
            (Ok(None), Some(commit)) => Error::failed(format!(
                "{} at {} does not have the hash in the lock",
                locked.repository_path(),
                commit.short()
            )),
            (Ok(None), None) if locked.origin.revision.digest().is_some() => {
                Error::failed(format!(
                    "the locked version is gone: {} now has other content",
                    locked.origin.repository
                ))
            }
            (Ok(None), None) => Error::failed(format!(
                "{} has changed since it was locked",
                locked.origin.repository
            )),
        };
        let effect = "moves to the current version, if the locked one is gone for good";
        from_live()
            .or_else(from_current)
            .ok_or_else(|| error.run(&["sync", &self.name], effect))
    }

    /// What a version of this entry's lock builds.
    pub fn build_of(&self, locked: &Locked) -> Result<Tree> {
        match self.workspace().store.get(locked.installed) {
            Some(tree) => Ok(tree),
            None => Ok(self
                .stack_of(locked, self.series()?.patches()?)?
                .top()
                .clone()),
        }
    }

    /// The patches that `locked` names, taken from `available`, on its upstream and rules.
    pub fn stack_of(&self, locked: &Locked, available: &[Patch]) -> Result<Stack> {
        let find = |wanted: &LockedPatch| {
            let found = available
                .iter()
                .find(|patch| patch.digest() == wanted.sha256);
            found.cloned().ok_or_else(|| {
                Error::failed(format!("{} differs from the lock", wanted.file))
                    .run(&["install", &self.name], "brings the lock up to date")
            })
        };
        let patches: Vec<Patch> = locked.patches.iter().map(find).collect::<Result<_>>()?;
        Stack::replay(
            locked.rules.apply(&self.upstream_of(locked)?)?.tree,
            &patches,
        )
    }
}
