//! `skills add --whole`: a plugin as one entry.

use super::add::{OpenedSource, Wanted, amend};
use crate::base::path;
use crate::content::plugin;
use crate::harness::workspace::Workspace;
use crate::model::manifest::{self, Entry};
use crate::plan::{Operation, Pin, Plan, Request, Target};
use crate::source::{Offer, PluginOffer, Selection};
use crate::{Error, Result};

/// A plugin to vendor.
#[derive(Clone, Debug)]
pub struct PluginChoice {
    pub offer: PluginOffer,
    /// The folder that was typed, if the plugin cannot be found by its name.
    path: Option<String>,
}

impl OpenedSource<'_> {
    /// The source's plugins within the scope.
    pub fn plugins(&self) -> Result<Vec<PluginChoice>> {
        let origin = &self.resolved.origin;
        let mut offers = self.sources.plugins(&self.resolved, origin)?;
        if let Some(scope) = self.scope.as_ref().filter(|scope| !scope.is_empty()) {
            let root = path::join(&origin.root, scope);
            offers.retain(|offer| path::strip(&offer.root, &root).is_some());
            if offers.is_empty() || has_namesakes(&offers) {
                let offer = self.sources.plugin_at(origin, root)?;
                let path = Some(scope.clone());
                return Ok(Vec::from_iter(
                    offer.map(|offer| PluginChoice { offer, path }),
                ));
            }
        }
        let choice = |offer| PluginChoice { offer, path: None };
        Ok(offers.into_iter().map(choice).collect())
    }

    /// The plugins that are named, or else the only one, or the one that the repository is named for.
    pub fn choose_plugins(&self, wanted: &Wanted) -> Result<Vec<PluginChoice>> {
        let choices = self.plugins()?;
        let named = |name: &str| choices.iter().find(|it| it.offer.name == name).cloned();
        if !wanted.names.is_empty() {
            let find = |name: &String| named(name).ok_or_else(|| self.no_plugin(name, &choices));
            return wanted.names.iter().map(find).collect();
        }
        if choices.is_empty() {
            return Err(Error::failed(format!(
                "{} holds no plugin, and no skills, agents or commands to make one of",
                self.source
            ))
            .run(&["add", "--list", &self.source], "shows what it has"));
        }
        if wanted.all || choices.len() == 1 {
            return Ok(choices);
        }
        let repository = self.resolved.origin.name();
        match named(&repository).or_else(|| named(repository.trim_end_matches("-plugin"))) {
            Some(main) => Ok(vec![main]),
            None => {
                let names: Vec<&str> = choices.iter().map(|it| it.offer.name.as_str()).collect();
                Err(Error::usage(format!(
                    "{} has {} plugins: {}",
                    self.source,
                    names.len(),
                    names.join(", ")
                ))
                .run(
                    &["add", &self.source, names[0], "--whole"],
                    "vendors one of them",
                ))
            }
        }
    }

    fn no_plugin(&self, name: &str, choices: &[PluginChoice]) -> Error {
        let catalog = self.sources.catalog_at(&self.resolved.origin);
        if let Ok(Some(catalog)) = catalog
            && catalog.entry(name).is_some()
            && catalog.local_plugin(name).is_none()
        {
            let source = format!("{name}@{}", catalog.name);
            return Error::failed(format!("{} only points to `{name}`", self.source)).run(
                &["add", &source, "--marketplace", &self.source, "--whole"],
                "vendors it from where it is",
            );
        }
        Error::failed(format!("{} has no plugin named `{name}`", self.source))
            .suggest(name, choices.iter().map(|it| it.offer.name.as_str()))
            .hint("with --whole, a name is a plugin's; `--exclude PLUGIN:SKILL` drops a skill")
    }

    pub fn plan_whole(
        &self,
        workspace: &Workspace,
        choices: &[PluginChoice],
        wanted: &Wanted,
    ) -> Result<Plan> {
        if choices.len() > 1 && wanted.alias.is_some() {
            return Err(Error::usage("--as takes one plugin at a time"));
        }
        let mut text = workspace.manifest_text()?;
        let original = text.render();
        if let Some((name, address)) = &self.marketplace {
            text.set(&["marketplaces", name], address)?;
        }
        let mut requests = Vec::new();
        for choice in choices {
            let entry = self.whole_entry(choice, wanted);
            let is_same = |other: &Entry| {
                other.whole
                    && other.source == entry.source
                    && other.plugin == entry.plugin
                    && (entry.reference.is_none() || other.reference == entry.reference)
                    && (entry.path.is_none() || other.path == entry.path)
            };
            let entries = &workspace.manifest.skills;
            let present = entries.iter().find(|(_, other)| is_same(other));
            let name = wanted.alias.as_ref().or(present.map(|(name, _)| name));
            let name = name.unwrap_or(&choice.offer.name);
            manifest::check_name(name)
                .map_err(|error| error.hint("`--as NAME` gives it another name"))?;
            let (target, pin) = match (entries.get(name), workspace.lock.skills.get(name)) {
                (Some(other), locked) if is_same(other) => {
                    amend(&mut text, name, other, wanted)?;
                    (Target::Locked, locked.map(|locked| locked.pin()))
                }
                (Some(other), _) => {
                    return Err(Error::failed(format!(
                        "`{name}` is already in the manifest, from {}",
                        other.source
                    ))
                    .hint("`--as NAME` adds the plugin under another name"));
                }
                (None, _) => {
                    text.add_entry(name, &entry)?;
                    let pin = self.pin_of(choice)?;
                    (Target::from(pin.clone()), Some(pin))
                }
            };
            let current = entries.get(name).unwrap_or(&entry);
            if let Some(pin) = pin.filter(|_| wanted.fix && current.relocate.is_none()) {
                let root = agent_path(workspace, name);
                let selection = Selection::of(current, &pin.path);
                let upstream = self.sources.read(&pin.origin, &selection)?;
                if upstream.is_some_and(|it| plugin::relocate(&it.tree, &root) != it.tree) {
                    text.set(&["skills", name, "relocate"], &root)?;
                }
            }
            requests.push(Request::new(name, target, Operation::Add));
        }
        let edited = (text.render() != original).then_some(text);
        let mut plan = Plan::make(workspace, &self.sources, edited, &requests)?;
        plan.trusted_sources = self.trusted.clone();
        plan.warnings = self.warnings.clone();
        Ok(plan)
    }

    fn whole_entry(&self, choice: &PluginChoice, wanted: &Wanted) -> Entry {
        let name = &choice.offer.name;
        let offer = Offer::skill(name, "");
        let is_named_by_source = self.resolved.origin.plugin.is_some();
        Entry {
            whole: true,
            plugin: (!is_named_by_source).then(|| name.clone()),
            path: choice.path.clone(),
            group: wanted.group.clone(),
            exclude: wanted.exclude.clone(),
            ..self.entry(&offer)
        }
    }

    fn pin_of(&self, PluginChoice { offer, path }: &PluginChoice) -> Result<Pin> {
        let origin = &self.resolved.origin;
        Ok(Pin {
            origin: self.sources.whole(origin, offer, path.is_some())?,
            path: path.clone().unwrap_or_default(),
            sha256: None,
        })
    }
}

fn has_namesakes(offers: &[PluginOffer]) -> bool {
    let names: std::collections::BTreeSet<&str> = offers.iter().map(|it| &*it.name).collect();
    names.len() < offers.len()
}

/// The entry's folder as an agent reaches it, on any machine.
fn agent_path(workspace: &Workspace, name: &str) -> String {
    match workspace.harness().project {
        Some(_) => format!("./.claude/skills/{name}"),
        None => format!("~/.claude/skills/{name}"),
    }
}
