//! Reads a line of English for how it treats a name: as a call, as a reference, or as a mere word.

use crate::source::Component::{self, Agent, Command, Skill};

const VERBS: &[&str] = &[
    "invoke", "use", "run", "execute", "load", "call", "with", "invoking", "using",
];
/// Too common to say that a name is a skill's, but enough where the source offers that name.
const MORE_VERBS: &[&str] = &[
    "spawn",
    "spawns",
    "launch",
    "launches",
    "dispatch",
    "dispatches",
    "invokes",
    "runs",
    "calls",
    "loads",
    "via",
];
const NEGATIONS: &[&str] = &["not", "never", "don't", "don’t", "without"];
const QUOTES: [char; 6] = ['`', '"', '\'', '*', '“', '”'];
const PATH_STARTS: [&str; 7] = ["</", "./", "~/", "//", "](/", ": \"/", "=\"/"];
const AGENT_MENTION: &str = "@agent-";
pub const ANY_KIND: &[Component] = &[Skill, Agent, Command];

/// A word, and the line on either side of it.
#[derive(Clone, Copy, Default)]
pub struct Word<'a> {
    /// With the punctuation and emphasis around the word.
    raw: &'a str,
    pub text: &'a str,
    pub before: &'a str,
    pub after: &'a str,
    is_quoted: bool,
    pub is_slash_command: bool,
}

impl<'a> Word<'a> {
    fn new(raw: &'a str, line: &'a str) -> Self {
        let rest = raw.trim_start_matches(|c: char| !c.is_alphanumeric());
        let rest = match rest.strip_prefix("agent-") {
            Some(name) if raw.contains(AGENT_MENTION) => name,
            _ => rest,
        };
        let lead = &raw[..raw.len() - rest.len()];
        let text = rest.trim_end_matches(|c: char| !c.is_alphanumeric());
        // A name with a prefix ends at a closing mark, whatever follows: `kit:brew`'s, [kit:brew](x).
        let text = match text.split_once(['`', '\'', '’', '*', ']', '|', ',']) {
            Some((name, _)) if name.contains(':') && !name.ends_with(':') => name,
            _ => text,
        };
        let start = rest.as_ptr().addr() - line.as_ptr().addr();
        let (before, after) = (&line[..start], &line[start + text.len()..]);
        // `<name>`, `$name`, `--name`, `</name>`, `./name`, `name/` and `name-*` are not names of skills.
        let is_placeholder = lead.ends_with(['<', '[', '{', '$', '-', '.', '@'])
            && !lead.ends_with(AGENT_MENTION)
            && !text.contains(':');
        let is_path = after.starts_with(['/', '-', '_'])
            || (before.ends_with('/') && PATH_STARTS.iter().any(|it| before.ends_with(it)));
        Self {
            raw,
            text: if is_placeholder || is_path { "" } else { text },
            before,
            after,
            is_quoted: before.ends_with(QUOTES) && after.starts_with(QUOTES),
            is_slash_command: lead.ends_with('/'),
        }
    }

    fn ends_clause(&self) -> bool {
        let end = self
            .raw
            .trim_end_matches(|c: char| !c.is_alphanumeric())
            .len();
        self.raw[end..].contains([',', '.', ':', ';', '!', '?', ')', '|', '—', '–'])
            || self.raw == "-"
    }

    fn is(&self, options: &[&str]) -> bool {
        options.iter().any(|it| self.text.eq_ignore_ascii_case(it))
    }

    /// Whether the word is set apart from the prose around it.
    fn stands_out(&self) -> bool {
        self.is_quoted || self.is_slash_command || self.text.contains(['-', ':'])
    }
}

/// How sure a sentence is to mean a skill, an agent or a command. From the weakest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Certainty {
    Word,
    /// "`/x`" or "the `x` agent": it counts if the source offers an `x`.
    Reference,
    /// "Use x-y": it counts if there is such a skill anywhere, and is otherwise about some tool.
    Use,
    /// "Use the `x` skill" or `subagent_type="x"`: it counts even if nobody has an `x`.
    Call,
}

pub struct ProseLine<'a> {
    pub words: Vec<Word<'a>>,
    is_about_skills: bool,
}

impl<'a> ProseLine<'a> {
    pub fn new(line: &'a str) -> Self {
        let mut previous = ' ';
        let is_break = |c: char| {
            let opens_value = previous == ':' && matches!(c, '"' | '\'');
            previous = c;
            opens_value || matches!(c, ' ' | '\t' | '(' | '=')
        };
        let words: Vec<Word> = line
            .split(is_break)
            .filter(|raw| !raw.is_empty())
            .map(|raw| Word::new(raw, line))
            .collect();
        let is_about_skills = words
            .iter()
            .any(|it| it.is(&["skill", "skills", "sub-skill"]));
        Self {
            words,
            is_about_skills,
        }
    }

