//! Makes the skills appear in other agents' folders, never over something that is not ours.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use super::{Action, Item, Notice};
use crate::base::fs::{self, real_path};
use crate::base::path;
use crate::content::tree::{Digest, File, Mode, SKILL_FILE, Tree};
use crate::harness::live::{self, Content, Tracked};
use crate::harness::transaction::Step;
use crate::harness::workspace::Workspace;
use crate::model::manifest::{Manifest, check_name};
use crate::model::state::InstallRecord;
use crate::source::git::work_tree::WorkTree;
use crate::{Error, Result};

#[derive(Default)]
pub(super) struct Links {
    pub steps: Vec<Step>,
    pub ours: BTreeMap<String, Digest>,
    pub warnings: Vec<Notice>,
}

/// A place in another agent's folder that does not show the skill as it is.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct BrokenLink {
    /// From the harness.
    pub path: String,
    pub problem: LinkProblem,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LinkProblem {
    Missing,
    /// A link that does not lead to the skill, or a copy of another version.
    Outdated,
    /// The skill is gone, or the folder is no longer linked.
    Leftover,
    /// Something that we did not put there, which `install` leaves alone.
    InTheWay,
}

pub fn broken_links(workspace: &Workspace) -> Result<Vec<BrokenLink>> {
    let links = plan(workspace, &workspace.manifest, &workspace.state, &[])?;
    let mut broken = Vec::new();
    for step in links.steps {
        let problem = match (step.before, step.after) {
            (None, _) => LinkProblem::Missing,
            (_, None) => LinkProblem::Leftover,
            _ => LinkProblem::Outdated,
        };
        broken.push(BrokenLink {
            path: step.location,
            problem,
        });
    }
    for warning in links.warnings {
        if let Notice::LinkInTheWay { location } = warning {
            broken.push(BrokenLink {
                path: location,
                problem: LinkProblem::InTheWay,
            });
        }
    }
    Ok(broken)
}

/// `state` holds the installs as they will be; `items` hold the trees that are about to change.
pub(super) fn plan(
    workspace: &Workspace,
    manifest: &Manifest,
    state: &InstallRecord,
    items: &[Item],
) -> Result<Links> {
    let linker = Linker {
        workspace,
        manifest,
        state,
        items: items
            .iter()
            .map(|item| (item.name.as_str(), item))
            .collect(),
    };
    let recorded = state.links.keys();
    let mut wanted: BTreeMap<String, Option<WantedLink>> =
        recorded.map(|location| (location.clone(), None)).collect();
    for typed in &manifest.link {
        linker.want_in(typed, false, &mut wanted)?;
    }
    for typed in &manifest.link_copies {
        linker.want_in(typed, true, &mut wanted)?;
    }
    let mut links = Links::default();
    for (location, wanted) in wanted {
        linker.settle(location, wanted, &mut links)?;
    }
    Ok(links)
}

struct WantedLink {
    content: Content,
    /// The way from the link to the skill.
    target: String,
    skill: PathBuf,
}

struct Linker<'a> {
    workspace: &'a Workspace,
    manifest: &'a Manifest,
    state: &'a InstallRecord,
    items: BTreeMap<&'a str, &'a Item>,
}

