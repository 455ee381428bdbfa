//! Tells what git made of two branches' files from what someone has typed into them since.

use std::collections::BTreeSet;

use git2::{FileFavor, MergeFileInput, MergeFileOptions};

use crate::base::text;
use crate::content::tree::{File, Tree};
use crate::{Error, Result};

/// A folder on each side of a git merge. A single file has the empty path.
#[derive(Clone, Default)]
pub struct Versions {
    pub base: Tree,
    pub mine: Tree,
    pub incoming: Tree,
    /// What git put in the work tree, where it has kept a note of that.
    pub written: Tree,
}

impl Versions {
    /// `found` without what was typed since the merge. Taking one side of a file whole is no typing.
    pub fn before_edits(&self, found: &Tree) -> Result<Tree> {
        let trees = [&self.mine, &self.incoming, found];
        let paths: BTreeSet<&str> = trees.into_iter().flat_map(Tree::paths).collect();
        let mut tree = Tree::default();
        for path in paths {
            tree.set(path, self.file_before_edits(path, found.get(path))?);
        }
        Ok(tree)
    }

    /// Whether the file holds conflict markers that neither side has as its own text.
    pub fn has_markers(&self, path: &str, found: &File) -> bool {
        let count = |file: Option<&File>| {
            let lines = file.and_then(File::text).unwrap_or_default().lines();
            lines.filter(|line| line.starts_with("<<<<<<<")).count()
        };
        let [base, mine, incoming] = self.sides(path).map(count);
        count(Some(found))
            > mine
                .max(incoming)
                .max((mine + incoming).saturating_sub(base))
    }

    fn sides(&self, path: &str) -> [Option<&File>; 3] {
        [&self.base, &self.mine, &self.incoming].map(|tree| tree.get(path))
    }

    fn file_before_edits(&self, path: &str, found: Option<&File>) -> Result<Option<File>> {
        let [base, mine, incoming] = self.sides(path);
        if let Some(marked) = found.filter(|file| self.has_markers(path, file)) {
            self.check_untouched(path, marked)?;
            return Ok(Some(marked.clone()));
        }
        // The first candidate is the version that someone's own text is compared with.
        let mut candidates = if base == incoming || mine == incoming {
            vec![mine.cloned()]
        } else if base == mine {
            vec![incoming.cloned()]
        } else {
            let favors = [FileFavor::Theirs, FileFavor::Ours, FileFavor::Union];
            let merges = favors.map(|favor| line_merge([base, mine, incoming], favor));
            let merges = merges.into_iter().flatten().map(Some);
            merges.chain([incoming.cloned(), mine.cloned()]).collect()
        };
        candidates.extend(self.written.get(path).cloned().map(Some));
        let same = candidates.iter().find(|file| is_same(file.as_ref(), found));
        Ok(match (same, found) {
            (Some(Some(file)), Some(found)) => Some(found.with_mode(file.mode)),
            (Some(_), _) => None,
            (None, _) => candidates[0].clone(),
        })
    }

    /// Replacing a file that someone is halfway through resolving would lose their work.
    fn check_untouched(&self, path: &str, marked: &File) -> Result<()> {
        let written = self.written.get(path);
        let written = written.filter(|file| self.has_markers(path, file));
        if written.is_none_or(|written| both_sides(written) == both_sides(marked)) {
            return Ok(());
        }
        let error =
            Error::failed("has been edited since the merge, and still holds conflict markers")
                .hint(
                    "finish editing it, or drop your edits to it with `git checkout --merge FILE`",
                )
                .run(&["install"], "then finishes the merge");
        Err(if path.is_empty() {
            error
        } else {
            error.about(path)
        })
    }
}

/// A checkout may change line endings.
pub fn is_same(a: Option<&File>, b: Option<&File>) -> bool {
    match (a.and_then(File::text), b.and_then(File::text)) {
        (Some(a), Some(b)) => text::to_lf(a) == text::to_lf(b),
        _ => a.map(File::bytes) == b.map(File::bytes),
    }
}

fn line_merge(files: [Option<&File>; 3], favor: FileFavor) -> Option<File> {
    let [base, mine, incoming] = [
        files[0].map_or(Some(""), File::text)?,
        files[1]?.text()?,
        files[2]?.text()?,
    ]
    .map(|text| {
        let mut input = MergeFileInput::new();
        input.content(text.as_bytes());
        input
    });
    let mut options = MergeFileOptions::new();
    let merged = git2::merge_file(&base, &mine, &incoming, Some(options.favor(favor))).ok()?;
    let keeps_mode = files[0].map(|file| file.mode) == files[1].map(|file| file.mode);
    Some(files[if keeps_mode { 2 } else { 1 }]?.with_bytes(merged.content()))
}

/// The lines of a marked file with each side chosen throughout, whatever the markers' style and labels.
fn both_sides(marked: &File) -> [Vec<&str>; 2] {
    let mut sides = [Vec::new(), Vec::new()];
    let mut belongs = [true, true];
    for line in marked.text().unwrap_or_default().lines() {
        let is_inside = belongs != [true, true];
        match line.get(..7) {
            Some("<<<<<<<") => belongs = [true, false],
            Some("|||||||") if is_inside => belongs = [false, false],
            Some("=======") if is_inside => belongs = [false, true],
            Some(">>>>>>>") => belongs = [true, true],
            _ => {
                for (side, _) in sides.iter_mut().zip(belongs).filter(|(_, it)| *it) {
                    side.push(line);
                }
            }
        }
    }
    sides
}
