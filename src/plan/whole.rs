//! What a plan does and says for a plugin that is vendored whole.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::target::TargetVersion;
use super::{Build, Notice, Outcome, Planned, Planner, Request, operations};
use crate::content::plugin::{self, Plugin, Role};
use crate::content::rules;
use crate::content::tree::{SKILL_FILE, Tree};
use crate::entry::EntryState;
use crate::model::manifest::Entry;
use crate::model::origin::{Origin, Pin, Selection};
use crate::model::state::IdleRule;
use crate::source::Resolved;
use crate::{Error, Result};

/// Where the entry's plugin is in the version of its source that `origin` names.
pub(super) fn candidate(
    state: &EntryState,
    entry: &Entry,
    resolved: &Resolved,
    origin: &Origin,
) -> Result<TargetVersion> {
    let locked = state.satisfying_lock().map(|locked| &locked.origin);
    // A marketplace's catalog can change while the plugin's repository does not.
    let is_unchanged = |locked: &Origin| {
        locked.revision == origin.revision
            && origin.revision.is_immutable()
            && origin.marketplace.is_none()
    };
    let found = match locked {
        Some(locked) if is_unchanged(locked) => Some(locked.clone()),
        _ => {
            let sources = state.entries.sources;
            sources.whole_of(&state.name, entry, resolved, origin, locked)?
        }
    };
    match found {
        Some(origin) => Ok(TargetVersion::At(Box::new(Pin {
            origin,
            path: entry.path.clone().unwrap_or_default(),
            sha256: None,
        }))),
        None if locked.is_some() => Ok(TargetVersion::Withdrawn),
        None => Err(Error::failed(format!(
            "its source has no plugin `{}`",
            entry.plugin.as_deref().unwrap_or(&state.name)
        ))
        .hint("give the entry the `plugin` or the `path` that it means")),
    }
}

/// Plans an entry, and for a plugin lets the rules follow renamed parts and adds the news.
pub(super) fn plan(
    planner: &Planner,
    state: &EntryState,
    entry: &Entry,
    request: &Request,
    mut candidate: Result<TargetVersion>,
) -> Result<Planned> {
    // A reviewed hash is of the files that are left once the excludes have followed their parts.
    let mut reviewed = None;
    if let Ok(TargetVersion::At(pin)) = &mut candidate
        && entry
            .exclude
            .iter()
            .any(|it| plugin::part_name(it).is_some())
    {
        reviewed = pin.sha256.take();
    }
    let mut planned = operations::plan(planner, state, entry, request, candidate)?;
    let Some(build) = planned.build.as_ref().filter(|_| entry.whole) else {
        return Ok(planned);
    };
    if let Some(followed) = following_renames(state, entry, build) {
        let pin = Pin {
            sha256: None,
            ..build.pin.clone()
        };
        planned = plan_as(planner, state, &followed, request, pin)?;
    }
    if reviewed.is_some()
        && planned
            .build
            .as_ref()
            .is_some_and(|it| it.pin.sha256 != reviewed)
    {
        return Err(super::upstream::not_as_reviewed());
    }
    if let Some(build) = planned.build.as_mut().filter(|it| !it.files.is_empty()) {
        let old = build.old.clone().unwrap_or_default().upstream;
        plugin::sort_by_role(&mut build.files, &old, &build.new.upstream, |it| &it.path);
        planned.notices.extend(news(state, build, &old));
    }
    Ok(planned)
}

/// Plans `followed` in place of the manifest's entry. The manifest changes only if the entry does.
fn plan_as(
    planner: &Planner,
    state: &EntryState,
    followed: &Entry,
    request: &Request,
    pin: Pin,
) -> Result<Planned> {
    let mut new_state = planner.entries.state(&state.name);
    new_state.wanted = Some(followed);
    new_state.rules.frontmatter = followed.frontmatter.clone();
    let candidate = Ok(TargetVersion::At(Box::new(pin)));
    let mut planned = operations::plan(planner, &new_state, followed, request, candidate)?;
    if let (Outcome::Change(change), Some(entry)) = (&mut planned.outcome, state.wanted) {
        let rewrites = &mut change.effect.rewrites;
        if followed.frontmatter != entry.frontmatter {
            let rules = followed.frontmatter.clone().into_iter().collect();
            rewrites.push(("frontmatter", Value::Object(rules)));
        }
        if followed.exclude != entry.exclude {
            rewrites.push(("exclude", followed.exclude.clone().into()));
        }
    }
    planned.notices.push(Notice::RulesFollowParts);
    Ok(planned)
}

/// The entry with the new names of the parts that its rules name; `None` if no such part has one.
fn following_renames(state: &EntryState, entry: &Entry, build: &Build) -> Option<Entry> {
    let excluded = entry.exclude.iter().filter_map(|it| plugin::part_name(it));
    let ruled = entry.frontmatter.keys().filter_map(|it| rules::part_of(it));
    if build.files.is_empty() || excluded.clone().chain(ruled).next().is_none() {
        return None;
    }
    let locked = state.locked?;
    let mut old = build.old.as_ref()?.upstream.clone();
    let mut new = build.new.upstream.clone();
    if excluded.count() > 0 && has_idle_exclusion(state, entry, &build.pin) {
        let read_all = |origin: &Origin, path: &str| {
            let mut selection = Selection::of(entry, path);
            selection
                .exclude
                .retain(|it| plugin::part_name(it).is_none());
            Some(state.entries.sources.read(origin, &selection).ok()??.tree)
        };
        old = read_all(&locked.origin, &locked.selection.path)?;
        new = read_all(&build.pin.origin, &build.pin.path)?;
    }
    let renamed = plugin::renamed_parts(&old, &new);
    let before = Plugin::of(&old)?;
    let new_name = |name: &str| renamed.get(&before.parts_named(name).first()?.name);
    let mut followed = entry.clone();
    for pattern in &mut followed.exclude {
        if let Some(name) = plugin::part_name(pattern).and_then(new_name) {
            *pattern = format!("{}:{name}", state.name);
        }
    }
    for (key, value) in &entry.frontmatter {
        if let Some(name) = rules::part_of(key).and_then(new_name) {
            followed.frontmatter.remove(key);
            let key = rules::for_part(name, key);
            followed.frontmatter.insert(key, value.clone());
        }
    }
    (followed != *entry).then_some(followed)
}

