//! A plan as a table: one row for each entry that has something to say.

use std::collections::BTreeMap;

use anstyle::Style;
use skillsync::base::path;
use skillsync::base::text::count;
use skillsync::content::rules::Suggestion;
use skillsync::content::stack::Fate;
use skillsync::model::license;
use skillsync::model::origin::Revision;
use skillsync::plan::{Action, Item, LinkChange, Notice, Outcome, Plan};
use skillsync::review::assess::Assessment;
use skillsync::review::risk;

use super::ui::{BOLD, CYAN, DIM, GREEN, Line, PLAIN, RED, Ui, YELLOW, shorten};
use super::wording;
use super::wrap::wrap;

const NAME_COLUMN: usize = 12;
/// A longer table is grouped by source.
const UNGROUPED_ROWS: usize = 12;
const FINDINGS_SHOWN: usize = 5;

fn label(action: Action) -> (Style, String) {
    let style = match action {
        Action::Conflict | Action::Failed => RED.bold(),
        Action::Held | Action::Orphaned | Action::Unknown | Action::Skipped | Action::Keep => {
            YELLOW
        }
        Action::Current => DIM,
        Action::Move | Action::Remove | Action::Drop | Action::Restore => CYAN,
        _ => GREEN,
    };
    (style, format!("{action:?}").to_lowercase())
}

pub fn table(ui: &Ui, items: &[Item], assessments: &[Assessment]) -> Vec<Line> {
    let mut rows = Vec::from_iter(items.iter().zip(assessments));
    rows.retain(|(item, _)| item.action() != Action::Current || !item.notices.is_empty());
    let mut by_source: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    for &(item, assessment) in &rows {
        let source = item.source.as_deref().unwrap_or_default();
        by_source
            .entry(source)
            .or_default()
            .push((item, assessment));
    }
    if rows.len() <= UNGROUPED_ROWS || by_source.len() == 1 {
        return folded_rows(ui, rows);
    }
    let mut lines = Vec::new();
    for (source, rows) in by_source {
        if !lines.is_empty() {
            lines.push(Line::default());
        }
        lines.push(Line::of(BOLD, source));
        lines.extend(folded_rows(ui, rows));
    }
    lines
}

/// What an entry that stays as it is has in common with others, if it is no news of its own.
fn old_news(ui: &Ui, item: &Item) -> Option<String> {
    if !matches!(item.outcome, Outcome::Unchanged) || !item.files().is_empty() {
        return None;
    }
    match item.action() {
        Action::Orphaned if item.notices.contains(&Notice::KeptForEdits) => {
            Some("gone upstream, and kept for your edits".into())
        }
        Action::Orphaned => {
            let remove = ui.command(&["remove", "--orphaned"]);
            Some(format!("gone upstream, as before; {remove} removes them"))
        }
        _ => {
            let notices = item.notices.iter();
            let texts = notices.map(|notice| wording::notice(ui, &item.name, notice));
            Some(Vec::from_iter(texts).join("; "))
        }
    }
}

/// The rows, with one line at the end for each piece of old news that several share.
fn folded_rows(ui: &Ui, mut rows: Vec<(&Item, &Assessment)>) -> Vec<Line> {
    let key = |item: &Item| Some((label(item.action()), old_news(ui, item)?));
    let mut sharers: BTreeMap<_, Vec<String>> = BTreeMap::new();
    for (item, _) in &rows {
        if let Some(key) = key(item) {
            sharers.entry(key).or_default().push(item.name.clone());
        }
    }
    sharers.retain(|_, names| names.len() > 2);
    rows.retain(|(item, _)| key(item).is_none_or(|key| !sharers.contains_key(&key)));
    let mut lines = full_rows(ui, rows);
    let below = Line::default().pad(NAME_COLUMN);
    for (((style, word), text), names) in sharers {
        let start = Line::from("  ").then(style, word).pad(NAME_COLUMN);
        let mut line = wording::some_of(&names);
        if !text.is_empty() {
            line = format!("{line}: {text}");
        }
        lines.extend(wrap(&start, &below, &[(line, PLAIN)], ui.width()));
    }
    lines
}

