//! The data that a harness stores: manifest, lock and install record.

pub mod address;
pub mod lock;
pub mod manifest;
pub mod object_id;
pub mod state;
pub mod url;
