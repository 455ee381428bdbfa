//! Everything that Claude Code loads in one folder, what it costs, and where it gets in its own way.

mod gather;
mod overlap;
mod plugins;
mod settings;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

pub use self::overlap::{Competing, Shadow};
use super::lint::{self, Invocation, Subject, Surroundings};
use crate::base::text;
use crate::content::frontmatter::MANUAL_ONLY;
use crate::content::tree::{SKILL_FILE, Tree};

/// Where to look.
#[derive(Clone, Debug, Default)]
pub struct AuditFolders {
    pub home: PathBuf,
    pub working_dir: PathBuf,
    /// `~/.claude`.
    pub user: PathBuf,
    /// `~/.claude/plugins`.
    pub plugins: PathBuf,
    /// `~/.claude.json`.
    pub user_state: PathBuf,
    /// The folder that holds the project's `.claude`, if the audit is to cover a project.
    pub project: Option<PathBuf>,
    /// Skills folders that a manifest keeps in an unusual place.
    pub more_skills: Vec<(Level, PathBuf)>,
    /// By the real path of the file or folder that a lock owns.
    pub vendored: BTreeMap<PathBuf, Vendored>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Vendored {
    pub name: String,
    pub source: String,
    /// The options that make a command use its harness, each with a space before it.
    pub options: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ItemKind {
    Skill,
    Command,
    Agent,
    Rule,
    /// A `CLAUDE.md`, or a file that one imports.
    Memory,
    Hook,
    McpServer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    User,
    Project,
    /// This user's settings for this project.
    Local,
}

impl fmt::Display for ItemKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Loaded {
    pub kind: ItemKind,
    pub name: String,
    /// The file that defines it.
    pub path: String,
    pub scope: Level,
    /// The plugin that brings it.
    pub plugin: Option<String>,
    /// The source that it is vendored from.
    pub source: Option<String>,
    /// Estimated tokens in every turn. Null if that is not determinable.
    pub always: Option<usize>,
    /// Estimated tokens once it is used. Null if that is not determinable.
    pub on_use: Option<usize>,
    /// Such as "manual-only", a hook's program or a server's host. Never arguments or values from settings.
    pub note: Option<String>,
    /// Whether it is a skill or command that the model may invoke.
    #[serde(skip)]
    is_automatic: bool,
    /// The text of a skill, command or agent.
    #[serde(skip)]
    text: String,
    #[serde(skip)]
    vendored: Option<Vendored>,
}

impl Loaded {
    /// `plugin kit@acme`, `user, vendored from acme/kit`, or the scope of something written by hand.
    pub fn origin(&self) -> String {
        match (&self.plugin, &self.source) {
            (Some(plugin), _) => format!("plugin {plugin}"),
            (_, Some(source)) => format!("{}, vendored from {source}", self.scope),
            _ => self.scope.to_string(),
        }
    }

    /// The name without a plugin's prefix.
    fn own_name(&self) -> &str {
        self.name
            .split_once(':')
            .filter(|_| self.plugin.is_some())
            .map_or(&self.name, |(_, name)| name)
    }
}

/// An enabled plugin. Its parts are among the items.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct EnabledPlugin {
    pub name: String,
    /// Null if it is enabled but not installed, and so what it holds is not determinable.
    pub path: Option<String>,
    pub scope: Level,
    /// Estimated tokens in every turn, of the parts where that is determinable.
    pub always: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Saving {
    pub skill: String,
    /// Estimated tokens saved in every turn.
    pub tokens: usize,
    /// The command, or for a skill that is not vendored the edit, that makes it manual-only.
    pub fix: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Audit {
    /// The user's folder, and the project's if one is covered.
    pub places: Vec<String>,
    /// How the token figures are estimated.
    pub estimate: &'static str,
    /// Estimated tokens in every turn, of the items where that is determinable.
    pub always: usize,
    /// Costliest first.
    pub items: Vec<Loaded>,
    pub plugins: Vec<EnabledPlugin>,
    pub competing: Vec<Competing>,
    pub shadows: Vec<Shadow>,
    pub savings: Vec<Saving>,
    /// Files that could not be read, so that the inventory lacks what they hold.
    pub unreadable: Vec<String>,
}

pub fn audit(places: &AuditFolders) -> Audit {
    let gather::Gatherer {
        mut items,
        mut plugins,
        unreadable,
        ..
    } = gather::inventory(places);
    let shadows = overlap::resolve_shadows(&mut items);
    items.sort_by_key(|item| Reverse((item.always, item.on_use)));
    let mut always_by_plugin: BTreeMap<&str, usize> = BTreeMap::new();
    for item in &items {
        if let (Some(plugin), Some(always)) = (&item.plugin, item.always) {
            *always_by_plugin.entry(plugin).or_default() += always;
        }
    }
    for plugin in &mut plugins {
        plugin.always = always_by_plugin
            .get(plugin.name.as_str())
            .copied()
            .unwrap_or(0);
    }
    plugins.sort_by_key(|plugin| Reverse(plugin.always));
    Audit {
        places: [&places.user]
            .into_iter()
            .chain(&places.project)
            .map(|path| path.display().to_string())
            .collect(),
        estimate: "one token for every four bytes of text",
        always: items.iter().filter_map(|item| item.always).sum(),
        competing: overlap::competing(&items),
        savings: savings(&items),
        items,
        plugins,
        shadows,
        unreadable,
    }
}

/// The costliest descriptions, leaving out skills that others hand off to: those must stay automatic.
fn savings(ranked: &[Loaded]) -> Vec<Saving> {
    const SUGGESTED: usize = 3;
    struct AllManual;
    impl Surroundings for AllManual {
        fn exists(&self, _: &str) -> bool {
            true
        }
        fn skill(&self, _: &str) -> Option<Invocation> {
            Some(Invocation::ManualOnly)
        }
    }
    let skills = || {
        ranked.iter().filter(|item| {
            item.kind == ItemKind::Skill && (item.plugin.is_none() || item.vendored.is_some())
        })
    };
    let mut needed = HashSet::new();
    for item in skills() {
        let tree = Tree::from([(SKILL_FILE, item.text.as_str())]);
        let subject = Subject::new(&item.name, &tree);
        let found = lint::findings(&subject, &AllManual).into_iter();
        needed.extend(
            found
                .filter(|it| it.kind == lint::FindingKind::ManualOnlySkill)
                .map(|it| it.target),
        );
    }
    let is_needed = |item: &Loaded| {
        let is_called = |other: &Loaded| other.name != item.name && other.text.contains(&item.name);
        needed.contains(&item.name) || (item.plugin.is_some() && ranked.iter().any(is_called))
    };
    let candidates = skills().filter(|item| item.is_automatic && !is_needed(item));
    let savings = candidates.map(|item| Saving {
        skill: item.name.clone(),
        tokens: item.always.unwrap_or_default(),
        fix: match &item.vendored {
            Some(Vendored { name, options, .. }) => {
                let name = if item.plugin.is_some() {
                    &item.name
                } else {
                    name
                };
                format!(
                    "skills set {} {MANUAL_ONLY}=true{options}",
                    text::shell_word(name)
                )
            }
            None => format!(
                "add `{MANUAL_ONLY}: true` to the frontmatter of {}",
                item.path
            ),
        },
    });
    savings.take(SUGGESTED).collect()
}

fn real(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}
