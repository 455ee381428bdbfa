//! `skills sync`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::Args;
use skillsync::base::text::count;
use skillsync::harness::workspace::{Access, Workspace};
use skillsync::ops::sync::{self, SavedPlan};
use skillsync::plan::{Action, Item, Plan, conflicts};
use skillsync::review::assess::{self, Assessment};
use skillsync::source::git::Git;
use skillsync::{Error, Result};

use super::{diff, resolve};
use crate::cli::apply::{Ending, Messages};
use crate::cli::output::Exit;
use crate::cli::session::Session;
use crate::cli::ui::Line;

#[derive(Args)]
pub struct Sync {
    /// Skills, or sources such as OWNER/REPO; the default is all, and a skill brings its group along
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Apply the rest, despite a conflict or a failure
    #[arg(long)]
    keep_going: bool,
    /// Exit 4 if there are changes
    #[arg(long)]
    exit_code: bool,
    /// Fail if an update has a risk flag
    #[arg(long)]
    deny_risk: bool,
    /// Save the plan to this file, and change nothing
    #[arg(long, value_name = "PLAN")]
    out: Option<PathBuf>,
    /// Apply exactly the plan that --out saved, without asking
    #[arg(long, value_name = "PLAN", conflicts_with_all = ["names", "out"])]
    plan: Option<PathBuf>,
}

enum Answer {
    Apply,
    Decline,
    NoTerminal,
    /// A conflict was resolved, so the plan is out of date.
    PlanAgain,
}

impl Sync {
    pub fn run(mut self, session: &mut Session) -> Result<Exit> {
        session.global.dry_run |= self.out.is_some();
        let git = session.git()?;
        let mut workspace = session.open(Access::Write)?;
        loop {
            let (mut plan, assessments) = self.plan(session, &workspace, &git)?;
            let needs_consent =
                !(session.global.yes || session.is_dry_run() || self.plan.is_some());
            let has_work = (needs_consent || self.exit_code) && plan.has_work(&workspace);
            let answer = if !needs_consent || !(has_work || plan.is_blocked()) {
                Answer::Apply
            } else if session.ui.can_ask() {
                self.ask(session, &mut workspace, &git, &mut plan)?
            } else if plan.is_blocked() && !(self.keep_going && has_work) {
                Answer::Apply
            } else {
                Answer::NoTerminal
            };
            let ending = match answer {
                Answer::Apply => {
                    let messages = Messages {
                        verb: ("update", "Updated"),
                        idle: idle_words(session, &plan),
                    };
                    session.apply(&mut workspace, &plan, messages, self.keep_going)
                }
                Answer::Decline => {
                    session.ui.say("Nothing was changed");
                    Ending::unapplied(session.obstacle(&plan, true))
                }
                Answer::NoTerminal => Ending::unapplied(Some(
                    Error::usage("there is no terminal to ask on, so nothing was changed")
                        .hint("pass --yes to apply the plan, or --dry-run to only see it"),
                )),
                Answer::PlanAgain => {
                    workspace.reload()?;
                    session.ui.say(Line::default());
                    continue;
                }
            };
            session.point_to_lint(&ending, &assessments);
            // The user chose to put off any other update that is left behind, but not this one.
            let strands_update = plan
                .items
                .iter()
                .any(|item| item.action() == Action::Unknown && item.has_update());
            let has_changes = has_work || plan.items.iter().any(Item::is_left_behind);
            let exit = match ending.error {
                Some(_) => ending.exit(),
                None => Exit::findings_if(strands_update || (self.exit_code && has_changes)),
            };
            let document = ending.document(&session.ui, &plan, &assessments);
            return Ok(session.finish(exit, ending.error, document));
        }
    }

