//! Finds added lines whose meaning the other side's new heading or code fence has changed.

use std::collections::{HashMap, HashSet};

use super::blocks::{self, Block, Kind};
use super::{Three, edits};
use crate::content::similarity::words;

/// The lines that one side added, and that `merged` has in code or under a heading of the other side's making.
pub(super) fn captured_lines<'a>(texts: Three<&'a str>, merged: &'a str) -> Vec<&'a str> {
    let (Three { base, ours, theirs }, merged) = (texts.map(lines), lines(merged));
    let known = || placed(&ours).chain(placed(&theirs));
    let in_code: HashSet<&str> = known()
        .filter(|(line, _)| line.kind == Kind::Code)
        .map(|(line, _)| line.text)
        .collect();
    let under: HashSet<_> = known()
        .map(|(line, heading)| (line.text, heading))
        .collect();
    // Of any kind: a heading that a broken fence hid is not new once the fence is mended.
    let (in_base, in_merged) = (wording(&base), wording(&merged));
    let mut found = Vec::new();
    for side in [&ours, &theirs] {
        let (added, own) = (added(&base, side), wording(side));
        for (line, heading) in placed(&merged) {
            let Some(old_heading) = added.get(line.text) else {
                continue;
            };
            let is_fenced = line.kind == Kind::Code && !in_code.contains(line.text);
            let is_rehomed = line.kind != Kind::Heading
                && heading.is_some_and(|new| !in_base.contains(new) && !own.contains(new))
                && old_heading.is_some_and(|old| in_merged.contains(old))
                && !under.contains(&(line.text, heading));
            found.extend((is_fenced || is_rehomed).then_some(line.text));
        }
    }
    found
}

/// Trimmed, and without the blank ones.
fn lines(text: &str) -> Vec<Block<'_>> {
    let blocks = blocks::of_markdown(text).into_iter();
    let lines = blocks.flat_map(|block| {
        block.text.lines().map(move |line| Block {
            text: line.trim(),
            ..block
        })
    });
    lines.filter(|line| !line.text.is_empty()).collect()
}

fn wording<'a>(lines: &[Block<'a>]) -> HashSet<&'a str> {
    lines.iter().map(|line| line.text).collect()
}

/// Each line with the nearest heading.
fn placed<'a>(lines: &[Block<'a>]) -> impl Iterator<Item = (Block<'a>, Option<&'a str>)> {
    lines.iter().scan(None, |heading, line| {
        if line.kind == Kind::Heading {
            *heading = Some(line.text);
        }
        Some((*line, *heading))
    })
}

/// The new lines and their headings. A line that mostly rewords the old text belongs wherever that went.
fn added<'a>(base: &[Block<'a>], side: &[Block<'a>]) -> HashMap<&'a str, Option<&'a str>> {
    let (places, mut added) = (Vec::from_iter(placed(side)), HashMap::new());
    for edit in edits::diff(base, side) {
        let old: HashSet<&str> = base[edit.old.clone()]
            .iter()
            .flat_map(|line| words(line.text))
            .collect();
        let is_new =
            |text| 2 * words(text).filter(|word| old.contains(word)).count() < words(text).count();
        let new = places[edit.new.clone()]
            .iter()
            .filter(|(line, _)| is_new(line.text));
        added.extend(new.map(|(line, heading)| (line.text, *heading)));
    }
    added
}
