//! Turns a copy's difference from its upstream version into rules and a patch.

use super::copy::LocalCopy;
use super::takeover::Takeover;
use crate::content::merge::{self, Settlement};
use crate::content::patch::Patch;
use crate::content::rules::{self, Rules};
use crate::content::secrets;
use crate::content::stack::Stack;
use crate::content::tree::{Mode, Tree};
use crate::harness::live::as_edited;
use crate::harness::workspace::Workspace;
use crate::plan::Notice;
use crate::source::{Selection, Sources};
use crate::{Error, Result};

pub const REASON: &str = "Local edits";

/// Whether the user is shown the files that they added and asked, so that those may enter a patch.
#[derive(Clone, Copy, PartialEq)]
pub enum AddedFiles {
    Save,
    Leave,
}

/// Puts the takeover's patches or, if it has none, the harness's own on its version and rules. They may
/// have been written with those rules or without. Returns that version, and the series on top of it.
pub fn replay(
    workspace: &Workspace,
    sources: &Sources,
    takeover: &mut Takeover,
) -> Result<(Tree, Stack)> {
    let Takeover {
        name,
        entry,
        pin,
        patches,
        ..
    } = takeover;
    let upstream = sources.read(&pin.origin, &Selection::of(entry, &pin.path))?;
    let nothing = || Error::failed(format!("its source has nothing at `{}`", pin.path));
    let upstream = upstream.ok_or_else(nothing)?.tree;
    let series = workspace.series(name)?;
    let folder = series.location("");
    if patches.is_empty() {
        *patches = series.patches()?.to_vec();
    } else if !series.patches()?.is_empty() {
        return Err(Error::failed(format!("{folder} already holds patches"))
            .hint("move them away, then run the command again"));
    }
    let rules = Rules {
        frontmatter: entry.frontmatter.clone(),
        ..workspace.manifest.rules(name)
    };
    let with_rules = |tree: &Tree| Ok(rules.apply(tree)?.tree);
    let stack = Stack::replay(with_rules(&upstream)?, patches).or_else(|error| {
        let hint = format!(
            "the patch was written for another version; move it out of {folder}, then try again"
        );
        let without_rules =
            Stack::replay(upstream.clone(), patches).map_err(|_| error.hint(hint))?;
        beneath(&without_rules, with_rules)
    })?;
    patches.clone_from(&stack.patches);
    Ok((upstream, stack))
}

/// Adds the rules and the patch that make the takeover build `copy`.
pub fn save(
    workspace: &Workspace,
    sources: &Sources,
    takeover: &mut Takeover,
    copy: &LocalCopy,
    added_files: AddedFiles,
) -> Result<()> {
    let (upstream, stack) = replay(workspace, sources, takeover)?;
    let built = stack.top();
    let aligned = |tree: &Tree, reference: &Tree| as_edited(tree, reference, copy.files.platform);
    let is_in_harness = copy.files.location
        == workspace
            .manifest
            .location(&takeover.name, takeover.entry.dest.as_deref());

    let live = copy.tree_like(built)?;
    let mut found = live.clone();
    let mut files = Vec::new();
    for change in built.changes(&live) {
        let Some(file) = change.after else { continue };
        // A file of upstream's that a patch deletes is not one that the user added.
        let is_unasked = added_files == AddedFiles::Leave
            && change.before.is_none()
            && !upstream.contains(change.path);
        if is_unasked {
            files.push(change.path.to_owned());
        }
        if is_unasked || file.mode == Mode::Link || secrets::withheld(&change).is_some() {
            found.set(change.path, change.before.cloned());
        }
    }
    if !files.is_empty() {
        let folder = (!is_in_harness).then(|| workspace.harness().machine.abbreviate(&copy.path));
        takeover
            .notices
            .push(Notice::AddedFilesLeft { files, folder });
    }

    let mut edited = copy.without_installer(&found, &upstream);
    // The harness's own rules and patches say what is wanted: a copy that lacks them has not undone them.
    if *built != upstream && aligned(&edited, built) != *built {
        let merged = merge::trees(
            &upstream,
            &aligned(&edited, &upstream),
            built,
            &Settlement::default(),
        );
        if merged.conflicts.is_empty() {
            edited = merged.tree;
        }
    }
    let frontmatter = rules::extract(built, &aligned(&edited, built), None)
        .rules
        .frontmatter;
    let rules = Rules {
        frontmatter,
        ..Rules::default()
    };
    let stack = beneath(&stack, |tree| Ok(rules.apply(tree)?.tree))?;
    takeover.entry.frontmatter.extend(rules.frontmatter);
    takeover.patches.clone_from(&stack.patches);
    let edited = aligned(&edited, stack.top());
    if edited != *stack.top() {
        let number = stack
            .patches
            .iter()
            .filter_map(Patch::number)
            .max()
            .unwrap_or(0)
            + 1;
        takeover
            .patches
            .push(Patch::create(number, REASON, stack.top(), &edited)?);
    }
    if !is_in_harness {
        takeover.notices.push(Notice::ReadFromOtherAgent);
    } else if aligned(&found, &edited) != edited {
        takeover.stale = Some(found);
        takeover.notices.push(Notice::NextSyncRebuilds {
            undoes_installer: copy.record.is_some(),
        });
    }
    Ok(())
}

/// The series with `rules` applied beneath it. A patch that the rules make needless is left out.
fn beneath(stack: &Stack, rules: impl Fn(&Tree) -> Result<Tree>) -> Result<Stack> {
    let ruled = stack.map(rules)?;
    Ok(ruled
        .rebase(ruled.base().clone(), None, &Settlement::default())?
        .0)
}
