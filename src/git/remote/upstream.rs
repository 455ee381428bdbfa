//! The far side of a repository: picks the transport, reports progress and words failures.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::program::Program;
use super::request::{Failure, Listing, Request, Scope};
use super::{ObjectId, Shared, locked, url, without_credentials};
use crate::error::ErrorKind;
use crate::{Error, Result, text};

pub(super) struct Upstream {
    /// As given, with any credentials.
    url: Mutex<String>,
    shared: Arc<Shared>,
    program: Program,
    /// Once a remote has failed, the rest of the run does not wait for it again.
    failure: Mutex<Option<Error>>,
    /// Objects that the remote has said it does not have.
    lost: Mutex<HashSet<ObjectId>>,
}

impl Upstream {
    pub fn new(url: &str, shared: Arc<Shared>) -> Self {
        Self {
            url: Mutex::new(url.to_owned()),
            program: Program::new(Arc::clone(&shared)),
            shared,
            failure: Mutex::default(),
            lost: Mutex::default(),
        }
    }

    /// Of two spellings of the URL, the one with credentials is the one that works.
    pub fn learn_credentials(&self, url: &str) {
        if without_credentials(url) != url {
            url.clone_into(&mut locked(&self.url));
        }
    }

    pub fn shown(&self) -> String {
        text::escape_line(&without_credentials(&locked(&self.url))).into_owned()
    }

    pub fn is_offline(&self) -> bool {
        self.shared.settings.offline
    }

    pub fn has_lost(&self, id: &ObjectId) -> bool {
        locked(&self.lost).contains(id)
    }

    pub fn list(&self, scope: Scope) -> Result<Listing> {
        let _ = scope;
        self.exchange(|url, _| self.program.list(url)).map_err(|failure| self.give_up(failure))
    }

    /// Fetches into `scratch`, less the objects that the remote has lost. Says whether it had them all.
    pub fn fetch(&self, mut request: Request, scratch: &Path) -> Result<bool, Failure> {
        let (asked, first) = (request.wants.len(), request.wants.first().cloned());
        loop {
            request.wants.retain(|id| !self.has_lost(id));
            if let Some(first) = first.as_ref().filter(|_| request.wants.is_empty()) {
                return Err(Failure::Gone(first.clone()));
            }
            match self.exchange(|url, advanced| self.program.fetch(url, &request, scratch, advanced)) {
                Err(Failure::Gone(id)) if request.wants.contains(&id) => locked(&self.lost).insert(id),
                outcome => return outcome.map(|()| request.wants.len() == asked),
            };
        }
    }

    fn exchange<T>(&self, talk: impl FnOnce(&str, &dyn Fn(u64, u64)) -> Result<T, Failure>) -> Result<T, Failure> {
        if let Some(error) = locked(&self.failure).clone() {
            return Err(Failure::Local(error));
        }
        let (url, shown) = (locked(&self.url).clone(), self.shown());
        let Some(progress) = &self.shared.settings.progress else { return talk(&url, &|_, _| {}) };
        progress.started(&shown);
        let outcome = talk(&url, &|done, total| progress.advanced(&shown, done, total));
        progress.finished(&shown);
        outcome
    }

    /// Words a failure, and gives it as the answer to every later request.
    pub fn give_up(&self, failure: Failure) -> Error {
        let error = self.explain(failure);
        *locked(&self.failure) = Some(error.clone());
        error
    }

    pub fn explain(&self, failure: Failure) -> Error {
        let shown = self.shown();
        let probe = format!("git ls-remote {}", text::shell_word(&shown));
        let (cause, hint) = match failure {
            Failure::Local(error) => return error,
            Failure::Gone(id) => return self.lacks(id.short()),
            Failure::Silent(timeout) => (
                format!("timed out after {} s without an answer", timeout.as_secs_f32()),
                format!("check the connection with `{probe}`, or pass `--offline` to use the last fetch"),
            ),
            Failure::Denied(cause) => (
                format!("authentication is needed: {cause}"),
                format!("check the URL, then set up a credential helper or SSH key so that `{probe}` does not prompt"),
            ),
            Failure::Certificate(cause) => (
                cause,
                "if you trust its issuer, name their certificate in `git config --global http.sslCAInfo`".into(),
            ),
            Failure::Unsupported(cause) | Failure::Other(cause) => (
                cause,
                format!("check the URL and your access with `{probe}`, or pass `--offline` to use the last fetch"),
            ),
        };
        let cause = url::redact(&cause, &locked(&self.url));
        Error::new(ErrorKind::Unreachable, format!("cannot fetch {shown}: {cause}")).hint(hint)
    }

    /// The error for something that is neither in the cache nor to be had.
    pub fn lacks(&self, what: &str) -> Error {
        let shown = self.shown();
        if self.is_offline() {
            return Error::new(ErrorKind::Unreachable, format!("{what} of {shown} is not in the cache"))
                .hint("run the command once without `--offline`");
        }
        Error::new(ErrorKind::Unreachable, format!("{shown} does not have {what}; its history may have been rewritten"))
            .hint("check the source's `ref`, or run `skills sync` to move to what it has now")
    }
}
