//! `resync --self-test`: takes one skill through its life, with the real engine, in a scratch folder.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::inventory::Inventory;
use super::survey::RowState;
use super::{Places, hash};
use crate::base::platform::Platform;
use crate::harness::transaction::{Faults, Waiting};
use crate::harness::workspace::{Access, HarnessLock, Workspace};
use crate::harness::{Harness, HarnessChoice, Machine};
use crate::ops::import::INVENTORY;
use crate::plan::Plan;
use crate::resync::run::{Batch, Resync};
use crate::source::git::{Git, Settings};
use crate::{Error, Result};

const SKILL: &str = "---\nname: demo\ndescription: A demonstration.\n---\n\nRead the task.\n\nMake a plan.\n\nDo the work.\n\nReport back.\n";
const FLAG: &str = "disable-model-invocation: true\n";
const UPSTREAM: &str = "plugins/marketplaces/shop/kit/demo";
const LIVE: &str = "skills/demo";

/// Fails with the first step that goes wrong. The scratch folder is made in `temp`, and removed.
pub fn run(temp: &Path) -> Result<()> {
    let folder = tempfile::Builder::new()
        .prefix("skills-self-test-")
        .tempdir_in(temp)?;
    let scratch = Scratch::new(crate::base::fs::real_path(folder.path())?)?;
    let live = |file: &str| fs_err::read_to_string(scratch.root.join(LIVE).join(file));
    expect(
        "an imported copy with only the flag is identical",
        scratch.state()? == RowState::Identical,
    )?;

    scratch.edit(LIVE, "Read the task.", "Read the task twice.")?;
    expect(
        "an edit is noticed",
        scratch.state()? == RowState::Unsnapshotted,
    )?;
    expect(
        "a snapshot saves it",
        scratch.succeeds(|resync, names| resync.snapshot(names))?
            && scratch.state()? == RowState::LocalOnly,
    )?;
    scratch.edit(LIVE, "Do the work.", "Do the work well.")?;
    expect(
        "an edit beyond the patch is noticed",
        scratch.state()? == RowState::PatchStale,
    )?;

    scratch.edit(UPSTREAM, "Report back.", "Report back briefly.")?;
    fs_err::remove_file(scratch.root.join(UPSTREAM).join("old.md"))?;
    expect(
        "an upstream change is noticed",
        scratch.state()? == RowState::UpstreamChanged,
    )?;
    expect(
        "it applies",
        scratch.succeeds(|resync, names| resync.apply(names))?,
    )?;
    let merged = live("SKILL.md")?;
    let has_once = |text: &&str| merged.matches(*text).count() == 1;
    expect(
        "the update, both edits and the flag are there",
        ["briefly", "twice", "well", FLAG].iter().all(has_once),
    )?;
    expect(
        "a file that upstream deleted is gone",
        live("old.md").is_err(),
    )?;

    scratch.edit(UPSTREAM, "Read the task.", "Read the task once.")?;
    let is_refused = !scratch.succeeds(|resync, names| resync.apply(names))?;
    expect(
        "a conflict changes nothing",
        is_refused && live("SKILL.md")? == merged,
    )
}

fn expect(step: &str, holds: bool) -> Result<()> {
    if holds {
        Ok(())
    } else {
        Err(Error::failed(format!("expected that {step}")))
    }
}

struct Scratch {
    root: PathBuf,
    git: Git,
}

impl Scratch {
    fn new(root: PathBuf) -> Result<Self> {
        let write = |file: &str, text: &str| {
            fs_err::create_dir_all(root.join(crate::base::path::parent(file)))?;
            fs_err::write(root.join(file), text)
        };
        write(
            "plugins/marketplaces/shop/.claude-plugin/marketplace.json",
            r#"{"plugins":[{"name":"kit","source":"./kit"}]}"#,
        )?;
        for (folder, skill) in [
            (UPSTREAM, SKILL.to_owned()),
            (LIVE, SKILL.replace("\n---\n", &format!("\n{FLAG}---\n"))),
        ] {
            write(&format!("{folder}/SKILL.md"), &skill)?;
            write(&format!("{folder}/old.md"), "Old notes.\n")?;
        }
        let baseline = hash::of_folder(&root.join(UPSTREAM))?.unwrap_or_default();
        write(INVENTORY, &format!("demo\tkit@shop\tdemo\t{baseline}\n"))?;
        let git = Git::new(Settings {
            cache_dir: root.join("cache"),
            offline: true,
            timeout: Duration::ZERO,
            interactive: false,
            environment: Vec::new(),
            progress: None,
        });
        Ok(Self { root, git })
    }

    fn edit(&self, folder: &str, from: &str, to: &str) -> Result<()> {
        let file = self.root.join(folder).join("SKILL.md");
        Ok(fs_err::write(
            &file,
            fs_err::read_to_string(&file)?.replace(from, to),
        )?)
    }

    fn open(&self) -> Result<Workspace> {
        let machine = Machine {
            home: self.root.clone(),
            working_dir: self.root.clone(),
            config_dir: self.root.clone(),
            plugins_dir: self.root.join("plugins"),
            identity_file: self.root.join("machine-id"),
            github_host: None,
            platform: Platform::NATIVE,
            faults: Faults::default(),
        };
        let waiting = Waiting {
            limit: Duration::ZERO,
            announce: Arc::new(|| ()),
        };
        Workspace::open(HarnessLock::new(
            Harness::locate(machine, &HarnessChoice::User)?,
            Access::Read,
            waiting,
        )?)
    }

    fn commit(&self, plan: &Plan) -> Result<()> {
        let options = crate::plan::ApplyOptions {
            command: "resync",
            keep_going: true,
            dry_run: false,
        };
        plan.apply(&mut self.open()?, options).map(drop)
    }

    fn with_resync<T>(&self, work: impl FnOnce(&Resync) -> Result<T>) -> Result<T> {
        let rows = Inventory::read(&self.root.join(INVENTORY))?.rows;
        let (rows, plan) = super::run::take_up(
            &self.open()?,
            &self.git,
            &Places::inside(&self.root),
            rows,
            &[],
        )?;
        self.commit(&plan)?;
        work(&Resync {
            workspace: &self.open()?,
            git: &self.git,
            rows: &rows,
            word: &|_, notice| format!("{notice:?}"),
        })
    }

    fn state(&self) -> Result<RowState> {
        let skill = self.with_resync(|resync| resync.check())?.skills.pop();
        skill
            .map(|skill| skill.state)
            .ok_or_else(|| Error::failed("the check has no rows"))
    }

    fn succeeds(&self, verb: impl FnOnce(&Resync, &[String]) -> Result<Batch>) -> Result<bool> {
        let batch = self.with_resync(|resync| verb(resync, &["demo".to_owned()]))?;
        self.commit(&batch.plan)?;
        Ok(batch.verdicts.iter().all(|verdict| !verdict.failed))
    }
}
