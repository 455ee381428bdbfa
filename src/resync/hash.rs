//! The script's hash of a folder, which is all that its inventory keeps of an upstream version.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::Path;

use sha2::{Digest as _, Sha256};

use crate::Result;
use crate::base::fs;
use crate::base::limits::Budget;
use crate::base::path;
use crate::content::tree::{File, Tree};

/// A file with a NUL this near its start is binary, and its line endings are content.
const SNIFFED_BYTES: usize = 8000;
/// The most that is hashed for one version while trying mixtures of line endings.
const MIXTURE_BYTES: u64 = 16 * 1024 * 1024;
const MIXTURE_KINDS: usize = 8;

/// As the newest script computes it: blind to CRLF in text.
pub fn of(tree: &Tree) -> String {
    digest(tree, |_, bytes| with_endings(bytes, b"\n"))
}

/// `None` if it is not a folder.
pub fn of_folder(folder: &Path) -> Result<Option<String>> {
    if !folder.is_dir() {
        return Ok(None);
    }
    Ok(Some(of(&read(folder)?)))
}

/// Whether either generation would record `baseline` for a checkout of `tree`. The older one hashed
/// the bytes as checked out, which on Windows means with CRLF.
pub fn matches(tree: &Tree, baseline: &str) -> bool {
    of(tree) == baseline
        || digest(tree, |_, bytes| bytes.into()) == baseline
        || digest(tree, |_, bytes| checked_out(bytes)) == baseline
}

/// Whether the older generation would record `baseline` for a checkout in which git attributes gave
/// CRLF to only some kinds of file. This costs more than [`matches`].
pub fn matches_mixed(tree: &Tree, baseline: &str) -> bool {
    fn kind(file: &str) -> &str {
        path::file_name(file)
            .rsplit_once('.')
            .map_or("", |(_, extension)| extension)
    }
    let texts = tree.iter().filter(|(_, file)| is_text(file.bytes()));
    let kinds = Vec::from_iter(texts.map(|(path, _)| kind(path)).collect::<BTreeSet<_>>());
    if kinds.len() > MIXTURE_KINDS || tree.size() << kinds.len() > MIXTURE_BYTES {
        return false;
    }
    (1..(1_u32 << kinds.len()) - 1).any(|chosen| {
        let is_chosen = |file: &str| {
            kinds
                .binary_search(&kind(file))
                .is_ok_and(|bit| chosen >> bit & 1 == 1)
        };
        digest(tree, |file, bytes| {
            if is_chosen(file) {
                checked_out(bytes)
            } else {
                bytes.into()
            }
        }) == baseline
    })
}

fn digest<'a>(tree: &'a Tree, content: impl Fn(&str, &'a [u8]) -> Cow<'a, [u8]>) -> String {
    let mut files: Vec<_> = tree.iter().collect();
    // In each folder the files come before the subfolders, so sorting whole paths would be wrong.
    files.sort_by_cached_key(|(file, _)| Vec::from_iter(path::parent(file).split_terminator('/')));
    let mut hasher = Sha256::new();
    for (path, file) in files {
        [path.as_bytes(), &[0], &content(path, file.bytes()), &[0]]
            .into_iter()
            .for_each(|part| hasher.update(part));
    }
    hex::encode(&hasher.finalize()[..8])
}

fn is_text(bytes: &[u8]) -> bool {
    !bytes[..bytes.len().min(SNIFFED_BYTES)].contains(&0)
}

/// With `core.autocrlf`, git leaves alone a file that was committed with a CR.
fn checked_out(bytes: &[u8]) -> Cow<'_, [u8]> {
    if bytes.contains(&b'\r') {
        bytes.into()
    } else {
        with_endings(bytes, b"\r\n")
    }
}

fn with_endings<'a>(bytes: &'a [u8], ending: &[u8]) -> Cow<'a, [u8]> {
    if !is_text(bytes) || (ending == b"\n" && !bytes.contains(&b'\r')) {
        return bytes.into();
    }
    let mut out = Vec::with_capacity(bytes.len());
    for line in bytes.split_inclusive(|byte| *byte == b'\n') {
        let content = line
            .strip_suffix(b"\r\n")
            .or_else(|| line.strip_suffix(b"\n"));
        out.extend_from_slice(content.unwrap_or(line));
        out.extend_from_slice(content.map_or(&[], |_| ending));
    }
    out.into()
}

/// Unlike a scan of a live skill, this takes litter too, and reads through links to files.
fn read(folder: &Path) -> Result<Tree> {
    let mut tree = Tree::default();
    let mut budget = Budget::default();
    for entry in walkdir::WalkDir::new(folder) {
        let path = entry?.into_path();
        let metadata = fs_err::metadata(&path)?;
        if metadata.is_file() {
            let name = fs::relative(&path, folder);
            budget.spend(&name, metadata.len())?;
            tree.insert(name, File::plain(fs_err::read(&path)?));
        }
    }
    Ok(tree)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn raw(tree: &Tree) -> String {
        digest(tree, |_, bytes| bytes.into())
    }

    #[test]
    fn files_come_before_subfolders() {
        assert_eq!(
            of(&Tree::from([
                ("SKILL.md", "hi\n"),
                ("z.md", "z\n"),
                ("lib/a.md", "a\n")
            ])),
            "eb61b9d3829ed579"
        );
    }

    #[test]
    fn a_folder_is_finished_before_one_whose_name_extends_it() {
        let expected = Sha256::digest(b"a/z\x001\0a/b/c\x002\0a-b/c\x003\0");
        assert_eq!(
            of(&Tree::from([("a-b/c", "3"), ("a/b/c", "2"), ("a/z", "1")])),
            hex::encode(&expected[..8])
        );
    }

    #[test]
    fn only_crlf_in_text_is_ignored() {
        let hash = |content| of(&Tree::from([("f", content)]));
        assert_eq!(hash("a\r\nb\r\n"), hash("a\nb\n"));
        assert_ne!(hash("a\rb\n"), hash("a\nb\n"));
        assert_ne!(hash("\0a\r\n"), hash("\0a\n"));
        assert_ne!(of(&Tree::from([("f", "a\n"), ("g", "")])), hash("a\n"));
    }

    #[test]
    fn the_older_generations_checkouts_are_recognised() {
        let committed = Tree::from([("a.md", "a\n"), ("b.sh", "b\n"), ("c.bat", "c\r\n")]);
        assert!(matches(&committed, &raw(&committed)));
        assert!(matches(
            &committed,
            &raw(&Tree::from([
                ("a.md", "a\r\n"),
                ("b.sh", "b\r\n"),
                ("c.bat", "c\r\n")
            ]))
        ));
        let mixed = raw(&Tree::from([
            ("a.md", "a\r\n"),
            ("b.sh", "b\n"),
            ("c.bat", "c\r\n"),
        ]));
        assert!(!matches(&committed, &mixed) && matches_mixed(&committed, &mixed));
        assert!(!matches_mixed(&committed, "0123456789abcdef"));
    }
}
