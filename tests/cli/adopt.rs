//! `skills adopt`.

use serde_json::{Value, json};

use crate::world::{Upstream, World, files, write};

/// Long enough to be known by its wording alone, and unlike the text for any other `topic`.
pub fn prose(name: &str, topic: &str) -> String {
    let step = |n| {
        format!(
            "Step {n} {topic} weighs {topic}{n} against {topic} rule {topic}{n}, and {topic} notes {topic}{n}.\n\n"
        )
    };
    format!(
        "---\nname: {name}\ndescription: Use for {topic}.\n---\n\n{}Finish.\n",
        (1..=9).map(step).collect::<String>()
    )
}

/// A catalog in `repository`.
fn catalog(repository: &Upstream, plugins: Value) {
    repository.write(
        ".claude-plugin/marketplace.json",
        json!({"name": "shop", "plugins": plugins}).to_string(),
    );
    repository.commit("List plugins");
}

fn know_marketplace(world: &World, source: Value) {
    world.write(
        "plugins/known_marketplaces.json",
        json!({"shop": {"source": source}}).to_string(),
    );
}

/// `acme/kit` with three versions of `tidy`, and an empty official catalog. Returns the commits.
pub fn kit() -> (World, Upstream, [String; 3]) {
    let world = World::new();
    catalog(
        &world.upstream("anthropics/claude-plugins-official"),
        json!([]),
    );
    let kit = world.upstream("acme/kit");
    kit.write("skills/tidy/SKILL.md", prose("tidy", "tidying"));
    let commits = [
        kit.commit("Add"),
        kit.change("tidy", "Step 2", "Stage 2"),
        kit.change("tidy", "Step 8", "Stage 8"),
    ];
    (world, kit, commits)
}

/// The second version.
pub fn copy() -> String {
    prose("tidy", "tidying").replace("Step 2", "Stage 2")
}

pub fn edited() -> String {
    copy().replace("Step 5", "My step 5")
}

pub fn finding(world: &World, arguments: &str) -> Value {
    world
        .run(&format!("adopt {arguments} --dry-run --json"))
        .ok()
        .json()["folders"][0]
        .clone()
}

#[test]
fn an_edited_copy_of_an_older_commit_is_locked_there_and_keeps_its_edits_through_a_sync() {
    let (mut world, kit, commits) = kit();
    catalog(&kit, json!([{"name": "kit", "source": "./"}]));
    know_marketplace(&world, json!({"source": "github", "repo": "acme/kit"}));
    let wrong_record =
        json!({"version": 2, "plugins": {"kit@shop": [{"gitCommitSha": commits[0]}]}});
    world.write("plugins/installed_plugins.json", wrong_record.to_string());
    world.write(
        "skills/tidy/SKILL.md",
        edited().replace("name:", "disable-model-invocation: true\nname:"),
    );
    world.write("skills/mine/SKILL.md", prose("mine", "mining"));
    let before = files(&world.path("skills"));

    insta::assert_snapshot!(world.run("adopt --yes").ok());
    assert_eq!(files(&world.path("skills")), before);
    assert!(world.read("skills.lock").contains(&commits[1]));
    insta::assert_snapshot!(world.read("skills.toml"));
    assert!(
        !world
            .read("patches/tidy/0001-local-edits.patch")
            .contains("disable-model")
    );
    world.run("status --check").ok();
    world.run("adopt --all").ok().says("Nothing to adopt");

    world.run("sync --yes").ok();
    let synced = world.read("skills/tidy/SKILL.md");
    assert!(
        ["My step 5", "Stage 8", "disable-model-invocation: true"]
            .iter()
            .all(|text| synced.contains(text))
    );
    world.clone_harness_to("other");
    world.run("install --locked").ok();
    assert_eq!(world.read("skills/tidy/SKILL.md"), synced);
}

#[test]
fn nothing_is_written_without_consent_and_undo_takes_an_adoption_back() {
    let (world, ..) = kit();
    world.write("skills/tidy/SKILL.md", edited());
    let before = world.harness_files();
    world
        .run("adopt --from acme/kit")
        .exits(2)
        .says("acme/kit")
        .says("--yes");
    world
        .run("adopt --from acme/kit --dry-run")
        .ok()
        .says("Would adopt 1 skill");
    assert_eq!(world.harness_files(), before);
    world.run("adopt --from acme/kit --yes").ok();
    world.run("undo").ok();
    assert_eq!(world.harness_files(), before);
}

