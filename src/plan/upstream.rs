//! Chooses the upstream that an entry is built on, through holds, moves and disappearances.

use std::collections::{HashMap, HashSet};

use super::moves::{Missing, Successor};
use super::target::{TargetVersion, is_at, lock_of_same_item};
use super::{Item, Notice, Planner, Target, UpstreamState, excluded};
use crate::base::fs::{self, real_path};
use crate::base::{parallel, path};
use crate::content::tree::{SKILL_FILE, Tree};
use crate::content::{patch, plugin};
use crate::entry::{Entries, EntryState};
use crate::model::license::License;
use crate::model::lock::Locked;
use crate::model::manifest::Entry;
use crate::model::state::IdleRule;
use crate::source::{Origin, Pin, Resolved, Revision, Selection, Sources, Upstream};
use crate::{Error, Result};

/// A version of an entry's upstream, with its files.
pub(super) struct Fetched {
    pub origin: Origin,
    pub path: String,
    pub upstream: Upstream,
    pub license: Option<License>,
}

pub(super) struct UpstreamChoice {
    /// `None` if the entry stays at the lock.
    pub new: Option<Fetched>,
    pub state: UpstreamState,
    pub notices: Vec<Notice>,
}

impl UpstreamChoice {
    fn stay(state: UpstreamState, notice: Option<Notice>) -> Self {
        Self {
            new: None,
            state,
            notices: Vec::from_iter(notice),
        }
    }
}

pub(super) struct Chooser<'a> {
    pub planner: &'a Planner<'a>,
    pub state: &'a EntryState<'a>,
    pub entry: &'a Entry,
}

