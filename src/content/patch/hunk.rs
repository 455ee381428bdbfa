//! Text hunks: reading them, finding their place, and applying them.

use std::collections::HashMap;

use super::lines::{self, Reader};
use crate::base::limits;
use crate::base::text::Ending;
use crate::{Error, Result};

const CONTEXT: usize = 3;
/// Bytes compared for each byte of the file at most, so that moving hunks takes linear time.
const SEARCH_EFFORT: usize = 64;

/// A line's content, and whether a line break follows it.
type HunkLine<'a> = (&'a [u8], bool);

#[derive(Debug)]
pub struct PatchHunk {
    /// Where the `@@` stands in the patch.
    line: usize,
    /// How many lines of the old file come before it.
    pub start: usize,
    pub old_count: usize,
    pub new_count: usize,
    /// Signed lines, each ending in LF, or in CR LF where the file has no line break after it.
    body: Vec<u8>,
    /// The patch ended early, and blank context lines were assumed.
    padded: bool,
}

/// Reads the hunks that come next, if any.
pub fn read_all(reader: &mut Reader) -> Result<Vec<PatchHunk>> {
    let mut hunks = Vec::new();
    while let Some(header) = reader.take_after("@@ ") {
        hunks.push(PatchHunk::read(header, reader)?);
        let mut ahead = reader.clone();
        while ahead.peek().is_some_and(<[u8]>::is_empty) {
            ahead.next();
        }
        if ahead.at("@@ ") {
            *reader = ahead;
        }
    }
    Ok(hunks)
}

impl PatchHunk {
    fn read(header: &[u8], reader: &mut Reader) -> Result<Self> {
        let ((first, old_count), (_, new_count)) = ranges(header)
            .ok_or_else(|| reader.error("the hunk header is not like `@@ -1,2 +1,3 @@`"))?;
        let start = if old_count == 0 {
            first
        } else {
            first.saturating_sub(1)
        };
        let mut hunk = Self {
            line: reader.line,
            start,
            old_count,
            new_count,
            body: Vec::new(),
            padded: false,
        };
        let (mut old_left, mut new_left) = (old_count, new_count);
        // Context lines since the last change, once there has been one.
        let mut trailing = None;
        while old_left > 0 || new_left > 0 {
            let line = match reader.next() {
                Some(line) => line,
                // Editors strip blank context lines at the end. The target must then show that they were blank.
                None if old_left == new_left
                    && trailing
                        .is_some_and(|seen: usize| old_left <= CONTEXT.saturating_sub(seen)) =>
                {
                    hunk.padded = true;
                    b""
                }
                None => return Err(reader.error("the patch is cut short in the middle of a hunk")),
            };
            let (sign, content) = line.split_first().unwrap_or((&b' ', b""));
            let (old, new) = match sign {
                b' ' => (1, 1),
                b'-' => (1, 0),
                b'+' => (0, 1),
                _ => {
                    return Err(reader.error(lines::describe_stray(
                        line,
                        "the hunk has fewer lines than its header says",
                    )));
                }
            };
            (old_left, new_left) = (old_left.checked_sub(old).zip(new_left.checked_sub(new)))
                .ok_or_else(|| reader.error("the hunk has other lines than its header says"))?;
            trailing = if old == new {
                trailing.map(|seen| seen + 1)
            } else {
                Some(0)
            };
            hunk.body.push(*sign);
            hunk.body.extend(content);
            if reader.take_after("\\").is_some() {
                if old * old_left > 0 || new * new_left > 0 {
                    return Err(reader.error("only a file's last line can lack its line break"));
                }
                hunk.body.push(b'\r');
            }
            hunk.body.push(b'\n');
        }
        match trailing {
            Some(_) => Ok(hunk),
            None => Err(lines::broken(hunk.line, "the hunk changes nothing")),
        }
    }

    fn lines(&self) -> impl Iterator<Item = (u8, HunkLine<'_>)> {
        lines::split(&self.body).map(|line| {
            (
                line[0],
                (lines::content(&line[1..]), !line.ends_with(b"\r\n")),
            )
        })
    }

    /// Context on one side only means that the file began or ended on the other.
    fn fixed_start(&self, file_lines: usize) -> Option<usize> {
        let is_context = |line: Option<(u8, HunkLine)>| line.is_some_and(|(sign, _)| sign == b' ');
        let unterminated = self.lines().any(|(_, (_, terminated))| !terminated);
        match (
            is_context(self.lines().next()),
            is_context(self.lines().last()),
        ) {
            (leading, trailing) if unterminated || (leading && !trailing) => {
                Some(file_lines.saturating_sub(self.old_count))
            }
            (false, true) if self.start == 0 => Some(0),
            _ => None,
        }
    }
}

fn ranges(header: &[u8]) -> Option<((usize, usize), (usize, usize))> {
    let mut words = header.split(|byte| *byte == b' ');
    let mut range = |sign| {
        let range = std::str::from_utf8(words.next()?)
            .ok()?
            .strip_prefix(sign)?;
        let (first, count) = range.split_once(',').unwrap_or((range, "1"));
        Some((first.parse().ok()?, count.parse().ok()?))
    };
    let ranges = (range('-')?, range('+')?);
    (words.next()? == b"@@").then_some(ranges)
}

