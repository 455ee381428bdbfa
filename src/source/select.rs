//! Reads one entry's files out of a source, whole or not at all.

use std::collections::BTreeMap;

use super::snapshot::{Node, refusal};
use super::{Origin, Selection, Snapshot, Sources};
use crate::base::limits::Budget;
use crate::base::path;
use crate::content::plugin;
use crate::content::rules::{self, Globs};
use crate::content::tree::{File, Mode, Tree};
use crate::model::state::IdleRule;
use crate::source::git::{NodeKind, ObjectId};
use crate::{Error, Result};

const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";

#[derive(Clone, Debug)]
pub struct Upstream {
    /// A single file is a tree of one, under its upstream name.
    pub tree: Tree,
    pub is_file: bool,
    pub idle_rules: Vec<IdleRule>,
    /// The files of a local folder that were not taken, since their names suggest secrets,
    /// backups or an editor's settings.
    pub left_out: Vec<String>,
}

/// An entry's files, listed and not yet read.
pub(super) struct Picked<'a> {
    sources: &'a Sources<'a>,
    origin: &'a Origin,
    snapshot: Snapshot,
    pub nodes: BTreeMap<String, Node>,
    is_file: bool,
    idle_rules: Vec<IdleRule>,
    exclude: Globs,
    pub excluded: BTreeMap<String, Option<ObjectId>>,
    left_out: Vec<String>,
    budget: Budget,
    /// The `plugin.json` to write in place of upstream's.
    manifest: Option<String>,
}

impl<'a> Picked<'a> {
    /// `None` if there is nothing at the path.
    pub fn list(
        sources: &'a Sources<'a>,
        origin: &'a Origin,
        selection: &Selection,
    ) -> Result<Option<Self>> {
        let wanted = path::join(&origin.root, &selection.path);
        let (real, mut nodes) = sources.follow(origin, &wanted)?;
        let whole = origin.whole.clone().unwrap_or_default();
        super::whole::omit(&whole, &real, &mut nodes);
        if nodes.is_empty() {
            return Ok(None);
        }
        let is_file = nodes[0].path == real;
        let snapshot = sources.snapshot(origin)?;
        let selection =
            &super::whole::with_part_globs(&snapshot, &whole, &real, &nodes, selection)?;
        let exclude = rules::globs(&selection.exclude)?;

        let mut picked = Self {
            sources,
            origin,
            snapshot,
            nodes: BTreeMap::new(),
            is_file,
            idle_rules: Vec::new(),
            exclude,
            excluded: BTreeMap::new(),
            left_out: Vec::new(),
            budget: Budget::default(),
            manifest: whole.manifest,
        };
        let to = if is_file {
            path::file_name(&wanted)
        } else {
            ""
        };
        picked.take(&real, nodes, to, false)?;

        for include in &selection.include {
            let from = include
                .source(&selection.path)
                .filter(|_| !is_file)
                .ok_or_else(|| {
                    Error::failed(format!(
                        "cannot include `{}`: it must be in the same source, and go into a folder",
                        include.from()
                    ))
                })?;
            let from = path::join(&origin.root, &path::clean(&from)?);
            let (real, nodes) = sources.follow(origin, &from)?;
            if nodes.is_empty() {
                picked
                    .idle_rules
                    .push(IdleRule::Include(include.from().to_owned()));
            }
            picked.take(&real, nodes, include.to(), false)?;
        }
        for pattern in &selection.exclude {
            let globs = rules::globs(std::slice::from_ref(pattern))?;
            if !picked.excluded.keys().any(|path| globs.matches(path)) {
                picked.idle_rules.push(IdleRule::Exclude(pattern.clone()));
            }
        }
        Ok(Some(picked))
    }

    /// Places the nodes found at `from` at `to`, with the content of each symlink and submodule in its place.
    fn take(&mut self, from: &str, nodes: Vec<Node>, to: &str, is_linked: bool) -> Result<()> {
        let links = nodes.iter().filter(|node| node.kind == NodeKind::Symlink);
        self.snapshot.fetch(links)?;
        for file in self.snapshot.handmade_litter(from)? {
            let place = path::join(to, path::strip(&file, from).unwrap_or_default());
            if !self.exclude.matches(&place) {
                self.left_out.push(place);
            }
        }
        for node in nodes {
            let place = path::join(to, path::strip(&node.path, from).unwrap_or_default());
            if self.exclude.matches(&place) {
                self.excluded.insert(place, node.id);
                continue;
            }
            let is_link_to_secret = is_linked && path::is_secret_like(&node.path);
            if matches!(self.snapshot, Snapshot::Folder(..))
                && !self.is_file
                && (path::is_secret_like(&place) || is_link_to_secret)
            {
                self.left_out.push(place);
                continue;
            }
            path::check(&place)?;
            self.budget.spend(&place, 0)?;
            match node.kind {
                NodeKind::Submodule => {
                    let (real, nodes) = self.sources.follow(self.origin, &node.path)?;
                    self.take(&real, nodes, &place, is_linked)?;
                }
                NodeKind::Symlink => match self.sources.follow(self.origin, &node.path)? {
                    (_, nodes) if nodes.is_empty() => {
                        return Err(refusal(&node.path, "is a symlink to nothing"));
                    }
                    (real, _) if path::strip(&node.path, &real).is_some() => {
                        return Err(refusal(&node.path, "is a loop of symlinks"));
                    }
                    (real, nodes) => self.take(&real, nodes, &place, true)?,
                },
                _ if place.contains(char::REPLACEMENT_CHARACTER) => {
                    return Err(refusal(&node.path, "has a name that is not UTF-8"));
                }
                NodeKind::File | NodeKind::Executable => drop(self.nodes.insert(place, node)),
            }
        }
        Ok(())
    }

    pub fn read(self) -> Result<Upstream> {
        self.snapshot.fetch(self.nodes.values())?;
        let mut budget = Budget::default();
        self.nodes
            .iter()
            .try_for_each(|(place, node)| budget.spend(place, self.snapshot.size(node)?))?;
        let mut tree = Tree::default();
        for (place, node) in self.nodes {
            let bytes = self.snapshot.bytes(&node)?;
            if bytes.len() < 1024 && bytes.starts_with(LFS_POINTER) {
                return Err(refusal(&node.path, "is a Git LFS pointer"));
            }
            tree.insert(
                place,
                File::new(
                    bytes,
                    if node.kind == NodeKind::Executable {
                        Mode::Executable
                    } else {
                        Mode::Plain
                    },
                ),
            );
        }
        if let Some(manifest) = self.manifest {
            tree.insert(plugin::MANIFEST, File::plain(manifest));
        }
        tree.check()?;
        if tree.is_empty() {
            return Err(Error::failed("`exclude` leaves no file"));
        }
        Ok(Upstream {
            tree,
            is_file: self.is_file,
            idle_rules: self.idle_rules,
            left_out: self.left_out,
        })
    }
}
