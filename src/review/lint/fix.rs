//! What puts a finding right: in words, and as changes to the manifest where it is mechanical.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::Subject;
use super::listing::OfferedPart;
use crate::base::text::shell_word;
use crate::content::rules::{Prefix, Replace};

/// Stands in a fix for the source that the skill came from; see [`super::Finding::with_source`].
pub const ADD: &str = "skills add SOURCE";

/// One change to the manifest, for the entry that has the finding. Paths start at its source's root.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(tag = "action", rename_all = "kebab-case")]
pub enum Remedy {
    /// Another entry from the same source and version.
    Add {
        name: String,
        path: String,
        /// Null for a skill.
        dest: Option<String>,
    },
    Include {
        from: String,
        to: String,
    },
    /// A `[[replace]]` rule.
    Replace {
        find: String,
        with: String,
        regex: bool,
        /// A glob. Null for every text file.
        files: Option<String>,
    },
    /// A frontmatter rule.
    Set {
        key: String,
        value: String,
    },
}

impl Remedy {
    pub(super) fn replace(find: &str, with: &str) -> Self {
        Self::Replace {
            find: find.to_owned(),
            with: with.to_owned(),
            regex: false,
            files: None,
        }
    }

    pub(super) fn replace_matches(find: String, with: String) -> Self {
        Self::Replace {
            find,
            with,
            regex: true,
            files: None,
        }
    }

    /// For a variable that the agent fills in, and that a script would find empty.
    pub(super) fn replace_in_markdown(find: &str, with: &str) -> Self {
        Self::Replace {
            find: find.to_owned(),
            with: with.to_owned(),
            regex: false,
            files: Some("*.md".to_owned()),
        }
    }

    pub(super) fn add(part: &OfferedPart) -> Self {
        Self::Add {
            name: part.name.clone(),
            path: part.path.clone(),
            dest: part.dest.clone(),
        }
    }

    /// Vendors a file or a folder that is no skill, agent or command.
    pub(super) fn add_path(path: &str, dest: &str) -> Self {
        let name = crate::base::path::file_name(path).trim_start_matches('.');
        Self::Add {
            name: name
                .rsplit_once('.')
                .map_or(name, |(stem, _)| stem)
                .to_owned(),
            path: path.to_owned(),
            dest: Some(dest.to_owned()),
        }
    }

    /// Whether this is a rule that puts the name given by `--as` in place of upstream's.
    pub fn follows_rename(&self) -> bool {
        matches!(self, Self::Replace { regex: true, with, .. } if !with.is_empty())
            && self.prefix().is_none()
    }

    pub fn strip(prefix: &Prefix) -> Self {
        let Replace { find, with, .. } = prefix.rule();
        Self::replace_matches(find, with)
    }

    /// What this takes off names, if it is such a rule.
    pub fn prefix(&self) -> Option<Prefix> {
        Prefix::of_rule(&self.rule()?)
    }

    pub fn rule(&self) -> Option<Replace> {
        let Self::Replace {
            find,
            with,
            regex,
            files,
        } = self.clone()
        else {
            return None;
        };
        Some(Replace {
            find,
            with,
            regex,
            files: Vec::from_iter(files),
        })
    }

    /// How to make the change by hand, for these entries.
    pub fn instruction(&self, entries: &[&str]) -> String {
        let first = entries.first().copied().unwrap_or_default();
        match self {
            Self::Add {
                name, dest: None, ..
            } => format!("{ADD} {}", shell_word(name)),
            Self::Add {
                path,
                dest: Some(dest),
                ..
            } => {
                format!(
                    "{ADD} --path {} --dest {}",
                    shell_word(path),
                    shell_word(dest)
                )
            }
            Self::Include { from, to } => format!(
                "add include = [{{ from = {}, to = {} }}] to [skills.{first}]",
                quoted(from),
                quoted(to)
            ),
            Self::Replace {
                find,
                with,
                regex,
                files,
            } => {
                let names: Vec<String> = entries.iter().map(|name| quoted(name)).collect();
                let mut keys = vec![
                    format!("skills = [{}]", names.join(", ")),
                    format!("find = {}", quoted(find)),
                    format!("with = {}", quoted(with)),
                ];
                if *regex {
                    keys.push("regex = true".to_owned());
                }
                if let Some(glob) = files {
                    keys.push(format!("files = {}", quoted(glob)));
                }
                format!("add a [[replace]] rule with {}", keys.join(", "))
            }
            Self::Set { key, value } => {
                let assignment = format!("{key}={value}");
                format!(
                    "skills set {} {}",
                    shell_word(first),
                    shell_word(&assignment)
                )
            }
        }
    }
}

