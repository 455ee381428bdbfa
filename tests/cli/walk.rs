//! A seeded random walk: two machines share a harness through git, and edit, save, sync, pull, check out and stash.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::Value;

use crate::world::{Upstream, World, git};

const FILES: [&str; 2] = ["SKILL.md", "notes.md"];
const PARAGRAPHS: usize = 6;
const STEPS: usize = 30;

struct Walk {
    world: World,
    upstream: Upstream,
    random: u64,
    log: Vec<String>,
    /// The edits that have been in a patch, which git may take away again.
    once_saved: BTreeSet<String>,
}

impl Walk {
    fn new(seed: u64, commits_skills: bool) -> Self {
        let mut world = World::new();
        let upstream = world.upstream("acme/kit");
        let body: String = (0..PARAGRAPHS)
            .map(|n| format!("Paragraph {n} says so.\n\n"))
            .collect();
        upstream.write(
            "skills/a/SKILL.md",
            format!("---\nname: a\ndescription: Walks.\n---\n\n{body}"),
        );
        upstream.write("skills/a/notes.md", body);
        upstream.commit("Add");
        world.run("add acme/kit a").ok();
        if !commits_skills {
            world.write(".gitignore", "skills/\n");
        }
        let shared = world.root.join("dotfiles.git").display().to_string();
        git(&world.root, &world.home, &["init", "-q", "--bare", &shared]);
        for arguments in [
            &["init", "-q"][..],
            &["add", "-A"],
            &["commit", "-qm", "Start"],
            &["remote", "add", "origin", &shared],
            &["push", "-qu", "origin", "main"],
        ] {
            git(&world.path(""), &world.home, arguments);
        }
        world.move_to_new_home("other");
        git(
            &world.home,
            &world.home,
            &["clone", "-q", &shared, ".claude"],
        );
        world.run("install --locked").ok();
        Self {
            world,
            upstream,
            random: seed,
            log: vec![format!("seed {seed}")],
            once_saved: BTreeSet::new(),
        }
    }

    fn below(&mut self, bound: usize) -> usize {
        self.random = self
            .random
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (self.random >> 33) as usize % bound
    }

    /// Git refuses some steps, such as a pull over local changes, and then nothing happens.
    fn try_git(&mut self, line: &str) -> bool {
        let mut command = Command::new("git");
        command
            .args(line.split(' '))
            .current_dir(self.world.path(""))
            .env("HOME", &self.world.home);
        command
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_CONFIG_GLOBAL", self.world.home.join(".gitconfig"));
        let is_done = command.output().unwrap().status.success();
        self.log.push(format!("git {line}: {is_done}"));
        is_done
    }

    fn edits_under(&self, folder: &str) -> BTreeSet<String> {
        let files = crate::world::files(&self.world.path(""));
        let texts = files
            .iter()
            .filter(|(path, _)| path.starts_with(folder))
            .map(|(_, bytes)| String::from_utf8_lossy(bytes));
        let is_added = |line: &&str| folder == "skills/" || line.starts_with('+');
        let lines: Vec<String> = texts
            .flat_map(|text| Vec::from_iter(text.lines().filter(is_added).map(str::to_owned)))
            .collect();
        lines
            .iter()
            .flat_map(|line| line.split(' '))
            .filter(|word| word.starts_with("MINE"))
            .map(str::to_owned)
            .collect()
    }

    /// Runs a command, typing its hints until it goes through, and checks that no edit vanished.
    fn skills(&mut self, line: &str) {
        let mut expected = &self.edits_under("skills/") - &self.once_saved;
        expected.extend(self.edits_under("patches/"));
        for attempt in 0.. {
            let run = self.world.run(&format!("{line} --json"));
            self.log.push(format!("skills {line}: {}", run.code));
            if run.code == 0 {
                break;
            }
            let error = &run.json()["error"];
            let hint = error["commands"][0].as_array().filter(|_| attempt < 4);
            let hint =
                hint.unwrap_or_else(|| panic!("no way out of {error}\n{}", self.log.join("\n")));
            let hint = Vec::from_iter(hint.iter().filter_map(Value::as_str)).join(" ");
            let choice = if hint.starts_with("resolve") {
                "--keep-local"
            } else {
                "--yes"
            };
            let typed = self.world.run(&format!("{hint} {choice}"));
            self.log
                .push(format!("skills {hint} {choice}: {}", typed.code));
        }
        // Keeping an unsaved edit to a line can take a patch's words out of the live file, but not out of the patch.
        let lost = &(&expected - &self.edits_under("skills/")) - &self.edits_under("patches/");
        assert!(
            lost.is_empty(),
            "{lost:?} vanished\n{}",
            self.log.join("\n")
        );
        self.once_saved.extend(self.edits_under("patches/"));
    }

