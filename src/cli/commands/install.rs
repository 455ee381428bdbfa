//! `skills install`.

use clap::Args;
use skillsync::Result;
use skillsync::ops::install;

use crate::cli::apply::Messages;
use crate::cli::output::Exit;
use crate::cli::session::Session;

#[derive(Args)]
pub struct Install {
    /// The default is every skill
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Fail rather than change the lock
    #[arg(long)]
    locked: bool,
    /// Apply the rest, despite a conflict or a failure
    #[arg(long)]
    keep_going: bool,
    /// Fail if an entry that is new to this machine, or changed, has a risk flag
    #[arg(long)]
    deny_risk: bool,
}

impl Install {
    pub fn run(self, session: &mut Session) -> Result<Exit> {
        let messages = Messages {
            verb: ("install", "Installed"),
            idle: "Nothing to install in {harness}",
        };
        session.run_plan(messages, self.keep_going, |workspace, git| {
            let mut plan = install::install(workspace, git, &self.names, self.locked)?;
            if self.deny_risk {
                install::deny_risks(workspace, &mut plan);
            }
            Ok(plan)
        })
    }
}
