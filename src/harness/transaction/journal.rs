//! All the swaps of a transaction, and the way out when they were cut short.
//!
//! The journal is written once and never updated. It is in force while it has its name.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::history::{self, History, HistoryRecord};
use super::rescue::Rescued;
use super::swap::{self, Intent, Swap, SwapState};
use super::work::StagingFolder;
use super::{disk, locks};
use crate::base::document::{parse_versioned_json, to_json};
use crate::base::fs::{exists, optional};
use crate::base::platform::WorkingDirGuard;
use crate::harness::Harness;

use crate::content::tree::File;
use crate::harness::store::Store;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Direction {
    Forward,
    Back,
}

/// Renamed into the history, this is also the transaction's record there.
#[derive(Serialize, Deserialize)]
struct JournalFile<R, I> {
    version: u32,
    record: Option<R>,
    swaps: Vec<I>,
}

pub(super) struct Journal<'a> {
    harness: &'a Harness,
    work: StagingFolder<'a>,
    record: Option<HistoryRecord>,
    swaps: Vec<Swap<'a>>,
}

impl<'a> Journal<'a> {
    pub fn draft(
        harness: &'a Harness,
        record: Option<HistoryRecord>,
        swaps: Vec<Swap<'a>>,
    ) -> Result<Self> {
        let intents = swaps.iter().map(|swap| &swap.intent).collect();
        let json = to_json(&JournalFile {
            version: history::VERSION,
            record: record.as_ref(),
            swaps: intents,
        })?;
        let journal = Self {
            harness,
            work: StagingFolder::of(harness),
            record,
            swaps,
        };
        disk(harness).create_file(&journal.draft_path(), &File::plain(json), None)?;
        Ok(journal)
    }

    pub fn load(harness: &'a Harness) -> Result<Option<Self>> {
        let work = StagingFolder::of(harness);
        // No size limit: a journal that we could write must be one that we can read.
        let Some(json) = optional(fs_err::read_to_string(work.journal_path()))? else {
            return Ok(None);
        };
        let stored: JournalFile<HistoryRecord, Intent> =
            parse_versioned_json(&json, &work.journal_path(), history::VERSION)?;
        let swaps = stored.swaps.into_iter().enumerate().map(|(index, intent)| {
            let target = swap::resolve(harness, &intent.location, intent.is_link)?;
            harness.check_writable(&target)?;
            intent
                .external_folder
                .iter()
                .try_for_each(|external_folder| harness.confine(external_folder))?;
            Ok(Swap::new(harness, index, intent, target))
        });
        Ok(Some(Self {
            harness,
            work,
            record: stored.record,
            swaps: swaps.collect::<Result<_>>()?,
        }))
    }

    pub fn summary(&self) -> &str {
        self.record
            .as_ref()
            .map_or("bookkeeping", |record| &record.summary)
    }

    fn draft_path(&self) -> PathBuf {
        self.work.path.join("journal.draft")
    }

    /// The folders that hold the slots: one on each filesystem.
    pub fn staging_folders(&self) -> BTreeSet<&Path> {
        self.swaps
            .iter()
            .filter_map(|swap| swap.intent.external_folder.as_deref())
            .chain([&*self.work.path])
            .collect()
    }

    /// Puts the journal in force, swaps everything in, and commits.
    pub fn swap(&self) -> Result<()> {
        let disk = disk(self.harness);
        disk.rename(
            &self.draft_path(),
            &self.work.journal_path(),
            &self.work.path,
        )?;
        disk.flush([
            self.work.path.clone(),
            Store::of(self.harness).folder,
            History::of(self.harness).folder,
        ])?;
        locks::let_readers_finish(self.harness);
        let _outside = self.leave_targets();
        self.swaps.iter().try_for_each(Swap::apply)?;
        // What was moved out has no public name any more, so this finds even an edit made a moment ago.
        self.swaps.par_iter().try_for_each(Swap::check_displaced)?;
        self.close(Direction::Forward)
    }

