//! Paths that start at a variable or at the harness: `${CLAUDE_PLUGIN_ROOT}/…`, `{baseDir}/…`, `~/.claude/…`.
//!
//! Such a path is a path wherever it stands, so this reads lines and not Markdown.

use super::fix::{Fix, Remedy};
use super::paths::{self, CORRECT, Resolver};
use super::{Finding, FindingKind, Position, Subject, documents, lines};
use crate::base::path;
use crate::content::tree::SKILL_FILE;
use crate::source::Component;

pub const SKILL_DIR: &str = "${CLAUDE_SKILL_DIR}";
const USER_HARNESS: &str = "$HOME/.claude";
const PROJECT_HARNESS: &str = "./.claude";

/// A guide to writing plugins says the word this often, and makes up its paths.
const FEWEST_MENTIONS_IN_GUIDE: usize = 5;

#[derive(Clone, Copy, PartialEq)]
enum Anchor {
    Skill,
    User,
    Project,
}

/// Longer spellings come before those that they end in.
const ANCHORS: [(&str, Anchor); 8] = [
    (SKILL_DIR, Anchor::Skill),
    ("$CLAUDE_SKILL_DIR", Anchor::Skill),
    ("{baseDir}", Anchor::Skill),
    ("~/.claude", Anchor::User),
    (USER_HARNESS, Anchor::User),
    ("${HOME}/.claude", Anchor::User),
    (PROJECT_HARNESS, Anchor::Project),
    (".claude", Anchor::Project),
];
/// Folders of a harness that many things share, so that no entry may own one whole.
const SHARED_FOLDERS: [&str; 8] = [
    "skills",
    "agents",
    "commands",
    "rules",
    "hooks",
    "scripts",
    "bin",
    "output-styles",
];

pub fn check(resolver: &Resolver) -> Vec<Finding> {
    let subject = resolver.subject;
    let mut found = Vec::new();
    for (file, source) in documents(subject.tree) {
        if !ANCHORS
            .iter()
            .any(|(spelling, _)| source.contains(spelling))
        {
            continue;
        }
        let is_guide = paths::teaches_skills(source);
        for (line, number, is_sample) in lines(source).filter(|(line, ..)| line.contains('/')) {
            for anchored in anchored_paths(line) {
                let is_example =
                    is_sample || is_guide || paths::is_example(file, line, anchored.offset);
                let missing = match anchored.anchor {
                    Anchor::Skill => from_skill(resolver, file, &anchored, is_example),
                    _ => from_harness(resolver, &anchored, is_example),
                };
                let target = path::join(anchored.spelling, anchored.inner);
                found.extend(
                    missing.map(|fix| paths::finding(subject, (file, number), &target, fix)),
                );
            }
        }
    }
    // With a manifest of its own the folder loads as a plugin, and the variables are set.
    if !subject.is_plugin() {
        let texts = subject
            .tree
            .iter()
            .filter_map(|(path, file)| Some((path, file.text()?)));
        for (file, source) in texts.filter(|(_, source)| source.contains("CLAUDE_PLUGIN_")) {
            let is_guide = source.matches(" plugin").count() >= FEWEST_MENTIONS_IN_GUIDE;
            for (line, number, is_sample) in lines(source) {
                let is_sample = is_sample || is_guide;
                found.extend(plugin_variables(subject, (file, number), line, is_sample));
            }
        }
    }
    found
}

struct Anchored<'a> {
    anchor: Anchor,
    spelling: &'static str,
    /// The path after the anchor.
    inner: &'a str,
    offset: usize,
    /// Written `@path`, which makes Claude Code load the file.
    is_import: bool,
}

fn anchored_paths(line: &str) -> impl Iterator<Item = Anchored<'_>> {
    ANCHORS.into_iter().flat_map(move |(spelling, anchor)| {
        line.match_indices(spelling).filter_map(move |(offset, _)| {
            let before = &line[..offset];
            if before.ends_with(|c: char| c.is_alphanumeric() || "/.".contains(c)) {
                return None;
            }
            let rest = line[offset + spelling.len()..].trim_start_matches('"');
            let inner = leading_path(rest.strip_prefix('/')?)?;
            Some(Anchored {
                anchor,
                spelling,
                inner,
                offset,
                is_import: before.ends_with('@'),
            })
        })
    })
}

/// The path that `text` starts with. Of one with a placeholder in it, only the folders before that.
fn leading_path(text: &str) -> Option<&str> {
    let end = text.find(|c: char| !c.is_alphanumeric() && !"/-_.".contains(c));
    let (path, rest) = text.split_at(end.unwrap_or(text.len()));
    let is_bold_end = rest.starts_with("**") && !path.ends_with('/');
    let is_cut = rest.starts_with(['{', '[', '$', '*', '…']) && !is_bold_end
        || (rest.starts_with('<') && !rest.starts_with("</"))
        || path.ends_with("...");
    let path = if is_cut { path::parent(path) } else { path };
    let path = path.trim_end_matches(['.', '/']);
    (!path.is_empty() && path.len() <= 1024 && !path.contains("path/to")).then_some(path)
}

