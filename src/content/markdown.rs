//! Tells what each line of Markdown is, and which lines are code.
//!
//! Not a CommonMark parser: skills put fences straight inside tags like `<example>`, where
//! CommonMark sees HTML and an agent sees code.

use crate::base::text;

const PRE: &str = "<pre";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LineKind {
    Blank,
    /// A line of a code block, its fences included.
    Code,
    Heading,
    Bullet,
    Numbered,
    Row,
    Prose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line<'a> {
    /// The whole line, with its ending.
    pub text: &'a str,
    /// The line without its indentation, quotation marks and ending.
    pub content: &'a str,
    pub kind: LineKind,
    /// The fenced or `<pre>` block that the line opens, closes or stands in.
    pub fence: Option<Fence<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fence<'a> {
    /// The backticks or tildes that opened the block.
    pub marker: &'a str,
    /// The text after the opening marker, such as `sh`.
    pub info: &'a str,
    pub part: FencePart,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FencePart {
    Opening,
    Inside,
    Closing,
}

impl<'a> Line<'a> {
    /// A heading's text, without the `#` signs before it.
    pub fn title(&self) -> Option<&'a str> {
        (self.kind == LineKind::Heading).then(|| self.content.trim_start_matches('#').trim_start())
    }
}

pub fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    let mut scanner = Scanner::default();
    text.split_inclusive('\n')
        .map(move |line| scanner.read(line))
}

/// The marker of a code block that never ends.
pub fn unclosed_fence(text: &str) -> Option<&str> {
    let fence = lines(text).last()?.fence?;
    (fence.part != FencePart::Closing).then_some(fence.marker)
}

#[derive(Default)]
struct Scanner<'a> {
    fence: Option<Fence<'a>>,
    /// The column at which the text of each open list item starts.
    items: Vec<usize>,
    in_paragraph: bool,
}

impl<'a> Scanner<'a> {
    fn read(&mut self, text: &'a str) -> Line<'a> {
        let line = text::without_bom(text);
        let unindented = line.trim_start_matches([' ', '\t', '>']);
        let content = unindented.trim_end();
        let mut kind = LineKind::Code;
        match &mut self.fence {
            Some(fence) => fence.part = FencePart::Inside,
            None => {
                kind = self.outside_fence(content, column(&line[..line.len() - unindented.len()]));
                self.in_paragraph =
                    !matches!(kind, LineKind::Blank | LineKind::Heading | LineKind::Code);
            }
        }
        let closed = self.fence.take_if(|fence| fence.is_closed_by(content));
        let closed = closed.map(|fence| Fence {
            part: FencePart::Closing,
            ..fence
        });
        Line {
            text,
            content,
            kind,
            fence: closed.or(self.fence),
        }
    }

    fn outside_fence(&mut self, content: &'a str, column: usize) -> LineKind {
        let kind = kind_of(content);
        if kind == LineKind::Blank {
            return kind;
        }
        self.items
            .truncate(self.items.partition_point(|&start| start <= column));
        let indented = !self.in_paragraph && column >= self.items.last().unwrap_or(&0) + 4;
        let mut after_marker = content;
        if let (LineKind::Bullet | LineKind::Numbered, Some((marker, rest))) =
            (kind, content.split_once(' '))
        {
            after_marker = rest.trim_start();
            if !indented {
                self.items.push(column + marker.len() + 1);
            }
        }
        self.fence = Fence::opened_by(after_marker);
        if self.fence.is_some() || indented {
            LineKind::Code
        } else {
            kind
        }
    }
}

impl<'a> Fence<'a> {
    fn opened_by(content: &'a str) -> Option<Self> {
        let is_pre = content
            .strip_prefix(PRE)
            .is_some_and(|rest| rest.starts_with(['>', ' ']));
        let (marker, info) = if is_pre {
            (PRE, "")
        } else {
            let marker = fence_of(content)?;
            (marker, content[marker.len()..].trim())
        };
        Some(Self {
            marker,
            info,
            part: FencePart::Opening,
        })
    }

    fn is_closed_by(&self, content: &str) -> bool {
        if self.marker == PRE {
            return content.contains("</pre>");
        }
        self.part == FencePart::Inside
            && content.starts_with(self.marker)
            && fence_of(content) == Some(content)
    }
}

/// The width of a line's indentation, inside any quotation marks.
fn column(indentation: &str) -> usize {
    let inside = indentation
        .rsplit_once('>')
        .map_or(indentation, |(_, rest)| {
            rest.strip_prefix(' ').unwrap_or(rest)
        });
    inside.len() + 3 * inside.matches('\t').count()
}

fn fence_of(content: &str) -> Option<&str> {
    let sign = content
        .chars()
        .next()
        .filter(|sign| matches!(sign, '`' | '~'))?;
    let rest = content.trim_start_matches(sign);
    Some(&content[..content.len() - rest.len()])
        .filter(|fence| fence.len() >= 3 && !rest.contains('`'))
}

fn kind_of(content: &str) -> LineKind {
    match content.split(' ').next().unwrap_or_default() {
        "" => LineKind::Blank,
        "-" | "*" | "+" => LineKind::Bullet,
        first if first.starts_with('|') => LineKind::Row,
        first if first.bytes().all(|b| b == b'#') => LineKind::Heading,
        first if is_item_number(first) => LineKind::Numbered,
        _ => LineKind::Prose,
    }
}

/// A list marker such as `3.`, `3)` or `3b.`.
fn is_item_number(marker: &str) -> bool {
    let Some(label) = marker.strip_suffix(['.', ')']) else {
        return false;
    };
    let digits = label
        .strip_suffix(|c: char| c.is_ascii_lowercase())
        .unwrap_or(label);
    (1..=3).contains(&digits.len()) && digits.bytes().all(|b| b.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_like_and_long_enough_marker_closes_a_fence() {
        let text = "\u{feff}# A\r\n- ````md\r\n  ```\r\n  ~~~~\r\n  # B\r\n  ````\r\n## C";
        let parts: Vec<_> = lines(text)
            .filter_map(|line| line.fence)
            .map(|fence| (fence.info, fence.part))
            .collect();
        let expected = [
            FencePart::Opening,
            FencePart::Inside,
            FencePart::Inside,
            FencePart::Inside,
            FencePart::Closing,
        ];
        assert_eq!(parts, expected.map(|part| ("md", part)));
        let titles: Vec<_> = lines(text).filter_map(|line| line.title()).collect();
        assert_eq!(titles, ["A", "C"]);
        assert_eq!(unclosed_fence(text), None);
        assert_eq!(unclosed_fence("> ~~~\n> a\n"), Some("~~~"));
    }
}
