//! Decides which version a copy was made from, or that this cannot be told.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::candidates::{Candidate, SearchReason};
use super::copy::LocalCopy;
use super::distance::{self, CUT, Comparison, Distance, Overlap, SENTENCE_PAIRS};
use super::index::{Lead, Preference};
use super::installer::Proof;
use super::vercel::folder_name;
use super::versions::{self, UpstreamVersion};
use crate::base::path;
use crate::content::rules::Replace;
use crate::content::tree::SKILL_FILE;
use crate::model::url;
use crate::source::Sources;
use crate::{Error, Result};

/// The likeness that confirms a skill of the copy's name, and any other.
const NAMESAKE_AT: f64 = 0.5;
pub(super) const RENAMED_AT: f64 = 0.75;
/// Below this likeness the base is uncertain.
const SURE_AT: f64 = 0.7;
/// A few shared words may be a template, so they prove nothing without the name.
pub(super) const TELLING_PAIRS: usize = 40;
/// How much of an older version a user may have typed back in, before that outweighs a record.
const REVERTED_WORDS: usize = 40;
/// The effort of changing one word, which a user may do just as upstream did. Such chances grow with
/// the size of an edit, by one part in `CHANCE_SHARE`.
const CHANCE: usize = 2 + 2 * CUT;
const CHANCE_SHARE: usize = 50;
/// How many of upstream's words a doubtful base must keep out, for an older one to be taken.
const PASSAGE_WORDS: usize = 20;
const DAY: i64 = 24 * 60 * 60;

