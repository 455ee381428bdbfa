//! Cleans the paths of a parsed manifest, and refuses one that could not be carried out safely.

use std::collections::HashMap;

use super::{Entry, FollowedSet, Include, Manifest};
use crate::base::{path, text};
use crate::content::rules;
use crate::model::policy::Policy;
use crate::model::release::{self, ReleaseRange};
use crate::model::source::Source;
use crate::model::{LOCK_FILE, STATE_FOLDER};
use crate::{Error, Result};

/// Claude Code's own files in a harness.
const RESERVED: [&str; 5] = [
    "plugins",
    "projects",
    "settings.json",
    "settings.local.json",
    ".credentials.json",
];

/// An entry's name becomes a folder name, on every system, and a word on a command line.
pub fn check_name(name: &str) -> Result<()> {
    let problem = if name.is_empty() || name.len() > 128 {
        Some("is empty or too long")
    } else if name.contains(['/', '\\']) || name.contains(text::is_hidden) {
        Some("holds a slash or a hidden character")
    } else if name.starts_with(['.', '-', '~', ' ']) || path::check(name).is_err() {
        Some("starts with a dot, dash, tilde or space")
    } else {
        path::unportable(name)
    };
    problem.map_or(Ok(()), |problem| {
        Err(Error::failed(format!("the name `{name}` {problem}")))
    })
}

pub(super) fn tidy(manifest: &mut Manifest, file_name: &str) -> Result<()> {
    for folder in manifest
        .skills_dir
        .iter_mut()
        .chain(&mut manifest.patches_dir)
        .chain(&mut manifest.link)
        .chain(&mut manifest.link_copies)
    {
        let spelled = folder.trim().replace('\\', "/");
        *folder = path::clean(&spelled)
            .ok()
            .filter(|_| !spelled.starts_with("./."))
            .unwrap_or_else(|| spelled.trim_end_matches('/').to_owned());
    }
    for (name, entry) in &mut manifest.skills {
        check_name(name)?;
        tidy_entry(entry).map_err(|error| error.about(name))?;
    }
    for (source, set) in &mut manifest.follow {
        tidy_set(source, set).map_err(|error| error.about(format_args!("follow.{source}")))?;
    }
    for entry in manifest.skills.values_mut() {
        if entry.followed
            && entry.reference.is_none()
            && let Some(set) = manifest.follow.get(&*entry.source)
        {
            *entry = entry.clone().at_reference(set.reference.clone());
        }
    }
    let allowed_sources = manifest.allowed_sources.as_deref();
    manifest.policy = Policy::new(manifest.min_age.as_deref(), allowed_sources)?;
    for rule in &manifest.replace {
        rule.rule().check()?;
    }
    check_destinations(manifest, file_name)
}

/// Makes a `version` the ref that stands for it.
fn take_version(reference: &mut Option<String>, version: Option<&str>) -> Result<()> {
    let Some(version) = version else {
        return Ok(());
    };
    ReleaseRange::parse(version.trim())?;
    let range = release::range_reference(version);
    if *reference.get_or_insert_with(|| range.clone()) != range {
        return Err(Error::failed("it has both a `ref` and a `version`").hint("keep one of them"));
    }
    Ok(())
}

fn tidy_set(source: &str, set: &mut FollowedSet) -> Result<()> {
    Source::parse(source)?;
    set.reference = set.reference.as_ref().map(|it| it.trim().to_owned());
    take_version(&mut set.reference, set.version.as_deref())?;
    for typed in set.paths.iter_mut().chain(&mut set.skip) {
        *typed = path::clean(typed)?;
    }
    if set.paths.is_empty() {
        set.paths.push(String::new());
    }
    for kind in &mut set.with {
        *kind = kind.trim().to_owned();
        if kind != "agents" && kind != "commands" {
            return Err(Error::failed(format!(
                "`with` takes `agents` and `commands`, not `{kind}`"
            )));
        }
    }
    rules::globs(&set.exclude).map(drop)
}

