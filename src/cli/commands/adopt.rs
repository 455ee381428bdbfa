//! `skills adopt`.

use anstyle::Style;
use clap::Args;
use schemars::JsonSchema;
use serde::Serialize;
use skillsync::base::path;
use skillsync::base::text::{count, shell_word};
use skillsync::content::patch;
use skillsync::harness::workspace::{Access, Workspace};
use skillsync::ops::add::SourceArgs;
use skillsync::ops::adopt::search::Coverage;
use skillsync::ops::adopt::verdict::Confidence;
use skillsync::ops::adopt::{self, Adoption, Finding, Match, Outcome as Found, Wanted};
use skillsync::plan::Item;
use skillsync::source::git::Git;
use skillsync::{Error, Result};

use crate::cli::apply::{Ending, Messages};
use crate::cli::environment;
use crate::cli::output::Exit;
use crate::cli::plan_document::PlanDocument;
use crate::cli::session::Session;
use crate::cli::ui::{BOLD, DIM, GREEN, Line, PLAIN, RED, Ui, YELLOW};

const NAME_COLUMN: usize = 12;
const SOURCES_SHOWN: usize = 5;

#[derive(Args)]
#[command(after_help = "Examples:\n  skills adopt\n  skills adopt slides --from acme/skills")]
pub struct Adopt {
    /// The default is every folder that is not managed yet
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Every folder that is not managed yet, as when no name is given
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
}

#[derive(Serialize, JsonSchema)]
pub struct Report<'a> {
    folders: &'a [Finding],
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
            source,
            path: self.path.clone(),
            ..SourceArgs::default()
        });
        let state_home = environment::path_variable("XDG_STATE_HOME");
        let wanted = Wanted {
            names: self.names,
            from: from.collect(),
            everywhere: self.everywhere,
            state_home,
        };
        let mut adoption = adopt::adopt(&workspace, &git, &wanted)?;
        show(session, &workspace, &adoption);

        let needs_consent =
            adoption.plan.changes() > 0 && !session.global.yes && !session.is_dry_run();
        let unapplied = Ending::unapplied;
        let outcome = if let Some(error) = sole_failure(&adoption.findings) {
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
        if outcome.applied {
            session.ui.say(session.ui.hint(
                "their files are untouched; `skills sync` updates them and keeps your edits",
            ));
        } else if harness.project.is_none()
            && harness.machine.working_dir != harness.machine.home
            && nearby.join("skills").is_dir()
        {
            session.ui.say(Line::from(
                "For the skills of the project that you are in, run `skills adopt --project`",
            ));
        }
        let Adoption {
            findings,
            coverage,
            plan,
            ..
        } = &adoption;
        Ok(session.finish(
            outcome.exit(),
            outcome.error.clone(),
            Report {
                folders: findings,
                coverage,
                plan: outcome.document(&session.ui, plan, &[]),
            },
        ))
    }
}

/// One folder's failure does not stop the rest, but a run with nothing else to show has failed.
fn sole_failure(findings: &[Finding]) -> Option<Error> {
    let errors = findings.iter().map(|finding| match &finding.outcome {
        Found::Failed { error } => Some(error.clone().about(&finding.name)),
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
            Some('d') => {
                let mut diff = Vec::new();
                for item in &adoption.plan.items {
                    if let Some(skillsync::plan::Version { upstream, built }) =
                        item.build.as_ref().map(|build| &build.new)
                    {
                        diff.extend(patch::unified(upstream, built, &item.name)?);
                    }
                }
                session.ui.diff(&if diff.is_empty() {
                    "None has an edit\n".into()
                } else {
                    String::from_utf8_lossy(&diff)
                });
            }
            Some('s') => {
                let names: Vec<String> = adoption
                    .plan
                    .items
                    .iter()
                    .map(|item| item.name.clone())
                    .collect();
                if let Some(picked) = session.ui.pick("Which skills?", &names, true) {
                    adoption.select(
                        workspace,
                        git,
                        &Vec::from_iter(picked.iter().map(|index| names[*index].as_str())),
                    )?;
                    return Ok(!picked.is_empty());
                }
            }
            _ => return Ok(false),
        }
    }
}

