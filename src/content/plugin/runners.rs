//! What a plugin starts without being asked: its hooks, servers and monitors.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::{MANIFEST, elements, json};
use crate::base::path;
use crate::content::tree::{Digest, Tree};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RunnerKind {
    Hook,
    McpServer,
    LspServer,
    Monitor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RunnerChange {
    Added,
    Changed,
    /// The declaration is the same, and a file of the plugin that it runs is not.
    ScriptChanged,
    Removed,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Runner {
    pub kind: RunnerKind,
    /// A server's name, or a hook's event and matcher.
    pub name: String,
    /// The command line, URL or prompt.
    pub target: String,
    #[serde(skip)]
    declaration: Value,
}

/// Each kind's key in the manifest, and the file that Claude Code reads besides.
const DECLARATIONS: [(RunnerKind, &str, &str); 4] = [
    (RunnerKind::Hook, "hooks", "hooks/hooks.json"),
    (RunnerKind::McpServer, "mcpServers", ".mcp.json"),
    (RunnerKind::LspServer, "lspServers", ".lsp.json"),
    (RunnerKind::Monitor, "monitors", "monitors/monitors.json"),
];

/// `before` is empty when the plugin is added.
pub fn runner_changes(before: &Tree, after: &Tree) -> Vec<(RunnerChange, Runner)> {
    let mut old = runners(before);
    let mut changes = Vec::new();
    let mut unmatched = Vec::new();
    for runner in runners(after) {
        let Some(index) = old.iter().position(|it| *it == runner) else {
            unmatched.push(runner);
            continue;
        };
        old.remove(index);
        if runner.scripts(before) != runner.scripts(after) {
            changes.push((RunnerChange::ScriptChanged, runner));
        }
    }
    for runner in unmatched {
        let is_earlier_form =
            |it: &Runner| it.kind == runner.kind && it.event_or_name() == runner.event_or_name();
        match old.iter().position(is_earlier_form) {
            Some(index) => {
                old.remove(index);
                changes.push((RunnerChange::Changed, runner));
            }
            None => changes.push((RunnerChange::Added, runner)),
        }
    }
    changes.extend(old.into_iter().map(|it| (RunnerChange::Removed, it)));
    changes
}

fn runners(tree: &Tree) -> Vec<Runner> {
    let Some(manifest) = json(tree, MANIFEST) else {
        return Vec::new();
    };
    let mut found = Vec::new();
    for (kind, key, usual_file) in DECLARATIONS {
        let mut lists = Vec::from_iter(json(tree, usual_file));
        for declared in elements(&manifest[key]) {
            let Some(place) = declared.as_str() else {
                lists.push(declared.clone());
                continue;
            };
            match path::clean(place) {
                Ok(file) if file == usual_file => {}
                Ok(file) if file.ends_with(".json") => lists.extend(json(tree, &file)),
                // A server's bundle, in the plugin or at a URL.
                _ => found.push(Runner::new(kind, path::file_name(place), declared)),
            }
        }
        for list in &lists {
            for runner in declared_in(kind, list.get(key).unwrap_or(list)) {
                // Hooks add up, and a server replaces an earlier one of its name.
                if kind != RunnerKind::Hook {
                    found.retain(|it: &Runner| it.kind != kind || it.name != runner.name);
                }
                found.push(runner);
            }
        }
    }
    found
}

fn declared_in(kind: RunnerKind, list: &Value) -> Vec<Runner> {
    let by_name = list.as_object().into_iter().flatten();
    match kind {
        RunnerKind::Hook => by_name
            .flat_map(|(event, groups)| elements(groups).iter().flat_map(|it| hooks(event, it)))
            .collect(),
        RunnerKind::Monitor => elements(list)
            .iter()
            .map(|it| Runner::new(kind, it["name"].as_str().unwrap_or_default(), it))
            .collect(),
        RunnerKind::McpServer | RunnerKind::LspServer => by_name
            .filter(|(_, server)| server.is_object())
            .map(|(name, server)| Runner::new(kind, name, server))
            .collect(),
    }
}

fn hooks(event: &str, group: &Value) -> Vec<Runner> {
    let name = match group["matcher"].as_str() {
        None | Some("" | "*") => event.to_owned(),
        Some(matcher) => format!("{event}({matcher})"),
    };
    let handlers = elements(&group["hooks"]).iter();
    handlers
        .map(|handler| Runner::new(RunnerKind::Hook, &name, handler))
        .collect()
}

impl Runner {
    fn new(kind: RunnerKind, name: &str, declaration: &Value) -> Self {
        let fields = ["command", "args", "url", "server", "tool", "prompt"].into_iter();
        let values = fields.flat_map(|field| elements(&declaration[field]));
        let words: Vec<&str> = values
            .chain([declaration])
            .filter_map(Value::as_str)
            .collect();
        Self {
            kind,
            name: name.to_owned(),
            target: words.join(" "),
            declaration: declaration.clone(),
        }
    }

    fn event_or_name(&self) -> &str {
        self.name.split('(').next().unwrap_or_default()
    }

    /// The plugin's files that the command names, also as the argument of a launcher beside them.
    fn scripts(&self, tree: &Tree) -> Vec<Digest> {
        let mut folder = String::new();
        let mut digests = Vec::new();
        for word in self.target.replace(['"', '\''], "").split_whitespace() {
            let file = match word.split_once("CLAUDE_PLUGIN_ROOT") {
                Some((_, rest)) => {
                    let file = path::resolve("", rest.trim_start_matches(['}', '/']));
                    folder = path::parent(file.as_deref().unwrap_or_default()).to_owned();
                    file
                }
                None => path::resolve(&folder, word),
            };
            digests.extend(file.and_then(|file| Some(tree.get(&file)?.digest())));
        }
        digests
    }
}
