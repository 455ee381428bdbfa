//! Every filesystem operation of a transaction, so that each can be made to fail in a test.

use std::collections::BTreeSet;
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

#[derive(Clone, Copy)]
pub(super) struct Disk<'a> {
    machine: &'a Machine,
}

impl<'a> Disk<'a> {
    pub fn of(machine: &'a Machine) -> Self {
        Self { machine }
    }

    fn perform<T>(self, verb: &str, path: &Path, act: impl FnOnce() -> io::Result<T>) -> Result<T> {
        self.machine
            .faults
            .inject()
            .and_then(|()| act())
            .map_err(|error| self.failure(verb, path, &error))
    }

    fn perform_with_retries<T>(
        self,
        verb: &str,
        path: &Path,
        act: impl Fn() -> io::Result<T>,
    ) -> Result<T> {
        let mut pauses = RETRY_PAUSES_MS.into_iter();
        loop {
            let error = match self.machine.faults.inject().and_then(|()| act()) {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            match pauses.next() {
                Some(pause) if platform::may_be_temporary(&error) => {
                    std::thread::sleep(Duration::from_millis(pause))
                }
                _ => return Err(self.failure(verb, path, &error)),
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
            _ if !platform::may_be_temporary(error) => failure,
            _ if self.machine.platform.portable
                && fs::is_inside(&self.machine.working_dir, path) =>
            {
                failure.hint(
                    "`cd` out of it first: Windows cannot replace a folder that a shell is in",
                )
            }
            _ => failure.hint("check its permissions, and close any program that has it open"),
        }
    }

    pub fn create_folder(self, folder: &Path) -> Result<()> {
        self.perform("create", folder, || std::fs::create_dir_all(folder))
    }

    pub fn create_private_folder(self, folder: &Path) -> Result<()> {
        self.perform("create", folder, || {
            match platform::create_private_folder(folder) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
                other => other,
            }
        })
    }

    /// Creates a folder with the permissions of `model`.
    pub fn create_folder_like(self, folder: &Path, model: Option<Metadata>) -> Result<()> {
        self.perform("create", folder, || {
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
            return self.perform("create", path, || {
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
        self.perform("write", path, || {
            let mut options = std::fs::OpenOptions::new();
            platform::create_with_mode(options.write(true).create_new(true), mode);
            let out = options.open(path)?;
            fill(&out)?;
            platform::finish_file(&out)
        })
    }

    /// Makes `to` a copy of `from` without reading it, through hard links where they work.
    pub fn mirror(self, from: &Path, to: &Path) -> Result<()> {
        for entry in fs::walk(from) {
            let entry = entry?;
            let copy = within(to, entry.path().strip_prefix(from).unwrap_or(from));
            let metadata = fs_err::symlink_metadata(entry.path())?;
            if metadata.is_dir() {
                self.create_folder_like(&copy, Some(metadata))?;
            } else {
                self.mirror_file(entry.path(), &copy, &metadata)?;
            }
        }
        Ok(())
    }

    fn mirror_file(self, from: &Path, to: &Path, metadata: &Metadata) -> Result<()> {
        self.perform("carry over", from, || {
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
        self.perform_with_retries("replace", subject, || platform::rename_new(from, to))
    }

    /// Overwrites a file of our own.
    pub fn replace(self, from: &Path, to: &Path) -> Result<()> {
        self.perform_with_retries("replace", to, || std::fs::rename(from, to))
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
        self.perform_with_retries("replace", target, || {
            match self.machine.faults.rename_of(target).and_then(|()| act()) {
                Err(error) if error.kind() == io::ErrorKind::CrossesDevices => Ok(false),
                other => other,
            }
        })
    }

    pub fn remove(self, path: &Path) -> Result<()> {
        match optional(fs_err::symlink_metadata(path))? {
            Some(metadata) if metadata.is_dir() || metadata.is_symlink() => {
                self.perform_with_retries("delete", path, || remove_folder(path))
            }
            Some(_) => self.perform_with_retries("delete", path, || std::fs::remove_file(path)),
            None => Ok(()),
        }
    }

    /// A folder that is in use or not ours stays, and does no harm.
    pub fn remove_if_empty(self, folder: &Path) -> Result<()> {
        use io::ErrorKind::{DirectoryNotEmpty, ResourceBusy};
        if !fs::is_empty_folder(folder) {
            return Ok(());
        }
        self.perform("delete", folder, || match std::fs::remove_dir(folder) {
            Err(error)
                if platform::may_be_temporary(&error)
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
        self.perform("flush", first, || platform::flush(&paths))
    }

    /// Makes everything under these paths durable.
    pub fn flush_trees(self, roots: &BTreeSet<&Path>) -> Result<()> {
        let entries = roots.iter().flat_map(|root| {
            fs::walk(root)
                .into_iter()
                .flatten()
                .take(platform::PATHS_TO_FLUSH_ALL)
        });
        self.flush(entries.map(walkdir::DirEntry::into_path))
    }
}

fn remove_folder(folder: &Path) -> io::Result<()> {
    // Deleting waits on the disk, so several subfolders go at once. What fails here fails again below.
    let children = fs::walk(folder).min_depth(1).max_depth(1).into_iter();
    children.flatten().par_bridge().for_each(|child| {
        let _ = std::fs::remove_dir_all(child.path());
    });
    std::fs::remove_dir_all(folder).or_else(|_| {
        // A read-only folder must be made writable before it can be emptied.
        for entry in fs::walk(folder).into_iter().flatten() {
            if entry.file_type().is_dir() {
                platform::inherit_folder_permissions(
                    entry.path(),
                    &entry.path().symlink_metadata()?,
                )?;
            }
        }
        std::fs::remove_dir_all(folder)
    })
}

/// `root/relative`, or `root` itself for the empty path that stands for a lone file.
pub(super) fn within(root: &Path, relative: impl AsRef<Path>) -> PathBuf {
    root.components()
        .chain(relative.as_ref().components())
        .collect()
}
