//! The harness as lint sees it: as it is on disk, or as a plan would leave it.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use rayon::prelude::*;

use super::{Action, Item};
use crate::base::fs;
use crate::base::parallel::Memo;
use crate::base::{document, path};
use crate::content::tree::{SKILL_FILE, Tree};
use crate::harness::Harness;
use crate::harness::live;
use crate::harness::workspace::Workspace;
use crate::model::manifest::Manifest;
use crate::review::lint::{self, Finding, Invocation, Subject, Surroundings, Wanted};
use crate::source::{Origin, Sources};

pub struct HarnessView<'a> {
    /// As a location.
    skills_dir: String,
    real_skills_dir: Option<PathBuf>,
    harness: &'a Harness,
    planned: BTreeMap<String, Option<&'a Tree>>,
    invocations: Memo<String, Option<Invocation>>,
}

impl<'a> HarnessView<'a> {
    pub fn on_disk(harness: &'a Harness, manifest: &Manifest) -> Self {
        let skills_dir = manifest.skills_dir().to_owned();
        let real_skills_dir = fs::real_path(&harness.path(&skills_dir)).ok();
        Self {
            skills_dir,
            real_skills_dir,
            harness,
            planned: BTreeMap::new(),
            invocations: Memo::default(),
        }
    }

    /// A location without `..`, so that two spellings of one place compare equal.
    fn key(&self, location: &str) -> String {
        path::resolve(
            "",
            fs::slashed(&self.harness.path(location)).trim_start_matches('/'),
        )
        .unwrap_or_default()
    }

    /// The planned tree that holds this path, and the path within it.
    fn planned(&self, from_skills_dir: &str) -> Option<(Option<&'a Tree>, String)> {
        let key = self.key(&path::join(&self.skills_dir, from_skills_dir));
        let (holder, tree) = path::ancestors(&key)
            .chain([key.as_str()])
            .find_map(|holder| self.planned.get_key_value(holder))?;
        Some((*tree, path::strip(&key, holder)?.to_owned()))
    }

    /// The file or folder on disk, if there is one that this harness may look at.
    fn existing(&self, from_skills_dir: &str) -> Option<PathBuf> {
        // Going up from a skills folder that is yet to be made fails, unless it is resolved first.
        let inside = path::resolve("", from_skills_dir);
        let path = match (self.real_skills_dir.as_ref()?, inside) {
            (folder, Some(inside)) => folder.join(inside),
            (folder, None) => fs::real_path(&folder.join(from_skills_dir)).ok()?,
        };
        (path.exists() && self.harness.confine(&path).is_ok()).then_some(path)
    }
}

impl Surroundings for HarnessView<'_> {
    fn exists(&self, path: &str) -> bool {
        match self.planned(path) {
            Some((tree, inside)) => tree.is_some_and(|tree| {
                inside.is_empty() || tree.contains(&inside) || tree.has_folder(&inside)
            }),
            None => self.existing(path).is_some(),
        }
    }

    fn skill(&self, name: &str) -> Option<Invocation> {
        self.invocations
            .get(name.to_owned(), || match self.planned(name) {
                Some((tree, _)) => tree?.text(SKILL_FILE).map(Invocation::of),
                None => document::read_text(&self.existing(&path::join(name, SKILL_FILE))?)
                    .ok()?
                    .as_deref()
                    .map(Invocation::of),
            })
    }
}

/// What the sources hold. Each is listed once, and only if lint asks about it.
pub struct Upstreams<'a> {
    sources: &'a Sources<'a>,
    listings: Memo<Origin, Option<Arc<Listing>>>,
}

struct Listing {
    paths: HashSet<String>,
    skills: HashSet<String>,
}

impl<'a> Upstreams<'a> {
    pub fn new(sources: &'a Sources<'a>) -> Self {
        Self {
            sources,
            listings: Memo::default(),
        }
    }

