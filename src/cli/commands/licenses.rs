//! `skills licenses`.

use std::path::PathBuf;

use clap::Args;
use skillsync::Result;
use skillsync::harness::workspace::Access;
use skillsync::ops::licenses;

use crate::cli::output::Exit;
use crate::cli::session::Session;
use crate::cli::ui::{BOLD, DIM, Line, PLAIN, YELLOW, shorten};
use crate::cli::wording;

#[derive(Args)]
pub struct Licenses {
    /// Write the notices, with the text of each licence, to this file
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Licenses {
    pub fn run(self, session: &mut Session) -> Result<Exit> {
        let workspace = session.open(Access::Read)?;
        let git = session.git()?;
        let found = licenses::list(&workspace, &git)?;
        if self.out.is_none() {
            session.ui.ignore_quiet();
        }
        let names = found.skills.iter().map(|it| Line::from(&it.name).width());
        let column = names.max().unwrap_or(0) + 4;
        for entry in &found.skills {
            let style = if entry.open { PLAIN } else { YELLOW };
            let line = Line::from("  ").then(BOLD, &entry.name).pad(column);
            let line = line.then(style, shorten(&wording::license(&entry.license), 140));
            session
                .ui
                .say(line.then(DIM, format_args!("  {}", entry.source)));
        }
        if found.skills.is_empty() {
            session.ui.say("Nothing is vendored yet");
        }
        if let Some(path) = &self.out {
            workspace.check_outside(path)?;
            let notices = licenses::notices(&workspace, &git)?;
            if session.is_dry_run() {
                session.ui.say(format!("Would write {}", path.display()));
            } else {
                fs_err::write(path, notices)?;
                session.ui.say(format!("Wrote {}", path.display()));
            }
        }
        session.done(found)
    }
}
