//! Plans an entry's departure from the harness.

use super::edits::Live;
use super::item::Effect;
use super::{Action, Item, Planner, Task};
use crate::Result;
use crate::base::path;
use crate::harness::live::{self, Tracked};
use crate::harness::transaction::Step;

/// `Task::Remove` was asked for; any other task finds the entry gone from the manifest.
pub(super) fn plan(planner: &Planner, task: &Task, item: &mut Item) -> Result<()> {
    let (workspace, name) = (planner.workspace, item.name.clone());
    let mut effect = Effect {
        is_visible: true,
        ..Effect::default()
    };
    let was_asked = matches!(task, Task::Remove { .. });
    if was_asked {
        effect.steps = workspace.series(&name)?.steps_to(&[]);
    }
    item.action = Action::Remove;
    if let Some(locked) = planner.previous(&name) {
        let install = workspace.state.installs.get(&name);
        (item.source, item.path, item.from) = (
            locked.source.clone(),
            locked.path_in_source().to_owned(),
            locked.commit.clone(),
        );
        item.location = install.map_or_else(
            || workspace.manifest.location(&name, locked.dest.as_deref()),
            |install| install.location.clone(),
        );
        let is_taken_over = !was_asked
            && planner.manifest.skills.iter().any(|(name, entry)| {
                planner.manifest.location(name, entry.dest.as_deref()) == item.location
            });
        if let Some(live) = Live::read(planner, &name, &item.location, locked, &[], &[])? {
            let base = live.base(&[]);
            let is_edited = base.as_ref().is_none_or(|base| !live.is_unedited(base))
                || live.set_aside.iter().any(|extra| !path::is_litter(extra));
            let why_kept = match task {
                Task::Remove { keep_folder: true } => Some("the folder is yours now"),
                _ if is_taken_over => Some("another entry has its place now"),
                _ if base.is_none() => {
                    Some("the folder was not installed here, so it is left alone")
                }
                _ if is_edited && !was_asked => {
                    Some("it left the manifest; the folder has your edits, so it stays")
                }
                _ => None,
            };
            match why_kept {
                Some(why) => {
                    item.action = Action::Keep;
                    item.notes.push(why.to_owned());
                }
                None => {
                    effect.steps.push(step(planner, &live, &item.location)?);
                    item.notes.extend(is_edited.then(|| {
                        "it had unsaved edits; `skills undo` brings them back".to_owned()
                    }));
                    let patches = if locked.patches.is_empty() {
                        ""
                    } else {
                        "; its patch files are left alone"
                    };
                    item.notes
                        .extend((!was_asked).then(|| format!("it left the manifest{patches}")));
                }
            }
        }
    }
    item.effect = Some(effect);
    Ok(())
}

/// Of a skill that is a symlink, the link goes and what it leads to stays.
pub(super) fn step(planner: &Planner, live: &Live, location: &str) -> Result<Step> {
    let harness = planner.workspace.harness();
    if !harness.path(location).is_symlink() {
        return Ok(live.removal());
    }
    let link = live::read_exactly(
        &harness.path(location),
        &Tracked::default(),
        harness.platform(),
    )?;
    Ok(Step {
        is_link: true,
        ..Step::new(location, link.map(|scan| scan.content), None)
    })
}
