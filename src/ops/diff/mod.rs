//! `skills diff`: what upstream changed, what was changed here, or what another lock changed.

mod commits;
mod local;
mod locks;

use std::collections::HashMap;

use rayon::prelude::*;

pub use self::local::local;
pub use self::locks::between_locks;
use crate::base::parallel;
use crate::content::tree::Tree;
use crate::harness::workspace::Workspace;
use crate::model::lock::Locked;
use crate::plan::{Action, Fate, Item, Plan, Request, Target, Task};
use crate::review::cost::Cost;
use crate::review::report::{PatchLine, Review, SkillReview, View};
use crate::review::risk::{self, Risk};
use crate::source::Sources;
use crate::source::git::Git;
use crate::{Error, Result};

/// Plans a sync, held entries included, and reviews it.
pub fn upstream(workspace: &Workspace, git: &Git, names: &[String]) -> Result<Review> {
    workspace.require_manifest()?;
    let request = |name| Request::new(name, Target::Latest, Task::Reconcile);
    let requests: Vec<Request> = workspace
        .manifest
        .select(names)?
        .into_iter()
        .map(request)
        .collect();
    Ok(of_plan(
        workspace,
        git,
        &Plan::make(workspace, &workspace.sources(git), None, &requests)?,
    ))
}

pub fn of_plan(workspace: &Workspace, git: &Git, plan: &Plan) -> Review {
    let sources = workspace.sources(git);
    let history = parallel::map(&plan.items, |item| {
        let (locked, pin) = (workspace.lock.skills.get(&item.name)?, item.pin.as_ref()?);
        let has_changed = item.trees.old_upstream != item.trees.new_upstream;
        has_changed.then(|| commits::History::of(&sources, locked, &pin.origin, &pin.path))
    });
    let reviews = plan.items.par_iter().zip(history).map(|(item, history)| {
        let review = of_item(workspace, item).map_err(|error| error.about(&item.name))?;
        Ok(review.map(|review| history.unwrap_or_default().added_to(review)))
    });
    Review::new(View::Upstream, reviews.collect())
}

fn of_item(workspace: &Workspace, item: &Item) -> Result<Option<SkillReview>> {
    item.error.clone().map_or(Ok(()), Err)?;
    let trees = &item.trees;
    let [before, after, old_built, new_built] = [
        &trees.old_upstream,
        &trees.new_upstream,
        &trees.old_built,
        &trees.new_built,
    ]
    .map(|tree| tree.clone().unwrap_or_default());
    if before == after && !matches!(item.action, Action::Move | Action::Orphaned) {
        return Ok(None);
    }
    // The plan flags nothing in a folder that it leaves alone.
    let mut risks = if item.action == Action::Unknown {
        risk::flags(&old_built, &new_built)
    } else {
        item.risks.clone()
    };
    if !risks.is_empty() && new_built != after {
        // Rules and patches shift lines, and the lines on show are upstream's.
        let identity = |risk: &Risk| (risk.kind, risk.file.clone(), risk.detail.clone());
        let lines: HashMap<_, _> = risk::flags(&before, &after)
            .iter()
            .map(|it| (identity(it), it.line))
            .collect();
        risks
            .iter_mut()
            .for_each(|risk| risk.line = lines.get(&identity(risk)).copied().unwrap_or(risk.line));
    }
    let is_file = item
        .locked()
        .or(workspace.lock.skills.get(&item.name))
        .is_some_and(|locked| locked.file);
    let held = workspace
        .manifest
        .skills
        .get(&item.name)
        .is_some_and(|entry| entry.hold);
    let mut remarks = item.notes.clone();
    remarks.extend(held.then(|| "it is held, so a sync leaves it as it is".to_owned()));
    if trees.old_upstream.is_none() && trees.new_upstream.is_some() {
        remarks
            .push("there is no locked version to compare with, so all of it is shown".to_owned());
    }
    if !item.unsaved.is_empty() {
        remarks.push(format!(
            "a sync keeps your unsaved edits to {}",
            item.unsaved.join(", ")
        ));
    }
    let patches = item.patches.iter().map(|patch| PatchLine {
        file: patch.file.clone(),
        reason: patch.reason.clone(),
        fate: match patch.fate {
            Fate::Replayed | Fate::Saved => "replayed",
            Fate::Retired | Fate::Dropped => "retired",
            Fate::Conflict => "conflict",
            Fate::Waiting => "waiting",
        },
    });
    let conflicts = item.conflicts.iter().map(|conflict| {
        let ours = conflict.patch.as_ref().map_or_else(
            || "your unsaved edit".to_owned(),
            |it| format!("patch {it}"),
        );
        format!("{}: {} ({ours})", conflict.file, conflict.kind)
    });
    Ok(Some(SkillReview {
        source: item.source.clone(),
        from: item.from.as_ref().map(ToString::to_string),
        to: item.to.as_ref().map(ToString::to_string),
        held,
        is_gone_upstream: item.action == Action::Orphaned,
        remarks,
        risks,
        findings: item.findings.clone(),
        patches: patches.collect(),
        merges: item.merges.clone(),
        conflicts: conflicts.collect(),
        tokens_before: Cost::of(&item.location, &old_built),
        tokens_after: Cost::of(&item.location, &new_built),
        ..SkillReview::between(&item.name, &item.location, is_file, before, after)?
    }))
}

/// Upstream as a lock entry has it.
fn locked_upstream(workspace: &Workspace, sources: &Sources, locked: &Locked) -> Result<Tree> {
    if let Some(stored) = workspace.store.get(locked.upstream) {
        return Ok(stored);
    }
    let fetched = sources
        .read(&locked.origin(), &locked.selection())?
        .map(|upstream| upstream.tree);
    fetched
        .filter(|tree| tree.digest() == locked.upstream)
        .ok_or_else(|| {
            Error::failed(format!(
                "{} no longer has the version that was locked",
                locked.repository
            ))
        })
}
