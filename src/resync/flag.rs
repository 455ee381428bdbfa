//! `disable-model-invocation: true`, which the script kept out of its patches and its diffs.

use std::path::Path;

use crate::base::document::read_text;
use crate::content::frontmatter::{Document, MANUAL_ONLY};
use crate::content::rules::Rules;
use crate::content::tree::{SKILL_FILE, Tree};
use crate::review::lint::Invocation;

pub fn is_set(tree: &Tree) -> bool {
    tree.text(SKILL_FILE).map(Invocation::of) == Some(Invocation::ManualOnly)
}

pub fn is_set_in(folder: &Path) -> bool {
    let text = read_text(&folder.join(SKILL_FILE)).ok().flatten();
    text.as_deref().map(Invocation::of) == Some(Invocation::ManualOnly)
}

/// `None` if no rule can set it in this tree.
pub fn set(tree: &Tree) -> Option<Tree> {
    let rules = Rules {
        frontmatter: [(MANUAL_ONLY.to_owned(), true.into())].into(),
        ..Rules::default()
    };
    rules
        .apply(tree)
        .ok()
        .map(|applied| applied.tree)
        .filter(is_set)
}

/// Without the key's line. Comments below it stay.
pub fn removed(tree: &Tree) -> Tree {
    let without = || {
        let document = Document::parse(tree.text(SKILL_FILE)?)?;
        document.field(MANUAL_ONLY)?;
        let fields = document.fields.iter().map(|field| match field.key {
            MANUAL_ONLY => field.text.split_once('\n').map_or("", |(_, below)| below),
            _ => field.text,
        });
        Some(
            tree.get(SKILL_FILE)?
                .with_bytes(document.with_fields(fields)),
        )
    };
    let mut tree = tree.clone();
    if let Some(file) = without() {
        tree.insert(SKILL_FILE, file);
    }
    tree
}

/// `tree` without a flag that is the user's. Where `upstream` has one, its absence is an edit like any other.
pub fn hidden(tree: &Tree, upstream: &Tree) -> Tree {
    if is_set(upstream) {
        tree.clone()
    } else {
        removed(tree)
    }
}
