//! Which of a catalog's plugins are worth a fetch. A catalog can point at hundreds of repositories.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::copy::LocalCopy;
use crate::base::{document, fs, path};
use crate::harness::Machine;
use crate::source::BUILT_IN;

/// Most plugins in the official catalog serve one product, and their skills name it. These are
/// general collections, whose skills need not say where they are from.
const COLLECTIONS: [&str; 2] = ["superpowers", "mattpocock-skills"];

pub fn is_general(source: &str) -> bool {
    let parts = source.split_once('@');
    parts.is_some_and(|(plugin, marketplace)| {
        marketplace == BUILT_IN.0 && COLLECTIONS.contains(&plugin)
    })
}

/// Each `plugin@marketplace` that this machine has had: installed, cached, or in the settings.
/// Claude Code's versions and commits go stale, so only the names are taken, and a damaged file is no hint.
pub fn familiar(machine: &Machine) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    let files = [
        (&machine.plugins_dir, "installed_plugins.json", "plugins"),
        (&machine.plugins_dir, "installed_plugins_v2.json", "plugins"),
        (&machine.config_dir, "settings.json", "enabledPlugins"),
    ];
    for (folder, file, key) in files {
        if let Ok(Some(record)) = document::read_json::<Value>(&folder.join(file))
            && let Some(plugins) = record[key].as_object()
        {
            names.extend(plugins.keys().cloned());
        }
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

/// What some copies say of where they are from.
pub struct Clues<'a> {
    copies: &'a [&'a LocalCopy],
    /// The `plugin` of each `plugin:skill` in their text.
    prefixes: HashSet<&'a str>,
}

impl<'a> Clues<'a> {
    pub fn of(copies: &'a [&'a LocalCopy]) -> Self {
        let is_separator = |c: char| !c.is_alphanumeric() && !"-_:".contains(c);
        let words = copies.iter().flat_map(|copy| copy.text.split(is_separator));
        let qualified = words
            .filter_map(|word| word.split_once(':'))
            .filter(|(_, skill)| !skill.is_empty());
        Self {
            copies,
            prefixes: qualified.map(|(plugin, _)| plugin).collect(),
        }
    }

    /// How strongly the copies point at a catalog's entry; 0 for not at all.
    pub fn weigh(&self, listing: &Value) -> usize {
        let plugin = listing["name"].as_str().unwrap_or_default();
        let paths = listing["skills"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        let skills =
            Vec::from_iter(paths.map(|skill| path::file_name(skill.trim_end_matches('/'))));
        let description = listing["description"].as_str().unwrap_or_default();
        let description = description.to_lowercase().replace('-', " ");
        let product = plugin
            .trim_end_matches("-skills")
            .trim_end_matches("-plugin");
        let of_copy = |copy: &&LocalCopy| {
            let is_named =
                copy.is_called(plugin) || skills.iter().any(|skill| copy.is_called(skill));
            let has_product = format!("-{}-", copy.name).contains(&format!("-{product}-"));
            let is_described =
                copy.name.contains('-') && description.contains(&copy.name.replace('-', " "));
            4 * usize::from(is_named) + 2 * usize::from(has_product) + usize::from(is_described)
        };
        let strongest = self.copies.iter().map(of_copy).max().unwrap_or(0);
        4 * usize::from(self.prefixes.contains(plugin)) + strongest
    }
}
