//! `skills lint`: the live skills of a harness, or those in any folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::status::unmanaged;
use crate::base::fs;
use crate::base::{document, limits, path};
use crate::content::tree::SKILL_FILE;
use crate::harness::live::{self, Tracked};
use crate::harness::workspace::Workspace;
use crate::model::lock::Locked;
use crate::plan::{HarnessView, Upstreams};
use crate::review::lint::{self, Finding, Invocation, Kind, Subject, Surroundings, Wanted};
use crate::source::git::Git;
use crate::{Error, Result};

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Lint {
    pub checked: Vec<Checked>,
    pub findings: Vec<Finding>,
    /// Hand-offs that go nowhere but say "if available". They fail nothing.
    pub notes: Vec<Finding>,
    /// Findings that an `[[accept]]` table covers.
    pub accepted: Vec<Finding>,
    /// Skills that could not be read.
    pub errors: Vec<Error>,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Checked {
    pub name: String,
    /// The folder that a finding's file is in.
    pub folder: String,
    /// Rules, `set` and `patch save` work only on a skill that is.
    pub vendored: bool,
}

struct Target<'a> {
    name: String,
    path: PathBuf,
    /// The way to it from the folder that `around` looks from.
    place: String,
    locked: Option<&'a Locked>,
    /// `None` in the harness.
    outside: Option<Neighbours<'a>>,
}

/// The folder that holds a skill outside the harness, and the skills found along with it.
struct Neighbours<'a> {
    folder: PathBuf,
    found: &'a BTreeMap<String, PathBuf>,
}

impl Surroundings for Neighbours<'_> {
    fn exists(&self, path: &str) -> bool {
        self.folder.join(path).exists()
    }

    fn skill(&self, name: &str) -> Option<Invocation> {
        let read = |folder: &Path| document::read_text(&folder.join(SKILL_FILE)).ok()?;
        read(&self.folder.join(name))
            .or_else(|| read(self.found.get(name)?))
            .as_deref()
            .map(Invocation::of)
    }
}

/// Each of `words` is the name of a skill in the harness, or else a folder. With none, the whole harness.
/// `git` tells what the locked upstreams hold, where it can.
pub fn lint(workspace: &Workspace, git: &Git, words: &[String]) -> Result<Lint> {
    let (harness, manifest) = (workspace.harness(), &workspace.manifest);
    let mut known: Vec<String> = manifest
        .skills
        .keys()
        .cloned()
        .chain(unmanaged(workspace)?)
        .collect();
    known.sort();
    if words.is_empty() && known.is_empty() && !workspace.has_manifest() {
        let error = Error::failed(format!("there are no skills in {}", harness.display()));
        return Err(error.hint("`skills lint FOLDER` checks the skills in any folder"));
    }
    let mut folders = Vec::new();
    for word in words.iter().filter(|word| !known.contains(word)) {
        let given = fs::real_path(&harness.machine.working_dir.join(word))?;
        let count = folders.len();
        find_skills(
            given
                .parent()
                .filter(|_| given.ends_with(SKILL_FILE))
                .unwrap_or(&given),
            0,
            &mut folders,
        )?;
        if folders.len() == count {
            return Err(if given.exists() {
                Error::failed(format!("there is no {SKILL_FILE} in or below {word}"))
            } else {
                let error = Error::failed(format!(
                    "`{word}` is neither a skill in {} nor a folder",
                    harness.display()
                ));
                error.suggest(word, known.iter().map(String::as_str))
            });
        }
    }
    folders.sort();
    folders.dedup();

    let skills_dir = harness.path(manifest.skills_dir());
    let in_harness = |name: &String| {
        let dest = manifest
            .skills
            .get(name)
            .and_then(|entry| entry.dest.as_deref());
        let path = harness.path(&manifest.location(name, dest));
        let place = fs::relative(&path, &skills_dir);
        Target {
            name: name.clone(),
            path,
            place,
            locked: workspace.lock.skills.get(name),
            outside: None,
        }
    };
    let mut targets = Vec::new();
    for target in known.iter().map(in_harness) {
        let by_folder = fs::real_path(&target.path)
            .ok()
            .and_then(|real| folders.binary_search(&real).ok());
        if by_folder.map(|index| folders.remove(index)).is_some()
            || words.is_empty()
            || words.contains(&target.name)
        {
            targets.push(target);
        }
    }
    let name_of = |folder: &Path| {
        folder
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    };
    let found = folders
        .iter()
        .map(|folder| (name_of(folder), folder.clone()))
        .collect();
    targets.extend(folders.into_iter().map(|path| {
        let outside = Some(Neighbours {
            folder: path.parent().unwrap_or(&path).to_owned(),
            found: &found,
        });
        Target {
            name: name_of(&path),
            place: name_of(&path),
            path,
            locked: None,
            outside,
        }
    }));

    let (mut report, mut names) = (Lint::default(), BTreeSet::new());
    let sources = workspace.sources(git);
    let upstreams = Upstreams::new(&sources);
    let results: Vec<_> = targets
        .par_iter()
        .map(|target| check(workspace, &upstreams, target))
        .collect();
    for (target, result) in targets.into_iter().zip(results) {
        let Ok((folder, findings)) =
            result.map_err(|error| report.errors.push(error.about(&target.name)))
        else {
            continue;
        };
        let folder = folder.display().to_string();
        // A repository can hold two skills of one name, and then the second goes by its folder.
        let name = if names.insert(target.name.clone()) {
            target.name
        } else {
            folder.clone()
        };
        report.checked.push(Checked {
            name: name.clone(),
            folder,
            vendored: target.locked.is_some(),
        });
        for finding in findings.into_iter().map(|finding| Finding {
            skill: name.clone(),
            ..finding
        }) {
            match finding.kind {
                _ if manifest.accept.iter().any(|it| it.covers(&finding)) => {
                    report.accepted.push(finding)
                }
                Kind::OptionalSkill => report.notes.push(finding),
                _ => report.findings.push(finding),
            }
        }
    }
    let idle = manifest
        .accept
        .iter()
        .filter(|accept| !report.accepted.iter().any(|finding| accept.covers(finding)));
    let warnings = idle
        .filter(|_| words.is_empty() && report.errors.is_empty())
        .map(|accept| {
            format!(
                "the [[accept]] table for {} in {} covers no finding, and can go",
                accept.kind, accept.skill
            )
        });
    Ok(Lint {
        warnings: warnings.collect(),
        ..report
    })
}

