//! How alike two texts are, by the words and the pairs of consecutive words that they share.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::content::tree::{File, Tree};

/// How alike two skills' contents are, from 0 to 1. File names do not count.
pub fn likeness(a: &Tree, b: &Tree) -> f64 {
    let [a, b] = [a, b].map(|tree| Fingerprint::of(tree.iter().map(|(_, file)| file)));
    a.likeness(&b)
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
}

/// The words with which a block opens, up to the first punctuation: its label, if it has one.
pub fn opening(block: &str) -> Option<String> {
    let start = block.find(char::is_alphanumeric)?;
    let clause = block[start..]
        .split([':', '.', ',', '—', '*', '|', '(', '\n'])
        .next()?
        .split(" - ")
        .next()?;
    Some(words(clause).collect::<Vec<_>>().join(" ").to_lowercase())
}

/// A set of hashes, in order.
#[derive(Clone, Debug, Default)]
pub struct Fingerprint(Vec<u64>);

impl Fingerprint {
    /// The word pairs of text files, and the whole content of others.
    pub fn of<'a>(files: impl IntoIterator<Item = &'a File>) -> Self {
        Self::new(files.into_iter().flat_map(|file| {
            let found: Vec<u64> = pairs(file.text().unwrap_or_default()).collect();
            if found.is_empty() {
                vec![hash(file.digest())]
            } else {
                found
            }
        }))
    }

    pub fn new(hashes: impl Iterator<Item = u64>) -> Self {
        let mut hashes: Vec<u64> = hashes.collect();
        hashes.sort_unstable();
        hashes.dedup();
        Self(hashes)
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn hashes(&self) -> &[u64] {
        &self.0
    }

    pub fn shared(&self, other: &Self) -> usize {
        let (few, many) = if self.size() < other.size() {
            (self, other)
        } else {
            (other, self)
        };
        few.0
            .iter()
            .filter(|hash| many.0.binary_search(hash).is_ok())
            .count()
    }

    pub fn likeness(&self, other: &Self) -> f64 {
        2.0 * self.shared(other) as f64 / (self.size() + other.size()).max(1) as f64
    }

    /// How much of this is in `other`, from 0 to 1.
    pub fn share_in(&self, other: &Self) -> f64 {
        self.shared(other) as f64 / self.size().max(1) as f64
    }
}

/// The wording of a passage.
pub struct Wording {
    pub words: Fingerprint,
    pub pairs: Fingerprint,
}

impl Wording {
    pub fn of(text: &str) -> Self {
        let text = text.to_lowercase();
        Self {
            words: Fingerprint::new(words(&text).map(hash)),
            pairs: Fingerprint::new(pairs(&text)),
        }
    }

    /// How alike the two are, if one could be a revision of the other: they share half their words,
    /// or the longer holds most of the shorter.
    pub fn kinship(&self, other: &Self) -> Option<f64> {
        let likeness = self.words.likeness(&other.words);
        let holds = |short: &Self, long: &Self| {
            short.pairs.size() >= 3 && short.pairs.share_in(&long.pairs) >= 0.6
        };
        (likeness >= 0.5 || holds(self, other) || holds(other, self)).then_some(likeness)
    }
}

/// A hash of each word with the word before it.
pub fn pairs(text: &str) -> impl Iterator<Item = u64> {
    words(text).scan("", |previous, word| {
        Some(hash((std::mem::replace(previous, word), word)))
    })
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
