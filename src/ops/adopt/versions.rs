//! The one version finder: [`list`] gives the versions that a folder or file has had upstream, from
//! tree ids alone, and [`find`] reads them until one passes a test.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::base::error::ErrorKind;
use crate::base::path;
use crate::content::similarity;
use crate::content::tree::{SKILL_FILE, Tree};
use crate::model::manifest::Entry;
use crate::model::origin::Pin;
use crate::source::git::{Commit, Marked, ObjectId, Repository};
use crate::source::{Origin, Revision, Selection, Sources};
use crate::{Error, Result};

/// How alike a folder that vanished and one that appeared in the same commit must be to be one.
const RENAMED_AT: f64 = 0.5;

/// The folders of agents, commands and rules, in a harness as in a source.
pub(super) const DOCUMENT_FOLDERS: &[&str] = &["agents", "commands", "rules"];

/// The name of the agent, command or rule at `file`, as `add` gives it: `commands/kit/go.md` is `kit-go`.
pub(super) fn document_name(file: &str) -> Option<String> {
    let stem = file.strip_suffix(".md")?;
    let mut parts = stem.split('/');
    parts.find(|folder| DOCUMENT_FOLDERS.contains(folder))?;
    let name = Vec::from_iter(parts).join("-");
    let is_other = name.is_empty() || ["README.md", SKILL_FILE].contains(&path::file_name(file));
    (!is_other).then_some(name)
}

#[derive(Clone, Debug, PartialEq)]
pub struct UpstreamVersion {
    /// At the last commit that had this version.
    pub origin: Origin,
    /// From the origin's root, as it was at that commit.
    pub path: String,
    /// Git's id of the folder or file. A plain folder has none, and no time.
    pub id: Option<ObjectId>,
    /// When the version first appeared, in seconds since 1970.
    pub time: Option<i64>,
    /// Orders the versions of one history, the oldest least, whatever the clocks said.
    pub(super) generation: usize,
}

impl UpstreamVersion {
    pub(super) fn at(now: &Origin, history: &[Commit], found: &Marked) -> Self {
        let version = Self {
            origin: top_at(now, &history[found.last].id),
            path: found.path.clone(),
            id: Some(found.id.clone()),
            time: Some(history[found.first].time),
            generation: history.len() - found.first,
        };
        version.through(now)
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
        let mut origin = source.at(self.origin.revision.clone());
        let place = self.place();
        // A plugin's own folder may have been elsewhere then.
        if path::strip(&place, &origin.root).is_none() {
            origin.root.clear();
        }
        let path = path::strip(&place, &origin.root)
            .unwrap_or(&place)
            .to_owned();
        Self {
            origin,
            path,
            id: self.id.clone(),
            ..*self
        }
    }

    /// The name of the version's folder or file upstream.
    pub fn name(&self) -> String {
        match path::file_name(&self.path) {
            "" => self.origin.name(),
            name => document_name(&self.place()).unwrap_or(name.to_owned()),
        }
    }

    pub fn pin(&self) -> Pin {
        Pin {
            origin: self.origin.clone(),
            path: self.path.clone(),
            sha256: None,
        }
    }

    /// The path from the top of the repository.
    pub fn place(&self) -> String {
        path::join(&self.origin.root, &self.path)
    }

    /// The files that `entry` selects, before rules. With no entry, all of them.
    pub fn read(&self, sources: &Sources, entry: Option<&Entry>) -> Result<Tree> {
        match sources.read(&self.origin, &self.selection(entry))? {
            Some(upstream) => Ok(upstream.tree),
            None => Err(Error::failed(format!(
                "its source has nothing at `{}`",
                self.path
            ))),
        }
    }

    fn selection(&self, entry: Option<&Entry>) -> Selection {
        match entry {
            Some(entry) => Selection::of(entry, &self.path),
            None => Selection {
                path: self.path.clone(),
                ..Selection::default()
            },
        }
    }
}

