use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;
use crate::base::error::ErrorKind;
use crate::content::frontmatter::Document;

fn setting(key: &str, value: Value) -> Rules {
    Rules {
        frontmatter: [(key.to_owned(), value)].into(),
        ..Rules::default()
    }
}

fn run(rules: &Rules, text: &str) -> Result<String> {
    Ok(rules
        .apply(&[(SKILL_FILE, text)].into())?
        .tree
        .text(SKILL_FILE)
        .unwrap()
        .to_owned())
}

fn replacing(find: &str, with: &str, regex: bool) -> Rules {
    Rules {
        replace: vec![Replace {
            find: find.into(),
            with: with.into(),
            regex,
            files: vec![],
        }],
        ..Rules::default()
    }
}

#[test]
fn setting_a_key_leaves_every_other_byte_alone() {
    for (old, new) in [
        (
            "---\nname: a\n---\nk: body\n",
            "---\nname: a\nk: true\n---\nk: body\n",
        ),
        (
            "\u{feff}---\r\nd: Use when: x\r\n---",
            "\u{feff}---\r\nd: Use when: x\r\nk: true\r\n---",
        ),
        (
            "\u{feff}# Title\r\n",
            "\u{feff}---\r\nk: true\r\n---\r\n# Title\r\n",
        ),
        (
            "---\nz: \"a\nExample: b\"\n---\n",
            "---\nz: \"a\nExample: b\"\nk: true\n---\n",
        ),
        ("---\n---\n", "---\nk: true\n---\n"),
        (
            "---\r\n\"k\":  no  # why\r\n\r\n# z\r\nz: 1\r\n---\r\n",
            "---\r\n\"k\":  true  # why\r\n\r\n# z\r\nz: 1\r\n---\r\n",
        ),
        ("---\nk: 'a # b' # c\n---\n", "---\nk: true # c\n---\n"),
        (
            "---\nk: # c\n- a\n- b\n  # kept\nz: 1\n---\n",
            "---\nk: true # c\n  # kept\nz: 1\n---\n",
        ),
        ("---\nk: |\n  a\n  # text\n\n---\n", "---\nk: true\n\n---\n"),
        (
            "---\nk:   True # as is\n---\n",
            "---\nk:   True # as is\n---\n",
        ),
        (
            "---\nk: true\n# z\nz: 1\nk: false\n---\n",
            "---\n# z\nz: 1\nk: true\n---\n",
        ),
        (
            "---\nmeta:\n  k: false\n---\n",
            "---\nmeta:\n  k: false\nk: true\n---\n",
        ),
    ] {
        assert_eq!(run(&setting("k", true.into()), old).unwrap(), new);
    }
}

#[test]
fn a_field_that_is_not_yaml_but_has_the_value_is_untouched() {
    let text = "---\nk: Use when: x\n# note\n---\n";
    assert_eq!(
        run(&setting("k", "Use when: x".into()), text).unwrap(),
        text
    );
}

#[test]
fn values_are_quoted_only_where_they_need_it() {
    for (value, written) in [
        (json!("Bash(git:*), Read"), "Bash(git:*), Read"),
        (json!("Use when: x"), "\"Use when: x\""),
        (json!("no"), "\"no\""),
        (json!("1.10"), "\"1.10\""),
        (json!("a\n---\nb"), "\"a\\n---\\nb\""),
        (json!(["Read", "a, b", 1]), "[Read, \"a, b\", 1]"),
        (
            json!({"by": "us", "on": [true]}),
            "{by: us, \"on\": [true]}",
        ),
    ] {
        assert_eq!(
            run(&setting("k", value), "").unwrap(),
            format!("---\nk: {written}\n---\n")
        );
    }
}

