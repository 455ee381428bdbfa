use super::*;

const FRONT: &str = "---\nname: brew\ndescription: Makes tea.\n---\nBody.\n";

#[test]
fn frontmatter_merges_key_by_key() {
    assert_both_apply(
        MergeStep::Frontmatter,
        FRONT,
        ("name: brew", "name:   steep"),
        ("Makes tea", "Makes coffee"),
    );
    let texts = edited(
        FRONT,
        ("tea.\n", "tea.\nmodel: small\n"),
        ("tea.\n", "tea.\nlicense: MIT\n"),
    );
    let expected = FRONT.replace("tea.\n", "tea.\nmodel: small\nlicense: MIT\n");
    assert_merges(
        MergeStep::Frontmatter,
        texts.each_ref().map(String::as_str),
        &expected,
    );
}

#[test]
fn two_values_for_one_key_conflict() {
    assert_clash(
        FRONT,
        ("Makes tea.", "Quickly makes tea."),
        ("Makes tea.", "Makes tea. Use it at five."),
    );
    assert_clash(
        FRONT,
        ("name:", "model: a\nname:"),
        ("tea.\n", "tea.\nmodel: b\n"),
    );
    assert_clash(FRONT, ("description: Makes tea.\n", ""), ("tea", "coffee"));
}

#[test]
fn a_key_that_both_added_appears_once() {
    let [base, ours, theirs] = edited(
        FRONT,
        ("name:", "model: 'a'\nname:"),
        ("tea.\n", "tea.\nmodel: a\n"),
    );
    assert_merges(MergeStep::Frontmatter, [&base, &ours, &theirs], &theirs);
}

#[test]
fn nested_keys_merge_and_never_repeat() {
    let with = |fields: &str| format!("---\nmetadata:\n{fields}---\n");
    let base = with("  a: 1\n  b: 2\n");
    assert_both_apply(
        MergeStep::Frontmatter,
        &base,
        ("a: 1", "a: 3"),
        ("b: 2", "b: 4"),
    );
    assert_conflicts([
        &base,
        &with("  c: 5\n  a: 1\n  b: 2\n"),
        &with("  a: 1\n  b: 2\n  c: 6\n"),
    ]);
}

#[test]
fn frontmatter_that_both_added_becomes_one_block() {
    let texts = [
        "Body.\n",
        "---\nmodel: a\n---\nBody.\n",
        "---\nname: b\n---\nBody.\n",
    ];
    assert_merges(
        MergeStep::Frontmatter,
        texts,
        "---\nmodel: a\nname: b\n---\nBody.\n",
    );
}

const TOOLS: &str = "---\ntools:\n  - Read\n  - Grep\ntags: [hot, \"green\"]\n---\n";

#[test]
fn a_list_merges_item_by_item() {
    assert_both_apply(
        MergeStep::Frontmatter,
        TOOLS,
        ("Grep\n", "Grep\n  - Bash\n"),
        ("Grep\n", "Grep\n  - Glob\n"),
    );
    assert_both_apply(
        MergeStep::Frontmatter,
        TOOLS,
        ("  - Read\n", ""),
        ("Grep", "Glob"),
    );
    assert_both_apply(
        MergeStep::Frontmatter,
        TOOLS,
        ("]", ", sweet]"),
        ("hot, ", ""),
    );
    let [base, ours, theirs] = edited(TOOLS, ("[", "['iced', "), ("]", ", iced]"));
    assert_merges(MergeStep::Frontmatter, [&base, &ours, &theirs], &theirs);
}

#[test]
fn a_list_conflicts_where_its_items_do_not_tell_all() {
    assert_clash(TOOLS, ("Grep", "Bash"), ("Grep", "Glob"));
    assert_clash(TOOLS, ("Grep", "Bash"), ("  - Grep\n", ""));
    assert_clash(
        TOOLS,
        ("Grep\n", "Grep # mine\n  - Bash\n"),
        ("Grep\n", "Grep\n  - Glob\n"),
    );
    assert_clash(TOOLS, ("hot, ", ""), (", \"green\"", ""));
    assert_clash(
        "---\ntools: Read\n---\n",
        ("Read", "Read, Bash"),
        ("Read", "Read, Glob"),
    );
    let texts = edited(
        TOOLS,
        ("hot, \"green\"", "\"green\", hot"),
        ("]", ", iced]"),
    );
    assert_eq!(
        merge_as(FILE, texts.each_ref().map(String::as_str), None)
            .conflicts
            .len(),
        1
    );
}
