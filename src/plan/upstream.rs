//! Settles which upstream an entry is built on, and gets it.

use std::cell::OnceCell;

use super::moves::{self, Whereabouts};
use super::{Action, Item, Pin, Planner, Request, Target};
use crate::base::fs::real_path;
use crate::base::{path, text};
use crate::content::tree::{SKILL_FILE, Tree};
use crate::harness::live::{self, Tracked};
use crate::model::lock::Locked;
use crate::model::manifest::Entry;
use crate::model::state::IdleRule;
use crate::source::{Component, Origin, Resolved, Selection, Upstream};
use crate::{Error, Result};

/// Where an entry's upstream is to be looked for.
#[derive(Clone)]
pub(super) enum Aim {
    Locked,
    At(Pin),
    /// The catalog no longer lists the plugin.
    Withdrawn,
}

impl Planner<'_> {
    /// The lock's entry or, failing that, what was last installed here or the entry under its old name.
    pub(super) fn previous(&self, name: &str) -> Option<&Locked> {
        let installed = || Some(&self.workspace.state.installs.get(name)?.locked);
        self.workspace
            .lock
            .skills
            .get(name)
            .or_else(installed)
            .or_else(|| Some(self.former_self(name)?.1))
    }

    pub(super) fn must_resolve(&self, request: &Request, entry: &Entry) -> bool {
        match request.target {
            Target::Pinned(_) => false,
            Target::Locked => self
                .previous(&request.name)
                .is_none_or(|locked| !locked.answers(entry)),
            Target::Latest | Target::Held => true,
        }
    }

    pub(super) fn aim(&self, request: &Request, entry: &Entry) -> Result<Aim> {
        if let Target::Pinned(pin) = &request.target {
            return Ok(Aim::At(*pin.clone()));
        }
        if !self.must_resolve(request, entry) {
            // Hands over any credentials, which the lock does not hold.
            if entry.source.contains("://") {
                self.sources
                    .git
                    .repository(entry.source.split('#').next().unwrap_or_default())
                    .ok();
            }
            return Ok(Aim::Locked);
        }
        let previous = self
            .previous(&request.name)
            .filter(|locked| locked.answers(entry));
        let reference = entry.reference.as_deref();
        if previous.is_some() && self.sources.resolve(&entry.source, reference)?.is_none() {
            return Ok(Aim::Withdrawn);
        }
        let resolved = self.sources.require(&entry.source, reference)?;
        let path = match entry
            .path
            .as_deref()
            .or(previous.map(Locked::path_in_source))
        {
            Some(path) => path.to_owned(),
            None => self.path_by_name(&request.name, &resolved)?,
        };
        // Another spelling of the same source is no reason for `install` to move on.
        let is_respelled = |locked: &&Locked| {
            (&locked.repository, &locked.reference)
                == (&resolved.origin.repository, &entry.reference)
                && locked.path == path::join(&resolved.origin.root, &path)
        };
        let same = self
            .previous(&request.name)
            .filter(is_respelled)
            .filter(|_| request.target == Target::Locked);
        let commit = same
            .map_or(&resolved.origin.commit, |locked| &locked.commit)
            .clone();
        Ok(Aim::At(Pin {
            origin: Origin {
                commit,
                ..resolved.origin.clone()
            },
            path,
            sha256: None,
        }))
    }

    fn path_by_name(&self, name: &str, resolved: &Resolved) -> Result<String> {
        let contents = self.sources.contents(resolved)?;
        let skills: Vec<_> = contents
            .offers
            .iter()
            .filter(|offer| offer.kind == Component::Skill)
            .collect();
        match (
            &skills
                .iter()
                .filter(|offer| offer.name == name)
                .collect::<Vec<_>>()[..],
            &skills[..],
        ) {
            ([only], _) => Ok(only.path.clone()),
            ([], [whole]) if whole.path.is_empty() => Ok(String::new()),
            ([], _) => Err(Error::failed("its source has no skill of that name")
                .suggest(name, skills.iter().map(|offer| offer.name.as_str()))
                .hint("give the entry a `path` in the manifest")),
            (_, _) => Err(Error::failed("its source has several skills of that name")
                .hint("give the entry a `path` in the manifest")),
        }
    }
}

/// The upstream that was locked, looked for only if it turns out to be needed.
pub(super) struct OldUpstream<'a> {
    planner: &'a Planner<'a>,
    name: &'a str,
    entry: &'a Entry,
    pub locked: &'a Locked,
    tree: OnceCell<Result<Tree>>,
}

impl<'a> OldUpstream<'a> {
    pub fn of(planner: &'a Planner<'a>, name: &'a str, entry: &'a Entry) -> Option<Self> {
        Some(Self {
            planner,
            name,
            entry,
            locked: planner.previous(name)?,
            tree: OnceCell::new(),
        })
    }

    pub fn tree(&self) -> Result<&Tree> {
        self.tree
            .get_or_init(|| self.find())
            .as_ref()
            .map_err(Clone::clone)
    }

