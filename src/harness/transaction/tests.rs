use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use super::*;
use crate::base::fs;
use crate::base::platform::Platform;
use crate::content::tree::File;
use crate::harness::live::{self, Tracked};
use crate::harness::{HarnessChoice, Machine};

const SKILL: &str = "skills/tidy";

/// A harness in a scratch home, with the skill's first version installed.
struct Fixture {
    harness: Harness,
    lock: RunLock,
    _home: tempfile::TempDir,
}

fn version(text: &str) -> Tree {
    Tree::from([("SKILL.md", text), ("log.txt", "Started.\n")])
}

fn change(before: Option<Tree>, after: Option<Tree>) -> Transaction {
    let step = Step::new(
        SKILL,
        before.map(Content::Folder),
        after.map(Content::Folder),
    );
    Transaction {
        summary: Some("test".into()),
        steps: vec![step],
        ..Transaction::default()
    }
}

fn update() -> Transaction {
    change(Some(version("One\n")), Some(version("Two\n")))
}

impl Fixture {
    fn new(platform: Platform) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let home = scratch.path();
        let machine = Machine {
            home: home.into(),
            working_dir: home.into(),
            config_dir: home.join(".claude"),
            plugins_dir: home.join("plugins"),
            identity_file: home.join("machine-id"),
            github_host: None,
            platform,
            faults: Faults::default(),
        };
        let mut harness = Harness::locate(machine, &HarnessChoice::User).unwrap();
        let waiting = Waiting {
            limit: Duration::ZERO,
            announce: Arc::new(|| {}),
        };
        let lock = RunLock::acquire(&mut harness, &waiting).unwrap();
        let fixture = Self {
            harness,
            lock,
            _home: scratch,
        };
        fixture
            .commit(&change(None, Some(version("One\n"))))
            .unwrap();
        fixture
    }

    fn commit(&self, transaction: &Transaction) -> Result<Vec<String>> {
        transaction.commit(&self.harness, &self.lock, 0)
    }

    fn live(&self) -> Tree {
        let scan = live::read(
            &self.harness.path(SKILL),
            &Tracked::default(),
            self.harness.platform(),
        );
        scan.unwrap().unwrap().content.to_tree("")
    }

    fn open_to_append(&self, file: &str) -> fs_err::File {
        let path = self.harness.path(SKILL).join(file);
        fs_err::File::options().append(true).open(path).unwrap()
    }
}

const PLATFORMS: [Platform; 2] = [Platform::NATIVE, Platform::PORTABLE];

#[test]
fn a_target_that_changed_since_the_plan_is_left_alone() {
    let fixture = Fixture::new(Platform::NATIVE);
    writeln!(fixture.open_to_append("SKILL.md"), "Mine").unwrap();
    let error = fixture.commit(&update()).unwrap_err();
    assert!(error.to_string().contains("changed after the plan"));
    assert_eq!(fixture.live(), version("One\nMine\n"));
    assert!(!has_leftovers(&fixture.harness));
}

#[test]
fn steps_that_overlap_are_refused() {
    let mut transaction = update();
    let file = Content::File(File::plain("New\n"));
    transaction
        .steps
        .push(Step::new("skills/tidy/new.md", None, Some(file)));
    let error = transaction
        .check(&Fixture::new(Platform::NATIVE).harness)
        .unwrap_err();
    assert!(error.to_string().contains("overlap"));
}

/// Windows refuses to rename a folder in which a file is open.
#[cfg(unix)]
#[test]
fn a_program_that_holds_an_unchanged_file_open_goes_on_writing_to_the_live_one() {
    for platform in PLATFORMS {
        let fixture = Fixture::new(platform);
        let mut log = fixture.open_to_append("log.txt");
        fixture.commit(&update()).unwrap();
        writeln!(log, "Finished.").unwrap();
        assert_eq!(
            fixture.live().text("log.txt"),
            Some("Started.\nFinished.\n")
        );
        assert_eq!(fixture.live().text("SKILL.md"), Some("Two\n"));
    }
}

#[test]
fn an_edit_to_a_file_that_the_slot_shares_does_not_pass_for_a_swap() {
    for platform in PLATFORMS {
        let fixture = Fixture::new(platform);
        let work = StagingFolder::of(&fixture.harness);
        stage::prepare(&fixture.harness, &update(), 0).unwrap();
        fs_err::rename(work.path.join("journal.draft"), work.journal_path()).unwrap();
        writeln!(fixture.open_to_append("log.txt"), "Mine").unwrap();

        let notice = recover(&fixture.harness, &fixture.lock).unwrap().unwrap();
        assert!(notice.contains("rolled back"));
        assert_eq!(fixture.live().text("SKILL.md"), Some("One\n"));
        assert_eq!(fixture.live().text("log.txt"), Some("Started.\nMine\n"));
        assert!(reminders(&fixture.harness).is_empty());
    }
}

#[test]
fn removing_a_skill_again_and_again_keeps_its_content_once() {
    let fixture = Fixture::new(Platform::NATIVE);
    let mut large = version("One\n");
    large.insert("font.bin", File::plain(vec![7; 1 << 20]));
    fixture
        .commit(&change(Some(version("One\n")), None))
        .unwrap();
    for _ in 0..3 {
        fixture.commit(&change(None, Some(large.clone()))).unwrap();
        fixture.commit(&change(Some(large.clone()), None)).unwrap();
    }
    assert!(fs::size(&fixture.harness.state_dir()) < 2 << 20);
}
