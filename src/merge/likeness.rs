//! How alike two contents are, by the pairs of consecutive words that they share.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::tree::{File, Tree};

/// How alike two skills' contents are, from 0 to 1. File names do not count.
pub fn likeness(a: &Tree, b: &Tree) -> f64 {
    let [a, b] = [a, b].map(|tree| Fingerprint::of(tree.iter().map(|(_, file)| file)));
    a.likeness(&b)
}

pub(super) struct Fingerprint(HashSet<u64>);

impl Fingerprint {
    pub fn of<'a>(files: impl IntoIterator<Item = &'a File>) -> Self {
        let mut pairs = HashSet::new();
        for file in files {
            match file.text() {
                Some(text) => {
                    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
                    pairs
                        .extend(words.scan("", |previous, word| Some(hash((std::mem::replace(previous, word), word)))));
                }
                None => drop(pairs.insert(hash(file.digest()))),
            }
        }
        Self(pairs)
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn likeness(&self, other: &Self) -> f64 {
        2.0 * self.0.intersection(&other.0).count() as f64 / (self.size() + other.size()).max(1) as f64
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
