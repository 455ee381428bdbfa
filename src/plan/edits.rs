//! The live folder: whose it is, what was edited in it, and how those edits reach the new build.

use std::path::PathBuf;

use super::item::{ConflictReport, Fate, PatchReport};
use super::{Item, Planner, Save, Stack};
use crate::base::fs::{self, real_path};
use crate::base::path;
use crate::base::platform::Platform;
use crate::content::merge::{self, Settlement};
use crate::content::patch::{self, Patch};
use crate::content::tree::{Change, Mode, Tree};
use crate::content::{rules, secrets};
use crate::harness::live::{self, Content, Tracked, as_edited};
use crate::harness::transaction::Step;
use crate::model::lock::Locked;
use crate::{Error, Result};

/// An entry's folder or file as it stands.
pub(super) struct Live {
    /// Differs from the entry's location if `dest` or `skills-dir` has changed.
    location: String,
    content: Content,
    pub tree: Tree,
    /// What was last installed there, if this machine knows.
    installed: Option<Tree>,
    pub set_aside: Vec<String>,
    path: PathBuf,
    /// What a single file is called in a tree.
    file_name: String,
    platform: Platform,
}

impl Live {
    /// `locked` gives the shape to expect. The files of `builds`, and the `named` ones, are not litter.
    pub fn read(
        planner: &Planner,
        name: &str,
        wanted: &str,
        locked: &Locked,
        builds: &[&Tree],
        named: &[String],
    ) -> Result<Option<Self>> {
        let (workspace, harness) = (planner.workspace, planner.workspace.harness());
        let mut location = wanted.to_owned();
        let install = workspace.state.installs.get(name);
        if let Some(old) = install
            .map(|install| &install.location)
            .filter(|old| *old != wanted && fs::exists(&harness.path(old)))
        {
            if !fs::exists(&harness.path(wanted)) {
                location = old.clone();
            } else if real_path(&harness.path(old))? != real_path(&harness.path(wanted))? {
                return Err(Error::failed(format!(
                    "it is to move from {old} to {wanted}, where something else is"
                ))
                .hint("move one of the two away, then run the command again"));
            }
        }
        let path = harness.path(&location);
        if !fs::exists(&path) {
            return Ok(None);
        }
        harness.confine(&path)?;
        let locked = install.map_or(locked, |install| &install.locked);
        let installed = install
            .map(|install| install.locked.installed)
            .and_then(|digest| {
                let built = builds
                    .iter()
                    .find(|built| built.digest() == digest)
                    .map(|built| (*built).clone());
                built.or_else(|| {
                    Some(
                        builds
                            .iter()
                            .copied()
                            .fold(workspace.store.get(digest)?, Tree::sharing),
                    )
                })
            });
        let names = named.iter().chain(&locked.tracked).map(String::as_str);
        let tracked = Tracked::of(builds.iter().copied().chain(&installed)).and(names);
        let Some(scan) = live::read(&path, &tracked, harness.platform())? else {
            return Ok(None);
        };
        if matches!(scan.content, Content::File(_)) != locked.file {
            let (is, should_be) = if locked.file {
                ("folder", "file")
            } else {
                ("file", "folder")
            };
            return Err(Error::failed(format!(
                "{location} is a {is}, where a {should_be} belongs"
            ))
            .hint("move it away, then run the command again"));
        }
        let tree = scan.content.to_tree(path::file_name(&locked.path));
        // Without a stored tree, the hash alone still vouches for an untouched folder.
        let installed = installed.or_else(|| locked.recognise(&tree, harness.platform()));
        let tree = installed
            .iter()
            .chain(builds.iter().copied())
            .fold(tree, Tree::sharing);
        let set_aside = scan.extras.iter().map(|extra| fs::slashed(extra)).collect();
        Ok(Some(Self {
            location,
            content: shaped(&tree, locked.file)?,
            tree,
            installed,
            set_aside,
            file_name: path::file_name(&locked.path).to_owned(),
            path,
            platform: harness.platform(),
        }))
    }

    pub fn is_unedited(&self, reference: &Tree) -> bool {
        as_edited(&self.tree, reference, self.platform) == *reference
    }