#[test]
fn frontmatter_rules_act_on_the_skill_file_or_a_lone_markdown_file() {
    let changed = |tree: Tree| {
        let applied = setting("k", 1.into()).apply(&tree).unwrap();
        (
            tree.changes(&applied.tree)
                .iter()
                .map(|change| change.path)
                .collect::<String>(),
            applied.frontmatter_found,
        )
    };
    assert_eq!(
        changed([("A.md", ""), ("SKILL.md", ""), ("x/SKILL.md", "")].into()),
        ("SKILL.md".into(), true)
    );
    assert_eq!(
        changed([("agent.md", "")].into()),
        ("agent.md".into(), true)
    );
    assert_eq!(
        changed([("a.md", ""), ("b.md", "")].into()),
        (String::new(), false)
    );
    assert_eq!(changed([("run.sh", "")].into()), (String::new(), false));
}

#[test]
fn frontmatter_that_the_edit_would_break_is_refused() {
    let blocks = [
        "{name: a}",
        "  name: a",
        "k: \"a\nExample: b\"",
        "z: \"a\nk: b\n  c\"",
        "k: a\rz: b",
        "k': a",
        "z: a\n...",
        "z: a\r...",
    ];
    for text in blocks
        .map(|block| format!("---\n{block}\n---\n"))
        .iter()
        .map(String::as_str)
        .chain(["\0"])
    {
        assert!(
            run(&setting("k", 1.into()), text)
                .unwrap_err()
                .to_string()
                .starts_with("SKILL.md: ")
        );
    }
}

#[test]
fn assignments_read_scalars_and_keep_the_rest_as_text() {
    for (typed, value) in [
        ("true", json!(true)),
        (" 3 ", json!(3)),
        ("0.5", json!(0.5)),
        ("'true'", json!("true")),
    ] {
        assert_eq!(
            parse_assignment(&format!("k={typed}")),
            Ok(("k".into(), value))
        );
    }
    for text in [
        "a=b",
        "Use when: x",
        "[file] [line]",
        "[a]",
        "fix #1",
        "1.10",
        "*x",
        "true # no",
        "'a' or 'b'",
        ".inf",
    ] {
        assert_eq!(
            parse_assignment(&format!("k={text}")),
            Ok(("k".into(), text.into()))
        );
    }
    for typed in [
        "k", "=1", "k=", "k=null", "a b=1", "a\nb=1", "a..b=1", "-a=1", "-", "-a-",
    ] {
        assert_eq!(
            parse_assignment(typed).unwrap_err().kind,
            ErrorKind::Usage,
            "{typed}"
        );
    }
}

#[test]
fn replacing_treats_crlf_like_lf_and_keeps_unmatched_bytes() {
    let replace = |find, with, regex, text| run(&replacing(find, with, regex), text).unwrap();
    assert_eq!(
        replace("a.\nb", "$1\n$", false, "a.\r\nb\r\nax\r\nb\n"),
        "$1\r\n$\r\nax\r\nb\n"
    );
    assert_eq!(
        replace("^(\\w)$", "${1}!$$", true, "\u{feff}a\r\nb\nb\r\n"),
        "\u{feff}a!$\r\nb!$\nb!$\r\n"
    );
    assert_eq!(replace("\r\nb", "", false, "a\r\nb\r\n"), "a\r\n");
    assert_eq!(replace("\\z", "end\n", true, "a\r\n"), "a\r\nend\r\n");
}

#[test]
fn replace_rules_run_in_order_over_their_text_files_and_before_frontmatter() {
    let rule = |find: &str, with: &str| replacing(find, with, false).replace.remove(0);
    let replace = vec![
        rule("a", "b"),
        Replace {
            files: vec!["*.md".into()],
            ..rule("b", "c")
        },
        rule("z", ""),
    ];
    let upstream = Tree::from([
        ("SKILL.md", "a"),
        ("x/y.md", "a"),
        ("x.sh", "a"),
        ("x.bin", "az\0"),
    ]);
    let applied = Rules {
        replace,
        ..setting("k", "a".into())
    }
    .apply(&upstream)
    .unwrap();
    assert_eq!(
        applied.tree,
        [
            ("SKILL.md", "---\nk: a\n---\nc"),
            ("x/y.md", "c"),
            ("x.sh", "b"),
            ("x.bin", "az\0")
        ]
        .into()
    );
    assert_eq!(applied.replace_matched, [true, true, false]);
}

