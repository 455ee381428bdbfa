//! Which harness a command works on, where its parts lie, and how far it is trusted.

pub mod agents;
pub mod branches;
pub mod live;
mod plugins;
mod series;
pub mod store;
pub mod transaction;
pub mod workspace;

use std::path::{Path, PathBuf};

use self::agents::{CLAUDE_FOLDER, HARNESS_FOLDERS, SHARED_FOLDER};
use crate::base::document::read_text;
use crate::base::fs::{self, real_path};
pub use crate::model::{LOCK_FILE, MANIFEST_FILE, STATE_FOLDER};
use crate::source::LocalFiles;

use crate::base::platform::Platform;
use crate::harness::transaction::Faults;
use crate::{Error, Result};

/// What the library needs to know about this computer. The CLI reads it from the environment.
#[derive(Clone, Debug)]
pub struct Machine {
    pub home: PathBuf,
    pub working_dir: PathBuf,
    /// The user's own harness.
    pub config_dir: PathBuf,
    /// Claude Code's plugin records, which are only ever read.
    pub plugins_dir: PathBuf,
    /// Holds the random name under which this machine keeps its state in projects.
    pub identity_file: PathBuf,
    /// The host that a typed `owner/repo` is on, if that is not github.com.
    pub github_host: Option<String>,
    pub platform: Platform,
    pub faults: Faults,
}

impl Machine {
    /// `~/x` is taken from the home folder, any other relative path from `base`.
    pub fn expand(&self, path: &str, base: &Path) -> PathBuf {
        let path = path.replace('\\', "/");
        match crate::base::path::strip(&path, "~") {
            Some(rest) => self.home.join(fs::native(rest)),
            None => base.join(fs::native(&path)),
        }
    }

    /// A path for people to read. It has `/` on every system, as locations in the manifest do.
    pub fn abbreviate(&self, path: &Path) -> String {
        let real_home = || path.strip_prefix(real_path(&self.home).ok()?).ok();
        match path.strip_prefix(&self.home).ok().or_else(real_home) {
            Some(rest) => fs::slashed(&Path::new("~").join(rest)),
            None => fs::slashed(path),
        }
    }

    pub(crate) fn identity(&self) -> Result<Option<String>> {
        let stored = read_text(&self.identity_file)?.map(|name| name.trim().to_owned());
        Ok(stored
            .filter(|name| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric())))
    }

    fn is_user_harness(&self, folder: &Path) -> bool {
        let Ok(real) = real_path(folder) else {
            return false;
        };
        let in_home = HARNESS_FOLDERS.map(|name| self.home.join(name));
        let mut own = in_home.iter().chain([&self.config_dir]);
        own.any(|own| real_path(own).is_ok_and(|own| own == real))
    }

    /// Someone without Claude Code may keep their own manifest in `~/.agents`.
    fn user_harness(&self) -> PathBuf {
        let shared = self.home.join(SHARED_FOLDER);
        let has_manifest = |folder: &Path| fs::exists(&folder.join(MANIFEST_FILE));
        let is_default = self.config_dir == self.home.join(CLAUDE_FOLDER);
        if is_default && !has_manifest(&self.config_dir) && has_manifest(&shared) {
            shared
        } else {
            self.config_dir.clone()
        }
    }

    /// The nearest project's harness above the working directory.
    fn nearest_harness(&self) -> Option<PathBuf> {
        // The state counts too: the manifest can be absent after a crash, or once the first `add` is undone.
        let has_state = |folder: &Path| {
            let state = folder.join(STATE_FOLDER);
            state.exists()
                && matches!(self.identity(), Ok(Some(name)) if transaction::has_a_past(&state.join(&name)))
        };
        let has_manifest = |folder: &Path| fs::exists(&folder.join(MANIFEST_FILE));
        self.working_dir.ancestors().find_map(|above| {
            let folders = HARNESS_FOLDERS.map(|name| above.join(name));
            let with_manifest = folders.iter().filter(|folder| has_manifest(folder));
            let with_state = folders.iter().filter(|folder| has_state(folder));
            let mut found = with_manifest.chain(with_state);
            found.find(|folder| !self.is_user_harness(folder)).cloned()
        })
    }

    /// The harness of the project that the working directory is in, which may be yet to be made.
    fn project_harness(&self) -> PathBuf {
        let top = self.work_tree_of(&self.working_dir);
        match self.nearest_harness() {
            Some(folder) if top.is_none_or(|top| folder.starts_with(top)) => folder,
            _ => top.unwrap_or(&self.working_dir).join(CLAUDE_FOLDER),
        }
    }

    fn work_tree_of<'a>(&self, folder: &'a Path) -> Option<&'a Path> {
        // A home folder kept in git is not a project.
        folder.ancestors().find(|above| {
            fs::exists(&above.join(".git")) && !self.is_user_harness(&above.join(CLAUDE_FOLDER))
        })
    }
}

