//! A harness in the middle of a git merge: the manifest and lock of both branches together.
//!
//! What git left on disk is not trusted, since it merges lines. Both sides are read from git instead.

mod contest;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

pub use self::contest::{BranchEntry, Contest};
use super::live::{self, Content};
use super::series::Series;
use super::transaction::Step;
use super::{Harness, LOCK_FILE};
use crate::base::document::text_of;
use crate::base::error::ErrorKind;
use crate::base::{path, text};
use crate::content::merge::by_git::{Versions, is_same};
use crate::content::tree::{File, Tree};
use crate::model::lock::{Lock, Locked};
use crate::model::manifest::{Manifest, ManifestText};
use crate::source::git::merging::Merging;
use crate::{Error, Result};

/// Names the last merge that was finished here. Git calls it unfinished until it is committed.
const FINISHED: &str = ".skills/merged";

pub struct Merge {
    /// The entries that both branches changed.
    pub contests: BTreeMap<String, Contest>,
    /// The entries that one branch removed, and that stay because the other worked on them.
    pub kept: BTreeSet<String>,
    /// Git has committed the merge already.
    pub is_committed: bool,
    pub(super) manifest: Manifest,
    pub(super) text: ManifestText,
    /// What finishing writes besides the entries, the manifest and the lock.
    pub(super) steps: Vec<Step>,
    /// Without the contested entries.
    lock: Lock,
    git: Merging,
}

/// The manifest and the lock as they are on disk.
#[derive(Clone, Copy)]
pub struct Records<'a> {
    pub manifest: Option<&'a File>,
    pub lock: Option<&'a File>,
}

/// The common base, the user's own side, and the incoming one.
struct Branches<'a> {
    harness: &'a Harness,
    git: &'a Merging,
    manifests: [Manifest; 3],
    locks: [Lock; 3],
}

pub(super) fn unfinished(harness: &Harness) -> Error {
    Error::failed(format!(
        "git has left two branches' changes to {} unmerged",
        harness.display()
    ))
    .run(&["install"], "merges them")
}

pub(super) fn parse_manifest(harness: &Harness, file: Option<&File>) -> Result<Manifest> {
    let name = &harness.manifest_name;
    match file {
        Some(file) => Manifest::parse(text_of(file.bytes(), name)?, name),
        None => Ok(Manifest::default()),
    }
}

pub(super) fn parse_lock(file: Option<&File>) -> Result<Lock> {
    match file {
        Some(file) => Lock::parse(text_of(file.bytes(), LOCK_FILE)?),
        None => Ok(Lock::default()),
    }
}

impl Merge {
    /// `None` if git is merging nothing, or has left nothing of the harness to finish.
    pub(super) fn under_way(harness: &Harness, found: Records) -> Result<Option<Self>> {
        let is_readable = parse_manifest(harness, found.manifest).is_ok();
        let lock = parse_lock(found.lock).ok();
        let is_readable = is_readable && lock.is_some();
        let Some(git) = Merging::under_way(&harness.lock_path()) else {
            if is_readable {
                return Ok(None);
            }
            return Ok(Self::committed(harness, found).or_else(|| Self::forgotten(harness, found)));
        };
        let finished = live::read_file(&harness.path(FINISHED), harness.platform())?;
        let record = File::plain(git.name());
        let is_finished = is_readable && finished.as_ref() == Some(&record);
        let mut merge = match Self::of(harness, git, found) {
            Ok(Some(merge)) => merge,
            Err(error) if !is_finished => return Err(error),
            _ => return Ok(None),
        };
        let has_work = if is_finished {
            // The same merge has been given up, and begun again.
            merge.contests.values().any(|contest| contest.has_markers)
        } else {
            !is_readable || !merge.contests.is_empty() || lock.as_ref() != Some(&merge.lock)
        };
        let step = Step::new(
            FINISHED,
            finished.map(Content::File),
            Some(Content::File(record)),
        );
        merge.steps.push(step);
        Ok(has_work.then_some(merge))
    }

    /// The merge commit that last changed the lock.
    pub(crate) fn committed(harness: &Harness, found: Records) -> Option<Self> {
        let git = Merging::last_of(&harness.lock_path())?;
        let merge = Self::of(harness, git, found).ok()??;
        Some(Self {
            is_committed: true,
            ..merge
        })
    }

