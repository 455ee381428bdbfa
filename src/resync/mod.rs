//! The files and reports of `resync.sh`, the bash engine that this tool replaces.
//!
//! Its inventory and patches are read once, by [`import`], and never written.

mod edits;
pub mod flag;
pub mod hash;
pub mod import;
pub mod inventory;
pub mod layout;
pub mod lint;
mod places;
pub mod run;
pub mod self_test;
pub mod shown;
pub mod survey;
pub mod sweep;

pub use self::places::Places;

/// The skill that the script ships in.
const SKILL_NAME: &str = "skills-resync";
