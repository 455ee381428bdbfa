//! Upstream renames and moves things, and a sync follows them.

use crate::world::{Upstream, World, skill};

/// A document whose words no other topic shares.
fn document(name: &str, topic: &str) -> String {
    let steps: String = (1..=12)
        .map(|step| format!("{topic}{step} comes after {topic}{}.\n\n", step - 1))
        .collect();
    format!("---\nname: {name}\nallowed-tools: Bash\n---\n\n{steps}")
}

fn kit(files: &[(&str, String)]) -> (World, Upstream) {
    let world = World::new();
    let upstream = world.upstream("acme/kit");
    upstream.write("skills/tidy/SKILL.md", skill("tidy"));
    for (file, text) in files {
        upstream.write(file, text);
    }
    upstream.commit("Start");
    world.run("add acme/kit --all --with agents,commands").ok();
    (world, upstream)
}

#[test]
fn agents_are_followed_to_another_folder_name_and_ending() {
    let (world, upstream) = kit(&[
        ("agents/review/critic.md", document("critic", "flaw")),
        ("agents/review/scout.md", document("scout", "trail")),
    ]);
    world.edit("agents/review/critic.md", "flaw3 comes", "flaw3 may come");
    upstream.git(&["rm", "-rq", "agents"]);
    upstream.write("agents/k-critic.agent.md", document("k-critic", "flaw"));
    let half_rewritten = document("k-scout", "trail").replace("comes after", "follows on");
    upstream.write("agents/k-scout.agent.md", half_rewritten);
    upstream.commit("Flatten");

    world
        .run("sync --yes --deny-risk")
        .ok()
        .never_says("orphaned");
    let critic = world.read("agents/review/critic.md");
    assert!(critic.contains("k-critic") && critic.contains("flaw3 may come"));
    assert!(world.read("agents/review/scout.md").contains("k-scout"));
}

#[test]
fn an_agent_is_not_followed_to_what_would_not_work_as_one() {
    let text = document("critic", "flaw");
    let (_, body) = text.rsplit_once("---\n").unwrap();
    for (place, content) in [
        ("agents/new/critic.md", body),
        ("tests/agents/critic.md", &text),
        ("skills/tidy/agents/critic.md", &text),
        ("commands/critic.md", &text),
        ("docs/about-the-critic.md", &text),
    ] {
        let (world, upstream) = kit(&[("agents/critic.md", text.clone())]);
        upstream.git(&["rm", "-q", "agents/critic.md"]);
        upstream.write(place, content);
        upstream.commit("Move");
        world.run("sync --yes").ok().says("orphaned");
    }
}

#[test]
fn a_command_becomes_a_skill_with_its_patch_and_edit_on_every_machine() {
    let (mut world, upstream) = kit(&[("commands/ship.md", document("ship", "crate"))]);
    world.edit("commands/ship.md", "crate2 comes", "crate2 always comes");
    world.run("patch save ship -m Always").ok();
    world.edit("commands/ship.md", "crate6 comes", "crate6 never comes");
    let before = world.harness_files();
    upstream.git(&["rm", "-q", "commands/ship.md"]);
    upstream.write(
        "skills/ship/SKILL.md",
        document("ship", "crate") + "Sail.\n",
    );
    upstream.write("skills/ship/ports.md", "Ports.\n");
    upstream.commit("Make it a skill");

    world.run("sync --out plan.json").ok().says("a skill now");
    world.run("sync --plan plan.json").ok();
    let text = world.read("skills/ship/SKILL.md");
    assert!(
        ["always", "never", "Sail"]
            .iter()
            .all(|it| text.contains(it))
    );
    assert!(!world.path("commands/ship.md").exists());
    assert!(!world.read("skills.toml").contains("dest"));

    let after = world.harness_files();
    world.run("undo").ok();
    assert_eq!(world.harness_files(), before);
    // As if the manifest, the lock and the patch came from a colleague.
    for (file, content) in after
        .iter()
        .filter(|(file, _)| !file.starts_with("skills/"))
    {
        world.write(file, content);
    }
    world.run("install --locked").ok();
    assert_eq!(world.harness_files(), after);

    world.clone_harness_to("other");
    world.run("install --locked").ok();
    assert!(world.read("skills/ship/SKILL.md").contains("always"));
}

