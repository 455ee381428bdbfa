//! The one place that says what is wanted, locked, installed and edited.
//!
//! ```text
//! built = upstream at the locked version + rules + patches
//! live  = built + unsaved edits
//! ```

mod base;
mod committed;
mod files;
mod ignored;
mod locked;
mod past;

use std::cell::OnceCell;
use std::sync::OnceLock;

use schemars::JsonSchema;
use serde::Serialize;

pub use self::files::{Base, Edits, LiveFiles, shaped};
use crate::base::fs::{self, real_path};
use crate::content::rules::Rules;
use crate::content::tree::{SKILL_FILE, Tree};
use crate::harness::Harness;
use crate::harness::branches::Contest;
use crate::harness::live::Tracked;
use crate::harness::workspace::{Series, Workspace};
use crate::model::lock::{Lock, Locked, Outdated};
use crate::model::manifest::{Entry, Manifest};
use crate::model::state::Install;
use crate::source::Sources;
use crate::source::git::work_tree::{Checkpoint, WorkTree};
use crate::{Error, Result};

/// What the entries of one run share.
pub struct Entries<'a> {
    pub workspace: &'a Workspace,
    pub sources: &'a Sources<'a>,
    /// The workspace's manifest, or the one that a command is about to write.
    pub manifest: &'a Manifest,
    /// The lock's entries that the manifest lacks.
    departed: Vec<(&'a str, &'a Locked)>,
    past_locks: OnceLock<Vec<(Checkpoint, Lock)>>,
}

/// One entry. Files and upstreams are read when a question needs them, and once.
pub struct EntryState<'a> {
    pub entries: &'a Entries<'a>,
    pub name: String,
    /// `None` if it has left the manifest.
    pub wanted: Option<&'a Entry>,
    pub rules: Rules,
    /// The lock's entry or, failing that, what was last installed here or the entry under its old name.
    pub locked: Option<&'a Locked>,
    pub installed: Option<&'a Install>,
    /// Where it belongs. Its files are elsewhere while a new `dest` or `skills-dir` waits to be installed.
    pub location: String,
    series: OnceCell<Result<Series>>,
    upstream: OnceCell<Result<Tree>>,
    files: OnceCell<Result<Option<LiveFiles>>>,
    live: OnceCell<Result<LiveState>>,
}

#[derive(Clone)]
pub enum LiveState {
    /// With the folder, if there is one that holds only litter.
    Missing(Option<LiveFiles>),
    /// Nothing says what the files were built from, so edits cannot be told from upstream's text.
    Unknown(LiveFiles),
    Known(Box<Edits>),
}

/// Why `install` would change an entry.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Staleness {
    LeftManifest,
    NotLocked,
    ManifestChanged,
    PatchChanged {
        file: String,
    },
    Misplaced {
        location: String,
    },
    /// The live files were built from another version of the lock.
    Behind,
    /// The live files came through git with edits, and the version beneath those is not fetched yet.
    NotInstalled,
}

impl<'a> Entries<'a> {
    pub fn new(workspace: &'a Workspace, sources: &'a Sources<'a>, manifest: &'a Manifest) -> Self {
        let locked = workspace
            .lock
            .skills
            .iter()
            .map(|(name, locked)| (name.as_str(), locked));
        let departed = locked
            .filter(|(name, _)| !manifest.skills.contains_key(*name))
            .collect();
        Self {
            workspace,
            sources,
            manifest,
            departed,
            past_locks: OnceLock::new(),
        }
    }

    pub fn state(&self, name: &str) -> EntryState<'_> {
        let wanted = self.manifest.skills.get(name);
        let installed = self.workspace.state.installs.get(name);
        let locked = self.workspace.lock.skills.get(name);
        let locked = locked
            .or(installed.map(|install| &install.locked))
            .or_else(|| Some(self.former_self(name)?.1));
        let location = match (wanted, installed) {
            (Some(entry), _) => self.manifest.location(name, entry.dest.as_deref()),
            (None, Some(install)) => install.location.clone(),
            (None, None) => self
                .manifest
                .location(name, locked.and_then(|locked| locked.dest.as_deref())),
        };
        EntryState {
            entries: self,
            name: name.to_owned(),
            wanted,
            rules: self.manifest.rules(name),
            locked,
            installed,
            location,
            series: OnceCell::new(),
            upstream: OnceCell::new(),
            files: OnceCell::new(),
            live: OnceCell::new(),
        }
    }

    /// The lock's entry for the same upstream under a name that has left the manifest.
    pub fn former_self(&self, name: &str) -> Option<(&'a str, &'a Locked)> {
        let entry = self
            .manifest
            .skills
            .get(name)
            .filter(|entry| entry.path.is_some())?;
        self.departed
            .iter()
            .copied()
            .find(|(_, locked)| locked.satisfies(entry))
    }
}

