//! Vendoring from repositories and folders.

use insta::assert_snapshot;

use crate::world::{World, files, skill, write};

#[test]
fn the_first_steps_say_what_to_type_next() {
    let world = World::new();
    let upstream = world.upstream("acme/kit");
    ["brew", "tidy"]
        .iter()
        .for_each(|name| upstream.write(&format!("skills/{name}/SKILL.md"), skill(name)));
    upstream.commit("Add");
    let failures = ["sync", "add acme/kit", "add acme/kit tidi", "add kit"]
        .map(|line| world.run(line).to_string())
        .concat();
    assert!(!world.path("").exists());
    let lines = [
        "status",
        "add acme/kit tidy --dry-run",
        "add acme/kit tidy",
        "add acme/kit tidy",
        "add acme/kit --list",
        "remove tidi",
    ];
    assert_snapshot!(failures + &lines.map(|line| world.run(line).to_string()).concat());
    assert_snapshot!(world.read("skills.toml") + "---\n" + &world.read("skills.lock"));
}

#[test]
fn errors_are_json_documents_too() {
    let world = World::new();
    assert_eq!(
        world.run("sync --json").exits(1).json()["error"]["kind"],
        "failed"
    );
    assert_eq!(
        world.run("sync --json --frobnicate").exits(2).json()["error"]["kind"],
        "usage"
    );
}

#[test]
fn a_hand_written_skill_is_never_touched() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    world.write("skills/brew/SKILL.md", "mine\n");
    upstream.write("skills/brew/SKILL.md", skill("brew"));
    upstream.commit("Add brew");
    world.run("remove tidy").ok();
    let before = world.harness_files();
    world
        .run("add acme/kit brew")
        .exits(1)
        .says("skills adopt brew")
        .says("--as");
    assert_eq!(world.harness_files(), before);
    assert_eq!(
        files(&world.path("skills")).into_keys().collect::<Vec<_>>(),
        ["brew/SKILL.md"]
    );
}

#[test]
fn two_skills_of_one_name_need_an_alias_and_follow_their_own_origins() {
    let (world, first) = World::with_skills(&["review"]);
    let second = world.upstream("acme/other");
    second.write("skills/review/SKILL.md", skill("review"));
    second.commit("Add");
    world.run("add acme/other review").exits(1).says("--as");
    world.run("add acme/other review --as other-review").ok();
    first.change("review", "report back", "report to the first");
    second.change("review", "report back", "report to the second");
    world.run("sync --yes").ok();
    assert!(world.read("skills/review/SKILL.md").contains("the first"));
    assert!(
        world
            .read("skills/other-review/SKILL.md")
            .contains("the second")
    );
}

#[test]
fn a_repeated_name_needs_a_path() {
    let world = World::new();
    let upstream = world.upstream("acme/kit");
    upstream.write("a/review/SKILL.md", skill("a"));
    upstream.write(".deep/b/review/SKILL.md", skill("b"));
    upstream.commit("Add");
    world.run("add acme/kit review").exits(1).says("--path");
    world.run("add acme/kit review --path .deep/b/review").ok();
    assert_eq!(world.read("skills/review/SKILL.md"), skill("b"));
}

#[cfg(unix)]
#[test]
fn a_root_level_skill_arrives_as_committed_whatever_git_is_told() {
    let world = World::new();
    let upstream = world.upstream("acme/solo");
    upstream.write("SKILL.md", skill("solo"));
    for file in [
        "references/a.md",
        "__init__.py",
        ".hidden",
        "run.sh",
        ".DS_Store",
    ] {
        upstream.write(file, "$Id$\n");
    }
    upstream.write(".gitattributes", "*.md export-ignore ident eol=crlf\n");
    upstream.write(".gitignore", "*.py\n");
    crate::world::chmod(&upstream.path.join("run.sh"), 0o755);
    upstream.commit("Add");
    world.run("add acme/solo").ok();
    assert_eq!(files(&world.path("skills/solo")), files(&upstream.path));
    assert!(!world.path("skills/solo/.git").exists());
    world.run("status --check").ok();

    upstream.git(&["rm", "-q", ".DS_Store", "references/a.md"]);
    upstream.commit("Delete");
    world.run("sync --yes").ok();
    assert_eq!(files(&world.path("skills/solo")), files(&upstream.path));
}

