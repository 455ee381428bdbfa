//! What a command asks of one entry.

use serde::{Deserialize, Serialize};

use crate::content::merge::Settlement;
use crate::content::patch::Patch;
use crate::content::tree::Tree;
use crate::model::origin::Pin;

#[derive(Clone)]
pub struct Request {
    pub name: String,
    pub target: Target,
    pub operation: Operation,
    pub settlement: Settlement,
}

impl Request {
    pub fn new(name: impl Into<String>, target: Target, operation: Operation) -> Self {
        Self {
            name: name.into(),
            target,
            operation,
            settlement: Settlement::default(),
        }
    }
}

/// Which upstream to build on.
#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// The locked version. An entry that is new, or whose source, ref or path changed, gets the latest.
    Locked,
    Latest,
    /// The locked version, with a report of whether the latest differs.
    Held,
    Pinned(Box<Pin>),
}

impl From<Pin> for Target {
    fn from(pin: Pin) -> Self {
        Self::Pinned(Box::new(pin))
    }
}

/// A conflict record stores the operation, so that `resolve` can finish it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Operation {
    /// Builds the entry, and carries unsaved edits into it.
    #[default]
    Update,
    /// Like `Update`, but a folder that is in the way is an error.
    Add,
    /// Like `Update`, and the rules for these frontmatter keys win over patches and unsaved edits.
    Set(Vec<String>),
    Save(Save),
    /// Takes the patch of this file name out of the series.
    Drop(String),
    /// Drops the unsaved edits to these files or folders; to all, if there are none.
    Restore(Vec<String>),
    Remove {
        keep_folder: bool,
    },
    /// Takes over the folder that is there with these patches; any other difference is an unsaved
    /// edit. No folder is written, not even a missing one.
    #[serde(skip)]
    Adopt {
        patches: Vec<Patch>,
        /// Recorded as what was last installed, so that the next sync brings the folder to the build.
        stale: Option<Tree>,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Save {
    pub reason: Option<String>,
    /// Only these files or folders. Naming litter or a secret-like file lets it in.
    pub files: Vec<String>,
    pub amend: bool,
    /// The skill was named, so a folder of unknown origin is taken to be an edited copy of it.
    pub is_named: bool,
    /// The command also stores rules, with these frontmatter keys among them.
    #[serde(default)]
    pub new_rules: Option<Vec<String>>,
}
