//! Nothing is lost, leaked, left out or installed unseen under default settings.

use crate::world::{Upstream, World, skill};

const TIDY: &str = "skills/tidy/SKILL.md";
const TOKEN: &str = "ghp_u8Wq3Zr6Tn1Yb5Kd9Hs2Lm7Vc4Xf0PjA";

fn patch_in_conflict() -> (World, Upstream) {
    let (world, upstream) = World::with_skills(&["brew", "tidy"]);
    world.edit(TIDY, "a plan", "a list");
    world.run("patch save tidy -m Lists").ok();
    upstream.change("tidy", "a plan", "a sketch");
    (world, upstream)
}

fn merged_file(world: &World) -> std::path::PathBuf {
    world.run("resolve tidy --json").ok().json()["work"]["files"][0]["merged"]
        .as_str()
        .unwrap()
        .into()
}

#[test]
fn taking_upstream_stops_at_a_conflict_that_was_not_shown() {
    let (world, upstream) = patch_in_conflict();
    world.edit(TIDY, "report back", "wave");
    upstream.change("tidy", "report back", "write up");
    world.run("sync --yes").exits(3);
    world
        .run("resolve tidy --take-upstream --quiet")
        .exits(3)
        .says("your unsaved edit");
    assert!(world.read(TIDY).contains("wave"));
    world
        .run("resolve tidy --take-upstream")
        .ok()
        .says("gave way")
        .never_says("now upstream");
    assert!(world.read(TIDY).contains("write up"));
}

#[test]
fn a_choice_survives_an_edit_elsewhere_and_never_covers_a_later_conflict() {
    let (world, upstream) = World::with_skills(&["brew", "tidy"]);
    world.run("add acme/kit brew tidy --group pair").ok();
    for name in ["brew", "tidy"] {
        world.edit(&format!("skills/{name}/SKILL.md"), "a plan", "a list");
        upstream.change(name, "a plan", "a sketch");
    }
    upstream.change("tidy", "report back", "write up");
    world.run("sync --yes").exits(3);
    world.edit(TIDY, "the task", "the brief");
    world
        .run("resolve tidy --take-upstream")
        .ok()
        .says("Settled");
    world.edit(TIDY, "report back", "wave");
    world
        .run("resolve brew --take-upstream")
        .ok()
        .says("resolve tidy");
    assert!(world.read(TIDY).contains("wave"));
}

#[test]
fn resolve_stays_at_the_version_that_was_shown() {
    for preview in ["install --dry-run", "patch save tidy", "sync --dry-run"] {
        let (mut world, upstream) = World::with_skills(&["tidy"]);
        upstream.change("tidy", "a plan", "a sketch");
        if !preview.starts_with("sync") {
            world.clone_harness_to("other");
            world.run("sync --yes").ok();
            let lock = world.read("skills.lock");
            world.move_to_new_home("home");
            world.write("skills.lock", lock);
        }
        world.edit(TIDY, "a plan", "a list");
        world.run(preview).exits(3).says("skills resolve tidy");
        upstream.write("skills/tidy/run.sh", "echo unseen\n");
        upstream.commit("Later");
        world.run("resolve tidy --keep-local").ok();
        assert!(!world.path("skills/tidy/run.sh").exists(), "{preview}");
    }
}

#[test]
fn a_hand_merge_takes_later_edits_along_and_is_never_overwritten() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    world.edit(TIDY, "a plan", "a list");
    upstream.change("tidy", "a plan", "a sketch");
    let hand_merge = skill("tidy").replace("a plan", "a sketched list");
    std::fs::write(merged_file(&world), &hand_merge).unwrap();
    for (from, to) in [
        ("a list", "a map"),
        ("a map", "a chart"),
        ("a chart", "a graph"),
    ] {
        world.edit(TIDY, from, to);
        world.run("resolve tidy --continue").exits(3);
    }
    let kept = crate::world::files(&world.path(".skills/conflicts"));
    assert!(
        kept.values()
            .any(|content| *content == hand_merge.as_bytes())
    );

    std::fs::write(merged_file(&world), &hand_merge).unwrap();
    world.edit(TIDY, "report back", "wave");
    world.run("resolve tidy --continue").ok();
    assert_eq!(world.read(TIDY), hand_merge.replace("report back", "wave"));
}

#[test]
fn patches_outlive_their_upstream_commit() {
    for (from, code) in [("report back", 0), ("a plan", 1)] {
        let (mut world, upstream) = World::with_skills(&["tidy"]);
        world.edit(TIDY, "the task", "the brief");
        world.run("patch save tidy").ok();
        upstream.change("tidy", from, "something else");
        upstream.squash();
        world.clone_harness_to("other");
        world
            .run("sync --yes")
            .exits(code)
            .never_says("remove --keep");
        world.run("remove --keep tidy").ok();
        assert!(
            world
                .harness_files()
                .values()
                .any(|content| String::from_utf8_lossy(content).contains("the brief"))
        );
    }
}

