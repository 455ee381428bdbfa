//! Patch files: a reason, and a diff that `git apply` reads.
//!
//! The line endings of a patch file are transport, not content, because checkouts and editors change
//! them. So lines are compared without their endings, and added lines take those of their file.

mod apply;
mod binary;
pub mod git_diff;
mod head;
mod hunk;
mod lines;
mod names;
mod parse;
mod stats;
#[cfg(test)]
mod tests;
mod write;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use stats::{ChangeKind, FileStat, stats};
pub use write::{is_too_long, unified};

use crate::base::document;
use crate::base::limits;
use crate::content::tree::{Digest, Tree};
use crate::{Error, Result};

/// The number that a patch's file name starts with.
pub fn number_of(file_name: &str) -> Option<u32> {
    head::split_name(file_name).0
}

/// A patch that has been read whole and found sound. Clones share it.
#[derive(Clone, Debug)]
pub struct Patch(Arc<ParsedPatch>);

#[derive(Debug)]
struct ParsedPatch {
    file_name: String,
    bytes: Vec<u8>,
    reason: String,
    parsed: parse::Parsed,
}

impl Patch {
    /// Reads our own patches and those of `git diff`, `git format-patch` and `diff -ruN`.
    pub fn parse(file_name: &str, bytes: &[u8]) -> Result<Self> {
        limits::check_size(file_name, bytes.len() as u64, limits::PATCH_BYTES)?;
        document::refuse_utf16(bytes, "it").map_err(|error| error.about(file_name))?;
        let parsed = parse::parse(bytes).map_err(|error| error.about(file_name))?;
        let reason = parsed
            .head
            .reason()
            .unwrap_or_else(|| head::reason_from_name(file_name));
        Ok(Self(Arc::new(ParsedPatch {
            file_name: file_name.to_owned(),
            bytes: bytes.to_vec(),
            reason,
            parsed,
        })))
    }

    /// The patch from `before` to `after`, proven to replay exactly.
    pub fn create(number: u32, reason: &str, before: &Tree, after: &Tree) -> Result<Self> {
        Self::proven(
            &format!("{number:04}-{}.patch", head::slug(reason)),
            &head::quote(reason),
            before,
            after,
        )
    }

    /// This patch's name and text over a new diff.
    pub fn rewritten(&self, before: &Tree, after: &Tree) -> Result<Self> {
        Self::proven(self.file_name(), self.0.parsed.head.text(), before, after)
    }

    fn proven(file_name: &str, text: &str, before: &Tree, after: &Tree) -> Result<Self> {
        let bytes = write::patch_file(text, before, after)?;
        limits::check_size(file_name, bytes.len() as u64, limits::PATCH_BYTES).map_err(
            |error| {
                error.hint("save fewer files in one patch, or leave the largest as an unsaved edit")
            },
        )?;
        let patch = Self::parse(file_name, &bytes)?;
        if patch.apply(before)? != *after {
            return Err(Error::failed(format!(
                "{file_name} would not replay to the same files"
            )));
        }
        Ok(patch)
    }

    pub fn file_name(&self) -> &str {
        &self.0.file_name
    }

    pub fn number(&self) -> Option<u32> {
        number_of(self.file_name())
    }

    /// The text on top, or a mail's subject and body, or else words from the file name.
    pub fn reason(&self) -> &str {
        &self.0.reason
    }

    pub fn title(&self) -> &str {
        self.reason().lines().next().unwrap_or_default()
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0.bytes
    }

    /// Blind to CRLF, a byte-order mark, trailing blank lines, and the space of a blank context line.
    pub fn digest(&self) -> Digest {
        let mut text = Vec::with_capacity(self.bytes().len());
        let mut end = 0;
        for line in lines::Reader::new(self.bytes()) {
            if line != b" " {
                text.extend(line);
            }
            text.push(b'\n');
            if !line.trim_ascii().is_empty() {
                end = text.len();
            }
        }
        Digest::of(&text[..end])
    }

    /// Every path that the patch reads or writes, in order.
    pub fn paths(&self) -> Vec<&str> {
        let files = self.0.parsed.commits.iter().flatten();
        let paths: BTreeSet<&str> = files
            .flat_map(|file| [file.path.as_str(), file.source.as_str()])
            .collect();
        paths.into_iter().collect()
    }

    /// All or nothing. A hunk moves from its line only if it matches in exactly one place.
    pub fn apply(&self, tree: &Tree) -> Result<Tree> {
        apply::apply(&self.0.parsed.commits, tree).map_err(|error| error.about(self.file_name()))
    }
}
