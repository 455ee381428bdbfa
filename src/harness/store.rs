//! Trees kept by digest in `.skills/trees`: the bases of merges, and what `undo` brings back.
//!
//! One file holds one tree. Per file: its mode, the lengths of its path and content as
//! little-endian 64-bit numbers, its path, its content.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;

use crate::base::limits;
use crate::content::tree::{Digest, File, Mode, Tree};
use crate::harness::Harness;

pub struct Store {
    pub folder: PathBuf,
}

impl Store {
    pub fn of(harness: &Harness) -> Self {
        Self {
            folder: harness.state_dir().join("trees"),
        }
    }

    pub fn path(&self, digest: Digest) -> PathBuf {
        self.folder.join(digest.to_string())
    }

    pub fn has(&self, digest: Digest) -> bool {
        self.path(digest).exists()
    }

    /// Whether the stored copy of `tree` is there and undamaged.
    pub(crate) fn holds(&self, digest: Digest, tree: &Tree) -> bool {
        let Ok(file) = std::fs::File::open(self.path(digest)) else {
            return false;
        };
        let mut comparer = Comparer(BufReader::with_capacity(64 * 1024, file));
        encode(tree, &mut comparer).is_ok() && comparer.0.fill_buf().is_ok_and(<[u8]>::is_empty)
    }

    /// `None` if the tree is absent or damaged; callers have other places to look.
    pub fn get(&self, digest: Digest) -> Option<Tree> {
        let file = std::fs::File::open(self.path(digest)).ok()?;
        decode(BufReader::with_capacity(64 * 1024, file))
            .ok()
            .filter(|tree| tree.digest() == digest)
    }
}

/// Takes only the bytes that its reader holds next.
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

pub(crate) fn encode(tree: &Tree, out: &mut dyn Write) -> io::Result<()> {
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
