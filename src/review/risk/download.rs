//! Commands that run what they have just downloaded or decoded.

use super::scan::squeezed;

const DOWNLOADERS: [&str; 7] = [
    "curl",
    "wget",
    "iwr",
    "irm",
    "invoke-webrequest",
    "invoke-restmethod",
    "downloadstring",
];
const SHELLS: &str = "sh bash zsh dash ash ksh csh tcsh fish $SHELL ${SHELL} . eval source pwsh powershell iex \
                      invoke-expression";
const INTERPRETERS: &str = "python node ruby perl php deno bun lua";

fn file_name(word: &str) -> &str {
    word.rsplit(['/', '\\']).next().unwrap_or(word)
}

/// Whether the word starts one of these programs, by any path and in any version.
fn is_any<'a>(word: &str, names: impl IntoIterator<Item = &'a str>) -> bool {
    let is_address = word.contains("://")
        || word
            .split_once('/')
            .is_some_and(|(it, _)| it.trim_matches('.').contains('.'));
    let name = file_name(word).trim_end_matches(".exe");
    let name = if word == "." {
        word
    } else {
        name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
    };
    // A method, as in `(...).DownloadString`.
    let name = name
        .strip_prefix('.')
        .filter(|method| !method.is_empty())
        .unwrap_or(name);
    !is_address
        && names
            .into_iter()
            .any(|known| known.eq_ignore_ascii_case(name))
}

pub fn is_downloader(word: &str) -> bool {
    is_any(word.trim_start_matches('*'), DOWNLOADERS)
}

fn is_shell(word: &str) -> bool {
    is_any(word, SHELLS.split(' '))
}

fn runs(word: &str) -> bool {
    is_shell(word) || is_any(word, INTERPRETERS.split(' '))
}

/// The words of a command, without the emphasis and punctuation of the sentence that holds it.
fn words(stage: &str) -> Vec<&str> {
    let raw = stage.split(|c: char| c.is_whitespace() || "|;&()<>\"'".contains(c));
    let bare = raw.map(|word| match word {
        "." => word,
        _ => word
            .trim_start_matches(['*', '_'])
            .trim_end_matches(['*', '_', '.', ',', ':', '!', '?']),
    });
    bare.filter(|word| !word.is_empty()).collect()
}

