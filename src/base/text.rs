//! Line endings, byte-order marks, and text that must stay text on a terminal.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt::Write;

pub const BOM: char = '\u{feff}';

pub fn without_bom(text: &str) -> &str {
    text.trim_start_matches(BOM)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Lf,
    Crlf,
}

impl Ending {
    /// The ending that most lines of `text` have.
    pub fn usual(text: impl AsRef<[u8]>) -> Self {
        let (mut crlf, mut all) = (0, 0);
        for line in text.as_ref().split_inclusive(|byte| *byte == b'\n') {
            crlf += usize::from(line.ends_with(b"\r\n"));
            all += usize::from(line.ends_with(b"\n"));
        }
        if crlf > 0 && crlf * 2 >= all {
            Self::Crlf
        } else {
            Self::Lf
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Lf => "\n",
            Self::Crlf => "\r\n",
        }
    }
}

pub fn to_lf(text: &str) -> Cow<'_, str> {
    if text.contains('\r') {
        text.replace("\r\n", "\n").into()
    } else {
        text.into()
    }
}

/// `text` with the line endings of `model`, line by line where the model mixes them.
pub fn with_endings_of<'a>(text: &'a str, model: &str) -> Cow<'a, str> {
    if !model.contains("\r\n") {
        return to_lf(text);
    }
    let folded = to_lf(text);
    if folded == to_lf(model) {
        return model.to_owned().into();
    }
    let usual = Ending::usual(model).as_str();
    let endings: HashMap<&str, &str> = model
        .split_inclusive('\n')
        .map(split_ending)
        .filter(|(_, ending)| !ending.is_empty())
        .collect();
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
    let content = line
        .strip_suffix("\r\n")
        .or_else(|| line.strip_suffix('\n'))
        .unwrap_or(line);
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

/// The hidden characters of a text, with their offsets. They include the two selectors that choose
/// how an emoji is drawn, wherever there is no emoji for them to act on.
pub fn hidden(text: &str) -> impl Iterator<Item = (usize, char)> {
    let is_selector = |c| matches!(c, '\u{fe0e}' | '\u{fe0f}');
    let is_stray = move |at: usize| match text[..at].chars().next_back() {
        Some('0'..='9' | '#' | '*') => text[at..].chars().nth(1) != Some('\u{20e3}'),
        before => before.is_none_or(|c| c.is_ascii() || is_selector(c) || is_hidden(c)),
    };
    text.char_indices()
        .filter(move |&(at, c)| is_hidden(c) || (is_selector(c) && is_stray(at)))
}

/// Spells out hidden characters as `<U+202E>`, and leaves line breaks alone.
pub fn escape(text: &str) -> Cow<'_, str> {
    let (mut out, mut copied) = (String::new(), 0);
    for (at, c) in hidden(text) {
        let _ = write!(out, "{}<U+{:04X}>", &text[copied..at], u32::from(c));
        copied = at + c.len_utf8();
    }
    if copied == 0 {
        text.into()
    } else {
        (out + &text[copied..]).into()
    }
}

/// Like [`escape`], for a name or a subject that must stay on one line.
pub fn escape_line(text: &str) -> Cow<'_, str> {
    let escaped = escape(text);
    if escaped.contains('\n') {
        escaped.replace('\n', "<U+000A>").into()
    } else {
        escaped
    }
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

/// One word of a suggested command line, quoted if this system's shells would read it otherwise.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    let is_plain = |c: char| c.is_alphanumeric() || "-_./@:=+,".contains(c);
    if cfg!(windows) {
        windows_word(word, is_plain)
    } else if !word.is_empty() && word.chars().all(is_plain) {
        word.into()
    } else {
        shlex::try_quote(word).unwrap_or_default()
    }
}

/// Double quotes work in both cmd and PowerShell. Only PowerShell's single quotes keep out variables.
fn windows_word(word: &str, is_plain: impl Fn(char) -> bool) -> Cow<'_, str> {
    let is_bare = |c: char| c != ',' && (is_plain(c) || c == '\\');
    if !word.is_empty() && !word.starts_with('@') && word.chars().all(is_bare) {
        word.into()
    } else if word.contains(['"', '$', '`', '%', '\u{201c}', '\u{201d}', '\u{201e}']) {
        let doubled = |c| {
            if "'\u{2018}\u{2019}\u{201a}\u{201b}".contains(c) {
                vec![c, c]
            } else {
                vec![c]
            }
        };
        format!("'{}'", word.chars().flat_map(doubled).collect::<String>()).into()
    } else {
        format!("\"{word}\"").into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endings_follow_the_model() {
        assert_eq!(with_endings_of("a\r\nb\r\n", "a\n"), "a\nb\n");
        assert_eq!(with_endings_of("a\nb", "a\r\n"), "a\r\nb");
        assert_eq!(
            with_endings_of("a\nb\nc\nd\n", "a\r\nb\nc\r\n"),
            "a\r\nb\nc\r\nd\r\n"
        );
    }

    #[test]
    fn words_are_quoted_for_windows_without_doubling_backslashes() {
        let quoted = |word| windows_word(word, |c| c.is_alphanumeric() || ":@".contains(c));
        assert_eq!(quoted(r"C:\me"), r"C:\me");
        assert_eq!(quoted(r"C:\My Skills"), r#""C:\My Skills""#);
        assert_eq!(quoted("@shop"), "\"@shop\"");
        assert_eq!(quoted("it's $x"), "'it''s $x'");
    }

    #[test]
    fn hidden_characters_are_spelled_out() {
        assert_eq!(escape("a\u{1b}[2J\u{202e}\n"), "a<U+001B>[2J<U+202E>\n");
        assert_eq!(escape_line("é\n"), "é<U+000A>");
        assert_eq!(
            escape("a\u{fe0f}\u{fe0e} ⚠\u{fe0f} 1\u{fe0f}\u{20e3}"),
            "a<U+FE0F><U+FE0E> ⚠\u{fe0f} 1\u{fe0f}\u{20e3}"
        );
    }
}
