//! What another installer recorded of a copy. A record is a hint for the content to confirm.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;
use sha2::{Digest as _, Sha256};

use super::versions::UpstreamVersion;
use crate::Result;
use crate::base::path;
use crate::content::tree::Tree;
use crate::harness::Harness;
use crate::source::Sources;
use crate::source::git::ObjectId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Installer {
    Vercel,
    Gh,
    Apm,
    /// The folder is a clone.
    Git,
    Gsd,
}

#[derive(Clone, Debug)]
pub struct InstallerRecord {
    pub installer: Installer,
    /// As the manifest would spell it, or why it cannot be vendored.
    pub source: Result<String>,
    /// The ref that the user chose to follow.
    pub reference: Option<String>,
    /// The skill's folder in the source.
    pub path: Option<String>,
    /// The ref or commit that was installed, which may lie off the history that is followed.
    pub seen_at: Option<String>,
    pub proof: Option<Proof>,
    /// When the installer last wrote the copy, in ISO 8601.
    pub date: Option<String>,
}

/// What identifies the installed version.
#[derive(Clone, Debug)]
pub enum Proof {
    Tree(ObjectId),
    Commit(ObjectId),
    VercelHash(String),
}

impl InstallerRecord {
    pub fn new(installer: Installer, source: Result<String>) -> Self {
        Self {
            installer,
            source,
            reference: None,
            path: None,
            seen_at: None,
            proof: None,
            date: None,
        }
    }
}

impl Proof {
    pub fn identifies(&self, sources: &Sources, version: &UpstreamVersion, tree: &Tree) -> bool {
        match self {
            // For a skill at the top of its repository, Vercel's tool may give the commit.
            Self::Tree(id) => [version.id.as_ref(), version.origin.commit()].contains(&Some(id)),
            Self::Commit(commit) => {
                let repository = sources.repository(&version.origin.repository);
                let id = repository.and_then(|it| it.id_at(commit, &version.place()));
                id.is_ok_and(|id| id.is_some() && id == version.id)
            }
            Self::VercelHash(hash) => {
                vercel_hash(tree) == *hash || vercel_hash(&with_crlf(tree)) == *hash
            }
        }
    }
}

/// GitHub's repositories go by `owner/repo`.
pub(crate) fn short_source(url: &str) -> String {
    let name = url
        .strip_prefix("https://github.com/")
        .map(|name| name.trim_end_matches('/').trim_end_matches(".git"));
    name.filter(|name| name.matches('/').count() == 1)
        .unwrap_or(url)
        .to_owned()
}

/// A folder that a record names, from `base`.
pub(super) fn local_source(harness: &Harness, base: &Path, folder: &str) -> Result<String> {
    harness.spell_folder(&harness.machine.expand(folder, base))
}

/// As git checks a tree out on Windows.
fn with_crlf(tree: &Tree) -> Tree {
    let converted = tree.iter().map(|(name, file)| match file.text() {
        Some(text) if !text.contains('\r') => (name, file.with_bytes(text.replace('\n', "\r\n"))),
        _ => (name, file.clone()),
    });
    converted.collect()
}

/// Each path and its bytes, in the order of JavaScript's `localeCompare`.
fn vercel_hash(tree: &Tree) -> String {
    const SIGNS: &str = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$";
    let weight = |c: char| {
        SIGNS
            .find(c)
            .unwrap_or(SIGNS.len() + c.to_ascii_lowercase() as usize)
    };
    let mut files: Vec<_> = tree
        .iter()
        .filter(|(file, _)| !path::ancestors(file).any(|up| path::file_name(up) == "node_modules"))
        .collect();
    files.sort_by_cached_key(|(file, _)| {
        (
            file.chars().map(weight).collect::<Vec<_>>(),
            file.chars().map(char::is_uppercase).collect::<Vec<_>>(),
        )
    });
    let mut hasher = Sha256::new();
    for (name, file) in files {
        hasher.update(name);
        hasher.update(file.bytes());
    }
    hex::encode(hasher.finalize())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_folder_hash_sorts_as_a_locale_does() {
        let tree = Tree::from([("SKILL.md", "hi\n"), ("notes/a.txt", "x\n")]);
        assert_eq!(
            vercel_hash(&tree),
            "bffce4673845eeaa54b771432614765f0ce34c6d5d821597b62d432c91c3bbcc"
        );
    }
}
