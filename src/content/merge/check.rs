//! Looks for what a merge lost, invented, doubled or broke. Any finding makes a conflict.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use super::blocks::{self, Block, LineKind};
use super::fields::repeated_keys;
use super::tables::{headless_rows, ragged_rows, rows_in_an_old_order};
use super::{Reason, Three, context};
use crate::content::markdown;
use crate::content::similarity::{opening, pairs, words};

/// A shorter line, such as `else:`, may well be added twice for two reasons.
const DISTINCT_LINE: usize = 20;
/// This many surplus pairs of words in one passage are no coincidence, nor is one fewer in a short one.
const ECHO: usize = 4;

/// The words and the trimmed lines in doubt, each with the reason.
pub(super) type Doubts<'a> = HashMap<&'a str, Reason>;

type Finder = fn(&str) -> Vec<&str>;

/// Flaws that count only if the result has more of them than either side.
const FLAWS: [(Finder, Reason); 6] = [
    (repeated_keys, Reason::Repeated),
    (repeated_headings, Reason::Repeated),
    (misnumbered_items, Reason::Misnumbered),
    (ragged_rows, Reason::BrokenTable),
    (headless_rows, Reason::BrokenTable),
    (unclosed_fences, Reason::UnclosedFence),
];

pub(super) fn doubts<'a>(texts: Three<&'a str>, merged: &'a str, markdown: bool) -> Doubts<'a> {
    let mut doubts = Doubts::new();
    let mut doubt = |passages: Vec<&'a str>, reason| {
        for line in passages
            .into_iter()
            .filter_map(|passage| passage.lines().next())
        {
            doubts.entry(line.trim()).or_insert(reason);
        }
    };
    doubt(lost_or_invented_words(texts, merged), Reason::LostWords);
    doubt(
        miscounted_lines(texts, merged, markdown, Count::is_too_low),
        Reason::LostWords,
    );
    doubt(
        miscounted_lines(texts, merged, markdown, Count::is_too_high),
        Reason::Repeated,
    );
    if !markdown {
        return doubts;
    }
    doubt(echoes(texts, merged).collect(), Reason::Repeated);
    doubt(
        labels_added_twice(texts, merged).collect(),
        Reason::Repeated,
    );
    doubt(rows_in_an_old_order(texts, merged), Reason::BrokenTable);
    for (line, reason) in context::captured(texts, merged) {
        doubt(vec![line], reason);
    }
    for (find, reason) in FLAWS {
        let found = find(merged);
        if !found.is_empty() && found.len() > find(texts.ours).len().max(find(texts.theirs).len()) {
            doubt(found, reason);
        }
    }
    doubts
}

fn lost_or_invented_words<'a>(texts: Three<&'a str>, merged: &'a str) -> Vec<&'a str> {
    let Three { base, ours, theirs } = texts.map(|text| words(text).collect::<HashSet<_>>());
    let merged: HashSet<_> = words(merged).collect();
    let lost = ours
        .union(&theirs)
        .filter(|word| !base.contains(*word) && !merged.contains(*word));
    let invented = merged
        .iter()
        .filter(|word| !ours.contains(*word) && !theirs.contains(*word));
    lost.chain(invented).copied().collect()
}

/// How often something occurs in the base, ours, theirs and the result.
#[derive(Default)]
struct Count([usize; 4]);

impl Count {
    fn of<'a, T: Eq + Hash, I: Iterator<Item = T>>(
        texts: Three<&'a str>,
        merged: &'a str,
        parts: impl Fn(&'a str) -> I,
    ) -> HashMap<T, Self> {
        let mut counts: HashMap<T, Self> = HashMap::new();
        for (i, text) in [texts.base, texts.ours, texts.theirs, merged]
            .into_iter()
            .enumerate()
        {
            parts(text).for_each(|part| counts.entry(part).or_default().0[i] += 1);
        }
        counts
    }

    /// Doubled, or back after one side removed it.
    fn is_too_high(&self) -> bool {
        let [base, ours, theirs, merged] = self.0;
        let most = if base == 0 {
            ours.max(theirs).max(1)
        } else {
            (ours + theirs).saturating_sub(base)
        };
        merged > most.max(ours.min(theirs))
    }