    /// The tree that the user's edits started from; `None` if the folder is of unknown origin.
    /// `builds` are what the lock and the manifest build: a file equal to theirs is never an edit.
    pub fn base(&self, builds: &[&Tree]) -> Option<Tree> {
        // A folder with nothing in it is missing, not edited.
        if self.tree.is_empty() {
            return Some(Tree::default());
        }
        if let Some(same) = builds.iter().find(|built| self.is_unedited(built)) {
            return Some((*same).clone());
        }
        let mut base = self.installed.clone()?;
        if let Some(built) = builds.first().filter(|built| ***built != base) {
            if self.came_through_git(&base, built) {
                return Some((*built).clone());
            }
            let edited = as_edited(&self.tree, built, self.platform);
            let arrived = |change: &Change| edited.get(change.path) == change.after;
            for change in base.clone().changes(built).into_iter().filter(arrived) {
                base.set(change.path, change.after.cloned());
            }
        }
        Some(base)
    }

    /// Whether a pull brought the folder along with the lock, so that edits since then start from `built`.
    fn came_through_git(&self, installed: &Tree, built: &Tree) -> bool {
        live::checked_out(&self.path, &self.file_name).is_some_and(|pulled| {
            let distance = |tree| {
                patch::stats(tree, &as_edited(&pulled, tree, self.platform))
                    .iter()
                    .map(|file| 1 + file.added + file.removed)
                    .sum::<usize>()
            };
            distance(built) < distance(installed)
        })
    }

    /// The new build with the unsaved edits in it, less those to `discarded` files.
    pub fn carry(
        &self,
        base: &Tree,
        built: &Tree,
        discarded: Option<&[String]>,
        settlement: &Settlement,
        item: &mut Item,
    ) -> Result<Carried> {
        let mut edited = as_edited(&self.tree, base, self.platform);
        let mut verbatim = edited.clone();
        if let Some(names) = discarded {
            check_named(names, &[&self.tree, base, built])?;
            for file in self
                .tree
                .paths()
                .chain(base.paths())
                .filter(|file| is_named(names, file))
            {
                edited.set(file, base.get(file).cloned());
                verbatim.remove(file);
            }
        }
        // A filled-in secret that upstream drops or renames stays where it is, set aside from now on.
        let is_stranded = |change: &Change| {
            path::is_secret_like(change.path)
                && base.contains(change.path)
                && !built.contains(change.path)
        };
        let stranded: Tree = base
            .changes(&edited)
            .into_iter()
            .filter(is_stranded)
            .filter_map(|change| Some((change.path, change.after?.clone())))
            .collect();
        // Litter gives way to a file of that name that upstream starts to ship.
        let new_litter = built
            .paths()
            .filter(|file| path::is_litter(file) && !base.contains(file) && base != built);
        for file in stranded.paths().chain(new_litter) {
            edited.set(file, base.get(file).cloned());
        }
        let merged = if edited == *base {
            built.clone()
        } else if base == built {
            edited
        } else {
            let outcome = merge::trees(base, &edited, built, settlement);
            item.merges.extend(outcome.notes);
            item.conflicts.extend(
                outcome
                    .conflicts
                    .into_iter()
                    .map(|sides| ConflictReport::new(sides, None)),
            );
            outcome.tree
        };
        // A file that needs no change keeps its bytes, line endings included.
        let keep = |(path, file)| {
            (
                path,
                self.tree
                    .get(path)
                    .filter(|_| verbatim.get(path) == Some(file))
                    .unwrap_or(file)
                    .clone(),
            )
        };
        let mut on_disk: Tree = merged.iter().map(keep).collect();
        for file in stranded.paths() {
            on_disk.set(file, self.tree.get(file).cloned());
            item.notes.push(format!(
                "upstream no longer has {file}; your copy stays, untracked"
            ));
        }
        for extra in &self.set_aside {
            live::can_cross(&self.path, extra.as_ref(), &on_disk)?;
        }
        Ok(Carried { on_disk, merged })
    }

    pub fn removal(&self) -> Step {
        Step::new(&self.location, Some(self.content.clone()), None)
    }
}

pub(super) struct Carried {
    pub merged: Tree,
    pub on_disk: Tree,
}

fn shaped(tree: &Tree, is_file: bool) -> Result<Content> {
    match (is_file, tree.iter().next()) {
        (false, _) => Ok(Content::Folder(tree.clone())),
        (true, Some((_, file))) if tree.len() == 1 => Ok(Content::File(file.clone())),
        (true, _) => Err(Error::failed(
            "it is a single file, which a patch or an edit cannot delete or add to",
        )),
    }
}

