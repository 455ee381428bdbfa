//! The versions that a folder or file has had upstream.
//!
//! [`list`] finds them from tree ids, and [`read`] gets their files:
//!
//! ```text
//! let versions = versions::list(&sources, &sources.require(source, reference)?.origin, path)?;
//! let found = versions::read(&sources, &entry, &versions).find(|(_, tree)| tree.as_ref().is_ok_and(is_it));
//! let pin = found.map(|(version, _)| version.pin());
//! ```

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::base::path;
use crate::content::tree::{SKILL_FILE, Tree};
use crate::model::manifest::Entry;
use crate::plan::Pin;
use crate::source::git::{Commit, ObjectId, Repository};
use crate::source::{Origin, Selection, Sources};
use crate::{Error, Result};

/// How alike a folder that vanished and one that appeared in the same commit must be to be one.
const RENAMED_AT: f64 = 0.5;

#[derive(Clone, Debug, PartialEq)]
pub struct Version {
    /// At the last commit that had this version.
    pub origin: Origin,
    /// From the origin's root, as it was at that commit.
    pub path: String,
    /// Git's id of the folder or file. A plain folder has none, and no time.
    pub id: Option<ObjectId>,
    /// When it first appeared, in seconds since 1970.
    pub time: Option<i64>,
    /// Orders the versions of one history, the oldest least, whatever the clocks said.
    pub(super) generation: usize,
}

impl Version {
    /// What `now` had at `place`, a path from the top of its repository, between two positions in `history`.
    pub(super) fn at(
        now: &Origin,
        history: &[Commit],
        (last, first): (usize, usize),
        place: &str,
        id: ObjectId,
    ) -> Self {
        let origin = Origin {
            revision: crate::source::Revision::Commit(history[last].id.clone()),
            root: String::new(),
            ..now.clone()
        };
        let (time, generation) = (Some(history[first].time), history.len() - first);
        Self {
            origin,
            path: place.to_owned(),
            id: Some(id),
            time,
            generation,
        }
        .through(now)
    }

    pub(super) fn unversioned(now: &Origin, path: &str) -> Self {
        Self {
            origin: now.clone(),
            path: path.to_owned(),
            id: None,
            time: None,
            generation: usize::MAX,
        }
    }

    /// The same version, as reached through another source in its repository.
    pub(super) fn through(&self, source: &Origin) -> Self {
        let place = self.place();
        // A plugin's own folder may have been elsewhere then.
        let (root, path) =
            path::strip(&place, &source.root).map_or(("", &*place), |path| (&*source.root, path));
        let origin = Origin {
            revision: self.origin.revision.clone(),
            root: root.to_owned(),
            ..source.clone()
        };
        Self {
            origin,
            path: path.to_owned(),
            ..self.clone()
        }
    }

    /// What upstream called it.
    pub(super) fn name(&self) -> String {
        if self.path.is_empty() {
            self.origin.name()
        } else {
            path::file_name(&self.path).to_owned()
        }
    }

    pub fn pin(&self) -> Pin {
        Pin {
            origin: self.origin.clone(),
            path: self.path.clone(),
            sha256: None,
        }
    }

    /// Its path from the top of the repository.
    pub fn place(&self) -> String {
        path::join(&self.origin.root, &self.path)
    }
}

