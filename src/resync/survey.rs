//! Puts each skill in one of the script's states.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::inventory::Row;
use super::shown::ReviewedPins;
use super::{flag, hash, import};
use crate::Hint;
use crate::base::error::ErrorKind;
use crate::base::fs;
use crate::base::path;
use crate::base::text::shell_word;
use crate::content::patch;
use crate::content::secrets;
use crate::content::tree::Tree;
use crate::entry::{Edits, EntryState, LiveState};
use crate::harness::live::as_edited;
use crate::harness::workspace::Workspace;
use crate::model::manifest::Entry;
use crate::plan::{Action, Item, Pin};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RowState {
    RefreshNeeded,
    UpstreamMissing,
    BadDest,
    Unvendored,
    NotVendored,
    UpstreamChanged,
    /// Upstream changed, and the manifest says to leave it.
    Held,
    Identical,
    Unsnapshotted,
    PatchStale,
    LocalOnly,
}

impl RowState {
    pub fn is_unresolved(self) -> bool {
        matches!(
            self,
            Self::RefreshNeeded | Self::UpstreamMissing | Self::BadDest
        )
    }
}

impl std::fmt::Display for RowState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// Who set a live skill's flag.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Regime {
    Local,
    Upstream,
    Unresolvable,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RowStatus {
    pub name: String,
    pub source: String,
    pub state: RowState,
    pub detail: String,
    /// `None` if the model may invoke it.
    pub regime: Option<Regime>,
    pub has_dest: bool,
    /// From upstream to the live files, in git's format.
    #[serde(skip)]
    pub drift: String,
    /// The upstream version that it was compared with.
    #[serde(skip)]
    pub pin: Option<Pin>,
}

/// An inventory's rows, and why some are not in the lock.
#[derive(Debug, Default)]
pub struct Rows {
    pub rows: Vec<Row>,
    pub unplaced: BTreeMap<String, Error>,
    /// The rows that wait to be applied, and the version that each would get.
    pub waiting: BTreeMap<String, (Entry, Pin)>,
    pub shown: ReviewedPins,
}

impl Rows {
    pub fn get(&self, name: &str) -> Option<&Row> {
        self.rows.iter().find(|row| row.name == name)
    }

    /// In the inventory's order, then whatever else the manifest has.
    pub fn names(&self, workspace: &Workspace) -> Vec<String> {
        let listed: BTreeSet<&String> = self.rows.iter().map(|row| &row.name).collect();
        let others = workspace
            .manifest
            .skills
            .keys()
            .filter(|name| !listed.contains(name));
        self.rows
            .iter()
            .map(|row| &row.name)
            .chain(others)
            .cloned()
            .collect()
    }
}

/// The cause and the first thing to do about it, on one line.
pub fn explained(error: &Error) -> String {
    match error.hints.first() {
        Some(hint) => format!("{error} - {hint}"),
        None => error.to_string(),
    }
}

fn failure(error: &Error) -> (RowState, String) {
    let state = if error.kind == ErrorKind::Unreachable {
        RowState::RefreshNeeded
    } else {
        RowState::UpstreamMissing
    };
    (state, explained(error))
}

fn absence(
    workspace: &Workspace,
    name: &str,
    location: &str,
    is_new: bool,
    rebuild: &str,
) -> (RowState, String) {
    let folder = workspace.harness().path(location);
    match is_new {
        _ if fs::exists(&folder) => (
            RowState::NotVendored,
            format!("{} is not a directory", folder.display()),
        ),
        true => (
            RowState::Unvendored,
            format!("--apply {} writes {}", shell_word(name), folder.display()),
        ),
        false => (
            RowState::NotVendored,
            format!("no {} - {rebuild}", folder.display()),
        ),
    }
}

/// A row that the harness does not manage.
pub fn of_row(workspace: &Workspace, row: &Row, unplaced: Option<&Error>) -> RowStatus {
    let location = import::destination(workspace, row)
        .map(|dest| workspace.manifest.location(&row.name, dest.as_deref()));
    let folder = location
        .as_ref()
        .ok()
        .map(|location| workspace.harness().path(location));
    let (state, detail) = match (&location, unplaced) {
        (Err(error), _) => (RowState::BadDest, explained(error)),
        (_, Some(error))
            if folder
                .as_ref()
                .is_some_and(|it| it.is_dir() || !fs::exists(it)) =>
        {
            failure(error)
        }
        (Ok(location), _) => absence(
            workspace,
            &row.name,
            location,
            row.baseline.is_none(),
            "`skills import` and `skills install` rebuild it",
        ),
    };
    RowStatus {
        name: row.name.clone(),
        source: row
            .entry()
            .map(|entry| entry.source.to_string())
            .unwrap_or_default(),
        regime: folder
            .is_some_and(|folder| flag::is_set_in(&folder))
            .then_some(Regime::Unresolvable),
        has_dest: row.dest.is_some(),
        drift: String::new(),
        pin: None,
        state,
        detail,
    }
}

