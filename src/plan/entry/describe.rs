//! What a plan tells the user about an entry that it has built.

use super::Build;
use crate::Result;
use crate::base::path;
use crate::content::patch;
use crate::content::tree::{SKILL_FILE, Tree};
use crate::model::lock::Locked;
use crate::plan::item::{Effect, Trees};
use crate::plan::{Action, Fate, Item, Stack, Target, Task};
use crate::review::risk;

impl Build<'_> {
    pub(super) fn describe_upstream(
        &self,
        old_stack: Option<&Stack>,
        stack: &Stack,
        item: &mut Item,
    ) -> Result<()> {
        let new_upstream = &self.chosen.upstream.tree;
        let old_upstream = self.old.as_ref().and_then(|old| old.tree().ok());
        let built = |stack: &Stack| {
            if item.conflicts.is_empty() {
                stack.top().clone()
            } else {
                stack.base().clone()
            }
        };
        let (old_built, new_built) = (
            old_stack.filter(|_| self.old.is_some()).map(built),
            built(stack),
        );
        let problems = self
            .planner
            .workspace
            .harness()
            .platform()
            .check_names(new_built.paths())?;
        if self.is_new_upstream() && !matches!(self.request.task, Task::Adopt { .. }) {
            let nothing = Tree::default();
            item.files = patch::stats(old_upstream.unwrap_or(&nothing), new_upstream);
            item.risks = risk::flags(old_built.as_ref().unwrap_or(&nothing), &new_built);
            item.notes.extend(problems);
            item.notes.extend(
                frontmatter_warning(&new_built)
                    .filter(|_| old_built.as_ref().and_then(frontmatter_warning).is_none()),
            );
        }
        if let Some(locked) = self
            .old
            .as_ref()
            .map(|old| old.locked)
            .filter(|locked| locked.answers(self.entry))
        {
            item.notes.extend(self.whereabouts(locked));
        }
        let (old_upstream, new_upstream) = (old_upstream.cloned(), Some(new_upstream.clone()));
        item.trees = Trees {
            old_upstream,
            new_upstream,
            old_built,
            new_built: Some(new_built),
            ..Trees::default()
        };
        Ok(())
    }

    fn whereabouts(&self, locked: &Locked) -> Vec<String> {
        let (origin, from, to) = (
            &self.chosen.origin,
            locked.path_in_source(),
            self.chosen.path.as_str(),
        );
        let mut notes = Vec::new();
        if from != to && path::parent(from) == path::parent(to) {
            notes.push(format!("upstream renamed it to {}", path::file_name(to)));
        } else if from != to {
            notes.push(format!("upstream moved it to {to}"));
        }
        notes.extend(
            origin
                .plugin
                .as_ref()
                .filter(|_| origin.plugin != locked.plugin)
                .map(|plugin| format!("its plugin is now called {plugin}")),
        );
        if self.planner.descends(origin, &locked.origin()) == Some(false) {
            notes.push(
                "upstream went back, or its history was rewritten: it no longer builds on the locked commit".to_owned(),
            );
        }
        let is_tag = |name: &&String| {
            self.planner
                .sources
                .repository(&origin.repository)
                .and_then(|repository| repository.resolve(Some(&format!("refs/tags/{name}"))))
                .is_ok()
        };
        let moved_tag = self
            .entry
            .reference
            .as_ref()
            .filter(|_| origin.commit != locked.commit)
            .filter(is_tag);
        notes.extend(
            moved_tag.map(|tag| format!("upstream has moved the tag {tag} to another commit")),
        );
        if origin.repository != locked.repository {
            notes.push(format!("it now comes from {}", origin.repository));
        }
        notes
    }

    pub(super) fn action(&self, item: &Item, effect: &Effect, was_there: bool) -> Action {
        let has_saved = item
            .patches
            .iter()
            .any(|patch| matches!(patch.fate, Fate::Saved | Fate::Dropped));
        match &self.request.task {
            _ if item.action != Action::Current => item.action,
            _ if !effect.is_visible => Action::Current,
            Task::Adopt { .. } => Action::Adopt,
            Task::Save(_) if has_saved => Action::Save,
            Task::Drop(_) => Action::Drop,
            Task::Restore(_) if was_there => Action::Restore,
            _ if self.old.is_none() => Action::Add,
            _ if !effect.rewrites.is_empty() => Action::Move,
            _ if self.is_new_upstream() && item.from != item.to => Action::Update,
            _ if self.is_new_upstream()
                && item.to.is_none()
                && self.request.target != Target::Locked =>
            {
                Action::Update
            }
            _ if !was_there => Action::Install,
            _ => Action::Refresh,
        }
    }
}

fn frontmatter_warning(tree: &Tree) -> Option<String> {
    crate::content::frontmatter::problem(tree.text(SKILL_FILE)?)
}