/// Every distinct version of `path` in the history of `now`, newest first, back through moves and
/// renames. `path` is from the origin's root, and need not exist any more. Empty if it never did.
pub fn list(sources: &Sources, now: &Origin, path: &str) -> Result<Vec<Version>> {
    let mut versions = Vec::new();
    if now.commit().is_none()
        && !sources
            .snapshot(now)?
            .follow(&path::join(&now.root, path), "")?
            .1
            .is_empty()
    {
        versions.push(Version::unversioned(now, path));
    }
    let Some(tip) = &tip(sources, now) else {
        return Ok(versions);
    };
    let repository = sources.repository(&now.repository)?;
    // Skills share one walk. A repository too large for that can still be asked about one path.
    let survey = repository.folders_holding(tip, SKILL_FILE).ok();
    let commits = match &survey {
        Some(survey) => Cow::Borrowed(&survey.history),
        None => Cow::Owned(repository.history(tip)?),
    };
    let mut start = path::join(&now.root, path);
    // A plugin may hold only a symlink to its skill, and the link's own id says nothing.
    let target = sources
        .snapshot(now)?
        .follow(&start, "")
        .ok()
        .map(|(real, _)| real)
        .filter(|real| *real != start);
    let link = target.map(|real| std::mem::replace(&mut start, real));

    // For each id: the ranks of the last and the first commit that have it, and its place in the last.
    let mut spans: HashMap<ObjectId, (usize, usize, String)> = HashMap::new();
    let (mut pending, mut seen) = (vec![(start.clone(), 0)], BTreeSet::from([start.clone()]));
    while let Some((place, from)) = pending.pop() {
        let skills = survey
            .iter()
            .flat_map(|survey| &survey.folders)
            .filter(|skill| skill.path == place);
        let mut found: Vec<_> = skills
            .map(|skill| (skill.id.clone(), skill.last, skill.first))
            .collect();
        if found.is_empty() {
            found = runs(&repository, &commits, &place)?;
        }
        for (id, last, first) in found.into_iter().filter(|(_, _, first)| *first >= from) {
            let span = spans
                .entry(id)
                .or_insert_with(|| (last, first, place.clone()));
            span.1 = span.1.max(first);
            if last < span.0 {
                (span.0, span.2) = (last, place.clone());
            }
            let commit = &commits[first];
            if !commit
                .parents
                .iter()
                .any(|parent| matches!(repository.id_at(parent, &place), Ok(Some(_))))
            {
                let earlier = earlier_places(sources, &repository, now, commit, &place)?;
                pending.extend(
                    earlier
                        .into_iter()
                        .filter(|old| seen.insert(old.clone()))
                        .map(|old| (old, first + 1)),
                );
            }
        }
    }
    // An old version lingers on side branches, so its first appearance gives its age.
    let mut spans = Vec::from_iter(spans);
    spans.sort_by_key(|(id, (last, first, _))| (*last != 0, *first, Reverse(id.clone())));
    for (id, (last, first, place)) in spans {
        let commit = &commits[last].id;
        let link = link
            .as_ref()
            .filter(|link| place == start && matches!(repository.id_at(commit, link), Ok(Some(_))));
        versions.push(Version::at(
            now,
            &commits,
            (last, first),
            link.unwrap_or(&place),
            id,
        ));
    }
    Ok(versions)
}

/// Each id that `place` has had, with the ranks of the last and the first commit that have it.
fn runs(
    repository: &Repository,
    commits: &[Commit],
    place: &str,
) -> Result<Vec<(ObjectId, usize, usize)>> {
    let mut runs = BTreeMap::new();
    for (rank, commit) in commits.iter().enumerate() {
        if let Some(id) = repository.id_at(&commit.id, place)? {
            runs.entry(id).or_insert((rank, rank)).1 = rank;
        }
    }
    Ok(runs
        .into_iter()
        .map(|(id, (last, first))| (id, last, first))
        .collect())
}

/// The commit whose history a source has. A plain folder has one only if it is the top of a clone:
/// a repository further up, such as the user's dotfiles, is not its origin.
pub(super) fn tip(sources: &Sources, now: &Origin) -> Option<ObjectId> {
    now.commit().cloned().or_else(|| {
        sources
            .local_path(&now.repository)
            .filter(|folder| folder.join(".git").exists())?;
        sources.repository(&now.repository).ok()?.resolve(None).ok()
    })
}

