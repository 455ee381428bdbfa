//! What was downloaded from one source: each file under its digest, and what each URL last gave.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::request::{Downloader, HttpRequest, not_cached};
use crate::Result;
use crate::content::tree::Digest;
use crate::model::url::{identity, without_credentials};
use crate::source::git::remote::CacheFolder;

/// What a URL, or a question to a registry, last led to.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Record {
    pub digest: Digest,
    /// After redirects, and without credentials.
    pub url: String,
    pub etag: Option<String>,
    /// Of an npm package.
    pub version: Option<String>,
}

/// It shares the folders of git's cache, so `clean` treats both alike.
pub(super) struct Cache {
    pub downloader: Arc<Downloader>,
    folder: CacheFolder,
}

impl Cache {
    pub fn new(downloader: &Arc<Downloader>, location: &str) -> Self {
        let folder = CacheFolder::new(&downloader.settings.cache_dir, identity(location));
        folder.mark_used();
        Self {
            downloader: Arc::clone(downloader),
            folder,
        }
    }

    pub fn is_offline(&self) -> bool {
        self.downloader.settings.offline
    }

    /// A damaged file counts as missing.
    pub fn file(&self, digest: Digest) -> Option<Vec<u8>> {
        let bytes = self.folder.read(&digest.to_string())?;
        (Digest::of(&bytes) == digest).then_some(bytes)
    }

    pub fn keep(&self, bytes: &[u8]) -> Result<Digest> {
        let digest = Digest::of(bytes);
        self.replace(&digest.to_string(), bytes)?;
        Ok(digest)
    }

    pub fn record(&self, key: &str) -> Option<Record> {
        serde_json::from_slice(&self.folder.read(&record_name(key))?).ok()
    }

    pub fn remember(&self, key: &str, record: &Record) -> Result<()> {
        self.replace(&record_name(key), &crate::base::document::to_json(record)?)
    }

    fn replace(&self, name: &str, bytes: &[u8]) -> Result<()> {
        if self.folder.read(name).as_deref() != Some(bytes) {
            self.folder.lock()?.replace(name, bytes)?;
        }
        Ok(())
    }

    /// What the URL serves now or, offline, what it last served.
    pub fn current(&self, request: &HttpRequest) -> Result<(Record, Vec<u8>)> {
        let last = self.record(&request.url);
        let last = last.and_then(|record| Some((self.file(record.digest)?, record)));
        if self.is_offline() {
            let (bytes, record) =
                last.ok_or_else(|| not_cached(&without_credentials(&request.url)))?;
            return Ok((record, bytes));
        }
        let reply = self.downloader.get(&HttpRequest {
            etag: last.as_ref().and_then(|(_, record)| record.etag.clone()),
            ..request.clone()
        })?;
        let (digest, etag, bytes) = match last {
            Some((bytes, record)) if reply.is_unchanged => (record.digest, record.etag, bytes),
            _ => (self.keep(&reply.body)?, reply.etag, reply.body),
        };
        let record = Record {
            digest,
            url: without_credentials(&reply.url),
            etag,
            version: None,
        };
        self.remember(&request.url, &record)?;
        Ok((record, bytes))
    }

    /// The file that `publisher` lists with `digest`.
    pub fn listed(
        &self,
        request: &HttpRequest,
        digest: Digest,
        publisher: &str,
    ) -> Result<Vec<u8>> {
        if let Some(bytes) = self.file(digest) {
            return Ok(bytes);
        }
        let bytes = self.downloader.get(request)?.body;
        if Digest::of(&bytes) != digest {
            return Err(mismatch(&request.url, publisher));
        }
        self.keep(&bytes)?;
        Ok(bytes)
    }
}

pub(super) fn mismatch(url: &str, publisher: &str) -> crate::Error {
    crate::Error::failed(format!(
        "{} does not have the digest that {publisher} gives, so it is not used",
        without_credentials(url)
    ))
    .hint("try again later, in case a release is under way; otherwise tell its publisher")
}

/// A key may hold a credential, so only its hash is stored.
fn record_name(key: &str) -> String {
    format!("{:.24}.json", Digest::of(key).to_string())
}
