//! The changed skills at a glance, and what they cost in context.

use std::collections::BTreeMap;

use super::inert::{code, table_row};
use super::outline::{Outline, Rank};
use super::{line_counts, section, versions};
use crate::base::text::count;
use crate::review::cost::{Cost, figure};
use crate::review::report::{Review, SkillReview};
use crate::review::shared::Changes;

const HEAD: &str = "| Skill | Change | Version | Lines | Patches | Tokens always | Tokens on use |\n\
                    |---|---|---|--:|---|--:|--:|\n";

pub fn add(outline: &mut Outline, review: &Review, changes: &Changes) {
    let section = section(outline, "Changes");
    let applied = Vec::from_iter(review.skills.iter().filter(|skill| skill.is_applied()));
    let [always, on_use] = costs(&applied);
    let foot = match applied.len() {
        0 => "\n".to_owned(),
        skills => format!(
            "\n**Context cost** of the {} that change{}: about {always} tokens in every turn, and {on_use} on use.\n\n",
            count(skills, "skill"),
            if skills == 1 { "s" } else { "" },
        ),
    };
    let table = outline.group(section, HEAD.to_owned(), &foot, "| *More is left out.* |\n");
    let mut alike = Vec::new();
    for (index, skill) in review.skills.iter().enumerate() {
        if changes.covers(index, skill) {
            alike.push(skill);
            continue;
        }
        let cells = [code(&skill.name), state(skill), versions(skill)];
        outline.add(table, Rank::Row, row(cells, &[skill]));
    }
    if !alike.is_empty() {
        let cells = [
            count(alike.len(), "skill"),
            "shared changes only".to_owned(),
            String::new(),
        ];
        outline.add(table, Rank::Row, row(cells, &alike));
    }
}

fn state(skill: &SkillReview) -> String {
    let state = match skill.state() {
        "conflict" => "**conflict**",
        state => state,
    };
    match skill.risks.len() {
        0 => state.to_owned(),
        risks => format!("{state}, **{}**", count(risks, "risk")),
    }
}

fn row(first: [String; 3], skills: &[&SkillReview]) -> String {
    let lines = skills.iter().map(|skill| skill.lines());
    let lines = lines.fold((0, 0), |sum, more| (sum.0 + more.0, sum.1 + more.1));
    let mut fates: BTreeMap<String, usize> = BTreeMap::new();
    for patch in skills.iter().flat_map(|skill| &skill.patches) {
        *fates.entry(patch.fate.to_string()).or_default() += 1;
    }
    let fates = Vec::from_iter(
        fates
            .iter()
            .map(|(fate, patches)| format!("{patches} {fate}")),
    );
    let mut cells = Vec::from(first);
    // A skill that is gone upstream was not built, so it has no figures.
    if !skills.iter().all(|skill| skill.is_gone_upstream) {
        cells.extend([line_counts(lines), fates.join(", ")]);
        cells.extend(costs(skills));
    }
    table_row(&cells)
}

/// Always and on use, each as `1,250 (+96)`.
fn costs(skills: &[&SkillReview]) -> [String; 2] {
    let before: Cost = skills.iter().map(|skill| skill.tokens_before).sum();
    let after: Cost = skills.iter().map(|skill| skill.tokens_after).sum();
    [
        figure(before.always, after.always),
        figure(before.on_use, after.on_use),
    ]
}
