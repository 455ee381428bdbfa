//! Builds an entry out of the work of two git branches.

use super::{Draft, OrStop};
use crate::content::join::Join;
use crate::content::merge;
use crate::content::patch::Patch;
use crate::content::stack::{Layer, Stack};
use crate::content::tree::Tree;
use crate::harness::branches::{BranchEntry, Contest};
use crate::harness::live::as_edited;
use crate::model::origin::Revision;
use crate::{Error, Result};

impl Draft<'_> {
    /// Carries both sides' patches to the new upstream and rules, each from the version that it was written on.
    pub(super) fn join_sides(&mut self, contest: &Contest) -> OrStop<()> {
        let empty = || Stack::new(Tree::default());
        let adapted = |side: &BranchEntry| match side.series.patches()? {
            [] => Ok(empty()),
            _ => self.adapted(&self.stack_of(side)?, &side.locked),
        };
        let old = self.stack_of(&contest.lead)?;
        let lead = self.adapted(&old, &contest.lead.locked)?;
        let (base, other) = match &contest.other {
            // Without the common series every patch counts as new, and one that both sides have is kept once.
            Some(other) => {
                let base = contest.base.as_ref().and_then(|base| adapted(base).ok());
                (base.unwrap_or_else(empty), adapted(other)?)
            }
            None => (empty(), empty()),
        };
        let join = Join::new(&base, &lead, &other);
        self.old_stack = Some(old);
        self.gather(&join.layers())
    }

    /// Git can merge a lock and patches without a conflict, and leave a patch beside another version
    /// than its own. `error` stands unless each patch fits some version in the lock's history.
    pub(super) fn gather_strays(&mut self, error: Error) -> OrStop<()> {
        let Ok(Some(stacks)) = self.stacks_of_strays() else {
            return Err(error.into());
        };
        let layers = stacks.iter().flat_map(Stack::layers);
        let layers = layers.map(|(patch, before, after)| Layer {
            patch,
            before,
            after,
        });
        self.gather(&Vec::from_iter(layers))
    }

    /// For each patch, a stack that holds it alone.
    fn stacks_of_strays(&mut self) -> Result<Option<Vec<Stack>>> {
        let state = self.state;
        let patches = state.series()?.patches()?;
        let Some(locked) = state.locked else {
            return Ok(None);
        };
        let current = Stack::new(locked.rules.apply(state.upstream()?)?.tree);
        let past: Vec<_> = state.past_stacks().collect();
        let mut previous = (locked, current.top().clone());
        let mut stacks = Vec::new();
        for patch in patches {
            let past_trees = past.iter().flat_map(|(locked, stack)| {
                let trees = stack.layers().map(|(_, before, _)| before);
                trees.chain([stack.top()]).map(|tree| (*locked, tree))
            });
            let mut candidates = std::iter::once((previous.0, &previous.1)).chain(past_trees);
            let fit = candidates.find_map(|(locked, tree)| Some((locked, alone(patch, tree)?)));
            let Some((written_for, stack)) = fit else {
                return Ok(None);
            };
            stacks.push(self.adapted(&stack, written_for)?);
            previous = (written_for, stack.top().clone());
        }
        self.old_stack = Some(current);
        Ok(Some(stacks))
    }

    fn gather(&mut self, layers: &[Layer]) -> OrStop<()> {
        let base = self.ruled.tree.clone();
        (self.stack, self.replay) = Stack::gather(base, layers, self.settlement)?;
        self.check_build()
    }

    fn stack_of(&self, side: &BranchEntry) -> Result<Stack> {
        let upstream = match self.state.upstream_of(&side.locked) {
            // A folder has no history, and git has merged this one. Patches that fit it are taken as written for it.
            Err(_) if side.locked.origin.revision == Revision::Folder => {
                self.fetched.upstream.tree.clone()
            }
            upstream => upstream?,
        };
        let base = side.locked.rules.apply(&upstream)?.tree;
        Stack::replay(base, side.series.patches()?).map_err(|error| {
            error
                .hint("the patch does not fit the lock of its own branch")
                .hint("mend it here, or give up the merge and run `skills install` on that branch")
        })
    }

    /// The new build, with the unsaved edits that either branch committed.
    pub(super) fn with_committed_edits(&mut self) -> OrStop<Tree> {
        let mut tree = self.stack.top().clone();
        let Some(contest) = self.state.contest() else {
            return Ok(tree);
        };
        let platform = self.state.harness().platform();
        for side in contest.sides_that_wrote_files() {
            let is_build = |it: &BranchEntry| it.locked.recognise(&side.files, platform).is_some();
            if contest.sides().any(is_build) {
                continue;
            }
            let built = self.stack_of(side)?.top().clone();
            let files = self.state.with_ignored_files(&side.files, &built);
            let edited = as_edited(&files, &built, platform);
            let adaptation = self.adaptation(&side.locked).fit_for(&built, &edited);
            let built = adaptation.apply(&built)?;
            let edited = merge::align(&adaptation.apply(&edited)?, &built);
            let merged = merge::trees(&built, &edited, &tree, self.settlement);
            tree = self.replay.record(merged, None);
            self.stop_at_conflicts()?;
        }
        Ok(tree)
    }
}

fn alone(patch: &Patch, before: &Tree) -> Option<Stack> {
    Stack::replay(before.clone(), std::slice::from_ref(patch)).ok()
}
