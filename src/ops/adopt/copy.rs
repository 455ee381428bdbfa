//! A folder or file that may be a copy of something, and what is known of it before any search.

use std::path::PathBuf;

use super::attribution::{self, Attribution};
use super::distance::{self, Comparison};
use super::installer::InstallerRecord;
use super::rewrites::{self, Rewrites};
use super::undo::{undo, undo_conversion};
use crate::base::fs;
use crate::content::frontmatter::Document;
use crate::content::rules::{Replace, Rules};
use crate::content::similarity::Fingerprint;
use crate::content::tree::{SKILL_FILE, Tree};
use crate::entry::LiveFiles;
use crate::harness::live::{Content, Tracked, as_edited};
use crate::harness::workspace::Workspace;
use crate::model::manifest::Entry;
use crate::{Error, Result};

pub struct LocalCopy {
    pub name: String,
    /// Symlinks resolved.
    pub path: PathBuf,
    pub files: LiveFiles,
    /// The entry's `dest`, for a copy that does not lie in the skills folder under its name.
    pub dest: Option<String>,
    /// Present if the manifest has the name and the lock does not.
    pub entry: Option<Entry>,
    pub record: Option<InstallerRecord>,
    /// Of SKILL.md, or of the only file.
    pub(super) text: String,
    pub(super) wording: Fingerprint,
    /// The earlier texts in the user's own repository: the newest first, and the first one last.
    pub(super) committed: Vec<String>,
    /// Of the first committed text.
    pub(super) first_wording: Option<Fingerprint>,
    pub(super) attributions: Vec<Attribution>,
    pub(super) rewrites: Rewrites,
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
            dest: None,
            committed: Vec::new(),
            first_wording: None,
            attributions: attribution::find(name, text, &tree),
            rewrites: Rewrites::new(harness),
            text: text.to_owned(),
            wording: distance::wording_of_tree(&tree),
            declared_name: distance::declared_name(text),
            rules: workspace.manifest.rules(name),
            files,
        })
    }

    /// An agent, a command or a rule.
    pub(super) fn is_file(&self) -> bool {
        matches!(self.files.content, Content::File(_))
    }

    /// Whether its entry, a record or its own text may point at one version.
    pub(super) fn names_its_version(&self) -> bool {
        self.entry.is_some()
            || self.record.as_ref().is_some_and(|it| it.proof.is_some())
            || self.attributions.iter().any(|it| it.reference.is_some())
    }

    /// The names that upstream may know the copy by.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        let stem = self.path.file_stem().and_then(|stem| stem.to_str());
        let of_file = stem.filter(|stem| self.is_file() && *stem != "SKILL");
        [Some(&*self.name), self.declared_name.as_deref(), of_file]
            .into_iter()
            .flatten()
    }

    pub(super) fn is_called(&self, name: &str) -> bool {
        self.names().any(|own| own.eq_ignore_ascii_case(name))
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
        if self.is_file() && self.path.ends_with(SKILL_FILE) {
            return undo_conversion(tree, version);
        }
        undo(self.record.as_ref(), tree, version)
    }

    /// Also returns the rules that an installer applied to `version`. The copy may have been made with the
    /// manifest's rules or without them.
    pub(super) fn compare(&self, version: &Tree) -> Result<(Comparison, Vec<Replace>)> {
        let copy = self.without_installer(&self.tree_like(version)?, version);
        let (rewrites, copy) = self.rewrites.detect(&copy, version);
        let version = rewrites::applied(rewrites.clone(), version);
        let with = |base: &Tree| {
            let edited = as_edited(&copy, base, self.files.platform);
            Comparison::between(base, &edited, &self.files.set_aside)
        };
        let mut comparison = with(&version);
        if let Ok(ruled) = self.rules.apply(&version)
            && ruled.tree != version
        {
            comparison = std::cmp::min_by_key(with(&ruled.tree), comparison, |it| it.distance);
        }
        Ok((comparison, rewrites))
    }
}
