//! Mentions of other skills: `plugin:skill` names, and instructions to invoke one.

use std::collections::HashSet;

use super::{Finding, Invocation, Kind, Place, Subject, Surroundings, Wanted, documents, lines};
use crate::content::frontmatter::MANUAL_ONLY;

const VERBS: [&str; 9] = [
    "invoke", "use", "run", "execute", "load", "call", "with", "invoking", "using",
];

/// A word without the punctuation and emphasis around it.
#[derive(Clone, Copy, Default)]
struct Word<'a> {
    raw: &'a str,
    text: &'a str,
    is_quoted: bool,
    is_slash_command: bool,
}

impl<'a> Word<'a> {
    fn new(raw: &'a str) -> Self {
        let rest = raw.trim_start_matches(|c: char| !c.is_alphanumeric());
        let lead = &raw[..raw.len() - rest.len()];
        let text = rest.trim_end_matches(|c: char| !c.is_alphanumeric());
        let quotes = ['`', '"', '\'', '*', '“', '”'];
        let is_quoted = lead.contains(quotes) && rest[text.len()..].contains(quotes);
        // `<name>`, `$name` and `--name` are not names of skills.
        let is_placeholder =
            lead.ends_with(['<', '[', '{', '$', '-', '.', '@']) && !text.contains(':');
        let text = if is_placeholder { "" } else { text };
        Self {
            raw,
            text,
            is_quoted,
            is_slash_command: lead.ends_with('/'),
        }
    }

    fn ends_clause(&self) -> bool {
        let tail = &self.raw[self
            .raw
            .trim_end_matches(|c: char| !c.is_alphanumeric())
            .len()..];
        tail.contains([',', '.', ':', ';', '!', '?', ')', '|', '—', '–']) || self.raw == "-"
    }

    fn is(&self, options: &[&str]) -> bool {
        options
            .iter()
            .any(|option| self.text.eq_ignore_ascii_case(option))
    }
}

fn is_name(text: &str) -> bool {
    text.len() <= 64
        && text.starts_with(|c: char| c.is_ascii_lowercase())
        && text
            .bytes()
            .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-')
}

/// Whether one of `options` is among the last `reach` of these words, with no punctuation after it.
fn clause_has(words: &[Word], reach: usize, options: &[&str]) -> bool {
    words
        .iter()
        .rev()
        .take(reach)
        .take_while(|word| !word.ends_clause())
        .any(|word| word.is(options))
}

/// "If it is installed", but not "the installed packages".
fn has_condition(words: &[Word]) -> bool {
    const CONDITIONS: [&str; 8] = [
        "if", "when", "whenever", "where", "unless", "whether", "provided", "not",
    ];
    let mut states = words
        .iter()
        .enumerate()
        .filter(|(_, word)| word.is(&["available", "installed"]));
    states.any(|(at, _)| clause_has(&words[..at], 12, &CONDITIONS))
}

