//! Reads a zip or a gzipped tar into memory. Nothing of it touches the disk.

use std::collections::BTreeMap;
use std::io::{Cursor, Read};
use std::sync::Arc;

use tar::EntryType;

use crate::base::{limits, path};
use crate::source::Node;
use crate::source::git::NodeKind;
use crate::{Error, Result};

/// A lone folder of one of these names is part of the layout, and no wrapping.
const LAYOUT_FOLDERS: [&str; 3] = ["skills", "agents", "commands"];
/// Room in a tar for the header, the long name and the padding of each entry.
const TAR_OVERHEAD: u64 = 2048 * limits::ARCHIVE_ENTRIES as u64;

#[derive(Clone, Debug)]
pub(super) struct Member {
    pub kind: NodeKind,
    pub size: u64,
    /// Empty for a file past the limit, which fails only the skill that holds it.
    pub bytes: Arc<[u8]>,
}

impl Member {
    pub fn plain(bytes: Vec<u8>) -> Self {
        Self {
            kind: NodeKind::File,
            size: bytes.len() as u64,
            bytes: bytes.into(),
        }
    }
}

/// Files and symlinks by path.
#[derive(Debug, Default)]
pub(super) struct Members(pub BTreeMap<String, Member>);

impl Members {
    /// Everything at or below `under`, with `prefix` before each path.
    pub fn list(&self, under: &str, prefix: &str) -> Vec<Node> {
        let from_there = self.0.range(under.to_owned()..);
        from_there
            .take_while(|(file, _)| file.starts_with(under))
            .filter(|(file, _)| path::strip(file, under).is_some())
            .map(|(file, member)| node(path::join(prefix, file), member.kind))
            .collect()
    }

    /// Refuses a symlink that leads out of the archive.
    pub fn check_links(&self) -> Result<()> {
        for (file, member) in &self.0 {
            if member.kind != NodeKind::Symlink {
                continue;
            }
            let target = String::from_utf8_lossy(&member.bytes).replace('\\', "/");
            if path::resolve(path::parent(file), &target).is_none() {
                return Err(link_leaves(file));
            }
        }
        Ok(())
    }

    /// Drops the one folder that holds everything, since its name often holds the version.
    fn unwrapped(self) -> Self {
        let first = self.0.keys().next().and_then(|file| file.split_once('/'));
        let Some((top, _)) = first else {
            return self;
        };
        let prefix = format!("{top}/");
        let is_layout = top.starts_with('.') || LAYOUT_FOLDERS.contains(&top);
        if is_layout || !self.0.keys().all(|file| file.starts_with(&prefix)) {
            return self;
        }
        let inside = |(file, member): (String, Member)| (file[prefix.len()..].to_owned(), member);
        Self(self.0.into_iter().map(inside).collect())
    }
}

pub(super) fn node(path: String, kind: NodeKind) -> Node {
    Node {
        path,
        kind,
        id: None,
        submodule: None,
    }
}

/// `limit` bounds the sum of the files' sizes.
pub(super) fn unpack(archive: &[u8], limit: u64) -> Result<Members> {
    let mut unpacker = Unpacker {
        members: Members::default(),
        entries: 0,
        bytes: 0,
        limit,
    };
    match archive {
        [b'P', b'K', ..] => unpacker.zip(archive)?,
        [0x1f, 0x8b, ..] => unpacker.tar(archive)?,
        _ => {
            return Err(Error::failed("it is neither a zip nor a tar.gz")
                .hint("check that the URL gives the file itself, and not a page or a login"));
        }
    }
    let members = unpacker.members;
    for file in members.0.keys() {
        if let Some(folder) = path::ancestors(file).find(|folder| members.0.contains_key(*folder)) {
            return Err(Error::failed(format!(
                "the path `{file}` leads through the file or link `{folder}`"
            )));
        }
    }
    Ok(members.unwrapped())
}

struct Unpacker {
    members: Members,
    entries: usize,
    bytes: u64,
    limit: u64,
}

impl Unpacker {
    fn zip(&mut self, archive: &[u8]) -> Result<()> {
        let mut archive = zip::ZipArchive::new(Cursor::new(archive)).map_err(damaged)?;
        for index in 0..archive.len() {
            let entry = archive.by_index(index).map_err(damaged)?;
            // Many tools write UTF-8 names without setting the flag that says so.
            let name = match std::str::from_utf8(entry.name_raw()) {
                Ok(name) => name.to_owned(),
                Err(_) => entry.name().map_err(damaged)?.into_owned(),
            };
            let Some(file) = self.admit(&name, entry.size())? else {
                continue;
            };
            let kind = if entry.is_symlink() {
                NodeKind::Symlink
            } else {
                kind_of(entry.unix_mode().unwrap_or_default())
            };
            self.add(file, kind, entry.size(), entry)?;
        }
        Ok(())
    }

