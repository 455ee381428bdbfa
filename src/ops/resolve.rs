//! `skills resolve`: a conflict kept under `.skills/conflicts`, and the user's answers to it.
//!
//! Resolving plans the same update again, with each answer standing in for the merge that it
//! settles. A later patch may then conflict in turn, which opens another round.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::document::{read_versioned_json, to_json};
use crate::base::fs;
use crate::base::path;
use crate::base::text::shell_word;
use crate::content::merge::{self, Answer, Conflict, Settlement, Side};
use crate::content::tree::{Digest, File, Mode, Tree};
use crate::harness::live;
use crate::harness::transaction::scratch;
use crate::harness::workspace::Workspace;
use crate::plan::{Action, ConflictReport, Item, Pin, Plan, Request, Target, Task};
use crate::source::git::Git;
use crate::{Error, Result};

const VERSION: u32 = 1;
const PLACEHOLDER: &str = "<<<<<<< This file cannot be merged as text.\n\
    Copy the one in ours/ or upstream/ over it, or delete it.\n>>>>>>>\n";

#[derive(Clone, Serialize, Deserialize)]
struct Record {
    version: u32,
    /// What was asked for and installed when the conflict arose. Once that changes, the record is obsolete.
    installed: Option<Digest>,
    /// The target of the skill, and of the rest of its group.
    pins: BTreeMap<String, Pin>,
    /// Set while the rest of the group is unsettled: whether upstream's side was taken.
    takes_upstream: Option<bool>,
    /// By conflict: the mode of the answer in `NAME.answers/`, or none for a deletion.
    answers: BTreeMap<Digest, Option<Mode>>,
    /// The conflicts that are laid out in the work folder.
    open: Vec<Digest>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Open,
    Continue,
    Prefer(Side),
}

/// The files of one round, for a person, an editor or an agent.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Round {
    pub folder: PathBuf,
    /// Where the folder of the round before goes, with whatever was typed in it.
    pub earlier: Option<PathBuf>,
    pub files: Vec<OpenFile>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct OpenFile {
    #[serde(flatten)]
    pub conflict: ConflictReport,
    /// Edit this one until it holds no markers, or delete it to delete the file.
    pub merged: PathBuf,
    pub base: Option<PathBuf>,
    pub ours: Option<PathBuf>,
    pub upstream: Option<PathBuf>,
}

/// A plan for the skill and its group, with the answers so far.
pub struct Attempt {
    pub plan: Plan,
    name: String,
    record: Record,
    new_answers: BTreeMap<Digest, File>,
}

pub(super) fn folder(workspace: &Workspace) -> PathBuf {
    workspace.harness().state_dir().join("conflicts")
}

fn part(workspace: &Workspace, name: &str, ending: &str) -> PathBuf {
    folder(workspace).join(format!("{name}.{ending}"))
}

fn installed(workspace: &Workspace, name: &str) -> Option<Digest> {
    let entry = workspace.manifest.skills.get(name)?;
    let records = [
        workspace.lock.skills.get(name),
        workspace
            .state
            .installs
            .get(name)
            .map(|install| &install.locked),
    ];
    let wanted = (&entry.source, &entry.reference, &entry.path, entry.hold);
    to_json(&(
        wanted,
        records.map(|locked| locked.map(|locked| locked.upstream)),
    ))
    .ok()
    .map(Digest::of)
}

fn load(workspace: &Workspace, name: &str) -> Result<Option<Record>> {
    let record: Option<Record> = read_versioned_json(&part(workspace, name, "json"), VERSION)?;
    Ok(record.filter(|record| record.installed == installed(workspace, name)))
}

fn store(workspace: &mut Workspace, name: &str, record: &Record) -> Result<()> {
    let path = part(workspace, name, "json");
    let (harness, lock) = workspace.claim.hold()?;
    scratch::write_file(harness, lock, &path, &File::plain(to_json(record)?))
}

/// The skills whose conflict is waiting.
pub fn pending(workspace: &Workspace) -> Result<Vec<String>> {
    let files = fs::children(&folder(workspace))?;
    let names = files
        .iter()
        .filter_map(|(file, _)| file.strip_suffix(".json"));
    Ok(names
        .filter(|name| load(workspace, name).is_ok_and(|record| record.is_some()))
        .map(str::to_owned)
        .collect())
}

