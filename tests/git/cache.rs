//! The cache: shared, deleted, damaged, left by a killed run, and pruned.

use std::fs;
use std::path::Path;
use std::time::Duration;

use skillsync::source::git::Git;

use crate::server::Behaviour;
use crate::world::{Transport, World, noise, on_both_https_transports, on_every_transport, read};

#[test]
fn what_is_cached_needs_neither_the_remote_nor_git() {
    on_every_transport(|mut world| {
        let commit = world.commit("first", &[("a", "1")]);
        read(&world.run(), &commit, "a").unwrap();
        fs::remove_dir_all(world.path("upstream")).unwrap();
        world.set("PATH", world.path("empty"));
        world.server.take_log();
        assert_eq!(read(&world.run(), &commit, "a").unwrap(), "1");
        assert_eq!(world.server.take_log().requests, 0);
    });
}

#[test]
fn any_damaged_file_is_healed() {
    let damages: [fn(Vec<u8>) -> Vec<u8>; 4] = [
        |_| Vec::new(),
        |bytes| bytes[..bytes.len() / 2].to_vec(),
        |bytes| vec![0xff; bytes.len()],
        |mut bytes| {
            let end = bytes.len().saturating_sub(20);
            bytes
                .iter_mut()
                .take(end)
                .skip(12)
                .step_by(7)
                .for_each(|byte| *byte ^= 0x55);
            bytes
        },
    ];
    let world = World::new(Transport::HttpsInProcess);
    let text = noise(2000);
    world.commit("first", &[("folder/a", &text)]);
    let check = || {
        let repository = world.run();
        assert_eq!(
            read(&repository, &repository.resolve(None).unwrap(), "folder/a").unwrap(),
            text
        );
    };
    check();
    for index in 0..world.cached_files().len() {
        for damage in damages {
            fs::remove_dir_all(&world.settings.cache_dir).unwrap();
            check();
            let mut files = world.cached_files();
            files.sort_by_key(|file| {
                (
                    fs::metadata(file).unwrap().len(),
                    file.extension().map(ToOwned::to_owned),
                )
            });
            let bytes = fs::read(&files[index]).unwrap();
            fs::remove_file(&files[index]).unwrap();
            fs::write(&files[index], damage(bytes)).unwrap();
            check();
            assert_eq!(
                read(&world.offline_run(), &world.id("HEAD"), "folder/a").unwrap(),
                text
            );
        }
    }
}

#[test]
fn the_cache_may_be_deleted_during_a_fetch() {
    on_both_https_transports(|world| {
        let commit = world.commit("first", &[("a", "1")]);
        let cache = world.settings.cache_dir.clone();
        world.server.state.lock().unwrap().interruption =
            Some(Box::new(|| fs::remove_dir_all(cache).unwrap()));
        assert_eq!(read(&world.run(), &commit, "a").unwrap(), "1");
    });
}

#[test]
fn a_failed_fetch_leaves_the_cache_as_it_was() {
    on_both_https_transports(|world| {
        let first = world.commit("first", &[("a", "1")]);
        read(&world.run(), &first, "a").unwrap();
        let before = world.cached_files();
        let second = world.commit("second", &[("a", "2")]);
        world.server.behave(Behaviour::CutsPacks);
        assert!(read(&world.run(), &second, "a").is_err());
        assert_eq!(world.cached_files(), before);
        world.server.behave(Behaviour::Modern);
        assert_eq!(read(&world.run(), &second, "a").unwrap(), "2");
    });
}

#[test]
fn what_a_killed_fetch_left_is_cleared() {
    let world = World::new(Transport::Path);
    let commit = world.commit("first", &[("a", "1")]);
    world.run().resolve(None).unwrap();
    let scratch = world.cached_files()[0].with_file_name("scratch-killed");
    fs::create_dir(&scratch).unwrap();
    fs::write(scratch.join("shallow.lock"), "").unwrap();
    assert_eq!(read(&world.run(), &commit, "a").unwrap(), "1");
    assert!(!scratch.exists());
}

#[test]
fn runs_at_the_same_time_share_one_fetch() {
    let world = World::new(Transport::HttpsInProcess);
    let commit = world.commit("first", &[("a", "1")]);
    std::thread::scope(|scope| {
        for repository in [(); 4]
            .map(|()| world.run())
            .into_iter()
            .flat_map(|run| [run.clone(), run])
        {
            let commit = &commit;
            scope.spawn(move || assert_eq!(read(&repository, commit, "a").unwrap(), "1"));
        }
    });
    assert_eq!(world.server.take_log().requests, 2);
}

#[test]
fn many_fetches_are_joined_without_loss() {
    let world = World::new(Transport::HttpsInProcess);
    let commits = world.commit_many(30);
    for repository in [world.run(), world.offline_run()] {
        for (number, commit) in commits.iter().enumerate() {
            assert_eq!(
                read(&repository, commit, "counter").unwrap(),
                format!("{number}\n")
            );
        }
    }
    assert!(world.cached_files().len() < 40);
}

#[test]
fn pruning_removes_only_our_own_idle_folders() {
    let world = World::new(Transport::Path);
    read(&world.run(), &world.commit("first", &[("a", "1")]), "a").unwrap();
    let marker = world
        .cached_files()
        .into_iter()
        .find(|file| file.ends_with("url"))
        .unwrap();
    let ours = marker.parent().unwrap();
    let foreign = ours.with_file_name("a copy");
    fs::create_dir(&foreign).unwrap();
    fs::copy(&marker, foreign.join("url")).unwrap();

    let git = Git::new(world.settings.clone());
    assert_eq!(
        git.prune(&[format!("{}.git", world.url)], Duration::ZERO, false)
            .unwrap(),
        []
    );
    assert_eq!(
        git.prune(&[], Duration::from_secs(3600), false).unwrap(),
        []
    );
    let foreseen = git.prune(&[], Duration::ZERO, true).unwrap();
    assert_eq!(
        foreseen.iter().map(|(path, _)| path).collect::<Vec<_>>(),
        [ours]
    );
    assert_eq!(git.prune(&[], Duration::ZERO, false).unwrap(), foreseen);
    assert_eq!([ours, &foreign].map(Path::exists), [false, true]);
}
