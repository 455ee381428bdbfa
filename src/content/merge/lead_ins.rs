//! Follows the text that introduces other text without being its heading or its nearest label.

use super::blocks::{Block, LineKind};
use super::outline::{Cover, LABEL_WORDS, has_colon, is_question};

/// A list is read under this many of the paragraphs right before it.
const PARAGRAPHS: usize = 3;
/// No more lead-ins than this stand at a time.
const STANDING: usize = 8;

/// A paragraph or a label that no list, table or code has followed yet.
struct Waiting<'a> {
    cover: Cover<'a>,
    role: Role,
    is_quoted: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// A bold line or a short label, which the outline follows as long as no other comes.
    Label,
    /// It ends in a colon, or is a callout's mark or a few words that are no sentence.
    Announcement,
    /// An item of a list that Markdown does not know, marked like `✔` or `a)`.
    Item,
    Plain,
}

/// A lead-in that holds for the rest of its section or quotation.
struct Standing<'a> {
    cover: Cover<'a>,
    /// How many headings and tags are open over it.
    depth: usize,
    is_quoted: bool,
}

#[derive(Default)]
pub(super) struct LeadIns<'a> {
    waiting: Vec<Waiting<'a>>,
    /// Whether a list, table or code has followed the waiting paragraphs.
    are_used: bool,
    standing: Vec<Standing<'a>>,
}

impl<'a> LeadIns<'a> {
    /// The lead-ins over the block that is being read.
    pub fn covers(&self) -> impl Iterator<Item = Cover<'a>> {
        let used = self.waiting.iter().filter(|_| self.are_used);
        let standing = self.standing.iter().map(|it| it.cover);
        standing.chain(used.map(|it| it.cover))
    }

    /// A list, table or code follows.
    pub fn use_up(&mut self) {
        self.are_used = true;
    }

    /// A heading follows. Only a colon right before it reaches into subsections.
    pub fn before_heading(&mut self, depth: usize) {
        self.standing.retain(|it| it.depth < depth);
        let last = self
            .waiting
            .pop()
            .filter(|it| !self.are_used && has_colon(it.cover.text));
        self.waiting.clear();
        if let Some(last) = last {
            self.stand(last, depth);
        }
    }

    /// Sections or tags have ended, and `depth` of them are still open.
    pub fn close_to(&mut self, depth: usize) {
        self.standing.retain(|it| it.depth <= depth);
        self.waiting.clear();
    }

    pub fn leave_quotation(&mut self) {
        self.standing.retain(|it| !it.is_quoted);
    }

    /// A paragraph outside any list follows. What led in to it may lead in to the next ones too.
    pub fn before_paragraph(&mut self, block: &Block, is_label: bool, depth: usize) {
        if std::mem::take(&mut self.are_used) {
            self.waiting.clear();
        }
        let next = role(block, is_label);
        let stands = |it: &mut Waiting| match it.role {
            Role::Announcement => true,
            Role::Label => next == Role::Label,
            Role::Plain => matches!(next, Role::Label | Role::Item),
            Role::Item => false,
        };
        // The text under a label belongs to that label, and does not lead in to the next.
        let is_under_label = self
            .waiting
            .iter()
            .rev()
            .skip(1)
            .any(|it| it.role == Role::Label);
        if is_under_label && next == Role::Label {
            self.waiting.clear();
        }
        while let Some(last) = self.waiting.pop_if(stands) {
            self.stand(last, depth);
        }
    }

    pub fn after_paragraph(&mut self, block: &Block, is_label: bool, cover: Cover<'a>) {
        let role = role(block, is_label);
        if self.waiting.len() == PARAGRAPHS {
            self.waiting.remove(0);
        }
        self.waiting.push(Waiting {
            cover,
            role,
            is_quoted: is_quoted(block),
        });
    }

    fn stand(
        &mut self,
        Waiting {
            cover, is_quoted, ..
        }: Waiting<'a>,
        depth: usize,
    ) {
        if self.standing.len() == STANDING {
            // The first introduces the whole section, so it is the last to go.
            self.standing.remove(1);
        }
        self.standing.push(Standing {
            cover,
            depth,
            is_quoted,
        });
    }
}

pub(super) fn is_quoted(block: &Block) -> bool {
    block.text.trim_start().starts_with('>')
}

/// Whether the block opens like `> [!TIP]`, `:::tip` or `!!! tip`.
pub(super) fn is_callout(block: &Block) -> bool {
    let name = ["[!", ":::", "!!!"]
        .iter()
        .find_map(|mark| block.content().strip_prefix(mark));
    block.kind == LineKind::Prose
        && name.is_some_and(|name| name.trim_start().starts_with(char::is_alphabetic))
}

fn role(block: &Block, is_label: bool) -> Role {
    let text = block.content();
    let is_title = text.split_whitespace().count() <= LABEL_WORDS
        && !text.contains(['.', '!', '。', ':', '：'])
        && !is_question(text)
        && !text.chars().all(|c| c.is_ascii_punctuation() || c == ' ');
    if is_label {
        Role::Label
    } else if has_colon(text) || is_callout(block) {
        Role::Announcement
    } else if is_item(text) {
        Role::Item
    } else if is_title {
        Role::Announcement
    } else {
        Role::Plain
    }
}

fn is_item(text: &str) -> bool {
    let first = text.split_whitespace().next().unwrap_or_default();
    let is_symbol = text
        .starts_with(|c: char| !c.is_ascii() && !c.is_alphanumeric() && !"“‘„«「¿¡".contains(c));
    let is_counter = first.ends_with([')', '.', ']']) && first.chars().count() <= 4;
    let is_marked =
        is_symbol || is_counter || matches!(first, "[" | "->" | "=>") || first.starts_with("<li");
    is_marked && text.contains(char::is_alphanumeric)
}