    /// Git merges two additions of one entry without a conflict if it puts them on different lines.
    fn forgotten(harness: &Harness, found: Records) -> Option<Self> {
        let git = Merging::forgotten(&harness.lock_path())?;
        let merge = Self::of(harness, git, found).ok()??;
        Some(Self {
            is_committed: true,
            ..merge
        })
    }

    /// `None` if the fault is not the merge's: a side cannot be read, or someone has mistyped since.
    fn of(harness: &Harness, git: Merging, found: Records) -> Result<Option<Self>> {
        let manifests = git.read(&harness.manifest_path());
        let locks = git.read(&harness.lock_path());
        let Some(branches) = Branches::parse(harness, &git, &manifests, &locks) else {
            return Ok(None);
        };
        let Some(mut text) = merged_manifest(harness, &manifests, found.manifest)? else {
            return Ok(None);
        };
        let found_lock = lock_of(found.lock);
        if found_lock.is_none() && !is_left_by_git(&locks, found.lock) {
            return Ok(None);
        }
        let wanted = Manifest::parse(&text.render(), &harness.manifest_name)?;
        let mut lock = Lock::default();
        let mut contests = BTreeMap::new();
        let mut kept = BTreeSet::new();
        let mut steps = Vec::new();
        let all_locks = branches.locks.iter().chain(&found_lock);
        let names: BTreeSet<&String> = all_locks.flat_map(|lock| lock.skills.keys()).collect();
        for name in names {
            let folder = path::join(wanted.patches_dir(), name);
            let series = || Series::read(harness, folder.clone());
            let Some(mut contest) = Contest::of(&branches, name, series)? else {
                let found = found_lock.as_ref().map(|lock| lock.skills.get(name));
                let entry = branches.uncontested(name, found, wanted.skills.contains_key(name));
                lock.skills.extend(entry.map(|it| (name.clone(), it)));
                continue;
            };
            if let Some(keeper) = branches.keeper(name) {
                if wanted.skills.contains_key(name) {
                    kept.insert(name.clone());
                } else if contest.has_work_to_lose(harness, &series()?) {
                    let source = text_at(harness, [&manifests.mine, &manifests.incoming][keeper])?;
                    text.restore_entry(name, &source, &branches.manifests[keeper + 1])?;
                    kept.insert(name.clone());
                } else {
                    contest.is_removed = true;
                    steps.extend(series()?.steps_to(&[]));
                }
            }
            contests.insert(name.clone(), contest);
        }
        Ok(Some(Self {
            contests,
            kept,
            is_committed: false,
            manifest: Manifest::parse(&text.render(), &harness.manifest_name)?,
            text,
            steps,
            lock,
            git,
        }))
    }

    pub fn name(&self) -> String {
        self.git.name()
    }

    /// Each contested entry stands as its leading side locked it.
    pub(super) fn lock(&self) -> Lock {
        let mut lock = self.lock.clone();
        for (name, contest) in &self.contests {
            lock.skills
                .insert(name.clone(), contest.lead.locked.clone());
        }
        lock
    }

    /// Takes up only these entries of a committed merge, and leaves the rest of the harness as it is.
    pub(crate) fn narrow(
        &mut self,
        names: &BTreeSet<String>,
        text: ManifestText,
        manifest: &Manifest,
        lock: &Lock,
    ) {
        self.contests.retain(|name, _| names.contains(name));
        self.kept.clear();
        self.steps.clear();
        self.text = text;
        self.manifest = manifest.clone();
        self.lock = lock.clone();
    }

    /// Whether `found` is just what git made of a contested skill's committed copy at `path`.
    pub(crate) fn wrote_copy(&self, path: &Path, found: &Tree) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        self.contests.contains_key(&*name)
            && self.git.read(path).before_edits(found).as_ref() == Ok(found)
    }
}

impl<'a> Branches<'a> {
    fn parse(
        harness: &'a Harness,
        git: &'a Merging,
        manifests: &Versions,
        locks: &Versions,
    ) -> Option<Self> {
        let manifest = |tree: &Tree| {
            let text = text_at(harness, tree).ok()?.render();
            Manifest::parse(&text, &harness.manifest_name).ok()
        };
        let lock = |tree: &Tree| lock_of(tree.get(""));
        Some(Self {
            harness,
            git,
            manifests: [
                manifest(&manifests.base).unwrap_or_default(),
                manifest(&manifests.mine)?,
                manifest(&manifests.incoming)?,
            ],
            locks: [
                lock(&locks.base).unwrap_or_default(),
                lock(&locks.mine)?,
                lock(&locks.incoming)?,
            ],
        })
    }