pub fn check(subject: &Subject, around: &dyn Surroundings) -> Vec<Finding> {
    let mut found = Vec::new();
    let mut plugins: HashSet<&str> = subject.plugin.into_iter().collect();
    let mut prefixed: Vec<(Place, &str, &str)> = Vec::new();
    let mut words: Vec<Word> = Vec::new();
    for (file, source) in documents(subject.tree) {
        for (line, number, is_sample) in lines(source) {
            words.clear();
            words.extend(
                line.split([' ', '\t', '(', '='])
                    .filter(|raw| !raw.is_empty())
                    .map(Word::new),
            );
            let mentions = |options| words.iter().any(|word| word.is(options));
            let is_about_skills = mentions(&["skill", "skills", "sub-skill"]);
            let is_optional =
                has_condition(&words) || (subject.is_literal && mentions(&["available"]));
            let addresses_user = mentions(&["user", "them", "human", "recommend", "suggest"]);
            for (at, word) in words.iter().enumerate() {
                let (plugin, name) = word
                    .text
                    .split_once(':')
                    .map_or((None, word.text), |(a, b)| (Some(a), b));
                if !is_name(name) || plugin.is_some_and(|plugin| !is_name(plugin)) {
                    continue;
                }
                let wording = wording(&words, at, name, is_about_skills);
                if let Some(plugin) = plugin {
                    let is_skill = || name == subject.name || around.skill(name).is_some();
                    // Another plugin's skill may well be installed as that plugin, unless it is here too.
                    let is_own =
                        subject.plugin.is_none() && !is_optional && wording == Wording::HandOff;
                    let is_telling =
                        wording != Wording::Mention || (is_about_skills && name.contains('-'));
                    if is_own || (is_telling && is_skill()) {
                        plugins.insert(plugin);
                    }
                    prefixed.push(((file, number), plugin, name));
                }
                if wording == Wording::Mention || name == subject.name {
                    continue;
                }
                let is_foreign = plugin.is_some_and(|plugin| !plugins.contains(plugin));
                let is_defined_in = |folder| around.exists(&format!("../{folder}/{name}.md"));
                let (kind, state) = match around.skill(name) {
                    None if !is_foreign && (wording == Wording::HandOff || plugin.is_some()) => {
                        if ["agents", "commands"].into_iter().any(is_defined_in) {
                            continue;
                        }
                        (Kind::AbsentSkill, "is not installed")
                    }
                    Some(Invocation::ManualOnly) if !(word.is_slash_command && addresses_user) => {
                        (Kind::ManualOnlySkill, "the model may not invoke")
                    }
                    _ => continue,
                };
                let may_be_made_up = is_sample && plugin.is_none() && !subject.is_literal;
                if may_be_made_up && (subject.upstream_has)(Wanted::Skill(name)) != Some(true) {
                    continue;
                }
                let fix = match kind {
                    Kind::AbsentSkill => subject.add_skill(name, plugin),
                    _ => format!("skills set {name} {MANUAL_ONLY}=false"),
                };
                let (kind, guard) = if is_optional {
                    (Kind::OptionalSkill, " if available")
                } else {
                    (kind, "")
                };
                let message = format!("hands off{guard} to `{name}`, which {state}");
                found.push(subject.finding((file, number), kind, name, message, fix));
            }
        }
    }
    for (place, plugin, name) in prefixed
        .into_iter()
        .filter(|(_, plugin, _)| plugins.contains(plugin))
    {
        let target = format!("{plugin}:{name}");
        let message = format!("`{target}` keeps its plugin's prefix");
        let fix = subject.replace_rule(&format!("{plugin}:"), "");
        found.push(subject.finding(place, Kind::PluginPrefix, &target, message, fix));
    }
    found
}

#[derive(Clone, Copy, PartialEq)]
enum Wording {
    Mention,
    /// "Use x-y": a hand-off if there is a skill of that name, and otherwise about some tool.
    Use,
    HandOff,
}

/// How the sentence treats `name`, the word at `at`.
fn wording(words: &[Word], at: usize, name: &str, is_about_skills: bool) -> Wording {
    let back = |steps: usize| {
        at.checked_sub(steps)
            .map_or_else(Word::default, |index| words[index])
    };
    let (word, next) = (words[at], words.get(at + 1).copied().unwrap_or_default());
    let verb_at = if back(1).is(&["the"]) { 2 } else { 1 };
    let verb = back(verb_at);
    let stands_out =
        word.is_quoted || word.is_slash_command || name.contains('-') || word.text.contains(':');
    if !stands_out {
        return if verb.is(&VERBS) && next.is(&["skill"]) {
            Wording::Use
        } else {
            Wording::Mention
        };
    }
    if clause_has(
        &words[..at.saturating_sub(verb_at)],
        4,
        &["not", "never", "don't", "don’t", "without"],
    ) {
        return Wording::Mention;
    }
    // `Skill("name")`
    if back(1).raw.trim_start_matches('`') == "Skill"
        && word.raw.starts_with(['"', '\''])
        && word.raw.contains(')')
    {
        return Wording::HandOff;
    }
    if !verb.is(&VERBS) || verb.raw.ends_with(['.', ',']) {
        return Wording::Mention;
    }
    let names_something_else = next.is(&[
        "tool", "agent", "subagent", "function", "command", "method", "script",
    ]);
    let is_hand_off = next.is(&["skill"])
        || (verb.is(&["with"]) && back(2).is(&["tool"]) && back(3).is(&["skill"]))
        || (verb.is(&["invoke"]) && (word.is_quoted || is_about_skills))
        || back(verb_at + 1).is(&["sub-skill"]);
    match (names_something_else, is_hand_off) {
        (true, _) => Wording::Mention,
        (_, true) => Wording::HandOff,
        _ if verb.is(&["with"]) => Wording::Mention,
        _ => Wording::Use,
    }
}
