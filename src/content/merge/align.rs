//! Undoes the differences that are never an edit.

use std::collections::HashMap;

use super::endings::Conversions;
use crate::base::{path, text};
use crate::content::frontmatter::Document;
use crate::content::tree::{File, Tree};

/// `live` with the line endings and frontmatter key order of `reference`, and without a byte-order
/// mark added to Markdown. A script that the user [converted](Conversions) stays so.
/// A file that then equals the reference's shares its bytes.
pub fn align(live: &Tree, reference: &Tree) -> Tree {
    let conversions = Conversions::between(reference, live);
    let aligned = |path, file: &File| {
        reference
            .get(path)
            .map_or_else(|| file.clone(), |r| align_file(path, file, r, conversions))
    };
    live.iter()
        .map(|(path, file)| (path, aligned(path, file)))
        .collect()
}

fn align_file(path: &str, live: &File, reference: &File, conversions: Conversions) -> File {
    if live.same_bytes(reference) {
        return reference.with_mode(live.mode);
    }
    let (Some(mut content), Some(model)) = (live.text(), reference.text()) else {
        return live.clone();
    };
    if conversions.deliberate(path, reference, live).is_some() {
        return live.clone();
    }
    let mut reordered = None;
    if path::is_markdown(path) {
        if !model.starts_with(text::BOM) {
            content = text::without_bom(content);
        }
        reordered = with_key_order_of(content, model);
    }
    let aligned = text::with_endings_of(reordered.as_deref().unwrap_or(content), model);
    if aligned == model {
        reference.with_mode(live.mode)
    } else {
        live.with_bytes(aligned.into_owned())
    }
}

/// `content` with its frontmatter keys in the model's order, if they are not. A key that the model
/// lacks stays after its predecessor.
fn with_key_order_of(content: &str, model: &str) -> Option<String> {
    let (document, model) = (Document::parse(content)?, Document::parse(model)?);
    let ranks: HashMap<&str, usize> = model
        .fields
        .iter()
        .map(|field| field.key)
        .zip(1..)
        .collect();
    let mut rank = 0;
    let mut fields = Vec::new();
    for field in &document.fields {
        rank = ranks.get(field.key).copied().unwrap_or(rank);
        fields.push((rank, field.text));
    }
    // A model that repeats a key has no one order.
    if ranks.len() < model.fields.len() || fields.is_sorted_by_key(|(rank, _)| rank) {
        return None;
    }
    fields.sort_by_key(|(rank, _)| *rank);
    Some(document.with_fields(fields.into_iter().map(|(_, text)| text)))
}
