//! A review as one HTML file, which runs no script and loads nothing.

mod chart;
mod files;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::report::{Review, SkillReview, risk_place};
use super::risk::Risk;
use super::shared::{Changes, OwnFile, SharedChange};
use crate::Result;
use crate::base::text::{count, escape, escape_line};
use crate::content::merge;

const STYLE: &str = include_str!("style.css");
const COMMITS_SHOWN: usize = 8;

/// A skill with its index in the review, from which its anchors are made.
type Numbered<'a> = (usize, &'a SkillReview);

pub fn render(review: &Review, harness: &str) -> Result<String> {
    let changes = Changes::of(review)?;
    let skills = review.skills.iter().enumerate();
    let (alike, distinct): (Vec<_>, Vec<_>) =
        skills.partition(|(index, it)| changes.covers(*index, it));
    let cards = |skills: &[Numbered]| html! { @for (index, it) in skills { (skill(*index, it, &changes.own[*index])) } };
    let (added, removed) = review
        .skills
        .iter()
        .map(SkillReview::lines)
        .fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1));
    let files = review.skills.iter().map(|skill| skill.files.len()).sum();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (review.headline()) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                header #top {
                    h1 { (review.headline()) }
                    p.quiet { code { (escape_line(harness)) } " · " (count(files, "file")) " · " (lines(added, removed)) }
                }
                main {
                    (attention(review))
                    @if !review.skills.is_empty() { (chart::overview(review, &distinct, &alike)) }
                    @for (index, change) in changes.shared.iter().enumerate() { (shared(review, index, change)) }
                    (cards(&distinct))
                    @if !alike.is_empty() {
                        details.alike { summary { (count(alike.len(), "skill")) " with shared changes only" } (cards(&alike)) }
                    }
                }
            }
        }
    };
    Ok(page.into_string())
}

fn lines(added: usize, removed: usize) -> Markup {
    html! { span.plus { "+" (added) } " " span.minus { "−" (removed) } }
}

fn skill_link(index: usize, skill: &SkillReview) -> Markup {
    html! { a href={ "#s" (index) } { (escape_line(&skill.name)) } }
}

/// A version, linked to its page upstream if that is known.
fn outside(label: &str, address: Option<&str>) -> Markup {
    let label = html! { code { (escape_line(label)) } };
    html! { @if let Some(address) = address { a href=(address) rel="noreferrer" { (label) } } @else { (label) } }
}

fn shared(review: &Review, index: usize, change: &SharedChange) -> Markup {
    html! {
        section.card.skill id={ "c" (index) } {
            h2 { "Shared change " (index + 1) ", in " (change.extent()) a.quiet href="#top" { "top" } }
            p.padded {
                @for (position, (skill, path)) in change.places.iter().enumerate() {
                    @let it = &review.skills[*skill];
                    @if position > 0 { ", " }
                    a href={ "#" (files::anchor(*skill, it, path, None)) } {
                        (escape_line(&it.name))
                        @if *path != change.diff.stat.path { "/" (escape_line(path)) }
                    }
                }
            }
            (files::shared(&change.diff))
        }
    }
}

/// Backticks in our own messages become code.
fn prose(message: &str) -> Markup {
    html! {
        @for (index, piece) in escape_line(message).split('`').enumerate() {
            @if index % 2 == 1 { code { (piece) } } @else { (piece) }
        }
    }
}

fn entry(class: &str, label: &str, text: Markup) -> Markup {
    html! { li { span.tag.(class) { (label) } span { (text) } } }
}

fn risk(index: usize, skill: &SkillReview, risk: &Risk) -> Markup {
    let place = files::anchor(index, skill, &risk.file, risk.line);
    let text = html! {
        a href={ "#" (place) } { (risk) }
        " " span.place.quiet { (risk_place(risk)) }
    };
    entry("bad", "risk", text)
}

/// Everything about a skill that asks for a decision.
fn concerns(index: usize, skill: &SkillReview) -> Markup {
    html! {
        @for it in &skill.risks { (risk(index, skill, it)) }
        @for conflict in &skill.conflicts { (entry("bad", "conflict", prose(conflict))) }
        @for note in &skill.merges {
            (entry("warn", "merge", html! { (escape_line(&note.path)) ": " (note.step) }))
        }
        @for finding in &skill.findings {
            @let place = files::anchor(index, skill, &finding.file_from(&skill.name), None);
            (entry("warn", "lint", html! {
                (prose(&finding.message)) " " a.place href={ "#" (place) } { (escape_line(&finding.file_from(&skill.name))) ":" (finding.line) }
            }))
        }
    }
}

fn attention(review: &Review) -> Markup {
    let listed = review
        .skills
        .iter()
        .enumerate()
        .map(|(index, skill)| (index, skill, concerns(index, skill)));
    let listed: Vec<_> = listed
        .filter(|(_, _, concerns)| !concerns.0.is_empty())
        .collect();
    let risks = review.skills.iter().map(|skill| skill.risks.len()).sum();
    html! {
        section.card {
            h2 { "Read first" span.quiet { @if risks == 0 { "No risk flags" } @else { (count(risks, "risk flag")) } } }
            @if !review.errors.is_empty() {
                ul.entries.padded { @for error in &review.errors { (entry("bad", "not checked", prose(&error.to_string()))) } }
            } @else if listed.is_empty() {
                p.padded.quiet { "Nothing is flagged. Flags cover what a skill can run and reach, not what its words ask for." }
            }
            @if !review.not_taken.is_empty() {
                ul.entries.padded { @for it in &review.not_taken { (entry("", "not taken", prose(&it.text))) } }
            }
            @for (index, skill, concerns) in listed { div.concern { (skill_link(index, skill)) ul.entries { (concerns) } } }
        }
    }
}

fn skill(index: usize, skill: &SkillReview, files: &[OwnFile]) -> Markup {
    let (newest, older) = skill
        .commits
        .split_at(skill.commits.len().min(COMMITS_SHOWN));
    let commits = |commits: &[super::report::CommitLine]| {
        html! { ul.entries { @for it in commits { li { time.quiet { (it.date) } span { (outside(&format!("{:.7}", it.id), it.url.as_deref())) " " (escape_line(&it.subject)) } } } } }
    };
    let concerns = concerns(index, skill);
    html! {
        section.card.skill id={ "s" (index) } {
            h2 { (escape_line(&skill.name)) a.quiet href="#top" { "top" } }
            dl.padded {
                dt { "Source" }
                dd {
                    code { (escape_line(&skill.source)) }
                    @for (position, (label, address)) in skill.versions().iter().enumerate() {
                        (if position == 0 { " " } else { " → " }) (outside(label, *address))
                    }
                    @for remark in &skill.remarks { div { (prose(remark)) } }
                }
                @if !concerns.0.is_empty() { dt { "Flags" } dd { ul.entries { (concerns) } } }
                @if !newest.is_empty() {
                    dt { "Commits" }
                    dd {
                        (commits(newest))
                        @if !older.is_empty() { details { summary.quiet { (older.len()) " older" } (commits(older)) } }
                    }
                }
                @if !skill.patches.is_empty() {
                    dt { "Your patches" }
                    dd { ul.entries { @for patch in &skill.patches {
                        (entry("plain", &patch.fate.to_string(), html! {
                            span.reason { (escape(&patch.reason)) } " " span.place.quiet { (escape_line(&patch.file)) }
                        }))
                    } } }
                }
            }
            @for note in skill.merges.iter().filter(|note| note.step != merge::MergeStep::Rename) { (files::merge(note)) }
            @for file in files { (files::file(index, skill, file)) }
        }
    }
}
