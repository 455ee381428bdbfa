//! The harness as lint sees it: as it is on disk, or as a plan would leave it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::base::fs;
use crate::base::parallel::Memo;
use crate::base::{document, path};
use crate::content::tree::{SKILL_FILE, Tree};
use crate::harness::Harness;
use crate::model::manifest::Manifest;
use crate::review::lint::{Invocation, Surroundings};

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

    /// Sees `tree` at `location` from now on, or nothing there.
    pub fn suppose(&mut self, location: &str, tree: Option<&'a Tree>) {
        self.planned.insert(self.key(location), tree);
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
    pub(super) fn planned(&self, from_skills_dir: &str) -> Option<(Option<&'a Tree>, String)> {
        let key = self.key(&path::join(&self.skills_dir, from_skills_dir));
        let (holder, tree) = path::ancestors(&key)
            .chain([key.as_str()])
            .find_map(|holder| self.planned.get_key_value(holder))?;
        Some((*tree, path::strip(&key, holder)?.to_owned()))
    }

    /// Whether the path is a folder that a planned tree will be put in.
    fn holds_planned(&self, from_skills_dir: &str) -> bool {
        let folder = self.key(&path::join(&self.skills_dir, from_skills_dir)) + "/";
        let following = self.planned.range(folder.clone()..);
        let mut below = following.take_while(|(key, _)| key.starts_with(&folder));
        below.any(|(_, tree)| tree.is_some())
    }

    /// The file or folder on disk, if there is one that this harness may look at.
    pub(super) fn existing(&self, from_skills_dir: &str) -> Option<PathBuf> {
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
            None => self.existing(path).is_some() || self.holds_planned(path),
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
