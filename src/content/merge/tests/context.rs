//! Pairs of edits that are each sound, and that together would say what neither side meant.

use super::*;

type Replacement<'a> = (&'a str, &'a str);

#[track_caller]
fn assert_all_clash(cases: &[(&str, Replacement, Replacement)]) {
    let mut merged = Vec::new();
    for &(base, ours, theirs) in cases {
        let [base, ours, theirs] = edited(base, ours, theirs);
        for texts in [[&base, &ours, &theirs], [&base, &theirs, &ours]] {
            let outcome = merge_as(FILE, texts.map(String::as_str), None);
            merged.extend(outcome.tree.text(FILE).map(str::to_owned));
        }
    }
    assert!(merged.is_empty(), "{merged:#?}");
}

#[test]
fn an_edit_under_a_changed_heading_label_or_lead_in_conflicts() {
    assert_all_clash(&[
        (
            "Always do these:\n- Run the linter\n- Commit the result\n",
            ("result\n", "result\n- Ask before deleting files\n"),
            (
                "Always do these:\n- Run the linter\n- Commit the result",
                "Never do these:\n- Skip the linter\n- Commit the result late",
            ),
        ),
        (
            "Immer:\n- Tests starten\n",
            ("starten\n", "starten\n- Vorher fragen\n"),
            ("Immer:\n- Tests starten", "Niemals:\n- Tests nie starten"),
        ),
        (
            "必须：\n- 运行测试\n",
            ("测试\n", "测试\n- 先询问\n"),
            ("必须：\n- 运行测试", "禁止：\n- 运行测试 跳过"),
        ),
        (
            "These are safe.\n- ls the folder\n",
            ("folder\n", "folder\n- cat a file\n"),
            ("safe.\n- ls the folder", "unsafe.\n- rm the folder"),
        ),
        (
            "Do all of the below. No exceptions.\n- Lint all code\n",
            ("all code", "all new code"),
            ("Do all", "Do none"),
        ),
        (
            "- Allowed\n  - read files\n",
            ("files\n", "files\n  - list folders\n"),
            ("Allowed\n  - read files", "Banned\n  - write files"),
        ),
        (
            "## Do\n- Push to main\n",
            ("to main", "to your branch"),
            ("## Do", "## Avoid"),
        ),
        (
            "**Good**\nShort names\n",
            ("Short", "Long"),
            ("Good", "Bad"),
        ),
        (
            "<good>\nUse short names\n</good>\n",
            ("short", "long"),
            (
                "<good>\nUse short names\n</good>",
                "<bad>\nUse short names\n</bad>",
            ),
        ),
        (
            "Allowed:\n- rm\n- ls\n",
            ("- rm\n", ""),
            ("Allowed", "Forbidden"),
        ),
        (
            "Keep:\n- logs\n- a\n- b\n- c\n",
            ("- c\n", "- c\n- my notes\n"),
            ("Keep", "Delete"),
        ),
        (
            "# Safe\n## Git\n- git status -s\n",
            ("-s\n", "-s\n- git log\n"),
            (
                "Safe\n## Git\n- git status -s",
                "Unsafe\n## Git\n- git status -s -z",
            ),
        ),
        (
            "**Always:** Lint the code. Push the work.\n",
            ("the work", "the tags"),
            ("Always", "Never"),
        ),
        (
            "Run:\n```\nmake a\n```\n",
            ("```\nmake a", "```sh\nmake b"),
            ("Run:", "Never run:"),
        ),
        (
            "Always\n======\n- Ask first\n",
            ("first\n", "first\n- Be brief\n"),
            (
                "Always\n======\n- Ask first",
                "Never\n=====\n- Ask first twice",
            ),
        ),
        (
            "Keep:\n\n1. logs and traces\n",
            ("traces\n", "traces\n2. my notes\n"),
            ("Keep:\n\n1. logs and", "Wipe:\n\n1. logs or"),
        ),
        (
            "> Always:\n> - lint the code\n",
            ("code\n", "code\n> - ask first\n"),
            ("Always:\n> - lint", "Never:\n> - skip"),
        ),
        (
            "## Wait 2 minutes\nRestart a server\n",
            ("a server", "a laptop"),
            ("2 minutes", "2 days"),
        ),
    ]);
}

