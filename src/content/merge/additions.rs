//! Step: both sides added something at one place, or the user added a section where upstream removed some.

use std::collections::HashSet;

use super::Three;
use super::blocks::{self, Block, LineKind};
use super::edits::Region;
use crate::content::similarity::{Wording, opening, words};

/// Words that any two instructions may share.
const FILLER: [&str; 16] = [
    "a", "an", "the", "and", "or", "to", "of", "in", "is", "it", "you", "your", "do", "not",
    "always", "never",
];

pub(super) fn merge(region: &Region, blocks: Three<&[Block]>) -> Option<String> {
    let Three { base, ours, theirs } = region.of(blocks);
    if !base.is_empty() {
        return new_section(region, blocks);
    }
    if blocks::are_siblings(ours, theirs) && ours[0].kind != LineKind::Numbered {
        // Upstream may have taken some of our items. One with items under it stays whole.
        let is_flat = ours
            .iter()
            .chain(theirs)
            .all(|block| block.indent() == ours[0].indent());
        let [ours_only, theirs_only] = [(ours, theirs), (theirs, ours)].map(|(side, other)| {
            let taken: HashSet<_> = other.iter().filter(|_| is_flat).collect();
            side.iter()
                .filter(|block| !taken.contains(block))
                .copied()
                .collect::<Vec<_>>()
        });
        let apart =
            !(ours_only.is_empty() || theirs_only.is_empty() || related(&ours_only, &theirs_only));
        return apart.then(|| blocks::join(theirs) + &blocks::join(&ours_only));
    }
    if related(ours, theirs) {
        return None;
    }
    let before = blocks.base[..region.spans.base.start].last();
    let after = blocks.base.get(region.spans.base.end);
    let fits = |(first, second): &(&[Block], &[Block])| {
        can_follow(before, first, second, after).unwrap_or(false)
    };
    [(theirs, ours), (ours, theirs)]
        .into_iter()
        .find(fits)
        .map(|(first, second)| blocks::join(first) + &blocks::join(second))
}

/// Whether the two may be versions of one addition, which must not both stand.
pub(super) fn related(ours: &[Block], theirs: &[Block]) -> bool {
    let [a, b] = [ours, theirs].map(|blocks| {
        let text = blocks::join(blocks).to_lowercase();
        Wording::of(
            &words(&text)
                .filter(|word| !FILLER.contains(word))
                .collect::<Vec<_>>()
                .join(" "),
        )
    });
    let overlap = |a: &Wording, b: &Wording| {
        a.pairs.share_in(&b.pairs) >= 0.25
            || a.words.share_in(&b.words) >= 0.75
            || a.words.likeness(&b.words) >= 0.4
    };
    let openings = |blocks: &[Block]| {
        blocks
            .iter()
            .filter_map(|block| opening(block.text))
            .collect::<HashSet<_>>()
    };
    overlap(&a, &b) || overlap(&b, &a) || !openings(ours).is_disjoint(&openings(theirs))
}

/// Whether each addition keeps its place in the document's structure when they stand in this order.
fn can_follow(
    before: Option<&Block>,
    first: &[Block],
    second: &[Block],
    after: Option<&Block>,
) -> Option<bool> {
    let [first_start, second_start] = [blocks::first_text(first)?, blocks::first_text(second)?];
    // Nothing says which of two new steps, or lines of code, comes first.
    if [first_start, second_start]
        .iter()
        .any(|start| matches!(start.kind, LineKind::Code | LineKind::Numbered))
    {
        return Some(false);
    }
    let apart = |a: Option<&Block>, b: Option<&Block>| {
        a.is_none_or(Block::is_blank) || b.is_none_or(Block::is_blank)
    };
    let separate = apart(first.last(), second.first())
        && apart(before, second.first())
        && apart(first.last(), after);
    let captured = blocks::top_level(first)
        .is_some_and(|top| second_start.heading_level().is_none_or(|level| level > top));
    Some(separate && !captured && second_start.indent() <= first_start.indent())
}

/// A whole section of ours, added between sections that upstream only removed, stands on its own.
fn new_section(region: &Region, blocks: Three<&[Block]>) -> Option<String> {
    let ([added], [removed]) = (&region.ours[..], &region.theirs[..]) else {
        return None;
    };
    let section = &blocks.ours[added.new.clone()];
    let level = section.first()?.heading_level()?;
    let ends_section = |rest: &[Block]| {
        blocks::first_text(rest).is_none_or(|next| next.heading_level().is_some_and(|l| l <= level))
    };
    let parent_removed =
        blocks::top_level(&blocks.base[removed.old.start..added.old.start.max(removed.old.start)])
            .is_some_and(|top| top < level);
    // A numbered section is one of a series, which is now gone.
    let alone = added.old.is_empty()
        && removed.new.is_empty()
        && !parent_removed
        && !section[0].text.contains(char::is_numeric);
    if !(alone
        && ends_section(&blocks.base[added.old.start..])
        && ends_section(&blocks.theirs[removed.new.end..]))
    {
        return None;
    }
    let gap = |block: Option<&Block>| {
        if block.is_none_or(Block::is_blank) {
            ""
        } else {
            "\n"
        }
    };
    let (before, after) = (
        blocks.theirs[..removed.new.start].last(),
        blocks.theirs.get(removed.new.end),
    );
    Some(
        [
            gap(before),
            blocks::join(section).trim_end(),
            "\n",
            gap(after),
        ]
        .concat(),
    )
}
