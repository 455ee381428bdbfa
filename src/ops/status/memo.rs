//! Remembers the last status for as long as no file that it depends on has been touched.
//!
//! Each path is known by its inode, size, mode and change time. An edit in the same clock tick as
//! the one before it would not show there, so a status is remembered only if every path is older
//! than a file that was made before any of them was read. No command that writes relies on this.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Overview;
use crate::harness::Harness;
use crate::platform::{self, Stamp};
use crate::state::State;
use crate::tree::Digest;
use crate::workspace::Workspace;
use crate::{live, path};

#[derive(Serialize, Deserialize)]
struct Memo<T> {
    paths: Vec<PathBuf>,
    stamps: Digest,
    overview: T,
}

fn file(harness: &Harness) -> PathBuf {
    harness.state_dir().join("status.json")
}

/// A link counts as well as what it leads to, which may be nothing.
fn stamps(paths: &[PathBuf]) -> Vec<Option<Stamp>> {
    let stamps_of = |path: &PathBuf| match path.symlink_metadata() {
        Ok(link) if link.is_symlink() => [Some(link), path.metadata().ok()],
        other => [other.ok(), None],
    };
    paths.iter().flat_map(stamps_of).map(|metadata| platform::stamp(&metadata?)).collect()
}

fn digest(harness: &Harness, stamps: &[Option<Stamp>]) -> Digest {
    let Harness { root, manifest_name, project, machine, .. } = harness;
    let mut bytes =
        format!("{} {root:?} {manifest_name} {project:?} {:?}", env!("CARGO_PKG_VERSION"), machine.home).into_bytes();
    for stamp in stamps.iter().map(|stamp| stamp.unwrap_or_default()) {
        bytes.extend(stamp.identity.iter().chain([&stamp.device]).flat_map(|number| number.to_le_bytes()));
        bytes.extend(stamp.changed.to_le_bytes());
    }
    Digest::of(bytes)
}

pub(super) fn recall(harness: &Harness) -> Option<Overview> {
    let memo: Memo<Overview> = serde_json::from_slice(&std::fs::read(file(harness)).ok()?).ok()?;
    (!harness.platform().portable && memo.stamps == digest(harness, &stamps(&memo.paths))).then_some(memo.overview)
}

#[derive(PartialEq)]
pub(super) enum Kept {
    Yes,
    TooSoon,
}

/// Begun before the harness is read.
pub(super) struct Draft {
    file: tempfile::NamedTempFile,
    begun: Stamp,
}

impl Draft {
    pub fn begin(harness: &Harness) -> Option<Self> {
        let has_installs = !harness.platform().portable && State::path(harness).exists();
        let file = has_installs.then(|| tempfile::NamedTempFile::new_in(harness.state_dir()))?.ok()?;
        Some(Self { begun: platform::stamp(&file.as_file().metadata().ok()?)?, file })
    }

    /// Gives up quietly, since the status can always be worked out again.
    pub fn finish(mut self, workspace: &Workspace, overview: &Overview) -> Option<Kept> {
        let paths = dependencies(workspace);
        let stamps = stamps(&paths);
        // Another filesystem may have another clock, and a conflict can end without a trace in these paths.
        let has_one_clock = stamps.iter().flatten().all(|stamp| stamp.device == self.begun.device);
        (has_one_clock && overview.status.skills.iter().all(|skill| !skill.conflict)).then_some(())?;
        if stamps.iter().flatten().any(|stamp| stamp.changed >= self.begun.changed) {
            return Some(Kept::TooSoon);
        }
        let memo = Memo { stamps: digest(workspace.harness(), &stamps), paths, overview };
        self.file.write_all(&serde_json::to_vec(&memo).ok()?).ok()?;
        self.file.persist(file(workspace.harness())).ok().map(|_| Kept::Yes)
    }
}

/// Each comes with the folder that holds it, whose stamp shows that something has come or gone.
fn dependencies(workspace: &Workspace) -> Vec<PathBuf> {
    let (harness, manifest) = (workspace.harness(), &workspace.manifest);
    let skills_dir = harness.path(manifest.skills_dir());
    let mut paths = vec![harness.root.clone(), harness.manifest_path(), harness.lock_path(), State::path(harness)];
    paths.extend([workspace.store.folder.clone(), super::super::resolve::folder(workspace), skills_dir.clone()]);
    paths.extend(live::children(&skills_dir).unwrap_or_default().into_iter().map(|(_, folder)| folder));
    for (name, entry) in &manifest.skills {
        let install = workspace.state.installs.get(name);
        let records = workspace.lock.skills.get(name).into_iter().chain(install.map(|install| &install.locked));
        let skips_litter = records.flat_map(|locked| &locked.tracked).next().is_none();
        let wanted = manifest.location(name, entry.dest.as_deref());
        for location in
            install.map(|install| &install.location).filter(|old| **old != wanted).into_iter().chain([&wanted])
        {
            paths.push(harness.path(path::parent(location)));
            descend(&harness.path(location), skips_litter, &mut paths);
        }
    }
    paths.push(harness.path(manifest.patches_dir()));
    for (name, series) in live::children(&harness.path(manifest.patches_dir())).unwrap_or_default() {
        if manifest.skills.contains_key(&name) {
            descend(&series, true, &mut paths);
        }
    }
    paths.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    paths.dedup();
    paths
}

fn descend(folder: &Path, skips_litter: bool, paths: &mut Vec<PathBuf>) {
    paths.push(folder.to_owned());
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        if skips_litter && path::is_litter(&entry.file_name().to_string_lossy()) {
            continue;
        }
        match entry.file_type() {
            Ok(kind) if kind.is_dir() => descend(&entry.path(), skips_litter, paths),
            _ => paths.push(entry.path()),
        }
    }
}
