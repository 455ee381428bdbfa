//! Decides whether a URL can be fetched without the git program.
//!
//! The rule is to know every setting that bears on the fetch, or else leave the fetch to git.

use std::path::Path;

use ureq::http::Uri;

use super::Settings;
use super::config::{Config, Entry, NeedsGit, expand_path};
use crate::source::http::{Overrides, is_in_domain};

/// Variables with these prefixes change how git fetches.
const GIT_ONLY_VARIABLES: [&str; 8] = [
    "GIT_ALLOW_PROTOCOL",
    "GIT_CONFIG_PARAMETERS",
    "GIT_CURL_",
    "GIT_HTTP_",
    "GIT_PROTOCOL_FROM_USER",
    "GIT_PROXY_SSL_",
    "GIT_SSL_",
    "GIT_TRACE",
];
/// Exceptions to those prefixes: each is honoured here, or changes no result.
const KNOWN_VARIABLES: [&str; 6] = [
    "GIT_HTTP_LOW_SPEED_LIMIT",
    "GIT_HTTP_LOW_SPEED_TIME",
    "GIT_HTTP_MAX_REQUESTS",
    "GIT_SSL_CAINFO",
    "GIT_SSL_CAPATH",
    "GIT_SSL_NO_VERIFY",
];
/// Settings of `http` that tune curl, or matter only after an answer that sends the fetch to git.
const HARMLESS: [&str; 19] = [
    "delegation",
    "emptyauth",
    "followredirects",
    "keepalivecount",
    "keepaliveidle",
    "keepaliveinterval",
    "lowspeedlimit",
    "lowspeedtime",
    "maxrequests",
    "maxretries",
    "maxretrytime",
    "minsessions",
    "noepsv",
    "postbuffer",
    "proxyauthmethod",
    "retryafter",
    "sslautoclientcert",
    "ssltry",
    "version",
];

/// How to reach a repository in process.
pub(super) struct Route {
    pub endpoint: Uri,
    pub overrides: Overrides,
    /// The user has turned git's check of certificates off. The check in process stays on.
    pub git_skips_certificates: bool,
}

impl Route {
    /// `git_dir` is where git would run, which conditional includes may ask about.
    pub fn find(
        url: &str,
        git_dir: &Path,
        config: &Config,
        settings: &Settings,
    ) -> Result<Self, NeedsGit> {
        check_variables(settings)?;
        let entries = config.entries_for(url, git_dir)?;
        let mut route = Self {
            endpoint: endpoint(&rewrite(url, &entries))?,
            overrides: Overrides::default(),
            git_skips_certificates: false,
        };
        for entry in &entries {
            route.apply(entry, settings)?;
        }
        if uses_windows_store(&entries) {
            route.overrides.ca_file = None;
            route.overrides.ca_folder = None;
        }
        if let Some(file) = settings.path("GIT_SSL_CAINFO") {
            route.overrides.ca_file = Some(file);
        }
        if let Some(folder) = settings.path("GIT_SSL_CAPATH") {
            route.overrides.ca_folder = Some(folder);
        }
        route.git_skips_certificates |= settings.variable("GIT_SSL_NO_VERIFY").is_some();
        Ok(route)
    }

    fn apply(&mut self, entry: &Entry, settings: &Settings) -> Result<(), NeedsGit> {
        let value = entry.value.as_str();
        let host = self.endpoint.host().unwrap_or_default();
        let key = (
            entry.section.as_str(),
            entry.subsection.as_str(),
            entry.name.as_str(),
        );
        let is_known = match key {
            ("http", _, name) if HARMLESS.contains(&name) => true,
            ("http", "", "sslcainfo") => {
                self.overrides.ca_file = Some(expand_path(value, settings)?);
                true
            }
            ("http", "", "sslcapath") => {
                self.overrides.ca_folder = Some(expand_path(value, settings)?);
                true
            }
            ("http", "", "proxy") => {
                self.overrides.proxy = Some(value.to_owned());
                true
            }
            ("http", "", "sslverify") => {
                self.git_skips_certificates = is_false(value);
                true
            }
            ("http", "", "sslbackend" | "schannelusesslcainfo") => true,
            // Git for Windows only tries to check for revocation, unless told to insist.
            ("http", "", "schannelcheckrevoke") => value == "best-effort" || is_false(value),
            ("http", "", "sslversion") => matches!(value, "" | "tlsv1" | "tlsv1.2"),
            ("http", "", "cookiefile") => !has_cookie(&expand_path(value, settings)?, host),
            ("http", "", _) => false,
            ("http", pattern, _) => !may_match(pattern, host),
            ("protocol", "" | "https", "allow") => value == "always",
            ("protocol", "", "version") => value == "2",
            ("fetch" | "transfer", "", "fsckobjects") => is_false(value),
            _ => true,
        };
        if is_known {
            return Ok(());
        }
        // The subsection may be a URL with a token in it.
        Err(format!(
            "the git config sets {}.{}",
            entry.section, entry.name
        ))
    }
}

