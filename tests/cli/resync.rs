//! `skills resync --check`, `--refresh` and `--diff`, and where they look.

use std::fs;

use crate::resync_script::{FLAG, INVENTORY, SOURCE, Script, flagged, live};
use crate::world::{self, World, skill};

#[test]
fn the_report_has_the_scripts_layout_and_nothing_more() {
    let script = Script::with_skills(&["tidy", "brew", "kept", "loose", "stale", "lost"]);
    script.kit.write(&live("manual"), flagged(&skill("manual")));
    script.kit.write(&live("new"), skill("new"));
    script.kit.write("shared/list.md", "A list.\n");
    script.kit.change("brew", "Last,", "Finally,");
    script.vendor("manual", SOURCE);
    script.row(&["new", SOURCE, "skills/new", "-"]);
    script.row(&["shared", SOURCE, "shared", "-", "../shared"]);
    script.row(&[
        "away",
        "git+github.com/acme/away@main",
        "away",
        "0123456789abcdef",
    ]);
    script.row(&["escape", SOURCE, "shared", "-", "../../escape"]);
    for name in ["tidy", "away", "mine"] {
        script.write(&live(name), flagged(&skill(name)));
    }
    script.write("skills/no-skill/notes.md", "Notes.\n");
    ["kept", "loose", "stale"]
        .iter()
        .for_each(|name| script.edit(&live(name), "First,", "To begin,"));
    ["kept", "stale"]
        .iter()
        .for_each(|name| script.snapshot(name));
    script.edit(&live("stale"), "Last,", "To end,");
    fs::remove_dir_all(script.path("skills/lost")).unwrap();

    let before = script.skills();
    let first = script
        .run("resync --check")
        .ok()
        .says("resync: imported 9 rows");
    let second = script.run("resync --check").ok();
    assert_eq!(
        (&first.stdout, second.stderr.as_str(), script.skills()),
        (&second.stdout, "", before)
    );
    // What git says of a missing repository depends on its version.
    let report = second.to_string().replace('\\', "/");
    let lines = report
        .lines()
        .map(|line| line.split("cannot fetch").next().unwrap().trim_end());
    insta::assert_snapshot!(lines.collect::<Vec<_>>().join("\n"));
}

#[test]
fn the_flag_alone_is_no_drift_and_counts_only_in_frontmatter() {
    let script = Script::with_skills(&["unix", "windows", "later"]);
    script.write(&live("unix"), flagged(&skill("unix")));
    script.write(
        &live("windows"),
        flagged(&skill("windows")).replace('\n', "\r\n"),
    );
    script
        .kit
        .write(&live("prose"), skill("prose") + "\n" + FLAG);
    script.kit.commit("Describe the flag");
    script.vendor("prose", SOURCE);
    script
        .run("resync --check")
        .ok()
        .says("REGIME: 2/4 mapped slash-only (2 local, 0 upstream) + 0/0");
    script.write(&live("later"), flagged(&skill("later")));
    for name in ["unix", "windows", "later", "prose"] {
        assert_eq!(
            (
                script.state(name),
                script.run(&format!("resync --diff {name}")).ok().stdout
            ),
            ("identical".into(), "".into())
        );
    }
}

#[test]
fn diff_goes_from_upstream_to_live() {
    let script = Script::with_skills(&["tidy"]);
    script.write(
        &live("tidy"),
        flagged(&skill("tidy")).replace("First,", "To begin,"),
    );
    script
        .run("resync --diff tidy")
        .ok()
        .says("\n-First, read the task.\n+To begin, read")
        .never_says("disable-model");
    script.row(&["gone", SOURCE, "skills/gone", "-"]);
    script
        .run("resync --diff gone")
        .exits(1)
        .says("upstream-missing");
}

#[test]
fn a_name_is_matched_exactly() {
    let script = Script::with_skills(&["tidy", "01"]);
    for name in ["'.*'", "tid", "1"] {
        for verb in ["diff", "snapshot", "apply"] {
            script
                .run(&format!("resync --{verb} {name}"))
                .exits(1)
                .says("not in inventory.tsv");
        }
    }
}

