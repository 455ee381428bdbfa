//! The patches that other tools write.

use super::*;

#[test]
fn git_diffs_replay_under_any_prefixes() {
    let (before, mut after) = full_edit();
    after.insert("copy.md", before.get("SKILL.md").unwrap().clone());
    let git = Git::new();
    git.commit(&before, "before");
    git.stage(&after);
    for setting in [
        "diff.renames=false",
        "diff.renames=copies",
        "diff.noprefix",
        "diff.mnemonicPrefix",
        "core.quotePath=false",
    ] {
        assert_replays(
            &git.run(&["-c", setting, "diff", "--cached", "--binary"], b""),
            &before,
            &after,
        );
    }
    let without_data = Patch::parse("p.patch", &git.run(&["diff", "--cached"], b"")).unwrap_err();
    assert!(
        without_data.to_string().contains("git diff --binary"),
        "{without_data}"
    );
}

#[test]
fn a_git_diff_that_adds_a_crlf_file_gives_crlf() {
    let before = Tree::from([("a.md", "a\n")]);
    let after = Tree::from([("a.md", "a\n"), ("run.cmd", "echo 1\r\necho 2\r\n")]);
    let git = Git::new();
    git.commit(&before, "before");
    git.stage(&after);
    assert_replays(&git.run(&["diff", "--cached"], b""), &before, &after);
}

#[test]
fn mails_give_their_subject_and_body_as_the_reason() {
    let (before, after) = full_edit();
    let reason = "Préférer a subject so long that git must fold it over more than one line of the mail\n\nThe body.";
    let git = Git::new();
    git.commit(&before, "before");
    git.commit(&after, reason);
    let mail = git.run(&["format-patch", "--stdout", "-1"], b"");
    assert_replays(&mail, &before, &after);
    for bytes in transported(&mail) {
        let patch = Patch::parse("0002-x.patch", &bytes).unwrap();
        let rewritten = patch.rewritten(&after, &before).unwrap();
        assert_eq!((patch.reason(), rewritten.reason()), (reason, reason));
        assert!(!String::from_utf8_lossy(rewritten.bytes()).contains("files changed"));
    }

    let mut last = after.clone();
    let renamed = last.remove("SKILL.md");
    last.set("README.md", renamed);
    git.commit(&last, "second");
    assert_replays(
        &git.run(&["format-patch", "--stdout", "-2"], b""),
        &before,
        &last,
    );
}

const BEFORE: [(&str, &str); 2] = [("a/edit.md", "one\n\ntwo\n"), ("gone.md", "bye\n")];
const AFTER: [(&str, &str); 2] = [("a/edit.md", "one\n\n2\n"), ("b/new file.md", "hi\n")];
const EDIT: &str = "@@ -1,3 +1,3 @@ text\n one\n \n-two\n+2\n";
const ADD: &str = "@@ -0,0 +1 @@\n+hi\n";
const DELETE: &str = "@@ -1 +0,0 @@\n-bye\n";

#[test]
fn recursive_diffs_replay_from_any_two_folders() {
    let (now, epoch) = (
        "\t2026-03-04 10:00:00.000000000 +0100",
        "\t1969-12-31 19:00:00.000000000 -0500",
    );
    let cases = [
        ("a", "b", "", ""),
        ("tidy.orig", "tidy", now, epoch),
        ("/tmp/x/old", "../my copy", now, epoch),
    ];
    for (old, new, now, epoch) in cases {
        let command = "diff -ruN --strip-trailing-cr";
        let patch = format!(
            "{command} {old}/a/edit.md {new}/a/edit.md\n--- {old}/a/edit.md{now}\n+++ {new}/a/edit.md{now}\n{EDIT}\
             {command} x y\n--- \"{old}/b/new file.md\"{epoch}\n+++ \"{new}/b/new file.md\"{now}\n{ADD}\
             {command} x y\n--- {old}/gone.md{now}\n+++ {new}/gone.md{epoch}\n{DELETE}"
        );
        assert_replays(patch.as_bytes(), &BEFORE.into(), &AFTER.into());
        assert_eq!(
            Patch::parse("code-review.patch", patch.as_bytes())
                .unwrap()
                .reason(),
            "code review"
        );
    }
    let emptied = format!("--- a/x{now}\n+++ b/x{now}\n{DELETE}");
    assert_eq!(
        apply(&emptied, &[("x", "bye\n")].into()),
        Ok([("x", "")].into())
    );
}

#[test]
fn a_git_diff_of_two_folders_repeats_the_prefix_of_added_and_deleted_files() {
    let edit = format!(
        "diff --git a/a/edit.md b/a/edit.md\nindex 1..2 100644\n--- a/a/edit.md\n+++ b/a/edit.md\n{EDIT}"
    );
    let rest = format!(
        "diff --git b/b/new file.md b/b/new file.md\nnew file mode 100644\nindex 0..1\n--- /dev/null\n+++ b/b/new file.md\t\n{ADD}\
         diff --git a/gone.md a/gone.md\ndeleted file mode 100644\nindex 1..0\n--- a/gone.md\n+++ /dev/null\n{DELETE}"
    );
    assert_replays(
        format!("{edit}{rest}").as_bytes(),
        &BEFORE.into(),
        &AFTER.into(),
    );
    assert_replays(rest.as_bytes(), &[BEFORE[1]].into(), &[AFTER[1]].into());
    let rename = "diff --git a/x b/y\nsimilarity index 100%\nrename from a/x\nrename to b/y\n";
    assert_replays(
        rename.as_bytes(),
        &[("x", "1")].into(),
        &[("y", "1")].into(),
    );
}

#[test]
fn single_file_diffs_replay_under_a_reason() {
    for header in [
        "--- x.orig\n+++ x\n",
        "--- ./x\n+++ ./x\n",
        "Index: x\n==========\n--- a/x\n+++ b/x\n",
    ] {
        let patch = format!("Only in this team: digits\n\n{header}{EDIT}");
        assert_replays(
            patch.as_bytes(),
            &[("x", BEFORE[0].1)].into(),
            &[("x", AFTER[0].1)].into(),
        );
        assert_eq!(
            Patch::parse("p.patch", patch.as_bytes()).unwrap().reason(),
            "Only in this team: digits"
        );
    }
}

#[test]
fn rewriting_an_odd_mail_keeps_its_reason() {
    for (head, reason) in [
        ("Subject: \n", "x"),
        ("Subject: why\n---\nnotes\n---\n", "why"),
    ] {
        let patch = Patch::parse(
            "1-x.patch",
            format!("{head}--- a/x\n+++ b/x\n{ADD}").as_bytes(),
        )
        .unwrap();
        assert_eq!(
            patch
                .rewritten(&BEFORE.into(), &AFTER.into())
                .unwrap()
                .reason(),
            reason
        );
    }
}

#[test]
fn hunks_need_not_be_utf8() {
    let tree = |bytes: &[u8]| Tree::from_iter([("x", File::plain(bytes))]);
    assert_replays(
        b"--- a/x\n+++ b/x\n@@ -1 +1 @@\n-\xe9\n+\xe8\n",
        &tree(b"\xe9\n"),
        &tree(b"\xe8\n"),
    );
}

#[test]
fn two_files_can_swap_names() {
    let rename =
        |from, to| format!("diff --git a/{from} b/{to}\nrename from {from}\nrename to {to}\n");
    let patch = rename("x", "y") + &rename("y", "x");
    assert_eq!(
        apply(&patch, &[("x", "1"), ("y", "2")].into()),
        Ok([("x", "2"), ("y", "1")].into())
    );
}
