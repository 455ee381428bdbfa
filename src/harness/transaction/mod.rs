//! The one way to change a harness: stage everything, write a journal, swap, commit.
//!
//! `docs/safety.md` gives the argument for why a crash or a power cut at any point leaves
//! everything old or everything new.

mod disk;
mod faults;
pub mod history;
mod journal;
mod locks;
mod rescue;
pub mod scratch;
mod stage;
mod swap;
#[cfg(test)]
mod tests;
mod work;

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use self::disk::Disk;
pub use self::faults::Faults;
use self::history::History;
use self::journal::{Direction, Journal};
pub use self::locks::{AdvisoryLock, RunLock, Waiting};
use self::rescue::Rescued;
pub use self::rescue::reminders;
use self::work::StagingFolder;
use crate::content::tree::{Digest, Tree};
use crate::harness::Harness;
use crate::harness::live::Content;
use crate::{Error, Result};

/// Replaces, creates or removes one file or folder.
#[derive(Clone, Debug)]
pub struct Step {
    /// For [`Harness::path`].
    pub location: String,
    /// What the plan saw there. If it has changed since, the transaction does not happen.
    pub before: Option<Content>,
    pub after: Option<Content>,
    /// A symlink at the location is itself the content, rather than the way to it.
    pub is_link: bool,
    /// Where permissions and litter come from, for what the location itself lacks.
    pub model: Option<PathBuf>,
}

impl Step {
    pub fn new(
        location: impl Into<String>,
        before: Option<Content>,
        after: Option<Content>,
    ) -> Self {
        Self {
            location: location.into(),
            before,
            after,
            is_link: false,
            model: None,
        }
    }

    fn is_visible(&self) -> bool {
        crate::base::path::strip(&self.location, super::STATE_FOLDER).is_none()
    }
}

#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Transaction {
    /// A line for `skills history`. Without one it is bookkeeping, which `undo` passes over.
    pub summary: Option<String>,
    pub steps: Vec<Step>,
    /// Trees to store, as the bases of later merges.
    pub bases: Vec<Tree>,
    /// Stored trees that reversing this will need.
    pub needs: BTreeSet<Digest>,
    pub reverses: Option<history::Reversal>,
}

impl Transaction {
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty() && self.bases.is_empty()
    }

    /// Whether anything changes besides this machine's own records.
    pub fn has_visible_steps(&self) -> bool {
        self.steps.iter().any(Step::is_visible)
    }

    /// Every check that needs no writing, so that a dry run fails where the real run would.
    pub fn check(&self, harness: &Harness) -> Result<()> {
        stage::checked_steps(harness, self).map(drop)
    }

    /// Carries out every step or none. Returns anything that the user should be told.
    pub fn commit(&self, harness: &Harness, _: &RunLock, now: i64) -> Result<Vec<String>> {
        let (outcome, rescued) = self.attempt(harness, now)?;
        // The outcome stands: what cannot be tidied up now is left to the next command.
        let _ = tidy(harness, &rescued, outcome.is_err());
        let notices = if rescued.is_empty() {
            Vec::new()
        } else {
            reminders(harness)
        };
        match outcome {
            Ok(()) => Ok(notices),
            Err(error) => Err(notices.into_iter().fold(error, Error::hint)),
        }
    }

    /// The outer error is for when the work folder has to stay; the inner one leaves everything old.
    fn attempt(&self, harness: &Harness, now: i64) -> Result<(Result<()>, Vec<Rescued>)> {
        StagingFolder::of(harness).clear(|| Ok(()))?;
        let journal = match stage::prepare(harness, self, now) {
            Ok(journal) => journal,
            Err(error) => return Ok((Err(error), Vec::new())),
        };
        let Err(error) = journal.swap() else {
            return Ok((Ok(()), Vec::new()));
        };
        match journal.settle() {
            Ok((Direction::Forward, rescued)) => Ok((Ok(()), rescued)),
            Ok((Direction::Back, rescued)) => Ok((Err(error), rescued)),
            Err(_) => {
                Err(error.hint("the next `skills` command first puts this run's changes in order"))
            }
        }
    }
}

/// Whether a run was cut short, or is swapping at this moment.
pub fn is_unfinished(harness: &Harness) -> bool {
    StagingFolder::of(harness).journal_path().exists()
}

/// Whether a state folder holds a run to recover or to undo. A failed first `add` leaves neither.
pub(crate) fn has_a_past(state_dir: &Path) -> bool {
    let has_entries = |name| {
        state_dir
            .join(name)
            .read_dir()
            .is_ok_and(|mut entries| entries.next().is_some())
    };
    state_dir.join(work::FOLDER).exists() || has_entries(history::FOLDER)
}

pub fn has_leftovers(harness: &Harness) -> bool {
    StagingFolder::of(harness).path.exists()
}

/// Finishes or reverses a transaction that was cut short, and clears its leftovers. Says which it did.
pub fn recover(harness: &Harness, _: &RunLock) -> Result<Option<String>> {
    if !has_leftovers(harness) {
        return Ok(None);
    }
    let settle = || -> Result<_> {
        let Some(journal) = Journal::load(harness)? else {
            return Ok((None, Vec::new()));
        };
        let (direction, rescued) = journal.settle()?;
        let verb = if direction == Direction::Forward {
            "finished"
        } else {
            "rolled back"
        };
        Ok((
            Some(format!("{verb} an interrupted run ({})", journal.summary())),
            rescued,
        ))
    };
    let (notice, rescued) = settle().map_err(|error| {
        let work = harness.machine.abbreviate(&StagingFolder::of(harness).path);
        error.about("cannot recover an interrupted run").hint(format!(
            "as a last resort, move {work} elsewhere: it holds what was being swapped, and the rest stays as it is"
        ))
    })?;
    // The harness is whole again, and a commit makes its own room.
    let _ = tidy(harness, &rescued, true);
    Ok(notice)
}

/// The history is pruned last, since it holds the bases of the rescued edits.
fn tidy(harness: &Harness, rescued: &[Rescued], may_have_failed: bool) -> Result<()> {
    for rescued in rescued {
        // A copy that does not go back stays, and is mentioned.
        let _ = rescued.put_back(harness);
    }
    let history = History::of(harness);
    // A failed run leaves trees in the store that no record needs.
    let is_due = may_have_failed || history.is_long()?;
    let prune = || history.remove(&history.surplus(history::DEPTH, BTreeSet::new())?);
    StagingFolder::of(harness).clear(|| if is_due { prune() } else { Ok(()) })
}

/// `RandomState` is keyed from the system's random source.
fn random_name() -> String {
    format!("{:016x}", RandomState::new().hash_one(()))
}

fn disk(harness: &Harness) -> Disk<'_> {
    Disk::of(&harness.machine)
}
