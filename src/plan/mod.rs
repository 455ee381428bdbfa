//! Works out what a command would do, and then does it.
//!
//! Every writing command is a list of [`Request`]s against a manifest. [`Plan::make`] turns them
//! into [`Item`]s and writes nothing. [`Plan::apply`] is the same for a dry run but for its last step.

mod amend;
mod apply;
mod carry;
pub mod conflicts;
mod draft;
mod excluded;
mod item;
mod links;
pub mod moves;
mod notice;
mod operations;
mod removal;
mod request;
mod save;
mod target;
#[cfg(test)]
mod tests;
mod upstream;
mod whole;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use rayon::prelude::*;

pub use self::amend::{Amendment, Amendments, SKIP_HINT};
pub use self::apply::{Applied, ApplyOptions, LinkChange, idle_rules};
pub use self::item::{Action, Build, Change, Deferral, Item, Outcome, UpstreamState, Version};
pub use self::links::{BrokenLink, LinkProblem, broken_links};
use self::moves::Moves;
pub use self::notice::{Exclusion, KeptFolder, Notice};
pub use self::removal::has_own_files;
pub use self::request::{Operation, Request, Save, Target};
use self::target::TargetVersion;
use crate::Result;
use crate::entry::{Entries, EntryState};
use crate::harness::transaction::Transaction;
use crate::harness::workspace::Workspace;
use crate::model::license::License;
use crate::model::lock::Locked;
use crate::model::manifest::{Manifest, ManifestText};
pub use crate::model::origin::Pin;
use crate::source::{Revision, Source, Sources};

#[must_use]
pub struct Plan {
    /// In the order of the requests.
    pub items: Vec<Item>,
    pub warnings: Vec<Notice>,
    /// The manifest as it will be, apart from paths that follow a move.
    pub manifest: Manifest,
    /// Local sources that the user named, which a project's manifest may read from now on.
    pub trusted_sources: BTreeSet<PathBuf>,
    /// What the items of these names change in the manifest.
    pub amendments: BTreeMap<String, Amendment>,
    /// A followed source, and the path to which it has moved something that the user left out.
    pub renamed_skips: Vec<(String, String)>,
    /// What sources have gained, and the version of each that this was told for.
    pub news: Vec<Notice>,
    pub seen: BTreeMap<String, Revision>,
    text: Option<ManifestText>,
}

struct Planner<'a> {
    entries: Entries<'a>,
    /// The command changes the manifest itself.
    edits_manifest: bool,
    moves: Moves<'a>,
}

/// The part of an item that an operation decides.
struct Planned {
    upstream: UpstreamState,
    build: Option<Build>,
    outcome: Outcome,
    notices: Vec<Notice>,
}

impl From<Outcome> for Planned {
    fn from(outcome: Outcome) -> Self {
        Self {
            upstream: UpstreamState::Unchecked,
            build: None,
            outcome,
            notices: Vec::new(),
        }
    }
}

impl Plan {
    /// `edited` is the manifest with the command's own changes, if it makes any.
    pub fn make(
        workspace: &Workspace,
        sources: &Sources,
        edited: Option<ManifestText>,
        requests: &[Request],
    ) -> Result<Self> {
        let mut manifest = match &edited {
            Some(text) => Manifest::parse(&text.render(), &workspace.harness().manifest_name)?,
            None => workspace.manifest.clone(),
        };
        for license in workspace.lock.skills.values().flat_map(|it| &it.license) {
            sources.recall(license);
        }
        let planner = Planner {
            entries: Entries::new(workspace, sources, &manifest),
            edits_manifest: edited.is_some(),
            moves: Moves::new(workspace, sources),
        };
        let items = planner.items(requests);
        for item in &items {
            if let (Some(locked), Some(entry)) =
                (item.locked(), manifest.skills.get_mut(&item.name))
            {
                entry.dest.clone_from(&locked.dest);
            }
        }
        let mut plan = Self {
            items,
            warnings: Vec::new(),
            manifest,
            trusted_sources: BTreeSet::new(),
            amendments: BTreeMap::new(),
            renamed_skips: Vec::new(),
            news: Vec::new(),
            seen: BTreeMap::new(),
            text: edited,
        };
        plan.keep_together();
        Ok(plan)
    }

    pub fn item(&self, name: &str) -> Option<&Item> {
        self.items.iter().find(|item| item.name == name)
    }

    /// How many entries have changes that can be applied.
    pub fn changes(&self) -> usize {
        self.items.iter().filter(|item| item.has_changes()).count()
    }

    pub fn is_blocked(&self) -> bool {
        self.items.iter().any(Item::is_blocked)
    }

    /// Puts off the changes to the entries that `wanted` turns down, and to their groups.
    pub fn select(&mut self, wanted: impl Fn(&Item) -> bool) {
        for item in &mut self.items {
            if item.has_changes() && !wanted(item) {
                item.skip(Notice::NotSelected);
            }
        }
        self.keep_together();
    }

    /// Fails each entry for which `objection` has an error, and puts off its group.
    pub fn refuse(&mut self, objection: impl Fn(&Item) -> Option<crate::Error>) {
        for item in &mut self.items {
            if let Some(error) = objection(item) {
                item.outcome = Outcome::Failed(error);
            }
        }
        self.keep_together();
    }

