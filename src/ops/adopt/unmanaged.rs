//! Finds and reads the copies in a harness that the lock does not have.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use rayon::prelude::*;

use super::copy::LocalCopy;
use super::installer::InstallerRecord;
use super::report::Provenance;
use crate::base::fs::{self, real_path};
use crate::harness::workspace::Workspace;
use crate::{Error, Result};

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
    let mut locations = locations(workspace)?;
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
        LocalCopy::read(workspace, name, location, records.get(name).cloned())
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
    Ok((copies, settled))
}

fn locations(workspace: &Workspace) -> Result<BTreeMap<String, String>> {
    let unlocked = workspace
        .manifest
        .skills
        .keys()
        .filter(|name| !is_managed(workspace, name));
    let names = unlocked
        .cloned()
        .chain(crate::ops::status::unmanaged(workspace)?);
    let located = names.map(|name| (name.clone(), location_of(workspace, &name)));
    Ok(located
        .filter(|(_, location)| fs::exists(&workspace.harness().path(location)))
        .collect())
}
