//! The one way to read the cache: what is absent is fetched, and what is damaged is replaced.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fs_err as fs;
use git2::ObjectFormat;

use super::cache::Writer;
use super::objects::{self, Miss, Objects};
use super::request::{FetchFailure, FetchRequest, Filter};
use super::{ObjectId, Repository, locked};
use crate::{Error, Result};

/// Each fetch adds a pack, and each pack slows every lookup.
const MOST_PACKS: usize = 48;

/// Why one pass through a read's requests failed.
enum RefillError {
    Final(Error),
    /// The cache proved damaged or was deleted meanwhile, which a second pass repairs.
    Retry(Error),
}

impl From<Error> for RefillError {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

impl From<io::Error> for RefillError {
    fn from(error: io::Error) -> Self {
        Self::Retry(error.into())
    }
}

impl Repository {
    /// Like [`Self::try_read`], for something that has to exist.
    pub(super) fn read<T>(
        &self,
        subject: &ObjectId,
        read: impl Fn(&Objects) -> Result<T, Miss>,
        requests: impl Fn(Option<&Objects>) -> Vec<FetchRequest>,
    ) -> Result<T> {
        self.try_read(subject, read, requests)?
            .ok_or_else(|| self.missing(subject))
    }

    /// Reads from the cache; while that fails, sends each of `requests` in turn. The requests are
    /// made from what the cache holds, if it can be opened. `None` means that the remote lacks what
    /// the read needs or, offline, that the cache does.
    pub(super) fn try_read<T>(
        &self,
        subject: &ObjectId,
        read: impl Fn(&Objects) -> Result<T, Miss>,
        requests: impl Fn(Option<&Objects>) -> Vec<FetchRequest>,
    ) -> Result<Option<T>> {
        let attempt = || match self
            .objects(subject.format())
            .and_then(|objects| read(&objects))
        {
            Ok(value) => Ok(Ok(value)),
            Err(Miss::Refused(error)) => Ok(Err(error.about(self.transport.shown()))),
            Err(miss) => Err(miss),
        };
        let reopen_and_attempt = || {
            locked(&self.opened).clear();
            attempt()
        };
        if let Ok(outcome) = attempt() {
            return outcome.map(Some);
        }
        if self.transport.is_offline() {
            return reopen_and_attempt().ok().transpose();
        }
        self.transport.check_not_given_up()?;
        let mut outcome = self.refill(subject, reopen_and_attempt, &requests);
        if let Err(RefillError::Retry(error)) = &outcome {
            log::debug!("{}: starting over: {error}", self.transport.shown());
            outcome = self.refill(subject, reopen_and_attempt, &requests);
        }
        outcome.map_err(|error| match error {
            RefillError::Final(error) => error,
            RefillError::Retry(error) => self.transport.give_up(FetchFailure::Local(error)),
        })
    }

    fn refill<T>(
        &self,
        subject: &ObjectId,
        attempt: impl Fn() -> Result<Result<T>, Miss>,
        requests: impl Fn(Option<&Objects>) -> Vec<FetchRequest>,
    ) -> Result<Option<T>, RefillError> {
        let format = subject.format();
        let writer = self.folder.write()?;
        self.compact(&writer, format);
        // Another thread or process may have fetched the subject during the wait for the lock.
        let mut outcome = attempt();
        if let Err(Miss::Damaged(cause)) = &outcome {
            log::debug!("{}: repairing the cache: {cause}", self.transport.shown());
            self.repair(&writer, format)?;
            outcome = attempt();
        }
        if let Ok(outcome) = outcome {
            return Ok(Some(outcome?));
        }
        // Set while the latest request is one that the remote would not serve.
        let mut unsupported = None;
        for request in requests(self.objects(format).ok().as_deref()) {
            let scratch = writer.scratch()?;
            match self.transport.fetch(request.clone(), scratch.path()) {
                Ok(()) => unsupported = None,
                Err(failure) if !scratch.path().exists() => {
                    return Err(RefillError::Retry(self.transport.explain(failure)));
                }
                Err(failure @ FetchFailure::Unsupported(_)) => {
                    unsupported = Some(self.transport.explain(failure));
                    continue;
                }
                Err(FetchFailure::Gone(_)) => return Ok(None),
                // A question that can go unanswered must not fail the fetches that follow it.
                Err(failure) if request.filter == Filter::CommitsOnly => {
                    return Err(self.transport.explain(failure).into());
                }
                Err(failure) => return Err(self.transport.give_up(failure).into()),
            }
            writer.keep(scratch.path(), format)?;
            match attempt() {
                Ok(outcome) => return Ok(Some(outcome?)),
                Err(Miss::Damaged(cause)) => {
                    let message = format!("cannot read {}: {}", subject.short(), cause.message());
                    let error = Error::failed(message).about(self.transport.shown());
                    return Err(RefillError::Retry(error));
                }
                Err(_) => {}
            }
            let fetched_all_refs = request.wants.is_empty();
            if fetched_all_refs && self.objects(format).is_ok_and(|held| !held.has(subject)) {
                self.transport.mark_lost(subject.clone());
            }
        }
        match unsupported {
            Some(error) => Err(error.into()),
            None => Ok(None),
        }
    }

    /// Checks and indexes every pack anew, and drops those that fail.
    fn repair(&self, writer: &Writer, format: ObjectFormat) -> io::Result<()> {
        let old = writer.files(format);
        let scratch = writer.scratch()?;
        let reindex = |pack: &PathBuf| {
            let mut indexer = objects::indexer(scratch.path(), format).ok()?;
            io::copy(&mut fs::File::open(pack).ok()?, &mut indexer).ok()?;
            indexer.commit().ok()
        };
        for pack in old.iter().filter(|file| is_pack(file)) {
            reindex(pack);
        }
        self.replace(writer, &old, scratch.path(), format)
    }

    /// Joins many packs into one. Packs that stay apart are only slow, so a failure is no error.
    fn compact(&self, writer: &Writer, format: ObjectFormat) -> Option<()> {
        let old = writer.files(format);
        if old.iter().filter(|file| is_pack(file)).count() <= MOST_PACKS {
            return None;
        }
        let scratch = writer.scratch().ok()?;
        let objects = Objects::open(&self.folder.objects(format), format).ok()?;
        objects.repack(scratch.path()).ok()?;
        // Windows cannot remove a pack that is open.
        drop(objects);
        self.replace(writer, &old, scratch.path(), format).ok()
    }

    fn replace(
        &self,
        writer: &Writer,
        old: &[PathBuf],
        scratch: &Path,
        format: ObjectFormat,
    ) -> io::Result<()> {
        writer.keep(scratch, format)?;
        locked(&self.opened).clear();
        old.iter().try_for_each(fs::remove_file)
    }

    /// Frees what reading has kept in memory. A later read opens the cache again.
    pub fn release(&self) {
        locked(&self.opened).clear();
    }

    pub(super) fn objects(&self, format: ObjectFormat) -> Result<Arc<Objects>, Miss> {
        let mut opened = locked(&self.opened);
        if let Some((_, objects)) = opened.iter().find(|(other, _)| *other == format) {
            return Ok(Arc::clone(objects));
        }
        self.folder.mark_used();
        let objects = Arc::new(Objects::open(&self.folder.objects(format), format)?);
        opened.push((format, Arc::clone(&objects)));
        Ok(objects)
    }
}

fn is_pack(file: &Path) -> bool {
    file.extension()
        .is_some_and(|extension| extension == "pack")
}
