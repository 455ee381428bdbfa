//! An upstream repository, a server for it and an empty home, all in one temporary folder.

use std::cell::Cell;
use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use sha2::{Digest, Sha256};
use skillsync::source::git::{Git, ObjectId, Repository, Settings};

use crate::server::Server;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transport {
    Path,
    HttpsInProcess,
    HttpsByGit,
}

pub struct World {
    pub root: tempfile::TempDir,
    pub server: Server,
    pub url: String,
    pub settings: Settings,
    clock: Cell<u64>,
}

pub fn on_every_transport(test: impl Fn(World)) {
    test(World::new(Transport::Path));
    on_both_https_transports(test);
}

pub fn on_both_https_transports(test: impl Fn(World)) {
    for transport in [Transport::HttpsInProcess, Transport::HttpsByGit] {
        println!("{transport:?}");
        test(World::new(transport));
    }
}

fn base_environment() -> Vec<(OsString, OsString)> {
    let inherited = ["PATH", "SYSTEMROOT"]
        .into_iter()
        .filter_map(|name| Some((name.into(), std::env::var_os(name)?)));
    inherited
        .chain([("GIT_CONFIG_NOSYSTEM".into(), "1".into())])
        .collect()
}

pub fn git_command(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command
        .current_dir(folder)
        .env_clear()
        .envs(base_environment());
    command.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]);
    command
}

/// Text that does not compress.
pub fn noise(bytes: usize) -> String {
    (0..bytes / 64)
        .map(|block| hex::encode(Sha256::digest(block.to_le_bytes())))
        .collect()
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                files_under(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

/// A file's text, by the calls that a sync makes.
pub fn read(repository: &Repository, commit: &ObjectId, path: &str) -> skillsync::Result<String> {
    repository.fetch_commits(std::slice::from_ref(commit))?;
    let id = repository.list(commit, path)?.remove(0).id;
    repository.fetch_blobs(std::slice::from_ref(&id))?;
    Ok(String::from_utf8(repository.blob(&id)?).unwrap())
}

impl World {
    pub fn new(transport: Transport) -> Self {
        let root = tempfile::Builder::new().prefix("an é ").tempdir().unwrap();
        let upstream = root.path().join("upstream");
        let server = Server::start(upstream.clone());
        let url = match transport {
            Transport::Path => upstream.to_str().unwrap().to_owned(),
            _ => format!("https://127.0.0.1:{}/upstream.git", server.port),
        };
        let settings = Settings {
            cache_dir: root.path().join("cache"),
            offline: false,
            timeout: Duration::from_secs(60),
            interactive: false,
            environment: base_environment(),
            progress: None,
        };
        let mut world = Self {
            root,
            server,
            url,
            settings,
            clock: Cell::new(1_700_000_000),
        };
        fs::write(world.path("authority.pem"), &world.server.authority_pem).unwrap();
        world.set("HOME", world.path(""));
        world.set("GIT_SSL_CAINFO", world.path("authority.pem"));
        if transport == Transport::HttpsByGit {
            world.configure("http.userAgent", "git/program");
        }
        world.start_upstream("sha1");
        world
    }

    pub fn start_upstream(&self, format: &str) {
        let _ = fs::remove_dir_all(self.path("upstream"));
        fs::create_dir(self.path("upstream")).unwrap();
        self.git(&[
            "init",
            "--template=",
            "--initial-branch=main",
            &format!("--object-format={format}"),
        ]);
        self.git(&["config", "uploadpack.allowFilter", "true"]);
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn set(&mut self, variable: &str, value: impl Into<OsString>) {
        self.unset(variable);
        self.settings
            .environment
            .push((variable.into(), value.into()));
    }

    pub fn unset(&mut self, variable: &str) {
        self.settings
            .environment
            .retain(|(name, _)| name != variable);
    }

    /// Adds to the user's git config.
    pub fn configure(&self, key: &str, value: &str) {
        let mut command = git_command(self.root.path());
        assert!(
            command
                .args(["config", "--file", ".gitconfig", "--add", key, value])
                .status()
                .unwrap()
                .success()
        );
    }

    /// Runs git in the upstream.
    pub fn git(&self, arguments: &[&str]) -> String {
        self.git_with_input(arguments, "")
    }

    pub fn git_with_input(&self, arguments: &[&str], input: &str) -> String {
        let date = format!("{} +0000", self.clock.replace(self.clock.get() + 1));
        let mut command = git_command(&self.path("upstream"));
        command.args(arguments).env("GIT_COMMITTER_DATE", date);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(input.as_bytes())
            .unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(
            output.status.success(),
            "git {arguments:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    pub fn id(&self, revision: &str) -> ObjectId {
        self.git(&["rev-parse", revision]).parse().unwrap()
    }

    pub fn commit(&self, subject: &str, files: &[(&str, &str)]) -> ObjectId {
        for (path, text) in files {
            let path = self.path("upstream").join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        self.git(&["add", "--all"]);
        self.git(&["commit", "--allow-empty", "--message", subject]);
        self.id("HEAD")
    }

    /// Starts `main` with this many commits, each of which writes its number to `counter`. Oldest first.
    pub fn commit_many(&self, count: usize) -> Vec<ObjectId> {
        let commit = |n| {
            let head = format!(
                "commit refs/heads/main\ncommitter Test <test@example.com> {} +0000",
                1_600_000_000 + n
            );
            format!(
                "{head}\ndata <<END\nstep {n}\nEND\nM 644 inline counter\ndata <<END\n{n}\nEND\n"
            )
        };
        self.git_with_input(
            &["fast-import", "--quiet"],
            &(0..count).map(commit).collect::<String>(),
        );
        self.git(&["reset", "--hard"]);
        self.git(&["rev-list", "--reverse", "main"])
            .lines()
            .map(|id| id.parse().unwrap())
            .collect()
    }

    /// Makes the upstream forget what no branch or tag leads to.
    pub fn collect_garbage(&self) {
        self.git(&["reflog", "expire", "--expire=now", "--all"]);
        self.git(&["gc", "--prune=now"]);
    }

    /// The repository as a new run sees it.
    pub fn run(&self) -> Arc<Repository> {
        Git::new(self.settings.clone())
            .repository(&self.url)
            .unwrap()
    }

    pub fn offline_run(&self) -> Arc<Repository> {
        Git::new(Settings {
            offline: true,
            ..self.settings.clone()
        })
        .repository(&self.url)
        .unwrap()
    }

    pub fn cached_files(&self) -> Vec<PathBuf> {
        files_under(&self.settings.cache_dir)
    }
}
