//! Small questions about files and folders on disk.

use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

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

/// `root` and everything below it, each folder before its entries. No symlink is followed.
pub fn walk(root: &Path) -> WalkDir {
    WalkDir::new(root).follow_root_links(false)
}

/// The bytes in a file, or in all the files of a folder. What cannot be read counts as nothing.
pub fn size(path: &Path) -> u64 {
    let entries = walk(path).into_iter().flatten();
    let files = entries.filter(|entry| !entry.file_type().is_dir());
    files
        .flat_map(|file| file.metadata())
        .map(|metadata| metadata.len())
        .sum()
}

/// The file that makes its folder a Python virtual environment, whatever the folder's name.
pub const VENV_MARKER: &str = "pyvenv.cfg";

/// Whether `relative`, a path in `folder`, is litter by its name or as part of a virtual environment.
pub fn is_litter(folder: &Path, relative: &str) -> bool {
    let mut places = super::path::ancestors(relative).chain([relative]);
    super::path::is_litter(relative) || places.any(|place| is_venv(&folder.join(place)))
}

pub fn is_venv(folder: &Path) -> bool {
    folder.join(VENV_MARKER).is_file()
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

/// Whether `path`, with its symlinks resolved, is `real_folder` or lies in it.
pub fn is_inside(path: &Path, real_folder: &Path) -> bool {
    real_path(path).is_ok_and(|real| real.starts_with(real_folder))
}

/// The way from one folder to `path`, with `/` separators; absolute if they are on different drives.
pub fn relative(path: &Path, from: &Path) -> String {
    let same_drive = path.components().next() == from.components().next();
    match pathdiff::diff_paths(path, from) {
        Some(way) if same_drive => slashed(&way),
        _ => slashed(path),
    }
}

/// A path that has `/` separators, with this system's own.
pub fn native(path: &str) -> PathBuf {
    path.replace('/', std::path::MAIN_SEPARATOR_STR).into()
}

pub fn slashed(path: &Path) -> String {
    path.to_string_lossy()
        .replace(std::path::MAIN_SEPARATOR, "/")
}

impl From<walkdir::Error> for Error {
    fn from(error: walkdir::Error) -> Self {
        Self::failed(error.to_string())
    }
}
