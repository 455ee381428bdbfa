//! The folder in which a round of conflicts is laid out.

use std::path::{Path, PathBuf};

use crate::base::error::ErrorKind;
use crate::base::{fs, path};
use crate::content::merge::{self, Conflict, Settlement};
use crate::content::secrets;
use crate::content::stack::EditConflict;
use crate::content::tree::{File, Tree};
use crate::harness::live::{self, Tracked};
use crate::harness::workspace::Workspace;
use crate::plan::conflicts::part;
use crate::{Error, Result};

pub(super) const PLACEHOLDER: &str = "<<<<<<< This file cannot be merged as text.\n\
    Copy the one in ours/ or upstream/ over it, or delete it.\n>>>>>>>\n";

/// The file in `merged/` before any answer.
pub(super) fn untouched(conflict: &Conflict) -> File {
    conflict
        .marked
        .clone()
        .unwrap_or_else(|| File::plain(PLACEHOLDER))
}

fn is_same(a: &Option<File>, b: &Option<File>) -> bool {
    a.as_ref().map(File::bytes) == b.as_ref().map(File::bytes)
}

fn tree_of(file: &str, content: &Option<File>) -> Tree {
    Tree::from_iter(content.clone().map(|content| (file, content)))
}

/// Each conflicting file's three sides, and the `merged` file that the user edits.
pub(super) struct WorkFolder<'a> {
    workspace: &'a Workspace,
    name: &'a str,
    pub path: PathBuf,
}

impl<'a> WorkFolder<'a> {
    pub fn of(workspace: &'a Workspace, name: &'a str) -> Self {
        Self {
            workspace,
            name,
            path: part(workspace, name, "work"),
        }
    }

    pub fn is_laid_out(&self) -> bool {
        self.path.join("merged").is_dir()
    }

    pub fn read(&self, side: &str, file: &str) -> Result<Option<File>> {
        live::read_file(
            &self.path.join(side).join(file),
            self.workspace.harness().platform(),
        )
    }

    pub fn layout(&self, conflicts: &[EditConflict]) -> Result<Tree> {
        let mut tree = Tree::default();
        for EditConflict { sides, .. } in conflicts {
            let typed = self.answer(sides).unwrap_or_default().flatten();
            let merged = typed.unwrap_or_else(|| untouched(sides));
            tree.insert(path::join("merged", &sides.path), merged);
            for (side, file) in [
                ("base", &sides.base),
                ("ours", &sides.ours),
                ("upstream", &sides.theirs),
            ] {
                tree.set(&path::join(side, &sides.path), file.clone());
            }
        }
        Ok(tree)
    }

    /// Whether the conflict is laid out, if perhaps with an earlier version of the user's side.
    fn holds(&self, conflict: &Conflict) -> Result<bool> {
        Ok(is_same(&self.read("base", &conflict.path)?, &conflict.base)
            && is_same(&self.read("upstream", &conflict.path)?, &conflict.theirs))
    }

    /// Whether `merged/` holds answers that a later edit to the live file clashes with.
    pub fn has_stranded_answers(&self, conflict: &Conflict) -> Result<bool> {
        if !self.holds(conflict)? || self.answer(conflict)?.is_some() {
            return Ok(false);
        }
        let file = conflict.path.as_str();
        let [base, ours, theirs] = [&conflict.base, &self.read("ours", file)?, &conflict.theirs]
            .map(|content| tree_of(file, content));
        let then = merge::trees(&base, &ours, &theirs, &Settlement::default());
        let laid_out = then.conflicts.first().map(untouched);
        Ok(!is_same(&self.read("merged", file)?, &laid_out))
    }

    /// What `merged/` holds for the conflict, with any edits made to the live file since it was
    /// laid out. `None` if it is not laid out, or those edits clash with what was typed.
    pub fn answer(&self, conflict: &Conflict) -> Result<Option<Option<File>>> {
        let file = conflict.path.as_str();
        if !self.holds(conflict)? {
            return Ok(None);
        }
        let tree = |content: &Option<File>| tree_of(file, content);
        // An editor may have changed the line endings, and Windows drops the mode.
        let platform = self.workspace.harness().platform();
        let reference = tree(&conflict.marked.clone().or(conflict.theirs.clone()));
        let mut typed = live::as_edited(&tree(&self.read("merged", file)?), &reference, platform);
        let ours_then = self.read("ours", file)?;
        if is_same(&ours_then, &conflict.ours) {
            return Ok(Some(typed.remove(file)));
        }
        let ours_now = tree(&conflict.ours);
        let ours_then = live::as_edited(&tree(&ours_then), &ours_now, platform);
        let mut merged = merge::trees(&ours_then, &ours_now, &typed, &Settlement::default());
        Ok(merged
            .conflicts
            .is_empty()
            .then(|| merged.tree.remove(file)))
    }

    pub fn check_answer(&self, conflict: &EditConflict, answer: &File) -> Result<()> {
        let sides = &conflict.sides;
        let shown = self
            .workspace
            .harness()
            .machine
            .abbreviate(&self.path.join("merged").join(&sides.path));
        let refuse = |why: String, advice: &'static str| {
            Err(Error::new(ErrorKind::Conflict, why)
                .run(&["resolve", self.name, "--continue"], advice))
        };
        if answer
            .text()
            .is_some_and(|text| text.contains(&PLACEHOLDER[..24]))
            || merge::has_leftover_markers(answer, sides)
        {
            return refuse(
                format!("{shown} still holds conflict markers"),
                "goes on once you have edited it",
            );
        }
        // Only the text that was typed is new to the patch.
        let known = [&sides.base, &sides.ours, &sides.theirs]
            .into_iter()
            .flatten();
        match secrets::new_secret(&sides.path, answer, &Vec::from_iter(known)) {
            Some(line) if conflict.patch.is_some() => refuse(
                format!("{shown}:{line} looks like a credential, and would go into a patch"),
                "goes on once you have taken it out; then type it into the live skill",
            ),
            _ => Ok(()),
        }
    }

    /// Only the conflicting files are read back, so any other in `merged/` would be lost.
    pub fn check_for_strays(&self) -> Result<()> {
        let merged = self.path.join("merged");
        let Some(scan) = live::read(
            &merged,
            &Tracked::default(),
            self.workspace.harness().platform(),
        )?
        else {
            return Ok(());
        };
        let has_sides = |file: &Path| {
            ["base", "ours", "upstream"]
                .iter()
                .any(|side| fs::exists(&self.path.join(side).join(file)))
        };
        match scan
            .content
            .to_tree("")
            .paths()
            .find(|file| !has_sides(file.as_ref()))
        {
            Some(file) => Err(Error::failed(format!(
                "{file} in the work folder is not one of the conflicting files"
            ))
            .run(
                &["resolve", self.name, "--continue"],
                "goes on once you have moved it into the skill itself",
            )),
            None => Ok(()),
        }
    }
}
