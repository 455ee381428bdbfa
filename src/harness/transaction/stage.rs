//! Builds the new content beside the old, checks it, and drafts the journal. Nothing live changes here.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::history::{Change, History, Record};
use super::journal::Journal;
use super::swap::{self, Intent, Look, Swap, changed_meanwhile, content_of};
use super::work::{WorkFolder, existing_parent};
use super::{Step, Transaction, disk};
use crate::base::fs::real_path;
use crate::base::{path, platform};
use crate::content::tree::{Digest, File, Tree};
use crate::harness::Harness;
use crate::harness::live::{self, Content, Tracked};
use crate::harness::store::{self, Store};
use crate::{Error, Result};

/// The steps that change something, each with the real path that it changes, once all are ours to take.
pub(super) fn checked_steps(
    harness: &Harness,
    transaction: &Transaction,
) -> Result<(Vec<Step>, Vec<PathBuf>)> {
    let look = |content: &Option<Content>| {
        content
            .as_ref()
            .map(|content| content.fingerprint(harness.platform()))
    };
    let checked = transaction
        .steps
        .par_iter()
        .filter(|step| look(&step.before) != look(&step.after))
        .map(|step| {
            let (mut step, spelled) = (step.clone(), harness.path(&step.location));
            if step.after.is_none() && !step.is_link && spelled.is_symlink() {
                // The link goes and what it leads to stays; the other way round would leave it dangling.
                let link = live::read_exactly(&spelled, &Tracked::default(), harness.platform())?;
                step = Step {
                    before: link.map(|scan| scan.content),
                    is_link: true,
                    ..step
                };
            }
            target_of(harness, &step).map(|target| (step, target))
        });
    let (steps, targets): (Vec<_>, Vec<_>) = checked
        .collect::<Vec<_>>()
        .into_iter()
        .collect::<Result<_>>()?;

    // Symlinks can lead two entries to one place, which the manifest alone does not show.
    let mut sorted: Vec<&PathBuf> = targets.iter().collect();
    sorted.sort();
    match sorted.windows(2).find(|pair| pair[1].starts_with(pair[0])) {
        Some(pair) => Err(Error::failed(format!(
            "two entries overlap at {}",
            pair[0].display()
        ))),
        None => Ok((steps, targets)),
    }
}

fn target_of(harness: &Harness, step: &Step) -> Result<PathBuf> {
    let target = swap::resolve(harness, &step.location, step.is_link)?;
    if !step.is_visible() {
        return Ok(target);
    }
    if harness.root.starts_with(&target) {
        return Err(Error::failed(format!(
            "{} leads to a folder that holds the harness",
            step.location
        )));
    }
    harness.check_writable(&target)?;
    if let Some(Content::Folder(tree)) = &step.after {
        tree.check()?;
        if harness.project.is_some() {
            tree.paths()
                .try_for_each(|file| harness.check_writable(&target.join(file)))?;
        }
    }
    let holder = existing_parent(&target);
    if !holder.is_dir() {
        return Err(Error::failed(format!(
            "{} is a file, where a folder is needed",
            holder.display()
        )));
    }
    match [target.as_path(), holder]
        .into_iter()
        .find(|path| platform::is_write_protected(path))
    {
        Some(path) => Err(Error::failed(format!(
            "{} is read-only",
            harness.machine.abbreviate(path)
        ))
        .hint("make it writable, then run the command again")),
        None => Ok(target.clone()),
    }
}

