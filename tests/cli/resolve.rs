//! The ways out of a conflict.

use std::path::PathBuf;

use crate::world::{Run, Upstream, World, skill};

const TIDY: &str = "skills/tidy/SKILL.md";

/// The patch and upstream both reword the plan, and each also changes a line of its own.
fn in_conflict() -> (World, Upstream) {
    let (world, upstream) = World::with_skills(&["brew", "tidy"]);
    world.edit(TIDY, "a plan", "a list");
    world.edit(TIDY, "the result", "the whole result");
    world.run("patch save tidy -m Lists").ok();
    world.append(TIDY, "\nUnsaved.\n");
    upstream.change("tidy", "a plan", "a sketch");
    upstream.change("tidy", "# tidy", "# Tidy up");
    world.run("sync --yes").exits(3);
    (world, upstream)
}

fn settled(plan: &str) -> String {
    skill("tidy")
        .replace("a plan", plan)
        .replace("the result", "the whole result")
        .replace("# tidy", "# Tidy up")
        + "\nUnsaved.\n"
}

fn merged_file(run: &Run) -> PathBuf {
    run.json()["work"]["files"][0]["merged"]
        .as_str()
        .unwrap()
        .into()
}

/// Puts `line` in place of the marked hunk.
fn answer(file: &PathBuf, line: &str) {
    let text = std::fs::read_to_string(file).unwrap();
    let (start, marker) = (text.find("<<<<<<<").unwrap(), text.find(">>>>>>>").unwrap());
    let end = marker + text[marker..].find('\n').unwrap();
    std::fs::write(file, format!("{}{line}{}", &text[..start], &text[end..])).unwrap();
}

#[test]
fn an_agent_can_resolve_through_json_and_the_conflict_never_returns() {
    let (world, upstream) = in_conflict();
    upstream.change("tidy", "the task", "the brief");
    let before = world.harness_files();
    let opened = world.run("resolve tidy --json").ok();
    assert_eq!(opened.json()["work"]["files"][0]["reason"], "Lists");
    world
        .run("resolve tidy --continue")
        .exits(3)
        .says("still holds conflict markers");
    assert_eq!(world.harness_files(), before);

    answer(&merged_file(&opened), "Second, make a sketchy list.");
    world.run("resolve tidy --json").ok();
    world.run("resolve tidy --continue --json").ok();
    assert_eq!(
        world.read(TIDY),
        settled("a sketchy list"),
        "it takes the commit that conflicted, not a later one"
    );
    let patch = world.read("patches/tidy/0001-lists.patch");
    assert!(
        patch.contains("-Second, make a sketch.\n+Second, make a sketchy list.")
            && !patch.contains("Unsaved")
    );

    world.run("sync --yes").ok();
    world.run("resolve tidy").exits(1).says("no conflict");
    world.run("status").never_says("conflict");
}

#[test]
fn a_side_is_taken_for_the_conflicting_hunks_only() {
    for (option, plan) in [("--keep-local", "a list"), ("--take-upstream", "a sketch")] {
        let (world, _) = in_conflict();
        world.run(&format!("resolve tidy {option} --offline")).ok();
        assert_eq!(world.read(TIDY), settled(plan));
        world.run("sync").ok().says("up to date");
    }
}

#[test]
fn aborting_leaves_everything_as_it_was() {
    let (world, _) = in_conflict();
    let before = world.harness_files();
    let merged = merged_file(&world.run("resolve tidy --json").ok());
    world.run("status").says("conflict");
    world.run("resolve tidy --abort").ok();
    assert!(!merged.exists());
    assert_eq!(world.harness_files(), before);
    world.run("status").never_says("conflict");
}

#[cfg(unix)]
#[test]
fn the_editor_or_git_s_merge_tool_gets_the_files() {
    let (world, _) = in_conflict();
    world
        .run_with(
            "resolve tidy",
            &[("EDITOR", "sed -i.bak -e /^[<|=>]/d -e /sketch/d -e /plan/d")],
        )
        .ok();
    world.run("resolve tidy --continue").ok();
    assert_eq!(world.read(TIDY), settled("a list"));

    let (world, _) = in_conflict();
    for (key, value) in [
        ("merge.tool", "mine"),
        ("mergetool.mine.cmd", "cp \"$REMOTE\" \"$MERGED\""),
    ] {
        crate::world::git(
            &world.home,
            &world.home,
            &["config", "--global", key, value],
        );
    }
    world.run("resolve tidy --tool").ok();
    world.run("resolve tidy --continue").ok().says("retired");
    assert!(world.read(TIDY).contains("a sketch"));
}

