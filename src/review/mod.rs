//! Judging a change and a harness: what is risky, what is broken, and what it costs.

pub mod assess;
pub mod audit;
pub mod cost;
pub mod links;
pub mod lint;
pub mod markdown;
pub mod page;
pub mod report;
pub mod risk;
pub mod shared;
pub mod surroundings;
pub mod words;
