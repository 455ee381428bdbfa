//! The commands that change what is ours in a skill, and leave its upstream where it is locked.

use schemars::JsonSchema;
use serde::Serialize;

use super::parts;
use crate::base::fs;
use crate::base::path;
use crate::content::patch::{self};
use crate::content::{rules, secrets};
use crate::entry::Entries;
use crate::harness::workspace::{Series, Workspace};
use crate::model::manifest::Entry;
use crate::model::manifest::ManifestText;
use crate::plan::{Operation, Plan, Request, Target};
use crate::source::git::Git;
use crate::{Error, Result};

fn plan(
    workspace: &Workspace,
    git: &Git,
    text: Option<ManifestText>,
    names: &[String],
    task: &Operation,
) -> Result<Plan> {
    workspace.require_manifest()?;
    let requests: Vec<Request> = workspace
        .manifest
        .select(names)?
        .into_iter()
        .map(|name| Request::new(name, Target::Locked, task.clone()))
        .collect();
    Plan::make(workspace, &workspace.sources(git), text, &requests)
}

/// Files are typed from the skill's folder, or as any path that leads into it. Gives the entry
/// too, since `plugin:skill` stands for that part's files in its plugin.
pub(super) fn files_in(
    workspace: &Workspace,
    name: &str,
    typed: &[String],
) -> Result<(String, Vec<String>)> {
    workspace.require_manifest()?;
    if let Some(part) = parts::find(workspace, name)? {
        if typed.is_empty() {
            return Ok((part.entry, part.paths));
        }
        let (entry, mut files) = files_in(workspace, &part.entry, typed)?;
        let folder = &part.paths[0];
        for file in files
            .iter_mut()
            .filter(|it| path::strip(it, folder).is_none())
        {
            *file = path::join(folder, file);
        }
        return Ok((entry, files));
    }
    let (harness, entry) = (workspace.harness(), workspace.manifest.entry(name)?);
    let folder =
        fs::real_path(&harness.path(&workspace.manifest.location(name, entry.dest.as_deref())))?;
    let file = |typed: &String| {
        let from_here = fs::real_path(&harness.machine.working_dir.join(typed)).unwrap_or_default();
        path::clean(
            &from_here
                .strip_prefix(&folder)
                .map_or_else(|_| typed.clone(), fs::slashed),
        )
    };
    let files = typed.iter().map(file).collect::<Result<_>>()?;
    Ok((name.to_owned(), files))
}

pub fn remove(
    workspace: &Workspace,
    git: &Git,
    names: &[String],
    keep_folder: bool,
) -> Result<Plan> {
    let mut text = workspace.manifest_text()?;
    workspace.require_manifest()?;
    let (names, excluding) = parts::exclude(workspace, &mut text, names, keep_folder)?;
    let mut requests = Vec::new();
    for name in workspace.manifest.skills.keys() {
        if names.contains(name) {
            text.remove_entry(name)?;
            requests.push(Request::new(
                name,
                Target::Locked,
                Operation::Remove { keep_folder },
            ));
        } else if excluding.contains(name) {
            requests.push(Request::new(name, Target::Locked, Operation::Update));
        }
    }
    Plan::make(workspace, &workspace.sources(git), Some(text), &requests)
}

pub fn restore(workspace: &Workspace, git: &Git, name: &str, files: &[String]) -> Result<Plan> {
    let (name, files) = files_in(workspace, name, files)?;
    plan(workspace, git, None, &[name], &Operation::Restore(files))
}

pub fn set(
    workspace: &Workspace,
    git: &Git,
    name: &str,
    assignments: &[String],
    unset: &[String],
) -> Result<Plan> {
    workspace.require_manifest()?;
    // A rule can be taken off a part that upstream has dropped.
    let (name, part) = match (parts::find(workspace, name), parts::split(workspace, name)) {
        (Ok(Some(found)), Some((entry, _))) => (entry, Some(found.name)),
        (Err(_), Some((entry, part))) if assignments.is_empty() => (entry, Some(part.to_owned())),
        (Err(error), _) => return Err(error),
        _ => (name, None),
    };
    let entry = workspace.manifest.entry(name)?;
    if part.is_none() && !assignments.is_empty() {
        parts::check_is_no_plugin(workspace, name, assignments)?;
    }
    let in_part = |key: &str| match &part {
        Some(part) => rules::for_part(part, key),
        None => key.to_owned(),
    };
    let mut text = workspace.manifest_text()?;
    for key in unset {
        let key = &in_part(key);
        let mut named = entry
            .frontmatter
            .keys()
            .filter(|rule| rules::target(rule) == rules::target(key))
            .peekable();
        if named.peek().is_none() {
            return Err(Error::failed(format!("{name} has no rule for `{key}`"))
                .suggest(key, entry.frontmatter.keys().map(String::as_str)));
        }
        for rule in named {
            text.unset(&["skills", name, "frontmatter", rule])?;
        }
    }
    let mut keys = Vec::new();
    for assignment in assignments {
        let (key, value) = rules::parse_assignment(assignment)?;
        if secrets::has_credential(&assignment.replacen('=', ": ", 1)) {
            return Err(Error::usage(format!(
                "the value of `{key}` looks like a credential, and a rule would put it in the manifest and the lock"
            ))
            .hint("type it into the live skill instead, where it stays an unsaved edit"));
        }
        let key = in_part(&key);
        set_frontmatter(&mut text, name, entry, &key, &value)?;
        keys.push(key);
    }
    plan(
        workspace,
        git,
        Some(text),
        &[name.to_owned()],
        &Operation::Set(keys),
    )
}

