//! Where the script kept things, and the variables that moved them.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::SKILL_NAME;
use super::inventory::Row;
use crate::base::document;
use crate::base::fs;
use crate::ops::import::INVENTORY;

#[derive(Clone, Debug)]
pub struct Places {
    pub skills_dir: PathBuf,
    /// One that was named, which then has to exist, or else one that was found.
    pub inventory: Option<PathBuf>,
    pub plugin_cache: PathBuf,
    pub temp: PathBuf,
    pub legacy_backup: PathBuf,
    patches: Option<PathBuf>,
    plugins_json: PathBuf,
    marketplaces: PathBuf,
    mirrors: PathBuf,
}

impl Places {
    /// `plugins_dir` is Claude Code's, and `variable` gives the path in one of the script's variables.
    pub fn new(
        skills_dir: PathBuf,
        plugins_dir: &Path,
        temp: PathBuf,
        variable: &dyn Fn(&str) -> Option<PathBuf>,
    ) -> Self {
        let skill = skills_dir.join(SKILL_NAME);
        let homes = [
            skill.join("scripts"),
            skill,
            skills_dir.parent().unwrap_or(&skills_dir).to_owned(),
        ];
        let found = || {
            homes
                .into_iter()
                .map(|home| home.join(INVENTORY))
                .find(|file| fs::exists(file))
        };
        let plugin_cache = variable("PLUGIN_CACHE").unwrap_or_else(|| plugins_dir.join("cache"));
        Self {
            inventory: variable("INVENTORY").or_else(found),
            patches: variable("PATCHES"),
            plugins_json: variable("PLUGINS_JSON")
                .unwrap_or_else(|| plugins_dir.join("installed_plugins.json")),
            marketplaces: variable("MARKETPLACES")
                .unwrap_or_else(|| plugins_dir.join("marketplaces")),
            mirrors: variable("MIRRORS")
                .unwrap_or_else(|| plugin_cache.join("skills-resync-mirror")),
            temp,
            legacy_backup: "/skills-resync-backup".into(),
            plugin_cache,
            skills_dir,
        }
    }

    /// Every place within one scratch folder.
    pub(super) fn inside(root: &Path) -> Self {
        let places = Self::new(
            root.join("skills"),
            &root.join("plugins"),
            root.join("tmp"),
            &|_| None,
        );
        Self {
            legacy_backup: root.join("backup"),
            ..places
        }
    }

    /// The skills folder's parent.
    pub fn work_root(&self) -> &Path {
        self.skills_dir.parent().unwrap_or(&self.skills_dir)
    }

    /// The script's own lock, if a run of it is under way or was killed.
    pub fn held_lock(&self) -> Option<PathBuf> {
        Some(self.work_root().join(".skills-resync.lock")).filter(|lock| fs::exists(lock))
    }

    fn scripts(&self) -> PathBuf {
        self.skills_dir.join(SKILL_NAME).join("scripts")
    }

    /// Copies from the skill's earlier layout, which are not read.
    pub fn strays(&self) -> Vec<PathBuf> {
        let (skill, scripts) = (self.skills_dir.join(SKILL_NAME), self.scripts());
        let strays = [
            skill.join("resync.sh"),
            skill.join(INVENTORY),
            scripts.join("scripts"),
        ]
        .into_iter();
        strays
            .filter(|stray| scripts.join(INVENTORY).exists() && fs::exists(stray))
            .collect()
    }

    /// Beside the inventory or else beside the script, where it stayed when only the inventory was moved.
    pub(super) fn patch(&self, name: &str) -> PathBuf {
        let file = format!("{name}.patch");
        let beside = || {
            Some(self.inventory.as_ref()?.with_file_name("patches"))
                .filter(|it| it.join(&file).exists())
        };
        self.patches
            .clone()
            .or_else(beside)
            .unwrap_or_else(|| self.scripts().join("patches"))
            .join(file)
    }

    pub(super) fn marketplace_clone(&self, name: &str) -> PathBuf {
        self.marketplaces.join(name)
    }

    /// The copies of a row's source that the script may have vendored from: the install cache, and its mirrors.
    pub(super) fn copies(&self, row: &Row) -> Vec<PathBuf> {
        let installed: Value = document::read_json(&self.plugins_json)
            .ok()
            .flatten()
            .unwrap_or_default();
        let cached = installed["plugins"][&row.source][0]["installPath"]
            .as_str()
            .map(PathBuf::from);
        let repository = row
            .source
            .rsplit_once('@')
            .filter(|_| row.source.starts_with("git+"));
        let folder = repository
            .map_or(row.source.as_str(), |(repository, _)| repository)
            .replace(['/', '\\', ':'], "__");
        let mirrors = fs::children(&self.mirrors.join(folder)).unwrap_or_default();
        cached
            .into_iter()
            .chain(mirrors.into_iter().map(|(_, mirror)| mirror))
            .collect()
    }
}