fn has_idle_exclusion(state: &EntryState, entry: &Entry, pin: &Pin) -> bool {
    let selection = Selection::of(entry, &pin.path);
    let upstream = state.entries.sources.read(&pin.origin, &selection);
    let mut idle = upstream.into_iter().flatten().flat_map(|it| it.idle_rules);
    idle.any(|rule| matches!(rule, IdleRule::Exclude(_)))
}

fn news(state: &EntryState, build: &Build, old: &Tree) -> Vec<Notice> {
    let new = &build.new.upstream;
    let mut notices = Vec::from_iter(Notice::of_parts(old, new));
    for (change, runner) in plugin::runner_changes(old, new) {
        notices.push(Notice::Runs { change, runner });
    }
    let Some(plugin) = Plugin::of(new) else {
        return notices;
    };
    if let Some(by) = state.harness().installed_plugin(plugin.name()) {
        notices.push(Notice::Shadowed { by });
    }

    let is_met = |name: &String| {
        let mut entries = state.entries.manifest.skills.iter();
        state.harness().installed_plugin(name).is_some()
            || entries.any(|(key, it)| it.whole && it.plugin.as_ref().unwrap_or(key) == name)
    };
    let mut plugins = newly(needed_plugins, old, new);
    plugins.retain(|name| !is_met(name));
    if !plugins.is_empty() {
        notices.push(Notice::NeedsPlugins { plugins });
    }
    let packages = newly(needed_packages, old, new);
    if !packages.is_empty() {
        let folder = state.location.clone();
        notices.push(Notice::NeedsPackages { packages, folder });
    }
    if state.rules.relocate.is_none()
        && plugin::expects_installer(new)
        && !plugin::expects_installer(old)
    {
        let source = state.wanted.map(|entry| entry.source.to_string());
        notices.push(Notice::ExpectsInstaller {
            source: source.unwrap_or_default(),
            plugin: build.pin.origin.plugin.clone().unwrap_or_default(),
        });
    }
    notices
}

fn newly(needs: fn(&Tree) -> BTreeSet<String>, old: &Tree, new: &Tree) -> Vec<String> {
    needs(new).difference(&needs(old)).cloned().collect()
}

fn needed_plugins(tree: &Tree) -> BTreeSet<String> {
    let manifest = plugin::json(tree, plugin::MANIFEST).unwrap_or_default();
    let declared = plugin::elements(&manifest["dependencies"]).iter();
    let ids = declared.filter_map(|it| it.as_str().or(it["name"].as_str()));
    ids.filter_map(|id| Some(id.split('@').next()?.to_owned()))
        .collect()
}

/// Claude Code installs these for a plugin from a marketplace, and not for one in a skills folder.
fn needed_packages(tree: &Tree) -> BTreeSet<String> {
    let package = plugin::json(tree, "package.json").unwrap_or_default();
    let declared = package["dependencies"].as_object().into_iter().flatten();
    let mut names: BTreeSet<String> = declared.map(|(name, _)| name.clone()).collect();
    names.retain(|name| !tree.has_folder(&format!("node_modules/{name}")));
    names
}

impl Notice {
    /// Which of a plugin's parts differ; `None` if the trees are no plugin, or a single skill.
    pub fn of_parts(before: &Tree, after: &Tree) -> Option<Self> {
        let new = Plugin::of(after)?;
        if after.contains(SKILL_FILE) && new.parts().next().is_none() {
            return None;
        }
        let old = Plugin::of(before).unwrap_or_else(|| Plugin::new(Value::Null, []));
        let names = |plugin: &Plugin| -> BTreeSet<String> {
            plugin.parts().map(|part| part.name.clone()).collect()
        };
        let old_names = names(&old);
        let new_names = names(&new);
        let renamed = plugin::renamed_parts(before, after);
        let mut added = &new_names - &old_names;
        let mut removed = &old_names - &new_names;
        for (from, to) in &renamed {
            removed.remove(from);
            added.remove(to);
        }
        let mut changed = BTreeSet::new();
        let mut unused_files = 0;
        for change in before.changes(after) {
            let plugin = if change.after.is_some() { &new } else { &old };
            match plugin.part_holding(change.path) {
                Some(part) if old_names.contains(&part.name) && new_names.contains(&part.name) => {
                    changed.insert(part.name.clone());
                }
                None if plugin.role(change.path) == Role::Unused => unused_files += 1,
                _ => {}
            }
        }
        let label = |name: String| format!("{}:{name}", new.name());
        let renamed = renamed
            .into_iter()
            .map(|(from, to)| (label(from), label(to)));
        Some(Self::Parts {
            added: added.into_iter().map(label).collect(),
            removed: removed.into_iter().map(label).collect(),
            renamed: BTreeMap::from_iter(renamed),
            changed: changed.into_iter().map(label).collect(),
            unused_files,
        })
    }
}