/// Writes a frontmatter rule in place of those that it supersedes.
pub(super) fn set_frontmatter(
    text: &mut ManifestText,
    name: &str,
    entry: &Entry,
    key: &str,
    value: &serde_json::Value,
) -> Result<()> {
    text.set(&["skills", name, "frontmatter", key], value)?;
    for old in entry
        .frontmatter
        .keys()
        .filter(|old| *old != key && rules::supersedes(key, old))
    {
        text.unset(&["skills", name, "frontmatter", old])?;
    }
    Ok(())
}

pub fn drop_patch(workspace: &Workspace, git: &Git, name: &str, number: &str) -> Result<Plan> {
    let file = find(&series_of(workspace, name)?, name, number)?.to_owned();
    plan(
        workspace,
        git,
        None,
        &[name.to_owned()],
        &Operation::Drop(file),
    )
}

fn series_of(workspace: &Workspace, name: &str) -> Result<Series> {
    workspace.require_manifest()?;
    workspace.manifest.entry(name)?;
    workspace.series(name).map_err(|error| error.about(name))
}

/// The file of the patch that has this number or file name.
fn find<'a>(series: &'a Series, name: &str, number: &str) -> Result<&'a str> {
    let is_named = |file: &&str| {
        *file == number || patch::number_of(file).is_some_and(|own| number.parse() == Ok(own))
    };
    match series.file_names().filter(is_named).collect::<Vec<_>>()[..] {
        [only] => Ok(only),
        [] => Err(Error::failed(format!("{name} has no patch {number}"))
            .run(&["patch", "list", name], "shows its patches")),
        _ => Err(
            Error::failed(format!("{name} has several patches numbered {number}"))
                .hint("name the patch by its file name"),
        ),
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct PatchList {
    pub patches: Vec<ListedPatch>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ListedPatch {
    pub skill: String,
    pub number: Option<u32>,
    /// From the harness.
    pub file: String,
    pub reason: String,
    pub paths: Vec<String>,
}

pub fn list_patches(workspace: &Workspace, names: &[String]) -> Result<PatchList> {
    workspace.require_manifest()?;
    let mut patches = Vec::new();
    for name in workspace.manifest.select(names)? {
        let series = series_of(workspace, &name)?;
        patches.extend(series.patches()?.iter().map(|patch| ListedPatch {
            skill: name.clone(),
            number: patch.number(),
            file: series.location(patch.file_name()),
            reason: patch.reason().to_owned(),
            paths: patch.paths().into_iter().map(str::to_owned).collect(),
        }));
    }
    Ok(PatchList { patches })
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Export {
    pub repository: String,
    pub commit: Option<crate::source::git::ObjectId>,
    /// The reason, then a diff for `git apply` at the top of the repository.
    pub patch: String,
}

/// One patch, or the whole series, against bare upstream: without our rules or our other patches.
pub fn export(
    workspace: &Workspace,
    git: &Git,
    name: &str,
    number: Option<&str>,
) -> Result<Export> {
    let series = series_of(workspace, name)?;
    let only = number
        .map(|number| find(&series, name, number))
        .transpose()?;
    let sources = workspace.sources(git);
    let entries = Entries::new(workspace, &sources, &workspace.manifest);
    let state = entries.state(name);
    let upstream = state.upstream().map_err(|error| error.about(name))?;
    let (Some(locked), None) = (state.locked, state.lock_staleness()?) else {
        return Err(Error::failed("its patches do not match the lock")
            .about(name)
            .run(&["install"], "brings the lock up to date"));
    };
    let stack = state.stack_of(locked, series.patches()?)?;
    let (mut result, mut reasons) = (upstream.clone(), Vec::new());
    for (patch, before, after) in stack
        .layers()
        .filter(|(patch, ..)| only.is_none_or(|only| only == patch.file_name()))
    {
        let merged = crate::content::merge::trees(
            before,
            after,
            &result,
            &crate::content::merge::Settlement::default(),
        );
        if let Some(conflict) = merged.conflicts.first() {
            return Err(Error::failed(format!(
                "{} builds on a rule or an earlier patch in {}",
                patch.file_name(),
                conflict.path
            ))
            .hint("leave out the number to export the whole series"));
        }
        result = merged.tree;
        reasons.push(patch.reason().trim());
    }
    if result == *upstream {
        return Err(Error::failed(format!(
            "{name} has no patch that changes upstream's files"
        )));
    }
    let place = locked.repository_path();
    // An included file goes back to where upstream keeps it.
    let home = |file: &str| {
        let included = locked.selection.include.iter().find_map(|include| {
            Some(path::join(
                &include.source(locked.selection.path.as_str())?,
                path::strip(file, include.to())?,
            ))
        });
        let folder = if locked.is_file {
            path::parent(&place)
        } else {
            &place
        };
        included.map_or_else(
            || path::join(folder, file),
            |source| path::join(&locked.origin.root, &source),
        )
    };
    let [before, after] = [upstream, &result].map(|tree| {
        tree.iter()
            .map(|(file, content)| (home(file), content.clone()))
            .collect()
    });
    let diff = String::from_utf8_lossy(&patch::unified(&before, &after, "")?).into_owned();
    Ok(Export {
        repository: locked.origin.repository.to_string(),
        commit: locked.origin.commit().cloned(),
        patch: format!("{}\n\n{diff}", reasons.join("\n\n")),
    })
}
