use super::*;

const LIST: &str = "Pack:\n\n- a warm coat\n- two wool socks\n- one paper map\n\nThen leave.\n";
const PARAGRAPH: &str =
    "Warm the pot before you add the leaves. Steep for three minutes and pour it gently.\n";
const SECTIONS: &str = "# Tea\n\n## Water\n\nBoil fresh water in a clean kettle.\n\n## Leaves\n\n\
    Measure one spoon for each cup.\n\nKeep the tin shut.\n\nBuy small amounts.\n\n## Cups\n\nRinse every cup.\n";

#[test]
fn neighbouring_items_and_rows_merge() {
    assert_both_apply(
        MergeStep::Neighbours,
        LIST,
        ("warm coat", "light coat"),
        ("two wool", "four wool"),
    );
    assert_both_apply(
        MergeStep::Neighbours,
        LIST,
        ("coat\n", "coat\n- gloves\n"),
        ("- two wool socks\n", ""),
    );
    let table = "| Tea | Minutes |\n|---|---|\n| green | 2 |\n| black | 4 |\n";
    assert_both_apply(
        MergeStep::Neighbours,
        table,
        ("| 2 |", "| 3 |"),
        ("| 4 |", "| 5 |"),
    );
}

#[test]
fn an_edit_to_deleted_text_conflicts() {
    assert_clash(LIST, ("two wool", "four wool"), ("- two wool socks\n", ""));
    assert_clash(
        LIST,
        ("two wool socks", "two socks"),
        ("- two wool socks\n", ""),
    );
    assert_clash(
        LIST,
        ("socks\n", "socks\n  - dry ones\n"),
        ("- two wool socks\n", ""),
    );
    assert_clash(
        SECTIONS,
        ("kettle.\n\n", "kettle.\n\nLet it cool.\n\n"),
        ("## Water\n\nBoil fresh water in a clean kettle.\n\n", ""),
    );
}

#[test]
fn a_deleted_item_that_the_other_side_revised_conflicts() {
    let base = "- **[sift](sift.md)**: shake the flour through a sieve. Optional.\n- **[fold](fold.md)**: turn it over. Optional.\n";
    let ours = "- **[fold](fold.md)**: turn it over. Optional.\n";
    assert_conflicts([
        base,
        ours,
        "- **[shake](shake.md)**: shake the flour through a fine sieve. Optional.\n",
    ]);
}

#[test]
fn code_never_merges_more_finely_than_by_line() {
    let line = "run --first one two three four five six --last\n";
    for base in [
        format!("```sh\n{line}```\n"),
        format!("<example>\n~~~\n{line}~~~\n"),
        format!("<pre>\n{line}</pre>\n"),
    ] {
        assert_clash(&base, ("--first", "--1st"), ("--last", "--final"));
    }
    for before in [
        "Run:\n\n    ",
        "- Run:\n\n      ",
        "1. Go\n   - Run:\n\n\t\t ",
        "> Run:\n>\n>     ",
    ] {
        assert_clash(
            &format!("{before}{line}"),
            ("--first", "--1st"),
            ("--last", "--final"),
        );
    }
    for before in ["1. Run:\n\n    ", "<pre>a</pre>\n"] {
        assert_both_apply(
            MergeStep::Words,
            &format!("{before}Go --first. Stop --last.\n"),
            ("--first", "--1st"),
            ("--last", "--final"),
        );
    }
    assert_clash("```\na = 1\nb = 2\n```\n", ("1", "3"), ("2", "4"));
    assert_clash(
        "Run `cp one two three four five six seven` now.\n",
        ("cp", "mv"),
        ("seven", "eight"),
    );
    assert_eq!(
        merge_as(
            "run.sh",
            ["- a b\n- c d\n", "- a x\n- c d\n", "- a b\n- c y\n"],
            None
        )
        .conflicts
        .len(),
        1
    );
}