/// Gives each remedy that strips a prefix the names of all that strip it, so that one rule does for a plugin.
pub fn share_prefixes<'a>(remedies: impl IntoIterator<Item = &'a mut Remedy>) {
    let with_prefix = |remedy: &'a mut Remedy| Some((remedy.prefix()?, remedy));
    let found: Vec<_> = remedies.into_iter().filter_map(with_prefix).collect();
    let mut shared: BTreeMap<String, Prefix> = BTreeMap::new();
    for (prefix, _) in &found {
        let all = shared.entry(prefix.text.clone());
        let all = all.or_insert_with(|| prefix.clone());
        all.names.extend(prefix.names.iter().cloned());
    }
    for (prefix, remedy) in found {
        *remedy = Remedy::strip(&shared[&prefix.text]);
    }
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

pub(super) struct Fix {
    pub text: String,
    pub remedies: Vec<Remedy>,
}

/// A fix that takes a person's judgement.
impl From<String> for Fix {
    fn from(text: String) -> Self {
        Self {
            text,
            remedies: Vec::new(),
        }
    }
}

impl Subject<'_> {
    pub(super) fn fix(&self, remedies: impl Into<Vec<Remedy>>) -> Fix {
        let remedies = remedies.into();
        let steps: Vec<String> = remedies
            .iter()
            .map(|it| it.instruction(&[self.name]))
            .collect();
        Fix {
            text: steps.join(", and "),
            remedies,
        }
    }

    pub(super) fn edit_by_hand(&self, what: &str) -> Fix {
        format!(
            "{what}, then run `skills patch save {}`",
            shell_word(self.name)
        )
        .into()
    }

    /// For a name that the source's listing does not have, or where there is no listing.
    pub(super) fn add_unlisted(&self, name: &str) -> Fix {
        let word = shell_word(name);
        if self.listing().is_none() {
            return format!("{ADD} {word}").into();
        }
        self.edit_by_hand(&format!(
            "this skill's source has no {word}: add it from another source, or reword the line"
        ))
    }

    /// Points a name at the entry that `--as` made of it, in the form that `before` and `after` show.
    /// A name may also be a plain word, so each form has a rule of its own.
    pub(super) fn repoint(&self, name: &str, alias: &str, before: &str, after: &str) -> Fix {
        const QUOTES: [char; 4] = ['`', '"', '\'', '*'];
        const END: &str = r"$|[^\w-]";
        let (lead, tail) = if before.ends_with("../") || before.ends_with("skills/") {
            (r"\.\./|skills/", "/")
        } else if before.ends_with('/') {
            (r#"(?:^|[\s`"'*(:])/"#, END)
        } else if before.ends_with(':') {
            (r"\w:", END)
        } else if before.ends_with(QUOTES) && after.starts_with(QUOTES) {
            (r#"[`"'*]"#, r#"[`"'*]"#)
        } else if name.contains('-') {
            (r#"^|[\s`"'*(=]"#, END)
        } else {
            (r"^|\s", r" skill\b")
        };
        let find = format!(
            "({lead}){}({tail})",
            regex::escape(name).replace(r"\-", "-")
        );
        self.fix([Remedy::replace_matches(
            find,
            format!("${{1}}{alias}${{2}}"),
        )])
    }
}