fn has_extension(path: &str) -> bool {
    path::file_name(path).trim_start_matches('.').contains('.')
}

fn from_skill(
    resolver: &Resolver,
    file: &str,
    anchored: &Anchored,
    is_example: bool,
) -> Option<Fix> {
    let subject = resolver.subject;
    let inner = anchored.inner;
    let root = subject.skill_root(file)?;
    let meant = paths::from_skills_folder(&path::join(resolver.place, root), inner);
    if resolver.exists(&meant) {
        return None;
    }
    // Some authors take the variable for their plugin's folder.
    let in_plugin = path::join(&subject.plugin_root(), inner);
    if has_extension(inner)
        && !inner.starts_with('.')
        && subject.source_has(&in_plugin) == Some(true)
    {
        return (!subject.is_plugin()).then(|| bring_into_skill(subject, anchored.spelling, inner));
    }
    let is_left_behind = || paths::is_upstream(subject, &path::join(root, SKILL_FILE), inner);
    if (is_example || !has_extension(inner)) && !is_left_behind() {
        return None;
    }
    let target = path::join(anchored.spelling, inner);
    Some(resolver.remedy(root, &target, inner, &meant))
}

fn from_harness(resolver: &Resolver, anchored: &Anchored, is_example: bool) -> Option<Fix> {
    let subject = resolver.subject;
    let inner = path::resolve("", anchored.inner)?;
    let (top, below) = inner.split_once('/').unwrap_or((&inner, ""));
    let is_here = (anchored.anchor == Anchor::Project) == subject.is_in_project;
    // A rule that is named by its path in the harness is meant to lie there.
    let is_named_rule = top == "rules" && !below.is_empty();
    let is_users_own = (paths::is_users_own(&inner) && !is_named_rule)
        || (below.is_empty() && !has_extension(top));
    // Seen from the user's harness, `.claude` is whichever project the agent works in.
    if is_users_own || (anchored.anchor == Anchor::Project && !is_here) {
        return None;
    }
    let exists = match top {
        "skills" => resolver.exists(below),
        _ => resolver.exists(&format!("../{inner}")),
    };
    if exists && is_here {
        return None;
    }
    let Some(addition) = addition(subject, &inner) else {
        let is_loaded = anchored.is_import && has_extension(&inner) && is_here && !is_example;
        return is_loaded.then(|| subject.edit_by_hand(CORRECT));
    };
    let mut remedies = Vec::new();
    let mut owned = top.to_owned();
    if let Remedy::Add { name, path, dest } = &addition {
        owned = dest.clone().unwrap_or_else(|| path::join("skills", name));
        match (subject.entry_of)(path) {
            Some(alias) if dest.is_none() && alias != *name => {
                return Some(subject.repoint(name, &alias, "skills/", "/"));
            }
            Some(_) if !exists => return Some(subject.edit_by_hand(CORRECT)),
            _ if exists => {}
            _ => remedies.push(addition.clone()),
        }
    }
    if !is_here {
        let find = path::join(anchored.spelling, &owned);
        remedies.push(Remedy::replace_in_markdown(
            &find,
            &path::join(PROJECT_HARNESS, &owned),
        ));
    }
    Some(subject.fix(remedies))
}

/// The entry that would put a file of the source at `inner`, a path from the harness.
fn addition(subject: &Subject, inner: &str) -> Option<Remedy> {
    let listing = subject.listing()?;
    let (top, below) = inner.split_once('/').unwrap_or((inner, ""));
    if top == "skills" {
        let (name, file) = below.split_once('/').unwrap_or((below, ""));
        let part = listing.nearest(name, &[Component::Skill], subject.upstream_path?)?;
        return listing
            .has(&path::join(&part.path, file))
            .then(|| Remedy::add(part));
    }
    let own_root = subject.plugin_root();
    let roots = [own_root.as_str(), "", ".claude"];
    let root = roots
        .into_iter()
        .find(|root| listing.has(&path::join(root, inner)))?;
    // The whole folder, since the files in it tend to refer to each other.
    let dest = if SHARED_FOLDERS.contains(&top) {
        inner
    } else {
        top
    };
    let from = path::join(root, dest);
    let stem = path::file_name(inner).trim_end_matches(".md");
    let names = [
        stem.to_owned(),
        below.trim_end_matches(".md").replace('/', "-"),
    ];
    let part = names
        .iter()
        .flat_map(|name| listing.parts(name))
        .find(|part| part.path == from);
    Some(part.map_or_else(|| Remedy::add_path(&from, dest), Remedy::add))
}

