//! Fits long lines to the terminal.

use anstyle::Style;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::ui::Line;

/// Breaks styled text at spaces, and inside a word only if the word is longer than a line.
pub fn wrap(
    first: &Line,
    later: &Line,
    pieces: &[(String, Style)],
    width: Option<usize>,
) -> Vec<Line> {
    let pieces: Vec<_> = pieces
        .iter()
        .map(|(text, style)| (text.replace('\t', "    "), *style))
        .collect();
    let whole: String = pieces.iter().map(|(text, _)| text.as_str()).collect();
    let room = width.map_or(usize::MAX, |width| {
        width.saturating_sub(first.width()).max(20)
    });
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
            lines.push(
                std::mem::replace(&mut line, later.clone())
                    .then(style, whole[start..end].trim_end()),
            );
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
    use crate::cli::ui::{GREEN, RED};

    #[test]
    fn lines_break_at_spaces_and_never_pass_the_width() {
        let pieces = [
            ("short words then a".to_owned(), RED),
            (format!(" marked {}", "界".repeat(15)), GREEN),
        ];
        let lines = wrap(&"- ".into(), &"  ".into(), &pieces, Some(22));
        assert_eq!(
            lines.iter().map(Line::width).collect::<Vec<_>>(),
            [20, 21, 20]
        );
    }
}
