//! `skills add`: from what the user typed to manifest entries.

mod all;
mod choose;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::base::fs::real_path;
use crate::source::Source;
use crate::source::git::{Git, without_credentials};

use crate::base::path;
use crate::harness::workspace::Workspace;
use crate::model::address;
use crate::model::manifest::{self, Entry, ManifestText};
use crate::plan::{Notice, Operation, Pin, Plan, Request, Target};
use crate::source::{BUILT_IN, Component, Contents, Offer, Place, Resolved, Skills, Sources};
use crate::{Error, Result};

/// A source as typed on a command line.
#[derive(Clone, Debug, Default)]
pub struct SourceArgs {
    pub source: String,
    pub reference: Option<String>,
    pub path: Option<String>,
    /// The repository or folder of a marketplace that is not known yet.
    pub marketplace: Option<String>,
    /// It is searched for a copy that the user has already, so `min-age` does not apply.
    pub of_any_age: bool,
}

/// A typed source, found, and spelled as the manifest will hold it.
pub struct OpenedSource<'a> {
    pub sources: Sources<'a>,
    pub source: Source,
    pub reference: Option<String>,
    pub resolved: Arc<Resolved>,
    /// The part of the source that was asked for.
    pub scope: Option<String>,
    /// A marketplace that the manifest has yet to name, and its address.
    pub marketplace: Option<(String, Source)>,
    pub trusted: BTreeSet<PathBuf>,
    pub warnings: Vec<Notice>,
}

#[derive(Clone, Debug, Default)]
pub struct Wanted {
    pub names: Vec<String>,
    pub all: bool,
    /// Every one of these kinds comes along too.
    pub with: Vec<Component>,
    pub alias: Option<String>,
    pub dest: Option<String>,
    pub group: Option<String>,
    pub exclude: Vec<String>,
    pub fix: bool,
    pub follow: bool,
}

/// A local folder is typed from the working directory and stored from the harness.
pub(super) fn respell(workspace: &Workspace, typed: &str) -> Result<Source> {
    let (harness, typed) = (workspace.harness(), typed.trim());
    let folder = harness.machine.expand(typed, &harness.machine.working_dir);
    let host = harness.machine.github_host.as_deref();
    // Stored in full, so that the manifest means the same on a machine without GH_HOST.
    let on_host = host.and_then(|host| address::on_github_host(typed, host));
    let parsed = Source::parse(on_host.as_deref().unwrap_or(typed));
    let is_folder = match &parsed {
        Ok(source) => matches!(source.address().place, Place::Folder(_)),
        Err(_) => !typed.is_empty() && folder.is_dir(),
    };
    if !is_folder {
        return parsed;
    }
    if !folder.is_dir() {
        return Err(Error::failed(format!("there is no folder {typed}")));
    }
    Source::parse(&harness.spell_folder(&folder)?)
}

/// Adds what the user may have meant by a source that was not found.
fn with_other_readings(
    workspace: &Workspace,
    typed: &str,
    source: &Source,
    mut error: Error,
) -> Error {
    let machine = &workspace.harness().machine;
    let typed = typed.trim();
    if !crate::source::is_local(source) && machine.working_dir.join(typed).is_dir() {
        error = error.hint(format!("for the folder of that name, type ./{typed}"));
    }
    if let Some(url) = source.address().with_ssh_port() {
        error = error.hint(format!(
            "the short SSH form has no port; if that is one, type {url}"
        ));
    }
    if let Some(host) = &machine.github_host
        && address::on_github_host(typed, host).is_some()
    {
        error = error.hint(format!(
            "GH_HOST names {host}; for github.com, type github:{typed}"
        ));
    }
    error
}

/// Sources that may also read `address`, since the user named it.
pub(super) fn sources_with<'a>(
    workspace: &'a Workspace,
    git: &'a Git,
    marketplace: Option<&(String, Source)>,
    address: &Source,
) -> Result<(Sources<'a>, Option<PathBuf>)> {
    let folder = workspace
        .sources(git)
        .local_path(address.address().place.spelled())
        .as_deref()
        .map(real_path)
        .transpose()?;
    let sources = workspace.sources(git).knowing(marketplace.cloned());
    Ok((sources.trusting(folder.clone()), folder))
}

