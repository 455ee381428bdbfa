//! `skills patch save`: the mechanical part of an edit becomes rules, and the rest a patch.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::edit::files_in;
use crate::Result;
use crate::base::path;
use crate::content::rules::{self, Extracted, Prefix};
use crate::content::tree::Tree;
use crate::content::{merge, secrets};
use crate::entry::{Entries, EntryState, LiveState};
use crate::harness::workspace::Workspace;
use crate::model::manifest::ManifestText;
use crate::plan::{Notice, Operation, Plan, Request, Save, Target};
use crate::review::lint::PartIndex;
use crate::source::git::Git;

/// What an edit changes in the manifest.
#[derive(Default)]
struct RuleChange {
    new: Extracted,
    /// The keys of the frontmatter rules that it takes back.
    undone: Vec<String>,
    /// Whether nothing is left for a patch, which would have held the reason.
    is_whole_edit: bool,
}

/// With no name, saves every skill that has edits.
pub fn save(
    workspace: &Workspace,
    git: &Git,
    name: Option<&str>,
    mut save: Save,
    makes_rules: bool,
) -> Result<Plan> {
    workspace.require_manifest()?;
    let mut names = Vec::new();
    if let Some(name) = name {
        let (entry, files) = files_in(workspace, name, &save.files)?;
        names.push(entry);
        save.files = files;
        save.is_named = true;
    }
    let names = workspace.manifest.select(&names)?;
    let mut rules = BTreeMap::new();
    if makes_rules {
        let sources = workspace.sources(git);
        let entries = Entries::new(workspace, &sources, &workspace.manifest);
        let found = names.par_iter().filter_map(|name| {
            Some((
                name.clone(),
                mechanical_edits(&entries.state(name), &save.files)?,
            ))
        });
        rules = found.collect();
    }
    let reason = save.reason.clone();
    with_rules(
        workspace,
        git,
        &names,
        &rules,
        reason.as_deref(),
        |new_rules| {
            Operation::Save(Save {
                new_rules,
                ..save.clone()
            })
        },
    )
}

/// Adds rules that say what the entry's edits already do, which takes that part out of its patches.
pub fn add_rules(workspace: &Workspace, git: &Git, name: &str, rules: Extracted) -> Result<Plan> {
    let change = RuleChange {
        new: rules,
        ..RuleChange::default()
    };
    let rules = BTreeMap::from([(name.to_owned(), change)]);
    with_rules(workspace, git, &[name.to_owned()], &rules, None, |keys| {
        Operation::Set(keys.unwrap_or_default())
    })
}

/// `operation` gets the frontmatter keys of the entry's new rules, if it has new rules.
fn with_rules(
    workspace: &Workspace,
    git: &Git,
    names: &[String],
    rules: &BTreeMap<String, RuleChange>,
    reason: Option<&str>,
    operation: impl Fn(Option<Vec<String>>) -> Operation,
) -> Result<Plan> {
    let mut text = workspace.manifest_text()?;
    for (name, change) in rules {
        write_rules(workspace, &mut text, name, change, reason)?;
    }
    let keys = |change: &RuleChange| Vec::from_iter(change.new.rules.frontmatter.keys().cloned());
    let request =
        |name: &String| Request::new(name, Target::Locked, operation(rules.get(name).map(keys)));
    let requests: Vec<Request> = names.iter().map(request).collect();
    let text = (!rules.is_empty()).then_some(text);
    let mut plan = Plan::make(workspace, &workspace.sources(git), text, &requests)?;
    for item in plan.items.iter_mut().filter(|item| item.has_changes()) {
        let Some(change) = rules.get(&item.name) else {
            continue;
        };
        if !change.undone.is_empty() {
            let keys = change
                .undone
                .iter()
                .map(|key| rules::target(key).to_owned());
            let keys = keys.collect();
            item.notices.push(Notice::RulesRemoved { keys });
        }
        if !change.new.is_empty() {
            let prefixes = change.new.rules.replace.iter().filter_map(Prefix::of_rule);
            item.notices.push(Notice::RulesSaved {
                keys: keys(change),
                excluded: change.new.exclude.clone(),
                prefixes: prefixes.map(|prefix| prefix.text).collect(),
            });
        }
    }
    Ok(plan)
}

