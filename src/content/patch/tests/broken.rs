//! Patches that are damaged, hostile, or meant for another tree.

use std::io::Write;

use super::*;

const HEADER: &str = "--- a/x\n+++ b/x\n";
const HUNK: &str = "@@ -1,3 +1,3 @@\n a\n-b\n+B\n c\n";

#[track_caller]
fn assert_refused(patch: &str, target: &str, words: &str) {
    let error = apply(patch, &[("x", target)].into()).unwrap_err();
    assert!(
        error.to_string().starts_with("p.patch: ") && error.to_string().contains(words),
        "{error}\n{patch}"
    );
}

#[test]
fn our_patch_cut_at_any_byte_is_refused() {
    let (before, after) = full_edit();
    let patch = Patch::create(1, "why", &before, &after).unwrap();
    for length in 0..patch.bytes().len() - 1 {
        assert!(
            Patch::parse("p.patch", &patch.bytes()[..length]).is_err(),
            "{length}"
        );
    }
}

#[test]
fn damage_is_named_with_its_line() {
    let git = "diff --git a/x b/x\n";
    for (patch, words) in [
        (String::new(), "line 1: the file ends without a diff"),
        (
            "just words\n".into(),
            "line 1: the file ends without a diff",
        ),
        ("d\0i\0f\0f\0".into(), "it is UTF-16"),
        ("diff\0".into(), "line 1: this is not UTF-8"),
        (HEADER.into(), "line 2: the patch is cut short"),
        (HUNK.into(), "line 1: the header"),
        (
            format!("{HEADER}@@ -1,3 +1,3 @@\n a\n-b\n"),
            "line 5: the patch is cut short",
        ),
        (
            format!("{HEADER}@@ -1,3 +1,3 @@\n a\n-b\n+B\n"),
            "hunk 1 (line 3 of the patch) is cut short",
        ),
        (
            format!("{HEADER}@@ -1,3 +1,3 @@\n a\n<<<<<<< HEAD\n"),
            "line 5: a merge left a conflict marker",
        ),
        (
            format!("<<<<<<< HEAD\n{HEADER}{HUNK}"),
            "line 1: a merge left a conflict marker",
        ),
        (
            format!("{HEADER}{HUNK}+more\n"),
            "line 8: the hunk has more lines",
        ),
        (
            format!("{HEADER}{HUNK}diff --gi"),
            "line 8: this is not part of a diff",
        ),
        (
            format!("{HEADER}@@ -1,x +1 @@\n"),
            "line 3: the hunk header",
        ),
        (
            format!("{HEADER}@@ -1 +1 @@\n a\n"),
            "line 3: the hunk changes nothing",
        ),
        (
            format!("{HEADER}@@ -1 +1,2 @@\n-a\n+b\n\\ No newline\n+c\n"),
            "line 6: only a file's last line",
        ),
        (
            format!("{git}index 1..2 100644\n"),
            "line 2: the patch is cut short",
        ),
        (
            format!("{git}new file mode 100644\nindex 0000000..1234567\n"),
            "line 3: the patch is cut short",
        ),
        (
            format!("{git}--- a/y\n+++ b/y\n{HUNK}"),
            "line 3: the `---` and `+++` lines name another file",
        ),
        (
            format!("dif\nold mode 100644\nnew mode 100755\n{git}{HEADER}{HUNK}"),
            "line 3: the header",
        ),
        (
            format!("Only in b: y\ndiff -ru a/x b/x\n{HEADER}{HUNK}"),
            "line 1: the diff names a change without",
        ),
        (
            format!("Binary files a/y and b/y differ\n{HEADER}{HUNK}"),
            "line 1: the diff names a change without",
        ),
        (
            format!("{HEADER}{HUNK}Binary files a/y and b/y differ\n"),
            "line 8: the diff names a change without",
        ),
        (
            format!("{git}new file mode 120000\n"),
            "line 2: a patch cannot hold a symlink",
        ),
        (
            format!("{git}index 1..2 160000\n"),
            "line 2: a patch cannot hold a submodule",
        ),
    ] {
        assert_refused(&patch, "a\nb\nc\n", words);
    }
}

#[test]
fn paths_cannot_leave_the_tree() {
    for path in ["../y", "z/../../y", "/y", ".git/config", "..\\y"] {
        for patch in [
            format!("--- a/{path}\n+++ b/{path}\n@@ -0,0 +1 @@\n+y\n"),
            format!("--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+y\n"),
            format!("diff --git {path} {path}\nnew file mode 100644\nindex 0000000..e69de29\n"),
            format!("diff --git a/x b/{path}\nrename from x\nrename to {path}\n"),
            format!("diff --git a/{path} b/y\ncopy from {path}\ncopy to y\n"),
        ] {
            assert_refused(&patch, "", "line 1: the path");
        }
    }
    assert_refused(
        "--- /dev/null\n+++ \"b/\\056\\056/y\"\n@@ -0,0 +1 @@\n+y\n",
        "",
        "leads outside",
    );
    assert_refused(
        "--- /dev/null\n+++ b/x/y\n@@ -0,0 +1 @@\n+y\n",
        "",
        "both a file and a folder",
    );
}