#[test]
fn loose_frontmatter_only_warns_and_keeps_its_bytes() {
    let world = World::new();
    let upstream = world.upstream("acme/kit");
    let skills = [
        ("colon", "---\ndescription: Use when: x\n---\n"),
        (
            "saved",
            "\u{feff}---\r\ndescription: From Notepad\r\n---\r\n",
        ),
    ];
    skills
        .iter()
        .for_each(|(name, text)| upstream.write(&format!("{name}/SKILL.md"), text));
    upstream.commit("Add");
    world
        .run("add acme/kit --list")
        .ok()
        .says("Use when: x")
        .says("From Notepad")
        .says("not valid YAML");
    world.run("add acme/kit --all").ok().says("not valid YAML");
    skills
        .iter()
        .for_each(|(name, text)| assert_eq!(world.read(&format!("skills/{name}/SKILL.md")), *text));
}

#[test]
fn references_that_vendoring_breaks_are_listed() {
    let world = World::new();
    let upstream = world.upstream("acme/kit");
    upstream.write(
        "skills/tidy/SKILL.md",
        skill("tidy") + "See [x](../../references/x.md) and run ${CLAUDE_PLUGIN_ROOT}/go.sh.\n",
    );
    upstream.commit("Add");
    world
        .run("add acme/kit tidy")
        .ok()
        .says("../../references/x.md")
        .says("CLAUDE_PLUGIN_ROOT");
}

#[test]
fn files_and_plain_folders_go_where_dest_says_and_keep_their_edits() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    upstream.write("rules/style.md", skill("style"));
    upstream.write("references/a.md", "a\n");
    upstream.commit("Add");
    world
        .run("add acme/kit --path references")
        .exits(2)
        .says("--dest");
    world
        .run("add acme/kit --path references --dest references")
        .ok();
    world
        .run("add acme/kit --path rules/style.md --dest rules/mine.md")
        .ok();
    world.edit("rules/mine.md", "a plan", "a short plan");
    world.run("patch save style").ok();
    upstream.write(
        "rules/style.md",
        skill("style").replace("report back", "report"),
    );
    upstream.write("references/b.md", "b\n");
    upstream.commit("Change");

    world.run("sync --yes").ok();
    assert_eq!(
        world.read("rules/mine.md"),
        skill("style")
            .replace("a plan", "a short plan")
            .replace("report back", "report")
    );
    assert_eq!(world.read("references/b.md"), "b\n");
    world
        .run("patch export style")
        .ok()
        .says("+++ b/rules/style.md");
    world.run("status --check").ok();
}

#[test]
fn a_browser_url_gives_ref_and_path_even_if_the_branch_has_a_slash() {
    let world = World::new();
    let upstream = world.upstream("acme/kit");
    upstream.commit("Start");
    upstream.git(&["checkout", "-qb", "feature/x"]);
    upstream.write("skills/tidy/SKILL.md", skill("tidy"));
    upstream.commit("Add");
    upstream.git(&["checkout", "-q", "main"]);
    world
        .run("add https://github.com/acme/kit/tree/feature/x/skills/tidy")
        .ok();
    world
        .run("add https://github.com/acme/kit/blob/feature/x/skills/tidy/SKILL.md --as again")
        .ok();
    assert!(
        world
            .read("skills.toml")
            .contains("ref = \"feature/x\"\npath = \"skills/tidy\"")
    );
    assert_eq!(world.read("skills/again/SKILL.md"), skill("tidy"));
}

#[test]
fn without_a_ref_the_remote_s_current_head_is_followed() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    upstream.git(&["checkout", "-qb", "trunk"]);
    upstream.change("tidy", "report back", "report");
    world.run("sync --yes").ok().says("Updated 1 skill");
}

