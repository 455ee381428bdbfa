//! `resync --lint`: our findings under the script's four classes.

use schemars::JsonSchema;
use serde::Serialize;

use super::SKILL_NAME;
use crate::base::fs;
use crate::content::tree::SKILL_FILE;
use crate::harness::live::{self, Tracked};
use crate::harness::workspace::Workspace;
use crate::model::manifest::Manifest;
use crate::review::lint::{self, Finding, FindingKind, Invocation, Subject, Surroundings};
use crate::review::surroundings::HarnessView;
use crate::{Error, Result};

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct ClassedLint {
    pub findings: Vec<Classed>,
    /// The skills that could not be read.
    pub errors: Vec<Error>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Classed {
    pub skill: String,
    pub file: String,
    pub line: usize,
    pub class: &'static str,
    pub detail: String,
}

/// Makes every hand-off a finding, since the script lists a guarded one even where it works.
struct AllManual<'a>(&'a HarnessView<'a>);

impl Surroundings for AllManual<'_> {
    fn exists(&self, path: &str) -> bool {
        self.0.exists(path)
    }

    fn skill(&self, name: &str) -> Option<Invocation> {
        self.0.skill(name).map(|_| Invocation::ManualOnly)
    }
}

/// Of every skill in `skills_dir`, a location in the harness, whether it is managed or not.
pub fn lint(workspace: &Workspace, skills_dir: &str) -> Result<ClassedLint> {
    let (harness, mut report) = (workspace.harness(), ClassedLint::default());
    let view = HarnessView::on_disk(
        harness,
        &Manifest {
            skills_dir: Some(skills_dir.into()),
            ..Manifest::default()
        },
    );
    for (name, folder) in fs::children(&harness.path(skills_dir))? {
        if name == SKILL_NAME || !folder.join(SKILL_FILE).is_file() {
            continue;
        }
        match harness
            .confine(&folder)
            .and_then(|()| live::read(&folder, &Tracked::default(), harness.platform()))
        {
            Ok(scan) => {
                let tree = scan
                    .map(|scan| scan.content.to_tree(""))
                    .unwrap_or_default();
                let subject = Subject {
                    is_literal: true,
                    ..Subject::new(&name, &tree)
                };
                let found =
                    lint::findings_and_notes(&subject, &name, &AllManual(&view)).into_iter();
                let open = found.filter(|it| {
                    !workspace
                        .manifest
                        .accept
                        .iter()
                        .any(|accepted| accepted.covers(it))
                });
                report
                    .findings
                    .extend(open.filter_map(|finding| classed(finding, &view)));
            }
            Err(error) => report.errors.push(error.about(name)),
        }
    }
    Ok(report)
}

fn classed(finding: Finding, view: &HarnessView) -> Option<Classed> {
    let Finding {
        skill,
        file,
        line,
        kind,
        target,
        ..
    } = finding;
    let verdict = || match view.skill(&target) {
        None => "non-vendored",
        Some(Invocation::ManualOnly) => "unreachable (slash-only)",
        Some(Invocation::Automatic) => "reachable",
    };
    let (class, detail) = match kind {
        FindingKind::DanglingPath if target.starts_with("skills/") => ("UPATH", target),
        FindingKind::DanglingPath => ("PATH", target),
        FindingKind::OptionalSkill => ("COND", format!("guarded, {}: {target}", verdict())),
        FindingKind::AbsentSkill | FindingKind::ManualOnlySkill
            if view.skill(&target) != Some(Invocation::Automatic) =>
        {
            ("INSTR", format!("{}: {target}", verdict()))
        }
        _ => return None,
    };
    Some(Classed {
        skill,
        file,
        line,
        class,
        detail,
    })
}
