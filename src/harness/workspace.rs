//! A harness as it is on disk at the start of a command.

use std::time::SystemTime;

pub use super::series::Series;
use crate::base::document::text_of;
use crate::base::fs;
use crate::base::path;
use crate::content::tree::File;
use crate::harness::branches::{self, Merge, Records};
use crate::harness::live::{self, Content};
use crate::harness::store::Store;
use crate::harness::transaction::{self, AdvisoryLock, RunLock, Step, Transaction, Waiting};
use crate::harness::{Harness, LOCK_FILE};
use crate::model::lock::Lock;
use crate::model::manifest::{Manifest, ManifestText};
use crate::model::state::InstallRecord;
use crate::source::Sources;
use crate::source::git::Git;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    Read,
    /// Keeps other writers out until the workspace is dropped.
    Write,
}

/// The right to work on a harness, after any interrupted run has been settled.
pub struct HarnessLock {
    pub harness: Harness,
    run_lock: Option<RunLock>,
    /// Held until the run lock is.
    advisory_lock: AdvisoryLock,
    waiting: Waiting,
    /// What recovery did.
    pub notices: Vec<String>,
}

impl HarnessLock {
    pub fn new(harness: Harness, access: Access, waiting: Waiting) -> Result<Self> {
        let mut claim = Self {
            harness,
            run_lock: None,
            advisory_lock: AdvisoryLock::default(),
            waiting,
            notices: Vec::new(),
        };
        match access {
            Access::Read => claim.wait_to_read()?,
            Access::Write => claim.wait_to_write()?,
        }
        claim.notices.extend(transaction::reminders(&claim.harness));
        Ok(claim)
    }

    /// A reader waits only for a swap or a recovery, never for a run that is fetching or asking.
    fn wait_to_read(&mut self) -> Result<()> {
        let harness = &self.harness;
        self.advisory_lock = self.waiting.until(harness, || {
            if transaction::has_leftovers(harness) {
                match RunLock::try_acquire(harness) {
                    Ok(Some(lock)) => self.notices.extend(transaction::recover(harness, &lock)?),
                    Err(error) if transaction::is_unfinished(harness) => return Err(error),
                    _ => {}
                }
            }
            // A writer names its journal and then looks for readers, so one of the two sees the other.
            Ok(AdvisoryLock::for_reading(harness).filter(|_| !transaction::is_unfinished(harness)))
        })?;
        Ok(())
    }

    /// A harness that is yet to be made gets its run lock only for the commit.
    fn wait_to_write(&mut self) -> Result<()> {
        if !self.harness.path(InstallRecord::LOCATION).exists() {
            self.advisory_lock = self.waiting.until(&self.harness, || {
                Ok(AdvisoryLock::for_creating(&self.harness))
            })?;
            if self.harness.project.is_some() {
                self.harness.identity = self.harness.machine.identity()?;
            }
        }
        if self.harness.state_dir().is_dir() {
            self.hold()?;
        }
        Ok(())
    }

    /// Takes the lock if it is not held yet.
    pub fn hold(&mut self) -> Result<(&Harness, &RunLock)> {
        let lock = match self.run_lock.take() {
            Some(lock) => lock,
            None => {
                let lock = RunLock::acquire(&mut self.harness, &self.waiting)?;
                self.advisory_lock = AdvisoryLock::default();
                self.notices
                    .extend(transaction::recover(&self.harness, &lock)?);
                lock
            }
        };
        Ok((&self.harness, self.run_lock.insert(lock)))
    }

    /// Returns anything that the user should be told.
    pub fn commit(&mut self, transaction: &Transaction) -> Result<Vec<String>> {
        let now = SystemTime::UNIX_EPOCH
            .elapsed()
            .map_or(0, |since| since.as_secs() as i64);
        let (harness, lock) = self.hold()?;
        let notices = transaction.commit(harness, lock, now)?;
        Ok(self.notices.drain(..).chain(notices).collect())
    }
}

