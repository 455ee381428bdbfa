//! What a change newly lets a skill do. Text that only moved, and files that were renamed, are not new.

mod credentials;
mod download;
mod frontmatter;
mod hosts;
mod programs;
mod scan;

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use self::programs::ProgramKind;
use crate::base::{path, text};
use crate::content::tree::{File, FileChange, Mode, SKILL_FILE, Tree};
use crate::model::license::License;

const PLUGIN_MANIFEST: &str = ".claude-plugin/plugin.json";

/// In the order in which a reviewer should read them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RiskKind {
    HiddenCharacter,
    DownloadAndRun,
    Credentials,
    Hooks,
    InlineShell,
    PluginManifest,
    AllowedTools,
    Automatic,
    Script,
    ChangedScript,
    Executable,
    NewHost,
    License,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Risk {
    pub kind: RiskKind,
    pub file: String,
    /// Absent when the flag is about the whole file.
    pub line: Option<usize>,
    /// The host, command, tools or characters. Hidden characters are spelled out.
    pub detail: String,
}

impl Risk {
    fn new(kind: RiskKind, file: &str, line: Option<usize>, detail: &str) -> Self {
        const LONGEST: usize = 120;
        let detail = match detail.char_indices().nth(LONGEST) {
            Some((end, _)) => format!("{}…", &detail[..end]),
            None => detail.to_owned(),
        };
        Self {
            kind,
            file: file.to_owned(),
            line,
            detail: text::escape_line(&detail).into_owned(),
        }
    }

    /// Where it is, as far as its phrase does not say so already.
    pub fn place(&self) -> String {
        match (self.line, self.kind) {
            (None, _) => String::new(),
            (Some(line), RiskKind::HiddenCharacter | RiskKind::Hooks) => format!("line {line}"),
            (Some(line), _) => format!("{}:{line}", text::escape_line(&self.file)),
        }
    }
}

impl fmt::Display for Risk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (file, detail) = (text::escape_line(&self.file), &self.detail);
        match self.kind {
            RiskKind::HiddenCharacter => write!(f, "hidden characters {detail} in {file}"),
            RiskKind::DownloadAndRun => write!(f, "downloads and runs code: {detail}"),
            RiskKind::InlineShell => write!(f, "inline shell runs on use: {detail}"),
            RiskKind::Credentials => write!(f, "newly reads credentials: {detail}"),
            RiskKind::Hooks
            | RiskKind::PluginManifest
            | RiskKind::Script
            | RiskKind::ChangedScript => {
                write!(f, "{detail} {file}")
            }
            RiskKind::AllowedTools | RiskKind::Automatic | RiskKind::License => f.write_str(detail),
            RiskKind::Executable => write!(f, "{file} is now executable"),
            RiskKind::NewHost => write!(f, "new host {detail}"),
        }
    }
}

/// The flags as one line of a plan. A kind that repeats is counted, so that no kind is crowded out.
pub fn summary(risks: &[Risk]) -> String {
    let mut by_kind: BTreeMap<RiskKind, Vec<&Risk>> = BTreeMap::new();
    for risk in risks {
        by_kind.entry(risk.kind).or_default().push(risk);
    }
    let phrases = by_kind.values().map(|same| match same[..] {
        [first, second] => format!("{first}; {second}"),
        [first, _, ..] => format!("{first} and {} more", same.len() - 1),
        _ => same.iter().map(ToString::to_string).collect(),
    });
    phrases.collect::<Vec<_>>().join("; ")
}

/// What `after` can do that `before` could not. `before` is empty when a skill is added.
pub fn flags(before: &Tree, after: &Tree) -> Vec<Risk> {
    let changes = before.changes(after);
    let mut risks = new_in_text(before, after, &changes);
    risks.extend(new_credentials(before, after, &changes));
    let configurations = programs::configurations(after);
    let mut departed = Departed::among(&changes);
    for change in &changes {
        let Some(file) = change.after else { continue };
        let earlier = change
            .before
            .map(|old| (change.path, old))
            .or_else(|| departed.take(change.path, file));
        risks.extend(new_in_file(change.path, earlier, file));
        if let Some(&(kind, noun)) = configurations.get(change.path) {
            let state = match change.before {
                None => Some("new"),
                Some(old) if programs::settings(old) != programs::settings(file) => Some("changed"),
                Some(_) => None,
            };
            risks.extend(
                state.map(|it| Risk::new(kind, change.path, None, &format!("{it} {noun}"))),
            );
        }
        if is_definition(after, change.path) {
            let old = earlier.filter(|(path, _)| is_definition(before, path));
            let old = old.and_then(|(path, file)| readable(path, file));
            let new = readable(change.path, file).unwrap_or_default();
            risks.extend(frontmatter::widened(change.path, old.as_deref(), &new));
        }
    }
    risks.sort_by(|a, b| (a.kind, &a.file, a.line).cmp(&(b.kind, &b.file, b.line)));
    crate::content::plugin::sort_by_role(&mut risks, before, after, |risk| &risk.file);
    risks
}