fn plugin_variables(
    subject: &Subject,
    place: Position,
    line: &str,
    is_sample: bool,
) -> Vec<Finding> {
    const SPELLINGS: [&str; 4] = [
        "${CLAUDE_PLUGIN_ROOT}",
        "$CLAUDE_PLUGIN_ROOT",
        "${CLAUDE_PLUGIN_DATA}",
        "$CLAUDE_PLUGIN_DATA",
    ];
    let (file, _) = place;
    let is_sample = is_sample || path::strip(file, "examples").is_some();
    let line = line.replace("\\$", "");
    let is_prose = path::is_markdown(file) && !line.contains("cd ") && !line.contains('=');
    let mut found = Vec::new();
    for (offset, spelling) in SPELLINGS.into_iter().flat_map(|it| line.match_indices(it)) {
        let variable = spelling.trim_matches(['$', '{', '}']);
        let is_data = variable.ends_with("DATA");
        let rest = line[offset + spelling.len()..].trim_start_matches('"');
        let inner = rest
            .strip_prefix('/')
            .and_then(leading_path)
            .unwrap_or_default();
        let is_own = path::strip(inner, &subject.folder_in_plugin()).is_some();
        let in_source = match is_data || inner.is_empty() {
            true => None,
            false => subject.source_has(&path::join(&subject.plugin_root(), inner)),
        };
        // A skill about writing plugins names the variable without using it.
        let is_illustration = match in_source {
            Some(is_there) => !is_there && is_sample,
            None => (is_sample && !is_own) || (is_prose && inner.is_empty()),
        };
        if is_illustration {
            continue;
        }
        let fix = if !path::is_markdown(file) {
            subject.edit_by_hand("make the path relative to the script")
        } else if is_data {
            let remedy = Remedy::replace(spelling, "FOLDER");
            remedy.instruction(&[subject.name]).into()
        } else if in_source == Some(false) && !subject.tree.contains(inner) {
            subject.edit_by_hand(CORRECT)
        } else if subject.tree.contains(SKILL_FILE) {
            bring_into_skill(subject, spelling, inner)
        } else {
            bring_into_harness(subject, spelling, inner)
        };
        let message = format!("`{spelling}` is set only inside a plugin");
        found.push(subject.finding(place, FindingKind::PluginRoot, variable, message, fix));
    }
    found
}

/// Makes `root/inner`, a path from the plugin's folder, lead to the same file from a loose skill.
fn bring_into_skill(subject: &Subject, root: &str, inner: &str) -> Fix {
    let own_folder = subject.folder_in_plugin();
    let to_skill = Remedy::replace_in_markdown(root, SKILL_DIR);
    if path::strip(inner, &own_folder).is_some() {
        let find = format!("{root}/{own_folder}/");
        return subject.fix([Remedy::replace_in_markdown(&find, &format!("{SKILL_DIR}/"))]);
    }
    if inner.starts_with("skills/") {
        let find = format!("{root}/skills/");
        return subject.fix([Remedy::replace_in_markdown(
            &find,
            &format!("{SKILL_DIR}/../"),
        )]);
    }
    if inner.is_empty() {
        // What is then reached through the bare variable cannot be told.
        return to_skill.instruction(&[subject.name]).into();
    }
    let mut remedies = Vec::new();
    if !subject.tree.contains(inner) {
        // The whole folder, since a script needs the files beside it.
        let top = inner.split('/').next().unwrap_or(inner);
        let is_taken = subject.tree.has_folder(top) || ["agents", "commands"].contains(&top);
        let to = if is_taken { inner } else { top };
        remedies.push(Remedy::Include {
            from: path::join(&subject.plugin_root(), to),
            to: to.to_owned(),
        });
    }
    if root != SKILL_DIR && root != "{baseDir}" {
        remedies.push(to_skill);
    }
    subject.fix(remedies)
}

/// An agent or a command has no folder of its own, so its plugin's files get one in the harness.
fn bring_into_harness(subject: &Subject, root: &str, inner: &str) -> Fix {
    let top = inner.split('/').next().unwrap_or(inner);
    let plugin_root = subject.plugin_root();
    if top.is_empty() {
        return subject.edit_by_hand("write the path out");
    }
    let mut remedies = Vec::new();
    let mut dest = top.to_owned();
    if !["skills", "agents", "commands"].contains(&top) {
        let plugin = match path::file_name(&plugin_root) {
            "" | ".claude" => subject
                .plugin
                .or(subject.source_name)
                .unwrap_or(subject.name),
            folder => folder,
        };
        dest = format!("plugin-files/{plugin}/{top}");
        remedies.push(Remedy::Add {
            name: format!("{plugin}-{}", top.trim_start_matches('.')),
            path: path::join(&plugin_root, top),
            dest: Some(dest.clone()),
        });
    }
    let find = path::join(root, top);
    if subject.is_in_project {
        remedies.push(Remedy::replace_in_markdown(
            &find,
            &path::join(PROJECT_HARNESS, &dest),
        ));
    } else {
        // An import expands only `~`, and a quoted shell word only `$HOME`.
        if subject
            .tree
            .iter()
            .filter_map(|(_, it)| it.text())
            .any(|it| it.contains(&format!("@{find}")))
        {
            remedies.push(Remedy::replace_in_markdown(
                &format!("@{find}"),
                &format!("@~/.claude/{dest}"),
            ));
        }
        remedies.push(Remedy::replace_in_markdown(
            &find,
            &path::join(USER_HARNESS, &dest),
        ));
    }
    subject.fix(remedies)
}
