//! Two people change one harness on two git branches, and `install` finishes the merge.

use std::path::PathBuf;

use crate::world::{Files, Run, Upstream, World, files, git, isolated, replace, skill, write};

#[derive(Clone, Copy, Debug, Default)]
struct Setup {
    in_project: bool,
    commits_skills: bool,
    /// The merger's checkout has CRLF line endings.
    crlf: bool,
}

const PLAIN: Setup = Setup {
    in_project: false,
    commits_skills: false,
    crlf: false,
};
const COMMITTED: Setup = Setup {
    commits_skills: true,
    ..PLAIN
};
const SETUPS: [Setup; 3] = [
    PLAIN,
    Setup {
        in_project: true,
        ..COMMITTED
    },
    Setup {
        crlf: true,
        ..COMMITTED
    },
];

/// Ann merges, and Bob's branch comes in.
struct Team {
    world: World,
    upstream: Upstream,
    setup: Setup,
}

type Work<'a> = &'a dyn Fn(&mut Team);

impl Team {
    /// Both have `tidy`, with a patch, and `brew`.
    fn new(setup: Setup) -> Self {
        let world = World::new();
        let upstream = world.upstream("acme/kit");
        for name in ["brew", "tidy", "sweep", "mop"] {
            upstream.write(&format!("skills/{name}/SKILL.md"), skill(name));
        }
        upstream.commit("Add skills");
        let mut team = Self {
            world,
            upstream,
            setup,
        };
        team.be("first");
        std::fs::create_dir_all(team.top()).unwrap();
        team.git("init -q");
        team.be("first");
        let flag = if setup.in_project { "--project" } else { "" };
        team.run(&format!("add acme/kit brew tidy {flag}")).ok();
        if !setup.commits_skills {
            write(&team.path(".gitignore"), "/skills/\n");
        }
        team.save("read the task", "read the whole task", "Whole");
        team.commit();
        team.join("bob", "first", false);
        team.join("ann", "first", setup.crlf);
        team
    }

    fn be(&mut self, name: &str) {
        self.world.move_to_new_home(name);
        let top = self.top();
        self.world.cwd = if top.exists() {
            top
        } else {
            self.world.home.clone()
        };
    }

    fn top_of(&self, name: &str) -> PathBuf {
        let folder = if self.setup.in_project {
            "project"
        } else {
            ".claude"
        };
        self.world.root.join(name).join(folder)
    }

    fn top(&self) -> PathBuf {
        self.top_of(self.world.home.file_name().unwrap().to_str().unwrap())
    }

    fn path(&self, location: &str) -> PathBuf {
        let inside = if self.setup.in_project { ".claude" } else { "" };
        self.top().join(inside).join(location)
    }

    fn join(&mut self, name: &str, from: &str, crlf: bool) {
        self.be(name);
        let [from, to] = [from, name].map(|it| self.top_of(it).display().to_string());
        let endings = format!("core.autocrlf={crlf}");
        let home = &self.world.home;
        git(home, home, &["clone", "-q", "-c", &endings, &from, &to]);
        self.be(name);
        self.run("install --locked").ok();
    }

    fn run(&self, line: &str) -> Run {
        self.world.run(line)
    }

    fn git(&self, line: &str) -> String {
        git(
            &self.top(),
            &self.world.home,
            &Vec::from_iter(line.split(' ')),
        )
    }

    /// Returns whether git got to its end.
    fn try_git(&self, line: &str) -> bool {
        let mut command = isolated("git", &self.world.home);
        command.args(line.split(' ')).current_dir(self.top());
        let output = command.env("GIT_EDITOR", "true").output().unwrap();
        output.status.success()
    }

    fn travel(&self, road: &[&str]) {
        for line in road {
            self.try_git(line);
        }
    }

    fn commit(&self) {
        self.git("add -A");
        self.git("commit -q --allow-empty -m Work");
    }

    fn edit(&self, from: &str, to: &str) {
        replace(&self.path("skills/tidy/SKILL.md"), from, to);
    }

    fn save(&self, from: &str, to: &str, reason: &str) {
        self.edit(from, to);
        self.run(&format!("patch save tidy -m {reason}")).ok();
    }

    fn sync(&self, from: &str, to: &str) {
        self.upstream.change("tidy", from, to);
        self.run("sync --yes").ok();
    }

    /// Bob works and commits; then Ann works, and fetches his branch as `bob`.
    fn diverge(&mut self, bob: Work, ann: Work) {
        self.be("bob");
        bob(self);
        self.commit();
        self.be("ann");
        ann(self);
        let from = self.top_of("bob").display().to_string();
        git(
            &self.top(),
            &self.world.home,
            &["fetch", "-q", &from, "+main:bob"],
        );
    }

