//! Decides which version a copy was made from, or that this cannot be told.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::candidates::Candidate;
use super::copy::LocalCopy;
use super::distance::{self, CUT, Distance, Overlap};
use super::index::{Lead, Preference};
use super::vercel::folder_name;
use super::versions::UpstreamVersion;
use crate::base::path;
use crate::content::tree::SKILL_FILE;
use crate::model::url;
use crate::source::Sources;
use crate::{Error, Result};

/// The likeness that confirms a skill of the copy's name, and any other.
const NAMESAKE_AT: f64 = 0.5;
const RENAMED_AT: f64 = 0.75;
/// Below this likeness the base is uncertain.
const SURE_AT: f64 = 0.7;
/// A few shared words may be a template, so they prove nothing without the name.
const TELLING_PAIRS: usize = 40;
/// How much of an older version a user may have typed back in, before that outweighs a record.
const REVERTED_WORDS: usize = 40;

/// One version, measured against a copy.
#[derive(Clone, Debug)]
pub struct Fit {
    pub candidate: Candidate,
    pub version: UpstreamVersion,
    preference: Preference,
    distance: Distance,
    overlap: Overlap,
    is_namesake: bool,
    is_at_own_path: bool,
    /// An installer's record identifies this version.
    is_recorded: bool,
    has_hash: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Confidence {
    /// The folder is that version, unedited.
    Exact,
    /// One version is closer than any other, or an installer recorded it.
    High,
    /// Several versions are as close, much of the text is new, or the source has no history.
    Uncertain,
}

pub enum Verdict {
    Matched {
        fit: Box<Fit>,
        confidence: Confidence,
        /// The other versions that are just as close.
        ties: usize,
        /// The copy has a record of its version, and no version fits that record.
        is_hash_unmatched: bool,
    },
    Rivals(Vec<Fit>),
    /// With the nearest miss, if anything came near.
    Unmatched(Option<Box<Fit>>),
    Failed(Error),
}

impl Verdict {
    pub fn is_exact(&self) -> bool {
        matches!(self, Self::Matched { fit, .. } if fit.distance.is_none())
    }

    pub fn is_unmatched(&self) -> bool {
        matches!(self, Self::Unmatched(_))
    }
}

impl Fit {
    pub(super) fn new(
        sources: &Sources,
        copy: &LocalCopy,
        lead: &Lead,
        version: &UpstreamVersion,
    ) -> Result<Self> {
        let tree = &version.read(sources, copy.entry.as_ref())?;
        let declared = distance::main_text(tree).and_then(distance::declared_name);
        let proof = copy
            .record
            .as_ref()
            .and_then(|record| record.proof.as_ref());
        Ok(Self {
            candidate: lead.candidate.clone(),
            version: version.clone(),
            preference: lead.preference,
            distance: copy.distance_from(tree)?,
            overlap: Overlap::between(&copy.wording, &distance::wording_of_tree(tree)),
            is_namesake: copy.is_called(&version.name())
                || declared.is_some_and(|name| copy.is_called(&folder_name(&name))),
            is_at_own_path: lead.is_at_own_path,
            has_hash: proof.is_some(),
            is_recorded: proof.is_some_and(|proof| proof.identifies(sources, version, tree)),
        })
    }

    /// Of the wording of SKILL.md, from 0 to 1.
    pub fn likeness(&self) -> f64 {
        if self.distance.is_none() {
            1.0
        } else {
            self.overlap.likeness()
        }
    }

    pub(super) fn is_recorded_skill(&self) -> bool {
        self.is_at_own_path || self.is_namesake || self.is_recorded
    }

    fn confirms(&self, is_vouched: bool) -> bool {
        let is_telling = self.overlap.shared >= TELLING_PAIRS;
        if self.distance.is_none() {
            true
        } else if is_vouched {
            self.overlap.is_related()
        } else if self.is_namesake {
            self.likeness() >= NAMESAKE_AT || (is_telling && self.overlap.is_contained())
        } else {
            is_telling && self.likeness() >= RENAMED_AT
        }
    }

    fn is_in_repository_of(&self, other: &Self) -> bool {
        url::is_same_repository(
            &self.version.origin.repository,
            &other.version.origin.repository,
        )
    }

