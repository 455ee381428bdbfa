//! Other agents' skill folders.

use crate::world::{World, files, write};

#[cfg(unix)]
#[test]
fn links_are_relative_follow_the_manifest_and_spare_what_is_not_ours() {
    let (world, upstream) = World::with_skills(&["brew", "tidy"]);
    let agents = world.home.join(".agents/skills");
    write(&agents.join("brew/SKILL.md"), "theirs\n");
    world
        .run("link .claude/skills/tidy")
        .exits(1)
        .says("inside the skills folder");
    world
        .run("link --dry-run")
        .ok()
        .says("link      ~/.agents/skills   tidy");
    world.run("link").ok().says("brew is not a link");
    upstream.write("skills/sweep/SKILL.md", crate::world::skill("sweep"));
    upstream.commit("Add");
    world.run("add acme/kit sweep").ok();
    world.run("remove tidy brew").ok();
    let theirs = ("brew/SKILL.md".to_owned(), b"theirs\n".to_vec());
    assert_eq!(
        files(&agents),
        [
            theirs.clone(),
            ("sweep".into(), "->../../.claude/skills/sweep".into())
        ]
        .into()
    );

    world.run("undo").ok();
    assert_eq!(
        std::fs::read_to_string(agents.join("tidy/SKILL.md")).unwrap(),
        crate::world::skill("tidy")
    );
    world.run("link --remove").ok();
    assert_eq!(files(&agents), [theirs].into());
}

#[test]
fn without_symlinks_copies_are_kept_fresh_unless_edited() {
    let (mut world, upstream) = World::with_skills(&["brew", "tidy"]);
    world.env.insert("SKILLS_TEST_PORTABLE".into(), "1".into());
    world.write(
        "skills.toml",
        format!("link = '~/.codex/skills'\n{}", world.read("skills.toml")),
    );
    world.run("install").ok();
    let codex = world.home.join(".codex/skills");
    assert_eq!(files(&codex), files(&world.path("skills")));

    write(&codex.join("brew/SKILL.md"), "edited\n");
    ["brew", "tidy"]
        .iter()
        .for_each(|name| drop(upstream.change(name, "report back", "report")));
    world.run("sync --yes").ok().says("left alone");
    assert_eq!(
        files(&codex),
        [
            ("brew/SKILL.md".into(), "edited\n".into()),
            (
                "tidy/SKILL.md".into(),
                world.read("skills/tidy/SKILL.md").into()
            )
        ]
        .into()
    );
}
