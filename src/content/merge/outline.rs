//! Cuts Markdown into statements, each with the headings, labels and lead-ins under which it is read.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::blocks::{self, Block, LineKind};
use super::edits::{self, Edit};
use super::tokens::{self, Token, TokenKind};
use crate::content::frontmatter::Document;

/// A lead-in of at most this many words is a label, and covers every paragraph that follows.
const LABEL_WORDS: usize = 4;
/// A paragraph of at most this many words leads in as a whole, and a longer one by its last sentence.
const LEAD_IN_WORDS: usize = 25;
/// Tags that nest deeper are taken for text.
const TAG_DEPTH: usize = 64;

/// A hash of text without its layout, emphasis, bullet or number.
pub(super) type TextHash = u64;

/// A sentence, a heading, a table row or a line of code.
#[derive(Clone, Copy, Debug)]
pub(super) struct Statement<'a> {
    pub text: &'a str,
    /// The trimmed line in which the statement starts.
    pub line: &'a str,
    pub kind: LineKind,
    pub wording: TextHash,
    /// A hash of every heading, tag, label, lead-in, outer item and table head over the statement.
    pub context: u64,
    /// The nearest heading, tag, label or table head.
    pub label: Option<Label>,
    pub in_comment: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Label {
    pub wording: TextHash,
    /// A title or a whole sentence, whose new wording git's merge may pass over. A short label in other
    /// words is another label.
    pub may_be_reworded: bool,
}

/// The statements after the frontmatter.
pub(super) fn statements(text: &str) -> Vec<Statement<'_>> {
    let body = Document::parse(text).map_or(text, |document| document.body);
    let mut reader = OutlineReader::default();
    for paragraph in paragraphs(body) {
        reader.read(paragraph);
    }
    reader.statements
}

pub(super) fn diff(old: &[Statement], new: &[Statement]) -> Vec<Edit> {
    let [old, new] = [old, new].map(|all| all.iter().map(|it| it.wording).collect::<Vec<_>>());
    edits::diff(&old, &new)
}

/// The blocks that are not blank, with the lines of each sentence together however short they are.
fn paragraphs(text: &str) -> Vec<Block<'_>> {
    let mut blocks = blocks::of_markdown(text);
    mark_bare_rows(&mut blocks);
    let mut found: Vec<Block> = Vec::new();
    let mut end = 0;
    for block in blocks {
        end += block.text.len();
        match found.last_mut() {
            Some(last) if goes_on(last, &block) => {
                last.text = &text[end - block.text.len() - last.text.len()..end];
            }
            _ => found.push(block),
        }
    }
    found.retain(|block| !block.is_blank() && block.kind != LineKind::Blank);
    found
}

/// A table needs no bar at the start of its rows.
fn mark_bare_rows(blocks: &mut [Block]) {
    let has_bar = |block: &Block| {
        matches!(block.kind, LineKind::Prose | LineKind::Row) && block.text.contains('|')
    };
    for run in blocks.chunk_by_mut(|a, b| has_bar(a) && has_bar(b)) {
        if run.len() > 1
            && run.iter().any(|block| {
                Block {
                    kind: LineKind::Row,
                    ..*block
                }
                .is_table_rule()
            })
        {
            run.iter_mut().for_each(|block| block.kind = LineKind::Row);
        }
    }
}

fn goes_on(last: &Block, next: &Block) -> bool {
    let last_line = last.text.lines().next_back().unwrap_or_default();
    if next.kind != LineKind::Prose || !is_running_text(last.kind) || tag(last_line).is_some() {
        return false;
    }
    let start = next.text.trim_start_matches([' ', '\t', '>']);
    let is_unfinished = last_line.ends_with(|c: char| c.is_alphabetic() || c == ',');
    let is_labelled = start.split_whitespace().take(LABEL_WORDS).any(has_colon);
    start.starts_with(char::is_lowercase)
        || (is_unfinished && start.starts_with(char::is_alphanumeric) && !is_labelled)
}

pub(super) fn is_running_text(kind: LineKind) -> bool {
    matches!(
        kind,
        LineKind::Prose | LineKind::Bullet | LineKind::Numbered
    )
}

/// The name in a line that is only a tag, such as `example` or `/example`.
fn tag(line: &str) -> Option<&str> {
    let inside = line.trim().strip_prefix('<')?.strip_suffix('>')?;
    let name = inside.split(' ').next()?;
    let is_name = name
        .trim_start_matches('/')
        .starts_with(char::is_alphabetic);
    (is_name && !inside.contains(['<', '>']) && !inside.ends_with('/')).then_some(name)
}

#[derive(Clone, Copy, PartialEq)]
enum Opener<'a> {
    Tag(&'a str),
    Heading(usize),
    /// A line that is all bold.
    Bold,
    /// A few words and a colon.
    Label,
}

struct Enclosure<'a> {
    opener: Opener<'a>,
    label: Label,
    /// Covers the outer scopes too.
    context: u64,
}

/// The paragraph before a list, a table or a code block.
#[derive(Clone, Copy, Hash)]
struct LeadIn {
    /// Of the last sentence.
    wording: TextHash,
    paragraph: Option<TextHash>,
    has_colon: bool,
}

