//! Step: the user's formatting gives way where upstream changed the text.
//!
//! Code spans, the nesting of lists, emphasis that was added or removed, and code in any language
//! but those of [`free_form`] are never mere formatting.

use std::collections::HashSet;
use std::ops::Range;

use super::blocks::{self, Block, LineKind};
use super::edits::{self, Edit};
use super::piece::Piece;
use super::tokens::{self, Token, TokenKind};
use super::{MergeStep, Three, free_form};
use crate::base::path;
use crate::content::frontmatter::Document;
use crate::content::markdown::{self, FencePart};

/// The signs that a formatter escapes. Before any other, such as `$` or `!`, a backslash has a meaning.
const ESCAPED: [&str; 7] = ["*", "_", "[", "]", "<", ">", "#"];
/// Stands for either sign of emphasis.
const EMPHASIS: char = '\u{1}';

/// Whether two versions of a whole file differ only as a formatter would make them.
pub(super) fn is_only_formatting(path: &str, old: &str, new: &str) -> bool {
    if !path::is_markdown(path) {
        let language = path.rsplit_once('.').map_or("", |(_, ending)| ending);
        return free_form::is_language(language)
            && free_form::plain(language, old) == free_form::plain(language, new);
    }
    let [old, new] = [old, new].map(|text| {
        let body = body(text);
        (
            &text[..text.len() - body.len()],
            plain_forms(body).1.concat(),
        )
    });
    old == new
}

fn body(text: &str) -> &str {
    Document::parse(text).map_or(text, |document| document.body)
}

/// Our text without the formatting that upstream's edits touch, and a piece to show for each place.
/// With `reach` 1, formatting next to an edit of upstream's counts as touched.
pub(super) fn give_way(texts: Three<&str>, reach: usize) -> (String, Vec<Piece>) {
    let bodies = texts.map(body);
    let blocks = bodies.map(blocks::of_markdown);
    let their_edits = edits::diff(&blocks.base, &blocks.theirs);
    let mut ours = texts.ours[..texts.ours.len() - bodies.ours.len()].to_owned();
    let mut shown = Vec::new();
    let mut done = 0;
    for edit in formatting_edits(bodies.base, bodies.ours) {
        let [old, new] = [
            &blocks.base[edit.old.clone()],
            &blocks.ours[edit.new.clone()],
        ];
        let is_spacing = old.iter().chain(new).all(Block::is_blank);
        if !is_touched(&edit.old, &their_edits, reach.max(is_spacing.into())) {
            continue;
        }
        let [old, new] = [old, new].map(blocks::join);
        ours += &blocks::join(&blocks.ours[done..edit.new.start]);
        ours += &old;
        done = edit.new.end;
        shown.push(Piece {
            merged: Some(old.clone()),
            step: Some(MergeStep::Formatting),
            ..Piece::plain(Three {
                base: &old,
                ours: &new,
                theirs: &old,
            })
        });
    }
    ours += &blocks::join(&blocks.ours[done..]);
    (ours, shown)
}

fn is_touched(span: &Range<usize>, edits: &[Edit], reach: usize) -> bool {
    let first = edits.partition_point(|edit| edit.old.end + reach <= span.start);
    edits
        .get(first)
        .is_some_and(|edit| edit.old.start < span.end + reach)
}

/// The edits that change only formatting, each of one block, one run of blank lines or one rewrapped passage.
fn formatting_edits(old: &str, new: &str) -> Vec<Edit> {
    let (old_places, old_forms) = plain_forms(old);
    let (new_places, new_forms) = plain_forms(new);
    let [old, new] = [old, new].map(blocks::of_markdown);
    let mut found = Vec::new();
    let mut after = (0, 0);
    let mut follows_real_edit = false;
    for op in similar::capture_diff_slices(similar::Algorithm::Patience, &old_forms, &new_forms) {
        let (old_range, new_range) = (op.old_range(), op.new_range());
        let mut alike = Vec::new();
        if op.tag() == similar::DiffTag::Equal {
            alike.extend(old_range.zip(new_range).map(|(i, j)| (i..i + 1, j..j + 1)));
        } else if old_forms[old_range.clone()].concat() == new_forms[new_range.clone()].concat() {
            alike.push((old_range, new_range));
        } else {
            follows_real_edit = true;
        }
        for (i, j) in alike {
            let edit = Edit {
                old: old_places[i.start].start..old_places[i.end - 1].end,
                new: new_places[j.start].start..new_places[j.end - 1].end,
            };
            if !follows_real_edit {
                found.push(Edit {
                    old: after.0..edit.old.start,
                    new: after.1..edit.new.start,
                });
            }
            after = (edit.old.end, edit.new.end);
            follows_real_edit = false;
            found.push(edit);
        }
    }
    if !follows_real_edit {
        found.push(Edit {
            old: after.0..old.len(),
            new: after.1..new.len(),
        });
    }
    found.retain(|edit| old[edit.old.clone()] != new[edit.new.clone()]);
    found
}

