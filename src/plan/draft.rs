//! The steps that the operations share: rules, then patches, then unsaved edits.

mod branches;

use serde_json::Value;

use super::carry::{self, Adaptation, Carried};
use super::item::{Effect, RecordChange};
use super::target::lock_of_same_item;
use super::upstream::{Fetched, may_become_skill};
use super::{Action, Build, Change, Deferral, Exclusion, Notice, Outcome, Version, operations};

use crate::base::path;
use crate::content::merge::Settlement;
use crate::content::patch::{self, Patch};
use crate::content::rules::{self, Ruled};
use crate::content::secrets::LocalSecrets;
use crate::content::stack::{Fate, PatchFate, Replay, Stack};
use crate::content::tree::{File, SKILL_FILE, Tree};
use crate::content::{frontmatter, hunks};
use crate::entry::{Base, Edits, EntryState, LiveState};
use crate::harness::transaction;
use crate::model::lock::{Locked, LockedPatch, SpecialFiles};
use crate::model::manifest::Entry;
use crate::model::origin::{Pin, Selection};
use crate::model::state::{IdleRule, Install};
use crate::{Error, Result};

/// The result of a step, or the outcome at which the operation stops.
pub(super) type OrStop<T> = Result<T, Outcome>;

/// An entry that is being built on one version of its upstream.
pub(super) struct Draft<'a> {
    pub state: &'a EntryState<'a>,
    pub entry: &'a Entry,
    pub stack: Stack,
    pub replay: Replay,
    pub notices: Vec<Notice>,
    fetched: Fetched,
    ruled: Ruled,
    settlement: &'a Settlement,
    is_orphaned: bool,
    /// A command that is now a skill leaves its `dest` for the skills folder.
    became_skill: bool,
    /// The frontmatter keys whose rules win over edits.
    enforced_keys: Vec<String>,
    /// The series on the version that it was written for.
    old_stack: Option<Stack>,
    /// The files with edits that are in no patch, as they were before the merge.
    edited_files: Vec<File>,
}

impl<'a> Draft<'a> {
    pub fn new(
        state: &'a EntryState<'a>,
        entry: &'a Entry,
        fetched: Fetched,
        settlement: &'a Settlement,
        is_orphaned: bool,
    ) -> Result<Self> {
        let ruled = state.rules.apply(&fetched.upstream.tree)?;
        let is_skill = !fetched.upstream.is_file && fetched.upstream.tree.contains(SKILL_FILE);
        Ok(Self {
            became_skill: is_skill && may_become_skill(state),
            stack: Stack::new(ruled.tree.clone()),
            replay: Replay::default(),
            notices: Vec::new(),
            enforced_keys: Vec::new(),
            old_stack: None,
            edited_files: Vec::new(),
            state,
            entry,
            fetched,
            ruled,
            settlement,
            is_orphaned,
        })
    }

    pub fn enforce(&mut self, keys: &[String]) {
        self.enforced_keys = keys.to_vec();
    }

    /// Carries the entry's patches, less `dropped`, to the new upstream and rules.
    pub fn replay_series(&mut self, dropped: Option<&str>) -> OrStop<()> {
        if let Some(contest) = self.state.contest() {
            return self.join_sides(contest);
        }
        operations::check_patches_came_along(self.state)?;
        let series = self.state.series()?;
        let whole = series
            .patches()
            .and_then(|patches| self.stack_as_written(patches));
        let (old, broken) = match (whole, dropped) {
            (Err(_), Some(file)) => (
                self.stack_as_written(&series.patches_without(file)?)?,
                Some(file),
            ),
            (Err(error), None) => return self.gather_strays(error),
            (Ok(whole), _) => (whole, None),
        };
        let is_there = |locked: &LockedPatch| {
            old.patches
                .iter()
                .any(|patch| patch.file_name() == locked.file || patch.digest() == locked.sha256)
        };
        let locked = self.state.locked.iter().flat_map(|locked| &locked.patches);
        let mut gone: Vec<&str> = locked
            .filter(|patch| !is_there(patch))
            .map(|patch| patch.file.as_str())
            .collect();
        gone.extend(broken.filter(|file| !gone.contains(file)));

        let rebased = self.rebase(old, dropped);
        let fates = gone.into_iter().map(|file| PatchFate {
            file: file.to_owned(),
            reason: String::new(),
            fate: Fate::Dropped,
        });
        self.replay.patches.extend(fates);
        rebased
    }

