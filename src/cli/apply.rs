//! The road from a plan to an exit code: show it, apply it, and say what became of it.

use skillsync::base::error::ErrorKind;
use skillsync::base::text::count;
use skillsync::harness::workspace::Workspace;
use skillsync::plan::conflicts::previews;
use skillsync::plan::{Action, ApplyOptions, Item, LinkChange, Operation, Plan};
use skillsync::review::assess::{self, Assessment};
use skillsync::source::git::Git;
use skillsync::{Error, Hint, Result};

use super::output::Exit;
use super::plan_document::{ItemDocument, PlanDocument};
use super::session::{Session, deferring_interrupts};
use super::ui::{Line, Ui};
use super::{plan_view, wording};

/// How a command words its result.
#[derive(Clone, Copy, Default)]
pub struct Messages<'a> {
    /// As in "Would update 2 skills" and "Updated 2 skills".
    pub verb: (&'a str, &'a str),
    /// What to say if there is nothing to do.
    pub idle: &'a str,
}

/// What became of a plan.
#[derive(Default)]
pub struct Ending {
    pub applied: bool,
    pub links: Vec<LinkChange>,
    pub error: Option<Error>,
}

impl Ending {
    pub fn unapplied(error: Option<Error>) -> Self {
        Self {
            error,
            ..Self::default()
        }
    }

    pub fn exit(&self) -> Exit {
        self.error.as_ref().map_or(Exit::Done, Exit::of)
    }

    /// `assessments` are those that [`Session::show`] gave, or none.
    pub fn document(&self, ui: &Ui, plan: &Plan, assessments: &[Assessment]) -> PlanDocument {
        // Only JSON prints the document, and wording each item is work.
        let items = if ui.is_json() { &plan.items[..] } else { &[] }
            .iter()
            .enumerate();
        let skills = items.map(|(index, item)| {
            ItemDocument::new(
                ui,
                item,
                assessments.get(index).cloned().unwrap_or_default(),
            )
        });
        PlanDocument {
            applied: self.applied,
            changes: plan.changes(),
            skills: skills.collect(),
            links: self.links.clone(),
            news: plan.news.clone(),
        }
    }
}

impl Session {
    /// Plans, shows, applies without asking, and ends the command.
    pub fn run_plan(
        &mut self,
        messages: Messages,
        keep_going: bool,
        make: impl FnOnce(&Workspace, &Git) -> Result<Plan>,
    ) -> Result<Exit> {
        let mut workspace = self.open(skillsync::harness::workspace::Access::Write)?;
        let git = self.git()?;
        let plan = make(&workspace, &git)?;
        Ok(self.carry_out(&mut workspace, &git, &plan, messages, keep_going))
    }

    pub fn carry_out(
        &mut self,
        workspace: &mut Workspace,
        git: &Git,
        plan: &Plan,
        messages: Messages,
        keep_going: bool,
    ) -> Exit {
        let assessments = self.show(workspace, git, plan);
        let ending = self.apply(workspace, plan, messages, keep_going);
        self.point_to_lint(&ending, &assessments);
        let document = ending.document(&self.ui, plan, &assessments);
        self.finish(ending.exit(), ending.error, document)
    }

    /// Assesses the plan, if anyone is to see that, and shows it.
    pub fn show(&mut self, workspace: &Workspace, git: &Git, plan: &Plan) -> Vec<Assessment> {
        let mut assessments = Vec::new();
        if self.ui.is_json() || !self.ui.is_silent() {
            assessments = assess::assess(workspace, git, plan);
        }
        self.show_assessed(plan, &assessments);
        assessments
    }

    /// Prints the plan's table. Under `--quiet`, what is left out or replaced is still named.
    pub fn show_assessed(&mut self, plan: &Plan, assessments: &[Assessment]) {
        if !self.ui.is_silent() {
            let table = plan_view::table(&self.ui, &plan.items, assessments);
            for mut lines in [table, plan_view::footnotes(&self.ui, plan)] {
                if !lines.is_empty() {
                    lines.push(Line::default());
                }
                self.ui.say_all(&lines);
            }
        } else if !self.ui.is_json() {
            for item in &plan.items {
                for text in plan_view::warnings(&self.ui, item) {
                    self.ui.warn(format!("{}: {text}", item.name));
                }
            }
        }
    }

