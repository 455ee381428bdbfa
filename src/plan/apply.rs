//! Applies a plan: one transaction, the keep-going rule, and the conflict records.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::item::RecordChange;
use super::{Notice, Plan, conflicts, links};
use crate::Result;
use crate::base::text;
use crate::harness::transaction::Transaction;
use crate::harness::workspace::Workspace;
use crate::model::manifest::{Manifest, ManifestText};
use crate::model::state::{IdleRule, InstallRecord};

#[derive(Clone, Copy, Debug, Default)]
pub struct ApplyOptions<'a> {
    /// For the line in the history.
    pub command: &'a str,
    /// Applies the other entries despite a conflict or a failure.
    pub keep_going: bool,
    /// Takes every step but those that write.
    pub dry_run: bool,
}

#[derive(Debug, Default)]
pub struct Applied {
    /// Whether anything changed besides this machine's own records or, in a dry run, would.
    pub has_changes: bool,
    pub links: Vec<LinkChange>,
    pub warnings: Vec<Notice>,
}

/// A skill appearing in another agent's folder, or leaving it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct LinkChange {
    pub path: String,
    pub removed: bool,
}

impl Plan {
    /// A conflict or a failure stops everything, unless the options say to keep going.
    pub fn apply(&self, workspace: &mut Workspace, options: ApplyOptions) -> Result<Applied> {
        if !options.dry_run {
            conflicts::remember(workspace, self)?;
        }
        if self.is_blocked() && !options.keep_going {
            return Ok(Applied::default());
        }
        let (transaction, mut applied) = self.transaction(workspace, options.command)?;
        if !options.dry_run {
            let notices = workspace.commit(&transaction)?;
            applied
                .warnings
                .extend(notices.into_iter().map(|text| Notice::Recovery { text }));
            // A record that outlives its conflict is ignored, so a failure here changes nothing.
            if let Err(error) = conflicts::forget_settled(workspace, self) {
                log::debug!("a conflict record stays: {error}");
            }
        }
        Ok(applied)
    }

    /// Whether applying the entries that can be applied would change anything of the user's.
    pub fn has_work(&self, workspace: &Workspace) -> bool {
        self.changes() > 0
            || self
                .transaction(workspace, "")
                .is_ok_and(|(_, applied)| applied.has_changes)
    }

    fn transaction(&self, workspace: &Workspace, command: &str) -> Result<(Transaction, Applied)> {
        let mut lock = workspace.lock.clone();
        let mut state = workspace.state.clone();
        let mut transaction = Transaction::default();
        for item in &self.items {
            let Some(change) = item.change() else {
                continue;
            };
            let effect = &change.effect;
            transaction.steps.extend(effect.steps.iter().cloned());
            transaction.bases.extend(effect.bases.iter().cloned());
            match &effect.records {
                RecordChange::Keep => {}
                RecordChange::Remove => {
                    lock.skills.remove(&item.name);
                    state.installs.remove(&item.name);
                }
                RecordChange::Write(records) => {
                    lock.skills.insert(item.name.clone(), records.0.clone());
                    state.installs.insert(item.name.clone(), records.1.clone());
                }
            }
        }
        let text = self.manifest_text(workspace)?;
        let links = links::plan(workspace, &self.manifest, &state, &self.items)?;
        let link_changes = links.steps.iter().map(|step| LinkChange {
            path: step.location.clone(),
            removed: step.after.is_none(),
        });
        let link_changes = link_changes.collect();
        state.links = links.ours;
        state.manifest =
            (!state.installs.is_empty()).then(|| workspace.harness().manifest_name.clone());
        state
            .trusted_sources
            .extend(self.trusted_sources.iter().cloned());
        state.seen.extend(self.seen.clone());
        transaction.steps.extend(links.steps);
        transaction
            .steps
            .extend(workspace.record_steps(text.as_ref(), &lock, &state)?);
        let has_changes = transaction.has_visible_steps();
        if has_changes {
            transaction.needs = workspace
                .state
                .trees()
                .symmetric_difference(&state.trees())
                .copied()
                .collect();
            transaction.summary = Some(self.summary(command));
        }
        transaction.check(workspace.harness())?;
        let warnings = [
            self.warnings.clone(),
            self.unmet_needs(),
            links.warnings,
            idle_rules(&state, &self.manifest),
        ]
        .concat();
        Ok((
            transaction,
            Applied {
                has_changes,
                links: link_changes,
                warnings,
            },
        ))
    }

