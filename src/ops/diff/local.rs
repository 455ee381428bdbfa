//! Our side: rules, patches and unsaved edits together.

use crate::base::parallel;
use crate::content::secrets;
use crate::content::tree::Tree;
use crate::entry::{Base, Edits, Entries, EntryState, LiveState};
use crate::harness::workspace::Workspace;
use crate::review::links::WebLinks;
use crate::review::report::{PatchLine, PatchState, Remark, Review, SkillReview, View};
use crate::review::risk;
use crate::source::git::Git;
use crate::{Error, Result};

pub fn local(workspace: &Workspace, git: &Git, names: &[String]) -> Result<Review> {
    workspace.require_manifest()?;
    let sources = workspace.sources(git);
    let entries = Entries::new(workspace, &sources, &workspace.manifest);
    let review = |name: &String| of_entry(&entries.state(name)).map_err(|error| error.about(name));
    Ok(Review::new(
        View::Local,
        parallel::map(&workspace.manifest.select(names)?, review),
    ))
}

pub(super) fn hidden_secrets(tree: &Tree, shown: &Tree) -> Vec<Remark> {
    let files = tree.changes(shown).into_iter().map(|it| it.path.to_owned());
    files.map(|file| Remark::SecretHidden { file }).collect()
}

fn of_entry(state: &EntryState) -> Result<Option<SkillReview>> {
    let edits = match (state.live()?, state.locked) {
        (LiveState::Known(edits), _) => (**edits).clone(),
        (LiveState::Unknown(files), Some(locked)) => {
            let tree = state
                .build_of(locked)
                .or_else(|_| state.upstream().cloned())?;
            Edits::new(
                files.clone(),
                Base {
                    tree,
                    locked: locked.clone(),
                },
            )?
        }
        _ => {
            return Err(
                Error::failed("it is not installed").run(&["install", &state.name], "installs it")
            );
        }
    };
    // After a pull the lock is ahead of the files, and that difference is not ours.
    let Base { tree: base, locked } = &edits.base;
    let mut upstream = state.upstream_of(locked)?;
    if base.digest() != locked.installed {
        // The base has some files of the newer lock already.
        for change in state.build_of(locked)?.changes(base) {
            upstream.set(change.path, state.upstream()?.get(change.path).cloned());
        }
    }
    if edits.edited == upstream {
        return Ok(None);
    }
    let shown = secrets::redact_tree(&edits.edited, &[&upstream]);
    let mut remarks = Vec::new();
    let rules = locked.rules.frontmatter.len() + locked.rules.replace.len();
    if rules > 0 {
        remarks.push(Remark::WithRules { count: rules });
    }
    if edits.is_edited() {
        remarks.push(Remark::WithUnsavedEdits {
            files: edits.unsaved(),
        });
    }
    remarks.extend(hidden_secrets(&edits.edited, &shown));
    let patches = state.series()?.patches()?.iter();
    Ok(Some(SkillReview {
        source: locked.source.to_string(),
        from: locked.origin.revision.label(),
        links: WebLinks::between(Some(&locked.origin), None),
        notices: remarks,
        risks: risk::flags(&upstream, &shown),
        patches: patches
            .map(|patch| PatchLine::of(patch, PatchState::Saved))
            .collect(),
        ..SkillReview::between(
            &state.name,
            &edits.files.location,
            locked.is_file,
            upstream,
            shown,
        )?
    }))
}
