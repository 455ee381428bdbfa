use super::*;

const NAMED: (&str, &str) = (MANIFEST, r#"{"name": "kit"}"#);

fn relocated(text: &str, root: &str) -> String {
    let tree = Tree::from([
        (
            MANIFEST,
            r#"{"name": "kit", "commands": ["./commands/kit"]}"#,
        ),
        ("agents/scout.md", "---\nname: scout\n---\n"),
        ("commands/kit/plan.md", text),
        ("flows/plan.md", ""),
    ]);
    let once = relocate(&tree, root);
    assert_eq!(relocate(&once, root), once, "{text}");
    once.text("commands/kit/plan.md").unwrap().to_owned()
}

#[test]
fn references_to_the_plugins_own_files_and_names_are_relocated() {
    for (text, expected) in [
        (
            "@~/.claude/flows/plan.md",
            "@~/.claude/skills/kit/flows/plan.md",
        ),
        (
            "sh \"$HOME/.claude/flows/$NAME\"",
            "sh \"$HOME/.claude/skills/kit/flows/$NAME\"",
        ),
        (
            "See .claude/agents/scout.md.",
            "See $HOME/.claude/skills/kit/agents/scout.md.",
        ),
        (
            "Task(subagent_type=\"scout\")",
            "Task(subagent_type=\"kit:scout\")",
        ),
        (
            "agent: scout\r\nTask scout(x)",
            "agent: kit:scout\r\nTask kit:scout(x)",
        ),
        ("Run `/kit-plan`.", "Run `/kit:plan`."),
    ] {
        assert_eq!(relocated(text, "~/.claude/skills/kit"), expected);
    }
    assert_eq!(
        relocated("@~/.claude/flows/plan.md", "./.claude/skills/kit"),
        "@./.claude/skills/kit/flows/plan.md"
    );
}

#[test]
fn the_users_own_files_and_other_names_are_not_relocated() {
    for text in [
        "List ~/.claude/agents/ and read ~/.claude/settings.json",
        "Write ~/.claude/flows/state.json and ~/.claude/agents/mine.md",
        "other/.claude/flows/plan.md",
        "subagent_type=\"scout-master\", and a scout",
        "Open /kit-plan.md or /tmp/kit-plan",
    ] {
        assert_eq!(relocated(text, "~/.claude/skills/kit"), text);
    }
}

#[test]
fn a_part_is_followed_by_its_name_or_its_text_and_only_to_one_successor() {
    let text = "Look through each changed file for secrets that were committed by mistake today";
    let reworded = "Look through each changed file for secrets that nobody meant to publish at all";
    let before = Tree::from([
        NAMED,
        ("agents/review/guard.md", text),
        ("commands/team/plan.md", "Plan it."),
        ("skills/notes/SKILL.md", "Take notes."),
    ]);
    let after = Tree::from([
        NAMED,
        ("agents/my-guard.agent.md", reworded),
        ("skills/team-plan/SKILL.md", "Something new."),
        ("skills/my-notes/SKILL.md", "Unrelated words."),
    ]);
    let moves = moved_paths(&before, &after);
    let moves: Vec<(&str, &str)> = moves.iter().map(|(a, b)| (&**a, &**b)).collect();
    assert_eq!(
        moves,
        [
            ("agents/review/guard.md", "agents/my-guard.agent.md"),
            ("commands/team/plan.md", "skills/team-plan/SKILL.md"),
        ]
    );
    let split = Tree::from([
        NAMED,
        ("agents/a-guard.md", text),
        ("agents/b-guard.md", text),
    ]);
    assert!(moved_paths(&before, &split).is_empty());
}

#[test]
fn a_server_that_is_declared_twice_is_named_once() {
    let tree = Tree::from([
        (
            MANIFEST,
            r#"{"mcpServers": {"db": {"command": "serve", "args": ["-q"]}}}"#,
        ),
        (".mcp.json", r#"{"db": {"command": "older"}}"#),
    ]);
    let changes = runner_changes(&Tree::default(), &tree);
    let targets: Vec<&str> = changes.iter().map(|(_, it)| it.target.as_str()).collect();
    assert_eq!(targets, ["serve -q"]);
}
