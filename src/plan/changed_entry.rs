//! Catches the changes to a manifest that would otherwise cost a skill its patches or its hold.

use super::{Action, Fate, Item, PatchReport, Planner, Request, Target, Task};
use crate::base::fs;
use crate::base::path;
use crate::base::text::shell_word;
use crate::harness::workspace::Series;
use crate::model::lock::Locked;
use crate::model::manifest::Entry;
use crate::{Error, Result};

impl Planner<'_> {
    /// The lock's entry for the same upstream under a name that has left the manifest.
    pub(super) fn former_self(&self, name: &str) -> Option<(&String, &Locked)> {
        let entry = self
            .manifest
            .skills
            .get(name)
            .filter(|entry| entry.path.is_some())?;
        let mut departed = self
            .departed
            .iter()
            .filter_map(|name| self.workspace.lock.skills.get_key_value(*name));
        departed.find(|(_, locked)| locked.answers(entry))
    }
}

/// Whether planning goes on. If not, `item` says why.
pub(super) fn permits(
    planner: &Planner,
    request: &Request,
    entry: &Entry,
    series: &Series,
    item: &mut Item,
) -> Result<bool> {
    let name = request.name.as_str();
    let Some(locked) = planner.previous(name) else {
        return Ok(true);
    };
    if !locked.answers(entry) && !matches!(request.target, Target::Pinned(_)) {
        if entry.hold {
            item.action = Action::Held;
            item.notes
                .push("its source, ref or path has changed; remove `hold` from the manifest to follow that".to_owned());
            return Ok(false);
        }
        if !matches!(request.task, Task::Reconcile) || planner.edits_manifest {
            return Err(
                Error::failed("its source, ref or path has changed since it was locked").hint(
                    format!(
                        "`skills sync {}` follows that first, and keeps your edits",
                        shell_word(name)
                    ),
                ),
            );
        }
    }
    if series.patches.is_empty()
        && !locked.patches.is_empty()
        && !matches!(request.task, Task::Adopt { .. })
    {
        let former = planner.former_self(name).map_or(name, |(former, _)| former);
        let folders =
            [planner.manifest.patches_dir(), "patches"].map(|folder| path::join(folder, former));
        let has_them = |folder: &&String| {
            fs::exists(
                &planner
                    .workspace
                    .harness()
                    .path(folder)
                    .join(&locked.patches[0].file),
            )
        };
        if let Some(folder) = folders.iter().find(has_them) {
            return Err(
                Error::failed(format!("its patches are still in {folder}")).hint(format!(
                    "move that folder to {}, or delete it to drop them",
                    series.location("")
                )),
            );
        }
    }
    Ok(true)
}

/// The locked patches whose files are gone.
pub(super) fn deleted_patches(locked: &Locked, series: &Series) -> Vec<PatchReport> {
    let is_there = |file: &str, digest| {
        series
            .patches
            .iter()
            .any(|patch| patch.file_name() == file || patch.digest() == digest)
    };
    let gone = locked
        .patches
        .iter()
        .filter(|patch| !is_there(&patch.file, patch.sha256));
    gone.map(|patch| PatchReport {
        file: patch.file.clone(),
        reason: String::new(),
        fate: Fate::Dropped,
    })
    .collect()
}
