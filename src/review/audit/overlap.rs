//! Names that shadow each other, and descriptions that ask for the same requests.

use std::collections::{BTreeMap, HashSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::{ItemKind, Level, Loaded};
use crate::review::cost;

/// The cosine from which two descriptions are listed.
const COMPETING: f64 = 0.22;
const FEWEST_SHARED_WORDS: usize = 3;
/// A word is followed to this many other descriptions, which keeps the work linear.
const NEIGHBOURS: usize = 64;
/// The pairs that are listed for one skill, so that many alike descriptions do not square the list.
const MOST_RIVALS: usize = 10;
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
pub fn resolve_shadows(items: &mut [Loaded]) -> Vec<Shadow> {
    let mut by_name: BTreeMap<(ItemKind, String), Vec<&mut Loaded>> = BTreeMap::new();
    for item in items.iter_mut().filter(|item| {
        !matches!(
            item.kind,
            ItemKind::Rule | ItemKind::Memory | ItemKind::Hook
        )
    }) {
        let family = if item.kind == ItemKind::Command {
            ItemKind::Skill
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
            ItemKind::Skill => [Level::User, Level::Project, Level::Local],
            _ => [Level::Local, Level::Project, Level::User],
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
        if winner.plugin.is_some() {
            continue;
        }
        for other in others {
            let both_load = other.plugin.is_some();
            shadows.push(Shadow {
                name: name.clone(),
                winner: winner.path.clone(),
                other: other.path.clone(),
                both_load,
            });
            if !both_load {
                other.always = Some(0);
                other.on_use = Some(0);
                other.is_automatic = false;
                other.note = Some("shadowed".to_owned());
            }
        }
    }
    shadows
}

/// A word of the descriptions, with its other endings.
struct Term {
    spelling: String,
    /// The indices of the skills that use the word, ascending.
    users: Vec<usize>,
}

fn terms(skills: &[&Loaded]) -> Vec<Term> {
    let common: HashSet<&str> = COMMON_WORDS.split(' ').collect();
    let mut by_stem: BTreeMap<String, Term> = BTreeMap::new();
    for (index, skill) in skills.iter().enumerate() {
        // The model is shown the name too. "This skill" says nothing, unlike a skill about skills.
        let description = format!("{} {}", skill.own_name(), cost::description(&skill.text));
        let description = description.to_lowercase().replace("this skill", "");
        let words = description.split(|c: char| !c.is_alphanumeric());
        for word in words.filter(|word| word.len() > 2 && !common.contains(word)) {
            let term = by_stem
                .entry(stem(word).to_owned())
                .or_insert_with(|| Term {
                    spelling: word.to_owned(),
                    users: Vec::new(),
                });
            if term.users.last() != Some(&index) {
                term.users.push(index);
            }
        }
    }
    by_stem.into_values().collect()
}

/// Compares descriptions by their words, each weighted by how few descriptions have it.
pub fn competing(items: &[Loaded]) -> Vec<Competing> {
    let skills: Vec<&Loaded> = items.iter().filter(|item| item.is_automatic).collect();
    let terms = terms(&skills);
    // Smoothed, so that in a harness of two skills a shared word still counts.
    let weight = |term: &Term| {
        let rarity = (skills.len() + 10) as f64 / (term.users.len() + 1) as f64;
        rarity.ln_1p().powi(2)
    };
    let weights: Vec<f64> = terms.iter().map(weight).collect();
    let mut terms_of: Vec<Vec<usize>> = vec![Vec::new(); skills.len()];
    let mut lengths = vec![0.0; skills.len()];
    for (index, term) in terms.iter().enumerate() {
        for &user in &term.users {
            terms_of[user].push(index);
            lengths[user] += weights[index];
        }
    }

    let mut pairs = Vec::new();
    // The weight that each skill shares with `first`. It is all zeros between rounds.
    let mut shared = vec![0.0; skills.len()];
    for (first, own_terms) in terms_of.iter().enumerate() {
        let mut neighbours = Vec::new();
        for &term in own_terms {
            let users = &terms[term].users;
            let later = &users[users.partition_point(|&user| user <= first)..];
            for &second in later.iter().take(NEIGHBOURS) {
                if shared[second] == 0.0 {
                    neighbours.push(second);
                }
                shared[second] += weights[term];
            }
        }
        let mut alike = Vec::new();
        for second in neighbours {
            let weight = std::mem::take(&mut shared[second]);
            let cosine = weight / f64::sqrt(lengths[first] * lengths[second]);
            if cosine >= COMPETING && !is_shadow(skills[first], skills[second]) {
                alike.push((second, cosine));
            }
        }
        alike.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        let telling = alike.into_iter().filter_map(|(second, cosine)| {
            let mut words = own_terms.clone();
            words.retain(|term| terms_of[second].binary_search(term).is_ok());
            if words.len() < FEWEST_SHARED_WORDS && cosine <= 2.0 * COMPETING {
                return None;
            }
            words.sort_by(|a, b| weights[*b].total_cmp(&weights[*a]));
            words.truncate(5);
            Some(Competing {
                skills: [first, second].map(|index| skills[index].name.clone()),
                likeness: (cosine * 100.0).round() as u8,
                words: words.iter().map(|it| terms[*it].spelling.clone()).collect(),
            })
        });
        pairs.extend(telling.take(MOST_RIVALS));
    }
    pairs.sort_by_key(|pair| std::cmp::Reverse(pair.likeness));
    pairs
}

/// Two of one name are listed as a shadow, unless each has a plugin's prefix.
fn is_shadow(first: &Loaded, second: &Loaded) -> bool {
    first.own_name() == second.own_name() && (first.plugin.is_none() || second.plugin.is_none())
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
