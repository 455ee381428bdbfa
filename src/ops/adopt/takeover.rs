//! From "this is a copy of that upstream version" to a plan that writes the manifest, the lock and the
//! patches, and never a live folder.

use std::collections::BTreeMap;

use crate::content::patch::Patch;
use crate::content::rules::Replace;
use crate::content::tree::Tree;
use crate::harness::workspace::Workspace;
use crate::model::manifest::{Entry, Manifest, ManifestText};
use crate::plan::{Notice, Operation, Pin, Plan, Request};
use crate::source::{BUILT_IN, Source, Sources};
use crate::{Error, Result};

/// An entry to record for files that are there already. Whatever else they hold is an unsaved edit.
#[derive(Clone, Debug)]
pub struct Takeover {
    pub name: String,
    /// As the manifest is to have it, but for the `path`, which is the pin's.
    pub entry: Entry,
    /// The version that the copy was made from. With no copy, the entry shows as missing until the next
    /// `sync` or `install`.
    pub pin: Pin,
    /// The replace rules that the manifest does not have for this entry yet.
    pub replace: Vec<Replace>,
    pub patches: Vec<Patch>,
    /// The files as they are, if the next sync is to bring them to what the entry builds.
    pub stale: Option<Tree>,
    pub notices: Vec<Notice>,
}

impl Takeover {
    /// An entry that the manifest has already is kept.
    pub fn new(workspace: &Workspace, name: &str, entry: Entry, pin: Pin) -> Self {
        Self {
            name: name.to_owned(),
            entry: workspace
                .manifest
                .skills
                .get(name)
                .cloned()
                .unwrap_or(entry),
            pin,
            replace: Vec::new(),
            patches: Vec::new(),
            stale: None,
            notices: Vec::new(),
        }
    }

    /// The name and address of the marketplace that lists the source.
    pub fn marketplace(&self, sources: &Sources) -> Option<(&str, Source)> {
        let name = self.pin.origin.marketplace.as_deref()?;
        Some((name, sources.marketplace(name).ok()?))
    }

    fn request(&self) -> Request {
        let operation = Operation::Adopt {
            patches: self.patches.clone(),
            stale: self.stale.clone(),
        };
        Request::new(&self.name, self.pin.clone().into(), operation)
    }
}

pub struct TakeoverPlan {
    /// Has no item that is blocked.
    pub plan: Plan,
    /// The other takeovers by name, which leave no trace in the plan.
    pub refused: BTreeMap<String, Error>,
}

pub fn plan(
    workspace: &Workspace,
    sources: &Sources,
    takeovers: &[Takeover],
) -> Result<TakeoverPlan> {
    let mut refused = BTreeMap::new();
    let check = |takeovers: &[&Takeover]| {
        let text = declare(workspace, sources, takeovers)?.render();
        Manifest::parse(&text, &workspace.harness().manifest_name)
    };
    let mut admitted = Vec::from_iter(takeovers);
    if check(&admitted).is_err() {
        for takeover in std::mem::take(&mut admitted) {
            admitted.push(takeover);
            if let Err(error) = check(&admitted) {
                admitted.pop();
                refused.insert(takeover.name.clone(), error);
            }
        }
    }
    loop {
        let requests = Vec::from_iter(admitted.iter().map(|takeover| takeover.request()));
        let text = if admitted.is_empty() {
            None
        } else {
            Some(declare(workspace, sources, &admitted)?)
        };
        let mut plan = Plan::make(workspace, sources, text, &requests)?;
        if !plan.is_blocked() {
            for (item, takeover) in plan.items.iter_mut().zip(admitted) {
                item.notices.extend(takeover.notices.clone());
            }
            return Ok(TakeoverPlan { plan, refused });
        }
        for item in plan.items.iter().filter(|item| item.is_blocked()) {
            let conflict = Error::failed("its edits conflict with its patches");
            refused.insert(item.name.clone(), item.error().cloned().unwrap_or(conflict));
        }
        admitted.retain(|takeover| !refused.contains_key(&takeover.name));
    }
}

fn declare(
    workspace: &Workspace,
    sources: &Sources,
    takeovers: &[&Takeover],
) -> Result<ManifestText> {
    let manifest = &workspace.manifest;
    let mut text = workspace.manifest_text()?;
    for (name, address) in takeovers
        .iter()
        .filter_map(|takeover| takeover.marketplace(sources))
    {
        if !manifest.marketplaces.contains_key(name) && (name, &*address) != BUILT_IN {
            text.set(&["marketplaces", name], &address)?;
        }
    }
    for Takeover {
        name, entry, pin, ..
    } in takeovers
    {
        let path = if pin.path.is_empty() { "." } else { &pin.path };
        let Some(old) = manifest.skills.get(name) else {
            text.add_entry(
                name,
                &Entry {
                    path: Some(path.to_owned()),
                    ..entry.clone()
                },
            )?;
            continue;
        };
        if old.path.as_ref().is_some_and(|old| *old != pin.path) {
            text.set(&["skills", name, "path"], &path)?;
        }
        if old.exclude != entry.exclude {
            text.set(&["skills", name, "exclude"], &entry.exclude)?;
        }
        for key in old
            .frontmatter
            .keys()
            .filter(|key| !entry.frontmatter.contains_key(*key))
        {
            text.unset(&["skills", name, "frontmatter", key])?;
        }
        for (key, value) in &entry.frontmatter {
            if old.frontmatter.get(key) != Some(value) {
                text.set(&["skills", name, "frontmatter", key], value)?;
            }
        }
    }
    let mut written = Vec::new();
    for rule in takeovers.iter().flat_map(|takeover| &takeover.replace) {
        if !written.contains(&rule) {
            written.push(rule);
            let users = takeovers
                .iter()
                .filter(|takeover| takeover.replace.contains(rule));
            text.add_replace(
                rule,
                &Vec::from_iter(users.map(|takeover| takeover.name.as_str())),
                "As the adopted copies had it",
            )?;
        }
    }
    Ok(text)
}