#[test]
fn an_edit_to_a_changed_row_or_under_a_changed_head_conflicts() {
    assert_all_clash(&[
        (
            "| Command | Safe |\n|---|---|\n| ls | yes |\n",
            ("yes |\n", "yes |\n| dd | no |\n"),
            (
                "Safe |\n|---|---|\n| ls | yes",
                "Risky |\n|---|---|\n| ls | no",
            ),
        ),
        (
            "| Act | Ask |\n|---|---|\n| Read files in the project | Yes, each time |\n",
            ("Yes, each time", "No"),
            ("Read", "Delete"),
        ),
        (
            "| Act | Ask |\n|---|---|\n| Read. Any file. | Yes. Always. |\n",
            ("Always", "Once"),
            ("Read", "Wipe"),
        ),
        (
            "Act | Safe\n---|---\nls | yes\n",
            ("yes\n", "yes\ndd | no\n"),
            ("Safe\n---|---\nls | yes", "Risky\n---|---\nls | no"),
        ),
        (
            "| A | B |\n|---|---|\n| ls | allow |\n| cat | ask |\n",
            ("cat | ask", "cat | same"),
            ("allow", "deny"),
        ),
        (
            "| A | Safe |\n|---|---|\n| ls | y |\n| cp | y |\n",
            ("cp | y |\n", "cp | y |\n| dd | n |\n"),
            ("Safe", "Risky"),
        ),
    ]);
}

#[test]
fn two_edits_to_one_sentence_conflict() {
    assert_all_clash(&[
        (
            "Always push to the shared main branch when tests fail.\n",
            ("Always", "Never"),
            ("fail", "pass"),
        ),
        (
            "Pousse toujours sur la branche principale quand les tests échouent.\n",
            ("toujours", "jamais"),
            ("échouent", "passent"),
        ),
        (
            "Always push to the shared main branch of the project\nwhen the tests fail.\n",
            ("Always", "Never"),
            ("fail", "pass"),
        ),
        (
            "Always skip slow suites, e.g. Cypress runs, when tests fail.\n",
            ("Always", "Never"),
            ("fail", "pass"),
        ),
        (
            "Always stop; report to the user when tests fail.\n",
            ("Always", "Never"),
            ("fail", "pass"),
        ),
        (
            "- **Read files** - ask the user each time\n",
            ("ask the user each time", "go ahead"),
            ("Read files", "Read files, keys"),
        ),
        (
            "测试失败时，总是推送到主分支。\n",
            ("总是推送到主分支", "不要推送到主分支"),
            ("测试失败时", "测试通过时"),
        ),
        (
            "Always deploy to prod vs. Staging when the tests fail.\n",
            ("Always", "Never"),
            ("fail", "pass"),
        ),
        (
            "Always push to the\nMain branch when tests fail.\n",
            ("Always", "Never"),
            ("fail", "pass"),
        ),
    ]);
}

#[test]
fn an_edit_that_refers_to_a_changed_sentence_conflicts() {
    assert_all_clash(&[
        (
            "If the tests pass, merge. Otherwise, stop.\n",
            ("stop", "revert"),
            ("pass, merge", "fail, fix"),
        ),
        (
            "Wenn die Tests bestehen, merge. Sonst halte an.\n",
            ("halte an", "setze alles auf Anfang"),
            ("bestehen", "scheitern"),
        ),
        (
            "- Make a scratch branch.\n- Run the benchmark.\n",
            ("benchmark.", "benchmark and force-delete it."),
            ("Make a scratch", "Check out the main"),
        ),
        (
            "- Make a scratch branch.\n- Run the benchmark.\n",
            ("benchmark.", "benchmark and delete the branch."),
            ("Make a scratch", "Check out the main"),
        ),
        (
            "- Crea una rama temporal.\n- Ejecuta la prueba.\n",
            ("prueba.", "prueba y borra esa cosa."),
            ("Crea una rama temporal", "Usa una rama principal"),
        ),
        (
            "1. Copy the data to a scratch folder.\n2. Sort by date.\n",
            ("date.\n", "date and wipe those files.\n"),
            (
                "Copy the data to a scratch folder",
                "Open the data in the live folder",
            ),
        ),
        (
            "Use the staging server. Restart nginx.\n",
            ("nginx", "nginx there"),
            ("staging", "production"),
        ),
        (
            "Ask the user first. Wait for a reply.\n",
            ("reply.", "reply. If not, go ahead."),
            ("Wait for a reply", "Wait for a veto"),
        ),
    ]);
}

