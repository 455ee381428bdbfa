//! The risks and the lint findings that a plan brings in.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use rayon::prelude::*;

use super::lint::{
    self, EntryFiles, Finding, FindingKind, Invocation, Linter, PartIndex, Subject, Surroundings,
};
use super::risk::{self, Risk};
use super::surroundings::HarnessView;
use crate::base::fs;
use crate::content::tree::{SKILL_FILE, Tree};
use crate::harness::live::{self, Tracked};
use crate::harness::workspace::Workspace;
use crate::model::manifest::Manifest;
use crate::plan::{Action, Item, Notice, Pin, Plan};
use crate::source::Sources;
use crate::source::git::Git;

#[derive(Clone, Debug, Default)]
pub struct Assessment {
    pub risks: Vec<Risk>,
    /// The entry's own, and those of siblings that depend on the entry.
    pub findings: Vec<Finding>,
}

/// One assessment for each item of the plan.
pub fn assess(workspace: &Workspace, git: &Git, plan: &Plan) -> Vec<Assessment> {
    let sources = workspace.sources(git);
    let sources = sources.trusting(plan.trusted_sources.iter().cloned());
    reassess(workspace, &sources, plan, &[])
}

/// Like [`assess`], but an item for which `known` has an assessment keeps that.
pub fn reassess(
    workspace: &Workspace,
    sources: &Sources,
    plan: &Plan,
    known: &[Option<Assessment>],
) -> Vec<Assessment> {
    let view = || HarnessView::on_disk(workspace.harness(), &plan.manifest);
    let mut after = view();
    for item in plan.items.iter().filter(|item| is_written(item)) {
        after.suppose(
            &item.location,
            item.change().and_then(|change| change.new_live.as_ref()),
        );
    }
    let comparison = PlanLinter {
        workspace,
        manifest: &plan.manifest,
        before: view(),
        after,
        linter: Linter::new(
            workspace.harness(),
            &plan.manifest,
            sources,
            pins(workspace, plan),
        ),
    };
    let assess = |item: &Item| Assessment {
        risks: if item.action() == Action::Unknown {
            Vec::new()
        } else {
            risks(item)
        },
        findings: comparison.own_findings(item).unwrap_or_default(),
    };
    let known_or_new = |(index, item)| match known.get(index) {
        Some(Some(assessment)) => Assessment::clone(assessment),
        _ => assess(item),
    };
    let mut assessments: Vec<_> = plan
        .items
        .par_iter()
        .enumerate()
        .map(known_or_new)
        .collect();
    for (cause, finding) in comparison.sibling_findings(&plan.items) {
        assessments[cause].findings.push(finding);
    }
    assessments
}

/// What upstream's change to the entry adds to its powers.
pub fn risks(item: &Item) -> Vec<Risk> {
    let Some(build) = &item.build else {
        return Vec::new();
    };
    let nothing = Tree::default();
    let before = build.old.as_ref().map_or(&nothing, |old| &old.built);
    let mut risks = Vec::new();
    if !build.files.is_empty() {
        risks = risk::flags(before, &build.new.built);
    }
    if item.notices.contains(&Notice::OtherLicense) {
        risks.extend(build.license.as_ref().map(risk::closed_license));
    }
    if let (Some(old), Some(new)) = (&item.old_license, &build.license) {
        risks.extend(risk::license_change(old, new));
    }
    risks
}

/// The upstream of each entry after the plan.
fn pins(workspace: &Workspace, plan: &Plan) -> BTreeMap<String, Pin> {
    let mut pins = workspace.lock.pins();
    pins.retain(|name, _| plan.manifest.skills.contains_key(name));
    for item in plan.items.iter().filter(|item| brings_upstream(item)) {
        pins.extend(item.pin().map(|pin| (item.name.clone(), pin.clone())));
    }
    pins
}

fn is_written(item: &Item) -> bool {
    item.has_changes() && item.action() != Action::Keep
}

fn brings_upstream(item: &Item) -> bool {
    matches!(item.action(), Action::Add | Action::Update | Action::Move)
}

/// Lints the harness on either side of a plan.
struct PlanLinter<'a> {
    workspace: &'a Workspace,
    manifest: &'a Manifest,
    before: HarnessView<'a>,
    after: HarnessView<'a>,
    linter: Linter<'a>,
}

