//! `skills search`: the skills and plugins of the known marketplaces and collections, best match first.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::add::sources_with;
use crate::base::error::ErrorKind;
use crate::base::{parallel, path};
use crate::harness::workspace::Workspace;
use crate::model::address::github_url;
use crate::model::url;
use crate::source::git::Git;
use crate::source::{Catalog, Origin, Place, Resolved, Skills, Skip, Source, Sources, collections};
use crate::{Error, Result};

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Search {
    /// The best match first.
    pub results: Vec<Hit>,
    /// How many match, before `--limit`.
    pub total: usize,
    /// How many marketplaces and collections were searched.
    pub searched: usize,
    /// The sources that gave no answer, and were searched as they were last fetched.
    pub stale: Vec<String>,
    /// The sources that could not be searched.
    pub failed: Vec<Failure>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Failure {
    pub source: String,
    pub error: Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum HitKind {
    Skill,
    Plugin,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Hit {
    pub kind: HitKind,
    pub name: String,
    pub description: Option<String>,
    pub source: String,
    /// An SPDX expression, the author's own words, `unknown` or `none`. Null if it was not looked up.
    pub license: Option<String>,
    /// The arguments of the `skills` command that adds it.
    pub command: Vec<String>,
    /// Whether the lock has the skill, or any part of the plugin.
    pub added: bool,
    /// The repository, and in it a skill's path or a plugin's name.
    #[serde(skip)]
    location: (String, String),
    /// Where its licence is to be looked up, if that is a place that the search fetched.
    #[serde(skip)]
    place: Option<(Origin, String)>,
}

enum Known {
    Marketplace(String),
    /// `owner/repo` on github.com.
    Collection(&'static str),
}

impl Known {
    fn label(&self) -> String {
        match self {
            Self::Marketplace(name) => format!("@{name}"),
            Self::Collection(repository) => (*repository).to_owned(),
        }
    }
}

pub fn search(workspace: &Workspace, git: &Git, words: &[String], limit: usize) -> Result<Search> {
    let terms = BTreeSet::from_iter(words.iter().flat_map(|typed| words_of(typed)));
    if terms.is_empty() {
        return Err(Error::usage("there is no word to search for")
            .run(&["search", "code", "review"], "is an example"));
    }
    let marketplaces = workspace.sources(git).marketplace_names();
    let mut known = Vec::from_iter(marketplaces.into_iter().map(Known::Marketplace));
    let is_allowed = |url: String| workspace.manifest.policy.check(&url).is_ok();
    let collections = collections::all().iter();
    let collections = collections.filter(|it| is_allowed(github_url(&it.repository)));
    known.extend(collections.map(|it| Known::Collection(&it.repository)));

    let cache = git.offline();
    let outcomes = parallel::map(&known, |known| match hits_in(workspace, git, known) {
        Err(error) if error.kind == ErrorKind::Unreachable && !git.is_offline() => {
            let hits = hits_in(workspace, &cache, known).map_err(|_| error)?;
            Ok((hits, Freshness::Stale))
        }
        fresh => Ok((fresh?, Freshness::Current)),
    });
    let mut search = Search::default();
    let mut hits = Vec::new();
    for (known, outcome) in known.iter().zip(outcomes) {
        match outcome {
            Ok((found, freshness)) => {
                search.searched += 1;
                hits.extend(found);
                if matches!(freshness, Freshness::Stale) {
                    search.stale.push(known.label());
                }
            }
            Err(error) => search.failed.push(Failure {
                source: known.label(),
                error,
            }),
        }
    }
    if search.searched == 0 {
        let error = search.failed.swap_remove(0).error;
        return Err(error.about("no source could be searched"));
    }
    // A collection may be a known marketplace too.
    let mut seen = HashSet::new();
    hits.retain(|hit| seen.insert((hit.kind, hit.location.clone())));
    search.results = rank(hits, &terms);
    search.total = search.results.len();
    search.results.truncate(limit);
    mark_added(workspace, &mut search.results);
    find_licenses(&workspace.sources(git), &mut search.results);
    Ok(search)
}

enum Freshness {
    Current,
    Stale,
}

fn hits_in(workspace: &Workspace, git: &Git, known: &Known) -> Result<Vec<Hit>> {
    match known {
        Known::Marketplace(name) => in_marketplace(workspace, git, name),
        Known::Collection(repository) => in_collection(workspace, git, repository),
    }
}

fn in_marketplace(workspace: &Workspace, git: &Git, name: &str) -> Result<Vec<Hit>> {
    let mut sources = workspace.sources(git);
    let address = sources.marketplace(name)?;
    // The user registered this one, so a project may read it wherever it is.
    if !workspace.manifest.marketplaces.contains_key(name) {
        (sources, _) = sources_with(workspace, git, None, &address)?;
    }
    let catalog = sources.catalog(name)?;
    // One request for the skills of all the plugins.
    sources.skills(&Resolved::at(catalog.origin.clone()), "")?;
    let mut hits = plugin_hits(&catalog, name, &[]);
    for plugin in catalog.names() {
        let Some(resolved) = catalog.local_plugin(plugin) else {
            continue;
        };
        if let Ok(skills) = sources.skills(&resolved, "") {
            hits.extend(skill_hits(&resolved, &skills, &format!("{plugin}@{name}")));
        }
    }
    Ok(hits)
}

fn in_collection(workspace: &Workspace, git: &Git, repository: &str) -> Result<Vec<Hit>> {
    // Nobody asked for this repository by name, so it must neither prompt nor keep the others waiting.
    git.optional_repository(&github_url(repository))?;
    let sources = workspace.sources(git);
    let resolved = sources.require(&Source::parse(repository)?, None)?;
    let typed = match workspace.harness().machine.github_host {
        Some(_) => format!("github:{repository}"),
        None => repository.to_owned(),
    };
    let mut hits = skill_hits(&resolved, &*sources.skills(&resolved, "")?, &typed);
    if let Ok(Some(catalog)) = sources.catalog_at(&resolved.origin)
        && !names_another(&sources, &catalog)
    {
        let options = ["--marketplace", &typed];
        hits.extend(plugin_hits(&catalog, &catalog.name, &options));
    }
    Ok(hits)
}

/// Whether the catalog's name is missing, or stands for some other marketplace here.
fn names_another(sources: &Sources, catalog: &Catalog) -> bool {
    let is_same = |source: &Source| {
        matches!(&source.address().place,
            Place::Git(place) if url::identity(place) == url::identity(&catalog.origin.repository))
    };
    let known = sources.marketplace(&catalog.name);
    catalog.name.is_empty() || known.is_ok_and(|source| !is_same(&source))
}

fn skill_hits(resolved: &Resolved, skills: &Skills, source: &str) -> Vec<Hit> {
    let origin = &resolved.origin;
    let mut hits = Vec::new();
    for skill in &skills.found {
        let offer = &skill.offer;
        let mut command = vec!["add", source];
        match skill.skip {
            None if !offer.name.starts_with('-') => command.push(&offer.name),
            Some(Skip::Clash | Skip::Unlisted) => command.extend(["--path", &offer.path]),
            _ => continue,
        }
        hits.push(Hit {
            kind: HitKind::Skill,
            name: offer.name.clone(),
            description: skill.description.clone(),
            source: source.to_owned(),
            license: None,
            place: Some((origin.clone(), offer.path.clone())),
            command: command.into_iter().map(str::to_owned).collect(),
            added: false,
            location: (
                url::identity(&origin.repository),
                path::join(&origin.root, &offer.path),
            ),
        });
    }
    hits
}

fn plugin_hits(catalog: &Catalog, marketplace: &str, options: &[&str]) -> Vec<Hit> {
    let mut hits = Vec::new();
    for entry in &catalog.plugins {
        let Some(name) = entry["name"].as_str().filter(|it| !it.starts_with('-')) else {
            continue;
        };
        let source = format!("{name}@{marketplace}");
        let command = [&["add", &source], options, &["--whole"]].concat();
        hits.push(Hit {
            kind: HitKind::Plugin,
            name: name.to_owned(),
            description: entry["description"].as_str().map(str::to_owned),
            command: command.into_iter().map(str::to_owned).collect(),
            source,
            license: entry["license"].as_str().map(str::to_owned),
            place: catalog
                .local_plugin(name)
                .map(|plugin| (plugin.origin, String::new())),
            added: false,
            location: (url::identity(&catalog.origin.repository), name.to_owned()),
        });
    }
    hits
}

/// Only for the hits that are shown, since each may take a request.
fn find_licenses(sources: &Sources, hits: &mut [Hit]) {
    let licenses = parallel::map(hits, |hit| {
        let (origin, place) = hit.place.as_ref()?;
        Some(sources.license(origin, place).ok()?.name)
    });
    for (hit, license) in hits.iter_mut().zip(licenses) {
        hit.license = license.or(hit.license.take());
    }
}

fn mark_added(workspace: &Workspace, hits: &mut [Hit]) {
    for locked in workspace.lock.skills.values() {
        let repository = url::identity(&locked.origin.repository);
        let location = (repository, locked.repository_path());
        for hit in hits.iter_mut() {
            hit.added |= match hit.kind {
                HitKind::Skill => hit.location == location,
                HitKind::Plugin => hit.source == *locked.source,
            };
        }
    }
}

/// The hits that match the most terms, the best first.
fn rank(hits: Vec<Hit>, terms: &BTreeSet<String>) -> Vec<Hit> {
    let mut scored = Vec::from_iter(hits.into_iter().map(|hit| (Score::of(&hit, terms), hit)));
    let most = scored.iter().map(|(score, _)| score.terms).max();
    scored.retain(|(score, _)| score.terms > 0 && Some(score.terms) == most);
    scored.sort_by_key(|(score, hit)| (Reverse(score.points), hit.kind, hit.name.len()));
    scored.into_iter().map(|(_, hit)| hit).collect()
}

struct Score {
    terms: usize,
    points: usize,
}

impl Score {
    fn of(hit: &Hit, terms: &BTreeSet<String>) -> Self {
        let name = words_of(&hit.name);
        let description = words_of(hit.description.as_deref().unwrap_or_default());
        let source = words_of(&hit.source);
        let mut score = Self {
            terms: 0,
            points: 0,
        };
        for term in terms {
            let in_name = best_likeness(term, &name);
            let in_source = best_likeness(term, &source);
            let points = 10 * in_name + 2 * best_likeness(term, &description) + in_source;
            score.terms += usize::from(points > 0);
            score.points += points;
        }
        // A name that is little more than the query beats one that merely holds it.
        let is_asked = |word: &&String| terms.iter().any(|term| likeness(term, word) > 1);
        score.points += 20 * name.iter().filter(is_asked).count() / name.len().max(1);
        score
    }
}

fn best_likeness(term: &str, words: &[String]) -> usize {
    let each = words.iter().map(|word| likeness(term, word));
    each.max().unwrap_or(0)
}

/// 3 for the same word, 2 for another form of it, 1 for a word that holds it, else 0.
fn likeness(term: &str, word: &str) -> usize {
    // Scripts without spaces make one word of a sentence. Elsewhere a short term is in too many words.
    let is_distinctive = term.len() >= 4 || !term.is_ascii();
    if word == term {
        3
    } else if stem(word) == stem(term) || (is_distinctive && word.starts_with(term)) {
        2
    } else {
        usize::from(is_distinctive && word.contains(term))
    }
}

fn stem(word: &str) -> &str {
    let endings = ["ing", "ers", "er", "ed", "es", "s", "e"].into_iter();
    let mut stems = endings.filter_map(|ending| word.strip_suffix(ending));
    stems.find(|stem| stem.len() >= 3).unwrap_or(word)
}

fn words_of(text: &str) -> Vec<String> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !['+', '#'].contains(&c));
    let words = words.filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect()
}
