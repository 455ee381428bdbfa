//! `skills import`, for the lock files of Vercel's tool.

use serde_json::{Value, json};
use skillsync::content::tree::Digest;

use crate::adopt::{copy, edited, kit};
use crate::world::{World, files, write};

fn row(hash_key: &str, hash: &str) -> Value {
    json!({"source": "acme/kit", "sourceType": "github", "skillPath": "skills/tidy/SKILL.md", hash_key: hash})
}

/// A row for the second version, as a project's lock has it.
fn project_row() -> Value {
    row(
        "computedHash",
        &Digest::of(format!("SKILL.md{}", copy())).to_string(),
    )
}

fn user_lock(world: &World, rows: Value) {
    write(
        &world.home.join(".agents/.skill-lock.json"),
        json!({"version": 3, "skills": rows}).to_string(),
    );
}

const IMPORT: &str = "import ../home/.agents/.skill-lock.json";

#[test]
fn a_projects_lock_goes_into_that_project_and_can_be_read_again() {
    let (world, _, commits) = kit();
    let lock = format!(
        "\u{feff}{:#}\n",
        json!({"version": 1, "skills": {"Tidy": project_row()}})
    )
    .replace('\n', "\r\n");
    write(&world.cwd.join("skills-lock.json"), lock);
    write(&world.cwd.join(".claude/skills/tidy/SKILL.md"), edited());
    let before = files(&world.cwd);
    world
        .run("import . --dry-run")
        .ok()
        .says("Would import 1 skill");
    assert_eq!(files(&world.cwd), before);

    world
        .run("import skills-lock.json")
        .ok()
        .says("Imported 1 skill");
    let after = files(&world.cwd);
    assert!(before.iter().all(|(file, content)| after[file] == *content));
    assert!(String::from_utf8_lossy(&after[".claude/skills.lock"]).contains(&commits[1]));
    assert_eq!(
        world.run("import . --json").ok().json()["managed"],
        json!(["tidy"])
    );
    assert_eq!(files(&world.cwd), after);
}

#[test]
fn the_recorded_hash_tells_an_edit_from_an_older_version() {
    let (world, kit, commits) = kit();
    user_lock(
        &world,
        json!({"tidy": row("skillFolderHash", &kit.git(&["rev-parse", "HEAD:skills/tidy"]))}),
    );
    // The user put back what the last commit changed.
    world.write("skills/tidy/SKILL.md", copy());
    world.run(IMPORT).ok();
    assert!(world.read("skills.lock").contains(&commits[2]));
    world.run("sync --yes").ok();
    assert_eq!(world.read("skills/tidy/SKILL.md"), copy());
}

#[test]
fn a_stale_hash_gives_way_to_the_content() {
    let (world, kit, commits) = kit();
    user_lock(
        &world,
        json!({"tidy": row("skillFolderHash", &kit.git(&["rev-parse", "HEAD~2:skills/tidy"]))}),
    );
    world.write("skills/tidy/SKILL.md", edited());
    world.run(IMPORT).ok();
    assert!(world.read("skills.lock").contains(&commits[1]));
}

#[test]
fn a_row_with_no_folder_is_locked_at_its_hash_and_installed_later() {
    let (world, ..) = kit();
    user_lock(&world, json!({"tidy": project_row()}));
    world.run(IMPORT).ok().says("has no folder yet");
    assert!(!world.path("skills").exists());
    world.run("install --locked").ok();
    assert_eq!(world.read("skills/tidy/SKILL.md"), copy());
}

#[test]
fn edits_made_for_other_agents_come_along() {
    let (world, ..) = kit();
    user_lock(&world, json!({"tidy": project_row()}));
    write(&world.home.join(".agents/skills/tidy/SKILL.md"), edited());
    world.run("import ../home").ok();
    assert!(!world.path("skills").exists());
    world.run("install").ok();
    assert_eq!(world.read("skills/tidy/SKILL.md"), edited());
}

