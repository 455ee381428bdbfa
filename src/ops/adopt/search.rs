//! Looks for each copy's origin, in the likeliest places first.

use rayon::prelude::*;

use super::candidates::{Candidate, CandidateFinder, SearchReason};
use super::copy::LocalCopy;
use super::coverage::SearchLog;
use super::index::{self, Lead, Preference};
use super::verdict::{self, Fit, Verdict};
use super::{shortlist, versions};
use crate::base::error::ErrorKind;
use crate::base::parallel;
use crate::base::platform::process;
use crate::harness::workspace::Workspace;
use crate::model::url::RepoUrl;
use crate::source::Sources;
use crate::{Error, Result};

/// Each holds a whole history in memory.
const INDEXED_AT_ONCE: usize = 2;
/// Each copy keeps the repositories of its leads open.
const MEASURED_AT_ONCE: usize = 32;

/// How far to look for a copy that its own entry or record does not place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    /// Only in the named sources, which the user gave for these very copies.
    Named,
    Likely,
    /// In every plugin of every catalog too.
    Everywhere,
}

pub struct OriginSearch<'a> {
    sources: &'a Sources<'a>,
    pub(super) log: SearchLog,
}

/// What has been measured of one copy so far.
struct Evidence<'a> {
    copy: &'a LocalCopy,
    fits: Vec<Fit>,
    /// Why a likely version could not be read.
    error: Option<Error>,
    verdict: Verdict,
}

impl<'a> Evidence<'a> {
    fn new(copy: &'a LocalCopy) -> Self {
        Self {
            copy,
            fits: Vec::new(),
            error: None,
            verdict: Verdict::Unmatched(None),
        }
    }

    fn measure(&mut self, sources: &Sources, leads: &[Lead]) {
        for lead in leads {
            let stated = verdict::stated_commit(sources, self.copy, &lead.candidate);
            for version in &lead.versions {
                match Fit::new(sources, self.copy, lead, version, stated.as_ref()) {
                    Ok(fit) => self.fits.push(fit),
                    Err(error) if self.error.is_none() || error.kind == ErrorKind::Unreachable => {
                        self.error = Some(error.about(&lead.candidate.source));
                    }
                    Err(_) => {}
                }
            }
        }
    }

    /// A version that could not be fetched may be the right one, so no other is taken in its place.
    fn judge(&mut self, sources: &Sources, is_vouched: impl Fn(&Fit) -> bool) {
        self.verdict = verdict::decide(sources, &self.fits, is_vouched);
        if let Some(error) = &self.error
            && !self.verdict.is_exact()
            && (error.kind == ErrorKind::Unreachable || self.verdict.is_unmatched())
        {
            self.verdict = Verdict::Failed(error.clone());
        }
    }
}

impl<'a> OriginSearch<'a> {
    pub fn new(sources: &'a Sources<'a>) -> Self {
        Self {
            sources,
            log: SearchLog::default(),
        }
    }

    /// A verdict for each copy, in order.
    pub fn run(
        &self,
        workspace: &Workspace,
        copies: &[LocalCopy],
        named: &[Candidate],
        reach: Reach,
    ) -> Vec<Verdict> {
        let mut all = Vec::from_iter(copies.iter().map(Evidence::new));
        // A record gives way to the user's word, and counts for nothing if the content belies it.
        let (mut recorded, mut open): (Vec<_>, Vec<_>) = all.iter_mut().partition(|evidence| {
            let LocalCopy { entry, record, .. } = evidence.copy;
            let has_source = record.as_ref().is_some_and(|record| record.source.is_ok());
            entry.is_some() || (has_source && reach != Reach::Named)
        });
        self.try_own_sources(&mut recorded);
        for evidence in recorded {
            if evidence.copy.entry.is_none() && evidence.verdict.is_unmatched() {
                *evidence = Evidence::new(evidence.copy);
                open.push(evidence);
            }
        }

        self.try_candidates(&mut open, named, reach == Reach::Named);
        open.retain(|evidence| !evidence.verdict.is_exact());
        if reach != Reach::Named && !open.is_empty() {
            let mut finder = CandidateFinder::new(self.sources, &self.log);
            let mut known = finder.known(workspace);
            if reach == Reach::Everywhere {
                known.extend(finder.all_others(&copies_of(&open)));
            }
            known.extend(finder.pointed_at(&copies_of(&open)));
            self.try_candidates(&mut open, &known, false);
            open.retain(|evidence| evidence.verdict.is_unmatched());
            let guessed = finder.guessed(&copies_of(&open));
            self.try_candidates(&mut open, &guessed, false);
        }
        self.vouch_for_neighbours(&mut all);
        all.into_iter().map(|evidence| evidence.verdict).collect()
    }

