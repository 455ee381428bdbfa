//! `skills resolve`.

mod document;
mod editor;
mod program;
mod walk;

use clap::Args;
use skillsync::base::error::ErrorKind;
use skillsync::content::merge::Side;
use skillsync::harness::workspace::{Access, Workspace};
use skillsync::ops::resolve::{self, Attempt, Move};
use skillsync::ops::{install, save};
use skillsync::plan::Action;
use skillsync::plan::conflicts::previews;
use skillsync::source::git::Git;
use skillsync::{Error, Hint, Result};

pub use self::document::Report;
use self::document::RoundDocument;
use self::walk::{Walk, Walked};
use crate::cli::apply::{Ending, Messages};
use crate::cli::output::{Exit, Nothing};
use crate::cli::session::Session;
use crate::cli::ui::{BOLD, Line};
use crate::cli::wording;

#[derive(Args)]
#[command(
    after_help = "On a terminal, this goes through the conflicting hunks one by one.
Without one, it lays the files out for an editor, and --continue takes them."
)]
pub struct Resolve {
    /// The skill with the conflict
    #[arg(required_unless_present = "all")]
    name: Option<String>,
    /// Every skill that has a conflict, in turn
    #[arg(long, conflicts_with_all = ["name", "tool"])]
    all: bool,
    /// Take the edited files, and complete the update
    #[arg(long = "continue", group = "step")]
    resume: bool,
    /// Give up for now; the skill stays as it is
    #[arg(long, group = "step")]
    abort: bool,
    /// Keep your side of each hunk that is still open, and take the rest of the update
    #[arg(long, group = "step")]
    keep_local: bool,
    /// Take upstream's side of each open hunk that was shown, and keep the rest of your edits
    #[arg(long, group = "step")]
    take_upstream: bool,
    /// Ask this program for each hunk: it gets a prompt on standard input, and prints the new text
    #[arg(long, group = "step", value_name = "COMMAND")]
    with: Option<String>,
    /// Open git's merge.tool, or the one of this name, instead of $EDITOR
    #[arg(long, group = "step", value_name = "NAME", num_args = 0..=1, require_equals = true)]
    tool: Option<Option<String>>,
}

/// How far one skill got.
struct Progress {
    report: Report,
    error: Option<Error>,
    has_quit: bool,
}

impl Resolve {
    pub fn run(self, session: &mut Session) -> Result<Exit> {
        let claim = session.claim(session.locate()?, Access::Write)?;
        let git = session.git()?;
        let (mut workspace, _) = install::open(claim, &git)?;
        let names = match &self.name {
            Some(name) => vec![name.clone()],
            None if self.abort => Vec::from_iter(skillsync::plan::conflicts::pending(&workspace)?),
            None => Vec::from_iter(resolve::waiting(&workspace, &git)?),
        };
        if names.is_empty() {
            session
                .ui
                .say(format!("No conflicts in {}", workspace.harness().display()));
        }
        if self.abort {
            for name in &names {
                resolve::abort(&mut workspace, name, session.is_dry_run())?;
                session.ui.say(format!(
                    "{name} stays as it is in {}",
                    workspace.harness().display()
                ));
            }
            return session.done(Nothing {});
        }
        let command = self.with.as_deref().map(editor::words).transpose()?;
        let step = match (self.resume, self.keep_local, self.take_upstream) {
            (true, ..) => Move::Continue,
            (_, true, _) => Move::Prefer(Side::Ours),
            (.., true) => Move::Prefer(Side::Theirs),
            _ => Move::Open,
        };
        let walks = step == Move::Open
            && self.tool.is_none()
            && (command.is_some() || session.ui.can_ask());
        let mut report = Report::default();
        let mut errors = Vec::new();
        for name in &names {
            let mut resolver = Resolver {
                session,
                workspace: &mut workspace,
                git: &git,
                name,
            };
            match if walks {
                resolver.walk(command.as_deref())
            } else {
                resolver.take(step)
            } {
                Ok(progress) => {
                    report.extend(progress.report);
                    errors.extend(progress.error);
                    if progress.has_quit {
                        break;
                    }
                }
                Err(error) if self.all => errors.push(error),
                Err(error) => return Err(error),
            }
        }
        // Other commands may run while the editor is open.
        drop(workspace);
        if let (Some(round), Some(name), Move::Open, false) =
            (&report.work, &self.name, step, walks)
        {
            if !session.ui.is_json() && !session.is_dry_run() {
                editor::open(session, round, self.tool.as_ref().map(Option::as_deref))?;
            }
            session.ui.say(session.ui.hint(how_to_continue(name)));
        } else if let (Some(_), Move::Open, false) = (&report.work, step, walks) {
            session.ui.say(session.ui.hint(how_to_continue("--all")));
        }
        errors.sort_by_key(|error| error.kind == ErrorKind::Conflict);
        let exit = errors.first().map_or(Exit::Done, Exit::of);
        Ok(session.finish_with_all(exit, &errors, report))
    }
}

