//! Other agents' skill folders.

use std::path::PathBuf;

use crate::world::{World, files, git, skill, write};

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

/// A project whose manifest is in `.agents`, with `tidy` vendored and `ours` written by hand.
fn project() -> (World, PathBuf) {
    let mut world = World::new();
    let upstream = world.upstream("acme/kit");
    upstream.write("skills/tidy/SKILL.md", skill("tidy"));
    upstream.commit("Add");
    let top = world.cwd.clone();
    git(&top, &world.home, &["init", "-q"]);
    write(&top.join(".agents/skills.toml"), "");
    write(&top.join(".agents/skills/ours/SKILL.md"), skill("ours"));
    write(&top.join("src/main.c"), "");
    world.cwd = top.join("src");
    world.run("add acme/kit tidy").ok().says(".agents");
    (world, top)
}

#[test]
fn a_projects_agents_folder_is_its_harness_and_is_distrusted() {
    let (world, top) = project();
    assert!(top.join(".agents/skills/tidy/SKILL.md").is_file());
    world.run("status --project").ok().says("tidy");
    assert!(!world.path("").exists() && !top.join(".claude").exists());

    let manifest = top.join(".agents/skills.toml");
    let sound = std::fs::read_to_string(&manifest).unwrap();
    write(&world.root.join("private/SKILL.md"), skill("private"));
    for (hostile, why) in [
        (
            format!("link = '~/.codex/skills'\n{sound}"),
            "outside the project",
        ),
        (
            format!("link-copies = '../../out'\n{sound}"),
            "outside the project",
        ),
        (format!("link-copies = '.git/hooks'\n{sound}"), ".git"),
        (
            format!("{sound}[skills.private]\nsource = '../../private'\n"),
            "outside the project",
        ),
    ] {
        write(&manifest, hostile);
        world.run("install").exits(1).says(why);
    }
    assert!(!world.home.join(".codex").exists() && !world.root.join("out").exists());
}

#[cfg(unix)]
#[test]
fn agents_get_links_or_copies_of_every_skill_and_status_checks_them() {
    let (world, top) = project();
    world.run("link --agent curser").exits(2).says("`cursor`");
    world.run("link --agent codex claude cursor").ok();
    let links =
        ["ours", "tidy"].map(|it| (it.into(), format!("->../../.agents/skills/{it}").into()));
    assert_eq!(files(&top.join(".claude/skills")), links.into());
    let skills = || files(&top.join(".agents/skills"));
    assert_eq!(files(&top.join(".cursor/skills")), skills());
    world.run("status --check").ok();

    let link = top.join(".claude/skills/tidy");
    let breakages: [&dyn Fn(); 3] = [
        &|| std::fs::remove_file(&link).unwrap(),
        &|| write(&top.join(".agents/skills/ours/more.md"), "More\n"),
        &|| std::fs::remove_dir_all(top.join(".agents/skills/ours")).unwrap(),
    ];
    for breakage in breakages {
        breakage();
        world.run("status --check").exits(4).says("skills install");
        world.run("install").ok();
        world.run("status --check").ok();
        assert_eq!(files(&top.join(".cursor/skills")), skills());
    }

    std::fs::remove_file(&link).unwrap();
    std::os::unix::fs::symlink(top.join(".agents/skills/tidy"), &link).unwrap();
    world.run("status --check").ok();
    world.run("link --remove --agent cursor").ok();
    assert!(files(&top.join(".cursor/skills")).is_empty());
}

#[cfg(unix)]
#[test]
fn a_clone_without_symlinks_gets_copies_and_a_stale_copy_is_renewed() {
    let (mut world, top) = project();
    world.run("link --agent claude cursor").ok();
    let commit = || {
        git(&top, &world.home, &["add", "-A"]);
        git(&top, &world.home, &["commit", "-qm", "Work"]);
    };
    commit();
    write(&top.join(".agents/skills/ours/more.md"), "More\n");
    commit();
    world.move_to_new_home("other");
    let clone = ["clone", "-q", "-c", "core.symlinks=false", "work", "clone"];
    git(&world.root, &world.home, &clone);
    world.cwd = world.root.join("clone");
    world.run("install --locked").ok().never_says("left alone");
    for folder in [".claude/skills", ".cursor/skills"] {
        assert_eq!(
            files(&world.cwd.join(folder)),
            files(&top.join(".agents/skills"))
        );
    }
    world.run("status --check").ok();
}
