//! What a source or a plugin offers, as far as the names of its files tell.

use std::collections::{HashMap, HashSet};

use super::PLUGIN_MANIFEST;
use crate::base::path;
use crate::content::tree::SKILL_FILE;
use crate::source::{Component, Origin, Sources};

/// Folders whose skills and agents are samples, which nothing is meant to call.
const SAMPLE_FOLDERS: [&str; 4] = ["tests", "fixtures", "examples", "node_modules"];

const PART_FOLDERS: [&str; 3] = ["skills", "agents", "commands"];

/// A skill, an agent or a command.
#[derive(Clone, Debug, PartialEq)]
pub struct OfferedPart {
    pub kind: Component,
    /// The name of the entry that `skills add` would make.
    pub name: String,
    pub path: String,
    /// Where an agent or a command goes, from the harness.
    pub dest: Option<String>,
}

#[derive(Debug, Default)]
pub struct PartIndex {
    files: HashSet<String>,
    folders: HashSet<String>,
    plugin_roots: HashSet<String>,
    /// The paths that files have within their skills.
    skill_files: HashSet<String>,
    /// By each name that calls the part.
    parts: HashMap<String, Vec<OfferedPart>>,
}

impl PartIndex {
    pub fn new<'a>(files: impl IntoIterator<Item = &'a str>) -> Self {
        let files: Vec<&str> = files.into_iter().collect();
        let mut listing = Self::default();
        for file in &files {
            listing.files.insert((*file).to_owned());
            listing
                .folders
                .extend(path::ancestors(file).map(str::to_owned));
            if let Some(root) = file.strip_suffix(PLUGIN_MANIFEST) {
                listing
                    .plugin_roots
                    .insert(root.trim_end_matches('/').to_owned());
            }
        }
        for file in files {
            listing.add_part(file);
        }
        listing
    }

    fn add_part(&mut self, file: &str) {
        // Below `skills` or `agents`, a folder called `tests` is only a topic.
        let mut outer = file.split('/').take_while(|it| !PART_FOLDERS.contains(it));
        if outer.any(|it| SAMPLE_FOLDERS.contains(&it)) {
            return;
        }
        if path::file_name(file) == SKILL_FILE {
            let folder = path::parent(file);
            let part = OfferedPart {
                kind: Component::Skill,
                name: path::file_name(folder).to_owned(),
                path: folder.to_owned(),
                dest: None,
            };
            self.parts.entry(part.name.clone()).or_default().push(part);
            return;
        }
        let mut folders = path::ancestors(file);
        if let Some(skill) = folders.find(|it| self.has_file(&path::join(it, SKILL_FILE))) {
            self.skill_files.insert(file[skill.len() + 1..].to_owned());
            return;
        }
        if !file.ends_with(".md") || path::file_name(file) == "README.md" {
            return;
        }
        let home = path::ancestors(file).find_map(|folder| match path::file_name(folder) {
            "agents" => Some((Component::Agent, folder)),
            "commands" => Some((Component::Command, folder)),
            _ => None,
        });
        let Some((kind, folder)) = home else { return };
        let inner = &file[folder.len() + 1..];
        let stem = inner.trim_end_matches(".md");
        let part = OfferedPart {
            kind,
            name: stem.replace('/', "-"),
            path: file.to_owned(),
            dest: Some(path::join(&kind.folder(), inner)),
        };
        let names = match (kind, stem.split_once('/')) {
            (Component::Agent, _) => {
                let name = path::file_name(stem).trim_end_matches(".agent");
                // Where plugins share names of agents, the frontmatter has the plugin's in front.
                let plugin = path::file_name(path::parent(folder));
                vec![name.to_owned(), format!("{plugin}-{name}")]
            }
            (_, Some(_)) => vec![stem.replace('/', ":"), part.name.clone()],
            _ => vec![part.name.clone()],
        };
        for name in names {
            self.parts.entry(name).or_default().push(part.clone());
        }
    }

    pub fn has(&self, path: &str) -> bool {
        self.has_file(path) || self.folders.contains(path)
    }

    pub fn has_file(&self, path: &str) -> bool {
        self.files.contains(path)
    }

    /// Whether some skill has a file at this path from its own folder.
    pub fn has_in_a_skill(&self, path: &str) -> bool {
        self.skill_files.contains(path)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.parts.keys().map(String::as_str)
    }

    /// The names of the skills, agents and commands of the plugin that holds `path`, if its source can be listed.
    pub fn names_beside(sources: &Sources, origin: &Origin, path: &str) -> Vec<String> {
        let files = sources.files(origin).unwrap_or_default();
        let listing = Self::new(files.iter().map(String::as_str));
        let root = listing.plugin_root(path);
        let is_own = |name: &str, part: &OfferedPart| {
            let is_guess = part.kind == Component::Agent && name.len() > part.name.len();
            !is_guess && listing.plugin_root(&part.path) == root
        };
        let names = listing.names();
        let own = names.filter(|name| listing.parts(name).iter().any(|it| is_own(name, it)));
        own.map(str::to_owned).collect()
    }

    pub fn parts(&self, name: &str) -> &[OfferedPart] {
        self.parts.get(name).map_or(&[], Vec::as_slice)
    }

    /// Of the parts with this name and one of these kinds, the one that lies closest to `from`.
    pub fn nearest(&self, name: &str, kinds: &[Component], from: &str) -> Option<&OfferedPart> {
        let shared_folders = |part: &OfferedPart| {
            let pairs = part.path.split('/').zip(from.split('/'));
            pairs.take_while(|(a, b)| a == b).count()
        };
        let candidates = self
            .parts(name)
            .iter()
            .filter(|part| kinds.contains(&part.kind));
        // A hidden folder holds the copy for some other agent, or the repository's own tools.
        candidates.min_by_key(|part| {
            let closeness = std::cmp::Reverse(shared_folders(part));
            (closeness, part.path.starts_with('.'), part.kind)
        })
    }

    /// The folder of the plugin that holds `path`. A source without plugins is one itself.
    pub fn plugin_root<'a>(&self, path: &'a str) -> &'a str {
        let declared = path::ancestors(path).filter(|it| self.plugin_roots.contains(*it));
        let by_layout = || {
            let is_home = |it: &&str| PART_FOLDERS.contains(&path::file_name(it));
            path::ancestors(path).find(is_home).map(path::parent)
        };
        declared.last().or_else(by_layout).unwrap_or("")
    }
}