    fn tar(&mut self, archive: &[u8]) -> Result<()> {
        let stream = flate2::read::GzDecoder::new(archive).take(self.limit + TAR_OVERHEAD);
        let mut archive = tar::Archive::new(stream);
        for entry in archive.entries().map_err(damaged)? {
            let entry = entry.map_err(damaged)?;
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            let Some(file) = self.admit(&name, entry.size())? else {
                continue;
            };
            let target = entry.link_name_bytes().unwrap_or_default().into_owned();
            match entry.header().entry_type() {
                EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                    let kind = kind_of(entry.header().mode().unwrap_or_default());
                    self.add(file, kind, entry.size(), entry)?;
                }
                EntryType::Symlink => {
                    self.spend(target.len() as u64)?;
                    self.add(file, NodeKind::Symlink, target.len() as u64, &target[..])?;
                }
                EntryType::Link => {
                    let target = inside(&String::from_utf8_lossy(&target)).ok();
                    let original = target.and_then(|target| self.members.0.get(&target).cloned());
                    let original = original.ok_or_else(|| link_leaves(&file))?;
                    self.members.0.insert(file, original);
                }
                // Folders, devices and pipes.
                _ => {}
            }
        }
        // The checksum follows the last entry, and a stream that the bound cut short looks whole.
        let mut rest = archive.into_inner();
        std::io::copy(&mut rest, &mut std::io::sink()).map_err(damaged)?;
        if rest.limit() == 0 {
            return self.spend(u64::MAX);
        }
        Ok(())
    }

    /// Counts an entry before it is read. Gives its path, unless it is a folder or a packer's litter.
    fn admit(&mut self, name: &str, size: u64) -> Result<Option<String>> {
        self.entries += 1;
        if self.entries > limits::ARCHIVE_ENTRIES {
            return Err(Error::failed(format!(
                "it holds more than the limit of {} entries",
                limits::ARCHIVE_ENTRIES
            )));
        }
        self.spend(size.saturating_add(name.len() as u64))?;
        let file = inside(name)?;
        let is_litter = file.split('/').any(|part| {
            ["__MACOSX", ".DS_Store", ".git"].contains(&part) || part.starts_with("._")
        });
        let is_folder = file.is_empty() || name.ends_with(['/', '\\']);
        Ok((!is_litter && !is_folder).then_some(file))
    }

    fn spend(&mut self, bytes: u64) -> Result<()> {
        self.bytes = self.bytes.saturating_add(bytes);
        limits::check_size("its content", self.bytes, self.limit)
    }

    fn add(&mut self, file: String, kind: NodeKind, size: u64, content: impl Read) -> Result<()> {
        let mut bytes = Vec::new();
        if size <= limits::FILE_BYTES {
            let read = content.take(size + 1).read_to_end(&mut bytes);
            if read.map_err(damaged)? as u64 != size {
                return Err(damaged(format_args!("`{file}` is not of its stated size")));
            }
        }
        let bytes = bytes.into();
        self.members.0.insert(file, Member { kind, size, bytes });
        Ok(())
    }
}

/// A member's name as a path. Old Windows tools write backslashes.
pub(super) fn inside(name: &str) -> Result<String> {
    let slashed = name.replace('\\', "/");
    if slashed.split('/').count() > limits::REPOSITORY_DEPTH {
        return Err(Error::failed(format!(
            "a path is nested deeper than the limit of {}",
            limits::REPOSITORY_DEPTH
        )));
    }
    let has_drive = slashed.as_bytes().get(1) == Some(&b':');
    let climbs = slashed.split('/').any(|part| part == "..");
    match path::resolve("", &slashed) {
        Some(file) if !has_drive && !climbs => Ok(file),
        _ => Err(Error::failed(format!(
            "the path `{name}` leads outside its folder"
        ))),
    }
}

fn kind_of(mode: u32) -> NodeKind {
    if mode & 0o100 == 0 {
        NodeKind::File
    } else {
        NodeKind::Executable
    }
}

fn link_leaves(file: &str) -> Error {
    Error::failed(format!("the link `{file}` leads outside the archive"))
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::failed(format!("the archive cannot be read: {cause}"))
}