pub(super) fn prepare<'a>(
    harness: &'a Harness,
    transaction: &Transaction,
    now: i64,
) -> Result<Journal<'a>> {
    let (disk, work, history, store) = (
        disk(harness),
        WorkFolder::of(harness),
        History::of(harness),
        Store::of(harness),
    );
    let (steps, targets) = checked_steps(harness, transaction)?;
    let outposts = work.create(&targets)?;
    let (id, kept) = (history.next_id()?, work.path.join("kept"));
    let staged = (&steps, targets, outposts).into_par_iter().enumerate().map(
        |(index, (step, target, outpost))| {
            let intent = stage(harness, step, &target, outpost, index)?;
            if transaction.summary.is_some() {
                keep_for_undo(harness, step, &target, &kept, index)?;
            }
            Ok(Swap::new(harness, index, intent, target))
        },
    );
    let swaps = staged.collect::<Result<Vec<Swap>>>()?;

    let mut trees: BTreeMap<Digest, Tree> = transaction
        .bases
        .iter()
        .map(|tree| (tree.digest(), tree.clone()))
        .collect();
    let record = transaction.summary.as_ref().map(|summary| {
        let mut keep = |content: &Option<Content>| {
            let tree = content.as_ref()?.to_tree("");
            let digest = tree.digest();
            trees.insert(digest, tree);
            Some(digest)
        };
        let changes = steps.iter().map(|step| Change {
            location: step.location.clone(),
            is_link: step.is_link,
            before: keep(&step.before),
            after: keep(&step.after),
        });
        let (reverses, needs) = (transaction.reverses, transaction.needs.clone());
        Record {
            id,
            time: now,
            summary: summary.clone(),
            reverses,
            changes: changes.collect(),
            needs,
        }
    });
    // The store's copy is about to be the only one, so being there is not enough.
    let missing: Vec<(&Digest, &Tree)> = trees
        .par_iter()
        .filter(|(digest, tree)| !store.holds(**digest, tree))
        .collect();
    let drafted = |digest: &Digest| work.path.join(digest.to_string());
    missing.par_iter().try_for_each(|(digest, tree)| {
        disk.create_streamed(&drafted(digest), |out| store::encode(tree, out))
    })?;
    [&store.folder, &history.folder]
        .into_iter()
        .filter(|folder| !folder.exists())
        .try_for_each(|folder| disk.create_folder(folder))?;

    let journal = Journal::draft(harness, record, swaps)?;
    let benches = journal.benches();
    disk.flush_trees(&benches)?;
    disk.flush(
        benches
            .iter()
            .filter_map(|bench| bench.parent().map(Path::to_owned)),
    )?;

    // Only flushed trees get their names, so a tree in the store is always whole.
    for (digest, _) in missing {
        disk.replace(&drafted(digest), &store.path(*digest))?;
    }
    disk.remove(&history.kept_folder(id))?;
    if kept.exists() {
        disk.rename(&kept, &history.kept_folder(id), &history.folder)?;
    }
    Ok(journal)
}

fn stage(
    harness: &Harness,
    step: &Step,
    target: &Path,
    outpost: Option<PathBuf>,
    index: usize,
) -> Result<Intent> {
    let (platform, slot) = (
        harness.platform(),
        swap::slot(harness, outpost.as_deref(), index),
    );
    let trees: Vec<Tree> = [&step.before, &step.after]
        .into_iter()
        .flatten()
        .map(|content| content.to_tree(""))
        .collect();
    let tracked = Tracked::exceptions(&trees);
    let fingerprint = |content: &Option<Content>| {
        content
            .as_ref()
            .map(|content| content.fingerprint(platform))
    };

    let found = live::survey(target, &tracked, platform)?;
    let before = found
        .as_ref()
        .map(|survey| Look::of(target, survey))
        .transpose()?;
    if content_of(before) != fingerprint(&step.before) {
        return Err(changed_meanwhile(harness, target));
    }

    let fallback = step.model.as_deref().map(real_path).transpose()?;
    let models = Models {
        harness,
        paths: found
            .iter()
            .map(|_| target)
            .chain(fallback.as_deref())
            .collect(),
    };
    match &step.after {
        Some(Content::File(file)) => models.create_file(&slot, "", file)?,
        Some(Content::Folder(tree)) => {
            let survey = match (found, &fallback) {
                (None, Some(fallback)) => live::survey(fallback, &tracked, platform)?,
                (found, _) => found,
            };
            models.create_folder(
                &slot,
                tree,
                survey.map(|survey| survey.extras).unwrap_or_default(),
            )?;
        }
        None => {}
    }

    let after = Look::at(harness, &slot, &tracked)?;
    if content_of(after) != fingerprint(&step.after) {
        return Err(Error::failed(format!(
            "the staged copy of {} does not read back as written",
            target.display()
        )));
    }
    let new_parents = target
        .ancestors()
        .skip(1)
        .take_while(|folder| !folder.exists())
        .count();
    Ok(Intent {
        location: step.location.clone(),
        is_link: step.is_link,
        outpost,
        new_parents,
        tracked,
        before,
        after,
    })
}

