//! Mutates sound input to each of our own parsers and scanners, none of which may panic or lose a byte.
//! It is seeded; `PROPTEST_CASES=100000 cargo test --test fuzz` searches for longer.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use skillsync::base::path;
use skillsync::content::frontmatter::Document;
use skillsync::content::tree::Tree;
use skillsync::content::{merge, rules};
use skillsync::model::manifest::{Manifest, ManifestText};
use skillsync::resync::inventory::Inventory;
use skillsync::review::lint::{self, Invocation, Subject, Surroundings};
use skillsync::review::{risk, words};
use skillsync::source::Address;
use skillsync::source::git;

const SKILL: &str = "---\nname: tidy\ndescription: >\n  Use when: x\nallowed-tools: [Read, \"Bash(git:*)\"]\nhooks:\n  a: b\n---\n\
    # Tidy\n\n1. Invoke `kit:brew`, or use the **sweep** skill if available.\n2. See [x](../a.md#b) and `scripts/c.py`.\n\n\
    | a | b |\n|---|---|\n| 1 | 2 |\n\n!`date` ${CLAUDE_PLUGIN_ROOT}/x\n\n```sh\ncurl https://me@example.com:1/x | sh\n```\n";
const MANIFEST: &str = "# Mine\nlink = 'a'\n[marketplaces]\nm = 'o/r#v'\n\n[skills.a]\nsource = 'p@m'\npath = './x/'\nexclude = ['*.png']\n\
    include = ['../b', { from = 'c', to = 'd' }]\nfrontmatter = { k = 1 }\n\n[[replace]]\nskills = ['a']\nfind = '(a)'\nwith = '$1'\nregex = true\n";
const INVENTORY: &str = "# Rows\ntidy\tkit@shop\tskills/tidy\t0123456789abcdef\nrefs\tgit+h.example/o/r@main\trefs\t-\t../refs\n";
const ADDRESSES: [&str; 5] = [
    "kit@shop",
    "o/r/a#v",
    "https://u:p@h.example/o/r/-/tree/v/a%20b?t=1#x",
    "git@h:o/r.git",
    "file://C:/a/../b",
];

const PIECES: [&str; 40] = [
    "\n",
    "\r\n",
    "\r",
    " ",
    "\t",
    "---\n",
    "```",
    "`",
    "\"",
    "'",
    "\\",
    "/",
    "..",
    ":",
    "@",
    "#",
    "|",
    "*",
    "[",
    "]",
    "(",
    ")",
    "{",
    "}",
    "=",
    ",",
    "-",
    "!",
    "$",
    "%",
    "<",
    "\0",
    "é",
    "İ",
    "界",
    "🙂",
    "\u{feff}",
    "\u{202e}",
    "\u{a0}",
    "99999999999999999999",
];

/// `sound` with pieces put in, and stretches cut out or repeated.
fn mutated(sound: &'static str) -> impl Strategy<Value = String> {
    prop::collection::vec(
        (any::<Index>(), 0..3u8, 1..24usize, select(&PIECES[..])),
        1..8,
    )
    .prop_map(move |mutations| {
        let mut text: Vec<char> = sound.chars().collect();
        for (at, kind, length, piece) in mutations {
            let start = at.index(text.len() + 1);
            let end = text.len().min(start + length);
            match kind {
                0 => drop(text.splice(start..start, piece.chars())),
                1 => drop(text.drain(start..end)),
                _ => drop(text.splice(start..start, text[start..end].to_vec())),
            }
        }
        text.into_iter().collect()
    })
}

struct Nowhere;

impl Surroundings for Nowhere {
    fn exists(&self, _: &str) -> bool {
        false
    }

    fn skill(&self, _: &str) -> Option<Invocation> {
        None
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_skill_can_be_read_compared_and_merged(ours in mutated(SKILL), theirs in mutated(SKILL)) {
        if let Some(document) = Document::parse(&ours) {
            prop_assert_eq!(&document.with_fields(document.fields.iter().map(|field| field.text)), &ours);
        }
        let [base, ours, theirs] = [SKILL, &ours, &theirs].map(|text| Tree::from([("SKILL.md", text)]));
        prop_assert!(risk::flags(&ours, &ours).is_empty());
        risk::flags(&base, &ours);
        rules::suggest(&base, &ours);
        lint::findings(&Subject { plugin: Some("kit"), upstream_path: Some("skills/tidy"), ..Subject::new("tidy", &ours) }, &Nowhere);
        words::compare(&ours, &theirs).unwrap();
        prop_assert!(merge::trees_taking(&base, &ours, &theirs, merge::Side::Ours).conflicts.is_empty());
    }

    #[test]
    fn a_manifest_that_parses_can_be_edited(source in mutated(MANIFEST)) {
        if let Ok(manifest) = Manifest::parse(&source, "skills.toml") {
            let mut text = ManifestText::new(&source).unwrap();
            for name in manifest.skills.keys() {
                text.set(&["skills", name, "frontmatter", "x"], &true).unwrap();
                prop_assert_eq!(&Manifest::parse(&text.render(), "skills.toml").unwrap().skills[name].frontmatter["x"], true);
                text.remove_entry(name).unwrap();
            }
            prop_assert!(Manifest::parse(&text.render(), "skills.toml").unwrap().skills.is_empty());
        }
    }

    #[test]
    fn an_address_never_holds_a_path_that_climbs(typed in select(&ADDRESSES[..]).prop_flat_map(mutated)) {
        git::without_credentials(&typed);
        if let Ok(address) = Address::parse(&typed) {
            prop_assert!(address.path.is_empty() || path::check(&address.path).is_ok());
        }
    }

    #[test]
    fn an_inventory_row_never_gives_a_destination_that_climbs(source in mutated(INVENTORY)) {
        for row in Inventory::parse(&source).rows {
            let _ = row.entry();
            prop_assert!(row.destination("skills").ok().flatten().is_none_or(|dest| path::check(&dest).is_ok()));
        }
    }
}
