//! Followed sets: what upstream has added to one, and what it has withdrawn.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::Result;
use crate::base::{fs, parallel, path};
use crate::content::plugin;
use crate::entry::Entries;
use crate::harness::workspace::Workspace;
use crate::model::manifest::{self, Entry, FollowedSet};
use crate::model::url;
use crate::plan::moves::{Missing, Moves, Successor};
use crate::plan::{Action, Amendment, Amendments, Item, Notice, Pin, Plan, SKIP_HINT};
use crate::source::{Component, Offer, Origin, Resolved, Selection, Skip, Source, Sources};

/// What a set holds now.
struct Published {
    origin: Origin,
    offers: Vec<Offer>,
    /// The paths of what is published, and not taken since it shares a name.
    clashing: BTreeSet<String>,
    /// What it holds in a version that `min-age` keeps back.
    newest: Option<Vec<Offer>>,
}

/// Amends the plan for each set of which it covers every entry.
pub(super) fn follow(
    workspace: &Workspace,
    sources: &Sources,
    plan: &mut Plan,
    covers_all: bool,
) -> Result<()> {
    let manifest = &workspace.manifest;
    let planned = BTreeSet::from_iter(plan.items.iter().map(|item| item.name.clone()));
    let mut sets = Vec::new();
    for (source, set) in &manifest.follow {
        let source = Source::parse(source)?;
        let members =
            BTreeSet::from_iter(manifest.members_of(&source).map(|(name, _)| name.clone()));
        let is_member = |item: &&Item| members.contains(&item.name);
        if plan.items.iter().filter(is_member).any(is_behind_lock) {
            continue;
        }
        if covers_all || (!members.is_empty() && members.iter().all(|it| planned.contains(it))) {
            sets.push((source, set));
        }
    }
    let published = parallel::map(&sets, |(source, set)| published(sources, source, set));
    let mut amendments = Amendments::new();
    for ((source, set), published) in sets.iter().zip(published) {
        let published = match published {
            Ok(published) => published,
            Err(error) if error.is_too_young() => continue,
            Err(error) => {
                plan.fail_source(source, error);
                continue;
            }
        };
        if let Some(Err(error)) = published
            .as_ref()
            .map(|it| check_manifests(sources, &it.origin))
        {
            let name = format!("what is new in {source}");
            plan.warnings.push(Notice::NotAdded { name, error });
            continue;
        }
        withdraw(
            workspace,
            sources,
            plan,
            source,
            published.as_ref(),
            &mut amendments,
        );
        if let Some(published) = published {
            let mut set = (*set).clone();
            for place in renamed_skips(workspace, sources, source, &set, &published) {
                plan.renamed_skips.push((source.to_string(), place.clone()));
                set.skip.push(place);
            }
            add(workspace, plan, source, &set, &published, &mut amendments);
        }
    }
    plan.amend(workspace, sources, amendments)
}

/// `None` if the plugin has left its marketplace.
fn published(sources: &Sources, source: &Source, set: &FollowedSet) -> Result<Option<Published>> {
    let Some(resolved) = sources.resolve(source, set.reference.as_deref())? else {
        return Ok(None);
    };
    let mut published = published_at(sources, &resolved, set)?;
    if let Some(waiting) = resolved.waiting() {
        published.newest = Some(published_at(sources, &waiting, set)?.offers);
    }
    Ok(Some(published))
}

fn published_at(sources: &Sources, resolved: &Resolved, set: &FollowedSet) -> Result<Published> {
    let mut offers = Vec::new();
    let mut clashing = BTreeSet::new();
    let mut kinds = vec![Component::Agent, Component::Command];
    kinds.retain(|kind| set.with.contains(&kind.folder()));
    for scope in &set.paths {
        offers.extend(sources.all_skills(resolved, scope)?);
        let skills = sources.skills(resolved, scope)?;
        let found = skills
            .found
            .iter()
            .filter(|it| it.skip == Some(Skip::Clash));
        clashing.extend(found.map(|skill| skill.offer.path.clone()));
        for kind in &kinds {
            for namesakes in sources.documents(resolved, scope, *kind)?.into_values() {
                match namesakes.len() {
                    1 => offers.extend(namesakes),
                    _ => clashing.extend(namesakes.into_iter().map(|offer| offer.path)),
                }
            }
        }
    }
    Ok(Published {
        origin: resolved.origin.clone(),
        offers,
        clashing,
        newest: None,
    })
}

