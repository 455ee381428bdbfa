//! `skills import`: reads another tool's record of what it installed, and leaves that record alone.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use super::adopt::{claim_to, folder_of, is_managed};
use crate::base::fs;
use crate::base::parallel;
use crate::harness::Choice;
use crate::harness::workspace::Workspace;
use crate::model::manifest;
use crate::ops::adopt::claim::{self, Claim, Claimed};
use crate::ops::adopt::folder::Folder;
use crate::ops::adopt::records::Record;
use crate::ops::adopt::search::Search;
use crate::ops::adopt::verdict::{Confidence, Verdict};
use crate::ops::adopt::{vercel, versions};
use crate::plan::Notice;
use crate::plan::Plan;
use crate::resync::inventory::FILE_NAME as INVENTORY;
use crate::source::git::Git;
use crate::source::{Component, Sources};
use crate::{Error, Result};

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
    /// The claims that were refused join `unplaced`.
    pub fn new(
        format: Format,
        file: String,
        managed: Vec<String>,
        unplaced: Vec<Unplaced>,
        claimed: Claimed,
    ) -> Self {
        let refused = claimed
            .refused
            .into_iter()
            .map(|(name, reason)| Unplaced { name, reason });
        Self {
            format,
            file,
            managed,
            unplaced: unplaced.into_iter().chain(refused).collect(),
            plan: claimed.plan,
        }
    }
}

/// Another tool's file, found.
pub struct Foreign {
    pub format: Format,
    pub file: PathBuf,
}

impl Foreign {
    /// `path` is the file, or a folder that holds it.
    pub fn find(path: &Path) -> Result<Self> {
        let in_home = format!(".agents/{}", vercel::USER_LOCK);
        let [scripts, skill] =
            ["scripts", "skills/skills-resync/scripts"].map(|it| format!("{it}/{INVENTORY}"));
        let names = [
            vercel::PROJECT_LOCK,
            vercel::USER_LOCK,
            &in_home,
            INVENTORY,
            &scripts,
            &skill,
        ];
        if !path.exists() {
            return Err(Error::failed(format!(
                "there is no file or folder {}",
                path.display()
            )));
        }
        let file = names
            .iter()
            .map(|name| path.join(name))
            .chain([path.to_owned()])
            .find(|file| file.is_file());
        let format = |file: &PathBuf| match file.extension()?.to_ascii_lowercase().to_str()? {
            "json" => Some(Format::Vercel),
            "tsv" | "txt" => Some(Format::BashEngine),
            _ => None,
        };
        match file.as_ref().and_then(format).zip(file) {
            Some((format, file)) => Ok(Self {
                format,
                file: std::path::absolute(file)?,
            }),
            None => Err(Error::failed(format!(
                "{} is not a record that can be imported, and holds none",
                path.display()
            ))
            .hint("name a skills-lock.json, a .skill-lock.json or an inventory.tsv")
            .run(&["adopt"], "finds origins without a record")),
        }
    }

    /// The harness whose skills it lists, where that shows.
    pub fn harness(&self) -> Option<Choice> {
        let folder = self.file.parent()?;
        let has_skills = [".claude", vercel::SHARED_FOLDER]
            .iter()
            .any(|name| folder.join(name).is_dir());
        match self.file.file_name()?.to_str()? {
            vercel::PROJECT_LOCK if has_skills => Some(Choice::Manifest(folder.join(".claude"))),
            vercel::USER_LOCK => Some(Choice::User),
            _ => None,
        }
    }
}

