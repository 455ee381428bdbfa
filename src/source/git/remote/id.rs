//! Converts object ids to and from libgit2's.

use git2::{ObjectFormat, Oid};

pub use crate::model::object_id::ObjectId;

impl ObjectId {
    pub(super) fn format(&self) -> ObjectFormat {
        if self.as_str().len() == 40 {
            ObjectFormat::Sha1
        } else {
            ObjectFormat::Sha256
        }
    }

    pub(super) fn from_oid(oid: Oid) -> Self {
        Self::from_bytes(oid.as_bytes())
    }

    pub(super) fn oid(&self) -> Result<Oid, git2::Error> {
        Oid::from_str_ext(self.as_str(), self.format())
    }
}
