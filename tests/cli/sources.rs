//! Repositories as their authors keep them, and sources as people type them.

use crate::world::{Upstream, World, skill, write};

fn publish(world: &World, repository: &str, files: &[(&str, &str)]) -> Upstream {
    let upstream = world.upstream(repository);
    for (file, text) in files {
        upstream.write(file, text);
    }
    upstream.commit("Add");
    upstream
}

fn installed(world: &World) -> Vec<String> {
    let folders = std::fs::read_dir(world.path("skills")).unwrap();
    let mut names =
        Vec::from_iter(folders.map(|it| it.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

fn described(name: &str, description: &str) -> String {
    format!("---\nname: {name}\ndescription: {description}\n---\nText.\n")
}

/// Records `commit` of the repository at `url` as the submodule `folder`.
fn record_submodule(parent: &Upstream, folder: &str, url: &str, commit: &str) {
    let key = |key: &str| format!("submodule.{folder}.{key}");
    parent.git(&["config", "-f", ".gitmodules", &key("path"), folder]);
    parent.git(&["config", "-f", ".gitmodules", &key("url"), url]);
    parent.git(&["add", ".gitmodules"]);
    let link = format!("160000,{commit},{folder}");
    parent.git(&["update-index", "--add", "--cacheinfo", &link]);
    parent.git(&["commit", "-qm", "Record a submodule"]);
}

#[test]
fn of_several_builds_the_listed_one_is_taken_then_the_plain_one_then_the_agent_s() {
    let world = World::new();
    let kit = world.upstream("acme/kit");
    kit.write(
        ".claude-plugin/marketplace.json",
        r#"{"plugins": [{"name": "p", "source": "./p"}]}"#,
    );
    for (name, folders) in [
        ("brew", [".claude/skills", "skills", "p/skills"]),
        ("sort", [".claude/skills", "skills", ".agents/skills"]),
        (
            "tidy",
            [".claude/skills", ".codex/skills", ".agents/skills"],
        ),
    ] {
        for folder in folders {
            kit.write(
                &format!("{folder}/{name}/SKILL.md"),
                described(name, folder),
            );
        }
    }
    kit.commit("Add");
    world.run("add acme/kit brew sort tidy").ok();
    for (name, folder) in [
        ("brew", "p/skills"),
        ("sort", "skills"),
        ("tidy", ".claude/skills"),
    ] {
        assert_eq!(
            world.read(&format!("skills/{name}/SKILL.md")),
            described(name, folder)
        );
    }
    world.run("add acme/kit tidy --manifest .codex").ok();
    assert!(world.cwd.join(".codex/skills/tidy/SKILL.md").exists());
    let manifest = std::fs::read_to_string(world.cwd.join(".codex/skills.toml")).unwrap();
    assert!(manifest.contains(".codex/skills/tidy"));
}

#[test]
fn all_takes_what_is_published_and_says_what_it_left() {
    let world = World::new();
    let internal = "---\ndescription: Ours\nmetadata:\n  internal: true\n---\n";
    publish(
        &world,
        "acme/kit",
        &[
            (".claude-plugin/plugin.json", "{}"),
            ("skills/tidy/SKILL.md", &skill("tidy")),
            (".agents/skills/tidy/SKILL.md", &skill("tidy")),
            ("skills/tidy/steps/dust/SKILL.md", &skill("dust")),
            ("skills/ship/SKILL.md", internal),
            (".claude/skills/release/SKILL.md", &skill("release")),
            ("tests/broken/SKILL.md", "No frontmatter.\n"),
            ("template/SKILL.md", &skill("yours")),
            ("agents/helper.md", &skill("helper")),
        ],
    );
    world
        .run("add acme/kit --all")
        .ok()
        .says("(part of another skill): skills/tidy/steps/dust")
        .says("(marked internal): skills/ship")
        .says("manifests): .claude/skills/release")
        .says("(test data): tests/broken")
        .says("1 agent; `--with agents`")
        .says("(another build of a skill): .agents/skills/tidy");
    assert_eq!(installed(&world), ["tidy"]);
    world.run("add acme/kit ship dust release").ok();
}

#[test]
fn all_goes_on_past_what_it_cannot_add_and_adds_no_path_twice() {
    let (world, kit) = World::with_skills(&["tidy"]);
    for name in ["brew", "mine", "sort", "taken"] {
        kit.write(&format!("skills/{name}/SKILL.md"), skill(name));
    }
    kit.write("skills/-bad/SKILL.md", "No name.\n");
    kit.write("one/review/SKILL.md", described("review", "One"));
    kit.write("two/review/SKILL.md", described("review", "Two"));
    kit.commit("Add");
    world.write("skills/mine/SKILL.md", "Mine.\n");
    world.run("add acme/kit sort --as taken").ok();
    world
        .run("add acme/kit --all")
        .ok()
        .says("-bad is left out")
        .says("mine is left out")
        .says("taken is left out")
        .says("skills/sort is here already, as `taken`")
        .says("one/review, two/review");
    assert_eq!(installed(&world), ["brew", "mine", "taken", "tidy"]);
    assert_eq!(world.read("skills/mine/SKILL.md"), "Mine.\n");
}

#[test]
fn a_catalog_without_skills_lists_its_plugins() {
    let world = World::new();
    let catalog = r#"{"name": "shop", "plugins": [{"name": "kit", "source": {"source": "github", "repo": "acme/kit"}}]}"#;
    publish(
        &world,
        "acme/shop",
        &[(".claude-plugin/marketplace.json", catalog)],
    );
    publish(
        &world,
        "acme/kit",
        &[("skills/tidy/SKILL.md", &skill("tidy"))],
    );
    let next = "add kit@shop --marketplace acme/shop --all";
    world.run("add acme/shop --all").exits(1).says(next);
    world.run(next).ok();
}

#[test]
fn a_skill_answers_to_its_declared_name_and_takes_it_where_the_folder_s_says_nothing() {
    let world = World::new();
    publish(
        &world,
        "acme/kit",
        &[
            ("ui/SKILL.md", &skill("acme-ui")),
            ("skill/SKILL.md", &skill("tracer")),
            ("one/setup/SKILL.md", &skill("setup-one")),
            ("two/setup/SKILL.md", &skill("setup-two")),
        ],
    );
    world.run("add acme/kit@acme-ui").ok();
    world.run("add acme/kit --skill '*'").ok();
    assert_eq!(
        installed(&world),
        ["acme-ui", "setup-one", "setup-two", "tracer"]
    );
}

#[test]
fn a_skill_file_in_another_case_is_installed_so_that_it_loads_and_updates() {
    let world = World::new();
    let kit = publish(
        &world,
        "acme/kit",
        &[
            ("skills/tidy/skill.md", &skill("tidy")),
            ("commands/skill.md", &skill("skill")),
        ],
    );
    world.run("add acme/kit --all").ok();
    kit.write("skills/tidy/skill.md", skill("newer"));
    kit.commit("Change");
    world.run("update --yes").ok();
    let files = crate::world::files(&world.path("skills"));
    assert_eq!(Vec::from_iter(files.keys()), ["tidy/SKILL.md"]);
    assert_eq!(world.read("skills/tidy/SKILL.md"), skill("newer"));
}

#[cfg(unix)]
#[test]
fn a_link_within_the_repository_is_followed_through_updates() {
    use std::os::unix::fs::symlink;
    let world = World::new();
    let kit = publish(
        &world,
        "acme/kit",
        &[
            ("library/tidy/SKILL.md", &skill("tidy")),
            ("common/style.md", "Old.\n"),
            ("shelf/README.md", ""),
            (".env", "TOKEN=x\n"),
        ],
    );
    symlink(
        "../../common/style.md",
        kit.path.join("library/tidy/style.md"),
    )
    .unwrap();
    symlink("../library/tidy", kit.path.join("shelf/neat")).unwrap();
    kit.commit("Link");
    world.run("add acme/kit --all -n").ok().says("add 1 skill");
    world.run("add acme/kit/shelf --all").ok();
    kit.write("common/style.md", "New.\n");
    kit.commit("Change");
    world.run("sync --yes").ok();
    assert_eq!(world.read("skills/neat/style.md"), "New.\n");

    symlink("../../.env", kit.path.join("library/tidy/notes.txt")).unwrap();
    world
        .run(&format!("add '{}' tidy", kit.path.display()))
        .ok();
    assert_eq!(world.read("skills/tidy/style.md"), "New.\n");
    assert!(!world.path("skills/tidy/notes.txt").exists());
}

#[test]
fn a_submodule_is_vendored_at_the_recorded_commit() {
    let mut world = World::new();
    let inner = publish(&world, "acme/inner", &[("SKILL.md", &skill("old"))]);
    let old = inner.git(&["rev-parse", "HEAD"]);
    inner.write("SKILL.md", skill("new"));
    let new = inner.commit("Change");
    let kit = publish(
        &world,
        "acme/kit",
        &[("skills/tidy/SKILL.md", &skill("tidy"))],
    );
    for folder in ["skills/brew", "skills/tidy/lib", "vendor/sort"] {
        record_submodule(&kit, folder, "../inner.git", &old);
    }
    world.run("add acme/kit --all").ok().says("vendor/sort");
    world.run("add acme/kit sort").ok();
    for folder in ["brew", "tidy/lib", "sort"] {
        assert_eq!(
            world.read(&format!("skills/{folder}/SKILL.md")),
            skill("old")
        );
    }
    record_submodule(&kit, "skills/brew", "../inner.git", &new);
    world.clone_harness_to("other");
    world.run("install --locked").ok();
    assert_eq!(world.read("skills/brew/SKILL.md"), skill("old"));
    world.run("sync --yes").ok().says("Updated 1 skill");
    assert_eq!(world.read("skills/brew/SKILL.md"), skill("new"));
}

#[test]
fn a_remote_repository_s_submodule_may_not_be_on_this_machine() {
    let world = World::new();
    let private = publish(&world, "acme/private", &[("SKILL.md", &skill("private"))]);
    let commit = private.git(&["rev-parse", "HEAD"]);
    let kit = publish(&world, "acme/kit", &[("README.md", "")]);
    let folder = private.path.display().to_string();
    for url in [format!("file://{folder}"), folder, "~/private".to_owned()] {
        record_submodule(&kit, "skills/z", &url, &commit);
        world
            .run("add acme/kit z")
            .exits(1)
            .says("leads to this machine");
    }
}

#[test]
fn gh_host_is_written_into_the_manifest() {
    let world = World::new();
    let kit = publish(
        &world,
        "acme/kit",
        &[("skills/tidy/SKILL.md", &skill("tidy"))],
    );
    let key = format!("url.{}.insteadOf", kit.path.display());
    let url = "https://code.invalid/corp/kit.git";
    crate::world::git(&world.home, &world.home, &["config", "--global", &key, url]);
    let host = [("GH_HOST", "code.invalid")];
    world.run_with("add corp/kit/skills/tidy", &host).ok();
    world
        .run_with("add github:acme/kit tidy --as public", &host)
        .ok();
    assert!(world.read("skills.toml").contains(url));
    world.run("sync --yes").ok();
}

#[test]
fn a_port_in_the_short_ssh_form_gets_a_hint() {
    World::new()
        .run("add git@code.invalid:2222/acme/kit.git --offline")
        .exits(1)
        .says("ssh://git@code.invalid:2222/acme/kit.git");
}

#[test]
fn settings_name_marketplaces_but_a_project_s_stay_inside_it() {
    let mut world = World::new();
    let shop = publish(
        &world,
        "acme/shop",
        &[
            (
                ".claude-plugin/marketplace.json",
                r#"{"plugins": [{"name": "kit", "source": "./"}]}"#,
            ),
            ("skills/tidy/SKILL.md", &skill("tidy")),
        ],
    );
    let settings = |name: &str, source: serde_json::Value| {
        serde_json::json!({"extraKnownMarketplaces": {name: {"source": source}}}).to_string()
    };
    let remote = serde_json::json!({"source": "github", "repo": "acme/shop"});
    world.write("settings.json", settings("shop", remote));
    world.run("add kit@shop tidy").ok();

    world.cwd = world.upstream("acme/project").path;
    let outside = serde_json::json!({"source": "directory", "path": shop.path});
    write(
        &world.cwd.join(".claude/settings.json"),
        settings("theirs", outside),
    );
    world
        .run("add kit@theirs tidy --project")
        .exits(1)
        .says("outside the project");
}

#[test]
fn utf16_is_named_wherever_it_is_read() {
    let (world, _) = World::with_skills(&["tidy"]);
    let units = "\u{feff}# Text\r\n".encode_utf16();
    let utf16 = Vec::from_iter(units.flat_map(u16::to_le_bytes));
    write(&world.cwd.join("inventory.tsv"), &utf16);
    world.run("import inventory.tsv").exits(1).says("UTF-16");
    world.write("patches/tidy/0001-mine.patch", &utf16[2..]);
    world.run("install").exits(1).says("UTF-16");
    world.write("skills.toml", &utf16);
    world.run("list").exits(1).says("UTF-16");
}

#[test]
fn sync_takes_a_source_for_its_entries() {
    let (world, kit) = World::with_skills(&["brew", "tidy"]);
    let other = publish(
        &world,
        "acme/other",
        &[("skills/sort/SKILL.md", &skill("sort"))],
    );
    world.run("add acme/other --skill sort").ok();
    kit.change("tidy", "Last,", "Finally,");
    other.change("sort", "Last,", "Finally,");
    world
        .run("sync git@github.com:Acme/kit.git --yes")
        .ok()
        .says("Checked 2 skills");
    assert!(world.read("skills/tidy/SKILL.md").contains("Finally,"));
    assert!(world.read("skills/sort/SKILL.md").contains("Last,"));
    world
        .run("sync acme/none --yes")
        .exits(1)
        .says("comes from acme/none");
}

#[test]
fn search_ranks_prints_lines_that_work_and_outlives_its_sources() {
    let world = World::new();
    let collection = publish(
        &world,
        "anthropics/skills",
        &[
            (
                "skills/notes/SKILL.md",
                &described("notes", "Writes notes after a review"),
            ),
            ("skills/review/SKILL.md", &described("review", "Reads code")),
            ("skills/brew/SKILL.md", &described("brew", "Makes tea")),
        ],
    );
    let catalog =
        r#"{"plugins": [{"name": "kit", "description": "For reviewers", "source": "./"}]}"#;
    publish(
        &world,
        "acme/shop",
        &[
            (".claude-plugin/marketplace.json", catalog),
            (
                "skills/code-reviews/SKILL.md",
                &described("code-reviews", "Judges"),
            ),
        ],
    );
    world.write("skills.toml", "[marketplaces]\nshop = \"acme/shop\"\n");
    let names = |line: &str| {
        let document = world.run(line).ok().json();
        let results = document["results"].as_array().unwrap().iter();
        Vec::from_iter(results.map(|hit| hit["name"].as_str().unwrap().to_owned()))
    };
    let expected = ["review", "code-reviews", "notes", "kit"];
    assert_eq!(names("search Review --json"), expected);
    assert_eq!(names("search tea making --json"), ["brew"]);
    let found = world.run("search review").ok().says("could not search");
    let lines = ["add anthropics/skills review", "add kit@shop code-reviews"];
    found.says(lines[0]).says(lines[1]);
    for line in lines {
        world.run(line).ok();
    }

    std::fs::rename(&collection.path, world.root.join("gone")).unwrap();
    assert_eq!(names("search review --json --offline"), expected);
    world.run("search tea").ok().says("brew").says("last fetch");
}
