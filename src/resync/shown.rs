//! The version of each skill that `resync` last fetched, so that `--apply` installs what was reviewed.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::base::document::read_text;
use crate::content::tree::Digest;
use crate::harness::workspace::Workspace;
use crate::model::manifest::Entry;
use crate::model::state::InstallRecord;
use crate::plan::Pin;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReviewedPins {
    versions: BTreeMap<String, ShownVersion>,
    /// Each imported row's path when it was first seen.
    pub first_paths: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct ShownVersion {
    /// Of what the entry asked for, apart from its path.
    request: Digest,
    path: Option<String>,
    /// The upstream files that the lock had.
    locked: Option<Digest>,
    pin: Pin,
}

impl ShownVersion {
    /// Applying a move gives the entry the pin's path.
    fn answers(&self, entry: &Entry) -> bool {
        self.request == request(entry)
            && (entry.path == self.path || entry.path.as_ref() == Some(&self.pin.path))
    }
}

fn request(
    Entry {
        source,
        reference,
        exclude,
        include,
        ..
    }: &Entry,
) -> Digest {
    Digest::of(format!("{:?}", (source, reference, exclude, include)))
}

fn file(workspace: &Workspace) -> PathBuf {
    workspace
        .harness()
        .path(InstallRecord::LOCATION)
        .with_file_name("resync.json")
}

impl ReviewedPins {
    /// A damaged file is as good as none: the next fetch writes it anew.
    pub fn read(workspace: &Workspace) -> Self {
        let text = read_text(&file(workspace)).ok().flatten();
        text.and_then(|text| serde_json::from_str(&text).ok())
            .unwrap_or_default()
    }

    pub fn write(&self, workspace: &Workspace) -> Result<()> {
        let file = file(workspace);
        // Without the folder nothing was ever imported or installed here.
        let Some(folder) = file
            .parent()
            .filter(|it| it.is_dir() && *self != Self::read(workspace))
        else {
            return Ok(());
        };
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(&serde_json::to_vec(self).map_err(std::io::Error::from)?)?;
        Ok(draft
            .persist(&file)
            .map(drop)
            .map_err(std::io::Error::from)?)
    }

    pub fn record(&mut self, workspace: &Workspace, name: &str, entry: &Entry, pin: Pin) {
        let locked = workspace
            .lock
            .skills
            .get(name)
            .map(|locked| locked.upstream);
        self.versions.insert(
            name.to_owned(),
            ShownVersion {
                request: request(entry),
                path: entry.path.clone(),
                locked,
                pin,
            },
        );
    }

    pub fn forget(&mut self, name: &str) {
        self.versions.remove(name);
    }

    /// `None` once the entry has changed, or something else has moved the lock, which must not be undone.
    pub fn pin(&self, workspace: &Workspace, name: &str, entry: &Entry) -> Option<&Pin> {
        let ShownVersion {
            pin, locked: then, ..
        } = self.versions.get(name).filter(|it| it.answers(entry))?;
        let now = workspace.lock.skills.get(name);
        let is_applied = now.is_some_and(|now| {
            now.origin.clone() == pin.origin && pin.sha256.is_none_or(|it| it == now.upstream)
        });
        (is_applied || now.map(|now| now.upstream) == *then).then_some(pin)
    }
}
