//! The plugins that Claude Code loads ahead of those in a harness's skills folder.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::Harness;
use crate::base::{document, fs};
use crate::content::plugin::{MANIFEST, elements};

/// Claude Code's name for the marketplace of a plugin that lies in a skills folder.
const SKILLS_DIR: &str = "@skills-dir";

impl Harness {
    /// The one of this name, as `name@marketplace`, unless the settings switch it off.
    /// A damaged record names none.
    pub fn installed_plugin(&self, name: &str) -> Option<String> {
        let machine = &self.machine;
        let mut is_enabled = BTreeMap::new();
        let records = read(&machine.plugins_dir.join("installed_plugins.json"));
        for (id, installs) in records["plugins"].as_object().into_iter().flatten() {
            if elements(installs).iter().any(|it| self.is_in_scope(it)) {
                is_enabled.insert(id.clone(), true);
            }
        }
        let mut settings = vec![machine.config_dir.join("settings.json")];
        if let Some(project) = &self.project {
            settings.push(project.join(".claude/settings.json"));
            settings.push(project.join(".claude/settings.local.json"));
            // The user's skills folder comes before a project's.
            for (_, folder) in fs::children(&machine.config_dir.join("skills")).unwrap_or_default()
            {
                if let Some(name) = read(&folder.join(MANIFEST))["name"].as_str() {
                    is_enabled.insert(format!("{name}{SKILLS_DIR}"), true);
                }
            }
        }
        for file in settings {
            let choices = read(&file);
            for (id, choice) in choices["enabledPlugins"].as_object().into_iter().flatten() {
                if !id.ends_with(SKILLS_DIR) {
                    is_enabled.insert(id.clone(), *choice != false);
                }
            }
        }
        is_enabled.retain(|id, is_on| *is_on && id.split('@').next() == Some(name));
        is_enabled.into_keys().next()
    }

    fn is_in_scope(&self, install: &Value) -> bool {
        let Some(folder) = install["projectPath"].as_str() else {
            return true;
        };
        let real = |folder: &Path| fs::real_path(folder).ok();
        self.project
            .as_deref()
            .is_some_and(|own| real(own) == real(folder.as_ref()))
    }
}

fn read(file: &Path) -> Value {
    document::read_json(file).ok().flatten().unwrap_or_default()
}
