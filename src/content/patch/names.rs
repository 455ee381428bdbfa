//! File names in a diff: git's quoting, and the prefixes that come before the real path.

use std::fmt::Write;

use super::parse::FileAction;
use crate::base::path;
use crate::{Error, Result};

pub const ABSENT: &str = "/dev/null";
/// Bounds the search for the space between two names.
const HEADER_BYTES: usize = 16 * 1024;

pub fn quote(name: &str) -> String {
    if name
        .bytes()
        .all(|byte| byte.is_ascii_graphic() && byte != b'"')
    {
        return name.to_owned();
    }
    let mut quoted = String::from('"');
    for byte in name.bytes() {
        let _ = match byte {
            b'"' => write!(quoted, "\\\""),
            b' '..=b'~' => write!(quoted, "{}", char::from(byte)),
            _ => write!(quoted, "\\{byte:03o}"),
        };
    }
    quoted + "\""
}

pub fn unquote(name: &[u8]) -> Result<String> {
    let bytes = match name {
        [b'"', inner @ .., b'"'] => unescape(inner),
        _ => Some(name.to_vec()),
    };
    bytes
        .and_then(|bytes| String::from_utf8(bytes).ok())
        .ok_or_else(|| Error::failed("the file name is unreadable"))
}

fn unescape(mut rest: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(rest.len());
    loop {
        let (byte, after) = match rest {
            [] => return Some(bytes),
            [
                b'\\',
                a @ b'0'..=b'3',
                b @ b'0'..=b'7',
                c @ b'0'..=b'7',
                after @ ..,
            ] => ((a - b'0') * 64 + (b - b'0') * 8 + (c - b'0'), after),
            [b'\\', byte @ (b'"' | b'\\'), after @ ..] => (*byte, after),
            [b'\\', letter, after @ ..] => (
                b"abtnvfr"
                    .iter()
                    .zip(7..)
                    .find(|(known, _)| *known == letter)?
                    .1,
                after,
            ),
            [b'\\' | b'"', ..] => return None,
            [byte, after @ ..] => (*byte, after),
        };
        bytes.push(byte);
        rest = after;
    }
}

/// The two names after `diff --git`, which differ by their first folder at most. They may hold spaces.
pub fn split_header(names: &[u8]) -> Result<(String, String)> {
    let below_prefix = |name: &[u8]| {
        name.iter()
            .position(|byte| *byte == b'/')
            .map(|at| name.len() - at)
    };
    let alike = |(old, new): &(&[u8], &[u8])| {
        old == new
            || below_prefix(old).is_some_and(|n| {
                new.ends_with(&old[old.len() - n..]) && below_prefix(new) == Some(n)
            })
    };
    let spaces = (0..names.len()).filter(|at| names.len() <= HEADER_BYTES && names[*at] == b' ');
    let (old, new) = spaces
        .map(|at| (&names[..at], &names[at + 1..]))
        .find(alike)
        .ok_or_else(|| {
            Error::failed("the two names are not those of one file, as in `a/SKILL.md b/SKILL.md`")
        })?;
    Ok((unquote(old)?, unquote(new)?))
}

/// A file's names before and after, as the diff gives them.
#[derive(Debug)]
pub enum Names {
    Pair {
        old: String,
        new: String,
    },
    /// A diff without git's header, whose other side is `/dev/null`.
    Lone(String),
    /// `as_in_header` if `diff --git` adds no prefix to them, in which case they may hold one themselves.
    Moved {
        from: String,
        to: String,
        as_in_header: bool,
    },
}

/// The folders that one diff puts before its paths. Comparing two folders, git gives an added or a
/// deleted file the same prefix twice, so the other files must tell whether that is a prefix at all.
pub struct Prefixes {
    old: String,
    new: String,
}

impl Prefixes {
    pub fn learn<'a>(files: impl IntoIterator<Item = (&'a Names, FileAction)>) -> Self {
        let telling = files.into_iter().find_map(|(names, action)| match names {
            Names::Pair { old, new }
                if old != new || !matches!(action, FileAction::Add | FileAction::Delete) =>
            {
                let path = common_path(old, new)?;
                Some((old.strip_suffix(path)?, new.strip_suffix(path)?))
            }
            _ => None,
        });
        let (old, new) = telling.unwrap_or(("a/", "b/"));
        Self {
            old: old.to_owned(),
            new: new.to_owned(),
        }
    }

    /// The paths before and after, checked to lie inside the tree.
    pub fn strip(&self, names: &Names, action: FileAction) -> Result<(String, String)> {
        let own_prefix = match action {
            FileAction::Add => &self.new,
            FileAction::Delete => &self.old,
            _ => "",
        };
        let (old, new) = match names {
            Names::Moved {
                from,
                to,
                as_in_header,
            } => {
                let stripped = from.strip_prefix(&self.old).zip(to.strip_prefix(&self.new));
                stripped.filter(|_| *as_in_header).unwrap_or((from, to))
            }
            Names::Pair { old, new } if old == new => {
                twice(new.strip_prefix(own_prefix).unwrap_or(new))
            }
            Names::Pair { old, new } => twice(common_path(old, new).ok_or_else(|| {
                Error::failed(format!("`{old}` and `{new}` are not names of one file"))
            })?),
            Names::Lone(name) => twice(
                name.strip_prefix(own_prefix)
                    .or((!name.contains('/')).then_some(name))
                    .ok_or_else(|| {
                        Error::failed(format!("`{name}` needs `a/` or `b/` before its path"))
                    })?,
            ),
        };
        let checked = |name: &str| {
            let name = name.trim_start_matches("./");
            path::check(name).map(|()| name.to_owned())
        };
        Ok((checked(old)?, checked(new)?))
    }
}

fn twice(path: &str) -> (&str, &str) {
    (path, path)
}

/// The longest path that both names end in, or the one of which the other is a backup.
fn common_path<'a>(old: &'a str, new: &'a str) -> Option<&'a str> {
    if old
        .strip_prefix(new)
        .is_some_and(|ending| [".orig", ".bak", ".old", "~"].contains(&ending))
    {
        return Some(new);
    }
    let shared = old
        .rsplit('/')
        .zip(new.rsplit('/'))
        .take_while(|(old, new)| old == new);
    let length = shared
        .map(|(part, _)| part.len() + 1)
        .sum::<usize>()
        .checked_sub(1)?;
    Some(&new[new.len() - length..])
}
