//! The swap, and the way out of one that was cut short.
//!
//! The journal is written once and never updated. How far each swap got is read from its private
//! slots: the new content waits in `N`, and the old ends up in `N` (exchanged) or `N.old` (renamed).

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::disk;
use super::history::{self, History, Record};
use crate::document::{read_json, read_versioned_json, to_json};
use crate::harness::Harness;
use crate::live::{self, Survey, Tracked, exists};
use crate::platform::Platform;
use crate::store::Store;
use crate::tree::{Digest, File};
use crate::{Error, Result};

/// Where a transaction is staged. It exists only during one, or after a crash.
pub(super) struct WorkFolder<'a> {
    harness: &'a Harness,
    pub path: PathBuf,
}

impl<'a> WorkFolder<'a> {
    pub fn of(harness: &'a Harness) -> Self {
        Self { harness, path: harness.state_dir().join("work") }
    }

    pub fn journal_path(&self) -> PathBuf {
        self.path.join("journal.json")
    }

    /// An outpost is a staging folder on another filesystem.
    pub fn outpost_name(&self) -> String {
        format!(".skills-work-{:.12}", Digest::of(self.path.as_os_str().as_encoded_bytes()).to_string())
    }

    /// Lists them first, so that a crash cannot leave one that nobody knows of.
    pub fn create_outposts(&self, outposts: &BTreeSet<&PathBuf>) -> Result<()> {
        if outposts.is_empty() {
            return Ok(());
        }
        let disk = disk(self.harness);
        disk.create_file(&self.path.join("outposts.json"), &File::plain(to_json(outposts)?), None)?;
        disk.barrier(std::slice::from_ref(&self.path), Vec::new)?;
        outposts.iter().try_for_each(|outpost| disk.remove(outpost).and_then(|()| disk.create_private_folder(outpost)))
    }

    /// Only call this when no journal is in force.
    pub fn clear(&self) -> Result<()> {
        if !exists(&self.path) {
            return Ok(());
        }
        // The journal's removal must be durable before the slots that it describes go.
        disk(self.harness).flush_folder(&self.path)?;
        // A list that cannot be read was cut off before any outpost was made.
        let outposts: Vec<PathBuf> = read_json(&self.path.join("outposts.json")).ok().flatten().unwrap_or_default();
        let mut ours = outposts.iter().filter(|outpost| outpost.ends_with(self.outpost_name())).chain([&self.path]);
        ours.try_for_each(|folder| disk(self.harness).remove(folder))
    }
}

/// What a file or folder looked like, closely enough to notice any later edit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Look {
    pub content: Digest,
    extras: Digest,
}

impl Look {
    pub fn of(path: &Path, survey: &Survey) -> Result<Self> {
        let mut listing = String::new();
        let mut pending = survey.extras.clone();
        while let Some(extra) = pending.pop() {
            let metadata = fs_err::symlink_metadata(path.join(&extra))?;
            if metadata.is_dir() {
                let names = fs_err::read_dir(path.join(&extra))?.map(|entry| Ok(extra.join(entry?.file_name())));
                pending.extend(names.collect::<Result<BTreeSet<_>>>()?);
            } else {
                listing += &format!("{extra:?} {} {:?}\n", metadata.len(), metadata.modified().ok());
            }
        }
        Ok(Self { content: survey.fingerprint, extras: Digest::of(listing) })
    }

    pub fn at(path: &Path, tracked: &Tracked, platform: Platform) -> Result<Option<Self>> {
        live::survey(path, tracked, platform)?.map(|survey| Self::of(path, &survey)).transpose()
    }
}

/// Paths are from the harness, so that one that was moved or copied after a crash recovers itself.
#[derive(Serialize, Deserialize)]
pub(super) struct Swap {
    target: String,
    slot: String,
    tracked: Tracked,
    before: Option<Look>,
    after: Option<Look>,
}

impl Swap {
    pub fn new(
        harness: &Harness,
        target: &Path,
        slot: &Path,
        tracked: Tracked,
        before: Option<Look>,
        after: Option<Look>,
    ) -> Self {
        let [target, slot] = [target, slot].map(|path| live::relative(path, &harness.root));
        Self { target, slot, tracked, before, after }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Direction {
    Forward,
    Back,
}

/// Renamed into the history, this is also the transaction's record there.
#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    record: Option<Record>,
    swaps: Vec<Swap>,
    /// Folders to create, outermost first.
    folders: Vec<String>,
}

pub(super) struct Journal<'a> {
    harness: &'a Harness,
    work: WorkFolder<'a>,
    stored: Stored,
}

