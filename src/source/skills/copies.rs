//! One skill kept in several places is one skill: picks the copy that stands for it.

use std::collections::{BTreeMap, BTreeSet};

use super::{Skill, Skip};
use crate::Result;
use crate::base::path;
use crate::content::tree::Digest;
use crate::source::git::NodeKind;
use crate::source::{Origin, Sources};

const DEFAULT_AGENT: &str = "claude";

pub(super) fn mark(sources: &Sources, origin: &Origin, skills: &mut [Skill]) {
    let agent = agent_of_harness(sources);
    skills.sort_by_cached_key(|skill| {
        let depth = skill.offer.path.split('/').count();
        (CopyRank::of(skill, &agent), skill.is_link, depth)
    });
    let mut first_by_name: BTreeMap<(String, Option<String>), usize> = BTreeMap::new();
    let mut real_paths = BTreeSet::new();
    for index in 0..skills.len() {
        let skill = &skills[index];
        if !real_paths.insert(skill.real_path.clone()) {
            skills[index].skip = Some(Skip::Mirror);
            continue;
        }
        let names = (skill.offer.name.clone(), skill.declared_name.clone());
        let first_index = *first_by_name.entry(names).or_insert(index);
        if first_index == index {
            continue;
        }
        let first = &skills[first_index];
        if sources.are_identical(origin, &first.offer.path, &skill.offer.path) {
            skills[index].skip = Some(Skip::Mirror);
        } else if CopyRank::of(first, &agent).place != CopyRank::of(skill, &agent).place
            && skill.skip != Some(Skip::Fixture)
        {
            skills[index].skip = Some(Skip::Variant);
        }
    }
    // Different skills in folders of one name are told apart by their frontmatter, if they can be.
    for index in clashing(skills) {
        skills[index].take_declared_name();
    }
    for index in clashing(skills) {
        skills[index].skip = Some(Skip::Clash);
    }
}

/// The skills that would be taken under the same name as another.
fn clashing(skills: &[Skill]) -> Vec<usize> {
    let mut by_name: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (index, skill) in skills.iter().enumerate() {
        if skill.skip.is_none() {
            let name = skill.offer.name.to_lowercase();
            by_name.entry(name).or_default().push(index);
        }
    }
    let shared = by_name.into_values().filter(|indices| indices.len() > 1);
    shared.flatten().collect()
}

/// The least is the most preferred.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CopyRank {
    is_skipped: bool,
    place: PlacePreference,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct PlacePreference {
    /// The manifests are Claude Code's, so for another agent its own build comes before them.
    is_not_for_other_agent: bool,
    is_unlisted: bool,
    is_outside_skills_folder: bool,
    build: AgentBuild,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum AgentBuild {
    /// In the agent's own folder at the top, such as `.claude/skills`.
    AgentsFolder,
    /// In any other folder with the agent's name, such as `dist/claude-code`.
    NamesAgent,
    Plain,
    /// In `.agents`, which many agents read.
    Shared,
    Hidden,
}

impl CopyRank {
    fn of(skill: &Skill, agent: &str) -> Self {
        let folders = Vec::from_iter(path::parent(&skill.offer.path).split('/'));
        let names_agent = |folder: &&str| folder.split(['.', '-', '_']).any(|word| word == agent);
        let build = if folders[0].strip_prefix('.') == Some(agent) {
            AgentBuild::AgentsFolder
        } else if folders.iter().any(names_agent) {
            AgentBuild::NamesAgent
        } else if folders.contains(&".agents") {
            AgentBuild::Shared
        } else if folders.iter().any(|folder| folder.starts_with('.')) {
            AgentBuild::Hidden
        } else {
            AgentBuild::Plain
        };
        Self {
            is_skipped: skill.skip.is_some(),
            place: PlacePreference {
                is_not_for_other_agent: agent == DEFAULT_AGENT || build > AgentBuild::NamesAgent,
                is_unlisted: !skill.is_listed,
                is_outside_skills_folder: folders[0] != "skills",
                build,
            },
        }
    }
}

/// A harness in a folder such as `.codex` is that agent's.
fn agent_of_harness(sources: &Sources) -> String {
    let root = sources.local.path("");
    let folder = root.file_name().unwrap_or_default().to_string_lossy();
    match folder.strip_prefix('.') {
        Some(agent) if !agent.starts_with(DEFAULT_AGENT) => agent.to_owned(),
        _ => DEFAULT_AGENT.to_owned(),
    }
}

impl Sources<'_> {
    /// Whether two paths from the source's root hold the same files.
    pub fn are_identical(&self, origin: &Origin, first: &str, second: &str) -> bool {
        let listing = |place: &str| -> Result<BTreeMap<String, (NodeKind, Digest)>> {
            let snapshot = self.snapshot(origin)?;
            let (real, nodes) = self.follow(origin, &path::join(&origin.root, place))?;
            let mut listing = BTreeMap::new();
            for node in nodes {
                let digest = match &node.id {
                    Some(id) => Digest::of(id.to_string()),
                    None => Digest::of(snapshot.bytes(&node)?),
                };
                let inner = path::strip(&node.path, &real).unwrap_or_default();
                listing.insert(inner.to_owned(), (node.kind, digest));
            }
            Ok(listing)
        };
        matches!((listing(first), listing(second)), (Ok(first), Ok(second)) if first == second)
    }
}