/// The steps that put `tree` at `location`, moving the folder if it is elsewhere.
pub(super) fn steps(
    planner: &Planner,
    live: Option<&Live>,
    location: &str,
    tree: &Tree,
    is_file: bool,
) -> Result<Vec<Step>> {
    let after = Some(shaped(tree, is_file)?);
    Ok(match live {
        None => vec![Step::new(location, None, after)],
        Some(live) if live.location != location => {
            let model = Some(planner.workspace.harness().path(&live.location));
            vec![
                super::removal::step(planner, live, &live.location)?,
                Step {
                    model,
                    ..Step::new(location, None, after)
                },
            ]
        }
        Some(live)
            if after.as_ref().map(|after| after.fingerprint(live.platform))
                == Some(live.content.fingerprint(live.platform)) =>
        {
            Vec::new()
        }
        Some(live) => vec![Step::new(location, Some(live.content.clone()), after)],
    })
}

fn is_named(names: &[String], file: &str) -> bool {
    names.is_empty() || names.iter().any(|name| path::strip(file, name).is_some())
}

fn check_named(names: &[String], trees: &[&Tree]) -> Result<()> {
    let files = || trees.iter().flat_map(|tree| tree.paths());
    match names
        .iter()
        .find(|name| !files().any(|file| path::strip(file, name).is_some()))
    {
        Some(name) => Err(Error::failed(format!("it has no file `{name}`")).suggest(name, files())),
        None => Ok(()),
    }
}

/// Adds the edits in `merged` to the series, as a new patch or to its last one.
pub(super) fn save(stack: &mut Stack, merged: &Tree, save: &Save, item: &mut Item) -> Result<()> {
    let built = stack.top().clone();
    check_named(&save.files, &[merged, &built])?;
    let mut saved = built.clone();
    for change in built
        .changes(merged)
        .into_iter()
        .filter(|change| is_named(&save.files, change.path))
    {
        match change.after {
            Some(file) if file.mode == Mode::Link => item.notes.push(format!(
                "{} is a symlink, which no patch can hold",
                change.path
            )),
            Some(_)
                if secrets::is_private(&change)
                    && !save.files.iter().any(|name| name == change.path) =>
            {
                item.notes.push(format!(
                    "{} looks like a secret or litter, so it is left out; to save it, name it after the skill",
                    change.path
                ));
            }
            after => saved.set(change.path, after.cloned()),
        }
    }
    if saved == built && !(save.amend && save.reason.is_some()) {
        return Ok(());
    }
    item.files = patch::stats(&built, &saved);
    item.suggestions = rules::suggest(&built, &saved);
    let next = stack
        .patches
        .iter()
        .filter_map(Patch::number)
        .max()
        .unwrap_or(0)
        + 1;
    let no_patch = || Error::failed("it has no patch to amend").hint("leave out --amend");
    let last = if save.amend {
        Some(stack.pop().ok_or_else(no_patch)?)
    } else {
        None
    };
    item.patches.truncate(
        item.patches
            .iter()
            .rposition(|report| {
                last.as_ref()
                    .is_some_and(|last| last.file_name() == report.file)
            })
            .unwrap_or(usize::MAX),
    );
    let patch = match (&last, &save.reason) {
        (Some(last), _) if saved == *stack.top() => {
            item.patches.push(PatchReport::new(last, Fate::Dropped));
            return Ok(());
        }
        (Some(last), None) => last.rewritten(stack.top(), &saved)?,
        (_, reason) => {
            let files: Vec<&str> = item
                .files
                .iter()
                .take(3)
                .map(|file| file.path.as_str())
                .collect();
            let reason = reason
                .clone()
                .unwrap_or_else(|| format!("Edit {}", files.join(", ")));
            Patch::create(
                last.as_ref().and_then(Patch::number).unwrap_or(next),
                &reason,
                stack.top(),
                &saved,
            )?
        }
    };
    if let Some(later) = stack
        .patches
        .last()
        .filter(|other| other.file_name() >= patch.file_name())
    {
        return Err(Error::failed(format!(
            "a new patch would sort before {}",
            later.file_name()
        ))
        .hint("rename the skill's patches to start with 0001-, 0002- and so on"));
    }
    item.patches.push(PatchReport::new(&patch, Fate::Saved));
    stack.push(patch, saved);
    Ok(())
}
