//! Trees and the pure transformations of them: rules, patches and merges.

pub mod frontmatter;
pub mod hunks;
pub mod join;
pub mod markdown;
pub mod merge;
pub mod patch;
pub mod plugin;
pub mod rules;
pub mod secrets;
pub mod similarity;
pub mod stack;
pub mod tree;
