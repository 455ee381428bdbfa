//! A source in place of a name stands for all the entries that come from it.

use super::add::respell;
use crate::base::path;
use crate::harness::workspace::Workspace;
use crate::model::url;
use crate::source::{Place, Source};
use crate::{Error, Result};

/// `words`, with the names of its entries in place of each source.
pub fn entry_names(workspace: &Workspace, words: &[String]) -> Result<Vec<String>> {
    let entries = &workspace.manifest.skills;
    let mut names = Vec::new();
    for word in words {
        if entries.contains_key(word) || !word.contains(['/', '\\', '@', ':']) {
            names.push(word.clone());
            continue;
        }
        let source = respell(workspace, word)?;
        let before = names.len();
        let from_source = entries
            .keys()
            .filter(|name| comes_from(workspace, name, &source));
        names.extend(from_source.cloned());
        if names.len() == before {
            let known = entries.values().map(|entry| &*entry.source);
            return Err(
                Error::failed(format!("no skill in the manifest comes from {source}"))
                    .suggest(&source, known)
                    .run(&["status"], "lists the skills"),
            );
        }
    }
    Ok(names)
}

fn comes_from(workspace: &Workspace, name: &str, source: &Source) -> bool {
    let entry = &workspace.manifest.skills[name];
    let asked = source.address();
    if entry.source == *source {
        return true;
    }
    let Place::Git(asked_url) = &asked.place else {
        return false;
    };
    let locked = workspace.lock.skills.get(name);
    let in_repository = match locked {
        Some(locked) => locked.repository_path(),
        None => entry.path.clone().unwrap_or_default(),
    };
    let mut urls = vec![entry.source.address().place.spelled()];
    urls.extend(locked.map(|locked| &*locked.origin.repository));
    urls.iter()
        .any(|url| url::is_same_repository(url, asked_url))
        && path::strip(&in_repository, &asked.path).is_some()
}
