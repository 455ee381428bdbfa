//! `skills resync`: the flags, streams and exit codes of `resync.sh`.

mod session;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, CommandFactory};
use schemars::JsonSchema;
use serde::Serialize;
use skillsync::base::error::ErrorKind;
use skillsync::base::fs::relative;
use skillsync::resync::inventory::Inventory;
use skillsync::resync::sweep::Sweep;
use skillsync::resync::{self, hash, layout, lint, self_test};

use skillsync::harness::workspace::{Access, Workspace};
use skillsync::ops::import::Imported;
use skillsync::resync::run::{Check, RowOutcome};
use skillsync::{Error, Result};

use self::session::ResyncSession;
use crate::cli::environment;
use crate::cli::output::{Exit, Nothing};
use crate::cli::session::Session;
use crate::cli::ui::{Line, PLAIN};

const AFTER_HELP: &str = "\
The first use imports inventory.tsv and its patches, which are never written.
Variables: CLAUDE_CONFIG_DIR, SKILLS_DIR, INVENTORY, PATCHES, PLUGINS_JSON, PLUGIN_CACHE, MARKETPLACES, MIRRORS, \
ORPHAN_MIN_AGE, TMPDIR.

Exit codes: 0 done, even with drift or findings; 1 failed; 2 wrong usage.";

#[derive(Args)]
#[group(multiple = false)]
#[command(after_help = AFTER_HELP)]
pub struct ResyncArgs {
    /// Fetch every source
    #[arg(long)]
    refresh: bool,
    /// Give the state of every skill
    #[arg(long)]
    check: bool,
    /// List references that lead nowhere
    #[arg(long)]
    lint: bool,
    /// Show the difference from upstream to the live skill
    #[arg(long, value_name = "NAME")]
    diff: Option<String>,
    /// Save these skills' edits as patches
    #[arg(long, value_name = "NAME", num_args = 1..)]
    snapshot: Vec<String>,
    /// Update these skills with their edits kept, without asking
    #[arg(long, value_name = "NAME", num_args = 1..)]
    apply: Vec<String>,
    /// Print a folder's hash, as an inventory's baseline has it
    #[arg(long, value_name = "DIR")]
    hash: Option<PathBuf>,
    /// Delete the script's leftovers and Claude Code's abandoned clones
    #[arg(long)]
    clean: bool,
    /// Exercise the engine in a scratch folder
    #[arg(long)]
    self_test: bool,
}

/// Each flag has a report of its own.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Report {
    /// `--refresh`: each source, and why it could not be fetched.
    Refresh {
        failures: BTreeMap<String, Option<String>>,
    },
    Check(Check),
    Lint(lint::ClassedLint),
    Diff {
        diff: String,
    },
    /// `--snapshot` and `--apply`.
    Batch {
        skills: Vec<RowOutcome>,
    },
    Hash {
        hash: Option<String>,
    },
    Clean(Sweep),
}

impl ResyncArgs {
    pub fn run(self, session: &mut Session) -> Result<Exit> {
        // The script has no exit code for a conflict.
        let as_failure = |error: Error| match error.kind {
            ErrorKind::Conflict => Error {
                kind: ErrorKind::Failed,
                ..error
            },
            _ => error,
        };
        self.dispatch(session).map_err(as_failure)
    }

    fn dispatch(self, session: &mut Session) -> Result<Exit> {
        match self {
            Self { refresh: true, .. } => refresh(session),
            Self { check: true, .. } => check(session),
            Self { lint: true, .. } => lint(session),
            Self {
                diff: Some(name), ..
            } => {
                let script = ResyncSession::open(session, Access::Read)?.import(session, &[])?;
                let status = script.resync().diff(&name)?;
                script.remember(session, std::slice::from_ref(&status));
                if !session.ui.is_silent() {
                    session.ui.diff(&status.drift);
                }
                session.done(Report::Diff { diff: status.drift })
            }
            Self {
                snapshot: names, ..
            } if !names.is_empty() => snapshot(session, &names),
            Self { apply: names, .. } if !names.is_empty() => apply(session, &names),
            Self {
                hash: Some(folder), ..
            } => {
                let hash = hash::of_folder(&folder)?;
                session.ui.say(hash.clone().unwrap_or_default());
                session.done(Report::Hash { hash })
            }
            Self { clean: true, .. } => clean(session),
            Self {
                self_test: true, ..
            } => {
                self_test::run(&std::env::temp_dir())
                    .map_err(|error| error.about("self-test FAIL"))?;
                session.ui.say("self-test OK");
                session.done(Nothing {})
            }
            _ => {
                let mut cli = crate::cli::Cli::command();
                cli.build();
                let help = cli
                    .find_subcommand_mut("resync")
                    .map(|command| command.render_help().to_string());
                say(
                    session,
                    help.unwrap_or_default()
                        .lines()
                        .map(str::to_owned)
                        .collect(),
                );
                session.done(Nothing {})
            }
        }
    }
}

/// `skills import` for an inventory, in the harness that `resync` would use.
pub fn import(session: &mut Session, inventory: PathBuf) -> Result<(Imported, Workspace)> {
    let rows = Inventory::read(&inventory)?;
    let mut script = ResyncSession::open(session, Access::Write)?.in_skills_dir(session)?;
    script.places.inventory = Some(inventory);
    Ok((
        resync::import::import(&script.workspace, &script.git, &script.places, rows)?,
        script.workspace,
    ))
}

fn lines(session: &Session, text: Vec<String>) -> Vec<Line> {
    text.iter()
        .map(|line| Line::of(PLAIN, session.ui.aimed(line)))
        .collect()
}

