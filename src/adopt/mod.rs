//! Takes over folders that are already there: finds the upstream version that each was copied from,
//! and keeps the difference as rules and a patch. No byte of a live skill changes.

pub mod claim;
pub mod installer;
pub mod versions;