/// The blocks of each paragraph, item, row, line of code or free-form code block, and its text as
/// every formatter would leave it alike.
fn plain_forms(text: &str) -> (Vec<Range<usize>>, Vec<String>) {
    let (mut places, mut forms) = (Vec::new(), Vec::new());
    let blocks = blocks::of_markdown(text);
    let mut code_lines = markdown::lines(text).filter(|line| line.kind == LineKind::Code);
    let mut open_items: Vec<usize> = Vec::new();
    let mut opened_at = None;
    for (place, block) in blocks.iter().enumerate() {
        if block.kind == LineKind::Code {
            let fence = code_lines.next().and_then(|line| line.fence);
            let part = fence
                .filter(|fence| free_form::is_language(fence.info))
                .map(|fence| fence.part);
            places.push(place..place + 1);
            forms.push(["\0", block.text].concat());
            if part == Some(FencePart::Opening) {
                opened_at = Some(place);
            } else if let (Some(FencePart::Closing), Some(start)) = (part, opened_at) {
                // One form for the whole block takes the place of its lines' forms.
                let kept = forms.len() - (place + 1 - start);
                places.truncate(kept);
                forms.truncate(kept + 1);
                places.push(start..place + 1);
                let language = fence.map_or("", |fence| fence.info);
                forms[kept] +=
                    &free_form::plain(language, &blocks::join(&blocks[start + 1..place]));
            }
        } else if !block.is_blank() {
            let depth_before = open_items.len();
            open_items.retain(|indent| *indent < block.indent());
            let opening = match block.kind {
                // It may be the rest of a wrapped line, unless it leaves a list item.
                LineKind::Prose if open_items.len() == depth_before => String::new(),
                _ => format!("\n{}", "\t".repeat(open_items.len())),
            };
            if matches!(block.kind, LineKind::Bullet | LineKind::Numbered) {
                open_items.push(block.indent());
            }
            places.push(place..place + 1);
            forms.push(opening + &plain_text(block));
        }
    }
    (places, forms)
}

fn plain_text(block: &Block) -> String {
    let mut plain = String::new();
    let tokens = tokens::of(&[*block]);
    let emphasis = emphasis_marks(&tokens);
    for (at, token) in tokens.iter().enumerate() {
        if token.text.trim().is_empty() {
            continue;
        }
        let is_cell_edge =
            block.kind == LineKind::Row && (token.text == "|" || plain.ends_with('|'));
        if !is_cell_edge && (!token.space.is_empty() || plain.is_empty()) {
            plain.push(' ');
        }
        let escapes_mark = || {
            tokens
                .get(at + 1)
                .is_some_and(|next| next.space.is_empty() && ESCAPED.contains(&next.text))
        };
        match (token.role, token.text) {
            (TokenKind::Number, _) if block.kind == LineKind::Bullet => plain.push('-'),
            _ if emphasis.contains(&at) => plain.push(EMPHASIS),
            (TokenKind::Mark, "\\") if escapes_mark() => {}
            (_, span) if span.starts_with('`') => plain += span,
            // Only an apostrophe: a curly quotation mark breaks a command.
            (TokenKind::Word, word) => plain += &word.replace("\\_", "_").replace('’', "'"),
            (_, text) => plain += text,
        }
    }
    plain
}

/// The places of the `*` and `_` that open and close emphasis. Any other is a part of a name or a pattern.
fn emphasis_marks(tokens: &[Token]) -> HashSet<usize> {
    let is_sign = |token: &Token| token.role == TokenKind::Mark && matches!(token.text, "*" | "_");
    let mut found = HashSet::new();
    let mut open: Vec<Range<usize>> = Vec::new();
    let mut end = 0;
    for run in tokens.chunk_by(|a, b| is_sign(a) && a == b && b.space.is_empty()) {
        let place = end..end + run.len();
        end = place.end;
        let touches = |token: &Token| token.space.is_empty() && !token.text.trim().is_empty();
        let before = tokens[..place.start]
            .last()
            .filter(|it| touches(&run[0]) && !it.text.trim().is_empty());
        let after = tokens.get(end).filter(|next| touches(next));
        if !is_sign(&run[0]) || before.is_some_and(|it| matches!(it.text, "\\" | "/")) {
            continue;
        }
        let is_word = |token: &Token| token.role == TokenKind::Word;
        let may_close = before.is_some() && !after.is_some_and(is_word);
        let may_open = !before.is_some_and(is_word)
            && after.is_some_and(|it| !matches!(it.text, "." | "/" | "-" | ","));
        if let Some(opening) = open.pop_if(|opening| may_close && tokens[opening.clone()] == *run) {
            // Such as `__init__`.
            let is_name = run.len() == 2 && run[0].text == "_" && place.start - opening.end == 1;
            if !is_name {
                found.extend(opening.chain(place));
            }
        } else if may_open {
            open.push(place);
        }
    }
    found
}
