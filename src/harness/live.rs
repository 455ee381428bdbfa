//! Reads what is on disk into trees.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::fs::{is_empty_folder, optional, real_path, slashed};
use crate::base::limits::{self, Budget};
use crate::base::path;
use crate::base::platform::Platform;
use crate::content::tree::{Digest, File, Mode, Tree};
use crate::{Error, Result};

/// What stands at one path of a harness.
#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    File(File),
    Folder(Tree),
}

impl Content {
    /// A file becomes a tree whose only path is `name`.
    pub fn to_tree(&self, name: &str) -> Tree {
        match self {
            Self::File(file) => Tree::from_iter([(name, file.clone())]),
            Self::Folder(tree) => tree.clone(),
        }
    }

    /// The inverse of `to_tree("")`.
    pub fn from_tree(tree: Tree) -> Self {
        tree.get("").cloned().map_or(Self::Folder(tree), Self::File)
    }

    /// A digest of what `platform` can see of this content.
    pub fn fingerprint(&self, platform: Platform) -> Digest {
        let tree = self.to_tree("");
        Digest::of_listing(
            tree.iter()
                .map(|(path, file)| (path, platform.visible(file.mode), file.digest())),
        )
    }
}

/// Paths that belong to a skill even if they look like litter or are now symlinks.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tracked(BTreeSet<String>);

impl Tracked {
    pub fn of<'a>(trees: impl IntoIterator<Item = &'a Tree>) -> Self {
        trees.into_iter().flat_map(Tree::paths).collect()
    }

    /// Only the paths that a scan would otherwise set aside, which is enough to read these trees back.
    pub fn exceptions<'a>(trees: impl IntoIterator<Item = &'a Tree>) -> Self {
        let files = trees.into_iter().flat_map(Tree::iter);
        files
            .filter(|(path, file)| file.mode == Mode::Link || is_set_aside(path))
            .map(|(path, _)| path)
            .collect()
    }

    #[must_use]
    pub fn and<'a>(mut self, paths: impl IntoIterator<Item = &'a str>) -> Self {
        self.0.extend(paths.into_iter().map(str::to_owned));
        self
    }

    fn covers(&self, path: &str) -> bool {
        let below = format!("{path}/");
        self.0.contains(path)
            || self
                .0
                .range(below.clone()..)
                .next()
                .is_some_and(|next| next.starts_with(&below))
    }
}

impl<'a> FromIterator<&'a str> for Tracked {
    fn from_iter<I: IntoIterator<Item = &'a str>>(paths: I) -> Self {
        Self(paths.into_iter().map(str::to_owned).collect())
    }
}

fn is_set_aside(path: &str) -> bool {
    path::is_litter(path) || path::is_secret_like(path)
}

#[derive(Clone, Debug)]
pub struct Scan {
    pub content: Content,
    /// Litter, secret-like files, the user's symlinks and empty folders: never read, only carried.
    pub extras: Vec<PathBuf>,
}

/// Reads a file or folder, following a symlink at `path` itself.
pub fn read(path: &Path, tracked: &Tracked, platform: Platform) -> Result<Option<Scan>> {
    match optional(fs_err::metadata(path))? {
        None if path.is_symlink() => Err(Error::failed(format!(
            "{} is a symlink to nothing",
            path.display()
        ))
        .hint("mend or delete the link, then run the command again")),
        None => Ok(None),
        Some(metadata) => read_as(path, &metadata, tracked, platform).map(Some),
    }
}

/// Like [`read`], but a symlink at `path` is the content.
pub fn read_exactly(path: &Path, tracked: &Tracked, platform: Platform) -> Result<Option<Scan>> {
    optional(fs_err::symlink_metadata(path))?
        .map(|metadata| read_as(path, &metadata, tracked, platform))
        .transpose()
}

/// A scan that keeps no bytes, so that checking a large skill takes little memory.
pub struct Survey {
    pub fingerprint: Digest,
    pub extras: Vec<PathBuf>,
}

/// Like [`read_exactly`], for when only the fingerprint matters.
pub fn survey(path: &Path, tracked: &Tracked, platform: Platform) -> Result<Option<Survey>> {
    let Some(metadata) = optional(fs_err::symlink_metadata(path))? else {
        return Ok(None);
    };
    let mut listing = BTreeMap::new();
    let extras = walk(
        path,
        &metadata,
        tracked,
        platform,
        &mut |name, mode, content, _| {
            listing.insert(name, (mode, Digest::of_reader(content)?));
            Ok(())
        },
    )?;
    let files = listing
        .iter()
        .map(|(name, (mode, digest))| (name.as_str(), *mode, *digest));
    Ok(Some(Survey {
        fingerprint: Digest::of_listing(files),
        extras,
    }))
}

pub fn read_file(path: &Path, platform: Platform) -> Result<Option<File>> {
    match read(path, &Tracked::default(), platform)?.map(|scan| scan.content) {
        Some(Content::Folder(_)) => Err(Error::failed(format!(
            "{} is a folder, not a file",
            path.display()
        ))),
        Some(Content::File(file)) => Ok(Some(file)),
        None => Ok(None),
    }
}

