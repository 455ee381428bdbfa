//! Writes git diffs.

use super::git_diff;
use super::lines::{self, Reader};
use super::names::{ABSENT, quote};
use super::{head, hunk};
use crate::base::path;
use crate::base::text::Ending;
use crate::content::tree::{File, FileChange, Mode, Tree};
use crate::{Error, Result};

/// Comparing lines takes more than linear time, so a longer file is treated as a binary.
const DIFFED_LINES: usize = 200_000;
const SHORT_ID: usize = 12;

/// A git diff with `prefix/` before each path.
pub fn unified(before: &Tree, after: &Tree, prefix: &str) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    for change in before.changes(after) {
        out.extend(section(
            &path::join(prefix.trim_matches('/'), change.path),
            change,
            text_hunks(change)?,
        )?);
    }
    Ok(out)
}

/// `text`, our notes and the diff, in a form that survives a change of its line endings.
pub fn patch_file(text: &str, before: &Tree, after: &Tree) -> Result<Vec<u8>> {
    after.check()?;
    let mut top = if text.is_empty() {
        String::new()
    } else {
        format!("{text}\n\n")
    };
    top.extend([head::END_NOTE, "\n"]);
    let mut body = Vec::new();
    for change in before.changes(after) {
        let mut hunks = text_hunks(change)?;
        if let Some(text) = &hunks {
            match ending_that_replays(text, change) {
                Some(ending) if ending == Ending::usual(bytes(change.before)) => {}
                Some(ending) => top.push_str(&head::ending_note(ending, change.path)),
                None => hunks = None,
            }
        }
        body.extend(section(change.path, change, hunks)?);
    }
    if body.is_empty() {
        return Err(Error::failed("there is no change to put in a patch"));
    }
    Ok([top.as_bytes(), &body, head::END.as_bytes(), b"\n"].concat())
}

pub fn is_too_long(text: &[u8]) -> bool {
    lines::split(text).nth(DIFFED_LINES).is_some()
}

fn bytes(file: Option<&File>) -> &[u8] {
    file.map_or(&[], File::bytes)
}

/// `None` if the change must be written as a binary.
fn text_hunks(change: FileChange) -> Result<Option<Vec<u8>>> {
    let (old, new) = (bytes(change.before), bytes(change.after));
    if old == new {
        return Ok(Some(Vec::new()));
    }
    let mut files = change.before.iter().chain(&change.after);
    files
        .all(|file| file.text().is_some() && !is_too_long(file.bytes()))
        .then(|| git_diff::text_hunks(old, new))
        .transpose()
}

/// The ending that the added lines need to give the new file exactly, if one serves for them all.
fn ending_that_replays(hunks: &[u8], change: FileChange) -> Option<Ending> {
    let (old, new) = (bytes(change.before), bytes(change.after));
    if hunks.is_empty() {
        return Some(Ending::usual(old));
    }
    let hunks = hunk::read_all(&mut Reader::new(hunks)).ok()?;
    let replays = |ending: &Ending| {
        hunk::apply(&hunks, old, Some(*ending)).is_ok_and(|replayed| replayed == new)
    };
    [Ending::usual(old), Ending::Lf, Ending::Crlf]
        .into_iter()
        .find(replays)
}

fn section(path: &str, change: FileChange, text_hunks: Option<Vec<u8>>) -> Result<Vec<u8>> {
    let mode = |file: &File| match file.mode {
        Mode::Plain => Ok("100644"),
        Mode::Executable => Ok("100755"),
        Mode::Link => Err(Error::failed(format!(
            "`{}` is a symlink, which a patch cannot hold",
            change.path
        ))
        .hint("replace the link with a copy of its file, or leave it out of the patch")),
    };
    let (a, b) = (quote(&format!("a/{path}")), quote(&format!("b/{path}")));
    let mut header = format!("diff --git {a} {b}\n");
    let mut kept_mode = String::new();
    match (
        change.before.map(mode).transpose()?,
        change.after.map(mode).transpose()?,
    ) {
        (Some(old), Some(new)) if old == new => kept_mode = format!(" {old}"),
        (Some(old), Some(new)) => header += &format!("old mode {old}\nnew mode {new}\n"),
        (Some(old), None) => header += &format!("deleted file mode {old}\n"),
        (None, new) => header += &format!("new file mode {}\n", new.unwrap_or_default()),
    }
    if change
        .before
        .zip(change.after)
        .is_some_and(|(old, new)| old.same_bytes(new))
    {
        return Ok(header.into_bytes());
    }
    // Git applies a binary hunk only under whole ids.
    let digits = if text_hunks.is_some() { SHORT_ID } else { 40 };
    let id = |file: Option<&File>| {
        file.map_or_else(
            || Ok("0".repeat(digits)),
            |file| git_diff::blob_id(file.bytes()),
        )
    };
    header += &format!(
        "index {:.digits$}..{:.digits$}{kept_mode}\n",
        id(change.before)?,
        id(change.after)?
    );
    if text_hunks.as_ref().is_some_and(|hunks| !hunks.is_empty()) {
        header += &format!(
            "--- {}\n+++ {}\n",
            change.before.map_or(ABSENT, |_| &a),
            change.after.map_or(ABSENT, |_| &b)
        );
    }
    let hunks = text_hunks.map_or_else(
        || git_diff::binary_hunks(bytes(change.before), bytes(change.after)),
        Ok,
    )?;
    Ok([header.into_bytes(), hunks].concat())
}