    /// Fails every entry of a source or, if the plan has none, an item that stands for the source.
    pub fn fail_source(&mut self, source: &Source, error: crate::Error) {
        let is_from = |item: &Item| item.source.as_ref() == Some(source);
        if !self.items.iter().any(is_from) {
            self.items.push(Item {
                name: source.to_string(),
                source: Some(source.clone()),
                location: String::new(),
                operation: Operation::Update,
                old_pin: None,
                old_license: None,
                upstream: UpstreamState::Unchecked,
                build: None,
                outcome: Outcome::Unchanged,
                notices: Vec::new(),
            });
        }
        self.refuse(|item| (is_from(item) && item.error().is_none()).then(|| error.clone()));
    }

    fn keep_together(&mut self) {
        self.skip_dependants();
        let amended = BTreeSet::from_iter(self.amendments.keys().cloned());
        // Resolving a conflict would not let such a group update, so the conflict waits as well.
        self.skip_groups(
            |item| matches!(item.action(), Action::Unknown | Action::Held) && item.has_update(),
            |item| item.action() == Action::Conflict && item.has_update(),
        );
        self.skip_groups(
            |item| match item.action() {
                Action::Held => item.has_update(),
                action => item.is_blocked() || matches!(action, Action::Skipped | Action::Unknown),
            },
            |item| {
                matches!(item.action(), Action::Update | Action::Move)
                    || (item.has_changes() && amended.contains(&item.name))
            },
        );
        self.skip_dependants();
    }

    fn skip_groups(
        &mut self,
        is_obstacle: impl Fn(&Item) -> bool,
        must_wait: impl Fn(&Item) -> bool,
    ) {
        let group_of = |item: &Item| match self.manifest.skills.get(&item.name) {
            Some(entry) => entry.group.clone(),
            None => self.amendments.get(&item.name)?.group.clone(),
        };
        let mut obstacles = BTreeMap::new();
        // A member that only waits for another is named last.
        let (waiting, causes): (Vec<&Item>, _) = self
            .items
            .iter()
            .filter(|item| is_obstacle(item))
            .partition(|item| item.action() == Action::Skipped);
        for item in waiting.into_iter().chain(causes) {
            obstacles.extend(group_of(item).map(|group| (group, item.name.clone())));
        }
        for item in self.items.iter_mut().filter(|item| must_wait(item)) {
            if let Some((group, member)) =
                group_of(item).and_then(|group| obstacles.get_key_value(&group))
            {
                item.skip(Notice::WaitsForGroup {
                    group: group.clone(),
                    member: member.clone(),
                });
            }
        }
    }
}

impl Planner<'_> {
    fn items(&self, requests: &[Request]) -> Vec<Item> {
        let candidates = target::fetch(&self.entries, requests);
        let pairs = requests.par_iter().zip(candidates);
        let mut items: Vec<Item> = pairs
            .map(|(request, candidate)| self.item(request, candidate))
            .collect();
        upstream::note_rewritten_history(&self.entries, &mut items);
        items
    }

    fn item(&self, request: &Request, candidate: Result<TargetVersion>) -> Item {
        let state = self.entries.state(&request.name);
        let planned = match state.wanted {
            Some(entry) => whole::plan(self, &state, entry, request, candidate)
                .and_then(|planned| check_allowed(&state, request, planned)),
            None => removal::plan(&state, &request.operation),
        };
        let mut planned = planned.unwrap_or_else(|error| Outcome::Failed(error).into());
        // The whole plan is checked again, but here a folder that cannot be written fails alone.
        if let Outcome::Change(change) = &planned.outcome {
            let transaction = Transaction {
                steps: change.effect.steps.clone(),
                ..Transaction::default()
            };
            if let Err(error) = transaction.check(state.harness()) {
                planned.outcome = Outcome::Failed(error);
            }
        }
        let source = state
            .wanted
            .map(|entry| &entry.source)
            .or(state.locked.map(|locked| &locked.source));
        let location = match &planned.outcome {
            Outcome::Change(change) => change.effect.records.location(),
            _ => None,
        };
        let item = Item {
            name: request.name.clone(),
            source: source.cloned(),
            location: location.unwrap_or(&state.location).to_owned(),
            operation: request.operation.clone(),
            old_pin: state.locked.map(Locked::pin),
            old_license: old_license(&state, planned.build.as_ref()),
            upstream: planned.upstream,
            build: planned.build,
            outcome: planned.outcome,
            notices: planned.notices,
        };
        log::debug!("planned {}: {:?}", item.name, item.action());
        item
    }
}

/// An entry can be built from the store with nothing fetched, so its place is checked here too.
/// The commands that only take edits out of an entry still work on it.
fn check_allowed(state: &EntryState, request: &Request, planned: Planned) -> Result<Planned> {
    let built = planned.build.as_ref().map(|build| &build.pin.origin);
    if let Some(origin) = built.or(state.locked.map(|locked| &locked.origin))
        && !matches!(
            request.operation,
            Operation::Drop(_) | Operation::Restore(_)
        )
    {
        let allowed = state.entries.sources.check_allowed(&origin.repository);
        allowed.map_err(|mut error| {
            if state.workspace().merge.is_some() {
                error = error.run(
                    &["install", "--keep-going"],
                    "finishes the merge without it, and then",
                );
            }
            error.run(&["remove", &state.name], "takes the entry out")
        })?;
    }
    Ok(planned)
}

/// A lock from before licences were recorded has none, and an update must still be compared with it.
fn old_license(state: &EntryState, build: Option<&Build>) -> Option<License> {
    let locked = state.locked?;
    locked.license.clone().or_else(|| {
        build?.license.as_ref()?;
        let sources = state.entries.sources;
        sources.license(&locked.origin, &locked.selection.path).ok()
    })
}
