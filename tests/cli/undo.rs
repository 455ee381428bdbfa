//! `undo`, `redo`, `history` and `clean`.

use std::fs;

use crate::scene::{PATHS, SYNC, Scene, Snapshot, is_updated};
use crate::world::{World, files, write};

fn go_offline(scene: &Scene) {
    fs::remove_dir_all(scene.world.root.join("cache")).unwrap();
    fs::remove_dir_all(&scene.upstream.path).unwrap();
}

fn stored(world: &World, part: &str) -> usize {
    fs::read_dir(world.path(".skills").join(part))
        .unwrap()
        .count()
}

#[test]
fn twenty_transactions_of_every_kind_are_undone_and_redone_exactly_and_offline() {
    for portable in PATHS {
        let scene = Scene::outdated(portable);
        let world = &scene.world;
        world.write("skills/brew/private/notes.md", "Untracked\n");
        world.write("skills/brew/logo.bin", [0, 159, 146, 150]);
        #[cfg(unix)]
        for (file, mode) in [
            ("private/notes.md", 0o600),
            ("private", 0o700),
            ("SKILL.md", 0o744),
        ] {
            crate::world::chmod(&world.path("skills/brew").join(file), mode);
        }
        scene
            .upstream
            .change("tidy", "make a plan", "draw up a list");
        world.run("sync --yes").exits(3);
        let kinds = [
            "resolve tidy --keep-local",
            SYNC,
            "add acme/kit extra",
            "patch save brew logo.bin -m Logo",
            "restore brew",
            "patch drop brew 1",
            "link",
            "remove tidy",
            "link --remove",
            "remove extra --keep",
        ];
        let lines = kinds
            .map(str::to_owned)
            .into_iter()
            .chain((0..10).map(|size| format!("set brew size={size}")));
        // Another agent's folder may stay behind, empty.
        fs::create_dir_all(world.home.join(".agents/skills")).unwrap();
        let mut states = vec![Snapshot::of_files(world)];
        for line in lines {
            world.run(&line).ok();
            states.push(Snapshot::of_files(world));
        }
        world.run("clean --cache").ok();
        go_offline(&scene);

        for state in states.iter().rev().skip(1) {
            let run = world.run("undo").ok().never_says("kept the edits");
            Snapshot::of_files(world).assert_is(state, run);
        }
        world.run("undo").exits(1).says("nothing to undo");
        for state in &states[1..] {
            let run = world.run("redo").ok();
            Snapshot::of_files(world).assert_is(state, run);
        }
        world.run("redo").exits(1).says("nothing to redo");
    }
}

#[test]
fn the_first_add_and_an_install_can_be_undone() {
    let world = Scene::empty(false).world;
    for flags in ["--global", "--project"] {
        let before = files(&world.home)
            .into_keys()
            .filter(|path| !path.starts_with(".local"))
            .collect::<Vec<_>>();
        world.run(&format!("add acme/kit brew {flags}")).ok();
        world.run("undo").ok();
        assert!(
            files(&world.home)
                .into_keys()
                .filter(|path| !path.starts_with(".local"))
                .eq(before)
        );
        world.run("redo").ok();
    }
    fs::remove_dir_all(world.path("skills/brew")).unwrap();
    world.run("install -g").ok();
    world.run("undo -g").ok();
    assert!(!world.path("skills/brew").exists());
}

#[test]
fn edits_made_since_are_kept_in_skills_and_in_the_manifest() {
    let scene = Scene::outdated(false);
    let world = &scene.world;
    let manifest = world.read("skills.toml");
    world.run(SYNC).ok();
    world.run("set tidy model=small").ok();
    world.edit("skills/tidy/SKILL.md", "do the work", "do the work well");
    world.write("skills/tidy/new.md", "New\n");
    world.write("skills/tidy/.env", "KEY=2\n");
    world.edit(
        "skills.toml",
        "[skills.brew]",
        "# Mine\n[skills.brew]\nhold = true",
    );

    world
        .run("undo")
        .ok()
        .says("kept the edits made since in skills.toml");
    world
        .run("undo")
        .ok()
        .says("kept the edits made since in skills/tidy");
    assert_eq!(
        world.read("skills.toml"),
        manifest.replace("[skills.brew]", "# Mine\n[skills.brew]\nhold = true")
    );
    let expected = crate::world::skill("tidy")
        .replace("a plan", "a short plan")
        .replace("the work", "the work well");
    assert_eq!(world.read("skills/tidy/SKILL.md"), expected);
    assert_eq!(
        [
            world.read("skills/tidy/new.md"),
            world.read("skills/tidy/.env")
        ],
        ["New\n", "KEY=2\n"]
    );
}

#[test]
fn an_added_skill_that_was_edited_or_gained_a_secret_outlives_the_undo() {
    let scene = Scene::outdated(false);
    for file in ["skills/extra/SKILL.md", "skills/extra/.env"] {
        let world = scene.copy();
        world.run("add acme/kit extra --offline").ok();
        world.write(file, "Mine\n");
        world.run("undo").ok().says("kept the edits");
        assert_eq!(world.read(file), "Mine\n");
        assert!(!world.read("skills.lock").contains("extra"));
    }
}

#[test]
fn an_edit_in_the_way_is_a_conflict_and_force_can_be_reversed() {
    let world = Scene::outdated(false).world;
    world.run("set tidy model=small").ok();
    world.edit("skills/tidy/SKILL.md", "model: small", "model: large");
    let edited = Snapshot::of_files(&world);
    let run = world.run("undo").exits(3).says("--force");
    Snapshot::of_files(&world).assert_is(&edited, run);

    world.run("undo --force").ok();
    assert!(!world.read("skills/tidy/SKILL.md").contains("model"));
    let run = world.run("redo").ok();
    Snapshot::of_files(&world).assert_is(&edited, run);
}

