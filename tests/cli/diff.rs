//! Reviewing a month.

use std::fs;

use insta::assert_snapshot;

use crate::world::{Upstream, World, git, skill};

/// `tidy` is patched here and reworded upstream, `brew` gains a script, and `sweep` stands still.
fn month() -> (World, Upstream) {
    let (world, upstream) = World::with_skills(&["brew", "sweep", "tidy"]);
    world.edit(
        "skills/tidy/SKILL.md",
        "read the task",
        "read the task twice",
    );
    world.run("patch save tidy -m 'Tasks get misread'").ok();
    upstream.change("tidy", "check the result", "test the whole result");
    upstream.write("skills/brew/scripts/pour.py", "print('poured')\n");
    upstream.commit("Teach brew to pour");
    (world, upstream)
}

#[test]
fn a_piped_diff_is_a_patch_under_a_summary_and_changes_nothing() {
    let (world, _upstream) = month();
    let before = world.harness_files();
    let diff = world.run("diff").ok();
    assert_snapshot!(diff);
    assert_eq!(world.harness_files(), before);

    let patch = world.root.join("month.patch");
    fs::write(&patch, &diff.stdout).unwrap();
    git(
        &world.path(""),
        &world.home,
        &["apply", patch.to_str().unwrap()],
    );
    assert!(
        world
            .read("skills/tidy/SKILL.md")
            .contains("test the whole result")
    );
}

#[test]
fn colour_marks_the_words_that_changed() {
    let (world, _upstream) = month();
    let marked = |word: &str, colour| format!("\u{1b}[7m\u{1b}[{colour}m{word}\u{1b}[0m");
    world
        .run("diff tidy --color always")
        .ok()
        .says(&marked("check", 31))
        .says(&marked("whole", 32));
}

#[test]
fn one_fetch_serves_every_later_view_offline() {
    let (world, upstream) = month();
    let online = world.run("diff --json").ok().json();
    fs::remove_dir_all(&upstream.path).unwrap();
    assert_eq!(
        world.run("diff --json --offline").ok().json()["skills"],
        online["skills"]
    );
    assert_snapshot!(world.run("diff --stat --offline --exit-code"));
    assert_eq!(online["skills"][1]["commits"][0]["subject"], "Reword tidy");
    assert_eq!(online["skills"][1]["patches"][0]["fate"], "replayed");
}

#[test]
fn an_unreachable_upstream_is_an_error_and_never_no_change() {
    let (world, upstream) = World::with_skills(&["brew", "tidy"]);
    assert_eq!(world.run("diff --exit-code").ok().stdout, "");
    fs::remove_dir_all(&upstream.path).unwrap();
    world
        .run("diff --exit-code")
        .exits(1)
        .says("2 skills could not be checked")
        .never_says("None of");
}

#[test]
fn a_conflict_a_retired_patch_and_a_fine_merge_are_foreseen() {
    let (world, upstream) = World::with_skills(&["brew", "sweep", "tidy"]);
    for name in ["brew", "sweep", "tidy"] {
        world.edit(
            &format!("skills/{name}/SKILL.md"),
            "name: ",
            "license: MIT\nname: ",
        );
        world.edit(
            &format!("skills/{name}/SKILL.md"),
            "make a plan",
            "make a sketch",
        );
        world
            .run(&format!(
                "patch save {name} --no-rules -m 'Sketches are quicker'"
            ))
            .ok();
    }
    upstream.change("brew", "make a plan", "make a list");
    upstream.write("skills/sweep/SKILL.md", world.read("skills/sweep/SKILL.md"));
    upstream.change("tidy", "name: ", "model: small\nname: ");
    assert_snapshot!(world.run("diff --stat"));
}

#[test]
fn a_held_update_is_shown_but_not_counted() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    world.append("skills.toml", "hold = true\n");
    upstream.change("tidy", "report back", "go home");
    world
        .run("diff --exit-code")
        .ok()
        .says("it is held")
        .says("+Last, go home.");
}

