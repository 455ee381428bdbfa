//! The bodies of git patches. They are made from buffers with no repository, so no git setting has a say.

use git2::{DiffOptions, ObjectFormat, ObjectType, Oid, Patch};

use crate::{Error, Result};

/// The hunks that turn `old` into `new`, with three lines of context.
pub fn text_hunks(old: &[u8], new: &[u8]) -> Result<Vec<u8>> {
    body(
        old,
        new,
        DiffOptions::new().force_text(true).indent_heuristic(true),
        b"@@ ",
    )
}

/// A `GIT binary patch` line and its blocks.
pub fn binary_hunks(old: &[u8], new: &[u8]) -> Result<Vec<u8>> {
    body(
        old,
        new,
        DiffOptions::new().force_binary(true).show_binary(true),
        b"GIT binary patch",
    )
}

/// Lines added and lines removed.
pub fn count_lines(old: &[u8], new: &[u8]) -> Result<(usize, usize)> {
    let patch = Patch::from_buffers(
        old,
        None,
        new,
        None,
        Some(DiffOptions::new().force_text(true).context_lines(0)),
    );
    let (_, added, removed) = patch
        .and_then(|patch| patch.line_stats())
        .map_err(failure)?;
    Ok((added, removed))
}

/// Git's name for a file of these bytes.
pub fn blob_id(bytes: &[u8]) -> Result<String> {
    hash(bytes, ObjectFormat::Sha1)
}

/// Whether `id`, whole or shortened, names these bytes in a SHA-1 or a SHA-256 repository.
pub fn names_blob(id: &str, bytes: &[u8]) -> Result<bool> {
    Ok(blob_id(bytes)?.starts_with(id) || hash(bytes, ObjectFormat::Sha256)?.starts_with(id))
}

fn hash(bytes: &[u8], format: ObjectFormat) -> Result<String> {
    Ok(Oid::hash_object_ext(ObjectType::Blob, bytes, format)
        .map_err(failure)?
        .to_string())
}

/// Leaves out libgit2's header, since a buffer has no mode and cannot be absent.
fn body(old: &[u8], new: &[u8], options: &mut DiffOptions, first_line: &[u8]) -> Result<Vec<u8>> {
    let text = Patch::from_buffers(old, None, new, None, Some(options))
        .and_then(|mut patch| patch.to_buf());
    let text = text.map_err(failure)?;
    let header = text
        .split_inclusive(|byte| *byte == b'\n')
        .take_while(|line| !line.starts_with(first_line));
    Ok(text[header.map(<[u8]>::len).sum()..].to_vec())
}

fn failure(error: git2::Error) -> Error {
    Error::failed(format!("could not compare two files: {}", error.message()))
}