impl<'a> Journal<'a> {
    pub fn draft(
        harness: &'a Harness,
        record: Option<Record>,
        swaps: Vec<Swap>,
        folders: BTreeSet<&Path>,
    ) -> Result<Self> {
        let folders = folders.into_iter().map(|folder| live::relative(folder, &harness.root)).collect();
        let journal = Self {
            harness,
            work: WorkFolder::of(harness),
            stored: Stored { version: history::VERSION, record, swaps, folders },
        };
        disk(harness).create_file(&journal.draft_path(), &File::plain(to_json(&journal.stored)?), None)?;
        Ok(journal)
    }

    pub fn load(harness: &'a Harness) -> Result<Option<Self>> {
        let work = WorkFolder::of(harness);
        Ok(read_versioned_json(&work.journal_path(), history::VERSION)?.map(|stored| Self { harness, work, stored }))
    }

    pub fn summary(&self) -> &str {
        self.stored.record.as_ref().map_or("bookkeeping", |record| &record.summary)
    }

    fn draft_path(&self) -> PathBuf {
        self.work.path.join("journal.draft")
    }

    fn places(&self) -> Vec<Places<'_>> {
        let place = |swap| Places::of(self.harness, swap);
        self.stored.swaps.iter().map(place).collect()
    }

    /// One folder on each filesystem that the transaction touches.
    pub fn volumes(&self) -> Vec<PathBuf> {
        let benches = self.places().into_iter().filter_map(|places| places.new.parent().map(Path::to_owned));
        benches.chain([self.work.path.clone()]).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Puts the journal in force, swaps everything in, and commits.
    pub fn swap(&self) -> Result<()> {
        let disk = disk(self.harness);
        disk.rename(&self.draft_path(), &self.work.journal_path(), &self.work.path)?;
        disk.flush_folder(&self.work.path)?;
        self.create_folders()?;
        let places = self.places();
        places.iter().try_for_each(Places::advance)?;
        // What was moved out can no longer change, so this finds even an edit made a moment ago.
        places.par_iter().try_for_each(|places| match places.look(places.displaced())? {
            look if look == places.swap.before => Ok(()),
            _ => Err(changed_meanwhile(self.harness, &places.target)),
        })?;
        self.close(Direction::Forward)
    }

    /// Goes back, unless the user has since edited something new, which going back would take away.
    pub fn settle(&self) -> Result<(Direction, Vec<String>)> {
        if !exists(&self.work.journal_path()) {
            // It was never put in force, so nothing has moved.
            return Ok((Direction::Back, Vec::new()));
        }
        let places = self.places();
        let arrived = places.iter().map(Places::has_arrived).collect::<Result<Vec<bool>>>()?;
        let mut direction = Direction::Back;
        for (places, _) in places.iter().zip(&arrived).filter(|(_, arrived)| **arrived) {
            if !places.look(&places.target).is_ok_and(|look| look == places.swap.after) {
                direction = Direction::Forward;
            }
        }
        if direction == Direction::Forward {
            self.create_folders()?;
        }
        for (places, arrived) in places.iter().zip(arrived).rev() {
            match direction {
                Direction::Forward if arrived => {}
                Direction::Forward => places.advance()?,
                Direction::Back => places.retreat(arrived)?,
            }
        }
        let notices = self.rescue(&places)?;
        self.close(direction)?;
        Ok((direction, notices))
    }

    /// Keeps whatever was moved out and is neither the old content nor the new: someone edited it.
    fn rescue(&self, places: &[Places]) -> Result<Vec<String>> {
        let mut notices = Vec::new();
        for places in places {
            for slot in [&places.new, &places.old, &places.stray] {
                let look = places.look(slot);
                if look.as_ref().is_ok_and(|look| [None, places.swap.before, places.swap.after].contains(look)) {
                    continue;
                }
                let folder = self.harness.state_dir().join("rescued");
                let name = places.target.file_name().unwrap_or_default().to_string_lossy();
                let free =
                    (1..).map(|n| folder.join(format!("{name}-{n}"))).find(|path| !exists(path)).unwrap_or_default();
                disk(self.harness).create_folder(&folder)?;
                disk(self.harness).mirror(slot, &free)?;
                let [target, copy] = [&places.target, &free].map(|path| self.harness.machine.abbreviate(path));
                notices.push(format!("{target} was edited while it was being replaced; the edited copy is in {copy}"));
            }
        }
        Ok(notices)
    }

    fn create_folders(&self) -> Result<()> {
        self.stored
            .folders
            .iter()
            .try_for_each(|folder| disk(self.harness).create_folder(&self.harness.root.join(folder)))
    }

    fn touched_folders(&self) -> Vec<PathBuf> {
        let made = self.stored.folders.iter().map(|folder| self.harness.root.join(folder));
        let changed = self.places().into_iter().map(|places| places.target).chain(made);
        let stores = [Store::of(self.harness).folder, History::of(self.harness).folder];
        changed
            .filter_map(|path| path.parent().map(Path::to_owned))
            .chain(stores)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    /// Makes the swaps durable, then takes the journal out of force in one step.
    fn close(&self, direction: Direction) -> Result<()> {
        let (disk, root) = (disk(self.harness), &self.harness.root);
        if direction == Direction::Back {
            self.stored.folders.iter().rev().try_for_each(|folder| disk.remove_if_empty(&root.join(folder)))?;
        }
        disk.barrier(&self.volumes(), || self.touched_folders())?;
        let history = History::of(self.harness);
        match self.stored.record.as_ref().filter(|_| direction == Direction::Forward) {
            Some(record) => disk.rename(&self.work.journal_path(), &history.path(record.id), &history.folder)?,
            None => disk.remove(&self.work.journal_path())?,
        }
        if direction == Direction::Forward {
            // A skill's last patch takes its folder along. Left behind, the folder would do no harm.
            let emptied =
                self.places().into_iter().filter(|places| places.swap.after.is_none() && places.old.is_file());
            for places in emptied {
                let holders = places.target.ancestors().skip(1).take(2).take_while(|folder| !root.starts_with(folder));
                let _ = holders.into_iter().try_for_each(|folder| disk.remove_if_empty(folder));
            }
        }
        Ok(())
    }
}

pub(super) fn changed_meanwhile(harness: &Harness, target: &Path) -> Error {
    Error::failed(format!(
        "{} changed after the plan was made, so nothing was applied",
        harness.machine.abbreviate(target)
    ))
    .hint("run the command again to take that change into account")
}

/// The paths of one swap.
struct Places<'a> {
    harness: &'a Harness,
    swap: &'a Swap,
    target: PathBuf,
    new: PathBuf,
    old: PathBuf,
    /// For something that appears at the target between two renames.
    stray: PathBuf,
}

