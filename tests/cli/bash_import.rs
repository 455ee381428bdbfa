//! `skills import` of the bash engine's inventory and patches.

use std::fs;

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::resync_script::{FLAG, INVENTORY, SOURCE, Script, flagged, live};
use crate::world::{self, Run, skill};

const GNU_PATCH: &str = "\
diff -ruN --strip-trailing-cr a/SKILL.md b/SKILL.md
--- a/SKILL.md
+++ b/SKILL.md
@@ -1,6 +1,6 @@
 ---
 name: tidy
-description: Use to tidy.
+description: Use only to tidy.
 ---
 
 # tidy
diff -ruN --strip-trailing-cr a/notes.md b/notes.md
--- a/notes.md
+++ b/notes.md
@@ -0,0 +1 @@
+Notes.
";

/// No import changes a byte of the skills, among which are the script's own files.
fn import(script: &Script) -> Run {
    let before = script.skills();
    let run = script.run(&format!("import '{}'", script.path(INVENTORY).display()));
    assert_eq!(script.skills(), before);
    run
}

fn unsaved(script: &Script) -> serde_json::Value {
    script.run("status tidy --json").ok().json()["skills"][0]["unsaved"].clone()
}

#[test]
fn the_baseline_is_locked_with_the_patch_the_flag_and_the_unsaved_edits() {
    let script = Script::with_skills(&["tidy"]);
    let baseline = script.kit.git(&["rev-parse", "HEAD"]);
    script.write(
        &live("tidy"),
        flagged(&skill("tidy")).replace("Use to", "Use only to"),
    );
    script.snapshot("tidy");
    script.edit(&live("tidy"), "Third,", "Then,");
    script.kit.change("tidy", "Last,", "Finally,");
    import(&script).ok();
    assert!(script.read("skills.lock").contains(&baseline));
    assert!(
        script
            .read("skills.toml")
            .contains("disable-model-invocation = true")
    );
    assert!(
        script.patches().contains("+description: Use only to")
            && !script.patches().contains("Then,")
    );
    assert_eq!(unsaved(&script), json!(["SKILL.md"]));

    let (imported, expected) = (
        script.harness_files(),
        script.read(&live("tidy")).replace("Last,", "Finally,"),
    );
    import(&script).ok();
    assert_eq!(script.harness_files(), imported);
    script.run("sync --yes").ok();
    assert_eq!(script.read(&live("tidy")), expected);
    import(&script).ok();
    assert!(!script.read("skills.lock").contains(&baseline));
}

#[test]
fn an_empty_home_is_rebuilt_from_a_gnu_patch_with_crlf() {
    let script = Script::with_skills(&["tidy"]);
    script.kit.write(&live("new"), skill("new"));
    script.kit.change("tidy", "Last,", "Finally,");
    script.row(&["new", SOURCE, "skills/new", "-"]);
    script.write_patch("tidy", GNU_PATCH.replace('\n', "\r\n"));
    fs::remove_dir_all(script.path("skills/tidy")).unwrap();
    import(&script).ok();
    script.run("install --locked").ok();
    assert_eq!(
        script.read(&live("tidy")),
        skill("tidy").replace("Use to", "Use only to")
    );
    assert_eq!(
        (
            script.read("skills/tidy/notes.md"),
            script.read(&live("new"))
        ),
        ("Notes.\n".into(), skill("new"))
    );
    script.run("resync --apply tidy").ok();
    assert_eq!(script.state("tidy"), "local-only");
}

#[test]
fn the_older_scripts_hash_of_a_crlf_checkout_is_found() {
    let script = Script::with_skills(&["tidy"]);
    let (baseline, text) = (
        script.kit.git(&["rev-parse", "HEAD"]),
        skill("tidy").replace('\n', "\r\n"),
    );
    let hash = hex::encode(&Sha256::digest(format!("SKILL.md\0{text}\0"))[..8]);
    script.write(
        INVENTORY,
        format!("tidy\t{SOURCE}\tskills/tidy\t{hash}\r\n"),
    );
    script.write(&live("tidy"), text.replace("First,", "To begin,"));
    script.kit.change("tidy", "Last,", "Finally,");
    import(&script).ok();
    assert!(script.read("skills.lock").contains(&baseline));
}

#[test]
fn a_patch_beside_upstreams_own_flag_leaves_the_flag_alone() {
    let older = GNU_PATCH
        .replace("@@ -1,6", "@@ -1,7")
        .replace("+description", &format!("-{FLAG}+description"));
    for patch in [GNU_PATCH, &older] {
        let script = Script::with_skills(&[]);
        script.kit.write(&live("tidy"), flagged(&skill("tidy")));
        script.kit.commit("Add tidy");
        script.vendor("tidy", SOURCE);
        script.edit(&live("tidy"), "Use to", "Use only to");
        script.write("skills/tidy/notes.md", "Notes.\n");
        script.write_patch("tidy", patch);
        assert_eq!(script.state("tidy"), "local-only");
        assert!(!script.read("skills.toml").contains("disable-model"));
    }
}

