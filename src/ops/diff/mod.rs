//! `skills diff`: what upstream changed, what was changed here, or what another lock changed.

mod commits;
mod local;
mod locks;
mod parts;

use std::collections::HashMap;

use rayon::prelude::*;

pub use self::local::local;
pub use self::locks::between_locks;
pub use self::parts::by_part;
use crate::Result;
use crate::base::parallel;
use crate::content::stack::Fate;
use crate::content::tree::Tree;
use crate::entry::{Entries, EntryState};
use crate::harness::workspace::Workspace;
use crate::model::origin::Revision;
use crate::plan::conflicts::previews;
use crate::plan::{Action, Item, Notice, Operation, Outcome, Plan, Request, Target, Version};
use crate::review::assess::{self, Assessment};
use crate::review::cost::Cost;
use crate::review::links::WebLinks;
use crate::review::report::{
    EntryChange, NotTaken, PatchLine, PatchState, Remark, Review, SkillReview, View,
};
use crate::review::risk::{self, Risk};
use crate::source::git::Git;

/// Plans a sync, held entries included, and reviews it.
pub fn upstream(workspace: &Workspace, git: &Git, names: &[String]) -> Result<Review> {
    workspace.require_manifest()?;
    let request = |name| Request::new(name, Target::Latest, Operation::Update);
    let subjects = match names {
        [] => Vec::from_iter(super::sync::subjects(workspace, names)?),
        _ => workspace.manifest.select(names)?,
    };
    let requests: Vec<Request> = subjects.into_iter().map(request).collect();
    let sources = workspace.sources(git);
    let mut plan = Plan::make(workspace, &sources, None, &requests)?;
    let assessments = super::sync::complete(workspace, &sources, &mut plan, names.is_empty())?;
    previews::update(workspace, git, &plan, true);
    Ok(of_assessed(workspace, git, &plan, assessments))
}

pub fn of_plan(workspace: &Workspace, git: &Git, plan: &Plan) -> Review {
    of_assessed(workspace, git, plan, assess::assess(workspace, git, plan))
}

fn of_assessed(
    workspace: &Workspace,
    git: &Git,
    plan: &Plan,
    assessments: Vec<Assessment>,
) -> Review {
    let sources = workspace.sources(git);
    let history = parallel::map(&plan.items, |item| {
        let locked = workspace.lock.skills.get(&item.name)?;
        let pin = item.pin()?;
        item.has_update()
            .then(|| commits::CommitLog::of(&sources, locked, &pin.origin, &pin.path))
    });
    let entries = Entries::new(workspace, &sources, &workspace.manifest);
    let reviews =
        plan.items
            .par_iter()
            .zip(history)
            .zip(assessments)
            .map(|((item, history), assessment)| {
                let review = match item.action() {
                    Action::Remove | Action::Keep => {
                        of_departure(&entries.state(&item.name), item, assessment)
                    }
                    _ => of_item(workspace, item, assessment),
                };
                let review = review.map_err(|error| error.about(&item.name))?;
                Ok(review.map(|review| history.unwrap_or_default().added_to(review)))
            });
    Review {
        not_taken: not_taken(plan),
        ..Review::new(View::Upstream, reviews.collect())
    }
}

fn not_taken(plan: &Plan) -> Vec<NotTaken> {
    let about = |skills, notice: &Notice| NotTaken {
        skills,
        notice: notice.clone(),
        text: String::new(),
    };
    let mut found = Vec::from_iter(plan.news.iter().map(|it| about(Vec::new(), it)));
    for item in plan
        .items
        .iter()
        .filter(|it| it.action() == Action::Current)
    {
        for notice in &item.notices {
            match found.iter_mut().find(|other| other.notice == *notice) {
                Some(other) => other.skills.push(item.name.clone()),
                None => found.push(about(vec![item.name.clone()], notice)),
            }
        }
    }
    found
}