    /// Any tree with the locked hash will do: stored, fetched, live, or upstream's current one.
    fn find(&self) -> Result<Tree> {
        let (planner, locked) = (self.planner, self.locked);
        if let Some(tree) = planner.workspace.store.get(locked.upstream) {
            return Ok(tree);
        }
        let is_it = |tree: &Tree| tree.digest() == locked.upstream;
        let read = |origin: &Origin| {
            Ok(planner
                .sources
                .read(origin, &locked.selection())?
                .map(|upstream| upstream.tree)
                .filter(is_it))
        };
        let fetched: Result<Option<Tree>> = read(&locked.origin());
        let from_live = || {
            let path = planner
                .workspace
                .harness()
                .path(&planner.manifest.location(self.name, locked.dest.as_deref()));
            planner.workspace.harness().confine(&path).ok()?;
            let scan = live::read(
                &path,
                &Tracked::default().and(locked.tracked.iter().map(String::as_str)),
                planner.workspace.harness().platform(),
            )
            .ok()??;
            locked
                .recognise(
                    &scan.content.to_tree(path::file_name(&locked.path)),
                    planner.workspace.harness().platform(),
                )
                .filter(is_it)
        };
        let from_current = || {
            read(
                &planner
                    .sources
                    .resolve(&self.entry.source, self.entry.reference.as_deref())
                    .ok()??
                    .origin,
            )
            .ok()?
        };
        if let Some(tree) = fetched
            .clone()
            .ok()
            .flatten()
            .or_else(from_live)
            .or_else(from_current)
        {
            return Ok(tree);
        }
        let error = match (fetched, &locked.commit) {
            (Err(error), _) => error.about("the locked version cannot be had"),
            (Ok(_), Some(commit)) => Error::failed(format!(
                "{} at {} does not have the hash in the lock",
                locked.path,
                commit.short()
            )),
            (Ok(_), None) => Error::failed(format!(
                "the folder {} has changed since it was locked",
                locked.repository
            )),
        };
        Err(error.hint(format!(
            "if that version is gone for good, `skills sync {}` moves to the current one",
            text::shell_word(self.name)
        )))
    }

    fn as_chosen(&self) -> Result<Chosen> {
        let (locked, selection) = (
            self.locked,
            Selection::of(self.entry, self.locked.path_in_source()),
        );
        let upstream = if selection == locked.selection() {
            let install = self
                .planner
                .workspace
                .state
                .installs
                .get(self.name)
                .filter(|install| install.locked.upstream == locked.upstream);
            let idle = install.iter().flat_map(|install| &install.idle_rules);
            let idle_rules = idle
                .filter(|rule| matches!(rule, IdleRule::Include(_) | IdleRule::Exclude(_)))
                .cloned()
                .collect();
            Upstream {
                tree: self.tree()?.clone(),
                is_file: locked.file,
                idle_rules,
            }
        } else {
            self.planner
                .sources
                .read(&locked.origin(), &selection)?
                .ok_or_else(|| nothing_at(&selection.path))?
        };
        Ok(Chosen {
            origin: locked.origin(),
            path: selection.path,
            upstream,
        })
    }
}

pub(super) struct Chosen {
    pub origin: Origin,
    pub path: String,
    pub upstream: Upstream,
}

fn nothing_at(path: &str) -> Error {
    Error::failed(format!("its source has nothing at `{path}`"))
        .hint("`skills add --list SOURCE` shows what a source holds")
}

/// Gets the upstream to build on. A hold, a move or a disappearance is noted in `item`.
pub(super) fn choose(
    planner: &Planner,
    request: &Request,
    entry: &Entry,
    aim: Result<Aim>,
    old: Option<&OldUpstream>,
    item: &mut Item,
) -> Result<Chosen> {
    let standing = old.filter(|old| old.locked.answers(entry));
    let latest = aim.and_then(|aim| match aim {
        Aim::Locked => Ok(None),
        Aim::At(pin) => look_at(planner, pin, entry, standing, item),
        Aim::Withdrawn => {
            item.action = Action::Orphaned;
            item.notes
                .push("its plugin has left the marketplace; kept as it is".to_owned());
            Ok(None)
        }
    });
    match (standing, latest) {
        (Some(old), latest) if request.target == Target::Held => {
            match latest {
                Ok(Some(chosen))
                    if chosen.upstream.tree.digest() != old.locked.upstream
                        || chosen.path != old.locked.path_in_source() =>
                {
                    item.files = old
                        .tree()
                        .map(|tree| crate::content::patch::stats(tree, &chosen.upstream.tree))
                        .unwrap_or_default();
                    item.notes.push(
                        "an update is waiting; remove `hold` from the manifest to take it"
                            .to_owned(),
                    );
                }
                Ok(_) => {}
                Err(error) => {
                    return Err(error.hint(
                        "to leave it unchecked, name the other skills: `skills sync NAME...`",
                    ));
                }
            }
            item.action = Action::Held;
            old.as_chosen()
        }
        (Some(old), Ok(None)) => old.as_chosen(),
        (None, Ok(None)) => Err(nothing_at(&item.path)),
        (_, Ok(Some(chosen))) => Ok(chosen),
        (_, Err(error)) => Err(error),
    }
}