impl<'a> OpenedSource<'a> {
    pub fn open(workspace: &'a Workspace, git: &'a Git, typed: &SourceArgs) -> Result<Self> {
        let harness = workspace.harness();
        let spelled = respell(workspace, &typed.source)?;
        let site = workspace
            .sources(git)
            .site_instead_of(&spelled, typed.reference.as_deref());
        let spelled = site.unwrap_or(spelled);
        let address = spelled.address();
        let marketplace = match (&address.place, &typed.marketplace) {
            (Place::Plugin { marketplace, .. }, given) => Some((
                marketplace.clone(),
                marketplace_address(workspace, git, marketplace, given.as_deref())?,
            )),
            (_, Some(_)) => {
                return Err(Error::usage(
                    "--marketplace goes with a source of the form PLUGIN@MARKETPLACE",
                ));
            }
            (_, None) => None,
        };
        let home = marketplace
            .as_ref()
            .map_or(&spelled, |(_, address)| address);
        let (mut sources, folder) = sources_with(workspace, git, marketplace.as_ref(), home)?;
        if typed.of_any_age {
            sources = sources.of_any_age();
        }

        let mut warnings = Vec::new();
        // The query of a page that was browsed is no part of the repository's URL.
        let used = &home.address().short;
        if without_credentials(used) != *used {
            warnings.push(Notice::CredentialsNotStored);
        }
        if let Some(folder) = folder
            .as_ref()
            .filter(|folder| !folder.starts_with(harness.project.as_ref().unwrap_or(&harness.root)))
        {
            warnings.push(Notice::SourceWillNotTravel {
                folder: harness.machine.abbreviate(folder),
            });
        }
        let found = sources
            .require(&spelled, typed.reference.as_deref())
            .map_err(|error| with_other_readings(workspace, &typed.source, &spelled, error))?;
        let is_plugin = found.origin.plugin.is_some();
        let source = match &address.place {
            Place::Plugin { marketplace, .. } => {
                format!(
                    "{}@{marketplace}",
                    found.origin.plugin.as_deref().unwrap_or_default()
                )
            }
            _ => without_credentials(&address.short),
        };
        let source = Source::parse(&source)?;
        let inner = Some(found.origin.root.as_str()).filter(|root| !is_plugin && !root.is_empty());
        let scope = match (inner, typed.path.as_deref().map(path::clean).transpose()?) {
            (None, None) => None,
            (inner, path) => Some(path::join(
                inner.unwrap_or_default(),
                &path.unwrap_or_default(),
            )),
        };
        let resolved = sources.require(&source, found.reference.as_deref())?;
        if let Some(folder) = folder
            .as_ref()
            .filter(|_| resolved.origin.commit().is_none() && !is_plugin)
        {
            let (folder, skills_dir) = (
                folder.join(scope.as_deref().unwrap_or_default()),
                real_path(&harness.path(workspace.manifest.skills_dir()))?,
            );
            if skills_dir.starts_with(&folder) {
                return Err(Error::failed(format!(
                    "the source {} holds the destination",
                    harness.machine.abbreviate(&folder)
                ))
                .hint("name a folder that is outside the skills folder and does not contain it"));
            }
        }
        let is_new = |(name, address): &(String, Source)| {
            !workspace.manifest.marketplaces.contains_key(name)
                && (name.as_str(), &**address) != BUILT_IN
        };
        let marketplace = marketplace.filter(is_new);
        let trusted = folder
            .into_iter()
            .filter(|folder| harness.confine(folder).is_err())
            .collect();
        Ok(Self {
            sources,
            source,
            reference: found.reference.clone(),
            resolved,
            scope,
            marketplace,
            trusted,
            warnings,
        })
    }

