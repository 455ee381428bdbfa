//! A diff for people: git's hunks, with like lines paired and the words that differ marked.

use std::collections::HashSet;
use std::ops::Range;

use similar::{Algorithm, DiffTag};

use crate::Result;
use crate::base::{path, text};
use crate::content::markdown;
use crate::content::merge;
use crate::content::patch::{self, ChangeKind, FileStat};
use crate::content::tree::{File, Mode, Tree};

/// Below this share of common text, marking words would only add noise.
const ALIKE: f64 = 0.4;
/// Comparing words is quadratic at worst. Past this much work for one skill, lines are shown unmarked.
const WORK: usize = 400_000_000;
const PAIRED_LINES: usize = 80;
const RENAME_CANDIDATES: usize = 400;

pub struct WordDiff {
    pub stat: FileStat,
    /// What the lines do not show: "new file", "renamed from a.md", "now executable".
    pub remarks: Vec<String>,
    pub hunks: Vec<WordHunk>,
}

pub struct WordHunk {
    /// The Markdown heading above the first change.
    pub section: Option<String>,
    pub blocks: Vec<LineGroup>,
}

/// Lines that belong side by side.
pub struct LineGroup {
    pub is_change: bool,
    pub old: Vec<WordLine>,
    pub new: Vec<WordLine>,
}

#[derive(Clone)]
pub struct WordLine {
    pub number: usize,
    text: String,
    marked: Vec<Range<usize>>,
}

impl WordLine {
    /// The text in order, hidden characters spelled out, and whether each piece is marked.
    pub fn pieces(&self) -> Vec<(String, bool)> {
        let ends = self
            .marked
            .iter()
            .flat_map(|range| [(range.start, false), (range.end, true)]);
        let mut start = 0;
        let pieces = ends
            .chain([(self.text.len(), false)])
            .map(|(end, is_marked)| {
                (
                    text::escape(&self.text[std::mem::replace(&mut start, end)..end]).into_owned(),
                    is_marked,
                )
            });
        pieces.filter(|(piece, _)| !piece.is_empty()).collect()
    }

    /// Joins marks that only a space or a comma parts, so that a rewritten phrase reads as one.
    fn mark(&mut self, range: Range<usize>) {
        let is_slight = |gap: &str| gap.len() <= 3 && !gap.contains(char::is_alphanumeric);
        match self.marked.last_mut() {
            Some(last) if is_slight(&self.text[last.end..range.start]) => last.end = range.end,
            _ => self.marked.push(range),
        }
    }
}

pub fn compare(before: &Tree, after: &Tree) -> Result<Vec<WordDiff>> {
    let mut work = DiffBudget(WORK);
    let renames = renames(before, after);
    let mut moved = before.clone();
    for (from, to) in &renames {
        let file = moved.remove(from);
        moved.set(to, file);
    }
    let mut stats = patch::stats(&moved, after);
    stats.extend(
        renames
            .iter()
            .filter(|(_, to)| moved.get(to) == after.get(to))
            .map(|(_, to)| FileStat {
                path: (*to).to_owned(),
                change: ChangeKind::Modified,
                added: 0,
                removed: 0,
                binary: false,
            }),
    );
    stats.sort_by(|a, b| a.path.cmp(&b.path));
    crate::content::plugin::sort_by_role(&mut stats, before, after, |stat| &stat.path);
    let diffs = stats.into_iter().map(|stat| {
        let renamed = renames.iter().find(|(_, to)| *to == stat.path);
        let remarks = renamed.map(|(from, _)| format!("renamed from {}", text::escape_line(from)));
        let (old, new) = (moved.get(&stat.path), after.get(&stat.path));
        compare_file(stat, old, new, remarks.into_iter().collect(), &mut work)
    });
    diffs.collect()
}

/// The lines in which a merge's versions differ, each under a label, with changes from the base marked.
pub fn versions(hunk: &merge::MergedHunk) -> Vec<(&'static str, WordLine)> {
    let all = [
        ("was", &hunk.base),
        ("yours", &hunk.ours),
        ("upstream", &hunk.theirs),
        ("merged", &hunk.merged),
    ];
    let sets = all.map(|(_, text)| text.lines().collect::<HashSet<_>>());
    let telling = |text: &str| -> Vec<WordLine> {
        let lines = text
            .lines()
            .filter(|line| !sets.iter().all(|set| set.contains(line)));
        lines
            .map(|line| WordLine {
                number: hunk.line,
                text: line.to_owned(),
                marked: Vec::new(),
            })
            .collect()
    };
    let mut work = DiffBudget(WORK);
    let marked = all.into_iter().flat_map(|(label, text)| {
        let mut block = LineGroup {
            is_change: true,
            old: telling(&hunk.base),
            new: telling(text),
        };
        work.mark(&mut block);
        block.new.into_iter().map(move |line| (label, line))
    });
    marked.collect()
}

