//! Works out, without writing anything, what a command would do.
//!
//! Every writing command is a list of [`Request`]s against a manifest. Planning turns them into
//! [`Item`]s, and [`Plan::transaction`] turns those into the steps that a dry run leaves untaken.

mod changed_entry;
mod edits;
mod entry;
mod item;
mod links;
mod moves;
mod removal;
mod request;
mod series;
mod surroundings;
mod upstream;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use rayon::prelude::*;

pub use self::item::{Action, ConflictReport, Fate, Item, PatchReport, Trees};
pub use self::request::{Pin, Request, Save, Target, Task};
pub use self::series::Stack;
pub use self::surroundings::{HarnessView, Upstreams};
use self::upstream::Aim;
use crate::Result;
use crate::base::{parallel, text};
use crate::harness::transaction::Transaction;
use crate::harness::workspace::Workspace;
use crate::model::manifest::{Manifest, ManifestText};
use crate::source::git::{ObjectId, without_credentials};
use crate::source::{Origin, Selection, Sources};

#[must_use]
pub struct Plan {
    /// In the order of the requests.
    pub items: Vec<Item>,
    pub warnings: Vec<String>,
    /// The manifest as it will be, apart from paths that follow a move.
    pub manifest: Manifest,
    /// Local sources that the user named, which a project's manifest may read from now on.
    pub trusted_sources: BTreeSet<PathBuf>,
    text: Option<ManifestText>,
}

struct Planner<'a> {
    workspace: &'a Workspace,
    sources: &'a Sources<'a>,
    manifest: &'a Manifest,
    /// The command changes the manifest itself.
    edits_manifest: bool,
    /// Names that the lock has and the manifest lacks.
    departed: Vec<&'a str>,
    ancestry: parallel::Memo<(ObjectId, ObjectId), Option<bool>>,
}

impl Plan {
    /// `edited` is the manifest with the command's own changes, if it makes any.
    pub fn make(
        workspace: &Workspace,
        sources: &Sources,
        edited: Option<ManifestText>,
        requests: &[Request],
    ) -> Result<Self> {
        let manifest = match &edited {
            Some(text) => Manifest::parse(&text.render(), &workspace.harness().manifest_name)?,
            None => workspace.manifest.clone(),
        };
        let departed = workspace
            .lock
            .skills
            .keys()
            .filter(|name| !manifest.skills.contains_key(*name))
            .map(String::as_str)
            .collect();
        let (edits_manifest, ancestry) = (edited.is_some(), parallel::Memo::default());
        let planner = Planner {
            workspace,
            sources,
            manifest: &manifest,
            edits_manifest,
            departed,
            ancestry,
        };
        let aims = planner.fetch(requests);
        let mut items: Vec<Item> = requests
            .par_iter()
            .zip(aims)
            .map(|(request, aim)| planner.item(request, aim))
            .collect();
        surroundings::add_findings(workspace, sources, &manifest, &mut items);
        let mut plan = Self {
            items,
            warnings: Vec::new(),
            manifest,
            trusted_sources: BTreeSet::new(),
            text: edited,
        };
        plan.keep_groups_together();
        Ok(plan)
    }

    pub fn item(&self, name: &str) -> Option<&Item> {
        self.items.iter().find(|item| item.name == name)
    }

    /// Puts off the changes to the entries that `wanted` turns down, and to their groups.
    pub fn select(&mut self, wanted: impl Fn(&Item) -> bool) {
        self.items
            .iter_mut()
            .filter(|item| item.has_changes() && !wanted(item))
            .for_each(|item| item.skip("not selected".to_owned()));
        self.keep_groups_together();
    }

    /// Call this after failing an item.
    pub fn keep_groups_together(&mut self) {
        let group_of = |item: &Item| self.manifest.skills.get(&item.name)?.group.as_deref();
        let cannot_update = |item: &&Item| match item.action {
            Action::Held => !item.files.is_empty(),
            action => item.is_blocked() || matches!(action, Action::Skipped | Action::Unknown),
        };
        let stuck: BTreeMap<&str, String> = self
            .items
            .iter()
            .filter(cannot_update)
            .filter_map(|item| Some((group_of(item)?, item.name.clone())))
            .collect();
        for item in self
            .items
            .iter_mut()
            .filter(|item| matches!(item.action, Action::Update | Action::Move))
        {
            if let Some((group, member)) =
                group_of(item).and_then(|group| stuck.get_key_value(group))
            {
                item.skip(format!("waits for {member}, in its group {group}"));
            }
        }
    }

