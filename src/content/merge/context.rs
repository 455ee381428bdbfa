//! Finds edits that a merge would set in another context than the one they were written for.

use std::collections::{HashMap, HashSet};

use super::blocks::LineKind;
use super::check::Doubts;
use super::outline::{self, Cover, Label, Statement, TextHash};
use super::{MergedHunk, Reason, Three, references};
use crate::content::similarity::words;

/// The lines that `merged` has in code, in a comment or under a label that their author never saw.
/// This holds for every merge, git's too.
pub(super) fn captured<'a>(texts: Three<&'a str>, merged: &'a str) -> Vec<(&'a str, Reason)> {
    let Three { base, ours, theirs } = texts.map(outline::statements);
    let merged = outline::statements(merged);
    let written = || ours.iter().chain(&theirs);
    let in_code: HashSet<_> = written()
        .filter(|it| it.kind == LineKind::Code)
        .map(|it| it.wording)
        .collect();
    let in_comment: HashSet<_> = written()
        .filter(|it| it.in_comment)
        .map(|it| it.wording)
        .collect();
    let labelled: HashSet<_> = written().map(|it| (it.wording, it.label)).collect();
    let mut found = Vec::new();
    for it in &merged {
        if it.in_comment && !in_comment.contains(&it.wording) {
            found.push((it.line, Reason::Hidden));
        }
    }
    // Of any kind: a heading that a broken fence hid is not new once the fence is mended.
    let (in_base, in_merged) = (wordings(&base), wordings(&merged));
    for side in [&ours, &theirs] {
        let (added, in_side) = (added(&base, side), wordings(side));
        for it in merged.iter().filter(|it| it.kind != LineKind::Heading) {
            if it.kind == LineKind::Code
                && added.contains_key(&it.wording)
                && !in_code.contains(&it.wording)
            {
                found.push((it.line, Reason::Hidden));
            }
            let (Some(original), Some(label)) = (added.get(&it.wording), it.label) else {
                continue;
            };
            let is_new = !in_base.contains(&label.wording) && !in_side.contains(&label.wording);
            let is_reworded = label.may_be_reworded
                && original
                    .label
                    .is_none_or(|old| old.may_be_reworded && !in_merged.contains(&old.wording));
            if is_new && !is_reworded && !labelled.contains(&(it.wording, it.label)) {
                found.push((it.line, Reason::NewLabel));
            }
        }
    }
    found
}

/// The lines of the statements that `merged` does not have as their author wrote and placed them.
/// This holds for the steps beyond git's.
pub(super) fn misread<'a>(texts: Three<&'a str>, merged: &'a str) -> Doubts<'a> {
    let Three { base, ours, theirs } = texts.map(outline::statements);
    let merged = outline::statements(merged);
    let [in_base, in_ours, in_theirs, in_merged] =
        [&base, &ours, &theirs, &merged].map(|all| ContextIndex::of(all));
    let mut found = Vec::new();
    for it in &merged {
        if !in_ours.has_wording(it) && !in_theirs.has_wording(it) {
            found.push((it.line, Reason::SameSentence));
        } else if !in_ours.has_in_context(it) && !in_theirs.has_in_context(it) {
            found.push((it.line, Reason::Context));
        }
    }
    for (side, in_other) in [(&ours, &in_theirs), (&theirs, &in_ours)] {
        let added = added(&base, side);
        for it in side {
            let reason = if in_base.has_wording(it) {
                // The other side removed or rewrote a statement to which this side gave a new meaning.
                let is_shared_change = !in_base.has_context(it) && in_other.has_context(it);
                let is_lost =
                    !in_merged.has_wording(it) && !in_base.has_in_context(it) && !is_shared_change;
                is_lost.then_some(Reason::Context)
            } else if !in_merged.has_wording(it) {
                Some(Reason::SameSentence)
            } else {
                // What both sides wrote needs no carrying over, unless each added it under a label of its own.
                let is_shared = in_other.has_under_label(it)
                    || (in_other.has_wording(it) && !added.contains_key(&it.wording));
                (!is_shared && !in_merged.has_in_context(it)).then_some(Reason::Context)
            };
            found.extend(reason.map(|reason| (it.line, reason)));
        }
    }
    found.extend(
        references::broken(
            Three {
                base: &base,
                ours: &ours,
                theirs: &theirs,
            },
            &merged,
        )
        .into_iter()
        .map(|line| (line, Reason::SentenceBefore)),
    );
    found.into_iter().collect()
}

