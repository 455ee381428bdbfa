//! Looks for what a merge lost, invented, doubled or broke. Any finding makes a conflict.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use super::Three;
use super::blocks::{self, Block, Kind};
use super::fields::repeated_keys;
use super::likeness::{opening, pairs, words};

/// A shorter line, such as `else:`, may well be added twice for two reasons.
const DISTINCT_LINE: usize = 20;
/// This many surplus pairs of words in one passage are no coincidence.
const ECHO: usize = 4;

/// The words and the trimmed lines in doubt.
pub(super) fn doubts<'a>(texts: Three<&'a str>, merged: &'a str, markdown: bool) -> HashSet<&'a str> {
    let mut doubts = lost_or_invented_words(texts, merged);
    doubts.extend(miscounted_lines(texts, merged, markdown));
    if markdown {
        doubts.extend(echoes(texts, merged));
        for flaws in [repeated_keys, repeated_headings, misnumbered_items, ragged_rows, blocks::unclosed_fence] {
            let found = flaws(merged);
            if !found.is_empty() && found.len() > flaws(texts.ours).len().max(flaws(texts.theirs).len()) {
                doubts.extend(found);
            }
        }
    }
    doubts.into_iter().filter_map(|passage| passage.lines().next()).map(str::trim).collect()
}

fn lost_or_invented_words<'a>(texts: Three<&'a str>, merged: &'a str) -> Vec<&'a str> {
    let Three { base, ours, theirs } = texts.map(|text| words(text).collect::<HashSet<_>>());
    let merged: HashSet<_> = words(merged).collect();
    let lost = ours.union(&theirs).filter(|word| !base.contains(*word) && !merged.contains(*word));
    let invented = merged.iter().filter(|word| !ours.contains(*word) && !theirs.contains(*word));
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
        for (i, text) in [texts.base, texts.ours, texts.theirs, merged].into_iter().enumerate() {
            parts(text).for_each(|part| counts.entry(part).or_default().0[i] += 1);
        }
        counts
    }

    /// Doubled, or back after one side removed it.
    fn is_too_high(&self) -> bool {
        let [base, ours, theirs, merged] = self.0;
        let most = if base == 0 { ours.max(theirs).max(1) } else { (ours + theirs).saturating_sub(base) };
        merged > most.max(ours.min(theirs))
    }

    /// Gone, though both sides have it.
    fn is_too_low(&self) -> bool {
        matches!(self.0, [_, ours, theirs, 0] if ours > 0 && theirs > 0)
    }
}

fn miscounted_lines<'a>(texts: Three<&'a str>, merged: &'a str, markdown: bool) -> impl Iterator<Item = &'a str> {
    let is_distinct = |line: &&str| line.len() >= DISTINCT_LINE || (markdown && line.starts_with("- "));
    let counts = Count::of(texts, merged, |text| text.lines().map(str::trim).filter(is_distinct));
    counts.into_iter().filter(|(_, count)| count.is_too_high() || count.is_too_low()).map(|(line, _)| line)
}

/// Passages that are doubled or brought back, though not to the letter.
fn echoes<'a>(texts: Three<&'a str>, merged: &'a str) -> impl Iterator<Item = &'a str> {
    let counts = Count::of(texts, merged, pairs);
    let is_echo = move |block: &Block| {
        let excess: Vec<bool> =
            pairs(block.text).map(|pair| counts.get(&pair).is_some_and(Count::is_too_high)).collect();
        let total = excess.iter().filter(|excess| **excess).count();
        (total >= ECHO && total * 3 >= excess.len()) || excess.split(|excess| !excess).any(|run| run.len() >= 2 * ECHO)
    };
    blocks::of_markdown(merged)
        .into_iter()
        .filter(|block| block.kind != Kind::Code)
        .filter(is_echo)
        .map(|block| block.text)
}

/// Headings that open like an earlier one in the same section, such as a second `Step 3`.
fn repeated_headings(text: &str) -> Vec<&str> {
    let mut open: Vec<(usize, HashSet<Option<String>>)> = Vec::new();
    let mut found = Vec::new();
    for block in blocks::of_markdown(text) {
        let Some(level) = block.heading_level() else { continue };
        open.retain(|(outer, _)| *outer <= level);
        if open.last().is_none_or(|(last, _)| *last < level) {
            open.push((level, HashSet::new()));
        }
        // Keeps `1.2` apart from `1.3`.
        let label = opening(&block.text.replace(". ", ": ").replace('.', "_"));
        if open.last_mut().is_some_and(|(_, seen)| !seen.insert(label)) {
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
        let Some(number) = block.number() else { continue };
        let before = last.insert(block.indent(), number).unwrap_or(0);
        if number > 1 && number - 1 != before {
            found.push(block.text);
        }
    }
    found
}

/// Table rows with another number of cells than the row before.
fn ragged_rows(text: &str) -> Vec<&str> {
    let cells = |row: &Block| row.text.matches('|').count() - row.text.matches("\\|").count();
    let blocks = blocks::of_markdown(text);
    let rows = blocks.windows(2).filter(|pair| pair.iter().all(|block| block.kind == Kind::Row));
    rows.filter(|pair| cells(&pair[0]) != cells(&pair[1])).map(|pair| pair[1].text).collect()
}
