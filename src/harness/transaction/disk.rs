//! Every filesystem step of a transaction, so that each can be made to fail in a test.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rayon::prelude::*;

use crate::base::fs;
use crate::base::fs::optional;
use crate::base::platform;
use crate::content::tree::{File, Mode};
use crate::harness::Machine;
use crate::{Error, Result};

const RETRY_PAUSES_MS: [u64; 7] = [5, 10, 25, 60, 150, 300, 450];
/// Flushing a whole filesystem is quicker than flushing many files, but also waits for other programs' writes.
const FEW_FLUSHES: usize = 32;

#[derive(Clone, Copy)]
pub(super) struct Disk<'a> {
    machine: &'a Machine,
}

impl<'a> Disk<'a> {
    pub fn of(machine: &'a Machine) -> Self {
        Self { machine }
    }

    fn step<T>(self, verb: &str, path: &Path, act: impl FnOnce() -> io::Result<T>) -> Result<T> {
        self.machine
            .faults
            .step()
            .and_then(|()| act())
            .map_err(|error| self.failure(verb, path, &error))
    }

    fn patient_step<T>(
        self,
        verb: &str,
        path: &Path,
        act: impl Fn() -> io::Result<T>,
    ) -> Result<T> {
        let mut pauses = RETRY_PAUSES_MS.into_iter();
        loop {
            let error = match self.machine.faults.step().and_then(|()| act()) {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            match pauses.next().filter(|_| platform::may_pass(&error)) {
                Some(pause) => std::thread::sleep(Duration::from_millis(pause)),
                None => return Err(self.failure(verb, path, &error)),
            }
        }
    }

    fn failure(self, verb: &str, path: &Path, error: &io::Error) -> Error {
        let failure = Error::failed(format!(
            "cannot {verb} {}: {error}",
            self.machine.abbreviate(path)
        ));
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                failure.hint("free some space, then run the command again")
            }
            _ if platform::may_pass(error) => {
                failure.hint("check its permissions, and close any program that has it open")
            }
            _ => failure,
        }
    }

    pub fn create_folder(self, folder: &Path) -> Result<()> {
        self.step("create", folder, || std::fs::create_dir_all(folder))
    }

    pub fn create_private_folder(self, folder: &Path) -> Result<()> {
        self.step("create", folder, || {
            match platform::create_private_folder(folder) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
                other => other,
            }
        })
    }

    /// Creates a folder with the permissions of `model`.
    pub fn create_folder_like(self, folder: &Path, model: Option<Metadata>) -> Result<()> {
        self.step("create", folder, || {
            std::fs::create_dir_all(folder)?;
            model.map_or(Ok(()), |model| {
                platform::inherit_folder_permissions(folder, &model)
            })
        })
    }

    /// Creates a file with the permissions of `model`. Never overwrites.
    pub fn create_file(self, path: &Path, file: &File, model: Option<Metadata>) -> Result<()> {
        if file.mode == Mode::Link {
            let target = PathBuf::from(String::from_utf8_lossy(file.bytes()).as_ref());
            return self.step("create", path, || {
                platform::symlink(&target, path, &path.with_file_name(&target))
            });
        }
        self.create(path, file.mode, |mut out| {
            // Where the executable bit means nothing, it is not ours to change.
            let mode = self
                .machine
                .platform
                .has_executable_bit
                .then_some(file.mode);
            model.map_or(Ok(()), |model| {
                platform::inherit_permissions(out, &model, mode)
            })?;
            out.write_all(file.bytes())
        })
    }

    pub fn create_streamed(
        self,
        path: &Path,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        self.create(path, Mode::Plain, |out| {
            let mut out = BufWriter::with_capacity(128 * 1024, out);
            write(&mut out)?;
            out.flush()
        })
    }

    fn create(
        self,
        path: &Path,
        mode: Mode,
        fill: impl FnOnce(&std::fs::File) -> io::Result<()>,
    ) -> Result<()> {
        self.step("write", path, || {
            let mut options = std::fs::OpenOptions::new();
            platform::create_with_mode(options.write(true).create_new(true), mode);
            let out = options.open(path)?;
            fill(&out)?;
            platform::finish_file(&out)
        })
    }

    /// Makes `to` a twin of `from` without reading it: hard links where they work, else copies.
    pub fn mirror(self, from: &Path, to: &Path) -> Result<()> {
        let metadata = fs_err::symlink_metadata(from)?;
        if metadata.is_dir() {
            self.create_folder_like(to, Some(metadata))?;
            return fs_err::read_dir(from)?.try_for_each(|entry| {
                let name = entry?.file_name();
                self.mirror(&from.join(&name), &to.join(&name))
            });
        }
        self.step("carry over", from, || {
            if metadata.is_symlink() {
                return platform::symlink(&std::fs::read_link(from)?, to, from);
            }
            std::fs::hard_link(from, to).or_else(|error| {
                if !metadata.is_file() || fs::exists(to) {
                    return Err(error);
                }
                std::fs::copy(from, to)?;
                // With its time, the copy still looks like the original. A read-only one goes without.
                let copy = std::fs::File::options().write(true).open(to);
                copy.map_or(Ok(()), |copy| {
                    copy.set_modified(metadata.modified()?)
                        .and(platform::finish_file(&copy))
                })
            })
        })
    }

    /// Like [`Self::mirror`], but `to` is durable and appears whole or not at all.
    pub fn copy_whole(self, from: &Path, draft: &Path, to: &Path) -> Result<()> {
        self.remove(draft)?;
        self.mirror(from, draft)?;
        self.flush_trees(&BTreeSet::from([draft]))?;
        self.rename(draft, to, to)?;
        self.flush(to.parent().map(Path::to_owned))
    }

    /// Never overwrites. `subject` is the path to name in an error: the user's, not our staging slot.
    pub fn rename(self, from: &Path, to: &Path, subject: &Path) -> Result<()> {
        self.patient_step("replace", subject, || platform::rename_new(from, to))
    }

    /// Overwrites a file of our own.
    pub fn replace(self, from: &Path, to: &Path) -> Result<()> {
        self.patient_step("replace", to, || std::fs::rename(from, to))
    }

    /// Renames a target into a slot. An overlay filesystem, as in a container, cannot rename a folder
    /// that came with the image; that is copied out whole, and only then deleted. `copying` exists meanwhile.
    pub fn move_out(self, target: &Path, slot: &Path, copying: &Path) -> Result<()> {
        if self.unless_layered(target, || platform::rename_new(target, slot).map(|()| true))? {
            return Ok(());
        }
        self.create_folder(copying)?;
        self.flush(copying.parent().map(Path::to_owned))?;
        self.copy_whole(target, &copying.join("draft"), slot)?;
        self.remove(target)?;
        self.flush(target.parent().map(Path::to_owned))?;
        self.remove(copying)
    }

    /// `false` where the system cannot.
    pub fn exchange(self, slot: &Path, target: &Path) -> Result<bool> {
        Ok(!self.machine.platform.portable
            && self.unless_layered(target, || platform::exchange(slot, target))?)
    }

    fn unless_layered(self, target: &Path, act: impl Fn() -> io::Result<bool>) -> Result<bool> {
        self.patient_step("replace", target, || {
            match self.machine.faults.rename_of(target).and_then(|()| act()) {
                Err(error) if error.kind() == io::ErrorKind::CrossesDevices => Ok(false),
                other => other,
            }
        })
    }

    pub fn remove(self, path: &Path) -> Result<()> {
        match optional(fs_err::symlink_metadata(path))? {
            Some(metadata) if metadata.is_dir() || metadata.is_symlink() => {
                self.patient_step("delete", path, || {
                    // Deleting waits on the disk, so several folders go at once. What fails there fails again below.
                    let inside = path
                        .read_dir()
                        .into_iter()
                        .filter(|_| metadata.is_dir())
                        .flatten()
                        .flatten();
                    inside
                        .par_bridge()
                        .for_each(|entry| drop(std::fs::remove_dir_all(entry.path())));
                    std::fs::remove_dir_all(path).or_else(|_| {
                        // A read-only folder must be opened up before it can be emptied.
                        for inner in everything_under(path) {
                            if let Some(folder) =
                                inner.symlink_metadata().ok().filter(Metadata::is_dir)
                            {
                                platform::inherit_folder_permissions(&inner, &folder)?;
                            }
                        }
                        std::fs::remove_dir_all(path)
                    })
                })
            }
            Some(_) => self.patient_step("delete", path, || std::fs::remove_file(path)),
            None => Ok(()),
        }
    }

    /// One that is in use or not ours stays, and does no harm.
    pub fn remove_if_empty(self, folder: &Path) -> Result<()> {
        use io::ErrorKind::{DirectoryNotEmpty, ResourceBusy};
        if !crate::base::fs::is_empty_folder(folder) {
            return Ok(());
        }
        self.step("delete", folder, || match std::fs::remove_dir(folder) {
            Err(error)
                if platform::may_pass(&error)
                    || [DirectoryNotEmpty, ResourceBusy].contains(&error.kind()) =>
            {
                Ok(())
            }
            other => other,
        })
    }

    /// Makes these files' contents and these folders' entries durable. An absent path is passed over.
    pub fn flush(self, paths: impl IntoIterator<Item = PathBuf>) -> Result<()> {
        let paths: Vec<PathBuf> = paths.into_iter().filter(|path| fs::exists(path)).collect();
        let Some(first) = paths.first() else {
            return Ok(());
        };
        self.step("flush", first, || {
            let mut volumes = BTreeMap::new();
            let is_whole = platform::FLUSHES_VOLUMES && paths.len() > FEW_FLUSHES;
            for path in paths
                .iter()
                .filter(|path| !path.is_symlink() && (path.is_dir() || path.is_file()))
            {
                volumes.insert(platform::volume(path)?, path);
                if !is_whole {
                    platform::flush(path)?;
                }
            }
            volumes
                .values()
                .try_for_each(|path| platform::flush_volume(path, is_whole))
        })
    }

    /// Makes everything under these paths durable.
    pub fn flush_trees(self, roots: &BTreeSet<&Path>) -> Result<()> {
        // Once there are many, the rest need no naming.
        let enough = if platform::FLUSHES_VOLUMES {
            FEW_FLUSHES + 1
        } else {
            usize::MAX
        };
        self.flush(
            roots
                .iter()
                .flat_map(|root| everything_under(root).take(enough)),
        )
    }
}

/// `root` and all below it, without following symlinks. A folder is read only after it was returned.
fn everything_under(root: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let (mut pending, mut last) = (vec![root.to_owned()], None::<PathBuf>);
    std::iter::from_fn(move || {
        let entries = last
            .take()
            .filter(|path| !path.is_symlink())
            .and_then(|path| path.read_dir().ok());
        pending.extend(
            entries
                .into_iter()
                .flatten()
                .flatten()
                .map(|entry| entry.path()),
        );
        last = pending.pop();
        last.clone()
    })
}
