//! Step: one side already holds the other's edit, perhaps with more of its own.

use std::collections::HashSet;
use std::ops::Range;

use super::edits::{self, Edit};
use super::tokens::{self, Token, count_words, starts_sentence};
use super::{Side, Three};
use crate::content::similarity::pairs;

/// The side whose text has every change that the other made.
pub(super) fn holder(tokens: Three<&[Token]>) -> Option<Side> {
    // A change of spacing alone has no words by which to recognise it.
    let holds = |small: &[Token], large| small != tokens.base && holds(tokens.base, small, large);
    if holds(tokens.ours, tokens.theirs) {
        Some(Side::Theirs)
    } else {
        holds(tokens.theirs, tokens.ours).then_some(Side::Ours)
    }
}

/// Whether the way from `base` to `large` leads through `small`, with no step back.
fn holds(base: &[Token], small: &[Token], large: &[Token]) -> bool {
    if keeps_what_was_removed(base, small, large) {
        return false;
    }
    let later = tokens::diff(small, large);
    edits::coalesce(tokens::diff(base, small), base, |kept| {
        count_words(kept) == 0
    })
    .iter()
    .all(|first| {
        let near = &later[later.partition_point(|edit| edit.old.end < first.new.start)..];
        let mut touching = near
            .iter()
            .take_while(|edit| edit.old.start <= first.new.end);
        touching.all(|second| builds_on(first, second, base, small, large))
    })
}

/// Whether `large` still has a good part of the wording that `small` took out, wherever it stands.
fn keeps_what_was_removed(base: &[Token], small: &[Token], large: &[Token]) -> bool {
    let [base, small, large] =
        [base, small, large].map(|tokens| pairs(&tokens::join(tokens)).collect::<HashSet<_>>());
    let removed: Vec<_> = base.difference(&small).collect();
    removed.iter().filter(|pair| large.contains(pair)).count() * 4 > removed.len()
}

/// Whether `second`, which touches what `first` wrote or removed, leaves that change standing.
fn builds_on(
    first: &Edit,
    second: &Edit,
    base: &[Token],
    small: &[Token],
    large: &[Token],
) -> bool {
    let (removed, written) = (&base[first.old.clone()], &small[first.new.clone()]);
    let added = &large[second.new.clone()];
    let overwrites = second.old.start.max(first.new.start) < second.old.end.min(first.new.end);
    let restores = !removed.is_empty() && removed.len() <= added.len() && {
        let added: HashSet<_> = added.iter().collect();
        removed.iter().all(|token| added.contains(token))
    };
    if overwrites || restores {
        return false;
    }
    let is_sentences = |tokens, span: &Range<usize>| {
        starts_sentence(tokens, span.start) && starts_sentence(tokens, span.end)
    };
    if written.is_empty() {
        // Both dropped a sign, such as the `@` before a path, and the other side made a link there.
        let linked = count_words(removed) == 0 && matches!(added, [token] if token.text == "[");
        return linked || (added.is_empty() && is_sentences(base, &first.old));
    }
    (is_sentences(small, &second.old) && is_sentences(large, &second.new))
        || (second.old.start == first.new.end && starts_sentence(small, first.new.end))
}
