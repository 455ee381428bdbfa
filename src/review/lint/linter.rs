//! Lints the entries of one harness, with all that their sources and their neighbours can tell.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use walkdir::WalkDir;

use super::{Finding, Invocation, PartIndex, Subject, Surroundings};
use crate::base::parallel::Memo;
use crate::base::{document, fs, limits, path};
use crate::content::frontmatter::Document;
use crate::content::tree::Tree;
use crate::harness::Harness;
use crate::model::manifest::Manifest;
use crate::plan::Pin;
use crate::source::{Origin, Sources};

#[derive(Clone, Copy)]
pub struct EntryFiles<'a> {
    /// An entry that is one file has that file under any name.
    pub tree: &'a Tree,
    pub is_file: bool,
    /// See [`Subject::former_upstream`].
    pub former_upstream: Option<&'a Tree>,
}

impl<'a> EntryFiles<'a> {
    pub fn new(tree: &'a Tree, is_file: bool) -> Self {
        Self {
            tree,
            is_file,
            former_upstream: None,
        }
    }
}

pub struct Linter<'a> {
    harness: &'a Harness,
    manifest: &'a Manifest,
    sources: &'a Sources<'a>,
    /// By the name of the entry.
    pins: HashMap<String, Pin>,
    /// Entries by their repository and their path in it.
    entries: HashMap<(String, String), String>,
    /// A source is listed once, and only if a finding depends on it.
    listings: Memo<Origin, Option<Arc<PartIndex>>>,
    definitions: OnceLock<HashSet<String>>,
}

fn address(origin: &Origin, path: &str) -> (String, String) {
    (
        origin.repository.to_string(),
        path::join(&origin.root, path),
    )
}

impl<'a> Linter<'a> {
    /// `pins` has the upstream of each vendored entry.
    pub fn new(
        harness: &'a Harness,
        manifest: &'a Manifest,
        sources: &'a Sources<'a>,
        pins: impl IntoIterator<Item = (String, Pin)>,
    ) -> Self {
        let pins: HashMap<String, Pin> = pins.into_iter().collect();
        let mut names: Vec<&String> = pins.keys().collect();
        // Of two entries for one skill, the one with upstream's name comes last and is kept.
        names.sort_by_key(|name| (path::file_name(&pins[*name].path) == *name, *name));
        let entry = |name: &String| (address(&pins[name].origin, &pins[name].path), name.clone());
        let entries = names.into_iter().map(entry).collect();
        Self {
            harness,
            manifest,
            sources,
            pins,
            entries,
            listings: Memo::default(),
            definitions: OnceLock::new(),
        }
    }

    pub fn pin(&self, name: &str) -> Option<&Pin> {
        self.pins.get(name)
    }

    /// The findings and notes of an entry, or of an unmanaged skill.
    pub fn check(&self, name: &str, files: EntryFiles, around: &dyn Surroundings) -> Vec<Finding> {
        let EntryFiles {
            tree,
            is_file,
            former_upstream,
        } = files;
        let entry = self.manifest.skills.get(name);
        let location = self
            .manifest
            .location(name, entry.and_then(|it| it.dest.as_deref()));
        let skills_dir = self.harness.path(self.manifest.skills_dir());
        let place = fs::relative(&self.harness.path(&location), &skills_dir);
        let folder_of = |path| if is_file { path::parent(path) } else { path };
        let single: Tree;
        let tree = match tree.iter().next() {
            Some((_, file)) if is_file => {
                single = Tree::from_iter([(path::file_name(&location), file.clone())]);
                &single
            }
            _ => tree,
        };
        let pin = self.pin(name);
        let listing = LazyCell::new(|| self.listing(&pin?.origin));
        let source_name = pin.map(|pin| pin.origin.name());
        let subject = Subject {
            plugin: pin.and_then(|pin| pin.origin.plugin.as_deref()),
            source_name: source_name.as_deref(),
            upstream_path: pin.map(|pin| folder_of(&pin.path)),
            former_upstream,
            source: &|| listing.clone(),
            entry_of: &|path| self.entries.get(&address(&pin?.origin, path)).cloned(),
            skills_dir: self.manifest.skills_dir(),
            is_in_project: self.harness.project.is_some(),
            ..Subject::new(name, tree)
        };
        let around = WithDefinitions {
            linter: self,
            around,
        };
        let found = super::findings_and_notes(&subject, folder_of(&place), &around);
        let Some(source) = entry.map(|it| it.source.to_string()) else {
            return found;
        };
        found
            .into_iter()
            .map(|it| it.with_source(&source))
            .collect()
    }

    fn listing(&self, origin: &Origin) -> Option<Arc<PartIndex>> {
        self.listings.get(origin.clone(), || {
            let files = self.sources.files(origin).ok()?;
            Some(Arc::new(PartIndex::new(files.iter().map(String::as_str))))
        })
    }

    /// The names of the agents and commands that the manifest wants or that lie in the harness.
    fn definitions(&self) -> HashSet<String> {
        let entries = self.manifest.skills.values();
        let mut files: Vec<String> = entries.filter_map(|entry| entry.dest.clone()).collect();
        let mut names = HashSet::new();
        for folder in ["agents", "commands"] {
            let root = self.harness.path(folder);
            let walk = WalkDir::new(&root)
                .follow_links(true)
                .max_depth(limits::PATH_DEPTH);
            let confined = walk
                .into_iter()
                .filter_entry(|it| self.harness.confine(it.path()).is_ok());
            for file in confined.flatten().filter(|it| it.file_type().is_file()) {
                files.push(path::join(folder, &fs::relative(file.path(), &root)));
                if folder == "agents" {
                    names.extend(declared_name(file.path()));
                }
            }
        }
        let listing = PartIndex::new(files.iter().map(String::as_str));
        names.extend(listing.names().map(str::to_owned));
        names
    }
}

/// An agent answers to the name in its frontmatter, whatever its file is called.
fn declared_name(file: &Path) -> Option<String> {
    let source = document::read_text(file).ok()??;
    Document::parse(&source)?.string("name")
}

struct WithDefinitions<'a> {
    linter: &'a Linter<'a>,
    around: &'a dyn Surroundings,
}

impl Surroundings for WithDefinitions<'_> {
    fn exists(&self, path: &str) -> bool {
        self.around.exists(path)
    }

    fn skill(&self, name: &str) -> Option<Invocation> {
        self.around.skill(name)
    }

    fn defines(&self, name: &str) -> bool {
        let names = self
            .linter
            .definitions
            .get_or_init(|| self.linter.definitions());
        names.contains(name)
    }
}
