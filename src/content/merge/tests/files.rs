use super::*;
use crate::base::limits;
use crate::content::similarity::likeness;
use crate::content::tree::Mode;

const GUIDE: &str = "Knead the dough until it is smooth.\n\nLeave it in a warm place.\n\nBake it until the crust is brown.\n";

fn merge(base: &Tree, ours: &Tree, theirs: &Tree) -> MergeOutcome {
    trees(base, ours, theirs, &Settlement::default())
}

fn kinds(outcome: &MergeOutcome) -> Vec<(&str, ConflictKind)> {
    outcome
        .conflicts
        .iter()
        .map(|conflict| (conflict.path.as_str(), conflict.kind))
        .collect()
}

fn one(bytes: &[u8], mode: Mode) -> Tree {
    Tree::from_iter([("f", File::new(bytes, mode))])
}

#[test]
fn content_and_mode_merge_separately() {
    for (old, new) in [(&b"old\n"[..], &b"new\n"[..]), (b"\0old", b"\0new")] {
        let (base, executable, edited) = (
            one(old, Mode::Plain),
            one(old, Mode::Executable),
            one(new, Mode::Plain),
        );
        assert_eq!(
            merge(&base, &executable, &edited).tree,
            one(new, Mode::Executable)
        );
        assert_eq!(
            merge(&base, &edited, &executable).tree,
            one(new, Mode::Executable)
        );
    }
}

#[test]
fn binaries_and_links_never_merge() {
    let binary =
        [b"a\n\0\nb\nc\n", b"x\n\0\nb\nc\n", b"a\n\0\nb\ny\n"].map(|bytes| one(bytes, Mode::Plain));
    let link = [b"a\n-\nb\nc", b"x\n-\nb\nc", b"a\n-\nb\ny"].map(|bytes| one(bytes, Mode::Link));
    for [base, ours, theirs] in [binary, link] {
        let outcome = merge(&base, &ours, &theirs);
        assert_eq!(kinds(&outcome), [("f", ConflictKind::Binary)]);
        assert_eq!(outcome.conflicts[0].marked, None);
    }
}

#[test]
fn an_edit_against_a_deletion_is_marked() {
    let (base, edited, none) = (
        Tree::from([("f", "a\n")]),
        Tree::from([("f", "b")]),
        Tree::default(),
    );
    let outcome = merge(&base, &edited, &none);
    assert_eq!(kinds(&outcome), [("f", ConflictKind::DeletedUpstream)]);
    let marked = "<<<<<<< yours\nb\n||||||| base\na\n=======\n>>>>>>> upstream\n";
    assert_eq!(outcome.conflicts[0].marked, Some(File::plain(marked)));
    assert_eq!(
        kinds(&merge(&base, &none, &edited)),
        [("f", ConflictKind::DeletedHere)]
    );
    assert_eq!(
        kinds(&merge(&base, &one(b"a\n", Mode::Executable), &none)),
        [("f", ConflictKind::DeletedUpstream)]
    );
}

#[test]
fn two_new_files_of_one_name_conflict() {
    let outcome = merge(
        &Tree::default(),
        &Tree::from([(FILE, "- a\n")]),
        &Tree::from([(FILE, "- b\n")]),
    );
    assert_eq!(kinds(&outcome), [(FILE, ConflictKind::BothAdded)]);
}

#[test]
fn line_endings_and_an_added_mark_are_no_edit() {
    let outcome = merge_as(
        FILE,
        ["a\nb\nc\n", "\u{feff}x\r\nb\r\nc\r\n", "a\nb\ny"],
        None,
    );
    assert_eq!(outcome.tree.text(FILE), Some("x\nb\ny"));
    let outcome = merge_as(
        FILE,
        ["a\nb\nc\n", "x\nb\nc\n", "\u{feff}a\r\nb\r\nc\r\n"],
        None,
    );
    assert_eq!(outcome.tree.text(FILE), Some("\u{feff}x\r\nb\r\nc\r\n"));
    let outcome = merge(
        &Tree::from([("f", "a\n")]),
        &Tree::from([("f", "a\r\n")]),
        &Tree::default(),
    );
    assert!(outcome.conflicts.is_empty() && outcome.tree.is_empty());
}

#[test]
fn edits_follow_a_renamed_file() {
    let (base, edited) = (
        Tree::from([("old.md", GUIDE)]),
        Tree::from([("old.md", &*GUIDE.replace("smooth", "elastic"))]),
    );
    let renamed = Tree::from([("new.md", &*GUIDE.replace("brown", "golden"))]);
    let expected = Tree::from([(
        "new.md",
        &*GUIDE
            .replace("smooth", "elastic")
            .replace("brown", "golden"),
    )]);
    for outcome in [
        merge(&base, &edited, &renamed),
        merge(&base, &renamed, &edited),
    ] {
        assert_eq!(outcome.tree, expected);
        assert_eq!(
            (outcome.notes[0].step, &*outcome.notes[0].hunks[0].base),
            (MergeStep::Rename, "old.md")
        );
    }
    assert!(
        merge(&base, &Tree::default(), &Tree::from([("new.md", GUIDE)]))
            .tree
            .is_empty()
    );
}

