//! Tells the skills that a source publishes from those that it merely holds.

use std::collections::BTreeSet;

use super::{Skill, Skip};
use crate::Result;
use crate::base::error::ErrorKind;
use crate::base::path;
use crate::source::{Component, Resolved, Sources, discover, is_fixture};

const SKILLS_FOLDER: &str = "skills";

pub(super) fn mark(
    sources: &Sources,
    resolved: &Resolved,
    scope: &str,
    skills: &mut [Skill],
) -> Result<()> {
    let places = BTreeSet::from_iter(skills.iter().map(|skill| skill.offer.path.clone()));
    let listed = match resolved.origin.plugin {
        Some(_) => places.clone(),
        None => listed(sources, resolved)?,
    };
    let listed_folders = BTreeSet::from_iter(listed.iter().map(|place| path::parent(place)));
    let picks_categories = listed_folders
        .iter()
        .any(|folder| path::parent(folder) == SKILLS_FOLDER);
    // Whoever names a folder wants what is in it, whatever the manifests list.
    let is_published = |place: &str| {
        let folder = path::parent(place);
        listed.is_empty()
            || !scope.is_empty()
            || ["", SKILLS_FOLDER].contains(&folder)
            || listed_folders.contains(folder)
            || (path::strip(place, SKILLS_FOLDER).is_some() && !picks_categories)
    };
    let is_nested = |place: &str| {
        let is_in_top = places.contains("") && path::strip(place, SKILLS_FOLDER).is_none();
        (is_in_top && !place.is_empty())
            || path::ancestors(place).any(|folder| places.contains(folder))
    };
    for skill in skills.iter_mut() {
        let place = skill.offer.path.as_str();
        let in_scope = path::strip(place, scope).unwrap_or(place);
        // In `skills/test/unit`, the middle folder is a subject and holds no test data.
        let is_categorised = path::parent(path::parent(place)) == SKILLS_FOLDER
            && ["test", "evals"].contains(&path::file_name(path::parent(place)));
        skill.is_listed = listed.contains(place);
        skill.skip = if skill.is_internal {
            Some(Skip::Internal)
        } else if skill.is_listed {
            None
        } else if is_fixture(in_scope) && !is_categorised {
            Some(Skip::Fixture)
        } else if is_nested(place) {
            Some(Skip::Nested)
        } else if is_sample(in_scope) {
            Some(Skip::Sample)
        } else if is_published(place) {
            None
        } else {
            Some(Skip::Unlisted)
        };
    }
    // A source of nothing but examples publishes them.
    if skills.iter().all(|skill| skill.skip.is_some()) {
        for skill in skills {
            skill.skip.take_if(|skip| *skip == Skip::Sample);
        }
    }
    Ok(())
}

/// The skills that Claude Code would load from the repository's own plugin and its catalog's plugins.
fn listed(sources: &Sources, repository: &Resolved) -> Result<BTreeSet<String>> {
    let origin = &repository.origin;
    let mut plugins = Vec::new();
    if sources.contents(repository)?.is_plugin {
        plugins.push(Resolved {
            releases: Default::default(),
            origin: origin.clone(),
            reference: None,
            listing: Some(serde_json::json!({})),
            shares_catalog_root: false,
        });
    }
    if let Some(catalog) = unless_broken(sources.catalog_at(origin))?.flatten() {
        let names = catalog.names();
        plugins.extend(names.filter_map(|name| catalog.local_plugin(name)));
    }
    let mut listed = BTreeSet::new();
    for plugin in plugins {
        let Ok(contents) = discover::contents(sources, &plugin) else {
            continue;
        };
        let root = path::strip(&plugin.origin.root, &origin.root).unwrap_or_default();
        for offer in contents.offers {
            if offer.kind == Component::Skill {
                listed.insert(path::join(root, &offer.path));
            }
        }
    }
    Ok(listed)
}

/// A manifest that cannot be parsed must not hide a repository's skills.
fn unless_broken<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind == ErrorKind::Unreachable => Err(error),
        other => Ok(other.ok()),
    }
}

fn is_sample(place: &str) -> bool {
    const FOLDERS: [&str; 5] = ["example", "examples", "samples", "template", "templates"];
    const NAMES: [&str; 4] = ["template", "_template", "skill-template", "template-skill"];
    let mut folders = path::parent(place).split('/');
    folders.any(|folder| FOLDERS.contains(&folder)) || NAMES.contains(&path::file_name(place))
}