/// Each deleted file with the added file that is most like it, if one is.
fn renames<'a>(before: &'a Tree, after: &'a Tree) -> Vec<(&'a str, &'a str)> {
    const LARGEST: usize = 256 * 1024;
    let only_in = |tree: &'a Tree, other: &Tree| -> Vec<(&str, Tree)> {
        let files = tree
            .iter()
            .filter(|(path, file)| !other.contains(path) && file.bytes().len() <= LARGEST);
        files
            .map(|(path, file)| (path, [("file", file.clone())].into_iter().collect()))
            .collect()
    };
    let (gone, mut new) = (only_in(before, after), only_in(after, before));
    if gone.len() * new.len() > RENAME_CANDIDATES {
        return Vec::new();
    }
    let pairs = gone.into_iter().filter_map(|(from, old)| {
        let scores = new
            .iter()
            .map(|(_, new)| crate::content::similarity::likeness(&old, new))
            .enumerate();
        let (best, _) = scores
            .filter(|(_, score)| *score >= 0.6)
            .max_by(|a, b| a.1.total_cmp(&b.1))?;
        Some((from, new.remove(best).0))
    });
    pairs.collect()
}

fn compare_file(
    stat: FileStat,
    old: Option<&File>,
    new: Option<&File>,
    mut remarks: Vec<String>,
    work: &mut DiffBudget,
) -> Result<WordDiff> {
    let mut remark =
        |applies: bool, remark: &str| remarks.extend(applies.then(|| remark.to_owned()));
    let has_mode = |file: Option<&File>, mode| file.is_some_and(|file| file.mode == mode);
    remark(old.is_none(), "new file");
    remark(new.is_none(), "deleted");
    remark(
        has_mode(new, Mode::Executable) && !has_mode(old, Mode::Executable),
        "now executable",
    );
    remark(
        has_mode(old, Mode::Executable) && has_mode(new, Mode::Plain),
        "no longer executable",
    );
    remark(has_mode(new, Mode::Link), "symlink");

    // An agent reads Markdown with a stray byte in it, so the reviewer must be able to as well.
    let is_shown = !stat.binary || path::is_markdown(&stat.path);
    let [old, new] = [old, new].map(|file| file.map_or(&[][..], File::bytes));
    let is_too_long = patch::is_too_long(old) || patch::is_too_long(new);
    remark(
        !is_shown,
        &format!("binary, {} to {} bytes", old.len(), new.len()),
    );
    remark(is_shown && is_too_long, "too long to show");
    let mut hunks = Vec::new();
    if is_shown && !is_too_long && old != new {
        let [old, new] =
            [old, new].map(|bytes| text::to_lf(&String::from_utf8_lossy(bytes)).into_owned());
        remark(old == new, "line endings only");
        remark(
            !old.is_empty() && !new.is_empty() && old.ends_with('\n') != new.ends_with('\n'),
            "final newline",
        );
        let unified = crate::content::patch::git_diff::text_hunks(old.as_bytes(), new.as_bytes())?;
        hunks = read_hunks(&String::from_utf8_lossy(&unified), work);
        if path::is_markdown(&stat.path) {
            name_sections(&mut hunks, &new);
        }
    }
    Ok(WordDiff {
        stat,
        remarks,
        hunks,
    })
}

fn read_hunks(unified: &str, work: &mut DiffBudget) -> Vec<WordHunk> {
    let mut hunks: Vec<Vec<LineGroup>> = Vec::new();
    let mut numbers = [0, 0];
    for row in unified.split_terminator('\n') {
        if row.starts_with("@@") {
            let mut starts = row
                .split(' ')
                .skip(1)
                .map(|range| range.get(1..)?.split(',').next()?.parse().ok());
            numbers = numbers.map(|_| starts.next().flatten().unwrap_or(1));
            hunks.push(Vec::new());
        }
        let (Some(blocks), Some((sign @ (" " | "-" | "+"), text))) =
            (hunks.last_mut(), row.split_at_checked(1))
        else {
            continue;
        };
        let is_change = sign != " ";
        let continued = blocks.pop_if(|block| is_change && block.is_change);
        let mut block = continued.unwrap_or(LineGroup {
            is_change,
            old: Vec::new(),
            new: Vec::new(),
        });
        for ((lines, other_sign), number) in [(&mut block.old, "+"), (&mut block.new, "-")]
            .into_iter()
            .zip(&mut numbers)
        {
            if sign != other_sign {
                lines.push(WordLine {
                    number: *number,
                    text: text.to_owned(),
                    marked: Vec::new(),
                });
                *number += 1;
            }
        }
        blocks.push(block);
    }
    let refined = |blocks: Vec<LineGroup>| {
        blocks
            .into_iter()
            .flat_map(|block| work.refine(block))
            .collect()
    };
    hunks
        .into_iter()
        .map(refined)
        .map(|blocks| WordHunk {
            section: None,
            blocks,
        })
        .collect()
}

