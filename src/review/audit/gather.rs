//! Walks the folders that Claude Code reads. What cannot be read is noted, and the walk goes on.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Parser, Tag, TagEnd, TextMergeStream};
use serde_json::Value;
use walkdir::WalkDir;

use super::{AuditFolders, EnabledPlugin, ItemKind, Level, Loaded, real};
use crate::base::{limits, path, text};
use crate::content::frontmatter::Document;
use crate::content::tree::SKILL_FILE;
use crate::review::cost::{self, Cost};
use crate::review::lint::Invocation;
use crate::{Error, Result};

/// How far Claude Code follows `@file` imports.
const IMPORT_DEPTH: usize = 5;

pub struct Gatherer<'a> {
    pub places: &'a AuditFolders,
    pub items: Vec<Loaded>,
    pub plugins: Vec<EnabledPlugin>,
    pub unreadable: Vec<String>,
    /// Real paths. What several links lead to loads once as each kind, and a loop of links ends.
    seen: HashSet<(PathBuf, ItemKind, Option<String>)>,
}

/// Who brings an item.
#[derive(Clone, Copy)]
pub struct Owner<'a> {
    pub scope: Level,
    /// The plugin's identity, and the prefix of its names.
    pub plugin: Option<(&'a str, &'a str)>,
}

impl From<Level> for Owner<'_> {
    fn from(scope: Level) -> Self {
        Self {
            scope,
            plugin: None,
        }
    }
}

pub fn inventory(places: &AuditFolders) -> Gatherer<'_> {
    let mut all = Gatherer {
        places,
        items: Vec::new(),
        plugins: Vec::new(),
        unreadable: Vec::new(),
        seen: HashSet::new(),
    };
    let project = places
        .project
        .as_ref()
        .map(|root| (Level::Project, root.join(".claude")));
    for (scope, folder) in [(Level::User, places.user.clone())]
        .into_iter()
        .chain(project)
    {
        all.skills(scope.into(), &folder.join("skills"));
        all.definitions(scope.into(), ItemKind::Command, &folder.join("commands"));
        all.definitions(scope.into(), ItemKind::Agent, &folder.join("agents"));
        all.rules(scope, &folder.join("rules"));
        all.memory(scope, &folder.join("CLAUDE.md"), 0);
    }
    for (scope, folder) in &places.more_skills {
        all.skills((*scope).into(), folder);
    }
    let start = places.project.as_ref().map(|root| {
        if places.working_dir.starts_with(root) {
            &places.working_dir
        } else {
            root
        }
    });
    for folder in start.into_iter().flat_map(|start| start.ancestors()) {
        all.memory(Level::Project, &folder.join("CLAUDE.md"), 0);
        all.memory(Level::Local, &folder.join("CLAUDE.local.md"), 0);
    }
    all.settings();
    all
}

