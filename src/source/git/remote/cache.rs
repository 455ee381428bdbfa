//! A repository's folder in the cache.
//!
//! The folder is not a git repository, only a set of packs, which are checked by hash. Each fetch fills
//! a scratch folder and moves its packs in, so a killed or failed one leaves nothing that matters.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use fs_err as fs;
use git2::ObjectFormat;
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::ObjectId;
use crate::Result;

const REPOSITORIES: &str = "repositories";
/// Holds the URL that the folder is named after. Its time is that of the last use.
const MARKER: &str = "url";
const LOCK: &str = "lock";
const RESOLVED: &str = "refs.json";
const TAGS: &str = "tags.json";
const SCRATCH_PREFIX: &str = "scratch-";
/// Where in a scratch folder its packs are, as in a git repository.
pub(super) const PACKS: &str = "objects/pack";

pub(in crate::source) struct Folder {
    path: PathBuf,
    identity: String,
}

/// The right to write to a [`Folder`]. The system releases it when its process dies.
pub(in crate::source) struct Writer<'a> {
    folder: &'a Folder,
    _lock: LockFile,
}

struct LockFile(std::fs::File);

/// Closing is not enough: a child that another thread is just starting holds the file too.
impl Drop for LockFile {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

impl Folder {
    pub fn new(cache_dir: &Path, identity: String) -> Self {
        Self {
            path: cache_dir.join(REPOSITORIES).join(folder_name(&identity)),
            identity,
        }
    }

    /// A stand-in for the scratch folders, whose names are random.
    pub fn scratch_path(&self) -> PathBuf {
        self.path.join(SCRATCH_PREFIX)
    }

    pub fn objects(&self, format: ObjectFormat) -> PathBuf {
        self.path.join(format.str())
    }

    /// A cache that cannot be written to can still be read, so a failure is ignored.
    pub fn mark_used(&self) {
        let marker = std::fs::File::options()
            .write(true)
            .open(self.path.join(MARKER));
        let _ = marker.and_then(|marker| marker.set_modified(SystemTime::now()));
    }

    /// What each reference last resolved to.
    pub fn last_resolved(&self) -> BTreeMap<String, ObjectId> {
        self.read_ids(RESOLVED).unwrap_or_default()
    }

    pub fn last_tags(&self) -> Option<BTreeMap<String, ObjectId>> {
        self.read_ids(TAGS)
    }

    fn read_ids(&self, name: &str) -> Option<BTreeMap<String, ObjectId>> {
        serde_json::from_slice(&self.read(name)?).ok()
    }

    pub fn read(&self, name: &str) -> Option<Vec<u8>> {
        fs::read(self.path.join(name)).ok()
    }

    /// Waits for other writers.
    pub fn lock(&self) -> io::Result<Writer<'_>> {
        make_folder(&self.path)?;
        let lock = self.open_lock()?;
        lock.0.lock()?;
        // The writer before us may have been `prune`.
        make_folder(&self.path)?;
        let marker = self.path.join(MARKER);
        if !fs::read(&marker).is_ok_and(|url| url == self.identity.as_bytes()) {
            fs::write(marker, &self.identity)?;
        }
        Ok(Writer {
            folder: self,
            _lock: lock,
        })
    }

    /// Like [`Self::lock`], and clears away the scratch folders that a killed writer left.
    pub fn write(&self) -> io::Result<Writer<'_>> {
        let writer = self.lock()?;
        for entry in fs::read_dir(&self.path)?.flatten() {
            if entry
                .file_name()
                .to_string_lossy()
                .starts_with(SCRATCH_PREFIX)
            {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        Ok(writer)
    }

    /// Windows cannot remove a folder with an open file in it, so `lock` is closed before it goes.
    fn remove(&self, lock: LockFile) -> io::Result<()> {
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                fs::remove_dir_all(entry.path())?;
            } else if entry.file_name() != LOCK && entry.file_name() != MARKER {
                fs::remove_file(entry.path())?;
            }
        }
        // While the marker is there, a removal that failed halfway is tried again.
        fs::remove_file(self.path.join(MARKER))?;
        drop(lock);
        // These fail if a waiting writer has taken the folder over.
        let _ = fs::remove_file(self.path.join(LOCK));
        let _ = fs::remove_dir(&self.path);
        Ok(())
    }

    fn open_lock(&self) -> io::Result<LockFile> {
        let file = fs::OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(false)
            .open(self.path.join(LOCK))?;
        Ok(LockFile(file.into()))
    }
}