    /// What the source offers within the scope.
    pub fn contents(&self) -> Result<Contents> {
        let mut contents = (*self.sources.contents(&self.resolved)?).clone();
        contents.offers.retain(|offer| {
            self.scope
                .as_ref()
                .is_none_or(|scope| path::strip(&offer.path, scope).is_some())
        });
        Ok(contents)
    }

    /// Every copy of every skill within the scope.
    pub fn skills(&self) -> Result<Arc<Skills>> {
        let scope = self.scope.as_deref().unwrap_or_default();
        self.sources.skills(&self.resolved, scope)
    }

    pub fn entry(&self, offer: &Offer) -> Entry {
        offer
            .entry(self.source.clone())
            .at_reference(self.reference.clone())
    }

    fn is_entry_of(&self, entry: &Entry, offer: &Offer) -> bool {
        entry.source == self.source
            && entry.reference == self.reference
            && entry.dest == offer.dest
            && entry.path.as_ref().is_none_or(|path| *path == offer.path)
    }

    /// A file goes into `typed` if that is, or reads as, a folder.
    fn destination(&self, workspace: &Workspace, offer: &Offer, typed: &str) -> Result<String> {
        let (origin, dest) = (&self.resolved.origin, path::clean(typed)?);
        let (real, nodes) = self
            .sources
            .follow(origin, &path::join(&origin.root, &offer.path))?;
        let has_extension = |file: &str| Path::new(file).extension().is_some();
        let is_folder = typed.ends_with(['/', '\\'])
            || workspace
                .harness()
                .path(&dest)
                .metadata()
                .map_or(has_extension(&offer.path) && !has_extension(&dest), |it| {
                    it.is_dir()
                });
        let is_file = nodes.first().is_some_and(|node| node.path == real);
        Ok(if is_file && is_folder {
            path::join(&dest, path::file_name(&offer.path))
        } else {
            dest
        })
    }

    pub fn plan(&self, workspace: &Workspace, offers: &[Offer], wanted: &Wanted) -> Result<Plan> {
        if wanted.all {
            self.plan_all(workspace, offers, wanted)
        } else {
            self.plan_exactly(workspace, offers, wanted)
        }
    }

