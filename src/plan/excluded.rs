//! Finds upstream's changes to the files that an entry's `exclude` leaves out.

use super::Notice;
use crate::model::lock::Locked;
use crate::model::manifest::Entry;
use crate::source::{Origin, Selection, Sources};

/// Compares listings, so no file is fetched. A local folder has no earlier listing.
pub(super) fn changes(
    sources: &Sources,
    entry: &Entry,
    locked: &Locked,
    origin: &Origin,
    path: &str,
) -> Option<Notice> {
    if entry.exclude.is_empty() || !locked.origin.revision.is_immutable() {
        return None;
    }
    let old_selection = Selection::of(entry, &locked.selection.path);
    let old = sources.excluded(&locked.origin, &old_selection).ok()?;
    let mut new = sources.excluded(origin, &Selection::of(entry, path)).ok()?;
    new.retain(|file, id| old.get(file) != Some(id));
    if new.is_empty() {
        return None;
    }
    let (changed, added) = new.keys().cloned().partition(|file| old.contains_key(file));
    Some(Notice::ExcludedChanged { added, changed })
}
