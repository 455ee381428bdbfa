//! Adds to a finished plan the entries that arrive, go or get a rule because of it.
//!
//! Each change to the manifest belongs to its item, so declining the item leaves no trace of it.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Item, Notice, Operation, Outcome, Pin, Plan, Request, Target};
use crate::Result;
use crate::content::rules::Replace;
use crate::harness::workspace::Workspace;
use crate::model::license;
use crate::model::manifest::{self, Entry, ManifestText};
use crate::source::Sources;

pub const SKIP_HINT: &str = "list it under its set's `skip` in the manifest to do without it";

/// What a sync changes in the manifest for one entry.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Amendment {
    /// The entry, if it is new.
    pub entry: Option<Entry>,
    /// The entries that a new one is added for; none if it comes with a followed set.
    pub needed_by: Vec<String>,
    /// Rules that mend its references.
    pub rules: Vec<Replace>,
    /// Upstream took it out of a followed set.
    pub withdrawn: bool,
    /// The name under which the set has it instead.
    pub renamed_to: Option<String>,
    /// The group of a withdrawn entry.
    pub group: Option<String>,
}

impl Amendment {
    pub(super) fn write(&self, name: &str, text: &mut ManifestText) -> Result<()> {
        if self.withdrawn {
            return text.remove_entry(name);
        }
        if let Some(entry) = &self.entry {
            text.add_entry(name, entry)?;
        }
        for rule in &self.rules {
            text.add_replace(rule, &[name], manifest::MEND_REASON)?;
        }
        Ok(())
    }

    fn request(&self, name: &str, pin: Option<Pin>) -> Request {
        let operation = match self.entry {
            _ if self.withdrawn => Operation::Remove { keep_folder: false },
            Some(_) => Operation::Add,
            None => Operation::Update,
        };
        Request::new(name, pin.map_or(Target::Locked, Target::from), operation)
    }

    fn notice(&self) -> Notice {
        match (&self.entry, self.needed_by.first()) {
            _ if self.withdrawn => Notice::Withdrawn {
                renamed_to: self.renamed_to.clone(),
            },
            (Some(_), Some(by)) => Notice::Needed { by: by.clone() },
            (Some(_), None) => Notice::NewInSet,
            (None, _) => Notice::RulesExtended,
        }
    }
}

/// By entry, with the upstream to build it on.
pub type Amendments = BTreeMap<String, (Amendment, Option<Pin>)>;

impl Plan {
    /// Plans each amended entry, in place of any item that it has. A new entry that could never be
    /// added is left out with a warning, since nobody asked for it by name.
    pub fn amend(
        &mut self,
        workspace: &Workspace,
        sources: &Sources,
        amendments: Amendments,
    ) -> Result<()> {
        if amendments.is_empty() {
            return Ok(());
        }
        let mut all = self.amendments.clone();
        let mut requests = Vec::new();
        for (name, (amendment, pin)) in amendments {
            requests.push(amendment.request(&name, pin));
            all.insert(name, amendment);
        }
        let mut text = self
            .text
            .clone()
            .map_or_else(|| workspace.manifest_text(), Ok)?;
        for (name, amendment) in &all {
            amendment.write(name, &mut text)?;
        }
        let planned = Plan::make(workspace, sources, Some(text), &requests)?;

        let mut positions = BTreeMap::new();
        for (position, item) in self.items.iter().enumerate() {
            positions.insert(item.name.clone(), position);
        }
        for mut item in planned.items {
            let name = item.name.clone();
            let amendment = all.remove(&name).unwrap_or_default();
            let position = positions.get(&name).copied();
            match (&item.outcome, position) {
                (Outcome::Failed(error), None) if !error.is_unreachable() => {
                    let mut error = error.clone();
                    error.hints.retain(|hint| !hint.command.is_empty());
                    if amendment.needed_by.is_empty() {
                        error = error.hint(SKIP_HINT);
                    }
                    self.warnings.push(Notice::NotAdded { name, error });
                    continue;
                }
                // The update is of more use without the rule than not at all.
                (Outcome::Conflict, Some(_)) => continue,
                _ => {}
            }
            item.notices.insert(0, amendment.notice());
            if amendment.entry.is_some() && has_other_license(workspace, &item) {
                item.notices.push(Notice::OtherLicense);
            }
            match planned.manifest.skills.get(&name) {
                Some(entry) => self.manifest.skills.insert(name.clone(), entry.clone()),
                None => self.manifest.skills.remove(&name),
            };
            self.amendments.insert(name, amendment);
            match position {
                Some(position) => self.items[position] = item,
                None => self.items.push(item),
            }
        }
        self.manifest.replace = planned.manifest.replace;
        self.keep_together();
        Ok(())
    }

    /// Puts off each change that makes no sense without another, which is not applied.
    pub(super) fn skip_dependants(&mut self) {
        while !self.amendments.is_empty() {
            let skips = self.dependants();
            if skips.is_empty() {
                return;
            }
            for item in &mut self.items {
                if let Some(other) = skips.get(&item.name) {
                    item.skip(Notice::WaitsFor {
                        other: other.clone(),
                    });
                }
            }
        }
    }

    /// Each applied entry that has to wait, with the entry that it waits for.
    fn dependants(&self) -> BTreeMap<String, String> {
        let items = BTreeMap::from_iter(self.items.iter().map(|item| (&item.name, item)));
        let is_applied = |name: &String| items.get(name).is_some_and(|it| it.has_changes());
        let mut waiting = BTreeMap::new();
        for (name, amendment) in &self.amendments {
            if let Some(new_name) = &amendment.renamed_to
                && is_applied(name) != is_applied(new_name)
            {
                waiting.insert(name.clone(), new_name.clone());
                waiting.insert(new_name.clone(), name.clone());
            }
            let users = &amendment.needed_by;
            if let Some(first) = users.first().filter(|_| !users.iter().any(is_applied)) {
                waiting.insert(name.clone(), first.clone());
            }
            // The user may decline what an update needs, but a refusal is no such choice.
            if items.get(name).is_some_and(|item| item.is_blocked()) {
                waiting.extend(users.iter().map(|user| (user.clone(), name.clone())));
            }
        }
        waiting.retain(|name, _| is_applied(name));
        waiting
    }

    /// A warning for each update that is applied without an entry that it needs.
    pub(super) fn unmet_needs(&self) -> Vec<Notice> {
        let applied = self.items.iter().filter(|item| item.has_changes());
        let applied = BTreeSet::from_iter(applied.map(|item| &item.name));
        let mut warnings = Vec::new();
        for (name, amendment) in self.amendments.iter().filter(|it| !applied.contains(it.0)) {
            for by in amendment.needed_by.iter().filter(|it| applied.contains(it)) {
                warnings.push(Notice::NeedDeclined {
                    name: name.clone(),
                    by: by.clone(),
                });
            }
        }
        warnings
    }
}

fn has_other_license(workspace: &Workspace, item: &Item) -> bool {
    let Some(license) = item.license().filter(|it| !license::is_open(&it.name)) else {
        return false;
    };
    let mut locked = workspace.lock.skills.values();
    !locked
        .any(|it| Some(&it.source) == item.source.as_ref() && it.license.as_ref() == Some(license))
}
