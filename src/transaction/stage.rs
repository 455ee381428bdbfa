//! Builds the new content beside the old, checks it, and writes the journal. Nothing live changes here.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::disk::folders_under;
use super::history::{Change, History, Record};
use super::journal::{Journal, Look, Swap, WorkFolder};
use super::{Step, Transaction, disk};
use crate::harness::Harness;
use crate::live::{self, Content, Tracked, real_path};
use crate::store::{self, Store};
use crate::tree::{Digest, Tree};
use crate::{Error, Result, path, platform};

/// The real path that a step changes, once it is known to be ours to change.
pub(super) fn target_of(harness: &Harness, step: &Step) -> Result<PathBuf> {
    let spelled = harness.path(&step.location);
    let target = match (spelled.parent(), spelled.file_name()) {
        (Some(parent), Some(name)) if step.is_link => real_path(parent)?.join(name),
        _ => real_path(&spelled)?,
    };
    if harness.root.starts_with(&target) {
        return Err(Error::failed(format!("{} leads to a folder that holds the harness", spelled.display())));
    }
    harness.check_writable(&target)?;
    if let Some(Content::Folder(tree)) = &step.after {
        tree.check()?;
        if harness.project.is_some() {
            tree.paths().try_for_each(|file| harness.check_writable(&target.join(file)))?;
        }
    }
    let holder = existing_parent(&target);
    if !holder.is_dir() {
        return Err(Error::failed(format!("{} is a file, where a folder is needed", holder.display())));
    }
    let protected =
        |path: &&Path| path.symlink_metadata().is_ok_and(|metadata| platform::is_write_protected(&metadata));
    match [target.as_path(), holder].into_iter().find(protected) {
        Some(path) => Err(Error::failed(format!("{} is read-only", harness.machine.abbreviate(path)))
            .hint("make it writable, then run the command again")),
        None => Ok(target.clone()),
    }
}

fn existing_parent(path: &Path) -> &Path {
    path.ancestors().skip(1).find(|folder| folder.exists()).unwrap_or(path)
}

pub(super) fn prepare<'a>(harness: &'a Harness, transaction: &Transaction, now: i64) -> Result<Journal<'a>> {
    let (disk, work, history, store) =
        (disk(harness), WorkFolder::of(harness), History::of(harness), Store::of(harness));
    let look = |content: &Option<Content>| content.as_ref().map(|content| content.fingerprint(disk.platform()));
    let steps: Vec<&Step> = transaction.steps.iter().filter(|step| look(&step.before) != look(&step.after)).collect();
    let targets = steps.iter().map(|step| target_of(harness, step)).collect::<Result<Vec<_>>>()?;
    check_apart(&targets)?;

    disk.create_folder(&work.path)?;
    let benches = choose_benches(&work, &targets)?;
    let outposts: BTreeSet<&PathBuf> = benches.iter().filter(|bench| **bench != work.path).collect();
    work.create_outposts(&outposts)?;

    let id = history.next_id()?;
    let kept = work.path.join("kept");
    let staged = (0..steps.len()).into_par_iter().map(|index| {
        let slot = benches[index].join(index.to_string());
        let keep_in = transaction.summary.is_some().then(|| kept.join(index.to_string()));
        stage(harness, steps[index], &targets[index], &slot, keep_in)
    });
    let swaps = staged.collect::<Result<Vec<Swap>>>()?;

    let mut trees: BTreeMap<Digest, Tree> =
        transaction.bases.iter().map(|tree| (tree.digest(), tree.clone())).collect();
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
        Record { id, time: now, summary: summary.clone(), reverses, changes: changes.collect(), needs }
    });
    trees.retain(|digest, _| !store.has(*digest));
    let drafted = |digest: &Digest| work.path.join(digest.to_string());
    trees
        .par_iter()
        .try_for_each(|(digest, tree)| disk.create_streamed(&drafted(digest), |out| store::encode(tree, out)))?;
    [&store.folder, &history.folder]
        .into_iter()
        .filter(|folder| !folder.exists())
        .try_for_each(|folder| disk.create_folder(folder))?;

    let missing = targets.iter().flat_map(|target| target.ancestors().skip(1).take_while(|folder| !folder.exists()));
    let journal = Journal::draft(harness, record, swaps, missing.collect())?;
    let volumes = journal.volumes();
    disk.barrier(&volumes, || {
        volumes.iter().flat_map(|folder| folders_under(folder)).chain([harness.state_dir()]).collect()
    })?;

    // Only flushed trees get their names, so a tree in the store is always whole.
    trees.keys().try_for_each(|digest| disk.rename(&drafted(digest), &store.path(*digest), &store.folder))?;
    disk.remove(&history.kept_folder(id))?;
    if kept.exists() {
        disk.rename(&kept, &history.kept_folder(id), &history.folder)?;
    }
    Ok(journal)
}

