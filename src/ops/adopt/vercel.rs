//! The two lock files of Vercel's `skills` tool. Neither names a commit, only a hash of the folder.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::installer::{Installer, InstallerRecord, Proof, local_source, short_source};
use crate::base::{document, path};
use crate::content::tree::SKILL_FILE;
use crate::harness::Harness;
use crate::model::download;
use crate::source::is_local;
use crate::{Error, Result};

pub const PROJECT_LOCK: &str = "skills-lock.json";
pub const USER_LOCK: &str = ".skill-lock.json";
/// Where it keeps the real folders, from the project or the home folder.
pub const SHARED_FOLDER: &str = ".agents/skills";

pub fn shared_location(harness: &Harness, name: &str) -> String {
    let top = harness.project.as_ref().unwrap_or(&harness.machine.home);
    top.join(SHARED_FOLDER).join(name).display().to_string()
}

/// Every row, under the name of its folder. A row that makes no sense has the reason as its source.
pub fn read(harness: &Harness, lock: &Path) -> Result<Vec<(String, InstallerRecord)>> {
    #[derive(Deserialize)]
    struct Lock {
        skills: BTreeMap<String, Value>,
    }
    let missing = || Error::failed(format!("there is no file {}", lock.display()));
    let rows = document::read_json::<Lock>(lock)?
        .ok_or_else(missing)?
        .skills;
    let base = lock.parent().unwrap_or(lock);
    Ok(rows
        .iter()
        .map(|(name, row)| (folder_name(name), record(harness, base, name, row)))
        .collect())
}

fn record(harness: &Harness, base: &Path, name: &str, row: &Value) -> InstallerRecord {
    let key = |key: &str| {
        row[key]
            .as_str()
            .map(str::trim)
            .filter(|value| !value.is_empty())
    };
    let source = match (key("sourceType"), key("sourceUrl").or(key("source"))) {
        (_, None) => Err(Error::failed("its row names no source")),
        (Some("local"), Some(folder)) => local_source(harness, base, folder),
        // The short form would be read as a repository on github.com, where anyone may own that name.
        (Some("gitlab" | "git"), Some(short)) if !has_host(short) => {
            let error = Error::failed(format!("its row does not say which host `{short}` is on"));
            Err(error.hint(
                "write the repository's URL as the row's `sourceUrl`, then run the command again",
            ))
        }
        (None | Some("github" | "gitlab" | "git"), Some(url)) => Ok(short_source(url)),
        (Some("well-known"), Some(url)) => site_of(key("sourceBaseUrl"), url, key("source")),
        (Some(kind), _) => Err(Error::failed(format!(
            "its source is of the kind `{kind}`, which is not a repository"
        ))),
    };
    let folder = key("skillPath")
        .and_then(|file| path::clean(file).ok())
        .map(|file| {
            if path::file_name(&file).eq_ignore_ascii_case(SKILL_FILE) {
                path::parent(&file).to_owned()
            } else {
                file
            }
        });
    // In a site, each skill is a folder of its name.
    let folder = match key("sourceType") {
        Some("well-known") => path::clean(name).ok(),
        _ => folder,
    };
    let proof = key("skillFolderHash")
        .or(key("computedHash"))
        .and_then(|hash| match hash.len() {
            40 => hash.parse().ok().map(Proof::Tree),
            _ => Some(Proof::VercelHash(hash.to_ascii_lowercase())),
        });
    let reference = key("ref").or(key("pinnedRef")).map(str::to_owned);
    InstallerRecord {
        reference,
        path: folder,
        proof,
        date: key("updatedAt").or(key("installedAt")).map(str::to_owned),
        ..InstallerRecord::new(Installer::Vercel, source)
    }
}

/// A row's URL is that of a file, which may be on another host than the index. Its `source` is a host.
fn site_of(base: Option<&str>, url: &str, source: Option<&str>) -> Result<String> {
    let site = match (base, source) {
        (Some(base), _) => base,
        _ if url.contains("/.well-known/") => url,
        (None, source) => source.unwrap_or(url),
    };
    let is_host = site.contains('.') && !site.contains("://");
    let scheme = if is_host { "https://" } else { "" };
    download::site_location(&format!("{scheme}{site}"))
        .ok_or_else(|| Error::failed(format!("its row does not say which site `{site}` is")))
}

fn has_host(source: &str) -> bool {
    let first = source.split('/').next().unwrap_or_default();
    is_local(source)
        || first.contains(':')
        || (first.contains('.') && source.matches('/').count() > 1)
}

/// For these publishers Vercel's server supplies the hash, which need not be that of any version.
pub fn may_have_foreign_hash(source: &str) -> bool {
    let publishers = [
        "vercel",
        "vercel-labs",
        "heygen-com",
        "remotion-dev",
        "zapier/connectors",
    ];
    publishers
        .iter()
        .any(|publisher| path::strip(source, publisher).is_some())
}

/// The folder that Vercel's tool makes for a skill that declares this name.
pub fn folder_name(name: &str) -> String {
    let lowered = name.to_lowercase();
    let words = lowered
        .split(|c: char| !c.is_ascii_alphanumeric() && !"._".contains(c))
        .filter(|word| !word.is_empty());
    let folder = words
        .collect::<Vec<_>>()
        .join("-")
        .trim_matches(['.', '-'])
        .to_owned();
    if folder.is_empty() {
        name.to_owned()
    } else {
        folder
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rows_name_gives_its_folder() {
        assert_eq!(folder_name("  Tidy Up: v2.0!"), "tidy-up-v2.0");
        assert_eq!(folder_name("../a--b"), "a-b");
    }
}
