//! Every skill that a repository has ever held, and which of them some copies resemble. An agent, a
//! command or a rule counts as a skill of one file.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use rayon::prelude::*;

use super::candidates::{Candidate, SearchReason};
use super::copy::LocalCopy;
use super::distance::{self, Overlap};
use super::versions::{self, DOCUMENT_FOLDERS, UpstreamVersion, document_name};
use crate::Result;
use crate::base::{fs, limits, path};
use crate::content::tree::SKILL_FILE;
use crate::source::git::{Commit, Marked, NodeKind, ObjectId};
use crate::source::{Node, Origin, Snapshot, Sources};

/// A history with more versions of SKILL.md than this is sampled: each skill's newest, and all of a namesake's.
const READ_WHOLE: usize = 3_000;
const READ_WHOLE_ON_A_GUESS: usize = 500;
/// The most versions of one skill whose other files are fetched, likeliest first.
const COMPARED: usize = 200;

/// A skill that a copy may have been made from.
#[derive(Clone)]
pub(super) struct Lead {
    pub candidate: Candidate,
    pub preference: Preference,
    pub versions: Vec<UpstreamVersion>,
    /// Of the version whose wording is most like the copy's, if they have been compared.
    pub likeness: Option<f64>,
    /// The copy's entry or record gives the path of this skill.
    pub is_at_own_path: bool,
}

/// Orders the ways to reach a skill in one repository. The greatest is taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Preference {
    is_named: bool,
    is_held_by_plugin: bool,
    is_direct: bool,
    pub is_current: bool,
    /// Repositories often mirror their skills into `.claude` or `.agents`.
    is_outside_dot_folders: bool,
    is_in_skills_folder: bool,
    depth: Reverse<usize>,
}

/// One version of one skill.
struct Indexed {
    /// From the top of the repository.
    version: UpstreamVersion,
    file: Node,
    is_current: bool,
}

impl Indexed {
    fn is_file(&self) -> bool {
        self.file.path == self.version.path
    }

    /// Equal for versions that have the same SKILL.md.
    fn key(&self) -> &str {
        self.file
            .id
            .as_ref()
            .map_or(&self.file.path, ObjectId::as_str)
    }
}

/// The versions at each path, newest first.
type VersionsByPath = BTreeMap<String, Vec<Indexed>>;

/// For each copy, the skills worth a closer look. `candidates` lead to one commit of one repository.
pub(super) fn leads(
    sources: &Sources,
    candidates: &[&Candidate],
    copies: &[&LocalCopy],
) -> Result<Vec<Vec<Lead>>> {
    let top = Origin {
        plugin: None,
        marketplace: None,
        root: String::new(),
        ..candidates[0].resolved.origin.clone()
    };
    let places = places(sources, &top, copies)?;
    let is_guess = candidates
        .iter()
        .all(|candidate| candidate.reason == SearchReason::Guessed);
    let read_whole = if is_guess {
        READ_WHOLE_ON_A_GUESS
    } else {
        READ_WHOLE
    };
    let is_sampled = places.values().map(Vec::len).sum::<usize>() > read_whole;
    let mut sample = Vec::new();
    for versions in places.values() {
        let name = versions[0].version.name();
        if is_sampled && !copies.iter().any(|copy| copy.is_called(&name)) {
            sample.push(&versions[0]);
        } else {
            sample.extend(versions);
        }
    }
    let mut overlaps = compare_wordings(sources, &top, &sample, copies)?;
    // A skill whose sample resembles a copy is worth its other versions.
    let is_alike = |skill: &Indexed| overlaps.get(skill.key()).is_some_and(|of| !of.is_empty());
    let alike = places.values().filter(|versions| is_alike(&versions[0]));
    let unread = alike.flatten();
    let unread = Vec::from_iter(unread.filter(|skill| !overlaps.contains_key(skill.key())));
    if is_sampled && !unread.is_empty() {
        overlaps.extend(compare_wordings(sources, &top, &unread, copies)?);
    }

    let routes = Routes::new(sources, &top, candidates, &places);
    let folder = sources
        .local_path(&top.repository)
        .map(|folder| fs::real_path(&folder))
        .transpose()?;
    let mut leads = vec![Vec::new(); copies.len()];
    for (place, versions) in &places {
        let resembling = versions
            .iter()
            .filter_map(|skill| overlaps.get(skill.key()));
        for &index in BTreeSet::from_iter(resembling.flat_map(BTreeMap::keys)) {
            let is_itself = folder
                .as_ref()
                .is_some_and(|folder| folder.join(place) == copies[index].path);
            if is_itself || versions[0].is_file() != copies[index].is_file() {
                continue;
            }
            let Some((candidate, preference)) = routes.to(place) else {
                continue;
            };
            let likeness = |skill: &Indexed| {
                let overlap = overlaps.get(skill.key()).and_then(|of| of.get(&index));
                overlap.map_or(0.0, |overlap| overlap.likeness())
            };
            let mut likeliest = Vec::from_iter(versions);
            if !copies[index].names_its_version() {
                likeliest.retain(|skill| likeness(skill) > 0.0);
            }
            likeliest.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)));
            likeliest.truncate(COMPARED);
            let origin = &candidate.resolved.origin;
            leads[index].push(Lead {
                candidate: candidate.clone(),
                preference,
                is_at_own_path: false,
                likeness: likeliest.first().map(|skill| likeness(skill)),
                versions: likeliest
                    .iter()
                    .map(|skill| skill.version.through(origin))
                    .collect(),
            });
        }
    }
    Ok(leads)
}