#[test]
fn an_edit_that_upstream_made_too_is_kept_once() {
    let ours = PARAGRAPH.replace("three", "four");
    let theirs = ours.replace("Warm", "Heat");
    assert_merges(MergeStep::Absorbed, [PARAGRAPH, &ours, &theirs], &theirs);
    assert_merges(MergeStep::Absorbed, [PARAGRAPH, &theirs, &ours], &theirs);
}

#[test]
fn an_edit_that_upstream_made_in_part_keeps_its_rest() {
    let base = "Warm the pot. Steep the leaves. Pour gently.\n";
    let shared = base.replace("Steep", "Brew");
    let [_, ours, theirs] = edited(&shared, ("gently", "slowly"), ("Warm", "Heat"));
    assert_merges(
        MergeStep::Words,
        [base, &ours, &theirs],
        &theirs.replace("gently", "slowly"),
    );
}

#[test]
fn a_short_edit_is_not_found_inside_another() {
    assert_clash(
        "Do push to the main branch.\n",
        ("Do", "Do not"),
        ("Do", "Do not only"),
    );
    assert_clash(
        LIST,
        ("map\n", "map\n- a knife\n"),
        ("map\n", "map\n- never a knife\n"),
    );
}

#[test]
fn a_passage_that_upstream_added_elsewhere_is_kept_once() {
    let passage =
        "Never pour boiling water on green tea, because it scalds the leaves and turns bitter.\n\n";
    let [base, ours, theirs] = edited(
        SECTIONS,
        ("Keep the tin", &format!("{passage}Keep the tin")),
        ("## Cups", &format!("{passage}## Cups")),
    );
    assert_merges(MergeStep::Absorbed, [&base, &ours, &theirs], &theirs);
}

#[test]
fn a_passage_that_upstream_added_in_other_words_conflicts() {
    let [ours, theirs] = ["80", "70"].map(|n| {
        format!("Green tea wants water at {n} degrees, since hotter water scalds it.\n\n")
    });
    assert_clash(
        SECTIONS,
        ("## Leaves", &format!("{ours}## Leaves")),
        ("## Leaves", &format!("{theirs}## Leaves")),
    );
    assert_clash(
        SECTIONS,
        ("## Leaves", &format!("{ours}## Leaves")),
        ("## Cups", &format!("{theirs}## Cups")),
    );
}

#[test]
fn unrelated_additions_at_one_place_both_stand() {
    let texts = edited(
        LIST,
        ("map\n", "map\n- gloves\n"),
        ("map\n", "map\n- spare batteries\n"),
    );
    assert_merges(
        MergeStep::Additions,
        texts.each_ref().map(String::as_str),
        &LIST.replace("map\n", "map\n- spare batteries\n- gloves\n"),
    );
}

#[test]
fn an_added_paragraph_stays_out_of_an_added_section() {
    let [base, ours, theirs] = edited(
        SECTIONS,
        ("## Cups", "Smell it.\n\n## Cups"),
        ("## Cups", "## Milk\n\nNone.\n\n## Cups"),
    );
    let expected = SECTIONS.replace("## Cups", "Smell it.\n\n## Milk\n\nNone.\n\n## Cups");
    assert_merges(MergeStep::Additions, [&base, &ours, &theirs], &expected);
    assert_merges(MergeStep::Additions, [&base, &theirs, &ours], &expected);
}

#[test]
fn additions_with_one_label_or_no_known_order_conflict() {
    assert_clash(
        LIST,
        ("map\n", "map\n- **Light:** bring matches along\n"),
        ("map\n", "map\n- **Light:** one torch each\n"),
    );
    assert_clash(
        "1. Mix.\n",
        ("Mix.\n", "Mix.\n2. Bake.\n"),
        ("Mix.\n", "Mix.\n2. Chill overnight.\n"),
    );
    assert_clash("```\na\n\nz\n```\n", ("z", "b\n\nz"), ("z", "c\n\nz"));
}

