use clap::Args;
use skillsync::plan::Item;
use skillsync::workspace::Access;
use skillsync::{Result, ops, patch};

use crate::cli::output::Exit;
use crate::cli::session::Session;

#[derive(Args)]
pub struct Diff {
    /// The default is every skill
    #[arg(value_name = "NAME")]
    names: Vec<String>,
}

impl Diff {
    pub fn run(self, session: &mut Session) -> Result<Exit> {
        let workspace = session.open(Access::Read)?;
        show(session, &ops::sync::sync(&workspace, &session.git()?, &self.names)?.items)?;
        Ok(Exit::Done)
    }
}

/// Also answers `d` at the question that a sync asks.
pub fn show(session: &Session, items: &[Item]) -> Result<()> {
    for item in items {
        if let (Some(old), Some(new)) = (&item.trees.old_upstream, &item.trees.new_upstream) {
            session.ui.data(&String::from_utf8_lossy(&patch::unified(old, new, &item.name)?));
        }
    }
    Ok(())
}
