//! `skills clean`: frees the space that the cache and the history take.

use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

use crate::Result;
use crate::base::fs;
use crate::harness::transaction::history::{DEPTH, History};
use crate::harness::workspace::Workspace;
use crate::source::git::Git;

/// The cache serves other harnesses too, so only what nobody has used for this long goes by default.
const UNUSED_FOR: Duration = Duration::from_secs(90 * 24 * 60 * 60);

#[derive(Debug, Serialize, JsonSchema)]
pub struct Cleaned {
    pub repositories: Vec<Freed>,
    pub history: Vec<Freed>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Freed {
    pub path: PathBuf,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Clean {
    pub whole_cache: bool,
    /// How many transactions to keep undoable, if not the usual twenty.
    pub keep: Option<usize>,
    pub dry_run: bool,
}

pub fn clean(workspace: &Workspace, git: &Git, options: Clean) -> Result<Cleaned> {
    let sources = workspace.sources(git);
    let locked = workspace.lock.skills.values();
    let catalogs = locked.clone().filter_map(|locked| {
        sources
            .marketplace(locked.origin.marketplace.as_ref()?)
            .ok()
    });
    let in_use = locked
        .map(|locked| locked.origin.repository.to_string())
        .chain(catalogs.map(|address| address.address().place.spelled().to_owned()));
    let (keep, unused_for) = if options.whole_cache {
        (Vec::new(), Duration::ZERO)
    } else {
        (in_use.collect(), UNUSED_FOR)
    };
    let repositories = git
        .prune(&keep, unused_for, options.dry_run)?
        .into_iter()
        .map(|(path, bytes)| Freed { path, bytes });

    // Without an install record, the lock alone says which bases a merge will need.
    let bases = workspace
        .lock
        .skills
        .values()
        .flat_map(|locked| [locked.upstream, locked.installed])
        .collect();
    let history = History::of(workspace.harness());
    let surplus = [
        history.surplus(options.keep.unwrap_or(DEPTH), bases)?,
        history.trash()?,
    ]
    .concat();
    let freed = surplus
        .iter()
        .map(|path| Freed {
            bytes: fs::size(path),
            path: path.clone(),
        })
        .collect();
    if !options.dry_run {
        history.remove(&surplus)?;
    }
    Ok(Cleaned {
        repositories: repositories.collect(),
        history: freed,
    })
}
