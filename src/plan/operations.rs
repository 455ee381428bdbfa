//! One function for each operation on an entry that the manifest names.

use super::carry::Carried;
use super::draft::{Draft, OrStop};
use super::item::{Effect, RecordChange};
use super::target::TargetVersion;
use super::upstream::{Chooser, UpstreamChoice};
use super::{
    Action, Change, Deferral, Notice, Operation, Outcome, Planned, Planner, Request, Save, Target,
    UpstreamState, save,
};
use crate::base::{fs, path};
use crate::content::patch::{self, Patch};
use crate::content::stack::{Fate, PatchFate, Stack};
use crate::content::tree::Tree;
use crate::entry::{Base, Edits, EntryState, LiveState};
use crate::model::manifest::Entry;
use crate::model::state::Install;
use crate::{Error, Result};

pub(super) fn plan(
    planner: &Planner,
    state: &EntryState,
    entry: &Entry,
    request: &Request,
    candidate: Result<TargetVersion>,
) -> Result<Planned> {
    let Request {
        target, operation, ..
    } = request;
    let is_redirected = state.locked.is_some() && state.satisfying_lock().is_none();
    if is_redirected && !matches!(target, Target::Pinned(_)) {
        if entry.hold {
            let upstream = UpstreamState::Held(Vec::new());
            return Ok(Planned {
                upstream,
                notices: vec![Notice::HeldSourceChange],
                ..Outcome::Unchanged.into()
            });
        }
        if !matches!(operation, Operation::Update) || planner.edits_manifest {
            return Err(
                Error::failed("its source, ref or path has changed since it was locked").run(
                    &["sync", &state.name],
                    "follows that first, and keeps your edits",
                ),
            );
        }
    }
    let chooser = Chooser {
        planner,
        state,
        entry,
    };
    let UpstreamChoice {
        new,
        state: upstream,
        mut notices,
    } = chooser.choose(target, candidate)?;
    let is_orphaned = match upstream {
        UpstreamState::Orphaned => true,
        UpstreamState::Checked => false,
        _ => new.is_none() && state.is_orphaned(),
    };
    if new.is_none() && matches!(operation, Operation::Update) && state.is_settled() {
        return Ok(Planned {
            upstream,
            notices,
            ..stay(state, is_orphaned).into()
        });
    }
    let fetched = match new {
        Some(fetched) => fetched,
        None => chooser.at_lock()?,
    };
    let mut draft = Draft::new(state, entry, fetched, &request.settlement, is_orphaned)?;
    let change = match operation {
        Operation::Update | Operation::Remove { .. } => update(&mut draft, &[]),
        Operation::Set(keys) => update(&mut draft, keys),
        Operation::Add => add(&mut draft),
        Operation::Save(save) => save_edits(&mut draft, save),
        Operation::Drop(file) => drop_patch(&mut draft, file),
        Operation::Restore(files) => restore(&mut draft, files),
        Operation::Adopt { patches, stale } => adopt(&mut draft, patches, stale.as_ref()),
    };
    let outcome = change.map_or_else(|stop| stop, |change| Outcome::Change(Box::new(change)));
    let is_adopted = matches!(operation, Operation::Adopt { .. });
    let (build, more_notices) = draft.finish(&outcome, is_adopted);
    notices.extend(more_notices);
    Ok(Planned {
        upstream,
        build: Some(build),
        outcome,
        notices,
    })
}

/// An entry with nothing to do, but for remembering whether it is gone upstream.
fn stay(state: &EntryState, is_orphaned: bool) -> Outcome {
    match state.installed {
        Some(install) if install.is_orphaned != is_orphaned => {
            let records = (
                install.locked.clone(),
                Install {
                    is_orphaned,
                    ..install.clone()
                },
            );
            let effect = Effect {
                records: RecordChange::Write(Box::new(records)),
                ..Effect::default()
            };
            Outcome::Change(Box::new(Change {
                effect,
                ..Change::default()
            }))
        }
        _ => Outcome::Unchanged,
    }
}

fn update(draft: &mut Draft, enforced_keys: &[String]) -> OrStop<Change> {
    draft.enforce(enforced_keys);
    draft.replay_series(None)?;
    let edits = draft.edits(false, &[])?;
    let carried = draft.carry(edits, None)?;
    Ok(draft.change(carried)?)
}

fn add(draft: &mut Draft) -> OrStop<Change> {
    update(draft, &[]).map_err(|stop| match stop {
        Outcome::Deferred(Deferral::UnknownOrigin) => {
            let EntryState { name, location, .. } = draft.state;
            Error::failed(format!(
                "{location} already exists, and is not a copy that `skills` made"
            ))
            .run(
                &["adopt", name, "--from", &draft.entry.source],
                "takes it over with its edits",
            )
            .hint("`--as NAME` adds the skill under another name")
            .into()
        }
        other => other,
    })
}

