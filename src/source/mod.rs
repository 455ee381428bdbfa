//! From the name of a source to the trees in it.

mod catalog;
pub mod collections;
mod discover;
pub mod git;
pub mod http;
mod select;
mod snapshot;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::catalog::Pointer;
pub use self::catalog::{BUILT_IN, Catalog, known_marketplaces};
pub use self::discover::{Component, Contents, Offer};
use self::select::Picked;
pub use self::select::{Selection, Upstream};
pub use self::snapshot::{Node, Snapshot};
use crate::base::fs::real_path;
use crate::harness::Harness;
pub use crate::model::address::{Address, Place, is_local};
use crate::source::git::{Git, ObjectId, Repository, without_credentials};

use crate::base::parallel::{self, Memo};
use crate::base::path;
use crate::{Error, Result};

/// One exact version of a source. It holds no credential, and needs no catalog to be read again.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Origin {
    pub plugin: Option<String>,
    pub marketplace: Option<String>,
    /// A git URL, or a local folder as a location.
    pub repository: String,
    /// `None` for a plain folder.
    pub commit: Option<ObjectId>,
    /// The plugin's folder in the repository.
    pub root: String,
}

impl Origin {
    /// What to call a skill that is the whole source.
    pub fn name(&self) -> String {
        let last = self
            .repository
            .trim_end_matches(['/', '\\'])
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

/// A source as it is now.
#[derive(Debug)]
pub struct Resolved {
    pub origin: Origin,
    /// The ref that was followed, where the address held it.
    pub reference: Option<String>,
    /// A plugin's entry in its catalog.
    listing: Option<serde_json::Value>,
    shares_catalog_root: bool,
}

/// `None` if the catalog does not list the plugin, or no longer does.
type Resolution = Result<Option<Arc<Resolved>>>;

/// Resolves and reads sources, each once a run.
pub struct Sources<'a> {
    pub git: &'a Git,
    harness: &'a Harness,
    marketplaces: BTreeMap<String, String>,
    trusted: BTreeSet<PathBuf>,
    catalogs: Memo<String, Result<Arc<Catalog>>>,
    resolved: Memo<(String, Option<String>), Resolution>,
    snapshots: Memo<(String, Option<ObjectId>), Result<Snapshot>>,
    contents: Memo<Origin, Result<Arc<Contents>>>,
    files: Memo<Origin, Result<Arc<[String]>>>,
}

impl<'a> Sources<'a> {
    /// `trusted` lists the local sources outside a project that its manifest may read.
    pub fn new(
        git: &'a Git,
        harness: &'a Harness,
        marketplaces: BTreeMap<String, String>,
        trusted: BTreeSet<PathBuf>,
    ) -> Self {
        let (catalogs, resolved, snapshots, contents, files) = Default::default();
        Self {
            git,
            harness,
            marketplaces,
            trusted,
            catalogs,
            resolved,
            snapshots,
            contents,
            files,
        }
    }

    pub fn resolve(&self, source: &str, reference: Option<&str>) -> Resolution {
        self.resolved
            .get((source.to_owned(), reference.map(str::to_owned)), || {
                let address = Address::parse(source)?;
                let reference = reference.or(address.reference.as_deref());
                let resolved = match &address.place {
                    Place::Plugin {
                        plugin,
                        marketplace,
                    } => self.resolve_plugin(plugin, marketplace, reference),
                    _ => self.resolve_direct(&address, reference).map(Some),
                };
                Ok(resolved?.map(Arc::new))
            })
    }

    /// Like [`Self::resolve`], for a source that has to exist.
    pub fn require(&self, source: &str, reference: Option<&str>) -> Result<Arc<Resolved>> {
        self.resolve(source, reference)?.ok_or_else(|| {
            let (plugin, marketplace) = source.split_once('@').unwrap_or((source, ""));
            let error = Error::failed(format!(
                "the marketplace {marketplace} has no plugin `{plugin}`"
            ));
            let error = match self.catalog(marketplace) {
                Ok(catalog) => error.suggest(plugin, catalog.names()),
                Err(_) => error,
            };
            error.hint(format!(
                "`skills add --list {}` shows its plugins",
                crate::base::text::shell_word(&format!("@{marketplace}"))
            ))
        })
    }