#[test]
fn a_local_folder_is_stored_from_the_harness_and_updates_like_any_source() {
    let world = World::new();
    let source = world.cwd.join("mine/tidy");
    write(&source.join("SKILL.md"), skill("tidy"));
    write(&source.join(".env"), "TOKEN=x\n");
    world.run("add ./mine tidy").ok().says("will not travel");
    assert!(
        world
            .read("skills.toml")
            .contains("source = \"../../work/mine\"")
    );
    assert!(!world.path("skills/tidy/.env").exists());

    world.edit("skills/tidy/SKILL.md", "a plan", "a short plan");
    write(
        &source.join("SKILL.md"),
        skill("tidy").replace("report back", "report"),
    );
    world
        .run("install --locked")
        .ok()
        .says("Nothing to install");
    world.run("sync --yes").ok().says("update");
    assert_eq!(
        world.read("skills/tidy/SKILL.md"),
        skill("tidy")
            .replace("a plan", "a short plan")
            .replace("report back", "report")
    );
}

#[test]
fn a_source_that_overlaps_the_destination_is_refused_before_any_write() {
    let world = World::new();
    world.write("skills/tidy/SKILL.md", skill("tidy"));
    let mut sources = vec![
        world.path("skills/tidy"),
        world.path("skills"),
        world.home.clone(),
    ];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(world.path("skills/tidy"), world.cwd.join("tidy")).unwrap();
        sources.push(world.cwd.join("tidy"));
    }
    let before = world.harness_files();
    for source in sources.drain(..) {
        world
            .run(&format!("add '{}' tidy", source.display()))
            .exits(1)
            .says("destination");
        assert_eq!(world.harness_files(), before);
    }
}

#[test]
fn what_cannot_be_vendored_whole_is_refused_by_name() {
    let world = World::new();
    let upstream = world.upstream("acme/kit");
    ["lfs", "sub"]
        .iter()
        .for_each(|name| upstream.write(&format!("{name}/SKILL.md"), skill(name)));
    upstream.write(
        "lfs/big.bin",
        "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
    );
    let commit = upstream.commit("Add");
    upstream.git(&[
        "update-index",
        "--add",
        "--cacheinfo",
        &format!("160000,{commit},sub/vendor"),
    ]);
    upstream.git(&["commit", "-qm", "Add a submodule"]);
    world
        .run("add acme/kit lfs")
        .exits(1)
        .says("lfs/big.bin is a Git LFS pointer");
    world
        .run("add acme/kit sub")
        .exits(1)
        .says("sub/vendor is a git submodule");
    assert!(!world.path("").exists());
    world
        .run("add acme/kit --all --exclude vendor --exclude '*.bin'")
        .ok();
}

#[cfg(target_os = "linux")]
#[test]
fn names_that_other_systems_cannot_hold_are_flagged() {
    let world = World::new();
    let upstream = world.upstream("acme/kit");
    ["SKILL.md", "A.md", "a.md", "aux.md", "a:b.md"]
        .iter()
        .for_each(|file| upstream.write(&format!("tidy/{file}"), skill("tidy")));
    upstream.commit("Add");
    world
        .run("add acme/kit tidy")
        .ok()
        .says("differ only in case")
        .says("`aux.md` is a reserved name")
        .says("`a:b.md`");
}

#[test]
fn a_project_has_its_own_harness_from_any_folder_in_it() {
    let (mut world, _) = World::with_skills(&["brew", "tidy"]);
    let project = world.upstream("acme/project").path;
    world.cwd = project.join("src/deep");
    std::fs::create_dir_all(&world.cwd).unwrap();
    world.run("add acme/kit tidy --project").ok();
    assert!(project.join(".claude/skills/tidy/SKILL.md").exists());
    world.run("status").ok().says("1 skill in");
    world.run("status -g").ok().says("2 skills in ~");
    let untracked = crate::world::git(&project, &world.home, &["status", "--porcelain", "-uall"]);
    assert_eq!(
        untracked,
        "?? .claude/skills.lock\n?? .claude/skills.toml\n?? .claude/skills/tidy/SKILL.md"
    );
}

#[test]
fn the_config_folder_and_manifest_options_choose_the_harness() {
    let (world, _) = World::with_skills(&["tidy"]);
    let elsewhere = world.root.join("Ma config é");
    world
        .run_with(
            "add acme/kit tidy",
            &[("CLAUDE_CONFIG_DIR", &elsewhere.to_string_lossy())],
        )
        .ok();
    world.run("add acme/kit tidy --manifest sets/a.toml").ok();
    assert!(
        elsewhere.join("skills/tidy/SKILL.md").exists()
            && world.cwd.join("sets/skills/tidy/SKILL.md").exists()
    );
    world
        .run("remove nope --manifest sets/a.toml")
        .exits(1)
        .says("`skills --manifest sets/a.toml status`");
}

