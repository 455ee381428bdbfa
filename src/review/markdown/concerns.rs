//! What asks for a decision: errors, conflicts, risk flags, fine merges and lint findings.

use std::collections::{BTreeMap, HashMap};

use super::inert::{code, prose, prose_with_command};
use super::outline::{Group, Outline, Rank};
use super::{LIST_GAP, fold, list, names, section};
use crate::Error;
use crate::base::text::escape_line;
use crate::review::report::{Review, SkillReview, risk_place};
use crate::review::risk::{Risk, RiskKind};

/// The flags of a skill that are not folded away, unless they are the first of their kind.
const SHOWN: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum ConcernKind {
    Conflict,
    Risk(RiskKind),
    Merge,
    Lint,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Concern {
    kind: ConcernKind,
    file: String,
    text: String,
}

pub fn add(outline: &mut Outline, review: &Review) {
    let section = section(outline, "Read first");
    add_errors(outline, section, &review.errors);
    let mut groups = Vec::from_iter(by_skills(review));
    groups.sort_by_key(|(_, found)| found.iter().map(|(concern, _)| concern.kind).min());
    for (skills, found) in groups {
        let title = names(skills.iter().map(|&index| &review.skills[index].name));
        add_group(outline, section, &title, &found);
    }
    if review.skills.iter().any(|it| !it.conflicts.is_empty()) {
        let advice = "A skill with a conflict stays as it is. To settle it, run `skills sync` on a terminal.\n\n";
        outline.add(section, Rank::Blocker, advice.to_owned());
    }
}

/// One upstream that is down fails all of its skills alike.
fn add_errors(outline: &mut Outline, section: Group, errors: &[Error]) {
    let mut by_message: BTreeMap<String, Vec<&String>> = BTreeMap::new();
    for error in errors {
        let mut rest = error.clone();
        rest.subjects = error.subjects.iter().skip(1).cloned().collect();
        let failed = by_message.entry(rest.to_string()).or_default();
        failed.extend(error.subjects.first());
    }
    let list = list(outline, section, String::new());
    for (message, failed) in by_message {
        let line = format!(
            "- **Not checked:** {}: {}\n",
            names(failed),
            prose(&message)
        );
        outline.add(list, Rank::Blocker, line);
    }
}

/// Each concern once, with its place, under the skills that have it.
fn by_skills(review: &Review) -> BTreeMap<Vec<usize>, Vec<(Concern, String)>> {
    let each: Vec<_> = review.skills.iter().map(concerns).collect();
    let mut holders: HashMap<&Concern, Vec<usize>> = HashMap::new();
    for (index, found) in each.iter().enumerate() {
        for (concern, _) in found {
            let skills = holders.entry(concern).or_default();
            if skills.last() != Some(&index) {
                skills.push(index);
            }
        }
    }
    let mut groups: BTreeMap<Vec<usize>, Vec<(Concern, String)>> = BTreeMap::new();
    for (index, found) in each.iter().enumerate() {
        for (concern, place) in found {
            let (skills, place) = match &holders[concern][..] {
                // Two skills are easier to read apart.
                [_] | [_, _] => (vec![index], place.clone()),
                // The line may differ from skill to skill.
                many if many[0] == index && !place.is_empty() => {
                    (many.to_vec(), concern.file.clone())
                }
                many if many[0] == index => (many.to_vec(), String::new()),
                _ => continue,
            };
            groups
                .entry(skills)
                .or_default()
                .push((concern.clone(), place));
        }
    }
    groups
}

fn concerns(skill: &SkillReview) -> Vec<(Concern, String)> {
    let mut found = Vec::new();
    let mut add = |kind, file: &str, text, place| {
        found.push((
            Concern {
                kind,
                file: file.to_owned(),
                text,
            },
            place,
        ))
    };
    for conflict in &skill.conflicts {
        add(ConcernKind::Conflict, "", prose(conflict), String::new());
    }
    for risk in &skill.risks {
        add(
            ConcernKind::Risk(risk.kind),
            &risk.file,
            phrase(risk),
            risk_place(risk),
        );
    }
    for note in &skill.merges {
        let text = format!("{}: {}", code(&note.path), note.step);
        add(ConcernKind::Merge, &note.path, text, String::new());
    }
    for finding in &skill.findings {
        let place = format!("{}:{}", finding.file_from(&skill.name), finding.line);
        add(
            ConcernKind::Lint,
            &finding.file,
            prose(&finding.message),
            place,
        );
    }
    found
}

fn phrase(risk: &Risk) -> String {
    let sentence = risk.to_string();
    if matches!(risk.kind, RiskKind::DownloadAndRun | RiskKind::InlineShell) {
        return prose_with_command(&sentence);
    }
    // A path with spaces or backticks in it must still read as one path.
    match sentence.strip_suffix(&format!(" {}", escape_line(&risk.file))) {
        Some(lead) => format!("{} {}", prose(lead), code(&risk.file)),
        None => prose(&sentence),
    }
}

fn add_group(outline: &mut Outline, section: Group, title: &str, found: &[(Concern, String)]) {
    let mut kinds = Vec::new();
    let (shown, folded): (Vec<_>, Vec<_>) =
        found.iter().enumerate().partition(|(index, (it, _))| {
            let is_first = !kinds.contains(&it.kind);
            if is_first {
                kinds.push(it.kind);
            }
            is_first || *index < SHOWN || it.kind == ConcernKind::Conflict
        });
    let group = outline.group(section, format!("**{title}**\n\n"), "", "");
    let open_list = list(outline, group, String::new());
    for (turn, (_, (concern, place))) in shown.into_iter().enumerate() {
        let rank = match concern.kind {
            ConcernKind::Conflict if turn == 0 => Rank::Blocker,
            ConcernKind::Lint => Rank::Note,
            _ => Rank::Flag,
        };
        outline.add(open_list, rank, line(concern, place));
    }
    let rest = fold(outline, group, &format!("{} more", folded.len()), LIST_GAP);
    for (_, (concern, place)) in folded {
        outline.add(rest, Rank::MoreFlags, line(concern, place));
    }
}

fn line(concern: &Concern, place: &str) -> String {
    let label = match concern.kind {
        ConcernKind::Conflict => "**Conflict:**",
        ConcernKind::Risk(_) => "**Risk:**",
        ConcernKind::Merge => "Merged more finely than git would:",
        ConcernKind::Lint => "Lint:",
    };
    match place {
        "" => format!("- {label} {}\n", concern.text),
        _ => format!("- {label} {} ({})\n", concern.text, code(place)),
    }
}
