//! Everything that differs between Linux, macOS and Windows.
//!
//! [`Platform::PORTABLE`] does without atomic exchange, executable bits and symlinks. Windows always
//! uses it, and the tests run it on Linux too.

pub mod process;

use std::fs::{Metadata, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::path;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[repr(u8)]
pub enum Mode {
    Plain = b'f',
    Executable = b'x',
    /// A symlink on this machine; its bytes are its target. Upstreams and patches never hold one.
    Link = b'l',
}

#[derive(Clone, Copy, Debug)]
pub struct Platform {
    pub portable: bool,
    pub has_executable_bit: bool,
}

impl Platform {
    pub const PORTABLE: Self = Self {
        portable: true,
        has_executable_bit: false,
    };
    pub const NATIVE: Self = if cfg!(unix) {
        Self {
            portable: false,
            has_executable_bit: true,
        }
    } else {
        Self::PORTABLE
    };

    /// WSL's Windows drives and FAT show every file as executable, even one that we created plain.
    #[must_use]
    pub fn probed(self, plain_file: &Path) -> Self {
        let always_set = plain_file
            .metadata()
            .is_ok_and(|metadata| is_executable(&metadata));
        Self {
            has_executable_bit: self.has_executable_bit && !always_set,
            ..self
        }
    }

    pub fn mode_of(self, metadata: &Metadata) -> Mode {
        if self.has_executable_bit && is_executable(metadata) {
            Mode::Executable
        } else {
            Mode::Plain
        }
    }

    /// The mode that a file written with `mode` shows when it is read back.
    pub fn visible(self, mode: Mode) -> Mode {
        if mode == Mode::Executable && !self.has_executable_bit {
            Mode::Plain
        } else {
            mode
        }
    }

    /// Refuses names that this system cannot hold, and describes those that another could not.
    pub fn check_names<'a>(self, files: impl Iterator<Item = &'a str>) -> Result<Vec<String>> {
        let mut problems = Vec::new();
        let mut flag = |problem: String, fatal: bool| {
            if fatal {
                return Err(Error::failed(problem)
                    .hint("leave it out with `exclude` in the manifest, or `add --exclude`"));
            }
            problems.push(problem);
            Ok(())
        };
        let mut spellings = std::collections::HashMap::new();
        for file in files {
            if let Some(why) = path::unportable(file) {
                flag(format!("`{file}` {why}"), self.portable)?;
            }
            let clash = path::ancestors(file).chain([file]).find_map(|name| {
                let first = spellings.insert(name.to_lowercase(), name)?;
                (first != name).then_some((first, name))
            });
            if let Some((first, second)) = clash {
                let problem = format!(
                    "`{first}` and `{second}` differ only in case, which Windows and macOS ignore"
                );
                flag(problem, self.portable || cfg!(target_os = "macos"))?;
            }
        }
        Ok(problems)
    }
}

/// A virus scanner or an indexer can hold a file for a moment on Windows.
pub fn may_be_temporary(error: &io::Error) -> bool {
    const SHARING_AND_LOCK_VIOLATIONS: [i32; 2] = [32, 33];
    error.kind() == io::ErrorKind::PermissionDenied
        || (cfg!(windows)
            && error
                .raw_os_error()
                .is_some_and(|code| SHARING_AND_LOCK_VIOLATIONS.contains(&code)))
}

/// A rename that never overwrites.
pub fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    match rename_exclusively(from, to)? {
        true => Ok(()),
        false if to.symlink_metadata().is_ok() => Err(io::ErrorKind::AlreadyExists.into()),
        false => std::fs::rename(from, to),
    }
}

/// Steps out of the working directory until dropped, since Windows cannot rename a folder that a
/// process is in. Elsewhere the process would be left in the replaced copy.
pub struct WorkingDirGuard(PathBuf);

impl WorkingDirGuard {
    /// `None` if the process is in none of `folders`, which are real paths.
    pub fn leave<'a>(mut folders: impl Iterator<Item = &'a Path>) -> Option<Self> {
        let working_dir = std::env::current_dir().ok()?;
        let real = dunce::canonicalize(&working_dir).ok()?;
        let outside = folders.find(|folder| real.starts_with(folder))?.parent()?;
        std::env::set_current_dir(outside).ok()?;
        Some(Self(working_dir))
    }
}

impl Drop for WorkingDirGuard {
    fn drop(&mut self) {
        // The folder may have been removed meanwhile.
        let _ = std::env::set_current_dir(&self.0);
    }
}

pub use system::*;

