//! Edits stated as intents. They apply to each new upstream, so they cannot conflict with it.

mod extract;
mod fields;
mod globs;
mod keys;
mod overridden;
mod replace;
mod suggest;
#[cfg(test)]
mod tests;
mod yaml;

use std::collections::BTreeMap;

use serde_json::Value;

pub use self::extract::{Extracted, extract};
pub use self::globs::{Globs, globs};
pub use self::keys::{check_key, is_removal, removal, supersedes, target};
pub use self::overridden::{Overridden, overridden, overridden_files};
pub use self::replace::Replace;
pub use self::suggest::{Suggestion, suggest};
pub use self::yaml::parse_assignment;
use crate::base::path;
use crate::content::tree::{File, SKILL_FILE, Tree};
use crate::{Error, Result};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rules {
    /// By `model`, by a nested `metadata.category`, or by `-model` with `true` to remove that key.
    pub frontmatter: BTreeMap<String, Value>,
    pub replace: Vec<Replace>,
}

#[derive(Clone, Debug)]
pub struct Applied {
    pub tree: Tree,
    /// For each replace rule, whether it found its text.
    pub replace_matched: Vec<bool>,
    /// There was a file for frontmatter rules to act on.
    pub frontmatter_found: bool,
}

impl Rules {
    /// Replace rules in their order, then frontmatter rules.
    pub fn apply(&self, upstream: &Tree) -> Result<Applied> {
        let mut tree = upstream.clone();
        let replace_matched = self
            .replace
            .iter()
            .map(|rule| rule.apply(&mut tree))
            .collect::<Result<_>>()?;
        let target = frontmatter_file(&tree).map(|(path, file)| (path.to_owned(), file.clone()));
        let frontmatter_found = target.is_some();
        if let Some((path, file)) = target.filter(|_| !self.frontmatter.is_empty()) {
            let edited = self
                .with_frontmatter(&file)
                .map_err(|error| error.about(&path))?;
            tree.insert(path, edited);
        }
        Ok(Applied {
            tree,
            replace_matched,
            frontmatter_found,
        })
    }

    fn with_frontmatter(&self, file: &File) -> Result<File> {
        let text = file.text().ok_or_else(|| {
            Error::failed("a frontmatter rule needs UTF-8 text")
                .hint("remove the rule, and make the edit as a patch")
        })?;
        Ok(file.with_bytes(fields::apply(text, &self.frontmatter)?))
    }
}

/// The top-level `SKILL.md`, or the only file of a tree if that is Markdown.
fn frontmatter_file(tree: &Tree) -> Option<(&str, &File)> {
    let only = || {
        tree.iter()
            .next()
            .filter(|(path, _)| tree.len() == 1 && path::is_markdown(path))
    };
    tree.get(SKILL_FILE)
        .map(|file| (SKILL_FILE, file))
        .or_else(only)
}
