//! Errors, text, paths, limits and platforms. Nothing here knows of skills.

pub mod document;
pub mod error;
pub mod fs;
pub mod limits;
pub mod parallel;
pub mod path;
pub mod platform;
pub mod text;
