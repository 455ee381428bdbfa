//! `skills resolve`.

use std::path::Path;
use std::process::Command;

use clap::Args;
use schemars::JsonSchema;
use serde::Serialize;
use skillsync::base::error::ErrorKind;
use skillsync::base::text::shell_word;
use skillsync::content::merge::Side;
use skillsync::harness::workspace::{Access, Workspace};
use skillsync::ops::resolve::{self, Attempt, OpenFile, Round, Step};
use skillsync::plan::Action;
use skillsync::source::git::Git;
use skillsync::source::git::merge_tool::merge_tool;
use skillsync::{Error, Result};

use crate::cli::output::{Exit, Nothing, PlanReport};
use crate::cli::session::{Manner, Outcome, Session};
use crate::cli::ui::{BOLD, Line};
use crate::cli::{environment, plan_view};

#[derive(Args)]
pub struct Resolve {
    /// The skill with the conflict
    name: String,
    /// Take the edited files, and complete the update
    #[arg(long = "continue", group = "step")]
    resume: bool,
    /// Give up for now; the skill stays as it is
    #[arg(long, group = "step")]
    abort: bool,
    /// Keep your side of each conflicting hunk, and take the rest of the update
    #[arg(long, group = "step")]
    keep_local: bool,
    /// Take upstream's side of each conflicting hunk, and keep the rest of your edits
    #[arg(long, group = "step")]
    take_upstream: bool,
    /// Open git's merge.tool, or the one of this name, instead of $EDITOR
    #[arg(long, group = "step", value_name = "NAME", num_args = 0..=1, require_equals = true)]
    tool: Option<Option<String>>,
}

#[derive(Serialize, JsonSchema)]
pub struct Report<'a> {
    #[serde(flatten)]
    plan: PlanReport<'a>,
    /// The files to edit before `--continue`; none once this skill is settled.
    work: Option<Round>,
}

impl Resolve {
    pub fn run(self, session: &mut Session) -> Result<Exit> {
        let (mut workspace, name) = (session.open(Access::Write)?, shell_word(&self.name));
        if self.abort {
            resolve::check_pending(&workspace, &self.name)?;
            if !session.is_dry_run() {
                resolve::abort(&mut workspace, &self.name)?;
            }
            session.ui.say(format!(
                "{} stays as it is in {}",
                self.name,
                workspace.harness().display()
            ));
            return session.done(Nothing {});
        }
        let step = match (self.resume, self.keep_local, self.take_upstream) {
            (true, ..) => Step::Continue,
            (_, true, _) => Step::Prefer(Side::Ours),
            (.., true) => Step::Prefer(Side::Theirs),
            _ => Step::Open,
        };
        let attempt = resolve::attempt(&workspace, &session.git()?, &self.name, step)?;
        let (mut outcome, work) = advance(session, &mut workspace, &attempt)?;
        if let Some(round) = &work {
            drop(workspace);
            let next = format!(
                "`skills resolve {name} --continue` completes the update; --keep-local or --take-upstream picks a side"
            );
            if step == Step::Open {
                if !session.ui.is_json() && !session.is_dry_run() {
                    open(session, round, self.tool.as_ref().map(Option::as_deref))?;
                }
                session.ui.say(session.ui.hint(&next));
            } else {
                outcome.error = Some(
                    Error::new(
                        ErrorKind::Conflict,
                        format!("{} has another conflict", self.name),
                    )
                    .hint(next),
                );
            }
        }
        Ok(session.finish(
            outcome.exit(),
            outcome.error.clone(),
            Report {
                plan: outcome.report(&attempt.plan),
                work,
            },
        ))
    }
}

/// Applies the update if nothing is left to settle; otherwise keeps the answers and lays out what is.
fn advance(
    session: &mut Session,
    workspace: &mut Workspace,
    attempt: &Attempt,
) -> Result<(Outcome, Option<Round>)> {
    let (plan, round) = (&attempt.plan, attempt.round(workspace));
    let waits_for = plan
        .items
        .iter()
        .find(|item| item.action == Action::Conflict);
    let Some(other) =
        waits_for.filter(|_| plan.items.iter().all(|item| item.action != Action::Failed))
    else {
        session.show(plan);
        let manner = Manner {
            verb: ("update", "Updated"),
            idle: "Settled, with no file to change in {harness}",
            ..Manner::default()
        };
        return Ok((session.apply(workspace, plan, manner), None));
    };
    if !session.is_dry_run() {
        attempt.keep(workspace)?;
    }
    let mut lines = Vec::new();
    for file in round.iter().flat_map(|round| &round.files) {
        lines.push(plan_view::describe_conflict(&file.conflict).into());
        lines.push(Line::from("  edit ").then(BOLD, file.merged.display()));
    }
    lines.push(match &round {
        Some(round) => format!(
            "The three versions are in base/, ours/ and upstream/ of {}",
            workspace.harness().machine.abbreviate(&round.folder)
        )
        .into(),
        None => session
            .ui
            .aimed(&format!(
                "Settled; its group updates once `skills resolve {}` is done too",
                shell_word(&other.name)
            ))
            .into(),
    });
    let earlier = round
        .iter()
        .flat_map(|round| &round.earlier)
        .map(|folder| workspace.harness().machine.abbreviate(folder));
    lines.extend(
        earlier.map(|folder| format!("What you typed in the round before is in {folder}").into()),
    );
    session.ui.say_all(&lines);
    Ok((Outcome::unapplied(None), round))
}