impl Writer<'_> {
    /// A new folder for a transport to put [`PACKS`] in.
    pub fn scratch(&self) -> io::Result<TempDir> {
        let scratch = tempfile::Builder::new()
            .prefix(SCRATCH_PREFIX)
            .rand_bytes(12)
            .tempdir_in(&self.folder.path)?;
        fs::create_dir_all(scratch.path().join(PACKS))?;
        Ok(scratch)
    }

    /// The packs, their indexes and any loose objects.
    pub fn files(&self, format: ObjectFormat) -> Vec<PathBuf> {
        WalkDir::new(self.folder.objects(format))
            .min_depth(2)
            .max_depth(2)
            .into_iter()
            .flatten()
            .map(walkdir::DirEntry::into_path)
            .collect()
    }

    /// Moves the objects of a finished fetch in.
    pub fn keep(&self, scratch: &Path, format: ObjectFormat) -> io::Result<()> {
        let objects = self.folder.objects(format);
        make_folder(&objects)?;
        // libgit2 remembers packs by path, so a fresh copy must not take a damaged one's name.
        let unique = scratch
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .replace(SCRATCH_PREFIX, "pack-");
        for group in fs::read_dir(scratch.join("objects"))? {
            let group = group?;
            let target = objects.join(group.file_name());
            make_folder(&target)?;
            for (number, file) in fs::read_dir(group.path())?.enumerate() {
                let file = file?;
                let path = file.path();
                match path.extension() {
                    // Readers find a pack by its index, so that goes last.
                    Some(extension) if extension == "pack" => {
                        for part in ["pack", "idx"] {
                            fs::rename(
                                path.with_extension(part),
                                target.join(format!("{unique}{number}.{part}")),
                            )?;
                        }
                    }
                    // Plain web servers send loose objects.
                    None if group.file_name().len() == 2 => {
                        fs::rename(&path, target.join(file.file_name()))?
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    pub fn remember(&self, reference: &str, id: &ObjectId) -> io::Result<()> {
        let mut resolved = self.folder.last_resolved();
        resolved.insert(reference.to_owned(), id.clone());
        self.replace(RESOLVED, &serde_json::to_vec(&resolved)?)
    }

    pub fn remember_tags(&self, tags: &BTreeMap<String, ObjectId>) -> io::Result<()> {
        self.replace(TAGS, &serde_json::to_vec(tags)?)
    }

    /// Readers take no lock, so the file appears whole or not at all.
    pub fn replace(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let unfinished = self.folder.path.join("refs.new");
        fs::write(&unfinished, bytes)?;
        fs::rename(unfinished, self.folder.path.join(name))
    }
}

/// Makes a folder of the cache, in place of a file if one has taken its name.
fn make_folder(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path).or_else(|error| {
        fs::remove_file(path)
            .map_err(|_| error)
            .and(fs::create_dir_all(path))
    })
}

fn folder_name(identity: &str) -> String {
    let last = identity.rsplit(['/', '\\', ':']).next().unwrap_or_default();
    let readable: String = last
        .chars()
        .filter(|c| c.is_ascii_alphanumeric() || *c == '-')
        .take(24)
        .collect();
    format!(
        "{readable}-{}",
        hex::encode(&Sha256::digest(identity)[..12])
    )
}

pub(super) fn prune(
    cache_dir: &Path,
    keep: &HashSet<String>,
    unused_for: Duration,
    dry_run: bool,
) -> Result<Vec<(PathBuf, u64)>> {
    let entries = match fs::read_dir(cache_dir.join(REPOSITORIES)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut removed = Vec::new();
    for entry in entries {
        let entry = entry?;
        let marker = entry.path().join(MARKER);
        let Ok(identity) = fs::read_to_string(&marker) else {
            continue;
        };
        let folder = Folder::new(cache_dir, identity);
        // A folder that is not named after the hash of its marker belongs to someone else.
        let ours = entry.file_type()?.is_dir() && folder.path == entry.path();
        let idle = fs::metadata(&marker)?
            .modified()?
            .elapsed()
            .unwrap_or_default();
        if !ours || keep.contains(&folder.identity) || idle < unused_for {
            continue;
        }
        let lock = folder.open_lock()?;
        if lock.0.try_lock().is_err() {
            continue;
        }
        let bytes = size_of(&folder.path)?;
        if !dry_run {
            folder.remove(lock)?;
        }
        removed.push((folder.path, bytes));
    }
    removed.sort();
    Ok(removed)
}

pub(super) fn size_of(folder: &Path) -> io::Result<u64> {
    let mut bytes = 0;
    for entry in WalkDir::new(folder) {
        let metadata = entry?.metadata()?;
        if !metadata.is_dir() {
            bytes += metadata.len();
        }
    }
    Ok(bytes)
}
