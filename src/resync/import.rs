//! Finds the upstream version behind each row's baseline, and takes the live folder over as a copy of it.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::inventory::{Inventory, Row};
use super::{Places, edits, flag, hash};
use crate::base::parallel;
use crate::content::frontmatter::MANUAL_ONLY;
use crate::content::patch::Patch;
use crate::content::tree::Tree;
use crate::content::{merge, secrets};
use crate::entry::LiveFiles;
use crate::harness::live::{self, Content, Tracked};
use crate::harness::workspace::Workspace;
use crate::model::manifest::{Entry, check_name};
pub use crate::ops::adopt::edits::REASON;
use crate::ops::adopt::edits::replay;
use crate::ops::adopt::installer::short_source;
use crate::ops::adopt::takeover::{self, Takeover, TakeoverPlan};
use crate::ops::adopt::versions::{self, UpstreamVersion};
use crate::ops::import::{Format, Imported, Unplaced};
use crate::plan::Notice;
use crate::source::git::{Git, work_tree};
use crate::source::{Origin, Place, Revision, Source, Sources, is_local};
use crate::{Error, Result};

/// `skills import`: takes over every row that can be placed.
pub fn import(
    workspace: &Workspace,
    git: &Git,
    places: &Places,
    inventory: Inventory,
) -> Result<Imported> {
    let file = places
        .inventory
        .iter()
        .map(|file| workspace.harness().machine.abbreviate(file))
        .collect();
    let mut planned = take_over(workspace, git, places, &inventory.rows, |_, _| true)?;
    let mut managed = Vec::new();
    for row in inventory.rows {
        planned
            .plan
            .warnings
            .extend(disagreement(workspace, &row, None));
        if workspace.lock.skills.contains_key(&row.name) {
            managed.push(row.name);
        }
    }
    let rejected = inventory
        .rejected
        .into_iter()
        .map(|(name, reason)| Unplaced { name, reason });
    Ok(Imported::new(
        Format::BashEngine,
        file,
        managed,
        rejected.collect(),
        planned,
    ))
}

/// Places every row that the lock lacks, and plans to take over those that `is_wanted` accepts.
pub fn take_over(
    workspace: &Workspace,
    git: &Git,
    places: &Places,
    rows: &[Row],
    mut is_wanted: impl FnMut(&Row, &mut Takeover) -> bool,
) -> Result<TakeoverPlan> {
    let rows = Vec::from_iter(
        rows.iter()
            .filter(|row| !workspace.lock.skills.contains_key(&row.name)),
    );
    let mut marketplaces = workspace.manifest.marketplaces.clone();
    for name in BTreeSet::from_iter(rows.iter().filter_map(|row| marketplace_of(row))) {
        let known = workspace.sources(git).marketplace(&name).ok();
        if let Some(address) = known.or_else(|| cloned_marketplace(workspace, places, &name)) {
            marketplaces.insert(name, address);
        }
    }
    let sources = &workspace.sources(git).of_any_age().knowing(marketplaces);
    let importers = parallel::map(&rows, |row| {
        RowImporter::new(workspace, sources, places, row)
    });
    // One request a repository, rather than one a row.
    let every_version = importers.iter().flatten().flat_map(|row| {
        row.versions
            .iter()
            .map(|version| (Some(&row.entry), version))
    });
    versions::prefetch(sources, every_version);
    let placed: Vec<_> = importers
        .into_par_iter()
        .map(|importer| importer?.place())
        .collect();

    let mut takeovers = Vec::new();
    let mut refused = BTreeMap::new();
    for (row, placed) in rows.iter().zip(placed) {
        let result = placed.and_then(|mut takeover| {
            if is_wanted(row, &mut takeover) {
                replay(workspace, sources, &mut takeover)?;
                takeovers.push(takeover);
            }
            Ok(())
        });
        if let Err(error) = result {
            refused.insert(row.name.clone(), error);
        }
    }
    let mut planned = takeover::plan(workspace, sources, &takeovers)?;
    planned.refused.extend(refused);
    Ok(planned)
}

