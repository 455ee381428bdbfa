//! What every command shares: the harness, the upstreams, and the road from a plan to an exit code.

use std::io::IsTerminal;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde::Serialize;
use skillsync::base::error::ErrorKind;
use skillsync::base::text::{count, shell_word};
use skillsync::harness::transaction::{Transaction, Waiting};
use skillsync::harness::workspace::{Access, HarnessLock, Workspace};
use skillsync::harness::{Choice, Harness};
use skillsync::ops::resolve;
use skillsync::plan::{Action, Item, Plan};
use skillsync::source::git::{Git, Progress, Settings};
use skillsync::{Error, Result};

use super::output::{Document, Exit, LinkChange, Nothing, PlanReport};
use super::ui::{Line, Ui};
use super::{Global, environment, plan_view, progress};

pub struct Session {
    pub(super) global: Global,
    pub ui: Ui,
    command: String,
    harness: Option<String>,
}

/// How a command words and applies its plan.
#[derive(Clone, Copy, Default)]
pub struct Manner<'a> {
    /// As in "Would update 2 skills" and "Updated 2 skills".
    pub verb: (&'a str, &'a str),
    /// What to say if there is nothing to do.
    pub idle: &'a str,
    pub keep_going: bool,
    /// Whether `skills resolve` can settle a conflict that this command meets.
    pub resolvable: bool,
}

/// What became of a plan.
pub struct Outcome {
    pub applied: bool,
    pub links: Vec<LinkChange>,
    pub error: Option<Error>,
}

impl Outcome {
    pub fn unapplied(error: Option<Error>) -> Self {
        Self {
            applied: false,
            links: Vec::new(),
            error,
        }
    }

    pub fn exit(&self) -> Exit {
        self.error.as_ref().map_or(Exit::Done, Exit::of)
    }

    pub fn report<'a>(&self, plan: &'a Plan) -> PlanReport<'a> {
        PlanReport {
            applied: self.applied,
            changes: changes(plan),
            skills: &plan.items,
            links: self.links.clone(),
        }
    }
}

pub fn changes(plan: &Plan) -> usize {
    plan.items.iter().filter(|item| item.has_changes()).count()
}

/// As in `2 skills, 1 agent`.
fn tally(plan: &Plan) -> String {
    let noun = |item: &Item| match item
        .location
        .split_once('/')
        .filter(|(_, file)| file.ends_with(".md"))
    {
        Some(("agents", _)) => "agent",
        Some(("commands", _)) => "command",
        _ => "skill",
    };
    let counts = ["skill", "agent", "command"].map(|kind| {
        (
            plan.items
                .iter()
                .filter(|item| item.has_changes() && noun(item) == kind)
                .count(),
            kind,
        )
    });
    Vec::from_iter(
        counts
            .into_iter()
            .filter(|(n, _)| *n > 0)
            .map(|(n, kind)| count(n, kind)),
    )
    .join(", ")
}

impl Session {
    pub(super) fn new(global: Global, command: String) -> Self {
        Self {
            ui: Ui::new(&global),
            global,
            command,
            harness: None,
        }
    }

    pub fn is_dry_run(&self) -> bool {
        self.global.dry_run
    }

    pub fn git(&self) -> Result<Git> {
        let shows_progress = !self.ui.is_silent() && std::io::stderr().is_terminal();
        Ok(Git::new(Settings {
            cache_dir: environment::cache_dir()?,
            offline: self.global.offline,
            timeout: Duration::from_secs(self.global.timeout),
            interactive: self.ui.can_ask(),
            environment: std::env::vars_os().collect(),
            progress: shows_progress
                .then(|| Arc::new(progress::Bars::default()) as Arc<dyn Progress>),
        }))
    }

    pub fn locate(&self) -> Result<Harness> {
        let choice = match &self.global.manifest {
            Some(path) => Choice::Manifest(path.clone()),
            None if self.global.user => Choice::User,
            None if self.global.project => Choice::Project,
            None => Choice::Nearest,
        };
        Harness::locate(environment::machine()?, &choice)
    }

