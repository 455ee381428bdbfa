//! Reads a patch file. Below the first header every line must have a meaning, since a line that is
//! skipped could be part of an edit.

use super::binary::BinaryBlock;
use super::head::{self, Head};
use super::hunk::{self, PatchHunk};
use super::lines::{self, Reader};
use super::names::{self, ABSENT, Names, Prefixes};
use crate::base::limits;
use crate::base::text::Ending;
use crate::content::patch::git_diff::names_blob;
use crate::content::tree::Mode;
use crate::{Error, Result};

const CUT_SHORT: &str = "the patch is cut short: this file's changes are missing";
const OMISSION: &str =
    "the diff names a change without holding it; make it with `git diff --binary` or `diff -ruN`";

#[derive(Debug)]
pub struct Parsed {
    pub head: Head,
    /// One, unless the file is a mailbox of several.
    pub commits: Vec<Vec<FileDiff>>,
}

#[derive(Debug)]
pub struct FileDiff {
    pub path: String,
    /// The path that a renamed or copied file had, and otherwise its own.
    pub source: String,
    pub action: FileAction,
    pub mode: Option<Mode>,
    pub body: SectionBody,
    pub ending: Option<Ending>,
    /// The blob id of the new file, which tells its line endings where the patch has no note of them.
    pub new_id: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileAction {
    Add,
    /// `diff -N` writes a new file and one that was empty alike.
    AddOrFill,
    Delete,
    Modify,
    Rename,
    Copy,
}

#[derive(Debug)]
pub enum SectionBody {
    Text(Vec<PatchHunk>),
    /// With the blob id of the old file, as there is no context to check.
    Binary(BinaryBlock, String),
}

/// One file's part of the diff, before its prefixes are known.
struct Section {
    new_id: Option<String>,
    line: usize,
    names: Names,
    action: FileAction,
    mode: Option<Mode>,
    body: SectionBody,
}

pub fn parse(bytes: &[u8]) -> Result<Parsed> {
    let mut reader = Reader::new(bytes);
    let mut head = Head::default();
    let (mut commits, mut sections) = (Vec::new(), Vec::new());
    let (mut files, mut in_prose, mut ended) = (0, true, false);
    loop {
        if let Some(section) = read_section(&mut reader)? {
            (files, in_prose) = (files + 1, false);
            if files > 2 * limits::SKILL_FILES {
                return Err(reader.error(format!(
                    "the patch changes more than the limit of {} files",
                    files - 1
                )));
            }
            sections.push(section);
            continue;
        }
        let Some(line) = reader.next() else { break };
        // A reason may well begin "Only in", but `diff` prints such a line right above its next one.
        if head::reports_omission(line)
            && (!in_prose || reader.at("diff ") || reader.at("--- ") || reader.peek().is_none())
        {
            return Err(reader.error(OMISSION));
        } else if lines::is_conflict_marker(line) || head::belongs_under_header(line) {
            return Err(reader.error(lines::describe_stray(
                line,
                "the header that names this line's file is missing",
            )));
        } else if line.contains(&0) {
            return Err(reader.error("this is not UTF-8 text; save the patch as UTF-8"));
        } else if files == 0 {
            head.push(line).map_err(|error| reader.error(error))?;
        } else if line.trim_ascii() == head::END.as_bytes() {
            ended = true;
        } else if starts_mail(line) && !sections.is_empty() {
            commits.push(resolve(std::mem::take(&mut sections), &head)?);
            in_prose = true;
        } else if line.trim_ascii_end() == b"--" && !reader.peek().is_none_or(is_signed) {
            in_prose = true;
        } else if !in_prose && !line.trim_ascii().is_empty() {
            let why = if is_signed(line) {
                "the hunk has more lines than its header says"
            } else {
                "this is not part of a diff"
            };
            return Err(reader.error(lines::describe_stray(line, why)));
        }
    }
    if files == 0 {
        return Err(lines::broken(
            reader.line.max(1),
            "the file ends without a diff; delete it if it should change nothing",
        ));
    }
    if head.announces_end && !ended {
        return Err(reader.error(format!(
            "the patch is cut short: its last line, `{}`, is missing",
            head::END
        )));
    }
    if sections.is_empty() {
        return Err(reader.error("the patch is cut short: its last mail has no diff"));
    }
    commits.push(resolve(sections, &head)?);
    Ok(Parsed { head, commits })
}

fn is_signed(line: &[u8]) -> bool {
    matches!(line.first(), Some(b' ' | b'+' | b'-'))
}

fn starts_mail(line: &[u8]) -> bool {
    line.starts_with(b"From ") && line.ends_with(b" Mon Sep 17 00:00:00 2001")
}

fn resolve(sections: Vec<Section>, head: &Head) -> Result<Vec<FileDiff>> {
    let prefixes = Prefixes::learn(
        sections
            .iter()
            .map(|section| (&section.names, section.action)),
    );
    let resolve = |section: Section| {
        let paths = prefixes.strip(&section.names, section.action);
        let (source, path) = paths.map_err(|error| lines::broken(section.line, error))?;
        let ending = head.endings.get(&path).copied();
        Ok(FileDiff {
            path,
            source,
            action: section.action,
            mode: section.mode,
            body: section.body,
            ending,
            new_id: section.new_id,
        })
    };
    sections.into_iter().map(resolve).collect()
}

fn read_section(reader: &mut Reader) -> Result<Option<Section>> {
    if let Some(names) = reader.take_after("diff --git ") {
        return read_git_section(names, reader).map(Some);
    }
    let mut ahead = reader.clone();
    for lead in ["Index: ", "========", "diff "] {
        ahead.take_after(lead);
    }
    let Some((old, new)) = read_sides(&mut ahead)? else {
        return Ok(None);
    };
    let line = reader.line + 1;
    *reader = ahead;
    let hunks = hunk::read_all(reader)?;
    let first = hunks.first().ok_or_else(|| reader.error(CUT_SHORT))?;
    let whole = hunks.len() == 1 && first.start == 0;
    let (action, names) = match (old.name == ABSENT, new.name == ABSENT) {
        (true, _) => (FileAction::Add, Names::Lone(new.name)),
        (_, true) => (FileAction::Delete, Names::Lone(old.name)),
        _ => {
            let action = match (first.old_count, first.new_count) {
                (0, _) if whole => FileAction::AddOrFill,
                (_, 0) if whole && !new.dated => FileAction::Delete,
                _ => FileAction::Modify,
            };
            (
                action,
                Names::Pair {
                    old: old.name,
                    new: new.name,
                },
            )
        }
    };
    Ok(Some(Section {
        line,
        names,
        action,
        mode: None,
        new_id: None,
        body: SectionBody::Text(hunks),
    }))
}

/// A `---` or `+++` line.
struct FileHeader {
    name: String,
    /// It has a real time. `diff -N` dates a missing file to the epoch, in local time.
    dated: bool,
}

fn read_sides(reader: &mut Reader) -> Result<Option<(FileHeader, FileHeader)>> {
    let mut ahead = reader.clone();
    let Some((old, new)) = ahead
        .take_after("--- ")
        .and_then(|old| Some((old, ahead.take_after("+++ ")?)))
    else {
        return Ok(None);
    };
    *reader = ahead;
    let side = |line: &[u8]| {
        let (name, time) = line.split_at(
            line.iter()
                .position(|byte| *byte == b'\t')
                .unwrap_or(line.len()),
        );
        let time = String::from_utf8_lossy(time);
        let is_epoch = ["1970-01-01 ", "1969-12-31 "]
            .iter()
            .any(|day| time.trim().starts_with(day))
            || [" 1970", " 1969"].iter().any(|year| time.ends_with(year));
        let name = if time.is_empty() {
            name.trim_ascii_end()
        } else {
            name
        };
        let name = names::unquote(name).map_err(|error| reader.error(error))?;
        Ok::<_, Error>(FileHeader {
            name,
            dated: !time.trim().is_empty() && !is_epoch,
        })
    };
    Ok(Some((side(old)?, side(new)?)))
}

/// The lines between `diff --git` and the hunks.
#[derive(Default)]
struct Extended<'a> {
    action: Option<FileAction>,
    mode: Option<Mode>,
    from: Option<&'a [u8]>,
    to: Option<&'a [u8]>,
    /// Blob ids before and after.
    ids: Option<(String, String)>,
    dissimilar: bool,
}

