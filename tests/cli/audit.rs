//! What a harness holds and costs.

use insta::assert_snapshot;
use serde_json::json;

use crate::world::{World, files, skill, write};

const SECRET: &str = "hunter2";

fn described(name: &str, description: &str) -> String {
    format!("---\nname: {name}\ndescription: {description}\n---\nDo it.\n")
}

/// One of everything, for the user, in a plugin and in a project.
fn furnished() -> World {
    let (world, _upstream) = World::with_skills(&["brew", "tidy"]);
    world.write(
        "skills/hunt/SKILL.md",
        described(
            "hunt",
            "Debug a failing test or a crash from its stack trace.",
        ),
    );
    world.write("commands/ship.md", "Ship the release.\n");
    world.write("agents/critic.md", described("critic", "Finds faults."));
    world.write("rules/rust.md", "---\npaths: ['*.rs']\n---\nNo unwrap.\n");
    world.write("CLAUDE.md", "Be brief. See @style.md and `@ignored.md`.\n");
    world.write("style.md", "Plain words. @CLAUDE.md\n");
    world.write("ignored.md", "Never loaded.\n");
    let hook =
        json!([{"hooks": [{"type": "command", "command": format!("notify --token {SECRET}")}]}]);
    let settings = json!({
        "env": {"KEY": SECRET},
        "hooks": {"SessionStart": hook},
        "enabledPlugins": {"kit@acme": true, "off@acme": false, "lost@acme": true},
    });
    world.write("settings.json", settings.to_string());
    let plugin = "plugins/cache/acme/kit/1";
    let record = json!({"version": 2, "plugins": {"kit@acme": [{"scope": "user", "installPath": world.path(plugin)}]}});
    world.write("plugins/installed_plugins.json", record.to_string());
    world.write(&format!("{plugin}/skills/brew/SKILL.md"), skill("brew"));
    world.write(
        &format!("{plugin}/skills/fix/SKILL.md"),
        described("fix", "Use on a crash, a stack trace or failing tests."),
    );
    let local = json!({"command": "npx", "args": [SECRET], "env": {"KEY": SECRET}});
    world.write(
        &format!("{plugin}/.mcp.json"),
        json!({"db": local}).to_string(),
    );
    let url = format!("https://me:{SECRET}@mcp.acme.dev/{SECRET}?key={SECRET}");
    let remote = json!({"url": url, "headers": {"Authorization": SECRET}});
    write(
        &world.home.join(".claude.json"),
        json!({"mcpServers": {"docs": remote}}).to_string(),
    );
    write(
        &world.cwd.join(".claude/skills/tidy/SKILL.md"),
        skill("tidy"),
    );
    write(
        &world.cwd.join("CLAUDE.md"),
        "Run the tests before you commit.\n",
    );
    world
}

#[test]
fn the_audit_lists_ranks_and_compares_everything_and_writes_nothing() {
    let world = furnished();
    let before = files(&world.root);
    assert_snapshot!(world.run("audit").to_string().replace('\\', "/"));
    assert_eq!(files(&world.root), before);
    world.run("audit -g").ok().never_says("shadowed");
}

#[test]
fn no_secret_is_printed_even_from_a_broken_file() {
    let world = furnished();
    write(
        &world.cwd.join(".claude/settings.local.json"),
        format!("{{\"env\": {{\"KEY\": {SECRET}"),
    );
    for line in ["audit --all", "audit --json"] {
        world
            .run(line)
            .ok()
            .says("settings.local.json")
            .says("*.acme.dev")
            .never_says(SECRET);
    }
}

#[test]
fn the_suggested_line_saves_what_it_says_and_breaks_no_hand_off() {
    let (world, _upstream) = World::with_skills(&["brew", "tidy-the-whole-house"]);
    world.append(
        "skills/brew/SKILL.md",
        "Then invoke `tidy-the-whole-house`.\n",
    );
    let before = world.run("audit --json").ok().json();
    let saving = &before["savings"][0];
    assert_eq!(saving["skill"], "brew");
    world
        .run(
            saving["fix"]
                .as_str()
                .unwrap()
                .trim_start_matches("skills "),
        )
        .ok();
    let after = world.run("audit --json").json()["always"].as_u64().unwrap();
    assert_eq!(
        before["always"].as_u64().unwrap() - after,
        saving["tokens"].as_u64().unwrap()
    );
    world.run("lint").ok();
}

#[test]
fn the_audit_lists_what_loads_and_only_that() {
    let world = furnished();
    world.append("CLAUDE.md", "See @settings.json\n");
    world.write("agents/README.md", "About these agents.\n");
    write(
        &world.cwd.join(".mcp.json"),
        json!({"mcpServers": {"on": {}, "off": {}}}).to_string(),
    );
    write(
        &world.cwd.join(".claude/settings.json"),
        json!({"disabledMcpjsonServers": ["off"]}).to_string(),
    );
    let audit = world.run("audit --json").ok().json();
    let has = |name: &str| {
        audit["items"]
            .as_array()
            .unwrap()
            .iter()
            .any(|item| item["name"] == name)
    };
    assert_eq!(
        ["SessionStart", "kit:fix", "on", "off", "README"].map(has),
        [true, true, true, false, false]
    );
}
