//! Says once what a source has gained since this machine last looked at it.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::base::{parallel, path};
use crate::content::tree::SKILL_FILE;
use crate::harness::workspace::Workspace;
use crate::model::manifest::Entry;
use crate::plan::{Item, Notice, Plan, UpstreamState};
use crate::source::{Component, Origin, Revision, Snapshot, Sources, is_fixture};

/// A skill by its folder's name, or an agent or a command by its file's.
type Name = (Component, String);

pub(super) fn mention(workspace: &Workspace, sources: &Sources, plan: &mut Plan) {
    let mut by_source: BTreeMap<String, (&Entry, Vec<&Item>)> = BTreeMap::new();
    for item in &plan.items {
        if let Some(entry) = plan.manifest.skills.get(&item.name)
            && item.upstream != UpstreamState::Unchecked
        {
            let (_, items) = by_source.entry(key(entry)).or_insert((entry, Vec::new()));
            items.push(item);
        }
    }
    let by_source = Vec::from_iter(by_source);
    let looks = parallel::map(&by_source, |(key, (entry, items))| {
        look(workspace, sources, plan, key, entry, items)
    });
    let mut notices = Vec::new();
    let mut seen = BTreeMap::new();
    for ((key, (entry, _)), look) in by_source.iter().zip(looks) {
        let Some((revision, names)) = look else {
            continue;
        };
        seen.insert(key.clone(), revision);
        if !names.is_empty() {
            let source = entry.source.to_string();
            notices.push(Notice::NewUpstream { source, names });
        }
    }
    for item in plan.items.iter_mut().filter(|item| !item.has_changes()) {
        let key = plan.manifest.skills.get(&item.name).map(key);
        if key.is_some_and(|key| !seen.contains_key(&key)) {
            let notices = &mut item.notices;
            notices.retain(|notice| !matches!(notice, Notice::ExcludedChanged { .. }));
        }
    }
    plan.news.extend(notices);
    plan.seen = seen;
}

fn key(entry: &Entry) -> String {
    match &entry.reference {
        Some(reference) => format!("{} {reference}", entry.source),
        None => entry.source.to_string(),
    }
}

/// The source's version and what is new in it; `None` if that version is not new here.
/// Only lists of files are compared, so nothing is fetched for this.
fn look(
    workspace: &Workspace,
    sources: &Sources,
    plan: &Plan,
    key: &str,
    entry: &Entry,
    items: &[&Item],
) -> Option<(Revision, Vec<String>)> {
    let resolved = sources.resolve(&entry.source, entry.reference.as_deref());
    let now = resolved.ok()??.origin.clone();
    let pins = items.iter().filter_map(|item| item.old_pin.as_ref());
    let locked = HashSet::<&Revision>::from_iter(pins.map(|pin| &pin.origin.revision));
    let last_seen = workspace.state.seen.get(key);
    if !now.revision.is_immutable() || last_seen == Some(&now.revision) {
        return None;
    }
    if locked.len() == 1 && locked.contains(&now.revision) {
        return None;
    }
    let is_whole = |item: &&Item| plan.manifest.skills[&item.name].whole;
    if plan.manifest.set_of(entry).is_some() || items.iter().any(is_whole) {
        return Some((now.revision, Vec::new()));
    }

    let mut new = names_in(sources, &now)?;
    let cache = sources.git.offline();
    let cached = workspace.sources(&cache);
    let mut has_earlier = false;
    for revision in last_seen.into_iter().chain(locked) {
        if let Some(old) = names_in(&cached, &now.at(revision.clone())) {
            new.retain(|name| !old.contains(name));
            has_earlier = true;
        }
        if has_earlier && new.is_empty() {
            break;
        }
    }
    for pin in plan.items.iter().filter_map(Item::pin) {
        if pin.origin.repository == now.repository {
            new.retain(|(_, name)| name != stem(&pin.path));
        }
    }
    let label = |(kind, name): Name| match kind {
        Component::Skill => name,
        kind => format!("{name} ({})", kind.noun()),
    };
    let names = new.into_iter().filter(|_| has_earlier).map(label).collect();
    Some((now.revision, names))
}

fn names_in(sources: &Sources, origin: &Origin) -> Option<BTreeSet<Name>> {
    if let Snapshot::Archive(archive) = sources.snapshot(origin).ok()?
        && let Some(names) = archive.indexed_skills()
    {
        return Some(names.into_iter().map(|it| (Component::Skill, it)).collect());
    }
    let files = sources.files(origin).ok()?;
    let skill_files = files.iter().filter(|it| path::file_name(it) == SKILL_FILE);
    let skills = HashSet::<&str>::from_iter(skill_files.map(|file| path::parent(file)));
    let is_in_skill = |place: &str| path::ancestors(place).any(|folder| skills.contains(folder));
    let mut names = BTreeSet::new();
    for folder in skills.iter().filter(|it| !it.is_empty()) {
        if !is_fixture(folder) && !is_in_skill(folder) {
            names.insert((Component::Skill, stem(folder).to_owned()));
        }
    }
    for file in files.iter() {
        if let Some(kind) = Component::of_file(file)
            && !(is_fixture(file) || is_in_skill(file) || file.starts_with('.'))
            && !file.starts_with("docs/")
            && path::file_name(file) != "README.md"
        {
            names.insert((kind, stem(file).to_owned()));
        }
    }
    Some(names)
}

fn stem(place: &str) -> &str {
    path::file_name(place).trim_end_matches(".md")
}
