//! A site's index of skills, in both its versions. Each skill is a folder, downloaded when first read.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::Deserialize;
use serde_json::Value;

use super::cache::Cache;
use super::request::{HttpRequest, Sender, join};
use super::unpack::{self, Member, Members};
use crate::base::{document, limits, parallel, path};
use crate::content::tree::{Digest, SKILL_FILE};
use crate::source::Node;
use crate::source::git::NodeKind;
use crate::{Error, Result};

const SCHEMA: &str = "https://schemas.agentskills.io/discovery/0.2.0/schema.json";
/// What a file's name may hold, and a URL would take for something else.
const RESERVED: &AsciiSet = &CONTROLS.add(b'%').add(b'#').add(b'?').add(b'[').add(b']');

#[derive(Deserialize)]
pub(super) struct SiteIndex {
    #[serde(rename = "$schema")]
    schema: Option<String>,
    /// Kept loose, so that a bad entry fails alone.
    skills: Vec<Value>,
}

impl SiteIndex {
    pub fn parse(bytes: &[u8], url: &str) -> Result<Self> {
        document::parse_json(document::text_of(bytes, url)?, url)
    }

    pub fn check_schema(&self, url: &str) -> Result<()> {
        match &self.schema {
            Some(schema) if schema != SCHEMA => Err(Error::failed(format!(
                "{url} has the schema `{schema}`, which this version cannot read"
            ))
            .hint("a newer release of `skills` may know it")),
            _ => Ok(()),
        }
    }

    /// The first version of the format lists each skill's files, and no digest.
    pub fn has_digests(&self) -> bool {
        self.schema.is_some()
    }
}

pub(super) struct Site {
    cache: Arc<Cache>,
    /// For the index, at the URL that served it.
    index: HttpRequest,
    has_digests: bool,
    skills: BTreeMap<String, SiteSkill>,
    bytes_held: AtomicU64,
}

struct SiteSkill {
    entry: Value,
    members: OnceLock<Result<Members>>,
}

