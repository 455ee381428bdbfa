//! What a review says above the lines themselves.

use anstyle::Style;
use skillsync::base::text::count;
use skillsync::content::patch::ChangeKind;
use skillsync::review::cost::{Cost, figure};
use skillsync::review::report::{EntryChange, Review, SkillReview, risk_place};
use skillsync::review::words;

use crate::cli::ui::{BOLD, CYAN, DIM, GREEN, Line, PLAIN, RED, YELLOW, shorten};
use crate::cli::wrap::wrap;

const LABEL_COLUMN: usize = 12;
const COMMITS_SHOWN: usize = 20;

pub fn counts(added: usize, removed: usize) -> Line {
    Line::of(GREEN, format_args!("+{added}")).then(RED, format_args!(" -{removed}"))
}

/// The headline, and a row for each skill if there are several.
pub fn overview(review: &Review, harness: &str) -> Vec<Line> {
    let mut lines =
        vec![Line::of(BOLD, review.headline()).then(PLAIN, format_args!(" ({harness})"))];
    for it in &review.not_taken {
        lines.push(Line::from("  ").then(DIM, &it.text));
    }
    if review.skills.len() < 2 {
        return lines;
    }
    let column = review
        .skills
        .iter()
        .map(|skill| Line::from(&skill.name).width())
        .max()
        .unwrap_or(0)
        + 4;
    for skill in &review.skills {
        let (added, removed) = skill.lines();
        let row = Line::from("  ")
            .then(BOLD, &skill.name)
            .pad(column)
            .then(PLAIN, count(skill.files.len(), "file"));
        let mut row = row
            .pad(column + 10)
            .join(&counts(added, removed))
            .pad(column + 21);
        if let Some(remark) = skill.remarks.first().filter(|_| skill.files.is_empty()) {
            row = Line::from("  ")
                .then(BOLD, &skill.name)
                .pad(column)
                .then(PLAIN, shorten(remark, 50));
        }
        let risks = count(skill.risks.len(), "risk flag");
        for (applies, style, word) in [
            (!skill.conflicts.is_empty(), RED.bold(), "conflict"),
            (!skill.risks.is_empty(), YELLOW, &risks),
            (skill.held, DIM, "held"),
            (
                skill.change != EntryChange::Changed,
                PLAIN,
                skill.change.word(),
            ),
        ] {
            if applies {
                row = row.then(PLAIN, " ").then(style, word);
            }
        }
        lines.push(row);
    }
    let (before, after) = review.tokens();
    let [before, after] = [before, after].map(|cost| Cost {
        on_demand: 0,
        ..cost
    });
    lines.push(Line::of(
        DIM,
        format_args!("  Together {}", size(before, after)),
    ));
    lines
}

fn size(before: Cost, after: Cost) -> String {
    let (always, on_use) = (
        figure(before.always, after.always),
        figure(before.on_use, after.on_use),
    );
    match before.on_demand + after.on_demand {
        0 => format!("about {always} tokens always, {on_use} on use"),
        _ => format!(
            "about {always} tokens always, {on_use} on use, {} on demand",
            figure(before.on_demand, after.on_demand)
        ),
    }
}

pub fn skill(skill: &SkillReview, width: Option<usize>) -> Vec<Line> {
    let mut lines = vec![
        Line::of(CYAN.bold(), &skill.name).then(DIM, format_args!("  {}", skill.provenance())),
    ];
    let mut row = |style: Style, label: &str, pieces: &[(String, Style)]| {
        let label = Line::from("  ").then(style, label).pad(LABEL_COLUMN);
        lines.extend(wrap(
            &label,
            &Line::default().pad(LABEL_COLUMN),
            pieces,
            width,
        ));
    };
    for risk in &skill.risks {
        row(
            YELLOW.bold(),
            "risk",
            &[(format!("{risk}  "), YELLOW), (risk_place(risk), DIM)],
        );
    }
    skill
        .conflicts
        .iter()
        .for_each(|conflict| row(RED.bold(), "conflict", &[(conflict.clone(), PLAIN)]));
    skill
        .remarks
        .iter()
        .for_each(|remark| row(PLAIN, "note", &[(remark.clone(), PLAIN)]));
    for commit in skill.commits.iter().take(COMMITS_SHOWN) {
        row(
            DIM,
            "commit",
            &[
                (format!("{:.7} {} ", commit.id, commit.date), DIM),
                (commit.subject.clone(), PLAIN),
            ],
        );
    }
    if skill.commits.len() > COMMITS_SHOWN {
        row(
            DIM,
            "commit",
            &[(
                format!("and {} older", skill.commits.len() - COMMITS_SHOWN),
                DIM,
            )],
        );
    }
    for patch in &skill.patches {
        let (fate, title) = (
            format!("{}: ", patch.fate),
            patch.reason.lines().next().unwrap_or_default(),
        );
        row(
            PLAIN,
            "patch",
            &[
                (fate, BOLD),
                (format!("{title} "), PLAIN),
                (format!("({})", patch.file), DIM),
            ],
        );
    }
    for note in &skill.merges {
        row(
            YELLOW,
            "merge",
            &[(format!("{}: {}", note.path, note.step), PLAIN)],
        );
        for (label, line) in note.hunks.iter().flat_map(words::versions) {
            let pieces = line
                .pieces()
                .into_iter()
                .map(|(text, is_marked)| (text, if is_marked { PLAIN.invert() } else { PLAIN }));
            row(DIM, label, &pieces.collect::<Vec<_>>());
        }
    }
    skill.findings.iter().for_each(|finding| {
        row(
            YELLOW,
            "lint",
            &[(finding.describe_under(&skill.name), PLAIN)],
        )
    });
    if !skill.files.is_empty() {
        row(
            DIM,
            "size",
            &[(size(skill.tokens_before, skill.tokens_after), PLAIN)],
        );
    }
    lines
}

pub fn files(skill: &SkillReview) -> Vec<Line> {
    let column = LABEL_COLUMN
        + skill
            .files
            .iter()
            .map(|file| Line::from(&file.path).width())
            .max()
            .unwrap_or(0)
        + 2;
    let rows = skill.files.iter().map(|file| {
        let label = match file.change {
            ChangeKind::Added => "added",
            ChangeKind::Deleted => "deleted",
            ChangeKind::Modified => "changed",
            ChangeKind::Mode => "mode",
        };
        let size = if file.binary {
            "binary".into()
        } else {
            counts(file.added, file.removed)
        };
        Line::from("  ")
            .then(DIM, label)
            .pad(LABEL_COLUMN)
            .then(PLAIN, &file.path)
            .pad(column)
            .join(&size)
    });
    rows.collect()
}
