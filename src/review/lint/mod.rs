//! References that vendoring left dangling, and frontmatter that breaks the specification.

mod anchored;
mod fix;
mod frontmatter;
mod handoffs;
mod linter;
mod listing;
mod paths;
mod sentence;

use std::collections::HashSet;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use self::fix::{ADD, Fix};
pub use self::fix::{Remedy, share_prefixes};
pub use self::linter::{EntryFiles, Linter};
pub use self::listing::PartIndex;
use crate::base::{path, text};
use crate::content::markdown;
use crate::content::plugin::Plugin;
use crate::content::tree::{SKILL_FILE, Tree};
pub use crate::model::accept::{Accepted, FindingKind};

const PLUGIN_MANIFEST: &str = ".claude-plugin/plugin.json";

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Finding {
    pub skill: String,
    /// In a plugin, the `plugin:skill` that holds the file.
    pub part: Option<String>,
    pub file: String,
    pub line: usize,
    pub kind: FindingKind,
    /// The path, variable, skill or key at fault.
    pub target: String,
    pub message: String,
    /// The command or rule that puts it right.
    pub fix: String,
    /// The fix as changes to the manifest. Empty if the fix takes judgement.
    pub remedies: Vec<Remedy>,
}

impl Finding {
    /// Its file as seen from the folder of `skill`, whose change may have broken a sibling.
    pub fn file_from(&self, skill: &str) -> String {
        if self.skill == skill {
            self.file.clone()
        } else {
            format!("../{}/{}", self.skill, self.file)
        }
    }

    /// One line, for a list under the name of `skill`.
    pub fn describe_under(&self, skill: &str) -> String {
        text::escape_line(&format!(
            "{}:{}: {}",
            self.file_from(skill),
            self.line,
            self.message
        ))
        .into_owned()
    }

    /// Fills the skill's source into a fix that suggests `skills add`.
    #[must_use]
    pub fn with_source(mut self, source: &str) -> Self {
        self.fix = self
            .fix
            .replacen(ADD, &format!("skills add {}", text::shell_word(source)), 1);
        self
    }
}

impl Accepted {
    pub fn covers(&self, finding: &Finding) -> bool {
        let is_absent = matches!(
            finding.kind,
            FindingKind::AbsentAgent | FindingKind::AbsentCommand
        );
        self.skill == finding.skill
            && (self.kind == finding.kind || (self.kind == FindingKind::AbsentSkill && is_absent))
            && self
                .target
                .as_ref()
                .is_none_or(|target| *target == finding.target)
            && self.file.as_ref().is_none_or(|file| *file == finding.file)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Invocation {
    Automatic,
    ManualOnly,
}

impl Invocation {
    /// From the text of a `SKILL.md`.
    pub fn of(skill_file: &str) -> Self {
        use crate::content::frontmatter::{Document, MANUAL_ONLY};
        match Document::parse(skill_file).and_then(|document| document.flag(MANUAL_ONLY)) {
            Some(true) => Self::ManualOnly,
            _ => Self::Automatic,
        }
    }
}

/// What lies around the skill that is being checked.
pub trait Surroundings: Sync {
    /// Whether a file or folder exists. `path` is relative to the skills folder, and may start with `../`.
    fn exists(&self, path: &str) -> bool;
    fn skill(&self, name: &str) -> Option<Invocation>;

    /// Whether an agent or a command answers to the name.
    fn defines(&self, name: &str) -> bool {
        is_defined_in_place(self, name)
    }
}

/// Whether an agent or a command has the file that its name suggests.
pub fn is_defined_in_place(around: &(impl Surroundings + ?Sized), name: &str) -> bool {
    around.exists(&format!("../agents/{name}.md"))
        || around.exists(&format!("../commands/{}.md", name.replace(':', "/")))
}

/// An entry's files, and what is known of where they come from and where they land.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub name: &'a str,
    pub tree: &'a Tree,
    /// The plugin that the entry came from.
    pub plugin: Option<&'a str>,
    /// What to call a source that is no plugin.
    pub source_name: Option<&'a str>,
    /// The entry's folder within its plugin or repository.
    pub upstream_path: Option<&'a str>,
    /// The entry's upstream before an update. A file that the update drops was no mere example.
    pub former_upstream: Option<&'a Tree>,
    /// The files of the entry's source, if they can be had. This may list a repository.
    pub source: &'a dyn Fn() -> Option<Arc<PartIndex>>,
    /// The name of the entry that vendors this path of the same source.
    pub entry_of: &'a dyn Fn(&str) -> Option<String>,
    /// The skills folder, from the harness.
    pub skills_dir: &'a str,
    /// In a project's harness, `~/.claude` is somewhere else.
    pub is_in_project: bool,
    /// Takes examples and samples at their word, and any "available" for a condition.
    pub is_literal: bool,
}

impl<'a> Subject<'a> {
    /// A skill of which only the files are known.
    pub fn new(name: &'a str, tree: &'a Tree) -> Self {
        Self {
            name,
            tree,
            plugin: None,
            source_name: None,
            upstream_path: None,
            former_upstream: None,
            source: &|| None,
            entry_of: &|_| None,
            skills_dir: "skills",
            is_in_project: false,
            is_literal: false,
        }
    }

