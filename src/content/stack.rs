//! A patch series with its trees, and how it is carried to another base.

use super::merge::{self, Conflict, Note, Settlement};
use super::patch::Patch;
use super::tree::Tree;
use crate::Result;
use crate::base::text;

#[derive(Clone)]
pub struct Stack {
    pub patches: Vec<Patch>,
    /// The base, then the result of each patch.
    trees: Vec<Tree>,
}

/// A patch with the trees before and after it, on the version that it was written for.
#[derive(Clone, Copy)]
pub struct Layer<'a> {
    pub patch: &'a Patch,
    pub before: &'a Tree,
    pub after: &'a Tree,
}

/// What became of patches and unsaved edits on their way to a new base.
#[derive(Clone, Debug, Default)]
pub struct Replay {
    pub patches: Vec<PatchFate>,
    /// Merges that were finer than git's line merge.
    pub merges: Vec<Note>,
    pub conflicts: Vec<EditConflict>,
    /// The conflicts that the user's answers settled.
    pub settled: Vec<EditConflict>,
}

#[derive(Clone, Debug)]
pub struct PatchFate {
    pub file: String,
    pub reason: String,
    pub fate: Fate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Replayed,
    /// The new base has every line or sentence that the patch added, whole.
    Absorbed,
    /// A rule, or other text in the new base, leaves the patch nothing to change.
    Needless,
    /// The user took the other side of all its conflicts.
    Discarded,
    Conflict,
    /// It follows a patch that conflicts.
    Waiting,
    Saved,
    Dropped,
}

#[derive(Clone, Debug)]
pub struct EditConflict {
    /// `None` for an unsaved edit.
    pub patch: Option<Patch>,
    pub sides: Conflict,
}

impl PatchFate {
    pub fn new(patch: &Patch, fate: Fate) -> Self {
        Self {
            file: patch.file_name().to_owned(),
            reason: patch.reason().to_owned(),
            fate,
        }
    }
}

