//! The sentences about a plugin that is vendored whole.

use std::collections::BTreeMap;

use skillsync::base::text::count;
use skillsync::content::plugin::{Runner, RunnerChange, RunnerKind};

use super::ui::shorten;

const NAMES_SHOWN: usize = 5;

pub fn listed(names: &[String]) -> String {
    match names.split_at_checked(NAMES_SHOWN) {
        Some((shown, rest)) if rest.len() > 1 => {
            format!("{} and {} more", shown.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}

pub fn parts(
    [added, removed, changed]: [&Vec<String>; 3],
    renamed: &BTreeMap<String, String>,
    unused_files: usize,
) -> String {
    let renamed: Vec<String> = renamed
        .iter()
        .map(|(from, to)| format!("{from} to {to}"))
        .collect();
    let groups = [
        ("adds", added),
        ("removes", removed),
        ("renames", &renamed),
        ("changes", changed),
    ];
    let mut phrases: Vec<String> = groups
        .into_iter()
        .filter(|(_, names)| !names.is_empty())
        .map(|(verb, names)| format!("{verb} {}", listed(names)))
        .collect();
    if phrases.is_empty() {
        phrases.push("no skill, agent or command changes".to_owned());
    }
    if unused_files > 0 {
        let files = count(unused_files, "file");
        phrases.push(format!("{files} of tests, docs and the like"));
    }
    phrases.join("; ")
}

pub fn runner(change: RunnerChange, runner: &Runner) -> String {
    let noun = match runner.kind {
        RunnerKind::Hook => "hook",
        RunnerKind::McpServer => "MCP server",
        RunnerKind::LspServer => "LSP server",
        RunnerKind::Monitor => "monitor",
    };
    let name = &runner.name;
    let target = shorten(&runner.target, 300);
    match change {
        RunnerChange::Added => format!("new {noun} {name}: {target}"),
        RunnerChange::Changed => format!("changed {noun} {name}: {target}"),
        RunnerChange::ScriptChanged => format!("{noun} {name} runs a changed file: {target}"),
        RunnerChange::Removed => format!("{noun} {name} is gone: {target}"),
    }
}
