//! Finds the plugins of a source, and says what makes each one's folder load on its own.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::catalog::{CATALOG_FILE, Pointer};
use super::git::NodeKind;
use super::{Node, Origin, Resolved, Selection, Snapshot, Sources, is_fixture};
use crate::base::{document, path};
use crate::content::plugin::{self, MANIFEST, declared_paths, elements};
use crate::content::tree::SKILL_FILE;
use crate::model::manifest::Entry;
use crate::model::origin::Whole;
use crate::{Error, Result};

/// The keys that declare a plugin's parts, each with the place that loads without being declared.
const PART_KEYS: [(&str, &str); 7] = [
    ("skills", "skills"),
    ("agents", "agents"),
    ("commands", "commands"),
    ("hooks", "hooks/hooks.json"),
    ("mcpServers", ".mcp.json"),
    ("lspServers", ".lsp.json"),
    ("outputStyles", "output-styles"),
];
/// The keys of a catalog's entry that a plugin's manifest does not have.
const CATALOG_KEYS: [&str; 4] = ["source", "strict", "category", "tags"];

/// A plugin that a source holds.
#[derive(Clone, Debug)]
pub struct PluginOffer {
    pub name: String,
    /// From the top of the repository.
    pub root: String,
    /// Whether a catalog or a manifest calls the folder a plugin.
    pub is_declared: bool,
    /// Its entry in a catalog, or `Null`.
    listing: Value,
    /// The entries of the other plugins in the same folder, if that is also the catalog's or theirs.
    neighbours: Option<Vec<Value>>,
}

impl PluginOffer {
    fn unlisted(name: String, root: String, is_declared: bool) -> Self {
        Self {
            name,
            root,
            is_declared,
            listing: Value::Null,
            neighbours: None,
        }
    }
}

