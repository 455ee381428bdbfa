//! The conflicting hunks of a marked file, and the faults that settling them can bring in.

use std::collections::HashMap;
use std::ops::Range;

use schemars::JsonSchema;
use serde::Serialize;

use super::frontmatter;
use super::markdown::{self, LineKind};
use super::merge::Conflict;
use super::merge::markers::{BASE, DIVIDER, OURS, THEIRS};
use super::tree::{Digest, File};
use crate::base::{path, text};

/// A shorter line may well stand twice on purpose.
const REPEATED_FROM: usize = 24;

#[derive(Clone, Debug, PartialEq)]
pub struct Hunk {
    /// The hunk's bytes in the marked text, markers included.
    pub range: Range<usize>,
    /// Of its first marker, counted from 1.
    pub line: usize,
    pub ours: String,
    pub base: String,
    pub theirs: String,
}

/// A hunk whose markers were half deleted is not listed.
pub fn find(marked: &str) -> Vec<Hunk> {
    let mut hunks = Vec::new();
    let mut open: Option<(usize, usize, Vec<String>)> = None;
    let mut end = marked.len() - text::without_bom(marked).len();
    for (index, line) in text::without_bom(marked).split_inclusive('\n').enumerate() {
        let start = end;
        end += line.len();
        let marker = line.trim_end();
        if marker == OURS {
            open = Some((start, index + 1, vec![String::new()]));
            continue;
        }
        let Some((start, first_line, sides)) = &mut open else {
            continue;
        };
        match (marker, &mut sides[..]) {
            (BASE, [_]) | (DIVIDER, [_, _]) => sides.push(String::new()),
            (THEIRS, [ours, base, theirs]) => {
                let [ours, base, theirs] = [ours, base, theirs].map(std::mem::take);
                hunks.push(Hunk {
                    range: *start..end,
                    line: *first_line,
                    ours,
                    base,
                    theirs,
                });
                open = None;
            }
            (_, [.., side]) => side.push_str(line),
            (_, []) => {}
        }
    }
    hunks
}

/// `marked` with each hunk replaced by the text that `pick` gives it.
pub fn settle<'a>(marked: &str, hunks: &'a [Hunk], pick: impl Fn(&'a Hunk) -> &'a str) -> String {
    let mut out = String::new();
    let mut copied = 0;
    for hunk in hunks {
        out.push_str(&marked[copied..hunk.range.start]);
        out.push_str(pick(hunk));
        copied = hunk.range.end;
    }
    out + &marked[copied..]
}