/// `None` means that the entry stays at the lock.
fn look_at(
    planner: &Planner,
    pin: Pin,
    entry: &Entry,
    old: Option<&OldUpstream>,
    item: &mut Item,
) -> Result<Option<Chosen>> {
    let Pin {
        mut origin,
        mut path,
        sha256,
    } = pin;
    item.path = path.clone();
    let is_locked = |locked: &Locked| {
        (origin.commit.is_some() || sha256 == Some(locked.upstream))
            && locked.origin() == origin
            && locked.path_in_source() == path
    };
    if old.is_some_and(|old| is_locked(old.locked)) {
        return Ok(None);
    }
    check_apart(planner, &origin, &path, &item.location)?;
    let mut upstream = planner
        .sources
        .read(&origin, &Selection::of(entry, &path))?;
    let Some(old) = old else {
        return checked(upstream, sha256).map(|upstream| {
            upstream.map(|upstream| Chosen {
                origin,
                path,
                upstream,
            })
        });
    };

    // The last fetch may be older than a lock that came through git.
    let differs = upstream
        .as_ref()
        .is_none_or(|upstream| upstream.tree.digest() != old.locked.upstream);
    if planner.sources.git.is_offline() && sha256.is_none() && differs {
        let then = old.locked.origin();
        let (is_newer, is_older) = (planner.descends(&origin, &then), || {
            planner.descends(&then, &origin)
        });
        if is_newer != Some(true) && (is_newer.is_none() || is_older() != Some(false)) {
            item.notes.push(
                "the last fetch is not known to be newer than the lock, so it stays; sync online"
                    .to_owned(),
            );
            return Ok(None);
        }
    }

    let lost_its_skill_file = |tree: &Tree| {
        !tree.contains(SKILL_FILE)
            && entry.exclude == old.locked.exclude
            && old.tree().is_ok_and(|old| old.contains(SKILL_FILE))
    };
    if upstream
        .as_ref()
        .is_none_or(|upstream| lost_its_skill_file(&upstream.tree))
    {
        match moves::find(planner.sources, old.locked, old.tree().ok(), &origin)? {
            Whereabouts::Moved(place) => path = place,
            Whereabouts::Gone(candidates) => {
                item.action = Action::Orphaned;
                item.notes
                    .push(format!("upstream no longer has {path}; kept as it is"));
                if !candidates.is_empty() {
                    item.notes.push(format!(
                        "if it became {}, set that as its `path` in the manifest",
                        candidates.join(" or ")
                    ));
                }
                return Ok(None);
            }
        }
        upstream = planner
            .sources
            .read(&origin, &Selection::of(entry, &path))?;
    }
    let mut upstream = checked(upstream, sha256)?.ok_or_else(|| nothing_at(&path))?;

    // A skill has moved on only if its own tree has.
    let at_locked_commit = Origin {
        commit: old.locked.commit.clone(),
        ..origin.clone()
    };
    if upstream.tree.digest() == old.locked.upstream {
        old.tree.get_or_init(|| Ok(upstream.tree.clone()));
        if at_locked_commit == old.locked.origin()
            && path == old.locked.path_in_source()
            && Selection::of(entry, &path) == old.locked.selection()
        {
            origin = at_locked_commit;
        }
    } else if let Ok(tree) = old.tree() {
        upstream.tree = upstream.tree.sharing(tree);
    }
    Ok(Some(Chosen {
        origin,
        path,
        upstream,
    }))
}

fn checked(
    upstream: Option<Upstream>,
    expected: Option<crate::content::tree::Digest>,
) -> Result<Option<Upstream>> {
    if expected.is_some() && upstream.as_ref().map(|upstream| upstream.tree.digest()) != expected {
        return Err(Error::failed("its source is no longer what was reviewed")
            .hint("run `skills sync` to plan again"));
    }
    Ok(upstream)
}

/// A folder cannot be vendored into itself.
fn check_apart(planner: &Planner, origin: &Origin, path: &str, location: &str) -> Result<()> {
    let Some(folder) = planner
        .sources
        .local_path(&origin.repository)
        .filter(|_| origin.commit.is_none())
    else {
        return Ok(());
    };
    let source = real_path(&folder.join(path::join(&origin.root, path)))?;
    let destination = real_path(&planner.workspace.harness().path(location))?;
    if source.starts_with(&destination) || destination.starts_with(&source) {
        return Err(Error::failed(format!(
            "its source, {}, overlaps its destination",
            source.display()
        ))
        .hint("keep the source outside the skills folder"));
    }
    Ok(())
}
