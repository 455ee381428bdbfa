//! `skills resync --apply` and `--snapshot`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use crate::resync_script::{FLAG, INVENTORY, SOURCE, Script, flagged, live};
use crate::world::{self, skill};

#[test]
fn updates_are_applied_and_leave_no_trace() {
    let script = Script::with_skills(&["tidy"]);
    script.kit.write(&live("brew"), skill("brew"));
    script.kit.write("skills/brew/old.md", "Old.\n");
    script.kit.commit("Add brew");
    script.vendor("brew", SOURCE);
    script.run("resync --refresh").ok();
    fs::remove_file(script.kit.path.join("skills/brew/old.md")).unwrap();
    script.kit.change("tidy", "Last,", "Finally,");
    script.write("skills/tidy/notes.orig", "Mine.\n");
    script.write("skills/mine/notes.rej", "Mine.\n");
    script.write("plugins/cache/temp_git_1/file", "");
    let mut expected = script.skills();
    expected.remove("brew/old.md");
    expected.insert(
        "tidy/SKILL.md".into(),
        skill("tidy").replace("Last,", "Finally,").into(),
    );

    script
        .run("resync --check")
        .ok()
        .says("APPLIABLE: tidy brew ");
    script
        .run("resync --apply tidy --dry-run")
        .ok()
        .says("(dry run)");
    assert_eq!(script.state("tidy"), "upstream-changed");
    let run = script
        .run_with("resync --apply tidy brew", &[("ORPHAN_MIN_AGE", "0")])
        .ok();
    assert_eq!(run.stdout, "written=2 failed=0 baselines_rebased=2\n");
    assert_eq!(
        run.stderr,
        "  tidy: written +verified\n  brew: written +verified\n"
    );
    assert_eq!(
        (script.skills(), script.state("tidy"), script.state("brew")),
        (expected, "identical".into(), "identical".into())
    );
    assert!(script.path("plugins/cache/temp_git_1/file").exists());
}

#[test]
fn saved_stale_and_unsaved_edits_all_survive_an_update() {
    let script = Script::with_skills(&["saved", "stale", "loose"]);
    world::git(&script.path(""), &script.home, &["init", "-q"]);
    for name in ["saved", "stale", "loose"] {
        script.write(
            &live(name),
            flagged(&skill(name)).replace("First,", "To begin,"),
        );
    }
    ["saved", "stale"]
        .iter()
        .for_each(|name| script.snapshot(name));
    script.edit(&live("stale"), "Third,", "Then,");
    let expected = ["saved", "stale", "loose"].map(|name| {
        script.kit.change(name, "Last,", "Finally,");
        script.read(&live(name)).replace("Last,", "Finally,")
    });
    script
        .run("resync --apply saved stale loose")
        .ok()
        .says("saved: written +regime +patch +verified")
        .says("unsaved edits kept");
    assert_eq!(
        ["saved", "stale", "loose"].map(|name| script.read(&live(name))),
        expected
    );
    assert_eq!(
        ["saved", "stale", "loose"].map(|name| script.state(name)),
        ["local-only", "patch-stale", "unsnapshotted"]
    );
    assert!(!script.patches().contains(&format!("+{FLAG}")));
}

#[test]
fn a_refused_skill_is_untouched_and_the_rest_go_on() {
    let script = Script::with_skills(&["loose", "lost", "file", "gone", "fine"]);
    script.run("resync --check").ok();
    script.edit(&live("loose"), "First,", "To begin,");
    ["lost", "file"]
        .iter()
        .for_each(|name| fs::remove_dir_all(script.path("skills").join(name)).unwrap());
    script.write("skills/file", "A file.\n");
    fs::remove_dir_all(script.kit.path.join("skills/gone")).unwrap();
    script.kit.change("fine", "Last,", "Finally,");
    let mut expected = script.skills();
    expected.insert(
        "fine/SKILL.md".into(),
        skill("fine").replace("Last,", "Finally,").into(),
    );
    script
        .run("resync --check")
        .ok()
        .says("BLOCKED: lost file gone ");
    script
        .run("resync --apply loose lost file gone fine")
        .exits(1)
        .says("written=1 failed=4 baselines_rebased=1");
    assert_eq!(script.skills(), expected);
}

#[test]
fn a_new_row_is_written_only_at_its_destination() {
    let script = Script::with_skills(&["tidy"]);
    script.run("resync --check").ok();
    script.kit.write("references/list.md", "A list.\n");
    script.kit.commit("Add a list");
    script.row(&["references", SOURCE, "references", "-", "../references"]);
    let before = script.skills();
    assert_eq!(script.state("references"), "unvendored");
    script
        .run("resync --apply references")
        .ok()
        .says("vendored (new) written");
    assert_eq!(
        (script.read("references/list.md"), script.skills()),
        ("A list.\n".into(), before)
    );
    assert_eq!(script.state("references"), "identical");
}

