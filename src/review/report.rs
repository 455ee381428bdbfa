//! What `skills diff` found. The terminal, the JSON document, the page and the pull request show this one value.

use schemars::JsonSchema;
use serde::Serialize;

use super::cost::Cost;
use super::links::WebLinks;
use super::lint::Finding;
use super::risk::{Risk, RiskKind};
use crate::base::{path, text};
use crate::content::merge;
use crate::content::patch::{self, FileStat, Patch};
use crate::content::plugin;
use crate::content::stack::EditConflict;
use crate::content::tree::{File, Mode, SKILL_FILE, Tree};
use crate::model::origin::short_label;
use crate::plan::Notice;
use crate::{Error, Result};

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
    #[serde(skip)]
    pub offline: bool,
    /// How many entries were compared.
    pub checked: usize,
    /// Those that differ, with flagged ones first.
    pub skills: Vec<SkillReview>,
    /// Those that could not be compared.
    pub errors: Vec<Error>,
    /// What upstream has and a sync leaves: new skills, later releases, and versions that are too young.
    pub not_taken: Vec<NotTaken>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct NotTaken {
    /// The unchanged entries that it is about; none if it is about a source.
    pub skills: Vec<String>,
    pub notice: Notice,
    pub text: String,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct SkillReview {
    pub name: String,
    pub source: String,
    pub change: EntryChange,
    pub from: Option<String>,
    pub to: Option<String>,
    pub links: WebLinks,
    pub held: bool,
    /// A sync puts its update off, for its group or because its folder is of unknown origin.
    #[serde(skip)]
    pub is_deferred: bool,
    #[serde(skip)]
    pub is_gone_upstream: bool,
    #[serde(skip)]
    pub location: String,
    /// What the files do not show: that it is held, moved or gone upstream, or that a rule changed.
    pub remarks: Vec<String>,
    /// The same as data.
    pub notices: Vec<Remark>,
    /// Upstream's commits that touch it, newest first.
    pub commits: Vec<CommitLine>,
    pub files: Vec<FileStat>,
    pub risks: Vec<Risk>,
    /// What `skills lint` would newly report.
    pub findings: Vec<Finding>,
    pub patches: Vec<PatchLine>,
    pub merges: Vec<merge::Note>,
    pub conflicts: Vec<String>,
    #[serde(skip)]
    pub edit_conflicts: Vec<EditConflict>,
    pub tokens_before: Cost,
    pub tokens_after: Cost,
    /// In git's format, with paths from the harness.
    pub diff: String,
    #[serde(skip)]
    pub before: Tree,
    #[serde(skip)]
    pub after: Tree,
}

/// Whether an entry is on both sides of the comparison.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum EntryChange {
    #[default]
    Changed,
    Added,
    Removed,
}