#[test]
fn a_new_section_outlives_the_sections_around_it() {
    let ours = SECTIONS.replace("## Leaves", "## Milk\n\nNone.\n\n## Leaves");
    let expected = "# Tea\n\n## Milk\n\nNone.\n\n## Cups\n\nRinse every cup.\n";
    assert_merges(
        MergeStep::Additions,
        [SECTIONS, &ours, "# Tea\n\n## Cups\n\nRinse every cup.\n"],
        expected,
    );
}

#[test]
fn edits_to_different_sentences_merge() {
    assert_both_apply(
        MergeStep::Words,
        PARAGRAPH,
        ("the pot", "the jug"),
        ("three", "five"),
    );
    assert_both_apply(
        MergeStep::Words,
        PARAGRAPH,
        (".\n", ". Serve at once.\n"),
        ("gently", "slowly"),
    );
}

#[test]
fn edits_to_one_phrase_conflict() {
    assert_clash(PARAGRAPH, ("three", "ninety"), ("minutes", "seconds"));
    assert_clash(PARAGRAPH, ("Steep", "Never steep"), ("three", "ten"));
    assert_clash(PARAGRAPH, ("three", "four"), ("three", "five"));
    assert_clash(
        PARAGRAPH,
        ("leaves.", "leaves. This keeps it hot."),
        (
            "Warm the pot before you add the leaves",
            "Skip all preparation",
        ),
    );
}

#[test]
fn one_point_made_in_two_places_conflicts() {
    assert_clash(
        PARAGRAPH,
        ("Warm the pot", "Warm the pot and strainer"),
        ("gently", "gently through a strainer"),
    );
}

#[test]
fn a_term_and_its_description_are_one_sentence() {
    assert_clash("- timeout: 30\n", ("30", "60"), ("timeout", "retries"));
    assert_clash("| timeout | 30 |\n", ("30", "60"), ("timeout", "retries"));
}

#[test]
fn an_edit_follows_rewrapped_text() {
    let wrapped =
        "Warm the pot before you add the leaves. Steep for\nthree minutes and pour it gently.\n";
    let ours = PARAGRAPH.replace("gently", "slowly");
    assert_merges(
        MergeStep::Rewrapped,
        [PARAGRAPH, &ours, wrapped],
        &wrapped.replace("gently", "slowly"),
    );
    assert_merges(
        MergeStep::Rewrapped,
        [wrapped, &wrapped.replace("gently", "slowly"), PARAGRAPH],
        &ours,
    );
}

#[test]
fn a_phrase_that_wraps_is_still_one_phrase() {
    let wrapped =
        "Warm the pot and add the leaves, then steep for three\nminutes and pour it gently.\n";
    assert_clash(wrapped, ("three", "ninety"), ("minutes", "seconds"));
}

#[test]
fn an_edit_follows_a_renumbered_item() {
    let base = "1. Boil the water.\n2. Pour it over the leaves.\n";
    let theirs = "1. Fill a kettle.\n2. Boil the water.\n3. Pour it over the leaves.\n";
    assert_merges(
        MergeStep::Renumbered,
        [base, &base.replace("Pour", "Tip"), theirs],
        &theirs.replace("Pour", "Tip"),
    );
}

#[test]
fn an_edit_follows_moved_text() {
    let water = "## Water\n\nBoil fresh water in a clean kettle.\n\n";
    let moved = SECTIONS
        .replace(water, "")
        .replace("## Cups", &format!("{water}## Cups"));
    for (from, to) in [
        ("fresh", "filtered"),
        ("kettle.\n", "kettle.\nLet it cool.\n"),
    ] {
        let (edit, expected) = (SECTIONS.replace(from, to), moved.replace(from, to));
        assert_merges(MergeStep::Moved, [SECTIONS, &edit, &moved], &expected);
        assert_merges(MergeStep::Moved, [SECTIONS, &moved, &edit], &expected);
    }
    assert_conflicts([
        SECTIONS,
        &SECTIONS.replace("fresh", "filtered"),
        &moved.replace("fresh", "cold"),
    ]);
}