    fn merging(setup: Setup, bob: Work, ann: Work) -> Self {
        let mut team = Self::new(setup);
        team.diverge(bob, ann);
        team.commit();
        team.try_git("merge bob");
        team
    }

    fn live(&self) -> Files {
        let unix = |bytes| {
            String::from_utf8(bytes)
                .unwrap()
                .replace("\r\n", "\n")
                .into()
        };
        let live = files(&self.path("skills")).into_iter();
        live.map(|(path, bytes)| (path, unix(bytes))).collect()
    }

    fn patches(&self) -> Vec<String> {
        files(&self.path("patches/tidy")).into_keys().collect()
    }

    #[track_caller]
    fn holds(&self, texts: &[&str]) {
        let text = String::from_utf8(self.live()["tidy/SKILL.md"].clone()).unwrap();
        for wanted in texts {
            assert!(
                text.contains(wanted),
                "{:?}: no {wanted:?} in {text}",
                self.setup
            );
        }
    }

    /// Nothing is left to do, and manifest, lock and patches alone build the same files elsewhere.
    #[track_caller]
    fn assert_sound(&mut self) {
        self.run("status --check").ok();
        self.run("install --locked").ok().says("Nothing to install");
        let (live, harness) = (self.live(), files(&self.path("")));
        let setup = std::mem::take(&mut self.setup);
        self.world.move_to_new_home("fresh");
        self.world.cwd = self.world.home.clone();
        let _ = std::fs::remove_dir_all(self.top());
        for (path, bytes) in harness {
            assert!(
                !String::from_utf8_lossy(&bytes).contains("<<<<<<<"),
                "{path}"
            );
            if !path.starts_with("skills/") {
                self.world.write(&path, bytes);
            }
        }
        self.run("install --locked").ok();
        assert_eq!(self.live(), live, "{setup:?}");
        self.setup = setup;
        self.be("ann");
    }
}

fn patch(team: &mut Team) {
    team.save("make a plan", "make a short plan", "Short");
}

fn other_patch(team: &mut Team) {
    team.save("check the result", "check the result twice", "Twice");
}

/// Changes the context of the shared patch, and of `patch`.
fn update(team: &mut Team) {
    team.upstream.change("tidy", "# tidy", "# Tidy up");
    team.sync("do the work", "do the job");
}

/// With `reword`, a conflict for git and none for us.
fn add_key(team: &mut Team) {
    team.edit("to tidy.", "to tidy.\nmodel: opus");
    team.run("patch save tidy --no-rules -m Model").ok();
}

fn reword(team: &mut Team) {
    team.sync("Use to tidy", "Use to clear up");
}

fn remove(team: &mut Team) {
    team.run("remove tidy").ok();
}

#[test]
fn a_patch_meets_an_update_by_every_road() {
    let roads: [&[&str]; 6] = [
        &["commit -qm Work", "merge bob"],
        &["commit -qm Work", "rebase bob"],
        &["commit -qm Work", "cherry-pick bob"],
        &["commit -qm Work", "merge --squash bob"],
        &["stash -q", "merge bob", "stash pop"],
        &["reset -q", "merge --autostash bob"],
    ];
    for (index, road) in roads.iter().enumerate() {
        for (turn, (bob, ann)) in [
            (update as fn(&mut Team), patch as fn(&mut Team)),
            (patch, update),
        ]
        .iter()
        .enumerate()
        {
            let mut team = Team::new(SETUPS[(index + turn) % SETUPS.len()]);
            team.diverge(bob, ann);
            team.git("add -A");
            team.travel(road);
            team.run("status")
                .exits(1)
                .says("`skills install` merges them");
            team.run("install").ok().says("git add");
            team.holds(&["whole task", "short plan", "do the job"]);
            assert_eq!(team.patches(), ["0001-whole.patch", "0002-short.patch"]);
            team.assert_sound();
        }
    }
}

#[test]
fn two_adds_and_two_patches_are_all_kept() {
    for setup in SETUPS {
        let work = |name: &str, team: &mut Team, from: &str| {
            team.run(&format!("add acme/kit {name}")).ok();
            team.save(from, &format!("{from} for {name}"), "Same");
        };
        let mut team = Team::merging(setup, &|team| work("mop", team, "make a plan"), &|team| {
            work("sweep", team, "do the work")
        });
        team.run("install").ok().says("0003-same.patch");
        team.holds(&["plan for mop", "work for sweep"]);
        assert_eq!(team.live().len(), 4);
        let manifest = std::fs::read_to_string(team.path("skills.toml")).unwrap();
        let tables = manifest.lines().filter(|line| line.starts_with('['));
        let expected = ["brew", "mop", "sweep", "tidy"].map(|name| format!("[skills.{name}]"));
        assert_eq!(Vec::from_iter(tables), expected);
        assert_eq!(manifest.contains("\r\n"), setup.crlf);
        team.assert_sound();
    }
}

