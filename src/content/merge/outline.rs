//! Cuts Markdown into statements, each with the headings, labels and lead-ins under which it is read.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::rc::Rc;

use super::blocks::{self, Block, LineKind};
use super::edits::{self, Edit};
use super::lead_ins::{self, LeadIns};
use super::sentences;
use super::tokens::{self, Token, TokenKind};
use crate::content::frontmatter::Document;

/// A lead-in of at most this many words is a label, and covers every paragraph that follows.
pub(super) const LABEL_WORDS: usize = 4;
/// A paragraph of at most this many words leads in as a whole, and a longer one by its last sentence.
const LEAD_IN_WORDS: usize = 25;
/// Tags that nest deeper are taken for text.
const TAG_DEPTH: usize = 64;

/// A hash of text without its layout, emphasis, bullet or number.
pub(super) type TextHash = u64;

/// A sentence, a heading, a table row or a line of code.
#[derive(Clone, Debug)]
pub(super) struct Statement<'a> {
    pub text: &'a str,
    /// The trimmed line in which the statement starts.
    pub line: &'a str,
    pub kind: LineKind,
    pub wording: TextHash,
    /// Every heading, tag, label, lead-in, question, outer item and table head over the statement.
    pub covers: Rc<[Cover<'a>]>,
    /// A hash of the covers.
    pub context: u64,
    /// The statements of the numbered step before the one that this is a part of.
    pub previous_step: Range<usize>,
    /// The index of the first statement of its paragraph.
    pub paragraph_start: usize,
    /// The nearest heading, tag, label or table head.
    pub label: Option<Label>,
    pub in_comment: bool,
}

/// Text under which other text is read.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cover<'a> {
    pub text: &'a str,
    pub wording: TextHash,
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
        let Some(last) = found.last_mut() else {
            found.push(block);
            continue;
        };
        let joined = Block {
            text: &text[end - block.text.len() - last.text.len()..end],
            ..*last
        };
        let is_underline = last.kind == LineKind::Prose
            && tag(last.text).is_none()
            && block.text.lines().count() == 1
            && joined.underlined().is_some();
        if is_underline || goes_on(last, &block) {
            *last = joined;
        } else {
            found.push(block);
        }
        if let Some(last) = found.last_mut()
            && last.kind == LineKind::Prose
            && last.underlined().is_some()
        {
            last.kind = LineKind::Heading;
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
    cover: Cover<'a>,
}

/// The paragraph before a list, a table or a code block.
#[derive(Clone, Copy)]
struct LeadIn {
    /// Of the last sentence.
    wording: TextHash,
    has_colon: bool,
}

/// An open list item.
struct ListItem<'a> {
    indent: usize,
    cover: Cover<'a>,
    /// The index of its first statement, if it is numbered.
    step_start: Option<usize>,
    previous_step: Range<usize>,
}

#[derive(Default)]
struct OutlineReader<'a> {
    statements: Vec<Statement<'a>>,
    scopes: Vec<Enclosure<'a>>,
    lead_in: Option<LeadIn>,
    /// Whether a list, table or code block stands between the lead-in and this block.
    lead_in_is_used: bool,
    lead_ins: LeadIns<'a>,
    /// The last question, which what follows may answer.
    question: Option<Cover<'a>>,
    items: Vec<ListItem<'a>>,
    table_head: Option<Cover<'a>>,
    in_comment: bool,
}

impl<'a> OutlineReader<'a> {
    fn read(&mut self, block: Block<'a>) {
        let title = block
            .underlined()
            .filter(|_| block.kind == LineKind::Heading);
        let text = title.map_or(block.text, |(title, _)| title);
        let tokens = tokens::of(&[Block { text, ..block }]);
        let whole = Cover {
            text: text.trim(),
            wording: wording(&tokens),
        };
        let start = self.statements.len();
        let previous_step = self.previous_step(&block);
        self.close_before(&block);
        self.follow_lead_ins(&block);
        self.add_statements(&block, &tokens, &previous_step);
        if matches!(block.kind, LineKind::Bullet | LineKind::Numbered) {
            self.items.push(ListItem {
                indent: block.indent(),
                cover: whole,
                step_start: (block.kind == LineKind::Numbered).then_some(start),
                previous_step,
            });
        }
        self.open_after(&block, &tokens, whole);
    }

    fn previous_step(&self, block: &Block) -> Range<usize> {
        let outer = self
            .items
            .partition_point(|item| item.indent < block.indent());
        let sibling = self.items.get(outer).and_then(|item| item.step_start);
        match (sibling, self.items[..outer].last()) {
            (Some(start), _) if block.kind == LineKind::Numbered => start..self.statements.len(),
            (_, Some(item)) => item.previous_step.clone(),
            _ => 0..0,
        }
    }

    /// How many headings and tags are open.
    fn depth(&self) -> usize {
        let is_section =
            |scope: &&Enclosure| matches!(scope.opener, Opener::Heading(_) | Opener::Tag(_));
        self.scopes.iter().filter(is_section).count()
    }

    fn follow_lead_ins(&mut self, block: &Block) {
        if !lead_ins::is_quoted(block) {
            self.lead_ins.leave_quotation();
        }
        let opener = self.opener(block);
        let is_closing_tag = tag(block.text).is_some_and(|name| name.starts_with('/'));
        if opener.is_some() || is_closing_tag {
            self.question = None;
        }
        if block.kind == LineKind::Heading || is_closing_tag {
            self.lead_ins.close_to(self.depth());
        } else if block.kind == LineKind::Prose && self.items.is_empty() {
            self.lead_ins
                .before_paragraph(block, opener.is_some(), self.depth());
        } else {
            self.lead_ins.use_up();
        }
    }

