//! Broken references, and their fixes.

use insta::assert_snapshot;

use crate::world::{Upstream, World, skill, write};

/// `tidy`, vendored without the sibling, the shared folder and the script that it leans on.
fn torn_out() -> (World, Upstream) {
    let world = World::new();
    let upstream = world.upstream("acme/kit");
    let steps = "\nRead [the list](../../shared/list.md).\n\nUse the kit:brew skill.\n\n\
                 Run `${CLAUDE_PLUGIN_ROOT}/bin/pack.sh`.\n\nIf available, invoke `polish`.\n";
    upstream.write("skills/tidy/SKILL.md", skill("tidy") + steps);
    upstream.write("skills/brew/SKILL.md", skill("brew"));
    upstream.write("shared/list.md", "A list.\n");
    upstream.write("bin/pack.sh", "true\n");
    let catalog = r#"{"name": "acme", "owner": {"name": "Acme"}, "plugins": [{"name": "kit", "source": "./"}]}"#;
    upstream.write(".claude-plugin/marketplace.json", catalog);
    upstream.commit("Add skills");
    world.run("add kit@acme tidy --marketplace acme/kit").ok();
    (world, upstream)
}

#[test]
fn following_each_fix_clears_its_finding() {
    let (world, _upstream) = torn_out();
    assert_snapshot!(world.run("lint"));
    for finding in world.run("lint --json").exits(4).json()["findings"]
        .as_array()
        .unwrap()
    {
        let fix = finding["fix"].as_str().unwrap();
        if let Some(command) = fix.strip_prefix("skills ") {
            world.run(command).ok();
        }
        if let Some((include, _)) = fix
            .strip_prefix("add ")
            .and_then(|rest| rest.split_once(" to [skills.tidy]"))
        {
            world.edit(
                "skills.toml",
                "[skills.tidy]\n",
                &format!("[skills.tidy]\n{include}\n"),
            );
        }
        if let Some((_, keys)) = fix.split_once("[[replace]] rule with ") {
            world.append(
                "skills.toml",
                &format!("\n[[replace]]\n{}\n", keys.replace(", ", "\n")),
            );
        }
    }
    world.run("install").ok();
    world.run("lint").ok().says("no findings, 1 note");
}

#[test]
fn an_accepted_finding_passes_and_an_idle_acceptance_is_pointed_out() {
    let (world, _upstream) = World::with_skills(&["tidy"]);
    world.append(
        "skills.toml",
        "\n[[accept]]\nskill = 'tidy'\nkind = 'dangling-path'\nreason = 'Made later'\n",
    );
    world.run("lint").ok().says("covers no finding");
    world.append("skills/tidy/SKILL.md", "See [notes](notes.md).\n");
    world
        .run("lint")
        .ok()
        .says("1 accepted")
        .never_says("covers no finding");
}

#[test]
fn a_sync_reports_only_the_findings_that_it_introduces() {
    let (world, upstream) = torn_out();
    upstream.change("tidy", "First,", "See [more](more.md).\n\nFirst,");
    world
        .run("sync --dry-run")
        .ok()
        .says("more.md")
        .never_says("list.md");
}

#[test]
fn skills_are_checked_without_a_manifest_by_name_or_in_any_folder() {
    let world = World::new();
    world.run("lint").exits(1).says("`skills lint FOLDER`");
    world.write("skills/mine/SKILL.md", skill("other"));
    world
        .run("lint mine")
        .exits(4)
        .says("differs from the folder's");
    world.run("lint mien").exits(1).says("did you mean `mine`?");

    write(
        &world.cwd.join("repo/a/brew/SKILL.md"),
        skill("brew") + "Invoke `tidy`.\n",
    );
    write(
        &world.cwd.join("repo/b/brew/SKILL.md"),
        skill("brew") + "See [gone](gone.md).\n",
    );
    write(&world.cwd.join("repo/b/tidy/SKILL.md"), skill("tidy"));
    // The skill is named by its folder, in the system's own spelling.
    assert_snapshot!(world.run("lint repo").to_string().replace('\\', "/"));
    world
        .run("lint repo/b/tidy/SKILL.md")
        .ok()
        .says("Checked 1 skill");
    assert!(!world.path(".skills").exists());
}

