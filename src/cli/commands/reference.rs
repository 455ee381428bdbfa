//! `skills completions`, `man` and `schema`: what is generated from the types.

use std::path::PathBuf;

use clap::{Args, CommandFactory, ValueEnum};
use schemars::{JsonSchema, Schema, generate::SchemaSettings, schema_for};
use skillsync::model::manifest;
use skillsync::{Error, Result, ops, review};

use crate::cli::Cli;
use crate::cli::output::{Document, Exit};
use crate::cli::plan_document::PlanDocument;
use crate::cli::session::Session;

#[derive(Args)]
#[command(after_help = "Examples:
  skills completions bash > ~/.local/share/bash-completion/completions/skills
  skills completions powershell >> $PROFILE")]
pub struct Completions {
    /// The shell to complete for
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self, session: &mut Session) -> Result<Exit> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "skills", &mut script);
        print(session, &script)
    }
}

#[derive(Args)]
pub struct Man {
    /// Write a page for each command into this folder, instead of printing the main page
    folder: Option<PathBuf>,
}

impl Man {
    pub fn run(self, session: &mut Session) -> Result<Exit> {
        let mut page = Vec::new();
        match self.folder {
            Some(_) if session.is_dry_run() => {}
            Some(folder) => fs_err::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(Cli::command(), folder))?,
            None => clap_mangen::Man::new(Cli::command()).render(&mut page)?,
        }
        print(session, &page)
    }
}

#[derive(serde::Serialize)]
struct Generated<'a> {
    text: &'a str,
}

fn print(session: &mut Session, text: &[u8]) -> Result<Exit> {
    let text = String::from_utf8_lossy(text);
    if !session.ui.is_json() {
        session.ui.data(&text);
    }
    session.done(Generated { text: &text })
}

#[derive(Args)]
pub struct SchemaOf {
    /// A file, or the command whose --json document is meant
    subject: Subject,
}

#[derive(Clone, Copy, ValueEnum)]
enum Subject {
    /// skills.toml
    Manifest,
    /// The file that `sync --out` writes
    PlanFile,
    /// Also add, remove, install, set, restore, link, patch save and patch drop
    Sync,
    /// add --list
    List,
    Search,
    Status,
    Diff,
    Lint,
    Audit,
    Licenses,
    Adopt,
    Import,
    Resync,
    Resolve,
    PatchList,
    PatchExport,
    /// Also redo
    Undo,
    History,
    Clean,
}

impl SchemaOf {
    pub fn run(self, session: &mut Session) -> Result<Exit> {
        fn document<T: JsonSchema>() -> Schema {
            SchemaSettings::default()
                .for_serialize()
                .into_generator()
                .into_root_schema_for::<Document<T>>()
        }
        let schema = match self.subject {
            Subject::Manifest => schema_for!(manifest::Manifest),
            Subject::PlanFile => schema_for!(ops::sync::SavedPlan),
            Subject::Sync => document::<PlanDocument>(),
            Subject::List => document::<ops::list::Listing>(),
            Subject::Search => document::<ops::search::Search>(),
            Subject::Status => document::<super::status::StatusDocument>(),
            Subject::Diff => document::<review::report::Review>(),
            Subject::Lint => document::<ops::lint::Lint>(),
            Subject::Audit => document::<review::audit::Audit>(),
            Subject::Licenses => document::<ops::licenses::Licenses>(),
            Subject::Adopt => document::<super::adopt::Report>(),
            Subject::Import => document::<super::import::Report>(),
            Subject::Resync => document::<super::resync::Report>(),
            Subject::Resolve => document::<super::resolve::Report>(),
            Subject::PatchList => document::<ops::edit::PatchList>(),
            Subject::PatchExport => document::<ops::edit::Export>(),
            Subject::Undo => document::<ops::undo::Undone>(),
            Subject::History => document::<ops::undo::Log>(),
            Subject::Clean => document::<ops::clean::Cleaned>(),
        };
        let text = serde_json::to_string_pretty(&schema)
            .map_err(|error| Error::failed(error.to_string()))?;
        print(session, (text + "\n").as_bytes())
    }
}
