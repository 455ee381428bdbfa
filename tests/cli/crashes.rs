//! What may happen between a crash and its recovery, and real signals and full disks.

use std::fs;

use crate::scene::{
    FAULT, PATHS, SYNC, Scene, Snapshot, assert_whole, copy, copy_of, each_step, faulty,
    is_between, killed_where,
};
use crate::world::{World, files, write};

fn crashed_between_the_skills(scene: &Scene) -> World {
    killed_where(scene.copy(), SYNC, is_between)
}

#[test]
fn edits_made_between_a_crash_and_its_recovery_stay_in_their_skills() {
    for portable in PATHS {
        let scene = Scene::outdated(portable);
        each_step(|step| {
            let crashed = scene.copy();
            faulty(&crashed, SYNC, &format!("crash:{step}"))?;
            // Before and after the journal, an edit is an edit like any other.
            let is_open = crashed.path(".skills/work/journal.json").exists();
            for edited in [&["brew"][..], &["tidy"], &["brew", "tidy"]]
                .into_iter()
                .filter(|_| is_open)
            {
                let world = copy_of(&crashed);
                let files: Vec<String> = edited
                    .iter()
                    .map(|name| format!("skills/{name}/SKILL.md"))
                    .collect();
                for file in &files {
                    // Between two renames the folder is away, and an editor saves what it had loaded.
                    let text = fs::read_to_string(world.path(file))
                        .unwrap_or_else(|_| scene.world.read(file));
                    world.write(file, text.replace("do the work", "do the work well"));
                }
                let run = world
                    .run("status")
                    .ok()
                    .says("an interrupted run")
                    .never_says("are kept in");
                assert_whole(&world, &scene, format!("step {step}, {edited:?}: {run}"));
                assert!(
                    files
                        .iter()
                        .all(|file| world.read(file).contains("work well")),
                    "step {step}: {run}"
                );
            }
            Some(())
        });
    }
}

#[test]
fn a_fault_while_edits_are_being_rescued_loses_none_of_them() {
    let scene = Scene::outdated(true);
    let crashed = crashed_between_the_skills(&scene);
    for name in ["brew", "tidy"] {
        crashed.edit(
            &format!("skills/{name}/SKILL.md"),
            "do the work",
            "do the work well",
        );
    }
    each_step(|step| {
        let world = copy_of(&crashed);
        faulty(
            &world,
            "history",
            &format!("{}:{step}", ["crash", "error"][step % 2]),
        )?;
        let run = world.run("status").ok();
        assert!(assert_whole(&world, &scene, &run));
        assert!(world.read("skills/brew/SKILL.md").contains("work well"));
        if !world.read("skills/tidy/SKILL.md").contains("work well") {
            let rescued = files(&world.path(".skills/rescued"));
            assert!(
                rescued
                    .values()
                    .any(|bytes| String::from_utf8_lossy(bytes).contains("work well")),
                "{run}"
            );
            run.says("are kept in");
        }
        Some(())
    });
}