    /// Waits for its turn at the harness, and settles any run that was cut short.
    pub fn claim(&mut self, harness: Harness, access: Access) -> Result<HarnessLock> {
        self.harness = Some(harness.root.display().to_string());
        let ui = Ui::new(&self.global);
        let announce = move || {
            if !ui.is_silent() {
                ui.tell(&["Waiting for another `skills` command to finish".into()]);
            }
        };
        let waiting = Waiting {
            limit: Duration::from_secs(self.global.timeout),
            announce: Arc::new(announce),
        };
        let mut claim = HarnessLock::new(
            harness,
            if self.is_dry_run() {
                Access::Read
            } else {
                access
            },
            waiting,
        )?;
        claim
            .notices
            .drain(..)
            .for_each(|notice| self.ui.warn(notice));
        Ok(claim)
    }

    pub fn open(&mut self, access: Access) -> Result<Workspace> {
        Workspace::open(self.claim(self.locate()?, access)?)
    }

    /// Ends a command: prints the JSON document, or the error if there is one.
    pub fn finish(&mut self, exit: Exit, error: Option<Error>, report: impl Serialize) -> Exit {
        if self.ui.is_json() {
            let aimed = |error: Error| Error {
                hints: error.hints.iter().map(|hint| self.ui.aimed(hint)).collect(),
                ..error
            };
            self.ui.json(&Document {
                harness: self.harness.clone(),
                dry_run: self.global.dry_run,
                offline: self.global.offline,
                warnings: self.ui.warnings.clone(),
                error: error.map(aimed),
                ..Document::new(&self.command, exit, report)
            });
        } else if let Some(error) = error {
            self.ui.error(&error);
        }
        exit
    }

    /// Ends a command that carried on past errors. Of those with one cause, the first stands for all.
    pub fn finish_with_errors(
        &mut self,
        exit: Exit,
        errors: &[Error],
        report: impl Serialize,
    ) -> Exit {
        let mut causes = std::collections::HashSet::new();
        let mut distinct = errors
            .iter()
            .filter(|error| causes.insert(error.message.split_once(": ").map(|it| it.1)));
        let Some(first) = distinct.next() else {
            return self.finish(exit, None, report);
        };
        let exit = self.finish(Exit::Failed, Some(first.clone()), report);
        distinct
            .filter(|_| !self.ui.is_json())
            .for_each(|error| self.ui.error(error));
        exit
    }

    pub fn done(&mut self, report: impl Serialize) -> Result<Exit> {
        Ok(self.finish(Exit::Done, None, report))
    }

    pub fn fail(&mut self, error: Error) -> Exit {
        self.finish(Exit::of(&error), Some(error), Nothing {})
    }

    /// Shows the plan, applies it and ends the command.
    pub fn carry_out(
        &mut self,
        workspace: &mut Workspace,
        plan: &Plan,
        manner: Manner,
    ) -> Result<Exit> {
        self.show(plan);
        let outcome = self.apply(workspace, plan, manner);
        Ok(self.finish(outcome.exit(), outcome.error.clone(), outcome.report(plan)))
    }

    pub fn show(&self, plan: &Plan) {
        let mut table = if self.ui.is_silent() {
            Vec::new()
        } else {
            plan_view::table(&self.ui, &plan.items)
        };
        if !table.is_empty() {
            table.push(Line::default());
            self.ui.say_all(&table);
        }
    }

    /// A dry run takes every step here but the commit.
    pub fn apply(&mut self, workspace: &mut Workspace, plan: &Plan, manner: Manner) -> Outcome {
        let blocked = obstacle(plan, manner);
        let (mut applied, mut links) = (false, Vec::new());
        let mut attempt = || -> Result<()> {
            if manner.resolvable && !self.is_dry_run() {
                resolve::remember(workspace, plan)?;
            }
            if blocked.is_some() && !manner.keep_going {
                return Ok(());
            }
            let (transaction, warnings) = plan.transaction(workspace, &self.command)?;
            warnings
                .into_iter()
                .for_each(|warning| self.ui.warn(warning));
            links = plan_view::links(workspace, &transaction);
            applied = self.commit(&transaction, |transaction| workspace.commit(transaction))?;
            if !self.is_dry_run() {
                // A record that outlives its conflict is ignored, so a failure here changes nothing.
                let _ = resolve::forget_settled(workspace, plan);
            }
            self.ui.say_all(&plan_view::link_rows(&links));
            self.conclude(workspace, plan, &transaction, manner, blocked.is_some());
            Ok(())
        };
        let error = attempt().err().or(blocked);
        Outcome {
            applied,
            links,
            error,
        }
    }

