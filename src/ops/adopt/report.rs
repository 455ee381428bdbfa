//! What `adopt` found out about each copy.

use schemars::JsonSchema;
use serde::Serialize;

use super::installer::Installer;
use super::verdict::{Confidence, Fit};
use crate::Error;
use crate::source::git::ObjectId;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CopyReport {
    pub name: String,
    #[serde(flatten)]
    pub provenance: Provenance,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(tag = "outcome", rename_all = "kebab-case")]
pub enum Provenance {
    Matched {
        origin: Match,
        confidence: Confidence,
        /// How many later versions are just as close.
        ties: usize,
        /// The tool that installed it.
        installer: Option<Installer>,
        /// The files that upstream lacks and its patches would hold.
        added_files: Vec<String>,
    },
    /// It is as close to each of these, so it is left alone.
    Rivals {
        origins: Vec<Match>,
    },
    /// It is a copy of nothing that was searched.
    Unmatched {
        nearest: Option<Match>,
    },
    /// The lock has it already.
    Managed,
    Failed {
        error: Error,
    },
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Match {
    pub source: String,
    /// Within the source, at that commit.
    pub path: String,
    pub commit: Option<ObjectId>,
    /// The day, in UTC, on which this version appeared.
    pub date: Option<String>,
    /// Of the wording of SKILL.md, rounded down.
    pub percent_alike: u8,
}

impl Match {
    pub(super) fn of(fit: &Fit) -> Self {
        let time = fit
            .version
            .time
            .and_then(|time| jiff::Timestamp::from_second(time).ok());
        Self {
            source: fit.candidate.source.to_string(),
            path: fit.version.path.clone(),
            commit: fit.version.origin.commit().cloned(),
            date: time.map(|time| time.strftime("%F").to_string()),
            percent_alike: (fit.likeness() * 100.0) as u8,
        }
    }
}