impl<'a> Places<'a> {
    fn of(harness: &'a Harness, swap: &'a Swap) -> Self {
        let new = harness.root.join(&swap.slot);
        let (old, stray) = (new.with_extension("old"), new.with_extension("stray"));
        Self { harness, swap, target: harness.root.join(&swap.target), new, old, stray }
    }

    fn look(&self, path: &Path) -> Result<Option<Look>> {
        Look::at(path, &self.swap.tracked, self.harness.platform())
    }

    fn displaced(&self) -> &Path {
        if exists(&self.new) { &self.new } else { &self.old }
    }

    fn has_arrived(&self) -> Result<bool> {
        match self.swap.after {
            Some(after) => Ok(self.look(&self.new)?.map(|look| look.content) != Some(after.content)),
            None => Ok(exists(&self.old)),
        }
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        disk(self.harness).rename(from, to, &self.target)
    }

    fn advance(&self) -> Result<()> {
        if exists(&self.target) {
            if exists(&self.old) {
                self.rename(&self.target, &self.stray)?;
            } else if self.swap.after.is_some() && disk(self.harness).exchange(&self.new, &self.target)? {
                return Ok(());
            } else {
                self.rename(&self.target, &self.old)?;
            }
        }
        if self.swap.after.is_some() { self.rename(&self.new, &self.target) } else { Ok(()) }
    }

    fn retreat(&self, arrived: bool) -> Result<()> {
        if arrived && self.swap.after.is_some() {
            if !exists(&self.new) {
                self.rename(&self.target, &self.new)?;
            } else if !disk(self.harness).exchange(&self.new, &self.target)? {
                return Err(Error::failed(format!("cannot swap {} back on this system", self.target.display())));
            }
        }
        if exists(&self.old) {
            if exists(&self.target) {
                self.rename(&self.target, &self.stray)?;
            }
            self.rename(&self.old, &self.target)?;
        }
        Ok(())
    }
}
