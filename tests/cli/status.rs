//! A remembered status is never out of date.

#![cfg(unix)]

use std::fs;

use crate::world::{World, chmod};

/// Waits out the clock tick of the last change, so that the status is remembered.
fn remember(world: &World) {
    let memo = world.path(".skills/status.json");
    let _ = fs::remove_file(&memo);
    assert!((0..500).any(|_| world.run("status").ok().code == 0 && memo.exists()));
}

#[test]
fn every_kind_of_change_shows_in_the_next_status() {
    let (world, _) = World::with_skills(&["brew", "tidy"]);
    world.write("skills/tidy/deep/a.md", "a\n");
    world.run("patch save tidy -m A").ok();
    let same_size_and_time = || {
        let file = world.path("skills/tidy/deep/a.md");
        let modified = file.metadata().unwrap().modified().unwrap();
        fs::write(&file, "b\n").unwrap();
        fs::File::options().write(true).open(&file).unwrap().set_modified(modified).unwrap();
    };
    let changes: [&dyn Fn(); 10] = [
        &same_size_and_time,
        &|| world.write("skills/tidy/deep/b.md", "b\n"),
        &|| chmod(&world.path("skills/brew/SKILL.md"), 0o755),
        &|| world.write("skills/brew/__pycache__/a.pyc", ""),
        &|| world.edit("patches/tidy/0001-a.patch", "+a", "+c"),
        &|| world.edit("skills.toml", "[skills.brew]", "[skills.brew]\nhold = true"),
        &|| {
            fs::create_dir(world.path("skills/mine")).unwrap();
            remember(&world);
            world.write("skills/mine/SKILL.md", "");
        },
        &|| fs::remove_dir_all(world.path(".skills/trees")).unwrap(),
        &|| fs::remove_dir_all(world.path("skills/brew")).unwrap(),
        &|| fs::remove_file(world.path("skills.lock")).unwrap(),
    ];
    for (index, change) in changes.into_iter().enumerate() {
        remember(&world);
        let before = world.run("status --json").ok().json();
        change();
        let after = world.run("status --json").ok().json();
        assert_ne!(after, before, "change {index}");
        remember(&world);
        assert_eq!(world.run("status --json").ok().json(), after, "change {index}");
    }
}
