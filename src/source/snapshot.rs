//! One version of a source, whether a commit, a download or a folder, read through one interface.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::DeserializeOwned;

use crate::base::fs;
use crate::base::platform::Platform;
use crate::base::{document, limits, path};
use crate::content::tree::Mode;
use crate::source::git::{NodeKind, ObjectId, Repository};
use crate::{Error, Result};

const LINK_HOPS: usize = 16;

#[derive(Clone)]
pub enum Snapshot {
    Commit(Arc<Repository>, ObjectId),
    Archive(Arc<super::archive::Archive>),
    /// Symlinks resolved.
    Folder(PathBuf, Platform),
}

/// A file, symlink or submodule.
#[derive(Clone)]
pub struct Node {
    pub path: String,
    pub kind: NodeKind,
    pub id: Option<ObjectId>,
    /// The repository that holds its content, if that is a submodule's.
    pub submodule: Option<Arc<Repository>>,
}

/// Where a path leads once symlinks are followed.
pub(super) enum Destination {
    Here {
        real: String,
        nodes: Vec<Node>,
    },
    /// `rest` is the path from the submodule's top.
    InSubmodule {
        submodule: Node,
        rest: String,
    },
}

impl Snapshot {
    /// Everything at or below `under`, without following symlinks.
    pub fn list(&self, under: &str) -> Result<Vec<Node>> {
        match self {
            Self::Commit(repository, commit) => {
                let listed = repository.list(commit, under)?.into_iter();
                Ok(listed
                    .map(|listed| Node {
                        path: listed.path,
                        kind: listed.kind,
                        id: Some(listed.id),
                        submodule: None,
                    })
                    .collect())
            }
            Self::Archive(archive) => archive.list(under),
            Self::Folder(root, platform) => {
                let mut nodes = Vec::new();
                if !path::ancestors(under).any(|folder| root.join(folder).is_symlink()) {
                    walk(root, under, *platform, &mut nodes, &mut Vec::new())?;
                }
                Ok(nodes)
            }
        }
    }

    /// The files below `under` that [`Self::list`] passes over, and that may be someone's work.
    pub(super) fn handmade_litter(&self, under: &str) -> Result<Vec<String>> {
        let Self::Folder(root, platform) = self else {
            return Ok(Vec::new());
        };
        let (mut litter, mut nodes) = (Vec::new(), Vec::new());
        walk(root, under, *platform, &mut Vec::new(), &mut litter)?;
        let mut files = Vec::new();
        for place in litter {
            let name = path::file_name(&place);
            if !path::is_handmade_litter(name) {
                continue;
            }
            // What cannot be listed is named as a whole.
            if walk(root, &place, *platform, &mut nodes, &mut Vec::new()).is_err() {
                files.push(place);
            }
        }
        files.extend(nodes.into_iter().map(|node| node.path));
        Ok(files)
    }

    /// The files directly in a folder whose names are wanted, without a walk of all below it.
    pub fn files_in(&self, folder: &str, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Node>> {
        let names = match self {
            Self::Commit(repository, commit) => repository.names_in(commit, folder)?,
            Self::Archive(archive) => archive.names_in(folder)?,
            Self::Folder(root, _) if self.is_folder(folder)? => {
                let children = fs::children(&root.join(folder))?;
                children.into_iter().map(|(name, _)| name).collect()
            }
            Self::Folder(..) => Vec::new(),
        };
        let mut nodes = Vec::new();
        for name in names.iter().filter(|name| is_wanted(name)) {
            let file = path::join(folder, name);
            nodes.extend(self.list(&file)?.into_iter().filter(|it| it.path == file));
        }
        Ok(nodes)
    }

    /// Gets the contents ready, in one request to each repository.
    pub fn fetch<'a>(&self, nodes: impl IntoIterator<Item = &'a Node>) -> Result<()> {
        let mut by_repository = BTreeMap::new();
        for node in nodes {
            if let Some((repository, id)) = self.blob_of(node)
                && node.kind != NodeKind::Submodule
            {
                let entry = by_repository.entry(Arc::as_ptr(repository));
                let (_, ids) = entry.or_insert_with(|| (repository.clone(), Vec::new()));
                ids.push(id.clone());
            }
        }
        let mut requests = by_repository.into_values();
        requests.try_for_each(|(repository, ids)| repository.fetch_blobs(&ids))
    }

