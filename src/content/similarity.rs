//! How alike two texts are, by the words and the pairs of consecutive words that they share.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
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

/// Finds the fingerprints that are most like another, without a look at each.
pub struct Index(HashMap<u64, Vec<usize>>);

impl Index {
    /// A hash that more fingerprints than this hold comes from a template, and tells none apart.
    const COMMON: usize = 32;
    const NEAREST: usize = 8;

    pub fn new<'a>(fingerprints: impl Iterator<Item = &'a Fingerprint>) -> Self {
        let mut holders: HashMap<u64, Vec<usize>> = HashMap::new();
        for (number, fingerprint) in fingerprints.enumerate() {
            for hash in fingerprint.hashes() {
                holders.entry(*hash).or_default().push(number);
            }
        }
        Self(holders)
    }

    /// The positions of those that share the most rare hashes with `model`, and of two that share
    /// its template, which show how alike a stranger can be.
    pub fn nearest(&self, model: &Fingerprint) -> BTreeSet<usize> {
        let holders = model.hashes().iter().filter_map(|hash| self.0.get(hash));
        let (rare, common): (Vec<_>, Vec<_>) = holders.partition(|it| it.len() <= Self::COMMON);
        let mut counts: HashMap<usize, usize> = HashMap::new();
        for number in rare.into_iter().flatten() {
            *counts.entry(*number).or_default() += 1;
        }
        let mut ranked = Vec::from_iter(counts);
        ranked.sort_by_key(|(number, count)| (Reverse(*count), *number));
        let best = ranked.iter().take(Self::NEAREST).map(|(number, _)| number);
        let rarest_common = common.into_iter().min_by_key(|it| it.len());
        let strangers = rarest_common.into_iter().flatten().take(2);
        best.chain(strangers).copied().collect()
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