    /// The manifest with the changes of the items that are applied; `None` if there are none.
    fn manifest_text(&self, workspace: &Workspace) -> Result<Option<ManifestText>> {
        let mut text = self.text.clone();
        let mut edit = |change: &dyn Fn(&mut ManifestText) -> Result<()>| {
            let edited = text.take().map_or_else(|| workspace.manifest_text(), Ok)?;
            change(text.insert(edited))
        };
        let mut skips: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for item in &self.items {
            let Some(change) = item.change() else {
                continue;
            };
            if let Some(amendment) = self.amendments.get(&item.name) {
                edit(&|text| amendment.write(&item.name, text))?;
            } else if let RecordChange::Remove = change.effect.records
                && let Some(locked) = workspace.lock.skills.get(&item.name)
                && let Some(set) = self.manifest.follow.get(&*locked.source)
                && !set.skips(&item.name, &locked.selection.path)
            {
                // What the user took out of a followed set, by a command or by hand, stays out.
                let skip = skips
                    .entry(&locked.source)
                    .or_insert_with(|| set.skip.clone());
                skip.push(locked.selection.path.clone());
            }
            for (key, value) in &change.effect.rewrites {
                let keys = ["skills", &item.name, key];
                edit(&|text| match value {
                    serde_json::Value::Null => text.unset(&keys),
                    value => text.set(&keys, value),
                })?;
            }
        }
        for (source, place) in &self.renamed_skips {
            let set = &self.manifest.follow[source];
            skips
                .entry(source)
                .or_insert_with(|| set.skip.clone())
                .push(place.clone());
        }
        for (source, mut skip) in skips {
            skip.sort();
            edit(&|text| text.set(&["follow", source, "skip"], &skip))?;
        }
        Ok(text)
    }

    fn summary(&self, command: &str) -> String {
        let changed = self.items.iter().filter(|item| item.has_changes());
        let names: Vec<&str> = changed.map(|item| item.name.as_str()).collect();
        match names.len() {
            0 => command.to_owned(),
            1..=3 => format!("{command} {}", names.join(", ")),
            count => format!("{command} {}", text::count(count, "skill")),
        }
    }
}

/// A notice for each rule that matches nothing, and for each name in a rule that is no entry's.
pub fn idle_rules(state: &InstallRecord, manifest: &Manifest) -> Vec<Notice> {
    let idle = |skill: Option<&String>, rule: &str, pattern: &str| Notice::IdleRule {
        skill: skill.cloned(),
        rule: rule.to_owned(),
        pattern: pattern.to_owned(),
    };
    let mut found = Vec::new();
    for (name, install) in state
        .installs
        .iter()
        .filter(|(name, _)| manifest.skills.contains_key(*name))
    {
        found.extend(install.idle_rules.iter().filter_map(|rule| match rule {
            IdleRule::Exclude(glob) => Some(idle(Some(name), "exclude", glob)),
            IdleRule::Include(path) => Some(idle(Some(name), "include", path)),
            IdleRule::Frontmatter => Some(idle(Some(name), "frontmatter", "")),
            IdleRule::Part(part) => {
                Some(idle(Some(name), "frontmatter", &format!("{name}:{part}")))
            }
            IdleRule::Replace(_) => None,
        }));
    }
    for rule in &manifest.replace {
        let recorded = IdleRule::Replace(rule.rule());
        let mut subjects = state
            .installs
            .iter()
            .filter(|(name, _)| rule.applies_to(name))
            .peekable();
        if subjects.peek().is_some()
            && subjects.all(|(_, install)| install.idle_rules.contains(&recorded))
        {
            found.push(idle(None, "replace", &rule.find));
        }
        for name in rule
            .skills
            .iter()
            .flatten()
            .filter(|name| !manifest.skills.contains_key(*name))
        {
            found.push(Notice::RuleNamesStranger {
                find: rule.find.clone(),
                skill: name.clone(),
            });
        }
    }
    found
}
