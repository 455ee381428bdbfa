//! The planner through the library alone, with a folder for an upstream.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::*;
use crate::base::platform::Platform;
use crate::content::stack::Fate;
use crate::harness::transaction::{Faults, Waiting};
use crate::harness::workspace::{Access, HarnessLock};
use crate::harness::{Harness, HarnessChoice, Machine};
use crate::source::git::{Git, Settings};

const TEXT: &str =
    "---\nname: a\ndescription: Tests.\n---\n\nRead kit:one.\n\nPlan.\n\nWork.\n\nReport.\n";
const LIVE: &str = "home/skills/a/SKILL.md";
const UPSTREAM: &str = "kit/a/SKILL.md";
const MANIFEST: &str = "home/skills.toml";

struct Fixture {
    _folder: tempfile::TempDir,
    root: PathBuf,
}

impl Fixture {
    fn installed() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let fixture = Self {
            root: dunce::canonicalize(folder.path()).unwrap(),
            _folder: folder,
        };
        fixture.write(UPSTREAM, TEXT);
        fixture.write(MANIFEST, "[skills.a]\nsource = '../kit'\npath = 'a'\n");
        assert_eq!(
            fixture.apply(Target::Locked, Operation::Update).action(),
            Action::Add
        );
        fixture
    }

    fn patched(from: &str, to: &str) -> Self {
        let fixture = Self::installed();
        fixture.edit(LIVE, from, to);
        assert_eq!(
            fixture
                .apply(Target::Locked, Operation::Save(Save::default()))
                .action(),
            Action::Save
        );
        fixture
    }

    fn write(&self, file: &str, text: &str) {
        fs_err::create_dir_all(self.root.join(file).parent().unwrap()).unwrap();
        fs_err::write(self.root.join(file), text).unwrap();
    }

    fn read(&self, file: &str) -> String {
        fs_err::read_to_string(self.root.join(file)).unwrap()
    }

    fn edit(&self, file: &str, from: &str, to: &str) {
        assert!(self.read(file).contains(from));
        self.write(file, &self.read(file).replace(from, to));
    }

    fn run(&self, target: Target, operation: Operation, dry_run: bool) -> Item {
        let machine = Machine {
            home: self.root.clone(),
            working_dir: self.root.clone(),
            config_dir: self.root.join("home"),
            plugins_dir: self.root.join("plugins"),
            identity_file: self.root.join("machine-id"),
            github_host: None,
            platform: Platform::NATIVE,
            faults: Faults::default(),
        };
        let waiting = Waiting {
            limit: Duration::from_secs(10),
            announce: Arc::new(|| ()),
        };
        let harness = Harness::locate(machine, &HarnessChoice::User).unwrap();
        let mut workspace =
            Workspace::open(HarnessLock::new(harness, Access::Write, waiting).unwrap()).unwrap();
        let git = Git::new(Settings {
            cache_dir: self.root.join("cache"),
            offline: true,
            timeout: Duration::ZERO,
            interactive: false,
            environment: Vec::new(),
            progress: None,
        });
        let requests = [Request::new("a", target, operation)];
        let mut plan = Plan::make(&workspace, &workspace.sources(&git), None, &requests).unwrap();
        plan.apply(
            &mut workspace,
            ApplyOptions {
                command: "test",
                keep_going: false,
                dry_run,
            },
        )
        .unwrap();
        plan.items.remove(0)
    }

    fn apply(&self, target: Target, operation: Operation) -> Item {
        self.run(target, operation, false)
    }

    fn sync(&self) -> Item {
        self.apply(Target::Latest, Operation::Update)
    }
}

fn fates(item: &Item) -> Vec<Fate> {
    item.replay()
        .unwrap()
        .patches
        .iter()
        .map(|patch| patch.fate)
        .collect()
}

#[test]
fn an_entry_with_nothing_to_do_is_not_built() {
    let item = Fixture::installed().sync();
    assert!(matches!(item.outcome, Outcome::Unchanged) && item.build.is_none());
}

