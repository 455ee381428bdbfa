//! Three-way merges of skills. `docs/merging.md` describes the ladder of steps and its limits.
//!
//! *Ours* is always the user's edit, and *theirs* the new upstream.

mod absorbed;
mod additions;
mod align;
mod blocks;
pub mod by_git;
mod check;
mod context;
mod edits;
mod endings;
mod fences;
mod fields;
mod files;
mod formatting;
mod free_form;
mod ladder;
mod lead_ins;
mod line_merge;
mod lists;
pub(super) mod markers;
mod moved;
mod neighbours;
mod outline;
mod pairing;
mod piece;
mod references;
mod refusals;
mod renames;
mod sentences;
mod tables;
#[cfg(test)]
mod tests;
mod tokens;
mod words;

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

pub use self::align::align;
pub use self::files::{trees, trees_taking};
pub use self::markers::has_leftover_markers;
pub(crate) use self::pairing::best_pairs;
pub use self::renames::renamed;
use crate::base::path;
use crate::content::frontmatter::Document;
use crate::content::tree::{Digest, File, Tree};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Ours,
    Theirs,
}

impl Side {
    fn other(self) -> Self {
        match self {
            Self::Ours => Self::Theirs,
            Self::Theirs => Self::Ours,
        }
    }
}

/// How the user has settled conflicts.
#[derive(Clone, Debug, Default)]
pub struct Settlement {
    /// By [`Conflict::key`], so that an answer covers only the conflict that was shown.
    pub answers: BTreeMap<Digest, Answer>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// Takes this side in the conflicting hunks. The rest of the file still merges.
    Side(Side),
    /// The whole result. `None` deletes the file.
    File(Option<File>),
}

#[derive(Clone, Debug, Default)]
pub struct MergeOutcome {
    /// Meaningful only without conflicts.
    pub tree: Tree,
    pub notes: Vec<Note>,
    pub conflicts: Vec<Conflict>,
    /// The conflicts that an answer settled.
    pub settled: Vec<Conflict>,
}

/// A merge that git's line merge would not have made, or one that set an edit under other words.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Note {
    pub path: String,
    pub step: MergeStep,
    pub hunks: Vec<MergedHunk>,
}

impl Note {
    /// The sentences, rows or frontmatter lines that this merge arrived at, each on one line. Where
    /// the user's edit shows in a hunk, upstream's changes around that edit are left out.
    pub fn sentences(&self) -> Vec<String> {
        let mut found = Vec::new();
        for hunk in &self.hunks {
            let [base, theirs, merged] =
                [&hunk.base, &hunk.theirs, &hunk.merged].map(|text| match self.step {
                    MergeStep::Rename | MergeStep::Formatting => Vec::new(),
                    MergeStep::Frontmatter | MergeStep::Context => text.lines().collect(),
                    _ => outline::statements(text).iter().map(|it| it.text).collect(),
                });
            let absent_from = |known: &[&str]| -> Vec<String> {
                let known: HashSet<String> = known.iter().map(|text| on_one_line(text)).collect();
                merged
                    .iter()
                    .map(|text| on_one_line(text))
                    .filter(|text| !known.contains(text))
                    .collect()
            };
            let ours = absent_from(&theirs);
            if ours.is_empty() || self.step == MergeStep::Words {
                found.extend(absent_from(&base));
            } else {
                found.extend(ours);
            }
        }
        found
    }
}

/// The sentences of a Markdown file or the lines of any other, however they are wrapped or indented.
pub(super) fn sentences_of(path: &str, text: &str) -> HashSet<String> {
    if !path::is_markdown(path) {
        return text.lines().map(on_one_line).collect();
    }
    let body = Document::parse(text).map_or(text, |document| document.body);
    let frontmatter = text[..text.len() - body.len()].lines();
    let statements = outline::statements(text).into_iter().map(|it| it.text);
    frontmatter.chain(statements).map(on_one_line).collect()
}

fn on_one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// One place in a file, with LF line endings. For [`MergeStep::Rename`] the four texts are paths.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct MergedHunk {
    /// Where `merged` starts in the merged file, counted from 1.
    pub line: usize,
    pub base: String,
    pub ours: String,
    pub theirs: String,
    pub merged: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum MergeStep {
    Rename,
    Frontmatter,
    Neighbours,
    Absorbed,
    Additions,
    Words,
    Rewrapped,
    Renumbered,
    Moved,
    Formatting,
    Context,
}