impl Linker<'_> {
    fn want_in(
        &self,
        typed: &str,
        wants_copies: bool,
        wanted: &mut BTreeMap<String, Option<WantedLink>>,
    ) -> Result<()> {
        let harness = self.workspace.harness();
        let folder = self.folder_location(typed);
        harness.confine(&harness.path(&folder))?;
        let real_folder = real_path(&harness.path(&folder))?;
        let skills_dir = real_path(&harness.path(self.manifest.skills_dir()))?;
        if real_folder == skills_dir {
            return Ok(());
        }
        if real_folder.starts_with(&skills_dir) {
            return Err(Error::failed(format!(
                "cannot link into {folder}, which is inside the skills folder"
            )));
        }
        let makes_copies = wants_copies
            || harness.platform().portable
            || WorkTree::around(&real_folder).is_some_and(|git| !git.checks_out_symlinks());
        for name in self.skills(&skills_dir)? {
            let skill = skills_dir.join(&name);
            // Other installers link the other way round, and then the agent has the skill already.
            if real_path(&skill).is_ok_and(|real| real == real_folder.join(&name)) {
                continue;
            }
            let target = fs::relative(&skill, &real_folder);
            let content = if makes_copies {
                self.copy_of(&name, &skill)?
            } else {
                Some(Content::File(File::new(target.as_str(), Mode::Link)))
            };
            let link = content.map(|content| WantedLink {
                content,
                target,
                skill,
            });
            wanted.insert(path::join(&folder, &name), link);
        }
        Ok(())
    }

    /// A bare path such as `.agents/skills` lies beside the harness: in the project, or in the home folder.
    fn folder_location(&self, typed: &str) -> String {
        let harness = self.workspace.harness();
        match &harness.project {
            _ if crate::source::is_local(typed) => typed.to_owned(),
            Some(project) => fs::relative(&project.join(typed), &harness.root),
            None => path::join("~", typed),
        }
    }

    /// What the skills folder will hold: the installed skills, and those written by hand.
    fn skills(&self, skills_dir: &Path) -> Result<BTreeSet<String>> {
        let mut names = BTreeSet::new();
        for (name, install) in &self.state.installs {
            if install.locked.dest.is_none() && !install.locked.is_file {
                names.insert(name.clone());
            }
        }
        for (name, folder) in fs::children(skills_dir)? {
            let is_removed = self
                .items
                .get(name.as_str())
                .is_some_and(|item| item.action() == Action::Remove);
            let is_elsewhere = self.state.installs.contains_key(&name);
            let is_skill = check_name(&name).is_ok() && folder.join(SKILL_FILE).is_file();
            let is_within_reach = self.workspace.harness().confine(&folder).is_ok();
            if is_skill && is_within_reach && !is_removed && !is_elsewhere {
                names.insert(name);
            }
        }
        Ok(names)
    }

    fn copy_of(&self, name: &str, skill: &Path) -> Result<Option<Content>> {
        let change = self.items.get(name).and_then(|item| item.change());
        if let Some(tree) = change.and_then(|change| change.new_live.clone()) {
            return Ok(Some(Content::Folder(tree)));
        }
        let harness = self.workspace.harness();
        harness.confine(skill)?;
        let scan = live::read(skill, &self.shipped_litter(name), harness.platform())?;
        Ok(scan.map(|scan| scan.content))
    }

    /// The files of a build that a scan would set aside, before and after the plan.
    fn shipped_litter(&self, name: &str) -> Tracked {
        let records = [self.state, &self.workspace.state].map(|state| state.installs.get(name));
        let installs = records.into_iter().flatten();
        installs
            .flat_map(|install| &install.locked.special_files.tracked)
            .map(String::as_str)
            .collect()
    }

    fn settle(
        &self,
        location: String,
        wanted: Option<WantedLink>,
        links: &mut Links,
    ) -> Result<()> {
        let harness = self.workspace.harness();
        let platform = harness.platform();
        let after = wanted.as_ref().map(|wanted| wanted.content.clone());
        let copied = after.as_ref().map(|content| content.to_tree(""));
        let tracked = self
            .shipped_litter(path::file_name(&location))
            .and(copied.iter().flat_map(|tree| tree.paths()));
        let scan = live::read_exactly(&harness.path(&location), &tracked, platform)?;
        let before = scan.map(|scan| scan.content);
        let [was, will_be] =
            [&before, &after].map(|content| Some(content.as_ref()?.fingerprint(platform)));

        let is_recorded = was == self.state.links.get(&location).copied();
        if let Some(found) = &before
            && was != will_be
            && !is_recorded
        {
            match &wanted {
                None => return Ok(()),
                // Someone's own link to the skill does the job, however it spells the way.
                Some(wanted) if self.leads_to(&location, wanted) => return Ok(()),
                Some(wanted) if self.is_replaceable(&location, found, wanted) => {}
                Some(_) => {
                    links.warnings.push(Notice::LinkInTheWay { location });
                    return Ok(());
                }
            }
        }
        if let Some(digest) = will_be {
            links.ours.insert(location.clone(), digest);
        }
        if was != will_be {
            links.steps.push(Step {
                is_link: true,
                ..Step::new(location, before, after)
            });
        }
        Ok(())
    }

    fn leads_to(&self, location: &str, wanted: &WantedLink) -> bool {
        let path = self.workspace.harness().path(location);
        let is_link_wanted = matches!(wanted.content, Content::File(_));
        is_link_wanted && path.exists() && real_path(&path) == real_path(&wanted.skill)
    }

    /// Whether what git or a teammate put at `location` holds nothing of anyone's own.
    fn is_replaceable(&self, location: &str, found: &Content, wanted: &WantedLink) -> bool {
        let harness = self.workspace.harness();
        let path = harness.path(location);
        let merge = self.workspace.merge.as_ref();
        if merge.is_some_and(|merge| merge.wrote_copy(&path, &found.to_tree(""))) {
            return true;
        }
        match found {
            // A checkout without symlinks has a plain file with the link's target in it.
            Content::File(file) => file.bytes() == wanted.target.as_bytes() || !path.exists(),
            Content::Folder(tree) => {
                let install = self.state.installs.get(path::file_name(location));
                install.is_some_and(|it| it.locked.recognise(tree, harness.platform()).is_some())
                    || self.is_version_of(&wanted.skill, tree)
            }
        }
    }

    /// Whether `copy` is the skill as it is, or as some commit had it. Such a copy may have come through git.
    fn is_version_of(&self, skill: &Path, copy: &Tree) -> bool {
        let platform = self.workspace.harness().platform();
        let is_same = |version: Tree| live::as_edited(copy, &version, platform) == version;
        let now = live::read(skill, &Tracked::of([copy]), platform)
            .ok()
            .flatten();
        if now.is_some_and(|scan| is_same(scan.content.to_tree(""))) {
            return true;
        }
        WorkTree::around(skill).is_some_and(|git| {
            let mut versions = git.changes(skill).filter_map(|it| git.read(it, skill));
            versions.any(is_same)
        })
    }
}
