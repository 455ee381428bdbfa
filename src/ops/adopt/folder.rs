//! A folder that may be a copy of something, and what is known of it before any search.

use std::path::{Path, PathBuf};

use super::distance::{Distance, Wording};
use super::records::Record;
use crate::base::fs;
use crate::base::path;
use crate::base::platform::Platform;
use crate::content::frontmatter::Document;
use crate::content::rules::Rules;
use crate::content::tree::{SKILL_FILE, Tree};
use crate::harness::live::{self, Content, Scan, Tracked, as_edited};
use crate::harness::workspace::Workspace;
use crate::model::manifest::Entry;
use crate::{Error, Result};

pub struct Folder {
    pub name: String,
    /// Symlinks resolved.
    pub path: PathBuf,
    /// Its entry, if the manifest has one and the lock does not.
    pub entry: Option<Entry>,
    pub record: Option<Record>,
    pub(super) wording: Wording,
    content: Content,
    unread: Vec<String>,
    /// The `name` in its frontmatter, which tends to outlast a renaming of the folder.
    title: Option<String>,
    rules: Rules,
    platform: Platform,
}

impl Folder {
    /// `record` is what a lock file says of it. The mark of `gh skill` in the folder itself comes first.
    pub fn read(
        workspace: &Workspace,
        name: &str,
        path: &Path,
        record: Option<Record>,
    ) -> Result<Self> {
        let harness = workspace.harness();
        harness.confine(path)?;
        let scan = live::read(path, &Tracked::default(), harness.platform())?;
        let Scan { content, extras } =
            scan.ok_or_else(|| Error::failed(format!("{} is gone", path.display())))?;
        let tree = content.to_tree(SKILL_FILE);
        let document = tree.text(SKILL_FILE).and_then(Document::parse);
        Ok(Self {
            name: name.to_owned(),
            path: fs::real_path(path)?,
            entry: workspace.manifest.skills.get(name).cloned(),
            record: document
                .as_ref()
                .and_then(|document| Record::of_gh(harness, document))
                .or(record)
                .or_else(|| Record::of_clone(harness, path)),
            wording: Wording::of_tree(&tree),
            title: document.and_then(|document| document.string("name")),
            rules: workspace.manifest.rules(name),
            platform: harness.platform(),
            content,
            unread: extras.iter().map(|extra| fs::slashed(extra)).collect(),
        })
    }

    pub(super) fn is_called(&self, name: &str) -> bool {
        self.title
            .iter()
            .chain([&self.name])
            .any(|own| own.eq_ignore_ascii_case(name))
    }

    pub(super) fn skill_file(&self) -> Option<&str> {
        match &self.content {
            Content::Folder(tree) => tree.text(SKILL_FILE),
            Content::File(_) => None,
        }
    }

    /// The copy may have been made with the manifest's rules or without them.
    pub(super) fn distance_from(&self, version: &Tree) -> Distance {
        // A file that looks like litter or a secret is read only if this version ships one of that name.
        let ships_such = version
            .paths()
            .any(|file| path::is_litter(file) || path::is_secret_like(file));
        let again = ships_such
            .then(|| live::read(&self.path, &Tracked::of([version]), self.platform).ok()?)
            .flatten();
        let content = again.as_ref().map_or(&self.content, |scan| &scan.content);
        let mut copy = content.to_tree(version.paths().next().unwrap_or_default());
        if let Some(record) = &self.record {
            copy = record.installer.undo(&copy, version);
        }
        let from = |base: &Tree| {
            Distance::between(base, &as_edited(&copy, base, self.platform), &self.unread)
        };
        let ruled = self
            .rules
            .apply(version)
            .ok()
            .filter(|ruled| ruled.tree != *version);
        ruled.map_or_else(
            || from(version),
            |ruled| from(&ruled.tree).min(from(version)),
        )
    }
}
