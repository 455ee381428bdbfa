//! Repository URLs: which are allowed, which are the same, and how they are shown.

use std::fmt;
use std::ops::Deref;
use std::path::Path;

use super::download::names_archive;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::text;
use crate::{Error, Result};

/// A git URL, or a local folder as a location. It never holds a credential, so it can be stored and shown.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(from = "String")]
#[schemars(inline)]
pub struct RepoUrl(String);

impl<T: AsRef<str>> From<T> for RepoUrl {
    fn from(url: T) -> Self {
        Self(without_credentials(url.as_ref()))
    }
}

impl Deref for RepoUrl {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for RepoUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// They choose what an archive holds. Any other part of a query may be a credential.
const VERSION_PARAMETERS: [&str; 10] = [
    "at", "branch", "dl", "format", "path", "ref", "sha", "tag", "v", "version",
];
const SCHEMES: [&str; 6] = ["https", "http", "ssh", "git+ssh", "git", "file"];

pub(crate) fn validate(url: &str) -> Result<()> {
    let Some(fault) = fault(url) else {
        return Ok(());
    };
    let shown = without_credentials(url);
    Err(Error::failed(format!(
        "`{}` is not a repository URL: {fault}",
        text::escape_line(&shown)
    ))
    .hint("use an https, ssh, git or file URL, `user@host:path`, or an absolute path"))
}

fn fault(url: &str) -> Option<&'static str> {
    if url.contains(char::is_control) {
        return Some("it has a control character");
    }
    // Windows takes `x://h` for a path on drive X, but git would start a helper for the scheme `x`.
    if url.starts_with('/') || (Path::new(url).is_absolute() && !url.contains("://")) {
        return None;
    }
    let (host, path) = match url.split_once(':') {
        Some((scheme, rest)) if rest.starts_with("//") => match scheme {
            "file" => return None,
            _ if SCHEMES.contains(&scheme) => rest[2..].split_once('/').unwrap_or((&rest[2..], "")),
            _ => return Some("its scheme is not supported"),
        },
        Some((host, _)) if host.ends_with('[') => url.split_once("]:").unwrap_or_default(),
        Some((_, path)) if path.starts_with(':') => return Some("it names a helper program"),
        Some((host, path)) if !host.contains('/') => (host, path),
        _ => return Some("it is neither a URL nor an absolute path"),
    };
    let name = host
        .rsplit('@')
        .next()
        .unwrap_or(host)
        .trim_start_matches('[');
    if name.is_empty() {
        return Some("it has no host");
    }
    [host, name, path]
        .iter()
        .any(|part| part.starts_with('-'))
        .then_some("it could be read as an option")
}

impl RepoUrl {
    /// The last part of the URL or path.
    pub fn name(&self) -> String {
        let place = self.trim_end_matches(['/', '\\']);
        let last = place.rsplit(['/', '\\', ':']).next().unwrap_or_default();
        last.trim_end_matches(".git").to_owned()
    }
}

/// Equal for all spellings of one repository.
pub(crate) fn identity(url: &str) -> String {
    let url = without_credentials(url);
    let url = url.trim_end_matches('/');
    url.strip_suffix(".git")
        .unwrap_or(url)
        .trim_end_matches('/')
        .to_owned()
}

/// Like comparing [`identity`], but also true for a repository's HTTPS and SSH addresses, in any letter case.
pub(crate) fn is_same_repository(a: &str, b: &str) -> bool {
    a == b || host_and_path(a) == host_and_path(b)
}

/// In lower case, and the same for a repository's HTTPS and SSH addresses.
pub(crate) fn host_and_path(url: &str) -> String {
    let url = identity(url).to_lowercase();
    match url.split_once("://") {
        Some((_, rest)) => split_login(rest).1.to_owned(),
        None => split_login(&url.replacen(':', "/", 1)).1.to_owned(),
    }
}

/// `url` as it may be stored or shown: an HTTP one loses its user, password and most of its query, any other its password.
pub fn without_credentials(url: &str) -> String {
    split_credentials(url).0
}

