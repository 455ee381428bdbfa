//! Step: text that stands in another place on the other side.
//!
//! An edit to text that the other side moved is handed over to that side, at the new place. What we
//! added and upstream added elsewhere is left to upstream. The remaining edits then merge as usual.

use std::collections::HashMap;
use std::ops::Range;

use super::blocks::{self, Block, Kind};
use super::edits::Edit;
use super::likeness::{Wording, words};
use super::piece::Piece;
use super::{Side, Step, Three, pairing};

/// Fewer words do not identify a passage.
const DISTINCT_WORDS: usize = 4;
/// A shorter addition may be meant once for each section that it stands in.
const SELF_CONTAINED_WORDS: usize = 12;
/// How many of a side's edits are tried.
const EDITS: usize = 500;

/// The three texts after the handing over, and a piece to show for each edit handed over.
pub(super) fn hand_over(texts: Three<&str>) -> (Three<String>, Vec<Piece>) {
    let mut texts = texts.map(String::from);
    let mut shown = Vec::new();
    for editor in [Side::Ours, Side::Theirs] {
        let blocks = texts.each_ref().map(|text| blocks::of_markdown(text));
        let [base, edited, other] =
            [&blocks.base, blocks.each_ref().side(editor), blocks.each_ref().side(editor.other())];
        let finder = Finder::new(base, edited, other);
        let (mut undone, mut applied) = (Vec::new(), Vec::new());
        for edit in pairing::diff(base, edited).into_iter().take(EDITS) {
            let [old, new] = [&base[edit.old.clone()], &edited[edit.new.clone()]].map(blocks::join);
            let (step, other_text) = if editor == Side::Ours && finder.added_elsewhere(&edit).is_some() {
                (Step::Absorbed, &new)
            } else if let Some(place) = finder.new_place(&edit) {
                applied.push((place, new.clone()));
                (Step::Moved, &old)
            } else {
                continue;
            };
            let sides = by_side(&old, editor, &new, other_text).map(String::clone);
            shown.push(Piece { sides, merged: Some(new), step: Some(step) });
            undone.push((edit.new, old));
        }
        texts = by_side(blocks::join(base), editor, replace(edited, undone), replace(other, applied));
    }
    (texts, shown)
}

fn by_side<T>(base: T, side: Side, its: T, others: T) -> Three<T> {
    match side {
        Side::Ours => Three { base, ours: its, theirs: others },
        Side::Theirs => Three { base, ours: others, theirs: its },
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
struct Index<'a> {
    blocks: &'a [Block<'a>],
    places: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Index<'a> {
    fn new(blocks: &'a [Block<'a>]) -> Self {
        let mut places: HashMap<_, Vec<_>> = HashMap::new();
        for (place, block) in blocks.iter().enumerate() {
            places.entry(block.text).or_default().push(place);
        }
        Self { blocks, places }
    }

    /// Where the passage starts, if it is here and its longest block is here only once.
    fn only(&self, passage: &[Block]) -> Option<usize> {
        let (offset, longest) = passage.iter().enumerate().max_by_key(|(_, block)| block.text.len())?;
        let [place] = self.places.get(longest.text)?[..] else { return None };
        place.checked_sub(offset).filter(|&start| self.blocks[start..].starts_with(passage))
    }

    fn heading_over(&self, place: usize) -> Option<&Block<'a>> {
        self.blocks[..place].iter().rfind(|block| block.kind == Kind::Heading)
    }
}

struct Finder<'a> {
    base: Index<'a>,
    edited: Index<'a>,
    other: Index<'a>,
    others_edits: Vec<Edit>,
    edited_wording: Wording,
}

impl<'a> Finder<'a> {
    fn new(base: &'a [Block], edited: &'a [Block], other: &'a [Block]) -> Self {
        Self {
            others_edits: pairing::diff(base, other),
            edited_wording: Wording::of(&blocks::join(edited)),
            base: Index::new(base),
            edited: Index::new(edited),
            other: Index::new(other),
        }
    }

    /// Where the other side has the very passage that the edit adds.
    fn added_elsewhere(&self, edit: &Edit) -> Option<usize> {
        let passage = blocks::trim(&self.edited.blocks[edit.new.clone()]);
        let (here, there) = (self.edited.only(passage)?, self.other.only(passage)?);
        let same_section = self.edited.heading_over(here) == self.other.heading_over(there);
        let enough = if same_section { DISTINCT_WORDS } else { SELF_CONTAINED_WORDS };
        let is_new = edit.old.is_empty() && self.base.only(passage).is_none() && passage[0].kind != Kind::Code;
        (is_new && count_words(passage) >= enough).then_some(there)
    }

    /// Where the other side has moved the blocks that the edit changes.
    fn new_place(&self, edit: &Edit) -> Option<Range<usize>> {
        let anchor = self.anchor(edit)?;
        let passage = &self.base.blocks[anchor.clone()];
        let start = self.base.only(passage).and(self.other.only(passage))?;
        let left = self.others_edits.iter().any(|other| other.old.start <= anchor.start && anchor.end <= other.old.end);
        let removed = Wording::of(&blocks::join(&self.base.blocks[edit.old.clone()]));
        let both_moved = !pairing::is_revision(edit, self.base.blocks, self.edited.blocks)
            && removed.pairs.share_in(&self.edited_wording.pairs) >= 0.5;
        let at = |place: usize| (start + place).saturating_sub(anchor.start).min(start + passage.len());
        (left && !both_moved && count_words(passage) >= DISTINCT_WORDS).then(|| at(edit.old.start)..at(edit.old.end))
    }

    /// The blocks that must have moved together for the edit to mean the same at their new place.
    fn anchor(&self, edit: &Edit) -> Option<Range<usize>> {
        let base = self.base.blocks;
        let old = &base[edit.old.clone()];
        if !old.is_empty() && old.iter().all(|block| block.kind != Kind::Code) {
            return Some(edit.old.clone());
        }
        if blocks::starts_section(&self.edited.blocks[edit.new.clone()]) {
            return None;
        }
        let start = base[..edit.old.start].iter().rposition(|block| !block.is_blank())?;
        let next = base[edit.old.end..].iter().position(|block| !block.is_blank()).map(|n| edit.old.end + n);
        Some(start..next.filter(|&next| base[next].kind != Kind::Heading).map_or(edit.old.end, |next| next + 1))
    }
}

fn count_words(passage: &[Block]) -> usize {
    passage.iter().flat_map(|block| words(block.text)).count()
}
