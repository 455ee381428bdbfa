//! Reads objects from the cache. No configuration or attribute is consulted, and libgit2 checks
//! each object against its id.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, Once};

use git2::{ErrorCode, ObjectFormat, ObjectType, Odb, OdbLookupFlags};

use super::cache::PACKS;
use super::{ObjectId, locked};
use crate::Error;
use crate::base::limits;

/// Parsed trees are forgotten once they hold this many entries.
const REMEMBERED_ENTRIES: usize = 200_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeKind {
    File,
    Executable,
    Symlink,
    Submodule,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commit {
    pub id: ObjectId,
    /// When it was committed, in seconds since 1970.
    pub time: i64,
    pub subject: String,
    pub parents: Vec<ObjectId>,
}

#[derive(Clone)]
pub(super) struct TreeEntry {
    pub name: String,
    /// None for a tree.
    pub kind: Option<NodeKind>,
    pub id: ObjectId,
}

/// Why a read failed, which says what would cure it.
pub(super) enum Miss {
    Absent,
    Damaged(git2::Error),
    Refused(Error),
}

impl From<git2::Error> for Miss {
    fn from(error: git2::Error) -> Self {
        if error.code() == ErrorCode::NotFound {
            Self::Absent
        } else {
            Self::Damaged(error)
        }
    }
}

impl From<Error> for Miss {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

/// The objects that were in the cache when this was opened.
pub(super) struct Objects {
    format: ObjectFormat,
    database: Odb<'static>,
    /// A second view of the same files: only a `Repository` parses, and threads cannot share one.
    parser: Mutex<git2::Repository>,
    trees: Mutex<Trees>,
}

#[derive(Default)]
struct Trees {
    by_id: HashMap<ObjectId, Arc<[TreeEntry]>>,
    entries: usize,
}

impl Objects {
    pub fn open(path: &Path, format: ObjectFormat) -> Result<Self, Miss> {
        limit_memory();
        let path = path
            .to_str()
            .ok_or_else(|| Error::failed(format!("{} is not a UTF-8 path", path.display())))?;
        let open = || {
            Odb::new_ext(format)
                .and_then(|database| database.add_disk_alternate(path).map(|()| database))
        };
        let parser = Mutex::new(git2::Repository::from_odb(open()?)?);
        Ok(Self {
            format,
            database: open()?,
            parser,
            trees: Mutex::default(),
        })
    }

    pub fn has(&self, id: &ObjectId) -> bool {
        id.oid()
            .is_ok_and(|oid| self.database.exists_ext(oid, OdbLookupFlags::NO_REFRESH))
    }

    /// Whether a commit is here with its trees, which always arrive together.
    pub fn has_snapshot(&self, commit: &ObjectId) -> Result<bool, Miss> {
        match self.has(commit).then(|| self.root(commit)) {
            None | Some(Err(Miss::Absent)) => Ok(false),
            Some(root) => Ok(self.has(&root?)),
        }
    }

    /// The one commit whose id starts with `prefix`.
    pub fn expand(&self, prefix: &str) -> Option<ObjectId> {
        let short = git2::Oid::from_str_ext(prefix, self.format).ok()?;
        let id = ObjectId::from_oid(self.database.exists_prefix(short, prefix.len()).ok()?);
        Some(self.commit(&id).ok()?.id)
    }

    /// Writes all the objects to one pack in a scratch folder.
    pub fn repack(&self, scratch: &Path) -> Result<(), git2::Error> {
        let parser = locked(&self.parser);
        let mut builder = parser.packbuilder()?;
        self.database
            .foreach(|oid| builder.insert_object(*oid, None).is_ok())?;
        builder.write(&scratch.join(PACKS), 0)
    }

    /// The size of an object, read from its header, if it is of one of these kinds.
    fn size(&self, id: &ObjectId, kinds: &[ObjectType]) -> Result<u64, Miss> {
        let (size, kind) = self.database.read_header(id.oid()?)?;
        if !kinds.contains(&kind) {
            return Err(Error::failed(format!("{id} is a {kind}, not a {}", kinds[0])).into());
        }
        Ok(size as u64)
    }

    pub fn blob_size(&self, id: &ObjectId) -> Result<u64, Miss> {
        self.size(id, &[ObjectType::Blob])
    }

    pub fn blob(&self, id: &ObjectId) -> Result<Vec<u8>, Miss> {
        limits::check_size(
            format_args!("file {}", id.short()),
            self.blob_size(id)?,
            limits::FILE_BYTES,
        )?;
        Ok(self.database.read(id.oid()?)?.data().to_vec())
    }

    pub fn commit(&self, id: &ObjectId) -> Result<Commit, Miss> {
        self.with_commit(id, |commit| Commit {
            id: ObjectId::from_oid(commit.id()),
            time: commit.time().seconds(),
            subject: String::from_utf8_lossy(commit.summary_bytes().unwrap_or_default())
                .into_owned(),
            parents: commit.parent_ids().map(ObjectId::from_oid).collect(),
        })
    }

    pub fn root(&self, commit: &ObjectId) -> Result<ObjectId, Miss> {
        self.with_commit(commit, |commit| ObjectId::from_oid(commit.tree_id()))
    }

    /// Follows a tag, because catalogs sometimes pin the id of one.
    fn with_commit<T>(
        &self,
        id: &ObjectId,
        read: impl FnOnce(&git2::Commit) -> T,
    ) -> Result<T, Miss> {
        let size = self.size(id, &[ObjectType::Commit, ObjectType::Tag])?;
        limits::check_size(
            format_args!("commit {}", id.short()),
            size,
            limits::DOCUMENT_BYTES,
        )?;
        let parser = locked(&self.parser);
        Ok(read(
            &parser.find_object(id.oid()?, None)?.peel_to_commit()?,
        ))
    }

    /// A tree's entries, sorted by name.
    pub fn tree(&self, id: &ObjectId) -> Result<Arc<[TreeEntry]>, Miss> {
        if let Some(entries) = locked(&self.trees).by_id.get(id) {
            return Ok(Arc::clone(entries));
        }
        let size = self.size(id, &[ObjectType::Tree])?;
        limits::check_size(
            format_args!("the listing of folder {}", id.short()),
            size,
            limits::DOCUMENT_BYTES,
        )?;
        let mut entries: Vec<TreeEntry> = locked(&self.parser)
            .find_tree(id.oid()?)?
            .iter()
            .map(TreeEntry::from)
            .collect();
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        let entries = Arc::<[TreeEntry]>::from(entries);

        let mut trees = locked(&self.trees);
        if trees.entries > REMEMBERED_ENTRIES {
            *trees = Trees::default();
        }
        trees.entries += entries.len();
        trees.by_id.insert(id.clone(), Arc::clone(&entries));
        Ok(entries)
    }

    /// What a commit has at `path`, named by that path in its plain spelling.
    pub fn entry_at(&self, commit: &ObjectId, path: &str) -> Result<Option<TreeEntry>, Miss> {
        let names: Vec<&str> = path
            .split('/')
            .filter(|name| !matches!(*name, "" | "."))
            .collect();
        let (mut kind, mut id) = (None, self.root(commit)?);
        for name in &names {
            if kind.is_some() {
                return Ok(None);
            }
            let entries = self.tree(&id)?;
            let Ok(index) = entries.binary_search_by(|entry| entry.name.as_str().cmp(name)) else {
                return Ok(None);
            };
            (kind, id) = (entries[index].kind, entries[index].id.clone());
        }
        Ok(Some(TreeEntry {
            name: names.join("/"),
            kind,
            id,
        }))
    }
}

/// Takes a pack as it is written, checks it, and stores it with an index in a scratch folder.
pub(super) fn indexer<'a>(
    scratch: &Path,
    format: ObjectFormat,
) -> Result<git2::Indexer<'a>, git2::Error> {
    limit_memory();
    git2::Indexer::new_ext(None, &scratch.join(PACKS), 0, false, format)
}

