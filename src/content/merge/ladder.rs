//! Merges the text of one file: git's line merge first, then ever finer steps, each result checked.

use std::collections::HashSet;

use super::blocks::{self, Block, LineKind};
use super::edits::{self, Region};
use super::piece::{self, Merged, Piece};
use super::tokens::WordBudget;
use super::{
    MergeStep, Three, absorbed, additions, check, context, fences, fields, formatting, moved,
    neighbours, pairing, refusals, words,
};
use crate::base::limits;
use crate::content::merge::line_merge;

/// Merges texts that have LF line endings.
pub(super) fn merge(texts: Three<&str>, markdown: bool) -> Merged {
    let unterminated = texts.map(|text| !text.is_empty() && !text.ends_with('\n'));
    let ended = texts
        .zip(unterminated)
        .map(|(text, open)| [text, if open { "\n" } else { "" }].concat());
    let texts = ended.each_ref().map(String::as_str);
    let within = |bytes, lines| {
        texts
            .all()
            .iter()
            .all(|text| text.len() <= bytes && text.lines().count() <= lines)
    };
    let mut handed_over = Vec::new();
    let pieces = if texts.winner().is_some()
        || texts.base.is_empty()
        || !within(limits::MERGE_BYTES, limits::MERGE_LINES)
    {
        vec![Piece::plain(texts)]
    } else if let Some(piece) = by_line(texts, markdown) {
        vec![piece]
    } else if markdown && within(limits::PROSE_MERGE_BYTES, limits::PROSE_MERGE_LINES) {
        let pieces;
        (pieces, handed_over) = formatted_prose(texts);
        fences::widen_conflicts(pieces)
    } else {
        let mut pieces = refusals::checked(line_pieces(texts), texts, markdown);
        unexplained(&mut pieces).for_each(|piece| piece.merged = None);
        pieces
    };
    Merged {
        pieces,
        handed_over,
        unterminated: unterminated.agreed() == Some(true),
    }
}

/// Git's line merge, if it succeeds and passes the check.
fn by_line(texts: Three<&str>, markdown: bool) -> Option<Piece> {
    let merged = line_merge::merge(texts.base, texts.ours, texts.theirs)?;
    let passes = check::doubts(texts, &merged, markdown).is_empty();
    passes.then(|| Piece {
        merged: Some(merged),
        ..Piece::plain(texts)
    })
}

/// Our edits, if git refused and yet no two edits meet here: it has lined the texts up in another way.
fn unexplained(pieces: &mut [Piece]) -> impl Iterator<Item = &mut Piece> {
    let all_plain = pieces
        .iter()
        .all(|piece| piece.merged.is_some() && piece.step.is_none());
    pieces
        .iter_mut()
        .filter(move |piece| all_plain && piece.has_our_edit())
}

fn count_conflicts(pieces: &[Piece]) -> usize {
    pieces.iter().filter(|piece| piece.merged.is_none()).count()
}

/// Gives up as little of the user's formatting as avoids conflicts.
fn formatted_prose(texts: Three<&str>) -> (Vec<Piece>, Vec<Piece>) {
    let (mut best, mut best_shown) = prose(texts);
    for reach in [0, 1] {
        if count_conflicts(&best) == 0 {
            break;
        }
        let (ours, given_up) = formatting::give_way(texts, reach);
        if given_up.is_empty() {
            continue;
        }
        let texts = Three {
            ours: ours.as_str(),
            ..texts
        };
        let (pieces, shown) = match by_line(texts, true) {
            Some(piece) => (vec![piece], Vec::new()),
            None => prose(texts),
        };
        if count_conflicts(&pieces) < count_conflicts(&best) {
            best = pieces;
            best_shown = [given_up, shown].concat();
        }
    }
    (best, best_shown)
}

/// Merges Markdown in place or, if that leaves fewer conflicts, after following moved text. Also
/// returns the edits that were handed over for that.
fn prose(texts: Three<&str>) -> (Vec<Piece>, Vec<Piece>) {
    let mut in_place = refusals::checked(markdown_pieces(texts), texts, true);
    for piece in unexplained(&mut in_place) {
        piece.step = Some(MergeStep::Neighbours);
        piece.is_contested = true;
    }
    let merged = piece::provisional(&in_place);
    let in_place = refusals::in_context(in_place, &context::misread(texts, &merged));
    if count_conflicts(&in_place) > 0
        && let Some((pieces, handed_over)) = following_moves(texts)
        && count_conflicts(&pieces) < count_conflicts(&in_place)
    {
        return (pieces, handed_over);
    }
    (in_place, Vec::new())
}

fn following_moves(texts: Three<&str>) -> Option<(Vec<Piece>, Vec<Piece>)> {
    let (followed, handed_over) = moved::hand_over(texts);
    if handed_over.is_empty() {
        return None;
    }
    let followed = followed.each_ref().map(String::as_str);
    let mut pieces = markdown_pieces(followed);
    match piece::join(&pieces) {
        Some(merged) if check::doubts(texts, &merged, true).is_empty() => {}
        Some(_) => return None,
        None => pieces = refusals::checked(pieces, followed, true),
    }
    let merged = piece::provisional(&pieces);
    let misread = context::misread(texts, &merged);
    if handed_over
        .iter()
        .flat_map(Piece::lines)
        .any(|line| misread.contains_key(line))
    {
        return None;
    }
    Some((refusals::in_context(pieces, &misread), handed_over))
}

