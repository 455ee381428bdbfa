//! The two gates for secrets: what may enter a patch, and what may be shown of local text.

mod scan;
#[cfg(test)]
mod tests;
mod values;

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::HashSet;

use crate::base::{path, text};
use crate::content::tree::{File, FileChange, Tree};

/// Stands where a secret was.
pub const MARKER: &str = "[hidden]";

/// Why a change enters a patch only when its file is named.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Withheld {
    SecretName,
    Litter,
    /// The line, counted from 1, of the first credential that the change brings in.
    Credential {
        line: usize,
    },
}

/// The gate for all that enters a patch. A deletion or a new mode brings in no text, and passes.
pub fn withheld(change: &FileChange) -> Option<Withheld> {
    let after = change.after?;
    if change.before.is_some_and(|before| before.same_bytes(after)) {
        return None;
    }
    if path::is_secret_like(change.path) {
        return Some(Withheld::SecretName);
    }
    if path::is_litter(change.path) {
        return Some(Withheld::Litter);
    }
    let line = new_credential(after, change.before)?;
    Some(Withheld::Credential { line })
}

/// The first line of `file`, counted from 1, with a secret that none of the `known` versions has.
/// In a file that is named like a secret, any new line is one.
pub fn new_secret(path: &str, file: &File, known: &[&File]) -> Option<usize> {
    if !path::is_secret_like(path) {
        return new_credential(file, known.iter().copied());
    }
    let known: Vec<_> = known.iter().map(|file| decoded(file)).collect();
    let known_lines: HashSet<&str> = known
        .iter()
        .flat_map(|text| text::without_bom(text).lines().map(str::trim))
        .collect();
    let index = text::without_bom(&decoded(file))
        .lines()
        .map(str::trim)
        .position(|line| !line.is_empty() && !known_lines.contains(line))?;
    Some(index + 1)
}

/// The gate for what is typed on a command line and then stored.
pub fn has_credential(text: &str) -> bool {
    !scan::credentials(text).is_empty()
}

fn new_credential<'a>(file: &File, known: impl IntoIterator<Item = &'a File>) -> Option<usize> {
    let text = decoded(file);
    let found = scan::credentials(&text);
    if found.is_empty() {
        return None;
    }
    let known = credentials_of(known);
    let new = found
        .into_iter()
        .find(|span| !known.contains(&text[span.clone()]))?;
    Some(text[..new.start].matches('\n').count() + 1)
}

/// `local` as it may be shown. Text keeps its number of lines; a binary file is hidden whole.
pub fn redact_tree(local: &Tree, public: &[&Tree]) -> Tree {
    let public = Public::new(public);
    local
        .iter()
        .map(|(path, file)| (path, public.redact_file(path, file)))
        .collect()
}

/// The text of the file at `path` as it may be shown. A part of that text needs [`LocalSecrets`].
pub fn redact_text<'a>(path: &str, text: &'a str, public: &[&Tree]) -> Cow<'a, str> {
    Public::new(public).redact_text(path, text)
}

/// The credentials of whole local files. A passage alone may lack the label that gives one away.
pub struct LocalSecrets {
    /// Longest first, since one may hold another.
    values: Vec<String>,
}

impl LocalSecrets {
    pub fn of<'a>(files: impl IntoIterator<Item = &'a File>, public: &[&Tree]) -> Self {
        let public = Public::new(public);
        let mut values = Vec::from_iter(credentials_of(files));
        values.retain(|value| !public.has_credential(value));
        values.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        Self { values }
    }

    /// A passage of the file at `path`, as it may be shown.
    pub fn redact(&self, path: &str, passage: &str, public: &[&Tree]) -> String {
        let mut passage = passage.to_owned();
        for value in &self.values {
            passage = passage.replace(value, MARKER);
        }
        redact_text(path, &passage, public).into_owned()
    }

    /// Whether `text` holds one of the credentials, or is a piece of one.
    pub fn overlap(&self, text: &str) -> bool {
        let overlaps = |value: &String| text.contains(value) || value.contains(text);
        !text.is_empty() && self.values.iter().any(overlaps)
    }
}

/// Trees that anyone may read, such as upstream's. What they hold is no secret.
struct Public<'a> {
    trees: &'a [&'a Tree],
    /// Searched for only once a local credential turns up, which is rare.
    credentials: OnceCell<HashSet<String>>,
}

impl<'a> Public<'a> {
    fn new(trees: &'a [&'a Tree]) -> Self {
        Self {
            trees,
            credentials: OnceCell::new(),
        }
    }

    fn versions(&self, path: &str) -> impl Iterator<Item = &'a File> {
        self.trees.iter().filter_map(move |tree| tree.get(path))
    }

    fn has_credential(&self, credential: &str) -> bool {
        let files = self.trees.iter().flat_map(|tree| tree.iter());
        self.credentials
            .get_or_init(|| credentials_of(files.map(|(_, file)| file)))
            .contains(credential)
    }

    fn redact_file(&self, path: &str, file: &File) -> File {
        if self.versions(path).any(|twin| twin.same_bytes(file)) {
            return file.clone();
        }
        let Cow::Owned(redacted) = self.redact_text(path, &decoded(file)) else {
            return file.clone();
        };
        match file.text() {
            Some(_) => file.with_bytes(redacted),
            None => file.with_bytes(format!("{MARKER}\n")),
        }
    }

    fn redact_text<'t>(&self, path: &str, text: &'t str) -> Cow<'t, str> {
        if path::is_secret_like(path) {
            return self.hide_local_lines(path, text).into();
        }
        let mut redacted = String::new();
        let mut copied = 0;
        for span in scan::credentials(text) {
            if !self.has_credential(&text[span.clone()]) {
                redacted.push_str(&text[copied..span.start]);
                redacted.push_str(MARKER);
                copied = span.end;
            }
        }
        if copied == 0 {
            return text.into();
        }
        (redacted + &text[copied..]).into()
    }

    fn hide_local_lines(&self, path: &str, text: &str) -> String {
        let public_lines: HashSet<&str> = self
            .versions(path)
            .filter_map(File::text)
            .flat_map(|text| text::without_bom(text).lines())
            .collect();
        let mut redacted = String::new();
        for line in text.split_inclusive('\n') {
            let content = line.trim_end_matches(['\r', '\n']);
            if content.trim().is_empty() || public_lines.contains(text::without_bom(content)) {
                redacted.push_str(line);
            } else {
                redacted.push_str(MARKER);
                redacted.push_str(&line[content.len()..]);
            }
        }
        redacted
    }
}

fn credentials_of<'a>(files: impl IntoIterator<Item = &'a File>) -> HashSet<String> {
    let mut credentials = HashSet::new();
    for file in files {
        let text = decoded(file);
        let spans = scan::credentials(&text);
        credentials.extend(spans.into_iter().map(|span| text[span].to_owned()));
    }
    credentials
}

/// A file's ASCII, whatever its encoding. Credentials are ASCII, and UTF-16 only puts NULs between
/// the letters, so no encoding has to be detected. Longer runs of NULs part the strings of a binary.
fn decoded(file: &File) -> Cow<'_, str> {
    if let Some(text) = file.text() {
        return text.into();
    }
    let mut text = String::with_capacity(file.bytes().len());
    let mut previous = 1;
    for &byte in file.bytes() {
        match byte {
            0 if previous != 0 => {}
            b'\n' | b'\r' | b' '..=b'~' => text.push(char::from(byte)),
            _ => text.push(' '),
        }
        previous = byte;
    }
    text.into()
}
