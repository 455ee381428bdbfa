//! Vendors AI-agent skills and carries local edits across upstream updates.
//!
//! The library never prints, prompts or reads the environment. Data flows one way:
//! manifest and lock, source, tree, rules, merge, plan, transaction.

pub mod error;
pub mod frontmatter;
pub mod git;
pub mod limits;
pub mod merge;
pub mod patch;
pub mod path;
pub mod platform;
pub mod review;
pub mod rules;
pub mod text;
pub mod tree;

pub use error::{Error, Result};
