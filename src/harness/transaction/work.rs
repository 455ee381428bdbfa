//! Where a transaction is staged. It exists only during one, or after a crash.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::history::History;
use super::{disk, random_name};
use crate::base::document::{parse_json, read_text, to_json};
use crate::base::fs::exists;
use crate::harness::Harness;

use crate::base::platform;
use crate::content::tree::File;
use crate::{Error, Result};

pub(super) const FOLDER: &str = "work";
/// A rename cannot cross filesystems, so a target on another one is staged in an external folder there.
const EXTERNAL_PREFIX: &str = ".skills-work-";

pub(super) struct StagingFolder<'a> {
    harness: &'a Harness,
    pub path: PathBuf,
}

impl<'a> StagingFolder<'a> {
    pub fn of(harness: &'a Harness) -> Self {
        Self {
            harness,
            path: harness.state_dir().join(FOLDER),
        }
    }

    pub fn journal_path(&self) -> PathBuf {
        self.path.join("journal.json")
    }

    fn list_path(&self) -> PathBuf {
        self.path.join("outposts.json")
    }

    /// Returns each target's external staging folder, if it needs one.
    pub fn create(&self, targets: &[PathBuf]) -> Result<Vec<Option<PathBuf>>> {
        let disk = disk(self.harness);
        disk.create_folder(&self.path)?;
        let mut by_volume = BTreeMap::from([(platform::volume(&self.path)?, None)]);
        let choose = |target: &PathBuf| {
            let parent = existing_parent(target);
            let volume = platform::volume(parent)?;
            let external_folder = by_volume.entry(volume.clone()).or_insert_with(|| {
                // Agents load any SKILL.md under a skills folder, so stay above it where we can.
                let above = parent.parent().filter(|above| {
                    platform::volume(above).is_ok_and(|other| other == volume)
                        && !platform::is_write_protected(above)
                });
                let place = match above {
                    Some(above) if !target.is_file() => above,
                    _ => parent,
                };
                Some(place.join(format!("{EXTERNAL_PREFIX}{}", random_name())))
            });
            Ok(external_folder.clone())
        };
        let chosen = targets.iter().map(choose).collect::<Result<Vec<_>>>()?;

        let external_folders: BTreeSet<&PathBuf> = chosen.iter().flatten().collect();
        if !external_folders.is_empty() {
            // The list comes first, so that a crash cannot leave a folder that nobody knows of.
            disk.create_file(
                &self.list_path(),
                &File::plain(to_json(&external_folders)?),
                None,
            )?;
            disk.flush([
                self.list_path(),
                self.path.clone(),
                self.harness.state_dir(),
            ])?;
            external_folders
                .iter()
                .try_for_each(|external_folder| disk.create_private_folder(external_folder))?;
        }
        Ok(chosen)
    }

    /// Deletes the slots, unless a journal in force still needs them. `first` runs before that, once it is safe
    /// to delete what the journal named.
    pub fn clear(&self, first: impl FnOnce() -> Result<()>) -> Result<()> {
        let disk = disk(self.harness);
        let history = History::of(self.harness);
        if exists(&self.journal_path()) {
            return Err(Error::failed("an interrupted run is not settled yet")
                .hint("run the command again"));
        }
        if !exists(&self.path) {
            return Ok(());
        }
        // The journal's departure must be durable before anything that it describes goes.
        disk.flush([history.folder.clone(), self.path.clone()])?;
        first()?;
        // What fails twice, such as a cache that root wrote into a skill, must not block every later run.
        self.delete().or_else(|_| self.delete()).or_else(|_| {
            disk.create_folder(&history.folder)?;
            disk.rename(&self.path, &history.new_trash_path(), &self.path)
        })
    }

    fn delete(&self) -> Result<()> {
        // A list that does not parse was cut off before any external folder was made.
        let external_folders: Vec<PathBuf> = read_text(&self.list_path())?
            .and_then(|list| parse_json(&list, "").ok())
            .unwrap_or_default();
        let is_ours = |path: &&PathBuf| {
            path.file_name()
                .is_some_and(|name| name.to_string_lossy().starts_with(EXTERNAL_PREFIX))
                && self.harness.confine(path).is_ok()
        };
        external_folders
            .iter()
            .filter(is_ours)
            .chain([&self.path])
            .try_for_each(|folder| disk(self.harness).remove(folder))
    }
}

pub(super) fn existing_parent(path: &Path) -> &Path {
    path.ancestors()
        .skip(1)
        .find(|folder| folder.exists())
        .unwrap_or(path)
}
