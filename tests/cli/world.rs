//! A scratch machine: a home, a working directory, and upstreams served under github.com names.

use std::collections::BTreeMap;
use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

/// A file tree by relative path. An executable's content starts with `x:`, a symlink's with `->`.
pub type Files = BTreeMap<String, Vec<u8>>;

pub struct World {
    _scratch: tempfile::TempDir,
    pub root: PathBuf,
    pub home: PathBuf,
    pub cwd: PathBuf,
    pub env: BTreeMap<String, String>,
}

/// A SKILL.md whose paragraphs are far enough apart for any two edits to merge.
pub fn skill(name: &str) -> String {
    format!(
        "---\nname: {name}\ndescription: Use to {name}.\n---\n\n# {name}\n\nFirst, read the task.\n\n\
         Second, make a plan.\n\nThird, do the work.\n\nFourth, check the result.\n\nLast, report back.\n"
    )
}

impl World {
    pub fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = dunce::canonicalize(scratch.path()).unwrap();
        let mut world = Self {
            _scratch: scratch,
            home: root.clone(),
            cwd: root.join("work"),
            root,
            env: BTreeMap::new(),
        };
        fs::create_dir(&world.cwd).unwrap();
        world.move_to_new_home("home");
        world
    }

    /// `acme/kit` with these skills, all of them added.
    pub fn with_skills(names: &[&str]) -> (Self, Upstream) {
        let world = Self::new();
        let upstream = world.upstream("acme/kit");
        names
            .iter()
            .for_each(|name| upstream.write(&format!("skills/{name}/SKILL.md"), skill(name)));
        upstream.commit("Add skills");
        world.run("add acme/kit --all").ok();
        (world, upstream)
    }

    /// Another machine, with the same upstreams and an empty home.
    pub fn move_to_new_home(&mut self, name: &str) {
        self.home = self.root.join(name);
        let upstreams = self
            .root
            .join("upstreams")
            .display()
            .to_string()
            .replace('\\', "/");
        let config = format!(
            "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n\
             [uploadpack]\nallowFilter = true\nallowAnySHA1InWant = true\n\
             [protocol]\nallow = never\n[protocol \"file\"]\nallow = always\n\
             [url \"file://{upstreams}/\"]\ninsteadOf = https://github.com/\n"
        );
        write(&self.home.join(".gitconfig"), config);
    }

    /// Moves to a new home that has only the manifest, lock and patches of this one.
    pub fn clone_harness_to(&mut self, name: &str) {
        let committed = self
            .harness_files()
            .into_iter()
            .filter(|(path, _)| !path.starts_with("skills/"));
        self.move_to_new_home(name);
        committed.for_each(|(path, content)| self.write(&path, content));
    }

    /// A repository that the binary reaches as `https://github.com/<name>.git`.
    pub fn upstream(&self, name: &str) -> Upstream {
        let upstream = Upstream {
            path: self.root.join(format!("upstreams/{name}.git")),
            home: self.home.clone(),
        };
        fs::create_dir_all(&upstream.path).unwrap();
        upstream.git(&["init", "-q"]);
        upstream
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = isolated(env!("CARGO_BIN_EXE_skills"), &self.home);
        command
            .args(arguments)
            .current_dir(&self.cwd)
            .envs(&self.env)
            .stdin(Stdio::null());
        command
    }

    /// Runs `skills` with a line of arguments, split as a shell would.
    pub fn run(&self, line: &str) -> Run {
        self.run_with(line, &[])
    }

    pub fn run_with(&self, line: &str, env: &[(&str, &str)]) -> Run {
        let words = shlex::split(line).unwrap();
        let mut command = self.command(&words.iter().map(String::as_str).collect::<Vec<_>>());
        self.ended(line, command.envs(env.iter().copied()).output().unwrap())
    }

    pub fn ended(&self, line: &str, output: Output) -> Run {
        let text = |bytes: Vec<u8>| String::from_utf8(bytes).unwrap();
        let (line, root) = (line.to_owned(), self.root.clone());
        Run {
            line,
            root,
            code: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    /// A path in the user's harness.
    pub fn path(&self, location: &str) -> PathBuf {
        self.home.join(".claude").join(location)
    }

    pub fn read(&self, location: &str) -> String {
        fs::read_to_string(self.path(location))
            .unwrap_or_else(|error| panic!("{location}: {error}"))
    }

    pub fn write(&self, location: &str, content: impl AsRef<[u8]>) {
        write(&self.path(location), content);
    }

    pub fn append(&self, location: &str, text: &str) {
        self.write(location, self.read(location) + text);
    }

    pub fn edit(&self, location: &str, from: &str, to: &str) {
        replace(&self.path(location), from, to);
    }

    /// Everything of the user's in the harness: all but this machine's state.
    pub fn harness_files(&self) -> Files {
        files(&self.path(""))
    }
}

pub struct Upstream {
    pub path: PathBuf,
    home: PathBuf,
}

impl Upstream {
    pub fn git(&self, arguments: &[&str]) -> String {
        git(&self.path, &self.home, arguments)
    }

    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        write(&self.path.join(file), content);
    }

    /// Commits everything, and returns the commit's id.
    pub fn commit(&self, subject: &str) -> String {
        self.git(&["add", "-A", "-f"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", subject]);
        self.git(&["rev-parse", "HEAD"])
    }

    /// Replaces the history with one commit, and forgets the others.
    pub fn squash(&self) {
        let only = self.git(&["commit-tree", "HEAD^{tree}", "-m", "Squash"]);
        self.git(&["reset", "-q", "--hard", &only]);
        self.git(&["reflog", "expire", "--expire=now", "--all"]);
        self.git(&["gc", "-q", "--prune=now"]);
    }

    /// Changes a skill's SKILL.md in a commit of its own.
    pub fn change(&self, skill: &str, from: &str, to: &str) -> String {
        replace(
            &self.path.join(format!("skills/{skill}/SKILL.md")),
            from,
            to,
        );
        self.commit(&format!("Reword {skill}"))
    }
}

pub fn git(folder: &Path, home: &Path, arguments: &[&str]) -> String {
    // Fixed dates give fixed commit ids, which snapshots can hold.
    let dates =
        ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "2026-03-04T05:06:07Z"));
    let output = isolated("git", home)
        .args(arguments)
        .current_dir(folder)
        .envs(dates)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "git {arguments:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

pub fn isolated(program: &str, home: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(
        std::env::vars()
            .filter(|(name, _)| ["PATH", "SYSTEMROOT"].contains(&name.to_uppercase().as_str())),
    );
    command
        .env("HOME", home)
        .env("USERPROFILE", home)
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .env("TZ", "UTC");
    command
        .env("APPDATA", home.join(".local/state"))
        .env("LOCALAPPDATA", home.join(".cache"));
    command
}

pub fn write(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

pub fn replace(path: &Path, from: &str, to: &str) {
    let text = fs::read_to_string(path).unwrap();
    assert!(
        text.contains(from),
        "{} has no {from:?}:\n{text}",
        path.display()
    );
    fs::write(path, text.replacen(from, to, 1)).unwrap();
}

#[cfg(unix)]
pub fn chmod(path: &Path, mode: u32) {
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode)).unwrap();
}

