//! The licence that covers an entry.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::content::tree::Digest;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct License {
    /// An SPDX expression, the author's own words, `unknown` for a text that is no known
    /// licence, or `none`.
    pub name: String,
    /// Of the words of the texts and the declaration that gave the name.
    pub sha256: Digest,
}

impl License {
    pub const NONE: &str = "none";
    pub const UNKNOWN: &str = "unknown";
}

/// Whether a name leaves the user a licence that the OSI or the FSF approves.
pub fn is_open(name: &str) -> bool {
    let is_open = |term: &spdx::LicenseReq| term.license.id().is_some_and(is_approved);
    spdx::Expression::parse_mode(name, spdx::ParseMode::LAX).is_ok_and(|it| it.evaluate(is_open))
}

fn is_approved(id: spdx::LicenseId) -> bool {
    // These give the same freedoms to prose, which is what a skill mostly is.
    let is_for_prose = matches!(id.name, "CC-BY-3.0" | "CC-BY-SA-3.0");
    id.is_osi_approved() || id.is_fsf_free_libre() || is_for_prose
}