/// `root/relative`, or `root` itself for the empty path that stands for a lone file.
fn within(root: &Path, relative: impl AsRef<Path>) -> PathBuf {
    root.components()
        .chain(relative.as_ref().components())
        .collect()
}

/// What staged content takes its permissions from, best first. The first also supplies the extras.
struct Models<'a> {
    harness: &'a Harness,
    paths: Vec<&'a Path>,
}

impl Models<'_> {
    fn at(&self, relative: &Path) -> impl Iterator<Item = std::fs::Metadata> {
        self.paths
            .iter()
            .filter_map(move |model| within(model, relative).symlink_metadata().ok())
    }

    fn create_file(&self, slot: &Path, relative: &str, file: &File) -> Result<()> {
        let models = self
            .at(relative.as_ref())
            .filter(std::fs::Metadata::is_file);
        let model = models.min_by_key(|model| self.harness.platform().mode_of(model) != file.mode);
        disk(self.harness).create_file(&within(slot, relative), file, model)
    }

    fn create_folder(&self, slot: &Path, tree: &Tree, extras: Vec<PathBuf>) -> Result<()> {
        let (disk, from) = (
            disk(self.harness),
            self.paths.first().copied().unwrap_or(slot),
        );
        let mut carried = Vec::new();
        for extra in extras {
            if live::can_cross(from, &extra, tree)? {
                carried.push(extra);
            }
        }
        let folders = tree.paths().flat_map(path::ancestors).map(Path::new);
        let folders = folders
            .chain(carried.iter().flat_map(|extra| extra.ancestors().skip(1)))
            .chain([Path::new("")]);
        for folder in folders.collect::<BTreeSet<_>>() {
            disk.create_folder_like(
                &within(slot, folder),
                self.at(folder).find(std::fs::Metadata::is_dir),
            )?;
        }
        tree.iter()
            .try_for_each(|(path, file)| self.create_file(slot, path, file))?;
        carried
            .iter()
            .try_for_each(|extra| disk.mirror(&from.join(extra), &slot.join(extra)))
    }
}

/// Permissions and extras are in no tree, so `undo` needs a twin of what goes away or changes its mode.
fn keep_for_undo(
    harness: &Harness,
    step: &Step,
    target: &Path,
    kept: &Path,
    index: usize,
) -> Result<()> {
    let (disk, twin) = (disk(harness), kept.join(index.to_string()));
    let (before, after) = match (&step.before, &step.after) {
        (Some(Content::File(_)), _) if step.is_link => return Ok(()),
        (Some(Content::Folder(before)), Some(Content::Folder(after))) => (before, after),
        (Some(Content::File(before)), Some(Content::File(after))) if before.mode == after.mode => {
            return Ok(());
        }
        (Some(_), _) => {
            return disk
                .create_folder(kept)
                .and_then(|()| disk.mirror(target, &twin));
        }
        (None, _) => return Ok(()),
    };
    let going = before
        .iter()
        .filter(|(path, file)| after.get(path).is_none_or(|new| new.mode != file.mode));
    let going: Vec<&str> = going.map(|(path, _)| path).collect();
    for folder in going
        .iter()
        .flat_map(|file| path::ancestors(file).chain([""]))
        .collect::<BTreeSet<_>>()
    {
        disk.create_folder_like(&within(&twin, folder), target.join(folder).metadata().ok())?;
    }
    going
        .iter()
        .try_for_each(|file| disk.mirror(&target.join(file), &twin.join(file)))
}
