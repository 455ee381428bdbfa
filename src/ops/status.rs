//! `skills status`: how the live skills stand to the lock, without the network.

use std::collections::BTreeSet;

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::fs;
use crate::base::path;
use crate::content::tree::{File, SKILL_FILE};
use crate::harness::live::{self, Tracked, as_edited};
use crate::harness::workspace::{HarnessLock, Workspace};
use crate::model::lock::{Locked, Outdated};
use crate::model::manifest::Entry;
use crate::source::git::{ObjectId, without_credentials};
use crate::{Error, Result};

/// A status, with what is to be said beside it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Overview {
    pub status: Status,
    pub warnings: Vec<String>,
    /// How to get a manifest, if there is none.
    #[serde(skip)]
    pub no_manifest: Option<Error>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    pub skills: Vec<Standing>,
    /// Skills in the skills folder that the manifest does not name.
    pub unmanaged: Vec<String>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Standing {
    pub name: String,
    pub source: String,
    /// From the harness.
    pub location: String,
    pub commit: Option<ObjectId>,
    pub patches: usize,
    /// The files with unsaved edits.
    pub unsaved: Vec<String>,
    pub missing: bool,
    /// Why `skills install` would change it.
    pub stale: Option<String>,
    /// It was not installed on this machine, and differs from what the lock builds.
    pub unknown_origin: bool,
    pub held: bool,
    /// A sync met a conflict that `skills resolve` has yet to settle.
    pub conflict: bool,
    /// Files that differ only in line endings or in the order of frontmatter keys, which is no edit.
    pub restyled: Vec<String>,
    /// Litter and secret-like files: kept through updates, and never read.
    pub untracked: Vec<String>,
}

impl Standing {
    /// What `--check` fails on.
    pub fn needs_attention(&self) -> bool {
        !self.unsaved.is_empty() || self.missing || self.stale.is_some() || self.unknown_origin
    }
}

pub fn overview(claim: HarnessLock, names: &[String]) -> Result<Overview> {
    let workspace = Workspace::open(claim)?;
    let (status, warnings) = (
        status(&workspace, names)?,
        workspace.state.idle_rules(&workspace.manifest),
    );
    Ok(Overview {
        status,
        warnings,
        no_manifest: workspace.require_manifest().err(),
    })
}

pub fn status(workspace: &Workspace, names: &[String]) -> Result<Status> {
    let manifest = &workspace.manifest;
    let mut subjects: BTreeSet<String> = manifest.select(names)?.into_iter().collect();
    if names.is_empty() && workspace.has_manifest() {
        let recorded = workspace
            .lock
            .skills
            .keys()
            .chain(workspace.state.installs.keys());
        subjects.extend(
            recorded
                .filter(|name| !manifest.skills.contains_key(*name))
                .cloned(),
        );
    }
    let in_conflict = super::resolve::pending(workspace)?;
    let stand = |name: &String| match manifest.skills.get(name) {
        Some(entry) => {
            let standing = standing(workspace, name, entry).map_err(|error| error.about(name))?;
            Ok(Standing {
                conflict: in_conflict.contains(name),
                ..standing
            })
        }
        None => Ok(Standing {
            name: name.clone(),
            stale: Some("it left the manifest".to_owned()),
            ..Standing::default()
        }),
    };
    let skills = Vec::from_iter(&subjects)
        .into_par_iter()
        .map(stand)
        .collect::<Vec<Result<_>>>()
        .into_iter()
        .collect::<Result<_>>()?;
    Ok(Status {
        skills,
        unmanaged: if names.is_empty() {
            unmanaged(workspace)?
        } else {
            Vec::new()
        },
    })
}

/// The skills in the skills folder that no entry has a claim on.
pub fn unmanaged(workspace: &Workspace) -> Result<Vec<String>> {
    let manifest = &workspace.manifest;
    let wanted = manifest
        .skills
        .iter()
        .map(|(name, entry)| manifest.location(name, entry.dest.as_deref()));
    let taken: BTreeSet<String> = wanted
        .chain(
            workspace
                .state
                .installs
                .values()
                .map(|install| install.location.clone()),
        )
        .collect();
    let folders = fs::children(&workspace.harness().path(manifest.skills_dir()))?.into_iter();
    let unclaimed = folders.filter(|(name, folder)| {
        !taken.contains(&manifest.location(name, None)) && folder.join(SKILL_FILE).is_file()
    });
    Ok(unclaimed.map(|(name, _)| name).collect())
}