/// Without its manifests, a source would seem to publish all that it holds.
fn check_manifests(sources: &Sources, origin: &Origin) -> Result<()> {
    sources.catalog_at(origin)?;
    let file = path::join(&origin.root, plugin::MANIFEST);
    sources
        .snapshot(origin)?
        .json::<serde_json::Value>(&file)
        .map(drop)
}

/// The new paths of what the user left out and upstream has renamed since the lock.
fn renamed_skips(
    workspace: &Workspace,
    sources: &Sources,
    source: &Source,
    set: &FollowedSet,
    published: &Published,
) -> Vec<String> {
    let locked = workspace
        .lock
        .skills
        .values()
        .filter(|it| it.source == *source);
    let mut origins = Vec::from_iter(HashSet::<&Origin>::from_iter(locked.map(|it| &it.origin)));
    origins.retain(|origin| **origin != published.origin);
    let is_taken = |offer: &Offer| {
        set.skips(&offer.name, &offer.path) || workspace.manifest.skills.contains_key(&offer.name)
    };
    if published.offers.iter().all(is_taken) {
        return Vec::new();
    }
    let moves = Moves::new(workspace, sources);
    let successor = |place: &String, origin: &Origin| {
        let selection = Selection {
            path: place.clone(),
            ..Selection::default()
        };
        let old = sources.read(origin, &selection).ok()??;
        let missing = Missing {
            origin,
            path: place,
            is_file: old.is_file,
            tree: Some(&old.tree),
            may_become_skill: old.is_file,
        };
        match moves.find(&missing, &published.origin).ok()? {
            Successor::At(place) => Some(place).filter(|it| !set.skips(it, it)),
            Successor::None(_) => None,
        }
    };
    let gone = set
        .skip
        .iter()
        .filter(|place| published.offers.iter().all(|it| it.path != **place));
    gone.filter_map(|place| origins.iter().find_map(|origin| successor(place, origin)))
        .collect()
}

/// A version that `min-age` allows may be older than the lock, and so lack what the lock has.
fn is_behind_lock(item: &Item) -> bool {
    item.notices
        .iter()
        .any(|it| matches!(it, Notice::LockIsNewer | Notice::FetchNotNewer))
}

fn withdraw(
    workspace: &Workspace,
    sources: &Sources,
    plan: &mut Plan,
    source: &Source,
    published: Option<&Published>,
    amendments: &mut Amendments,
) {
    let offers = published.map_or(&[][..], |published| &published.offers);
    let by_path = BTreeMap::from_iter(offers.iter().map(|offer| (offer.path.as_str(), offer)));
    let names = BTreeSet::from_iter(offers.iter().map(|offer| offer.name.as_str()));
    let destinations = BTreeSet::from_iter(offers.iter().flat_map(|offer| &offer.dest));
    let members = BTreeMap::from_iter(workspace.manifest.members_of(source));
    let entries = Entries::new(workspace, sources, &workspace.manifest);
    for item in &mut plan.items {
        let (Some(entry), Some(pin)) = (members.get(&item.name), item.pin_after()) else {
            continue;
        };
        let offer = by_path.get(pin.path.as_str());
        // Another copy of the same skill may have become the one that upstream prefers.
        let is_offered = names.contains(item.name.as_str())
            || entry
                .dest
                .as_ref()
                .is_some_and(|it| destinations.contains(it));
        let has_namesake = is_offered && item.action() != Action::Orphaned;
        let is_clashing = published.is_some_and(|it| it.clashing.contains(&pin.path));
        let is_withdrawn = offer.is_none() && !has_namesake && !is_clashing;
        // Its siblings call it by its new name, under which it is added again.
        let renamed_to = offer.filter(|offer| {
            let location = workspace
                .manifest
                .location(&offer.name, offer.dest.as_deref());
            item.action() == Action::Move
                && offer.kind != Component::Agent
                && !workspace.manifest.skills.contains_key(&offer.name)
                && !fs::exists(&workspace.harness().path(&location))
        });
        let is_exempt = entry.hold || item.error().is_some();
        if is_exempt || !(is_withdrawn || renamed_to.is_some()) {
            continue;
        }
        if super::is_edited(&entries.state(&item.name)) {
            item.notices
                .extend(is_withdrawn.then_some(Notice::KeptForEdits));
            continue;
        }
        let amendment = Amendment {
            withdrawn: true,
            group: entry.group.clone(),
            renamed_to: renamed_to.map(|offer| offer.name.clone()),
            ..Amendment::default()
        };
        amendments.insert(item.name.clone(), (amendment, None));
    }
}

