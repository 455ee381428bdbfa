//! Cuts prose into words, so that where its lines wrap makes no difference.

use std::hash::{Hash, Hasher};

use super::Three;
use super::blocks::{Block, LineKind};
use super::edits::{self, Edit};
use crate::base::limits;

/// A word, a punctuation mark, a code span, a line of code, or the end of a block.
/// Tokens are equal when their text is.
#[derive(Clone, Copy, Debug, Eq)]
pub(super) struct Token<'a> {
    /// The white space before it.
    pub space: &'a str,
    pub text: &'a str,
    pub role: TokenKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TokenKind {
    Word,
    Mark,
    /// Ends a sentence or a block.
    Stop,
    /// The number or bullet of a list item, or the number in a heading such as `Step 2: Build`.
    Number,
    Code,
}

impl PartialEq for Token<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Hash for Token<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

/// What is left for comparing words in one pass over a file. At worst a passage costs its tokens squared.
pub(super) struct WordBudget(usize);

impl WordBudget {
    pub fn new() -> Self {
        Self(50_000_000)
    }

    /// The tokens of three passages, unless they are too long to compare.
    pub fn tokens<'a>(&mut self, sides: Three<&[Block<'a>]>) -> Option<Three<Vec<Token<'a>>>> {
        let bytes = |side: &[Block]| side.iter().map(|block| block.text.len()).sum::<usize>();
        let tokens = sides
            .map(|side| (bytes(side) <= limits::PASSAGE_MERGE_BYTES).then(|| of(side)))
            .transpose()?;
        self.0 = self.0.checked_sub(
            tokens
                .each_ref()
                .all()
                .map(Vec::len)
                .into_iter()
                .max()?
                .pow(2),
        )?;
        Some(tokens)
    }
}

pub(super) fn count_words(tokens: &[Token]) -> usize {
    tokens
        .iter()
        .filter(|token| matches!(token.role, TokenKind::Word | TokenKind::Code))
        .count()
}

pub(super) fn has_stop(tokens: &[Token]) -> bool {
    tokens.iter().any(|token| token.role == TokenKind::Stop)
}

pub(super) fn starts_sentence(tokens: &[Token], at: usize) -> bool {
    tokens[..at]
        .last()
        .is_none_or(|token| matches!(token.role, TokenKind::Stop | TokenKind::Code))
}

pub(super) fn join(tokens: &[Token]) -> String {
    tokens
        .iter()
        .flat_map(|token| [token.space, token.text])
        .collect()
}

pub(super) fn diff(old: &[Token], new: &[Token]) -> Vec<Edit> {
    let mut found = edits::diff(old, new);
    edits::slide(&mut found, old, new, |token| token.role == TokenKind::Stop);
    found
}

pub(super) fn of<'a>(blocks: &[Block<'a>]) -> Vec<Token<'a>> {
    let mut tokens = Vec::new();
    for block in blocks {
        if block.kind == LineKind::Code {
            tokens.push(Token {
                space: "",
                text: block.text,
                role: TokenKind::Code,
            });
            continue;
        }
        let (indent, mut rest) =
            block
                .text
                .split_at(if block.is_blank() { 0 } else { block.indent() });
        tokens.extend((!indent.is_empty()).then_some(Token {
            space: "",
            text: indent,
            role: TokenKind::Mark,
        }));
        let first = tokens.len();
        let (is_rule, level) = (block.is_table_rule(), block.heading_level().unwrap_or(0));
        while let Some(start) = padding(rest, is_rule) {
            let (space, after) = rest.split_at(start);
            let (length, role) = match block.kind {
                LineKind::Numbered | LineKind::Bullet if tokens.len() == first => (
                    after.find(char::is_whitespace).unwrap_or(after.len()),
                    TokenKind::Number,
                ),
                LineKind::Heading if tokens.len() - first <= level + 1 && is_ordinal(after) => {
                    (measure(after).0, TokenKind::Number)
                }
                _ => measure(after),
            };
            tokens.push(Token {
                space,
                text: &after[..length],
                role,
            });
            rest = &after[length..];
        }
        let (space, text) = rest.split_at(rest.len() - usize::from(rest.ends_with('\n')));
        tokens.push(Token {
            space,
            text,
            role: TokenKind::Stop,
        });
    }
    tokens
}

/// How much of `rest` is only layout, if a token follows: white space, the `>` of a wrapped
/// quotation, or the dashes that widen a table's rule.
fn padding(rest: &str, is_rule: bool) -> Option<usize> {
    let mut wrapped = false;
    let start = rest.find(|c: char| {
        wrapped |= c == '\n';
        !(c.is_whitespace() || (wrapped && c == '>'))
    })?;
    let dashes = rest[start..]
        .bytes()
        .take_while(|&byte| is_rule && byte == b'-')
        .count();
    Some(start + dashes.saturating_sub(1))
}

fn is_ordinal(text: &str) -> bool {
    let (number, rest) = text.split_at(measure(text).0);
    number.starts_with(|c: char| c.is_ascii_digit())
        && rest.trim_start().starts_with([':', '.', ')', '-', '—'])
}

/// The length and role of the token at the start of `text`. Paths and addresses are one word.
fn measure(text: &str) -> (usize, TokenKind) {
    let ticks = text.len() - text.trim_start_matches('`').len();
    if ticks > 0 {
        return (
            text[ticks..]
                .find(&text[..ticks])
                .map_or(ticks, |inside| inside + 2 * ticks),
            TokenKind::Word,
        );
    }
    if text.starts_with(char::is_alphanumeric) {
        let run = text
            .split(|c: char| c.is_whitespace() || "`|*()[]\"—。！？，".contains(c))
            .next()
            .unwrap_or(text);
        return (
            run.trim_end_matches(|c: char| !c.is_alphanumeric()).len(),
            TokenKind::Word,
        );
    }
    let length = text.chars().next().map_or(0, char::len_utf8);
    let role = match &text[..length] {
        "。" | "！" | "？" => TokenKind::Stop,
        _ if text[length..].starts_with(char::is_alphanumeric) => TokenKind::Mark,
        "." | "!" | "?" => TokenKind::Stop,
        _ => TokenKind::Mark,
    };
    (length, role)
}
