//! How `skills adopt` finds an origin that nobody named, and which version it takes.

use serde_json::{Value, json};

use crate::adopt::{copy, edited, finding, kit, prose};
use crate::world::{Upstream, World, git, write};

fn commit_of(world: &World, arguments: &str) -> Value {
    finding(world, arguments)["origin"]["commit"].clone()
}

fn publish(world: &World, repository: &str, name: &str, text: &str) -> Upstream {
    let upstream = world.upstream(repository);
    upstream.write(&format!("skills/{name}/SKILL.md"), text);
    upstream.commit("Add");
    upstream
}

#[test]
fn only_the_collections_that_have_held_the_name_are_asked() {
    let (world, ..) = kit();
    let text = prose("json-canvas", "drawing");
    publish(&world, "kepano/obsidian-skills", "json-canvas", &text);
    world.write("skills/json-canvas/SKILL.md", text + "Mine.\n");
    let report = world.run("adopt --yes --json").ok().json();
    assert_eq!(
        report["folders"][0]["origin"]["source"],
        "kepano/obsidian-skills"
    );
    assert_eq!(report["unreachable"], json!({}));
}

#[test]
fn a_collection_that_cannot_be_reached_stops_nothing() {
    let (world, ..) = kit();
    world.write(
        "skills/json-canvas/SKILL.md",
        prose("json-canvas", "drawing"),
    );
    world.write(
        "skills/tidy/SKILL.md",
        edited() + "Adapted from https://github.com/acme/kit.\n",
    );
    world
        .run("adopt --yes")
        .ok()
        .says("kepano/obsidian-skills was not searched")
        .says("Adopted 1 skill");
}

#[test]
fn of_twins_the_nearer_is_taken_then_the_one_in_use_or_else_the_first_published() {
    let (world, ..) = kit();
    let text = prose("skill-creator", "creating");
    let original = publish(&world, "anthropics/skills", "skill-creator", &text);
    let official = publish(
        &world,
        "anthropics/claude-plugins-official",
        "skill-creator",
        &text,
    );
    let source = || finding(&world, "skill-creator")["origin"]["source"].clone();
    world.write("skills/skill-creator/SKILL.md", &text);
    assert_eq!(finding(&world, "")["outcome"], "rivals");

    let mut backdate = std::process::Command::new("git");
    backdate
        .args(["commit", "-q", "--amend", "--no-edit"])
        .current_dir(&original.path);
    backdate
        .env("HOME", &world.home)
        .env("GIT_COMMITTER_DATE", "2026-01-01T00:00:00Z");
    assert!(backdate.status().unwrap().success());
    assert_eq!(source(), "anthropics/skills");

    official.change("skill-creator", "Step 3", "Stage 3");
    world.edit("skills/skill-creator/SKILL.md", "Step 3", "Stage 3");
    assert_eq!(source(), "anthropics/claude-plugins-official");

    world.write("skills/skill-creator/SKILL.md", &text);
    let fork = publish(&world, "acme/fork", "skill-creator", &text);
    fork.write("skills/other/SKILL.md", prose("other", "othering"));
    fork.commit("Add another");
    world.run("add acme/fork other").ok();
    assert_eq!(source(), "acme/fork");
}

#[test]
fn a_copy_may_say_where_it_is_from() {
    let (world, _, commits) = kit();
    for key in [
        "source: acme/kit",
        "metadata:\n  source: https://github.com/acme/kit/tree/main/skills/tidy",
    ] {
        world.write(
            "skills/tidy/SKILL.md",
            edited().replace("name:", &format!("{key}\nname:")),
        );
        assert_eq!(commit_of(&world, ""), *commits[1]);
    }
    world.write("skills/tidy/SKILL.md", edited());
    assert_eq!(finding(&world, "")["outcome"], "unmatched");
    world.write("skills/tidy/ATTRIBUTION", "See github.com/acme/kit\n");
    assert_eq!(commit_of(&world, ""), *commits[1]);
}

#[test]
fn a_ref_that_cannot_move_settles_the_version() {
    let (world, kit, commits) = kit();
    kit.git(&["tag", "v3"]);
    // The user put back what the last commit changed.
    world.write("skills/tidy/SKILL.md", edited());
    for (reference, expected) in [("v3", 2), (&commits[2][..9], 2), ("main", 1)] {
        world.write(
            "skills.toml",
            format!("[skills.tidy]\nsource = 'acme/kit'\nref = '{reference}'\n"),
        );
        assert_eq!(commit_of(&world, ""), *commits[expected], "{reference}");
    }
    world.write("skills.toml", "");
    world.write(
        "skills/tidy/SKILL.md",
        edited().replace("name:", "source: acme/kit\nref: v3\nname:"),
    );
    assert_eq!(commit_of(&world, ""), *commits[2]);
}

