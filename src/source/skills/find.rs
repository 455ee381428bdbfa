//! Finds the folders that are skills, and reads what each says of itself.

use std::collections::{BTreeMap, BTreeSet};

use super::{Skill, Skills};
use crate::Result;
use crate::base::path;
use crate::content::frontmatter::Document;
use crate::content::tree::SKILL_FILE;
use crate::model::manifest;
use crate::source::git::NodeKind;
use crate::source::{Component, Node, Offer, Resolved, Sources, is_fixture};

/// A folder with a SKILL.md in any letter case.
struct Folder {
    real_path: String,
    file: Node,
    is_link: bool,
}

/// By their paths from the source's root.
type Folders = BTreeMap<String, Folder>;

pub(super) fn skills(sources: &Sources, resolved: &Resolved, scope: &str) -> Result<Skills> {
    let origin = &resolved.origin;
    let snapshot = sources.snapshot(origin)?;
    let mut skills = Skills::default();
    let mut folders = Folders::new();
    let (real, nodes) = sources.follow(origin, &path::join(&origin.root, scope))?;
    collect(&mut folders, scope, &real, &nodes, false);

    let mut links = Vec::new();
    for node in &nodes {
        let place = path::join(scope, path::strip(&node.path, &real).unwrap_or_default());
        let is_in_skill = path::ancestors(&place).any(|folder| folders.contains_key(folder));
        if is_in_skill || path::is_markdown(&place) {
            continue;
        }
        let is_for_skills = place.split('/').any(|part| part == "skills");
        match node.kind {
            NodeKind::Symlink => links.push((place, node)),
            NodeKind::Submodule if is_fixture(&place) => {}
            NodeKind::Submodule if is_for_skills || folders.is_empty() => links.push((place, node)),
            NodeKind::Submodule => skills.unsearched.push(place),
            NodeKind::File | NodeKind::Executable => {}
        }
    }
    let files = folders.values().map(|folder| &folder.file);
    snapshot.fetch(files.chain(links.iter().map(|(_, node)| *node)))?;
    let mut followed = BTreeSet::new();
    for (place, link) in links {
        let is_symlink = link.kind == NodeKind::Symlink;
        match sources.follow(origin, &link.path) {
            // Any number of links may lead to one large folder, and the first one shows all that it holds.
            Ok((real, _)) if !followed.insert(real.clone()) => {}
            Ok((real, nodes)) => collect(&mut folders, &place, &real, &nodes, is_symlink),
            Err(error) if is_symlink => log::debug!("{place}: {error}"),
            Err(error) => skills.unread.push((place, error)),
        }
    }
    snapshot.fetch(folders.values().map(|folder| &folder.file))?;

    if origin.plugin.is_some() {
        skills.unsearched.clear();
        keep_loaded(sources, resolved, scope, &mut folders, &mut skills)?;
    }
    let read = |(place, folder)| read(sources, resolved, place, folder);
    skills.found = folders.into_iter().filter_map(read).collect();
    name_by_frontmatter(
        &mut skills.found,
        resolved.origin.revision.digest().is_some(),
    );
    Ok(skills)
}

/// Adds the skills among `nodes`, which lie at `real` and are reached at `place`.
fn collect(folders: &mut Folders, place: &str, real: &str, nodes: &[Node], is_link: bool) {
    for node in nodes {
        let file_name = path::file_name(&node.path);
        let real_path = path::parent(&node.path);
        if !file_name.eq_ignore_ascii_case(SKILL_FILE) {
            continue;
        }
        let Some(inner) = path::strip(real_path, real) else {
            continue;
        };
        let place = path::join(place, inner);
        if file_name == SKILL_FILE || !folders.contains_key(&place) {
            let folder = Folder {
                real_path: real_path.to_owned(),
                file: node.clone(),
                is_link,
            };
            folders.insert(place, folder);
        }
    }
}