/// The files of each version as `entry` selects them, before rules. One request fetches them all;
/// each tree is then read as the iterator reaches it, and a version that cannot be vendored fails alone.
pub fn read<'a>(
    sources: &'a Sources,
    entry: Option<&'a Entry>,
    versions: &'a [Version],
) -> impl Iterator<Item = (&'a Version, Result<Tree>)> {
    let wanted = versions
        .iter()
        .map(|version| (version.origin.clone(), selection(entry, &version.path)));
    sources.prefetch(&Vec::from_iter(wanted));
    versions.iter().map(move |version| {
        (
            version,
            tree(sources, entry, &version.origin, &version.path),
        )
    })
}

pub(super) fn tree(
    sources: &Sources,
    entry: Option<&Entry>,
    origin: &Origin,
    path: &str,
) -> Result<Tree> {
    let upstream = sources.read(origin, &selection(entry, path))?;
    upstream
        .map(|upstream| upstream.tree)
        .ok_or_else(|| Error::failed(format!("its source has nothing at `{path}`")))
}

/// Where `place`, which is new in `commit`, was moved from.
fn earlier_places(
    sources: &Sources,
    repository: &Repository,
    now: &Origin,
    commit: &Commit,
    place: &str,
) -> Result<Vec<String>> {
    // The parent is absent where the remote is itself a shallow clone.
    let Some((parent, Ok(before))) = commit
        .parents
        .first()
        .map(|parent| (parent, repository.list(parent, "")))
    else {
        return Ok(Vec::new());
    };
    let inside = repository.list(&commit.id, place)?;
    let is_file = inside.first().is_some_and(|first| first.path == place);
    let is_skill = inside
        .iter()
        .any(|file| path::strip(&file.path, place) == Some(SKILL_FILE));
    let files = before.iter().map(|file| file.path.as_str());
    let alike: BTreeSet<&str> = match (is_file, is_skill) {
        (true, _) => files.collect(),
        (_, true) => files
            .filter(|file| path::file_name(file) == SKILL_FILE)
            .map(path::parent)
            .collect(),
        _ => files.flat_map(path::ancestors).collect(),
    };
    let id = repository.id_at(&commit.id, place)?;
    let (mut same, mut namesakes, mut others) = (Vec::new(), Vec::new(), Vec::new());
    for old in alike {
        let mark = if is_skill {
            path::join(old, SKILL_FILE)
        } else {
            old.to_owned()
        };
        if repository.id_at(&commit.id, &mark)?.is_some() {
            continue;
        } else if repository.id_at(parent, old)? == id {
            same.push(old.to_owned());
        } else if path::file_name(old) == path::file_name(place) {
            namesakes.push(old.to_owned());
        } else if is_skill || path::parent(old) == path::parent(place) {
            others.push(old.to_owned());
        }
    }
    if let Some(moved) = [same, namesakes]
        .into_iter()
        .find(|found| !found.is_empty() || others.is_empty())
    {
        return Ok(moved);
    }
    // Only a rename that comes with an edit needs any content.
    let at = |commit: &ObjectId| Origin {
        revision: crate::source::Revision::Commit(commit.clone()),
        root: String::new(),
        ..now.clone()
    };
    let (old, new) = (at(parent), at(&commit.id));
    let wanted = others
        .iter()
        .map(|other| (&old, other.as_str()))
        .chain([(&new, place)]);
    sources.prefetch(&Vec::from_iter(
        wanted.map(|(origin, path)| (origin.clone(), selection(None, path))),
    ));
    let Ok(after) = tree(sources, None, &new, place) else {
        return Ok(Vec::new());
    };
    others.retain(|other| {
        tree(sources, None, &old, other)
            .is_ok_and(|was| crate::content::similarity::likeness(&was, &after) >= RENAMED_AT)
    });
    Ok(others)
}

/// What `entry` takes at `path`; with no entry, everything there.
pub fn selection(entry: Option<&Entry>, path: &str) -> Selection {
    match entry {
        Some(entry) => Selection::of(entry, path),
        None => Selection {
            path: path.to_owned(),
            ..Selection::default()
        },
    }
}