    pub fn rebase(&mut self, old: Stack, dropped: Option<&str>) -> OrStop<()> {
        let base = self.ruled.tree.clone();
        let adapted = match self.state.locked {
            Some(locked) => self.adapted(&old, locked)?,
            None => old.clone(),
        };
        (self.stack, self.replay) = adapted.rebase(base, dropped, self.settlement)?;
        self.old_stack = Some(old);
        self.check_build()
    }

    /// A series that was written for `from`, with the user's own changes beneath it made throughout.
    fn adapted(&self, stack: &Stack, from: &Locked) -> Result<Stack> {
        if stack.patches.is_empty() {
            return Ok(stack.clone());
        }
        let adaptation = self
            .adaptation(from)
            .with_new_frontmatter(self.state, from)
            .fit_for(stack.base(), stack.top());
        if adaptation.is_empty() {
            return Ok(stack.clone());
        }
        stack.map(|tree| adaptation.apply(tree))
    }

    fn check_build(&mut self) -> OrStop<()> {
        self.stop_at_conflicts()?;
        let problems = self
            .state
            .harness()
            .platform()
            .check_names(self.stack.top().paths())?;
        if self.is_new_upstream() {
            self.notices.extend(
                problems
                    .into_iter()
                    .map(|problem| Notice::Flawed { problem }),
            );
        }
        Ok(())
    }

    fn stack_as_written(&mut self, patches: &[Patch]) -> Result<Stack> {
        let mend = format!(
            "mend the patch in {}, or bring it back from version control",
            self.state.series()?.location("")
        );
        let on_new_upstream = || Stack::replay(self.ruled.tree.clone(), patches);
        let Some(locked) = self.state.locked else {
            return on_new_upstream().map_err(|error| error.hint(mend));
        };
        // Git may have taken the lock back and left the patches as our last install rewrote them.
        let series = self.state.series()?;
        if let Some(install) = self.state.installed
            && !series.is_locked_in(locked)
            && series.is_locked_in(&install.locked)
            && let Ok(stack) = self.state.stack_of(&install.locked, patches)
        {
            return Ok(stack);
        }
        let upstream = match self.state.upstream() {
            Ok(upstream) => upstream,
            Err(_) if patches.is_empty() => return on_new_upstream(),
            Err(error) if self.state.entries.sources.git.is_offline() => return Err(error),
            Err(error) => {
                let stack = on_new_upstream().map_err(|_| self.base_is_gone(error))?;
                self.notices.push(Notice::LockedVersionGone);
                return Ok(stack);
            }
        };
        let is_same_base = !self.is_new_upstream() && locked.rules == self.state.rules;
        let base = if is_same_base {
            self.ruled.tree.clone()
        } else {
            locked.rules.apply(upstream)?.tree
        };
        Stack::replay(base, patches).or_else(|error| {
            // Patches that were changed by hand may have been written for the new rules or the new upstream.
            let is_as_locked = patches
                .iter()
                .map(LockedPatch::from)
                .eq(locked.patches.iter().cloned());
            let on_new_rules = || Stack::replay(self.state.rules.apply(upstream)?.tree, patches);
            match on_new_rules().or_else(|_| on_new_upstream()) {
                Ok(stack) if !is_as_locked => Ok(stack),
                _ => Err(error.hint(mend)),
            }
        })
    }

    fn base_is_gone(&self, error: Error) -> Error {
        let name = &self.state.name;
        let error = Error {
            hints: Vec::new(),
            ..error
        }
        .hint("its patches need that version");
        if matches!(
            self.state.live(),
            Ok(LiveState::Known(_) | LiveState::Unknown(_))
        ) {
            return error
                .run(
                    &["remove", "--keep", name],
                    "lets go of it and keeps the live copy",
                )
                .run(&["adopt", name], "then starts again from that copy");
        }
        error
            .run(
                &["sync", name],
                "carries them over on a machine where the skill is still installed",
            )
            .hint("otherwise, mend the patches to fit upstream's current text")
    }

    fn adaptation(&self, from: &Locked) -> Adaptation {
        Adaptation::new(self.state, from, &self.enforced_keys, self.main_file()).with_moved_parts(
            self.state,
            from,
            &self.fetched.upstream.tree,
        )
    }

    /// The file of the new upstream that takes the place of an entry that was a single file.
    fn main_file(&self) -> Option<&str> {
        let Fetched { path, upstream, .. } = &self.fetched;
        if upstream.is_file {
            return Some(path::file_name(path));
        }
        upstream.tree.contains(SKILL_FILE).then_some(SKILL_FILE)
    }

    fn dest(&self) -> Option<&str> {
        match self.became_skill {
            true => None,
            false => self.entry.dest.as_deref(),
        }
    }

    fn location(&self) -> String {
        let manifest = self.state.entries.manifest;
        manifest.location(&self.state.name, self.dest())
    }

