//! The lint findings that a manifest accepts.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum FindingKind {
    /// A link or a path that leads to no file.
    DanglingPath,
    /// A variable that is set only inside a plugin.
    PluginRoot,
    /// A `plugin:skill` name.
    PluginPrefix,
    /// A hand-off to a skill that is not installed.
    AbsentSkill,
    /// A hand-off to an agent that is not installed.
    AbsentAgent,
    /// A hand-off to a command that is not installed.
    AbsentCommand,
    /// A hand-off to a skill that the model may not invoke.
    ManualOnlySkill,
    /// Either hand-off, where the text says "if available". It is a note, and fails nothing.
    OptionalSkill,
    Frontmatter,
}

impl fmt::Display for FindingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Findings that the user has chosen to live with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Accepted {
    pub skill: String,
    pub kind: FindingKind,
    /// Leave out to accept every target.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// Leave out to accept it in every file of the skill.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    pub reason: String,
}
