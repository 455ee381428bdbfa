//! Chooses the upstream that an entry is built on, through holds, moves and disappearances.

use super::moves::{self, Successor};
use super::target::{Candidate, is_at};
use super::{Notice, Planner, Target, UpstreamState};
use crate::base::fs::real_path;
use crate::base::path;
use crate::content::patch;
use crate::content::tree::{SKILL_FILE, Tree};
use crate::entry::EntryState;
use crate::model::lock::Locked;
use crate::model::manifest::Entry;
use crate::model::state::IdleRule;
use crate::source::{Origin, Pin, Revision, Selection, Upstream};
use crate::{Error, Result};

/// A version of an entry's upstream, with its files.
pub(super) struct Fetched {
    pub origin: Origin,
    pub path: String,
    pub upstream: Upstream,
}

pub(super) struct Choice {
    /// `None` if the entry stays at the lock.
    pub new: Option<Fetched>,
    pub state: UpstreamState,
    pub notices: Vec<Notice>,
}

impl Choice {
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
    pub fn choose(&self, target: &Target, candidate: Result<Candidate>) -> Result<Choice> {
        let checked = match target {
            Target::Latest | Target::Held => UpstreamState::Checked,
            _ => UpstreamState::Unchecked,
        };
        let choice = candidate.and_then(|candidate| match candidate {
            Candidate::Locked => Ok(Choice::stay(checked, None)),
            Candidate::Withdrawn => Ok(Choice::stay(
                UpstreamState::Orphaned,
                Some(Notice::PluginWithdrawn),
            )),
            Candidate::At(pin) => self.look_at(*pin, checked),
        });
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

    fn hold(&self, locked: &Locked, choice: Choice) -> Choice {
        let Some(new) = choice.new else {
            return Choice {
                state: UpstreamState::Held(Vec::new()),
                ..choice
            };
        };
        if new.upstream.tree.digest() == locked.upstream && new.path == locked.selection.path {
            return Choice::stay(UpstreamState::Held(Vec::new()), None);
        }
        let files = self
            .state
            .upstream()
            .map(|old| patch::stats(old, &new.upstream.tree));
        Choice::stay(
            UpstreamState::Held(files.unwrap_or_default()),
            Some(Notice::HeldUpdate),
        )
    }

    fn look_at(&self, pin: Pin, checked: UpstreamState) -> Result<Choice> {
        let locked = self.state.satisfying_lock();
        let has_locked_files = |locked: &Locked| {
            pin.origin.revision.is_immutable() || pin.sha256 == Some(locked.upstream)
        };
        if locked.is_some_and(|locked| is_at(locked, &pin) && has_locked_files(locked)) {
            return Ok(Choice::stay(checked, None));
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
                return Ok(Choice::stay(checked, Some(Notice::FetchNotNewer)));
            }
        }
        if let Some(locked) = self.lock_of_same_item()
            && upstream
                .as_ref()
                .is_none_or(|upstream| self.lost_skill_file(locked, &upstream.tree))
        {
            match moves::find(
                self.state.entries.sources,
                locked,
                self.state.upstream().ok(),
                &origin,
            )? {
                Successor::At(place) => path = place,
                Successor::None(candidates) if locked.satisfies(self.entry) => {
                    return Ok(Choice::stay(
                        UpstreamState::Orphaned,
                        Some(Notice::Gone { path, candidates }),
                    ));
                }
                Successor::None(_) => return Err(self.nothing_at(&path)),
            }
            upstream = self.read(&origin, &path)?;
        }
        if sha256.is_some() && upstream.as_ref().map(|upstream| upstream.tree.digest()) != sha256 {
            return Err(Error::failed("its source is no longer what was reviewed")
                .run(&["sync"], "plans again"));
        }
        let mut upstream = upstream.ok_or_else(|| self.nothing_at(&path))?;
        self.state.offer_upstream(&upstream.tree);

        let mut notices = Vec::new();
        if let Some(locked) = locked {
            // The lock moves on only when the entry's own files do.
            let is_same = upstream.tree.digest() == locked.upstream
                && origin.is_same_place(&locked.origin)
                && Selection::of(self.entry, &path) == locked.selection;
            if is_same {
                return Ok(Choice::stay(checked, None));
            }
            if let Ok(old) = self.state.upstream() {
                upstream.tree = upstream.tree.sharing(old);
            }
            notices = self.differences(locked, &origin);
        }
        if let Some(locked) = self
            .lock_of_same_item()
            .filter(|locked| locked.selection.path != path)
        {
            notices.insert(
                0,
                Notice::Moved {
                    from: locked.selection.path.clone(),
                    to: path.clone(),
                },
            );
        }
        Ok(Choice {
            new: Some(Fetched {
                origin,
                path,
                upstream,
            }),
            state: checked,
            notices,
        })
    }

    /// The lock entry, if the manifest names the same source and path, at whatever ref.
    fn lock_of_same_item(&self) -> Option<&Locked> {
        let locked = self.state.locked?;
        locked
            .satisfies(&Entry {
                reference: locked.reference.clone(),
                ..self.entry.clone()
            })
            .then_some(locked)
    }

    /// The locked version, as the manifest now selects from it.
    pub fn at_lock(&self) -> Result<Fetched> {
        let locked = self.state.locked.ok_or_else(|| self.nothing_at(""))?;
        let path = locked.selection.path.clone();
        let old = &locked.selection;
        // Further excludes need no new read, which a folder or an offline machine could not give.
        let added = self
            .entry
            .exclude
            .strip_prefix(&old.exclude[..])
            .filter(|added| !added.iter().any(|glob| glob.starts_with('!')));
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
            && match self.descends(fetched, locked) {
                Some(true) => false,
                Some(false) => self.descends(locked, fetched) != Some(false),
                None => true,
            }
    }

    /// `None` if the commits between are not fetched. Anything but two commits of one repository counts as descending.
    fn descends(&self, new: &Origin, old: &Origin) -> Option<bool> {
        let commits = new.commit().zip(old.commit());
        let Some((child, parent)) =
            commits.filter(|(a, b)| a != b && new.repository == old.repository)
        else {
            return Some(true);
        };
        self.planner
            .ancestry
            .get((child.clone(), parent.clone()), || {
                self.state
                    .entries
                    .sources
                    .repository(&new.repository)
                    .ok()?
                    .descends_from(child, parent)
            })
    }

    fn differences(&self, locked: &Locked, new: &Origin) -> Vec<Notice> {
        let old = &locked.origin;
        let mut notices = Vec::new();
        if let Some(plugin) = &new.plugin
            && new.plugin != old.plugin
        {
            notices.push(Notice::PluginRenamed { to: plugin.clone() });
        }
        if self.descends(new, old) == Some(false) {
            notices.push(Notice::HistoryRewritten);
        }
        let is_tag = |name: &str| {
            let repository = self.state.entries.sources.repository(&new.repository);
            repository
                .and_then(|repository| repository.resolve(Some(&format!("refs/tags/{name}"))))
                .is_ok()
        };
        if let Some(tag) = &self.entry.reference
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
