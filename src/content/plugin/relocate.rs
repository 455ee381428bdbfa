//! The `relocate` rule, for text that expects an installer to have spread its files over `~/.claude`.
//!
//! In a plugin those files lie in the plugin's folder, and agents and commands have its prefix.
//! Only a reference to something that the plugin holds is changed.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{PartKind, Plugin, Role};
use crate::base::path;
use crate::content::frontmatter::Document;
use crate::content::tree::Tree;

/// Named without a file in them, these mean the user's own folders.
const SHARED_FOLDERS: &str = "skills agents commands rules hooks scripts bin docs plans plugins";

// The patterns are ASCII, since Unicode classes and word boundaries make the search slow.
static HARNESS_PATH: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(~/|\$HOME/|\$\{HOME\}/|\./|)\.claude/([\w./-]+)"));
static AGENT_CALL: LazyLock<Regex> = LazyLock::new(|| {
    let by_key = r#"(?:(?:Task|Agent)[( ]\s*)?subagent_type\\?["'*]*\s*[=:]\**|^agent:"#;
    regex(&format!(
        r#"((?:{by_key}|\b(?:Task|Agent)[( ])\s*\\?["'`]?)([\w:-]+)"#
    ))
});
/// A name that goes on as a path or a file name is matched whole, and so is no command's.
static COMMAND_CALL: LazyLock<Regex> = LazyLock::new(|| {
    regex(r#"((?:^|[\s`"'(*>])/|\bSkill\(\s*(?:skill\s*[=:]\s*)?["'])([\w-]+(?:[./]\w+)?)"#)
});

fn regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?m-u){pattern}")).expect("a valid pattern")
}

/// `root` is the plugin's folder as an agent reaches it, such as `~/.claude/skills/kit`.
pub fn relocate(tree: &Tree, root: &str) -> Tree {
    let Some(plugin) = Plugin::of(tree) else {
        return tree.clone();
    };
    let agents = agent_names(&plugin, tree);
    let commands = command_names(&plugin);
    let mut relocated = tree.clone();
    for (place, file) in tree.iter() {
        let is_read = match plugin.role(place) {
            Role::Loaded => true,
            Role::Support => path::is_markdown(place) || place.ends_with(".sh"),
            Role::Unused => false,
        };
        let (true, Some(old)) = (is_read, file.text()) else {
            continue;
        };
        let mut new = with_paths(old, tree, root);
        if path::is_markdown(place) {
            new = with_names(&new, &AGENT_CALL, &agents);
            new = with_names(&new, &COMMAND_CALL, &commands);
        }
        if new != old {
            relocated.insert(place, file.with_bytes(new));
        }
    }
    relocated
}

/// Whether a skill, agent or command looks for one of the plugin's own files in `~/.claude`.
pub fn expects_installer(tree: &Tree) -> bool {
    let Some(plugin) = Plugin::of(tree) else {
        return false;
    };
    plugin.parts().any(|part| {
        let text = tree.text(&part.main_file()).unwrap_or_default();
        with_paths(text, tree, "") != text
    })
}

/// A loose agent answers to the name in its frontmatter.
fn agent_names(plugin: &Plugin, tree: &Tree) -> HashMap<String, String> {
    let mut names = HashMap::new();
    for part in plugin.parts().filter(|it| it.kind == PartKind::Agent) {
        let document = tree.text(&part.path).and_then(Document::parse);
        let declared = document.and_then(|it| it.string("name"));
        let name = declared.unwrap_or_else(|| part.short_name().to_owned());
        let label = plugin.label(part);
        let prefix = label.trim_end_matches(|c| c != ':');
        names.insert(name.clone(), format!("{prefix}{name}"));
    }
    names
}

/// Installers that cannot keep a folder of commands call `kit:plan` by the name `kit-plan`.
fn command_names(plugin: &Plugin) -> HashMap<String, String> {
    let commands = plugin.parts().filter(|it| it.kind == PartKind::Command);
    let labels = commands.map(|part| plugin.label(part));
    labels.map(|it| (it.replace(':', "-"), it)).collect()
}

fn with_names(text: &str, call: &Regex, names: &HashMap<String, String>) -> String {
    if names.is_empty() {
        return text.to_owned();
    }
    let renamed = call.replace_all(text, |found: &Captures| match names.get(&found[2]) {
        Some(name) => format!("{}{name}", &found[1]),
        None => found[0].to_owned(),
    });
    renamed.into_owned()
}

fn with_paths(text: &str, tree: &Tree, root: &str) -> String {
    if !text.contains(".claude/") {
        return text.to_owned();
    }
    let moved = HARNESS_PATH.replace_all(text, |found: &Captures| {
        let before = &text[..found.get_match().start()];
        let anchor = &found[1];
        let inner = &found[2];
        let is_import = before.ends_with('@');
        let is_in_longer_path =
            before.ends_with(|c: char| c.is_alphanumeric() || "/._-".contains(c));
        if is_in_longer_path || !is_own(tree, inner.trim_end_matches('.'), is_import) {
            return found[0].to_owned();
        }
        // An import expands only `~`, and a quoted shell word only `$HOME`.
        let root = match root.strip_prefix("~/") {
            Some(rest) if anchor.contains(['~', '$']) => format!("{anchor}{rest}"),
            Some(rest) if !is_import => format!("$HOME/{rest}"),
            _ => root.to_owned(),
        };
        format!("{root}/{inner}")
    });
    moved.into_owned()
}

/// A file that the text creates at run time is not in the tree, and so stays out of the plugin.
fn is_own(tree: &Tree, inner: &str, is_import: bool) -> bool {
    let mut segments = inner.split('/');
    let top = segments.next().unwrap_or_default();
    match segments.next().unwrap_or_default() {
        "" if tree.contains(top) => is_import && top != "CLAUDE.md",
        "" => tree.has_folder(top) && !SHARED_FOLDERS.split(' ').any(|it| it == top),
        second => {
            let place = path::join(top, second);
            tree.contains(&place) || tree.has_folder(&place)
        }
    }
}
