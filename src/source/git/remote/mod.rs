//! Transport repositories, fetched into the cache.
//!
//! [`Repository`] decides what is needed, `transport` gets it by `https` or the git `program`, `cache`
//! keeps it on disk and `objects` reads it back. `docs/fetching.md` describes the behaviour.

mod cache;
mod config;
mod history;
mod https;
mod id;
mod marked;
mod objects;
mod program;
mod refill;
mod refs;
mod repository;
mod request;
mod route;
mod transport;

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

pub use crate::model::url::without_credentials;
pub(in crate::source) use cache::Folder as CacheFolder;
pub use id::ObjectId;
pub use marked::{Marked, MarkedHistory};
pub use objects::{Commit, NodeKind};
pub use repository::{ListedFile, Repository};

use crate::Result;
use crate::model::url;
use crate::source::http;

#[derive(Clone)]
pub struct Settings {
    /// Ours alone; made on first use.
    pub cache_dir: PathBuf,
    pub offline: bool,
    /// The longest silence, not the longest transfer.
    pub timeout: Duration,
    /// Whether the terminal may be asked for passwords.
    pub interactive: bool,
    /// The process's environment, as the caller captured it.
    pub environment: Vec<(OsString, OsString)>,
    pub progress: Option<Arc<dyn Progress>>,
}

impl Settings {
    /// Ignores case, as Windows does and as curl does for proxies.
    fn variable(&self, name: &str) -> Option<&OsStr> {
        self.environment
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.as_os_str())
    }

    fn path(&self, variable: &str) -> Option<PathBuf> {
        self.variable(variable)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    }

    fn git_program(&self) -> Option<PathBuf> {
        let name = format!("git{}", std::env::consts::EXE_SUFFIX);
        std::env::split_paths(self.variable("PATH")?)
            .map(|folder| folder.join(&name))
            .find(|program| program.is_file())
    }
}

/// Hears of each exchange with a remote. The URL has no credentials; `done` and `total` count objects.
pub trait Progress: Send + Sync {
    fn started(&self, url: &str);
    fn advanced(&self, url: &str, done: u64, total: u64);
    fn finished(&self, url: &str);
    /// While this is on, git may be asking for a password, and nothing else should draw on the terminal.
    fn prompting(&self, _on: bool) {}
}

/// What the repositories of one run have in common.
struct RunState {
    settings: Settings,
    /// Held while git may prompt, so that two prompts never mix.
    terminal: Mutex<()>,
    config: OnceLock<Result<config::Config, config::NeedsGit>>,
    http: Arc<http::Client>,
}

impl RunState {
    fn new(settings: Settings) -> Arc<Self> {
        Arc::new(Self {
            http: Arc::new(http::Client::new(
                settings.environment.clone(),
                settings.timeout,
            )),
            settings,
            terminal: Mutex::default(),
            config: OnceLock::new(),
        })
    }
}

/// The longest silence of a repository that nobody asked for.
const OPTIONAL_TIMEOUT: Duration = Duration::from_secs(8);

/// One run's view of the upstreams. Making it costs nothing.
pub struct Git {
    shared: Arc<RunState>,
    optional: OnceLock<Arc<RunState>>,
    repositories: Mutex<HashMap<String, Arc<Repository>>>,
}

impl Git {
    pub fn new(settings: Settings) -> Self {
        Self {
            shared: RunState::new(settings),
            optional: OnceLock::new(),
            repositories: Mutex::default(),
        }
    }

    /// A view of the same cache that asks no upstream.
    #[must_use]
    pub fn offline(&self) -> Self {
        Self::new(Settings {
            offline: true,
            progress: None,
            ..self.shared.settings.clone()
        })
    }

    pub fn cache_dir(&self) -> &Path {
        &self.shared.settings.cache_dir
    }

    pub fn is_offline(&self) -> bool {
        self.shared.settings.offline
    }

    /// The run's HTTP client, which sources other than git share.
    pub fn http(&self) -> &Arc<http::Client> {
        &self.shared.http
    }

    pub(in crate::source) fn settings(&self) -> &Settings {
        &self.shared.settings
    }

    /// A value from the user's own git config, never from a repository's.
    pub(super) fn global_setting(&self, key: &str) -> Option<String> {
        let output = program::command(&self.shared.settings)
            .args(["config", "--global", "--includes", "--get", key])
            .output()
            .ok()?;
        if !output.status.success() {
            return None;
        }
        Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    /// The run's one instance for `url`, however that is spelled. Does no I/O.
    pub fn repository(&self, url: &str) -> Result<Arc<Repository>> {
        self.open(url, &self.shared)
    }

    /// A repository that the run can do without: it never prompts, and is soon given up on. One that is
    /// open already stays as it is.
    pub fn optional_repository(&self, url: &str) -> Result<Arc<Repository>> {
        let settings = &self.shared.settings;
        let shared = self.optional.get_or_init(|| {
            RunState::new(Settings {
                interactive: false,
                timeout: settings.timeout.min(OPTIONAL_TIMEOUT),
                ..settings.clone()
            })
        });
        self.open(url, shared)
    }

    fn open(&self, url: &str, shared: &Arc<RunState>) -> Result<Arc<Repository>> {
        url::validate(url)?;
        let mut repositories = locked(&self.repositories);
        let repository = repositories
            .entry(url::identity(url))
            .or_insert_with(|| Arc::new(Repository::new(url, Arc::clone(shared))));
        repository.transport.learn_credentials(url);
        Ok(Arc::clone(repository))
    }

    /// Removes the cached repositories that are not in `keep_urls` and have gone `unused_for` that
    /// long. Returns their folders and sizes in bytes.
    pub fn prune(
        &self,
        keep_urls: &[String],
        unused_for: Duration,
        dry_run: bool,
    ) -> Result<Vec<(PathBuf, u64)>> {
        let keep: HashSet<String> = keep_urls.iter().map(|url| url::identity(url)).collect();
        cache::prune(&self.shared.settings.cache_dir, &keep, unused_for, dry_run)
    }
}

/// These mutexes guard memos, which a panic elsewhere cannot leave half written.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
