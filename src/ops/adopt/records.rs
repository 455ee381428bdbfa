//! Reads other installers' records: lock files, frontmatter, and a clone's own remote.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use super::installer::{Installer, InstallerRecord, Proof, local_source, short_source};
use super::vercel;
use crate::base::{document, path, text};
use crate::content::frontmatter::Document;
use crate::harness::Harness;
use crate::source::git::{ObjectId, work_tree};
use crate::source::is_local;
use crate::{Error, Result};

/// The records in the lock files that belong with this harness, by folder name, and the files that
/// could not be read. `state_home` is `$XDG_STATE_HOME`.
pub fn read(
    harness: &Harness,
    state_home: Option<&Path>,
) -> (BTreeMap<String, InstallerRecord>, Vec<Error>) {
    let home = &harness.machine.home;
    let (apm_folder, vercel_locks) = match &harness.project {
        Some(project) => (project.clone(), vec![project.join(vercel::PROJECT_LOCK)]),
        None => {
            let folders = [home.join(".agents")]
                .into_iter()
                .chain(state_home.map(|state| state.join("skills")));
            (
                home.join(".apm"),
                folders
                    .map(|folder| folder.join(vercel::USER_LOCK))
                    .collect(),
            )
        }
    };
    let apm = ["apm.lock", "apm.lock.yaml"].map(|name| read_apm(harness, &apm_folder.join(name)));
    let vercel = vercel_locks
        .iter()
        .filter(|lock| lock.exists())
        .map(|lock| vercel::read(harness, lock));
    let (mut records, mut errors) = (BTreeMap::new(), Vec::new());
    for outcome in apm.into_iter().chain(vercel) {
        match outcome {
            Ok(found) => records.extend(found),
            Err(error) => errors.push(error),
        }
    }
    (records, errors)
}

impl InstallerRecord {
    /// A folder that is itself a clone is a copy of the top of its `origin`.
    pub(super) fn of_clone(harness: &Harness, folder: &Path) -> Option<Self> {
        let url = work_tree::origin_url(folder)?;
        let source = if is_local(&url) {
            local_source(harness, folder, &url)
        } else {
            Ok(short_source(&url))
        };
        Some(Self {
            path: Some(String::new()),
            ..Self::new(Installer::Git, source)
        })
    }

    /// `gh skill` keeps its record in the skill's own frontmatter.
    pub(super) fn of_gh(harness: &Harness, document: &Document) -> Option<Self> {
        let metadata = document.field("metadata")?.value();
        let key = |key: &str| {
            metadata[key]
                .as_str()
                .map(str::trim)
                .filter(|value| !value.is_empty())
        };
        let source = match (key("github-repo"), key("github-owner"), key("local-path")) {
            (Some(repository), Some(owner), _) if !repository.contains('/') => {
                Ok(format!("{owner}/{repository}"))
            }
            (Some(url), ..) => Ok(short_source(url)),
            (None, _, folder) => local_source(harness, &harness.root, folder?),
        };
        Some(Self {
            reference: key("github-pinned").map(str::to_owned),
            path: key("github-path").and_then(|folder| path::clean(folder).ok()),
            seen_at: key("github-ref").map(str::to_owned),
            proof: key("github-tree-sha")
                .and_then(|id| id.parse().ok())
                .map(Proof::Tree),
            ..Self::new(Installer::Gh, source)
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ApmDependency {
    repo_url: String,
    host: Option<String>,
    port: Option<u16>,
    resolved_commit: Option<String>,
    resolved_ref: Option<String>,
    virtual_path: Option<String>,
    source: Option<String>,
    local_path: Option<String>,
    package_type: Option<String>,
    deployed_files: Vec<String>,
}

fn read_apm(harness: &Harness, lock: &Path) -> Result<Vec<(String, InstallerRecord)>> {
    #[derive(Deserialize)]
    struct Lock {
        #[serde(default)]
        dependencies: Vec<ApmDependency>,
    }
    let Some(source) = document::read_text(lock)? else {
        return Ok(Vec::new());
    };
    let parsed: Lock = yaml_serde::from_str(text::without_bom(&source))
        .map_err(|error| Error::failed(error.to_string()).about(lock.display()))?;
    let mut records = Vec::new();
    for dependency in parsed.dependencies {
        let record = dependency.record(harness, lock.parent().unwrap_or(lock));
        let deployed = dependency.deployed_files.iter().filter_map(|file| {
            file.split(['/', '\\'])
                .skip_while(|part| *part != "skills")
                .nth(1)
                .filter(|name| !name.is_empty())
        });
        records.extend(deployed.map(|name| (name.to_owned(), record.clone())));
    }
    Ok(records)
}

impl ApmDependency {
    fn record(&self, harness: &Harness, base: &Path) -> InstallerRecord {
        let source = match (
            self.source.as_deref(),
            &self.local_path,
            self.host.as_deref(),
        ) {
            (Some("local"), Some(folder), _) => local_source(harness, base, folder),
            (Some("registry"), ..) => Err(Error::failed(
                "apm took it from a registry, which has no history to search",
            )),
            (.., Some(host)) if !self.repo_url.contains(':') => {
                let port = self.port.map(|port| format!(":{port}")).unwrap_or_default();
                let repository = path::strip(&self.repo_url, host).unwrap_or(&self.repo_url);
                Ok(short_source(&format!("https://{host}{port}/{repository}")))
            }
            _ => Ok(short_source(&self.repo_url)),
        };
        // Any other kind of package holds several skills, at paths that the lock does not give.
        let is_one_skill = self.package_type.as_deref() == Some("claude_skill");
        let commit: Option<ObjectId> = self.resolved_commit.as_ref().and_then(|id| id.parse().ok());
        InstallerRecord {
            // apm writes the default branch's name here too.
            reference: self
                .resolved_ref
                .clone()
                .filter(|name| !["", "HEAD", "main", "master"].contains(&name.as_str())),
            path: path::clean(self.virtual_path.as_deref().unwrap_or_default())
                .ok()
                .filter(|_| is_one_skill),
            seen_at: commit.as_ref().map(ObjectId::to_string),
            proof: commit.map(Proof::Commit),
            ..InstallerRecord::new(Installer::Apm, source)
        }
    }
}
