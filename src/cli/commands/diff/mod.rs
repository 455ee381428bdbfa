//! `skills diff`.

mod pager;
mod summary;
pub mod words;

use std::io::IsTerminal;
use std::path::PathBuf;

use crate::cli::wording::word_review;
use clap::Args;
use skillsync::harness::workspace::{Access, Workspace};
use skillsync::ops::diff;
use skillsync::ops::parts::Scope;
use skillsync::plan::Plan;
use skillsync::review::report::Review;
use skillsync::review::{markdown, page};
use skillsync::source::git::Git;
use skillsync::{Error, Result};

use crate::cli::output::Exit;
use crate::cli::session::Session;
use crate::cli::ui::{Line, Ui};

#[derive(Args)]
pub struct Diff {
    /// The default is every skill
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Show your side: rules, patches and unsaved edits, against the locked upstream
    #[arg(long)]
    local: bool,
    /// Show what changed from this earlier lock to the current one
    #[arg(long, value_name = "LOCKFILE", conflicts_with = "local")]
    from: Option<PathBuf>,
    /// Show the summary of each skill and its files, without their lines
    #[arg(long)]
    stat: bool,
    /// Write the review to this file as one web page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the review to this file as the text of a pull request
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Exit 4 if there are changes, other than to skills that are held or gone upstream
    #[arg(long)]
    exit_code: bool,
}

impl Diff {
    pub fn run(self, session: &mut Session) -> Result<Exit> {
        let (workspace, git) = (session.open(Access::Read)?, session.git()?);
        for file in self.html.iter().chain(&self.markdown) {
            workspace.check_outside(file)?;
        }
        if self
            .html
            .iter()
            .chain(&self.markdown)
            .any(|it| it.as_os_str() == "-")
        {
            return Err(Error::usage(
                "--html and --markdown write to a file, and `-` is none",
            ));
        }
        if self.html.is_some() && self.html == self.markdown {
            return Err(
                Error::usage("--html and --markdown name the same file").hint("give each its own")
            );
        }
        let scope = Scope::of(&workspace, &self.names)?;
        let mut review = match &self.from {
            Some(lock) => diff::between_locks(&workspace, &git, &scope.names, lock)?,
            None if self.local => diff::local(&workspace, &git, &scope.names)?,
            None => diff::upstream(&workspace, &git, &scope.names)?,
        };
        diff::by_part(&mut review, &scope)?;
        review.offline = session.global.offline;
        word_review(&session.ui, &mut review);
        let harness = workspace.harness().display();
        let mut files = Vec::new();
        if let Some(file) = &self.html {
            files.push((file, page::render(&review, &harness)?));
        }
        if let Some(file) = &self.markdown {
            files.push((file, markdown::render(&review)?));
        }
        if files.is_empty() {
            if !review.skills.is_empty() {
                session.ui.ignore_quiet();
            }
            print(&session.ui, &review, &harness, self.stat)?;
        } else {
            session.ui.say_all(&summary::overview(&review, &harness));
            write(session, &files)?;
        }
        let has_changes = review
            .skills
            .iter()
            .any(|skill| !skill.held && !skill.is_gone_upstream);
        Ok(session.finish_with_errors(
            Exit::findings_if(self.exit_code && has_changes),
            &review.errors,
            &review,
        ))
    }
}

fn write(session: &Session, files: &[(&PathBuf, String)]) -> Result<()> {
    for (file, text) in files {
        if session.is_dry_run() {
            session.ui.say(format!("Would write {}", file.display()));
        } else {
            fs_err::write(file, text)?;
            session.ui.say(format!("Wrote {}", file.display()));
        }
    }
    Ok(())
}

/// Answers `d` at the question that a sync asks.
pub fn show(session: &Session, workspace: &Workspace, git: &Git, plan: &Plan) -> Result<()> {
    let mut review = Review {
        offline: session.global.offline,
        ..diff::of_plan(workspace, git, plan)
    };
    word_review(&session.ui, &mut review);
    print(&session.ui, &review, &workspace.harness().display(), false)
}

fn print(ui: &Ui, review: &Review, harness: &str, stat: bool) -> Result<()> {
    if ui.is_silent() {
        return Ok(());
    }
    if !stat && !std::io::stdout().is_terminal() && !ui.has_colour() {
        print_unified(ui, review, harness);
        return Ok(());
    }
    let mut lines = summary::overview(review, harness);
    for skill in &review.skills {
        lines.push(Line::default());
        lines.extend(summary::skill(skill, ui.width()));
        if stat {
            lines.extend(summary::files(skill));
        } else {
            lines.extend(words::skill(skill, ui.width(), ui.has_colour())?);
        }
    }
    pager::show(ui, &lines);
    Ok(())
}

/// A patch that `git apply` reads, with each summary as a comment. No change gives no output.
fn print_unified(ui: &Ui, review: &Review, harness: &str) {
    let comment = |lines: Vec<Line>| {
        lines
            .iter()
            .map(|line| Line::from("# ").join(line))
            .collect::<Vec<_>>()
    };
    if review.skills.is_empty() {
        return ui.tell(&summary::overview(review, harness));
    }
    ui.say_all(&comment(summary::overview(review, harness)));
    for skill in &review.skills {
        ui.say(Line::default());
        ui.say_all(&comment(summary::skill(skill, None)));
        ui.diff(&skill.diff);
    }
}
