//! Cuts text into the blocks that merge whole: lines, except that wrapped prose stays together.

use std::hash::{Hash, Hasher};

use crate::content::markdown;
pub(super) use crate::content::markdown::LineKind;

/// A shorter line was ended on purpose, not by wrapping.
const WRAPPED_LINE: usize = 40;

/// Blocks are equal when their text is.
#[derive(Clone, Copy, Debug, Eq)]
pub(super) struct Block<'a> {
    pub text: &'a str,
    pub kind: LineKind,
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

impl<'a> Block<'a> {
    /// The text without the indentation and quotation marks before it, and the line ending.
    pub fn content(&self) -> &'a str {
        self.text.trim_start_matches([' ', '\t', '>']).trim_end()
    }

    /// The title and the level, if the last line is a row of `=` or `-` under other text.
    pub fn underlined(&self) -> Option<(&'a str, usize)> {
        let (title, line) = self.text.trim_end().rsplit_once('\n')?;
        let line = line.trim_start_matches([' ', '>']);
        let level = ['=', '-']
            .iter()
            .position(|sign| line.chars().all(|c| c == *sign))?;
        (line.len() > 1).then_some((title, level + 1))
    }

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
            .filter(|_| self.kind == LineKind::Numbered)
    }

    pub fn unnumbered(&self) -> Self {
        let item = self
            .text
            .trim_start()
            .split_once(' ')
            .filter(|_| self.kind == LineKind::Numbered);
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
        self.kind == LineKind::Row
            && self.text.contains('-')
            && self.text.chars().all(|c| "|-:> \t\n".contains(c))
    }

    pub fn indent(&self) -> usize {
        self.text.len() - self.text.trim_start().len()
    }

    pub fn heading_level(&self) -> Option<usize> {
        (self.kind == LineKind::Heading).then(|| match self.underlined() {
            Some((_, level)) => level,
            None => self.content().bytes().take_while(|&b| b == b'#').count(),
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
    matches!(
        first.kind,
        LineKind::Bullet | LineKind::Numbered | LineKind::Row
    ) && is_sibling(second)
        && a.iter()
            .chain(b)
            .all(|block| is_sibling(block) || is_nested(block))
}

pub(super) fn first_text<'a>(blocks: &'a [Block<'a>]) -> Option<&'a Block<'a>> {
    blocks.iter().find(|block| !block.is_blank())
}

pub(super) fn starts_section(blocks: &[Block]) -> bool {
    first_text(blocks).is_some_and(|block| block.kind == LineKind::Heading)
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
            kind: LineKind::Code,
        })
        .collect()
}

pub(super) fn of_markdown(text: &str) -> Vec<Block<'_>> {
    let mut blocks: Vec<Block> = Vec::new();
    let (mut end, mut wraps) = (0, false);
    for markdown::Line {
        text: line, kind, ..
    } in markdown::lines(text)
    {
        end += line.len();
        match blocks.last_mut() {
            Some(last) if wraps && kind == LineKind::Prose => {
                last.text = &text[end - line.len() - last.text.len()..end]
            }
            _ => blocks.push(Block { text: line, kind }),
        }
        wraps = matches!(
            kind,
            LineKind::Prose | LineKind::Bullet | LineKind::Numbered
        ) && line.len() > WRAPPED_LINE
            && !line
                .trim_end()
                .trim_end_matches(['*', '_', '"', ')'])
                .ends_with(['.', '!', '?', '>']);
    }
    blocks
}
