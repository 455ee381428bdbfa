//! Which of a source's skills, agents and commands the user asked for.

use std::collections::{BTreeMap, BTreeSet};

use super::{OpenedSource, Wanted};
use crate::base::path;
use crate::base::text::{count, shell_word};
use crate::content::tree::SKILL_FILE;
use crate::model::manifest;
use crate::plan::Notice;
use crate::source::{Component, Offer, Place, Skip};
use crate::{Error, Result};

const PLUGINS_NAMED: usize = 20;

impl OpenedSource<'_> {
    /// What to vendor. Empty if the user has yet to choose.
    pub fn choose(&self, wanted: &Wanted) -> Result<Vec<Offer>> {
        if let Some(offer) = self.offer_at_scope(wanted)? {
            return Ok(vec![offer]);
        }
        let mut chosen = Vec::new();
        for name in &wanted.names {
            let offer = self.offer_named(name)?.ok_or_else(|| self.unknown(name))?;
            chosen.push(offer);
        }
        if wanted.all {
            chosen.extend(self.skills()?.taken().map(|skill| skill.offer.clone()));
        }
        for kind in &wanted.with {
            for namesakes in self.documents(*kind)?.into_values() {
                match &namesakes[..] {
                    [only] => chosen.push(only.clone()),
                    _ if wanted.all => {}
                    _ => return Err(ambiguous(&namesakes[0].name, &namesakes)),
                }
            }
        }
        if chosen.is_empty() {
            chosen.extend(self.only_skill(wanted)?);
        }
        let mut paths = BTreeSet::new();
        chosen.retain(|offer| paths.insert(offer.path.clone()));
        chosen.sort();
        Ok(chosen)
    }

    /// What `--all` did not take.
    pub(super) fn passed_over(&self, wanted: &Wanted) -> Result<Vec<Notice>> {
        let skills = self.skills()?;
        let mut by_reason: BTreeMap<Skip, Vec<String>> = BTreeMap::new();
        for skill in &skills.found {
            if let Some(why) = skill.skip.filter(|why| *why != Skip::Mirror) {
                let paths = by_reason.entry(why).or_default();
                paths.push(skill.offer.path.clone());
            }
        }
        let mut untaken = Vec::new();
        for kind in [Component::Agent, Component::Command] {
            let documents = self.documents(kind)?;
            if wanted.with.contains(&kind) {
                let clashing = documents.into_values().filter(|offers| offers.len() > 1);
                for offer in clashing.flatten() {
                    by_reason.entry(Skip::Clash).or_default().push(offer.path);
                }
            } else if !documents.is_empty() {
                untaken.push((kind, documents.len()));
            }
        }

        let mut notices = Vec::new();
        for (why, paths) in by_reason {
            let source = self.source.to_string();
            notices.push(Notice::PassedOver { source, why, paths });
        }
        for (name, error) in skills.unread.iter().cloned() {
            notices.push(Notice::NotAdded { name, error });
        }
        if !skills.unsearched.is_empty() {
            let paths = skills.unsearched.clone();
            notices.push(Notice::SubmodulesNotSearched { paths });
        }
        if !untaken.is_empty() {
            notices.push(Notice::AlsoOffered { counts: untaken });
        }
        Ok(notices)
    }

    fn documents(&self, kind: Component) -> Result<BTreeMap<String, Vec<Offer>>> {
        let scope = self.scope.as_deref().unwrap_or_default();
        self.sources.documents(&self.resolved, scope, kind)
    }

    /// A skill comes before an agent or a command of its name. It is added under the name that was typed.
    fn offer_named(&self, name: &str) -> Result<Option<Offer>> {
        let scope = self.scope.as_deref().unwrap_or_default();
        let mut offers = self.sources.skills_named(&self.resolved, scope, name)?;
        for kind in [Component::Agent, Component::Command] {
            if offers.is_empty() {
                offers = self.documents(kind)?.remove(name).unwrap_or_default();
            }
        }
        if offers.len() > 1 {
            return Err(ambiguous(name, &offers));
        }
        let Some(mut offer) = offers.pop() else {
            return Ok(None);
        };
        let is_usable = manifest::check_name(name).is_ok() && !name.contains(' ');
        if is_usable && !offer.name.eq_ignore_ascii_case(name) {
            offer.name = name.to_owned();
        }
        Ok(Some(offer))
    }

    fn unknown(&self, name: &str) -> Error {
        let offers = self.contents().unwrap_or_default().offers;
        let skills = self.skills().unwrap_or_default();
        if skills.found.is_empty()
            && let Some(error) = self.only_a_catalog(Some(name))
        {
            return error;
        }
        let declared = skills.found.iter();
        let declared = declared.filter_map(|skill| skill.declared_name.as_deref());
        let known = offers.iter().map(|offer| offer.name.as_str());
        let releases = &self.resolved.releases;
        let when = match (&releases.chosen, &releases.waiting) {
            (_, Some(_)) => " in the newest version that is as old as `min-age`".to_owned(),
            (Some(tag), _) => format!(" in {tag}"),
            _ => String::new(),
        };
        Error::failed(format!("{} has no skill named `{name}`{when}", self.source))
            .suggest(name, known.chain(declared))
            .run(&["add", "--list", &self.source], "shows what it has")
    }

    /// The skill of a source that has just one. `None` if there is a choice to make.
    fn only_skill(&self, wanted: &Wanted) -> Result<Option<Offer>> {
        let skills = self.skills()?;
        let taken = Vec::from_iter(skills.taken());
        let has_clash = skills.found.iter().any(|it| it.skip == Some(Skip::Clash));
        match (&taken[..], &skills.found[..]) {
            ([only], _) if !has_clash => return Ok(Some(only.offer.clone())),
            ([_, ..], _) => return Ok(None),
            (_, [only]) if !wanted.all => return Ok(Some(only.offer.clone())),
            (_, [_, ..]) if !wanted.all => return Ok(None),
            _ => {}
        }
        if let Some((_, error)) = skills.unread.first() {
            return Err(error.clone());
        }
        if let Some(error) = self.only_a_catalog(None) {
            return Err(error);
        }
        let has_other_parts = !self.contents()?.offers.is_empty();
        Err(match skills.found.first() {
            Some(skill) => Error::failed(format!(
                "--all passes over every skill in {}, such as {}",
                self.source, skill.offer.path
            ))
            .run(&["add", "--list", &self.source], "says why")
            .hint("`--path PATH` adds one all the same"),
            None if has_other_parts => Error::failed(format!(
                "{} has agents or commands, and no skills",
                self.source
            ))
            .run(
                &["add", &self.source, "--whole", "--fix"],
                "vendors them as one plugin",
            )
            .hint("`--all --with agents,commands --fix` adds each on its own"),
            None => Error::failed(format!("{} has no skills", self.source))
                .hint("`--path PATH --dest DEST` vendors any file or folder"),
        })
    }

    /// The error for a repository whose skills are all in the plugins that its catalog points to.
    fn only_a_catalog(&self, typed_name: Option<&str>) -> Option<Error> {
        if self.scope.is_some() || matches!(self.source.address().place, Place::Plugin { .. }) {
            return None;
        }
        let catalog = self.sources.catalog_at(&self.resolved.origin).ok()??;
        let plugins = Vec::from_iter(catalog.names());
        let typed_plugin = typed_name.filter(|name| plugins.contains(name));
        let example = typed_plugin.or(plugins.first().copied())?;
        let mut names = plugins[..plugins.len().min(PLUGINS_NAMED)].join(", ");
        if plugins.len() > PLUGINS_NAMED {
            names.push_str(", …");
        }
        let error = Error::failed(format!(
            "{} has no skills of its own; it is a catalog of {}: {names}",
            self.source,
            count(plugins.len(), "plugin")
        ));
        let plugin = format!("{example}@{}", catalog.name);
        let add = ["add", &plugin, "--marketplace", &self.source, "--all"];
        Some(
            error
                .run(&add, "adds the skills of one")
                .run(&["add", "--list", &self.source], "describes them all"),
        )
    }

    /// The very thing at the scope, unless that is only a folder of skills to choose from.
    fn offer_at_scope(&self, wanted: &Wanted) -> Result<Option<Offer>> {
        let Some(mut scope) = self.scope.as_deref() else {
            return Ok(None);
        };
        if wanted.all || wanted.names.len() > 1 {
            return Ok(None);
        }
        let offers = self.contents()?.offers;
        let name = wanted.names.first();
        if offers.iter().any(|offer| Some(&offer.name) == name) {
            return Ok(None);
        }
        if path::file_name(scope).eq_ignore_ascii_case(SKILL_FILE) && wanted.dest.is_none() {
            scope = path::parent(scope);
        }
        let Some(mut offer) = self.offer_at(scope, wanted, &offers)? else {
            return Ok(None);
        };
        if let Some(name) = name {
            offer.name.clone_from(name);
        }
        Ok(Some(offer))
    }

    fn offer_at(&self, place: &str, wanted: &Wanted, offers: &[Offer]) -> Result<Option<Offer>> {
        let origin = &self.resolved.origin;
        let from_top = path::join(&origin.root, place);
        let (real, nodes) = self.sources.follow(origin, &from_top)?;
        if nodes.is_empty() {
            let error = Error::failed(format!("{} has nothing at `{place}`", self.source));
            return Err(error.run(&["add", "--list", &self.source], "shows what it has"));
        }
        let skills = self.sources.skills(&self.resolved, place)?;
        let mut known = skills.found.iter().map(|skill| &skill.offer).chain(offers);
        if let Some(offer) = known.find(|offer| offer.path == place) {
            return Ok(Some(offer.clone()));
        }
        let is_skill = nodes
            .iter()
            .any(|node| path::strip(&node.path, &real) == Some(SKILL_FILE));
        if !is_skill && wanted.dest.is_none() {
            if !skills.found.is_empty() || !skills.unread.is_empty() {
                return Ok(None);
            }
            let dest = shell_word(path::file_name(place));
            let cause = format!("`{place}` is not a skill, as it has no {SKILL_FILE}");
            return Err(
                Error::usage(cause).hint(format!("say where it goes, as in `--dest {dest}`"))
            );
        }
        let is_file = nodes[0].path == real;
        let name = match path::file_name(place).trim_start_matches('.') {
            "" => &origin.name(),
            name if is_file => name.rsplit_once('.').map_or(name, |(stem, _)| stem),
            name => name,
        };
        Ok(Some(Offer::skill(name, place)))
    }
}

fn ambiguous(name: &str, offers: &[Offer]) -> Error {
    let paths = Vec::from_iter(offers.iter().map(|offer| offer.path.as_str()));
    let cause = match paths[..] {
        [first, second] => format!("`{name}` names both {first} and {second}"),
        _ => format!("`{name}` names each of {}", paths.join(", ")),
    };
    Error::failed(cause).hint(format!(
        "choose one with `--path {}`, and `--as NAME` to have both",
        shell_word(paths[0])
    ))
}
