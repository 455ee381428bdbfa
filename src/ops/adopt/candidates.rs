//! The sources that a folder may have come from.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use super::folder::Folder;
use super::plugins::{self, Clues};
use super::records::short_source;
use super::search::Search;
use crate::Result;
use crate::base::{parallel, path};
use crate::content::tree::SKILL_FILE;
use crate::model::manifest::Manifest;
use crate::source::Source;
use crate::source::{BUILT_IN, Resolved, Sources, known_marketplaces};

/// A catalog with no more plugins elsewhere than this is searched whole. Of a larger one, this many
/// are tried on the strength of a clue.
const FEW_PLUGINS: usize = 8;

#[derive(Clone, Debug)]
pub struct Candidate {
    /// As the manifest would spell it.
    pub source: Source,
    pub reference: Option<String>,
    pub resolved: Arc<Resolved>,
    /// The part of the repository to look in, from its top.
    pub scope: String,
    /// The user or a record named it, so it goes before a source that is merely known.
    pub is_named: bool,
}

impl Candidate {
    /// The source as it was typed may hold a ref or a path, which the manifest keeps apart.
    pub fn resolve(sources: &Sources, typed: &str, reference: Option<&str>) -> Result<Self> {
        let typed = Source::parse(typed)?;
        let found = sources.require(&typed, reference)?;
        let source = match (&found.origin.plugin, &found.origin.marketplace) {
            (Some(plugin), Some(marketplace)) => format!("{plugin}@{marketplace}"),
            _ => typed.address().short.clone(),
        };
        let source = Source::parse(&source)?;
        let resolved = sources.require(&source, found.reference.as_deref())?;
        let (reference, scope) = (found.reference.clone(), found.origin.root.clone());
        Ok(Self {
            source,
            reference,
            resolved,
            scope,
            is_named: false,
        })
    }

    #[must_use]
    pub fn named(self) -> Self {
        Self {
            is_named: true,
            ..self
        }
    }
}

/// A plugin whose files are in another repository than its catalog.
pub(super) struct Remote {
    source: String,
    listing: Value,
}

impl Search<'_> {
    /// The manifest's sources, every catalog's own repository, and the plugins that this machine has
    /// had. Also returns the plugins that were passed over.
    pub(super) fn known(
        &self,
        manifest: &Manifest,
        machine: &crate::harness::Machine,
    ) -> (Vec<Candidate>, Vec<Remote>) {
        let mut names: BTreeSet<String> = manifest
            .marketplaces
            .keys()
            .cloned()
            .chain([BUILT_IN.0.to_owned()])
            .collect();
        names.extend(
            self.attempt(
                "Claude Code's marketplaces",
                known_marketplaces(&machine.plugins_dir),
            )
            .unwrap_or_default()
            .into_keys(),
        );
        let names = Vec::from_iter(names);
        let catalogs = parallel::map(&names, |name| {
            self.attempt(name, self.sources.catalog(name))
        });

        // Another skill's ref is no reason to tie this one to it, so the bare source comes first.
        let entries = manifest.skills.values();
        let bare = entries
            .clone()
            .map(|entry| (entry.source.as_typed().to_owned(), None));
        let mut wanted: Vec<_> = bare
            .chain(
                entries.map(|entry| (entry.source.as_typed().to_owned(), entry.reference.clone())),
            )
            .collect();
        let (familiar, mut near, mut far) = (plugins::familiar(machine), Vec::new(), Vec::new());
        for (name, catalog) in names
            .iter()
            .zip(&catalogs)
            .filter_map(|(name, catalog)| Some((name, catalog.as_ref()?)))
        {
            let source = |plugin: &str| format!("{plugin}@{name}");
            let is_familiar = |plugin: &str| {
                let mut had = familiar
                    .iter()
                    .filter_map(|had| had.strip_suffix(&source("")));
                had.any(|had| catalog.entry(had).is_some_and(|(now, _)| now == plugin))
            };
            let usable = catalog
                .plugins
                .iter()
                .filter(|listing| catalog.pointer(listing).is_ok());
            let usable = usable.filter_map(|listing| Some((listing["name"].as_str()?, listing)));
            let (here, elsewhere): (Vec<_>, Vec<_>) =
                usable.partition(|(_, listing)| listing["source"].is_string());
            wanted.extend(here.iter().map(|(plugin, _)| (source(plugin), None)));
            wanted.extend(
                self.sources
                    .marketplace(name)
                    .ok()
                    .map(|address| (address.as_typed().to_owned(), None)),
            );
            for (plugin, listing) in &elsewhere {
                let list = if elsewhere.len() <= FEW_PLUGINS || is_familiar(plugin) {
                    &mut near
                } else {
                    &mut far
                };
                list.push(Remote {
                    source: source(plugin),
                    listing: (*listing).clone(),
                });
            }
        }
        let mut seen = BTreeSet::new();
        wanted.retain(|want| seen.insert(want.clone()));
        far.retain(|remote| !seen.contains(&(remote.source.clone(), None)));
        let resolve = |(source, reference): &(String, Option<String>)| {
            self.attempt(
                source,
                Candidate::resolve(self.sources, source, reference.as_deref()),
            )
        };
        let mut candidates: Vec<Candidate> = parallel::map(&wanted, resolve)
            .into_iter()
            .flatten()
            .collect();
        candidates.extend(self.remotes_with(&near, |_| true));
        (candidates, far)
    }

    /// Takes from `far` the plugins that these folders point at, or all of them, and keeps those that
    /// have a skill of one of their names.
    pub(super) fn guessed(
        &self,
        far: &mut Vec<Remote>,
        folders: &[&Folder],
        takes_all: bool,
    ) -> Vec<Candidate> {
        let clues = Clues::of(folders);
        let weight = |remote: &Remote| {
            clues.weigh(
                remote.listing["name"].as_str().unwrap_or_default(),
                &remote.listing,
            )
        };
        far.sort_by_cached_key(|remote| Reverse(weight(remote)));
        let hinted = far
            .iter()
            .take(FEW_PLUGINS)
            .take_while(|remote| weight(remote) > 0)
            .count();
        let taken: Vec<Remote> = far
            .drain(..if takes_all { far.len() } else { hinted })
            .collect();
        self.remotes_with(&taken, |name| {
            name.is_empty() || folders.iter().any(|folder| folder.is_called(name))
        })
    }

    /// One commit's listing shows whether a plugin has such a skill, and so whether to fetch its history.
    fn remotes_with(
        &self,
        remotes: &[Remote],
        is_wanted: impl Fn(&str) -> bool + Sync,
    ) -> Vec<Candidate> {
        let open = |remote: &Remote| -> Result<Vec<Candidate>> {
            let plugin = Candidate::resolve(self.sources, &remote.source, None)?;
            let origin = &plugin.resolved.origin;
            let nodes = self.sources.snapshot(origin)?.list(&origin.root)?;
            let mut skills = nodes
                .iter()
                .filter(|node| path::file_name(&node.path) == SKILL_FILE);
            if !skills.any(|node| is_wanted(path::file_name(path::parent(&node.path)))) {
                return Ok(Vec::new());
            }
            // The copy may be newer than the catalog's pin, or a skill that the plugin leaves out.
            let head = Candidate::resolve(self.sources, &short_source(&origin.repository), None);
            let head = head.ok().map(|head| Candidate {
                scope: plugin.scope.clone(),
                ..head
            });
            Ok([plugin].into_iter().chain(head).collect())
        };
        parallel::map(remotes, |remote| self.attempt(&remote.source, open(remote)))
            .into_iter()
            .flatten()
            .flatten()
            .collect()
    }
}
