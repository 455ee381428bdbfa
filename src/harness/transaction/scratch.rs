//! Writes under `.skills/` that need no journal, because the harness does not depend on them.

use std::collections::BTreeSet;
use std::path::Path;

use super::{RunLock, disk};
use crate::Result;
use crate::content::tree::{File, Tree};
use crate::harness::Harness;

/// Replaces a file in one step.
pub fn write_file(harness: &Harness, _: &RunLock, path: &Path, file: &File) -> Result<()> {
    let disk = disk(harness);
    let draft = path.with_extension("draft");
    let folder = path.parent().unwrap_or(path);
    disk.create_folder(folder)?;
    disk.remove(&draft)?;
    disk.create_file(&draft, file, None)?;
    disk.flush([draft.clone()])?;
    disk.replace(&draft, path)
}

/// Creates a folder whole or not at all. A folder that is in the way moves to `earlier`.
pub fn write_folder(
    harness: &Harness,
    lock: &RunLock,
    folder: &Path,
    earlier: &Path,
    tree: &Tree,
) -> Result<()> {
    let disk = disk(harness);
    let draft = folder.with_file_name(".draft");
    tree.check()?;
    disk.remove(&draft)?;
    for (path, file) in tree.iter() {
        disk.create_folder(&draft.join(crate::base::path::parent(path)))?;
        disk.create_file(&draft.join(path), file, None)?;
    }
    disk.flush_trees(&BTreeSet::from([&*draft]))?;
    set_aside(harness, lock, folder, earlier)?;
    disk.rename(&draft, folder, folder)
}

/// Moves a folder, if there is one, over `earlier`.
pub fn set_aside(harness: &Harness, _: &RunLock, folder: &Path, earlier: &Path) -> Result<()> {
    if folder.exists() {
        disk(harness).remove(earlier)?;
        disk(harness).rename(folder, earlier, folder)?;
    }
    Ok(())
}

pub fn remove(harness: &Harness, _: &RunLock, path: &Path) -> Result<()> {
    disk(harness).remove(path)
}
