//! Finds what became of the parts that left their place between two versions of a plugin.

use std::collections::{BTreeMap, BTreeSet};

use super::{Part, PartKind, Plugin};
use crate::base::path;
use crate::content::merge;
use crate::content::similarity::Fingerprint;
use crate::content::tree::Tree;

/// A name that only gained or lost a prefix needs less of its text to agree than any other.
const ALIKE_WITH_PREFIX: f64 = 0.3;

/// Old path to new path: of a skill's folder, or of the main file where a part is or was one file.
pub fn moved_paths(before: &Tree, after: &Tree) -> BTreeMap<String, String> {
    let paths = |(old, new): (Part, Part)| match (old.kind, new.kind) {
        (PartKind::Skill, PartKind::Skill) => (old.path, new.path),
        _ => (old.main_file(), new.main_file()),
    };
    successors(before, after).into_iter().map(paths).collect()
}

/// Old name to new name.
pub fn renamed_parts(before: &Tree, after: &Tree) -> BTreeMap<String, String> {
    let mut pairs = successors(before, after);
    pairs.retain(|(old, new)| old.name != new.name);
    pairs
        .into_iter()
        .map(|(old, new)| (old.name, new.name))
        .collect()
}

/// Each departed part with the one new part that has its name, or else its text.
fn successors(before: &Tree, after: &Tree) -> Vec<(Part, Part)> {
    let (Some(old), Some(new)) = (Plugin::of(before), Plugin::of(after)) else {
        return Vec::new();
    };
    let only_in = |plugin: &Plugin, other: &Tree| -> Vec<Part> {
        let parts = plugin.parts().filter(|it| !other.contains(&it.main_file()));
        parts.cloned().collect()
    };
    let mut search = PartPairing {
        gone: only_in(&old, after),
        arrived: only_in(&new, before),
        pairs: Vec::new(),
    };
    let full_name = |part: &Part| part.name.replace(':', "-");
    search.pair_by(full_name, full_name, |_, _| true);

    let main_files = |parts: &[Part], tree: &Tree| -> Tree {
        let file = |part: &Part| Some((part.main_file(), tree.get(&part.main_file())?.clone()));
        parts.iter().filter_map(file).collect()
    };
    let gone_files = main_files(&search.gone, before);
    let arrived_files = main_files(&search.arrived, after);
    let renamed = merge::renamed(&gone_files, &arrived_files);
    let new_file = |part: &Part| {
        renamed
            .get(&*part.main_file())
            .map_or("", |to| to)
            .to_owned()
    };
    search.pair_by(new_file, Part::main_file, |_, _| true);

    let is_alike = |old: &Part, new: &Part| {
        let old_text = Fingerprint::of(before.get(&old.main_file()));
        old_text.likeness(&Fingerprint::of(after.get(&new.main_file()))) >= ALIKE_WITH_PREFIX
    };
    let short = |part: &Part| part.short_name().to_owned();
    let unprefixed = |part: &Part| {
        let (_, rest) = part.short_name().split_once('-').unwrap_or_default();
        rest.to_owned()
    };
    search.pair_by(short, short, is_alike);
    search.pair_by(short, unprefixed, is_alike);
    search.pair_by(unprefixed, short, is_alike);
    search.pairs
}

struct PartPairing {
    gone: Vec<Part>,
    arrived: Vec<Part>,
    pairs: Vec<(Part, Part)>,
}

impl PartPairing {
    /// Pairs two parts if no third has their key. A command may become a skill, and an agent stays one.
    fn pair_by(
        &mut self,
        old_key: impl Fn(&Part) -> String,
        new_key: impl Fn(&Part) -> String,
        is_accepted: impl Fn(&Part, &Part) -> bool,
    ) {
        let mut by_key: BTreeMap<_, (Vec<&Part>, Vec<&Part>)> = BTreeMap::new();
        for part in &self.gone {
            let key = (part.kind == PartKind::Agent, old_key(part));
            by_key.entry(key).or_default().0.push(part);
        }
        for part in &self.arrived {
            let key = (part.kind == PartKind::Agent, new_key(part));
            by_key.entry(key).or_default().1.push(part);
        }
        let mut paired = BTreeSet::new();
        for (gone, arrived) in by_key.values() {
            if let ([old], [new]) = (&gone[..], &arrived[..])
                && is_accepted(old, new)
            {
                paired.extend([old.path.clone(), new.path.clone()]);
                self.pairs.push(((*old).clone(), (*new).clone()));
            }
        }
        self.gone.retain(|part| !paired.contains(&part.path));
        self.arrived.retain(|part| !paired.contains(&part.path));
    }
}

/// The tree with each file at or below an old path at the new one.
pub fn with_moves(tree: &Tree, moves: &BTreeMap<String, String>) -> Tree {
    let new_path = |file: &str| {
        let mut places = path::ancestors(file).chain([file]);
        let (from, to) = places.find_map(|place| moves.get_key_value(place))?;
        Some(path::join(to, path::strip(file, from)?))
    };
    tree.iter()
        .map(|(path, file)| {
            (
                new_path(path).unwrap_or_else(|| path.to_owned()),
                file.clone(),
            )
        })
        .collect()
}
