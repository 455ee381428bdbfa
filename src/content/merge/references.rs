//! Finds edits that may refer back to a sentence which a merge has changed.
//!
//! Shared words and the shape of a sentence show a reference in any language. Pronouns are known in
//! English only, so a sentence in another language is always taken to refer back.

use std::collections::{HashMap, HashSet};

use super::Three;
use super::blocks::LineKind;
use super::outline::{self, Statement, TextHash, is_running_text};
use crate::content::similarity::words;

/// Shorter words, such as `with`, say nothing about a subject.
const TELLING_WORD: usize = 5;
/// A pronoun counts this near the start of its sentence or a word of the edit, and as the last word.
const NEAR: usize = 3;
/// Two English sentences with this many words between them have one of [`ENGLISH`].
const ENOUGH_TO_TELL: usize = 7;
const ENGLISH: &str = "the and of to with you your for from when before after if not never always use are be or by at each every must should";
const POINTERS: &str = "it its he she him her his they them their this that these those there such same both either former latter above previous \
    otherwise instead also too again";
/// These join two sentences only as the first word.
const CONJUNCTIONS: &str = "and but else or so yet except unless yes";
/// Near the start of a sentence, these make it a step that follows those before it in the paragraph.
const SEQUELS: &str = "then next now afterwards afterward finally lastly later meanwhile";
/// With "so" after them, these stand for what the sentence before says.
const BEFORE_SO: &str = "do does did doing done if";

/// The lines of `merged` with an edit that follows another sentence than its author saw, and may refer to it.
pub(super) fn broken<'a>(sides: Three<&[Statement<'a>]>, merged: &[Statement<'a>]) -> Vec<&'a str> {
    let written = [sides.ours, sides.theirs]
        .into_iter()
        .flat_map(with_previous);
    let known: HashSet<_> = written
        .map(|(before, it)| (before.map(|it| it.wording), it.wording))
        .collect();
    let in_base: HashSet<TextHash> = sides.base.iter().map(|it| it.wording).collect();
    let mut displaced: HashMap<TextHash, (Option<&Statement>, &Statement)> = HashMap::new();
    for (before, it) in with_previous(merged) {
        let is_text = is_running_text(it.kind) || it.kind == LineKind::Row;
        if is_text
            && !in_base.contains(&it.wording)
            && !known.contains(&(before.map(|it| it.wording), it.wording))
        {
            displaced.insert(it.wording, (before, it));
        }
    }
    let in_merged: HashSet<TextHash> = merged.iter().map(|it| it.wording).collect();
    let mut found = Vec::new();
    for (side, other) in [(sides.ours, sides.theirs), (sides.theirs, sides.ours)] {
        let in_other: HashSet<TextHash> = other.iter().map(|it| it.wording).collect();
        for edit in outline::diff(sides.base, side) {
            let old_words = count_words(&sides.base[edit.old]);
            let new_words = count_words(&side[edit.new.clone()]);
            for at in edit.new {
                let is_own =
                    !in_base.contains(&side[at].wording) && !in_other.contains(&side[at].wording);
                if is_own && steps_before(side, at).any(|step| !in_merged.contains(&step.wording)) {
                    found.push(side[at].line);
                }
                let (Some(original), Some((before, placed))) =
                    (previous(side, at), displaced.get(&side[at].wording))
                else {
                    continue;
                };
                let sentence = Sentence {
                    statement: placed,
                    words: lower_case_words(placed).collect(),
                    is_new_word: &|word| new_words.get(word) > old_words.get(word),
                };
                // Where the other side only put a sentence between the two, a noun still means what it did.
                let was_changed = !in_merged.contains(&original.wording);
                if sentence.points_back(original)
                    || (was_changed && sentence.shares_subject(original, *before))
                {
                    found.push(placed.line);
                }
            }
        }
    }
    found
}

/// What is done just before the statement at `at`, and so decides what that acts on.
fn steps_before<'s, 'a>(
    all: &'s [Statement<'a>],
    at: usize,
) -> impl Iterator<Item = &'s Statement<'a>> {
    let statement = &all[at];
    let is_sequel = is_running_text(statement.kind)
        && lower_case_words(statement)
            .take(NEAR)
            .any(|word| is_listed(SEQUELS, &word));
    let start = if is_sequel {
        statement.paragraph_start.min(at.saturating_sub(1))
    } else {
        at
    };
    all[statement.previous_step.clone()]
        .iter()
        .chain(&all[start..at])
}

