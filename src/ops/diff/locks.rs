//! What changed from another lock to the harness's own: upstreams, rules and patches together.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

use super::commits::CommitLog;
use super::local::hidden_secrets;
use crate::base::{document, limits, parallel};
use crate::content::merge::{self, Settlement};
use crate::content::patch::Patch;
use crate::content::secrets;
use crate::content::stack::Stack;
use crate::content::tree::Tree;
use crate::entry::{Entries, EntryState};
use crate::harness::workspace::Workspace;
use crate::model::lock::{Lock, Locked, LockedPatch};
use crate::plan::Notice;
use crate::review::links::WebLinks;
use crate::review::report::{
    EntryChange, PatchLine, PatchState, Remark, Review, SkillReview, View,
};
use crate::review::risk;
use crate::source::git::Git;
use crate::{Error, Result};

/// `file` may be a pipe, as in `<(git show HEAD~:skills.lock)`.
pub fn between_locks(
    workspace: &Workspace,
    git: &Git,
    names: &[String],
    file: &Path,
) -> Result<Review> {
    workspace.require_manifest()?;
    let mut bytes = Vec::new();
    fs_err::File::open(file)?
        .take(limits::DOCUMENT_BYTES + 1)
        .read_to_end(&mut bytes)?;
    let earlier =
        Lock::parse(document::text_of(&bytes, &file.display().to_string())?).map_err(|error| {
            let error = Error::failed(format!("{} cannot be read as a lock: {error}", file.display()));
            error.hint("--from takes an earlier skills.lock, such as `git show HEAD~:./skills.lock` prints")
        })?;
    let known: BTreeSet<&String> = earlier
        .skills
        .keys()
        .chain(workspace.lock.skills.keys())
        .collect();
    if let Some(name) = names.iter().find(|name| !known.contains(name)) {
        let error = Error::failed(format!("neither lock has a skill named `{name}`"));
        return Err(error.suggest(name, known.iter().map(|name| name.as_str())));
    }
    let chosen: Vec<&String> = known
        .into_iter()
        .filter(|name| names.is_empty() || names.contains(name))
        .collect();
    let sources = workspace.sources(git);
    let versions = |name: &str| [earlier.skills.get(name), workspace.lock.skills.get(name)];
    let needed = chosen
        .iter()
        .map(|name| versions(name))
        .filter(|[old, new]| old != new)
        .flatten()
        .flatten();
    let absent = needed.filter(|locked| !workspace.store.has(locked.upstream));
    sources.prefetch(
        &absent
            .map(|locked| (locked.origin.clone(), locked.selection.clone()))
            .collect::<Vec<_>>(),
    );
    let entries = Entries::new(workspace, &sources, &workspace.manifest);
    let review = |name: &&String| {
        of_entry(&entries.state(name), versions(name)).map_err(|it| it.about(name))
    };
    Ok(Review::new(View::Lock, parallel::map(&chosen, review)))
}

/// A sync rewrites the patches that it replays. Merging the current ones back onto the earlier
/// upstream gives what `earlier` installed, if the result has its hash.
fn carry_back(state: &EntryState, earlier: &Locked, base: Tree) -> Option<Tree> {
    let current: Stack = state
        .stack_of(state.locked?, state.series().ok()?.patches().ok()?)
        .ok()?;
    let mut tree = base;
    for (patch, before, after) in current.layers() {
        if earlier
            .patches
            .iter()
            .any(|locked| locked.file == patch.file_name())
        {
            tree = merge::trees(before, after, &tree, &Settlement::default()).tree;
        }
    }
    (tree.digest() == earlier.installed).then_some(tree)
}

