//! What a clone that is not ours says about itself.

use std::path::Path;

/// `None` if `folder` is not the top of a clone, or has no remote called `origin`.
pub fn origin_url(folder: &Path) -> Option<String> {
    git2::Config::open(&folder.join(".git").join("config")).ok()?.get_string("remote.origin.url").ok()
}