    /// The steps for every item that can be applied, checked as far as can be without writing.
    /// Also returns what the user should know about the harness as they would leave it.
    pub fn transaction(
        &self,
        workspace: &Workspace,
        command: &str,
    ) -> Result<(Transaction, Vec<String>)> {
        let (mut lock, mut state, mut text) = (
            workspace.lock.clone(),
            workspace.state.clone(),
            self.text.clone(),
        );
        let mut transaction = Transaction::default();
        for (name, effect) in self
            .items
            .iter()
            .filter_map(|item| Some((&item.name, item.effect.as_ref()?)))
        {
            transaction.steps.extend(effect.steps.iter().cloned());
            transaction.bases.extend(effect.bases.iter().cloned());
            if let Some(install) = &effect.install {
                lock.skills.insert(name.clone(), install.locked.clone());
                let mut install = install.clone();
                install.locked.installed = effect.stale.unwrap_or(install.locked.installed);
                state.installs.insert(name.clone(), install);
            } else {
                lock.skills.remove(name);
                state.installs.remove(name);
            }
            for (key, value) in &effect.rewrites {
                let edited = text.take().map_or_else(|| workspace.manifest_text(), Ok)?;
                text.insert(edited).set(&["skills", name, key], value)?;
            }
        }
        let links = links::plan(workspace, &self.manifest, &state, &self.items)?;
        state.links = links.ours;
        state.manifest =
            (!state.installs.is_empty()).then(|| workspace.harness().manifest_name.clone());
        state
            .trusted_sources
            .extend(self.trusted_sources.iter().cloned());
        transaction.steps.extend(links.steps);
        transaction
            .steps
            .extend(workspace.record_steps(text.as_ref(), &lock, &state)?);
        if transaction.has_visible_steps() {
            transaction.needs = workspace
                .state
                .trees()
                .symmetric_difference(&state.trees())
                .copied()
                .collect();
            transaction.summary = Some(self.summary(command));
        }
        transaction.check(workspace.harness())?;
        Ok((
            transaction,
            [
                self.warnings.clone(),
                links.warnings,
                state.idle_rules(&self.manifest),
            ]
            .concat(),
        ))
    }

    fn summary(&self, command: &str) -> String {
        let names: Vec<&str> = self
            .items
            .iter()
            .filter(|item| item.has_changes())
            .map(|item| item.name.as_str())
            .collect();
        match names.len() {
            0 => command.to_owned(),
            1..=3 => format!("{command} {}", names.join(", ")),
            count => format!("{command} {}", text::count(count, "skill")),
        }
    }
}

impl Planner<'_> {
    /// Does the network's part of the work for all requests at once.
    fn fetch(&self, requests: &[Request]) -> Vec<Option<Result<Aim>>> {
        let entries: Vec<_> = requests
            .iter()
            .map(|request| Some((request, self.manifest.skills.get(&request.name)?)))
            .collect();
        let unresolved = entries
            .iter()
            .flatten()
            .filter(|(request, entry)| self.must_resolve(request, entry));
        let distinct: BTreeSet<_> = unresolved
            .map(|(_, entry)| (entry.source.as_str(), entry.reference.as_deref()))
            .collect();
        parallel::map(&Vec::from_iter(distinct), |(source, reference)| {
            drop(self.sources.resolve(source, *reference))
        });

        let aims: Vec<_> = entries
            .iter()
            .map(|pair| pair.map(|(request, entry)| self.aim(request, entry)))
            .collect();
        let mut wanted = Vec::new();
        for ((request, entry), aim) in entries
            .iter()
            .zip(&aims)
            .filter_map(|(pair, aim)| Some(((*pair)?, aim.as_ref()?.as_ref().ok()?)))
        {
            let previous = self.previous(&request.name);
            if let Aim::At(pin) = aim
                && previous.is_none_or(|locked| {
                    locked.origin() != pin.origin || locked.path_in_source() != pin.path
                })
            {
                wanted.push((pin.origin.clone(), Selection::of(entry, &pin.path)));
            }
            wanted.extend(
                previous
                    .filter(|locked| !self.workspace.store.has(locked.upstream))
                    .map(|locked| (locked.origin(), locked.selection())),
            );
        }
        self.sources.prefetch(&wanted);
        aims
    }

    fn item(&self, request: &Request, aim: Option<Result<Aim>>) -> Item {
        let mut item = Item {
            name: request.name.clone(),
            ..Item::default()
        };
        let outcome = match self.manifest.skills.get(&request.name).zip(aim) {
            Some((entry, aim)) => {
                item.source = without_credentials(&entry.source);
                item.location = self.manifest.location(&request.name, entry.dest.as_deref());
                entry::plan(self, request, entry, aim, &mut item)
            }
            None => removal::plan(self, &request.task, &mut item),
        };
        // Checked here as well as for the whole plan, so that a folder that cannot be written fails alone.
        let steps = item
            .effect
            .iter()
            .flat_map(|effect| &effect.steps)
            .cloned()
            .collect();
        if let Err(error) = outcome.and_then(|()| {
            Transaction {
                steps,
                ..Transaction::default()
            }
            .check(self.workspace.harness())
        }) {
            item.fail(error);
        }
        item
    }

    /// Whether `now` builds on `then`. It is taken to, unless both are commits of one repository.
    fn descends(&self, now: &Origin, then: &Origin) -> Option<bool> {
        match (&now.commit, &then.commit) {
            (Some(new), Some(old)) if new != old && now.repository == then.repository => {
                self.ancestry.get((new.clone(), old.clone()), || {
                    self.sources
                        .repository(&now.repository)
                        .ok()?
                        .descends_from(new, old)
                })
            }
            _ => Some(true),
        }
    }
}
