//! `skills import`: reads another tool's record of what it installed, and leaves that record alone.

use schemars::JsonSchema;
use serde::Serialize;

use crate::Error;
use crate::adopt::claim::Claimed;
use crate::plan::Plan;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    /// `skills-lock.json` or `.skill-lock.json`.
    Vercel,
    /// `inventory.tsv` and its patches.
    BashEngine,
}

/// What an import of any format comes to. Each row is in the plan, in `managed` or in `unplaced`.
#[derive(Serialize, JsonSchema)]
pub struct Imported {
    pub format: Format,
    /// The file that was read.
    pub file: String,
    /// The rows that the lock has already, as on a second run.
    pub managed: Vec<String>,
    pub unplaced: Vec<Unplaced>,
    #[serde(skip)]
    pub plan: Plan,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Unplaced {
    /// The row's name or, if it has none, its line.
    pub name: String,
    pub reason: Error,
}

impl Imported {
    /// The claims that were refused join `unplaced`.
    pub fn new(format: Format, file: String, managed: Vec<String>, unplaced: Vec<Unplaced>, claimed: Claimed) -> Self {
        let refused = claimed.refused.into_iter().map(|(name, reason)| Unplaced { name, reason });
        Self { format, file, managed, unplaced: unplaced.into_iter().chain(refused).collect(), plan: claimed.plan }
    }
}
