//! Sources that are downloaded: npm packages, archives, sites' indexes, and marketplaces at a URL.
//!
//! Each resolves to the digest of one file, which the cache keeps. `docs/sources.md` describes the behaviour.

mod cache;
mod network;
mod npm;
mod npmrc;
mod request;
mod site;
mod unpack;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use self::cache::{Cache, Record};
use self::npm::Package;
pub use self::npm::Release;
use self::npmrc::Npmrc;
pub use self::request::{Credentials, Sender};
use self::request::{Downloader, HttpRequest, is_same_server, not_cached};
use self::site::{Site, SiteIndex};
use self::unpack::{Member, Members};
use super::catalog::CATALOG_FILE;
use super::git::Git;
use super::{Node, Revision};
use crate::base::error::ErrorKind;
use crate::base::parallel::Memo;
use crate::base::{limits, path};
use crate::content::tree::Digest;
use crate::model::download::Download;
use crate::model::origin::short_label;
use crate::model::url::without_credentials;
use crate::{Error, Result};

/// The key of the record of a site's index, wherever the site keeps that.
const INDEX_KEY: &str = "index";

/// The files of one version of a download.
pub struct Archive(Content);

enum Content {
    Unpacked(Members),
    /// A marketplace's JSON, at the path that it has in a repository.
    Catalog(Members),
    Site(Box<Site>),
}

impl Archive {
    /// The skills of a site, from its index alone. `None` for any other download.
    pub fn indexed_skills(&self) -> Option<Vec<String>> {
        match &self.0 {
            Content::Site(site) => Some(site.names().cloned().collect()),
            _ => None,
        }
    }

    /// The names of the files directly in a folder. A site has none beside its skills.
    pub fn names_in(&self, folder: &str) -> Result<Vec<String>> {
        if folder.is_empty() && matches!(self.0, Content::Site(_)) {
            return Ok(Vec::new());
        }
        let nodes = self.list(folder)?.into_iter();
        let inside = nodes.filter(|node| path::parent(&node.path) == folder);
        Ok(inside
            .map(|node| path::file_name(&node.path).to_owned())
            .collect())
    }

    /// Everything at or below `under`.
    pub fn list(&self, under: &str) -> Result<Vec<Node>> {
        match &self.0 {
            Content::Unpacked(members) | Content::Catalog(members) => Ok(members.list(under, "")),
            Content::Site(site) => site.list(under),
        }
    }

    pub fn is_catalog(&self) -> bool {
        matches!(self.0, Content::Catalog(_))
    }

    pub fn size(&self, file: &str) -> Result<u64> {
        Ok(self.member(file)?.size)
    }

    pub fn bytes(&self, file: &str) -> Result<Vec<u8>> {
        let member = self.member(file)?;
        limits::check_size(file, member.size, limits::FILE_BYTES)?;
        Ok(member.bytes.to_vec())
    }

    fn member(&self, file: &str) -> Result<&Member> {
        let member = match &self.0 {
            Content::Unpacked(members) | Content::Catalog(members) => members.0.get(file),
            Content::Site(site) => site.member(file)?,
        };
        member.ok_or_else(|| Error::failed(format!("the download has no {file}")))
    }
}

/// What a manifest, a catalog or Claude Code's records know of access, and a lock does not hold.
#[derive(Default)]
struct Logins {
    /// Locations as they were typed, by their spelling without credentials.
    typed: HashMap<String, String>,
    headers: Vec<Credentials>,
}

/// One run's downloads. A location is spelled as [`Download::parse`] reads it.
pub struct Archives {
    downloader: Arc<Downloader>,
    home: PathBuf,
    project: Option<PathBuf>,
    npmrc: OnceLock<Result<Npmrc>>,
    logins: Mutex<Logins>,
    current: Memo<(String, Option<String>), Result<Current>>,
}

/// What a location leads to now.
#[derive(Clone)]
struct Current {
    record: Record,
    has_digests: bool,
}

impl Archives {
    /// `home` and `project` are where an `.npmrc` may be.
    pub fn new(git: &Git, home: PathBuf, project: Option<PathBuf>) -> Self {
        Self {
            downloader: Arc::new(Downloader::new(git)),
            home,
            project,
            npmrc: OnceLock::new(),
            logins: Mutex::default(),
            current: Memo::default(),
        }
    }

    fn logins(&self) -> MutexGuard<'_, Logins> {
        self.logins.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Keeps the login or query of a location that the user typed, for the rest of the run.
    pub fn learn_credentials(&self, location: &str) {
        let shown = without_credentials(location);
        if shown != location {
            let mut logins = self.logins();
            if logins.typed.insert(shown, location.to_owned()).is_none() {
                logins.headers.extend(Credentials::in_url(location));
            }
        }
    }

