//! Trees kept by digest in `.skills/trees`: the bases of merges, and what `undo` brings back.
//!
//! The file `DIGEST` holds a whole tree. Per file: its mode, the lengths of its path and content as
//! little-endian 64-bit numbers, its path, its content.
//!
//! A larger tree is cut into parts that its versions share. Each part is stored as a whole tree, and
//! `DIGEST.parts` lists them. A part is one large file or a run of small ones, since a file in the
//! store for each small file would double the cost of an install.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::Result;
use crate::base::{fs, limits, path};
use crate::content::tree::{Digest, File, Mode, Tree};
use crate::harness::Harness;

/// The average size of a run of small files, and the size from which a file is a part by itself.
const PART_BYTES: usize = 16 * 1024;
const PART_LIST_ENDING: &str = ".parts";

pub struct Store {
    pub folder: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredPiece {
    /// Goes before each path in the part. A large file's path stands here, so a rename copies nothing.
    prefix: String,
    tree: Digest,
}

/// One file in the store's folder.
pub(crate) enum StoreFile {
    Tree(Tree),
    PartList(Vec<StoredPiece>),
}

impl StoreFile {
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        match self {
            Self::Tree(tree) => encode(tree, out),
            Self::PartList(parts) => Ok(serde_json::to_writer(out, parts)?),
        }
    }
}

impl Store {
    pub fn of(harness: &Harness) -> Self {
        Self {
            folder: harness.state_dir().join("trees"),
        }
    }

    pub fn has(&self, digest: Digest) -> bool {
        let is_there = |tree: Digest| self.folder.join(tree.to_string()).exists();
        let has_all = |parts: Vec<StoredPiece>| parts.iter().all(|part| is_there(part.tree));
        is_there(digest) || self.parts(digest).ok().flatten().is_some_and(has_all)
    }

    /// `None` if the tree is absent or damaged; callers have other places to look.
    pub fn get(&self, digest: Digest) -> Option<Tree> {
        let is_intact = |tree: &Tree| tree.digest() == digest;
        let whole = self.read_whole(digest).filter(is_intact);
        whole.or_else(|| self.read_parts(digest).filter(is_intact))
    }

    fn open(&self, name: &str) -> Option<impl BufRead + use<>> {
        let file = std::fs::File::open(self.folder.join(name)).ok()?;
        Some(BufReader::with_capacity(64 * 1024, file))
    }

    fn read_whole(&self, digest: Digest) -> Option<Tree> {
        decode(self.open(&digest.to_string())?).ok()
    }

    fn read_parts(&self, digest: Digest) -> Option<Tree> {
        let mut tree = Tree::default();
        for part in self.parts(digest).ok()?? {
            for (name, file) in self.read_whole(part.tree)?.iter() {
                tree.insert(path::join(&part.prefix, name), file.clone());
            }
        }
        Some(tree)
    }

    /// `None` if the list is absent or damaged.
    fn parts(&self, digest: Digest) -> Result<Option<Vec<StoredPiece>>> {
        let json = fs::optional(fs_err::read(self.folder.join(part_list_name(digest))))?;
        Ok(json.and_then(|json| serde_json::from_slice(&json).ok()))
    }

    /// The files to write, by name, so that the store holds `trees`. The store's copy may become
    /// the only one, so a file that is there but damaged is written again.
    pub(crate) fn missing_files(
        &self,
        trees: &BTreeMap<Digest, Tree>,
    ) -> BTreeMap<String, StoreFile> {
        let wanted: BTreeMap<String, StoreFile> = trees
            .par_iter()
            .filter(|(digest, tree)| {
                !self.holds(&digest.to_string(), &StoreFile::Tree((*tree).clone()))
            })
            .flat_map_iter(|(digest, tree)| layout(*digest, tree))
            .collect();
        wanted
            .into_par_iter()
            .filter(|(name, file)| !self.holds(name, file))
            .collect()
    }

    fn holds(&self, name: &str, file: &StoreFile) -> bool {
        let Some(mut stored) = self.open(name).map(Comparer) else {
            return false;
        };
        file.write(&mut stored).is_ok() && stored.0.fill_buf().is_ok_and(<[u8]>::is_empty)
    }

