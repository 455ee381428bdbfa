//! What a plan says about one entry.

use schemars::JsonSchema;
use serde::Serialize;

use super::Pin;
use crate::Error;
use crate::content::merge::{Conflict, ConflictKind, Note};
use crate::content::patch::{FileStat, Patch};
use crate::content::rules::Suggestion;
use crate::content::tree::{Digest, Tree};
use crate::harness::transaction::Step;
use crate::model::lock::Locked;
use crate::model::state::Install;
use crate::review::lint::Finding;
use crate::review::risk::Risk;
use crate::source::git::ObjectId;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    /// Nothing to do.
    #[default]
    Current,
    /// It enters the lock.
    Add,
    /// An existing folder enters the lock.
    Adopt,
    /// Its folder was missing.
    Install,
    /// Upstream changed.
    Update,
    /// Upstream moved or renamed it.
    Move,
    /// The lock, a rule or a patch changed.
    Refresh,
    Save,
    Drop,
    Restore,
    Remove,
    /// It leaves the lock, and its folder stays.
    Keep,
    Held,
    /// It is gone upstream, and stays as it is.
    Orphaned,
    /// Its folder was not installed here and differs from what the lock builds, so it is left alone.
    Unknown,
    /// Its update is put off: another member of its group cannot update, or it was not selected.
    Skipped,
    Conflict,
    Failed,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Item {
    pub name: String,
    pub action: Action,
    pub source: String,
    /// Within the source.
    pub path: String,
    /// Where it lives, from the harness.
    pub location: String,
    pub from: Option<ObjectId>,
    pub to: Option<ObjectId>,
    /// What upstream changed; for `save`, `drop` and `restore`, what the command changes.
    pub files: Vec<FileStat>,
    pub patches: Vec<PatchReport>,
    /// The files that hold unsaved edits afterwards.
    pub unsaved: Vec<String>,
    /// Merges that were finer than git's line merge.
    pub merges: Vec<Note>,
    pub conflicts: Vec<ConflictReport>,
    pub risks: Vec<Risk>,
    /// Lint findings that this change brings in.
    pub findings: Vec<Finding>,
    /// Rules that could stand in for a saved edit.
    pub suggestions: Vec<Suggestion>,
    pub notes: Vec<String>,
    pub error: Option<Error>,
    #[serde(skip)]
    pub trees: Trees,
    /// The upstream that the entry is built on afterwards, or would be without its conflict.
    #[serde(skip)]
    pub pin: Option<Pin>,
    /// Upstream was asked for its latest.
    #[serde(skip)]
    pub is_checked: bool,
    #[serde(skip)]
    pub(super) effect: Option<Effect>,
}

/// The versions that planning worked with, for showing. An entry with nothing to do has none.
#[derive(Clone, Debug, Default)]
pub struct Trees {
    pub old_upstream: Option<Tree>,
    pub new_upstream: Option<Tree>,
    /// Upstream with rules and patches. On a conflict, `new_built` has the rules alone.
    pub old_built: Option<Tree>,
    pub new_built: Option<Tree>,
    pub old_live: Option<Tree>,
    pub new_live: Option<Tree>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PatchReport {
    pub file: String,
    pub reason: String,
    pub fate: Fate,
}

impl PatchReport {
    pub(super) fn new(patch: &Patch, fate: Fate) -> Self {
        Self {
            file: patch.file_name().to_owned(),
            reason: patch.reason().to_owned(),
            fate,
        }
    }

    pub fn title(&self) -> &str {
        self.reason.lines().next().unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Fate {
    Replayed,
    /// Upstream or a rule now makes the same change, or a resolution took upstream's side.
    Retired,
    Conflict,
    /// It follows a patch that conflicts.
    Waiting,
    Saved,
    Dropped,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ConflictReport {
    pub file: String,
    pub kind: ConflictKind,
    /// The patch that conflicts; none for an unsaved edit.
    pub patch: Option<String>,
    pub reason: Option<String>,
    #[serde(skip)]
    pub sides: Conflict,
}

impl ConflictReport {
    pub(super) fn new(sides: Conflict, patch: Option<&Patch>) -> Self {
        let (name, reason) = patch
            .map(|patch| (patch.file_name().to_owned(), patch.reason().to_owned()))
            .unzip();
        Self {
            file: sides.path.clone(),
            kind: sides.kind,
            patch: name,
            reason,
            sides,
        }
    }
}

/// What applying an item does.
#[derive(Clone, Debug, Default)]
pub(super) struct Effect {
    pub steps: Vec<Step>,
    /// `None` takes the entry out of the lock and the state.
    pub install: Option<Install>,
    /// What to record as installed here, if that is not what the lock builds.
    pub stale: Option<Digest>,
    pub bases: Vec<Tree>,
    /// Keys of the manifest entry to rewrite.
    pub rewrites: Vec<(&'static str, String)>,
    /// Whether anything changes besides this machine's own records.
    pub is_visible: bool,
}

impl Item {
    /// Whether applying the plan changes this entry's files, patches or lock.
    pub fn has_changes(&self) -> bool {
        self.effect.as_ref().is_some_and(|effect| effect.is_visible)
    }

    /// Whether it has an update that neither this plan applies nor the user has put on hold.
    pub fn is_left_behind(&self) -> bool {
        matches!(self.action, Action::Unknown | Action::Skipped) && !self.files.is_empty()
    }

    pub fn is_blocked(&self) -> bool {
        matches!(self.action, Action::Conflict | Action::Failed)
    }

    /// Its lock entry afterwards, if the plan gives it one.
    pub fn locked(&self) -> Option<&Locked> {
        Some(&self.effect.as_ref()?.install.as_ref()?.locked)
    }

    pub fn fail(&mut self, error: Error) {
        (self.action, self.effect, self.error) = (Action::Failed, None, Some(error));
    }

    pub(super) fn skip(&mut self, why: String) {
        (self.action, self.effect) = (Action::Skipped, None);
        self.notes.push(why);
    }
}
