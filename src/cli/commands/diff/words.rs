//! The lines of a diff on a terminal: changed words marked, and long lines wrapped.

use anstyle::Style;
use skillsync::Result;
use skillsync::review::report::SkillReview;
use skillsync::review::words;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::summary::counts;
use crate::cli::ui::{BOLD, CYAN, DIM, GREEN, Line, RED};

pub fn skill(skill: &SkillReview, width: Option<usize>, has_colour: bool) -> Result<Vec<Line>> {
    let mut lines = Vec::new();
    for file in words::compare(&skill.before, &skill.after)? {
        let title = Line::of(BOLD, format_args!("{}/{}  ", skill.name, file.stat.path));
        let title = title.join(&counts(file.stat.added, file.stat.removed));
        lines.extend([Line::default(), title.then(DIM, format_args!("  {}", file.remarks.join(", ")))]);
        for hunk in &file.hunks {
            let first = hunk.blocks.iter().find_map(|block| block.new.first().or(block.old.first()));
            let section = hunk.section.as_ref().map(|section| format!(", in {section}")).unwrap_or_default();
            lines.push(Line::of(CYAN, format_args!("@ line {}{section}", first.map_or(1, |line| line.number))));
            for block in &hunk.blocks {
                let gutter = if block.is_change { "┊ " } else { "  " };
                let sides = match block.is_change {
                    true => vec![(&block.old, "- ", RED, ["[-", "-]"]), (&block.new, "+ ", GREEN, ["{+", "+}"])],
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
                        lines.extend(wrap(&Line::of(style, sign), &Line::of(style, gutter), &pieces, width));
                    }
                }
            }
        }
    }
    Ok(lines)
}

/// Breaks styled text at spaces, and inside a word only if the word is longer than a line.
pub fn wrap(first: &Line, later: &Line, pieces: &[(String, Style)], width: Option<usize>) -> Vec<Line> {
    let pieces: Vec<_> = pieces.iter().map(|(text, style)| (text.replace('\t', "    "), *style)).collect();
    let whole: String = pieces.iter().map(|(text, _)| text.as_str()).collect();
    let room = width.map_or(usize::MAX, |width| width.saturating_sub(first.width()).max(20));
    let mut breaks = Vec::new();
    let (mut offset, mut used) = (0, 0);
    for word in whole.split_inclusive(' ') {
        let needed = word.trim_end().width();
        if needed > 0 && needed <= room && used + needed > room {
            breaks.push(offset);
            used = 0;
        }
        for (at, c) in word.char_indices() {
            let columns = c.width().unwrap_or(0);
            if c != ' ' && used + columns > room {
                breaks.push(offset + at);
                used = 0;
            }
            used += columns;
        }
        offset += word.len();
    }

    let (mut lines, mut line) = (Vec::new(), first.clone());
    let (mut breaks, mut start) = (breaks.into_iter().peekable(), 0);
    let mut piece_end = 0;
    for (text, style) in pieces {
        piece_end += text.len();
        while let Some(end) = breaks.next_if(|end| *end <= piece_end) {
            lines.push(std::mem::replace(&mut line, later.clone()).then(style, whole[start..end].trim_end()));
            start = end;
        }
        line = line.then(style, &whole[start..piece_end]);
        start = piece_end;
    }
    lines.push(line);
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_break_at_spaces_and_never_pass_the_width() {
        let pieces = [("short words then a".to_owned(), RED), (format!(" marked {}", "界".repeat(15)), GREEN)];
        let lines = wrap(&"- ".into(), &"  ".into(), &pieces, Some(22));
        assert_eq!(lines.iter().map(Line::width).collect::<Vec<_>>(), [20, 21, 20]);
    }
}