/// The rules for the unsaved edits to `files`, or to all files if none are named.
fn mechanical_edits(state: &EntryState, files: &[String]) -> Option<RuleChange> {
    let Ok(LiveState::Known(edits)) = state.live() else {
        return None;
    };
    if !edits.is_edited() || state.staleness() != Ok(None) {
        return None;
    }
    let built = &edits.base.tree;
    let ruled = state.rules.apply(state.upstream().ok()?).ok()?.tree;
    let mut edited = built.clone();
    for change in built.changes(&edits.edited) {
        let is_named = files.is_empty()
            || files
                .iter()
                .any(|name| path::strip(change.path, name).is_some());
        // An exclude leaves out upstream's file, so it cannot stand for deleting one that a patch made or changed.
        let deletes_patched_file =
            change.after.is_none() && ruled.get(change.path) != change.before;
        if is_named && !deletes_patched_file && secrets::withheld(&change).is_none() {
            edited.set(change.path, change.after.cloned());
        }
    }
    let origin = &edits.base.locked.origin;
    let plugin = origin.plugin.clone().unwrap_or_else(|| origin.name());
    let mut new = rules::extract(built, &edited, Some(&plugin));
    let path = &edits.base.locked.selection.path;
    new.cover(|| PartIndex::names_beside(state.entries.sources, origin, path));
    let is_whole_edit = new
        .apply(built)
        .is_ok_and(|ruled| merge::align(&edited, &ruled) == ruled);
    let undone = take_back(state, &edited, &mut new);
    (!new.is_empty() || !undone.is_empty()).then_some(RuleChange {
        new,
        undone,
        is_whole_edit,
    })
}

/// A value that is upstream's again needs no rule, which would shut out upstream's next one.
/// Takes such rules out of `new`, and gives the keys of the older rules that have to go.
fn take_back(state: &EntryState, edited: &Tree, new: &mut Extracted) -> Vec<String> {
    let mut undone = Vec::new();
    new.rules.frontmatter.retain(|key, _| {
        let mut others = state.rules.clone();
        let is_older = |old: &String| rules::supersedes(key, old);
        others.frontmatter.retain(|old, _| !is_older(old));
        let unruled = state.upstream().and_then(|tree| others.apply(tree));
        let is_upstreams =
            unruled.is_ok_and(|it| rules::value_of(&it.tree, key) == rules::value_of(edited, key));
        if is_upstreams {
            let older = state.rules.frontmatter.keys().filter(|old| is_older(old));
            undone.extend(older.cloned());
        }
        !is_upstreams
    });
    undone
}

fn write_rules(
    workspace: &Workspace,
    text: &mut ManifestText,
    name: &str,
    change: &RuleChange,
    reason: Option<&str>,
) -> Result<()> {
    let entry = workspace.manifest.entry(name)?;
    let extracted = &change.new;
    let comment = reason.filter(|_| change.is_whole_edit);
    for key in &change.undone {
        text.unset(&["skills", name, "frontmatter", key])?;
    }
    for (key, value) in &extracted.rules.frontmatter {
        super::edit::set_frontmatter(text, name, entry, key, value)?;
        if let Some(why) = comment {
            text.comment(&["skills", name, "frontmatter", key], why);
        }
    }
    if !extracted.exclude.is_empty() {
        text.set(
            &["skills", name, "exclude"],
            &[&entry.exclude[..], &extracted.exclude[..]].concat(),
        )?;
        if let Some(why) = comment {
            text.comment(&["skills", name, "exclude"], why);
        }
    }
    for rule in &extracted.rules.replace {
        text.add_replace(
            rule,
            &[name],
            reason.unwrap_or("Vendored skills have no plugin prefix"),
        )?;
    }
    Ok(())
}
