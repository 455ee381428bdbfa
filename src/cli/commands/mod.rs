//! One module a command: its options, its call into the library, and its text.

mod add;
mod adopt;
mod audit;
mod diff;
mod edit;
mod housekeeping;
mod import;
mod install;
mod licenses;
mod lint;
mod patch;
mod reference;
mod resolve;
mod resync;
mod search;
mod status;
mod sync;

use clap::Subcommand;
use skillsync::Result;

use super::output::Exit;
use super::session::Session;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Vendor skills from a plugin, a git repository or a folder
    Add(add::Add),
    /// Find skills and plugins in the known marketplaces and collections
    Search(search::Search),
    /// Take over the skills that you already have, edits and all
    Adopt(adopt::Adopt),
    /// Take over the skills in another tool's lock or inventory
    Import(import::Import),
    /// Remove skills with their folders and patches
    Remove(edit::Remove),
    /// Fetch upstream, show the plan, and update with your edits kept
    #[command(visible_alias = "update")]
    Sync(sync::Sync),
    /// Bring the live skills to the lock, as on a new machine
    Install(install::Install),
    /// Show what is patched, unsaved, missing or stale; never uses the network
    #[command(visible_alias = "list")]
    Status(status::Status),
    /// Show what upstream changed since the lock, or what you changed
    Diff(diff::Diff),
    /// Find broken references and frontmatter, and say how to fix them
    Lint(lint::Lint),
    /// List everything that Claude Code loads, and estimate what it costs
    Audit(audit::Audit),
    /// List each entry's licence, or write the notices with their texts
    Licenses(licenses::Licenses),
    /// Save, list, drop and export patches
    #[command(subcommand)]
    Patch(patch::Patch),
    /// Set a frontmatter key in every version of a skill
    Set(edit::Set),
    /// Drop a skill's unsaved edits; `undo` brings them back
    Restore(edit::Restore),
    /// Settle a conflict between your edits and upstream
    Resolve(resolve::Resolve),
    /// Make the skills appear in another agent's folder
    Link(edit::Link),
    /// Step back one transaction, keeping edits made since
    Undo(housekeeping::Undo),
    /// Reverse the last undo
    Redo(housekeeping::Undo),
    /// List the transactions that `undo` can step back through
    History,
    /// Run the command line of resync.sh, the bash engine
    Resync(resync::ResyncArgs),
    /// Prune the cache and old history
    Clean(housekeeping::Clean),
    /// Print a shell's completion script
    Completions(reference::Completions),
    /// Print or write the man pages
    Man(reference::Man),
    /// Print the JSON Schema of the manifest or of a --json document
    Schema(reference::SchemaOf),
}

impl Command {
    pub fn run(self, session: &mut Session) -> Result<Exit> {
        match self {
            Self::Add(command) => command.run(session),
            Self::Search(command) => command.run(session),
            Self::Adopt(command) => command.run(session),
            Self::Import(command) => command.run(session),
            Self::Remove(command) => command.run(session),
            Self::Sync(command) => command.run(session),
            Self::Install(command) => command.run(session),
            Self::Status(command) => command.run(session),
            Self::Diff(command) => command.run(session),
            Self::Lint(command) => command.run(session),
            Self::Audit(command) => command.run(session),
            Self::Licenses(command) => command.run(session),
            Self::Patch(command) => command.run(session),
            Self::Set(command) => command.run(session),
            Self::Restore(command) => command.run(session),
            Self::Resolve(command) => command.run(session),
            Self::Link(command) => command.run(session),
            Self::Undo(command) => command.run(session, false),
            Self::Redo(command) => command.run(session, true),
            Self::History => housekeeping::history(session),
            Self::Resync(command) => command.run(session),
            Self::Clean(command) => command.run(session),
            Self::Completions(command) => command.run(session),
            Self::Man(command) => command.run(session),
            Self::Schema(command) => command.run(session),
        }
    }
}