#[test]
fn a_folder_that_only_shares_a_name_or_a_licence_is_the_users_own() {
    let (world, kit, _) = kit();
    let licence = prose("licence", "licensing").repeat(5);
    kit.write("skills/tidy/LICENSE", &licence);
    kit.commit("License");
    world.write(
        "skills/tidy/SKILL.md",
        "---\nname: tidy\ndescription: Use for tidying.\n---\nSweep, then mop the floor.\n",
    );
    world.write("skills/tidy/LICENSE", &licence);
    world
        .run("adopt --from acme/kit --yes")
        .ok()
        .says("your own");
    world
        .run("adopt tidy --from acme/kit --yes")
        .ok()
        .says("no match");
    assert!(!world.path("skills.toml").exists());
}

#[test]
fn a_copy_is_found_though_both_sides_renamed_it() {
    let (world, kit, commits) = kit();
    kit.git(&["mv", "skills/tidy", "skills/neaten"]);
    kit.change("neaten", "name: tidy", "name: neaten");
    world.write(
        "skills/sweep/SKILL.md",
        edited().replace("name: tidy", "name: sweep"),
    );
    for from in ["acme/kit", "acme/kit/skills/neaten"] {
        assert_eq!(
            finding(&world, &format!("--from {from}"))["origin"]["commit"],
            *commits[1]
        );
    }
    world
        .run("adopt --from acme/kit --yes")
        .ok()
        .says("a copy of skills/tidy");
    world.run("sync --yes").ok().says("renamed it to neaten");
    let synced = world.read("skills/sweep/SKILL.md");
    assert!(
        ["name: sweep", "My step 5", "Stage 8"]
            .iter()
            .all(|text| synced.contains(text))
    );
}

#[test]
fn of_two_versions_that_tie_the_older_is_taken_so_that_the_sync_shows_the_change() {
    let (world, _, commits) = kit();
    let without_8: String = copy()
        .split_inclusive("\n\n")
        .filter(|part| !part.contains("Step 8"))
        .collect();
    world.write("skills/tidy/SKILL.md", without_8);
    world
        .run("adopt --from acme/kit --yes")
        .ok()
        .says("uncertain")
        .says("2 versions are as close");
    assert!(world.read("skills.lock").contains(&commits[1]));
    world.run("sync --yes").exits(3);
}

#[test]
fn rivals_are_listed_and_left_until_one_is_named() {
    let (world, ..) = kit();
    let fork = world.upstream("other/kit");
    fork.write("tidy/SKILL.md", copy());
    fork.commit("Copy");
    world.write("skills/tidy/SKILL.md", edited());
    world
        .run("adopt --from acme/kit --from other/kit --yes")
        .ok()
        .says("`skills adopt tidy --from other/kit`");
    assert!(!world.path("skills.lock").exists());

    // A fork that has gone its own way is no rival.
    fork.write(
        "tidy/SKILL.md",
        copy().replace("Step 3", "Their third step"),
    );
    fork.commit("Reword");
    fork.squash();
    assert_eq!(
        finding(&world, "--from other/kit --from acme/kit")["origin"]["source"],
        "acme/kit"
    );
    assert_eq!(
        finding(&world, "tidy --from other/kit")["origin"]["source"],
        "other/kit"
    );
}

#[test]
fn mirrors_in_one_repository_are_no_rivals_but_twins_of_other_names_are() {
    let (world, kit, _) = kit();
    let newest = copy().replace("Step 8", "Stage 8");
    world.write("skills/tidy/SKILL.md", &newest);
    kit.write(".claude/skills/tidy/SKILL.md", &newest);
    kit.commit("Mirror");
    assert_eq!(
        finding(&world, "--from acme/kit")["origin"]["path"],
        "skills/tidy"
    );
    kit.write("extras/tidy/SKILL.md", &newest);
    kit.commit("Twin");
    assert_eq!(
        finding(&world, "--from acme/kit")["origin"]["path"],
        "skills/tidy"
    );
    assert_eq!(
        finding(&world, "tidy --from acme/kit --path extras/tidy")["origin"]["path"],
        "extras/tidy"
    );
    std::fs::remove_dir_all(world.path("skills/tidy")).unwrap();
    world.write("skills/mine/SKILL.md", prose("mine", "sweeping"));
    for name in ["mop", "sweep"] {
        kit.write(&format!("skills/{name}/SKILL.md"), prose(name, "sweeping"));
    }
    kit.commit("Add twins");
    world
        .run("adopt --from acme/kit --yes")
        .ok()
        .says("--from acme/kit --path skills/mop");
}