fn check_variables(settings: &Settings) -> Result<(), NeedsGit> {
    for (name, value) in &settings.environment {
        let name = name.to_string_lossy().to_uppercase();
        let has_effect = !value.is_empty() || name == "GIT_ALLOW_PROTOCOL";
        if has_effect
            && GIT_ONLY_VARIABLES
                .iter()
                .any(|prefix| name.starts_with(prefix))
            && !KNOWN_VARIABLES.contains(&name.as_str())
        {
            return Err(format!("{name} is set"));
        }
    }
    Ok(())
}

/// Applies `insteadOf`. As in git, the longest prefix wins, and the first of equals.
fn rewrite(url: &str, entries: &[&Entry]) -> String {
    let rule = entries
        .iter()
        .rev()
        .filter(|entry| entry.section == "url" && entry.name == "insteadof")
        .filter(|entry| url.starts_with(&entry.value))
        .max_by_key(|entry| entry.value.len());
    match rule {
        Some(rule) => format!("{}{}", rule.subsection, &url[rule.value.len()..]),
        None => url.to_owned(),
    }
}

fn endpoint(url: &str) -> Result<Uri, NeedsGit> {
    if !url.starts_with("https://") {
        return Err("the URL is not HTTPS".to_owned());
    }
    if url.contains(['@', '?', '#']) {
        return Err("the URL may hold credentials".to_owned());
    }
    format!("{}/git-upload-pack", url.trim_end_matches('/'))
        .parse()
        .map_err(|_| "the URL has unusual characters".to_owned())
}

/// With Windows' own TLS, git ignores the certificate bundle that its installer names.
fn uses_windows_store(entries: &[&Entry]) -> bool {
    let last = |name: &str| {
        let is_it = |entry: &&&Entry| {
            entry.section == "http" && entry.subsection.is_empty() && entry.name == name
        };
        entries
            .iter()
            .rfind(is_it)
            .map(|entry| entry.value.as_str())
    };
    last("sslbackend") == Some("schannel") && last("schannelusesslcainfo").is_none_or(is_false)
}

fn is_false(value: &str) -> bool {
    git2::Config::parse_bool(value).is_ok_and(|enabled| !enabled)
}

/// Whether the settings under `http.<pattern>` could be meant for `host`. A `*` stands for one label.
fn may_match(pattern: &str, host: &str) -> bool {
    let Ok(pattern) = pattern.parse::<Uri>() else {
        return true;
    };
    let labels = |host: &str| -> Vec<String> {
        let labels = host.trim_end_matches('.').split('.');
        labels.map(str::to_lowercase).collect()
    };
    let wanted = labels(pattern.host().unwrap_or_default());
    let actual = labels(host);
    wanted.len() == actual.len()
        && std::iter::zip(wanted, actual).all(|(wanted, actual)| wanted == "*" || wanted == actual)
}

/// Whether curl could find a cookie for `host` in `file`. Each line starts with a domain and a tab.
fn has_cookie(file: &Path, host: &str) -> bool {
    let cookies = std::fs::read(file).unwrap_or_default();
    String::from_utf8_lossy(&cookies)
        .lines()
        .map(|line| line.trim_start_matches("#HttpOnly_").trim())
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .any(|line| {
            line.split_once('\t')
                .is_none_or(|(domain, _)| is_in_domain(host, domain))
        })
}
