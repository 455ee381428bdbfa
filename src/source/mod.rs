//! From the name of a source to the trees in it.

pub mod archive;
mod catalog;
pub mod collections;
mod discover;
pub mod git;
pub mod http;
mod license;
mod select;
mod skills;
mod snapshot;
mod submodule;
mod versions;
mod whole;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::archive::{Archives, Sender};
use self::catalog::Pointer;
pub use self::catalog::{BUILT_IN, Catalog, known_marketplaces};
pub use self::discover::{Component, Contents, Offer, is_fixture};
pub use self::license::Terms;
use self::select::Picked;
pub use self::select::Upstream;
pub use self::skills::{Skill, Skills, Skip};
pub use self::snapshot::{Node, Snapshot};
pub use self::versions::Releases;
pub use self::whole::PluginOffer;
use crate::base::fs::real_path;
use crate::base::platform::Platform;
use crate::content::tree::Digest;
pub use crate::model::address::{Address, Place, is_local};
use crate::model::download::{self, Download};
use crate::model::manifest::Manifest;
pub use crate::model::origin::{Origin, Pin, Revision, Selection};
use crate::model::policy::Policy;
pub use crate::model::source::Source;
pub use crate::model::url::RepoUrl;
use crate::source::git::{Git, ObjectId, Repository, without_credentials};

use crate::base::parallel::{self, Memo};
use crate::base::path;
use crate::{Error, Result};

/// What sources need to know of this machine. The harness implements it.
pub trait LocalFiles: Sync {
    /// The path of a location, as a manifest spells one.
    fn path(&self, location: &str) -> PathBuf;
    /// The location of a folder, in a form that travels.
    fn location_of(&self, folder: &Path) -> Result<String>;
    /// Refuses a path that the manifest may not read.
    fn confine(&self, path: &Path) -> Result<()>;
    fn platform(&self) -> Platform;
    /// The folder of Claude Code's plugin records.
    fn plugins_dir(&self) -> &Path;
    /// The project that the harness belongs to.
    fn project(&self) -> Option<&Path>;
    /// The folders that hold Claude Code's settings: the user's, then the project's.
    fn settings_dirs(&self) -> (&Path, Option<PathBuf>);
}

/// A source as it is now.
#[derive(Clone, Debug)]
pub struct Resolved {
    pub origin: Origin,
    /// The ref that was followed, where the address held it.
    pub reference: Option<String>,
    pub releases: Releases,
    /// A plugin's entry in its catalog.
    listing: Option<serde_json::Value>,
    shares_catalog_root: bool,
}

impl Resolved {
    /// A repository or folder as such, whatever plugins it holds.
    pub fn at(origin: Origin) -> Self {
        Self {
            origin,
            reference: None,
            releases: Releases::default(),
            listing: None,
            shares_catalog_root: false,
        }
    }

    /// The source at the commit that `min-age` holds back, if there is one.
    pub fn waiting(&self) -> Option<Self> {
        let commit = self.releases.waiting_commit.clone()?;
        Some(Self {
            origin: self.origin.at(Revision::Commit(commit)),
            ..self.clone()
        })
    }
}

/// `None` if the catalog does not list the plugin, or no longer does.
type Resolution = Result<Option<Arc<Resolved>>>;

/// Resolves and reads sources, each once a run.
pub struct Sources<'a> {
    pub git: &'a Git,
    pub archives: Archives,
    local: &'a dyn LocalFiles,
    marketplaces: BTreeMap<String, Source>,
    policy: Policy,
    /// One time for the whole run, so that all entries meet the same `min-age`.
    now: jiff::Timestamp,
    trusted: BTreeSet<PathBuf>,
    catalogs: Memo<String, Result<Arc<Catalog>>>,
    resolved: Memo<(String, Option<String>), Resolution>,
    snapshots: Memo<(RepoUrl, Revision), Result<Snapshot>>,
    contents: Memo<Origin, Result<Arc<Contents>>>,
    skills: Memo<(Origin, String), Result<Arc<Skills>>>,
    files: Memo<Origin, Result<Arc<[String]>>>,
    license_nodes: Memo<(Origin, String), Vec<Node>>,
    license_names: Memo<Digest, String>,
}