/// Looks only for the kinds that are among `copies`.
fn places(sources: &Sources, top: &Origin, copies: &[&LocalCopy]) -> Result<VersionsByPath> {
    let has_folders = copies.iter().any(|copy| !copy.is_file());
    let has_files = copies.iter().any(|copy| copy.is_file());
    let mut places = VersionsByPath::new();
    let mut add = |version: UpstreamVersion, file, is_current| {
        let versions = places.entry(version.path.clone()).or_default();
        versions.push(Indexed {
            version,
            file,
            is_current,
        });
    };
    if top.commit().is_none() {
        for file in sources.snapshot(top)?.list("")? {
            if has_folders && path::file_name(&file.path) == SKILL_FILE {
                add(
                    UpstreamVersion::unversioned(top, path::parent(&file.path)),
                    file,
                    true,
                );
            } else if has_files && document_name(&file.path).is_some() {
                add(UpstreamVersion::unversioned(top, &file.path), file, true);
            }
        }
    }
    let Some(tip) = versions::tip(sources, top) else {
        return Ok(places);
    };
    let repository = sources.repository(&top.repository)?;
    let mut add_past = |history: &[Commit], found: &Marked, path: String| {
        let file = Node {
            path,
            kind: NodeKind::File,
            id: Some(found.marker.clone()),
            submodule: None,
        };
        add(
            UpstreamVersion::at(top, history, found),
            file,
            found.last == 0,
        );
    };
    let mut skills = BTreeSet::new();
    let survey = repository.folders_holding(&tip, SKILL_FILE)?;
    for found in &survey.found {
        skills.insert(found.path.as_str());
        if has_folders {
            add_past(&survey.history, found, path::join(&found.path, SKILL_FILE));
        }
    }
    if has_files {
        let survey = repository.markdown_below(&tip, DOCUMENT_FOLDERS)?;
        for found in &survey.found {
            // A skill's own `agents` or `rules` folder holds prompt fragments, which no harness loads.
            let is_in_skill = path::ancestors(&found.path)
                .any(|folder| !folder.is_empty() && skills.contains(folder));
            if !is_in_skill && document_name(&found.path).is_some() {
                add_past(&survey.history, found, found.path.clone());
            }
        }
    }
    Ok(places)
}

