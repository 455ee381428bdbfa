//! Step: text that stands in another place on the other side.
//!
//! An edit to text that the other side moved is handed over to that side, at the new place. What we
//! added and upstream added elsewhere is left to upstream. The remaining edits then merge as usual.

use std::collections::HashMap;
use std::ops::Range;

use super::blocks::{self, Block, LineKind};
use super::edits::Edit;
use super::piece::Piece;
use super::tokens::WordBudget;
use super::{MergeStep, Side, Three, pairing};
use crate::content::similarity::{Wording, words};

/// Fewer words do not identify a passage.
const DISTINCT_WORDS: usize = 4;
/// The share of their words that two blocks in different places must have in common to be one block.
const SAME_BLOCK: f64 = 0.7;
/// How many of a side's edits are tried.
const EDITS: usize = 500;

/// The three texts after the handing over, and a piece to show for each edit handed over.
pub(super) fn hand_over(texts: Three<&str>) -> (Three<String>, Vec<Piece>) {
    let mut texts = texts.map(String::from);
    let (mut shown, mut work) = (Vec::new(), WordBudget::new());
    for editor in [Side::Ours, Side::Theirs] {
        let blocks = texts.each_ref().map(|text| blocks::of_markdown(text));
        let [base, edited, other] = [
            &blocks.base,
            blocks.each_ref().side(editor),
            blocks.each_ref().side(editor.other()),
        ];
        let finder = MoveFinder::new(base, edited, other);
        let (mut undone, mut applied) = (Vec::new(), Vec::new());
        for edit in pairing::diff(base, edited).into_iter().take(EDITS) {
            let [old, new] = [&base[edit.old.clone()], &edited[edit.new.clone()]].map(blocks::join);
            let (step, other_text, merged) =
                if editor == Side::Ours && finder.added_elsewhere(&edit).is_some() {
                    (MergeStep::Absorbed, new.clone(), new.clone())
                } else if let Some((place, merged)) = finder
                    .new_place(&edit)
                    .map(|place| (place, new.clone()))
                    .or_else(|| finder.revised_elsewhere(&edit, editor, &mut work))
                {
                    applied.push((place.clone(), merged.clone()));
                    (MergeStep::Moved, blocks::join(&other[place]), merged)
                } else {
                    continue;
                };
            let sides = by_side(old.clone(), editor, new, other_text);
            shown.push(Piece {
                merged: Some(merged),
                step: Some(step),
                ..Piece::plain(sides.each_ref().map(String::as_str))
            });
            undone.push((edit.new, old));
        }
        texts = by_side(
            blocks::join(base),
            editor,
            replace(edited, undone),
            replace(other, applied),
        );
    }
    (texts, shown)
}

/// The blocks, without their numbers, that one edit takes out and another puts in.
pub(super) fn displaced<'a>(
    base: &[Block<'a>],
    side: &[Block<'a>],
    edits: &[Edit],
) -> Vec<Block<'a>> {
    let written = edits.iter().flat_map(|edit| {
        side[edit.new.clone()]
            .iter()
            .map(move |block| (block.unnumbered(), edit))
    });
    let writers: HashMap<Block, &Edit> = written.collect();
    let removed = edits.iter().flat_map(|edit| {
        base[edit.old.clone()]
            .iter()
            .map(move |block| (block.unnumbered(), edit))
    });
    let moved =
        removed.filter(|(block, edit)| writers.get(block).is_some_and(|writer| writer != edit));
    moved
        .map(|(block, _)| block)
        .filter(|block| words(block.text).next().is_some())
        .collect()
}

fn by_side<T>(base: T, side: Side, its: T, others: T) -> Three<T> {
    match side {
        Side::Ours => Three {
            base,
            ours: its,
            theirs: others,
        },
        Side::Theirs => Three {
            base,
            ours: others,
            theirs: its,
        },
    }
}

fn replace(blocks: &[Block], mut replacements: Vec<(Range<usize>, String)>) -> String {
    replacements.sort_by_key(|(place, _)| (place.start, place.end));
    let (mut out, mut done) = (String::new(), 0);
    for (place, text) in replacements {
        out.extend([blocks::join(&blocks[done..place.start.max(done)]), text]);
        done = done.max(place.end);
    }
    out + &blocks::join(&blocks[done..])
}

/// Blocks, and where each text stands among them.
struct BlockIndex<'a> {
    blocks: &'a [Block<'a>],
    places: HashMap<&'a str, Vec<usize>>,
}

impl<'a> BlockIndex<'a> {
    fn new(blocks: &'a [Block<'a>]) -> Self {
        let mut places: HashMap<_, Vec<_>> = HashMap::new();
        for (place, block) in blocks.iter().enumerate() {
            places.entry(block.text).or_default().push(place);
        }
        Self { blocks, places }
    }

    /// Where the passage starts, if it is here and its longest block is here only once.
    fn only(&self, passage: &[Block]) -> Option<usize> {
        let (offset, longest) = passage
            .iter()
            .enumerate()
            .max_by_key(|(_, block)| block.text.len())?;
        let [place] = self.places.get(longest.text)?[..] else {
            return None;
        };
        place
            .checked_sub(offset)
            .filter(|&start| self.blocks[start..].starts_with(passage))
    }

    fn heading_over(&self, place: usize) -> Option<&Block<'a>> {
        self.blocks[..place]
            .iter()
            .rfind(|block| block.kind == LineKind::Heading)
    }
}