impl fmt::Display for MergeStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Rename => "followed a renamed file",
            Self::Frontmatter => "merged frontmatter key by key",
            Self::Neighbours => "merged edits on neighbouring lines",
            Self::Absorbed => "kept once what both sides changed alike",
            Self::Additions => "kept what both sides added at one place",
            Self::Words => "merged edits within a paragraph",
            Self::Rewrapped => "followed rewrapped text",
            Self::Renumbered => "followed a renumbered list",
            Self::Moved => "followed moved text",
            Self::Formatting => "let your formatting give way where upstream changed the text",
            Self::Context => "kept your text under a heading or lead-in that upstream changed",
        })
    }
}

#[derive(Clone, Debug)]
pub struct Conflict {
    /// The file's path in the result.
    pub path: String,
    pub kind: ConflictKind,
    pub base: Option<File>,
    pub ours: Option<File>,
    pub theirs: Option<File>,
    /// For text: everything that merges merged, and diff3-style markers around the rest.
    pub marked: Option<File>,
    /// Why the check refused a merge. Empty if the edits simply overlap.
    pub reasons: Vec<Reason>,
}

/// What would have been wrong with a merge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    SameSentence,
    Context,
    SentenceBefore,
    NewLabel,
    Hidden,
    LostWords,
    Repeated,
    Misnumbered,
    BrokenTable,
    UnclosedFence,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::SameSentence => "both sides changed one sentence or table row",
            Self::Context => "the heading, lead-in or table head over an edit changed",
            Self::SentenceBefore => "an edit may refer to the sentence before it, which changed",
            Self::NewLabel => "added text would fall under a new heading or label",
            Self::Hidden => "text would end up inside a comment or code block",
            Self::LostWords => "merging would lose or invent words",
            Self::Repeated => "merging would repeat text, or bring back what one side removed",
            Self::Misnumbered => "merging would misnumber a list",
            Self::BrokenTable => "merging would break a table",
            Self::UnclosedFence => "merging would leave a code block open",
        })
    }
}

impl Conflict {
    /// Names this conflict by its path and three sides, so that an answer fits no other.
    pub fn key(&self) -> Digest {
        let sides = [
            ("base", &self.base),
            ("ours", &self.ours),
            ("theirs", &self.theirs),
        ];
        let listing = sides
            .into_iter()
            .filter_map(|(name, file)| file.as_ref().map(|f| (name, f.mode, f.digest())));
        Digest::of(format!("{}{}", Digest::of_listing(listing), self.path))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ConflictKind {
    BothEdited,
    DeletedUpstream,
    DeletedHere,
    BothAdded,
    BothRenamed,
    Binary,
    /// The sides hold the file. Keeping it drops the other side's folder, and deleting it keeps that.
    FileAgainstFolder,
}

impl fmt::Display for ConflictKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::BothEdited => "edited both here and upstream",
            Self::DeletedUpstream => "edited here but deleted upstream",
            Self::DeletedHere => "deleted here but changed upstream",
            Self::BothAdded => "added both here and upstream",
            Self::BothRenamed => "renamed differently here and upstream",
            Self::Binary => "a binary file or link changed both here and upstream",
            Self::FileAgainstFolder => "a file on one side and a folder on the other",
        })
    }
}

/// The base, our and their version of one thing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Three<T> {
    base: T,
    ours: T,
    theirs: T,
}

impl<T> Three<T> {
    fn map<U>(self, mut f: impl FnMut(T) -> U) -> Three<U> {
        Three {
            base: f(self.base),
            ours: f(self.ours),
            theirs: f(self.theirs),
        }
    }

    fn zip<U>(self, other: Three<U>) -> Three<(T, U)> {
        Three {
            base: (self.base, other.base),
            ours: (self.ours, other.ours),
            theirs: (self.theirs, other.theirs),
        }
    }

    fn each_ref(&self) -> Three<&T> {
        Three {
            base: &self.base,
            ours: &self.ours,
            theirs: &self.theirs,
        }
    }

    fn all(self) -> [T; 3] {
        [self.base, self.ours, self.theirs]
    }

    fn side(self, side: Side) -> T {
        match side {
            Side::Ours => self.ours,
            Side::Theirs => self.theirs,
        }
    }

    /// The side to take, unless the two changed it in different ways.
    fn winner(&self) -> Option<Side>
    where
        T: PartialEq,
    {
        if self.ours == self.base || self.ours == self.theirs {
            Some(Side::Theirs)
        } else {
            (self.theirs == self.base).then_some(Side::Ours)
        }
    }

    /// The value of the [winner](Self::winner).
    fn agreed(self) -> Option<T>
    where
        T: PartialEq,
    {
        self.winner().map(|side| self.side(side))
    }
}

impl<T> Three<Option<T>> {
    fn transpose(self) -> Option<Three<T>> {
        Some(Three {
            base: self.base?,
            ours: self.ours?,
            theirs: self.theirs?,
        })
    }
}