/// One version, measured against a copy.
#[derive(Clone, Debug)]
pub struct Fit {
    pub candidate: Candidate,
    pub version: UpstreamVersion,
    preference: Preference,
    /// The rules that an installer applied to this version.
    pub rewrites: Vec<Replace>,
    distance: Distance,
    differing: BTreeMap<String, bool>,
    overlap: Overlap,
    /// With the first text that the user committed.
    first_overlap: Option<Overlap>,
    /// The lesser is the likelier base, by the user's history: the newest committed text that is this
    /// version's, and then the distance to the first.
    history_rank: Option<(usize, Distance)>,
    pub is_namesake: bool,
    /// The copy credits this repository.
    is_credited: bool,
    /// A tag or commit in the copy's entry or frontmatter has this version.
    is_stated: bool,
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
        /// A later version is nearer, but would keep some of upstream's work out.
        is_older_than_nearest: bool,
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
        stated: Option<&Proof>,
    ) -> Result<Self> {
        let tree = &version.read(sources, copy.entry.as_ref())?;
        let text = distance::main_text(tree).unwrap_or_default();
        let declared = distance::declared_name(text);
        let wording = distance::wording_of_tree(tree);
        let (
            Comparison {
                distance,
                differing,
            },
            rewrites,
        ) = copy.compare(tree)?;
        let history_rank = copy.committed.last().map(|first| {
            let same = copy
                .committed
                .iter()
                .position(|then| then.lines().eq(text.lines()));
            match same {
                Some(position) => (position, Distance::default()),
                None => (usize::MAX, Distance::of_texts(text, first)),
            }
        });
        let repository = &version.origin.repository;
        let proof = copy
            .record
            .as_ref()
            .and_then(|record| record.proof.as_ref());
        Ok(Self {
            candidate: lead.candidate.clone(),
            version: version.clone(),
            preference: lead.preference,
            rewrites,
            distance,
            differing,
            overlap: Overlap::between(&copy.wording, &wording),
            first_overlap: copy
                .first_wording
                .as_ref()
                .map(|first| Overlap::between(first, &wording)),
            history_rank,
            is_credited: copy
                .attributions
                .iter()
                .any(|credit| url::is_same_repository(&credit.url, repository)),
            is_stated: stated.is_some_and(|proof| proof.identifies(sources, version, tree)),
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
        let suffices = |overlap: Overlap| {
            let is_telling = overlap.shared >= TELLING_PAIRS;
            if is_vouched || (self.is_credited && self.is_namesake) {
                overlap.is_related()
            } else if self.is_namesake {
                overlap.likeness() >= NAMESAKE_AT || (is_telling && overlap.is_contained())
            } else {
                is_telling && overlap.likeness() >= RENAMED_AT
            }
        };
        // A copy that was later replaced outright is the user's own.
        let was_a_copy =
            self.overlap.shared >= SENTENCE_PAIRS && self.first_overlap.is_some_and(suffices);
        self.distance.is_none() || suffices(self.overlap) || was_a_copy
    }

    /// Whether the copy may have been made from `older`, though `self` is nearer. To take `self` would
    /// then count upstream's later work as something that the user undid.
    fn is_in_doubt_beside(&self, older: &Self) -> bool {
        let is_same_skill = self.version.place() == older.version.place()
            || (self.version.name() == older.version.name() && !older.preference.is_current);
        if !self.is_in_repository_of(older)
            || !is_same_skill
            || older.version.generation >= self.version.generation
        {
            return false;
        }
        let mut files = self.differing.iter();
        let has_older_file =
            files.any(|(file, is_rewritten)| *is_rewritten && !older.differing.contains_key(file));
        let effort = self.distance.effort;
        let may_be_chance = older.distance.effort <= effort + CHANCE + effort / CHANCE_SHARE;
        let keeps_passage_out =
            self.distance.dropped_words >= older.distance.dropped_words + PASSAGE_WORDS;
        has_older_file || (may_be_chance && keeps_passage_out)
    }

    fn is_in_repository_of(&self, other: &Self) -> bool {
        url::is_same_repository(
            &self.version.origin.repository,
            &other.version.origin.repository,
        )
    }

    /// In one repository, places of one name are mirrors, and two that never held a skill at the same
    /// time are one skill that moved.
    fn is_rival_of(&self, other: &Self, sources: &Sources) -> bool {
        let stands_beside = |a: &Self, b: &Self| {
            let place = b.version.place();
            let file = if path::is_markdown(&place) {
                place
            } else {
                path::join(&place, SKILL_FILE)
            };
            let nodes = sources
                .snapshot(&a.version.origin)
                .and_then(|then| then.list(&file));
            nodes.is_ok_and(|nodes| !nodes.is_empty())
        };
        !self.is_in_repository_of(other)
            || (self.version.name() != other.version.name()
                && (stands_beside(self, other) || stands_beside(other, self)))
    }
}

/// The tag or commit of `candidate` that the copy's entry, or the copy itself, gives.
pub(super) fn stated_commit(
    sources: &Sources,
    copy: &LocalCopy,
    candidate: &Candidate,
) -> Option<Proof> {
    let repository = &candidate.resolved.origin.repository;
    let of_entry = copy.entry.as_ref().and(candidate.reference.as_ref());
    let credits = copy
        .attributions
        .iter()
        .filter(|credit| url::is_same_repository(&credit.url, repository));
    let mut references = of_entry
        .into_iter()
        .chain(credits.filter_map(|credit| credit.reference.as_ref()));
    references
        .find_map(|reference| versions::fixed_commit(sources, repository, reference))
        .map(Proof::Commit)
}

/// `is_vouched`: whether something besides the content speaks for a fit's source.
pub(super) fn decide(
    sources: &Sources,
    fits: &[Fit],
    is_vouched: impl Fn(&Fit) -> bool,
) -> Verdict {
    let confirmed = Vec::from_iter(fits.iter().filter(|fit| fit.confirms(is_vouched(fit))));
    let (near, has_witness) = nearest(confirmed.clone());
    let Some(nearest) = safest(&near) else {
        let is_near_miss = |fit: &&Fit| {
            fit.overlap.is_related() && (fit.is_namesake || fit.overlap.shared >= TELLING_PAIRS)
        };
        let miss = fits
            .iter()
            .filter(is_near_miss)
            .max_by(|a, b| a.likeness().total_cmp(&b.likeness()));
        return Verdict::Unmatched(miss.cloned().map(Box::new));
    };
    let rivals = rivals(sources, nearest, &near);
    if rivals.len() > 1 {
        return Verdict::Rivals(rivals);
    }
    let mut best = nearest;
    if !has_witness && !nearest.distance.is_none() {
        let older = confirmed
            .into_iter()
            .filter(|older| nearest.is_in_doubt_beside(older));
        best = safest(&Vec::from_iter(older)).unwrap_or(nearest);
    }
    let is_older_than_nearest = best.version != nearest.version;
    let closeness = |fit: &Fit| (fit.distance.effort, fit.distance.new_lines);
    let tied = near.iter().filter(|fit| closeness(fit) == closeness(best));
    let tied = BTreeSet::from_iter(tied.filter_map(|fit| fit.version.id.as_ref()));
    let is_hash_unmatched = best.has_hash && !fits.iter().any(|fit| fit.is_recorded);
    let confidence = if best.distance.is_none() {
        Confidence::Exact
    } else if is_hash_unmatched || is_older_than_nearest {
        Confidence::Uncertain
    } else if has_witness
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
        is_older_than_nearest,
        is_hash_unmatched,
    }
}