/// The statement before, unless that is a heading.
fn previous<'s, 'a>(all: &'s [Statement<'a>], at: usize) -> Option<&'s Statement<'a>> {
    all[..at].last().filter(|it| it.kind != LineKind::Heading)
}

fn with_previous<'s, 'a>(
    all: &'s [Statement<'a>],
) -> impl Iterator<Item = (Option<&'s Statement<'a>>, &'s Statement<'a>)> {
    (0..all.len()).map(move |at| (previous(all, at), &all[at]))
}

fn lower_case_words(statement: &Statement) -> impl Iterator<Item = String> {
    words(statement.text)
        .filter(|word| word.contains(char::is_alphabetic))
        .map(str::to_lowercase)
}

fn count_words(statements: &[Statement]) -> HashMap<String, usize> {
    let mut counts = HashMap::new();
    for word in statements.iter().flat_map(lower_case_words) {
        *counts.entry(word).or_default() += 1;
    }
    counts
}

fn is_listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// A sentence that one side wrote or edited.
struct Sentence<'a> {
    statement: &'a Statement<'a>,
    words: Vec<String>,
    /// Whether the edit brought the word in.
    is_new_word: &'a dyn Fn(&str) -> bool,
}

impl Sentence<'_> {
    fn points_back(&self, original: &Statement) -> bool {
        let is_near_edit = |at: usize| {
            let mut near = self.words[at.saturating_sub(NEAR)..].iter().take(2 * NEAR);
            at < NEAR || at + 1 == self.words.len() || near.any(|word| (self.is_new_word)(word))
        };
        let has_pointer = (0..self.words.len())
            .any(|at| is_listed(POINTERS, &self.words[at]) && is_near_edit(at));
        let has_so = self
            .words
            .windows(2)
            .any(|pair| is_listed(BEFORE_SO, &pair[0]) && pair[1] == "so");
        let has_pointer = has_pointer || has_so;
        if has_pointer || self.statement.kind == LineKind::Row {
            return has_pointer;
        }
        // A word or two and a comma, as in "If not,", join a sentence to the one before.
        let opening = self
            .statement
            .text
            .split_once(',')
            .map(|(opening, _)| words(opening));
        let has_connective = opening.is_some_and(|opening| {
            opening
                .filter(|word| word.contains(char::is_alphabetic))
                .count()
                <= 2
        });
        let has_conjunction = self
            .words
            .first()
            .is_some_and(|first| is_listed(CONJUNCTIONS, first));
        has_connective || has_conjunction || !self.is_english(original)
    }

    fn is_english(&self, original: &Statement) -> bool {
        let both: Vec<String> = lower_case_words(original)
            .chain(self.words.iter().cloned())
            .collect();
        both.iter().all(|word| word.is_ascii())
            && (both.len() < ENOUGH_TO_TELL || both.iter().any(|word| is_listed(ENGLISH, word)))
    }

    /// Whether the sentence uses a word that the `original` sentence before it had and the one `before`
    /// it in the result has lost, or the edit names a thing from there with "the".
    fn shares_subject(&self, original: &Statement, before: Option<&Statement>) -> bool {
        let original: HashSet<String> = lower_case_words(original).collect();
        let before: Vec<String> = before.into_iter().flat_map(lower_case_words).collect();
        let kept: HashSet<&String> = before.iter().collect();
        let is_lost = |word: &String| {
            word.len() >= TELLING_WORD && original.contains(word) && !kept.contains(word)
        };
        // Items of one pattern repeat a phrase without referring to each other.
        let repeated: HashSet<&[String]> = before.windows(2).collect();
        let is_named = |pair: &[String]| {
            pair[0] == "the"
                && original.contains(&pair[1])
                && (self.is_new_word)(&pair[1])
                && !repeated.contains(pair)
        };
        self.words.iter().any(is_lost) || self.words.windows(2).any(is_named)
    }
}
