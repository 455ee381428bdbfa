//! The only module that knows git2, the git program or the git protocol.

pub mod committed;
pub mod merge_tool;
pub mod merging;
pub mod remote;
pub mod work_tree;

pub use remote::{
    Commit, Git, ListedFile, Marked, MarkedHistory, NodeKind, ObjectId, Progress, Repository,
    Settings, without_credentials,
};
