//! Brings in what an update newly needs from its own source.

use std::collections::BTreeSet;

use crate::Result;
use crate::base::fs;
use crate::content::rules::{Prefix, Replace};
use crate::harness::workspace::Workspace;
use crate::model::manifest::{Entry, MEND_REASON, ReplaceRule};
use crate::plan::{Amendment, Amendments, Item, Pin, Plan};
use crate::review::assess::{self, Assessment};
use crate::review::lint::Remedy;
use crate::source::Sources;

/// Amends the plan until no entry needs anything more, and gives the assessment of each item.
pub fn bring(workspace: &Workspace, sources: &Sources, plan: &mut Plan) -> Result<Vec<Assessment>> {
    // Each remedy is tried once, so one that does not help cannot keep this going.
    let mut tried = BTreeSet::new();
    let mut known = Vec::new();
    loop {
        let assessments = assess::reassess(workspace, sources, plan, &known);
        let mut amendments = Amendments::new();
        for (item, assessment) in plan.items.iter().zip(&assessments) {
            let own = assessment
                .findings
                .iter()
                .filter(|it| it.skill == item.name);
            for remedy in own.flat_map(|finding| &finding.remedies) {
                if tried.insert((item.name.clone(), remedy.clone())) {
                    amend(workspace, plan, item, remedy, &mut amendments);
                }
            }
        }
        if amendments.is_empty() {
            return Ok(assessments);
        }
        // New entries and rules can only mend, so an item without findings stays so.
        let settled = |assessment: Assessment| assessment.findings.is_empty().then_some(assessment);
        known = assessments.into_iter().map(settled).collect();
        plan.amend(workspace, sources, amendments)?;
    }
}

fn amend(
    workspace: &Workspace,
    plan: &Plan,
    item: &Item,
    remedy: &Remedy,
    amendments: &mut Amendments,
) -> Option<()> {
    let entry = plan.manifest.skills.get(&item.name)?;
    let pin = item.pin().filter(|_| !entry.whole && !entry.hold)?;
    let Remedy::Add { name, path, dest } = remedy else {
        let rule = remedy.rule().filter(|it| is_wanted(workspace, entry, it))?;
        let so_far = || {
            let amendment = plan.amendments.get(&item.name).cloned();
            let pin = Pin {
                sha256: None,
                ..pin.clone()
            };
            (amendment.unwrap_or_default(), Some(pin))
        };
        let (amendment, _) = amendments.entry(item.name.clone()).or_insert_with(so_far);
        amendment.rules.push(rule);
        return Some(());
    };
    let is_there = |other: &Pin| other.path == *path && other.origin.is_same_place(&pin.origin);
    let mut brought = amendments
        .values_mut()
        .filter(|(it, _)| !it.needed_by.is_empty());
    if let Some((other, _)) = brought.find(|(_, pin)| pin.as_ref().is_some_and(is_there)) {
        other.needed_by.push(item.name.clone());
        return Some(());
    }
    let set = plan.manifest.set_of(entry);
    let location = plan.manifest.location(name, dest.as_deref());
    let new_entries = amendments.values().filter_map(|(it, _)| it.entry.as_ref());
    let mut new_destinations = new_entries.filter_map(|entry| entry.dest.as_ref());
    // A rule is loaded in every session, whether or not anything calls it.
    if location.starts_with("rules/")
        || set.is_some_and(|set| set.skips(name, path))
        || plan.items.iter().filter_map(Item::pin_after).any(is_there)
        || fs::exists(&workspace.harness().path(&location))
        || new_destinations.any(|other| *other == location)
    {
        return None;
    }
    let is_taken = |name: &str| amendments.contains_key(name);
    let new_entry = entry.sibling(path, dest.clone());
    let file_name = &workspace.harness().manifest_name;
    let name = plan
        .manifest
        .free_name(name, &new_entry, file_name, is_taken)?;
    let amendment = Amendment {
        entry: Some(new_entry),
        needed_by: vec![item.name.clone()],
        ..Amendment::default()
    };
    let pin = Pin {
        origin: pin.origin.clone(),
        path: path.clone(),
        sha256: None,
    };
    amendments.insert(name, (amendment, Some(pin)));
    Some(())
}

/// A sync rewrites no text unasked. It goes on with a rule that another entry of the source has,
/// with a prefix that one has stripped, and with any mend once `--fix` has mended that source.
fn is_wanted(workspace: &Workspace, entry: &Entry, rule: &Replace) -> bool {
    let manifest = &workspace.manifest;
    let prefix = |rule: &Replace| Some(Prefix::of_rule(rule)?.text);
    let is_precedent = |table: &&ReplaceRule| {
        table.reason.as_deref() == Some(MEND_REASON)
            || table.rule() == *rule
            || prefix(rule).is_some_and(|it| Some(it) == prefix(&table.rule()))
    };
    let tables = manifest.replace.iter().filter(is_precedent);
    let mut users = tables.flat_map(|table| table.skills.iter().flatten());
    users.any(|name| {
        manifest
            .skills
            .get(name)
            .is_some_and(|it| it.source == entry.source)
    })
}