#[cfg(unix)]
#[test]
fn a_link_into_the_shared_folder_stays_a_link_and_an_omitted_file_is_no_deletion() {
    for command in [IMPORT, "adopt --yes"] {
        let (world, kit, _) = kit();
        kit.write("skills/tidy/metadata.json", "{}\n");
        kit.commit("Add metadata");
        user_lock(
            &world,
            json!({"tidy": row("skillFolderHash", &kit.git(&["rev-parse", "HEAD:skills/tidy"]))}),
        );
        let shared = world.home.join(".agents/skills/tidy");
        write(
            &shared.join("SKILL.md"),
            edited().replace("Step 8", "Stage 8"),
        );
        std::fs::create_dir_all(world.path("skills")).unwrap();
        std::os::unix::fs::symlink("../../.agents/skills/tidy", world.path("skills/tidy")).unwrap();
        kit.change("tidy", "Step 1", "Stage 1");

        world.run(command).ok();
        assert_eq!(files(&shared).len(), 1);
        assert!(
            !world
                .read("patches/tidy/0001-local-edits.patch")
                .contains("metadata.json")
        );
        world.run("sync --yes").ok();
        assert!(world.path("skills/tidy").is_symlink() && shared.join("metadata.json").exists());
        assert!(
            ["Stage 1", "My step 5"]
                .iter()
                .all(|text| world.read("skills/tidy/SKILL.md").contains(text))
        );
    }
}

#[test]
fn every_row_that_cannot_be_placed_is_listed_with_its_reason() {
    let (world, ..) = kit();
    let mut rows = json!({
        "gone": {"source": "acme/gone", "sourceType": "github"},
        "odd": 7,
        "other": project_row(),
        "web": {"source": "some-package", "sourceType": "node_modules"},
    });
    world.write("skills/other/SKILL.md", "Nothing like it.\n");
    user_lock(&world, rows.clone());
    world.run(IMPORT).exits(1).says("no row could be placed");
    assert!(!world.path("skills.toml").exists());

    rows["tidy"] = project_row();
    user_lock(&world, rows);
    let report = world.run(&format!("{IMPORT} --json")).ok().json();
    let unplaced = report["unplaced"].as_array().unwrap();
    let expected = [
        ("gone", "cannot fetch"),
        ("odd", "no source"),
        ("other", "not a copy"),
        ("web", "node_modules"),
    ];
    assert_eq!(
        (unplaced.len(), &report["changes"]),
        (expected.len(), &json!(1))
    );
    for (row, (name, why)) in unplaced.iter().zip(expected) {
        assert!(
            row["name"] == name && row["reason"]["message"].as_str().unwrap().contains(why),
            "{row}"
        );
    }
}

#[test]
fn what_is_no_record_is_refused() {
    let world = World::new();
    world
        .run("import nothing.json")
        .exits(1)
        .says("there is no file or folder");
    world.run("import .").exits(1).says("skills-lock.json");
    write(&world.cwd.join("skills-lock.json"), "{\"skills\": {");
    world
        .run("import .")
        .exits(1)
        .says("skills-lock.json")
        .says("line 1");
}

#[test]
fn files_that_the_user_added_stay_out_of_the_patch_and_are_named() {
    let (world, _, _) = kit();
    user_lock(&world, json!({"tidy": project_row()}));
    world.write("skills/tidy/SKILL.md", edited());
    world.write("skills/tidy/output/notes.md", "Mine.\n");
    world
        .run(IMPORT)
        .ok()
        .says("stay unsaved edits")
        .says("output/notes.md");
    let patch = world.read("patches/tidy/0001-local-edits.patch");
    assert!(patch.contains("My step 5") && !patch.contains("notes.md"));
    world.run("sync --yes").ok();
    assert_eq!(world.read("skills/tidy/output/notes.md"), "Mine.\n");
}

#[test]
fn a_row_that_has_lost_its_host_is_not_sent_to_github() {
    let (world, ..) = kit();
    for kind in ["git", "gitlab"] {
        let mut row = project_row();
        row["sourceType"] = kind.into();
        user_lock(&world, json!({"tidy": row}));
        world.run(IMPORT).exits(1).says("which host");
    }
}

