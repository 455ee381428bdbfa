//! The monthly sync.

use insta::assert_snapshot;

use crate::world::{World, files, skill};

#[test]
fn a_sync_carries_patches_and_unsaved_edits() {
    let (world, upstream) = World::with_skills(&["brew", "sweep", "tidy"]);
    world.edit("skills/tidy/SKILL.md", "make a plan", "make a short plan");
    world.run("patch save tidy -m 'Plans run long'").ok();
    world.edit(
        "skills/brew/SKILL.md",
        "read the task",
        "read the task twice",
    );
    for name in ["brew", "tidy"] {
        upstream.change(name, "report back", "report back briefly");
    }

    assert_snapshot!(world.run("sync --yes"));

    let updated = |name| skill(name).replace("report back", "report back briefly");
    assert_eq!(
        world.read("skills/tidy/SKILL.md"),
        updated("tidy").replace("a plan", "a short plan")
    );
    assert_eq!(
        world.read("skills/brew/SKILL.md"),
        updated("brew").replace("the task", "the task twice")
    );
    assert_snapshot!(world.run("status"));
}

#[test]
fn a_dry_run_changes_nothing_and_foretells_the_real_run() {
    let (world, upstream) = World::with_skills(&["brew", "tidy"]);
    world.edit("skills/tidy/SKILL.md", "a plan", "a short plan");
    world.run("patch save tidy").ok();
    upstream.change("tidy", "report back", "report");
    let (before, state) = (world.harness_files(), files(&world.path(".skills")));

    let foretold = world.run("sync --dry-run --json").ok().json();
    world.run("sync --dry-run --exit-code").exits(4);
    world.run("sync").exits(2).says("update").says("--yes");
    assert_eq!(
        (world.harness_files(), files(&world.path(".skills"))),
        (before, state)
    );

    let real = world.run("sync --yes --json").ok().json();
    assert_eq!(foretold["skills"], real["skills"]);
    assert_eq!(
        (&foretold["applied"], &real["applied"]),
        (&false.into(), &true.into())
    );
    world.run("sync --exit-code").ok().says("up to date");
}

#[test]
fn one_conflict_stops_everything_unless_told_to_keep_going() {
    let (world, upstream) = World::with_skills(&["brew", "tidy"]);
    world.edit("skills/tidy/SKILL.md", "make a plan", "make a list");
    world.run("patch save tidy -m 'Lists are quicker'").ok();
    upstream.change("tidy", "make a plan", "make a sketch");
    upstream.change("brew", "report back", "report");
    let before = world.harness_files();

    world.run("sync --dry-run").exits(3);
    assert_snapshot!(world.run("sync --yes").exits(3));
    assert_eq!(world.harness_files(), before);

    world.run("sync --yes --keep-going").exits(3);
    assert!(!world.read("skills/brew/SKILL.md").contains("report back"));
    assert_eq!(
        world.read("skills/tidy/SKILL.md").as_bytes(),
        before["skills/tidy/SKILL.md"]
    );
}

#[test]
fn an_unsaved_edit_to_the_line_that_upstream_changed_is_a_conflict() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    world.edit("skills/tidy/SKILL.md", "make a plan", "make a list");
    upstream.change("tidy", "make a plan", "make a sketch");
    world
        .run("sync --yes")
        .exits(3)
        .says("SKILL.md")
        .says("your unsaved edit");
    assert!(world.read("skills/tidy/SKILL.md").contains("make a list"));
}

#[cfg(unix)]
#[test]
fn every_kind_of_edit_crosses_a_sync_saved_or_not() {
    for saved in [false, true] {
        let world = World::new();
        let upstream = world.upstream("acme/kit");
        upstream.write("skills/tidy/SKILL.md", skill("tidy"));
        for file in ["gone.md", "run.sh", "logo.png", "dropped.md"] {
            upstream.write(&format!("skills/tidy/{file}"), format!("{file}\n"));
        }
        upstream.commit("Add");
        world.run("add acme/kit tidy").ok();
        std::fs::remove_file(world.path("skills/tidy/gone.md")).unwrap();
        crate::world::chmod(&world.path("skills/tidy/run.sh"), 0o755);
        world.write("skills/tidy/logo.png", b"\0\xff\r\n");
        world.write("skills/tidy/my notes/né.txt", "no final newline");
        world.write("skills/tidy/empty", "");
        if saved {
            world.run("patch save tidy").ok();
        }
        let mut expected = files(&world.path("skills/tidy"));
        upstream.git(&["rm", "-q", "skills/tidy/dropped.md"]);
        upstream.write("skills/tidy/run.sh", "changed\n");
        upstream.commit("Change");

        world.run("sync --yes").ok();
        expected.remove("dropped.md");
        expected.insert("run.sh".into(), b"x:changed\n".into());
        assert_eq!(files(&world.path("skills/tidy")), expected);
        if saved {
            std::fs::remove_dir_all(world.path("skills")).unwrap();
            world.run("install --locked").ok();
            assert_eq!(files(&world.path("skills/tidy")), expected);
        }
    }
}

