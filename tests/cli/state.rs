//! Every command agrees on what is edited, and every state has a way out.

use crate::world::{Upstream, World, git};

const TIDY: &str = "skills/tidy/SKILL.md";

fn dotfiles(world: &World, line: &str) {
    git(
        &world.path(""),
        &world.home,
        &Vec::from_iter(line.split(' ')),
    );
}

fn commit(world: &World) {
    for line in ["init -q", "add -A", "commit -qm Dotfiles"] {
        dotfiles(world, line);
    }
}

fn clone_to(world: &mut World, name: &str, options: &[&str]) {
    let origin = format!("file://{}", world.path("").display()).replace('\\', "/");
    world.move_to_new_home(name);
    git(
        &world.home,
        &world.home,
        &[&["clone", "-q", &origin, ".claude"], options].concat(),
    );
}

fn committed() -> (World, Upstream) {
    let (world, upstream) = World::with_skills(&["brew", "tidy"]);
    commit(&world);
    (world, upstream)
}

#[test]
fn committed_skills_follow_a_lock_that_git_took_back() {
    let (world, upstream) = committed();
    let before = world.read(TIDY);
    upstream.change("tidy", "the task", "the brief");
    world.run("sync --yes").ok();
    world.edit(TIDY, "report back", "wave");
    dotfiles(&world, "checkout skills.lock");
    world.run("status").says("stale");
    world.run("install --locked").ok();
    assert_eq!(world.read(TIDY), before.replace("report back", "wave"));
}

#[test]
fn a_committed_folder_of_an_older_version_is_no_edit_in_any_clone() {
    for options in [&[][..], &["--depth", "1"]] {
        let (mut world, upstream) = committed();
        upstream.change("tidy", "the task", "the brief");
        world.run("sync --yes").ok();
        dotfiles(&world, "commit -qm Lock skills.lock");
        clone_to(&mut world, "other", options);
        world.run("install --locked").ok().never_says("unsaved");
        assert!(world.read(TIDY).contains("the brief"));
    }
}

#[test]
fn a_committed_edit_is_an_unsaved_edit_in_every_clone() {
    let (mut world, upstream) = committed();
    world.edit(TIDY, "report back", "wave");
    commit(&world);
    clone_to(&mut world, "other", &[]);
    upstream.change("tidy", "the task", "the brief");
    world.run("sync --yes").ok().says("unsaved edit kept");
    assert!(world.read(TIDY).contains("the brief") && world.read(TIDY).contains("wave"));
}

#[test]
fn what_a_pull_brings_is_nobodys_edit_and_a_folder_that_git_tracks_stays() {
    let (mut world, upstream) = committed();
    clone_to(&mut world, "other", &[]);
    world.run("link").ok();
    assert!(world.home.join(".agents/skills/tidy/SKILL.md").is_file());
    world.run("undo").ok();
    world.run("install").ok();
    world.move_to_new_home("home");
    upstream.change("tidy", "the task", "the brief");
    world.run("sync --yes").ok();
    world.run("remove --keep brew").ok();
    commit(&world);
    world.move_to_new_home("other");
    dotfiles(&world, "pull -q");
    world.run("diff --local").ok().never_says("brief");
    world
        .run("install --locked")
        .ok()
        .says("git tracks the folder");
    assert!(world.path("skills/brew/SKILL.md").is_file());
}

#[test]
fn files_that_arrive_without_git_are_no_edits_even_offline() {
    let (mut world, upstream) = World::with_skills(&["tidy"]);
    upstream.write("skills/tidy/notes.md", "Notes.\n");
    upstream.commit("Notes");
    world.run("sync --yes").ok();
    world.clone_harness_to("other");
    upstream.change("tidy", "the task", "the brief");
    world.run("sync --yes").ok();
    let copied = world.harness_files();
    world.move_to_new_home("home");
    copied
        .iter()
        .for_each(|(path, content)| world.write(path, content));
    world.append("skills/tidy/notes.md", "Mine.\n");
    for line in ["status --json", "install -n --json"] {
        assert_eq!(
            world.run(line).json()["skills"][0]["unsaved"],
            serde_json::json!(["notes.md"])
        );
    }
}

