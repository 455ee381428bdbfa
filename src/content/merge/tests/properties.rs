use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::content::similarity;

/// Pieces of Markdown that are likely to upset a scanner.
const SCRAPS: &[&str] = &[
    "\n",
    "\n",
    "\n\n",
    " ",
    "    ",
    "\t",
    "---\n",
    "key: ",
    "other:\n  ",
    "# ",
    "## ",
    "- ",
    "1. ",
    "2. ",
    "| ",
    "```",
    "`",
    "> ",
    ". ",
    ": ",
    "é",
    "—",
    "\u{a0}",
    "word",
    "two words",
    "=======\n",
    "a line that is long enough to have been wrapped by an editor",
];

/// A text of scraps, and two variations on it.
fn messy() -> impl Strategy<Value = [String; 3]> {
    let changes = || {
        vec(
            (any::<Index>(), 0..3_usize, vec(select(SCRAPS), 0..4)),
            1..4,
        )
    };
    (vec(select(SCRAPS), 0..40), changes(), changes()).prop_map(|(base, ours, theirs)| {
        [Vec::new(), ours, theirs].map(|changes| {
            let mut scraps = base.clone();
            for (at, removed, added) in changes {
                let start = at.index(scraps.len() + 1);
                scraps.splice(start..(start + removed).min(scraps.len()), added);
            }
            scraps.concat()
        })
    })
}

/// A document in which no word repeats, and two edited versions. New words start with `o` or `t`.
fn tidy() -> impl Strategy<Value = [String; 3]> {
    let changes = || vec((0..5_u8, any::<Index>(), any::<Index>()), 1..4);
    (
        vec(select(&["- ", "- ", "\n", "\n## "][..]), 3..10),
        changes(),
        changes(),
    )
        .prop_map(|(markers, ours, theirs)| {
            let words = |name: String| (0..10).map(|n| format!("{name}w{n}")).collect::<Vec<_>>();
            [("b", Vec::new()), ("o", ours), ("t", theirs)].map(|(side, changes)| {
                let mut lines: Vec<_> = markers
                    .iter()
                    .enumerate()
                    .map(|(n, marker)| (*marker, words(format!("b{n}"))))
                    .collect();
                for (n, (change, line, place)) in changes.into_iter().enumerate() {
                    let (line, place) = (line.index(lines.len()), place.index(10));
                    match change {
                        0 => lines.insert(line, (lines[line].0, words(format!("{side}{n}")))),
                        1 if lines.len() > 1 => drop(lines.remove(line)),
                        2 => lines[line..].rotate_left(1),
                        _ => lines[line].1[place] = format!("{side}{n}"),
                    }
                }
                lines
                    .iter()
                    .map(|(marker, words)| format!("{marker}{}.\n", words.join(" ")))
                    .collect()
            })
        })
}

fn any_texts() -> impl Strategy<Value = [String; 3]> {
    prop_oneof![messy(), tidy()]
}

fn result(path: &str, texts: [&str; 3], prefer: Option<Side>) -> Option<String> {
    let outcome = merge_as(path, texts, prefer);
    outcome
        .conflicts
        .is_empty()
        .then(|| outcome.tree.text(path).unwrap().into())
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_change_on_one_side_or_alike_on_both_is_the_result([base, changed, _] in any_texts()) {
        for texts in [[&base, &changed, &base], [&base, &base, &changed], [&base, &changed, &changed]] {
            prop_assert_eq!(result(FILE, texts.map(String::as_str), None), Some(changed.clone()));
        }
    }

    #[test]
    fn no_word_is_lost_doubled_or_brought_back(texts in tidy()) {
        if let Some(merged) = result(FILE, texts.each_ref().map(String::as_str), None) {
            let [base, ours, theirs] = texts.each_ref().map(|text| similarity::words(text).collect::<Vec<_>>());
            let mut expected: Vec<_> = ours.iter().filter(|word| !base.contains(word) || theirs.contains(word)).collect();
            expected.extend(theirs.iter().filter(|word| !base.contains(word)));
            expected.sort();
            let mut found: Vec<_> = similarity::words(&merged).collect();
            found.sort_unstable();
            prop_assert_eq!(found.iter().collect::<Vec<_>>(), expected);
        }
    }

    #[test]
    fn line_endings_change_nothing_else([base, ours, theirs] in any_texts()) {
        let crlf = |text: &str| text.replace('\n', "\r\n");
        let plain = result(FILE, [&base, &ours, &theirs], None);
        prop_assert_eq!(&result(FILE, [&base, &format!("\u{feff}{}", crlf(&ours)), &theirs], None), &plain);
        if theirs.contains('\n') {
            prop_assert_eq!(result(FILE, [&base, &ours, &crlf(&theirs)], None), plain.as_deref().map(crlf));
        }
    }

    #[test]
    fn a_preferred_side_settles_conflicts_and_nothing_else(texts in any_texts(), path in select(&[FILE, "run.sh"][..])) {
        let texts = texts.each_ref().map(String::as_str);
        let unsettled = result(path, texts, None);
        for side in [Side::Ours, Side::Theirs] {
            let settled = result(path, texts, Some(side));
            prop_assert!(settled.as_ref().is_some_and(|text| !text.contains("<<<<<<<")));
            prop_assert!(unsettled.is_none() || unsettled == settled);
        }
    }

    #[test]
    fn any_three_trees_settle_into_one_that_can_be_written(
        files in [(); 3].map(|()| vec((select(&["a", "a/b.md", "a/b.md/c", "d.md"][..]), prop_oneof![vec(any::<u8>(), 0..8), "[ab\r\n`é -]{0,12}".prop_map(String::into_bytes)]), 0..4)),
        side in select(&[Side::Ours, Side::Theirs][..]),
    ) {
        let [base, ours, theirs] = files.map(|files| files.into_iter().map(|(path, bytes)| (path, File::plain(bytes))).collect::<Tree>());
        let outcome = trees_taking(&base, &align(&ours, &base), &theirs, side);
        prop_assert!(outcome.conflicts.is_empty() && outcome.tree.check().is_ok());
    }
}