#[test]
fn a_deletion_follows_moved_text() {
    let (coat, rest) = ("- a warm coat with a deep hood\n", "- socks\n- a map\n");
    assert_merges(
        MergeStep::Moved,
        [&format!("{coat}{rest}"), rest, &format!("{rest}{coat}")],
        rest,
    );
    assert_conflicts([
        &format!("{coat}{rest}"),
        rest,
        &format!("{rest}- a warm coat with a deep hood and pockets\n"),
    ]);
}

#[test]
fn a_note_shows_the_three_sides_and_the_merged_line() {
    let texts = edited(LIST, ("warm", "light"), ("two", "four"));
    let outcome = merge_as(FILE, texts.each_ref().map(String::as_str), None);
    let [base, ours, theirs, merged] = [
        ("warm", "two"),
        ("light", "two"),
        ("warm", "four"),
        ("light", "four"),
    ]
    .map(|(coat, socks)| format!("- a {coat} coat\n- {socks} wool socks\n"));
    assert_eq!(
        outcome.notes[0].hunks,
        [MergedHunk {
            line: 3,
            base,
            ours,
            theirs,
            merged
        }]
    );
}

#[test]
fn items_that_only_open_alike_both_stand() {
    let [base, ours, theirs] = edited(
        LIST,
        ("map\n", "map\n- Never walk alone\n"),
        ("map\n", "map\n- Never light fires\n"),
    );
    assert_merges(
        MergeStep::Additions,
        [&base, &ours, &theirs],
        &theirs.replace("fires\n", "fires\n- Never walk alone\n"),
    );
    assert_clash(
        LIST,
        ("map\n", "map\n- Wear boots\n"),
        ("map\n", "map\n- Wear sandals\n"),
    );
    assert_clash(
        LIST,
        ("map\n", "map\n- Always carry water\n"),
        ("map\n", "map\n- Never carry it\n"),
    );
}

#[test]
fn an_item_that_both_appended_stands_once_among_their_others() {
    let [ours, theirs, both] = [
        "- gloves\n- a whistle\n",
        "- gloves\n- batteries\n",
        "- gloves\n- batteries\n- a whistle\n",
    ]
    .map(|items| LIST.replace("map\n", &format!("map\n{items}")));
    assert_merges(MergeStep::Additions, [LIST, &ours, &theirs], &both);
}

#[test]
fn deletions_that_overlap_both_apply() {
    let [base, ours, theirs] = ["- a\n- b\n- c\n- d\n", "- c\n- d\n", "- a\n- d\n"];
    assert_merges(MergeStep::Absorbed, [base, ours, theirs], "- d\n");
    assert_conflicts([base, ours, "- a\n- x\n- d\n"]);
    assert_clash("```\na\nb\nc\nd\n```\n", ("a\nb\n", ""), ("b\nc\n", ""));
}

#[test]
fn a_sentence_that_upstream_took_must_stand_as_written() {
    let ours = format!("{PARAGRAPH}\nYou may use the same leaves again on the next day.\n");
    let theirs = ours.replace("day.", "day. Dry leaves keep best.");
    assert_merges(MergeStep::Absorbed, [PARAGRAPH, &ours, &theirs], &theirs);
    assert_conflicts([
        PARAGRAPH,
        &ours,
        &ours.replace("same leaves", "same dried leaves"),
    ]);
    assert_conflicts([PARAGRAPH, &ours, &ours.replace("may", "may never")]);
}

#[test]
fn a_sign_that_both_dropped_may_give_way_to_a_link_only() {
    let linked = "See [tea.md](tea.md) first.\n";
    assert_merges(
        MergeStep::Absorbed,
        ["See @tea.md first.\n", "See tea.md first.\n", linked],
        linked,
    );
    assert_clash("Steep <5 minutes.\n", ("<", ""), ("<", ">"));
}

#[test]
fn sentences_without_spaces_merge_apart() {
    let base = "先烧水。再放茶叶。最后倒茶。\n";
    assert_both_apply(MergeStep::Words, base, ("烧水", "温壶"), ("倒茶", "奉茶"));
    assert_clash(base, ("再放", "多放"), ("茶叶", "茶包"));
}