/// The fits that nothing puts behind another, and whether a witness to the version agrees with them.
fn nearest(mut fits: Vec<&Fit>) -> (Vec<&Fit>, bool) {
    let Some(closest) = fits.iter().copied().min_by_key(|fit| fit.distance) else {
        return (fits, false);
    };
    // A user may have put some of an older text back. A newer text means that the witness is stale.
    let is_plausible = |fit: &Fit| {
        let is_stale =
            fit.is_in_repository_of(closest) && fit.version.generation < closest.version.generation;
        let slack = if is_stale { 0 } else { REVERTED_WORDS };
        fit.distance.effort <= closest.distance.effort + slack
    };
    let by_history = fits.iter().filter_map(|fit| fit.history_rank).min();
    let was_committed = by_history.is_some_and(|(position, _)| position != usize::MAX);
    let has_witness = narrow(&mut fits, |fit| fit.is_recorded && is_plausible(fit))
        || narrow(&mut fits, |fit| fit.is_stated && is_plausible(fit))
        || (narrow(&mut fits, |fit| {
            fit.history_rank == by_history && is_plausible(fit)
        }) && was_committed);
    narrow(&mut fits, |fit| fit.distance.is_none());
    // A twin elsewhere may be a little nearer by chance, which does not outweigh the copy's own word.
    let least = |fits: &[&Fit], only_credited: bool| {
        let counted = fits.iter().filter(|fit| fit.is_credited || !only_credited);
        counted.map(|fit| fit.distance.effort).min()
    };
    let of_all = least(&fits, false).unwrap_or(0);
    let of_credited = least(&fits, true).filter(|effort| *effort <= of_all + REVERTED_WORDS);
    fits.retain(|fit| {
        let least = of_credited.filter(|_| fit.is_credited).unwrap_or(of_all);
        fit.distance.effort <= least + CUT
    });
    narrow(&mut fits, |fit| fit.candidate.reason == SearchReason::Named);
    narrow(&mut fits, |fit| fit.is_credited);
    narrow(&mut fits, |fit| fit.is_namesake);
    narrow(&mut fits, |fit| fit.candidate.reason == SearchReason::InUse);
    // Of repositories that the user has no tie to, one that published the text well before the others
    // is their origin too.
    let first = fits
        .iter()
        .copied()
        .min_by_key(|fit| (fit.distance, fit.version.time));
    if let Some(first) = first.filter(|first| first.candidate.reason == SearchReason::Guessed) {
        let is_later = |fit: &Fit| {
            first
                .version
                .time
                .zip(fit.version.time)
                .is_some_and(|(first, own)| own > first + DAY)
        };
        fits.retain(|fit| {
            fit.is_in_repository_of(first) || (fit.distance == first.distance && !is_later(fit))
        });
    }
    (fits, has_witness)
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

/// Keeps the fits that pass, and tells whether any does. If none does, all are kept.
fn narrow(fits: &mut Vec<&Fit>, passes: impl Fn(&&Fit) -> bool) -> bool {
    let any_passes = fits.iter().any(&passes);
    if any_passes {
        fits.retain(passes);
    }
    any_passes
}
