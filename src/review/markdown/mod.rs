//! A review as the text of a pull request, in GitHub's Markdown.

mod concerns;
mod diffs;
mod inert;
mod outline;
mod skills;
mod table;

use std::collections::BTreeSet;

use self::inert::{code, prose};
use self::outline::{Group, Outline, Rank};
use super::report::{Review, SkillReview};
use super::shared::Changes;
use crate::Result;

/// In bytes. GitHub takes 65,536 characters; the rest is for the note on what is left out, and for
/// a line that a workflow may add.
const ROOM: usize = 64_000;
/// A list of names ends after this many bytes.
const NAMES_ROOM: usize = 4_000;
const LIST_GAP: &str = "- *More is left out.*\n";

/// The review must have its sentences filled in.
pub fn render(review: &Review) -> Result<String> {
    let changes = Changes::of(review)?;
    let mut outline = Outline::new();
    concerns::add(&mut outline, review);
    table::add(&mut outline, review, &changes);
    add_not_taken(&mut outline, review);
    skills::add_shared(&mut outline, review, &changes);
    skills::add_each(&mut outline, review, &changes);
    let (body, left_out) = outline.fit(ROOM);
    let text = format!("{}\n\n{}{body}", summary(review), omissions(&left_out));
    Ok(format!("{}\n", text.trim_end()))
}

fn add_not_taken(outline: &mut Outline, review: &Review) {
    let section = section(outline, "Not taken");
    let list = list(outline, section, String::new());
    for it in &review.not_taken {
        outline.add(
            list,
            Rank::Note,
            format!("- Upstream: {}\n", prose(&it.text)),
        );
    }
}

fn summary(review: &Review) -> String {
    let mut text = format!("**{}.**", review.headline());
    if review.skills.is_empty() {
        return text;
    }
    let with = |test: fn(&SkillReview) -> bool| review.skills.iter().filter(|it| test(it)).count();
    match with(|skill| !skill.risks.is_empty()) {
        0 => text += " No risk flags.",
        flagged => text += &format!(" Risk flags in {flagged}."),
    }
    match with(|skill| !skill.conflicts.is_empty()) {
        0 => {}
        conflicted => text += &format!(" Conflicts in {conflicted}."),
    }
    match with(|skill| !skill.is_applied()) {
        0 => {}
        1 => text += " A sync leaves 1 as it is.",
        staying => text += &format!(" A sync leaves {staying} as they are."),
    }
    text
}

fn omissions(left_out: &BTreeSet<Rank>) -> String {
    let mut nouns = Vec::new();
    for rank in left_out {
        let noun = match rank {
            Rank::Blocker => "conflicts and errors",
            Rank::Flag | Rank::MoreFlags => "flags",
            Rank::Row => "skills",
            Rank::Note => "notes",
            Rank::Commit | Rank::OlderCommit => "commits",
            _ => "diffs",
        };
        if !nouns.contains(&noun) {
            nouns.push(noun);
        }
    }
    if nouns.is_empty() {
        return String::new();
    }
    format!(
        "> [!NOTE]\n> To fit GitHub's size limit, this text leaves out some {}. `skills diff` shows everything.\n\n",
        nouns.join(", some ")
    )
}

fn section(outline: &mut Outline, title: &str) -> Group {
    outline.group(Outline::ROOT, format!("## {title}\n\n"), "", "")
}

fn list(outline: &mut Outline, parent: Group, title: String) -> Group {
    outline.group(parent, title, "\n", LIST_GAP)
}

/// The `summary` is HTML, so it holds only words of ours.
fn fold(outline: &mut Outline, parent: Group, summary: &str, gap: &'static str) -> Group {
    let open = format!("<details><summary>{summary}</summary>\n\n");
    outline.group(parent, open, "\n</details>\n\n", gap)
}

fn link(text: String, address: Option<&str>) -> String {
    match address {
        Some(address) => format!("[{text}]({address})"),
        None => text,
    }
}

/// The skill's versions, linked to their comparison or else each to its own page.
fn versions(skill: &SkillReview) -> String {
    let versions = skill.versions().into_iter();
    let linked = Vec::from_iter(versions.map(|(label, address)| link(code(&label), address)));
    linked.join(" → ")
}

fn names<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    joined(names.into_iter().map(|name| code(name.as_ref())).collect())
}

fn joined(items: Vec<String>) -> String {
    let mut size = 0;
    let fits = |item: &&String| {
        size += item.len() + 2;
        size <= NAMES_ROOM
    };
    let shown = items.iter().take_while(fits).count();
    match items.len() - shown {
        0 => items.join(", "),
        more => format!("{} and {more} more", items[..shown].join(", ")),
    }
}

fn line_counts((added, removed): (usize, usize)) -> String {
    format!("+{added} −{removed}")
}