    /// Looks only where each copy's entry or, failing that, its record says.
    pub fn in_own_sources(&self, copies: &[LocalCopy]) -> Vec<Verdict> {
        let mut all = Vec::from_iter(copies.iter().map(Evidence::new));
        self.try_own_sources(&mut Vec::from_iter(&mut all));
        all.into_iter().map(|evidence| evidence.verdict).collect()
    }

    /// People copy several skills from one place, so a namesake from there needs less likeness.
    fn vouch_for_neighbours(&self, all: &mut [Evidence]) {
        let mut origins: Vec<RepoUrl> = Vec::new();
        for evidence in all.iter() {
            if let Verdict::Matched { fit, .. } = &evidence.verdict {
                origins.push(fit.version.origin.repository.clone());
            }
        }
        for evidence in all
            .iter_mut()
            .filter(|evidence| evidence.verdict.is_unmatched())
        {
            evidence.judge(self.sources, |fit| {
                fit.is_namesake && origins.contains(&fit.version.origin.repository)
            });
        }
    }

    fn try_own_sources(&self, open: &mut [&mut Evidence]) {
        let mut leads = Vec::new();
        let found = parallel::map(&copies_of(open), |copy| self.own_leads(copy));
        for (evidence, found) in open.iter_mut().zip(found) {
            evidence.error = found.as_ref().err().cloned();
            leads.push(found.unwrap_or_default());
        }
        self.measure(open, leads, true);
        // A record whose path is gone is still a record of one skill, however alike another is.
        for evidence in open
            .iter_mut()
            .filter(|evidence| evidence.copy.entry.is_none())
        {
            evidence.fits.retain(Fit::is_recorded_skill);
            evidence.judge(self.sources, |_| true);
        }
    }

    fn own_leads(&self, copy: &LocalCopy) -> Result<Vec<Lead>> {
        if let Some(entry) = &copy.entry {
            let reference = entry.reference.as_deref();
            let mut candidate =
                Candidate::resolve(self.sources, entry.source.as_typed(), reference)?;
            // The entry's own spelling may hold a folder, from which its path starts.
            candidate.resolved = self.sources.require(&entry.source, reference)?;
            return self.leads_at(copy, &candidate, entry.path.as_deref());
        }
        let Some(record) = &copy.record else {
            return Ok(Vec::new());
        };
        let path = record.path.as_deref();
        let mut candidate = Candidate::resolve(
            self.sources,
            &record.source.clone()?,
            record.reference.as_deref(),
        )?;
        let mut leads = self.leads_at(copy, &candidate, path)?;
        // What was installed may be gone, which leaves the content to decide.
        if let Some(seen_at) = &record.seen_at
            && let Ok(installed) = self.sources.require(&candidate.source, Some(seen_at))
            && installed.origin != candidate.resolved.origin
        {
            candidate.resolved = installed;
            leads.extend(self.leads_at(copy, &candidate, path).unwrap_or_default());
        }
        Ok(leads)
    }

    fn leads_at(
        &self,
        copy: &LocalCopy,
        candidate: &Candidate,
        path: Option<&str>,
    ) -> Result<Vec<Lead>> {
        let origin = &candidate.resolved.origin;
        let versions = match path {
            Some(path) => versions::list(self.sources, origin, path)?,
            None => Vec::new(),
        };
        self.log.searched(&origin.repository);
        if versions.is_empty() {
            return Ok(index::leads(self.sources, &[candidate], &[copy])?.remove(0));
        }
        Ok(vec![Lead {
            candidate: candidate.clone(),
            preference: Preference::default(),
            versions,
            likeness: None,
            is_at_own_path: true,
        }])
    }

