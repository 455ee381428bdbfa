//! Looks for an entry that is no longer at its path.
//!
//! Two versions of a source are compared once, whatever the number of entries that moved.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crate::Result;
use crate::base::error::ErrorKind;
use crate::base::parallel::Memo;
use crate::base::path;
use crate::content::frontmatter::Document;
use crate::content::similarity::{self, Fingerprint, Index};
use crate::content::tree::{File, SKILL_FILE, Tree};
use crate::harness::workspace::Workspace;
use crate::source::{Component, Origin, Revision, Selection, Sources, is_fixture};

const FOLLOW_AT: f64 = 0.6;
/// Enough if the new name is the old one with a word more or less.
const FOLLOW_RELATED_NAME_AT: f64 = 0.25;
const USUAL_FOLDERS: [&str; 5] = ["skills", "agents", "commands", "plugins", ".claude"];
const MENTION_AT: f64 = 0.2;
const MENTIONS: usize = 5;

pub enum Successor {
    At(String),
    /// With the paths that it might have become, likeliest first.
    None(Vec<String>),
}

/// Something that a source had at `origin`, and has no longer.
pub struct Missing<'a> {
    pub origin: &'a Origin,
    pub path: &'a str,
    pub is_file: bool,
    /// `None` if that version cannot be had.
    pub tree: Option<&'a Tree>,
    pub may_become_skill: bool,
}

/// What can stand in for what.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Shape {
    Skill,
    File {
        extension: String,
        kind: Option<Component>,
    },
    Folder {
        name: String,
    },
}

pub struct Moves<'a> {
    workspace: &'a Workspace,
    sources: &'a Sources<'a>,
    comparisons: Memo<(Origin, Origin, Shape), Result<Arc<MoveIndex>>>,
    summaries: Memo<(Origin, String), Result<Option<Arc<Summary>>>>,
}

/// The places of one shape that came and went between two versions of a source.
struct MoveIndex {
    arrivals: PlaceIndex,
    departures: PlaceIndex,
    /// The skills of the later version.
    skills: BTreeSet<String>,
}

struct PlaceIndex {
    places: Vec<Arc<Summary>>,
    by_name: HashMap<Vec<String>, Vec<usize>>,
    index: Index,
}

/// What the search needs to know of a place.
struct Summary {
    path: String,
    /// In words. A command in a subfolder has a second name, which starts with the folder's.
    names: Vec<Vec<String>>,
    fingerprint: Fingerprint,
    has_frontmatter: bool,
    has_name_field: bool,
}

struct Resemblance<'a> {
    place: &'a Summary,
    likeness: f64,
}

impl<'a> Moves<'a> {
    pub fn new(workspace: &'a Workspace, sources: &'a Sources<'a>) -> Self {
        Self {
            workspace,
            sources,
            comparisons: Memo::default(),
            summaries: Memo::default(),
        }
    }

    pub fn find(&self, missing: &Missing, now: &Origin) -> Result<Successor> {
        let name = path::file_name(missing.path);
        let shape = if missing.is_file {
            Shape::File {
                extension: extension(name).to_owned(),
                kind: Component::of_file(missing.path),
            }
        } else if missing.tree.is_none_or(|tree| tree.contains(SKILL_FILE)) {
            Shape::Skill
        } else {
            Shape::Folder {
                name: name.to_owned(),
            }
        };
        let mut comparisons = vec![self.compare(missing.origin, now, shape)?];
        if missing.may_become_skill {
            comparisons.push(self.compare(missing.origin, now, Shape::Skill)?);
        }
        let own = Summary::new(
            missing.path,
            missing.is_file,
            missing.tree.unwrap_or(&Tree::default()),
        );
        let search = SuccessorSearch {
            own: &own,
            is_file: missing.is_file,
            comparisons: &comparisons,
        };
        Ok(search.successor())
    }

