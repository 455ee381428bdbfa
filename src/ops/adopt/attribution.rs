//! What a copy itself says of its origin. This is anyone's text, so it only says where to look.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::installer::short_source;
use crate::base::path;
use crate::content::frontmatter::Document;
use crate::content::tree::Tree;
use crate::source::{Address, Place};

/// The most repositories that one copy can have contacted.
const LIMIT: usize = 3;
const SOURCE_KEYS: [&str; 6] = [
    "source",
    "source-url",
    "source_url",
    "upstream",
    "origin",
    "repository",
];
const REF_KEYS: [&str; 6] = [
    "ref",
    "commit",
    "source-ref",
    "source_ref",
    "source-commit",
    "source_commit",
];
/// How the names of files that give credit begin.
const CREDIT_FILES: [&str; 6] = [
    "attribution",
    "credits",
    "notice",
    "origin",
    "source",
    "upstream",
];

static FORGE_URL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\b(?:github\.com|gitlab\.com|codeberg\.org)/[\w.-]+/[\w./-]*[\w-]")
        .expect("a valid pattern")
});
static CREDIT: LazyLock<Regex> = LazyLock::new(|| {
    let words = "adapted|based on|copied|credits?|derived|forked|inspired|original|originally|source|taken from|upstream|vendored";
    Regex::new(&format!(r"(?i-u)<!--|\b(?:{words})\b")).expect("a valid pattern")
});

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Attribution {
    /// As the manifest would spell it.
    pub source: String,
    pub url: String,
    /// A branch, tag or commit.
    pub reference: Option<String>,
}

impl Attribution {
    /// A page of some site is no repository, and a folder on this machine is not for a text to name.
    fn parse(typed: &str) -> Option<Self> {
        let address = Address::parse(typed).ok()?;
        let Place::Git(url) = &address.place else {
            return None;
        };
        let is_repository = address.is_browsed || url.ends_with(".git") || FORGE_URL.is_match(url);
        if !is_repository || !(url.starts_with("https://") || url.starts_with("git@")) {
            return None;
        }
        let mut reference = address.reference.clone();
        if address.is_browsed {
            reference = address.path.split('/').next().map(str::to_owned);
        }
        Some(Self {
            source: short_source(&address.short),
            url: url.clone(),
            reference,
        })
    }
}

/// The repositories that the frontmatter, a file of credits, or a line of credit in `text` names.
pub(super) fn find(name: &str, text: &str, files: &Tree) -> Vec<Attribution> {
    let mut found = Vec::new();
    if let Some(document) = Document::parse(text) {
        let metadata = document
            .field("metadata")
            .map_or(Value::Null, |field| field.value());
        let value = |key: &str| {
            document
                .string(key)
                .or_else(|| Some(metadata[key].as_str()?.to_owned()))
        };
        for source in SOURCE_KEYS.into_iter().filter_map(value) {
            if let Some(mut attribution) = Attribution::parse(&source) {
                attribution.reference = REF_KEYS
                    .into_iter()
                    .find_map(value)
                    .or(attribution.reference);
                found.push(attribution);
            }
        }
    }
    let is_credit_file = |file: &str| {
        let lowered = file.to_lowercase();
        path::parent(file).is_empty() && CREDIT_FILES.iter().any(|start| lowered.starts_with(start))
    };
    let credit_files = files.iter().filter(|(file, _)| is_credit_file(file));
    let own_folder = format!("/{name}");
    let lines = text
        .lines()
        .chain(files.text("README.md").unwrap_or_default().lines());
    let credit_lines = lines.filter(|line| line.contains(&own_folder) || CREDIT.is_match(line));
    for credit in credit_files
        .filter_map(|(_, file)| file.text())
        .chain(credit_lines)
    {
        found.extend(
            FORGE_URL
                .find_iter(credit)
                .take(LIMIT)
                .filter_map(|url| Attribution::parse(url.as_str())),
        );
    }
    let mut distinct: Vec<Attribution> = Vec::new();
    for attribution in found {
        if distinct.len() < LIMIT
            && distinct
                .iter()
                .all(|other| other.source != attribution.source)
        {
            distinct.push(attribution);
        }
    }
    distinct
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sources(text: &str) -> Vec<String> {
        let found = find("tidy", text, &Tree::default());
        found.into_iter().map(|it| it.source).collect()
    }

    #[test]
    fn frontmatter_and_lines_of_credit_name_a_repository() {
        for text in [
            "---\nsource: acme/kit\n---\n",
            "---\nmetadata:\n  source: https://github.com/acme/kit/tree/main/tidy\n---\n",
            "Adapted from [the kit](https://github.com/acme/kit).\n",
            "Voir github.com/acme/kit/blob/main/skills/tidy/SKILL.md\n",
        ] {
            assert_eq!(sources(text), ["acme/kit"], "{text}");
        }
    }

    #[test]
    fn other_links_and_local_folders_are_not_followed() {
        for text in [
            "Install https://github.com/acme/tool first.\n",
            "---\nsource: community\n---\n",
            "---\nsource: https://blog.example/a/post\n---\n",
            "---\nsource: ../secrets\nupstream: file:///srv/kit.git\n---\n",
        ] {
            assert_eq!(sources(text), [""; 0], "{text}");
        }
    }
}
