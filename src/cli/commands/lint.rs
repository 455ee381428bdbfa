//! `skills lint`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use clap::Args;
use skillsync::Result;
use skillsync::base::error::Hint;
use skillsync::base::text::{count, shell_word};
use skillsync::harness::Machine;
use skillsync::harness::workspace::Access;
use skillsync::ops::fix;
use skillsync::ops::lint::{self, Checked, Lint as Report};
use skillsync::review::lint::{Finding, FindingKind, Remedy};

use crate::cli::apply::Messages;
use crate::cli::output::Exit;
use crate::cli::session::Session;
use crate::cli::ui::{CYAN, DIM, Line, PLAIN, Ui, YELLOW};

/// The places that are shown for one fix.
const SHOWN: usize = 3;

#[derive(Args)]
pub struct Lint {
    /// Skills of the harness, or folders to search for skills; the default is the whole harness
    #[arg(value_name = "NAME|FOLDER")]
    targets: Vec<String>,
    /// Write the rules and add the entries that mend references
    #[arg(long)]
    fix: bool,
}

impl Lint {
    pub fn run(self, session: &mut Session) -> Result<Exit> {
        if self.fix {
            return self.fix(session);
        }
        let workspace = session.open(Access::Read)?;
        // Only what is already fetched is consulted.
        session.global.offline = true;
        let report = lint::lint(&workspace, &session.git()?, &self.targets)?;
        for table in &report.idle_acceptances {
            session.ui.warn(format!(
                "the [[accept]] table for {} in {} covers no finding, and can go",
                table.kind, table.skill
            ));
        }
        let harness = workspace.harness();
        let view = View {
            ui: &session.ui,
            machine: &harness.machine,
            report: &report,
            checked: report
                .checked
                .iter()
                .map(|it| (it.name.as_str(), it))
                .collect(),
        };
        let place = match self.targets.is_empty() {
            true => format!(" in {}", harness.display()),
            false => String::new(),
        };
        session.ui.say_all(&view.by_kind());
        session.ui.say_all(&view.conclusion(&place));
        let exit = Exit::findings_if(!report.findings.is_empty());
        Ok(session.finish_with_errors(exit, &report.errors, &report))
    }

    fn fix(self, session: &mut Session) -> Result<Exit> {
        let mut workspace = session.open(Access::Write)?;
        let git = session.git()?;
        let plan = fix::plan(&workspace, &git, &self.targets)?;
        let messages = Messages {
            verb: ("fix", "Fixed"),
            idle: "Nothing in {harness} has a mechanical fix",
        };
        Ok(session.carry_out(&mut workspace, &git, &plan, messages, false))
    }
}

struct View<'a> {
    ui: &'a Ui,
    machine: &'a Machine,
    report: &'a Report,
    checked: HashMap<&'a str, &'a Checked>,
}

