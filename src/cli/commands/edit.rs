//! `skills remove`, `set`, `restore` and `link`.

use clap::Args;
use skillsync::Result;
use skillsync::ops::{edit, link, sync};

use crate::cli::apply::Messages;
use crate::cli::output::Exit;
use crate::cli::session::Session;

#[derive(Args)]
pub struct Remove {
    /// The skills to remove
    #[arg(value_name = "NAME", required_unless_present = "orphaned")]
    names: Vec<String>,
    /// Remove all that is gone upstream, except what you have edited
    #[arg(long, conflicts_with = "names")]
    orphaned: bool,
    /// Leave the folder, as a skill of your own
    #[arg(long)]
    keep: bool,
}

impl Remove {
    pub fn run(self, session: &mut Session) -> Result<Exit> {
        let verb = if self.keep {
            ("stop managing", "No longer managing")
        } else if self.names.iter().any(|name| name.contains(':')) {
            ("change", "Changed")
        } else {
            ("remove", "Removed")
        };
        let idle = if self.orphaned {
            "Nothing to remove from {harness}"
        } else {
            ""
        };
        session.run_plan(Messages { verb, idle }, false, |workspace, git| {
            if self.orphaned {
                sync::remove_orphaned(workspace, git, self.keep)
            } else {
                edit::remove(workspace, git, &self.names, self.keep)
            }
        })
    }
}

#[derive(Args)]
#[command(after_help = "Example:\n  skills set brainstorming disable-model-invocation=true")]
pub struct Set {
    /// The skill to change
    name: String,
    /// VALUE is a YAML scalar
    #[arg(value_name = "KEY=VALUE", required_unless_present = "unset")]
    assignments: Vec<String>,
    /// Remove the rule for this key, so that upstream's value applies again
    #[arg(long, value_name = "KEY")]
    unset: Vec<String>,
}

impl Set {
    pub fn run(self, session: &mut Session) -> Result<Exit> {
        let messages = Messages {
            verb: ("change the rules of", "Changed the rules of"),
            idle: "Already set in {harness}",
        };
        session.run_plan(messages, false, |workspace, git| {
            edit::set(workspace, git, &self.name, &self.assignments, &self.unset)
        })
    }
}

#[derive(Args)]
pub struct Restore {
    /// The skill to restore
    name: String,
    /// Only these files or folders
    #[arg(value_name = "FILE")]
    files: Vec<String>,
}

impl Restore {
    pub fn run(self, session: &mut Session) -> Result<Exit> {
        let messages = Messages {
            verb: ("restore", "Restored"),
            idle: "No unsaved edits to drop in {harness}",
        };
        session.run_plan(messages, false, |workspace, git| {
            edit::restore(workspace, git, &self.name, &self.files)
        })
    }
}

#[derive(Args)]
#[command(after_help = "Example:\n  skills link --agent codex cursor")]
pub struct Link {
    /// From the project, or from your home folder for your own harness. The default is .agents/skills
    #[arg(value_name = "FOLDER")]
    folders: Vec<String>,
    /// Link into the folders of these agents, such as codex, cursor or gemini
    #[arg(long = "agent", value_name = "NAME", num_args = 1.., value_delimiter = ',')]
    agents: Vec<String>,
    /// Keep copies there instead of symlinks
    #[arg(long, conflicts_with = "remove")]
    copy: bool,
    /// Take the skills out of the folder again
    #[arg(long)]
    remove: bool,
}

impl Link {
    pub fn run(self, session: &mut Session) -> Result<Exit> {
        let messages = Messages {
            idle: "Already linked from {harness}",
            ..Messages::default()
        };
        let request = link::Link {
            folders: self.folders,
            agents: self.agents,
            copy: self.copy,
            remove: self.remove,
        };
        session.run_plan(messages, false, |workspace, git| {
            link::link(workspace, git, &request)
        })
    }
}