fn show(session: &mut Session, workspace: &Workspace, adoption: &Adoption) {
    let Adoption {
        findings, coverage, ..
    } = adoption;
    for (source, error) in coverage.unreachable.iter().take(SOURCES_SHOWN) {
        session.ui.warn(format!(
            "{source} was not searched: {}",
            error.cause.trim_start_matches(&format!("{source}: "))
        ));
    }
    if let Some(more) = coverage
        .unreachable
        .len()
        .checked_sub(SOURCES_SHOWN)
        .filter(|more| *more > 0)
    {
        session.ui.warn(format!(
            "{} could not be searched; --json lists them",
            count(more, "more source")
        ));
    }
    if findings.is_empty() {
        return;
    }
    let ui = &session.ui;
    let (folders, sources) = (
        count(findings.len(), "folder"),
        count(coverage.searched, "source"),
    );
    let when = if session.global.offline {
        ", as of the last fetch"
    } else {
        ""
    };
    let heading = format!(
        "Compared {folders} in {} with {sources}{when}",
        workspace.harness().display()
    );
    let mut lines = vec![heading.into(), Line::default()];
    lines.extend(table(ui, adoption));
    lines.push(Line::default());
    if findings
        .iter()
        .any(|finding| matches!(finding.outcome, Found::Unmatched { .. }))
    {
        lines.push(ui.hint(
            "if an unmatched folder is a copy, `skills adopt NAME --from SOURCE` says of what",
        ));
        if coverage.plugins_passed_over > 0 {
            let plugins = count(coverage.plugins_passed_over, "marketplace plugin");
            lines.push(ui.hint(format!(
                "`skills adopt --everywhere` also searches the {plugins} that nothing pointed at"
            )));
        }
        lines.push(Line::default());
    }
    ui.say_all(&lines);
}

/// The matches first, then the folders that are left alone.
fn table(ui: &Ui, adoption: &Adoption) -> Vec<Line> {
    let mut findings = Vec::from_iter(&adoption.findings);
    findings.sort_by_key(|finding| !matches!(finding.outcome, Found::Matched { .. }));
    let widest = |text: fn(&Finding) -> &str| {
        findings
            .iter()
            .map(|it| Line::from(text(it)).width())
            .max()
            .unwrap_or(0)
    };
    let detail_column = NAME_COLUMN + widest(|finding| &finding.name) + 2;
    let source_width = widest(|finding| {
        if let Found::Matched { origin, .. } = &finding.outcome {
            &origin.source
        } else {
            ""
        }
    });

    let mut lines = Vec::new();
    for Finding { name, outcome } in findings {
        let adopt_from = |origin: &Match, with_path: bool| {
            let path = if with_path {
                format!(" --path {}", shell_word(&origin.path))
            } else {
                String::new()
            };
            ui.aimed(&format!(
                "`skills adopt {} --from {}{path}`",
                shell_word(name),
                shell_word(&origin.source)
            ))
        };
        let (style, word, details): (Style, _, Vec<Line>) = match outcome {
            Found::Matched {
                origin,
                confidence,
                ties,
                added_files,
                ..
            } => {
                let item = adoption.plan.item(name);
                let cells = Line::from(&origin.source)
                    .pad(source_width + 2)
                    .join(&version(origin, *confidence));
                let first = cells.then(PLAIN, item.map(edits).unwrap_or_default());
                let notes = notes(ui, name, origin, *confidence, *ties, item);
                let added = added_files
                    .iter()
                    .map(|file| Line::of(YELLOW, format!("the patch adds {file}")));
                let notes = notes.into_iter().map(|note| Line::of(DIM, note));
                (
                    GREEN,
                    "adopt",
                    [first].into_iter().chain(added).chain(notes).collect(),
                )
            }
            Found::Rivals { origins } => {
                let is_shared = |origin: &Match| {
                    origins
                        .iter()
                        .filter(|other| other.source == origin.source)
                        .count()
                        > 1
                };
                let choices = origins
                    .iter()
                    .map(|origin| adopt_from(origin, is_shared(origin)).into());
                let first = format!(
                    "as close to {} origins, so left alone; choose one:",
                    origins.len()
                );
                (
                    YELLOW,
                    "rivals",
                    [first.into()].into_iter().chain(choices).collect(),
                )
            }
            Found::Unmatched { nearest } => {
                let first = match adoption.plan.manifest.skills.get(name) {
                    Some(_) => "not a copy of what the manifest names, so left alone",
                    None if adoption.coverage.unreachable.is_empty() => {
                        "taken to be your own, and left alone"
                    }
                    None => "left alone; it may be from a source that could not be searched",
                };
                let nearest = nearest
                    .iter()
                    .filter(|_| !adoption.plan.manifest.skills.contains_key(name))
                    .map(|near| {
                        format!(
                            "{}% like {}; if it is a copy: {}",
                            near.percent_alike,
                            near.path,
                            adopt_from(near, false)
                        )
                        .into()
                    });
                (
                    DIM,
                    "no match",
                    [first.into()].into_iter().chain(nearest).collect(),
                )
            }
            Found::Managed => (DIM, "managed", vec!["the lock has it already".into()]),
            Found::Failed { error } => {
                let hints = error.hints.iter().map(|hint| ui.hint(hint.clone()));
                (
                    RED.bold(),
                    "failed",
                    [Line::of(RED, &error.to_string())]
                        .into_iter()
                        .chain(hints)
                        .collect(),
                )
            }
        };
        let mut start = Line::from("  ")
            .then(style, word)
            .pad(NAME_COLUMN)
            .then(BOLD, name);
        lines.extend(
            details
                .iter()
                .map(|detail| std::mem::take(&mut start).pad(detail_column).join(detail)),
        );
    }
    lines
}

