//! Finds and reads the copies in a harness that the lock does not have.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use walkdir::WalkDir;

use super::copy::LocalCopy;
use super::installer::{Installer, InstallerRecord};
use super::report::Provenance;
use super::versions::{DOCUMENT_FOLDERS, document_name};
use super::{distance, vercel};
use crate::base::fs::{self, real_path};
use crate::base::{document, limits, path};
use crate::content::frontmatter::Document;
use crate::content::tree::SKILL_FILE;
use crate::harness::Harness;
use crate::harness::workspace::Workspace;
use crate::model::manifest::check_name;
use crate::source::git::committed;
use crate::{Error, Result};

/// The workflows and scripts that GSD's agents and commands refer to, in a harness as upstream.
const GSD_FOLDER: &str = "get-shit-done";

pub fn is_managed(workspace: &Workspace, name: &str) -> bool {
    workspace.manifest.skills.contains_key(name)
        && (workspace.lock.skills.contains_key(name) || workspace.state.installs.contains_key(name))
}

pub fn location_of(workspace: &Workspace, name: &str) -> String {
    let entry = workspace.manifest.skills.get(name);
    workspace
        .manifest
        .location(name, entry.and_then(|entry| entry.dest.as_deref()))
}

/// The copies of these names or, with none, all of them. Also returns the names that need no search.
pub(super) fn read(
    workspace: &Workspace,
    names: &[String],
    records: &BTreeMap<String, InstallerRecord>,
) -> Result<(Vec<LocalCopy>, BTreeMap<String, Provenance>)> {
    let harness = workspace.harness();
    let mut locations = locations(workspace, records)?;
    let mut settled = BTreeMap::new();
    // A shell completes a folder's name with a slash.
    let names = BTreeSet::from_iter(names.iter().map(|name| name.trim_end_matches(['/', '\\'])));
    for name in &names {
        if is_managed(workspace, name) {
            settled.insert((*name).to_owned(), Provenance::Managed);
        } else if !locations.contains_key(*name) {
            let skills = harness
                .machine
                .abbreviate(&harness.path(workspace.manifest.skills_dir()));
            return Err(Error::failed(format!(
                "there is no skill named `{name}` to adopt in {skills}"
            ))
            .suggest(name, locations.keys().map(String::as_str))
            .run(&["adopt", "--dry-run"], "lists the folders"));
        }
    }
    locations.retain(|name, _| names.is_empty() || names.contains(name.as_str()));

    // A symlink must not become a second entry for one folder, so real folders go first.
    let mut locations = Vec::from_iter(locations);
    locations.sort_by_cached_key(|(_, location)| harness.path(location).is_symlink());
    let read = locations.par_iter().map(|(name, location)| {
        let record = if location == GSD_FOLDER {
            Some(gsd_record())
        } else {
            records.get(name).cloned()
        };
        let mut copy = LocalCopy::read(workspace, name, location, record)?;
        if copy.is_file() {
            copy.record = None;
        }
        if copy.is_file() || location == GSD_FOLDER {
            copy.dest = Some(location.clone());
        }
        Ok(copy)
    });
    let mut owners: BTreeMap<PathBuf, &String> = BTreeMap::new();
    for name in workspace
        .manifest
        .skills
        .keys()
        .filter(|name| is_managed(workspace, name))
    {
        if let Ok(path) = real_path(&harness.path(&location_of(workspace, name))) {
            owners.insert(path, name);
        }
    }
    let mut copies = Vec::new();
    for ((name, _), copy) in locations.iter().zip(read.collect::<Vec<_>>()) {
        let error = match copy {
            Ok(copy) => match *owners.entry(copy.path.clone()).or_insert(name) {
                owner if owner == name => {
                    copies.push(copy);
                    continue;
                }
                owner => Error::failed(format!("it is a link to the same folder as {owner}")),
            },
            Err(error) => error,
        };
        settled.insert(name.clone(), Provenance::Failed { error });
    }
    read_history(&mut copies);
    Ok((copies, settled))
}