    /// The live files and their base; `None` if there are none. With `takes_over`, files of unknown
    /// origin count as an edited copy of the old build. The `named` files are read even if set aside.
    pub fn edits(&self, takes_over: bool, named: &[String]) -> OrStop<Option<Edits>> {
        let built = self.stack.top();
        let paths = || built.paths().chain(named.iter().map(String::as_str));
        let on = |files: &crate::entry::LiveFiles, tree: Tree, locked: Locked| {
            Edits::new(files.including(paths())?, Base { tree, locked })
        };
        Ok(Some(match self.state.live()? {
            LiveState::Missing(None) => return Ok(None),
            LiveState::Missing(Some(files)) => {
                let locked = self.locked();
                let present = files.including(paths())?.tree(&locked);
                let kept = built.iter().filter(|(path, _)| present.contains(path));
                on(
                    files,
                    kept.map(|(path, file)| (path, file.clone())).collect(),
                    locked,
                )?
            }
            LiveState::Known(edits) => edits.including(paths())?,
            LiveState::Unknown(files) => {
                let edits = on(files, built.clone(), self.locked())?;
                match (self.state.locked, &self.old_stack) {
                    _ if !edits.is_edited() => edits,
                    (Some(locked), Some(old)) if takes_over => {
                        on(files, old.top().clone(), locked.clone())?
                    }
                    _ => return Err(Outcome::Deferred(Deferral::UnknownOrigin)),
                }
            }
        }))
    }

    /// Merges the unsaved edits into the new build, less those to `discarded` files.
    pub fn carry(
        &mut self,
        edits: Option<Edits>,
        discarded: Option<&[String]>,
    ) -> OrStop<Option<Carried>> {
        let Some(edits) = edits else { return Ok(None) };
        let adaptation = self
            .adaptation(&edits.base.locked)
            .fit_for(&edits.base.tree, &edits.edited);
        let built = self.with_committed_edits()?;
        self.edited_files = changed_files(&edits.base.tree, &edits.edited);
        self.edited_files
            .extend(changed_files(self.stack.top(), &built));
        let mut carried = carry::carry(
            edits,
            &built,
            &adaptation,
            discarded,
            self.settlement,
            &mut self.replay,
        )?;
        self.stop_at_conflicts()?;
        self.notices.append(&mut carried.notices);
        Ok(Some(carried))
    }

    fn stop_at_conflicts(&self) -> OrStop<()> {
        if self.replay.conflicts.is_empty() {
            Ok(())
        } else {
            Err(Outcome::Conflict)
        }
    }

    /// Drops edits without building anything, so the lock and the install record stay as they are.
    pub fn restore_base(&mut self, edits: &Edits, files: &[String]) -> Result<Change> {
        self.replay = Replay::default();
        let base = &edits.base;
        let carried = carry::carry(
            edits.clone(),
            &base.tree,
            &Adaptation::default(),
            Some(files),
            self.settlement,
            &mut self.replay,
        )?;
        let steps = carry::steps(
            self.state.harness(),
            Some(&carried),
            &edits.files.location,
            &base.tree,
            base.locked.is_file,
        )?;
        Ok(Change {
            action: if steps.is_empty() {
                Action::Current
            } else {
                Action::Restore
            },
            old_live: Some(edits.live.clone()),
            new_live: Some(carried.on_disk),
            effect: Effect {
                steps,
                ..Effect::default()
            },
            ..Change::default()
        })
    }

    /// Writes the build, with the carried edits in it, and records it.
    pub fn change(&self, carried: Option<Carried>) -> Result<Change> {
        let is_file = self.fetched.upstream.is_file;
        let steps = carry::steps(
            self.state.harness(),
            carried.as_ref(),
            &self.location(),
            self.stack.top(),
            is_file,
        )?;
        self.change_of_records(carried.as_ref(), steps, None)
    }

