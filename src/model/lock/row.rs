//! A lock entry as files store it: flat, with one key a line.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Locked, LockedPatch, SpecialFiles};
use crate::base::path;
use crate::content::rules::{Replace, Rules};
use crate::content::tree::Digest;
use crate::model::license::License;
use crate::model::manifest::Include;
use crate::model::object_id::ObjectId;
use crate::model::origin::{Origin, RevisionKeys, Selection, Whole};
use crate::model::source::Source;
use crate::model::url::RepoUrl;
use crate::{Error, Result};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct LockRow {
    source: Source,
    #[serde(skip_serializing_if = "Option::is_none")]
    plugin: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    marketplace: Option<String>,
    repository: RepoUrl,
    /// Beside the version, so that git cannot join one branch's pin to another's update unnoticed.
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    reference: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    commit: Option<ObjectId>,
    #[serde(rename = "npm-version", skip_serializing_if = "Option::is_none")]
    npm_version: Option<String>,
    #[serde(rename = "archive-sha256", skip_serializing_if = "Option::is_none")]
    archive_sha256: Option<Digest>,
    #[serde(rename = "list-sha256", skip_serializing_if = "Option::is_none")]
    list_sha256: Option<Digest>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    root: String,
    path: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    file: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    whole: bool,
    #[serde(rename = "plugin-json", skip_serializing_if = "Option::is_none")]
    plugin_manifest: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    omitted: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dest: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    exclude: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    include: Vec<Include>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    frontmatter: BTreeMap<String, serde_json::Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    replace: Vec<Replace>,
    #[serde(skip_serializing_if = "Option::is_none")]
    relocate: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    patches: Vec<LockedPatch>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    executable: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    crlf: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tracked: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    license: Option<License>,
    #[serde(rename = "upstream-sha256")]
    upstream: Digest,
    #[serde(rename = "installed-sha256")]
    installed: Digest,
}

impl TryFrom<LockRow> for Locked {
    type Error = Error;

    fn try_from(row: LockRow) -> Result<Self> {
        let paths = [&row.root, &row.path]
            .into_iter()
            .filter(|path| !path.is_empty());
        for path in paths
            .chain(&row.dest)
            .map(String::as_str)
            .chain(row.include.iter().map(Include::to))
        {
            path::check(path)?;
        }
        let Some(path) = path::strip(&row.path, &row.root) else {
            return Err(Error::failed("its path is outside its root"));
        };
        let revision = RevisionKeys {
            commit: row.commit,
            archive_sha256: row.archive_sha256,
            npm_version: row.npm_version,
            list_sha256: row.list_sha256,
        };
        Ok(Self {
            source: row.source,
            reference: row.reference,
            selection: Selection {
                path: path.to_owned(),
                include: row.include,
                exclude: row.exclude,
            },
            origin: Origin {
                plugin: row.plugin,
                marketplace: row.marketplace,
                repository: row.repository,
                revision: revision.into(),
                root: row.root,
                whole: row.whole.then_some(Whole {
                    manifest: row.plugin_manifest,
                    omitted: row.omitted,
                }),
            },
            is_file: row.file,
            dest: row.dest,
            rules: Rules {
                frontmatter: row.frontmatter,
                replace: row.replace,
                relocate: row.relocate,
            },
            patches: row.patches,
            license: row.license,
            upstream: row.upstream,
            installed: row.installed,
            special_files: SpecialFiles {
                executable: row.executable,
                crlf: row.crlf,
                tracked: row.tracked,
            },
        })
    }
}

impl From<Locked> for LockRow {
    fn from(locked: Locked) -> Self {
        let path = locked.repository_path();
        let Locked {
            origin,
            selection,
            rules,
            special_files,
            ..
        } = locked;
        let revision = RevisionKeys::from(origin.revision);
        let is_whole = origin.whole.is_some();
        let whole = origin.whole.unwrap_or_default();
        Self {
            source: locked.source,
            reference: locked.reference,
            plugin: origin.plugin,
            marketplace: origin.marketplace,
            repository: origin.repository,
            commit: revision.commit,
            npm_version: revision.npm_version,
            archive_sha256: revision.archive_sha256,
            list_sha256: revision.list_sha256,
            root: origin.root,
            path,
            file: locked.is_file,
            whole: is_whole,
            plugin_manifest: whole.manifest,
            omitted: whole.omitted,
            dest: locked.dest,
            exclude: selection.exclude,
            include: selection.include,
            frontmatter: rules.frontmatter,
            replace: rules.replace,
            relocate: rules.relocate,
            patches: locked.patches,
            executable: special_files.executable,
            crlf: special_files.crlf,
            tracked: special_files.tracked,
            license: locked.license,
            upstream: locked.upstream,
            installed: locked.installed,
        }
    }
}
