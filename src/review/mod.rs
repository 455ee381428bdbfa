//! Judging a change and a harness: what is risky, what is broken, and what it costs.

pub mod lint;
pub mod risk;