impl<'a> Extended<'a> {
    fn read(reader: &mut Reader<'a>) -> Result<Self> {
        let mut header = Self::default();
        loop {
            if let Some(mode) = reader.take_after("new file mode ") {
                (header.action, header.mode) =
                    (Some(FileAction::Add), Some(read_mode(mode, reader)?));
            } else if let Some(mode) = reader.take_after("deleted file mode ") {
                read_mode(mode, reader)?;
                header.action = Some(FileAction::Delete);
            } else if let Some(mode) = reader.take_after("old mode ") {
                read_mode(mode, reader)?;
            } else if let Some(mode) = reader.take_after("new mode ") {
                header.mode = Some(read_mode(mode, reader)?);
            } else if let Some(name) = reader.take_after("rename from ") {
                (header.action, header.from) = (Some(FileAction::Rename), Some(name));
            } else if let Some(name) = reader.take_after("copy from ") {
                (header.action, header.from) = (Some(FileAction::Copy), Some(name));
            } else if let Some(name) = reader
                .take_after("rename to ")
                .or_else(|| reader.take_after("copy to "))
            {
                header.to = Some(name);
            } else if let Some(share) = reader.take_after("similarity index ") {
                header.dissimilar = share.trim_ascii() != b"100%";
            } else if reader.take_after("dissimilarity index ").is_some() {
                header.dissimilar = true;
            } else if let Some(index) = reader.take_after("index ") {
                header.ids = Some(read_index(index, reader)?);
            } else {
                return Ok(header);
            }
        }
    }

