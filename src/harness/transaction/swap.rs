//! The replacement of one file or folder.
//!
//! How far it got is read from its private slots: the new content waits in `N`, and the old ends
//! up in `N` (exchanged) or `N.old` (renamed). No move here overwrites anything.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::disk;
use super::work::StagingFolder;
use crate::base::fs::{self, exists, real_path};
use crate::content::tree::{Digest, Mode};
use crate::harness::Harness;
use crate::harness::live::{self, Survey, Tracked};
use crate::{Error, Result};

/// As many as Linux follows.
const SYMLINK_HOPS: usize = 40;

/// What a file or folder looked like, closely enough to notice any later edit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct DiskState {
    pub content: Digest,
    /// The names, sizes and times of what a scan sets aside, if there is any.
    pub extras: Option<Digest>,
}

impl DiskState {
    pub fn of(path: &Path, survey: &Survey) -> Result<Self> {
        let mut listing = String::new();
        // A journal holds this listing's digest, so the order and wording have to stay.
        for root in survey.extras.iter().rev() {
            for entry in fs::walk(&path.join(root)).sort_by(|a, b| b.file_name().cmp(a.file_name()))
            {
                let entry = entry?;
                let extra = entry.path().strip_prefix(path).unwrap_or(root);
                let metadata = fs_err::symlink_metadata(entry.path())?;
                listing += &if metadata.is_dir() {
                    format!("{extra:?}\n")
                } else if metadata.is_symlink() {
                    format!("{extra:?} {:?}\n", fs_err::read_link(entry.path())?)
                } else {
                    format!(
                        "{extra:?} {} {:?}\n",
                        metadata.len(),
                        metadata.modified().ok()
                    )
                };
            }
        }
        Ok(Self {
            content: survey.fingerprint,
            extras: (!listing.is_empty()).then(|| Digest::of(listing)),
        })
    }

    pub fn at(harness: &Harness, path: &Path, tracked: &Tracked) -> Result<Option<Self>> {
        live::survey(path, tracked, harness.platform())?
            .map(|survey| Self::of(path, &survey))
            .transpose()
    }
}

pub(super) fn content_of(state: Option<DiskState>) -> Option<Digest> {
    state.map(|state| state.content)
}

/// A swap as the journal holds it. It names a location and no real path, so that a harness that
/// was moved or copied after a crash recovers itself.
#[derive(Serialize, Deserialize)]
pub(super) struct Intent {
    pub location: String,
    pub is_link: bool,
    /// Where the slots are, if the target is on another filesystem than the work folder.
    #[serde(rename = "outpost")]
    pub external_folder: Option<PathBuf>,
    /// How many of the folders above the target did not exist.
    pub new_parents: usize,
    pub tracked: Tracked,
    pub before: Option<DiskState>,
    pub after: Option<DiskState>,
    /// Where one folder replaces another: each path at which they differ, and the new file there.
    /// The other files are hard links, so an edit to the target shows in the slot too.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub differences: BTreeMap<String, Option<(Mode, Digest)>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum SwapState {
    Waiting,
    Arrived,
    /// Arrived, and changed since.
    Edited,
    /// Arrived, and put back since: by hand, or by a copy of this harness.
    Reverted,
}

/// The real path at a location. Between two renames a symlink leads to nothing, and is followed still.
pub(super) fn resolve(harness: &Harness, location: &str, is_link: bool) -> Result<PathBuf> {
    let mut path = harness.path(location);
    for _ in 0..SYMLINK_HOPS {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            break;
        };
        let parent = real_path(parent)?;
        match std::fs::read_link(&path) {
            _ if is_link => return Ok(parent.join(name)),
            Ok(way) => path = parent.join(way),
            Err(_) => break,
        }
    }
    real_path(&path)
}

pub(super) fn slot(harness: &Harness, external_folder: Option<&Path>, index: usize) -> PathBuf {
    external_folder
        .unwrap_or(&StagingFolder::of(harness).path)
        .join(index.to_string())
}

pub(super) struct Swap<'a> {
    harness: &'a Harness,
    pub intent: Intent,
    pub target: PathBuf,
    new: PathBuf,
    old: PathBuf,
}

impl<'a> Swap<'a> {
    pub fn new(harness: &'a Harness, index: usize, intent: Intent, target: PathBuf) -> Self {
        let new = slot(harness, intent.external_folder.as_deref(), index);
        Self {
            harness,
            intent,
            target,
            old: new.with_extension("old"),
            new,
        }
    }

    pub fn state_at(&self, path: &Path) -> Result<Option<DiskState>> {
        DiskState::at(self.harness, path, &self.intent.tracked)
    }