#[test]
fn a_hash_that_matches_nothing_installs_nothing_and_makes_no_patch() {
    let (world, ..) = kit();
    user_lock(
        &world,
        json!({"tidy": row("computedHash", &"0".repeat(64))}),
    );
    world
        .run(IMPORT)
        .exits(1)
        .says("recorded hash")
        .says("`skills add acme/kit tidy`");
    assert!(!world.path("skills.lock").exists());

    world.write("skills/tidy/SKILL.md", edited());
    world
        .run(&format!("{IMPORT} --quiet"))
        .ok()
        .says("recorded hash");
    assert!(!world.path("patches").exists());
    world.run("sync --yes").ok();
    assert_eq!(
        world.read("skills/tidy/SKILL.md"),
        edited().replace("Step 8", "Stage 8")
    );
}

#[test]
fn a_hash_of_a_checkout_with_crlf_is_recognised() {
    let (world, _, commits) = kit();
    let hash = Digest::of(format!("SKILL.md{}", copy().replace('\n', "\r\n")));
    user_lock(
        &world,
        json!({"tidy": row("computedHash", &hash.to_string())}),
    );
    world.run(IMPORT).ok();
    assert!(world.read("skills.lock").contains(&commits[1]));
}

#[test]
fn a_row_whose_path_is_gone_binds_to_no_other_skill() {
    let (world, kit, _) = kit();
    let row = |path| json!({"source": "acme/kit", "sourceType": "github", "skillPath": path});
    user_lock(&world, json!({"sweep": row("skills/sweep/SKILL.md")}));
    world.run(IMPORT).exits(1);
    world.write(
        "skills/sweep/SKILL.md",
        edited().replace("name: tidy", "name: sweep"),
    );
    world.run(IMPORT).exits(1).says("not a copy");

    // The path is there, and holds another skill by now.
    user_lock(&world, json!({"brew": row("skills/tidy/SKILL.md")}));
    world.run(IMPORT).exits(1);
    kit.write("SKILL.md", crate::adopt::prose("whole", "holding"));
    kit.git(&["rm", "-rq", "skills"]);
    kit.commit("Become one skill");
    user_lock(
        &world,
        json!({"brew": {"source": "acme/kit", "sourceType": "github"}}),
    );
    world.run(IMPORT).exits(1);
}

#[test]
fn a_row_goes_by_the_name_that_its_skill_declares() {
    let (world, kit, _) = kit();
    kit.change("tidy", "name: tidy", "name: Acme Tidy");
    user_lock(
        &world,
        json!({"Acme Tidy": {"source": "acme/kit", "sourceType": "github"}}),
    );
    world.run(IMPORT).ok();
    world.run("install").ok();
    assert!(world.read("skills/acme-tidy/SKILL.md").contains("Stage 8"));
}

#[test]
fn a_lock_in_a_fresh_project_stays_out_of_the_users_harness() {
    let (world, ..) = kit();
    let lock = json!({"version": 1, "skills": {"tidy": project_row()}});
    write(&world.cwd.join("skills-lock.json"), lock.to_string());
    world.run("import skills-lock.json").ok();
    assert!(world.cwd.join(".claude/skills.toml").exists() && !world.path("skills.toml").exists());
}

#[test]
fn a_withheld_file_of_another_agents_copy_is_said_to_stay_there() {
    let (world, ..) = kit();
    user_lock(&world, json!({"tidy": project_row()}));
    let mine = edited() + "token: ghp_" + "q7Zk2Vw9Xb4Nc8Rt5Lm3Hy6Pd1Fg0Js5Kd8W\n";
    write(&world.home.join(".agents/skills/tidy/SKILL.md"), &mine);
    let run = world.run("import ../home").ok();
    run.says("stay only in ~/.agents/skills/tidy");
    world.run("install").ok();
    world.write("skills/tidy/SKILL.md", &mine);
    world.run("patch save tidy SKILL.md").ok();
    world.run("status --check").ok();
    assert_eq!(world.read("skills/tidy/SKILL.md"), mine);
}
