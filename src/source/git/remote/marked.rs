//! Finds every folder that ever held a file of some name, reading each distinct tree once.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::objects::{Commit, Kind, Miss, Objects};
use super::{ObjectId, Repository};
use crate::base::{limits, path};
use crate::{Error, Result};

/// One version of such a folder.
#[derive(Clone, Debug)]
pub struct Marked {
    pub path: String,
    pub id: ObjectId,
    /// The blob of the file that marks the folder.
    pub marker: ObjectId,
    /// The positions in the history of the newest and the oldest commit that have this version.
    pub last: usize,
    pub first: usize,
}

pub struct Survey {
    /// As [`Repository::history`] gives it.
    pub history: Vec<Commit>,
    pub folders: Vec<Marked>,
}

impl Repository {
    /// Walks the history once a run, however many skills ask. No blob is fetched.
    pub fn folders_holding(&self, tip: &ObjectId, marker: &str) -> Result<Arc<Survey>> {
        self.surveys.get((tip.clone(), marker.to_owned()), || {
            let history = self.history(tip)?;
            let read = |objects: &Objects| {
                let oldest = walk(objects, history.iter().enumerate().rev(), marker)?;
                let firsts: HashMap<_, _> = oldest
                    .into_iter()
                    .map(|old| ((old.path, old.id), old.first))
                    .collect();
                let mut folders = walk(objects, history.iter().enumerate(), marker)?;
                for folder in &mut folders {
                    folder.first = firsts
                        .get(&(folder.path.clone(), folder.id.clone()))
                        .copied()
                        .unwrap_or(folder.last);
                }
                Ok(folders)
            };
            let folders = self.read(tip, read, |_| Vec::new())?;
            Ok(Arc::new(Survey { history, folders }))
        })
    }
}

/// Each version at the first of `commits` that has it.
fn walk<'a>(
    objects: &Objects,
    commits: impl Iterator<Item = (usize, &'a Commit)>,
    marker: &str,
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
            for entry in objects.tree(&id)?.iter() {
                match entry.kind {
                    None => {
                        pending.push((path::join(&path, &entry.name), entry.id.clone(), depth + 1))
                    }
                    Some(Kind::File | Kind::Executable) if entry.name == marker => {
                        found.push(Marked {
                            path: path.clone(),
                            id: id.clone(),
                            marker: entry.id.clone(),
                            last: position,
                            first: position,
                        })
                    }
                    Some(_) => {}
                }
            }
        }
    }
    Ok(found)
}
