//! Resolving references and reading files.

use std::sync::Arc;

use skillsync::base::error::ErrorKind;
use skillsync::base::limits;
use skillsync::source::git::{Git, NodeKind, ObjectId};

use crate::world::{Transport, World, on_every_transport, read};

#[test]
fn references_resolve_to_commits() {
    on_every_transport(|world| {
        let first = world.commit("first", &[("a", "1")]);
        let second = world.commit("second", &[("a", "2")]);
        world.git(&["tag", "--annotate", "--message=one", "v1"]);
        let third = world.commit("third", &[("a", "3")]);
        world.git(&["branch", "v1"]);
        world.git(&["branch", "feature/x", second.as_str()]);
        world.git(&["update-ref", "refs/pull/1/head", second.as_str()]);
        let repository = world.run();
        assert_eq!(repository.resolve(None).unwrap(), third);
        for (name, commit) in [
            ("main", &third),
            ("feature/x", &second),
            ("v1", &second),
            ("refs/heads/v1", &third),
            ("refs/pull/1/head", &second),
            (first.short(), &first),
            (&first.as_str().to_uppercase(), &first),
        ] {
            assert_eq!(&repository.resolve(Some(name)).unwrap(), commit, "{name}");
        }
        assert_eq!(read(&repository, &first, "a").unwrap(), "1");
        assert_eq!(
            read(&world.run(), &world.id("refs/tags/v1"), "a").unwrap(),
            "2"
        );
    });
}

#[test]
fn unknown_and_malformed_references_are_named() {
    on_every_transport(|world| {
        assert!(
            world
                .run()
                .resolve(None)
                .unwrap_err()
                .to_string()
                .contains("is empty")
        );
        world.commit("first", &[]);
        let repository = world.run();
        assert_eq!(
            repository.resolve(Some("mian")).unwrap_err().hints[0].text,
            "did you mean `main`?"
        );
        assert!(
            repository
                .resolve(Some("abcdef123"))
                .unwrap_err()
                .to_string()
                .contains("no branch, tag or single commit")
        );
        for name in [
            "--upload-pack=x",
            "main:other",
            "",
            "a b",
            "refs/*",
            "main^",
        ] {
            assert!(
                repository
                    .resolve(Some(name))
                    .unwrap_err()
                    .to_string()
                    .contains("not a valid"),
                "{name}"
            );
        }
    });
}

#[test]
fn an_answer_holds_for_the_run_and_then_offline() {
    on_every_transport(|world| {
        let first = world.commit("first", &[]);
        assert_eq!(
            world.offline_run().resolve(None).unwrap_err().kind,
            ErrorKind::Unreachable
        );
        let repository = world.run();
        assert_eq!(repository.resolve(None).unwrap(), first);
        let second = world.commit("second", &[]);
        assert_eq!(repository.resolve(None).unwrap(), first);
        assert_eq!(world.offline_run().resolve(None).unwrap(), first);
        assert_eq!(world.run().resolve(None).unwrap(), second);
        assert_eq!(world.offline_run().resolve(None).unwrap(), second);
    });
}

#[test]
fn listings_have_kinds_and_are_sorted_by_path() {
    on_every_transport(|world| {
        let base = world.commit(
            "first",
            &[
                ("s/a/x", "x"),
                ("s/a.md", "a"),
                ("s/é b", "b"),
                ("top", "t"),
            ],
        );
        let blob = world.id("HEAD:top");
        for entry in [
            format!("100755,{blob},s/run"),
            format!("120000,{blob},s/link"),
            format!("160000,{base},s/sub"),
        ] {
            world.git(&["update-index", "--add", "--cacheinfo", &entry]);
        }
        world.git(&["commit", "--message=kinds"]);
        let (repository, commit) = (world.run(), world.id("HEAD"));
        let list = |under| repository.list(&commit, under).unwrap();
        let (paths, kinds): (Vec<_>, Vec<_>) = list("s")
            .into_iter()
            .map(|listed| (listed.path, listed.kind))
            .unzip();
        assert_eq!(
            paths,
            ["s/a.md", "s/a/x", "s/link", "s/run", "s/sub", "s/é b"]
        );
        assert_eq!(
            kinds,
            [
                NodeKind::File,
                NodeKind::File,
                NodeKind::Symlink,
                NodeKind::Executable,
                NodeKind::Submodule,
                NodeKind::File
            ]
        );
        assert_eq!(
            ["", "top", "none", "top/below", "./s/a/"].map(|under| list(under).len()),
            [7, 1, 0, 0, 1]
        );
        assert_eq!(
            repository.id_at(&commit, "s/a").unwrap(),
            Some(world.id("HEAD:s/a"))
        );
        assert_eq!(
            repository.id_at(&commit, "").unwrap(),
            Some(world.id("HEAD^{tree}"))
        );
        assert_eq!(repository.id_at(&commit, "s/none").unwrap(), None);
        assert_eq!(repository.blob_size(&blob).unwrap(), 1);
    });
}

#[test]
fn blobs_ignore_attributes_and_settings() {
    on_every_transport(|world| {
        world.commit("text", &[("a.md", "$Id$\nb\r\n")]);
        std::fs::write(
            world.path("upstream/.gitattributes"),
            "* text eol=crlf ident export-ignore",
        )
        .unwrap();
        world.git(&["add", ".gitattributes"]);
        world.git(&["commit", "--message=attributes"]);
        world.configure("core.autocrlf", "true");
        assert_eq!(
            read(&world.run(), &world.id("HEAD"), "a.md").unwrap(),
            "$Id$\nb\r\n"
        );
    });
}

