//! The sources that a copy may have come from.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use super::copy::LocalCopy;
use super::coverage::SearchLog;
use super::installer::short_source;
use super::plugins::{self, Clues};
use super::versions::document_name;
use crate::Result;
use crate::base::{parallel, path};
use crate::content::tree::SKILL_FILE;
use crate::harness::workspace::Workspace;
use crate::model::manifest::Entry;
use crate::source::collections::{self, Collection};
use crate::source::{BUILT_IN, Resolved, Source, Sources, known_marketplaces};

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
    pub reason: SearchReason,
}

/// Why a source is searched. Of repositories that are as near to a copy, the greatest is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SearchReason {
    /// A built-in list, a catalog or a copy's own text points at the source.
    Guessed,
    /// The manifest or this machine has the source already.
    InUse,
    Named,
}

impl Candidate {
    /// The source as it was typed may hold a ref or a path, which the manifest keeps apart.
    pub fn resolve(sources: &Sources, typed: &str, reference: Option<&str>) -> Result<Self> {
        let typed = Source::parse(typed)?;
        let found = sources.require(&typed, reference)?;
        let source = match (&found.origin.plugin, &found.origin.marketplace) {
            (Some(plugin), Some(marketplace)) => Source::parse(&format!("{plugin}@{marketplace}"))?,
            _ => Source::parse(&typed.address().short)?,
        };
        Ok(Self {
            resolved: sources.require(&source, found.reference.as_deref())?,
            source,
            reference: found.reference.clone(),
            scope: found.origin.root.clone(),
            reason: SearchReason::Guessed,
        })
    }

    pub fn entry(&self) -> Entry {
        Entry::new(self.source.clone()).at_reference(self.reference.clone())
    }
}

/// A plugin whose files are in another repository than its catalog.
struct RemotePlugin {
    source: String,
    listing: Value,
}

pub(super) struct CandidateFinder<'a> {
    sources: &'a Sources<'a>,
    log: &'a SearchLog,
    /// The plugins that nothing has pointed at so far.
    passed_over: Vec<RemotePlugin>,
}

impl<'a> CandidateFinder<'a> {
    pub fn new(sources: &'a Sources<'a>, log: &'a SearchLog) -> Self {
        Self {
            sources,
            log,
            passed_over: Vec::new(),
        }
    }

    /// The manifest's sources, every catalog's own repository, and the plugins that this machine has had.
    pub fn known(&mut self, workspace: &Workspace) -> Vec<Candidate> {
        let (sources, log) = (self.sources, self.log);
        let machine = &workspace.harness().machine;
        let registered = known_marketplaces(&machine.plugins_dir);
        let registered = log.attempt("Claude Code's marketplaces", registered);
        let mut names = BTreeSet::from_iter(registered.unwrap_or_default().into_keys());
        names.extend(workspace.manifest.marketplaces.keys().cloned());
        names.insert(BUILT_IN.0.to_owned());
        let names = Vec::from_iter(names);
        let catalogs = parallel::map(&names, |name| log.attempt(name, sources.catalog(name)));

        let mut specs = Vec::new();
        for entry in workspace.manifest.skills.values() {
            specs.push((entry.source.as_typed().to_owned(), None));
            specs.push((entry.source.as_typed().to_owned(), entry.reference.clone()));
        }
        // Another skill's ref is no reason to tie a copy to that ref, so bare sources come first.
        specs.sort_by_key(|(_, reference)| reference.is_some());
        let familiar = plugins::familiar(machine);
        let mut in_use = BTreeSet::from_iter(specs.iter().map(|(source, _)| source.clone()));
        let mut likely = Vec::new();
        for (name, catalog) in names.iter().zip(catalogs) {
            let Some(catalog) = catalog else { continue };
            let suffix = format!("@{name}");
            // The catalog follows renames of its plugins.
            let had = familiar
                .iter()
                .filter_map(|had| catalog.entry(had.strip_suffix(&suffix)?));
            let had = BTreeSet::from_iter(had.map(|(plugin, _)| format!("{plugin}{suffix}")));
            let mut remotes = Vec::new();
            for listing in &catalog.plugins {
                let (Some(plugin), Ok(_)) = (listing["name"].as_str(), catalog.pointer(listing))
                else {
                    continue;
                };
                let source = format!("{plugin}{suffix}");
                if name != BUILT_IN.0 || had.contains(&source) {
                    in_use.insert(source.clone());
                }
                if listing["source"].is_string() {
                    specs.push((source, None));
                } else {
                    remotes.push(RemotePlugin {
                        source,
                        listing: listing.clone(),
                    });
                }
            }
            if let Ok(address) = sources.marketplace(name) {
                specs.push((address.as_typed().to_owned(), None));
                if name != BUILT_IN.0 {
                    in_use.insert(address.as_typed().to_owned());
                }
            }
            let is_small = remotes.len() <= FEW_PLUGINS;
            likely.extend(remotes.extract_if(.., |remote| {
                is_small || had.contains(&remote.source) || plugins::is_general(&remote.source)
            }));
            self.passed_over.extend(remotes);
        }
        let mut seen = BTreeSet::new();
        specs.retain(|spec| seen.insert(spec.clone()));
        self.passed_over
            .retain(|remote| !seen.contains(&(remote.source.clone(), None)));
        let resolved = parallel::map(&specs, |(source, reference)| {
            let mut candidate = log.attempt(
                source,
                Candidate::resolve(sources, source, reference.as_deref()),
            )?;
            if in_use.contains(source) {
                candidate.reason = SearchReason::InUse;
            }
            Some(candidate)
        });
        let mut remote = self.holding(&likely, |_| true);
        for plugin in remote
            .iter_mut()
            .filter(|plugin| in_use.contains(&*plugin.source))
        {
            plugin.reason = SearchReason::InUse;
        }
        resolved.into_iter().flatten().chain(remote).collect()
    }