/// The files under a folder, outside `.skills` and `.git`.
pub fn files(root: &Path) -> Files {
    let mut found = Files::new();
    for entry in fs::read_dir(root).into_iter().flatten().map(Result::unwrap) {
        let (name, metadata) = (
            entry.file_name().to_string_lossy().into_owned(),
            entry.metadata().unwrap(),
        );
        if metadata.is_symlink() {
            found.insert(
                name,
                format!("->{}", fs::read_link(entry.path()).unwrap().display()).into(),
            );
        } else if metadata.is_file() {
            let is_executable = skillsync::base::platform::Platform::NATIVE.mode_of(&metadata)
                == skillsync::content::tree::Mode::Executable;
            found.insert(
                name,
                [
                    if is_executable { &b"x:"[..] } else { b"" },
                    &fs::read(entry.path()).unwrap(),
                ]
                .concat(),
            );
        } else if metadata.is_dir() && name != ".skills" && name != ".git" {
            found.extend(
                files(&entry.path())
                    .into_iter()
                    .map(|(path, content)| (format!("{name}/{path}"), content)),
            );
        }
    }
    found
}

/// A finished command. It displays as a transcript, for snapshots.
pub struct Run {
    line: String,
    root: PathBuf,
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self}");
        self
    }

    /// On either stream.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in:\n{self}"
        );
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(
            !self.stdout.contains(text) && !self.stderr.contains(text),
            "{text:?} in:\n{self}"
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}:\n{self}"))
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ending = if self.code == 0 {
            String::new()
        } else {
            format!("[exit {}]\n", self.code)
        };
        let transcript = format!(
            "$ skills {}\n{}{}{ending}",
            self.line, self.stdout, self.stderr
        );
        f.write_str(
            &transcript
                .replace(&*self.root.to_string_lossy(), "ROOT")
                .replace(&skillsync::base::fs::slashed(&self.root), "ROOT"),
        )
    }
}
