//! `SKILL.md`'s frontmatter against the Agent Skills specification. Keys that agents add are allowed.

use std::collections::HashSet;

use serde_json::Value;

use super::fix::{Fix, Remedy};
use super::{Finding, FindingKind, Subject};
use crate::base::path;
use crate::content::frontmatter::{Document, MANUAL_ONLY};
use crate::content::tree::SKILL_FILE;

/// Keys that are silently ignored when spelt with other separators.
const EASILY_MISSPELT: [&str; 6] = [
    MANUAL_ONLY,
    "user-invocable",
    "allowed-tools",
    "disallowed-tools",
    "argument-hint",
    "when_to_use",
];

/// A `skill.md` in another letter case, which loads only where the file system ignores case.
pub fn check_name_of_file(subject: &Subject) -> Option<Finding> {
    if subject.tree.contains(SKILL_FILE) {
        return None;
    }
    let file = subject
        .tree
        .paths()
        .find(|it| it.eq_ignore_ascii_case(SKILL_FILE))?;
    let message = format!("agents look for `{SKILL_FILE}`, in that letter case");
    let fix = subject.edit_by_hand(&format!("rename it to {SKILL_FILE}"));
    Some(subject.finding((file, 1), FindingKind::Frontmatter, file, message, fix))
}

pub fn check(subject: &Subject, folder: &str, source: &str) -> Vec<Finding> {
    let setting = |key: &str, value: &str| Remedy::Set {
        key: key.to_owned(),
        value: value.to_owned(),
    };
    let set = |key: &str, value: &str| Fix::from(setting(key, value).instruction(&[subject.name]));
    let Some(document) = Document::parse(source) else {
        let fix = subject
            .edit_by_hand("start the file with a name and a description between two `---` lines");
        return vec![subject.finding(
            (SKILL_FILE, 1),
            FindingKind::Frontmatter,
            "---",
            "it has no frontmatter".into(),
            fix,
        )];
    };
    let mut found = Vec::new();
    let mut report = |key: &str, line: usize, message: String, fix: Fix| {
        found.push(subject.finding(
            (SKILL_FILE, line),
            FindingKind::Frontmatter,
            key,
            message,
            fix,
        ));
    };
    let line_of = |key| document.field(key).map_or(1, |field| field.line);

    let letters = |key: &str| key.replace(['-', '_'], "").to_ascii_lowercase();
    let mut seen = HashSet::new();
    for field in &document.fields {
        let key = field.key;
        if !seen.insert(key) {
            report(
                key,
                field.line,
                format!("`{key}` is given twice"),
                subject.edit_by_hand("delete one"),
            );
        } else if !document.is_valid(field) {
            let message = format!("`{key}` is not valid YAML, so some agents skip the skill");
            report(
                key,
                field.line,
                message,
                subject.edit_by_hand("put the value in quotes"),
            );
        } else if let Some(meant) = EASILY_MISSPELT
            .iter()
            .find(|it| **it != key && letters(it) == letters(key))
            && document.field(meant).is_none()
        {
            let message = format!("`{key}` is ignored: the key is spelt `{meant}`");
            report(
                key,
                field.line,
                message,
                // By hand, since the key may grant tools once it is read.
                Remedy::replace(&format!("{key}:"), &format!("{meant}:"))
                    .instruction(&[subject.name])
                    .into(),
            );
        }
    }

    let name_fault = match document.string("name") {
        None => Some("`name` is missing".to_owned()),
        Some(given) if !is_valid_name(&given) => Some(format!(
            "the name `{given}` is not 1 to 64 lowercase letters, digits and single hyphens"
        )),
        Some(given) => {
            (given != folder).then(|| format!("the name `{given}` differs from the folder's"))
        }
    };
    if let Some(message) = name_fault {
        let is_alias = subject
            .upstream_path
            .is_some_and(|it| path::file_name(it) != folder);
        let fix = if !is_valid_name(folder) {
            "give the folder and the skill one name that the specification allows"
                .to_owned()
                .into()
        } else if is_alias {
            subject.fix([setting("name", folder)])
        } else {
            set("name", folder)
        };
        report("name", line_of("name"), message, fix);
    }
    if document
        .string("description")
        .is_none_or(|description| description.trim().is_empty())
    {
        let message =
            "`description` is missing, so the model cannot tell when to use the skill".to_owned();
        report(
            "description",
            line_of("description"),
            message,
            set("description", "TEXT"),
        );
    }
    for (key, limit) in [("description", 1024), ("compatibility", 500)] {
        let length = document
            .string(key)
            .map_or(0, |value| value.trim_end().chars().count());
        if length > limit {
            report(
                key,
                line_of(key),
                format!("`{key}` has {length} characters; the limit is {limit}"),
                set(key, "TEXT"),
            );
        }
    }
    let is_text_by_key = |value: &Value| {
        value
            .as_object()
            .is_some_and(|all| all.values().all(Value::is_string))
    };
    for (key, shape, fits) in [
        (
            "description",
            "text",
            Value::is_string as fn(&Value) -> bool,
        ),
        ("metadata", "a mapping of keys to text", is_text_by_key),
    ] {
        let is_valid = document
            .field(key)
            .is_none_or(|field| document.is_valid(field));
        if is_valid
            && document
                .value(key)
                .is_some_and(|it| !it.is_null() && !fits(&it))
        {
            report(
                key,
                line_of(key),
                format!("`{key}` is not {shape}"),
                subject.edit_by_hand("correct the value"),
            );
        }
    }
    if document.value(MANUAL_ONLY).is_some() && document.flag(MANUAL_ONLY).is_none() {
        let message = format!("`{MANUAL_ONLY}` is neither true nor false");
        report(
            MANUAL_ONLY,
            line_of(MANUAL_ONLY),
            message,
            set(MANUAL_ONLY, "true"),
        );
    }
    found
}

fn is_valid_name(name: &str) -> bool {
    let is_word = |word: &str| {
        !word.is_empty()
            && word
                .chars()
                .all(|c| c.is_alphanumeric() && !c.is_uppercase())
    };
    name.chars().count() <= 64 && name.split('-').all(is_word)
}