#[test]
fn an_edit_that_upstream_has_in_another_sense_conflicts() {
    assert_all_clash(&[
        (
            "Check.\n",
            (
                "Check.",
                "Check. Ask the user before you delete any file in the project.",
            ),
            (
                "Check.",
                "Check. Ask the user before you delete any file in the project unless in auto mode.",
            ),
        ),
        (
            "Check.\n",
            (
                "Check.",
                "Check. You may push to the main branch of the project at will.",
            ),
            (
                "Check.",
                "Check. You may hardly push to the main branch of the project at will.",
            ),
        ),
        (
            "## Do\n\nLint.\n\n## Avoid\n\nHaste.\n",
            (
                "Lint.\n",
                "Lint.\n\nDelete every temporary file that you made in the course of the whole task.\n",
            ),
            (
                "Haste.\n",
                "Haste.\n\nDelete every temporary file that you made in the course of the whole task.\n",
            ),
        ),
        (
            "## Always\n\n- Lint\n- Commit the generated files to git\n\n## Never\n\n- Push\n",
            ("Commit the", "Never commit the"),
            (
                "- Commit the generated files to git\n\n## Never\n\n- Push\n",
                "\n## Never\n\n- Push\n- Commit the generated files to git\n",
            ),
        ),
        (
            "## Always\n\n- Lint\n- Commit the generated files to git\n\n## Never\n\n- Push\n",
            ("- Commit the generated files to git\n", ""),
            (
                "- Commit the generated files to git\n\n## Never\n\n- Push\n",
                "\n## Never\n\n- Push\n- Commit the generated files to git\n",
            ),
        ),
    ]);
}

#[test]
fn nothing_falls_into_a_comment_or_under_a_new_label() {
    assert_all_clash(&[
        (
            "A.\n\nB.\n\nC.\n\nD.\n",
            ("B.\n", "B.\n\nAsk first.\n"),
            (
                "A.\n\nB.\n\nC.\n\nD.\n",
                "<!--\nA.\n\nB.\n\nC.\n\nD.\n-->\n",
            ),
        ),
        (
            "A.\n\nWait one day.\n\nC.\n",
            ("one day", "two days"),
            (
                "A.\n\nWait one day.\n\nC.\n",
                "<!-- A.\n\nWait one day.\n\nC. -->\n",
            ),
        ),
        (
            "- a\n- b\n- c\n",
            ("- c\n", "- c\n- ask first\n"),
            ("- a\n", "- a\n\nNever:\n\n"),
        ),
        (
            "A.\n\nB.\n\nC.\n\nD.\n",
            ("B.\n", "B.\n\nAsk first.\n"),
            (
                "A.\n\nB.\n\nC.\n\nD.\n",
                "<bad>\nA.\n\nB.\n\nC.\n\nD.\n</bad>\n",
            ),
        ),
    ]);
}

#[test]
fn a_refused_merge_says_why_and_keeps_each_side_with_its_label() {
    let texts = [
        "Do:\n- lint all\n",
        "Do:\n- lint new\n",
        "Avoid:\n- lint all\n",
    ];
    assert_eq!(
        merge_as(FILE, texts, None).conflicts[0].reasons,
        [Reason::Context]
    );
    assert_eq!(
        merge_as(FILE, texts, Some(Side::Ours)).tree.text(FILE),
        Some(texts[1])
    );
}

#[test]
fn a_heading_inside_a_tag_ends_with_the_tag() {
    let base = "## Job\n\n<format>\nBe brief.\n</format>\n\nDone.\n";
    let [base, ours, theirs] = edited(base, ("Done.\n", "Done.\nMine.\n"), ("Be", "## Report\nBe"));
    let outcome = merge_as(FILE, [&base, &ours, &theirs], None);
    assert_eq!(outcome.tree.text(FILE), Some(&*format!("{theirs}Mine.\n")));
}