    /// Makes the plan, shows it, and saves it if asked to.
    fn plan(
        &self,
        session: &mut Session,
        workspace: &Workspace,
        git: &Git,
    ) -> Result<(Plan, Vec<Assessment>)> {
        let (mut plan, assessments) = match &self.plan {
            Some(path) => {
                let plan = SavedPlan::read(path)?.replay(workspace, git)?;
                let assessments = assess::assess(workspace, git, &plan);
                (plan, assessments)
            }
            None => sync::plan(workspace, git, &self.names)?,
        };
        if session.is_dry_run() {
            sync::fetch_log(workspace, git, &plan);
        }
        if self.deny_risk {
            sync::deny_risks(&mut plan);
        }
        let sources: BTreeSet<&str> = plan
            .items
            .iter()
            .filter_map(|item| item.source.as_deref())
            .collect();
        let (skills, sources) = (
            count(plan.items.len(), "skill"),
            count(sources.len(), "source"),
        );
        let when = if session.global.offline {
            ", as of the last fetch"
        } else {
            ""
        };
        session.ui.say_all(&[
            format!(
                "Checked {skills} from {sources} in {}{when}",
                workspace.harness().display()
            )
            .into(),
            Line::default(),
        ]);
        session.show_assessed(&plan, &assessments);
        // Without the entries that failed, the file would apply only a part of what was asked for.
        if let Some(path) = self.out.as_ref().filter(|_| {
            self.keep_going
                || plan
                    .items
                    .iter()
                    .all(|item| item.action() != Action::Failed)
        }) {
            let saved = serde_json::to_string_pretty(&SavedPlan::of(workspace, &plan)?)
                .map_err(|error| Error::failed(error.to_string()))?;
            workspace.check_outside(path)?;
            fs_err::write(path, saved + "\n")?;
        }
        Ok((plan, assessments))
    }

    fn ask(
        &mut self,
        session: &mut Session,
        workspace: &mut Workspace,
        git: &Git,
        plan: &mut Plan,
    ) -> Result<Answer> {
        let conflict = plan
            .items
            .iter()
            .find(|item| item.action() == Action::Conflict)
            .map(|item| item.name.clone());
        conflicts::remember(workspace, plan)?;
        loop {
            let skills = count(plan.changes(), "skill");
            let (question, letters) = match &conflict {
                Some(name) if plan.changes() == 0 => (
                    format!("{name} has a conflict. [r]esolve it / [d]iff / [n]o"),
                    "rdn",
                ),
                Some(name) if !self.keep_going => (
                    format!(
                        "{name} has a conflict. [r]esolve it / [u]pdate the other {skills} / [d]iff / [n]o"
                    ),
                    "rudn",
                ),
                _ if plan.is_blocked() && (!self.keep_going || plan.changes() == 0) => {
                    return Ok(Answer::Apply);
                }
                _ => (
                    format!("Update {skills}? [y]es / [n]o / [d]iff / [s]elect"),
                    "ynds",
                ),
            };
            match (session.ui.ask(&question, letters), &conflict) {
                (Some('y'), _) => return Ok(Answer::Apply),
                (Some('u'), _) => {
                    self.keep_going = true;
                    return Ok(Answer::Apply);
                }
                (Some('r'), Some(name)) => {
                    return Ok(if resolve::guide(session, workspace, git, name)? {
                        Answer::PlanAgain
                    } else {
                        Answer::Decline
                    });
                }
                (Some('d'), _) => diff::show(session, workspace, git, plan)?,
                (Some('s'), _) => {
                    let names: Vec<String> = plan
                        .items
                        .iter()
                        .filter(|item| item.has_changes())
                        .map(|item| item.name.clone())
                        .collect();
                    if let Some(picked) = session.ui.pick("Which updates?", &names, true) {
                        plan.select(|item| picked.iter().any(|index| names[*index] == item.name));
                        return Ok(if plan.changes() == 0 {
                            Answer::Decline
                        } else {
                            Answer::Apply
                        });
                    }
                }
                _ => return Ok(Answer::Decline),
            }
        }
    }
}

fn idle_words(session: &Session, plan: &Plan) -> &'static str {
    match plan
        .items
        .iter()
        .all(|item| item.action() == Action::Current && item.notices.is_empty())
    {
        _ if session.global.offline => "Nothing to update as of the last fetch",
        true => "Everything is up to date",
        false => "Nothing to update",
    }
}
