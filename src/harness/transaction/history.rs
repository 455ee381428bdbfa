//! The records of past transactions, and the pruning of what none of them needs.

use std::collections::BTreeSet;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{disk, random_name};
use crate::Result;
use crate::base::document::{Versioned, read_text};
use crate::base::fs;
use crate::base::fs::optional;
use crate::content::tree::Digest;
use crate::harness::Harness;
use crate::harness::store::Store;
use crate::model::state::InstallRecord;

pub(super) const FOLDER: &str = "history";
pub(super) const VERSION: u32 = 1;
/// How many transactions `undo` can always step back through.
pub const DEPTH: usize = 20;
/// Room for each transaction to be made, undone and redone.
const RECORDS_PER_TRANSACTION: usize = 3;
const TRASH_ENDING: &str = ".trash";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HistoryRecord {
    pub id: u32,
    /// Seconds since 1970.
    pub time: i64,
    pub summary: String,
    pub reverses: Option<Reversal>,
    pub changes: Vec<RecordedChange>,
    pub needs: BTreeSet<Digest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Reversal {
    Undo(u32),
    /// The reversal of an undo, which `undo` treats like any other transaction.
    Redo(u32),
}

/// Contents are in the store; a file is a tree whose one path is empty.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordedChange {
    pub location: String,
    pub is_link: bool,
    pub before: Option<Digest>,
    pub after: Option<Digest>,
}

impl HistoryRecord {
    pub fn is_undo(&self) -> bool {
        matches!(self.reverses, Some(Reversal::Undo(_)))
    }

    pub fn is_reversed(&self, all: &[HistoryRecord]) -> bool {
        all.iter().any(|other| matches!(other.reverses, Some(Reversal::Undo(id) | Reversal::Redo(id)) if id == self.id))
    }
}

pub struct History<'a> {
    harness: &'a Harness,
    pub folder: PathBuf,
}

impl<'a> History<'a> {
    pub fn of(harness: &'a Harness) -> Self {
        Self {
            harness,
            folder: harness.state_dir().join(FOLDER),
        }
    }

    pub(super) fn path(&self, id: u32) -> PathBuf {
        self.folder.join(format!("{id}.json"))
    }

    /// For leftovers that could not be deleted. `clean` tries again.
    pub(super) fn new_trash_path(&self) -> PathBuf {
        self.folder.join(random_name() + TRASH_ENDING)
    }

    pub fn trash(&self) -> Result<Vec<PathBuf>> {
        let trash = fs::children(&self.folder)?
            .into_iter()
            .filter(|(name, _)| name.ends_with(TRASH_ENDING));
        Ok(trash.map(|(_, path)| path).collect())
    }

    /// Holds the permissions and extras of what a transaction removed, under the index of each change.
    pub fn kept_folder(&self, id: u32) -> PathBuf {
        self.folder.join(format!("{id}.kept"))
    }

    fn ids(&self) -> Result<BTreeSet<u32>> {
        Ok(fs::children(&self.folder)?
            .iter()
            .filter_map(|(name, _)| name.strip_suffix(".json")?.parse().ok())
            .collect())
    }

    pub(super) fn next_id(&self) -> Result<u32> {
        Ok(self.ids()?.last().map_or(1, |last| last + 1))
    }

    /// Oldest first. A damaged record is passed over, so that the others stay of use.
    pub fn records(&self) -> Result<Vec<HistoryRecord>> {
        #[derive(Deserialize)]
        struct Stored {
            version: u32,
            record: HistoryRecord,
        }
        let mut records = Vec::new();
        for path in self.ids()?.into_iter().map(|id| self.path(id)) {
            let json = optional(fs_err::read(&path))?.unwrap_or_default();
            match serde_json::from_slice(&json) {
                Ok(Stored {
                    version: VERSION,
                    record,
                }) => records.push(record),
                _ => serde_json::from_slice::<Versioned>(&json)
                    .map_or(Ok(()), |it| it.check(path.display(), VERSION))?,
            }
        }
        Ok(records)
    }

    /// Whether there are enough records for any to go.
    pub(super) fn is_long(&self) -> Result<bool> {
        Ok(self.ids()?.len() > DEPTH)
    }

    /// The files that neither `depth` undos, nor an install, nor the trees in `needed` rely on.
    /// Records come first, oldest first, so that a deletion that is cut short leaves the rest whole.
    pub fn surplus(&self, depth: usize, mut needed: BTreeSet<Digest>) -> Result<Vec<PathBuf>> {
        let records = self.records()?;
        let mut kept = BTreeSet::new();
        let mut undoable = 0;
        for (age, record) in records.iter().rev().enumerate() {
            let is_undoable = !record.is_undo() && !record.is_reversed(&records);
            if undoable < depth
                && (is_undoable || age < depth.saturating_mul(RECORDS_PER_TRANSACTION))
            {
                kept.insert(record.id);
                needed.extend(
                    record
                        .changes
                        .iter()
                        .flat_map(|change| [change.before, change.after])
                        .flatten(),
                );
                needed.extend(&record.needs);
            }
            undoable += usize::from(is_undoable);
        }
        let state_path = self.harness.path(InstallRecord::LOCATION);
        let state = read_text(&state_path)?
            .map(|source| InstallRecord::parse(&source, &state_path))
            .transpose()?;
        needed.extend(state.unwrap_or_default().trees());

        let unused = Store::of(self.harness).unused_files(&needed)?;
        let folders = fs::children(&self.folder)?.into_iter().filter(|(name, _)| {
            let id = name.strip_suffix(".kept").and_then(|id| id.parse().ok());
            id.is_some_and(|id| !kept.contains(&id))
        });
        let dropped = self
            .ids()?
            .into_iter()
            .filter(|id| !kept.contains(id))
            .map(|id| self.path(id));
        Ok(dropped
            .chain(unused)
            .chain(folders.map(|(_, path)| path))
            .collect())
    }

    pub fn remove(&self, surplus: &[PathBuf]) -> Result<()> {
        surplus
            .iter()
            .try_for_each(|path| disk(self.harness).remove(path))
    }
}
