//! `skills adopt`.

use clap::Args;
use schemars::JsonSchema;
use serde::Serialize;
use skillsync::base::path;
use skillsync::base::text::count;
use skillsync::content::{patch, secrets};
use skillsync::harness::workspace::{Access, Workspace};
use skillsync::ops::add::SourceArgs;
use skillsync::ops::adopt::{
    self, AdoptOptions, Adoption, Confidence, CopyReport, Coverage, Match, Provenance,
};
use skillsync::plan::{Item, Notice, Version};
use skillsync::source::git::Git;
use skillsync::{Error, Hint, Result};

use crate::cli::apply::{Ending, Messages};
use crate::cli::output::Exit;
use crate::cli::plan_document::PlanDocument;
use crate::cli::session::Session;
use crate::cli::ui::{BOLD, DIM, GREEN, Line, PLAIN, RED, Ui, YELLOW};
use crate::cli::{environment, plan_view, wording};

const NAME_COLUMN: usize = 12;
const SOURCES_SHOWN: usize = 5;

#[derive(Args)]
#[command(after_help = "Examples:\n  skills adopt\n  skills adopt slides --from acme/skills")]
pub struct Adopt {
    /// The default is every skill, agent, command and rule that is not managed yet
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Everything that is not managed yet, as when no name is given
    #[arg(long, conflicts_with = "names")]
    all: bool,
    /// Look in this source too; with a NAME, look nowhere else. May be repeated
    #[arg(long, value_name = "SOURCE")]
    from: Vec<String>,
    /// Look only in this folder of the --from source
    #[arg(long, requires = "from")]
    path: Option<String>,
    /// Also fetch every plugin of every marketplace, which can take minutes
    #[arg(long)]
    everywhere: bool,
    /// Keep frontmatter values, left-out files and stripped prefixes in the patch, not as rules
    #[arg(long)]
    no_rules: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Report<'a> {
    folders: &'a [CopyReport],
    #[serde(flatten)]
    coverage: &'a Coverage,
    #[serde(flatten)]
    plan: PlanDocument,
}

impl Adopt {
    pub fn run(self, session: &mut Session) -> Result<Exit> {
        let git = session.git()?;
        let mut workspace = session.open(Access::Write)?;
        let from = self.from.into_iter().map(|source| SourceArgs {
            of_any_age: true,
            source,
            path: self.path.clone(),
            ..SourceArgs::default()
        });
        let state_home = environment::path_variable("XDG_STATE_HOME");
        let options = AdoptOptions {
            names: self.names,
            from: from.collect(),
            everywhere: self.everywhere,
            no_rules: self.no_rules,
            state_home,
        };
        let mut adoption = adopt::adopt(&workspace, &git, &options)?;
        show(session, &workspace, &adoption);

        let needs_consent =
            adoption.plan.changes() > 0 && !session.global.yes && !session.is_dry_run();
        let unapplied = Ending::unapplied;
        let ending = if let Some(error) = sole_failure(&adoption.reports) {
            unapplied(Some(error))
        } else if needs_consent && !session.ui.can_ask() {
            let error = Error::usage("there is no terminal to ask on, so nothing was changed");
            unapplied(Some(
                error.hint("pass --yes to adopt these, or --dry-run to only see them"),
            ))
        } else if needs_consent && !ask(session, &workspace, &git, &mut adoption)? {
            session.ui.say("Nothing was changed");
            unapplied(None)
        } else {
            let messages = Messages {
                verb: ("adopt", "Adopted"),
                idle: "Nothing to adopt in {harness}",
            };
            session.apply(&mut workspace, &adoption.plan, messages, false)
        };
        let harness = workspace.harness();
        let nearby = harness.machine.working_dir.join(".claude");
        if ending.applied {
            session.ui.say(session.ui.hint(
                "their files are untouched; `skills sync` updates them and keeps your edits",
            ));
        } else if harness.project.is_none()
            && harness.machine.working_dir != harness.machine.home
            && ["skills", "agents", "commands"]
                .iter()
                .any(|name| nearby.join(name).is_dir())
        {
            session.ui.say(Line::from(
                "For the skills of the project that you are in, run `skills adopt --project`",
            ));
        }
        let report = Report {
            folders: &adoption.reports,
            coverage: &adoption.coverage,
            plan: ending.document(&session.ui, &adoption.plan, &[]),
        };
        Ok(session.finish(ending.exit(), ending.error.clone(), report))
    }
}

/// One folder's failure does not stop the rest, but a run with nothing else to show has failed.
fn sole_failure(reports: &[CopyReport]) -> Option<Error> {
    let errors = reports.iter().map(|report| match &report.provenance {
        Provenance::Failed { error } => Some(error.clone().about(&report.name)),
        _ => None,
    });
    errors.collect::<Option<Vec<Error>>>()?.into_iter().next()
}

