//! Names of other skills, agents and commands: those that are absent, and those with a plugin's prefix.

use std::collections::HashSet;

use super::fix::{Fix, Remedy, share_prefixes};
use super::listing::{OfferedPart, PartIndex};
use super::sentence::{ANY_KIND, Certainty, ProseLine, Word};
use super::{
    Finding, FindingKind, Invocation, PLUGIN_MANIFEST, Position, Subject, Surroundings, documents,
    lines,
};
use crate::base::{path, text};
use crate::content::frontmatter::{Document, MANUAL_ONLY};
use crate::content::rules::Prefix;
use crate::source::Component;

/// Claude Code's own agents, commands and skills.
const BUILT_IN: &str = "general-purpose explore plan fork claude claude-code-guide statusline-setup \
    output-style-setup add-dir agents batch branch btw bug claude-api clear code-review compact config \
    context copy cost debug diff doctor effort exit export fast feedback goal help hooks ide init \
    insights install-github-app keybindings login logout loop mcp memory model output-style \
    permissions plugin plugins pr-comments release-notes reload-plugins remote-control rename resume \
    review rewind run sandbox schedule security-review simplify skills stats status statusline tasks \
    terminal-setup theme todos ultrareview update-config usage verify vim";

fn is_name(text: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    text.len() <= 64
        && text.starts_with(|c: char| c.is_ascii_lowercase())
        && text.bytes().all(is_plain)
}

/// A word that may be a name, such as `review` or `kit:review`, and what its line says of it.
struct Mention<'a> {
    place: Position<'a>,
    word: Word<'a>,
    wording: Certainty,
    kinds: &'static [Component],
    is_about_skills: bool,
    is_optional: bool,
    is_sample: bool,
    addresses_user: bool,
}

struct Checker<'a> {
    subject: &'a Subject<'a>,
    around: &'a dyn Surroundings,
    /// The parts of a subject that is a whole plugin.
    own_parts: Option<PartIndex>,
    /// The name in such a plugin's manifest.
    declared_name: Option<String>,
    /// The names that have turned out to be plugins' names.
    plugins: HashSet<&'a str>,
}

pub fn check(subject: &Subject, around: &dyn Surroundings) -> Vec<Finding> {
    let mentions: Vec<Mention> = documents(subject.tree)
        .flat_map(|(file, source)| mentions(subject, file, source))
        .collect();
    let mut checker = Checker {
        subject,
        around,
        own_parts: subject
            .is_plugin()
            .then(|| PartIndex::new(subject.tree.paths())),
        declared_name: declared_name(subject),
        plugins: subject.plugin.into_iter().collect(),
    };
    for mention in &mentions {
        checker.learn_plugin(mention);
    }
    let mut remedies: Vec<_> = mentions.iter().map(|it| checker.unprefix(it)).collect();
    share_prefixes(remedies.iter_mut().flatten());
    let found = mentions.iter().zip(remedies).flat_map(|(it, remedy)| {
        let prefix = remedy.map(|remedy| checker.prefix(it, remedy));
        [prefix, checker.absence(it)]
    });
    found.flatten().collect()
}

fn declared_name(subject: &Subject) -> Option<String> {
    let source = text::without_bom(subject.tree.text(PLUGIN_MANIFEST)?);
    let manifest: serde_json::Value = serde_json::from_str(source).ok()?;
    manifest["name"].as_str().map(str::to_owned)
}

fn mentions<'a>(subject: &Subject, file: &'a str, source: &'a str) -> Vec<Mention<'a>> {
    let mut found = Vec::new();
    let frontmatter_lines = Document::parse(source).map_or(0, |it| it.block.lines().count() + 1);
    let mut key = "";
    for (line, number, is_sample) in lines(source) {
        if number > frontmatter_lines {
            key = "";
        } else if !line.starts_with('-') {
            key = line.split(':').next().unwrap_or_default();
        }
        let sentence = ProseLine::new(line);
        let mut is_optional = None;
        let mut addresses_user = None;
        for (at, &word) in sentence.words.iter().enumerate() {
            if key.is_empty() && !sentence.may_name_something(at) {
                continue;
            }
            if !word.text.split(':').all(is_name) || word.text == key || key == "name" {
                continue;
            }
            let (wording, kinds) = match key {
                "skills" => (Certainty::Reference, [Component::Skill].as_slice()),
                "agent" => (Certainty::Reference, [Component::Agent].as_slice()),
                _ => sentence.wording(at),
            };
            if wording == Certainty::Word && !word.text.contains(':') {
                continue;
            }
            found.push(Mention {
                place: (file, number),
                word,
                wording,
                kinds,
                is_about_skills: sentence.is_about_skills(),
                is_optional: *is_optional.get_or_insert_with(|| {
                    sentence.has_condition()
                        || (subject.is_literal && sentence.mentions(&["available"]))
                }),
                is_sample,
                addresses_user: *addresses_user.get_or_insert_with(|| {
                    sentence.mentions(&["user", "them", "human", "recommend", "suggest"])
                }),
            });
        }
    }
    found
}

