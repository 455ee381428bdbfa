//! `skills add --list`: what a source or a whole marketplace has to offer.

use schemars::JsonSchema;
use serde::Serialize;

use super::add::{OpenedSource, SourceArgs, respell, sources_with};
use crate::base::path;
use crate::content::frontmatter::{self, Document};
use crate::content::tree::SKILL_FILE;
use crate::harness::workspace::Workspace;
use crate::source::git::Git;
use crate::source::{Catalog, Component, Offer, Place, Resolved, Skip, Sources};
use crate::{Error, Result};

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Listing {
    pub source: String,
    /// Skills, agents and commands.
    pub skills: Vec<Listed>,
    /// The catalog's name, if the source is a marketplace.
    pub marketplace: Option<String>,
    pub plugins: Vec<ListedPlugin>,
    /// Hooks and servers, which are never installed.
    pub never_installed: Vec<String>,
    /// The submodules that were not searched, or could not be.
    pub submodules: Vec<Submodule>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Listed {
    #[serde(flatten)]
    pub offer: Offer,
    pub description: Option<String>,
    /// Whether the manifest has it.
    pub added: bool,
    pub warning: Option<String>,
    /// The `name` in a skill's frontmatter, which it answers to as well.
    pub declared_name: Option<String>,
    /// Why `--all` passes over it.
    pub skipped: Option<Skip>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Submodule {
    pub path: String,
    /// Absent if it was not tried.
    pub error: Option<Error>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ListedPlugin {
    pub name: String,
    pub description: Option<String>,
    /// Absent for a plugin in another repository, which is only fetched when it is listed itself.
    pub skills: Option<Vec<String>>,
}

pub fn list(workspace: &Workspace, git: &Git, typed: &SourceArgs) -> Result<Listing> {
    let name = typed.source.trim().trim_start_matches('@');
    let is_word = !name.contains(['/', '\\', '@', ':']) && name != "." && name != "..";
    if is_word && (typed.source.starts_with('@') || respell(workspace, name).is_err()) {
        let address = match &typed.marketplace {
            Some(given) => respell(workspace, given)?,
            None => workspace
                .sources(git)
                .marketplace(name)
                .map_err(|error| error.about(format_args!("marketplace {name}")))?,
        };
        let (sources, _) = sources_with(
            workspace,
            git,
            Some(&(name.to_owned(), address.clone())),
            &address,
        )?;
        let plugins = plugins(&sources, &*sources.catalog(name)?);
        return Ok(Listing {
            source: format!("@{name}"),
            marketplace: Some(name.to_owned()),
            plugins,
            ..Listing::default()
        });
    }
    let opened = OpenedSource::open(workspace, git, typed)?;
    let mut listing = of_opened(workspace, &opened)?;
    let is_whole_repository =
        opened.scope.is_none() && !matches!(opened.source.address().place, Place::Plugin { .. });
    if is_whole_repository
        && let Ok(Some(catalog)) = opened.sources.catalog_at(&opened.resolved.origin)
    {
        listing.plugins = plugins(&opened.sources, &catalog);
        listing.marketplace = Some(catalog.name);
    }
    Ok(listing)
}

pub fn of_opened(workspace: &Workspace, opened: &OpenedSource) -> Result<Listing> {
    let origin = &opened.resolved.origin;
    let skills = opened.skills()?;
    let vendored = opened.vendored(workspace);
    let describe = |offer: &Offer, text: Result<String>| {
        let document = text.as_deref().ok().and_then(Document::parse);
        let warning = match (&text, &offer.miscased_file) {
            (Err(error), _) => Some(error.to_string()),
            (_, Some(file)) => Some(format!("its {file} is installed as {SKILL_FILE}")),
            (Ok(text), None) if offer.kind == Component::Skill => frontmatter::problem(text),
            (Ok(_), None) => None,
        };
        Listed {
            offer: offer.clone(),
            description: document.and_then(|document| document.string("description")),
            added: vendored.contains_key(&offer.path),
            warning,
            declared_name: None,
            skipped: None,
        }
    };
    let mut listing = Listing {
        source: opened.source.to_string(),
        ..Listing::default()
    };
    for skill in &skills.found {
        listing.skills.push(Listed {
            declared_name: skill.declared_name.clone(),
            skipped: skill.skip,
            ..describe(&skill.offer, skill.text.clone())
        });
    }

    let mut contents = opened.contents()?;
    contents
        .offers
        .retain(|offer| offer.kind != Component::Skill);
    let file_of = |offer: &Offer| path::join(&origin.root, &offer.path);
    let snapshot = opened.sources.snapshot(origin)?;
    let mut files = Vec::new();
    for offer in &contents.offers {
        files.extend(snapshot.list(&file_of(offer))?);
    }
    snapshot.fetch(&files)?;
    for offer in &contents.offers {
        let text = opened.sources.text(origin, &file_of(offer));
        listing
            .skills
            .push(describe(offer, text.map(Option::unwrap_or_default)));
    }
    listing.never_installed = contents.never_installed;

    for (path, error) in skills.unread.iter().cloned() {
        listing.submodules.push(Submodule {
            path,
            error: Some(error),
        });
    }
    for path in skills.unsearched.iter().cloned() {
        listing.submodules.push(Submodule { path, error: None });
    }
    Ok(listing)
}

fn plugins(sources: &Sources, catalog: &Catalog) -> Vec<ListedPlugin> {
    let local: Vec<Option<Resolved>> = catalog
        .names()
        .map(|name| catalog.local_plugin(name))
        .collect();
    if let Ok(snapshot) = sources.snapshot(&catalog.origin) {
        let manifests = local
            .iter()
            .flatten()
            .map(|plugin| path::join(&plugin.origin.root, ".claude-plugin/plugin.json"));
        let nodes: Vec<_> = manifests
            .flat_map(|file| snapshot.list(&file).unwrap_or_default())
            .collect();
        // One request for all; a failure shows as plugins without their skills.
        let _ = snapshot.fetch(&nodes);
    }
    let describe = |(name, resolved): (&str, Option<Resolved>)| {
        let contents = resolved.and_then(|resolved| sources.contents(&resolved).ok());
        let skills = contents.map(|contents| {
            contents
                .offers
                .iter()
                .filter(|offer| offer.kind == Component::Skill)
                .map(|offer| offer.name.clone())
                .collect()
        });
        let description = catalog
            .entry(name)
            .and_then(|(_, entry)| entry["description"].as_str())
            .map(str::to_owned);
        ListedPlugin {
            name: name.to_owned(),
            description,
            skills,
        }
    };
    catalog.names().zip(local).map(describe).collect()
}