fn ask(
    session: &Session,
    workspace: &Workspace,
    git: &Git,
    adoption: &mut Adoption,
) -> Result<bool> {
    loop {
        let question = format!(
            "Adopt {}? [y]es / [n]o / [d]iff / [s]elect",
            count(adoption.plan.changes(), "skill")
        );
        match session.ui.ask(&question, "ynds") {
            Some('y') => return Ok(true),
            Some('d') => session.ui.diff(&diff(&adoption.plan.items)?),
            Some('s') => {
                let names =
                    Vec::from_iter(adoption.plan.items.iter().map(|item| item.name.clone()));
                if let Some(picked) = session.ui.pick("Which skills?", &names, true) {
                    let picked = Vec::from_iter(picked.iter().map(|index| names[*index].as_str()));
                    adoption.select(workspace, git, &picked)?;
                    return Ok(!picked.is_empty());
                }
            }
            _ => return Ok(false),
        }
    }
}

fn diff(items: &[Item]) -> Result<String> {
    let mut diff = Vec::new();
    for item in items {
        if let Some(build) = &item.build {
            let Version { upstream, built } = &build.new;
            let shown = secrets::redact_tree(built, &[upstream]);
            diff.extend(patch::unified(upstream, &shown, &item.name)?);
        }
    }
    if diff.is_empty() {
        return Ok("None has an edit\n".to_owned());
    }
    Ok(String::from_utf8_lossy(&diff).into_owned())
}

fn show(session: &mut Session, workspace: &Workspace, adoption: &Adoption) {
    let Adoption {
        reports, coverage, ..
    } = adoption;
    let ui = &mut session.ui;
    for (source, error) in coverage.unreachable.iter().take(SOURCES_SHOWN) {
        let cause = error.cause.trim_start_matches(&format!("{source}: "));
        ui.warn(format!("{source} was not searched: {cause}"));
    }
    if coverage.unreachable.len() > SOURCES_SHOWN {
        let more = count(coverage.unreachable.len() - SOURCES_SHOWN, "more source");
        ui.warn(format!("{more} could not be searched; --json lists them"));
    }
    if reports.is_empty() {
        return;
    }
    if ui.is_silent() && !ui.is_json() {
        ui.tell(&left_out(ui, adoption));
    }
    let items = count(reports.len(), "item");
    let harness = workspace.harness().display();
    let sources = count(coverage.searched, "source");
    let when = if session.global.offline {
        ", as of the last fetch"
    } else {
        ""
    };
    ui.say(format!(
        "Compared {items} in {harness} with {sources}{when}"
    ));
    ui.say("");
    ui.say_all(&table(ui, adoption));
    ui.say("");
    if reports
        .iter()
        .any(|report| matches!(report.provenance, Provenance::Unmatched { .. }))
    {
        let from = ui.command(&["adopt", "NAME", "--from", "SOURCE"]);
        ui.say(ui.hint(format!(
            "if an unmatched item is a copy, {from} says of what"
        )));
        if coverage.plugins_passed_over > 0 {
            let plugins = count(coverage.plugins_passed_over, "marketplace plugin");
            let effect = format!("also searches the {plugins} that nothing pointed at");
            ui.say(ui.hint(Hint::run(&["adopt", "--everywhere"], effect)));
        }
        ui.say("");
    }
}

/// What is news even under `--quiet`.
fn left_out(ui: &Ui, adoption: &Adoption) -> Vec<Line> {
    let mut lines = Vec::new();
    for report in &adoption.reports {
        let texts = match (&report.provenance, adoption.plan.item(&report.name)) {
            (Provenance::Managed, _) => continue,
            (_, Some(item)) => plan_view::warnings(ui, item)
                .into_iter()
                .map(Line::from)
                .collect(),
            _ => details(ui, adoption, report, 0),
        };
        let name = Line::from(format!("{}: ", report.name));
        lines.extend(texts.iter().map(|text| name.clone().join(text)));
    }
    lines
}

/// The matches first, then the copies that are left alone.
fn table(ui: &Ui, adoption: &Adoption) -> Vec<Line> {
    let mut reports = Vec::from_iter(&adoption.reports);
    reports.sort_by_key(|report| !matches!(report.provenance, Provenance::Matched { .. }));
    let mut name_width = 0;
    let mut source_width = 0;
    for CopyReport { name, provenance } in &reports {
        name_width = name_width.max(Line::from(name).width());
        if let Provenance::Matched { origin, .. } = provenance {
            source_width = source_width.max(Line::from(&origin.source).width());
        }
    }
    let mut lines = Vec::new();
    for report in reports {
        let label = match report.provenance {
            Provenance::Matched { .. } => Line::of(GREEN, "adopt"),
            Provenance::Rivals { .. } => Line::of(YELLOW, "rivals"),
            Provenance::Unmatched { .. } => Line::of(DIM, "no match"),
            Provenance::Managed => Line::of(DIM, "managed"),
            Provenance::Failed { .. } => Line::of(RED.bold(), "failed"),
        };
        let mut start = Line::from("  ")
            .join(&label)
            .pad(NAME_COLUMN)
            .then(BOLD, &report.name);
        for detail in details(ui, adoption, report, source_width) {
            lines.push(
                std::mem::take(&mut start)
                    .pad(NAME_COLUMN + name_width + 2)
                    .join(&detail),
            );
        }
    }
    lines
}

