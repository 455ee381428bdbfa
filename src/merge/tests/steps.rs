use super::*;

const FRONT: &str = "---\nname: brew\ndescription: Makes tea.\n---\nBody.\n";
const LIST: &str = "Pack:\n\n- a warm coat\n- two wool socks\n- one paper map\n\nThen leave.\n";
const PARAGRAPH: &str = "Warm the pot before you add the leaves. Steep for three minutes and pour it gently.\n";
const SECTIONS: &str = "# Tea\n\n## Water\n\nBoil fresh water in a clean kettle.\n\n## Leaves\n\n\
    Measure one spoon for each cup.\n\nKeep the tin shut.\n\nBuy small amounts.\n\n## Cups\n\nRinse every cup.\n";

#[test]
fn frontmatter_merges_key_by_key() {
    assert_both_apply(Step::Frontmatter, FRONT, ("name: brew", "name:   steep"), ("Makes tea", "Makes coffee"));
    let texts = edited(FRONT, ("tea.\n", "tea.\nmodel: small\n"), ("tea.\n", "tea.\nlicense: MIT\n"));
    let expected = FRONT.replace("tea.\n", "tea.\nmodel: small\nlicense: MIT\n");
    assert_merges(Step::Frontmatter, texts.each_ref().map(String::as_str), &expected);
}

#[test]
fn two_values_for_one_key_conflict() {
    assert_clash(FRONT, ("Makes tea.", "Quickly makes tea."), ("Makes tea.", "Makes tea. Use it at five."));
    assert_clash(FRONT, ("name:", "model: a\nname:"), ("tea.\n", "tea.\nmodel: b\n"));
    assert_clash(FRONT, ("description: Makes tea.\n", ""), ("tea", "coffee"));
}

#[test]
fn a_key_that_both_added_appears_once() {
    let [base, ours, theirs] = edited(FRONT, ("name:", "model: 'a'\nname:"), ("tea.\n", "tea.\nmodel: a\n"));
    assert_merges(Step::Frontmatter, [&base, &ours, &theirs], &theirs);
}

#[test]
fn nested_keys_merge_and_never_repeat() {
    let with = |fields: &str| format!("---\nmetadata:\n{fields}---\n");
    let base = with("  a: 1\n  b: 2\n");
    assert_both_apply(Step::Frontmatter, &base, ("a: 1", "a: 3"), ("b: 2", "b: 4"));
    assert_conflicts([&base, &with("  c: 5\n  a: 1\n  b: 2\n"), &with("  a: 1\n  b: 2\n  c: 6\n")]);
}

#[test]
fn frontmatter_that_both_added_becomes_one_block() {
    let texts = ["Body.\n", "---\nmodel: a\n---\nBody.\n", "---\nname: b\n---\nBody.\n"];
    assert_merges(Step::Frontmatter, texts, "---\nmodel: a\nname: b\n---\nBody.\n");
}

#[test]
fn neighbouring_items_and_rows_merge() {
    assert_both_apply(Step::Neighbours, LIST, ("warm coat", "light coat"), ("two wool", "four wool"));
    assert_both_apply(Step::Neighbours, LIST, ("coat\n", "coat\n- gloves\n"), ("- two wool socks\n", ""));
    let table = "| Tea | Minutes |\n|---|---|\n| green | 2 |\n| black | 4 |\n";
    assert_both_apply(Step::Neighbours, table, ("| 2 |", "| 3 |"), ("| 4 |", "| 5 |"));
}

#[test]
fn an_edit_to_deleted_text_conflicts() {
    assert_clash(LIST, ("two wool", "four wool"), ("- two wool socks\n", ""));
    assert_clash(LIST, ("two wool socks", "two socks"), ("- two wool socks\n", ""));
    assert_clash(LIST, ("socks\n", "socks\n  - dry ones\n"), ("- two wool socks\n", ""));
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
    assert_conflicts([base, ours, "- **[shake](shake.md)**: shake the flour through a fine sieve. Optional.\n"]);
}

#[test]
fn code_never_merges_more_finely_than_by_line() {
    let line = "run --first one two three four five six --last\n";
    for base in [format!("```sh\n{line}```\n"), format!("<example>\n~~~\n{line}~~~\n"), format!("Run:\n\n    {line}")] {
        assert_clash(&base, ("--first", "--1st"), ("--last", "--final"));
    }
    assert_clash("```\na = 1\nb = 2\n```\n", ("1", "3"), ("2", "4"));
    assert_clash("Run `cp one two three four five six seven` now.\n", ("cp", "mv"), ("seven", "eight"));
    assert_eq!(merge_as("run.sh", ["- a b\n- c d\n", "- a x\n- c d\n", "- a b\n- c y\n"], None).conflicts.len(), 1);
}

