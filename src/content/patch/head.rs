//! What stands above the diff: the reason, our own notes, and the file's name.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::lines;
use super::names;
use crate::Result;
use crate::base::text;
use crate::base::text::Ending;

/// A diff cut between two hunks is still a diff, so ours announce their last line.
pub const END_NOTE: &str = "# This patch is whole if it ends with \"# end of patch\".";
pub const END: &str = "# end of patch";
const ENDING_NOTES: [(Ending, &str); 2] = [
    (Ending::Crlf, "# Added lines end in CRLF: "),
    (Ending::Lf, "# Added lines end in LF: "),
];
const QUOTE: &str = "> ";
const SLUG_LENGTH: usize = 40;

#[derive(Debug, Default)]
pub struct Head {
    text: String,
    pub announces_end: bool,
    /// By path, where added lines do not take the endings of their file.
    pub endings: HashMap<String, Ending>,
}

impl Head {
    pub fn push(&mut self, line: &[u8]) -> Result<()> {
        for (ending, note) in ENDING_NOTES {
            if let Some(name) = line.strip_prefix(note.as_bytes()) {
                self.endings
                    .insert(names::unquote(name.trim_ascii())?, ending);
                return Ok(());
            }
        }
        if line.trim_ascii_end() == END_NOTE.as_bytes() {
            self.announces_end = true;
        } else {
            self.text.extend([&String::from_utf8_lossy(line), "\n"]);
        }
        Ok(())
    }

    /// The text as written, without our notes or a mail's diffstat, which a new diff would make untrue.
    pub fn text(&self) -> &str {
        match self.text.find("\n---\n") {
            Some(at) if self.is_mail() => &self.text[..at + "\n---".len()],
            _ => self.text.trim_end(),
        }
    }

    fn is_mail(&self) -> bool {
        let mut headers = self
            .text
            .trim_start()
            .lines()
            .take_while(|line| !line.is_empty() && *line != "---");
        ["From ", "From: ", "Subject:"]
            .iter()
            .any(|start| self.text.trim_start().starts_with(start))
            && headers.any(|line| line.starts_with("Subject:"))
    }

    pub fn reason(&self) -> Option<String> {
        let reason = if self.is_mail() {
            mail_reason(self.text.trim_start())
        } else {
            let unquoted = |line| {
                if needs_quote(line) {
                    line.strip_prefix(QUOTE).unwrap_or(line)
                } else {
                    line
                }
            };
            self.text
                .lines()
                .map(unquoted)
                .collect::<Vec<&str>>()
                .join("\n")
        };
        Some(reason.trim().to_owned()).filter(|reason| !reason.is_empty())
    }
}

pub fn ending_note(ending: Ending, path: &str) -> String {
    let notes = ENDING_NOTES.iter().filter(|(known, _)| *known == ending);
    notes
        .map(|(_, note)| format!("{note}{}\n", names::quote(path)))
        .collect()
}

/// The reason as it is written above a diff: with `> ` before each line that a tool might act on.
pub fn quote(reason: &str) -> String {
    let reason = text::to_lf(reason).replace(
        |c: char| (c.is_control() && c != '\n' && c != '\t') || c == text::BOM,
        " ",
    );
    let quoted = |line| {
        if needs_quote(line) {
            format!("{QUOTE}{line}")
        } else {
            line.to_owned()
        }
    };
    reason
        .trim()
        .lines()
        .map(quoted)
        .collect::<Vec<_>>()
        .join("\n")
}

fn needs_quote(line: &str) -> bool {
    const STARTS: [&str; 8] = [
        "diff -", "---", "+++", "@@", "***", "===", "Index:", "Subject:",
    ];
    let line = line.trim_start_matches(QUOTE).trim_start();
    let mut notes = ENDING_NOTES
        .iter()
        .map(|(_, note)| *note)
        .chain([END_NOTE, END]);
    STARTS.iter().any(|start| line.starts_with(start))
        || notes.any(|note| line.starts_with(note))
        || lines::is_conflict_marker(line.as_bytes())
        || belongs_under_header(line.as_bytes())
        || reports_omission(line.as_bytes())
}

