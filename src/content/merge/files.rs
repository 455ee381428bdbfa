//! Merges trees file by file: presence, mode, line endings and names. Text goes to the ladder.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use super::endings::Conversions;
use super::{
    Answer, Conflict, ConflictKind, MergeOutcome, MergeStep, MergedHunk, Note, Settlement, Side,
    Three, context, formatting, ladder, markers, renames,
};
use crate::base::text::Ending;
use crate::base::{limits, path, text};
use crate::content::tree::{File, Mode, Tree};

type Files<'a> = Three<Option<&'a File>>;

/// Carries the change from `base` to `ours` over to `theirs`.
pub fn trees(base: &Tree, ours: &Tree, theirs: &Tree, settlement: &Settlement) -> MergeOutcome {
    let trees = Three { base, ours, theirs };
    let mut merger = Merger {
        settlement,
        conversions: Conversions::between(base, ours),
        outcome: MergeOutcome::default(),
    };
    let mut unmoved: BTreeMap<&str, Files> = trees
        .all()
        .into_iter()
        .flat_map(Tree::paths)
        .map(|path| (path, trees.map(|tree| tree.get(path))))
        .collect();
    for paths in renames::find(trees) {
        for path in paths.all() {
            unmoved.remove(path);
        }
        let files = Three {
            base: base.get(paths.base),
            ours: ours.get(paths.ours),
            theirs: theirs.get(paths.theirs),
        };
        merger.renamed(paths, files);
    }
    for (path, files) in unmoved {
        merger.file(path, files, None);
    }
    merger.separate_files_from_folders(trees);
    let mut outcome = merger.outcome;
    outcome
        .notes
        .sort_by(|a, b| (&a.path, a.step).cmp(&(&b.path, b.step)));
    outcome.conflicts.sort_by(|a, b| a.path.cmp(&b.path));
    outcome.settled.sort_by(|a, b| a.path.cmp(&b.path));
    outcome
}

/// Like [`trees`], with `side` as the answer to every conflict. [`MergeOutcome::settled`] names them.
pub fn trees_taking(base: &Tree, ours: &Tree, theirs: &Tree, side: Side) -> MergeOutcome {
    let mut settlement = Settlement::default();
    // A file that an answer keeps may then clash with a folder, which takes another round.
    loop {
        let outcome = trees(base, ours, theirs, &settlement);
        if outcome.conflicts.is_empty() {
            return outcome;
        }
        for conflict in &outcome.conflicts {
            settlement
                .answers
                .insert(conflict.key(), Answer::Side(side));
        }
    }
}

struct Merger<'a> {
    settlement: &'a Settlement,
    conversions: Conversions,
    outcome: MergeOutcome,
}

