//! What a plan says about one entry.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Notice, Operation};
use crate::Error;
use crate::content::patch::FileStat;
use crate::content::rules::Suggestion;
use crate::content::stack::{EditConflict, Replay};
use crate::content::tree::Tree;
use crate::harness::transaction::Step;
use crate::model::license::License;
use crate::model::lock::Locked;
use crate::model::object_id::ObjectId;
use crate::model::origin::Pin;
use crate::model::origin::Revision;
use crate::model::source::Source;
use crate::model::state::Install;

#[derive(Clone, Debug)]
pub struct Item {
    pub name: String,
    /// `None` if neither the manifest nor the lock has the entry.
    pub source: Option<Source>,
    /// Where it lives, from the harness.
    pub location: String,
    pub operation: Operation,
    /// The upstream that was locked before.
    pub old_pin: Option<Pin>,
    pub old_license: Option<License>,
    pub upstream: UpstreamState,
    /// `None` if nothing had to be built.
    pub build: Option<Build>,
    pub outcome: Outcome,
    pub notices: Vec<Notice>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum UpstreamState {
    /// Upstream was not asked for its latest.
    #[default]
    Unchecked,
    Checked,
    /// With the files of the update that waits.
    Held(Vec<FileStat>),
    Orphaned,
}

/// An entry built on the upstream that was chosen for it.
#[derive(Clone, Debug)]
pub struct Build {
    pub pin: Pin,
    pub is_file: bool,
    pub license: Option<License>,
    /// `None` for a new entry, or if the locked version cannot be had.
    pub old: Option<Version>,
    pub new: Version,
    /// What upstream changed since the lock.
    pub files: Vec<FileStat>,
    pub replay: Replay,
}

#[derive(Clone, Debug, Default)]
pub struct Version {
    pub upstream: Tree,
    /// With rules and patches. If a patch conflicts, both versions have the rules alone.
    pub built: Tree,
}

#[derive(Clone, Debug)]
pub enum Outcome {
    Unchanged,
    Change(Box<Change>),
    /// The conflicts are in the build's replay.
    Conflict,
    Deferred(Deferral),
    Failed(Error),
}

impl From<Error> for Outcome {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Deferral {
    UnknownOrigin,
    /// Another member of its group cannot update, or the user did not select it.
    Skipped,
}

#[derive(Clone, Debug, Default)]
pub struct Change {
    /// [`Action::Current`] if only this machine's own records change.
    pub action: Action,
    /// What `save`, `drop` or `restore` changes.
    pub files: Vec<FileStat>,
    /// The files that hold unsaved edits afterwards.
    pub unsaved: Vec<String>,
    /// Rules that could stand in for a saved edit.
    pub suggestions: Vec<Suggestion>,
    pub old_live: Option<Tree>,
    pub new_live: Option<Tree>,
    pub(super) effect: Effect,
}

/// What applying a change writes.
#[derive(Clone, Debug, Default)]
pub(super) struct Effect {
    pub steps: Vec<Step>,
    pub records: RecordChange,
    /// Trees to store, as the bases of later merges.
    pub bases: Vec<Tree>,
    /// Keys of the manifest entry to rewrite; null takes one out.
    pub rewrites: Vec<(&'static str, serde_json::Value)>,
}

/// What becomes of the entry in the lock and in the install record.
#[derive(Clone, Debug, Default)]
pub(super) enum RecordChange {
    #[default]
    Keep,
    Remove,
    Write(Box<(Locked, Install)>),
}

impl RecordChange {
    /// Where the entry is installed afterwards.
    pub fn location(&self) -> Option<&str> {
        match self {
            Self::Write(records) => Some(&records.1.location),
            _ => None,
        }
    }
}

/// An item in one word.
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

impl Item {
    pub fn action(&self) -> Action {
        match (&self.outcome, &self.upstream) {
            (Outcome::Failed(_), _) => Action::Failed,
            (Outcome::Conflict, _) => Action::Conflict,
            (Outcome::Deferred(Deferral::UnknownOrigin), _) => Action::Unknown,
            (Outcome::Deferred(Deferral::Skipped), _) => Action::Skipped,
            (_, UpstreamState::Held(_)) => Action::Held,
            (_, UpstreamState::Orphaned) => Action::Orphaned,
            (Outcome::Unchanged, _) => Action::Current,
            (Outcome::Change(change), _) => change.action,
        }
    }

