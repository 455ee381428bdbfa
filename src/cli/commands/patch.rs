//! `skills patch`.

use clap::Subcommand;
use skillsync::content::secrets;
use skillsync::harness::workspace::Access;
use skillsync::ops::edit::{self, PatchList};
use skillsync::plan::Save;
use skillsync::{Error, Result};

use crate::cli::apply::Messages;
use crate::cli::output::Exit;
use crate::cli::session::Session;
use crate::cli::ui::{BOLD, CYAN, DIM, Line, PLAIN, shorten};

#[derive(Subcommand)]
pub enum Patch {
    /// Turn unsaved edits into the next patch, after proving that it replays
    Save {
        /// The skill whose edits to save
        #[arg(required_unless_present = "all")]
        name: Option<String>,
        /// Only these files; a file that looks like a secret or like litter is saved only if named
        #[arg(value_name = "FILE")]
        files: Vec<String>,
        /// Why you made the edit; a conflict will show it
        #[arg(short, long, value_name = "WHY")]
        message: Option<String>,
        /// Save every skill that has unsaved edits
        #[arg(long, conflicts_with_all = ["name", "amend"])]
        all: bool,
        /// Add to the last patch instead
        #[arg(long)]
        amend: bool,
        /// Keep changed frontmatter, deleted files and stripped prefixes in the patch, instead of making rules
        #[arg(long)]
        no_rules: bool,
    },
    /// List patches with their reasons
    List {
        /// The default is every skill
        #[arg(value_name = "NAME")]
        names: Vec<String>,
    },
    /// Take one patch out of its series and out of the live skill
    Drop {
        /// The skill that has the patch
        name: String,
        /// As `patch list` shows it
        number: String,
    },
    /// Print a patch with upstream's paths, ready to send there
    Export {
        /// The skill that has the patch
        name: String,
        /// The default is the whole series as one patch
        number: Option<String>,
    },
}

impl Patch {
    pub fn run(self, session: &mut Session) -> Result<Exit> {
        match self {
            Self::Save {
                name,
                files,
                message,
                amend,
                no_rules,
                all: _,
            } => {
                if message.as_deref().is_some_and(secrets::has_credential) {
                    return Err(Error::usage(
                        "the message seems to hold a credential, and would be stored with the patch",
                    )
                    .hint("word it without that value"));
                }
                let save = Save {
                    reason: message.filter(|reason| !reason.trim().is_empty()),
                    files,
                    amend,
                    ..Save::default()
                };
                let messages = Messages {
                    verb: ("save edits to", "Saved edits to"),
                    idle: "No unsaved edits to save in {harness}",
                };
                session.run_plan(messages, false, |workspace, git| {
                    skillsync::ops::save::save(workspace, git, name.as_deref(), save, !no_rules)
                })
            }
            Self::Drop { name, number } => {
                let messages = Messages {
                    verb: ("drop a patch from", "Dropped a patch from"),
                    ..Messages::default()
                };
                session.run_plan(messages, false, |workspace, git| {
                    edit::drop_patch(workspace, git, &name, &number)
                })
            }
            Self::List { names } => {
                let workspace = session.open(Access::Read)?;
                let list = edit::list_patches(&workspace, &names)?;
                session
                    .ui
                    .say_all(&render(&list, &workspace.harness().display()));
                session.done(list)
            }
            Self::Export { name, number } => {
                let export = edit::export(
                    &session.open(Access::Read)?,
                    &session.git()?,
                    &name,
                    number.as_deref(),
                )?;
                if !session.ui.is_json() {
                    session.ui.data(&export.patch);
                }
                session.done(export)
            }
        }
    }
}

fn render(list: &PatchList, harness: &str) -> Vec<Line> {
    let heading = format!(
        "{} in {harness}",
        skillsync::base::text::count(list.patches.len(), "patch")
    );
    let mut lines = vec![heading.into()];
    for series in list.patches.chunk_by(|a, b| a.skill == b.skill) {
        lines.extend([Line::default(), Line::of(BOLD, &series[0].skill)]);
        for patch in series {
            let number = patch.number.map_or_else(
                || skillsync::base::path::file_name(&patch.file).to_owned(),
                |number| format!("{number:04}"),
            );
            let title = patch.reason.lines().next().unwrap_or_default();
            lines.push(
                Line::of(CYAN, format_args!("  {number}"))
                    .then(PLAIN, format_args!("  {title}  "))
                    .then(
                        DIM,
                        format_args!("({})", shorten(&patch.paths.join(", "), 60)),
                    ),
            );
        }
    }
    lines
}
