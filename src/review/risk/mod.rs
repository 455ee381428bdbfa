//! What a change newly lets a skill do. Text that only moved, and files that were renamed, are not new.

mod download;
mod frontmatter;
mod hosts;
mod scan;

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use crate::base::{path, text};
use crate::content::tree::{Change, File, Mode, SKILL_FILE, Tree};

const PLUGIN_MANIFEST: &str = ".claude-plugin/plugin.json";

/// In the order in which a reviewer should read them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "RiskKind")]
pub enum Kind {
    HiddenCharacter,
    DownloadAndRun,
    Hooks,
    InlineShell,
    PluginManifest,
    AllowedTools,
    Automatic,
    Script,
    Executable,
    NewHost,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Risk {
    pub kind: Kind,
    pub file: String,
    /// Absent when the flag is about the whole file.
    pub line: Option<usize>,
    /// The host, command, tools or characters. Hidden characters are spelled out.
    pub detail: String,
}

impl Risk {
    fn new(kind: Kind, file: &str, line: Option<usize>, detail: &str) -> Self {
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
            (Some(line), Kind::HiddenCharacter | Kind::Hooks) => format!("line {line}"),
            (Some(line), _) => format!("{}:{line}", text::escape_line(&self.file)),
        }
    }
}

impl fmt::Display for Risk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (file, detail) = (text::escape_line(&self.file), &self.detail);
        match self.kind {
            Kind::HiddenCharacter => write!(f, "hidden characters {detail} in {file}"),
            Kind::DownloadAndRun => write!(f, "downloads and runs code: {detail}"),
            Kind::InlineShell => write!(f, "inline shell runs on use: {detail}"),
            Kind::Hooks | Kind::PluginManifest | Kind::Script => write!(f, "{detail} {file}"),
            Kind::AllowedTools | Kind::Automatic => f.write_str(detail),
            Kind::Executable => write!(f, "{file} is now executable"),
            Kind::NewHost => write!(f, "new host {detail}"),
        }
    }
}

/// The flags as one line of a plan. A kind that repeats is counted, so that no kind is crowded out.
pub fn summary(risks: &[Risk]) -> String {
    let mut by_kind: BTreeMap<Kind, Vec<&Risk>> = BTreeMap::new();
    risks
        .iter()
        .for_each(|risk| by_kind.entry(risk.kind).or_default().push(risk));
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
    let mut departed = Departed::among(&changes);
    for change in &changes {
        let Some(file) = change.after else { continue };
        let earlier = change
            .before
            .map(|old| (change.path, old))
            .or_else(|| departed.take(change.path, file));
        risks.extend(new_in_file(change.path, earlier, file));
        if is_definition(after, change.path) {
            let old = earlier.filter(|(path, _)| is_definition(before, path));
            let old = old.and_then(|(path, file)| readable(path, file));
            let new = readable(change.path, file).unwrap_or_default();
            risks.extend(frontmatter::widened(change.path, old.as_deref(), &new));
        }
    }
    risks.sort_by(|a, b| (a.kind, &a.file, a.line).cmp(&(b.kind, &b.file, b.line)));
    risks
}

/// Deleted files, each of which may turn out to be the old name of one added file.
struct Departed<'a>(HashMap<Vec<u8>, (&'a str, &'a File)>);

