//! `skills undo`, `redo`, `history` and `clean`.

use clap::Args;
use skillsync::Result;
use skillsync::base::text::count;
use skillsync::harness::workspace::Access;
use skillsync::ops::clean::{self, Freed};
use skillsync::ops::undo::{self, Logged};

use crate::cli::output::Exit;
use crate::cli::session::Session;
use crate::cli::ui::{CYAN, DIM, Line, PLAIN};

#[derive(Args)]
pub struct Undo {
    /// Where an edit made since is in the way, let the earlier text win
    #[arg(long)]
    force: bool,
}

impl Undo {
    pub fn run(self, session: &mut Session, redo: bool) -> Result<Exit> {
        let mut claim = session.claim(session.locate()?, Access::Write)?;
        let (transaction, undone) = undo::plan(
            &claim.harness,
            undo::Undo {
                redo,
                force: self.force,
            },
        )?;
        if !session.is_dry_run() && !transaction.is_empty() {
            for notice in crate::cli::session::deferring_interrupts(|| claim.commit(&transaction))?
            {
                session.ui.warn(notice);
            }
        }
        let verb = match (redo, session.is_dry_run()) {
            (false, false) => "Undid",
            (false, true) => "Would undo",
            (true, false) => "Redid",
            (true, true) => "Would redo",
        };
        let summary = undone.transaction.summary.trim_start_matches("undo: ");
        let mut lines = vec![format!("{verb} \"{summary}\" in {}", claim.harness.display()).into()];
        lines.extend(
            undone
                .kept
                .iter()
                .map(|location| format!("  kept the edits made since in {location}").into()),
        );
        lines.extend((!redo && !session.is_dry_run()).then(|| {
            session
                .ui
                .hint(skillsync::Hint::run(&["redo"], "reverses this"))
        }));
        session.ui.say_all(&lines);
        session.done(undone)
    }
}

pub fn history(session: &mut Session) -> Result<Exit> {
    let harness = session.claim(session.locate()?, Access::Read)?.harness;
    let log = undo::log(&harness)?;
    let row = |logged: &Logged| {
        let time = jiff::Timestamp::from_second(logged.time)
            .unwrap_or_default()
            .to_zoned_datetime(jiff::tz::TimeZone::system());
        Line::of(CYAN, format_args!("{:>4}", logged.id))
            .then(DIM, format_args!("  {}  ", time.strftime("%Y-%m-%d %H:%M")))
            .then(PLAIN, &logged.summary)
            .then(DIM, if logged.reversed { "  (reversed)" } else { "" })
    };
    let mut lines = vec![
        format!(
            "{} in {}",
            count(log.transactions.len(), "transaction"),
            harness.display()
        )
        .into(),
    ];
    lines.extend((!log.transactions.is_empty()).then(Line::default));
    lines.extend(log.transactions.iter().map(row));
    session.ui.say_all(&lines);
    session.done(log)
}

#[derive(Args)]
pub struct Clean {
    /// Empty the cache, instead of pruning the repositories that went unused for 90 days
    #[arg(long)]
    cache: bool,
    /// Keep only this many transactions undoable, instead of 20
    #[arg(long, value_name = "COUNT")]
    keep: Option<usize>,
}

impl Clean {
    pub fn run(self, session: &mut Session) -> Result<Exit> {
        let workspace = session.open(Access::Write)?;
        let options = clean::Clean {
            whole_cache: self.cache,
            keep: self.keep,
            dry_run: session.is_dry_run(),
        };
        let cleaned = clean::clean(&workspace, &session.git()?, options)?;
        let size =
            |freed: &[Freed]| indicatif::DecimalBytes(freed.iter().map(|freed| freed.bytes).sum());
        let (cache, history, harness) = (
            size(&cleaned.repositories),
            size(&cleaned.history),
            workspace.harness().display(),
        );
        session.ui.say(format!(
            "{} {cache} in the cache and {history} in the history of {harness}",
            if options.dry_run {
                "Would free"
            } else {
                "Freed"
            }
        ));
        session.done(cleaned)
    }
}