fn of_entry(state: &EntryState, [old, new]: [Option<&Locked>; 2]) -> Result<Option<SkillReview>> {
    let Some(latest) = new.or(old).filter(|_| old != new) else {
        return Ok(None);
    };
    let mut notices = Vec::new();
    let mut build = |locked: Option<&Locked>, is_earlier: bool| -> Result<Tree> {
        let Some(locked) = locked else {
            return Ok(Tree::default());
        };
        state.build_of(locked).or_else(|_| {
            let ruled = locked.rules.apply(&state.upstream_of(locked)?)?.tree;
            Ok(carry_back(state, locked, ruled.clone()).unwrap_or_else(|| {
                notices.push(Remark::PatchesAbsent { is_earlier });
                ruled
            }))
        })
    };
    let before = build(old, true)?;
    let after = build(new, false)?;
    // A patch may hold a secret, if its file was named.
    let upstreams = [old, new].into_iter().flatten();
    let upstreams = Vec::from_iter(upstreams.filter_map(|it| state.upstream_of(it).ok()));
    let redact = |tree: &Tree| secrets::redact_tree(tree, &Vec::from_iter(&upstreams));
    let shown = redact(&after);
    notices.extend(hidden_secrets(&after, &shown));
    let (before, after) = (redact(&before), shown);
    let mut history = CommitLog::default();
    let change = match (old, new) {
        (Some(old), Some(new)) => {
            notices.extend(differences(old, new));
            history = CommitLog::of(state.entries.sources, old, &new.origin, &new.selection.path);
            EntryChange::Changed
        }
        (None, _) => {
            notices.push(Remark::NewInLock);
            EntryChange::Added
        }
        (_, None) => {
            notices.push(Remark::LeftLock);
            EntryChange::Removed
        }
    };
    let commit = |locked: Option<&Locked>| locked?.origin.revision.label();
    let location = state
        .entries
        .manifest
        .location(&state.name, latest.dest.as_deref());
    Ok(Some(history.added_to(SkillReview {
        source: latest.source.to_string(),
        change,
        links: WebLinks::between(old.map(|it| &it.origin), new.map(|it| &it.origin)),
        from: commit(old),
        to: commit(new),
        notices,
        risks: risk::flags(&before, &after),
        patches: patch_lines(state.series()?.patches()?, [old, new]),
        ..SkillReview::between(&state.name, &location, latest.is_file, before, after)?
    })))
}

fn differences(old: &Locked, new: &Locked) -> Vec<Remark> {
    let mut remarks = Vec::new();
    if old.origin.repository != new.origin.repository {
        remarks.push(Remark::Plan(Notice::RepositoryChanged {
            to: new.origin.repository.to_string(),
        }));
    }
    if old.repository_path() != new.repository_path() {
        remarks.push(Remark::PathChanged {
            to: new.repository_path(),
        });
    }
    if let Some(dest) = &new.dest
        && old.dest != new.dest
    {
        remarks.push(Remark::DestChanged { to: dest.clone() });
    }
    let selects_alike = old.selection.include == new.selection.include
        && old.selection.exclude == new.selection.exclude;
    if old.rules != new.rules || !selects_alike {
        remarks.push(Remark::RulesChanged);
    }
    remarks
}

fn patch_lines(available: &[Patch], locks: [Option<&Locked>; 2]) -> Vec<PatchLine> {
    let [had, has] = locks.map(|locked| locked.map_or(&[][..], |locked| &locked.patches));
    let kept = has.iter().map(
        |patch| match had.iter().find(|old| old.file == patch.file) {
            Some(old) if old == patch => (patch, PatchState::Unchanged),
            Some(_) => (patch, PatchState::Rewritten),
            None => (patch, PatchState::New),
        },
    );
    let gone = had
        .iter()
        .filter(|old| has.iter().all(|new| new.file != old.file));
    let line = |(patch, fate): (&LockedPatch, _)| match available
        .iter()
        .find(|it| it.file_name() == patch.file)
    {
        Some(found) => PatchLine::of(found, fate),
        None => PatchLine {
            file: patch.file.clone(),
            reason: String::new(),
            fate,
        },
    };
    kept.chain(gone.map(|patch| (patch, PatchState::Gone)))
        .map(line)
        .collect()
}