fn details(ui: &Ui, adoption: &Adoption, report: &CopyReport, source_width: usize) -> Vec<Line> {
    let name = report.name.as_str();
    let mut lines = Vec::new();
    match &report.provenance {
        Provenance::Matched {
            origin,
            confidence,
            ties,
            added_files,
            ..
        } => {
            let Some(item) = adoption.plan.item(name) else {
                return lines;
            };
            let source = Line::from(&origin.source).pad(source_width + 2);
            lines.push(
                source
                    .join(&version(origin, *confidence))
                    .then(PLAIN, edits(item)),
            );
            for file in added_files {
                lines.push(Line::of(YELLOW, format!("the patch adds {file}")));
            }
            let notes = notes(ui, item, origin, *confidence, *ties);
            lines.extend(notes.into_iter().map(|note| Line::of(DIM, note)));
        }
        Provenance::Rivals { origins } => {
            lines.push(
                format!(
                    "as close to {} origins, so left alone; choose one:",
                    origins.len()
                )
                .into(),
            );
            for origin in origins {
                let mut command = vec!["adopt", name, "--from", &origin.source];
                if origins
                    .iter()
                    .filter(|other| other.source == origin.source)
                    .count()
                    > 1
                {
                    command.extend(["--path", &origin.path]);
                }
                lines.push(ui.command(&command).into());
            }
        }
        Provenance::Unmatched { .. } if adoption.plan.manifest.skills.contains_key(name) => {
            lines.push("not a copy of what the manifest names, so left alone".into());
        }
        Provenance::Unmatched { nearest } => {
            if adoption.coverage.unreachable.is_empty() {
                lines.push("taken to be your own, and left alone".into());
            } else {
                lines.push("left alone; it may be from a source that could not be searched".into());
            }
            if let Some(Match {
                source,
                path,
                percent_alike,
                ..
            }) = nearest
            {
                let command = ui.command(&["adopt", name, "--from", source]);
                lines.push(
                    format!("{percent_alike}% like {path}; if it is a copy: {command}").into(),
                );
            }
        }
        Provenance::Managed => lines.push("the lock has it already".into()),
        Provenance::Failed { error } => {
            lines.push(Line::of(RED, error));
            lines.extend(error.hints.iter().map(|hint| ui.hint(hint.clone())));
        }
    }
    lines
}

fn version(origin: &Match, confidence: Confidence) -> Line {
    let date = Line::from(origin.date.as_deref().unwrap_or("no history")).pad(12);
    let line = match confidence {
        Confidence::Exact => date.then(PLAIN, "exact"),
        Confidence::High => date.then(PLAIN, "high"),
        Confidence::Uncertain => date.then(YELLOW.bold(), "uncertain"),
    };
    line.pad(23)
}

/// As in `1 rule, patch +3 -1`.
fn edits(item: &Item) -> String {
    let (Some(locked), Some(build)) = (item.locked(), &item.build) else {
        return String::new();
    };
    let mut parts = Vec::new();
    let rules = locked.rules.frontmatter.len()
        + locked.rules.replace.len()
        + locked.selection.exclude.len();
    if rules > 0 {
        parts.push(count(rules, "rule"));
    }
    if !locked.patches.is_empty()
        && let Ok(ruled) = locked.rules.apply(&build.new.upstream)
    {
        let files = patch::stats(&ruled.tree, &build.new.built);
        let added: usize = files.iter().map(|file| file.added).sum();
        let removed: usize = files.iter().map(|file| file.removed).sum();
        parts.push(format!("patch +{added} -{removed}"));
    }
    parts.join(", ")
}

fn notes(ui: &Ui, item: &Item, origin: &Match, confidence: Confidence, ties: usize) -> Vec<String> {
    let says_why =
        |notice: &Notice| matches!(notice, Notice::HashUnmatched | Notice::OlderVersionTaken);
    let mut notes = Vec::new();
    let is_in_place =
        item.location == origin.path || ["", &item.name].contains(&path::file_name(&origin.path));
    if !is_in_place {
        notes.push(format!("a copy of {}", origin.path));
    }
    if confidence == Confidence::Uncertain {
        if origin.commit.is_none() {
            notes
                .push("with no history to search, every difference counts as your edit".to_owned());
        } else if ties > 0 {
            notes.push(format!(
                "{} versions are as close; this is the safest",
                ties + 1
            ));
        } else if !item.notices.iter().any(says_why) {
            notes.push(format!(
                "only {}% of the wording is shared",
                origin.percent_alike
            ));
        }
    }
    notes.extend(
        item.notices
            .iter()
            .map(|notice| wording::notice(ui, &item.name, notice)),
    );
    if !item.unsaved().is_empty() {
        notes.push(format!(
            "kept out of the patch, as unsaved edits: {}",
            item.unsaved().join(", ")
        ));
    }
    notes
}
