//! A package in an npm registry: which version a range means, and that version's tarball.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use nodejs_semver::{Range, Version};
use ring::digest;
use serde::Deserialize;
use serde_json::Value;

use super::cache::{Cache, Record, mismatch};
use super::npmrc::{DEFAULT_REGISTRY, Npmrc};
use super::request::{HttpRequest, Sender, is_same_server, join, not_cached};
use crate::base::error::ErrorKind;
use crate::base::{document, limits};
use crate::model::url::without_credentials;
use crate::{Error, Result};

/// A fraction of the size of the full document, which alone has the times.
const ABBREVIATED: &str = "application/vnd.npm.install-v1+json, application/json; q=0.8";
const FULL: &str = "application/json";
const LATEST: &str = "latest";

#[derive(Clone, Debug, PartialEq)]
pub struct Release {
    pub version: String,
    /// `None` if the registry does not say.
    pub published: Option<Timestamp>,
}

/// What a registry says of a package.
#[derive(Deserialize)]
struct Packument {
    #[serde(default, rename = "dist-tags")]
    tags: BTreeMap<String, String>,
    #[serde(default)]
    versions: BTreeMap<String, PublishedVersion>,
    #[serde(default)]
    time: Value,
    /// Where the document came from.
    #[serde(skip)]
    url: String,
}

#[derive(Deserialize)]
struct PublishedVersion {
    #[serde(default)]
    dist: Dist,
    #[serde(default)]
    deprecated: Value,
}

#[derive(Default, Deserialize)]
struct Dist {
    tarball: Option<String>,
    integrity: Option<String>,
    shasum: Option<String>,
}

pub(super) struct Package<'a> {
    name: &'a str,
    registry: &'a str,
    sender: Sender,
    npmrc: &'a Npmrc,
    cache: &'a Cache,
}

impl<'a> Package<'a> {
    /// `named` is the registry that `sender` asks for in place of the machine's.
    pub fn new(
        name: &'a str,
        named: Option<&'a str>,
        sender: &Sender,
        npmrc: &'a Npmrc,
        cache: &'a Cache,
    ) -> Self {
        let configured = npmrc.registry(name);
        let (registry, sender) = match named {
            Some(named) if named != configured && named != DEFAULT_REGISTRY => {
                (named, sender.clone())
            }
            _ => (configured, Sender::User),
        };
        Self {
            name,
            registry,
            sender,
            npmrc,
            cache,
        }
    }

    /// The version that a range or a tag means now, with its tarball in the cache.
    pub fn resolve(&self, range: Option<&str>) -> Result<Record> {
        let range = range.unwrap_or(LATEST);
        let key = format!("{} {range}", self.registry);
        if self.cache.is_offline() {
            let missing = || not_cached(&format!("npm:{}@{range}", self.name));
            return self.cache.record(&key).ok_or_else(missing);
        }
        let packument = self.packument(ABBREVIATED)?;
        let version = packument.pick(range).ok_or_else(|| {
            let error = Error::failed(format!(
                "npm:{} has no version or tag that matches `{range}`",
                self.name
            ));
            match packument.tags.get(LATEST) {
                Some(latest) => error.hint(format!("its latest version is {latest}")),
                None => error,
            }
        })?;
        let record = self.tarball(&packument, version)?;
        self.cache.remember(&key, &record)?;
        Ok(record)
    }

    /// `None` if the registry no longer has that version.
    pub fn exactly(&self, version: &str) -> Result<Option<Record>> {
        if self.cache.is_offline() {
            return Err(not_cached(&format!("npm:{}@{version}", self.name)));
        }
        let packument = self.packument(ABBREVIATED)?;
        if !packument.versions.contains_key(version) {
            return Ok(None);
        }
        self.tarball(&packument, version).map(Some)
    }

    /// The versions that `range` allows, highest first. A tag allows those up to its own.
    pub fn releases(&self, range: Option<&str>) -> Result<Vec<Release>> {
        let packument = self.packument(FULL)?;
        let range = range.unwrap_or(LATEST);
        let range = match packument.tags.get(range) {
            Some(tagged) => format!("<={tagged}"),
            None => range.to_owned(),
        };
        let release = |version: &str| Release {
            version: version.to_owned(),
            published: packument.time[version]
                .as_str()
                .and_then(|time| time.parse().ok()),
        };
        Ok(packument
            .matching(&range)
            .into_iter()
            .map(release)
            .collect())
    }

    fn request(&self, url: String, sender: Sender, limit: u64) -> HttpRequest {
        HttpRequest {
            credentials: self.npmrc.credentials(self.registry),
            overrides: self.npmrc.overrides(&url),
            url,
            sender,
            limit,
            ..HttpRequest::default()
        }
    }

    fn packument(&self, accept: &'static str) -> Result<Packument> {
        let url = format!("{}/{}", self.registry, self.name.replace('/', "%2f"));
        let request = HttpRequest {
            accept: Some(accept),
            ..self.request(url, self.sender.clone(), limits::PACKUMENT_BYTES)
        };
        let reply = self.cache.downloader.get(&request).map_err(|error| {
            if error.kind == ErrorKind::Unreachable || !error.hints.is_empty() {
                return error;
            }
            error.hint(
                "check the package's name; a private one needs its registry and token in ~/.npmrc",
            )
        })?;
        let shown = without_credentials(&request.url);
        let packument = document::parse_json(document::text_of(&reply.body, &shown)?, &shown)?;
        Ok(Packument {
            url: reply.url,
            ..packument
        })
    }

