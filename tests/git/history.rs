//! Ranges of commits and ancestry.

use skillsync::source::git::{Commit, ObjectId};

use crate::world::{Transport, World, on_both_https_transports, on_every_transport, read};

fn subjects(commits: &[Commit]) -> Vec<&str> {
    commits
        .iter()
        .map(|commit| commit.subject.as_str())
        .collect()
}

#[test]
fn history_is_whole_and_has_trees_but_no_blobs() {
    on_every_transport(|world| {
        let commits = world.commit_many(5);
        let repository = world.run();
        repository.fetch_commits(&commits[4..]).unwrap();
        let history = repository.history(&commits[4]).unwrap();
        assert_eq!(
            subjects(&history),
            ["step 4", "step 3", "step 2", "step 1", "step 0"]
        );
        assert_eq!(
            (history[0].time, &history[0].parents[..]),
            (1_600_000_004, &commits[3..4])
        );
        let offline = world.offline_run();
        assert!(
            offline
                .blob(&offline.id_at(&commits[0], "counter").unwrap().unwrap())
                .is_err()
        );
    });
}

#[test]
fn a_shallow_upstream_gives_the_history_that_it_has() {
    on_every_transport(|world| {
        let commits = world.commit_many(5);
        std::fs::write(
            world.path("upstream/.git/shallow"),
            format!("{}\n", commits[3]),
        )
        .unwrap();
        assert_eq!(
            subjects(&world.run().history(&commits[4]).unwrap()),
            ["step 4", "step 3"]
        );
    });
}

#[test]
fn a_range_includes_merged_branches_and_is_kept_for_offline() {
    on_every_transport(|world| {
        let commits = world.commit_many(100);
        world.git(&["checkout", "-b", "side", commits[10].as_str()]);
        world.commit("side", &[("side", "s")]);
        world.git(&["checkout", "main"]);
        world.git(&["merge", "--message=merge", "side"]);
        let (old, new) = (&commits[98], world.id("HEAD"));
        for repository in [world.run(), world.offline_run()] {
            let range = repository.commits_between(old, &new).unwrap();
            assert_eq!(subjects(&range), ["merge", "side", "step 99"]);
            assert!(repository.id_at(&range[1].id, "side").unwrap().is_some());
            assert_eq!(repository.commits_between(old, old).unwrap(), []);
        }
    });
}

#[test]
fn ancestry_is_told_across_long_gaps_and_rewrites() {
    on_every_transport(|world| {
        let commits = world.commit_many(100);
        let repository = world.run();
        repository
            .fetch_commits(&[commits[1].clone(), commits[99].clone()])
            .unwrap();
        assert_eq!(
            world.offline_run().descends_from(&commits[99], &commits[1]),
            None
        );
        assert_eq!(
            repository.descends_from(&commits[99], &commits[1]),
            Some(true)
        );
        assert_eq!(
            repository.descends_from(&commits[1], &commits[99]),
            Some(false)
        );
        assert!(repository.id_at(&commits[50], "counter").unwrap().is_some());

        world.git(&["commit", "--amend", "--message=amended"]);
        world.collect_garbage();
        let (repository, amended) = (world.run(), world.id("HEAD"));
        assert_eq!(
            repository.descends_from(&amended, &commits[99]),
            Some(false)
        );
        assert_eq!(
            subjects(&repository.commits_between(&commits[99], &amended).unwrap()),
            ["amended"]
        );
    });
}

#[test]
fn a_range_from_a_lost_commit_is_all_of_the_new_history() {
    on_every_transport(|world| {
        let commits = world.commit_many(2);
        let lost: ObjectId = "1".repeat(40).parse().unwrap();
        assert_eq!(
            subjects(&world.run().commits_between(&lost, &commits[1]).unwrap()),
            ["step 1", "step 0"]
        );
    });
}

#[test]
fn ancestry_that_the_cache_shows_costs_no_request() {
    let world = World::new(Transport::HttpsInProcess);
    let commits = world.commit_many(3);
    let repository = world.run();
    repository.fetch_commits(&commits[1..]).unwrap();
    world.server.take_log();
    assert_eq!(
        repository.descends_from(&commits[2], &commits[1]),
        Some(true)
    );
    assert_eq!(world.server.take_log().requests, 0);
}

#[test]
fn an_updates_ancestry_comes_with_its_files() {
    on_both_https_transports(|world| {
        let commits = world.commit_many(100);
        world.git(&["reset", "--hard", commits[0].as_str()]);
        world.run().resolve(None).unwrap();
        for (old, new, is_near) in [(0, 20, true), (20, 99, false)] {
            world.git(&["reset", "--hard", commits[new].as_str()]);
            let repository = world.run();
            let tip = repository.resolve(None).unwrap();
            assert_eq!(
                read(&repository, &tip, "counter").unwrap(),
                format!("{new}\n")
            );
            let log = world.server.take_log();
            assert_eq!(repository.descends_from(&tip, &commits[old]), Some(true));
            let further = world.server.take_log().requests;
            assert_eq!(further == 0, is_near);
            if log.from_git == 0 && !is_near {
                assert_eq!((log.requests, further), (3, 1));
            }
        }
    });
}

#[test]
fn an_update_arrives_from_a_server_that_will_not_send_commits_alone() {
    on_both_https_transports(|world| {
        world.git(&["config", "uploadpackfilter.tree.allow", "false"]);
        world.commit("first", &[("a", "1")]);
        world.run().resolve(None).unwrap();
        world.commit("second", &[("a", "2")]);
        let repository = world.run();
        let tip = repository.resolve(None).unwrap();
        assert_eq!(read(&repository, &tip, "a").unwrap(), "2");
    });
}

#[test]
fn the_commit_of_a_time_is_on_the_line_of_first_parents() {
    on_every_transport(|world| {
        let commits = world.commit_many(100);
        world.git(&["checkout", "-b", "side", commits[10].as_str()]);
        world.commit("side", &[("side", "s")]);
        let side_time: i64 = world.git(&["log", "-1", "--format=%ct"]).parse().unwrap();
        world.git(&["checkout", "main"]);
        world.git(&["merge", "--message=merge", "side"]);
        let tip = world.id("HEAD");
        assert!(world.offline_run().commit_at(&tip, side_time).is_err());
        for repository in [world.run(), world.offline_run()] {
            let at = |time| Some(repository.commit_at(&tip, time).unwrap()?.id);
            assert_eq!(at(i64::MAX), Some(tip.clone()));
            assert_eq!(at(side_time), Some(commits[99].clone()));
            assert_eq!(at(1_600_000_005), Some(commits[5].clone()));
            assert_eq!(at(1_599_999_999), None);
        }
    });
}

#[test]
fn a_shallow_upstream_has_no_commit_before_its_first() {
    on_every_transport(|world| {
        let commits = world.commit_many(5);
        let shallow = world.path("upstream/.git/shallow");
        std::fs::write(shallow, format!("{}\n", commits[3])).unwrap();
        assert_eq!(world.run().commit_at(&commits[4], 1_600_000_001), Ok(None));
    });
}