#[test]
fn files_that_a_skill_wrote_survive_and_secrets_stay_out_of_patches_and_output() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    world.write("skills/tidy/templates/mine.md", "mine\n");
    world.write("skills/tidy/.env", "TOKEN=hunter2\n");
    upstream.change("tidy", "report back", "report");
    for line in [
        "sync --yes",
        "undo",
        "patch save --all",
        "status",
        "diff --local",
    ] {
        world.run(line).ok().never_says("hunter2");
        assert_eq!(world.read("skills/tidy/templates/mine.md"), "mine\n");
        assert_eq!(world.read("skills/tidy/.env"), "TOKEN=hunter2\n");
    }
    let patches = || {
        files(&world.path("patches"))
            .into_values()
            .map(|patch| String::from_utf8(patch).unwrap())
            .collect::<String>()
    };
    assert!(!patches().contains("hunter2"));
    world.run("patch save tidy .env").ok();
    assert!(patches().contains("hunter2"));
}

#[test]
fn an_edit_lands_on_its_own_paragraph_and_not_on_a_new_look_alike() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    world.edit("skills/tidy/SKILL.md", "do the work", "do the work well");
    world.run("patch save tidy").ok();
    let example = "# tidy\n\n## Example\n\nSecond, make a plan.\n\nThird, do the work.\n\nFourth, check the result.\n\n## Steps\n";
    upstream.change("tidy", "# tidy\n", example);
    if world.run("sync --yes").code != 3 {
        assert_eq!(
            world.read("skills/tidy/SKILL.md"),
            skill("tidy")
                .replace("the work", "the work well")
                .replace("# tidy\n", example)
        );
    }
}

#[cfg(unix)]
#[test]
fn a_change_elsewhere_in_the_repository_rewrites_nothing() {
    use std::os::unix::fs::MetadataExt;
    let (world, upstream) = World::with_skills(&["tidy"]);
    let stamps = || {
        [
            "skills.lock",
            "skills.toml",
            "skills/tidy",
            "skills/tidy/SKILL.md",
        ]
        .map(|file| {
            let metadata = world.path(file).metadata().unwrap();
            (metadata.ino(), metadata.modified().unwrap())
        })
    };
    let before = stamps();
    upstream.write("README.md", "new\n");
    upstream.commit("Add a README");
    for _ in 0..2 {
        world.run("sync").ok().says("up to date");
    }
    assert_eq!(stamps(), before);
}

#[test]
fn a_held_skill_is_reported_and_left_and_its_group_waits() {
    let (world, upstream) = World::with_skills(&["brew", "sweep", "tidy"]);
    world.edit(
        "skills.toml",
        "[skills.brew]\n",
        "[skills.brew]\nhold = true\ngroup = 'pair'\n",
    );
    world.edit(
        "skills.toml",
        "[skills.sweep]\n",
        "[skills.sweep]\ngroup = 'pair'\n",
    );
    for name in ["brew", "sweep", "tidy"] {
        upstream.change(name, "report back", "report");
    }
    assert_snapshot!(world.run("sync --yes").ok());
    assert_eq!(
        [
            world.read("skills/brew/SKILL.md"),
            world.read("skills/sweep/SKILL.md")
        ],
        [skill("brew"), skill("sweep")]
    );

    world.edit("skills.toml", "hold = true\n", "");
    world.run("sync sweep --yes").ok().says("Updated 2 skills");
}

#[test]
fn a_moved_skill_is_followed_with_its_patch_and_a_deleted_one_is_kept() {
    let (world, upstream) = World::with_skills(&["brew", "sweep", "tidy"]);
    world.edit("skills/tidy/SKILL.md", "a plan", "a short plan");
    world.run("patch save tidy").ok();
    upstream.git(&["mv", "skills/tidy", "skills/tidying"]);
    upstream.git(&["rm", "-rq", "skills/brew"]);
    upstream.change("tidying", "report back", "report");
    upstream.change("sweep", "report back", "report");

    assert_snapshot!(world.run("sync --yes").ok());
    assert_eq!(
        world.read("skills/tidy/SKILL.md"),
        skill("tidy")
            .replace("a plan", "a short plan")
            .replace("report back", "report")
    );
    assert_eq!(world.read("skills/brew/SKILL.md"), skill("brew"));
    assert!(
        world
            .read("skills.toml")
            .contains("path = \"skills/tidying\"")
    );
    world.run("install --locked").ok();
}

