//! `skills import`.

use std::path::PathBuf;

use clap::Args;
use schemars::JsonSchema;
use serde::Serialize;
use skillsync::base::text::count;
use skillsync::harness::HarnessChoice;
use skillsync::harness::workspace::Access;
use skillsync::ops::import::{self, Format, ImportFile, Imported};
use skillsync::{Error, Result};

use crate::cli::apply::{Ending, Messages};
use crate::cli::output::Exit;
use crate::cli::plan_document::PlanDocument;
use crate::cli::session::Session;
use crate::cli::ui::{BOLD, Line, PLAIN, YELLOW};

#[derive(Args)]
#[command(
    after_help = "Examples:\n  skills import skills-lock.json\n  skills import ~/.agents/.skill-lock.json"
)]
pub struct Import {
    /// A skills-lock.json, .skill-lock.json or inventory.tsv, or the folder that holds it
    path: PathBuf,
}

#[derive(Serialize, JsonSchema)]
pub struct Report<'a> {
    #[serde(flatten)]
    imported: &'a Imported,
    #[serde(flatten)]
    plan: PlanDocument,
}

impl Import {
    pub fn run(self, session: &mut Session) -> Result<Exit> {
        let file = ImportFile::find(&self.path)?;
        let global = &mut session.global;
        if global.manifest.is_none() && !global.user && !global.project {
            match file.harness() {
                Some(HarnessChoice::Manifest(folder)) => global.manifest = Some(folder),
                Some(HarnessChoice::User) => global.user = true,
                _ => {}
            }
        }
        let (imported, mut workspace) = match file.format {
            Format::BashEngine => super::resync::import(session, file.path)?,
            Format::Vercel => {
                let workspace = session.open(Access::Write)?;
                (
                    import::from_vercel(&workspace, &session.git()?, &file.path)?,
                    workspace,
                )
            }
        };
        let Imported {
            plan,
            managed,
            unplaced,
            file,
            ..
        } = &imported;

        let rows = count(plan.items.len() + managed.len() + unplaced.len(), "row");
        let known = if managed.is_empty() {
            String::new()
        } else {
            format!("; {} already managed", managed.len())
        };
        session.ui.say_all(&[
            format!("Read {rows} from {file}{known}").into(),
            Line::default(),
        ]);
        let assessments = session.show(&workspace, &session.git()?, plan);
        let mut lines = Vec::new();
        for row in unplaced {
            lines.push(
                Line::of(YELLOW, "  unplaced  ")
                    .then(BOLD, &row.name)
                    .then(PLAIN, format!(": {}", row.reason)),
            );
            lines.extend(
                row.reason
                    .hints
                    .iter()
                    .map(|hint| Line::default().pad(12).join(&session.ui.hint(hint.clone()))),
            );
        }
        if !lines.is_empty() {
            lines.push(Line::default());
        }
        // What was left out is news even under --quiet.
        if session.ui.is_silent() && !session.ui.is_json() {
            session.ui.tell(&lines);
        }
        session.ui.say_all(&lines);

        let ending = if plan.items.is_empty() && managed.is_empty() && !unplaced.is_empty() {
            Ending::unapplied(Some(Error::failed(
                "no row could be placed, so nothing was changed",
            )))
        } else {
            let messages = Messages {
                verb: ("import", "Imported"),
                idle: "Nothing to import into {harness}",
            };
            session.apply(&mut workspace, plan, messages, false)
        };
        let report = Report {
            imported: &imported,
            plan: ending.document(&session.ui, plan, &assessments),
        };
        Ok(session.finish(ending.exit(), ending.error.clone(), report))
    }
}
