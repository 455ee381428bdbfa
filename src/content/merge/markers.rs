//! Conflict markers, in git's diff3 style.

use std::collections::HashMap;

use super::{Conflict, Three};
use crate::base::text;
use crate::content::tree::File;

pub const OURS: &str = "<<<<<<< yours";
pub const BASE: &str = "||||||| base";
pub const DIVIDER: &str = "=======";
pub const THEIRS: &str = ">>>>>>> upstream";

pub(super) fn around(texts: Three<&str>) -> String {
    let mut out = String::new();
    for (marker, text) in [
        (OURS, texts.ours),
        (BASE, texts.base),
        (DIVIDER, texts.theirs),
        (THEIRS, ""),
    ] {
        out.extend([marker, "\n", text]);
        if !out.ends_with('\n') {
            out.push('\n');
        }
    }
    out
}

/// Whether `resolved` holds a marker line more often than the conflict's sides account for.
pub fn has_leftover_markers(resolved: &File, conflict: &Conflict) -> bool {
    let held = [&conflict.base, &conflict.ours, &conflict.theirs]
        .map(|file| file.as_ref().map(count_markers));
    count_markers(resolved).into_iter().any(|(line, found)| {
        let [base, ours, theirs] = held
            .each_ref()
            .map(|held| *held.as_ref().and_then(|h| h.get(line)).unwrap_or(&0));
        found
            > (ours + theirs)
                .saturating_sub(base)
                .max(base)
                .max(ours)
                .max(theirs)
    })
}

fn count_markers(file: &File) -> HashMap<&str, usize> {
    let mut counts = HashMap::new();
    for line in text::without_bom(file.text().unwrap_or_default())
        .lines()
        .map(str::trim)
    {
        let sign = line.split(' ').next().unwrap_or_default();
        if line == DIVIDER
            || [OURS, BASE, THEIRS]
                .iter()
                .any(|marker| sign == &marker[..DIVIDER.len()])
        {
            *counts.entry(line).or_default() += 1;
        }
    }
    counts
}
