//! `skills add --list`: what a source or a whole marketplace has to offer.

use schemars::JsonSchema;
use serde::Serialize;

use super::add::{OpenedSource, SourceArgs, respell, sources_with};
use crate::Result;
use crate::base::path;
use crate::content::frontmatter::Document;
use crate::content::tree::SKILL_FILE;
use crate::harness::workspace::Workspace;
use crate::source::git::Git;
use crate::source::{Catalog, Component, Offer, Place, Resolved, Sources};

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Listing {
    pub source: String,
    /// Skills, agents and commands.
    pub skills: Vec<Listed>,
    /// The catalog's name, if the source is a marketplace.
    pub marketplace: Option<String>,
    pub plugins: Vec<Plugin>,
    /// Hooks and servers, which are never installed.
    pub never_installed: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Listed {
    #[serde(flatten)]
    pub offer: Offer,
    pub description: Option<String>,
    /// Whether the manifest has it.
    pub added: bool,
    pub warning: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Plugin {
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
    let (contents, origin) = (opened.contents()?, &opened.resolved.origin);
    let snapshot = opened.sources.snapshot(origin)?;
    let main_file = |offer: &Offer| {
        path::join(
            &path::join(&origin.root, &offer.path),
            if offer.kind == Component::Skill {
                SKILL_FILE
            } else {
                ""
            },
        )
    };
    let nodes = contents
        .offers
        .iter()
        .map(|offer| snapshot.list(&main_file(offer)))
        .collect::<Result<Vec<_>>>()?;
    snapshot.fetch(nodes.iter().flatten())?;
    let entries = workspace
        .manifest
        .skills
        .values()
        .filter(|entry| entry.source == opened.source);
    let added: std::collections::BTreeSet<&str> =
        entries.filter_map(|entry| entry.path.as_deref()).collect();
    let describe = |offer: Offer| {
        let (description, warning) = match snapshot.text(&main_file(&offer)) {
            Ok(text) => {
                let text = text.unwrap_or_default();
                let warning = crate::content::frontmatter::problem(&text)
                    .filter(|_| offer.kind == Component::Skill);
                (
                    Document::parse(&text).and_then(|document| document.string("description")),
                    warning,
                )
            }
            Err(error) => (None, Some(error.to_string())),
        };
        Listed {
            added: added.contains(offer.path.as_str()),
            offer,
            description,
            warning,
        }
    };
    let skills = contents.offers.into_iter().map(describe).collect();
    Ok(Listing {
        source: opened.source.to_string(),
        skills,
        never_installed: contents.never_installed,
        ..Listing::default()
    })
}

fn plugins(sources: &Sources, catalog: &Catalog) -> Vec<Plugin> {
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
        Plugin {
            name: name.to_owned(),
            description,
            skills,
        }
    };
    catalog.names().zip(local).map(describe).collect()
}
