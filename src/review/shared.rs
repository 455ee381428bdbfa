//! Finds the changes that many skills share, such as a new version number, so that each is read once.

use std::collections::HashMap;

use super::report::{EntryChange, Review, SkillReview};
use super::words::{self, WordDiff, WordHunk, WordLine};
use crate::Result;
use crate::base::path;
use crate::content::patch::FileStat;

/// From this many files on, a change is shared.
const MANY: usize = 3;

/// A skill's index in the review, and a file's path in that skill.
pub type Occurrence = (usize, String);

pub struct Changes {
    /// For each skill of the review, its changed files.
    pub own: Vec<Vec<OwnFile>>,
    pub shared: Vec<SharedChange>,
}

pub struct OwnFile {
    /// Without the hunks that are shared.
    pub diff: WordDiff,
    /// Indexes into [`Changes::shared`].
    pub shared: Vec<usize>,
}

pub struct SharedChange {
    /// As it is in the first place. Elsewhere the lines around it may differ.
    pub diff: WordDiff,
    pub places: Vec<Occurrence>,
}

/// What two hunks must agree in: the file's name and remarks, and the lines that go and come.
#[derive(PartialEq, Eq, Hash)]
struct Likeness {
    file_name: String,
    remarks: Vec<String>,
    lines: [Vec<String>; 2],
}

impl Likeness {
    fn of(file: &WordDiff, hunk: &WordHunk) -> Self {
        Self {
            file_name: path::file_name(&file.stat.path).to_owned(),
            remarks: file.remarks.clone(),
            lines: changed_lines(hunk).map(|side| side.into_iter().map(text_of).collect()),
        }
    }
}

fn changed_lines(hunk: &WordHunk) -> [Vec<&WordLine>; 2] {
    let changes = || hunk.blocks.iter().filter(|block| block.is_change);
    [
        changes().flat_map(|block| &block.old).collect(),
        changes().flat_map(|block| &block.new).collect(),
    ]
}

/// With hidden characters spelled out.
pub fn text_of(line: &WordLine) -> String {
    line.pieces().into_iter().map(|(piece, _)| piece).collect()
}

/// As in `line 12, in Usage`.
pub fn place_of(hunk: &WordHunk) -> String {
    let mut blocks = hunk.blocks.iter();
    let first = blocks.find_map(|block| block.new.first().or(block.old.first()));
    let number = first.map_or(1, |line| line.number);
    match &hunk.section {
        Some(section) => format!("line {number}, in {section}"),
        None => format!("line {number}"),
    }
}

impl Changes {
    pub fn of(review: &Review) -> Result<Self> {
        let compare = |skill: &SkillReview| words::compare(&skill.before, &skill.after);
        let diffs: Vec<Vec<WordDiff>> = review.skills.iter().map(compare).collect::<Result<_>>()?;
        let places = places_of_hunks(&diffs);
        let mut shared = Vec::new();
        let mut own = Vec::new();
        for (skill, files) in diffs.into_iter().enumerate() {
            let split = |file| split(skill, file, &places, &mut shared);
            own.push(files.into_iter().map(split).collect());
        }
        Ok(Self { own, shared })
    }

    /// Whether the shared changes say all that there is to say about the skill at `index`.
    pub fn covers(&self, index: usize, skill: &SkillReview) -> bool {
        let files = &self.own[index];
        let is_plain = skill.change == EntryChange::Changed
            && skill.remarks.is_empty()
            && skill.patches.is_empty()
            && skill.risks.is_empty()
            && skill.conflicts.is_empty()
            && skill.merges.is_empty()
            && skill.findings.is_empty();
        is_plain && !files.is_empty() && files.iter().all(OwnFile::is_all_shared)
    }
}

impl OwnFile {
    pub fn is_all_shared(&self) -> bool {
        self.diff.hunks.is_empty() && !self.shared.is_empty()
    }
}

impl SharedChange {
    /// The indexes of the skills that have it.
    pub fn skills(&self) -> Vec<usize> {
        let mut skills: Vec<usize> = self.places.iter().map(|(skill, _)| *skill).collect();
        skills.dedup();
        skills
    }

    /// `12 skills`, or `12 files` if a plugin has it more than once.
    pub fn extent(&self) -> String {
        let is_one_each = self.skills().len() == self.places.len();
        let noun = if is_one_each { "skills" } else { "files" };
        format!("{} {noun}", self.places.len())
    }

    fn starting_at(file: &WordDiff, places: &[Occurrence]) -> Self {
        let stat = FileStat {
            path: path::file_name(&file.stat.path).to_owned(),
            added: 0,
            removed: 0,
            ..file.stat
        };
        Self {
            diff: WordDiff {
                stat,
                remarks: file.remarks.clone(),
                hunks: Vec::new(),
            },
            places: places.to_vec(),
        }
    }

    fn add(&mut self, hunk: WordHunk) {
        let [removed, added] = changed_lines(&hunk).map(|side| side.len());
        self.diff.stat.removed += removed;
        self.diff.stat.added += added;
        self.diff.hunks.push(hunk);
    }
}

/// A place that has a hunk twice is listed twice.
fn places_of_hunks(diffs: &[Vec<WordDiff>]) -> HashMap<Likeness, Vec<Occurrence>> {
    let mut places: HashMap<Likeness, Vec<Occurrence>> = HashMap::new();
    for (skill, files) in diffs.iter().enumerate() {
        for file in files {
            for hunk in &file.hunks {
                let found = places.entry(Likeness::of(file, hunk)).or_default();
                found.push((skill, file.stat.path.clone()));
            }
        }
    }
    // One example cannot stand for a change that a file has several times.
    places.retain(|_, found| found.len() >= MANY && found.windows(2).all(|two| two[0] != two[1]));
    places
}

/// Moves the file's shared hunks out. Hunks that the same places share make one change.
fn split(
    skill: usize,
    mut diff: WordDiff,
    places: &HashMap<Likeness, Vec<Occurrence>>,
    all: &mut Vec<SharedChange>,
) -> OwnFile {
    let here = (skill, diff.stat.path.clone());
    let mut shared = Vec::new();
    for hunk in std::mem::take(&mut diff.hunks) {
        let Some(places) = places.get(&Likeness::of(&diff, &hunk)) else {
            diff.hunks.push(hunk);
            continue;
        };
        let known = all.iter().position(|change| change.places == *places);
        let index = known.unwrap_or_else(|| {
            all.push(SharedChange::starting_at(&diff, places));
            all.len() - 1
        });
        if places[0] == here {
            all[index].add(hunk);
        }
        if !shared.contains(&index) {
            shared.push(index);
        }
    }
    OwnFile { diff, shared }
}
