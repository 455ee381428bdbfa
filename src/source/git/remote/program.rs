//! Fetches through the user's `git`, so that their SSH, credential and proxy set-up applies.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use fs_err as fs;
use git2::ObjectFormat;

use super::request::{FetchFailure, FetchRequest, RefListing, RefScope};
use super::{RunState, Settings, cache, locked};
use crate::Error;
use crate::base::error::ErrorKind;
use crate::base::limits;
use crate::base::platform::process;

/// The first with `fetch --stdin` and `--no-write-fetch-head`.
const OLDEST_VERSION: (u32, u32) = (2, 29);
const USAGE_EXIT_CODE: i32 = 129;
const REMOTE: &str = "skillsync";
const TYPING_TIME: Duration = Duration::from_secs(300);
const POLL: Duration = Duration::from_millis(200);
/// Only the end of git's messages is kept: that is where it says what went wrong.
const MESSAGE_BYTES: usize = 16 * 1024;

/// What a hook or an alias inherits, and would turn git on the user's own repository.
const REPOSITORY_VARIABLES: [&str; 16] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DEFAULT_HASH",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

const OVERRIDES: [&str; 10] = [
    "core.fsmonitor=",
    "core.hooksPath=/dev/null",
    "core.logAllRefUpdates=false",
    "core.longpaths=true",
    "fetch.bundleURI=",
    "fetch.negotiationAlgorithm=noop",
    "fetch.unpackLimit=1",
    "fetch.writeCommitGraph=false",
    "pack.writeReverseIndex=false",
    "protocol.ext.allow=never",
];

pub(super) struct Program {
    shared: Arc<RunState>,
    needs_terminal: AtomicBool,
    must_verify: AtomicBool,
    sends_credentials: AtomicBool,
}

struct Job<'a> {
    url: &'a str,
    git_dir: &'a Path,
    arguments: Vec<String>,
    input: String,
    advanced: &'a dyn Fn(u64, u64),
}

impl Program {
    pub fn new(shared: Arc<RunState>) -> Self {
        Self {
            shared,
            needs_terminal: AtomicBool::new(false),
            must_verify: AtomicBool::new(false),
            sends_credentials: AtomicBool::new(false),
        }
    }

    /// For a fetch that began with certificates checked: no setting may end it without.
    pub fn require_certificates(&self) {
        self.must_verify.store(true, Ordering::Relaxed);
    }

    /// Runs in a scratch repository, as a fetch does, so that the same conditional settings apply.
    pub fn list(&self, url: &str, scratch: &Path) -> Result<RefListing, FetchFailure> {
        lay_out_repository(scratch, ObjectFormat::Sha1)?;
        let output = self.run(&Job {
            url,
            git_dir: scratch,
            arguments: vec!["ls-remote".to_owned()],
            input: String::new(),
            advanced: &|_, _| {},
        })?;
        let mut refs = BTreeMap::new();
        for (id, name) in String::from_utf8_lossy(&output)
            .lines()
            .filter_map(|line| line.split_once('\t'))
        {
            // A tag's peeled line follows its own.
            refs.extend(
                id.parse()
                    .ok()
                    .map(|id| (name.trim_end_matches("^{}").to_owned(), id)),
            );
        }
        Ok(RefListing {
            scope: RefScope::All,
            refs,
        })
    }

    pub fn fetch(
        &self,
        url: &str,
        request: &FetchRequest,
        scratch: &Path,
        advanced: &dyn Fn(u64, u64),
    ) -> Result<(), FetchFailure> {
        lay_out_repository(scratch, request.format)?;
        let options = "fetch --progress --stdin --no-tags --no-write-fetch-head --no-recurse-submodules --no-auto-gc";
        let mut arguments: Vec<String> = options.split(' ').map(String::from).collect();
        arguments.push(
            request
                .depth
                .map_or("--update-shallow".to_owned(), |depth| {
                    format!("--depth={depth}")
                }),
        );
        arguments.extend(request.filter.spec().map(|spec| format!("--filter={spec}")));
        let input = match request.wants.as_slice() {
            [] => {
                "+refs/heads/*:refs/fetched/heads/*\n+refs/tags/*:refs/fetched/tags/*\n".to_owned()
            }
            wants => wants.iter().map(|id| format!("{id}\n")).collect(),
        };
        match self.run(&Job {
            url,
            git_dir: scratch,
            arguments,
            input,
            advanced,
        }) {
            // An id of the other hash function cannot be in this remote.
            Err(FetchFailure::Other(cause))
                if cause.contains("mismatched algorithms") && !request.wants.is_empty() =>
            {
                Err(FetchFailure::Gone(request.wants[0].clone()))
            }
            outcome => outcome.map(drop),
        }
    }

