//! Looks for each folder's origin, in the likeliest places first.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::candidates::Candidate;
use super::distance::Wording;
use super::folder::Folder;
use super::records::{Proof, Record};
use super::verdict::{self, Confidence, Fit, Lead, Standing, Verdict};
use super::versions::{self, Version};
use super::{index, vercel};
use crate::base::error::ErrorKind;
use crate::base::parallel;
use crate::content::tree::Tree;
use crate::harness::workspace::Workspace;
use crate::source::Sources;
use crate::source::git::without_credentials;
use crate::{Error, Result};

/// How far to look for a folder that its own entry or record does not place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    /// Only in the named sources, which the user gave for these very folders.
    Named,
    Likely,
    /// In every plugin of every catalog too.
    Everywhere,
}

/// What a search did not see.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Coverage {
    /// How many repositories and folders were searched.
    pub searched: usize,
    /// The sources that could not be searched, and why.
    pub unreachable: BTreeMap<String, Error>,
    /// How many plugins in other repositories were not fetched, since nothing pointed at them.
    pub plugins_passed_over: usize,
}

pub struct Search<'a> {
    pub(super) sources: &'a Sources<'a>,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    searched: BTreeSet<String>,
    coverage: Coverage,
}

/// The measurements of one folder so far.
#[derive(Default)]
struct Evidence {
    fits: Vec<Fit>,
    /// Why a likely version could not be read.
    error: Option<Error>,
}

impl<'a> Search<'a> {
    pub fn new(sources: &'a Sources<'a>) -> Self {
        Self {
            sources,
            log: Mutex::default(),
        }
    }

