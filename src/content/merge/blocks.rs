//! Cuts text into the blocks that merge whole: lines, except that wrapped prose stays together.

use std::hash::{Hash, Hasher};

/// A shorter line was ended on purpose, not by wrapping.
const WRAPPED_LINE: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Blank,
    /// A line of a code block, its fences included, or of a file that is not Markdown.
    Code,
    Heading,
    Bullet,
    Numbered,
    Row,
    Prose,
}

/// Blocks are equal when their text is.
#[derive(Clone, Copy, Debug, Eq)]
pub(super) struct Block<'a> {
    pub text: &'a str,
    pub kind: Kind,
}

impl PartialEq for Block<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Hash for Block<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

impl Block<'_> {
    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    /// The number of an item marked like `3.` or `3)`.
    pub fn number(&self) -> Option<u32> {
        self.text
            .split_whitespace()
            .next()?
            .strip_suffix(['.', ')'])?
            .parse()
            .ok()
            .filter(|_| self.kind == Kind::Numbered)
    }

    pub fn unnumbered(&self) -> Self {
        let item = self
            .text
            .trim_start()
            .split_once(' ')
            .filter(|_| self.kind == Kind::Numbered);
        Self {
            text: item
                .map(|(_, rest)| rest)
                .filter(|rest| !rest.trim().is_empty())
                .unwrap_or(self.text),
            ..*self
        }
    }

    /// Whether this is the row of dashes under a table's head.
    pub fn is_table_rule(&self) -> bool {
        self.kind == Kind::Row
            && self.text.contains('-')
            && self.text.chars().all(|c| "|-:> \t\n".contains(c))
    }

    pub fn indent(&self) -> usize {
        self.text.len() - self.text.trim_start().len()
    }

    pub fn heading_level(&self) -> Option<usize> {
        (self.kind == Kind::Heading).then(|| {
            self.text
                .trim_start()
                .bytes()
                .take_while(|&b| b == b'#')
                .count()
        })
    }
}

/// Whether both are whole items of one list, or rows of one table.
pub(super) fn are_siblings(a: &[Block], b: &[Block]) -> bool {
    let (Some(first), Some(second)) = (a.first(), b.first()) else {
        return false;
    };
    let is_sibling = |block: &Block| block.kind == first.kind && block.indent() == first.indent();
    let is_nested = |block: &Block| !block.is_blank() && block.indent() > first.indent();
    matches!(first.kind, Kind::Bullet | Kind::Numbered | Kind::Row)
        && is_sibling(second)
        && a.iter()
            .chain(b)
            .all(|block| is_sibling(block) || is_nested(block))
}

pub(super) fn first_text<'a>(blocks: &'a [Block<'a>]) -> Option<&'a Block<'a>> {
    blocks.iter().find(|block| !block.is_blank())
}

pub(super) fn starts_section(blocks: &[Block]) -> bool {
    first_text(blocks).is_some_and(|block| block.kind == Kind::Heading)
}

/// The level of the highest heading.
pub(super) fn top_level(blocks: &[Block]) -> Option<usize> {
    blocks.iter().filter_map(Block::heading_level).min()
}

/// Without the blank lines at either end.
pub(super) fn trim<'a>(blocks: &'a [Block<'a>]) -> &'a [Block<'a>] {
    let start = blocks.iter().take_while(|block| block.is_blank()).count();
    &blocks[start
        ..blocks
            .iter()
            .rposition(|block| !block.is_blank())
            .map_or(start, |last| last + 1)]
}

pub(super) fn join(blocks: &[Block]) -> String {
    blocks.iter().map(|block| block.text).collect()
}

pub(super) fn of_code(text: &str) -> Vec<Block<'_>> {
    text.split_inclusive('\n')
        .map(|text| Block {
            text,
            kind: Kind::Code,
        })
        .collect()
}

pub(super) fn of_markdown(text: &str) -> Vec<Block<'_>> {
    let mut scanner = Scanner::default();
    let mut blocks: Vec<Block> = Vec::new();
    let (mut end, mut wraps) = (0, false);
    for line in text.split_inclusive('\n') {
        let kind = scanner.kind(line);
        end += line.len();
        match blocks.last_mut() {
            Some(last) if wraps && kind == Kind::Prose => {
                last.text = &text[end - line.len() - last.text.len()..end]
            }
            _ => blocks.push(Block { text: line, kind }),
        }
        wraps = matches!(kind, Kind::Prose | Kind::Bullet | Kind::Numbered)
            && line.len() > WRAPPED_LINE
            && !line
                .trim_end()
                .trim_end_matches(['*', '_', '"', ')'])
                .ends_with(['.', '!', '?', '>']);
    }
    blocks
}

/// The fence of a code block that never ends.
pub(super) fn unclosed_fence(text: &str) -> Vec<&str> {
    let mut scanner = Scanner::default();
    for line in text.lines() {
        scanner.kind(line);
    }
    Vec::from_iter(scanner.fence)
}

/// Not a CommonMark parser: skills put fences straight inside tags like `<example>`, where
/// CommonMark sees HTML and an agent sees code.
#[derive(Default)]
struct Scanner<'a> {
    fence: Option<&'a str>,
    /// The column at which the text of each open list item starts.
    items: Vec<usize>,
    in_paragraph: bool,
}

const PRE: &str = "<pre";

impl<'a> Scanner<'a> {
    fn kind(&mut self, line: &'a str) -> Kind {
        let unindented = line.trim_start_matches([' ', '\t', '>']);
        let content = unindented.trim_end();
        if self.fence.is_none() {
            let kind = self.outside_fence(content, column(&line[..line.len() - unindented.len()]));
            self.in_paragraph = !matches!(kind, Kind::Blank | Kind::Heading | Kind::Code);
            if self.fence != Some(PRE) {
                return kind;
            }
        }
        self.fence.take_if(|fence| match *fence {
            PRE => content.contains("</pre>"),
            fence => content.starts_with(fence) && fence_of(content) == Some(content),
        });
        Kind::Code
    }

    fn outside_fence(&mut self, content: &'a str, column: usize) -> Kind {
        let kind = kind_of(content);
        if kind == Kind::Blank {
            return kind;
        }
        self.items
            .truncate(self.items.partition_point(|&start| start <= column));
        let indented = !self.in_paragraph && column >= self.items.last().unwrap_or(&0) + 4;
        let item = content
            .split_once(' ')
            .filter(|_| matches!(kind, Kind::Bullet | Kind::Numbered));
        self.items.extend(
            item.filter(|_| !indented)
                .map(|(marker, _)| column + marker.len() + 1),
        );
        let is_pre = content
            .strip_prefix(PRE)
            .is_some_and(|rest| rest.starts_with(['>', ' ']));
        self.fence = fence_of(item.map_or(content, |(_, rest)| rest)).or(is_pre.then_some(PRE));
        if self.fence.is_some() || indented {
            Kind::Code
        } else {
            kind
        }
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

fn kind_of(content: &str) -> Kind {
    match content.split(' ').next().unwrap_or_default() {
        "" => Kind::Blank,
        "-" | "*" | "+" => Kind::Bullet,
        first if first.starts_with('|') => Kind::Row,
        first if first.bytes().all(|b| b == b'#') => Kind::Heading,
        first if is_item_number(first) => Kind::Numbered,
        _ => Kind::Prose,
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
