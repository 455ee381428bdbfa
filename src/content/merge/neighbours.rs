//! Step: edits to blocks that only lie next to each other.

use super::additions::related;
use super::blocks::{Block, LineKind, are_siblings, starts_section};
use super::edits::{Edit, Region};
use super::{Side, Three, pairing};

/// Cuts a region between the edits that do not depend on each other.
pub(super) fn split(region: &Region, blocks: Three<&[Block]>) -> Vec<Region> {
    region.split(|part, side, edit| {
        part.last_against(side).is_some_and(|before| {
            before.old.end == edit.old.start
                && !independent((side.other(), before), (side, edit), blocks)
        })
    })
}

fn independent(first: (Side, &Edit), second: (Side, &Edit), blocks: Three<&[Block]>) -> bool {
    let [first, second] = [first, second].map(|(side, edit)| BlockChange {
        old: &blocks.base[edit.old.clone()],
        new: &blocks.side(side)[edit.new.clone()],
        revises: pairing::is_revision(edit, blocks.base, blocks.side(side)),
    });
    let is_code = |block: Option<&Block>| block.is_some_and(|block| block.kind == LineKind::Code);
    if is_code(first.new.last().or(first.old.last()))
        && is_code(second.new.first().or(second.old.first()))
    {
        return false;
    }
    // What is added after a heading that the other side added would change sections.
    if second.old.is_empty() && first.adds_heading() && !starts_section(second.new) {
        return false;
    }
    // Next to removed or replaced text, an addition must not have been a part of it, nor echo its replacement.
    let stands_alone = |siblings: bool, later: &[Block]| {
        (siblings || starts_section(later)) && !related(first.new, second.new)
    };
    match (first.old.is_empty(), second.old.is_empty()) {
        (true, _) => {
            second.revises || stands_alone(are_siblings(first.new, second.old), second.old)
        }
        (_, true) => first.revises || stands_alone(are_siblings(first.old, second.new), second.new),
        _ => true,
    }
}

struct BlockChange<'a> {
    old: &'a [Block<'a>],
    new: &'a [Block<'a>],
    revises: bool,
}

impl BlockChange<'_> {
    fn adds_heading(&self) -> bool {
        let headings = |blocks: &[Block]| {
            blocks
                .iter()
                .filter(|block| block.kind == LineKind::Heading)
                .count()
        };
        headings(self.new) > headings(self.old)
    }
}
