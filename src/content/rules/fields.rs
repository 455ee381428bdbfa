//! Sets and removes frontmatter keys, and leaves every other byte alone.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::{keys, yaml};
use crate::base::text::{self, Ending};
use crate::content::frontmatter::{Document, Field, Nested};
use crate::{Error, Result};

/// How many `#` on a line are tried as the start of its comment.
const COMMENT_TRIES: usize = 8;
const YAML_BREAKS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

/// Removals come first, then top-level values, then nested ones.
pub fn apply(source: &str, rules: &BTreeMap<String, Value>) -> Result<String> {
    let mut text = source.to_owned();
    let mut top_level = BTreeMap::new();
    let mut nested = Vec::new();
    for (key, value) in rules {
        keys::check_key(key)?;
        let path = keys::path(key);
        if keys::is_removal(key) {
            if *value != true {
                return Err(Error::failed(format!(
                    "the rule `{key}` removes a key, so its value must be `true`"
                ))
                .hint("correct the rule in the manifest, or delete it"));
            }
            text = change(&text, &path, None)?;
        } else if path.len() == 1 {
            top_level.insert(key.clone(), value.clone());
        } else {
            nested.push((path, value));
        }
    }
    if !top_level.is_empty() {
        text = set(&text, &top_level)?;
    }
    for (path, value) in nested {
        text = change(&text, &path, Some(value))?;
    }
    Ok(text)
}

/// The value at `path`, as a rule compares it.
pub fn value_at(document: &Document, path: &[&str]) -> Option<Value> {
    let (key, rest) = path.split_first()?;
    let field = document.field(key)?;
    // One line that is not valid YAML must not hide the keys beside it.
    if !rest.is_empty()
        && let Some(nested) = Nested::of(&text::to_lf(split_filler(field.text).0))
    {
        return value_at(&Document::parse(&nested.document)?, rest);
    }
    let top = own_value(field);
    rest.iter()
        .try_fold(&top, |value, key| value.get(key))
        .cloned()
}

/// Sets the value at `path`, or removes its key. A mapping that loses its last key goes too.
fn change(source: &str, path: &[&str], value: Option<&Value>) -> Result<String> {
    let Some((&key, rest)) = path.split_first() else {
        return Ok(source.to_owned());
    };
    let document = Document::parse(source).unwrap_or(Document::without_frontmatter(source));
    if value_at(&document, path).as_ref() == value {
        return Ok(source.to_owned());
    }
    let set_key = |value: Value| set(source, &[(key.to_owned(), value)].into());
    if rest.is_empty() {
        return value
            .cloned()
            .map_or_else(|| with_field(source, key, ""), set_key);
    }
    let Some(field) = document.field(key) else {
        // The placeholder gives the new mapping its place, and the file its frontmatter.
        let placed = with_field(&set_key("placeholder".into())?, key, &format!("{key}:\n"))?;
        return change(&placed, path, value);
    };
    let own = text::to_lf(split_filler(field.text).0);
    if let Some(nested) = Nested::of(&own) {
        let inner = change(&nested.document, rest, value)?;
        let changed = nested.with_document(&inner).ok_or_else(too_intricate)?;
        return with_field(
            source,
            key,
            if changed == nested.head { "" } else { &changed },
        );
    }
    let mut whole = own_value(field);
    change_value(&mut whole, rest, value).ok_or_else(|| {
        Error::failed(format!(
            "`{key}` is not a mapping, so a rule cannot set `{}` in it",
            rest.join(".")
        ))
        .hint("remove the rule, and make the edit as a patch")
    })?;
    set_key(whole)
}

/// `None` if a value on the way is not a mapping.
fn change_value(whole: &mut Value, path: &[&str], value: Option<&Value>) -> Option<()> {
    let (&key, rest) = path.split_first()?;
    if whole.is_null() {
        *whole = Value::Object(Default::default());
    }
    let mapping = whole.as_object_mut()?;
    if !rest.is_empty() {
        return change_value(mapping.entry(key).or_insert(Value::Null), rest, value);
    }
    match value {
        Some(value) => mapping.insert(key.to_owned(), value.clone()),
        None => mapping.remove(key),
    };
    Some(())
}

/// Puts `lines` in place of the field `key`, and keeps the comments and blank lines below it.
fn with_field(source: &str, key: &str, lines: &str) -> Result<String> {
    let document = Document::parse(source).ok_or_else(too_intricate)?;
    if !can_edit_by_lines(source, [key.to_owned()].iter()) {
        return Err(too_intricate());
    }
    let lines = lines.replace('\n', Ending::usual(document.opening).as_str());
    let in_force = document.field(key);
    Ok(document.with_fields(document.fields.iter().map(|field| {
        let filler = split_filler(field.text).1;
        if field.key != key {
            field.text.to_owned()
        } else if Some(field) == in_force {
            [&lines, filler].concat()
        } else {
            filler.to_owned()
        }
    })))
}

fn set(source: &str, values: &BTreeMap<String, Value>) -> Result<String> {
    let edited = edit(source, values);
    if edited != source && !can_edit_by_lines(source, values.keys()) {
        return Err(too_intricate());
    }
    Ok(edited)
}

fn too_intricate() -> Error {
    Error::failed("a frontmatter rule cannot change this YAML without disturbing the rest of it")
        .hint("remove the rule, and make the edit as a patch")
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
