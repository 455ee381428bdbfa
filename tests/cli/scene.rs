//! Prepared homes that are quick to copy, and snapshots exact enough to tell old from new.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStderr, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::world::{Run, Upstream, World, skill, write};

pub const FAULT: &str = "SKILLS_TEST_FAULT";
/// Whether to take the path that Windows takes.
pub const PATHS: [bool; 2] = [false, true];

pub struct Scene {
    pub world: World,
    pub upstream: Upstream,
}

impl Scene {
    /// An empty home. The cache holds `acme/kit` with `brew`, `tidy` and `extra`, and stays outside the home.
    pub fn empty(portable: bool) -> Self {
        let mut world = World::new();
        world.cwd = world.home.join("project");
        write(&world.cwd.join(".git/HEAD"), "");
        world.env.insert(
            "SKILLS_CACHE_DIR".into(),
            world.root.join("cache").display().to_string(),
        );
        // One thread takes the steps in one order.
        world.env.insert("RAYON_NUM_THREADS".into(), "1".into());
        world
            .env
            .extend(portable.then(|| ("SKILLS_TEST_PORTABLE".into(), "1".into())));
        let upstream = world.upstream("acme/kit");
        for name in ["brew", "tidy", "extra"] {
            upstream.write(&format!("skills/{name}/SKILL.md"), skill(name));
        }
        upstream.write("skills/tidy/docs/old.md", "Soon gone.\n");
        upstream.commit("Add skills");
        world.run("add acme/kit --all --dry-run").ok();
        Self { world, upstream }
    }

    /// `tidy` has a patch, litter and a secret, `brew` an unsaved edit, and both a fetched update.
    pub fn outdated(portable: bool) -> Self {
        let scene = Self::empty(portable);
        let (world, upstream) = (&scene.world, &scene.upstream);
        world.run("add acme/kit brew tidy --offline").ok();
        world.edit("skills/tidy/SKILL.md", "make a plan", "make a short plan");
        world.run("patch save tidy -m Shorter").ok();
        world.edit(
            "skills/brew/SKILL.md",
            "read the task",
            "read the task twice",
        );
        world.write("skills/tidy/__pycache__/a.pyc", "litter");
        world.write("skills/tidy/.env", "KEY=1\n");
        #[cfg(unix)]
        for private in [
            "skills/tidy/.env",
            "skills/tidy/docs/old.md",
            "patches/tidy/0001-shorter.patch",
        ] {
            crate::world::chmod(&world.path(private), 0o600);
        }
        fs::remove_file(upstream.path.join("skills/tidy/docs/old.md")).unwrap();
        for name in ["brew", "tidy"] {
            upstream.change(name, "report back", "report back briefly");
        }
        world.run("sync --dry-run").ok();
        world.run("add acme/kit extra --dry-run").ok();
        scene
    }

    pub fn copy(&self) -> World {
        copy_of(&self.world)
    }
}

pub fn copy_of(original: &World) -> World {
    let mut world = World::new();
    copy(&original.home, &world.home);
    (world.cwd, world.env) = (world.home.join("project"), original.env.clone());
    world
}

/// As `cp -a` does it.
pub fn copy(from: &Path, to: &Path) {
    let metadata = from.symlink_metadata().unwrap();
    if metadata.is_symlink() {
        skillsync::base::platform::symlink(&fs::read_link(from).unwrap(), to, from).unwrap();
    } else if metadata.is_dir() {
        fs::create_dir_all(to).unwrap();
        fs::read_dir(from)
            .unwrap()
            .flatten()
            .for_each(|entry| copy(&entry.path(), &to.join(entry.file_name())));
        fs::set_permissions(to, metadata.permissions()).unwrap();
    } else {
        let mut file = fs::File::create(to).unwrap();
        std::io::copy(&mut fs::File::open(from).unwrap(), &mut file).unwrap();
        file.set_modified(metadata.modified().unwrap()).unwrap();
        file.set_permissions(metadata.permissions()).unwrap();
    }
}

/// Every file's permissions and bytes, and every folder.
#[derive(Clone, Default, PartialEq)]
pub struct Snapshot {
    /// With the install record.
    pub files: BTreeMap<String, String>,
    /// The names in the history, the store, and any staging folder.
    pub state: BTreeSet<String>,
}

impl Snapshot {
    pub fn of(world: &World) -> Self {
        let mut snapshot = Self::default();
        snapshot.add(&world.home, "");
        if let Some(elsewhere) = world.env.get("ELSEWHERE") {
            snapshot.add(elsewhere.as_ref(), "elsewhere");
        }
        snapshot
    }

    fn add(&mut self, path: &Path, name: &str) {
        let metadata = path.symlink_metadata().unwrap();
        let content = if metadata.is_symlink() {
            // Links to another filesystem differ from one copy of a scene to the next.
            let way = fs::read_link(path).unwrap();
            format!(
                "-> {:?}",
                way.file_name()
                    .filter(|_| way.is_absolute())
                    .unwrap_or(way.as_os_str())
            )
        } else if metadata.is_file() {
            format!(
                "{:?} {}",
                metadata.permissions(),
                String::from_utf8_lossy(&fs::read(path).unwrap())
            )
        } else {
            for entry in fs::read_dir(path).unwrap().flatten() {
                let inner = format!("{name}/{}", entry.file_name().display());
                match entry.file_name().to_str().unwrap() {
                    ".local" | ".gitconfig" => {}
                    ".skills" => self.add_state(&entry.path(), &inner),
                    _ => self.add(&entry.path(), &inner),
                }
            }
            format!("{:?}", metadata.permissions())
        };
        if !name.is_empty() && !name.ends_with("/.claude") {
            self.files.insert(name.to_owned(), content);
        }
    }

