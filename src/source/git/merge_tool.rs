//! The merge tool that the user has set up for git.

use super::Git;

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

/// The command line of the named tool, or of git's `merge.tool`, with `$BASE`, `$LOCAL`, `$REMOTE`
/// and `$MERGED` in it.
pub fn merge_tool(git: &Git, name: Option<&str>) -> Option<String> {
    let name = match name {
        Some(name) => name.to_owned(),
        None => git.global_setting("merge.tool")?,
    };
    if let Some(line) = git.global_setting(&format!("mergetool.{name}.cmd")) {
        return Some(line);
    }
    let (_, line) = KNOWN.iter().find(|(known, _)| *known == name)?;
    Some((*line).to_owned())
}