    fn compare(&self, old: &Origin, now: &Origin, shape: Shape) -> Result<Arc<MoveIndex>> {
        let key = (old.clone(), now.clone(), shape.clone());
        self.comparisons.get(key, || {
            let files = self.sources.files(now)?;
            let later = places(&files, &shape);
            let old_files = match old.revision {
                Revision::Folder => None,
                _ => self.sources.files(old).ok(),
            };
            // A place that was already there is some other skill, however alike.
            let earlier = match &old_files {
                Some(files) => places(files, &shape),
                None => self.locked_places(old, &shape),
            };
            let select = |origin: &Origin, place: &String| {
                let selection = Selection {
                    path: place.clone(),
                    ..Selection::default()
                };
                (origin.clone(), selection)
            };
            let mut departed: BTreeSet<&String> = earlier.difference(&later).collect();
            let mut arrived: BTreeSet<&String> = later.difference(&earlier).collect();
            if let Shape::File {
                kind: kind @ Some(_),
                ..
            } = shape
            {
                departed.retain(|file| Component::of_file(file) == kind);
                let names: BTreeSet<&str> = departed.iter().map(|it| path::file_name(it)).collect();
                arrived.retain(|file| match Component::of_file(file) {
                    // A plugin may declare any folder for its agents and commands.
                    None => names.contains(path::file_name(file)),
                    other => other == kind,
                });
            }
            let arrived: Vec<_> = arrived.iter().map(|place| select(now, place)).collect();
            let departures = if old_files.is_some() {
                let departed: Vec<_> = departed.iter().map(|place| select(old, place)).collect();
                self.sources.prefetch(&[&arrived[..], &departed].concat());
                self.read_all(&departed, &shape)?
            } else {
                self.sources.prefetch(&arrived);
                self.stored(old, &departed)
            };
            Ok(Arc::new(MoveIndex {
                arrivals: PlaceIndex::new(self.read_all(&arrived, &shape)?),
                departures: PlaceIndex::new(departures),
                skills: places(&files, &Shape::Skill),
            }))
        })
    }

    /// Where the earlier version cannot be listed, the lock tells what it had.
    fn locked_places(&self, old: &Origin, shape: &Shape) -> BTreeSet<String> {
        let locked = self.workspace.lock.skills.values();
        locked
            .filter(|locked| locked.origin == *old)
            .filter(|locked| locked.is_file == matches!(shape, Shape::File { .. }))
            .map(|locked| locked.selection.path.clone())
            .collect()
    }

    fn stored(&self, old: &Origin, places: &BTreeSet<&String>) -> Vec<Arc<Summary>> {
        let locked = self.workspace.lock.skills.values();
        locked
            .filter(|locked| locked.origin == *old && places.contains(&locked.selection.path))
            .map(|locked| {
                let tree = self.workspace.store.get(locked.upstream);
                let place = &locked.selection.path;
                Arc::new(Summary::new(
                    place,
                    locked.is_file,
                    &tree.unwrap_or_default(),
                ))
            })
            .collect()
    }

    fn read_all(&self, wanted: &[(Origin, Selection)], shape: &Shape) -> Result<Vec<Arc<Summary>>> {
        let mut summaries = Vec::new();
        for (origin, selection) in wanted {
            let key = (origin.clone(), selection.path.clone());
            let read = || self.read(origin, &selection.path, shape);
            summaries.extend(self.summaries.get(key, read)?);
        }
        Ok(summaries)
    }

    /// `None` for a place that cannot be vendored.
    fn read(&self, origin: &Origin, place: &str, shape: &Shape) -> Result<Option<Arc<Summary>>> {
        let selection = Selection {
            path: match shape {
                Shape::Skill => path::join(place, SKILL_FILE),
                _ => place.to_owned(),
            },
            ..Selection::default()
        };
        let is_file = matches!(shape, Shape::File { .. });
        match self.sources.read(origin, &selection) {
            Ok(Some(upstream)) => Ok(Some(Arc::new(Summary::new(place, is_file, &upstream.tree)))),
            Err(error) if error.kind == ErrorKind::Unreachable => Err(error),
            _ => Ok(None),
        }
    }
}

fn places(files: &[String], shape: &Shape) -> BTreeSet<String> {
    let files = files.iter().map(String::as_str);
    let places: BTreeSet<&str> = match shape {
        Shape::Skill => files
            .filter(|file| path::file_name(file) == SKILL_FILE)
            .map(path::parent)
            .collect(),
        Shape::File {
            extension: wanted, ..
        } => files
            .filter(|file| extension(file) == wanted && path::file_name(file) != SKILL_FILE)
            .collect(),
        Shape::Folder { name } => files
            .flat_map(path::ancestors)
            .filter(|folder| path::file_name(folder) == name)
            .collect(),
    };
    places.into_iter().map(str::to_owned).collect()
}