#[test]
fn unsound_replace_rules_are_refused() {
    let refusal = |rules: Rules| rules.replace[0].check().unwrap_err().to_string();
    assert!(refusal(replacing("", "a", false)).contains("empty `find`"));
    assert!(refusal(replacing("(", "", true)).ends_with("unclosed group"));
    assert!(refusal(replacing("(a)", "$1st", true)).contains("the group `1st`"));
    assert!(
        Replace {
            find: "a".into(),
            files: vec!["[".into()],
            ..Replace::default()
        }
        .check()
        .is_err()
    );
}

#[test]
fn replacing_cannot_grow_a_file_past_the_limit() {
    let error = run(
        &replacing(".+", &"$0".repeat(30_000), true),
        &"a".repeat(10_000),
    )
    .unwrap_err();
    assert!(
        error
            .to_string()
            .contains("SKILL.md is larger than the limit"),
        "{error}"
    );
}

#[test]
fn globs_read_as_gitignore_does() {
    let paths = ["a.md", "docs/a.md", "docs/x/b.txt", "x/docs", "x/docs2/c"];
    for (patterns, expected) in [
        ("*.md", "a.md docs/a.md"),
        ("/a.md", "a.md"),
        ("./*.md", "a.md"),
        ("docs", "docs/a.md docs/x/b.txt x/docs"),
        ("docs/", "docs/a.md docs/x/b.txt"),
        ("docs\\x", "docs/x/b.txt"),
        ("docs/** !*.txt", "docs/a.md"),
        ("**/x/*.txt", "docs/x/b.txt"),
        ("**", "a.md docs/a.md docs/x/b.txt x/docs x/docs2/c"),
        ("", ""),
    ] {
        let globs = globs(
            &patterns
                .split_whitespace()
                .map(String::from)
                .collect::<Vec<_>>(),
        )
        .unwrap();
        assert_eq!(
            paths
                .into_iter()
                .filter(|path| globs.matches(path))
                .collect::<Vec<_>>()
                .join(" "),
            expected
        );
    }
    assert!(
        ["", "/", "../a", "{a"]
            .iter()
            .all(|bad| globs(&[bad.to_string()]).is_err())
    );
    assert!(globs(&["{".repeat(500) + &"}".repeat(500)]).is_err());
}

#[test]
fn mechanical_edits_are_suggested_as_rules() {
    let before = Tree::from([
        (
            "SKILL.md",
            "---\nmodel: big\nabout: See pack:plan\n---\nUse pack:plan, then pack:run.\nA typo.\n",
        ),
        ("notes[1].md", ""),
        ("x.md", ""),
        ("y/x.md", "Run npm and\nnpm again\n"),
    ]);
    let after = Tree::from([
        (
            "SKILL.md",
            "---\nmodel: small\nabout: See plan\nmanual: true\n---\nUse plan, then run.\nA fix.\n",
        ),
        ("y/x.md", "Run pnpm and\npnpm again\n"),
    ]);
    assert_eq!(
        suggest(&before, &after),
        [
            Suggestion::Frontmatter {
                key: "manual".into(),
                value: true.into()
            },
            Suggestion::Frontmatter {
                key: "model".into(),
                value: "small".into()
            },
            Suggestion::Replace {
                find: Prefix::new("pack:", ["plan", "run"]).rule().find,
                with: "${1}${2}${3}${4}".into(),
                regex: true
            },
            Suggestion::Replace {
                find: r"(^|[^\w-])npm($|[^\w-])".into(),
                with: "${1}pnpm${2}".into(),
                regex: true
            },
            Suggestion::Exclude {
                path: "notes[[]1[]].md".into()
            },
            Suggestion::Exclude {
                path: "/x.md".into()
            },
        ]
    );
}

