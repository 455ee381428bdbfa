//! `skills resolve`: plans a recorded conflict again with the user's answers.
//!
//! A later patch may then conflict in turn, which opens another round.

pub mod proposal;
mod sheet;
mod work;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

pub use self::sheet::Sheet;
use self::work::WorkFolder;
use crate::base::error::ErrorKind;
use crate::base::fs;
use crate::content::hunks;
use crate::content::merge::{Answer, Settlement, Side};
use crate::content::rules::{Extracted, Rules};
use crate::content::stack::EditConflict;
use crate::content::tree::{Digest, File, Mode, Tree};
use crate::harness::live::{self};
use crate::harness::transaction::scratch;
use crate::harness::workspace::Workspace;
use crate::plan::conflicts::{self, ConflictRecord, part, previews};
use crate::plan::{Action, Item, Operation, Plan, Request, Target};
use crate::review::assess;
use crate::source::Sources;
use crate::source::git::Git;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Move {
    Open,
    Continue,
    Prefer(Side),
}

/// The conflicts that are laid out for a person, an editor or an agent.
pub struct Round {
    pub folder: PathBuf,
    /// Where the folder of the round before goes, with whatever was typed in it.
    pub earlier: Option<PathBuf>,
    pub conflicts: Vec<EditConflict>,
    /// The other side is a new upstream, rather than a change to rules or patches.
    pub is_update: bool,
}

/// A plan for the entry and its group, with the answers so far.
pub struct Attempt {
    pub plan: Plan,
    /// No command or preview has shown this conflict, nor the update that it is part of.
    pub is_unseen: bool,
    name: String,
    record: ConflictRecord,
    new_answers: BTreeMap<Digest, File>,
}

pub fn abort(workspace: &mut Workspace, name: &str, dry_run: bool) -> Result<()> {
    if !fs::exists(&part(workspace, name, "json")) {
        workspace.manifest.entry(name)?;
        return Err(no_conflict(name));
    }
    if dry_run {
        Ok(())
    } else {
        conflicts::discard(workspace, name)
    }
}

/// The entries with a conflict that a command has met, or that the last fetch holds.
pub fn waiting(workspace: &Workspace, git: &Git) -> Result<BTreeSet<String>> {
    let mut names = conflicts::pending(workspace)?;
    let plan = match workspace.merge {
        Some(_) => super::install::install(workspace, git, &[], false)?,
        None => super::sync::sync(workspace, &git.offline(), &[])?,
    };
    let in_conflict = plan
        .items
        .into_iter()
        .filter(|item| item.action() == Action::Conflict);
    names.extend(in_conflict.map(|item| item.name));
    Ok(names)
}

fn no_conflict(name: &str) -> Error {
    Error::failed(format!("{name} has no conflict to resolve")).run(&["sync"], "updates it")
}

pub fn attempt(workspace: &Workspace, git: &Git, name: &str, step: Move) -> Result<Attempt> {
    workspace.require_manifest()?;
    workspace.manifest.entry(name)?;
    let sources = workspace.sources(git);
    let start = |record: ConflictRecord, is_unseen| -> Result<Attempt> {
        let new_answers = BTreeMap::new();
        Ok(Attempt {
            plan: replan(workspace, &sources, name, &record, &new_answers)?,
            is_unseen,
            name: name.to_owned(),
            record,
            new_answers,
        })
    };
    let mut attempt = match ConflictRecord::load(workspace, name)? {
        Some(record) => start(record, false)?,
        None => {
            let previewed = previews::load(workspace, git, name)
                .map(|note| start(note, false))
                .transpose()?;
            match previewed.filter(|attempt| !attempt.conflicts().is_empty()) {
                Some(attempt) => attempt,
                None => start(discover(workspace, git, name, step)?, true)?,
            }
        }
    };
    match step {
        Move::Open => {}
        Move::Prefer(_) if attempt.is_unseen => {}
        Move::Continue => {
            attempt.read_answers(workspace)?;
            attempt.replan(workspace, &sources)?;
        }
        Move::Prefer(side) => {
            while attempt.choose(workspace, side)? {
                attempt.replan(workspace, &sources)?;
            }
        }
    }
    Ok(attempt)
}

