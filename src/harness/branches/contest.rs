//! An entry that both branches of a merge changed.

use std::collections::BTreeMap;

use super::Branches;
use crate::Result;
use crate::base::{fs, path};
use crate::content::merge::by_git::{Versions, is_same};
use crate::content::patch::Patch;
use crate::content::tree::{File, Tree};
use crate::harness::Harness;
use crate::harness::live::Content;
use crate::harness::series::{Series, is_patch_name};
use crate::model::lock::Locked;

pub struct Contest {
    /// `None` if both branches added the entry.
    pub base: Option<BranchEntry>,
    /// The side whose upstream is built on, and whose patches come first.
    pub lead: BranchEntry,
    /// `None` if that branch removed the entry.
    pub other: Option<BranchEntry>,
    /// The live files in git, if it tracks them.
    pub committed: Option<Versions>,
    /// One branch removed the entry, and the other only updated it.
    pub is_removed: bool,
    /// Git's markers are in its patches or its live files.
    pub(super) has_markers: bool,
}

/// An entry as one branch has it.
pub struct BranchEntry {
    pub locked: Locked,
    pub series: Series,
    /// Empty unless git tracks the live files.
    pub files: Tree,
    location: String,
}

impl Contest {
    /// `None` unless the branches changed the entry in different ways. `found` reads the patches on disk.
    pub(super) fn of(
        branches: &Branches,
        name: &str,
        found: impl Fn() -> Result<Series>,
    ) -> Result<Option<Self>> {
        let Branches { harness, git, .. } = branches;
        let locked = branches.locks.each_ref().map(|lock| lock.skills.get(name));
        let places = [0, 1, 2].map(|side| {
            let manifest = &branches.manifests[side];
            let dest = locked[side].and_then(|locked| locked.dest.as_deref());
            let patches = path::join(manifest.patches_dir(), name);
            [patches, manifest.location(name, dest)]
        });
        // A cheap test first, since most entries are untouched.
        let changes = places.iter().flatten();
        let changes: Vec<_> = changes.map(|it| git.changed(&harness.path(it))).collect();
        let has_files_on_both = (0..2).all(|side| changes.iter().any(|it| it[side]));
        let has_any_file = changes.iter().any(|it| it.contains(&true));
        let lock_changes = locked[1..].iter().filter(|it| **it != locked[0]).count();
        if !(has_files_on_both || lock_changes == 2 || (lock_changes == 1 && has_any_file)) {
            return Ok(None);
        }

        let read = |part: usize| {
            let [base, mine, incoming] =
                [0, 1, 2].map(|it| git.read(&harness.path(&places[it][part])));
            Versions {
                base: base.base,
                mine: mine.mine,
                ..incoming
            }
        };
        let (patches, files) = (read(0), read(1));
        let trees = [
            (&patches.base, &files.base),
            (&patches.mine, &files.mine),
            (&patches.incoming, &files.incoming),
        ];
        let is_alike = |a: usize, b: usize| locked[a] == locked[b] && trees[a] == trees[b];
        if is_alike(0, 1) || is_alike(0, 2) || is_alike(1, 2) {
            return Ok(None);
        }

        let found = found()?;
        let mut series = trees.map(|(patches, _)| patch_files(patches));
        take_hand_work(&found, &patches, &locked, &mut series)?;
        let [base, mine, incoming] = [0, 1, 2].map(|side| {
            let locked = locked[side]?.clone();
            let [folder, location] = places[side].clone();
            Some(BranchEntry {
                series: Series::of(folder, std::mem::take(&mut series[side])),
                files: Content::from_tree(trees[side].1.clone()).to_tree(locked.file_name()),
                location,
                locked,
            })
        });
        let (lead, other) = match (incoming, mine) {
            (Some(lead), other) => (lead, other),
            (None, Some(lead)) => (lead, None),
            (None, None) => return Ok(None),
        };
        let live = harness.path(&lead.location);
        let is_marked = |path: &str| {
            let file = if path.is_empty() {
                live.clone()
            } else {
                live.join(path)
            };
            let file = harness
                .confine(&file)
                .and_then(|()| crate::harness::live::read_file(&file, harness.platform()));
            matches!(file, Ok(Some(file)) if files.has_markers(path, &file))
        };
        let mut found_patches = found.files().iter();
        let has_markers = found_patches.any(|(name, file)| patches.has_markers(name, file))
            || files.mine.paths().any(is_marked);
        let is_tracked = !files.mine.is_empty() || !files.incoming.is_empty();
        Ok(Some(Self {
            base,
            lead,
            other,
            committed: is_tracked.then_some(files),
            is_removed: false,
            has_markers,
        }))
    }

