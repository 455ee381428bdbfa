//! How much each file changed.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use schemars::JsonSchema;
use serde::Serialize;

use super::git_diff;
use crate::base::text;
use crate::content::tree::{File, FileChange, Tree};

/// The changes to a longer file are estimated, since comparing lines takes more than linear time.
const EXACT_LINES: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ChangeKind {
    Added,
    Deleted,
    Modified,
    /// Only the executable bit changed.
    Mode,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct FileStat {
    pub path: String,
    pub change: ChangeKind,
    pub added: usize,
    pub removed: usize,
    pub binary: bool,
}

/// One entry for each file that differs. Line endings alone count no lines.
pub fn stats(before: &Tree, after: &Tree) -> Vec<FileStat> {
    before.changes(after).into_iter().map(stat).collect()
}

fn stat(
    FileChange {
        path,
        before,
        after,
    }: FileChange,
) -> FileStat {
    let change = match (before, after) {
        (None, _) => ChangeKind::Added,
        (_, None) => ChangeKind::Deleted,
        (Some(old), Some(new)) if old.same_bytes(new) => ChangeKind::Mode,
        _ => ChangeKind::Modified,
    };
    let texts = before
        .map_or(Some(""), File::text)
        .zip(after.map_or(Some(""), File::text));
    let (added, removed) = texts.map_or((0, 0), |(old, new)| {
        count(&text::to_lf(old), &text::to_lf(new))
    });
    FileStat {
        path: path.to_owned(),
        change,
        added,
        removed,
        binary: texts.is_none(),
    }
}

fn count(old: &str, new: &str) -> (usize, usize) {
    if old.is_empty() || new.is_empty() {
        return (new.lines().count(), old.lines().count());
    }
    if [old, new]
        .iter()
        .any(|text| text.lines().nth(EXACT_LINES).is_some())
    {
        return estimate(old, new);
    }
    git_diff::count_lines(old.as_bytes(), new.as_bytes()).unwrap_or_else(|_| estimate(old, new))
}

/// Counts in linear time and fixed memory by ignoring the order of the lines, so it can fall short.
fn estimate(old: &str, new: &str) -> (usize, usize) {
    let mut gains = vec![0_isize; 1 << 20];
    for (text, step) in [(old, -1), (new, 1)] {
        for line in text.split_inclusive('\n') {
            let slot =
                BuildHasherDefault::<DefaultHasher>::new().hash_one(line) as usize % gains.len();
            gains[slot] += step;
        }
    }
    let total = |sign| {
        gains
            .iter()
            .filter(|gain| gain.signum() == sign)
            .map(|gain| gain.unsigned_abs())
            .sum()
    };
    (total(1), total(-1))
}