#[test]
fn rows_that_lead_nowhere_are_blocked_and_never_fetched() {
    let script = Script::with_skills(&["tidy"]);
    let rows: [(&[&str], &str); 9] = [
        (
            &["branchless", "git+github.com/acme/kit", "skills/tidy", "-"],
            "upstream-missing",
        ),
        (
            &[
                "scp",
                "git+git@github.com:acme/kit@main",
                "skills/tidy",
                "-",
            ],
            "upstream-missing",
        ),
        (
            &["unknown", "kit@nowhere", "skills/tidy", "-"],
            "upstream-missing",
        ),
        (
            &["absent", SOURCE, "skills/absent", "-"],
            "upstream-missing",
        ),
        (&["climbing", SOURCE, "../..", "-"], "upstream-missing"),
        (&["../name", SOURCE, "skills/tidy", "-"], "bad-dest"),
        (&["dot", SOURCE, "skills/tidy", "-", "."], "bad-dest"),
        (
            &["plugins", SOURCE, "skills/tidy", "-", "../plugins"],
            "bad-dest",
        ),
        (
            &["out", SOURCE, "skills/tidy", "-", "../../out"],
            "bad-dest",
        ),
    ];
    rows.iter().for_each(|(row, _)| script.row(row));
    script.run("resync --refresh").ok().never_says("FAILED");
    let before = world::files(&script.path(""));
    for (row, state) in rows {
        assert_eq!(script.state(row[0]), state, "{row:?}");
        script
            .run(&format!("resync --apply {}", row[0]))
            .exits(1)
            .says("written=0 failed=1");
    }
    script.run("resync --diff scp").exits(1).says("malformed");
    assert!(script.harness_files() == before && !script.home.join("out").exists());
}

#[test]
fn refresh_fails_only_if_every_source_does_and_nothing_reads_as_current() {
    let script = Script::with_skills(&["tidy"]);
    script
        .run("resync --refresh")
        .ok()
        .says("refresh: done - run --check");
    script.row(&["away", "git+github.com/acme/away@main", "away", "-"]);
    script
        .run("resync --refresh")
        .ok()
        .says("1 of 2 mirrors failed");
    script.take_upstream_away();
    script
        .run("resync --refresh")
        .exits(1)
        .says("2 of 2 mirrors failed");
    script
        .run("resync --check")
        .ok()
        .says("REFRESH: tidy away ");
    script
        .run("resync --check --offline")
        .ok()
        .says("identical")
        .says("as of the last fetch");
}

#[test]
fn new_rows_are_picked_up_and_a_removed_skill_stays_removed() {
    let script = Script::with_skills(&["tidy", "brew"]);
    script.run("resync --check").ok();
    script.run("remove brew").ok();
    script.kit.write(&live("mend"), skill("mend"));
    script.kit.commit("Add mend");
    script.vendor("mend", SOURCE);
    assert_eq!(
        [script.state("mend"), script.state("brew")],
        ["identical", "not-vendored"]
    );
    script.run("sync --yes").ok();
    assert!(script.read("skills.lock").contains("mend") && !script.path("skills/brew").exists());
}

#[test]
fn it_works_without_an_inventory() {
    let (world, kit) = World::with_skills(&["tidy"]);
    kit.change("tidy", "Last,", "Finally,");
    world.run("resync --check").ok().says("APPLIABLE: tidy ");
    world.run("resync --apply tidy").ok();
    assert!(world.read(&live("tidy")).contains("Finally,"));
    world
        .run_with("resync --check", &[("INVENTORY", "absent.tsv")])
        .exits(1)
        .says("no inventory at");
}

#[test]
fn a_missing_or_unreadable_set_up_fails_rather_than_reading_as_empty() {
    let script = Script::with_skills(&["tidy"]);
    script.write(INVENTORY, b"tidy\xff\tkit@shop\tskills/tidy\t-\n");
    assert_eq!(
        script.run("resync --check").exits(1).says("UTF-8").stdout,
        ""
    );
    fs::remove_file(script.path(INVENTORY)).unwrap();
    for verb in [
        "--refresh",
        "--check",
        "--diff tidy",
        "--snapshot tidy",
        "--apply tidy",
    ] {
        script
            .run(&format!("resync {verb}"))
            .exits(1)
            .says("no inventory");
    }
    fs::remove_dir_all(script.path("skills")).unwrap();
    for verb in ["--check", "--lint"] {
        script
            .run(&format!("resync {verb}"))
            .exits(1)
            .says("no skills directory");
    }
}