/// Where each unmanaged copy is, by the name that its entry would have.
fn locations(
    workspace: &Workspace,
    records: &BTreeMap<String, InstallerRecord>,
) -> Result<BTreeMap<String, String>> {
    let (harness, manifest) = (workspace.harness(), &workspace.manifest);
    let has_gsd = harness.path(GSD_FOLDER).join("VERSION").is_file();
    let mut found = BTreeMap::new();
    for name in manifest
        .skills
        .keys()
        .filter(|name| !is_managed(workspace, name))
    {
        found.insert(name.clone(), location_of(workspace, name));
    }
    for name in crate::ops::status::unmanaged(workspace)? {
        let mut location = location_of(workspace, &name);
        // GSD's installer makes a skill of each command, which upstream has as one file.
        if has_gsd
            && name.starts_with("gsd-")
            && !manifest.skills.contains_key(&name)
            && fs::children(&harness.path(&location))?.len() == 1
        {
            location = path::join(&location, SKILL_FILE);
        }
        found.insert(name, location);
    }
    found.retain(|_, location| fs::exists(&harness.path(location)));

    let installed = workspace
        .state
        .installs
        .values()
        .map(|install| install.location.clone());
    let taken = Vec::from_iter(
        manifest
            .skills
            .keys()
            .map(|name| location_of(workspace, name))
            .chain(installed),
    );
    let mut others = documents(harness);
    if has_gsd {
        others.push((GSD_FOLDER.to_owned(), GSD_FOLDER.to_owned()));
    }
    for (name, location) in others {
        if taken
            .iter()
            .any(|folder| path::strip(&location, folder).is_some())
        {
            continue;
        }
        let kind = location
            .split('/')
            .next()
            .unwrap_or_default()
            .trim_end_matches('s');
        let numbered = (2..).map(|number| format!("{name}-{kind}-{number}"));
        let mut names = [name.clone(), format!("{name}-{kind}")]
            .into_iter()
            .chain(numbered);
        if let Some(name) =
            names.find(|name| !found.contains_key(name) && !manifest.skills.contains_key(name))
        {
            found.insert(name, location);
        }
    }

    let shared = harness.path(&vercel::shared_location(harness, ""));
    for (name, folder) in fs::children(&shared).unwrap_or_default() {
        let is_free = !found.contains_key(&name) && !manifest.skills.contains_key(&name);
        if is_free
            && !folder.is_symlink()
            && is_installed_by_apm_or_gh(harness, &folder, records.get(&name))
        {
            found.insert(name.clone(), vercel::shared_location(harness, &name));
        }
    }
    Ok(found)
}

/// The name and location of each agent, command and rule.
fn documents(harness: &Harness) -> Vec<(String, String)> {
    let mut documents = Vec::new();
    for kind in DOCUMENT_FOLDERS {
        let folder = harness.path(kind);
        if harness.confine(&folder).is_err() {
            continue;
        }
        let walk = WalkDir::new(&folder)
            .max_depth(limits::PATH_DEPTH)
            .sort_by_file_name();
        for file in walk
            .into_iter()
            .flatten()
            .filter(|file| file.path().is_file())
        {
            let location = path::join(kind, &fs::relative(file.path(), &folder));
            if let Some(name) = document_name(&location).filter(|name| check_name(name).is_ok()) {
                documents.push((name, location));
            }
        }
    }
    documents
}

/// These two put a skill in the shared folder by default. Vercel's tool does so only for other agents.
fn is_installed_by_apm_or_gh(
    harness: &Harness,
    folder: &Path,
    record: Option<&InstallerRecord>,
) -> bool {
    let file = folder.join(SKILL_FILE);
    let (Ok(()), true) = (harness.confine(&file), file.is_file()) else {
        return false;
    };
    let text = document::read_text(&file)
        .ok()
        .flatten()
        .unwrap_or_default();
    let mark =
        Document::parse(&text).and_then(|document| InstallerRecord::of_gh(harness, &document));
    mark.is_some() || record.is_some_and(|record| record.installer == Installer::Apm)
}

fn gsd_record() -> InstallerRecord {
    let source = Ok("gsd-build/get-shit-done".to_owned());
    InstallerRecord {
        path: Some(GSD_FOLDER.to_owned()),
        ..InstallerRecord::new(Installer::Gsd, source)
    }
}

/// Gives each copy its earlier texts, with one walk of the user's history for each folder of copies.
fn read_history(copies: &mut [LocalCopy]) {
    let mut by_folder: BTreeMap<PathBuf, Vec<&mut LocalCopy>> = BTreeMap::new();
    for copy in copies {
        let levels = if copy.path.ends_with(SKILL_FILE) {
            2
        } else {
            1
        };
        let folder = copy
            .path
            .ancestors()
            .nth(levels)
            .unwrap_or(&copy.path)
            .to_owned();
        by_folder.entry(folder).or_default().push(copy);
    }
    by_folder.into_par_iter().for_each(|(folder, copies)| {
        let main_file = |copy: &&mut LocalCopy| match fs::relative(&copy.path, &folder) {
            file if copy.is_file() => file,
            inside => path::join(&inside, SKILL_FILE),
        };
        let texts = committed::texts(&folder, &Vec::from_iter(copies.iter().map(main_file)));
        for (copy, texts) in copies.into_iter().zip(texts.unwrap_or_default()) {
            if texts.iter().any(|text| *text != copy.text) {
                copy.first_wording = texts.last().map(|first| distance::wording(first));
                copy.committed = texts;
            }
        }
    });
}
