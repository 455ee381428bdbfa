//! Decides which version a folder was copied from, or that it cannot be told.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::Serialize;

use super::candidates::Candidate;
use super::distance::{CUT, Distance, Overlap};
use super::folder::Folder;
use super::versions::Version;
use crate::Error;
use crate::source::Sources;

/// The likeness that confirms a source which was named for this very folder, one with a skill of its
/// name, and any other. Two texts written apart on one subject stay well under the first.
const VOUCHED_AT: f64 = 0.3;
const NAMESAKE_AT: f64 = 0.5;
const RENAMED_AT: f64 = 0.75;
/// Below this likeness the base is uncertain.
const SURE_AT: f64 = 0.7;
/// A copy may also be cut down or much extended: it then holds this much of the original, or the reverse.
const CONTAINED_AT: f64 = 0.8;
/// A few shared words may be a template, so they prove nothing without the name.
const TELLING_PAIRS: usize = 40;
const SENTENCE_PAIRS: usize = 10;
/// How much of an older version a user may have typed back in, before that outweighs a record.
const REVERTED_WORDS: usize = 40;

/// A skill that a folder may be a copy of.
pub(super) struct Lead {
    pub candidate: Candidate,
    pub standing: Standing,
    pub versions: Vec<Version>,
}

/// Orders the ways to reach a skill in one repository. The greatest is taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Standing {
    pub is_named: bool,
    pub is_held_by_plugin: bool,
    pub is_direct: bool,
    pub is_current: bool,
    /// Repositories often mirror their skills into `.claude` or `.agents`.
    pub is_in_plain_sight: bool,
}

/// One version, measured against a folder.
#[derive(Clone, Debug)]
pub struct Fit {
    pub candidate: Candidate,
    pub version: Version,
    pub(super) standing: Standing,
    pub(super) distance: Distance,
    pub(super) overlap: Overlap,
    /// An installer's record identifies this version.
    pub(super) is_proven: bool,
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
    Copy {
        fit: Box<Fit>,
        confidence: Confidence,
        /// The other versions that are just as close.
        ties: usize,
    },
    Rivals(Vec<Fit>),
    /// With the nearest miss, if anything came near.
    Unmatched(Option<Box<Fit>>),
    Failed(Error),
}

pub(super) fn is_worth_a_look(overlap: Overlap) -> bool {
    overlap.likeness() >= VOUCHED_AT
        || (overlap.shared >= SENTENCE_PAIRS && overlap.containment() >= CONTAINED_AT)
}

impl Fit {
    /// Of the wording of SKILL.md, from 0 to 1.
    pub fn likeness(&self) -> f64 {
        if self.distance.is_none() {
            1.0
        } else {
            self.overlap.likeness()
        }
    }

    fn confirms(&self, folder: &Folder, is_vouched: bool) -> bool {
        let is_namesake = folder.is_called(&self.version.name());
        let is_telling = self.overlap.shared >= TELLING_PAIRS;
        match self.likeness() {
            _ if self.distance.is_none() => true,
            _ if is_vouched => is_worth_a_look(self.overlap),
            likeness if is_namesake => {
                likeness >= NAMESAKE_AT
                    || (is_telling && self.overlap.containment() >= CONTAINED_AT)
            }
            likeness => is_telling && likeness >= RENAMED_AT,
        }
    }

    /// Equal for a repository's HTTPS and SSH addresses, and whatever their case.
    fn repository(&self) -> String {
        let url = self.version.origin.repository.to_lowercase();
        let rest = url.split_once("://").map_or(url.as_str(), |(_, rest)| rest);
        let rest = rest
            .split_once('@')
            .filter(|(user, _)| !user.contains('/'))
            .map_or(rest, |(_, rest)| rest);
        rest.trim_end_matches('/')
            .trim_end_matches(".git")
            .replacen(':', "/", 1)
    }

    /// Two places that never held a skill at the same time are one skill that moved.
    fn is_rival_of(&self, other: &Self, sources: &Sources) -> bool {
        let stands_beside = |a: &Self, b: &Self| {
            let file =
                crate::base::path::join(&b.version.place(), crate::content::tree::SKILL_FILE);
            sources
                .snapshot(&a.version.origin)
                .and_then(|then| then.list(&file))
                .is_ok_and(|nodes| !nodes.is_empty())
        };
        self.repository() != other.repository()
            || (self.version.place() != other.version.place()
                && self.standing >= other.standing
                && (stands_beside(self, other) || stands_beside(other, self)))
    }
}

