//! Reads the user's git config as git would in one of our scratch repositories.

use std::path::{Path, PathBuf};

use globset::GlobBuilder;

use super::Settings;
use crate::base::fs::{real_path, slashed};

/// Git's own limit, which also ends a file that includes itself.
const INCLUDE_DEPTH: usize = 10;
/// No other section bears on a fetch over HTTPS that needs no credentials.
const SECTIONS: [&str; 6] = ["fetch", "http", "protocol", "remote", "transfer", "url"];

/// Why only the git program can tell what the config means. It holds no value from the config.
pub(super) type NeedsGit = String;

pub(super) struct Entry {
    /// In lower case, as is `name`.
    pub section: String,
    pub subsection: String,
    pub name: String,
    pub value: String,
    /// Those of the `includeIf` lines that led to the entry.
    conditions: Vec<Condition>,
}

#[derive(Clone)]
enum Condition {
    GitDir { pattern: String, ignore_case: bool },
    RemoteUrl { pattern: String },
}

/// The entries that bear on fetching, weakest first.
#[derive(Default)]
pub(super) struct Config {
    entries: Vec<Entry>,
}

impl Config {
    pub fn load(settings: &Settings) -> Result<Self, NeedsGit> {
        let mut reader = ConfigReader {
            settings,
            config: Self::default(),
            files: Vec::new(),
            conditions: Vec::new(),
        };
        for file in files(settings) {
            reader.read_file(file)?;
        }
        reader.read_environment()?;
        Ok(reader.config)
    }

    /// The entries that are in force when git fetches `url` into `git_dir`.
    pub fn entries_for(&self, url: &str, git_dir: &Path) -> Result<Vec<&Entry>, NeedsGit> {
        let mut in_force = Vec::new();
        for entry in &self.entries {
            let mut applies = true;
            for condition in &entry.conditions {
                applies &= self.holds(condition, url, git_dir)?;
            }
            if applies {
                in_force.push(entry);
            }
        }
        Ok(in_force)
    }

    fn holds(&self, condition: &Condition, url: &str, git_dir: &Path) -> Result<bool, NeedsGit> {
        match condition {
            Condition::GitDir {
                pattern,
                ignore_case,
            } => {
                let real = real_path(git_dir).map_err(|error| error.to_string())?;
                matches_any(pattern, *ignore_case, &[&slashed(&real), &slashed(git_dir)])
            }
            Condition::RemoteUrl { pattern } => {
                let remotes = self
                    .entries
                    .iter()
                    .filter(|entry| entry.section == "remote" && entry.name == "url");
                let mut urls: Vec<&str> = remotes.map(|entry| entry.value.as_str()).collect();
                urls.push(url);
                matches_any(pattern, false, &urls)
            }
        }
    }
}

fn matches_any(pattern: &str, ignore_case: bool, texts: &[&str]) -> Result<bool, NeedsGit> {
    let unusual = || "an `includeIf` has an unusual pattern".to_owned();
    // Git and globset read these differently.
    if pattern.contains(['{', '}']) || pattern.contains("[:") {
        return Err(unusual());
    }
    let glob = GlobBuilder::new(pattern)
        .literal_separator(true)
        .backslash_escape(true)
        .case_insensitive(ignore_case)
        .build()
        .map_err(|_| unusual())?
        .compile_matcher();
    Ok(texts.iter().any(|text| glob.is_match(text)))
}

struct ConfigReader<'a> {
    settings: &'a Settings,
    config: Config,
    /// The file being read, after those that include it.
    files: Vec<PathBuf>,
    conditions: Vec<Condition>,
}