fn full_rows(ui: &Ui, rows: Vec<(&Item, &Assessment)>) -> Vec<Line> {
    let (shown, assessments): (Vec<&Item>, Vec<&Assessment>) = rows.into_iter().unzip();
    let detail_column = NAME_COLUMN
        + shown
            .iter()
            .map(|item| Line::from(&item.name).width())
            .max()
            .unwrap_or(0)
        + 3;
    let sizes = Sizes::of(&shown);
    let (below, width) = (Line::default().pad(detail_column), ui.width());
    let mut lines = Vec::new();
    for (item, assessment) in shown.into_iter().zip(assessments) {
        let start = |style: Style, word: &str| {
            Line::from("  ")
                .then(style, word)
                .pad(NAME_COLUMN)
                .then(BOLD, &item.name)
                .pad(detail_column)
        };
        // The first text stands beside the label, and the others below it.
        let mut row = |start: Line, texts: Vec<(String, Style)>| {
            let starts = [&start].into_iter().chain(std::iter::repeat(&below));
            lines.extend(
                starts
                    .zip(texts)
                    .flat_map(|(start, text)| wrap(start, &below, &[text], width)),
            );
        };
        let (style, word) = label(item.action());
        let (size, summary) = if item.is_blocked() {
            Default::default()
        } else {
            (sizes.cell(item), summary(item))
        };
        let mut texts = details(ui, item);
        if size.width() > 0 || !summary.is_empty() || texts.is_empty() {
            texts.insert(0, (summary, PLAIN));
        }
        row(start(style, &word).join(&size), texts);
        row(
            start(YELLOW.bold(), "review"),
            Vec::from_iter(
                (!assessment.risks.is_empty()).then(|| (risk::summary(&assessment.risks), YELLOW)),
            ),
        );
        let findings = assessment
            .findings
            .iter()
            .take(FINDINGS_SHOWN)
            .map(|finding| (finding.describe_under(&item.name), PLAIN));
        let more = assessment.findings.len().saturating_sub(FINDINGS_SHOWN);
        row(
            start(YELLOW, "lint"),
            findings
                .chain((more > 0).then(|| (format!("and {more} more"), DIM)))
                .collect(),
        );
    }
    lines
}

/// The licences of what the plan adds from elsewhere, and the sources' news.
pub fn footnotes(ui: &Ui, plan: &Plan) -> Vec<Line> {
    let mut by_license: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for item in plan.items.iter().filter(|it| it.action() == Action::Add) {
        let is_folder = item
            .new_revision()
            .is_some_and(|it| *it == Revision::Folder);
        if let Some(license) = item.license().filter(|_| !is_folder) {
            by_license
                .entry(&license.name)
                .or_default()
                .push(item.name.clone());
        }
    }
    let mut texts = Vec::new();
    for (name, entries) in by_license {
        let entries = wording::some_of(&entries);
        let license = wording::license(name);
        texts.push(if license::is_open(name) {
            (format!("Licence of {entries}: {license}"), PLAIN)
        } else {
            let text =
                format!("Found {license} for {entries}; you may not be free to copy or share it");
            (text, YELLOW)
        });
    }
    texts.extend(
        plan.news
            .iter()
            .map(|it| (wording::notice(ui, "", it), PLAIN)),
    );
    let margin = Line::default();
    let wrapped = texts
        .into_iter()
        .map(|text| wrap(&margin, &margin, &[text], ui.width()));
    wrapped.flatten().collect()
}

/// The widths of the columns `3 files  +41 -12`.
struct Sizes([usize; 3]);

impl Sizes {
    fn cells(item: &Item) -> [String; 3] {
        let (added, removed) = item.files().iter().fold((0, 0), |(added, removed), file| {
            (added + file.added, removed + file.removed)
        });
        [
            item.files().len().to_string(),
            format!("+{added}"),
            format!("-{removed}"),
        ]
    }

    fn of(items: &[&Item]) -> Self {
        Self([0, 1, 2].map(|column| {
            items
                .iter()
                .map(|item| Self::cells(item)[column].len())
                .max()
                .unwrap_or(0)
        }))
    }

    fn cell(&self, item: &Item) -> Line {
        let ([files, added, removed], [first, second, third]) = (Self::cells(item), self.0);
        let line = Line::from(format!(
            "{files:>first$} {}",
            if item.files().len() == 1 {
                "file "
            } else {
                "files"
            }
        ));
        match item.action() {
            _ if item.files().is_empty() => Line::default(),
            Action::Add => line.then(PLAIN, "   "),
            _ => line
                .then(GREEN, format_args!("  {added:>second$}"))
                .then(RED, format_args!(" {removed:>third$}"))
                .then(PLAIN, "   "),
        }
    }
}