#[test]
fn an_update_carries_a_patch_and_an_unsaved_edit_and_its_dry_run_writes_nothing() {
    let fixture = Fixture::patched("Plan.", "Plan twice.");
    fixture.edit(LIVE, "Work.", "Work well.");
    fixture.edit(UPSTREAM, "Report.", "Report back.");
    let before = fixture.read(LIVE);
    let preview = fixture.run(Target::Latest, Operation::Update, true);
    assert_eq!(fixture.read(LIVE), before);
    for item in [preview, fixture.sync()] {
        assert_eq!(
            (item.action(), fates(&item)),
            (Action::Update, vec![Fate::Replayed])
        );
        assert_eq!(item.unsaved(), ["SKILL.md"]);
    }
    assert_eq!(
        fixture.read(LIVE),
        before.replace("Report.", "Report back.")
    );
}

#[test]
fn a_conflict_changes_nothing_and_names_its_patch() {
    let fixture = Fixture::patched("Plan.", "Ask.");
    fixture.edit(UPSTREAM, "Plan.", "Draw.");
    let item = fixture.sync();
    assert_eq!(
        (item.action(), fates(&item)),
        (Action::Conflict, vec![Fate::Conflict])
    );
    assert!(item.conflicts()[0].patch.is_some());
    assert_eq!(fixture.read(LIVE), TEXT.replace("Plan.", "Ask."));
}

#[test]
fn a_patch_that_upstream_took_is_absorbed() {
    let fixture = Fixture::patched("Plan.", "Plan twice.");
    fixture.edit(UPSTREAM, "Plan.", "Plan twice.");
    assert_eq!(fates(&fixture.sync()), [Fate::Absorbed]);
}

#[test]
fn a_held_entry_reports_its_update_and_stays() {
    let fixture = Fixture::installed();
    fixture.edit(UPSTREAM, "Plan.", "Draw.");
    let item = fixture.apply(Target::Held, Operation::Update);
    assert_eq!((item.action(), item.has_update()), (Action::Held, true));
    assert_eq!(
        (item.notices, fixture.read(LIVE)),
        (vec![Notice::HeldUpdate], TEXT.to_owned())
    );
}

#[test]
fn a_new_rule_goes_through_a_patch_but_never_twice() {
    for (edit, with, result) in [
        ("kit:one, slowly", "", "Read one, slowly."),
        ("my-kit:one", "my-kit:", "Read my-kit:one."),
    ] {
        let fixture = Fixture::patched("kit:one", edit);
        fixture.write(
            MANIFEST,
            &format!(
                "{}[[replace]]\nfind = 'kit:'\nwith = '{with}'\n",
                fixture.read(MANIFEST)
            ),
        );
        assert_eq!(
            fixture.apply(Target::Locked, Operation::Update).action(),
            Action::Refresh
        );
        assert_eq!(fixture.read(LIVE), TEXT.replace("Read kit:one.", result));
    }
}

#[test]
fn restore_drops_only_unsaved_edits_and_drop_only_the_patch() {
    let fixture = Fixture::patched("Plan.", "Ask.");
    fixture.edit(LIVE, "Work.", "Rest.");
    assert_eq!(
        fixture
            .apply(Target::Locked, Operation::Restore(Vec::new()))
            .action(),
        Action::Restore
    );
    assert_eq!(fixture.read(LIVE), TEXT.replace("Plan.", "Ask."));
    fixture.edit(LIVE, "Work.", "Rest.");
    let drop = Operation::Drop("0001-edit-skill-md.patch".to_owned());
    assert_eq!(fates(&fixture.apply(Target::Locked, drop)), [Fate::Dropped]);
    assert_eq!(fixture.read(LIVE), TEXT.replace("Work.", "Rest."));
}

#[test]
fn an_entry_that_left_the_manifest_keeps_an_edited_folder() {
    for (edit, action) in [("Work.", Action::Remove), ("Rest.", Action::Keep)] {
        let fixture = Fixture::installed();
        fixture.edit(LIVE, "Work.", edit);
        fixture.write(MANIFEST, "");
        assert_eq!(fixture.sync().action(), action);
        assert_eq!(fixture.root.join(LIVE).exists(), action == Action::Keep);
    }
}