#[test]
fn a_swap_that_leaves_an_occurrence_is_not_suggested() {
    let before = Tree::from([("a.md", "pack:a\npack:b\n"), ("b.md", "pack:c\n")]);
    assert_eq!(
        suggest(&before, &[("a.md", "a\nb\n"), ("b.md", "pack:c\n")].into()),
        []
    );
}

#[test]
fn a_word_rule_leaves_longer_names_alone() {
    let rules = Rules {
        replace: vec![
            Replace::of_word("npm", "pnpm"),
            Replace::of_word("kit:", ""),
        ],
        ..Rules::default()
    };
    assert_eq!(
        run(
            &rules,
            "npm test\r\n`npm`, pnpm, npm-check\nkit:a kit:b toolkit:c my-kit:d, a kit: e\n"
        )
        .unwrap(),
        "pnpm test\r\n`pnpm`, pnpm, npm-check\na b toolkit:c my-kit:d, a kit: e\n"
    );
}

#[test]
fn nested_keys_are_set_and_any_key_is_removed() {
    for (typed, old, new) in [
        (
            "m.c=x",
            "m:\n    a: 1 # why\n    c: y\n\nz: 1\n",
            "m:\n    a: 1 # why\n    c: x\n\nz: 1\n",
        ),
        ("m.c=x", "m:\n  a: b: c\n", "m:\n  a: b: c\n  c: x\n"),
        ("m.n.c=x", "z: 1\n", "z: 1\nm:\n  n:\n    c: x\n"),
        ("m.c=x", "m: {a: 1}\n", "m: {a: 1, c: x}\n"),
        ("m.c-", "m:\n  a: 1\n  c: 2\n", "m:\n  a: 1\n"),
        ("m.c-", "m:\n  c: 2\nz: 1\n", "z: 1\n"),
        ("m.c-", "m: text\n", "m: text\n"),
        ("k-", "k: >\n  long\n# z\nz: 1\nk: 2\n", "# z\nz: 1\n"),
        ("k-", "z: 1\n", "z: 1\n"),
    ] {
        let (key, value) = parse_assignment(typed).unwrap();
        for ending in ["\n", "\r\n"] {
            let file = |block: &str| format!("---\n{block}---\nk: body\n").replace('\n', ending);
            assert_eq!(
                run(&setting(&key, value.clone()), &file(old)).unwrap(),
                file(new),
                "{typed}"
            );
        }
    }
    let refusal =
        |key, value: Value, text| run(&setting(key, value), text).unwrap_err().to_string();
    assert!(refusal("m.c", 1.into(), "---\nm: [a]\n---\n").contains("not a mapping"));
    assert!(refusal("-k", false.into(), "").contains("must be `true`"));
    assert!(supersedes("-m", "m.c") && supersedes("m", "-m") && !supersedes("m", "model"));
}

#[test]
fn the_mechanical_part_of_an_edit_becomes_rules() {
    let guide = "Rinse the pot, warm it well, and only then add the leaves.\n";
    let built = Tree::from([
        (
            SKILL_FILE,
            "---\nabout: See kit:brew\nd: Short\nlicense: MIT\nmeta:\n  a: 1\n---\nUse kit:brew.\nOld.\n",
        ),
        ("notes.md", "Notes on kit:pour.\n"),
        ("old.md", guide),
    ]);
    let long = "Use it at five. ".repeat(20) + "Always.";
    let text =
        format!("---\nabout: See brew\nd: {long}\nmeta:\n  a: 1\n  c: tea\n---\nUse brew.\nOld.\n");
    let edited = Tree::from([
        (SKILL_FILE, &*text.replace("Old", "New")),
        ("new.md", guide),
    ]);
    let extracted = extract(&built, &edited, Some("kit"));
    assert_eq!(
        json!(extracted.rules.frontmatter),
        json!({"-license": true, "d": long, "meta.c": "tea"})
    );
    assert_eq!(extracted.exclude, ["notes.md"]);
    assert_eq!(
        extracted.apply(&built).unwrap(),
        Tree::from([(SKILL_FILE, &*text), ("old.md", guide)])
    );
}

