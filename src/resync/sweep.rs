//! `resync --clean`: what the script left behind, and the clones that Claude Code abandoned.

use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

use super::Places;
use crate::Result;
use crate::base::fs;
use crate::ops::clean::Freed;

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Sweep {
    pub leftovers: Vec<Freed>,
    /// Folders with a backup in them, which may be the only copy of a skill.
    pub kept: Vec<PathBuf>,
    /// Clones that Claude Code may still be working in.
    pub young_clones: usize,
    /// The script's lock, if it is held. Its work folders are then left alone.
    pub held_lock: Option<PathBuf>,
}

impl Sweep {
    /// A clone counts as abandoned once it is older than `min_age`.
    pub fn find(places: &Places, min_age: Duration) -> Result<Self> {
        let mut sweep = Self {
            held_lock: places.held_lock(),
            ..Self::default()
        };
        let mut found = Vec::new();
        let mut work = named(places.work_root(), ".skills-resync-work-")?;
        work.extend(named(&places.temp, "skills-resync-work-")?);
        let backups = work
            .into_iter()
            .filter(|_| sweep.held_lock.is_none())
            .map(|it| (it.join("backup"), it));
        let legacy = Some(&places.legacy_backup)
            .filter(|it| it.is_dir())
            .map(|it| (it.clone(), it.clone()));
        for (backup, folder) in backups.chain(legacy) {
            let is_empty = fs::children(&backup).is_ok_and(|children| children.is_empty());
            if is_empty {
                found.push(folder)
            } else {
                sweep.kept.push(folder)
            }
        }
        sweep
            .kept
            .extend(named(places.work_root(), ".skills-resync-kept-")?);
        for kind in ["gen", "vfy", "strip"] {
            found.extend(named(&places.temp, &format!("skills-resync-{kind}-"))?);
        }
        // Only the script writes this name. A `.orig` or `.rej` may as well be the user's.
        let skills = fs::children(&places.skills_dir)?
            .into_iter()
            .filter(|(_, skill)| !skill.is_symlink());
        let drafts = skills.filter(|(_, skill)| skill.join("SKILL.md").is_file());
        found.extend(
            drafts
                .map(|(_, skill)| skill.join("SKILL.md.regime"))
                .filter(|draft| draft.is_file()),
        );
        for clone in named(&places.plugin_cache, "temp_git_")?
            .into_iter()
            .filter(|clone| clone.is_dir())
        {
            let is_old = fs_err::metadata(&clone)?
                .modified()?
                .elapsed()
                .is_ok_and(|age| age > min_age);
            if is_old {
                found.push(clone)
            } else {
                sweep.young_clones += 1
            }
        }
        sweep.leftovers = found
            .into_iter()
            .map(|path| Freed {
                bytes: fs::size(&path),
                path,
            })
            .collect();
        Ok(sweep)
    }

    /// Returns why each one that is still there could not be removed.
    pub fn remove(&self) -> Vec<std::io::Error> {
        let remove = |path: &Path| {
            if path.is_dir() {
                fs_err::remove_dir_all(path)
            } else {
                fs_err::remove_file(path)
            }
        };
        self.leftovers
            .iter()
            .filter_map(|leftover| remove(&leftover.path).err())
            .collect()
    }
}

/// Neither the script nor Claude Code makes a symlink of such a name.
fn named(folder: &Path, prefix: &str) -> Result<Vec<PathBuf>> {
    let children = fs::children(folder)?.into_iter();
    Ok(children
        .filter(|(name, path)| name.starts_with(prefix) && !path.is_symlink())
        .map(|(_, path)| path)
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_legacy_backup_folder_goes_once_it_is_empty() {
        let scratch = tempfile::tempdir().unwrap();
        let places = Places::inside(scratch.path());
        let find = || Sweep::find(&places, Duration::ZERO).unwrap();
        fs_err::create_dir_all(places.legacy_backup.join("tidy")).unwrap();
        assert_eq!(
            (find().kept, find().leftovers.len()),
            (vec![places.legacy_backup.clone()], 0)
        );
        fs_err::remove_dir(places.legacy_backup.join("tidy")).unwrap();
        assert!(find().remove().is_empty() && !places.legacy_backup.exists());
    }
}