    fn log(&self) -> std::sync::MutexGuard<'_, Log> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn coverage(&self) -> Coverage {
        let log = self.log();
        Coverage {
            searched: log.searched.len(),
            ..log.coverage.clone()
        }
    }

    /// A source that fails is noted, and the search goes on without it.
    pub fn attempt<T>(&self, source: &str, outcome: Result<T>) -> Option<T> {
        outcome
            .map_err(|error| {
                self.log()
                    .coverage
                    .unreachable
                    .insert(without_credentials(source), error)
            })
            .ok()
    }

    /// A verdict for each folder, in order.
    pub fn run(
        &self,
        workspace: &Workspace,
        folders: &[&Folder],
        named: &[Candidate],
        reach: Reach,
    ) -> Vec<Verdict> {
        // A record gives way to the user's word, and counts for nothing if the content belies it.
        let is_claimed = |folder: &Folder| {
            folder.entry.is_some()
                || (reach != Reach::Named
                    && folder.record.as_ref().is_some_and(|it| it.source.is_ok()))
        };
        let mut own = self
            .in_own_sources(
                &folders
                    .iter()
                    .copied()
                    .filter(|it| is_claimed(it))
                    .collect::<Vec<_>>(),
            )
            .into_iter();
        let mut verdicts: Vec<Verdict> = Vec::new();
        let mut open: Vec<(usize, Evidence)> = Vec::new();
        for (index, folder) in folders.iter().enumerate() {
            let verdict = is_claimed(folder)
                .then(|| own.next())
                .flatten()
                .unwrap_or(Verdict::Unmatched(None));
            if folder.entry.is_none() && matches!(verdict, Verdict::Unmatched(_)) {
                open.push((index, Evidence::default()));
            }
            verdicts.push(verdict);
        }

        let subjects = |open: &[(usize, Evidence)]| {
            open.iter()
                .map(|(index, _)| folders[*index])
                .collect::<Vec<_>>()
        };
        let mut round = |open: &mut Vec<(usize, Evidence)>,
                         candidates: &[Candidate],
                         stays: fn(&Verdict) -> bool| {
            let subjects = subjects(open);
            let found = self.measure(&subjects, &self.leads(candidates, &subjects));
            for ((index, evidence), more) in open.iter_mut().zip(found) {
                evidence.fits.extend(more.fits);
                evidence.error = evidence.error.take().or(more.error);
                verdicts[*index] = self.judge(folders[*index], evidence, reach == Reach::Named);
            }
            open.retain(|(index, _)| stays(&verdicts[*index]));
        };
        round(&mut open, named, |verdict| {
            !matches!(
                verdict,
                Verdict::Copy {
                    confidence: Confidence::Exact,
                    ..
                }
            )
        });
        if reach == Reach::Named || open.is_empty() {
            return verdicts;
        }
        let (mut known, mut far) = self.known(&workspace.manifest, &workspace.harness().machine);
        if reach == Reach::Everywhere {
            known.extend(self.guessed(&mut far, &subjects(&open), true));
        }
        round(&mut open, &known, |verdict| {
            matches!(verdict, Verdict::Unmatched(_))
        });
        let guessed = self.guessed(&mut far, &subjects(&open), false);
        round(&mut open, &guessed, |_| false);
        self.log().coverage.plugins_passed_over = far.len();
        verdicts
    }

    /// Looks for each folder only where its entry or, failing that, its record says.
    pub fn in_own_sources(&self, folders: &[&Folder]) -> Vec<Verdict> {
        let leads = parallel::map(folders, |folder| match (&folder.entry, &folder.record) {
            (Some(entry), _) => {
                let candidate =
                    Candidate::resolve(self.sources, &entry.source, entry.reference.as_deref())?;
                // The entry's own spelling may hold a folder, from which its path starts.
                let resolved = self
                    .sources
                    .require(&entry.source, entry.reference.as_deref())?;
                self.leads_in(
                    folder,
                    Candidate {
                        resolved,
                        ..candidate
                    }
                    .named(),
                    entry.path.as_deref(),
                    None,
                )
            }
            (None, Some(record)) => self.leads_in(
                folder,
                self.recorded(record)?,
                record.path.as_deref(),
                record.seen_at.as_deref(),
            ),
            (None, None) => Ok(Vec::new()),
        });
        let (leads, errors): (Vec<_>, Vec<_>) = leads
            .into_iter()
            .map(|leads| leads.map_or_else(|error| (Vec::new(), Some(error)), |it| (it, None)))
            .unzip();
        let measured = folders
            .iter()
            .zip(self.measure(folders, &leads))
            .zip(errors);
        let verdict = |((folder, evidence), error): ((&&Folder, Evidence), Option<Error>)| {
            error.map_or_else(|| self.judge(folder, &evidence, true), Verdict::Failed)
        };
        measured.map(verdict).collect()
    }

    pub fn recorded(&self, record: &Record) -> Result<Candidate> {
        Ok(Candidate::resolve(
            self.sources,
            &record.source.clone()?,
            record.reference.as_deref(),
        )?
        .named())
    }

    /// Whether `record` identifies this version.
    pub fn proves(&self, record: &Record, version: &Version, tree: &Tree) -> bool {
        let is_at = |commit| {
            let id = self
                .sources
                .repository(&version.origin.repository)
                .and_then(|it| it.id_at(commit, &version.place()));
            version.id.is_some() && id.is_ok_and(|id| id == version.id)
        };
        match &record.proof {
            // For a skill at the top of its repository, Vercel's tool may give the commit.
            Some(Proof::Tree(id)) => {
                [version.id.as_ref(), version.origin.commit()].contains(&Some(id))
            }
            Some(Proof::Commit(commit)) => is_at(commit),
            Some(Proof::VercelHash(hash)) => vercel::folder_hash(tree) == *hash,
            None => false,
        }
    }

    fn leads_in(
        &self,
        folder: &Folder,
        candidate: Candidate,
        path: Option<&str>,
        seen_at: Option<&str>,
    ) -> Result<Vec<Lead>> {
        let installed =
            seen_at.and_then(|seen_at| self.sources.require(&candidate.source, Some(seen_at)).ok());
        let installed = installed.map(|resolved| Candidate {
            resolved,
            ..candidate.clone()
        });
        let look = |candidate: &Candidate| {
            let origin = &candidate.resolved.origin;
            let versions = path
                .map(|path| versions::list(self.sources, origin, path))
                .transpose()?
                .unwrap_or_default();
            self.log().searched.insert(origin.repository.to_string());
            if versions.is_empty() {
                return Ok(index::leads(self.sources, &[candidate], &[folder])?
                    .into_iter()
                    .flatten()
                    .collect());
            }
            Ok(vec![Lead {
                candidate: candidate.clone(),
                standing: Standing::default(),
                versions,
            }])
        };
        let mut leads: Vec<Lead> = look(&candidate)?;
        // What was installed may be gone, which leaves the content to decide.
        let elsewhere =
            installed.filter(|installed| installed.resolved.origin != candidate.resolved.origin);
        let elsewhere: Result<Vec<Lead>> = elsewhere.as_ref().map_or(Ok(Vec::new()), look);
        leads.extend(elsewhere.unwrap_or_default());
        Ok(leads)
    }

    /// Reads each commit of each repository once, however many candidates lead to it.
    fn leads(&self, candidates: &[Candidate], folders: &[&Folder]) -> Vec<Vec<Lead>> {
        let mut sites: Vec<Vec<&Candidate>> = Vec::new();
        let site = |candidate: &Candidate| {
            (
                candidate.resolved.origin.repository.clone(),
                candidate.resolved.origin.commit().cloned(),
            )
        };
        for candidate in candidates.iter().filter(|_| !folders.is_empty()) {
            match sites
                .iter_mut()
                .find(|others| site(others[0]) == site(candidate))
            {
                Some(others) => others.push(candidate),
                None => sites.push(vec![candidate]),
            }
        }
        let found = parallel::map(&sites, |candidates| {
            let leads = self.attempt(
                &candidates[0].source,
                index::leads(self.sources, candidates, folders),
            )?;
            self.log()
                .searched
                .insert(site(candidates[0]).0.to_string());
            Some(leads)
        });
        let mut all: Vec<Vec<Lead>> = folders.iter().map(|_| Vec::new()).collect();
        for of_site in found.into_iter().flatten() {
            all.iter_mut()
                .zip(of_site)
                .for_each(|(all, leads)| all.extend(leads));
        }
        all
    }

    /// Fetches the files of all the leads at once, and compares each version with its folder.
    fn measure(&self, folders: &[&Folder], leads: &[Vec<Lead>]) -> Vec<Evidence> {
        let entries: Vec<_> = folders.iter().map(|folder| folder.entry.as_ref()).collect();
        let wanted = entries.iter().zip(leads).flat_map(|(entry, leads)| {
            let versions = leads.iter().flat_map(|lead| &lead.versions);
            versions.map(|version| {
                (
                    version.origin.clone(),
                    super::versions::selection(*entry, &version.path),
                )
            })
        });
        self.sources.prefetch(&Vec::from_iter(wanted));
        let measure = |((folder, entry), leads): ((&&Folder, &Option<_>), &Vec<Lead>)| {
            let mut evidence = Evidence::default();
            for (lead, version) in leads
                .iter()
                .flat_map(|lead| lead.versions.iter().map(move |version| (lead, version)))
            {
                match versions::tree(self.sources, *entry, &version.origin, &version.path) {
                    Ok(tree) => evidence.fits.push(Fit {
                        candidate: lead.candidate.clone(),
                        version: version.clone(),
                        standing: lead.standing,
                        distance: folder.distance_from(&tree),
                        overlap: folder.wording.overlap(&Wording::of_tree(&tree)),
                        is_proven: folder
                            .record
                            .as_ref()
                            .is_some_and(|record| self.proves(record, version, &tree)),
                    }),
                    Err(error)
                        if evidence.error.is_none() || error.kind == ErrorKind::Unreachable =>
                    {
                        evidence.error = Some(error.about(&lead.candidate.source));
                    }
                    Err(_) => {}
                }
            }
            evidence
        };
        folders
            .par_iter()
            .zip(&entries)
            .zip(leads)
            .map(measure)
            .collect()
    }

    /// A version that could not be fetched may be the right one, so no other is taken in its place.
    fn judge(&self, folder: &Folder, evidence: &Evidence, is_vouched: bool) -> Verdict {
        match (
            verdict::decide(self.sources, folder, &evidence.fits, is_vouched),
            &evidence.error,
        ) {
            (
                exact @ Verdict::Copy {
                    confidence: Confidence::Exact,
                    ..
                },
                _,
            ) => exact,
            (verdict, Some(error))
                if error.kind == ErrorKind::Unreachable
                    || matches!(verdict, Verdict::Unmatched(_)) =>
            {
                Verdict::Failed(error.clone())
            }
            (verdict, _) => verdict,
        }
    }
}