#[test]
fn a_folder_of_litter_is_missing_to_every_command() {
    let (world, _) = World::with_skills(&["tidy"]);
    world.write("skills/tidy/.DS_Store", "x");
    std::fs::remove_file(world.path(TIDY)).unwrap();
    world.run("status").says("missing");
    world
        .run("diff --local")
        .exits(1)
        .says("skills install tidy");
    world.run("install --locked").ok();
    world.run("status --check").ok();
}

#[test]
fn a_conflict_waits_with_its_group_for_a_held_member() {
    let (world, upstream) = World::with_skills(&["brew", "tidy"]);
    world.run("add acme/kit brew tidy --group pair").ok();
    world.edit(
        "skills.toml",
        "[skills.brew]\n",
        "[skills.brew]\nhold = true\n",
    );
    world.edit(TIDY, "a plan", "a list");
    upstream.change("tidy", "a plan", "a sketch");
    upstream.change("brew", "a plan", "a sketch");
    world.run("sync --yes").ok().says("waits for brew");
}

#[test]
fn broken_patches_can_be_dropped_and_block_neither_status_nor_restore_nor_remove() {
    let (world, _) = World::with_skills(&["brew", "tidy"]);
    let misfit = "--- a/SKILL.md\n+++ b/SKILL.md\n@@ -1 +1 @@\n-absent\n+mine\n";
    for name in ["brew", "tidy"] {
        world.write(&format!("patches/{name}/0001-misfit.patch"), misfit);
        world.write(&format!("patches/{name}/0002-cut.patch"), &misfit[..40]);
    }
    world
        .run("status --check")
        .exits(4)
        .says("broken")
        .says("patch drop brew 0002-cut.patch");
    world.append(TIDY, "Mine.\n");
    world.run("restore tidy").ok();
    assert!(!world.read(TIDY).contains("Mine"));
    world.run("patch drop tidy 1").ok();
    world.run("patch drop tidy 2").ok();
    world.run("remove brew").ok();
    world.run("status --check").ok();
}

#[test]
fn an_oversized_folder_fails_alone() {
    let (world, _) = World::with_skills(&["brew", "tidy"]);
    world.edit(TIDY, "a plan", "a list");
    world.run("patch save tidy").ok();
    world.append(TIDY, "Mine.\n");
    let big = world.path("skills/tidy/data.bin");
    std::fs::File::create(&big)
        .unwrap()
        .set_len(65 << 20)
        .unwrap();
    world
        .run("status")
        .ok()
        .says("ok         brew")
        .says("broken     tidy");
    world.run("sync --yes").ok();
    world.run("restore tidy").ok().says("past the limits");
    world.run("patch drop tidy 1").ok();
    assert_eq!(world.read(TIDY), crate::world::skill("tidy"));
    world.run("remove tidy").ok().says("left for you to delete");
    assert!(big.exists());
}

#[test]
fn a_damaged_conflict_record_is_found_again_or_cleared() {
    for line in ["resolve tidy --abort", "resolve tidy --keep-local"] {
        let (world, upstream) = World::with_skills(&["tidy"]);
        world.edit(TIDY, "a plan", "a list");
        upstream.change("tidy", "a plan", "a sketch");
        world.run("sync --yes").exits(3);
        world.write(".skills/conflicts/tidy.json", "{");
        if line.ends_with("--keep-local") {
            world.run(line).exits(3).says("not shown before");
        }
        world.run(line).ok();
        assert!(!world.path(".skills/conflicts/tidy.json").exists());
    }
}

