//! Step: frontmatter merges key by key.

use std::collections::{HashMap, HashSet};

use super::piece::{self, Piece};
use super::{MergeStep, Three, edits, lists};
use crate::content::frontmatter::{DEPTH, Document, Nested};
use crate::content::merge::line_merge;

/// The frontmatter's pieces, in upstream's order, and the three bodies. `None` if a side removed
/// the frontmatter or repeats a key.
pub(super) fn merge(texts: Three<&str>) -> Option<(Vec<Piece>, Three<&str>)> {
    let (pieces, bodies) = merge_at(texts, 0)?;
    let heads = texts
        .zip(bodies)
        .map(|(text, body)| &text[..text.len() - body.len()]);
    let merged = piece::join(&pieces);
    if merged.is_none() || merged == line_merge::merge(heads.base, heads.ours, heads.theirs) {
        return Some((pieces, bodies));
    }
    Some((
        vec![Piece {
            merged,
            step: Some(MergeStep::Frontmatter),
            ..Piece::plain(heads)
        }],
        bodies,
    ))
}

fn merge_at(texts: Three<&str>, depth: usize) -> Option<(Vec<Piece>, Three<&str>)> {
    let is_new = Document::parse(texts.base).is_none();
    let bare = Document::without_frontmatter;
    let documents = texts
        .map(|text| Document::parse(text).or_else(|| is_new.then(|| bare(text))))
        .transpose()?;
    let documents = documents.each_ref();
    let fields = documents.map(|document| {
        let by_key: HashMap<_, _> = document
            .fields
            .iter()
            .map(|field| (field.key, field))
            .collect();
        (by_key.len() == document.fields.len()).then_some(by_key)
    });
    let fields = fields.transpose()?;

    let mut pieces = vec![Piece::plain(documents.map(|document| document.opening))];
    for key in keys(documents) {
        let field = fields.each_ref().map(|fields| fields.get(key));
        let sides = field.map(|field| field.map_or("", |field| field.text));
        let mut piece = Piece::plain(sides);
        if piece.merged.is_none() {
            // Quoting or folding a value in another way does not change it.
            let winner = field.map(|field| field.map(|field| field.value())).winner();
            piece.merged = winner
                .map(|side| sides.side(side).into())
                .or_else(|| merge_nested(sides, depth))
                .or_else(|| lists::merge(field.transpose()?.map(|field| *field)));
            piece.step = Some(MergeStep::Frontmatter);
        }
        pieces.push(piece);
    }
    pieces.push(Piece::plain(documents.map(|document| document.closing)));
    Some((pieces, documents.map(|document| document.body)))
}

/// Merges a field whose value is a mapping, such as `metadata`, by its own keys.
fn merge_nested(fields: Three<&str>, depth: usize) -> Option<String> {
    let [ours, theirs] = [Nested::of(fields.ours)?, Nested::of(fields.theirs)?];
    let base = if fields.base.is_empty() {
        String::new()
    } else {
        Nested::of(fields.base)?.document
    };
    if depth >= DEPTH || ours.head != theirs.head {
        return None;
    }
    let (pieces, _) = merge_at(
        Three {
            base: &base,
            ours: &ours.document,
            theirs: &theirs.document,
        },
        depth + 1,
    )?;
    theirs.with_document(&piece::join(&pieces)?)
}

/// The fields that repeat a key, or whose mapping does.
pub(super) fn repeated_keys(text: &str) -> Vec<&str> {
    repeated_at(text, 0)
}

fn repeated_at(text: &str, depth: usize) -> Vec<&str> {
    let mut seen = HashSet::new();
    let within = |field| {
        depth < DEPTH
            && Nested::of(field)
                .is_some_and(|nested| !repeated_at(&nested.document, depth + 1).is_empty())
    };
    let fields = Document::parse(text)
        .map(|document| document.fields)
        .unwrap_or_default();
    fields
        .iter()
        .filter(|field| !seen.insert(field.key) || within(field.text))
        .map(|field| field.text)
        .collect()
}

fn keys<'a>(documents: Three<&Document<'a>>) -> Vec<&'a str> {
    let keys = documents.map(|document| {
        document
            .fields
            .iter()
            .map(|field| field.key)
            .collect::<Vec<_>>()
    });
    edits::interleave(&keys.theirs, &keys.ours)
        .into_iter()
        .map(|(side, i)| keys.each_ref().side(side)[i])
        .collect()
}
