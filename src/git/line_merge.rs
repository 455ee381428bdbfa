//! Git's three-way line merge.

use git2::{FileFavor, MergeFileInput, MergeFileOptions};

/// What becomes of the lines that both sides changed.
#[derive(Clone, Copy)]
pub enum OnConflict {
    Mark,
    Ours,
    Theirs,
}

/// The merged text and whether it is free of conflicts, or `None` if git cannot merge these texts.
pub fn merge(base: &str, ours: &str, theirs: &str, on_conflict: OnConflict) -> Option<(String, bool)> {
    let [base, ours, theirs] = [base, ours, theirs].map(|text| {
        let mut input = MergeFileInput::new();
        input.content(text.as_bytes());
        input
    });
    let mut options = MergeFileOptions::new();
    options.style_diff3(true).our_label("yours").ok()?.ancestor_label("base").ok()?.their_label("upstream").ok()?;
    options.favor(match on_conflict {
        OnConflict::Mark => FileFavor::Normal,
        OnConflict::Ours => FileFavor::Ours,
        OnConflict::Theirs => FileFavor::Theirs,
    });
    let result = git2::merge_file(&base, &ours, &theirs, Some(&mut options)).ok()?;
    Some((String::from_utf8(result.content().to_vec()).ok()?, result.is_automergeable()))
}