    fn blob_of<'a>(&'a self, node: &'a Node) -> Option<(&'a Arc<Repository>, &'a ObjectId)> {
        let Self::Commit(own, _) = self else {
            return None;
        };
        Some((node.submodule.as_ref().unwrap_or(own), node.id.as_ref()?))
    }

    pub fn size(&self, node: &Node) -> Result<u64> {
        match (self, self.blob_of(node)) {
            (_, Some((repository, id))) => repository.blob_size(id),
            (Self::Archive(archive), _) => archive.size(&node.path),
            _ => Ok(fs_err::symlink_metadata(self.on_disk(node))?.len()),
        }
    }

    pub fn bytes(&self, node: &Node) -> Result<Vec<u8>> {
        match (self, self.blob_of(node)) {
            (_, Some((repository, id))) => repository.blob(id),
            (Self::Archive(archive), _) => archive.bytes(&node.path),
            _ if node.kind == NodeKind::Symlink => Ok(fs_err::read_link(self.on_disk(node))?
                .into_os_string()
                .into_encoded_bytes()),
            _ => Ok(fs_err::read(self.on_disk(node))?),
        }
    }

    fn on_disk(&self, node: &Node) -> PathBuf {
        match self {
            Self::Folder(root, _) => root.join(&node.path),
            Self::Commit(..) | Self::Archive(_) => PathBuf::new(),
        }
    }

    /// Where `path` leads once symlinks are followed, and what is there. [`super::Sources::follow`]
    /// also enters submodules.
    pub fn follow(&self, path: &str, _boundary: &str) -> Result<(String, Vec<Node>)> {
        match self.locate(path)? {
            Destination::Here { real, nodes } => Ok((real, nodes)),
            Destination::InSubmodule { submodule, .. } => {
                Err(refusal(&submodule.path, "is a git submodule"))
            }
        }
    }

    /// No link may leave the snapshot.
    pub(super) fn locate(&self, path: &str) -> Result<Destination> {
        let mut current = path.to_owned();
        for _ in 0..LINK_HOPS {
            let nodes = self.list(&current)?;
            let obstacle = match &nodes[..] {
                [only] if only.path == current => Some(only.clone()),
                [] => self.obstacle_above(&current)?,
                _ => None,
            };
            match obstacle {
                Some(link) if link.kind == NodeKind::Symlink => {
                    let target = String::from_utf8_lossy(&self.bytes(&link)?).replace('\\', "/");
                    let inside = path::resolve(path::parent(&link.path), &target)
                        .filter(|inside| inside.is_empty() || path::clean(inside).is_ok());
                    let inside = inside.ok_or_else(|| {
                        refusal(&link.path, "is a symlink that leads outside the source")
                    })?;
                    current = path::join(
                        &inside,
                        path::strip(&current, &link.path).unwrap_or_default(),
                    );
                }
                Some(submodule) if submodule.kind == NodeKind::Submodule => {
                    let rest = path::strip(&current, &submodule.path)
                        .unwrap_or_default()
                        .to_owned();
                    return Ok(Destination::InSubmodule { submodule, rest });
                }
                _ => {
                    return Ok(Destination::Here {
                        real: current,
                        nodes,
                    });
                }
            }
        }
        Err(refusal(path, "is a loop of symlinks"))
    }

    /// The symlink or submodule that stands where a folder above `path` should be.
    fn obstacle_above(&self, path: &str) -> Result<Option<Node>> {
        for folder in path::ancestors(path).collect::<Vec<_>>().into_iter().rev() {
            // Listing a folder takes time for all that is in it.
            if self.is_folder(folder)? {
                return Ok(None);
            }
            if let Some(first) = self.list(folder)?.into_iter().next() {
                return Ok(Some(first).filter(|first| first.path == folder));
            }
        }
        Ok(None)
    }

    fn is_folder(&self, place: &str) -> Result<bool> {
        match self {
            Self::Commit(repository, commit) => repository.is_folder(commit, place),
            Self::Archive(_) => Ok(false),
            Self::Folder(root, _) => Ok(path::ancestors(place).chain([place]).all(|folder| {
                let metadata = root.join(folder).symlink_metadata();
                metadata.is_ok_and(|metadata| metadata.is_dir())
            })),
        }
    }

    pub fn text(&self, path: &str) -> Result<Option<String>> {
        let (real, nodes) = self.follow(path, "")?;
        self.text_at(&real, &nodes)
    }

    /// `None` unless `nodes` are just the file at `path`.
    pub(super) fn text_at(&self, path: &str, nodes: &[Node]) -> Result<Option<String>> {
        let Some(node) = nodes.first().filter(|node| node.path == path) else {
            return Ok(None);
        };
        self.fetch([node])?;
        limits::check_size(path, self.size(node)?, limits::DOCUMENT_BYTES)?;
        let bytes = self.bytes(node)?;
        document::refuse_utf16(&bytes, path)?;
        Ok(Some(String::from_utf8_lossy(&bytes).into_owned()))
    }

    pub fn json<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        self.text(path)?
            .map(|source| document::parse_json(&source, path))
            .transpose()
    }
}

pub(super) fn refusal(path: &str, why: &str) -> Error {
    Error::failed(format!(
        "{path} {why}, so the skill cannot be vendored whole"
    ))
    .hint("to do without it, use `exclude` in the manifest, or `add --exclude`")
}

/// A working folder's litter is not part of what it offers.
fn walk(
    root: &Path,
    under: &str,
    platform: Platform,
    nodes: &mut Vec<Node>,
    litter: &mut Vec<String>,
) -> Result<()> {
    if !under.is_empty() && fs::is_venv(&root.join(under)) {
        return Ok(());
    }
    let Some(metadata) = fs::optional(fs_err::symlink_metadata(root.join(under)))? else {
        return Ok(());
    };
    if metadata.is_dir() {
        for (name, _) in fs::children(&root.join(under))? {
            let child = path::join(under, &name);
            if path::is_litter(&name) {
                litter.push(child);
            } else if name != crate::model::STATE_FOLDER {
                path::check(&child)?;
                walk(root, &child, platform, nodes, litter)?;
            }
        }
        return Ok(());
    }
    let kind = match platform.mode_of(&metadata) {
        _ if metadata.is_symlink() => NodeKind::Symlink,
        _ if !metadata.is_file() => return Ok(()),
        Mode::Executable => NodeKind::Executable,
        _ => NodeKind::File,
    };
    nodes.push(Node {
        path: under.to_owned(),
        kind,
        id: None,
        submodule: None,
    });
    Ok(())
}