#[test]
fn edits_that_cannot_be_merged_back_are_kept_and_mentioned_until_dealt_with() {
    let scene = Scene::outdated(false);
    let world = crashed_between_the_skills(&scene);
    world.edit("skills/brew/SKILL.md", "do the work", "do the work well");
    world.edit(
        "skills/tidy/SKILL.md",
        "Last, report back.",
        "Say nothing at all!",
    );
    world.write("skills/tidy/.env.local", "KEY=2\n");

    world
        .run("history")
        .ok()
        .says("finished an interrupted run")
        .says("are kept in");
    assert!(assert_whole(&world, &scene, "recovered"));
    let copy = fs::read_dir(world.path(".skills/rescued"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    assert!(
        fs::read_to_string(copy.join("SKILL.md"))
            .unwrap()
            .contains("Say nothing")
    );
    assert_eq!(
        fs::read_to_string(copy.join(".env.local")).unwrap(),
        "KEY=2\n"
    );

    world.run("clean --keep 0").ok();
    world.run("status").ok().says("are kept in");
    fs::remove_dir_all(copy).unwrap();
    world.run("status").ok().never_says("are kept in");
}

#[test]
fn a_manifest_edited_after_a_crash_keeps_the_edit() {
    let scene = Scene::outdated(false);
    let line = "set brew model=small";
    let world = killed_where(scene.copy(), line, |world| {
        fs::read_to_string(world.path("skills/brew/SKILL.md"))
            .is_ok_and(|text| text.contains("small"))
    });
    world.edit("skills/brew/SKILL.md", "do the work", "do the work well");
    world.write(
        "skills.toml",
        format!("# Mine\n\n{}", world.read("skills.toml")),
    );

    world
        .run("status")
        .ok()
        .says("finished")
        .never_says("are kept in");
    assert!(
        world.read("skills.toml").starts_with("# Mine")
            && world.read("skills.toml").contains("small")
    );
}

#[test]
fn deleting_the_skills_after_a_crash_does_not_block_recovery() {
    for portable in PATHS {
        let world = crashed_between_the_skills(&Scene::outdated(portable));
        fs::remove_dir_all(world.path("skills")).unwrap();
        world.run("install").ok();
        world.run("status --check").ok();
    }
}

#[test]
fn a_harness_copied_after_a_crash_recovers_itself_and_not_the_original() {
    for portable in PATHS {
        let scene = Scene::outdated(portable);
        let original = crashed_between_the_skills(&scene);
        let (crashed, mut moved) = (Snapshot::of(&original), World::new());
        moved.home = moved.root.join("deeper/Zoë's home");
        moved.env = original.env.clone();
        copy(&original.home, &moved.home);

        moved.run("status").ok().says("rolled back");
        Snapshot::of(&moved).assert_is(&Snapshot::of(&scene.world), "the copy");
        Snapshot::of(&original).assert_is(&crashed, "the original");
    }
}

#[test]
fn a_skill_caught_between_two_renames_is_not_taken_for_deleted() {
    let scene = Scene::outdated(true);
    let world = killed_where(scene.copy(), SYNC, |world| {
        !world.path("skills/brew").exists()
    });
    world
        .run("status")
        .ok()
        .says("rolled back")
        .never_says("missing");
    assert!(world.read("skills/brew/SKILL.md").contains("twice"));
}

#[test]
fn a_damaged_journal_is_an_error_with_a_way_out() {
    let world = crashed_between_the_skills(&Scene::outdated(false));
    world.write(".skills/work/journal.json", "{");
    world
        .run("status")
        .exits(1)
        .says("cannot recover")
        .says("as a last resort, move");
    fs::rename(world.path(".skills/work"), world.home.join("aside")).unwrap();
    world.run("status").ok();
}

#[test]
fn a_failed_first_add_does_not_turn_a_folder_into_a_project() {
    let scene = Scene::outdated(false);
    each_step(|step| {
        let world = scene.copy();
        let run = faulty(
            &world,
            "add acme/kit extra --project --offline",
            &format!("error:{step}"),
        )?;
        world
            .run("status")
            .ok()
            .says(if run.code == 0 { "extra" } else { "brew" });
        Some(())
    });
}

#[test]
fn when_the_last_skill_fails_validation_the_others_stay_old() {
    let scene = Scene::outdated(true);
    let old = Snapshot::of(&scene.world);
    // Windows cannot hold this name, so the file goes into the commit without touching the disk.
    let blob = scene
        .upstream
        .git(&["rev-parse", "HEAD:skills/tidy/SKILL.md"]);
    let entry = format!("100644,{blob},skills/tidy/what?.md");
    scene.upstream.git(&["config", "core.protectNTFS", "false"]);
    scene
        .upstream
        .git(&["update-index", "--add", "--cacheinfo", &entry]);
    scene.upstream.git(&["commit", "-q", "-m", "Ask"]);
    scene.world.run("sync --yes").exits(1).says("what?.md");
    Snapshot::of(&scene.world).assert_is(&old, "after a failed sync");
}

#[test]
fn only_live_skills_are_ever_under_the_skills_folder() {
    for portable in PATHS {
        let scene = Scene::outdated(portable);
        let assert_only_live = |world: &World| {
            let mut names = fs::read_dir(world.path("skills"))
                .unwrap()
                .map(|entry| entry.unwrap().file_name());
            assert!(names.all(|name| name == "brew" || name == "tidy"));
            let live = ["brew/SKILL.md", "tidy/SKILL.md"];
            let found = files(&world.path("skills"));
            assert!(
                found
                    .keys()
                    .all(|path| !path.ends_with("SKILL.md") || live.contains(&path.as_str()))
            );
        };
        assert_only_live(&crashed_between_the_skills(&scene));
        scene.world.run(SYNC).ok();
        scene
            .upstream
            .change("tidy", "make a plan", "draw up a list");
        for (line, code) in [("sync --yes", 3), ("resolve tidy", 0), ("undo", 0)] {
            scene.world.run(line).exits(code);
            assert_only_live(&scene.world);
        }
    }
}

#[test]
fn leftovers_that_cannot_be_deleted_do_not_block_later_runs() {
    let world = Scene::outdated(false).copy();
    world.write(".skills/work/0/__pycache__/root.pyc", "");
    // The first step flushes, and the next two are both attempts to delete.
    world.run_with("status", &[(FAULT, "error:1-2")]).ok();
    assert!(!world.path(".skills/work").exists());
    world.run("set brew model=small").ok();

    let is_there = || {
        files(&world.path(".skills/history"))
            .keys()
            .any(|path| path.ends_with("root.pyc"))
    };
    assert!(is_there());
    world.run("clean").ok();
    assert!(!is_there());
}

#[test]
fn a_cloned_project_s_state_is_never_obeyed() {
    let scene = Scene::outdated(false);
    let theirs = scene.copy();
    theirs
        .run("add acme/kit brew tidy --project --offline")
        .ok();
    let is_open = |world: &World| {
        files(&world.cwd.join(".claude/.skills"))
            .keys()
            .any(|it| it.ends_with("journal.json"))
    };
    let is_removed =
        |world: &World| is_open(world) && !world.cwd.join(".claude/skills/tidy").exists();
    let theirs = killed_where(copy_of(&theirs), "remove tidy", is_removed);
    let state = theirs.cwd.join(".claude/.skills");
    let their_name =
        fs::read_to_string(theirs.home.join(".local/state/skillsync/machine-id")).unwrap();
    copy(&state.join(their_name), &state);

    for has_own_name in [false, true] {
        let ours = scene.copy();
        if has_own_name {
            write(
                &ours.home.join(".local/state/skillsync/machine-id"),
                "0123456789abcdef",
            );
        }
        copy(&theirs.cwd, &ours.cwd);
        let (before, planted) = (files(&ours.home), files(&ours.cwd.join(".claude/.skills")));
        ours.run("status").ok().never_says("interrupted");
        ours.run("history").ok().says("0 transactions");
        ours.run("undo").exits(1).says("nothing to undo");
        ours.run("clean --keep 0").ok();
        assert_eq!(files(&ours.home), before);
        assert_eq!(files(&ours.cwd.join(".claude/.skills")), planted);
    }
}

#[cfg(unix)]
mod unix {
    use std::process::Command;
    use std::time::Duration;

    use rustix::process::{Pid, Signal, kill_process};

    use super::*;
    use crate::scene::{Paused, spawn};

    fn old_and_new(scene: &Scene) -> [Snapshot; 2] {
        let world = scene.copy();
        world.run(SYNC).ok();
        [Snapshot::of(&scene.world), Snapshot::of(&world)]
    }

    #[test]
    fn a_real_kill_at_any_moment_is_recovered_from() {
        let scene = Scene::outdated(false);
        let outcomes = old_and_new(&scene);
        // Each kill comes a little later, until one comes too late.
        for delay in (0..).map(|round| Duration::from_micros(100 * round * round)) {
            let world = scene.copy();
            let mut child = spawn(&world, SYNC, &[("RAYON_NUM_THREADS", "2")]);
            std::thread::sleep(delay);
            child.kill().unwrap();
            let has_finished = child.wait().unwrap().success();
            let run = world.run("status --timeout 1").ok();
            assert!(
                outcomes.contains(&Snapshot::of(&world)),
                "after {delay:?}: {run}"
            );
            if has_finished {
                break;
            }
        }
    }

    #[test]
    fn ctrl_c_and_termination_wait_for_the_swap_and_a_kill_does_not() {
        let scene = Scene::outdated(true);
        let [old, new] = old_and_new(&scene);
        each_step(|step| {
            let (world, signal) = (
                scene.copy(),
                [Signal::INT, Signal::TERM, Signal::KILL][step % 3],
            );
            let paused = Paused::at(&world, SYNC, step)?;
            kill_process(Pid::from_child(&paused.child), signal).unwrap();
            let run = paused.resume(&world);
            if signal == Signal::KILL {
                assert_eq!(run.code, -1);
                world.run("status --timeout 1").ok();
            }
            let found = Snapshot::of(&world);
            assert!(
                found == new || (signal == Signal::KILL && found == old),
                "{signal:?} at {step}: {run}"
            );
            Some(())
        });
    }

    #[test]
    fn a_write_that_the_system_refuses_changes_nothing() {
        let scene = Scene::outdated(false);
        let [old, new] = old_and_new(&scene);
        // With the signal ignored the write fails; otherwise the process dies in the middle of it.
        for (trap, code) in [("trap '' XFSZ", 1), ("ulimit -c 0", -1)] {
            for blocks in 0.. {
                let world = scene.copy();
                let skills = world.command(&[]);
                let mut shell = Command::new("sh");
                shell
                    .args([
                        "-c",
                        &format!("{trap}; ulimit -f {blocks}; exec \"$0\" {SYNC}"),
                    ])
                    .arg(skills.get_program());
                shell.env_clear().envs(
                    skills
                        .get_envs()
                        .filter_map(|(name, value)| Some((name, value?))),
                );
                let run = world.ended(SYNC, shell.current_dir(&world.cwd).output().unwrap());
                world.run("status").ok();
                if run.code == 0 && blocks > 0 {
                    Snapshot::of(&world).assert_is(&new, run);
                    break;
                }
                Snapshot::of(&world).assert_is(&old, run.exits(code));
            }
        }
    }

    #[test]
    #[ignore = "needs the right to mount a tmpfs"]
    fn a_really_full_disk_changes_nothing() {
        for portable in PATHS {
            let scene = Scene::outdated(portable);
            let [old, new] = old_and_new(&scene);
            // A tmpfs limits its pages and its inodes apart.
            for (option, unit) in [("size", 4096), ("nr_inodes", 1)] {
                let (mut refusals, mut has_room) = (0, false);
                while !has_room {
                    let mut world = World::new();
                    world.env = scene.world.env.clone();
                    let mount = |options: &str| {
                        let mut command = Command::new("mount");
                        command
                            .args(["-t", "tmpfs", "-o", options, "tmpfs"])
                            .arg(&world.home);
                        assert!(command.status().unwrap().success());
                    };
                    mount("size=4m,nr_inodes=1k");
                    copy(&scene.world.home, &world.home);
                    let usage = rustix::fs::statvfs(&world.home).unwrap();
                    let used = if unit == 1 {
                        usage.f_files - usage.f_ffree
                    } else {
                        usage.f_blocks - usage.f_bfree
                    };
                    mount(&format!("remount,{option}={}", (used + refusals) * unit));
                    let (run, status, found) =
                        (world.run(SYNC), world.run("status"), Snapshot::of(&world));
                    assert!(
                        Command::new("umount")
                            .arg(&world.home)
                            .status()
                            .unwrap()
                            .success()
                    );
                    status.ok();
                    has_room = run.code == 0;
                    let run = if has_room {
                        run
                    } else {
                        run.exits(1).says("free some space")
                    };
                    found.assert_is(if has_room { &new } else { &old }, run);
                    refusals += u64::from(!has_room);
                }
                println!("{option}: {refusals} refusals");
                assert!(refusals > 0);
            }
        }
    }
}