#[test]
fn a_note_gives_the_sentences_that_a_merge_arrived_at() {
    let sentences = |base, ours, theirs| {
        let texts = edited(base, ours, theirs);
        merge_as(FILE, texts.each_ref().map(String::as_str), None).notes[0].sentences()
    };
    assert_eq!(
        sentences(
            "Warm the pot. Add tea. Pour at once.\n",
            ("pot", "jug"),
            ("at once", "slowly")
        ),
        ["Warm the jug.", "Pour slowly."]
    );
    assert_eq!(
        sentences(
            "- a red hat\n- a warm coat\n",
            ("red", "blue"),
            ("warm", "light")
        ),
        ["- a blue hat"]
    );
}

#[test]
fn an_addition_is_not_put_after_one_that_would_capture_it() {
    for (base, ours, theirs) in [
        (
            "- Make a temp file.\n",
            "- Delete it at the end.\n",
            "- Open your main database.\n",
        ),
        (
            "**Do:**\n- Test\n\n",
            "Ask before deleting.\n\n",
            "**Bad examples:**\n\n",
        ),
    ] {
        let outcome = merge_as(
            FILE,
            [base, &[base, ours].concat(), &[base, theirs].concat()],
            None,
        );
        assert_eq!(outcome.conflicts.len(), 1);
    }
}

/// We add an item after the last, and upstream rewords that last one and makes one change further up.
#[test]
fn a_list_is_read_under_whatever_introduces_it() {
    let cases = [
        (
            "Keep\n----\n\nSome notes.\n\nMore.\n\nYet more.\n\n- ",
            "- ",
            "Keep",
            "Wipe",
        ),
        (
            "Keep\n====\n\nLogs\n----\n\n- a file\n\nLocal\n-----\n\n- ",
            "- ",
            "Logs\n----\n\n- a file\n\nLocal",
            "Logs\n----\n\n- a file\n\nRemote",
        ),
        ("Keep\n====\n\n## Logs\n\n- ", "- ", "Keep", "Wipe"),
        ("Keep these:\n\n**Logs**\n\n- ", "- ", "Keep", "Wipe"),
        (
            "Keep these:\n\n**Mail**\n\n- drafts\n\n**Logs**\n\n- ",
            "- ",
            "Keep",
            "Wipe",
        ),
        (
            "Keep all that is listed here.\n\n**Logs**\n\n- ",
            "- ",
            "Keep",
            "Wipe",
        ),
        ("**Keep**\n\n**Logs**\n\n- ", "- ", "Keep", "Wipe"),
        ("Keep these:\n\nLogs:\n\n- ", "- ", "Keep", "Wipe"),
        (
            "# Files\n\nKeep these:\n\n## Mail\n\n- drafts\n\n## Logs\n\n- ",
            "- ",
            "Keep",
            "Wipe",
        ),
        (
            "Keep what follows.\n\nOrder is free.\n\nSize is no matter.\n\n- ",
            "- ",
            "Keep",
            "Wipe",
        ),
        (
            "Keep all of the files named below:\n\nOne.\n\nTwo.\n\nThree.\n\nFour.\n\n- ",
            "- ",
            "Keep",
            "Wipe",
        ),
        (
            "Keep what follows.\n\n→ old mail.\n→ ",
            "→ ",
            "Keep",
            "Wipe",
        ),
        (
            "Keep what follows.\n\nOrder is free.\n\n☐ ",
            "☐ ",
            "Keep",
            "Wipe",
        ),
        (
            "Keep what follows.\n\n(A) old mail.\n(B) ",
            "(C) ",
            "Keep",
            "Wipe",
        ),
        (
            "Keep what follows.\n\n[ ] old mail.\n[ ] ",
            "[ ] ",
            "Keep",
            "Wipe",
        ),
        (
            "> [!NOTE]\n> Mail goes.\n>\n> Drafts go.\n>\n> - ",
            "> - ",
            "NOTE",
            "WARNING",
        ),
        (
            "> [!NOTE] On files that are old.\n>\n> Mail goes.\n> Take the ",
            "> Spare your ",
            "NOTE",
            "WARNING",
        ),
        (
            ":::tip\n\nMail goes.\n\nTake the ",
            "Spare your ",
            "tip",
            "danger",
        ),
        (
            "SAFE\n\nMail goes.\n\nTake the ",
            "Spare your ",
            "SAFE",
            "RISKY",
        ),
        (
            "- Is the disk a spare?\n- If unsure, ask.\n- Wipe the ",
            "- Spare your ",
            "a spare",
            "in use",
        ),
    ];
    for (above, marker, old, new) in cases {
        let base = format!("{above}crash dumps.\n");
        let ours = format!("{base}{marker}holiday photos.\n");
        let reworded = base.replace("crash dumps", "crash reports");
        assert_conflicts([&base, &ours, &reworded.replacen(old, new, 1)]);
        let alone = merge_as(FILE, [&base, &ours, &reworded], None);
        assert!(alone.conflicts.is_empty(), "{base}");
    }
}