impl Chooser<'_> {
    pub fn choose(
        &self,
        target: &Target,
        candidate: Result<TargetVersion>,
    ) -> Result<UpstreamChoice> {
        let checked = match target {
            Target::Latest | Target::Held => UpstreamState::Checked,
            _ => UpstreamState::Unchecked,
        };
        let choice = candidate.and_then(|candidate| match candidate {
            TargetVersion::Locked => Ok(UpstreamChoice::stay(checked, None)),
            TargetVersion::Withdrawn => Ok(UpstreamChoice::stay(
                UpstreamState::Orphaned,
                Some(Notice::PluginWithdrawn),
            )),
            TargetVersion::Outrun => Ok(UpstreamChoice::stay(checked, Some(Notice::LockIsNewer))),
            TargetVersion::At(pin) => self.look_at(*pin, checked),
        });
        let choice = choice.map(|choice| self.with_releases(target, choice));
        match self.state.satisfying_lock() {
            Some(locked) if *target == Target::Held => {
                let unchecked = |error: Error| {
                    error.run(&["sync", "NAME..."], "checks only the skills that you name")
                };
                Ok(self.hold(locked, choice.map_err(unchecked)?))
            }
            _ => choice,
        }
    }

    /// Says which release was chosen, and which lie beyond the entry's reach.
    fn with_releases(&self, target: &Target, mut choice: UpstreamChoice) -> UpstreamChoice {
        let is_new = self.state.locked.is_none();
        if !is_new && !matches!(target, Target::Latest | Target::Held) {
            return choice;
        }
        let is_told =
            self.entry.reference.is_some() || self.state.entries.manifest.policy.min_age.is_some();
        if !is_told {
            return choice;
        }
        let sources = self.state.entries.sources;
        let reference = self.entry.reference.as_deref();
        let Ok(Some(resolved)) = sources.resolve(&self.entry.source, reference) else {
            return choice;
        };
        let releases = resolved.releases.clone();
        let new_revision = choice.new.as_ref().map(|new| &new.origin.revision);
        let is_taken = new_revision == Some(&resolved.origin.revision);
        let notices = &mut choice.notices;
        if is_taken {
            notices.extend(releases.chosen.map(|tag| Notice::Release { tag }));
            notices.extend(releases.is_undated.then_some(Notice::Undated));
        }
        notices.extend(releases.beyond.map(|tag| Notice::NewerRelease { tag }));
        let has_waiting_change = self.has_waiting_change(&resolved);
        let waiting = releases.waiting.filter(|_| has_waiting_change);
        notices.extend(waiting.map(|version| Notice::Waiting { version }));
        choice
    }

    /// Whether the version that `min-age` holds back may differ in the entry's own files.
    fn has_waiting_change(&self, resolved: &Resolved) -> bool {
        let (Some(locked), Some(newest)) = (self.state.locked, &resolved.releases.waiting_commit)
        else {
            return true;
        };
        let place = path::join(&resolved.origin.root, &locked.selection.path);
        let repository = self
            .state
            .entries
            .sources
            .repository(&resolved.origin.repository);
        let id_at = |commit| repository.as_ref().ok()?.id_at(commit, &place).ok()?;
        !self.entry.include.is_empty() || resolved.origin.commit().and_then(id_at) != id_at(newest)
    }

    fn hold(&self, locked: &Locked, choice: UpstreamChoice) -> UpstreamChoice {
        let Some(new) = choice.new else {
            return UpstreamChoice {
                state: UpstreamState::Held(Vec::new()),
                ..choice
            };
        };
        if new.upstream.tree.digest() == locked.upstream && new.path == locked.selection.path {
            return UpstreamChoice::stay(UpstreamState::Held(Vec::new()), None);
        }
        let files = self
            .state
            .upstream()
            .map(|old| patch::stats(old, &new.upstream.tree));
        let mut notices = choice.notices;
        notices.retain(|notice| matches!(notice, Notice::Moved { .. }));
        notices.push(Notice::HeldUpdate);
        UpstreamChoice {
            new: None,
            state: UpstreamState::Held(files.unwrap_or_default()),
            notices,
        }
    }

    fn look_at(&self, pin: Pin, checked: UpstreamState) -> Result<UpstreamChoice> {
        let locked = self.state.satisfying_lock();
        let has_locked_files = |locked: &Locked| {
            pin.origin.revision.is_immutable() || pin.sha256 == Some(locked.upstream)
        };
        if locked.is_some_and(|locked| is_at(locked, &pin) && has_locked_files(locked)) {
            return Ok(UpstreamChoice::stay(checked, None));
        }
        self.check_apart(&pin)?;
        let Pin {
            origin,
            mut path,
            sha256,
        } = pin;
        let mut upstream = self.read(&origin, &path)?;

        if let Some(locked) = locked {
            let differs = upstream
                .as_ref()
                .is_none_or(|upstream| upstream.tree.digest() != locked.upstream);
            if differs && sha256.is_none() && self.may_be_older(&origin, &locked.origin) {
                return Ok(UpstreamChoice::stay(checked, Some(Notice::FetchNotNewer)));
            }
        }
        if let Some(locked) = lock_of_same_item(self.state)
            && upstream
                .as_ref()
                .is_none_or(|upstream| self.lost_skill_file(locked, &upstream.tree))
        {
            match self.successor(locked, &origin)? {
                Successor::At(place) => path = place,
                Successor::None(candidates) if locked.satisfies(self.entry) => {
                    return Ok(UpstreamChoice::stay(
                        UpstreamState::Orphaned,
                        Some(Notice::Gone { path, candidates }),
                    ));
                }
                Successor::None(_) => return Err(self.nothing_at(&path)),
            }
            upstream = self.read(&origin, &path)?;
        }
        if sha256.is_some() && upstream.as_ref().map(|upstream| upstream.tree.digest()) != sha256 {
            return Err(not_as_reviewed());
        }
        let mut upstream = upstream.ok_or_else(|| self.nothing_at(&path))?;
        self.state.offer_upstream(&upstream.tree);

        let license = self.state.entries.sources.license(&origin, &path)?;
        let mut notices = Vec::new();
        if let Some(locked) = locked {
            let sources = self.state.entries.sources;
            let excluded = excluded::changes(sources, self.entry, locked, &origin, &path);
            // The lock moves on only when the entry's own files do, or their licence.
            let is_relicensed = locked
                .license
                .as_ref()
                .is_some_and(|old| old.sha256 != license.sha256);
            let is_same = upstream.tree.digest() == locked.upstream
                && origin.is_same_place(&locked.origin)
                && Selection::of(self.entry, &path) == locked.selection;
            if is_same && !is_relicensed {
                return Ok(UpstreamChoice::stay(checked, excluded));
            }
            if let Ok(old) = self.state.upstream() {
                upstream.tree = upstream.tree.sharing(old);
            }
            notices = self.differences(locked, &origin);
            notices.extend(excluded);
            notices.extend(is_same.then_some(Notice::Relicensed));
        }
        if let Some(locked) = lock_of_same_item(self.state)
            && locked.selection.path != path
        {
            notices.insert(
                0,
                Notice::Moved {
                    from: locked.selection.path.clone(),
                    to: path.clone(),
                },
            );
        }
        Ok(UpstreamChoice {
            new: Some(Fetched {
                origin,
                path,
                upstream,
                license: Some(license),
            }),
            state: checked,
            notices,
        })
    }

    fn successor(&self, locked: &Locked, now: &Origin) -> Result<Successor> {
        let missing = Missing {
            origin: &locked.origin,
            path: &locked.selection.path,
            is_file: locked.is_file,
            tree: self.state.upstream().ok(),
            may_become_skill: may_become_skill(self.state),
        };
        let mut others = self.state.workspace().lock.skills.values();
        Ok(match self.planner.moves.find(&missing, now)? {
            // The set has brought it in under its new name already.
            Successor::At(place)
                if self.entry.followed
                    && others
                        .any(|it| it.source == locked.source && it.selection.path == place) =>
            {
                Successor::None(Vec::new())
            }
            successor => successor,
        })
    }

    /// The locked version, as the manifest now selects from it.
    pub fn at_lock(&self) -> Result<Fetched> {
        let locked = self.state.locked.ok_or_else(|| self.nothing_at(""))?;
        let path = locked.selection.path.clone();
        let old = &locked.selection;
        let is_plain_glob = |it: &String| !it.starts_with('!') && plugin::part_name(it).is_none();
        // Further excludes need no new read, which a folder or an offline machine could not give.
        let added = self
            .entry
            .exclude
            .strip_prefix(&old.exclude[..])
            .filter(|added| added.iter().all(is_plain_glob));
        let upstream = if let (Some(added), true) = (added, self.entry.include == old.include) {
            let mut tree = self.state.upstream()?.clone();
            let mut idle_rules = Vec::new();
            for glob in added {
                if !exclude(&mut tree, glob)? {
                    idle_rules.push(IdleRule::Exclude(glob.clone()));
                }
            }
            let install = self
                .state
                .installed
                .filter(|install| install.locked.upstream == locked.upstream);
            let idle = install.iter().flat_map(|install| &install.idle_rules);
            let idle =
                idle.filter(|rule| matches!(rule, IdleRule::Include(_) | IdleRule::Exclude(_)));
            idle_rules.splice(..0, idle.cloned());
            Upstream {
                tree,
                is_file: locked.is_file,
                idle_rules,
                left_out: Vec::new(),
            }
        } else {
            self.read(&locked.origin, &path)?
                .ok_or_else(|| self.nothing_at(&path))?
        };
        Ok(Fetched {
            origin: locked.origin.clone(),
            path,
            upstream,
            license: locked.license.clone(),
        })
    }

    fn read(&self, origin: &Origin, path: &str) -> Result<Option<Upstream>> {
        self.state
            .entries
            .sources
            .read(origin, &Selection::of(self.entry, path))
    }

    fn nothing_at(&self, path: &str) -> Error {
        Error::failed(format!("its source has nothing at `{path}`")).run(
            &["add", "--list", &self.entry.source],
            "shows what it holds",
        )
    }

    fn lost_skill_file(&self, locked: &Locked, tree: &Tree) -> bool {
        !tree.contains(SKILL_FILE)
            && !self.entry.whole
            && self.entry.exclude == locked.selection.exclude
            && self
                .state
                .upstream()
                .is_ok_and(|old| old.contains(SKILL_FILE))
    }

    /// Offline, the last fetch can be older than a lock that came through git.
    fn may_be_older(&self, fetched: &Origin, locked: &Origin) -> bool {
        let sources = self.state.entries.sources;
        if sources.git.is_offline() && locked.revision.digest().is_some() {
            return !sources.archives.supersedes(
                &locked.repository,
                &fetched.revision,
                &locked.revision,
            );
        }
        sources.git.is_offline()
            && match descends(sources, fetched, locked) {
                Some(true) => false,
                Some(false) => descends(sources, locked, fetched) != Some(false),
                None => true,
            }
    }

    fn differences(&self, locked: &Locked, new: &Origin) -> Vec<Notice> {
        let old = &locked.origin;
        let mut notices = Vec::new();
        if let Some(plugin) = &new.plugin
            && new.plugin != old.plugin
        {
            notices.push(Notice::PluginRenamed { to: plugin.clone() });
        }
        let is_tag = |name: &str| {
            let repository = self.state.entries.sources.repository(&new.repository);
            repository
                .and_then(|repository| repository.resolve(Some(&format!("refs/tags/{name}"))))
                .is_ok()
        };
        if let Some(tag) = &self.entry.reference
            && self.entry.version.is_none()
            && new.commit().is_some()
            && new.revision != old.revision
            && is_tag(tag)
        {
            notices.push(Notice::TagMoved { tag: tag.clone() });
        }
        if new.repository != old.repository {
            notices.push(Notice::RepositoryChanged {
                to: new.repository.to_string(),
            });
        }
        notices
    }

    /// A folder cannot be vendored into itself.
    fn check_apart(&self, Pin { origin, path, .. }: &Pin) -> Result<()> {
        let folder = self.state.entries.sources.local_path(&origin.repository);
        let (Some(folder), Revision::Folder) = (folder, &origin.revision) else {
            return Ok(());
        };
        let source = real_path(&folder.join(path::join(&origin.root, path)))?;
        let destination = real_path(&self.state.harness().path(&self.state.location))?;
        if source.starts_with(&destination) || destination.starts_with(&source) {
            return Err(Error::failed(format!(
                "its source, {}, overlaps its destination",
                source.display()
            ))
            .hint("keep the source outside the skills folder"));
        }
        Ok(())
    }
}

