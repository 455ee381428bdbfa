//! What a clone that is not ours says about itself.

use std::path::Path;

use crate::base::fs;
use crate::base::limits::Budget;
use crate::content::tree::{File, Mode, Tree};

/// `None` if `folder` is not the top of a clone, or has no remote called `origin`.
pub fn origin_url(folder: &Path) -> Option<String> {
    git2::Config::open(&folder.join(".git").join("config"))
        .ok()?
        .get_string("remote.origin.url")
        .ok()
}

/// What the index of the enclosing work tree holds at or below `path`, which must be a real path.
/// A single file has the empty path. `None` if git tracks nothing there.
pub fn checked_out(path: &Path) -> Option<Tree> {
    let repository = git2::Repository::discover(path.parent()?).ok()?;
    let inside = fs::slashed(
        path.strip_prefix(fs::real_path(repository.workdir()?).ok()?)
            .ok()?,
    );
    let (index, objects) = (repository.index().ok()?, repository.odb().ok()?);
    let (mut tree, mut budget) = (Tree::default(), Budget::default());
    for entry in
        (index.find_prefix(inside.as_str()).ok()?..).map_while(|position| index.get(position))
    {
        let name = String::from_utf8_lossy(&entry.path);
        if !name.starts_with(&inside) {
            break;
        }
        if let Some(file) = crate::base::path::strip(&name, &inside) {
            budget
                .spend(file, objects.read_header(entry.id).ok()?.0 as u64)
                .ok()?;
            let mode = if entry.mode & 0o100 == 0 {
                Mode::Plain
            } else {
                Mode::Executable
            };
            tree.insert(file, File::new(objects.read(entry.id).ok()?.data(), mode));
        }
    }
    (!tree.is_empty()).then_some(tree)
}
