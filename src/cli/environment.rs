//! Everything that is read from the process's environment.

use std::path::PathBuf;

use etcetera::BaseStrategy;
use skillsync::harness::Machine;
use skillsync::platform::Platform;
use skillsync::transaction::Faults;
use skillsync::{Error, Result};

/// An empty variable counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn path_variable(name: &str) -> Option<PathBuf> {
    std::path::absolute(std::env::var_os(name)?).ok()
}

fn folders() -> Result<impl BaseStrategy> {
    etcetera::choose_base_strategy().map_err(|_| Error::failed("cannot find your home folder").hint("set HOME"))
}

pub fn cache_dir() -> Result<PathBuf> {
    path_variable("SKILLS_CACHE_DIR").map_or_else(|| Ok(folders()?.cache_dir().join("skillsync")), Ok)
}

pub fn machine() -> Result<Machine> {
    let folders = folders()?;
    let home = folders.home_dir().to_owned();
    let config_dir = path_variable("CLAUDE_CONFIG_DIR").unwrap_or_else(|| home.join(".claude"));
    let (platform, faults) = test_settings();
    Ok(Machine {
        working_dir: std::env::current_dir().map_err(|error| Error::from(error).about("the working directory"))?,
        plugins_dir: path_variable("CLAUDE_CODE_PLUGIN_CACHE_DIR").unwrap_or_else(|| config_dir.join("plugins")),
        identity_file: folders.state_dir().unwrap_or_else(|| folders.data_dir()).join("skillsync").join("machine-id"),
        home,
        config_dir,
        platform,
        faults,
    })
}

#[cfg(debug_assertions)]
fn test_settings() -> (Platform, Faults) {
    let platform = variable("SKILLS_TEST_PORTABLE").map_or(Platform::NATIVE, |_| Platform::PORTABLE);
    (platform, variable("SKILLS_TEST_FAULT").and_then(|spec| Faults::parse(&spec)).unwrap_or_default())
}

#[cfg(not(debug_assertions))]
fn test_settings() -> (Platform, Faults) {
    (Platform::NATIVE, Faults::default())
}
