//! Reads through submodules, each at the commit that its parent records.

use super::{Node, Origin, Revision, Sources};
use crate::base::{path, text};
use crate::source::snapshot::{Destination, refusal};
use crate::{Error, Result};

const MODULES_FILE: &str = ".gitmodules";
const NESTING: usize = 8;

impl Sources<'_> {
    /// Where `path`, from the top of the repository, leads through symlinks and submodules, and what is there.
    pub fn follow(&self, origin: &Origin, path: &str) -> Result<(String, Vec<Node>)> {
        self.follow_within(origin, path, NESTING)
    }

    /// The text of the file that [`Self::follow`] finds.
    pub fn text(&self, origin: &Origin, path: &str) -> Result<Option<String>> {
        let (real, nodes) = self.follow(origin, path)?;
        self.snapshot(origin)?.text_at(&real, &nodes)
    }

    fn follow_within(
        &self,
        origin: &Origin,
        path: &str,
        levels_left: usize,
    ) -> Result<(String, Vec<Node>)> {
        let (submodule, rest) = match self.snapshot(origin)?.locate(path)? {
            Destination::Here { real, nodes } => return Ok((real, nodes)),
            Destination::InSubmodule { submodule, rest } => (submodule, rest),
        };
        if levels_left == 0 {
            let why = format!("is nested in more than {NESTING} submodules");
            return Err(refusal(&submodule.path, &why));
        }
        let about = |error: Error| error.about(format_args!("submodule {}", submodule.path));
        let inner = self.submodule_origin(origin, &submodule)?;
        let repository = self.repository(&inner.repository).map_err(about)?;
        let (real, mut nodes) = self
            .follow_within(&inner, &rest, levels_left - 1)
            .map_err(about)?;
        for node in &mut nodes {
            node.path = path::join(&submodule.path, &node.path);
            node.submodule.get_or_insert_with(|| repository.clone());
        }
        Ok((path::join(&submodule.path, &real), nodes))
    }

    fn submodule_origin(&self, parent: &Origin, submodule: &Node) -> Result<Origin> {
        let modules = self.snapshot(parent)?.text(MODULES_FILE)?;
        let url = url_of(&modules.unwrap_or_default(), &submodule.path);
        let (Some(url), Some(commit)) = (url, submodule.id.clone()) else {
            let why = format!("is a git submodule that has no URL in {MODULES_FILE}");
            return Err(refusal(&submodule.path, &why));
        };
        let is_parent_local = self.local_path(&parent.repository).is_some();
        let url = absolute_url(&parent.repository, &url)
            .filter(|url| is_parent_local || self.local_path(url).is_none())
            .ok_or_else(|| {
                let why = "is a git submodule whose URL leads to this machine or off its host";
                refusal(&submodule.path, why)
            })?;
        Ok(Origin {
            plugin: None,
            marketplace: None,
            repository: url.into(),
            revision: Revision::Commit(commit),
            root: String::new(),
            whole: None,
        })
    }
}

/// The URL that the text of a `.gitmodules` gives the submodule at `folder`. Git's own readers
/// would also follow an `[include]`, to any file on this machine.
fn url_of(modules: &str, folder: &str) -> Option<String> {
    let mut section_path = None;
    let mut section_url = None;
    for line in text::without_bom(modules).lines().map(str::trim) {
        if line.starts_with('[') {
            section_path = None;
            section_url = None;
        }
        let Some((key, value)) = line.split_once('=') else {
            continue;
        };
        let value = match value.trim().strip_prefix('"') {
            Some(quoted) => quoted.split('"').next(),
            None => value.split(['#', ';']).next().map(str::trim),
        };
        match key.trim().to_ascii_lowercase().as_str() {
            "path" => section_path = value.and_then(|value| path::clean(value).ok()),
            "url" => section_url = value,
            _ => {}
        }
        if section_path.as_deref() == Some(folder) && section_url.is_some() {
            return section_url.map(str::to_owned);
        }
    }
    None
}

/// Git reads `./` and `../` from the parent's URL. `None` if they climb above its host.
fn absolute_url(parent: &str, url: &str) -> Option<String> {
    if !url.starts_with("./") && !url.starts_with("../") {
        return Some(url.to_owned());
    }
    if super::is_local(parent) {
        return Some(format!("{parent}/{url}"));
    }
    let host_end = match parent.find("://") {
        Some(at) => at + 3 + parent[at + 3..].find('/')?,
        None => parent.find(':')?,
    };
    let (host, folder) = parent.split_at(host_end + 1);
    let slash = if folder.starts_with('/') { "/" } else { "" };
    Some(format!("{host}{slash}{}", path::resolve(folder, url)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_found_by_its_path_whatever_the_layout() {
        let modules = "\u{feff}[submodule \"x\"]\r\n\tpath = a\r\n\turl = one ; why\r\n\
            [submodule \"y\"]\n URL=\"two\"\n#url = no\n path = \"my b/\"\n[submodule \"z\"]\npath = c\n";
        assert_eq!(url_of(modules, "a").unwrap(), "one");
        assert_eq!(url_of(modules, "my b").unwrap(), "two");
        assert_eq!(url_of(modules, "c"), None);
    }

    #[test]
    fn a_relative_url_stays_on_the_host_of_its_parent() {
        for (parent, url, absolute) in [
            ("https://h/a/b.git", "../c.git", Some("https://h/a/c.git")),
            ("git@h:a/b.git", "../../o/c", Some("git@h:o/c")),
            ("git@h:/srv/b", "../c", Some("git@h:/srv/c")),
            ("file:///srv/b", "../c", Some("file:///srv/c")),
            ("https://h/a/b", "../../../other/c", None),
        ] {
            assert_eq!(absolute_url(parent, url).as_deref(), absolute);
        }
    }
}
