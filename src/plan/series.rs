//! Carries a patch series from one base to another, one patch at a time.

use super::item::{ConflictReport, Fate, PatchReport};
use crate::Result;
use crate::content::merge::{self, Note, Settlement};
use crate::content::patch::Patch;
use crate::content::tree::Tree;

/// A series and its trees: the base first, then the result of each patch.
#[derive(Clone)]
pub struct Stack {
    pub patches: Vec<Patch>,
    trees: Vec<Tree>,
}

#[derive(Default)]
pub(super) struct Account {
    pub patches: Vec<PatchReport>,
    pub merges: Vec<Note>,
    pub conflicts: Vec<ConflictReport>,
}

impl Stack {
    pub fn new(base: Tree) -> Self {
        Self {
            patches: Vec::new(),
            trees: vec![base],
        }
    }

    pub fn replay(base: Tree, patches: &[Patch]) -> Result<Self> {
        let mut stack = Self::new(base);
        for patch in patches {
            let tree = patch.apply(stack.top())?;
            stack.push(patch.clone(), tree);
        }
        Ok(stack)
    }

    pub fn base(&self) -> &Tree {
        &self.trees[0]
    }

    pub fn top(&self) -> &Tree {
        &self.trees[self.patches.len()]
    }

    /// Each patch with the trees before and after it.
    pub fn layers(&self) -> impl Iterator<Item = (&Patch, &Tree, &Tree)> {
        self.patches
            .iter()
            .zip(self.trees.windows(2))
            .map(|(patch, pair)| (patch, &pair[0], &pair[1]))
    }

    pub(super) fn push(&mut self, patch: Patch, result: Tree) {
        self.patches.push(patch);
        self.trees.push(result);
    }

    pub(super) fn pop(&mut self) -> Option<Patch> {
        self.patches.pop().inspect(|_| drop(self.trees.pop()))
    }

    /// The series on `base`, without `dropped`. It stops at the first patch that conflicts.
    pub(super) fn rebase(
        &self,
        base: Tree,
        dropped: Option<&str>,
        settlement: &Settlement,
    ) -> Result<(Self, Account)> {
        let (mut rebased, mut account) = (Self::new(base), Account::default());
        for (patch, before, after) in self.layers() {
            let fate = if dropped == Some(patch.file_name()) {
                Fate::Dropped
            } else if !account.conflicts.is_empty() {
                Fate::Waiting
            } else {
                rebased.carry(patch, before, after, settlement, &mut account)?
            };
            account.patches.push(PatchReport::new(patch, fate));
        }
        // Upstream may have taken the series' end result, which its first patch alone would conflict with.
        if !account.conflicts.is_empty() && dropped.is_none() && self.patches.len() > 1 {
            let whole = merge::trees(
                self.base(),
                self.top(),
                rebased.base(),
                &Settlement::default(),
            );
            if whole.conflicts.is_empty() && whole.tree == *rebased.base() {
                let patches = self
                    .patches
                    .iter()
                    .map(|patch| PatchReport::new(patch, Fate::Retired))
                    .collect();
                return Ok((
                    Self::new(whole.tree),
                    Account {
                        patches,
                        ..Account::default()
                    },
                ));
            }
        }
        Ok((rebased, account))
    }

    fn carry(
        &mut self,
        patch: &Patch,
        before: &Tree,
        after: &Tree,
        settlement: &Settlement,
        account: &mut Account,
    ) -> Result<Fate> {
        if self.top() == before {
            self.push(patch.clone(), after.clone());
            return Ok(Fate::Replayed);
        }
        let merged = merge::trees(before, after, self.top(), settlement);
        if !merged.conflicts.is_empty() {
            account.conflicts.extend(
                merged
                    .conflicts
                    .into_iter()
                    .map(|sides| ConflictReport::new(sides, Some(patch))),
            );
            return Ok(Fate::Conflict);
        }
        if merged.tree == *self.top() {
            return Ok(Fate::Retired);
        }
        account.merges.extend(merged.notes);
        let same_files = |a: &Tree, b: &Tree, c: &Tree, d: &Tree| {
            let (old, new) = (a.changes(b), c.changes(d));
            old.iter()
                .map(|change| (change.path, change.before, change.after))
                .eq(new
                    .iter()
                    .map(|change| (change.path, change.before, change.after)))
        };
        let is_untouched = same_files(before, after, self.top(), &merged.tree);
        let patch = if is_untouched {
            patch.clone()
        } else {
            patch.rewritten(self.top(), &merged.tree)?
        };
        self.push(patch, merged.tree);
        Ok(Fate::Replayed)
    }
}
