use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::*;

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

fn awkward_text() -> impl Strategy<Value = String> {
    const PIECES: &[&str] = &[
        "a\n",
        "a\n",
        "a\n",
        "b\n",
        "\n",
        "\n",
        " ",
        "c",
        "\r\n",
        "\r",
        "--- a/x\n",
        "+++ b/x\n",
        "-- \n",
        "\\ x\n",
        "@@ -1 +1 @@\n",
        "diff --git a/x b/x\n",
        "# end of patch\n",
        "> ",
        "é",
        "\u{feff}",
        "Subject: ",
    ];
    vec(select(PIECES), 0..16).prop_map(|pieces| pieces.concat())
}

fn tree() -> impl Strategy<Value = Tree> {
    let bytes =
        prop_oneof![5 => awkward_text().prop_map(String::into_bytes), 1 => vec(any::<u8>(), 0..80)];
    let file = (bytes, select(&[Mode::Plain, Mode::Executable]))
        .prop_map(|(bytes, mode)| File::new(bytes, mode));
    btree_map(
        select(&["SKILL.md", "a/x", "b/x", "é \"q\" b/y"]),
        file,
        0..4,
    )
    .prop_map(Tree::from_iter)
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_edit_replays_however_its_patch_is_carried(before in tree(), after in tree(), reason in awkward_text()) {
        prop_assume!(before != after);
        let patch = Patch::create(1, &reason, &before, &after).unwrap();
        assert_replays(patch.bytes(), &before, &after);
        let rewritten = patch.rewritten(&before, &after).unwrap();
        prop_assert_eq!(rewritten.bytes(), patch.bytes());
    }

    #[test]
    fn diffy_applies_each_text_hunk_of_ours(before in tree(), after in tree()) {
        prop_assume!(before != after);
        let patch = Patch::create(1, "why", &before, &after).unwrap();
        let text = str::from_utf8(patch.bytes()).unwrap().strip_suffix("# end of patch\n").unwrap();
        let mut sections: Vec<String> = Vec::new();
        for line in text.split_inclusive('\n') {
            if line.starts_with("diff --git ") {
                sections.push(String::new());
            } else if let Some(section) = sections.last_mut() {
                section.push_str(line);
            }
        }
        let changes = before.changes(&after);
        prop_assert_eq!(sections.len(), changes.len());
        for (section, change) in sections.iter().zip(changes) {
            let Some(header_end) = section.find("\n@@ -") else { continue };
            let hunks = diffy::Patch::from_bytes(&section.as_bytes()[header_end + 1..]).unwrap();
            let [old, new] = [change.before, change.after].map(|file| file.map_or(&[][..], File::bytes));
            prop_assert_eq!(diffy::apply_bytes(old, &hunks).unwrap(), new);
        }
    }

    #[test]
    fn a_mutated_patch_is_refused_or_gives_a_sound_tree(
        before in tree(),
        after in tree(),
        mutations in vec((any::<Index>(), 0..9_usize, awkward_text()), 1..3),
    ) {
        prop_assume!(before != after);
        let mut bytes = Patch::create(1, "why", &before, &after).unwrap().bytes().to_vec();
        for (at, removed, inserted) in mutations {
            let at = at.index(bytes.len());
            bytes.splice(at..bytes.len().min(at + removed), inserted.bytes().take(5));
        }
        if let Ok(tree) = Patch::parse("p.patch", &bytes).and_then(|patch| patch.apply(&before)) {
            prop_assert_eq!(tree.check(), Ok(()));
        }
    }

    #[test]
    fn arbitrary_bytes_are_refused(bytes in vec(any::<u8>(), 0..200)) {
        prop_assert!(Patch::parse("p.patch", &bytes).is_err());
    }
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn git_applies_any_patch_of_ours(before in tree(), after in tree(), reason in awkward_text()) {
        prop_assume!(before != after);
        Git::new().assert_applies(Patch::create(1, &reason, &before, &after).unwrap().bytes(), &before, &after);
    }
}
