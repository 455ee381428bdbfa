//! Applies a parsed patch to a tree.

use std::collections::BTreeMap;

use super::hunk;
use super::parse::{FileAction, FileDiff, SectionBody};
use crate::base::limits;
use crate::base::text::Ending;
use crate::content::patch::git_diff::names_blob;
use crate::content::tree::{File, Mode, Tree};
use crate::{Error, Result};

pub fn apply(commits: &[Vec<FileDiff>], tree: &Tree) -> Result<Tree> {
    let mut tree = tree.clone();
    // Copies, deltas and repeated sections let a small patch ask for any amount of work.
    let (mut read, mut written) = (0, 0);
    for files in commits {
        // Renames and copies read the tree as it was, so that two files can swap names.
        let renamed = files
            .iter()
            .filter(|diff| diff.action == FileAction::Rename);
        let mut changed: BTreeMap<&str, Option<File>> =
            renamed.map(|diff| (diff.source.as_str(), None)).collect();
        for diff in files {
            let current = changed
                .get(diff.path.as_str())
                .map_or(tree.get(&diff.path), Option::as_ref);
            let old = old_file(diff, current, &tree).map_err(|error| error.about(&diff.path))?;
            let new = new_file(diff, &old).map_err(|error| error.about(&diff.path))?;
            read += old.bytes().len() as u64;
            written += new.as_ref().map_or(0, |file| file.bytes().len() as u64);
            limits::check_size(
                "what the patch changes",
                read.max(written),
                limits::SKILL_BYTES,
            )?;
            changed.insert(&diff.path, new);
        }
        changed
            .into_iter()
            .for_each(|(path, file)| tree.set(path, file));
    }
    tree.check()?;
    Ok(tree)
}

fn old_file(diff: &FileDiff, current: Option<&File>, tree: &Tree) -> Result<File> {
    let missing = || Error::failed("the patch changes this file, but it is not there");
    let old = match (diff.action, current) {
        (FileAction::Add | FileAction::AddOrFill, None) => File::plain(""),
        (FileAction::AddOrFill, Some(file)) if file.bytes().is_empty() => file.clone(),
        (FileAction::Modify | FileAction::Delete, file) => file.ok_or_else(missing)?.clone(),
        (FileAction::Rename | FileAction::Copy, None) => {
            let absent = || {
                Error::failed(format!(
                    "the patch makes it from `{}`, which is not there",
                    diff.source
                ))
            };
            tree.get(&diff.source).ok_or_else(absent)?.clone()
        }
        (_, Some(_)) => {
            return Err(Error::failed(
                "the patch adds this file, but it is there already",
            ));
        }
    };
    if old.mode == Mode::Link {
        return Err(Error::failed("a patch cannot change a symlink"));
    }
    Ok(old)
}

fn new_file(diff: &FileDiff, old: &File) -> Result<Option<File>> {
    let bytes = match &diff.body {
        SectionBody::Text(hunks) if hunks.is_empty() => old.bytes().to_vec(),
        SectionBody::Text(hunks) => {
            let is_new = old.bytes().is_empty() && diff.ending.is_none();
            let with_crlf = || hunk::apply(hunks, old.bytes(), Some(Ending::Crlf));
            match &diff.new_id {
                Some(id) if is_new && names_blob(id, &with_crlf()?)? => with_crlf()?,
                _ => hunk::apply(hunks, old.bytes(), diff.ending)?,
            }
        }
        SectionBody::Binary(block, id)
            if diff.action == FileAction::Add || names_blob(id, old.bytes())? =>
        {
            block.apply(old.bytes())?
        }
        SectionBody::Binary(..) => {
            return Err(Error::failed(
                "the binary hunk was made for another version of the file",
            ));
        }
    };
    match diff.action {
        FileAction::Delete if bytes.is_empty() => Ok(None),
        FileAction::Delete => Err(Error::failed(
            "the patch deletes this file, but it holds more than the patch knows of",
        )),
        _ => Ok(Some(File::new(bytes, diff.mode.unwrap_or(old.mode)))),
    }
}
