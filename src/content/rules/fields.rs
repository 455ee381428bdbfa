//! Sets frontmatter keys and leaves every other byte alone.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::yaml;
use crate::base::text::{self, Ending};
use crate::content::frontmatter::{Document, Field};
use crate::{Error, Result};

/// How many `#` on a line are tried as the start of its comment.
const COMMENT_TRIES: usize = 8;
const YAML_BREAKS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

pub fn set(source: &str, values: &BTreeMap<String, Value>) -> Result<String> {
    values.keys().try_for_each(|key| yaml::check_key(key))?;
    let edited = edit(source, values);
    if edited != source && !can_edit_by_lines(source, values.keys()) {
        return Err(Error::failed(
            "a frontmatter rule cannot change this YAML without disturbing the rest of it",
        )
        .hint("remove the rule, and make the edit as a patch"));
    }
    Ok(edited)
}

/// YAML allows what cutting at lines gets wrong: `{a: b}`, or a quoted value that goes on unindented.
/// So where the whole block is valid, a trial edit must change those keys and nothing else.
fn can_edit_by_lines<'a>(source: &str, keys: impl Iterator<Item = &'a String>) -> bool {
    // A key that is put after YAML's end marker would not be read.
    if block(source).is_some_and(|block| {
        block
            .split(YAML_BREAKS)
            .any(|line| line.trim_end() == "...")
    }) {
        return false;
    }
    let Some(Value::Object(mut expected)) = block(source).and_then(parse_block) else {
        return true;
    };
    let trial: BTreeMap<String, Value> = keys.map(|key| (key.clone(), "trial".into())).collect();
    expected.extend(trial.clone());
    block(&edit(source, &trial)).and_then(parse_block) == Some(expected.into())
}

fn block(source: &str) -> Option<&str> {
    let document = Document::parse(source)?;
    Some(&source[source.find('\n')?..source.len() - document.closing.len() - document.body.len()])
}

/// Reads the block as the value of one field, which holds it to the limits on YAML.
fn parse_block(block: &str) -> Option<Value> {
    let lines = text::to_lf(block)
        .split_inclusive(YAML_BREAKS)
        .map(|line| format!(" {line}"))
        .collect::<String>();
    yaml::read(lines.strip_suffix('\n')?)
}

fn edit(source: &str, values: &BTreeMap<String, Value>) -> String {
    let new_field = |(key, value): (&String, &Value), ending: &str| {
        format!("{key}: {}{ending}", yaml::render(value))
    };
    let Some(document) = Document::parse(source) else {
        let (bom, body) = source.split_at(source.len() - text::without_bom(source).len());
        let ending = Ending::usual(body).as_str();
        let fields: String = values
            .iter()
            .map(|entry| new_field(entry, ending))
            .collect();
        return format!("{bom}---{ending}{fields}---{ending}{body}");
    };
    // Of a repeated key the last one stays, since it is the one in force.
    let last_lines: HashMap<&str, usize> = document
        .fields
        .iter()
        .map(|field| (field.key, field.line))
        .collect();
    let existing = document
        .fields
        .iter()
        .map(|field| match values.get(field.key) {
            Some(_) if last_lines[field.key] != field.line => split_filler(field.text).1.to_owned(),
            Some(value) if own_value(field) != *value => with_value(field, value),
            _ => field.text.to_owned(),
        });
    let ending = Ending::usual(document.opening).as_str();
    let appended = values
        .iter()
        .filter(|(key, _)| !last_lines.contains_key(key.as_str()));
    document.with_fields(existing.chain(appended.map(|entry| new_field(entry, ending))))
}

/// A value that is not valid YAML would otherwise take in the comments below it.
pub fn own_value(field: &Field) -> Value {
    field.strict_value().unwrap_or_else(|| {
        Field {
            text: split_filler(field.text).0,
            ..*field
        }
        .value()
    })
}

/// Keeps the key's spelling, a comment after a one-line value, and the comments and blank lines below.
fn with_value(field: &Field, value: &Value) -> String {
    let (own, filler) = split_filler(field.text);
    let after_key = own.find(field.key).map_or(0, |at| at + field.key.len());
    let (key, old) = own.split_at(
        own[after_key..]
            .find(':')
            .map_or(after_key, |at| after_key + at + 1),
    );
    let (old, ending) = old.split_at(old.trim_end_matches(['\r', '\n']).len());
    let gap = Some(&old[..old.len() - old.trim_start_matches([' ', '\t']).len()])
        .filter(|gap| !gap.is_empty());
    format!(
        "{key}{}{}{}{ending}{filler}",
        gap.unwrap_or(" "),
        yaml::render(value),
        comment(old)
    )
}

/// The comment on a value's first line with the space before it: the part that YAML can do without.
fn comment(value: &str) -> &str {
    let first = value.lines().next().unwrap_or_default();
    let Some(whole) = yaml::read(value) else {
        return "";
    };
    let marks = first
        .match_indices('#')
        .map(|(at, _)| first[..at].trim_end_matches([' ', '\t']).len());
    let is_comment = |at: &usize| {
        !first[*at..].starts_with('#')
            && yaml::read(&[&first[..*at], &value[first.len()..]].concat()).as_ref() == Some(&whole)
    };
    marks
        .take(COMMENT_TRIES)
        .find(is_comment)
        .map_or("", |at| &first[at..])
}

/// A field's own lines, and the comments and blank lines after them.
fn split_filler(field: &str) -> (&str, &str) {
    let is_block = field.lines().next().is_some_and(|line| {
        line.split_once(':')
            .is_some_and(|(_, value)| value.trim_start().starts_with(['|', '>']))
    });
    // In a block scalar an indented `#` is text.
    let is_text = |line: &str| is_block && line.starts_with(' ') && !line.trim().is_empty();
    let below = field
        .split_inclusive('\n')
        .rev()
        .take_while(|line| is_filler(line) && !is_text(line));
    field.split_at(field.len() - below.map(str::len).sum::<usize>())
}

fn is_filler(line: &str) -> bool {
    matches!(line.trim_ascii_start().chars().next(), None | Some('#'))
}