#[cfg(unix)]
#[test]
fn a_dangling_upstream_symlink_blocks_only_its_own_row() {
    let script = Script::with_skills(&["tidy", "brew"]);
    std::os::unix::fs::symlink("nothing", script.kit.path.join("skills/brew/link")).unwrap();
    script.kit.commit("Link");
    assert_eq!(
        [script.state("tidy"), script.state("brew")],
        ["identical", "upstream-missing"]
    );
}

#[test]
fn the_variables_move_the_harness_the_inventory_and_the_patches() {
    for (variable, value, skills) in [
        ("CLAUDE_CONFIG_DIR", "other", "skills"),
        ("SKILLS_DIR", "other/fleet", "fleet"),
    ] {
        let mut script = Script::with_skills(&["tidy"]);
        script.edit(&live("tidy"), "First,", "To begin,");
        script.snapshot("tidy");
        let root = script.root.clone();
        fs::rename(script.path(INVENTORY), root.join("rows.tsv")).unwrap();
        fs::rename(
            script.path("skills/skills-resync/scripts/patches"),
            root.join("diffs"),
        )
        .unwrap();
        fs::create_dir(root.join("other")).unwrap();
        fs::rename(script.path("skills"), root.join("other").join(skills)).unwrap();
        for (name, place) in [
            (variable, value),
            ("INVENTORY", "rows.tsv"),
            ("PATCHES", "diffs"),
        ] {
            script
                .world
                .env
                .insert(name.into(), root.join(place).display().to_string());
        }
        assert_eq!(script.state("tidy"), "local-only");
        script.kit.change("tidy", "Last,", "Finally,");
        script.run("resync --refresh").ok();
        script.run("resync --apply tidy").ok();
        let text =
            fs::read_to_string(root.join("other").join(skills).join("tidy/SKILL.md")).unwrap();
        assert!(text.contains("To begin,") && text.contains("Finally,"));
        assert!(root.join("other/skills.lock").exists() && script.harness_files().is_empty());
    }
}

#[test]
fn a_project_does_not_take_the_users_place_and_advice_says_so() {
    let script = Script::with_skills(&["tidy"]);
    world::write(&script.cwd.join(".claude/skills.toml"), "");
    fs::remove_dir_all(script.path("skills/tidy")).unwrap();
    script
        .run_with("resync --check", &[("SKILLS_DIR", ""), ("INVENTORY", "")])
        .ok()
        .says("`skills --manifest ");
    assert_eq!(world::files(&script.cwd).len(), 1);
}

#[test]
fn the_flat_layout_is_read_and_is_a_stray_beside_the_newer_one() {
    let script = Script::with_skills(&["tidy"]);
    script.write("skills/skills-resync/inventory.tsv", script.read(INVENTORY));
    script.write("skills/skills-resync/resync.sh", "");
    script.write("skills/skills-resync/scripts/scripts/resync.sh", "");
    assert_eq!(
        script
            .run("resync --check")
            .ok()
            .stderr
            .matches("flat-layout leftover")
            .count(),
        3
    );
    script.run("undo").ok();
    assert!(!script.path("skills.lock").exists());
    fs::remove_dir_all(script.path("skills/skills-resync/scripts")).unwrap();
    script
        .run("resync --check")
        .ok()
        .says("identical")
        .never_says("WARNING");
}

#[test]
fn usage_has_the_scripts_exit_codes() {
    let world = World::new();
    for line in ["resync", "resync -h", "resync --help"] {
        assert!(world.run(line).ok().stdout.contains("--snapshot <NAME>"));
    }
    for wrong in [
        "--apply",
        "--snapshot",
        "--diff",
        "--diff a b",
        "--hash",
        "--clean now",
        "--check --lint",
        "--other",
    ] {
        world.run(&format!("resync {wrong}")).exits(2);
    }
}
