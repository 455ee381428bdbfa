//! Edits to text that the other side laid out, numbered or ordered in another way.

use super::*;

/// Asserts that `step` makes the replacement in `reshaped`, whichever side reshaped the text.
#[track_caller]
fn assert_follows(step: MergeStep, base: &str, (from, to): (&str, &str), reshaped: &str) {
    let [edit, expected] = [base, reshaped].map(|text| text.replace(from, to));
    assert_merges(step, [base, &edit, reshaped], &expected);
    assert_merges(step, [base, reshaped, &edit], &expected);
}

#[test]
fn an_edit_follows_narrow_and_quoted_wrapping() {
    let base = "Warm the pot before you add the leaves, then steep them for three minutes.\n";
    let narrow = "Warm the pot before you\nadd the leaves, then steep\nthem for three minutes.\n";
    assert_follows(MergeStep::Rewrapped, base, ("steep", "brew"), narrow);
    let quoted = format!("> {base}");
    assert_follows(
        MergeStep::Rewrapped,
        &quoted,
        ("steep", "brew"),
        &quoted.replace("steep ", "steep\n> "),
    );
}

#[test]
fn an_edit_follows_a_new_bullet_or_heading_number() {
    assert_follows(
        MergeStep::Renumbered,
        "- Boil it.\n",
        ("Boil", "Heat"),
        "* Boil it.\n",
    );
    assert_follows(
        MergeStep::Renumbered,
        "## Step 2: Boil it\n",
        ("Boil", "Heat"),
        "## Step 3: Boil it\n",
    );
    assert_clash("## Wait 2 minutes\n", ("2", "90"), ("minutes", "hours"));
    assert_clash("- add milk\n", ("milk", "lemon"), ("-", "Never"));
}

#[test]
fn a_table_that_both_padded_anew_merges() {
    let base = "| Tea | Use |\n| --- | --- |\n| red | hot |\n| mint | iced |\n";
    let ours = "| Tea | Use    |\n| --- | ------ |\n| red | warmed |\n| mint | iced   |\n";
    let theirs = "| Tea | Use     |\n| --- | ------- |\n| red | hot     |\n| mint | chilled |\n";
    let outcome = merge_as(FILE, [base, ours, theirs], None);
    let unpadded = |text: &str| text.replace(' ', "");
    assert_eq!(
        outcome.tree.text(FILE).map(unpadded),
        Some(unpadded(&theirs.replace("hot", "warmed")))
    );
}

#[test]
fn an_edit_stays_with_its_item_when_like_items_change_places() {
    let teas = ["green", "black", "white"];
    for numbered in [false, true] {
        let list = |order: [usize; 3], edited: &str| -> String {
            let item = |(tea, n): (&str, usize)| {
                let marker = if numbered {
                    format!("{n}.")
                } else {
                    "-".into()
                };
                format!(
                    "{marker} Steep {tea} tea in the pot for {} minutes.\n",
                    if tea == edited { "ten" } else { "two" }
                )
            };
            order
                .map(|i| teas[i])
                .into_iter()
                .zip(1..)
                .map(item)
                .collect()
        };
        for order in [[1, 0, 2], [0, 2, 1], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
            for tea in teas {
                let outcome = merge_as(
                    FILE,
                    [
                        &list([0, 1, 2], ""),
                        &list([0, 1, 2], tea),
                        &list(order, ""),
                    ],
                    None,
                );
                let may_conflict = numbered && order == [2, 1, 0] && !outcome.conflicts.is_empty();
                assert!(
                    may_conflict || outcome.tree.text(FILE) == Some(&list(order, tea)),
                    "{order:?} {tea}"
                );
            }
        }
    }
}

#[test]
fn an_edit_follows_a_section_that_was_moved_and_revised() {
    let water = "## Water\n\nBoil fresh water in the clean kettle. Wait a little.\n\n";
    let rest = "## Leaves\n\nMeasure them.\n\nKeep the tin shut.\n\nBuy small amounts.\n\n";
    let [base, moved] = [format!("{water}{rest}"), format!("{rest}{water}")];
    assert_follows(MergeStep::Moved, &base, ("## Water", "## Kettle"), &moved);
    assert_follows(
        MergeStep::Moved,
        &base,
        ("fresh", "filtered"),
        &moved.replace("little", "lot"),
    );
}

#[test]
fn a_like_item_in_another_section_is_not_a_moved_one() {
    let base =
        "## Tea\n\n- Steep green tea in the pot for two minutes.\n- Pour.\n\n## Herbs\n\n- Pick.\n";
    let theirs =
        "## Tea\n\n- Pour.\n\n## Herbs\n\n- Pick.\n- Steep mint tea in the pot for two minutes.\n";
    assert_conflicts([base, &base.replace("minutes", "hours"), theirs]);
}

#[test]
fn a_row_added_while_the_columns_changed_places_conflicts() {
    let base = "| Tea | Use |\n|---|---|\n| red | hot |\n";
    assert_conflicts([
        base,
        &format!("{base}| mint | iced |\n"),
        "| Use | Tea |\n|---|---|\n| hot | red |\n",
    ]);
}