/// Names each hunk of a conflict by its text, so that an edit elsewhere in the file leaves the name as it is.
pub fn keys(conflict: &Conflict) -> Vec<Digest> {
    let marked = conflict
        .marked
        .as_ref()
        .and_then(File::text)
        .unwrap_or_default();
    let key = |hunk: &Hunk| {
        Digest::of([&*conflict.path, &hunk.ours, &hunk.base, &hunk.theirs].join("\0"))
    };
    let keys: Vec<Digest> = find(marked).iter().map(key).collect();
    if keys.is_empty() {
        vec![conflict.key()]
    } else {
        keys
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Flaw {
    Misnumbered { line: usize },
    Repeated { line: usize },
    UnclosedFence,
    Frontmatter { problem: String },
}

/// What is wrong with the Markdown that settles `conflict`, and was not on either side.
pub fn flaws(result: &str, conflict: &Conflict) -> Vec<Flaw> {
    if !path::is_markdown(&conflict.path) {
        return Vec::new();
    }
    let sides = [&conflict.ours, &conflict.theirs]
        .map(|file| file.as_ref().and_then(File::text).unwrap_or_default());
    let mut flaws = Vec::new();
    let [ours, theirs] = sides.map(misnumbered);
    let is_new =
        |(_, item): &(usize, &str)| !ours.iter().chain(&theirs).any(|(_, old)| old == item);
    flaws.extend(
        misnumbered(result)
            .into_iter()
            .find(is_new)
            .map(|(line, _)| Flaw::Misnumbered { line }),
    );

    let [ours, theirs] = sides.map(line_counts);
    let mut seen: HashMap<&str, usize> = HashMap::new();
    let repeated = markdown::lines(result).position(|line| {
        let count = seen.entry(line.content).or_default();
        *count += 1;
        let allowed = [&ours, &theirs].map(|side| side.get(line.content).copied().unwrap_or(0));
        (line.kind == LineKind::Heading || line.content.len() >= REPEATED_FROM)
            && *count > allowed[0].max(allowed[1]).max(1)
    });
    flaws.extend(repeated.map(|index| Flaw::Repeated { line: index + 1 }));

    let is_open = |text: &str| markdown::unclosed_fence(text).is_some();
    if is_open(result) && !sides.into_iter().any(is_open) {
        flaws.push(Flaw::UnclosedFence);
    }
    if sides
        .into_iter()
        .all(|side| frontmatter::problem(side).is_none())
    {
        flaws.extend(frontmatter::problem(result).map(|problem| Flaw::Frontmatter { problem }));
    }
    flaws
}

fn line_counts(text: &str) -> HashMap<&str, usize> {
    let mut counts = HashMap::new();
    for line in markdown::lines(text) {
        *counts.entry(line.content).or_default() += 1;
    }
    counts
}

/// The numbered items that neither follow the one before at their depth nor start a list.
fn misnumbered(text: &str) -> Vec<(usize, &str)> {
    let mut last_at_depth: HashMap<usize, u32> = HashMap::new();
    let mut found = Vec::new();
    for (index, line) in markdown::lines(text)
        .enumerate()
        .filter(|(_, line)| line.kind == LineKind::Numbered)
    {
        let digits = line
            .content
            .split(|c: char| !c.is_ascii_digit())
            .next()
            .unwrap_or_default();
        let number = digits.parse().unwrap_or(0);
        let depth = line.text.len() - line.text.trim_start().len();
        if last_at_depth
            .insert(depth, number)
            .is_some_and(|last| number > 1 && number - 1 != last)
        {
            found.push((index + 1, line.content));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::content::merge::{self, Settlement};
    use crate::content::tree::Tree;

    fn conflict(texts: [&str; 3]) -> Conflict {
        let [base, ours, theirs] = texts.map(|text| Tree::from([("a.md", text)]));
        merge::trees(&base, &ours, &theirs, &Settlement::default())
            .conflicts
            .remove(0)
    }

    #[test]
    fn taking_one_side_of_every_hunk_gives_that_side_with_either_line_ending() {
        for ending in ["\n", "\r\n"] {
            let texts = ["red", "green", "blue"].map(|word| {
                format!("One is {word}.\n\nSame.\n\n=======\n\nTwo is {word}.\n")
                    .replace('\n', ending)
            });
            let conflict = conflict(texts.each_ref().map(String::as_str));
            let marked = conflict.marked.as_ref().unwrap().text().unwrap();
            let hunks = find(marked);
            assert_eq!(hunks.len(), 2);
            assert_eq!(settle(marked, &hunks, |hunk| &hunk.ours), texts[1]);
            assert_eq!(settle(marked, &hunks, |hunk| &hunk.theirs), texts[2]);
        }
    }

    #[test]
    fn keeping_both_sides_of_a_numbered_step_is_flagged() {
        let conflict = conflict([
            "1. Read.\n2. Plan.\n",
            "1. Read.\n2. Ask.\n",
            "1. Read.\n2. Draw.\n",
        ]);
        assert_eq!(
            flaws("1. Read.\n2. Ask.\n2. Draw.\n", &conflict),
            [Flaw::Misnumbered { line: 3 }]
        );
        assert_eq!(flaws("1. Read.\n2. Ask.\n3. Draw.\n", &conflict), []);
        assert_eq!(flaws("1. Read.\n```\n", &conflict), [Flaw::UnclosedFence]);
    }
}