/// Symlinks can lead two entries to one place, which the manifest alone does not show.
fn check_apart(targets: &[PathBuf]) -> Result<()> {
    let mut sorted: Vec<&PathBuf> = targets.iter().collect();
    sorted.sort();
    match sorted.windows(2).find(|pair| pair[1].starts_with(pair[0])) {
        Some(pair) => Err(Error::failed(format!("two entries overlap at {}", pair[0].display()))),
        None => Ok(()),
    }
}

/// For each target, a folder on its filesystem to stage in, since a rename cannot cross filesystems.
fn choose_benches(work: &WorkFolder, targets: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut by_volume = BTreeMap::from([(platform::volume(&work.path)?, work.path.clone())]);
    let bench = |target: &PathBuf| {
        let holder = existing_parent(target);
        let volume = platform::volume(holder)?;
        // Agents load any SKILL.md under a skills folder, so stay above it where the volume allows.
        let above = holder.parent().filter(|above| platform::volume(above).is_ok_and(|other| other == volume));
        let place = if target.is_file() { holder } else { above.unwrap_or(holder) };
        Ok(by_volume.entry(volume).or_insert_with(|| place.join(work.outpost_name())).clone())
    };
    targets.iter().map(bench).collect()
}

fn stage(harness: &Harness, step: &Step, target: &Path, slot: &Path, keep_in: Option<PathBuf>) -> Result<Swap> {
    let (disk, platform) = (disk(harness), harness.platform());
    let trees: Vec<Tree> =
        [&step.before, &step.after].into_iter().flatten().map(|content| content.to_tree("")).collect();
    let tracked = Tracked::exceptions(&trees);

    let found = live::survey(target, &tracked, platform)?;
    if found.as_ref().map(|survey| survey.fingerprint)
        != step.before.as_ref().map(|before| before.fingerprint(platform))
    {
        return Err(super::journal::changed_meanwhile(harness, target));
    }
    let before = found.as_ref().map(|survey| Look::of(target, survey)).transpose()?;

    let model = step.model.as_deref().map(real_path).transpose()?;
    let extras = match &model {
        Some(model) => live::survey(model, &tracked, platform)?,
        None => found,
    };
    let model = model.as_deref().or(before.is_some().then_some(target));
    match (&step.after, model) {
        (Some(Content::File(file)), _) => disk.create_file(slot, file, model)?,
        (Some(Content::Folder(tree)), _) => {
            let within = |relative: &Path| model.map(|model| model.join(relative));
            let extras = extras.map(|survey| survey.extras).unwrap_or_default();
            let folders = tree.paths().flat_map(path::ancestors).map(Path::new);
            let folders =
                folders.chain(extras.iter().flat_map(|extra| extra.ancestors().skip(1))).chain([Path::new("")]);
            for folder in folders.collect::<BTreeSet<_>>() {
                disk.create_folder_like(&slot.join(folder), within(folder).as_deref())?;
            }
            for (path, file) in tree.iter() {
                disk.create_file(&slot.join(path), file, within(Path::new(path)).as_deref())?;
            }
            for extra in &extras {
                within(extra).map_or(Ok(()), |from| disk.mirror(&from, &slot.join(extra)))?;
            }
        }
        // A removed folder's litter and permissions are in no tree, so `undo` needs the folder itself.
        (None, _) => {
            if let Some(kept) = keep_in.filter(|_| matches!(step.before, Some(Content::Folder(_)))) {
                disk.mirror(target, &kept)?;
            }
        }
    }

    let after = Look::at(slot, &tracked, platform)?;
    if after.map(|look| look.content) != step.after.as_ref().map(|after| after.fingerprint(platform)) {
        return Err(Error::failed(format!("the staged copy of {} does not read back as written", target.display())));
    }
    Ok(Swap::new(harness, target, slot, tracked, before, after))
}
