//! The patches that we write.

use super::*;
use crate::content::patch::{ChangeKind, stats, unified};

fn text(patch: &Patch) -> &str {
    std::str::from_utf8(patch.bytes()).unwrap()
}

fn small(reason: &str) -> Patch {
    Patch::create(
        1,
        reason,
        &[("SKILL.md", "a\nb\n")].into(),
        &[("SKILL.md", "a\nc\n")].into(),
    )
    .unwrap()
}

#[test]
fn a_patch_is_its_reason_over_a_git_diff() {
    let patch = small("Don't ask twice\n\nIt slows us down.");
    assert_eq!(
        (patch.file_name(), patch.number()),
        ("0001-dont-ask-twice.patch", Some(1))
    );
    assert_eq!(
        (patch.title(), patch.paths()),
        ("Don't ask twice", vec!["SKILL.md"])
    );
    assert_eq!(
        text(&patch),
        "Don't ask twice\n\nIt slows us down.\n\n# This patch is whole if it ends with \"# end of patch\".\n\
         diff --git a/SKILL.md b/SKILL.md\nindex 422c2b7ab3b3..0f7bc766052a 100644\n--- a/SKILL.md\n+++ b/SKILL.md\n\
         @@ -1,2 +1,2 @@\n a\n-b\n+c\n# end of patch\n"
    );
}

#[test]
fn file_names_are_short_and_portable() {
    assert_eq!(small("../../CON: a\\b?").file_name(), "0001-con-a-b.patch");
    assert_eq!(small("Café Größe").file_name(), "0001-cafe-grosse.patch");
    assert_eq!(small("日本語").file_name(), "0001-local-edits.patch");
    assert_eq!(small(" \n").reason(), "local edits");
    assert!(
        small(&"word ".repeat(99)).file_name().len() <= 51
            && small(&"w".repeat(999)).file_name().len() <= 51
    );
}

#[test]
fn git_and_we_replay_every_kind_of_edit() {
    let (mut before, mut after) = full_edit();
    type Version = Option<&'static [u8]>;
    let pairs: [(&str, Version, Version); 20] = [
        ("emptied", Some(b"a\n"), Some(b"")),
        ("filled", Some(b""), Some(b"a\n")),
        ("empty and gone", Some(b""), None),
        ("\"quoted\" 'é'\t\n ", Some(b"a\n"), Some(b"b\n")),
        ("x b/x", None, Some(b"")),
        (
            "crlf/edited",
            Some(b"a\r\n\r\nb\r\n"),
            Some(b"a\r\n\r\nc\r\nd"),
        ),
        ("crlf/added é", None, Some(b"a\r\nb\r\n")),
        ("crlf/deleted", Some(b"a\r\n"), None),
        ("crlf/converted", Some(b"a\nb\n"), Some(b"a\r\nb\r\n")),
        ("crlf/converted back", Some(b"a\r\nb\r\n"), Some(b"a\nc\n")),
        ("crlf/mixed", None, Some(b"a\r\nb\n")),
        ("cr/inside", Some(b"a\rb\nc\n"), Some(b"a\rb\nc\rd\n")),
        ("cr/last", Some(b"a\n"), Some(b"a\r\r\nb\r")),
        ("gains newline", Some(b"a"), Some(b"a\n")),
        ("loses newline", Some(b"a\n"), Some(b"a")),
        ("latin-1", Some(b"caf\xe9\n"), Some(b"th\xe9\n")),
        ("was-file", Some(b"a\n"), None),
        ("was-file/inner", None, Some(b"b\n")),
        ("was-folder/inner", Some(b"c\n"), None),
        ("was-folder", None, Some(b"\xef\xbb\xbf<<<<<<< d\n")),
    ];
    for (path, old, new) in pairs {
        before.set(path, old.map(File::plain));
        after.set(path, new.map(File::plain));
    }
    let patch = Patch::create(7, "everything", &before, &after).unwrap();
    assert_replays(patch.bytes(), &before, &after);
    assert!(
        text(&patch).contains("+c\r\n+d\n")
            && text(&patch).contains("CRLF: \"crlf/added \\303\\251\"\n")
    );
    let git = Git::new();
    git.assert_applies(patch.bytes(), &before, &after);

    let nested = |tree: &Tree| {
        tree.iter()
            .map(|(path, file)| (format!("skills/x/{path}"), file.clone()))
            .collect()
    };
    git.assert_applies(
        &unified(&before, &after, "skills/x").unwrap(),
        &nested(&before),
        &nested(&after),
    );
}