fn version(origin: &Match, confidence: Confidence) -> Line {
    let style = if confidence == Confidence::Uncertain {
        YELLOW.bold()
    } else {
        PLAIN
    };
    let date = Line::from(origin.date.as_deref().unwrap_or("no history")).pad(12);
    date.then(style, format!("{confidence:?}").to_lowercase())
        .pad(23)
}

/// As in `1 rule, patch +3 -1`.
fn edits(item: &Item) -> String {
    let (Some(locked), Some(skillsync::plan::Version { upstream, built })) =
        (item.locked(), item.build.as_ref().map(|build| &build.new))
    else {
        return String::new();
    };
    let rules = locked.rules.frontmatter.len() + locked.rules.replace.len();
    let mut parts = Vec::from_iter((rules > 0).then(|| count(rules, "rule")));
    if let Some(ruled) = locked
        .rules
        .apply(upstream)
        .ok()
        .filter(|_| !locked.patches.is_empty())
    {
        let files = patch::stats(&ruled.tree, built);
        let (added, removed) = files.iter().fold((0, 0), |sum, file| {
            (sum.0 + file.added, sum.1 + file.removed)
        });
        parts.push(format!("patch +{added} -{removed}"));
    }
    parts.join(", ")
}

fn notes(
    ui: &Ui,
    name: &str,
    origin: &Match,
    confidence: Confidence,
    ties: usize,
    item: Option<&Item>,
) -> Vec<String> {
    let mut notes = Vec::new();
    if !["", name].contains(&path::file_name(&origin.path)) {
        notes.push(format!("a copy of {}", origin.path));
    }
    match (confidence, ties) {
        (Confidence::Uncertain, _) if origin.commit.is_none() => {
            notes
                .push("with no history to search, every difference counts as your edit".to_owned());
        }
        (Confidence::Uncertain, 0) => notes.push(format!(
            "only {}% of the wording is shared",
            origin.percent_alike
        )),
        (Confidence::Uncertain, _) => notes.push(format!(
            "{} versions are as close; this is the safest",
            ties + 1
        )),
        _ => {}
    }
    notes.extend(item.iter().flat_map(|item| {
        item.notices
            .iter()
            .map(|notice| crate::cli::wording::notice(ui, name, notice))
    }));
    let unsaved = item
        .map(|item| item.unsaved().join(", "))
        .filter(|files| !files.is_empty());
    notes.extend(unsaved.map(|files| format!("kept out of the patch, as unsaved edits: {files}")));
    notes
}