impl ConfigReader<'_> {
    fn read_file(&mut self, file: PathBuf) -> Result<(), NeedsGit> {
        if !file.exists() {
            return Ok(());
        }
        if self.files.len() > INCLUDE_DEPTH {
            return Err("the git config's includes are nested too deeply".to_owned());
        }
        let entries =
            own_entries(&file).map_err(|_| format!("{} cannot be parsed", file.display()))?;
        self.files.push(file);
        for (key, value) in entries {
            self.add(&key, value)?;
        }
        self.files.pop();
        Ok(())
    }

    fn read_environment(&mut self) -> Result<(), NeedsGit> {
        let settings = self.settings;
        let variable = |name: &str| settings.variable(name)?.to_str();
        let invalid = || "GIT_CONFIG_COUNT does not match its variables".to_owned();
        let count: usize = match variable("GIT_CONFIG_COUNT") {
            None | Some("") => 0,
            Some(count) => count.parse().map_err(|_| invalid())?,
        };
        for index in 0..count {
            let key = variable(&format!("GIT_CONFIG_KEY_{index}")).ok_or_else(invalid)?;
            let value = variable(&format!("GIT_CONFIG_VALUE_{index}")).ok_or_else(invalid)?;
            self.add(key, value.to_owned())?;
        }
        Ok(())
    }

    fn add(&mut self, key: &str, value: String) -> Result<(), NeedsGit> {
        let (section, rest) = key.split_once('.').ok_or("a git setting has no section")?;
        let (subsection, name) = rest.rsplit_once('.').unwrap_or(("", rest));
        let section = section.to_lowercase();
        let name = name.to_lowercase();
        match (section.as_str(), subsection, name.as_str()) {
            ("include", "", "path") => self.include(&value)?,
            ("includeif", condition, "path") => {
                if let Some(condition) = self.parse_condition(condition)? {
                    self.conditions.push(condition);
                    self.include(&value)?;
                    self.conditions.pop();
                }
            }
            _ if SECTIONS.contains(&section.as_str()) => self.config.entries.push(Entry {
                section,
                subsection: subsection.to_owned(),
                name,
                value,
                conditions: self.conditions.clone(),
            }),
            _ => {}
        }
        Ok(())
    }

    fn include(&mut self, value: &str) -> Result<(), NeedsGit> {
        let path = expand_path(value, self.settings)?;
        if path.is_absolute() {
            return self.read_file(path);
        }
        self.read_file(self.current_file()?.with_file_name("").join(path))
    }

    fn current_file(&self) -> Result<&PathBuf, NeedsGit> {
        self.files
            .last()
            .ok_or_else(|| "an include in the environment has a relative path".to_owned())
    }

    /// `None` for a condition that never holds.
    fn parse_condition(&self, condition: &str) -> Result<Option<Condition>, NeedsGit> {
        if let Some(pattern) = condition.strip_prefix("hasconfig:remote.*.url:") {
            let pattern = pattern.to_owned();
            return Ok(Some(Condition::RemoteUrl { pattern }));
        }
        match condition.split_once(':') {
            Some((kind @ ("gitdir" | "gitdir/i"), pattern)) => Ok(Some(Condition::GitDir {
                pattern: self.git_dir_pattern(pattern)?,
                ignore_case: kind == "gitdir/i",
            })),
            // A scratch repository is on no branch.
            Some(("onbranch", _)) => Ok(None),
            _ => Err("an `includeIf` has an unknown condition".to_owned()),
        }
    }

    fn git_dir_pattern(&self, written: &str) -> Result<String, NeedsGit> {
        let real = |path: &Path| real_path(path).map_err(|error| error.to_string());
        let below = |folder: &Path, rest: &str| {
            let folder = globset::escape(slashed(folder).trim_end_matches('/'));
            format!("{folder}/{rest}")
        };
        let mut pattern = if let Some(rest) = written.strip_prefix("./") {
            below(&real(self.current_file()?)?.with_file_name(""), rest)
        } else if let Some(rest) = written.strip_prefix("~/") {
            below(&real(&expand_path("~/", self.settings)?)?, rest)
        } else if expand_path(written, self.settings)?.has_root() {
            written.to_owned()
        } else {
            format!("**/{written}")
        };
        if pattern.ends_with('/') {
            pattern.push_str("**");
        }
        Ok(pattern)
    }
}

/// A file's keys and values, without those of its includes: libgit2 follows only some of them.
fn own_entries(file: &Path) -> Result<Vec<(String, String)>, git2::Error> {
    let config = git2::Config::open(file)?;
    let mut entries = config.entries(None)?;
    let mut own = Vec::new();
    while let Some(entry) = entries.next() {
        let entry = entry?;
        if entry.include_depth() > 0 {
            continue;
        }
        let value = if entry.has_value() {
            String::from_utf8_lossy(entry.value_bytes()).into_owned()
        } else {
            "true".to_owned()
        };
        own.push((entry.name()?.to_owned(), value));
    }
    Ok(own)
}

pub(super) fn expand_path(value: &str, settings: &Settings) -> Result<PathBuf, NeedsGit> {
    match (value.strip_prefix("~/"), home(settings)) {
        (Some(rest), Some(home)) => Ok(home.join(rest)),
        _ if value.starts_with('~') || value.starts_with("%(") => {
            Err("a path in the git config starts with `~user` or `%(prefix)`".to_owned())
        }
        _ => Ok(value.into()),
    }
}

fn home(settings: &Settings) -> Option<PathBuf> {
    settings
        .path("HOME")
        .or_else(|| settings.path("USERPROFILE"))
}

/// The files that git reads outside a repository, weakest first.
fn files(settings: &Settings) -> Vec<PathBuf> {
    let no_system = settings
        .variable("GIT_CONFIG_NOSYSTEM")
        .and_then(|value| git2::Config::parse_bool(value).ok());
    let mut files = match settings.variable("GIT_CONFIG_SYSTEM") {
        _ if no_system == Some(true) => Vec::new(),
        Some(file) => vec![file.into()],
        None => system_files(settings),
    };
    if let Some(file) = settings.variable("GIT_CONFIG_GLOBAL") {
        files.push(file.into());
    } else {
        let xdg = settings
            .path("XDG_CONFIG_HOME")
            .or_else(|| Some(home(settings)?.join(".config")));
        files.extend(xdg.map(|folder| folder.join("git/config")));
        files.extend(home(settings).map(|folder| folder.join(".gitconfig")));
    }
    files
}

/// A git from Homebrew, conda or Git for Windows keeps its system file beside itself.
fn system_files(settings: &Settings) -> Vec<PathBuf> {
    let program = settings.git_program();
    let prefixes = program
        .iter()
        .flat_map(|git| git.ancestors().skip(2).take(2));
    let beside = prefixes
        .map(|prefix| prefix.join("etc/gitconfig"))
        .find(|file| file.is_file());
    vec![beside.unwrap_or_else(|| Path::new("/etc/gitconfig").to_owned())]
}