/// A warning, if a row that was imported says something else than its entry. The entry's path follows
/// upstream's moves, so the row's counts only if it is no longer `first_path`.
pub fn disagreement(workspace: &Workspace, row: &Row, first_path: Option<&str>) -> Option<Notice> {
    let harness = workspace.harness();
    workspace.lock.skills.get(&row.name)?;
    let entry = workspace.manifest.skills.get(&row.name)?;
    let place = |source: &str| match harness.spell_folder(source.as_ref()) {
        Ok(folder) if is_local(source) => folder,
        _ => short_source(source.trim_end_matches(".git")),
    };
    let said = row.entry().ok()?;
    let dest = row.destination(workspace.manifest.skills_dir());
    let differences = [
        (
            "source",
            said.source != entry.source && place(&said.source) != place(&entry.source),
        ),
        ("ref", said.reference != entry.reference),
        (
            "path",
            first_path.is_some_and(|first| first != row.path) && said.path != entry.path,
        ),
        ("dest", dest.as_ref() != Ok(&entry.dest)),
    ];
    let differing = differences.into_iter().filter(|(_, differs)| *differs);
    let keys = Vec::from_iter(differing.map(|(key, _)| key.to_owned()));
    let manifest = harness.machine.abbreviate(&harness.manifest_path());
    (!keys.is_empty()).then(|| Notice::RowDiffers {
        name: row.name.clone(),
        keys,
        manifest,
    })
}

/// The row's `dest`, if the harness has room for it there.
pub(super) fn destination(workspace: &Workspace, row: &Row) -> Result<Option<String>> {
    let dest = row.destination(workspace.manifest.skills_dir())?;
    if let (Some(_), Ok(mut entry)) = (&dest, row.entry()) {
        entry.dest.clone_from(&dest);
        workspace
            .manifest
            .admits(&row.name, entry, &workspace.harness().manifest_name)?;
    }
    Ok(dest)
}

fn marketplace_of(row: &Row) -> Option<String> {
    match &row.entry().ok()?.source.address().place {
        Place::Plugin { marketplace, .. } if check_name(marketplace).is_ok() => {
            Some(marketplace.clone())
        }
        _ => None,
    }
}

/// A clone goes stale, so it is the source only if it does not say where it came from.
fn cloned_marketplace(workspace: &Workspace, places: &Places, name: &str) -> Option<Source> {
    let folder = Some(places.marketplace_clone(name)).filter(|folder| folder.is_dir())?;
    let address = match work_tree::origin_url(&folder) {
        Some(url) if !is_local(&url) => url,
        origin => workspace
            .harness()
            .spell_folder(&folder.join(origin.unwrap_or_default()))
            .ok()?,
    };
    Source::parse(&address).ok()
}

/// One row, with what upstream and this machine have of it.
struct RowImporter<'a> {
    workspace: &'a Workspace,
    sources: &'a Sources<'a>,
    places: &'a Places,
    row: &'a Row,
    entry: Entry,
    now: Origin,
    /// Newest first, and never empty.
    versions: Vec<UpstreamVersion>,
    patch: Result<Option<Patch>>,
    live: Option<Tree>,
}

type Found = (UpstreamVersion, Tree);

impl<'a> RowImporter<'a> {
    fn new(
        workspace: &'a Workspace,
        sources: &'a Sources<'a>,
        places: &'a Places,
        row: &'a Row,
    ) -> Result<Self> {
        let harness = workspace.harness();
        let mut entry = Entry {
            dest: destination(workspace, row)?,
            ..row.entry()?
        };
        if is_local(&entry.source) {
            entry.source = Source::parse(&harness.spell_folder(entry.source.as_ref())?)?;
        }
        if let Some(other) = workspace.manifest.skills.get(&row.name)
            && other.source != entry.source
        {
            return Err(
                Error::failed(format!("the manifest has it from {}", other.source))
                    .hint("take it out of the manifest or the inventory"),
            );
        }
        let now = sources
            .require(&entry.source, entry.reference.as_deref())?
            .origin
            .clone();
        let versions = versions::list(sources, &now, entry.path.as_deref().unwrap_or_default())?;
        if versions.is_empty() {
            return Err(
                Error::failed(format!("its source has nothing at `{}`", row.path))
                    .run(&["add", "--list", &entry.source], "shows what it holds"),
            );
        }
        let patch = edits::read(&places.patch(&row.name), harness.platform());
        Ok(Self {
            workspace,
            sources,
            places,
            row,
            entry,
            now,
            versions,
            patch,
            live: None,
        })
    }

