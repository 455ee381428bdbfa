//! What a command asks of one entry.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::content::merge::Settlement;
use crate::content::patch::Patch;
use crate::content::tree::{Digest, Tree};
use crate::source::Origin;

#[derive(Clone)]
pub struct Request {
    pub name: String,
    pub target: Target,
    pub task: Task,
    pub settlement: Settlement,
}

impl Request {
    pub fn new(name: impl Into<String>, target: Target, task: Task) -> Self {
        Self {
            name: name.into(),
            target,
            task,
            settlement: Settlement::default(),
        }
    }
}

/// Which upstream to build on.
#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// The latest if the lock has no answer for the entry as the manifest now has it.
    Locked,
    Latest,
    /// Stays at the lock, and reports whether the latest differs.
    Held,
    Pinned(Box<Pin>),
}

impl From<Pin> for Target {
    fn from(pin: Pin) -> Self {
        Self::Pinned(Box::new(pin))
    }
}

/// One exact version of an entry's upstream, as a saved plan or a conflict records it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pin {
    #[serde(flatten)]
    pub origin: Origin,
    /// From the origin's root.
    pub path: String,
    /// Checked if given. It is all that pins a local folder.
    pub sha256: Option<Digest>,
}

#[derive(Clone, Debug)]
pub enum Task {
    /// Builds the entry, and carries unsaved edits into it.
    Reconcile,
    /// Like `Reconcile`, but a folder that is in the way is an error.
    Add,
    /// Takes over the folder that is there with these patches; any other difference is an unsaved edit.
    /// No folder is written, not even a missing one.
    Adopt {
        patches: Vec<Patch>,
        /// Recorded as what was last installed, so that the next sync brings the folder to the build.
        stale: Option<Tree>,
    },
    Save(Save),
    /// Takes the patch of this file name out of the series.
    Drop(String),
    /// Drops the unsaved edits to these files or folders; to all, if there are none.
    Restore(Vec<String>),
    Remove {
        keep_folder: bool,
    },
}

#[derive(Clone, Debug, Default)]
pub struct Save {
    pub reason: Option<String>,
    /// Only these files or folders. Naming litter or a secret-like file lets it in.
    pub files: Vec<String>,
    pub amend: bool,
    /// The skill was named, so a folder of unknown origin is taken to be an edited copy of it.
    pub is_named: bool,
}