/// What findings have in common when one fix mends them all.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum SharedFix<'a> {
    /// One rule can name many skills.
    Rule(&'a Remedy),
    Text(&'a str),
}

impl View<'_> {
    fn by_kind(&self) -> Vec<Line> {
        let mut kinds: BTreeMap<FindingKind, BTreeMap<SharedFix, Vec<&Finding>>> = BTreeMap::new();
        for finding in self.report.findings.iter().chain(&self.report.notes) {
            let fix = match &finding.remedies[..] {
                [rule @ Remedy::Replace { .. }] => SharedFix::Rule(rule),
                _ => SharedFix::Text(&finding.fix),
            };
            kinds
                .entry(finding.kind)
                .or_default()
                .entry(fix)
                .or_default()
                .push(finding);
        }
        let mut lines = Vec::new();
        for (kind, groups) in kinds {
            let total = groups.values().map(Vec::len).sum();
            let heading = match kind {
                FindingKind::OptionalSkill => {
                    Line::of(DIM, format_args!("{kind}  {}", count(total, "note")))
                }
                _ => {
                    Line::of(YELLOW, kind).then(DIM, format_args!("  {}", count(total, "finding")))
                }
            };
            lines.push(heading);
            for (fix, findings) in groups {
                lines.extend(self.group(&fix, &findings));
            }
            lines.push(Line::default());
        }
        lines
    }

    fn group(&self, fix: &SharedFix, findings: &[&Finding]) -> Vec<Line> {
        // Findings that take an edit each are all shown.
        let is_mechanical = !findings[0].remedies.is_empty();
        let shown = match is_mechanical && findings.len() > SHOWN + 1 {
            true => SHOWN,
            false => findings.len(),
        };
        let mut lines: Vec<Line> = findings[..shown].iter().map(|it| self.row(it)).collect();
        if shown < findings.len() {
            let rest = findings.len() - shown;
            lines.push(Line::of(
                DIM,
                format_args!("  and {rest} more; --json lists them"),
            ));
        }
        let fix = match fix {
            SharedFix::Rule(rule) => {
                let skills: BTreeSet<&str> = findings.iter().map(|it| it.skill.as_str()).collect();
                rule.instruction(&Vec::from_iter(skills))
            }
            SharedFix::Text(command) if command.starts_with("skills ") => {
                match command.split_once(", and ") {
                    Some((first, rest)) => format!("`{first}`, and {rest}"),
                    None => format!("`{command}`"),
                }
            }
            SharedFix::Text(text) => (*text).to_owned(),
        };
        lines.push(Line::of(CYAN, "    fix: ").then(PLAIN, self.ui.aimed(&fix)));
        lines
    }

    fn row(&self, finding: &Finding) -> Line {
        let folder = self
            .checked
            .get(finding.skill.as_str())
            .map_or("", |it| &it.folder);
        let file = self
            .machine
            .abbreviate(&Path::new(folder).join(&finding.file));
        let part = finding.part.as_ref().map(|part| format!("{part}: "));
        Line::of(DIM, format_args!("  {file}:{}  ", finding.line))
            .then(PLAIN, part.unwrap_or_default())
            .then(PLAIN, &finding.message)
    }

    fn conclusion(&self, place: &str) -> Vec<Line> {
        let report = self.report;
        let mut parts = vec![match report.findings.len() {
            0 => "no findings".to_owned(),
            findings => count(findings, "finding"),
        }];
        if !report.accepted.is_empty() {
            parts.push(format!("{} accepted", report.accepted.len()));
        }
        if !report.notes.is_empty() {
            parts.push(count(report.notes.len(), "note"));
        }
        let checked = count(report.checked.len(), "skill");
        let mut lines = vec![format!("Checked {checked}{place}: {}", parts.join(", ")).into()];

        let is_vendored = |it: &&Finding| {
            self.checked
                .get(it.skill.as_str())
                .is_some_and(|it| it.vendored)
        };
        let (vendored, unmanaged): (Vec<_>, Vec<_>) = report.findings.iter().partition(is_vendored);
        if let Some(finding) = unmanaged.first() {
            let name = shell_word(&finding.skill);
            lines.push(self.ui.hint(format!(
                "{name} is not vendored, so make its fixes by hand, or `skills adopt` it first"
            )));
        }
        let mechanical = vendored.iter().filter(|it| !it.remedies.is_empty()).count();
        if mechanical > 0 {
            let findings = count(mechanical, "finding");
            lines.push(
                self.ui
                    .hint(Hint::run(&["lint", "--fix"], format!("mends {findings}"))),
            );
        }
        if let Some(finding) = vendored.first() {
            let [skill, target] =
                [&finding.skill, &finding.target].map(|it| toml::Value::from(it.as_str()));
            let kind = finding.kind;
            lines.push(self.ui.hint(format!(
                "to live with one, add an [[accept]] table to the manifest: \
                 skill = {skill}, kind = \"{kind}\", target = {target}, reason = \"...\""
            )));
        }
        lines
    }
}
