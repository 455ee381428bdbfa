//! A `[follow."SOURCE"]` table: a subscription to all that a source publishes.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{OneOrMany, one_or_many};
use crate::base::path;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FollowedSet {
    /// For each member that has no `ref` or `version` of its own.
    #[serde(rename = "ref")]
    pub reference: Option<String>,
    /// Likewise.
    pub version: Option<String>,
    /// The folders of the source to follow, with `.` for all of it, which is the default.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub paths: Vec<String>,
    /// `agents` and `commands`, to follow those too.
    pub with: Vec<String>,
    /// The group of each new entry.
    pub group: Option<String>,
    /// The `exclude` of each new entry.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub exclude: Vec<String>,
    /// The paths or names of what stays out. `remove` adds to it.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub skip: Vec<String>,
}

impl FollowedSet {
    /// What is skipped stays so when upstream moves it to another folder, or makes a skill of it.
    pub fn skips(&self, name: &str, place: &str) -> bool {
        let stem = |place| path::file_name(place).trim_end_matches(".md");
        let is_it = |skipped| stem(skipped) == name || stem(skipped) == stem(place);
        self.skip.iter().map(String::as_str).any(is_it)
    }
}
