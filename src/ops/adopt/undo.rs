//! Takes back what other installers do to a skill as they copy it. None of that is the user's edit.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::installer::{Installer, InstallerRecord};
use crate::base::path;
use crate::content::frontmatter::{Document, Field};
use crate::content::tree::{Mode, SKILL_FILE, Tree};

/// The copy as it would be had the installer left `upstream` alone.
pub(super) fn undo(record: Option<&InstallerRecord>, copy: &Tree, upstream: &Tree) -> Tree {
    let mut tree = copy.clone();
    for name in omitted_by_vercel(record, copy, upstream) {
        tree.set(name, upstream.get(name).cloned());
    }
    let Some(&InstallerRecord { installer, .. }) = record else {
        return tree;
    };
    for (name, original) in upstream.iter() {
        let Some(mut file) = copy.get(name).cloned() else {
            continue;
        };
        let restored = match (installer, file.text().zip(original.text())) {
            (Installer::Gh, Some((text, original))) if name == SKILL_FILE => {
                without_gh_frontmatter(text, original)
            }
            (Installer::Apm, Some((text, original))) if path::is_markdown(name) => {
                Some(without_apm_links(text, original))
            }
            _ => None,
        };
        if let Some(text) = restored {
            file = file.with_bytes(text);
        }
        // Vercel's tool drops the bit too, where it takes files from its own server.
        let drops_bits = matches!(installer, Installer::Vercel | Installer::Gh);
        if drops_bits && file.mode == Mode::Plain && original.mode == Mode::Executable {
            file = file.with_mode(Mode::Executable);
        }
        tree.insert(name, file);
    }
    tree
}

/// GSD's installer makes a skill of a command by writing its frontmatter anew, much as `gh skill` does.
pub(super) fn undo_conversion(copy: &Tree, command: &Tree) -> Tree {
    let restored = copy.iter().map(|(name, file)| {
        let texts = file.text().zip(command.text(name));
        match texts.and_then(|(text, original)| without_gh_frontmatter(text, original)) {
            Some(text) => (name, file.with_bytes(text)),
            None => (name, file.clone()),
        }
    });
    restored.collect()
}

/// No version of Vercel's tool from this month on is known to leave out `README.md` and `_*` files.
const READMES_KEPT_SINCE: &str = "2026-05";

fn omitted_by_vercel<'a>(
    record: Option<&InstallerRecord>,
    copy: &Tree,
    upstream: &'a Tree,
) -> Vec<&'a str> {
    let is_always_omitted = |file: &str| {
        path::file_name(file) == "metadata.json"
            || file
                .split('/')
                .any(|part| ["__pycache__", "__pypackages__"].contains(&part))
    };
    let was_omitted = |file: &str| {
        is_always_omitted(file)
            || file
                .split('/')
                .any(|part| part == "README.md" || part.starts_with('_'))
    };
    let mut missing = Vec::from_iter(upstream.paths().filter(|file| !copy.contains(file)));
    let lacks_all_such = !upstream
        .paths()
        .any(|file| was_omitted(file) && copy.contains(file));
    match record {
        Some(record) if record.installer == Installer::Vercel => {
            let is_recent = record
                .date
                .as_deref()
                .is_some_and(|date| date >= READMES_KEPT_SINCE);
            let is_older_tool = lacks_all_such && !is_recent;
            missing.retain(|file| is_always_omitted(file) || (is_older_tool && was_omitted(file)));
        }
        // With no record the pattern has to be plain, since anyone might delete a README.
        None if lacks_all_such
            && missing.iter().all(|file| was_omitted(file))
            && missing
                .iter()
                .any(|file| path::file_name(file) != "README.md") => {}
        _ => missing.clear(),
    }
    missing
}

fn is_gh_key(key: &str) -> bool {
    let own = ["repo", "ref", "tree-sha", "path", "pinned", "owner", "sha"];
    key == "local-path"
        || key
            .strip_prefix("github-")
            .is_some_and(|rest| own.contains(&rest))
}

/// `gh skill` adds keys under `metadata`, writes the YAML anew, and trims the top of the body.
/// A field that still means what upstream's does gets upstream's text back.
fn without_gh_frontmatter(copy: &str, original: &str) -> Option<String> {
    let (copy, Some(original)) = (Document::parse(copy)?, Document::parse(original)) else {
        return None;
    };
    let meaning = |field: &Field| match field.value() {
        Value::Object(mut map) if field.key == "metadata" => {
            map.retain(|key, _| !is_gh_key(key));
            (!map.is_empty()).then_some(Value::Object(map))
        }
        Value::Null if field.key == "metadata" => None,
        // Whether a block scalar at the end of the frontmatter keeps its last line break varies by reader.
        Value::String(text) => Some(text.trim_end().into()),
        other => Some(other),
    };
    let own_text = |field: &Field| -> String {
        let is_gh_line = |line: &str| {
            line.split_once(':')
                .is_some_and(|(key, _)| is_gh_key(key.trim()))
        };
        field
            .text
            .split_inclusive('\n')
            .filter(|line| field.key != "metadata" || !is_gh_line(line))
            .collect()
    };
    let kept = original
        .fields
        .iter()
        .filter_map(|old| match copy.field(old.key)? {
            new if meaning(new) == meaning(old) => Some(old.text.to_owned()),
            new => meaning(new).map(|_| own_text(new)),
        });
    let added = copy
        .fields
        .iter()
        .filter(|new| original.field(new.key).is_none() && meaning(new).is_some());
    let gap = &original.body
        [..original.body.len() - original.body.trim_start_matches(['\r', '\n']).len()];
    let body = format!("{gap}{}", copy.body.trim_start_matches(['\r', '\n']));
    let mut restored = original.clone();
    restored.body = &body;
    Some(restored.with_fields(kept.chain(added.map(own_text))))
}

/// apm points a link that leaves the skill at its own copy of the package.
fn without_apm_links(copy: &str, original: &str) -> String {
    static TARGET: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\]\(([^)\s]+)\)").expect("a valid pattern"));
    let leaving: Vec<&str> = TARGET
        .captures_iter(original)
        .filter_map(|link| Some(link.get(1)?.as_str()).filter(|target| target.contains("../")))
        .collect();
    let restore = |link: &regex::Captures| {
        let is_it = |old: &&&str| {
            link[1].ends_with(&format!("/{}", old.rsplit("../").next().unwrap_or(old)))
        };
        let old = leaving
            .iter()
            .filter(is_it)
            .max_by_key(|old| old.len())
            .filter(|_| link[1].contains("apm_modules/"));
        format!("]({})", old.copied().unwrap_or(&link[1]))
    };
    TARGET.replace_all(copy, restore).into_owned()
}
