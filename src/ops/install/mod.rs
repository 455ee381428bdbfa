//! `skills install`: brings the live skills to the lock.

mod merge;

use std::collections::BTreeSet;

pub use self::merge::{Joined, Repairs, open};
use super::sync::subjects;
use crate::entry::{Entries, EntryState, Staleness};
use crate::harness::LOCK_FILE;
use crate::harness::workspace::Workspace;
use crate::model::origin::Revision;
use crate::plan::{Deferral, Item, Operation, Outcome, Plan, Request, Target};
use crate::review::risk;
use crate::source::git::Git;
use crate::{Error, Result};

pub fn install(workspace: &Workspace, git: &Git, names: &[String], locked: bool) -> Result<Plan> {
    let mut names = subjects(workspace, names)?;
    if let Some(merge) = &workspace.merge {
        names.extend(merge.contests.keys().cloned());
    }
    let sources = workspace.sources(git);
    if locked {
        let entries = Entries::new(workspace, &sources, &workspace.manifest);
        for name in &names {
            check_locked(&entries.state(name)).map_err(|error| error.about(name))?;
        }
    }
    let requests: Vec<Request> = names
        .into_iter()
        .map(|name| Request::new(&name, target(workspace, &name), Operation::Update))
        .collect();
    let mut plan = Plan::make(workspace, &sources, None, &requests)?;
    plan.refuse(|item| {
        workspace
            .contest(&item.name)
            .and_then(|_| cannot_merge(item))
    });
    if locked {
        plan.refuse(|item| {
            let differs = item
                .locked()
                .is_some_and(|built| workspace.lock.skills.get(&item.name) != Some(built));
            let why = format!(
                "what its upstream, rules and patches build does not have the hash in {LOCK_FILE}"
            );
            differs.then(|| would_change(why))
        });
    }
    Ok(plan)
}

/// A local source that both branches changed is, once merged, the version that neither has locked.
fn target(workspace: &Workspace, name: &str) -> Target {
    let is_merged_folder = workspace.contest(name).is_some_and(|contest| {
        let versions: BTreeSet<_> = contest.sides().map(|side| side.locked.upstream).collect();
        contest.lead.locked.origin.revision == Revision::Folder && versions.len() == 3
    });
    if is_merged_folder {
        Target::Latest
    } else {
        Target::Locked
    }
}

/// Why an entry that both branches changed stops their merge. Passing over it would lock one side
/// of it and drop the other, and the commands that usually help cannot open an unmerged harness.
fn cannot_merge(item: &Item) -> Option<Error> {
    let error = Error::failed("both branches changed it, and it cannot be built as it stands");
    Some(match &item.outcome {
        Outcome::Change(_) | Outcome::Conflict => return None,
        Outcome::Failed(error) if error.is_unreachable() => return None,
        Outcome::Failed(error) if error.hints.iter().all(|it| it.command.is_empty()) => {
            return None;
        }
        Outcome::Failed(error) if error.hints.iter().any(|it| it.command == ["install"]) => {
            return None;
        }
        Outcome::Failed(error) => {
            let first = "give up the merge in git, and do this on the branch that has the fault:";
            let mut error = error.clone();
            error.hints.insert(0, first.into());
            error
        }
        Outcome::Deferred(Deferral::UnknownOrigin) => error.hint(format!(
            "{} is of unknown origin: move it away, then run this again",
            item.location
        )),
        Outcome::Deferred(Deferral::Skipped) => {
            error.hint("settle the other members of its group first")
        }
        Outcome::Unchanged => {
            error.hint("take its `hold` out of the manifest until the merge is finished")
        }
    })
}

fn would_change(why: String) -> Error {
    Error::failed(why).run(&["install"], "without --locked brings the lock up to date")
}

fn check_locked(state: &EntryState) -> Result<()> {
    let manifest = &state.harness().manifest_name;
    let is_in_lock = state.workspace().lock.skills.contains_key(&state.name);
    Err(would_change(match state.lock_staleness()? {
        Some(Staleness::ManifestChanged) => {
            format!("its entry or rules in {manifest} differ from {LOCK_FILE}")
        }
        Some(Staleness::PatchChanged { file }) => format!("{file} differs from {LOCK_FILE}"),
        Some(Staleness::NotLocked) => format!("it is in {manifest} but not in {LOCK_FILE}"),
        Some(Staleness::LeftManifest) if is_in_lock => {
            format!("it is in {LOCK_FILE} but not in {manifest}")
        }
        _ => return Ok(()),
    }))
}

/// Fails the entries that would bring this machine a power that it has not installed before. A lock
/// that came through git was reviewed by someone else, if at all.
pub fn deny_risks(workspace: &Workspace, plan: &mut Plan) {
    plan.refuse(|item| {
        let build = item.build.as_ref().filter(|_| item.change().is_some())?;
        let installed = workspace.state.installs.get(&item.name);
        let before = installed.and_then(|install| workspace.store.get(install.locked.installed));
        let risks = risk::flags(&before.unwrap_or_default(), &build.new.built);
        if risks.is_empty() {
            return None;
        }
        let error = Error::failed(format!("--deny-risk refuses it: {}", risk::summary(&risks)));
        Some(error.run(&["install", &item.name], "installs it all the same"))
    });
}
