//! Links and relative paths that lead nowhere once a skill stands outside its repository.

use pulldown_cmark::{Event, LinkType, Parser, Tag, TagEnd};

use super::fix::{Fix, Remedy};
use super::{Finding, FindingKind, Position, Subject, Surroundings, documents};
use crate::base::path;
use crate::content::tree::SKILL_FILE;
use crate::source::Component;

/// The folders in which skills keep their own files, by convention.
const OWN_FOLDERS: [&str; 4] = ["references", "scripts", "assets", "agents"];
const PROJECT_FILES: [&str; 4] = ["CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "GEMINI.md"];
pub const CORRECT: &str = "correct the path or add the file";

/// How a path is written, which says how sure it is to mean a file that should exist.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Link,
    Span,
    /// In a code block, which is as often an example or a template as an instruction.
    Block,
}

/// Follows a subject's paths into the harness.
pub struct Resolver<'a> {
    pub subject: &'a Subject<'a>,
    /// The way to the subject from the skills folder.
    pub place: &'a str,
    pub around: &'a dyn Surroundings,
}

pub fn finding(subject: &Subject, place: Position, target: &str, fix: Fix) -> Finding {
    let message = format!("`{target}` does not exist here");
    subject.finding(place, FindingKind::DanglingPath, target, message, fix)
}

pub fn check(resolver: &Resolver) -> Vec<Finding> {
    let subject = resolver.subject;
    let mut found = Vec::new();
    for (file, source) in documents(subject.tree) {
        let mut line = 1;
        let mut counted = 0;
        let is_guide = teaches_skills(source);
        each_path(source, subject.is_literal, |offset, written, form| {
            let target = written.replace("%20", " ");
            let is_of_another_skill = || {
                form != Form::Link
                    && subject
                        .listing()
                        .is_some_and(|it| it.has_in_a_skill(&target))
            };
            let is_example = || {
                let is_offered_as_one = form != Form::Link && is_example(file, source, offset);
                !subject.is_literal && (is_guide || is_offered_as_one || is_of_another_skill())
            };
            let meant = match resolver.dangling(file, &target, form) {
                Some(meant) if !is_example() => Some(meant),
                // What upstream really has there is neither an example nor the project's.
                _ if is_inward(&target) => resolver
                    .dangling(file, &target, Form::Link)
                    .filter(|_| is_upstream(subject, file, &target)),
                _ => None,
            };
            let Some(meant) = meant else { return };
            line += source
                .get(counted..offset)
                .map_or(0, |it| it.matches('\n').count());
            counted = counted.max(offset);
            let fix = resolver.remedy(path::parent(file), written, &target, &meant);
            found.push(finding(subject, (file, line), written, fix));
        });
    }
    found
}

/// Visits each link, and each word in code that may be a path, with its offset.
fn each_path(source: &str, is_literal: bool, mut visit: impl FnMut(usize, &str, Form)) {
    let mut in_block = false;
    let mut in_link = false;
    for (event, range) in Parser::new(source).into_offset_iter() {
        match event {
            Event::Start(
                Tag::Link {
                    dest_url,
                    link_type,
                    ..
                }
                | Tag::Image {
                    dest_url,
                    link_type,
                    ..
                },
            ) => {
                in_link = true;
                if link_type != LinkType::Email {
                    let target = dest_url.split(['#', '?']).next().unwrap_or_default();
                    visit(range.start, target, Form::Link);
                }
            }
            Event::End(TagEnd::Link | TagEnd::Image) => in_link = false,
            Event::Start(Tag::CodeBlock(_)) => in_block = true,
            Event::End(TagEnd::CodeBlock) => in_block = false,
            Event::Code(code) if !in_link => {
                for (_, word) in words(&code) {
                    visit(range.start, word, Form::Span);
                }
            }
            Event::Text(_) if in_block => {
                for (at, word) in words(&source[range.clone()]) {
                    let lead = &source[..range.start + at];
                    let form = match is_literal {
                        true if lead.ends_with("](") && is_inward(word) => Form::Link,
                        true if lead.ends_with("](") || lead.ends_with('`') => Form::Span,
                        _ => Form::Block,
                    };
                    visit(lead.len(), word, form);
                }
            }
            _ => {}
        }
    }
}

/// The words that hold a slash, with their offsets.
fn words(code: &str) -> impl Iterator<Item = (usize, &str)> {
    let pieces = code
        .split(|c: char| c.is_whitespace() || "`\"'(),;".contains(c))
        .filter(|word| word.contains('/'));
    pieces.map(move |word| {
        let path = word
            .split(['#', ':'])
            .next()
            .filter(|_| !word.contains("://"))
            .unwrap_or_default();
        (
            word.as_ptr().addr() - code.as_ptr().addr(),
            path.trim_start_matches('@').trim_end_matches('.'),
        )
    })
}

