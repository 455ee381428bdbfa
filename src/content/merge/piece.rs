//! A merged file as a row of pieces, each merged or in conflict.

use std::collections::{BTreeMap, BTreeSet};

use super::{MergeStep, MergedHunk, Reason, Side, Three, markers};

#[derive(Clone, Debug)]
pub(super) struct Piece {
    pub sides: Three<String>,
    /// `None` for a conflict.
    pub merged: Option<String>,
    /// Set if a line merge would not have done.
    pub step: Option<MergeStep>,
    /// Part of a stretch in which git's line merge conflicts.
    pub is_contested: bool,
    /// Why the check made this a conflict.
    pub reasons: BTreeSet<Reason>,
}

impl Piece {
    /// Merged if one side left it alone or both agree, and otherwise a conflict.
    pub fn plain(sides: Three<&str>) -> Self {
        Self {
            sides: sides.map(String::from),
            merged: sides.agreed().map(String::from),
            step: None,
            is_contested: false,
            reasons: BTreeSet::new(),
        }
    }

    pub fn has_our_edit(&self) -> bool {
        self.sides.ours != self.sides.base && self.sides.ours != self.sides.theirs
    }

    /// The trimmed lines of every side and of the result.
    pub fn lines(&self) -> impl Iterator<Item = &str> {
        let texts = self.sides.each_ref().all().into_iter().chain(&self.merged);
        texts.flat_map(|text| text.lines()).map(str::trim)
    }

    pub fn text(&self, prefer: Option<Side>) -> String {
        let sides = self.sides.each_ref().map(String::as_str);
        self.merged.clone().unwrap_or_else(|| {
            prefer.map_or_else(|| markers::around(sides), |s| sides.side(s).into())
        })
    }
}

pub(super) struct Merged {
    pub pieces: Vec<Piece>,
    /// Edits that were merged away from their place, to be shown in notes.
    pub handed_over: Vec<Piece>,
    /// Pieces always end in a line break, even where the file does not.
    pub unterminated: bool,
}

impl Merged {
    pub fn is_clean(&self) -> bool {
        self.pieces.iter().all(|piece| piece.merged.is_some())
    }

    pub fn reasons(&self) -> Vec<Reason> {
        let reasons: BTreeSet<_> = self
            .pieces
            .iter()
            .flat_map(|piece| &piece.reasons)
            .collect();
        reasons.into_iter().copied().collect()
    }

    /// Conflicts are marked, unless a side is preferred.
    pub fn text(&self, prefer: Option<Side>) -> String {
        let mut text: String = self.pieces.iter().map(|piece| piece.text(prefer)).collect();
        if self.unterminated && text.ends_with('\n') {
            text.pop();
        }
        text
    }

    pub fn notes(&self, prefer: Option<Side>) -> BTreeMap<MergeStep, Vec<MergedHunk>> {
        let text = self.text(prefer);
        let lines_in = |text: &str| text.matches('\n').count();
        let placed = self.pieces.iter().scan(0, |lines, piece| {
            Some((
                std::mem::replace(lines, *lines + lines_in(&piece.text(prefer))),
                piece,
            ))
        });
        let found = self.handed_over.iter().map(|piece| {
            (
                lines_in(&text[..text.find(piece.text(prefer).trim()).unwrap_or(0)]),
                piece,
            )
        });
        let mut notes: BTreeMap<MergeStep, Vec<MergedHunk>> = BTreeMap::new();
        for (lines_before, piece) in placed.chain(found) {
            if let (Some(step), Some(merged)) = (piece.step, piece.merged.clone()) {
                let Three { base, ours, theirs } = piece.sides.clone();
                notes.entry(step).or_default().push(MergedHunk {
                    line: lines_before + 1,
                    base,
                    ours,
                    theirs,
                    merged,
                });
            }
        }
        notes
    }
}

/// One conflict over all these pieces, for all their reasons.
pub(super) fn conflict(pieces: &[Piece]) -> Piece {
    let mut whole = Piece::plain(Three::default());
    whole.merged = None;
    for piece in pieces {
        whole.sides.base += &piece.sides.base;
        whole.sides.ours += &piece.sides.ours;
        whole.sides.theirs += &piece.sides.theirs;
        whole.reasons.extend(&piece.reasons);
    }
    whole
}

/// The text with upstream's side of each conflict.
pub(super) fn provisional(pieces: &[Piece]) -> String {
    pieces
        .iter()
        .map(|piece| piece.text(Some(Side::Theirs)))
        .collect()
}

/// The merged text, if no piece is in conflict.
pub(super) fn join(pieces: &[Piece]) -> Option<String> {
    pieces.iter().map(|piece| piece.merged.as_deref()).collect()
}
