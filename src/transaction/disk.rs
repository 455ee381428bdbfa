//! Every filesystem step of a transaction, so that each can be made to fail in a test.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::document::optional;
use crate::harness::Machine;
use crate::platform::{self, Platform};
use crate::tree::{File, Mode};
use crate::{Error, Result, live};

const RETRY_PAUSES_MS: [u64; 7] = [5, 10, 25, 60, 150, 300, 450];

#[derive(Clone, Copy)]
pub(super) struct Disk<'a> {
    machine: &'a Machine,
}

impl<'a> Disk<'a> {
    pub fn of(machine: &'a Machine) -> Self {
        Self { machine }
    }

    pub fn platform(self) -> Platform {
        self.machine.platform
    }

    fn step<T>(self, verb: &str, path: &Path, act: impl FnOnce() -> io::Result<T>) -> Result<T> {
        self.machine.faults.step().and_then(|()| act()).map_err(|error| self.failure(verb, path, &error))
    }

    fn patient_step<T>(self, verb: &str, path: &Path, act: impl Fn() -> io::Result<T>) -> Result<T> {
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
        let failure = Error::failed(format!("cannot {verb} {}: {error}", self.machine.abbreviate(path)));
        match error.kind() {
            io::ErrorKind::StorageFull => failure.hint("free some space, then run the command again"),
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
        self.step("create", folder, || match platform::create_private_folder(folder) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            other => other,
        })
    }

    /// Creates a folder with the permissions of `model`, if that is a folder.
    pub fn create_folder_like(self, folder: &Path, model: Option<&Path>) -> Result<()> {
        let old = model.and_then(|model| model.symlink_metadata().ok()).filter(std::fs::Metadata::is_dir);
        self.step("create", folder, || {
            std::fs::create_dir_all(folder)?;
            old.map_or(Ok(()), |old| platform::inherit_folder_permissions(folder, &old))
        })
    }

    /// Creates a file with the permissions of `model`, if that is a file. Never overwrites.
    pub fn create_file(self, path: &Path, file: &File, model: Option<&Path>) -> Result<()> {
        if file.mode == Mode::Link {
            let target = PathBuf::from(String::from_utf8_lossy(file.bytes()).as_ref());
            return self.step("create", path, || platform::symlink(&target, path));
        }
        let old = model.and_then(|model| model.symlink_metadata().ok()).filter(std::fs::Metadata::is_file);
        self.create(path, file.mode, |mut out| {
            old.map_or(Ok(()), |old| platform::inherit_permissions(out, &old, file.mode))?;
            out.write_all(file.bytes())
        })
    }

    pub fn create_streamed(self, path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        self.create(path, Mode::Plain, |out| {
            let mut out = BufWriter::with_capacity(128 * 1024, out);
            write(&mut out)?;
            out.flush()
        })
    }

    fn create(self, path: &Path, mode: Mode, fill: impl FnOnce(&std::fs::File) -> io::Result<()>) -> Result<()> {
        self.step("write", path, || {
            let mut options = std::fs::OpenOptions::new();
            platform::create_with_mode(options.write(true).create_new(true), mode);
            let out = options.open(path)?;
            fill(&out)?;
            if platform::FLUSHES_VOLUMES { Ok(()) } else { out.sync_all() }
        })
    }

    /// Makes `to` a twin of `from` without reading it: hard links where they work, else copies.
    pub fn mirror(self, from: &Path, to: &Path) -> Result<()> {
        let metadata = fs_err::symlink_metadata(from)?;
        if metadata.is_dir() {
            self.create_folder_like(to, Some(from))?;
            return fs_err::read_dir(from)?.try_for_each(|entry| {
                let name = entry?.file_name();
                self.mirror(&from.join(&name), &to.join(&name))
            });
        }
        self.step("carry over", from, || {
            if metadata.is_symlink() {
                return platform::symlink(&std::fs::read_link(from)?, to);
            }
            std::fs::hard_link(from, to).or_else(|error| {
                if !metadata.is_file() || live::exists(to) {
                    return Err(error);
                }
                std::fs::copy(from, to).map(drop)
            })
        })
    }

    /// `subject` is the path to name in an error: the user's, not our staging slot.
    pub fn rename(self, from: &Path, to: &Path, subject: &Path) -> Result<()> {
        self.patient_step("replace", subject, || std::fs::rename(from, to))
    }

    pub fn exchange(self, slot: &Path, target: &Path) -> Result<bool> {
        if self.platform().portable {
            return Ok(false);
        }
        self.patient_step("replace", target, || platform::exchange(slot, target))
    }

    pub fn remove(self, path: &Path) -> Result<()> {
        match optional(fs_err::symlink_metadata(path))? {
            Some(metadata) if metadata.is_dir() => self.patient_step("delete", path, || std::fs::remove_dir_all(path)),
            Some(_) => self.patient_step("delete", path, || std::fs::remove_file(path)),
            None => Ok(()),
        }
    }

    pub fn remove_if_empty(self, folder: &Path) -> Result<()> {
        let is_empty = !folder.is_symlink() && folder.read_dir().is_ok_and(|mut entries| entries.next().is_none());
        if is_empty { self.step("delete", folder, || std::fs::remove_dir(folder)) } else { Ok(()) }
    }

    pub fn flush_folder(self, folder: &Path) -> Result<()> {
        self.step("flush", folder, || platform::flush_folder(folder))
    }

    /// Makes everything written so far durable. `volumes` holds a folder of each filesystem in use;
    /// `folders` names those whose entries changed, for systems that cannot flush a filesystem.
    pub fn barrier(self, volumes: &[PathBuf], folders: impl FnOnce() -> Vec<PathBuf>) -> Result<()> {
        if !platform::FLUSHES_VOLUMES {
            folders().iter().filter(|folder| folder.is_dir()).try_for_each(|folder| self.flush_folder(folder))?;
        }
        volumes.iter().try_for_each(|folder| self.step("flush", folder, || platform::flush_volume(folder)))
    }
}

/// `folder` and every folder below it.
pub(super) fn folders_under(folder: &Path) -> Vec<PathBuf> {
    let children = live::children(folder).unwrap_or_default().into_iter().map(|(_, path)| path);
    let below = children.filter(|path| !path.is_symlink() && path.is_dir()).flat_map(|path| folders_under(&path));
    below.chain([folder.to_owned()]).collect()
}
