//! The path that Windows takes: two renames, no executable bit, no symlinks.

use crate::scene::{SYNC, Scene, Snapshot, faulty, is_updated, killed_where};
use crate::world::World;

/// The first step of a sync at which `brew` is away, and its new version is about to move in.
fn final_rename(scene: &Scene) -> usize {
    let steps = std::cell::Cell::new(0);
    killed_where(scene.copy(), SYNC, |world| {
        steps.replace(steps.get() + 1) > 0 && !world.path("skills/brew").exists()
    });
    steps.get() - 1
}

#[test]
fn a_rename_that_a_scanner_blocks_is_retried_and_then_rolled_back_by_name() {
    let scene = Scene::outdated(true);
    let (step, briefly, for_long) = (final_rename(&scene), scene.copy(), scene.copy());

    faulty(&briefly, SYNC, &format!("denied:{step}-{}", step + 2))
        .unwrap()
        .ok();
    assert!(is_updated(&briefly, "brew"));

    let run = faulty(&for_long, SYNC, &format!("denied:{step}-{}", step + 7)).unwrap();
    let run = run
        .exits(1)
        .says("cannot replace")
        .says("brew")
        .says("close any program");
    Snapshot::of(&for_long).assert_is(&Snapshot::of(&scene.world), run);
}

#[cfg(unix)]
#[test]
fn without_executable_bits_the_lock_is_the_same_and_nothing_looks_edited() {
    let locks = crate::scene::PATHS.map(|portable| {
        let Scene { world, upstream } = Scene::empty(portable);
        upstream.write("skills/brew/run.sh", "echo one\n");
        crate::world::chmod(&upstream.path.join("skills/brew/run.sh"), 0o755);
        upstream.commit("Add a script");
        world.run("add acme/kit brew").ok();
        if portable {
            crate::world::chmod(&world.path("skills/brew/run.sh"), 0o644);
        }
        world.run("status --check").ok();
        world.edit("skills/brew/run.sh", "one", "two");
        world.run("patch save brew -m Two").ok();
        upstream.change("brew", "report back", "report back briefly");
        ["sync --yes", "undo", "redo", "status --check"]
            .into_iter()
            .for_each(|line| drop(world.run(line).ok()));
        (
            world.read("skills.lock"),
            world.read("patches/brew/0001-two.patch"),
        )
    });
    assert_eq!(locks[0], locks[1]);
}

#[test]
fn without_symlinks_a_link_is_a_copy_that_follows_sync_and_undo() {
    let world = Scene::outdated(true).world;
    let copy = world.home.join(".agents/skills/brew");
    let is_current = |world: &World| {
        crate::world::files(&copy) == crate::world::files(&world.path("skills/brew"))
    };
    for line in ["link", "set brew model=small", "undo"] {
        world.run(line).ok();
        assert!(!copy.is_symlink() && is_current(&world), "{line}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn names_that_windows_cannot_hold_are_refused_before_any_write() {
    for names in [
        ["A.md", "a.md"],
        ["aux.md", "b.md"],
        ["a:b.md", "b.md"],
        ["Docs/a.md", "docs/b.md"],
    ] {
        let Scene { world, upstream } = Scene::empty(true);
        names
            .iter()
            .for_each(|name| upstream.write(&format!("skills/brew/{name}"), "Text\n"));
        upstream.commit("Add files");
        world.run("add acme/kit brew").exits(1).says("--exclude");
        assert!(!world.path("").exists());
    }
}