fn name_sections(hunks: &mut [WordHunk], new: &str) {
    let mut lines = markdown::lines(new).zip(1..).peekable();
    let mut section = None;
    for hunk in hunks {
        let context = hunk
            .blocks
            .iter()
            .take_while(|block| !block.is_change)
            .flat_map(|block| &block.new);
        let last = context.last().map_or(0, |line| line.number);
        while let Some((line, _)) = lines.next_if(|(_, number)| *number <= last) {
            section = line.title().or(section);
        }
        hunk.section = section
            .map(|title| text::escape_line(&title[..title.floor_char_boundary(80)]).into_owned());
    }
}

/// What is left of [`WORK`].
struct DiffBudget(usize);

impl DiffBudget {
    fn spend(&mut self, amount: usize) -> bool {
        self.0
            .checked_sub(amount)
            .map(|left| self.0 = left)
            .is_some()
    }

    fn refine(&mut self, mut whole: LineGroup) -> Vec<LineGroup> {
        if !whole.is_change || whole.old.is_empty() || whole.new.is_empty() {
            return vec![whole];
        }
        let mut parts = Vec::new();
        let (mut old, mut new) = (0, 0);
        let pairs = self
            .pair_lines(&whole)
            .into_iter()
            .flat_map(|(i, j)| [(i, j), (i + 1, j + 1)]);
        for (old_end, new_end) in pairs.chain([(whole.old.len(), whole.new.len())]) {
            if (old, new) != (old_end, new_end) {
                let (old, new) = (
                    whole.old[old..old_end].to_vec(),
                    whole.new[new..new_end].to_vec(),
                );
                parts.push(LineGroup {
                    is_change: true,
                    old,
                    new,
                });
            }
            (old, new) = (old_end, new_end);
        }
        let apart: usize = parts.iter_mut().map(|part| self.mark(part)).sum();
        // A rewrapped paragraph differs far less as a whole than line by line.
        if parts.len() > 1 && self.mark(&mut whole) * 2 < apart {
            vec![whole]
        } else {
            parts
        }
    }

    /// The order-keeping pairs of lines that have the most words in common.
    fn pair_lines(&mut self, block: &LineGroup) -> Vec<(usize, usize)> {
        let (rows, columns) = (block.old.len(), block.new.len());
        let bytes: usize = block
            .old
            .iter()
            .chain(&block.new)
            .map(|line| line.text.len())
            .sum();
        if rows * columns == 1
            || rows * columns > PAIRED_LINES.pow(2)
            || !self.spend(bytes * rows.max(columns) * 4)
        {
            return Vec::new();
        }
        let [old, new] = [&block.old, &block.new].map(|lines| {
            let words = lines
                .iter()
                .map(|line| line.text.split(|c: char| !c.is_alphanumeric()));
            words
                .map(|words| words.filter(|word| !word.is_empty()).collect())
                .collect::<Vec<HashSet<&str>>>()
        });
        merge::best_pairs(&old, &new, |old, new| {
            let likeness =
                2.0 * old.intersection(new).count() as f64 / (old.len() + new.len()).max(1) as f64;
            (likeness >= ALIKE).then_some(likeness)
        })
    }

