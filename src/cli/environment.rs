//! Everything that is read from the process's environment.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use skillsync::base::platform::Platform;
use skillsync::harness::Machine;
use skillsync::harness::transaction::Faults;
use skillsync::{Error, Result};

/// An empty variable counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn path_variable(name: &str) -> Option<PathBuf> {
    std::path::absolute(std::env::var_os(name)?).ok()
}

fn folders() -> Result<impl BaseStrategy> {
    etcetera::choose_base_strategy()
        .map_err(|_| Error::failed("cannot find your home folder").hint("set HOME"))
}

pub fn cache_dir() -> Result<PathBuf> {
    path_variable("SKILLS_CACHE_DIR")
        .map_or_else(|| Ok(folders()?.cache_dir().join("skillsync")), Ok)
}

/// A shell that stood in a skill's folder while it was replaced still knows the way there.
fn working_dir() -> Result<PathBuf> {
    std::env::current_dir().or_else(|error| {
        let gone = || {
            Error::from(error)
                .about("the working directory")
                .hint("`cd` into a folder that exists")
        };
        path_variable("PWD")
            .filter(|folder| folder.is_dir())
            .ok_or_else(gone)
    })
}

fn github_host() -> Option<String> {
    let value = variable("GH_HOST")?.to_lowercase();
    let host = value
        .trim()
        .trim_start_matches("https://")
        .trim_end_matches('/');
    (!["", "github.com"].contains(&host)).then(|| host.to_owned())
}

pub fn machine() -> Result<Machine> {
    let folders = folders()?;
    let home = folders.home_dir().to_owned();
    // Quotes, or a Windows shell, leave `~` as it is.
    let from_home = variable("CLAUDE_CONFIG_DIR")
        .and_then(|folder| Some(home.join(Path::new(&folder).strip_prefix("~").ok()?)));
    let config_dir = from_home
        .or_else(|| path_variable("CLAUDE_CONFIG_DIR"))
        .unwrap_or_else(|| home.join(".claude"));
    let (platform, faults) = test_settings();
    Ok(Machine {
        working_dir: working_dir()?,
        plugins_dir: path_variable("CLAUDE_CODE_PLUGIN_CACHE_DIR")
            .unwrap_or_else(|| config_dir.join("plugins")),
        identity_file: folders
            .state_dir()
            .unwrap_or_else(|| folders.data_dir())
            .join("skillsync")
            .join("machine-id"),
        github_host: github_host(),
        home,
        config_dir,
        platform,
        faults,
    })
}

#[cfg(debug_assertions)]
fn test_settings() -> (Platform, Faults) {
    let platform =
        variable("SKILLS_TEST_PORTABLE").map_or(Platform::NATIVE, |_| Platform::PORTABLE);
    (
        platform,
        variable("SKILLS_TEST_FAULT")
            .and_then(|spec| Faults::parse(&spec))
            .unwrap_or_default(),
    )
}

#[cfg(not(debug_assertions))]
fn test_settings() -> (Platform, Faults) {
    (Platform::NATIVE, Faults::default())
}
