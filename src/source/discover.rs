//! What a source offers: its skills, agents and commands.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::catalog::CATALOG_FILE;
use super::{Origin, Resolved, Source, Sources};
use crate::base::{document, path};
use crate::content::tree::SKILL_FILE;
use crate::model::manifest::{Entry, Include};
use crate::source::git::NodeKind;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Component {
    Skill,
    Agent,
    Command,
}

impl Component {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Skill => "skill",
            Self::Agent => "agent",
            Self::Command => "command",
        }
    }

    /// The kind of a Markdown file below a folder of agents or of commands.
    pub fn of_file(file: &str) -> Option<Self> {
        let mut folders = path::parent(file.strip_suffix(".md")?).split('/');
        folders.find_map(|folder| match folder {
            "agents" => Some(Self::Agent),
            "commands" => Some(Self::Command),
            _ => None,
        })
    }

    /// Its folder in a plugin, its key in `plugin.json`, and its folder in a harness.
    pub fn folder(self) -> String {
        format!("{}s", self.noun())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct Offer {
    pub kind: Component,
    pub name: String,
    /// From the source's root.
    pub path: String,
    /// Where an agent or a command goes, from the harness.
    #[serde(skip)]
    pub dest: Option<String>,
    /// The name of a skill's SKILL.md, if that is in another letter case.
    #[serde(skip)]
    pub miscased_file: Option<String>,
}

impl Offer {
    pub fn skill(name: &str, path: &str) -> Self {
        Self {
            kind: Component::Skill,
            name: name.to_owned(),
            path: path.to_owned(),
            dest: None,
            miscased_file: None,
        }
    }

    /// What to call an agent or a command whose name is taken.
    pub fn name_with_kind(&self) -> String {
        format!("{}-{}", self.name, self.kind.noun())
    }

    /// The manifest entry that vendors it from `source`.
    pub fn entry(&self, source: Source) -> Entry {
        let mut entry = Entry::new(source);
        let place = if self.path.is_empty() {
            "."
        } else {
            &self.path
        };
        entry.path = Some(place.to_owned());
        entry.dest.clone_from(&self.dest);
        // Agents look for the file in one letter case, so two rules rename it.
        if let Some(file) = &self.miscased_file {
            entry.exclude.push(format!("/{file}"));
            entry.include.push(Include::Placed {
                from: path::join(&self.path, file),
                to: SKILL_FILE.to_owned(),
            });
        }
        entry
    }
}

#[derive(Clone, Debug, Default)]
pub struct Contents {
    pub offers: Vec<Offer>,
    /// Hooks and servers, which run code and so are named and never installed.
    pub never_installed: Vec<String>,
    /// Whether the source's root has a `plugin.json`.
    pub is_plugin: bool,
}

/// Whether a path lies in a folder of test data, where a SKILL.md is a sample and no skill.
pub fn is_fixture(place: &str) -> bool {
    const FOLDERS: [&str; 9] = [
        "test",
        "tests",
        "__tests__",
        "fixture",
        "fixtures",
        "__fixtures__",
        "testdata",
        "test-fixtures",
        "evals",
    ];
    path::parent(place)
        .split('/')
        .any(|folder| FOLDERS.contains(&folder))
}

const PLUGIN_FILE: &str = ".claude-plugin/plugin.json";

pub(super) fn contents(sources: &Sources, resolved: &Resolved) -> Result<Contents> {
    let origin = &resolved.origin;
    let (root, nodes) = sources.follow(origin, &origin.root)?;
    let inside = nodes
        .iter()
        .filter_map(|node| Some((path::strip(&node.path, &root)?, node.kind)));
    let files = inside
        .map(|(file, kind)| (file.to_owned(), (file, kind)))
        .collect();
    let mut finder = OfferFinder {
        sources,
        origin,
        root: &root,
        files,
        own_name: resolved.origin.name(),
        found: BTreeSet::new(),
    };
    let mut never_installed = BTreeSet::new();
    match &resolved.listing {
        Some(listing) => {
            let manifest = finder.manifest("")?;
            finder.plugin(listing, manifest.as_ref(), resolved.shares_catalog_root)?;
            never_installed.extend(finder.runnable("", &[listing, &manifest.unwrap_or_default()]));
        }
        None => {
            // One request for all. A plugin.json that cannot be read must not hide a repository's skills.
            let manifests = nodes.iter().filter(|node| {
                node.path.ends_with(PLUGIN_FILE) || node.path.ends_with(CATALOG_FILE)
            });
            let _ = sources.snapshot(origin)?.fetch(manifests);
            for plugin_root in finder.repository() {
                let manifest = finder
                    .manifest(&plugin_root)
                    .ok()
                    .flatten()
                    .unwrap_or_default();
                finder.agents_and_commands(&plugin_root, &[&manifest]);
                never_installed.extend(finder.runnable(&plugin_root, &[&manifest]));
            }
        }
    }
    Ok(Contents {
        is_plugin: finder.has(PLUGIN_FILE),
        offers: finder.found.into_iter().collect(),
        never_installed: never_installed.into_iter().collect(),
    })
}

struct OfferFinder<'a> {
    sources: &'a Sources<'a>,
    origin: &'a Origin,
    root: &'a str,
    files: std::collections::BTreeMap<String, (&'a str, NodeKind)>,
    own_name: String,
    found: BTreeSet<Offer>,
}

impl<'a> OfferFinder<'a> {
    fn has(&self, file: &str) -> bool {
        self.files.contains_key(file)
    }

    fn below(&self, folder: &str) -> Vec<&'a str> {
        let start = if folder.is_empty() {
            String::new()
        } else {
            format!("{folder}/")
        };
        self.files
            .range(start.clone()..)
            .map(|(_, file)| file.0)
            .take_while(|file| file.starts_with(&start))
            .collect()
    }

    fn manifest(&self, plugin_root: &str) -> Result<Option<Value>> {
        let file = path::join(plugin_root, PLUGIN_FILE);
        if !self.has(&file) {
            return Ok(None);
        }
        let file = path::join(self.root, &file);
        let text = self.sources.text(self.origin, &file)?;
        text.map(|text| document::parse_json(&text, &file))
            .transpose()
    }

    fn skill(&mut self, path: &str) {
        let name = if path.is_empty() {
            &self.own_name
        } else {
            path::file_name(path)
        };
        self.found.insert(Offer::skill(name, path));
    }

    /// Any folder with a SKILL.md is a skill. Returns the folders that are laid out like plugins.
    fn repository(&mut self) -> BTreeSet<String> {
        let mut plugin_roots = BTreeSet::from([String::new()]);
        for file in self.below("") {
            if path::file_name(file) == SKILL_FILE {
                self.skill(path::parent(file));
            } else if let Some(root) = file.strip_suffix(PLUGIN_FILE)
                && !is_fixture(root)
            {
                plugin_roots.insert(root.trim_end_matches('/').to_owned());
            }
        }
        plugin_roots
    }

    /// Follows Claude Code's rules for which skills a plugin loads.
    fn plugin(
        &mut self,
        listing: &Value,
        manifest: Option<&Value>,
        shares_catalog_root: bool,
    ) -> Result<()> {
        let declares = |key: &str| !listing[key].is_null();
        if manifest.is_some()
            && listing["strict"] == false
            && ["skills", "commands", "agents", "hooks"]
                .into_iter()
                .any(declares)
        {
            return Err(Error::failed(
                "its catalog entry has `strict: false` and declares components beside a plugin.json",
            )
            .hint("Claude Code does not load it either; add its repository directly"));
        }
        let listed = paths_in(&listing["skills"]);
        let in_manifest = |key: &str| {
            manifest
                .map(|manifest| paths_in(&manifest[key]))
                .unwrap_or_default()
        };
        for folder in &listed {
            self.skills_at(folder)?;
        }
        // Plugins that share their marketplace's folder each take only the skills that they list.
        if !shares_catalog_root || self.found.is_empty() || listed.iter().any(String::is_empty) {
            for folder in in_manifest("skills")
                .iter()
                .map(String::as_str)
                .chain(["skills"])
            {
                self.skills_at(folder)?;
            }
        }
        if self.found.is_empty() && self.has(SKILL_FILE) {
            self.skill("");
        }
        self.agents_and_commands("", &[listing, manifest.unwrap_or(&Value::Null)]);
        Ok(())
    }

    /// `place` is one skill, or a folder of skills.
    fn skills_at(&mut self, place: &str) -> Result<()> {
        let is_special = |file: &str| {
            self.files
                .get(file)
                .is_some_and(|(_, kind)| matches!(kind, NodeKind::Symlink | NodeKind::Submodule))
        };
        let mut files: Vec<String> = self.below(place).into_iter().map(str::to_owned).collect();
        let linked = files
            .iter()
            .filter(|file| path::parent(file) == place)
            .map(String::as_str)
            .chain([place]);
        for link in linked
            .filter(|file| is_special(file))
            .map(str::to_owned)
            .collect::<Vec<_>>()
        {
            match self
                .sources
                .follow(self.origin, &path::join(self.root, &link))
            {
                Ok((real, nodes)) => {
                    files.extend(nodes.iter().filter_map(|node| {
                        Some(path::join(&link, path::strip(&node.path, &real)?))
                    }))
                }
                Err(error) if link == place => return Err(error),
                // Offered, so that asking for it says why it cannot be had.
                Err(_) => files.push(path::join(&link, SKILL_FILE)),
            }
        }
        let folders: Vec<&str> = files
            .iter()
            .filter(|file| path::file_name(file) == SKILL_FILE)
            .map(|file| path::parent(file))
            .collect();
        let is_one = folders.contains(&place);
        for folder in folders.into_iter().filter(|folder| {
            if is_one {
                *folder == place
            } else {
                path::parent(folder) == place
            }
        }) {
            self.skill(folder);
        }
        Ok(())
    }

    /// Each place that `manifests` declare is one Markdown file, or a folder of them whose subfolders are kept.
    fn agents_and_commands(&mut self, plugin_root: &str, manifests: &[&Value]) {
        for kind in [Component::Agent, Component::Command] {
            let declared: BTreeSet<String> = manifests
                .iter()
                .flat_map(|it| paths_in(&it[kind.folder()]))
                .collect();
            let places = if declared.is_empty() {
                BTreeSet::from([kind.folder()])
            } else {
                declared
            };
            let (usual, mut seen) = (path::join(plugin_root, &kind.folder()), BTreeSet::new());
            for place in places.iter().map(|place| path::join(plugin_root, place)) {
                let (files, folder) = match self.files.get(&place) {
                    Some((file, _)) => (vec![*file], path::parent(&place)),
                    None => (self.below(&place), place.as_str()),
                };
                let is_document = |file: &&str| {
                    file.ends_with(".md")
                        && !["README.md", SKILL_FILE].contains(&path::file_name(file))
                };
                for file in files
                    .into_iter()
                    .filter(is_document)
                    .filter(|file| seen.insert(*file))
                {
                    let inner = path::strip(file, &usual)
                        .or(path::strip(file, folder))
                        .unwrap_or(file);
                    let (name, dest) = (
                        inner.trim_end_matches(".md").replace('/', "-"),
                        path::join(&kind.folder(), inner),
                    );
                    self.found.insert(Offer {
                        kind,
                        name,
                        path: file.to_owned(),
                        dest: Some(dest),
                        miscased_file: None,
                    });
                }
            }
        }
    }

    fn runnable(&self, root: &str, manifests: &[&Value]) -> Vec<String> {
        let kinds = [
            ("hooks", "hooks/hooks.json", "hooks"),
            ("mcpServers", ".mcp.json", "MCP servers"),
            ("lspServers", ".lsp.json", "LSP servers"),
        ];
        let describe = |(key, file, label): (&str, &str, &str)| match path::join(root, file) {
            file if self.has(&file) => Some(format!("{label} ({file})")),
            _ => manifests
                .iter()
                .any(|manifest| !manifest[key].is_null())
                .then(|| label.to_owned()),
        };
        kinds.into_iter().filter_map(describe).collect()
    }
}

/// A path or a list of paths. One that leaves the plugin is dropped, as Claude Code drops it.
fn paths_in(field: &Value) -> Vec<String> {
    let values = field
        .as_array()
        .map_or(std::slice::from_ref(field), Vec::as_slice);
    values
        .iter()
        .filter_map(|value| path::clean(value.as_str()?).ok())
        .collect()
}
