//! Plans one entry: upstream, then rules, then patches, then unsaved edits.

mod describe;

use super::edits::{self, Live};
use super::item::Effect;
use super::upstream::{self, Aim, Chosen, OldUpstream};
use super::{Action, Item, Pin, Planner, Request, Stack, Target, Task, changed_entry};
use crate::base::fs;
use crate::base::path;
use crate::base::text::shell_word;
use crate::content::patch::{self, Patch};
use crate::content::rules::{Applied, Rules};
use crate::content::tree::{Mode, Tree};
use crate::harness::workspace::Series;
use crate::model::lock::{Locked, LockedPatch};
use crate::model::manifest::Entry;
use crate::model::state::{IdleRule, Install};
use crate::source::git::without_credentials;
use crate::{Error, Result};

pub(super) fn plan(
    planner: &Planner,
    request: &Request,
    entry: &Entry,
    aim: Result<Aim>,
    item: &mut Item,
) -> Result<()> {
    let name = request.name.as_str();
    let (series, rules) = (
        planner.workspace.series(name)?,
        planner.manifest.rules(name),
    );
    let old = OldUpstream::of(planner, name, entry);
    let previous = old.as_ref().map(|old| old.locked);
    if let Some(locked) = previous {
        (item.path, item.from, item.to) = (
            locked.path_in_source().to_owned(),
            locked.commit.clone(),
            locked.commit.clone(),
        );
    }
    if !changed_entry::permits(planner, request, entry, &series, item)? {
        return Ok(());
    }
    item.is_checked = matches!(request.target, Target::Latest | Target::Held);
    let stays = |locked: &Locked| match &aim {
        Ok(Aim::At(pin)) => {
            pin.origin.commit.is_some()
                && pin.origin == locked.origin()
                && pin.path == locked.path_in_source()
        }
        other => matches!(other, Ok(Aim::Locked)),
    };
    let is_settled = matches!(request.task, Task::Reconcile)
        && planner.is_installed(name, entry, &rules, &series, &item.location);
    if is_settled && previous.is_some_and(stays) {
        item.action = if request.target == Target::Held {
            Action::Held
        } else {
            Action::Current
        };
        return Ok(());
    }

    let chosen = upstream::choose(planner, request, entry, aim, old.as_ref(), item)?;
    let digest = chosen.upstream.tree.digest();
    (item.path, item.to) = (chosen.path.clone(), chosen.origin.commit.clone());
    if is_settled
        && previous.is_some_and(|locked| {
            locked.upstream == digest
                && locked.origin() == chosen.origin
                && locked.path_in_source() == chosen.path
        })
    {
        return Ok(());
    }
    item.pin = Some(Pin {
        origin: chosen.origin.clone(),
        path: chosen.path.clone(),
        sha256: Some(digest),
    });
    Build {
        planner,
        request,
        entry,
        rules,
        series,
        old,
        chosen,
    }
    .run(item)
}

impl Planner<'_> {
    /// Whether the folder is there, and manifest, patches, lock and install record all agree.
    fn is_installed(
        &self,
        name: &str,
        entry: &Entry,
        rules: &Rules,
        series: &Series,
        location: &str,
    ) -> bool {
        let (Some(locked), Some(install)) = (
            self.workspace.lock.skills.get(name),
            self.workspace.state.installs.get(name),
        ) else {
            return false;
        };
        let path = self.workspace.harness().path(location);
        let is_there = if locked.file {
            path.is_file()
        } else {
            path.is_dir() && !fs::is_empty_folder(&path)
        };
        install.locked == *locked
            && install.location == location
            && locked.outdated_by(entry, rules, &series.patches).is_none()
            && is_there
    }
}

struct Build<'a> {
    planner: &'a Planner<'a>,
    request: &'a Request,
    entry: &'a Entry,
    rules: Rules,
    series: Series,
    old: Option<OldUpstream<'a>>,
    chosen: Chosen,
}