    /// Whether anything of the user's was written. The first Ctrl-C waits for the swap to end.
    pub fn commit(
        &mut self,
        transaction: &Transaction,
        commit: impl FnOnce(&Transaction) -> Result<Vec<String>>,
    ) -> Result<bool> {
        static SWAPPING: AtomicBool = AtomicBool::new(false);
        if self.is_dry_run() || transaction.is_empty() {
            return Ok(false);
        }
        SWAPPING.store(true, Ordering::SeqCst);
        let _ = ctrlc::set_handler(|| {
            if !SWAPPING.swap(false, Ordering::SeqCst) {
                std::process::exit(130);
            }
        });
        let notices = commit(transaction);
        SWAPPING.store(false, Ordering::SeqCst);
        notices?.into_iter().for_each(|notice| self.ui.warn(notice));
        Ok(transaction.has_visible_steps())
    }

    fn conclude(
        &self,
        workspace: &Workspace,
        plan: &Plan,
        transaction: &Transaction,
        manner: Manner,
        is_blocked: bool,
    ) {
        let (place, (verb, past)) = (workspace.harness().display(), manner.verb);
        let what = match changes(plan) {
            0 if transaction.has_visible_steps() && self.is_dry_run() => {
                return self.ui.say(format!("Would change {place}"));
            }
            0 if transaction.has_visible_steps() => return self.ui.say(format!("Changed {place}")),
            0 if is_blocked || manner.idle.is_empty() => return,
            0 => return self.ui.say(manner.idle.replace("{harness}", &place)),
            _ => format!("{} in {place}", tally(plan)),
        };
        let mut lines = vec![
            if self.is_dry_run() {
                format!("Would {verb} {what}")
            } else {
                format!("{past} {what}")
            }
            .into(),
        ];
        lines.extend(plan_view::suggestions(&self.ui, &plan.items));
        if plan.items.iter().any(|item| !item.findings.is_empty()) && !self.is_dry_run() {
            lines.push(self.ui.hint("`skills lint` gives the fix for each finding"));
        }
        self.ui.say_all(&lines);
    }
}

/// What stands in the plan's way. A failure comes before a conflict.
pub fn obstacle(plan: &Plan, manner: Manner) -> Option<Error> {
    let with = |action: Action| {
        plan.items
            .iter()
            .filter(|item| item.action == action)
            .collect::<Vec<&Item>>()
    };
    let names = |items: &[&Item]| match items.len() {
        0..=4 => items
            .iter()
            .map(|item| item.name.as_str())
            .collect::<Vec<_>>()
            .join(", "),
        more => format!("{} and {} more", items[0].name, more - 1),
    };
    let (failed, conflicts) = (with(Action::Failed), with(Action::Conflict));
    let mut error = match (
        failed.first().and_then(|item| item.error.clone()),
        conflicts.first(),
    ) {
        (Some(error), _) => {
            let alike: Vec<&Item> = failed
                .iter()
                .copied()
                .filter(|item| {
                    item.error
                        .as_ref()
                        .is_some_and(|other| other.message == error.message)
                })
                .collect();
            error.about(names(&alike))
        }
        (None, Some(first)) => {
            let error = match &conflicts[..] {
                [only] => format!(
                    "conflict in {}: {}",
                    only.name,
                    plan_view::describe_conflict(&only.conflicts[0])
                ),
                _ => format!("conflicts in {}", names(&conflicts)),
            };
            let (error, name) = (
                Error::new(ErrorKind::Conflict, error),
                shell_word(&first.name),
            );
            if manner.resolvable {
                error.hint(format!("`skills resolve {name}` opens the conflict"))
            } else {
                error.hint(format!(
                    "an edit of yours builds on that text: take it back in the skill or drop its patch first; `skills diff --local {name}` shows the edits"
                ))
            }
        }
        (None, None) => return None,
    };
    if !manner.keep_going {
        let rest = if changes(plan) > 0 && manner.resolvable {
            "; --keep-going applies the rest"
        } else {
            ""
        };
        error.hints.push(format!("nothing was changed{rest}"));
    }
    Some(error)
}