fn read_as(
    path: &Path,
    metadata: &Metadata,
    tracked: &Tracked,
    platform: Platform,
) -> Result<Scan> {
    let mut tree = Tree::default();
    let extras = walk(
        path,
        metadata,
        tracked,
        platform,
        &mut |name, mode, content, size| {
            let mut bytes = Vec::with_capacity(size as usize);
            content.read_to_end(&mut bytes)?;
            tree.insert(name, File::new(bytes, mode));
            Ok(())
        },
    )?;
    Ok(Scan {
        content: Content::from_tree(tree),
        extras,
    })
}

/// Receives each file's path, mode, content and size. A lone file's path is empty.
type Visit<'a> = &'a mut dyn FnMut(String, Mode, &mut dyn Read, u64) -> io::Result<()>;

/// Visits the files and returns the extras.
fn walk(
    path: &Path,
    metadata: &Metadata,
    tracked: &Tracked,
    platform: Platform,
    visit: Visit,
) -> Result<Vec<PathBuf>> {
    let mut scanner = Scanner {
        tracked,
        platform,
        budget: Budget::default(),
        visit,
        extras: Vec::new(),
    };
    if metadata.is_dir() {
        scanner.folder(path, "")?;
    } else if metadata.is_symlink() {
        scanner.link(path, String::new())?;
    } else if metadata.is_file() {
        scanner.file(path, String::new())?;
    } else {
        return Err(Error::failed(format!(
            "{} is neither a file nor a folder",
            path.display()
        )));
    }
    scanner.extras.sort();
    Ok(scanner.extras)
}

struct Scanner<'a, 'v> {
    tracked: &'a Tracked,
    platform: Platform,
    budget: Budget,
    visit: Visit<'v>,
    extras: Vec<PathBuf>,
}

impl Scanner<'_, '_> {
    fn folder(&mut self, folder: &Path, prefix: &str) -> Result<()> {
        if prefix.split('/').count() >= limits::PATH_DEPTH {
            let limit = limits::PATH_DEPTH;
            return Err(Error::failed(format!(
                "{} is nested deeper than the limit of {limit}",
                folder.display()
            )));
        }
        let mut empty = true;
        for entry in fs_err::read_dir(folder)? {
            let entry = entry?;
            empty = false;
            let (name, kind) = (entry.file_name(), entry.file_type()?);
            let relative = name
                .to_str()
                .map(|name| path::join(prefix, name))
                .filter(|relative| {
                    let ordinary = if kind.is_dir() {
                        !path::is_litter(relative)
                    } else {
                        kind.is_file() && !is_set_aside(relative)
                    };
                    (ordinary || self.tracked.covers(relative)) && path::check(relative).is_ok()
                });
            match relative {
                Some(relative) if kind.is_dir() => self.folder(&entry.path(), &relative)?,
                Some(relative) if kind.is_symlink() => self.link(&entry.path(), relative)?,
                Some(relative) if kind.is_file() => self.file(&entry.path(), relative)?,
                _ => self.extras.push(Path::new(prefix).join(name)),
            }
        }
        if empty && !prefix.is_empty() {
            self.extras.push(prefix.into());
        }
        Ok(())
    }

    fn file(&mut self, path: &Path, name: String) -> Result<()> {
        let file = fs_err::File::open(path)?;
        let metadata = file.metadata()?;
        self.budget.spend(&path.to_string_lossy(), metadata.len())?;
        Ok((self.visit)(
            name,
            self.platform.mode_of(&metadata),
            &mut file.take(metadata.len()),
            metadata.len(),
        )?)
    }

    fn link(&mut self, path: &Path, name: String) -> Result<()> {
        let target = fs_err::read_link(path)?.to_string_lossy().into_owned();
        Ok((self.visit)(
            name,
            Mode::Link,
            &mut target.as_bytes(),
            target.len() as u64,
        )?)
    }
}

/// `live` as edits to `reference` should see it: line endings and key order set right, and the
/// executable bits taken from the reference where the filesystem has none.
pub fn as_edited(live: &Tree, reference: &Tree, platform: Platform) -> Tree {
    let mut tree = crate::content::merge::align(live, reference);
    if !platform.has_executable_bit {
        for (path, _) in reference
            .iter()
            .filter(|(_, file)| file.mode == Mode::Executable)
        {
            if let Some(file) = tree.get(path).filter(|file| file.mode == Mode::Plain) {
                tree.insert(path, file.with_mode(Mode::Executable));
            }
        }
    }
    tree
}

/// Whether an extra of `folder` goes along into `tree`. It is an error if a new file needs its place.
pub fn can_cross(folder: &Path, extra: &Path, tree: &Tree) -> Result<bool> {
    let (name, path) = (slashed(extra), folder.join(extra));
    match path::ancestors(&name)
        .chain([name.as_str()])
        .find(|place| tree.contains(place))
    {
        None => Ok(true),
        // An empty folder or a compiler's cache gives way.
        Some(_) if path::file_name(&name) == "__pycache__" || is_empty_folder(&path) => Ok(false),
        Some(file) => Err(Error::failed(format!(
            "{} is in the way of the new file {file}",
            path.display()
        ))
        .hint("move it elsewhere, then run the command again")),
    }
}

/// What git has checked out at `path`, where the skills are committed too. A file is named `file_name`.
pub fn checked_out(path: &Path, file_name: &str) -> Option<Tree> {
    Some(
        Content::from_tree(crate::source::git::clone::checked_out(
            &real_path(path).ok()?,
        )?)
        .to_tree(file_name),
    )
}
