//! `skills adopt`: finds where the unmanaged folders came from, and plans to take them over.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::records;
use crate::base::fs::{self, real_path};
use crate::base::{parallel, path};
use crate::harness::workspace::Workspace;
use crate::model::manifest::Entry;
use crate::ops::add::{OpenedSource, SourceArgs};
use crate::ops::adopt::candidates::Candidate;
use crate::ops::adopt::claim::{self, Claim, Claimed};
use crate::ops::adopt::folder::Folder;
use crate::ops::adopt::installer::Installer;
use crate::ops::adopt::search::{Coverage, Reach, Search};
use crate::ops::adopt::verdict::{Confidence, Fit, Verdict};
use crate::plan::Plan;
use crate::source::git::{Git, ObjectId};
use crate::source::{Sources, known_marketplaces};
use crate::{Error, Result};

#[derive(Clone, Debug, Default)]
pub struct Wanted {
    /// The default is every folder that the lock does not have.
    pub names: Vec<String>,
    pub from: Vec<SourceArgs>,
    pub everywhere: bool,
    /// `$XDG_STATE_HOME`, where Vercel's tool may keep its lock.
    pub state_home: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Finding {
    pub name: String,
    #[serde(flatten)]
    pub outcome: Outcome,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(tag = "outcome", rename_all = "kebab-case")]
pub enum Outcome {
    Matched {
        origin: Match,
        confidence: Confidence,
        /// How many later versions are just as close.
        ties: usize,
        /// The tool that installed it.
        installer: Option<Installer>,
        /// The files that upstream lacks and its patches would hold.
        added_files: Vec<String>,
    },
    /// It is as close to each of these, so it is left alone.
    Rivals {
        origins: Vec<Match>,
    },
    /// It is a copy of nothing that was searched.
    Unmatched {
        nearest: Option<Match>,
    },
    /// The lock has it already.
    Managed,
    Failed {
        error: Error,
    },
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Match {
    pub source: String,
    /// Within the source, at that commit.
    pub path: String,
    pub commit: Option<ObjectId>,
    /// The day, in UTC, on which this version appeared.
    pub date: Option<String>,
    /// Of the wording of SKILL.md, rounded down.
    pub percent_alike: u8,
}

impl From<&Fit> for Match {
    fn from(fit: &Fit) -> Self {
        let time = fit
            .version
            .time
            .and_then(|time| jiff::Timestamp::from_second(time).ok());
        Self {
            source: fit.candidate.source.to_string(),
            path: fit.version.path.clone(),
            commit: fit.version.origin.commit().cloned(),
            date: time.map(|time| time.strftime("%F").to_string()),
            percent_alike: (fit.likeness() * 100.0) as u8,
        }
    }
}

pub struct Adoption {
    /// In name order.
    pub findings: Vec<Finding>,
    pub coverage: Coverage,
    pub plan: Plan,
    claims: Vec<Claim>,
    trusted: BTreeSet<PathBuf>,
}

pub fn adopt(workspace: &Workspace, git: &Git, wanted: &Wanted) -> Result<Adoption> {
    let (mut outcomes, names) = choose(workspace, &wanted.names)?;
    let (records, damaged) = records::read(workspace.harness(), wanted.state_home.as_deref());
    let folders = read_folders(workspace, &names, &records, &mut outcomes);

    let opened_sources = parallel::map(&wanted.from, |typed| {
        OpenedSource::open(workspace, git, typed)
    });
    if let Some(Err(error)) = opened_sources
        .first()
        .filter(|_| opened_sources.iter().all(Result::is_err))
    {
        return Err(error.clone());
    }
    let mut trusted = local_marketplaces(workspace, git);
    trusted.extend(
        opened_sources
            .iter()
            .flatten()
            .flat_map(|opened| opened.trusted.clone()),
    );
    let sources = sources_trusting(workspace, git, &trusted);
    let search = Search::new(&sources);
    let mut named = Vec::new();
    for (typed, opened) in wanted.from.iter().zip(&opened_sources) {
        named.extend(
            search
                .attempt(&typed.source, opened.as_ref().map_err(Clone::clone))
                .map(|opened| Candidate {
                    source: opened.source.clone(),
                    reference: opened.reference.clone(),
                    scope: path::join(
                        &opened.resolved.origin.root,
                        opened.scope.as_deref().unwrap_or_default(),
                    ),
                    resolved: opened.resolved.clone(),
                    is_named: true,
                }),
        );
    }
    let reach = match wanted {
        Wanted {
            everywhere: true, ..
        } => Reach::Everywhere,
        Wanted { names, from, .. } if !names.is_empty() && !from.is_empty() => Reach::Named,
        _ => Reach::Likely,
    };
    let verdicts = search.run(workspace, &Vec::from_iter(&folders), &named, reach);

    let mut claims = Vec::new();
    for (folder, verdict) in folders.into_iter().zip(verdicts) {
        let installer = folder.record.as_ref().map(|record| record.installer);
        let outcome = match verdict {
            Verdict::Copy {
                fit,
                confidence,
                ties,
            } => {
                let origin = Match::from(&*fit);
                claims.push(Claim {
                    installer,
                    takes_added_files: true,
                    ..claim_to(&sources, &folder.name, &fit.candidate, fit.version.pin())
                });
                Outcome::Matched {
                    origin,
                    confidence,
                    ties,
                    installer,
                    added_files: Vec::new(),
                }
            }
            Verdict::Rivals(fits) => Outcome::Rivals {
                origins: fits.iter().map(Match::from).collect(),
            },
            Verdict::Unmatched(nearest) => Outcome::Unmatched {
                nearest: nearest.as_deref().map(Match::from),
            },
            Verdict::Failed(error) => Outcome::Failed { error },
        };
        outcomes.insert(folder.name.clone(), outcome);
    }
    let Claimed { mut plan, refused } = plan_trusting(workspace, &sources, &claims, &trusted)?;
    outcomes.extend(
        refused
            .into_iter()
            .map(|(name, error)| (name, Outcome::Failed { error })),
    );
    for item in &plan.items {
        if let (Some(Outcome::Matched { added_files, .. }), Some(build)) =
            (outcomes.get_mut(&item.name), &item.build)
        {
            let crate::plan::Version { upstream, built } = &build.new;
            added_files.extend(
                built
                    .paths()
                    .filter(|file| !upstream.contains(file))
                    .map(str::to_owned),
            );
        }
    }
    plan.warnings.extend(
        damaged
            .iter()
            .map(|error| crate::plan::Notice::RecordUnread {
                error: error.clone(),
            }),
    );
    let is_used = |opened: &&OpenedSource| {
        claims
            .iter()
            .any(|claim| claim.entry.source == opened.source)
    };
    plan.warnings.extend(
        opened_sources
            .iter()
            .flatten()
            .filter(is_used)
            .flat_map(|opened| opened.warnings.clone()),
    );
    let findings = outcomes
        .into_iter()
        .map(|(name, outcome)| Finding { name, outcome })
        .collect();
    Ok(Adoption {
        findings,
        coverage: search.coverage(),
        plan,
        claims,
        trusted,
    })
}

impl Adoption {
    /// Plans again, for these folders alone.
    pub fn select(&mut self, workspace: &Workspace, git: &Git, names: &[&str]) -> Result<()> {
        self.claims
            .retain(|claim| names.contains(&claim.name.as_str()));
        let sources = sources_trusting(workspace, git, &self.trusted);
        let plan = plan_trusting(workspace, &sources, &self.claims, &self.trusted)?.plan;
        self.plan.warnings = std::mem::replace(&mut self.plan, plan).warnings;
        Ok(())
    }
}

pub(crate) fn claim_to(
    sources: &Sources,
    name: &str,
    candidate: &Candidate,
    pin: crate::plan::Pin,
) -> Claim {
    let entry = Entry {
        reference: candidate.reference.clone(),
        ..Entry::new(candidate.source.clone())
    };
    let marketplace = pin
        .origin
        .marketplace
        .clone()
        .and_then(|name| Some((name.clone(), sources.marketplace(&name).ok()?)));
    Claim {
        marketplace,
        ..Claim::new(name, entry, pin)
    }
}

pub(crate) fn is_managed(workspace: &Workspace, name: &str) -> bool {
    workspace.manifest.skills.contains_key(name)
        && (workspace.lock.skills.contains_key(name) || workspace.state.installs.contains_key(name))
}

pub(crate) fn folder_of(workspace: &Workspace, name: &str) -> PathBuf {
    let dest = workspace
        .manifest
        .skills
        .get(name)
        .and_then(|entry| entry.dest.as_deref());
    workspace
        .harness()
        .path(&workspace.manifest.location(name, dest))
}

/// The named folders that are managed already, and those to look for.
fn choose(
    workspace: &Workspace,
    names: &[String],
) -> Result<(BTreeMap<String, Outcome>, BTreeSet<String>)> {
    let unlocked = workspace
        .manifest
        .skills
        .keys()
        .filter(|name| !is_managed(workspace, name));
    let mut open: BTreeSet<String> = unlocked
        .filter(|name| fs::exists(&folder_of(workspace, name)))
        .cloned()
        .collect();
    open.extend(crate::ops::status::unmanaged(workspace)?);
    // A shell completes a folder's name with a slash.
    let names: BTreeSet<&str> = names
        .iter()
        .map(|name| name.trim_end_matches(['/', '\\']))
        .collect();
    if let Some(name) = names
        .iter()
        .find(|name| !open.contains(**name) && !is_managed(workspace, name))
    {
        let skills = workspace
            .harness()
            .machine
            .abbreviate(&workspace.harness().path(workspace.manifest.skills_dir()));
        return Err(Error::failed(format!(
            "there is no skill named `{name}` to adopt in {skills}"
        ))
        .suggest(name, open.iter().map(String::as_str))
        .run(&["adopt", "--dry-run"], "lists the folders"));
    }
    let managed = names.iter().filter(|name| is_managed(workspace, name));
    let managed = managed
        .map(|name| ((*name).to_owned(), Outcome::Managed))
        .collect();
    open.retain(|name| names.is_empty() || names.contains(name.as_str()));
    Ok((managed, open))
}

fn read_folders(
    workspace: &Workspace,
    names: &BTreeSet<String>,
    records: &BTreeMap<String, records::Record>,
    outcomes: &mut BTreeMap<String, Outcome>,
) -> Vec<Folder> {
    // A symlink must not become a second entry for one folder, so real folders go first.
    let mut names = Vec::from_iter(names);
    names.sort_by_cached_key(|name| folder_of(workspace, name).is_symlink());
    let read = |name: &&String| {
        Folder::read(
            workspace,
            name,
            &folder_of(workspace, name),
            records.get(*name).cloned(),
        )
    };
    let managed = workspace
        .manifest
        .skills
        .keys()
        .filter(|name| is_managed(workspace, name));
    let mut owners: BTreeMap<PathBuf, &String> = managed
        .filter_map(|name| Some((real_path(&folder_of(workspace, name)).ok()?, name)))
        .collect();
    let mut folders = Vec::new();
    for (name, folder) in names
        .iter()
        .zip(names.par_iter().map(read).collect::<Vec<_>>())
    {
        let folder =
            folder.and_then(
                |folder| match *owners.entry(folder.path.clone()).or_insert(name) {
                    owner if owner == *name => Ok(folder),
                    owner => Err(Error::failed(format!(
                        "it is a link to the same folder as {owner}"
                    ))),
                },
            );
        match folder {
            Ok(folder) => folders.push(folder),
            Err(error) => drop(outcomes.insert((*name).clone(), Outcome::Failed { error })),
        }
    }
    folders
}

/// The user gave these to Claude Code, so a project may read them too.
fn local_marketplaces(workspace: &Workspace, git: &Git) -> BTreeSet<PathBuf> {
    let addresses = known_marketplaces(&workspace.harness().machine.plugins_dir)
        .unwrap_or_default()
        .into_values()
        .flatten();
    let local = addresses.filter(|address| crate::source::is_local(address));
    let folders =
        local.filter_map(|address| real_path(&workspace.sources(git).local_path(&address)?).ok());
    folders
        .filter(|folder| workspace.harness().confine(folder).is_err())
        .collect()
}

fn sources_trusting<'a>(
    workspace: &'a Workspace,
    git: &'a Git,
    trusted: &BTreeSet<PathBuf>,
) -> Sources<'a> {
    let trusted = workspace
        .state
        .trusted_sources
        .union(trusted)
        .cloned()
        .collect();
    Sources::new(
        git,
        workspace.harness(),
        workspace.manifest.marketplaces.clone(),
        trusted,
    )
}

/// The trust lasts only for the folders that the new entries read.
fn plan_trusting(
    workspace: &Workspace,
    sources: &Sources,
    claims: &[Claim],
    trusted: &BTreeSet<PathBuf>,
) -> Result<Claimed> {
    let mut claimed = claim::plan(workspace, sources, claims)?;
    let places = claims.iter().flat_map(|claim| {
        claim
            .marketplace
            .iter()
            .map(|(_, at)| &**at)
            .chain([&*claim.pin.origin.repository])
    });
    let read: Vec<PathBuf> = places
        .filter_map(|place| real_path(&sources.local_path(place)?).ok())
        .collect();
    claimed.plan.trusted_sources = trusted
        .iter()
        .filter(|folder| read.iter().any(|place| place.starts_with(folder)))
        .cloned()
        .collect();
    Ok(claimed)
}
