//! The one way to change a harness: stage everything, write a journal, swap, commit.
//!
//! `docs/safety.md` gives the argument for why a crash or a power cut at any point leaves
//! everything old or everything new.

mod disk;
mod faults;
pub mod history;
mod journal;
mod run_lock;
pub mod scratch;
mod stage;

use std::collections::BTreeSet;
use std::path::PathBuf;

use self::disk::Disk;
pub use self::faults::Faults;
use self::history::History;
use self::journal::{Direction, Journal, WorkFolder};
pub use self::run_lock::{RunLock, Waiting};
use crate::harness::Harness;
use crate::live::Content;
use crate::tree::{Digest, Tree};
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
    /// Where permissions and litter come from, if not from the location itself.
    pub model: Option<PathBuf>,
}

impl Step {
    pub fn new(location: impl Into<String>, before: Option<Content>, after: Option<Content>) -> Self {
        Self { location: location.into(), before, after, is_link: false, model: None }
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
        self.visible_steps().next().is_some()
    }

    fn visible_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.location != crate::state::State::LOCATION)
    }

    /// Every check that needs no writing, so that a dry run fails where the real run would.
    pub fn check(&self, harness: &Harness) -> Result<()> {
        self.visible_steps().try_for_each(|step| stage::target_of(harness, step).map(drop))
    }

    /// Carries out every step or none. Returns anything that the user should be told.
    pub fn commit(&self, harness: &Harness, _: &RunLock, now: i64) -> Result<Vec<String>> {
        let work = WorkFolder::of(harness);
        let journal = stage::prepare(harness, self, now).inspect_err(|_| {
            // Nothing has been swapped, so what is left here is only litter for the next command to clear.
            let _ = work.clear();
        })?;
        let notices = match journal.swap() {
            Ok(()) => Vec::new(),
            Err(error) => match journal.settle() {
                Ok((Direction::Forward, notices)) => notices,
                Ok((Direction::Back, notices)) => {
                    let _ = work.clear();
                    return Err(notices.into_iter().fold(error, Error::hint));
                }
                Err(_) => return Err(error.hint("the next `skills` command will put things back as they were")),
            },
        };
        // The change is made; failing to tidy up must not report it as failed.
        let _ = work.clear().and_then(|()| History::of(harness).prune(history::DEPTH, false));
        Ok(notices)
    }
}

/// Whether a run was cut short, or is swapping at this moment.
pub fn is_unfinished(harness: &Harness) -> bool {
    WorkFolder::of(harness).journal_path().exists()
}

pub fn has_leftovers(harness: &Harness) -> bool {
    WorkFolder::of(harness).path.exists()
}

/// Finishes or reverses a transaction that was cut short, and clears its leftovers.
pub fn recover(harness: &Harness, _: &RunLock) -> Result<Vec<String>> {
    let mut told = Vec::new();
    if let Some(journal) = Journal::load(harness)? {
        let (direction, notices) =
            journal.settle().map_err(|error| error.about("cannot recover an interrupted run"))?;
        let verb = if direction == Direction::Forward { "finished" } else { "rolled back" };
        told.push(format!("{verb} an interrupted run ({})", journal.summary()));
        told.extend(notices);
    }
    WorkFolder::of(harness).clear()?;
    Ok(told)
}

fn disk(harness: &Harness) -> Disk<'_> {
    Disk::of(&harness.machine)
}
