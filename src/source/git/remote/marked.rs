//! Finds every version of the folders that hold some file, or of the files in some folders,
//! reading each distinct tree once.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::objects::{Commit, Miss, NodeKind, Objects};
use super::{ObjectId, Repository};
use crate::base::{limits, path};
use crate::{Error, Result};

/// One version of such a folder or file.
#[derive(Clone, Debug)]
pub struct Marked {
    pub path: String,
    pub id: ObjectId,
    /// The blob of the file that marks the folder, or of the file itself.
    pub marker: ObjectId,
    /// The positions in the history of the newest and the oldest commit that have this version.
    pub last: usize,
    pub first: usize,
}

pub struct MarkedHistory {
    /// As [`Repository::history`] gives it.
    pub history: Vec<Commit>,
    pub found: Vec<Marked>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Sought {
    FoldersHolding(&'static str),
    MarkdownBelow(&'static [&'static str]),
}

impl Repository {
    pub fn folders_holding(
        &self,
        tip: &ObjectId,
        marker: &'static str,
    ) -> Result<Arc<MarkedHistory>> {
        self.survey(tip, Sought::FoldersHolding(marker))
    }

    /// The Markdown files at any depth below a folder that has one of these names.
    pub fn markdown_below(
        &self,
        tip: &ObjectId,
        folders: &'static [&'static str],
    ) -> Result<Arc<MarkedHistory>> {
        self.survey(tip, Sought::MarkdownBelow(folders))
    }

    /// Walks the history once a run, however many skills ask. No blob is fetched.
    fn survey(&self, tip: &ObjectId, sought: Sought) -> Result<Arc<MarkedHistory>> {
        self.surveys.get((tip.clone(), sought), || {
            let history = self.history(tip)?;
            let read = |objects: &Objects| {
                let oldest = walk(objects, history.iter().enumerate().rev(), sought)?;
                let firsts: HashMap<_, _> = oldest
                    .into_iter()
                    .map(|old| ((old.path, old.id), old.first))
                    .collect();
                let mut found = walk(objects, history.iter().enumerate(), sought)?;
                for version in &mut found {
                    version.first = firsts
                        .get(&(version.path.clone(), version.id.clone()))
                        .copied()
                        .unwrap_or(version.last);
                }
                Ok(found)
            };
            let found = self.read(tip, read, |_| Vec::new())?;
            Ok(Arc::new(MarkedHistory { history, found }))
        })
    }
}

/// Each version at the first of `commits` that has it.
fn walk<'a>(
    objects: &Objects,
    commits: impl Iterator<Item = (usize, &'a Commit)>,
    sought: Sought,
) -> Result<Vec<Marked>, Miss> {
    let mut found = Vec::new();
    let mut seen = HashSet::new();
    for (position, commit) in commits {
        let mut pending = vec![(String::new(), objects.root(&commit.id)?, 0)];
        while let Some((path, id, depth)) = pending.pop() {
            if depth > limits::PATH_DEPTH || !seen.insert((path.clone(), id.clone())) {
                continue;
            }
            if seen.len() + pending.len() > limits::REPOSITORY_ENTRIES {
                let limit = limits::REPOSITORY_ENTRIES;
                return Err(Error::failed(format!(
                    "its history has more folders than the limit of {limit}"
                ))
                .into());
            }
            let is_below = match sought {
                Sought::MarkdownBelow(folders) => {
                    path.split('/').any(|name| folders.contains(&name))
                }
                Sought::FoldersHolding(_) => false,
            };
            for entry in objects.tree(&id)?.iter() {
                let version = match (entry.kind, sought) {
                    (None, _) => {
                        pending.push((path::join(&path, &entry.name), entry.id.clone(), depth + 1));
                        continue;
                    }
                    (Some(NodeKind::Symlink | NodeKind::Submodule), _) => continue,
                    (_, Sought::FoldersHolding(marker)) if entry.name == marker => {
                        (path.clone(), id.clone())
                    }
                    _ if is_below && path::is_markdown(&entry.name) => {
                        let file = (path::join(&path, &entry.name), entry.id.clone());
                        if !seen.insert(file.clone()) {
                            continue;
                        }
                        file
                    }
                    _ => continue,
                };
                found.push(Marked {
                    path: version.0,
                    id: version.1,
                    marker: entry.id.clone(),
                    last: position,
                    first: position,
                });
            }
        }
    }
    Ok(found)
}
