//! The records of past transactions, and the pruning of what none of them needs.

use std::collections::BTreeSet;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::disk;
use crate::document::{read_text, read_versioned_json};
use crate::harness::Harness;
use crate::state::State;
use crate::store::Store;
use crate::tree::Digest;
use crate::{Result, live};

pub(super) const VERSION: u32 = 1;
/// How many transactions `undo` can always step back through.
pub const DEPTH: usize = 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub id: u32,
    /// Seconds since 1970.
    pub time: i64,
    pub summary: String,
    pub reverses: Option<Reversal>,
    pub changes: Vec<Change>,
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
pub struct Change {
    pub location: String,
    pub is_link: bool,
    pub before: Option<Digest>,
    pub after: Option<Digest>,
}

impl Record {
    pub fn is_undo(&self) -> bool {
        matches!(self.reverses, Some(Reversal::Undo(_)))
    }

    pub fn is_reversed(&self, all: &[Record]) -> bool {
        all.iter().any(|other| matches!(other.reverses, Some(Reversal::Undo(id) | Reversal::Redo(id)) if id == self.id))
    }
}

pub struct History<'a> {
    harness: &'a Harness,
    pub folder: PathBuf,
}

impl<'a> History<'a> {
    pub fn of(harness: &'a Harness) -> Self {
        Self { harness, folder: harness.state_dir().join("history") }
    }

    pub(super) fn path(&self, id: u32) -> PathBuf {
        self.folder.join(format!("{id}.json"))
    }

    /// Holds the folders that a transaction removed, each under the index of its change.
    pub fn kept_folder(&self, id: u32) -> PathBuf {
        self.folder.join(format!("{id}.kept"))
    }

    fn ids(&self) -> Result<BTreeSet<u32>> {
        Ok(live::children(&self.folder)?
            .iter()
            .filter_map(|(name, _)| name.strip_suffix(".json")?.parse().ok())
            .collect())
    }

    pub(super) fn next_id(&self) -> Result<u32> {
        Ok(self.ids()?.last().map_or(1, |last| last + 1))
    }

    /// Oldest first.
    pub fn records(&self) -> Result<Vec<Record>> {
        #[derive(Deserialize)]
        struct Stored {
            record: Record,
        }
        let stored =
            self.ids()?.into_iter().filter_map(|id| read_versioned_json::<Stored>(&self.path(id), VERSION).transpose());
        stored.map(|stored| Ok(stored?.record)).collect()
    }

    /// What is not needed to step back `depth` transactions: records first, then their contents.
    pub fn surplus(&self, depth: usize) -> Result<Vec<PathBuf>> {
        let records = self.records()?;
        let undoable = records.iter().rev().filter(|record| !record.is_undo() && !record.is_reversed(&records));
        let oldest = match depth.checked_sub(1) {
            Some(last) => undoable.map(|record| record.id).nth(last).unwrap_or(0),
            None => u32::MAX,
        };
        let (kept, dropped): (Vec<&Record>, Vec<&Record>) = records.iter().partition(|record| record.id >= oldest);

        let state_path = State::path(self.harness);
        let state = read_text(&state_path)?.map(|source| State::parse(&source, &state_path)).transpose()?;
        let mut needed = state.unwrap_or_default().trees();
        for record in &kept {
            needed.extend(record.changes.iter().flat_map(|change| [change.before, change.after]).flatten());
            needed.extend(&record.needs);
        }

        let unneeded_folders = live::children(&self.folder)?.into_iter().filter(|(name, _)| {
            let id = name.strip_suffix(".kept").and_then(|id| id.parse::<u32>().ok());
            id.is_some_and(|id| kept.iter().all(|record| record.id != id))
        });
        let trees = live::children(&Store::of(self.harness).folder)?.into_iter();
        let unneeded_trees =
            trees.filter(|(name, _)| Digest::try_from(name.clone()).is_ok_and(|digest| !needed.contains(&digest)));
        let contents = unneeded_folders.chain(unneeded_trees).map(|(_, path)| path);
        Ok(dropped.iter().map(|record| self.path(record.id)).chain(contents).collect())
    }

    /// Unless `thorough`, does nothing while there are too few records for any to go.
    pub fn prune(&self, depth: usize, thorough: bool) -> Result<()> {
        if !thorough && self.ids()?.len() <= depth {
            return Ok(());
        }
        self.surplus(depth)?.iter().try_for_each(|path| disk(self.harness).remove(path))
    }
}
