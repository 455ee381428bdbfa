//! A plan as `--json` prints it.

use schemars::JsonSchema;
use serde::Serialize;
use skillsync::Error;
use skillsync::content::merge::{ConflictKind, Note, Reason};
use skillsync::content::patch::FileStat;
use skillsync::content::rules::Suggestion;
use skillsync::content::stack::{EditConflict, Fate, PatchFate};
use skillsync::model::object_id::ObjectId;
use skillsync::plan::{Action, Item, LinkChange, Notice};
use skillsync::review::assess::Assessment;
use skillsync::review::lint::Finding;
use skillsync::review::risk::Risk;

use super::ui::Ui;
use super::wording;

/// What a command that writes did or, in a dry run, would do.
#[derive(Default, Serialize, JsonSchema)]
pub struct PlanDocument {
    /// Whether anything was written.
    pub applied: bool,
    /// How many entries have changes that can be applied.
    pub changes: usize,
    pub skills: Vec<ItemDocument>,
    pub links: Vec<LinkChange>,
    /// What the sources have gained since the last sync.
    pub news: Vec<Notice>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Item")]
pub struct ItemDocument {
    name: String,
    action: Action,
    source: String,
    /// Within the source.
    path: String,
    /// The path before a move.
    old_path: Option<String>,
    /// Where it lives, from the harness.
    location: String,
    from: Option<ObjectId>,
    to: Option<ObjectId>,
    /// An SPDX expression, the author's own words, `unknown` or `none`.
    license: Option<String>,
    /// What upstream changed; for `save`, `drop` and `restore`, what the command changes.
    files: Vec<FileStat>,
    patches: Vec<PatchDocument>,
    /// The files that hold unsaved edits afterwards.
    unsaved: Vec<String>,
    /// Merges that were finer than git's line merge.
    merges: Vec<Note>,
    conflicts: Vec<ConflictDocument>,
    /// The conflicts that `resolve` settled.
    settled: Vec<ConflictDocument>,
    risks: Vec<Risk>,
    /// Lint findings that this change brings in.
    findings: Vec<Finding>,
    /// Rules that could stand in for a saved edit.
    suggestions: Vec<Suggestion>,
    notes: Vec<String>,
    /// The notes as data.
    notices: Vec<Notice>,
    error: Option<Error>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "PatchReport")]
struct PatchDocument {
    file: String,
    reason: String,
    fate: FateDocument,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "Fate")]
enum FateDocument {
    Replayed,
    /// Upstream or a rule now makes the same change, or a resolution took upstream's side.
    Retired,
    Conflict,
    /// It follows a patch that conflicts.
    Waiting,
    Saved,
    Dropped,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ConflictReport")]
pub struct ConflictDocument {
    file: String,
    kind: ConflictKind,
    /// The patch that conflicts; none for an unsaved edit.
    patch: Option<String>,
    reason: Option<String>,
    /// Why the check refused a merge. Empty if the edits simply overlap.
    refusals: Vec<Reason>,
}

impl ItemDocument {
    pub fn new(ui: &Ui, item: &Item, assessment: Assessment) -> Self {
        let replay = item.replay().cloned().unwrap_or_default();
        let old_path = item.old_pin.as_ref().map(|pin| pin.path.clone());
        let path = item
            .build
            .as_ref()
            .map(|build| build.pin.path.clone())
            .or(old_path.clone())
            .unwrap_or_default();
        Self {
            name: item.name.clone(),
            action: item.action(),
            source: item.source.as_deref().unwrap_or_default().to_owned(),
            old_path: old_path.filter(|old| *old != path),
            path,
            location: item.location.clone(),
            from: item.old_commit().cloned(),
            to: item.new_commit().cloned(),
            license: item.license().map(|license| license.name.clone()),
            files: item.files().to_vec(),
            patches: replay
                .patches
                .into_iter()
                .map(PatchDocument::from)
                .collect(),
            unsaved: item.unsaved().to_vec(),
            merges: replay.merges,
            conflicts: item
                .conflicts()
                .iter()
                .map(ConflictDocument::from)
                .collect(),
            settled: replay.settled.iter().map(ConflictDocument::from).collect(),
            risks: assessment.risks,
            findings: assessment.findings,
            suggestions: item
                .change()
                .map(|change| change.suggestions.clone())
                .unwrap_or_default(),
            notes: item
                .notices
                .iter()
                .map(|notice| wording::notice(ui, &item.name, notice))
                .collect(),
            notices: item.notices.clone(),
            error: item.error().map(|error| ui.for_this_harness(error.clone())),
        }
    }
}

impl From<PatchFate> for PatchDocument {
    fn from(PatchFate { file, reason, fate }: PatchFate) -> Self {
        let fate = match fate {
            Fate::Replayed => FateDocument::Replayed,
            Fate::Absorbed | Fate::Needless | Fate::Discarded => FateDocument::Retired,
            Fate::Conflict => FateDocument::Conflict,
            Fate::Waiting => FateDocument::Waiting,
            Fate::Saved => FateDocument::Saved,
            Fate::Dropped => FateDocument::Dropped,
        };
        Self { file, reason, fate }
    }
}

impl From<&EditConflict> for ConflictDocument {
    fn from(EditConflict { patch, sides }: &EditConflict) -> Self {
        Self {
            file: sides.path.clone(),
            kind: sides.kind,
            refusals: sides.reasons.clone(),
            patch: patch.as_ref().map(|patch| patch.file_name().to_owned()),
            reason: patch.as_ref().map(|patch| patch.reason().to_owned()),
        }
    }
}
