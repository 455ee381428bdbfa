//! The rule that takes a plugin's prefix off names.

use std::collections::BTreeSet;

use super::Replace;
use super::replace::is_word;

/// Keeps what only looks like the prefix: the end of a path or of a longer name. Regular
/// expressions here cannot look behind, so that is matched first and written back.
const SPARED: &str = r"((?:[\w.~}/]/|-)";
/// `@agent-kit:scout` calls an agent.
const NAME_START: &str = r")|(@agent-|\b)";
const NAME_END: &str = r")($|[^\w:-]|:\B)";
const WITH: &str = "${1}${2}${3}${4}";

/// Such as `kit:` before `brew` and `tidy`. The names are listed because the same word and colon
/// also start other things, as in `npm run kit:build`.
#[derive(Clone, Debug, PartialEq)]
pub struct Prefix {
    /// With its colon.
    pub text: String,
    pub names: BTreeSet<String>,
}

impl Prefix {
    pub fn new<'a>(text: &str, names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut prefix = Self {
            text: text.to_owned(),
            names: BTreeSet::new(),
        };
        prefix.add(names);
        prefix
    }

    /// For every word that follows `text` in `source`.
    pub(super) fn in_text(text: &str, source: &str) -> Self {
        let names = source.split(text).skip(1).filter_map(|rest| {
            let word = rest.split(|c| !is_name_character(c)).next()?;
            Some(word.trim_end_matches(':'))
        });
        Self::new(text, names)
    }

    /// Passes over what no call could spell.
    pub fn add<'a>(&mut self, names: impl IntoIterator<Item = &'a str>) {
        let is_name = |name: &&str| {
            name.starts_with(char::is_alphanumeric) && name.chars().all(is_name_character)
        };
        let names = names.into_iter().filter(is_name);
        self.names.extend(names.map(str::to_owned));
    }

    pub fn rule(&self) -> Replace {
        let text = regex::escape(&self.text).replace(r"\-", "-");
        let names = Vec::from_iter(self.names.iter().map(String::as_str)).join("|");
        Replace {
            find: format!("{SPARED}{text}{NAME_START}{text}({names}{NAME_END}"),
            with: WITH.to_owned(),
            regex: true,
            files: Vec::new(),
        }
    }

    /// The inverse of [`Self::rule`].
    pub fn of_rule(rule: &Replace) -> Option<Self> {
        let inner = rule.find.strip_prefix(SPARED)?.strip_suffix(NAME_END)?;
        let (text, names) = inner.split_once(NAME_START)?.1.split_once('(')?;
        let prefix = Self::new(&text.replace('\\', ""), names.split('|'));
        (rule.regex && rule.with == WITH).then_some(prefix)
    }
}

fn is_name_character(c: char) -> bool {
    is_word(c) || c == ':'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_listed_names_lose_the_prefix() {
        let prefix = Prefix::new("my-kit:", ["b", "tools:c", "not a name"]);
        let rule = prefix.rule();
        assert_eq!(Prefix::of_rule(&rule), Some(prefix));
        let line = "my-kit:b my-kit:b: `/my-kit:b` (my-kit:tools:c) my-kit:b";
        assert_eq!(rule.on_line(line).unwrap(), "b b: `/b` (tools:c) b");
        let line =
            "my-kit:build my-kit:b-2 my-kit:b:x acme/my-kit:b ./my-kit:b a-my-kit:b amy-kit:b";
        assert_eq!(rule.on_line(line).unwrap(), line);
    }
}
