//! What git says of live files that are committed along with the lock.
//!
//! The answer depends only on the repository, so it is the same in every clone.

use std::collections::HashSet;

use super::ignored::Ignored;
use super::past::{VERSIONS_TRIED, lock_at};
use super::{Base, EntryState, LiveFiles};
use crate::base::path;
use crate::content::stack::Stack;
use crate::content::tree::Tree;
use crate::harness::live::{Content, as_edited};
use crate::model::lock::Locked;
use crate::model::origin::Revision;

pub(super) struct Committed<'a> {
    state: &'a EntryState<'a>,
    files: &'a LiveFiles,
    pub ignored: Ignored,
    /// What the index holds, less litter.
    content: Content,
}

impl<'a> Committed<'a> {
    /// `None` if git does not track the files.
    pub fn of(state: &'a EntryState<'a>, files: &'a LiveFiles) -> Option<Self> {
        let ignored = Ignored::of(files)?;
        let is_set_aside = |file: &str| {
            files
                .set_aside
                .iter()
                .any(|extra| path::strip(file, extra).is_some())
        };
        let kept = ignored
            .indexed
            .iter()
            .filter(|(file, _)| !is_set_aside(file));
        let content = Content::from_tree(kept.map(|(path, file)| (path, file.clone())).collect());
        Some(Self {
            state,
            files,
            ignored,
            content,
        })
    }

    /// Whether the live files are just what git checked out.
    pub fn is_checked_out(&self) -> bool {
        let live = self.ignored.without(&self.files.content.to_tree(""));
        self.holds(&live)
    }

    fn holds(&self, tree: &Tree) -> bool {
        let indexed = self.content.to_tree("");
        as_edited(tree, &indexed, self.files.platform) == indexed
    }

    /// The build that the committed files started from.
    pub fn base(&self) -> Option<Base> {
        let locked = self.state.locked?;
        let installed = self.state.installed.map(|install| &install.locked);
        let other_versions = || {
            installed
                .into_iter()
                .chain(self.state.past_entries())
                .filter(|past| past.upstream != locked.upstream)
        };
        self.recognise(locked)
            .or_else(|| other_versions().find_map(|past| self.recognise(past)))
            .or_else(|| {
                let built = self.state.build_of(locked).ok()?;
                built.paths().find(|file| self.ignored.covers(file))?;
                let mut versions = std::iter::once(locked).chain(other_versions());
                versions.find_map(|it| self.recognise_build(it, self.state.build_of(it).ok()?))
            })
            .or_else(|| self.older_upstream(locked))
            .or_else(|| self.build_beside(locked))
    }

    fn recognise(&self, locked: &Locked) -> Option<Base> {
        let tree = locked.recognise(
            &self.content.to_tree(locked.file_name()),
            self.files.platform,
        )?;
        Some(Base {
            tree,
            locked: locked.clone(),
        })
    }

    /// No hash vouches for a build of which git ignores some files.
    fn recognise_build(&self, locked: &Locked, tree: Tree) -> Option<Base> {
        self.holds(&self.ignored.without(&tree)).then(|| Base {
            tree,
            locked: locked.clone(),
        })
    }

    /// Whether git recorded the files after we installed that version: it was committed before
    /// them, or the repository is so new that it has no commit.
    pub fn is_newer_than(&self, installed: &Locked) -> bool {
        !self.ignored.git.has_commits()
            || self
                .state
                .past_entries()
                .any(|past| past.installed == installed.installed)
    }

    /// A shallow clone has no earlier lock, so upstream's history is asked too. A later version
    /// is not looked for, since upstream may have taken an edit that has to stay until then.
    fn older_upstream(&self, locked: &Locked) -> Option<Base> {
        if self.state.installed.is_some() {
            return None;
        }
        let sources = self.state.entries.sources;
        let repository = sources.repository(&locked.origin.repository).ok()?;
        let place = locked.repository_path();
        let mut seen = HashSet::new();
        let history = repository
            .history(locked.origin.commit()?)
            .ok()?
            .into_iter();
        let versions = history.filter(|commit| matches!(repository.id_at(&commit.id, &place), Ok(Some(id)) if seen.insert(id.clone())));
        let wanted: Vec<_> = versions
            .take(VERSIONS_TRIED)
            .map(|commit| {
                (
                    locked.origin.at(Revision::Commit(commit.id)),
                    locked.selection.clone(),
                )
            })
            .collect();
        sources.prefetch(&wanted);
        let patches = self.state.series().ok()?.patches().ok()?;
        wanted.into_iter().find_map(|(origin, selection)| {
            let upstream = sources.read(&origin, &selection).ok()??.tree;
            let stack = Stack::replay(locked.rules.apply(&upstream).ok()?.tree, patches).ok()?;
            let installed = stack.top().digest();
            let older = Locked {
                origin,
                upstream: upstream.digest(),
                installed,
                ..locked.clone()
            };
            self.recognise(&older)
                .or_else(|| self.recognise_build(&older, stack.top().clone()))
        })
    }

    /// What the lock built when the files were last committed. If git has changed only the lock
    /// since, the files follow it; otherwise their difference is an unsaved edit.
    fn build_beside(&self, current: &Locked) -> Option<Base> {
        let checkpoint = self.ignored.git.changes(&self.files.path).next();
        let lock = checkpoint.and_then(|it| lock_at(&self.ignored.git, it, self.state.harness()));
        let then = lock.and_then(|mut lock| lock.skills.remove(&self.state.name));
        let locked = then.unwrap_or_else(|| current.clone());
        let tree = self
            .state
            .build_of(&locked)
            .ok()
            .or_else(|| Some(self.state.stack_at(checkpoint?, &locked)?.top().clone()))?;
        Some(Base { tree, locked })
    }
}