impl<'a> Checker<'a> {
    fn offered(&self, name: &str, kinds: &[Component]) -> Option<OfferedPart> {
        let from = self.subject.upstream_path.unwrap_or_default();
        self.subject.listing()?.nearest(name, kinds, from).cloned()
    }

    fn is_installed(&self, name: &str) -> bool {
        let is_own = self
            .own_parts
            .as_ref()
            .is_some_and(|it| !it.parts(name).is_empty());
        is_own
            || name == self.subject.name
            || self.around.skill(name).is_some()
            || self.around.defines(name)
    }

    /// Parts `kit:tools:review` into its prefix and its name. The command `tools/review.md` is
    /// called `tools:review`, so a colon may be part of the name.
    fn split(&self, text: &'a str) -> (&'a str, &'a str) {
        let Some((last_colon, _)) = text.rmatch_indices(':').next() else {
            return ("", text);
        };
        let starts = text.match_indices(':').map(|(at, _)| at + 1);
        let start = std::iter::once(0).chain(starts).find(|&start| {
            let name = &text[start..];
            name.contains(':') && self.is_known(name)
        });
        text.split_at(start.unwrap_or(last_colon + 1))
    }

    fn learn_plugin(&mut self, mention: &Mention<'a>) {
        let (prefix, name) = self.split(mention.word.text);
        let Some((plugin, _)) = prefix.split_once(':') else {
            return;
        };
        let is_telling =
            mention.wording != Certainty::Word || (mention.is_about_skills && name.contains('-'));
        // Where the source is unknown, a called name is taken to be of the subject's own plugin.
        let is_guessed = || {
            mention.wording == Certainty::Call
                && !mention.is_optional
                && self.subject.plugin.is_none()
                && self.subject.listing().is_none()
        };
        let is_source_name = || {
            let part = self.offered(name, ANY_KIND);
            part.is_some_and(|part| {
                name.contains('-')
                    || self.subject.source_name == Some(plugin)
                    || part.path.split('/').any(|it| it == plugin)
            })
        };
        if (is_telling && self.is_known(name)) || is_guessed() || is_source_name() {
            self.plugins.insert(plugin);
        }
    }

    /// Whether names with this prefix work, because a plugin of that name lies in the harness.
    fn is_live(&self, plugin: &str) -> bool {
        let subject = self.subject;
        let own_names = [
            Some(subject.name),
            subject.plugin,
            subject.source_name,
            self.declared_name.as_deref(),
        ];
        (subject.is_plugin() && own_names.contains(&Some(plugin)))
            || self.around.exists(&path::join(plugin, PLUGIN_MANIFEST))
    }

    fn is_known(&self, name: &str) -> bool {
        self.is_installed(name) || self.offered(name, ANY_KIND).is_some()
    }

    /// The rule that takes the prefix off, if the word is a plugin's name for one of its parts.
    fn unprefix(&self, mention: &Mention<'a>) -> Option<Remedy> {
        let (prefix, name) = self.split(mention.word.text);
        let (plugin, _) = prefix.split_once(':')?;
        if !self.plugins.contains(plugin) || self.is_live(plugin) {
            return None;
        }
        let is_called = mention.wording != Certainty::Word;
        let is_part = match self.subject.listing() {
            None => is_called || self.is_installed(name),
            Some(listing) => {
                // Some other plugin of a large source has a part for almost every plain word.
                let is_own = |part: &OfferedPart| {
                    listing.plugin_root(&part.path) == self.subject.plugin_root()
                        || part.path.split('/').any(|it| it == plugin)
                };
                let is_alias = || {
                    let mut parts = listing.names().flat_map(|it| listing.parts(it));
                    parts.any(|part| self.alias(Some(part)).as_deref() == Some(name))
                };
                listing.parts(name).iter().any(is_own)
                    || (self.is_known(name) && (is_called || name.contains('-') || is_alias()))
            }
        };
        is_part.then(|| Remedy::strip(&Prefix::new(prefix, [name])))
    }

    fn prefix(&self, mention: &Mention<'a>, remedy: Remedy) -> Finding {
        let text = mention.word.text;
        let message = format!("`{text}` keeps its plugin's prefix");
        let fix = self.subject.fix([remedy]);
        self.subject
            .finding(mention.place, FindingKind::PluginPrefix, text, message, fix)
    }