/// The headings and lead-ins that our new or changed text stands under in `merged`, and did not before.
pub(super) fn changed_covers(texts: Three<&str>, merged: &str) -> Vec<MergedHunk> {
    let Three { base, ours, theirs } = texts.map(outline::statements);
    let [in_ours, in_theirs] = [&ours, &theirs].map(|all| ContextIndex::of(all));
    let edits = outline::diff(&base, &ours);
    let edited = edits.into_iter().flat_map(|edit| &ours[edit.new]);
    let edited: HashMap<TextHash, &Statement> = edited.map(|it| (it.wording, it)).collect();
    let mut shown = HashSet::new();
    let mut hunks = Vec::new();
    for it in outline::statements(merged) {
        let is_as_written = in_ours.has_in_context(&it) || in_theirs.has_in_context(&it);
        let Some(original) = edited.get(&it.wording).filter(|_| !is_as_written) else {
            continue;
        };
        let mut new = covers_only_of(&it, original);
        new.retain(|cover| shown.insert(cover.wording));
        let Some(first) = new.first() else {
            continue;
        };
        let before = &merged[..merged.find(first.text).unwrap_or(0)];
        let [old, new] = [covers_only_of(original, &it), new].map(|covers| {
            covers
                .iter()
                .flat_map(|cover| [cover.text, "\n"])
                .collect::<String>()
        });
        hunks.push(MergedHunk {
            line: before.matches('\n').count() + 1,
            base: old.clone(),
            ours: old,
            theirs: new.clone(),
            merged: new,
        });
    }
    hunks
}

/// The covers of `statement` that `other` lacks, each once.
fn covers_only_of<'a>(statement: &Statement<'a>, other: &Statement) -> Vec<Cover<'a>> {
    let mut known: HashSet<TextHash> = other.covers.iter().map(|cover| cover.wording).collect();
    let covers = statement.covers.iter().copied();
    covers.filter(|cover| known.insert(cover.wording)).collect()
}

struct ContextIndex {
    wordings: HashSet<TextHash>,
    contexts: HashSet<u64>,
    placed: HashSet<(TextHash, u64)>,
    labels: HashSet<(TextHash, Option<Label>)>,
}

impl ContextIndex {
    fn of(statements: &[Statement]) -> Self {
        Self {
            wordings: wordings(statements),
            labels: statements.iter().map(|it| (it.wording, it.label)).collect(),
            contexts: statements.iter().map(|it| it.context).collect(),
            placed: statements
                .iter()
                .map(|it| (it.wording, it.context))
                .collect(),
        }
    }

    fn has_wording(&self, statement: &Statement) -> bool {
        self.wordings.contains(&statement.wording)
    }

    fn has_under_label(&self, statement: &Statement) -> bool {
        self.labels.contains(&(statement.wording, statement.label))
    }

    fn has_context(&self, statement: &Statement) -> bool {
        self.contexts.contains(&statement.context)
    }

    fn has_in_context(&self, statement: &Statement) -> bool {
        self.placed
            .contains(&(statement.wording, statement.context))
    }
}

fn wordings(statements: &[Statement]) -> HashSet<TextHash> {
    statements.iter().map(|it| it.wording).collect()
}

/// The new statements. One that mostly rewords the old text belongs wherever that text went.
fn added<'a>(base: &[Statement], side: &[Statement<'a>]) -> HashMap<TextHash, Statement<'a>> {
    let mut added = HashMap::new();
    for edit in outline::diff(base, side) {
        let known: HashSet<&str> = base[edit.old]
            .iter()
            .flat_map(|it| words(it.text))
            .collect();
        for it in &side[edit.new] {
            let kept = words(it.text).filter(|word| known.contains(word)).count();
            if 2 * kept < words(it.text).count() {
                added.insert(it.wording, it.clone());
            }
        }
    }
    added
}
