//! The parts of the plugins that Claude Code has installed.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::gather::{Gatherer, Owner};
use super::{EnabledPlugin, ItemKind, Level, real};
use crate::base::path;
use crate::content::plugin::elements;

impl Gatherer<'_> {
    pub fn enabled_plugins(&mut self, enabled: impl Iterator<Item = (String, Level)>) {
        let records = self.json(&self.places.plugins.join("installed_plugins.json"));
        let project = self.places.project.as_deref().map(real);
        for (id, scope) in enabled {
            let project_of = |record: &Value| {
                record["projectPath"]
                    .as_str()
                    .map(|path| real(Path::new(path)))
            };
            let all = elements(&records["plugins"][&id]);
            let record = [&project, &None]
                .into_iter()
                .find_map(|wanted| all.iter().find(|it| project_of(it) == *wanted));
            let recorded = record
                .and_then(|record| record["installPath"].as_str())
                .map(PathBuf::from);
            let root = recorded
                .filter(|root| root.is_dir())
                .or_else(|| self.only_cached_version(&id));
            self.plugin(scope, &id, root.as_deref());
        }
    }

    /// A plugin can load without an install record.
    fn only_cached_version(&mut self, id: &str) -> Option<PathBuf> {
        let (name, marketplace) = id.split_once('@')?;
        let folder = path::clean(&format!("cache/{marketplace}/{name}")).ok()?;
        let mut versions = self.children(&self.places.plugins.join(folder));
        versions.retain(|version| version.is_dir() && !version.join(".orphaned_at").exists());
        versions.pop().filter(|_| versions.is_empty())
    }

    pub fn plugin(&mut self, scope: Level, id: &str, root: Option<&Path>) {
        let path = root.map(|root| root.display().to_string());
        self.plugins.push(EnabledPlugin {
            name: id.to_owned(),
            path,
            scope,
            always: 0,
        });
        let Some(root) = root else { return };
        let name = id.split('@').next().unwrap_or(id);
        let manifest_file = root.join(".claude-plugin/plugin.json");
        let manifest = self.json(&manifest_file);
        let catalog = self.json(&root.join(".claude-plugin/marketplace.json"));
        let entry = elements(&catalog["plugins"])
            .iter()
            .find(|entry| entry["name"] == name)
            .unwrap_or(&Value::Null);
        let owner = Owner {
            scope,
            plugin: Some((id, manifest["name"].as_str().unwrap_or(name))),
        };

        let declared = |key: &str| elements(&manifest[key]).iter().chain(elements(&entry[key]));
        let paths = |key: &str, usual: Option<&str>| -> Vec<PathBuf> {
            let listed = declared(key).filter_map(Value::as_str).chain(usual);
            listed
                .filter_map(|listed| path::clean(listed).ok())
                .map(|inside| root.join(inside))
                .collect()
        };
        // Plugins that share one repository each list their own skills, in place of the usual folder.
        let usual = if root.join("skills").is_dir() {
            "skills"
        } else {
            "."
        };
        for folder in paths("skills", entry["skills"].is_null().then_some(usual)) {
            self.skills(owner, &folder);
        }
        for (key, kind) in [("commands", ItemKind::Command), ("agents", ItemKind::Agent)] {
            paths(key, Some(key))
                .iter()
                .for_each(|path| self.definitions(owner, kind, path));
        }
        for (key, kind, usual) in [
            ("hooks", ItemKind::Hook, "hooks/hooks.json"),
            ("mcpServers", ItemKind::McpServer, ".mcp.json"),
        ] {
            let inline = declared(key).filter(|value| value.is_object());
            let mut lists: Vec<_> = inline
                .map(|value| (manifest_file.clone(), value.clone()))
                .collect();
            for file in paths(key, Some(usual)) {
                if self.is_new(owner, kind, &file) {
                    lists.push((file.clone(), self.json(&file)));
                }
            }
            for (file, list) in &lists {
                let list = list.get(key).unwrap_or(list);
                if key == "hooks" {
                    self.hooks(owner, file, list, true)
                } else {
                    self.servers(owner, file, list)
                }
            }
        }
    }
}