/// A catalog that pins `kit` among many plugins whose repositories do not exist.
fn large_catalog(world: &World, pin: &str) {
    let absent =
        (0..20).map(|n| json!({"name": format!("p{n}"), "source": {"source": "github", "repo": format!("x/p{n}")}}));
    let kit =
        json!({"name": "kit", "source": {"source": "github", "repo": "acme/kit", "sha": pin}});
    catalog(&world.upstream("acme/shop"), absent.chain([kit]).collect());
    know_marketplace(world, json!({"source": "github", "repo": "acme/shop"}));
}

#[test]
fn a_large_catalogs_plugins_are_fetched_only_on_a_hint_or_on_request() {
    let (world, _, commits) = kit();
    large_catalog(&world, &commits[2]);
    world.write("skills/tidy/SKILL.md", edited());
    world
        .run("adopt")
        .ok()
        .says("the 21 marketplace plugins")
        .never_says("warning");
    assert_eq!(
        finding(&world, "--everywhere")["origin"]["source"],
        "kit@shop"
    );

    world.write("skills/tidy/SKILL.md", edited() + "Then use kit:brew.\n");
    world
        .run("adopt --dry-run")
        .ok()
        .says("kit@shop")
        .never_says("warning");
    world.write("skills/tidy/SKILL.md", edited());
    world.write("plugins/cache/shop/kit/1.0/README.md", "");
    world
        .run("adopt --yes")
        .ok()
        .says("kit@shop")
        .never_says("warning");
    assert!(world.read("skills.toml").contains("shop = \"acme/shop\""));
}

#[test]
fn a_copy_newer_than_the_catalogs_pin_follows_the_repository() {
    let (world, _, commits) = kit();
    large_catalog(&world, &commits[0]);
    world.write(
        "settings.json",
        json!({"enabledPlugins": {"kit@shop": false}}).to_string(),
    );
    world.write("skills/tidy/SKILL.md", edited());
    let origin = &finding(&world, "")["origin"];
    assert_eq!(
        (&origin["source"], &origin["commit"]),
        (&json!("acme/kit"), &json!(commits[1]))
    );
}

#[test]
fn an_unreachable_source_is_named_and_stops_nothing_else() {
    let (world, ..) = kit();
    world.write("skills/tidy/SKILL.md", edited());
    world.write("skills/mine/SKILL.md", prose("mine", "mining"));
    world
        .run("adopt --from acme/gone --yes")
        .exits(1)
        .says("acme/gone");
    world
        .run("adopt --from acme/gone --from acme/kit --yes")
        .ok()
        .says("acme/gone was not searched")
        .says("may be from a source that could not be searched")
        .never_says("your own")
        .says("Adopted 1 skill");
}

#[test]
fn the_repository_around_a_marketplace_folder_is_never_the_origin() {
    let (world, ..) = kit();
    let shop = world.path("plugins/marketplaces/shop");
    write(&shop.join("kit/skills/tidy/SKILL.md"), copy());
    write(
        &shop.join(".claude-plugin/marketplace.json"),
        json!({"plugins": [{"name": "kit", "source": "./kit"}]}).to_string(),
    );
    know_marketplace(&world, json!({"source": "directory", "path": shop}));
    world.write("skills/tidy/SKILL.md", edited());
    for line in [
        "init -q",
        "remote add origin https://github.com/me/dotfiles.git",
        "add -A",
        "commit -qm Dotfiles",
    ] {
        crate::world::git(
            &world.path(""),
            &world.home,
            &Vec::from_iter(line.split(' ')),
        );
    }

    world
        .run("adopt --yes")
        .ok()
        .says("kit@shop")
        .says("no history");
    let lock = world.read("skills.lock");
    assert!(
        !lock.contains("commit =") && !lock.contains("dotfiles"),
        "{lock}"
    );
}

#[test]
fn a_local_clone_is_searched_with_its_history() {
    let (world, kit, commits) = kit();
    world.write("skills/tidy/SKILL.md", edited());
    world
        .run(&format!("adopt --yes --from '{}'", kit.path.display()))
        .ok();
    assert!(world.read("skills.lock").contains(&commits[1]));
    world.run("sync --yes").ok();
    assert_eq!(
        world.read("skills/tidy/SKILL.md"),
        edited().replace("Step 8", "Stage 8")
    );
}

