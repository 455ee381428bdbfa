//! The YAML block at the top of a Markdown file, cut into fields without losing a byte.
//!
//! A value is what a YAML parser reads from the whole block. Where that fails, fields are parsed one at a
//! time, because real skills hold lines such as `description: Use when: x` that agents accept.

use std::collections::HashSet;
use std::sync::OnceLock;

use serde_json::{Map, Value};

use crate::base::{limits, text};

pub const MANUAL_ONLY: &str = "disable-model-invocation";
/// A mapping that is nested deeper counts as one value.
pub const DEPTH: usize = 4;
const MERGE_KEY: &str = "<<";
const FENCE: &str = "---\n";

/// `opening`, the fields' text, `closing` and `body` make up the file, in that order.
#[derive(Clone, Debug)]
pub struct Document<'a> {
    /// The first fence, and any lines before the first key.
    pub opening: &'a str,
    pub fields: Vec<Field<'a>>,
    pub closing: &'a str,
    pub body: &'a str,
    /// Everything between the fences.
    pub block: &'a str,
    mapping: OnceLock<Option<Map<String, Value>>>,
}

/// A top-level key with every line up to the next one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field<'a> {
    pub key: &'a str,
    pub text: &'a str,
    /// Counted from 1.
    pub line: usize,
}

impl<'a> Document<'a> {
    /// `None` if the text does not start with a fenced block.
    pub fn parse(source: &'a str) -> Option<Self> {
        let mut lines = source.split_inclusive('\n');
        let first = lines
            .next()
            .filter(|line| text::without_bom(line).trim_end() == "---")?;
        let mut starts: Vec<(&str, usize, usize)> = Vec::new();
        let mut offset = first.len();
        for (line, number) in lines.zip(2..) {
            if line.trim_end() == "---" {
                let ends = starts
                    .iter()
                    .skip(1)
                    .map(|(_, start, _)| *start)
                    .chain([offset]);
                let fields = starts.iter().zip(ends);
                return Some(Self {
                    opening: &source[..starts.first().map_or(offset, |(_, start, _)| *start)],
                    fields: fields
                        .map(|(&(key, start, line), end)| Field {
                            key,
                            text: &source[start..end],
                            line,
                        })
                        .collect(),
                    closing: line,
                    body: &source[offset + line.len()..],
                    block: &source[first.len()..offset],
                    mapping: OnceLock::new(),
                });
            }
            starts.extend(split_key(line).map(|(key, _)| (key, offset, number)));
            offset += line.len();
        }
        None
    }

    pub fn without_frontmatter(body: &'a str) -> Self {
        Self {
            opening: "",
            fields: Vec::new(),
            closing: "",
            body,
            block: "",
            mapping: OnceLock::new(),
        }
    }

    /// The last field of that name, which is the one that lenient readers obey.
    pub fn field(&self, key: &str) -> Option<&Field<'a>> {
        self.fields.iter().rfind(|field| field.key == key)
    }

    /// The whole block, if it is valid YAML within the limits.
    fn mapping(&self) -> Option<&Map<String, Value>> {
        let read = || {
            // Each alias at most doubles the document.
            let growth = 2_usize.saturating_pow(aliases(self.block).try_into().ok()?);
            is_within_limits(self.block, growth).then_some(())?;
            let mut yaml: yaml_serde::Value = yaml_serde::from_str(self.block).ok()?;
            yaml.apply_merge().ok()?;
            let Value::Object(mapping) = serde_json::to_value(yaml).ok()? else {
                return None;
            };
            (!mapping.contains_key(MERGE_KEY)).then_some(mapping)
        };
        self.mapping.get_or_init(read).as_ref()
    }

    /// Whether a strict reader accepts this field.
    pub fn is_valid(&self, field: &Field) -> bool {
        self.mapping().is_some() || field.strict_value().is_some()
    }

    /// Whether another reader may find keys or values here that [`Self::value`] does not.
    pub fn is_obscure(&self) -> bool {
        let mut lines = self
            .block
            .lines()
            .filter(|line| !line.trim().is_empty() && !line.trim().starts_with('#'));
        let is_indirect = |line: &str| {
            line.starts_with(['?', '{', '&', '!'])
                || split_key(line).is_some_and(|(key, _)| key == MERGE_KEY || key.contains('\\'))
        };
        self.mapping().is_none()
            && (aliases(self.block) > 0
                || lines
                    .clone()
                    .next()
                    .is_some_and(|first| first.starts_with([' ', '\t']))
                || lines.any(is_indirect))
    }

    pub fn value(&self, key: &str) -> Option<Value> {
        match self.mapping() {
            Some(mapping) => mapping.get(key).cloned(),
            None => self.field(key).map(Field::value),
        }
    }

    pub fn string(&self, key: &str) -> Option<String> {
        match self.value(key)? {
            Value::Null => None,
            Value::String(text) => Some(text),
            other => Some(other.to_string()),
        }
    }

    /// A boolean in any spelling that Claude Code accepts.
    pub fn flag(&self, key: &str) -> Option<bool> {
        match self.string(key)?.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" => Some(false),
            _ => None,
        }
    }

    /// The file again, with these texts in place of its fields.
    pub fn with_fields<S: AsRef<str>>(&self, fields: impl IntoIterator<Item = S>) -> String {
        let mut out = self.opening.to_owned();
        fields
            .into_iter()
            .for_each(|field| out.push_str(field.as_ref()));
        out + self.closing + self.body
    }
}

