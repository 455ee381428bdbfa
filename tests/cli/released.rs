//! What 0.1.0 stored opens whole. `fixtures/0.1.0/README.md` describes each skill's state.

use std::fs;
use std::path::{Path, PathBuf};

use crate::scene::copy;
use crate::world::{Files, World, files, isolated, skill};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("fixtures/0.1.0")
        .join(name)
}

/// A machine with this harness, an empty cache and no upstream.
fn offline(harness: &str) -> World {
    let world = World::new();
    copy(&fixture(harness), &world.path(""));
    world
}

fn online(harness: &str) -> World {
    let world = offline(harness);
    let import = isolated("git", &world.home)
        .args(["fast-import", "--quiet"])
        .current_dir(world.upstream("acme/kit").path)
        .stdin(fs::File::open(fixture("upstream.fast-export")).unwrap())
        .status();
    assert!(import.unwrap().success());
    world
}

#[track_caller]
fn assert_skill(world: &World, name: &str, changes: &[(&str, &str)]) {
    let expected = changes
        .iter()
        .fold(skill(name), |text, (from, to)| text.replace(from, to));
    assert_eq!(world.read(&format!("skills/{name}/SKILL.md")), expected);
}

const RULE: (&str, &str) = ("---\n\n#", "model: small\n---\n\n#");
const OUTCOME: (&str, &str) = ("the result", "the outcome");
const TWICE: (&str, &str) = ("the task", "the task twice");

#[test]
fn status_knows_the_edits_and_conflicts_and_an_install_changes_nothing() {
    let world = offline("everyday");
    let status = world.run("status").ok().never_says("unknown");
    let says = |name: &str, word: &str| {
        let mut rows = status.stdout.lines();
        rows.any(|row| row.contains(name) && row.contains(word))
    };
    for name in ["fold", "rinse", "tidy"] {
        assert!(says(name, "conflict"), "{status}");
    }
    assert!(says("brew", "unsaved"), "{status}");
    assert!(!says("sweep", "unsaved"), "{status}");
    world.run("diff --local brew --offline").ok().says("twice");

    world.run("install --locked --offline").ok();
    assert_eq!(world.harness_files(), files(&fixture("everyday")));
}

#[test]
fn the_lock_rebuilds_every_skill_on_a_new_machine() {
    let mut world = online("everyday");
    world.clone_harness_to("laptop");
    let lock = world.read("skills.lock");
    world.run("install --locked").ok();
    assert_eq!(world.read("skills.lock"), lock);
    assert_skill(
        &world,
        "brew",
        &[("the work", "the work well"), ("back.", "back briefly.")],
    );
    assert_skill(&world, "sweep", &[RULE]);
    assert_skill(&world, "tidy", &[("a plan", "a list")]);
    assert_skill(&world, "fold", &[]);
}

#[test]
fn the_history_is_undone_and_redone_with_the_edits_kept() {
    let world = offline("everyday");
    world.run("history").ok().says("6 transactions");
    world.run("undo").ok();
    assert_skill(&world, "brew", &[TWICE, ("the work", "the work well")]);
    assert_eq!(world.read("skills/brew/old.md"), "Soon gone.\n");
    for _ in 0..3 {
        world.run("undo").ok();
    }
    assert_skill(&world, "sweep", &[]);
    assert_eq!(files(&world.path("patches")), Files::new());

    for _ in 0..4 {
        world.run("redo").ok();
    }
    assert_eq!(world.harness_files(), files(&fixture("everyday")));
}

#[test]
fn an_open_conflict_continues_with_the_stored_answer_and_the_typed_one() {
    let world = online("everyday");
    world.run("resolve tidy --continue").ok();
    assert_skill(
        &world,
        "tidy",
        &[("a plan", "a sketchy list"), ("# tidy", "# Neaten up")],
    );
    let patch = world.read("patches/tidy/0001-lists.patch");
    assert!(patch.contains("+Second, make a sketchy list.") && !patch.contains("Neaten"));
}

#[test]
fn a_settled_member_keeps_its_side_when_its_group_updates() {
    let world = online("everyday");
    world.run("resolve rinse --take-upstream").ok();
    assert_skill(&world, "fold", &[("a plan", "a list"), OUTCOME]);
    assert_skill(&world, "rinse", &[("a plan", "a sketch"), OUTCOME]);
}

#[test]
fn a_saved_plan_applies_the_version_that_it_names() {
    let world = online("everyday");
    copy(&fixture("plan.json"), &world.cwd.join("plan.json"));
    world.run("sync --plan plan.json").ok();
    assert_skill(&world, "sweep", &[RULE, OUTCOME]);
}

#[test]
fn an_interrupted_sync_is_rolled_back_or_finished() {
    let world = offline("interrupted");
    world.run("status").ok().says("rolled back");
    assert_skill(&world, "brew", &[("back.", "back briefly.")]);
    assert_skill(&world, "sweep", &[TWICE, OUTCOME]);

    let world = offline("interrupted");
    world.append("skills/brew/SKILL.md", "Mine.\n");
    world.run("status").ok().says("finished");
    assert_skill(&world, "sweep", &[TWICE, OUTCOME, (", check", ", test")]);
    world.run("undo").ok();
    assert_skill(&world, "brew", &[("back.\n", "back briefly.\nMine.\n")]);
}
