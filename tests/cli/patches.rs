//! Saved edits and rules.

use insta::assert_snapshot;

use crate::world::{Upstream, World, files, git, skill};

const TIDY: &str = "skills/tidy/SKILL.md";

fn with_two_patches() -> (World, Upstream) {
    let (world, upstream) = World::with_skills(&["tidy"]);
    world.edit(TIDY, "a plan", "a short plan");
    world.run("patch save tidy -m 'Keep plans short'").ok();
    world.edit(TIDY, "do the work", "do the work well");
    world.run("patch save tidy -m 'Aim higher'").ok();
    (world, upstream)
}

fn patch_names(world: &World) -> Vec<String> {
    files(&world.path("patches")).into_keys().collect()
}

#[test]
fn a_series_is_listed_with_its_reasons_and_git_can_apply_it() {
    let (world, upstream) = with_two_patches();
    assert_snapshot!(
        world.run("patch list").ok().to_string()
            + &world.read("patches/tidy/0001-keep-plans-short.patch")
    );
    for name in patch_names(&world) {
        upstream.git(&[
            "apply",
            "--directory=skills/tidy",
            &world.path("patches").join(name).to_string_lossy(),
        ]);
    }
    assert_eq!(
        files(&upstream.path.join("skills")),
        files(&world.path("skills"))
    );
}

#[test]
fn a_patch_that_upstream_took_is_retired_and_the_other_stays() {
    let (world, upstream) = with_two_patches();
    let before = world.read(TIDY);
    upstream.change("tidy", "a plan", "a short plan");
    world
        .run("sync --yes")
        .ok()
        .says("1 patch replayed; patch \"Keep plans short\" is now upstream: retired");
    assert_eq!(world.read(TIDY), before);
    assert_eq!(patch_names(&world), ["tidy/0002-aim-higher.patch"]);
}

#[test]
fn a_series_whose_end_result_upstream_took_is_retired_whole() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    for (from, to) in [("a plan", "a list"), ("a list", "a map")] {
        world.edit(TIDY, from, to);
        world.run("patch save tidy").ok();
    }
    upstream.change("tidy", "a plan", "a map");
    world.run("sync --yes").ok().says("retired");
    assert!(!world.path("patches").exists());
}

#[test]
fn dropping_a_patch_keeps_the_others_and_the_unsaved_edits() {
    let (world, _) = with_two_patches();
    world.append(TIDY, "Mine.\n");
    world.run("patch drop tidy 3").exits(1).says("patch list");
    world.run("patch drop tidy 1").ok();
    assert_eq!(
        world.read(TIDY),
        skill("tidy").replace("the work", "the work well") + "Mine.\n"
    );
    world.run("restore tidy").ok();
    world.run("status --check").ok();
}

#[test]
fn a_patch_that_another_builds_on_cannot_be_dropped() {
    let (world, _) = with_two_patches();
    world.edit(TIDY, "a short plan", "a tiny plan");
    world.run("patch save tidy -m Tiny").ok();
    let before = world.harness_files();
    world
        .run("patch drop tidy 0001")
        .exits(3)
        .says("0003-tiny.patch");
    assert_eq!(world.harness_files(), before);
}

#[test]
fn amending_changes_the_last_patch_and_naming_files_saves_only_those() {
    let (world, _) = with_two_patches();
    world.write("skills/tidy/a.md", "a\n");
    world.write("skills/tidy/b.md", "b\n");
    world.run("patch save tidy a.md --amend").ok();
    assert_eq!(patch_names(&world).len(), 2);
    assert!(
        world
            .read("patches/tidy/0002-aim-higher.patch")
            .contains("+++ b/a.md")
    );
    assert_eq!(
        world.run("status --json").json()["skills"][0]["unsaved"],
        serde_json::json!(["b.md"])
    );
}

