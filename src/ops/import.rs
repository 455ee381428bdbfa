//! `skills import`: reads another tool's record of what it installed, and leaves that record alone.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use super::adopt::candidates::Candidate;
use super::adopt::copy::LocalCopy;
use super::adopt::edits::{self, RuleHints, SavePolicy};
use super::adopt::installer::InstallerRecord;
use super::adopt::search::OriginSearch;
use super::adopt::takeover::{self, Takeover, TakeoverPlan};
use super::adopt::unmanaged::{is_managed, location_of};
use super::adopt::verdict::{Confidence, Verdict};
use super::adopt::versions::{self, UpstreamVersion};
use super::adopt::{distance, vercel};
use crate::base::{fs, parallel};
use crate::content::tree::SKILL_FILE;
use crate::harness::HarnessChoice;
use crate::harness::workspace::Workspace;
use crate::model::manifest;
use crate::plan::{Notice, Plan};
use crate::source::Sources;
use crate::source::git::Git;
use crate::{Error, Hint, Result};

/// The bash engine's record.
pub const INVENTORY: &str = "inventory.tsv";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    /// `skills-lock.json` or `.skill-lock.json`.
    Vercel,
    /// `inventory.tsv` and its patches.
    BashEngine,
}

/// What an import of any format comes to. Each row is in the plan, in `managed` or in `unplaced`.
#[derive(Serialize, JsonSchema)]
pub struct Imported {
    pub format: Format,
    /// The file that was read.
    pub file: String,
    /// The rows that the lock has already, as on a second run.
    pub managed: Vec<String>,
    pub unplaced: Vec<Unplaced>,
    #[serde(skip)]
    pub plan: Plan,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Unplaced {
    /// The row's name or, if it has none, its line.
    pub name: String,
    pub reason: Error,
}

impl Imported {
    /// The takeovers that were refused join `unplaced`.
    pub fn new(
        format: Format,
        file: String,
        managed: Vec<String>,
        mut unplaced: Vec<Unplaced>,
        planned: TakeoverPlan,
    ) -> Self {
        unplaced.extend(
            planned
                .refused
                .into_iter()
                .map(|(name, reason)| Unplaced { name, reason }),
        );
        Self {
            format,
            file,
            managed,
            unplaced,
            plan: planned.plan,
        }
    }
}

/// Another tool's file.
pub struct ImportFile {
    pub format: Format,
    pub path: PathBuf,
}

impl ImportFile {
    /// `path` is the file, or a folder that holds it.
    pub fn find(path: &Path) -> Result<Self> {
        if !path.exists() {
            return Err(Error::failed(format!(
                "there is no file or folder {}",
                path.display()
            )));
        }
        let usual = [
            ("", vercel::PROJECT_LOCK),
            ("", vercel::USER_LOCK),
            (".agents", vercel::USER_LOCK),
            ("", INVENTORY),
            ("scripts", INVENTORY),
            ("skills/skills-resync/scripts", INVENTORY),
        ];
        let mut inside = usual
            .iter()
            .map(|(folder, name)| path.join(folder).join(name));
        let file = inside
            .find(|file| file.is_file())
            .unwrap_or(path.to_owned());
        let format = match file
            .extension()
            .unwrap_or_default()
            .to_ascii_lowercase()
            .to_str()
        {
            Some("json") if file.is_file() => Format::Vercel,
            Some("tsv" | "txt") if file.is_file() => Format::BashEngine,
            _ => {
                return Err(Error::failed(format!(
                    "{} is not a record that can be imported, and holds none",
                    path.display()
                ))
                .hint("name a skills-lock.json, a .skill-lock.json or an inventory.tsv")
                .run(&["adopt"], "finds origins without a record"));
            }
        };
        Ok(Self {
            format,
            path: std::path::absolute(file)?,
        })
    }