/// Lines that show a file's header to be damaged, when they are met among prose.
pub fn belongs_under_header(line: &[u8]) -> bool {
    [
        "@@ -",
        "GIT binary patch",
        "new file mode 1",
        "deleted file mode 1",
        "new mode 1",
        "similarity index ",
    ]
    .iter()
    .any(|start| line.starts_with(start.as_bytes()))
}

/// What `diff` prints in place of a change that it cannot write down.
pub fn reports_omission(line: &[u8]) -> bool {
    let holds = |words: &[u8]| line.windows(words.len()).any(|window| window == words);
    let compares = ["Binary files ", "Files ", "Symbolic links "]
        .iter()
        .any(|start| line.starts_with(start.as_bytes()));
    (compares && line.ends_with(b" differ"))
        || (line.starts_with(b"Only in ") && holds(b": "))
        || (line.starts_with(b"File ") && holds(b" while file "))
}

fn mail_reason(mail: &str) -> String {
    let mail = mail
        .split_once("\n---\n")
        .map_or(mail, |(message, _)| message);
    let (headers, body) = mail.split_once("\n\n").unwrap_or((mail, ""));
    let headers = headers.replace("\n ", " ").replace("\n\t", " ");
    let subject = decode_words(
        headers
            .lines()
            .find_map(|line| line.strip_prefix("Subject:"))
            .unwrap_or_default()
            .trim(),
    );
    let tag = subject
        .split_once(']')
        .filter(|(tag, _)| tag.starts_with('[') && tag.contains("PATCH"));
    format!(
        "{}\n\n{body}",
        tag.map_or(subject.as_str(), |(_, rest)| rest).trim()
    )
}

/// Git writes a subject that is not ASCII as `=?UTF-8?q?caf=C3=A9?=`.
fn decode_words(subject: &str) -> String {
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"=\?(?i-u:utf-8\?q)\?([^? ]*)\?=").expect("the pattern is valid")
    });
    let decode = |word: &Captures| {
        let word = word[1].replace('_', " ");
        let mut parts = word.split('=');
        let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
        for (digits, rest) in parts.filter_map(|part| part.split_at_checked(2)) {
            bytes.extend(hex::decode(digits).unwrap_or_default());
            bytes.extend(rest.as_bytes());
        }
        String::from_utf8_lossy(&bytes).into_owned()
    };
    WORD.replace_all(&subject.replace("?= =?", "?==?"), decode)
        .into_owned()
}

/// The first words of the reason, as a file name that every system can hold.
pub fn slug(reason: &str) -> String {
    let title = reason
        .trim()
        .lines()
        .next()
        .unwrap_or_default()
        .replace(['\'', '’'], "");
    // Latin, Greek and Cyrillic letters have an ASCII spelling that their readers know.
    let to_ascii = |c: char| match c {
        ' '..'\u{530}' | '\u{1e00}'..'\u{2000}' => deunicode::deunicode_char(c).unwrap_or(" "),
        _ => " ",
    };
    let title = title
        .chars()
        .map(to_ascii)
        .collect::<String>()
        .to_ascii_lowercase();
    let mut slug = String::new();
    for word in title
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
    {
        if slug.is_empty() {
            slug.extend(word.chars().take(SLUG_LENGTH));
        } else if slug.len() + word.len() < SLUG_LENGTH {
            slug.extend(["-", word]);
        } else {
            break;
        }
    }
    if slug.is_empty() {
        "local-edits".to_owned()
    } else {
        slug
    }
}

/// The number and the slug of `0001-slug.patch`.
pub fn split_name(file_name: &str) -> (Option<u32>, &str) {
    let stem = file_name
        .rsplit_once('.')
        .map_or(file_name, |(stem, _)| stem);
    let (digits, slug) = stem
        .split_once(['-', '_', ' ', '.'])
        .unwrap_or((stem, stem));
    digits
        .parse()
        .map_or((None, stem), |number| (Some(number), slug))
}

pub fn reason_from_name(file_name: &str) -> String {
    split_name(file_name).1.replace(['-', '_'], " ")
}