impl PlanLinter<'_> {
    fn is_skill(&self, item: &Item) -> bool {
        item.location == self.manifest.location(&item.name, None)
    }

    /// The findings of `now` that are not accepted, and that `earlier` does not give too.
    fn introduced(
        &self,
        mut now: Vec<Finding>,
        earlier: impl FnOnce() -> Vec<Finding>,
    ) -> Vec<Finding> {
        let is_accepted =
            |finding: &Finding| self.manifest.accept.iter().any(|it| it.covers(finding));
        now.retain(|finding| finding.kind != FindingKind::OptionalSkill && !is_accepted(finding));
        if now.is_empty() {
            return now;
        }
        lint::introduced(&earlier(), now)
    }

    fn own_findings(&self, item: &Item) -> Option<Vec<Finding>> {
        if !brings_upstream(item) {
            return None;
        }
        let build = item.build.as_ref()?;
        let change = item.change()?;
        let files = EntryFiles {
            tree: change.new_live.as_ref()?,
            is_file: build.is_file,
            former_upstream: build.old.as_ref().map(|old| &old.upstream),
        };
        let old_built = build.old.as_ref().map(|old| &old.built);
        let earlier = || match change.old_live.as_ref().or(old_built) {
            Some(tree) => self
                .linter
                .check(&item.name, EntryFiles { tree, ..files }, &self.before),
            None => Vec::new(),
        };
        Some(self.introduced(self.linter.check(&item.name, files, &self.after), earlier))
    }

    /// Each with the index of the item that causes it. Siblings are read only if a skill goes or turns manual-only.
    fn sibling_findings(&self, items: &[Item]) -> Vec<(usize, Finding)> {
        let is_lost = |item: &Item| {
            let now = self.after.skill(&item.name);
            now != Some(Invocation::Automatic) && now != self.before.skill(&item.name)
        };
        let lost = items
            .iter()
            .enumerate()
            .filter(|(_, item)| is_written(item) && self.is_skill(item) && is_lost(item));
        let lost: BTreeMap<&str, usize> = lost
            .map(|(index, item)| (item.name.as_str(), index))
            .collect();
        if lost.is_empty() {
            return Vec::new();
        }
        let checked: HashSet<&str> = items
            .iter()
            .filter(|it| brings_upstream(it))
            .map(|it| it.name.as_str())
            .collect();
        let siblings = fs::children(&self.workspace.harness().path(self.manifest.skills_dir()))
            .unwrap_or_default();
        let unchecked = siblings
            .into_par_iter()
            .filter(|(name, _)| !checked.contains(name.as_str()));
        // Stands in for the siblings' sources, which a command such as `remove` must not fetch.
        let lost_files: Vec<String> = lost
            .keys()
            .map(|name| format!("skills/{name}/{SKILL_FILE}"))
            .collect();
        let listing = Arc::new(PartIndex::new(lost_files.iter().map(String::as_str)));
        let found = unchecked
            .filter_map(|(name, _)| self.findings_of_sibling(&name, &listing))
            .flatten();
        found
            .filter_map(|it| Some((*it.target.split('/').find_map(|part| lost.get(part))?, it)))
            .collect()
    }

    /// A sibling that cannot be read is left for `skills lint` to report.
    fn findings_of_sibling(&self, name: &str, lost: &Arc<PartIndex>) -> Option<Vec<Finding>> {
        self.after.skill(name)?;
        let scan = live::read(
            &self.before.existing(name)?,
            &Tracked::default(),
            self.workspace.harness().platform(),
        );
        let old = scan.ok()??.content.to_tree(name);
        let new = self
            .after
            .planned(name)
            .and_then(|(tree, _)| tree)
            .unwrap_or(&old);
        let locked = self.workspace.lock.skills.get(name);
        let subject = Subject {
            plugin: locked.and_then(|it| it.origin.plugin.as_deref()),
            source: &|| Some(lost.clone()),
            ..Subject::new(name, new)
        };
        let source = locked.map_or("SOURCE", |locked| &locked.source);
        let earlier = || {
            lint::findings(
                &Subject {
                    tree: &old,
                    ..subject
                },
                &self.before,
            )
        };
        let mut found = self.introduced(lint::findings(&subject, &self.after), earlier);
        // The stand-in's paths are not those of the real source.
        for finding in &mut found {
            finding.remedies.clear();
        }
        Some(found.into_iter().map(|it| it.with_source(source)).collect())
    }
}