    pub fn change(&self) -> Option<&Change> {
        match &self.outcome {
            Outcome::Change(change) => Some(change),
            _ => None,
        }
    }

    pub fn error(&self) -> Option<&Error> {
        match &self.outcome {
            Outcome::Failed(error) => Some(error),
            _ => None,
        }
    }

    /// What happens to its patches and edits, unless it is left alone.
    pub fn replay(&self) -> Option<&Replay> {
        match self.outcome {
            Outcome::Deferred(Deferral::UnknownOrigin) => None,
            _ => self.build.as_ref().map(|build| &build.replay),
        }
    }

    pub fn conflicts(&self) -> &[EditConflict] {
        match (&self.outcome, &self.build) {
            (Outcome::Conflict, Some(build)) => &build.replay.conflicts,
            _ => &[],
        }
    }

    /// The files that hold unsaved edits after the change.
    pub fn unsaved(&self) -> &[String] {
        self.change().map_or(&[], |change| &change.unsaved)
    }

    /// The upstream that the entry is built on, or would be without its conflict.
    pub fn pin(&self) -> Option<&Pin> {
        self.replay()?;
        self.build.as_ref().map(|build| &build.pin)
    }

    /// The upstream that the entry has once the plan is applied.
    pub fn pin_after(&self) -> Option<&Pin> {
        self.pin().or(self.old_pin.as_ref())
    }

    pub fn is_whole(&self) -> bool {
        self.pin_after()
            .is_some_and(|pin| pin.origin.whole.is_some())
    }

    /// The licence of the upstream that it is built on.
    pub fn license(&self) -> Option<&License> {
        let built = self.build.as_ref().and_then(|build| build.license.as_ref());
        built.or(self.old_license.as_ref())
    }

    pub fn old_commit(&self) -> Option<&ObjectId> {
        self.old_revision()?.commit()
    }

    pub fn new_commit(&self) -> Option<&ObjectId> {
        self.new_revision()?.commit()
    }

    pub fn old_revision(&self) -> Option<&Revision> {
        Some(&self.old_pin.as_ref()?.origin.revision)
    }

    pub fn new_revision(&self) -> Option<&Revision> {
        match self.action() {
            Action::Remove | Action::Keep => None,
            _ => Some(&self.pin_after()?.origin.revision),
        }
    }

    /// What upstream changed; for `save`, `drop` and `restore`, what the command changes.
    pub fn files(&self) -> &[FileStat] {
        match (&self.upstream, self.change(), &self.build) {
            (UpstreamState::Held(waiting), ..) => waiting,
            (_, Some(change), _) if !change.files.is_empty() => &change.files,
            (.., Some(build)) => &build.files,
            _ => &[],
        }
    }

    /// Whether upstream has changed the files of an entry that was locked, applied or not.
    pub fn has_update(&self) -> bool {
        let is_waiting = matches!(&self.upstream, UpstreamState::Held(files) if !files.is_empty());
        let is_built = self
            .build
            .as_ref()
            .is_some_and(|build| !build.files.is_empty());
        self.old_pin.is_some() && (is_waiting || is_built)
    }

    /// Whether applying the plan changes this entry's files, patches or lock.
    pub fn has_changes(&self) -> bool {
        self.change()
            .is_some_and(|change| change.action != Action::Current)
    }

    /// Whether it has an update that neither this plan applies nor the user has put on hold.
    pub fn is_left_behind(&self) -> bool {
        matches!(self.outcome, Outcome::Deferred(_)) && self.has_update()
    }

    pub fn is_blocked(&self) -> bool {
        matches!(self.outcome, Outcome::Conflict | Outcome::Failed(_))
    }

    /// Its lock entry afterwards, if the plan writes one.
    pub fn locked(&self) -> Option<&Locked> {
        match &self.change()?.effect.records {
            RecordChange::Write(records) => Some(&records.0),
            _ => None,
        }
    }

    pub(super) fn skip(&mut self, why: Notice) {
        self.outcome = Outcome::Deferred(Deferral::Skipped);
        self.notices.push(why);
    }
}