struct MoveFinder<'a> {
    base: BlockIndex<'a>,
    edited: BlockIndex<'a>,
    other: BlockIndex<'a>,
    others_edits: Vec<Edit>,
    /// The blocks that the other side wrote, other than by revising one in its place.
    others_new: Vec<(usize, Wording)>,
    edited_wording: Wording,
}

impl<'a> MoveFinder<'a> {
    fn new(base: &'a [Block], edited: &'a [Block], other: &'a [Block]) -> Self {
        let others_edits = pairing::diff(base, other);
        let written = others_edits
            .iter()
            .filter(|edit| !pairing::is_revision(edit, base, other));
        Self {
            others_new: written
                .flat_map(|edit| edit.new.clone())
                .map(|i| (i, Wording::of(other[i].text)))
                .collect(),
            others_edits,
            edited_wording: Wording::of(&blocks::join(edited)),
            base: BlockIndex::new(base),
            edited: BlockIndex::new(edited),
            other: BlockIndex::new(other),
        }
    }

    /// Where the other side has the very passage that the edit adds, under the same heading.
    fn added_elsewhere(&self, edit: &Edit) -> Option<usize> {
        let passage = blocks::trim(&self.edited.blocks[edit.new.clone()]);
        let (here, there) = (self.edited.only(passage)?, self.other.only(passage)?);
        let same_section = self.edited.heading_over(here) == self.other.heading_over(there);
        let is_new = edit.old.is_empty()
            && self.base.only(passage).is_none()
            && passage[0].kind != LineKind::Code;
        (is_new && same_section && count_words(passage) >= DISTINCT_WORDS).then_some(there)
    }

    /// Where the other side has moved the blocks that the edit changes.
    fn new_place(&self, edit: &Edit) -> Option<Range<usize>> {
        let anchor = self.anchor(edit)?;
        let passage = &self.base.blocks[anchor.clone()];
        let start = self.base.only(passage).and(self.other.only(passage))?;
        let left = self
            .others_edits
            .iter()
            .any(|other| other.old.start <= anchor.start && anchor.end <= other.old.end);
        let removed = Wording::of(&blocks::join(&self.base.blocks[edit.old.clone()]));
        let both_moved = !pairing::is_revision(edit, self.base.blocks, self.edited.blocks)
            && removed.pairs.share_in(&self.edited_wording.pairs) >= 0.5;
        let at = |place: usize| {
            (start + place)
                .saturating_sub(anchor.start)
                .min(start + passage.len())
        };
        (left && !both_moved && count_words(passage) >= DISTINCT_WORDS)
            .then(|| at(edit.old.start)..at(edit.old.end))
    }

    /// Where the other side has moved and revised the edit's one block, and the two revisions merged.
    /// Under another heading, a block that is merely alike may be about something else.
    fn revised_elsewhere(
        &self,
        edit: &Edit,
        editor: Side,
        work: &mut WordBudget,
    ) -> Option<(Range<usize>, String)> {
        let ([old], [new]) = (
            &self.base.blocks[edit.old.clone()],
            &self.edited.blocks[edit.new.clone()],
        ) else {
            return None;
        };
        let left = self
            .others_edits
            .iter()
            .find(|other| other.old.contains(&edit.old.start))?;
        if old.kind == LineKind::Code
            || pairing::is_revision(left, self.base.blocks, self.other.blocks)
        {
            return None;
        }
        let wording = Wording::of(old.text);
        let mut alike = self
            .others_new
            .iter()
            .filter(|(_, other)| wording.words.likeness(&other.words) >= SAME_BLOCK);
        let (&(place, _), None) = (alike.next()?, alike.next()) else {
            return None;
        };
        let revised = &self.other.blocks[place];
        let same_section = self.base.heading_over(edit.old.start) == self.other.heading_over(place);
        if left.new.contains(&place) || !same_section || [new.kind, revised.kind] != [old.kind; 2] {
            return None;
        }
        let tokens = work.tokens(by_side(old, editor, new, revised).map(std::slice::from_ref))?;
        let (merged, _) = super::words::merge(tokens.each_ref().map(Vec::as_slice))?;
        (count_words(&[*old]) >= DISTINCT_WORDS).then_some((place..place + 1, merged))
    }

    /// The blocks that must have moved together for the edit to mean the same at their new place.
    fn anchor(&self, edit: &Edit) -> Option<Range<usize>> {
        let base = self.base.blocks;
        let old = &base[edit.old.clone()];
        if !old.is_empty() && old.iter().all(|block| block.kind != LineKind::Code) {
            // A heading is known by the text under it.
            let is_heading = matches!(old, [block] if block.kind == LineKind::Heading)
                && count_words(old) < DISTINCT_WORDS;
            let under = base[edit.old.end..]
                .iter()
                .position(|block| !block.is_blank())
                .filter(|_| is_heading);
            return Some(edit.old.start..edit.old.end + under.map_or(0, |blanks| blanks + 1));
        }
        if blocks::starts_section(&self.edited.blocks[edit.new.clone()]) {
            return None;
        }
        let start = base[..edit.old.start]
            .iter()
            .rposition(|block| !block.is_blank())?;
        let next = base[edit.old.end..]
            .iter()
            .position(|block| !block.is_blank())
            .map(|n| edit.old.end + n);
        Some(
            start
                ..next
                    .filter(|&next| base[next].kind != LineKind::Heading)
                    .map_or(edit.old.end, |next| next + 1),
        )
    }
}

fn count_words(passage: &[Block]) -> usize {
    passage.iter().flat_map(|block| words(block.text)).count()
}
