//! Finds the files that one side renamed and the other side changed.

use std::collections::{BTreeMap, BTreeSet};

use super::Three;
use crate::content::similarity::{self, Fingerprint};
use crate::content::tree::{File, Tree};

const ALIKE: f64 = 0.6;
/// A file needs this many words, or bytes, to be known by its content.
const TELLING_WORDS: usize = 10;
const TELLING_BYTES: usize = 100;
/// Word pairs to compare per side. Past this, only files with unchanged bytes are followed.
const WORK: usize = 20_000_000;

/// Each such file's three paths. No path is in two of them.
pub(super) fn find(trees: Three<&Tree>) -> Vec<Three<&str>> {
    let ours = renames(trees.base, trees.ours, trees.theirs);
    let theirs = renames(trees.base, trees.theirs, trees.ours);
    let sources: BTreeSet<&str> = ours.keys().chain(theirs.keys()).copied().collect();
    sources
        .into_iter()
        .map(|base| Three {
            base,
            ours: ours.get(base).unwrap_or(&base),
            theirs: theirs.get(base).unwrap_or(&base),
        })
        .filter(|paths| {
            let taken = |path, other: &Tree| path != paths.base && other.contains(path);
            paths.ours == paths.theirs
                || !(taken(paths.ours, trees.theirs) || taken(paths.theirs, trees.ours))
        })
        .collect()
}

/// Old path to new path, for the files that `side` renamed and `other` did not leave alone.
fn renames<'a>(base: &'a Tree, side: &'a Tree, other: &Tree) -> BTreeMap<&'a str, &'a str> {
    let matters = |path: &str| other.get(path) != base.get(path);
    if !base
        .paths()
        .any(|path| !side.contains(path) && matters(path))
    {
        return BTreeMap::new();
    }
    let mut found = renamed(base, side);
    found.retain(|path, _| matters(path));
    found
}

/// Old path to new path, for the files that `side` renamed.
pub fn renamed<'a>(base: &'a Tree, side: &'a Tree) -> BTreeMap<&'a str, &'a str> {
    let gone: Vec<_> = base
        .iter()
        .filter(|(path, file)| !side.contains(path) && !is_trivial(file))
        .collect();
    let new: Vec<_> = side
        .iter()
        .filter(|(path, file)| !base.contains(path) && !is_trivial(file))
        .collect();

    let mut by_digest: BTreeMap<_, (Vec<&str>, Vec<&str>)> = BTreeMap::new();
    for (path, file) in &gone {
        by_digest.entry(file.digest()).or_default().0.push(path);
    }
    for (path, file) in &new {
        by_digest.entry(file.digest()).or_default().1.push(path);
    }
    let mut found = BTreeMap::new();
    for (from, to) in by_digest.values() {
        if let ([from], [to]) = (&from[..], &to[..]) {
            found.insert(*from, *to);
        }
    }

    let targets: BTreeSet<&str> = found.values().copied().collect();
    let gone = gone
        .into_iter()
        .filter(|(path, _)| !found.contains_key(path));
    let new = new.into_iter().filter(|(path, _)| !targets.contains(path));
    let print = |(path, file)| (path, Fingerprint::of([file]));
    found.extend(alike_pairs(
        &gone.map(print).collect::<Vec<_>>(),
        &new.map(print).collect::<Vec<_>>(),
    ));
    found
}

/// Whether unrelated files may well have this content, as with a marker file or a script's first lines.
fn is_trivial(file: &File) -> bool {
    match file.text() {
        Some(text) => {
            similarity::words(text).nth(TELLING_WORDS - 1).is_none()
                && text.trim().len() < TELLING_BYTES
        }
        None => file.bytes().len() < TELLING_BYTES,
    }
}

/// The pairs in which each file is alike to the other and to no third.
fn alike_pairs<'a>(
    gone: &[(&'a str, Fingerprint)],
    new: &[(&'a str, Fingerprint)],
) -> Vec<(&'a str, &'a str)> {
    if gone
        .iter()
        .map(|(_, print)| print.size() + 1)
        .sum::<usize>()
        .saturating_mul(new.len())
        > WORK
    {
        return Vec::new();
    }
    let mut claims = vec![0; new.len()];
    let mut pairs = Vec::new();
    for (from, print) in gone {
        let alike: Vec<usize> = (0..new.len())
            .filter(|&i| print.likeness(&new[i].1) >= ALIKE)
            .collect();
        alike.iter().for_each(|&i| claims[i] += 1);
        if let [only] = alike[..] {
            pairs.push((*from, only));
        }
    }
    pairs
        .into_iter()
        .filter(|&(_, i)| claims[i] == 1)
        .map(|(from, i)| (from, new[i].0))
        .collect()
}