#[derive(Clone, Debug, Default)]
pub enum HarnessChoice {
    #[default]
    Nearest,
    User,
    Project,
    Manifest(PathBuf),
}

#[derive(Clone, Debug)]
pub struct Harness {
    pub machine: Machine,
    /// Symlinks resolved.
    pub root: PathBuf,
    pub manifest_name: String,
    /// The folder that a project's harness may not reach out of; `None` for the user's own.
    pub project: Option<PathBuf>,
    /// In a project, the state lies in a subfolder with this name, so a cloned `.skills/` is never read.
    pub(crate) identity: Option<String>,
}

impl Harness {
    pub fn locate(machine: Machine, choice: &HarnessChoice) -> Result<Self> {
        let mut manifest_name = MANIFEST_FILE.to_owned();
        let folder = match choice {
            HarnessChoice::User => machine.user_harness(),
            HarnessChoice::Nearest => machine
                .nearest_harness()
                .unwrap_or_else(|| machine.user_harness()),
            HarnessChoice::Project => machine.project_harness(),
            HarnessChoice::Manifest(path) => {
                let path = machine.working_dir.join(path);
                match (path.parent(), path.file_name()) {
                    (Some(parent), Some(name))
                        if path.is_file() || path.extension().is_some_and(|end| end == "toml") =>
                    {
                        manifest_name = name.to_string_lossy().into_owned();
                        parent.to_owned()
                    }
                    _ => path,
                }
            }
        };
        let root = real_path(&folder)?;
        let project = if folder == machine.config_dir || machine.is_user_harness(&folder) {
            None
        } else if HARNESS_FOLDERS.iter().any(|name| folder.ends_with(name)) {
            folder.parent().map(real_path).transpose()?
        } else {
            machine.work_tree_of(&root).map(Path::to_owned)
        };
        if matches!(choice, HarnessChoice::Project) && project.is_none() {
            let message = format!(
                "{} is your own harness, not a project's",
                machine.abbreviate(&root)
            );
            return Err(
                Error::usage(message).hint("run this inside a project, or leave out --project")
            );
        }
        let identity = if project.is_some() {
            machine.identity()?
        } else {
            None
        };
        let mut harness = Self {
            machine,
            root,
            manifest_name,
            project,
            identity,
        };
        harness.confine(&harness.root)?;
        if harness.project.is_some() && harness.root.join(STATE_FOLDER).is_symlink() {
            return Err(Error::failed(format!(
                "{} is a symlink",
                harness.root.join(STATE_FOLDER).display()
            ))
            .hint(
                "delete it; it holds only this machine's state and should not be in the project",
            ));
        }
        harness.probe_platform();
        Ok(harness)
    }

    pub(crate) fn probe_platform(&mut self) {
        self.machine.platform = self.machine.platform.probed(&self.run_lock());
    }

    pub fn platform(&self) -> Platform {
        self.machine.platform
    }

