//! `add --all`, which goes on past what it cannot add and says what it left.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::{OpenedSource, Wanted};
use crate::base::error::ErrorKind;
use crate::base::path;
use crate::harness::workspace::Workspace;
use crate::model::manifest::{self, Entry, ManifestText};
use crate::model::url;
use crate::plan::{Notice, Plan};
use crate::source::{Component, Offer};
use crate::{Error, Result};

impl OpenedSource<'_> {
    pub(super) fn plan_all(
        &self,
        workspace: &Workspace,
        offers: &[Offer],
        wanted: &Wanted,
    ) -> Result<Plan> {
        let vendored = self.vendored(workspace);
        let entries = &workspace.manifest.skills;
        let folded_names = BTreeSet::from_iter(entries.keys().map(|name| name.to_lowercase()));
        let mut notices = self.passed_over(wanted)?;
        let mut refused = Vec::new();
        let mut kept = Vec::new();
        let set = workspace.manifest.follow.get(&*self.source);
        for offer in offers {
            if set.is_some_and(|set| set.skips(&offer.name, &offer.path)) {
                let name = offer.name.clone();
                let error = Error::failed("the followed set has it under `skip`");
                let error = error.run(&["add", &self.source, &name], "adds it all the same");
                notices.push(Notice::NotAdded { name, error });
                continue;
            }
            let is_present = entries
                .get(&offer.name)
                .is_some_and(|entry| self.is_entry_of(entry, offer));
            if is_present || wanted.alias.is_some() || wanted.dest.is_some() {
                kept.push(offer.clone());
            } else if let Some(entry) = vendored.get(&offer.path) {
                notices.push(Notice::AlreadyAdded {
                    path: offer.path.clone(),
                    name: entry.clone(),
                });
            } else if let Err(error) = manifest::check_name(&offer.name) {
                refused.push((offer, self.with_alias_hint(error, offer)));
            } else if offer.kind == Component::Skill
                && folded_names.contains(&offer.name.to_lowercase())
            {
                let error = Error::failed("the manifest has another entry of that name");
                refused.push((offer, self.with_alias_hint(error, offer)));
            } else {
                kept.push(offer.clone());
            }
        }

        let mut plan = self.plan_exactly(workspace, &kept, wanted)?;
        let failures = lasting_failures(workspace, &plan);
        // If nothing at all can be added, the plan's own failures say why.
        if !failures.is_empty() && failures.len() < kept.len() {
            for offer in offers {
                let name = self.name_in(&plan, offer);
                if let Some(error) = name.and_then(|name| failures.get(name)) {
                    refused.push((offer, error.clone()));
                    kept.retain(|other| other != offer);
                }
            }
            plan = self.plan_exactly(workspace, &kept, wanted)?;
        }
        if refused.len() == offers.len()
            && let Some((offer, error)) = refused.first()
        {
            return Err(error.clone().about(&offer.name));
        }
        for (offer, error) in refused {
            let name = offer.name.clone();
            plan.warnings.push(Notice::NotAdded { name, error });
        }
        plan.warnings.extend(notices);
        Ok(plan)
    }

    /// Writes the table that subscribes to the source, or widens the one that is there.
    pub(super) fn follow(
        &self,
        workspace: &Workspace,
        wanted: &Wanted,
        text: &mut ManifestText,
    ) -> Result<()> {
        let old = workspace.manifest.follow.get(&*self.source);
        if old.is_some_and(|set| set.reference != self.reference) {
            let cause = format!("{} is followed already, at another ref", self.source);
            return Err(Error::failed(cause).hint("change its `follow` table in the manifest"));
        }
        let old = old.cloned().unwrap_or_default();
        let mut paths = BTreeSet::from_iter(old.paths);
        paths.insert(self.scope.clone().unwrap_or_default());
        if paths.contains("") {
            paths = BTreeSet::from([".".to_owned()]);
        }
        let mut kinds = BTreeSet::from_iter(old.with);
        kinds.extend(wanted.with.iter().map(|kind| kind.folder()));
        let spelled = Entry::new(self.source.clone()).at_reference(self.reference.clone());
        let reference = spelled.reference.filter(|_| spelled.version.is_none());
        for (key, value) in [
            ("paths", json!(paths)),
            ("ref", json!(reference)),
            ("version", json!(spelled.version)),
            ("with", json!(kinds)),
            ("group", json!(wanted.group)),
            ("exclude", json!(wanted.exclude)),
        ] {
            if !value.is_null() && value != json!([]) {
                text.set(&["follow", &self.source, key], &value)?;
            }
        }
        Ok(())
    }

    /// The name of the entry that holds each path of this source, however its source is spelled.
    pub fn vendored(&self, workspace: &Workspace) -> BTreeMap<String, String> {
        let origin = &self.resolved.origin;
        let repository = url::identity(&origin.repository);
        let mut names = BTreeMap::new();
        for (name, entry) in &workspace.manifest.skills {
            let locked = workspace.lock.skills.get(name);
            if let Some(locked) = locked
                && url::identity(&locked.origin.repository) == repository
                && let Some(place) = path::strip(&locked.repository_path(), &origin.root)
            {
                names.insert(place.to_owned(), name.clone());
            } else if let Some(place) = &entry.path
                && entry.source == self.source
            {
                names.insert(place.clone(), name.clone());
            }
        }
        names
    }

    /// The name under which `plan` adds `offer`. An agent or a command may have had to take another.
    fn name_in<'p>(&self, plan: &'p Plan, offer: &Offer) -> Option<&'p String> {
        let names = [offer.name.clone(), offer.name_with_kind()];
        let mut entries = names
            .iter()
            .filter_map(|name| plan.manifest.skills.get_key_value(name));
        let (name, _) = entries.find(|(_, entry)| self.is_entry_of(entry, offer))?;
        Some(name)
    }

    fn with_alias_hint(&self, error: Error, offer: &Offer) -> Error {
        let place = if offer.path.is_empty() {
            "."
        } else {
            &offer.path
        };
        let command = ["add", &self.source, "--path", place, "--as", "NAME"];
        error.run(&command, "adds it under another name")
    }
}

/// The new entries that would fail however often they were tried.
fn lasting_failures(workspace: &Workspace, plan: &Plan) -> BTreeMap<String, Error> {
    let mut failures = BTreeMap::new();
    for item in &plan.items {
        if let Some(error) = item.error()
            && error.kind != ErrorKind::Unreachable
            && !workspace.manifest.skills.contains_key(&item.name)
        {
            failures.insert(item.name.clone(), error.clone());
        }
    }
    failures
}