fn record_of(workspace: &Workspace, plan: &Plan, name: &str) -> Result<Record> {
    let members = super::sync::subjects(workspace, &[name.to_owned()])?;
    let pins = plan
        .items
        .iter()
        .filter(|item| members.contains(&item.name))
        .filter_map(|item| Some((item.name.clone(), item.pin.clone()?)));
    let answers = load(workspace, name)?
        .map(|record| record.answers)
        .unwrap_or_default();
    Ok(Record {
        version: VERSION,
        installed: installed(workspace, name),
        pins: pins.collect(),
        takes_upstream: None,
        answers,
        open: Vec::new(),
    })
}

/// Records the target of each conflict in `plan`, unless one is being worked on.
pub fn remember(workspace: &mut Workspace, plan: &Plan) -> Result<()> {
    for item in plan
        .items
        .iter()
        .filter(|item| item.action == Action::Conflict)
    {
        if load(workspace, &item.name)?
            .is_none_or(|record| record.open.is_empty() && record.takes_upstream.is_none())
        {
            store(
                workspace,
                &item.name,
                &record_of(workspace, plan, &item.name)?,
            )?;
        }
    }
    Ok(())
}

/// Drops the records of the conflicts that `plan`, now applied, has settled or found to be gone.
pub fn forget_settled(workspace: &mut Workspace, plan: &Plan) -> Result<()> {
    let waiting = fs::children(&folder(workspace))?;
    let has_record = |item: &&Item| {
        waiting
            .iter()
            .any(|(file, _)| file.strip_suffix(".json") == Some(&item.name))
    };
    let went_through = |item: &&Item| !item.is_blocked() && item.action != Action::Skipped;
    for item in plan.items.iter().filter(has_record).filter(went_through) {
        let target =
            load(workspace, &item.name)?.and_then(|mut record| record.pins.remove(&item.name));
        if target.is_none() || target == item.pin || item.is_checked {
            abort(workspace, &item.name)?;
        }
    }
    Ok(())
}

pub fn check_pending(workspace: &Workspace, name: &str) -> Result<()> {
    workspace.manifest.entry(name)?;
    load(workspace, name)?
        .map(drop)
        .ok_or_else(|| no_conflict(name))
}

/// The work folder may hold typing that went unused, so the last one stays, as `NAME.earlier`.
pub fn abort(workspace: &mut Workspace, name: &str) -> Result<()> {
    let [record, answers, work, earlier] =
        ["json", "answers", "work", "earlier"].map(|ending| part(workspace, name, ending));
    let (harness, lock) = workspace.claim.hold()?;
    [record, answers]
        .iter()
        .try_for_each(|path| scratch::remove(harness, lock, path))?;
    scratch::set_aside(harness, lock, &work, &earlier)
}

fn no_conflict(name: &str) -> Error {
    Error::failed(format!("{name} has no conflict to resolve")).hint("`skills sync` updates it")
}

impl Record {
    fn settlement(&self, workspace: &Workspace, name: &str) -> Result<Settlement> {
        let mut answers = BTreeMap::new();
        for (key, mode) in &self.answers {
            let file = live::read_file(
                &part(workspace, name, "answers").join(key.to_string()),
                workspace.harness().platform(),
            )?;
            match (mode, file) {
                (None, _) => drop(answers.insert(*key, Answer::File(None))),
                (Some(mode), Some(file)) => {
                    drop(answers.insert(*key, Answer::File(Some(file.with_mode(*mode)))))
                }
                (Some(_), None) => {}
            }
        }
        if let Some(takes_upstream) = self.takes_upstream {
            let side = if takes_upstream {
                Side::Theirs
            } else {
                Side::Ours
            };
            for key in &self.open {
                answers.entry(*key).or_insert(Answer::Side(side));
            }
        }
        Ok(Settlement { answers })
    }
}