#[test]
fn sha256_repositories_work() {
    on_every_transport(|world| {
        let sha1 = world.commit("before", &[]);
        world.start_upstream("sha256");
        let first = world.commit("first", &[("a", "1")]);
        let second = world.commit("second", &[("a", "2")]);
        assert_eq!(read(&world.run(), &first, "a").unwrap(), "1");
        assert_eq!(world.run().resolve(None).unwrap(), second);
        assert_eq!(world.run().history(&second).unwrap().len(), 2);
        assert!(
            world
                .run()
                .fetch_commits(&[sha1])
                .unwrap_err()
                .to_string()
                .contains("does not have")
        );
    });
}

#[test]
fn a_lost_commit_is_named_and_the_others_arrive() {
    on_every_transport(|world| {
        let kept = world.commit("kept", &[("a", "1")]);
        let lost = world.commit("lost", &[("a", "2")]);
        world.git(&["reset", "--hard", "HEAD~"]);
        world.collect_garbage();
        let error = world
            .run()
            .fetch_commits(&[lost.clone(), kept.clone()])
            .unwrap_err();
        assert_eq!(error.kind, ErrorKind::Unreachable);
        assert!(
            error
                .to_string()
                .contains(&format!("does not have {}", lost.short())),
            "{error}"
        );
        assert_eq!(world.offline_run().list(&kept, "").unwrap().len(), 1);
    });
}

#[test]
fn tree_bombs_and_deep_nesting_are_refused() {
    for (names, levels, complaint) in [
        ("abcdefghij", 12, "more files and folders"),
        ("a", 300, "nested deeper"),
    ] {
        let world = World::new(Transport::Path);
        let mut entry = format!(
            "100644 blob {}",
            world.git_with_input(&["hash-object", "-w", "--stdin"], "x")
        );
        for _ in 0..levels {
            let listing: String = names
                .chars()
                .map(|name| format!("{entry}\t{name}\n"))
                .collect();
            entry = format!(
                "040000 tree {}",
                world.git_with_input(&["mktree"], &listing)
            );
        }
        let commit = world
            .git(&[
                "commit-tree",
                "-m",
                "bomb",
                entry.rsplit(' ').next().unwrap(),
            ])
            .parse()
            .unwrap();
        let error = world.run().list(&commit, "").unwrap_err();
        assert!(error.to_string().contains(complaint), "{error}");
    }
}

#[test]
fn an_oversized_file_is_measured_but_not_read() {
    let world = World::new(Transport::Path);
    let size = limits::FILE_BYTES + 1;
    let id = world
        .git_with_input(
            &["hash-object", "-w", "--stdin"],
            &"x".repeat(size as usize),
        )
        .parse()
        .unwrap();
    let repository = world.run();
    assert_eq!(repository.blob_size(&id).unwrap(), size);
    assert!(
        repository
            .blob(&id)
            .unwrap_err()
            .to_string()
            .contains("larger than the limit")
    );
}

#[test]
fn spellings_of_a_url_share_one_repository_and_touch_no_disk() {
    let world = World::new(Transport::HttpsInProcess);
    let git = Git::new(world.settings.clone());
    let first = git.repository(&world.url).unwrap();
    for url in [
        world.url.replace(".git", "/"),
        world.url.replace("//", "//me:token@"),
    ] {
        assert!(Arc::ptr_eq(&first, &git.repository(&url).unwrap()));
    }
    assert!(!world.settings.cache_dir.exists());
}

#[test]
fn ids_are_validated_when_read() {
    let json = format!("\"{}\"", "ab".repeat(20));
    assert_eq!(
        serde_json::to_string(&serde_json::from_str::<ObjectId>(&json).unwrap()).unwrap(),
        json
    );
    assert!(serde_json::from_str::<ObjectId>("\"abcdef1\"").is_err());
}

#[test]
fn tags_are_peeled_and_kept_for_offline() {
    on_every_transport(|world| {
        let first = world.commit("first", &[]);
        world.git(&["tag", "v1"]);
        world.git(&["tag", "withdrawn"]);
        let second = world.commit("second", &[]);
        world.git(&["tag", "--annotate", "--message=two", "kit/v2"]);
        world.run().resolve(Some("main")).unwrap();
        assert!(world.offline_run().tags().is_err());
        assert_eq!(world.run().tags().unwrap().len(), 3);

        world.git(&["tag", "--delete", "withdrawn"]);
        let expected = [
            ("kit/v2".to_owned(), second.clone()),
            ("v1".to_owned(), first),
        ];
        for repository in [world.run(), world.offline_run()] {
            assert_eq!(repository.tags().unwrap(), expected.clone().into());
        }
        assert_eq!(world.offline_run().resolve(Some("kit/v2")).unwrap(), second);

        let repository = world.run();
        repository.tags().unwrap();
        world.server.take_log();
        repository.resolve(Some("v1")).unwrap();
        repository.resolve(None).unwrap();
        assert_eq!(world.server.take_log().requests, 0);
    });
}