    pub fn manifest_path(&self) -> PathBuf {
        self.root.join(&self.manifest_name)
    }

    pub fn lock_path(&self) -> PathBuf {
        self.root.join(LOCK_FILE)
    }

    pub fn state_dir(&self) -> PathBuf {
        let folder = self.root.join(STATE_FOLDER);
        match (&self.project, &self.identity) {
            (None, _) => folder,
            (Some(_), Some(identity)) => folder.join(identity),
            // This machine has written to no project yet, so name a folder that a clone cannot supply.
            (Some(_), None) => self.machine.identity_file.clone(),
        }
    }

    pub(crate) fn run_lock(&self) -> PathBuf {
        self.state_dir().join("run.lock")
    }

    /// A location is a path as the manifest spells it: from the harness, from `~`, or absolute.
    pub fn path(&self, location: &str) -> PathBuf {
        match crate::base::path::strip(location, STATE_FOLDER) {
            Some(inside) => self.state_dir().join(inside),
            None => self.machine.expand(location, &self.root),
        }
    }

    /// A local source as the manifest holds it: from the harness, so that it names no home folder.
    pub fn spell_folder(&self, folder: &Path) -> Result<String> {
        let way = fs::relative(&real_path(folder)?, &self.root);
        Ok(if crate::source::is_local(&way) {
            way
        } else {
            format!("./{way}")
        })
    }

    pub fn display(&self) -> String {
        self.machine.abbreviate(&self.root)
    }

    /// Refuses a path that leads out of the project once symlinks are resolved.
    pub fn confine(&self, path: &Path) -> Result<()> {
        match &self.project {
            Some(project) if !real_path(path)?.starts_with(project) => {
                let message = format!(
                    "{} leads outside the project {}",
                    path.display(),
                    project.display()
                );
                Err(Error::failed(message)
                    .hint("a project's harness reads and writes only inside the project"))
            }
            _ => Ok(()),
        }
    }

    /// Refuses a file, given by its real path, that a project's manifest must not be able to write.
    pub(crate) fn check_writable(&self, file: &Path) -> Result<()> {
        let Some(project) = &self.project else {
            return Ok(());
        };
        let inside = fs::relative(file, project);
        crate::base::path::check(&inside)
            .map_err(|error| error.hint("a project's harness writes only inside the project"))?;
        let lowered = inside.to_lowercase();
        let mut names = lowered
            .rsplit('/')
            .map(|name| name.trim_end_matches(['.', ' ']));
        let (name, folder) = (names.next().unwrap_or_default(), names.next());
        let beside_manifest = file.parent() == Some(&self.root);
        let is_settings = match name {
            "settings.json" | "settings.local.json" => {
                beside_manifest || folder.is_some_and(|folder| folder.starts_with('.'))
            }
            "config.toml" | "hooks.json" | "mcp.json" => {
                folder.is_some_and(agents::is_settings_folder)
            }
            ".mcp.json" => folder.is_none(),
            _ => false,
        };
        if is_settings {
            return Err(Error::failed(format!(
                "{inside} is a settings file, which a project's manifest may not write"
            )));
        }
        Ok(())
    }
}

impl LocalFiles for Harness {
    fn path(&self, location: &str) -> PathBuf {
        self.path(location)
    }

    fn location_of(&self, folder: &Path) -> Result<String> {
        self.spell_folder(folder)
    }

    fn confine(&self, path: &Path) -> Result<()> {
        self.confine(path)
    }

    fn platform(&self) -> Platform {
        self.platform()
    }

    fn plugins_dir(&self) -> &Path {
        &self.machine.plugins_dir
    }

    fn project(&self) -> Option<&Path> {
        self.project.as_deref()
    }

    fn settings_dirs(&self) -> (&Path, Option<PathBuf>) {
        let project = self.project.as_ref().map(|top| top.join(CLAUDE_FOLDER));
        (&self.machine.config_dir, project)
    }
}