    /// Adds the patches, the lock and the install record to `steps`. `stale` is recorded as installed instead of the build.
    pub fn change_of_records(
        &self,
        carried: Option<&Carried>,
        mut steps: Vec<transaction::Step>,
        stale: Option<&Tree>,
    ) -> Result<Change> {
        let workspace = self.state.workspace();
        let built = self.stack.top();
        steps.extend(self.state.series()?.steps_to(&self.stack.patches));
        let locked = self.locked();
        let rewrites = self.manifest_rewrites(&locked);
        let was_there = carried.is_some_and(|carried| !carried.edits.live.is_empty());
        let action = match self.state.locked {
            _ if steps.is_empty()
                && workspace.lock.skills.get(&self.state.name) == Some(&locked) =>
            {
                Action::Current
            }
            None => Action::Add,
            Some(_) if !rewrites.is_empty() => Action::Move,
            Some(old) if self.is_new_upstream() && self.is_another_revision(old) => Action::Update,
            Some(_) if !was_there => Action::Install,
            Some(_) => Action::Refresh,
        };
        let install = Install {
            location: self.location(),
            locked: Locked {
                installed: stale.map_or(locked.installed, Tree::digest),
                ..locked.clone()
            },
            idle_rules: self.idle_rules(),
            is_orphaned: self.is_orphaned,
        };
        let bases = [&self.fetched.upstream.tree, built]
            .into_iter()
            .chain(stale);
        let bases = bases
            .filter(|tree| !workspace.store.has(tree.digest()))
            .cloned()
            .collect();
        let unsaved = carried
            .iter()
            .flat_map(|carried| built.changes(&carried.merged));
        Ok(Change {
            action,
            unsaved: unsaved.map(|change| change.path.to_owned()).collect(),
            old_live: carried.map(|carried| carried.edits.live.clone()),
            new_live: Some(carried.map_or(built, |carried| &carried.on_disk).clone()),
            effect: Effect {
                steps,
                records: RecordChange::Write(Box::new((locked, install))),
                bases,
                rewrites,
            },
            ..Change::default()
        })
    }

    fn is_new_upstream(&self) -> bool {
        self.state
            .locked
            .is_none_or(|locked| locked.upstream != self.fetched.upstream.tree.digest())
    }

    /// False where the files differ only because the manifest selects others.
    fn is_another_revision(&self, old: &Locked) -> bool {
        let revision = &self.fetched.origin.revision;
        let is_same_selection = Selection::of(self.entry, &old.selection.path) == old.selection;
        *revision != old.origin.revision
            || self.fetched.origin.whole != old.origin.whole
            || (!revision.is_immutable() && is_same_selection)
    }

    pub fn locked(&self) -> Locked {
        let Fetched {
            origin,
            path,
            upstream,
            license,
        } = &self.fetched;
        let installed = self.stack.top().digest();
        let renamed = origin
            .plugin
            .as_ref()
            .and_then(|plugin| self.entry.source.renamed_to(plugin));
        // Which names count as special changes between releases, and that must not change a lock.
        let special_files = match self.state.locked {
            Some(old) if old.installed == installed => old.special_files.clone(),
            _ => SpecialFiles::of(self.stack.top()),
        };
        Locked {
            source: renamed.unwrap_or_else(|| self.entry.source.clone()),
            reference: self.entry.reference.clone(),
            origin: origin.clone(),
            selection: Selection::of(self.entry, path),
            is_file: upstream.is_file,
            dest: self.dest().map(str::to_owned),
            rules: self.state.rules.clone(),
            patches: self.stack.patches.iter().map(LockedPatch::from).collect(),
            upstream: upstream.tree.digest(),
            installed,
            special_files,
            license: license.clone(),
        }
    }

    fn manifest_rewrites(&self, new: &Locked) -> Vec<(&'static str, Value)> {
        let mut rewrites = Vec::new();
        if new.source != self.entry.source {
            rewrites.push(("source", new.source.to_string().into()));
        }
        if self.entry.plugin.is_some() && new.origin.plugin != self.entry.plugin {
            rewrites.push(("plugin", new.origin.plugin.clone().into()));
        }
        let locked_path = lock_of_same_item(self.state).map(|locked| &locked.selection.path);
        let expected = self.entry.path.as_ref().or(locked_path);
        let path = &new.selection.path;
        if expected.is_some_and(|expected| expected != path) {
            let spelled = if path.is_empty() { "." } else { path };
            rewrites.push(("path", spelled.into()));
        }
        if self.became_skill {
            rewrites.push(("dest", Value::Null));
        }
        rewrites
    }

    fn idle_rules(&self) -> Vec<IdleRule> {
        let rules = &self.state.rules;
        let mut idle = self.fetched.upstream.idle_rules.clone();
        let unmatched = rules
            .replace
            .iter()
            .zip(&self.ruled.replace_matched)
            .filter(|(_, matched)| !**matched);
        idle.extend(unmatched.map(|(rule, _)| IdleRule::Replace(rule.clone())));
        if !self.ruled.frontmatter_found && !rules.frontmatter.is_empty() {
            idle.push(IdleRule::Frontmatter);
        }
        idle.extend(self.ruled.absent_parts.iter().cloned().map(IdleRule::Part));
        idle
    }

