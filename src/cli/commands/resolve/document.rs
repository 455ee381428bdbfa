//! What `resolve --json` prints.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;
use skillsync::content::stack::EditConflict;
use skillsync::ops::resolve::Round;

use crate::cli::plan_document::{ConflictDocument, PlanDocument};

#[derive(Default, Serialize, JsonSchema)]
pub struct Report {
    #[serde(flatten)]
    pub plan: PlanDocument,
    /// The files to edit before `--continue`; none once this skill is settled.
    pub work: Option<RoundDocument>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Round")]
pub struct RoundDocument {
    pub folder: PathBuf,
    /// Where the folder of the round before goes, with whatever was typed in it.
    pub earlier: Option<PathBuf>,
    pub files: Vec<OpenFile>,
}

#[derive(Serialize, JsonSchema)]
pub struct OpenFile {
    #[serde(flatten)]
    conflict: ConflictDocument,
    /// Edit this one until it holds no markers, or delete it to delete the file.
    pub merged: PathBuf,
    pub base: Option<PathBuf>,
    pub ours: Option<PathBuf>,
    pub upstream: Option<PathBuf>,
}

impl From<Round> for RoundDocument {
    fn from(
        Round {
            folder,
            earlier,
            conflicts,
            ..
        }: Round,
    ) -> Self {
        let open = |conflict: &EditConflict| {
            let sides = &conflict.sides;
            let at = |side: &str| {
                sides
                    .path
                    .split('/')
                    .fold(folder.join(side), |path, name| path.join(name))
            };
            OpenFile {
                conflict: conflict.into(),
                merged: at("merged"),
                base: sides.base.is_some().then(|| at("base")),
                ours: sides.ours.is_some().then(|| at("ours")),
                upstream: sides.theirs.is_some().then(|| at("upstream")),
            }
        };
        Self {
            files: conflicts.iter().map(open).collect(),
            folder,
            earlier,
        }
    }
}

impl Report {
    /// Adds the report on another skill. The first round that is left open stands for all.
    pub fn extend(&mut self, other: Self) {
        self.plan.applied |= other.plan.applied;
        self.plan.changes += other.plan.changes;
        self.plan.skills.extend(other.plan.skills);
        self.plan.links.extend(other.plan.links);
        self.work = self.work.take().or(other.work);
    }
}