#[cfg(unix)]
mod system {
    use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};

    use rustix::io::Errno;

    use super::*;

    pub(super) fn is_executable(metadata: &Metadata) -> bool {
        metadata.permissions().mode() & 0o100 != 0
    }

    /// The mode is honoured even for root. Someone else's file can still be replaced in a folder of ours.
    pub fn is_write_protected(path: &Path) -> bool {
        path.symlink_metadata().is_ok_and(|metadata| {
            metadata.permissions().readonly()
                || (metadata.is_dir()
                    && rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_err())
        })
    }

    pub fn create_with_mode(options: &mut OpenOptions, mode: Mode) {
        options.mode(if mode == Mode::Executable {
            0o777
        } else {
            0o666
        });
    }

    /// Gives a new file the permissions of the one that it replaces, with the executable bit of `mode`.
    pub fn inherit_permissions(
        file: &std::fs::File,
        old: &Metadata,
        mode: Option<Mode>,
    ) -> io::Result<()> {
        let bits = old.permissions().mode() & 0o777;
        let bits = match (mode, is_executable(old)) {
            (Some(Mode::Executable), false) => bits | (bits & 0o444) >> 2,
            (Some(Mode::Plain), true) => bits & !0o111,
            _ => bits,
        };
        // Filesystems with fixed modes may refuse even a change that is none.
        if file.metadata()?.permissions().mode() & 0o777 == bits {
            return Ok(());
        }
        file.set_permissions(PermissionsExt::from_mode(bits))
    }

    /// The owner keeps the right to fill the folder, and later to delete it.
    pub fn inherit_folder_permissions(folder: &Path, old: &Metadata) -> io::Result<()> {
        let bits = old.permissions().mode() | 0o700;
        if fs_err::metadata(folder)?.permissions().mode() == bits {
            return Ok(());
        }
        fs_err::set_permissions(folder, PermissionsExt::from_mode(bits))
    }

    pub fn create_private_folder(folder: &Path) -> io::Result<()> {
        std::fs::DirBuilder::new().mode(0o700).create(folder)
    }

    pub fn symlink(target: &Path, link: &Path, _like: &Path) -> io::Result<()> {
        fs_err::os::unix::fs::symlink(target, link)
    }

    /// Swaps two paths in one step. `Ok(false)` where the filesystem cannot.
    pub fn exchange(a: &Path, b: &Path) -> io::Result<bool> {
        rename_specially(a, b, true)
    }

    pub(super) fn rename_exclusively(from: &Path, to: &Path) -> io::Result<bool> {
        rename_specially(from, to, false)
    }

    #[cfg(any(target_os = "linux", target_os = "macos"))]
    fn rename_specially(from: &Path, to: &Path, exchange: bool) -> io::Result<bool> {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        is_supported(renameat_with(
            CWD,
            from,
            CWD,
            to,
            if exchange {
                RenameFlags::EXCHANGE
            } else {
                RenameFlags::NOREPLACE
            },
        ))
    }

    #[cfg(not(any(target_os = "linux", target_os = "macos")))]
    fn rename_specially(_: &Path, _: &Path, _: bool) -> io::Result<bool> {
        Ok(false)
    }

    fn is_supported(result: rustix::io::Result<()>) -> io::Result<bool> {
        match result {
            Ok(()) => Ok(true),
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => Ok(false),
            Err(errno) => Err(errno.into()),
        }
    }

    /// Files are flushed later, all together.
    pub fn finish_file(_: &std::fs::File) -> io::Result<()> {
        Ok(())
    }

    /// Given this many paths, [`flush`] covers their whole filesystems. On Linux that is quicker than
    /// flushing many files, but also waits for other programs' writes.
    pub const PATHS_TO_FLUSH_ALL: usize = if cfg!(target_os = "linux") {
        33
    } else {
        usize::MAX
    };

    /// Makes these files' contents and these folders' entries durable.
    pub fn flush(paths: &[PathBuf]) -> io::Result<()> {
        let is_whole = paths.len() >= PATHS_TO_FLUSH_ALL;
        let mut volumes = std::collections::BTreeMap::new();
        for path in paths {
            if path
                .symlink_metadata()
                .is_ok_and(|found| found.is_dir() || found.is_file())
            {
                volumes.insert(volume(path)?, path);
                if !is_whole {
                    flush_one(path)?;
                }
            }
        }
        volumes
            .values()
            .try_for_each(|path| flush_volume(path, is_whole))
    }

    /// Some network filesystems cannot flush, and a file that we may not read is not of our writing.
    fn flush_one(path: &Path) -> io::Result<()> {
        match std::fs::File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
            file => is_supported(rustix::fs::fsync(file?)).map(drop),
        }
    }

    /// Completes the flushes on the filesystem of `path`, or with `whole` stands in for them.
    #[cfg(target_os = "linux")]
    fn flush_volume(path: &Path, whole: bool) -> io::Result<()> {
        if whole {
            Ok(rustix::fs::syncfs(fs_err::File::open(path)?.file())?)
        } else {
            Ok(())
        }
    }

    /// On macOS `fsync` stops at the drive's cache. This empties it, which is too slow to do for each file.
    #[cfg(not(target_os = "linux"))]
    fn flush_volume(path: &Path, _whole: bool) -> io::Result<()> {
        // Where the filesystem offers no more than `fsync`, that has to do.
        let _ = std::fs::File::open(path).and_then(|file| file.sync_all());
        Ok(())
    }

    /// Renames work within one volume. Two bind mounts of one device are two volumes.
    pub fn volume(folder: &Path) -> io::Result<(u64, PathBuf)> {
        #[cfg(target_os = "linux")]
        {
            use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
            if let Ok(status) = statx(CWD, folder, AtFlags::empty(), StatxFlags::MNT_ID) {
                let device = format!("{}:{}", status.stx_dev_major, status.stx_dev_minor);
                return Ok((status.stx_mnt_id, device.into()));
            }
        }
        Ok((
            std::os::unix::fs::MetadataExt::dev(&fs_err::metadata(folder)?),
            PathBuf::new(),
        ))
    }
}

