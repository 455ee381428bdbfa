//! The ways of naming a source.

use super::browsed;
use super::url::without_credentials;
use crate::base::path;
use crate::{Error, Result};

const GITHUB: &str = "https://github.com/";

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
        if !address.is_browsed && address.reference.is_none() {
            address.reference = fragment
                .filter(|it| !matches!(*it, "" | "readme"))
                .map(str::to_owned);
        }
        Ok(address)
    }

    fn of_url(url: &str) -> Result<Self> {
        let page = browsed::parse(url).unwrap_or_else(|| {
            let repository = match url.split_once('?') {
                Some((page, _)) if page.starts_with(GITHUB) => page,
                _ => url,
            };
            browsed::Page {
                repository: repository.trim_end_matches('/').to_owned(),
                ..browsed::Page::default()
            }
        });
        let url = match page.repository.strip_prefix(GITHUB) {
            Some(repository) => github_url(repository),
            None => page.repository.clone(),
        };
        Ok(Self {
            place: Place::Git(url),
            short: page.repository,
            reference: page.reference,
            path: path::clean(&page.path)?,
            is_browsed: page.starts_with_ref,
        })
    }

    /// The `ssh://` URL that was meant, if this is `user@host:PORT/path`. Git reads that port as a folder.
    pub fn with_ssh_port(&self) -> Option<String> {
        let (host, rest) = self.short.split_once(':')?;
        let (port, path) = rest.split_once(['/', ':'])?;
        port.parse::<u16>().ok()?;
        Some(format!("ssh://{host}:{port}/{path}"))
    }
}

/// Splits `owner/repo@skill`, as other installers write it.
pub fn split_skill(typed: &str) -> Option<(&str, &str)> {
    let (repository, skill) = typed.trim().split_once('@')?;
    let is_repository =
        is_shorthand(repository.trim_start_matches("github:")) || repository.starts_with(GITHUB);
    // A ref may hold an `@`.
    if !is_repository || repository.contains(['#', '?']) || skill.is_empty() || skill.contains('/')
    {
        return None;
    }
    Some((repository, skill))
}

/// The URL of `owner/repo[/path][#ref]` on a GitHub host other than github.com. `None` for any other source.
pub fn on_github_host(typed: &str, host: &str) -> Option<String> {
    let (place, reference) = typed.split_at(typed.find('#').unwrap_or(typed.len()));
    if !is_shorthand(place) {
        return None;
    }
    let address = Address::parse(place).ok()?;
    let place = path::join(&format!("{}.git", address.short), &address.path);
    Some(format!("https://{host}/{place}{reference}"))
}

/// Whether `typed` starts with `owner/repo`.
fn is_shorthand(typed: &str) -> bool {
    let mut parts = typed.split('/');
    let is_name = |part: &str| !part.is_empty() && is_github_name(part);
    parts
        .next()
        .is_some_and(|owner| is_name(owner) && !owner.contains('.'))
        && parts.next().is_some_and(is_name)
}

pub(crate) fn github_url(repository: &str) -> String {
    format!("{GITHUB}{}.git", repository.trim_end_matches(".git"))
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
    fn each_host_s_pages_give_repository_ref_and_path() {
        // A `*` marks a path that starts with the ref.
        for (typed, expected) in [
            (
                "https://bitbucket.org/a/k/src/v3/s/x/",
                "https://bitbucket.org/a/k.git *v3/s/x",
            ),
            (
                "https://h.example/projects/AB/repos/k/browse/s?at=refs%2Fheads%2Ff%2Fx",
                "https://h.example/scm/ab/k.git s #f/x",
            ),
            (
                "https://h.example/git/a/k/src/branch/v3/s#top",
                "https://h.example/git/a/k.git *v3/s",
            ),
            (
                "https://h.example/a/P/_git/k?version=GTv3&path=%2Fmy+s&_a=contents",
                "https://h.example/a/P/_git/k my s #v3",
            ),
            (
                "https://h.example/a/P/_git/k",
                "https://h.example/a/P/_git/k ",
            ),
            (
                "https://github.com/a/k/src/s#v3",
                "https://github.com/a/k.git src/s #v3",
            ),
            ("git@h.example:a/k.git/s/x", "git@h.example:a/k.git s/x"),
            (
                "https://h.example/a/src/src/k.git",
                "https://h.example/a/src/src/k.git ",
            ),
            (
                "file:///srv/k/.git/modules/m",
                "file:///srv/k/.git/modules/m ",
            ),
        ] {
            let address = Address::parse(typed).unwrap();
            let star = if address.is_browsed { "*" } else { "" };
            let reference = address
                .reference
                .map(|name| format!(" #{name}"))
                .unwrap_or_default();
            let found = format!(
                "{} {star}{}{reference}",
                address.place.spelled(),
                address.path
            );
            assert_eq!(found, expected);
        }
    }

    #[test]
    fn only_a_github_repository_is_followed_by_a_skill() {
        assert_eq!(split_skill("acme/kit@tidy"), Some(("acme/kit", "tidy")));
        for other in [
            "kit@shop",
            "git@h:a/b",
            "a/b#p@1",
            "./a/b@c",
            "npm:@a/b@1",
            "https://u@h/a",
        ] {
            assert_eq!(split_skill(other), None, "{other}");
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