    pub fn learn_headers(&self, credentials: Credentials) {
        let mut logins = self.logins();
        logins
            .headers
            .retain(|known| known.server != credentials.server);
        logins.headers.push(credentials);
    }

    /// `range` is an npm package's range or tag.
    pub fn resolve(
        &self,
        location: &str,
        range: Option<&str>,
        sender: &Sender,
    ) -> Result<Revision> {
        let Current {
            record,
            has_digests,
        } = self.current(location, range, sender)?;
        if !has_digests {
            return Ok(Revision::FileList(record.digest));
        }
        Ok(Revision::Archive {
            digest: record.digest,
            version: record.version,
        })
    }

    /// The archive that a catalog lists with `digest`.
    pub fn resolve_listed(
        &self,
        location: &str,
        digest: Digest,
        sender: &Sender,
    ) -> Result<Revision> {
        let Download::File { url } = parse(location)? else {
            return Err(not_a_download(location));
        };
        let request = self.request(url, sender, limits::ARCHIVE_BYTES);
        self.cache(location)
            .listed(&request, digest, "the catalog")?;
        Ok(Revision::Archive {
            digest,
            version: None,
        })
    }

    /// Who it is that a catalog in the download speaks for: the last server of any redirects.
    pub fn sender_of(&self, location: &str) -> Sender {
        if let Some(Download::File { .. }) = Download::parse(location)
            && let Ok(current) = self.current(location, None, &Sender::User)
        {
            return Sender::Url(current.record.url);
        }
        Sender::Url(location.to_owned())
    }

    /// Refuses a repository at a private address that a public catalog names.
    pub fn check_repository(&self, url: &str, sender: &Sender) -> Result<()> {
        match network::host_of(url) {
            Some(host) if !self.downloader.settings.offline => {
                self.downloader.check_zone(&host, sender)
            }
            _ => Ok(()),
        }
    }

    /// The versions of an npm package that `range` allows, highest first, with their times.
    /// `None` for any other download, since none has a history.
    pub fn releases(
        &self,
        location: &str,
        range: Option<&str>,
        sender: &Sender,
    ) -> Result<Option<Vec<Release>>> {
        let Download::Npm { name, registry } = parse(location)? else {
            return Ok(None);
        };
        let cache = self.cache(location);
        let package = Package::new(&name, registry.as_deref(), sender, self.npmrc()?, &cache);
        package.releases(range).map(Some)
    }

    /// Whether the last download is known not to be older than `locked`, which may have come through git.
    pub fn supersedes(&self, location: &str, last: &Revision, locked: &Revision) -> bool {
        let number = |revision: &Revision| nodejs_semver::Version::parse(revision.version()?).ok();
        if let (Some(last), Some(locked)) = (number(last), number(locked)) {
            return last >= locked;
        }
        let was_seen = |digest| self.cache(location).file(digest).is_some();
        locked.digest().is_some_and(was_seen)
    }

    /// The files of exactly that revision, from the cache or else from the source.
    /// Finding the sender may take a request, so a cached archive does without.
    pub fn open(
        &self,
        location: &str,
        revision: &Revision,
        sender: &dyn Fn() -> Sender,
    ) -> Result<Archive> {
        let shown = without_credentials(location);
        let digest = revision.digest().ok_or_else(|| not_a_download(location))?;
        let cache = self.cache(location);
        let download = parse(location)?;
        let bytes = match cache.file(digest) {
            Some(bytes) => bytes,
            None if cache.is_offline() => return Err(not_cached(&shown)),
            None => {
                self.download_again(location, revision, &sender())?;
                let gone = || gone(&shown, revision, "it now has other content");
                cache.file(digest).ok_or_else(gone)?
            }
        };
        if let Download::Site { .. } = download {
            let sender = &sender();
            let url = match cache.record(INDEX_KEY) {
                Some(record) => record.url,
                None => self.current(location, None, sender)?.record.url,
            };
            let index = SiteIndex::parse(&bytes, &url)?;
            let request = self.request(url, sender, limits::DOCUMENT_BYTES);
            return Ok(Archive(Content::Site(Box::new(Site::new(
                cache, request, index,
            )))));
        }
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        if text.trim_ascii_start().starts_with(b"{") {
            let members = Members([(CATALOG_FILE.to_owned(), Member::plain(bytes))].into());
            return Ok(Archive(Content::Catalog(members)));
        }
        let members =
            unpack::unpack(&bytes, limits::UNPACKED_BYTES).map_err(|error| error.about(&shown))?;
        Ok(Archive(Content::Unpacked(members)))
    }