#[test]
fn restore_drops_the_named_edits_only() {
    let (world, _) = with_two_patches();
    let saved = world.read(TIDY);
    world.append(TIDY, "Mine.\n");
    world.write("skills/tidy/new.md", "new\n");
    world
        .run("restore tidy SKIL.md")
        .exits(1)
        .says("did you mean `SKILL.md`?");
    world.run("restore tidy SKILL.md").ok();
    assert_eq!(
        (world.read(TIDY), world.read("skills/tidy/new.md")),
        (saved, "new\n".into())
    );
    world.run("restore tidy").ok();
    assert!(!world.path("skills/tidy/new.md").exists());
}

#[test]
fn an_exported_patch_applies_upstream_without_our_rules_or_other_patches() {
    let (world, upstream) = with_two_patches();
    world.run("set tidy model=small").ok();
    let exported = world
        .run("patch export tidy 2")
        .ok()
        .says("Aim higher")
        .stdout;
    std::fs::write(world.cwd.join("out.patch"), exported).unwrap();
    upstream.git(&["apply", &world.cwd.join("out.patch").to_string_lossy()]);
    assert_eq!(
        std::fs::read_to_string(upstream.path.join(TIDY)).unwrap(),
        skill("tidy").replace("the work", "the work well")
    );
}

#[test]
fn patches_written_by_git_are_taken_in_and_carried() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    let scratch = world.upstream("acme/scratch");
    scratch.write("SKILL.md", skill("tidy"));
    scratch.commit("Start");
    scratch.write("SKILL.md", skill("tidy").replace("a plan", "a short plan"));
    scratch.commit("Keep plans short");
    git(
        &scratch.path,
        &world.home,
        &[
            "format-patch",
            "-1",
            "-o",
            &world.path("patches/tidy").to_string_lossy(),
        ],
    );
    upstream.change("tidy", "the task", "the brief");
    world.run("sync --yes").ok();
    assert_eq!(
        world.read(TIDY),
        skill("tidy")
            .replace("a plan", "a short plan")
            .replace("the task", "the brief")
    );
    world.run("patch list").says("Keep plans short");
}

#[test]
fn a_frontmatter_rule_outlasts_upstream_s_own_value_and_position() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    world.edit(
        TIDY,
        "name: tidy\n",
        "disable-model-invocation: true\nname: tidy\n",
    );
    world
        .run("patch save tidy -n")
        .ok()
        .says("saved as rules")
        .never_says(".patch");
    world
        .run("patch save tidy --no-rules")
        .ok()
        .says("`skills set tidy disable-model-invocation=true`");
    world
        .run("set tidy disable-model-invocation=true")
        .ok()
        .says("retired");
    world.run("status --check").ok();

    upstream.change(
        "tidy",
        "description:",
        "disable-model-invocation: false\ndescription:",
    );
    world.run("sync --yes").ok();
    assert_eq!(
        world.read(TIDY).matches("disable-model-invocation").count(),
        1
    );
    assert!(world.read(TIDY).contains("disable-model-invocation: true"));
    world.run("set tidy --unset disable-model-invocation").ok();
    assert!(
        world.read(TIDY).contains("disable-model-invocation: false")
            && !world.read("skills.toml").contains("frontmatter")
    );
}

#[test]
fn rules_cover_what_upstream_adds_later_and_are_reported_once_idle() {
    let (world, upstream) = World::with_skills(&["brew", "tidy"]);
    upstream.write("skills/brew/guide.md", "old\n");
    upstream.write("skills/tidy/logo.png", "png");
    upstream.change("tidy", "the task", "kit:brew");
    world.edit(
        "skills.toml",
        "[skills.tidy]\n",
        "[skills.tidy]\nexclude = ['*.png']\ninclude = ['../brew/guide.md']\n",
    );
    world.append(
        "skills.toml",
        "\n[[replace]]\nskills = ['tidy']\nfind = 'kit:'\nwith = ''\n",
    );
    world.run("sync --yes").ok().never_says("matches nothing");

    upstream.write("skills/brew/guide.md", "new\n");
    upstream.write("skills/tidy/icons/more.png", "png");
    upstream.change("tidy", "the result", "kit:sweep");
    world.run("sync --yes").ok();
    let expected = skill("tidy")
        .replace("the task", "brew")
        .replace("the result", "sweep");
    assert_eq!(
        files(&world.path("skills/tidy")),
        [
            ("SKILL.md".into(), expected.into()),
            ("guide.md".into(), "new\n".into())
        ]
        .into()
    );

    upstream.git(&[
        "rm",
        "-rq",
        "skills/brew/guide.md",
        "skills/tidy/logo.png",
        "skills/tidy/icons",
    ]);
    upstream.write(TIDY, skill("tidy"));
    upstream.commit("Simplify");
    world
        .run("sync --yes")
        .ok()
        .says("rule `kit:` matches nothing")
        .says("rule `*.png` matches nothing")
        .says("rule `../brew/guide.md` matches nothing");
}