/// Shows where a line merge conflicts.
fn line_pieces(texts: Three<&str>) -> Vec<Piece> {
    let lines = texts.map(blocks::of_code);
    let lines = lines.each_ref().map(Vec::as_slice);
    let whole = Region::whole(
        lines,
        edits::diff(lines.base, lines.ours),
        edits::diff(lines.base, lines.theirs),
    );
    touching(&whole)
        .iter()
        .map(|region| plain(region.of(lines)))
        .collect()
}

fn markdown_pieces(texts: Three<&str>) -> Vec<Piece> {
    let (mut pieces, bodies) = fields::merge(texts).unwrap_or((Vec::new(), texts));
    let blocks = bodies.map(blocks::of_markdown);
    let blocks = blocks.each_ref().map(Vec::as_slice);
    let whole = Region::whole(
        blocks,
        pairing::diff(blocks.base, blocks.ours),
        pairing::diff(blocks.base, blocks.theirs),
    );
    let displaced = [(blocks.ours, &whole.ours), (blocks.theirs, &whole.theirs)];
    let displaced = displaced
        .into_iter()
        .flat_map(|(side, edits)| moved::displaced(blocks.base, side, edits));
    let mut body = Body {
        blocks,
        displaced: displaced.collect(),
        work: WordBudget::new(),
    };
    pieces.extend(
        touching(&whole)
            .iter()
            .flat_map(|region| body.pieces(region)),
    );
    pieces
}

/// Groups edits as git does: those that overlap or touch.
fn touching(whole: &Region) -> Vec<Region> {
    whole.split(|part, _, edit| part.spans.base.end == edit.old.start)
}

/// The Markdown after the frontmatter.
struct Body<'a> {
    blocks: Three<&'a [Block<'a>]>,
    /// Blocks that a side moved. What stands in their place is another block, however alike.
    displaced: HashSet<Block<'a>>,
    work: WordBudget,
}

impl Body<'_> {
    fn pieces(&mut self, region: &Region) -> Vec<Piece> {
        let blocks = self.blocks;
        let whole = plain(region.of(blocks));
        if whole.merged.is_some() {
            return vec![whole];
        }
        let mut pieces = self.contested(region, whole);
        for piece in &mut pieces {
            piece.is_contested = true;
        }
        pieces
    }

    fn contested(&mut self, region: &Region, whole: Piece) -> Vec<Piece> {
        let blocks = self.blocks;
        let mut parts: Vec<Piece> = neighbours::split(region, blocks)
            .iter()
            .map(|part| self.climb(part))
            .collect();
        if parts.len() > 1 && parts.iter().any(|part| part.merged.is_none()) {
            let whole = self.climb(region);
            return if whole.merged.is_some() {
                vec![whole]
            } else {
                parts
            };
        }
        if parts
            .iter()
            .all(|part| part.merged.is_some() && part.step.is_none())
        {
            let merged = parts.drain(..).map(|part| part.merged).collect();
            return vec![Piece {
                merged,
                step: Some(MergeStep::Neighbours),
                ..whole
            }];
        }
        parts
    }

    /// Tries the steps for blocks that both sides changed.
    fn climb(&mut self, region: &Region) -> Piece {
        let blocks = self.blocks;
        let sides = region.of(blocks);
        let piece = plain(sides);
        if piece.merged.is_some() {
            return piece;
        }
        let Some(tokens) = self.work.tokens(sides) else {
            return piece;
        };
        let tokens = tokens.each_ref().map(Vec::as_slice);
        let has_code = sides
            .all()
            .concat()
            .iter()
            .any(|block| block.kind == LineKind::Code);
        let has_moved = sides
            .base
            .iter()
            .any(|block| self.displaced.contains(&block.unnumbered()));
        // Where two deletions overlap, all that either deleted goes.
        let only_removed = region
            .ours
            .iter()
            .chain(&region.theirs)
            .all(|edit| edit.new.is_empty());
        let merged = (only_removed && !has_code)
            .then(|| (String::new(), MergeStep::Absorbed))
            .or_else(|| {
                absorbed::holder(tokens)
                    .map(|side| (blocks::join(sides.side(side)), MergeStep::Absorbed))
            })
            .or_else(|| additions::merge(region, blocks).map(|text| (text, MergeStep::Additions)))
            .or_else(|| {
                if has_code || has_moved {
                    None
                } else {
                    words::merge(tokens).or_else(|| words::rewrapped(sides))
                }
            });
        let (merged, step) = merged.unzip();
        Piece {
            merged,
            step,
            ..piece
        }
    }
}

fn plain(sides: Three<&[Block]>) -> Piece {
    Piece::plain(sides.map(blocks::join).each_ref().map(String::as_str))
}
