//! The data that a harness stores: manifest, lock and install record.

pub mod accept;
pub mod address;
mod browsed;
pub mod download;
pub mod license;
pub mod lock;
pub mod manifest;
pub mod object_id;
pub mod origin;
pub mod policy;
pub mod release;
pub mod source;
pub mod state;
pub mod url;

pub const MANIFEST_FILE: &str = "skills.toml";
pub const LOCK_FILE: &str = "skills.lock";
pub const STATE_FOLDER: &str = ".skills";