/// Untouched lines keep their bytes. Added lines end in `ending`, or as most lines of the file do.
pub fn apply(hunks: &[PatchHunk], old: &[u8], ending: Option<Ending>) -> Result<Vec<u8>> {
    let mut target = PatchedFile::new(old)?;
    let ending = ending.unwrap_or_else(|| Ending::usual(old));
    let mut new = Vec::with_capacity(old.len());
    let mut done = 0;
    for (hunk, number) in hunks.iter().zip(1..) {
        let refuse = |why| {
            Error::failed(format!(
                "hunk {number} (line {} of the patch) {why}",
                hunk.line
            ))
        };
        let start = target.place(hunk).map_err(refuse)?;
        let skipped = target
            .lines
            .get(done..start)
            .ok_or_else(|| refuse("overlaps the hunk before it"))?;
        new.extend(skipped.concat());
        if new.last().is_some_and(|byte| *byte != b'\n') {
            return Err(refuse("comes after the end of the file"));
        }
        done = start;
        for (sign, (content, terminated)) in hunk.lines() {
            match sign {
                b' ' => new.extend(target.lines[done]),
                b'+' => {
                    new.extend(content);
                    if terminated {
                        new.extend(ending.as_str().as_bytes());
                    }
                }
                _ => {}
            }
            done += usize::from(sign != b'+');
        }
    }
    new.extend(target.lines[done..].concat());
    Ok(new)
}

struct PatchedFile<'a> {
    lines: Vec<&'a [u8]>,
    /// Where each line occurs. Filled when the first hunk is not at its line.
    places: HashMap<HunkLine<'a>, Vec<usize>>,
    /// Once a hunk has moved, the line numbers of the later ones prove nothing.
    moved: bool,
    effort_left: usize,
}

impl<'a> PatchedFile<'a> {
    fn new(text: &'a [u8]) -> Result<Self> {
        let lines: Vec<_> = lines::split(text).take(limits::PATCHED_LINES + 1).collect();
        if lines.len() > limits::PATCHED_LINES {
            return Err(Error::failed(format!(
                "the file is longer than the limit of {} lines",
                limits::PATCHED_LINES
            )));
        }
        Ok(Self {
            lines,
            places: HashMap::new(),
            moved: false,
            effort_left: text.len() * SEARCH_EFFORT,
        })
    }

    fn line(&self, index: usize) -> Option<HunkLine<'a>> {
        self.lines
            .get(index)
            .map(|line| (lines::content(line), line.ends_with(b"\n")))
    }

    fn place(&mut self, hunk: &'a PatchHunk) -> Result<usize, &'static str> {
        let mismatch = if hunk.padded {
            "is cut short, or does not match"
        } else {
            "does not match the file"
        };
        if hunk.old_count == 0 {
            return if self.lines.is_empty() {
                Ok(0)
            } else {
                Err("has no context lines to place it by")
            };
        }
        if hunk.old_count > self.lines.len() {
            return Err(mismatch);
        }
        let old: Vec<HunkLine> = hunk
            .lines()
            .filter(|(sign, _)| *sign != b'+')
            .map(|(_, line)| line)
            .collect();
        let fixed = hunk.fixed_start(self.lines.len());
        let expected = fixed.unwrap_or(hunk.start);
        let start =
            if (fixed.is_some() || !self.moved) && self.matching(&old, expected) == old.len() {
                expected
            } else if fixed.is_some() {
                return Err(mismatch);
            } else {
                self.search(&old)?.ok_or(mismatch)?
            };
        self.moved |= start != hunk.start;
        Ok(start)
    }

    /// How many lines of `old` match from `start` on.
    fn matching(&self, old: &[HunkLine], start: usize) -> usize {
        old.iter()
            .zip(start..self.lines.len())
            .take_while(|(line, index)| self.line(*index) == Some(**line))
            .count()
    }

    /// Tries each place where the hunk's rarest line occurs.
    fn search(&mut self, old: &[HunkLine<'a>]) -> Result<Option<usize>, &'static str> {
        if self.places.is_empty() {
            for (index, line) in self.lines.iter().enumerate() {
                self.places
                    .entry((lines::content(line), line.ends_with(b"\n")))
                    .or_default()
                    .push(index);
            }
        }
        let places = old
            .iter()
            .map(|line| self.places.get(line).map_or(&[][..], Vec::as_slice));
        let (offset, places) = places
            .enumerate()
            .min_by_key(|(_, places)| places.len())
            .unwrap_or_default();
        let mut found = None;
        for start in places.iter().filter_map(|place| place.checked_sub(offset)) {
            let matching = self.matching(old, start);
            let cost = old
                .iter()
                .take(matching + 1)
                .map(|(content, _)| content.len() + 1)
                .sum();
            self.effort_left = self
                .effort_left
                .checked_sub(cost)
                .ok_or("is not at its line, in a file too repetitive to search")?;
            if matching == old.len() && found.replace(start).is_some() {
                return Err("is not at its line, and matches in more than one place");
            }
        }
        Ok(found)
    }
}