pub fn name_of(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

impl Gatherer<'_> {
    pub fn add(&mut self, owner: Owner, kind: ItemKind, name: &str, path: &Path) -> &mut Loaded {
        let vendored = real(path)
            .ancestors()
            .find_map(|path| self.places.vendored.get(path))
            .cloned();
        let prefix = owner.plugin.filter(|_| kind != ItemKind::Hook);
        self.items.push_mut(Loaded {
            kind,
            name: prefix.map_or_else(|| name.to_owned(), |(_, prefix)| format!("{prefix}:{name}")),
            path: path.display().to_string(),
            scope: owner.scope,
            plugin: owner.plugin.map(|(id, _)| id.to_owned()),
            source: vendored.as_ref().map(|it| it.source.clone()),
            always: None,
            on_use: None,
            note: None,
            is_automatic: false,
            text: String::new(),
            vendored,
        })
    }

    pub fn is_new(&mut self, owner: Owner, kind: ItemKind, path: &Path) -> bool {
        // A rule that is also imported is in the context once.
        let kind = if kind == ItemKind::Rule {
            ItemKind::Memory
        } else {
            kind
        };
        self.seen
            .insert((real(path), kind, owner.plugin.map(|(id, _)| id.to_owned())))
    }

    fn noted<T>(&mut self, result: Result<T>) -> Option<T> {
        result
            .map_err(|error| self.unreadable.push(error.to_string()))
            .ok()
    }

    /// The text of an ordinary file. A pipe or a device would never end.
    fn read(&mut self, path: &Path) -> Option<String> {
        let size = fs_err::metadata(path)
            .ok()
            .filter(|metadata| metadata.is_file())?
            .len();
        self.noted(limits::check_size(path.display(), size, limits::FILE_BYTES))?;
        let bytes = self.noted(fs_err::read(path).map_err(Error::from))?;
        Some(text::without_bom(&String::from_utf8_lossy(&bytes)).to_owned())
    }

    /// Null if there is no such file. A syntax error gives a position, and none of the text.
    pub fn json(&mut self, path: &Path) -> Value {
        let Some(source) = self.read(path).filter(|source| !source.trim().is_empty()) else {
            return Value::Null;
        };
        let parsed =
            serde_json::from_str(&source).map_err(|error| Error::failed(error.to_string()));
        self.noted(parsed.map_err(|error| error.about(path.display())))
            .unwrap_or_default()
    }

    pub fn children(&mut self, folder: &Path) -> Vec<PathBuf> {
        let list = || {
            fs_err::read_dir(folder)?
                .map(|entry| Ok(entry?.path()))
                .collect::<Result<Vec<_>>>()
        };
        let mut children = if folder.is_dir() {
            self.noted(list()).unwrap_or_default()
        } else {
            Vec::new()
        };
        children.sort();
        children
    }

    /// The Markdown files at or below `root`, each with its text.
    fn documents(&mut self, owner: Owner, kind: ItemKind, root: &Path) -> Vec<(PathBuf, String)> {
        let mut found = Vec::new();
        let mut entries = WalkDir::new(root)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter();
        while let Some(entry) = entries.next() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    // A missing folder, a broken link and a loop of links hide nothing that loads.
                    if error
                        .io_error()
                        .is_some_and(|it| it.kind() == ErrorKind::PermissionDenied)
                    {
                        self.unreadable.push(error.to_string());
                    }
                    continue;
                }
            };
            let name = name_of(entry.path());
            if entry.file_type().is_dir() {
                if path::is_litter(&name) || !self.is_new(owner, kind, entry.path()) {
                    entries.skip_current_dir();
                }
            } else if path::is_markdown(&name)
                && self.is_new(owner, kind, entry.path())
                && let Some(source) = self.read(entry.path())
            {
                found.push((entry.into_path(), source));
            }
        }
        found
    }

    /// `folder` is one skill if it has a `SKILL.md` and belongs to a plugin, and otherwise a folder of skills.
    pub fn skills(&mut self, owner: Owner, folder: &Path) {
        let is_one = owner.plugin.is_some() && folder.join(SKILL_FILE).is_file();
        let skills = if is_one {
            vec![folder.to_owned()]
        } else {
            self.children(folder)
        };
        for skill in skills {
            let name = name_of(&skill);
            let file = skill.join(SKILL_FILE);
            if owner.plugin.is_none() && skill.join(".claude-plugin/plugin.json").is_file() {
                self.plugin(owner.scope, &format!("{name}@skills-dir"), Some(&skill));
            } else if self.is_new(owner, ItemKind::Skill, &skill)
                && let Some(source) = self.read(&file)
            {
                self.definition(owner, ItemKind::Skill, &name, &file, source);
            }
        }
    }

    pub fn definitions(&mut self, owner: Owner, kind: ItemKind, root: &Path) {
        for (file, source) in self.documents(owner, kind, root) {
            self.definition(
                owner,
                kind,
                &file.file_stem().unwrap_or_default().to_string_lossy(),
                &file,
                source,
            );
        }
    }

    fn definition(
        &mut self,
        owner: Owner,
        kind: ItemKind,
        name_on_disk: &str,
        file: &Path,
        source: String,
    ) {
        let document = Document::parse(&source);
        if kind == ItemKind::Agent && !cost::is_described(&source) {
            return;
        }
        let names_itself =
            kind == ItemKind::Agent || (kind == ItemKind::Skill && owner.plugin.is_some());
        let name = document
            .as_ref()
            .filter(|_| names_itself)
            .and_then(|document| document.string("name"));
        let name = name.as_deref().unwrap_or(name_on_disk);
        if let Some(hooks) = document
            .as_ref()
            .and_then(|document| document.value("hooks"))
        {
            self.hooks(owner, file, &hooks, false);
        }
        let cost = Cost::of_definition(name, &source);
        let is_manual = Invocation::of(&source) == Invocation::ManualOnly;
        let item = self.add(owner, kind, name, file);
        item.always = Some(cost.always);
        item.on_use = Some(cost.on_use);
        item.note = is_manual.then(|| "manual-only".to_owned());
        item.is_automatic = !is_manual && kind != ItemKind::Agent;
        item.text = source;
    }

    fn rules(&mut self, scope: Level, root: &Path) {
        for (file, source) in self.documents(scope.into(), ItemKind::Rule, root) {
            let is_scoped =
                Document::parse(&source).is_some_and(|document| document.string("paths").is_some());
            let tokens = cost::tokens(cost::body(&source));
            let item = self.add(scope.into(), ItemKind::Rule, &name_of(&file), &file);
            (item.always, item.on_use) = if is_scoped {
                (Some(0), Some(tokens))
            } else {
                (Some(tokens), Some(0))
            };
            item.note = is_scoped.then(|| "for matching files".to_owned());
        }
    }

    fn memory(&mut self, scope: Level, file: &Path, depth: usize) {
        if depth > IMPORT_DEPTH
            || !file.is_file()
            || !self.is_new(scope.into(), ItemKind::Memory, file)
        {
            return;
        }
        let Some(source) = self.read(file) else {
            return;
        };
        let item = self.add(scope.into(), ItemKind::Memory, &name_of(file), file);
        item.always = Some(cost::tokens(&source));
        item.on_use = Some(0);
        item.note = (depth > 0).then(|| "imported".to_owned());
        for import in imports(&source) {
            let from_home = import
                .strip_prefix("~/")
                .map(|rest| self.places.home.join(rest));
            self.memory(
                scope,
                &from_home.unwrap_or_else(|| file.with_file_name("").join(&import)),
                depth + 1,
            );
        }
    }
}

/// The `@path` words outside code.
fn imports(source: &str) -> Vec<String> {
    let mut found = Vec::new();
    let mut in_block = false;
    for event in TextMergeStream::new(Parser::new(source)) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_block = true,
            Event::End(TagEnd::CodeBlock) => in_block = false,
            Event::Text(prose) if !in_block => {
                let paths = prose
                    .split_whitespace()
                    .filter_map(|word| word.strip_prefix('@'));
                found.extend(
                    paths.map(|path| path.trim_end_matches(['.', ',', ';', ':', ')']).to_owned()),
                );
            }
            _ => {}
        }
    }
    found
}
