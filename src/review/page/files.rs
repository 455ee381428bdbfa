//! A file's changes, side by side.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::lines;
use crate::base::text::escape_line;
use crate::content::merge::Note;
use crate::content::patch::ChangeKind;
use crate::review::report::SkillReview;
use crate::review::shared::OwnFile;
use crate::review::words::{WordDiff, WordLine, versions};

/// The id of a file's diff, or of a flagged line in it; the skill's own if that file is unchanged.
pub fn anchor(index: usize, skill: &SkillReview, path: &str, line: Option<usize>) -> String {
    match (skill.files.iter().position(|file| file.path == path), line) {
        (Some(file), Some(line)) => format!("s{index}f{file}l{line}"),
        (Some(file), None) => format!("s{index}f{file}"),
        (None, _) => format!("s{index}"),
    }
}

pub fn file(index: usize, skill: &SkillReview, file: &OwnFile) -> Markup {
    let diff = &file.diff;
    let path = &diff.stat.path;
    let risks = skill.risks.iter().filter(|risk| risk.file == *path);
    let mut unseen: BTreeSet<usize> = risks.filter_map(|risk| risk.line).collect();
    let hunks = hunks(diff, |line| {
        unseen
            .remove(&line)
            .then(|| anchor(index, skill, path, Some(line)))
    });
    html! {
        details.file id=(anchor(index, skill, path, None)) open[diff.stat.change != ChangeKind::Deleted] {
            (summary(diff))
            // A flag on a line outside every hunk still needs somewhere to lead.
            @for line in unseen { span id=(anchor(index, skill, path, Some(line))) {} }
            @for change in &file.shared {
                p.gap.pointer { a href={ "#c" (change) } { "Has shared change " (change + 1) } }
            }
            (hunks)
        }
    }
}

pub fn shared(diff: &WordDiff) -> Markup {
    html! { details.file open[diff.stat.change != ChangeKind::Deleted] { (summary(diff)) (hunks(diff, |_| None)) } }
}

fn summary(file: &WordDiff) -> Markup {
    html! {
        summary {
            code { (escape_line(&file.stat.path)) }
            @for remark in &file.remarks { " " span.tag.plain { (remark) } }
            span.count { (lines(file.stat.added, file.stat.removed)) }
        }
    }
}

/// `flag` gives the id of a new line that is flagged.
fn hunks(file: &WordDiff, mut flag: impl FnMut(usize) -> Option<String>) -> Markup {
    let mut side = |class: &str, lines: &[WordLine]| {
        html! { div.(class) { @for line in lines {
            @let id = if class == "new" { flag(line.number) } else { None };
            p.flagged[id.is_some()] id=[id] {
                i { (line.number) }
                span { (marked(line)) }
            }
        } } }
    };
    let is_one_sided = matches!(file.stat.change, ChangeKind::Added | ChangeKind::Deleted);
    html! {
        @for hunk in &file.hunks {
            @if !is_one_sided && hunk.blocks.first().and_then(|block| block.old.first()).is_none_or(|line| line.number > 1) { div.gap { (hunk.section.as_deref().unwrap_or("⋯")) } }
            @for block in &hunk.blocks {
                div.row.change[block.is_change].whole[is_one_sided] { (side("old", &block.old)) (side("new", &block.new)) }
            }
        }
    }
}

fn marked(line: &WordLine) -> Markup {
    html! { @for (piece, is_marked) in line.pieces() { @if is_marked { mark { (piece) } } @else { (piece) } } }
}

pub fn merge(note: &Note) -> Markup {
    html! {
        details.file open {
            summary { code { (escape_line(&note.path)) } " " span.tag.warn { (note.step) } }
            @for hunk in &note.hunks {
                div.gap { "line " (hunk.line) }
                dl.padded {
                    @for (label, line) in versions(hunk) { dt { (label) } dd { pre { (marked(&line)) } } }
                }
            }
        }
    }
}
