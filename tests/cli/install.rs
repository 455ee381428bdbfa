//! Rebuilding from the lock, and keeping step with a lock that someone else changed.

use crate::world::{Files, Upstream, World, files, git, skill};

fn patched() -> (World, Upstream) {
    let (world, upstream) = World::with_skills(&["brew", "tidy"]);
    world.edit("skills/tidy/SKILL.md", "a plan", "a short plan");
    world.run("patch save tidy -m Short").ok();
    (world, upstream)
}

/// What a teammate commits after syncing `tidy` to a newer upstream.
fn teammate_s_sync(world: &mut World, upstream: &Upstream) -> Files {
    world.clone_harness_to("teammate");
    upstream.change("tidy", "report back", "report");
    world.run("sync --yes").ok();
    let committed = world.harness_files();
    world.move_to_new_home("home");
    committed
}

fn pull(world: &World, committed: &Files, with_skills: bool) {
    committed
        .iter()
        .filter(|(path, _)| with_skills || !path.starts_with("skills/"))
        .for_each(|(path, content)| world.write(path, content));
}

#[test]
fn an_empty_home_gets_the_locked_bytes_though_upstream_and_its_tag_have_moved() {
    let (mut world, upstream) = patched();
    upstream.git(&["tag", "v1"]);
    world.run("add acme/kit#v1 brew --as pinned").ok();
    let before = world.harness_files();
    ["brew", "tidy"]
        .iter()
        .for_each(|name| drop(upstream.change(name, "report back", "report")));
    upstream.git(&["tag", "-f", "v1"]);
    world.clone_harness_to("a home, é");
    world.run("status --check").exits(4).says("missing");
    world.run("install --locked").ok();
    assert_eq!(world.harness_files(), before);
    world.run("status --check").ok();
}

#[test]
fn lock_and_patches_do_not_depend_on_git_settings_locale_or_an_outer_repository() {
    let (mut world, _) = patched();
    let expected = world.harness_files();
    world.move_to_new_home("second");
    for (key, value) in [
        ("core.autocrlf", "true"),
        ("diff.noprefix", "true"),
        ("diff.external", "false"),
        ("diff.context", "0"),
    ] {
        git(
            &world.home,
            &world.home,
            &["config", "--global", key, value],
        );
    }
    git(&world.home, &world.home, &["init", "-q"]);
    world.env.insert("LC_ALL".into(), "tr_TR.UTF-8".into());
    world.run("add acme/kit tidy brew").ok();
    world.edit("skills/tidy/SKILL.md", "a plan", "a short plan");
    world.run("patch save tidy -m Short").ok();
    assert_eq!(world.harness_files(), expected);
    assert!(
        !world
            .read("skills.lock")
            .contains(&*world.root.to_string_lossy())
    );
}

#[test]
fn a_windows_checkout_of_the_harness_reads_like_a_clean_one() {
    for with_skills in [false, true] {
        let (mut world, upstream) = patched();
        let clean = world.harness_files();
        world.move_to_new_home("windows");
        for (path, content) in clean
            .iter()
            .filter(|(path, _)| with_skills || !path.starts_with("skills/"))
        {
            let bom = if path.starts_with("skills/") {
                ""
            } else {
                "\u{feff}"
            };
            world.write(
                path,
                format!(
                    "{bom}{}",
                    String::from_utf8_lossy(content).replace('\n', "\r\n")
                ),
            );
        }
        world
            .run("status --check")
            .exits(if with_skills { 0 } else { 4 });
        let lock = world.read("skills.lock");
        world.run("install --locked").ok();
        world.run("status --check").ok();
        assert_eq!(world.read("skills.lock"), lock);

        upstream.change("tidy", "report back", "report");
        world.run("sync --yes").ok();
        assert_eq!(
            world.read("skills/tidy/SKILL.md"),
            skill("tidy")
                .replace("a plan", "a short plan")
                .replace("report back", "report")
        );
    }
}

#[test]
fn litter_passes_the_check_and_a_changed_byte_fails_it() {
    let (world, _) = patched();
    world.write("skills/brew/__pycache__/a.pyc", "x");
    world
        .run("status --check")
        .ok()
        .says("not tracked: __pycache__");
    world.edit("skills/brew/SKILL.md", "First", "first");
    world
        .run("status --check")
        .exits(4)
        .says("unsaved    brew   SKILL.md");
}

#[test]
fn line_endings_alone_are_reported_and_never_saved() {
    let (world, _) = patched();
    world.write(
        "skills/tidy/SKILL.md",
        world.read("skills/tidy/SKILL.md").replace('\n', "\r\n"),
    );
    let before = world.harness_files();
    world.run("status --check").ok().says("only line endings");
    world.run("patch save tidy").ok().says("No unsaved edits");
    assert_eq!(world.harness_files(), before);

    world.edit("skills/tidy/SKILL.md", "the task", "the whole task");
    world.run("patch save tidy -m Whole").ok().says("+1 -1");
}

