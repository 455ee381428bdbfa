//! What the user's own repository has held of some files.

use std::path::Path;

use crate::base::{fs, limits};

/// How far back to look, so that a large project costs a bounded time.
const COMMITS: usize = 10_000;
const NEWEST: usize = 10;

/// For each of `files` in `folder`, which must be a real path: the newest committed texts, newest
/// first, and then the first one. `None` if `folder` is in no work tree that has a commit.
pub fn texts(folder: &Path, files: &[String]) -> Option<Vec<Vec<String>>> {
    let repository = git2::Repository::discover(folder).ok()?;
    let inside = folder
        .strip_prefix(fs::real_path(repository.workdir()?).ok()?)
        .ok()?;
    let head = repository.head().ok()?.peel_to_commit().ok()?;
    let mut ids: Vec<Vec<git2::Oid>> = vec![Vec::new(); files.len()];
    let mut last_seen = None;
    for commit in std::iter::successors(Some(head), |commit| commit.parent(0).ok()).take(COMMITS) {
        let id = if inside.as_os_str().is_empty() {
            Some(commit.tree_id())
        } else {
            commit
                .tree()
                .ok()?
                .get_path(Path::new(&fs::slashed(inside)))
                .ok()
                .map(|entry| entry.id())
        };
        if id == std::mem::replace(&mut last_seen, id) {
            continue;
        }
        let Some(tree) = id.and_then(|id| repository.find_tree(id).ok()) else {
            continue;
        };
        for (file, ids) in files.iter().zip(&mut ids) {
            if let Ok(entry) = tree.get_path(Path::new(file))
                && ids.last() != Some(&entry.id())
            {
                ids.truncate(NEWEST);
                ids.push(entry.id());
            }
        }
    }
    let objects = repository.odb().ok()?;
    let text = |id: git2::Oid| {
        if objects.read_header(id).ok()?.0 as u64 > limits::DOCUMENT_BYTES {
            return None;
        }
        String::from_utf8(objects.read(id).ok()?.data().to_vec()).ok()
    };
    Some(
        ids.into_iter()
            .map(|ids| ids.into_iter().filter_map(text).collect())
            .collect(),
    )
}