/// A change of the terms on which the entry may be copied.
pub fn license_change(old: &License, new: &License) -> Option<Risk> {
    let detail = match (&old.name, &new.name) {
        _ if old.sha256 == new.sha256 => return None,
        (old, new) if old == new => "the text of its licence changed".to_owned(),
        (old, new) => format!("licence changed from {old} to {new}"),
    };
    Some(Risk::new(RiskKind::License, "", None, &detail))
}

pub fn closed_license(license: &License) -> Risk {
    let detail = format!("its licence ({}) is not a known open one", license.name);
    Risk::new(RiskKind::License, "", None, &detail)
}

/// Deleted files, each of which may turn out to be the old name of one added file.
struct Departed<'a>(HashMap<Vec<u8>, (&'a str, &'a File)>);

impl<'a> Departed<'a> {
    fn among(changes: &[FileChange<'a>]) -> Self {
        let deleted = changes.iter().filter(|change| change.after.is_none());
        let files = deleted.filter_map(|change| Some((change.path, change.before?)));
        Self(
            files
                .map(|(path, file)| (folded(path, file), (path, file)))
                .collect(),
        )
    }

    fn take(&mut self, path: &str, file: &File) -> Option<(&'a str, &'a File)> {
        if self.0.is_empty() {
            None
        } else {
            self.0.remove(&folded(path, file))
        }
    }
}

/// The content, with line endings left out of it.
fn folded(path: &str, file: &File) -> Vec<u8> {
    readable(path, file).map_or_else(
        || file.bytes().to_vec(),
        |text| text::to_lf(&text).as_bytes().to_vec(),
    )
}

fn new_in_file(path: &str, earlier: Option<(&str, &File)>, file: &File) -> Vec<Risk> {
    let mut risks = Vec::new();
    let mut flag = |kind, detail: &str| risks.push(Risk::new(kind, path, None, detail));
    let was_program = earlier.is_some_and(|(path, old)| ProgramKind::of(path, old).is_some());
    let was_executable = earlier.is_some_and(|(_, old)| old.mode == Mode::Executable);
    match ProgramKind::of(path, file) {
        Some(program) if !was_program => flag(RiskKind::Script, &format!("new {}", program.noun())),
        _ if file.mode == Mode::Executable && !was_executable => {
            flag(RiskKind::Executable, "executable bit");
        }
        _ => {}
    }
    if let Some((old_path, old)) = earlier
        && ProgramKind::runnable(old_path, old).is_some()
        && let Some(program) = ProgramKind::runnable(path, file)
        && folded(old_path, old) != folded(path, file)
    {
        flag(
            RiskKind::ChangedScript,
            &format!("changed {}", program.noun()),
        );
    }

    let old_scripts = earlier.map(|(path, old)| programs::package_scripts(path, old));
    let mut scripts = programs::package_scripts(path, file);
    scripts
        .retain(|name, command| old_scripts.as_ref().and_then(|it| it.get(name)) != Some(command));
    if scripts.keys().any(|name| programs::runs_on_install(name)) {
        flag(RiskKind::Script, "new install script in");
    } else if !scripts.is_empty() && earlier.is_some() {
        flag(RiskKind::ChangedScript, "changed scripts in");
    }

    if text::hidden(path).next().is_some() && earlier.is_none_or(|(old_path, _)| old_path != path) {
        flag(RiskKind::HiddenCharacter, &scan::hidden_among([path]));
    }
    risks
}

/// For each changed file that runs, the credentials that it names and nothing that ran before did.
fn new_credentials(before: &Tree, after: &Tree, changes: &[FileChange]) -> Vec<Risk> {
    let mut found = named_credentials(after, changes.iter().map(|change| change.path));
    if found.is_empty() {
        return Vec::new();
    }
    let known = named_credentials(before, before.paths());
    let mut known: HashSet<String> = known.into_iter().map(|(_, it)| it.text).collect();
    found.retain(|(_, sighting)| known.insert(sighting.text.clone()));
    let per_file = found.chunk_by(|a, b| a.0 == b.0).map(|same| {
        let names: Vec<&str> = same.iter().map(|(_, it)| it.text.as_str()).collect();
        let (path, first) = &same[0];
        Risk::new(
            RiskKind::Credentials,
            path,
            Some(first.line),
            &names.join(", "),
        )
    });
    per_file.collect()
}

/// Prose that mentions a credential reads none, so only programs, hooks and servers are searched.
fn named_credentials<'a>(
    tree: &Tree,
    paths: impl Iterator<Item = &'a str>,
) -> Vec<(&'a str, scan::Sighting)> {
    let configurations = programs::configurations(tree);
    let mut found = Vec::new();
    for path in paths {
        let Some(file) = tree.get(path) else { continue };
        if ProgramKind::runnable(path, file).is_none() && !configurations.contains_key(path) {
            continue;
        }
        let source = readable(path, file).unwrap_or_default();
        for (text, line) in source.lines().zip(1..) {
            let sighting = |name: &str| scan::Sighting {
                kind: RiskKind::Credentials,
                line,
                text: name.to_owned(),
            };
            found.extend(credentials::named(text).map(|name| (path, sighting(name))));
        }
    }
    found
}

