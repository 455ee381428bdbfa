//! `skills sync`, and plans saved for later.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::document;
use crate::base::fs;
use crate::content::tree::Digest;
use crate::harness::LOCK_FILE;
use crate::harness::live::{self, Tracked};
use crate::harness::workspace::Workspace;
use crate::plan::{Action, Operation, Pin, Plan, Request, Target};
use crate::review::{assess, risk};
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
        chosen.extend(
            workspace
                .lock
                .skills
                .keys()
                .chain(workspace.state.installs.keys())
                .cloned(),
        );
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

pub fn sync(workspace: &Workspace, git: &Git, names: &[String]) -> Result<Plan> {
    let request = |name: String| Request::new(&name, target(workspace, &name), Operation::Update);
    let requests: Vec<Request> = subjects(workspace, names)?
        .into_iter()
        .map(request)
        .collect();
    Plan::make(workspace, &workspace.sources(git), None, &requests)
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
        Some(error.run(&["diff", &item.name], "shows the change"))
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
        let request = |(name, pin): (&String, &Option<Pin>)| {
            crate::model::manifest::check_name(name)?;
            Ok(Request::new(
                name,
                pin.clone().map_or(Target::Locked, Target::from),
                Operation::Update,
            ))
        };
        Plan::make(
            workspace,
            &workspace.sources(git),
            None,
            &self
                .skills
                .iter()
                .map(request)
                .collect::<Result<Vec<_>>>()?,
        )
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