fn save_edits(draft: &mut Draft, request: &Save) -> OrStop<Change> {
    draft.enforce(request.new_rules.as_deref().unwrap_or_default());
    draft.replay_series(None)?;
    let edits = draft.edits(request.is_named, &request.files)?;
    let Some(carried) = draft.carry(edits, None)? else {
        return Ok(draft.change(None)?);
    };
    let saved = save::save(&mut draft.stack, &carried, request)?;
    draft.notices.extend(saved.notices);
    let mut change = draft.change(Some(carried))?;
    if request.new_rules.is_some() {
        change.action = Action::Save;
    }
    if let Some(fate) = saved.patch {
        if request.amend {
            let replayed = draft
                .replay
                .patches
                .iter()
                .rposition(|patch| patch.fate == Fate::Replayed);
            draft.replay.patches.truncate(replayed.unwrap_or_default());
        }
        draft.replay.patches.push(fate);
        change.action = Action::Save;
        change.files = saved.files;
        change.suggestions = saved.suggestions;
    }
    Ok(change)
}

fn drop_patch(draft: &mut Draft, file: &str) -> OrStop<Change> {
    if let Err(stop) = draft.replay_series(Some(file)) {
        let Outcome::Failed(_) = stop else {
            return Err(stop);
        };
        // Another patch is broken too, so nothing can be built until that one is mended or dropped.
        let steps = draft.state.series()?.removal_of(file);
        draft.replay.patches = vec![PatchFate {
            file: file.to_owned(),
            reason: String::new(),
            fate: Fate::Dropped,
        }];
        return Ok(Change {
            action: Action::Drop,
            effect: Effect {
                steps,
                ..Effect::default()
            },
            ..Change::default()
        });
    }
    let edits = edits_within_limits(draft, false)?;
    let carried = draft.carry(edits, None)?;
    Ok(named_for(Action::Drop, draft.change(carried)?))
}

fn restore(draft: &mut Draft, files: &[String]) -> OrStop<Change> {
    if let Err(stop) = draft.replay_series(None) {
        // Without a new build, the files can still go back to the one that they came from.
        let Ok(LiveState::Known(edits)) = draft.state.live() else {
            return Err(stop);
        };
        return Ok(named_for(
            Action::Restore,
            draft.restore_base(edits, files)?,
        ));
    }
    let edits = edits_within_limits(draft, true)?;
    let carried = draft.carry(edits, Some(files))?;
    let change = draft.change(carried)?;
    Ok(if change.action == Action::Install {
        change
    } else {
        named_for(Action::Restore, change)
    })
}

fn edits_within_limits(draft: &mut Draft, takes_over: bool) -> OrStop<Option<Edits>> {
    let Err(error) = draft.state.live() else {
        return draft.edits(takes_over, &[]);
    };
    let edits = draft.state.edits_to_installed_files().map_err(|_| error)?;
    draft.notices.push(Notice::FolderTooLarge);
    Ok(Some(edits))
}

/// Gives a change to the live files its command's name, and lists those files.
fn named_for(action: Action, change: Change) -> Change {
    if change.action == Action::Current {
        return change;
    }
    let trees = change.old_live.as_ref().zip(change.new_live.as_ref());
    let files = trees
        .map(|(old, new)| patch::stats(old, new))
        .unwrap_or_default();
    Change {
        action,
        files,
        ..change
    }
}

fn adopt(draft: &mut Draft, patches: &[Patch], stale: Option<&Tree>) -> OrStop<Change> {
    draft.rebase(Stack::replay(draft.stack.base().clone(), patches)?, None)?;
    let live = draft.state.live()?;
    let mut carried: Option<Carried> = None;
    if let Some(files) = live.files().filter(|files| !files.is_empty()) {
        let tree = stale.unwrap_or(draft.stack.top()).clone();
        let edits = Edits::new(
            files.clone(),
            Base {
                tree,
                locked: draft.locked(),
            },
        )?;
        carried = draft.carry(Some(edits.including(draft.stack.top().paths())?), None)?;
    }
    let mut change = draft.change_of_records(carried.as_ref(), Vec::new(), stale)?;
    change.new_live = change.old_live.clone().or(change.new_live);
    if change.action != Action::Current {
        change.action = Action::Adopt;
    }
    Ok(change)
}

/// A renamed entry, or a new `patches-dir`, would otherwise lose its patches.
pub(super) fn check_patches_came_along(state: &EntryState) -> Result<()> {
    let series = state.series()?;
    let Some(first) = state.locked.and_then(|locked| locked.patches.first()) else {
        return Ok(());
    };
    if series.file_names().next().is_some() {
        return Ok(());
    }
    let entries = state.entries;
    let former_name = entries
        .former_self(&state.name)
        .map_or(state.name.as_str(), |(name, _)| name);
    for patches_dir in [entries.manifest.patches_dir(), "patches"] {
        let folder = path::join(patches_dir, former_name);
        if fs::exists(&state.harness().path(&folder).join(&first.file)) {
            return Err(
                Error::failed(format!("its patches are still in {folder}")).hint(format!(
                    "move that folder to {}, or delete it to drop them",
                    series.location("")
                )),
            );
        }
    }
    Ok(())
}
