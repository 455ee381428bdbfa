//! `skills lint`: the live entries of a harness, or the skills in any folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;
use walkdir::WalkDir;

use crate::base::{document, fs, limits, path};
use crate::content::tree::{SKILL_FILE, Tree};
use crate::harness::live::{self, Tracked};
use crate::harness::workspace::Workspace;
use crate::review::lint::{
    self, Accepted, EntryFiles, Finding, FindingKind, Invocation, Linter, PartIndex, Subject,
    Surroundings,
};
use crate::review::surroundings::HarnessView;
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
    /// The `[[accept]]` tables that cover no finding.
    #[serde(skip)]
    pub idle_acceptances: Vec<Accepted>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Checked {
    pub name: String,
    /// The folder that a finding's file is in.
    pub folder: String,
    /// Rules, `set` and `patch save` work only on a vendored skill.
    pub vendored: bool,
}

/// Each of `words` is the name of a skill in the harness, or else a folder. With none, the whole harness.
/// `git` tells what the locked upstreams hold, where it can.
pub fn lint(workspace: &Workspace, git: &Git, words: &[String]) -> Result<Lint> {
    let harness = workspace.harness();
    let manifest = &workspace.manifest;
    let scope = super::parts::Scope::of(workspace, words)?;
    let words = &scope.names;
    let mut members = members(workspace)?;
    if words.is_empty() && members.is_empty() && !workspace.has_manifest() {
        let error = Error::failed(format!("there are no skills in {}", harness.display()));
        return Err(error.hint("`skills lint FOLDER` checks the skills in any folder"));
    }
    let mut outside = Outside::find(workspace, words, &members)?;
    if !words.is_empty() {
        members.retain(|name, path| {
            let is_named_by_folder =
                fs::real_path(path).is_ok_and(|it| outside.folders.remove(&it));
            is_named_by_folder || words.contains(name)
        });
    }

    let sources = workspace.sources(git);
    let linter = Linter::new(harness, manifest, &sources, workspace.lock.pins());
    let view = HarnessView::on_disk(harness, manifest);
    let check_member = |name: &str, path: &Path| {
        harness.confine(path)?;
        let tree = read(workspace, path)?;
        let mut findings = linter.check(name, EntryFiles::new(&tree, path.is_file()), &view);
        findings.retain(|finding| scope.holds(name, &finding.file));
        Ok(findings)
    };
    let inside: Vec<_> = members
        .par_iter()
        .map(|(name, path)| check_member(name, path))
        .collect();
    let elsewhere: Vec<_> = outside
        .folders
        .par_iter()
        .map(|it| outside.check(workspace, it))
        .collect();

    let mut report = Lint::default();
    for ((name, path), findings) in members.iter().zip(inside) {
        let is_vendored = linter.pin(name).is_some();
        report.add(name.clone(), path, is_vendored, findings, &manifest.accept);
    }
    let mut names: BTreeSet<String> = members.into_keys().collect();
    for (folder, findings) in outside.folders.iter().zip(elsewhere) {
        // A repository can hold two skills of one name, and then the second goes by its folder.
        let name = match names.insert(name_of(folder)) {
            true => name_of(folder),
            false => folder.display().to_string(),
        };
        report.add(name, folder, false, findings, &manifest.accept);
    }
    let remedies = report.findings.iter_mut().flat_map(|it| &mut it.remedies);
    crate::review::lint::share_prefixes(remedies);
    if words.is_empty() && report.errors.is_empty() {
        let mut idle = manifest.accept.clone();
        idle.retain(|table| !report.accepted.iter().any(|finding| table.covers(finding)));
        report.idle_acceptances = idle;
    }
    Ok(report)
}

impl Lint {
    fn add(
        &mut self,
        name: String,
        path: &Path,
        vendored: bool,
        findings: Result<Vec<Finding>>,
        acceptances: &[Accepted],
    ) {
        let findings = match findings {
            Ok(findings) => findings,
            Err(error) => return self.errors.push(error.about(name)),
        };
        for mut finding in findings {
            finding.skill.clone_from(&name);
            if acceptances.iter().any(|it| it.covers(&finding)) {
                self.accepted.push(finding);
            } else if finding.kind == FindingKind::OptionalSkill {
                self.notes.push(finding);
            } else {
                self.findings.push(finding);
            }
        }
        let folder = match path.parent() {
            Some(parent) if path.is_file() => parent,
            _ => path,
        };
        let folder = folder.display().to_string();
        self.checked.push(Checked {
            name,
            folder,
            vendored,
        });
    }
}

/// The manifest's entries and the other skills of the harness, each with its file or folder.
fn members(workspace: &Workspace) -> Result<BTreeMap<String, PathBuf>> {
    let harness = workspace.harness();
    let manifest = &workspace.manifest;
    let mut members = BTreeMap::new();
    for (name, entry) in &manifest.skills {
        let location = manifest.location(name, entry.dest.as_deref());
        members.insert(name.clone(), harness.path(&location));
    }
    let taken: BTreeSet<PathBuf> = members.values().cloned().collect();
    for (name, folder) in fs::children(&harness.path(manifest.skills_dir()))? {
        if !taken.contains(&folder) && is_skill(&folder) {
            members.entry(name).or_insert(folder);
        }
    }
    Ok(members)
}

