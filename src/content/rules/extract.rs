//! Turns the mechanical part of an edit into rules, which carry it without conflicts.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::Value;

use super::{Prefix, Replace, Rules, fields, frontmatter_file, globs, keys, yaml};
use crate::Result;
use crate::base::{path, text};
use crate::content::frontmatter::{DEPTH, Document};
use crate::content::tree::{File, FileChange, SKILL_FILE, Tree};
use crate::content::{merge, secrets};

/// Each rule is tried on the file, so frontmatter with more changed keys than this stays in the patch.
const KEYS: usize = 64;
/// Nobody could read a rule with more names than this.
const LISTED_NAMES: usize = 48;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Extracted {
    /// A frontmatter rule here takes the place of each older one that it [supersedes](super::supersedes).
    pub rules: Rules,
    /// Globs, each of which matches one file.
    pub exclude: Vec<String>,
}

impl Extracted {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Has a stripped prefix come off all the plugin's own `names`, which are asked for only then.
    pub fn cover(&mut self, names: impl Fn() -> Vec<String>) {
        for rule in &mut self.rules.replace {
            if let Some(mut prefix) = Prefix::of_rule(rule) {
                let names = names();
                if names.len() <= LISTED_NAMES {
                    prefix.add(names.iter().map(String::as_str));
                }
                *rule = in_markdown(&prefix);
            }
        }
    }

    /// `built` with these rules too. What still differs from the edited tree belongs in a patch.
    pub fn apply(&self, built: &Tree) -> Result<Tree> {
        let excluded = globs(&self.exclude)?;
        let kept = built.iter().filter(|(path, _)| !excluded.matches(path));
        let kept = kept.map(|(path, file)| (path, file.clone())).collect();
        Ok(self.rules.apply(&kept)?.tree)
    }
}

/// The rules for the frontmatter values that `edited` changed or removed, the files that it left out,
/// and the prefix `PLUGIN:` if it stripped that everywhere. `built` is upstream with the rules so far.
///
/// A rule gives a value exactly, but not how it was quoted or folded. No rule holds a secret.
pub fn extract(built: &Tree, edited: &Tree, plugin_name: Option<&str>) -> Extracted {
    let mut extracted = Extracted {
        exclude: excludes(built, edited),
        ..Extracted::default()
    };
    extracted
        .rules
        .replace
        .extend(plugin_name.and_then(|name| stripped_prefix(built, edited, name)));
    let Ok(ruled) = extracted.apply(built) else {
        return Extracted::default();
    };
    extracted.rules.frontmatter = frontmatter(&ruled, edited);
    extracted
}

/// A file that the user renamed is not left out: upstream's changes must still reach it.
pub(super) fn excludes(built: &Tree, edited: &Tree) -> Vec<String> {
    let gone: Vec<&str> = built
        .paths()
        .filter(|path| !edited.contains(path))
        .collect();
    if gone.is_empty() || gone.len() == built.len() {
        return Vec::new();
    }
    let renamed = merge::renamed(built, edited);
    let nested_names: HashSet<&str> = built
        .paths()
        .flat_map(|path| path.split('/').skip(1))
        .collect();
    let mut patterns = Vec::new();
    for path in gone {
        if path == SKILL_FILE || renamed.contains_key(path) {
            continue;
        }
        let needs_anchor = nested_names.contains(path) || path.starts_with(['!', ' ']);
        let pattern = format!(
            "{}{}",
            if needs_anchor { "/" } else { "" },
            globset::escape(path)
        );
        if globs(std::slice::from_ref(&pattern)).is_ok_and(|glob| glob.matches(path)) {
            patterns.push(pattern);
        }
    }
    patterns
}

/// Covers Markdown only, since a script may use such a name for something else.
fn in_markdown(prefix: &Prefix) -> Replace {
    Replace {
        files: vec!["*.md".to_owned()],
        ..prefix.rule()
    }
}

/// The rule for the names that lost the prefix, if no name has kept it.
fn stripped_prefix(built: &Tree, edited: &Tree, plugin_name: &str) -> Option<Replace> {
    let prefix = format!("{plugin_name}:");
    let texts: Vec<(&str, &str)> = built
        .iter()
        .filter(|(path, _)| path::is_markdown(path))
        .filter_map(|(path, file)| file.text().zip(edited.text(path)))
        .collect();
    let mut seen = Prefix::new(&prefix, []);
    for text in texts.iter().flat_map(|(old, new)| [old, new]) {
        seen.names.extend(Prefix::in_text(&prefix, text).names);
    }
    if seen.names.is_empty() {
        return None;
    }
    let rule = seen.rule();
    let stripped = |line: &str| {
        let new = line.contains(&prefix).then(|| rule.on_line(line))?;
        new.filter(|new| new != line)
    };
    let mut found = Prefix::new(&prefix, []);
    for (old, new) in texts {
        if new.lines().any(|line| stripped(line).is_some()) {
            return None;
        }
        let old_lines: HashSet<&str> = old.lines().collect();
        // By its words, since a formatter may have been over the line too.
        let written: HashSet<Vec<&str>> = new
            .lines()
            .filter(|line| !old_lines.contains(line))
            .map(bare_words)
            .collect();
        for line in old.lines() {
            if let Some(new) = stripped(line).filter(|it| written.contains(&bare_words(it))) {
                let kept = Prefix::in_text(&prefix, &new).names;
                let names = Prefix::in_text(&prefix, line).names;
                found.names.extend(&names - &kept);
            }
        }
    }
    (!found.names.is_empty()).then(|| in_markdown(&found))
}