pub(super) fn not_as_reviewed() -> Error {
    Error::failed("its source is no longer what was reviewed").run(&["sync"], "plans again")
}

/// Takes the files that `glob` matches out of `tree`, and says whether there were any.
fn exclude(tree: &mut Tree, glob: &String) -> Result<bool> {
    let globs = crate::content::rules::globs(std::slice::from_ref(glob))?;
    let kept: Tree = tree
        .iter()
        .filter(|(path, _)| !globs.matches(path))
        .map(|(path, file)| (path, file.clone()))
        .collect();
    if kept.is_empty() {
        return Err(Error::failed("`exclude` leaves no file"));
    }
    Ok(std::mem::replace(tree, kept).len() > tree.len())
}

/// Whether the entry is a command, and nothing is where the skill of its name would go.
pub(super) fn may_become_skill(state: &EntryState) -> bool {
    let manifest = state.entries.manifest;
    let is_command = state.locked.is_some_and(|locked| locked.is_file)
        && path::strip(&state.location, "commands").is_some();
    if !is_command {
        return false;
    }
    let location = manifest.location(&state.name, None);
    let mut destinations = manifest.skills.values().flat_map(|entry| &entry.dest);
    !fs::exists(&state.harness().path(&location))
        && !destinations.any(|dest| path::strip(dest, &location).is_some())
}