pub fn attempt(workspace: &Workspace, git: &Git, name: &str, step: Step) -> Result<Attempt> {
    workspace.require_manifest()?;
    workspace.manifest.entry(name)?;
    let mut record = match load(workspace, name)? {
        Some(record) => record,
        // A dry run or a diff foresaw the conflict, and recorded nothing.
        None => {
            let plan = super::sync::sync(workspace, git, &[name.to_owned()])?;
            let item = plan
                .item(name)
                .filter(|item| item.is_blocked())
                .ok_or_else(|| no_conflict(name))?;
            item.error.clone().map_or_else(
                || record_of(workspace, &plan, name),
                |error| Err(error.about(name)),
            )?
        }
    };
    let sources = workspace.sources(git);
    let plan_with = |record: &Record, own: &Settlement| {
        let mut requests = Vec::new();
        for member in super::sync::subjects(workspace, &[name.to_owned()])? {
            let target = match (
                super::sync::target(workspace, &member),
                record.pins.get(&member),
            ) {
                (Target::Held, _) if member != name => Target::Held,
                (_, pin) => pin.cloned().map_or(Target::Locked, Target::from),
            };
            let theirs = || {
                load(workspace, &member)?.map_or_else(
                    || Ok(Settlement::default()),
                    |record| record.settlement(workspace, &member),
                )
            };
            let settlement = if member == name {
                own.clone()
            } else {
                theirs()?
            };
            requests.push(Request {
                settlement,
                ..Request::new(member, target, Task::Reconcile)
            });
        }
        Plan::make(workspace, &sources, None, &requests)
    };

    if let Step::Prefer(side) = step {
        record.takes_upstream = Some(side == Side::Theirs);
    }
    let mut settlement = record.settlement(workspace, name)?;
    let mut plan = plan_with(&record, &settlement)?;
    if let Step::Prefer(side) = step {
        for report in plan.item(name).iter().flat_map(|item| &item.conflicts) {
            record.open.push(report.sides.key());
            settlement
                .answers
                .insert(report.sides.key(), Answer::Side(side));
        }
        plan = plan_with(&record, &settlement)?;
    }
    let mut new_answers = BTreeMap::new();
    if step == Step::Continue {
        let conflicts = plan
            .item(name)
            .map(|item| &item.conflicts[..])
            .unwrap_or_default();
        if record.open.is_empty() && !conflicts.is_empty() {
            return Err(Error::new(
                crate::base::error::ErrorKind::Conflict,
                format!("the conflict in {name} has not been opened"),
            )
            .hint(format!("run `skills resolve {}` first", shell_word(name))));
        }
        check_work(workspace, name, conflicts)?;
        for conflict in conflicts
            .iter()
            .map(|report| &report.sides)
            .filter(|conflict| record.open.contains(&conflict.key()))
        {
            let answer = read_answer(workspace, name, conflict)?;
            record
                .answers
                .insert(conflict.key(), answer.as_ref().map(|file| file.mode));
            new_answers.extend(
                answer
                    .clone()
                    .map(|file| (conflict.key(), file.with_mode(Mode::Plain))),
            );
            settlement
                .answers
                .insert(conflict.key(), Answer::File(answer));
        }
        plan = plan_with(&record, &settlement)?;
    }
    Ok(Attempt {
        plan,
        name: name.to_owned(),
        record,
        new_answers,
    })
}

/// Only the conflicting files are read back, so any other in `merged/` would be lost.
fn check_work(workspace: &Workspace, name: &str, conflicts: &[ConflictReport]) -> Result<()> {
    let (merged, word) = (
        part(workspace, name, "work").join("merged"),
        shell_word(name),
    );
    let Some(scan) = live::read(
        &merged,
        &live::Tracked::default(),
        workspace.harness().platform(),
    )?
    else {
        let gone = Error::failed(format!("the work folder of {name} is gone"))
            .hint(format!("`skills resolve {word}` makes it again"));
        return if conflicts.is_empty() {
            Ok(())
        } else {
            Err(gone)
        };
    };
    let has_sides = |file: &str| {
        ["base", "ours", "upstream"]
            .iter()
            .any(|side| fs::exists(&merged.with_file_name(side).join(file)))
    };
    match scan
        .content
        .to_tree("")
        .paths()
        .find(|file| !has_sides(file))
    {
        Some(file) => Err(Error::failed(format!(
            "{file} in the work folder is not one of the conflicting files"
        ))
        .hint(format!(
            "move it into the skill itself, then run `skills resolve {word} --continue`"
        ))),
        None => Ok(()),
    }
}