impl EntryChange {
    pub fn word(self) -> &'static str {
        match self {
            Self::Changed => "changed",
            Self::Added => "added",
            Self::Removed => "removed",
        }
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CommitLine {
    pub id: String,
    pub date: String,
    pub subject: String,
    /// Its page, if the host is known.
    pub url: Option<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PatchLine {
    pub file: String,
    pub reason: String,
    pub fate: PatchState,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum PatchState {
    Replayed,
    Retired,
    Conflict,
    /// It follows a patch that conflicts.
    Waiting,
    /// In the local view.
    Saved,
    /// This and the rest are between locks.
    New,
    Rewritten,
    Unchanged,
    Gone,
}

impl std::fmt::Display for PatchState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// What the files do not show. The command line words these.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Remark {
    Held,
    NoLockedVersion,
    UnsavedEditsKept {
        files: Vec<String>,
    },
    WithRules {
        count: usize,
    },
    WithUnsavedEdits {
        files: Vec<String>,
    },
    SecretHidden {
        file: String,
    },
    PatchesAbsent {
        is_earlier: bool,
    },
    PathChanged {
        to: String,
    },
    DestChanged {
        to: String,
    },
    RulesChanged,
    NewInLock,
    LeftLock,
    OlderCommit,
    CommitsUnlisted {
        error: Error,
    },
    #[serde(untagged)]
    Plan(Notice),
}

impl PatchLine {
    pub fn of(patch: &Patch, fate: PatchState) -> Self {
        Self {
            file: patch.file_name().to_owned(),
            reason: patch.reason().to_owned(),
            fate,
        }
    }
}

impl Review {
    /// From one result for each entry: `None` if it does not differ.
    pub fn new(view: View, results: Vec<Result<Option<SkillReview>>>) -> Self {
        let errors: Vec<Error> = results
            .iter()
            .filter_map(|result| result.as_ref().err().cloned())
            .collect();
        let checked = results.len() - errors.len();
        let mut skills: Vec<SkillReview> = results.into_iter().flatten().flatten().collect();
        skills.sort_by_key(|skill| (skill.risks.is_empty(), skill.edit_conflicts.is_empty()));
        Self {
            not_taken: Vec::new(),
            view,
            offline: false,
            checked,
            skills,
            errors,
        }
    }

    /// One sentence on the whole.
    pub fn headline(&self) -> String {
        let unchecked = format!(
            "{} could not be checked",
            text::count(self.errors.len(), "skill")
        );
        let changed = if self.skills.is_empty() {
            "None".to_owned()
        } else {
            self.skills.len().to_string()
        };
        let place = match self.view {
            View::Upstream if self.offline => "upstream, as of the last fetch",
            View::Upstream => "upstream",
            View::Local => "here",
            View::Lock => "between the locks",
        };
        let found = format!(
            "{changed} of {} changed {place}",
            text::count(self.checked, "skill")
        );
        match (self.checked, self.errors.len()) {
            (_, 0) => found,
            (0, _) => unchecked,
            _ => format!("{found}; {unchecked}"),
        }
    }

    /// Estimated tokens of the changed skills, before and after.
    pub fn tokens(&self) -> (Cost, Cost) {
        (
            self.skills.iter().map(|it| it.tokens_before).sum(),
            self.skills.iter().map(|it| it.tokens_after).sum(),
        )
    }
}

impl SkillReview {
    /// The parts that follow from the two trees alone. `location` is the entry's folder, or its one file.
    pub fn between(
        name: &str,
        location: &str,
        is_file: bool,
        before: Tree,
        after: Tree,
    ) -> Result<Self> {
        let mut files = patch::stats(&before, &after);
        plugin::sort_by_role(&mut files, &before, &after, |file| &file.path);
        Ok(Self {
            name: name.to_owned(),
            location: location.to_owned(),
            files,
            tokens_before: Cost::of(location, &before),
            tokens_after: Cost::of(location, &after),
            diff: unified(location, is_file, &before, &after)?,
            before,
            after,
            ..Self::default()
        })
    }

    /// Lines added and lines removed.
    pub fn lines(&self) -> (usize, usize) {
        (
            self.files.iter().map(|file| file.added).sum(),
            self.files.iter().map(|file| file.removed).sum(),
        )
    }

    /// Whether a sync would carry the change out.
    pub fn is_applied(&self) -> bool {
        !(self.held || self.is_gone_upstream || self.is_deferred) && self.edit_conflicts.is_empty()
    }

    /// What becomes of it, in a word or two.
    pub fn state(&self) -> &'static str {
        let is_move = |remark: &Remark| {
            matches!(
                remark,
                Remark::Plan(Notice::Moved { .. }) | Remark::PathChanged { .. }
            )
        };
        match self.change {
            _ if self.is_gone_upstream => "gone upstream",
            _ if self.held => "held",
            _ if !self.edit_conflicts.is_empty() => "conflict",
            _ if self.is_deferred => "skipped",
            EntryChange::Changed if self.files.is_empty() && self.notices.iter().any(is_move) => {
                "moved"
            }
            change => change.word(),
        }
    }

    /// The short names of its versions: none, one, or the old and the new.
    fn labels(&self) -> Vec<&str> {
        let labels = [&self.from, &self.to].into_iter().flatten();
        let mut labels: Vec<&str> = labels.map(|label| short_label(label)).collect();
        labels.dedup();
        labels
    }

    /// Its versions with their pages. Two that the host can compare come as one range.
    pub fn versions(&self) -> Vec<(String, Option<&str>)> {
        let links = &self.links;
        match self.labels()[..] {
            [] => Vec::new(),
            [from, to] if links.compare.is_none() => vec![
                (from.to_owned(), links.from.as_deref()),
                (to.to_owned(), links.to.as_deref()),
            ],
            ref labels => vec![(labels.join(".."), links.best())],
        }
    }

    /// The source, and the versions if it has any: `kit@acme 1a2b3c4..5d6e7f8`.
    pub fn provenance(&self) -> String {
        let text = format!("{} {}", self.source, self.labels().join(".."));
        text.trim_end().to_owned()
    }
}

/// Where a flag is. In a plugin, a flag on frontmatter could be about any of many files.
pub fn risk_place(risk: &Risk) -> String {
    let is_about_frontmatter = matches!(risk.kind, RiskKind::AllowedTools | RiskKind::Automatic);
    if is_about_frontmatter && risk.line.is_none() && risk.file != SKILL_FILE {
        return text::escape_line(&risk.file).into_owned();
    }
    risk.place()
}

/// A git diff to read: a binary file is only named, and Markdown with a stray byte is still text.
fn unified(location: &str, is_file: bool, before: &Tree, after: &Tree) -> Result<String> {
    let mut out = String::new();
    for change in plugin::changes_by_role(before, after) {
        let path = path::join(location, if is_file { "" } else { change.path });
        let files = [change.before, change.after];
        let is_text = |file: &&File| {
            file.text().is_some() || file.mode == Mode::Link || path::is_markdown(change.path)
        };
        let is_mode_only = change
            .before
            .zip(change.after)
            .is_some_and(|(old, new)| old.same_bytes(new));
        if is_mode_only
            || files
                .iter()
                .flatten()
                .all(|file| is_text(file) && !patch::is_too_long(file.bytes()))
        {
            let readable = |file: &File| match file.mode {
                Mode::Link => File::plain(format!(
                    "symlink to {}\n",
                    String::from_utf8_lossy(file.bytes())
                )),
                _ => {
                    file.with_bytes(String::from_utf8_lossy(file.bytes()).replace('\0', "<U+0000>"))
                }
            };
            let [old, new] =
                files.map(|file| Tree::from_iter(file.map(|file| (path.as_str(), readable(file)))));
            out += &String::from_utf8_lossy(&patch::unified(&old, &new, "")?);
        } else {
            let path = text::escape_line(&path);
            out += &format!("Binary files a/{path} and b/{path} differ\n");
        }
    }
    Ok(out)
}