#[test]
fn a_doubtful_rename_is_not_followed() {
    let (base, edited) = (
        Tree::from([("old.md", GUIDE)]),
        Tree::from([("old.md", &*GUIDE.replace("smooth", "elastic"))]),
    );
    for theirs in [
        Tree::from([("a.md", GUIDE), ("b.md", GUIDE)]),
        Tree::from([("a.md", "Something else entirely.\n")]),
    ] {
        assert_eq!(
            kinds(&merge(&base, &edited, &theirs)),
            [("old.md", ConflictKind::DeletedUpstream)]
        );
    }
    let outcome = merge(
        &base,
        &Tree::from([("a.md", GUIDE)]),
        &Tree::from([("b.md", GUIDE)]),
    );
    assert_eq!(kinds(&outcome), [("b.md", ConflictKind::BothRenamed)]);
}

#[test]
fn a_file_never_stands_where_a_folder_is_needed() {
    let (base, ours, theirs) = (
        Tree::default(),
        Tree::from([("a", "1")]),
        Tree::from([("a/b", "2")]),
    );
    assert_eq!(
        kinds(&merge(&base, &ours, &theirs)),
        [("a", ConflictKind::FileAgainstFolder)]
    );
    for (side, expected) in [(Side::Ours, &ours), (Side::Theirs, &theirs)] {
        let outcome = trees_taking(&base, &ours, &theirs, side);
        assert_eq!(&outcome.tree, expected);
        assert_eq!(outcome.settled.len(), 1);
    }
}

const ONE_CONFLICT: [&str; 3] = [
    "- a 1\n- b 1\n- c 1\n",
    "- a 2\n- b 2\n- c 1\n",
    "- a 1\n- b 3\n- c 3\n",
];

#[test]
fn markers_and_a_preferred_side_touch_only_the_conflict() {
    let marked = "- a 2\n<<<<<<< yours\n- b 2\n||||||| base\n- b 1\n=======\n- b 3\n>>>>>>> upstream\n- c 3\n";
    assert_eq!(
        merge_as(FILE, ONE_CONFLICT, None).conflicts[0].marked,
        Some(File::plain(marked))
    );
    assert_eq!(
        merge_as(FILE, ONE_CONFLICT, Some(Side::Ours))
            .tree
            .text(FILE),
        Some("- a 2\n- b 2\n- c 3\n")
    );
    assert_eq!(
        merge_as(FILE, ONE_CONFLICT, Some(Side::Theirs))
            .tree
            .text(FILE),
        Some("- a 2\n- b 3\n- c 3\n")
    );
}

#[test]
fn an_answer_settles_its_own_conflict_only() {
    let [base, ours, theirs] = ONE_CONFLICT.map(|text| Tree::from([(FILE, text)]));
    let key = merge(&base, &ours, &theirs).conflicts[0].key();
    let answer = |file| Settlement {
        answers: [(key, Answer::File(file))].into(),
    };
    assert_eq!(
        trees(&base, &ours, &theirs, &answer(Some(File::plain("mine")))).tree,
        Tree::from([(FILE, "mine")])
    );
    assert!(trees(&base, &ours, &theirs, &answer(None)).tree.is_empty());
    assert_eq!(
        trees(&base, &theirs, &ours, &answer(None)).conflicts.len(),
        1
    );
}

#[test]
fn markers_that_the_sides_held_are_not_leftovers() {
    let sides = ["a", "b", "c"].map(|word| format!("Merging\n=======\n<<<<<<< HEAD\n{word}\n"));
    let conflict = &merge_as(FILE, sides.each_ref().map(String::as_str), None).conflicts[0];
    assert!(!has_leftover_markers(
        &File::plain(sides[1].as_str()),
        conflict
    ));
    assert!(has_leftover_markers(
        &File::plain(format!("{}=======\r\n", sides[1])),
        conflict
    ));
}

#[test]
fn a_file_past_the_limit_conflicts_as_a_whole() {
    let middle = "x\n".repeat(limits::MERGE_LINES);
    let texts = [("a", "z"), ("b", "z"), ("a", "y")]
        .map(|(first, last)| format!("{first}\n{middle}{last}\n"));
    let texts = texts.each_ref().map(String::as_str);
    assert_eq!(merge_as(FILE, texts, None).conflicts.len(), 1);
    assert_eq!(
        merge_as(FILE, texts, Some(Side::Ours)).tree.text(FILE),
        Some(texts[1])
    );
}

