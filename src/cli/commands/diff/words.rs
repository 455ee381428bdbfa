//! The lines of a diff on a terminal: changed words marked, and long lines wrapped.

use skillsync::Result;
use skillsync::review::report::SkillReview;
use skillsync::review::shared::place_of;
use skillsync::review::words;

use super::summary::counts;
use crate::cli::ui::{BOLD, CYAN, DIM, GREEN, Line, RED};
use crate::cli::wrap::wrap;

pub fn skill(skill: &SkillReview, width: Option<usize>, has_colour: bool) -> Result<Vec<Line>> {
    let mut lines = Vec::new();
    for file in words::compare(&skill.before, &skill.after)? {
        let title = Line::of(BOLD, format_args!("{}/{}  ", skill.name, file.stat.path));
        let title = title.join(&counts(file.stat.added, file.stat.removed));
        lines.extend([
            Line::default(),
            title.then(DIM, format_args!("  {}", file.remarks.join(", "))),
        ]);
        for hunk in &file.hunks {
            lines.push(Line::of(CYAN, format_args!("@ {}", place_of(hunk))));
            lines.extend(blocks(hunk, width, has_colour));
        }
    }
    Ok(lines)
}

pub fn blocks(hunk: &words::WordHunk, width: Option<usize>, has_colour: bool) -> Vec<Line> {
    let mut lines = Vec::new();
    for block in &hunk.blocks {
        let gutter = if block.is_change { "┊ " } else { "  " };
        let sides = match block.is_change {
            true => vec![
                (&block.old, "- ", RED, ["[-", "-]"]),
                (&block.new, "+ ", GREEN, ["{+", "+}"]),
            ],
            false => vec![(&block.new, "  ", DIM, ["", ""])],
        };
        for (side, sign, style, [open, close]) in sides {
            let piece = |(text, is_marked): (String, bool)| match is_marked {
                true if has_colour => (text, style.invert()),
                true => (format!("{open}{text}{close}"), style),
                false => (text, style),
            };
            for line in side {
                let pieces: Vec<_> = line.pieces().into_iter().map(piece).collect();
                lines.extend(wrap(
                    &Line::of(style, sign),
                    &Line::of(style, gutter),
                    &pieces,
                    width,
                ));
            }
        }
    }
    lines
}