#[test]
fn two_equally_likely_successors_are_listed_and_neither_is_followed() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    upstream.git(&["mv", "skills/tidy", "skills/tidy-a"]);
    upstream.write("skills/tidy-b/SKILL.md", skill("tidy"));
    upstream.commit("Split");
    world
        .run("sync --yes")
        .ok()
        .says("orphaned")
        .says("skills/tidy-a or skills/tidy-b");
}

#[test]
fn a_renamed_file_takes_its_edits_along() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    upstream.write("skills/tidy/guide.md", skill("guide"));
    upstream.commit("Add a guide");
    world.run("sync --yes").ok();
    world.edit("skills/tidy/guide.md", "a plan", "a short plan");
    world.run("patch save tidy").ok();
    upstream.git(&["mv", "skills/tidy/guide.md", "skills/tidy/manual.md"]);
    upstream.commit("Rename");
    world.run("sync --yes").ok();
    assert!(world.read("skills/tidy/manual.md").contains("a short plan"));
    assert!(!world.path("skills/tidy/guide.md").exists());
}

#[test]
fn an_unreachable_origin_is_a_failure_and_never_current() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    let other = world.upstream("acme/other");
    other.write("brew/SKILL.md", skill("brew"));
    other.commit("Add");
    world.run("add acme/other brew").ok();
    upstream.change("tidy", "report back", "report");
    std::fs::rename(&other.path, other.path.with_extension("gone")).unwrap();
    let before = world.harness_files();

    let report = world.run("sync --yes --json").exits(1).json();
    assert_eq!(
        (&report["skills"][0]["action"], &report["error"]["kind"]),
        (&"failed".into(), &"unreachable".into())
    );
    assert_eq!(world.harness_files(), before);

    world
        .run("sync --yes --keep-going")
        .exits(1)
        .says("Updated 1 skill")
        .never_says("up to date");
    world
        .run("sync --offline")
        .ok()
        .says("as of the last fetch")
        .never_says("up to date");
}

#[test]
fn rewritten_history_is_reported_and_the_kept_base_still_merges() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    world.edit("skills/tidy/SKILL.md", "a plan", "a short plan");
    world.run("patch save tidy").ok();
    upstream.change("tidy", "report back", "report");
    upstream.squash();
    std::fs::remove_dir_all(world.home.join(".cache")).unwrap();

    world.run("diff").ok().says("-Last, report back.");
    world.run("sync --yes").ok().says("history was rewritten");
    assert_eq!(
        world.read("skills/tidy/SKILL.md"),
        skill("tidy")
            .replace("a plan", "a short plan")
            .replace("report back", "report")
    );
    world.run("undo").ok();
    assert_eq!(
        world.read("skills/tidy/SKILL.md"),
        skill("tidy").replace("a plan", "a short plan")
    );
}

#[test]
fn without_any_base_for_its_patches_a_sync_stops() {
    let (mut world, upstream) = World::with_skills(&["tidy"]);
    world.edit("skills/tidy/SKILL.md", "a plan", "a short plan");
    world.run("patch save tidy").ok();
    upstream.change("tidy", "report back", "report");
    upstream.squash();
    world.clone_harness_to("second");
    world
        .run("sync --dry-run")
        .ok()
        .says("its patches fit the new one as they are");

    upstream.change("tidy", "do the work", "work");
    let before = world.harness_files();
    world
        .run("sync --yes")
        .exits(1)
        .says("the locked version cannot be had");
    assert_eq!(world.harness_files(), before);
}

#[test]
fn a_saved_plan_applies_the_reviewed_commit_and_only_to_the_reviewed_harness() {
    let (world, upstream) = World::with_skills(&["brew", "tidy"]);
    upstream.change("tidy", "report back", "report once");
    world.run("sync --dry-run --out plan.json").ok();
    upstream.change("tidy", "report once", "report twice");
    upstream.change("brew", "report back", "report twice");

    world.append("skills/brew/SKILL.md", "Mine.\n");
    world
        .run("sync --plan plan.json")
        .exits(1)
        .says("skills/brew has changed since the plan was made");
    world.run("restore brew").ok();

    world.run("sync --plan plan.json").ok();
    assert!(world.read("skills/tidy/SKILL.md").contains("report once"));
    assert_eq!(world.read("skills/brew/SKILL.md"), skill("brew"));
    world
        .run("sync --plan plan.json")
        .exits(1)
        .says("has changed since");
}

#[test]
fn a_risky_update_is_called_out_and_can_be_denied() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    // Windows forbids ESC in a name, but not the one-character form of `ESC [`.
    let escape = if cfg!(windows) { "\u{9b}" } else { "\u{1b}[" };
    upstream.write(
        &format!("skills/tidy/scripts/pack{escape}2J.py"),
        "print()\n",
    );
    upstream.change("tidy", "---\n\n#", "allowed-tools: Bash\n---\n\n\u{202e}#");
    world.run("sync --yes --deny-risk").exits(1);
    assert_eq!(world.read("skills/tidy/SKILL.md"), skill("tidy"));
    for line in ["sync --dry-run", "sync --dry-run --json", "diff --stat"] {
        world
            .run(line)
            .ok()
            .never_says(&escape.replace('[', ""))
            .never_says("\u{202e}");
    }
    world
        .run("sync --dry-run")
        .says("new script")
        .says("allowed-tools gains Bash")
        .says("U+202E");
}