fn bare_words(line: &str) -> Vec<&str> {
    let words = line.split(|c: char| !c.is_alphanumeric());
    words.filter(|word| !word.is_empty()).collect()
}

/// The frontmatter rules that are each proven to give the edited file's value.
pub(super) fn frontmatter(built: &Tree, edited: &Tree) -> BTreeMap<String, Value> {
    let mut rules = BTreeMap::new();
    let Some((path, old_text, new_text)) = frontmatter_file(built)
        .and_then(|(path, file)| Some((path, file.text()?, edited.text(path)?)))
    else {
        return rules;
    };
    let Some(new) = Document::parse(new_text) else {
        return rules;
    };
    let old = Document::parse(old_text).unwrap_or(Document::without_frontmatter(old_text));
    let [old_values, new_values] = [&old, &new].map(|document| {
        let values = document
            .fields
            .iter()
            .map(|field| (field.key.to_owned(), fields::own_value(field)));
        values.collect::<serde_json::Map<_, _>>()
    });
    let mut candidates = Vec::new();
    differences(&[], &old_values, &new_values, &mut candidates);
    if candidates.len() > KEYS {
        return rules;
    }
    for (key, value) in candidates {
        let route = keys::path(&key);
        let rule = BTreeMap::from([(key.clone(), value.clone())]);
        let Ok(ruled) = fields::apply(old_text, &rule) else {
            continue;
        };
        let Some(ruled) = Document::parse(&ruled) else {
            continue;
        };
        let gives_value = fields::value_at(&ruled, &route) == fields::value_at(&new, &route);
        // A new key cannot conflict, so a rule for one is worth having only if no patch must respell it.
        let spelling = |document: &Document| {
            document
                .field(route[0])
                .map(|field| text::to_lf(field.text).trim_end().to_owned())
        };
        let needs_respelling =
            route.len() == 1 && old.field(route[0]).is_none() && spelling(&ruled) != spelling(&new);
        let has_stray_text = new
            .field(route[0])
            .is_some_and(|field| has_stray_line(field.text));
        if gives_value
            && !has_stray_text
            && !needs_respelling
            && fits_manifest(&value)
            && !is_secret(path, &new, &route, &value)
        {
            rules.extend(rule);
        }
    }
    if fields::apply(old_text, &rules).is_err() {
        rules.clear();
    }
    rules
}

/// A line at the margin that is no key is broken YAML, and no part of the value above it.
fn has_stray_line(field: &str) -> bool {
    let mut rest = field.lines().skip(1);
    rest.any(|line| line.starts_with(char::is_alphanumeric))
}

type Mapping = serde_json::Map<String, Value>;

/// Collects a rule for each key that differs, as deep in a mapping as a rule can name it.
fn differences(parents: &[&str], old: &Mapping, new: &Mapping, found: &mut Vec<(String, Value)>) {
    let empty = Value::Object(Mapping::new());
    let names: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
    for name in names {
        if old.get(name) == new.get(name) || !keys::is_plain(name) {
            continue;
        }
        let route = [parents, &[name]].concat();
        match (old.get(name).unwrap_or(&empty), new.get(name)) {
            (_, None) => found.push(keys::removal(&route.join("."))),
            (Value::Object(old), Some(Value::Object(new)))
                if route.len() < DEPTH && !new.is_empty() =>
            {
                differences(&route, old, new, found);
            }
            (_, Some(value)) => found.push((route.join("."), value.clone())),
        }
    }
}

/// TOML has no null, and no integer past 63 bits.
fn fits_manifest(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().all(fits_manifest),
        Value::Object(map) => map.values().all(fits_manifest),
        Value::Number(number) => number.is_i64() || number.is_f64(),
        _ => !value.is_null(),
    }
}

/// Looks at the value as the user wrote it and as a rule would, since either form may hide a secret.
fn is_secret(path: &str, document: &Document, route: &[&str], value: &Value) -> bool {
    let written = document.field(route[0]).map_or("", |field| field.text);
    let ruled = format!("{}: {}\n", route[route.len() - 1], yaml::render(value));
    let text = File::plain([written, &ruled].concat());
    secrets::withheld(&FileChange {
        path,
        before: None,
        after: Some(&text),
    })
    .is_some()
}