fn tidy_entry(entry: &mut Entry) -> Result<()> {
    take_version(&mut entry.reference, entry.version.as_deref())?;
    for word in [
        &mut entry.reference,
        &mut entry.group,
        &mut entry.plugin,
        &mut entry.relocate,
    ]
    .into_iter()
    .flatten()
    {
        *word = word.trim().to_owned();
    }

    if !entry.whole && (entry.plugin.is_some() || entry.relocate.is_some()) {
        return Err(Error::failed("`plugin` and `relocate` need `whole = true`"));
    }
    for typed in entry.path.iter_mut().chain(&mut entry.dest) {
        *typed = path::clean(typed)?;
    }
    if let Some((dest, why)) = entry
        .dest
        .as_ref()
        .and_then(|dest| Some((dest, path::unportable(dest)?)))
    {
        return Err(Error::failed(format!("the destination `{dest}` {why}")));
    }
    for include in &mut entry.include {
        let from = include
            .from()
            .trim()
            .replace('\\', "/")
            .trim_end_matches('/')
            .to_owned();
        *include = match include {
            Include::Path(_) => Include::Path(from),
            Include::Placed { to, .. } => Include::Placed {
                from,
                to: path::clean(to)?,
            },
        };
        path::check(include.to())?;
    }
    entry
        .frontmatter
        .keys()
        .try_for_each(|key| rules::check_key(key))?;
    if !entry.exclude.is_empty() {
        rules::globs(&entry.exclude)?;
    }
    Ok(())
}

/// Each entry is swapped whole, so none may hold, or lie in, another or one of the harness's own files.
fn check_destinations(manifest: &Manifest, file_name: &str) -> Result<()> {
    let own = [file_name, LOCK_FILE, STATE_FOLDER, manifest.patches_dir()]
        .into_iter()
        .chain(RESERVED);
    let mut taken: HashMap<String, Option<&str>> = own
        .map(|location| (location.to_lowercase(), None))
        .collect();
    let clash = |location: &str, name: &str, other: Option<&str>| match other {
        Some(other) => Error::failed(format!("{name} and {other} would overlap at `{location}`"))
            .hint("give one of them another name or `dest`"),
        None => Error::failed(format!(
            "{name} cannot go to `{location}`, which the harness itself needs"
        )),
    };
    for (name, entry) in &manifest.skills {
        let location = manifest
            .location(name, entry.dest.as_deref())
            .to_lowercase();
        let holds = |folder: &str| path::strip(&folder.to_lowercase(), &location).is_some();
        if holds(manifest.skills_dir())
            || holds(manifest.patches_dir())
            || location.starts_with('~') && entry.dest.is_some()
        {
            return Err(clash(&location, name, None));
        }
        if let Some(other) = taken.insert(location.clone(), Some(name)) {
            return Err(clash(&location, name, other));
        }
    }
    let mut nested: Vec<_> = taken
        .iter()
        .filter_map(|(location, name)| {
            let (folder, other) =
                path::ancestors(location).find_map(|folder| taken.get_key_value(folder))?;
            Some(((*name)?, folder, *other))
        })
        .collect();
    nested.sort();
    nested.first().map_or(Ok(()), |(name, folder, other)| {
        Err(clash(folder, name, *other))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(entries: &str) -> Result<Manifest> {
        Manifest::parse(entries, "skills.toml")
    }

    #[test]
    fn destinations_stay_clear_of_the_harness_and_each_other() {
        for dest in [
            ".",
            "..",
            "../x",
            "/x",
            "~/x",
            "skills",
            "patches/x",
            "skills.lock",
            ".skills/x",
            "Plugins",
            "skills/A/x",
        ] {
            let source = format!(
                "[skills.a]\nsource = 'o/r'\n[skills.b]\nsource = 'o/r'\ndest = '{dest}'\n"
            );
            assert!(parse(&source).is_err(), "{dest}");
        }
    }

    #[test]
    fn an_unknown_key_suggests_the_nearest() {
        let error = parse("[skills.a]\nsource = 'o/r'\nfrontmater = {}\n").unwrap_err();
        assert_eq!(error.to_string(), "skills.toml:3: unknown key `frontmater`");
        assert_eq!(error.hints, ["did you mean `frontmatter`?".into()]);
    }

    #[test]
    fn a_manifest_saved_on_windows_reads_the_same() {
        let clean = parse("[skills.a]\nsource = 'o/r'\npath = 'skills/a'\n").unwrap();
        let saved =
            parse("\u{feff}\r\n[skills.a] \r\nsource = ' o/r'\r\npath = '.\\skills\\a\\'\r\n")
                .unwrap();
        assert_eq!(clean.skills, saved.skills);
    }
}