#[test]
fn after_a_pull_the_live_copy_is_stale_and_not_edited() {
    for command in ["install --locked", "sync --yes", "patch save tidy -m Whole"] {
        let (mut world, upstream) = patched();
        let committed = teammate_s_sync(&mut world, &upstream);
        world.edit("skills/tidy/SKILL.md", "the task", "the whole task");
        pull(&world, &committed, false);
        world.run("status --check").exits(4).says("stale");
        world.run(command).ok();
        let expected = String::from_utf8_lossy(&committed["skills/tidy/SKILL.md"])
            .replace("the task", "the whole task");
        assert_eq!(world.read("skills/tidy/SKILL.md"), expected);
        if command.starts_with("patch") {
            assert!(
                !world
                    .read("patches/tidy/0002-whole.patch")
                    .contains("report")
            );
        }
    }
}

#[test]
fn a_pulled_skills_folder_is_no_edit() {
    let (mut world, upstream) = patched();
    let committed = teammate_s_sync(&mut world, &upstream);
    pull(&world, &committed, true);
    world.run("status --check").ok();
    world.run("patch save --all").ok().says("No unsaved edits");
    assert_eq!(world.harness_files(), committed);
}

#[test]
fn a_differing_folder_with_no_install_record_is_kept_until_it_is_named() {
    let (world, upstream) = patched();
    std::fs::remove_dir_all(world.path(".skills")).unwrap();
    world.append("skills/brew/SKILL.md", "Whose?\n");
    upstream.change("brew", "the task", "the brief");
    let before = world.harness_files();
    for line in ["status", "install", "sync --yes", "patch save --all"] {
        let code = if line == "sync --yes" { 4 } else { 0 };
        world.run(line).exits(code).says("unknown origin");
        assert_eq!(world.harness_files(), before);
    }
    world.run("patch save brew").ok();
    world.run("sync --yes").ok();
    assert_eq!(
        world.read("skills/brew/SKILL.md"),
        skill("brew").replace("the task", "the brief") + "Whose?\n"
    );
}

#[test]
fn a_patch_changed_by_hand_is_merged_into_live_and_fails_locked() {
    let (world, _) = patched();
    world.append("skills/tidy/SKILL.md", "Mine.\n");
    world.edit(
        "patches/tidy/0001-short.patch",
        "a short plan",
        "a long plan",
    );
    world
        .run("install --locked")
        .exits(1)
        .says("patches/tidy/0001-short.patch");
    world.run("install").ok();
    assert_eq!(
        world.read("skills/tidy/SKILL.md"),
        skill("tidy").replace("a plan", "a long plan") + "Mine.\n"
    );

    world.edit("skills/tidy/SKILL.md", "a long plan", "a fine plan");
    world.edit(
        "patches/tidy/0001-short.patch",
        "a long plan",
        "a bold plan",
    );
    world.run("install").exits(3);
    world.run("resolve tidy --keep-local").ok();
    assert!(world.read("skills/tidy/SKILL.md").contains("a fine plan"));
}

#[test]
fn an_entry_that_left_the_manifest_goes_only_if_it_is_unedited() {
    let (world, _) = World::with_skills(&["brew", "sweep", "tidy"]);
    world.append("skills/tidy/SKILL.md", "Mine.\n");
    world.write("skills/sweep/.env", "TOKEN=x\n");
    world.write("skills.toml", "");
    world.run("install --locked").exits(1).says("skills.toml");
    world.run("install").ok().says("has your edits");
    assert_eq!(
        files(&world.path("skills")).into_keys().collect::<Vec<_>>(),
        ["sweep/.env", "sweep/SKILL.md", "tidy/SKILL.md"]
    );
}

#[test]
fn a_new_skills_folder_gets_the_skills_with_their_edits() {
    let (world, _) = patched();
    world.append("skills/brew/SKILL.md", "Mine.\n");
    world.write("skills/brew/.env", "TOKEN=x\n");
    let before = files(&world.path("skills"));
    world.write(
        "skills.toml",
        format!("skills-dir = 'vendored'\n{}", world.read("skills.toml")),
    );
    world.run("install").ok();
    assert_eq!(
        (files(&world.path("vendored")), files(&world.path("skills"))),
        (before, Files::new())
    );
}

#[test]
fn any_tree_with_the_locked_hash_stands_in_for_a_lost_commit() {
    let (mut world, upstream) = patched();
    let before = world.harness_files();
    upstream.squash();
    world.clone_harness_to("second");
    world.run("install --locked").ok();
    assert_eq!(world.harness_files(), before);

    upstream.change("brew", "the task", "the brief");
    world.clone_harness_to("third");
    world.run("install --locked").exits(1).says("brew");
    assert!(!world.path("skills").exists());
}