    /// What was built, and what to say of it. Adopting locks a version that the user has had all along.
    pub fn finish(mut self, outcome: &Outcome, is_adopted: bool) -> (Build, Vec<Notice>) {
        let has_patch_conflict = self
            .replay
            .conflicts
            .iter()
            .any(|conflict| conflict.patch.is_some());
        let version = |upstream: &Tree, stack: &Stack| Version {
            upstream: upstream.clone(),
            built: if has_patch_conflict {
                stack.base()
            } else {
                stack.top()
            }
            .clone(),
        };
        let new = version(&self.fetched.upstream.tree, &self.stack);
        let old = self
            .old_stack
            .as_ref()
            .and_then(|stack| Some(version(self.state.upstream().ok()?, stack)));
        // Under its new name, a renamed file shows what changed in it, and its old powers are no new risk.
        let old = old.map(|old| match self.state.locked {
            Some(locked) => self.adaptation(locked).renamed_version(&old),
            None => old,
        });
        if self.became_skill {
            let location = self.location();
            self.notices.push(Notice::BecameSkill { location });
        }
        let is_locked = self.state.locked.is_some();
        let is_unknown = matches!(outcome, Outcome::Deferred(Deferral::UnknownOrigin));
        let is_news = self.is_new_upstream() && !is_adopted && (is_locked || !is_unknown);

        let nothing = Version::default();
        let before = old.as_ref().unwrap_or(&nothing);
        let files = if is_news {
            patch::stats(&before.upstream, &new.upstream)
        } else {
            Vec::new()
        };
        if is_unknown {
            self.notices = vec![Notice::UnknownOrigin {
                is_locked,
                has_update: is_news,
            }];
        } else if is_news {
            self.notices
                .extend(self.upstream_notices(old.as_ref(), &new));
        }
        if let Outcome::Change(change) = outcome {
            self.notices
                .extend(self.flaws(change.new_live.as_ref().unwrap_or(&new.built)));
        }
        self.redact_merges(&[&before.upstream, &new.upstream]);
        let Fetched {
            origin,
            path,
            upstream,
            license,
        } = self.fetched;
        let pin = Pin {
            origin,
            path,
            sha256: Some(upstream.tree.digest()),
        };
        (
            Build {
                pin,
                is_file: upstream.is_file,
                license,
                old,
                new,
                files,
                replay: self.replay,
            },
            self.notices,
        )
    }

    fn redact_merges(&mut self, public: &[&Tree]) {
        if self.replay.merges.is_empty() {
            return;
        }
        let mut local = std::mem::take(&mut self.edited_files);
        for stack in self.old_stack.iter().chain([&self.stack]) {
            local.extend(changed_files(&self.fetched.upstream.tree, stack.base()));
            for (_, before, after) in stack.layers() {
                local.extend(changed_files(before, after));
            }
        }
        let secrets = LocalSecrets::of(&local, public);
        for note in &mut self.replay.merges {
            for hunk in &mut note.hunks {
                for text in [
                    &mut hunk.base,
                    &mut hunk.ours,
                    &mut hunk.theirs,
                    &mut hunk.merged,
                ] {
                    *text = secrets.redact(&note.path, text, public);
                }
            }
        }
    }

    fn flaws(&self, result: &Tree) -> Vec<Notice> {
        let mut notices = Vec::new();
        for settled in &self.replay.settled {
            let file = &settled.sides.path;
            for flaw in result
                .text(file)
                .map(|text| hunks::flaws(text, &settled.sides))
                .unwrap_or_default()
            {
                notices.push(Notice::ResolutionFlawed {
                    file: file.clone(),
                    flaw,
                });
            }
        }
        notices.dedup();
        notices
    }

    fn upstream_notices(&self, old: Option<&Version>, new: &Version) -> Vec<Notice> {
        let left_out = self.fetched.upstream.left_out.iter().cloned();
        let mut notices: Vec<_> = left_out
            .map(|file| Notice::LeftOut {
                why: match path::is_litter(&file) {
                    true => Exclusion::LitterInSource,
                    false => Exclusion::SecretInSource,
                },
                file,
            })
            .collect();
        let problem = |version: &Version| frontmatter::problem(version.built.text(SKILL_FILE)?);
        if let (None, Some(problem)) = (old.and_then(problem), problem(new)) {
            notices.push(Notice::Flawed { problem });
        }
        if let Some(old) = old {
            let overridden = rules::overridden(&self.state.rules, &old.upstream, &new.upstream);
            notices.extend(overridden.into_iter().map(Notice::Overridden));
        }
        notices
    }
}

fn changed_files(before: &Tree, after: &Tree) -> Vec<File> {
    let changes = before.changes(after);
    changes.iter().filter_map(|it| it.after.cloned()).collect()
}