#[test]
fn links_in_a_vendored_file_start_from_where_it_lies() {
    let (world, _upstream) = torn_out();
    world
        .run("add kit@acme --path shared/list.md --dest shared/list.md")
        .ok();
    world.append(
        "shared/list.md",
        "See [tidy](../skills/tidy/SKILL.md) and [more](more.md).\n",
    );
    world
        .run("lint list")
        .exits(4)
        .says("`more.md` does not exist")
        .says("1 finding");
}

#[test]
fn a_skill_that_is_missing_fails_the_check() {
    let (world, _upstream) = World::with_skills(&["brew", "tidy"]);
    std::fs::remove_dir_all(world.path("skills/brew")).unwrap();
    world
        .run("lint")
        .exits(1)
        .says("brew: it is not installed")
        .says("Checked 1 skill");
}

#[test]
fn a_change_that_breaks_an_unchanged_sibling_says_so() {
    let (world, upstream) = World::with_skills(&["brew", "tidy"]);
    world.append("skills/tidy/SKILL.md", "\nUse the `brew` skill.\n");
    let manual = "hands off to `brew`, which the model may not invoke";
    world
        .run("set brew disable-model-invocation=true --dry-run")
        .ok()
        .says("../tidy/SKILL.md:")
        .says(manual);
    world
        .run("remove brew --dry-run")
        .ok()
        .says("hands off to `brew`, which is not installed");
    upstream.change(
        "brew",
        "name: brew\n",
        "name: brew\ndisable-model-invocation: true\n",
    );
    world.run("diff").ok().says(manual);
    world.run("sync --yes").ok().says(manual);
    upstream.change("brew", "check the result", "taste it");
    world.run("sync --yes").ok().never_says("hands off");
}

#[test]
fn upstream_decides_what_a_fence_means_and_what_can_be_added() {
    let world = World::new();
    let upstream = world.upstream("acme/kit");
    let steps =
        "\nInvoke `elsewhere`.\n\n```sh\n../brew/pour.sh ../made/up.sh scripts/old.sh\n```\n";
    upstream.write("skills/tidy/SKILL.md", skill("tidy") + steps);
    upstream.write("skills/tidy/scripts/old.sh", "true\n");
    upstream.write("skills/brew/SKILL.md", skill("brew"));
    upstream.write("skills/brew/pour.sh", "true\n");
    upstream.commit("Add skills");
    world
        .run("add acme/kit tidy")
        .ok()
        .says("../brew/pour.sh")
        .never_says("made/up");
    world
        .run("lint")
        .exits(4)
        .says("skills add acme/kit brew")
        .says("source has no elsewhere")
        .never_says("made/up");
    std::fs::remove_file(upstream.path.join("skills/tidy/scripts/old.sh")).unwrap();
    upstream.commit("Drop a script");
    world
        .run("sync --yes")
        .ok()
        .says("`scripts/old.sh` does not exist here");
}

#[test]
fn one_command_mends_what_is_mechanical_and_one_undo_takes_it_back() {
    let (world, _upstream) = torn_out();
    world.append("skills/tidy/SKILL.md", "\nMy own line.\n");
    let before = world.read("skills.toml");
    world.run("lint --fix --dry-run").ok().says("brew");
    assert_eq!(world.read("skills.toml"), before);
    world.run("lint --fix").ok();
    world.run("lint").ok().says("no findings, 1 note");
    let text = world.read("skills/tidy/SKILL.md");
    assert!(text.contains("Use the brew skill.") && text.contains("My own line."));
    assert!(world.path("skills/tidy/bin/pack.sh").exists());
    world.run("lint --fix").ok().says("Nothing in");
    world.run("undo").ok();
    assert_eq!(world.read("skills.toml"), before);
    assert!(!world.path("skills/brew").exists());
}