    fn step(&mut self, number: usize) {
        if self.below(4) == 0 {
            let machine = if self.world.home.ends_with("other") {
                "home"
            } else {
                "other"
            };
            self.world.move_to_new_home(machine);
            self.log.push(format!("on {machine}"));
        }
        let file = format!("skills/a/{}", FILES[self.below(FILES.len())]);
        let paragraph = format!("Paragraph {}", self.below(PARAGRAPHS));
        match self.below(14) {
            0..=2 => {
                self.world
                    .edit(&file, &paragraph, &format!("{paragraph} MINE{number}"));
                self.log
                    .push(format!("MINE{number} in {file}, {paragraph}"));
            }
            3 | 4 => self.skills("patch save a"),
            5 | 6 => {
                crate::world::replace(
                    &self.upstream.path.join(&file),
                    &paragraph,
                    &format!("{paragraph} theirs{number}"),
                );
                self.upstream.commit("Change");
                self.log
                    .push(format!("theirs{number} in {file}, {paragraph}"));
                self.skills("sync --yes");
            }
            7 => self.skills("install"),
            8 | 9 => {
                if self.try_git("pull -q --ff-only")
                    && self.try_git("add -A")
                    && self.try_git("commit -qm Share")
                {
                    assert!(self.try_git("push -q"));
                }
            }
            10 => _ = self.try_git("pull -q --ff-only"),
            11 => _ = self.try_git("checkout -q skills.lock"),
            12 => _ = self.try_git("stash -q -u"),
            _ => {
                if self.try_git("diff --quiet HEAD") && !self.try_git("stash pop -q") {
                    self.try_git("reset -q --hard");
                    self.try_git("clean -qfd");
                }
            }
        }
    }

    fn assert_commands_agree(&self) {
        let names = |files: &Value| -> Vec<String> {
            let files = files.as_array().into_iter().flatten();
            files
                .map(|file| file.as_str().or(file["path"].as_str()).unwrap().to_owned())
                .collect()
        };
        let first = |line: &str| self.world.run(line).json()["skills"][0].clone();
        let log = self.log.join("\n");
        let local = first("diff --local --json");
        let status = first("status --json");
        let unsaved = names(&status["unsaved"]);
        assert_eq!(
            (&status["unknown_origin"], &status["error"]),
            (&false.into(), &Value::Null),
            "{log}"
        );

        let mut remarks = local["notices"].as_array().into_iter().flatten();
        let in_diff = remarks
            .find(|remark| remark["kind"] == "with-unsaved-edits")
            .map(|remark| names(&remark["files"]));
        assert_eq!(in_diff.unwrap_or_default(), unsaved, "diff --local\n{log}");
        let diff = local["diff"].as_str().unwrap_or_default();
        let is_upstreams = |line: &str| line.starts_with("+Paragraph") && !line.contains("MINE");
        assert!(
            !diff.lines().any(is_upstreams),
            "upstream's text is called an edit\n{diff}\n{log}"
        );

        let save = first("patch save a --dry-run --json");
        if status["stale"].is_null() {
            assert_eq!(names(&save["files"]), unsaved, "patch save\n{log}");
        } else if save["action"] == "save" {
            assert!(
                names(&save["files"])
                    .iter()
                    .all(|file| unsaved.contains(file)),
                "patch save\n{log}"
            );
        }
    }
}

/// `WALKS=200` takes more of them.
fn walk(commits_skills: bool) {
    let walks = std::env::var("WALKS").map_or(3, |count| count.parse().unwrap());
    for seed in 0..walks {
        let mut walk = Walk::new(seed, commits_skills);
        for number in 0..STEPS {
            walk.step(number);
            walk.assert_commands_agree();
        }
    }
}

#[test]
fn with_the_skills_committed() {
    walk(true);
}

#[test]
fn with_only_the_lock_and_patches_committed() {
    walk(false);
}