/// `is_vouched`: the user, the manifest or a record named the source for this very folder.
pub(super) fn decide(
    sources: &Sources,
    folder: &Folder,
    fits: &[Fit],
    is_vouched: bool,
) -> Verdict {
    let mut near: Vec<&Fit> = fits
        .iter()
        .filter(|fit| fit.confirms(folder, is_vouched))
        .collect();
    let Some(closest) = near.iter().copied().min_by_key(|fit| fit.distance) else {
        let misses = fits.iter().filter(|fit| {
            is_worth_a_look(fit.overlap)
                && (fit.overlap.shared >= TELLING_PAIRS || folder.is_called(&fit.version.name()))
        });
        return Verdict::Unmatched(
            misses
                .max_by(|a, b| a.likeness().total_cmp(&b.likeness()))
                .cloned()
                .map(Box::new),
        );
    };
    // A user may have put some of an older text back. A newer text means that the record is stale.
    let stands = |fit: &&Fit| {
        let slack = if closest.version.generation <= fit.version.generation {
            REVERTED_WORDS
        } else {
            0
        };
        fit.is_proven && fit.distance.effort <= closest.distance.effort + slack
    };
    narrow(&mut near, stands);
    let least = near
        .iter()
        .map(|fit| fit.distance)
        .min()
        .unwrap_or_default();
    near.retain(|fit| {
        if least.is_none() {
            fit.distance.is_none()
        } else {
            fit.distance.effort <= least.effort + CUT
        }
    });
    narrow(&mut near, |fit| fit.standing.is_named);
    narrow(&mut near, |fit| folder.is_called(&fit.version.name()));

    // Of versions that tie the oldest is safest: what came after it reaches the user in the next sync,
    // as a change or a conflict. One version that had several places takes its best.
    let born = |fit: &Fit| {
        let same = near
            .iter()
            .filter(|other| other.version.id == fit.version.id);
        same.map(|other| other.version.generation).min()
    };
    let order = |fit: &&Fit| {
        // A working folder that holds the version serves better than a commit of it.
        let is_committed = fit.version.origin.commit().is_some()
            && fit.candidate.resolved.origin.commit().is_none();
        (
            fit.distance,
            is_committed && fit.distance.is_none(),
            born(fit),
            Reverse((fit.standing, fit.version.generation)),
        )
    };
    let best = near.iter().copied().min_by_key(order).unwrap_or(closest);
    let mut rivals = vec![best];
    for fit in near.iter().copied() {
        if rivals.iter().all(|other| fit.is_rival_of(other, sources)) {
            rivals.push(fit);
        }
    }
    if rivals.len() > 1 {
        let best_way = |rival: &Fit| {
            let same = |fit: &&Fit| {
                fit.repository() == rival.repository()
                    && fit.version.place() == rival.version.place()
            };
            near.iter()
                .copied()
                .filter(same)
                .max_by_key(|fit| fit.standing)
                .unwrap_or(rival)
                .clone()
        };
        return Verdict::Rivals(rivals.into_iter().map(best_way).collect());
    }
    let tied = near
        .iter()
        .filter(|fit| fit.distance.effort == best.distance.effort)
        .filter_map(|fit| fit.version.id.as_ref());
    let ties = tied
        .collect::<std::collections::BTreeSet<_>>()
        .len()
        .saturating_sub(1);
    let confidence = match best {
        fit if fit.distance.is_none() => Confidence::Exact,
        fit if fit.is_proven => Confidence::High,
        fit if ties == 0 && fit.likeness() >= SURE_AT && fit.version.id.is_some() => {
            Confidence::High
        }
        _ => Confidence::Uncertain,
    };
    Verdict::Copy {
        fit: Box::new(best.clone()),
        confidence,
        ties,
    }
}

/// Keeps the fits that pass, if any does.
fn narrow(fits: &mut Vec<&Fit>, passes: impl Fn(&&Fit) -> bool) {
    if fits.iter().any(&passes) {
        fits.retain(passes);
    }
}