#[test]
fn what_a_fix_brings_in_is_fixed_too_and_nothing_of_the_users_is_replaced() {
    let world = World::new();
    let upstream = world.upstream("acme/kit");
    upstream.write("commands/kit/go.md", "@~/.claude/flows/go.md\n");
    upstream.write(
        "flows/go.md",
        "Task kit:taster(it), then Task kit:judge(it)\n",
    );
    upstream.write("agents/cafe/taster.md", skill("taster") + "Run `/brew`.\n");
    upstream.write("agents/judge.md", skill("judge"));
    upstream.write("skills/brew/SKILL.md", skill("brew"));
    upstream.write("skills/tidy/SKILL.md", skill("tidy"));
    upstream.commit("Add a kit");
    world.write("agents/judge.md", "Mine.\n");
    world.run("add acme/kit kit-go --fix").ok();
    assert_eq!(
        world.read("flows/go.md"),
        "Task taster(it), then Task judge(it)\n"
    );
    assert_eq!(world.read("agents/judge.md"), "Mine.\n");
    assert!(world.path("skills/brew").exists() && !world.path("skills/tidy").exists());
    world.run("lint").ok();
    world.run("status --check").ok();
}

#[test]
fn siblings_follow_a_skill_that_gets_another_name() {
    let world = World::new();
    let upstream = world.upstream("acme/kit");
    upstream.write(
        "skills/tidy/SKILL.md",
        skill("tidy") + "Use the `brew` skill to brew.\n",
    );
    upstream.write("skills/brew/SKILL.md", skill("brew"));
    upstream.commit("Add skills");
    world.write("skills/brew/SKILL.md", skill("brew"));
    world.run("add acme/kit tidy").ok();
    world.run("add acme/kit brew --as steep --fix").ok();
    assert!(
        world
            .read("skills/tidy/SKILL.md")
            .contains("Use the `steep` skill to brew.")
    );
    world.run("lint").ok();
}

#[test]
fn a_plan_says_what_an_update_or_a_command_newly_needs() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    upstream.write("skills/brew/SKILL.md", skill("brew"));
    upstream.write("commands/go.md", "@~/.claude/flows/go.md\n");
    upstream.write("flows/go.md", "Go.\n");
    upstream.change("tidy", "First,", "Start a `/brew` session.\n\nFirst,");
    let plan = world.run("sync --dry-run --json").ok().json();
    assert_eq!(plan["skills"][1]["path"], "skills/brew");
    assert_eq!(plan["skills"][1]["notices"][0]["by"], "tidy");
    world
        .run("add acme/kit go")
        .ok()
        .says("flows/go.md` does not exist");
}

#[test]
fn one_rule_takes_the_prefix_off_the_plugins_names_and_nothing_else() {
    let (world, upstream) = World::with_skills(&["brew", "mop", "sweep", "tidy"]);
    let others = "run `npm run kit:build`, run kit:test and pull acme/kit:brew";
    upstream.change("tidy", "read the task", "use the kit:brew skill");
    upstream.change("tidy", "make a plan", others);
    upstream.change("brew", "read the task", "see `kit:sweep`'s notes");
    world.run("sync --yes").ok();
    world.run("lint --fix").ok();
    assert!(!world.read("skills/brew/SKILL.md").contains("kit:"));
    assert_eq!(world.read("skills.toml").matches("[[replace]]").count(), 1);
    upstream.change("tidy", "report back", "run /kit:mop on kit:latest");
    world.run("sync --yes").ok();
    let text = world.read("skills/tidy/SKILL.md");
    for part in ["use the brew skill", others, "run /mop on kit:latest"] {
        assert!(text.contains(part), "{text}");
    }
}
