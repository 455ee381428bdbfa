//! The YAML block at the top of a Markdown file, cut into fields without losing a byte.
//!
//! Fields are parsed one at a time, because real skills hold lines such as
//! `description: Use when: x` that agents accept and YAML does not.

use serde_json::Value;

use crate::{limits, text};

pub const MANUAL_ONLY: &str = "disable-model-invocation";

/// `opening`, the fields' text, `closing` and `body` make up the file, in that order.
#[derive(Clone, Debug)]
pub struct Document<'a> {
    /// The first fence, and any lines before the first key.
    pub opening: &'a str,
    pub fields: Vec<Field<'a>>,
    pub closing: &'a str,
    pub body: &'a str,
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
        let first = lines.next().filter(|line| text::without_bom(line).trim_end() == "---")?;
        let mut starts: Vec<(&str, usize, usize)> = Vec::new();
        let mut offset = first.len();
        for (line, number) in lines.zip(2..) {
            if line.trim_end() == "---" {
                let ends = starts.iter().skip(1).map(|(_, start, _)| *start).chain([offset]);
                let fields = starts.iter().zip(ends);
                return Some(Self {
                    opening: &source[..starts.first().map_or(offset, |(_, start, _)| *start)],
                    fields: fields
                        .map(|(&(key, start, line), end)| Field { key, text: &source[start..end], line })
                        .collect(),
                    closing: line,
                    body: &source[offset + line.len()..],
                });
            }
            starts.extend(split_key(line).map(|(key, _)| (key, offset, number)));
            offset += line.len();
        }
        None
    }

    /// The last field of that name, which is the one that lenient readers obey.
    pub fn field(&self, key: &str) -> Option<&Field<'a>> {
        self.fields.iter().rfind(|field| field.key == key)
    }

    pub fn string(&self, key: &str) -> Option<String> {
        match self.field(key)?.value() {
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
        fields.into_iter().for_each(|field| out.push_str(field.as_ref()));
        out + self.closing + self.body
    }
}

impl Field<'_> {
    /// The value if the field is valid YAML within the limits. Aliases are never expanded.
    pub fn strict_value(&self) -> Option<Value> {
        let marks = |sigil: char| {
            self.text.split([' ', '\t', '\n', '[', '{', ',', ':']).any(|word| word.len() > 1 && word.starts_with(sigil))
        };
        let nesting = self.text.matches(['[', '{']).count();
        if self.text.len() > limits::YAML_FIELD_BYTES || nesting > 1000 || (marks('&') && marks('*')) {
            return None;
        }
        let mapping: serde_json::Map<String, Value> = yaml_serde::from_str(self.text).ok()?;
        mapping.into_values().next()
    }

    /// The value, or the text after the colon where that is not valid YAML.
    pub fn value(&self) -> Value {
        self.strict_value().unwrap_or_else(|| split_key(self.text).map_or("", |(_, rest)| rest.trim()).into())
    }
}

/// What a strict reader would object to. Agents load such a skill all the same, so this only warns.
pub fn problem(skill_file: &str) -> Option<String> {
    let Some(document) = Document::parse(skill_file) else { return Some("its SKILL.md has no frontmatter".to_owned()) };
    let field = document.fields.iter().find(|field| field.strict_value().is_none())?;
    Some(format!("`{}` in its frontmatter is not valid YAML, which some agents refuse", field.key))
}

fn split_key(line: &str) -> Option<(&str, &str)> {
    if line.starts_with([' ', '\t', '#', '[', '{']) || line.starts_with("- ") {
        return None;
    }
    let colon = line
        .match_indices(':')
        .map(|(at, _)| at)
        .find(|at| line[at + 1..].chars().next().is_none_or(char::is_whitespace))?;
    Some((line[..colon].trim_end().trim_matches(['"', '\'']), &line[colon + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_reassemble_into_the_same_bytes() {
        let source =
            "\u{feff}---\r\n# note\r\nname: a\r\ntools:\r\n- Read\r\n\r\n\"k\": >\r\n  x: y\r\n---\r\nBody\r\n---\r\n";
        let document = Document::parse(source).unwrap();
        assert_eq!(document.fields.iter().map(|field| field.key).collect::<Vec<_>>(), ["name", "tools", "k"]);
        assert_eq!(document.with_fields(document.fields.iter().map(|field| field.text)), source);
    }

    #[test]
    fn values_that_yaml_rejects_are_read_as_text() {
        let document = Document::parse("---\ndescription: Use when: x\nmanual: Yes\n---\n").unwrap();
        assert_eq!(document.string("description").unwrap(), "Use when: x");
        assert_eq!(document.flag("manual"), Some(true));
    }

    #[test]
    fn aliases_are_not_expanded() {
        let document = Document::parse("---\nbomb:\n  a: &a [x, x]\n  b: [*a, *a]\n---\n").unwrap();
        assert_eq!(document.fields[0].strict_value(), None);
    }
}