fn how_to_continue(name: &str) -> Hint {
    Hint::run(
        &["resolve", name, "--continue"],
        "completes the update; --keep-local or --take-upstream picks a side",
    )
}

/// Walks a user at a terminal through a conflict. Returns whether they went on to its end.
pub fn guide(
    session: &mut Session,
    workspace: &mut Workspace,
    git: &Git,
    name: &str,
) -> Result<bool> {
    match (Resolver {
        session,
        workspace,
        git,
        name,
    })
    .walk(None)?
    .error
    {
        Some(error) if error.kind != ErrorKind::Conflict => Err(error),
        error => Ok(error.is_none()),
    }
}

struct Resolver<'a> {
    session: &'a mut Session,
    workspace: &'a mut Workspace,
    git: &'a Git,
    name: &'a str,
}

impl Resolver<'_> {
    /// One step without questions.
    fn take(&mut self, step: Move) -> Result<Progress> {
        let attempt = resolve::attempt(self.workspace, self.git, self.name, step)?;
        self.proceed(&attempt, step != Move::Open)
    }

    /// Completes the attempt or lays out what remains, which is an error if it `was_to_settle`.
    fn proceed(&mut self, attempt: &Attempt, was_to_settle: bool) -> Result<Progress> {
        let Some(round) = attempt.round(self.workspace) else {
            return self.complete(attempt);
        };
        let assessments = self.session.show(self.workspace, self.git, &attempt.plan);
        self.remember(attempt)?;
        let round = RoundDocument::from(round);
        let abbreviate = |folder| self.workspace.harness().machine.abbreviate(folder);
        let mut lines: Vec<Line> = round
            .files
            .iter()
            .map(|file| Line::from("  edit ").then(BOLD, file.merged.display()))
            .collect();
        lines.push(
            format!(
                "The three versions are in base/, ours/ and upstream/ of {}",
                abbreviate(&round.folder)
            )
            .into(),
        );
        if let Some(earlier) = &round.earlier {
            lines.push(
                format!(
                    "What you typed in the round before is in {}",
                    abbreviate(earlier)
                )
                .into(),
            );
        }
        self.session.ui.say_all(&lines);
        let error = attempt
            .plan
            .item(self.name)
            .filter(|_| was_to_settle)
            .map(|item| {
                let conflict = wording::conflict(&item.conflicts()[0], item.has_update());
                let what = if attempt.is_unseen {
                    "a conflict that was not shown before"
                } else {
                    "another conflict"
                };
                Error::new(
                    ErrorKind::Conflict,
                    format!("{} has {what}: {conflict}", self.name),
                )
                .hint(how_to_continue(self.name))
            });
        let plan = Ending::default().document(&self.session.ui, &attempt.plan, &assessments);
        Ok(Progress {
            report: Report {
                plan,
                work: Some(round),
            },
            error,
            has_quit: false,
        })
    }

    /// Keeps what was just shown, so that the next step may act on it.
    fn remember(&mut self, attempt: &Attempt) -> Result<()> {
        if !self.session.is_dry_run() {
            return attempt.keep(self.workspace);
        }
        if attempt.is_unseen {
            previews::update(self.workspace, self.git, &attempt.plan, true);
        }
        Ok(())
    }

    /// Round after round, hunk by hunk, until all are settled or some are left.
    fn walk(&mut self, command: Option<&[String]>) -> Result<Progress> {
        let name = self.name;
        let mut attempt = resolve::attempt(self.workspace, self.git, name, Move::Open)?;
        // With --yes, nobody reads the plan before it is applied.
        if attempt.is_unseen && command.is_some() && self.session.global.yes {
            return self.proceed(&attempt, true);
        }
        if attempt.round(self.workspace).is_some() {
            self.session.show(self.workspace, self.git, &attempt.plan);
        }
        while let Some(round) = attempt.round(self.workspace) {
            self.remember(&attempt)?;
            let walked = Walk {
                session: self.session,
                workspace: self.workspace,
                attempt: &mut attempt,
                name,
                command,
            }
            .run()?;
            self.session.ui.say(Line::default());
            if walked == Walked::Settled && !self.session.is_dry_run() {
                attempt = resolve::attempt(self.workspace, self.git, name, Move::Continue)?;
                continue;
            }
            let error = if walked == Walked::Unasked {
                Error::usage("there is no terminal to ask on, so no proposal was taken")
                    .hint("pass --yes to take them")
            } else {
                Error::new(ErrorKind::Conflict, format!("{name} still has a conflict"))
                    .run(&["resolve", name], "goes on where you left off")
            };
            let plan = Ending::default().document(&self.session.ui, &attempt.plan, &[]);
            let report = Report {
                plan,
                work: Some(round.into()),
            };
            return Ok(Progress {
                report,
                error: Some(error),
                has_quit: walked == Walked::Quit,
            });
        }
        self.complete(&attempt)
    }

    /// Applies the update or, while another member of its group has a conflict, keeps the answers.
    fn complete(&mut self, attempt: &Attempt) -> Result<Progress> {
        let Self {
            session,
            workspace,
            git,
            name,
        } = self;
        let plan = &attempt.plan;
        let mut ending = Ending::default();
        let mut assessments = Vec::new();
        let has_failure = plan.items.iter().any(|item| item.error().is_some());
        let is_put_off = plan
            .item(name)
            .is_some_and(|item| item.action() == Action::Skipped);
        let unsettled = plan
            .items
            .iter()
            .find(|item| item.action() == Action::Conflict);
        if (has_failure || is_put_off || unsettled.is_some()) && !session.is_dry_run() {
            attempt.keep(workspace)?;
        }
        if let (Some(other), false) = (unsettled, has_failure) {
            let command = session.ui.command(&["resolve", &other.name]);
            let waits = match workspace.merge {
                Some(_) => "the merge is finished",
                None => "its group updates",
            };
            session
                .ui
                .say(format!("Settled; {waits} once {command} is done too"));
        } else {
            assessments = session.show(workspace, git, plan);
            let messages = Messages {
                verb: ("update", "Updated"),
                idle: "Settled, with no file to change in {harness}",
            };
            ending = session.apply(workspace, plan, messages, false);
            super::install::point_to_git(session, workspace, &ending);
        }
        let report = Report {
            plan: ending.document(&session.ui, plan, &assessments),
            work: None,
        };
        if ending.applied {
            workspace.reload()?;
            let rules = attempt.rules_to_add();
            if !rules.is_empty() {
                let plan = save::add_rules(workspace, git, name, rules)?;
                session.show(workspace, git, &plan);
                let messages = Messages {
                    verb: ("change the rules of", "Changed the rules of"),
                    idle: "",
                };
                ending = session.apply(workspace, &plan, messages, false);
                workspace.reload()?;
            }
        }
        Ok(Progress {
            report,
            error: ending.error,
            has_quit: false,
        })
    }
}
