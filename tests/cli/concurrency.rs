//! Several runs at once, and people and agents who go on working meanwhile.

use std::fs;

use crate::scene::{
    PATHS, Paused, SYNC, Scene, assert_whole, each_step, faulty, is_updated, spawn,
};
use crate::world::{World, skill};

fn add_at_once(world: &World, names: &[&str], flags: &str) {
    let children: Vec<_> = names
        .iter()
        .map(|name| spawn(world, &format!("add acme/kit {name} {flags}"), &[]))
        .collect();
    for child in children {
        let run = world.ended("add", child.wait_with_output().unwrap());
        // Windows cannot lock a folder, so there the first runs do not queue.
        assert!(
            run.code == 0 || (cfg!(windows) && run.stderr.contains("busy")),
            "{run}"
        );
    }
    for name in names {
        world.run(&format!("add acme/kit {name} {flags}")).ok();
    }
    world.run("status --check").ok();
    world
        .run("history")
        .ok()
        .says(&format!("{} transactions", names.len()));
}

#[test]
fn runs_at_once_queue_even_in_an_empty_home() {
    let (scene, names) = (Scene::empty(false), ["a", "b", "c", "d", "e", "f"]);
    names.iter().for_each(|name| {
        scene
            .upstream
            .write(&format!("skills/{name}/SKILL.md"), skill(name))
    });
    scene.upstream.commit("Add more");
    scene.world.run("add acme/kit --all --dry-run").ok();
    for flags in ["--offline", "--offline --project"] {
        add_at_once(&scene.copy(), &names, flags);
    }
}

#[test]
fn a_run_that_cannot_get_its_turn_says_busy_and_a_killed_one_blocks_nothing() {
    let world = Scene::outdated(false).copy();
    let paused = Paused::at(&world, "set brew model=small", 0).unwrap();
    world
        .run("remove tidy --timeout 1")
        .exits(1)
        .says("Waiting for another")
        .says("is busy");
    paused.kill();
    world.run("remove tidy --timeout 1").ok();
}

#[test]
fn an_edit_at_any_step_of_a_sync_is_kept() {
    for portable in PATHS {
        let scene = Scene::outdated(portable);
        each_step(|step| {
            let world = scene.copy();
            let paused = Paused::at(&world, SYNC, step)?;
            let was_swapped = is_updated(&world, "tidy");
            let file = "skills/tidy/SKILL.md";
            let text =
                fs::read_to_string(world.path(file)).unwrap_or_else(|_| scene.world.read(file));
            world.write(file, text.replace("do the work", "do the work well"));
            let run = paused
                .resume(&world)
                .exits(i32::from(!was_swapped))
                .never_says("are kept in");
            assert_eq!(assert_whole(&world, &scene, &run), was_swapped);
            assert!(world.read(file).contains("work well"), "step {step}: {run}");
            Some(())
        });
    }
}

#[test]
fn a_line_appended_to_an_unchanged_file_at_any_step_is_kept_once_even_through_a_kill() {
    const FILE: &str = "skills/tidy/docs/old.md";
    let scene = Scene::outdated(false);
    each_step(|step| {
        for is_killed in [false, true] {
            let world = scene.copy();
            let paused = Paused::at(&world, "set tidy model=small", step)?;
            // Where a swap takes two renames, the folder is away for one step.
            let is_there = world.path(FILE).exists();
            if is_there {
                world.append(FILE, "Mine.\n");
            }
            if is_killed {
                paused.kill();
            } else {
                let run = paused.resume(&world);
                assert_eq!(
                    world.read("skills.lock").contains("small"),
                    run.code == 0,
                    "{run}"
                );
            }
            let run = world.run("status").ok().never_says("are kept in");
            assert_eq!(
                world.read(FILE).matches("Mine.").count(),
                usize::from(is_there),
                "step {step}: {run}"
            );
            assert_eq!(
                world.read("skills/tidy/SKILL.md").contains("small"),
                world.read("skills.lock").contains("small"),
                "step {step}: {run}"
            );
        }
        Some(())
    });
}

#[test]
fn a_sync_works_from_inside_a_skill_and_names_a_shell_that_holds_it() {
    let mut world = Scene::outdated(true).world;
    world.cwd = world.path("skills/brew");

    let opening = (0..).find(|step| {
        faulty(&world, SYNC, &format!("crash:{step}")).unwrap();
        let is_open = world.path(".skills/work/journal.json").exists();
        world.run("history").ok();
        is_open
    });
    // The journal is flushed, and then the first rename and each of its retries are denied.
    let first = opening.unwrap() + 1;
    let denied = faulty(&world, SYNC, &format!("denied:{first}-{}", first + 7));
    denied.unwrap().exits(1).says("`cd` out of it");
    world.run(SYNC).ok();
    assert!(is_updated(&world, "brew"));
}

