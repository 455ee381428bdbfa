//! `skills resync`: the bash engine's verbs, as plans of this engine.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use crate::base::document::read_text;
use crate::base::fs::{self, real_path};
use crate::base::text::shell_word;
use crate::content::frontmatter::MANUAL_ONLY;
use crate::content::tree::Tree;
use crate::entry::Entries;
use crate::harness::workspace::Workspace;
use crate::harness::{Harness, HarnessChoice, MANIFEST_FILE, Machine};
use crate::model::manifest::{Manifest, ManifestText};
use crate::ops::{status, sync};
use crate::plan::{Action, Item, Notice, Operation, Plan, Request, Save, Target};
use crate::resync::inventory::Row;
use crate::resync::shown::ReviewedPins;
use crate::resync::survey::{self, Regime, RowState, RowStatus, Rows, explained};
use crate::resync::{Places, flag, import};
use crate::review::assess;
use crate::review::risk;
use crate::source::git::Git;
use crate::{Error, Result};

#[derive(Debug, Serialize, JsonSchema)]
pub struct Check {
    pub skills: Vec<RowStatus>,
    pub unmapped: Vec<String>,
    pub unmapped_slash_only: usize,
}

impl Check {
    /// Each source, and why it could not be reached.
    pub fn sources(&self) -> BTreeMap<String, Option<String>> {
        let mut sources = BTreeMap::new();
        for RowStatus {
            source,
            state,
            detail,
            ..
        } in &self.skills
        {
            if *state == RowState::RefreshNeeded {
                sources.insert(source.clone(), Some(detail.clone()));
            } else if !state.is_unresolved() {
                sources.entry(source.clone()).or_default();
            }
        }
        sources
    }
}

/// A plan, and what it comes to for each skill that was named.
pub struct Batch {
    pub plan: Plan,
    pub verdicts: Vec<RowOutcome>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RowOutcome {
    pub name: String,
    pub failed: bool,
    pub message: String,
    pub notes: Vec<String>,
}

/// The script knew no projects: its harness is the user's, or else the folder that holds `skills_dir`.
pub fn harness(machine: Machine, skills_dir: Option<&Path>) -> Result<Harness> {
    let user = Harness::locate(machine.clone(), &HarnessChoice::User)?;
    let Some(folder) = skills_dir else {
        return Ok(user);
    };
    let text = read_text(&user.manifest_path())?.unwrap_or_default();
    let manifest = Manifest::parse(&text, MANIFEST_FILE).unwrap_or_default();
    if real_path(&user.path(manifest.skills_dir())) == real_path(folder) {
        return Ok(user);
    }
    Harness::locate(
        machine,
        &HarnessChoice::Manifest(folder.with_file_name(MANIFEST_FILE)),
    )
}

/// The plan that points a harness with no skills yet at the script's skills folder, if it needs one.
pub fn use_skills_dir(workspace: &Workspace, git: &Git, places: &Places) -> Result<Option<Plan>> {
    let (harness, manifest) = (workspace.harness(), &workspace.manifest);
    if real_path(&harness.path(manifest.skills_dir()))? == real_path(&places.skills_dir)? {
        return Ok(None);
    }
    if !manifest.skills.is_empty() {
        let (file, folder) = (harness.manifest_path(), manifest.skills_dir());
        return Err(Error::failed(format!(
            "{} keeps its skills in `{folder}`, not in SKILLS_DIR",
            file.display()
        ))
        .hint("`--manifest FOLDER` gives SKILLS_DIR a harness of its own"));
    }
    let mut text = workspace.manifest_text()?;
    // The folder may be a symlink, which has to stay in the way.
    let folder =
        real_path(places.work_root())?.join(places.skills_dir.file_name().unwrap_or_default());
    text.set(&["skills-dir"], &fs::relative(&folder, &harness.root))?;
    Plan::make(workspace, &workspace.sources(git), Some(text), &[]).map(Some)
}

/// Plans to import the rows that the lock lacks. After the first use, one without a folder is taken
/// only if it is new and about to be applied, so that a skill which was removed stays removed.
pub fn take_up(
    workspace: &Workspace,
    git: &Git,
    places: &Places,
    rows: Vec<Row>,
    applying: &[String],
) -> Result<(Rows, Plan)> {
    let is_first_use = !workspace.harness().lock_path().exists();
    let has_folder = |row: &Row| {
        let dest = row
            .destination(workspace.manifest.skills_dir())
            .unwrap_or_default();
        workspace
            .harness()
            .path(&workspace.manifest.location(&row.name, dest.as_deref()))
            .is_dir()
    };
    let is_wanted = |row: &Row| {
        is_first_use || has_folder(row) || (row.baseline.is_none() && applying.contains(&row.name))
    };
    let (mut shown, mut waiting) = (ReviewedPins::read(workspace), BTreeMap::new());
    let mut planned = import::take_over(workspace, git, places, &rows, |row, takeover| {
        if !is_wanted(row) {
            waiting.insert(
                row.name.clone(),
                (takeover.entry.clone(), takeover.pin.clone()),
            );
        } else if let Some(pin) = shown
            .pin(workspace, &row.name, &takeover.entry)
            .filter(|_| !has_folder(row) && takeover.patches.is_empty())
        {
            takeover.pin = pin.clone();
        }
        is_wanted(row)
    })?;
    for row in &rows {
        if !workspace.lock.skills.contains_key(&row.name) {
            shown.first_paths.remove(&row.name);
        }
        let first_path = shown
            .first_paths
            .entry(row.name.clone())
            .or_insert_with(|| row.path.clone());
        planned
            .plan
            .warnings
            .extend(import::disagreement(workspace, row, Some(first_path)));
    }
    Ok((
        Rows {
            rows,
            unplaced: planned.refused,
            waiting,
            shown,
        },
        planned.plan,
    ))
}

pub struct Resync<'a> {
    pub workspace: &'a Workspace,
    pub git: &'a Git,
    pub rows: &'a Rows,
    /// Words a notice about the named skill.
    pub word: &'a (dyn Fn(&str, &Notice) -> String + Sync),
}

