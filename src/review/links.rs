//! The web pages of an upstream's versions, on the hosts whose addresses are known.

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::download::Download;
use crate::model::origin::{Origin, Revision};
use crate::model::url;

/// Every address is HTTPS, has no credential, and needs no escaping in Markdown or HTML.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct WebLinks {
    /// The page of the earlier commit or package version.
    pub from: Option<String>,
    /// The page of the later one.
    pub to: Option<String>,
    /// The host's comparison of the two.
    pub compare: Option<String>,
}

impl WebLinks {
    pub fn between(old: Option<&Origin>, new: Option<&Origin>) -> Self {
        Self {
            from: old.and_then(version),
            to: new.and_then(version),
            compare: old.zip(new).and_then(|(old, new)| comparison(old, new)),
        }
    }

    /// The page that says most about the change.
    pub fn best(&self) -> Option<&str> {
        let pages = [&self.compare, &self.to, &self.from];
        pages.into_iter().find_map(Option::as_deref)
    }
}

pub fn commit(repository: &str, id: &str) -> Option<String> {
    let (forge, home) = home_page(repository)?;
    Some(match forge {
        Forge::GitHub | Forge::Gitea => format!("{home}/commit/{id}"),
        Forge::GitLab => format!("{home}/-/commit/{id}"),
        Forge::Bitbucket => format!("{home}/commits/{id}"),
    })
}

fn version(origin: &Origin) -> Option<String> {
    if let Revision::Commit(id) = &origin.revision {
        return commit(&origin.repository, id.as_str());
    }
    let version = origin.revision.version().filter(|it| is_segment(it))?;
    match Download::parse(&origin.repository)? {
        Download::Npm { name, registry }
            if registry
                .as_deref()
                .is_none_or(|it| it == "https://registry.npmjs.org") =>
        {
            Some(format!("https://www.npmjs.com/package/{name}/v/{version}"))
        }
        _ => None,
    }
}

fn comparison(old: &Origin, new: &Origin) -> Option<String> {
    let (from, to) = (old.commit()?, new.commit()?);
    if from == to || !url::is_same_repository(&old.repository, &new.repository) {
        return None;
    }
    let (forge, home) = home_page(&new.repository)?;
    Some(match forge {
        Forge::GitHub | Forge::Gitea => format!("{home}/compare/{from}...{to}"),
        Forge::GitLab => format!("{home}/-/compare/{from}...{to}"),
        Forge::Bitbucket => format!("{home}/branches/compare/{to}%0D{from}"),
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Forge {
    GitHub,
    GitLab,
    Bitbucket,
    Gitea,
}

impl Forge {
    /// A company's own server is known by a name such as `gitlab.example.com`.
    fn of(host: &str) -> Option<Self> {
        match (host, host.split_once('.')?.0) {
            ("bitbucket.org", _) => Some(Self::Bitbucket),
            ("codeberg.org", _) | (_, "gitea" | "forgejo") => Some(Self::Gitea),
            (_, "github") => Some(Self::GitHub),
            (_, "gitlab") => Some(Self::GitLab),
            _ => None,
        }
    }
}

/// A catalog chooses the URL, so one that is more than a repository's plain path gets no link.
/// It could lead to an issue, which GitHub would then mark as mentioned.
fn home_page(repository: &str) -> Option<(Forge, String)> {
    let repository = url::identity(repository);
    let (scheme, (authority, path)) = match repository.split_once("://") {
        Some((scheme, rest)) => (scheme, rest.split_once('/')?),
        None => ("ssh", repository.split_once(':')?),
    };
    let server = authority.rsplit('@').next()?.to_ascii_lowercase();
    let (host, port) = server.split_once(':').unwrap_or((&server, ""));
    let host = host.strip_prefix("www.").unwrap_or(host);
    let forge = Forge::of(host)?;
    let port = match (scheme, port) {
        ("file", _) => return None,
        ("https", port) if !port.is_empty() => format!(":{}", port.parse::<u16>().ok()?),
        _ => String::new(),
    };
    let depth = path.split('/').count();
    let is_repository = depth == 2 || (depth > 2 && forge == Forge::GitLab);
    let is_plain = is_segment(host) && path.split('/').all(is_segment) && path.len() <= 255;
    (is_repository && is_plain).then(|| (forge, format!("https://{host}{port}/{path}")))
}

fn is_segment(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.+".contains(c);
    text.len() <= 255 && !matches!(text, "" | "." | ".." | "-") && text.chars().all(is_allowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn origin(repository: &str, revision: Revision) -> Origin {
        Origin {
            plugin: None,
            marketplace: None,
            repository: repository.into(),
            revision,
            root: String::new(),
            whole: None,
        }
    }

    fn at(repository: &str, digit: &str) -> Origin {
        origin(
            repository,
            Revision::Commit(digit.repeat(40).parse().unwrap()),
        )
    }

    #[test]
    fn each_host_has_its_own_addresses() {
        for row in [
            "https://me:token@github.com/a/b.git github.com/a/b /commit/2 /compare/1...2",
            "git@GitHub.com:a/b.git github.com/a/b /commit/2 /compare/1...2",
            "ssh://git@gitlab.com:22/a/b/c gitlab.com/a/b/c /-/commit/2 /-/compare/1...2",
            "https://gitlab.acme.dev:8443/a/b?t=x gitlab.acme.dev:8443/a/b /-/commit/2 /-/compare/1...2",
            "https://me@bitbucket.org/a/b.git bitbucket.org/a/b /commits/2 /branches/compare/2%0D1",
            "https://codeberg.org/a/b/ codeberg.org/a/b /commit/2 /compare/1...2",
        ] {
            let row: Vec<&str> = row.split(' ').collect();
            let links = WebLinks::between(Some(&at(row[0], "1")), Some(&at(row[0], "2")));
            let short = |link: Option<String>| {
                let link = link.unwrap().replace(&"1".repeat(40), "1");
                link.replace(&"2".repeat(40), "2")
            };
            assert_eq!(short(links.to), format!("https://{}{}", row[1], row[2]));
            assert_eq!(
                short(links.compare),
                format!("https://{}{}", row[1], row[3])
            );
        }
    }

    #[test]
    fn an_unknown_host_or_an_odd_path_gets_no_link() {
        for repository in [
            "https://git.acme.dev/a/b",
            "/srv/github.com/a/b",
            "file://github.com/a/b",
            "https://github.com/a/b/issues/1",
            "https://github.com/a/b#1",
            "https://github.com/a/b)[x](y",
            "https://gitlab.com/a/b/-/issues/1",
            "https://gitlab.com/a/../b",
        ] {
            assert_eq!(commit(repository, "1"), None, "{repository}");
        }
    }

    #[test]
    fn two_repositories_are_not_compared() {
        let old = at("https://github.com/a/b", "1");
        let links = WebLinks::between(Some(&old), Some(&at("https://github.com/a/c", "2")));
        assert_eq!(links.best(), links.to.as_deref());
    }

    #[test]
    fn only_a_package_of_the_public_registry_is_linked() {
        let page = |location| {
            let revision = Revision::Archive {
                digest: crate::content::tree::Digest::of(b""),
                version: Some("1.2.0".into()),
            };
            version(&origin(location, revision))
        };
        assert_eq!(
            page("npm:@acme/kit").unwrap(),
            "https://www.npmjs.com/package/@acme/kit/v/1.2.0"
        );
        assert_eq!(page("npm+https://npm.acme.dev/kit"), None);
    }
}