/// An open list item.
struct ListItem {
    indent: usize,
    wording: TextHash,
    has_colon: bool,
    /// Covers the outer items too.
    context: u64,
}

#[derive(Default)]
struct OutlineReader<'a> {
    statements: Vec<Statement<'a>>,
    scopes: Vec<Enclosure<'a>>,
    lead_in: Option<LeadIn>,
    /// Whether a list, table or code block stands between the lead-in and this block.
    lead_in_is_used: bool,
    items: Vec<ListItem>,
    table_head: Option<TextHash>,
    in_comment: bool,
}

impl<'a> OutlineReader<'a> {
    fn read(&mut self, block: Block<'a>) {
        let tokens = tokens::of(&[block]);
        self.close_before(&block);
        self.add_statements(&block, &tokens);
        self.open_after(&block, &tokens);
    }

    fn close_before(&mut self, block: &Block) {
        self.items.retain(|item| item.indent < block.indent());
        if block.kind != LineKind::Row {
            self.table_head = None;
        }
        if let Some(level) = block.heading_level() {
            self.close_while(|opener| match opener {
                Opener::Tag(_) => false,
                Opener::Heading(outer) => outer >= level,
                Opener::Bold | Opener::Label => true,
            });
            self.lead_in = None;
        } else if block.kind == LineKind::Prose && self.items.is_empty() {
            if self.lead_in_is_used {
                // A paragraph that opens in bold is a peer of the bold label before the list.
                let is_peer = block.text.trim_start().starts_with("**");
                self.close_while(|opener| {
                    opener == Opener::Label || (opener == Opener::Bold && is_peer)
                });
            }
            if self.lead_in_is_used || self.lead_in.is_some_and(|lead_in| !lead_in.has_colon) {
                self.lead_in = None;
            }
            match self.opener(block) {
                Some(Opener::Bold) => {
                    self.close_while(|opener| matches!(opener, Opener::Bold | Opener::Label))
                }
                Some(Opener::Label) => self.close_while(|opener| opener == Opener::Label),
                _ => {}
            }
            if let Some(name) = tag(block.text).and_then(|name| name.strip_prefix('/')) {
                let opened = self
                    .scopes
                    .iter()
                    .rposition(|scope| scope.opener == Opener::Tag(name));
                self.scopes.truncate(opened.unwrap_or(self.scopes.len()));
                self.lead_in = None;
            }
        }
    }

    fn close_while(&mut self, closes: impl Fn(Opener) -> bool) {
        while self.scopes.pop_if(|scope| closes(scope.opener)).is_some() {}
    }

