//! Merges that git's line merge makes without a word, and that are wrong.

use super::*;
use crate::content::merge::line_merge;

#[track_caller]
fn assert_caught(base: &str, ours: (&str, &str), theirs: (&str, &str)) {
    let [base, ours, theirs] = edited(base, ours, theirs);
    assert!(line_merge::merge(&base, &ours, &theirs).is_some());
    assert_conflicts([&base, &ours, &theirs]);
}

#[test]
fn a_doubled_line_of_a_script_conflicts() {
    let line = "rm -r \"$work/previous-build\"\n";
    let texts = [
        "a\nb\nc\nd\n",
        &format!("a\n{line}b\nc\nd\n"),
        &format!("a\nb\nc\n{line}d\n"),
    ];
    assert!(line_merge::merge(texts[0], texts[1], texts[2]).is_some());
    assert_eq!(merge_as("run.sh", texts, None).conflicts.len(), 1);
    assert_eq!(
        merge_as("run.sh", texts, Some(Side::Theirs))
            .tree
            .text("run.sh"),
        Some(texts[2])
    );
}

#[test]
fn a_short_item_that_both_added_conflicts() {
    assert_caught(
        "- a\n- b\n- c\n",
        ("- a\n", "- a\n- salt\n"),
        ("- c\n", "- c\n- salt\n"),
    );
}

#[test]
fn a_repeated_heading_conflicts() {
    assert_caught(
        "## A\n\na\n\n## B\n\nb\n",
        ("## B", "## Notes\n\nMine.\n\n## B"),
        ("b\n", "b\n\n## Notes\n\nOther.\n"),
    );
}

#[test]
fn an_item_with_an_outdated_number_conflicts() {
    let base = "1. Mix.\n2. Rest.\n\n   Cover it.\n\n   Wait.\n";
    assert_caught(
        base,
        ("Wait.\n", "Wait.\n3. Bake.\n"),
        ("1. Mix.\n2.", "1. Weigh.\n2. Mix.\n3."),
    );
}

#[test]
fn a_row_that_lacks_a_new_column_conflicts() {
    let base = "| tea | time |\n|---|---|\n| green one | 2 |\n";
    let theirs = "| tea | time | heat |\n|---|---|---|\n| green one | 2 | 80 |\n";
    assert_conflicts([base, &format!("{base}| black | 4 |\n"), theirs]);
}

#[test]
fn a_line_that_each_side_removed_one_copy_of_conflicts() {
    let base = "Always wash your hands first.\n\na\n\nb\n\nc\n\nAlways wash your hands first.\n";
    assert_caught(
        base,
        ("Always wash your hands first.\n\n", ""),
        ("c\n\nAlways wash your hands first.\n", "c\n"),
    );
}

#[test]
fn one_new_label_in_two_places_conflicts() {
    let table = "| tea | time |\n|---|---|\n| green | 2 |\n| black | 4 |\n";
    assert_caught(
        table,
        ("| green", "| mint | 5 |\n| green"),
        ("4 |\n", "4 |\n| mint | 7 |\n"),
    );
    let base = "## A\n\na\n\n## B\n\nb\n";
    assert_caught(
        base,
        ("## B", "### Notes\n\nMine.\n\n## B"),
        ("b\n", "b\n\n## Notes\n\nOther.\n"),
    );
}

#[test]
fn a_short_item_that_both_added_in_other_words_conflicts() {
    let [first, last] = [
        "- Rinse the pot before every use.\n- a\n",
        "- c\n- Rinse the pot before each use.\n",
    ];
    assert_caught("- a\n- b\n- c\n", ("- a\n", first), ("- c\n", last));
}

#[test]
fn a_row_added_to_a_deleted_table_conflicts() {
    let table = "| tea | time |\n|---|---|\n| green | 2 |\n";
    assert_clash(
        &format!("Times:\n\n{table}"),
        ("2 |\n", "2 |\n| black | 4 |\n"),
        (table, ""),
    );
}

#[test]
fn wording_that_both_sides_still_use_has_not_come_back() {
    let phrase = "the small brown clay pot";
    let [kept, gone, new] = [
        format!("Warm {phrase}.\n\n"),
        format!("Scrub {phrase}.\n\n"),
        format!("Dry {phrase}.\n"),
    ];
    let [base, ours] = [
        format!("{kept}{gone}A.\n\nB.\n\n"),
        format!("{kept}A.\n\nB.\n\n"),
    ];
    let theirs = format!("{ours}{new}");
    assert_eq!(
        merge_as(FILE, [&base, &ours, &theirs], None)
            .tree
            .text(FILE),
        Some(&*theirs)
    );
}

#[test]
fn an_added_line_that_falls_under_a_new_heading_conflicts() {
    let base = "## Do\n\n- test\n- review\n\n## End\n";
    assert_caught(
        base,
        ("- review\n", "- review\n- force push\n"),
        ("- test\n", "- test\n\n## Never\n\n"),
    );
}

#[test]
fn added_prose_that_falls_inside_a_new_fence_conflicts() {
    let base = "Run:\n\nfoo\n\nbar\n\nbaz\n";
    assert_caught(
        base,
        ("bar", "My note.\n\nbar"),
        ("foo\n\nbar\n\nbaz\n", "```\nfoo\n\nbar\n\nbaz\n```\n"),
    );
}

#[test]
fn a_renamed_heading_keeps_its_additions_and_a_reworded_line_follows_a_new_one() {
    let base = "## Do\n\n- test\n- lint\n- read the whole diff\n";
    for (ours, theirs) in [
        (("diff\n", "diff\n- push\n"), ("## Do", "## Always")),
        (("whole", "full"), ("- lint", "\n## Then\n\n- lint")),
    ] {
        let texts = edited(base, ours, theirs);
        let outcome = merge_as(FILE, texts.each_ref().map(String::as_str), None);
        assert!(outcome.conflicts.is_empty());
        assert_eq!(
            outcome.tree.text(FILE).unwrap(),
            texts[2].replacen(ours.0, ours.1, 1)
        );
    }
}

#[test]
fn a_heading_that_a_mended_fence_uncovers_is_not_new() {
    let base = "## A\n\n```md\n```sh\nls\n```\n```\n\n## B\n\nb\n";
    let texts = edited(
        base,
        ("b\n", "b\nMine.\n"),
        ("```md\n```sh\nls\n```\n```", "````md\n```sh\nls\n```\n````"),
    );
    assert!(
        merge_as(FILE, texts.each_ref().map(String::as_str), None)
            .conflicts
            .is_empty()
    );
}

#[test]
fn either_side_of_a_conflict_can_be_taken_without_breaking_a_code_block() {
    let texts = [
        "Intro.\n\n```sh\nmake one\nmake two\nmake three\n```\n\nEnd.\n",
        "Intro.\n\n```sh\nmake one\nmake two\nmake three\nmake four\n```\n\nEnd.\n",
        "Intro.\n\nRun these:\nmake one\nmake two\nmake three\nThat is all.\n\nEnd.\n",
    ];
    for (side, expected) in [(Side::Ours, texts[1]), (Side::Theirs, texts[2])] {
        let outcome = merge_as(FILE, texts, Some(side));
        assert_eq!(outcome.settled.len(), 1);
        assert_eq!(outcome.tree.text(FILE), Some(expected));
    }
}
