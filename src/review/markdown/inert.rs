//! Others' text in Markdown, such that none of it comes alive.
//!
//! A backslash is not enough: GitHub looks for mentions, issue numbers, commit ids and emoji in the
//! rendered text. It leaves only code alone, so all that is more than a plain word becomes code.

use crate::base::text::escape_line;
use crate::content::secrets;

/// In characters. With these limits no single line can use up the room.
const LONGEST_CODE: usize = 300;
const LONGEST_PROSE: usize = 700;
/// GitHub's parser stops counting the backticks of a delimiter at 80.
const LONGEST_RUN: usize = 16;
const SHORTEST_COMMIT_ID: usize = 7;

/// A name, path or quotation as one code span.
pub fn code(text: &str) -> String {
    span(&shorten(&escape_line(text), LONGEST_CODE))
}

/// A sentence of ours that holds others' words. What it has between backticks stays code.
/// The result must not start a line, where `1.` or `-` would make a list.
pub fn prose(sentence: &str) -> String {
    let sentence = secrets::redact_text("", sentence, &[]);
    let sentence = shorten(&escape_line(&sentence), LONGEST_PROSE).replace('\t', " ");
    let mut runs = Runs::default();
    if sentence.matches('`').count() % 2 == 1 {
        runs.add_words(&sentence);
    } else {
        for (index, piece) in sentence.split('`').enumerate() {
            if index % 2 == 1 {
                runs.add(true, piece);
            } else {
                runs.add_words(piece);
            }
        }
    }
    let written = |(is_code, text): (bool, String)| if is_code { span(&text) } else { text };
    runs.0.into_iter().map(written).collect()
}

/// Like [`prose`], for a sentence that ends in a command after its first colon.
pub fn prose_with_command(sentence: &str) -> String {
    match secrets::redact_text("", sentence, &[]).split_once(": ") {
        Some((lead, command)) => format!("{}: {}", prose(lead), code(command)),
        None => prose(sentence),
    }
}

/// A pipe ends a table's cell even inside code, and parsers differ on how to escape it.
pub fn table_row(cells: &[String]) -> String {
    let cells = Vec::from_iter(cells.iter().map(|cell| cell.replace('|', "<U+007C>")));
    format!("| {} |\n", cells.join(" | "))
}

/// A delimiter that nothing in `text` can close, if that went through [`without_long_runs`].
pub fn delimiter(text: &str, shortest: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(shortest.max(longest + 1))
}

pub fn without_long_runs(text: &str) -> String {
    let run = "`".repeat(LONGEST_RUN);
    text.replace(&format!("{run}`"), &format!("{run}<U+0060>"))
}

pub fn shorten(text: &str, longest: usize) -> String {
    match text.char_indices().nth(longest) {
        Some((end, _)) => format!("{}… (cut)", &text[..end]),
        None => text.to_owned(),
    }
}

fn span(text: &str) -> String {
    let text = without_long_runs(text);
    let ticks = delimiter(&text, 1);
    let needs_room = text.is_empty() || text.starts_with(['`', ' ']) || text.ends_with(['`', ' ']);
    let room = if needs_room { " " } else { "" };
    format!("{ticks}{room}{text}{room}{ticks}")
}

/// Stretches of text, and whether each is code. Two spans that touched would read as one delimiter.
#[derive(Default)]
struct Runs(Vec<(bool, String)>);

impl Runs {
    fn add(&mut self, is_code: bool, text: &str) {
        match self.0.last_mut() {
            Some((was_code, run)) if *was_code == is_code => run.push_str(text),
            // Even empty code parts its neighbours, which might otherwise join into `GH-1`.
            _ if text.is_empty() && !is_code => {}
            _ => self.0.push((is_code, text.to_owned())),
        }
    }

    fn add_words(&mut self, text: &str) {
        for word in text.split_inclusive(' ') {
            let rest = word.trim_start_matches(['(', '"']);
            let core = rest.trim_end_matches([' ', ')', '"', ',', '.', ';', '?', '!']);
            let core = core.strip_suffix(':').unwrap_or(core);
            let closes_bracket = core.contains('(') && rest[core.len()..].starts_with(')');
            let core = &rest[..core.len() + usize::from(closes_bracket)];
            self.add(false, &word[..word.len() - rest.len()]);
            if !core.is_empty() {
                self.add(!is_plain(core), core);
            }
            self.add(false, &rest[core.len()..]);
        }
    }
}

fn is_plain(word: &str) -> bool {
    let is_letter = |c: char| c.is_ascii_alphabetic() || !c.is_ascii() || "'-".contains(c);
    let mut hex_runs = word.split(|c: char| !c.is_ascii_hexdigit());
    (word.chars().all(is_letter) || word.chars().all(|c| c.is_ascii_digit()))
        && hex_runs.all(|run| run.len() < SHORTEST_COMMIT_ID)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;

    #[test]
    fn plain_words_stay_and_the_rest_is_code() {
        assert_eq!(
            prose(
                "upstream's a/b.md (see #1, GH-2) is 3 lines; run `skills lint`: deadbeef :tada:"
            ),
            "upstream's `a/b.md` (see `#1`, `GH-2`) is 3 lines; run `skills lint`: `deadbeef` `:tada`:"
        );
        assert_eq!(code("`a` | b"), "`` `a` | b ``");
    }

    proptest! {
        #[test]
        fn nothing_comes_alive(text in r#"(`|``|`{90}|[ \n\r\t\\|*_~$<>&#@:!\[\]()".-]|a|1|GH|www|http://|é){0,24}"#) {
            let live = regex::Regex::new(r"[@#<>&$*_~/`\[\\]|GH-\d|www\.\w|:\w+:").unwrap();
            for written in [code(&text), prose(&text), prose_with_command(&text)] {
                let table = format!("| x |\n|-|\n{}", table_row(std::slice::from_ref(&written)));
                for page in [format!("x {written}"), table] {
                    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH;
                    for event in Parser::new_ext(&page, options) {
                        match event {
                            Event::Text(text) => prop_assert!(!live.is_match(&text), "{page}"),
                            Event::Start(Tag::Paragraph | Tag::Table(_) | Tag::TableHead | Tag::TableRow | Tag::TableCell)
                            | Event::Code(_)
                            | Event::End(_) => {}
                            other => prop_assert!(false, "{other:?} in {page}"),
                        }
                    }
                }
            }
        }
    }
}
