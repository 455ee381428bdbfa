//! What every command shares: its options, its harness, its upstreams, and how it ends.

use std::io::IsTerminal;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde::Serialize;
use skillsync::harness::transaction::Waiting;
use skillsync::harness::workspace::{Access, HarnessLock, Workspace};
use skillsync::harness::{Harness, HarnessChoice};

use skillsync::source::git::{Git, Progress, Settings};
use skillsync::{Error, Result};

use super::output::{Document, Exit, Nothing};
use super::ui::Ui;
use super::{Global, environment, progress};

pub struct Session {
    pub(super) global: Global,
    pub ui: Ui,
    pub(super) command: String,
    harness: Option<String>,
}

/// Runs `write`, during which the first Ctrl-C waits for the swap to end.
pub fn deferring_interrupts<T>(write: impl FnOnce() -> T) -> T {
    static WRITING: AtomicBool = AtomicBool::new(false);
    WRITING.store(true, Ordering::SeqCst);
    // A second handler is refused, and the first one does the same.
    let _ = ctrlc::set_handler(|| {
        if !WRITING.swap(false, Ordering::SeqCst) {
            std::process::exit(130);
        }
    });
    let result = write();
    WRITING.store(false, Ordering::SeqCst);
    result
}

impl Session {
    pub(super) fn new(global: Global, command: String) -> Self {
        Self {
            ui: Ui::new(&global),
            global,
            command,
            harness: None,
        }
    }

    pub fn is_dry_run(&self) -> bool {
        self.global.dry_run
    }

    pub fn git(&self) -> Result<Git> {
        let shows_progress = !self.ui.is_silent() && std::io::stderr().is_terminal();
        Ok(Git::new(Settings {
            cache_dir: environment::cache_dir()?,
            offline: self.global.offline,
            timeout: Duration::from_secs(self.global.timeout),
            interactive: self.ui.can_ask(),
            environment: std::env::vars_os().collect(),
            progress: shows_progress
                .then(|| Arc::new(progress::Bars::default()) as Arc<dyn Progress>),
        }))
    }

    pub fn locate(&self) -> Result<Harness> {
        let choice = match &self.global.manifest {
            Some(path) => HarnessChoice::Manifest(path.clone()),
            None if self.global.user => HarnessChoice::User,
            None if self.global.project => HarnessChoice::Project,
            None => HarnessChoice::Nearest,
        };
        Harness::locate(environment::machine()?, &choice)
    }

    /// Waits for its turn at the harness, and settles any run that was cut short.
    pub fn claim(&mut self, harness: Harness, access: Access) -> Result<HarnessLock> {
        self.harness = Some(harness.root.display().to_string());
        log::debug!("harness: {}", harness.display());
        let ui = Ui::new(&self.global);
        let announce = move || {
            if !ui.is_silent() {
                ui.tell(&["Waiting for another `skills` command to finish".into()]);
            }
        };
        let waiting = Waiting {
            limit: Duration::from_secs(self.global.timeout),
            announce: Arc::new(announce),
        };
        let mut claim = HarnessLock::new(
            harness,
            if self.is_dry_run() {
                Access::Read
            } else {
                access
            },
            waiting,
        )?;
        claim
            .notices
            .drain(..)
            .for_each(|notice| self.ui.warn(notice));
        Ok(claim)
    }

    pub fn open(&mut self, access: Access) -> Result<Workspace> {
        Workspace::open(self.claim(self.locate()?, access)?)
    }

    /// Ends a command: prints the JSON document, or the error if there is one.
    pub fn finish(&mut self, exit: Exit, error: Option<Error>, report: impl Serialize) -> Exit {
        if self.ui.is_json() {
            self.ui.json(&Document {
                harness: self.harness.clone(),
                dry_run: self.global.dry_run,
                offline: self.global.offline,
                warnings: self.ui.warnings.clone(),
                error: error.map(|error| self.ui.for_this_harness(error)),
                ..Document::new(&self.command, exit, report)
            });
        } else if let Some(error) = error {
            self.ui.error(&error);
        }
        exit
    }

    /// Ends a command that carried on past errors. Of those with one cause, the first stands for all.
    pub fn finish_with_errors(
        &mut self,
        exit: Exit,
        errors: &[Error],
        report: impl Serialize,
    ) -> Exit {
        let mut causes = std::collections::HashSet::new();
        let distinct = errors
            .iter()
            .filter(|error| causes.insert((error.subjects.get(1..), &error.cause)));
        let exit = if errors.is_empty() {
            exit
        } else {
            Exit::Failed
        };
        self.finish_with_all(exit, &Vec::from_iter(distinct.cloned()), report)
    }

    /// The JSON document holds the first error, and text shows them all.
    pub fn finish_with_all(
        &mut self,
        exit: Exit,
        errors: &[Error],
        report: impl Serialize,
    ) -> Exit {
        self.finish(exit, errors.first().cloned(), report);
        if !self.ui.is_json() {
            errors.iter().skip(1).for_each(|error| self.ui.error(error));
        }
        exit
    }

    pub fn done(&mut self, report: impl Serialize) -> Result<Exit> {
        Ok(self.finish(Exit::Done, None, report))
    }

    pub fn fail(&mut self, error: Error) -> Exit {
        self.finish(Exit::of(&error), Some(error), Nothing {})
    }
}