#[test]
fn a_manifest_saved_or_a_secret_written_at_any_step_is_kept() {
    let scene = Scene::outdated(true);
    each_step(|step| {
        let world = scene.copy();
        let paused = Paused::at(&world, "set brew model=small", step)?;
        let text = fs::read_to_string(world.path("skills.toml"))
            .unwrap_or_else(|_| scene.world.read("skills.toml"));
        world.write("skills.toml", format!("# Mine\n\n{text}"));
        let has_folder = world.path("skills/brew").exists();
        if has_folder && step % 2 == 0 {
            world.write("skills/brew/.env", "KEY=2\n");
        }
        let run = paused.resume(&world).never_says("are kept in");
        assert!(
            world.read("skills.toml").starts_with("# Mine"),
            "step {step}: {run}"
        );
        assert_eq!(
            world.path("skills/brew/.env").exists(),
            has_folder && step % 2 == 0,
            "step {step}: {run}"
        );
        for file in ["skills.toml", "skills.lock", "skills/brew/SKILL.md"] {
            assert_eq!(
                world.read(file).contains("small"),
                run.code == 0,
                "step {step}, {file}: {run}"
            );
        }
        Some(())
    });
}

#[test]
fn a_folder_made_where_a_skill_is_about_to_go_is_left_alone() {
    let scene = Scene::outdated(false);
    each_step(|step| {
        let world = scene.copy();
        let paused = Paused::at(&world, "add acme/kit extra --offline", step)?;
        let is_free = !world.path("skills/extra").exists();
        world.write("skills/extra/notes.md", "Mine\n");
        let run = paused.resume(&world).exits(i32::from(is_free));
        assert_eq!(world.read("skills/extra/notes.md"), "Mine\n");
        assert_eq!(
            world.path("skills/extra/SKILL.md").exists(),
            !is_free,
            "step {step}: {run}"
        );
        Some(())
    });
}

#[test]
fn status_never_reports_a_half_done_run() {
    let (world, _upstream) = World::with_skills(&["brew", "tidy"]);
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            (0..10).for_each(|size| drop(world.run(&format!("set brew size={size}")).ok()))
        });
        while !writer.is_finished() {
            world.run("status --check").ok().never_says("interrupted");
        }
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_reader_never_finds_a_skill_missing_or_half_written() {
    let scene = Scene::outdated(false);
    let (world, file) = (&scene.world, "skills/tidy/SKILL.md");
    let versions = [
        world.read(file),
        world
            .read(file)
            .replace("report back", "report back briefly"),
    ];
    std::thread::scope(|scope| {
        let lines = [SYNC, "undo", "redo", "undo"].repeat(3);
        let writer = scope.spawn(|| {
            lines
                .into_iter()
                .for_each(|line| drop(world.run(line).ok()))
        });
        while !writer.is_finished() {
            assert!(versions.contains(&world.read(file)));
            std::thread::yield_now();
        }
    });
}

#[cfg(target_os = "linux")]
#[test]
fn status_is_not_blocked_by_a_sync_that_waits_at_its_question() {
    use std::io::{Read, Write};

    use rustix::pty;

    let scene = Scene::outdated(false);
    let world = &scene.world;
    let mut terminal =
        fs::File::from(pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY).unwrap());
    pty::unlockpt(&terminal).unwrap();
    let device = || {
        pty::ioctl_tiocgptpeer(&terminal, pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY)
            .unwrap()
    };
    let mut sync = world
        .command(&["sync", "--offline"])
        .stdin(device())
        .stdout(device())
        .stderr(device())
        .spawn()
        .unwrap();
    let mut shown = Vec::new();
    while !shown.ends_with(b"[s]elect") {
        let mut byte = [0];
        terminal.read_exact(&mut byte).unwrap();
        shown.extend(byte);
    }

    world.run("status --timeout 1").ok().never_says("Waiting");
    world.edit("skills/tidy/SKILL.md", "do the work", "do the work well");
    terminal.write_all(b"y\n").unwrap();
    assert_eq!(sync.wait().unwrap().code(), Some(1));
    assert!(!assert_whole(world, &scene, "an edit at the question"));
    assert!(world.read("skills/tidy/SKILL.md").contains("work well"));
}