#[test]
fn no_rule_holds_a_secret_or_overstates_an_edit() {
    let built = Tree::from([(
        SKILL_FILE,
        "---\nenv:\n  api_token: none\nk: 1\n---\nkit:a\nkit:b\n",
    )]);
    let edited = "---\nenv:\n  api_token: q7Zk2Vw9Xb4Nc8Rt5Lm3Hy6Pd1Fg0Js\nk:\n---\na\nkit:b\n";
    assert!(extract(&built, &[(SKILL_FILE, edited)].into(), Some("kit")).is_empty());
    assert!(extract(&built, &[("other.md", "")].into(), Some("kit")).is_empty());
}

#[test]
fn upstream_changes_under_a_rule_are_reported() {
    let rules = Rules {
        frontmatter: serde_json::from_value(json!({"-a": true, "m.c": 9, "same": 9, "taken": 9}))
            .unwrap(),
        ..Rules::default()
    };
    let old = Tree::from([
        (SKILL_FILE, "---\nm:\n  c: 1\nsame: 1\ntaken: 1\n---\n"),
        ("x", "1"),
    ]);
    let new = Tree::from([
        (SKILL_FILE, "---\na: 2\nm: {c: 2}\nsame: 1\ntaken: 9\n---\n"),
        ("x", "2"),
    ]);
    assert_eq!(
        json!(overridden(&rules, &old, &new)),
        json!([{"key": "a", "old": null, "new": 2, "yours": null}, {"key": "m.c", "old": 1, "new": 2, "yours": 9}])
    );
    assert_eq!(overridden_files(&["x".into()], &old, &new).unwrap(), ["x"]);
}

fn value() -> impl Strategy<Value = Value> {
    const PIECES: &[&str] = &[
        "a", "no", "1", " ", ": ", " #", ",", "\n", "\t", "\"", "'", "\\", "[", "}", "-", "é",
        "\u{85}", "\u{2028}", "\0",
    ];
    let text = || vec(select(PIECES), 0..5).prop_map(|pieces| pieces.concat());
    let scalar = prop_oneof![4 => text().prop_map(Value::from), 1 => any::<bool>().prop_map(Value::from), 1 => any::<i64>().prop_map(Value::from)];
    scalar.prop_recursive(2, 6, 3, move |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::from),
            vec((text(), inner), 0..3).prop_map(Value::from_iter)
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_frontmatter_rule_sets_its_key_once_and_for_all(
        fields in vec(select(&["k: 1\n", "k: >\r\n  a\r\n", "'k':\n- a\n", "z: a: b\n", "y: |\n  k: 2\n", "# c\n", "\n"]), 0..5),
        value in value(),
    ) {
        let (rules, old) = (setting("k", value.clone()), format!("---\n{}---\nk: body\n", fields.concat()));
        let new = run(&rules, &old).unwrap();
        prop_assert_eq!(&run(&rules, &new).unwrap(), &new);
        let values = |text: &str, of_key: bool| -> Vec<Value> {
            Document::parse(text).unwrap().fields.iter().filter(|field| (field.key == "k") == of_key).map(fields::own_value).collect()
        };
        prop_assert_eq!(values(&new, true), [value]);
        prop_assert_eq!(values(&new, false), values(&old, false));
    }
}

#[test]
fn a_stripped_prefix_is_a_rule_though_its_line_was_reformatted() {
    let built = Tree::from([("SKILL.md", "* Use kit:plan for _more_.\n")]);
    let rules_for = |text| {
        let edited = Tree::from([("SKILL.md", text)]);
        extract(&built, &edited, Some("kit")).rules.replace.len()
    };
    assert_eq!(rules_for("- Use plan for *more*.\n"), 1);
    assert_eq!(rules_for("- Ask me.\n"), 0);
}
