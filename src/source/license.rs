//! Finds the licence that covers a path of a source. The nearest word on it counts.

use std::collections::HashSet;

use spdx::detection::TextData;

use super::git::NodeKind;
use super::{Node, Origin, Sources};
use crate::Result;
use crate::base::{path, text};
use crate::content::frontmatter::Document;
use crate::content::plugin;
use crate::content::tree::{Digest, SKILL_FILE};
use crate::model::license::License;

/// How alike two texts must be. An open licence with a paragraph of further terms falls below.
const LIKENESS: f32 = 0.9;
/// No other licence can be a better match than this.
const EXACT: f32 = 0.99;
const COMMONEST: [&str; 2] = ["MIT", "Apache-2.0"];
const FINALISTS: usize = 5;
const LONGEST_NAME: usize = 100;

/// What a source says of a path's licence.
#[derive(Clone, Debug, Default)]
pub struct Terms {
    /// Each licence and notice file of the nearest folder that has a licence, with its text.
    pub files: Vec<(String, String)>,
    /// The `license` of the frontmatter or of a manifest, if that is nearer than the files.
    pub declared: Option<String>,
}

impl Terms {
    /// Layout and copyright lines are left out, since they change no terms.
    fn digest(&self) -> Digest {
        let texts = self.files.iter().map(|(_, text)| text.as_str());
        let lines = texts.chain(self.declared.as_deref()).flat_map(str::lines);
        let terms = lines.filter(|line| !is_copyright_line(line));
        Digest::of(Vec::from_iter(terms.flat_map(str::split_whitespace)).join(" "))
    }
}

impl Sources<'_> {
    /// Saves recognising the texts of a licence again.
    pub fn recall(&self, license: &License) {
        self.license_names
            .get(license.sha256, || license.name.clone());
    }

    /// `place` is from the origin's root.
    pub fn license(&self, origin: &Origin, place: &str) -> Result<License> {
        let terms = self.terms(origin, place)?;
        let sha256 = terms.digest();
        let name = self.license_names.get(sha256, || match terms.declared {
            Some(declared) => declared,
            None => name_of_files(&terms.files),
        });
        Ok(License { name, sha256 })
    }

    pub fn terms(&self, origin: &Origin, place: &str) -> Result<Terms> {
        let (real, _) = self.follow(origin, &path::join(&origin.root, place))?;
        let mut terms = Terms::default();
        let main_file = if path::is_markdown(&real) {
            real.clone()
        } else {
            path::join(&real, SKILL_FILE)
        };
        for folder in folders_up(&real) {
            terms.files = self.license_files(origin, folder)?;
            if !terms.files.is_empty() {
                break;
            }
        }
        let own_file = terms.files.first();
        if own_file.is_some_and(|(file, _)| path::parent(file) == real) {
            return Ok(terms);
        }
        let main_text = self.text(origin, &main_file).unwrap_or_default();
        let document = main_text.as_deref().and_then(Document::parse);
        let mut declared = document.and_then(|document| document.string("license"));
        if !terms.files.is_empty() {
            // Such as "See LICENSE", which says no more than the file does.
            declared = declared.filter(|words| !points_to_file(words));
        } else if declared.is_none() {
            declared = folders_up(&real).find_map(|folder| self.in_manifest(origin, folder));
        }
        terms.declared = declared.and_then(|words| name_of_words(&words));
        Ok(terms)
    }

    /// The licence files at or above `place`, so that they can be fetched with its own files.
    pub(super) fn license_nodes(&self, origin: &Origin, place: &str) -> Vec<Node> {
        let place = path::join(&origin.root, place);
        let mut listings = folders_up(&place).map(|folder| self.nodes_in(origin, folder));
        let nearest = listings.find(|nodes| !nodes.is_empty());
        nearest.unwrap_or_default()
    }

    /// The licence and notice files in a folder; none if it has only a notice.
    fn nodes_in(&self, origin: &Origin, folder: &str) -> Vec<Node> {
        self.license_nodes
            .get((origin.clone(), folder.to_owned()), || {
                let is_wanted = |name: &str| is_license(name) || has_stem(name, &["notice"]);
                let nodes = self
                    .snapshot(origin)
                    .and_then(|it| it.files_in(folder, is_wanted));
                let mut nodes = nodes.unwrap_or_default();
                nodes.retain(|node| node.kind != NodeKind::Submodule);
                if !nodes.iter().any(|node| is_license(&node.path)) {
                    nodes.clear();
                }
                nodes
            })
    }

    fn license_files(&self, origin: &Origin, folder: &str) -> Result<Vec<(String, String)>> {
        let mut files = Vec::new();
        for node in self.nodes_in(origin, folder) {
            // A text that cannot be read is still a licence, of unknown terms.
            let text = match self.text(origin, &node.path) {
                Err(error) if error.is_unreachable() => return Err(error),
                text => text.unwrap_or_default().unwrap_or_default(),
            };
            files.push((
                node.path,
                text::to_lf(text::without_bom(&text)).into_owned(),
            ));
        }
        Ok(files)
    }

    fn in_manifest(&self, origin: &Origin, folder: &str) -> Option<String> {
        let snapshot = self.snapshot(origin).ok()?;
        [plugin::MANIFEST, "package.json"].iter().find_map(|file| {
            let manifest: serde_json::Value = snapshot.json(&path::join(folder, file)).ok()??;
            Some(manifest["license"].as_str()?.to_owned())
        })
    }
}