/// The URL without its credentials, and those.
fn split_credentials(url: &str) -> (String, Vec<&str>) {
    let Some((scheme, rest)) = url.split_once("://") else {
        return (url.to_owned(), Vec::new());
    };
    let (login, rest) = split_login(rest);
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let lower = scheme.to_ascii_lowercase();
    if !lower.ends_with("http") && !lower.ends_with("https") {
        let at = if user.is_empty() { "" } else { "@" };
        return (format!("{scheme}://{user}{at}{rest}"), vec![password]);
    }
    let (rest, fragment) = rest.split_at(rest.find('#').unwrap_or(rest.len()));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let names_version = |parameter: &&str| {
        let (key, _) = parameter.split_once('=').unwrap_or_default();
        VERSION_PARAMETERS.contains(&key) && names_archive(rest)
    };
    let (kept, mut secrets): (Vec<&str>, Vec<&str>) = query.split('&').partition(names_version);
    secrets.splice(..0, [user, password]);
    let mark = if kept.is_empty() { "" } else { "?" };
    (
        format!("{scheme}://{rest}{mark}{}{fragment}", kept.join("&")),
        secrets,
    )
}

fn split_login(rest: &str) -> (&str, &str) {
    let authority = rest.split('/').next().unwrap_or(rest);
    // People paste passwords with a slash in them unescaped; what follows the colon is then no port.
    let cut_password = !authority.starts_with('[')
        && authority
            .split_once(':')
            .is_some_and(|(_, port)| !port.bytes().all(|byte| byte.is_ascii_digit()));
    match authority
        .rfind('@')
        .or_else(|| rest.find('@').filter(|_| cut_password))
    {
        Some(at) => (&rest[..at], &rest[at + 1..]),
        None => ("", rest),
    }
}

/// A transport's message as one safe line, without the credentials of `url` or of any URL in it.
pub(crate) fn redact(message: &str, url: &str) -> String {
    let words: Vec<String> = message
        .split_whitespace()
        .map(without_credentials)
        .collect();
    let mut line = words.join(" ");
    // Anything shorter is no token, and would match ordinary words.
    for secret in split_credentials(url)
        .1
        .into_iter()
        .filter(|secret| secret.len() > 4)
    {
        line = line.replace(secret, "***");
    }
    line.truncate(line.floor_char_boundary(500));
    text::escape_line(&line).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_archive_keeps_the_part_of_its_query_that_names_a_version() {
        let shown = without_credentials("https://h/k.zip?token=x&sha=v2");
        assert_eq!(shown, "https://h/k.zip?sha=v2");
    }

    #[test]
    fn credentials_are_dropped() {
        for (given, shown) in [
            ("https://me:token@host/a.git", "https://host/a.git"),
            ("https://token@host:8443/a@b", "https://host:8443/a@b"),
            ("https://me:p@ss@host/a", "https://host/a"),
            ("https://me:to/ken@host/a", "https://host/a"),
            ("http://host/a?private_token=x#main", "http://host/a#main"),
            ("ssh://git@host/a", "ssh://git@host/a"),
            ("ssh://git:secret@host/a", "ssh://git@host/a"),
            ("git@host:a/b", "git@host:a/b"),
            ("file:///a@b/c?d", "file:///a@b/c?d"),
        ] {
            assert_eq!(without_credentials(given), shown);
        }
    }

    #[test]
    fn messages_lose_tokens_and_control_characters() {
        let message = "no 'https://u:other@mirror/x'\n for hunter22 \u{1b}[2J";
        assert_eq!(
            redact(message, "https://me:hunter22@host/x"),
            "no 'https://mirror/x' for *** <U+001B>[2J"
        );
    }

    #[test]
    fn only_plain_urls_are_allowed() {
        for url in [
            "https://h/a",
            "ssh://git@[::1]:22/a",
            "git@h:a/b.git",
            "[::1]:a",
            "file:///a",
            "/a b/c",
        ] {
            assert_eq!(fault(url), None, "{url}");
        }
        let refused = [
            "",
            "-u:x",
            "ext::sh x",
            "ext::sh [",
            "fd::3",
            "x://h/a",
            "ssh://-o/a",
            "u@-o:a",
            "h:-a",
            "a/b",
        ];
        for url in refused.into_iter().chain(["https://h/a\n", "https:///a"]) {
            assert!(fault(url).is_some(), "{url}");
        }
    }
}