    pub fn slots(&self) -> [&Path; 2] {
        [&self.new, &self.old]
    }

    /// The slots for what appears at the target between two renames.
    pub fn strays(&self) -> impl Iterator<Item = PathBuf> {
        (0..).map(|number| self.new.with_extension(format!("stray{number}")))
    }

    fn copying(&self) -> PathBuf {
        self.new.with_extension("copying")
    }

    /// Refuses if what was moved out is not what the plan saw.
    pub fn check_displaced(&self) -> Result<()> {
        let displaced = if exists(&self.new) {
            &self.new
        } else {
            &self.old
        };
        if self.state_at(displaced)? == self.intent.before
            && !self.strays().take(1).any(|stray| exists(&stray))
        {
            return Ok(());
        }
        Err(changed_meanwhile(self.harness, &self.target))
    }

    pub fn progress(&self) -> Result<SwapState> {
        let (before, after) = (self.intent.before, self.intent.after);
        let now = self.state_at(&self.target);
        let is_waiting = match self.is_still_staged() {
            _ if after.is_none() => {
                (!exists(&self.old) || exists(&self.copying())) && !self.has_lost_its_slots()
            }
            Ok(is_staged) => is_staged,
            // What came out may be unreadable, such as a folder that outgrew the limits.
            Err(_) if now == Ok(after) => false,
            Err(error) => return Err(error),
        };
        Ok(match now {
            _ if is_waiting => SwapState::Waiting,
            Ok(now) if now == after => SwapState::Arrived,
            Ok(now) if content_of(now) == content_of(before) => SwapState::Reverted,
            _ => SwapState::Edited,
        })
    }

    /// Whether the first slot holds the new content, rather than the old or nothing.
    fn is_still_staged(&self) -> Result<bool> {
        let intent = &self.intent;
        let Some(slot) = live::survey(&self.new, &intent.tracked, self.harness.platform())? else {
            return Ok(false);
        };
        if intent.differences.is_empty() {
            return Ok(Some(slot.fingerprint) == content_of(intent.after));
        }
        Ok(intent
            .differences
            .iter()
            .all(|(path, new)| slot.files.get(path) == new.as_ref()))
    }

    pub fn has_lost_its_slots(&self) -> bool {
        self.intent
            .external_folder
            .as_ref()
            .is_some_and(|external_folder| !external_folder.is_dir())
    }

    pub fn apply(&self) -> Result<()> {
        log::debug!("swapping {}", self.target.display());
        let disk = disk(self.harness);
        let is_removal = self.intent.after.is_none();
        if exists(&self.target) && !exists(&self.old) {
            if !is_removal && disk.exchange(&self.new, &self.target)? {
                return Ok(());
            }
            disk.move_out(&self.target, &self.old, &self.copying())?;
        }
        if is_removal {
            self.clear_target()
        } else {
            self.move_in(&self.new)
        }
    }

    pub fn roll_back(&self, progress: SwapState) -> Result<()> {
        let disk = disk(self.harness);
        if progress == SwapState::Arrived && self.intent.after.is_some() {
            if exists(&self.new) {
                if disk.exchange(&self.new, &self.target)? {
                    return Ok(());
                }
                // The harness has moved to a filesystem that cannot exchange.
                disk.rename(&self.new, &self.old, &self.target)?;
            }
            disk.rename(&self.target, &self.new, &self.target)?;
        }
        if progress != SwapState::Reverted && exists(&self.old) {
            self.move_in(&self.old)
        } else {
            Ok(())
        }
    }

    fn clear_target(&self) -> Result<()> {
        match self.strays().find(|stray| !exists(stray)) {
            Some(stray) if exists(&self.target) => {
                disk(self.harness).move_out(&self.target, &stray, &self.copying())
            }
            _ => Ok(()),
        }
    }

    fn move_in(&self, slot: &Path) -> Result<()> {
        let disk = disk(self.harness);
        self.clear_target()?;
        if let Some(parent) = self.target.parent().filter(|parent| !parent.exists()) {
            disk.create_folder(parent)?;
        }
        disk.rename(slot, &self.target, &self.target)
    }

    /// The folders whose entries this swap changes, innermost first.
    pub fn parents(&self) -> impl Iterator<Item = &Path> {
        self.target
            .ancestors()
            .skip(1)
            .take(self.intent.new_parents + 1)
    }
}

pub(super) fn changed_meanwhile(harness: &Harness, target: &Path) -> Error {
    let target = harness.machine.abbreviate(target);
    Error::failed(format!(
        "{target} changed after the plan was made, so nothing was applied"
    ))
    .hint("run the command again to take that change into account")
}