/// Asks all repositories at once, since an answer may need more commits to be fetched.
pub(super) fn note_rewritten_history(entries: &Entries, items: &mut [Item]) {
    let range = |item: &Item| {
        let new = &item.build.as_ref()?.pin.origin;
        let old = &entries.state(&item.name).satisfying_lock()?.origin;
        (new != old).then(|| (new.clone(), old.clone()))
    };
    let ranges: Vec<_> = items.iter().map(range).collect();
    let distinct = Vec::from_iter(ranges.iter().flatten().collect::<HashSet<_>>());
    let sources = entries.sources;
    let answers = parallel::map(&distinct, |(new, old)| descends(sources, new, old));
    let answers: HashMap<_, _> = distinct.into_iter().zip(answers).collect();
    for (item, range) in items.iter_mut().zip(&ranges) {
        if range
            .as_ref()
            .is_some_and(|range| answers[range] == Some(false))
        {
            item.notices.push(Notice::HistoryRewritten);
        }
    }
}

/// `None` if the commits between are not fetched. Anything but two commits of one repository counts as descending.
pub(super) fn descends(sources: &Sources, new: &Origin, old: &Origin) -> Option<bool> {
    match (new.commit(), old.commit()) {
        (Some(child), Some(parent)) if child != parent && new.repository == old.repository => {
            let repository = sources.repository(&new.repository).ok()?;
            repository.descends_from(child, parent)
        }
        _ => Some(true),
    }
}