pub fn from_vercel(workspace: &Workspace, git: &Git, lock: &Path) -> Result<Imported> {
    let (harness, sources) = (workspace.harness(), workspace.sources(git));
    let shared = harness
        .project
        .as_ref()
        .unwrap_or(&harness.machine.home)
        .join(vercel::SHARED_FOLDER);
    let (mut managed, mut folders, mut absent, mut placed) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let mut seen = BTreeSet::new();
    for (name, record) in vercel::read(harness, lock)? {
        let twice = || Error::failed("an earlier row names the same folder");
        let usable = manifest::check_name(&name)
            .and_then(|()| seen.insert(name.clone()).then_some(()).ok_or_else(twice));
        // A skill that was installed for other agents alone has its edits in the shared folder.
        let copy = [folder_of(workspace, &name), shared.join(&name)]
            .into_iter()
            .find(|folder| fs::exists(folder));
        match (usable, copy) {
            (Ok(()), _) if is_managed(workspace, &name) => managed.push(name),
            (Ok(()), Some(copy)) => match Folder::read(workspace, &name, &copy, Some(record)) {
                Ok(folder) => folders.push(folder),
                Err(error) => placed.push((name, Err(error))),
            },
            (Ok(()), None) => absent.push((name, record)),
            (Err(error), _) => placed.push((name, Err(error))),
        }
    }
    let search = Search::new(&sources);
    for (folder, verdict) in folders
        .iter()
        .zip(search.in_own_sources(&Vec::from_iter(&folders)))
    {
        placed.push((
            folder.name.clone(),
            of_folder(workspace, &sources, folder, verdict),
        ));
    }
    placed.extend(parallel::map(&absent, |(name, record)| {
        (
            name.clone(),
            of_row(workspace, &sources, &search, name, record),
        )
    }));
    placed.sort_by(|a, b| a.0.cmp(&b.0));

    let (mut claims, mut notes, mut unplaced) = (Vec::new(), Vec::new(), Vec::new());
    for (name, outcome) in placed {
        match outcome {
            Ok((claim, note)) => {
                claims.push(claim);
                notes.extend(note.map(|note| (name, note)));
            }
            Err(reason) => unplaced.push(Unplaced { name, reason }),
        }
    }
    let mut claimed = claim::plan(workspace, &sources, &claims)?;
    for item in &mut claimed.plan.items {
        item.notices.extend(
            notes
                .iter()
                .filter(|(name, _)| *name == item.name)
                .map(|(_, note)| note.clone()),
        );
    }
    Ok(Imported::new(
        Format::Vercel,
        harness.machine.abbreviate(lock),
        managed,
        unplaced,
        claimed,
    ))
}

/// A claim, and what the user should know of it.
type Placed = Result<(Claim, Option<Notice>)>;

fn of_folder(
    workspace: &Workspace,
    sources: &Sources,
    folder: &Folder,
    verdict: Verdict,
) -> Placed {
    let look_further =
        crate::Hint::run(&["adopt", &folder.name], "looks for its origin by content");
    match verdict {
        Verdict::Copy {
            fit, confidence, ..
        } => {
            let installer = folder.record.as_ref().map(|record| record.installer);
            let copy = Some(folder.path.clone())
                .filter(|_| !fs::exists(&folder_of(workspace, &folder.name)));
            let note = match (confidence, &copy) {
                (Confidence::Uncertain, _) => Some(Notice::UncertainVersion),
                (_, Some(_)) => Some(Notice::ReadFromOtherAgent),
                _ => None,
            };
            Ok((
                Claim {
                    installer,
                    copy,
                    ..claim_to(sources, &folder.name, &fit.candidate, fit.version.pin())
                },
                note,
            ))
        }
        Verdict::Rivals(_) => {
            Err(Error::failed("its source has several skills that are as close").hint(look_further))
        }
        Verdict::Unmatched(_) => Err(Error::failed(
            "its folder is not a copy of any version in the recorded source",
        )
        .hint(look_further)),
        Verdict::Failed(error)
            if folder
                .record
                .as_ref()
                .is_some_and(|record| record.source.is_err()) =>
        {
            Err(error.hint(look_further))
        }
        Verdict::Failed(error) => Err(error),
    }
}

/// With no folder to compare, the row's hash is all there is to go by.
fn of_row(
    workspace: &Workspace,
    sources: &Sources,
    search: &Search,
    name: &str,
    record: &Record,
) -> Placed {
    if workspace.manifest.skills.contains_key(name) {
        return Err(
            Error::failed("the manifest has it already, and there is no folder")
                .run(&["install"], "makes one"),
        );
    }
    let candidate = search.recorded(record)?;
    let path = match &record.path {
        Some(path) => path.clone(),
        None => {
            let contents = sources.contents(&candidate.resolved)?;
            let skills: Vec<_> = contents
                .offers
                .iter()
                .filter(|offer| offer.kind == Component::Skill)
                .collect();
            match (
                &skills
                    .iter()
                    .copied()
                    .filter(|offer| offer.name == name)
                    .collect::<Vec<_>>()[..],
                &skills[..],
            ) {
                ([only], _) => only.path.clone(),
                (_, [whole]) if whole.path.is_empty() => String::new(),
                _ => {
                    return Err(Error::failed(
                        "its row gives no path, and its source has no single skill of that name",
                    ));
                }
            }
        }
    };
    let all = versions::list(sources, &candidate.resolved.origin, &path)?;
    let newest = all
        .first()
        .ok_or_else(|| Error::failed(format!("{} never had `{path}`", candidate.source)))?;

    let recorded = versions::read(sources, None, &all).find(|(version, tree)| {
        tree.as_ref()
            .is_ok_and(|tree| search.proves(record, version, tree))
    });
    let (version, note) = match recorded {
        Some((version, _)) => (
            version,
            Notice::NoFolderYet {
                is_recorded_version: true,
            },
        ),
        None => (
            newest,
            Notice::NoFolderYet {
                is_recorded_version: false,
            },
        ),
    };
    Ok((
        claim_to(sources, name, &candidate, version.pin()),
        Some(note),
    ))
}
