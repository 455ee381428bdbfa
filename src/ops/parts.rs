//! The `plugin:skill` names that commands take for the parts of a vendored plugin.

use std::collections::BTreeMap;

use crate::base::path;
use crate::content::frontmatter::Document;
use crate::content::plugin::{MANIFEST, Part, PartKind, Plugin};
use crate::content::tree::{SKILL_FILE, Tree};
use crate::harness::workspace::Workspace;
use crate::model::manifest::ManifestText;
use crate::{Error, Result};

/// What one `plugin:skill` stands for.
pub struct NamedPart {
    pub entry: String,
    /// Without the plugin's prefix.
    pub name: String,
    /// A skill's folder and a command's file, if both have the name.
    pub paths: Vec<String>,
}

/// The live files of an entry, if they are a plugin.
pub fn live_plugin(workspace: &Workspace, name: &str) -> Option<(Plugin, Tree)> {
    let manifest = &workspace.manifest;
    let location = manifest.location(name, manifest.skills.get(name)?.dest.as_deref());
    let folder = workspace.harness().path(&location);
    if !folder.join(MANIFEST).is_file() {
        return None;
    }
    workspace.harness().confine(&folder).ok()?;
    let tree = super::lint::read(workspace, &folder).ok()?;
    Some((Plugin::of(&tree)?, tree))
}

/// The entry and the rest of a word that starts with an entry's name, or its plugin's, and a colon.
pub fn split<'a>(workspace: &'a Workspace, word: &'a str) -> Option<(&'a str, &'a str)> {
    let (prefix, part) = word.trim().split_once(':')?;
    let entries = &workspace.manifest.skills;
    if entries.contains_key(prefix) {
        return Some((prefix, part));
    }
    let has_prefix =
        |name: &&String| live_plugin(workspace, name).is_some_and(|(it, _)| it.name() == prefix);
    Some((entries.keys().find(has_prefix)?, part))
}

/// `None` if the word is not of the form `plugin:skill`.
pub fn find(workspace: &Workspace, word: &str) -> Result<Option<NamedPart>> {
    let Some((entry, name)) = split(workspace, word) else {
        return Ok(None);
    };
    let (plugin, tree) = live_plugin(workspace, entry).ok_or_else(|| {
        Error::failed(format!(
            "{entry} is not an installed plugin, so it has no part `{name}`"
        ))
        .run(&["status", entry], "shows its state")
    })?;
    let declares_name = |part: &&Part| {
        let document = tree.text(&part.main_file()).and_then(Document::parse);
        document.and_then(|it| it.string("name")).as_deref() == Some(name)
    };
    let mut parts = plugin.parts_named(name);
    if parts.is_empty() {
        parts.extend(plugin.parts().find(declares_name));
    }
    let Some(first) = parts.first() else {
        let labels: Vec<String> = plugin.parts().map(|part| plugin.label(part)).collect();
        return Err(
            Error::failed(format!("{entry} has no skill, agent or command `{name}`"))
                .suggest(word, labels.iter().map(String::as_str))
                .run(&["status", entry], "lists its parts"),
        );
    };
    if let Some(other) = parts.iter().find(|part| part.name != first.name) {
        return Err(Error::failed(format!(
            "`{word}` could be {} or {}",
            plugin.label(first),
            plugin.label(other)
        ))
        .hint("type one of those names"));
    }
    Ok(Some(NamedPart {
        entry: entry.to_owned(),
        name: first.name.clone(),
        paths: parts.iter().map(|part| part.path.clone()).collect(),
    }))
}

/// A plugin has no frontmatter of its own for `set` to change.
pub(super) fn check_is_no_plugin(
    workspace: &Workspace,
    name: &str,
    assignments: &[String],
) -> Result<()> {
    let Some((plugin, tree)) = live_plugin(workspace, name) else {
        return Ok(());
    };
    let first = plugin.parts().find(|part| part.kind == PartKind::Skill);
    match first.or(plugin.parts().next()) {
        Some(part) if !tree.contains(SKILL_FILE) => {
            let error = Error::usage(format!("{name} is a plugin, so name one of its parts"));
            Err(error.run(
                &["set", &plugin.label(part), &assignments[0]],
                "changes that one",
            ))
        }
        _ => Ok(()),
    }
}

/// Adds each part among `words` to its entry's `exclude`. Gives the other words, checked, and those entries.
pub(super) fn exclude(
    workspace: &Workspace,
    text: &mut ManifestText,
    words: &[String],
    keep_folder: bool,
) -> Result<(Vec<String>, Vec<String>)> {
    let mut others = Vec::new();
    let mut lists: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for word in words {
        let Some(part) = find(workspace, word)? else {
            workspace.manifest.entry(word)?;
            others.push(word.clone());
            continue;
        };
        if keep_folder {
            return Err(Error::usage(
                "--keep takes a whole plugin, and no part of one",
            ));
        }
        let before = &workspace.manifest.entry(&part.entry)?.exclude;
        let pattern = format!("{}:{}", part.entry, part.name);
        lists
            .entry(part.entry)
            .or_insert_with(|| before.clone())
            .push(pattern);
    }
    for (entry, list) in &lists {
        text.set(&["skills", entry, "exclude"], list)?;
    }
    Ok((others, lists.into_keys().collect()))
}

/// A command's names, of which some may be parts.
#[derive(Default)]
pub struct Scope {
    /// The words, with each part's entry in its place.
    pub names: Vec<String>,
    /// For each entry of which only parts were named, their paths.
    paths: BTreeMap<String, Vec<String>>,
}

impl Scope {
    pub fn of(workspace: &Workspace, words: &[String]) -> Result<Self> {
        let mut scope = Self::default();
        for word in words {
            let Some(part) = find(workspace, word)? else {
                scope.names.push(word.clone());
                continue;
            };
            if !words.contains(&part.entry) {
                let paths = scope.paths.entry(part.entry.clone()).or_default();
                paths.extend(part.paths);
            }
            scope.names.push(part.entry);
        }
        Ok(scope)
    }

    pub fn is_partial(&self, entry: &str) -> bool {
        self.paths.contains_key(entry)
    }

    pub fn holds(&self, entry: &str, file: &str) -> bool {
        let holds_file = |place: &String| path::strip(file, place).is_some();
        self.paths
            .get(entry)
            .is_none_or(|paths| paths.iter().any(holds_file))
    }
}
