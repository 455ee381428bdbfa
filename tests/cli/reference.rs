//! The generated docs match the program. `UPDATE_DOCS=1 cargo test reference` writes them again.

use std::path::Path;

use crate::world::{World, write};

#[track_caller]
fn assert_published(file: &str, generated: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("docs")
        .join(file);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        write(&path, generated);
    }
    let published = std::fs::read_to_string(path).unwrap_or_default();
    assert!(
        published == generated,
        "docs/{file} is out of date; run `UPDATE_DOCS=1 cargo test reference`"
    );
}

/// The help of a command, then of each command under it. The shared options appear once, at the top.
fn sections(world: &World, command: &str) -> String {
    let mut help = world.run(&format!("{command} --help")).ok().stdout;
    if let Some(start) = help
        .find("Options for every command:")
        .filter(|_| !command.is_empty())
    {
        let examples = help[start..]
            .find("\nExample")
            .map_or(help.len(), |at| start + at + 1);
        help.replace_range(start..examples, "");
    }
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let names = listed
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next());
    let inner = names
        .filter(|name| *name != "help")
        .map(|name| sections(world, &format!("{command} {name}")));
    let text: Vec<&str> = help.trim_end().lines().map(str::trim_end).collect();
    format!(
        "\n## skills{command}\n\n```text\n{}\n```\n{}",
        text.join("\n"),
        inner.collect::<String>()
    )
}

#[test]
fn the_command_reference_is_the_help() {
    let heading = "# Commands\n\nGenerated from `skills --help`.\n".to_owned();
    assert_published("commands.md", &(heading + &sections(&World::new(), "")));
}

#[test]
fn each_schema_is_published() {
    let world = World::new();
    let refusal = world.run("schema none").exits(2).stderr;
    let subjects = refusal
        .split("possible values:")
        .nth(1)
        .unwrap()
        .split(']')
        .next()
        .unwrap();
    for subject in subjects.split(',').map(str::trim) {
        assert_published(
            &format!("schemas/{subject}.json"),
            &world.run(&format!("schema {subject}")).ok().stdout,
        );
    }
}

#[test]
fn completions_and_man_pages_cover_the_commands() {
    let world = World::new();
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        world
            .run(&format!("completions {shell}"))
            .ok()
            .says("keep-going")
            .says("take-upstream");
    }
    world.run("man").ok().says(".TH skills 1");
    world.run("man pages").ok();
    assert!(
        std::fs::read_to_string(world.cwd.join("pages/skills-patch-save.1"))
            .unwrap()
            .contains("amend")
    );
}