    pub fn apply(
        &mut self,
        workspace: &mut Workspace,
        plan: &Plan,
        messages: Messages,
        keep_going: bool,
    ) -> Ending {
        let dry_run = self.is_dry_run();
        if let Ok(git) = self.git() {
            previews::update(workspace, &git, plan, dry_run);
        }
        let options = ApplyOptions {
            command: &self.command,
            keep_going,
            dry_run,
        };
        let applied = match deferring_interrupts(|| plan.apply(workspace, options)) {
            Ok(applied) => applied,
            Err(error) => return Ending::unapplied(Some(error)),
        };
        for warning in &applied.warnings {
            self.ui.warn(wording::notice(&self.ui, "", warning));
        }
        self.ui.say_all(&plan_view::link_rows(&applied.links));
        if keep_going || !plan.is_blocked() {
            self.conclude(
                &workspace.harness().display(),
                plan,
                applied.has_changes,
                messages,
            );
        }
        let error = self.obstacle(plan, keep_going);
        Ending {
            applied: applied.has_changes && !dry_run,
            links: applied.links,
            error,
        }
    }

    pub fn point_to_lint(&self, ending: &Ending, assessments: &[Assessment]) {
        if ending.applied
            && assessments
                .iter()
                .any(|assessment| !assessment.findings.is_empty())
        {
            self.ui.say(
                self.ui
                    .hint(Hint::run(&["lint"], "gives the fix for each finding")),
            );
        }
    }

    fn conclude(&self, place: &str, plan: &Plan, has_changes: bool, messages: Messages) {
        let only_installs = plan
            .items
            .iter()
            .filter(|item| item.has_changes())
            .all(|item| item.action() == Action::Install);
        let (verb, past) = match messages.verb {
            _ if plan.changes() == 0 => ("change", "Changed"),
            ("update", _) => messages.verb,
            _ if only_installs => ("install", "Installed"),
            ("", _) => ("change", "Changed"),
            verbs => verbs,
        };
        let what = match plan.changes() {
            0 if has_changes => place.to_owned(),
            0 if plan.is_blocked() || messages.idle.is_empty() => return,
            0 => return self.ui.say(messages.idle.replace("{harness}", place)),
            _ => format!("{} in {place}", tally(plan)),
        };
        self.ui.say(if self.is_dry_run() {
            format!("Would {verb} {what}")
        } else {
            format!("{past} {what}")
        });
        self.ui
            .say_all(&plan_view::suggestions(&self.ui, &plan.items));
    }

    /// What stands in the plan's way. A failure comes before a conflict.
    pub fn obstacle(&self, plan: &Plan, keep_going: bool) -> Option<Error> {
        let error = failure(plan).or_else(|| self.conflict(plan))?;
        let can_keep_going =
            plan.changes() > 0 && matches!(self.command.as_str(), "sync" | "install");
        Some(match (keep_going, can_keep_going) {
            (true, _) => error,
            (_, true) => error.hint("nothing was changed; --keep-going applies the rest"),
            _ => error.hint("nothing was changed"),
        })
    }

    fn conflict(&self, plan: &Plan) -> Option<Error> {
        let items: Vec<&Item> = plan
            .items
            .iter()
            .filter(|item| item.action() == Action::Conflict)
            .collect();
        let first = items.first()?;
        let cause = match &items[..] {
            [only] => format!(
                "conflict in {}: {}",
                only.name,
                wording::conflict(&only.conflicts()[0], only.has_update())
            ),
            _ => format!("conflicts in {}", names(&items)),
        };
        let error = Error::new(ErrorKind::Conflict, cause);
        // `resolve` learns of an update from its preview too, but of any other command only from its real run.
        Some(
            if self.is_dry_run() && !matches!(first.operation, Operation::Update) {
                error.hint("run this without --dry-run to be able to resolve it")
            } else {
                error.run(&["resolve", &first.name], "opens the conflict")
            },
        )
    }
}

/// The first failure, under the names of all the entries that share it.
fn failure(plan: &Plan) -> Option<Error> {
    let error = plan.items.iter().find_map(Item::error)?;
    let is_alike = |other: &Error| other.cause == error.cause && other.subjects == error.subjects;
    let alike: Vec<&Item> = plan
        .items
        .iter()
        .filter(|item| item.error().is_some_and(is_alike))
        .collect();
    Some(error.clone().about(names(&alike)))
}

fn names(items: &[&Item]) -> String {
    match items.len() {
        0..=4 => items
            .iter()
            .map(|item| item.name.as_str())
            .collect::<Vec<_>>()
            .join(", "),
        more => format!("{} and {} more", items[0].name, more - 1),
    }
}

/// As in `2 skills, 1 agent`.
fn tally(plan: &Plan) -> String {
    let noun = |item: &Item| match item
        .location
        .split_once('/')
        .filter(|(_, file)| file.ends_with(".md"))
    {
        _ if item.is_whole() => "plugin",
        Some(("agents", _)) => "agent",
        Some(("commands", _)) => "command",
        _ => "skill",
    };
    let mut parts = Vec::new();
    for kind in ["plugin", "skill", "agent", "command"] {
        match plan
            .items
            .iter()
            .filter(|item| item.has_changes() && noun(item) == kind)
            .count()
        {
            0 => {}
            changed => parts.push(count(changed, kind)),
        }
    }
    parts.join(", ")
}
