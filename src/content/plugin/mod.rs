//! A folder that Claude Code loads as a plugin, and the skills, agents and commands in it.

mod relocate;
mod renames;
mod runners;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde_json::Value;

pub use self::relocate::{expects_installer, relocate};
pub use self::renames::{moved_paths, renamed_parts, with_moves};
pub use self::runners::{Runner, RunnerChange, RunnerKind, runner_changes};
use super::tree::{FileChange, SKILL_FILE, Tree};
use crate::base::{path, text};

pub const MANIFEST: &str = ".claude-plugin/plugin.json";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PartKind {
    Skill,
    Agent,
    Command,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    pub kind: PartKind,
    /// Without the plugin's prefix. A subfolder of agents or commands shows as `folder:name`.
    pub name: String,
    /// A skill's folder, or the file of an agent or a command.
    pub path: String,
}

impl Part {
    /// The file that has the part's frontmatter.
    pub fn main_file(&self) -> String {
        match self.kind {
            PartKind::Skill => path::join(&self.path, SKILL_FILE),
            _ => self.path.clone(),
        }
    }

    fn short_name(&self) -> &str {
        self.name.rsplit(':').next().unwrap_or_default()
    }
}

/// How much a file matters to an agent, most first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Loaded,
    /// Scripts and data that a loaded file may use.
    Support,
    /// Tests, documentation, and the files of other tools.
    Unused,
}

#[derive(Clone, Debug)]
pub struct Plugin {
    /// `Null` if the file is not JSON.
    pub manifest: Value,
    /// By path.
    parts: BTreeMap<String, Part>,
}

impl Plugin {
    /// `None` if the tree has no plugin manifest.
    pub fn of(tree: &Tree) -> Option<Self> {
        let manifest = json(tree, MANIFEST)?;
        Some(Self::new(manifest, tree.paths()))
    }

    pub fn new<'a>(manifest: Value, files: impl IntoIterator<Item = &'a str>) -> Self {
        let mut skill_places = declared_paths(&manifest["skills"]);
        skill_places.push("skills".to_owned());
        let definitions =
            [(PartKind::Agent, "agents"), (PartKind::Command, "commands")].map(|(kind, key)| {
                let mut places = declared_paths(&manifest[key]);
                if places.is_empty() {
                    places.push(key.to_owned());
                }
                (kind, places)
            });
        let mut parts = BTreeMap::new();
        for file in files {
            let part = if path::file_name(file) == SKILL_FILE {
                skill(file, &skill_places)
            } else {
                definitions
                    .iter()
                    .find_map(|(kind, places)| definition(*kind, file, places))
            };
            if let Some(part) = part {
                parts.insert(part.path.clone(), part);
            }
        }
        Self { manifest, parts }
    }

    pub fn name(&self) -> &str {
        self.manifest["name"].as_str().unwrap_or_default()
    }

    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        self.parts.values()
    }

    /// As Claude Code calls the part: `plugin:skill`.
    pub fn label(&self, part: &Part) -> String {
        format!("{}:{}", self.name(), part.name)
    }

    pub fn part_holding(&self, file: &str) -> Option<&Part> {
        let mut places = path::ancestors(file).chain([file]);
        places.find_map(|place| self.parts.get(place))
    }

    /// A skill and a command of one name answer to one `/name`, so both are meant.
    /// An agent is meant only if neither exists.
    pub fn parts_named(&self, name: &str) -> Vec<&Part> {
        let mut found: Vec<&Part> = self.parts().filter(|part| part.name == name).collect();
        if found.is_empty() {
            found.extend(self.parts().filter(|part| part.short_name() == name));
        }
        if found.iter().any(|part| part.kind != PartKind::Agent) {
            found.retain(|part| part.kind != PartKind::Agent);
        }
        found
    }

    pub fn role(&self, file: &str) -> Role {
        const LOADED: &str = ".claude-plugin/plugin.json .mcp.json .lsp.json settings.json hooks \
                              monitors output-styles SKILL.md";
        const UNUSED: &str = "test tests __tests__ spec evals fixtures doc docs examples plans";
        let is_among = |places: &str| places.split(' ').any(|it| path::strip(file, it).is_some());
        let is_top_document = !file.contains('/') && path::is_markdown(file);
        if self.part_holding(file).is_some() || is_among(LOADED) {
            Role::Loaded
        } else if file.starts_with('.') || is_top_document || is_among(UNUSED) {
            Role::Unused
        } else {
            Role::Support
        }
    }
}

fn skill(file: &str, places: &[String]) -> Option<Part> {
    let folder = path::parent(file);
    let is_listed = |place: &String| place == folder || place == path::parent(folder);
    if folder.is_empty() || !places.iter().any(is_listed) {
        return None;
    }
    Some(Part {
        kind: PartKind::Skill,
        name: path::file_name(folder).to_owned(),
        path: folder.to_owned(),
    })
}

fn definition(kind: PartKind, file: &str, places: &[String]) -> Option<Part> {
    if path::file_name(file) == "README.md" {
        return None;
    }
    let inner = match places.iter().find_map(|place| path::strip(file, place))? {
        "" => path::file_name(file),
        inner => inner,
    };
    let stem = inner.strip_suffix(".md")?;
    Some(Part {
        kind,
        name: stem.trim_end_matches(".agent").replace('/', ":"),
        path: file.to_owned(),
    })
}

/// A manifest's key holds one value or a list of them.
pub fn elements(value: &Value) -> &[Value] {
    match value {
        Value::Array(elements) => elements,
        Value::Null => &[],
        single => std::slice::from_ref(single),
    }
}

/// The paths under a manifest's key. Claude Code drops one that leaves the plugin.
pub fn declared_paths(value: &Value) -> Vec<String> {
    let texts = elements(value).iter().filter_map(Value::as_str);
    texts.filter_map(|text| path::clean(text).ok()).collect()
}

/// `Null` if the file is there and is not JSON.
pub fn json(tree: &Tree, file: &str) -> Option<Value> {
    let source = text::without_bom(tree.get(file)?.text().unwrap_or_default());
    Some(serde_json::from_str(source).unwrap_or_default())
}

/// The part that a word such as `kit:tidy` names. A glob or a path names none.
pub fn part_name(word: &str) -> Option<&str> {
    let (_, part) = word.trim().split_once(':')?;
    (!word.contains(['/', '*', '!'])).then_some(part)
}

/// Like [`Tree::changes`], but in a plugin what is loaded comes first, and tests and docs last.
pub fn changes_by_role<'a>(before: &'a Tree, after: &'a Tree) -> Vec<FileChange<'a>> {
    let mut changes = before.changes(after);
    sort_by_role(&mut changes, before, after, |change| change.path);
    changes
}

/// Leaves the order alone if the trees are no plugin.
pub fn sort_by_role<T>(items: &mut [T], before: &Tree, after: &Tree, file_of: fn(&T) -> &str) {
    let plugins: Vec<Plugin> = [before, after].into_iter().filter_map(Plugin::of).collect();
    items.sort_by_cached_key(|item| plugins.iter().map(|it| it.role(file_of(item))).min());
}