    pub fn has(&self, origin: &Origin, wanted: Wanted) -> Option<bool> {
        let listing = self.listings.get(origin.clone(), || {
            let files = self.sources.files(origin).ok()?;
            let paths = files
                .iter()
                .flat_map(|file| path::ancestors(file).chain([file.as_str()]));
            let skills = files
                .iter()
                .filter(|file| path::file_name(file) == SKILL_FILE);
            let skills = skills
                .map(|file| path::file_name(path::parent(file)).to_owned())
                .collect();
            Some(Arc::new(Listing {
                paths: paths.map(str::to_owned).collect(),
                skills,
            }))
        })?;
        Some(match wanted {
            Wanted::Path(path) => listing.paths.contains(path),
            Wanted::Skill(name) => listing.skills.contains(name),
        })
    }
}

/// The harness on either side of a plan.
struct Outlook<'a> {
    workspace: &'a Workspace,
    manifest: &'a Manifest,
    before: HarnessView<'a>,
    after: HarnessView<'a>,
    upstreams: Upstreams<'a>,
}

/// Gives each item the lint findings that it brings in: its own, and those of siblings that lean on it.
pub(super) fn add_findings(
    workspace: &Workspace,
    sources: &Sources,
    manifest: &Manifest,
    items: &mut [Item],
) {
    let view = || HarnessView::on_disk(workspace.harness(), manifest);
    let mut outlook = Outlook {
        workspace,
        manifest,
        before: view(),
        after: view(),
        upstreams: Upstreams::new(sources),
    };
    for item in items.iter().filter(|item| is_written(item)) {
        outlook.after.planned.insert(
            outlook.after.key(&item.location),
            item.trees.new_live.as_ref(),
        );
    }
    let mut found: Vec<_> = items
        .par_iter()
        .map(|item| outlook.own_findings(item).unwrap_or_default())
        .collect();
    for (cause, finding) in outlook.sibling_findings(items) {
        found[cause].push(finding);
    }
    items
        .iter_mut()
        .zip(found)
        .for_each(|(item, findings)| item.findings = findings);
}

fn is_written(item: &Item) -> bool {
    item.has_changes() && item.action != Action::Keep
}

fn brings_upstream(item: &Item) -> bool {
    matches!(item.action, Action::Add | Action::Update | Action::Move)
}

impl Outlook<'_> {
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
        let old = old
            .filter(|_| !now.is_empty())
            .map(|tree| lint::findings(&Subject { tree, ..*subject }, &self.before));
        lint::introduced(&old.unwrap_or_default(), now)
    }

    fn own_findings(&self, item: &Item) -> Option<Vec<Finding>> {
        let pin = item
            .pin
            .as_ref()
            .filter(|_| brings_upstream(item) && self.is_skill(item))?;
        let new = item
            .trees
            .new_live
            .as_ref()
            .filter(|tree| tree.contains(SKILL_FILE))?;
        let had = |path: &str| {
            let old = item
                .trees
                .old_upstream
                .as_ref()
                .zip(path::strip(path, &item.path));
            old.is_some_and(|(tree, inside)| tree.contains(inside))
        };
        let upstream_has = |wanted: Wanted| match wanted {
            Wanted::Path(path) if had(path) => Some(true),
            _ => self.upstreams.has(&pin.origin, wanted),
        };
        let subject = Subject {
            plugin: pin.origin.plugin.as_deref(),
            upstream_path: Some(&item.path),
            upstream_has: &upstream_has,
            ..Subject::new(&item.name, new)
        };
        let found = self.introduced(
            &subject,
            item.trees
                .old_live
                .as_ref()
                .or(item.trees.old_built.as_ref()),
        );
        Some(
            found
                .into_iter()
                .map(|finding| finding.with_source(&item.source))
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
            &live::Tracked::default(),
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
            plugin: locked.and_then(|it| it.plugin.as_deref()),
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