    /// Whether the word at `at` could have any [`Certainty`] but the weakest. Few words do.
    pub fn may_name_something(&self, at: usize) -> bool {
        let word = &self.words[at];
        self.is_about_skills
            || word.stands_out()
            || word.after.starts_with('(')
            || word.before.ends_with('-')
    }

    pub fn is_about_skills(&self) -> bool {
        self.is_about_skills
    }

    pub fn mentions(&self, options: &[&str]) -> bool {
        self.words.iter().any(|word| word.is(options))
    }

    /// "If it is installed", but not "the installed packages".
    pub fn has_condition(&self) -> bool {
        const CONDITIONS: &[&str] = &[
            "if", "when", "whenever", "where", "unless", "whether", "provided", "not",
        ];
        (0..self.words.len()).any(|at| {
            self.words[at].is(&["available", "installed"]) && self.clause_has(at, 12, CONDITIONS)
        })
    }

    /// Whether one of `options` is among the `reach` words before `at`, with no punctuation after it.
    fn clause_has(&self, at: usize, reach: usize, options: &[&str]) -> bool {
        let nearest_first = self.words[..at].iter().rev().take(reach);
        nearest_first
            .take_while(|word| !word.ends_clause())
            .any(|word| word.is(options))
    }

    fn back(&self, at: usize, steps: usize) -> Word<'a> {
        at.checked_sub(steps)
            .map_or_else(Word::default, |index| self.words[index])
    }

    /// How the sentence treats the word at `at`, and which kinds of thing the word may then name.
    pub fn wording(&self, at: usize) -> (Certainty, &'static [Component]) {
        if let Some(kinds) = self.tool_call(at) {
            return (Certainty::Call, kinds);
        }
        let word = self.words[at];
        let next = match self.words.get(at + 1) {
            Some(next) if !word.ends_clause() => *next,
            _ => Word::default(),
        };
        let has_article = self.back(at, 1).is(&["the"])
            || (word.is_slash_command && self.back(at, 1).is(&["a", "an"]));
        let verb_at = if has_article { 2 } else { 1 };
        let verb = self.back(at, verb_at);
        let has_verb = |verbs| verb.is(verbs) && !verb.raw.ends_with(['.', ',']);
        let kinds: &[Component] = if word.is_slash_command || next.is(&["skill", "command"]) {
            &[Skill, Command]
        } else if next.is(&["agent", "subagent", "sub-agent"]) {
            &[Agent]
        } else {
            ANY_KIND
        };
        if !word.stands_out() {
            let is_used = has_verb(VERBS) && next.is(&["skill"]);
            return (
                if is_used {
                    Certainty::Use
                } else {
                    Certainty::Word
                },
                kinds,
            );
        }
        let is_negated =
            self.clause_has(at.saturating_sub(verb_at), 4, NEGATIONS) || verb.is(NEGATIONS);
        if is_negated
            || next.is(&[
                "tool", "function", "method", "script", "cli", "package", "library",
            ])
        {
            return (Certainty::Word, kinds);
        }
        // "With provider-specific skill extensions" calls nothing.
        let is_call = (next.is(&["skill"]) && (word.is_quoted || !verb.is(&["with"])))
            || (verb.is(&["with"])
                && self.back(at, 2).is(&["tool"])
                && self.back(at, 3).is(&["skill"]))
            || (verb.is(&["invoke"])
                && (word.is_quoted || word.is_slash_command || self.is_about_skills))
            || self.back(at, verb_at + 1).is(&["sub-skill"]);
        let is_for_skill = has_verb(VERBS) && !next.is(&["agent", "subagent", "command"]);
        let is_pointer = self.clause_has(at, 4, &["see", "like", "unlike", "than", "from", "by"]);
        let wording = if is_for_skill && is_call {
            Certainty::Call
        } else if is_for_skill && !verb.is(&["with"]) {
            Certainty::Use
        } else if word.is_slash_command
            || has_verb(MORE_VERBS)
            || (kinds != ANY_KIND && !is_pointer)
        {
            Certainty::Reference
        } else {
            Certainty::Word
        };
        (wording, kinds)
    }

    /// `Skill("x")`, `subagent_type="x"`, `Task x(…)` and `@agent-x`.
    fn tool_call(&self, at: usize) -> Option<&'static [Component]> {
        let word = self.words[at];
        let previous = self.back(at, 1);
        let is_argument = word
            .before
            .trim_end_matches(QUOTES)
            .trim_end()
            .ends_with(['=', ':', '(']);
        let is_skill_tool = previous.text == "Skill"
            || (previous.text == "skill" && self.back(at, 2).text == "Skill");
        if is_skill_tool && is_argument && word.is_quoted && word.after.contains(')') {
            return Some(&[Skill, Command]);
        }
        let is_type =
            previous.is(&["subagent_type"]) && word.stands_out() && (is_argument || word.is_quoted);
        let is_task = previous.text == "Task" && word.after.starts_with('(');
        (is_type || is_task || word.before.ends_with(AGENT_MENTION)).then_some(&[Agent])
    }
}
