//! `skills link`: changes which other agents' folders show the skills.

use crate::base::{fs, path};
use crate::harness::Harness;
use crate::harness::agents::{Agent, SHARED_SKILLS};
use crate::harness::workspace::Workspace;
use crate::plan::{Operation, Plan, Request, Target};
use crate::source::git::Git;
use crate::{Error, Result};

/// With neither folders nor agents, the folder that most agents share is meant.
#[derive(Default)]
pub struct Link {
    pub folders: Vec<String>,
    pub agents: Vec<String>,
    pub copy: bool,
    pub remove: bool,
}

pub fn link(workspace: &Workspace, git: &Git, link: &Link) -> Result<Plan> {
    workspace.require_manifest()?;
    let manifest = &workspace.manifest;
    let mut linked = manifest.link.clone();
    let mut copied = manifest.link_copies.clone();
    for (folder, needs_copies) in folders(workspace.harness(), link)? {
        let known = || manifest.link.iter().chain(&manifest.link_copies);
        if link.remove {
            if !known().any(|other| *other == folder) {
                return Err(Error::failed(format!("`{folder}` is not linked"))
                    .suggest(&folder, known().map(String::as_str)));
            }
            linked.retain(|other| *other != folder);
            copied.retain(|other| *other != folder);
        } else if copied.contains(&folder) {
            continue;
        } else if needs_copies || link.copy {
            linked.retain(|other| *other != folder);
            copied.push(folder);
        } else if !linked.contains(&folder) {
            linked.push(folder);
        }
    }
    let mut text = workspace.manifest_text()?;
    for (key, old, new) in [
        ("link", &manifest.link, linked),
        ("link-copies", &manifest.link_copies, copied),
    ] {
        if new.is_empty() {
            text.unset(&[key])?;
        } else if new != *old {
            text.set(&[key], &new)?;
        }
    }
    // In a fresh clone nothing is installed yet, so there would be nothing to link.
    let names = manifest.skills.keys();
    let requests: Vec<Request> = names
        .filter(|name| !link.remove && !workspace.state.installs.contains_key(*name))
        .map(|name| Request::new(name, Target::Locked, Operation::Update))
        .collect();
    Plan::make(workspace, &workspace.sources(git), Some(text), &requests)
}

/// Each folder as the manifest spells it, and whether its agent needs copies.
fn folders(harness: &Harness, link: &Link) -> Result<Vec<(String, bool)>> {
    let mut folders = Vec::new();
    for typed in &link.folders {
        folders.push((spell(harness, typed)?, false));
    }
    for name in &link.agents {
        let agent = Agent::named(name)?;
        let folder = agent.skills_folder(harness.project.is_some());
        folders.push((folder, agent.needs_copies));
    }
    if folders.is_empty() {
        folders.push((SHARED_SKILLS.to_owned(), false));
    }
    Ok(folders)
}

/// A path from here, or one that the shell made of `~/x`, is stored in a form that travels.
fn spell(harness: &Harness, typed: &str) -> Result<String> {
    if !crate::source::is_local(typed) {
        return path::clean(typed);
    }
    let machine = &harness.machine;
    let beside = fs::real_path(harness.project.as_ref().unwrap_or(&machine.home))?;
    let real = fs::real_path(&machine.expand(typed, &machine.working_dir))?;
    match real.strip_prefix(beside) {
        Ok(inside) => Ok(fs::slashed(inside)),
        Err(_) => harness.spell_folder(&real),
    }
}
