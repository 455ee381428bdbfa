//! `skills search`.

use clap::Args;
use skillsync::Result;
use skillsync::base::text::count;
use skillsync::harness::workspace::Access;
use skillsync::model::license;
use skillsync::ops::search::{self, Hit, HitKind};

use crate::cli::output::Exit;
use crate::cli::session::Session;
use crate::cli::ui::{BOLD, CYAN, DIM, GREEN, Line, PLAIN, Ui, YELLOW, shorten};
use crate::cli::wording::{self, some_of};

#[derive(Args)]
#[command(after_help = "Examples:
  skills search code review
  skills search postgres --offline")]
pub struct Search {
    /// Looked for in names and descriptions
    #[arg(value_name = "WORD", required = true)]
    words: Vec<String>,
    /// Show at most this many
    #[arg(long, value_name = "COUNT", default_value_t = 10)]
    limit: usize,
}

impl Search {
    pub fn run(self, session: &mut Session) -> Result<Exit> {
        let workspace = session.open(Access::Read)?;
        let found = search::search(&workspace, &session.git()?, &self.words, self.limit)?;
        let ui = &mut session.ui;
        ui.ignore_quiet();
        for hit in &found.results {
            ui.say_all(&lines_of(ui, hit));
        }
        let sources = count(found.searched, "source");
        ui.say(match found.total {
            0 => format!("Nothing matches in {sources}"),
            total if total > found.results.len() => format!(
                "The best {} of {} in {sources}; --limit shows more",
                found.results.len(),
                count(total, "match")
            ),
            total => format!("{} in {sources}", count(total, "match")),
        });
        if !found.stale.is_empty() {
            let stale = some_of(&found.stale);
            ui.warn(format!("no answer from {stale}; searched the last fetch"));
        }
        if let Some(first) = found.failed.first() {
            let failed = Vec::from_iter(found.failed.iter().map(|it| it.source.clone()));
            let failed = some_of(&failed);
            ui.warn(format!("could not search {failed}: {}", first.error));
        }
        session.done(found)
    }
}

fn lines_of(ui: &Ui, hit: &Hit) -> Vec<Line> {
    let mut title = Line::of(BOLD, &hit.name);
    if hit.kind == HitKind::Plugin {
        title = title.then(DIM, "  plugin");
    }
    if let Some(name) = &hit.license {
        let style = if license::is_open(name) { DIM } else { YELLOW };
        title = title.then(style, format_args!("  {}", wording::license(name)));
    }
    if hit.added {
        title = title.then(GREEN, "  added");
    }
    let mut lines = vec![title];
    if let Some(description) = &hit.description {
        let room = ui.width().unwrap_or(120).saturating_sub(3).max(30);
        lines.push(Line::from("  ").then(PLAIN, shorten(description, room)));
    }
    let command = ui.command(&Vec::from_iter(hit.command.iter().map(String::as_str)));
    lines.push(Line::from("  ").then(CYAN, command.trim_matches('`')));
    lines.push(Line::default());
    lines
}
