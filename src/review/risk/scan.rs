//! One pass over a file for hosts, download-and-run commands, inline shell and hidden characters.

use std::collections::BTreeSet;

use super::download::{DownloadCommand, downloads_and_runs, may_download};
use super::{RiskKind, hosts};
use crate::base::{path, text};

/// Two sightings are the same thing, wherever they stand, if kind and text are equal.
pub struct Sighting {
    pub kind: RiskKind,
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
    let mut download: Option<DownloadCommand> = None;
    for (line, number) in text::without_bom(source).lines().chain([""]).zip(1..) {
        let mut see = |kind, line, text: String| found.push(Sighting { kind, line, text });
        if line
            .bytes()
            .any(|byte| !matches!(byte, b' '..=b'~' | b'\t'))
        {
            for word in line
                .split([' ', '\t'])
                .filter(|word| hidden(word).next().is_some())
            {
                see(RiskKind::HiddenCharacter, number, word.to_owned());
            }
        }
        if !is_licence {
            hosts::named(line).for_each(|host| see(RiskKind::NewHost, number, host));
        }
        if runs_inline_shell {
            // Not the Markdown scanner: a `!` block is found by its text, so it is taken to run even
            // inside another block, a list item or a quotation.
            let bare = line.trim_start_matches(|c: char| {
                c.is_whitespace() || c.is_ascii_digit() || ">-*+.)".contains(c)
            });
            let script = match bare
                .strip_prefix("```")
                .map(|rest| rest.trim_start_matches('`'))
            {
                Some(info) => {
                    in_shell_fence = info.starts_with('!') && !info.contains("```");
                    info.strip_prefix('!')
                        .and_then(|rest| rest.split("```").next())
                }
                None => in_shell_fence.then(|| line.trim_start_matches([' ', '\t', '>'])),
            };
            let commands = script
                .into_iter()
                .chain(inline_shell(line).filter(|_| script.is_none()));
            commands
                .filter(|it| !it.trim().is_empty())
                .for_each(|it| see(RiskKind::InlineShell, number, squeezed(it)));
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
        download = download
            .filter(|download| command_line <= download.line + DownloadCommand::REMEMBERED_LINES);
        if download.is_some() || may_download(&command) {
            hosts::fetched(&command).for_each(|host| see(RiskKind::NewHost, command_line, host));
            for (line, text) in downloads_and_runs(&command, command_line, &mut download) {
                see(RiskKind::DownloadAndRun, line, text);
            }
        }
        command.clear();
    }
    found
}

pub fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A lone joiner between two characters outside ASCII spells an emoji, or Persian or an Indic script.
fn hidden(word: &str) -> impl Iterator<Item = char> {
    let joins = |c: Option<char>| c.is_some_and(|c| !c.is_ascii() && !text::is_hidden(c));
    text::hidden(word).filter_map(move |(at, c)| {
        let is_spelling = matches!(c, '\u{200c}' | '\u{200d}')
            && joins(word[..at].chars().next_back())
            && joins(word[at..].chars().nth(1));
        (!is_spelling).then_some(c)
    })
}

/// The distinct hidden characters of these words, or the first few of them.
pub fn hidden_among<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 3;
    let distinct: BTreeSet<char> = words
        .into_iter()
        .flat_map(text::hidden)
        .map(|(_, c)| c)
        .collect();
    let shown: String = distinct.iter().take(SHOWN).collect();
    if distinct.len() > SHOWN {
        shown + "…"
    } else {
        shown
    }
}

fn inline_shell(line: &str) -> impl Iterator<Item = &str> {
    line.match_indices('!').filter_map(|(at, _)| {
        let rest = line[at + 1..].strip_prefix('`')?;
        let stands_alone = line[..at]
            .chars()
            .next_back()
            .is_none_or(char::is_whitespace);
        rest.split('`')
            .next()
            .filter(|command| stands_alone && !command.trim().is_empty())
    })
}
