mod checks;
mod context;
mod files;
mod formatting;
mod frontmatter;
mod properties;
mod reshaped;
mod steps;

use super::*;

const FILE: &str = "SKILL.md";

fn merge_as(path: &str, [base, ours, theirs]: [&str; 3], prefer: Option<Side>) -> MergeOutcome {
    let tree = |text| Tree::from([(path, text)]);
    let [base, ours, theirs] = [base, ours, theirs].map(tree);
    match prefer {
        Some(side) => trees_taking(&base, &ours, &theirs, side),
        None => trees(&base, &ours, &theirs, &Settlement::default()),
    }
}

/// Asserts the merged text, and that `step` made it.
#[track_caller]
fn assert_merges(step: MergeStep, texts: [&str; 3], expected: &str) {
    let outcome = merge_as(FILE, texts, None);
    assert!(
        outcome.conflicts.is_empty(),
        "{:?}",
        outcome.conflicts[0].marked
    );
    assert_eq!(outcome.tree.text(FILE).unwrap(), expected);
    assert_eq!(
        outcome
            .notes
            .iter()
            .map(|note| note.step)
            .collect::<Vec<_>>(),
        [step]
    );
}

/// Asserts a conflict, whichever side made which edit.
#[track_caller]
fn assert_conflicts([base, ours, theirs]: [&str; 3]) {
    for texts in [[base, ours, theirs], [base, theirs, ours]] {
        let outcome = merge_as(FILE, texts, None);
        assert_eq!(outcome.conflicts.len(), 1, "merged into {:?}", outcome.tree);
        assert!(has_leftover_markers(
            outcome.conflicts[0].marked.as_ref().unwrap(),
            &outcome.conflicts[0]
        ));
    }
}

/// `base`, and `base` with each side's one replacement.
fn edited(base: &str, ours: (&str, &str), theirs: (&str, &str)) -> [String; 3] {
    let apply = |(from, to): (&str, &str)| {
        assert!(base.contains(from), "{from}");
        base.replacen(from, to, 1)
    };
    [base.into(), apply(ours), apply(theirs)]
}

/// Asserts that `step` makes both replacements.
#[track_caller]
fn assert_both_apply(step: MergeStep, base: &str, ours: (&str, &str), theirs: (&str, &str)) {
    let texts = edited(base, ours, theirs);
    assert_merges(
        step,
        texts.each_ref().map(String::as_str),
        &texts[2].replacen(ours.0, ours.1, 1),
    );
}

#[track_caller]
fn assert_clash(base: &str, ours: (&str, &str), theirs: (&str, &str)) {
    assert_conflicts(edited(base, ours, theirs).each_ref().map(String::as_str));
}
