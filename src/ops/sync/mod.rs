//! `skills sync`, and plans saved for later.

mod needs;
mod news;
mod sets;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::needs::bring as bring_needs;
use crate::base::document;
use crate::base::fs;
use crate::content::tree::Digest;
use crate::entry::{Entries, EntryState, LiveState};
use crate::harness::LOCK_FILE;
use crate::harness::live::{self, Tracked};
use crate::harness::workspace::Workspace;
use crate::plan::{
    Action, Amendment, Amendments, Notice, Operation, Outcome, Pin, Plan, Request, SKIP_HINT,
    Target, UpstreamState, has_own_files,
};
use crate::review::assess::Assessment;
use crate::review::{assess, risk};
use crate::source::Sources;
use crate::source::git::Git;
use crate::{Error, Result};

const PLAN_VERSION: u32 = 1;

/// The named entries and their groups; with no names, all entries and those that left the manifest.
pub fn subjects(workspace: &Workspace, names: &[String]) -> Result<BTreeSet<String>> {
    workspace.require_manifest()?;
    let skills = &workspace.manifest.skills;
    let names = &super::by_source::entry_names(workspace, names)?;
    let mut chosen: BTreeSet<String> = workspace.manifest.select(names)?.into_iter().collect();
    let groups: BTreeSet<&String> = chosen
        .iter()
        .filter_map(|name| skills[name].group.as_ref())
        .collect();
    let mates = skills.iter().filter(|(_, entry)| {
        entry
            .group
            .as_ref()
            .is_some_and(|group| groups.contains(group))
    });
    chosen.extend(mates.map(|(name, _)| name.clone()));
    if names.is_empty() {
        chosen.extend(workspace.recorded_names().cloned());
    }
    Ok(chosen)
}

pub fn target(workspace: &Workspace, name: &str) -> Target {
    if workspace
        .manifest
        .skills
        .get(name)
        .is_some_and(|entry| entry.hold)
    {
        Target::Held
    } else {
        Target::Latest
    }
}

/// The updates of the entries that the manifest has.
pub fn sync(workspace: &Workspace, git: &Git, names: &[String]) -> Result<Plan> {
    updates(workspace, &workspace.sources(git), names)
}

fn updates(workspace: &Workspace, sources: &Sources, names: &[String]) -> Result<Plan> {
    let request = |name: String| Request::new(&name, target(workspace, &name), Operation::Update);
    let requests = Vec::from_iter(subjects(workspace, names)?.into_iter().map(request));
    Plan::make(workspace, sources, None, &requests)
}

/// All that `skills sync` does, with the assessment of each item.
pub fn plan(workspace: &Workspace, git: &Git, names: &[String]) -> Result<(Plan, Vec<Assessment>)> {
    let sources = workspace.sources(git);
    let mut plan = updates(workspace, &sources, names)?;
    let assessments = complete(workspace, &sources, &mut plan, names.is_empty())?;
    Ok((plan, assessments))
}

/// Adds to a plan of updates the entries that come and go with them, and the sources' news.
pub fn complete(
    workspace: &Workspace,
    sources: &Sources,
    plan: &mut Plan,
    covers_all: bool,
) -> Result<Vec<Assessment>> {
    sets::follow(workspace, sources, plan, covers_all)?;
    let assessments = needs::bring(workspace, sources, plan)?;
    news::mention(workspace, sources, plan);
    Ok(assessments)
}

/// `skills remove --orphaned`: asks upstream, and removes what is gone there unless it is edited.
pub fn remove_orphaned(workspace: &Workspace, git: &Git, keep_folder: bool) -> Result<Plan> {
    let sources = workspace.sources(git);
    let checked = updates(workspace, &sources, &[])?;
    let entries = Entries::new(workspace, &sources, &workspace.manifest);
    let mut text = workspace.manifest_text()?;
    let mut requests = Vec::new();
    let mut kept = Vec::new();
    for mut item in checked.items {
        if item.error().is_some_and(Error::is_unreachable) {
            kept.push(item);
        } else if item.upstream != UpstreamState::Orphaned {
            continue;
        } else if keep_folder || !is_edited(&entries.state(&item.name)) {
            text.remove_entry(&item.name)?;
            let operation = Operation::Remove { keep_folder };
            requests.push(Request::new(item.name, Target::Locked, operation));
        } else {
            item.outcome = Outcome::Unchanged;
            item.notices = vec![Notice::KeptForEdits];
            kept.push(item);
        }
    }
    let edited = (!requests.is_empty()).then_some(text);
    let mut plan = Plan::make(workspace, &sources, edited, &requests)?;
    plan.items.extend(kept);
    Ok(plan)
}

/// Whether removing the entry would take anything of the user's along. In doubt, it would.
fn is_edited(state: &EntryState) -> bool {
    let has_rules = state.wanted.is_some_and(|entry| {
        let set = state.entries.manifest.set_of(entry);
        let is_own = |glob| set.is_none_or(|set| !set.exclude.contains(glob));
        !entry.frontmatter.is_empty() || entry.exclude.iter().any(is_own)
    });
    let has_no_patches = state
        .series()
        .is_ok_and(|it| it.file_names().next().is_none());
    let is_as_built = match state.live() {
        Ok(LiveState::Known(edits)) => !edits.is_edited() && !has_own_files(edits),
        live => matches!(live, Ok(LiveState::Missing(None))),
    };
    has_rules || !has_no_patches || !is_as_built
}