    fn opener<'b>(&self, block: &Block<'b>) -> Option<Opener<'b>> {
        if let Some(level) = block.heading_level() {
            return Some(Opener::Heading(level));
        }
        if block.kind != LineKind::Prose || !self.items.is_empty() {
            return None;
        }
        if let Some(name) = tag(block.text) {
            return (!name.starts_with('/') && self.scopes.len() < TAG_DEPTH)
                .then_some(Opener::Tag(name));
        }
        let text = block.text.trim();
        let is_bold = ["**", "__"].iter().any(|mark| {
            let inside = text
                .strip_prefix(mark)
                .and_then(|rest| rest.trim_end_matches(COLONS).strip_suffix(mark));
            inside
                .is_some_and(|inside| !inside.contains(mark) && !inside.ends_with(['.', '!', '。']))
        });
        if is_bold {
            return Some(Opener::Bold);
        }
        (has_colon(text) && text.split_whitespace().count() <= LABEL_WORDS).then_some(Opener::Label)
    }

    fn label(&self) -> Option<Label> {
        let item = self.items.last().filter(|item| item.has_colon);
        let lead_in = self.lead_in.filter(|lead_in| lead_in.has_colon);
        let short = self.table_head.or(item.map(|item| item.wording));
        match (short, lead_in) {
            (Some(wording), _) => Some(Label {
                wording,
                may_be_reworded: false,
            }),
            (None, Some(LeadIn { wording, .. })) => Some(Label {
                wording,
                may_be_reworded: true,
            }),
            (None, None) => self.scopes.last().map(|scope| scope.label),
        }
    }

    fn add_statements(&mut self, block: &Block<'a>, tokens: &[Token]) {
        let scope = self.scopes.last().map(|scope| scope.context);
        let item = self.items.last().map(|item| item.context);
        let mut context = hash((scope, self.lead_in, item, self.table_head));
        let label = self.label();
        let mut lines = block.text.split_inclusive('\n');
        let (mut line, mut line_end, mut end) = ("", 0, 0);
        for (index, sentence) in sentences(block, tokens).enumerate() {
            let start = end;
            end += sentence
                .iter()
                .map(|token| token.space.len() + token.text.len())
                .sum::<usize>();
            let text = block.text[start..end].trim_start();
            while line_end <= end - text.len()
                && let Some(next) = lines.next()
            {
                line = next.trim();
                line_end += next.len();
            }
            let in_comment = self.in_comment || text.starts_with("<!--");
            self.follow_comments(sentence);
            if !text.is_empty() {
                let wording = wording(sentence);
                self.statements.push(Statement {
                    text: text.trim_end(),
                    line,
                    kind: block.kind,
                    wording,
                    context,
                    label,
                    in_comment,
                });
            }
            // The words before a colon in the first sentence are a label for the rest of the paragraph.
            if index == 0
                && let Some(colon) = sentence.iter().position(|token| token.text == ":")
            {
                context = hash((context, wording(&sentence[..colon])));
            }
        }
    }

    /// A code span or a line of code is one token, so its signs do not count.
    fn follow_comments(&mut self, tokens: &[Token]) {
        for at in 0..tokens.len() {
            let signs: &[&str] = if self.in_comment {
                &["-", "-", ">"]
            } else {
                &["<", "!", "-", "-"]
            };
            if tokens[at..]
                .iter()
                .take(signs.len())
                .map(|token| &token.text)
                .eq(signs)
            {
                self.in_comment = !self.in_comment;
            }
        }
    }

    fn open_after(&mut self, block: &Block<'a>, tokens: &[Token]) {
        let whole = wording(tokens);
        if let Some(opener) = self.opener(block) {
            let context = hash((self.scopes.last().map(|scope| scope.context), whole));
            let may_be_reworded = match opener {
                Opener::Heading(_) => true,
                Opener::Bold => !has_colon(block.text.trim_end()),
                Opener::Tag(_) | Opener::Label => false,
            };
            self.scopes.push(Enclosure {
                opener,
                label: Label {
                    wording: whole,
                    may_be_reworded,
                },
                context,
            });
            self.lead_in = None;
            self.lead_in_is_used = false;
            return;
        }
        match block.kind {
            LineKind::Prose if self.items.is_empty() => {
                let last = self.statements.last().filter(|_| tag(block.text).is_none());
                let is_short = tokens::count_words(tokens) <= LEAD_IN_WORDS;
                self.lead_in = last.map(|last| LeadIn {
                    wording: last.wording,
                    paragraph: is_short.then_some(whole),
                    has_colon: has_colon(last.text),
                });
                self.lead_in_is_used = false;
                return;
            }
            LineKind::Bullet | LineKind::Numbered => {
                let outer = self.items.last().map(|item| item.context);
                self.items.push(ListItem {
                    indent: block.indent(),
                    wording: whole,
                    has_colon: has_colon(block.text.trim_end()),
                    context: hash((outer, whole)),
                });
            }
            LineKind::Row => self.table_head = self.table_head.or(Some(whole)),
            _ => {}
        }
        self.lead_in_is_used = true;
    }
}

const COLONS: [char; 2] = [':', '：'];

fn has_colon(text: &str) -> bool {
    text.trim_end_matches(['*', '_']).ends_with(COLONS)
}

/// A heading or a row is one statement, however many full stops it holds.
fn sentences<'t, 'a>(
    block: &Block,
    tokens: &'t [Token<'a>],
) -> impl Iterator<Item = &'t [Token<'a>]> + use<'t, 'a> {
    let mut starts = vec![0];
    if is_running_text(block.kind) {
        starts.extend((1..tokens.len()).filter(|&at| opens_sentence(tokens, at)));
    }
    let ends: Vec<usize> = starts[1..].iter().copied().chain([tokens.len()]).collect();
    starts
        .into_iter()
        .zip(ends)
        .map(|(start, end)| &tokens[start..end])
}

/// Whether a full stop, and any marks that close with it, stand before `at`. A dot before lower case ends nothing.
fn opens_sentence(tokens: &[Token], at: usize) -> bool {
    let next = &tokens[at];
    if next.role == TokenKind::Stop || next.text.starts_with(char::is_lowercase) {
        return false;
    }
    if next.space.is_empty() {
        return next.role == TokenKind::Word && tokens[at - 1].role == TokenKind::Stop;
    }
    let closing = tokens[..at]
        .iter()
        .rev()
        .take_while(|token| token.role == TokenKind::Mark && token.space.is_empty());
    match &tokens[..at - closing.count()] {
        [.., word, stop] => stop.role == TokenKind::Stop && !is_abbreviation(word.text),
        _ => false,
    }
}

/// Such as `e.g` or `vs`.
fn is_abbreviation(word: &str) -> bool {
    let is_consonant = |c: char| c.is_ascii_lowercase() && !"aeiouy".contains(c);
    matches!(word.as_bytes(), [_, b'.', _]) || (word.len() == 2 && word.chars().all(is_consonant))
}

fn wording(tokens: &[Token]) -> TextHash {
    let mut signs = String::new();
    let mut rest = tokens;
    while let [token, after @ ..] = rest {
        rest = after;
        let mut text = token.text;
        // A path that links to itself says no more than the path.
        if let [name, close, open, target, end, after @ ..] = rest
            && [text, close.text, open.text, end.text] == ["[", "]", "(", ")"]
            && name == target
        {
            (text, rest) = (name.text, after);
        }
        if token.role != TokenKind::Number {
            signs.extend(
                text.chars()
                    .filter(|c| !c.is_whitespace() && !"*_\\".contains(*c)),
            );
        }
    }
    hash(signs)
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