pub struct Workspace {
    pub claim: HarnessLock,
    pub manifest: Manifest,
    pub lock: Lock,
    pub state: InstallRecord,
    pub store: Store,
    /// A git merge that the next commit finishes. `manifest` and `lock` are then those of both sides.
    pub merge: Option<Merge>,
    /// `None` if the file does not parse, which only a merge lets pass.
    lock_as_read: Option<Lock>,
    manifest_file: Option<File>,
    lock_file: Option<File>,
    state_file: Option<File>,
}

impl Workspace {
    pub fn open(claim: HarnessLock) -> Result<Self> {
        let workspace = Self::open_to_merge(claim)?;
        match workspace.merge {
            Some(_) => Err(branches::unfinished(workspace.harness())),
            None => Ok(workspace),
        }
    }

    /// Like [`Self::open`], for a command that can finish a git merge.
    pub fn open_to_merge(claim: HarnessLock) -> Result<Self> {
        let mut workspace = Self {
            merge: None,
            lock_as_read: None,
            manifest: Manifest::default(),
            lock: Lock::default(),
            state: InstallRecord::default(),
            store: Store::of(&claim.harness),
            claim,
            manifest_file: None,
            lock_file: None,
            state_file: None,
        };
        workspace.reload()?;
        Ok(workspace)
    }

    /// Reads the manifest, the lock and the install record again, as after a commit.
    pub fn reload(&mut self) -> Result<()> {
        let harness = &self.claim.harness;
        let read = |path: &std::path::Path| {
            harness.confine(path)?;
            live::read_file(path, harness.platform())
        };
        let state_path = harness.path(InstallRecord::LOCATION);
        self.manifest_file = read(&harness.manifest_path())?;
        self.lock_file = read(&harness.lock_path())?;
        self.state_file = live::read_file(&state_path, harness.platform())?;
        let parse_state = || match &self.state_file {
            Some(file) => {
                InstallRecord::parse(text_of(file.bytes(), "the install record")?, &state_path)
            }
            None => Ok(InstallRecord::default()),
        };
        let parse_manifest = || branches::parse_manifest(harness, self.manifest_file.as_ref());
        let ((state, manifest), lock) = rayon::join(
            || (parse_state(), parse_manifest()),
            || branches::parse_lock(self.lock_file.as_ref()),
        );
        self.state = state?;
        self.store = Store::of(harness);
        self.lock_as_read = lock.as_ref().ok().cloned();
        self.merge = None;
        match Merge::under_way(self.harness(), self.records())? {
            Some(merge) => self.take_up(merge),
            None => (self.manifest, self.lock) = (manifest?, lock?),
        }
        self.check_sole_manifest()
    }