    /// The store's files that none of the `needed` trees uses.
    pub(crate) fn unused_files(&self, needed: &BTreeSet<Digest>) -> Result<Vec<PathBuf>> {
        let mut unused = Vec::new();
        let mut whole_trees = BTreeMap::new();
        let mut needed_parts = BTreeSet::new();
        for (name, path) in fs::children(&self.folder)? {
            let stem = name.strip_suffix(PART_LIST_ENDING);
            let Ok(digest) = Digest::try_from(stem.unwrap_or(&name).to_owned()) else {
                continue;
            };
            match (stem, needed.contains(&digest)) {
                (Some(_), true) => {
                    let parts = self.parts(digest)?.unwrap_or_default();
                    needed_parts.extend(parts.iter().map(|part| part.tree));
                }
                (Some(_), false) => unused.push(path),
                (None, true) => {}
                (None, false) => {
                    whole_trees.insert(digest, path);
                }
            }
        }
        whole_trees.retain(|digest, _| !needed_parts.contains(digest));
        unused.extend(whole_trees.into_values());
        Ok(unused)
    }
}

fn part_list_name(digest: Digest) -> String {
    format!("{digest}{PART_LIST_ENDING}")
}

/// The files that hold `tree`, by name.
fn layout(digest: Digest, tree: &Tree) -> Vec<(String, StoreFile)> {
    let mut files = Vec::new();
    let mut parts = Vec::new();
    for (prefix, part) in split(tree) {
        let part_digest = part.digest();
        files.push((part_digest.to_string(), StoreFile::Tree(part)));
        parts.push(StoredPiece {
            prefix: prefix.to_owned(),
            tree: part_digest,
        });
    }
    if parts[0].tree != digest {
        files.push((part_list_name(digest), StoreFile::PartList(parts)));
    }
    files
}

/// At least one part, each with its prefix. Whether a run ends at a file depends on that file alone,
/// so a change to one file leaves the other runs as they were.
fn split(tree: &Tree) -> Vec<(&str, Tree)> {
    if tree.size() < 2 * PART_BYTES as u64 {
        return vec![("", tree.clone())];
    }
    let mut parts = Vec::new();
    let mut run = Tree::default();
    for (path, file) in tree.iter() {
        let size = file.bytes().len();
        if size >= PART_BYTES {
            parts.push((path, Tree::from_iter([("", file.clone())])));
            continue;
        }
        run.insert(path, file.clone());
        // The larger a file, the likelier that it ends the run.
        let hash = Sha256::digest(path);
        if usize::from(u16::from_le_bytes([hash[0], hash[1]])) % PART_BYTES < path.len() + size {
            parts.push(("", std::mem::take(&mut run)));
        }
    }
    if !run.is_empty() {
        parts.push(("", run));
    }
    parts
}

/// A writer that accepts only the bytes that come next in a reader.
struct Comparer<R>(R);

impl<R: BufRead> Write for Comparer<R> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let stored = self.0.fill_buf()?;
        let length = stored.len().min(bytes.len());
        let matched = if stored[..length] == bytes[..length] {
            length
        } else {
            0
        };
        self.0.consume(matched);
        Ok(matched)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn encode(tree: &Tree, out: &mut dyn Write) -> io::Result<()> {
    for (path, file) in tree.iter() {
        out.write_all(&[file.mode as u8])?;
        out.write_all(&(path.len() as u64).to_le_bytes())?;
        out.write_all(&(file.bytes().len() as u64).to_le_bytes())?;
        out.write_all(path.as_bytes())?;
        out.write_all(file.bytes())?;
    }
    Ok(())
}

fn decode(mut input: impl BufRead) -> io::Result<Tree> {
    let damaged = || io::Error::from(io::ErrorKind::InvalidData);
    let mut tree = Tree::default();
    while !input.fill_buf()?.is_empty() {
        let [letter] = array(&mut input)?;
        let mode = [Mode::Plain, Mode::Executable, Mode::Link]
            .into_iter()
            .find(|mode| *mode as u8 == letter);
        let lengths = [
            u64::from_le_bytes(array(&mut input)?),
            u64::from_le_bytes(array(&mut input)?),
        ];
        if lengths.iter().any(|length| *length > limits::FILE_BYTES) {
            return Err(damaged());
        }
        let [mut path, mut bytes] = lengths.map(|length| vec![0; length as usize]);
        input.read_exact(&mut path)?;
        input.read_exact(&mut bytes)?;
        tree.insert(
            String::from_utf8(path).map_err(|_| damaged())?,
            File::new(bytes, mode.ok_or_else(damaged)?),
        );
    }
    Ok(tree)
}