    fn leave_targets(&self) -> Option<WorkingDirGuard> {
        WorkingDirGuard::leave(self.swaps.iter().map(|swap| &*swap.target))
    }

    /// Goes back, unless the user has since edited something new, which going back would take away.
    pub fn settle(&self) -> Result<(Direction, Vec<Rescued>)> {
        if !exists(&self.work.journal_path()) {
            // It was never put in force, so nothing has moved.
            return Ok((Direction::Back, Vec::new()));
        }
        let progress = self
            .swaps
            .par_iter()
            .map(Swap::progress)
            .collect::<Result<Vec<_>>>()?;
        let direction = self.direction(&progress)?;
        log::debug!(
            "settling `{}`: {direction:?}, from {progress:?}",
            self.summary()
        );
        let _outside = self.leave_targets();
        for (swap, progress) in self.swaps.iter().zip(progress).rev() {
            match direction {
                Direction::Forward if progress == SwapState::Waiting => swap.apply()?,
                Direction::Forward => {}
                Direction::Back => swap.roll_back(progress)?,
            }
        }
        let mut rescued = Vec::new();
        for (index, swap) in self.swaps.iter().enumerate() {
            let change = self
                .record
                .as_ref()
                .and_then(|record| record.changes.get(index));
            rescued.extend(Rescued::from_slots(self.harness, swap, change, direction)?);
        }
        self.close(direction)?;
        Ok((direction, rescued))
    }

    fn direction(&self, progress: &[SwapState]) -> Result<Direction> {
        // A swap whose slots are gone can go neither way, so the others must join it.
        let stuck = || {
            self.swaps
                .iter()
                .zip(progress)
                .filter(|(swap, _)| swap.has_lost_its_slots())
        };
        let is_forward = progress.contains(&SwapState::Edited)
            || stuck().any(|(_, got)| *got == SwapState::Arrived);
        if !is_forward {
            return Ok(Direction::Back);
        }
        match stuck().find(|(_, got)| **got != SwapState::Arrived) {
            Some((swap, _)) => {
                let external_folder = swap.intent.external_folder.clone().unwrap_or_default();
                Err(Error::failed(format!(
                    "its staging folder {} is gone",
                    external_folder.display()
                ))
                .hint("if that is on a disk that is not mounted, mount it"))
            }
            None => Ok(Direction::Forward),
        }
    }

    /// Makes the swaps durable, then takes the journal out of force in one step.
    fn close(&self, direction: Direction) -> Result<()> {
        let disk = disk(self.harness);
        let history = History::of(self.harness);
        self.emptied_folders(direction)
            .iter()
            .rev()
            .try_for_each(|folder| disk.remove_if_empty(folder))?;
        let touched: BTreeSet<&Path> = self
            .swaps
            .iter()
            .flat_map(Swap::parents)
            .chain(self.staging_folders())
            .collect();
        disk.flush(touched.into_iter().map(Path::to_owned))?;
        let journal = self.work.journal_path();
        match &self.record {
            Some(record) if direction == Direction::Forward => {
                disk.rename(&journal, &history.path(record.id), &history.folder)
            }
            _ => disk.remove(&journal),
        }
    }

    /// The folders to take along if they are empty: those that we made, or that held a removed file.
    fn emptied_folders(&self, direction: Direction) -> BTreeSet<PathBuf> {
        let mut folders = BTreeSet::new();
        for swap in &self.swaps {
            let Intent {
                location,
                new_parents,
                after,
                ..
            } = &swap.intent;
            if direction == Direction::Back {
                folders.extend(swap.parents().take(*new_parents).map(Path::to_owned));
            } else if after.is_none() && swap.slots()[1].is_file() && !location.starts_with("..") {
                // Going by the spelled path, and only inside the harness, spares what a symlink leads to.
                let spelled = self.harness.path(location);
                let is_inside = |folder: &&Path| {
                    folder.starts_with(&self.harness.root) && *folder != self.harness.root
                };
                let parents = spelled.ancestors().skip(1).take(2).take_while(is_inside);
                folders.extend(parents.map(Path::to_owned));
            }
        }
        folders
    }
}
