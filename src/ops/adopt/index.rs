//! Every skill that a repository has ever held, and which of them some folders resemble.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rayon::prelude::*;

use super::candidates::Candidate;
use super::distance::{Overlap, Wording};
use super::folder::Folder;
use super::verdict::{self, Lead, Standing};
use super::versions::{self, Version};
use crate::Result;
use crate::base::fs;
use crate::base::{limits, path};
use crate::content::tree::SKILL_FILE;
use crate::source::git::{Kind, ObjectId};
use crate::source::{Component, Node, Origin, Snapshot, Sources};

/// A history with more versions of SKILL.md than this is sampled: each skill's newest, and all of a namesake's.
const READ_WHOLE: usize = 3_000;
/// The most versions of one skill whose other files are fetched, likeliest first.
const COMPARED: usize = 200;

struct Skill {
    /// From the top of the repository.
    version: Version,
    file: Node,
    is_current: bool,
}

/// For each folder, the skills worth a closer look. `candidates` lead to one commit of one repository.
pub(super) fn leads(
    sources: &Sources,
    candidates: &[&Candidate],
    folders: &[&Folder],
) -> Result<Vec<Vec<Lead>>> {
    let site = Origin {
        plugin: None,
        marketplace: None,
        root: String::new(),
        ..candidates[0].resolved.origin.clone()
    };
    let skills = skills(sources, &site)?;
    let mut places: BTreeMap<&str, Vec<&Skill>> = BTreeMap::new();
    skills
        .iter()
        .for_each(|skill| places.entry(&skill.version.path).or_default().push(skill));
    let doors = Doors {
        sources,
        candidates,
        places: &places,
        moved_from: moved_from(sources, &site, candidates, &places),
    };

    let is_sampled = skills.len() > READ_WHOLE;
    let sample = places.values().flat_map(|versions| {
        let is_namesake = folders
            .iter()
            .any(|folder| folder.is_called(&versions[0].version.name()));
        versions
            .iter()
            .copied()
            .take(if is_sampled && !is_namesake {
                1
            } else {
                usize::MAX
            })
    });
    let overlaps = overlaps(sources, &site, &Vec::from_iter(sample), folders)?;

    let mut leads: Vec<Vec<Lead>> = folders.iter().map(|_| Vec::new()).collect();
    let folder = sources
        .local_path(&site.repository)
        .map(|folder| fs::real_path(&folder))
        .transpose()?;
    for (place, versions) in &places {
        let resembling = versions
            .iter()
            .filter_map(|skill| overlaps.get(&key(skill)))
            .flat_map(BTreeMap::keys);
        for &index in BTreeSet::from_iter(resembling) {
            let overlap = |skill: &Skill| overlaps.get(&key(skill))?.get(&index).copied();
            if folder
                .as_ref()
                .is_some_and(|folder| folder.join(place) == folders[index].path)
            {
                continue;
            }
            let Some((candidate, standing)) = doors.to(place) else {
                continue;
            };
            let mut versions = versions.clone();
            let likeness = |skill: &Skill| overlap(skill).map_or(0.0, Overlap::likeness);
            versions.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)));
            let versions = versions
                .iter()
                .take(COMPARED)
                .map(|skill| skill.version.through(&candidate.resolved.origin));
            leads[index].push(Lead {
                candidate: candidate.clone(),
                standing,
                versions: versions.collect(),
            });
        }
    }
    Ok(leads)
}

/// Newest first.
fn skills(sources: &Sources, site: &Origin) -> Result<Vec<Skill>> {
    let mut skills = Vec::new();
    if site.commit().is_none() {
        let files = sources
            .snapshot(site)?
            .list("")?
            .into_iter()
            .filter(|node| path::file_name(&node.path) == SKILL_FILE);
        skills.extend(files.map(|file| Skill {
            version: Version::unversioned(site, path::parent(&file.path)),
            file,
            is_current: true,
        }));
    }
    if let Some(tip) = versions::tip(sources, site) {
        let survey = sources
            .repository(&site.repository)?
            .folders_holding(&tip, SKILL_FILE)?;
        skills.extend(survey.folders.iter().cloned().map(|found| Skill {
            version: Version::at(
                site,
                &survey.history,
                (found.last, found.first),
                &found.path,
                found.id,
            ),
            file: Node {
                path: path::join(&found.path, SKILL_FILE),
                kind: Kind::File,
                id: Some(found.marker),
            },
            is_current: found.last == 0,
        }));
    }
    Ok(skills)
}

fn key(skill: &Skill) -> &str {
    skill
        .file
        .id
        .as_ref()
        .map_or(&skill.file.path, ObjectId::as_str)
}