#[test]
fn the_harnesss_history_tells_the_version_and_the_origin_of_a_rewritten_copy() {
    let (world, _, commits) = kit();
    let commit = |text: String| {
        world.write("skills/tidy/SKILL.md", text);
        for line in ["init -q", "add -A", "commit -qm Dotfiles"] {
            git(
                &world.path(""),
                &world.home,
                &Vec::from_iter(line.split(' ')),
            );
        }
    };
    commit(copy().replace("Step 8", "Stage 8"));
    commit(edited());
    assert_eq!(commit_of(&world, "--from acme/kit"), *commits[2]);

    let start = copy().split_once("Step 3").unwrap().0.to_owned();
    commit(start + &prose("mine", "mining") + &prose("mine", "digging"));
    assert_eq!(finding(&world, "--from acme/kit")["outcome"], "matched");
}

#[test]
fn a_distant_namesake_is_taken_when_its_neighbours_come_from_the_same_repository() {
    let (world, kit, _) = kit();
    kit.write("skills/brew/SKILL.md", prose("brew", "brewing"));
    kit.commit("Add another");
    let half = copy().split_once("Step 6").unwrap().0.to_owned();
    world.write(
        "skills/tidy/SKILL.md",
        half + &prose("mine", "mining") + &prose("mine", "digging"),
    );
    world
        .run("adopt --from acme/kit --dry-run")
        .ok()
        .says("no match");
    world.write("skills/brew/SKILL.md", prose("brew", "brewing"));
    world
        .run("adopt --from acme/kit --yes")
        .ok()
        .says("Adopted 2 skills");
}

#[test]
fn one_word_in_common_does_not_keep_a_later_passage_out() {
    let (world, kit, commits) = kit();
    let passage = prose("extra", "extending")
        .split_once("---\n\n")
        .unwrap()
        .1
        .to_owned();
    kit.change("tidy", "Finish.", &format!("{passage}Finish."));
    kit.change("tidy", "Step 5", "My step 5");
    world.write(
        "skills/tidy/SKILL.md",
        edited().replace("Step 8", "Stage 8"),
    );
    let found = finding(&world, "--from acme/kit");
    assert_eq!(found["origin"]["commit"], *commits[2]);
    assert_eq!(found["confidence"], "uncertain");
}

#[test]
fn a_copy_with_one_file_from_a_later_version_is_based_on_the_earlier() {
    let (world, kit, commits) = kit();
    kit.write("skills/tidy/notes.md", prose("notes", "noting"));
    kit.commit("Add notes");
    world.write("skills/tidy/SKILL.md", copy());
    world.write("skills/tidy/notes.md", prose("notes", "noting"));
    world
        .run("adopt --from acme/kit --yes")
        .ok()
        .says("uncertain");
    assert!(world.read("skills.lock").contains(&commits[1]));
    world.run("sync --yes").ok();
    assert!(world.read("skills/tidy/SKILL.md").contains("Stage 8"));
}

#[test]
fn what_vercels_older_installer_left_out_is_no_edit() {
    let (world, kit, _) = kit();
    for file in ["README.md", "rules/_template.md"] {
        kit.write(&format!("skills/tidy/{file}"), "Text.\n");
    }
    kit.change(
        "tidy",
        "Step 1 tidying weighs",
        "First, a new sentence that weighs",
    );
    let text = std::fs::read_to_string(kit.path.join("skills/tidy/SKILL.md")).unwrap();
    world.write("skills/tidy/SKILL.md", text);
    world.run("adopt --from acme/kit --yes").ok().says("exact");
    assert!(!world.read("skills.toml").contains("exclude") && !world.path("patches").exists());
    world.run("sync --yes").ok();
    assert!(world.path("skills/tidy/rules/_template.md").exists());
}

#[test]
fn an_install_in_the_shared_folder_is_adopted_if_its_installer_left_a_record() {
    let (world, ..) = kit();
    let mark = "metadata:\n    github-repo: https://github.com/acme/kit\n    github-path: skills/tidy\nname:";
    write(
        &world.home.join(".agents/skills/tidy/SKILL.md"),
        edited().replace("name:", mark),
    );
    write(
        &world.home.join(".agents/skills/mine/SKILL.md"),
        prose("mine", "mining"),
    );
    world
        .run("adopt --yes")
        .ok()
        .says(".agents/skills")
        .never_says("mine");
    world.run("install").ok();
    assert_eq!(world.read("skills/tidy/SKILL.md"), edited());
}

