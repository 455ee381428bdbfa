//! What was last installed on this machine, which is how a stale skill is told from an edited one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::base::document;
use crate::content::tree::Digest;
use crate::model::lock::Locked;
use crate::model::origin::Revision;

const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InstallRecord {
    version: u32,
    /// The file name of the manifest that they were installed from.
    #[serde(default)]
    pub manifest: Option<String>,
    pub installs: BTreeMap<String, Install>,
    /// What we put in other agents' folders, by location.
    #[serde(default)]
    pub links: BTreeMap<String, Digest>,
    /// Local sources outside the project that the user named here, rather than a cloned manifest.
    #[serde(default)]
    pub trusted_sources: BTreeSet<PathBuf>,
    /// The version of each source whose news a sync has told.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub seen: BTreeMap<String, Revision>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Install {
    pub location: String,
    pub locked: Locked,
    /// The entry's rules that matched nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub idle_rules: Vec<IdleRule>,
    /// The last sync found the entry gone from upstream.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_orphaned: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum IdleRule {
    Replace(crate::content::rules::Replace),
    Exclude(String),
    Include(String),
    Frontmatter,
    /// The frontmatter rules for a part that the plugin lacks.
    Part(String),
}

impl Default for InstallRecord {
    fn default() -> Self {
        Self {
            version: VERSION,
            manifest: None,
            installs: BTreeMap::new(),
            links: BTreeMap::new(),
            trusted_sources: BTreeSet::new(),
            seen: BTreeMap::new(),
        }
    }
}

impl InstallRecord {
    /// Where the record is, as a location in the harness.
    pub const LOCATION: &str = ".skills/installed.json";

    pub fn parse(source: &str, path: &Path) -> Result<Self> {
        match document::parse_json::<Self>(source, path.display()) {
            Ok(state) if state.version == VERSION => Ok(state),
            _ => document::parse_versioned_json(source, path, VERSION).map_err(|error| {
                error.hint(
                    "it only records what was installed here; without it, edited skills are kept as of unknown origin",
                )
            }),
        }
    }

    /// The stored trees that these records rely on.
    pub fn trees(&self) -> BTreeSet<Digest> {
        self.installs
            .values()
            .flat_map(|install| [install.locked.upstream, install.locked.installed])
            .collect()
    }

    /// Takes back the change from `before` to `after`, leaving other records as they now are.
    #[must_use]
    pub fn reverted(mut self, before: &Self, after: &Self) -> Self {
        revert(&mut self.installs, &before.installs, &after.installs);
        if before.manifest != after.manifest {
            self.manifest.clone_from(&before.manifest);
        }
        revert(&mut self.links, &before.links, &after.links);
        self
    }
}

pub(crate) fn revert<V: Clone + PartialEq>(
    now: &mut BTreeMap<String, V>,
    before: &BTreeMap<String, V>,
    after: &BTreeMap<String, V>,
) {
    for key in before
        .keys()
        .chain(after.keys())
        .filter(|key| before.get(*key) != after.get(*key))
    {
        match before.get(key) {
            Some(value) => now.insert(key.clone(), value.clone()),
            None => now.remove(key),
        };
    }
}