/// Fetches the files of these versions, in one request for each repository.
pub fn prefetch<'a>(
    sources: &Sources,
    versions: impl IntoIterator<Item = (Option<&'a Entry>, &'a UpstreamVersion)>,
) {
    let selections = versions
        .into_iter()
        .map(|(entry, version)| (version.origin.clone(), version.selection(entry)));
    sources.prefetch(&Vec::from_iter(selections));
}

/// The first version that passes `test`, with its files. A version that cannot be vendored is passed
/// over unless all are like that. One that cannot be reached is an error, since it may be the one.
pub fn find(
    sources: &Sources,
    entry: Option<&Entry>,
    versions: &[UpstreamVersion],
    test: impl Fn(&UpstreamVersion, &Tree) -> bool,
) -> Result<Option<(UpstreamVersion, Tree)>> {
    prefetch(sources, versions.iter().map(|version| (entry, version)));
    let mut errors = Vec::new();
    for version in versions {
        match version.read(sources, entry) {
            Ok(tree) if test(version, &tree) => return Ok(Some((version.clone(), tree))),
            Ok(_) => {}
            Err(error) if error.kind == ErrorKind::Unreachable => return Err(error),
            Err(error) => errors.push(error),
        }
    }
    match errors.first() {
        Some(error) if errors.len() == versions.len() => Err(error.clone()),
        _ => Ok(None),
    }
}

