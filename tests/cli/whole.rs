//! A plugin as one entry.

use serde_json::{Value, json};

use crate::world::{Upstream, World, files, skill};

const MANIFEST: &str = ".claude-plugin/plugin.json";
const CATALOG: &str = ".claude-plugin/marketplace.json";

fn hooks(command: &str) -> String {
    json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}}).to_string()
}

/// `acme/kit`, a plugin with two skills, an agent, a hook and a test.
fn kit(world: &World) -> Upstream {
    let kit = world.upstream("acme/kit");
    kit.write(MANIFEST, r#"{"name": "kit"}"#);
    kit.write("skills/tidy/SKILL.md", skill("tidy"));
    kit.write(
        "skills/brief/SKILL.md",
        "---\nname: brief\ndescription: Sum up.\n---\nBe short.\n",
    );
    kit.write(
        "agents/scout.md",
        "---\nname: scout\ndescription: Looks around.\n---\nLook.\n",
    );
    kit.write(
        "hooks/hooks.json",
        hooks("${CLAUDE_PLUGIN_ROOT}/hooks/stop.sh"),
    );
    kit.write("hooks/stop.sh", "echo done\n");
    kit.write("docs/notes.md", "Notes\n");
    kit.commit("Start");
    kit
}

fn vendored() -> (World, Upstream) {
    let world = World::new();
    let kit = kit(&world);
    world.run("add acme/kit --whole").ok();
    (world, kit)
}

fn manifest_of(world: &World, entry: &str) -> Value {
    serde_json::from_str(&world.read(&format!("skills/{entry}/{MANIFEST}"))).unwrap()
}

#[test]
fn parts_come_and_go_and_what_runs_is_named() {
    let world = World::new();
    let kit = kit(&world);
    world.run("add acme/kit --all").ok().says("--whole");
    world
        .run("add acme/kit --whole")
        .ok()
        .says("new hook Stop: ${CLAUDE_PLUGIN_ROOT}/hooks/stop.sh");
    assert_eq!(
        world.read(&format!("skills/kit/{MANIFEST}")),
        r#"{"name": "kit"}"#
    );
    world.run("add acme/kit --whole").ok().says("Already in");

    kit.git(&["rm", "-rq", "agents"]);
    kit.write("commands/ship.md", "Ship it.\n");
    kit.write("docs/notes.md", "More notes\n");
    kit.write("hooks/stop.sh", "echo finished\n");
    kit.write(
        ".mcp.json",
        json!({"mcpServers": {"db": {"command": "serve"}}}).to_string(),
    );
    kit.commit("Change");
    let plan = world.run("sync --dry-run --json").ok().json();
    let mut rows = plan["skills"].as_array().unwrap().iter();
    let row = rows.find(|row| row["name"] == "kit").unwrap();
    let changed = row["files"].as_array().unwrap();
    assert_eq!(changed.last().unwrap()["path"], "docs/notes.md");
    world
        .run("sync --yes")
        .ok()
        .says("adds kit:ship; removes kit:scout")
        .says("hook Stop runs a changed file")
        .says("new MCP server db: serve");
    assert!(!world.path("skills/kit/agents").exists());

    world.write("skills/kit/.mcpb-cache/db/server.js", "unpacked");
    world.run("status --check").ok();
}

#[test]
fn a_plugin_that_only_its_catalog_defines_is_rebuilt_from_the_lock_alone() {
    let mut world = World::new();
    let shop = world.upstream("acme/shop");
    let far = world.upstream("acme/far");
    far.write("skills/tidy/SKILL.md", skill("tidy"));
    far.commit("Start");
    let publish = |plugins: Value| {
        shop.write(
            CATALOG,
            json!({"name": "shop", "plugins": plugins}).to_string(),
        );
        shop.commit("Publish");
    };
    let listing = |program: &str| {
        json!([{"name": "kit", "source": {"source": "github", "repo": "acme/far"},
                "category": "tools", "lspServers": {"c": {"command": program}}}])
    };
    publish(listing("old-server"));
    world
        .run("add acme/shop kit --whole")
        .exits(1)
        .says("kit@shop --marketplace acme/shop");
    world
        .run("add kit@shop --marketplace acme/shop --whole")
        .ok();
    publish(listing("new-server"));
    world
        .run("sync --yes")
        .ok()
        .says("changed LSP server c: new-server");
    let expected = json!({"name": "kit", "lspServers": {"c": {"command": "new-server"}}});
    assert_eq!(manifest_of(&world, "kit"), expected);

    let before = files(&world.path("skills"));
    publish(json!([]));
    world.clone_harness_to("laptop");
    world.run("install").ok();
    assert_eq!(files(&world.path("skills")), before);
}

#[test]
fn of_a_shared_root_only_the_plugins_own_parts_are_taken() {
    let world = World::new();
    let shop = world.upstream("acme/shop");
    for name in ["one", "two", "unlisted"] {
        shop.write(&format!("skills/{name}/SKILL.md"), skill(name));
    }
    shop.write("agents/two.md", "Two\n");
    shop.write("skills/shared/style.md", "Style\n");
    let plugins = json!([
        {"name": "one", "source": "./", "skills": ["./skills/one"]},
        {"name": "two", "source": "./", "skills": ["./skills/two"], "agents": ["./agents/two.md"]},
    ]);
    shop.write(
        CATALOG,
        json!({"name": "shop", "plugins": plugins}).to_string(),
    );
    shop.commit("Start");
    world
        .run("add acme/shop --whole")
        .exits(2)
        .says("2 plugins: one, two");
    world.run("add acme/shop one --whole").ok();
    for (file, is_there) in [
        ("skills/one", true),
        ("skills/shared/style.md", true),
        ("skills/two", false),
        ("skills/unlisted", false),
        ("agents", false),
    ] {
        assert_eq!(
            world.path(&format!("skills/one/{file}")).exists(),
            is_there,
            "{file}"
        );
    }
    let lock = world.read("skills.lock");
    shop.write("skills/three/SKILL.md", skill("three"));
    shop.commit("Add another's skill");
    world.run("sync --yes").ok().says("up to date");
    assert_eq!(world.read("skills.lock"), lock);
}

#[test]
fn a_plugin_is_followed_to_another_folder_and_name() {
    let world = World::new();
    let shop = world.upstream("acme/shop");
    let publish = |name: &str, folder: &str, renames: Value| {
        shop.write(
            &format!("{folder}/{MANIFEST}"),
            json!({"name": name}).to_string(),
        );
        shop.write(&format!("{folder}/skills/tidy/SKILL.md"), skill("tidy"));
        let plugins = json!([{"name": name, "source": format!("./{folder}")}]);
        shop.write(
            CATALOG,
            json!({"plugins": plugins, "renames": renames}).to_string(),
        );
        shop.commit("Publish");
    };
    publish("kit", "plugins/kit", json!({}));
    world.run("add acme/shop --whole").ok();
    world.append("skills/kit/skills/tidy/SKILL.md", "Mine\n");
    shop.git(&["rm", "-rq", "plugins"]);
    publish("box", "box", json!({"kit": "box"}));
    world.run("sync --yes").ok().says("now called box");
    assert!(
        world
            .read("skills/kit/skills/tidy/SKILL.md")
            .ends_with("Mine\n")
    );
    world.run("status box:tidy").ok().says("unsaved");
    world.run("sync --yes").ok().says("up to date");
}

#[test]
fn commands_take_a_part_by_its_name() {
    let (world, kit) = vendored();
    world
        .run("set kit model=opus")
        .exits(2)
        .says("set kit:brief model=opus");
    world
        .run("set kit:tidi model=opus")
        .exits(1)
        .says("kit:tidy");
    world
        .run("audit")
        .ok()
        .says("set kit:tidy disable-model-invocation=true");
    world.run("set kit:tidy disable-model-invocation=true").ok();
    world.run("status kit").ok().says("kit:tidy  manual-only");
    world
        .run("set kit:tidy --unset disable-model-invocation")
        .ok();
    assert_eq!(world.read("skills/kit/skills/tidy/SKILL.md"), skill("tidy"));

    world.append(
        "skills/kit/skills/brief/SKILL.md",
        "See [it](references/gone.md).\n",
    );
    world.run("status").ok().says("kit:brief");
    world.run("status --check kit:tidy").ok();
    world.run("lint kit:tidy").ok();
    world.run("lint").exits(4).says("kit:brief");
    world.run("restore kit:brief").ok();

    kit.change("tidy", "report back", "report");
    kit.write("docs/notes.md", "More notes\n");
    kit.commit("Document");
    world
        .run("diff kit:tidy")
        .ok()
        .says("changes kit:tidy")
        .never_says("notes.md");
    world.run("diff --exit-code kit:brief").ok();

    world.run("remove kit:scout").ok();
    world.run("add acme/kit --whole --exclude kit:brief").ok();
    world.run("sync --yes").ok();
    assert!(!world.path("skills/kit/agents").exists());
    assert!(!world.path("skills/kit/skills/brief").exists());
    world.run("status --check").ok();
}

#[test]
fn edits_added_files_and_rules_follow_renamed_parts() {
    let (world, kit) = vendored();
    world.append("skills/kit/skills/tidy/SKILL.md", "Mine\n");
    world.run("patch save kit:tidy -m Mine").ok();
    world.write("skills/kit/skills/tidy/mine.md", "My notes\n");
    world.run("set kit:tidy model=opus").ok();
    world.run("remove kit:scout").ok();
    kit.git(&["mv", "skills/tidy", "skills/clean"]);
    kit.git(&["mv", "agents/scout.md", "agents/kit-scout.md"]);
    kit.commit("Rename");
    world
        .run("sync --yes")
        .ok()
        .says("renames kit:tidy to kit:clean");
    let moved = world.read("skills/kit/skills/clean/SKILL.md");
    assert!(
        moved.contains("model: opus") && moved.ends_with("Mine\n"),
        "{moved}"
    );
    assert_eq!(world.read("skills/kit/skills/clean/mine.md"), "My notes\n");
    assert!(!world.path("skills/kit/skills/tidy").exists());
    assert!(!world.path("skills/kit/agents").exists());
    world
        .run("status")
        .ok()
        .never_says("stale")
        .never_says("matches nothing");
}

#[test]
fn an_installed_namesake_and_unmet_dependencies_are_warned_of() {
    let world = World::new();
    let kit = kit(&world);
    kit.write(
        MANIFEST,
        json!({"name": "kit", "dependencies": ["base", {"name": "has"}]}).to_string(),
    );
    kit.write(
        "package.json",
        json!({"dependencies": {"left-pad": "1"}}).to_string(),
    );
    kit.commit("Depend");
    let installed = json!({"plugins": {"kit@shop": [{}], "has@shop": [{}]}});
    world.write("plugins/installed_plugins.json", installed.to_string());
    world
        .run("add acme/kit --whole")
        .ok()
        .says("installed plugin kit@shop instead")
        .says("installs for it: base;")
        .says("left-pad");
    world.run("status").ok().says("shadowed");
    world.write(
        "settings.json",
        json!({"enabledPlugins": {"kit@shop": false}}).to_string(),
    );
    world.run("status").ok().never_says("shadowed");
}

#[test]
fn a_repository_made_for_an_installer_becomes_a_plugin_and_stays_mended() {
    let world = World::new();
    let source = world.upstream("acme/get-going");
    let calls =
        |name: &str| format!("@~/.claude/going/{name}.md\nTask(subagent_type=\"{name}\")\n");
    let publish = |name: &str| {
        source.write(&format!("commands/go/{name}.md"), calls(name));
        source.write(
            &format!("agents/{name}.md"),
            format!("---\nname: {name}\n---\n"),
        );
        source.write(&format!("going/{name}.md"), "Steps\n");
        source.commit("Publish");
    };
    publish("plan");
    world
        .run("add acme/get-going --whole")
        .ok()
        .says("add acme/get-going go --whole --fix");
    assert_eq!(world.read("skills/go/commands/go/plan.md"), calls("plan"));
    assert_eq!(
        manifest_of(&world, "go"),
        json!({"name": "go", "commands": ["./commands/go"]})
    );
    world.append("skills/go/commands/go/plan.md", "Mine\n");
    world.run("add acme/get-going go --whole --fix").ok();
    publish("ship");
    world.run("sync --yes").ok();
    for name in ["plan", "ship"] {
        let expected =
            format!("@~/.claude/skills/go/going/{name}.md\nTask(subagent_type=\"go:{name}\")\n");
        assert!(
            world
                .read(&format!("skills/go/commands/go/{name}.md"))
                .starts_with(&expected)
        );
    }
    assert!(
        world
            .read("skills/go/commands/go/plan.md")
            .ends_with("Mine\n")
    );
}

#[test]
fn a_removed_part_is_gone_on_every_machine_and_through_a_reviewed_rename() {
    let mut world = World::new();
    let kit = kit(&world);
    world.run("add acme/kit --whole").ok();
    world
        .run("remove kit:scout")
        .ok()
        .never_says("matches nothing");
    assert!(!world.path("skills/kit/agents/scout.md").exists());
    world.clone_harness_to("second");
    world.run("install --locked").ok();

    kit.git(&["mv", "agents/scout.md", "agents/kit-scout.md"]);
    kit.write("commands/ship.md", "Ship it.\n");
    kit.commit("Rename");
    world.run("sync --out plan.json").ok();
    world.run("sync --plan plan.json").ok();
    assert!(world.path("skills/kit/commands/ship.md").exists());
    assert!(!world.path("skills/kit/agents/kit-scout.md").exists());
}