#[test]
fn a_dry_run_previews_and_undo_brings_back_gits_state() {
    let mut team = Team::merging(COMMITTED, &update, &patch);
    let conflicted = files(&team.top());
    team.run("install --dry-run").ok().says("Would install");
    team.run("install --locked").exits(1).says("unmerged");
    team.run("sync --yes").exits(1).says("`skills install`");
    assert_eq!(files(&team.top()), conflicted);
    team.run("install").ok();
    team.run("undo").ok();
    assert_eq!(files(&team.top()), conflicted);
    team.run("install").ok();
    // What is done before the merge is committed stands.
    team.run("patch drop tidy 2").ok();
    team.run("install").ok().says("Nothing to install");
    team.git("add -A");
    team.git("merge --abort");
    team.try_git("merge bob");
    team.run("install").ok();
    team.holds(&["short plan", "do the job"]);
    team.assert_sound();
}

#[test]
fn the_newer_of_two_updates_wins_even_where_both_added_the_entry() {
    for is_bob_newer in [true, false] {
        let mut team = Team::new(COMMITTED);
        let order = if is_bob_newer {
            ["ann", "bob"]
        } else {
            ["bob", "ann"]
        };
        for (name, from, to) in [
            (order[0], "report back", "report"),
            (order[1], "report.", "tell me."),
        ] {
            team.be(name);
            team.upstream.change("mop", from, to);
            team.sync(from, to);
            team.run("add acme/kit mop").ok();
        }
        team.diverge(&|_| {}, &|team| team.commit());
        team.try_git("merge bob");
        team.run("install").ok();
        team.holds(&["tell me."]);
        assert!(team.live()["mop/SKILL.md"].ends_with(b"tell me.\n"));
        team.assert_sound();
    }
}

#[test]
fn a_removal_gives_way_to_a_patch_and_not_to_an_update() {
    for setup in [PLAIN, COMMITTED] {
        for (bob, ann) in [(&remove as Work, &patch as Work), (&patch, &remove)] {
            let mut team = Team::merging(setup, bob, ann);
            team.run("install").ok().says("tidy stays");
            team.holds(&["whole task", "short plan"]);
            team.assert_sound();
        }
        for (bob, ann) in [(&remove as Work, &update as Work), (&update, &remove)] {
            let mut team = Team::merging(setup, bob, ann);
            team.run("install").ok().says("so it is removed");
            assert_eq!(Vec::from_iter(team.live().into_keys()), ["brew/SKILL.md"]);
            assert!(team.patches().is_empty());
            team.assert_sound();
        }
    }
}

#[test]
fn dropped_and_amended_patches_follow_their_branch() {
    let drop = |team: &mut Team| drop(team.run("patch drop tidy 1").ok());
    let amend = |team: &mut Team, from: &str, to: &str| {
        team.edit(from, to);
        team.run("patch save tidy --amend").ok();
    };
    let mut team = Team::merging(PLAIN, &update, &drop);
    team.run("install").ok();
    team.holds(&["read the task", "do the job"]);
    assert!(team.patches().is_empty());
    team.assert_sound();

    let mut team = Team::merging(PLAIN, &update, &|team| amend(team, "whole", "entire"));
    team.run("install").ok();
    team.holds(&["entire task", "do the job"]);
    assert_eq!(team.patches(), ["0001-whole.patch"]);
    team.assert_sound();

    let mut team = Team::merging(
        PLAIN,
        &|team| amend(team, "report back", "tell me"),
        &|team| amend(team, "whole", "entire"),
    );
    team.run("install").ok();
    team.holds(&["entire task", "tell me"]);
    team.assert_sound();
}

#[test]
fn a_rebase_follows_a_patch_that_its_earlier_step_renumbered() {
    let mut team = Team::new(COMMITTED);
    team.diverge(&other_patch, &|team| {
        patch(team);
        team.commit();
        team.edit("short plan", "brief plan");
        team.run("patch save tidy --amend").ok();
        team.commit();
    });
    assert!(!team.try_git("rebase bob"));
    for is_last in [false, true] {
        team.run("install").ok();
        team.git("add -A");
        assert_eq!(team.try_git("rebase --continue"), is_last);
    }
    team.holds(&["brief plan", "twice"]);
    assert_eq!(
        team.patches()[1..],
        ["0002-twice.patch", "0003-short.patch"]
    );
    team.assert_sound();
}

