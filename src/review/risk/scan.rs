//! One pass over a file for hosts, download-and-run commands, inline shell and hidden characters.

use std::collections::BTreeSet;

use super::Kind;
use crate::{path, text};

/// Two sightings are the same thing, wherever they stand, if kind and text are equal.
pub struct Sighting {
    pub kind: Kind,
    pub line: usize,
    pub text: String,
}

pub fn file(path: &str, source: &str, runs_inline_shell: bool) -> Vec<Sighting> {
    let name = path::file_name(path).to_ascii_uppercase();
    let is_licence = ["LICENSE", "LICENSE.TXT", "LICENSE.MD", "OFL.TXT"].contains(&name.as_str());
    let is_licence = is_licence || name.ends_with("-OFL.TXT");
    let mut found = Vec::new();
    let mut in_shell_fence = false;
    let mut command = String::new();
    let mut command_line = 1;
    let mut download: Option<Download> = None;
    for (line, number) in text::without_bom(source).lines().chain([""]).zip(1..) {
        let mut see = |kind, line, text: String| found.push(Sighting { kind, line, text });
        if line.bytes().any(|byte| !matches!(byte, b' '..=b'~' | b'\t')) {
            for word in line.split([' ', '\t']).filter(|word| hidden(word).next().is_some()) {
                see(Kind::HiddenCharacter, number, word.to_owned());
            }
        }
        if line.contains("://") && !is_licence {
            hosts(line).for_each(|host| see(Kind::NewHost, number, host));
        }
        if runs_inline_shell {
            let fence = line.trim_start().strip_prefix("```").map(|rest| rest.trim_start_matches('`'));
            match fence {
                Some(info) => in_shell_fence = info.starts_with('!'),
                None if in_shell_fence && !line.trim().is_empty() => see(Kind::InlineShell, number, squeezed(line)),
                None => inline_shell(line).for_each(|command| see(Kind::InlineShell, number, squeezed(command))),
            }
        }

        if command.is_empty() {
            command_line = number;
        }
        let trimmed = line.trim_end();
        command.push_str(trimmed.strip_suffix('\\').unwrap_or(trimmed));
        let is_table_row = command.trim_start().starts_with('|');
        if trimmed.ends_with(['\\', '|']) && !is_table_row {
            command.push(' ');
            continue;
        }
        download = download.filter(|download| command_line <= download.line + Download::REMEMBERED_LINES);
        if download.is_some() || may_download(&command) {
            for span in command.split('`') {
                if let Some((line, text)) = download_and_run(span, command_line, &mut download) {
                    see(Kind::DownloadAndRun, line, text);
                }
            }
        }
        command.clear();
    }
    found
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A lone joiner between two characters outside ASCII spells an emoji, or Persian or an Indic script.
fn hidden(word: &str) -> impl Iterator<Item = char> {
    let joins = |c: Option<char>| c.is_some_and(|c| !c.is_ascii() && !text::is_hidden(c));
    word.char_indices().filter(|(_, c)| text::is_hidden(*c)).filter_map(move |(at, c)| {
        let is_spelling = matches!(c, '\u{200c}' | '\u{200d}')
            && joins(word[..at].chars().next_back())
            && joins(word[at..].chars().nth(1));
        (!is_spelling).then_some(c)
    })
}

/// The distinct hidden characters of these words, or the first few of them.
pub fn hidden_among<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 3;
    let distinct: BTreeSet<char> = words.into_iter().flat_map(str::chars).filter(|c| text::is_hidden(*c)).collect();
    let shown: String = distinct.iter().take(SHOWN).collect();
    if distinct.len() > SHOWN { shown + "…" } else { shown }
}

fn inline_shell(line: &str) -> impl Iterator<Item = &str> {
    line.match_indices('!').filter_map(|(at, _)| {
        let rest = line[at + 1..].strip_prefix('`')?;
        let stands_alone = line[..at].chars().next_back().is_none_or(char::is_whitespace);
        rest.split('`').next().filter(|command| stands_alone && !command.trim().is_empty())
    })
}

fn hosts(line: &str) -> impl Iterator<Item = String> {
    const SCHEMES: [&str; 8] = ["http", "https", "ws", "wss", "ftp", "ssh", "git", "sftp"];
    line.split("://").zip(line.split("://").skip(1)).filter_map(|(before, after)| {
        let lead = before.trim_end_matches(|c: char| c.is_ascii_alphabetic());
        SCHEMES.iter().find(|scheme| scheme.eq_ignore_ascii_case(&before[lead.len()..]))?;
        // An XML namespace or a JSON Schema dialect is a name, which nothing fetches.
        let key = lead.trim_end().rsplit([' ', '{']).next().unwrap_or(lead);
        if (key.starts_with("xmlns") && key.ends_with(['"', '\''])) || lead.ends_with("\"$schema\": \"") {
            return None;
        }
        let authority = after.split(|c: char| c.is_whitespace() || "/?#\"'`)>\\".contains(c)).next()?;
        let address = authority.rsplit('@').next()?;
        if let Some(numeric) = address.strip_prefix('[').and_then(|rest| rest.split(']').next()) {
            return numeric.parse::<std::net::Ipv6Addr>().ok().filter(|ip| !ip.is_loopback()).map(|ip| ip.to_string());
        }
        // `${KEY}.acme.dev` still names acme.dev.
        let fixed = address.rsplit('}').next()?.trim_start_matches(['*', '.', '-']);
        let host = fixed.split(|c: char| !c.is_alphanumeric() && !"-._".contains(c)).next()?.to_lowercase();
        let host = host.trim_end_matches(['.', '_']).trim_start_matches("www.");
        (host.contains('.') && !reaches_nobody(host)).then(|| host.to_owned())
    })
}