    /// Git offers credentials only when asked, and a host that limits anonymous downloads does not
    /// ask. So a refusal is tried once more with whatever the credential helper has.
    fn run(&self, job: &Job) -> Result<Vec<u8>, FetchFailure> {
        let refusal = match self.run_with_prompts_if_denied(job) {
            Err(FetchFailure::Refused(cause)) => cause,
            outcome => return outcome,
        };
        if !job.url.starts_with("http") {
            return Err(FetchFailure::Other(refusal));
        }
        if self.sends_credentials.swap(true, Ordering::Relaxed) {
            return Err(FetchFailure::Refused(refusal));
        }
        log::debug!("the server refused, so git tries again with credentials");
        match self.run_once(job, false) {
            Err(FetchFailure::Denied(_)) => {
                self.sends_credentials.store(false, Ordering::Relaxed);
                let cause = format!("{refusal}; git has no working credentials for it");
                Err(FetchFailure::Refused(cause))
            }
            Err(FetchFailure::Refused(cause)) => {
                let cause = format!("{cause}; a second try, with credentials, was refused too");
                Err(FetchFailure::Refused(cause))
            }
            outcome => outcome,
        }
    }

    /// Tries without the terminal first: only then can silence be told from someone typing.
    fn run_with_prompts_if_denied(&self, job: &Job) -> Result<Vec<u8>, FetchFailure> {
        if !self.needs_terminal.load(Ordering::Relaxed) {
            match self.run_once(job, false) {
                Err(FetchFailure::Denied(_)) if self.shared.settings.interactive => {}
                outcome => return outcome,
            }
            self.needs_terminal.store(true, Ordering::Relaxed);
        }
        let _terminal = locked(&self.shared.terminal);
        let progress = self.shared.settings.progress.as_ref();
        if let Some(progress) = progress {
            progress.prompting(true);
        }
        let outcome = self.run_once(job, true);
        if let Some(progress) = progress {
            progress.prompting(false);
        }
        outcome
    }

    fn run_once(&self, job: &Job, prompts: bool) -> Result<Vec<u8>, FetchFailure> {
        // Windows would go on to search this process's own PATH.
        let settings = &self.shared.settings;
        if settings.variable("PATH").is_some() && settings.git_program().is_none() {
            return Err(git_not_found());
        }
        let mut command = command(settings);
        command
            .env("GIT_DIR", job.git_dir)
            .args(OVERRIDES.iter().flat_map(|setting| ["-c", setting]));
        if self.must_verify.load(Ordering::Relaxed) {
            command.args(["-c", "http.sslVerify=true"]);
        }
        if self.sends_credentials.load(Ordering::Relaxed) {
            command.args(["-c", "http.proactiveAuth=basic"]);
        }
        // Given a bare URL, git would write it to the repository's config, credentials and all, and
        // would pass over `includeIf "hasconfig:remote.*.url:…"`.
        command
            .args(["-c", &format!("remote.{REMOTE}.url={}", job.url)])
            .args(&job.arguments)
            .args(["--", REMOTE])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        if !prompts {
            command.env_remove("SSH_ASKPASS");
            command.envs([
                ("GIT_TERMINAL_PROMPT", "0"),
                ("GCM_INTERACTIVE", "never"),
                ("SSH_ASKPASS_REQUIRE", "never"),
            ]);
            process::detach(&mut command);
        }
        let mut child = command.spawn().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => git_not_found(),
            _ => unusable(format!("cannot start the git program: {error}")),
        })?;
        let timeout =
            self.shared.settings.timeout + if prompts { TYPING_TIME } else { Duration::ZERO };
        let (output, messages) =
            watch(&mut child, job, timeout).inspect_err(|_| process::kill_tree(&mut child))?;
        match child.wait()?.code() {
            Some(0) => Ok(output),
            code => Err(self
                .too_old(code)
                .unwrap_or_else(|| FetchFailure::from_message(cause(&messages)))),
        }
    }

    /// Asks for the version only after git has rejected its options, which saves a process a run.
    fn too_old(&self, code: Option<i32>) -> Option<FetchFailure> {
        if code != Some(USAGE_EXIT_CODE) {
            return None;
        }
        let output = command(&self.shared.settings)
            .arg("--version")
            .stdin(Stdio::null())
            .output()
            .ok()?;
        let mut numbers = str::from_utf8(&output.stdout)
            .ok()?
            .strip_prefix("git version ")?
            .trim()
            .split('.');
        let (major, minor) = (numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?);
        ((major, minor) < OLDEST_VERSION)
            .then(|| unusable(format!("git {major}.{minor} is too old")))
    }
}

/// Git, in the captured environment less what would point it at a repository.
pub(super) fn command(settings: &Settings) -> Command {
    let mut command = Command::new("git");
    command
        .env_clear()
        .envs(settings.environment.clone())
        .envs([
            ("LC_ALL", "C"),
            ("LANGUAGE", "C"),
            ("GIT_NO_LAZY_FETCH", "1"),
        ]);
    for name in REPOSITORY_VARIABLES {
        command.env_remove(name);
    }
    command
}

