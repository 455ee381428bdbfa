//! The risks and the lint findings that a plan brings in.

use std::collections::{BTreeMap, HashSet};

use rayon::prelude::*;

use super::lint::{self, Finding, Invocation, Subject, Surroundings, Wanted};
use super::risk::{self, Risk};
use super::surroundings::{HarnessView, Upstreams};
use crate::base::{fs, path};
use crate::content::tree::{SKILL_FILE, Tree};
use crate::harness::live::{self, Tracked};
use crate::harness::workspace::Workspace;
use crate::model::manifest::Manifest;
use crate::plan::{Action, Item, Plan};
use crate::source::git::Git;

#[derive(Clone, Debug, Default)]
pub struct Assessment {
    pub risks: Vec<Risk>,
    /// Its own, and those of siblings that lean on it.
    pub findings: Vec<Finding>,
}

/// One assessment for each item of the plan.
pub fn assess(workspace: &Workspace, git: &Git, plan: &Plan) -> Vec<Assessment> {
    let sources = workspace
        .sources(git)
        .trusting(plan.trusted_sources.iter().cloned());
    let view = || HarnessView::on_disk(workspace.harness(), &plan.manifest);
    let mut after = view();
    for item in plan.items.iter().filter(|item| is_written(item)) {
        after.suppose(
            &item.location,
            item.change().and_then(|change| change.new_live.as_ref()),
        );
    }
    let comparison = Comparison {
        workspace,
        manifest: &plan.manifest,
        before: view(),
        after,
        upstreams: Upstreams::new(&sources),
    };
    let assess = |item: &Item| Assessment {
        risks: if item.action() == Action::Unknown {
            Vec::new()
        } else {
            risks(item)
        },
        findings: comparison.own_findings(item).unwrap_or_default(),
    };
    let mut assessments: Vec<_> = plan.items.par_iter().map(assess).collect();
    for (cause, finding) in comparison.sibling_findings(&plan.items) {
        assessments[cause].findings.push(finding);
    }
    assessments
}

/// What upstream's change to the entry adds to its powers.
pub fn risks(item: &Item) -> Vec<Risk> {
    let Some(build) = item.build.as_ref().filter(|build| !build.files.is_empty()) else {
        return Vec::new();
    };
    let nothing = Tree::default();
    risk::flags(
        build.old.as_ref().map_or(&nothing, |old| &old.built),
        &build.new.built,
    )
}

fn is_written(item: &Item) -> bool {
    item.has_changes() && item.action() != Action::Keep
}

fn brings_upstream(item: &Item) -> bool {
    matches!(item.action(), Action::Add | Action::Update | Action::Move)
}

/// Lints the harness on either side of a plan.
struct Comparison<'a> {
    workspace: &'a Workspace,
    manifest: &'a Manifest,
    before: HarnessView<'a>,
    after: HarnessView<'a>,
    upstreams: Upstreams<'a>,
}

impl Comparison<'_> {
    fn is_skill(&self, item: &Item) -> bool {
        item.location == self.manifest.location(&item.name, None)
    }

    fn introduced(&self, subject: &Subject, old: Option<&Tree>) -> Vec<Finding> {
        let mut now = lint::findings(subject, &self.after);
        now.retain(|finding| {
            !self
                .manifest
                .accept
                .iter()
                .any(|accepted| accepted.covers(finding))
        });
        match old {
            Some(tree) if !now.is_empty() => lint::introduced(
                &lint::findings(&Subject { tree, ..*subject }, &self.before),
                now,
            ),
            _ => lint::introduced(&[], now),
        }
    }

    fn own_findings(&self, item: &Item) -> Option<Vec<Finding>> {
        if !brings_upstream(item) || !self.is_skill(item) {
            return None;
        }
        let build = item.build.as_ref()?;
        let change = item.change()?;
        let new = change
            .new_live
            .as_ref()
            .filter(|tree| tree.contains(SKILL_FILE))?;
        let had = |path: &str| {
            let inside = path::strip(path, &build.pin.path);
            build
                .old
                .as_ref()
                .zip(inside)
                .is_some_and(|(old, inside)| old.upstream.contains(inside))
        };
        let upstream_has = |wanted: Wanted| match wanted {
            Wanted::Path(path) if had(path) => Some(true),
            _ => self.upstreams.has(&build.pin.origin, wanted),
        };
        let subject = Subject {
            plugin: build.pin.origin.plugin.as_deref(),
            upstream_path: Some(&build.pin.path),
            upstream_has: &upstream_has,
            ..Subject::new(&item.name, new)
        };
        let old = change
            .old_live
            .as_ref()
            .or(build.old.as_ref().map(|old| &old.built));
        let source = item.source.as_ref()?;
        Some(
            self.introduced(&subject, old)
                .into_iter()
                .map(|finding| finding.with_source(source))
                .collect(),
        )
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
        let found = unchecked
            .filter_map(|(name, _)| self.findings_of_sibling(&name))
            .flatten();
        found
            .filter_map(|it| Some((*it.target.split('/').find_map(|part| lost.get(part))?, it)))
            .collect()
    }

    /// One that cannot be read is left for `skills lint` to report.
    fn findings_of_sibling(&self, name: &str) -> Option<Vec<Finding>> {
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
            ..Subject::new(name, new)
        };
        let source = locked.map_or("SOURCE", |locked| &locked.source);
        Some(
            self.introduced(&subject, Some(&old))
                .into_iter()
                .map(|it| it.with_source(source))
                .collect(),
        )
    }
}
