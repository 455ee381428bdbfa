//! Finds the mechanical parts of an edit, which a rule would carry without conflicts.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use similar::{Algorithm, DiffTag};

use super::fields::own_value;
use super::{check_key, frontmatter_file};
use crate::content::frontmatter::Document;
use crate::content::tree::Tree;

const SHORT_VALUE: usize = 60;
/// The most words and signs in a text to find or to put in its place.
const TOKENS: usize = 4;
/// A suggestion is a courtesy, so these keep it cheap.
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
    },
    /// `path` is written so that, as a glob, it matches no other file.
    Exclude {
        path: String,
    },
}

pub fn suggest(before: &Tree, after: &Tree) -> Vec<Suggestion> {
    let swaps = swaps(before, after);
    let mut suggestions = frontmatter(before, after, &swaps).unwrap_or_default();
    suggestions.extend(swaps.into_iter().map(|(find, with)| Suggestion::Replace {
        find: find.into(),
        with: with.into(),
    }));
    suggestions.extend(excludes(before, after));
    suggestions
}

fn excludes<'a>(before: &'a Tree, after: &'a Tree) -> impl Iterator<Item = Suggestion> + 'a {
    let nested_names: HashSet<&str> = before
        .paths()
        .flat_map(|path| path.split('/').skip(1))
        .collect();
    before
        .paths()
        .filter(|path| !after.contains(path))
        .map(move |path| {
            let anchor = if nested_names.contains(path) || path.starts_with(['!', ' ']) {
                "/"
            } else {
                ""
            };
            Suggestion::Exclude {
                path: format!("{anchor}{}", globset::escape(path)),
            }
        })
}

fn frontmatter(before: &Tree, after: &Tree, swaps: &[(&str, &str)]) -> Option<Vec<Suggestion>> {
    let (path, file) = frontmatter_file(before)?;
    let old = swaps
        .iter()
        .fold(file.text()?.to_owned(), |text, (find, with)| {
            text.replace(find, with)
        });
    let (old, new) = (Document::parse(&old), Document::parse(after.text(path)?)?);
    let mut seen = HashSet::new();
    let in_force: Vec<_> = new
        .fields
        .iter()
        .rev()
        .filter(|field| seen.insert(field.key))
        .take(COMPARED_LINES)
        .collect();
    let suggestions = in_force.into_iter().rev().filter_map(|field| {
        let value = own_value(field);
        let mechanical = match old.as_ref().and_then(|old| old.field(field.key)) {
            Some(old) => own_value(old) != value && is_short_scalar(&value),
            None => !holds_null(&value),
        };
        (mechanical && check_key(field.key).is_ok()).then(|| Suggestion::Frontmatter {
            key: field.key.into(),
            value,
        })
    });
    Some(suggestions.collect())
}

fn is_short_scalar(value: &Value) -> bool {
    value.is_boolean()
        || value.is_number()
        || value
            .as_str()
            .is_some_and(|text| text.len() <= SHORT_VALUE && !text.contains('\n'))
}

/// The manifest is TOML, which has no null.
fn holds_null(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(holds_null),
        Value::Object(map) => map.values().any(holds_null),
        _ => value.is_null(),
    }
}

fn swaps<'a>(before: &'a Tree, after: &'a Tree) -> Vec<(&'a str, &'a str)> {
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

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '-' || c == '_'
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
    swaps.find(|(find, with)| old.replace(find, with) == new)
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
    let mut occurrences = 0;
    let reproduced = texts
        .iter()
        .filter(|(old, _)| old.contains(find))
        .all(|(old, new)| {
            occurrences += old.matches(find).count();
            let new_lines: HashSet<&str> = new.lines().collect();
            let mut touched = old.lines().filter(|line| line.contains(find));
            touched.all(|line| {
                !new_lines.contains(line) && new_lines.contains(line.replace(find, with).as_str())
            })
        });
    reproduced && (occurrences > 1 || find.ends_with([':', '/']))
}
