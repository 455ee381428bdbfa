//! Builds the new content beside the old, checks it, and drafts the journal. Nothing live changes here.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::disk::within;
use super::history::{History, HistoryRecord, RecordedChange};
use super::journal::Journal;
use super::swap::{self, DiskState, Intent, Swap, changed_meanwhile, content_of};
use super::work::{StagingFolder, existing_parent};
use super::{Step, Transaction, disk};
use crate::base::fs::{exists, real_path};
use crate::base::platform::Platform;
use crate::base::{path, platform};
use crate::content::tree::{Digest, File, Mode, Tree};
use crate::harness::Harness;
use crate::harness::live::{self, Content, Survey, Tracked};
use crate::harness::store::Store;
use crate::{Error, Result};

/// The steps that change something, each with the real path that it changes, once all are ours to take.
pub(super) fn checked_steps(
    harness: &Harness,
    transaction: &Transaction,
) -> Result<(Vec<Step>, Vec<PathBuf>)> {
    let checked = transaction
        .steps
        .par_iter()
        .filter(|step| fingerprint(harness, &step.before) != fingerprint(harness, &step.after))
        .map(|step| {
            let mut step = step.clone();
            let spelled = harness.path(&step.location);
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
    let parent = existing_parent(&target);
    if !parent.is_dir() {
        return Err(Error::failed(format!(
            "{} is a file, where a folder is needed",
            parent.display()
        )));
    }
    match [target.as_path(), parent]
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

fn fingerprint(harness: &Harness, content: &Option<Content>) -> Option<Digest> {
    Some(content.as_ref()?.fingerprint(harness.platform()))
}

pub(super) fn prepare<'a>(
    harness: &'a Harness,
    transaction: &Transaction,
    now: i64,
) -> Result<Journal<'a>> {
    let disk = disk(harness);
    let work = StagingFolder::of(harness);
    let history = History::of(harness);
    let store = Store::of(harness);
    let (steps, targets) = checked_steps(harness, transaction)?;
    let external_folders = work.create(&targets)?;
    let id = history.next_id()?;
    let kept = work.path.join("kept");
    let staged = (&steps, targets, external_folders)
        .into_par_iter()
        .enumerate()
        .map(|(index, (step, target, external_folder))| {
            let keep_at = transaction
                .summary
                .as_ref()
                .map(|_| kept.join(index.to_string()));
            let intent = stage(harness, step, &target, external_folder, index, keep_at)?;
            Ok(Swap::new(harness, index, intent, target))
        });
    let swaps = staged.collect::<Result<Vec<Swap>>>()?;

    let bases = transaction.bases.iter();
    let mut trees: BTreeMap<Digest, Tree> =
        bases.map(|tree| (tree.digest(), tree.clone())).collect();
    let record = transaction.summary.as_ref().map(|summary| {
        let mut keep = |content: &Option<Content>| {
            let tree = content.as_ref()?.to_tree("");
            let digest = tree.digest();
            trees.insert(digest, tree);
            Some(digest)
        };
        let changes = steps.iter().map(|step| RecordedChange {
            location: step.location.clone(),
            is_link: step.is_link,
            before: keep(&step.before),
            after: keep(&step.after),
        });
        HistoryRecord {
            id,
            time: now,
            summary: summary.clone(),
            reverses: transaction.reverses,
            changes: changes.collect(),
            needs: transaction.needs.clone(),
        }
    });
    let missing = store.missing_files(&trees);
    log::debug!(
        "storing {} trees in {} new files",
        trees.len(),
        missing.len()
    );
    missing.par_iter().try_for_each(|(name, file)| {
        disk.create_streamed(&work.path.join(name), |out| file.write(out))
    })?;
    for folder in [&store.folder, &history.folder] {
        if !folder.exists() {
            disk.create_folder(folder)?;
        }
    }

    let journal = Journal::draft(harness, record, swaps)?;
    let staging_folders = journal.staging_folders();
    disk.flush_trees(&staging_folders)?;
    disk.flush(
        staging_folders
            .iter()
            .filter_map(|folder| folder.parent().map(Path::to_owned)),
    )?;

    // Only flushed files move into the store, so none there is half written.
    for name in missing.keys() {
        disk.replace(&work.path.join(name), &store.folder.join(name))?;
    }
    disk.remove(&history.kept_folder(id))?;
    if kept.exists() {
        disk.rename(&kept, &history.kept_folder(id), &history.folder)?;
    }
    Ok(journal)
}

/// Fills the slot of one step. `keep_at` takes what `undo` will need besides the stored trees.
fn stage(
    harness: &Harness,
    step: &Step,
    target: &Path,
    external_folder: Option<PathBuf>,
    index: usize,
    keep_at: Option<PathBuf>,
) -> Result<Intent> {
    let platform = harness.platform();
    let slot = swap::slot(harness, external_folder.as_deref(), index);
    log::debug!("staging {} in {}", target.display(), slot.display());
    let fallback = step.model.as_deref().map(real_path).transpose()?;
    let mut models = Models {
        harness,
        paths: vec![target],
    };
    models.paths.extend(fallback.as_deref());
    models.paths.retain(|path| exists(path));
    let contents = [&step.before, &step.after].into_iter().flatten();
    let trees: Vec<Tree> = contents.map(|content| content.to_tree("")).collect();
    let tracked = Tracked::exceptions(&trees, &models.paths);

    let found = live::survey(target, &tracked, platform)?;
    let before = found
        .as_ref()
        .map(|survey| DiskState::of(target, survey))
        .transpose()?;
    if content_of(before) != fingerprint(harness, &step.before) {
        return Err(changed_meanwhile(harness, target));
    }

    let mut differences = BTreeMap::new();
    match (&step.after, &found) {
        (None, _) => {}
        (Some(Content::File(file)), _) => models.create_file(&slot, "", file)?,
        (Some(Content::Folder(tree)), Some(old)) => {
            differences = differences_between(old, tree, platform);
            models.create_folder(&slot, tree, &old.extras, |path| {
                !differences.contains_key(path)
            })?;
        }
        (Some(Content::Folder(tree)), None) => {
            let model = models
                .paths
                .first()
                .map(|model| live::survey(model, &tracked, platform));
            let extras = model.transpose()?.flatten().map(|model| model.extras);
            models.create_folder(&slot, tree, &extras.unwrap_or_default(), |_| false)?;
        }
    }
    if let (Some(kept), Some(old)) = (keep_at, &found) {
        keep_for_undo(&models, step, &old.extras, &kept)?;
    }

    let after = DiskState::at(harness, &slot, &tracked)?;
    if content_of(after) != fingerprint(harness, &step.after) {
        if DiskState::at(harness, target, &tracked)? != before {
            return Err(changed_meanwhile(harness, target));
        }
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
        external_folder,
        new_parents,
        tracked,
        before,
        after,
        differences,
    })
}