/// Looks for a conflict that nothing has shown yet: at the lock, at the last fetch, and then upstream.
fn discover(workspace: &Workspace, git: &Git, name: &str, step: Move) -> Result<ConflictRecord> {
    let names = [name.to_owned()];
    let mut plan = super::install::install(workspace, git, &names, false)?;
    let may_update = workspace.merge.is_none();
    if may_update && plan.item(name).is_none_or(|item| !item.is_blocked()) {
        plan = super::sync::sync(workspace, &git.offline(), &names)?;
    }
    // Opening a conflict installs nothing, and shows the plan.
    if may_update
        && step == Move::Open
        && plan
            .item(name)
            .is_none_or(|item| item.action() != Action::Conflict)
    {
        plan = super::sync::sync(workspace, git, &names)?;
    }
    match plan.item(name) {
        Some(item) if item.action() == Action::Conflict => {
            ConflictRecord::of(workspace, &plan, item)
        }
        item => match item.and_then(Item::error) {
            Some(error) if step == Move::Open || error.kind != ErrorKind::Unreachable => {
                Err(error.clone().about(name))
            }
            _ if may_update => Err(no_conflict(name)),
            _ => Err(Error::failed(format!("{name} has no conflict to resolve"))
                .run(&["install"], "finishes the merge")),
        },
    }
}

/// Plans the entry and those that change with it, each with the answers in its own record.
fn replan(
    workspace: &Workspace,
    sources: &Sources,
    name: &str,
    record: &ConflictRecord,
    new_answers: &BTreeMap<Digest, File>,
) -> Result<Plan> {
    let mut members = super::sync::subjects(workspace, &[name.to_owned()])?;
    members.extend(record.pins.keys().cloned());
    // A merge is finished whole.
    if workspace.merge.is_some() {
        members.extend(super::sync::subjects(workspace, &[])?);
    }
    let mut requests = Vec::new();
    let mut records = Vec::new();
    for member in members {
        let is_own = member == name;
        let target = match (
            super::sync::target(workspace, &member),
            record.pins.get(&member),
        ) {
            (Target::Held, _) if !is_own && workspace.merge.is_none() => Target::Held,
            (_, pin) => pin.cloned().map_or(Target::Locked, Target::from),
        };
        let operation = if is_own {
            record.operation.clone()
        } else {
            Operation::Update
        };
        let record = if is_own {
            Some(record.clone())
        } else {
            ConflictRecord::load(workspace, &member)?
        };
        let mut request = Request::new(&member, target, operation);
        if let Some(record) = &record {
            request.settlement = stored_answers(workspace, &member, record, new_answers)?;
        }
        requests.push(request);
        records.push(record);
    }
    // A choice names hunks, and which conflicts hold those shows only as the series is replayed.
    loop {
        let plan = Plan::make(
            workspace,
            sources,
            record.edited_manifest(workspace)?,
            &requests,
        )?;
        let mut has_new_answer = false;
        for ((item, request), record) in plan.items.iter().zip(&mut requests).zip(&records) {
            for conflict in item.conflicts() {
                if let Some(side) = record.as_ref().and_then(|record| record.choice(conflict)) {
                    let answers = &mut request.settlement.answers;
                    has_new_answer |= answers
                        .insert(conflict.sides.key(), Answer::Side(side))
                        .is_none();
                }
            }
        }
        if !has_new_answer {
            return with_needs(workspace, sources, plan);
        }
    }
}

