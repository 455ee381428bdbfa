//! `skills resync --lint`, `--clean`, `--hash` and `--self-test`.

use crate::resync_script::{Script, flagged, live};
use crate::world::{self, World, skill};

#[test]
fn lint_gives_the_scripts_classes_and_exits_zero() {
    let script = Script::with_skills(&["fine"]);
    let body = "\nSee [the list](references/list.md#top), `./notes.md` and `skills/gone/SKILL.md`.\n\n\
        Write it in `docs/plan.md`.\n\nCall the Skill tool with \"absent\".\n\nINVOKE  `manual` next.\n\n\
        Then load the **`manual`** skill.\n\nUse the `fine` skill.\n\nUse the `fine` skill if available.\n\n\
        Use the `absent` skill if available.\n";
    for file in [
        live("mine"),
        live("skills-resync"),
        "skills/no-skill/notes.md".into(),
    ] {
        script.write(&file, skill("mine") + body);
    }
    script.write(&live("manual"), flagged(&skill("manual")));
    insta::assert_snapshot!(script.run("resync --lint").ok());
    assert!(!script.path("skills.toml").exists());
}

#[test]
fn clean_takes_only_what_is_provably_left_over() {
    let script = Script::with_skills(&["tidy"]);
    let swept = [
        "home/.claude/.skills-resync-work-aaaaaa/stage/tidy/SKILL.md",
        "home/.claude/skills/tidy/SKILL.md.regime",
        "home/.claude/plugins/cache/temp_git_1/file",
        "tmp/skills-resync-work-aaaaaa/patch.err",
        "tmp/skills-resync-gen-aaaaaa/a/SKILL.md",
        "tmp/skills-resync-vfy-aaaaaa/x/SKILL.md",
        "tmp/skills-resync-strip-aaaaaa",
    ];
    let spared = [
        "home/.claude/.skills-resync-work-bbbbbb/backup/tidy/SKILL.md",
        "home/.claude/.skills-resync-kept-cccccc/backup/tidy/SKILL.md",
        "home/.claude/skills/tidy/SKILL.md.orig",
        "home/.claude/skills/tidy/SKILL.md.rej",
        "home/.claude/skills/tidy/diet.regime",
        "home/.claude/plugins/cache/shop/temp_git_2/file",
        "home/.claude/plugins/cache/skills-resync-mirror/other@shop/0123456789ab/file",
        "tmp/skills-resync-work-bbbbbb/backup/tidy/SKILL.md",
        "tmp/skills-resync-test-aaaaaa/file",
    ];
    swept
        .iter()
        .chain(&spared)
        .for_each(|file| world::write(&script.root.join(file), "text"));
    let count = |files: &[&str]| {
        files
            .iter()
            .filter(|file| script.root.join(file).exists())
            .count()
    };

    script
        .run_with("resync --clean --dry-run", &[("ORPHAN_MIN_AGE", "0")])
        .ok()
        .says("7 leftover path(s) (dry run)");
    script
        .run_with("resync --clean", &[("ORPHAN_MIN_AGE", "soon")])
        .exits(2);
    script.run("clean").ok();
    assert_eq!(count(&swept), 7);
    script.write(".skills-resync.lock/pid", "1\n");
    script
        .run("resync --clean")
        .ok()
        .says("is held")
        .says("1 temp_git_* younger than 60m kept");
    assert_eq!(count(&swept), 3);
    std::fs::remove_dir_all(script.path(".skills-resync.lock")).unwrap();
    let run = script
        .run_with("resync --clean", &[("ORPHAN_MIN_AGE", "0")])
        .ok();
    assert_eq!(
        (
            count(&swept),
            count(&spared),
            run.stdout.matches("clean: KEPT").count()
        ),
        (0, spared.len(), 3)
    );
}

#[test]
fn hash_prints_the_baseline_or_an_empty_line() {
    let world = World::new();
    for (file, text) in [("SKILL.md", "hi\r\n"), ("z.md", "z\n"), ("lib/a.md", "a\n")] {
        world::write(&world.cwd.join("tree").join(file), text);
    }
    assert_eq!(
        world.run("resync --hash tree").ok().stdout,
        "eb61b9d3829ed579\n"
    );
    assert_eq!(world.run("resync --hash absent").ok().stdout, "\n");
    world::write(&world.cwd.join("tree/.git/HEAD"), "");
    assert_ne!(
        world.run("resync --hash tree").ok().stdout,
        "eb61b9d3829ed579\n"
    );
}

#[cfg(unix)]
#[test]
fn hash_reads_through_file_links_skips_folder_links_and_fails_on_a_dangling_one() {
    let world = World::new();
    for (file, text) in [
        ("tree/SKILL.md", "hi\n"),
        ("outside", "z\n"),
        ("tree/lib/a.md", "a\n"),
    ] {
        world::write(&world.cwd.join(file), text);
    }
    let link = |target, name| {
        std::os::unix::fs::symlink(target, world.cwd.join("tree").join(name)).unwrap()
    };
    link("../outside", "z.md");
    link("lib", "again");
    assert_eq!(
        world.run("resync --hash tree").ok().stdout,
        "eb61b9d3829ed579\n"
    );
    link("nothing", "dangling");
    world.run("resync --hash tree").exits(1).says("dangling");
}

#[test]
fn the_self_test_passes_and_leaves_nothing() {
    let script = Script::with_skills(&["tidy"]);
    let before = world::files(&script.root);
    assert_eq!(
        script.run("resync --self-test").ok().stdout,
        "self-test OK\n"
    );
    assert_eq!(world::files(&script.root), before);
}
