//! A folder as an in-memory value, so that rules, merges, patches and plans stay pure.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Arc, OnceLock};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::base::limits::Budget;
use crate::base::path;
pub use crate::base::platform::Mode;
use crate::{Error, Result};

pub const SKILL_FILE: &str = "SKILL.md";

/// A SHA-256, written as 64 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct Digest([u8; 32]);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    pub fn of_reader(reader: &mut dyn std::io::Read) -> std::io::Result<Self> {
        let (mut hasher, mut buffer) = (Sha256::new(), [0; 32 * 1024]);
        loop {
            match reader.read(&mut buffer)? {
                0 => return Ok(Self(hasher.finalize().into())),
                length => hasher.update(&buffer[..length]),
            }
        }
    }

    /// Hashes a tree's listing, given in path order: per file its mode, path, NUL and digest.
    pub fn of_listing<'a>(files: impl IntoIterator<Item = (&'a str, Mode, Digest)>) -> Self {
        let mut hasher = Sha256::new();
        for (path, mode, content) in files {
            hasher.update([mode as u8]);
            hasher.update(path);
            hasher.update([0]);
            hasher.update(content.0);
        }
        Self(hasher.finalize().into())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}

impl TryFrom<String> for Digest {
    type Error = Error;

    fn try_from(digits: String) -> Result<Self> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(&digits, &mut bytes)
            .map_err(|_| Error::failed(format!("`{digits}` is not a SHA-256")))?;
        Ok(Self(bytes))
    }
}

/// A file's bytes and mode. Clones share the bytes.
#[derive(Clone)]
pub struct File {
    content: Arc<FileBytes>,
    pub mode: Mode,
}

struct FileBytes {
    bytes: Vec<u8>,
    digest: OnceLock<Digest>,
}

impl File {
    pub fn new(bytes: impl Into<Vec<u8>>, mode: Mode) -> Self {
        Self {
            content: Arc::new(FileBytes {
                bytes: bytes.into(),
                digest: OnceLock::new(),
            }),
            mode,
        }
    }

    pub fn plain(bytes: impl Into<Vec<u8>>) -> Self {
        Self::new(bytes, Mode::Plain)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.content.bytes
    }

    /// The content as text, or `None` for a binary file: one with a NUL, or not UTF-8.
    pub fn text(&self) -> Option<&str> {
        if self.mode == Mode::Link || self.bytes().contains(&0) {
            return None;
        }
        std::str::from_utf8(self.bytes()).ok()
    }

    pub fn digest(&self) -> Digest {
        *self.content.digest.get_or_init(|| Digest::of(self.bytes()))
    }

    #[must_use]
    pub fn with_bytes(&self, bytes: impl Into<Vec<u8>>) -> Self {
        Self::new(bytes, self.mode)
    }

    #[must_use]
    pub fn with_mode(&self, mode: Mode) -> Self {
        Self {
            content: self.content.clone(),
            mode,
        }
    }

    pub fn same_bytes(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.content, &other.content) || self.bytes() == other.bytes()
    }
}

impl PartialEq for File {
    fn eq(&self, other: &Self) -> bool {
        self.mode == other.mode && self.same_bytes(other)
    }
}

impl Eq for File {}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:?} {:?}",
            self.mode,
            String::from_utf8_lossy(self.bytes())
        )
    }
}

/// Files by path; see [`crate::base::path`] for the form of a path.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tree(BTreeMap<String, File>);

/// One path at which two trees differ.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FileChange<'a> {
    pub path: &'a str,
    pub before: Option<&'a File>,
    pub after: Option<&'a File>,
}

impl Tree {
    pub fn get(&self, path: &str) -> Option<&File> {
        self.0.get(path)
    }

    pub fn text(&self, path: &str) -> Option<&str> {
        self.get(path)?.text()
    }

    pub fn contains(&self, path: &str) -> bool {
        self.0.contains_key(path)
    }

    pub fn has_folder(&self, folder: &str) -> bool {
        let start = format!("{folder}/");
        self.0
            .range(start.clone()..)
            .next()
            .is_some_and(|(path, _)| path.starts_with(&start))
    }

    pub fn insert(&mut self, path: impl Into<String>, file: File) {
        self.0.insert(path.into(), file);
    }

    pub fn remove(&mut self, path: &str) -> Option<File> {
        self.0.remove(path)
    }

    /// Inserts the file, or removes the path if there is none.
    pub fn set(&mut self, path: &str, file: Option<File>) {
        match file {
            Some(file) => self.insert(path, file),
            None => drop(self.remove(path)),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &File)> {
        self.0.iter().map(|(path, file)| (path.as_str(), file))
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn size(&self) -> u64 {
        self.0.values().map(|file| file.bytes().len() as u64).sum()
    }

    pub fn digest(&self) -> Digest {
        Digest::of_listing(
            self.iter()
                .map(|(path, file)| (path, file.mode, file.digest())),
        )
    }

    /// Shares the bytes of the files that `other` has too, so that they are held and hashed once.
    #[must_use]
    pub fn sharing(mut self, other: &Tree) -> Self {
        for (path, file) in &mut self.0 {
            if let Some(twin) = other.get(path).filter(|twin| twin.same_bytes(file)) {
                *file = twin.with_mode(file.mode);
            }
        }
        self
    }

    /// The paths at which `after` differs from this tree, in order.
    pub fn changes<'a>(&'a self, after: &'a Tree) -> Vec<FileChange<'a>> {
        let paths: BTreeSet<&str> = self.paths().chain(after.paths()).collect();
        paths
            .into_iter()
            .map(|path| FileChange {
                path,
                before: self.get(path),
                after: after.get(path),
            })
            .filter(|change| change.before != change.after)
            .collect()
    }

    /// Refuses a tree that is past the limits or could not be written inside one folder.
    pub fn check(&self) -> Result<()> {
        let mut budget = Budget::default();
        for (path, file) in self.iter() {
            path::check(path)?;
            budget.spend(path, file.bytes().len() as u64)?;
            if let Some(clash) = path::ancestors(path).find(|folder| self.contains(folder)) {
                return Err(Error::failed(format!(
                    "`{clash}` is both a file and a folder"
                )));
            }
        }
        Ok(())
    }
}

impl<P: Into<String>> FromIterator<(P, File)> for Tree {
    fn from_iter<I: IntoIterator<Item = (P, File)>>(files: I) -> Self {
        Self(
            files
                .into_iter()
                .map(|(path, file)| (path.into(), file))
                .collect(),
        )
    }
}

impl<const N: usize> From<[(&str, &str); N]> for Tree {
    fn from(files: [(&str, &str); N]) -> Self {
        files
            .into_iter()
            .map(|(path, text)| (path, File::plain(text)))
            .collect()
    }
}