impl Sources<'_> {
    /// What a catalog lists in its own repository, and any other folder with a plugin's manifest.
    /// Failing both, the source itself, if it has skills, agents or commands.
    pub fn plugins(&self, resolved: &Resolved, origin: &Origin) -> Result<Vec<PluginOffer>> {
        if let (Some(listing), Some(name)) = (&resolved.listing, &origin.plugin) {
            let listed = match &origin.marketplace {
                Some(marketplace) if resolved.shares_catalog_root => {
                    listed_plugins(&*self.catalog(marketplace)?)
                }
                _ => Vec::new(),
            };
            let own = listed.into_iter().find(|offer| offer.name == *name);
            return Ok(vec![own.unwrap_or_else(|| PluginOffer {
                listing: listing.clone(),
                ..PluginOffer::unlisted(name.clone(), origin.root.clone(), true)
            })]);
        }
        let catalog = self.catalog_at(origin)?;
        let mut offers = catalog.as_ref().map(listed_plugins).unwrap_or_default();
        let listed_roots: BTreeSet<String> = offers.iter().map(|it| it.root.clone()).collect();
        let files = self.files(origin)?;
        for file in files.iter().filter(|file| !is_fixture(file)) {
            let Some(folder) = file.strip_suffix(MANIFEST) else {
                continue;
            };
            let root = path::join(&origin.root, folder.trim_end_matches('/'));
            // Beside a catalog, a manifest further down is a copy or a template.
            if !listed_roots.contains(&root) && (listed_roots.is_empty() || folder.is_empty()) {
                offers.extend(self.plugin_at(origin, root)?);
            }
        }
        offers.retain(|offer| {
            listed_roots.contains(&offer.root) || catalog_lacks(catalog.as_ref(), &offer.name)
        });
        for folder in ["", ".claude"] {
            if offers.is_empty() {
                offers.extend(self.plugin_at(origin, path::join(&origin.root, folder))?);
            }
        }
        Ok(offers)
    }

    /// The folder as a plugin, whatever a catalog says. `None` if nothing in it would load.
    pub fn plugin_at(&self, origin: &Origin, root: String) -> Result<Option<PluginOffer>> {
        let folder = Origin {
            root: root.clone(),
            ..origin.clone()
        };
        if let Some(manifest) = self.manifest_in(&folder)? {
            let name = manifest["name"].as_str().map(str::to_owned);
            let name = name.unwrap_or_else(|| folder.name());
            return Ok(Some(PluginOffer::unlisted(name, root, true)));
        }
        let files = self.files(&folder)?;
        let layout = plugin::Plugin::new(inferred_manifest("", &files), strs(&files));
        if layout.parts().next().is_none() {
            return Ok(None);
        }
        let name = match command_namespace(&files) {
            Some(namespace) => namespace.to_owned(),
            None if path::file_name(&root).starts_with('.') => origin.name(),
            None => folder.name(),
        };
        Ok(Some(PluginOffer::unlisted(name, root, false)))
    }

    /// The origin that reads as the whole plugin. An entry with a `path` keeps the source's root.
    pub fn whole(&self, origin: &Origin, offer: &PluginOffer, has_path: bool) -> Result<Origin> {
        let mut folder = Origin {
            plugin: Some(offer.name.clone()),
            root: offer.root.clone(),
            ..origin.clone()
        };
        let files = self.files(&folder)?;
        let omitted = omitted(offer, &files);
        let manifest = match self.manifest_in(&folder)? {
            Some(own) => with_listing(&own, offer),
            None if offer.listing.is_null() => Some(inferred_manifest(&offer.name, &files)),
            None => Some(from_listing(&offer.listing, &files)),
        };
        folder.whole = Some(Whole {
            manifest: manifest.map(|manifest| format!("{manifest:#}\n")),
            omitted,
        });
        if has_path {
            folder.root.clone_from(&origin.root);
        }
        Ok(folder)
    }

    /// The plugin of a `whole` entry in one version of its source; `None` if it is gone from there.
    /// `locked` is where the plugin was last found.
    pub fn whole_of(
        &self,
        name: &str,
        entry: &Entry,
        resolved: &Resolved,
        origin: &Origin,
        locked: Option<&Origin>,
    ) -> Result<Option<Origin>> {
        let wanted = entry.plugin.as_deref().unwrap_or(name);
        let offer = match &entry.path {
            Some(folder) => self.plugin_at(origin, path::join(&origin.root, folder))?,
            None if origin.plugin.is_some() => self.plugins(resolved, origin)?.pop(),
            None => self.plugin_named(wanted, resolved, origin, locked)?,
        };
        let Some(mut offer) = offer else {
            return Ok(None);
        };
        // A name that was only inferred must not change with upstream's layout.
        if !offer.is_declared {
            wanted.clone_into(&mut offer.name);
        }
        self.whole(origin, &offer, entry.path.is_some()).map(Some)
    }

    fn plugin_named(
        &self,
        name: &str,
        resolved: &Resolved,
        origin: &Origin,
        locked: Option<&Origin>,
    ) -> Result<Option<PluginOffer>> {
        let catalog = self.catalog_at(origin)?;
        let listed = catalog.as_ref().and_then(|catalog| catalog.entry(name));
        let name = listed.map_or(name, |(new_name, _)| new_name);
        let offers = self.plugins(resolved, origin)?;
        if let Some(offer) = offers.iter().find(|offer| offer.name == name) {
            return Ok(Some(offer.clone()));
        }
        // A plugin that had its folder to itself is still that folder under a new name.
        let is_successor = |offer: &PluginOffer| match locked {
            Some(locked) => {
                locked.root == offer.root && locked.whole.iter().all(|it| it.omitted.is_empty())
            }
            None => !offer.is_declared,
        };
        let mut successors: Vec<PluginOffer> = offers.into_iter().filter(is_successor).collect();
        if successors.len() > 1 {
            return Ok(None);
        }
        Ok(successors.pop())
    }

    fn manifest_in(&self, folder: &Origin) -> Result<Option<Value>> {
        let file = path::join(&folder.root, MANIFEST);
        match self.snapshot(folder)?.json::<Value>(&file)? {
            Some(manifest) if !manifest.is_object() => Err(Error::failed(format!(
                "{file} is not a JSON object, so the plugin would not load"
            ))),
            manifest => Ok(manifest),
        }
    }
}

