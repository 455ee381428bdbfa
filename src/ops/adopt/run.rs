//! `skills adopt`: finds where the unmanaged copies came from, and plans to take them over.

use std::collections::BTreeSet;
use std::path::PathBuf;

use rayon::prelude::*;

use super::candidates::{Candidate, SearchReason};
use super::copy::LocalCopy;
use super::coverage::Coverage;
use super::edits::{self, RuleHints, SavePolicy};
use super::report::{CopyReport, Match, Provenance};
use super::search::{OriginSearch, Reach};
use super::takeover::{self, Takeover, TakeoverPlan};
use super::verdict::{Fit, Verdict};
use super::{records, unmanaged};
use crate::Result;
use crate::base::fs::real_path;
use crate::base::{parallel, path};
use crate::harness::workspace::Workspace;
use crate::model::manifest::Entry;
use crate::ops::add::{OpenedSource, SourceArgs};
use crate::plan::{Notice, Plan};
use crate::source::git::Git;
use crate::source::{Sources, is_local, known_marketplaces};

#[derive(Clone, Debug, Default)]
pub struct AdoptOptions {
    /// The default is every copy that the lock does not have.
    pub names: Vec<String>,
    pub from: Vec<SourceArgs>,
    pub everywhere: bool,
    /// Keeps in the patch what could be a rule.
    pub no_rules: bool,
    /// `$XDG_STATE_HOME`, where Vercel's tool may keep its lock.
    pub state_home: Option<PathBuf>,
}

pub struct Adoption {
    /// In name order.
    pub reports: Vec<CopyReport>,
    pub coverage: Coverage,
    pub plan: Plan,
    takeovers: Vec<Takeover>,
    /// The local sources that may be read even from a project.
    trusted: BTreeSet<PathBuf>,
}

pub fn adopt(workspace: &Workspace, git: &Git, options: &AdoptOptions) -> Result<Adoption> {
    let (records, damaged) = records::read(workspace.harness(), options.state_home.as_deref());
    let (copies, mut provenances) = unmanaged::read(workspace, &options.names, &records)?;

    let opened = parallel::map(&options.from, |typed| {
        OpenedSource::open(workspace, git, typed)
    });
    if let Some(Err(error)) = opened.first()
        && opened.iter().all(Result::is_err)
    {
        return Err(error.clone());
    }
    let mut trusted = local_marketplaces(workspace, git);
    trusted.extend(
        opened
            .iter()
            .flatten()
            .flat_map(|source| source.trusted.clone()),
    );
    let sources = sources_trusting(workspace, git, &trusted);
    let search = OriginSearch::new(&sources);
    let opened = options.from.iter().zip(opened);
    let opened = Vec::from_iter(
        opened.filter_map(|(typed, source)| search.log.attempt(&typed.source, source)),
    );
    let named = Vec::from_iter(opened.iter().map(|from| Candidate {
        source: from.source.clone(),
        reference: from.reference.clone(),
        scope: path::join(
            &from.resolved.origin.root,
            from.scope.as_deref().unwrap_or_default(),
        ),
        resolved: from.resolved.clone(),
        reason: SearchReason::Named,
    }));
    let reach = if options.everywhere {
        Reach::Everywhere
    } else if options.names.is_empty() || options.from.is_empty() {
        Reach::Likely
    } else {
        Reach::Named
    };
    let verdicts = search.run(workspace, &copies, &named, reach);

    let mut rewrites = Vec::new();
    for verdict in &verdicts {
        if let Verdict::Matched { fit, .. } = verdict {
            rewrites.extend(
                fit.rewrites
                    .iter()
                    .map(|rule| (fit.candidate.source.clone(), rule.clone())),
            );
        }
    }
    rewrites.dedup();
    let hints_for = |fit: &Fit| {
        if options.no_rules {
            return None;
        }
        let of_source = rewrites
            .iter()
            .filter(|(source, _)| *source == fit.candidate.source);
        Some(RuleHints {
            rewrites: of_source.map(|(_, rule)| rule.clone()).collect(),
            ..RuleHints::of(&sources, fit)
        })
    };
    // Each copy's files leave memory here, before the planner reads its own.
    let judged = copies.into_par_iter().zip(verdicts).map(|(copy, verdict)| {
        let taken = take_over(workspace, &sources, &copy, verdict, hints_for);
        (
            copy.name,
            taken.unwrap_or_else(|error| (Provenance::Failed { error }, None)),
        )
    });
    let mut takeovers = Vec::new();
    for (name, (provenance, takeover)) in judged.collect::<Vec<_>>() {
        provenances.insert(name, provenance);
        takeovers.extend(takeover);
    }
    let TakeoverPlan { mut plan, refused } =
        plan_trusting(workspace, &sources, &takeovers, &trusted)?;
    for (name, error) in refused {
        provenances.insert(name, Provenance::Failed { error });
    }
    for item in &plan.items {
        if let (Some(Provenance::Matched { added_files, .. }), Some(build)) =
            (provenances.get_mut(&item.name), &item.build)
        {
            let added = build
                .new
                .built
                .paths()
                .filter(|file| !build.new.upstream.contains(file));
            added_files.extend(added.map(str::to_owned));
        }
    }
    plan.warnings.extend(
        damaged
            .into_iter()
            .map(|error| Notice::RecordUnread { error }),
    );
    for from in opened {
        if takeovers
            .iter()
            .any(|takeover| takeover.entry.source == from.source)
        {
            plan.warnings.extend(from.warnings);
        }
    }
    let reports = provenances
        .into_iter()
        .map(|(name, provenance)| CopyReport { name, provenance });
    let coverage = search.log.coverage().clone();
    Ok(Adoption {
        reports: reports.collect(),
        coverage,
        plan,
        takeovers,
        trusted,
    })
}

