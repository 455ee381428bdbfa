//! Two measures of a copy against an upstream version: whether it is a copy at all, and how much the
//! user must have done to it.

use std::collections::HashMap;
use std::iter::{Sum, once};

use crate::content::frontmatter::Document;
use crate::content::similarity::{self, Fingerprint};
use crate::content::tree::{Change, File, SKILL_FILE, Tree};

/// The weights are in words. Anyone might delete a passage, however long, but nobody types upstream's
/// sentence by chance. So text that a version lacks counts word by word, and a cut counts once.
pub const CUT: usize = 2;
const MODE: usize = 1;
const FILE_NAME: usize = 4;
const BINARY: usize = 50;

/// Two texts written apart on one subject stay well under this likeness.
const RELATED_AT: f64 = 0.3;
/// A copy may also be cut down or much extended: it then holds this much of the original, or the reverse.
const CONTAINED_AT: f64 = 0.8;
pub const SENTENCE_PAIRS: usize = 10;

/// The lesser is the likelier base.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Distance {
    pub effort: usize,
    /// The version's lines that the copy lacks. Of two versions otherwise as near, the one with
    /// fewer is safer: a later addition that was taken for a deletion would stay out for good, unseen.
    dropped: usize,
    files: usize,
}

impl Distance {
    /// `unread` are the copy's litter and secret-like files. They are no edit, but one that a version
    /// ships speaks for that version, whatever the user has filled in.
    pub fn between(version: &Tree, copy: &Tree, unread: &[String]) -> Self {
        let strays = unread.iter().filter(|file| !version.contains(file)).count();
        let of_change = |change: Change| match Self::of_change(change) {
            whole if unread.iter().any(|file| file == change.path) => Self {
                effort: CUT,
                ..whole
            },
            whole => whole,
        };
        version
            .changes(copy)
            .into_iter()
            .map(of_change)
            .chain([Self {
                effort: FILE_NAME * strays,
                ..Self::default()
            }])
            .sum()
    }

    pub fn is_none(self) -> bool {
        self.files == 0
    }

    fn of_change(Change { before, after, .. }: Change) -> Self {
        let (effort, dropped) = match (before, after) {
            (Some(old), Some(new)) if old.same_bytes(new) => (MODE, 0),
            (old, None) => (
                CUT,
                old.and_then(File::text)
                    .map_or(1, |text| text.lines().count()),
            ),
            (old, Some(new)) => match new.text() {
                Some(new) => of_texts(old.and_then(File::text).unwrap_or_default(), new),
                None => (BINARY, 0),
            },
        };
        Self {
            effort: effort + FILE_NAME * usize::from(before.is_none()),
            dropped,
            files: 1,
        }
    }
}

impl Sum for Distance {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |a, b| Self {
            effort: a.effort + b.effort,
            dropped: a.dropped + b.dropped,
            files: a.files + b.files,
        })
    }
}

/// Effort and dropped lines. It counts rather than aligns, so it takes linear time.
fn of_texts(old: &str, new: &str) -> (usize, usize) {
    let (gone, typed) = unshared(old.lines(), new.lines());
    let words = |lines: &[&'_ str]| -> Vec<(String, String)> {
        let pairs = lines.iter().flat_map(|line| neighbours(line.split(' ')));
        pairs.map(|(a, b)| (a.to_owned(), b.to_owned())).collect()
    };
    let new_words = unshared(words(&gone).into_iter(), words(&typed).into_iter())
        .1
        .len();
    let filled = |text| neighbours(str::lines(text).filter(|line| !line.trim().is_empty()));
    let seams = unshared(filled(old), filled(new)).1.len();
    (new_words + CUT * seams, gone.len())
}

/// Each item with the next; the start and the end count as empty items.
fn neighbours<'a>(
    items: impl Iterator<Item = &'a str> + Clone,
) -> impl Iterator<Item = (&'a str, &'a str)> {
    once("").chain(items.clone()).zip(items.chain(once("")))
}