#[test]
fn a_leftover_patch_does_not_come_back() {
    let script = Script::with_skills(&["tidy"]);
    script.write_patch("tidy", GNU_PATCH);
    script.edit(&live("tidy"), "Third,", "Then,");
    script.kit.change("tidy", "Use to", "Use never to");
    import(&script).ok().says("reverted");
    script.run("sync --yes").ok();
    let expected = skill("tidy")
        .replace("Third,", "Then,")
        .replace("Use to", "Use never to");
    assert_eq!(
        (script.read(&live("tidy")), script.patches()),
        (expected, String::new())
    );
    assert!(!script.path("skills/tidy/notes.md").exists());
}

#[test]
fn a_patch_for_an_earlier_version_is_carried_to_the_baseline() {
    let script = Script::with_skills(&["tidy"]);
    script.kit.change("tidy", "# tidy", "# Tidy up");
    script.write(INVENTORY, "");
    script.row(&[
        "tidy",
        SOURCE,
        "skills/tidy",
        &script.baseline("skills/tidy"),
    ]);
    script.write_patch("tidy", GNU_PATCH);
    fs::remove_dir_all(script.path("skills/tidy")).unwrap();
    import(&script).ok();
    script.run("install").ok();
    assert_eq!(
        script.read(&live("tidy")),
        skill("tidy")
            .replace("Use to", "Use only to")
            .replace("# tidy", "# Tidy up")
    );
}

#[test]
fn edits_outlive_a_patch_that_cannot_be_replayed() {
    let script = Script::with_skills(&["tidy"]);
    script.write("skills/tidy/logo.png", b"\x89PNG\0");
    script.snapshot("tidy");
    import(&script).ok().says("unsaved");
    assert_eq!(unsaved(&script), json!(["logo.png"]));
}

#[test]
fn a_secret_that_the_script_snapshotted_stays_out_of_our_patch() {
    let script = Script::with_skills(&["tidy"]);
    script.write("skills/tidy/.env", "KEY=hunter2\n");
    script.edit(&live("tidy"), "First,", "To begin,");
    script.snapshot("tidy");
    import(&script)
        .ok()
        .says(".env looks like a secret")
        .never_says("hunter2");
    assert!(script.patches().contains("To begin,") && !script.patches().contains("hunter2"));
    script.kit.change("tidy", "Last,", "Finally,");
    script.run("sync --yes").ok();
    assert_eq!(script.read("skills/tidy/.env"), "KEY=hunter2\n");
}

#[test]
fn an_entry_that_was_written_first_gains_the_baseline_and_the_flag() {
    let script = Script::with_skills(&["tidy", "brew"]);
    script.write(
        "skills.toml",
        "[skills.tidy]\nsource = 'https://github.com/acme/kit'\n[skills.brew]\nsource = 'acme/other'\n",
    );
    script.write(&live("tidy"), flagged(&skill("tidy")));
    script
        .run(&format!("import '{}'", script.path("").display()))
        .ok()
        .says("the manifest has it from acme/other");
    assert!(
        script
            .read("skills.toml")
            .contains("disable-model-invocation = true")
            && unsaved(&script) == json!([])
    );
}

#[test]
fn a_copy_that_is_ahead_of_its_baseline_is_not_taken_for_edits() {
    let script = Script::with_skills(&["tidy"]);
    let copied = script.kit.change("tidy", "Last,", "Finally,");
    script.edit(&live("tidy"), "Last,", "Finally,");
    script.kit.change("tidy", "Finally,", "In the end,");
    import(&script).ok();
    assert!(script.read("skills.lock").contains(&copied) && unsaved(&script) == json!([]));
}

#[test]
fn a_baseline_is_found_at_a_path_that_upstream_has_left() {
    let script = Script::with_skills(&["tidy"]);
    script.edit(&live("tidy"), "First,", "To begin,");
    script.kit.change("tidy", "Last,", "Finally,");
    script.kit.git(&["mv", "skills", "library"]);
    script.kit.commit("Move");
    script.edit(INVENTORY, "skills/tidy", "library/tidy");
    script.run("resync --apply tidy").ok();
    assert_eq!(
        script.read(&live("tidy")),
        skill("tidy")
            .replace("First,", "To begin,")
            .replace("Last,", "Finally,")
    );
}