fn array<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scratch_store() -> (tempfile::TempDir, Store) {
        let scratch = tempfile::tempdir().unwrap();
        let folder = scratch.path().to_owned();
        (scratch, Store { folder })
    }

    /// Returns the number of files written.
    fn put(store: &Store, tree: &Tree) -> usize {
        let missing = store.missing_files(&BTreeMap::from([(tree.digest(), tree.clone())]));
        for (name, file) in &missing {
            let mut bytes = Vec::new();
            file.write(&mut bytes).unwrap();
            fs_err::write(store.folder.join(name), bytes).unwrap();
        }
        missing.len()
    }

    fn tree_of(files: usize, bytes: usize) -> Tree {
        let file = |number: usize| File::plain(format!("{number:08}").repeat(bytes / 8));
        (0..files)
            .map(|number| (format!("docs/{number}.md"), file(number)))
            .collect()
    }

    #[test]
    fn a_small_tree_or_a_lone_file_takes_one_file() {
        let (_scratch, store) = scratch_store();
        let lone = Tree::from_iter([("", File::plain(vec![7; 1 << 20]))]);
        for tree in [Tree::default(), tree_of(9, 2000), lone] {
            assert_eq!(put(&store, &tree), 1);
            assert_eq!(store.get(tree.digest()), Some(tree));
        }
    }

    #[test]
    fn versions_share_their_unchanged_files_whether_large_or_small() {
        for mut tree in [tree_of(1, 4 << 20), tree_of(1000, 4 << 10)] {
            let (_scratch, store) = scratch_store();
            assert!(put(&store, &tree) < 300);
            for version in 0..10 {
                tree.insert(format!("docs/{version}5.md"), File::plain("Changed\n"));
                assert!(put(&store, &tree) <= 3);
            }
            assert!(fs::size(&store.folder) < 5 << 20);
            assert_eq!(store.get(tree.digest()), Some(tree));
        }
    }

    #[test]
    fn a_renamed_large_file_is_not_stored_again() {
        let (_scratch, store) = scratch_store();
        for name in ["font.bin", "assets/font.bin"] {
            let tree = Tree::from_iter([(name, File::new(vec![7; 1 << 20], Mode::Executable))]);
            put(&store, &tree);
            assert_eq!(store.get(tree.digest()), Some(tree));
        }
        assert!(fs::size(&store.folder) < 2 << 20);
    }

    #[test]
    fn damage_to_any_file_is_noticed_and_mended() {
        let (_scratch, store) = scratch_store();
        let tree = tree_of(12, 8 << 10);
        put(&store, &tree);
        for (_, path) in fs::children(&store.folder).unwrap() {
            let mut bytes = fs_err::read(&path).unwrap();
            *bytes.last_mut().unwrap() ^= 1;
            fs_err::write(&path, bytes).unwrap();
            assert_eq!(store.get(tree.digest()), None);
            assert_eq!(put(&store, &tree), 1);
            fs_err::remove_file(&path).unwrap();
            assert!(!store.has(tree.digest()));
            assert_eq!(put(&store, &tree), 1);
        }
        assert_eq!(store.get(tree.digest()), Some(tree));
    }

    #[test]
    fn pruning_keeps_the_parts_that_a_needed_tree_shares() {
        let (_scratch, store) = scratch_store();
        let old = tree_of(40, 8 << 10);
        let mut new = old.clone();
        new.remove("docs/7.md");
        let needed_files = put(&store, &new);
        put(&store, &old);
        for path in store.unused_files(&BTreeSet::from([new.digest()])).unwrap() {
            fs_err::remove_file(path).unwrap();
        }
        assert_eq!(fs::children(&store.folder).unwrap().len(), needed_files);
        assert!(!store.has(old.digest()));
        assert_eq!(store.get(new.digest()), Some(new));
    }

    #[test]
    fn a_large_tree_that_was_stored_whole_is_read_and_left_as_it_is() {
        let (_scratch, store) = scratch_store();
        let tree = tree_of(40, 8 << 10);
        let mut file = fs_err::File::create(store.folder.join(tree.digest().to_string())).unwrap();
        encode(&tree, &mut file).unwrap();
        assert_eq!(put(&store, &tree), 0);
        assert_eq!(store.get(tree.digest()), Some(tree));
    }
}
