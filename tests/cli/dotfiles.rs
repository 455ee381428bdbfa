//! Skills, single skills and records that are symlinks into dotfiles, or lie on another filesystem.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::faults::{Case, FAULTS, Tally, sample};
use crate::scene::{
    PATHS, SYNC, Scene, Snapshot, assert_whole, copy, copy_of, is_between, is_updated, killed_where,
};
use crate::world::{World, chmod, files};

const LAYOUTS: [&[&str]; 2] = [
    &["skills", "patches"],
    &["skills/tidy", "skills.lock", "skills.toml"],
];

/// Moves each location under `store`, and leaves a link in its place.
fn stow(world: &World, locations: &[&str], store: &Path) {
    for location in locations {
        let (link, real) = (world.path(location), store.join(location));
        fs::create_dir_all(real.parent().unwrap()).unwrap();
        copy(&link, &real);
        fs::remove_dir_all(&link)
            .or_else(|_| fs::remove_file(&link))
            .unwrap();
        let is_near = real.starts_with(&world.home);
        let way = if is_near {
            pathdiff::diff_paths(&real, link.parent().unwrap()).unwrap()
        } else {
            real
        };
        symlink(way, link).unwrap();
    }
}

fn stowed(scene: &Scene, locations: &[&str]) -> World {
    let world = scene.copy();
    stow(&world, locations, &world.home.join("dotfiles"));
    world
}

/// A folder on another filesystem than the homes, if this machine has one.
fn other_filesystem() -> Option<TempDir> {
    let device = |path: &Path| path.metadata().unwrap().dev();
    let folders = ["/dev/shm", env!("CARGO_TARGET_TMPDIR")]
        .into_iter()
        .flat_map(tempfile::tempdir_in);
    folders
        .into_iter()
        .find(|folder| device(folder.path()) != device(&std::env::temp_dir()))
}

fn far_away(scene: &Scene, locations: &[&str], far: &TempDir) -> World {
    let (mut world, store) = (scene.copy(), tempfile::tempdir_in(far).unwrap().keep());
    stow(&world, locations, &store);
    world
        .env
        .insert("ELSEWHERE".into(), store.display().to_string());
    world
}

fn sweep(chosen: impl Fn(usize) -> Vec<crate::faults::Fault> + Sync + Copy) {
    let (tally, far) = (Tally::default(), other_filesystem());
    for portable in PATHS {
        let scene = Scene::outdated(portable);
        for locations in LAYOUTS {
            Case::new(SYNC, || stowed(&scene, locations)).sweep(&tally, chosen);
            if let Some(far) = &far {
                Case::new(SYNC, || far_away(&scene, locations, far)).sweep(&tally, chosen);
            }
        }
    }
    tally.assert_clean();
}

#[test]
fn a_fault_leaves_linked_skills_and_records_old_or_new() {
    sweep(|step| sample(step, 5));
}

#[test]
#[ignore = "takes minutes"]
fn every_fault_at_every_step_with_links() {
    sweep(|_| FAULTS.to_vec());
}

#[test]
fn links_stay_links_through_sync_and_undo_wherever_they_lead() {
    let (scene, far) = (Scene::outdated(false), other_filesystem());
    for locations in LAYOUTS {
        let worlds = far
            .iter()
            .map(|far| far_away(&scene, locations, far))
            .chain([stowed(&scene, locations)]);
        for world in worlds {
            let old = Snapshot::of_files(&world);
            world.run(SYNC).ok();
            assert!(assert_whole(&world, &scene, "synced"));
            assert!(
                locations
                    .iter()
                    .all(|location| world.path(location).is_symlink())
            );
            assert_eq!(
                world.read("skills.lock").matches("[skills.tidy]").count(),
                1
            );
            world.run("undo").ok();
            // Hard links do not cross filesystems, so this also shows that copies keep their permissions.
            Snapshot::of_files(&world).assert_is(&old, format!("{locations:?}"));
        }
    }
}

#[test]
fn the_cache_and_the_temporary_folder_may_lie_on_another_filesystem() {
    let (scene, Some(far)) = (Scene::outdated(false), other_filesystem()) else {
        return;
    };
    let far = far.path().to_str().unwrap();
    scene
        .world
        .run_with("sync --yes", &[("TMPDIR", far), ("SKILLS_CACHE_DIR", far)])
        .ok();
    assert!(is_updated(&scene.world, "brew") && is_updated(&scene.world, "tidy"));
}

#[test]
fn a_read_only_target_is_refused_before_any_write() {
    let scene = Scene::outdated(false);
    for (target, mode) in [
        ("skills.lock", 0o444),
        ("skills/tidy", 0o555),
        ("skills", 0o555),
    ] {
        let world = stowed(&scene, LAYOUTS[1]);
        let target = world.home.join("dotfiles").join(target);
        chmod(&target, mode);
        let old = Snapshot::of(&world);
        for line in ["sync --offline --dry-run", SYNC] {
            let run = world.run(line).exits(1).says("is read-only");
            Snapshot::of(&world).assert_is(&old, run);
        }
        chmod(&target, 0o755);
    }
}

#[test]
fn a_removal_never_leaves_a_dangling_link() {
    let scene = Scene::outdated(false);
    for location in ["patches", "patches/tidy", "patches/tidy/0001-shorter.patch"] {
        let world = stowed(&scene, &[location]);
        let old = Snapshot::of_files(&world);
        world.run("patch drop tidy 1").ok();
        assert!(
            world.path(location).exists() || !world.path(location).is_symlink(),
            "{location}"
        );
        world.run("patch list").ok();
        world.run("undo").ok();
        Snapshot::of_files(&world).assert_is(&old, location);
    }

    let world = scene.copy();
    world.run("add acme/kit extra --offline").ok();
    stow(&world, &["skills/extra"], &world.home.join("dotfiles"));
    world.run("undo").ok();
    assert!(
        !world.path("skills/extra").is_symlink()
            && world.home.join("dotfiles/skills/extra/SKILL.md").exists()
    );
}

#[test]
fn two_copies_of_a_crashed_harness_agree_about_the_skills_that_they_share() {
    let (scene, near) = (Scene::outdated(false), tempfile::tempdir().unwrap());
    for store in other_filesystem().iter().chain([&near]) {
        let original = killed_where(far_away(&scene, &["skills"], store), SYNC, is_between);
        let mut twin = copy_of(&original);
        let deeper: PathBuf = twin.root.join("one/two/home");
        fs::create_dir_all(deeper.parent().unwrap()).unwrap();
        fs::rename(&twin.home, &deeper).unwrap();
        (twin.cwd, twin.home) = (deeper.join("project"), deeper);
        for world in [&twin, &original] {
            let run = world.run("status").ok().says("rolled back");
            assert!(!assert_whole(world, &scene, run));
        }
        assert!(
            files(original.env["ELSEWHERE"].as_ref())
                .keys()
                .all(|path| path.starts_with("skills/"))
        );
    }
}

#[test]
fn recovery_waits_for_a_disk_that_is_away() {
    let (scene, Some(far)) = (Scene::outdated(false), other_filesystem()) else {
        return;
    };
    let world = killed_where(far_away(&scene, &["skills/brew"], &far), SYNC, is_between);
    let (disk, away) = (Path::new(&world.env["ELSEWHERE"]), far.path().join("away"));
    fs::rename(disk, &away).unwrap();
    world
        .run("status")
        .exits(1)
        .says("cannot recover")
        .says("not mounted");
    fs::rename(&away, disk).unwrap();
    world.run("status").ok().says("rolled back");
    assert!(!assert_whole(&world, &scene, "with the disk back"));
}
