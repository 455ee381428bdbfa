//! Vendors AI-agent skills and carries local edits across upstream updates.
//!
//! The library never prints, prompts or reads the environment. Data flows one way:
//! manifest and lock, source, tree, rules, merge, plan, transaction.

pub mod adopt;
pub mod bash_engine;
pub mod document;
pub mod error;
pub mod frontmatter;
pub mod git;
pub mod harness;
pub mod limits;
pub mod live;
pub mod lock;
pub mod manifest;
pub mod merge;
pub mod ops;
pub mod parallel;
pub mod patch;
pub mod path;
pub mod plan;
pub mod platform;
pub mod review;
pub mod rules;
pub mod secrets;
pub mod source;
pub mod state;
pub mod store;
pub mod text;
pub mod transaction;
pub mod tree;
pub mod workspace;

pub use error::{Error, Result};
