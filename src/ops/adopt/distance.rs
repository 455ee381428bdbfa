//! Two measures of a copy against an upstream version: whether it is a copy at all, and how much the
//! user must have done to it.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use crate::content::frontmatter::Document;
use crate::content::similarity::{self, Fingerprint};
use crate::content::tree::{File, FileChange, SKILL_FILE, Tree};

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
    /// Formatting does not count, since a formatter's changes say nothing of the version.
    pub effort: usize,
    /// The copy's lines that the version does not have byte for byte.
    pub new_lines: usize,
    /// The version's words that the copy lacks. Of two versions otherwise as near, the one with fewer
    /// is safer: a later addition that was taken for a deletion would stay out for good, unseen.
    pub dropped_words: usize,
    files: usize,
}

/// A copy against one version.
#[derive(Clone, Debug, Default)]
pub struct Comparison {
    pub distance: Distance,
    /// Each file that differs, and whether the copy has other text in place of the version's.
    pub differing: BTreeMap<String, bool>,
}

impl Comparison {
    /// `unread` are the copy's litter and secret-like files. They are no edit, but one that a version
    /// ships speaks for that version, whatever the user has filled in.
    pub fn between(version: &Tree, copy: &Tree, unread: &[String]) -> Self {
        let mut all = Self::default();
        all.distance.effort =
            FILE_NAME * unread.iter().filter(|file| !version.contains(file)).count();
        for change in version.changes(copy) {
            let mut one = Distance::of_change(change);
            if unread.iter().any(|file| file == change.path) {
                one.effort = CUT;
            }
            all.distance.effort += one.effort;
            all.distance.new_lines += one.new_lines;
            all.distance.dropped_words += one.dropped_words;
            all.distance.files += 1;
            let is_rewritten = one.new_lines > 0 && one.dropped_words > 0;
            all.differing.insert(change.path.to_owned(), is_rewritten);
        }
        all
    }
}

impl Distance {
    pub fn is_none(self) -> bool {
        self.files == 0
    }

    fn of_change(FileChange { before, after, .. }: FileChange) -> Self {
        let old = before.and_then(File::text).unwrap_or_default();
        let of_effort = |effort| Self {
            effort,
            ..Self::default()
        };
        let mut distance = match after {
            None => Self {
                dropped_words: similarity::words(old).count(),
                ..of_effort(CUT)
            },
            Some(new) if before.is_some_and(|old| old.same_bytes(new)) => of_effort(MODE),
            Some(new) => new
                .text()
                .map_or(of_effort(BINARY), |new| Self::of_texts(old, new)),
        };
        if before.is_none() {
            distance.effort += FILE_NAME;
        }
        distance
    }

    /// Counts rather than aligns, so it takes linear time.
    pub fn of_texts(old: &str, new: &str) -> Self {
        let typed = only_in(new.lines(), old.lines());
        let gone = only_in(old.lines(), new.lines());
        let pairs =
            |lines: &[&str]| Vec::from_iter(lines.iter().flat_map(|line| similarity::pairs(line)));
        let [typed_pairs, gone_pairs] = [pairs(&typed), pairs(&gone)];
        let seams = only_in(line_pairs(new), line_pairs(old)).len();
        Self {
            effort: only_in(&typed_pairs, &gone_pairs).len() + CUT * seams,
            new_lines: typed.len(),
            dropped_words: only_in(&gone_pairs, &typed_pairs).len(),
            files: 1,
        }
    }
}

/// Each line that has words with the next, as hashes of their letters and digits. The start and the
/// end count as lines.
fn line_pairs(text: &str) -> impl Iterator<Item = (u64, u64)> {
    let hash = |line: &str| {
        let letters = line
            .bytes()
            .filter(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii());
        letters.fold(0_u64, |hash, byte| {
            hash.wrapping_mul(257).wrapping_add(byte.into())
        })
    };
    let hashes = text.lines().map(hash).filter(|hash| *hash != 0).chain([0]);
    hashes.scan(0, |previous, hash| {
        Some((std::mem::replace(previous, hash), hash))
    })
}

/// The `items` that `others` lacks, repeats counted.
fn only_in<T: Hash + Eq>(
    items: impl IntoIterator<Item = T>,
    others: impl IntoIterator<Item = T>,
) -> Vec<T> {
    let mut counts: HashMap<T, usize> = HashMap::new();
    for other in others {
        *counts.entry(other).or_default() += 1;
    }
    let mut only = Vec::new();
    for item in items {
        match counts.get_mut(&item) {
            Some(count) if *count > 0 => *count -= 1,
            _ => only.push(item),
        }
    }
    only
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
        let distance = |text: &str| Distance::of_texts(text, copy);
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
    fn a_formatters_changes_do_not_speak_for_a_later_version() {
        let versions = [
            "* Run  it.\n",
            "* Run  it.\n\n- Run it.\nThen do much more.\n",
        ];
        assert_eq!(nearest("- Run it.\n", &versions), 0);
    }

    #[test]
    fn the_order_of_lines_counts() {
        assert_eq!(nearest("b\na\nc\nmine\n", &["a\nb\nc\n", "b\na\nc\n"]), 1);
    }
}
