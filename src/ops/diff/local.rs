//! Our side: rules, patches and unsaved edits together.

use super::locked_upstream;
use crate::base::text::{count, shell_word};
use crate::base::{parallel, path};
use crate::harness::live::{self, Tracked, as_edited};
use crate::harness::workspace::Workspace;
use crate::review::report::{PatchLine, Review, SkillReview, View};
use crate::review::risk;
use crate::source::Sources;
use crate::source::git::Git;
use crate::{Error, Result};

pub fn local(workspace: &Workspace, git: &Git, names: &[String]) -> Result<Review> {
    workspace.require_manifest()?;
    let (sources, names) = (workspace.sources(git), workspace.manifest.select(names)?);
    let review =
        |name: &String| of_entry(workspace, &sources, name).map_err(|error| error.about(name));
    Ok(Review::new(View::Local, parallel::map(&names, review)))
}

fn of_entry(workspace: &Workspace, sources: &Sources, name: &str) -> Result<Option<SkillReview>> {
    let harness = workspace.harness();
    let not_installed = || {
        Error::failed("it is not installed")
            .hint(format!("`skills install {}` installs it", shell_word(name)))
    };
    // After a pull the lock is ahead of the folder, and that difference is not ours.
    let install = workspace.state.installs.get(name);
    let locked = install
        .map(|it| &it.locked)
        .or(workspace.lock.skills.get(name))
        .ok_or_else(not_installed)?;
    let location = install.map(|it| it.location.clone());
    let location =
        location.unwrap_or_else(|| workspace.manifest.location(name, locked.dest.as_deref()));
    let folder = harness.path(&location);
    harness.confine(&folder)?;

    let upstream = locked_upstream(workspace, sources, locked)?;
    let series = workspace.series(name)?;
    let built = super::locks::build(workspace, locked, &upstream, &series.patches);
    let base = built.as_ref().unwrap_or(&upstream);
    let scan = live::read(&folder, &Tracked::of([&upstream, base]), harness.platform())?
        .ok_or_else(not_installed)?;
    let mut live = as_edited(
        &scan.content.to_tree(path::file_name(&locked.path)),
        base,
        harness.platform(),
    );

    let unsaved: Vec<String> = base
        .changes(&live)
        .iter()
        .map(|change| change.path.to_owned())
        .collect();
    let mut remarks = Vec::new();
    let rules = locked.frontmatter.len() + locked.replace.len();
    remarks.extend((rules > 0).then(|| format!("with {} from the manifest", count(rules, "rule"))));
    if built.is_some() && !unsaved.is_empty() {
        remarks.push(format!("with unsaved edits to {}", unsaved.join(", ")));
    }
    // People put their keys into the `.env` that a skill ships.
    let secrets: Vec<&String> = unsaved
        .iter()
        .filter(|file| path::is_secret_like(file))
        .collect();
    for file in &secrets {
        live.set(file, base.get(file).cloned());
        remarks.push(format!(
            "{file} may hold a secret, so its edits are not shown"
        ));
    }
    if live == upstream && secrets.is_empty() {
        return Ok(None);
    }
    Ok(Some(SkillReview {
        source: locked.source.clone(),
        from: locked.commit.as_ref().map(ToString::to_string),
        remarks,
        risks: risk::flags(&upstream, &live),
        patches: series
            .patches
            .iter()
            .map(|patch| PatchLine::of(patch, "saved"))
            .collect(),
        ..SkillReview::between(name, &location, locked.file, upstream, live)?
    }))
}
