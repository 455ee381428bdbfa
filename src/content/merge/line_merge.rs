//! Git's three-way line merge.

use git2::MergeFileInput;

/// The merged text, or `None` if git finds a conflict or cannot merge these texts.
pub fn merge(base: &str, ours: &str, theirs: &str) -> Option<String> {
    let [base, ours, theirs] = [base, ours, theirs].map(|text| {
        let mut input = MergeFileInput::new();
        input.content(text.as_bytes());
        input
    });
    let result = git2::merge_file(&base, &ours, &theirs, None)
        .ok()
        .filter(|result| result.is_automergeable())?;
    String::from_utf8(result.content().to_vec()).ok()
}
