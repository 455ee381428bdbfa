//! Turns unsaved edits into a patch.

use super::carry::{Carried, check_named, is_generated, is_named};
use super::{Exclusion, Notice, Save};
use crate::base::{fs, path};
use crate::content::patch::{self, FileStat, Patch};
use crate::content::rules::{self, Suggestion};
use crate::content::secrets;
use crate::content::stack::{Fate, PatchFate, Stack};
use crate::content::tree::{Mode, Tree};
use crate::{Error, Result};

#[derive(Default)]
pub(super) struct Saved {
    /// `None` if there was nothing to save.
    pub patch: Option<PatchFate>,
    pub files: Vec<FileStat>,
    pub suggestions: Vec<Suggestion>,
    pub notices: Vec<Notice>,
}

/// Adds the carried edits to the series, as a new patch or to its last one.
pub(super) fn save(stack: &mut Stack, carried: &Carried, request: &Save) -> Result<Saved> {
    let built = stack.top().clone();
    let (tree, mut notices) = admitted(&built, carried, &request.files)?;
    if tree == built && !(request.amend && request.reason.is_some()) {
        return Ok(Saved {
            notices,
            ..Saved::default()
        });
    }
    let added: Vec<String> = tree
        .paths()
        .filter(|file| !built.contains(file))
        .map(str::to_owned)
        .collect();
    if !added.is_empty() {
        notices.push(Notice::PatchAdds { files: added });
    }
    let files = patch::stats(&built, &tree);
    let suggestions = rules::suggest(&built, &tree);
    let patch = push(stack, tree, request, &files)?;
    Ok(Saved {
        patch: Some(patch),
        files,
        suggestions,
        notices,
    })
}

/// The build with the edits that may enter a patch, and a notice of each that may not.
fn admitted(built: &Tree, carried: &Carried, named: &[String]) -> Result<(Tree, Vec<Notice>)> {
    check_named(named, &[&carried.merged, built])?;
    let mut tree = built.clone();
    let mut notices = Vec::new();
    let mut leave_out = |file: &str, why| {
        notices.push(Notice::LeftOut {
            file: file.to_owned(),
            why,
        })
    };
    for change in built
        .changes(&carried.merged)
        .iter()
        .filter(|change| is_named(named, change.path))
    {
        match secrets::withheld(change) {
            _ if change.after.is_some_and(|file| file.mode == Mode::Link) => {
                leave_out(change.path, Exclusion::Symlink)
            }
            Some(why) if !named.iter().any(|name| name == change.path) => {
                leave_out(change.path, why.into())
            }
            _ => tree.set(change.path, change.after.cloned()),
        }
    }
    let files = &carried.edits.files;
    for extra in files
        .set_aside
        .iter()
        .filter(|extra| is_named(named, extra) && !is_generated(files, extra))
    {
        let on_disk = files.path.join(extra);
        if path::is_secret_like(extra) {
            leave_out(extra, Exclusion::Secret { line: None });
        } else if on_disk.is_symlink() {
            leave_out(extra, Exclusion::Symlink);
        } else if !fs::is_empty_folder(&on_disk) {
            leave_out(extra, Exclusion::Litter);
        }
    }
    Ok((tree, notices))
}

fn push(stack: &mut Stack, tree: Tree, request: &Save, files: &[FileStat]) -> Result<PatchFate> {
    let next_number = stack
        .patches
        .iter()
        .filter_map(Patch::number)
        .max()
        .unwrap_or(0)
        + 1;
    let no_patch = || Error::failed("it has no patch to amend").hint("leave out --amend");
    let amended = if request.amend {
        Some(stack.pop().ok_or_else(no_patch)?)
    } else {
        None
    };
    let patch = match (&amended, &request.reason) {
        (Some(amended), _) if tree == *stack.top() => {
            return Ok(PatchFate::new(amended, Fate::Dropped));
        }
        (Some(amended), None) => amended.rewritten(stack.top(), &tree)?,
        (_, reason) => {
            let names: Vec<&str> = files
                .iter()
                .take(3)
                .map(|file| file.path.as_str())
                .collect();
            let reason = reason
                .clone()
                .unwrap_or_else(|| format!("Edit {}", names.join(", ")));
            let number = amended
                .as_ref()
                .and_then(Patch::number)
                .unwrap_or(next_number);
            Patch::create(number, &reason, stack.top(), &tree)?
        }
    };
    if let Some(later) = stack
        .patches
        .last()
        .filter(|other| other.file_name() >= patch.file_name())
    {
        return Err(Error::failed(format!(
            "a new patch would sort before {}",
            later.file_name()
        ))
        .hint("rename the skill's patches to start with 0001-, 0002- and so on"));
    }
    let fate = PatchFate::new(&patch, Fate::Saved);
    stack.push(patch, tree);
    Ok(fate)
}
