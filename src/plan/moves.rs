//! Looks for a skill that is no longer at its path.

use std::collections::BTreeSet;

use crate::Result;
use crate::base::error::ErrorKind;
use crate::base::path;
use crate::content::tree::{SKILL_FILE, Tree};
use crate::model::lock::Locked;
use crate::source::{Origin, Selection, Sources};

const FOLLOW_AT: f64 = 0.6;
const MENTION_AT: f64 = 0.2;

pub(super) enum Whereabouts {
    Moved(String),
    /// With the paths that it might have become, likeliest first.
    Gone(Vec<String>),
}

/// `old` is the upstream tree that was locked, if it can still be had.
pub(super) fn find(
    sources: &Sources,
    locked: &Locked,
    old: Option<&Tree>,
    now: &Origin,
) -> Result<Whereabouts> {
    let search = Search {
        sources,
        locked,
        is_skill: !locked.file && old.is_none_or(|tree| tree.contains(SKILL_FILE)),
    };
    let (own, then) = (locked.path_in_source(), locked.origin());
    // A folder that was already there is some other skill, however alike.
    let earlier = if locked.commit.is_some() {
        search.places(&then).unwrap_or_default()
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

    let namesakes: Vec<String> = new
        .iter()
        .filter(|place| is_namesake(place, own))
        .map(|place| (*place).clone())
        .collect();
    if let [only] = &namesakes[..]
        && !other_departures.iter().any(|other| is_namesake(other, own))
    {
        return Ok(Whereabouts::Moved(only.clone()));
    }
    let Some(old) = old else {
        return Ok(Whereabouts::Gone(namesakes));
    };

    let mut candidates = search.rank(now, &new, old)?;
    candidates.retain(|candidate| {
        candidate.likeness >= MENTION_AT || namesakes.contains(&candidate.place)
    });
    if let [only] = &candidates
        .iter()
        .filter(|candidate| candidate.likeness >= FOLLOW_AT)
        .collect::<Vec<_>>()[..]
    {
        // Skills written from one template are all alike, so the new folder must be no other skill's successor.
        let has_namesake = !is_namesake(&only.place, own)
            && other_departures
                .iter()
                .any(|other| is_namesake(other, &only.place));
        let rivals = search.rank(&then, &other_departures, &only.tree)?;
        if !has_namesake && rivals.iter().all(|rival| rival.likeness < only.likeness) {
            return Ok(Whereabouts::Moved(only.place.clone()));
        }
    }
    Ok(Whereabouts::Gone(
        candidates
            .into_iter()
            .take(5)
            .map(|candidate| candidate.place)
            .collect(),
    ))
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
        let (own, files) = (self.locked.path_in_source(), self.sources.files(origin)?);
        let (name, files) = (path::file_name(own), files.iter().map(String::as_str));
        let extension = |file: &'_ str| {
            file.rsplit_once('.')
                .map(|(_, extension)| extension.to_owned())
        };
        let is_sibling = |file: &str| {
            path::parent(file) == path::parent(own) && extension(file) == extension(name)
        };
        Ok(if self.is_skill {
            files
                .filter(|file| path::file_name(file) == SKILL_FILE)
                .map(|file| path::parent(file).to_owned())
                .collect()
        } else if self.locked.file {
            files
                .filter(|file| path::file_name(file) == name || is_sibling(file))
                .map(str::to_owned)
                .collect()
        } else {
            files
                .flat_map(path::ancestors)
                .filter(|folder| path::file_name(folder) == name)
                .map(str::to_owned)
                .collect()
        })
    }

    /// What is at `places`, the most like `model` first.
    fn rank(&self, origin: &Origin, places: &[&String], model: &Tree) -> Result<Vec<Candidate>> {
        let select = |place: &&String| {
            (
                origin.clone(),
                Selection {
                    path: (*place).clone(),
                    ..self.locked.selection()
                },
            )
        };
        let wanted: Vec<_> = places.iter().map(select).collect();
        self.sources.prefetch(&wanted);
        let mut candidates = Vec::new();
        for (origin, selection) in wanted {
            match self.sources.read(&origin, &selection) {
                Ok(Some(upstream)) => {
                    let likeness = crate::content::similarity::likeness(model, &upstream.tree);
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
