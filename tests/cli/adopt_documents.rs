//! `skills adopt` on agents, commands and rules.

use std::path::Path;

use crate::adopt::{kit, prose};
use crate::world::{Upstream, World, files, write};

#[test]
fn agents_commands_and_rules_are_adopted_where_they_lie() {
    let (world, kit, _) = kit();
    let parts = [
        ("agents/tidy.md", "helping"),
        ("commands/kit/go.md", "going"),
        ("rules/style.md", "styling"),
    ];
    for (file, topic) in parts {
        kit.write(file, prose("part", topic));
        world.write(file, prose("part", topic) + "Mine.\n");
    }
    kit.commit("Add parts");
    for (file, topic) in parts {
        kit.write(file, prose("part", topic).replace("Step 1", "Stage 1"));
    }
    kit.commit("Reword");
    world.write("skills/tidy/SKILL.md", crate::adopt::copy());
    world.write("agents/mine.md", prose("mine", "mining"));

    world
        .run("adopt --from acme/kit --yes")
        .ok()
        .says("no match");
    for name in ["tidy", "tidy-agent", "kit-go", "style"] {
        assert!(
            world
                .read("skills.toml")
                .contains(&format!("[skills.{name}]"))
        );
    }
    world.run("status --check").ok();
    world.run("sync --yes").ok();
    for (file, topic) in parts {
        assert_eq!(
            world.read(file),
            prose("part", topic).replace("Step 1", "Stage 1") + "Mine.\n"
        );
    }
    world.run("adopt --dry-run").ok().never_says("kit-go");
}

const PARTS: [(&str, &str); 3] = [
    ("agents/gsd-executor.md", "executing"),
    ("commands/gsd/help.md", "helping"),
    ("get-shit-done/workflows/help.md", "working"),
];

fn part(topic: &str) -> String {
    prose("gsd:help", topic)
        + "Read @~/.claude/get-shit-done/workflows/help.md, then run /gsd:help.\n"
}

fn gsd() -> (World, Upstream) {
    let (world, ..) = kit();
    let upstream = world.upstream("gsd-build/get-shit-done");
    for (file, topic) in PARTS {
        upstream.write(file, part(topic));
    }
    upstream.write("agents/gsd-planner.md", prose("gsd-planner", "planning"));
    upstream.commit("Add");
    for file in PARTS
        .map(|(file, _)| file)
        .into_iter()
        .chain(["agents/gsd-planner.md"])
    {
        crate::world::replace(
            &upstream.path.join(file),
            "Step 1",
            "See ~/.claude/new.md. Step 1",
        );
    }
    upstream.commit("Refer to one more file");
    (world, upstream)
}

fn install(root: &Path, prefix: &str) {
    for (file, topic) in PARTS {
        write(&root.join(file), part(topic).replace("~/.claude/", prefix));
    }
    write(
        &root.join("agents/gsd-planner.md"),
        prose("gsd-planner", "planning"),
    );
    write(&root.join("get-shit-done/VERSION"), "1.0.0");
}

#[test]
fn the_paths_that_gsds_installer_wrote_become_a_rule_without_the_machines_own_path() {
    let (world, _) = gsd();
    let root = world.cwd.join(".claude");
    install(&root, &format!("{}/", root.display()).replace('\\', "/"));
    let workflow = root.join("get-shit-done/workflows/help.md");
    let bare = format!("Look in {}, then", root.display()).replace('\\', "/");
    crate::world::replace(&workflow, "Step 7", &bare);
    let before = files(&root);
    world.run("adopt --project --yes").ok();
    let patch = root.join("patches/get-shit-done/0001-local-edits.patch");
    let patch = std::fs::read_to_string(patch).unwrap();
    assert!(patch.contains("Look in ./.claude, then"), "{patch}");
    let after = files(&root);
    assert!(before.iter().all(|(file, content)| after[file] == *content));
    assert!(!root.join("patches/gsd-executor").exists());
    let manifest = String::from_utf8_lossy(&after["skills.toml"]);
    assert_eq!(manifest.matches("[[replace]]").count(), 1);
    assert!(!manifest.contains(&*world.root.to_string_lossy()));

    world.run("sync --yes").ok();
    for file in PARTS
        .map(|(file, _)| file)
        .into_iter()
        .chain(["agents/gsd-planner.md"])
    {
        let text = std::fs::read_to_string(root.join(file)).unwrap();
        assert!(
            text.contains("See ./.claude/new.md") && !text.contains("~/"),
            "{text}"
        );
    }
}

#[test]
fn a_command_that_gsds_installer_made_a_skill_stays_one() {
    let (world, _) = gsd();
    install(&world.path(""), "$HOME/.claude/");
    let skill = world.read("commands/gsd/help.md").replace("gsd:", "gsd-");
    std::fs::remove_dir_all(world.path("commands")).unwrap();
    let respelled = skill.replace("\n---\n", "\n---\n\n");
    world.write("skills/gsd-help/SKILL.md", respelled);
    world.run("adopt --yes").ok().never_says("no match");
    assert!(!world.path("patches/gsd-help").exists());
    world.run("sync --yes").ok();
    world.run("status --check").ok().never_says("adopt");
    let expected = skill.replace("Step 1", "See $HOME/.claude/new.md. Step 1");
    assert_eq!(world.read("skills/gsd-help/SKILL.md"), expected);
}