impl Site {
    pub fn new(cache: Arc<Cache>, request: HttpRequest, index: SiteIndex) -> Self {
        let url = &request.url;
        let has_digests = index.has_digests();
        let mut skills = BTreeMap::new();
        for entry in index.skills {
            let name = entry["name"].as_str().unwrap_or_default().to_owned();
            let is_known_type = matches!(entry["type"].as_str(), Some("skill-md" | "archive"));
            if name.contains('/') || path::check(&name).is_err() || (has_digests && !is_known_type)
            {
                log::debug!("{url}: passing over the entry {name:?}, for its name or type");
                continue;
            }
            let members = OnceLock::new();
            skills.entry(name).or_insert(SiteSkill { entry, members });
        }
        Self {
            cache,
            index: request,
            has_digests,
            skills,
            bytes_held: AtomicU64::new(0),
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.skills.keys()
    }

    pub fn list(&self, under: &str) -> Result<Vec<Node>> {
        if !under.is_empty() {
            let (name, inner) = under.split_once('/').unwrap_or((under, ""));
            return match self.members(name) {
                Ok(members) => Ok(members.map_or(Vec::new(), |it| it.list(inner, name))),
                Err(_) if inner == SKILL_FILE => Ok(stand_in(name)),
                Err(error) => Err(error),
            };
        }
        let listings = parallel::map(&Vec::from_iter(self.skills.keys()), |name| {
            self.list(name).unwrap_or_else(|_| stand_in(name))
        });
        Ok(listings.concat())
    }

    pub fn member(&self, file: &str) -> Result<Option<&Member>> {
        let (name, inner) = file.split_once('/').unwrap_or((file, ""));
        Ok(self.members(name)?.and_then(|members| members.0.get(inner)))
    }

    fn members(&self, name: &str) -> Result<Option<&Members>> {
        let Some(skill) = self.skills.get(name) else {
            return Ok(None);
        };
        let members = skill.members.get_or_init(|| {
            let members = if self.has_digests {
                self.artifact(&skill.entry)?
            } else {
                self.listed_files(name, &skill.entry)?
            };
            if !members
                .0
                .keys()
                .any(|file| file.eq_ignore_ascii_case(SKILL_FILE))
            {
                return Err(Error::failed(format!(
                    "the site's `{name}` has no {SKILL_FILE} at its top"
                )));
            }
            Ok(members)
        });
        members.as_ref().map(Some).map_err(Clone::clone)
    }

    fn request(&self, reference: &str, limit: u64) -> Result<HttpRequest> {
        // Past the limit, nothing more is downloaded.
        self.hold(0)?;
        Ok(HttpRequest {
            url: join(&self.index.url, reference)?,
            sender: Sender::Url(self.index.url.clone()),
            limit,
            ..self.index.clone()
        })
    }

    fn hold(&self, bytes: u64) -> Result<()> {
        let held = self.bytes_held.fetch_add(bytes, Ordering::Relaxed) + bytes;
        limits::check_size("the site's content", held, limits::UNPACKED_BYTES)
    }

    fn artifact(&self, entry: &Value) -> Result<Members> {
        let url = entry["url"].as_str().ok_or_else(|| lacks("url"))?;
        let digest = entry["digest"]
            .as_str()
            .and_then(|digest| digest.strip_prefix("sha256:"))
            .and_then(|digits| Digest::try_from(digits.to_owned()).ok())
            .ok_or_else(|| lacks("digest"))?;
        let request = self.request(url, limits::SKILL_BYTES)?;
        let bytes = self.cache.listed(&request, digest, "the site's index")?;
        let members = if entry["type"] == "archive" {
            unpack::unpack(&bytes, limits::SKILL_BYTES)?
        } else {
            Members([(SKILL_FILE.to_owned(), Member::plain(bytes))].into())
        };
        members.check_links()?;
        self.hold(members.0.values().map(|member| member.size).sum())?;
        Ok(members)
    }

    fn listed_files(&self, name: &str, entry: &Value) -> Result<Members> {
        let listed = entry["files"].as_array().ok_or_else(|| lacks("files"))?;
        let mut budget = limits::Budget::default();
        let mut files = Vec::new();
        for file in listed {
            let file = unpack::inside(file.as_str().ok_or_else(|| lacks("files"))?)?;
            path::check(&file)?;
            budget.spend(&file, 0)?;
            files.push(file);
        }
        // One failure spares the other files their wait.
        let failure = OnceLock::new();
        let download = |file: &str| -> Result<Member> {
            let place = path::join(name, file);
            let reference = format!("./{}", utf8_percent_encode(&place, RESERVED));
            let request = self.request(&reference, limits::FILE_BYTES)?;
            let bytes = self.cache.current(&request)?.1;
            // Many sites answer with their front page for a file that they lack.
            let start = bytes.trim_ascii_start().get(..14).unwrap_or_default();
            if path::is_markdown(file) && start.eq_ignore_ascii_case(b"<!doctype html") {
                return Err(Error::failed(format!(
                    "the site gives a web page in place of {place}"
                )));
            }
            let member = Member::plain(bytes);
            self.hold(member.size)?;
            Ok(member)
        };
        let members = parallel::map(&files, |file| {
            if failure.get().is_some() {
                return None;
            }
            let member = download(file).map_err(|error| failure.set(error)).ok()?;
            Some((file.clone(), member))
        });
        match failure.into_inner() {
            Some(error) => Err(error),
            None => Ok(Members(members.into_iter().flatten().collect())),
        }
    }
}

/// A skill that cannot be had is still listed, so that it fails alone and reading it says why.
fn stand_in(name: &str) -> Vec<Node> {
    vec![unpack::node(path::join(name, SKILL_FILE), NodeKind::File)]
}

fn lacks(key: &str) -> Error {
    Error::failed(format!(
        "its entry in the site's index has no valid `{key}`"
    ))
}