#[test]
fn line_endings_litter_and_secrets_never_enter_the_patch() {
    let (world, kit, _) = kit();
    kit.write("skills/tidy/settings.env", "KEY=\n");
    kit.commit("Add settings");
    let reordered = copy()
        .replace("name: tidy\n", "")
        .replace("\n---\n", "\nname: tidy\n---\n");
    world.write(
        "skills/tidy/SKILL.md",
        reordered.replace("Step 8", "Stage 8").replace('\n', "\r\n"),
    );
    for file in [".env", ".DS_Store", "settings.env"] {
        world.write(&format!("skills/tidy/{file}"), "KEY=private\n");
    }
    world.write("skills/tidy/picture.bin", [0, 1, 2]);
    let before = files(&world.path("skills"));
    world
        .run("adopt --from acme/kit --yes")
        .ok()
        .never_says("private");
    let patch = world.read("patches/tidy/0001-local-edits.patch");
    assert!(
        patch.contains("picture.bin") && patch.matches("diff --git").count() == 1,
        "{patch}"
    );
    world.run("sync --yes").ok();
    assert_eq!(files(&world.path("skills")), before);
}

#[test]
fn a_folder_that_only_the_manifest_names_is_adopted_from_its_entry_and_gets_its_rules_at_the_next_sync()
 {
    let (world, kit, commits) = kit();
    kit.write("agents/helper.md", prose("helper", "helping"));
    kit.commit("Add an agent");
    let manifest = "[skills.tidy]\nsource = 'acme/kit'\nfrontmatter = { model = 'small' }\n\n\
                    [skills.helper]\nsource = 'acme/kit'\npath = 'agents/helper.md'\ndest = 'agents/mine.md'\n";
    world.write("skills.toml", manifest);
    world.write("skills/tidy/SKILL.md", edited());
    world.write("agents/mine.md", prose("helper", "helping") + "Mine.\n");
    world
        .run("adopt --yes")
        .ok()
        .says("Adopted 1 skill, 1 agent");
    assert_eq!(
        (
            world.read("skills.toml"),
            world.read("skills/tidy/SKILL.md")
        ),
        (manifest.to_owned(), edited())
    );
    assert!(world.read("skills.lock").contains(&commits[1]));
    world.run("sync --yes").ok();
    let expected = edited()
        .replace("Step 8", "Stage 8")
        .replace("\n---\n", "\nmodel: small\n---\n");
    assert_eq!(world.read("skills/tidy/SKILL.md"), expected);
    assert!(
        world
            .read("patches/helper/0001-local-edits.patch")
            .contains("+Mine.")
    );
    world.run("status --check").ok();
}

#[test]
fn the_rewrites_of_gh_are_no_edits() {
    let (world, kit, _) = kit();
    kit.write("skills/tidy/run.sh", "true\n");
    kit.git(&["add", "-A"]);
    kit.git(&["update-index", "--chmod=+x", "skills/tidy/run.sh"]);
    kit.git(&["commit", "-qm", "Add a script"]);
    let tree = kit.git(&["rev-parse", "HEAD:skills/tidy"]);
    let wanted = edited().replace("Step 8", "Stage 8");
    let rewritten = format!(
        "---\ndescription: 'Use for tidying.'\nmetadata:\n    github-path: skills/tidy\n    github-ref: refs/heads/main\n    \
         github-repo: https://github.com/acme/kit\n    github-tree-sha: {tree}\nname: tidy\n---\n{}",
        wanted.split_once("---\n\n").unwrap().1
    );
    world.write("skills/tidy/SKILL.md", &rewritten);
    world.write("skills/tidy/run.sh", "true\n");
    world
        .run("adopt --yes")
        .ok()
        .says("patch +1 -1")
        .never_says("rule");
    assert_eq!(world.read("skills/tidy/SKILL.md"), rewritten);
    assert!(
        !world
            .read("patches/tidy/0001-local-edits.patch")
            .contains("run.sh")
    );

    world.append("skills/tidy/SKILL.md", "Later.\n");
    world.run("sync --yes").ok();
    assert_eq!(world.read("skills/tidy/SKILL.md"), wanted + "Later.\n");
    assert_eq!(
        files(&world.path("skills"))["tidy/run.sh"].starts_with(b"x:"),
        cfg!(unix)
    );
}

