//! Talks to one remote, in process or through git; reports progress and words failures.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::cache::{self, Folder};
use super::config::{Config, NeedsGit};
use super::https::{Https, Stop};
use super::program::Program;
use super::request::{FetchFailure, FetchRequest, RefListing, RefScope};
use super::route::Route;
use super::{ObjectId, RunState, locked, url, without_credentials};
use crate::base::error::ErrorKind;
use crate::base::text;
use crate::source::http;
use crate::{Error, Result};

/// Hears how many objects have arrived, and of how many.
type Advanced<'a> = &'a dyn Fn(u64, u64);

pub(super) struct Transport {
    /// As given, with any credentials.
    url: Mutex<String>,
    /// Where git would run.
    git_dir: PathBuf,
    shared: Arc<RunState>,
    program: Program,
    /// Why this remote was handed to the git program for the rest of the run.
    handed_over: OnceLock<String>,
    /// The pause that the server asked for, if waiting was no use.
    asked_wait: OnceLock<Duration>,
    /// Once a remote has failed, the rest of the run does not wait for it again.
    failure: Mutex<Option<Error>>,
    /// Objects that the remote has said it does not have.
    lost: Mutex<HashSet<ObjectId>>,
}

impl Transport {
    pub fn new(url: &str, git_dir: PathBuf, shared: Arc<RunState>) -> Self {
        Self {
            url: Mutex::new(url.to_owned()),
            git_dir,
            program: Program::new(Arc::clone(&shared)),
            shared,
            handed_over: OnceLock::new(),
            asked_wait: OnceLock::new(),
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

    pub fn mark_lost(&self, id: ObjectId) {
        locked(&self.lost).insert(id);
    }

    pub fn list(&self, scope: RefScope, folder: &Folder) -> Result<RefListing> {
        let with_git = |url: &str, _: Advanced| {
            let writer = folder.write();
            let scratch = match &writer {
                Ok(writer) => writer.scratch()?,
                // A cache that cannot be written to can still prove to be current.
                Err(_) => tempfile::tempdir()?,
            };
            self.program.list(url, scratch.path())
        };
        self.exchange(
            &format!("list references ({scope:?})"),
            |https, _| Some(https.list(scope)),
            with_git,
            |listing| text::count(listing.refs.len(), "reference"),
        )
        .map_err(|failure| self.give_up(failure))
    }

    /// Fetches into `scratch`, less the objects that the remote has lost.
    pub fn fetch(&self, mut request: FetchRequest, scratch: &Path) -> Result<(), FetchFailure> {
        let first = request.wants.first().cloned();
        loop {
            request.wants.retain(|id| !self.has_lost(id));
            if let Some(first) = &first
                && request.wants.is_empty()
            {
                return Err(FetchFailure::Gone(first.clone()));
            }
            let outcome = self.exchange(
                &request.to_string(),
                |https, advanced| {
                    (!request.wants.is_empty()).then(|| https.fetch(&request, scratch, advanced))
                },
                |url, advanced| self.program.fetch(url, &request, scratch, advanced),
                |()| format!("{} bytes stored", cache::size_of(scratch).unwrap_or(0)),
            );
            match outcome {
                Err(FetchFailure::Gone(id)) if request.wants.contains(&id) => self.mark_lost(id),
                outcome => return outcome,
            }
        }
    }

    /// Makes one request, shows its progress and logs how it went.
    fn exchange<T>(
        &self,
        what: &str,
        in_process: impl Fn(&Https, Advanced) -> Option<Result<T, Stop>>,
        with_git: impl FnOnce(&str, Advanced) -> Result<T, FetchFailure>,
        size: impl FnOnce(&T) -> String,
    ) -> Result<T, FetchFailure> {
        self.check_not_given_up().map_err(FetchFailure::Local)?;
        let url = locked(&self.url).clone();
        let shown = self.shown();
        let progress = self.shared.settings.progress.as_ref();
        let advanced = |done, total| {
            if let Some(progress) = progress {
                progress.advanced(&shown, done, total);
            }
        };
        self.log(what);
        let start = Instant::now();
        if let Some(progress) = progress {
            progress.started(&shown);
        }
        let outcome = self.in_process_or_git(
            &url,
            |https| in_process(https, &advanced),
            || with_git(&url, &advanced),
        );
        if let Some(progress) = progress {
            progress.finished(&shown);
        }
        let ms = start.elapsed().as_millis();
        match &outcome {
            Ok(value) => log::debug!("{shown}: done in {ms} ms, {}", size(value)),
            Err(failure) => {
                log::debug!(
                    "{shown}: failed after {ms} ms: {}",
                    self.explain(failure.clone())
                );
            }
        }
        outcome
    }

    /// Tries in this process if the user's set-up allows. Otherwise, or if that fails, runs git.
    fn in_process_or_git<T>(
        &self,
        url: &str,
        in_process: impl Fn(&Https) -> Option<Result<T, Stop>>,
        with_git: impl FnOnce() -> Result<T, FetchFailure>,
    ) -> Result<T, FetchFailure> {
        if let Some(outcome) = self.try_in_process(url, in_process) {
            return outcome;
        }
        with_git().map_err(|failure| match (failure, self.handed_over.get()) {
            // Without git, the first failure is the one to act on.
            (FetchFailure::Local(error), Some(reason)) => {
                let first = self.explain(FetchFailure::Other(format!("{reason}; {error}")));
                FetchFailure::Local(Error {
                    hints: error.hints,
                    ..first
                })
            }
            (failure, _) => failure,
        })
    }

    /// `None` leaves the request to git.
    fn try_in_process<T>(
        &self,
        url: &str,
        send: impl Fn(&Https) -> Option<Result<T, Stop>>,
    ) -> Option<Result<T, FetchFailure>> {
        let (https, route) = self
            .connect(url)
            .inspect_err(|reason| self.log(&format!("through git: {reason}")))
            .ok()?;
        let Some(mut outcome) = send(&https) else {
            self.log("through git: all references are wanted");
            return None;
        };
        if let Err(Stop::Busy(wait)) = outcome
            && wait <= http::LONGEST_WAIT
        {
            self.log(&format!("waiting {} s, as the server asks", wait.as_secs()));
            std::thread::sleep(wait);
            outcome = send(&https)?;
        }
        let reason = match outcome {
            Ok(value) => {
                self.log("answered in process");
                return Some(Ok(value));
            }
            Err(Stop::Final(failure)) => return Some(Err(failure)),
            Err(Stop::AskGit(reason)) => reason,
            Err(Stop::Busy(wait)) => {
                let _ = self.asked_wait.set(wait);
                "the server is busy".to_owned()
            }
        };
        self.log(&format!("failed in process, so trying git: {reason}"));
        if !route.git_skips_certificates {
            self.program.require_certificates();
        }
        let _ = self.handed_over.set(reason);
        None
    }

    /// The way to fetch `url` in process, or why there is none.
    fn connect(&self, url: &str) -> Result<(Https, Route), NeedsGit> {
        if self.handed_over.get().is_some() {
            return Err("an earlier request failed in process".to_owned());
        }
        let settings = &self.shared.settings;
        let config = self.shared.config.get_or_init(|| Config::load(settings));
        let config = config.as_ref().map_err(Clone::clone)?;
        let route = Route::find(url, &self.git_dir, config, settings)?;
        let agent = self.shared.http.agent(&route.endpoint, &route.overrides);
        let agent = agent.map_err(|error| error.to_string())?;
        let proxy = agent.config().proxy();
        if proxy.is_some_and(|proxy| proxy.uri().port().is_none()) {
            return Err("the proxy has no port, and git assumes an unusual one".to_owned());
        }
        let https = Https {
            agent,
            endpoint: route.endpoint.clone(),
            timeout: settings.timeout,
        };
        Ok((https, route))
    }

    /// `message` may hold a server's words, so it is cleared of credentials and control characters.
    fn log(&self, message: &str) {
        if log::log_enabled!(log::Level::Debug) {
            let message = url::redact(message, &locked(&self.url));
            log::debug!("{}: {message}", self.shown());
        }
    }

    pub fn check_not_given_up(&self) -> Result<()> {
        locked(&self.failure).clone().map_or(Ok(()), Err)
    }

    /// Words a failure, and gives it as the answer to every later request.
    pub fn give_up(&self, failure: FetchFailure) -> Error {
        let error = self.explain(failure);
        *locked(&self.failure) = Some(error.clone());
        error
    }

    pub fn explain(&self, failure: FetchFailure) -> Error {
        let shown = self.shown();
        let probe = format!("git ls-remote {}", text::shell_word(&shown));
        let (cause, hint) = match failure {
            FetchFailure::Local(error) => return error,
            FetchFailure::Gone(id) => return self.missing(id.short()),
            FetchFailure::TimedOut(timeout) => (
                format!("timed out after {} s without an answer", timeout.as_secs_f32()),
                format!("check the connection with `{probe}`, or pass `--offline` to use the last fetch"),
            ),
            FetchFailure::Denied(cause) => (
                format!("authentication is needed: {cause}"),
                format!("check the URL, then set up a credential helper or SSH key so that `{probe}` does not prompt"),
            ),
            FetchFailure::Refused(cause) => {
                let when = match self.asked_wait.get() {
                    Some(wait) => format!("in {} s, as the server asks", wait.as_secs()),
                    None => "later".to_owned(),
                };
                (
                    format!("the server refused: {cause}"),
                    format!(
                        "it may limit anonymous downloads: try again {when}, or give git 2.46 or newer \
                         a credential helper with a login there; `{probe}` checks your access"
                    ),
                )
            }
            FetchFailure::Certificate(cause) => (
                cause,
                "if you trust its issuer, name their certificate in `git config --global http.sslCAInfo`".into(),
            ),
            FetchFailure::PathTooLong(cause) => (cause, "set SKILLS_CACHE_DIR to a shorter path".into()),
            FetchFailure::Unsupported(cause) | FetchFailure::Other(cause) => (
                cause,
                format!("check the URL and your access with `{probe}`, or pass `--offline` to use the last fetch"),
            ),
        };
        let cause = url::redact(&cause, &locked(&self.url));
        Error::new(
            ErrorKind::Unreachable,
            format!("cannot fetch {shown}: {cause}"),
        )
        .hint(hint)
    }

    /// The error for something that is neither in the cache nor to be had.
    pub fn missing(&self, what: &str) -> Error {
        let shown = self.shown();
        if self.is_offline() {
            return Error::new(
                ErrorKind::Unreachable,
                format!("{what} of {shown} is not in the cache"),
            )
            .hint("run the command once without `--offline`");
        }
        Error::new(
            ErrorKind::Unreachable,
            format!("{shown} does not have {what}; its history may have been rewritten"),
        )
        .hint("check the source's `ref`, or run `skills sync` to move to what it has now")
    }
}