/// An entry, from what a plan to update it would do. `is_new` says that its row was never vendored.
pub fn of_item(entry: &EntryState, item: &Item, is_new: bool, notes: &str) -> RowStatus {
    let is_flagged = flag::is_set_in(&entry.harness().path(&item.location));
    let mut status = RowStatus {
        name: item.name.clone(),
        source: item.source.as_deref().unwrap_or_default().to_owned(),
        state: RowState::Identical,
        detail: String::new(),
        regime: is_flagged.then_some(Regime::Unresolvable),
        has_dest: entry.wanted.is_some_and(|entry| entry.dest.is_some()),
        drift: String::new(),
        pin: item.pin().or(item.old_pin.as_ref()).cloned(),
    };
    (status.state, status.detail) =
        judge(entry, item, is_new, notes, &mut status).unwrap_or_else(|error| failure(&error));
    status
}

fn judge(
    entry: &EntryState,
    item: &Item,
    is_new: bool,
    notes: &str,
    status: &mut RowStatus,
) -> Result<(RowState, String)> {
    let name = shell_word(&item.name);
    let absent = || {
        let rebuild = Hint::run(&["install", &item.name], "rebuilds it").to_string();
        absence(
            entry.workspace(),
            &item.name,
            &item.location,
            is_new || entry.locked.is_none(),
            &rebuild,
        )
    };
    if entry.harness().path(&item.location).is_file()
        && entry.locked.is_some_and(|locked| !locked.is_file)
    {
        return Ok(absent());
    }
    match (item.error(), item.action()) {
        (Some(error), _) => return Err(error.clone()),
        (_, Action::Orphaned) => return Ok((RowState::UpstreamMissing, notes.to_owned())),
        _ => {}
    }
    let base = entry.upstream().ok();
    let upstream = match &item.build {
        Some(build) => &build.new.upstream,
        None => entry.upstream()?,
    };
    let (files, is_edited) = match entry.live()? {
        LiveState::Missing(_) => return Ok(absent()),
        LiveState::Unknown(files) => (files, true),
        LiveState::Known(edits) => (&edits.files, is_edited_beyond_flag(edits, upstream)),
    };
    let file_name = path::file_name(status.pin.as_ref().map_or("", |pin| &pin.path));
    let live = files
        .including(upstream.paths())?
        .content
        .to_tree(file_name);
    let bare = flag::hidden(upstream, upstream);
    let drifted = as_edited(&flag::hidden(&live, upstream), &bare, files.platform);
    let shown = secrets::redact_tree(&drifted, &[upstream]);
    status.drift = String::from_utf8_lossy(&patch::unified(&bare, &shown, "")?).into_owned();
    let regime = if flag::is_set(upstream) {
        Regime::Upstream
    } else {
        Regime::Local
    };
    status.regime = status.regime.map(|_| regime);

    let lines = format!(
        "{} diff lines",
        status.drift.lines().filter(|line| !line.is_empty()).count()
    );
    let has_patch = entry.series()?.file_names().next().is_some();
    let rewrites_live = item
        .change()
        .is_some_and(|change| change.new_live != change.old_live);
    let moved = || match base.filter(|base| *base != upstream) {
        Some(base) => format!(
            "upstream {} -> {}, {lines}",
            hash::of(base),
            hash::of(upstream)
        ),
        None => format!("{lines}, not at what the lock builds"),
    };
    Ok(match item.action() {
        Action::Unknown => (RowState::Unsnapshotted, format!("{lines}, {notes}")),
        Action::Held if item.has_update() => (RowState::Held, notes.to_owned()),
        Action::Conflict => (
            RowState::UpstreamChanged,
            format!("{}, conflicts with a local edit", moved()),
        ),
        Action::Update | Action::Move | Action::Skipped => {
            let ours = if is_edited || has_patch {
                ", local edits are carried"
            } else {
                " to take"
            };
            (RowState::UpstreamChanged, moved() + ours)
        }
        _ if rewrites_live => (RowState::UpstreamChanged, moved()),
        _ if !is_edited && drifted == bare => (RowState::Identical, String::new()),
        _ if !is_edited => (RowState::LocalOnly, format!("{lines}, all of them saved")),
        _ if has_patch => (
            RowState::PatchStale,
            format!("{lines}, not those in its patch - run --snapshot {name}"),
        ),
        _ => (
            RowState::Unsnapshotted,
            format!("{lines} in no patch - run --snapshot {name}"),
        ),
    })
}

/// To the script, a flag that upstream does not set is a setting and no edit.
fn is_edited_beyond_flag(edits: &Edits, upstream: &Tree) -> bool {
    let base = flag::hidden(&edits.base.tree, upstream);
    as_edited(
        &flag::hidden(&edits.live, upstream),
        &base,
        edits.files.platform,
    ) != base
}
