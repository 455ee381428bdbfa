//! Parses the command line and runs one command.

mod apply;
mod commands;
mod environment;
mod logger;
mod output;
mod plan_document;
mod plan_view;
mod plugin_wording;
mod progress;
mod session;
mod ui;
mod wording;
mod wrap;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ColorChoice, CommandFactory, FromArgMatches, Parser};
use skillsync::Error;

use self::commands::Command;
use self::output::{Document, Exit};
use self::session::Session;
use self::ui::Ui;

const AFTER_HELP: &str = "\
Start with `skills add OWNER/REPO NAME`, or `skills adopt` for the skills that you already have.
Edit a skill in place; `skills sync` updates it and keeps your edits.

Exit codes: 0 done, 1 failed, 2 wrong usage, 3 conflict, 4 findings.";

/// Vendor AI-agent skills, edit them, and keep your edits through every upstream update
#[derive(Parser)]
#[command(name = "skills", bin_name = "skills", version, after_help = AFTER_HELP, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Options for every command")]
struct Global {
    /// Use this manifest, or the skills.toml in this folder
    #[arg(long, global = true, value_name = "PATH", conflicts_with_all = ["user", "project"])]
    manifest: Option<PathBuf>,
    /// Use your own harness, even inside a project
    #[arg(
        short = 'g',
        long = "global",
        global = true,
        conflicts_with = "project"
    )]
    user: bool,
    /// Use the project's harness, and make it if need be
    #[arg(long, global = true)]
    project: bool,
    /// Show what would happen, and change nothing
    #[arg(short = 'n', long, global = true)]
    dry_run: bool,
    /// Apply without asking
    #[arg(short, long, global = true)]
    yes: bool,
    /// Use only what was fetched before
    #[arg(long, global = true)]
    offline: bool,
    /// Print one JSON document, errors included
    #[arg(long, global = true)]
    json: bool,
    /// Print only warnings and errors
    #[arg(short, long, global = true)]
    quiet: bool,
    /// Log each step to standard error, for a bug report
    #[arg(short, long, global = true)]
    verbose: bool,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    color: ColorChoice,
    /// Seconds to wait for a silent upstream or a busy harness
    #[arg(long, global = true, value_name = "SECONDS", env = "SKILLS_TIMEOUT", hide_env_values = true, default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..=86_400))]
    timeout: u64,
}

pub fn run() -> ExitCode {
    let parsed = Cli::command().try_get_matches().and_then(|matches| {
        let words = std::iter::successors(matches.subcommand(), |(_, inner)| inner.subcommand());
        Ok((
            Cli::from_arg_matches(&matches)?,
            words.map(|(word, _)| word).collect::<Vec<_>>().join(" "),
        ))
    });
    let (cli, name) = match parsed {
        Ok(parsed) => parsed,
        Err(error) if error.use_stderr() && std::env::args_os().any(|word| word == "--json") => {
            return usage_as_json(&error);
        }
        Err(error) => error.exit(),
    };
    if cli.global.verbose {
        logger::start(&name);
    }
    let mut session = Session::new(cli.global, name);
    cli.command
        .run(&mut session)
        .unwrap_or_else(|error| session.fail(error))
        .into()
}

fn usage_as_json(error: &clap::Error) -> ExitCode {
    let text = error.render().to_string();
    let message = text
        .split("\n\n")
        .next()
        .unwrap_or_default()
        .trim_start_matches("error: ");
    let error = Error::usage(message.split_whitespace().collect::<Vec<_>>().join(" "))
        .run(&["--help"], "shows the usage");
    Ui::new(&Global::default()).json(&Document {
        error: Some(error),
        ..Document::new("", Exit::Usage, output::Nothing {})
    });
    Exit::Usage.into()
}