    /// Two places that never held a skill at the same time are one skill that moved.
    fn is_rival_of(&self, other: &Self, sources: &Sources) -> bool {
        let stands_beside = |a: &Self, b: &Self| {
            let file = path::join(&b.version.place(), SKILL_FILE);
            let nodes = sources
                .snapshot(&a.version.origin)
                .and_then(|then| then.list(&file));
            nodes.is_ok_and(|nodes| !nodes.is_empty())
        };
        !self.is_in_repository_of(other)
            || (self.version.place() != other.version.place()
                && self.preference >= other.preference
                && (stands_beside(self, other) || stands_beside(other, self)))
    }
}

/// `is_vouched`: the user, the manifest or a record named the source for this very copy.
pub(super) fn decide(sources: &Sources, fits: &[Fit], is_vouched: bool) -> Verdict {
    let near = nearest(fits.iter().filter(|fit| fit.confirms(is_vouched)).collect());
    let Some(best) = safest(&near) else {
        let is_near_miss = |fit: &&Fit| {
            fit.overlap.is_related() && (fit.is_namesake || fit.overlap.shared >= TELLING_PAIRS)
        };
        let miss = fits
            .iter()
            .filter(is_near_miss)
            .max_by(|a, b| a.likeness().total_cmp(&b.likeness()));
        return Verdict::Unmatched(miss.cloned().map(Box::new));
    };
    let rivals = rivals(sources, best, &near);
    if rivals.len() > 1 {
        return Verdict::Rivals(rivals);
    }
    let tied = near
        .iter()
        .filter(|fit| fit.distance.effort == best.distance.effort);
    let tied = BTreeSet::from_iter(tied.filter_map(|fit| fit.version.id.as_ref()));
    let is_hash_unmatched = best.has_hash && !fits.iter().any(|fit| fit.is_recorded);
    let confidence = if best.distance.is_none() {
        Confidence::Exact
    } else if is_hash_unmatched {
        Confidence::Uncertain
    } else if best.is_recorded
        || (tied.len() == 1 && best.likeness() >= SURE_AT && best.version.id.is_some())
    {
        Confidence::High
    } else {
        Confidence::Uncertain
    };
    Verdict::Matched {
        fit: Box::new(best.clone()),
        confidence,
        ties: tied.len().saturating_sub(1),
        is_hash_unmatched,
    }
}

/// The fits that neither the content, a record nor a name puts behind another.
fn nearest(mut fits: Vec<&Fit>) -> Vec<&Fit> {
    let Some(closest) = fits.iter().copied().min_by_key(|fit| fit.distance) else {
        return fits;
    };
    // A user may have put some of an older text back. A newer text means that the record is stale.
    narrow(&mut fits, |fit| {
        let is_reverted = closest.version.generation <= fit.version.generation;
        let slack = if is_reverted { REVERTED_WORDS } else { 0 };
        fit.is_recorded && fit.distance.effort <= closest.distance.effort + slack
    });
    narrow(&mut fits, |fit| fit.distance.is_none());
    let least = fits
        .iter()
        .map(|fit| fit.distance.effort)
        .min()
        .unwrap_or(0);
    fits.retain(|fit| fit.distance.effort <= least + CUT);
    narrow(&mut fits, |fit| fit.preference.is_named);
    narrow(&mut fits, |fit| fit.is_namesake);
    fits
}

/// Of versions that tie the oldest is safest: what came later reaches the user in the next sync, as a
/// change or a conflict. A version that had several places takes the preferred one.
fn safest<'a>(near: &[&'a Fit]) -> Option<&'a Fit> {
    near.iter().copied().min_by_key(|fit| {
        let same = near
            .iter()
            .filter(|other| other.version.id == fit.version.id);
        let born = same.map(|other| other.version.generation).min();
        // A working folder that holds the version serves better than a commit of that folder.
        let is_committed = fit.version.origin.commit().is_some()
            && fit.candidate.resolved.origin.commit().is_none();
        let preference = Reverse((fit.preference, fit.version.generation));
        (
            fit.distance,
            is_committed && fit.distance.is_none(),
            born,
            preference,
        )
    })
}

/// `best`, and each other skill that is as near, by the preferred source that reaches it.
fn rivals(sources: &Sources, best: &Fit, near: &[&Fit]) -> Vec<Fit> {
    let mut rivals = vec![best];
    for fit in near {
        if rivals.iter().all(|other| fit.is_rival_of(other, sources)) {
            rivals.push(fit);
        }
    }
    let preferred = |rival: &Fit| {
        let is_same = |fit: &&Fit| {
            fit.is_in_repository_of(rival) && fit.version.place() == rival.version.place()
        };
        let same = near.iter().copied().filter(is_same);
        same.max_by_key(|fit| fit.preference)
            .unwrap_or(rival)
            .clone()
    };
    rivals.into_iter().map(preferred).collect()
}

/// Keeps the fits that pass, if any does.
fn narrow(fits: &mut Vec<&Fit>, passes: impl Fn(&&Fit) -> bool) {
    if fits.iter().any(&passes) {
        fits.retain(passes);
    }
}