#[test]
fn a_command_does_not_become_a_skill_over_a_folder_of_yours() {
    let (world, upstream) = kit(&[("commands/ship.md", document("ship", "crate"))]);
    world.write("skills/ship/SKILL.md", "Mine.\n");
    upstream.git(&["rm", "-q", "commands/ship.md"]);
    upstream.write("skills/ship/SKILL.md", document("ship", "crate"));
    upstream.commit("Make it a skill");
    world.run("sync --yes").ok().says("orphaned");
    assert_eq!(world.read("skills/ship/SKILL.md"), "Mine.\n");
}

#[test]
fn a_changed_ref_follows_a_rename_however_the_entry_is_spelled() {
    for entry in [
        "source = 'acme/kit'\nref = 'v1'\npath = 'skills/tidy'",
        "source = 'acme/kit'\nref = 'v1'",
        "source = 'acme/kit#v1'",
    ] {
        let world = World::new();
        let upstream = world.upstream("acme/kit");
        upstream.write("skills/tidy/SKILL.md", skill("tidy"));
        upstream.commit("Start");
        upstream.git(&["tag", "v1"]);
        upstream.git(&["mv", "skills/tidy", "skills/neaten"]);
        upstream.change("neaten", "report back", "report");
        upstream.git(&["tag", "v2"]);
        world.write("skills.toml", format!("[skills.tidy]\n{entry}\n"));
        world.run("install").ok();
        world.edit("skills/tidy/SKILL.md", "a plan", "a short plan");

        world.edit("skills.toml", "v1", "v2");
        world.run("sync --yes").ok().says("renamed it to neaten");
        let text = world.read("skills/tidy/SKILL.md");
        assert!(text.contains("a short plan") && !text.contains("report back"));
        world.run("install --locked").ok();
    }
}

#[test]
fn many_skills_of_one_template_each_find_their_own_successor() {
    let text = |number| format!("{}\nOwn{number} words{number} here{number}.\n", skill("x"));
    let world = World::new();
    let upstream = world.upstream("acme/kit");
    for number in 0..40 {
        upstream.write(&format!("skills/old{number}/SKILL.md"), text(number));
    }
    upstream.commit("Start");
    world.run("add acme/kit --all").ok();
    upstream.git(&["rm", "-rq", "skills"]);
    for number in 1..=40 {
        upstream.write(&format!("skills/new{number}/SKILL.md"), text(number));
    }
    upstream.commit("Rename");

    let report = world.run("sync --dry-run --json").ok().json();
    for item in report["skills"].as_array().unwrap() {
        match item["name"].as_str().unwrap() {
            "old0" => assert_eq!(item["action"], "orphaned"),
            name => assert_eq!(item["path"], name.replace("old", "skills/new")),
        }
    }
}

#[test]
fn upstream_s_change_to_an_excluded_file_is_said() {
    let world = World::new();
    let upstream = world.upstream("acme/kit");
    upstream.write("skills/tidy/SKILL.md", skill("tidy"));
    upstream.write("skills/tidy/evals/same.md", "Same.\n");
    upstream.write("skills/tidy/evals/one.md", "One.\n");
    upstream.commit("Start");
    world.run("add acme/kit tidy --exclude evals").ok();
    upstream.write("skills/tidy/evals/one.md", "Uno.\n");
    upstream.write("skills/tidy/evals/two.md", "Two.\n");
    upstream.commit("More");
    world
        .run("sync --yes")
        .ok()
        .says("upstream added evals/two.md and changed evals/one.md, which your `exclude`");
}

#[test]
fn a_stub_of_the_same_name_among_examples_is_no_successor() {
    let (world, upstream) = World::with_skills(&["brew", "tidy"]);
    upstream.git(&["rm", "-rq", "skills/tidy"]);
    upstream.write(
        "examples/tidy/SKILL.md",
        "---\nname: tidy\n---\nA sample.\n",
    );
    upstream.commit("Leave a sample");
    world.run("sync --yes").ok().says("orphaned");
    assert_eq!(world.read("skills/tidy/SKILL.md"), skill("tidy"));
}
