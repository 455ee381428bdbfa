//! The skills of a source as its author means them: what each is called, which copy stands for it,
//! and which of them `add --all` takes.

mod copies;
mod find;
mod published;

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Component, Offer, Resolved, Sources, is_fixture};
use crate::base::error::ErrorKind;
use crate::base::path;
use crate::model::manifest;
use crate::{Error, Result};

/// Why `add --all` passes over a skill. Naming the skill or its path still adds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Skip {
    /// A different skill has the same name and as good a claim to it.
    Clash,
    /// The source's manifests list other skills, in other places.
    Unlisted,
    /// Its `metadata.internal` is true.
    Internal,
    /// It is a template or an example.
    Sample,
    /// It is part of another skill.
    Nested,
    Fixture,
    /// Another build of the same skill is preferred.
    Variant,
    /// An identical copy is preferred.
    Mirror,
}

impl Skip {
    pub fn is_copy(self) -> bool {
        matches!(self, Self::Variant | Self::Mirror)
    }
}

#[derive(Clone, Debug)]
pub struct Skill {
    pub offer: Offer,
    pub folder_name: String,
    /// The `name` in its frontmatter.
    pub declared_name: Option<String>,
    /// The text of its SKILL.md.
    pub text: Result<String>,
    pub description: Option<String>,
    pub skip: Option<Skip>,
    /// From the top of the repository, with symlinks followed.
    real_path: String,
    is_link: bool,
    is_internal: bool,
    /// Whether a manifest of the source lists it.
    is_listed: bool,
}

impl Skill {
    pub fn is_copy(&self) -> bool {
        self.skip.is_some_and(Skip::is_copy)
    }

    /// Gives the skill the name in its frontmatter, if that can name a folder.
    fn take_declared_name(&mut self) {
        if let Some(declared) = &self.declared_name {
            let name = Vec::from_iter(declared.split_whitespace()).join("-");
            if manifest::check_name(&name).is_ok() {
                self.offer.name = name;
            }
        }
    }
}

#[derive(Debug, Default)]
pub struct Skills {
    /// Every copy of every skill, by name and then by path.
    pub found: Vec<Skill>,
    /// The submodules that lie outside the folders for skills, and so were not fetched.
    pub unsearched: Vec<String>,
    /// The submodules that could not be read.
    pub unread: Vec<(String, Error)>,
}

impl Skills {
    pub fn taken(&self) -> impl Iterator<Item = &Skill> {
        self.found.iter().filter(|skill| skill.skip.is_none())
    }

    /// The skills with the best claim to a name. More than one means that the name is ambiguous.
    pub fn named(&self, is_name: impl Fn(&str) -> bool) -> Vec<&Skill> {
        let claim = |skill: &Skill| {
            let names = [
                Some(&skill.offer.name),
                Some(&skill.folder_name),
                skill.declared_name.as_ref(),
            ];
            let position = names
                .iter()
                .position(|name| name.is_some_and(|name| is_name(name)))?;
            let is_aside = skill.skip.is_some_and(|skip| skip != Skip::Clash);
            let is_fixture = skill.skip == Some(Skip::Fixture);
            Some((is_fixture, skill.is_copy(), position, is_aside))
        };
        let Some(best) = self.found.iter().filter_map(claim).min() else {
            return Vec::new();
        };
        let claimants = self.found.iter().filter(|skill| claim(skill) == Some(best));
        claimants.collect()
    }
}

impl Sources<'_> {
    /// The skills in a source's folder `scope` ("" for all of it). This fetches each one's SKILL.md.
    pub fn skills(&self, resolved: &Resolved, scope: &str) -> Result<Arc<Skills>> {
        let read = || {
            let mut skills = find::skills(self, resolved, scope)?;
            published::mark(self, resolved, scope, &mut skills.found)?;
            copies::mark(self, &resolved.origin, &mut skills.found);
            skills.found.sort_by(|a, b| a.offer.cmp(&b.offer));
            Ok(Arc::new(skills))
        };
        self.skills
            .get((resolved.origin.clone(), scope.to_owned()), read)
    }

    /// The skills that `add --all` takes from a source, or from its folder `scope` ("" for all of it).
    pub fn all_skills(&self, resolved: &Resolved, scope: &str) -> Result<Vec<Offer>> {
        let skills = self.skills(resolved, scope)?;
        let mut errors = skills.unread.iter().map(|(_, error)| error);
        if let Some(error) = errors.find(|error| error.kind == ErrorKind::Unreachable) {
            return Err(error.clone());
        }
        Ok(skills.taken().map(|skill| skill.offer.clone()).collect())
    }

    /// The agents or commands in `scope` by name. Identical copies count once.
    pub fn documents(
        &self,
        resolved: &Resolved,
        scope: &str,
        kind: Component,
    ) -> Result<BTreeMap<String, Vec<Offer>>> {
        let mut offers = self.contents(resolved)?.offers.clone();
        offers.retain(|offer| offer.kind == kind && path::strip(&offer.path, scope).is_some());
        offers.sort_by_key(|offer| offer.path.len());
        let mut by_name: BTreeMap<String, Vec<Offer>> = BTreeMap::new();
        for offer in offers {
            let namesakes = by_name.entry(offer.name.clone()).or_default();
            let is_mirror =
                |other: &Offer| self.are_identical(&resolved.origin, &other.path, &offer.path);
            if !namesakes.iter().any(is_mirror) {
                namesakes.push(offer);
            }
        }
        Ok(by_name)
    }

    /// The skills in `scope` that answer to `name`, by their folder or their frontmatter.
    pub fn skills_named(&self, resolved: &Resolved, scope: &str, name: &str) -> Result<Vec<Offer>> {
        // A folder name that only one skill has needs nothing more fetched.
        let contents = self.contents(resolved)?;
        let namesakes = Vec::from_iter(contents.offers.iter().filter(|offer| {
            offer.kind == Component::Skill
                && offer.name == name
                && path::strip(&offer.path, scope).is_some()
        }));
        if let [only] = namesakes[..]
            && !is_fixture(&only.path)
        {
            return Ok(vec![only.clone()]);
        }

        let offers_in = |skills: &Skills| {
            let mut named = skills.named(|own| own == name);
            if named.is_empty() {
                named = skills.named(|own| own.eq_ignore_ascii_case(name));
            }
            Vec::from_iter(named.into_iter().map(|skill| skill.offer.clone()))
        };
        let skills = self.skills(resolved, scope)?;
        let mut offers = offers_in(&skills);
        if !offers.is_empty() {
            return Ok(offers);
        }
        let mut unread = skills.unread.clone();
        for submodule in &skills.unsearched {
            match self.skills(resolved, submodule) {
                Ok(inner) => offers.extend(offers_in(&inner)),
                Err(error) => unread.push((submodule.clone(), error)),
            }
        }
        let namesake = unread
            .into_iter()
            .find(|(folder, _)| path::file_name(folder) == name);
        match namesake {
            Some((_, error)) if offers.is_empty() => Err(error),
            _ => Ok(offers),
        }
    }
}
