//! Which of a catalog's plugins are worth a fetch. A catalog can point at hundreds of repositories.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::folder::Folder;
use crate::base::fs;
use crate::base::{document, path};
use crate::harness::Machine;
use crate::source::BUILT_IN;

/// Most plugins in the official catalog serve one product, and their skills name it. These are
/// general collections, whose skills need not say where they are from.
const COLLECTIONS: [&str; 2] = ["superpowers", "mattpocock-skills"];

/// Each `plugin@marketplace` that this machine has had: installed, cached, or in the settings.
/// Claude Code's versions and commits go stale, so only the names are taken, and a damaged file is no hint.
pub fn familiar(machine: &Machine) -> BTreeSet<String> {
    let mut names: BTreeSet<String> = COLLECTIONS
        .iter()
        .map(|name| format!("{name}@{}", BUILT_IN.0))
        .collect();
    for (file, key) in [
        (
            machine.plugins_dir.join("installed_plugins.json"),
            "plugins",
        ),
        (
            machine.plugins_dir.join("installed_plugins_v2.json"),
            "plugins",
        ),
        (machine.config_dir.join("settings.json"), "enabledPlugins"),
    ] {
        let record = document::read_json::<Value>(&file)
            .ok()
            .flatten()
            .unwrap_or_default();
        names.extend(
            record[key]
                .as_object()
                .into_iter()
                .flat_map(|plugins| plugins.keys().cloned()),
        );
    }
    for (marketplace, folder) in
        fs::children(&machine.plugins_dir.join("cache")).unwrap_or_default()
    {
        let plugins = fs::children(&folder).unwrap_or_default();
        names.extend(
            plugins
                .into_iter()
                .map(|(plugin, _)| format!("{plugin}@{marketplace}")),
        );
    }
    names
}

/// What some folders say of where they are from.
pub struct Clues<'a> {
    folders: &'a [&'a Folder],
    /// The `plugin` of each `plugin:skill` in their text.
    prefixes: HashSet<&'a str>,
}

impl<'a> Clues<'a> {
    pub fn of(folders: &'a [&'a Folder]) -> Self {
        let texts = folders.iter().filter_map(|folder| folder.skill_file());
        let words =
            texts.flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && !"-_:".contains(c)));
        let prefixes = words.filter_map(|word| {
            Some(
                word.split_once(':')
                    .filter(|(_, skill)| !skill.is_empty())?
                    .0,
            )
        });
        Self {
            folders,
            prefixes: prefixes.collect(),
        }
    }

    /// How strongly they point at a catalog's entry; 0 for not at all.
    pub fn weigh(&self, plugin: &str, listing: &Value) -> usize {
        let listed = listing["skills"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        let listed: Vec<&str> = listed
            .map(|skill| path::file_name(skill.trim_end_matches('/')))
            .collect();
        let description = listing["description"]
            .as_str()
            .unwrap_or_default()
            .to_lowercase()
            .replace('-', " ");
        let product = plugin
            .trim_end_matches("-skills")
            .trim_end_matches("-plugin");
        let of_folder = |folder: &&Folder| {
            let is_named =
                folder.is_called(plugin) || listed.iter().any(|skill| folder.is_called(skill));
            let has_product = format!("-{}-", folder.name).contains(&format!("-{product}-"));
            let is_described =
                folder.name.contains('-') && description.contains(&folder.name.replace('-', " "));
            4 * usize::from(is_named) + 2 * usize::from(has_product) + usize::from(is_described)
        };
        4 * usize::from(self.prefixes.contains(plugin))
            + self.folders.iter().map(of_folder).max().unwrap_or(0)
    }
}
