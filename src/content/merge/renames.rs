//! Finds the files that one side renamed and the other side changed.

use std::collections::{BTreeMap, BTreeSet};

use super::Three;
use crate::content::similarity::Fingerprint;
use crate::content::tree::Tree;

const ALIKE: f64 = 0.6;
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
    let gone: Vec<_> = base
        .iter()
        .filter(|(path, _)| !side.contains(path))
        .collect();
    let matters = |path: &str| other.get(path) != base.get(path);
    if !gone.iter().any(|(path, _)| matters(path)) {
        return BTreeMap::new();
    }
    let new: Vec<_> = side
        .iter()
        .filter(|(path, _)| !base.contains(path))
        .collect();

    let mut by_digest: BTreeMap<_, (Vec<&str>, Vec<&str>)> = BTreeMap::new();
    for (path, file) in gone.iter().filter(|(_, file)| !file.bytes().is_empty()) {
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
    found.retain(|path, _| matters(path));
    found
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
