//! Reads the user's git set-up, to decide whether a URL can be fetched without the git program.
//!
//! The rule is to know every setting that bears on an HTTPS fetch, or else leave the fetch to git.

use std::path::{Path, PathBuf};

use ureq::http::Uri;

use super::Settings;

/// Variables with these prefixes change how git fetches.
const FOREIGN_VARIABLES: [&str; 10] = [
    "ALL_PROXY",
    "GIT_ALLOW_PROTOCOL",
    "GIT_CONFIG_PARAMETERS",
    "GIT_CURL_",
    "GIT_HTTP_",
    "GIT_PROTOCOL_FROM_USER",
    "GIT_PROXY_SSL_",
    "GIT_SSL_",
    "GIT_TRACE",
    "HTTPS_PROXY",
];
/// Settings of `http` that tune curl and change no result.
const TUNING: [&str; 6] = [
    "lowspeedlimit",
    "lowspeedtime",
    "maxrequests",
    "minsessions",
    "postbuffer",
    "version",
];

#[derive(Default)]
pub(super) struct Config {
    /// The `insteadOf` rules, as a prefix and its replacement.
    rewrites: Vec<(String, String)>,
    /// The URL patterns that have `http` settings of their own.
    special_urls: Vec<String>,
    pub ca_file: Option<PathBuf>,
    pub ca_folder: Option<PathBuf>,
}

impl Config {
    /// None if the set-up leaves every URL to git.
    pub fn load(settings: &Settings) -> Option<Self> {
        let foreign = |name: &str| {
            FOREIGN_VARIABLES
                .iter()
                .any(|prefix| name.starts_with(prefix))
                && !matches!(name, "GIT_SSL_CAINFO" | "GIT_SSL_CAPATH")
        };
        if settings.environment.iter().any(|(name, value)| {
            let name = name.to_string_lossy().to_uppercase();
            // For these two, being set is enough.
            foreign(&name)
                && (!value.is_empty()
                    || matches!(&*name, "GIT_ALLOW_PROTOCOL" | "GIT_SSL_NO_VERIFY"))
        }) {
            return None;
        }
        let mut config = Self::default();
        for file in files(settings).iter().filter(|file| file.exists()) {
            let file = git2::Config::open(file).ok()?;
            let mut entries = file.entries(None).ok()?;
            while let Some(entry) = entries.next() {
                let entry = entry.ok()?;
                let value = if entry.has_value() {
                    String::from_utf8_lossy(entry.value_bytes())
                } else {
                    "true".into()
                };
                config.apply(entry.name().ok()?, &value, settings)?;
            }
        }
        let text = |name: &str| settings.variable(name)?.to_str();
        for index in 0..text("GIT_CONFIG_COUNT").map_or(Some(0), |count| count.parse().ok())? {
            let (key, value) = (
                text(&format!("GIT_CONFIG_KEY_{index}"))?,
                text(&format!("GIT_CONFIG_VALUE_{index}"))?,
            );
            // Only a file's includes are followed for us.
            config.apply(
                Some(key).filter(|key| !key.eq_ignore_ascii_case("include.path"))?,
                value,
                settings,
            )?;
        }
        config.ca_file = settings.path("GIT_SSL_CAINFO").or(config.ca_file);
        config.ca_folder = settings.path("GIT_SSL_CAPATH").or(config.ca_folder);
        Some(config)
    }

    /// None for a setting that only git honours.
    fn apply(&mut self, key: &str, value: &str, settings: &Settings) -> Option<()> {
        let (section, rest) = key.split_once('.')?;
        let (subsection, name) = rest.rsplit_once('.').unwrap_or(("", rest));
        let enabled = || git2::Config::parse_bool(value).ok();
        let path = || match value.strip_prefix("~/") {
            Some(rest) => Some(home(settings)?.join(rest)),
            None => (!value.starts_with(['~', '%'])).then(|| value.into()),
        };
        match (&*section.to_lowercase(), subsection, &*name.to_lowercase()) {
            ("url", base, "insteadof") => self.rewrites.push((value.to_owned(), base.to_owned())),
            ("http", "", "sslcainfo") => self.ca_file = Some(path()?),
            ("http", "", "sslcapath") => self.ca_folder = Some(path()?),
            ("http", _, name) if TUNING.contains(&name) => {}
            ("http", "", "sslverify") if enabled()? => {}
            ("http", "", "sslbackend") if value == "openssl" => {}
            ("http", "", _) | ("includeif", ..) => return None,
            ("http", pattern, _) => self.special_urls.push(pattern.to_lowercase()),
            ("protocol", "" | "https", "allow") if value != "always" => return None,
            ("protocol", "", "version") if value != "2" => return None,
            ("fetch" | "transfer", "", "fsckobjects") if enabled()? => return None,
            _ => {}
        }
        Some(())
    }

    /// Where to send requests for `url`, if that is plain HTTPS with no credentials or settings of its own.
    pub fn endpoint(&self, url: &str) -> Option<Uri> {
        // As in git, the longest prefix wins, and the first of equals.
        let rules = self
            .rewrites
            .iter()
            .rev()
            .filter(|(prefix, _)| url.starts_with(prefix));
        let url = match rules.max_by_key(|(prefix, _)| prefix.len()) {
            Some((prefix, base)) => format!("{base}{}", &url[prefix.len()..]),
            None => url.to_owned(),
        };
        if !url.starts_with("https://") || url.contains(['@', '?', '#']) {
            return None;
        }
        let endpoint: Uri = format!("{}/git-upload-pack", url.trim_end_matches('/'))
            .parse()
            .ok()?;
        let host = endpoint.host()?.to_lowercase();
        (!self
            .special_urls
            .iter()
            .any(|pattern| pattern.contains('*') || pattern.contains(&host)))
        .then_some(endpoint)
    }
}

fn home(settings: &Settings) -> Option<PathBuf> {
    settings
        .path("HOME")
        .or_else(|| settings.path("USERPROFILE"))
}

/// The files that git reads outside a repository, weakest first.
fn files(settings: &Settings) -> Vec<PathBuf> {
    let no_system = settings
        .variable("GIT_CONFIG_NOSYSTEM")
        .and_then(|value| git2::Config::parse_bool(value).ok());
    let mut files = match settings.variable("GIT_CONFIG_SYSTEM") {
        _ if no_system == Some(true) => Vec::new(),
        Some(file) => vec![file.into()],
        None => system_files(settings),
    };
    if let Some(file) = settings.variable("GIT_CONFIG_GLOBAL") {
        files.push(file.into());
    } else {
        let xdg = settings
            .path("XDG_CONFIG_HOME")
            .or_else(|| Some(home(settings)?.join(".config")));
        files.extend(xdg.map(|folder| folder.join("git/config")));
        files.extend(home(settings).map(|folder| folder.join(".gitconfig")));
    }
    files
}

/// A git from Homebrew, conda or Git for Windows keeps its system file beside itself.
fn system_files(settings: &Settings) -> Vec<PathBuf> {
    let program = settings.git_program();
    let prefixes = program
        .iter()
        .flat_map(|git| git.ancestors().skip(2).take(2));
    let beside = prefixes
        .map(|prefix| prefix.join("etc/gitconfig"))
        .find(|file| file.is_file());
    vec![beside.unwrap_or_else(|| Path::new("/etc/gitconfig").to_owned())]
}
