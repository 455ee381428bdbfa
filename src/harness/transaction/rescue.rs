//! Edits that recovery had to move out of the way: kept first, then merged back where that is clean.

use std::path::{Path, PathBuf};

use super::history::RecordedChange;
use super::journal::Direction;
use super::swap::{DiskState, Swap, content_of};
use super::work::StagingFolder;
use super::{Step, Transaction, disk};
use crate::Result;
use crate::base::fs::{self, exists};
use crate::base::path;
use crate::content::merge::{self, Settlement};
use crate::content::tree::{Digest, Tree};
use crate::harness::Harness;
use crate::harness::live::{self, Content, Tracked, as_edited};
use crate::harness::store::Store;

pub(super) struct Rescued {
    location: String,
    copy: PathBuf,
    /// The stored tree that the copy is an edit of.
    base: Option<Digest>,
    /// The copy was saved while the target was away, so a file that the copy lacks was not deleted.
    is_partial: bool,
}

fn folder(harness: &Harness) -> PathBuf {
    harness.state_dir().join("rescued")
}

/// A sentence for each copy that waits for the user. Every command repeats them, so none is missed.
pub fn reminders(harness: &Harness) -> Vec<String> {
    let remind = |(_, copy): (String, PathBuf)| {
        let copy = harness.machine.abbreviate(&copy);
        format!(
            "edits made during an interrupted run are kept in {copy}; take what you want, then delete it"
        )
    };
    fs::children(&folder(harness))
        .unwrap_or_default()
        .into_iter()
        .map(remind)
        .collect()
}

impl Rescued {
    /// Copies every slot that holds more than the old content, the new, or what is live.
    pub fn from_slots(
        harness: &Harness,
        swap: &Swap,
        change: Option<&RecordedChange>,
        direction: Direction,
    ) -> Result<Vec<Self>> {
        let known = [swap.intent.before, swap.intent.after];
        let is_spare = |state: DiskState| {
            let has_live_extras = || {
                swap.state_at(&swap.target)
                    .is_ok_and(|live| live.is_some_and(|live| live.extras == state.extras))
            };
            known.contains(&Some(state))
                || (known.map(content_of).contains(&Some(state.content)) && has_live_extras())
        };
        let whole = swap.slots().map(|slot| (slot.to_owned(), false));
        let strays = swap
            .strays()
            .take_while(|stray| exists(stray))
            .map(|stray| (stray, true));
        let mut rescued = Vec::new();
        for (slot, is_partial) in whole.into_iter().chain(strays) {
            let state = swap.state_at(&slot);
            if state.as_ref().is_ok_and(|state| state.is_none_or(is_spare)) {
                continue;
            }
            // Named for what it holds, so that a recovery that is itself cut short makes no second copy.
            let mark = Digest::of(format!("{state:?} {:?}", swap.intent.before)).to_string();
            let copy = folder(harness).join(format!(
                "{}-{mark:.12}",
                path::file_name(&swap.intent.location)
            ));
            if !exists(&copy) {
                log::debug!(
                    "rescuing the edits in {} to {}",
                    slot.display(),
                    copy.display()
                );
                disk(harness).create_folder(&folder(harness))?;
                disk(harness).copy_whole(
                    &slot,
                    &StagingFolder::of(harness).path.join("rescue"),
                    &copy,
                )?;
            }
            disk(harness).flush([folder(harness), harness.state_dir()])?;
            let is_from_old = is_partial || direction == Direction::Forward;
            let change = change.filter(|change| !change.is_link);
            let base = change.and_then(|change| {
                if is_from_old {
                    change.before
                } else {
                    change.after
                }
            });
            rescued.push(Self {
                location: swap.intent.location.clone(),
                copy,
                base,
                is_partial,
            });
        }
        Ok(rescued)
    }

    /// Merges the edits into what is live, and deletes the copy if nothing in it is left out.
    pub fn put_back(&self, harness: &Harness) -> Result<()> {
        let platform = harness.platform();
        let target = harness.path(&self.location);
        let Some(base) = self.base.and_then(|base| Store::of(harness).get(base)) else {
            return Ok(());
        };
        let tracked = Tracked::of([&base]);
        let read = |path: &Path| live::read(path, &tracked, platform);
        let (Some(copy), Some(current)) = (read(&self.copy)?, read(&target)?) else {
            return Ok(());
        };
        if std::mem::discriminant(&copy.content) != std::mem::discriminant(&current.content) {
            return Ok(());
        }
        let name = path::file_name(&self.location);
        let base = Content::from_tree(base).to_tree(name);
        let edited = copy.content.to_tree(name);
        let edited = match self.is_partial {
            true => base
                .iter()
                .chain(edited.iter())
                .map(|(path, file)| (path, file.clone()))
                .collect::<Tree>(),
            false => edited,
        };
        let [edited, theirs] =
            [edited, current.content.to_tree(name)].map(|tree| as_edited(&tree, &base, platform));
        let merged = merge::trees(&base, &edited, &theirs, &Settlement::default());
        let after = match (&current.content, merged.tree.get(name)) {
            _ if !merged.conflicts.is_empty() => return Ok(()),
            (Content::File(_), Some(file)) => Content::File(file.clone()),
            _ => Content::Folder(merged.tree),
        };
        let steps = vec![Step::new(
            &self.location,
            Some(current.content),
            Some(after),
        )];
        // This transaction has no record: to `undo`, these are edits like any others.
        Transaction {
            steps,
            ..Transaction::default()
        }
        .attempt(harness, 0)?
        .0?;

        let extras = |path: &Path| {
            Ok::<_, crate::Error>(
                DiskState::at(harness, path, &tracked)?.and_then(|state| state.extras),
            )
        };
        if copy.extras.is_empty() || extras(&self.copy)? == extras(&fs::real_path(&target)?)? {
            disk(harness).remove(&self.copy)?;
        }
        Ok(())
    }
}
