//! The sources that are downloaded rather than fetched with git, and how each is spelled.

use super::address::{Address, Place};
use super::url::without_credentials;
use crate::base::path;
use crate::{Error, Result};

const NPM: &str = "npm:";
/// Before the URL of a package in a registry that a catalog names.
const NPM_AT: &str = "npm+";
/// Before the URL of a file whose name does not say what the file is.
const DOWNLOAD: &str = "download+";
const ARCHIVE_ENDINGS: [&str; 4] = [".zip", ".tar.gz", ".tgz", ".skill"];
const WELL_KNOWN: &str = "/.well-known";
/// The newer first.
const INDEX_FOLDERS: [&str; 2] = ["agent-skills", "skills"];
const INDEX_FILE: &str = "index.json";

#[derive(Clone, Debug, PartialEq)]
pub enum Download {
    Npm {
        name: String,
        /// `None` for whichever registry the machine uses.
        registry: Option<String>,
    },
    /// An archive, or a marketplace's JSON.
    File { url: String },
    /// The first of these URLs that has an index counts.
    Site { indexes: Vec<String> },
}

impl Download {
    /// Reads the location that a [`Place::Download`] or a lock holds.
    pub fn parse(location: &str) -> Option<Self> {
        if let Some(name) = location.strip_prefix(NPM) {
            return Self::npm(name, None);
        }
        if let Some(url) = location.strip_prefix(NPM_AT) {
            let name_at = url.rfind("/@").or(url.rfind('/'))?;
            return Self::npm(&url[name_at + 1..], Some(&url[..name_at]));
        }
        let forced = location.strip_prefix(DOWNLOAD);
        let url = forced.unwrap_or(location);
        let page = page_of(url)?;
        let folders: &[&str] = match page.split_once(WELL_KNOWN) {
            _ if forced.is_some() || names_file(page) => {
                return Some(Self::File { url: url.into() });
            }
            _ if is_browsed(page) => return None,
            Some((_, "")) => &INDEX_FOLDERS,
            Some((_, folder)) => &[INDEX_FOLDERS
                .into_iter()
                .find(|known| folder.strip_prefix('/') == Some(known))?],
            None if page.matches('/').count() == 2 => &INDEX_FOLDERS,
            None => return None,
        };
        let base = page.split(WELL_KNOWN).next()?;
        let index = |folder| format!("{base}{WELL_KNOWN}/{folder}/{INDEX_FILE}");
        Some(Self::Site {
            indexes: folders.iter().map(index).collect(),
        })
    }

    fn npm(name: &str, registry: Option<&str>) -> Option<Self> {
        let is_word = |word: &str| {
            let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.~".contains(c);
            !word.is_empty() && !word.starts_with('.') && word.chars().all(is_allowed)
        };
        let is_valid = match name.strip_prefix('@') {
            Some(scoped) => scoped
                .split_once('/')
                .is_some_and(|(scope, rest)| is_word(scope) && is_word(rest)),
            None => is_word(name),
        };
        is_valid.then(|| Self::Npm {
            name: name.to_owned(),
            registry: registry.map(str::to_owned),
        })
    }
}

pub fn npm_location(name: &str, registry: Option<&str>) -> Result<String> {
    if Download::npm(name, None).is_none() {
        return Err(
            Error::failed(format!("`{name}` is not the name of an npm package"))
                .hint("write npm:NAME or npm:@SCOPE/NAME, then @RANGE if you want one"),
        );
    }
    Ok(match registry {
        Some(registry) => format!("{NPM_AT}{}/{name}", registry.trim_end_matches('/')),
        None => format!("{NPM}{name}"),
    })
}

/// The location of the file at `url`, whatever its name.
pub fn file_location(url: &str) -> Result<String> {
    match page_of(url) {
        Some(page) if names_file(page) => Ok(url.to_owned()),
        Some(_) => Ok(format!("{DOWNLOAD}{url}")),
        None => Err(Error::failed(format!(
            "`{}` is not an http or https URL",
            without_credentials(url)
        ))),
    }
}

/// The location of the site that `url` is the base of, or whose index folder `url` lies in.
pub fn site_location(url: &str) -> Option<String> {
    let base = page_of(url)?.split(WELL_KNOWN).next()?;
    Some(match Download::parse(base) {
        Some(Download::Site { .. }) => base.to_owned(),
        _ => format!("{base}{WELL_KNOWN}"),
    })
}

pub(super) fn names_archive(page: &str) -> bool {
    ARCHIVE_ENDINGS.iter().any(|ending| page.ends_with(ending))
}

/// What to call a skill that is a whole download.
pub fn stem(file_name: &str) -> &str {
    let mut stems = ARCHIVE_ENDINGS.iter();
    stems
        .find_map(|ending| file_name.strip_suffix(ending))
        .unwrap_or(file_name)
}