/// Takes the other plugins' files out of those at `root`.
pub(super) fn omit(whole: &Whole, root: &str, nodes: &mut Vec<Node>) {
    let omitted: BTreeSet<String> = whole
        .omitted
        .iter()
        .map(|it| path::join(root, it))
        .collect();
    nodes.retain(|node| {
        let mut places = path::ancestors(&node.path).chain([node.path.as_str()]);
        !places.any(|place| omitted.contains(place))
    });
}

/// The selection with the paths of each `plugin:skill` that it excludes. An unknown name stays, and matches nothing.
pub(super) fn with_part_globs(
    snapshot: &Snapshot,
    whole: &Whole,
    root: &str,
    nodes: &[Node],
    selection: &Selection,
) -> Result<Selection> {
    let mut selection = selection.clone();
    if selection
        .exclude
        .iter()
        .all(|it| plugin::part_name(it).is_none())
    {
        return Ok(selection);
    }
    let manifest = match &whole.manifest {
        Some(text) => Some(document::parse_json(text, MANIFEST)?),
        None => snapshot.json(&path::join(root, MANIFEST))?,
    };
    let mut files = Vec::new();
    for node in nodes {
        let file = path::strip(&node.path, root).unwrap_or_default();
        files.push(file.to_owned());
        if node.kind == NodeKind::Symlink {
            files.push(path::join(file, SKILL_FILE));
        }
    }
    let layout = plugin::Plugin::new(manifest.unwrap_or_default(), strs(&files));
    for pattern in std::mem::take(&mut selection.exclude) {
        let parts = plugin::part_name(&pattern).map(|name| layout.parts_named(name));
        match parts.filter(|parts| !parts.is_empty()) {
            Some(parts) => {
                let globs = parts
                    .iter()
                    .map(|it| format!("/{}", globset::escape(&it.path)));
                selection.exclude.extend(globs);
            }
            None => selection.exclude.push(pattern),
        }
    }
    Ok(selection)
}

fn strs(files: &[String]) -> impl Iterator<Item = &str> {
    files.iter().map(String::as_str)
}

fn catalog_lacks(catalog: Option<&super::Catalog>, name: &str) -> bool {
    catalog.is_none_or(|catalog| catalog.local_plugin(name).is_none())
}

fn listed_plugins(catalog: &super::Catalog) -> Vec<PluginOffer> {
    let local = |listing| match catalog.pointer(listing) {
        Ok(Pointer::Here { root }) => Some((root, listing)),
        _ => None,
    };
    let local: Vec<(String, &Value)> = catalog.plugins.iter().filter_map(local).collect();
    let offer = |(root, listing): &(String, &Value)| {
        let name = listing["name"].as_str()?;
        let others = local
            .iter()
            .filter(|(place, other)| place == root && other["name"] != name);
        let others: Vec<Value> = others.map(|(_, other)| (*other).clone()).collect();
        let is_shared = *root == catalog.origin.root || !others.is_empty();
        Some(PluginOffer {
            listing: (*listing).clone(),
            neighbours: is_shared.then_some(others),
            ..PluginOffer::unlisted(name.to_owned(), root.clone(), true)
        })
    };
    local.iter().filter_map(offer).collect()
}

/// The one folder that holds all the commands, which Claude Code would make their prefix.
fn command_namespace(files: &[String]) -> Option<&str> {
    let commands = strs(files).filter_map(|file| file.strip_prefix("commands/"));
    let mut folders = commands.map(|inner| Some(inner.split_once('/')?.0));
    let first = folders.next()??;
    folders.all(|it| it == Some(first)).then_some(first)
}

fn relative<'a>(places: impl IntoIterator<Item = &'a str>) -> Value {
    places.into_iter().map(|it| format!("./{it}")).collect()
}

