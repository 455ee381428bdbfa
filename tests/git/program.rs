//! How the git program is run.

use std::fs;
use std::process::Command;
use std::time::Duration;

use skillsync::base::error::ErrorKind;

use crate::world::{Transport, World, files_under, git_command, read};

fn by_path() -> World {
    let world = World::new(Transport::Path);
    world.commit("first", &[("a", "1")]);
    world
}

/// A world whose `ssh` is this shell script. It gets the host and the remote command.
fn by_ssh(script: &str) -> World {
    let mut world = by_path();
    fs::write(world.path("ssh"), script).unwrap();
    world.set("GIT_SSH_COMMAND", "sh \"$HOME/ssh\"");
    world.set("GIT_SSH_VARIANT", "simple");
    world.url = format!("git@stub:{}", world.url);
    world
}

#[test]
fn ssh_goes_through_the_users_command() {
    let world = by_ssh("exec sh -c \"git ${2#git-}\"");
    let repository = world.run();
    assert_eq!(
        read(&repository, &repository.resolve(None).unwrap(), "a").unwrap(),
        "1"
    );
}

#[test]
fn a_stalled_transport_is_ended() {
    let mut world = by_ssh("echo 'waiting for the gateway' >&2; exec sleep 60");
    world.settings.timeout = Duration::from_millis(500);
    assert!(
        world
            .run()
            .resolve(None)
            .unwrap_err()
            .to_string()
            .contains("timed out after 0.5 s")
    );
}

#[test]
fn only_an_interactive_run_is_retried_with_prompts() {
    let denial = "echo 'git@stub: Permission denied (publickey).' >&2; exit 255";
    let mut world = by_ssh(&format!(
        "[ \"$GIT_TERMINAL_PROMPT\" = 0 ] && {{ {denial}; }}; exec sh -c \"git ${{2#git-}}\""
    ));
    assert!(
        world
            .run()
            .resolve(None)
            .unwrap_err()
            .to_string()
            .contains("Permission denied (publickey)")
    );
    world.settings.interactive = true;
    assert_eq!(world.run().resolve(None).unwrap(), world.id("HEAD"));
}

#[test]
fn an_absent_repository_gives_gits_cause_in_one_line() {
    let mut world = by_path();
    world.url += "-absent";
    let error = world.run().resolve(None).unwrap_err();
    assert_eq!(error.kind, ErrorKind::Unreachable);
    assert!(
        error
            .to_string()
            .contains("does not appear to be a git repository")
            && !error.to_string().contains('\n')
    );
    assert!(error.hints[0].text.contains("git ls-remote"));
}

#[test]
fn a_missing_git_is_named() {
    let mut world = by_path();
    world.set("PATH", world.path("empty"));
    let error = world.run().resolve(None).unwrap_err();
    assert!(
        error.to_string().contains("not on the PATH")
            && error.hints[0].text.contains("install git"),
        "{error:?}"
    );
}

#[test]
fn a_hooks_environment_does_not_reach_its_repository() {
    let mut world = by_path();
    let other = by_path();
    for (name, path) in [
        ("GIT_DIR", ""),
        ("GIT_INDEX_FILE", "index"),
        ("GIT_OBJECT_DIRECTORY", "objects"),
    ] {
        world.set(name, other.path("upstream/.git").join(path));
    }
    let commit = world.commit("second", &[("a", "2")]);
    let contents = || {
        files_under(other.root.path())
            .into_iter()
            .map(|file| (fs::read(&file).unwrap(), file))
    };
    let before: Vec<_> = contents().collect();
    assert_eq!(read(&world.run(), &commit, "a").unwrap(), "2");
    assert!(contents().eq(before));
}

#[test]
fn strict_and_unusual_settings_do_not_break_a_fetch() {
    let world = by_path();
    for (key, value) in [
        ("safe.bareRepository", "explicit"),
        ("fetch.prune", "true"),
        ("fetch.pruneTags", "true"),
        ("fetch.all", "true"),
        ("fetch.fsckObjects", "true"),
        ("fetch.unpackLimit", "1000"),
        ("submodule.recurse", "true"),
        ("color.ui", "always"),
    ] {
        world.configure(key, value);
    }
    let repository = world.run();
    assert_eq!(
        read(&repository, &repository.resolve(None).unwrap(), "a").unwrap(),
        "1"
    );
}

#[test]
#[cfg_attr(windows, ignore = "the stand-in for git is a shell script")]
fn an_old_git_is_named() {
    let mut world = by_path();
    let script = "#!/bin/sh\n[ \"$1\" = --version ] && echo git version 2.25.1 || exit 129";
    // Written by a child, because a file that any of our threads has open cannot be run.
    let install = ["-c", "echo \"$0\" > git && chmod +x git", script];
    assert!(
        Command::new("sh")
            .args(install)
            .current_dir(world.path(""))
            .status()
            .unwrap()
            .success()
    );
    let commit = world.id("HEAD");
    world.set("PATH", world.path(""));
    assert_eq!(
        read(&world.run(), &commit, "a").unwrap_err().to_string(),
        "git 2.25 is too old"
    );
}

#[test]
fn no_conditional_include_breaks_the_first_fetch() {
    for condition in [
        "gitdir:~/office/",
        "gitdir/i:**",
        "onbranch:main",
        "hasconfig:remote.*.url:https://example.com/**",
    ] {
        let mut world = by_path();
        world.settings.cache_dir = world.path("not/yet/made");
        world.configure(&format!("includeIf.{condition}.path"), "absent");
        let repository = world.run();
        let tip = repository.resolve(None).unwrap();
        assert_eq!(read(&repository, &tip, "a").unwrap(), "1", "{condition}");
    }
}

#[test]
fn a_conditional_include_applies_to_listing_and_fetching_alike() {
    for (condition, applies) in [
        ("gitdir:~/", true),
        ("hasconfig:remote.*.url:work:*", true),
        ("gitdir:~/office/", false),
        ("onbranch:**", false),
    ] {
        let mut world = by_path();
        let commit = world.id("HEAD");
        let rewrite = format!("url.{}.insteadOf", world.url);
        let mut config = git_command(world.root.path());
        config.args(["config", "--file", "more", &rewrite, "work:kit"]);
        assert!(config.status().unwrap().success());
        world.configure(&format!("includeIf.{condition}.path"), "more");
        world.configure("protocol.ssh.allow", "never");
        world.url = "work:kit".to_owned();
        assert_eq!(world.run().resolve(None).is_ok(), applies, "{condition}");
        let fetched = read(&world.run(), &commit, "a");
        assert_eq!(fetched.is_ok(), applies, "{condition}");
    }
}

#[test]
fn a_path_too_long_for_git_is_blamed_on_the_cache() {
    let world = by_ssh("echo \"fatal: '\\$GIT_DIR' too big\" >&2; exit 1");
    let error = world.run().resolve(None).unwrap_err();
    assert!(
        error.hints[0].text.contains("SKILLS_CACHE_DIR"),
        "{error:?}"
    );
}
