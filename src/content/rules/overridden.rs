//! What upstream changed in places where a rule has the last word.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::{Rules, globs, keys, value_of};
use crate::Result;
use crate::content::tree::Tree;

/// A change of upstream's to a frontmatter key that a rule sets or removes.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Overridden {
    /// Such as `model` or `metadata.category`.
    pub key: String,
    /// Upstream's value before the update, if it had the key.
    pub old: Option<Value>,
    /// Upstream's value after the update, if it has the key.
    pub new: Option<Value>,
    /// The rule's value, unless the rule removes the key.
    pub yours: Option<Value>,
}

/// The trees are upstream's, before any rule. A key that upstream has come to agree on is not listed.
pub fn overridden(rules: &Rules, old_upstream: &Tree, new_upstream: &Tree) -> Vec<Overridden> {
    let mut found = Vec::new();
    for (key, value) in &rules.frontmatter {
        let [old, new] = [old_upstream, new_upstream].map(|tree| value_of(tree, key));
        let yours = (!keys::is_removal(key)).then(|| value.clone());
        if new != old && new != yours {
            found.push(Overridden {
                key: keys::target(key).to_owned(),
                old,
                new,
                yours,
            });
        }
    }
    found
}

/// The files that upstream added or changed and `exclude` leaves out. The trees still hold such files.
pub fn overridden_files(
    exclude: &[String],
    old_upstream: &Tree,
    new_upstream: &Tree,
) -> Result<Vec<String>> {
    let excluded = globs(exclude)?;
    let changes = old_upstream.changes(new_upstream).into_iter();
    let hidden = changes.filter(|change| change.after.is_some() && excluded.matches(change.path));
    Ok(hidden.map(|change| change.path.to_owned()).collect())
}