#[test]
fn apms_lock_gives_the_source_and_its_links_are_no_edits() {
    let (world, kit, _) = kit();
    let commit = kit.change("tidy", "Finish.", "See [the guide](../../docs/guide.md).");
    let installed = std::fs::read_to_string(kit.path.join("skills/tidy/SKILL.md")).unwrap();
    kit.change("tidy", "Step 1", "Stage 1");
    world.write(
        "skills/tidy/SKILL.md",
        installed.replace("../../docs", "../../../.apm/apm_modules/acme/kit/docs"),
    );
    let lock = format!(
        "lockfile_version: '1'\ndependencies:\n- repo_url: acme/kit\n  host: github.com\n  resolved_commit: '{commit}'\n  \
         resolved_ref: main\n  package_type: skill_bundle\n  deployed_files:\n  - .claude/skills/tidy\n"
    );
    write(&world.home.join(".apm/apm.lock.yaml"), lock);
    world.run("adopt --yes").ok().says("exact");
    assert!(world.read("skills.lock").contains(&commit) && !world.path("patches").exists());
}

#[test]
fn names_that_cannot_be_adopted_say_why() {
    let (world, ..) = kit();
    world.write("skills/tidy/SKILL.md", edited());
    world.write("skills/.tidy/SKILL.md", edited());
    world
        .run("adopt tidey")
        .exits(1)
        .says("did you mean `tidy`?");
    world
        .run("adopt --from acme/kit --yes")
        .ok()
        .says("starts with a dot")
        .says("Adopted 1 skill");
    world
        .run("adopt tidy/")
        .ok()
        .says("the lock has it already");
}

#[test]
fn a_distant_copy_is_only_suggested_until_its_source_is_named() {
    let (world, ..) = kit();
    let half = |text: String| text.split_once("Step 6").unwrap().0.to_owned();
    world.write(
        "skills/mine/SKILL.md",
        half(prose("mine", "tidying")) + &prose("mine", "mining"),
    );
    world
        .run("adopt --from acme/kit --yes")
        .ok()
        .says("if it is a copy: `skills adopt mine --from acme/kit`");
    assert!(!world.path("skills.lock").exists());
    world
        .run("adopt mine --from acme/kit --yes")
        .ok()
        .says("uncertain")
        .says("Adopted 1 skill");
}

#[test]
fn added_files_are_named_before_the_question_and_credentials_stay_out_of_the_patch() {
    let (world, _, _) = kit();
    world.write(
        "skills/tidy/SKILL.md",
        edited() + "Log in with ghp_made0up0for0a0test.\n",
    );
    world.write(
        "skills/tidy/config.json",
        r#"{"token": "made0up0for0a0test"}"#,
    );
    world.write("skills/tidy/output/notes.md", "Mine.\n");
    let plan = world.run("adopt --from acme/kit").exits(2);
    plan.says("the patch adds output/notes.md")
        .says("as unsaved edits: SKILL.md, config.json");
    assert_eq!(
        finding(&world, "--from acme/kit")["added_files"],
        json!(["output/notes.md"])
    );
    world.run("adopt --from acme/kit --yes").ok();
    let patch = world.read("patches/tidy/0001-local-edits.patch");
    assert!(patch.contains("output/notes.md") && !patch.contains("made0up"));
    world.run("sync --yes").ok();
    assert!(["SKILL.md", "config.json"].iter().all(|file| {
        world
            .read(&format!("skills/tidy/{file}"))
            .contains("made0up")
    }));
}

#[test]
fn what_is_left_out_is_named_even_when_quiet() {
    let (world, ..) = kit();
    world.write("skills/tidy/SKILL.md", edited());
    world.write("skills/tidy/.env", "KEY=private\n");
    world.write("skills/mine/SKILL.md", prose("mine", "mining"));
    let run = world.run("adopt --from acme/kit --yes --quiet").ok();
    run.says(".env")
        .says("mine: ")
        .never_says("private")
        .never_says("Adopted");
}

#[test]
fn a_folder_that_is_a_clone_is_adopted_from_its_origin() {
    let (world, _, _) = kit();
    let solo = world.upstream("acme/solo");
    solo.write("SKILL.md", prose("solo", "soloing"));
    solo.commit("Add");
    crate::world::git(
        &world.home,
        &world.home,
        &[
            "clone",
            "-q",
            "https://github.com/acme/solo.git",
            ".claude/skills/solo",
        ],
    );
    world.edit("skills/solo/SKILL.md", "Step 5", "My step 5");
    solo.write(
        "SKILL.md",
        prose("solo", "soloing").replace("Step 8", "Stage 8"),
    );
    solo.commit("Reword");
    assert_eq!(finding(&world, "")["origin"]["source"], "acme/solo");
    world.run("adopt --yes").ok();
    world.run("sync --yes").ok();
    assert!(
        ["My step 5", "Stage 8"]
            .iter()
            .all(|text| world.read("skills/solo/SKILL.md").contains(text))
    );
    assert!(world.path("skills/solo/.git/config").exists());
}
