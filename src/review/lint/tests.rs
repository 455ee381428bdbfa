use super::*;

/// `brew` is automatic, `deploy-app` is manual-only, and there is one shared reference and one agent.
struct Harness;

impl Surroundings for Harness {
    fn exists(&self, path: &str) -> bool {
        [
            "brew",
            "brew/SKILL.md",
            "deploy-app",
            "../references/shared.md",
            "../agents/critic.md",
        ]
        .contains(&path)
    }

    fn skill(&self, name: &str) -> Option<Invocation> {
        match name {
            "brew" => Some(Invocation::Automatic),
            "deploy-app" => Some(Invocation::ManualOnly),
            _ => None,
        }
    }
}

fn check_file(skill_file: &str) -> Vec<Finding> {
    let tree = Tree::from([
        ("SKILL.md", skill_file),
        ("references/here.md", "See `scripts/a.py`"),
        ("scripts/a.py", ""),
    ]);
    let subject = Subject {
        plugin: Some("kit"),
        upstream_path: Some("skills/tidy"),
        ..Subject::new("tidy", &tree)
    };
    findings_and_notes(&subject, "tidy", &Harness)
}

fn check(body: &str) -> Vec<Finding> {
    check_file(&format!(
        "---\nname: tidy\ndescription: Tidies.\n---\n{body}\n"
    ))
}

fn targets(found: &[Finding]) -> Vec<String> {
    found
        .iter()
        .map(|finding| format!("{} {}", finding.kind, finding.target))
        .collect()
}

#[test]
fn dangling_paths_are_found_with_their_line() {
    for (body, target) in [
        ("[a](gone.md#part)", "gone.md"),
        ("![a](img/gone.png)", "img/gone.png"),
        ("Read `references/gone.md`.", "references/gone.md"),
        (
            "For stacks such as React, read `references/no.md` first.",
            "references/no.md",
        ),
        ("Read a `references/no.md` file.", "references/no.md"),
        ("Run `python scripts/gone.py --all`.", "scripts/gone.py"),
        ("Read `skills/brew/gone.md`.", "skills/brew/gone.md"),
        ("Read `brew/gone.md`.", "brew/gone.md"),
        (
            "    cat ../other/references/a.md",
            "../other/references/a.md",
        ),
        (
            "Run `${CLAUDE_SKILL_DIR}/gone.sh`.",
            "${CLAUDE_SKILL_DIR}/gone.sh",
        ),
    ] {
        let found = check(&format!("\r\n{body}"));
        assert_eq!(
            targets(&found),
            [format!("dangling-path {target}")],
            "{body}"
        );
        assert_eq!(found[0].line, 6, "{body}");
    }
}

#[test]
fn paths_that_resolve_or_belong_to_the_project_pass() {
    let body = "[a](references/here.md) [b](../brew/SKILL.md) [c](../../references/shared.md) [d](https://a.dev/x.md) \
                [e](#top) [f](url) `docs/plan.md` `skills/tidy/references/here.md` `references/<topic>.md` \
                `../lib/db.ts`, e.g. `references/aws.md`\n```markdown\n[g](./template.md)\n```";
    assert_eq!(check(body), []);
}

