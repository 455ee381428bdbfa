//! A marketplace's `marketplace.json`, and Claude Code's list of the marketplaces that it knows.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::archive::Credentials;
use super::{Origin, Resolved, Snapshot};
use crate::base::{document, fs, path};
use crate::content::tree::Digest;
use crate::model::address::{Address, Place, github_url};
use crate::model::download;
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
    /// The catalog was downloaded alone, without the repository around it.
    is_bare_json: bool,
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
    Npm {
        location: String,
        range: Option<String>,
    },
    Archive {
        location: String,
        digest: Option<Digest>,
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
        let is_bare_json = matches!(snapshot, Snapshot::Archive(archive) if archive.is_catalog());
        Ok(snapshot.json::<Stored>(&file)?.map(|stored| Self {
            origin,
            is_bare_json,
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
            releases: Default::default(),
            listing: Some(entry.clone()),
            shares_catalog_root,
        })
    }

    pub fn pointer(&self, entry: &Value) -> Result<Pointer> {
        let source = &entry["source"];
        if let Some(relative) = source.as_str() {
            if self.is_bare_json {
                return Err(Error::failed(format!(
                    "its source `{relative}` is a folder, and a marketplace that is one JSON file has none"
                ))
                .hint("name the marketplace's repository under [marketplaces] in the manifest"));
            }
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
        let optional = |key: &str| field(key).ok().map(str::to_owned);
        let url = match field("source")? {
            "github" => github_url(field("repo")?),
            "url" | "git-subdir" => match Address::parse(field("url")?)?.place {
                Place::Git(url) | Place::Folder(url) => url,
                // Here a URL is a repository's, whatever its ending.
                Place::Download(url) if url.starts_with("http") => url,
                _ => return Err(Error::failed("its source is not a git URL")),
            },
            "npm" => {
                return Ok(Pointer::Npm {
                    location: download::npm_location(field("package")?, field("registry").ok())?,
                    range: optional("version"),
                });
            }
            "archive" => {
                // A digest that is no string must not pass for none.
                let digest = Option::<Digest>::deserialize(&source["sha256"]);
                return Ok(Pointer::Archive {
                    location: download::file_location(field("url")?)?,
                    digest: digest
                        .map_err(|error| Error::failed(error.to_string()).about("sha256"))?,
                });
            }
            kind => {
                return Err(Error::failed(format!(
                    "its source is of the kind `{kind}`, which cannot be vendored"
                ))
                .hint("if its files are in a git repository, add that repository instead"));
            }
        };
        let revision = optional("sha").or_else(|| optional("ref"));
        Ok(Pointer::Elsewhere {
            url,
            revision,
            root: path::clean(field("path").unwrap_or_default())?,
        })
    }
}

/// Each marketplace that Claude Code knows, as an address, or why it cannot be used.
pub fn known_marketplaces(plugins_dir: &Path) -> Result<BTreeMap<String, Result<String>>> {
    Ok(read_known(plugins_dir)?
        .into_iter()
        .map(|(name, record)| (name, address_of(&record["source"])))
        .collect())
}

fn read_known(plugins_dir: &Path) -> Result<BTreeMap<String, Value>> {
    let known = document::read_json(&plugins_dir.join("known_marketplaces.json"))?;
    Ok(known.unwrap_or_default())
}

/// The headers that Claude Code sends for the marketplace at `location`. A `headersHelper` is never run.
pub(super) fn known_headers(plugins_dir: &Path, location: &str) -> Option<Credentials> {
    let known = read_known(plugins_dir).ok()?;
    let mut sources = known.values().map(|record| &record["source"]);
    let source = sources.find(|source| address_of(source).is_ok_and(|known| known == location))?;
    let headers = source["headers"].as_object()?.iter();
    Some(Credentials {
        server: source["url"].as_str()?.to_owned(),
        headers: headers
            .filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned())))
            .collect(),
    })
}

/// Like [`known_marketplaces`], for `extraKnownMarketplaces` in the settings files of one folder.
pub(super) fn declared_marketplaces(
    settings_dir: &Path,
) -> Result<BTreeMap<String, Result<String>>> {
    let base = settings_dir.parent().unwrap_or(settings_dir);
    let absolute = |address: String| {
        if address.starts_with('.') {
            fs::slashed(&base.join(address))
        } else {
            address
        }
    };
    let mut declared = BTreeMap::new();
    for file in ["settings.json", "settings.local.json"] {
        let settings: Value = document::read_json(&settings_dir.join(file))?.unwrap_or_default();
        for key in ["additionalMarketplaces", "extraKnownMarketplaces"] {
            for (name, record) in settings[key].as_object().into_iter().flatten() {
                declared.insert(name.clone(), address_of(&record["source"]).map(absolute));
            }
        }
    }
    Ok(declared)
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
        "url" => download::file_location(field("url")?),
        "npm" => download::npm_location(field("package")?, None),
        "directory" => field("path").map(str::to_owned),
        "file" => Ok(path::parent(path::parent(&field("path")?.replace('\\', "/"))).to_owned()),
        kind => Err(Error::failed(format!(
            "it is a marketplace of the kind `{kind}`, which cannot be read"
        ))
        .hint("name its repository under [marketplaces] in the manifest")),
    }
}
