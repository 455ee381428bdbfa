//! Who may be in a harness at the same time. The system releases each lock when its process dies.

use std::fs::TryLockError;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{disk, random_name};
use crate::base::fs;
use crate::content::tree::File;
use crate::harness::{Harness, STATE_FOLDER};
use crate::{Error, Result};

const POLL: Duration = Duration::from_millis(5);
/// A reader that takes longer, such as one behind a pager, is overtaken.
const READERS_GRACE: Duration = Duration::from_secs(1);

/// How long to queue behind another run, and whom to tell.
#[derive(Clone)]
pub struct Waiting {
    pub limit: Duration,
    pub announce: Arc<dyn Fn() + Send + Sync>,
}

impl Waiting {
    pub fn until<T>(
        &self,
        harness: &Harness,
        mut attempt: impl FnMut() -> Result<Option<T>>,
    ) -> Result<T> {
        let start = Instant::now();
        let mut announced = false;
        loop {
            if let Some(value) = attempt()? {
                return Ok(value);
            }
            if start.elapsed() >= self.limit {
                return Err(RunLock::busy(harness));
            }
            if !announced && start.elapsed() > Duration::from_millis(300) {
                (self.announce)();
                announced = true;
            }
            std::thread::sleep(POLL);
        }
    }
}

/// Lets one writing command at a time into a harness.
pub struct RunLock {
    _file: std::fs::File,
}

impl RunLock {
    /// Creates the state folder if need be.
    pub fn acquire(harness: &mut Harness, waiting: &Waiting) -> Result<Self> {
        if harness.project.is_some() && harness.identity.is_none() {
            harness.identity = Some(create_identity(harness)?);
        }
        let disk = disk(harness);
        let folders = [harness.root.join(STATE_FOLDER), harness.state_dir()];
        if !fs::exists(&harness.run_lock()) {
            disk.create_folder(&harness.root)?;
            folders
                .iter()
                .try_for_each(|folder| disk.create_private_folder(folder))?;
            disk.flush(
                harness
                    .state_dir()
                    .ancestors()
                    .skip(1)
                    .take(3)
                    .map(Path::to_owned),
            )?;
        }
        let lock = waiting.until(harness, || Self::try_acquire(harness))?;
        for ignore in folders.map(|folder| folder.join(".gitignore")) {
            // An empty file is what a crash leaves.
            if ignore
                .symlink_metadata()
                .map_or(true, |metadata| metadata.len() == 0)
            {
                disk.remove(&ignore)?;
                disk.create_file(&ignore, &File::plain("*\n"), None)?;
            }
        }
        if !fs::exists(&readers_lock(harness)) {
            disk.create_file(&readers_lock(harness), &File::plain(""), None)?;
        }
        harness.probe_platform();
        Ok(lock)
    }

    pub fn try_acquire(harness: &Harness) -> Result<Option<Self>> {
        let file = fs_err::OpenOptions::new()
            .create(true)
            .write(true)
            .truncate(false)
            .open(harness.run_lock())?
            .into_file();
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { _file: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => {
                Err(Error::from(error).about(harness.run_lock().display()))
            }
        }
    }

    pub fn busy(harness: &Harness) -> Error {
        Error::failed(format!(
            "{} is busy: another `skills` command is changing it",
            harness.display()
        ))
        .hint("run this again when that one has finished")
    }
}

/// A lock that spares a run some waste or a muddled report. Safety never rests on it, so where
/// it cannot be had, the run goes on without.
#[derive(Default)]
pub struct AdvisoryLock {
    _file: Option<std::fs::File>,
}

impl AdvisoryLock {
    /// Asks writers not to swap while this run reads.
    pub fn for_reading(harness: &Harness) -> Option<Self> {
        Self::take(&readers_lock(harness), std::fs::File::try_lock_shared)
    }

    /// Queues the runs that would make the same harness, by locking the folder that is to hold it.
    /// That needs no file, so a first `add` that fails leaves nothing behind.
    pub fn for_creating(harness: &Harness) -> Option<Self> {
        Self::take(
            harness.root.parent().unwrap_or(&harness.root),
            std::fs::File::try_lock,
        )
    }

    /// `None` while someone else is in the way.
    fn take(path: &Path, lock: fn(&std::fs::File) -> Result<(), TryLockError>) -> Option<Self> {
        let file = std::fs::File::open(path).ok();
        let is_taken = matches!(file.as_ref().map(lock), Some(Err(TryLockError::WouldBlock)));
        (!is_taken).then_some(Self { _file: file })
    }
}

fn readers_lock(harness: &Harness) -> PathBuf {
    harness.state_dir().join("read.lock")
}

/// Call this with the journal in force, which keeps new readers waiting.
pub(super) fn let_readers_finish(harness: &Harness) {
    let start = Instant::now();
    while AdvisoryLock::take(&readers_lock(harness), std::fs::File::try_lock).is_none()
        && start.elapsed() < READERS_GRACE
    {
        std::thread::sleep(POLL);
    }
}

fn create_identity(harness: &Harness) -> Result<String> {
    let path = &harness.machine.identity_file;
    let folder = path.parent().unwrap_or(path);
    fs_err::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(random_name().as_bytes())?;
    draft.as_file().sync_all()?;
    // Of two first runs, the slower one takes the name that the faster one chose.
    let _ = draft.persist_noclobber(path);
    // A project's journal is found by this name, so it has to outlast a power cut too.
    disk(harness).flush(folder.ancestors().take(4).map(Path::to_owned))?;
    harness.machine.identity()?.ok_or_else(|| {
        Error::failed(format!("{} is damaged", path.display()))
            .hint("delete it, then run the command again")
    })
}
