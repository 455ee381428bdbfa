//! A folder or file that may be a copy of something, and what is known of it before any search.

use std::path::PathBuf;

use super::distance::{self, Distance};
use super::installer::InstallerRecord;
use super::undo::undo;
use crate::base::fs;
use crate::content::frontmatter::Document;
use crate::content::rules::Rules;
use crate::content::similarity::Fingerprint;
use crate::content::tree::{SKILL_FILE, Tree};
use crate::entry::LiveFiles;
use crate::harness::live::{Tracked, as_edited};
use crate::harness::workspace::Workspace;
use crate::model::manifest::Entry;
use crate::{Error, Result};

pub struct LocalCopy {
    pub name: String,
    /// Symlinks resolved.
    pub path: PathBuf,
    pub files: LiveFiles,
    /// Present if the manifest has the name and the lock does not.
    pub entry: Option<Entry>,
    pub record: Option<InstallerRecord>,
    /// Of SKILL.md, or of the only file.
    pub(super) text: String,
    pub(super) wording: Fingerprint,
    /// The `name` in the frontmatter, which tends to outlast a renaming of the folder.
    declared_name: Option<String>,
    rules: Rules,
}

impl LocalCopy {
    /// `record` is what a lock file says. The mark of `gh skill` in the copy itself comes first.
    pub fn read(
        workspace: &Workspace,
        name: &str,
        location: &str,
        record: Option<InstallerRecord>,
    ) -> Result<Self> {
        let harness = workspace.harness();
        let files = LiveFiles::read(harness, location, Tracked::default())?;
        let files = files.ok_or_else(|| Error::failed(format!("{location} is gone")))?;
        let tree = files.content.to_tree(SKILL_FILE);
        let text = distance::main_text(&tree).unwrap_or_default();
        let mark =
            Document::parse(text).and_then(|document| InstallerRecord::of_gh(harness, &document));
        Ok(Self {
            name: name.to_owned(),
            path: fs::real_path(&files.path)?,
            entry: workspace.manifest.skills.get(name).cloned(),
            record: mark
                .or(record)
                .or_else(|| InstallerRecord::of_clone(harness, &files.path)),
            text: text.to_owned(),
            wording: distance::wording_of_tree(&tree),
            declared_name: distance::declared_name(text),
            rules: workspace.manifest.rules(name),
            files,
        })
    }

    pub(super) fn is_called(&self, name: &str) -> bool {
        let mut names = self.declared_name.iter().chain([&self.name]);
        names.any(|own| own.eq_ignore_ascii_case(name))
    }

    /// The files under the names that they have in `version`. One that looks like litter or a secret is
    /// read only if `version` has a file of that name.
    pub(super) fn tree_like(&self, version: &Tree) -> Result<Tree> {
        let files = self.files.including(version.paths())?;
        Ok(files
            .content
            .to_tree(version.paths().next().unwrap_or_default()))
    }

    /// `tree` without what the copy's installer did to `version`.
    pub(super) fn without_installer(&self, tree: &Tree, version: &Tree) -> Tree {
        match &self.record {
            Some(record) => undo(record.installer, tree, version),
            None => tree.clone(),
        }
    }

    /// The copy may have been made with the manifest's rules or without them.
    pub(super) fn distance_from(&self, version: &Tree) -> Result<Distance> {
        let copy = self.without_installer(&self.tree_like(version)?, version);
        let from = |base: &Tree| {
            let edited = as_edited(&copy, base, self.files.platform);
            Distance::between(base, &edited, &self.files.set_aside)
        };
        Ok(match self.rules.apply(version) {
            Ok(ruled) if ruled.tree != *version => from(&ruled.tree).min(from(version)),
            _ => from(version),
        })
    }
}