#[test]
fn an_unsaved_edit_that_conflicts_next_gets_its_own_round_and_stays_unsaved() {
    let (world, _) = in_conflict();
    world.edit(TIDY, "# tidy", "# Neaten");
    answer(
        &merged_file(&world.run("resolve tidy --json").ok()),
        "Second, make a list.",
    );
    let second = world.run("resolve tidy --continue --json").exits(3);
    assert!(second.json()["work"]["files"][0]["patch"].is_null());
    answer(&merged_file(&second), "# Neaten up");
    world.run("resolve tidy --continue").ok();
    assert_eq!(
        world.read(TIDY),
        settled("a list").replace("# Tidy up", "# Neaten up")
    );
    assert!(
        !world
            .read("patches/tidy/0001-lists.patch")
            .contains("Neaten")
    );
}

#[test]
fn a_group_updates_once_all_its_members_are_settled() {
    let (world, upstream) = World::with_skills(&["brew", "sweep", "tidy"]);
    for name in ["brew", "sweep", "tidy"] {
        world.edit(
            "skills.toml",
            &format!("[skills.{name}]\n"),
            &format!("[skills.{name}]\ngroup = 'all'\n"),
        );
        upstream.change(name, "a plan", "a sketch");
    }
    ["brew", "tidy"]
        .iter()
        .for_each(|name| world.edit(&format!("skills/{name}/SKILL.md"), "a plan", "a list"));
    let before = world.harness_files();
    world.run("sync --yes --keep-going").exits(3);
    world
        .run("resolve tidy --take-upstream")
        .ok()
        .says("skills resolve brew");
    assert_eq!(world.harness_files(), before);
    world
        .run("resolve brew --keep-local")
        .ok()
        .says("Updated 3 skills");
    assert_eq!(
        ["brew", "sweep", "tidy"].map(|name| world
            .read(&format!("skills/{name}/SKILL.md"))
            .contains("a sketch")),
        [false, true, true]
    );
}

#[test]
fn binary_and_deleted_files_need_an_answer_too() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    upstream.write("skills/tidy/a.png", b"\0base");
    upstream.write("skills/tidy/b.md", "base\n");
    upstream.commit("Add");
    world.run("sync --yes").ok();
    world.write("skills/tidy/a.png", b"\0ours");
    world.write("skills/tidy/b.md", "ours\n");
    upstream.write("skills/tidy/a.png", b"\0theirs");
    upstream.git(&["rm", "-q", "skills/tidy/b.md"]);
    upstream.commit("Change");

    let work = world.run("resolve tidy --json").ok().json()["work"]["files"].clone();
    let path = |index: usize, side: &str| PathBuf::from(work[index][side].as_str().unwrap());
    world.run("resolve tidy --continue").exits(3).says("a.png");
    std::fs::copy(path(0, "ours"), path(0, "merged")).unwrap();
    world.run("resolve tidy --continue").exits(3).says("b.md");
    std::fs::remove_file(path(1, "merged")).unwrap();
    world.run("resolve tidy --continue").ok();
    assert_eq!(world.read("skills/tidy/a.png"), "\0ours");
    assert!(!world.path("skills/tidy/b.md").exists());
}

#[test]
fn a_conflict_is_forgotten_once_the_entry_changes_or_upstream_takes_it_back() {
    let (world, upstream) = in_conflict();
    upstream.git(&["tag", "v1", "HEAD~2"]);
    world.edit("skills.toml", "[skills.tidy]", "[skills.tidy]\nref = 'v1'");
    world
        .run("resolve tidy --take-upstream")
        .exits(1)
        .says("no conflict");

    let (world, upstream) = in_conflict();
    upstream.git(&["reset", "-q", "--hard", "HEAD~2"]);
    world.run("sync").ok();
    world.run("status").never_says("conflict");
}

#[test]
fn nothing_typed_in_the_work_folder_is_dropped_unseen() {
    let (world, _) = in_conflict();
    let merged = merged_file(&world.run("resolve tidy --json").ok());
    answer(&merged, "Second, think hard.");
    std::fs::write(merged.with_file_name("extra.md"), "extra\n").unwrap();
    world
        .run("resolve tidy --continue")
        .exits(1)
        .says("extra.md");
    world.run("resolve tidy --keep-local").ok();
    assert!(
        world
            .read(".skills/conflicts/tidy.earlier/merged/SKILL.md")
            .contains("think hard")
    );

    let (world, _) = in_conflict();
    std::fs::remove_dir_all(
        merged_file(&world.run("resolve tidy --json").ok())
            .parent()
            .unwrap(),
    )
    .unwrap();
    world
        .run("resolve tidy --continue")
        .exits(1)
        .says("is gone");
}