/// Whether an agent obeys this file's frontmatter and runs its inline shell. In a skill that is
/// `SKILL.md`; in a plugin, or a folder of commands or agents, it may be any Markdown file.
fn is_definition(tree: &Tree, path: &str) -> bool {
    path::file_name(path).eq_ignore_ascii_case(SKILL_FILE)
        || (path::is_markdown(path)
            && (!tree.contains(SKILL_FILE) || tree.contains(PLUGIN_MANIFEST)))
}

/// One stray byte must not hide a file from the scan when an agent or a shell would still read it.
fn readable<'a>(path: &str, file: &'a File) -> Option<Cow<'a, str>> {
    let is_read = || {
        path::is_markdown(path)
            || path.ends_with(".txt")
            || ProgramKind::of(path, file) == Some(ProgramKind::Script)
    };
    file.text()
        .map(Cow::from)
        .or_else(|| is_read().then(|| String::from_utf8_lossy(file.bytes())))
}

fn sightings(tree: &Tree, path: &str) -> Vec<scan::Sighting> {
    let source = tree
        .get(path)
        .and_then(|file| readable(path, file))
        .unwrap_or_default();
    scan::file(path, &source, is_definition(tree, path))
}

fn new_in_text(before: &Tree, after: &Tree, changes: &[FileChange]) -> Vec<Risk> {
    let changed: HashSet<&str> = changes.iter().map(|change| change.path).collect();
    let mut found: Vec<(&str, scan::Sighting)> = Vec::new();
    for change in changes {
        found.extend(
            sightings(after, change.path)
                .into_iter()
                .map(|sighting| (change.path, sighting)),
        );
    }
    // Changed files nearly always account for everything, so the rest are read only if they do not.
    let (touched, untouched): (Vec<&str>, Vec<&str>) =
        before.paths().partition(|path| changed.contains(path));
    for (paths, could_move) in [(touched, true), (untouched, false)] {
        if found.is_empty() {
            break;
        }
        let mut known: HashMap<(RiskKind, String), usize> = HashMap::new();
        for sighting in paths.into_iter().flat_map(|path| sightings(before, path)) {
            *known.entry((sighting.kind, sighting.text)).or_default() += 1;
        }
        found.retain(|(_, sighting)| {
            match known.get_mut(&(sighting.kind, sighting.text.clone())) {
                // What a hidden character does depends on where it stands, so each further one is new.
                Some(left) if sighting.kind == RiskKind::HiddenCharacter => {
                    !could_move || std::mem::replace(left, left.saturating_sub(1)) == 0
                }
                seen => seen.is_none(),
            }
        });
    }

    let (hidden, mut others): (Vec<_>, Vec<_>) = found
        .iter()
        .partition(|(_, s)| s.kind == RiskKind::HiddenCharacter);
    let mut reported = HashSet::new();
    others.retain(|(_, sighting)| reported.insert((sighting.kind, &sighting.text)));
    let per_file = hidden.chunk_by(|a, b| a.0 == b.0).map(|words| {
        let characters = scan::hidden_among(words.iter().map(|(_, word)| word.text.as_str()));
        Risk::new(
            RiskKind::HiddenCharacter,
            words[0].0,
            Some(words[0].1.line),
            &characters,
        )
    });
    others
        .iter()
        .map(|(path, s)| Risk::new(s.kind, path, Some(s.line), &s.text))
        .chain(per_file)
        .collect()
}

#[cfg(test)]
mod tests;