    /// Marks the words that differ if the two sides are alike, and says how many bytes a reader must take in.
    fn mark(&mut self, block: &mut LineGroup) -> usize {
        let total: usize = block
            .old
            .iter()
            .chain(&block.new)
            .map(|line| line.text.len())
            .sum();
        if block.old.is_empty()
            || block.new.is_empty()
            || !self.spend((total / 3).saturating_pow(2))
        {
            return total;
        }
        let tokens = [tokens(&block.old), tokens(&block.new)];
        let [old, new] =
            [(&block.old, &tokens[0]), (&block.new, &tokens[1])].map(|(lines, tokens)| {
                tokens
                    .iter()
                    .map(|(line, range)| &lines[*line].text[range.clone()])
                    .collect::<Vec<_>>()
            });
        let mut changed: [Vec<&(usize, Range<usize>)>; 2] = Default::default();
        for operation in similar::capture_diff_slices(Algorithm::Patience, &old, &new) {
            if operation.tag() != DiffTag::Equal {
                changed[0].extend(&tokens[0][operation.old_range()]);
                changed[1].extend(&tokens[1][operation.new_range()]);
            }
        }
        let size = |words: &[&str]| words.iter().map(|word| word.len()).sum::<usize>();
        let [lost, gained] = changed
            .each_ref()
            .map(|side| side.iter().map(|(_, range)| range.len()).sum::<usize>());
        // One line may grow a lot and still be the same line, but a few stray words do not tie many lines together.
        let yardstick = if block.old.len() + block.new.len() == 2 {
            usize::min
        } else {
            usize::max
        };
        if ((size(&old) - lost) as f64) < ALIKE * yardstick(size(&old), size(&new)) as f64 {
            return total;
        }
        for (lines, side) in [&mut block.old, &mut block.new].into_iter().zip(changed) {
            side.into_iter()
                .for_each(|(line, range)| lines[*line].mark(range.clone()));
        }
        lost + gained
    }
}

/// Words and single signs, each with its line. Spaces are left out, so that rewrapping marks nothing.
fn tokens(lines: &[WordLine]) -> Vec<(usize, Range<usize>)> {
    // From here on are the scripts that put no spaces between words.
    let is_in_word = |c: char| c == '_' || (c.is_alphanumeric() && c < '\u{2e80}');
    let mut tokens: Vec<(usize, Range<usize>)> = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let mut in_word = false;
        for (at, c) in line.text.char_indices() {
            match tokens.last_mut() {
                Some((_, range)) if in_word && is_in_word(c) => range.end = at + c.len_utf8(),
                _ if c == ' ' || c == '\t' => {}
                _ => tokens.push((index, at..at + c.len_utf8())),
            }
            in_word = is_in_word(c);
        }
    }
    tokens
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One string for each changed block: `old | new`, with marks in brackets.
    fn changes(old: &str, new: &str) -> Vec<String> {
        let files = compare(&Tree::from([("a.md", old)]), &Tree::from([("a.md", new)])).unwrap();
        let show = |lines: &[WordLine]| {
            let piece = |(text, is_marked)| if is_marked { format!("[{text}]") } else { text };
            lines
                .iter()
                .map(|line| line.pieces().into_iter().map(piece).collect())
                .collect::<Vec<String>>()
                .join("/")
        };
        let blocks = files[0]
            .hunks
            .iter()
            .flat_map(|hunk| &hunk.blocks)
            .filter(|block| block.is_change);
        blocks
            .map(|block| format!("{} | {}", show(&block.old), show(&block.new)))
            .collect()
    }

    #[test]
    fn like_lines_are_paired_and_their_changed_words_marked() {
        let found = changes(
            "Always run the quick tests first.\r\n",
            "Brand new.\nAlways run the whole suite first.\n",
        );
        assert_eq!(
            found,
            [
                " | Brand new.",
                "Always run the [quick tests] first. | Always run the [whole suite] first."
            ]
        );
    }

    #[test]
    fn a_rewrapped_paragraph_marks_only_what_it_changes() {
        let found = changes(
            "one two three four\nfive six seven eight\n",
            "one two three\nfour five six\nseven nine\n",
        );
        assert_eq!(
            found,
            [
                "one two three four/five six seven [eight] | one two three/four five six/seven [nine]"
            ]
        );
    }

    #[test]
    fn unlike_lines_are_left_unmarked_and_hidden_characters_show() {
        assert_eq!(
            changes("Cats purr.\n", "Ship on Fridays.\n"),
            ["Cats purr. | Ship on Fridays."]
        );
        assert_eq!(changes("a b\n", "a \u{202e}b\n"), ["a b | a [<U+202E>]b"]);
    }

    #[test]
    fn a_huge_line_is_shown_whole_without_comparing_its_words() {
        let (old, new) = ("a b ".repeat(100_000), "b c ".repeat(100_000));
        assert_eq!(changes(&old, &new), [format!("{old} | {new}")]);
    }

    #[test]
    fn a_renamed_file_shows_its_edits_under_their_heading() {
        let old = "# Top\n## Steps\none two three four five six seven eight nine ten\n";
        let files = compare(
            &Tree::from([("a.md", old)]),
            &Tree::from([("b.md", &*format!("{old}more\n"))]),
        )
        .unwrap();
        assert_eq!(
            (files.len(), &*files[0].remarks[0], files[0].stat.added),
            (1, "renamed from a.md", 1)
        );
        assert_eq!(files[0].hunks[0].section.as_deref(), Some("Steps"));
    }
}
