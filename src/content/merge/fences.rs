//! Widens a conflict that would cut a code block, so that either side can be taken without breaking it.

use super::piece::{self, Piece};
use crate::content::markdown::{self, FencePart};

/// A fence that one side leaves open throws the rest of its file out of step. That is no reason to
/// make one conflict of it all.
const WIDEST_LINES: usize = 120;

pub(super) fn widen_conflicts(pieces: Vec<Piece>) -> Vec<Piece> {
    if pieces.iter().all(|piece| piece.merged.is_some()) {
        return pieces;
    }
    let whole = piece::conflict(&pieces).sides;
    let [mut our_lines, mut their_lines] =
        [&whole.ours, &whole.theirs].map(|text| markdown::lines(text));
    let (mut open_in_ours, mut open_in_theirs) = (None, None);
    let mut result = Vec::new();
    let mut stretch = Vec::new();
    for piece in pieces {
        advance(&mut open_in_ours, &mut our_lines, &piece.sides.ours);
        advance(&mut open_in_theirs, &mut their_lines, &piece.sides.theirs);
        stretch.push(piece);
        if open_in_ours != open_in_theirs {
            continue;
        }
        let joined = piece::conflict(&stretch);
        let has_conflict = stretch.iter().any(|piece| piece.merged.is_none());
        if has_conflict && joined.sides.base.lines().count() <= WIDEST_LINES {
            stretch = vec![joined];
        }
        result.append(&mut stretch);
    }
    result.append(&mut stretch);
    result
}

/// Reads as many `lines` as `text` has, and leaves in `open` the marker of a block that goes on.
fn advance<'a>(
    open: &mut Option<&'a str>,
    lines: &mut impl Iterator<Item = markdown::Line<'a>>,
    text: &str,
) {
    if let Some(last) = lines.take(text.lines().count()).last() {
        let going_on = last.fence.filter(|fence| fence.part != FencePart::Closing);
        *open = going_on.map(|fence| fence.marker);
    }
}