/// A settled update brings what it needs, as a sync would, but nothing with a risk flag: nobody has previewed it.
fn with_needs(workspace: &Workspace, sources: &Sources, mut plan: Plan) -> Result<Plan> {
    if !plan.is_blocked() && workspace.merge.is_none() && plan.items.iter().any(Item::has_update) {
        super::sync::bring_needs(workspace, sources, &mut plan)?;
        plan.select(|item| item.old_pin.is_some() || assess::risks(item).is_empty());
    }
    Ok(plan)
}

fn stored_answers(
    workspace: &Workspace,
    name: &str,
    record: &ConflictRecord,
    new_answers: &BTreeMap<Digest, File>,
) -> Result<Settlement> {
    let mut answers = BTreeMap::new();
    for (key, mode) in &record.answers {
        let Some(mode) = mode else {
            answers.insert(*key, Answer::File(None));
            continue;
        };
        let path = part(workspace, name, "answers").join(key.to_string());
        let file = match new_answers.get(key) {
            Some(file) => Some(file.clone()),
            None => live::read_file(&path, workspace.harness().platform())?,
        };
        answers.extend(file.map(|file| (*key, Answer::File(Some(file.with_mode(*mode))))));
    }
    Ok(Settlement { answers })
}

impl Attempt {
    fn conflicts(&self) -> &[EditConflict] {
        self.plan
            .item(&self.name)
            .map(Item::conflicts)
            .unwrap_or_default()
    }

    fn replan(&mut self, workspace: &Workspace, sources: &Sources) -> Result<()> {
        self.plan = replan(
            workspace,
            sources,
            &self.name,
            &self.record,
            &self.new_answers,
        )?;
        Ok(())
    }

    /// Chooses a side in the hunks that are still open, and says whether there were any to choose in.
    /// Upstream's side discards the user's text, so it is taken only in hunks that they were told of.
    fn choose(&mut self, workspace: &Workspace, side: Side) -> Result<bool> {
        let sheets = self.sheets(workspace)?;
        let all_hunks = || {
            sheets
                .iter()
                .flat_map(|sheet| hunks::keys(&sheet.conflict.sides))
                .collect()
        };
        let shown = self.record.shown.get_or_insert_with(all_hunks).clone();
        // Otherwise a work folder is left over from a conflict that is past.
        let was_opened = !self.record.open.is_empty();
        let name = self.name.clone();
        let work = WorkFolder::of(workspace, &name);
        let mut has_chosen = false;
        for mut sheet in sheets {
            let was_shown = hunks::keys(&sheet.conflict.sides)
                .iter()
                .all(|hunk| shown.contains(hunk));
            if side == Side::Theirs && !was_shown {
                continue;
            }
            // The conflict is laid out again first, which says where those answers went.
            if was_opened && work.has_stranded_answers(&sheet.conflict.sides)? {
                continue;
            }
            if was_opened && sheet.has_progress() {
                sheet.take_rest(side);
                self.accept(workspace, &sheet.conflict, sheet.content)?;
                has_chosen = true;
            } else if self.record.choice(&sheet.conflict) != Some(side) {
                self.record.choose(&sheet.conflict.sides, side);
                has_chosen = true;
            }
        }
        Ok(has_chosen)
    }

    /// Takes a whole file as the answer to a conflict. `None` deletes the file.
    fn accept(
        &mut self,
        workspace: &Workspace,
        conflict: &EditConflict,
        answer: Option<File>,
    ) -> Result<()> {
        let key = conflict.sides.key();
        if let Some(file) = &answer {
            WorkFolder::of(workspace, &self.name).check_answer(conflict, file)?;
            self.new_answers.insert(key, file.with_mode(Mode::Plain));
        }
        self.record
            .answers
            .insert(key, answer.map(|file| file.mode));
        Ok(())
    }

