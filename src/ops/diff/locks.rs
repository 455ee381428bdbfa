//! What changed from another lock to the harness's own: upstreams, rules and patches together.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

use super::commits::History;
use super::locked_upstream;
use crate::base::{document, limits, parallel};
use crate::content::merge::{self, Settlement};
use crate::content::patch::Patch;
use crate::content::tree::Tree;
use crate::harness::workspace::Workspace;
use crate::model::lock::{Lock, Locked, LockedPatch};
use crate::plan::Stack;
use crate::review::report::{PatchLine, Review, SkillReview, View};
use crate::review::risk;
use crate::source::Sources;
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
            .map(|locked| (locked.origin(), locked.selection()))
            .collect::<Vec<_>>(),
    );
    let review = |name: &&String| {
        of_entry(workspace, &sources, name, versions(name)).map_err(|it| it.about(name))
    };
    Ok(Review::new(View::Lock, parallel::map(&chosen, review)))
}

/// What a lock entry installs, if it is stored or its patches are among `available`.
pub(super) fn build(
    workspace: &Workspace,
    locked: &Locked,
    upstream: &Tree,
    available: &[Patch],
) -> Option<Tree> {
    workspace.store.get(locked.installed).or_else(|| {
        let find = |wanted: &LockedPatch| {
            available
                .iter()
                .find(|patch| patch.digest() == wanted.sha256)
                .cloned()
        };
        let patches: Vec<Patch> = locked.patches.iter().map(find).collect::<Option<_>>()?;
        Some(
            Stack::replay(locked.rules().apply(upstream).ok()?.tree, &patches)
                .ok()?
                .top()
                .clone(),
        )
    })
}

/// A sync rewrites the patches that it replays. Merging them back onto the earlier base gives what
/// `earlier` installed, if the result has its hash.
fn carry_back(current: &Stack, earlier: &Locked, base: Tree) -> Option<Tree> {
    let layers = current.layers().filter(|(patch, ..)| {
        earlier
            .patches
            .iter()
            .any(|it| it.file == patch.file_name())
    });
    let tree = layers.fold(base, |tree, (_, before, after)| {
        merge::trees(before, after, &tree, &Settlement::default()).tree
    });
    (tree.digest() == earlier.installed).then_some(tree)
}

fn of_entry(
    workspace: &Workspace,
    sources: &Sources,
    name: &str,
    [old, new]: [Option<&Locked>; 2],
) -> Result<Option<SkillReview>> {
    let Some(latest) = new.or(old).filter(|_| old != new) else {
        return Ok(None);
    };
    let available = workspace.series(name)?.patches;
    let mut remarks = Vec::new();
    let upstream = |locked: &Locked| locked_upstream(workspace, sources, locked);
    let mut installed = |locked: Option<&Locked>, side: &str| -> Result<Tree> {
        let Some(locked) = locked else {
            return Ok(Tree::default());
        };
        let own = upstream(locked)?;
        let ruled = locked.rules().apply(&own)?.tree;
        let carried_back = || {
            let current = Stack::replay(
                latest.rules().apply(&upstream(latest).ok()?).ok()?.tree,
                &available,
            )
            .ok()?;
            carry_back(&current, locked, ruled.clone())
        };
        Ok(build(workspace, locked, &own, &available).or_else(carried_back).unwrap_or_else(|| {
            remarks.push(format!("the patches that the {side} lock names are not here, so that side is without them"));
            ruled
        }))
    };
    let (before, after) = (installed(old, "earlier")?, installed(new, "current")?);
    let mut history = History::default();
    match old.zip(new) {
        Some((old, new)) => {
            remarks.extend(
                (old.repository != new.repository)
                    .then(|| format!("it now comes from {}", new.repository)),
            );
            remarks.extend(
                (old.path != new.path).then(|| format!("its path upstream is now {}", new.path)),
            );
            remarks.extend(
                new.dest
                    .as_ref()
                    .filter(|_| old.dest != new.dest)
                    .map(|it| format!("it now goes to {it}")),
            );
            let is_ruled_alike = old.rules() == new.rules()
                && (&old.include, &old.exclude) == (&new.include, &new.exclude);
            remarks.extend((!is_ruled_alike).then(|| "its rules changed".to_owned()));
            history = History::of(sources, old, &new.origin(), new.path_in_source());
        }
        None => remarks.push(
            if new.is_some() {
                "it is new in the lock"
            } else {
                "it left the lock"
            }
            .to_owned(),
        ),
    }

    let [had, has] = [old, new].map(|locked| locked.map_or(&[][..], |locked| &locked.patches));
    let kept = has.iter().map(
        |patch| match had.iter().find(|old| old.file == patch.file) {
            Some(old) => (
                patch,
                if old == patch {
                    "unchanged"
                } else {
                    "rewritten"
                },
            ),
            None => (patch, "new"),
        },
    );
    let gone = had
        .iter()
        .filter(|old| has.iter().all(|new| new.file != old.file))
        .map(|patch| (patch, "gone"));
    let patches = kept.chain(gone).map(|(patch, fate)| {
        match available.iter().find(|it| it.file_name() == patch.file) {
            Some(found) => PatchLine::of(found, fate),
            None => PatchLine {
                file: patch.file.clone(),
                reason: String::new(),
                fate,
            },
        }
    });
    let commit = |locked: Option<&Locked>| Some(locked?.commit.as_ref()?.to_string());
    Ok(Some(history.added_to(SkillReview {
        source: latest.source.clone(),
        from: commit(old),
        to: commit(new),
        remarks,
        risks: risk::flags(&before, &after),
        patches: patches.collect(),
        ..SkillReview::between(
            name,
            &workspace.manifest.location(name, latest.dest.as_deref()),
            latest.file,
            before,
            after,
        )?
    })))
}