fn summary(item: &Item) -> String {
    let mut parts = Vec::new();
    let patches = item.replay().map_or(&[][..], |replay| &replay.patches);
    let replayed = patches
        .iter()
        .filter(|patch| patch.fate == Fate::Replayed)
        .count();
    if replayed > 0
        && item.has_changes()
        && !matches!(item.action(), Action::Save | Action::Restore)
    {
        parts.push(format!(
            "{} {}",
            count(replayed, "patch"),
            if item.action() == Action::Adopt {
                "saved"
            } else {
                "replayed"
            }
        ));
    }
    for patch in patches {
        let title = shorten(patch.reason.lines().next().unwrap_or_default(), 50);
        parts.push(match patch.fate {
            Fate::Absorbed if item.has_update() => {
                format!("patch \"{title}\" is now upstream: retired")
            }
            Fate::Absorbed | Fate::Needless => {
                format!("patch \"{title}\" is no longer needed: retired")
            }
            Fate::Discarded => format!("patch \"{title}\" gave way in the conflict: retired"),
            Fate::Saved => format!("saved as {}", patch.file),
            Fate::Dropped => format!("dropped {}", patch.file),
            Fate::Replayed | Fate::Conflict | Fate::Waiting => continue,
        });
    }
    match item.unsaved().len() {
        0 => {}
        1 => parts.push("unsaved edit kept".to_owned()),
        files => parts.push(format!("unsaved edits to {files} files kept")),
    }
    if item.action() == Action::Add && !item.location.ends_with(&format!("skills/{}", item.name)) {
        parts.push(format!("at {}", item.location));
    }
    parts.join("; ")
}

fn details(ui: &Ui, item: &Item) -> Vec<(String, Style)> {
    let mut texts = Vec::from_iter(item.error().map(|error| (error.to_string(), RED)));
    texts.extend(
        item.conflicts()
            .iter()
            .map(|conflict| (wording::conflict(conflict, item.has_update()), PLAIN)),
    );
    texts.extend(settled(item).map(|text| (text, PLAIN)));
    for notice in &item.notices {
        texts.push((
            wording::notice(ui, &item.name, notice),
            if notice.is_warning() { YELLOW } else { PLAIN },
        ));
    }
    if let (true, Some(replay)) = (item.has_changes(), item.replay()) {
        for note in &replay.merges {
            texts.push((format!("{}: {}", note.path, note.step), DIM));
            texts.extend(
                note.sentences()
                    .into_iter()
                    .map(|result| (format!("  now: {}", shorten(&result, 400)), PLAIN)),
            );
        }
    }
    texts
}

fn settled(item: &Item) -> impl Iterator<Item = String> {
    let settled = item.replay().into_iter().flat_map(|replay| &replay.settled);
    settled.map(|conflict| format!("settled {}", wording::conflict(conflict, item.has_update())))
}

/// What the plan leaves out or replaces of the user's.
pub fn warnings(ui: &Ui, item: &Item) -> Vec<String> {
    let notices = item.notices.iter().filter(|notice| notice.is_warning());
    notices
        .map(|notice| wording::notice(ui, &item.name, notice))
        .chain(settled(item))
        .collect()
}

/// A row for each folder.
pub fn link_rows(links: &[LinkChange]) -> Vec<Line> {
    let mut names: BTreeMap<(&str, bool), Vec<&str>> = BTreeMap::new();
    for link in links {
        names
            .entry((path::parent(&link.path), link.removed))
            .or_default()
            .push(path::file_name(&link.path));
    }
    let row = |((folder, removed), names): ((&str, bool), Vec<&str>)| {
        Line::from("  ")
            .then(CYAN, if removed { "unlink" } else { "link" })
            .pad(NAME_COLUMN)
            .then(BOLD, folder)
            .then(PLAIN, format_args!("   {}", shorten(&names.join(", "), 60)))
    };
    names
        .into_iter()
        .map(row)
        .chain((!links.is_empty()).then(Line::default))
        .collect()
}

/// For each mechanical edit that was just saved, the rule that would do the same.
pub fn suggestions(ui: &Ui, items: &[Item]) -> Vec<Line> {
    let quoted = |text: &str| toml::Value::from(text).to_string();
    let rule = |item: &Item, suggestion: &Suggestion| match suggestion {
        Suggestion::Frontmatter { key, value } => {
            let value = value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned);
            ui.command(&["set", &item.name, &format!("{key}={value}")])
        }
        Suggestion::Replace { find, with, regex } => {
            format!(
                "[[replace]] with skills = [{}], find = {}, with = {}, regex = {regex} in the manifest",
                quoted(&item.name),
                quoted(find),
                quoted(with)
            )
        }
        Suggestion::Exclude { path } => {
            format!(
                "exclude = [{}] under [skills.{}] in the manifest",
                quoted(path),
                item.name
            )
        }
    };
    let rules = items.iter().flat_map(|item| {
        item.change()
            .into_iter()
            .flat_map(|change| &change.suggestions)
            .map(move |suggestion| rule(item, suggestion))
    });
    rules
        .map(|rule| ui.hint(format!("as a rule, this never conflicts: {rule}")))
        .collect()
}
