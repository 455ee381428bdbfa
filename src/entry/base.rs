//! Decides which build the live files started from. Every difference from that build is an edit.
//!
//! The files were last written either by us, as the install record says, or by git.

use super::committed::Committed;
use super::ignored::Ignored;
use super::{Base, Edits, EntryState, LiveFiles, LiveState};
use crate::Result;
use crate::content::merge::by_git::Versions;
use crate::content::merge::{self, Settlement};
use crate::content::patch;
use crate::content::tree::Tree;
use crate::harness::live::{Content, as_edited};
use crate::model::lock::Locked;

/// With more changed files than this, pairs of them are not tried as the user's edits.
const PAIRS_UP_TO: usize = 32;

pub(super) fn find(state: &EntryState, files: &LiveFiles) -> Result<LiveState> {
    let known = |edits| Ok(LiveState::Known(Box::new(edits)));
    let Some(locked) = state.locked else {
        return Ok(if files.is_empty() {
            LiveState::Missing(Some(files.clone()))
        } else {
            LiveState::Unknown(files.clone())
        });
    };
    if let Some(versions) = state.contest().and_then(|it| it.committed.as_ref()) {
        return known(as_git_merged(state, locked, files, versions)?);
    }
    if let Some(base) = recognise(locked, files) {
        return known(Edits::new(files.clone(), base)?);
    }
    let installed = state.installed.and_then(|install| {
        let locked = install.locked.clone();
        let stored = state.workspace().store.get(locked.installed);
        stored
            .map(|tree| Base { tree, locked })
            .or_else(|| recognise(&install.locked, files))
    });
    let files = files.including(installed.iter().flat_map(|base| base.tree.paths()))?;
    if files.is_empty() {
        return Ok(LiveState::Missing(Some(files)));
    }
    let committed = Committed::of(state, &files);
    let mut base = choose(locked, &files, installed.clone(), committed.as_ref());
    if let (Some(base), Some(committed)) = (&mut base, committed) {
        let installed = installed.as_ref().map(|it| &it.tree);
        committed.ignored.correct(base, &files, installed)?;
    }
    match base {
        Some(base) => known(catch_up(state, locked, Edits::new(files, base)?)?),
        None => {
            files.check_shape(locked)?;
            let built = state.build_of(locked).map(|tree| Base {
                tree,
                locked: locked.clone(),
            });
            let is_as_installed = state
                .installed
                .is_some_and(|install| install.locked == *locked);
            match built.and_then(|base| Edits::new(files.clone(), base)) {
                Ok(edits) if is_as_installed || !edits.is_edited() => known(edits),
                _ => Ok(LiveState::Unknown(files)),
            }
        }
    }
}

/// Committed files in the middle of a merge. Whatever git made of them, markers included, is no edit.
fn as_git_merged(
    state: &EntryState,
    locked: &Locked,
    files: &LiveFiles,
    versions: &Versions,
) -> Result<Edits> {
    let files = files.including(versions.mine.paths().chain(versions.incoming.paths()))?;
    let written = versions
        .before_edits(&files.content.to_tree(""))
        .map_err(|error| error.about(&files.location))?;
    let mut base = Base {
        tree: Content::from_tree(written).to_tree(locked.file_name()),
        locked: locked.clone(),
    };
    if let Some(ignored) = Ignored::of(&files) {
        let store = &state.workspace().store;
        let installed = state
            .installed
            .and_then(|it| store.get(it.locked.installed));
        ignored.correct(&mut base, &files, installed.as_ref())?;
    }
    Edits::new(files, base)
}

/// The hash alone vouches for files that nobody has edited.
fn recognise(locked: &Locked, files: &LiveFiles) -> Option<Base> {
    let tree = locked.recognise(&files.tree(locked), files.platform)?;
    Some(Base {
        tree,
        locked: locked.clone(),
    })
}

fn choose(
    locked: &Locked,
    files: &LiveFiles,
    installed: Option<Base>,
    committed: Option<&Committed>,
) -> Option<Base> {
    let Some(committed) = committed else {
        return installed;
    };
    let is_locked = |base: &Base| base.locked.installed == locked.installed;
    // Once we have installed the lock, only a checkout that is still untouched can have replaced that.
    if installed.as_ref().is_some_and(is_locked) && !committed.is_checked_out() {
        return installed;
    }
    let (installed, from_git) = match (installed, committed.base()) {
        (Some(installed), Some(from_git)) => (installed, from_git),
        (installed, from_git) => return installed.or(from_git),
    };
    let was_pulled = is_locked(&from_git) && committed.is_newer_than(&installed.locked);
    if !is_locked(&installed) && (was_pulled || committed.is_checked_out()) {
        return Some(from_git);
    }
    let distance = |base: &Base| -> usize {
        let edited = as_edited(&files.tree(&base.locked), &base.tree, files.platform);
        let [built, edited] = [&base.tree, &edited].map(|tree| committed.ignored.without(tree));
        let stats = patch::stats(&built, &edited);
        stats.iter().map(|file| 1 + file.added + file.removed).sum()
    };
    [installed, from_git]
        .into_iter()
        .min_by_key(|base| (distance(base), !is_locked(base)))
}

/// Some of what a newer lock builds may be in the files already, and none of that is an edit.
fn catch_up(state: &EntryState, locked: &Locked, edits: Edits) -> Result<Edits> {
    if edits.base.locked.installed == locked.installed || !edits.is_edited() {
        return Ok(edits);
    }
    let Some(built) = state
        .build_of(locked)
        .ok()
        .or_else(|| build_by_hash(locked, &edits))
    else {
        return Ok(edits);
    };
    let old = &edits.base.tree;
    let merged = merge::trees(old, &edits.edited, &built, &Settlement::default());
    if merged.conflicts.is_empty() && merged.tree == edits.edited {
        return Edits::new(
            edits.files,
            Base {
                tree: built,
                locked: locked.clone(),
            },
        );
    }
    let live = as_edited(&edits.live, &built, edits.files.platform);
    let mut base = edits.base.clone();
    for change in old.changes(&built) {
        if live.get(change.path) == change.after {
            base.tree.set(change.path, change.after.cloned());
        }
    }
    Edits::new(edits.files, base)
}

/// Finds the lock's build without its upstream, where a copy brought all of it and one or two
/// other files were edited: taking those edits back gives the lock's hash.
fn build_by_hash(locked: &Locked, edits: &Edits) -> Option<Tree> {
    let changes = edits.base.tree.changes(&edits.edited);
    if changes.len() > PAIRS_UP_TO {
        return None;
    }
    let mut pairs =
        (0..changes.len()).flat_map(|second| (0..=second).map(move |first| [first, second]));
    pairs.find_map(|pair| {
        let mut tree = edits.edited.clone();
        for change in pair.map(|index| changes[index]) {
            tree.set(change.path, change.before.cloned());
        }
        (tree.digest() == locked.installed).then_some(tree)
    })
}