    /// Puts in the cache whatever the source now serves as that revision.
    fn download_again(&self, location: &str, revision: &Revision, sender: &Sender) -> Result<()> {
        let (Download::Npm { name, registry }, Some(version)) =
            (parse(location)?, revision.version())
        else {
            return self.current(location, None, sender).map(drop);
        };
        let cache = self.cache(location);
        let package = Package::new(&name, registry.as_deref(), sender, self.npmrc()?, &cache);
        match package.exactly(version)? {
            Some(_) => Ok(()),
            None => Err(gone(location, revision, "the registry no longer lists it")),
        }
    }

    fn current(&self, location: &str, range: Option<&str>, sender: &Sender) -> Result<Current> {
        let typed = self.logins().typed.get(location).cloned();
        let location = typed.as_deref().unwrap_or(location);
        let key = (location.to_owned(), range.map(str::to_owned));
        self.current.get(key, || {
            let cache = self.cache(location);
            let record = match (parse(location)?, range) {
                (Download::Npm { name, registry }, _) => {
                    Package::new(&name, registry.as_deref(), sender, self.npmrc()?, &cache)
                        .resolve(range)?
                }
                (_, Some(range)) => {
                    return Err(Error::failed(format!(
                        "{} has one version only, and so no `{range}`",
                        without_credentials(location)
                    ))
                    .hint(
                        "leave the ref out; `hold = true` in the manifest keeps the locked version",
                    ));
                }
                (Download::File { url }, None) => {
                    cache
                        .current(&self.request(url, sender, limits::ARCHIVE_BYTES))?
                        .0
                }
                (Download::Site { indexes }, None) => {
                    return self.find_index(location, indexes, &cache, sender);
                }
            };
            Ok(Current {
                record,
                has_digests: true,
            })
        })
    }

    fn find_index(
        &self,
        location: &str,
        urls: Vec<String>,
        cache: &Cache,
        sender: &Sender,
    ) -> Result<Current> {
        let shown = without_credentials(location);
        let found = |record: Record, index: SiteIndex| {
            index.check_schema(&record.url)?;
            cache.remember(INDEX_KEY, &record)?;
            Ok(Current {
                record,
                has_digests: index.has_digests(),
            })
        };
        if cache.is_offline() {
            let record = cache.record(INDEX_KEY).ok_or_else(|| not_cached(&shown))?;
            let bytes = cache
                .file(record.digest)
                .ok_or_else(|| not_cached(&shown))?;
            return found(record, SiteIndex::parse(&bytes, &shown)?);
        }
        let mut missing = Error::failed(format!("{shown} has no index of skills"));
        for url in urls {
            let request = HttpRequest {
                accept: Some("application/json"),
                ..self.request(url, sender, limits::DOCUMENT_BYTES)
            };
            // Many sites answer any path with a page, or with 403 for what they lack.
            let read = cache
                .current(&request)
                .and_then(|(record, bytes)| Ok((SiteIndex::parse(&bytes, &record.url)?, record)));
            match read {
                Ok((index, record)) => return found(record, index),
                Err(error) if error.kind == ErrorKind::Unreachable => return Err(error),
                Err(error) => missing = missing.hint(error.to_string()),
            }
        }
        Err(missing)
    }

    fn request(&self, url: String, sender: &Sender, limit: u64) -> HttpRequest {
        let logins = self.logins();
        let mut headers = logins.headers.iter();
        let credentials = headers.find(|known| is_same_server(&known.server, &url));
        HttpRequest {
            credentials: credentials.cloned().unwrap_or_default(),
            url,
            sender: sender.clone(),
            limit,
            ..HttpRequest::default()
        }
    }

    fn cache(&self, location: &str) -> Arc<Cache> {
        Arc::new(Cache::new(&self.downloader, location))
    }

    fn npmrc(&self) -> Result<&Npmrc> {
        let variables = &self.downloader.settings.environment;
        let read = || Npmrc::read(variables, &self.home, self.project.as_deref());
        self.npmrc.get_or_init(read).as_ref().map_err(Clone::clone)
    }
}

fn parse(location: &str) -> Result<Download> {
    Download::parse(location).ok_or_else(|| not_a_download(location))
}

fn not_a_download(location: &str) -> Error {
    Error::failed(format!(
        "`{}` is not an npm package, an archive or a site",
        without_credentials(location)
    ))
}

fn gone(location: &str, revision: &Revision, why: &str) -> Error {
    let label = revision.label().unwrap_or_default();
    let version = short_label(&label);
    Error::failed(format!("version {version} is gone from {location}: {why}"))
}