fn standing(workspace: &Workspace, name: &str, entry: &Entry) -> Result<Standing> {
    let (harness, series) = (workspace.harness(), workspace.series(name)?);
    let (locked, install) = (
        workspace.lock.skills.get(name),
        workspace.state.installs.get(name),
    );
    let mut standing = Standing {
        name: name.to_owned(),
        source: without_credentials(&entry.source),
        location: workspace.manifest.location(name, entry.dest.as_deref()),
        commit: locked.and_then(|locked| locked.commit.clone()),
        patches: series.patches.len(),
        held: entry.hold,
        ..Standing::default()
    };
    standing.stale = match locked
        .map(|locked| locked.outdated_by(entry, &workspace.manifest.rules(name), &series.patches))
    {
        None => Some("it is not in the lock".to_owned()),
        Some(Some(Outdated::Manifest)) => Some("its entry or rules changed".to_owned()),
        Some(Some(Outdated::Patch(file))) => Some(format!("{} changed", series.location(&file))),
        Some(None) => None,
    };
    let mut folder = harness.path(&standing.location);
    if let Some(old) = install
        .map(|install| &install.location)
        .filter(|old| **old != standing.location && !folder.exists())
    {
        folder = harness.path(old);
        standing
            .stale
            .get_or_insert_with(|| format!("it is still at {old}"));
    }
    harness.confine(&folder)?;
    let Some(survey) = live::survey(&folder, &Tracked::default(), harness.platform())? else {
        standing.missing = true;
        return Ok(standing);
    };
    if locked.is_some_and(|locked| locked.installed == survey.fingerprint) {
        standing.untracked = survey
            .extras
            .iter()
            .map(|extra| fs::slashed(extra))
            .collect();
    } else {
        compare(
            workspace,
            &folder,
            locked,
            install.map(|install| &install.locked),
            &mut standing,
        )?;
    }
    Ok(standing)
}

/// For a folder that is not byte for byte what the lock builds.
fn compare(
    workspace: &Workspace,
    folder: &std::path::Path,
    locked: Option<&Locked>,
    installed: Option<&Locked>,
    standing: &mut Standing,
) -> Result<()> {
    let platform = workspace.harness().platform();
    let Some(shape) = installed.or(locked) else {
        standing.unknown_origin = true;
        return Ok(());
    };
    let base = installed.and_then(|installed| workspace.store.get(installed.installed));
    let tracked = Tracked::of(&base).and(
        locked
            .iter()
            .flat_map(|locked| &locked.tracked)
            .map(String::as_str),
    );
    let Some(scan) = live::read(folder, &tracked, platform)? else {
        return Ok(());
    };
    let live = scan.content.to_tree(path::file_name(&shape.path));
    standing.untracked = scan.extras.iter().map(|extra| fs::slashed(extra)).collect();

    if live.is_empty() {
        standing.missing = true;
        return Ok(());
    }
    let has_moved_on = installed
        .zip(locked)
        .is_some_and(|(installed, locked)| installed.installed != locked.installed);
    let pulled = || {
        locked?.recognise(
            &has_moved_on.then(|| live::checked_out(folder, path::file_name(&shape.path)))??,
            platform,
        )
    };
    let recognised = locked
        .and_then(|locked| locked.recognise(&live, platform))
        .or_else(pulled);
    if recognised.is_none() && has_moved_on {
        standing
            .stale
            .get_or_insert_with(|| "it is behind what the lock builds".to_owned());
    }
    let Some(base) = recognised
        .or(base)
        .or_else(|| shape.recognise(&live, platform))
    else {
        standing.unknown_origin = true;
        return Ok(());
    };
    let edited = as_edited(&live, &base, platform);
    standing.unsaved = base
        .changes(&edited)
        .iter()
        .map(|change| change.path.to_owned())
        .collect();
    let is_restyled = |(file, content): &(&str, &File)| {
        base.get(file) == edited.get(file)
            && base
                .get(file)
                .is_some_and(|built| !built.same_bytes(content))
    };
    standing.restyled = live
        .iter()
        .filter(is_restyled)
        .map(|(file, _)| file.to_owned())
        .collect();
    Ok(())
}
