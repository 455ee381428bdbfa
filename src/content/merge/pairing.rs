//! A diff of blocks that tells a block which was revised from one which was replaced.

use super::blocks::Block;
use super::edits::{self, Edit};
use crate::content::similarity::Wording;

/// Bytes times blocks to compare in one file. Past this, a changed stretch counts as replaced.
const WORK: usize = 20_000_000;

/// Edits in which a revised block stands alone, apart from what was added or removed around it.
/// Items are lined up by their text, so a new number is an edit and never a reason to pair two.
pub(super) fn diff(old: &[Block], new: &[Block]) -> Vec<Edit> {
    let [bare_old, bare_new] =
        [old, new].map(|blocks| blocks.iter().map(Block::unnumbered).collect::<Vec<_>>());
    let end = Edit {
        old: old.len()..old.len(),
        new: new.len()..new.len(),
    };
    let (mut edits, mut after) = (Vec::new(), (0, 0));
    for edit in line_up(&bare_old, &bare_new).into_iter().chain([end]) {
        let renumbered = (after.0..edit.old.start)
            .zip(after.1..)
            .filter(|&(i, j)| old[i] != new[j]);
        edits.extend(renumbered.map(|(i, j)| Edit {
            old: i..i + 1,
            new: j..j + 1,
        }));
        after = (edit.old.end, edit.new.end);
        edits.push(edit);
    }
    edits.pop();
    edits
}

fn line_up(old: &[Block], new: &[Block]) -> Vec<Edit> {
    let mut rough = edits::diff(old, new);
    edits::slide(&mut rough, old, new, Block::is_blank);
    let mut work = WORK;
    let mut refined = Vec::new();
    for edit in edits::coalesce(rough, old, |between| between.iter().all(Block::is_blank)) {
        let (from, to) = (&old[edit.old.clone()], &new[edit.new.clone()]);
        let bytes = |blocks: &[Block]| blocks.iter().map(|block| block.text.len()).sum::<usize>();
        let pairs = match work.checked_sub(bytes(from) * to.len() + bytes(to) * from.len()) {
            Some(left) => {
                work = left;
                pair(from, to)
            }
            None => Vec::new(),
        };
        let (mut i, mut j) = (edit.old.start, edit.new.start);
        for (x, y) in pairs
            .into_iter()
            .map(|(x, y)| (edit.old.start + x, edit.new.start + y))
        {
            refined.extend(trim(
                Edit {
                    old: i..x,
                    new: j..y,
                },
                old,
                new,
            ));
            refined.extend(trim(
                Edit {
                    old: x..x + 1,
                    new: y..y + 1,
                },
                old,
                new,
            ));
            (i, j) = (x + 1, y + 1);
        }
        refined.extend(trim(
            Edit {
                old: i..edit.old.end,
                new: j..edit.new.end,
            },
            old,
            new,
        ));
    }
    refined
}

/// Whether the edit turns one block into one that is recognisably the same.
pub(super) fn is_revision(edit: &Edit, old: &[Block], new: &[Block]) -> bool {
    matches!((&old[edit.old.clone()], &new[edit.new.clone()]), ([from], [to])
        if Wording::of(from.text).kinship(&Wording::of(to.text)).is_some())
}

fn trim(mut edit: Edit, old: &[Block], new: &[Block]) -> Option<Edit> {
    let both = |edit: &Edit| !edit.old.is_empty() && !edit.new.is_empty();
    while both(&edit) && old[edit.old.start] == new[edit.new.start] {
        (edit.old.start, edit.new.start) = (edit.old.start + 1, edit.new.start + 1);
    }
    while both(&edit) && old[edit.old.end - 1] == new[edit.new.end - 1] {
        (edit.old.end, edit.new.end) = (edit.old.end - 1, edit.new.end - 1);
    }
    (!edit.old.is_empty() || !edit.new.is_empty()).then_some(edit)
}

fn pair(old: &[Block], new: &[Block]) -> Vec<(usize, usize)> {
    if old.is_empty() || new.is_empty() {
        return Vec::new();
    }
    let [old, new] = [old, new].map(|blocks| {
        blocks
            .iter()
            .map(|block| Wording::of(block.text))
            .collect::<Vec<_>>()
    });
    best_pairs(&old, &new, Wording::kinship)
}

/// The order-keeping pairs of indices with the greatest total score. Items without a score never pair.
pub fn best_pairs<T>(
    old: &[T],
    new: &[T],
    score: impl Fn(&T, &T) -> Option<f64>,
) -> Vec<(usize, usize)> {
    let mut best = vec![vec![0.0_f32; new.len() + 1]; old.len() + 1];
    for i in (0..old.len()).rev() {
        for j in (0..new.len()).rev() {
            let paired =
                score(&old[i], &new[j]).map_or(0.0, |score| score as f32 + best[i + 1][j + 1]);
            best[i][j] = paired.max(best[i + 1][j]).max(best[i][j + 1]);
        }
    }
    let (mut i, mut j, mut pairs) = (0, 0, Vec::new());
    while i < old.len() && j < new.len() {
        if best[i][j] == best[i + 1][j] {
            i += 1;
        } else if best[i][j] == best[i][j + 1] {
            j += 1;
        } else {
            pairs.push((i, j));
            (i, j) = (i + 1, j + 1);
        }
    }
    pairs
}
