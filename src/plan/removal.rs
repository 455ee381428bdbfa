//! Plans an entry's departure from the harness.

use super::item::{Effect, RecordChange};
use super::{Action, Change, KeptFolder, Notice, Operation, Outcome, Planned, carry};
use crate::Result;
use crate::entry::{Edits, EntryState, LiveState};

/// [`Operation::Remove`] was asked for; any other operation finds the entry gone from the manifest.
pub(super) fn plan(state: &EntryState, operation: &Operation) -> Result<Planned> {
    match operation {
        Operation::Remove { keep_folder } => remove(state, *keep_folder),
        _ => depart(state),
    }
}

fn remove(state: &EntryState, keep_folder: bool) -> Result<Planned> {
    let live = state.live();
    let why_kept = match live {
        Ok(LiveState::Missing(_)) => None,
        _ if keep_folder => Some(KeptFolder::Asked),
        Ok(LiveState::Known(_)) => None,
        Ok(LiveState::Unknown(_)) => Some(KeptFolder::UnknownOrigin),
        Err(_) => Some(KeptFolder::Unreadable),
    };
    let mut planned = leave(state, why_kept)?;
    if why_kept.is_none()
        && matches!(live, Ok(LiveState::Known(edits)) if edits.is_edited() || has_own_files(edits))
    {
        planned.notices.push(Notice::UnsavedEditsRemoved);
    }
    // Whoever keeps the folder wants to keep their edits, so patches go only if it has them.
    let series = state.series()?;
    let has_patches_in_it =
        matches!(live, Ok(LiveState::Known(edits)) if series.is_locked_in(&edits.base.locked));
    if keep_folder && !has_patches_in_it && series.file_names().next().is_some() {
        planned.notices.push(Notice::PatchesKept {
            folder: series.location(""),
        });
    } else if let Outcome::Change(change) = &mut planned.outcome {
        change.effect.steps.extend(series.steps_to(&[]));
    }
    Ok(planned)
}

fn depart(state: &EntryState) -> Result<Planned> {
    let manifest = state.entries.manifest;
    let mut locations = manifest
        .skills
        .iter()
        .map(|(name, entry)| manifest.location(name, entry.dest.as_deref()));
    let why_kept = match state.live() {
        Ok(LiveState::Missing(None)) => None,
        _ if locations.any(|location| location == state.location) => Some(KeptFolder::TakenOver),
        Ok(LiveState::Known(edits)) if edits.is_edited() || has_own_files(edits) => {
            Some(KeptFolder::Edited)
        }
        Ok(_) if state.is_tracked_by_git() => Some(KeptFolder::TrackedByGit),
        Ok(LiveState::Unknown(_)) => Some(KeptFolder::UnknownOrigin),
        Ok(_) => None,
        Err(_) => Some(KeptFolder::Unreadable),
    };
    let mut planned = leave(state, why_kept)?;
    let series = state.series()?;
    if why_kept.is_none() {
        planned.notices.push(Notice::LeftManifest);
    }
    if why_kept.is_none() && series.file_names().next().is_some() {
        planned.notices.push(Notice::PatchesKept {
            folder: series.location(""),
        });
    }
    Ok(planned)
}

/// Whether the folder holds a secret, a link or the like, which is no edit but is the user's.
pub fn has_own_files(edits: &Edits) -> bool {
    edits
        .files
        .set_aside
        .iter()
        .any(|extra| !carry::is_generated(&edits.files, extra))
}

/// Takes the entry out of the lock, and its files off the disk unless there is a reason to keep them.
fn leave(state: &EntryState, why_kept: Option<KeptFolder>) -> Result<Planned> {
    let mut effect = Effect {
        records: RecordChange::Remove,
        ..Effect::default()
    };
    let files = state.live().ok().and_then(LiveState::files);
    // A folder that only has litter is still the user's if some of that is a secret or a link.
    let is_disposable = |files: &&crate::entry::LiveFiles| {
        !files.is_empty()
            || files
                .set_aside
                .iter()
                .all(|extra| carry::is_generated(files, extra))
    };
    if let (None, Some(files)) = (why_kept, files.filter(is_disposable)) {
        effect.steps.push(carry::removal(state.harness(), files)?);
    }
    let action = if why_kept.is_some() {
        Action::Keep
    } else {
        Action::Remove
    };
    let outcome = Outcome::Change(Box::new(Change {
        action,
        effect,
        ..Change::default()
    }));
    let notices = Vec::from_iter(why_kept.map(|why| Notice::FolderKept { why }));
    Ok(Planned {
        notices,
        ..outcome.into()
    })
}