    fn close_before(&mut self, block: &Block) {
        self.items.retain(|item| item.indent < block.indent());
        if block.kind != LineKind::Row {
            self.table_head = None;
        }
        if let Some(level) = block.heading_level() {
            self.lead_ins.before_heading(self.depth());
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
        let item = self.items.last().map(|item| item.cover);
        let item = item.filter(|item| has_colon(item.text));
        let lead_in = self.lead_in.filter(|lead_in| lead_in.has_colon);
        let short = self.table_head.or(item).map(|cover| cover.wording);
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

    fn covers(&self) -> Vec<Cover<'a>> {
        let scopes = self.scopes.iter().map(|scope| scope.cover);
        let items = self.items.iter().map(|item| item.cover);
        let mut covers: Vec<_> = scopes.chain(self.lead_ins.covers()).chain(items).collect();
        covers.extend(self.table_head);
        covers
    }

    fn add_statements(
        &mut self,
        block: &Block<'a>,
        tokens: &[Token],
        previous_step: &Range<usize>,
    ) {
        let mut over_block = self.covers();
        let paragraph_start = self.statements.len();
        let label = self.label();
        let mut lines = block.text.split_inclusive('\n');
        let (mut line, mut line_end, mut end) = ("", 0, 0);
        for (index, sentence) in sentences(block, tokens).enumerate() {
            let start = end;
            end += length(sentence);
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
                let (text, wording) = (text.trim_end(), wording(sentence));
                let asks = is_running_text(block.kind) && is_question(text);
                let question = self.question.filter(|_| !asks);
                let covers: Rc<[Cover]> = over_block.iter().copied().chain(question).collect();
                self.statements.push(Statement {
                    text,
                    line,
                    kind: block.kind,
                    wording,
                    context: hash(covers.iter().map(|it| it.wording).collect::<Vec<_>>()),
                    covers,
                    previous_step: previous_step.clone(),
                    paragraph_start,
                    label,
                    in_comment,
                });
                if asks {
                    self.question = Some(Cover { text, wording });
                }
            }
            if index == 0 {
                over_block.extend(inline_label(block, sentence));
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

    fn open_after(&mut self, block: &Block<'a>, tokens: &[Token], whole: Cover<'a>) {
        if let Some(opener) = self.opener(block) {
            if matches!(opener, Opener::Bold | Opener::Label) {
                self.lead_ins.after_paragraph(block, true, whole);
            }
            let may_be_reworded = match opener {
                Opener::Heading(_) => true,
                Opener::Bold => !has_colon(block.text.trim_end()),
                Opener::Tag(_) | Opener::Label => false,
            };
            self.scopes.push(Enclosure {
                opener,
                label: Label {
                    wording: whole.wording,
                    may_be_reworded,
                },
                cover: whole,
            });
            self.lead_in = None;
            self.lead_in_is_used = false;
            return;
        }
        match block.kind {
            LineKind::Prose if self.items.is_empty() => {
                let last = self.statements.last().filter(|_| tag(block.text).is_none());
                self.lead_in = last.map(|last| LeadIn {
                    wording: last.wording,
                    has_colon: has_colon(last.text),
                });
                if let Some(&Statement { text, wording, .. }) = last {
                    let is_short = tokens::count_words(tokens) <= LEAD_IN_WORDS;
                    let is_whole = is_short || lead_ins::is_callout(block);
                    let cover = if is_whole {
                        whole
                    } else {
                        Cover { text, wording }
                    };
                    self.lead_ins.after_paragraph(block, false, cover);
                }
                self.lead_in_is_used = false;
                return;
            }
            LineKind::Row => self.table_head = self.table_head.or(Some(whole)),
            _ => {}
        }
        self.lead_in_is_used = true;
    }
}

const COLONS: [char; 2] = [':', '：'];

/// A callout's mark, or the words before a colon, in a first sentence. They hold for the rest of the paragraph.
fn inline_label<'a>(block: &Block<'a>, sentence: &[Token]) -> Option<Cover<'a>> {
    let colon = sentence.iter().position(|token| token.text == ":");
    let end = if lead_ins::is_callout(block) {
        sentence.len()
    } else {
        colon?
    };
    Some(Cover {
        text: block.text[..length(&sentence[..end])].trim(),
        wording: wording(&sentence[..end]),
    })
}

fn length(tokens: &[Token]) -> usize {
    tokens
        .iter()
        .map(|token| token.space.len() + token.text.len())
        .sum()
}

pub(super) fn is_question(text: &str) -> bool {
    text.trim_end_matches(['*', '_'])
        .ends_with(['?', '？', '؟'])
}

pub(super) fn has_colon(text: &str) -> bool {
    text.trim_end_matches(['*', '_']).ends_with(COLONS)
}

/// A heading or a row is one statement, however many full stops it holds.
fn sentences<'t, 'a>(
    block: &Block,
    tokens: &'t [Token<'a>],
) -> impl Iterator<Item = &'t [Token<'a>]> + use<'t, 'a> {
    let mut starts = vec![0];
    if is_running_text(block.kind) {
        starts.extend(sentences::starts(tokens));
    }
    let ends: Vec<usize> = starts[1..].iter().copied().chain([tokens.len()]).collect();
    starts
        .into_iter()
        .zip(ends)
        .map(|(start, end)| &tokens[start..end])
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