/// Also a folder whose `SKILL.md` is in the wrong letter case, since that is a finding.
fn is_skill(folder: &Path) -> bool {
    let is_skill_file = |(name, _): &(String, PathBuf)| name.eq_ignore_ascii_case(SKILL_FILE);
    // A command called `skill` does not make a skill of its folder.
    folder.join(SKILL_FILE).is_file()
        || (!folder.ends_with("commands")
            && fs::children(folder).is_ok_and(|it| it.iter().any(is_skill_file)))
}

pub(super) fn read(workspace: &Workspace, path: &Path) -> Result<Tree> {
    let scan = live::read(path, &Tracked::default(), workspace.harness().platform())?
        .ok_or_else(|| Error::failed("it is not installed").hint("`skills install` installs it"))?;
    Ok(scan.content.to_tree(&name_of(path)))
}

fn name_of(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// What lies in the folders that were named on the command line.
#[derive(Default)]
struct Outside {
    /// The skills.
    folders: BTreeSet<PathBuf>,
    by_name: BTreeMap<String, PathBuf>,
    /// The agents and commands beside the skills.
    definitions: PartIndex,
}

impl Outside {
    fn find(
        workspace: &Workspace,
        words: &[String],
        members: &BTreeMap<String, PathBuf>,
    ) -> Result<Self> {
        let harness = workspace.harness();
        let mut folders = BTreeSet::new();
        let mut files = Vec::new();
        for word in words.iter().filter(|word| !members.contains_key(*word)) {
            let mut root = fs::real_path(&harness.machine.working_dir.join(word))?;
            if !root.exists() {
                let place = harness.display();
                let error = Error::failed(format!(
                    "`{word}` is neither a skill in {place} nor a folder"
                ));
                return Err(error.suggest(word, members.keys().map(String::as_str)));
            }
            if name_of(&root).eq_ignore_ascii_case(SKILL_FILE) {
                root.pop();
            }
            let skills = walk(&root, &mut files)?;
            if skills.is_empty() {
                return Err(Error::failed(format!(
                    "there is no {SKILL_FILE} in or below {word}"
                )));
            }
            folders.extend(skills);
        }
        Ok(Self {
            by_name: folders.iter().map(|it| (name_of(it), it.clone())).collect(),
            folders,
            definitions: PartIndex::new(files.iter().map(String::as_str)),
        })
    }

    fn check(&self, workspace: &Workspace, folder: &Path) -> Result<Vec<Finding>> {
        let name = name_of(folder);
        let tree = read(workspace, folder)?;
        let neighbours = Neighbours {
            folder: folder.parent().unwrap_or(folder),
            outside: self,
        };
        Ok(lint::findings_and_notes(
            &Subject::new(&name, &tree),
            &name,
            &neighbours,
        ))
    }
}

/// The skills at or below `root`. Adds the files outside those skills to `files`.
/// A link is followed to a skill and no further, so that a loop ends.
fn walk(root: &Path, files: &mut Vec<String>) -> Result<Vec<PathBuf>> {
    let mut skills = Vec::new();
    let mut entries = WalkDir::new(root).max_depth(limits::PATH_DEPTH).into_iter();
    while let Some(entry) = entries.next() {
        let entry = entry.map_err(|error| Error::failed(error.to_string()))?;
        let is_litter = entry.depth() > 0 && path::is_litter(&name_of(entry.path()));
        let is_skill = !is_litter && !entry.file_type().is_file() && is_skill(entry.path());
        if is_skill {
            skills.push(entry.path().to_owned());
        } else if entry.file_type().is_file() {
            files.push(fs::relative(entry.path(), root));
        }
        if entry.file_type().is_dir() && (is_skill || is_litter) {
            entries.skip_current_dir();
        }
    }
    Ok(skills)
}

/// The folder that holds a skill outside the harness, and what was found along with the skill.
struct Neighbours<'a> {
    folder: &'a Path,
    outside: &'a Outside,
}

impl Surroundings for Neighbours<'_> {
    fn exists(&self, path: &str) -> bool {
        self.folder.join(path).exists()
    }

    fn skill(&self, name: &str) -> Option<Invocation> {
        let read = |folder: &Path| document::read_text(&folder.join(SKILL_FILE)).ok()?;
        let source =
            read(&self.folder.join(name)).or_else(|| read(self.outside.by_name.get(name)?))?;
        Some(Invocation::of(&source))
    }

    fn defines(&self, name: &str) -> bool {
        !self.outside.definitions.parts(name).is_empty() || lint::is_defined_in_place(self, name)
    }
}