    fn resolve_direct(&self, address: &Address, reference: Option<&str>) -> Result<Resolved> {
        let (Place::Git(place) | Place::Folder(place)) = &address.place else {
            return Err(Error::failed(format!(
                "`{}` is a plugin, where a repository or folder is needed",
                address.short
            )));
        };
        let (mut root, mut reference) = (address.path.clone(), reference.map(str::to_owned));
        let is_bare = || {
            ["HEAD", "objects", "refs"]
                .iter()
                .all(|name| self.harness.path(place).join(name).exists())
        };
        let mut commit = None;
        if !is_local(place) || reference.is_some() || is_bare() {
            let repository = self.repository(place)?;
            if address.is_browsed {
                let mut refs = path::ancestors(&address.path).chain([address.path.as_str()]);
                let first = address.path.split('/').next().unwrap_or_default();
                let browsed = refs
                    .find(|name| repository.resolve(Some(name)).is_ok())
                    .unwrap_or(first);
                root = path::strip(&address.path, browsed)
                    .unwrap_or_default()
                    .to_owned();
                reference.get_or_insert_with(|| browsed.to_owned());
            }
            commit = Some(repository.resolve(reference.as_deref())?);
        }
        let origin = Origin {
            plugin: None,
            marketplace: None,
            repository: without_credentials(place),
            commit,
            root,
        };
        Ok(Resolved {
            origin,
            reference,
            listing: None,
            shares_catalog_root: false,
        })
    }

    fn resolve_plugin(
        &self,
        plugin: &str,
        marketplace: &str,
        reference: Option<&str>,
    ) -> Result<Option<Resolved>> {
        let catalog = self.catalog(marketplace)?;
        let Some((plugin, listing)) = catalog.entry(plugin) else {
            return Ok(None);
        };
        let about = |error: Error| error.about(format_args!("{plugin}@{marketplace}"));
        let mut origin = Origin {
            plugin: Some(plugin.to_owned()),
            marketplace: Some(marketplace.to_owned()),
            ..catalog.origin.clone()
        };
        let mut shares_catalog_root = false;
        match catalog.pointer(listing).map_err(about)? {
            Pointer::Here { root } => {
                shares_catalog_root = root == catalog.origin.root;
                origin.root = root;
                if reference.is_some() {
                    origin.commit = Some(self.repository(&origin.repository)?.resolve(reference)?);
                }
            }
            Pointer::Elsewhere {
                url,
                revision,
                root,
            } => {
                if self.local_path(&url).is_some()
                    && self.local_path(&catalog.origin.repository).is_none()
                {
                    return Err(about(Error::failed(format!(
                        "a remote catalog may not point at `{url}` on this machine"
                    ))));
                }
                origin.commit = Some(
                    self.repository(&url)
                        .map_err(about)?
                        .resolve(reference.or(revision.as_deref()))?,
                );
                (origin.repository, origin.root) = (without_credentials(&url), root);
            }
        }
        Ok(Some(Resolved {
            origin,
            reference: reference.map(str::to_owned),
            listing: Some(listing.clone()),
            shares_catalog_root,
        }))
    }

    /// The address of a marketplace: from the manifest, else from Claude Code, else built in.
    pub fn marketplace(&self, name: &str) -> Result<String> {
        if let Some(address) = self.marketplaces.get(name) {
            return Ok(address.clone());
        }
        let mut known = known_marketplaces(&self.harness.machine).or_else(|error| {
            if name == BUILT_IN.0 {
                Ok(BTreeMap::new())
            } else {
                Err(error)
            }
        })?;
        let travelling = |address: String| {
            if is_local(&address) {
                self.harness.spell_folder(address.as_ref())
            } else {
                Ok(address)
            }
        };
        known
            .remove(name)
            .map(|address| travelling(address?))
            .or_else(|| (name == BUILT_IN.0).then(|| Ok(BUILT_IN.1.to_owned())))
            .unwrap_or_else(|| {
                let names = known.keys().chain(self.marketplaces.keys()).map(String::as_str).chain([BUILT_IN.0]);
                let error = Error::failed("neither the manifest nor Claude Code knows it").suggest(name, names);
                Err(error.hint(
                    "name its repository with `add --marketplace OWNER/REPO`, or under [marketplaces] in the manifest",
                ))
            })
    }

    pub fn catalog(&self, marketplace: &str) -> Result<Arc<Catalog>> {
        let read = || {
            let origin = self.resolve_at(&self.marketplace(marketplace)?)?;
            let missing = || {
                Error::failed(format!(
                    "{} has no {}",
                    origin.repository,
                    catalog::CATALOG_FILE
                ))
            };
            self.catalog_at(&origin)?.map(Arc::new).ok_or_else(missing)
        };
        self.catalogs.get(marketplace.to_owned(), || {
            read().map_err(|error: Error| error.about(format_args!("marketplace {marketplace}")))
        })
    }

    fn resolve_at(&self, address: &str) -> Result<Origin> {
        let address = Address::parse(address)?;
        Ok(self
            .resolve_direct(&address, address.reference.as_deref())?
            .origin)
    }