impl Resync<'_> {
    pub fn check(&self) -> Result<Check> {
        let (workspace, names) = (self.workspace, self.rows.names(self.workspace));
        let skills = self.survey(&names, |name| sync::target(workspace, name))?;
        let dests = self
            .rows
            .rows
            .iter()
            .filter_map(|row| row.destination(workspace.manifest.skills_dir()).ok()?);
        let mapped: BTreeSet<String> = names
            .iter()
            .map(|name| workspace.manifest.location(name, None))
            .chain(dests)
            .collect();
        let location = |name: &String| workspace.manifest.location(name, None);
        let mut unmapped = status::unmanaged(workspace)?;
        unmapped.retain(|name| !mapped.contains(&location(name)));
        let flagged = unmapped
            .iter()
            .filter(|name| flag::is_set_in(&workspace.harness().path(&location(name))));
        Ok(Check {
            skills,
            unmapped_slash_only: flagged.count(),
            unmapped,
        })
    }

    /// Records the versions in `statuses` as those to apply. A source that gave no answer keeps its last.
    pub fn remember(&self, statuses: &[RowStatus]) -> Result<()> {
        let (workspace, mut shown) = (self.workspace, self.rows.shown.clone());
        for RowStatus {
            name, state, pin, ..
        } in statuses
            .iter()
            .filter(|it| it.state != RowState::RefreshNeeded)
        {
            let waiting = self.rows.waiting.get(name).map(|(entry, pin)| (entry, pin));
            match workspace
                .manifest
                .skills
                .get(name)
                .zip(pin.as_ref())
                .or(waiting)
            {
                Some((entry, pin)) if !state.is_unresolved() && *state != RowState::Held => {
                    shown.record(workspace, name, entry, pin.clone());
                }
                _ => shown.forget(name),
            }
        }
        shown.write(workspace)
    }

    /// What was last fetched for a skill, or the latest if nothing was.
    fn last_fetched(&self, name: &str) -> Target {
        let entry = self.workspace.manifest.skills.get(name);
        match (
            sync::target(self.workspace, name),
            entry.and_then(|it| self.rows.shown.pin(self.workspace, name, it)),
        ) {
            (Target::Latest, Some(pin)) => Target::from(pin.clone()),
            (target, _) => target,
        }
    }

    /// Its `drift` leads from upstream, as last fetched, to the live files.
    pub fn diff(&self, name: &str) -> Result<RowStatus> {
        let found = self
            .survey(&[name.to_owned()], |name| self.last_fetched(name))?
            .pop();
        match found.ok_or_else(|| Error::failed(UNKNOWN).about(name))? {
            status if status.state.is_unresolved() => {
                Err(Error::failed(refusal(&status)).about(name))
            }
            status => Ok(status),
        }
    }

    /// Updates the named skills and their groups. One that cannot be updated does not stop the rest.
    pub fn apply(&self, names: &[String]) -> Result<Batch> {
        let (workspace, mut names) = (self.workspace, names.to_vec());
        let managed = Vec::from_iter(
            names
                .iter()
                .filter(|name| workspace.manifest.skills.contains_key(*name))
                .cloned(),
        );
        if !managed.is_empty() {
            names.extend(sync::subjects(workspace, &managed)?);
        }
        let request = |status: &RowStatus| match status.state {
            RowState::Held => Err(refusal(status)),
            RowState::Unsnapshotted => Err(format!("refused - {}", status.detail)),
            _ => Ok(Operation::Update),
        };
        self.batch(
            &names,
            |name| self.last_fetched(name),
            request,
            |status, item| {
                let is_flagged = status.regime.is_some()
                    || item
                        .change()
                        .and_then(|change| change.new_live.as_ref())
                        .is_some_and(flag::is_set);
                let has_patch = item
                    .locked()
                    .or(workspace.lock.skills.get(&item.name))
                    .is_some_and(|it| !it.patches.is_empty());
                let words = [
                    (status.state == RowState::Unvendored, "vendored (new)"),
                    (true, "written"),
                    (is_flagged, "+regime"),
                    (has_patch, "+patch"),
                    (true, "+verified"),
                ];
                words
                    .iter()
                    .filter(|(holds, _)| *holds)
                    .map(|(_, word)| *word)
                    .collect::<Vec<_>>()
                    .join(" ")
            },
        )
    }

    /// Saves the edits of the named skills against their locked versions, wherever upstream is now.
    pub fn snapshot(&self, names: &[String]) -> Result<Batch> {
        let request = |status: &RowStatus| {
            if matches!(status.state, RowState::Unvendored) {
                return Err(refusal(status));
            }
            let series = self
                .workspace
                .series(&status.name)
                .map_err(|error| explained(&error))?;
            let rules = self.workspace.manifest.rules(&status.name);
            let has_rules =
                !rules.replace.is_empty() || rules.frontmatter.keys().any(|key| key != MANUAL_ONLY);
            // With no drift left, the patches go. Only a patch can say that a rule's work was undone.
            if status.drift.is_empty() && !has_rules && status.state != RowState::UpstreamChanged {
                return Ok(Operation::Adopt {
                    patches: Vec::new(),
                    stale: None,
                });
            }
            // The script had one patch a skill. One that the user gave a reason to is not ours to add to.
            let amend = series
                .patches()
                .map_err(|error| explained(&error))?
                .last()
                .is_some_and(|last| last.title() == import::REASON);
            let reason = (!amend).then(|| import::REASON.to_owned());
            Ok(Operation::Save(Save {
                reason,
                files: Vec::new(),
                amend,
                is_named: true,
                new_rules: None,
            }))
        };
        self.batch(
            names,
            |_| Target::Locked,
            request,
            |_, item| {
                let is_bare = item
                    .locked()
                    .is_some_and(|locked| locked.patches.is_empty());
                if is_bare {
                    "no local edits, no patch"
                } else {
                    "snapshot written, replay verified"
                }
                .to_owned()
            },
        )
    }

    fn plan(&self, text: Option<ManifestText>, requests: &[Request]) -> Result<Plan> {
        Plan::make(
            self.workspace,
            &self.workspace.sources(self.git),
            text,
            requests,
        )
    }

    /// Leaves out a name that neither the manifest nor the inventory has.
    fn survey(&self, names: &[String], target: impl Fn(&str) -> Target) -> Result<Vec<RowStatus>> {
        let workspace = self.workspace;
        let managed = names
            .iter()
            .filter(|name| workspace.manifest.skills.contains_key(*name));
        let plan = self.plan(
            None,
            &Vec::from_iter(
                managed.map(|name| Request::new(name, target(name), Operation::Update)),
            ),
        )?;
        let sources = workspace.sources(self.git);
        let entries = Entries::new(workspace, &sources, &workspace.manifest);
        let status = |name: &String| match (
            plan.item(name),
            self.rows.get(name),
            self.rows.unplaced.get(name),
        ) {
            (Some(item), row, None) => Some(survey::of_item(
                &entries.state(name),
                item,
                row.is_some_and(|row| row.baseline.is_none()),
                &self.notes(item).join("; "),
            )),
            (_, row, unplaced) => Some(survey::of_row(workspace, row?, unplaced)),
        };
        Ok(names.par_iter().filter_map(status).collect())
    }

    /// `task` says what to do with a skill or why not, and `success` words the result.
    fn batch(
        &self,
        names: &[String],
        target: impl Fn(&str) -> Target,
        task: impl Fn(&RowStatus) -> Result<Operation, String>,
        success: impl Fn(&RowStatus, &Item) -> String,
    ) -> Result<Batch> {
        let mut seen = BTreeSet::new();
        let names = Vec::from_iter(names.iter().filter(|name| seen.insert(*name)).cloned());
        let statuses = self.survey(&names, &target)?;
        let (mut text, mut requests, mut refused) = (None, Vec::new(), BTreeMap::new());
        for status in &statuses {
            let is_stuck = status.state.is_unresolved() || status.state == RowState::NotVendored;
            match if is_stuck {
                Err(refusal(status))
            } else {
                task(status)
            } {
                Ok(task) => {
                    self.follow_live_flag(status, &mut text)?;
                    requests.push(Request::new(&status.name, target(&status.name), task));
                }
                Err(why) => drop(refused.insert(&status.name, why)),
            }
        }
        let mut plan = self.plan(text, &requests)?;
        let group_of = |name: &String| self.workspace.manifest.skills.get(name)?.group.as_ref();
        let stuck = statuses
            .iter()
            .filter(|it| refused.contains_key(&it.name) && it.state != RowState::Unsnapshotted);
        let stuck: BTreeSet<_> = stuck.filter_map(|it| group_of(&it.name)).collect();
        plan.select(|item| {
            !matches!(item.action(), Action::Update | Action::Move)
                || group_of(&item.name).is_none_or(|it| !stuck.contains(it))
        });
        let verdict = |name: &String| {
            let (status, item) = (
                statuses.iter().find(|status| status.name == *name),
                plan.item(name),
            );
            let outcome = match status.zip(item) {
                Some((status, item)) => {
                    obstacle(item).map_or_else(|| Ok(success(status, item)), Err)
                }
                None => Err(refused
                    .get(name)
                    .cloned()
                    .unwrap_or_else(|| UNKNOWN.to_owned())),
            };
            let notes = item.map(|item| self.remarks(item)).unwrap_or_default();
            RowOutcome {
                name: name.clone(),
                failed: outcome.is_err(),
                message: outcome.unwrap_or_else(|why| why),
                notes,
            }
        };
        Ok(Batch {
            verdicts: names.iter().map(verdict).collect(),
            plan,
        })
    }

    fn notes(&self, item: &Item) -> Vec<String> {
        item.notices
            .iter()
            .map(|notice| (self.word)(&item.name, notice))
            .collect()
    }

    fn remarks(&self, item: &Item) -> Vec<String> {
        let is_updated = matches!(item.action(), Action::Update | Action::Move);
        let mut remarks = if item.action() == Action::Skipped {
            Vec::new()
        } else {
            self.notes(item)
        };
        if is_updated && !item.unsaved().is_empty() {
            remarks.push(format!(
                "unsaved edits kept in {}",
                item.unsaved().join(", ")
            ));
        }
        // The import has locked a new row already, so its plan sees nothing new in it.
        let risks = match item
            .change()
            .map(|change| (&change.old_live, &change.new_live))
        {
            Some((None, Some(new))) if item.has_changes() => risk::flags(&Tree::default(), new),
            _ if is_updated => assess::risks(item),
            _ => Vec::new(),
        };
        if !risks.is_empty() {
            remarks.push(format!("review: {}", risk::summary(&risks)));
        }
        remarks
    }

    /// To the script the live file is the record of the flag, so the rule follows it.
    fn follow_live_flag(&self, status: &RowStatus, text: &mut Option<ManifestText>) -> Result<()> {
        let rule_in = |rules: &BTreeMap<String, serde_json::Value>| rules.get(MANUAL_ONLY).cloned();
        let rule = rule_in(&self.workspace.manifest.rules(&status.name).frontmatter);
        let install = self.workspace.state.installs.get(&status.name);
        // A rule that has yet to reach the live file is newer than it.
        if status.state == RowState::Unvendored
            || install.is_none_or(|it| rule_in(&it.locked.rules.frontmatter) != rule)
        {
            return Ok(());
        }
        let (keys, is_ruled) = (
            ["skills", &status.name, "frontmatter", MANUAL_ONLY],
            rule == Some(true.into()),
        );
        let sets = status.regime == Some(Regime::Local) && !is_ruled;
        if sets || (status.regime.is_none() && is_ruled) {
            let edited = text
                .take()
                .map_or_else(|| self.workspace.manifest_text(), Ok)?;
            let edited = text.insert(edited);
            if sets {
                edited.set(&keys, &true)?
            } else {
                edited.unset(&keys)?
            }
        }
        Ok(())
    }
}

const UNKNOWN: &str = "not in inventory.tsv or the manifest";

fn refusal(status: &RowStatus) -> String {
    format!("refused, {} - {}", status.state, status.detail)
}

fn obstacle(item: &Item) -> Option<String> {
    match item.action() {
        Action::Conflict => {
            let files: BTreeSet<&str> = item
                .conflicts()
                .iter()
                .map(|conflict| conflict.sides.path.as_str())
                .collect();
            let (files, name) = (Vec::from_iter(files).join(", "), shell_word(&item.name));
            Some(format!(
                "rejected, ROLLED BACK: upstream and a local edit conflict in {files} - `skills resolve {name}` opens it"
            ))
        }
        Action::Skipped => Some("refused - its group updates together or not at all".to_owned()),
        Action::Unknown => Some("refused".to_owned()),
        _ => item.error().map(explained),
    }
}
