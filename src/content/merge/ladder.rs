//! Merges the text of one file: git's line merge first, then ever finer steps, each result checked.

use std::collections::HashSet;

use super::blocks::{self, Block, Kind};
use super::edits::{self, Region};
use super::piece::{self, Merged, Piece};
use super::tokens::Work;
use super::{
    Side, Step, Three, absorbed, additions, check, fields, moved, neighbours, pairing, words,
};
use crate::base::limits;
use crate::content::merge::line_merge;
use crate::content::similarity;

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
    let passes = |merged: &String| check::doubts(texts, merged, markdown).is_empty();

    let mut handed_over = Vec::new();
    let pieces = if texts.winner().is_some()
        || texts.base.is_empty()
        || !within(limits::MERGE_BYTES, limits::MERGE_LINES)
    {
        vec![Piece::plain(texts)]
    } else if let Some(merged) =
        line_merge::merge(texts.base, texts.ours, texts.theirs).filter(passes)
    {
        vec![Piece {
            merged: Some(merged),
            ..Piece::plain(texts)
        }]
    } else if markdown && within(limits::PROSE_MERGE_BYTES, limits::PROSE_MERGE_LINES) {
        let mut pieces;
        (pieces, handed_over) = prose(texts);
        if handed_over.is_empty() {
            unexplained(&mut pieces).for_each(|piece| piece.step = Some(Step::Neighbours));
        }
        pieces
    } else {
        let mut pieces = checked(line_pieces(texts), texts, markdown);
        unexplained(&mut pieces).for_each(|piece| piece.merged = None);
        pieces
    };
    Merged {
        pieces,
        handed_over,
        unterminated: unterminated.agreed() == Some(true),
    }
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

/// Merges Markdown in place or, if that leaves fewer conflicts, after following moved text. Also
/// returns the edits that were handed over for that.
fn prose(texts: Three<&str>) -> (Vec<Piece>, Vec<Piece>) {
    let conflicts = |pieces: &[Piece]| pieces.iter().filter(|piece| piece.merged.is_none()).count();
    let in_place = checked(markdown_pieces(texts), texts, true);
    if conflicts(&in_place) == 0 {
        return (in_place, Vec::new());
    }
    let (followed, handed_over) = moved::hand_over(texts);
    let followed = followed.each_ref().map(String::as_str);
    let pieces = (!handed_over.is_empty()).then(|| markdown_pieces(followed));
    let pieces = pieces.and_then(|pieces| match piece::join(&pieces) {
        Some(merged) => check::doubts(texts, &merged, true)
            .is_empty()
            .then_some(pieces),
        None => Some(checked(pieces, followed, true)),
    });
    match pieces {
        Some(pieces) if conflicts(&pieces) < conflicts(&in_place) => (pieces, handed_over),
        _ => (in_place, Vec::new()),
    }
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
        work: Work::new(),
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
    work: Work,
}

impl Body<'_> {
    fn pieces(&mut self, region: &Region) -> Vec<Piece> {
        let blocks = self.blocks;
        let whole = plain(region.of(blocks));
        if whole.merged.is_some() {
            return vec![whole];
        }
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
                step: Some(Step::Neighbours),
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
            .any(|block| block.kind == Kind::Code);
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
            .then(|| (String::new(), Step::Absorbed))
            .or_else(|| {
                absorbed::holder(tokens)
                    .map(|side| (blocks::join(sides.side(side)), Step::Absorbed))
            })
            .or_else(|| additions::merge(region, blocks).map(|text| (text, Step::Additions)))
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

/// Turns what the check doubts into conflicts, as narrowly as it can tell.
fn checked(mut pieces: Vec<Piece>, texts: Three<&str>, markdown: bool) -> Vec<Piece> {
    // Checked as though the user had not made the edits that conflict anyway.
    let ours: String = pieces
        .iter()
        .map(|p| {
            if p.merged.is_some() {
                &*p.sides.ours
            } else {
                &*p.sides.base
            }
        })
        .collect();
    let merged: String = pieces
        .iter()
        .map(|piece| piece.text(Some(Side::Theirs)))
        .collect();
    let doubts = check::doubts(
        Three {
            ours: &ours,
            ..texts
        },
        &merged,
        markdown,
    );
    if doubts.is_empty() {
        return pieces;
    }
    let is_doubted = |side: &&String| {
        side.lines()
            .map(str::trim)
            .chain(similarity::words(side))
            .any(|part| doubts.contains(part))
    };
    let holds_doubt = |piece: &Piece| piece.sides.each_ref().all().iter().any(is_doubted);
    let differs = |piece: &Piece| piece.sides.ours != piece.sides.theirs;
    let suspicions: [&dyn Fn(&Piece) -> bool; 4] = [
        &|piece| piece.has_our_edit() && holds_doubt(piece),
        &|piece| differs(piece) && holds_doubt(piece),
        &Piece::has_our_edit,
        &differs,
    ];
    if let Some(suspect) = suspicions
        .into_iter()
        .find(|suspect| pieces.iter().any(suspect))
    {
        pieces
            .iter_mut()
            .filter(|piece| suspect(piece))
            .for_each(|piece| piece.merged = None);
    }
    pieces
}