impl Adoption {
    /// Plans again, for these copies alone.
    pub fn select(&mut self, workspace: &Workspace, git: &Git, names: &[&str]) -> Result<()> {
        self.takeovers
            .retain(|takeover| names.contains(&takeover.name.as_str()));
        let sources = sources_trusting(workspace, git, &self.trusted);
        let plan = plan_trusting(workspace, &sources, &self.takeovers, &self.trusted)?.plan;
        self.plan.warnings = std::mem::replace(&mut self.plan, plan).warnings;
        Ok(())
    }
}

fn take_over(
    workspace: &Workspace,
    sources: &Sources,
    copy: &LocalCopy,
    verdict: Verdict,
    hints_for: impl Fn(&Fit) -> Option<RuleHints>,
) -> Result<(Provenance, Option<Takeover>)> {
    let left_alone = match verdict {
        Verdict::Matched {
            fit,
            confidence,
            ties,
            is_older_than_nearest,
            is_hash_unmatched,
        } => {
            let entry = Entry {
                dest: copy.dest.clone(),
                ..fit.candidate.entry()
            };
            let mut takeover = Takeover::new(workspace, &copy.name, entry, fit.version.pin());
            if is_older_than_nearest {
                takeover.notices.push(Notice::OlderVersionTaken);
            }
            if is_hash_unmatched {
                takeover.notices.push(Notice::HashUnmatched);
            }
            edits::save(
                workspace,
                sources,
                &mut takeover,
                copy,
                SavePolicy::Everything,
                hints_for(&fit).as_ref(),
            )?;
            let provenance = Provenance::Matched {
                origin: Match::of(&fit),
                confidence,
                ties,
                installer: copy.record.as_ref().map(|record| record.installer),
                added_files: Vec::new(),
            };
            return Ok((provenance, Some(takeover)));
        }
        Verdict::Rivals(fits) => Provenance::Rivals {
            origins: fits.iter().map(Match::of).collect(),
        },
        Verdict::Unmatched(nearest) => Provenance::Unmatched {
            nearest: nearest.as_deref().map(Match::of),
        },
        Verdict::Failed(error) => return Err(error),
    };
    Ok((left_alone, None))
}

/// The user gave these to Claude Code, so a project may read them too.
fn local_marketplaces(workspace: &Workspace, git: &Git) -> BTreeSet<PathBuf> {
    let harness = workspace.harness();
    let known = known_marketplaces(&harness.machine.plugins_dir).unwrap_or_default();
    let local = known
        .into_values()
        .flatten()
        .filter(|address| is_local(address));
    let folders =
        local.filter_map(|address| real_path(&workspace.sources(git).local_path(&address)?).ok());
    folders
        .filter(|folder| harness.confine(folder).is_err())
        .collect()
}

fn sources_trusting<'a>(
    workspace: &'a Workspace,
    git: &'a Git,
    trusted: &BTreeSet<PathBuf>,
) -> Sources<'a> {
    workspace
        .sources(git)
        .of_any_age()
        .trusting(trusted.iter().cloned())
}

/// The trust lasts only for the folders that the new entries read.
fn plan_trusting(
    workspace: &Workspace,
    sources: &Sources,
    takeovers: &[Takeover],
    trusted: &BTreeSet<PathBuf>,
) -> Result<TakeoverPlan> {
    let mut planned = takeover::plan(workspace, sources, takeovers)?;
    for takeover in takeovers {
        let marketplace = takeover.marketplace(sources).map(|(_, address)| address);
        for place in marketplace
            .as_deref()
            .into_iter()
            .chain([&*takeover.pin.origin.repository])
        {
            if let Some(read) = sources
                .local_path(place)
                .and_then(|folder| real_path(&folder).ok())
            {
                let around = trusted.iter().filter(|folder| read.starts_with(folder));
                planned.plan.trusted_sources.extend(around.cloned());
            }
        }
    }
    Ok(planned)
}