/// Several licences may be a choice or may each cover a part, so all are taken to apply.
fn name_of_files(files: &[(String, String)]) -> String {
    let mut names = Vec::new();
    for (_, text) in files.iter().filter(|(file, _)| is_license(file)) {
        names.push(recognise(text));
    }
    names.sort_unstable();
    names.dedup();
    match Option::<Vec<&str>>::from_iter(names) {
        None => License::UNKNOWN.to_owned(),
        Some(names) if names.is_empty() => License::NONE.to_owned(),
        Some(names) => names.join(" AND "),
    }
}

fn folders_up(place: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(place), |it| (!it.is_empty()).then(|| path::parent(it)))
}

fn is_license(file: &str) -> bool {
    has_stem(file, &["license", "licence", "copying", "unlicense"])
}

/// True for `LICENSE`, `license.md` and `LICENSE-MIT`, but not for `license.py` or `license-audit.md`.
fn has_stem(file: &str, stems: &[&str]) -> bool {
    let name = path::file_name(file);
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let is_text = ["", "md", "txt", "rst"].contains(&extension.to_lowercase().as_str());
    let first_word = stem.split(['-', '_']).next().unwrap_or_default();
    let is_shouted = first_word == first_word.to_uppercase();
    stems.contains(&first_word.to_lowercase().as_str())
        && (is_text || (is_shouted && !extension.contains(char::is_lowercase)))
        && (is_shouted || first_word == stem)
}

fn is_copyright_line(line: &str) -> bool {
    let start = line.trim_start_matches([' ', '\t', '#', '*']);
    (start.starts_with("Copyright ") || start.starts_with('©')) && line.contains("20")
}

/// Whether the words only send the reader to a licence file.
fn points_to_file(words: &str) -> bool {
    const FILLER: &str = "see refer to the in at for complete full terms text details file root";
    let is_filler = |word: &str| {
        let word = word.trim_matches(|c: char| !c.is_alphanumeric());
        is_license(word) || FILLER.split(' ').any(|it| it.eq_ignore_ascii_case(word))
    };
    words.split_whitespace().all(is_filler) && !words.to_lowercase().contains("unlicense")
}

/// The SPDX name for words such as "Apache 2.0" or "MIT License", or else the words on one line.
fn name_of_words(words: &str) -> Option<String> {
    let line = Vec::from_iter(words.split_whitespace()).join(" ");
    let bare = line
        .to_lowercase()
        .replace(" license", "")
        .replace(' ', "-");
    let mut known = spdx::identifiers::LICENSES.iter();
    if let Some(known) = known.find(|known| known.name.eq_ignore_ascii_case(&bare)) {
        return Some(known.name.to_owned());
    }
    let line: String = text::escape_line(&line)
        .chars()
        .take(LONGEST_NAME)
        .collect();
    (!line.is_empty()).then_some(line)
}