impl<'a> EntryState<'a> {
    pub fn workspace(&self) -> &'a Workspace {
        self.entries.workspace
    }

    pub fn harness(&self) -> &'a Harness {
        self.workspace().harness()
    }

    pub fn series(&self) -> Result<&Series> {
        borrowed(
            self.series
                .get_or_init(|| self.workspace().series(&self.name)),
        )
    }

    /// Its sides, if two branches that are being merged both changed it.
    pub fn contest(&self) -> Option<&'a Contest> {
        self.workspace().contest(&self.name)
    }

    /// The lock entry, if it is for the source, ref and path that the manifest names.
    pub fn satisfying_lock(&self) -> Option<&'a Locked> {
        let entry = self.wanted?;
        self.locked.filter(|locked| locked.satisfies(entry))
    }

    /// Whether the last sync found the entry gone from the upstream that it is still locked to.
    pub fn is_orphaned(&self) -> bool {
        let is_current = |install: &Install| {
            Some(install.locked.pin()) == self.satisfying_lock().map(Locked::pin)
        };
        self.installed
            .is_some_and(|install| install.is_orphaned && is_current(install))
    }

    /// How the manifest and the patches differ from the lock. Reads no live file.
    pub fn lock_staleness(&self) -> Result<Option<Staleness>> {
        let Some(entry) = self.wanted else {
            return Ok(Some(Staleness::LeftManifest));
        };
        let Some(locked) = self.workspace().lock.skills.get(&self.name) else {
            return Ok(Some(Staleness::NotLocked));
        };
        let series = self.series()?;
        Ok(locked
            .outdated_by(entry, &self.rules, series.patches()?)
            .map(|outdated| match outdated {
                Outdated::Manifest => Staleness::ManifestChanged,
                Outdated::Patch(file) => Staleness::PatchChanged {
                    file: series.location(&file),
                },
            }))
    }

    pub fn staleness(&self) -> Result<Option<Staleness>> {
        if let Some(staleness) = self.lock_staleness()? {
            return Ok(Some(staleness));
        }
        // The lock moves only when the files do, so git may have stitched this entry together.
        if let (Some(locked), Some(install)) = (self.locked, self.installed)
            && locked.upstream == install.locked.upstream
            && locked.origin.revision != install.locked.origin.revision
        {
            return Ok(Some(Staleness::Behind));
        }
        let is_behind = |base: &Base| {
            self.locked
                .is_some_and(|locked| locked.installed != base.locked.installed)
        };
        Ok(match self.live()? {
            live if live
                .files()
                .is_some_and(|files| files.location != self.location) =>
            {
                live.files().map(|files| Staleness::Misplaced {
                    location: files.location.clone(),
                })
            }
            LiveState::Known(edits) if is_behind(&edits.base) => Some(Staleness::Behind),
            LiveState::Unknown(_) if self.is_tracked_by_git() => Some(Staleness::NotInstalled),
            _ => None,
        })
    }

    /// Whether `install` has nothing to do. The live files are read only if git may have replaced them.
    pub fn is_settled(&self) -> bool {
        let (Some(locked), Some(install)) = (self.locked, self.installed) else {
            return false;
        };
        if install.locked != *locked
            || self.contest().is_some()
            || install.location != self.location
            || self.lock_staleness() != Ok(None)
        {
            return false;
        }
        let path = self.harness().path(&self.location);
        let main_file = if locked.is_file {
            path.clone()
        } else if locked.origin.whole.is_some() {
            path.join(crate::content::plugin::MANIFEST)
        } else {
            path.join(SKILL_FILE)
        };
        if main_file.is_file() && WorkTree::top_above(&path).is_none() {
            return true;
        }
        match self.live() {
            Ok(LiveState::Known(_)) => self.staleness() == Ok(None),
            Ok(LiveState::Unknown(_)) => main_file.is_file(),
            Ok(LiveState::Missing(_)) => false,
            // Files that cannot be read are no obstacle to a command that leaves them alone.
            Err(_) => main_file.is_file(),
        }
    }

    pub fn is_tracked_by_git(&self) -> bool {
        // One side of the merge took it out of git, and git left only what the other side changed.
        if self.contest().is_some_and(|contest| contest.is_removed) {
            return false;
        }
        self.files()
            .ok()
            .flatten()
            .is_some_and(|files| committed::Committed::of(self, files).is_some())
    }

    pub fn live(&self) -> Result<&LiveState> {
        borrowed(self.live.get_or_init(|| match self.files()? {
            Some(files) => base::find(self, files),
            None => Ok(LiveState::Missing(None)),
        }))
    }

    /// For a folder that is past the limits: the edits to the files that were installed in it.
    pub fn edits_to_installed_files(&self) -> Result<Edits> {
        let locked = self
            .installed
            .map(|install| &install.locked)
            .or(self.locked);
        let locked = locked.ok_or_else(|| Error::failed("it is not in the lock"))?;
        let base = Base {
            tree: self.build_of(locked)?,
            locked: locked.clone(),
        };
        let files = LiveFiles::read_only(self.harness(), &self.live_location()?, &base.tree)?;
        Edits::new(files, base)
    }

    fn files(&self) -> Result<Option<&LiveFiles>> {
        let read = || {
            let records = self
                .locked
                .into_iter()
                .chain(self.installed.map(|install| &install.locked));
            let tracked: Tracked = records
                .flat_map(|locked| &locked.special_files.tracked)
                .map(String::as_str)
                .collect();
            LiveFiles::read(self.harness(), &self.live_location()?, tracked)
        };
        borrowed(self.files.get_or_init(read)).map(Option::as_ref)
    }

    fn live_location(&self) -> Result<String> {
        let wanted = &self.location;
        let path = |location| self.harness().path(location);
        let old = self.installed.map(|install| &install.location);
        match old.filter(|old| *old != wanted && fs::exists(&path(old))) {
            Some(old) if !fs::exists(&path(wanted)) => Ok(old.clone()),
            Some(old) if real_path(&path(old))? != real_path(&path(wanted))? => Err(Error::failed(
                format!("it is to move from {old} to {wanted}, where something else is"),
            )
            .hint("move one of the two away, then run the command again")),
            _ => Ok(wanted.clone()),
        }
    }
}

impl LiveState {
    pub fn files(&self) -> Option<&LiveFiles> {
        match self {
            Self::Missing(files) => files.as_ref(),
            Self::Unknown(files) => Some(files),
            Self::Known(edits) => Some(&edits.files),
        }
    }
}

fn borrowed<T>(result: &Result<T>) -> Result<&T> {
    result.as_ref().map_err(Clone::clone)
}