    /// Whether the header is all that there is to say about the file.
    fn needs_no_hunks(&self) -> Result<bool> {
        Ok(match (self.action, &self.ids) {
            (Some(FileAction::Add), Some((_, id))) | (Some(FileAction::Delete), Some((id, _))) => {
                names_blob(id, b"")?
            }
            (Some(FileAction::Rename | FileAction::Copy), None) => !self.dissimilar,
            (None, None) => self.mode.is_some(),
            _ => false,
        })
    }
}

fn read_mode(mode: &[u8], reader: &Reader) -> Result<Mode> {
    match mode.trim_ascii() {
        b"100644" | b"100664" => Ok(Mode::Plain),
        b"100755" | b"100775" => Ok(Mode::Executable),
        b"120000" => Err(reader.error("a patch cannot hold a symlink")),
        b"160000" => Err(reader.error("a patch cannot hold a submodule")),
        _ => Err(reader.error("the file mode is neither 100644 nor 100755")),
    }
}

fn read_index(index: &[u8], reader: &Reader) -> Result<(String, String)> {
    let index = String::from_utf8_lossy(index.trim_ascii());
    let (ids, mode) = index.split_once(' ').unwrap_or((&index, "100644"));
    read_mode(mode.as_bytes(), reader)?;
    let ids = ids
        .split_once("..")
        .filter(|(old, new)| !old.is_empty() && !new.is_empty());
    ids.map(|(old, new)| (old.to_owned(), new.to_owned()))
        .ok_or_else(|| reader.error("the index line is damaged"))
}

fn read_git_section(header_names: &[u8], reader: &mut Reader) -> Result<Section> {
    let line = reader.line;
    let in_header = |error: Error| lines::broken(line, error);
    let header = Extended::read(reader)?;
    let names = match (header.from, header.to, header.action) {
        (Some(from), Some(to), Some(FileAction::Rename | FileAction::Copy)) => Names::Moved {
            as_in_header: header_names == [from, to].join(&b' '),
            from: names::unquote(from).map_err(in_header)?,
            to: names::unquote(to).map_err(in_header)?,
        },
        (None, None, _) => {
            let split = names::split_header(header_names)
                .or_else(|_| names::split_header(header_names.trim_ascii()));
            split
                .map(|(old, new)| Names::Pair { old, new })
                .map_err(in_header)?
        }
        _ => return Err(reader.error("the rename or copy lacks one of its names")),
    };
    let mut action = header.action.unwrap_or(FileAction::Modify);
    let new_id = header.ids.as_ref().map(|(_, new)| new.clone());
    let body = if reader.take_after("GIT binary patch").is_some() {
        let (old_id, _) = header
            .ids
            .ok_or_else(|| reader.error("a binary hunk needs an index line above it"))?;
        SectionBody::Binary(BinaryBlock::read(reader)?, old_id)
    } else if let Some((old, new)) = read_sides(reader)? {
        action = agreed_action(action, &names, &old.name, &new.name).ok_or_else(|| {
            reader.error("the `---` and `+++` lines name another file than the header does")
        })?;
        let hunks = Some(hunk::read_all(reader)?).filter(|hunks| !hunks.is_empty());
        SectionBody::Text(hunks.ok_or_else(|| refuse_next(reader))?)
    } else if header.needs_no_hunks()? {
        SectionBody::Text(Vec::new())
    } else {
        return Err(refuse_next(reader));
    };
    Ok(Section {
        line,
        names,
        action,
        mode: header.mode,
        new_id,
        body,
    })
}

/// The error for whatever stands where a hunk should.
fn refuse_next(reader: &mut Reader) -> Error {
    let line = reader.next().unwrap_or_default();
    reader.error(if head::reports_omission(line) {
        OMISSION
    } else {
        lines::describe_stray(line, CUT_SHORT)
    })
}

fn agreed_action(action: FileAction, names: &Names, minus: &str, plus: &str) -> Option<FileAction> {
    match (names, action) {
        (Names::Moved { from, to, .. }, _) => {
            (minus.ends_with(from) && plus.ends_with(to)).then_some(action)
        }
        (Names::Pair { old, new }, _) if minus == old && plus == new => Some(action),
        (Names::Pair { new, .. }, FileAction::Add | FileAction::Modify)
            if minus == ABSENT && plus == new =>
        {
            Some(FileAction::Add)
        }
        (Names::Pair { old, .. }, FileAction::Delete | FileAction::Modify)
            if minus == old && plus == ABSENT =>
        {
            Some(FileAction::Delete)
        }
        _ => None,
    }
}
