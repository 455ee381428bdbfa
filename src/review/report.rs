//! What `skills diff` found. The terminal, the JSON document and the page all show this one value.

use schemars::JsonSchema;
use serde::Serialize;

use super::cost::Cost;
use super::lint::Finding;
use super::risk::Risk;
use crate::patch::FileStat;
use crate::tree::Tree;
use crate::{Error, merge, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum View {
    /// From the locked commits to the newest ones.
    Upstream,
    /// From upstream at the locked commits to the live files.
    Local,
    /// From another lock to this harness's.
    Lock,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Review {
    pub view: View,
    /// The newest commits are those of the last fetch.
    pub offline: bool,
    /// How many entries were compared.
    pub checked: usize,
    /// Those that differ, with flagged ones first.
    pub skills: Vec<SkillReview>,
    /// Those that could not be compared.
    pub errors: Vec<Error>,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct SkillReview {
    pub name: String,
    pub source: String,
    pub from: Option<String>,
    pub to: Option<String>,
    /// What the files do not show: that it is held, moved or gone upstream, or that a rule changed.
    pub remarks: Vec<String>,
    /// Upstream's commits that touch it, newest first.
    pub commits: Vec<CommitLine>,
    pub files: Vec<FileStat>,
    pub risks: Vec<Risk>,
    /// What `skills lint` would newly report.
    pub findings: Vec<Finding>,
    pub patches: Vec<PatchLine>,
    pub merges: Vec<merge::Note>,
    pub conflicts: Vec<String>,
    pub tokens_before: Cost,
    pub tokens_after: Cost,
    /// In git's format.
    pub diff: String,
    #[serde(skip)]
    pub before: Tree,
    #[serde(skip)]
    pub after: Tree,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CommitLine {
    pub id: String,
    pub date: String,
    pub subject: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PatchLine {
    pub file: String,
    pub reason: String,
    /// What happens to it, in a few words.
    pub fate: String,
}

impl Review {
    /// One sentence on the whole.
    pub fn headline(&self) -> String {
        let (changed, all) = (self.skills.len(), text::count(self.checked, "skill"));
        let share = if changed == 0 { format!("None of {all}") } else { format!("{changed} of {all}") };
        match self.view {
            View::Upstream if self.offline => format!("{share} changed upstream, as of the last fetch"),
            View::Upstream => format!("{share} changed upstream"),
            View::Local => format!("{share} changed here"),
            View::Lock => format!("{share} changed between the locks"),
        }
    }

    /// Estimated tokens of the changed skills, before and after.
    pub fn tokens(&self) -> (Cost, Cost) {
        (self.skills.iter().map(|it| it.tokens_before).sum(), self.skills.iter().map(|it| it.tokens_after).sum())
    }
}

impl SkillReview {
    /// Lines added and lines removed.
    pub fn lines(&self) -> (usize, usize) {
        (self.files.iter().map(|file| file.added).sum(), self.files.iter().map(|file| file.removed).sum())
    }

    /// The source, and the commits if it has any: `kit@acme 1a2b3c4..5d6e7f8`.
    pub fn provenance(&self) -> String {
        let range = match (&self.from, &self.to) {
            (Some(from), Some(to)) if from != to => format!(" {from:.7}..{to:.7}"),
            (Some(only), _) | (_, Some(only)) => format!(" {only:.7}"),
            (None, None) => String::new(),
        };
        format!("{}{range}", self.source)
    }
}