fn read_answer(workspace: &Workspace, name: &str, conflict: &Conflict) -> Result<Option<File>> {
    let (path, platform) = (
        part(workspace, name, "work")
            .join("merged")
            .join(&conflict.path),
        workspace.harness().platform(),
    );
    let Some(file) = live::read_file(&path, platform)? else {
        return Ok(None);
    };
    if file
        .text()
        .is_some_and(|text| text.contains(&PLACEHOLDER[..24]))
        || merge::has_leftover_markers(&file, conflict)
    {
        let message = format!(
            "{} still holds conflict markers",
            workspace.harness().machine.abbreviate(&path)
        );
        return Err(
            Error::new(crate::base::error::ErrorKind::Conflict, message).hint(format!(
                "edit it, then run `skills resolve {} --continue`",
                shell_word(name)
            )),
        );
    }
    // An editor may have changed the line endings, and Windows drops the mode.
    let reference = conflict
        .marked
        .as_ref()
        .or(conflict.theirs.as_ref())
        .unwrap_or(&file);
    let [answer, reference] =
        [&file, reference].map(|file| Tree::from_iter([(conflict.path.as_str(), file.clone())]));
    Ok(live::as_edited(&answer, &reference, platform).remove(&conflict.path))
}

impl Attempt {
    /// The conflicts that remain in this skill.
    pub fn round(&self, workspace: &Workspace) -> Option<Round> {
        let folder = part(workspace, &self.name, "work");
        let open = |conflict: &ConflictReport| {
            let at = |side: &str| folder.join(side).join(&conflict.file);
            let side = |name: &str, file: &Option<File>| file.as_ref().map(|_| at(name));
            let sides = &conflict.sides;
            OpenFile {
                merged: at("merged"),
                base: side("base", &sides.base),
                ours: side("ours", &sides.ours),
                upstream: side("upstream", &sides.theirs),
                conflict: conflict.clone(),
            }
        };
        let files: Vec<OpenFile> = self
            .plan
            .item(&self.name)?
            .conflicts
            .iter()
            .map(open)
            .collect();
        let is_new = !files.iter().map(|file| file.conflict.sides.key()).eq(self
            .record
            .open
            .iter()
            .copied());
        let earlier = (is_new && folder.exists()).then(|| part(workspace, &self.name, "earlier"));
        (!files.is_empty()).then_some(Round {
            folder,
            earlier,
            files,
        })
    }

    /// Keeps the answers, and lays out the next round unless it is the one that is already open.
    pub fn keep(&self, workspace: &mut Workspace) -> Result<()> {
        let conflicts: Vec<&Conflict> = self
            .plan
            .item(&self.name)
            .iter()
            .flat_map(|item| &item.conflicts)
            .map(|report| &report.sides)
            .collect();
        let record = Record {
            open: conflicts.iter().map(|conflict| conflict.key()).collect(),
            ..self.record.clone()
        };
        let [work, answers, earlier] =
            ["work", "answers", "earlier"].map(|ending| part(workspace, &self.name, ending));
        let (harness, lock) = workspace.claim.hold()?;
        for (key, file) in &self.new_answers {
            scratch::write_file(harness, lock, &answers.join(key.to_string()), file)?;
        }
        if !conflicts.is_empty()
            && (record.open != self.record.open || !work.join("merged").is_dir())
        {
            let mut tree = Tree::default();
            for conflict in conflicts {
                let marked = Some(
                    conflict
                        .marked
                        .clone()
                        .unwrap_or_else(|| File::plain(PLACEHOLDER)),
                );
                for (side, file) in [
                    ("base", &conflict.base),
                    ("ours", &conflict.ours),
                    ("upstream", &conflict.theirs),
                    ("merged", &marked),
                ] {
                    tree.set(&path::join(side, &conflict.path), file.clone());
                }
            }
            scratch::write_folder(harness, lock, &work, &earlier, &tree)?;
        }
        store(workspace, &self.name, &record)
    }
}