#[test]
fn resolve_finishes_a_drop_an_exclude_and_an_unset() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    upstream.write("skills/tidy/notes.md", "Notes.\n");
    upstream.commit("Notes");
    world.run("sync --yes").ok();
    world.edit(TIDY, "a plan", "a list");
    world.run("patch save tidy").ok();
    world.run("set tidy model=small").ok();

    world.edit(TIDY, "a list", "a map");
    world
        .run("patch drop tidy 1")
        .exits(3)
        .says("skills resolve tidy")
        .never_says("upstream");
    world.run("resolve tidy --keep-local").ok();
    assert!(world.read(TIDY).contains("a map") && !world.read("skills.lock").contains(".patch"));

    world.append("skills/tidy/notes.md", "Mine.\n");
    world.run("add acme/kit tidy --exclude notes.md").exits(3);
    world.run("resolve tidy --take-upstream").ok();
    assert!(
        world.read("skills.toml").contains("notes.md")
            && !world.path("skills/tidy/notes.md").exists()
    );

    world.edit(TIDY, "model: small", "model: large");
    world.run("set tidy --unset model").exits(3);
    world.run("resolve tidy --keep-local").ok();
    assert!(
        world.read(TIDY).contains("model: large") && !world.read("skills.toml").contains("model")
    );
}

#[test]
fn set_wins_over_a_patch_and_an_edit_that_say_otherwise() {
    for saves in [false, true] {
        let (world, _) = World::with_skills(&["tidy"]);
        world.run("set tidy model=small").ok();
        world.edit(TIDY, "model: small", "model: large");
        if saves {
            world.run("patch save tidy --no-rules").ok();
        }
        world
            .run("set tidy model=small")
            .ok()
            .never_says("Already set");
        assert!(world.read(TIDY).contains("model: small"));
        world.run("set tidy model=small").ok().says("Already set");
    }
}

#[test]
fn status_has_one_row_for_a_skill_and_remembers_an_orphan() {
    let (world, upstream) = World::with_skills(&["brew", "tidy"]);
    upstream.git(&["rm", "-rq", "skills/brew"]);
    world.edit(TIDY, "a plan", "a list");
    upstream.change("tidy", "a plan", "a sketch");
    world.run("sync --yes --keep-going").exits(3);
    let status = world.run("status").says("orphaned   brew").stdout;
    assert_eq!(
        status
            .lines()
            .filter(|line| line.contains(" tidy ") && !line.contains("hint"))
            .count(),
        1
    );
    upstream.write("skills/brew/SKILL.md", crate::world::skill("brew"));
    upstream.commit("Back");
    world.run("sync brew --yes").ok();
    world.run("status").never_says("orphaned");
}

#[test]
fn verbose_logs_to_standard_error_only() {
    let (world, _) = World::with_skills(&["tidy"]);
    let run = world.run("sync --verbose --json").ok();
    assert!(run.stderr.contains("planned tidy"), "{}", run.stderr);
    assert_eq!(run.json()["changes"], 0);
}

const BUNDLE: &str = "skills/tidy/build/x.js";

/// A committed harness whose skill has a file that the ignore file at `ignore_file` keeps out of git.
fn with_ignored_file(ignore_file: &str) -> (World, Upstream) {
    let (world, upstream) = World::with_skills(&["tidy"]);
    upstream.write(BUNDLE, "one\n");
    match ignore_file {
        ".gitignore" => world.write(ignore_file, "build/\n"),
        _ => upstream.write(ignore_file, "*.js\n"),
    }
    upstream.commit("Build");
    world.run("sync --yes").ok();
    commit(&world);
    (world, upstream)
}

#[test]
fn a_file_that_git_ignores_is_missing_from_a_clone_and_not_deleted() {
    for ignore_file in [".gitignore", "skills/tidy/.gitignore"] {
        for command in ["install --locked", "patch save --all", "sync --yes"] {
            let (mut world, _upstream) = with_ignored_file(ignore_file);
            let manifest = world.read("skills.toml");
            clone_to(&mut world, "second", &[]);
            world.run(command).ok();
            world.run("install --locked").ok();
            assert_eq!(world.read(BUNDLE), "one\n", "{command}");
            assert_eq!(world.read("skills.toml"), manifest);
            world.run("status --check").ok();
        }
    }
}