    /// As too high, but wording that both sides still use somewhere has not come back.
    fn is_surplus(&self) -> bool {
        let [_, ours, theirs, merged] = self.0;
        self.is_too_high() && (ours.min(theirs) == 0 || merged > ours.max(theirs))
    }

    /// Gone, though both sides have it.
    fn is_too_low(&self) -> bool {
        matches!(self.0, [_, ours, theirs, 0] if ours > 0 && theirs > 0)
    }
}

fn miscounted_lines<'a>(
    texts: Three<&'a str>,
    merged: &'a str,
    markdown: bool,
    is_wrong: fn(&Count) -> bool,
) -> Vec<&'a str> {
    let is_distinct =
        |line: &&str| line.len() >= DISTINCT_LINE || (markdown && line.starts_with("- "));
    let counts = Count::of(texts, merged, |text| {
        text.lines().map(str::trim).filter(is_distinct)
    });
    counts
        .into_iter()
        .filter(|(_, count)| is_wrong(count))
        .map(|(line, _)| line)
        .collect()
}

/// Passages that are doubled or brought back, though not to the letter.
fn echoes<'a>(texts: Three<&'a str>, merged: &'a str) -> impl Iterator<Item = &'a str> {
    let counts = Count::of(texts, merged, pairs);
    let is_echo = move |block: &Block| {
        let excess: Vec<bool> = pairs(block.text)
            .map(|pair| counts.get(&pair).is_some_and(Count::is_surplus))
            .collect();
        let total = excess.iter().filter(|excess| **excess).count();
        let share = if total < ECHO { 2 } else { 3 };
        (total >= ECHO - 1 && total * share >= excess.len())
            || excess
                .split(|excess| !excess)
                .any(|run| run.len() >= 2 * ECHO)
    };
    blocks::of_markdown(merged)
        .into_iter()
        .filter(|block| block.kind != LineKind::Code)
        .filter(is_echo)
        .map(|block| block.text)
}

/// Headings, bullets and rows that each side added under one new label, in a place of its own.
fn labels_added_twice<'a>(texts: Three<&'a str>, merged: &'a str) -> impl Iterator<Item = &'a str> {
    let labelled = |text| {
        let blocks = blocks::of_markdown(text).into_iter();
        let entries = blocks.filter(|block| {
            matches!(
                block.kind,
                LineKind::Heading | LineKind::Bullet | LineKind::Row
            )
        });
        entries.filter_map(|block| Some(((block.kind, label(&block)?), block.text)))
    };
    let counts = Count::of(texts, merged, |text| labelled(text).map(|(label, _)| label));
    let is_twice = |count: &Count| count.0[0] == 0 && count.is_too_high();
    labelled(merged)
        .filter(move |(label, _)| counts.get(label).is_some_and(is_twice))
        .map(|(_, text)| text)
}

fn label(block: &Block) -> Option<String> {
    // Keeps `1.2` apart from `1.3`.
    opening(&block.text.replace(". ", ": ").replace('.', "_"))
}

/// Headings that open like an earlier one in the same section, such as a second `Step 3`.
fn repeated_headings(text: &str) -> Vec<&str> {
    let mut open: Vec<(usize, HashSet<Option<String>>)> = Vec::new();
    let mut found = Vec::new();
    for block in blocks::of_markdown(text) {
        let Some(level) = block.heading_level() else {
            continue;
        };
        open.retain(|(outer, _)| *outer <= level);
        if open.last().is_none_or(|(last, _)| *last < level) {
            open.push((level, HashSet::new()));
        }
        if open
            .last_mut()
            .is_some_and(|(_, seen)| !seen.insert(label(&block)))
        {
            found.push(block.text);
        }
    }
    found
}

/// Items whose number neither starts a list nor follows the one before.
fn misnumbered_items(text: &str) -> Vec<&str> {
    let mut last: HashMap<usize, u32> = HashMap::new();
    let mut found = Vec::new();
    for block in blocks::of_markdown(text) {
        let Some(number) = block.number() else {
            continue;
        };
        let before = last.insert(block.indent(), number).unwrap_or(0);
        if number > 1 && number - 1 != before {
            found.push(block.text);
        }
    }
    found
}

fn unclosed_fences(text: &str) -> Vec<&str> {
    Vec::from_iter(markdown::unclosed_fence(text))
}