impl Build<'_> {
    fn run(self, item: &mut Item) -> Result<()> {
        let (task, settlement) = (&self.request.task, &self.request.settlement);
        let ruled = self.rules.apply(&self.chosen.upstream.tree)?;
        let old_stack = self.old_stack(&ruled.tree)?;
        let dropped = if let Task::Drop(file) = task {
            Some(file.as_str())
        } else {
            None
        };
        let (mut stack, account) = old_stack
            .as_ref()
            .unwrap_or(&Stack::new(Tree::default()))
            .rebase(ruled.tree.clone(), dropped, settlement)?;
        (item.patches, item.merges, item.conflicts) =
            (account.patches, account.merges, account.conflicts);
        item.patches.extend(
            self.old
                .iter()
                .filter(|_| !matches!(task, Task::Adopt { .. }))
                .flat_map(|old| changed_entry::deleted_patches(old.locked, &self.series)),
        );
        self.describe_upstream(old_stack.as_ref(), &stack, item)?;
        if !item.conflicts.is_empty() {
            item.action = Action::Conflict;
            return Ok(());
        }

        let builds: Vec<&Tree> = old_stack.iter().chain([&stack]).map(Stack::top).collect();
        let named = if let Task::Save(save) = task {
            &save.files[..]
        } else {
            &[]
        };
        let shape = self
            .old
            .as_ref()
            .map_or_else(|| self.locked(&stack), |old| old.locked.clone());
        let live = Live::read(
            self.planner,
            &item.name,
            &item.location,
            &shape,
            &builds,
            named,
        )?;
        let mut on_disk = stack.top().clone();
        if let Some(live) = &live {
            let base = if let Task::Adopt { stale, .. } = task {
                stale.clone()
            } else {
                live.base(&builds)
            };
            let Some(base) = base.or_else(|| self.assumes_ownership().then(|| builds[0].clone()))
            else {
                return self.leave_alone(item);
            };
            let discarded = if let Task::Restore(files) = task {
                Some(&files[..])
            } else {
                None
            };
            let carried = live.carry(&base, stack.top(), discarded, settlement, item)?;
            item.trees.old_live = Some(live.tree.clone());
            if !item.conflicts.is_empty() {
                item.action = Action::Conflict;
                return Ok(());
            }
            if let Task::Save(save) = task {
                edits::save(&mut stack, &carried.merged, save, item)?;
            }
            item.unsaved = stack
                .top()
                .changes(&carried.merged)
                .iter()
                .map(|change| change.path.to_owned())
                .collect();
            on_disk = if matches!(task, Task::Adopt { .. }) {
                live.tree.clone()
            } else {
                carried.on_disk
            };
            if matches!(task, Task::Restore(_) | Task::Drop(_)) {
                item.files = patch::stats(&live.tree, &on_disk);
            }
        }

        let effect = self.effect(&ruled, &stack, live.as_ref(), &on_disk, &item.location)?;
        item.action = self.action(
            item,
            &effect,
            live.is_some_and(|live| !live.tree.is_empty()),
        );
        item.trees.new_live = Some(on_disk);
        item.effect = Some(effect);
        Ok(())
    }

    /// The series on the base that it was written for. `None` if there is no series and no old build.
    fn old_stack(&self, ruled: &Tree) -> Result<Option<Stack>> {
        let patches: &[Patch] = if let Task::Adopt { patches, .. } = &self.request.task {
            patches
        } else {
            &self.series.patches
        };
        let mut bases = Vec::new();
        match self
            .old
            .as_ref()
            .filter(|_| !matches!(self.request.task, Task::Adopt { .. }))
            .map(|old| (old.locked, old.tree()))
        {
            Some((locked, Ok(tree))) => {
                let is_same = locked.upstream == self.chosen.upstream.tree.digest()
                    && locked.rules() == self.rules;
                bases.push(if is_same {
                    ruled.clone()
                } else {
                    locked.rules().apply(tree)?.tree
                });
                // Patches that were changed by hand may have been written for the new rules or the new upstream.
                if !patches
                    .iter()
                    .map(LockedPatch::from)
                    .eq(locked.patches.iter().cloned())
                {
                    bases.extend([self.rules.apply(tree)?.tree, ruled.clone()]);
                }
            }
            Some((_, Err(_))) if patches.is_empty() => return Ok(None),
            Some((_, Err(error))) => {
                let hint = "its patches need that version: without it, `skills remove --keep` and `skills adopt` start again from the live copy";
                return Err(Error {
                    hints: vec![hint.to_owned()],
                    ..error
                });
            }
            None => bases.push(ruled.clone()),
        }
        let mut attempts = bases.into_iter().map(|base| Stack::replay(base, patches));
        let first = attempts.next().transpose();
        first
            .or_else(|error| attempts.find_map(Result::ok).map(Some).ok_or(error))
            .map_err(|error| {
                error.hint(format!(
                    "mend the patch in {}, or bring it back from version control",
                    self.series.location("")
                ))
            })
    }

    fn is_new_upstream(&self) -> bool {
        self.old
            .as_ref()
            .is_none_or(|old| old.locked.upstream != self.chosen.upstream.tree.digest())
    }

    fn assumes_ownership(&self) -> bool {
        match &self.request.task {
            Task::Adopt { .. } => true,
            Task::Restore(_) => self.old.is_some(),
            Task::Save(save) => save.is_named && self.old.is_some(),
            _ => false,
        }
    }

    fn leave_alone(&self, item: &mut Item) -> Result<()> {
        let (name, location) = (shell_word(&item.name).into_owned(), &item.location);
        if matches!(self.request.task, Task::Add) {
            return Err(Error::failed(format!(
                "{location} already exists, and is not a copy that `skills` made"
            ))
            .hint(format!(
                "`skills adopt {name} --from {}` takes it over with its edits",
                shell_word(&item.source)
            ))
            .hint("`--as NAME` adds the skill under another name"));
        }
        let next = match self.old {
            Some(_) => format!(
                "`skills patch save {name}` keeps the difference, `skills restore {name}` drops it"
            ),
            None => format!("`skills adopt {name}` takes it over"),
        };
        let waiting = if self.old.is_some() && self.is_new_upstream() {
            " though an update is waiting"
        } else {
            item.files.clear();
            ""
        };
        let notes = vec![format!("of unknown origin, so left alone{waiting}; {next}")];
        *item = Item {
            action: Action::Unknown,
            to: item.from.clone(),
            notes,
            ..std::mem::take(item)
        };
        (item.risks, item.patches, item.merges, item.pin) = Default::default();
        Ok(())
    }

    fn locked(&self, stack: &Stack) -> Locked {
        let (origin, entry) = (self.chosen.origin.clone(), self.entry);
        Locked {
            source: self
                .renamed_source()
                .unwrap_or_else(|| without_credentials(&entry.source)),
            reference: entry.reference.clone(),
            path: path::join(&origin.root, &self.chosen.path),
            plugin: origin.plugin,
            marketplace: origin.marketplace,
            repository: origin.repository,
            commit: origin.commit,
            root: origin.root,
            file: self.chosen.upstream.is_file,
            dest: entry.dest.clone(),
            exclude: entry.exclude.clone(),
            include: entry.include.clone(),
            frontmatter: self.rules.frontmatter.clone(),
            replace: self.rules.replace.clone(),
            patches: stack.patches.iter().map(LockedPatch::from).collect(),
            executable: stack
                .top()
                .iter()
                .filter(|(_, file)| file.mode == Mode::Executable)
                .map(|(path, _)| path.to_owned())
                .collect(),
            crlf: stack
                .top()
                .iter()
                .filter(|(_, file)| file.text().is_some_and(|text| text.contains("\r\n")))
                .map(|(path, _)| path.to_owned())
                .collect(),
            tracked: stack
                .top()
                .paths()
                .filter(|file| path::is_litter(file) || path::is_secret_like(file))
                .map(str::to_owned)
                .collect(),
            upstream: self.chosen.upstream.tree.digest(),
            installed: stack.top().digest(),
        }
    }

    fn renamed_source(&self) -> Option<String> {
        let (plugin, (named, rest)) = (
            self.chosen.origin.plugin.as_ref()?,
            self.entry.source.split_once('@')?,
        );
        (plugin != named).then(|| format!("{plugin}@{rest}"))
    }

    fn effect(
        &self,
        ruled: &Applied,
        stack: &Stack,
        live: Option<&Live>,
        on_disk: &Tree,
        location: &str,
    ) -> Result<Effect> {
        let (workspace, upstream, locked) = (
            self.planner.workspace,
            &self.chosen.upstream,
            self.locked(stack),
        );
        let mut steps = edits::steps(self.planner, live, location, on_disk, upstream.is_file)?;
        let mut stale = None;
        if let Task::Adopt { stale: found, .. } = &self.request.task {
            (steps, stale) = (Vec::new(), found.as_ref());
        }
        steps.extend(self.series.steps_to(&stack.patches));

        let mut rewrites: Vec<_> = self
            .renamed_source()
            .map(|source| ("source", source))
            .into_iter()
            .collect();
        let expected = self.entry.path.as_deref().or(self
            .old
            .as_ref()
            .filter(|old| old.locked.answers(self.entry))
            .map(|old| old.locked.path_in_source()));
        if expected.is_some_and(|path| path != self.chosen.path) {
            rewrites.push((
                "path",
                if self.chosen.path.is_empty() {
                    ".".to_owned()
                } else {
                    self.chosen.path.clone()
                },
            ));
        }

        let unmatched = self
            .rules
            .replace
            .iter()
            .zip(&ruled.replace_matched)
            .filter(|(_, matched)| !**matched);
        let mut idle_rules = upstream.idle_rules.clone();
        idle_rules.extend(unmatched.map(|(rule, _)| IdleRule::Replace(rule.clone())));
        idle_rules.extend(
            (!ruled.frontmatter_found && !self.rules.frontmatter.is_empty())
                .then_some(IdleRule::Frontmatter),
        );

        let is_visible =
            !steps.is_empty() || workspace.lock.skills.get(&self.request.name) != Some(&locked);
        let bases = [&upstream.tree, stack.top()]
            .into_iter()
            .chain(stale)
            .filter(|tree| !workspace.store.has(tree.digest()))
            .cloned()
            .collect();
        Ok(Effect {
            steps,
            install: Some(Install {
                location: location.to_owned(),
                locked,
                idle_rules,
            }),
            stale: stale.map(Tree::digest),
            bases,
            rewrites,
            is_visible,
        })
    }
}
