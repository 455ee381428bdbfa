//! Takes over folders that are already there: finds the upstream version that each was copied from,
//! and keeps the difference as rules and a patch. No byte of a live skill changes.
//!
//! `candidates` says where to look, `index` and `versions` what was there, `distance` how far a
//! `folder` is from each version, and `verdict` which one it came from. `search` runs those steps,
//! and `claim` turns the answers into a plan.

pub mod candidates;
pub mod claim;
mod distance;
pub mod folder;
mod index;
pub mod installer;
mod plugins;
pub mod records;
mod run;
pub mod search;
pub mod vercel;
pub mod verdict;
pub mod versions;

pub use self::run::*;