#[test]
fn a_baseline_that_history_has_lost_is_found_in_the_folder_or_a_mirror() {
    let script = Script::with_skills(&["tidy", "brew"]);
    script.write(&live("tidy"), flagged(&skill("tidy")));
    let mirror = "plugins/cache/skills-resync-mirror/git+github.com__acme__kit/main";
    script.write(&format!("{mirror}/{}", live("brew")), skill("brew"));
    script.edit(&live("brew"), "First,", "To begin,");
    script.snapshot("brew");
    script.edit(&live("brew"), "Third,", "Then,");
    let expected = ["tidy", "brew"].map(|name| {
        script.kit.change(name, "Last,", "Finally,");
        script.read(&live(name)).replace("Last,", "Finally,")
    });
    script.kit.squash();
    import(&script).ok();
    script
        .run("resync --check")
        .ok()
        .says("APPLIABLE: tidy brew ");
    script.run("resync --apply tidy brew").ok();
    assert_eq!(
        ["tidy", "brew"].map(|name| script.read(&live(name))),
        expected
    );
}

#[test]
fn a_plugin_comes_from_its_catalogs_own_repository_and_not_from_a_frozen_copy() {
    let script = Script::with_skills(&["tidy", "brew"]);
    let shop = script.upstream("acme/shop");
    let subdir =
        json!({"source": "git-subdir", "url": "https://github.com/acme/kit.git", "path": "skills"});
    let plugins = json!([{"name": "kit", "source": {"source": "github", "repo": "acme/kit"}}, {"name": "part", "source": subdir}]);
    shop.write(
        ".claude-plugin/marketplace.json",
        json!({"name": "shop", "plugins": plugins}).to_string(),
    );
    shop.commit("List plugins");
    script.write(
        "plugins/marketplaces/shop/.git/config",
        "[remote \"origin\"]\nurl = https://github.com/acme/shop.git\n",
    );
    script.edit(
        INVENTORY,
        &format!("{SOURCE}\tskills/tidy"),
        "kit@shop\tskills/tidy",
    );
    script.edit(
        INVENTORY,
        &format!("{SOURCE}\tskills/brew"),
        "part@shop\tbrew",
    );
    ["tidy", "brew"]
        .iter()
        .for_each(|name| drop(script.kit.change(name, "Last,", "Finally,")));
    script
        .run("resync --check")
        .ok()
        .says("APPLIABLE: tidy brew ");
    assert!(
        script
            .read("skills.toml")
            .contains("shop = \"https://github.com/acme/shop.git\"")
    );
}

#[test]
fn every_row_that_cannot_be_placed_is_listed_and_the_rest_are_imported() {
    let script = Script::with_skills(&["tidy", "edited", "patched"]);
    script.edit(
        INVENTORY,
        &script.baseline("skills/edited"),
        "0123456789abcdef",
    );
    script.edit(&live("edited"), "First,", "To begin,");
    script.write_patch("patched", GNU_PATCH);
    fs::remove_dir_all(script.path("skills/patched")).unwrap();
    script.row(&["short", SOURCE]);
    script.row(&["away", "git+github.com/acme/away@main", "away", "-"]);
    let report = script
        .run(&format!(
            "import --json '{}'",
            script.path(INVENTORY).display()
        ))
        .json();
    let unplaced: Vec<_> = report["unplaced"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["name"].as_str().unwrap())
        .collect();
    assert_eq!(unplaced, ["short", "away", "edited", "patched"]);
    assert_eq!(script.read("skills.toml").matches("[skills.").count(), 1);
}

#[test]
fn the_shipped_manifest_has_the_28_origins() {
    let source = include_str!("../../manifests/claude-harness.toml");
    let manifest = skillsync::model::manifest::Manifest::parse(source, "skills.toml").unwrap();
    let mut counts = std::collections::BTreeMap::new();
    for (name, entry) in &manifest.skills {
        let (folder, last) = entry.path.as_deref().unwrap().rsplit_once('/').unwrap();
        assert!(
            last == name
                && manifest
                    .marketplaces
                    .contains_key(entry.source.split_once('@').unwrap().1)
        );
        *counts.entry((entry.source.as_typed(), folder)).or_insert(0) += 1;
    }
    let expected = [
        (("agent-skills@addy-agent-skills", "skills"), 11),
        (("claude-code-setup@claude-plugins-official", "skills"), 1),
        (
            (
                "mattpocock-skills@claude-plugins-official",
                "skills/engineering",
            ),
            2,
        ),
        (
            (
                "mattpocock-skills@claude-plugins-official",
                "skills/productivity",
            ),
            4,
        ),
        (("mcp-server-dev@claude-plugins-official", "skills"), 3),
        (("skill-creator@claude-plugins-official", "skills"), 1),
        (("superpowers@claude-plugins-official", "skills"), 6),
    ];
    assert_eq!(Vec::from_iter(counts), expected);
}

#[test]
fn the_shipped_skill_is_manual_only_and_lints_clean() {
    let (world, text) = (
        world::World::new(),
        include_str!("../../skills/skills-sync/SKILL.md"),
    );
    world.write(&live("skills-sync"), text);
    world.run("lint").ok();
    assert!(text.split("---").nth(1).unwrap().contains(FLAG));
}
