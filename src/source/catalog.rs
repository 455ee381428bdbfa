//! A marketplace's `marketplace.json`, and Claude Code's list of the marketplaces that it knows.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::{Origin, Resolved, Snapshot};
use crate::base::{document, path};
use crate::model::address::{Address, Place, github_url};
use crate::{Error, Result};
use std::path::Path;

pub const CATALOG_FILE: &str = ".claude-plugin/marketplace.json";
pub const BUILT_IN: (&str, &str) = (
    "claude-plugins-official",
    "anthropics/claude-plugins-official",
);

pub struct Catalog {
    /// Its `root` is the folder that relative plugins start from.
    pub origin: Origin,
    pub name: String,
    /// Kept loose, so that a bad entry fails alone.
    pub plugins: Vec<Value>,
    plugin_root: String,
    renames: BTreeMap<String, Option<String>>,
}

/// Where a catalog entry says that its plugin is.
pub enum Pointer {
    Here {
        root: String,
    },
    Elsewhere {
        url: String,
        revision: Option<String>,
        root: String,
    },
}

impl Catalog {
    pub(super) fn read(snapshot: &Snapshot, mut origin: Origin) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Stored {
            #[serde(default)]
            name: String,
            plugins: Vec<Value>,
            #[serde(default)]
            metadata: Value,
            #[serde(default)]
            renames: BTreeMap<String, Option<String>>,
        }
        let mut file = path::join(&origin.root, CATALOG_FILE);
        if origin.root.ends_with(".json") {
            file = origin.root.clone();
            origin.root = path::parent(path::parent(&file)).to_owned();
        }
        Ok(snapshot.json::<Stored>(&file)?.map(|stored| Self {
            origin,
            name: stored.name,
            plugins: stored.plugins,
            plugin_root: stored.metadata["pluginRoot"]
                .as_str()
                .unwrap_or_default()
                .to_owned(),
            renames: stored.renames,
        }))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.plugins
            .iter()
            .filter_map(|entry| entry["name"].as_str())
    }

    /// The entry of that name, or of the name that it has since been given.
    pub fn entry<'a>(&'a self, mut name: &'a str) -> Option<(&'a str, &'a Value)> {
        for _ in 0..=self.renames.len() {
            match self.plugins.iter().find(|entry| entry["name"] == name) {
                Some(entry) => return Some((name, entry)),
                None => name = self.renames.get(name)?.as_deref()?,
            }
        }
        None
    }

    /// A plugin that lies in the catalog's own repository.
    pub fn local_plugin(&self, name: &str) -> Option<Resolved> {
        let (name, entry) = self.entry(name)?;
        let Pointer::Here { root } = self.pointer(entry).ok()? else {
            return None;
        };
        let shares_catalog_root = root == self.origin.root;
        let origin = Origin {
            plugin: Some(name.to_owned()),
            root,
            ..self.origin.clone()
        };
        Some(Resolved {
            origin,
            reference: None,
            listing: Some(entry.clone()),
            shares_catalog_root,
        })
    }

    pub fn pointer(&self, entry: &Value) -> Result<Pointer> {
        let source = &entry["source"];
        if let Some(relative) = source.as_str() {
            let is_bare = !relative.contains('/') && relative != ".";
            let relative = if is_bare {
                path::join(&self.plugin_root, relative)
            } else {
                relative.to_owned()
            };
            return Ok(Pointer::Here {
                root: path::join(&self.origin.root, &path::clean(&relative)?),
            });
        }
        let field = |key: &str| {
            source[key]
                .as_str()
                .ok_or_else(|| Error::failed(format!("its source has no `{key}`")))
        };
        let url = match field("source")? {
            "github" => github_url(field("repo")?),
            "url" | "git-subdir" => match Address::parse(field("url")?)?.place {
                Place::Git(url) | Place::Folder(url) => url,
                Place::Plugin { .. } => return Err(Error::failed("its source is not a git URL")),
            },
            kind => {
                return Err(Error::failed(format!(
                    "its source is of the kind `{kind}`, which cannot be vendored"
                ))
                .hint("if its files are in a git repository, add that repository instead"));
            }
        };
        let revision = field("sha")
            .or_else(|_| field("ref"))
            .ok()
            .map(str::to_owned);
        Ok(Pointer::Elsewhere {
            url,
            revision,
            root: path::clean(field("path").unwrap_or_default())?,
        })
    }
}

/// Each marketplace that Claude Code knows, as an address, or why it cannot be used.
pub fn known_marketplaces(plugins_dir: &Path) -> Result<BTreeMap<String, Result<String>>> {
    let known: Option<BTreeMap<String, Value>> =
        document::read_json(&plugins_dir.join("known_marketplaces.json"))?;
    Ok(known
        .into_iter()
        .flatten()
        .map(|(name, record)| (name, address_of(&record["source"])))
        .collect())
}

fn address_of(source: &Value) -> Result<String> {
    let field = |key: &str| {
        source[key]
            .as_str()
            .ok_or_else(|| Error::failed(format!("Claude Code's record of it has no `{key}`")))
    };
    let reference = field("ref")
        .map(|reference| format!("#{reference}"))
        .unwrap_or_default();
    let catalog = field("path").unwrap_or_default().trim_start_matches("./");
    match field("source")? {
        "github" if catalog == CATALOG_FILE => Ok(format!("{}{reference}", field("repo")?)),
        "github" => Ok(format!(
            "{}{reference}",
            path::join(field("repo")?, catalog)
        )),
        "git" => Ok(format!("{}{reference}", field("url")?)),
        "directory" => field("path").map(str::to_owned),
        "file" => Ok(path::parent(path::parent(&field("path")?.replace('\\', "/"))).to_owned()),
        kind => Err(Error::failed(format!(
            "it is a marketplace of the kind `{kind}`, which is neither a repository nor a folder"
        ))
        .hint("name its repository under [marketplaces] in the manifest")),
    }
}