/// A few bytes of delta can describe gigabytes, and libgit2 would allocate them. It also keeps
/// every pack open unless told otherwise.
fn limit_memory() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        libgit2_sys::init();
        // SAFETY: the options take the arguments given, and are set before this module touches any pack.
        unsafe {
            let option = libgit2_sys::GIT_OPT_SET_PACK_MAX_OBJECT_SIZE as std::ffi::c_int;
            libgit2_sys::git_libgit2_opts(option, limits::PACKED_OBJECT_BYTES as usize);
            let _ = git2::opts::set_mwindow_file_limit(128);
            // `Objects` remembers the trees itself.
            let _ = git2::opts::set_cache_object_limit(ObjectType::Tree, 0);
        }
    });
}

impl From<git2::TreeEntry<'_>> for TreeEntry {
    fn from(entry: git2::TreeEntry) -> Self {
        let kind = match entry.filemode() {
            0o040_000 => None,
            0o100_755 => Some(NodeKind::Executable),
            0o120_000 => Some(NodeKind::Symlink),
            0o160_000 => Some(NodeKind::Submodule),
            _ => Some(NodeKind::File),
        };
        Self {
            name: String::from_utf8_lossy(entry.name_bytes()).into_owned(),
            kind,
            id: ObjectId::from_oid(entry.id()),
        }
    }
}
