//! A formatter's edits against upstream's.

use super::*;

const BASE: &str = "# Tea\nRules:\n* Use *fresh* water\n* Warm the pot\n* Time it\n\n|Tea|Use|\n|-|-|\n|red|hot|\n";
const FORMATTED: &str = "# Tea\n\nRules:\n\n- Use _fresh_ water\n- Warm the pot\n- Time it\n\n| Tea | Use |\n| --- | --- |\n| red | hot |\n";

#[test]
fn formatting_gives_way_only_where_upstream_changed_the_text() {
    let ours = FORMATTED.replace("Time it", "Time it twice");
    let theirs = BASE
        .replace("* Use *fresh* water\n", "")
        .replace("|red|hot|\n", "|mint|iced|\n");
    let outcome = merge_as(FILE, [BASE, &ours, &theirs], None);
    let expected = "# Tea\n\nRules:\n- Warm the pot\n- Time it twice\n\n| Tea | Use |\n| --- | --- |\n|mint|iced|\n";
    assert_eq!(outcome.tree.text(FILE), Some(expected));
    assert!(
        outcome
            .notes
            .iter()
            .any(|note| note.step == MergeStep::Formatting)
    );
}

#[test]
fn layout_that_has_meaning_is_an_edit() {
    for (base, ours, theirs) in [
        ("- a\n- b c\n", "- a\n  - b c\n", "- a\n"),
        ("Go.\n\nNever push.\n", "Go.\n\n**Never** push.\n", "Go.\n"),
        ("Go.\n\nRun `a  b`.\n", "Go.\n\nRun `a b`.\n", "Go.\n"),
        ("Go.\n\nRun `_a_`.\n", "Go.\n\nRun `*a*`.\n", "Go.\n"),
        (
            "```py\nif a:\n  b\nc\n```\n",
            "```py\nif a:\n  b\n  c\n```\n",
            "```py\nif a:\n  b\nd\n```\n",
        ),
        (
            "```sh\necho '$a'\n```\n",
            "```sh\necho \"$a\"\n```\n",
            "```sh\necho '$b'\n```\n",
        ),
    ] {
        assert_conflicts([base, ours, theirs]);
    }
    let script = ["* a\n", "- a\n", "* b\n"];
    assert_eq!(merge_as("list.yaml", script, None).conflicts.len(), 1);
}

#[test]
fn formatted_javascript_gives_way_but_a_changed_string_does_not() {
    let base = "go(x => run('a  b', [1, 2]))\n";
    let formatted = "go((x) =>\n  run(\"a  b\", [\n    1,\n    2,\n  ]),\n);\n";
    let theirs = "stop()\n";
    assert_eq!(
        merge_as("a.js", [base, formatted, theirs], None)
            .tree
            .text("a.js"),
        Some(theirs)
    );
    assert_eq!(
        merge_as(
            "a.js",
            [base, &formatted.replace("a  b", "a b"), theirs],
            None
        )
        .conflicts
        .len(),
        1
    );
    let [base, ours, theirs] =
        [base, formatted, theirs].map(|code| format!("Old.\n\n```js\n{code}```\n"));
    let outcome = merge_as(FILE, [&base, &ours.replace("Old", "New"), &theirs], None);
    assert_eq!(
        outcome.tree.text(FILE),
        Some(&*theirs.replace("Old", "New"))
    );
}

#[test]
fn a_file_that_was_only_formatted_goes_when_upstream_deletes_it() {
    let [base, ours] = [BASE, FORMATTED].map(|text| Tree::from([("a.md", text)]));
    let outcome = trees(&base, &ours, &Tree::default(), &Settlement::default());
    assert!(outcome.conflicts.is_empty() && outcome.tree.is_empty());
    assert_eq!(outcome.notes[0].step, MergeStep::Formatting);
}