/// The licence that a text is. Closed ones are compared too, since some differ from an open one
/// in a few words. The full comparison is slow, so only the likeliest get it.
fn recognise(text: &str) -> Option<&'static str> {
    let data = TextData::new(text);
    // People often leave out the appendix on how to apply a licence.
    let likeness_to = |id: spdx::LicenseId| {
        let whole = id.text();
        let terms = whole
            .split("END OF TERMS AND CONDITIONS")
            .next()
            .unwrap_or(whole);
        let has_appendix = text.contains("APPENDIX") || text.contains("How to Apply");
        data.match_score(&TextData::new(if has_appendix { whole } else { terms }))
    };
    let lengths = text.len() * 2 / 3..text.len() * 4 / 3;
    let is_candidate =
        |id: &spdx::LicenseId| !id.is_deprecated() && lengths.contains(&id.text().len());
    let mut commonest = COMMONEST
        .into_iter()
        .filter_map(spdx::license_id)
        .filter(is_candidate);
    if let Some(id) = commonest.find(|id| likeness_to(*id) >= EXACT) {
        return Some(id.name);
    }
    let own_words = vocabulary(text);
    let all = spdx::identifiers::LICENSES
        .iter()
        .filter_map(|it| spdx::license_id(it.name));
    let mut candidates = Vec::from_iter(all.filter(is_candidate));
    candidates.sort_by_cached_key(|id| {
        vocabulary(id.text())
            .symmetric_difference(&own_words)
            .count()
    });
    let mut best = None;
    let mut best_likeness = LIKENESS;
    for id in candidates.into_iter().take(FINALISTS) {
        let likeness = likeness_to(id);
        if likeness > best_likeness {
            best = Some(id.name);
            best_likeness = likeness;
        }
    }
    best
}

fn vocabulary(text: &str) -> HashSet<&str> {
    text.split(|c: char| !c.is_ascii_alphabetic()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text_of(name: &str) -> &'static str {
        spdx::license_id(name).unwrap().text()
    }

    #[test]
    fn a_licence_is_recognised_unless_it_has_further_terms() {
        for name in [
            "MIT",
            "Apache-2.0",
            "BSD-3-Clause",
            "ISC",
            "CC-BY-4.0",
            "CC-BY-NC-4.0",
            "JSON",
        ] {
            assert_eq!(recognise(text_of(name)), Some(name));
        }
        let further = "\nNone of the above applies to a company. You may not sell, host or offer \
            this work to others, nor use it to train a model, without a separate agreement in \
            writing. Every copy must be deleted on request, and these terms win over all others.\n";
        assert_eq!(recognise(&format!("{}{further}", text_of("MIT"))), None);
        assert_eq!(recognise(""), None);
        let (terms, _) = text_of("Apache-2.0").split_once("END OF TERMS").unwrap();
        assert_eq!(recognise(terms), Some("Apache-2.0"));
        assert_eq!(name_of_words("Apache License 2.0").unwrap(), "Apache-2.0");
    }

    #[test]
    fn words_that_state_terms_are_no_mere_pointer() {
        for words in ["See license.md.", "Complete terms in ../LICENSE.txt"] {
            assert!(points_to_file(words), "{words}");
        }
        for words in [
            "UNLICENSED",
            "Unlicense",
            "MIT",
            "CC-BY-NC-4.0 (see LICENSE)",
            "Do not copy. See LICENSE",
        ] {
            assert!(!points_to_file(words), "{words}");
        }
    }

    #[test]
    fn a_licence_file_is_told_from_a_file_about_licences() {
        for file in [
            "LICENSE",
            "a/licence.md",
            "LICENSE-MIT",
            "LICENSE-2.0",
            "COPYING.txt",
        ] {
            assert!(is_license(file), "{file}");
        }
        for file in [
            "license.py",
            "license-audit.md",
            "licenses.md",
            "LICENSE.json",
        ] {
            assert!(!is_license(file), "{file}");
        }
    }
}
