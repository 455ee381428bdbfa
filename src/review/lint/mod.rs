//! References that vendoring left dangling, and frontmatter that breaks the specification.

mod frontmatter;
mod handoffs;
mod paths;

use std::collections::HashSet;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::text;
use crate::content::markdown;
use crate::content::tree::{SKILL_FILE, Tree};

/// Stands in a fix for the source that the skill came from; see [`Finding::with_source`].
const ADD: &str = "skills add SOURCE";

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "FindingKind")]
pub enum Kind {
    /// A link or a path that leads to no file.
    DanglingPath,
    /// A variable that is set only inside a plugin.
    PluginRoot,
    /// A `plugin:skill` name.
    PluginPrefix,
    /// A hand-off to a skill that is not installed.
    AbsentSkill,
    /// A hand-off to a skill that the model may not invoke.
    ManualOnlySkill,
    /// Either hand-off, where the text says "if available". It is a note, and fails nothing.
    OptionalSkill,
    Frontmatter,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Finding {
    pub skill: String,
    pub file: String,
    pub line: usize,
    pub kind: Kind,
    /// The path, variable, skill or key at fault.
    pub target: String,
    pub message: String,
    /// The command or rule that puts it right.
    pub fix: String,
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

/// Findings that the user has chosen to live with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Accepted {
    pub skill: String,
    pub kind: Kind,
    /// Leave out to accept every target.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// Leave out to accept it in every file of the skill.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    pub reason: String,
}

impl Accepted {
    pub fn covers(&self, finding: &Finding) -> bool {
        self.skill == finding.skill
            && self.kind == finding.kind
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
}

/// Something that a skill's source may hold.
#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    /// A file or folder, from the root of the source.
    Path(&'a str),
    Skill(&'a str),
}

#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub name: &'a str,
    pub tree: &'a Tree,
    /// The plugin that it came from, if known.
    pub plugin: Option<&'a str>,
    /// Its folder within that plugin or repository.
    pub upstream_path: Option<&'a str>,
    /// `None` if that is not known. It may list a repository, so it is asked last.
    pub upstream_has: &'a dyn Fn(Wanted) -> Option<bool>,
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
            upstream_path: None,
            upstream_has: &|_| None,
            is_literal: false,
        }
    }

    /// The fix for a skill that is missing. `plugin` is where the text says that it comes from.
    fn add_skill(&self, name: &str, plugin: Option<&str>) -> String {
        let is_foreign = plugin.is_some() && self.plugin.is_some() && plugin != self.plugin;
        let word = text::shell_word(name);
        if (self.upstream_has)(Wanted::Skill(name)).unwrap_or(!is_foreign) {
            return format!("{ADD} {word}");
        }
        let owner = plugin.filter(|it| Some(*it) != self.plugin);
        let owner = owner.map_or_else(
            || "another source".to_owned(),
            |plugin| format!("the plugin {plugin}"),
        );
        format!(
            "this skill's source has no {word}: add it from {owner}, or {}",
            self.edit_by_hand("reword the line")
        )
    }

    fn finding(
        &self,
        (file, line): Place,
        kind: Kind,
        target: &str,
        message: String,
        fix: String,
    ) -> Finding {
        Finding {
            skill: self.name.into(),
            file: file.into(),
            line,
            kind,
            target: target.into(),
            message,
            fix,
        }
    }

    fn replace_rule(&self, find: &str, with: &str) -> String {
        let [name, find, with] = [self.name, find, with].map(quoted);
        format!("add a [[replace]] rule with skills = [{name}], find = {find}, with = {with}")
    }

    fn edit_by_hand(&self, what: &str) -> String {
        format!(
            "{what}, then run `skills patch save {}`",
            text::shell_word(self.name)
        )
    }
}

/// A file and a line in it.
type Place<'a> = (&'a str, usize);

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

/// What is wrong with a skill, in file and line order.
pub fn findings(subject: &Subject, around: &dyn Surroundings) -> Vec<Finding> {
    let mut found = findings_and_notes(subject, subject.name, around);
    found.retain(|finding| finding.kind != Kind::OptionalSkill);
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
    found.extend(paths::check(subject, place, around));
    if let Some(file) = subject.tree.get(SKILL_FILE) {
        found.extend(frontmatter::check(
            subject,
            crate::base::path::file_name(place),
            &String::from_utf8_lossy(file.bytes()),
        ));
    }
    found.sort_by(|a, b| {
        (&a.file, a.line, a.kind, &a.target).cmp(&(&b.file, b.line, b.kind, &b.target))
    });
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

/// The Markdown files that instruct an agent. A change log describes the past, and names what is gone.
fn documents(tree: &Tree) -> impl Iterator<Item = (&str, &str)> {
    let is_history = |path| {
        crate::base::path::file_name(path)
            .to_ascii_uppercase()
            .starts_with("CHANGELOG")
    };
    let markdown = tree
        .iter()
        .filter(move |(path, _)| crate::base::path::is_markdown(path) && !is_history(path));
    markdown.filter_map(|(path, file)| Some((path, text::without_bom(file.text()?))))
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
