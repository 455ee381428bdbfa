//! `version`, `min-age` and `allowed-sources`.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::world::{Upstream, World, isolated, skill};

/// Publishes `tidy` with this last line, in a commit that is so many days old.
fn release(world: &World, upstream: &Upstream, line: &str, days: i64) {
    upstream.write("skills/tidy/SKILL.md", format!("{}{line}\n", skill("tidy")));
    upstream.git(&["add", "-A"]);
    let date = Timestamp::now() - SignedDuration::from_hours(24 * days);
    let mut git = isolated("git", &world.home);
    git.args(["commit", "-qm", line])
        .current_dir(&upstream.path);
    git.env("GIT_COMMITTER_DATE", format!("@{} +0000", date.as_second()));
    assert!(git.status().unwrap().success());
    upstream.git(&["tag", "-am", line, line]);
}

fn live(world: &World) -> String {
    let text = world.read("skills/tidy/SKILL.md");
    text.lines().last().unwrap().to_owned()
}

fn prepend(world: &World, line: &str) {
    world.write(
        "skills.toml",
        format!("{line}\n{}", world.read("skills.toml")),
    );
}

#[test]
fn a_version_follows_the_releases_in_its_range() {
    let mut world = World::new();
    let upstream = world.upstream("acme/kit");
    for tag in ["v4.0.0", "v4.9.0", "cli-v4.50.0"] {
        release(&world, &upstream, tag, 30);
    }
    world
        .run("add acme/kit tidy --version ^6")
        .exits(1)
        .says("highest release is v4.9.0");
    world
        .run("add acme/kit tidy --version ^4")
        .ok()
        .says("release v4.9.0");
    assert!(world.read("skills.toml").contains("version = \"^4\""));
    assert!(!world.read("skills.toml").contains("ref ="));

    for tag in ["v4.10.0", "v5.0.0", "v5.1.0-rc.1"] {
        release(&world, &upstream, tag, 20);
    }
    world.run("sync --yes").ok().says("v5.0.0 is out");
    assert_eq!(live(&world), "v4.10.0");
    world.clone_harness_to("second");
    world.run("install --locked").ok();
    world.edit("skills.toml", "^4", "^5");
    world.run("install --locked").exits(1);
    world.run("sync --yes").ok();
    assert_eq!(live(&world), "v5.0.0");
    world.append("skills.toml", "ref = \"main\"\n");
    world
        .run("sync")
        .exits(1)
        .says("both a `ref` and a `version`");
}

#[test]
fn a_pinned_tag_hears_of_newer_ones() {
    let world = World::new();
    let upstream = world.upstream("acme/kit");
    release(&world, &upstream, "v4.3.0", 30);
    world.run("add acme/kit tidy --ref v4.3.0").ok();
    release(&world, &upstream, "v5.0.7", 20);
    release(&world, &upstream, "cli-v9.0.0", 20);
    world
        .run("diff --markdown body.md")
        .ok()
        .says("tidy: v5.0.7 is out");
    let body = std::fs::read_to_string(world.cwd.join("body.md")).unwrap();
    assert!(body.contains("## Not taken"), "{body}");
    world
        .run("sync")
        .ok()
        .says("v5.0.7 is out")
        .never_says("up to date");
    assert_eq!(live(&world), "v4.3.0");
}

#[test]
fn min_age_takes_the_newest_version_that_is_old_enough() {
    for option in ["", "--version *"] {
        let world = World::new();
        let upstream = world.upstream("acme/kit");
        release(&world, &upstream, "v1.0.0", 30);
        world.run(&format!("add acme/kit tidy {option}")).ok();
        prepend(&world, "min-age = \"7d\"");
        release(&world, &upstream, "v1.1.0", 8);
        release(&world, &upstream, "v1.2.0", 6);
        world.run("sync --yes").ok().says("is waiting");
        assert_eq!(live(&world), "v1.1.0");

        // A lock that is ahead of the policy does not go back.
        for age in ["20d", "100d"] {
            world.edit("skills.toml", "7d", age);
            world
                .run("sync --exit-code")
                .ok()
                .says("as old as `min-age`");
            world.edit("skills.toml", age, "7d");
        }
        world.edit("skills.toml", "7d", "100d");
        world
            .run("add acme/kit tidy --as other")
            .exits(1)
            .says("is waiting");
        world.edit("skills.toml", "100d", "a week");
        world
            .run("sync")
            .exits(1)
            .says("`min-age` cannot be `a week`");
    }
}

