//! A section for each shared change and each skill: notes, patches, commits and diffs.

use std::collections::{BTreeSet, HashSet};

use super::inert::{code, prose, prose_with_command};
use super::outline::{Group, Outline, Rank};
use super::{LIST_GAP, diffs, fold, joined, link, list, names, section, versions};
use crate::base::text::count;
use crate::plan::Notice;
use crate::review::report::{CommitLine, PatchLine, Remark, Review, SkillReview};
use crate::review::shared::{Changes, SharedChange};

/// The commits of a skill that come before any diff.
const NEWEST: usize = 5;

pub fn add_shared(outline: &mut Outline, review: &Review, changes: &Changes) {
    let section = section(outline, "Shared changes");
    for (index, change) in changes.shared.iter().enumerate() {
        let title = format!(
            "### Shared change {}: {} in {}\n\n",
            index + 1,
            code(&change.diff.stat.path),
            change.extent()
        );
        let group = outline.group(section, title, "", "");
        let facts = list(outline, group, String::new());
        outline.add(
            facts,
            Rank::Note,
            format!("- In {}\n", places(review, change)),
        );
        // These have no section of their own to hold their links.
        let skills = change
            .skills()
            .into_iter()
            .map(|it| (it, &review.skills[it]));
        let covered = skills.filter(|(index, skill)| changes.covers(*index, skill));
        let covered: Vec<&SkillReview> = covered.map(|(_, skill)| skill).collect();
        let sources = BTreeSet::from_iter(covered.iter().map(|skill| provenance(skill)));
        if !sources.is_empty() {
            let sources = joined(sources.into_iter().collect());
            outline.add(facts, Rank::Note, format!("- From {sources}\n"));
        }
        let mut seen = HashSet::new();
        let mut commits = Vec::from_iter(covered.iter().flat_map(|skill| &skill.commits));
        commits.retain(|commit| seen.insert(&commit.id));
        commits.sort_by(|a, b| b.date.cmp(&a.date));
        add_commits(outline, group, &commits);
        diffs::add_shared(outline, group, review, change);
    }
}

fn places(review: &Review, change: &SharedChange) -> String {
    names(change.places.iter().map(|(skill, path)| {
        let name = &review.skills[*skill].name;
        if *path == change.diff.stat.path {
            name.clone()
        } else {
            format!("{name}/{path}")
        }
    }))
}

pub fn add_each(outline: &mut Outline, review: &Review, changes: &Changes) {
    let section = section(outline, "Each skill");
    for (index, skill) in review.skills.iter().enumerate() {
        if changes.covers(index, skill) {
            continue;
        }
        let title = format!("### {}\n\n", code(&skill.name));
        let group = outline.group(section, title, "", "");
        let facts = list(outline, group, String::new());
        let mut lines = vec![format!("From {}", provenance(skill))];
        lines.extend(skill.patches.iter().map(patch));
        let remarks = skill.notices.iter().zip(&skill.remarks);
        lines.extend(remarks.flat_map(|(data, sentence)| notes(data, sentence)));
        for line in lines {
            outline.add(facts, Rank::Note, format!("- {line}\n"));
        }
        add_commits(outline, group, &Vec::from_iter(&skill.commits));
        diffs::add_own(outline, group, skill, &changes.own[index]);
    }
}

fn provenance(skill: &SkillReview) -> String {
    let text = format!("{} {}", code(&skill.source), versions(skill));
    text.trim_end().to_owned()
}

fn patch(patch: &PatchLine) -> String {
    let title = prose(patch.reason.lines().next().unwrap_or_default());
    format!("Patch **{}**: {title} ({})", patch.fate, code(&patch.file))
}

fn notes(data: &Remark, sentence: &str) -> Vec<String> {
    match data {
        Remark::Plan(Notice::Runs { .. }) => {
            vec![format!("Note: {}", prose_with_command(sentence))]
        }
        // The sentence names only a few, to fit a terminal.
        Remark::Plan(Notice::Parts {
            added,
            removed,
            renamed,
            changed,
            ..
        }) if added.len() + removed.len() + renamed.len() + changed.len() > 0 => {
            let renamed = Vec::from_iter(renamed.iter().map(|(from, to)| format!("{from} → {to}")));
            let lists = [
                ("Adds", added),
                ("Removes", removed),
                ("Renames", &renamed),
                ("Changes", changed),
            ];
            let lists = lists.into_iter().filter(|(_, parts)| !parts.is_empty());
            lists
                .map(|(verb, parts)| format!("{verb} {}", names(parts)))
                .collect()
        }
        _ => vec![format!("Note: {}", prose(sentence))],
    }
}

fn add_commits(outline: &mut Outline, parent: Group, commits: &[&CommitLine]) {
    let group = fold(outline, parent, &count(commits.len(), "commit"), LIST_GAP);
    for (index, commit) in commits.iter().enumerate() {
        let id = link(code(&format!("{:.7}", commit.id)), commit.url.as_deref());
        let line = format!("- {id} {} {}\n", commit.date, code(&commit.subject));
        let rank = if index < NEWEST {
            Rank::Commit
        } else {
            Rank::OlderCommit
        };
        outline.add(group, rank, line);
    }
}