    /// `found` is the entry on disk, if the lock there can be read.
    fn uncontested(
        &self,
        name: &str,
        found: Option<Option<&Locked>>,
        is_wanted: bool,
    ) -> Option<Locked> {
        let [base, mine, incoming] = self.locks.each_ref().map(|lock| lock.skills.get(name));
        match found {
            // A command has changed it since, or had before git began.
            Some(Some(found)) if ![base, mine, incoming].contains(&Some(found)) => Some(found),
            Some(None) if !is_wanted => None,
            _ if base == mine => incoming,
            _ => mine,
        }
        .cloned()
    }

    /// Which branch still has an entry that the other removed: 0 for the user's own.
    fn keeper(&self, name: &str) -> Option<usize> {
        match self.locks.each_ref().map(|it| it.skills.contains_key(name)) {
            [true, true, false] => Some(0),
            [true, false, true] => Some(1),
            _ => None,
        }
    }
}

/// Whether git, and no later accident, made a lock unreadable.
fn is_left_by_git(versions: &Versions, found: Option<&File>) -> bool {
    let Some(found) = found else { return false };
    let is_on_both = versions.base != versions.mine && versions.base != versions.incoming;
    let tree = Tree::from_iter([("", found.clone())]);
    is_on_both && (versions.has_markers("", found) || versions.before_edits(&tree) == Ok(tree))
}

fn lock_of(file: Option<&File>) -> Option<Lock> {
    match file {
        Some(file) => Lock::parse(&without_repeats(file.text()?)).ok(),
        None => Some(Lock::default()),
    }
}

fn text_at(harness: &Harness, tree: &Tree) -> Result<ManifestText> {
    let bytes = tree.get("").map(File::bytes).unwrap_or_default();
    let text = text_of(bytes, &harness.manifest_name)?;
    ManifestText::new(&without_repeats(text))
}

/// The manifest is the user's file, so one that can be read stands, however it was settled.
fn merged_manifest(
    harness: &Harness,
    versions: &Versions,
    found: Option<&File>,
) -> Result<Option<ManifestText>> {
    let name = &harness.manifest_name;
    let Some(found) = found else { return Ok(None) };
    let found_tree = Tree::from_iter([("", found.clone())]);
    if let Ok(text) = text_at(harness, &found_tree)
        && Manifest::parse(&text.render(), name).is_ok()
    {
        return Ok(Some(text));
    }
    let written = versions.before_edits(&found_tree);
    if !is_same(written.map_err(|it| it.about(name))?.get(""), Some(found)) {
        return Ok(None);
    }
    let mut merged = text_at(harness, &versions.mine)?;
    let base = text_at(harness, &versions.base).or_else(|_| ManifestText::new(""))?;
    let clashes = merged.merge(&base, &text_at(harness, &versions.incoming)?);
    if !clashes.is_empty() {
        let keys = clashes.join("`, `");
        let cause = format!("the two branches disagree on `{keys}`");
        return Err(Error::new(ErrorKind::Conflict, cause)
            .about(name)
            .hint(format!(
                "settle git's conflicts in {name} by hand, and leave the rest"
            ))
            .run(&["install"], "then finishes the merge"));
    }
    let rendered = text::to_lf(&merged.render()).into_owned();
    let is_crlf = found.text().is_some_and(|text| text.contains("\r\n"));
    let ending = if is_crlf { "\r\n" } else { "\n" };
    ManifestText::new(&text::with_endings_of(&rendered, ending)).map(Some)
}

/// A manifest or a lock without each entry's table that repeats the one before it.
fn without_repeats(text: &str) -> String {
    let mut tables = vec![String::new()];
    for line in text.split_inclusive('\n') {
        match tables.last_mut() {
            Some(table) if !line.starts_with('[') => table.push_str(line),
            _ => tables.push(line.to_owned()),
        }
    }
    tables.dedup_by(|next, table| {
        let is_repeat = table.starts_with("[skills.") && table.trim_end() == next.trim_end();
        if is_repeat {
            std::mem::swap(table, next);
        }
        is_repeat
    });
    tables.concat()
}
