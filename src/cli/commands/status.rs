//! `skills status`.

use anstyle::Style;
use clap::Args;
use schemars::JsonSchema;
use serde::Serialize;
use skillsync::base::path;
use skillsync::base::text::count;
use skillsync::entry::Staleness;
use skillsync::harness::workspace::Access;
use skillsync::model::object_id::ObjectId;
use skillsync::ops::status::{self, EntryStatus, PartStatus};
use skillsync::plan::{BrokenLink, LinkProblem};
use skillsync::{Error, Hint, Result, plan};

use crate::cli::output::Exit;
use crate::cli::session::Session;
use crate::cli::ui::{BOLD, CYAN, DIM, Line, PLAIN, RED, Ui, YELLOW, shorten};
use crate::cli::wording;

const NAME_COLUMN: usize = 13;

#[derive(Args)]
pub struct Status {
    /// The default is every skill
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Exit 4 if a skill is unsaved, missing, stale, broken or of unknown origin, or a link is broken
    #[arg(long)]
    check: bool,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Status")]
pub struct StatusDocument {
    skills: Vec<EntryDocument>,
    /// Skills in the skills folder that the manifest does not name.
    unmanaged: Vec<String>,
    broken_links: Vec<BrokenLink>,
}

#[derive(Serialize, JsonSchema)]
struct EntryDocument {
    name: String,
    source: String,
    /// From the harness.
    location: String,
    commit: Option<ObjectId>,
    patches: usize,
    /// The files with unsaved edits.
    unsaved: Vec<String>,
    missing: bool,
    /// Why `skills install` would change it.
    stale: Option<String>,
    /// The same as data.
    staleness: Option<Staleness>,
    /// It was not installed on this machine, and differs from what the lock builds.
    unknown_origin: bool,
    held: bool,
    /// The last sync found it gone from upstream.
    orphaned: bool,
    /// A command met a conflict that `skills resolve` has yet to settle.
    conflict: bool,
    /// Files that differ only in line endings or in the order of frontmatter keys, which is no edit.
    restyled: Vec<String>,
    /// Litter and secret-like files: kept through updates, and never read.
    untracked: Vec<String>,
    /// A plugin's skills, agents and commands.
    parts: Vec<PartStatus>,
    /// The installed plugin that Claude Code loads instead of this one.
    shadowed_by: Option<String>,
    /// Why its files or patches could not be read.
    error: Option<Error>,
}

impl From<EntryStatus> for EntryDocument {
    fn from(entry: EntryStatus) -> Self {
        Self {
            name: entry.name,
            source: entry.source.map(String::from).unwrap_or_default(),
            location: entry.location,
            commit: entry.commit,
            patches: entry.patches,
            unsaved: entry.files.unsaved,
            missing: entry.files.is_missing,
            stale: entry.files.staleness.as_ref().map(wording::staleness),
            staleness: entry.files.staleness,
            unknown_origin: entry.files.is_unknown,
            held: entry.is_held,
            orphaned: entry.is_orphaned,
            conflict: entry.has_conflict,
            restyled: entry.files.restyled,
            untracked: entry.files.set_aside,
            parts: entry.parts,
            shadowed_by: entry.shadowed_by,
            error: entry.error,
        }
    }
}

impl Status {
    pub fn run(self, session: &mut Session) -> Result<Exit> {
        // The whole run is so short that handing the work to other threads and waiting would show.
        let _ = rayon::ThreadPoolBuilder::new()
            .use_current_thread()
            .build_global();
        let workspace = session.open(Access::Read)?;
        let status = status::status(&workspace, &session.git()?, &self.names)?;
        if self.check || session.global.manifest.is_some() {
            workspace.require_manifest()?;
        }
        for warning in plan::idle_rules(&workspace.state, &workspace.manifest) {
            session.ui.warn(wording::notice(&session.ui, "", &warning));
        }
        if session.ui.is_silent() {
            for error in status
                .skills
                .iter()
                .filter_map(|entry| Some(entry.error.clone()?.about(&entry.name)))
            {
                session.ui.warn(error.to_string());
            }
        } else {
            let place = workspace.harness().display();
            session.ui.say_all(&render(
                &session.ui,
                &place,
                &status,
                workspace.require_manifest().err(),
                !self.names.is_empty(),
            ));
        }
        let needs_attention = status.skills.iter().any(EntryStatus::needs_attention)
            || !status.broken_links.is_empty();
        let exit = Exit::findings_if(self.check && needs_attention);
        let skills = status.skills.into_iter().map(EntryDocument::from).collect();
        Ok(session.finish(
            exit,
            None,
            StatusDocument {
                skills,
                unmanaged: status.unmanaged,
                broken_links: status.broken_links,
            },
        ))
    }
}

fn render(
    ui: &Ui,
    place: &str,
    status: &status::Status,
    no_manifest: Option<Error>,
    lists_parts: bool,
) -> Vec<Line> {
    let heading = match no_manifest {
        None => format!("{} in {place}", count(status.skills.len(), "skill")),
        Some(_) => format!("No skills are vendored in {place} yet"),
    };
    let names = status
        .skills
        .iter()
        .map(|skill| &skill.name)
        .chain(&status.unmanaged);
    let column = NAME_COLUMN
        + names
            .map(|name| Line::from(name).width())
            .max()
            .unwrap_or(0)
        + 3;
    let row = |style, word: &str, name: &str| {
        Line::from("  ")
            .then(style, word)
            .pad(NAME_COLUMN)
            .then(BOLD, name)
            .pad(column)
    };
    let mut rows = Vec::new();
    for skill in &status.skills {
        let mut facts = facts(skill).into_iter();
        rows.push(match facts.next() {
            Some((style, word, detail)) => row(style, word, &skill.name).then(PLAIN, detail),
            None => {
                row(DIM, "ok", &skill.name).then(DIM, skill.source.as_deref().unwrap_or_default())
            }
        });
        for (style, word, detail) in facts {
            let colon = if detail.is_empty() { "" } else { ": " };
            rows.push(
                Line::default()
                    .pad(column)
                    .then(style, word)
                    .then(PLAIN, format_args!("{colon}{detail}")),
            );
        }
        if lists_parts {
            for part in &skill.parts {
                let note = if part.manual_only {
                    "  manual-only"
                } else {
                    ""
                };
                rows.push(
                    Line::default()
                        .pad(column)
                        .then(PLAIN, &part.name)
                        .then(DIM, note),
                );
            }
        }
        let asides = [
            (
                "only line endings or key order differ",
                &skill.files.restyled,
            ),
            ("not tracked", &skill.files.set_aside),
        ];
        for (what, files) in asides.into_iter().filter(|(_, files)| !files.is_empty()) {
            rows.push(
                Line::default()
                    .pad(column)
                    .then(DIM, format_args!("{what}: {}", listed(files))),
            );
        }
    }
    rows.extend(
        status
            .unmanaged
            .iter()
            .map(|name| row(DIM, "unmanaged", name)),
    );
    for link in &status.broken_links {
        let problem = match link.problem {
            LinkProblem::Missing => "is missing",
            LinkProblem::Outdated => "does not show the skill as it is",
            LinkProblem::Leftover => "is left over",
            LinkProblem::InTheWay => {
                "is not ours, or was edited; move any edit to the skill, then delete it"
            }
        };
        let name = skillsync::base::path::file_name(&link.path);
        rows.push(row(RED, "link", name).then(PLAIN, format_args!("{} {problem}", link.path)));
    }
    let hints = no_manifest
        .into_iter()
        .flat_map(|error| error.hints)
        .chain(hints(status));
    let sections = [
        vec![heading.into()],
        rows,
        hints.map(|hint| ui.hint(hint)).collect(),
    ];
    Vec::from_iter(sections.into_iter().filter(|section| !section.is_empty()))
        .join(&Line::default())
}

fn listed(files: &[String]) -> String {
    shorten(&files.join(", "), 200)
}

/// In a plugin, a part stands for its files.
fn unsaved_names(skill: &EntryStatus) -> Vec<String> {
    let name = |file: &String| {
        let part = skill
            .parts
            .iter()
            .find(|it| path::strip(file, &it.path).is_some());
        part.map_or(file, |part| &part.name).clone()
    };
    let mut names: Vec<String> = skill.files.unsaved.iter().map(name).collect();
    names.dedup();
    names
}

/// What is to be said of an entry, the most pressing first.
fn facts(skill: &EntryStatus) -> Vec<(Style, &'static str, String)> {
    let files = &skill.files;
    let when = |holds: bool, detail: &str| holds.then(|| detail.to_owned());
    let facts = [
        (RED, "broken", skill.error.as_ref().map(Error::to_string)),
        (
            RED,
            "conflict",
            when(skill.has_conflict, "a change is waiting to be resolved"),
        ),
        (
            YELLOW,
            "shadowed",
            skill
                .shadowed_by
                .as_ref()
                .map(|id| format!("Claude Code loads the installed plugin {id} instead")),
        ),
        (RED, "missing", when(files.is_missing, "")),
        (
            YELLOW,
            "unknown",
            when(
                files.is_unknown,
                "of unknown origin: not installed here, and not what the lock builds",
            ),
        ),
        (
            YELLOW,
            "stale",
            files.staleness.as_ref().map(wording::staleness),
        ),
        (
            YELLOW,
            "unsaved",
            when(!files.unsaved.is_empty(), &listed(&unsaved_names(skill))),
        ),
        (
            YELLOW,
            "orphaned",
            when(skill.is_orphaned, "upstream no longer has it"),
        ),
        (
            CYAN,
            "patched",
            when(skill.patches > 0, &count(skill.patches, "patch")),
        ),
        (CYAN, "held", when(skill.is_held, "")),
    ];
    facts
        .into_iter()
        .filter_map(|(style, word, detail)| Some((style, word, detail?)))
        .collect()
}

fn hints(status: &status::Status) -> Vec<Hint> {
    let skills = &status.skills;
    let first = |test: fn(&EntryStatus) -> bool| {
        skills
            .iter()
            .find(|skill| test(skill))
            .map(|skill| skill.name.as_str())
    };
    let mut hints = skills
        .iter()
        .find_map(|skill| Some(skill.error.clone()?.hints))
        .unwrap_or_default();
    if let Some(name) = first(|skill| skill.has_conflict) {
        hints.push(Hint::run(&["resolve", name], "opens the conflict"));
    }
    if first(|skill| skill.files.is_missing || skill.files.staleness.is_some()).is_some() {
        hints.push(Hint::run(
            &["install"],
            "brings the skills to the lock, and keeps unsaved edits",
        ));
    } else if status
        .broken_links
        .iter()
        .any(|link| link.problem != LinkProblem::InTheWay)
    {
        hints.push(Hint::run(&["install"], "mends the links"));
    }
    if let Some(name) = first(|skill| skill.files.is_unknown) {
        hints.push(Hint::run(
            &["diff", "--local", name],
            "shows how it differs",
        ));
    }
    if let Some(name) = first(|skill| !skill.files.unsaved.is_empty()) {
        hints.push(Hint::run(
            &["patch", "save", name, "-m", "WHY"],
            "saves an edit, so that other machines get it too",
        ));
    }
    hints
}