    pub fn sides(&self) -> impl Iterator<Item = &BranchEntry> {
        [&self.lead]
            .into_iter()
            .chain(&self.other)
            .chain(&self.base)
    }

    /// The branches that changed the committed files or, if neither did, their base.
    pub fn sides_that_wrote_files(&self) -> Vec<&BranchEntry> {
        let before = self.base.as_ref().map(|base| &base.files);
        let mut sides: Vec<&BranchEntry> = [&self.lead].into_iter().chain(&self.other).collect();
        sides.retain(|side| Some(&side.files) != before);
        if sides.is_empty() {
            sides.extend(&self.base);
        }
        sides.retain(|side| !side.files.is_empty());
        sides
    }

    /// Lets the other side lead.
    pub(crate) fn swap(&mut self) {
        if let Some(other) = &mut self.other {
            std::mem::swap(&mut self.lead, other);
        }
    }

    /// Whether the branch that kept the entry did more than update it, and that work is still on disk.
    pub(super) fn has_work_to_lose(&self, harness: &Harness, found: &Series) -> bool {
        let (Some(base), kept) = (&self.base, &self.lead) else {
            return true;
        };
        let was_synced = kept.locked.upstream != base.locked.upstream;
        let is_work = |name: &str| match base.series.files().get(name) {
            Some(old) => !was_synced && Some(old) != kept.series.files().get(name),
            None => true,
        };
        let has_patch = kept
            .series
            .file_names()
            .any(|name| is_work(name) && found.files().contains_key(name));
        let has_edits = !kept.files.is_empty()
            && kept.files != base.files
            && kept
                .locked
                .recognise(&kept.files, harness.platform())
                .is_none()
            && fs::exists(&harness.path(&kept.location));
        has_patch || has_edits
    }
}

fn patch_files(folder: &Tree) -> BTreeMap<String, File> {
    let patches = folder.iter().filter(|(name, _)| is_patch_name(name));
    patches
        .map(|(name, file)| (name.to_owned(), file.clone()))
        .collect()
}

/// Gives a side each patch on disk that git did not put there: one that a stash left untracked, or
/// that someone has mended.
fn take_hand_work(
    found: &Series,
    versions: &Versions,
    locked: &[Option<&Locked>; 3],
    series: &mut [BTreeMap<String, File>; 3],
) -> Result<()> {
    let on_disk: Tree = found.files().clone().into_iter().collect();
    let written = versions.before_edits(&on_disk);
    let written = written.map_err(|error| error.about(found.location("")))?;
    for (name, file) in on_disk.iter() {
        if is_same(written.get(name), Some(file)) {
            continue;
        }
        let digest = Patch::parse(name, file.bytes()).ok().map(|it| it.digest());
        let locks_it = |side: &usize| {
            let mut patches = locked[*side].iter().flat_map(|locked| &locked.patches);
            patches.any(|patch| Some(patch.sha256) == digest)
        };
        let owner = [1, 2].into_iter().find(locks_it);
        let owner = owner.or_else(|| [2, 1].into_iter().find(|it| series[*it].contains_key(name)));
        let fallback = if locked[1].is_some() { 1 } else { 2 };
        series[owner.unwrap_or(fallback)].insert(name.to_owned(), file.clone());
    }
    Ok(())
}