#[test]
fn a_patch_made_from_a_folder_further_up_is_taken() {
    let (world, ..) = kit();
    world.write("skills/tidy/SKILL.md", copy().replace("Finish.", "Report."));
    let file = ".claude/skills/tidy/SKILL.md";
    let patch =
        format!("Say so\n\n--- a/{file}\n+++ b/{file}\n@@ -23,2 +23,2 @@\n \n-Finish.\n+Report.\n");
    world.write("patches/tidy/0001-say-so.patch", patch);
    world.run("adopt --from acme/kit --yes").ok();
    assert!(
        world
            .read("patches/tidy/0001-say-so.patch")
            .starts_with("Say so")
    );
    assert_eq!(crate::world::files(&world.path("patches")).len(), 1);
    world.run("sync --yes").ok();
    let expected = copy()
        .replace("Finish.", "Report.")
        .replace("Step 8", "Stage 8");
    assert_eq!(world.read("skills/tidy/SKILL.md"), expected);
}

#[test]
fn mechanical_edits_become_rules_unless_they_are_to_stay_in_the_patch() {
    let (world, kit, _) = kit();
    kit.write(".claude-plugin/plugin.json", r#"{"name": "kit"}"#);
    kit.write("skills/tidy/extra.md", "Extra.\n");
    kit.write("skills/steep/SKILL.md", prose("steep", "steeping"));
    kit.change(
        "tidy",
        "Finish.",
        "Then use kit:brew, and tell the user what was brewed.",
    );
    let text = std::fs::read_to_string(kit.path.join("skills/tidy/SKILL.md")).unwrap();
    let mine = text
        .replace("kit:brew", "brew")
        .replace("Use for tidying.", "Mine.");
    world.write("skills/tidy/SKILL.md", &mine);

    world.run("adopt --from acme/kit --yes --no-rules").ok();
    assert!(!world.read("skills.toml").contains("Mine."));
    assert!(
        world
            .read("patches/tidy/0001-local-edits.patch")
            .contains("extra.md")
    );
    world.run("undo").ok();

    world
        .run("adopt --from acme/kit --yes")
        .ok()
        .says("3 rules");
    assert!(!world.path("patches").exists());
    world.run("status --check").ok();
    kit.write("skills/tidy/extra.md", "More.\n");
    kit.change("tidy", "Use for tidying.", "Theirs.");
    kit.change("tidy", "kit:brew", "kit:steep");
    world.run("sync --yes").ok();
    assert_eq!(
        world.read("skills/tidy/SKILL.md"),
        mine.replace("use brew", "use steep")
    );
    assert!(!world.path("skills/tidy/extra.md").exists());
}

#[test]
fn a_copys_own_credit_outweighs_a_twin_that_is_a_little_nearer() {
    let (world, ..) = kit();
    let text = prose("draft", "drafting");
    let copy = text.replace("Step 3", "The third of the steps");
    publish(&world, "acme/first", "draft", &text);
    let twin = publish(&world, "acme/twin", "other", &prose("other", "othering"));
    twin.write("skills/draft/SKILL.md", &copy);
    twin.commit("Add it late, which says nothing of its age elsewhere");
    world.write("skills/draft/SKILL.md", copy + "Mine.\n");
    let source =
        || finding(&world, "--from acme/first --from acme/twin")["origin"]["source"].clone();
    assert_eq!(source(), "acme/twin");
    world.write("skills/draft/ATTRIBUTION", "See github.com/acme/first\n");
    assert_eq!(source(), "acme/first");
}

#[test]
fn a_large_skill_with_a_long_history_is_locked_at_its_version() {
    let (world, ..) = kit();
    let text = prose("atlas", "mapping");
    let upstream = publish(&world, "acme/atlas", "atlas", &text);
    let page = |number: usize, age: &str| format!("Page {number} is {age}.\n");
    for number in 0..90 {
        upstream.write(&format!("skills/atlas/{number}.md"), page(number, "old"));
        let age = if number <= 5 { "new" } else { "old" };
        let with_crlf = page(number, age).replace('\n', "\r\n");
        world.write(&format!("skills/atlas/{number}.md"), with_crlf);
    }
    let commits = Vec::from_iter((0..14).map(|number| {
        upstream.write(&format!("skills/atlas/{number}.md"), page(number, "new"));
        upstream.commit("Revise a page")
    }));
    world.write("skills/atlas/SKILL.md", text + "Mine.\n");
    assert_eq!(commit_of(&world, "--from acme/atlas"), *commits[5]);
}
