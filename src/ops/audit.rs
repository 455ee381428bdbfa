//! `skills audit`: says where Claude Code looks, and which of those files a lock owns.

use std::path::{Path, PathBuf};

use crate::base::fs::real_path;
use crate::harness::workspace::Workspace;
use crate::review::audit::{self, Audit, AuditFolders, Level, Vendored};

/// `user` is the user's own harness, or the one that stands in for it. Each comes with the options
/// that make a command use it. `user_state` is Claude Code's `.claude.json`.
/// With `alone`, no project is looked for.
pub fn audit(
    user: (&Workspace, &str),
    project: Option<(&Workspace, &str)>,
    user_state: PathBuf,
    alone: bool,
) -> Audit {
    let machine = &user.0.harness().machine;
    let root = match project.and_then(|(workspace, _)| workspace.harness().project.clone()) {
        None if !alone => project_above(&machine.working_dir, &machine.home),
        root => root,
    };
    let mut places = AuditFolders {
        home: machine.home.clone(),
        working_dir: machine.working_dir.clone(),
        user: user.0.harness().root.clone(),
        plugins: machine.plugins_dir.clone(),
        user_state,
        project: root,
        ..AuditFolders::default()
    };
    for (scope, (workspace, options)) in [(Level::User, user)]
        .into_iter()
        .chain(project.map(|it| (Level::Project, it)))
    {
        let (harness, manifest) = (workspace.harness(), &workspace.manifest);
        places
            .more_skills
            .push((scope, harness.path(manifest.skills_dir())));
        for (name, locked) in &workspace.lock.skills {
            let path = real_path(&harness.path(&manifest.location(name, locked.dest.as_deref())));
            let vendored = Vendored {
                name: name.clone(),
                source: locked.source.to_string(),
                options: options.to_owned(),
            };
            places
                .vendored
                .extend(path.ok().map(|path| (path, vendored)));
        }
    }
    audit::audit(&places)
}

/// The project that holds `working_dir`, where no manifest marks it. The home folder is no project.
fn project_above(working_dir: &Path, home: &Path) -> Option<PathBuf> {
    let home = real_path(home).ok();
    let below_home = || {
        working_dir
            .ancestors()
            .take_while(|folder| real_path(folder).ok() != home)
    };
    let is_root = |folder: &&Path| {
        [".claude", ".mcp.json", ".git"]
            .iter()
            .any(|sign| folder.join(sign).exists())
    };
    below_home()
        .find(is_root)
        .or_else(|| below_home().next())
        .map(Path::to_owned)
}
