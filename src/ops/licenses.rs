//! `skills licenses`: each entry's licence, and the notices that redistribution asks for.

use std::collections::BTreeMap;
use std::fmt::Write;

use schemars::JsonSchema;
use serde::Serialize;

use crate::Result;
use crate::base::{parallel, text};
use crate::harness::workspace::Workspace;
use crate::model::license;
use crate::model::lock::Locked;
use crate::source::git::Git;
use crate::source::{Sources, Terms};

#[derive(Debug, Serialize, JsonSchema)]
pub struct Licenses {
    pub skills: Vec<EntryLicense>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct EntryLicense {
    pub name: String,
    pub source: String,
    /// An SPDX expression, the author's own words, `unknown` or `none`.
    pub license: String,
    /// Whether it is a known open licence.
    pub open: bool,
}

/// Reads the lock, and the source only of an entry that was locked without its licence.
pub fn list(workspace: &Workspace, git: &Git) -> Result<Licenses> {
    let sources = workspace.sources(git);
    let skills = for_each_entry(workspace, |name, locked| {
        let license = name_of(&sources, locked)?;
        Ok(EntryLicense {
            name: name.to_owned(),
            source: locked.source.to_string(),
            open: license::is_open(&license),
            license,
        })
    })?;
    Ok(Licenses { skills })
}

/// A text file with each distinct licence once, under the entries that it covers.
pub fn notices(workspace: &Workspace, git: &Git) -> Result<String> {
    let sources = workspace.sources(git);
    let entries = for_each_entry(workspace, |name, locked| {
        let terms = sources.terms(&locked.origin, &locked.selection.path)?;
        let license = name_of(&sources, locked)?;
        let body = body(&license, &terms);
        Ok(((license, body), credit(name, locked)))
    })?;
    let mut credits: BTreeMap<_, String> = BTreeMap::new();
    for (terms, credit) in entries {
        credits.entry(terms).or_default().push_str(&credit);
    }
    let mut out = String::from("Third-party notices\n");
    let rule = "=".repeat(72);
    for ((license, body), credits) in credits {
        let _ = write!(out, "\n{rule}\n{credits}\nLicence: {license}\n{body}");
    }
    Ok(text::escape(&out).into_owned())
}

fn for_each_entry<T: Send + Sync>(
    workspace: &Workspace,
    read: impl Fn(&str, &Locked) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    workspace.require_manifest()?;
    let entries = Vec::from_iter(&workspace.lock.skills);
    let results = parallel::map(&entries, |(name, locked)| {
        read(name, locked).map_err(|error| error.about(name))
    });
    results.into_iter().collect()
}

fn name_of(sources: &Sources, locked: &Locked) -> Result<String> {
    match &locked.license {
        Some(license) => Ok(license.name.clone()),
        None => Ok(sources
            .license(&locked.origin, &locked.selection.path)?
            .name),
    }
}

fn credit(name: &str, locked: &Locked) -> String {
    let origin = &locked.origin;
    let mut line = format!(
        "{name}: {} {}",
        &*origin.repository,
        locked.repository_path()
    );
    line.truncate(line.trim_end().len());
    if let Some(version) = origin.revision.label() {
        let _ = write!(line, " at {version}");
    }
    // Some licences ask that a changed copy say so.
    if locked.installed != locked.upstream {
        line.push_str(", modified");
    }
    line + "\n"
}

fn body(license: &str, terms: &Terms) -> String {
    let mut body = String::new();
    for (_, text) in &terms.files {
        let _ = writeln!(body, "\n{}", text.trim_matches('\n').trim_end());
    }
    if let Some(id) = spdx::license_id(license).filter(|_| terms.files.is_empty()) {
        let _ = writeln!(
            body,
            "\nThe source has no licence file. The standard text is:"
        );
        let _ = writeln!(body, "\n{}", id.text().trim_end());
    }
    body
}