/// What only `old` has and what only `new` has, repeats counted.
fn unshared<T: std::hash::Hash + Eq + Clone>(
    old: impl Iterator<Item = T>,
    new: impl Iterator<Item = T>,
) -> (Vec<T>, Vec<T>) {
    let mut counts: HashMap<T, isize> = HashMap::new();
    old.for_each(|item| *counts.entry(item).or_default() += 1);
    new.for_each(|item| *counts.entry(item).or_default() -= 1);
    let side = |sign: isize| {
        let repeated = counts
            .iter()
            .map(|(item, count)| std::iter::repeat_n(item.clone(), (count * sign).max(0) as usize));
        repeated.flatten().collect()
    };
    (side(1), side(-1))
}

/// The pairs of consecutive words in a skill's description and body.
pub fn wording(text: &str) -> Fingerprint {
    let Some(document) = Document::parse(text) else {
        return Fingerprint::new(similarity::pairs(text));
    };
    let description = document.string("description").unwrap_or_default();
    Fingerprint::new(similarity::pairs(&description).chain(similarity::pairs(document.body)))
}

/// The file by which a skill is known, since unrelated skills share licences and scripts. An agent or
/// a command is its only file.
pub fn main_text(tree: &Tree) -> Option<&str> {
    match tree.paths().next() {
        Some(only) if tree.len() == 1 => tree.text(only),
        _ => tree.text(SKILL_FILE),
    }
}

pub fn declared_name(text: &str) -> Option<String> {
    Document::parse(text)?.string("name")
}

/// A folder that is not a skill counts whole.
pub fn wording_of_tree(tree: &Tree) -> Fingerprint {
    main_text(tree).map_or_else(
        || Fingerprint::of(tree.iter().map(|(_, file)| file)),
        wording,
    )
}

/// How many word pairs two wordings share, and how many each has.
#[derive(Clone, Copy, Debug)]
pub struct Overlap {
    pub shared: usize,
    pub sizes: [usize; 2],
}

impl Overlap {
    pub fn between(a: &Fingerprint, b: &Fingerprint) -> Self {
        Self {
            shared: a.shared(b),
            sizes: [a.size(), b.size()],
        }
    }

    /// From 0 to 1.
    pub fn likeness(self) -> f64 {
        2.0 * self.shared as f64 / (self.sizes[0] + self.sizes[1]).max(1) as f64
    }

    /// Whether most of the shorter text is in the longer.
    pub fn is_contained(self) -> bool {
        self.shared as f64 >= CONTAINED_AT * self.sizes[0].min(self.sizes[1]) as f64
    }

    pub fn is_related(self) -> bool {
        self.likeness() >= RELATED_AT || (self.shared >= SENTENCE_PAIRS && self.is_contained())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nearest(copy: &str, versions: &[&str]) -> usize {
        let distance = |text: &str| {
            Distance::between(&Tree::from([("a", text)]), &Tree::from([("a", copy)]), &[])
        };
        (0..versions.len())
            .min_by_key(|index| distance(versions[*index]))
            .unwrap()
    }

    #[test]
    fn one_word_of_a_later_version_outweighs_a_long_deletion() {
        let long =
            "A long passage that came later.\nIt goes on for a while.\nAnd then some more.\n";
        let versions = [
            "Read it.\nMiddle.\nEnd.\n",
            &format!("Skim it.\nMiddle.\n{long}End.\n"),
        ];
        assert_eq!(nearest("Skim it.\nMiddle.\nEnd.\n", &versions), 1);
    }

    #[test]
    fn a_later_addition_is_not_taken_for_a_deletion() {
        assert_eq!(
            nearest(
                "One.\nMine.\nEnd.\n",
                &["One.\nTwo.\nLater.\nEnd.\n", "One.\nTwo.\nEnd.\n"]
            ),
            1
        );
    }

    #[test]
    fn an_edited_line_still_tells_the_versions_apart() {
        let versions = ["Run the slow tests first.\n", "Run the fast tests first.\n"];
        assert_eq!(nearest("Run the fast tests first, always.\n", &versions), 1);
    }

    #[test]
    fn the_order_of_lines_counts() {
        assert_eq!(nearest("b\na\nc\nmine\n", &["a\nb\nc\n", "b\na\nc\n"]), 1);
    }
}
