//! Starts the user's editor or merge tool.

use std::path::Path;
use std::process::Command;

use skillsync::source::git::merge_tool::merge_tool;
use skillsync::{Error, Result};

use super::document::{OpenFile, RoundDocument};
use crate::cli::environment;
use crate::cli::session::Session;

fn editor() -> Option<String> {
    environment::variable("VISUAL").or_else(|| environment::variable("EDITOR"))
}

/// Opens `file` at a line, if the editor's way of saying so is known, and waits.
pub fn open_at(file: &Path, line: usize) -> Result<()> {
    let fallback = if cfg!(windows) { "notepad" } else { "vi" };
    let mut command = words(&editor().unwrap_or_else(|| fallback.to_owned()))?;
    let program = command
        .first()
        .and_then(|program| Path::new(program).file_stem());
    let program = program.unwrap_or_default().to_string_lossy().to_lowercase();
    let file = file.display().to_string();
    command.extend(match program.as_str() {
        "vi" | "vim" | "nvim" | "gvim" | "nano" | "emacs" | "emacsclient" | "micro" | "kak"
        | "gedit" => vec![format!("+{line}"), file],
        "code" | "code-insiders" | "codium" | "cursor" | "windsurf" => {
            vec!["--goto".to_owned(), format!("{file}:{line}")]
        }
        "subl" | "hx" | "zed" => vec![format!("{file}:{line}")],
        "notepad++" => vec![format!("-n{line}"), file],
        _ => vec![file],
    });
    launch(command)
}

/// Starts the editor or the merge tool, if there is one, and waits for it.
pub fn open(
    session: &mut Session,
    round: &RoundDocument,
    tool: Option<Option<&str>>,
) -> Result<bool> {
    let editor = editor();
    let tool = match tool {
        Some(name) => Some(merge_tool(&session.git()?, name).ok_or_else(|| {
            Error::failed("git has no such merge tool set up")
                .hint("set merge.tool and mergetool.NAME.cmd with `git config --global`")
        })?),
        None if editor.is_none() && session.ui.can_ask() => merge_tool(&session.git()?, None),
        None => None,
    };
    match (tool, editor) {
        (Some(tool), _) => round.files.iter().try_for_each(|file| {
            launch(
                words(&tool)?
                    .iter()
                    .map(|word| fill_in(word, file, &round.folder))
                    .collect(),
            )
        })?,
        (None, Some(editor)) => launch(
            words(&editor)?
                .into_iter()
                .chain(
                    round
                        .files
                        .iter()
                        .map(|file| file.merged.display().to_string()),
                )
                .collect(),
        )?,
        (None, None) => {
            if session.ui.can_ask() {
                session
                    .ui
                    .warn("EDITOR is not set, so open the file yourself".to_owned());
            }
            return Ok(false);
        }
    }
    Ok(true)
}

/// No shell is involved, so that nothing in an upstream's file name can be run.
pub fn words(line: &str) -> Result<Vec<String>> {
    if Path::new(line).is_file() {
        return Ok(vec![line.to_owned()]);
    }
    shlex::split(&line.replace(std::path::MAIN_SEPARATOR, "/"))
        .ok_or_else(|| Error::failed(format!("`{line}` has an unclosed quote")))
}

fn fill_in(word: &str, file: &OpenFile, folder: &Path) -> String {
    let nothing = folder.join("absent");
    let sides = [
        ("BASE", file.base.as_ref()),
        ("LOCAL", file.ours.as_ref()),
        ("REMOTE", file.upstream.as_ref()),
        ("MERGED", Some(&file.merged)),
    ];
    sides
        .into_iter()
        .fold(word.to_owned(), |word, (name, path)| {
            let path = path.unwrap_or(&nothing).display().to_string();
            word.replace(&format!("${{{name}}}"), &path)
                .replace(&format!("${name}"), &path)
        })
}

fn launch(words: Vec<String>) -> Result<()> {
    let Some((program, arguments)) = words.split_first() else {
        return Ok(());
    };

    let run = |program: &str| Command::new(program).args(arguments).status();
    match by_either_name(program, run) {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => {
            Err(Error::failed(format!("{program} ended with {status}"))
                .hint("the work folder is kept"))
        }
        Err(error) => Err(Error::failed(format!("cannot start {program}: {error}"))
            .hint("the work folder is kept")),
    }
}

/// Programs such as `code` are batch files on Windows, which are only found by their full name.
pub fn by_either_name<T>(
    program: &str,
    start: impl Fn(&str) -> std::io::Result<T>,
) -> std::io::Result<T> {
    start(program).or_else(|error| start(&format!("{program}.cmd")).map_err(|_| error))
}