impl<'a> Sources<'a> {
    /// `trusted` lists the local sources outside a project that its manifest may read.
    pub fn new(
        git: &'a Git,
        local: &'a dyn LocalFiles,
        manifest: &Manifest,
        trusted: BTreeSet<PathBuf>,
    ) -> Self {
        let (catalogs, resolved, snapshots, contents, files) = Default::default();
        Self {
            git,
            archives: Archives::new(git, local.path("~"), local.project().map(Path::to_owned)),
            local,
            marketplaces: manifest.marketplaces.clone(),
            policy: manifest.policy.clone(),
            now: jiff::Timestamp::now(),
            license_nodes: Memo::default(),
            license_names: Memo::default(),
            trusted,
            catalogs,
            resolved,
            snapshots,
            contents,
            skills: Memo::default(),
            files,
        }
    }

    /// These sources, which may also read `folders`.
    #[must_use]
    pub fn trusting(mut self, folders: impl IntoIterator<Item = PathBuf>) -> Self {
        self.trusted.extend(folders);
        self
    }

    /// These sources, which also know `marketplaces`.
    #[must_use]
    pub fn knowing(mut self, marketplaces: impl IntoIterator<Item = (String, Source)>) -> Self {
        self.marketplaces.extend(marketplaces);
        self
    }

    /// These sources without `min-age`, to find the version of a copy that the user has already.
    #[must_use]
    pub fn of_any_age(mut self) -> Self {
        self.policy.min_age = None;
        self
    }

    /// Refuses a place that `allowed-sources` does not cover. A folder of the harness's own is covered.
    pub fn check_allowed(&self, place: &str) -> Result<()> {
        self.policy.check(place).or_else(|error| {
            let folder = self.local_path(place).ok_or_else(|| error.clone())?;
            let own = self
                .local
                .project()
                .map_or_else(|| self.local.path(""), Path::to_owned);
            if real_path(&folder)?.starts_with(real_path(&own)?) {
                return Ok(());
            }
            Err(error)
        })
    }

    pub fn resolve(&self, source: &Source, reference: Option<&str>) -> Resolution {
        self.resolved.get(
            (source.as_typed().to_owned(), reference.map(str::to_owned)),
            || {
                let address = source.address();
                let reference = reference.or(address.reference.as_deref());
                let resolved = match &address.place {
                    Place::Plugin {
                        plugin,
                        marketplace,
                    } => self.resolve_plugin(plugin, marketplace, reference),
                    _ => self.resolve_direct(address, reference).map(Some),
                };
                Ok(resolved?.map(Arc::new))
            },
        )
    }

    /// Like [`Self::resolve`], for a source that has to exist.
    pub fn require(&self, source: &Source, reference: Option<&str>) -> Result<Arc<Resolved>> {
        self.resolve(source, reference)?.ok_or_else(|| {
            let (plugin, marketplace) = source.split_once('@').unwrap_or((source, ""));
            let error = Error::failed(format!(
                "the marketplace {marketplace} has no plugin `{plugin}`"
            ));
            let error = match self.catalog(marketplace) {
                Ok(catalog) => error.suggest(plugin, catalog.names()),
                Err(_) => error,
            };
            error.run(
                &["add", "--list", &format!("@{marketplace}")],
                "shows its plugins",
            )
        })
    }

