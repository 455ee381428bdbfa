//! `skills status`: how the live skills stand to the lock, without the network.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::parts::{self, Scope};
use crate::base::fs;
use crate::content::tree::SKILL_FILE;
use crate::entry::{Entries, EntryState, LiveState, Staleness};
use crate::harness::workspace::Workspace;
use crate::model::object_id::ObjectId;
use crate::model::source::Source;
use crate::plan::{self, BrokenLink, conflicts};
use crate::review::lint::Invocation;
use crate::source::git::Git;
use crate::{Error, Result};

#[derive(Debug)]
pub struct Status {
    pub skills: Vec<EntryStatus>,
    /// Skills in the skills folder that the manifest does not name.
    pub unmanaged: Vec<String>,
    pub broken_links: Vec<BrokenLink>,
}

#[derive(Debug, Default)]
pub struct EntryStatus {
    pub name: String,
    pub source: Option<Source>,
    pub location: String,
    pub commit: Option<ObjectId>,
    pub patches: usize,
    pub is_held: bool,
    pub is_orphaned: bool,
    pub has_conflict: bool,
    pub files: FileStatus,
    /// A plugin's skills, agents and commands.
    pub parts: Vec<PartStatus>,
    /// The installed plugin that Claude Code loads instead of this one.
    pub shadowed_by: Option<String>,
    /// Why the entry's files or patches could not be read.
    pub error: Option<Error>,
}

#[derive(Debug, serde::Serialize, schemars::JsonSchema)]
pub struct PartStatus {
    /// As `plugin:skill`.
    pub name: String,
    /// From the plugin's folder.
    pub path: String,
    pub unsaved: bool,
    pub manual_only: bool,
}

#[derive(Debug, Default)]
pub struct FileStatus {
    pub staleness: Option<Staleness>,
    pub is_missing: bool,
    pub is_unknown: bool,
    pub unsaved: Vec<String>,
    pub restyled: Vec<String>,
    pub set_aside: Vec<String>,
}

impl EntryStatus {
    /// What `--check` fails on.
    pub fn needs_attention(&self) -> bool {
        let files = &self.files;
        !files.unsaved.is_empty()
            || files.is_missing
            || files.staleness.is_some()
            || files.is_unknown
            || self.error.is_some()
    }
}

pub fn status(workspace: &Workspace, git: &Git, names: &[String]) -> Result<Status> {
    let manifest = &workspace.manifest;
    let scope = Scope::of(workspace, names)?;
    let mut subjects: BTreeSet<String> = manifest.select(&scope.names)?.into_iter().collect();
    if names.is_empty() && workspace.has_manifest() {
        subjects.extend(workspace.recorded_names().cloned());
    }
    let in_conflict = conflicts::pending(workspace)?;
    let offline = git.offline();
    let sources = workspace.sources(&offline);
    let entries = Entries::new(workspace, &sources, manifest);
    let skills = subjects
        .par_iter()
        .map(|name| of_entry(&entries.state(name), in_conflict.contains(name)))
        .map(|status| with_parts(workspace, &scope, status))
        .collect();
    let unmanaged = if names.is_empty() {
        unmanaged(workspace)?
    } else {
        Vec::new()
    };
    let mut broken_links = plan::broken_links(workspace)?;
    if !names.is_empty() {
        broken_links.retain(|link| subjects.contains(crate::base::path::file_name(&link.path)));
    }
    Ok(Status {
        skills,
        unmanaged,
        broken_links,
    })
}

/// The skills in the skills folder that belong to no entry.
pub fn unmanaged(workspace: &Workspace) -> Result<Vec<String>> {
    let manifest = &workspace.manifest;
    let wanted = manifest
        .skills
        .iter()
        .map(|(name, entry)| manifest.location(name, entry.dest.as_deref()));
    let installed = workspace
        .state
        .installs
        .values()
        .map(|install| install.location.clone());
    let taken: BTreeSet<String> = wanted.chain(installed).collect();
    let mut folders = fs::children(&workspace.harness().path(manifest.skills_dir()))?;
    folders.retain(|(name, folder)| {
        let location = manifest.location(name, None);
        let is_taken =
            taken.contains(&location) || taken.contains(&format!("{location}/{SKILL_FILE}"));
        !is_taken && folder.join(SKILL_FILE).is_file()
    });
    Ok(folders.into_iter().map(|(name, _)| name).collect())
}

fn of_entry(state: &EntryState, has_conflict: bool) -> EntryStatus {
    let (files, error) = match file_status(state) {
        Ok(files) => (files, None),
        Err(error) => (FileStatus::default(), Some(error)),
    };
    EntryStatus {
        name: state.name.clone(),
        source: state.wanted.map(|entry| entry.source.clone()),
        location: state.location.clone(),
        commit: state
            .locked
            .and_then(|locked| locked.origin.commit())
            .cloned(),
        patches: state
            .series()
            .map_or(0, |series| series.file_names().count()),
        is_held: state.wanted.is_some_and(|entry| entry.hold),
        is_orphaned: state.is_orphaned(),
        has_conflict,
        files,
        parts: Vec::new(),
        shadowed_by: None,
        error,
    }
}

fn with_parts(workspace: &Workspace, scope: &Scope, mut status: EntryStatus) -> EntryStatus {
    let Some((plugin, tree)) = parts::live_plugin(workspace, &status.name) else {
        return status;
    };
    let unsaved = &mut status.files.unsaved;
    unsaved.retain(|file| scope.holds(&status.name, file));
    for part in plugin
        .parts()
        .filter(|it| scope.holds(&status.name, &it.path))
    {
        let invocation = tree.text(&part.main_file()).map(Invocation::of);
        status.parts.push(PartStatus {
            name: plugin.label(part),
            path: part.path.clone(),
            unsaved: unsaved
                .iter()
                .any(|it| plugin.part_holding(it) == Some(part)),
            manual_only: invocation == Some(Invocation::ManualOnly),
        });
    }
    status.shadowed_by = workspace.harness().installed_plugin(plugin.name());
    status
}

fn file_status(state: &EntryState) -> Result<FileStatus> {
    let mut status = FileStatus {
        staleness: state.staleness()?,
        ..FileStatus::default()
    };
    if state.wanted.is_none() {
        return Ok(status);
    }
    let live = state.live()?;
    status.set_aside = live
        .files()
        .map(|files| files.set_aside.clone())
        .unwrap_or_default();
    match live {
        LiveState::Missing(_) => status.is_missing = true,
        LiveState::Unknown(_) => {
            status.is_unknown = status.staleness != Some(Staleness::NotInstalled)
        }
        LiveState::Known(edits) => {
            status.unsaved = edits.unsaved();
            status.restyled = edits.restyled();
        }
    }
    Ok(status)
}