/// Every distinct version of `path` in the history of `now`, newest first, back through moves and
/// renames. `path` is from the origin's root, and need not exist any more. Empty if it never did.
pub fn list(sources: &Sources, now: &Origin, path: &str) -> Result<Vec<UpstreamVersion>> {
    let mut versions = Vec::new();
    let asked = path::join(&now.root, path);
    let followed = sources.snapshot(now)?.follow(&asked, "");
    if now.commit().is_none() && !followed.clone()?.1.is_empty() {
        versions.push(UpstreamVersion::unversioned(now, path));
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
    let exists =
        |commit: &ObjectId, place: &str| matches!(repository.id_at(commit, place), Ok(Some(_)));
    // A plugin may hold only a symlink to its skill, and the link's own id says nothing.
    let real = followed.map_or(asked.clone(), |(real, _)| real);

    let mut by_id: HashMap<ObjectId, Marked> = HashMap::new();
    let mut seen = BTreeSet::from([real.clone()]);
    let mut pending = vec![(real.clone(), 0)];
    while let Some((place, from)) = pending.pop() {
        let skills = survey.iter().flat_map(|survey| &survey.found);
        let mut found = Vec::from_iter(skills.filter(|skill| skill.path == place).cloned());
        if found.is_empty() {
            found = versions_at(&repository, &commits, &place)?;
        }
        for version in found.into_iter().filter(|version| version.first >= from) {
            let commit = &commits[version.first];
            if !commit.parents.iter().any(|parent| exists(parent, &place)) {
                for old in earlier_places(sources, &repository, now, commit, &place)? {
                    if seen.insert(old.clone()) {
                        pending.push((old, version.first + 1));
                    }
                }
            }
            let known = by_id.entry(version.id.clone()).or_insert(version.clone());
            known.first = known.first.max(version.first);
            if version.last < known.last {
                known.last = version.last;
                known.path = version.path;
            }
        }
    }
    // An old version lingers on side branches, so its first appearance gives its age.
    let mut found = Vec::from_iter(by_id.into_values());
    found.sort_by_key(|version| {
        (
            version.last != 0,
            version.first,
            Reverse(version.id.clone()),
        )
    });
    for mut version in found {
        if version.path == real && exists(&commits[version.last].id, &asked) {
            version.path.clone_from(&asked);
        }
        versions.push(UpstreamVersion::at(now, &commits, &version));
    }
    Ok(versions)
}

/// Asks every commit, for a place that is no skill.
fn versions_at(repository: &Repository, commits: &[Commit], place: &str) -> Result<Vec<Marked>> {
    let mut by_id = BTreeMap::new();
    for (position, commit) in commits.iter().enumerate() {
        if let Some(id) = repository.id_at(&commit.id, place)? {
            let version = by_id.entry(id.clone()).or_insert_with(|| Marked {
                path: place.to_owned(),
                marker: id.clone(),
                id,
                last: position,
                first: position,
            });
            version.first = position;
        }
    }
    Ok(by_id.into_values().collect())
}

/// The commit that `reference` names, if that is a tag or a commit. A branch has moved since any copy was made.
pub(super) fn fixed_commit(
    sources: &Sources,
    repository: &str,
    reference: &str,
) -> Option<ObjectId> {
    let repository = sources.repository(repository).ok()?;
    let tag = format!("refs/tags/{}", reference.trim_start_matches("refs/tags/"));
    let is_id = reference.len() >= 7 && reference.bytes().all(|byte| byte.is_ascii_hexdigit());
    repository
        .resolve(Some(if is_id { reference } else { &tag }))
        .ok()
}

/// The commit whose history a source has. A plain folder has one only if it is the top of a clone:
/// a repository further up, such as the user's dotfiles, is not the folder's origin.
pub(super) fn tip(sources: &Sources, now: &Origin) -> Option<ObjectId> {
    if now.commit().is_some() || !sources.local_path(&now.repository)?.join(".git").exists() {
        return now.commit().cloned();
    }
    sources.repository(&now.repository).ok()?.resolve(None).ok()
}

fn top_at(now: &Origin, commit: &ObjectId) -> Origin {
    Origin {
        root: String::new(),
        ..now.at(Revision::Commit(commit.clone()))
    }
}

/// Where `place`, which is new in `commit`, was moved from.
fn earlier_places(
    sources: &Sources,
    repository: &Repository,
    now: &Origin,
    commit: &Commit,
    place: &str,
) -> Result<Vec<String>> {
    let Some(parent) = commit.parents.first() else {
        return Ok(Vec::new());
    };
    // The parent is absent where the remote is itself a shallow clone.
    let before = repository.list(parent, "").unwrap_or_default();
    let inside = repository.list(&commit.id, place)?;
    let is_file = inside.first().is_some_and(|first| first.path == place);
    let is_skill = inside
        .iter()
        .any(|file| path::strip(&file.path, place) == Some(SKILL_FILE));
    let files = before.iter().map(|file| file.path.as_str());
    let of_its_kind: BTreeSet<&str> = match (is_file, is_skill) {
        (true, _) => files.collect(),
        (_, true) => files
            .filter(|file| path::file_name(file) == SKILL_FILE)
            .map(path::parent)
            .collect(),
        _ => files.flat_map(path::ancestors).collect(),
    };
    let id = repository.id_at(&commit.id, place)?;
    let [mut same, mut namesakes, mut others] = <[Vec<String>; 3]>::default();
    for old in of_its_kind {
        let marker = if is_skill {
            path::join(old, SKILL_FILE)
        } else {
            old.to_owned()
        };
        if repository.id_at(&commit.id, &marker)?.is_some() {
            continue;
        } else if repository.id_at(parent, old)? == id {
            same.push(old.to_owned());
        } else if path::file_name(old) == path::file_name(place) {
            namesakes.push(old.to_owned());
        } else if is_skill || path::parent(old) == path::parent(place) {
            others.push(old.to_owned());
        }
    }
    let moved = if same.is_empty() { namesakes } else { same };
    if !moved.is_empty() || others.is_empty() {
        return Ok(moved);
    }
    // Only a rename that comes with an edit needs any content.
    let new = UpstreamVersion::unversioned(&top_at(now, &commit.id), place);
    let olds = others
        .iter()
        .map(|old| UpstreamVersion::unversioned(&top_at(now, parent), old));
    let mut olds = Vec::from_iter(olds);
    prefetch(
        sources,
        olds.iter().chain([&new]).map(|version| (None, version)),
    );
    let Ok(after) = new.read(sources, None) else {
        return Ok(Vec::new());
    };
    olds.retain(|old| {
        old.read(sources, None)
            .is_ok_and(|before| similarity::likeness(&before, &after) >= RENAMED_AT)
    });
    Ok(olds.into_iter().map(|old| old.path).collect())
}