/// An entry that leaves the lock. What goes is shown as upstream had it, without anything local.
fn of_departure(
    state: &EntryState,
    item: &Item,
    assessment: Assessment,
) -> Result<Option<SkillReview>> {
    let Some(locked) = state.locked else {
        return Ok(None);
    };
    // A removal needs no upstream, so one that cannot be had only leaves the files unlisted.
    let (upstream, built) = match item.action() {
        Action::Keep => Default::default(),
        _ => (
            state.upstream_of(locked).unwrap_or_default(),
            state.build_of(locked).ok(),
        ),
    };
    Ok(Some(SkillReview {
        source: locked.source.to_string(),
        change: EntryChange::Removed,
        from: locked.origin.revision.label(),
        links: WebLinks::between(Some(&locked.origin), None),
        notices: item.notices.iter().cloned().map(Remark::Plan).collect(),
        findings: assessment.findings,
        tokens_before: Cost::of(&item.location, built.as_ref().unwrap_or(&upstream)),
        ..SkillReview::between(
            &item.name,
            &item.location,
            locked.is_file,
            upstream,
            Tree::default(),
        )?
    }))
}

fn of_item(
    workspace: &Workspace,
    item: &Item,
    assessment: Assessment,
) -> Result<Option<SkillReview>> {
    if let Some(error) = item.error() {
        return Err(error.clone());
    }
    let build = item.build.as_ref();
    let old = build
        .and_then(|build| build.old.clone())
        .unwrap_or_default();
    let new = build.map(|build| build.new.clone()).unwrap_or_default();
    let is_news = old.upstream != new.upstream || !assessment.risks.is_empty();
    if !is_news && !matches!(item.action(), Action::Move | Action::Orphaned) {
        return Ok(None);
    }
    let held = workspace
        .manifest
        .skills
        .get(&item.name)
        .is_some_and(|entry| entry.hold);
    let mut notices: Vec<Remark> = item.notices.iter().cloned().map(Remark::Plan).collect();
    if held {
        notices.push(Remark::Held);
    }
    let change = match item.old_pin {
        Some(_) => EntryChange::Changed,
        None => EntryChange::Added,
    };
    if change == EntryChange::Added {
        notices.push(Remark::NewInLock);
    } else if build.is_some_and(|build| build.old.is_none()) {
        notices.push(Remark::NoLockedVersion);
    }
    if !item.unsaved().is_empty() {
        notices.push(Remark::UnsavedEditsKept {
            files: item.unsaved().to_vec(),
        });
    }
    let replay = item.replay().cloned().unwrap_or_default();
    let patches = replay.patches.into_iter().map(|patch| PatchLine {
        file: patch.file,
        reason: patch.reason,
        fate: match patch.fate {
            Fate::Replayed | Fate::Saved => PatchState::Replayed,
            Fate::Absorbed | Fate::Needless | Fate::Discarded | Fate::Dropped => {
                PatchState::Retired
            }
            Fate::Conflict => PatchState::Conflict,
            Fate::Waiting => PatchState::Waiting,
        },
    });
    let is_file = build.is_some_and(|build| build.is_file);
    Ok(Some(SkillReview {
        source: item.source.as_deref().unwrap_or_default().to_owned(),
        from: item.old_revision().and_then(Revision::label),
        to: item.new_revision().and_then(Revision::label),
        change,
        links: WebLinks::between(
            item.old_pin.as_ref().map(|pin| &pin.origin),
            item.pin().map(|pin| &pin.origin),
        ),
        held,
        is_deferred: matches!(item.outcome, Outcome::Deferred(_)),
        is_gone_upstream: item.action() == Action::Orphaned,
        notices,
        risks: at_upstream_lines(assess::risks(item), &old, &new),
        findings: assessment.findings,
        patches: patches.collect(),
        merges: replay.merges,
        edit_conflicts: replay.conflicts,
        tokens_before: Cost::of(&item.location, &old.built),
        tokens_after: Cost::of(&item.location, &new.built),
        ..SkillReview::between(
            &item.name,
            &item.location,
            is_file,
            old.upstream,
            new.upstream,
        )?
    }))
}

/// Rules and patches shift lines, and the lines on show are upstream's.
fn at_upstream_lines(mut risks: Vec<Risk>, old: &Version, new: &Version) -> Vec<Risk> {
    if risks.is_empty() || new.built == new.upstream {
        return risks;
    }
    let identity = |risk: &Risk| (risk.kind, risk.file.clone(), risk.detail.clone());
    let bare = risk::flags(&old.upstream, &new.upstream);
    let lines: HashMap<_, _> = bare
        .iter()
        .map(|risk| (identity(risk), risk.line))
        .collect();
    for risk in &mut risks {
        risk.line = lines.get(&identity(risk)).copied().unwrap_or(risk.line);
    }
    risks
}