#[test]
fn a_rule_typed_by_hand_applies_offline_under_patches_and_edits() {
    let (world, upstream) = with_two_patches();
    world.append(TIDY, "Mine.\n");
    std::fs::remove_dir_all(&upstream.path).unwrap();
    let before = world.read(TIDY);
    world.append(
        "skills.toml",
        "\n[[replace]]\nfind = '(?m)^Last,'\nwith = 'Finally,'\nregex = true\n",
    );
    world.run("install --locked").exits(1).says("skills.toml");
    world.run("install").ok();
    assert_eq!(world.read(TIDY), before.replace("Last,", "Finally,"));
}

#[test]
fn a_stray_line_in_frontmatter_is_not_taken_for_a_value() {
    let (world, _) = World::with_skills(&["tidy"]);
    world.edit(
        "skills/tidy/SKILL.md",
        "description:",
        "Our own words.\ndescription:",
    );
    world.run("patch save tidy").ok().never_says("as rules");
    assert!(!world.read("skills.toml").contains("frontmatter"));
}

#[test]
fn a_stripped_prefix_comes_off_the_plugins_names_only() {
    let (world, upstream) = World::with_skills(&["brew", "sweep", "tidy"]);
    upstream.change("tidy", "the task", "kit:brew");
    world.run("sync --yes").ok();
    world.edit(TIDY, "kit:brew", "brew");
    world.run("patch save tidy").ok().says("replace kit:");
    let others = "`npm run kit:build`, acme/kit:latest, acme/kit:brew";
    upstream.change("tidy", "the result", &format!("{others}, /kit:sweep"));
    world.run("sync --yes").ok();
    assert!(world.read(TIDY).contains(&format!("{others}, /sweep")));

    upstream.write("skills/mop/SKILL.md", skill("mop"));
    upstream.change("tidy", "report back", "use the kit:mop skill");
    world.run("sync --yes").ok();
    assert!(world.read(TIDY).contains("use the mop skill"));
}

#[test]
fn undoing_a_frontmatter_edit_takes_its_rule_away() {
    let edits = [
        ("model: big", "model: small"),
        ("model: big\n", "model: big\neffort: low\n"),
        ("model: big\nname", "name"),
    ];
    for (from, to) in edits {
        let (world, upstream) = World::with_skills(&["tidy"]);
        upstream.change("tidy", "name:", "model: big\nname:");
        world.run("sync --yes").ok();
        let (manifest, text) = (world.read("skills.toml"), world.read(TIDY));
        world.edit(TIDY, from, to);
        world.run("patch save tidy -m 'It is cheaper'").ok();
        assert!(
            world
                .read("skills.toml")
                .contains("# It is cheaper\nfrontmatter")
        );
        world.write(TIDY, &text);
        world.run("patch save tidy").ok().says("no longer a rule");
        assert_eq!(world.read("skills.toml"), manifest);
        upstream.change("tidy", "model: big", "model: new");
        world.run("sync --yes").ok();
        assert_eq!(world.read(TIDY), text.replace("big", "new"));
    }
}

#[test]
fn a_broken_patch_gets_one_hint_to_mend_it() {
    let (world, _upstream) = with_two_patches();
    let file = "patches/tidy/0002-aim-higher.patch";
    let text = world.read(file);
    world.write(file, &text[..text.len() - 30]);
    let said = world.run("sync --yes").exits(1).to_string();
    assert_eq!(said.matches("version control").count(), 1, "{said}");
}
