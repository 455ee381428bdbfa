//! Undoes the differences that are never an edit.

use std::collections::HashMap;

use crate::base::{path, text};
use crate::content::frontmatter::Document;
use crate::content::tree::{File, Mode, Tree};

/// `live` with the line endings and frontmatter key order of `reference`, and without a byte-order
/// mark added to Markdown. A script that was [converted to LF](is_converted_to_lf) stays so. A file that then equals the reference's shares its bytes.
pub fn align(live: &Tree, reference: &Tree) -> Tree {
    let aligned = |path, file: &File| {
        reference
            .get(path)
            .map_or_else(|| file.clone(), |r| align_file(path, file, r))
    };
    live.iter()
        .map(|(path, file)| (path, aligned(path, file)))
        .collect()
}

fn align_file(path: &str, live: &File, reference: &File) -> File {
    if live.same_bytes(reference) {
        return reference.with_mode(live.mode);
    }
    let (Some(mut content), Some(model)) = (live.text(), reference.text()) else {
        return live.clone();
    };
    if is_converted_to_lf(path, live, reference) {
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

/// Whether `edited` is a script rid of the CRLF that `original` has, which would keep it from running.
///
/// Only this way round can a conversion be told from an accident: checkouts and editors on Windows
/// turn LF into CRLF unasked.
pub(super) fn is_converted_to_lf(path: &str, edited: &File, original: &File) -> bool {
    let (Some(new), Some(old)) = (edited.text(), original.text()) else {
        return false;
    };
    old.contains("\r\n") && new.contains('\n') && !new.contains("\r\n") && needs_lf(path, edited)
}

/// Whether a Unix program would take a CR in this file for a part of its line.
pub fn needs_lf(path: &str, file: &File) -> bool {
    const SCRIPTS: [&str; 11] = [
        "sh", "bash", "zsh", "ksh", "fish", "bats", "awk", "sed", "mk", "makefile", "env",
    ];
    const WINDOWS_SCRIPTS: [&str; 3] = ["bat", "cmd", "ps1"];
    let name = path::file_name(path).to_ascii_lowercase();
    let ending = name.rsplit('.').next().unwrap_or_default();
    let may_run = file.mode == Mode::Executable
        && !path::is_markdown(path)
        && !WINDOWS_SCRIPTS.contains(&ending);
    may_run
        || SCRIPTS.contains(&ending)
        || file
            .text()
            .is_some_and(|text| text::without_bom(text).starts_with("#!"))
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