#[test]
fn allowed_sources_are_checked_where_the_files_come_from() {
    let (mut world, _) = World::with_skills(&["tidy"]);
    let stranger = world.upstream("other/kit");
    stranger.write("skills/brew/SKILL.md", skill("brew"));
    let commit = stranger.commit("Add brew");
    let shop = world.upstream("acme/shop");
    let plugin = json!({"name": "kit", "source": {"source": "github", "repo": "other/kit"}});
    let catalog = json!({"name": "shop", "plugins": [plugin]});
    shop.write(".claude-plugin/marketplace.json", catalog.to_string());
    shop.write(
        ".gitmodules",
        "[submodule \"s\"]\npath = sub\nurl = ../../other/kit.git\n",
    );
    shop.git(&["add", "-A"]);
    shop.git(&[
        "update-index",
        "--add",
        "--cacheinfo",
        &format!("160000,{commit},sub"),
    ]);
    shop.git(&["commit", "-qm", "Open"]);
    world.run("add other/kit brew").ok();
    prepend(&world, "allowed-sources = [\"acme/*\"]");

    let refusal = "other/kit is not among the `allowed-sources`";
    let before = world.harness_files();
    for line in [
        "add other/kit brew --as again",
        "add kit@shop --marketplace acme/shop brew --as again",
        "add acme/shop --path sub/skills/brew --as again",
        "sync --yes",
        "install --locked",
    ] {
        world.run(line).exits(1).says(refusal);
    }
    assert_eq!(world.harness_files(), before);
    world.clone_harness_to("second");
    world.run("install").exits(1).says(refusal);
    world.run("remove brew").ok();
    world.run("install --locked").ok();
}

#[test]
fn a_copy_is_adopted_at_its_own_version_however_young() {
    let world = World::new();
    let upstream = world.upstream("acme/kit");
    release(&world, &upstream, "v1.0.0", 30);
    release(&world, &upstream, "v1.1.0", 1);
    world.write("skills.toml", "min-age = \"7d\"\n");
    world.write("skills/tidy/SKILL.md", skill("tidy") + "v1.1.0\n");
    world.run("adopt tidy --from acme/kit --yes").ok();
    assert!(!world.path("patches/tidy").exists());
    world.run("status --check").ok();
}

#[test]
fn a_set_moves_as_one_and_waits_for_new_members_but_not_for_recalled_ones() {
    let world = World::new();
    let upstream = world.upstream("acme/kit");
    release(&world, &upstream, "v1.0.0", 30);
    world.run("add acme/kit --all --follow --version ^1").ok();
    upstream.write("skills/brew/SKILL.md", skill("brew"));
    release(&world, &upstream, "v2.0.0", 20);
    upstream.git(&["rm", "-rq", "skills/brew"]);
    upstream.write("skills/ship/SKILL.md", "---\nname: ship\n---\n");
    release(&world, &upstream, "v2.1.0", 1);
    world.edit("skills.toml", "^1", "^2");
    prepend(&world, "min-age = \"7d\"");
    world
        .run("sync --yes")
        .ok()
        .says("as old as `min-age`: ship");
    assert_eq!(live(&world), "v2.0.0");
    assert!(!world.path("skills/brew").exists());
}

#[test]
fn git_cannot_join_a_pin_to_an_update() {
    let world = World::new();
    let upstream = world.upstream("acme/kit");
    release(&world, &upstream, "v1.0.0", 30);
    world.run("add acme/kit tidy").ok();
    world.write(".gitignore", "skills/\n");
    let git = |line: &str| {
        let mut git = isolated("git", &world.home);
        git.args(line.split(' ')).current_dir(world.path(""));
        git.output().unwrap().status.success()
    };
    assert!(git("init -q") && git("add -A") && git("commit -qm Start") && git("branch pin"));
    release(&world, &upstream, "v1.1.0", 20);
    world.run("sync --yes").ok();
    assert!(git("commit -qam Sync") && git("checkout -q pin"));
    world.append("skills.toml", "ref = \"v1.0.0\"\n");
    world.run("install").ok();
    assert!(git("commit -qam Pin") && !git("merge main"));
    world.run("install").ok();
    assert_eq!(live(&world), "v1.0.0");
}