/// This machine, and the names that documentation uses for "some site".
fn reaches_nobody(host: &str) -> bool {
    host.parse::<std::net::Ipv4Addr>().is_ok_and(|ip| ip.is_loopback() || ip.is_unspecified())
        || host.ends_with(".localhost")
        || ["example.com", "example.org", "example.net"].contains(&host.trim_start_matches("api."))
}

const DOWNLOADERS: [&str; 7] =
    ["curl", "wget", "iwr", "irm", "invoke-webrequest", "invoke-restmethod", "downloadstring"];
const SHELLS: [&str; 11] =
    ["sh", "bash", "zsh", "dash", "fish", "eval", "source", "pwsh", "powershell", "iex", "invoke-expression"];
const INTERPRETERS: [&str; 7] = ["python", "python3", "node", "ruby", "perl", "php", "deno"];

/// Spares nearly every line the work of being cut into words.
fn may_download(command: &str) -> bool {
    let starts_with_any = |rest: &[u8]| {
        let names = DOWNLOADERS.iter().chain(&["base64"]);
        names.into_iter().any(|name| rest.get(..name.len()).is_some_and(|it| it.eq_ignore_ascii_case(name.as_bytes())))
    };
    let bytes = command.as_bytes();
    bytes.windows(2).enumerate().any(|(at, pair)| {
        matches!(&[pair[0] | 0x20, pair[1] | 0x20], b"cu" | b"wg" | b"iw" | b"ir" | b"do" | b"ba" | b"in")
            && starts_with_any(&bytes[at..])
    })
}

/// A download to a file, which one of the next lines may run.
struct Download {
    line: usize,
    text: String,
    files: Vec<String>,
}

impl Download {
    const REMEMBERED_LINES: usize = 5;
    const REMEMBERED_FILES: usize = 8;
}

/// The line and text of a command that feeds a download, or decoded text, to a shell or an interpreter.
fn download_and_run(span: &str, line: usize, saved: &mut Option<Download>) -> Option<(usize, String)> {
    let mut piped: Option<usize> = None;
    let mut end = 0;
    for stage in span.split_inclusive(['|', ';', '&']) {
        let start = end;
        end += stage.len();
        let words: Vec<&str> =
            stage.split(|c: char| c.is_whitespace() || "|;&()<>\"'".contains(c)).filter(|w| !w.is_empty()).collect();
        let is_any = |word: &str, names: &[&str]| {
            let program = word.rsplit(['/', '.']).find(|part| *part != "exe").unwrap_or(word);
            !word.contains("://")
                && (!word.contains('.') || word.ends_with(".exe") || word.starts_with('.'))
                && names.iter().any(|name| name.eq_ignore_ascii_case(program))
        };
        let offset = |word: &str| word.as_ptr().addr() - span.as_ptr().addr();
        let is_lead_in = |word: &&str| {
            ["sudo", "env", "$", "exec"].contains(&path::file_name(word)) || word.starts_with('-') || word.contains('=')
        };
        let command = &words[words.iter().take_while(|word| is_lead_in(word)).count()..];

        if let (Some(from), [program, arguments @ ..]) = (piped, command) {
            // An interpreter that is given a program reads the download as data.
            let has_program = arguments.first().is_some_and(|it| matches!(*it, "-c" | "-m" | "-e") || it.contains('.'));
            if is_any(program, &SHELLS) || (is_any(program, &INTERPRETERS) && !has_program) {
                return Some((line, squeezed(&span[from..offset(program) + program.len()])));
            }
        }
        let runs = |program: &str| is_any(program, &SHELLS) || is_any(program, &INTERPRETERS);
        if let Some(download) = saved.take_if(|download| {
            let is_saved = |word: &&str| download.files.iter().any(|file| file == path::file_name(word));
            command.split_first().is_some_and(|(program, arguments)| {
                (program.contains('/') && is_saved(program)) || (runs(program) && arguments.iter().any(is_saved))
            })
        }) {
            return Some((download.line, format!("{}; {}", download.text, command.join(" "))));
        }

        let decodes = words.iter().any(|word| matches!(*word, "-d" | "-D" | "--decode"));
        let source = words.iter().position(|word| is_any(word, &DOWNLOADERS) || (decodes && *word == "base64"));
        // With no address after it, `curl | sh` is talk about the habit.
        let source = source.filter(|at| decodes || words[*at..].iter().any(|word| word.contains(['.', '/', '$'])));
        if let Some(at) = source {
            let lead = &span[start..offset(words[at])];
            if let Some(runner) = words[..at].iter().rfind(|word| runs(word)).filter(|_| lead.contains('(')) {
                return Some((line, squeezed(span[offset(runner)..end].trim_end_matches(['|', ';', '&']))));
            }
            let names = words[at + 1..].iter().filter(|word| !word.starts_with('-')).map(|word| path::file_name(word));
            let files = names.take(Download::REMEMBERED_FILES).map(str::to_owned).collect();
            *saved = Some(Download { line, text: words[at..].join(" "), files });
            piped = piped.or(Some(offset(words[at])));
        }
        let is_in_address = stage.ends_with('&') && span[end..].starts_with(|c: char| c.is_alphanumeric());
        if !is_in_address && (!stage.ends_with('|') || words.is_empty()) {
            piped = None;
        }
    }
    None
}