    /// Reads each commit of each repository once, however many candidates lead to it.
    fn try_candidates(
        &self,
        open: &mut [&mut Evidence],
        candidates: &[Candidate],
        is_vouched: bool,
    ) {
        if open.is_empty() {
            return;
        }
        let mut groups: Vec<Vec<&Candidate>> = Vec::new();
        for candidate in candidates {
            let origin = &candidate.resolved.origin;
            let is_same_commit = |group: &&mut Vec<&Candidate>| {
                let other = &group[0].resolved.origin;
                other.repository == origin.repository && other.revision == origin.revision
            };
            match groups.iter_mut().find(is_same_commit) {
                Some(group) => group.push(candidate),
                None => groups.push(vec![candidate]),
            }
        }
        let copies = copies_of(open);
        parallel::map(&groups, |group| self.fetch_history(group[0]));
        let index = |group: &Vec<&Candidate>| {
            let leads = index::leads(self.sources, group, &copies);
            self.release(group[0]);
            let leads = self.log.attempt(&group[0].source, leads)?;
            self.log.searched(&group[0].resolved.origin.repository);
            Some(leads)
        };
        let batches = groups.chunks(INDEXED_AT_ONCE);
        let found = batches.flat_map(|batch| {
            let found = parallel::map(batch, index);
            process::return_memory();
            found
        });
        let mut leads = vec![Vec::new(); copies.len()];
        for of_group in found.flatten() {
            for (leads, mut more) in leads.iter_mut().zip(of_group) {
                for Lead { candidate, .. } in &mut more {
                    candidate.reason = reason_for(candidate, candidates);
                }
                leads.extend(more);
            }
        }
        self.measure(open, leads, is_vouched);
    }

    /// A failure is left for the index to report.
    fn fetch_history(&self, candidate: &Candidate) {
        let origin = &candidate.resolved.origin;
        if let Some(tip) = origin.commit()
            && let Ok(repository) = self.sources.repository(&origin.repository)
        {
            let _ = repository.history(tip);
            repository.release();
        }
    }

    fn release(&self, candidate: &Candidate) {
        let origin = &candidate.resolved.origin;
        if origin.commit().is_some()
            && let Ok(repository) = self.sources.repository(&origin.repository)
        {
            repository.release();
        }
    }

    /// Fetches the files of all the leads at once, compares each version with its copy, and judges anew.
    fn measure(&self, open: &mut [&mut Evidence], mut leads: Vec<Vec<Lead>>, is_vouched: bool) {
        let sources = self.sources;
        copies_of(open)
            .into_par_iter()
            .zip(&mut leads)
            .for_each(|(copy, leads)| shortlist::shorten(sources, copy, leads));
        let of_copies = open.iter().zip(&leads).flat_map(|(evidence, leads)| {
            let versions = leads.iter().flat_map(|lead| &lead.versions);
            versions.map(|version| (evidence.copy.entry.as_ref(), version))
        });
        versions::prefetch(sources, of_copies);
        let batches = open.chunks_mut(MEASURED_AT_ONCE);
        self.release_all(&leads);
        for (open, leads) in batches.zip(leads.chunks(MEASURED_AT_ONCE)) {
            open.par_iter_mut()
                .zip(leads)
                .for_each(|(evidence, leads)| {
                    evidence.measure(sources, leads);
                    evidence.judge(sources, |_| is_vouched);
                });
            self.release_all(leads);
        }
    }

    fn release_all(&self, leads: &[Vec<Lead>]) {
        for lead in leads.iter().flatten() {
            self.release(&lead.candidate);
        }
        process::return_memory();
    }
}

/// A repository is in use whichever of the sources that lead to it is.
fn reason_for(candidate: &Candidate, all: &[Candidate]) -> SearchReason {
    let repository = &candidate.resolved.origin.repository;
    let same = all
        .iter()
        .filter(|other| other.resolved.origin.repository == *repository);
    same.map(|other| other.reason)
        .max()
        .unwrap_or(candidate.reason)
}

fn copies_of<'a>(open: &[&mut Evidence<'a>]) -> Vec<&'a LocalCopy> {
    open.iter().map(|evidence| evidence.copy).collect()
}
