//! The ways of naming a source.

use super::url::without_credentials;
use crate::base::path;
use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    Plugin {
        plugin: String,
        marketplace: String,
    },
    Git(String),
    /// An npm package, an archive or a site, as `download::Download` reads it.
    Download(String),
    /// From the harness, from `~`, or absolute.
    Folder(String),
}

impl Place {
    /// The URL or folder; a plugin has only its name.
    pub fn spelled(&self) -> &str {
        let (Self::Git(text)
        | Self::Download(text)
        | Self::Folder(text)
        | Self::Plugin { plugin: text, .. }) = self;
        text
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub place: Place,
    /// The place as it was typed, without ref or path.
    pub short: String,
    pub reference: Option<String>,
    pub path: String,
    /// In a browser URL `path` starts with the ref, and only the remote knows where that ends.
    pub is_browsed: bool,
}

impl Address {
    pub fn parse(typed: &str) -> Result<Self> {
        let typed = typed.trim();
        let unknown = || {
            Error::failed(format!("`{}` is not a source", without_credentials(typed)))
                .hint("use plugin@marketplace, owner/repo, a git URL, or a folder starting with ./")
        };
        let plain = |place, short: &str| Self {
            place,
            short: short.to_owned(),
            reference: None,
            path: String::new(),
            is_browsed: false,
        };
        if typed.starts_with('-') || typed.contains(char::is_control) {
            return Err(unknown());
        }
        if is_local(typed) {
            return Ok(plain(Place::Folder(typed.to_owned()), typed));
        }
        if let Some(download) = super::download::address(typed)? {
            return Ok(download);
        }
        let (rest, fragment) = typed
            .split_once('#')
            .map_or((typed, None), |(rest, fragment)| (rest, Some(fragment)));
        let shorthand = match rest.split_once(':') {
            Some(("github", repository)) => Some(repository.to_owned()),
            Some(("gitlab", repository)) => Some(format!("gitlab.com/{repository}")),
            Some(_) => None,
            None => Some(rest.to_owned()),
        };
        let mut address = match shorthand.as_deref().map(|words| {
            (
                words,
                words
                    .split('/')
                    .filter(|part| !part.is_empty())
                    .collect::<Vec<_>>(),
            )
        }) {
            None => Self::of_url(rest.strip_prefix("git+").unwrap_or(rest))?,
            Some((words, parts)) => match parts[..] {
                [only] => match only
                    .split_once('@')
                    .filter(|(plugin, marketplace)| !plugin.is_empty() && !marketplace.is_empty())
                {
                    Some((plugin, marketplace)) => plain(
                        Place::Plugin {
                            plugin: plugin.into(),
                            marketplace: marketplace.into(),
                        },
                        only,
                    ),
                    None => return Err(unknown()),
                },
                [host, ..] if host.contains('.') => Self::of_url(&format!("https://{words}"))?,
                [_, repository, ..] if repository.contains('@') => {
                    return Err(unknown().hint(
                        "write a ref as owner/repo#ref, and a skill's name as its own argument",
                    ));
                }
                [owner, repository, ref inner @ ..]
                    if [owner, repository].into_iter().all(is_github_name) =>
                {
                    let short = format!("{owner}/{}", repository.trim_end_matches(".git"));
                    Self {
                        path: path::clean(&inner.join("/"))?,
                        ..plain(Place::Git(github_url(&short)), &short)
                    }
                }
                _ => return Err(unknown()),
            },
        };
        // In a browser URL the fragment is a heading or a line.
        address.reference = fragment
            .filter(|fragment| !fragment.is_empty() && !address.is_browsed)
            .map(str::to_owned);
        Ok(address)
    }

    fn of_url(url: &str) -> Result<Self> {
        let page = url.split('?').next().unwrap_or(url);
        // Scheme, host, owner and repository come first: a repository may itself be called `tree`.
        let start = page
            .match_indices('/')
            .nth(4)
            .map(|(at, _)| at)
            .filter(|_| page.starts_with("http"));
        let browsed = start.and_then(|start| {
            let marks = ["/-/tree/", "/-/blob/", "/tree/", "/blob/"].into_iter();
            let (at, mark) = marks
                .filter_map(|mark| Some((start + page[start..].find(mark)?, mark)))
                .min()?;
            Some((&page[..at], &page[at + mark.len()..]))
        });
        let (short, path) = match browsed {
            Some((repository, inner)) => {
                let inner = percent_encoding::percent_decode_str(inner).decode_utf8_lossy();
                (
                    format!("{}.git", repository.trim_end_matches(".git")),
                    path::clean(&inner)?,
                )
            }
            None if page.starts_with("https://github.com/") => {
                (page.trim_end_matches('/').to_owned(), String::new())
            }
            None => (url.trim_end_matches('/').to_owned(), String::new()),
        };
        let is_github_page = short
            .strip_prefix("https://github.com/")
            .is_some_and(|rest| !rest.ends_with(".git"));
        let url = if is_github_page {
            format!("{short}.git")
        } else {
            short.clone()
        };
        Ok(Self {
            place: Place::Git(url),
            short,
            reference: None,
            path,
            is_browsed: browsed.is_some(),
        })
    }
}

pub(crate) fn github_url(repository: &str) -> String {
    format!(
        "https://github.com/{}.git",
        repository.trim_end_matches(".git")
    )
}

pub fn is_local(typed: &str) -> bool {
    let first = typed.split(['/', '\\']).next().unwrap_or_default();
    let is_drive = matches!(first.as_bytes(), [letter, b':'] if letter.is_ascii_alphabetic());
    !typed.is_empty() && (is_drive || matches!(first, "" | "." | ".." | "~"))
}

fn is_github_name(name: &str) -> bool {
    name != ".."
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_gives_its_repository_ref_and_path() {
        let github = "https://github.com/acme/kit.git";
        for (typed, url, reference, path) in [
            ("acme/kit", github, None, ""),
            ("github:acme/kit#v3", github, Some("v3"), ""),
            ("acme/kit/skills/lint/", github, None, "skills/lint"),
            ("https://github.com/acme/kit?tab=readme", github, None, ""),
            ("github.com/acme/kit", github, None, ""),
            (
                "https://github.com/acme/kit/tree/main/my%20skills?tab=x#top",
                github,
                None,
                "main/my skills",
            ),
            (
                "https://github.com/acme/tree/",
                "https://github.com/acme/tree.git",
                None,
                "",
            ),
            (
                "https://git.example/a/b/kit/-/tree/v3/dir",
                "https://git.example/a/b/kit.git",
                None,
                "v3/dir",
            ),
            (
                "git@git.example:acme/kit.git#v3",
                "git@git.example:acme/kit.git",
                Some("v3"),
                "",
            ),
        ] {
            let address = Address::parse(typed).unwrap();
            assert_eq!(
                (
                    address.place,
                    address.reference.as_deref(),
                    address.path.as_str()
                ),
                (Place::Git(url.into()), reference, path)
            );
        }
    }

    #[test]
    fn folders_and_plugins_are_not_repositories() {
        for typed in ["./a#b", "..\\a", "/a", "C:\\a", "~/a", "."] {
            assert_eq!(
                Address::parse(typed).unwrap().place,
                Place::Folder(typed.into())
            );
        }
        assert!(matches!(
            Address::parse("kit@shop").unwrap().place,
            Place::Plugin { .. }
        ));
        for bad in [
            "",
            "kit",
            "@shop",
            "--upload-pack=x",
            "acme/kit@v3",
            "acme/kit/../../..",
        ] {
            assert!(Address::parse(bad).is_err(), "{bad}");
        }
    }
}