#[test]
fn force_steps_back_over_a_lock_that_no_longer_parses() {
    let world = Scene::outdated(false).world;
    let lock = world.read("skills.lock");
    world.run("set tidy model=small").ok();
    world.append("skills.lock", "<<<<<<< ours\n");
    world.run("undo").exits(1).says("--force");
    world.run("undo --force").ok();
    assert_eq!(world.read("skills.lock"), lock);
}

#[test]
fn a_lock_entry_that_was_pulled_since_stays() {
    let scene = Scene::outdated(false);
    let (ours, theirs) = (scene.copy(), scene.copy());
    theirs.run(SYNC).ok();
    ours.run("set tidy model=small").ok();
    ours.write("skills.lock", theirs.read("skills.lock"));
    ours.run("undo").ok();
    assert_eq!(ours.read("skills.lock"), theirs.read("skills.lock"));
}

#[test]
fn the_history_stays_bounded_however_it_is_used() {
    let world = Scene::outdated(false).world;
    let mut sizes = Vec::new();
    for round in 0..32 {
        world.run(&format!("set tidy size={round}")).ok();
        world.run("undo").ok();
        sizes.push([stored(&world, "history"), stored(&world, "trees")]);
    }
    assert_eq!(sizes[29], sizes[31]);
    world.run("undo").ok().says("patch save tidy");
}

#[test]
fn damage_to_the_store_or_the_history_does_not_spread() {
    let scene = Scene::outdated(false);
    let world = &scene.world;
    let old = Snapshot::of_files(world);
    files(&world.path(".skills/trees"))
        .keys()
        .for_each(|tree| world.write(&format!(".skills/trees/{tree}"), "x"));
    world.write(".skills/history/1.json", "{");
    world.run("remove tidy").ok();
    go_offline(&scene);
    world.run("clean").ok();
    let run = world.run("undo").ok();
    Snapshot::of_files(world).assert_is(&old, run);

    world.write(".skills/history/9.json", r#"{"version": 99}"#);
    world.run("clean").exits(1).says("upgrade");
}

#[test]
fn clean_removes_only_what_is_ours_and_keeps_the_bases_of_merges() {
    let scene = Scene::outdated(false);
    let world = &scene.world;
    let cache = world.root.join("cache");
    let strangers = [
        cache.join("notes"),
        cache.join("repositories/x/url"),
        world.path(".skills/trees/a"),
        world.path(".skills/history/b"),
    ];
    strangers.iter().for_each(|path| write(path, "Not ours\n"));
    let before = Snapshot::of(world);
    let run = world
        .run("clean --cache --keep 0 --dry-run")
        .ok()
        .says("Would free");
    Snapshot::of(world).assert_is(&before, run);

    world.run("clean --cache --keep 0").ok();
    assert!(strangers.iter().all(|path| path.exists()));
    world.run("history").ok().says("0 transactions");
    assert!(Snapshot::of(world).files == before.files);
    scene.upstream.squash();
    world.run("sync --yes").ok();
    assert!(is_updated(world, "tidy") && world.read("skills/tidy/SKILL.md").contains("short plan"));
}

#[test]
fn a_new_file_displaces_an_empty_folder_but_never_a_secret() {
    let scene = Scene::outdated(false);
    let world = &scene.world;
    scene.upstream.write("skills/brew/notes", "Now a file\n");
    scene.upstream.commit("Add notes");
    world.write("skills/brew/notes/.env", "KEY=2\n");
    world.run("sync --yes").exits(1).says(".env is in the way");
    fs::remove_file(world.path("skills/brew/notes/.env")).unwrap();
    world.run("sync --yes").ok();
    assert_eq!(world.read("skills/brew/notes"), "Now a file\n");
}

#[test]
fn the_history_shares_unchanged_files_and_pruning_keeps_them() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    upstream.write("skills/tidy/font.bin", vec![0; 1 << 20]);
    upstream.commit("Add a font");
    world.run("sync --yes").ok();
    let before = world.harness_files();
    for size in 0..5 {
        world.run(&format!("set tidy size={size}")).ok();
    }
    world.run("remove tidy").ok();
    world.run("clean --cache --keep 6").ok();
    assert!(skillsync::base::fs::size(&world.path(".skills")) < 2 << 20);
    for _ in 0..6 {
        world.run("undo").ok();
    }
    assert!(world.harness_files() == before);
}

#[test]
fn a_virtual_environment_of_any_name_is_carried_and_never_an_edit() {
    let scene = Scene::outdated(false);
    let world = &scene.world;
    world.write("skills/tidy/py311/pyvenv.cfg", "home = /usr/bin\n");
    world.write("skills/tidy/py311/lib/site.py", "pass\n");
    world.run("diff --local tidy").ok().never_says("site.py");
    for line in [SYNC, "remove tidy", "undo"] {
        world.run(line).ok();
    }
    assert_eq!(world.read("skills/tidy/py311/lib/site.py"), "pass\n");

    write(
        &world.cwd.join("mine/SKILL.md"),
        crate::world::skill("mine"),
    );
    write(&world.cwd.join("mine/py311/pyvenv.cfg"), "");
    world.run("add ./mine --global").ok();
    assert!(!world.path("skills/mine/py311").exists());
}
