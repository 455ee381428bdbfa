//! `skills resolve`.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::cli::plan_document::ConflictDocument;
use clap::Args;
use schemars::JsonSchema;
use serde::Serialize;
use skillsync::Hint;
use skillsync::base::error::ErrorKind;
use skillsync::content::merge::Side;
use skillsync::content::stack::EditConflict;
use skillsync::harness::workspace::{Access, Workspace};
use skillsync::ops::resolve::{self, Attempt, Move, Round};
use skillsync::plan::Action;
use skillsync::review::assess::Assessment;
use skillsync::source::git::Git;
use skillsync::source::git::merge_tool::merge_tool;
use skillsync::{Error, Result};

use crate::cli::apply::{Ending, Messages};
use crate::cli::output::{Exit, Nothing};
use crate::cli::plan_document::PlanDocument;
use crate::cli::session::Session;
use crate::cli::ui::{BOLD, Line};
use crate::cli::{environment, wording};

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
pub struct Report {
    #[serde(flatten)]
    plan: PlanDocument,
    /// The files to edit before `--continue`; none once this skill is settled.
    work: Option<RoundDocument>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Round")]
struct RoundDocument {
    folder: PathBuf,
    /// Where the folder of the round before goes, with whatever was typed in it.
    earlier: Option<PathBuf>,
    files: Vec<OpenFile>,
}

#[derive(Serialize, JsonSchema)]
struct OpenFile {
    #[serde(flatten)]
    conflict: ConflictDocument,
    /// Edit this one until it holds no markers, or delete it to delete the file.
    merged: PathBuf,
    base: Option<PathBuf>,
    ours: Option<PathBuf>,
    upstream: Option<PathBuf>,
}

impl From<Round> for RoundDocument {
    fn from(
        Round {
            folder,
            earlier,
            conflicts,
            ..
        }: Round,
    ) -> Self {
        let open = |conflict: &EditConflict| {
            let sides = &conflict.sides;
            let at = |side: &str| {
                sides
                    .path
                    .split('/')
                    .fold(folder.join(side), |path, name| path.join(name))
            };
            OpenFile {
                conflict: conflict.into(),
                merged: at("merged"),
                base: sides.base.is_some().then(|| at("base")),
                ours: sides.ours.is_some().then(|| at("ours")),
                upstream: sides.theirs.is_some().then(|| at("upstream")),
            }
        };
        Self {
            files: conflicts.iter().map(open).collect(),
            folder,
            earlier,
        }
    }
}

/// How far an attempt got.
struct Progress {
    ending: Ending,
    assessments: Vec<Assessment>,
    /// What is left to settle in this skill.
    round: Option<RoundDocument>,
}

impl Resolve {
    pub fn run(self, session: &mut Session) -> Result<Exit> {
        let mut workspace = session.open(Access::Write)?;
        let name = self.name.as_str();
        if self.abort {
            resolve::abort(&mut workspace, name, session.is_dry_run())?;
            session.ui.say(format!(
                "{name} stays as it is in {}",
                workspace.harness().display()
            ));
            return session.done(Nothing {});
        }
        let step = match (self.resume, self.keep_local, self.take_upstream) {
            (true, ..) => Move::Continue,
            (_, true, _) => Move::Prefer(Side::Ours),
            (.., true) => Move::Prefer(Side::Theirs),
            _ => Move::Open,
        };
        let git = session.git()?;
        let attempt = resolve::attempt(&workspace, &git, name, step)?;
        let Progress {
            mut ending,
            assessments,
            round,
        } = advance(session, &mut workspace, &git, &attempt)?;
        if let Some(round) = &round {
            // Other commands may run while the editor is open.
            drop(workspace);
            let effect = "completes the update; --keep-local or --take-upstream picks a side";
            let next = Hint::run(&["resolve", name, "--continue"], effect);
            if step == Move::Open {
                if !session.ui.is_json() && !session.is_dry_run() {
                    open(session, round, self.tool.as_ref().map(Option::as_deref))?;
                }
                session.ui.say(session.ui.hint(next));
            } else {
                ending.error = Some(
                    Error::new(ErrorKind::Conflict, format!("{name} has another conflict"))
                        .hint(next),
                );
            }
        }
        let plan = ending.document(&session.ui, &attempt.plan, &assessments);
        Ok(session.finish(ending.exit(), ending.error, Report { plan, work: round }))
    }
}

/// Applies the update if nothing is left to settle; otherwise keeps the answers and lays out what is.
fn advance(
    session: &mut Session,
    workspace: &mut Workspace,
    git: &Git,
    attempt: &Attempt,
) -> Result<Progress> {
    let plan = &attempt.plan;
    let has_failure = plan.items.iter().any(|item| item.error().is_some());
    let unsettled = plan
        .items
        .iter()
        .find(|item| item.action() == Action::Conflict);
    let (Some(unsettled), false) = (unsettled, has_failure) else {
        let assessments = session.show(workspace, git, plan);
        let messages = Messages {
            verb: ("update", "Updated"),
            idle: "Settled, with no file to change in {harness}",
        };
        let ending = session.apply(workspace, plan, messages, false);
        return Ok(Progress {
            ending,
            assessments,
            round: None,
        });
    };
    let round = attempt.round(workspace);
    if !session.is_dry_run() {
        attempt.keep(workspace)?;
    }
    let Some(round) = round else {
        let command = session.ui.command(&["resolve", &unsettled.name]);
        session.ui.say(format!(
            "Settled; its group updates once {command} is done too"
        ));
        return Ok(Progress {
            ending: Ending::default(),
            assessments: Vec::new(),
            round: None,
        });
    };
    let described: Vec<String> = round
        .conflicts
        .iter()
        .map(|it| wording::conflict(it, round.is_update))
        .collect();
    let round = RoundDocument::from(round);
    let abbreviate = |folder| workspace.harness().machine.abbreviate(folder);
    let mut lines = Vec::new();
    for (description, file) in described.into_iter().zip(&round.files) {
        lines.push(description.into());
        lines.push(Line::from("  edit ").then(BOLD, file.merged.display()));
    }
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
    session.ui.say_all(&lines);
    Ok(Progress {
        ending: Ending::default(),
        assessments: Vec::new(),
        round: Some(round),
    })
}

/// Walks a user at a terminal through a conflict. Returns whether the skill was updated.
pub fn guide(
    session: &mut Session,
    workspace: &mut Workspace,
    git: &Git,
    name: &str,
) -> Result<bool> {
    let mut step = Move::Open;
    loop {
        match resolve::attempt(workspace, git, name, step) {
            Ok(attempt) => match advance(session, workspace, git, &attempt)? {
                Progress {
                    ending:
                        Ending {
                            error: Some(error), ..
                        },
                    ..
                } => return Err(error),
                Progress {
                    ending,
                    round: None,
                    ..
                } => return Ok(ending.applied),
                Progress {
                    round: Some(round), ..
                } => {
                    step = match session.ui.ask(
                        "[e]dit / keep [l]ocal / take [u]pstream / [q]uit for now",
                        "eluq",
                    ) {
                        Some('e') if open(session, &round, None)? => Move::Continue,
                        Some('l') => Move::Prefer(Side::Ours),
                        Some('u') => Move::Prefer(Side::Theirs),
                        _ => return Ok(false),
                    };
                }
            },
            Err(error) if error.kind == ErrorKind::Conflict => {
                session.ui.warn(error.to_string());
                step = Move::Open;
            }
            Err(error) => return Err(error),
        }
    }
}

/// Starts the editor or the merge tool, if there is one, and waits for it.
fn open(session: &mut Session, round: &RoundDocument, tool: Option<Option<&str>>) -> Result<bool> {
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