impl Field<'_> {
    /// The value if the field is valid YAML within the limits. Aliases are never expanded.
    pub fn strict_value(&self) -> Option<Value> {
        let marks = |sigil: char| {
            self.text
                .split([' ', '\t', '\n', '[', '{', ',', ':'])
                .any(|word| word.len() > 1 && word.starts_with(sigil))
        };
        if !is_within_limits(self.text, 1) || (marks('&') && marks('*')) {
            return None;
        }
        let mapping: Map<String, Value> = yaml_serde::from_str(self.text).ok()?;
        mapping.into_values().next()
    }

    /// The value, or the text after the colon where that is not valid YAML.
    pub fn value(&self) -> Value {
        self.strict_value().unwrap_or_else(|| {
            split_key(self.text)
                .map_or("", |(_, rest)| rest.trim())
                .into()
        })
    }
}

/// A field whose value is a block mapping, with that mapping written as frontmatter of its own.
pub struct Nested<'a> {
    /// The line with the field's key.
    pub head: &'a str,
    indent: &'a str,
    pub document: String,
}

impl<'a> Nested<'a> {
    /// `field` has LF line endings. A key with no value counts as an empty mapping.
    pub fn of(field: &'a str) -> Option<Self> {
        let (head, rest) = field.split_at(field.find('\n')? + 1);
        let indent = match rest {
            "" => "  ",
            _ => &rest[..rest.len() - rest.trim_start_matches(' ').len()],
        };
        let lines = rest.split_inclusive('\n').map(|line| match line {
            "\n" => Some(line),
            _ => line.strip_prefix(indent),
        });
        let document = [FENCE, &lines.collect::<Option<String>>()?, FENCE].concat();
        let is_mapping = Document::parse(&document)
            .is_some_and(|inner| inner.opening == FENCE && inner.body.is_empty());
        (head.trim_end().ends_with(':') && is_mapping).then_some(Self {
            head,
            indent,
            document,
        })
    }

    /// The field again, with the keys of `document` in its mapping.
    pub fn with_document(&self, document: &str) -> Option<String> {
        let mut field = self.head.to_owned();
        for line in document
            .strip_prefix(FENCE)?
            .strip_suffix(FENCE)?
            .split_inclusive('\n')
        {
            if line != "\n" {
                field.push_str(self.indent);
            }
            field.push_str(line);
        }
        Some(field)
    }
}

/// What a strict reader would object to. Agents load such a skill all the same, so this only warns.
pub fn problem(skill_file: &str) -> Option<String> {
    let Some(document) = Document::parse(skill_file) else {
        return Some("its SKILL.md has no frontmatter".to_owned());
    };
    let field = document
        .fields
        .iter()
        .find(|field| !document.is_valid(field))?;
    Some(format!(
        "`{}` in its frontmatter is not valid YAML, which some agents refuse",
        field.key
    ))
}

/// `growth` is how many times larger aliases could make it.
fn is_within_limits(yaml: &str, growth: usize) -> bool {
    yaml.len().saturating_mul(growth) <= limits::YAML_FIELD_BYTES
        && yaml.matches(['[', '{']).count() <= 1000
}

/// Never too few: every `*name` counts for which there is a `&name`.
fn aliases(yaml: &str) -> usize {
    let names = |sigil: char| {
        let rests = yaml.split(sigil).skip(1);
        rests.filter_map(|rest| {
            rest.split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c))
                .next()
        })
    };
    let anchors: HashSet<&str> = names('&').filter(|name| !name.is_empty()).collect();
    names('*').filter(|name| anchors.contains(name)).count()
}

fn split_key(line: &str) -> Option<(&str, &str)> {
    if line.starts_with([' ', '\t', '#', '[', '{']) || line.starts_with("- ") {
        return None;
    }
    let colon = line.match_indices(':').map(|(at, _)| at).find(|at| {
        line[at + 1..]
            .chars()
            .next()
            .is_none_or(char::is_whitespace)
    })?;
    Some((
        line[..colon].trim_end().trim_matches(['"', '\'']),
        &line[colon + 1..],
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_reassemble_into_the_same_bytes() {
        let source = "\u{feff}---\r\n# note\r\nname: a\r\ntools:\r\n- Read\r\n\r\n\"k\": >\r\n  x: y\r\n---\r\nBody\r\n---\r\n";
        let document = Document::parse(source).unwrap();
        assert_eq!(
            document
                .fields
                .iter()
                .map(|field| field.key)
                .collect::<Vec<_>>(),
            ["name", "tools", "k"]
        );
        assert_eq!(
            document.with_fields(document.fields.iter().map(|field| field.text)),
            source
        );
    }

    #[test]
    fn values_that_yaml_rejects_are_read_as_text() {
        let document =
            Document::parse("---\ndescription: Use when: x\nmanual: Yes\n---\n").unwrap();
        assert_eq!(document.string("description").unwrap(), "Use when: x");
        assert_eq!(document.flag("manual"), Some(true));
    }

    #[test]
    fn aliases_are_not_expanded() {
        let document = Document::parse("---\nbomb:\n  a: &a [x, x]\n  b: [*a, *a]\n---\n").unwrap();
        assert_eq!(document.fields[0].strict_value(), None);
    }
}