#[test]
fn a_hand_typed_entry_needs_only_its_source() {
    let (mut world, _) = World::with_skills(&["tidy"]);
    world.move_to_new_home("second");
    world.write("skills.toml", "[skills.tidy]\nsource = 'acme/kit'\n");
    world
        .run("install --locked")
        .exits(1)
        .says("not in skills.lock");
    world.run("install").ok();
    assert_eq!(world.read("skills/tidy/SKILL.md"), skill("tidy"));
}

#[test]
fn a_broken_manifest_lock_or_patch_is_named_and_nothing_changes() {
    let (world, upstream) = patched();
    upstream.change("brew", "the task", "the brief");
    let (lock, patch) = (world.read("skills.lock"), "patches/tidy/0001-short.patch");
    for (file, broken, cause) in [
        ("skills.toml", "[skills.tidy\n".to_owned(), "skills.toml:1"),
        ("skills.lock", String::new(), "skills.lock"),
        (
            "skills.lock",
            lock[..lock.find("[skills.tidy]").unwrap()].to_owned(),
            "truncated",
        ),
        (
            "skills.lock",
            format!("<<<<<<< HEAD\n{lock}=======\n>>>>>>> theirs\n"),
            "merge conflict markers",
        ),
        (
            "skills.lock",
            lock.replace("version = 1", "version = 2\nnovelty = true"),
            "upgrade skills",
        ),
        (patch, "not a patch\n".to_owned(), patch),
        (
            patch,
            world.read(patch).replace("-Second", "-Secondly"),
            "0001-short.patch",
        ),
    ] {
        let sound = world.read(file);
        world.write(file, broken);
        let before = world.harness_files();
        for line in ["sync --yes", "install", "add acme/kit tidy"] {
            world.run(line).exits(1).says(cause);
        }
        assert_eq!(world.harness_files(), before);
        world.write(file, sound);
    }
}

#[test]
fn a_lock_whose_hash_is_not_what_builds_is_refused() {
    let (mut world, _) = World::with_skills(&["tidy"]);
    for key in ["upstream-sha256", "installed-sha256"] {
        world.move_to_new_home("home");
        world.clone_harness_to(key);
        let line = world
            .read("skills.lock")
            .lines()
            .find(|line| line.starts_with(key))
            .unwrap()
            .to_owned();
        world.edit(
            "skills.lock",
            &line,
            &format!("{key} = \"{}\"", "0".repeat(64)),
        );
        world.run("install --locked").exits(1).says("hash");
        assert!(!world.path("skills").exists());
    }
}

#[test]
fn a_missing_git_program_is_named() {
    let (world, _) = World::with_skills(&["tidy"]);
    world.run_with("sync", &[("PATH", "")]).exits(1).says("git");
    world.run_with("status --check", &[("PATH", "")]).ok();
}

#[test]
fn an_edit_made_after_the_skills_were_pulled_is_kept() {
    let (mut world, upstream) = patched();
    let committed = teammate_s_sync(&mut world, &upstream);
    pull(&world, &committed, true);
    for arguments in [["init", "-q"], ["add", "-A"]] {
        git(&world.path(""), &world.home, &arguments);
    }
    world.edit(
        "skills/tidy/SKILL.md",
        "Last, report.",
        "Last, report back.",
    );
    world.run("status").says("unsaved").never_says("stale");
    world.run("patch save tidy -m Back").ok();
    assert!(
        world
            .read("patches/tidy/0002-back.patch")
            .contains("+Last, report back.")
    );
    assert!(world.read("skills/tidy/SKILL.md").contains("report back"));
}

#[test]
fn an_offline_sync_never_falls_back_behind_a_pulled_lock() {
    for other_commits in [0, 3] {
        let (mut world, upstream) = patched();
        (0..other_commits).for_each(|_| drop(upstream.commit("Other")));
        let committed = teammate_s_sync(&mut world, &upstream);
        pull(&world, &committed, false);
        world.run("install").ok();
        world.run("sync --offline --yes").ok().says("sync online");
        assert_eq!(world.harness_files(), committed);
    }
}

