//! `skills install`.

use clap::Args;
use skillsync::harness::workspace::{Access, Workspace};
use skillsync::model::origin::{Revision, short_label};
use skillsync::ops::install::{self, Joined, Repairs};
use skillsync::plan::{Item, Plan};
use skillsync::{Hint, Result};

use crate::cli::apply::{Ending, Messages};
use crate::cli::output::Exit;
use crate::cli::session::Session;
use crate::cli::ui::Line;

#[derive(Args)]
pub struct Install {
    /// The default is every skill
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Fail rather than change the lock
    #[arg(long)]
    locked: bool,
    /// Apply the rest, despite a conflict or a failure
    #[arg(long)]
    keep_going: bool,
    /// Fail if an entry that is new to this machine, or changed, has a risk flag
    #[arg(long)]
    deny_risk: bool,
}

impl Install {
    pub fn run(self, session: &mut Session) -> Result<Exit> {
        let messages = Messages {
            verb: ("install", "Installed"),
            idle: "Nothing to install in {harness}",
        };
        let claim = session.claim(session.locate()?, Access::Write)?;
        let git = session.git()?;
        let (mut workspace, repairs) = install::open(claim, &git)?;
        if self.locked {
            repairs.refuse()?;
        }
        // The lock is mended for all entries at once.
        let names = if repairs.entries.is_empty() {
            &self.names[..]
        } else {
            &[]
        };
        let mut plan = install::install(&workspace, &git, names, self.locked)?;
        if self.deny_risk {
            install::deny_risks(&workspace, &mut plan);
        }
        announce(session, &workspace, &repairs, &plan);
        let assessments = session.show(&workspace, &git, &plan);
        let can_keep_going = repairs.allow_keep_going(&plan);
        let keep_going = self.keep_going && can_keep_going;
        let mut ending = session.apply(&mut workspace, &plan, messages, keep_going);
        if !can_keep_going {
            let whole = Hint::from("nothing was changed, since a merge is finished whole");
            ending.error = session.obstacle(&plan, true).map(|error| error.hint(whole));
        }
        session.point_to_lint(&ending, &assessments);
        point_to_git(session, &workspace, &ending);
        let document = ending.document(&session.ui, &plan, &assessments);
        Ok(session.finish(ending.exit(), ending.error, document))
    }
}

fn announce(session: &mut Session, workspace: &Workspace, repairs: &Repairs, plan: &Plan) {
    if repairs.is_merging {
        session.ui.say("Merging the two branches' changes");
    }
    for (name, joined) in &repairs.entries {
        let remove = session.ui.command(&["remove", name]);
        match joined {
            Joined::Both => session.ui.say_all(&Vec::from_iter(
                plan.item(name).map(|item| both_changed(workspace, item)),
            )),
            Joined::Kept => session.ui.warn(format!(
                "{name} stays, since one branch changed it while the other removed it; {remove} removes it"
            )),
            Joined::Removed => session.ui.warn(format!(
                "{name} was updated on one branch and removed on the other, so it is removed"
            )),
            Joined::Stitched => session.ui.warn(format!(
                "{name}: git stitched its lock entry together from two branches, so it is built again"
            )),
        }
    }
}

fn both_changed(workspace: &Workspace, item: &Item) -> Line {
    let mut line = format!("{} changed on both", item.name);
    if let Some(label) = item.new_revision().and_then(Revision::label) {
        line += &format!("; building on {}", short_label(&label));
    }
    let renumbered = Repairs::renumbered(workspace, item);
    if !renumbered.is_empty() {
        line += &format!("; renumbered as {}", renumbered.join(", "));
    }
    line.into()
}

/// We never stage or commit in the user's repository.
pub(super) fn point_to_git(session: &Session, workspace: &Workspace, ending: &Ending) {
    let Some(merge) = workspace.merge.as_ref().filter(|_| ending.applied) else {
        return;
    };
    let next = if merge.is_committed {
        "commit the changes"
    } else {
        "`git add` the changes, then go on with the merge or rebase"
    };
    session.ui.say(session.ui.hint(next));
}
