//! The licence of each entry: recorded, shown, watched, and written out.

use crate::world::{World, skill};

fn mit(year: u32) -> String {
    let text = spdx::license_id("MIT").unwrap().text();
    text.replace("<year> <copyright holders>", &format!("{year} Acme"))
}

#[test]
fn the_nearest_word_on_a_licence_counts() {
    let mut world = World::new();
    let upstream = world.upstream("acme/kit");
    upstream.write("LICENSE", mit(2026).replace('\n', "\r\n"));
    let declaring = |name, words| skill(name).replace("name:", &format!("license: {words}\nname:"));
    upstream.write("skills/tidy/SKILL.md", declaring("tidy", "See LICENSE"));
    upstream.write("skills/brew/SKILL.md", declaring("brew", "CC-BY-NC-4.0"));
    upstream.write("skills/seal/SKILL.md", skill("seal"));
    upstream.write("skills/seal/LICENSE.txt", "You may not copy this.\n");
    upstream.commit("Add skills");
    let bare = world.upstream("acme/bare");
    bare.write("skills/dust/SKILL.md", skill("dust"));
    bare.commit("Add dust");

    world
        .run("add acme/kit --all")
        .ok()
        .says("Licence of tidy: MIT")
        .says("\"CC-BY-NC-4.0\", which is not a known open licence for brew")
        .says("not a known open one for seal");
    world
        .run("add acme/bare dust")
        .ok()
        .says("no licence for dust");
    world.append("skills/tidy/SKILL.md", "Mine.\n");
    world.run("patch save tidy").ok();

    world.clone_harness_to("second");
    let listed = world.run("licenses --offline --json").ok().json();
    let names = listed["skills"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["license"]);
    assert_eq!(
        Vec::from_iter(names),
        ["CC-BY-NC-4.0", "none", "unknown", "MIT"]
    );
    world.run("licenses --out NOTICES").ok();
    let notices = std::fs::read_to_string(world.cwd.join("NOTICES")).unwrap();
    assert!(notices.contains(&format!(
        ", modified\n\nLicence: MIT\n\n{}",
        mit(2026).trim()
    )));
    assert!(notices.contains("Licence: unknown\n\nYou may not copy this."));
}

#[test]
fn new_terms_are_a_risk_and_a_new_year_is_not() {
    let world = World::new();
    let upstream = world.upstream("acme/kit");
    upstream.write("LICENSE", mit(2026));
    upstream.write("skills/tidy/SKILL.md", skill("tidy"));
    upstream.commit("Add tidy");
    world.run("add acme/kit tidy").ok();
    upstream.write("LICENSE", mit(2027));
    upstream.change("tidy", "a plan", "a list");
    world.run("sync --yes --deny-risk").ok();

    upstream.write("LICENSE", mit(2027) + "You may not share this.\n");
    upstream.commit("Add a sentence");
    world
        .run("diff --stat")
        .ok()
        .says("text of its licence changed");
    world.run("sync --yes --deny-risk").exits(1);

    upstream.write("LICENSE", "All rights reserved.\n");
    upstream.change("tidy", "a list", "a plan");
    let flag = "licence changed from MIT to unknown";
    world.run("sync --yes --deny-risk").exits(1).says(flag);
    let lock = world.read("skills.lock");
    let lines = lock.lines().filter(|line| !line.starts_with("license"));
    world.write("skills.lock", Vec::from_iter(lines).join("\n"));
    world.run("sync --yes --deny-risk").exits(1).says(flag);
}

#[test]
fn a_new_member_with_closed_terms_of_its_own_is_a_risk() {
    let (world, upstream) = World::with_skills(&["tidy"]);
    world.run("add acme/kit --all --follow").ok();
    upstream.write("skills/brew/SKILL.md", skill("brew"));
    upstream.commit("Add brew");
    world.run("sync --yes --deny-risk").ok();
    upstream.write("skills/seal/SKILL.md", skill("seal"));
    upstream.write("skills/seal/LICENSE", "You may not copy this.\n");
    upstream.commit("Add seal");
    world
        .run("sync --yes --deny-risk")
        .exits(1)
        .says("its licence (unknown)");
}
