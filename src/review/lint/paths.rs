//! Links, paths and plugin variables that lead nowhere once a skill stands outside its repository.

use pulldown_cmark::{Event, LinkType, Parser, Tag, TagEnd};

use super::{ADD, Finding, Kind, Place, Subject, Surroundings, Wanted, documents, lines, quoted};
use crate::base::{path, text};

/// The folders in which skills keep their own files, by convention.
const OWN_FOLDERS: [&str; 4] = ["references", "scripts", "assets", "agents"];
const PROJECT_FILES: [&str; 4] = ["CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "GEMINI.md"];
const CORRECT: &str = "correct the path or add the file";
const SKILL_DIR: &str = "${CLAUDE_SKILL_DIR}";

/// How a path is written, which says how sure it is to mean a file that should exist.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Link,
    Span,
    /// In a code block, which is as often an example or a template as an instruction.
    Block,
}

pub fn check(subject: &Subject, place: &str, around: &dyn Surroundings) -> Vec<Finding> {
    let mut found = Vec::new();
    for (file, source) in documents(subject.tree) {
        let (mut line, mut counted) = (1, 0);
        let mut visit = |offset: usize, target: &str, form| {
            let is_example =
                || form != Form::Link && !subject.is_literal && is_example(file, source, offset);
            let missing = |form| dangling(subject, place, around, file, target, form);
            // What upstream really has there is neither an example nor the project's.
            let left_behind = || missing(Form::Link).filter(|_| is_upstream(subject, file, target));
            if let Some(fix) = missing(form)
                .filter(|_| !is_example())
                .or_else(|| is_inward(target).then(left_behind)?)
            {
                line += source
                    .get(counted..offset)
                    .map_or(0, |skipped| skipped.matches('\n').count());
                counted = counted.max(offset);
                let message = format!("`{target}` does not exist here");
                found.push(subject.finding(
                    (file, line),
                    Kind::DanglingPath,
                    target,
                    message,
                    fix(),
                ));
            }
        };
        let (mut in_block, mut in_link) = (false, false);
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
                        visit(
                            range.start,
                            dest_url.split(['#', '?']).next().unwrap_or_default(),
                            Form::Link,
                        );
                    }
                }
                Event::End(TagEnd::Link | TagEnd::Image) => in_link = false,
                Event::Start(Tag::CodeBlock(_)) => in_block = true,
                Event::End(TagEnd::CodeBlock) => in_block = false,
                Event::Code(code) if !in_link => {
                    words(&code).for_each(|(_, it)| visit(range.start, it, Form::Span))
                }
                Event::Text(_) if in_block => {
                    for (at, word) in words(&source[range.clone()]) {
                        let lead = &source[..range.start + at];
                        let form = match subject.is_literal {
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
    // With a manifest of its own the folder loads as a plugin, and the variables are set.
    if !subject.tree.contains(".claude-plugin/plugin.json") {
        let texts = subject
            .tree
            .iter()
            .filter_map(|(path, file)| Some((path, file.text()?)));
        for (file, source) in texts.filter(|(_, source)| source.contains("CLAUDE_PLUGIN_")) {
            for (line, number, is_sample) in lines(source) {
                found.extend(plugin_variables(subject, (file, number), line, is_sample));
            }
        }
    }
    found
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

fn is_upstream(subject: &Subject, file: &str, target: &str) -> bool {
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
        && paths.any(|path| (subject.upstream_has)(Wanted::Path(&path)) == Some(true))
}

/// Whether the sentence offers the path at `offset` as an illustration, or asks for it to be made.
fn is_example(file: &str, source: &str, offset: usize) -> bool {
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

/// What works out the fix, if `target` is meant to lead to a file and does not.
fn dangling(
    subject: &Subject,
    place: &str,
    around: &dyn Surroundings,
    file: &str,
    target: &str,
    form: Form,
) -> Option<impl FnOnce() -> String> {
    let from_root = target
        .strip_prefix(SKILL_DIR)
        .and_then(|rest| rest.strip_prefix('/'));
    let target = from_root.unwrap_or(target).replace("%20", " ");
    if target.is_empty()
        || target.len() > 1024
        || target.starts_with(['/', '~'])
        || target.contains([
            ':', '<', '>', '{', '}', '[', ']', '*', '?', '$', '|', '\\', '…', '%',
        ])
        || target.contains("...")
        || target.contains("path/to/")
    {
        return None;
    }
    let folder = if from_root.is_some() {
        ""
    } else {
        path::parent(file)
    };
    let beside_file = from_skills_folder(&path::join(place, folder), &target);
    let exists = |path: &str| {
        let is_own = |inner: &str| {
            inner.is_empty() || subject.tree.contains(inner) || subject.tree.has_folder(inner)
        };
        path::strip(path, place).is_some_and(is_own) || around.exists(path)
    };
    let (first, rest) = target.split_once('/').unwrap_or(("", &target));
    let is_document = path::is_markdown(&target);
    let is_file = path::file_name(&target)
        .trim_start_matches('.')
        .contains('.');
    let is_skill = |name: &str| {
        name == subject.name || (!name.starts_with('.') && around.skill(name).is_some())
    };

    // A path that is not a link may as well be one in the user's project, so it needs a reason to count.
    let meant = if first == "skills"
        && form != Form::Block
        && (is_document || is_skill(rest.split('/').next()?))
    {
        from_skills_folder("", rest)
    } else if from_root.is_some() {
        beside_file.clone()
    } else if form != Form::Block && is_document && !first.is_empty() && is_skill(first) {
        from_skills_folder("", &target)
    } else {
        let is_own = OWN_FOLDERS.contains(&first);
        let counts = match form {
            Form::Link => is_file || target.contains('/'),
            Form::Span if PROJECT_FILES.contains(&path::file_name(&target)) => false,
            Form::Span if is_document => is_own || matches!(first, "." | ".."),
            Form::Span => {
                is_file
                    && ((is_own && subject.tree.has_folder(first)) || leads_to_own_folder(&target))
            }
            Form::Block => is_file && leads_to_own_folder(&target),
        };
        counts.then(|| beside_file.clone())?
    };
    // Agents resolve a path from the skill's folder as readily as from the file's.
    let found =
        exists(&meant) || exists(&beside_file) || exists(&from_skills_folder(place, &target));
    (!found).then_some(move || match path::strip(&meant, place) {
        Some(_) => subject.edit_by_hand(CORRECT),
        None => remedy(subject, around, folder, &target, &meant),
    })
}

/// `../other/scripts/run.sh` and `../../references/list.md`, but not a project's `../lib/db.ts`.
fn leads_to_own_folder(target: &str) -> bool {
    target.starts_with("../")
        && target
            .split('/')
            .any(|part| OWN_FOLDERS.contains(&part) || part == "SKILL.md")
}

/// Like [`path::resolve`], but what climbs out of the skills folder keeps its leading `../`.
fn from_skills_folder(folder: &str, relative: &str) -> String {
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

fn remedy(
    subject: &Subject,
    around: &dyn Surroundings,
    folder: &str,
    target: &str,
    meant: &str,
) -> String {
    let upstream = subject
        .upstream_path
        .and_then(|own| path::resolve(&path::join(own, folder), target));
    match (meant.split_once('/'), upstream) {
        (Some(("..", _)), Some(from))
            if (subject.upstream_has)(Wanted::Path(&from)) == Some(false) =>
        {
            subject.edit_by_hand(CORRECT)
        }
        (Some(("..", beside)), Some(from)) if !beside.starts_with("../") => {
            // The whole folder, since the files in it tend to refer to each other.
            let (from, dest) = match (path::parent(&from), path::parent(beside)) {
                ("", _) | (_, "") => (from.as_str(), beside),
                folders => folders,
            };
            format!(
                "{ADD} --path {} --dest {}",
                text::shell_word(from),
                text::shell_word(dest)
            )
        }
        (Some(("..", _)), Some(from)) => {
            let copy = path::file_name(&from);
            let link =
                "../".repeat(folder.split('/').filter(|part| !part.is_empty()).count()) + copy;
            format!(
                "{}, and {}",
                include_rule(subject, &from, copy),
                subject.replace_rule(target, &link)
            )
        }
        (Some(("..", beside)), None) => {
            format!("copy the file to {beside}, counted from above the skills folder")
        }
        (Some((sibling, _)), _) if !around.exists(sibling) => subject.add_skill(sibling, None),
        _ => subject.edit_by_hand(CORRECT),
    }
}

fn include_rule(subject: &Subject, from: &str, to: &str) -> String {
    format!(
        "add include = [{{ from = {}, to = {} }}] to [skills.{}]",
        quoted(from),
        quoted(to),
        subject.name
    )
}

fn plugin_variables(subject: &Subject, place: Place, line: &str, is_sample: bool) -> Vec<Finding> {
    let is_sample = is_sample || path::strip(place.0, "examples").is_some();
    let is_prose = path::is_markdown(place.0) && !line.contains("cd ") && !line.contains('=');
    let uses = line.split('$').skip(1).filter_map(|after| {
        let (variable, spelling, rest) = ["CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA"]
            .into_iter()
            .find_map(|name| {
            let mut spellings = [format!("{{{name}}}"), name.to_owned()].into_iter();
            spellings.find_map(|spelling| {
                Some((name, format!("${spelling}"), after.strip_prefix(&spelling)?))
            })
        })?;
        let inner = rest
            .split(|c: char| !c.is_alphanumeric() && !"/-_.".contains(c))
            .next()?
            .trim_matches(['/', '.']);
        let own_folder = subject
            .upstream_path
            .map_or_else(|| format!("skills/{}", subject.name), str::to_owned);
        // A skill about writing plugins names the variable without using it.
        if (is_sample && path::strip(inner, &own_folder).is_none())
            || (is_prose && inner.is_empty())
        {
            return None;
        }
        let fix = if variable.ends_with("DATA") {
            subject.replace_rule(&spelling, "FOLDER")
        } else if path::strip(inner, &own_folder).is_some() {
            subject.replace_rule(&path::join(&spelling, &own_folder), SKILL_DIR)
        } else if inner.is_empty() || subject.tree.contains(inner) {
            subject.replace_rule(&spelling, SKILL_DIR)
        } else {
            format!(
                "{}, and {}",
                include_rule(subject, inner, inner),
                subject.replace_rule(&spelling, SKILL_DIR)
            )
        };
        let message = format!("`{spelling}` is set only inside a plugin");
        Some(subject.finding(place, Kind::PluginRoot, variable, message, fix))
    });
    uses.collect()
}