    fn absence(&self, mention: &Mention<'a>) -> Option<Finding> {
        let (prefix, name) = self.split(mention.word.text);
        let plugin = prefix.split_once(':').map(|(plugin, _)| plugin);
        let is_foreign = plugin.is_some_and(|it| !self.plugins.contains(it));
        let is_live = plugin.is_some_and(|it| self.is_live(it));
        if (is_live && self.own_parts.is_none()) || (is_foreign && mention.wording < Certainty::Use)
        {
            return None;
        }
        let part = self.offered(name, mention.kinds).filter(|_| !is_foreign);
        let (kind, state, fix) = if let Some(alias) = self.alias(part.as_ref()) {
            let before = format!("{}{prefix}", mention.word.before);
            let fix = self
                .subject
                .repoint(name, &alias, &before, mention.word.after);
            (
                FindingKind::AbsentSkill,
                format!("is installed as `{alias}`"),
                fix,
            )
        } else if name == self.subject.name {
            return None;
        } else if self.is_out_of_reach(mention, name) {
            let fix = format!("skills set {name} {MANUAL_ONLY}=false");
            (
                FindingKind::ManualOnlySkill,
                "the model may not invoke".to_owned(),
                fix.into(),
            )
        } else if is_foreign || self.is_installed(name) || self.is_vendored_agent(part.as_ref()) {
            return None;
        } else {
            let (component, fix) = self.missing(mention, name, part, plugin.is_some())?;
            let kind = match component {
                Component::Skill => FindingKind::AbsentSkill,
                Component::Agent => FindingKind::AbsentAgent,
                Component::Command => FindingKind::AbsentCommand,
            };
            (kind, "is not installed".to_owned(), fix)
        };
        let (kind, condition) = match mention.is_optional {
            true => (FindingKind::OptionalSkill, " if available"),
            false => (kind, ""),
        };
        let message = format!("hands off{condition} to `{name}`, which {state}");
        Some(
            self.subject
                .finding(mention.place, kind, name, message, fix),
        )
    }

    /// An agent answers to the name in its frontmatter, whatever its file is called here.
    fn is_vendored_agent(&self, part: Option<&OfferedPart>) -> bool {
        part.is_some_and(|it| {
            it.kind == Component::Agent && (self.subject.entry_of)(&it.path).is_some()
        })
    }

    /// The name that `--as` gave a skill of the source.
    fn alias(&self, part: Option<&OfferedPart>) -> Option<String> {
        let part = part.filter(|part| part.kind == Component::Skill)?;
        (self.subject.entry_of)(&part.path).filter(|entry| *entry != part.name)
    }

    /// Whether the model is told to invoke a skill that only the user may.
    fn is_out_of_reach(&self, mention: &Mention, name: &str) -> bool {
        let is_for_user = mention.word.is_slash_command && mention.addresses_user;
        mention.wording >= Certainty::Use
            && mention.kinds.contains(&Component::Skill)
            && !is_for_user
            && self.around.skill(name) == Some(Invocation::ManualOnly)
            && !self.may_be_made_up(mention, name)
    }

    fn may_be_made_up(&self, mention: &Mention, name: &str) -> bool {
        mention.is_sample
            && !mention.word.text.contains(':')
            && !self.subject.is_literal
            && self.offered(name, ANY_KIND).is_none()
    }

    /// What a name that nothing answers to is meant for, if it is meant for anything.
    fn missing(
        &self,
        mention: &Mention,
        name: &str,
        part: Option<OfferedPart>,
        has_prefix: bool,
    ) -> Option<(Component, Fix)> {
        let is_built_in = BUILT_IN.split(' ').any(|it| it == name) && !has_prefix;
        if let Some(part) = part {
            let listing = self.subject.listing()?;
            // Some other plugin of a large source has a part for almost every plain word.
            let is_near = listing.plugin_root(&part.path) == self.subject.plugin_root();
            let is_distinct = has_prefix || (name.contains('-') && !is_built_in);
            if is_near && self.subject.is_plugin() {
                let fix = format!("take {} out of this entry's `exclude`", part.path);
                return Some((part.kind, fix.into()));
            }
            if is_near || is_distinct {
                return Some((part.kind, self.subject.fix([Remedy::add(&part)])));
            }
        }
        let is_called =
            mention.wording == Certainty::Call || (has_prefix && mention.wording == Certainty::Use);
        let is_placeholder = name == "name" || name.ends_with("-name");
        if !is_called || is_built_in || is_placeholder || self.may_be_made_up(mention, name) {
            return None;
        }
        Some((mention.kinds[0], self.subject.add_unlisted(name)))
    }
}
