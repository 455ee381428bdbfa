//! Reads what is on disk into trees.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::fs::{self, is_empty_folder, optional, slashed};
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

    /// Only the paths that a scan would otherwise set aside, which is enough to read `trees` back
    /// beside the extras of `folders`.
    pub fn exceptions(trees: &[Tree], folders: &[&Path]) -> Self {
        let files = || trees.iter().flat_map(Tree::iter);
        let mut venvs: BTreeSet<&str> = files()
            .flat_map(|(file, _)| path::ancestors(file))
            .collect();
        venvs.retain(|inner| {
            let marker = path::join(inner, fs::VENV_MARKER);
            trees.iter().any(|tree| tree.contains(&marker))
                || folders
                    .iter()
                    .any(|folder| fs::is_venv(&folder.join(inner)))
        });
        let is_in_venv = |file| path::ancestors(file).any(|inner| venvs.contains(inner));
        files()
            .filter(|(path, file)| {
                file.mode == Mode::Link || is_set_aside(path) || is_in_venv(path)
            })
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
    pub files: BTreeMap<String, (Mode, Digest)>,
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
        files: listing,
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
    root: &Path,
    metadata: &Metadata,
    tracked: &Tracked,
    platform: Platform,
    visit: Visit,
) -> Result<Vec<PathBuf>> {
    let mut budget = Budget::default();
    let mut visit_file = |path: &Path, name: String, is_link: bool| -> Result<()> {
        if is_link {
            let target = fs_err::read_link(path)?.to_string_lossy().into_owned();
            return Ok(visit(
                name,
                Mode::Link,
                &mut target.as_bytes(),
                target.len() as u64,
            )?);
        }
        let file = fs_err::File::open(path)?;
        let metadata = file.metadata()?;
        let size = metadata.len();
        budget
            .spend(&path.to_string_lossy(), size)
            .map_err(|error| {
                let what = match size > limits::FILE_BYTES {
                    true => "that file",
                    false => "the files that you added",
                };
                error.hint(format!(
                    "move {what} out of the folder, then run the command again"
                ))
            })?;
        Ok(visit(
            name,
            platform.mode_of(&metadata),
            &mut file.take(size),
            size,
        )?)
    };
    if metadata.is_dir() {
        return walk_folder(root, tracked, visit_file);
    }
    if !metadata.is_file() && !metadata.is_symlink() {
        return Err(Error::failed(format!(
            "{} is neither a file nor a folder",
            root.display()
        )));
    }
    visit_file(root, String::new(), metadata.is_symlink())?;
    Ok(Vec::new())
}

fn walk_folder(
    root: &Path,
    tracked: &Tracked,
    mut visit_file: impl FnMut(&Path, String, bool) -> Result<()>,
) -> Result<Vec<PathBuf>> {
    let mut extras = BTreeSet::new();
    // The folders around the current entry: each one's path, and whether it is in a virtual environment.
    let mut open_folders = vec![(String::new(), false)];
    let mut entries = walkdir::WalkDir::new(root).min_depth(1).into_iter();
    while let Some(entry) = entries.next().transpose()? {
        open_folders.truncate(entry.depth());
        let (parent, is_parent_in_venv) = &open_folders[entry.depth() - 1];
        // A folder counts as an extra only while it looks empty.
        extras.remove(Path::new(parent));

        let kind = entry.file_type();
        let is_in_venv = *is_parent_in_venv || (kind.is_dir() && fs::is_venv(entry.path()));
        let belongs = |name: &String| {
            let is_ordinary = if kind.is_dir() {
                !path::is_litter(name)
            } else {
                kind.is_file() && !is_set_aside(name)
            };
            ((is_ordinary && !is_in_venv) || tracked.covers(name)) && path::check(name).is_ok()
        };
        let name = entry
            .file_name()
            .to_str()
            .map(|name| path::join(parent, name));
        match name.filter(belongs) {
            Some(_) if kind.is_dir() && entry.depth() >= limits::PATH_DEPTH => {
                return Err(Error::failed(format!(
                    "{} is nested deeper than the limit of {}",
                    entry.path().display(),
                    limits::PATH_DEPTH
                )));
            }
            Some(name) if kind.is_dir() => {
                extras.insert(PathBuf::from(&name));
                open_folders.push((name, is_in_venv));
            }
            Some(name) if kind.is_file() || kind.is_symlink() => {
                visit_file(entry.path(), name, kind.is_symlink())?
            }
            _ => {
                extras.insert(Path::new(parent).join(entry.file_name()));
                if kind.is_dir() {
                    entries.skip_current_dir();
                }
            }
        }
    }
    Ok(extras.into_iter().collect())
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
    let name = slashed(extra);
    let path = folder.join(extra);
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

#[cfg(test)]
mod tests {
    use super::*;

    fn folder_with(files: &[&str]) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        for file in files {
            fs_err::create_dir_all(folder.path().join(path::parent(file))).unwrap();
            if !file.ends_with('/') {
                fs_err::write(folder.path().join(file), "text").unwrap();
            }
        }
        folder
    }

    #[track_caller]
    fn assert_scan(folder: &Path, tracked: &Tracked, files: &[&str], extras: &[&str]) {
        let scan = read(folder, tracked, Platform::NATIVE).unwrap().unwrap();
        assert_eq!(Vec::from_iter(scan.content.to_tree("").paths()), files);
        assert_eq!(
            Vec::from_iter(scan.extras.iter().map(|extra| slashed(extra))),
            extras
        );
        let survey = survey(folder, tracked, Platform::NATIVE).unwrap().unwrap();
        assert_eq!(
            survey.fingerprint,
            scan.content.fingerprint(Platform::NATIVE)
        );
    }

    #[test]
    fn litter_secrets_and_empty_folders_are_set_aside_unless_tracked() {
        let folder = folder_with(&[
            "SKILL.md",
            ".env",
            ".mcpb-cache/a/b",
            "docs/empty/",
            "lib/a.pyc",
        ]);
        let extras = [".env", ".mcpb-cache", "docs/empty", "lib/a.pyc"];
        assert_scan(folder.path(), &Tracked::default(), &["SKILL.md"], &extras);
        let tracked = Tracked::from_iter([".env"]);
        assert_scan(folder.path(), &tracked, &[".env", "SKILL.md"], &extras[1..]);
    }

    #[test]
    fn a_virtual_environment_is_litter_whatever_its_name() {
        let folder = folder_with(&[
            "a.md",
            "tools/py/pyvenv.cfg",
            "tools/py/lib/a.py",
            "tools/z.py",
        ]);
        assert_scan(
            folder.path(),
            &Tracked::default(),
            &["a.md", "tools/z.py"],
            &["tools/py"],
        );
        assert!(fs::is_litter(folder.path(), "tools/py") && !fs::is_litter(folder.path(), "tools"));

        let tracked =
            Tracked::exceptions(&[Tree::from([("tools/py/lib/a.py", "")])], &[folder.path()]);
        let files = ["a.md", "tools/py/lib/a.py", "tools/z.py"];
        assert_scan(folder.path(), &tracked, &files, &["tools/py/pyvenv.cfg"]);
    }

    #[test]
    fn a_folder_nested_past_the_limit_is_refused() {
        let folder = folder_with(&[&"a/".repeat(limits::PATH_DEPTH)]);
        let error = read(folder.path(), &Tracked::default(), Platform::NATIVE).unwrap_err();
        assert!(error.to_string().contains("nested deeper"));
    }
}
