//! Line endings, byte-order marks, and text that must stay text on a terminal.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt::Write;

pub const BOM: char = '\u{feff}';

pub fn without_bom(text: &str) -> &str {
    text.trim_start_matches(BOM)
}

pub fn to_lf(text: &str) -> Cow<'_, str> {
    if text.contains('\r') { text.replace("\r\n", "\n").into() } else { text.into() }
}

/// `text` with the line endings of `model`, line by line where the model mixes them.
pub fn with_endings_of<'a>(text: &'a str, model: &str) -> Cow<'a, str> {
    let crlf_lines = model.matches("\r\n").count();
    if crlf_lines == 0 {
        return to_lf(text);
    }
    let folded = to_lf(text);
    if folded == to_lf(model) {
        return model.to_owned().into();
    }
    let usual = if crlf_lines * 2 >= model.matches('\n').count() { "\r\n" } else { "\n" };
    let endings: HashMap<&str, &str> =
        model.split_inclusive('\n').map(split_ending).filter(|(_, ending)| !ending.is_empty()).collect();
    let mut out = String::with_capacity(text.len());
    for (line, ending) in text.split_inclusive('\n').map(split_ending) {
        out.push_str(line);
        if !ending.is_empty() {
            out.push_str(endings.get(line).unwrap_or(&usual));
        }
    }
    out.into()
}

fn split_ending(line: &str) -> (&str, &str) {
    let content = line.strip_suffix("\r\n").or_else(|| line.strip_suffix('\n')).unwrap_or(line);
    line.split_at(content.len())
}

/// Control, invisible and direction-changing characters. Tab and line feed are not among them.
pub fn is_hidden(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t')
        || matches!(c,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{180e}' | '\u{200b}'..='\u{200f}'
            | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{fe00}'..='\u{fe0d}' | BOM
            | '\u{ffa0}' | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e01ef}')
}

/// Spells out hidden characters as `<U+202E>`, and leaves line breaks alone.
pub fn escape(text: &str) -> Cow<'_, str> {
    escape_where(text, is_hidden)
}

/// Like [`escape`], for a name or a subject that must stay on one line.
pub fn escape_line(text: &str) -> Cow<'_, str> {
    escape_where(text, |c| is_hidden(c) || c == '\n')
}

fn escape_where(text: &str, hidden: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&hidden) {
        return text.into();
    }
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if hidden(c) {
            let _ = write!(out, "<U+{:04X}>", u32::from(c));
        } else {
            out.push(c);
        }
    }
    out.into()
}

/// `1 file`, `2 files`, `3 patches`.
pub fn count(n: usize, noun: &str) -> String {
    let ending = match n {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{n} {noun}{ending}")
}

/// One word of a suggested command line, quoted if a shell would read it otherwise.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    let plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./@:=+,".contains(c));
    if plain { word.into() } else { shlex::try_quote(word).unwrap_or_default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endings_follow_the_model() {
        assert_eq!(with_endings_of("a\r\nb\r\n", "a\n"), "a\nb\n");
        assert_eq!(with_endings_of("a\nb", "a\r\n"), "a\r\nb");
        assert_eq!(with_endings_of("a\nb\nc\nd\n", "a\r\nb\nc\r\n"), "a\r\nb\nc\r\nd\r\n");
    }

    #[test]
    fn hidden_characters_are_spelled_out() {
        assert_eq!(escape("a\u{1b}[2J\u{202e}\n"), "a<U+001B>[2J<U+202E>\n");
        assert_eq!(escape_line("é\n"), "é<U+000A>");
    }
}
