//! The monthly sync.

use insta::assert_snapshot;

use crate::world::{World, skill};

#[test]
fn a_sync_carries_patches_and_unsaved_edits() {
    let (world, upstream) = World::with_skills(&["brew", "sweep", "tidy"]);
    world.edit("skills/tidy/SKILL.md", "make a plan", "make a short plan");
    world.run("patch save tidy -m 'Plans run long'").ok();
    world.edit("skills/brew/SKILL.md", "read the task", "read the task twice");
    for name in ["brew", "tidy"] {
        upstream.change(name, "report back", "report back briefly");
    }

    assert_snapshot!(world.run("sync --yes"));

    let updated = |name| skill(name).replace("report back", "report back briefly");
    assert_eq!(world.read("skills/tidy/SKILL.md"), updated("tidy").replace("a plan", "a short plan"));
    assert_eq!(world.read("skills/brew/SKILL.md"), updated("brew").replace("the task", "the task twice"));
    assert_snapshot!(world.run("status"));
}
