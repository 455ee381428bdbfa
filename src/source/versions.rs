//! Chooses the version that a ref means now, by release tags and the manifest's `min-age`.

use jiff::Timestamp;

use super::archive::Sender;
use super::git::{ObjectId, Repository};
use super::{Revision, Sources};
use crate::base::error::ErrorKind;
use crate::model::release::{self, ReleaseRange, ReleaseTag};
use crate::{Error, Result};

/// What there is to say of a chosen version.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Releases {
    /// The tag that a range chose.
    pub chosen: Option<String>,
    /// A release beyond the range, or after the tag that is pinned.
    pub beyond: Option<String>,
    /// The newest tag, version or commit, if `min-age` holds it back.
    pub waiting: Option<String>,
    pub waiting_commit: Option<ObjectId>,
    /// The source has no dates, so `min-age` holds nothing back.
    pub is_undated: bool,
}

impl Sources<'_> {
    /// The latest time at which a version that may be taken was made.
    fn deadline(&self) -> Option<i64> {
        Some(self.now.as_second().saturating_sub(self.policy.min_age?))
    }

    /// `own_names` are what the source is called, to find its tags among a repository's.
    pub(super) fn commit_for(
        &self,
        place: &str,
        reference: Option<&str>,
        own_names: &[&str],
    ) -> Result<(Revision, Releases)> {
        let repository = self.repository(place)?;
        let (commit, releases) = match reference.and_then(release::range_of) {
            Some(range) => self.in_range(&repository, range, own_names)?,
            None => self.at_reference(&repository, reference, own_names)?,
        };
        Ok((Revision::Commit(commit), releases))
    }

    fn in_range(
        &self,
        repository: &Repository,
        range: &str,
        own_names: &[&str],
    ) -> Result<(ObjectId, Releases)> {
        let range = ReleaseRange::parse(range)?;
        let commits = repository.tags()?;
        let tags = Vec::from_iter(commits.keys().filter_map(|it| ReleaseTag::parse(it)));
        let allowed = range.select(&tags, own_names)?;
        let highest = &allowed[0];
        for tag in &allowed {
            let commit = &commits[tag.name];
            if self.is_old_enough(repository, commit)? {
                let releases = Releases {
                    chosen: Some(tag.name.to_owned()),
                    beyond: highest.successor(&tags, own_names).map(str::to_owned),
                    waiting: (tag != highest).then(|| highest.name.to_owned()),
                    waiting_commit: (tag != highest).then(|| commits[highest.name].clone()),
                    is_undated: false,
                };
                return Ok((commit.clone(), releases));
            }
        }
        Err(too_young(highest.name))
    }

    fn at_reference(
        &self,
        repository: &Repository,
        reference: Option<&str>,
        own_names: &[&str],
    ) -> Result<(ObjectId, Releases)> {
        let tip = repository.resolve(reference)?;
        let mut releases = Releases::default();
        let name = reference.unwrap_or_default();
        // Whoever names a commit has chosen it, whatever its age.
        if !name.is_empty() && tip.as_str().starts_with(name) {
            return Ok((tip, releases));
        }
        // Resolving a name listed the tags too, so this asks the remote nothing.
        let commits = match reference {
            Some(_) => repository.tags().unwrap_or_default(),
            None => Default::default(),
        };
        if commits.contains_key(name.trim_start_matches("refs/tags/")) {
            if !self.is_old_enough(repository, &tip)? {
                return Err(too_young(name));
            }
            let tags = Vec::from_iter(commits.keys().filter_map(|it| ReleaseTag::parse(it)));
            let successor = ReleaseTag::parse(name).and_then(|tag| tag.successor(&tags, own_names));
            releases.beyond = successor.map(str::to_owned);
            return Ok((tip, releases));
        }
        let Some(deadline) = self.deadline() else {
            return Ok((tip, releases));
        };
        let commit = repository.commit_at(&tip, deadline)?;
        let commit = commit.ok_or_else(|| too_young(tip.short()))?;
        if commit.id != tip {
            releases.waiting = Some(tip.short().to_owned());
            releases.waiting_commit = Some(tip);
        }
        Ok((commit.id, releases))
    }

    fn is_old_enough(&self, repository: &Repository, commit: &ObjectId) -> Result<bool> {
        match self.deadline() {
            Some(deadline) => Ok(repository.commit_time(commit)? <= deadline),
            None => Ok(true),
        }
    }

    pub(super) fn download_for(
        &self,
        location: &str,
        reference: Option<&str>,
        sender: &Sender,
    ) -> Result<(Revision, Releases)> {
        self.policy.check(location)?;
        let range = reference.map(|it| release::range_of(it).unwrap_or(it));
        let resolve = |range| self.archives.resolve(location, range, sender);
        let Some(deadline) = self.deadline() else {
            return Ok((resolve(range)?, Releases::default()));
        };
        let allowed = self.archives.releases(location, range, sender)?;
        let allowed = allowed.unwrap_or_default();
        if allowed.iter().all(|release| release.published.is_none()) {
            return Ok((resolve(range)?, self.undated()));
        }
        let highest = &allowed[0].version;
        let is_old = |time: Timestamp| time.as_second() <= deadline;
        let old = allowed.iter().find(|it| it.published.is_some_and(is_old));
        let old = old.ok_or_else(|| too_young(highest))?;
        let releases = Releases {
            waiting: (old.version != *highest).then(|| highest.clone()),
            ..Releases::default()
        };
        Ok((resolve(Some(&old.version))?, releases))
    }

    pub(super) fn undated(&self) -> Releases {
        Releases {
            is_undated: self.policy.min_age.is_some(),
            ..Releases::default()
        }
    }
}

pub(super) fn too_young(newest: &str) -> Error {
    Error::new(
        ErrorKind::TooYoung,
        format!("no version is as old as `min-age` asks; {newest} is waiting"),
    )
    .hint("wait, or name a commit as its ref to take it now")
}
