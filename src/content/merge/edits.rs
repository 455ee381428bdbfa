//! What each side changed in a sequence, and where the two sides' changes meet.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;

use similar::{Algorithm, DiffOp};

use super::{Side, Three};

/// The items at `old` in the base gave way to those at `new` in one side.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Edit {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

pub(super) fn diff<T: Eq + Hash>(old: &[T], new: &[T]) -> Vec<Edit> {
    let mut edits = Vec::new();
    let mut after = (0, 0);
    let end = DiffOp::Equal {
        old_index: old.len(),
        new_index: new.len(),
        len: 0,
    };
    for op in similar::capture_diff_slices(Algorithm::Patience, old, new)
        .into_iter()
        .chain([end])
    {
        if let DiffOp::Equal {
            old_index,
            new_index,
            len,
        } = op
        {
            if after != (old_index, new_index) {
                edits.push(Edit {
                    old: after.0..old_index,
                    new: after.1..new_index,
                });
            }
            after = (old_index + len, new_index + len);
        }
    }
    edits
}

/// Moves each pure insertion or deletion that could stand in several places to the last of them
/// where it `ends_well`, so that both sides describe one change in one way.
pub(super) fn slide<T: Eq>(
    edits: &mut [Edit],
    old: &[T],
    new: &[T],
    ends_well: impl Fn(&T) -> bool,
) {
    for i in 0..edits.len() {
        let edit = edits[i].clone();
        let (items, span) = match (edit.old.is_empty(), edit.new.is_empty()) {
            (true, _) => (new, &edit.new),
            (_, true) => (old, &edit.old),
            _ => continue,
        };
        let room_before =
            edit.old.start - i.checked_sub(1).map_or(0, |before| edits[before].old.end);
        let room_after = edits.get(i + 1).map_or(old.len(), |next| next.old.start) - edit.old.end;
        let back = (1..=room_before)
            .take_while(|n| items[span.start - n] == items[span.end - n])
            .count();
        let on = (0..room_after)
            .take_while(|n| items[span.start + n] == items[span.end + n])
            .count();
        let shift = (0..=back + on)
            .rfind(|n| ends_well(&items[span.end - back + n - 1]))
            .unwrap_or(back + on);
        let moved = |range: &Range<usize>| range.start + shift - back..range.end + shift - back;
        edits[i] = Edit {
            old: moved(&edit.old),
            new: moved(&edit.new),
        };
    }
}

/// Joins consecutive edits when what they left between them is `too_little` to be more than chance.
pub(super) fn coalesce<T>(
    edits: Vec<Edit>,
    old: &[T],
    too_little: impl Fn(&[T]) -> bool,
) -> Vec<Edit> {
    let mut joined: Vec<Edit> = Vec::new();
    for edit in edits {
        match joined.last_mut() {
            Some(last) if too_little(&old[last.old.end..edit.old.start]) => {
                (last.old.end, last.new.end) = (edit.old.end, edit.new.end);
            }
            _ => joined.push(edit),
        }
    }
    joined
}

/// Where to find each of upstream's items, and each other item of ours after the one that it follows there.
pub(super) fn interleave<T: Eq + Hash>(theirs: &[T], ours: &[T]) -> Vec<(Side, usize)> {
    let ranks: HashMap<&T, usize> = theirs.iter().zip(1..).collect();
    let mut places: Vec<_> = (0..theirs.len())
        .map(|i| (i + 1, (Side::Theirs, i)))
        .collect();
    let mut rank = 0;
    for (i, item) in ours.iter().enumerate() {
        match ranks.get(item) {
            Some(known) => rank = *known,
            None => places.push((rank, (Side::Ours, i))),
        }
    }
    places.sort_by_key(|(rank, _)| *rank);
    places.into_iter().map(|(_, place)| place).collect()
}

/// A stretch of the base, with the edits that each side made to it.
#[derive(Clone, Debug, Default)]
pub(super) struct Region {
    pub spans: Three<Range<usize>>,
    pub ours: Vec<Edit>,
    pub theirs: Vec<Edit>,
}

impl Region {
    pub fn whole<T>(items: Three<&[T]>, ours: Vec<Edit>, theirs: Vec<Edit>) -> Self {
        Self {
            spans: items.map(|items| 0..items.len()),
            ours,
            theirs,
        }
    }

    pub fn of<'a, T>(&self, items: Three<&'a [T]>) -> Three<&'a [T]> {
        items
            .zip(self.spans.clone())
            .map(|(items, span)| &items[span])
    }

    /// Cuts the region into consecutive ones. Edits that overlap in the base, or insert at one
    /// place, always stay together; others only if `together` says so of the part so far and the
    /// next edit. What neither side changed makes parts without edits.
    pub fn split(&self, together: impl Fn(&Region, Side, &Edit) -> bool) -> Vec<Region> {
        let ours = self.ours.iter().map(|edit| (Side::Ours, edit));
        let mut edits: Vec<_> = ours
            .chain(self.theirs.iter().map(|edit| (Side::Theirs, edit)))
            .collect();
        edits.sort_by_key(|(_, edit)| (edit.old.start, edit.old.end));
        let mut parts = Vec::new();
        let mut part = Self {
            spans: self.spans.clone().map(|span| span.start..span.start),
            ..Self::default()
        };
        for (side, edit) in edits {
            let overlaps = edit.old.start < part.spans.base.end
                || (edit.old.is_empty() && edit.old == part.spans.base);
            if !(part.has_edits() && (overlaps || together(&part, side, edit))) {
                let mut untouched = part.next();
                untouched.reach(edit.old.start);
                parts.extend([std::mem::replace(&mut part, untouched.next()), untouched]);
            }
            part.reach(edit.old.end);
            let (span, edits) = match side {
                Side::Ours => (&mut part.spans.ours, &mut part.ours),
                Side::Theirs => (&mut part.spans.theirs, &mut part.theirs),
            };
            span.end = span.end + edit.new.len() - edit.old.len();
            edits.push(edit.clone());
        }
        let mut rest = part.next();
        rest.reach(self.spans.base.end);
        parts.extend([part, rest]);
        parts.retain(|part| part.has_edits() || !part.spans.base.is_empty());
        parts
    }

    pub fn has_edits(&self) -> bool {
        !(self.ours.is_empty() && self.theirs.is_empty())
    }

    fn next(&self) -> Self {
        Self {
            spans: self.spans.clone().map(|span| span.end..span.end),
            ..Self::default()
        }
    }

    fn reach(&mut self, end: usize) {
        let more = end.saturating_sub(self.spans.base.end);
        self.spans = self.spans.clone().map(|span| span.start..span.end + more);
    }

    /// The last edit here by the other side than `side`.
    pub fn last_against(&self, side: Side) -> Option<&Edit> {
        match side {
            Side::Ours => self.theirs.last(),
            Side::Theirs => self.ours.last(),
        }
    }
}