#[test]
fn a_new_row_never_overwrites_a_folder() {
    let script = Script::with_skills(&["tidy", "brew"]);
    script.write(INVENTORY, "");
    ["tidy", "brew"]
        .iter()
        .for_each(|name| script.row(&[name, SOURCE, &format!("skills/{name}"), "-"]));
    script.write(&live("tidy"), "My own.\n");
    script.kit.change("brew", "Last,", "Finally,");
    script
        .run("resync --apply tidy brew")
        .exits(1)
        .says("skills adopt tidy")
        .says("written=1 failed=1");
    assert!(
        script.read(&live("tidy")) == "My own.\n"
            && script.read(&live("brew")).contains("Finally,")
    );
}

fn conflicting() -> Script {
    let script = Script::with_skills(&["tidy"]);
    script.edit(&live("tidy"), "read the task", "read the ticket");
    script.snapshot("tidy");
    script.kit.change("tidy", "read the task", "read the brief");
    let before = script.skills();
    script
        .run("resync --apply tidy")
        .exits(1)
        .says("`skills resolve tidy`")
        .says("written=0 failed=1 baselines_rebased=0");
    assert_eq!(
        (script.skills(), script.state("tidy")),
        (before, "upstream-changed".into())
    );
    script
}

#[test]
fn a_conflict_changes_nothing_and_its_advice_works() {
    let script = conflicting();
    script.run("resolve tidy --keep-local").ok();
    assert_eq!(script.state("tidy"), "local-only");
}

#[test]
fn the_scripts_advice_to_edit_snapshot_and_apply_works_too() {
    let script = conflicting();
    script.edit(&live("tidy"), "read the ticket.", "read the task.");
    script.append(&live("tidy"), "\nThe brief is the ticket.\n");
    script.run("resync --snapshot tidy").ok();
    script.run("resync --apply tidy").ok();
    assert_eq!(
        script.read(&live("tidy")),
        skill("tidy").replace("the task", "the brief") + "\nThe brief is the ticket.\n"
    );
}

#[test]
fn a_snapshot_holds_any_edit_in_one_patch_and_never_the_flag() {
    let mut script = Script::with_skills(&["tidy"]);
    script.kit.write("skills/tidy/notes.md", skill("notes"));
    script.kit.commit("Add notes");
    script.run("resync --apply tidy").ok();
    script.edit(&live("tidy"), "First,", "To begin,");
    assert_eq!(
        script.run("resync --snapshot tidy").ok().stdout,
        "  tidy: snapshot written, replay verified\n"
    );
    script.write(
        &live("tidy"),
        flagged(&script.read(&live("tidy"))).replace("Use to", "Use only to"),
    );
    script.write("skills/tidy/logo.png", b"\x89PNG\0\r\n");
    fs::rename(
        script.path("skills/tidy/notes.md"),
        script.path("skills/tidy/guide.md"),
    )
    .unwrap();
    let before = script.skills();
    script.run("resync --snapshot tidy").ok();
    assert_eq!(
        (script.skills(), script.state("tidy")),
        (before, "local-only".into())
    );
    assert!(
        world::files(&script.path("patches")).len() == 1
            && !script.patches().contains(&format!("+{FLAG}"))
    );

    let expected = world::files(&script.path("skills/tidy"));
    script.world.clone_harness_to("second");
    script.run("install --locked").ok();
    assert_eq!(world::files(&script.path("skills/tidy")), expected);
}

#[test]
fn a_failed_snapshot_keeps_the_previous_patch() {
    let script = Script::with_skills(&["tidy"]);
    script.edit(&live("tidy"), "First,", "To begin,");
    script.run("resync --snapshot tidy").ok();
    script.edit(&live("tidy"), "Last,", "To end,");
    let before = script.harness_files();
    script
        .run_with(
            "resync --snapshot tidy",
            &[("SKILLS_TEST_FAULT", "error:3")],
        )
        .exits(1);
    assert_eq!(script.harness_files(), before);
}

#[test]
fn reverted_edits_are_noticed_and_never_return() {
    let script = Script::with_skills(&["tidy", "brew"]);
    for name in ["tidy", "brew"] {
        script.edit(&live(name), "First,", "To begin,");
        script.run(&format!("resync --snapshot {name}")).ok();
        script.write(&live(name), skill(name));
        assert_eq!(script.state(name), "patch-stale");
    }
    script.kit.change("tidy", "Last,", "Finally,");
    script.run("resync --refresh").ok();
    script.run("resync --apply tidy").ok();
    assert_eq!(
        script.read(&live("tidy")),
        skill("tidy").replace("Last,", "Finally,")
    );
    script
        .run("resync --snapshot tidy brew")
        .ok()
        .says("brew: no local edits");
    assert_eq!(
        (script.patches(), script.state("brew")),
        (String::new(), "identical".into())
    );
}

