//! Takes over copies that are already there: finds the upstream version that each was made from, and
//! keeps the difference as rules and a patch. No byte of a live skill changes.
//!
//! `candidates` says where to look, `index` and `versions` what was there, `distance` how far a `copy`
//! is from each version, and `verdict` which one it came from. `search` runs those steps. `edits` turns
//! an answer into a `takeover`, and that into a plan.

mod attribution;
pub(crate) mod candidates;
pub(crate) mod copy;
mod coverage;
pub(crate) mod distance;
pub(crate) mod edits;
mod index;
pub(crate) mod installer;
mod plugins;
mod records;
mod report;
mod rewrites;
mod run;
pub(crate) mod search;
mod shortlist;
pub(crate) mod takeover;
mod undo;
pub(crate) mod unmanaged;
pub(crate) mod vercel;
pub(crate) mod verdict;
pub(crate) mod versions;

pub use self::coverage::Coverage;
pub use self::report::{CopyReport, Match, Provenance};
pub use self::run::{AdoptOptions, Adoption, adopt};
pub use self::verdict::Confidence;