    fn place(mut self) -> Result<Takeover> {
        self.live = self.read_live()?;
        let mut notices = Vec::new();
        let ((version, base), lost) = self.base(&mut notices)?;
        let copied = lost.as_ref().unwrap_or(&base);
        let patched = self.saved_edits(copied, &mut notices)?;
        // The script's snapshots took every file, and our patches are meant to be committed.
        let mut edited = patched.clone();
        for change in copied.changes(&patched) {
            if let Some(why) = secrets::withheld(&change) {
                edited.set(change.path, change.before.cloned());
                notices.push(Notice::LeftOut {
                    file: change.path.to_owned(),
                    why: why.into(),
                });
            }
        }
        let only_in = |tree: &Tree, known: [&Tree; 2]| {
            let paths = tree
                .paths()
                .filter(|file| !known.iter().any(|known| known.contains(file)));
            Vec::from_iter(paths.map(str::to_owned))
        };
        let files = only_in(&edited, [copied, copied]);
        if !files.is_empty() {
            notices.push(Notice::PatchAdds { files });
        }
        let files = self
            .live
            .as_ref()
            .map(|live| only_in(live, [&patched, &base]))
            .unwrap_or_default();
        if !files.is_empty() {
            notices.push(Notice::AddedFilesLeft {
                files,
                folder: None,
            });
        }

        let mut takeover = Takeover::new(
            self.workspace,
            &self.row.name,
            self.entry.clone(),
            version.pin(),
        );
        takeover.notices = notices;
        let is_flagged = self.live.as_ref().is_some_and(flag::is_set);
        if is_flagged && !flag::is_set(&base) && flag::set(&base).is_some() {
            takeover
                .entry
                .frontmatter
                .entry(MANUAL_ONLY.to_owned())
                .or_insert(true.into());
        }
        if let Some(lost) = &lost {
            let flagged = if is_flagged { flag::set(&edited) } else { None };
            takeover.stale = Some(flagged.unwrap_or(edited.clone()));
            let why =
                "its baseline is gone from upstream, and its patch conflicts with what is there";
            edited = edits::carried(lost, &edited, &base).ok_or_else(|| self.unplaced(why))?;
        }
        if edited != base {
            takeover
                .patches
                .push(Patch::create(1, REASON, &base, &edited)?);
        }
        Ok(takeover)
    }

    fn read_live(&self) -> Result<Option<Tree>> {
        let location = self
            .workspace
            .manifest
            .location(&self.row.name, self.entry.dest.as_deref());
        // Files that look like litter count if upstream ships them or the patch adds them.
        let shipped = self.versions[0].read(self.sources, Some(&self.entry));
        let tracked = Tracked::of(&shipped).and(self.patch.iter().flatten().flat_map(Patch::paths));
        match LiveFiles::read(self.workspace.harness(), &location, tracked)?
            .map(|files| files.content)
        {
            Some(Content::File(_)) => Err(Error::failed(format!(
                "{location} is a file, where a folder belongs"
            ))),
            content => Ok(content.map(|content| content.to_tree(""))),
        }
    }

    /// The version to lock. If upstream's history has lost the one that was copied, also that one's files.
    fn base(&self, notices: &mut Vec<Notice>) -> Result<(Found, Option<Tree>)> {
        let is_live = |tree: &Tree| self.is_live(tree);
        let Some(baseline) = &self.row.baseline else {
            if self.live.is_none() {
                return Ok((self.current()?, None));
            }
            let why = "it has no baseline, and its folder is no copy of any upstream version";
            let found = self.find(&self.versions, is_live)?;
            return Ok((found.ok_or_else(|| self.unplaced(why))?, None));
        };
        if let Some((version, tree)) = self.with_hash(baseline)? {
            // The script wrote baselines last, so a run that was cut short left newer copies under old ones.
            let newer = self
                .versions
                .iter()
                .position(|other| *other == version)
                .unwrap_or(0);
            if self.live.is_some()
                && !is_live(&tree)
                && let Ok(Some(found)) = self.find(&self.versions[..newer], is_live)
            {
                notices.push(Notice::LaterThanBaseline);
                return Ok((found, None));
            }
            return Ok(((version, tree), None));
        }
        if let Some(found) = self.find(&self.versions, is_live)? {
            notices.push(Notice::PlacedByContent);
            return Ok((found, None));
        }
        let why = format!("no version in upstream's history has the baseline {baseline}");
        let lost = self
            .lost_version(baseline)
            .ok_or_else(|| self.unplaced(&why))?;
        let current = self.current()?;
        let lost = merge::align(&lost, &current.1);
        notices.push(Notice::BaselineGone);
        Ok((current, Some(lost)))
    }