#[test]
fn an_edit_that_upstream_made_too_is_kept_once() {
    let ours = PARAGRAPH.replace("three", "four");
    let theirs = ours.replace("Warm", "Heat");
    assert_merges(Step::Absorbed, [PARAGRAPH, &ours, &theirs], &theirs);
    assert_merges(Step::Absorbed, [PARAGRAPH, &theirs, &ours], &theirs);
}

#[test]
fn an_edit_that_upstream_made_in_part_keeps_its_rest() {
    let shared = PARAGRAPH.replace("Steep", "Brew");
    let [_, ours, theirs] = edited(&shared, ("gently", "slowly"), ("Warm", "Heat"));
    assert_merges(Step::Words, [PARAGRAPH, &ours, &theirs], &theirs.replace("gently", "slowly"));
}

#[test]
fn a_short_edit_is_not_found_inside_another() {
    assert_clash("Do push to the main branch.\n", ("Do", "Do not"), ("Do", "Do not only"));
    assert_clash(LIST, ("map\n", "map\n- a knife\n"), ("map\n", "map\n- never a knife\n"));
}

#[test]
fn a_passage_that_upstream_added_elsewhere_is_kept_once() {
    let passage = "Never pour boiling water on green tea, because it scalds the leaves and turns bitter.\n\n";
    let [base, ours, theirs] =
        edited(SECTIONS, ("## Leaves", &format!("{passage}## Leaves")), ("## Cups", &format!("{passage}## Cups")));
    assert_merges(Step::Absorbed, [&base, &ours, &theirs], &theirs);
}

#[test]
fn a_passage_that_upstream_added_in_other_words_conflicts() {
    let [ours, theirs] =
        ["80", "70"].map(|n| format!("Green tea wants water at {n} degrees, since hotter water scalds it.\n\n"));
    assert_clash(SECTIONS, ("## Leaves", &format!("{ours}## Leaves")), ("## Leaves", &format!("{theirs}## Leaves")));
    assert_clash(SECTIONS, ("## Leaves", &format!("{ours}## Leaves")), ("## Cups", &format!("{theirs}## Cups")));
}

#[test]
fn unrelated_additions_at_one_place_both_stand() {
    let texts = edited(LIST, ("map\n", "map\n- gloves\n"), ("map\n", "map\n- spare batteries\n"));
    assert_merges(
        Step::Additions,
        texts.each_ref().map(String::as_str),
        &LIST.replace("map\n", "map\n- spare batteries\n- gloves\n"),
    );
}

#[test]
fn an_added_paragraph_stays_out_of_an_added_section() {
    let [base, ours, theirs] =
        edited(SECTIONS, ("## Cups", "Smell it.\n\n## Cups"), ("## Cups", "## Milk\n\nNone.\n\n## Cups"));
    let expected = SECTIONS.replace("## Cups", "Smell it.\n\n## Milk\n\nNone.\n\n## Cups");
    assert_merges(Step::Additions, [&base, &ours, &theirs], &expected);
    assert_merges(Step::Additions, [&base, &theirs, &ours], &expected);
}

#[test]
fn additions_with_one_label_or_no_known_order_conflict() {
    assert_clash(
        LIST,
        ("map\n", "map\n- **Light:** bring matches along\n"),
        ("map\n", "map\n- **Light:** one torch each\n"),
    );
    assert_clash("1. Mix.\n", ("Mix.\n", "Mix.\n2. Bake.\n"), ("Mix.\n", "Mix.\n2. Chill overnight.\n"));
    assert_clash("```\na\n\nz\n```\n", ("z", "b\n\nz"), ("z", "c\n\nz"));
}

#[test]
fn a_new_section_outlives_the_sections_around_it() {
    let ours = SECTIONS.replace("## Leaves", "## Milk\n\nNone.\n\n## Leaves");
    let expected = "# Tea\n\n## Milk\n\nNone.\n\n## Cups\n\nRinse every cup.\n";
    assert_merges(Step::Additions, [SECTIONS, &ours, "# Tea\n\n## Cups\n\nRinse every cup.\n"], expected);
}

