//! An entry's files on disk, and the edits in them.

use std::path::PathBuf;

use crate::base::platform::Platform;
use crate::base::{fs, path};
use crate::content::tree::Tree;
use crate::harness::Harness;
use crate::harness::live::{self, Content, Tracked, as_edited};
use crate::model::lock::Locked;
use crate::{Error, Result};

#[derive(Clone)]
pub struct LiveFiles {
    pub location: String,
    pub path: PathBuf,
    pub content: Content,
    /// Litter, secret-like files, the user's symlinks and empty folders, which are not in `content`.
    pub set_aside: Vec<String>,
    /// The folder is past the limits, so `content` has only the files that were installed.
    pub is_partial: bool,
    pub platform: Platform,
    tracked: Tracked,
}

/// The build that the unsaved edits started from.
#[derive(Clone)]
pub struct Base {
    pub tree: Tree,
    pub locked: Locked,
}

/// Live files whose base is known.
#[derive(Clone)]
pub struct Edits {
    pub files: LiveFiles,
    pub base: Base,
    /// The files byte for byte.
    pub live: Tree,
    /// The files less the differences that are never an edit, such as line endings.
    pub edited: Tree,
}

impl LiveFiles {
    pub fn read(harness: &Harness, location: &str, tracked: Tracked) -> Result<Option<Self>> {
        let path = harness.path(location);
        if !fs::exists(&path) {
            return Ok(None);
        }
        harness.confine(&path)?;
        Self::scan(location, path, tracked, harness.platform())
    }

    fn scan(
        location: &str,
        path: PathBuf,
        tracked: Tracked,
        platform: Platform,
    ) -> Result<Option<Self>> {
        Ok(live::read(&path, &tracked, platform)?.map(|scan| Self {
            location: location.to_owned(),
            content: scan.content,
            set_aside: scan.extras.iter().map(|extra| fs::slashed(extra)).collect(),
            is_partial: false,
            path,
            platform,
            tracked,
        }))
    }

    /// Reads the paths of `known`, and nothing else in the folder.
    pub(super) fn read_only(harness: &Harness, location: &str, known: &Tree) -> Result<Self> {
        let path = harness.path(location);
        let mut tree = Tree::default();
        for file in known.paths() {
            harness.confine(&path.join(file))?;
            tree.set(file, live::read_file(&path.join(file), harness.platform())?);
        }
        Ok(Self {
            location: location.to_owned(),
            content: Content::Folder(tree),
            set_aside: Vec::new(),
            is_partial: true,
            platform: harness.platform(),
            tracked: Tracked::default(),
            path,
        })
    }

    /// The files with those of `paths` that were set aside, since a build ships them or the user names them.
    pub fn including<'a>(&self, paths: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let is_set_aside = |file: &&str| {
            self.set_aside
                .iter()
                .any(|extra| path::strip(file, extra).is_some())
        };
        let wanted: Vec<&str> = paths.into_iter().filter(is_set_aside).collect();
        if wanted.is_empty() {
            return Ok(self.clone());
        }
        let tracked = self.tracked.clone().and(wanted);
        let gone = || Error::failed(format!("{} was removed just now", self.location));
        Self::scan(&self.location, self.path.clone(), tracked, self.platform)?.ok_or_else(gone)
    }

    pub fn is_empty(&self) -> bool {
        matches!(&self.content, Content::Folder(tree) if tree.is_empty())
    }

    /// The files under the names that they have in a build of `locked`.
    pub fn tree(&self, locked: &Locked) -> Tree {
        self.content.to_tree(locked.file_name())
    }

    pub fn check_shape(&self, locked: &Locked) -> Result<()> {
        let (is, should_be) = match (&self.content, locked.is_file) {
            (Content::Folder(_), true) => ("folder", "file"),
            (Content::File(_), false) => ("file", "folder"),
            _ => return Ok(()),
        };
        Err(Error::failed(format!(
            "{} is a {is}, where a {should_be} belongs",
            self.location
        ))
        .hint("move it away, then run the command again"))
    }
}

impl Edits {
    pub fn new(files: LiveFiles, base: Base) -> Result<Self> {
        files.check_shape(&base.locked)?;
        let mut files = files.including(base.tree.paths())?;
        let live = files.tree(&base.locked).sharing(&base.tree);
        // Otherwise the scan's own copy of each unedited file would stay in memory.
        files.content = shaped(&live, base.locked.is_file)?;
        let edited = if live == base.tree {
            live.clone()
        } else {
            as_edited(&live, &base.tree, files.platform)
        };
        Ok(Self {
            files,
            base,
            live,
            edited,
        })
    }

    /// See [`LiveFiles::including`].
    pub fn including<'a>(&self, paths: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        Self::new(self.files.including(paths)?, self.base.clone())
    }

    pub fn is_edited(&self) -> bool {
        self.edited != self.base.tree
    }

    /// The files with unsaved edits.
    pub fn unsaved(&self) -> Vec<String> {
        let changes = self.base.tree.changes(&self.edited);
        changes
            .iter()
            .map(|change| change.path.to_owned())
            .collect()
    }

    /// The files that differ only in ways that are no edit.
    pub fn restyled(&self) -> Vec<String> {
        let restyled = self.base.tree.iter().filter(|(path, built)| {
            self.edited.get(path) == Some(built)
                && self
                    .live
                    .get(path)
                    .is_some_and(|live| !live.same_bytes(built))
        });
        restyled.map(|(path, _)| path.to_owned()).collect()
    }
}

/// A tree as it stands on disk: a folder, or its only file.
pub fn shaped(tree: &Tree, is_file: bool) -> Result<Content> {
    match (is_file, tree.iter().next()) {
        (false, _) => Ok(Content::Folder(tree.clone())),
        (true, Some((_, file))) if tree.len() == 1 => Ok(Content::File(file.clone())),
        (true, _) => Err(Error::failed(
            "it is a single file, which a patch or an edit cannot delete or add to",
        )),
    }
}