    pub fn catalog_at(&self, origin: &Origin) -> Result<Option<Catalog>> {
        Catalog::read(&self.snapshot(origin)?, origin.clone())
    }

    /// The folder on this machine that a repository or source names, if it names one.
    pub fn local_path(&self, place: &str) -> Option<PathBuf> {
        let Some((_, rest)) = place
            .split_once("://")
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("file"))
        else {
            // Without a colon, git takes any word for a path.
            let is_path = is_local(place)
                || place
                    .split('/')
                    .next()
                    .is_some_and(|first| !first.contains(':'));
            return is_path.then(|| self.harness.path(place));
        };
        let rest = percent_encoding::percent_decode_str(rest).decode_utf8_lossy();
        let after_host = rest.find('/').map_or("", |at| &rest[at..]);
        let drive = [&rest[..], after_host.trim_start_matches('/')]
            .into_iter()
            .find(|path| path.as_bytes().get(1) == Some(&b':'));
        Some(drive.unwrap_or(after_host).into())
    }

    fn permitted_path(&self, place: &str) -> Result<Option<PathBuf>> {
        let Some(folder) = self
            .local_path(place)
            .as_deref()
            .map(real_path)
            .transpose()?
        else {
            return Ok(None);
        };
        if !self
            .trusted
            .iter()
            .any(|trusted| folder.starts_with(trusted))
        {
            self.harness.confine(&folder)?;
        }
        Ok(Some(folder))
    }

    pub fn repository(&self, place: &str) -> Result<Arc<Repository>> {
        match self.permitted_path(place)? {
            Some(folder) if !place.contains("://") => {
                self.git.repository(&folder.to_string_lossy())
            }
            _ => self.git.repository(place),
        }
    }

    pub fn snapshot(&self, origin: &Origin) -> Result<Snapshot> {
        self.snapshots
            .get((origin.repository.clone(), origin.commit.clone()), || {
                if let Some(commit) = &origin.commit {
                    let repository = self.repository(&origin.repository)?;
                    repository.fetch_commits(std::slice::from_ref(commit))?;
                    return Ok(Snapshot::Commit(repository, commit.clone()));
                }
                match self
                    .permitted_path(&origin.repository)?
                    .filter(|folder| folder.is_dir())
                {
                    Some(folder) => Ok(Snapshot::Folder(folder, self.harness.platform())),
                    None => Err(Error::new(
                        crate::base::error::ErrorKind::Unreachable,
                        format!("the folder {} does not exist", origin.repository),
                    )),
                }
            })
    }

    pub fn contents(&self, resolved: &Resolved) -> Result<Arc<Contents>> {
        self.contents.get(resolved.origin.clone(), || {
            discover::contents(&self.snapshot(&resolved.origin)?, resolved).map(Arc::new)
        })
    }

    /// Every path in a source, from its root.
    pub fn files(&self, origin: &Origin) -> Result<Arc<[String]>> {
        self.files.get(origin.clone(), || {
            let (root, nodes) = self.snapshot(origin)?.follow(&origin.root, "")?;
            Ok(nodes
                .iter()
                .filter_map(|node| path::strip(&node.path, &root))
                .map(str::to_owned)
                .collect())
        })
    }

    /// `None` if there is nothing at the selected path.
    pub fn read(&self, origin: &Origin, selection: &Selection) -> Result<Option<Upstream>> {
        Picked::list(&self.snapshot(origin)?, origin, selection)?
            .map(Picked::read)
            .transpose()
    }

    /// Fetches what these reads will need: repositories in parallel, each in as few requests as can be.
    /// A failure is left for the read that it affects to report.
    pub fn prefetch(&self, wanted: &[(Origin, Selection)]) {
        let mut by_repository: BTreeMap<&str, Vec<&(Origin, Selection)>> = BTreeMap::new();
        for want in wanted.iter().filter(|(origin, _)| origin.commit.is_some()) {
            by_repository
                .entry(&want.0.repository)
                .or_default()
                .push(want);
        }
        parallel::map(
            &Vec::from_iter(by_repository),
            |(place, wanted)| -> Result<()> {
                let repository = self.repository(place)?;
                let commits: BTreeSet<ObjectId> = wanted
                    .iter()
                    .filter_map(|(origin, _)| origin.commit.clone())
                    .collect();
                repository.fetch_commits(&Vec::from_iter(commits))?;
                let mut blobs = Vec::new();
                for (origin, selection) in wanted {
                    if let Ok(Some(picked)) =
                        Picked::list(&self.snapshot(origin)?, origin, selection)
                    {
                        blobs.extend(picked.nodes.into_values().filter_map(|node| node.id));
                    }
                }
                repository.fetch_blobs(&blobs)
            },
        );
    }
}
