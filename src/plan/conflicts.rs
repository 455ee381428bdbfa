//! The record of a conflict under `.skills/conflicts`: what was being done, and the answers so far.
//!
//! A conflict is replayed, not paused. `resolve` plans the recorded operation again, with each
//! answer standing in for the merge that it settles.

pub mod previews;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Action, Item, Operation, Pin, Plan, UpstreamState};
use crate::Result;
use crate::base::document::{self, Versioned};
use crate::base::fs;
use crate::content::hunks;
use crate::content::merge::{Conflict, Side};
use crate::content::stack::EditConflict;
use crate::content::tree::{Digest, File, Mode};
use crate::harness::transaction::scratch;
use crate::harness::workspace::Workspace;
use crate::model::manifest::ManifestText;

const VERSION: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub struct ConflictRecord {
    version: u32,
    /// What was wanted and installed when the conflict arose. Once that changes, the record is obsolete.
    installed: Option<Digest>,
    /// The upstream of the entry, and of those that change with it.
    pub pins: BTreeMap<String, Pin>,
    #[serde(default)]
    pub operation: Operation,
    /// The manifest before and after the operation's own change to it.
    #[serde(default)]
    manifest_edit: Option<(String, String)>,
    /// The hunks that the user has been told of; `None` in a record that does not list them.
    #[serde(default)]
    pub shown: Option<BTreeSet<Digest>>,
    /// By hunk: whether upstream's side was taken.
    #[serde(default)]
    choices: BTreeMap<Digest, bool>,
    /// One choice for the whole entry, as release 0.1.0 stored it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    takes_upstream: Option<bool>,
    /// The user's side of these is to become rules once the conflict is settled.
    #[serde(default)]
    pub always_mine: AlwaysMine,
    /// By conflict: the mode of the answer in `NAME.answers/`, or none for a deletion.
    pub answers: BTreeMap<Digest, Option<Mode>>,
    /// The conflicts that are laid out in the work folder.
    pub open: Vec<Digest>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct AlwaysMine {
    pub frontmatter: BTreeMap<String, serde_json::Value>,
    pub exclude: Vec<String>,
}

impl ConflictRecord {
    pub fn of(workspace: &Workspace, plan: &Plan, item: &Item) -> Result<Self> {
        let group = plan
            .manifest
            .skills
            .get(&item.name)
            .and_then(|entry| entry.group.as_ref());
        let changes_with_it = |other: &&Item| {
            let is_mate = group.is_some()
                && plan
                    .manifest
                    .skills
                    .get(&other.name)
                    .and_then(|it| it.group.as_ref())
                    == group;
            other.name == item.name || is_mate || plan.text.is_some()
        };
        let pins = plan.items.iter().filter(changes_with_it);
        let manifest_edit = match &plan.text {
            Some(after) => Some((workspace.manifest_text()?.render(), after.render())),
            None => None,
        };
        Ok(Self {
            version: VERSION,
            installed: fingerprint(workspace, &item.name),
            pins: pins
                .filter_map(|other| Some((other.name.clone(), other.pin()?.clone())))
                .collect(),
            operation: item.operation.clone(),
            manifest_edit,
            shown: Some(
                item.conflicts()
                    .iter()
                    .flat_map(|conflict| hunks::keys(&conflict.sides))
                    .collect(),
            ),
            choices: BTreeMap::new(),
            takes_upstream: None,
            always_mine: AlwaysMine::default(),
            answers: Self::load(workspace, &item.name)?
                .map(|record| record.answers)
                .unwrap_or_default(),
            open: Vec::new(),
        })
    }

    /// `None` if there is no record, or it is obsolete or damaged: the conflict can be found again.
    pub fn load(workspace: &Workspace, name: &str) -> Result<Option<Self>> {
        Self::read(workspace, name, &part(workspace, name, "json"))
    }

    fn read(workspace: &Workspace, name: &str, path: &Path) -> Result<Option<Self>> {
        let Ok(Some(text)) = document::read_text(path) else {
            return Ok(None);
        };
        if let Ok(versioned) = document::parse_json::<Versioned>(&text, path.display()) {
            versioned.check(path.display(), VERSION)?;
        }
        let record = document::parse_json::<Self>(&text, path.display()).ok();
        Ok(record.filter(|record| record.installed == fingerprint(workspace, name)))
    }

    pub fn store(&self, workspace: &mut Workspace, name: &str) -> Result<()> {
        // On a new machine, a project's state folder gets its name only when the lock is taken.
        workspace.claim.hold()?;
        let path = part(workspace, name, "json");
        let (harness, lock) = workspace.claim.hold()?;
        scratch::write_file(harness, lock, &path, &File::plain(document::to_json(self)?))
    }

    /// The manifest as it is now, with the operation's own change made to it.
    pub fn edited_manifest(&self, workspace: &Workspace) -> Result<Option<ManifestText>> {
        let Some((before, after)) = &self.manifest_edit else {
            return Ok(None);
        };
        let mut text = workspace.manifest_text()?;
        text.revert(&ManifestText::new(after)?, &ManifestText::new(before)?);
        Ok(Some(text))
    }

    pub fn choose(&mut self, conflict: &Conflict, side: Side) {
        self.choices.extend(
            hunks::keys(conflict)
                .into_iter()
                .map(|hunk| (hunk, side == Side::Theirs)),
        );
    }

    /// The side that was chosen for every hunk of the conflict, if one was.
    pub fn choice(&self, conflict: &EditConflict) -> Option<Side> {
        // An unsaved edit may be newer than a choice that names no hunks, so it is not dropped by one.
        let blanket = self
            .takes_upstream
            .filter(|takes| !takes || conflict.patch.is_some());
        let chosen: BTreeSet<Option<bool>> = hunks::keys(&conflict.sides)
            .iter()
            .map(|hunk| self.choices.get(hunk).copied().or(blanket))
            .collect();
        match Vec::from_iter(chosen)[..] {
            [Some(true)] => Some(Side::Theirs),
            [Some(false)] => Some(Side::Ours),
            _ => None,
        }
    }

    fn operation_is_update(&self) -> bool {
        matches!(self.operation, Operation::Update)
    }

    fn is_in_progress(&self) -> bool {
        !self.open.is_empty() || !self.choices.is_empty() || self.takes_upstream.is_some()
    }
}

/// A file or folder of the record: `json`, `answers`, `work` or `earlier`.
pub fn part(workspace: &Workspace, name: &str, ending: &str) -> PathBuf {
    folder(workspace).join(format!("{name}.{ending}"))
}

fn folder(workspace: &Workspace) -> PathBuf {
    workspace.harness().state_dir().join("conflicts")
}

fn fingerprint(workspace: &Workspace, name: &str) -> Option<Digest> {
    let entry = workspace.manifest.skills.get(name)?;
    let wanted = (
        entry.source.as_typed(),
        &entry.reference,
        &entry.path,
        entry.hold,
    );
    let locked = workspace
        .lock
        .skills
        .get(name)
        .map(|locked| locked.upstream);
    let installed = workspace
        .state
        .installs
        .get(name)
        .map(|install| install.locked.upstream);
    let mut text = document::to_json(&(wanted, [locked, installed])).ok()?;
    // A conflict between two branches ends with their merge, if that is given up.
    if let Some(merge) = &workspace.merge {
        text.extend(merge.name().bytes());
    }
    Some(Digest::of(text))
}

fn recorded_names(workspace: &Workspace) -> Result<BTreeSet<String>> {
    let files = fs::children(&folder(workspace))?;
    Ok(files
        .iter()
        .filter_map(|(file, _)| file.strip_suffix(".json"))
        .map(str::to_owned)
        .collect())
}

/// The entries whose conflict is waiting.
pub fn pending(workspace: &Workspace) -> Result<BTreeSet<String>> {
    let mut names = recorded_names(workspace)?;
    names.retain(|name| matches!(ConflictRecord::load(workspace, name), Ok(Some(_))));
    Ok(names)
}

/// Records each conflict in `plan`, unless one of that entry's is being worked on.
pub fn remember(workspace: &mut Workspace, plan: &Plan) -> Result<()> {
    for item in plan
        .items
        .iter()
        .filter(|item| item.action() == Action::Conflict)
    {
        let new = ConflictRecord::of(workspace, plan, item)?;
        let record = match ConflictRecord::load(workspace, &item.name)? {
            Some(mut old)
                if old.is_in_progress()
                    && new.manifest_edit.is_none()
                    && new.operation_is_update() =>
            {
                if let Some(shown) = &mut old.shown {
                    shown.extend(new.shown.into_iter().flatten());
                }
                old
            }
            _ => new,
        };
        record.store(workspace, &item.name)?;
    }
    Ok(())
}

/// Drops the records of the conflicts that `plan`, now applied, has settled or found to be gone.
pub(super) fn forget_settled(workspace: &mut Workspace, plan: &Plan) -> Result<()> {
    let recorded = recorded_names(workspace)?;
    let went_through = |item: &&Item| !item.is_blocked() && item.action() != Action::Skipped;
    for item in plan
        .items
        .iter()
        .filter(|item| recorded.contains(&item.name))
        .filter(went_through)
    {
        let is_settled = ConflictRecord::load(workspace, &item.name)?.is_none_or(|record| {
            let pin = record.pins.get(&item.name);
            let was_checked =
                item.upstream != UpstreamState::Unchecked && record.operation_is_update();
            pin.is_none() || pin == item.pin() || was_checked
        });
        if is_settled {
            discard(workspace, &item.name)?;
        }
    }
    Ok(())
}

/// Drops the record. The work folder may hold typing that went unused, so it is set aside.
pub fn discard(workspace: &mut Workspace, name: &str) -> Result<()> {
    let [record, answers] = ["json", "answers"].map(|ending| part(workspace, name, ending));
    set_work_aside(workspace, name)?;
    let (harness, lock) = workspace.claim.hold()?;
    scratch::remove(harness, lock, &record)?;
    scratch::remove(harness, lock, &answers)
}

/// Moves the work folder to `NAME.earlier`. One that is there gets a number, so none is overwritten.
pub fn set_work_aside(workspace: &mut Workspace, name: &str) -> Result<()> {
    let [work, earlier] = ["work", "earlier"].map(|ending| part(workspace, name, ending));
    if !work.exists() {
        return Ok(());
    }
    let mut numbered = (1..).map(|number| part(workspace, name, &format!("earlier-{number}")));
    let free = numbered
        .find(|folder| !fs::exists(folder))
        .unwrap_or_default();
    let (harness, lock) = workspace.claim.hold()?;
    scratch::set_aside(harness, lock, &earlier, &free)?;
    scratch::set_aside(harness, lock, &work, &earlier)
}
