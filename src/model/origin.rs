//! Exact versions of a source, and the part of one that an entry takes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::download;
use super::manifest::{Entry, Include};
use super::object_id::ObjectId;
use super::url::RepoUrl;
use crate::base::path;
use crate::content::tree::Digest;

/// Which version of a source.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(from = "RevisionKeys", into = "RevisionKeys")]
#[schemars(with = "RevisionKeys")]
pub enum Revision {
    Commit(ObjectId),
    /// A download, by the hash of the archive, or of an index that has the hash of each skill.
    Archive {
        digest: Digest,
        /// Of an npm package.
        version: Option<String>,
    },
    /// A site's index that lists files without their hashes, so the files may change while it does not.
    FileList(Digest),
    /// A folder on this machine, as it is now.
    Folder,
}

/// A revision as files store it: each kind has a key of its own.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(super) struct RevisionKeys {
    /// `None` for a plain folder or a download.
    pub commit: Option<ObjectId>,
    /// The hash of an archive, or of a site's index.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub archive_sha256: Option<Digest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub npm_version: Option<String>,
    /// The hash of a site's index that gives no hashes itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub list_sha256: Option<Digest>,
}

impl From<RevisionKeys> for Revision {
    fn from(keys: RevisionKeys) -> Self {
        match (keys.commit, keys.archive_sha256, keys.list_sha256) {
            (Some(id), ..) => Self::Commit(id),
            (None, Some(digest), _) => Self::Archive {
                digest,
                version: keys.npm_version,
            },
            (None, None, Some(digest)) => Self::FileList(digest),
            (None, None, None) => Self::Folder,
        }
    }
}

impl From<Revision> for RevisionKeys {
    fn from(revision: Revision) -> Self {
        let mut keys = Self::default();
        match revision {
            Revision::Commit(id) => keys.commit = Some(id),
            Revision::Archive { digest, version } => {
                keys.archive_sha256 = Some(digest);
                keys.npm_version = version;
            }
            Revision::FileList(digest) => keys.list_sha256 = Some(digest),
            Revision::Folder => {}
        }
        keys
    }
}

impl Revision {
    pub fn commit(&self) -> Option<&ObjectId> {
        match self {
            Self::Commit(id) => Some(id),
            _ => None,
        }
    }

    /// The hash of what was downloaded.
    pub fn digest(&self) -> Option<Digest> {
        match self {
            Self::Archive { digest, .. } | Self::FileList(digest) => Some(*digest),
            _ => None,
        }
    }

    /// The version of an npm package.
    pub fn version(&self) -> Option<&str> {
        match self {
            Self::Archive { version, .. } => version.as_deref(),
            _ => None,
        }
    }

    /// A commit's id, a package's version, or a download's hash.
    pub fn label(&self) -> Option<String> {
        if let Some(name) = self.commit().map(ObjectId::as_str).or(self.version()) {
            return Some(name.to_owned());
        }
        Some(self.digest()?.to_string())
    }

    /// Whether reading this revision always gives the same files.
    pub fn is_immutable(&self) -> bool {
        matches!(self, Self::Commit(_) | Self::Archive { .. })
    }
}

/// A revision's label as people read it: a hash is cut short, and a version is not.
pub fn short_label(label: &str) -> &str {
    if label.parse::<ObjectId>().is_ok() {
        &label[..7]
    } else {
        label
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
    /// Present if the entry is the whole plugin.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub whole: Option<Whole>,
}

/// How a plugin that loads on its own differs from its folder upstream.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Whole {
    /// The text of its `plugin.json`, where upstream has none or its catalog adds to it.
    pub manifest: Option<String>,
    /// The files and folders of other plugins that share its folder.
    pub omitted: Vec<String>,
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

    /// Whether the two differ at most in their version.
    pub fn is_same_place(&self, other: &Self) -> bool {
        let at_other_version = Self {
            whole: other.whole.clone(),
            ..self.at(other.revision.clone())
        };
        at_other_version == *other
    }

    /// What to call a skill that is the whole source.
    pub fn name(&self) -> String {
        let last = self.repository.name();
        match (path::file_name(&self.root), &self.plugin) {
            ("", Some(plugin)) => plugin.clone(),
            ("", None) if self.revision.digest().is_some() => download::stem(&last).to_owned(),
            ("", None) => last,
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
