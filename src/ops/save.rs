//! `skills patch save`: the mechanical part of an edit becomes rules, and the rest a patch.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::edit::files_in;
use crate::Result;
use crate::base::path;
use crate::content::rules::{self, Extracted};
use crate::content::secrets;
use crate::entry::{Entries, EntryState, LiveState};
use crate::harness::workspace::Workspace;
use crate::model::manifest::ManifestText;
use crate::plan::{Notice, Operation, Plan, Request, Save, Target};
use crate::source::git::Git;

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
    let rules = BTreeMap::from([(name.to_owned(), rules)]);
    with_rules(workspace, git, &[name.to_owned()], &rules, None, |keys| {
        Operation::Set(keys.unwrap_or_default())
    })
}

/// `operation` gets the frontmatter keys of the entry's new rules, if it has new rules.
fn with_rules(
    workspace: &Workspace,
    git: &Git,
    names: &[String],
    rules: &BTreeMap<String, Extracted>,
    reason: Option<&str>,
    operation: impl Fn(Option<Vec<String>>) -> Operation,
) -> Result<Plan> {
    let mut text = workspace.manifest_text()?;
    for (name, extracted) in rules {
        write_rules(workspace, &mut text, name, extracted, reason)?;
    }
    let keys = |extracted: &Extracted| Vec::from_iter(extracted.rules.frontmatter.keys().cloned());
    let request =
        |name: &String| Request::new(name, Target::Locked, operation(rules.get(name).map(keys)));
    let requests: Vec<Request> = names.iter().map(request).collect();
    let text = (!rules.is_empty()).then_some(text);
    let mut plan = Plan::make(workspace, &workspace.sources(git), text, &requests)?;
    for item in plan.items.iter_mut().filter(|item| item.has_changes()) {
        if let Some(extracted) = rules.get(&item.name) {
            let prefixes = extracted
                .rules
                .replace
                .iter()
                .map(|rule| rule.find.clone())
                .collect();
            item.notices.push(Notice::RulesSaved {
                keys: keys(extracted),
                excluded: extracted.exclude.clone(),
                prefixes,
            });
        }
    }
    Ok(plan)
}

/// The rules for the unsaved edits to `files`, or to all files if none are named.
fn mechanical_edits(state: &EntryState, files: &[String]) -> Option<Extracted> {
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
    Some(rules::extract(built, &edited, Some(&plugin))).filter(|extracted| !extracted.is_empty())
}

fn write_rules(
    workspace: &Workspace,
    text: &mut ManifestText,
    name: &str,
    extracted: &Extracted,
    reason: Option<&str>,
) -> Result<()> {
    let entry = workspace.manifest.entry(name)?;
    for (key, value) in &extracted.rules.frontmatter {
        super::edit::set_frontmatter(text, name, entry, key, value)?;
    }
    if !extracted.exclude.is_empty() {
        text.set(
            &["skills", name, "exclude"],
            &[&entry.exclude[..], &extracted.exclude[..]].concat(),
        )?;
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