#[test]
fn a_renamed_entry_or_patch_folder_does_not_lose_its_patches() {
    let (world, upstream) = patched();
    upstream.change("tidy", "the task", "the brief");
    world.edit("skills.toml", "[skills.tidy]", "[skills.neat]");
    world
        .run("sync --yes")
        .exits(1)
        .says("still in patches/tidy");
    std::fs::rename(world.path("patches/tidy"), world.path("patches/neat")).unwrap();
    world.run("sync --yes").ok();
    assert_eq!(
        world.read("skills/neat/SKILL.md"),
        skill("tidy")
            .replace("a plan", "a short plan")
            .replace("the task", "the brief")
    );

    world.write(
        "skills.toml",
        format!("patches-dir = 'mods'\n{}", world.read("skills.toml")),
    );
    world
        .run("install")
        .exits(1)
        .says("move that folder to mods/neat");
    std::fs::remove_dir_all(world.path("patches")).unwrap();
    world.run("install").ok().says("dropped 0001-short.patch");
}

#[test]
fn only_sync_and_install_follow_a_changed_source_and_never_past_a_hold() {
    let (world, upstream) = patched();
    upstream.change("brew", "the task", "the brief");
    world.edit(
        "skills.toml",
        "\"acme/kit\"",
        "\"https://github.com/acme/kit\"",
    );
    world.run("install").ok();
    world.edit(
        "skills.toml",
        "[skills.brew]",
        "[skills.brew]\nref = 'main'",
    );
    for line in ["patch save brew", "set brew a=b", "restore brew"] {
        world.run(line).exits(1).says("skills sync brew");
    }
    world.edit("skills.toml", "[skills.brew]", "[skills.brew]\nhold = true");
    for line in ["install", "sync --yes"] {
        world.run(line).ok().says("held");
    }
    assert_eq!(world.read("skills/brew/SKILL.md"), skill("brew"));
}

#[test]
fn a_skill_does_not_move_onto_another_folder() {
    let (world, _) = patched();
    world.write("vendored/brew/SKILL.md", "mine\n");
    world.write(
        "skills.toml",
        format!("skills-dir = 'vendored'\n{}", world.read("skills.toml")),
    );
    for line in ["install", "restore brew"] {
        world
            .run(line)
            .exits(1)
            .says("from skills/brew to vendored/brew");
    }
    assert_eq!(world.read("vendored/brew/SKILL.md"), "mine\n");
}

#[test]
fn an_emptied_folder_is_missing() {
    let (world, _) = patched();
    std::fs::remove_file(world.path("skills/brew/SKILL.md")).unwrap();
    world.run("status").says("missing");
    world.run("install").ok();
    assert_eq!(world.read("skills/brew/SKILL.md"), skill("brew"));
}

#[test]
fn a_second_manifest_cannot_share_a_harness() {
    let (world, _) = patched();
    world.write("other.toml", "");
    world
        .run(&format!(
            "install --manifest '{}'",
            world.path("other.toml").display()
        ))
        .exits(1)
        .says("a folder of its own");
}

#[test]
fn a_fresh_checkout_is_recognised_whichever_way_its_line_endings_went() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    upstream.write("skills/tidy/run.bat", "a\r\nb\r\n");
    upstream.commit("Add");
    world.run("sync --yes").ok();
    std::fs::remove_dir_all(world.path(".skills")).unwrap();
    for ending in ["\n", "\r\n"] {
        world.write("skills/tidy/SKILL.md", skill("tidy").replace('\n', ending));
        world.write("skills/tidy/run.bat", "a\nb\n".replace('\n', ending));
        world.run("status --check").ok();
    }
}

#[test]
fn deny_risk_refuses_powers_that_this_machine_has_not_had() {
    let (mut world, upstream) = World::with_skills(&["brew", "tidy"]);
    let old_lock = world.read("skills.lock");
    upstream.change("tidy", "description:", "allowed-tools: Bash\ndescription:");
    world.run("sync --yes").ok();
    let new_lock = world.read("skills.lock");
    let committed = world.harness_files();

    world.clone_harness_to("fresh");
    world
        .run("install --deny-risk")
        .exits(1)
        .says("tidy: --deny-risk");
    assert!(!world.path("skills").exists());
    world.run("install --deny-risk --keep-going").exits(1);
    assert!(world.path("skills/brew").exists() && !world.path("skills/tidy").exists());

    world.write("skills.lock", old_lock);
    world.run("install --deny-risk").ok();
    world.write("skills.lock", new_lock);
    world
        .run("install --deny-risk")
        .exits(1)
        .says("skills install tidy");
    assert!(!world.read("skills/tidy/SKILL.md").contains("Bash"));
    world.run("install tidy").ok();
    world.run("install --deny-risk").ok();
    world.edit(
        "skills.toml",
        "[skills.tidy]",
        "[skills.tidy]\nfrontmatter = { model = 'opus' }",
    );
    world.run("install --deny-risk").ok();

    // Skills that came through git along with the lock are no less new.
    world.move_to_new_home("ci");
    committed
        .iter()
        .for_each(|(path, bytes)| world.write(path, bytes));
    world
        .run("install --locked --deny-risk")
        .exits(1)
        .says("tidy: --deny-risk");
}