    fn tarball(&self, packument: &Packument, version: &str) -> Result<Record> {
        let dist = &packument.versions[version].dist;
        let checksum = dist.integrity.as_ref().or(dist.shasum.as_ref());
        let key = format!("{version} {}", checksum.map_or("", String::as_str));
        if checksum.is_some()
            && let Some(record) = self.cache.record(&key)
            && self.cache.file(record.digest).is_some()
        {
            return Ok(record);
        }
        let missing = || Error::failed(format!("npm:{}@{version} has no tarball", self.name));
        let mut url = join(&packument.url, dist.tarball.as_ref().ok_or_else(missing)?)?;
        // A mirror may pass the public registry's URLs on unchanged.
        if let Some(file) = url.strip_prefix(DEFAULT_REGISTRY)
            && is_same_server(&url, DEFAULT_REGISTRY)
        {
            url = format!("{}{file}", self.registry);
        }
        let sender = Sender::Url(packument.url.clone());
        let request = self.request(url, sender, limits::ARCHIVE_BYTES);
        let bytes = self.cache.downloader.get(&request)?.body;
        if !dist.vouches_for(&bytes) {
            return Err(mismatch(&request.url, "the registry"));
        }
        let record = Record {
            digest: self.cache.keep(&bytes)?,
            url: without_credentials(&request.url),
            etag: None,
            version: Some(version.to_owned()),
        };
        self.cache.remember(&key, &record)?;
        Ok(record)
    }
}

impl Packument {
    /// As npm chooses: a tag's version; else `latest` if it fits; else the highest, a deprecated one last.
    fn pick(&self, range: &str) -> Option<&str> {
        if let Some(tagged) = self.tags.get(range) {
            return self.versions.contains_key(tagged).then_some(tagged);
        }
        let matching = self.matching(if range == LATEST { "*" } else { range });
        let latest = self.tags.get(LATEST).map(String::as_str);
        matching.into_iter().min_by_key(|version| {
            let notice = &self.versions[*version].deprecated;
            let is_deprecated = notice.as_str().is_some_and(|text| !text.is_empty());
            (is_deprecated, Some(*version) != latest)
        })
    }

    /// Highest first.
    fn matching(&self, range: &str) -> Vec<&str> {
        let Ok(range) = Range::parse(range) else {
            return Vec::new();
        };
        let mut matching: Vec<(Version, &str)> = self
            .versions
            .keys()
            .filter_map(|text| Some((Version::parse(text).ok()?, text.as_str())))
            .filter(|(version, _)| range.satisfies(version))
            .collect();
        matching.sort();
        matching.into_iter().rev().map(|(_, text)| text).collect()
    }
}

impl Dist {
    /// Judges by the strongest hash of `integrity`, or else by `shasum`.
    fn vouches_for(&self, bytes: &[u8]) -> bool {
        let sha1 = &digest::SHA1_FOR_LEGACY_USE_ONLY;
        let integrity = self.integrity.as_deref().unwrap_or_default();
        for (prefix, algorithm) in [
            ("sha512-", &digest::SHA512),
            ("sha384-", &digest::SHA384),
            ("sha256-", &digest::SHA256),
            ("sha1-", sha1),
        ] {
            let stated: Vec<&str> = integrity
                .split_whitespace()
                .filter_map(|hash| hash.strip_prefix(prefix)?.split('?').next())
                .collect();
            if !stated.is_empty() {
                return stated.contains(&&*STANDARD.encode(digest::digest(algorithm, bytes)));
            }
        }
        match &self.shasum {
            Some(stated) => stated.eq_ignore_ascii_case(&hex::encode(digest::digest(sha1, bytes))),
            None => integrity.is_empty(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_range_means_what_it_does_to_npm() {
        let packument: Packument = serde_json::from_value(json!({
            "dist-tags": {"latest": "2.0.0", "next": "3.0.0-rc.1"},
            "versions": {"1.2.0": {}, "1.10.0": {}, "1.11.0": {"deprecated": "broken"},
                         "2.0.0": {}, "2.1.0": {}, "3.0.0-rc.1": {}},
        }))
        .unwrap();
        for (range, version) in [
            ("latest", Some("2.0.0")),
            ("next", Some("3.0.0-rc.1")),
            ("^1", Some("1.10.0")),
            ("1.11.0", Some("1.11.0")),
            (">=1", Some("2.0.0")),
            (">2.0.0", Some("2.1.0")),
            ("~1.2 || 4", Some("1.2.0")),
            ("^3", None),
            ("beta", None),
        ] {
            assert_eq!(packument.pick(range), version, "{range}");
        }
    }

    #[test]
    fn the_strongest_hash_decides() {
        let sha1 = "a9993e364706816aba3e25717850c26c9cd0d89d";
        let sha256 = "sha256-ungWv48Bz+pBQUDeXa4iI7ADYaOWF3qctBD/YfIAFa0=";
        let vouches = |dist: Value| Dist::deserialize(dist).unwrap().vouches_for(b"abc");
        assert!(vouches(json!({"shasum": sha1})));
        assert!(vouches(json!({"integrity": format!("sha1-AAAA {sha256}")})));
        assert!(!vouches(json!({"shasum": sha1.replace('a', "b")})));
        assert!(!vouches(
            json!({"integrity": "sha512-AAAA", "shasum": sha1})
        ));
        assert!(!vouches(json!({"integrity": "md5-AAAA"})));
    }
}
