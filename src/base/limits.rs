//! Bounds on untrusted input, far above real use. `docs/formats.md` lists them for users.

use crate::{Error, Result};

const MIB: u64 = 1024 * 1024;

pub const FILE_BYTES: u64 = 64 * MIB;
pub const SKILL_BYTES: u64 = 128 * MIB;
pub const SKILL_FILES: usize = 10_000;
pub const PATH_DEPTH: usize = 32;
/// A manifest, lock, catalog or another tool's record.
pub const DOCUMENT_BYTES: u64 = 16 * MIB;
/// A patch is read, stored and swapped like any other file.
pub const PATCH_BYTES: u64 = FILE_BYTES;
/// A longer file can be patched only as a binary, which is how our own patches hold it.
pub const PATCHED_LINES: usize = 1_000_000;
/// A longer frontmatter field is kept as text and never parsed as YAML.
pub const YAML_FIELD_BYTES: usize = 64 * 1024;
/// The files and folders of one listing of an upstream, and how deep they nest.
pub const REPOSITORY_ENTRIES: usize = 500_000;
pub const REPOSITORY_DEPTH: usize = 256;
/// One download from an upstream, and any one object in it.
pub const PACK_BYTES: u64 = 2048 * MIB;
pub const PACKED_OBJECT_BYTES: u64 = 128 * MIB;
/// An archive as it is downloaded, what it or a site holds, and how many files and folders that is.
pub const ARCHIVE_BYTES: u64 = 256 * MIB;
pub const UNPACKED_BYTES: u64 = 512 * MIB;
pub const ARCHIVE_ENTRIES: usize = 100_000;
/// An npm registry's document about one package.
pub const PACKUMENT_BYTES: u64 = 128 * MIB;
/// A larger file that both sides changed is a conflict as a whole.
pub const MERGE_BYTES: usize = 8 * 1024 * 1024;
pub const MERGE_LINES: usize = 50_000;
/// Larger Markdown gets only the line merge.
pub const PROSE_MERGE_BYTES: usize = 512 * 1024;
pub const PROSE_MERGE_LINES: usize = 10_000;
/// A longer passage that both sides changed is not compared word by word.
pub const PASSAGE_MERGE_BYTES: usize = 32 * 1024;

pub fn check_size(what: impl std::fmt::Display, bytes: u64, limit: u64) -> Result<()> {
    if bytes > limit {
        return Err(Error::failed(format!(
            "{what} is larger than the limit of {} MiB",
            limit / MIB
        )));
    }
    Ok(())
}

/// Counts a skill's files before they are read, so that an oversized one is refused unread.
#[derive(Default)]
pub struct Budget {
    files: usize,
    bytes: u64,
}

impl Budget {
    pub fn spend(&mut self, path: &str, bytes: u64) -> Result<()> {
        check_size(path, bytes, FILE_BYTES)?;
        self.files += 1;
        self.bytes += bytes;
        if self.files > SKILL_FILES {
            return Err(Error::failed(format!(
                "the folder holds more than the limit of {SKILL_FILES} files"
            )));
        }
        check_size("the folder", self.bytes, SKILL_BYTES)
    }
}
