//! The one way to read the cache: what is absent is fetched, and what is damaged is replaced.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fs_err as fs;
use git2::ObjectFormat;

use super::cache::Writer;
use super::objects::{self, Miss, Objects};
use super::request::{Failure, Filter, Request};
use super::{ObjectId, Repository, locked};
use crate::{Error, Result};

/// Each fetch adds a pack, and each pack slows every lookup.
const MOST_PACKS: usize = 48;

/// Why a round of fetches did not end in an answer.
enum Setback {
    Final(Error),
    /// The cache proved damaged or was deleted meanwhile, which another round mends.
    Passing(Error),
}

impl<E: Into<Error>> From<E> for Setback {
    fn from(error: E) -> Self {
        Self::Final(error.into())
    }
}

impl Repository {
    /// Reads from the cache; while that fails, sends each of `requests` in turn. Those are made
    /// from what the cache holds, if it can be opened.
    pub(super) fn read<T>(
        &self,
        subject: &ObjectId,
        read: impl Fn(&Objects) -> Result<T, Miss>,
        requests: impl Fn(Option<&Objects>) -> Vec<Request>,
    ) -> Result<T> {
        let attempt = || match self
            .objects(subject.format())
            .and_then(|objects| read(&objects))
        {
            Ok(value) => Ok(Ok(value)),
            Err(Miss::Refused(error)) => Ok(Err(error.about(self.upstream.shown()))),
            Err(miss) => Err(miss),
        };
        let attempt_afresh = || {
            locked(&self.opened).clear();
            attempt()
        };
        if let Ok(outcome) = attempt() {
            return outcome;
        }
        if self.upstream.is_offline() {
            return attempt_afresh().unwrap_or_else(|_| Err(self.lacks(subject)));
        }
        self.upstream.check_not_given_up()?;
        let round = || self.refill(subject, attempt_afresh, &requests);
        let outcome = round().or_else(|setback| {
            if matches!(setback, Setback::Passing(_)) {
                round()
            } else {
                Err(setback)
            }
        });
        outcome.map_err(|setback| match setback {
            Setback::Final(error) => error,
            Setback::Passing(error) => self.upstream.give_up(Failure::Local(error)),
        })
    }

    fn refill<T>(
        &self,
        subject: &ObjectId,
        attempt: impl Fn() -> Result<Result<T>, Miss>,
        requests: impl Fn(Option<&Objects>) -> Vec<Request>,
    ) -> Result<T, Setback> {
        let format = subject.format();
        let passing = |error: io::Error| Setback::Passing(error.into());
        let writer = self.folder.write().map_err(passing)?;
        self.compact(&writer, format);
        // Another thread or process may have fetched it while we waited.
        let mut outcome = attempt();
        if matches!(outcome, Err(Miss::Damaged(_))) {
            self.mend(&writer, format).map_err(passing)?;
            outcome = attempt();
        }
        if let Ok(outcome) = outcome {
            return Ok(outcome?);
        }
        let ladder = requests(self.objects(format).ok().as_deref());
        let mut error = self.lacks(subject);
        for request in ladder {
            let (optional, exhaustive) = (
                request.filter == Filter::CommitsOnly,
                request.wants.is_empty(),
            );
            let scratch = writer.scratch().map_err(passing)?;
            match self.upstream.fetch(request, scratch.path()) {
                Ok(()) => {}
                Err(failure) if !scratch.path().exists() => {
                    return Err(Setback::Passing(self.upstream.explain(failure)));
                }
                Err(failure @ Failure::Unsupported(_)) => {
                    error = self.upstream.explain(failure);
                    continue;
                }
                Err(Failure::Gone(_)) => return Err(self.lacks(subject).into()),
                // A question that can go unanswered must not fail the fetches that follow it.
                Err(failure) if optional => return Err(self.upstream.explain(failure).into()),
                Err(failure) => return Err(self.upstream.give_up(failure).into()),
            }
            writer.keep(scratch.path(), format).map_err(passing)?;
            match attempt() {
                Ok(outcome) => return Ok(outcome?),
                Err(Miss::Damaged(cause)) => {
                    let error = Error::failed(format!(
                        "cannot read {}: {}",
                        subject.short(),
                        cause.message()
                    ));
                    return Err(Setback::Passing(error.about(self.upstream.shown())));
                }
                Err(_) => error = self.lacks(subject),
            }
            if exhaustive
                && self
                    .objects(format)
                    .is_ok_and(|objects| !objects.has(subject))
            {
                self.upstream.mark_lost(subject.clone());
            }
        }
        Err(error.into())
    }

    /// Checks and indexes every pack anew, and drops those that fail.
    fn mend(&self, writer: &Writer, format: ObjectFormat) -> io::Result<()> {
        let (old, scratch) = (writer.files(format), writer.scratch()?);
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

    /// Joins many packs into one. If that fails they are only slow, so it is no error.
    fn compact(&self, writer: &Writer, format: ObjectFormat) -> Option<()> {
        let old = writer.files(format);
        let scratch = (old.iter().filter(|file| is_pack(file)).count() > MOST_PACKS)
            .then(|| writer.scratch())?
            .ok()?;
        Objects::open(&self.folder.objects(format), format)
            .ok()?
            .repack(scratch.path())
            .ok()?;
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
