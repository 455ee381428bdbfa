//! The widely used collections of skills, known by name so that none has to be asked what it holds.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use serde::Deserialize;

/// The names are in lower case, and as of this release: a collection may have gained others since.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Collection {
    /// `owner/repo` on github.com.
    #[serde(skip)]
    pub repository: String,
    /// The folders of its current skills.
    pub skills: BTreeSet<String>,
    /// The folders of its former skills, and the other names that its skills go by.
    aliases: BTreeSet<String>,
    /// Its agents, commands and rules, past and present. A `-` stands for each `/` below their folder.
    documents: BTreeSet<String>,
}

impl Collection {
    pub fn has_held_skill(&self, name: &str) -> bool {
        let name = name.to_lowercase();
        self.skills.contains(&name) || self.aliases.contains(&name)
    }

    pub fn has_held_document(&self, name: &str) -> bool {
        self.documents.contains(&name.to_lowercase())
    }
}

/// In the order of their repositories' names.
pub fn all() -> &'static [Collection] {
    static ALL: LazyLock<Vec<Collection>> = LazyLock::new(|| {
        let table: BTreeMap<String, Collection> =
            toml::from_str(include_str!("collections.toml")).expect("the built-in list is valid");
        let named = table.into_iter().map(|(repository, names)| Collection {
            repository,
            ..names
        });
        named.collect()
    });
    &ALL
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_collection_is_a_github_repository_with_names_in_lower_case() {
        assert!(all().len() >= 30);
        for collection in all() {
            assert_eq!(collection.repository.split('/').count(), 2);
            let lists = [
                &collection.skills,
                &collection.aliases,
                &collection.documents,
            ];
            let names = Vec::from_iter(lists.into_iter().flatten());
            assert!(!names.is_empty(), "{}", collection.repository);
            assert!(names.iter().all(|name| **name == name.to_lowercase()));
        }
    }
}
