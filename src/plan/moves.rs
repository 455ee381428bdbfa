//! Looks for an entry that is no longer at its path.

use std::collections::BTreeSet;

use crate::Result;
use crate::base::error::ErrorKind;
use crate::base::path;
use crate::content::frontmatter::Document;
use crate::content::similarity;
use crate::content::tree::{SKILL_FILE, Tree};
use crate::model::lock::Locked;
use crate::source::{Origin, Revision, Selection, Sources, is_fixture};

const FOLLOW_AT: f64 = 0.6;
const MENTION_AT: f64 = 0.2;

pub(super) enum Successor {
    At(String),
    /// With the paths that it might have become, likeliest first.
    None(Vec<String>),
}

/// `old` is the upstream tree that was locked, if it can still be had.
pub(super) fn find(
    sources: &Sources,
    locked: &Locked,
    old: Option<&Tree>,
    now: &Origin,
) -> Result<Successor> {
    let is_skill = !locked.is_file && old.is_none_or(|tree| tree.contains(SKILL_FILE));
    let search = Search {
        sources,
        locked,
        is_skill,
    };
    let own = locked.selection.path.as_str();
    // A folder that was already there is some other skill, however alike.
    let earlier = if locked.origin.revision != Revision::Folder {
        search.places(&locked.origin).unwrap_or_default()
    } else {
        BTreeSet::new()
    };
    let later = search.places(now)?;
    let new: Vec<&String> = later.difference(&earlier).collect();
    let other_departures: Vec<&String> = earlier
        .difference(&later)
        .filter(|place| *place != own)
        .collect();
    let is_namesake = |a: &str, b: &str| path::file_name(a) == path::file_name(b);
    let rank = |places: &[&String]| -> Result<Vec<Candidate>> {
        let mut ranked = search.rank(now, places, old.unwrap_or(&Tree::default()))?;
        ranked.retain(|candidate| old.is_none_or(|old| !loads(old) || loads(&candidate.tree)));
        Ok(ranked)
    };

    let namesakes: Vec<&String> = new
        .iter()
        .copied()
        .filter(|place| is_namesake(place, own))
        .collect();
    if let [only] = &rank(&namesakes)?[..]
        && !other_departures.iter().any(|other| is_namesake(other, own))
    {
        return Ok(Successor::At(only.place.clone()));
    }
    let mut candidates = rank(if old.is_some() { &new } else { &namesakes })?;
    candidates
        .retain(|candidate| candidate.likeness >= MENTION_AT || is_namesake(&candidate.place, own));
    let alike: Vec<_> = candidates
        .iter()
        .filter(|candidate| candidate.likeness >= FOLLOW_AT)
        .collect();
    if let [only] = &alike[..] {
        // Skills written from one template are all alike, so the new folder must be no other skill's successor.
        let has_namesake = !is_namesake(&only.place, own)
            && other_departures
                .iter()
                .any(|other| is_namesake(other, &only.place));
        let rivals = search.rank(&locked.origin, &other_departures, &only.tree)?;
        if !has_namesake && rivals.iter().all(|rival| rival.likeness < only.likeness) {
            return Ok(Successor::At(only.place.clone()));
        }
    }
    Ok(Successor::None(
        candidates
            .into_iter()
            .take(5)
            .map(|candidate| candidate.place)
            .collect(),
    ))
}

/// Whether the main file has the frontmatter without which an agent does not load it.
fn loads(tree: &Tree) -> bool {
    let only = || tree.iter().next().filter(|_| tree.len() == 1)?.1.text();
    tree.text(SKILL_FILE)
        .or_else(only)
        .and_then(Document::parse)
        .is_some()
}

struct Search<'a> {
    sources: &'a Sources<'a>,
    locked: &'a Locked,
    is_skill: bool,
}

struct Candidate {
    place: String,
    tree: Tree,
    likeness: f64,
}

impl Search<'_> {
    /// The paths in a source that hold the same sort of thing as the entry.
    fn places(&self, origin: &Origin) -> Result<BTreeSet<String>> {
        let own = self.locked.selection.path.as_str();
        let name = path::file_name(own);
        let files = self.sources.files(origin)?;
        let files = files.iter().map(String::as_str);
        let skills: BTreeSet<&str> = files
            .clone()
            .filter(|file| path::file_name(file) == SKILL_FILE)
            .map(path::parent)
            .collect();
        let extension = |file: &'_ str| {
            file.rsplit_once('.')
                .map(|(_, extension)| extension.to_owned())
        };
        let is_sibling = |file: &str| {
            path::parent(file) == path::parent(own) && extension(file) == extension(name)
        };
        let places: BTreeSet<&str> = if self.is_skill {
            skills.clone()
        } else if self.locked.is_file {
            files
                .filter(|file| path::file_name(file) == name || is_sibling(file))
                .collect()
        } else {
            files
                .flat_map(path::ancestors)
                .filter(|folder| path::file_name(folder) == name)
                .collect()
        };
        // Test data, and a part of some skill, do not stand in for what was neither.
        let is_in_skill =
            |place: &str| path::ancestors(place).any(|folder| skills.contains(folder));
        let was_in_skill =
            is_in_skill(own) || (!self.is_skill && own.split('/').any(|part| part == "skills"));
        let has_same_role = |place: &&str| {
            (is_fixture(own) || !is_fixture(place)) && (was_in_skill || !is_in_skill(place))
        };
        Ok(places
            .into_iter()
            .filter(has_same_role)
            .map(str::to_owned)
            .collect())
    }

    /// What is at `places`, the most like `model` first.
    fn rank(&self, origin: &Origin, places: &[&String], model: &Tree) -> Result<Vec<Candidate>> {
        let select = |place: &&String| Selection {
            path: (*place).clone(),
            ..self.locked.selection.clone()
        };
        let wanted: Vec<_> = places
            .iter()
            .map(|place| (origin.clone(), select(place)))
            .collect();
        self.sources.prefetch(&wanted);
        let mut candidates = Vec::new();
        for (origin, selection) in wanted {
            match self.sources.read(&origin, &selection) {
                Ok(Some(upstream)) => {
                    let likeness = similarity::likeness(model, &upstream.tree);
                    candidates.push(Candidate {
                        place: selection.path,
                        tree: upstream.tree,
                        likeness,
                    });
                }
                Err(error) if error.kind == ErrorKind::Unreachable => return Err(error),
                _ => {}
            }
        }
        candidates.sort_by(|a, b| b.likeness.total_cmp(&a.likeness));
        Ok(candidates)
    }
}