#[test]
fn aligning_undoes_what_is_no_edit() {
    let reference = Tree::from([(FILE, "---\na: 1\nb: 2\n---\nText\n"), ("run.ps1", "x\r\n")]);
    let live = Tree::from([
        (FILE, "\u{feff}---\r\nb: 2\r\na: 1\r\n---\r\nText\r\n"),
        ("run.ps1", "x\n"),
    ]);
    assert_eq!(align(&live, &reference), reference);
}

#[test]
fn aligning_keeps_every_edit() {
    let reference = Tree::from([(FILE, "---\na: 1\nb: 2\n---\n"), ("run.ps1", "x\n")]);
    let live = Tree::from([
        (FILE, "---\nb: 3\nc: 4\na: 1\n---\n"),
        ("run.ps1", "\u{feff}x\n"),
        ("new", "y\r\n"),
    ]);
    let mut expected = live.clone();
    expected.insert(FILE, File::plain("---\na: 1\nb: 3\nc: 4\n---\n"));
    assert_eq!(align(&live, &reference), expected);
}

#[test]
fn a_revised_skill_is_alike_and_another_is_not() {
    let skill = Tree::from([(FILE, GUIDE)]);
    assert_eq!(likeness(&skill, &Tree::from([("other.md", GUIDE)])), 1.0);
    assert!(
        likeness(
            &skill,
            &Tree::from([(FILE, &*GUIDE.replace("warm", "cool"))])
        ) > 0.8
    );
    assert!(
        likeness(
            &skill,
            &Tree::from([(
                FILE,
                "Wash the car until it is clean. Leave it in the sun.\n"
            )])
        ) < 0.4
    );
    assert_eq!(likeness(&Tree::default(), &Tree::default()), 0.0);
}

#[test]
fn a_passage_with_too_many_words_to_compare_conflicts() {
    let paragraph = |words| format!("First {}end. The last.\n", "a ".repeat(words));
    assert_both_apply(
        MergeStep::Words,
        &paragraph(1000),
        ("First", "Second"),
        ("last", "final"),
    );
    assert_clash(&paragraph(10_000), ("First", "Second"), ("last", "final"));
}

#[test]
fn trivial_files_are_never_renames_of_each_other() {
    for text in [
        "",
        "\n",
        "{}\n",
        "# keep\n",
        "#!/usr/bin/env bash\nset -euo pipefail\n",
    ] {
        let [base, ours, theirs] = [("a/init", text), ("a/init", "MINE = 1\n"), ("b/keep", text)]
            .map(|file| Tree::from([file]));
        assert_eq!(
            kinds(&merge(&base, &ours, &theirs)),
            [("a/init", ConflictKind::DeletedUpstream)]
        );
    }
}

#[test]
fn a_script_that_was_converted_to_lf_stays_so() {
    for (path, first) in [
        ("run.sh", "set -e"),
        ("bin/run", "#!/usr/bin/env python3"),
        ("Makefile", "all:"),
    ] {
        let tree = |last: &str, ending: &str| {
            Tree::from([(path, &*[first, ending, last, ending].concat())])
        };
        let (base, ours) = (tree("a", "\r\n"), tree("a", "\n"));
        assert_eq!(align(&ours, &base), ours);
        assert_eq!(align(&base, &ours), ours);
        assert_eq!(merge(&base, &ours, &base).tree, ours);
        assert_eq!(
            merge(&base, &ours, &tree("b", "\r\n")).tree,
            tree("b", "\n")
        );
        let patch = crate::content::patch::Patch::create(1, "LF", &base, &ours).unwrap();
        assert_eq!(patch.apply(&base).unwrap(), ours);
    }
}

#[test]
fn a_converted_script_is_an_edit_and_a_converted_checkout_is_none() {
    for (path, old, new) in [
        ("tool.py", "\r\n", "\n"),
        ("Dockerfile", "\r\n", "\n"),
        ("go.BAT", "\n", "\r\n"),
        ("go.ps1", "\n", "\r\n"),
    ] {
        let tree = |last: &str, script_ending: &str, other_ending: &str| {
            let script = ["a", script_ending, last, script_ending].concat();
            Tree::from([
                (path, &*script),
                (FILE, &*["Run it.", other_ending].concat()),
            ])
        };
        let (base, ours) = (tree("b", old, "\n"), tree("b", new, "\n"));
        assert_eq!(align(&ours, &base), ours);
        assert_eq!(
            merge(&base, &ours, &tree("c", old, "\n")).tree,
            tree("c", new, "\n")
        );
        let patch = crate::content::patch::Patch::create(1, "Endings", &base, &ours).unwrap();
        assert_eq!(patch.apply(&base).unwrap(), ours);

        let (base, checkout) = (tree("b", old, old), tree("b", new, new));
        assert_eq!(align(&checkout, &base), base);
        let theirs = tree("c", old, old);
        assert_eq!(merge(&base, &checkout, &theirs).tree, theirs);
    }
}