fn add(
    workspace: &Workspace,
    plan: &mut Plan,
    source: &Source,
    set: &FollowedSet,
    Published {
        origin,
        offers,
        newest,
        ..
    }: &Published,
    amendments: &mut Amendments,
) {
    let mut pins = workspace.lock.pins();
    for item in &plan.items {
        pins.extend(item.pin_after().map(|pin| (item.name.clone(), pin.clone())));
    }
    pins.retain(|name, _| !amendments.contains_key(name));
    pins.retain(|_, pin| url::is_same_repository(&pin.origin.repository, &origin.repository));
    let places = pins
        .values()
        .map(|pin| path::join(&pin.origin.root, &pin.path));
    let vendored = BTreeSet::from_iter(places);
    let entries = &workspace.manifest.skills;
    let mut taken = BTreeSet::from_iter(entries.keys().map(|name| name.to_lowercase()));
    taken.extend(amendments.keys().map(|name| name.to_lowercase()));
    let own = entries.values().filter(|entry| entry.source == *source);
    let own_destinations = BTreeSet::from_iter(own.flat_map(|entry| &entry.dest));
    let mut destinations = BTreeSet::from_iter(entries.values().flat_map(|it| it.dest.clone()));

    let names = |offers: &[Offer]| BTreeSet::from_iter(offers.iter().map(|it| it.name.clone()));
    let newest = names(newest.as_ref().unwrap_or(offers));
    let mut waiting = &newest - &names(offers);
    waiting.retain(|name| !entries.contains_key(name) && !set.skips(name, name));
    if !waiting.is_empty() {
        let (source, names) = (source.to_string(), Vec::from_iter(waiting));
        plan.news.push(Notice::MembersWaiting { source, names });
    }
    // What upstream has recalled since is not added.
    for offer in offers.iter().filter(|offer| newest.contains(&offer.name)) {
        let is_skill = offer.kind == Component::Skill;
        let is_here = vendored.contains(&path::join(&origin.root, &offer.path))
            || offer
                .dest
                .as_ref()
                .is_some_and(|dest| own_destinations.contains(dest))
            || (is_skill
                && entries
                    .get(&offer.name)
                    .is_some_and(|it| it.source == *source));
        if is_here || set.skips(&offer.name, &offer.path) {
            continue;
        }
        let mut name = offer.name.clone();
        if !is_skill && taken.contains(&name.to_lowercase()) {
            name = offer.name_with_kind();
        }
        let is_free = taken.insert(name.to_lowercase())
            && offer
                .dest
                .iter()
                .all(|dest| destinations.insert(dest.clone()));
        let refusal = match manifest::check_name(&name) {
            Ok(()) if is_free => None,
            Ok(()) => Some(crate::Error::failed(
                "the manifest has another entry in its place",
            )),
            Err(error) => Some(error),
        };
        if let Some(error) = refusal {
            let error = error.hint(SKIP_HINT);
            plan.warnings.push(Notice::NotAdded { name, error });
            continue;
        }
        let mut entry = Entry {
            followed: true,
            group: set.group.clone(),
            ..offer.entry(source.clone())
        };
        entry.exclude.extend(set.exclude.iter().cloned());
        let pin = Pin {
            origin: origin.clone(),
            path: offer.path.clone(),
            sha256: None,
        };
        let amendment = Amendment {
            entry: Some(entry),
            ..Amendment::default()
        };
        amendments.insert(name, (amendment, Some(pin)));
    }
}