#[test]
fn the_live_flag_decides_whatever_upstream_does() {
    let script = Script::with_skills(&["set", "unset", "bare"]);
    for name in ["freed", "dropped"] {
        script.kit.write(&live(name), flagged(&skill(name)));
        script.vendor(name, SOURCE);
    }
    script.kit.commit("Add manual skills");
    ["unset", "bare"]
        .iter()
        .for_each(|name| script.write(&live(name), flagged(&skill(name))));
    script.edit(&live("freed"), FLAG, "");
    assert_eq!(script.state("freed"), "unsnapshotted");
    script.write(&live("set"), flagged(&skill("set")));
    script.edit(&live("unset"), FLAG, "");
    script.kit.change("dropped", FLAG, "");
    script.kit.write(&live("bare"), "Last, no frontmatter.\n");
    let names = ["set", "unset", "bare", "freed", "dropped"];
    names
        .iter()
        .for_each(|name| drop(script.kit.change(name, "Last,", "Finally,")));
    script.run("resync --refresh").ok();
    script
        .run("resync --apply set unset bare freed dropped")
        .ok();
    assert_eq!(
        names.map(|name| script.read(&live(name)).matches(FLAG).count()),
        [1, 0, 1, 0, 1]
    );
    assert_eq!(
        script
            .read("skills.toml")
            .matches("disable-model-invocation")
            .count(),
        3
    );
    assert_eq!(world::files(&script.path("skills/bare")).len(), 1);
}

#[test]
fn a_hold_and_a_group_are_respected() {
    let script = Script::with_skills(&["held", "left", "right"]);
    script.run("resync --check").ok();
    script.edit(
        "skills.toml",
        "[skills.held]\n",
        "[skills.held]\nhold = true\n",
    );
    for name in ["left", "right"] {
        script.edit(
            "skills.toml",
            &format!("[skills.{name}]\n"),
            &format!("[skills.{name}]\ngroup = \"pair\"\n"),
        );
    }
    ["held", "left", "right"]
        .iter()
        .for_each(|name| drop(script.kit.change(name, "Last,", "Finally,")));
    script.run("resync --check").ok().says("BLOCKED: held ");
    script
        .run("resync --apply held left")
        .exits(1)
        .says("written=2 failed=1");
    assert_eq!(
        ["held", "left", "right"].map(|name| script.read(&live(name)).contains("Finally,")),
        [false, true, true]
    );
}

#[test]
fn the_scripts_lock_stops_an_apply() {
    let script = Script::with_skills(&["tidy"]);
    script.kit.change("tidy", "Last,", "Finally,");
    script.write(".skills-resync.lock/pid", "1\n");
    let before = script.harness_files();
    script.run("resync --apply tidy").exits(1).says("is held");
    assert_eq!(script.harness_files(), before);
}

/// Two edited skills with updates waiting, and the files that applying them gives.
fn ready() -> (Script, world::Files) {
    let script = Script::with_skills(&["tidy", "brew"]);
    for name in ["tidy", "brew"] {
        script.edit(&live(name), "First,", "To begin,");
        script.snapshot(name);
        script.kit.change(name, "Last,", "Finally,");
    }
    script.run("resync --apply tidy brew").ok();
    let after = script.harness_files();
    script.run("undo").ok();
    (script, after)
}

#[test]
fn a_failure_or_a_kill_at_any_step_leaves_skills_and_baselines_in_step() {
    let (script, after) = ready();
    let before = script.harness_files();
    for fault in ["error", "crash"] {
        let is_last = |step: usize| {
            let run = script.run_with(
                "resync --apply tidy brew",
                &[("SKILLS_TEST_FAULT", &format!("{fault}:{step}"))],
            );
            script.run("resync --check --offline").ok();
            let now = script.harness_files();
            assert!(
                now == after || (now == before && run.code != 0),
                "{fault}:{step}\n{run}"
            );
            if now == after {
                script.run("undo").ok();
            }
            run.code == 0
        };
        assert!((0..500).position(is_last).unwrap() > 5);
    }
}

/// An apply that has made its plan, and waits before its first write.
fn paused(script: &Script) -> (Child, impl FnOnce(Child) -> Option<i32>) {
    let mut command = script.command(&["resync", "--apply", "tidy", "brew"]);
    command
        .env("SKILLS_TEST_FAULT", "stop:0")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut messages = BufReader::new(child.stderr.take().unwrap()).lines();
    assert_eq!(messages.next().unwrap().unwrap(), "injected stop");
    (child, |mut child: Child| {
        drop(child.stdin.take());
        messages.for_each(drop);
        child.wait().unwrap().code()
    })
}

