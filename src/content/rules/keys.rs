//! The keys of frontmatter rules: `model`, a nested `metadata.category`, or `-model` for a removal.
//!
//! TOML has no null, so a rule that removes a key says so in its own key, and has the value `true`.
//! In a plugin, a key starts with the part that it is for: `tidy:model`, `-tidy:model`.

use serde_json::Value;

use crate::content::frontmatter::DEPTH;
use crate::{Error, Result};

const KEY_BYTES: usize = 128;
const REMOVAL: char = '-';

/// The rule that removes `key`.
pub fn removal(key: &str) -> (String, Value) {
    (format!("{REMOVAL}{key}"), true.into())
}

/// The frontmatter key that a rule's key names, without the sign of a removal.
pub fn target(key: &str) -> &str {
    key.strip_prefix(REMOVAL).unwrap_or(key)
}

pub fn is_removal(key: &str) -> bool {
    key.starts_with(REMOVAL)
}

/// Whether a new rule takes an old rule's place: both name one key, or the new key holds the old.
pub fn supersedes(new: &str, old: &str) -> bool {
    target(old)
        .strip_prefix(target(new))
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// The keys on the way to the value, outermost first.
pub(super) fn path(key: &str) -> Vec<&str> {
    let field = target(key).rsplit(':').next().unwrap_or_default();
    field.split('.').collect()
}

/// The part of a plugin that a rule is for.
pub fn part_of(key: &str) -> Option<&str> {
    Some(target(key).rsplit_once(':')?.0)
}

/// The key of the same rule for `part`.
pub fn for_part(part: &str, key: &str) -> String {
    let sign = &key[..key.len() - target(key).len()];
    format!("{sign}{part}:{}", path(key).join("."))
}

/// Whether YAML can do without quotes around `name`, and a rule can tell `name` from a path.
pub(super) fn is_plain(name: &str) -> bool {
    let is_allowed = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
    !name.is_empty() && !name.starts_with(REMOVAL) && name.chars().all(is_allowed)
}

pub fn check_key(key: &str) -> Result<()> {
    let path = path(key);
    if key.len() > KEY_BYTES || path.len() > DEPTH || !path.into_iter().all(is_plain) {
        return Err(Error::usage(format!("`{key}` is not a frontmatter key")).hint(
            "name a key in letters, digits, `-` and `_`, such as `model` or `metadata.category`",
        ));
    }
    Ok(())
}
