//! Writes git patches.
