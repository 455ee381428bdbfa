//! What we know of each agent: where it looks for skills, and whether it follows a symlink there.

use crate::base::path;
use crate::{Error, Result};

/// Claude Code's folder, in a project and in the home folder.
pub const CLAUDE_FOLDER: &str = ".claude";
/// The folder that most other agents read.
pub const SHARED_FOLDER: &str = ".agents";
pub const SHARED_SKILLS: &str = ".agents/skills";
/// Where a manifest is looked for, in this order.
pub const HARNESS_FOLDERS: [&str; 2] = [CLAUDE_FOLDER, SHARED_FOLDER];

#[derive(Debug)]
pub struct Agent {
    /// The usual name first.
    names: &'static [&'static str],
    /// The folder whose `skills/` the agent reads in a project.
    project_folder: &'static str,
    /// The same, from the home folder.
    user_folder: &'static str,
    /// The agent is known to pass over a skill that is a symlink.
    pub needs_copies: bool,
}

const fn agent(
    names: &'static [&'static str],
    project_folder: &'static str,
    user_folder: &'static str,
) -> Agent {
    Agent {
        names,
        project_folder,
        user_folder,
        needs_copies: false,
    }
}

/// An agent that reads several folders has the shared one here, so that it sees each skill once.
const AGENTS: &[Agent] = &[
    agent(&["amp"], SHARED_FOLDER, ".config/agents"),
    agent(&["antigravity"], SHARED_FOLDER, ".gemini/antigravity"),
    agent(&["augment"], ".augment", ".augment"),
    agent(&["claude", "claude-code"], CLAUDE_FOLDER, CLAUDE_FOLDER),
    agent(&["cline"], SHARED_FOLDER, SHARED_FOLDER),
    agent(&["codex"], SHARED_FOLDER, SHARED_FOLDER),
    agent(&["continue"], ".continue", ".continue"),
    agent(&["copilot", "github-copilot"], SHARED_FOLDER, SHARED_FOLDER),
    agent(&["crush"], ".crush", ".config/crush"),
    Agent {
        needs_copies: true,
        ..agent(&["cursor"], ".cursor", ".cursor")
    },
    agent(&["droid"], ".factory", ".factory"),
    agent(&["gemini", "gemini-cli"], SHARED_FOLDER, SHARED_FOLDER),
    agent(&["goose"], SHARED_FOLDER, SHARED_FOLDER),
    agent(&["junie"], ".junie", ".junie"),
    agent(&["kilo"], SHARED_FOLDER, ".kilo"),
    agent(&["kimi", "kimi-cli"], SHARED_FOLDER, SHARED_FOLDER),
    agent(&["kiro", "kiro-cli"], ".kiro", ".kiro"),
    agent(&["opencode"], SHARED_FOLDER, SHARED_FOLDER),
    agent(&["openhands"], ".openhands", ".openhands"),
    agent(&["pi"], ".pi", ".pi/agent"),
    agent(&["qwen", "qwen-code"], ".qwen", ".qwen"),
    agent(&["roo"], ".roo", ".roo"),
    agent(&["trae"], ".trae", ".trae"),
    agent(&["warp"], SHARED_FOLDER, SHARED_FOLDER),
    agent(&["windsurf"], SHARED_FOLDER, SHARED_FOLDER),
    agent(&["zed"], SHARED_FOLDER, SHARED_FOLDER),
];

impl Agent {
    pub fn named(typed: &str) -> Result<&'static Self> {
        let name = typed.trim().to_lowercase();
        let found = AGENTS
            .iter()
            .find(|agent| agent.names.contains(&name.as_str()));
        found.ok_or_else(|| {
            let known: Vec<&str> = AGENTS.iter().map(|agent| agent.names[0]).collect();
            Error::usage(format!("no agent is called `{typed}`"))
                .suggest(&name, known.iter().copied())
                .hint(format!("known agents: {}", known.join(", ")))
                .run(&["link", "FOLDER"], "links into any other agent's folder")
        })
    }

    /// From the project, or from the home folder.
    pub fn skills_folder(&self, in_project: bool) -> String {
        let folder = if in_project {
            self.project_folder
        } else {
            self.user_folder
        };
        path::join(folder, "skills")
    }
}

/// Whether a project's folder of this name is where some agent keeps its settings.
pub fn is_settings_folder(name: &str) -> bool {
    let is_named_for = |agent: &Agent| name.strip_prefix('.') == Some(agent.names[0]);
    AGENTS
        .iter()
        .any(|agent| agent.project_folder == name || is_named_for(agent))
}