    /// The repositories that these copies credit, and the built-in collections that have held one of
    /// their names. The run can do without any of them.
    pub fn pointed_at(&self, copies: &[&LocalCopy]) -> Vec<Candidate> {
        let has_held = |collection: &Collection, copy: &LocalCopy| match copy.is_file() {
            true => copy.names().any(|name| collection.has_held_document(name)),
            false => copy.names().any(|name| collection.has_held_skill(name)),
        };
        let holding = collections::all()
            .iter()
            .filter(|collection| copies.iter().any(|copy| has_held(collection, copy)));
        let mut names = Vec::from_iter(holding.map(|collection| collection.repository.as_str()));
        let listed = names.len();
        for attribution in copies.iter().flat_map(|copy| &copy.attributions) {
            if !names
                .iter()
                .any(|name| name.eq_ignore_ascii_case(&attribution.source))
            {
                names.push(&attribution.source);
            }
        }
        let open = |name: &str| -> Result<Option<Candidate>> {
            self.sources
                .git
                .optional_repository(Source::parse(name)?.address().place.spelled())?;
            let candidate = Candidate::resolve(self.sources, name, None)?;
            if names[..listed].contains(&name) {
                return Ok(Some(candidate));
            }
            // Credit may go to a large project that holds no skill, whose history is not worth a fetch.
            let files = self.sources.files(&candidate.resolved.origin)?;
            let is_part = |file: &String| {
                path::file_name(file) == SKILL_FILE || document_name(file).is_some()
            };
            Ok(files.iter().any(is_part).then_some(candidate))
        };
        let opened = parallel::map(&names, |name| self.log.attempt(name, open(name)).flatten());
        opened.into_iter().flatten().collect()
    }

    /// The plugins passed over that these copies point at.
    pub fn guessed(&mut self, copies: &[&LocalCopy]) -> Vec<Candidate> {
        let clues = Clues::of(copies);
        self.passed_over
            .sort_by_cached_key(|remote| Reverse(clues.weigh(&remote.listing)));
        let likeliest = self.passed_over.iter().take(FEW_PLUGINS);
        let count = likeliest
            .take_while(|remote| clues.weigh(&remote.listing) > 0)
            .count();
        self.take(count, copies)
    }

    pub fn all_others(&mut self, copies: &[&LocalCopy]) -> Vec<Candidate> {
        self.take(self.passed_over.len(), copies)
    }

    fn take(&mut self, count: usize, copies: &[&LocalCopy]) -> Vec<Candidate> {
        let taken = Vec::from_iter(self.passed_over.drain(..count));
        self.log.coverage().plugins_passed_over = self.passed_over.len();
        self.holding(&taken, |name| {
            name.is_empty() || copies.iter().any(|copy| copy.is_called(name))
        })
    }

    /// One commit's listing shows whether a plugin has such a skill, and so whether to fetch its history.
    fn holding(
        &self,
        remotes: &[RemotePlugin],
        is_wanted: impl Fn(&str) -> bool + Sync,
    ) -> Vec<Candidate> {
        let open = |remote: &RemotePlugin| -> Result<Vec<Candidate>> {
            let plugin = Candidate::resolve(self.sources, &remote.source, None)?;
            let origin = &plugin.resolved.origin;
            let nodes = self.sources.snapshot(origin)?.list(&origin.root)?;
            let is_wanted_part = |file: &str| match path::file_name(file) {
                SKILL_FILE => is_wanted(path::file_name(path::parent(file))),
                _ => document_name(file).is_some_and(|name| is_wanted(&name)),
            };
            if !nodes.iter().any(|node| is_wanted_part(&node.path)) {
                return Ok(Vec::new());
            }
            // The copy may be newer than the catalog's pin, or a skill that the plugin leaves out.
            let Ok(mut head) =
                Candidate::resolve(self.sources, &short_source(&origin.repository), None)
            else {
                return Ok(vec![plugin]);
            };
            head.scope.clone_from(&plugin.scope);
            Ok(vec![plugin, head])
        };
        let opened = parallel::map(remotes, |remote| {
            self.log.attempt(&remote.source, open(remote))
        });
        opened.into_iter().flatten().flatten().collect()
    }
}