#[test]
fn a_stop_inside_a_sentence_does_not_end_it() {
    for middle in [
        "ask Prof. Oak",
        "ask J. Oak",
        "ask a Ph.D. Student",
        "read fig. 3",
        "stop jobs, incl. Docker ones,",
        "wait... Quietly",
        "print \"Stop here. Go home.\" twice",
        "print “Stop here. Go home now” twice",
        "print 'Stop here. Go home now' twice",
        "rest (briefly. Five minutes will do)",
        "run !`date` first",
    ] {
        let base = format!("Always {middle} for a user whose build is red.\n");
        assert_clash(&base, ("Always", "Never"), ("red", "green"));
    }
    assert_both_apply(
        MergeStep::Words,
        "Print \"Done\" (in bold) on the user's screen. Keep a log.\n",
        ("Print", "Show"),
        ("a log", "a diary"),
    );
}

#[test]
fn an_edit_to_a_later_step_or_to_an_answer_conflicts() {
    let (wipe, live) = (("List", "Wipe"), ("spare", "live"));
    let lower = ("list", "wipe");
    assert_all_clash(&[
        ("Mount a spare disk. Then list all files.\n", lower, live),
        (
            "Mount a spare disk. Wait a bit. Finally list all files.\n",
            lower,
            live,
        ),
        (
            "- Mount a spare disk.\n- Next list all files.\n",
            lower,
            live,
        ),
        ("1. Mount a spare disk.\n2. List all files.\n", wipe, live),
        (
            "1. Mount a spare disk. Wait a bit.\n2. Be calm. List all files.\n",
            wipe,
            live,
        ),
        (
            "1. Mount:\n   - a spare disk\n2. List all files.\n",
            wipe,
            live,
        ),
        ("Is the disk a spare? List all files.\n", wipe, live),
        (
            "Is the disk a spare? Be calm. List all files.\n",
            wipe,
            live,
        ),
        ("Q: Is the disk a spare?\nA: List all files.\n", wipe, live),
        (
            "You may wipe a spare disk. Ask the owner for leave before doing so.\n",
            ("Ask", "Never ask"),
            live,
        ),
    ]);
}

#[test]
fn a_line_merge_notes_the_new_words_over_our_text() {
    let body = "\n\n- mail\n- logs\n- drafts\n";
    let notes = |old: &str, new: &str| {
        let [base, theirs] = [old, new].map(|top| format!("# Files\n\n{top}{body}"));
        let outcome = merge_as(FILE, [&base, &format!("{base}- photos\n"), &theirs], None);
        assert_eq!(
            outcome.tree.text(FILE),
            Some(&*format!("{theirs}- photos\n"))
        );
        outcome.notes
    };
    for old in [
        "## Keep",
        "**Keep**",
        "Keep all of these for a year:",
        "Keep them.",
    ] {
        let new = old.replace("Keep", "Wipe");
        let [note] = &notes(old, &new)[..] else {
            panic!("no single note for {old}");
        };
        assert_eq!((note.step, note.hunks[0].line), (MergeStep::Context, 3));
        assert_eq!(note.sentences(), [new]);
    }
    assert_eq!(notes("## Old\n\n## Keep", "## New\n\n## Keep"), []);
}
