//! Turns each request's target into a version of its source, and fetches all that those need.

use std::collections::BTreeMap;

use super::upstream::descends;
use super::{Request, Target};
use crate::base::error::ErrorKind;
use crate::base::{parallel, path};
use crate::entry::{Entries, EntryState};
use crate::model::lock::Locked;
use crate::model::manifest::Entry;
use crate::source::{Origin, Pin, Resolved, Selection, Sources};
use crate::{Error, Result};

/// Where an entry's upstream is to be looked for.
pub(super) enum TargetVersion {
    Locked,
    At(Box<Pin>),
    /// The catalog no longer lists the plugin.
    Withdrawn,
    /// The lock is newer than any version that `min-age` allows.
    Outrun,
}

/// Does the network's part of the work for all requests at once.
pub(super) fn fetch(entries: &Entries, requests: &[Request]) -> Vec<Result<TargetVersion>> {
    let states: Vec<_> = requests
        .iter()
        .map(|request| (entries.state(&request.name), &request.target))
        .collect();
    let mut unresolved = BTreeMap::new();
    for (state, target) in &states {
        let Some(entry) = state.wanted else { continue };
        entries.sources.learn_credentials(&entry.source);
        if must_resolve(state, target) {
            unresolved.insert((&*entry.source, &entry.reference), entry);
        }
    }
    // The answers, failures included, are remembered for the entries to report.
    parallel::map(&Vec::from_iter(unresolved.into_values()), |entry| {
        entries
            .sources
            .resolve(&entry.source, entry.reference.as_deref())
            .is_ok()
    });

    let mut candidates = Vec::new();
    let mut wanted = Vec::new();
    for (state, target) in &states {
        let Some(entry) = state.wanted else {
            candidates.push(Ok(TargetVersion::Locked));
            continue;
        };
        let candidate = candidate(state, entry, target);
        let mut compares_excluded = false;
        if let Ok(TargetVersion::At(pin)) = &candidate
            && state
                .locked
                .is_none_or(|locked| !is_at(locked, pin) || !pin.origin.revision.is_immutable())
        {
            wanted.push((pin.origin.clone(), Selection::of(entry, &pin.path)));
            compares_excluded = !entry.exclude.is_empty();
        }
        if let (Ok(_), Some(locked)) = (&candidate, state.locked)
            && (compares_excluded || !entries.workspace.store.has(locked.upstream))
        {
            wanted.push((locked.origin.clone(), locked.selection.clone()));
        }
        candidates.push(candidate);
    }
    entries.sources.prefetch(&wanted);
    candidates
}

pub(super) fn is_at(locked: &Locked, pin: &Pin) -> bool {
    locked.origin == pin.origin && locked.selection.path == pin.path
}

/// The lock entry, if the manifest names the same source and path, at whatever ref.
pub(super) fn lock_of_same_item<'a>(state: &EntryState<'a>) -> Option<&'a Locked> {
    let (entry, locked) = (state.wanted?, state.locked?);
    let (wanted, was) = (entry.source.address(), locked.source.address());
    let mut at_locked_ref = Entry {
        reference: locked.reference.clone(),
        ..entry.clone()
    };
    // A source may hold its ref, as `owner/repo#v2` does.
    if wanted.short == was.short && wanted.path == was.path {
        at_locked_ref.source = locked.source.clone();
    }
    locked.satisfies(&at_locked_ref).then_some(locked)
}

fn must_resolve(state: &EntryState, target: &Target) -> bool {
    match target {
        Target::Pinned(_) => false,
        Target::Locked => state.satisfying_lock().is_none(),
        Target::Latest | Target::Held => true,
    }
}

fn candidate(state: &EntryState, entry: &Entry, target: &Target) -> Result<TargetVersion> {
    if let Target::Pinned(pin) = target {
        return Ok(TargetVersion::At(pin.clone()));
    }
    if !must_resolve(state, target) {
        return Ok(TargetVersion::Locked);
    }
    let sources = state.entries.sources;
    let locked = state.satisfying_lock();
    let reference = entry.reference.as_deref();
    match (locked, sources.resolve(&entry.source, reference)) {
        (Some(_), Ok(None)) => return Ok(TargetVersion::Withdrawn),
        (Some(_), Err(error)) if error.is_too_young() => return Ok(TargetVersion::Outrun),
        (Some(locked), Ok(Some(resolved))) if is_outrun(sources, &resolved, &locked.origin) => {
            return Ok(TargetVersion::Outrun);
        }
        _ => {}
    }
    let resolved = sources.require(&entry.source, reference)?;
    if entry.whole {
        return super::whole::candidate(state, entry, &resolved, &resolved.origin);
    }
    let path = match entry
        .path
        .as_ref()
        .or(locked.map(|locked| &locked.selection.path))
    {
        Some(path) => path.clone(),
        None => match (
            path_by_name(sources, &state.name, &resolved),
            lock_of_same_item(state),
        ) {
            // At another ref the skill may have another name, which is followed as a move.
            (Err(error), Some(locked)) if error.kind != ErrorKind::Unreachable => {
                locked.selection.path.clone()
            }
            (found, _) => found?,
        },
    };
    // Another spelling of the same source is no reason for `install` to move on.
    let is_respelled = |locked: &Locked| {
        locked.origin.repository == resolved.origin.repository
            && locked.reference == entry.reference
            && locked.repository_path() == path::join(&resolved.origin.root, &path)
    };
    let origin = match state.locked {
        Some(locked) if *target == Target::Locked && is_respelled(locked) => {
            resolved.origin.at(locked.origin.revision.clone())
        }
        _ => resolved.origin.clone(),
    };
    Ok(TargetVersion::At(Box::new(Pin {
        origin,
        path,
        sha256: None,
    })))
}

/// A teammate, or the user before `min-age` was set, may have locked a younger version.
fn is_outrun(sources: &Sources, resolved: &Resolved, locked: &Origin) -> bool {
    let allowed = &resolved.origin;
    if resolved.releases.waiting.is_none() || allowed.repository != locked.repository {
        return false;
    }
    if locked.revision.version().is_some() {
        let archives = &sources.archives;
        return !archives.supersedes(&locked.repository, &allowed.revision, &locked.revision);
    }
    descends(sources, allowed, locked) != Some(true)
        && descends(sources, locked, allowed) == Some(true)
}

fn path_by_name(sources: &Sources, name: &str, resolved: &Resolved) -> Result<String> {
    let error = match &sources.skills_named(resolved, "", name)?[..] {
        [only] => return Ok(only.path.clone()),
        [] => match &sources.skills(resolved, "")?.found[..] {
            [whole] if whole.offer.path.is_empty() => return Ok(String::new()),
            skills => Error::failed("its source has no skill of that name")
                .suggest(name, skills.iter().map(|skill| skill.offer.name.as_str())),
        },
        _ => Error::failed("its source has several skills of that name"),
    };
    Err(error.hint("give the entry a `path` in the manifest"))
}