#[test]
fn an_apply_keeps_out_another_and_spares_an_edit_made_meanwhile() {
    let (script, _) = ready();
    let (child, resume) = paused(&script);
    script.run("resync --apply tidy --timeout 1").exits(1);
    script.append(&live("tidy"), "\nA late edit.\n");
    let before = script.harness_files();
    assert_eq!((resume(child), script.harness_files()), (Some(1), before));
}

#[cfg(unix)]
#[test]
fn an_interrupt_lets_the_swap_finish_and_releases_the_lock() {
    let (script, after) = ready();
    let (child, resume) = paused(&script);
    rustix::process::kill_process(
        rustix::process::Pid::from_child(&child),
        rustix::process::Signal::INT,
    )
    .unwrap();
    resume(child);
    assert_eq!(script.harness_files(), after);
    script.run("resync --apply tidy --timeout 1").ok();
}

#[test]
fn what_was_last_fetched_is_what_is_shown_and_applied() {
    let script = Script::with_skills(&["tidy"]);
    script.run("resync --refresh").ok();
    script.kit.write(&live("brew"), skill("brew"));
    script.kit.write("skills/brew/run.sh", "#!/bin/sh\n");
    script.row(&["brew", SOURCE, "skills/brew", "-"]);
    script.kit.change("tidy", "Last,", "Reviewed,");
    script.run("resync --refresh").ok();
    ["tidy", "brew"]
        .iter()
        .for_each(|name| drop(script.kit.change(name, "First,", "Unseen,")));
    script.run("sync --dry-run").ok();
    script
        .run("resync --diff tidy")
        .ok()
        .says("Reviewed,")
        .never_says("Unseen,");
    script
        .run("resync --apply tidy brew")
        .ok()
        .says("review: ")
        .says("run.sh");
    script.run("resync --apply tidy brew").ok();
    assert_eq!(
        script.read(&live("tidy")),
        skill("tidy").replace("Last,", "Reviewed,")
    );
    assert_eq!(script.read(&live("brew")), skill("brew"));

    // A lock that has moved on is not taken back.
    script.run("sync --yes").ok();
    script.run("resync --apply tidy").ok();
    assert!(script.read(&live("tidy")).contains("Unseen,"));
}

#[test]
fn a_piped_diff_spells_out_hidden_characters() {
    let script = Script::with_skills(&["tidy"]);
    script.kit.change("tidy", "Last,", "\u{1b}[2J\u{202e}Last,");
    script
        .run("resync --diff tidy")
        .ok()
        .says("<U+001B>[2J<U+202E>Last,");
}

#[test]
fn a_dry_run_that_needs_an_import_points_at_the_imports_own() {
    let script = Script::with_skills(&["tidy"]);
    let before = script.harness_files();
    for flag in [
        "--refresh",
        "--check",
        "--diff tidy",
        "--snapshot tidy",
        "--apply tidy",
    ] {
        script
            .run(&format!("resync {flag} -n"))
            .exits(2)
            .says("`skills import --dry-run ");
    }
    assert_eq!(script.harness_files(), before);
}

#[test]
fn a_row_that_changed_after_its_import_is_warned_of() {
    let script = Script::with_skills(&["tidy"]);
    script.run("resync --check").ok();
    script.run("resync --check").ok().never_says("warning");
    script.edit(INVENTORY, "@main\tskills/tidy", "@dev\tother/tidy");
    assert!(
        script
            .run("resync --check")
            .ok()
            .stderr
            .contains("the row of tidy differs from its entry in ref, path;")
    );
    script
        .run(&format!("import ../home/.claude/{INVENTORY}"))
        .ok()
        .says("the row of tidy differs");
}

#[test]
fn an_import_takes_only_the_added_files_that_the_scripts_patch_held() {
    let script = Script::with_skills(&["tidy"]);
    script.write("skills/tidy/held.md", "Mine.\n");
    script.write("skills/tidy/config.json", "token = made0up0for0a0test\n");
    script.snapshot("tidy");
    script.write("skills/tidy/later.md", "Mine too.\n");
    script
        .run("resync --check")
        .ok()
        .says("its patch adds held.md")
        .says("config.json looks like a secret")
        .says("tidy`: later.md");
    assert!(
        script.patches().contains("held.md")
            && !script.patches().contains("made0up")
            && !script.patches().contains("later.md")
    );
}

#[test]
fn applying_a_move_twice_fetches_nothing_new() {
    let script = Script::with_skills(&["tidy"]);
    script.run("resync --refresh").ok();
    script.kit.git(&["mv", "skills", "moved"]);
    script.kit.commit("Move");
    script.run("resync --refresh").ok();
    script.kit.write("moved/tidy/unseen.md", "Unseen.\n");
    script.kit.commit("Add");
    script.run("resync --apply tidy").ok().says("moved it");
    script.run("resync --apply tidy").ok().never_says("warning");
    assert!(!script.path("skills/tidy/unseen.md").exists());
}