#[test]
fn remove_takes_entry_folder_and_patches_unless_told_to_keep_the_folder() {
    let (world, _) = World::with_skills(&["brew", "tidy"]);
    world.append("skills/tidy/SKILL.md", "Mine.\n");
    world.run("patch save tidy").ok();
    world.run("remove tidy").ok();
    world.run("remove brew --keep").ok();
    assert_eq!(
        world.harness_files().into_keys().collect::<Vec<_>>(),
        ["skills.lock", "skills.toml", "skills/brew/SKILL.md"]
    );
    world.run("status --check").ok().says("unmanaged  brew");
}

#[test]
fn a_repositorys_plugin_file_says_where_its_agents_and_commands_are() {
    let world = World::new();
    let kit = world.upstream("acme/kit");
    let plugin =
        r#"{"agents": ["./custom/r.md"], "commands": "./cmds", "hooks": {}, "mcpServers": {}}"#;
    kit.write(".claude-plugin/plugin.json", plugin);
    for file in [
        "skills/tidy/SKILL.md",
        "custom/r.md",
        "agents/unlisted.md",
        "cmds/x.md",
        "cmds/sub/x.md",
    ] {
        kit.write(file, crate::world::skill("tidy"));
    }
    kit.commit("Add");
    world
        .run("add acme/kit --list -q")
        .ok()
        .says("r (agent)")
        .says("sub-x (command)")
        .says("MCP servers, hooks");
    world
        .run("add acme/kit --all --with agents,commands")
        .ok()
        .says("Added 1 skill, 1 agent, 2 commands in");
    let files = Vec::from_iter(world.harness_files().into_keys());
    assert_eq!(
        files[..3],
        ["agents/r.md", "commands/sub/x.md", "commands/x.md"]
    );

    kit.write(".claude-plugin/plugin.json", "{");
    kit.commit("Break");
    world
        .run("add acme/kit tidy --with commands")
        .ok()
        .says("acme/kit has no commands");
}

#[test]
fn a_file_goes_into_a_dest_that_is_or_reads_as_a_folder() {
    let (world, kit) = World::with_skills(&["tidy"]);
    ["a.md", "b.md", "c.md", "v1.2/d.md"]
        .iter()
        .for_each(|file| kit.write(&format!("docs/{file}"), "Text.\n"));
    kit.commit("Add");
    world.write("my.notes/mine.md", "");
    for (path, dest, file) in [
        ("a.md", "agents", "agents/a.md"),
        ("b.md", "my.notes", "my.notes/b.md"),
        ("c.md", "agents/z.md", "agents/z.md"),
        ("v1.2", "guides", "guides/d.md"),
    ] {
        let line = format!("add acme/kit --path docs/{path} --dest {dest}");
        world.run(&line).ok();
        world.run(&line).ok().says("Already in");
        assert_eq!(world.read(file), "Text.\n");
    }
}

#[test]
fn adding_again_takes_an_exclude_and_a_group_and_stays_at_the_lock() {
    let (world, kit) = World::with_skills(&["tidy"]);
    kit.write("skills/tidy/big.png", "");
    kit.commit("Add");
    world.run("sync --yes").ok();
    kit.change("tidy", "Last,", "Finally,");
    world
        .run("add acme/kit tidy --exclude '*.png' --group home")
        .ok();
    assert!(world.read("skills.toml").contains("group = \"home\""));
    assert!(
        !world.path("skills/tidy/big.png").exists()
            && world.read("skills/tidy/SKILL.md").contains("Last,")
    );
    world.run("status --check").ok();
}

#[test]
fn the_query_of_a_browsed_page_is_no_credential() {
    let (world, _) = World::with_skills(&["tidy"]);
    world
        .run("add https://github.com/acme/kit/tree/main/skills/tidy?tab=readme --as other")
        .ok()
        .never_says("credentials");
}
