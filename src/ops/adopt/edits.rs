//! Turns a copy's difference from its upstream version into rules and a patch.

use serde_json::Value;

use super::copy::LocalCopy;
use super::rewrites;
use super::takeover::Takeover;
use super::verdict::Fit;
use crate::base::path;
use crate::content::merge::{self, Settlement};
use crate::content::patch::Patch;
use crate::content::rules::{self, Extracted, Replace, Rules};
use crate::content::secrets;
use crate::content::stack::Stack;
use crate::content::tree::{Mode, Tree};
use crate::harness::live::as_edited;
use crate::harness::workspace::Workspace;
use crate::plan::{Exclusion, Notice};
use crate::review::lint::PartIndex;
use crate::source::{Selection, Sources};
use crate::{Error, Result};

pub const REASON: &str = "Local edits";

/// Which of a copy's edits may be saved. The others stay unsaved edits.
#[derive(Clone, Copy, PartialEq)]
pub enum SavePolicy {
    /// For a user who is shown the files that they added, and asked.
    Everything,
    UpstreamsFiles,
    Nothing,
}

/// What the rules for a copy depend on, besides its files.
#[derive(Default)]
pub struct RuleHints {
    /// Whose prefix the user may have stripped.
    pub plugin_name: Option<String>,
    /// What an installer did to other copies from the source, and so would do to a later version of this one.
    pub rewrites: Vec<Replace>,
}

impl RuleHints {
    /// The plugin goes by the name in its own manifest, else in its catalog, else by its repository's.
    pub fn of(sources: &Sources, fit: &Fit) -> Self {
        let now = &fit.candidate.resolved.origin;
        let place = fit.version.place();
        let declared = |folder: &str| {
            let file = path::join(folder, ".claude-plugin/plugin.json");
            let manifest: Value = sources.snapshot(now).ok()?.json(&file).ok()??;
            Some(manifest["name"].as_str()?.to_owned())
        };
        let folders = Vec::from_iter([""].into_iter().chain(path::ancestors(&place)));
        let declared = folders.into_iter().rev().find_map(declared);
        let plugin_name = declared
            .or(now.plugin.clone())
            .unwrap_or_else(|| now.name());
        Self {
            plugin_name: Some(plugin_name),
            rewrites: Vec::new(),
        }
    }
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
    let names = [name.as_str(), path::file_name(&pin.path)];
    let stack = replay_from_above(with_rules(&upstream)?, patches, &names).or_else(|error| {
        let hint = format!(
            "the patch was written for another version; move it out of {folder}, then try again"
        );
        let without_rules =
            replay_from_above(upstream.clone(), patches, &names).map_err(|_| error.hint(hint))?;
        beneath(&without_rules, with_rules)
    })?;
    patches.clone_from(&stack.patches);
    Ok((upstream, stack))
}

/// Like [`Stack::replay`], but a patch may have been made further up, with a folder of one of these
/// names before each of its paths. Such a patch is rewritten without that prefix.
pub fn replay_from_above(base: Tree, patches: &[Patch], names: &[&str]) -> Result<Stack> {
    let mut stack = Stack::new(base);
    for patch in patches {
        let before = stack.top().clone();
        let paths = patch.paths();
        let is_prefix = |folder: &&str| {
            !folder.is_empty()
                && names.contains(&path::file_name(folder))
                && !before.has_folder(folder)
                && paths.iter().all(|file| path::strip(file, folder).is_some())
        };
        let Some(prefix) = paths
            .first()
            .and_then(|first| path::ancestors(first).find(is_prefix))
        else {
            stack.push(patch.clone(), patch.apply(&before)?);
            continue;
        };
        let nested = before
            .iter()
            .map(|(name, file)| (path::join(prefix, name), file.clone()));
        let after = patch.apply(&nested.collect())?;
        let after = after
            .iter()
            .filter_map(|(name, file)| Some((path::strip(name, prefix)?, file.clone())));
        let after = after.collect();
        stack.push(patch.rewritten(&before, &after)?, after);
    }
    Ok(stack)
}

