//! An entry's folder of patches.

use std::collections::BTreeMap;

use super::Harness;
use super::live::{self, Content};
use super::transaction::Step;
use crate::Result;
use crate::base::{fs, path};
use crate::content::patch::Patch;
use crate::content::tree::File;
use crate::model::lock::{Locked, LockedPatch};

/// A patch that cannot be parsed fails only what needs the patches, so that it can still be removed.
#[derive(Clone, Debug)]
pub struct Series {
    folder: String,
    files: BTreeMap<String, File>,
    patches: Result<Vec<Patch>>,
}

impl Series {
    pub(super) fn read(harness: &Harness, folder: String) -> Result<Self> {
        let mut files = BTreeMap::new();
        for (name, path) in fs::children(&harness.path(&folder))? {
            if is_patch_name(&name) {
                harness.confine(&path)?;
                files.extend(live::read_file(&path, harness.platform())?.map(|file| (name, file)));
            }
        }
        Ok(Self::of(folder, files))
    }

    pub(super) fn of(folder: String, files: BTreeMap<String, File>) -> Self {
        let mut series = Self {
            folder,
            files,
            patches: Ok(Vec::new()),
        };
        series.patches = series.patches_without("");
        series
    }

    pub(super) fn files(&self) -> &BTreeMap<String, File> {
        &self.files
    }

    pub fn patches(&self) -> Result<&[Patch]> {
        self.patches.as_deref().map_err(Clone::clone)
    }

    pub fn patches_without(&self, file_name: &str) -> Result<Vec<Patch>> {
        let parse = |(name, file): (&String, &File)| {
            Patch::parse(name, file.bytes()).map_err(|mut error| {
                if let Some(file) = error.subjects.first_mut() {
                    *file = self.location(file);
                }
                let drop = ["patch", "drop", path::file_name(&self.folder), name];
                error
                    .hint("mend the patch, or bring it back from version control")
                    .run(&drop, "takes it out")
            })
        };
        self.files
            .iter()
            .filter(|(name, _)| *name != file_name)
            .map(parse)
            .collect()
    }

    pub fn file_names(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    pub fn location(&self, file_name: &str) -> String {
        path::join(&self.folder, file_name)
    }

    /// Whether these are the patches that `locked` was built with.
    pub fn is_locked_in(&self, locked: &Locked) -> bool {
        self.patches().is_ok_and(|patches| {
            patches
                .iter()
                .map(LockedPatch::from)
                .eq(locked.patches.iter().cloned())
        })
    }

    pub(crate) fn removal_of(&self, file_name: &str) -> Vec<Step> {
        vec![self.step(file_name, None)]
    }

    /// The steps that turn the folder into `patches`. A patch that is unchanged keeps its bytes.
    pub(crate) fn steps_to(&self, patches: &[Patch]) -> Vec<Step> {
        let mut wanted: BTreeMap<&str, Option<&Patch>> =
            self.file_names().map(|name| (name, None)).collect();
        wanted.extend(patches.iter().map(|patch| (patch.file_name(), Some(patch))));
        let is_unchanged = |patch: &Patch| {
            self.files
                .get(patch.file_name())
                .is_some_and(|file| file.bytes() == patch.bytes())
        };
        let changed = wanted
            .into_iter()
            .filter(|(_, patch)| !patch.is_some_and(is_unchanged));
        changed
            .map(|(name, patch)| self.step(name, patch))
            .collect()
    }

    fn step(&self, file_name: &str, patch: Option<&Patch>) -> Step {
        let before = self.files.get(file_name).cloned().map(Content::File);
        let after = patch.map(|patch| Content::File(File::plain(patch.bytes())));
        Step::new(self.location(file_name), before, after)
    }
}

pub(super) fn is_patch_name(name: &str) -> bool {
    !name.starts_with('.')
        && !name.contains('/')
        && (name.ends_with(".patch") || name.ends_with(".diff"))
}