/// Each path at which `new` differs from `old`, with the file that a survey of `new` will find there.
fn differences_between(
    old: &Survey,
    new: &Tree,
    platform: Platform,
) -> BTreeMap<String, Option<(Mode, Digest)>> {
    let paths = old.files.keys().map(String::as_str).chain(new.paths());
    let new_file = |path| {
        new.get(path)
            .map(|file| (platform.visible(file.mode), file.digest()))
    };
    paths
        .filter(|path| old.files.get(*path).copied() != new_file(path))
        .map(|path| (path.to_owned(), new_file(path)))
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

    /// An unchanged file is linked like an extra. It keeps its times, owner and attributes, and a
    /// program that has it open goes on writing to the live file.
    fn create_folder(
        &self,
        slot: &Path,
        tree: &Tree,
        extras: &[PathBuf],
        is_unchanged: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let disk = disk(self.harness);
        let from = self.paths.first().copied().unwrap_or(slot);
        let mut carried = Vec::new();
        for extra in extras {
            if live::can_cross(from, extra, tree)? {
                carried.push(extra.as_path());
            }
        }
        let mut folders = BTreeSet::from([Path::new("")]);
        folders.extend(tree.paths().flat_map(path::ancestors).map(Path::new));
        folders.extend(carried.iter().flat_map(|extra| extra.ancestors().skip(1)));
        for folder in folders {
            let model = self.at(folder).find(std::fs::Metadata::is_dir);
            disk.create_folder_like(&within(slot, folder), model)?;
        }
        for (path, file) in tree.iter() {
            if is_unchanged(path) {
                carried.push(Path::new(path));
            } else {
                self.create_file(slot, path, file)?;
            }
        }
        carried
            .iter()
            .try_for_each(|path| disk.mirror(&within(from, path), &within(slot, path)))
    }
}

/// Permissions and extras are in no tree. So `undo` needs the extras of a folder that goes away, and
/// an empty file with the permissions of each file that goes away or changes its mode.
fn keep_for_undo(models: &Models, step: &Step, extras: &[PathBuf], kept: &Path) -> Result<()> {
    let [before, after] = [&step.before, &step.after].map(|content| {
        content
            .as_ref()
            .map(|content| content.to_tree(""))
            .unwrap_or_default()
    });
    let placeholders: Tree = before
        .iter()
        .filter(|(path, file)| {
            file.mode != Mode::Link && after.get(path).is_none_or(|new| new.mode != file.mode)
        })
        .map(|(path, file)| (path, file.with_bytes("")))
        .collect();
    let extras = match step.after {
        Some(Content::Folder(_)) => &[],
        _ => extras,
    };
    if let Some(file) = placeholders.get("") {
        disk(models.harness).create_folder(kept.parent().unwrap_or(kept))?;
        models.create_file(kept, "", file)?;
    } else if !placeholders.is_empty() || !extras.is_empty() {
        models.create_folder(kept, &placeholders, extras, |_| false)?;
    }
    Ok(())
}
