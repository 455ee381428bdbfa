//! Lines of bytes, since neither a patch nor its target need be UTF-8.

use std::fmt::Display;

use crate::Error;

/// Lines with their endings.
pub fn split(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|byte| *byte == b'\n')
}

/// A line without its ending. A CRLF line that was converted again ends in two CRs.
pub fn content(mut line: &[u8]) -> &[u8] {
    while let [rest @ .., b'\r' | b'\n'] = line {
        line = rest;
    }
    line
}

/// Yields the lines of a patch without their endings, and counts them for error messages.
#[derive(Clone)]
pub struct Reader<'a> {
    rest: &'a [u8],
    /// The number of the line that was read last.
    pub line: usize,
}

impl<'a> Reader<'a> {
    pub fn new(mut rest: &'a [u8]) -> Self {
        while let Some(after) = rest.strip_prefix("\u{feff}".as_bytes()) {
            rest = after;
        }
        Self { rest, line: 0 }
    }

    pub fn peek(&self) -> Option<&'a [u8]> {
        self.clone().next()
    }

    pub fn at(&self, prefix: &str) -> bool {
        self.rest.starts_with(prefix.as_bytes())
    }

    /// Reads the next line if it starts with `prefix`, and gives the rest of it.
    pub fn take_after(&mut self, prefix: &str) -> Option<&'a [u8]> {
        if self.at(prefix) {
            self.next()?.get(prefix.len()..)
        } else {
            None
        }
    }

    /// An error in the line that was read last.
    pub fn error(&self, what: impl Display) -> Error {
        broken(self.line, what)
    }
}

impl<'a> Iterator for Reader<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let line = split(self.rest).next()?;
        self.rest = &self.rest[line.len()..];
        self.line += 1;
        Some(content(line))
    }
}

pub fn broken(line: usize, what: impl Display) -> Error {
    Error::failed(format!("line {line}: {what}"))
}

pub fn is_conflict_marker(line: &[u8]) -> bool {
    [b"<<<<<<<", b">>>>>>>", b"|||||||"]
        .iter()
        .any(|marker| line.starts_with(*marker))
}

/// Says what is wrong with a line that has no place where it stands.
pub fn describe_stray(line: &[u8], otherwise: &'static str) -> &'static str {
    if is_conflict_marker(line) || line == b"=======" {
        "a merge left a conflict marker here"
    } else {
        otherwise
    }
}