impl Replay {
    /// Notes how the merge of a patch, or of the unsaved edits, went. Returns the merged tree.
    pub fn record(&mut self, merged: merge::MergeOutcome, patch: Option<&Patch>) -> Tree {
        let of_edit = |sides| EditConflict {
            patch: patch.cloned(),
            sides,
        };
        if merged.conflicts.is_empty() {
            self.merges.extend(merged.notes);
        }
        self.conflicts
            .extend(merged.conflicts.into_iter().map(of_edit));
        self.settled.extend(merged.settled.into_iter().map(of_edit));
        merged.tree
    }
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
        let pairs = self.trees.windows(2);
        self.patches
            .iter()
            .zip(pairs)
            .map(|(patch, pair)| (patch, &pair[0], &pair[1]))
    }

    pub fn push(&mut self, patch: Patch, result: Tree) {
        self.patches.push(patch);
        self.trees.push(result);
    }

    pub fn pop(&mut self) -> Option<Patch> {
        let patch = self.patches.pop()?;
        self.trees.pop();
        Some(patch)
    }

    /// The series with `change` made to every tree. A patch that this empties stays until a rebase retires it.
    pub fn map(&self, change: impl Fn(&Tree) -> Result<Tree>) -> Result<Self> {
        let mut changed = Self::new(change(self.base())?);
        for (patch, _, after) in self.layers() {
            let before = changed.top();
            let after = merge::align(&change(after)?, before);
            let fits = after == *before || patch.apply(before).is_ok_and(|result| result == after);
            let patch = if fits {
                patch.clone()
            } else {
                patch.rewritten(before, &after)?
            };
            changed.push(patch, after);
        }
        Ok(changed)
    }

    /// The series on `base`, without `dropped`. It stops at the first patch that conflicts.
    pub fn rebase(
        &self,
        base: Tree,
        dropped: Option<&str>,
        settlement: &Settlement,
    ) -> Result<(Self, Replay)> {
        let mut rebased = Self::new(base);
        let mut replay = Replay::default();
        for (patch, before, after) in self.layers() {
            let fate = if dropped == Some(patch.file_name()) {
                Fate::Dropped
            } else if replay.conflicts.is_empty() {
                rebased.carry(patch, (before, after), settlement, &mut replay)?
            } else {
                Fate::Waiting
            };
            replay.patches.push(PatchFate::new(patch, fate));
        }
        // Upstream may have taken the series' end result, which its first patch alone would conflict with.
        if !replay.conflicts.is_empty() && dropped.is_none() && self.patches.len() > 1 {
            let whole = merge::trees(
                self.base(),
                self.top(),
                rebased.base(),
                &Settlement::default(),
            );
            if whole.conflicts.is_empty() && whole.tree == *rebased.base() {
                let fate = retirement(self.base(), self.top(), &whole.tree);
                let patches = self
                    .patches
                    .iter()
                    .map(|patch| PatchFate::new(patch, fate))
                    .collect();
                return Ok((
                    Self::new(whole.tree),
                    Replay {
                        patches,
                        ..Replay::default()
                    },
                ));
            }
        }
        Ok((rebased, replay))
    }

    /// One series on `base` out of patches that were written apart, numbered to stay in this order.
    pub fn gather(base: Tree, layers: &[Layer], settlement: &Settlement) -> Result<(Self, Replay)> {
        let mut stack = Self::new(base);
        let mut replay = Replay::default();
        for layer in layers {
            let patch = stack.numbered_to_follow(layer.patch)?;
            let fate = if replay.conflicts.is_empty() {
                stack.carry(&patch, (layer.before, layer.after), settlement, &mut replay)?
            } else {
                Fate::Waiting
            };
            let named = if fate == Fate::Replayed {
                &patch
            } else {
                layer.patch
            };
            replay.patches.push(PatchFate::new(named, fate));
        }
        Ok((stack, replay))
    }

    fn numbered_to_follow(&self, patch: &Patch) -> Result<Patch> {
        let Some(last) = self.patches.last() else {
            return Ok(patch.clone());
        };
        let shares_number = last.number().is_some() && last.number() == patch.number();
        if last.file_name() < patch.file_name() && !shares_number {
            return Ok(patch.clone());
        }
        let words = words_of(patch);
        let number = last.number().unwrap_or_default().saturating_add(1);
        let mut name = format!("{number:04}-{words}");
        if name.as_str() <= last.file_name() {
            name = format!("{}_{words}", last.file_name());
        }
        Patch::parse(&name, patch.bytes())
    }

    fn carry(
        &mut self,
        patch: &Patch,
        (before, after): (&Tree, &Tree),
        settlement: &Settlement,
        replay: &mut Replay,
    ) -> Result<Fate> {
        if before == after {
            return Ok(Fate::Needless);
        }
        if self.top() == before {
            self.push(patch.clone(), after.clone());
            return Ok(Fate::Replayed);
        }
        let mut merged = merge::trees(before, after, self.top(), settlement);
        let has_conflicts = !merged.conflicts.is_empty();
        let was_settled = !merged.settled.is_empty();
        let is_emptied = merged.tree == *self.top();
        if is_emptied {
            merged.notes.clear();
        }
        let tree = replay.record(merged, Some(patch));
        if has_conflicts {
            return Ok(Fate::Conflict);
        }
        if is_emptied {
            return Ok(if was_settled {
                Fate::Discarded
            } else {
                retirement(before, after, &tree)
            });
        }
        let is_untouched = before.changes(after) == self.top().changes(&tree);
        let patch = if is_untouched {
            patch.clone()
        } else {
            patch.rewritten(self.top(), &tree)?
        };
        self.push(patch, tree);
        Ok(Fate::Replayed)
    }
}

/// A patch's file name without its number.
pub(super) fn words_of(patch: &Patch) -> &str {
    let name = patch.file_name();
    match patch.number() {
        Some(_) => name
            .trim_start_matches(|c: char| c.is_ascii_digit())
            .trim_start_matches(['-', '_', ' ']),
        None => name,
    }
}

/// Why the change from `before` to `after` has nothing left to do on `base`.
fn retirement(before: &Tree, after: &Tree, base: &Tree) -> Fate {
    let is_in_base = |change: &super::tree::FileChange| {
        let [old, new, upstream] = [before, after, base].map(|tree| {
            let content = text::without_bom(tree.text(change.path).unwrap_or_default());
            merge::sentences_of(change.path, &text::to_lf(content))
        });
        new.difference(&old)
            .all(|added| added.is_empty() || upstream.contains(added))
    };
    if before.changes(after).iter().all(is_in_base) {
        Fate::Absorbed
    } else {
        Fate::Needless
    }
}