/// Walks a user at a terminal through a conflict. Returns whether the skill was updated.
pub fn guide(
    session: &mut Session,
    workspace: &mut Workspace,
    git: &Git,
    name: &str,
) -> Result<bool> {
    let mut step = Step::Open;
    loop {
        match resolve::attempt(workspace, git, name, step) {
            Ok(attempt) => match advance(session, workspace, &attempt)? {
                (
                    Outcome {
                        error: Some(error), ..
                    },
                    _,
                ) => return Err(error),
                (outcome, None) => return Ok(outcome.applied),
                (_, Some(round)) => {
                    step = match session.ui.ask(
                        "[e]dit / keep [l]ocal / take [u]pstream / [q]uit for now",
                        "eluq",
                    ) {
                        Some('e') if open(session, &round, None)? => Step::Continue,
                        Some('l') => Step::Prefer(Side::Ours),
                        Some('u') => Step::Prefer(Side::Theirs),
                        _ => return Ok(false),
                    };
                }
            },
            Err(error) if error.kind == ErrorKind::Conflict => {
                session.ui.warn(error.message);
                step = Step::Open;
            }
            Err(error) => return Err(error),
        }
    }
}

/// Starts the editor or the merge tool, if there is one, and waits for it.
fn open(session: &mut Session, round: &Round, tool: Option<Option<&str>>) -> Result<bool> {
    let editor = environment::variable("VISUAL").or_else(|| environment::variable("EDITOR"));
    let tool = match tool {
        Some(name) => Some(merge_tool(&session.git()?, name).ok_or_else(|| {
            Error::failed("git has no such merge tool set up")
                .hint("set merge.tool and mergetool.NAME.cmd with `git config --global`")
        })?),
        None if editor.is_none() && session.ui.can_ask() => merge_tool(&session.git()?, None),
        None => None,
    };
    match (tool, editor) {
        (Some(tool), _) => round.files.iter().try_for_each(|file| {
            launch(
                words(&tool)?
                    .iter()
                    .map(|word| fill_in(word, file, &round.folder))
                    .collect(),
            )
        })?,
        (None, Some(editor)) => launch(
            words(&editor)?
                .into_iter()
                .chain(
                    round
                        .files
                        .iter()
                        .map(|file| file.merged.display().to_string()),
                )
                .collect(),
        )?,
        (None, None) => {
            if session.ui.can_ask() {
                session
                    .ui
                    .warn("EDITOR is not set, so open the file yourself".to_owned());
            }
            return Ok(false);
        }
    }
    Ok(true)
}

/// No shell is involved, so that nothing in an upstream's file name can be run.
fn words(line: &str) -> Result<Vec<String>> {
    if Path::new(line).is_file() {
        return Ok(vec![line.to_owned()]);
    }
    shlex::split(&line.replace(std::path::MAIN_SEPARATOR, "/"))
        .ok_or_else(|| Error::failed(format!("`{line}` has an unclosed quote")))
}

fn fill_in(word: &str, file: &OpenFile, folder: &Path) -> String {
    let nothing = folder.join("absent");
    let sides = [
        ("BASE", file.base.as_ref()),
        ("LOCAL", file.ours.as_ref()),
        ("REMOTE", file.upstream.as_ref()),
        ("MERGED", Some(&file.merged)),
    ];
    sides
        .into_iter()
        .fold(word.to_owned(), |word, (name, path)| {
            let path = path.unwrap_or(&nothing).display().to_string();
            word.replace(&format!("${{{name}}}"), &path)
                .replace(&format!("${name}"), &path)
        })
}

fn launch(words: Vec<String>) -> Result<()> {
    let Some((program, arguments)) = words.split_first() else {
        return Ok(());
    };
    // Editors such as `code` are batch files on Windows, which are only found by their full name.
    let run = |program: &str| Command::new(program).args(arguments).status();
    match run(program).or_else(|error| run(&format!("{program}.cmd")).map_err(|_| error)) {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => {
            Err(Error::failed(format!("{program} ended with {status}"))
                .hint("the work folder is kept"))
        }
        Err(error) => Err(Error::failed(format!("cannot start {program}: {error}"))
            .hint("the work folder is kept")),
    }
}
