//! The harness as lint sees it: as it is on disk, or as a plan would leave it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rayon::prelude::*;

use super::{Action, Item};
use crate::harness::Harness;
use crate::manifest::Manifest;
use crate::parallel::Memo;
use crate::review::lint::{self, Invocation, Subject, Surroundings};
use crate::tree::{SKILL_FILE, Tree};
use crate::{document, live, path};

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
        let real_skills_dir = live::real_path(&harness.path(&skills_dir)).ok();
        Self { skills_dir, real_skills_dir, harness, planned: BTreeMap::new(), invocations: Memo::default() }
    }

    /// A location without `..`, so that two spellings of one place compare equal.
    fn key(&self, location: &str) -> String {
        path::resolve("", live::slashed(&self.harness.path(location)).trim_start_matches('/')).unwrap_or_default()
    }

    /// The planned tree that holds this path, and the path within it.
    fn planned(&self, from_skills_dir: &str) -> Option<(Option<&'a Tree>, String)> {
        let key = self.key(&path::join(&self.skills_dir, from_skills_dir));
        let (holder, tree) =
            path::ancestors(&key).chain([key.as_str()]).find_map(|holder| self.planned.get_key_value(holder))?;
        Some((*tree, path::strip(&key, holder)?.to_owned()))
    }

    /// The file or folder on disk, if there is one that this harness may look at.
    fn existing(&self, from_skills_dir: &str) -> Option<PathBuf> {
        // Going up from a skills folder that is yet to be made fails, unless it is resolved first.
        let inside = path::resolve("", from_skills_dir);
        let path = match (self.real_skills_dir.as_ref()?, inside) {
            (folder, Some(inside)) => folder.join(inside),
            (folder, None) => live::real_path(&folder.join(from_skills_dir)).ok()?,
        };
        (path.exists() && self.harness.confine(&path).is_ok()).then_some(path)
    }
}

impl Surroundings for HarnessView<'_> {
    fn exists(&self, path: &str) -> bool {
        match self.planned(path) {
            Some((tree, inside)) => {
                tree.is_some_and(|tree| inside.is_empty() || tree.contains(&inside) || tree.has_folder(&inside))
            }
            None => self.existing(path).is_some(),
        }
    }

    fn skill(&self, name: &str) -> Option<Invocation> {
        self.invocations.get(name.to_owned(), || match self.planned(name) {
            Some((tree, _)) => tree?.text(SKILL_FILE).map(Invocation::of),
            None => {
                document::read_text(&self.existing(&path::join(name, SKILL_FILE))?).ok()?.as_deref().map(Invocation::of)
            }
        })
    }
}

/// Gives each added or updated skill the lint findings that it did not have before.
pub(super) fn add_findings(harness: &Harness, manifest: &Manifest, items: &mut [Item]) {
    let (before, mut after) = (HarnessView::on_disk(harness, manifest), HarnessView::on_disk(harness, manifest));
    for item in items.iter().filter(|item| item.has_changes() && item.action != Action::Keep) {
        after.planned.insert(after.key(&item.location), item.trees.new_live.as_ref());
    }
    let introduced = |item: &Item| {
        let is_skill = item.location == manifest.location(&item.name, None);
        let (pin, new) =
            (item.pin.as_ref()?, item.trees.new_live.as_ref().filter(|tree| is_skill && tree.contains(SKILL_FILE))?);
        let findings = |tree, view| {
            lint::findings(
                &Subject {
                    name: &item.name,
                    tree,
                    plugin: pin.origin.plugin.as_deref(),
                    upstream_path: Some(&item.path),
                },
                view,
            )
        };
        let now = Some(findings(new, &after)).filter(|now| !now.is_empty())?;
        let old = item
            .trees
            .old_live
            .as_ref()
            .or(item.trees.old_built.as_ref())
            .map(|tree| findings(tree, &before))
            .unwrap_or_default();
        let unaccepted = lint::introduced(&old, now)
            .into_iter()
            .filter(|finding| !manifest.accept.iter().any(|accepted| accepted.covers(finding)));
        Some(unaccepted.map(|finding| finding.with_source(&item.source)).collect())
    };
    let brings_upstream = |item: &Item| matches!(item.action, Action::Add | Action::Update | Action::Move);
    let found: Vec<_> =
        items.par_iter().map(|item| Some(item).filter(|item| brings_upstream(item)).and_then(introduced)).collect();
    for (item, findings) in items.iter_mut().zip(found) {
        item.findings = findings.unwrap_or_default();
    }
}
