//! What one of the script's patches means for a version of upstream and for the live copy.

use std::path::Path;

use super::flag;
use crate::base::platform::Platform;
use crate::content::merge::{self, Settlement};
use crate::content::patch::Patch;
use crate::content::tree::Tree;
use crate::harness::live::{self, as_edited};
use crate::ops::adopt::edits::replay_from_above;
use crate::{Error, Result};

/// `None` if there is no such file, or nothing in it.
pub fn read(file: &Path, platform: Platform) -> Result<Option<Patch>> {
    let content =
        live::read_file(file, platform)?.filter(|content| !content.bytes().trim_ascii().is_empty());
    content
        .map(|content| Patch::parse(&file.to_string_lossy(), content.bytes()))
        .transpose()
}

/// `base` with the patch's edits and its own flag. The newer script wrote its patches with the flag
/// taken out of both sides, and the older one with it taken out of the live side.
pub fn patched(patch: &Patch, base: &Tree) -> Result<Tree> {
    // A patch that was made by hand may have the way to the skill before each path.
    let paths = patch.paths();
    let folders = Vec::from_iter(paths.iter().take(1).flat_map(|file| file.split('/')));
    let from_above = || replay_from_above(base.clone(), std::slice::from_ref(patch), &folders);
    let result = patch.apply(base).or_else(|error| {
        let other = patch.apply(&flag::removed(base));
        other
            .or_else(|_| Ok(from_above()?.top().clone()))
            .map_err(|_: Error| error)
    })?;
    let restored = (flag::is_set(base) && !flag::is_set(&result))
        .then(|| flag::set(&result))
        .flatten();
    Ok(merge::align(&restored.unwrap_or(result), base))
}

/// `onto` with the change from `before` to `after`, unless they conflict.
pub fn carried(before: &Tree, after: &Tree, onto: &Tree) -> Option<Tree> {
    let merged = merge::trees(before, after, onto, &Settlement::default());
    merged.conflicts.is_empty().then_some(merged.tree)
}

/// Whether `live` is `tree`, give or take the flag and line endings.
pub fn is_copy(live: &Tree, tree: &Tree, platform: Platform) -> bool {
    let tree = flag::removed(tree);
    as_edited(&flag::removed(live), &tree, platform) == tree
}

/// `patched` without the files in which `live` has none of its edits left.
pub fn unreverted(base: &Tree, patched: &Tree, live: &Tree, platform: Platform) -> Tree {
    let bare = flag::removed(base);
    let (edited, live) = (
        flag::removed(patched),
        as_edited(&flag::removed(live), &bare, platform),
    );
    let mut kept = patched.clone();
    for change in base.changes(patched) {
        let only = |tree: &Tree| {
            Tree::from_iter(
                tree.get(change.path)
                    .map(|file| (change.path, file.clone())),
            )
        };
        let (before, after, now) = (only(&bare), only(&edited), only(&live));
        // Taking the edits out changes nothing exactly if they are out already.
        if carried(&after, &before, &now).is_some_and(|undone| undone == now) {
            kept.set(change.path, change.before.cloned());
        }
    }
    kept
}