#[test]
fn a_true_clash_is_a_conflict_for_resolve() {
    let clashing = |word: &str, team: &mut Team| {
        team.save("make a plan", &format!("make a {word} plan"), word);
        replace(&team.path("skills/brew/SKILL.md"), "report back", word);
        team.run(&format!("patch save brew -m {word}")).ok();
    };
    for setup in SETUPS {
        let mut team = Team::merging(setup, &|team| clashing("long", team), &|team| {
            clashing("short", team)
        });
        let conflicted = files(&team.top());
        team.run("install --keep-going")
            .exits(3)
            .says("skills resolve brew");
        team.run("resolve brew --take-upstream")
            .ok()
            .says("resolve tidy");
        assert_eq!(files(&team.top()), conflicted);
        let opened = team.run("resolve tidy --json").json();
        let merged = opened["work"]["files"][0]["merged"].as_str().unwrap();
        let answer = skill("tidy").replace("the task", "the whole task");
        write(merged.as_ref(), answer.replace("a plan", "a fitting plan"));
        team.run("resolve tidy --continue").ok().says("git add");
        team.holds(&["a fitting plan"]);
        assert!(team.live()["brew/SKILL.md"].ends_with(b"Last, long.\n"));
        team.assert_sound();
    }
}

#[test]
fn two_values_for_one_key_are_left_to_the_user() {
    let set =
        |team: &mut Team, model: &str| drop(team.run(&format!("set tidy model={model}")).ok());
    let mut team = Team::merging(PLAIN, &|team| set(team, "opus"), &|team| set(team, "haiku"));
    team.run("install")
        .exits(3)
        .says("skills.tidy.frontmatter.model");
    team.git("checkout --theirs skills.toml");
    team.run("install").ok();
    team.holds(&["model: opus"]);
    team.assert_sound();
}

#[test]
fn unsaved_edits_survive_committed_or_not() {
    for setup in SETUPS {
        let team = Team::merging(
            setup,
            &|team| {
                update(team);
                team.edit("check the result", "check all");
            },
            &|team| {
                patch(team);
                team.edit("report back", "tell me");
            },
        );
        write(&team.path("skills/tidy/notes.md"), "Mine\n");
        team.run("install").ok();
        team.holds(&["short plan", "do the job", "tell me"]);
        if setup.commits_skills {
            team.holds(&["check all"]);
        }
        assert_eq!(team.live()["tidy/notes.md"], b"Mine\n");
        team.run("patch save tidy -m Rest").ok();
        { team }.assert_sound();
    }
}

#[test]
fn typing_in_a_marked_file_is_never_overwritten() {
    let team = Team::merging(COMMITTED, &reword, &add_key);
    team.holds(&["<<<<<<<"]);
    team.edit("report back", "tell me");
    team.run("install")
        .exits(1)
        .says("still holds conflict markers");
    team.git("checkout --merge skills/tidy/SKILL.md");
    team.run("install --dry-run").ok();
    // A file that was resolved by hand keeps what is new in it.
    let resolved = skill("tidy").replace("to tidy.", "to clear up.\nmodel: opus");
    let resolved = resolved.replace("the task", "the whole task") + "\nThanks.\n";
    write(&team.path("skills/tidy/SKILL.md"), &resolved);
    team.run("install").ok();
    assert_eq!(team.live()["tidy/SKILL.md"], resolved.as_bytes());
}

#[test]
fn a_merge_that_was_settled_by_lines_is_repaired() {
    let roads: [&[&str]; 6] = [
        &["merge bob", "checkout --ours skills.lock", "add -A"],
        &["merge bob", "add -A", "commit -qm Markers"],
        &["merge -X ours bob"],
        &["merge -X theirs bob"],
        &["rebase -X ours bob"],
        &["rebase -X theirs bob"],
    ];
    for road in roads {
        for setup in [PLAIN, COMMITTED] {
            let mut team = Team::new(setup);
            team.diverge(&update, &patch);
            team.commit();
            team.travel(road);
            assert_ne!(team.run("status --check").code, 0, "{road:?}");
            team.run("install --locked").exits(1).says("skills install");
            team.run("install").ok();
            team.holds(&["whole task", "short plan", "do the job"]);
            team.assert_sound();
        }
    }
}

