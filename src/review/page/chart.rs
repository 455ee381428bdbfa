//! The changed skills in one table, with bars for their context cost before and after.

use maud::{Markup, html};

use super::{Numbered, lines, skill_link};
use crate::base::text::count;
use crate::review::cost::{Cost, difference, grouped};
use crate::review::report::Review;

type Measure = (&'static str, fn(Cost) -> usize);

const MEASURES: [Measure; 2] = [
    ("Always loaded", |cost| cost.always),
    ("On use", |cost| cost.on_use),
];

/// The skills that are `alike` have only shared changes, and take one row together.
pub fn overview(review: &Review, distinct: &[Numbered], alike: &[Numbered]) -> Markup {
    let costs = || {
        review
            .skills
            .iter()
            .flat_map(|skill| [skill.tokens_before, skill.tokens_after])
    };
    let scales = MEASURES.map(|(_, of)| costs().map(of).max().unwrap_or(0).max(1));
    let (all_before, all_after) = review.tokens();
    let alike_before = alike.iter().map(|(_, skill)| skill.tokens_before).sum();
    let alike_after = alike.iter().map(|(_, skill)| skill.tokens_after).sum();
    html! {
        section.card {
            h2 {
                "Changes and context cost"
                span.quiet.legend { span.bar.before {} "before" span.bar.after {} "after" }
            }
            div.chart.quiet.heads {
                span { "Skill" }
                @for (label, _) in MEASURES { span { (label) ", tokens" } }
            }
            @for &(index, skill) in distinct {
                @let (added, removed) = skill.lines();
                div.chart {
                    div {
                        (skill_link(index, skill))
                        @if !skill.risks.is_empty() { " " span.tag.bad { (count(skill.risks.len(), "risk")) } }
                        @if !skill.conflicts.is_empty() { " " span.tag.bad { "conflict" } }
                        @if !matches!(skill.state(), "changed" | "conflict") { " " span.tag.plain { (skill.state()) } }
                        div.quiet {
                            (count(skill.files.len(), "file")) " " (lines(added, removed))
                            @if !skill.patches.is_empty() { " · " (count(skill.patches.len(), "patch")) }
                        }
                    }
                    @for ((_, of), scale) in MEASURES.iter().zip(scales) {
                        @let (before, after) = (of(skill.tokens_before), of(skill.tokens_after));
                        div.measure {
                            div aria-hidden="true" {
                                span.bar.before style=(width(before, scale)) {}
                                span.bar.after style=(width(after, scale)) {}
                            }
                            (figures(before, after))
                        }
                    }
                }
            }
            @if !alike.is_empty() {
                div.chart {
                    a href="#c0" { (count(alike.len(), "skill")) " with shared changes only" }
                    @for (_, of) in MEASURES { div.measure { div {} (figures(of(alike_before), of(alike_after))) } }
                }
            }
            div.chart {
                strong { "Together" }
                @for (_, of) in MEASURES { div.measure { div {} (figures(of(all_before), of(all_after))) } }
            }
            p.padded.quiet.foot {
                "Estimates, at four bytes a token. A description is loaded in every turn unless the skill is manual-only; "
                "the body of SKILL.md is loaded on use."
            }
        }
    }
}

fn width(tokens: usize, scale: usize) -> String {
    format!("width:{:.1}%", 100.0 * tokens as f64 / scale as f64)
}

fn figures(before: usize, after: usize) -> Markup {
    html! {
        span.figures title={ (grouped(before)) " before, " (grouped(after)) " after" } {
            span { (grouped(after)) }
            span.quiet { @if before != after { (difference(before, after)) } }
        }
    }
}