/// Whether the path starts as a skill's paths to its own files and to its siblings do.
fn is_inward(target: &str) -> bool {
    target.split_once('/').is_some_and(|(first, _)| {
        OWN_FOLDERS.contains(&first) || matches!(first, "." | ".." | "skills")
    })
}

pub fn is_upstream(subject: &Subject, file: &str, target: &str) -> bool {
    let Some(own) = subject.upstream_path else {
        return false;
    };
    let beside_file = path::join(own, path::parent(file));
    let starts = if target.starts_with("skills/") {
        ["", ""]
    } else {
        [own, &beside_file]
    };
    let mut paths = starts
        .into_iter()
        .filter_map(|start| path::resolve(start, target));
    // A bare `../` or `scripts/` is in every repository.
    path::file_name(target).trim_matches('.').contains('.')
        && paths.any(|path| subject.source_has(&path) == Some(true))
}

/// A guide to writing skills is full of the paths of skills that it makes up.
pub fn teaches_skills(source: &str) -> bool {
    const FEWEST_MENTIONS: usize = 4;
    let mentions = source.match_indices(SKILL_FILE);
    mentions
        .filter(|(at, _)| !source[..*at].ends_with('/'))
        .count()
        >= FEWEST_MENTIONS
}

/// Whether the sentence offers the path at `offset` as an illustration, or asks for it to be made.
pub fn is_example(file: &str, source: &str, offset: usize) -> bool {
    const OPENINGS: [&str; 6] = [
        "bad:",
        "e.g.",
        "for example",
        "examples*",
        "example:",
        "such as",
    ];
    const JUST_BEFORE: [&str; 7] = [
        " a",
        " an",
        " like",
        " create",
        " save as",
        " save to",
        " write to",
    ];
    const ORDERS: [&str; 7] = ["read", "see", "load", "open", "run", "follow", "consult"];
    let near = &source[source.floor_char_boundary(offset.saturating_sub(200))..offset];
    let lead = format!(
        " {}",
        near.rsplit('\n').next().unwrap_or(near).to_lowercase()
    );
    let is_order = |text: Option<&str>| text.is_some_and(|word| ORDERS.contains(&word));
    // An illustration lasts until a later clause tells the reader to use something.
    let lasts = |rest: &str| {
        !rest
            .split([',', '.', ';', ')'])
            .skip(1)
            .any(|clause| is_order(clause.split_whitespace().next()))
    };
    path::strip(file, "examples").is_some()
        || OPENINGS
            .iter()
            .filter_map(|sign| lead.rsplit_once(sign))
            .any(|(_, rest)| lasts(rest.trim_start_matches(',')))
        || JUST_BEFORE
            .iter()
            .filter_map(|sign| lead.trim_end().strip_suffix(sign))
            .any(|it| !is_order(it.rsplit(' ').next()))
}

fn is_concrete(target: &str) -> bool {
    const PLACEHOLDER_SIGNS: [char; 14] = [
        ':', '<', '>', '{', '}', '[', ']', '*', '?', '$', '|', '\\', '…', '%',
    ];
    !(target.is_empty()
        || target.len() > 1024
        || target.starts_with(['/', '~'])
        || target.contains(PLACEHOLDER_SIGNS)
        || target.contains("...")
        || target.contains("path/to/"))
}