    /// The harness whose skills the file lists, where that shows.
    pub fn harness(&self) -> Option<HarnessChoice> {
        let folder = self.path.parent()?;
        match self.path.file_name()?.to_str()? {
            vercel::PROJECT_LOCK => Some(HarnessChoice::Manifest(folder.join(".claude"))),
            vercel::USER_LOCK => Some(HarnessChoice::User),
            _ => None,
        }
    }
}

pub fn from_vercel(workspace: &Workspace, git: &Git, lock: &Path) -> Result<Imported> {
    let harness = workspace.harness();
    let sources = workspace.sources(git).of_any_age();
    let mut managed = Vec::new();
    let mut copies = Vec::new();
    let mut absent = Vec::new();
    let mut placed = Vec::new();
    let mut seen = BTreeSet::new();
    for (name, record) in vercel::read(harness, lock)? {
        // A skill that was installed for other agents alone has its edits in the shared folder.
        let mut locations = [
            location_of(workspace, &name),
            vercel::shared_location(harness, &name),
        ]
        .into_iter();
        if let Err(error) = manifest::check_name(&name) {
            placed.push((name, Err(error)));
        } else if !seen.insert(name.clone()) {
            placed.push((
                name,
                Err(Error::failed("an earlier row names the same folder")),
            ));
        } else if is_managed(workspace, &name) {
            managed.push(name);
        } else if let Some(location) =
            locations.find(|location| fs::exists(&harness.path(location)))
        {
            match LocalCopy::read(workspace, &name, &location, Some(record)) {
                Ok(copy) => copies.push(copy),
                Err(error) => placed.push((name, Err(error))),
            }
        } else {
            absent.push((name, record));
        }
    }
    let verdicts = OriginSearch::new(&sources).in_own_sources(&copies);
    for (copy, verdict) in copies.into_iter().zip(verdicts) {
        placed.push((
            copy.name.clone(),
            of_copy(workspace, &sources, &copy, verdict),
        ));
    }
    placed.extend(parallel::map(&absent, |(name, record)| {
        (name.clone(), of_row(workspace, &sources, name, record))
    }));
    placed.sort_by(|a, b| a.0.cmp(&b.0));

    let mut takeovers = Vec::new();
    let mut unplaced = Vec::new();
    for (name, takeover) in placed {
        match takeover {
            Ok(takeover) => takeovers.push(takeover),
            Err(reason) => unplaced.push(Unplaced { name, reason }),
        }
    }
    let planned = takeover::plan(workspace, &sources, &takeovers)?;
    Ok(Imported::new(
        Format::Vercel,
        harness.machine.abbreviate(lock),
        managed,
        unplaced,
        planned,
    ))
}

fn of_copy(
    workspace: &Workspace,
    sources: &Sources,
    copy: &LocalCopy,
    verdict: Verdict,
) -> Result<Takeover> {
    let has_source = copy
        .record
        .as_ref()
        .is_some_and(|record| record.source.is_ok());
    let error = match verdict {
        Verdict::Matched {
            fit,
            confidence,
            is_hash_unmatched,
            ..
        } => {
            let mut takeover = Takeover::new(
                workspace,
                &copy.name,
                fit.candidate.entry(),
                fit.version.pin(),
            );
            let mut saving = SavePolicy::UpstreamsFiles;
            if fit.version.origin.revision.digest().is_some() && confidence != Confidence::Exact {
                saving = SavePolicy::Nothing;
                takeover.notices.push(Notice::NoEarlierVersions);
            } else if is_hash_unmatched {
                // The differences may be those of a version that upstream has lost, and nobody is asked.
                saving = SavePolicy::Nothing;
                takeover.notices.push(Notice::HashUnmatched);
            } else if confidence == Confidence::Uncertain {
                takeover.notices.push(Notice::UncertainVersion);
            }
            edits::save(
                workspace,
                sources,
                &mut takeover,
                copy,
                saving,
                Some(&RuleHints::of(sources, &fit)),
            )?;
            return Ok(takeover);
        }
        Verdict::Rivals(_) => Error::failed("its source has several skills that are as close"),
        Verdict::Unmatched(_) => {
            Error::failed("its folder is not a copy of any version in the recorded source")
        }
        Verdict::Failed(error) if has_source => return Err(error),
        Verdict::Failed(error) => error,
    };
    Err(error.hint(Hint::run(
        &["adopt", &copy.name],
        "looks for its origin by content",
    )))
}

/// With no folder to compare, the row's hash is all there is to go by.
fn of_row(
    workspace: &Workspace,
    sources: &Sources,
    name: &str,
    record: &InstallerRecord,
) -> Result<Takeover> {
    if workspace.manifest.skills.contains_key(name) {
        return Err(
            Error::failed("the manifest has it already, and there is no folder")
                .run(&["install"], "makes one"),
        );
    }
    let candidate = Candidate::resolve(
        sources,
        &record.source.clone()?,
        record.reference.as_deref(),
    )?;
    let source = &candidate.source;
    let versions = versions_of_row(sources, &candidate, name, record)?;
    let mut found = None;
    if let Some(proof) = &record.proof {
        found = versions::find(sources, None, &versions, |version, tree| {
            proof.identifies(sources, version, tree)
        })?;
        let has_history = candidate.resolved.origin.revision.digest().is_none();
        if found.is_none() && has_history && !vercel::may_have_foreign_hash(source) {
            let error = Error::failed(format!(
                "no version of it in {source} has the recorded hash"
            ));
            return Err(error.run(
                &["add", source, name],
                "takes the current version, if that is the right repository",
            ));
        }
    }
    let is_recorded_version = found.is_some();
    if found.is_none() {
        found = versions::find(sources, None, &versions, |version, tree| {
            tree.text(SKILL_FILE)
                .is_some_and(|text| is_called(name, &version.name(), text))
        })?;
    }
    let (version, _) = found.ok_or_else(|| no_such_skill(source))?;
    let mut takeover = Takeover::new(workspace, name, candidate.entry(), version.pin());
    if record.proof.is_some() && !is_recorded_version {
        takeover.notices.push(Notice::HashUnmatched);
    }
    takeover.notices.push(Notice::NoFolderYet {
        is_recorded_version,
    });
    edits::replay(workspace, sources, &mut takeover)?;
    Ok(takeover)
}

/// The versions at the row's path or, if there never were any, those of the one skill of its name.
fn versions_of_row(
    sources: &Sources,
    candidate: &Candidate,
    name: &str,
    record: &InstallerRecord,
) -> Result<Vec<UpstreamVersion>> {
    let origin = &candidate.resolved.origin;
    if let Some(path) = &record.path {
        let versions = versions::list(sources, origin, path)?;
        if !versions.is_empty() {
            return Ok(versions);
        }
    }
    let skills = sources.skills(&candidate.resolved, "")?;
    match skills.named(|own| vercel::folder_name(own) == name)[..] {
        [only] => versions::list(sources, origin, &only.offer.path),
        _ => Err(no_such_skill(&candidate.source)),
    }
}

/// Whether the skill in `folder`, whose SKILL.md is `text`, answers to a row's name.
fn is_called(name: &str, folder: &str, text: &str) -> bool {
    let names = [Some(folder.to_owned()), distance::declared_name(text)];
    names
        .iter()
        .flatten()
        .any(|own| vercel::folder_name(own) == name)
}

fn no_such_skill(source: &str) -> Error {
    Error::failed(format!("{source} has no single skill of that name"))
        .run(&["add", "--list", source], "shows what it holds")
}
