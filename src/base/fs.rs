//! Small questions about files and folders on disk.

use std::io;
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// Turns "no such file" into `None`.
pub fn optional<T>(result: io::Result<T>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error)
            if matches!(
                error.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
            ) =>
        {
            Ok(None)
        }
        Err(error) => Err(error.into()),
    }
}

/// The entries of a folder in name order; none if there is no such folder.
pub fn children(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let mut found = Vec::new();
    for entry in optional(fs_err::read_dir(folder))?.into_iter().flatten() {
        let entry = entry?;
        found.push((
            entry.file_name().to_string_lossy().into_owned(),
            entry.path(),
        ));
    }
    found.sort();
    Ok(found)
}

pub fn is_empty_folder(path: &Path) -> bool {
    !path.is_symlink()
        && path
            .read_dir()
            .is_ok_and(|mut entries| entries.next().is_none())
}

pub fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// `path` with every symlink resolved, as far as it exists.
pub fn real_path(path: &Path) -> Result<PathBuf> {
    if let Ok(real) = dunce::canonicalize(path) {
        return Ok(real);
    }
    match (path.parent(), path.components().next_back()) {
        (Some(parent), Some(std::path::Component::ParentDir)) => {
            let real = real_path(parent)?;
            Ok(real.parent().unwrap_or(&real).to_owned())
        }
        (Some(parent), Some(name)) if !path.is_symlink() => Ok(real_path(parent)?.join(name)),
        _ => Err(Error::failed(format!("{} leads nowhere", path.display()))),
    }
}

/// The way from one folder to `path`, with `/` separators; absolute if they are on different drives.
pub fn relative(path: &Path, from: &Path) -> String {
    let same_drive = path.components().next() == from.components().next();
    let way = pathdiff::diff_paths(path, from)
        .filter(|_| same_drive)
        .unwrap_or_else(|| path.to_owned());
    slashed(&way)
}

pub fn slashed(path: &Path) -> String {
    path.to_string_lossy()
        .replace(std::path::MAIN_SEPARATOR, "/")
}
