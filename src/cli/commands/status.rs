//! `skills status`.

use clap::Args;
use skillsync::base::text::{count, shell_word};
use skillsync::harness::workspace::Access;
use skillsync::ops::status::{self, Overview, Standing};
use skillsync::{Error, Result};

use crate::cli::output::Exit;
use crate::cli::session::Session;
use crate::cli::ui::{BOLD, CYAN, DIM, Line, PLAIN, RED, Ui, YELLOW, shorten};

#[derive(Args)]
pub struct Status {
    /// The default is every skill
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Exit 4 if a skill is unsaved, missing, stale or of unknown origin
    #[arg(long)]
    check: bool,
}

impl Status {
    pub fn run(self, session: &mut Session) -> Result<Exit> {
        let claim = session.claim(session.locate()?, Access::Read)?;
        let place = claim.harness.display();
        let Overview {
            status,
            warnings,
            no_manifest,
        } = status::overview(claim, &self.names)?;
        if let Some(error) = no_manifest
            .clone()
            .filter(|_| self.check || session.global.manifest.is_some())
        {
            return Err(error);
        }
        warnings
            .into_iter()
            .for_each(|warning| session.ui.warn(warning));
        if !session.ui.is_silent() {
            session
                .ui
                .say_all(&render(&session.ui, &place, &status, no_manifest));
        }
        let exit =
            Exit::findings_if(self.check && status.skills.iter().any(Standing::needs_attention));
        Ok(session.finish(exit, None, status))
    }
}

fn render(ui: &Ui, place: &str, status: &status::Status, no_manifest: Option<Error>) -> Vec<Line> {
    let heading = match no_manifest {
        None => format!("{} in {place}", count(status.skills.len(), "skill")),
        Some(_) => format!("No skills are vendored in {place} yet"),
    };
    let mut lines = vec![heading.into(), Line::default()];
    let names = status
        .skills
        .iter()
        .map(|skill| &skill.name)
        .chain(&status.unmanaged);
    let column = 13 + names.map(|name| name.chars().count()).max().unwrap_or(0) + 3;
    let row = |style, word: &str, name: &str, detail: &str| {
        Line::from("  ")
            .then(style, word)
            .pad(13)
            .then(BOLD, name)
            .pad(column)
            .then(if word == "ok" { DIM } else { PLAIN }, detail)
    };
    for skill in &status.skills {
        let mut facts = Vec::new();
        let files = |files: &[String]| shorten(&files.join(", "), 200);
        facts.extend(skill.conflict.then(|| {
            (
                RED,
                "conflict",
                "an update is waiting to be resolved".to_owned(),
            )
        }));
        facts.extend(skill.missing.then(|| (RED, "missing", String::new())));
        facts.extend(skill.unknown_origin.then(|| {
            (
                YELLOW,
                "unknown",
                "of unknown origin: not installed here, and not what the lock builds".to_owned(),
            )
        }));
        facts.extend(skill.stale.clone().map(|why| (YELLOW, "stale", why)));
        facts.extend(
            (!skill.unsaved.is_empty()).then(|| (YELLOW, "unsaved", files(&skill.unsaved))),
        );
        facts.extend((skill.patches > 0).then(|| (CYAN, "patched", count(skill.patches, "patch"))));
        facts.extend(skill.held.then(|| (CYAN, "held", String::new())));
        if facts.is_empty() {
            facts.push((DIM, "ok", skill.source.clone()));
        }
        lines.extend(
            facts
                .iter()
                .map(|(style, word, detail)| row(*style, word, &skill.name, detail)),
        );
        let asides = [
            ("only line endings or key order differ", &skill.restyled),
            ("not tracked", &skill.untracked),
        ];
        for (what, names) in asides.into_iter().filter(|(_, names)| !names.is_empty()) {
            lines.push(
                Line::default()
                    .pad(column)
                    .then(DIM, format_args!("{what}: {}", files(names))),
            );
        }
    }
    lines.extend(
        status
            .unmanaged
            .iter()
            .map(|name| row(DIM, "unmanaged", name, "")),
    );

    let first = |test: fn(&Standing) -> bool| {
        status
            .skills
            .iter()
            .find(|skill| test(skill))
            .map(|skill| shell_word(&skill.name))
    };
    let mut hints = no_manifest.map(|error| error.hints).unwrap_or_default();
    hints.extend(
        first(|skill| skill.conflict)
            .map(|name| format!("`skills resolve {name}` opens the conflict")),
    );
    hints.extend(
        first(|skill| skill.missing || skill.stale.is_some()).map(|_| {
            "`skills install` brings the skills to the lock, and keeps unsaved edits".to_owned()
        }),
    );
    hints.extend(
        first(|skill| skill.unknown_origin)
            .map(|name| format!("`skills diff --local {name}` shows how it differs")),
    );
    hints.extend(first(|skill| !skill.unsaved.is_empty()).map(|name| {
        format!(
            "`skills patch save {name} -m WHY` saves an edit, so that other machines get it too"
        )
    }));
    if lines.len() == 2 {
        lines.pop();
    }
    lines.extend((!hints.is_empty()).then(Line::default));
    lines.extend(hints.iter().map(|hint| ui.hint(hint)));
    lines
}