/// For each distinct SKILL.md, the related copies, by index. One table of all the copies' word pairs
/// makes that a single pass.
fn compare_wordings<'a>(
    sources: &Sources,
    top: &Origin,
    skills: &[&'a Indexed],
    copies: &[&LocalCopy],
) -> Result<HashMap<&'a str, BTreeMap<usize, Overlap>>> {
    let mut wordings = Vec::new();
    for (index, copy) in copies.iter().enumerate() {
        wordings.extend(
            copy.first_wording
                .iter()
                .chain([&copy.wording])
                .map(|wording| (index, wording)),
        );
    }
    let mut holders = Vec::new();
    for (slot, (_, wording)) in wordings.iter().enumerate() {
        holders.extend(wording.hashes().iter().map(|pair| (*pair, slot)));
    }
    holders.par_sort_unstable();
    let now = sources.snapshot(top)?;
    let past = match skills
        .iter()
        .find_map(|skill| skill.version.origin.commit())
    {
        Some(commit) => Snapshot::Commit(sources.repository(&top.repository)?, commit.clone()),
        None => now.clone(),
    };
    past.fetch(skills.iter().map(|skill| &skill.file))?;
    let distinct: HashMap<&str, &Node> = skills
        .iter()
        .map(|skill| (skill.key(), &skill.file))
        .collect();
    let compare = |(key, file): (&'a str, &Node)| {
        let snapshot = if file.id.is_some() { &past } else { &now };
        if snapshot.size(file).ok()? > limits::DOCUMENT_BYTES {
            return None;
        }
        let wording = distance::wording(&String::from_utf8_lossy(&snapshot.bytes(file).ok()?));
        let mut shared = vec![0; wordings.len()];
        for pair in wording.hashes() {
            let start = holders.partition_point(|(other, _)| other < pair);
            for (_, slot) in holders[start..]
                .iter()
                .take_while(|(other, _)| other == pair)
            {
                shared[*slot] += 1;
            }
        }
        let overlaps = wordings.iter().zip(shared).map(|((index, own), shared)| {
            (
                *index,
                Overlap {
                    shared,
                    sizes: [own.size(), wording.size()],
                },
            )
        });
        Some((
            key,
            overlaps
                .filter(|(_, overlap)| overlap.is_related())
                .collect(),
        ))
    };
    Ok(distinct.into_par_iter().filter_map(compare).collect())
}

/// The sources that lead into one repository.
struct Routes<'a> {
    sources: &'a Sources<'a>,
    candidates: &'a [&'a Candidate],
    places: &'a VersionsByPath,
    /// Each skill that a candidate names on its own, paired with each of that skill's earlier places.
    moves: BTreeSet<(&'a str, String)>,
}

impl<'a> Routes<'a> {
    fn new(
        sources: &'a Sources<'a>,
        top: &Origin,
        candidates: &'a [&'a Candidate],
        places: &'a VersionsByPath,
    ) -> Self {
        let mut moves = BTreeSet::new();
        for Candidate { scope, .. } in candidates {
            if !scope.is_empty() && places.contains_key(scope) {
                let versions = versions::list(sources, top, scope).unwrap_or_default();
                moves.extend(
                    versions
                        .iter()
                        .map(|version| (scope.as_str(), version.place())),
                );
            }
        }
        Self {
            sources,
            candidates,
            places,
            moves,
        }
    }

    /// The best source for a skill at `place`, now or in the past.
    fn to(&self, place: &str) -> Option<(&Candidate, Preference)> {
        let is_current = |place: &str| self.places[place].iter().any(|skill| skill.is_current);
        let is_gone = !is_current(place);
        let mut successors = vec![place];
        if is_gone {
            let others = self.places.keys().map(String::as_str);
            successors.extend(others.filter(|other| {
                path::file_name(other) == path::file_name(place) && is_current(other)
            }));
        }
        let reaches = |candidate: &&Candidate| {
            successors
                .iter()
                .any(|now| path::strip(now, &candidate.scope).is_some())
                || self.moves.contains(&(&candidate.scope, place.to_owned()))
        };
        let reaching = Vec::from_iter(self.candidates.iter().copied().filter(reaches));
        let plugins = BTreeSet::from_iter(
            reaching
                .iter()
                .filter_map(|candidate| candidate.resolved.origin.plugin.as_ref()),
        );
        let offers = |candidate: &Candidate| {
            let contents = self
                .sources
                .contents(&candidate.resolved)
                .unwrap_or_default();
            let root = &candidate.resolved.origin.root;
            contents
                .offers
                .iter()
                .any(|offer| successors.contains(&&*path::join(root, &offer.path)))
        };
        let ranked = reaching.into_iter().rev().map(|candidate| {
            let is_plugin = candidate.resolved.origin.plugin.is_some();
            let preference = Preference {
                is_named: candidate.reason == SearchReason::Named,
                is_held_by_plugin: is_plugin
                    && ((is_gone && plugins.len() == 1) || offers(candidate)),
                is_direct: !is_plugin,
                is_current: !is_gone,
                is_outside_dot_folders: !place.split('/').any(|part| part.starts_with('.')),
                is_in_skills_folder: place.starts_with("skills/"),
                depth: Reverse(place.matches('/').count()),
            };
            (candidate, preference)
        });
        ranked.max_by_key(|(_, preference)| *preference)
    }
}
