//! Puts each skill in one of the script's states.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::inventory::Row;
use super::shown::Shown;
use super::{flag, hash, import};
use crate::base::error::ErrorKind;
use crate::base::fs;
use crate::base::path;
use crate::base::text::shell_word;
use crate::content::patch;
use crate::content::tree::{Digest, Tree};
use crate::harness::live::{self, Tracked, as_edited};
use crate::harness::workspace::Workspace;
use crate::model::lock::Locked;
use crate::model::manifest::Entry;
use crate::plan::{Action, Item, Pin};
use crate::source::git::without_credentials;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum State {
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

impl State {
    pub fn is_unresolved(self) -> bool {
        matches!(
            self,
            Self::RefreshNeeded | Self::UpstreamMissing | Self::BadDest
        )
    }
}

impl std::fmt::Display for State {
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
pub struct Standing {
    pub name: String,
    pub source: String,
    pub state: State,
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
    pub shown: Shown,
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
    [&error.message]
        .into_iter()
        .chain(error.hints.first())
        .map(String::as_str)
        .collect::<Vec<_>>()
        .join(" - ")
}

fn failure(error: &Error) -> (State, String) {
    let state = if error.kind == ErrorKind::Unreachable {
        State::RefreshNeeded
    } else {
        State::UpstreamMissing
    };
    (state, explained(error))
}

fn absence(
    workspace: &Workspace,
    name: &str,
    location: &str,
    is_new: bool,
    rebuild: &str,
) -> (State, String) {
    let folder = workspace.harness().path(location);
    match is_new {
        _ if fs::exists(&folder) => (
            State::NotVendored,
            format!("{} is not a directory", folder.display()),
        ),
        true => (
            State::Unvendored,
            format!("--apply {} writes {}", shell_word(name), folder.display()),
        ),
        false => (
            State::NotVendored,
            format!("no {} - {rebuild}", folder.display()),
        ),
    }
}

/// A row that the harness does not manage.
pub fn of_row(workspace: &Workspace, row: &Row, unplaced: Option<&Error>) -> Standing {
    let location = import::destination(workspace, row)
        .map(|dest| workspace.manifest.location(&row.name, dest.as_deref()));
    let folder = location
        .as_ref()
        .ok()
        .map(|location| workspace.harness().path(location));
    let (state, detail) = match (&location, unplaced) {
        (Err(error), _) => (State::BadDest, explained(error)),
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
    Standing {
        name: row.name.clone(),
        source: row
            .entry()
            .map(|entry| without_credentials(&entry.source))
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
pub fn of_item(workspace: &Workspace, item: &Item, is_new: bool) -> Standing {
    let is_flagged = flag::is_set_in(&workspace.harness().path(&item.location));
    let mut standing = Standing {
        name: item.name.clone(),
        source: item.source.clone(),
        state: State::Identical,
        detail: String::new(),
        regime: is_flagged.then_some(Regime::Unresolvable),
        has_dest: workspace
            .manifest
            .skills
            .get(&item.name)
            .is_some_and(|entry| entry.dest.is_some()),
        drift: String::new(),
        pin: item
            .pin
            .clone()
            .or_else(|| workspace.lock.skills.get(&item.name).map(locked_pin)),
    };
    (standing.state, standing.detail) =
        judge(workspace, item, is_new, &mut standing).unwrap_or_else(|error| failure(&error));
    standing
}

fn locked_pin(locked: &Locked) -> Pin {
    Pin {
        origin: locked.origin(),
        path: locked.path_in_source().to_owned(),
        sha256: Some(locked.upstream),
    }
}

fn judge(
    workspace: &Workspace,
    item: &Item,
    is_new: bool,
    standing: &mut Standing,
) -> Result<(State, String)> {
    let (harness, locked, name) = (
        workspace.harness(),
        workspace.lock.skills.get(&item.name),
        shell_word(&item.name),
    );
    let (folder, platform) = (harness.path(&item.location), harness.platform());
    let absent = || {
        let rebuild = format!("`skills install {name}` rebuilds it");
        absence(
            workspace,
            &item.name,
            &item.location,
            is_new || locked.is_none(),
            &rebuild,
        )
    };
    if folder.is_file() && locked.is_some_and(|locked| !locked.file) {
        return Ok(absent());
    }
    match (&item.error, item.action) {
        (Some(error), _) => return Err(error.clone()),
        (_, Action::Orphaned) => return Ok((State::UpstreamMissing, item.notes.join("; "))),
        _ => {}
    }
    // A plan holds no trees for an entry with nothing to do, and then the store has them.
    let known = |planned: &Option<Tree>, digest: Option<Digest>| {
        planned.clone().or_else(|| workspace.store.get(digest?))
    };
    let base = known(
        &item.trees.old_upstream,
        locked.map(|locked| locked.upstream),
    );
    let lost = || {
        Error::failed("this machine has lost its base")
            .hint(format!("`skills sync {name}` mends that"))
    };
    let upstream = item
        .trees
        .new_upstream
        .as_ref()
        .or(base.as_ref())
        .ok_or_else(lost)?;
    let built = known(&item.trees.old_built, locked.map(|locked| locked.installed))
        .unwrap_or_else(|| upstream.clone());
    let Some(scan) = live::read(&folder, &Tracked::of([upstream, &built]), platform)? else {
        return Ok(absent());
    };
    let live = scan.content.to_tree(path::file_name(&item.path));

    let against = |tree: &Tree| {
        let tree = flag::hidden(tree, upstream);
        (
            as_edited(&flag::hidden(&live, upstream), &tree, platform),
            tree,
        )
    };
    let ((drifted, bare), (edited, built)) = (against(upstream), against(&built));
    standing.drift = String::from_utf8_lossy(&patch::unified(&bare, &drifted, "")?).into_owned();
    standing.regime = standing.regime.map(|_| {
        if flag::is_set(upstream) {
            Regime::Upstream
        } else {
            Regime::Local
        }
    });

    let lines = format!(
        "{} diff lines",
        standing
            .drift
            .lines()
            .filter(|line| !line.is_empty())
            .count()
    );
    let has_patch = !workspace.series(&item.name)?.patches.is_empty();
    let rewrites_live = item.trees.new_live.is_some() && item.trees.new_live != item.trees.old_live;
    let moved = || match base.as_ref().filter(|base| *base != upstream) {
        Some(base) => format!(
            "upstream {} -> {}, {lines}",
            hash::of(base),
            hash::of(upstream)
        ),
        None => format!("{lines}, not at what the lock builds"),
    };
    Ok(match item.action {
        Action::Unknown => (
            State::Unsnapshotted,
            format!("{lines}, {}", item.notes.join("; ")),
        ),
        Action::Held if !item.files.is_empty() => (State::Held, item.notes.join("; ")),
        Action::Conflict => (
            State::UpstreamChanged,
            format!("{}, conflicts with a local edit", moved()),
        ),
        Action::Update | Action::Move | Action::Skipped => {
            let ours = if item.unsaved.is_empty() && !has_patch {
                " to take"
            } else {
                ", local edits are carried"
            };
            (State::UpstreamChanged, moved() + ours)
        }
        _ if rewrites_live => (State::UpstreamChanged, moved()),
        _ if edited == built && drifted == bare => (State::Identical, String::new()),
        _ if edited == built => (State::LocalOnly, format!("{lines}, all of them saved")),
        _ if has_patch => (
            State::PatchStale,
            format!("{lines}, not those in its patch - run --snapshot {name}"),
        ),
        _ => (
            State::Unsnapshotted,
            format!("{lines} in no patch - run --snapshot {name}"),
        ),
    })
}
