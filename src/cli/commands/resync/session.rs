//! The harness behind the script's variables, with the inventory's rows brought in.

use crate::cli::session::deferring_interrupts;
use crate::cli::ui::Ui;
use crate::cli::wording;
use skillsync::base::text::count;
use skillsync::harness::workspace::{Access, Workspace};
use skillsync::plan::Plan;
use skillsync::plan::{ApplyOptions, Notice};
use skillsync::resync::Places;
use skillsync::resync::inventory::Inventory;
use skillsync::resync::run::{self, Batch, Resync, RowOutcome};
use skillsync::resync::survey::{RowStatus, Rows, explained};
use skillsync::source::git::Git;
use skillsync::{Error, Result};

use super::tell;
use crate::cli::environment::{self, path_variable};
use crate::cli::session::Session;

/// Words a notice about the named entry.
type Wording = dyn Fn(&str, &Notice) -> String + Sync;

pub struct ResyncSession {
    pub workspace: Workspace,
    pub git: Git,
    pub places: Places,
    rows: Rows,
    word: Box<Wording>,
}

impl ResyncSession {
    pub fn open(session: &mut Session, access: Access) -> Result<Self> {
        let named = path_variable("SKILLS_DIR");
        let is_chosen =
            session.global.manifest.is_some() || session.global.project || session.global.user;
        let harness = if is_chosen {
            session.locate()?
        } else {
            run::harness(environment::machine()?, named.as_deref())?
        };
        if !session
            .locate()
            .is_ok_and(|usual| usual.root == harness.root)
        {
            session.ui.aim_at(&harness.root);
        }
        let workspace = Workspace::open(session.claim(harness, access)?)?;
        let skills_dir =
            named.unwrap_or_else(|| workspace.harness().path(workspace.manifest.skills_dir()));
        // The lines that hold notices get their harness options as they are printed.
        let plain = Ui::new(&Default::default());
        let temp = path_variable("TMPDIR").unwrap_or_else(std::env::temp_dir);
        let places = Places::new(
            skills_dir,
            &workspace.harness().machine.plugins_dir,
            temp,
            &path_variable,
        );
        Ok(Self {
            workspace,
            git: session.git()?,
            places,
            rows: Rows::default(),
            word: Box::new(move |name, notice| wording::notice(&plain, name, notice)),
        })
    }

    pub fn with_skills_dir(self) -> Result<Self> {
        if self.places.skills_dir.is_dir() {
            return Ok(self);
        }
        Err(Error::failed(format!(
            "no skills directory at {}",
            self.places.skills_dir.display()
        ))
        .hint(
            "on a new machine, `skills import INVENTORY` and `skills install` rebuild the skills",
        ))
    }

    pub fn in_skills_dir(mut self, session: &mut Session) -> Result<Self> {
        if let Some(plan) = run::use_skills_dir(&self.workspace, &self.git, &self.places)? {
            self.commit(session, &plan, "import")?;
            self.workspace.reload()?;
            // A dry run has not written it.
            self.workspace.manifest.skills_dir = plan.manifest.skills_dir;
        }
        Ok(self)
    }

    /// Brings in the inventory's new rows.
    pub fn import(mut self, session: &mut Session, applying: &[String]) -> Result<Self> {
        let inventory = match &self.places.inventory {
            Some(file) => Inventory::read(file)?,
            None if self.workspace.has_manifest() => Inventory::default(),
            None => {
                let (skills, harness) = (
                    self.places.skills_dir.display(),
                    self.workspace.harness().display(),
                );
                return Err(Error::failed(format!(
                    "no inventory in {skills}/skills-resync, and no manifest in {harness}"
                ))
                .hint("set INVENTORY to your inventory.tsv"));
            }
        };
        for (_, error) in inventory.rejected {
            session.ui.warn(format!("in the inventory, {error}"));
        }
        self = self.in_skills_dir(session)?;
        let (rows, mut plan) = run::take_up(
            &self.workspace,
            &self.git,
            &self.places,
            inventory.rows,
            applying,
        )?;
        self.rows = rows;
        plan.warnings
            .drain(..)
            .for_each(|warning| session.ui.warn(wording::notice(&session.ui, "", &warning)));
        if let Some(file) = self
            .places
            .inventory
            .as_ref()
            .filter(|_| session.is_dry_run() && !plan.items.is_empty())
        {
            let (rows, file) = (count(plan.items.len(), "row"), file.to_string_lossy());
            return Err(Error::usage(format!(
                "{rows} must be imported first, which a dry run does not do"
            ))
            .run(&["import", "--dry-run", &file], "previews the import")
            .hint("the import changes no skill; after it, a dry run works"));
        }
        if !plan.items.is_empty() {
            self.commit(session, &plan, "import")?;
            self.workspace.reload()?;
            let (rows, harness) = (
                count(plan.items.len(), "row"),
                self.workspace.harness().display(),
            );
            let notes = plan.items.iter().flat_map(|item| {
                item.notices
                    .iter()
                    .map(|notice| format!("  {}: {}", item.name, (self.word)(&item.name, notice)))
            });
            if !session.ui.is_silent() {
                tell(
                    session,
                    [format!("resync: imported {rows} into {harness}")]
                        .into_iter()
                        .chain(notes)
                        .collect(),
                );
            }
        }
        Ok(self)
    }

    pub fn resync(&self) -> Resync<'_> {
        Resync {
            workspace: &self.workspace,
            git: &self.git,
            rows: &self.rows,
            word: &*self.word,
        }
    }

    pub fn remember(&self, session: &mut Session, statuses: &[RowStatus]) {
        if !session.is_dry_run()
            && let Err(error) = self.resync().remember(statuses)
        {
            session.ui.warn(format!(
                "what was fetched is not recorded, so --apply may install another version: {error}"
            ));
        }
    }

    fn commit(&mut self, session: &mut Session, plan: &Plan, command: &str) -> Result<()> {
        let options = ApplyOptions {
            command,
            keep_going: true,
            dry_run: session.is_dry_run(),
        };
        for warning in deferring_interrupts(|| plan.apply(&mut self.workspace, options))?.warnings {
            session.ui.warn(wording::notice(&session.ui, "", &warning));
        }
        Ok(())
    }

    /// If the transaction fails, so does every skill in it.
    pub fn carry_out(
        &mut self,
        session: &mut Session,
        batch: Batch,
        command: &str,
    ) -> Result<Vec<RowOutcome>> {
        let Batch { plan, mut verdicts } = batch;
        match self.commit(session, &plan, command) {
            Ok(()) if !session.is_dry_run() => {}
            Ok(()) => verdicts
                .iter_mut()
                .for_each(|verdict| verdict.message.push_str(" (dry run)")),
            Err(error) => {
                for verdict in verdicts.iter_mut().filter(|verdict| !verdict.failed) {
                    (verdict.failed, verdict.message, verdict.notes) =
                        (true, explained(&error), Vec::new());
                }
            }
        }
        Ok(verdicts)
    }
}
