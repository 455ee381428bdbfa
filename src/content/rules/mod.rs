//! Edits stated as intents. They apply to each new upstream, so they cannot conflict with it.

mod extract;
mod fields;
mod globs;
mod keys;
mod overridden;
mod prefix;
mod replace;
mod suggest;
#[cfg(test)]
mod tests;
mod yaml;

use std::collections::BTreeMap;

use serde_json::Value;

pub use self::extract::{Extracted, extract};
pub use self::globs::{Globs, globs};
pub use self::keys::{check_key, for_part, is_removal, part_of, removal, supersedes, target};
pub use self::overridden::{Overridden, overridden, overridden_files};
pub use self::prefix::Prefix;
pub use self::replace::Replace;
pub use self::suggest::{Suggestion, suggest};
pub use self::yaml::parse_assignment;
use crate::base::path;
use crate::content::frontmatter::Document;
use crate::content::plugin::{self, Plugin};
use crate::content::tree::{File, SKILL_FILE, Tree};
use crate::{Error, Result};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rules {
    /// By `model`, by a nested `metadata.category`, or by `-model` with `true` to remove that key.
    pub frontmatter: BTreeMap<String, Value>,
    pub replace: Vec<Replace>,
    /// See [`plugin::relocate`].
    pub relocate: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Ruled {
    pub tree: Tree,
    /// For each replace rule, whether it found its text.
    pub replace_matched: Vec<bool>,
    /// False if frontmatter rules for the entry itself had no file to act on.
    pub frontmatter_found: bool,
    /// The parts that frontmatter rules name and the plugin lacks.
    pub absent_parts: Vec<String>,
}

/// Frontmatter rules by their keys.
type Fields = BTreeMap<String, Value>;

impl Rules {
    /// Relocation, then replace rules in their order, then frontmatter rules.
    pub fn apply(&self, upstream: &Tree) -> Result<Ruled> {
        let mut tree = match &self.relocate {
            Some(root) => plugin::relocate(upstream, root),
            None => upstream.clone(),
        };
        let replace_matched = self
            .replace
            .iter()
            .map(|rule| rule.apply(&mut tree))
            .collect::<Result<_>>()?;
        let mut frontmatter_found = true;
        let mut absent_parts = Vec::new();
        for (part, fields) in self.fields_by_part() {
            let files = files_of(&tree, part);
            match part {
                _ if !files.is_empty() => {}
                Some(part) => absent_parts.push(part.to_owned()),
                None => frontmatter_found = false,
            }
            for (path, file) in files {
                let edited = with_fields(&file, &fields).map_err(|error| error.about(&path))?;
                tree.insert(path, edited);
            }
        }
        Ok(Ruled {
            tree,
            replace_matched,
            frontmatter_found,
            absent_parts,
        })
    }

    /// Without the part in their keys.
    fn fields_by_part(&self) -> BTreeMap<Option<&str>, Fields> {
        let mut by_part: BTreeMap<_, Fields> = BTreeMap::new();
        for (key, value) in &self.frontmatter {
            let part = part_of(key);
            let field = match part {
                Some(part) => key.replacen(&format!("{part}:"), "", 1),
                None => key.clone(),
            };
            by_part
                .entry(part)
                .or_default()
                .insert(field, value.clone());
        }
        by_part
    }
}

fn with_fields(file: &File, fields: &Fields) -> Result<File> {
    let text = file.text().ok_or_else(|| {
        Error::failed("a frontmatter rule needs UTF-8 text")
            .hint("remove the rule, and make the edit as a patch")
    })?;
    Ok(file.with_bytes(fields::apply(text, fields)?))
}

/// The value in `tree` of the frontmatter key that a rule's key names.
pub fn value_of(tree: &Tree, key: &str) -> Option<Value> {
    let (_, file) = files_of(tree, part_of(key)).pop()?;
    fields::value_at(&Document::parse(file.text()?)?, &keys::path(key))
}

/// The files whose frontmatter the rules for `part`, or for the entry itself, act on.
fn files_of(tree: &Tree, part: Option<&str>) -> Vec<(String, File)> {
    let paths = match (part, Plugin::of(tree)) {
        (Some(name), Some(plugin)) => {
            let parts = plugin.parts_named(name).into_iter();
            parts.map(|part| part.main_file()).collect()
        }
        (Some(_), None) => Vec::new(),
        (None, _) => Vec::from_iter(frontmatter_file(tree).map(|(path, _)| path.to_owned())),
    };
    let with_file = |path: String| Some((path.clone(), tree.get(&path)?.clone()));
    paths.into_iter().filter_map(with_file).collect()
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
