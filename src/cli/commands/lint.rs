//! `skills lint`.

use std::collections::BTreeMap;
use std::path::Path;

use clap::Args;
use skillsync::Result;
use skillsync::base::text::{count, shell_word};
use skillsync::harness::workspace::Access;
use skillsync::ops::lint::{self, Lint as Report};
use skillsync::review::lint::{Finding, Kind};

use crate::cli::output::Exit;
use crate::cli::session::Session;
use crate::cli::ui::{BOLD, CYAN, DIM, Line, PLAIN, Ui, YELLOW};

#[derive(Args)]
pub struct Lint {
    /// Skills of the harness, or folders to search for skills; the default is the whole harness
    #[arg(value_name = "NAME|FOLDER")]
    targets: Vec<String>,
}

impl Lint {
    pub fn run(self, session: &mut Session) -> Result<Exit> {
        let workspace = session.open(Access::Read)?;
        // Only what is already fetched is consulted.
        session.global.offline = true;
        let mut report = lint::lint(&workspace, &session.git()?, &self.targets)?;
        report
            .warnings
            .drain(..)
            .for_each(|warning| session.ui.warn(warning));
        let (ui, harness) = (&session.ui, workspace.harness());
        let mut by_skill: BTreeMap<&str, Vec<&Finding>> = BTreeMap::new();
        report
            .findings
            .iter()
            .chain(&report.notes)
            .for_each(|it| by_skill.entry(&it.skill).or_default().push(it));
        for checked in &report.checked {
            let Some(mut findings) = by_skill.remove(checked.name.as_str()) else {
                continue;
            };
            findings.sort_by_key(|finding| (&finding.file, finding.line));
            let folder = harness.machine.abbreviate(Path::new(&checked.folder));
            ui.say(Line::of(BOLD, &checked.name).then(DIM, format_args!("  {folder}")));
            ui.say_all(&rows(ui, &findings));
        }
        let place = if self.targets.is_empty() {
            format!(" in {}", harness.display())
        } else {
            String::new()
        };
        ui.say_all(&conclusion(ui, &report, &place));
        Ok(session.finish_with_errors(
            Exit::findings_if(!report.findings.is_empty()),
            &report.errors,
            &report,
        ))
    }
}

/// Neighbours that share a fix stand together above it.
fn rows(ui: &Ui, findings: &[&Finding]) -> Vec<Line> {
    let mut lines = Vec::new();
    for group in findings.chunk_by(|a, b| a.fix == b.fix) {
        let fix = &group[0].fix;
        lines.extend(group.iter().map(|finding| {
            let style = if finding.kind == Kind::OptionalSkill {
                DIM
            } else {
                YELLOW
            };
            let place = Line::from(format!("  {}:{}  ", finding.file, finding.line));
            place
                .then(style, finding.kind)
                .then(PLAIN, format_args!("  {}", finding.message))
        }));
        let fix = if fix.starts_with("skills ") {
            format!("`{fix}`")
        } else {
            fix.to_owned()
        };
        lines.push(Line::of(CYAN, "    fix: ").then(PLAIN, ui.aimed(&fix)));
    }
    lines.push(Line::default());
    lines
}

fn conclusion(ui: &Ui, report: &Report, place: &str) -> Vec<Line> {
    let mut parts = vec![match report.findings.len() {
        0 => "no findings".to_owned(),
        findings => count(findings, "finding"),
    }];
    parts.extend(
        (!report.accepted.is_empty()).then(|| format!("{} accepted", report.accepted.len())),
    );
    parts.extend((!report.notes.is_empty()).then(|| count(report.notes.len(), "note")));
    let mut lines = vec![
        format!(
            "Checked {}{place}: {}",
            count(report.checked.len(), "skill"),
            parts.join(", ")
        )
        .into(),
    ];
    let is_vendored = |finding: &&Finding| {
        report
            .checked
            .iter()
            .any(|it| it.name == finding.skill && it.vendored)
    };
    if let Some(finding) = report.findings.iter().find(|finding| !is_vendored(finding)) {
        let name = shell_word(&finding.skill);
        lines.push(ui.hint(&format!(
            "{name} is not vendored, so make its fixes by hand, or `skills adopt` it first"
        )));
    }
    if let Some(finding) = report.findings.iter().find(is_vendored) {
        let [skill, target] =
            [&finding.skill, &finding.target].map(|text| toml::Value::from(text.as_str()));
        let keys = format!(
            "skill = {skill}, kind = \"{}\", target = {target}, reason = \"...\"",
            finding.kind
        );
        lines.push(ui.hint(&format!(
            "to live with one, add an [[accept]] table to the manifest: {keys}"
        )));
    }
    lines
}
