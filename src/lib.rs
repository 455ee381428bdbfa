//! Vendors AI-agent skills and carries local edits across upstream updates.
//!
//! The library never prints, prompts or reads the environment. Its modules are layers, and each
//! imports only those before it: `docs/architecture.md` gives the order.

pub mod base;
pub mod content;
pub mod entry;
pub mod harness;
pub mod model;
pub mod ops;
pub mod plan;
pub mod resync;
pub mod review;
pub mod source;

pub use base::error::{Error, Hint, Result};
