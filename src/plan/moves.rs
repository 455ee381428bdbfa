//! Looks for a skill that is no longer at its path.

use std::collections::BTreeSet;

use crate::lock::Locked;
use crate::source::{Origin, Selection, Sources};
use crate::tree::{SKILL_FILE, Tree};
use crate::{Result, merge, path};

const FOLLOW_AT: f64 = 0.6;
const MENTION_AT: f64 = 0.2;

pub(super) enum Whereabouts {
    Moved(String),
    /// With the paths that it might have become, likeliest first.
    Gone(Vec<String>),
}

/// `old` is the upstream tree that was locked, if it can still be had.
pub(super) fn find(sources: &Sources, locked: &Locked, old: Option<&Tree>, now: &Origin) -> Result<Whereabouts> {
    let is_skill = !locked.file && old.is_none_or(|tree| tree.contains(SKILL_FILE));
    let name = path::file_name(locked.path_in_source());
    let places = |origin: &Origin| -> Result<BTreeSet<String>> {
        let (root, nodes) = sources.snapshot(origin)?.follow(&origin.root, "")?;
        let files = nodes.iter().filter_map(|node| path::strip(&node.path, &root));
        let extension = |file: &str| file.rsplit_once('.').map(|(_, extension)| extension.to_owned());
        let is_sibling = |file: &str| {
            path::parent(file) == path::parent(locked.path_in_source()) && extension(file) == extension(name)
        };
        Ok(if is_skill {
            files.filter(|file| path::file_name(file) == SKILL_FILE).map(|file| path::parent(file).to_owned()).collect()
        } else if locked.file {
            files.filter(|file| path::file_name(file) == name || is_sibling(file)).map(str::to_owned).collect()
        } else {
            files
                .flat_map(path::ancestors)
                .filter(|folder| path::file_name(folder) == name)
                .map(str::to_owned)
                .collect()
        })
    };
    // A folder that was already there is some other skill, however alike.
    let earlier = if locked.commit.is_some() { places(&locked.origin()).unwrap_or_default() } else { BTreeSet::new() };
    let new: Vec<String> = places(now)?.difference(&earlier).cloned().collect();

    let namesakes: Vec<&String> = new.iter().filter(|place| path::file_name(place) == name).collect();
    if let [only] = namesakes[..] {
        return Ok(Whereabouts::Moved(only.clone()));
    }
    let Some(old) = old else { return Ok(Whereabouts::Gone(namesakes.into_iter().cloned().collect())) };

    let wanted: Vec<_> =
        new.iter().map(|place| (now.clone(), Selection { path: place.clone(), ..locked.selection() })).collect();
    sources.prefetch(&wanted);
    let mut alike = Vec::new();
    for (origin, selection) in &wanted {
        let likeness = match sources.read(origin, selection) {
            Ok(upstream) => upstream.map_or(0.0, |upstream| merge::likeness(old, &upstream.tree)),
            Err(error) if error.kind == crate::error::ErrorKind::Unreachable => return Err(error),
            Err(_) => 0.0,
        };
        if likeness >= MENTION_AT || namesakes.contains(&&selection.path) {
            alike.push((likeness, selection.path.clone()));
        }
    }
    alike.sort_by(|a, b| b.0.total_cmp(&a.0));
    Ok(match alike.iter().filter(|(likeness, _)| *likeness >= FOLLOW_AT).count() {
        1 => Whereabouts::Moved(alike.swap_remove(0).1),
        _ => Whereabouts::Gone(alike.into_iter().take(5).map(|(_, place)| place).collect()),
    })
}
