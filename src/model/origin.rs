//! Exact versions of a source, and the part of one that an entry takes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::manifest::{Entry, Include};
use super::object_id::ObjectId;
use super::url::RepoUrl;
use crate::base::path;
use crate::content::tree::Digest;

/// Which version of a repository.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(from = "RevisionKeys", into = "RevisionKeys")]
#[schemars(with = "RevisionKeys")]
pub enum Revision {
    Commit(ObjectId),
    /// A folder on this machine, as it is now.
    Folder,
}

/// A revision as files store it: each kind has a key of its own.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct RevisionKeys {
    /// `None` for a plain folder.
    pub commit: Option<ObjectId>,
}

impl From<RevisionKeys> for Revision {
    fn from(keys: RevisionKeys) -> Self {
        keys.commit.map_or(Self::Folder, Self::Commit)
    }
}

impl From<Revision> for RevisionKeys {
    fn from(revision: Revision) -> Self {
        Self {
            commit: revision.commit().cloned(),
        }
    }
}

impl Revision {
    pub fn commit(&self) -> Option<&ObjectId> {
        match self {
            Self::Commit(id) => Some(id),
            Self::Folder => None,
        }
    }

    /// Whether reading this revision always gives the same files.
    pub fn is_immutable(&self) -> bool {
        *self != Self::Folder
    }
}

/// One exact version of a source. It holds no credential, and needs no catalog to be read again.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Origin {
    pub plugin: Option<String>,
    pub marketplace: Option<String>,
    pub repository: RepoUrl,
    #[serde(flatten)]
    pub revision: Revision,
    /// The plugin's folder in the repository.
    pub root: String,
}

impl Origin {
    pub fn commit(&self) -> Option<&ObjectId> {
        self.revision.commit()
    }

    #[must_use]
    pub fn at(&self, revision: Revision) -> Self {
        Self {
            revision,
            ..self.clone()
        }
    }

    /// What to call a skill that is the whole source.
    pub fn name(&self) -> String {
        let repository = self.repository.trim_end_matches(['/', '\\']);
        let last = repository
            .rsplit(['/', '\\', ':'])
            .next()
            .unwrap_or_default();
        match (path::file_name(&self.root), &self.plugin) {
            ("", Some(plugin)) => plugin.clone(),
            ("", None) => last.trim_end_matches(".git").to_owned(),
            (folder, _) => folder.to_owned(),
        }
    }
}

/// One exact version of an entry's upstream.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pin {
    #[serde(flatten)]
    pub origin: Origin,
    /// From the origin's root.
    pub path: String,
    /// The hash of the files, checked if given. Nothing else pins a local folder.
    pub sha256: Option<Digest>,
}

/// Which of a source's files make up an entry.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selection {
    /// From the origin's root.
    pub path: String,
    pub include: Vec<Include>,
    pub exclude: Vec<String>,
}

impl Selection {
    pub fn of(entry: &Entry, path: &str) -> Self {
        Self {
            path: path.to_owned(),
            include: entry.include.clone(),
            exclude: entry.exclude.clone(),
        }
    }
}
