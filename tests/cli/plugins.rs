//! Vendoring through marketplaces.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::world::{Upstream, World, files, skill};

fn publish(shop: &Upstream, catalog: Value) {
    shop.write(".claude-plugin/marketplace.json", catalog.to_string());
    shop.commit("Publish");
}

/// The marketplace `shop`, which Claude Code knows.
fn shop(world: &World) -> Upstream {
    world.write(
        "plugins/known_marketplaces.json",
        json!({"shop": {"source": {"source": "github", "repo": "acme/shop"}}}).to_string(),
    );
    world.upstream("acme/shop")
}

fn offered(world: &World, source: &str) -> Vec<String> {
    let listing = world
        .run(&format!("add {source} --list --json"))
        .ok()
        .json();
    listing["skills"]
        .as_array()
        .unwrap()
        .iter()
        .map(|skill| skill["path"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn each_kind_of_entry_resolves_to_its_own_repository_and_path() {
    let mut world = World::new();
    let (shop, far) = (shop(&world), world.upstream("acme/far"));
    for name in ["one", "two"] {
        shop.write(&format!("skills/{name}/SKILL.md"), skill(name));
    }
    for path in [
        "skills/three",
        "skills/four",
        "skills/five",
        "kit/skills/six",
    ] {
        far.write(
            &format!("{path}/SKILL.md"),
            skill(path.rsplit('/').next().unwrap()),
        );
    }
    let pin = far.commit("Add");
    let url = "https://github.com/acme/far.git";
    let plugins = json!([
        {"name": "one", "source": "./", "strict": false, "skills": ["./skills/one"]},
        {"name": "two", "source": "./", "strict": false, "skills": ["./skills/two"]},
        {"name": "three", "source": {"source": "github", "repo": "acme/far"}},
        {"name": "four", "source": {"source": "url", "url": url}},
        {"name": "five", "source": {"source": "url", "url": url, "sha": pin, "ref": "gone"}},
        {"name": "six", "source": {"source": "git-subdir", "url": "acme/far", "path": "kit"}},
        {"source": 7},
    ]);
    publish(&shop, json!({"name": "shop", "plugins": plugins}));
    world.run("add one@shop --all").ok().says("Added 1 skill");
    for name in ["two", "three", "four", "five", "six"] {
        world.run(&format!("add {name}@shop {name}")).ok();
    }
    shop.change("one", "report back", "report");
    ["three", "four", "five", "../kit/skills/six"]
        .iter()
        .for_each(|name| drop(far.change(name, "report back", "report")));
    world.run("sync --yes").ok().says("Updated 4 skills");
    assert_eq!(world.read("skills/five/SKILL.md"), skill("five"));

    let installed = files(&world.path("skills"));
    std::fs::remove_dir_all(world.path("plugins")).unwrap();
    world.clone_harness_to("second");
    world.run("install --locked").ok();
    assert_eq!(files(&world.path("skills")), installed);
    world.run("sync").ok().says("up to date");
}

#[test]
fn a_plugin_offers_the_skills_that_claude_code_would_load() {
    let world = World::new();
    let shop = shop(&world);
    for path in [
        "a/skills/x",
        "a/skills/group/y",
        "a/skills/group/z",
        "a/extra/w",
        "a/examples/v",
        "pkgs/solo",
    ] {
        shop.write(&format!("{path}/SKILL.md"), skill("any"));
    }
    shop.write(
        "a/.claude-plugin/plugin.json",
        json!({"name": "a", "skills": ["./skills/group/y", "./extra/", "../pkgs"]}).to_string(),
    );
    let plugins = json!([{"name": "a", "source": "./a"}, {"name": "solo", "source": "solo"}]);
    publish(
        &shop,
        json!({"name": "shop", "metadata": {"pluginRoot": "./pkgs"}, "plugins": plugins}),
    );
    assert_eq!(
        offered(&world, "a@shop"),
        ["extra/w", "skills/x", "skills/group/y"]
    );
    assert_eq!(offered(&world, "solo@shop"), [""]);
    world.run("add solo@shop").ok();
    assert!(world.path("skills/solo/SKILL.md").exists());
    assert_snapshot!(world.run("add --list @shop").ok());
}

#[test]
fn other_kinds_of_source_are_refused_by_name_and_nothing_runs() {
    let world = World::new();
    let marker = world.root.join("marker");
    let plugins = ["npm", "archive", "command"].map(
        |kind| json!({"name": kind, "source": {"source": kind, "command": format!("touch {}", marker.display())}}),
    );
    publish(&shop(&world), json!({"name": "shop", "plugins": plugins}));
    for (kind, why) in [
        ("npm", "has no `package`"),
        ("archive", "has no `url`"),
        ("command", "of the kind `command`"),
    ] {
        world
            .run(&format!("add {kind}@shop --all"))
            .exits(1)
            .says(why);
    }
    world
        .run("add npn@shop --all")
        .exits(1)
        .says("did you mean `npm`?");
    world
        .run("add x@nowhere --all")
        .exits(1)
        .says("--marketplace");
    assert!(!marker.exists());
}

#[test]
fn content_decides_and_neither_a_version_nor_claude_code_s_stale_clone() {
    let world = World::new();
    let shop = shop(&world);
    shop.write("skills/tidy/SKILL.md", skill("tidy"));
    publish(
        &shop,
        json!({"name": "shop", "plugins": [{"name": "kit", "version": "1.0.0", "source": "./"}]}),
    );
    files(&shop.path).into_iter().for_each(|(path, content)| {
        world.write(&format!("plugins/marketplaces/shop/{path}"), content)
    });
    let clone = files(&world.path("plugins"));
    world.run("add kit@shop tidy").ok();
    shop.change("tidy", "report back", "report");
    world.run("sync --yes").ok().says("Updated 1 skill");
    assert_eq!(files(&world.path("plugins")), clone);
}

#[test]
fn a_renamed_plugin_is_followed_and_a_withdrawn_one_is_kept() {
    let world = World::new();
    let shop = shop(&world);
    shop.write("skills/tidy/SKILL.md", skill("tidy"));
    publish(
        &shop,
        json!({"name": "shop", "plugins": [{"name": "kit", "source": "./"}]}),
    );
    world.run("add kit@shop tidy").ok();

    publish(
        &shop,
        json!({"name": "shop", "renames": {"kit": "box", "box": "crate"}, "plugins": [{"name": "crate", "source": "./"}]}),
    );
    world
        .run("sync --yes")
        .ok()
        .says("its plugin is now called crate");
    assert!(world.read("skills.toml").contains("crate@shop"));
    world.run("status --check").ok();

    for renames in [json!({"crate": null}), json!({"crate": "a", "a": "crate"})] {
        publish(
            &shop,
            json!({"name": "shop", "renames": renames, "plugins": []}),
        );
        world.run("sync --yes").ok().says("orphaned");
    }
    assert_eq!(world.read("skills/tidy/SKILL.md"), skill("tidy"));
}

#[test]
fn agents_and_commands_come_along_and_hooks_are_only_named() {
    let world = World::new();
    let shop = world.upstream("acme/shop");
    for file in [
        "skills/tidy/SKILL.md",
        "agents/tidy.md",
        "agents/critic.md",
        "commands/go.md",
    ] {
        shop.write(&format!("kit/{file}"), skill("tidy"));
    }
    shop.write("kit/hooks/hooks.json", "{}");
    shop.write("kit/.mcp.json", "{}");
    publish(
        &shop,
        json!({"name": "shop", "plugins": [{"name": "kit", "source": "./kit"}]}),
    );
    assert_snapshot!(
        world
            .run("add kit@shop --marketplace acme/shop --all --with agents,commands")
            .ok()
    );
    let expected = [
        "agents/critic.md",
        "agents/tidy.md",
        "commands/go.md",
        "skills.lock",
        "skills.toml",
        "skills/tidy/SKILL.md",
    ];
    assert_eq!(
        world.harness_files().into_keys().collect::<Vec<_>>(),
        expected
    );
    world.run("sync").ok().says("up to date");
}

#[cfg(unix)]
#[test]
fn a_plugin_s_links_into_its_marketplace_become_copies() {
    let world = World::new();
    let shop = shop(&world);
    shop.write("shared/tidy/SKILL.md", skill("tidy"));
    shop.write("LICENSE", "MIT\n");
    std::fs::create_dir_all(shop.path.join("kit/skills")).unwrap();
    std::os::unix::fs::symlink("../../shared/tidy", shop.path.join("kit/skills/tidy")).unwrap();
    std::os::unix::fs::symlink("../../LICENSE", shop.path.join("shared/tidy/LICENSE")).unwrap();
    publish(
        &shop,
        json!({"name": "shop", "plugins": [{"name": "kit", "source": "./kit"}]}),
    );
    world.run("add kit@shop tidy").ok();
    assert_eq!(
        files(&world.path("skills/tidy")),
        [
            ("LICENSE".into(), "MIT\n".into()),
            ("SKILL.md".into(), skill("tidy").into())
        ]
        .into()
    );
}
