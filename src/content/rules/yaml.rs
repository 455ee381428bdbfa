//! Frontmatter keys and values, as typed on a command line and as written into a file.

use std::fmt::Write;

use serde_json::Value;

use super::keys;
use crate::base::text;
use crate::content::frontmatter::Field;
use crate::{Error, Result};

/// Reads `KEY=VALUE`, or `KEY-` for a removal. What YAML would not read as a scalar, or not without
/// loss, is plain text.
pub fn parse_assignment(typed: &str) -> Result<(String, Value)> {
    let Some((key, value)) = typed.split_once('=') else {
        let key = typed.trim().strip_suffix('-').ok_or_else(|| {
            Error::usage(format!("`{typed}` is not KEY=VALUE"))
                .hint("for example: disable-model-invocation=true, or model- to remove that key")
        })?;
        let rule = keys::removal(key);
        keys::check_key(&rule.0)?;
        return Ok(rule);
    };
    let (key, value) = (key.trim(), value.trim());
    keys::check_key(key)?;
    if keys::is_removal(key) {
        return Err(Error::usage(format!("`{key}` is not a frontmatter key"))
            .hint(format!("to remove the key, type {}-", keys::target(key))));
    }
    if ["", "~", "null", "Null", "NULL"].contains(&value) {
        return Err(
            Error::usage(format!("`{typed}` gives `{key}` no value")).hint(format!(
                "to mean the text itself, type {}",
                text::shell_word(&format!("{key}=\"{value}\""))
            )),
        );
    }
    let quoted = ['"', '\'']
        .iter()
        .any(|quote| value.starts_with(*quote) && value.ends_with(*quote));
    let scalar = read(value).filter(|read| match read {
        Value::Bool(flag) => value.eq_ignore_ascii_case(&flag.to_string()),
        // A version such as 1.10 must not become 1.1, and a manifest holds no integer past 63 bits.
        Value::Number(number) => {
            number.to_string() == value && (number.is_i64() || number.is_f64())
        }
        Value::String(_) => quoted,
        _ => false,
    });
    Ok((key.to_owned(), scalar.unwrap_or_else(|| value.into())))
}

/// What YAML makes of `text` after a key.
pub fn read(text: &str) -> Option<Value> {
    Field {
        key: "key",
        text: &format!("key: {text}\n"),
        line: 1,
    }
    .strict_value()
}

/// The value on one line, in a form that YAML 1.1 and 1.2 read alike.
pub fn render(value: &Value) -> String {
    match value {
        Value::String(text) if is_plain(text) => text.clone(),
        _ => render_nested(value),
    }
}

fn render_nested(value: &Value) -> String {
    match value {
        Value::String(text) => render_nested_text(text),
        Value::Array(items) => format!(
            "[{}]",
            items
                .iter()
                .map(render_nested)
                .collect::<Vec<_>>()
                .join(", ")
        ),
        Value::Object(map) => {
            let entries = map.iter().map(|(key, value)| {
                format!("{}: {}", render_nested_text(key), render_nested(value))
            });
            format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
        _ => value.to_string(),
    }
}

fn render_nested_text(text: &str) -> String {
    if is_plain(text) && !text.contains([',', ':', '?', '[', ']', '{', '}']) {
        return text.to_owned();
    }
    let mut quoted = String::new();
    for c in Value::from(text).to_string().chars() {
        let _ = if needs_escape(c) {
            write!(quoted, "\\U{:08X}", u32::from(c))
        } else {
            write!(quoted, "{c}")
        };
    }
    quoted
}

fn needs_escape(c: char) -> bool {
    c.is_control() || text::is_hidden(c) || matches!(c, '\u{fffe}' | '\u{ffff}')
}

fn is_plain(text: &str) -> bool {
    const RESERVED: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    text.starts_with(char::is_alphabetic)
        && !text.ends_with(char::is_whitespace)
        && !text.contains(needs_escape)
        && !RESERVED.iter().any(|word| text.eq_ignore_ascii_case(word))
        && read(text).is_some_and(|read| read == text)
}