impl Merger<'_> {
    /// `chosen` is the side that the user took in a conflict over this file's name, which showed its content too.
    fn file(&mut self, path: &str, files: Files, chosen: Option<Side>) {
        if let Some(file) = files.agreed().filter(|file| *file == files.theirs) {
            return self.outcome.tree.set(path, file.cloned());
        }
        let contents = files.map(|file| file.map(ComparedFile::of));
        let (Some(ours), Some(theirs)) = (files.ours, files.theirs) else {
            // The user's change of mode is an edit like any other; upstream's is no reason to keep a file.
            let mode_edited = files
                .base
                .zip(files.ours)
                .is_some_and(|(base, ours)| base.mode != ours.mode);
            return match contents.winner().filter(|_| !mode_edited) {
                Some(side) => self.outcome.tree.set(path, files.side(side).cloned()),
                None if !mode_edited && only_formatted(path, files) => self.note_formatting(path),
                None if files.ours.is_some() => {
                    self.whole_file_conflict(path, ConflictKind::DeletedUpstream, files)
                }
                None => self.whole_file_conflict(path, ConflictKind::DeletedHere, files),
            };
        };
        let Some(texts) = texts(&contents) else {
            return match contents.winner().and_then(|side| files.side(side)) {
                Some(file) => self
                    .outcome
                    .tree
                    .insert(path, file.with_mode(merged_mode(files, file))),
                None => match chosen {
                    Some(side) => self.outcome.tree.set(path, files.side(side).cloned()),
                    None => self.whole_file_conflict(path, ConflictKind::Binary, files),
                },
            };
        };
        let mode = merged_mode(files, ours);
        let converted = files
            .base
            .and_then(|base| self.conversions.deliberate(path, base, ours));
        let dress = |merged: &str| dress(path, merged, files, theirs, converted).with_mode(mode);
        if let Some(edited) = ours
            .text()
            .filter(|_| files.base.is_some_and(|base| base.same_bytes(theirs)))
        {
            return self
                .outcome
                .tree
                .insert(path, dress(text::without_bom(edited)));
        }
        let merged = ladder::merge(texts, path::is_markdown(path));
        let write = |prefer| dress(&merged.text(prefer));
        if !merged.is_clean() && only_formatted(path, files) {
            self.note_formatting(path);
            return self.outcome.tree.insert(path, dress(texts.theirs));
        }
        let mut prefer = chosen;
        if !merged.is_clean() && chosen.is_none() {
            let kind = if files.base.is_some() {
                ConflictKind::BothEdited
            } else {
                ConflictKind::BothAdded
            };
            let conflict = Conflict {
                reasons: merged.reasons(),
                ..conflict(path, kind, files, Some(write(None)))
            };
            match self.answer(conflict) {
                Some(Answer::Side(side)) => prefer = Some(side),
                Some(Answer::File(file)) => return self.outcome.tree.set(path, file),
                None => return,
            }
        }
        self.outcome.tree.insert(path, write(prefer));
        let mut notes = merged.notes(prefer);
        if path::is_markdown(path) && texts.winner().is_none() {
            let hunks = context::changed_covers(texts, &merged.text(prefer));
            notes.extend((!hunks.is_empty()).then_some((MergeStep::Context, hunks)));
        }
        self.outcome
            .notes
            .extend(notes.into_iter().map(|(step, hunks)| Note {
                path: path.into(),
                step,
                hunks,
            }));
    }

    /// A side that deleted the file has the base's path in `paths`.
    fn renamed(&mut self, paths: Three<&str>, files: Files) {
        let (path, chosen) = match paths.agreed() {
            Some(path) => (path, None),
            None => match self.answer(whole_file(paths.theirs, ConflictKind::BothRenamed, files)) {
                Some(Answer::Side(side)) => (paths.side(side), Some(side)),
                Some(Answer::File(file)) => return self.outcome.tree.set(paths.theirs, file),
                None => return,
            },
        };
        if files.theirs.is_none() {
            return self.whole_file_conflict(path, ConflictKind::DeletedUpstream, files);
        }
        if paths.ours != paths.theirs {
            let Three { base, ours, theirs } = paths.map(String::from);
            let hunks = vec![MergedHunk {
                line: 1,
                base,
                ours,
                theirs,
                merged: path.into(),
            }];
            self.outcome.notes.push(Note {
                path: path.into(),
                step: MergeStep::Rename,
                hunks,
            });
        }
        self.file(path, files, chosen);
    }

    fn whole_file_conflict(&mut self, path: &str, kind: ConflictKind, files: Files) {
        if let Some(answer) = self.answer(whole_file(path, kind, files)) {
            self.outcome.tree.set(path, answer.into_file(files));
        }
    }

    fn note_formatting(&mut self, path: &str) {
        self.outcome.notes.push(Note {
            path: path.into(),
            step: MergeStep::Formatting,
            hunks: Vec::new(),
        });
    }

    /// Looks up the user's answer, and records the conflict as settled or open.
    fn answer(&mut self, conflict: Conflict) -> Option<Answer> {
        let answer = self.settlement.answers.get(&conflict.key()).cloned();
        match answer {
            Some(_) => self.outcome.settled.push(conflict),
            None => self.outcome.conflicts.push(conflict),
        }
        answer
    }

    fn separate_files_from_folders(&mut self, trees: Three<&Tree>) {
        let merged = &self.outcome.tree;
        let clashes: Vec<String> = merged
            .paths()
            .filter(|path| merged.has_folder(path))
            .map(String::from)
            .collect();
        let mut kept_files = BTreeSet::new();
        for clash in &clashes {
            let files = trees.map(|tree| tree.get(clash));
            let answer = self.answer(conflict(
                clash,
                ConflictKind::FileAgainstFolder,
                files,
                None,
            ));
            let kept = answer.and_then(|answer| answer.into_file(files));
            if kept.is_some() {
                kept_files.insert(clash.as_str());
            }
            self.outcome.tree.set(clash, kept);
        }
        if !kept_files.is_empty() {
            let outside =
                |path: &str| !path::ancestors(path).any(|folder| kept_files.contains(folder));
            let files = self.outcome.tree.iter().filter(|(path, _)| outside(path));
            self.outcome.tree = files.map(|(path, file)| (path, file.clone())).collect();
        }
    }
}