    fn add_state(&mut self, folder: &Path, name: &str) {
        for entry in fs::read_dir(folder).unwrap().flatten() {
            match entry.file_name().to_str().unwrap() {
                ".gitignore" | "run.lock" | "read.lock" | "status.json" | "conflicts" => {}
                "installed.json" => self.add(&entry.path(), &format!("{name}/installed.json")),
                part @ ("history" | "trees" | "rescued") => {
                    let entries = fs::read_dir(entry.path()).unwrap().flatten();
                    self.state.extend(
                        entries.map(|entry| format!("{part}/{}", entry.file_name().display())),
                    );
                }
                // A project's state lies under the machine's name.
                part if part.len() == 16 => self.add_state(&entry.path(), name),
                part => drop(self.state.insert(part.to_owned())),
            }
        }
    }

    pub fn differences(&self, other: &Self) -> Vec<String> {
        let names: BTreeSet<&String> = self.files.keys().chain(other.files.keys()).collect();
        let files = names
            .into_iter()
            .filter(|name| self.files.get(*name) != other.files.get(*name));
        files
            .chain(self.state.symmetric_difference(&other.state))
            .cloned()
            .collect()
    }

    /// Without what only grows.
    pub fn of_files(world: &World) -> Self {
        Self {
            state: BTreeSet::new(),
            ..Self::of(world)
        }
    }

    #[track_caller]
    pub fn assert_is(&self, expected: &Self, context: impl std::fmt::Display) {
        assert!(
            self == expected,
            "{context}\ndiffers in {:?}",
            self.differences(expected)
        );
    }
}

/// Runs a command with a fault. `None` if it ended before the fault was due.
pub fn faulty(world: &World, line: &str, fault: &str) -> Option<Run> {
    Some(world.run_with(line, &[(FAULT, fault)])).filter(|run| run.stderr.contains("injected"))
}

/// Calls `trial` with 0, 1, 2 and so on, on two threads, until it finds no such step. Returns their number.
pub fn each_step(trial: impl Fn(usize) -> Option<()> + Sync) -> usize {
    let next = AtomicUsize::new(0);
    let drain = || std::iter::from_fn(|| trial(next.fetch_add(1, Ordering::SeqCst))).count();
    let count = std::thread::scope(|scope| {
        let other = scope.spawn(drain);
        drain() + other.join().unwrap()
    });
    assert!(count > 0, "no step was reached");
    count
}

pub fn spawn(world: &World, line: &str, env: &[(&str, &str)]) -> Child {
    let mut command = world.command(&line.split(' ').collect::<Vec<_>>());
    command
        .envs(env.iter().copied())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command.spawn().unwrap()
}

/// A command that is waiting before one of its filesystem steps.
pub struct Paused {
    pub child: Child,
    stderr: BufReader<ChildStderr>,
}

impl Paused {
    /// `None` if the command has fewer steps.
    pub fn at(world: &World, line: &str, step: usize) -> Option<Self> {
        Self::start(world, line, &format!("stop:{step}"))
    }

    fn start(world: &World, line: &str, fault: &str) -> Option<Self> {
        let mut child = spawn(world, line, &[(FAULT, fault)]);
        Self {
            stderr: BufReader::new(child.stderr.take().unwrap()),
            child,
        }
        .await_stop()
    }

    fn await_stop(mut self) -> Option<Self> {
        if self
            .stderr
            .by_ref()
            .lines()
            .any(|line| line.unwrap() == "injected stop")
        {
            return Some(self);
        }
        self.child.wait().unwrap();
        None
    }

    pub fn kill(mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    pub fn resume(mut self, world: &World) -> Run {
        let mut output = self.child.wait_with_output().unwrap();
        self.stderr.read_to_end(&mut output.stderr).unwrap();
        world.ended("(resumed)", output)
    }
}

/// Kills `line` before the first step at which `is_there` holds.
pub fn killed_where(world: World, line: &str, is_there: impl Fn(&World) -> bool) -> World {
    let mut paused = Paused::start(&world, line, "stop:0-9999").unwrap();
    while !is_there(&world) {
        paused
            .child
            .stdin
            .as_ref()
            .unwrap()
            .write_all(b"\n")
            .unwrap();
        paused = paused.await_stop().expect("no such step");
    }
    paused.kill();
    world
}

/// Whether a sync has swapped one skill and not yet the other.
pub fn is_between(world: &World) -> bool {
    is_updated(world, "brew") && !is_updated(world, "tidy")
}

/// Whether `skill` has upstream's update.
pub fn is_updated(world: &World, skill: &str) -> bool {
    fs::read_to_string(world.path(&format!("skills/{skill}/SKILL.md")))
        .is_ok_and(|text| text.contains("briefly"))
}

/// Asserts that both skills and the lock are old, or all are new, and that nothing is left over. Returns which.
#[track_caller]
pub fn assert_whole(world: &World, scene: &Scene, context: impl std::fmt::Display) -> bool {
    let is_new = world.read("skills.lock") != scene.world.read("skills.lock");
    assert_eq!(
        [is_updated(world, "brew"), is_updated(world, "tidy")],
        [is_new; 2],
        "{context}"
    );
    assert_eq!(
        world.read(".skills/installed.json") != scene.world.read(".skills/installed.json"),
        is_new,
        "{context}"
    );
    assert_eq!(
        world.path(".skills/history/3.json").exists(),
        is_new,
        "{context}"
    );
    assert_eq!(
        world.path("skills/tidy/docs/old.md").exists(),
        !is_new,
        "{context}"
    );
    assert_eq!(world.read("skills/tidy/.env"), "KEY=1\n", "{context}");
    assert!(!world.path(".skills/work").exists(), "{context}");
    is_new
}

pub const SYNC: &str = "sync --yes --offline";
