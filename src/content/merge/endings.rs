//! Tells a script whose line endings the user converted from a checkout that git converted.

use crate::base::path;
use crate::base::text::{self, Ending};
use crate::content::tree::{File, Mode, Tree};

const UNIX_SCRIPTS: &str = "sh bash zsh ksh fish bats awk sed mk makefile env";
const WINDOWS_SCRIPTS: &str = "bat cmd ps1 psm1 psd1 vbs";
const OTHER_SCRIPTS: &str = "py pyw rb pl pm php lua tcl r jl js mjs cjs ts mts cts nu groovy applescript dockerfile justfile";

/// What became of the rest of a tree. Git's `autocrlf` converts more than the scripts that need it.
#[derive(Clone, Copy, Default)]
pub(super) struct Conversions {
    /// A file that is no script went from CRLF to LF.
    some_became_lf: bool,
    /// A file that is no Windows script went from LF to CRLF.
    some_became_crlf: bool,
    some_stayed_lf: bool,
}

impl Conversions {
    pub fn between(original: &Tree, edited: &Tree) -> Self {
        let mut found = Self::default();
        for (path, file) in edited.iter() {
            match (original.get(path).and_then(ending), ending(file)) {
                (Some(Ending::Crlf), Some(Ending::Lf)) => {
                    found.some_became_lf |= !is_script(path, file)
                }
                (Some(Ending::Lf), Some(Ending::Crlf)) => {
                    found.some_became_crlf |= !is_named(WINDOWS_SCRIPTS, path)
                }
                (Some(Ending::Lf), Some(Ending::Lf)) => found.some_stayed_lf = true,
                _ => {}
            }
        }
        found
    }

    /// The ending to which the user converted this file, if it is a script.
    ///
    /// Only the way that suits the script counts, CRLF for Windows and LF for the rest: git and editors
    /// convert single files the other way unasked.
    pub fn deliberate(self, path: &str, original: &File, edited: &File) -> Option<Ending> {
        let new = ending(edited)?;
        if ending(original)? == new {
            return None;
        }
        let is_meant = match new {
            Ending::Lf if needs_lf(path, edited) => true,
            Ending::Lf => is_named(OTHER_SCRIPTS, path) && !self.some_became_lf,
            Ending::Crlf => {
                let is_whole = Ending::usual(edited.bytes()) == new;
                let is_alone = self.some_stayed_lf && !self.some_became_crlf;
                is_whole && is_alone && is_named(WINDOWS_SCRIPTS, path)
            }
        };
        is_meant.then_some(new)
    }
}

/// CRLF if any line has it, and `None` for a file without lines.
fn ending(file: &File) -> Option<Ending> {
    let text = file.text().filter(|text| text.contains('\n'))?;
    Some(if text.contains("\r\n") {
        Ending::Crlf
    } else {
        Ending::Lf
    })
}

fn is_script(path: &str, file: &File) -> bool {
    needs_lf(path, file) || is_named(WINDOWS_SCRIPTS, path) || is_named(OTHER_SCRIPTS, path)
}

/// Whether a Unix program would take a CR in this file for a part of its line.
fn needs_lf(path: &str, file: &File) -> bool {
    let may_run = file.mode == Mode::Executable
        && !path::is_markdown(path)
        && !is_named(WINDOWS_SCRIPTS, path);
    let has_shebang = file
        .text()
        .is_some_and(|text| text::without_bom(text).starts_with("#!"));
    may_run || has_shebang || is_named(UNIX_SCRIPTS, path)
}

/// Whether `list` has the file's extension, or its name if it has none.
fn is_named(list: &str, path: &str) -> bool {
    let extension = path::file_name(path).rsplit('.').next().unwrap_or_default();
    list.split(' ')
        .any(|listed| listed.eq_ignore_ascii_case(extension))
}