#[test]
fn a_fix_says_how_to_get_the_missing_file() {
    let fix = |body| check(body).remove(0).with_source("kit@acme").fix;
    assert_eq!(fix("[a](../other/SKILL.md)"), "skills add kit@acme other");
    assert_eq!(
        fix("[a](../../shared/a.md)"),
        "skills add kit@acme --path shared --dest shared"
    );
    assert!(
        fix("${CLAUDE_PLUGIN_ROOT}/skills/tidy/a.py")
            .contains(r#"find = "${CLAUDE_PLUGIN_ROOT}/skills/tidy/""#)
    );
    assert!(fix("$CLAUDE_PLUGIN_ROOT/bin/x.sh").contains(r#"from = "bin""#));
}

#[test]
fn hand_offs_need_a_skill_that_the_model_can_invoke() {
    for (body, expected) in [
        ("Call the  Skill tool with 'gone'.", "absent-skill gone"),
        ("INVOKE `gone` next.", "absent-skill gone"),
        ("Load the **gone** skill.", "absent-skill gone"),
        ("Then use the long-gone skill.", "absent-skill long-gone"),
        (
            "Run the `deploy-app` skill.",
            "manual-only-skill deploy-app",
        ),
        ("Use deploy-app to finish.", "manual-only-skill deploy-app"),
        (
            "If the tests do not pass, invoke `gone`.",
            "absent-skill gone",
        ),
        ("Do not guess: use the `gone` skill.", "absent-skill gone"),
        ("If not sure, use the `gone` skill.", "absent-skill gone"),
        (
            "**Never skip this.** Invoke `gone` now.",
            "absent-skill gone",
        ),
        ("Without further delay, invoke `gone`.", "absent-skill gone"),
        (
            "Invoke the `gone` skill on the installed packages.",
            "absent-skill gone",
        ),
        (
            "If so, invoke `gone` on all available files.",
            "absent-skill gone",
        ),
        (
            "Invoke `gone` (when it is installed).",
            "optional-skill gone",
        ),
        ("If available, invoke `gone`.", "optional-skill gone"),
    ] {
        assert_eq!(targets(&check(body)), [expected], "{body}");
    }
    for body in [
        "Invoke `brew`, then invoke `tidy`.",
        "Invoke `critic`.",
        "Do NOT invoke `gone`.",
        "Use `ripgrep` and use the right skill.",
        "Invoke the `search` tool.",
        "```markdown\nUse the house-style skill and ${CLAUDE_PLUGIN_ROOT}/a.sh\n```",
        "Plugins can read `${CLAUDE_PLUGIN_ROOT}`.",
        "Tell the user to run `/deploy-app`.",
    ] {
        assert_eq!(check(body), [], "{body}");
    }
}

#[test]
fn plugin_prefixes_are_told_from_other_colons() {
    assert_eq!(targets(&check("See kit:brew.")), ["plugin-prefix kit:brew"]);
    assert_eq!(
        targets(&check("Use kit:gone.")),
        ["plugin-prefix kit:gone", "absent-skill gone"]
    );
    assert_eq!(
        check("Run `npm run test:unit`, and use the other:thing skill."),
        []
    );
}

#[test]
fn frontmatter_is_held_to_the_specification() {
    let long = format!("name: tidy\ndescription: {}", "x".repeat(1025));
    for (fields, key) in [
        ("name: other\ndescription: d", "name"),
        ("name: Tidy--\ndescription: d", "name"),
        ("name: tidy", "description"),
        ("name: tidy\ndescription: Use for: this", "description"),
        (
            "name: tidy\ndescription: d\nallowed_tools: Read",
            "allowed_tools",
        ),
        ("name: tidy\ndescription: d\nmetadata: {a: 1}", "metadata"),
        (&long, "description"),
    ] {
        assert_eq!(
            targets(&check_file(&format!("---\n{fields}\n---\n"))),
            [format!("frontmatter {key}")],
            "{fields}"
        );
    }
    assert_eq!(targets(&check_file("# Tidy\n")), ["frontmatter ---"]);
    assert_eq!(
        check_file("\u{feff}---\r\nname: tidy\r\ndescription: d\r\nmodel: x\r\n---\r\n"),
        []
    );
}

#[test]
fn a_finding_that_only_moved_is_not_introduced() {
    let new = introduced(
        &check("[a](a.md)"),
        check("\n[b](b.md)\n\n[a](a.md) \n\n[b](b.md)"),
    );
    assert_eq!(targets(&new), ["dangling-path b.md"]);
}

#[test]
fn an_acceptance_covers_only_what_it_names() {
    let accepted: Accepted =
        toml::from_str("skill='tidy'\nkind='dangling-path'\ntarget='a.md'\nreason='r'").unwrap();
    let covered: Vec<bool> = check("[a](a.md) [b](b.md)")
        .iter()
        .map(|finding| accepted.covers(finding))
        .collect();
    assert_eq!(covered, [true, false]);
}

#[test]
fn any_valid_yaml_is_frontmatter() {
    for fields in [
        "  name: tidy\n  description: d",
        "{name: tidy, description: d}",
        "name: &n tidy\ndescription: *n",
    ] {
        assert_eq!(check_file(&format!("---\n{fields}\n---\n")), [], "{fields}");
    }
}

#[test]
fn a_sample_counts_if_upstream_has_what_it_names_or_the_reading_is_literal() {
    let sample = "```markdown\nUse the `left` skill, [a](references/left.md), scripts/left.py\n\
                  Use the `made-up` skill, `references/made-up.md`\n```";
    let tree = Tree::from([("notes.md", sample)]);
    let listing = Arc::new(PartIndex::new([
        "skills/left/SKILL.md",
        "skills/tidy/references/left.md",
        "skills/tidy/scripts/left.py",
    ]));
    let alone = Subject::new("tidy", &tree);
    let vendored = Subject {
        upstream_path: Some("skills/tidy"),
        source: &|| Some(listing.clone()),
        ..alone
    };
    let named = |subject| {
        findings(&subject, &Harness)
            .into_iter()
            .map(|it| it.target)
            .collect::<Vec<_>>()
    };
    assert_eq!(named(alone), [""; 0]);
    assert_eq!(
        named(vendored),
        ["references/left.md", "scripts/left.py", "left"]
    );
    let literal = Subject {
        is_literal: true,
        ..alone
    };
    assert_eq!(
        named(literal),
        [
            "references/left.md",
            "left",
            "references/made-up.md",
            "made-up"
        ]
    );
}

const SOURCE: [&str; 11] = [
    ".claude-plugin/plugin.json",
    "agents/review/auditor.md",
    "bin/pack.sh",
    "commands/ops/ship.md",
    "kit-data/flows/help.md",
    "skills/brew/SKILL.md",
    "skills/quiz/SKILL.md",
    "skills/quiz/references/rounds.md",
    "skills/steep/SKILL.md",
    "skills/tidy/SKILL.md",
    "tests/skills/sample/SKILL.md",
];

/// `tidy` from [`SOURCE`], beside `steep` under the name `soak`.
fn check_vendored(tree: &Tree, is_in_project: bool) -> Vec<Finding> {
    let listing = Arc::new(PartIndex::new(SOURCE));
    let subject = Subject {
        upstream_path: Some("skills/tidy"),
        source_name: Some("kit"),
        source: &|| Some(listing.clone()),
        entry_of: &|path| (path == "skills/steep").then(|| "soak".to_owned()),
        is_in_project,
        ..Subject::new("tidy", tree)
    };
    findings(&subject, &Harness)
}

fn skill_with(body: &str) -> Tree {
    let text = format!("---\nname: tidy\ndescription: Tidies.\n---\n{body}\n");
    Tree::from([("SKILL.md", text.as_str())])
}

/// The paths that the fixes bring in, and the last line of the tree's file once their rules have run.
fn mended(tree: &Tree, is_in_project: bool) -> (Vec<String>, String) {
    let mut paths = Vec::new();
    let mut rules = crate::content::rules::Rules::default();
    for remedy in check_vendored(tree, is_in_project)
        .into_iter()
        .flat_map(|it| it.remedies)
    {
        rules.replace.extend(remedy.rule());
        if let Remedy::Add { path, .. } | Remedy::Include { from: path, .. } = remedy {
            paths.push(path);
        }
    }
    let tree = rules.apply(tree).unwrap().tree;
    let text = tree.iter().next().unwrap().1.text().unwrap();
    (paths, text.lines().last().unwrap().to_owned())
}

#[test]
fn whatever_the_source_offers_is_recognised_and_added() {
    let agent = "agents/review/auditor.md";
    for (body, path) in [
        ("Task(subagent_type=\"auditor\", prompt=p)", agent),
        ("{\"subagent_type\":\"auditor\"}", agent),
        ("- Task auditor(the diff)", agent),
        ("Ask @agent-auditor.", agent),
        ("Hand it to the `auditor` agent.", agent),
        ("Read ~/.claude/agents/review/auditor.md first.", agent),
        ("Run a `/quiz` session.", "skills/quiz"),
        ("Danach `/quiz` ausführen.", "skills/quiz"),
        (
            "Read {baseDir}/../quiz/references/rounds.md.",
            "skills/quiz",
        ),
        ("Next: `/ops:ship 1`", "commands/ops/ship.md"),
        (
            "<context>\n@~/.claude/kit-data/flows/help.md\n</context>",
            "kit-data",
        ),
        ("cat \"$HOME/.claude/kit-data/flows/help.md\"", "kit-data"),
    ] {
        assert_eq!(mended(&skill_with(body), false).0, [path], "{body}");
    }
}

#[test]
fn built_in_names_and_plain_words_are_no_findings() {
    for body in [
        "Invoke `/review`, then use the `simplify` skill.",
        "Task(subagent_type=\"general-purpose\") or subagent_type: \"Explore\"",
        "A quiz helps. Open `/quiz/1` or ./quiz, and close </quiz>.",
        "Visit `/login`, run `/sample`, and ask the `billing` agent.",
        "For more, see the `quiz` skill and its `references/rounds.md`.",
        "Save it as ~/.claude/notes/today.md, and edit ~/.claude/settings.json.",
        "Write {baseDir}/out/{name}.md .",
        "```md\n${CLAUDE_PLUGIN_ROOT}/scripts/made-up.sh\n```",
    ] {
        assert_eq!(check_vendored(&skill_with(body), false), [], "{body}");
    }
}

#[test]
fn the_rules_of_a_fix_change_the_reference_and_nothing_else() {
    for (body, expected) in [
        (
            "Use kit:brew from the toolkit:x kit: now",
            "Use brew from the toolkit:x kit: now",
        ),
        ("Task kit:review:auditor(x)", "Task auditor(x)"),
        ("Ask @agent-kit:auditor", "Ask @agent-auditor"),
        (
            "Use the `steep` skill on a steep hill",
            "Use the `soak` skill on a steep hill",
        ),
        ("Run /steep, not docs/steep", "Run /soak, not docs/steep"),
        ("[a](../steep/SKILL.md)", "[a](../soak/SKILL.md)"),
        (
            "${CLAUDE_PLUGIN_ROOT}/bin/pack.sh",
            "${CLAUDE_SKILL_DIR}/bin/pack.sh",
        ),
        (
            "${CLAUDE_PLUGIN_ROOT}/skills/quiz/SKILL.md",
            "${CLAUDE_SKILL_DIR}/../quiz/SKILL.md",
        ),
    ] {
        assert_eq!(mended(&skill_with(body), false).1, expected);
    }
    let command = Tree::from([("go.md", "sh \"${CLAUDE_PLUGIN_ROOT}/bin/pack.sh\"")]);
    assert_eq!(
        mended(&command, false).1,
        "sh \"$HOME/.claude/plugin-files/kit/bin/pack.sh\""
    );
    let import = Tree::from([("go.md", "@~/.claude/kit-data/flows/help.md")]);
    assert_eq!(mended(&import, true).1, "@./.claude/kit-data/flows/help.md");
}

#[test]
fn a_whole_plugin_keeps_its_prefix_and_lacks_only_what_was_left_out() {
    let body = "Use kit:own-part and ${CLAUDE_PLUGIN_ROOT}/bin/pack.sh, then use kit:quiz.";
    let tree = Tree::from([
        (PLUGIN_MANIFEST, "{}"),
        ("docs/old.md", "[a](gone.md)"),
        ("skills/own-part/SKILL.md", body),
    ]);
    let found = check_vendored(&tree, false);
    assert_eq!(targets(&found), ["absent-skill quiz"]);
    assert_eq!(found[0].remedies, []);
}

#[test]
fn a_skill_file_in_another_letter_case_is_reported() {
    let found = check_vendored(&Tree::from([("skill.md", "")]), false);
    assert_eq!(targets(&found), ["frontmatter skill.md"]);
}
