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

#[test]
fn a_sign_that_only_looks_like_formatting_is_an_edit() {
    for (old, new) in [
        ("Skip _.bak files.", "Skip *.bak files."),
        ("Skip old_ files.", "Skip old* files."),
        ("Skip _.bak and old_ files.", "Skip *.bak and old* files."),
        ("Skip a/_/b/_ here.", "Skip a/*/b/* here."),
        ("Call **init** once.", "Call __init__ once."),
        ("Greet \\$1 now.", "Greet $1 now."),
        ("Show \\!`date` now.", "Show !`date` now."),
        ("Type echo “hi” now.", "Type echo \"hi\" now."),
        ("Type echo ‘hi’ now.", "Type echo 'hi' now."),
        ("- Avoid:\n\n  Ask first.", "- Avoid:\n\nAsk first."),
        (
            "- Avoid:\n  - haste\n\n  Ask first.",
            "- Avoid:\n  - haste\n\nAsk first.",
        ),
        (
            "```js\nfor (;f(););\ng()\n```",
            "```js\nfor (;f();)\ng()\n```",
        ),
        ("```js\nf()\n[a] = b\n```", "```js\nf();\n[a] = b\n```"),
        ("```js\nf(/a b/)\n```", "```js\nf(/a  b/)\n```"),
        ("```json\n[1,]\n```", "```json\n[1]\n```"),
    ] {
        let [base, ours] = [old, new].map(|text| Tree::from([("a.md", &*format!("{text}\n"))]));
        let outcome = trees(&base, &ours, &Tree::default(), &Settlement::default());
        assert_eq!(outcome.conflicts.len(), 1, "{new}");
    }
    let [old, new] = [
        "A *b* (*c d*), ***e*** it’s 2*3 a_b.\n",
        "A _b_ (_c d_), ***e*** it's 2\\*3 a\\_b.\n",
    ];
    assert!(super::super::formatting::is_only_formatting(FILE, old, new));
}

#[test]
fn upstream_has_an_edit_only_if_it_has_the_whole_line_or_sentence() {
    let has =
        |path, upstream, added| sentences_of(path, added).is_subset(&sentences_of(path, upstream));
    assert!(!has("a.js", "while (f());\n", "while (f())\n"));
    assert!(!has(FILE, "Never push to main.\n", "push to main.\n"));
    assert!(has(
        FILE,
        "Be calm. Push to\nmain. Rest.\n",
        "Push to main.\n"
    ));
}