/// For each distinct SKILL.md, the folders worth a look, by index. One table of all the folders' words
/// makes that a single pass.
fn overlaps<'a>(
    sources: &Sources,
    site: &Origin,
    skills: &[&'a Skill],
    folders: &[&Folder],
) -> Result<HashMap<&'a str, BTreeMap<usize, Overlap>>> {
    let numbered = folders.iter().zip(0u32..);
    let mut holders = Vec::from_iter(
        numbered
            .flat_map(|(folder, index)| folder.wording.0.iter().map(move |pair| (*pair, index))),
    );
    holders.par_sort_unstable();
    let now = sources.snapshot(site)?;
    let past = match skills
        .iter()
        .find_map(|skill| skill.version.origin.commit().cloned())
    {
        Some(commit) => Snapshot::Commit(sources.repository(&site.repository)?, commit),
        None => now.clone(),
    };
    past.fetch(skills.iter().map(|skill| &skill.file))?;
    let distinct: HashMap<&str, &Node> = skills
        .iter()
        .map(|skill| (key(skill), &skill.file))
        .collect();
    let compare = |(key, file): (&'a str, &Node)| {
        let snapshot = if file.id.is_some() { &past } else { &now };
        snapshot
            .size(file)
            .ok()
            .filter(|size| *size <= limits::DOCUMENT_BYTES)?;
        let wording = Wording::of(&String::from_utf8_lossy(&snapshot.bytes(file).ok()?));
        let mut shared = vec![0; folders.len()];
        for pair in &wording.0 {
            let from_first = holders[holders.partition_point(|(other, _)| other < pair)..].iter();
            from_first
                .take_while(|(other, _)| other == pair)
                .for_each(|(_, index)| shared[*index as usize] += 1);
        }
        let overlap = |(folder, shared): (&&Folder, usize)| Overlap {
            shared,
            sizes: [folder.wording.0.len(), wording.0.len()],
        };
        let overlaps = folders.iter().zip(shared).map(overlap).enumerate();
        Some((
            key,
            overlaps
                .filter(|(_, overlap)| verdict::is_worth_a_look(*overlap))
                .collect(),
        ))
    };
    Ok(distinct.into_par_iter().filter_map(compare).collect())
}

/// The earlier places of each skill that a candidate names on its own.
fn moved_from(
    sources: &Sources,
    site: &Origin,
    candidates: &[&Candidate],
    places: &Places,
) -> BTreeSet<(String, String)> {
    let scopes = candidates.iter().map(|candidate| candidate.scope.as_str());
    let skills = scopes.filter(|scope| !scope.is_empty() && places.contains_key(scope));
    let earlier = |scope: &str| {
        let versions = versions::list(sources, site, scope).unwrap_or_default();
        versions
            .iter()
            .map(|version| (scope.to_owned(), version.place()))
            .collect::<Vec<_>>()
    };
    skills.flat_map(earlier).collect()
}

type Places<'a> = BTreeMap<&'a str, Vec<&'a Skill>>;

/// The ways into one repository.
struct Doors<'a> {
    sources: &'a Sources<'a>,
    candidates: &'a [&'a Candidate],
    places: &'a Places<'a>,
    moved_from: BTreeSet<(String, String)>,
}

impl Doors<'_> {
    /// The best source for a skill at `place`, now or in the past.
    fn to(&self, place: &str) -> Option<(&Candidate, Standing)> {
        let is_current = |place: &str| self.places[place].iter().any(|skill| skill.is_current);
        let is_gone = !is_current(place);
        let heirs = self.places.keys().copied().filter(|other| {
            *other == place
                || (is_gone
                    && path::file_name(other) == path::file_name(place)
                    && is_current(other))
        });
        let heirs: Vec<&str> = heirs.collect();
        let reaches = |candidate: &&Candidate| {
            heirs
                .iter()
                .any(|heir| path::strip(heir, &candidate.scope).is_some())
                || self
                    .moved_from
                    .contains(&(candidate.scope.clone(), place.to_owned()))
        };
        let open: Vec<&Candidate> = self.candidates.iter().copied().filter(reaches).collect();
        let plugins: BTreeSet<_> = open
            .iter()
            .filter_map(|candidate| candidate.resolved.origin.plugin.as_ref())
            .collect();
        let offers = |candidate: &Candidate| {
            let contents = self.sources.contents(&candidate.resolved);
            let skills = contents
                .iter()
                .flat_map(|contents| &contents.offers)
                .filter(|offer| offer.kind == Component::Skill);
            skills
                .map(|offer| path::join(&candidate.resolved.origin.root, &offer.path))
                .any(|path| heirs.contains(&&*path))
        };
        let standing = |candidate: &Candidate| {
            let is_plugin = candidate.resolved.origin.plugin.is_some();
            let is_held = is_plugin && ((is_gone && plugins.len() == 1) || offers(candidate));
            Standing {
                is_named: candidate.is_named,
                is_held_by_plugin: is_held,
                is_direct: !is_plugin,
                is_current: !is_gone,
                is_in_plain_sight: !place.split('/').any(|part| part.starts_with('.')),
            }
        };
        open.into_iter()
            .rev()
            .map(|candidate| (candidate, standing(candidate)))
            .max_by_key(|(_, standing)| *standing)
    }
}