    pub(crate) fn records(&self) -> Records<'_> {
        Records {
            manifest: self.manifest_file.as_ref(),
            lock: self.lock_file.as_ref(),
        }
    }

    /// Works from now on with what the two sides of `merge` make together.
    pub(crate) fn take_up(&mut self, merge: Merge) {
        self.manifest = merge.manifest.clone();
        self.lock = merge.lock();
        self.merge = Some(merge);
    }

    /// Two manifests in one folder would share a lock, and each would remove the other's skills.
    fn check_sole_manifest(&self) -> Result<()> {
        let harness = self.harness();
        match self
            .state
            .manifest
            .as_ref()
            .filter(|name| **name != harness.manifest_name && fs::exists(&harness.path(name)))
        {
            Some(other) => Err(Error::failed(format!(
                "{} is already the harness of {other}",
                harness.display()
            ))
            .hint("give each manifest a folder of its own")),
            None => Ok(()),
        }
    }

    pub fn harness(&self) -> &Harness {
        &self.claim.harness
    }

    pub fn has_manifest(&self) -> bool {
        self.manifest_file.is_some() || self.merge.is_some()
    }

    /// The entries that are locked or installed, whether or not the manifest still wants them. A name may come twice.
    pub fn recorded_names(&self) -> impl Iterator<Item = &String> {
        self.lock.skills.keys().chain(self.state.installs.keys())
    }

    pub fn require_manifest(&self) -> Result<()> {
        if self.has_manifest() {
            return Ok(());
        }
        let harness = self.harness();
        Err(Error::failed(format!("there is no {} in {} yet", harness.manifest_name, harness.display()))
            .hint("`skills add OWNER/REPO NAME` or `skills add PLUGIN@MARKETPLACE NAME` vendors a first skill")
            .run(&["adopt"], "takes over the skills that you already have"))
    }

    /// Refuses to let a report or a plan be written over a file of the harness.
    pub fn check_outside(&self, output: &std::path::Path) -> Result<()> {
        let (harness, manifest) = (self.harness(), &self.manifest);
        let output = fs::real_path(&harness.machine.working_dir.join(output))?;
        let entries = manifest
            .skills
            .iter()
            .map(|(name, entry)| manifest.location(name, entry.dest.as_deref()));
        let own = [
            &harness.manifest_name,
            LOCK_FILE,
            crate::harness::STATE_FOLDER,
            manifest.patches_dir(),
        ]
        .map(str::to_owned);
        match entries.chain(own).find(|location| {
            fs::real_path(&harness.path(location)).is_ok_and(|own| output.starts_with(own))
        }) {
            Some(location) => Err(Error::usage(format!(
                "that would write into {location} of the harness"
            ))
            .hint("name another file")),
            None => Ok(()),
        }
    }

    pub fn manifest_text(&self) -> Result<ManifestText> {
        if let Some(merge) = &self.merge {
            return Ok(merge.text.clone());
        }
        ManifestText::new(
            self.manifest_file
                .as_ref()
                .and_then(File::text)
                .unwrap_or_default(),
        )
    }

    pub fn sources<'a>(&'a self, git: &'a Git) -> Sources<'a> {
        Sources::new(
            git,
            self.harness(),
            &self.manifest,
            self.state.trusted_sources.clone(),
        )
    }

    pub fn series(&self, name: &str) -> Result<Series> {
        let folder = path::join(self.manifest.patches_dir(), name);
        // The merge itself deletes what git left of a removed entry's patches.
        if self.contest(name).is_some_and(|it| it.is_removed) {
            return Ok(Series::of(folder, Default::default()));
        }
        Series::read(self.harness(), folder)
    }

    /// The sides of an entry that two merged branches both changed.
    pub fn contest(&self, name: &str) -> Option<&branches::Contest> {
        self.merge.as_ref()?.contests.get(name)
    }

    /// The steps that bring manifest, lock and state to these values; none for one that is unchanged.
    pub(crate) fn record_steps(
        &self,
        manifest: Option<&ManifestText>,
        lock: &Lock,
        state: &InstallRecord,
    ) -> Result<Vec<Step>> {
        let step = |location: &str, before: &Option<File>, bytes: Vec<u8>| {
            let after = before.as_ref().map_or_else(
                || File::plain(bytes.clone()),
                |file| file.with_bytes(bytes.clone()),
            );
            (before.as_ref() != Some(&after)).then(|| {
                Step::new(
                    location,
                    before.clone().map(Content::File),
                    Some(Content::File(after)),
                )
            })
        };
        let merge = self.merge.as_ref();
        let mut steps = merge.map(|merge| merge.steps.clone()).unwrap_or_default();
        let manifest = manifest.or(merge.map(|merge| &merge.text));
        steps.extend(manifest.and_then(|text| {
            step(
                &self.harness().manifest_name,
                &self.manifest_file,
                text.render().into_bytes(),
            )
        }));
        if Some(lock) != self.lock_as_read.as_ref() {
            steps.extend(step(
                LOCK_FILE,
                &self.lock_file,
                lock.render()?.into_bytes(),
            ));
        }
        if *state != self.state {
            steps.extend(step(
                InstallRecord::LOCATION,
                &self.state_file,
                crate::base::document::to_json(state)?,
            ));
        }
        Ok(steps)
    }

    pub fn commit(&mut self, transaction: &Transaction) -> Result<Vec<String>> {
        if transaction.is_empty() {
            return Ok(Vec::new());
        }
        let (harness, _) = self.claim.hold()?;
        if self.state_file.is_none() && harness.path(InstallRecord::LOCATION).exists() {
            return Err(RunLock::busy(harness));
        }
        self.claim.commit(transaction)
    }
}
