//! Saved edits.