fn extension(file: &str) -> &str {
    let split = path::file_name(file).rsplit_once('.');
    split.map_or("", |(_, extension)| extension)
}

fn words(name: &str) -> Vec<String> {
    let words = similarity::words(name).flat_map(|word| word.split('_'));
    words.map(str::to_lowercase).collect()
}

impl Summary {
    /// A skill is judged by its main file, since unrelated skills share licences and scripts.
    fn new(place: &str, is_file: bool, tree: &Tree) -> Self {
        let files = || tree.iter().map(|(_, file)| file);
        let main = if is_file {
            files().next()
        } else {
            tree.get(SKILL_FILE)
        };
        let document = main.and_then(File::text).and_then(Document::parse);
        let name = path::file_name(place).trim_start_matches('.');
        let stem = match name.split_once('.') {
            Some((stem, _)) if is_file => stem,
            _ => name,
        };
        let mut names = vec![words(stem)];
        if is_file && let Some((_, folder)) = path::parent(place).split_once("commands/") {
            names.push([words(folder), words(stem)].concat());
        }
        Self {
            path: place.to_owned(),
            names,
            fingerprint: match main {
                Some(file) => Fingerprint::of([file]),
                None => Fingerprint::of(files()),
            },
            has_frontmatter: document.is_some(),
            has_name_field: document.is_some_and(|document| document.field("name").is_some()),
        }
    }

    fn is_namesake_of(&self, other: &Self) -> bool {
        self.names.iter().any(|name| other.names.contains(name))
    }

    /// How many words one name has beyond the other, if it holds the other whole.
    fn name_distance(&self, other: &Self) -> Option<usize> {
        let mut names = [&self.names[0], &other.names[0]];
        names.sort_by_key(|name| name.len());
        let [short, long] = names;
        let is_held = !short.is_empty() && long.windows(short.len()).any(|part| part == *short);
        is_held.then(|| long.len() - short.len())
    }
}

impl PlaceIndex {
    fn new(places: Vec<Arc<Summary>>) -> Self {
        let mut by_name: HashMap<_, Vec<usize>> = HashMap::new();
        for (number, place) in places.iter().enumerate() {
            for name in &place.names {
                by_name.entry(name.clone()).or_default().push(number);
            }
        }
        Self {
            index: Index::new(places.iter().map(|place| &place.fingerprint)),
            by_name,
            places,
        }
    }

    /// The places that have the model's name, or much of its text.
    fn matches(&self, model: &Summary) -> Vec<Resemblance<'_>> {
        let mut numbers = self.index.nearest(&model.fingerprint);
        numbers.extend(
            model
                .names
                .iter()
                .filter_map(|name| self.by_name.get(name))
                .flatten(),
        );
        let places = numbers.into_iter().map(|number| &*self.places[number]);
        places
            .map(|place| Resemblance {
                place,
                likeness: place.fingerprint.likeness(&model.fingerprint),
            })
            .collect()
    }
}

struct SuccessorSearch<'a> {
    own: &'a Summary,
    is_file: bool,
    /// For the entry's own shape first.
    comparisons: &'a [Arc<MoveIndex>],
}