impl Resolver<'_> {
    /// `path` starts at the skills folder.
    pub fn exists(&self, path: &str) -> bool {
        let tree = self.subject.tree;
        let is_own =
            |inner: &str| inner.is_empty() || tree.contains(inner) || tree.has_folder(inner);
        path::strip(path, self.place).is_some_and(is_own) || self.around.exists(path)
    }

    /// Where `target` leads from the skills folder, if it is meant to lead to a file and does not.
    fn dangling(&self, file: &str, target: &str, form: Form) -> Option<String> {
        if !is_concrete(target) || target.trim_start_matches("./").starts_with(".claude/") {
            return None;
        }
        let subject = self.subject;
        let from = |folder: &str| from_skills_folder(&path::join(self.place, folder), target);
        let beside_file = from(path::parent(file));
        let skill_root = subject.skill_root(file).unwrap_or_default();
        let (first, rest) = target.split_once('/').unwrap_or(("", target));
        let is_document = path::is_markdown(target);
        let is_file = path::file_name(target)
            .trim_start_matches('.')
            .contains('.');
        let is_skill = |name: &str| {
            name == subject.name || (!name.starts_with('.') && self.around.skill(name).is_some())
        };

        // A path that is not a link may as well be one in the user's project, so it needs a reason to count.
        let meant = if first == "skills"
            && form != Form::Block
            && (is_document || is_skill(rest.split('/').next()?))
        {
            from_skills_folder("", rest)
        } else if form != Form::Block && is_document && !first.is_empty() && is_skill(first) {
            from_skills_folder("", target)
        } else {
            let is_own = OWN_FOLDERS.contains(&first);
            let has_folder = || subject.tree.has_folder(&path::join(skill_root, first));
            let counts = match form {
                Form::Link => is_file || target.contains('/'),
                Form::Span if PROJECT_FILES.contains(&path::file_name(target)) => false,
                Form::Span if is_document => is_own || matches!(first, "." | ".."),
                Form::Span => is_file && ((is_own && has_folder()) || leads_to_own_folder(target)),
                Form::Block => is_file && leads_to_own_folder(target),
            };
            counts.then(|| beside_file.clone())?
        };
        // Agents resolve a path from the skill's or the plugin's folder as readily as from the file's.
        let others = [beside_file, from(skill_root), from("")];
        let is_found = self.exists(&meant) || others.iter().any(|path| self.exists(path));
        (!is_found).then_some(meant)
    }

    /// `written` is the path as the text has it, and `target` the same as a path from `folder`.
    pub fn remedy(&self, folder: &str, written: &str, target: &str, meant: &str) -> Fix {
        let subject = self.subject;
        let by_hand = || subject.edit_by_hand(CORRECT);
        if path::strip(meant, self.place).is_some() {
            // A file in a subfolder may count its path from the skill's folder.
            let from_top = from_skills_folder(self.place, target);
            let leaves = !folder.is_empty() && path::strip(&from_top, self.place).is_none();
            return if leaves {
                self.remedy("", written, target, &from_top)
            } else {
                by_hand()
            };
        }
        let Some((first, rest)) = meant.split_once('/') else {
            return by_hand();
        };
        let upstream = subject
            .upstream_path
            .and_then(|own| path::resolve(&path::join(own, folder), target));
        if first != ".." && !self.around.exists(first) {
            return self.add_sibling(first, upstream.as_deref());
        }
        let Some(from) =
            upstream.filter(|from| first == ".." && subject.source_has(from) != Some(false))
        else {
            return by_hand();
        };
        if !rest.starts_with("../") && !is_users_own(rest) {
            // The whole folder, since the files in it tend to refer to each other.
            let is_shared = ["", "agents", "commands", "skills"].contains(&path::parent(rest))
                || path::parent(&from).is_empty()
                || self.around.exists(path::parent(meant));
            return subject.fix([match is_shared {
                true => Remedy::add_path(&from, rest),
                false => Remedy::add_path(path::parent(&from), path::parent(rest)),
            }]);
        }
        if subject.skill_root("").is_none() {
            return by_hand();
        }
        let copy = path::file_name(&from).to_owned();
        let depth = folder.split('/').filter(|part| !part.is_empty()).count();
        let link = written.replacen(target, &("../".repeat(depth) + &copy), 1);
        subject.fix([
            Remedy::Include { from, to: copy },
            Remedy::replace(written, &link),
        ])
    }

    /// `name` is a folder beside the subject, and `upstream` a path in it as the source has that.
    fn add_sibling(&self, name: &str, upstream: Option<&str>) -> Fix {
        let subject = self.subject;
        let Some(listing) = subject.listing() else {
            return subject.add_unlisted(name);
        };
        let own = subject.upstream_path.unwrap_or_default();
        if let Some(part) = listing.nearest(name, &[Component::Skill], own) {
            return match (subject.entry_of)(&part.path) {
                Some(alias) if alias != name => subject.repoint(name, &alias, "../", "/"),
                _ => subject.fix([Remedy::add(part)]),
            };
        }
        // A folder of shared files lies among the skills.
        let shared = path::join(path::parent(own), name);
        match upstream {
            Some(file) if listing.has(file) && path::strip(file, &shared).is_some() => {
                subject.fix([Remedy::add_path(
                    &shared,
                    &path::join(subject.skills_dir, name),
                )])
            }
            _ => subject.edit_by_hand(CORRECT),
        }
    }
}

/// `../other/scripts/run.sh` and `../../references/list.md`, but not a project's `../lib/db.ts`.
fn leads_to_own_folder(target: &str) -> bool {
    target.starts_with("../")
        && target
            .split('/')
            .any(|part| OWN_FOLDERS.contains(&part) || part == "SKILL.md")
}

/// Like [`path::resolve`], but what climbs out of the skills folder keeps its leading `../`.
pub fn from_skills_folder(folder: &str, relative: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for part in folder
        .split('/')
        .chain(relative.split('/'))
        .filter(|part| !matches!(*part, "" | "."))
    {
        if part != ".." || parts.pop_if(|last| *last != "..").is_none() {
            parts.push(part);
        }
    }
    parts.join("/")
}

/// Whether an agent would take a file at this path of the harness for the user's own word, in every session.
pub(super) fn is_users_own(place: &str) -> bool {
    let top = place.split('/').next().unwrap_or_default().to_lowercase();
    let is_instructions = ["claude.", "agents.", "readme."]
        .iter()
        .any(|it| top.starts_with(it));
    is_instructions
        || top.starts_with(['.'])
        || top.starts_with("settings.")
        || ["plugins", "rules", "output-styles"].contains(&&*top)
}