fn say(session: &Session, text: Vec<String>) {
    session.ui.say_all(&lines(session, text));
}

fn tell(session: &Session, text: Vec<String>) {
    if !session.ui.is_json() {
        session.ui.tell(&lines(session, text));
    }
}

fn wording(verdict: &RowOutcome) -> Vec<String> {
    let notes = verdict.notes.iter().map(|note| format!("    {note}"));
    [format!("  {}: {}", verdict.name, verdict.message)]
        .into_iter()
        .chain(notes)
        .collect()
}

fn failed_if(failed: bool) -> Exit {
    if failed { Exit::Failed } else { Exit::Done }
}

fn refresh(session: &mut Session) -> Result<Exit> {
    let script = ResyncSession::open(session, Access::Read)?.import(session, &[])?;
    let check = script.resync().check()?;
    script.remember(session, &check.skills);
    let sources = check.sources();
    let verb = if session.global.offline {
        "as of the last fetch:"
    } else {
        "fetched"
    };
    for (source, failure) in &sources {
        match failure {
            Some(why) => tell(
                session,
                vec![format!("refresh: FAILED to fetch {source}: {why}")],
            ),
            None => session.ui.say(format!("refresh: {verb} {source}")),
        }
    }
    let (failed, all) = (sources.values().flatten().count(), sources.len());
    let ending = if failed == 0 {
        "run --check".to_owned()
    } else {
        format!("{failed} of {all} mirrors failed")
    };
    session.ui.say(format!("refresh: done - {ending}"));
    Ok(session.finish(
        failed_if(failed > 0 && failed == all),
        None,
        Report::Refresh { failures: sources },
    ))
}

fn check(session: &mut Session) -> Result<Exit> {
    let script = ResyncSession::open(session, Access::Read)?
        .with_skills_dir()?
        .import(session, &[])?;
    let stray = |path: PathBuf| {
        format!(
            "check: WARNING {} is a legacy flat-layout leftover, and is not read",
            path.display()
        )
    };
    tell(
        session,
        script.places.strays().into_iter().map(stray).collect(),
    );
    if session.global.offline {
        tell(
            session,
            vec!["check: upstreams are as of the last fetch".to_owned()],
        );
    }
    let check = script.resync().check()?;
    script.remember(session, &check.skills);
    say(session, layout::check(&check));
    session.done(Report::Check(check))
}

fn lint(session: &mut Session) -> Result<Exit> {
    let ResyncSession {
        workspace, places, ..
    } = ResyncSession::open(session, Access::Read)?.with_skills_dir()?;
    let report = lint::lint(
        &workspace,
        &relative(&places.skills_dir, &workspace.harness().root),
    )?;
    report
        .errors
        .iter()
        .for_each(|error| session.ui.warn(error.to_string()));
    say(session, layout::lint(&report));
    session.done(Report::Lint(report))
}

fn snapshot(session: &mut Session, names: &[String]) -> Result<Exit> {
    let mut script = ResyncSession::open(session, Access::Write)?.import(session, &[])?;
    let batch = script.resync().snapshot(names)?;
    let verdicts = script.carry_out(session, batch, "resync --snapshot")?;
    for verdict in &verdicts {
        (if verdict.failed { tell } else { say })(session, wording(verdict));
    }
    Ok(session.finish(
        failed_if(verdicts.iter().any(|verdict| verdict.failed)),
        None,
        Report::Batch { skills: verdicts },
    ))
}

fn apply(session: &mut Session, names: &[String]) -> Result<Exit> {
    let script = ResyncSession::open(session, Access::Write)?;
    if let Some(lock) = script.places.held_lock() {
        return Err(Error::failed(format!("{} is held by resync.sh", lock.display()))
            .hint("if it was killed, restore any backup that `skills resync --clean` lists, then delete the lock"));
    }
    let mut script = script.import(session, names)?;
    let batch = script.resync().apply(names)?;
    let verdicts = script.carry_out(session, batch, "resync --apply")?;
    tell(
        session,
        verdicts
            .iter()
            .filter(|verdict| verdict.failed || !session.ui.is_silent())
            .flat_map(wording)
            .collect(),
    );
    let failed = verdicts.iter().filter(|verdict| verdict.failed).count();
    let written = verdicts.len() - failed;
    session.ui.say(format!(
        "written={written} failed={failed} baselines_rebased={written}"
    ));
    Ok(session.finish(
        failed_if(failed > 0),
        None,
        Report::Batch { skills: verdicts },
    ))
}

fn clean(session: &mut Session) -> Result<Exit> {
    let typed = environment::variable("ORPHAN_MIN_AGE");
    let minutes: u64 = typed.map_or(Ok(60), |typed| {
        typed.trim().parse().map_err(|_| {
            Error::usage(format!(
                "ORPHAN_MIN_AGE is `{typed}`, not a number of minutes"
            ))
        })
    })?;
    let script = ResyncSession::open(session, Access::Read)?;
    let sweep = Sweep::find(
        &script.places,
        Duration::from_secs(minutes.saturating_mul(60)),
    )?;
    say(
        session,
        layout::sweep(&sweep, minutes, session.is_dry_run()),
    );
    if !session.is_dry_run() && !sweep.leftovers.is_empty() {
        match &sweep.remove()[..] {
            [] => session.ui.say("clean: removed"),
            failures => failures
                .iter()
                .for_each(|failure| session.ui.warn(failure.to_string())),
        }
    }
    session.done(Report::Clean(sweep))
}
