//! Step: edits to different sentences of one passage, however it is wrapped or numbered.

use std::collections::HashSet;

use super::blocks::{self, Block, LineKind};
use super::edits::{self, Edit, Region};
use super::tokens::{self, Token, TokenKind, count_words, has_stop};
use super::{MergeStep, Side, Three, absorbed};
use crate::content::similarity::words;

/// A sentence that lost this many words in a row may no longer say the same.
const REWRITTEN_WORDS: usize = 3;
/// Shorter words, such as `the`, say nothing about the subject of an edit.
const TELLING_WORD: usize = 5;

pub(super) fn merge(tokens: Three<&[Token]>) -> Option<(String, MergeStep)> {
    let [ours, theirs] = [tokens.ours, tokens.theirs].map(|side| {
        edits::coalesce(tokens::diff(tokens.base, side), tokens.base, |kept| {
            kept.len() < 3 && !has_stop(kept)
        })
    });
    let step = if ours.is_empty() || theirs.is_empty() {
        MergeStep::Rewrapped
    } else if [&ours, &theirs].iter().any(|edits| {
        edits
            .iter()
            .all(|edit| is_number(&tokens.base[edit.old.clone()]))
    }) {
        MergeStep::Renumbered
    } else {
        MergeStep::Words
    };
    let parts = Region::whole(tokens, ours, theirs)
        .split(|part, side, edit| same_sentence(part, side, edit, tokens));
    if say_the_same(&parts, tokens) {
        return None;
    }

    let kept = parts
        .iter()
        .filter(|part| !part.has_edits())
        .flat_map(|part| spaces(part.of(tokens)).skip(1));
    let upstream_rewrapped = kept.into_iter().any(|space| space.theirs != space.base);
    let mut merged = String::new();
    for part in &parts {
        let sides = part.of(tokens);
        if part.has_edits() {
            let side = sides.winner().or_else(|| absorbed::holder(sides))?;
            merged += &tokens::join(sides.side(side));
            continue;
        }
        for (space, token) in spaces(sides).zip(sides.base) {
            // Two ways of wrapping do not mix.
            let wrapping = upstream_rewrapped && !space.all().contains(&"");
            merged.extend([
                space.agreed().filter(|_| !wrapping).unwrap_or(space.theirs),
                token.text,
            ]);
        }
    }
    Some((merged, step))
}

/// Merges an edit to a paragraph that the other side only broke into other lines, however short.
pub(super) fn rewrapped(sides: Three<&[Block]>) -> Option<(String, MergeStep)> {
    let kind = sides.base.first()?.kind;
    let is_paragraph = |blocks: &&[Block]| {
        blocks.split_first().is_some_and(|(first, rest)| {
            first.kind == kind && rest.iter().all(|b| b.kind == LineKind::Prose)
        })
    };
    if !sides.all().iter().all(is_paragraph) {
        return None;
    }
    let texts = sides.map(blocks::join);
    let tokens = texts
        .each_ref()
        .map(|text| tokens::of(&[Block { text, kind }]));
    merge(tokens.each_ref().map(Vec::as_slice)).filter(|(_, step)| *step == MergeStep::Rewrapped)
}

/// The space before each token that all three have.
fn spaces<'a>(kept: Three<&'a [Token]>) -> impl Iterator<Item = Three<&'a str>> {
    (0..kept.base.len()).map(move |i| kept.map(|tokens| tokens[i].space))
}

fn is_number(tokens: &[Token]) -> bool {
    matches!(tokens, [token] if token.role == TokenKind::Number)
}

fn same_sentence(part: &Region, side: Side, edit: &Edit, tokens: Three<&[Token]>) -> bool {
    let before = part.of(tokens);
    let between = &tokens.base[part.spans.base.end..edit.old.start];
    if before.all().into_iter().all(is_number) {
        return false;
    }
    if !has_stop(between) {
        return true;
    }
    // A new sentence may lean on the one next to it, so that one must still say much the same.
    let removed = [before.base, &tokens.base[edit.old.clone()]];
    count_words(between) == 0
        && part.last_against(side).is_some()
        && removed.iter().any(|old| old.is_empty())
        && removed
            .iter()
            .any(|old| count_words(old) >= REWRITTEN_WORDS)
}

/// Whether each side brings in one new word, in a place of its own: they may be making one point twice.
fn say_the_same(parts: &[Region], tokens: Three<&[Token]>) -> bool {
    let known: HashSet<&str> = tokens
        .base
        .iter()
        .flat_map(|token| words(token.text))
        .collect();
    let [ours, theirs] = [Side::Ours, Side::Theirs].map(|side| {
        let own = parts
            .iter()
            .map(|part| part.of(tokens))
            .filter(|sides| sides.side(side.other()) == sides.base);
        let written = own
            .flat_map(|sides| sides.side(side))
            .flat_map(|token| words(token.text));
        written
            .filter(|word| word.len() >= TELLING_WORD && !known.contains(word))
            .collect::<HashSet<_>>()
    });
    !ours.is_disjoint(&theirs)
}
