//! Turns the pieces that the check doubts into conflicts.

use std::collections::BTreeSet;

use super::check::{self, Doubts};
use super::piece::{self, Piece};
use super::{Reason, Three};
use crate::content::similarity;

/// Refuses as few pieces as the doubts allow.
pub(super) fn checked(mut pieces: Vec<Piece>, texts: Three<&str>, markdown: bool) -> Vec<Piece> {
    // Checked as though the user had not made the edits that conflict anyway.
    let ours: String = pieces
        .iter()
        .map(|piece| match piece.merged {
            Some(_) => piece.sides.ours.as_str(),
            None => piece.sides.base.as_str(),
        })
        .collect();
    let merged = piece::provisional(&pieces);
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
    let reasons = |piece: &Piece| -> BTreeSet<Reason> {
        let parts = piece
            .lines()
            .chain(piece.lines().flat_map(similarity::words));
        parts.filter_map(|part| doubts.get(part)).copied().collect()
    };
    let differs = |piece: &Piece| piece.sides.ours != piece.sides.theirs;
    let suspicions: [&dyn Fn(&Piece) -> bool; 4] = [
        &|piece| piece.has_our_edit() && !reasons(piece).is_empty(),
        &|piece| differs(piece) && !reasons(piece).is_empty(),
        &Piece::has_our_edit,
        &differs,
    ];
    let Some(is_suspect) = suspicions
        .into_iter()
        .find(|is_suspect| pieces.iter().any(is_suspect))
    else {
        return pieces;
    };
    let all_reasons: BTreeSet<Reason> = doubts.values().copied().collect();
    for piece in pieces.iter_mut().filter(|piece| is_suspect(piece)) {
        piece.reasons = reasons(piece);
        if piece.reasons.is_empty() {
            piece.reasons.clone_from(&all_reasons);
        }
        piece.merged = None;
    }
    pieces
}

/// Where a step beyond git's took an edit out of its context, the whole of git's conflict stands, so
/// that either side's text can be chosen with its own lead-in.
pub(super) fn in_context(pieces: Vec<Piece>, misread: &Doubts) -> Vec<Piece> {
    let mut result = Vec::new();
    for stretch in pieces.chunk_by(|a, b| a.is_contested && b.is_contested) {
        let merged = stretch
            .iter()
            .filter(|piece| piece.is_contested && piece.merged.is_some());
        let reasons: BTreeSet<Reason> = merged
            .flat_map(Piece::lines)
            .filter_map(|line| misread.get(line))
            .copied()
            .collect();
        if reasons.is_empty() {
            result.extend_from_slice(stretch);
            continue;
        }
        let mut whole = piece::conflict(stretch);
        whole.reasons.extend(reasons);
        result.push(whole);
    }
    result
}