    fn read_answers(&mut self, workspace: &Workspace) -> Result<()> {
        let name = &self.name.clone();
        let conflicts = self.conflicts().to_vec();
        let work = WorkFolder::of(workspace, name);
        if conflicts.is_empty() {
            return work.check_for_strays();
        }
        if !work.is_laid_out() {
            return Err(if self.record.open.is_empty() {
                Error::new(
                    ErrorKind::Conflict,
                    format!("the conflict in {name} has not been opened"),
                )
                .run(&["resolve", name], "opens it")
            } else {
                Error::failed(format!("the work folder of {name} is gone"))
                    .run(&["resolve", name], "makes it again")
            });
        }
        work.check_for_strays()?;
        for conflict in &conflicts {
            if let Some(answer) = work.answer(&conflict.sides)? {
                self.accept(workspace, conflict, answer)?;
            }
        }
        Ok(())
    }

    fn open_keys(&self) -> Vec<Digest> {
        self.conflicts()
            .iter()
            .map(|conflict| conflict.sides.key())
            .collect()
    }

    /// Each conflict that remains, with the progress made on it.
    pub fn sheets(&self, workspace: &Workspace) -> Result<Vec<Sheet>> {
        let work = WorkFolder::of(workspace, &self.name);
        let build = self.plan.item(&self.name).and_then(|it| it.build.as_ref());
        let public: Vec<Tree> = build
            .iter()
            .flat_map(|build| build.old.iter().chain([&build.new]))
            .map(|version| version.upstream.clone())
            .collect();
        self.conflicts()
            .iter()
            .map(|conflict| Sheet::open(&work, conflict, &public))
            .collect()
    }

    /// Notes rules to add once the conflict is settled.
    pub fn always_mine(&mut self, workspace: &mut Workspace, rules: Extracted) -> Result<()> {
        self.record
            .always_mine
            .frontmatter
            .extend(rules.rules.frontmatter);
        self.record.always_mine.exclude.extend(rules.exclude);
        self.record.open = self.open_keys();
        self.keep(workspace)
    }

    pub fn rules_to_add(&self) -> Extracted {
        let chosen = self.record.always_mine.clone();
        Extracted {
            rules: Rules {
                frontmatter: chosen.frontmatter,
                ..Rules::default()
            },
            exclude: chosen.exclude,
        }
    }

    /// The conflicts that remain in this entry.
    pub fn round(&self, workspace: &Workspace) -> Option<Round> {
        if self.conflicts().is_empty() {
            return None;
        }
        let folder = part(workspace, &self.name, "work");
        let replaces_one = self.open_keys() != self.record.open && folder.exists();
        let earlier = replaces_one.then(|| part(workspace, &self.name, "earlier"));
        let is_update = self.plan.item(&self.name).is_some_and(Item::has_update);
        Some(Round {
            is_update,
            folder,
            earlier,
            conflicts: self.conflicts().to_vec(),
        })
    }

    /// Keeps the answers, and lays out the next round unless it is the one that is already open.
    pub fn keep(&self, workspace: &mut Workspace) -> Result<()> {
        let mut record = self.record.clone();
        record.open = self.open_keys();
        let hunks = self
            .conflicts()
            .iter()
            .flat_map(|conflict| hunks::keys(&conflict.sides));
        record.shown.get_or_insert_default().extend(hunks);

        let work = WorkFolder::of(workspace, &self.name);
        let is_laid_out = record.open == self.record.open && work.is_laid_out();
        let layout = if is_laid_out {
            Tree::default()
        } else {
            work.layout(self.conflicts())?
        };
        let [work, answers, earlier] =
            ["work", "answers", "earlier"].map(|ending| part(workspace, &self.name, ending));
        if !layout.is_empty() {
            conflicts::set_work_aside(workspace, &self.name)?;
        }
        let (harness, lock) = workspace.claim.hold()?;
        for (key, file) in &self.new_answers {
            scratch::write_file(harness, lock, &answers.join(key.to_string()), file)?;
        }
        if !layout.is_empty() {
            scratch::write_folder(harness, lock, &work, &earlier, &layout)?;
        }
        record.store(workspace, &self.name)
    }
}