/// What is left after `sudo -u root`, `env A=b` and the like.
fn without_wrappers<'a>(mut words: &'a [&'a str]) -> &'a [&'a str] {
    const WRAPPERS: [&str; 8] = [
        "sudo", "doas", "env", "$", "exec", "command", "nohup", "time",
    ];
    loop {
        words = match words {
            ["-u" | "-g" | "--user" | "--group", _, rest @ ..] => rest,
            [word, rest @ ..]
                if WRAPPERS.contains(&file_name(word))
                    || word.starts_with('-')
                    || word.contains('=') =>
            {
                rest
            }
            _ => return words,
        };
    }
}

/// Spares nearly every line the work of being cut into words.
pub fn may_download(command: &str) -> bool {
    let starts_with_any = |rest: &[u8]| {
        let names = DOWNLOADERS.iter().chain(&["base64"]);
        names.into_iter().any(|name| {
            rest.get(..name.len())
                .is_some_and(|it| it.eq_ignore_ascii_case(name.as_bytes()))
        })
    };
    let bytes = command.as_bytes();
    bytes.windows(2).enumerate().any(|(at, pair)| {
        matches!(
            &[pair[0] | 0x20, pair[1] | 0x20],
            b"cu" | b"wg" | b"iw" | b"ir" | b"do" | b"ba" | b"in"
        ) && starts_with_any(&bytes[at..])
    })
}

/// A download to a file, which one of the next lines may run.
pub struct DownloadCommand {
    pub line: usize,
    text: String,
    files: Vec<String>,
}

impl DownloadCommand {
    pub const REMEMBERED_LINES: usize = 5;
    const REMEMBERED_FILES: usize = 8;
}

/// Backticks part one piece of code from the next, except where they hand a command's output to a shell.
pub fn downloads_and_runs(
    command: &str,
    line: usize,
    saved: &mut Option<DownloadCommand>,
) -> Vec<(usize, String)> {
    let leads = [""].into_iter().chain(command.split('`'));
    let found = leads.zip(command.split('`')).filter_map(|(lead, span)| {
        let runner = match words(lead)[..] {
            _ if !lead.ends_with([' ', '"']) => None,
            [.., runner @ "eval"] | [.., runner, "-c"] => Some(runner),
            _ => None,
        };
        match runner {
            Some(runner) => download_and_run(&format!("{runner} $({span})"), line, saved),
            None => download_and_run(span, line, saved),
        }
    });
    found.collect()
}

/// The line and text of a command that feeds a download, or decoded text, to a shell or an interpreter.
fn download_and_run(
    span: &str,
    line: usize,
    saved: &mut Option<DownloadCommand>,
) -> Option<(usize, String)> {
    let mut piped: Option<usize> = None;
    let mut end = 0;
    for stage in span.split_inclusive(['|', ';', '&']) {
        let start = end;
        end += stage.len();
        if stage == "&" && span[..start].ends_with('|') {
            continue;
        }
        let words = words(stage);
        let offset = |word: &str| word.as_ptr().addr() - span.as_ptr().addr();
        let command = without_wrappers(&words);

        if let (Some(from), [program, arguments @ ..]) = (piped, command) {
            // An interpreter that is given a program reads the download as data.
            let has_program = arguments
                .iter()
                .find(|it| **it != "run")
                .is_some_and(|it| matches!(*it, "-c" | "-m" | "-e") || it.contains('.'));
            if is_shell(program) || (runs(program) && !has_program) {
                return Some((line, squeezed(&span[from..offset(program) + program.len()])));
            }
        }
        if let Some(download) = saved.take_if(|download| {
            let is_saved = |word: &&str| download.files.iter().any(|file| file == file_name(word));
            command.split_first().is_some_and(|(program, arguments)| {
                (program.contains(['/', '\\']) && is_saved(program))
                    || (runs(program) && arguments.iter().any(is_saved))
            })
        }) {
            return Some((
                download.line,
                format!("{}; {}", download.text, command.join(" ")),
            ));
        }

        let decodes = words
            .iter()
            .any(|word| matches!(*word, "-d" | "-D" | "--decode"));
        let source = words
            .iter()
            .position(|word| is_downloader(word) || (decodes && *word == "base64"));
        // With no address after it, `curl | sh` is talk about the habit.
        let source = source.filter(|at| {
            decodes
                || words[*at..]
                    .iter()
                    .any(|word| word.contains(['.', '/', '$']))
        });
        if let Some(at) = source {
            let lead = &span[start..offset(words[at])];
            let is_runner =
                |word: &&&str| runs(word) && (**word != "." || command.first() == Some(word));
            if let Some(runner) = words[..at]
                .iter()
                .rfind(is_runner)
                .filter(|_| lead.contains('('))
            {
                return Some((
                    line,
                    squeezed(span[offset(runner)..end].trim_end_matches(['|', ';', '&'])),
                ));
            }
            let names = words[at + 1..]
                .iter()
                .filter(|word| !word.starts_with('-'))
                .map(|word| file_name(word));
            let files = names
                .take(DownloadCommand::REMEMBERED_FILES)
                .map(str::to_owned)
                .collect();
            *saved = Some(DownloadCommand {
                line,
                text: words[at..].join(" "),
                files,
            });
            piped = piped.or(Some(offset(words[at])));
        }
        let is_in_address =
            stage.ends_with('&') && span[end..].starts_with(|c: char| c.is_alphanumeric());
        if !is_in_address && (!stage.ends_with('|') || words.is_empty()) {
            piped = None;
        }
    }
    None
}
