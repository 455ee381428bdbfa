//! The merge tool that the user has set up for git.

use std::process::Command;

/// Git knows these by name alone.
const KNOWN: [(&str, &str); 9] = [
    ("bc", "bcomp $LOCAL $REMOTE $BASE $MERGED"),
    ("kdiff3", "kdiff3 $BASE $LOCAL $REMOTE -o $MERGED"),
    ("meld", "meld $LOCAL $BASE $REMOTE --output $MERGED"),
    ("nvimdiff", "nvim -d $MERGED $LOCAL $REMOTE"),
    (
        "opendiff",
        "opendiff $LOCAL $REMOTE -ancestor $BASE -merge $MERGED",
    ),
    ("p4merge", "p4merge $BASE $REMOTE $LOCAL $MERGED"),
    ("vimdiff", "vim -d $MERGED $LOCAL $REMOTE"),
    ("vscode", "code --wait --merge $REMOTE $LOCAL $BASE $MERGED"),
    (
        "winmerge",
        "WinMergeU -u -e $LOCAL $BASE $REMOTE -o $MERGED",
    ),
];

/// The command line of the named tool, or of git's `merge.tool`, with `$BASE`, `$LOCAL`, `$REMOTE` and `$MERGED` in it.
pub fn merge_tool(name: Option<&str>) -> Option<String> {
    let name = name.map(str::to_owned).or_else(|| setting("merge.tool"))?;
    setting(&format!("mergetool.{name}.cmd")).or_else(|| {
        KNOWN
            .iter()
            .find(|(known, _)| *known == name)
            .map(|(_, line)| (*line).to_owned())
    })
}

fn setting(key: &str) -> Option<String> {
    let output = Command::new("git")
        .args(["config", "--global", "--includes", "--get", key])
        .output()
        .ok()?;
    output
        .status
        .success()
        .then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