#[test]
fn a_reason_that_looks_like_a_diff_stays_a_reason() {
    let reason = "Subject: x\n\ndiff --git a/y b/y\nnew file mode 100644\n--- /dev/null\n+++ b/y\n@@ -0,0 +1 @@\n+y\n\
                  > --- quoted\n> plain\n<<<<<<< ours\n# end of patch\n# Added lines end in CRLF: SKILL.md\nOnly in a: b";
    let patch = small(reason);
    assert_eq!((patch.reason(), patch.paths()), (reason, vec!["SKILL.md"]));
    Git::new().assert_applies(
        patch.bytes(),
        &[("SKILL.md", "a\nb\n")].into(),
        &[("SKILL.md", "a\nc\n")].into(),
    );
}

#[test]
fn rewriting_keeps_name_and_text_but_not_stale_notes() {
    let patch = Patch::create(
        3,
        "Why\n\n--- because",
        &Tree::default(),
        &[("a", "x\r\n")].into(),
    )
    .unwrap();
    let after = Tree::from([("a", "y\n")]);
    let rewritten = patch.rewritten(&Tree::default(), &after).unwrap();
    assert_eq!(rewritten.file_name(), "0003-why.patch");
    assert_eq!(
        text(&rewritten),
        text(&Patch::create(3, patch.reason(), &Tree::default(), &after).unwrap())
    );
    assert_ne!(rewritten.digest(), patch.digest());
}

#[test]
fn edited_files_keep_their_own_line_endings() {
    assert_eq!(
        small("x").apply(&[("SKILL.md", "a\r\nb\r\n")].into()),
        Ok([("SKILL.md", "a\r\nc\r\n")].into())
    );
}

#[test]
fn symlinks_and_empty_edits_are_refused() {
    let link = Tree::from_iter([("link", File::new("target", Mode::Link))]);
    assert!(
        Patch::create(1, "x", &Tree::default(), &link)
            .unwrap_err()
            .to_string()
            .contains("`link` is a symlink")
    );
    assert!(Patch::create(1, "x", &link, &Tree::default()).is_err());
    assert!(
        Patch::create(1, "x", &link, &link)
            .unwrap_err()
            .to_string()
            .contains("no change")
    );
}

#[test]
fn stats_count_lines_but_not_their_endings() {
    let mut before = Tree::from([
        ("edit", "a\nb\n"),
        ("endings", "a\nb\n"),
        ("gone", "a\nb"),
        ("mode", "a\n"),
    ]);
    let mut after = Tree::from([
        ("edit", "a\r\nc\r\nd\r\n"),
        ("endings", "a\r\nb\r\n"),
        ("bin", "\0\n"),
    ]);
    after.insert("mode", File::new("a\n", Mode::Executable));
    before.insert("huge", File::plain("a\n".repeat(30_003)));
    after.insert("huge", File::plain("a\n".repeat(30_000) + "b\n"));
    let stats = stats(&before, &after);
    assert_eq!(
        stats
            .iter()
            .map(|s| (s.path.as_str(), s.change, s.added, s.removed, s.binary))
            .collect::<Vec<_>>(),
        [
            ("bin", ChangeKind::Added, 0, 0, true),
            ("edit", ChangeKind::Modified, 2, 1, false),
            ("endings", ChangeKind::Modified, 0, 0, false),
            ("gone", ChangeKind::Deleted, 0, 2, false),
            ("huge", ChangeKind::Modified, 1, 3, false),
            ("mode", ChangeKind::Mode, 0, 0, false),
        ]
    );
}