impl Answer {
    fn into_file(self, files: Files) -> Option<File> {
        match self {
            Self::Side(side) => files.side(side).cloned(),
            Self::File(file) => file,
        }
    }
}

/// Whether all that the user did to the file is what a formatter does.
fn only_formatted(path: &str, files: Files) -> bool {
    match [files.base, files.ours].map(|file| file.map(ComparedFile::of)) {
        [
            Some(ComparedFile::Text(base)),
            Some(ComparedFile::Text(ours)),
        ] => {
            let is_small = base.len().max(ours.len()) <= limits::PROSE_MERGE_BYTES;
            is_small && formatting::is_only_formatting(path, &base, &ours)
        }
        _ => false,
    }
}

/// A conflict with markers around the whole of each side.
fn whole_file(path: &str, kind: ConflictKind, files: Files) -> Conflict {
    let contents = files.map(|file| file.map(ComparedFile::of));
    let marked = texts(&contents).zip(files.theirs.or(files.ours));
    let marked =
        marked.map(|(texts, model)| dress(path, &markers::around(texts), files, model, None));
    conflict(path, kind, files, marked)
}

fn conflict(path: &str, kind: ConflictKind, files: Files, marked: Option<File>) -> Conflict {
    let Three { base, ours, theirs } = files.map(Option::<&File>::cloned);
    Conflict {
        path: path.into(),
        kind,
        base,
        ours,
        theirs,
        marked,
        reasons: Vec::new(),
    }
}

/// What counts when two versions of a file are compared.
#[derive(PartialEq)]
enum ComparedFile<'a> {
    /// With LF line endings and no byte-order mark.
    Text(Cow<'a, str>),
    Binary(&'a [u8]),
    Link(&'a [u8]),
}

impl<'a> ComparedFile<'a> {
    fn of(file: &'a File) -> Self {
        match file.text() {
            Some(content) => Self::Text(text::to_lf(text::without_bom(content))),
            None if file.mode == Mode::Link => Self::Link(file.bytes()),
            None => Self::Binary(file.bytes()),
        }
    }
}

/// The three texts, an absent file's being empty, unless one is not text.
fn texts<'a>(contents: &'a Three<Option<ComparedFile>>) -> Option<Three<&'a str>> {
    let texts = contents.each_ref().map(|content| match content {
        None => Some(""),
        Some(ComparedFile::Text(text)) => Some(text.as_ref()),
        Some(_) => None,
    });
    texts.transpose()
}

/// The mode for the content of `file`. If both sides added it, either's executable bit is kept.
fn merged_mode(files: Files, file: &File) -> Mode {
    let executable = files.map(|file| file.is_some_and(|file| file.mode == Mode::Executable));
    match file.mode {
        Mode::Link => Mode::Link,
        _ if executable.agreed() == Some(true) => Mode::Executable,
        _ => Mode::Plain,
    }
}

/// Gives merged text the line endings of `model`, unless the user converted the file, and a
/// byte-order mark if it should have one.
/// As in [`super::align`], only a mark that the user's editor added to Markdown is ignored.
fn dress(path: &str, merged: &str, files: Files, model: &File, converted: Option<Ending>) -> File {
    let mut marks = files.map(|file| {
        file.and_then(File::text)
            .is_some_and(|text| text.starts_with(text::BOM))
    });
    marks.ours &= marks.base || !path::is_markdown(path);
    let mut out = String::from_iter((marks.agreed() == Some(true)).then_some(text::BOM));
    let endings = match converted {
        Some(ending) => ending.as_str(),
        None => text::without_bom(model.text().unwrap_or_default()),
    };
    out.push_str(&text::with_endings_of(merged, endings));
    if out.as_bytes() == model.bytes() {
        model.clone()
    } else {
        model.with_bytes(out)
    }
}