#[test]
fn committed_copies_for_other_agents_follow_the_merge() {
    let mut team = Team::new(SETUPS[1]);
    team.run("link --agent cursor").ok();
    team.commit();
    team.be("bob");
    let from = team.top_of("ann").display().to_string();
    git(&team.top(), &team.world.home, &["pull", "-q", &from]);
    team.diverge(&reword, &add_key);
    team.commit();
    team.try_git("merge bob");
    team.run("install").ok();
    assert_eq!(files(&team.top().join(".cursor/skills")), team.live());
    team.run("status --check").ok();
}

#[test]
fn an_entry_that_git_wrote_twice_is_kept_once() {
    let add = |team: &mut Team| drop(team.run("add acme/kit mop").ok());
    for road in ["merge bob", "rebase bob"] {
        let mut team = Team::new(PLAIN);
        team.diverge(&add, &|team| {
            team.run("set brew model=opus").ok();
            add(team);
            team.commit();
        });
        assert!(team.try_git(road));
        let manifest = || std::fs::read_to_string(team.path("skills.toml")).unwrap();
        assert_eq!(manifest().matches("[skills.mop]").count(), 2);
        team.run("status").exits(1).says("`skills install`");
        team.run("install").ok().says("commit the changes");
        assert_eq!(manifest().matches("[skills.mop]").count(), 1);
        team.assert_sound();
    }
}

#[test]
fn a_local_source_that_both_branches_changed_is_taken_as_git_merged_it() {
    let mut team = Team::new(SETUPS[1]);
    write(&team.top().join("kit/own/SKILL.md"), skill("own"));
    team.run("add ./kit/own").ok();
    team.commit();
    team.be("bob");
    let from = team.top_of("ann").display().to_string();
    git(&team.top(), &team.world.home, &["pull", "-q", &from]);
    let change = |team: &mut Team, from: &str, to: &str| {
        replace(&team.top().join("kit/own/SKILL.md"), from, to);
        team.run("sync --yes").ok();
    };
    team.diverge(&|team| change(team, "First", "Bob"), &|team| {
        change(team, "Last", "Ann");
        team.commit();
    });
    team.try_git("merge bob");
    team.run("install").ok();
    let merged = skill("own").replace("First", "Bob").replace("Last", "Ann");
    assert_eq!(team.live()["own/SKILL.md"], merged.as_bytes());
    team.commit();
    team.join("fresh", "ann", false);
    team.run("status --check").ok();
}

#[test]
fn a_rule_of_one_branch_conflicts_with_a_patch_of_the_other_for_the_same_key() {
    let rule: Work = &|team| drop(team.run("set tidy description=Short").ok());
    let patch: Work = &|team| {
        team.edit("Use to tidy.", "Careful words.");
        team.run("patch save tidy --no-rules -m Mine").ok();
    };
    for setup in [PLAIN, COMMITTED] {
        for (bob, ann) in [(rule, patch), (patch, rule)] {
            let team = Team::merging(setup, bob, ann);
            team.run("install").exits(3).never_says("retired");
        }
    }
}

#[test]
fn a_rule_of_one_branch_wins_over_a_patch_that_both_had() {
    let mut team = Team::new(PLAIN);
    team.edit("Use to tidy.", "Careful words.");
    team.run("patch save tidy --no-rules -m Mine").ok();
    team.commit();
    let ann = team.top().display().to_string();
    team.be("bob");
    git(&team.top(), &team.world.home, &["pull", "-q", &ann, "main"]);
    team.run("install").ok();
    team.diverge(
        &|team| drop(team.run("set tidy description=Short").ok()),
        &|team| team.save("report back", "report at once", "Soon"),
    );
    team.commit();
    team.try_git("merge bob");
    team.run("install").ok();
    let text = String::from_utf8(team.live()["tidy/SKILL.md"].clone()).unwrap();
    assert!(text.contains("description: Short") && text.contains("at once"));
}

#[test]
fn a_file_that_git_ignores_is_no_deletion_of_either_branch() {
    let mut team = Team::new(COMMITTED);
    team.upstream.write("skills/tidy/run.log", "one\n");
    team.upstream.write("skills/tidy/.gitignore", "*.log\n");
    team.diverge(
        &|team| {
            team.sync("a plan", "a list");
            team.upstream.write("skills/tidy/run.log", "two\n");
            team.sync("a list", "a map");
        },
        &|team| team.save("report back", "report at once", "Soon"),
    );
    team.commit();
    team.try_git("merge bob");
    team.run("install").ok();
    assert_eq!(team.live()["tidy/run.log"], b"two\n");
    team.run("status --check").ok();
}
