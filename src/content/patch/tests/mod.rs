mod broken;
mod dialects;
mod own;
mod properties;

use std::path::Path;
use std::process::Command;

use super::Patch;
use crate::content::tree::{File, Mode, Tree};

fn numbered(lines: std::ops::Range<u32>) -> String {
    lines.map(|n| format!("line {n}\n")).collect()
}

fn noise(seed: u32, length: usize) -> Vec<u8> {
    let states = std::iter::successors(Some(seed), |state| {
        Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223))
    });
    states
        .map(|state| (state >> 24) as u8)
        .take(length)
        .collect()
}

/// An edit of every kind that text alone can hold.
fn text_edit() -> (Tree, Tree) {
    let long = numbered(0..30) + "\nend\n\n";
    let edited = long
        .replace("line 2\n", "-- two\n")
        .replace("line 29", "++ last");
    let before = [
        ("SKILL.md", long.as_str()),
        ("gone.md", "bye\n"),
        ("a/with space.md", "x"),
        ("z.md", "a\n\nb\nc\n\n"),
    ];
    let after = [
        ("SKILL.md", edited.as_str()),
        ("b/café.md", "new\n"),
        ("a/with space.md", "y"),
        ("z.md", "a\n\nB\nc\n\n"),
    ];
    (before.into(), after.into())
}

/// The same, with what only git's format can hold.
fn full_edit() -> (Tree, Tree) {
    let (mut before, mut after) = text_edit();
    before.insert("logo one.png", File::plain(noise(1, 3000)));
    after.insert(
        "logo one.png",
        File::plain([noise(1, 3000), noise(2, 9)].concat()),
    );
    after.insert("new.bin", File::new(noise(3, 200), Mode::Executable));
    before.insert("old.bin", File::plain(noise(4, 200)));
    before.insert("run it.sh", File::plain("echo\n"));
    after.insert("run it.sh", File::new("echo\n", Mode::Executable));
    after.insert("empty", File::plain(""));
    before.insert("old name.md", File::plain(numbered(100..120)));
    after.insert("new name.md", File::plain(numbered(100..121)));
    (before, after)
}

/// The patch as checkouts and editors leave it.
fn transported(patch: &[u8]) -> Vec<Vec<u8>> {
    let swap = |bytes: &[u8], from: &str, to: &str| {
        regex::bytes::Regex::new(from)
            .unwrap()
            .replace_all(bytes, to.as_bytes())
            .into_owned()
    };
    let stripped = swap(patch, "(?m)^ $", "");
    vec![
        patch.to_vec(),
        swap(patch, "\r\n", "\n"),
        swap(patch, "\n", "\r\n"),
        [b"\xef\xbb\xbf", &swap(patch, "\r?\n", "\r\n")[..]].concat(),
        [patch, b"\n\r\n \n"].concat(),
        swap(patch, r"\n\z", ""),
        swap(&stripped, r"\n+\z", ""),
        stripped,
    ]
}

#[track_caller]
fn assert_replays(patch: &[u8], before: &Tree, after: &Tree) {
    let digest = Patch::parse("p.patch", patch).map(|patch| patch.digest());
    for bytes in transported(patch) {
        let parsed = Patch::parse("p.patch", &bytes);
        let shown = String::from_utf8_lossy(&bytes);
        assert_eq!(
            parsed
                .clone()
                .and_then(|patch| patch.apply(before))
                .as_ref(),
            Ok(after),
            "{shown}"
        );
        assert_eq!(parsed.map(|patch| patch.digest()), digest, "{shown}");
    }
}

fn apply(patch: &str, tree: &Tree) -> crate::Result<Tree> {
    Patch::parse("p.patch", patch.as_bytes())?.apply(tree)
}

/// A scratch repository, run by the real git. Trees go straight to its index, so any system can hold them.
struct Git(tempfile::TempDir);

impl Git {
    fn new() -> Self {
        let git = Self(tempfile::tempdir().unwrap());
        git.run(&["init", "-q"], b"");
        git
    }

    fn folder(&self) -> &Path {
        self.0.path()
    }

    fn run(&self, args: &[&str], input: &[u8]) -> Vec<u8> {
        fs_err::write(self.folder().join("input"), input).unwrap();
        let output = Command::new("git")
            .env_clear()
            .envs(
                std::env::vars_os().filter(|(name, _)| !name.to_string_lossy().starts_with("GIT_")),
            )
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_CONFIG_GLOBAL", self.folder().join("none"))
            .args([
                "-c",
                "user.name=Test",
                "-c",
                "user.email=test@example.com",
                "-c",
                "core.protectNTFS=false",
            ])
            .args(args)
            .current_dir(self.folder())
            .stdin(std::fs::File::open(self.folder().join("input")).unwrap())
            .output()
            .unwrap();
        let (error, input) = (
            String::from_utf8_lossy(&output.stderr),
            String::from_utf8_lossy(input),
        );
        assert!(output.status.success(), "git {args:?}: {error}\n{input}");
        output.stdout
    }

    fn word(&self, args: &[&str], input: &[u8]) -> String {
        String::from_utf8(self.run(args, input))
            .unwrap()
            .trim()
            .to_owned()
    }

    /// Makes `tree` the index, and gives its id.
    fn stage(&self, tree: &Tree) -> String {
        let entry = |(path, file): (&str, &File)| {
            let mode = if file.mode == Mode::Executable {
                "100755"
            } else {
                "100644"
            };
            format!(
                "{mode} {}\t{path}\0",
                self.word(&["hash-object", "-w", "--stdin"], file.bytes())
            )
        };
        self.run(&["read-tree", "--empty"], b"");
        self.run(
            &["update-index", "-z", "--index-info"],
            tree.iter().map(entry).collect::<String>().as_bytes(),
        );
        self.word(&["write-tree"], b"")
    }

    fn commit(&self, tree: &Tree, message: &str) {
        self.stage(tree);
        self.run(&["commit", "-q", "-m", message], b"");
    }

    #[track_caller]
    fn assert_applies(&self, patch: &[u8], before: &Tree, after: &Tree) {
        let expected = self.stage(after);
        self.stage(before);
        self.run(&["apply", "--cached"], patch);
        assert_eq!(
            self.word(&["write-tree"], b""),
            expected,
            "{}",
            String::from_utf8_lossy(patch)
        );
    }
}
