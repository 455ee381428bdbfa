//! Rules that replace text wherever it occurs.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Globs, globs};
use crate::base::limits::{self, Budget};
use crate::base::text::{self, Ending};
use crate::content::tree::Tree;
use crate::{Error, Result};

const TEXT_BYTES: usize = 64 * 1024;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Replace {
    pub find: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub with: String,
    /// `find` is a regular expression whose `^` and `$` match at each line, and `with` may hold `${1}`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub regex: bool,
    /// Globs. With none, the rule covers every text file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
}

impl Replace {
    /// A rule for a word or a prefix such as `kit:`, which does not match inside a longer name.
    pub fn of_word(word: &str, with: &str) -> Self {
        let mut find = regex::escape(word);
        let mut with = with.replace('$', "$$");
        let mut group = 1;
        if word.starts_with(is_word) {
            find.insert_str(0, r"(^|[^\w-])");
            with.insert_str(0, "${1}");
            group += 1;
        }
        if word.ends_with(is_word) {
            find += r"($|[^\w-])";
            with += &format!("${{{group}}}");
        } else if word.ends_with(':') {
            find += r"\b";
        }
        Self {
            find,
            with,
            regex: true,
            files: Vec::new(),
        }
    }

    /// What the rule makes of one line, or `None` if it does not match there.
    pub(super) fn on_line(&self, line: &str) -> Option<String> {
        self.compiled().ok()?.replace("", line).ok()?
    }

    /// Refuses an empty `find`, a bad regular expression or a bad glob.
    pub fn check(&self) -> Result<()> {
        self.compiled().map(drop)
    }

    /// Tells whether the rule found its text.
    pub(super) fn apply(&self, tree: &mut Tree) -> Result<bool> {
        let rule = self.compiled()?;
        let mut budget = Budget::default();
        let mut edited = Vec::new();
        for (path, file) in tree.iter() {
            let too_large = |error: Error| error.about(format!("after replacing `{}`", self.find));
            let covered = self.files.is_empty() || rule.files.matches(path);
            let old = covered.then(|| file.text()).flatten();
            let new = old
                .map(|old| rule.replace(path, old))
                .transpose()
                .map_err(too_large)?
                .flatten();
            budget
                .spend(
                    path,
                    new.as_ref().map_or(file.bytes().len(), String::len) as u64,
                )
                .map_err(too_large)?;
            edited.extend(new.map(|new| (path.to_owned(), file.with_bytes(new))));
        }
        let matched = !edited.is_empty();
        edited
            .into_iter()
            .for_each(|(path, file)| tree.insert(path, file));
        Ok(matched)
    }

    /// One rule often covers every skill, and compiling it costs more than running it.
    fn compiled(&self) -> Result<Arc<Compiled>> {
        const REMEMBERED: usize = 64;
        static RULES: LazyLock<Mutex<HashMap<Replace, Arc<Compiled>>>> =
            LazyLock::new(Mutex::default);
        let mut rules = RULES.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(compiled) = rules.get(self) {
            return Ok(compiled.clone());
        }
        let compiled = Arc::new(Compiled::new(self)?);
        if rules.len() < REMEMBERED {
            rules.insert(self.clone(), compiled.clone());
        }
        Ok(compiled)
    }
}

pub(super) fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '-' || c == '_'
}

struct Compiled {
    find: Regex,
    /// In the regex crate's syntax, also for a rule that is plain text.
    with: String,
    /// The groups that `with` refers to, once for each mention.
    groups: Vec<usize>,
    files: Globs,
}

impl Compiled {
    fn new(rule: &Replace) -> Result<Self> {
        if rule.find.is_empty() {
            return Err(Error::failed("a replace rule has an empty `find`")
                .hint("give it the text to look for"));
        }
        if rule.find.len().max(rule.with.len()) > TEXT_BYTES {
            return Err(Error::failed(format!(
                "a replace rule is longer than the limit of {TEXT_BYTES} bytes"
            ))
            .hint("make so large an edit as a patch"));
        }
        let (find, with) = (text::to_lf(&rule.find), text::to_lf(&rule.with));
        let (find, with) = if rule.regex {
            (find.into_owned(), with.into_owned())
        } else {
            (regex::escape(&find), with.replace('$', "$$"))
        };
        let find = RegexBuilder::new(&find)
            .multi_line(true)
            .build()
            .map_err(|error| {
                let error = error.to_string();
                let why = error
                    .lines()
                    .last()
                    .unwrap_or_default()
                    .trim_start_matches("error: ");
                Error::failed(format!(
                    "`{}` is not a valid regular expression: {why}",
                    rule.find
                ))
                .hint("correct it, or remove `regex = true` to look for the text as it is")
            })?;
        Ok(Self {
            groups: mentioned_groups(&with, &find)?,
            find,
            with,
            files: globs(&rule.files)?,
        })
    }

    /// `None` if nothing matches. The search sees LF and no byte-order mark; unmatched text keeps its bytes.
    fn replace(&self, path: &str, text: &str) -> Result<Option<String>> {
        let source = text::without_bom(text);
        let folded = text::to_lf(source);
        if !self.find.is_match(&folded) {
            return Ok(None);
        }
        let ending = Ending::usual(source).as_str();
        let mut breaks = source
            .match_indices("\r\n")
            .enumerate()
            .map(|(dropped, (at, _))| at - dropped)
            .peekable();
        let mut shift = text.len() - source.len();
        let mut unfold = |offset: usize| {
            while breaks.next_if(|at| *at < offset).is_some() {
                shift += 1;
            }
            offset + shift
        };
        let (mut out, mut piece, mut done) = (String::with_capacity(text.len()), String::new(), 0);
        for captures in self.find.captures_iter(&folded) {
            let found = captures.get_match();
            let copied: usize = self
                .groups
                .iter()
                .filter_map(|group| captures.get(*group))
                .map(|group| group.len())
                .sum();
            limits::check_size(path, (out.len() + copied) as u64, limits::FILE_BYTES)?;
            out.push_str(&text[done..unfold(found.start())]);
            piece.clear();
            captures.expand(&self.with, &mut piece);
            out.push_str(&piece.replace('\n', ending));
            done = unfold(found.end());
        }
        Ok(Some(out + &text[done..]))
    }
}

/// The regex crate reads `$1a` as a group named `1a`, and would put nothing in its place.
fn mentioned_groups(with: &str, find: &Regex) -> Result<Vec<usize>> {
    let mut groups = Vec::new();
    let mut rest = with;
    while let Some((_, after)) = rest.split_once('$') {
        rest = after.strip_prefix('$').unwrap_or(after);
        let bare = after
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .next()
            .filter(|name| !name.is_empty());
        let braced = || {
            after
                .strip_prefix('{')?
                .split_once('}')
                .map(|(name, _)| name)
        };
        let Some(name) = bare.or_else(braced) else {
            continue;
        };
        let numbered = name
            .parse()
            .ok()
            .filter(|number| *number < find.captures_len());
        groups.push(
            numbered
                .or_else(|| find.capture_names().position(|known| known == Some(name)))
                .ok_or_else(|| {
                    Error::failed(format!(
                        "`{with}` refers to the group `{name}`, which `{find}` does not have"
                    ))
                    .hint("write a group as `${1}`, and a dollar sign as `$$`")
                })?,
        );
    }
    Ok(groups)
}