fn git_not_found() -> FetchFailure {
    unusable("the git program is needed to fetch, and is not on the PATH".into())
}

fn unusable(message: String) -> FetchFailure {
    let (major, minor) = OLDEST_VERSION;
    FetchFailure::Local(
        Error::new(ErrorKind::Unreachable, message)
            .hint(format!("install git {major}.{minor} or newer")),
    )
}

/// The least that git takes for a repository; `git init` would cost a process and copy templates.
fn lay_out_repository(path: &Path, format: ObjectFormat) -> io::Result<()> {
    let mut config = "[core]\nrepositoryFormatVersion = 1\nbare = true\n".to_owned();
    if format != ObjectFormat::Sha1 {
        config += &format!("[extensions]\nobjectFormat = {format}\n");
    }
    fs::create_dir_all(path.join("refs"))?;
    fs::create_dir_all(path.join("objects"))?;
    // HEAD names no branch, so that no `includeIf "onbranch:…"` applies.
    fs::write(path.join("HEAD"), "ref: refs/unborn\n")?;
    fs::write(path.join("config"), config)
}

enum Event {
    Output(Vec<u8>),
    Message(Vec<u8>),
}

/// Feeds the child and collects its output and messages, until it ends or falls silent.
fn watch(
    child: &mut Child,
    job: &Job,
    timeout: Duration,
) -> Result<(Vec<u8>, String), FetchFailure> {
    let (sender, events) = mpsc::sync_channel(16);
    forward(child.stdout.take(), Event::Output, sender.clone());
    forward(child.stderr.take(), Event::Message, sender);
    if let Some(mut stdin) = child.stdin.take()
        && !job.input.is_empty()
    {
        let input = job.input.clone();
        std::thread::spawn(move || stdin.write_all(input.as_bytes()));
    }
    let mut output = Vec::new();
    let mut messages = Vec::new();
    let mut heard = Instant::now();
    let mut measured = Instant::now();
    let mut ended = false;
    loop {
        match events.recv_timeout(POLL) {
            Ok(Event::Output(bytes)) => output.extend(bytes),
            Ok(Event::Message(bytes)) => {
                if let Some((done, total)) = received_objects(&String::from_utf8_lossy(&bytes)) {
                    (job.advanced)(done, total);
                }
                messages.drain(..messages.len().saturating_sub(MESSAGE_BYTES));
                messages.extend(bytes);
            }
            Err(mpsc::RecvTimeoutError::Disconnected) => break,
            // A shared SSH connection outlives git and keeps its pipes open.
            Err(_) if ended => break,
            Err(_) if heard.elapsed() >= timeout => return Err(FetchFailure::TimedOut(timeout)),
            Err(_) => {
                ended = child.try_wait()?.is_some();
                continue;
            }
        }
        heard = Instant::now();
        limits::check_size(
            "the list of references",
            output.len() as u64,
            limits::FILE_BYTES,
        )?;
        if measured.elapsed() > POLL {
            measured = heard;
            limits::check_size(
                "the download",
                cache::size_of(job.git_dir).unwrap_or(0),
                limits::PACK_BYTES,
            )?;
        }
    }
    Ok((output, String::from_utf8_lossy(&messages).into_owned()))
}

fn forward(
    pipe: Option<impl Read + Send + 'static>,
    event: fn(Vec<u8>) -> Event,
    sender: mpsc::SyncSender<Event>,
) {
    let Some(mut pipe) = pipe else { return };
    std::thread::spawn(move || {
        let mut buffer = [0; 8192];
        while let Ok(length @ 1..) = pipe.read(&mut buffer) {
            if sender.send(event(buffer[..length].to_vec())).is_err() {
                break;
            }
        }
    });
}

/// Reads `Receiving objects:  40% (2/5)`.
fn received_objects(messages: &str) -> Option<(u64, u64)> {
    let (_, line) = messages.rsplit_once("Receiving objects:")?;
    let (done, total) = line.split_once('(')?.1.split_once(')')?.0.split_once('/')?;
    Some((done.parse().ok()?, total.parse().ok()?))
}

/// Git's messages without its progress and its stock advice.
fn cause(messages: &str) -> String {
    const NOISE: [&str; 7] = [
        "hint:",
        "warning:",
        "Please make sure",
        "and the repository",
        "remote: Total",
        "remote: Enumerating",
        "From ",
    ];
    let mut lines: Vec<&str> = messages
        .split(['\r', '\n'])
        .filter(|line| !line.contains("% (") && !NOISE.iter().any(|noise| line.starts_with(noise)))
        .map(|line| {
            line.trim_start_matches("fatal: ")
                .trim_start_matches("error: ")
                .trim()
                .trim_end_matches('.')
        })
        .filter(|line| !line.is_empty())
        .collect();
    lines.dedup();
    if lines.is_empty() {
        "git failed without a message".to_owned()
    } else {
        lines.join("; ")
    }
}