/// Fetches the commits behind each update, so that a preview can be followed by `diff --offline`.
pub fn fetch_log(workspace: &Workspace, git: &Git, plan: &Plan) {
    let updates = plan.items.iter().filter(|item| item.has_update());
    let ranges = updates.filter_map(|item| {
        Some((
            &item.pin()?.origin.repository,
            item.old_commit()?,
            item.new_commit()?,
        ))
    });
    let ranges: BTreeSet<_> = ranges.filter(|(_, old, new)| old != new).collect();
    let sources = workspace.sources(git);
    // Without them the diff only lacks its commit subjects, and says so.
    crate::base::parallel::map(&Vec::from_iter(ranges), |(place, old, new)| {
        sources
            .repository(place)?
            .commits_between(old, new)
            .map(drop)
    });
}

/// Fails the entries that upstream made riskier.
pub fn deny_risks(plan: &mut Plan) {
    plan.refuse(|item| {
        let risks = assess::risks(item);
        if risks.is_empty() || !(item.has_changes() || item.action() == Action::Conflict) {
            return None;
        }
        let error = Error::failed(format!("--deny-risk refuses it: {}", risk::summary(&risks)));
        Some(match &item.old_pin {
            Some(_) => error.run(&["diff", &item.name], "shows the change"),
            None if item.notices.contains(&Notice::NewInSet) => {
                error.run(&["diff"], "shows it").hint(SKIP_HINT)
            }
            None => error.run(&["diff"], "shows it"),
        })
    });
}

/// A reviewed sync: the versions to move to, and the harness that they were planned against.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SavedPlan {
    pub version: u32,
    /// Of the manifest, the lock, and each entry's patches and live files.
    pub harness: BTreeMap<String, Digest>,
    /// An entry without a pin stays at the lock, or has left the manifest.
    pub skills: BTreeMap<String, Option<Pin>>,
    /// The entries that the sync adds, removes or gives a rule.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub amendments: BTreeMap<String, Amendment>,
}

impl SavedPlan {
    pub fn of(workspace: &Workspace, plan: &Plan) -> Result<Self> {
        let reviewed = plan
            .items
            .iter()
            .filter(|item| item.has_changes() || item.action() == Action::Conflict);
        let skills = reviewed
            .map(|item| (item.name.clone(), item.pin().cloned()))
            .collect();
        Ok(Self {
            version: PLAN_VERSION,
            harness: fingerprints(workspace)?,
            amendments: plan.amendments.clone(),
            skills,
        })
    }

    pub fn read(path: &Path) -> Result<Self> {
        document::read_versioned_json(path, PLAN_VERSION)?.ok_or_else(|| {
            Error::failed(format!("there is no plan at {}", path.display()))
                .run(&["sync", "--dry-run", "--out", "PLAN"], "writes one")
        })
    }

    pub fn replay(&self, workspace: &Workspace, git: &Git) -> Result<Plan> {
        workspace.require_manifest()?;
        let now = fingerprints(workspace)?;
        if let Some(changed) = now
            .keys()
            .chain(self.harness.keys())
            .find(|part| now.get(*part) != self.harness.get(*part))
        {
            return Err(
                Error::failed(format!("{changed} has changed since the plan was made"))
                    .run(&["sync", "--dry-run", "--out", "PLAN"], "makes a new plan"),
            );
        }
        let mut requests = Vec::new();
        let mut amendments = Amendments::new();
        for (name, pin) in &self.skills {
            crate::model::manifest::check_name(name)?;
            if let Some(amendment) = self.amendments.get(name) {
                amendments.insert(name.clone(), (amendment.clone(), pin.clone()));
            } else {
                let target = pin.clone().map_or(Target::Locked, Target::from);
                requests.push(Request::new(name, target, Operation::Update));
            }
        }
        let sources = workspace.sources(git);
        let mut plan = Plan::make(workspace, &sources, None, &requests)?;
        plan.amend(workspace, &sources, amendments)?;
        // A reviewed plan is applied exactly, or not at all.
        if let Some(Notice::NotAdded { name, error }) = plan.warnings.first() {
            return Err(error.clone().about(name));
        }
        Ok(plan)
    }
}

fn fingerprints(workspace: &Workspace) -> Result<BTreeMap<String, Digest>> {
    let (harness, manifest) = (workspace.harness(), &workspace.manifest);
    let mut found = BTreeMap::new();
    for file in [harness.manifest_name.as_str(), LOCK_FILE] {
        let text = document::read_text(&harness.path(file))?;
        found.extend(text.map(|text| {
            (
                file.to_owned(),
                Digest::of(
                    crate::base::text::to_lf(crate::base::text::without_bom(&text)).as_bytes(),
                ),
            )
        }));
    }
    for (name, entry) in &manifest.skills {
        let series = workspace.series(name)?;
        found.extend(
            series
                .patches()?
                .iter()
                .map(|patch| (series.location(patch.file_name()), patch.digest())),
        );
        let location = manifest.location(name, entry.dest.as_deref());
        harness.confine(&harness.path(&location))?;
        // A folder that cannot be read fails in the plan, and only if that would change it.
        let live = live::survey(
            &fs::real_path(&harness.path(&location))?,
            &Tracked::default(),
            harness.platform(),
        )
        .unwrap_or_default();
        found.extend(live.map(|survey| (location, survey.fingerprint)));
    }
    Ok(found)
}