    fn listing(&self) -> Option<Arc<PartIndex>> {
        (self.source)()
    }

    /// `None` if the source's files are not known.
    fn source_has(&self, path: &str) -> Option<bool> {
        let inner = self.upstream_path.and_then(|own| path::strip(path, own));
        if self
            .former_upstream
            .zip(inner)
            .is_some_and(|(tree, it)| tree.contains(it))
        {
            return Some(true);
        }
        Some(self.listing()?.has(path))
    }

    fn is_plugin(&self) -> bool {
        self.tree.contains(PLUGIN_MANIFEST)
    }

    /// The folder of the skill that holds `file`, if a skill does.
    fn skill_root<'f>(&self, file: &'f str) -> Option<&'f str> {
        let mut folders = std::iter::once("").chain(path::ancestors(file));
        folders.find(|folder| self.tree.contains(&path::join(folder, SKILL_FILE)))
    }

    /// The folder of the entry's plugin, within its source.
    fn plugin_root(&self) -> String {
        let file = path::join(self.upstream_path.unwrap_or_default(), SKILL_FILE);
        match self.listing() {
            Some(listing) => listing.plugin_root(&file).to_owned(),
            None => String::new(),
        }
    }

    fn folder_in_plugin(&self) -> String {
        match self.upstream_path {
            Some(own) => path::strip(own, &self.plugin_root())
                .unwrap_or(own)
                .to_owned(),
            None => path::join("skills", self.name),
        }
    }

    fn finding(
        &self,
        (file, line): Position,
        kind: FindingKind,
        target: &str,
        message: String,
        fix: Fix,
    ) -> Finding {
        Finding {
            skill: self.name.into(),
            part: None,
            file: file.into(),
            line,
            kind,
            target: target.into(),
            message,
            fix: fix.text,
            remedies: fix.remedies,
        }
    }
}

/// A file and a line in it.
type Position<'a> = (&'a str, usize);

/// What is wrong with a skill, in file and line order.
pub fn findings(subject: &Subject, around: &dyn Surroundings) -> Vec<Finding> {
    let mut found = findings_and_notes(subject, subject.name, around);
    found.retain(|finding| finding.kind != FindingKind::OptionalSkill);
    found
}

/// [`findings`], and the hand-offs that go nowhere but are allowed to.
/// `place` is the way to the subject from the skills folder: its name, unless it has a `dest`.
pub fn findings_and_notes(
    subject: &Subject,
    place: &str,
    around: &dyn Surroundings,
) -> Vec<Finding> {
    let mut found = handoffs::check(subject, around);
    let resolver = paths::Resolver {
        subject,
        place,
        around,
    };
    found.extend(paths::check(&resolver));
    found.extend(anchored::check(&resolver));
    found.extend(frontmatter::check_name_of_file(subject));
    if let Some(file) = subject.tree.get(SKILL_FILE) {
        let source = String::from_utf8_lossy(file.bytes());
        found.extend(frontmatter::check(subject, path::file_name(place), &source));
    }
    found.sort_by(|a, b| {
        (&a.file, a.line, a.kind, &a.target).cmp(&(&b.file, b.line, b.kind, &b.target))
    });
    if let Some(plugin) = Plugin::of(subject.tree) {
        for finding in &mut found {
            finding.part = plugin
                .part_holding(&finding.file)
                .map(|it| plugin.label(it));
        }
    }
    found.dedup();
    found
}

/// The findings of `after` that `before` lacks, wherever in its file each stands, and each once.
pub fn introduced(before: &[Finding], mut after: Vec<Finding>) -> Vec<Finding> {
    let identity = |it: &Finding| {
        (
            it.skill.clone(),
            it.file.clone(),
            it.kind,
            it.target.clone(),
        )
    };
    let mut known: HashSet<_> = before.iter().map(identity).collect();
    after.retain(|finding| known.insert(identity(finding)));
    after
}

/// The Markdown files that instruct an agent. A change log describes the past, and names what is
/// gone; a plugin's own documentation and tests are never loaded.
fn documents(tree: &Tree) -> impl Iterator<Item = (&str, &str)> {
    let is_only_plugin = tree.contains(PLUGIN_MANIFEST) && !tree.contains(SKILL_FILE);
    let is_loaded = move |file: &str| {
        let is_history = path::file_name(file)
            .to_ascii_uppercase()
            .starts_with("CHANGELOG");
        let is_in_part = matches!(
            file.split('/').next(),
            Some("skills" | "agents" | "commands")
        );
        path::is_markdown(file) && !is_history && (is_in_part || !is_only_plugin)
    };
    let loaded = tree.iter().filter(move |(file, _)| is_loaded(file));
    loaded.filter_map(|(path, file)| Some((path, text::without_bom(file.text()?))))
}

/// Each line, its number, and whether it is in a `markdown` code block: a sample of some other document.
fn lines(source: &str) -> impl Iterator<Item = (&str, usize, bool)> {
    markdown::lines(source).zip(1..).map(|(line, number)| {
        let is_sample = line
            .fence
            .is_some_and(|it| matches!(it.info, "markdown" | "md"));
        (line.content, number, is_sample)
    })
}

#[cfg(test)]
mod tests;