fn find_skills(folder: &Path, depth: usize, found: &mut Vec<PathBuf>) -> Result<()> {
    if folder.join(SKILL_FILE).is_file() {
        found.push(folder.to_owned());
    } else if depth < limits::PATH_DEPTH {
        for (name, child) in fs::children(folder)? {
            // A link is followed to a skill and no further, so that a loop ends.
            if child.is_dir() && !path::is_litter(&name) {
                find_skills(
                    &child,
                    if child.is_symlink() {
                        limits::PATH_DEPTH
                    } else {
                        depth + 1
                    },
                    found,
                )?;
            }
        }
    }
    Ok(())
}

/// The findings, and the folder that their files are in.
fn check(
    workspace: &Workspace,
    upstreams: &Upstreams,
    target: &Target,
) -> Result<(PathBuf, Vec<Finding>)> {
    let harness = workspace.harness();
    if target.outside.is_none() {
        harness.confine(&target.path)?;
    }
    let scan = live::read(&target.path, &Tracked::default(), harness.platform())?
        .ok_or_else(|| Error::failed("it is not installed").hint("`skills install` installs it"))?;
    let tree = scan.content.to_tree(path::file_name(&target.place));
    let (folder, place) = match target.path.parent().filter(|_| target.path.is_file()) {
        Some(parent) => (parent, path::parent(&target.place)),
        None => (target.path.as_path(), target.place.as_str()),
    };
    let upstream_path = target.locked.map(|it| {
        if it.file {
            path::parent(it.path_in_source())
        } else {
            it.path_in_source()
        }
    });
    let plugin = target.locked.and_then(|locked| locked.plugin.as_deref());
    let upstream_has = |wanted: Wanted| upstreams.has(&target.locked?.origin(), wanted);
    let subject = Subject {
        plugin,
        upstream_path,
        upstream_has: &upstream_has,
        ..Subject::new(&target.name, &tree)
    };
    let findings = match &target.outside {
        Some(neighbours) => lint::findings_and_notes(&subject, place, neighbours),
        None => lint::findings_and_notes(
            &subject,
            place,
            &HarnessView::on_disk(harness, &workspace.manifest),
        ),
    };
    let sourced = |finding: Finding| match target.locked {
        Some(locked) => finding.with_source(&locked.source),
        None => finding,
    };
    Ok((
        folder.to_owned(),
        findings.into_iter().map(sourced).collect(),
    ))
}