#[test]
fn a_file_that_git_ignores_follows_a_pull_and_keeps_its_edits() {
    let (mut world, upstream) = with_ignored_file(".gitignore");
    clone_to(&mut world, "second", &[]);
    world.run("install --locked").ok();
    let mut pull = |text: &str, change: Option<(&str, &str)>| {
        world.move_to_new_home("home");
        upstream.write(BUNDLE, text);
        match change {
            Some((from, to)) => upstream.change("tidy", from, to),
            None => upstream.commit("Build again"),
        };
        world.run("sync --yes").ok();
        commit(&world);
        world.move_to_new_home("second");
        dotfiles(&world, "pull -q");
        world.run("install --locked").ok();
        let found = world.read(BUNDLE);
        world.write(BUNDLE, found.replace("two", "mine"));
        found
    };
    assert_eq!(pull("1\n", Some(("a plan", "a list"))), "1\n");
    assert_eq!(pull("two\n\n\nend\n", None), "two\n\n\nend\n");
    let found = pull("two\n\n\nfin\n", Some(("a list", "a map")));
    assert_eq!(found, "mine\n\n\nfin\n");
    assert!(world.read(TIDY).contains("a map"));

    std::fs::remove_file(world.path(BUNDLE)).unwrap();
    world.run("patch save tidy").ok().says("exclude build/x.js");
}

#[test]
fn a_file_past_the_limit_is_to_be_moved() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    let file = std::fs::File::create(world.path("skills/tidy/big.db")).unwrap();
    file.set_len(70 << 20).unwrap();
    upstream.change("tidy", "a plan", "a list");
    let run = world.run("sync --yes").exits(1);
    run.says("big.db").says("move that file out");
}

#[test]
fn set_names_the_unsaved_value_that_it_replaces_but_shows_no_secret() {
    let (world, _upstream) = World::with_skills(&["tidy"]);
    let token = ["ghp_", "q7Zk2Vw9Xb4Nc8Rt5Lm3Hy6Pd1Fg0Js5Kd8W"].concat();
    world.edit(
        TIDY,
        "Use to tidy.",
        &format!("Careful words.\ntoken: {token}"),
    );
    world
        .run("set tidy description=Short token=none model=small --quiet")
        .ok()
        .says("unsaved description \"Careful words.\"")
        .says("unsaved token")
        .never_says("unsaved model")
        .never_says(&token);
    world.run("undo").ok();
    assert!(world.read(TIDY).contains("Careful words."));
}

#[test]
fn a_local_folders_backups_and_settings_are_named_as_left_out() {
    let world = World::new();
    let folder = world.cwd.join("src/tidy");
    crate::world::write(&folder.join("SKILL.md"), crate::world::skill("tidy"));
    for file in [
        ".vscode/tasks.json",
        "a/b.bak",
        ".DS_Store",
        "node_modules/c.bak",
    ] {
        crate::world::write(&folder.join(file), "x");
    }
    world
        .run("add ./src tidy")
        .ok()
        .says(".vscode/tasks.json looks like litter")
        .says("a/b.bak looks like litter")
        .never_says(".DS_Store")
        .never_says("node_modules");
}

#[test]
fn a_script_in_a_crlf_checkout_is_no_edit_after_a_sync_either() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    upstream.write("skills/tidy/run.cmd", "echo one\necho two\n");
    upstream.commit("Add a script");
    world.run("sync --yes").ok();
    for file in ["skills/tidy/SKILL.md", "skills/tidy/run.cmd"] {
        world.write(file, world.read(file).replace('\n', "\r\n"));
    }
    upstream.change("tidy", "a plan", "a list");
    world.run("sync --yes").ok();
    world.run("status --check").ok();
}
