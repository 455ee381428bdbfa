//! One module a command. Each turns what was asked into a plan or a report, and writes nothing.

pub mod add;
pub mod adopt;
pub mod audit;
pub mod by_source;
pub mod clean;
pub mod diff;
pub mod edit;
pub mod fix;
pub mod import;
pub mod install;
pub mod licenses;
pub mod link;
pub mod lint;
pub mod list;
pub mod parts;
pub mod resolve;
pub mod save;
pub mod search;
pub mod status;
pub mod sync;
pub mod undo;
pub mod whole;