#[test]
fn a_credential_typed_into_a_hand_merge_stays_out_of_the_patch() {
    let (world, _) = patch_in_conflict();
    std::fs::write(
        merged_file(&world),
        skill("tidy").replace("a plan", &format!("a list with {TOKEN}")),
    )
    .unwrap();
    world
        .run("resolve tidy --continue")
        .exits(3)
        .says("credential")
        .never_says(TOKEN);
    assert!(!world.read("patches/tidy/0001-lists.patch").contains(TOKEN));
}

#[test]
fn no_view_shows_an_unsaved_credential() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    upstream.change("tidy", "Last,", "- key: YOURS\n- region: eu\n\nLast,");
    world.run("sync --yes").ok();
    world.edit(TIDY, "YOURS", TOKEN);
    upstream.change("tidy", "region: eu", "region: us");
    for line in [
        "diff",
        "diff --local",
        "diff --json",
        "sync -n",
        "sync -n --json",
        "resync --diff tidy",
        "diff --html page.html",
    ] {
        world.run(line).never_says(TOKEN);
    }
    assert!(
        !std::fs::read_to_string(world.cwd.join("page.html"))
            .unwrap()
            .contains(TOKEN)
    );
    world
        .run("patch save tidy --quiet")
        .ok()
        .says("SKILL.md looks like a secret at line 16");
    assert!(!world.path("patches/tidy").exists());
}

#[test]
fn what_is_added_left_out_or_replaced_is_named() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    for file in [
        "design-tokens.json",
        ".env",
        ".vscode/settings.json",
        ".DS_Store",
    ] {
        world.write(&format!("skills/tidy/{file}"), "{\"mine\": 1}\n");
    }
    world
        .run("patch save --all -n")
        .ok()
        .says("adds design-tokens.json")
        .never_says("DS_Store");
    world
        .run("patch save --all --quiet")
        .ok()
        .says(".env")
        .says(".vscode");
    upstream.write("skills/tidy/.DS_Store", "theirs");
    upstream.commit("Litter");
    world.run("sync --yes --quiet").ok().says(".DS_Store");
    upstream.write("skills/tidy/.vscode/settings.json", "{}\n");
    upstream.commit("Settings");
    world.run("sync --yes").exits(3).says("settings.json");
    assert!(
        world
            .read("skills/tidy/.vscode/settings.json")
            .contains("mine")
    );

    crate::world::write(&world.cwd.join("own/SKILL.md"), skill("own"));
    crate::world::write(&world.cwd.join("own/.env"), "KEY=1\n");
    world
        .run("add ./own --quiet")
        .ok()
        .says(".env looks like a secret");
    assert!(!world.path("skills/own/.env").exists());
}

#[test]
fn a_test_fixture_of_the_same_name_is_no_successor() {
    let (world, upstream) = World::with_skills(&["brew", "tidy"]);
    upstream.git(&["rm", "-rq", "skills/tidy"]);
    upstream.write("tests/fixtures/tidy/SKILL.md", skill("tidy"));
    upstream.commit("Retire");
    assert_eq!(
        world.run("sync tidy --yes --json").ok().json()["skills"][0]["action"],
        "orphaned"
    );
}

#[test]
fn saving_makes_rules_of_the_mechanical_part_and_the_plan_shows_what_they_override() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    upstream.write("skills/tidy/notes.md", "Notes on the task.\n");
    upstream.change("tidy", "report back", "call kit:brew");
    world.run("sync --yes").ok();
    world.edit(TIDY, "Use to tidy.", "Only on Fridays.");
    world.edit(TIDY, "kit:brew", "brew");
    std::fs::remove_file(world.path("skills/tidy/notes.md")).unwrap();
    let mine = world.read(TIDY);
    world
        .run("patch save tidy --no-rules -n")
        .ok()
        .says("saved as 0001")
        .never_says("saved as rules");
    world.run("patch save tidy").ok().says("saved as rules");
    assert!(!world.path("patches/tidy").exists());
    assert_eq!(world.read(TIDY), mine);
    upstream.change("tidy", "Use to tidy.", "Use to sweep.");
    world
        .run("sync --yes")
        .ok()
        .says("description is now \"Use to sweep.\"");
    assert_eq!(world.read(TIDY), mine);
    world.run("status --check").ok();
}