/// `None` if `typed` names no download.
pub(super) fn address(typed: &str) -> Result<Option<Address>> {
    let (typed, fragment) = typed.split_once('#').unwrap_or((typed, ""));
    let mut reference = "";
    let mut inner = "";
    let location = if let Some(spec) = typed.strip_prefix(NPM) {
        let range_at = spec.rfind('@').filter(|at| *at > 0);
        reference = range_at.map_or(fragment, |at| spec[at + 1..].trim());
        npm_location(&spec[..range_at.unwrap_or(spec.len())], None)?
    } else if let Some((index_folder, rest)) = page_of(typed).and_then(split_index_folder) {
        if rest != INDEX_FILE {
            inner = rest;
        }
        index_folder.to_owned()
    } else {
        match (Download::parse(typed), page_of(typed)) {
            (None, _) => return Ok(None),
            (Some(Download::Site { .. }), Some(page)) => page.to_owned(),
            (Some(_), _) => typed.to_owned(),
        }
    };
    Ok(Some(Address {
        place: Place::Download(location.clone()),
        short: location,
        reference: (!reference.is_empty()).then(|| reference.to_owned()),
        path: path::clean(inner)?,
        is_browsed: false,
    }))
}

/// A URL below a site's index folder: that folder, and the rest.
fn split_index_folder(page: &str) -> Option<(&str, &str)> {
    if names_file(page) || is_browsed(page) {
        return None;
    }
    INDEX_FOLDERS.iter().find_map(|folder| {
        let mark = format!("{WELL_KNOWN}/{folder}/");
        let end = page.find(&mark)? + mark.len();
        Some((&page[..end - 1], &page[end..]))
    })
}

/// An HTTP URL without its query and its last slash. `None` for any other URL.
fn page_of(url: &str) -> Option<&str> {
    let page = url.split(['?', '#']).next()?.trim_end_matches('/');
    let is_http = page.starts_with("https://") || page.starts_with("http://");
    is_http.then_some(page)
}

/// Whether this is a forge's page about a file or folder of a repository.
fn is_browsed(page: &str) -> bool {
    let mut after_repository = page.split('/').skip(5);
    after_repository.any(|part| ["blob", "tree", "src"].contains(&part))
}

fn names_file(page: &str) -> bool {
    let page = page.to_ascii_lowercase();
    let depth = page.matches('/').count() - 2;
    // `.zip` also ends names of hosts and of repositories.
    if depth == 0 || is_browsed(&page) || (depth <= 2 && page.starts_with("https://github.com/")) {
        return false;
    }
    let is_index = page.contains(WELL_KNOWN) && path::file_name(&page) == INDEX_FILE;
    stem(&page) != page || (page.ends_with(".json") && !is_index)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_gives_its_location_range_and_path() {
        let old = "https://a.example/docs/.well-known/skills";
        for (typed, location, reference, path) in [
            ("npm:kit", "npm:kit", None, ""),
            ("npm:@acme/kit@>=1 <3", "npm:@acme/kit", Some(">=1 <3"), ""),
            ("npm:@acme/kit", "npm:@acme/kit", None, ""),
            (
                "https://a.example/k.ZIP",
                "https://a.example/k.ZIP",
                None,
                "",
            ),
            (
                "https://a.example/?from=x#top",
                "https://a.example",
                None,
                "",
            ),
            (&format!("{old}/index.json"), old, None, ""),
            (&format!("{old}/tidy/"), old, None, "tidy"),
        ] {
            let address = Address::parse(typed).unwrap();
            assert_eq!(address.place, Place::Download(location.into()), "{typed}");
            assert_eq!(address.reference.as_deref(), reference, "{typed}");
            assert_eq!(address.path, path, "{typed}");
            assert!(Download::parse(location).is_some(), "{typed}");
        }
        for bad in ["npm:", "npm:../x", "npm:@acme", "npm:a/b", "npm:a?b"] {
            assert!(Address::parse(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_repository_stays_one_whatever_its_name() {
        for typed in [
            "https://github.com/acme/kit.zip",
            "https://github.com/acme/kit/blob/main/.claude-plugin/marketplace.json",
            "https://github.com/acme/kit/tree/main/.well-known/skills/tidy",
            "https://git.example/acme/kit",
        ] {
            assert_eq!(address(typed).unwrap(), None, "{typed}");
        }
    }

    #[test]
    fn a_location_reads_back_as_what_it_was_made_of() {
        let registry = "https://r.example:8443/team";
        for name in ["kit", "@acme/kit"] {
            let location = without_credentials(&npm_location(name, Some(registry)).unwrap());
            assert_eq!(
                Download::parse(&location),
                Download::npm(name, Some(registry))
            );
        }
        for url in ["https://a.example", "https://a.example/blob/x/y/z/get"] {
            let file = Download::File { url: url.into() };
            assert_eq!(Download::parse(&file_location(url).unwrap()), Some(file));
        }
    }
}