    /// Plans every one of `offers`, or fails.
    fn plan_exactly(
        &self,
        workspace: &Workspace,
        offers: &[Offer],
        wanted: &Wanted,
    ) -> Result<Plan> {
        if offers.len() > 1 && (wanted.alias.is_some() || wanted.dest.is_some()) {
            return Err(Error::usage("--as and --dest take one skill at a time"));
        }
        let (mut text, mut requests, mut is_edited) =
            (workspace.manifest_text()?, Vec::<Request>::new(), false);
        if let Some((name, address)) = &self.marketplace {
            text.set(&["marketplaces", name], address)?;
        }
        if wanted.follow {
            self.follow(workspace, wanted, &mut text)?;
            is_edited = true;
        }
        for offer in offers {
            let mut entry = Entry {
                group: wanted.group.clone(),
                followed: wanted.follow,
                ..self.entry(offer)
            };
            entry.exclude.extend(wanted.exclude.iter().cloned());
            if let Some(dest) = &wanted.dest {
                entry.dest = Some(self.destination(workspace, offer, dest)?);
            }
            let is_same = |other: &Entry| {
                (&other.source, &other.reference, &other.dest)
                    == (&entry.source, &entry.reference, &entry.dest)
                    && other.path.as_ref().is_none_or(|path| *path == offer.path)
            };
            // An agent or a command often shares its name with a skill, and its file name is kept anyway.
            let is_taken = || {
                requests.iter().any(|request| request.name == offer.name)
                    || workspace
                        .manifest
                        .skills
                        .get(&offer.name)
                        .is_some_and(|other| !is_same(other))
            };
            let name = match &wanted.alias {
                Some(alias) => alias.clone(),
                None if offer.kind != Component::Skill && is_taken() => offer.name_with_kind(),
                None => offer.name.clone(),
            };
            manifest::check_name(&name)
                .map_err(|error| error.hint("`--as NAME` gives it another name"))?;
            let target = match workspace.manifest.skills.get(&name) {
                Some(other) if is_same(other) => {
                    is_edited |= amend(&mut text, &name, other, wanted)?;
                    Target::Locked
                }
                Some(other) => {
                    return Err(Error::failed(format!(
                        "`{name}` is already in the manifest, from {}",
                        other.source
                    ))
                    .hint(
                        "`--as NAME` adds this one under another name; to change the existing one, edit the manifest",
                    ));
                }
                None => {
                    // A member has its set's ref, so that one line moves them all.
                    let own_reference = entry.reference.clone().filter(|_| !wanted.follow);
                    text.add_entry(&name, &entry.clone().at_reference(own_reference))?;
                    is_edited = true;
                    Target::from(Pin {
                        origin: self.resolved.origin.clone(),
                        path: offer.path.clone(),
                        sha256: None,
                    })
                }
            };
            requests.push(Request::new(name, target, Operation::Add));
        }
        if wanted.fix {
            let mut installed = Vec::new();
            let mut incoming = Vec::new();
            for request in &requests {
                match &request.target {
                    Target::Pinned(pin) => incoming.push((request.name.clone(), (**pin).clone())),
                    _ => installed.push(request.name.clone()),
                }
            }
            let fixes = super::fix::fixes(workspace, &self.sources, text, &installed, &incoming)?;
            fixes.extend(&mut requests);
            is_edited |= !fixes.added.is_empty() || !fixes.changed.is_empty();
            text = fixes.text;
        }
        let mut plan = Plan::make(
            workspace,
            &self.sources,
            is_edited.then_some(text),
            &requests,
        )?;
        plan.trusted_sources = self.trusted.clone();
        plan.warnings = self.warnings.clone();
        for kind in wanted
            .with
            .iter()
            .filter(|kind| offers.iter().all(|offer| offer.kind != **kind))
        {
            plan.warnings.push(Notice::NoneOfKind {
                source: self.source.to_string(),
                folder: kind.folder(),
                scope: self.scope.clone(),
            });
        }
        let never_installed = &self.sources.contents(&self.resolved)?.never_installed;
        if !never_installed.is_empty() && (wanted.all || !wanted.with.is_empty()) {
            plan.warnings.push(Notice::NotInstalled {
                parts: never_installed.clone(),
            });
        }
        Ok(plan)
    }
}

/// Gives an entry that is there already the group, the further excludes and its place in a set. Says whether it changed.
pub(super) fn amend(
    text: &mut ManifestText,
    name: &str,
    entry: &Entry,
    wanted: &Wanted,
) -> Result<bool> {
    let group = wanted
        .group
        .as_ref()
        .filter(|_| wanted.group != entry.group);
    if let Some(group) = group {
        text.set(&["skills", name, "group"], group)?;
    }
    let more = wanted
        .exclude
        .iter()
        .filter(|glob| !entry.exclude.contains(glob));
    let exclude: Vec<&String> = entry.exclude.iter().chain(more).collect();
    let excludes_more = exclude.len() > entry.exclude.len();
    if excludes_more {
        text.set(&["skills", name, "exclude"], &exclude)?;
    }
    let joins_set = wanted.follow && !entry.followed;
    if joins_set {
        text.set(&["skills", name, "followed"], &true)?;
    }
    Ok(group.is_some() || excludes_more || joins_set)
}

fn marketplace_address(
    workspace: &Workspace,
    git: &Git,
    name: &str,
    given: Option<&str>,
) -> Result<Source> {
    match (
        given.map(|typed| respell(workspace, typed)).transpose()?,
        workspace.manifest.marketplaces.get(name),
    ) {
        (Some(given), Some(named)) if given != *named => Err(Error::failed(format!(
            "the manifest already has the marketplace {name} at {}",
            named
        ))),
        (Some(given), _) => Ok(given),
        // A cloned manifest's word is not the user's: reading its catalog checks where it leads.
        (None, Some(named)) => workspace.sources(git).catalog(name).map(|_| named.clone()),
        (None, None) => workspace
            .sources(git)
            .marketplace(name)
            .map_err(|error| error.about(format_args!("marketplace {name}"))),
    }
}
