//! Finds the mechanical parts of an edit, which a rule would carry without conflicts.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use similar::{Algorithm, DiffTag};

use super::replace::is_word;
use super::{Prefix, Replace, Rules, extract, parse_assignment};
use crate::content::secrets::LocalSecrets;
use crate::content::tree::Tree;

const SHORT_VALUE: usize = 60;
/// The most words and signs in a text to find or to put in its place.
const TOKENS: usize = 4;
/// A suggestion is optional, so these limits keep it cheap.
const COMPARED_BYTES: usize = 256 * 1024;
const COMPARED_LINES: usize = 500;
const DIFFED_LINES: usize = 5_000;
const CANDIDATES: usize = 16;

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "rule", rename_all = "kebab-case")]
pub enum Suggestion {
    Frontmatter {
        key: String,
        value: Value,
    },
    Replace {
        find: String,
        with: String,
        /// `find` is a regular expression, so that it matches whole words only.
        regex: bool,
    },
    /// `path` is written so that, as a glob, it matches no other file.
    Exclude {
        path: String,
    },
}

pub fn suggest(before: &Tree, after: &Tree) -> Vec<Suggestion> {
    let swaps = Rules {
        replace: swaps(before, after),
        ..Rules::default()
    };
    let Ok(swapped) = swaps.apply(before) else {
        return Vec::new();
    };
    let mut suggestions = Vec::new();
    for (key, value) in extract::frontmatter(&swapped.tree, after) {
        if can_be_typed(&key, &value) {
            suggestions.push(Suggestion::Frontmatter { key, value });
        }
    }
    for Replace {
        find, with, regex, ..
    } in swaps.replace
    {
        suggestions.push(Suggestion::Replace { find, with, regex });
    }
    for path in extract::excludes(before, after) {
        suggestions.push(Suggestion::Exclude { path });
    }
    if !suggestions.is_empty() {
        let changes = before.changes(after);
        let files = changes.iter().flat_map(|it| [it.before, it.after]);
        let secrets = LocalSecrets::of(files.flatten(), &[]);
        suggestions.retain(|suggestion| !suggestion.reveals(&secrets));
    }
    suggestions
}

impl Suggestion {
    fn reveals(&self, secrets: &LocalSecrets) -> bool {
        match self {
            Self::Frontmatter { value, .. } => secrets.overlap(&as_typed(value)),
            Self::Replace { find, with, .. } => secrets.overlap(find) || secrets.overlap(with),
            Self::Exclude { .. } => false,
        }
    }
}

fn as_typed(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

/// Whether `KEY=VALUE` on a command line gives this very rule.
fn can_be_typed(key: &str, value: &Value) -> bool {
    let text = as_typed(value);
    let is_short = text.len() <= SHORT_VALUE && !text.contains('\n');
    is_short && parse_assignment(&format!("{key}={text}")).is_ok_and(|(_, read)| read == *value)
}

fn swaps(before: &Tree, after: &Tree) -> Vec<Replace> {
    let texts: Vec<(&str, &str)> = before
        .iter()
        .filter_map(|(path, file)| file.text().zip(after.text(path)))
        .collect();
    let compared = texts
        .iter()
        .filter(|(old, new)| old != new && old.len().max(new.len()) <= COMPARED_BYTES);
    let mut seen = HashSet::new();
    let candidates = compared
        .flat_map(|(old, new)| changed_lines(old, new))
        .take(COMPARED_LINES)
        .filter_map(|(old, new)| swap_in_line(old, new))
        .filter(|swap| seen.insert(*swap));
    candidates
        .take(CANDIDATES)
        .filter(|(find, with)| holds_everywhere(find, with, &texts))
        .map(|(find, with)| {
            if !with.is_empty() || !find.ends_with(':') {
                return Replace::of_word(find, with);
            }
            let old_text = Vec::from_iter(texts.iter().map(|(old, _)| *old)).join("\n");
            Prefix::in_text(find, &old_text).rule()
        })
        .collect()
}

/// Each changed line with the one that took its place.
fn changed_lines<'a>(old: &'a str, new: &'a str) -> Vec<(&'a str, &'a str)> {
    let (old, new): (Vec<_>, Vec<_>) = (
        old.lines().take(DIFFED_LINES).collect(),
        new.lines().take(DIFFED_LINES).collect(),
    );
    let mut pairs = Vec::new();
    for op in similar::capture_diff_slices(Algorithm::Myers, &old, &new)
        .iter()
        .filter(|op| op.tag() == DiffTag::Replace)
    {
        let (old, new) = (
            old[op.old_range()].iter().copied(),
            new[op.new_range()].iter().copied(),
        );
        pairs.extend(old.clone().zip(new.clone()));
        if old.len() != new.len() {
            pairs.extend(old.rev().zip(new.rev()));
        }
    }
    pairs
}

/// The shortest swap, starting at the word where the lines part, that turns one into the other.
fn swap_in_line<'a>(old: &'a str, new: &'a str) -> Option<(&'a str, &'a str)> {
    let shared: usize = old
        .chars()
        .zip(new.chars())
        .take_while(|(a, b)| a == b)
        .map(|(c, _)| c.len_utf8())
        .sum();
    let start = old[..shared].trim_end_matches(is_word).len();
    let finds = leading_tokens(&old[start..])
        .filter(|find| find.chars().filter(|c| c.is_alphanumeric()).count() >= 3);
    let mut swaps = finds.flat_map(|find| {
        [""].into_iter()
            .chain(leading_tokens(&new[start..]))
            .map(move |with| (find, with))
    });
    swaps.find(|(find, with)| swap_words(old, find, with) == new)
}

/// What [`Replace::of_word`] would make of `line`, without the cost of compiling each candidate.
fn swap_words(line: &str, find: &str, with: &str) -> String {
    let (mut swapped, mut done) = (String::new(), 0);
    for (start, _) in line.match_indices(find) {
        let end = start + find.len();
        let joins_before = find.starts_with(is_word) && line[..start].ends_with(is_word);
        let joins_after = find.ends_with(is_word) && line[end..].starts_with(is_word);
        if !joins_before && !joins_after {
            swapped.extend([&line[done..start], with]);
            done = end;
        }
    }
    swapped + &line[done..]
}

/// Ever longer starts of `text`, each ending after a word or a sign and holding no space.
fn leading_tokens(text: &str) -> impl Iterator<Item = &str> {
    let chunk = text.split(char::is_whitespace).next().unwrap_or_default();
    let ends = chunk
        .char_indices()
        .map(|(at, c)| (at + c.len_utf8(), c))
        .take(SHORT_VALUE);
    ends.filter(|(end, c)| !is_word(*c) || !chunk[*end..].starts_with(is_word))
        .map(|(end, _)| &chunk[..end])
        .take(TOKENS)
}

/// One changed word is an ordinary edit; a stripped prefix, or a word changed each time, is a habit.
fn holds_everywhere(find: &str, with: &str, texts: &[(&str, &str)]) -> bool {
    let rule = Replace::of_word(find, with);
    let mut changed_lines = 0;
    for (old, new) in texts.iter().filter(|(old, _)| old.contains(find)) {
        let new_lines: HashSet<&str> = new.lines().collect();
        for line in old.lines().filter(|line| line.contains(find)) {
            let Some(swapped) = rule.on_line(line) else {
                continue;
            };
            if new_lines.contains(line) || !new_lines.contains(swapped.as_str()) {
                return false;
            }
            changed_lines += 1;
        }
    }
    changed_lines > usize::from(!find.ends_with([':', '/']))
}