#[test]
fn well_separated_words_merge() {
    assert_both_apply(Step::Words, PARAGRAPH, ("the pot", "the jug"), ("three", "five"));
    assert_both_apply(Step::Words, PARAGRAPH, ("Warm", "Rinse"), ("leaves", "bags"));
    assert_both_apply(Step::Words, PARAGRAPH, (".\n", ". Serve at once.\n"), ("gently", "slowly"));
}

#[test]
fn edits_to_one_phrase_conflict() {
    assert_clash(PARAGRAPH, ("three", "ninety"), ("minutes", "seconds"));
    assert_clash(PARAGRAPH, ("Steep", "Never steep"), ("three", "ten"));
    assert_clash(PARAGRAPH, ("three", "four"), ("three", "five"));
    assert_clash(
        PARAGRAPH,
        ("leaves.", "leaves. This keeps it hot."),
        ("Warm the pot before you add the leaves", "Skip all preparation"),
    );
}

#[test]
fn one_point_made_in_two_places_conflicts() {
    assert_clash(PARAGRAPH, ("Warm the pot", "Warm the pot and strainer"), ("gently", "gently through a strainer"));
}

#[test]
fn a_description_merges_with_its_term_unless_the_term_is_another() {
    let item = "- **kit:brew-green-tea** - Needs soft water\n";
    assert_both_apply(Step::Words, item, ("kit:", "mine:"), ("Needs soft", "Wants filtered"));
    assert_clash("- timeout: 30\n", ("30", "60"), ("timeout", "retries"));
    assert_clash("| timeout | 30 |\n", ("30", "60"), ("timeout", "retries"));
}

#[test]
fn an_edit_follows_rewrapped_text() {
    let wrapped = "Warm the pot before you add the leaves. Steep for\nthree minutes and pour it gently.\n";
    let ours = PARAGRAPH.replace("gently", "slowly");
    assert_merges(Step::Rewrapped, [PARAGRAPH, &ours, wrapped], &wrapped.replace("gently", "slowly"));
    assert_merges(Step::Rewrapped, [wrapped, &wrapped.replace("gently", "slowly"), PARAGRAPH], &ours);
}

#[test]
fn a_phrase_that_wraps_is_still_one_phrase() {
    let wrapped = "Warm the pot and add the leaves, then steep for three\nminutes and pour it gently.\n";
    assert_clash(wrapped, ("three", "ninety"), ("minutes", "seconds"));
}

#[test]
fn an_edit_follows_a_renumbered_item() {
    let base = "1. Boil the water.\n2. Pour it over the leaves.\n";
    let theirs = "1. Fill a kettle.\n2. Boil the water.\n3. Pour it over the leaves.\n";
    assert_merges(Step::Renumbered, [base, &base.replace("Pour", "Tip"), theirs], &theirs.replace("Pour", "Tip"));
}

#[test]
fn an_edit_follows_moved_text() {
    let water = "## Water\n\nBoil fresh water in a clean kettle.\n\n";
    let moved = SECTIONS.replace(water, "").replace("## Cups", &format!("{water}## Cups"));
    for (from, to) in [("fresh", "filtered"), ("kettle.\n", "kettle.\nLet it cool.\n")] {
        let (edit, expected) = (SECTIONS.replace(from, to), moved.replace(from, to));
        assert_merges(Step::Moved, [SECTIONS, &edit, &moved], &expected);
        assert_merges(Step::Moved, [SECTIONS, &moved, &edit], &expected);
    }
    assert_conflicts([SECTIONS, &SECTIONS.replace("fresh", "filtered"), &moved.replace("fresh", "cold")]);
}

#[test]
fn a_deletion_follows_moved_text() {
    let (coat, rest) = ("- a warm coat with a deep hood\n", "- socks\n- a map\n");
    assert_merges(Step::Moved, [&format!("{coat}{rest}"), rest, &format!("{rest}{coat}")], rest);
    assert_conflicts([&format!("{coat}{rest}"), rest, &format!("{rest}- a warm coat with a deep hood and pockets\n")]);
}

#[test]
fn a_note_shows_the_three_sides_and_the_merged_line() {
    let texts = edited(LIST, ("warm", "light"), ("two", "four"));
    let outcome = merge_as(FILE, texts.each_ref().map(String::as_str), None);
    let [base, ours, theirs, merged] = [("warm", "two"), ("light", "two"), ("warm", "four"), ("light", "four")]
        .map(|(coat, socks)| format!("- a {coat} coat\n- {socks} wool socks\n"));
    assert_eq!(outcome.notes[0].hunks, [Hunk { line: 3, base, ours, theirs, merged }]);
}