/// A plugin's skills are those that Claude Code loads, on any file system.
fn keep_loaded(
    sources: &Sources,
    plugin: &Resolved,
    scope: &str,
    folders: &mut Folders,
    skills: &mut Skills,
) -> Result<()> {
    let contents = sources.contents(plugin)?;
    let mut loaded = BTreeSet::new();
    for offer in &contents.offers {
        if offer.kind != Component::Skill || path::strip(&offer.path, scope).is_none() {
            continue;
        }
        loaded.insert(offer.path.as_str());
        let is_reported = skills.unread.iter().any(|(place, _)| *place == offer.path);
        if folders.contains_key(&offer.path) || is_reported {
            continue;
        }
        let place = path::join(&plugin.origin.root, &offer.path);
        match sources.follow(&plugin.origin, &place) {
            Ok((real, nodes)) => collect(folders, &offer.path, &real, &nodes, false),
            Err(error) => skills.unread.push((offer.path.clone(), error)),
        }
    }
    let usual = BTreeSet::from_iter(loaded.iter().map(|place| path::parent(place)));
    folders.retain(|place, folder| {
        let is_miscased = path::file_name(&folder.file.path) != SKILL_FILE;
        let is_usual = path::parent(place) == "skills" || usual.contains(path::parent(place));
        loaded.contains(place.as_str()) || (is_miscased && is_usual && !plugin.shares_catalog_root)
    });
    Ok(())
}

fn read(sources: &Sources, resolved: &Resolved, place: String, folder: Folder) -> Option<Skill> {
    let text = sources.text(&resolved.origin, &folder.file.path);
    let text = text.map(Option::unwrap_or_default);
    let document = text.as_deref().ok().and_then(Document::parse);
    let field = |key| document.as_ref()?.string(key);
    let declared_name = field("name").map(|name| name.trim().to_owned());
    let description = field("description");
    let metadata = document.as_ref().and_then(|it| it.value("metadata"));
    let internal = &metadata.unwrap_or_default()["internal"];
    let is_internal = *internal == true || *internal == "true";

    let folder_name = match path::file_name(&place) {
        "" => resolved.origin.name(),
        name => name.to_owned(),
    };
    let file_name = path::file_name(&folder.file.path);
    let mut miscased_file = None;
    if file_name != SKILL_FILE {
        // A command or a page of documentation may be called `skill.md` too.
        if description.is_none() || ["commands", "agents", "docs"].contains(&&*folder_name) {
            return None;
        }
        miscased_file = Some(file_name.to_owned());
    }
    Some(Skill {
        offer: Offer {
            miscased_file,
            ..Offer::skill(&folder_name, &place)
        },
        folder_name,
        declared_name,
        description,
        text,
        skip: None,
        real_path: folder.real_path,
        is_link: folder.is_link,
        is_internal,
        is_listed: false,
    })
}

/// A download's own name is a file's or a package's, and says nothing of the skill at its top.
fn name_by_frontmatter(skills: &mut [Skill], is_download: bool) {
    let folder_names = BTreeSet::from_iter(skills.iter().map(|skill| skill.folder_name.clone()));
    for skill in skills {
        // A skill at the top has no folder of its own, and is often a copy of one that has.
        let has_namesake = skill.offer.path.is_empty()
            && skill
                .declared_name
                .as_ref()
                .is_some_and(|name| folder_names.contains(name));
        if has_namesake
            || (is_download && skill.offer.path.is_empty())
            || is_meaningless(&skill.folder_name)
        {
            skill.take_declared_name();
        }
    }
}

/// Whether a folder's name says nothing of the skill in it, as with `skills`, `v2` or a gist's id.
fn is_meaningless(folder_name: &str) -> bool {
    const GENERIC: [&str; 11] = [
        "agent-skill",
        "agent-skills",
        "claude-skill",
        "claude-skills",
        "dist",
        "main",
        "master",
        "package",
        "skill",
        "skills",
        "src",
    ];
    let name = folder_name.to_lowercase();
    let is_id = name.len() >= 20 && name.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    let number = name.trim_start_matches('v');
    let is_version = !number.is_empty() && number.chars().all(|c| c.is_ascii_digit() || c == '.');
    let is_generic = GENERIC.contains(&name.as_str());
    is_id || is_version || is_generic || manifest::check_name(folder_name).is_err()
}