#[test]
fn a_hook_s_git_variables_do_not_reach_our_git() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    let bystander = world.upstream("acme/bystander");
    bystander.commit("Start");
    upstream.change("tidy", "report back", "report");
    let git_dir = bystander.path.join(".git");
    let before = files(&git_dir);
    let (dir, index) = (
        git_dir.display().to_string(),
        git_dir.join("index").display().to_string(),
    );
    world
        .run_with(
            "sync --yes",
            &[("GIT_DIR", &dir), ("GIT_INDEX_FILE", &index)],
        )
        .ok()
        .says("Updated 1 skill");
    assert_eq!(files(&git_dir), before);
}

#[test]
fn after_a_fetch_the_origin_is_not_needed_to_diff_or_update() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    upstream.change("tidy", "report back", "report");
    world.run("sync --dry-run").ok();
    std::fs::remove_dir_all(&upstream.path).unwrap();
    world.run("diff --offline").ok().says("+Last, report.");
    world
        .run("sync --offline --yes")
        .ok()
        .says("Updated 1 skill");
}

#[test]
fn a_preview_is_enough_for_an_offline_diff_and_sync_across_many_commits() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    upstream.change("tidy", "report back", "report");
    (0..3).for_each(|_| drop(upstream.commit("Other")));
    world.run("sync --dry-run").ok();
    world.run("diff --offline").ok().says("Reword tidy");
    world
        .run("sync --offline --yes")
        .ok()
        .says("Updated 1 skill");
}

#[test]
fn a_filled_in_secret_does_not_follow_upstream_s_rename() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    upstream.write("skills/tidy/.env", "HOST=example.com\nPORT=1\nKEY=\n");
    upstream.commit("Add");
    world.run("sync --yes").ok();
    world.edit("skills/tidy/.env", "KEY=", "KEY=hunter2");
    upstream.git(&["mv", "skills/tidy/.env", "skills/tidy/.env.example"]);
    upstream.commit("Rename");
    world.run("sync --yes").ok().says("your copy stays");
    assert!(
        world.read("skills/tidy/.env").contains("hunter2")
            && !world.read("skills/tidy/.env.example").contains("hunter2")
    );

    world.write(
        "skills/tidy/config.json",
        "{\"token\": \"made0up0for0a0test\"}",
    );
    world
        .run("patch save --all")
        .ok()
        .says("config.json looks like a secret");
    assert!(!world.path("patches").exists());
}

#[test]
fn litter_in_the_way_of_a_new_file_fails_that_skill_alone_and_in_the_dry_run() {
    let (world, upstream) = World::with_skills(&["brew", "tidy"]);
    world.write("skills/tidy/out/.env", "x");
    world.write("skills/brew/.DS_Store", "mine");
    upstream.write("skills/tidy/out", "a file");
    upstream.write("skills/brew/.DS_Store", "theirs");
    upstream.commit("Add");
    world.run("sync --dry-run").exits(1).says("in the way");
    world
        .run("sync --yes --keep-going")
        .exits(1)
        .says("Updated 1 skill");
}

#[test]
fn an_update_behind_a_folder_of_unknown_origin_is_a_finding() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    std::fs::remove_dir_all(world.path(".skills")).unwrap();
    world.append("skills/tidy/SKILL.md", "Whose?\n");
    world.run("sync --dry-run --exit-code").ok();
    upstream.change("tidy", "report back", "report");
    world
        .run("sync --dry-run --exit-code")
        .exits(4)
        .says("an update is waiting");
}

#[test]
fn a_moved_tag_is_called_out() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    upstream.git(&["tag", "v1"]);
    world.run("add acme/kit#v1 tidy --as tagged").ok();
    world.run("add acme/kit#main tidy --as branch").ok();
    upstream.change("tidy", "report back", "report");
    upstream.git(&["tag", "-f", "v1"]);
    world
        .run("sync --dry-run")
        .ok()
        .says("has moved the tag v1")
        .never_says("tag main");
}

#[test]
fn a_plan_or_a_page_is_not_written_over_the_harness() {
    let (world, _) = World::with_skills(&["tidy"]);
    let before = world.harness_files();
    for file in ["skills.lock", "skills/tidy/SKILL.md"] {
        for command in ["sync --out", "diff --html"] {
            world
                .run(&format!("{command} '{}'", world.path(file).display()))
                .exits(2);
        }
    }
    assert_eq!(world.harness_files(), before);
}