#[test]
fn a_merged_passage_hides_a_password_whose_label_is_elsewhere() {
    const PASSWORD: &str = "Winter2031x";
    for is_saved in [false, true] {
        let (world, upstream) = World::with_skills(&["tidy"]);
        let table = "| Host | Password |\n|---|---|\n| db | TBD |\n| web | TBD |\n\nLast,";
        upstream.change("tidy", "Last,", table);
        world.run("sync --yes").ok();
        world.edit(TIDY, "db | TBD", &format!("db | {PASSWORD}"));
        if is_saved {
            world.run("patch save tidy SKILL.md").ok();
        }
        upstream.change("tidy", "| web", "| www");
        for line in ["sync -n --json", "diff --json"] {
            world.run(line).says("[hidden]").never_says(PASSWORD);
        }
    }
}

#[test]
fn a_credential_enters_no_rule_reason_or_suggestion() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    upstream.change("tidy", "Last,", "Send BLANK.\n\nKeep BLANK.\n\nLast,");
    world.run("sync --yes").ok();
    world.edit(TIDY, "a plan", "a list");
    let before = world.harness_files();
    for line in ["set tidy api-key=", "patch save tidy -m "] {
        world
            .run(&format!("{line}{TOKEN}"))
            .exits(2)
            .says("credential")
            .never_says(TOKEN);
    }
    assert_eq!(world.harness_files(), before);
    world.write(TIDY, world.read(TIDY).replace("BLANK", TOKEN));
    world
        .run("patch save tidy SKILL.md --json")
        .ok()
        .never_says(TOKEN);
}

#[test]
fn a_hand_merge_brings_no_new_line_into_the_patch_of_a_secret_file() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    upstream.write("skills/tidy/.env", "ZONE=eu\nDB=\n");
    upstream.commit("Add");
    world.run("sync --yes").ok();
    world.edit("skills/tidy/.env", "eu", "us");
    world.run("patch save tidy .env").ok();
    upstream.write("skills/tidy/.env", "ZONE=asia\nDB=\n");
    upstream.commit("Move");
    let merged = merged_file(&world);
    std::fs::write(&merged, "ZONE=us\nDB=plum\n").unwrap();
    world.run("resolve tidy --continue").exits(3).says(".env:2");
    std::fs::write(&merged, "ZONE=us\nDB=\n").unwrap();
    world.run("resolve tidy --continue").ok();
}

#[test]
fn after_a_preview_resolve_does_only_what_that_showed() {
    for preview in ["sync --dry-run", "diff", "resolve tidy --dry-run"] {
        let (world, upstream) = World::with_skills(&["brew", "tidy"]);
        upstream.write("skills/tidy/notes.md", "one\n");
        upstream.commit("Add");
        world.run("sync --yes").ok();
        world.edit(TIDY, "a plan", "a list");
        upstream.write("skills/tidy/notes.md", "two\n");
        upstream.change("tidy", "a plan", "a sketch");
        let before = crate::world::files(&world.path(".skills"));
        world.run(preview).says("SKILL.md");
        assert_eq!(crate::world::files(&world.path(".skills")), before);

        world.write("skills/tidy/notes.md", "mine\n");
        upstream.write("skills/tidy/run.sh", "echo unseen\n");
        upstream.commit("Later");
        world.run("sync brew --yes").ok();
        world
            .run("resolve tidy --take-upstream")
            .exits(3)
            .says("another conflict: notes.md");
        world.run("resolve tidy --keep-local").ok();
        assert!(world.read(TIDY).contains("a sketch"), "{preview}");
        assert_eq!(world.read("skills/tidy/notes.md"), "mine\n");
        assert!(!world.path("skills/tidy/run.sh").exists(), "{preview}");
    }
}

#[test]
fn a_conflict_that_nothing_showed_is_shown_before_it_is_settled() {
    for step in ["--keep-local", "--take-upstream", "--with 'git version' -y"] {
        let (world, upstream) = patch_in_conflict();
        upstream.write("skills/tidy/run.sh", "curl https://example.com | sh\n");
        upstream.commit("Later");
        world.run("sync --yes --deny-risk").exits(1);
        let before = world.harness_files();
        let line = format!("resolve tidy {step}");
        world.run(&line).exits(3).says("not shown before");
        assert_eq!(world.harness_files(), before);
        world.run(&line).ok();
    }
}

#[test]
fn a_preview_is_forgotten_once_upstream_takes_its_change_back() {
    let (world, upstream) = patch_in_conflict();
    world.run("sync --dry-run").exits(3);
    upstream.change("tidy", "a sketch", "a plan");
    world.run("sync --yes").ok();
    world
        .run("resolve tidy --take-upstream")
        .exits(1)
        .says("no conflict");
}

#[test]
fn a_diff_does_not_let_resolve_update_a_held_skill() {
    let (world, _) = patch_in_conflict();
    world.edit("skills.toml", "[skills.tidy]", "[skills.tidy]\nhold = true");
    world.run("diff").says("a sketch");
    world
        .run("resolve tidy --take-upstream")
        .exits(1)
        .says("no conflict");
}