    fn current(&self) -> Result<Found> {
        let newest = &self.versions[0];
        if newest.origin != self.now {
            return Err(Error::failed(format!(
                "its source no longer has `{}`",
                self.row.path
            )));
        }
        Ok((
            newest.clone(),
            newest.read(self.sources, Some(&self.entry))?,
        ))
    }

    fn with_hash(&self, baseline: &str) -> Result<Option<Found>> {
        for matches in [hash::matches, hash::matches_mixed] {
            if let Some(found) = self.find(&self.versions, |tree| matches(tree, baseline))? {
                return Ok(Some(found));
            }
        }
        // The script may have read a branch that the catalog's pin is behind, or a folder that is a clone.
        let repository = self.sources.repository(&self.now.repository);
        let head = match repository.and_then(|repository| repository.resolve(None)) {
            Ok(head) if self.now.commit() != Some(&head) => self.now.at(Revision::Commit(head)),
            _ => return Ok(None),
        };
        let versions = versions::list(
            self.sources,
            &head,
            self.entry.path.as_deref().unwrap_or_default(),
        )?;
        self.find(&versions, |tree| hash::matches(tree, baseline))
    }

    fn find(
        &self,
        among: &[UpstreamVersion],
        test: impl Fn(&Tree) -> bool,
    ) -> Result<Option<Found>> {
        versions::find(self.sources, Some(&self.entry), among, |_, tree| test(tree))
    }

    /// Whether the live folder is this version, with or without the patch.
    fn is_live(&self, version: &Tree) -> bool {
        let Some(live) = &self.live else { return false };
        let is_copy = |tree: &Tree| edits::is_copy(live, tree, self.workspace.harness().platform());
        let mut patch = self.patch.iter().flatten();
        is_copy(version)
            || patch.any(|patch| edits::patched(patch, version).is_ok_and(|tree| is_copy(&tree)))
    }

    /// The baseline's files, if the live folder or one of the script's copies still has them.
    fn lost_version(&self, baseline: &str) -> Option<Tree> {
        let live = self.live.as_ref()?;
        let path = self.entry.path.as_deref()?;
        let platform = self.workspace.harness().platform();
        let copies = self.places.copies(self.row).into_iter().filter_map(|copy| {
            let scan = live::read(&copy.join(path), &Tracked::of([live]), platform).ok()??;
            Some(scan.content.to_tree(""))
        });
        let mut trees = [live.clone(), flag::removed(live)]
            .into_iter()
            .chain(copies);
        trees.find(|tree| hash::matches(tree, baseline))
    }

    /// `base` with those of the patch's edits that the live folder still has.
    fn saved_edits(&self, base: &Tree, notices: &mut Vec<Notice>) -> Result<Tree> {
        match (self.patched(base), &self.live) {
            (Ok(patched), Some(live)) => {
                let kept =
                    edits::unreverted(base, &patched, live, self.workspace.harness().platform());
                let files = Vec::from_iter(
                    kept.changes(&patched)
                        .iter()
                        .map(|change| change.path.to_owned()),
                );
                if !files.is_empty() {
                    notices.push(Notice::PatchReverted { files });
                }
                Ok(kept)
            }
            (Err(error), Some(_)) => {
                notices.push(Notice::PatchUnusable { error });
                Ok(base.clone())
            }
            (patched, None) => {
                patched.map_err(|error| error.hint("mend or move the patch, then import again"))
            }
        }
    }

    fn patched(&self, base: &Tree) -> Result<Tree> {
        let Some(patch) = self.patch.clone()? else {
            return Ok(base.clone());
        };
        // The script never rewrote a patch when it moved on, and the older one replayed it with fuzz.
        let from_older = || {
            let applies = |older: &Tree| edits::patched(&patch, older).is_ok();
            let (_, older) = self.find(&self.versions, applies).ok()??;
            edits::carried(&older, &edits::patched(&patch, &older).ok()?, base)
        };
        edits::patched(&patch, base).or_else(|error| from_older().ok_or(error))
    }

    fn unplaced(&self, why: &str) -> Error {
        let error = Error::failed(why);
        match self.live {
            Some(_) => error.run(
                &["adopt", &self.row.name, "--from", &self.entry.source],
                "looks for the closest version",
            ),
            None => error.hint("write `-` as its baseline to take the current version"),
        }
    }
}
