//! Names that shadow each other, and descriptions that ask for the same requests.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Item, Kind, Scope};
use crate::review::cost;

/// The cosine from which two descriptions are listed.
const COMPETING: f64 = 0.22;
const FEWEST_SHARED_WORDS: usize = 3;
/// A word is followed to this many other descriptions, which keeps the work linear.
const NEIGHBOURS: usize = 64;
/// Grammar, and the phrases with which any description announces itself.
const COMMON_WORDS: &str = "about across add after all also and any are ask asks been before best but can claude \
    comprehensive current discusses does each existing for from guidance has have how including into its just like make \
    may mention mentions more multiple must need needs new not one only other practices provides says set should such \
    than that the their them then there these they this through too trigger triggers use used user users uses using via \
    want wants was what when whenever where whether which while will with work would you your";

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Competing {
    pub skills: [String; 2],
    /// How alike the descriptions' words are, from 0 to 100.
    pub likeness: u8,
    /// The shared words that weigh most.
    pub words: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Shadow {
    pub name: String,
    /// The path of the one that answers to the name.
    pub winner: String,
    pub other: String,
    /// True if the other is a plugin's, and so loads as well, under the plugin's prefix.
    pub both_load: bool,
}

/// Lists the clashes, and takes the cost off each item that loses one.
pub fn resolve_shadows(items: &mut [Item]) -> Vec<Shadow> {
    let mut by_name: BTreeMap<(Kind, String), Vec<&mut Item>> = BTreeMap::new();
    for item in items
        .iter_mut()
        .filter(|item| !matches!(item.kind, Kind::Rule | Kind::Memory | Kind::Hook))
    {
        let family = if item.kind == Kind::Command {
            Kind::Skill
        } else {
            item.kind
        };
        by_name
            .entry((family, item.own_name().to_owned()))
            .or_default()
            .push(item);
    }
    let mut shadows = Vec::new();
    for ((family, name), mut rivals) in by_name {
        // For skills the user's beats the project's; for the rest the narrower scope wins.
        let order = match family {
            Kind::Skill => [Scope::User, Scope::Project, Scope::Local],
            _ => [Scope::Local, Scope::Project, Scope::User],
        };
        rivals.sort_by_key(|item| {
            (
                item.plugin.is_some(),
                item.kind,
                order.iter().position(|it| *it == item.scope),
            )
        });
        let [winner, others @ ..] = &mut rivals[..] else {
            continue;
        };
        // Two plugins' names never clash, since each has its prefix.
        for other in others.iter_mut().filter(|_| winner.plugin.is_none()) {
            let both_load = other.plugin.is_some();
            shadows.push(Shadow {
                name: name.clone(),
                winner: winner.path.clone(),
                other: other.path.clone(),
                both_load,
            });
            if !both_load {
                (other.always, other.on_use, other.is_automatic) = (Some(0), Some(0), false);
                other.note = Some("shadowed".to_owned());
            }
        }
    }
    shadows
}

/// Compares descriptions by their words, each weighted by how few descriptions have it.
pub fn competing(items: &[Item]) -> Vec<Competing> {
    let skills: Vec<&Item> = items.iter().filter(|item| item.is_automatic).collect();
    let mut holders: BTreeMap<String, (String, Vec<usize>)> = BTreeMap::new();
    for (index, skill) in skills.iter().enumerate() {
        // The model is shown the name too. "This skill" says nothing, unlike a skill about skills.
        let description = format!("{} {}", skill.own_name(), cost::description(&skill.text));
        let description = description.to_lowercase().replace("this skill", "");
        let words = description
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| word.len() > 2);
        for word in words.filter(|word| !COMMON_WORDS.split(' ').any(|common| common == *word)) {
            let (_, found_in) = holders
                .entry(stem(word).to_owned())
                .or_insert_with(|| (word.to_owned(), Vec::new()));
            found_in.extend((found_in.last() != Some(&index)).then_some(index));
        }
    }
    let mut lengths = vec![0.0; skills.len()];
    let mut shared: BTreeMap<(usize, usize), Vec<(f64, &str)>> = BTreeMap::new();
    for (word, found_in) in holders.values() {
        // Smoothed, so that in a harness of two skills a shared word still counts.
        let weight = (1.0 + (skills.len() + 10) as f64 / (found_in.len() + 1) as f64)
            .ln()
            .powi(2);
        for (position, &first) in found_in.iter().enumerate() {
            lengths[first] += weight;
            for &second in found_in[position + 1..].iter().take(NEIGHBOURS) {
                shared
                    .entry((first, second))
                    .or_default()
                    .push((weight, word));
            }
        }
    }
    let pairs = shared
        .into_iter()
        .filter_map(|((first, second), mut words)| {
            let cosine = words.iter().map(|(weight, _)| weight).sum::<f64>()
                / (lengths[first] * lengths[second]).sqrt();
            let is_telling = words.len() >= FEWEST_SHARED_WORDS || cosine > 2.0 * COMPETING;
            let is_a_shadow = skills[first].own_name() == skills[second].own_name()
                && (skills[first].plugin.is_none() || skills[second].plugin.is_none());
            (cosine >= COMPETING && is_telling && !is_a_shadow).then(|| {
                words.sort_by(|a, b| b.0.total_cmp(&a.0));
                Competing {
                    skills: [first, second].map(|index| skills[index].name.clone()),
                    likeness: (cosine * 100.0).round() as u8,
                    words: words
                        .iter()
                        .take(5)
                        .map(|(_, word)| (*word).to_owned())
                        .collect(),
                }
            })
        });
    let mut pairs: Vec<_> = pairs.collect();
    pairs.sort_by_key(|pair| std::cmp::Reverse(pair.likeness));
    pairs
}

fn stem(word: &str) -> &str {
    let cut = ["ing", "ed", "es", "s", "e"]
        .iter()
        .find_map(|ending| word.strip_suffix(ending));
    match cut.filter(|stem| stem.len() >= 3).unwrap_or(word) {
        doubled
            if ["gg", "nn", "pp", "tt"]
                .iter()
                .any(|pair| doubled.ends_with(pair)) =>
        {
            &doubled[..doubled.len() - 1]
        }
        stem => stem,
    }
}