/// Adds the rules and the patch that make the takeover build `copy`. With no `hints` it makes no rules.
pub fn save(
    workspace: &Workspace,
    sources: &Sources,
    takeover: &mut Takeover,
    copy: &LocalCopy,
    saving: SavePolicy,
    hints: Option<&RuleHints>,
) -> Result<()> {
    let (mut upstream, mut stack) = replay(workspace, sources, takeover)?;
    let aligned = |tree: &Tree, reference: &Tree| as_edited(tree, reference, copy.files.platform);
    let is_in_harness = copy.files.location
        == workspace
            .manifest
            .location(&takeover.name, takeover.entry.dest.as_deref());

    let folder = (!is_in_harness).then(|| workspace.harness().machine.abbreviate(&copy.path));
    let found = admitted(
        copy,
        &upstream,
        stack.top(),
        saving,
        folder,
        &mut takeover.notices,
    )?;
    let mut edited = copy.without_installer(&found, &upstream);
    if let Some(hints) = hints {
        let (mut rules, portable) = copy.rewrites.detect(&edited, stack.top());
        edited = portable;
        for rule in &hints.rewrites {
            let is_harmless = rewrites::applied(vec![rule.clone()], stack.top()) == *stack.top();
            if is_harmless && !rules.contains(rule) {
                rules.push(rule.clone());
            }
        }
        upstream = rewrites::applied(rules.clone(), &upstream);
        stack = beneath(&stack, |tree| Ok(rewrites::applied(rules.clone(), tree)))?;
        takeover.replace = rules;
    }
    let is_rewritten = edited != found;
    let built = stack.top();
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
    let mut extracted = match hints {
        Some(hints) => rules::extract(
            built,
            &aligned(&edited, built),
            hints.plugin_name.as_deref(),
        ),
        None => Extracted::default(),
    };
    extracted.cover(|| PartIndex::names_beside(sources, &takeover.pin.origin, &takeover.pin.path));
    let stack = beneath(&stack, |tree| extracted.apply(tree))?;
    let entry = &mut takeover.entry;
    for (key, value) in extracted.rules.frontmatter {
        entry
            .frontmatter
            .retain(|older, _| !rules::supersedes(&key, older));
        entry.frontmatter.insert(key, value);
    }
    entry.exclude.extend(extracted.exclude);
    takeover.replace.extend(extracted.rules.replace);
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
            undoes_installer: is_rewritten,
        });
    }
    Ok(())
}

/// The copy without the edits that stay unsaved, each of which gets a notice. `folder` is where those
/// stay if the copy is not in the harness.
fn admitted(
    copy: &LocalCopy,
    upstream: &Tree,
    built: &Tree,
    saving: SavePolicy,
    folder: Option<String>,
    notices: &mut Vec<Notice>,
) -> Result<Tree> {
    let live = copy.tree_like(built)?.sharing(built);
    let edited = as_edited(
        &copy.without_installer(&live, upstream),
        built,
        copy.files.platform,
    );
    let mut leave_out = |file: &str, why| {
        let file = file.to_owned();
        notices.push(match folder.clone() {
            Some(folder) => Notice::LeftInCopy { file, why, folder },
            None => Notice::LeftOut { file, why },
        })
    };
    let mut admitted = live.clone();
    let mut added = Vec::new();
    let mut unsaved = Vec::new();
    for change in built.changes(&edited) {
        // A file of upstream's that a patch deletes is not one that the user added.
        let is_added = change.before.is_none() && !upstream.contains(change.path);
        if change.after.is_some_and(|file| file.mode == Mode::Link) {
            leave_out(change.path, Exclusion::Symlink);
        } else if let Some(why) = secrets::withheld(&change) {
            leave_out(change.path, why.into());
        } else if saving == SavePolicy::Nothing {
            unsaved.push(change.path.to_owned());
        } else if is_added && saving == SavePolicy::UpstreamsFiles {
            added.push(change.path.to_owned());
        } else {
            continue;
        }
        admitted.set(change.path, change.before.cloned());
    }
    for extra in copy
        .files
        .set_aside
        .iter()
        .filter(|extra| !live.contains(extra) && !live.has_folder(extra))
    {
        if path::is_secret_like(extra) {
            leave_out(extra, Exclusion::Secret { line: None });
        } else if copy.path.join(extra).is_symlink() {
            leave_out(extra, Exclusion::Symlink);
        }
    }
    if !added.is_empty() {
        notices.push(Notice::AddedFilesLeft {
            files: added,
            folder,
        });
    } else if !unsaved.is_empty() {
        notices.push(Notice::EditsLeft {
            files: unsaved,
            folder,
        });
    }
    Ok(admitted)
}

/// The series with `rules` applied beneath it. A patch that the rules make needless is left out.
fn beneath(stack: &Stack, rules: impl Fn(&Tree) -> Result<Tree>) -> Result<Stack> {
    let ruled = stack.map(rules)?;
    Ok(ruled
        .rebase(ruled.base().clone(), None, &Settlement::default())?
        .0)
}