impl SuccessorSearch<'_> {
    fn successor(&self) -> Successor {
        let mut candidates = Vec::new();
        for comparison in self.comparisons {
            let mut found = comparison.arrivals.matches(self.own);
            found.retain(|candidate| self.can_stand_in(candidate.place, comparison));
            let namesakes: Vec<&Resemblance> =
                found.iter().filter(|it| self.is_namesake(it)).collect();
            if let [only] = namesakes[..]
                && (only.likeness >= FOLLOW_RELATED_NAME_AT || self.is_in_usual_place(only.place))
                && !self
                    .rivals(only)
                    .iter()
                    .any(|rival| rival.place.is_namesake_of(only.place))
            {
                return Successor::At(only.place.path.clone());
            }
            candidates.extend(found);
        }
        candidates.retain(|it| it.likeness >= MENTION_AT || self.is_namesake(it));
        candidates.sort_by(|a, b| b.likeness.total_cmp(&a.likeness));
        let chosen = most_alike(&candidates).or_else(|| self.nearest_in_name(&candidates));
        match chosen {
            Some(chosen) if self.has_best_claim(chosen) => Successor::At(chosen.place.path.clone()),
            _ => {
                let likeliest = candidates.iter().take(MENTIONS);
                Successor::None(likeliest.map(|it| it.place.path.clone()).collect())
            }
        }
    }

    fn is_namesake(&self, other: &Resemblance) -> bool {
        other.place.is_namesake_of(self.own)
    }

    /// Elsewhere, such as among examples or translations, a name alone proves nothing.
    fn is_in_usual_place(&self, place: &Summary) -> bool {
        let top = |place: &str| path::ancestors(place).next().map(str::to_owned);
        let new_top = top(&place.path);
        new_top == top(&self.own.path) || new_top.is_none_or(|it| USUAL_FOLDERS.contains(&&*it))
    }

    /// Test data, a part of some skill, and text that would not load do not replace what was none of these.
    fn can_stand_in(&self, place: &Summary, comparison: &MoveIndex) -> bool {
        let own = self.own;
        let is_in_skill =
            |place: &str| path::ancestors(place).any(|folder| comparison.skills.contains(folder));
        let is_below_skills = |place: &str| place.split('/').any(|part| part == "skills");
        let was_in_skill = is_in_skill(&own.path) || (self.is_file && is_below_skills(&own.path));
        if (is_fixture(&place.path) && !is_fixture(&own.path))
            || (is_in_skill(&place.path) && !was_in_skill)
            || (own.has_frontmatter && !place.has_frontmatter)
        {
            return false;
        }
        let needs_name = self.is_file && Component::of_file(&own.path) == Some(Component::Agent);
        !(needs_name && own.has_name_field) || place.has_name_field
    }

    fn nearest_in_name<'m>(
        &self,
        candidates: &'m [Resemblance<'m>],
    ) -> Option<&'m Resemblance<'m>> {
        let least = match candidates.first()?.likeness {
            best if best >= FOLLOW_AT => FOLLOW_AT,
            _ => FOLLOW_RELATED_NAME_AT,
        };
        let alike = candidates.iter().filter(|it| it.likeness >= least);
        let mut related: Vec<(usize, &Resemblance)> = alike
            .filter_map(|it| Some((self.own.name_distance(it.place)?, it)))
            .collect();
        related.sort_by_key(|(distance, _)| *distance);
        match related[..] {
            [(first, _), (second, _), ..] if first == second => None,
            _ => Some(related.first()?.1),
        }
    }

    /// The other things that left the source and resemble the candidate.
    fn rivals(&self, candidate: &Resemblance) -> Vec<Resemblance<'_>> {
        let comparisons = self.comparisons.iter();
        let mut rivals: Vec<Resemblance> = comparisons
            .flat_map(|comparison| comparison.departures.matches(candidate.place))
            .collect();
        rivals.retain(|rival| rival.place.path != self.own.path);
        rivals
    }

    /// Skills written from one template are all alike, so the candidate must be no other's successor.
    fn has_best_claim(&self, candidate: &Resemblance) -> bool {
        self.rivals(candidate).iter().all(|rival| {
            let has_its_name = rival.place.is_namesake_of(candidate.place);
            rival.likeness < candidate.likeness && (self.is_namesake(candidate) || !has_its_name)
        })
    }
}

/// The first candidate, if it is alike enough and no other comes close.
fn most_alike<'m>(ranked: &'m [Resemblance<'m>]) -> Option<&'m Resemblance<'m>> {
    let (best, others) = ranked.split_first()?;
    let is_close = |other: &Resemblance| {
        other.likeness >= FOLLOW_AT && 1.0 - other.likeness <= 2.0 * (1.0 - best.likeness)
    };
    let is_clear = best.likeness >= FOLLOW_AT && !others.iter().any(is_close);
    is_clear.then_some(best)
}