#[test]
fn a_hunk_moves_only_to_a_single_exact_match() {
    let patch = format!("{HEADER}{HUNK}");
    assert_eq!(
        apply(&patch, &[("x", "new\na\nb\nc\n")].into()),
        Ok([("x", "new\na\nB\nc\n")].into())
    );
    assert_refused(
        &patch,
        "new\na\nb\nc\na\nb\nc\n",
        "x: hunk 1 (line 3 of the patch) is not at its line, and matches in",
    );
    assert_refused(&patch, "a \nb\nc\n", "does not match");
    assert_refused(
        &format!("{patch}{HUNK}"),
        "a\nb\nc\n",
        "hunk 2 (line 8 of the patch) overlaps",
    );
    let second = format!("{patch}@@ -5,3 +5,3 @@\n d\n-d\n+D\n d\n");
    assert_refused(
        &second,
        "new\na\nb\nc\nd\nd\nd\nd\n",
        "hunk 2 (line 8 of the patch) is not at its line",
    );
}

#[test]
fn an_edit_that_is_there_already_is_not_doubled() {
    assert_refused(
        &format!("{HEADER}@@ -1 +1,2 @@\n a\n+b\n"),
        "a\nb\n",
        "does not match",
    );
    assert_refused(
        &format!("{HEADER}@@ -1 +1,2 @@\n+b\n a\n"),
        "b\na\n",
        "does not match",
    );
    assert_refused(
        &format!("{HEADER}@@ -0,0 +1 @@\n+a\n"),
        "a\n",
        "there already",
    );
    assert_refused(
        &format!("{HEADER}@@ -1,0 +2 @@\n+b\n"),
        "a\nb\n",
        "no context",
    );
}

#[test]
fn a_file_that_changed_is_not_deleted_or_overwritten() {
    assert_refused(
        &format!("{HEADER}@@ -1 +0,0 @@\n-a\n"),
        "a\nmore\n",
        "holds more",
    );
    let patch = Patch::create(1, "x", &[("x", "\0a")].into(), &[("x", "\0b")].into()).unwrap();
    assert!(
        patch
            .apply(&[("x", "\0c")].into())
            .unwrap_err()
            .to_string()
            .contains("another version")
    );
    assert!(
        patch
            .apply(&Tree::default())
            .unwrap_err()
            .to_string()
            .contains("x: the patch changes this file")
    );
}

#[test]
fn a_search_through_repetitive_text_gives_up() {
    let hunk = format!("@@ -2,501 +2,500 @@\n{}-b\n{}", " a\n".repeat(499), " b\n");
    let target = ("a\n".repeat(499) + "c\n" + &"b\n".repeat(600)).repeat(3);
    assert_refused(&format!("{HEADER}{hunk}"), &target, "too repetitive");
}

/// A patch that adds `y` from one binary block.
fn binary_patch(block: &str, deflated: &[u8]) -> String {
    let digits = ('0'..='9')
        .chain('A'..='Z')
        .chain('a'..='z')
        .chain("!#$%&()*+-;<=>?@^_`{|}~".chars());
    let digits: Vec<char> = digits.collect();
    let line = |bytes: &[u8]| {
        let value = u32::from_be_bytes(std::array::from_fn(|at| {
            bytes.get(at).copied().unwrap_or(0)
        })) as usize;
        let group: String = (0..5)
            .rev()
            .map(|place| digits[value / 85_usize.pow(place) % 85])
            .collect();
        format!("{}{group}\n", digits[9 + bytes.len()])
    };
    let data: String = deflated.chunks(4).map(line).collect();
    format!(
        "diff --git a/y b/y\nnew file mode 100644\nindex 0..1\nGIT binary patch\n{block}\n{data}\nliteral 0\nHcmV?d00001\n\n"
    )
}

fn deflate(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn binary_hunks_are_held_to_their_sizes() {
    let data = deflate(b"12345");
    assert_eq!(
        apply(&binary_patch("literal 5", &data), &Tree::default()),
        Ok([("y", "12345")].into())
    );
    assert_refused(
        &binary_patch("literal 99999999999", &data),
        "",
        "line 5: the binary hunk is larger than the limit",
    );
    assert_refused(
        &binary_patch("literal 4", &data),
        "",
        "line 5: the binary hunk is damaged",
    );
    assert_refused(
        &binary_patch("literal 5", &data[..data.len() - 6]),
        "",
        "damaged",
    );
    assert_refused(
        &binary_patch("literal 5", &data[..data.len() - 2]),
        "",
        "damaged",
    );
    let huge_result = deflate(&[0, 0xff, 0xff, 0xff, 0xff, 0x7f]);
    assert_refused(
        &binary_patch("delta 6", &huge_result),
        "",
        "past the size limit",
    );
}

#[test]
fn copies_cannot_multiply_a_file_past_the_limits() {
    let patch: String = (0..999)
        .map(|n| format!("diff --git a/x b/{n}\ncopy from x\ncopy to {n}\n"))
        .collect();
    assert_refused(&patch, &"a".repeat(1 << 20), "larger than the limit");
}
