//! Diffs in folded blocks.

use super::inert::{code, delimiter, prose, shorten, without_long_runs};
use super::outline::{Group, Outline, Rank};
use super::{fold, line_counts};
use crate::base::path;
use crate::base::text::{count, escape_line};
use crate::content::patch::ChangeKind;
use crate::content::plugin::{Plugin, Role};
use crate::content::tree::SKILL_FILE;
use crate::review::report::{EntryChange, Review, SkillReview};
use crate::review::shared::{Occurrence, OwnFile, SharedChange, place_of, text_of};
use crate::review::words::{WordDiff, WordHunk, WordLine};

/// A diff is kept or left out in pieces of about this many bytes.
const PIECE: usize = 2_000;
/// In characters.
const LONGEST_LINE: usize = 4_000;
const FILES_GAP: &str = "*More files are left out.*\n";

pub fn add_shared(outline: &mut Outline, parent: Group, review: &Review, change: &SharedChange) {
    let stat = &change.diff.stat;
    let summary = format!(
        "Diff, as in the first: {}",
        line_counts((stat.added, stat.removed))
    );
    let group = fold(outline, parent, &summary, FILES_GAP);
    let is_idle = |(skill, file): &Occurrence| {
        let skill = &review.skills[*skill];
        rank(skill, Plugin::of(&skill.after).as_ref(), file) == Rank::IdleDiff
    };
    let rank = if change.places.iter().all(is_idle) {
        Rank::IdleDiff
    } else {
        Rank::KeyDiff
    };
    add_file(outline, group, rank, &change.diff, &[]);
}

pub fn add_own(outline: &mut Outline, parent: Group, skill: &SkillReview, files: &[OwnFile]) {
    if skill.change == EntryChange::Removed {
        return;
    }
    let summary = format!(
        "Diff: {}, {}",
        count(files.len(), "file"),
        line_counts(skill.lines())
    );
    let group = fold(outline, parent, &summary, FILES_GAP);
    let plugin = Plugin::of(&skill.after);
    for file in files {
        let rank = rank(skill, plugin.as_ref(), &file.diff.stat.path);
        add_file(outline, group, rank, &file.diff, &file.shared);
    }
}

fn rank(skill: &SkillReview, plugin: Option<&Plugin>, file: &str) -> Rank {
    let is_unused = plugin.is_some_and(|plugin| plugin.role(file) == Role::Unused);
    let is_definition = path::file_name(file) == SKILL_FILE
        || skill.after.paths().nth(1).is_none()
        || plugin
            .and_then(|it| it.part_holding(file))
            .is_some_and(|part| part.path == file);
    if is_unused || !skill.is_applied() {
        Rank::IdleDiff
    } else if skill.risks.iter().any(|risk| risk.file == file) {
        Rank::KeyDiff
    } else if is_definition {
        Rank::LoadedDiff
    } else {
        Rank::OtherDiff
    }
}

fn add_file(outline: &mut Outline, parent: Group, rank: Rank, file: &WordDiff, shared: &[usize]) {
    let stat = &file.stat;
    let mut title = vec![format!(
        "{} {}",
        code(&stat.path),
        line_counts((stat.added, stat.removed))
    )];
    title.extend(file.remarks.iter().map(|remark| prose(remark)));
    title.extend(
        shared
            .iter()
            .map(|index| format!("with shared change {}", index + 1)),
    );
    // Text before the path, since a line that starts with three backticks could open a block.
    let title = format!("File {}\n\n", title.join(", "));
    if file.hunks.is_empty() || stat.change == ChangeKind::Deleted {
        let group = outline.group(parent, String::new(), "", "");
        return outline.add(group, rank, title);
    }
    let pieces = pieces(file);
    let fence = delimiter(&pieces.concat(), 3);
    let (open, close) = (format!("{title}{fence}diff\n"), format!("{fence}\n\n"));
    let block = outline.group(parent, open, &close, "@@ the rest is left out @@\n");
    for (index, piece) in pieces.into_iter().enumerate() {
        let rank = match rank {
            _ if index == 0 => rank,
            // The flagged line may be anywhere in the file.
            Rank::KeyDiff => Rank::LoadedDiff,
            _ => rank.max(Rank::RestOfDiff),
        };
        outline.add(block, rank, piece);
    }
}

fn pieces(file: &WordDiff) -> Vec<String> {
    let mut pieces: Vec<String> = Vec::new();
    for line in file.hunks.iter().flat_map(lines) {
        let line = without_long_runs(&shorten(&line, LONGEST_LINE)) + "\n";
        match pieces.last_mut() {
            Some(piece) if piece.len() < PIECE => piece.push_str(&line),
            _ => pieces.push(line),
        }
    }
    pieces
}

fn lines(hunk: &WordHunk) -> Vec<String> {
    let signed = |sign: char| move |line: &WordLine| format!("{sign}{}", text_of(line));
    let mut lines = vec![format!("@@ {} @@", escape_line(&place_of(hunk)))];
    // The pairs of a word diff are read more easily here as git's runs of old and new lines.
    for run in hunk.blocks.chunk_by(|a, b| a.is_change == b.is_change) {
        let new = run.iter().flat_map(|block| &block.new);
        if run[0].is_change {
            lines.extend(run.iter().flat_map(|block| &block.old).map(signed('-')));
            lines.extend(new.map(signed('+')));
        } else {
            lines.extend(new.map(signed(' ')));
        }
    }
    lines
}