impl<'a> Departed<'a> {
    fn among(changes: &[Change<'a>]) -> Self {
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
    let whole = |kind, detail: &str| Risk::new(kind, path, None, detail);
    let mut risks = Vec::new();
    let was_program = earlier.is_some_and(|(path, old)| program(path, old).is_some());
    if let Some(what) = program(path, file).filter(|_| !was_program) {
        risks.push(whole(Kind::Script, what));
    } else if file.mode == Mode::Executable
        && earlier.is_none_or(|(_, old)| old.mode != Mode::Executable)
    {
        risks.push(whole(Kind::Executable, "executable bit"));
    }
    let installs = install_scripts(path, file);
    if !installs.is_empty()
        && earlier.is_none_or(|(path, old)| install_scripts(path, old) != installs)
    {
        risks.push(whole(Kind::Script, "new install script in"));
    }
    if let Some((kind, what)) = configuration(path) {
        match earlier.filter(|(old_path, _)| *old_path == path) {
            None => risks.push(whole(kind, &format!("new {what}"))),
            Some((_, old)) if powers(old) != powers(file) => {
                risks.push(whole(kind, &format!("changed {what}")))
            }
            Some(_) => {}
        }
    }
    if text::hidden(path).next().is_some() && earlier.is_none_or(|(old_path, _)| old_path != path) {
        risks.push(whole(Kind::HiddenCharacter, &scan::hidden_among([path])));
    }
    risks
}

fn program(path: &str, file: &File) -> Option<&'static str> {
    const SCRIPTS: &str = "sh bash zsh fish ksh command py pyw js mjs cjs ts mts cts rb pl php lua ps1 psm1 bat cmd \
                           vbs applescript scpt";
    const COMPILED: &str = "exe dll so dylib node jar wasm pyc msi";
    const MAGIC: [&[u8]; 4] = [
        b"\x7fELF",
        b"\xcf\xfa\xed\xfe",
        b"\xca\xfe\xba\xbe",
        b"\0asm",
    ];
    const RECIPES: &str = "makefile gnumakefile justfile rakefile";
    const INERT: &str = "md markdown mdc txt rst json yaml yml toml lock csv xml xsd svg png jpg jpeg gif \
                         license readme gitignore gitkeep";
    // The whole name, if it has no dot.
    let ending = path::file_name(path).rsplit('.').next().unwrap_or_default();
    let among = |known: &str| {
        known
            .split(' ')
            .any(|known| known.eq_ignore_ascii_case(ending))
    };
    let has_extension = path::file_name(path).contains('.');
    let is_among_programs = path::parent(path)
        .split('/')
        .any(|it| matches!(it, "scripts" | "bin"))
        && !among(INERT);
    if (has_extension && among(COMPILED))
        || MAGIC.iter().any(|magic| file.bytes().starts_with(magic))
    {
        Some("new compiled program")
    } else {
        let is_script = (has_extension && among(SCRIPTS))
            || among(RECIPES)
            || is_among_programs
            || file.bytes().starts_with(b"#!");
        (is_script && !file.bytes().is_empty()).then_some("new script")
    }
}

/// What a package manager runs unasked when it installs this `package.json`.
fn install_scripts(path: &str, file: &File) -> Vec<serde_json::Value> {
    const EVENTS: [&str; 7] = [
        "preinstall",
        "install",
        "postinstall",
        "prepublish",
        "preprepare",
        "prepare",
        "postprepare",
    ];
    let package = (path::file_name(path) == "package.json")
        .then(|| powers(file).ok()?.remove("scripts"))
        .flatten();
    EVENTS
        .iter()
        .filter_map(|event| package.as_ref()?.get(event).cloned())
        .collect()
}

/// Files that make an agent start processes by itself.
fn configuration(path: &str) -> Option<(Kind, &'static str)> {
    match path.to_ascii_lowercase().as_str() {
        PLUGIN_MANIFEST => Some((Kind::PluginManifest, "plugin manifest")),
        ".mcp.json" | ".lsp.json" => Some((Kind::PluginManifest, "server list")),
        "hooks/hooks.json" | "hooks.json" => Some((Kind::Hooks, "hooks in")),
        _ => None,
    }
}

/// A configuration file without the keys that only describe it, so that a version bump is no flag.
fn powers(file: &File) -> Result<serde_json::Map<String, serde_json::Value>, &[u8]> {
    const LABELS: [&str; 7] = [
        "version",
        "description",
        "author",
        "homepage",
        "repository",
        "license",
        "keywords",
    ];
    let source = text::without_bom(file.text().unwrap_or_default());
    let mut keys: serde_json::Map<_, _> = serde_json::from_str(source).map_err(|_| file.bytes())?;
    keys.retain(|key, _| !LABELS.contains(&key.as_str()));
    Ok(keys)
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
            || program(path, file) == Some("new script")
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

fn new_in_text(before: &Tree, after: &Tree, changes: &[Change]) -> Vec<Risk> {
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
        let mut known: HashMap<(Kind, String), usize> = HashMap::new();
        for sighting in paths.into_iter().flat_map(|path| sightings(before, path)) {
            *known.entry((sighting.kind, sighting.text)).or_default() += 1;
        }
        found.retain(|(_, sighting)| {
            match known.get_mut(&(sighting.kind, sighting.text.clone())) {
                // What a hidden character does depends on where it stands, so each further one is new.
                Some(left) if sighting.kind == Kind::HiddenCharacter => {
                    !could_move || std::mem::replace(left, left.saturating_sub(1)) == 0
                }
                seen => seen.is_none(),
            }
        });
    }

    let (hidden, mut others): (Vec<_>, Vec<_>) = found
        .iter()
        .partition(|(_, s)| s.kind == Kind::HiddenCharacter);
    let mut reported = HashSet::new();
    others.retain(|(_, sighting)| reported.insert((sighting.kind, &sighting.text)));
    let per_file = hidden.chunk_by(|a, b| a.0 == b.0).map(|words| {
        let characters = scan::hidden_among(words.iter().map(|(_, word)| word.text.as_str()));
        Risk::new(
            Kind::HiddenCharacter,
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
