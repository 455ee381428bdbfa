//! Makes the skills appear in other agents' folders, never over something that is not ours.

use std::collections::BTreeMap;

use super::{Item, Notice};
use crate::base::fs::{self, real_path};
use crate::base::path;
use crate::content::tree::{Digest, File, Mode};
use crate::harness::live::{self, Content, Tracked};
use crate::harness::transaction::Step;
use crate::harness::workspace::Workspace;
use crate::model::manifest::Manifest;
use crate::model::state::State;
use crate::{Error, Result};

#[derive(Default)]
pub(super) struct Links {
    pub steps: Vec<Step>,
    pub ours: BTreeMap<String, Digest>,
    pub warnings: Vec<Notice>,
}

/// A bare path such as `.agents/skills` lies beside the harness: in the project, or in the home folder.
fn folder_location(workspace: &Workspace, typed: &str) -> String {
    match &workspace.harness().project {
        _ if crate::source::is_local(typed) => typed.to_owned(),
        Some(project) => fs::relative(&project.join(typed), &workspace.harness().root),
        None => path::join("~", typed),
    }
}

/// `state` holds the installs as they will be; `items` hold the trees that are about to change.
pub(super) fn plan(
    workspace: &Workspace,
    manifest: &Manifest,
    state: &State,
    items: &[Item],
) -> Result<Links> {
    let (harness, platform) = (workspace.harness(), workspace.harness().platform());
    let mut wanted: BTreeMap<String, Option<Content>> = state
        .links
        .keys()
        .map(|location| (location.clone(), None))
        .collect();
    let changing: BTreeMap<&str, _> = items
        .iter()
        .filter_map(|item| Some((item.name.as_str(), item.change()?.new_live.as_ref()?)))
        .collect();
    for folder in manifest
        .link
        .iter()
        .map(|typed| folder_location(workspace, typed))
    {
        harness.confine(&harness.path(&folder))?;
        let (real_folder, skills_dir) = (
            real_path(&harness.path(&folder))?,
            real_path(&harness.path(manifest.skills_dir()))?,
        );
        if real_folder != skills_dir && real_folder.starts_with(&skills_dir) {
            return Err(Error::failed(format!(
                "cannot link into {folder}, which is inside the skills folder"
            )));
        }
        let skills = state
            .installs
            .iter()
            .filter(|(_, install)| install.locked.dest.is_none() && !install.locked.is_file);
        for (name, install) in skills.filter(|_| real_folder != skills_dir) {
            // Without the right to make symlinks, each command refreshes a copy.
            let content = match changing.get(name.as_str()) {
                _ if !platform.portable => Some(Content::File(File::new(
                    fs::relative(&skills_dir.join(name), &real_folder),
                    Mode::Link,
                ))),
                Some(tree) => Some(Content::Folder((*tree).clone())),
                None => live::read(
                    &harness.path(&install.location),
                    &Tracked::default(),
                    platform,
                )?
                .map(|scan| scan.content),
            };
            wanted.insert(path::join(&folder, name), content);
        }
    }

    let mut links = Links::default();
    for (location, after) in wanted {
        let tracked = Tracked::of(after.as_ref().map(|content| content.to_tree("")).iter());
        let before = live::read_exactly(&harness.path(&location), &tracked, platform)?
            .map(|scan| scan.content);
        let [was, will_be] = [&before, &after].map(|content| {
            content
                .as_ref()
                .map(|content| content.fingerprint(platform))
        });
        let is_our_link = was == will_be && !platform.portable;
        if was.is_some() && was != state.links.get(&location).copied() && !is_our_link {
            if after.is_some() {
                links.warnings.push(Notice::LinkInTheWay { location });
            }
            continue;
        }
        links
            .ours
            .extend(will_be.map(|digest| (location.clone(), digest)));
        if was != will_be {
            links.steps.push(Step {
                is_link: true,
                ..Step::new(location, before, after)
            });
        }
    }
    Ok(links)
}
