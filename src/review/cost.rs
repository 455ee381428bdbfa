//! Estimates of the context that a skill takes up. No model's tokenizer is used.

use std::iter::Sum;

use schemars::JsonSchema;
use serde::Serialize;

use crate::base::{path, text};
use crate::content::frontmatter::{Document, MANUAL_ONLY};
use crate::content::plugin::{Plugin, Role};
use crate::content::tree::{SKILL_FILE, Tree};

const BYTES_PER_TOKEN: usize = 4;
/// Claude Code cuts a skill's entry in its listing here.
const LISTED_CHARACTERS: usize = 1536;

/// Estimated tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Cost {
    /// In every turn: the name and description, unless the skill is manual-only.
    pub always: usize,
    /// Once the skill is invoked: the body of `SKILL.md`.
    pub on_use: usize,
    /// If the agent reads them all: the other Markdown files.
    pub on_demand: usize,
}

pub fn tokens(source: &str) -> usize {
    text::to_lf(text::without_bom(source).trim())
        .len()
        .div_ceil(BYTES_PER_TOKEN)
}

/// What the model is told about a skill, command or agent, so that it can choose it.
pub fn description(source: &str) -> String {
    let document = Document::parse(source);
    let field = |key| document.as_ref().and_then(|document| document.string(key));
    let first_line = || {
        body(source)
            .lines()
            .find(|line| !line.trim().is_empty())
            .map(str::to_owned)
    };
    let parts = [
        field("description").or_else(first_line),
        field("when_to_use"),
    ];
    parts
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(" ")
        .chars()
        .take(LISTED_CHARACTERS)
        .collect()
}

pub fn is_described(source: &str) -> bool {
    Document::parse(source).is_some_and(|document| document.value("description").is_some())
}

pub fn body(source: &str) -> &str {
    Document::parse(source).map_or(source, |document| document.body)
}

impl Cost {
    /// Of one `SKILL.md`, command or agent.
    pub fn of_definition(name: &str, source: &str) -> Self {
        let is_manual =
            Document::parse(source).and_then(|document| document.flag(MANUAL_ONLY)) == Some(true);
        let always = if is_manual {
            0
        } else {
            tokens(&format!("{name}: {}", description(source)))
        };
        Self {
            always,
            on_use: tokens(body(source)),
            on_demand: 0,
        }
    }

    /// Of the entry at `location`. If it is no skill, its files are commands in a `commands` folder,
    /// and elsewhere each file with a description is taken for an agent.
    pub fn of(location: &str, tree: &Tree) -> Self {
        if let Some(plugin) = Plugin::of(tree).filter(|_| !tree.contains(SKILL_FILE)) {
            return Self::of_plugin(&plugin, tree);
        }
        let holds_commands = location.split('/').any(|folder| folder == "commands");
        let documents = tree.iter().filter(|(path, _)| path::is_markdown(path));
        let costs = documents
            .filter_map(|(path, file)| Some((path, file.text()?)))
            .map(|(path, source)| {
                if path == SKILL_FILE {
                    Self::of_definition(path::file_name(location), source)
                } else if !tree.contains(SKILL_FILE) && (holds_commands || is_described(source)) {
                    Self::of_definition(
                        path::file_name(path)
                            .rsplit_once('.')
                            .map_or(path, |(stem, _)| stem),
                        source,
                    )
                } else {
                    Self {
                        on_demand: tokens(source),
                        ..Self::default()
                    }
                }
            });
        costs.sum()
    }

    /// A plugin's tests, docs and builds for other tools cost nothing, whatever their frontmatter.
    fn of_plugin(plugin: &Plugin, tree: &Tree) -> Self {
        let documents = tree.iter().filter(|(path, _)| path::is_markdown(path));
        let costs = documents.filter_map(|(path, file)| match plugin.part_holding(path) {
            Some(part) if part.main_file() == path => {
                Some(Self::of_definition(&plugin.label(part), file.text()?))
            }
            _ if plugin.role(path) == Role::Unused => None,
            _ => Some(Self {
                on_demand: tokens(file.text()?),
                ..Self::default()
            }),
        });
        costs.sum()
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |a, b| Self {
            always: a.always + b.always,
            on_use: a.on_use + b.on_use,
            on_demand: a.on_demand + b.on_demand,
        })
    }
}

/// `12,345`.
pub fn grouped(number: usize) -> String {
    if number < 1000 {
        number.to_string()
    } else {
        format!("{},{:03}", grouped(number / 1000), number % 1000)
    }
}

/// `+1,200`, `-3` or `0`.
pub fn difference(before: usize, after: usize) -> String {
    let sign = if after > before {
        "+"
    } else {
        ["-", ""][usize::from(after == before)]
    };
    format!("{sign}{}", grouped(before.abs_diff(after)))
}

/// `1,250 (+96)`, or `1,250` if it is as before.
pub fn figure(before: usize, after: usize) -> String {
    if before == after {
        return grouped(after);
    }
    format!("{} ({})", grouped(after), difference(before, after))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_of_a_skill_is_counted_when_it_loads() {
        let tree = Tree::from([
            (
                "SKILL.md",
                "---\r\ndescription: Tidies up.\r\n---\r\nabc\r\ndefg\r\n",
            ),
            ("notes.md", "0123456789ab"),
            ("run.py", "never read"),
        ]);
        assert_eq!(
            Cost::of("tidy", &tree),
            Cost {
                always: 4,
                on_use: 2,
                on_demand: 3
            }
        );
        let agent = Tree::from([("tidy.md", tree.text("SKILL.md").unwrap())]);
        assert_eq!(
            Cost::of("tidy", &agent),
            Cost {
                always: 4,
                on_use: 2,
                on_demand: 0
            }
        );
        let command = Tree::from([("ship.md", "Ship it.")]);
        assert_eq!(
            Cost::of("commands/ship.md", &command),
            Cost::of_definition("ship", "Ship it.")
        );
    }

    #[test]
    fn a_manual_skill_costs_nothing_until_used_and_a_long_description_is_cut() {
        assert_eq!(
            Cost::of_definition(
                "a",
                "---\ndescription: d\ndisable-model-invocation: true\n---\n"
            )
            .always,
            0
        );
        assert_eq!(
            Cost::of_definition(
                "ab",
                &format!("---\ndescription: {}\n---\n", "x".repeat(9000))
            )
            .always,
            385
        );
    }

    #[test]
    fn a_plugin_costs_what_its_parts_do() {
        let skill = "---\ndescription: Tidies up.\n---\nabcd\n";
        let tree = Tree::from([
            (".claude-plugin/plugin.json", r#"{"name": "kit"}"#),
            ("skills/tidy/SKILL.md", skill),
            ("tests/sample/SKILL.md", skill),
            ("README.md", "Never loaded."),
        ]);
        assert_eq!(
            Cost::of("skills/kit", &tree),
            Cost::of_definition("kit:tidy", skill)
        );
    }

    #[test]
    fn figures_are_grouped_and_signed() {
        assert_eq!(
            [difference(0, 1_002_003), difference(5, 2), difference(2, 2)],
            ["+1,002,003", "-3", "0"]
        );
    }
}
