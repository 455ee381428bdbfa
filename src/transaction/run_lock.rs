//! Lets one writing command at a time into a harness. The system releases it when the process dies.

use std::fs::TryLockError;
use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::disk;
use crate::document::read_text;
use crate::harness::{Harness, STATE_FOLDER};
use crate::tree::File;
use crate::{Error, Result, live};

/// How long to queue behind another run, and whom to tell.
#[derive(Clone)]
pub struct Waiting {
    pub limit: Duration,
    pub announce: Arc<dyn Fn() + Send + Sync>,
}

pub struct RunLock {
    _file: std::fs::File,
}

impl RunLock {
    /// Creates the state folder if need be.
    pub fn acquire(harness: &mut Harness, waiting: &Waiting) -> Result<Self> {
        create_state_dir(harness)?;
        let start = Instant::now();
        let mut announced = false;
        let lock = loop {
            if let Some(lock) = Self::try_acquire(harness)? {
                break lock;
            }
            if start.elapsed() >= waiting.limit {
                return Err(Self::busy(harness));
            }
            if !announced && start.elapsed() > Duration::from_millis(300) {
                (waiting.announce)();
                announced = true;
            }
            std::thread::sleep(Duration::from_millis(10));
        };
        harness.probe_platform();
        for folder in [harness.root.join(STATE_FOLDER), harness.state_dir()] {
            // An empty one is what a crash leaves.
            let ignore = folder.join(".gitignore");
            if ignore.symlink_metadata().map_or(true, |metadata| metadata.len() == 0) {
                disk(harness).remove(&ignore)?;
                disk(harness).create_file(&ignore, &File::plain("*\n"), None)?;
            }
        }
        Ok(lock)
    }

    pub fn try_acquire(harness: &Harness) -> Result<Option<Self>> {
        let file =
            fs_err::OpenOptions::new().create(true).write(true).truncate(false).open(harness.run_lock())?.into_file();
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { _file: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(Error::from(error).about(harness.run_lock().display())),
        }
    }

    pub fn busy(harness: &Harness) -> Error {
        Error::failed(format!("{} is busy: another `skills` command is changing it", harness.display()))
            .hint("run this again when that one has finished")
    }
}

fn create_state_dir(harness: &mut Harness) -> Result<()> {
    if harness.project.is_some() && harness.identity.is_none() {
        harness.identity = Some(create_identity(&harness.machine.identity_file)?);
    }
    if !live::exists(&harness.state_dir()) {
        disk(harness).create_folder(&harness.root)?;
        disk(harness).create_private_folder(&harness.root.join(STATE_FOLDER))?;
        disk(harness).create_private_folder(&harness.state_dir())?;
    }
    Ok(())
}

fn create_identity(path: &std::path::Path) -> Result<String> {
    let folder = path.parent().unwrap_or(path);
    fs_err::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    // `RandomState` is keyed from the system's random source.
    write!(draft, "{:016x}", RandomState::new().hash_one(()))?;
    draft.as_file().sync_all()?;
    // Of two first runs, the slower one takes the name that the faster one chose.
    let _ = draft.persist_noclobber(path);
    let name = read_text(path)?.map(|name| name.trim().to_owned());
    name.filter(|name| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric())).ok_or_else(|| {
        Error::failed(format!("{} is damaged", path.display())).hint("delete it, then run the command again")
    })
}
