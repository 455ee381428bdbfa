//! The URL of a repository's page, as a browser shows it on each kind of host.

use percent_encoding::percent_decode_str;

/// A URL taken apart.
#[derive(Debug, Default)]
pub(super) struct Page {
    /// What git can fetch.
    pub repository: String,
    pub reference: Option<String>,
    pub path: String,
    /// Whether `path` starts with the ref.
    pub starts_with_ref: bool,
}

/// Hosts on which a repository is always `owner/name`, so that the rest of a URL is a folder.
const FLAT_HOSTS: [&str; 3] = ["github.com", "bitbucket.org", "codeberg.org"];

/// `None` if `url` names a repository and nothing more.
pub(super) fn parse(url: &str) -> Option<Page> {
    let (page, query) = url.split_once('?').unwrap_or((url, ""));
    let parts = Vec::from_iter(page.trim_end_matches('/').split('/'));
    if !page.starts_with("http") || parts.len() < 5 {
        return after_dot_git(&parts);
    }
    raw_file(&parts)
        .or_else(|| azure(&parts, query))
        .or_else(|| bitbucket_server(&parts, query))
        .or_else(|| with_ref(&parts))
        .or_else(|| after_dot_git(&parts))
        .or_else(|| on_flat_host(&parts))
}

/// `https://raw.githubusercontent.com/OWNER/REPO/REF/FILE`
fn raw_file(parts: &[&str]) -> Option<Page> {
    let [
        _,
        _,
        "raw.githubusercontent.com",
        owner,
        repository,
        rest @ ..,
    ] = parts
    else {
        return None;
    };
    let rest = rest.strip_prefix(&["refs", "heads"]).unwrap_or(rest);
    Some(Page {
        repository: format!("https://github.com/{owner}/{repository}"),
        reference: None,
        path: decoded(rest),
        starts_with_ref: true,
    })
}

/// `…/_git/REPO?path=/FOLDER&version=GBBRANCH`
fn azure(parts: &[&str], query: &str) -> Option<Page> {
    let at = parts.iter().position(|part| *part == "_git")?;
    let version = parameter(query, "version");
    let reference = version.as_deref().and_then(|version| {
        let mut prefixes = ["GB", "GT", "GC"].into_iter();
        prefixes.find_map(|prefix| version.strip_prefix(prefix))
    });
    let path = parameter(query, "path");
    if path.is_none() && reference.is_none() && parts.len() == at + 2 {
        return None;
    }
    let path = path.unwrap_or_else(|| decoded(parts.get(at + 2..).unwrap_or_default()));
    Some(Page {
        repository: parts.get(..at + 2)?.join("/"),
        reference: reference.map(str::to_owned),
        path: path.trim_start_matches('/').to_owned(),
        starts_with_ref: false,
    })
}

/// `…/projects/KEY/repos/REPO/browse/FOLDER?at=REF`
fn bitbucket_server(parts: &[&str], query: &str) -> Option<Page> {
    let is_start =
        |words: &[&str]| matches!(words, ["projects" | "users", _, "repos", _, "browse"]);
    let at = parts.windows(5).position(is_start)?;
    let tilde = if parts[at] == "users" { "~" } else { "" };
    let site = parts[..at].join("/");
    let owner = parts[at + 1].to_lowercase();
    let reference = parameter(query, "at");
    Some(Page {
        repository: format!("{site}/scm/{tilde}{owner}/{}.git", parts[at + 3]),
        reference: reference.map(|name| name.trim_start_matches("refs/heads/").to_owned()),
        path: decoded(&parts[at + 5..]),
        starts_with_ref: false,
    })
}

/// GitHub, GitLab, Gitea and Bitbucket Cloud put a word or two, the ref and the path after the repository.
fn with_ref(parts: &[&str]) -> Option<Page> {
    let host = parts[2];
    let is_github = host == "github.com";
    // GitLab nests groups, and one of them may be called `src`.
    let may_be_bitbucket =
        !is_github && !host.contains("gitlab") && !parts.last()?.ends_with(".git");
    // Scheme, host, owner and repository come first: a repository may itself be called `tree`.
    (5..parts.len()).find_map(|at| {
        let rest = match &parts[at..] {
            ["-", "tree" | "blob", rest @ ..] | ["tree" | "blob", rest @ ..] => rest,
            ["src", "branch" | "tag" | "commit", rest @ ..] if !is_github => rest,
            ["src", rest @ ..] if at == 5 && may_be_bitbucket => rest,
            _ => return None,
        };
        if rest.is_empty() {
            return None;
        }
        Some(Page {
            repository: format!("{}.git", parts[..at].join("/").trim_end_matches(".git")),
            reference: None,
            path: decoded(rest),
            starts_with_ref: true,
        })
    })
}

/// `REPO.git/FOLDER`, in any kind of URL.
fn after_dot_git(parts: &[&str]) -> Option<Page> {
    let is_repository = |part: &&str| part.ends_with(".git") && *part != ".git";
    let host_parts = if parts.get(1) == Some(&"") { 3 } else { 0 };
    let at = host_parts + parts.get(host_parts..)?.iter().rposition(is_repository)?;
    folder_after(parts, at + 1)
}

fn on_flat_host(parts: &[&str]) -> Option<Page> {
    if !FLAT_HOSTS.contains(&parts[2]) {
        return None;
    }
    folder_after(parts, 5)
}

fn folder_after(parts: &[&str], repository_parts: usize) -> Option<Page> {
    let (repository, folder) = parts.split_at(repository_parts);
    if folder.is_empty() {
        return None;
    }
    Some(Page {
        repository: repository.join("/"),
        path: decoded(folder),
        ..Page::default()
    })
}

fn parameter(query: &str, key: &str) -> Option<String> {
    let mut pairs = query.split('&').filter_map(|pair| pair.split_once('='));
    let (_, value) = pairs.find(|(name, _)| *name == key)?;
    Some(decoded(&[&value.replace('+', " ")]))
}

fn decoded(parts: &[&str]) -> String {
    let joined = parts.join("/");
    percent_decode_str(&joined).decode_utf8_lossy().into_owned()
}