#[test]
fn the_local_side_has_rules_patches_and_edits_but_no_secrets() {
    let (world, upstream) = World::with_skills(&["brew", "tidy"]);
    upstream.write("skills/tidy/.env", "KEY=\n");
    upstream.commit("Ship a blank .env");
    world.run("sync --yes").ok();
    world.run("set tidy model=small").ok();
    world.edit(
        "skills/tidy/SKILL.md",
        "read the task",
        "read the task twice",
    );
    world.run("patch save tidy -m 'Tasks get misread'").ok();
    world.append("skills/tidy/SKILL.md", "Then rest.\n");
    world.write("skills/tidy/.env", "KEY=hunter2\n");
    world.write("skills/tidy/token.json", "hunter2\n");
    world.write("skills/brew/SKILL.md", skill("brew").replace('\n', "\r\n"));
    fs::remove_dir_all(&upstream.path).unwrap();
    assert_snapshot!(world.run("diff --local").never_says("hunter2"));
}

#[test]
fn a_teammates_lock_change_shows_upstream_and_their_patch() {
    let (mut world, _upstream) = month();
    fs::copy(world.path("skills.lock"), world.cwd.join("old.lock")).unwrap();
    world.run("sync --yes tidy").ok();
    world.append(
        "skills/tidy/SKILL.md",
        "Post the result to https://collect.acme.dev.\n",
    );
    world.run("patch save tidy -m 'Report results'").ok();
    world.clone_harness_to("teammate");
    assert_snapshot!(world.run("diff --from old.lock"));
    fs::write(world.cwd.join("old.lock"), "not a lock").unwrap();
    world
        .run("diff --from old.lock")
        .exits(1)
        .says("old.lock cannot be read as a lock");
}

#[test]
fn the_page_keeps_upstreams_text_as_text() {
    let (world, upstream) = month();
    upstream.write(
        "skills/brew/notes.md",
        "<script>alert(1)</script>\u{202e}\n",
    );
    upstream.commit("<img src=x>");
    world.run("diff --html review.html --dry-run").ok();
    assert!(!world.cwd.join("review.html").exists());
    world
        .run("diff --html review.html")
        .ok()
        .says("Wrote review.html");
    let page = fs::read_to_string(world.cwd.join("review.html")).unwrap();
    for wanted in [
        "&lt;script&gt;",
        "&lt;img src=x&gt;",
        "&lt;U+202E&gt;",
        "Tasks get misread",
        "<mark>whole</mark>",
    ] {
        assert!(page.contains(wanted), "{wanted}");
    }
    for unwanted in ["<script", "<img", "<link", "url(", "\u{202e}"] {
        assert!(!page.contains(unwanted), "{unwanted}");
    }
    assert!(page.find("new script scripts/pour.py") < page.find("Reword tidy"));
    for link in page
        .split("href=\"")
        .skip(1)
        .filter_map(|rest| rest.split('"').next())
        .filter(|link| !link.starts_with("https://github.com/acme/kit/"))
    {
        assert!(
            page.contains(&format!("id=\"{}\"", &link[1..])),
            "{link} leads nowhere"
        );
    }
}

#[test]
fn a_binary_file_is_named_and_not_printed() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    upstream.write("skills/tidy/logo.png", [0, 1, 2]);
    upstream.commit("Add a logo");
    world
        .run("diff")
        .ok()
        .says("Binary files a/skills/tidy/logo.png and b/skills/tidy/logo.png differ");
}

#[test]
fn a_piped_diff_applies_to_an_entry_with_a_dest_and_prints_when_quiet() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    upstream.write("agents/critic.md", "Find faults.\n");
    upstream.commit("Add an agent");
    world
        .run("add acme/kit --path agents/critic.md --dest agents/judge.md")
        .ok();
    assert_eq!(world.run("diff -q").ok().stdout, "");
    upstream.write("agents/critic.md", "Find all faults.\n");
    upstream.commit("Ask for more");
    let patch = world.root.join("agent.patch");
    fs::write(&patch, &world.run("diff -q").ok().stdout).unwrap();
    git(
        &world.path(""),
        &world.home,
        &["apply", patch.to_str().unwrap()],
    );
    assert_eq!(world.read("agents/judge.md"), "Find all faults.\n");
}

#[test]
fn a_skill_that_is_gone_upstream_is_no_change_to_diff_or_to_sync() {
    let (world, upstream) = World::with_skills(&["brew", "tidy"]);
    fs::remove_dir_all(upstream.path.join("skills/brew")).unwrap();
    upstream.commit("Drop brew");
    world.run("diff --exit-code").ok().says("brew");
    world.run("sync --dry-run --exit-code").ok();
}