#[cfg(windows)]
mod system {
    use super::*;

    pub(super) fn is_executable(_: &Metadata) -> bool {
        false
    }

    /// On a folder, the read-only attribute only means that Explorer has customised it.
    pub fn is_write_protected(path: &Path) -> bool {
        path.symlink_metadata()
            .is_ok_and(|metadata| metadata.is_file() && metadata.permissions().readonly())
    }

    pub fn create_with_mode(_: &mut OpenOptions, _: Mode) {}

    /// Carries over the read-only attribute. An open handle can still write afterwards.
    pub fn inherit_permissions(
        file: &std::fs::File,
        old: &Metadata,
        _: Option<Mode>,
    ) -> io::Result<()> {
        if !old.permissions().readonly() {
            return Ok(());
        }
        file.set_permissions(old.permissions())
    }

    pub fn inherit_folder_permissions(_: &Path, _: &Metadata) -> io::Result<()> {
        Ok(())
    }

    /// The folder inherits the access list of the profile or project that holds it.
    pub fn create_private_folder(folder: &Path) -> io::Result<()> {
        std::fs::create_dir(folder)
    }

    /// Only needed to carry a link that the user made, and so has the right to make.
    /// It is a folder's link if `like` leads to a folder.
    pub fn symlink(target: &Path, link: &Path, like: &Path) -> io::Result<()> {
        if like.is_dir() {
            fs_err::os::windows::fs::symlink_dir(target, link)
        } else {
            fs_err::os::windows::fs::symlink_file(target, link)
        }
    }

    pub fn exchange(_: &Path, _: &Path) -> io::Result<bool> {
        Ok(false)
    }

    pub(super) fn rename_exclusively(_: &Path, _: &Path) -> io::Result<bool> {
        Ok(false)
    }

    /// Only a handle that may write can flush, so each file is flushed as it is written.
    pub fn finish_file(file: &std::fs::File) -> io::Result<()> {
        file.sync_all()
    }

    pub const PATHS_TO_FLUSH_ALL: usize = 1;

    /// Files are flushed already, and NTFS logs renames in order, so a folder needs no flush.
    pub fn flush(_: &[PathBuf]) -> io::Result<()> {
        Ok(())
    }

    pub fn volume(folder: &Path) -> io::Result<(u64, PathBuf)> {
        Ok((
            0,
            dunce::canonicalize(folder)?.components().take(1).collect(),
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_windows_cannot_hold_are_refused_there() {
        for paths in [
            ["A.md", "a.md"],
            ["Docs/a", "docs/b"],
            ["aux.md", "b"],
            ["a:b", "c"],
            ["a.", "b"],
        ] {
            assert!(
                Platform::PORTABLE.check_names(paths.into_iter()).is_err(),
                "{paths:?}"
            );
        }
        assert_eq!(
            Platform::PORTABLE.check_names(["a/b", "a/c", "auxiliary"].into_iter()),
            Ok(vec![])
        );
    }
}
