//! What a search saw, and what it could not.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::url::{self, without_credentials};
use crate::{Error, Result};

/// What a search did not see.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Coverage {
    /// How many repositories and folders were searched.
    pub searched: usize,
    /// The sources that could not be searched, and why.
    pub unreachable: BTreeMap<String, Error>,
    /// How many plugins in other repositories were not fetched, since nothing pointed at them.
    pub plugins_passed_over: usize,
    #[serde(skip)]
    repositories: BTreeSet<String>,
}

#[derive(Default)]
pub(super) struct SearchLog(Mutex<Coverage>);

impl SearchLog {
    pub fn coverage(&self) -> MutexGuard<'_, Coverage> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn searched(&self, repository: &str) {
        let mut coverage = self.coverage();
        coverage.repositories.insert(url::identity(repository));
        coverage.searched = coverage.repositories.len();
    }

    /// A source that fails is noted, and the search goes on without it.
    pub fn attempt<T>(&self, source: &str, result: Result<T>) -> Option<T> {
        if let Err(error) = &result {
            let source = without_credentials(source);
            self.coverage().unreachable.insert(source, error.clone());
        }
        result.ok()
    }
}