/// For a folder that neither a catalog nor a manifest describes.
fn inferred_manifest(name: &str, files: &[String]) -> Value {
    let mut manifest = json!({ "name": name });
    let skill_files = strs(files).filter(|file| path::file_name(file) == SKILL_FILE);
    let skills: BTreeSet<&str> = skill_files.map(path::parent).collect();
    let needs_listing = |folder: &&str| {
        let is_hidden = folder.is_empty() || folder.starts_with('.');
        let is_nested = path::ancestors(folder).any(|outer| skills.contains(outer));
        path::parent(folder) != "skills" && !is_hidden && !is_nested && !is_fixture(folder)
    };
    let unusual: Vec<&str> = skills.iter().copied().filter(needs_listing).collect();
    if !unusual.is_empty() {
        manifest["skills"] = relative(unusual);
    }
    // The plugin's name is the prefix already, and `/kit:plan` must not become `/kit:kit:plan`.
    let namespace = path::join("commands", name);
    let commands = strs(files).filter(|file| file.starts_with("commands/"));
    let places: BTreeSet<&str> = commands
        .filter(|file| path::is_markdown(file))
        .map(|file| path::ancestors(file).nth(1).unwrap_or(file))
        .collect();
    if places.contains(namespace.as_str()) {
        manifest["commands"] = relative(places);
    }
    manifest
}

fn from_listing(listing: &Value, files: &[String]) -> Value {
    let mut manifest = listing.clone();
    if let Some(keys) = manifest.as_object_mut() {
        keys.retain(|key, _| !CATALOG_KEYS.contains(&key.as_str()));
    }
    let has_skills = strs(files).any(|file| file.starts_with("skills/"));
    if listing["skills"].is_null() && !has_skills && strs(files).any(|file| file == SKILL_FILE) {
        manifest["skills"] = json!(["./"]);
    }
    manifest
}

/// The plugin's own manifest with what its catalog adds; `None` if the manifest does as it is.
fn with_listing(own: &Value, offer: &PluginOffer) -> Option<Value> {
    let mut merged = own.clone();
    // Plugins that share a manifest would otherwise all load under one name.
    let has_neighbours = offer.neighbours.as_ref().is_some_and(|it| !it.is_empty());
    if has_neighbours || own["name"].is_null() {
        merged["name"] = offer.name.as_str().into();
    }
    for (key, usual) in PART_KEYS {
        let mut loaded = declared_paths(&own[key]);
        if loaded.is_empty() {
            loaded.push(usual.to_owned());
        }
        let is_loaded = |value: &Value| match declared_paths(value).first() {
            Some(place) => loaded
                .iter()
                .any(|it| it == place || it == path::parent(place)),
            None => elements(&own[key]).contains(value),
        };
        let listed = elements(&offer.listing[key]).iter();
        let mut all = elements(&own[key]).to_vec();
        let own_count = all.len();
        all.extend(listed.clone().filter(|value| !is_loaded(value)).cloned());
        if all.len() == own_count {
            continue;
        }
        merged[key] = match own_count {
            0 => offer.listing[key].clone(),
            _ => all.into(),
        };
    }
    if own["dependencies"].is_null() && !offer.listing["dependencies"].is_null() {
        merged["dependencies"] = offer.listing["dependencies"].clone();
    }
    (merged != *own).then_some(merged)
}

/// What lies in a shared folder and belongs to other plugins.
fn omitted(offer: &PluginOffer, files: &[String]) -> Vec<String> {
    let Some(neighbours) = &offer.neighbours else {
        return Vec::new();
    };
    let declared = |listing: &Value| -> Vec<String> {
        let keys = PART_KEYS.iter();
        keys.flat_map(|(key, _)| declared_paths(&listing[key]))
            .collect()
    };
    let own = declared(&offer.listing);
    // An entry that lists nothing is the whole folder.
    if own.is_empty() {
        return Vec::new();
    }
    let mut foreign: BTreeSet<String> = neighbours.iter().flat_map(declared).collect();
    if !offer.listing["skills"].is_null() {
        let skill_files = strs(files).filter(|file| path::file_name(file) == SKILL_FILE);
        foreign.extend(skill_files.map(|file| path::parent(file).to_owned()));
    }
    if !neighbours.is_empty() {
        foreign.insert(CATALOG_FILE.to_owned());
    }
    let overlaps = |a: &str, b: &str| path::strip(a, b).or(path::strip(b, a)).is_some();
    foreign.retain(|place| !own.iter().any(|it| overlaps(it, place)));
    let is_outermost = |place: &&String| !path::ancestors(place).any(|it| foreign.contains(it));
    foreign.iter().filter(is_outermost).cloned().collect()
}
