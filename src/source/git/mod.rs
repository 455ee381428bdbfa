//! The only module that knows git2, the git program or the git protocol.

pub mod clone;
pub mod merge_tool;
pub mod remote;

pub use remote::{
    Commit, Git, Kind, Listed, ObjectId, Progress, Repository, Settings, without_credentials,
};