    fn resolve_direct(&self, address: &Address, reference: Option<&str>) -> Result<Resolved> {
        if let Place::Download(location) = &address.place {
            return self.resolve_download(location, &address.path, reference);
        }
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
                .all(|name| self.local.path(place).join(name).exists())
        };
        self.check_allowed(place)?;
        let mut revision = Revision::Folder;
        let mut releases = Releases::default();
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
            let name = RepoUrl::from(place).name();
            let mut own_names = Vec::from_iter(root.rsplit('/').filter(|it| !it.is_empty()));
            own_names.extend([name.as_str(), name.trim_end_matches("-plugin")]);
            (revision, releases) = self.commit_for(place, reference.as_deref(), &own_names)?;
        }
        let origin = Origin {
            plugin: None,
            marketplace: None,
            repository: place.into(),
            revision,
            root,
            whole: None,
        };
        Ok(Resolved {
            origin,
            reference,
            releases,
            listing: None,
            shares_catalog_root: false,
        })
    }

    fn resolve_download(
        &self,
        location: &str,
        root: &str,
        range: Option<&str>,
    ) -> Result<Resolved> {
        self.archives.learn_credentials(location);
        let (revision, releases) = self.download_for(location, range, &Sender::User)?;
        let origin = Origin {
            plugin: None,
            marketplace: None,
            repository: location.into(),
            revision,
            root: root.to_owned(),
            whole: None,
        };
        Ok(Resolved {
            origin,
            reference: range.map(str::to_owned),
            releases,
            listing: None,
            shares_catalog_root: false,
        })
    }

    /// A URL with a path is taken for a repository's. If it is none, but a site with an index is
    /// there, this gives the source that says so.
    pub fn site_instead_of(&self, source: &Source, reference: Option<&str>) -> Option<Source> {
        let Place::Git(url) = &source.address().place else {
            return None;
        };
        if url.ends_with(".git") || reference.is_some() {
            return None;
        }
        let site = Source::parse(&download::site_location(url)?).ok()?;
        let is_site = self.resolve(source, None).is_err() && self.resolve(&site, None).is_ok();
        is_site.then_some(site)
    }

    /// Who names the plugins of a marketplace.
    fn sender_for(&self, marketplace: &str) -> Sender {
        let Ok(source) = self.marketplace(marketplace) else {
            // An unknown marketplace counts as a public one.
            return Sender::Url(String::new());
        };
        match &source.address().place {
            Place::Download(location) => {
                self.learn_headers(location);
                self.archives.sender_of(location)
            }
            place if self.local_path(place.spelled()).is_some() => Sender::User,
            place => Sender::Url(place.spelled().to_owned()),
        }
    }

    /// Who named the place that `origin` is at.
    fn sender_of(&self, origin: &Origin) -> Sender {
        let marketplace = origin.marketplace.as_deref();
        marketplace.map_or(Sender::User, |name| self.sender_for(name))
    }

    fn learn_headers(&self, location: &str) {
        if let Some(headers) = catalog::known_headers(self.local.plugins_dir(), location) {
            self.archives.learn_headers(headers);
        }
    }

    fn resolve_plugin(
        &self,
        plugin: &str,
        marketplace: &str,
        reference: Option<&str>,
    ) -> Result<Option<Resolved>> {
        let catalog = self.catalog(marketplace)?;
        let mut releases = self.marketplace_now(marketplace)?.releases;
        let Some((plugin, listing)) = catalog.entry(plugin) else {
            return match &releases.waiting {
                Some(newest) if self.is_listed_at_tip(&catalog, plugin) => {
                    Err(versions::too_young(newest))
                }
                _ => Ok(None),
            };
        };
        // The catalog's own tags say nothing of a plugin's.
        releases.beyond = None;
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
                let place = &origin.repository;
                if reference.is_some() && origin.revision.digest().is_some() {
                    (origin.revision, releases) =
                        self.download_for(place, reference, &Sender::User)?;
                } else if reference.is_some() {
                    (origin.revision, releases) = self.commit_for(place, reference, &[plugin])?;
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
                self.check_allowed(&url).map_err(about)?;
                if self.local_path(&url).is_none() {
                    self.archives
                        .check_repository(&url, &self.sender_for(marketplace))
                        .map_err(about)?;
                }
                let wanted = reference.or(revision.as_deref());
                let found = self.commit_for(&url, wanted, &[plugin]);
                (origin.revision, releases) = found.map_err(about)?;
                // The user cannot move a catalog's pin, so what lies beyond it is no news.
                if reference.is_none() {
                    releases.beyond = None;
                }
                origin.repository = url.into();
                origin.root = root;
            }
            Pointer::Npm { location, range } => {
                let range = reference.or(range.as_deref());
                let found = self.download_for(&location, range, &self.sender_for(marketplace));
                (origin.revision, releases) = found.map_err(about)?;
                origin.repository = location.into();
                origin.root.clear();
            }
            Pointer::Archive { location, digest } => {
                self.check_allowed(&location).map_err(about)?;
                releases = self.undated();
                let sender = self.sender_for(marketplace);
                let revision = match (digest, reference) {
                    (Some(digest), None) => {
                        self.archives.resolve_listed(&location, digest, &sender)
                    }
                    _ => self.archives.resolve(&location, reference, &sender),
                };
                origin.revision = revision.map_err(about)?;
                origin.repository = location.into();
                origin.root.clear();
            }
        }
        Ok(Some(Resolved {
            origin,
            reference: reference.map(str::to_owned),
            releases,
            listing: Some(listing.clone()),
            shares_catalog_root,
        }))
    }

    /// Whether the newest catalog lists a plugin that the one of `min-age` ago lacks.
    fn is_listed_at_tip(&self, catalog: &Catalog, plugin: &str) -> bool {
        let newest = || {
            let reference = self.marketplace(&catalog.name).ok();
            let reference = reference.and_then(|it| it.address().reference.clone());
            let repository = self.repository(&catalog.origin.repository)?;
            let tip = Revision::Commit(repository.resolve(reference.as_deref())?);
            self.catalog_at(&catalog.origin.at(tip))
        };
        matches!(newest(), Ok(Some(newest)) if newest.entry(plugin).is_some())
    }

    /// The address of a marketplace: from the manifest, else from Claude Code, else built in.
    pub fn marketplace(&self, name: &str) -> Result<Source> {
        if let Some(address) = self.marketplaces.get(name) {
            return Ok(address.clone());
        }
        let mut known = known_marketplaces(self.local.plugins_dir()).or_else(|error| {
            if name == BUILT_IN.0 {
                Ok(BTreeMap::new())
            } else {
                Err(error)
            }
        })?;
        if name != BUILT_IN.0 && !known.contains_key(name) {
            known.extend(self.declared_marketplaces()?);
        }
        let travelling = |address: String| {
            if is_local(&address) {
                self.local.location_of(address.as_ref())
            } else {
                Ok(address)
            }
        };
        let address = known.remove(name)
            .map(|address| travelling(address?))
            .or_else(|| (name == BUILT_IN.0).then(|| Ok(BUILT_IN.1.to_owned())))
            .unwrap_or_else(|| {
                let names = known.keys().chain(self.marketplaces.keys()).map(String::as_str).chain([BUILT_IN.0]);
                let error = Error::failed("neither the manifest nor Claude Code knows it").suggest(name, names);
                Err(error.hint(
                    "name its repository with `add --marketplace OWNER/REPO`, or under [marketplaces] in the manifest")) })?;
        Source::parse(&address)
    }

    /// Every marketplace that [`Self::marketplace`] knows. A record that cannot be read adds none.
    pub fn marketplace_names(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::from([BUILT_IN.0.to_owned()]);
        names.extend(self.marketplaces.keys().cloned());
        for known in [
            known_marketplaces(self.local.plugins_dir()),
            self.declared_marketplaces(),
        ] {
            names.extend(known.unwrap_or_default().into_keys());
        }
        names
    }

    /// The marketplaces that Claude Code's settings name, whether or not it has fetched them.
    fn declared_marketplaces(&self) -> Result<BTreeMap<String, Result<String>>> {
        let (user_dir, project_dir) = self.local.settings_dirs();
        let mut declared = BTreeMap::new();
        // A cloned project may neither redirect one of the user's marketplaces nor read outside itself.
        if let Some(project_dir) = project_dir {
            let confined = |address: String| {
                let source = Source::parse(&address)?;
                self.permitted_path(source.address().place.spelled())?;
                Ok(address)
            };
            for (name, address) in catalog::declared_marketplaces(&project_dir)? {
                declared.insert(name, address.and_then(confined));
            }
        }
        declared.extend(catalog::declared_marketplaces(user_dir)?);
        Ok(declared)
    }

    pub fn catalog(&self, marketplace: &str) -> Result<Arc<Catalog>> {
        let read = || {
            let origin = self.marketplace_now(marketplace)?.origin;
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

    fn marketplace_now(&self, name: &str) -> Result<Resolved> {
        let source = self.marketplace(name)?;
        let address = source.address();
        if let Place::Download(location) = &address.place {
            self.learn_headers(location);
        }
        self.resolve_direct(address, address.reference.as_deref())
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
            return is_path.then(|| self.local.path(place));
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
            self.local.confine(&folder)?;
        }
        Ok(Some(folder))
    }

    /// Hands git or the downloader the credentials of a source, which the lock does not hold.
    pub fn learn_credentials(&self, source: &Source) {
        if let Place::Download(location) = &source.address().place {
            self.archives.learn_credentials(location);
        }
        if let Place::Git(url) = &source.address().place
            && without_credentials(url) != *url
            && let Err(error) = self.git.repository(url)
        {
            log::debug!("{source}: {error}");
        }
    }

    pub fn repository(&self, place: &str) -> Result<Arc<Repository>> {
        // Git would take `npm:` for the name of an SSH host.
        if let Some(Download::Npm { .. }) = Download::parse(place) {
            return Err(Error::failed(format!("{place} is not a git repository")));
        }
        self.check_allowed(place)?;
        match self.permitted_path(place)? {
            Some(folder) if !place.contains("://") => {
                self.git.repository(&folder.to_string_lossy())
            }
            _ => self.git.repository(place),
        }
    }

    pub fn snapshot(&self, origin: &Origin) -> Result<Snapshot> {
        self.snapshots
            .get((origin.repository.clone(), origin.revision.clone()), || {
                self.check_allowed(&origin.repository)?;
                if let Some(commit) = origin.commit() {
                    let repository = self.repository(&origin.repository)?;
                    repository.fetch_commits(std::slice::from_ref(commit))?;
                    return Ok(Snapshot::Commit(repository, commit.clone()));
                }
                if origin.revision.digest().is_some() {
                    let sender = || self.sender_of(origin);
                    let archive =
                        self.archives
                            .open(&origin.repository, &origin.revision, &sender)?;
                    return Ok(Snapshot::Archive(Arc::new(archive)));
                }
                match self
                    .permitted_path(&origin.repository)?
                    .filter(|folder| folder.is_dir())
                {
                    Some(folder) => Ok(Snapshot::Folder(folder, self.local.platform())),
                    None => Err(Error::new(
                        crate::base::error::ErrorKind::Unreachable,
                        format!("the folder {} does not exist", origin.repository),
                    )),
                }
            })
    }

    pub fn contents(&self, resolved: &Resolved) -> Result<Arc<Contents>> {
        self.contents.get(resolved.origin.clone(), || {
            discover::contents(self, resolved).map(Arc::new)
        })
    }

    /// Every path in a source, from its root.
    pub fn files(&self, origin: &Origin) -> Result<Arc<[String]>> {
        self.files.get(origin.clone(), || {
            let (root, nodes) = self.follow(origin, &origin.root)?;
            Ok(nodes
                .iter()
                .filter_map(|node| path::strip(&node.path, &root))
                .map(str::to_owned)
                .collect())
        })
    }

    /// `None` if there is nothing at the selected path.
    pub fn read(&self, origin: &Origin, selection: &Selection) -> Result<Option<Upstream>> {
        Picked::list(self, origin, selection)?
            .map(Picked::read)
            .transpose()
    }

    /// The files that a selection's `exclude` leaves out, with their ids.
    pub fn excluded(
        &self,
        origin: &Origin,
        selection: &Selection,
    ) -> Result<BTreeMap<String, Option<ObjectId>>> {
        let picked = Picked::list(self, origin, selection)?;
        Ok(picked.map(|picked| picked.excluded).unwrap_or_default())
    }

    /// Fetches what these reads will need: repositories in parallel, each in as few requests as can be.
    /// A failure is left for the read that it affects to report.
    pub fn prefetch(&self, wanted: &[(Origin, Selection)]) {
        let downloads = Vec::from_iter(
            wanted
                .iter()
                .filter(|(origin, _)| origin.revision.digest().is_some()),
        );
        parallel::map(&downloads, |(origin, selection)| -> Result<()> {
            Picked::list(self, origin, selection).map(drop)
        });
        let mut by_repository: BTreeMap<&str, Vec<&(Origin, Selection)>> = BTreeMap::new();
        for want in wanted
            .iter()
            .filter(|(origin, _)| origin.commit().is_some())
        {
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
                    .filter_map(|(origin, _)| origin.commit().cloned())
                    .collect();
                repository.fetch_commits(&Vec::from_iter(commits))?;
                let mut blobs = Vec::new();
                for (origin, selection) in wanted {
                    if let Ok(Some(picked)) = Picked::list(self, origin, selection) {
                        let own = picked
                            .nodes
                            .into_values()
                            .filter(|node| node.submodule.is_none());
                        blobs.extend(own.filter_map(|node| node.id));
                    }
                    let licenses = self.license_nodes(origin, &selection.path);
                    blobs.extend(licenses.into_iter().filter_map(|node| node.id));
                }
                repository.fetch_blobs(&blobs)
            },
        );
    }
}
