//! Finds the upstream version behind each row's baseline, and claims the live folder as a copy of it.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::inventory::{Inventory, Row};
use super::{Places, edits, flag, hash};
use crate::base::error::ErrorKind;
use crate::base::parallel;
use crate::base::text::shell_word;
use crate::content::frontmatter::MANUAL_ONLY;
use crate::content::merge;
use crate::content::patch::Patch;
use crate::content::tree::Tree;
use crate::harness::live::{self, Content, Tracked};
use crate::harness::workspace::Workspace;
use crate::model::manifest::Entry;
use crate::ops::adopt::claim::{self, Claim, Claimed};
use crate::ops::adopt::records::short_source;
use crate::ops::adopt::versions::{self, Version};
use crate::ops::import::{Format, Imported, Unplaced};
use crate::plan::{Exclusion, Notice};
use crate::source::Source;
use crate::source::git::{Git, without_credentials, work_tree};
use crate::source::{Address, Origin, Place, Selection, Sources, is_local};
use crate::{Error, Result};

/// The reason on the patch that stands for the script's.
pub const REASON: &str = "Local edits";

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
    let mut claimed = claim_rows(workspace, git, places, &inventory.rows, |_, _| true)?;
    claimed.plan.warnings.extend(
        inventory
            .rows
            .iter()
            .filter_map(|row| disagreement(workspace, row, None)),
    );
    let managed = inventory
        .rows
        .into_iter()
        .map(|row| row.name)
        .filter(|name| workspace.lock.skills.contains_key(name));
    let rejected = inventory
        .rejected
        .into_iter()
        .map(|(name, reason)| Unplaced { name, reason });
    Ok(Imported::new(
        Format::BashEngine,
        file,
        managed.collect(),
        rejected.collect(),
        claimed,
    ))
}

/// Places every row that the lock lacks, and plans to take over those that are `wanted`, as it leaves them.
pub fn claim_rows(
    workspace: &Workspace,
    git: &Git,
    places: &Places,
    rows: &[Row],
    mut wanted: impl FnMut(&Row, &mut Claim) -> bool,
) -> Result<Claimed> {
    let rows: Vec<&Row> = rows
        .iter()
        .filter(|row| !workspace.lock.skills.contains_key(&row.name))
        .collect();
    let (known, mut marketplaces) = (
        workspace.sources(git),
        workspace.manifest.marketplaces.clone(),
    );
    for name in rows
        .iter()
        .filter_map(|row| marketplace_of(row))
        .collect::<BTreeSet<_>>()
    {
        let address = known
            .marketplace(&name)
            .ok()
            .or_else(|| Source::parse(&cloned_marketplace(workspace, places, &name)?).ok());
        marketplaces.extend(address.map(|address| (name, address)));
    }
    let sources = Sources::new(
        git,
        workspace.harness(),
        marketplaces,
        workspace.state.trusted_sources.clone(),
    );
    let placer = Placer {
        workspace,
        sources: &sources,
        places,
    };
    let (mut claims, mut notes, mut refused) = (Vec::new(), BTreeMap::new(), BTreeMap::new());
    let trails = parallel::map(&rows, |row| placer.trace(row));
    // One request a repository, rather than one a row.
    let every_version = trails.iter().flatten().flat_map(|trail| {
        trail.versions.iter().map(|version| {
            (
                version.origin.clone(),
                Selection::of(&trail.entry, &version.path),
            )
        })
    });
    sources.prefetch(&Vec::from_iter(every_version));
    let placed: Vec<_> = trails
        .into_par_iter()
        .map(|trail| placer.place(placer.gather(trail?)?))
        .collect();
    for (row, placed) in rows.iter().zip(placed) {
        match placed {
            Ok((mut claim, remarks)) => {
                if wanted(row, &mut claim) {
                    claims.push(claim);
                    notes.insert(&row.name, remarks);
                }
            }
            Err(error) => drop(refused.insert(row.name.clone(), error)),
        }
    }
    let mut claimed = claim::plan(workspace, &sources, &claims)?;
    claimed.refused.extend(refused);
    for item in &mut claimed.plan.items {
        item.notices
            .extend(notes.remove(&item.name).unwrap_or_default());
    }
    Ok(claimed)
}

/// A warning, if a row that was imported says something else than its entry. The entry's path follows
/// upstream's moves, so the row's counts only if it is no longer `first_path`.
pub fn disagreement(workspace: &Workspace, row: &Row, first_path: Option<&str>) -> Option<Notice> {
    let entry = workspace
        .manifest
        .skills
        .get(&row.name)
        .filter(|_| workspace.lock.skills.contains_key(&row.name))?;
    let place = |source: &str| {
        let spelled = if is_local(source) {
            workspace.harness().spell_folder(source.as_ref()).ok()
        } else {
            None
        };
        spelled
            .unwrap_or_else(|| short_source(without_credentials(source).trim_end_matches(".git")))
    };
    let (said, dest) = (
        row.entry().ok()?,
        row.destination(workspace.manifest.skills_dir()),
    );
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
    let keys = Vec::from_iter(
        differences
            .into_iter()
            .filter(|(_, differs)| *differs)
            .map(|(key, _)| key),
    );
    let (name, file) = (
        &row.name,
        workspace
            .harness()
            .machine
            .abbreviate(&workspace.harness().manifest_path()),
    );
    (!keys.is_empty()).then(|| Notice::RowDiffers {
        name: name.clone(),
        keys: keys.iter().map(ToString::to_string).collect(),
        manifest: file,
    })
}

/// The row's `dest`, if the harness has room for it there.
pub(super) fn destination(workspace: &Workspace, row: &Row) -> Result<Option<String>> {
    let dest = row.destination(workspace.manifest.skills_dir())?;
    if let (Some(_), Ok(entry)) = (&dest, row.entry()) {
        let entry = Entry {
            dest: dest.clone(),
            ..entry
        };
        workspace
            .manifest
            .admits(&row.name, entry, &workspace.harness().manifest_name)?;
    }
    Ok(dest)
}

fn marketplace_of(row: &Row) -> Option<String> {
    match Address::parse(&row.entry().ok()?.source).ok()?.place {
        Place::Plugin { marketplace, .. } => crate::model::manifest::check_name(&marketplace)
            .ok()
            .map(|()| marketplace),
        _ => None,
    }
}

/// A clone goes stale, so it is the source only if it does not say where it came from.
fn cloned_marketplace(workspace: &Workspace, places: &Places, name: &str) -> Option<String> {
    let folder = Some(places.marketplace_clone(name)).filter(|folder| folder.is_dir())?;
    match work_tree::origin_url(&folder) {
        Some(url) if !is_local(&url) => Some(url),
        origin => workspace
            .harness()
            .spell_folder(&folder.join(origin.unwrap_or_default()))
            .ok(),
    }
}

struct Placer<'a> {
    workspace: &'a Workspace,
    sources: &'a Sources<'a>,
    places: &'a Places,
}

/// A row's source as it is now, and the versions that its folder has had there.
struct Trail<'a> {
    row: &'a Row,
    entry: Entry,
    now: Origin,
    versions: Vec<Version>,
}

/// A trail, and what this machine has of the row.
struct Evidence<'a> {
    row: &'a Row,
    entry: Entry,
    now: Origin,
    live: Option<Tree>,
    patch: Result<Option<Patch>>,
    /// Newest first.
    versions: Vec<Version>,
}

/// The version to lock, and its files.
struct Base {
    version: Version,
    tree: Tree,
    /// What the folder was copied from, if that is no longer in upstream's history.
    lost: Option<Tree>,
    note: Option<&'static str>,
}

impl Placer<'_> {
    /// The claim, and what the user should know about it.
    fn place(&self, evidence: Evidence) -> Result<(Claim, Vec<Notice>)> {
        let (row, base) = (evidence.row, self.base(&evidence)?);
        let mut remarks = Vec::from_iter(base.note.map(str::to_owned));
        let copied = base.lost.as_ref().unwrap_or(&base.tree);
        let mut edited = self.saved_edits(&evidence, copied, &mut remarks)?;
        let mut notes: Vec<Notice> = remarks
            .into_iter()
            .map(|text| Notice::BaselineNote { text })
            .collect();
        // The script's snapshots took every file, and our patches are meant to be committed.
        let private = copied
            .changes(&edited)
            .into_iter()
            .filter(|it| it.after.is_some() && crate::content::secrets::is_private(it));
        for file in Vec::from_iter(private.map(|change| change.path.to_owned())) {
            edited.set(&file, copied.get(&file).cloned());
            notes.push(Notice::LeftOut {
                file,
                why: Exclusion::Secret,
            });
        }
        let added: Vec<&str> = edited
            .paths()
            .filter(|file| !copied.contains(file))
            .collect();
        notes.extend((!added.is_empty()).then(|| Notice::PatchAdds {
            files: added.iter().map(ToString::to_string).collect(),
        }));
        let built = match &base.lost {
            Some(lost) => edits::carried(lost, &edited, &base.tree).ok_or_else(|| {
                adopt_instead(
                    &evidence,
                    "its baseline is gone from upstream, and its patch conflicts with what is there",
                )
            })?,
            None => edited.clone(),
        };
        let mut claim = Claim::new(&row.name, evidence.entry, base.version.pin());
        let is_flagged = evidence.live.as_ref().is_some_and(flag::is_set);
        if is_flagged && !flag::is_set(&base.tree) && flag::set(&base.tree).is_some() {
            claim
                .entry
                .frontmatter
                .insert(MANUAL_ONLY.to_owned(), true.into());
        }
        if built != base.tree {
            claim
                .patches
                .push(Patch::create(1, REASON, &base.tree, &built)?);
        }
        claim.stale = base
            .lost
            .map(|_| flag::set(&edited).filter(|_| is_flagged).unwrap_or(edited));
        claim.marketplace = marketplace_of(row)
            .and_then(|name| Some((name.clone(), self.sources.marketplace(&name).ok()?)));
        claim.leaves_unsaved = true;
        Ok((claim, notes))
    }

    fn trace<'a>(&self, row: &'a Row) -> Result<Trail<'a>> {
        let (manifest, harness) = (&self.workspace.manifest, self.workspace.harness());
        let mut entry = Entry {
            dest: destination(self.workspace, row)?,
            ..row.entry()?
        };
        if is_local(&entry.source) {
            entry.source = Source::parse(&harness.spell_folder(entry.source.as_ref())?)?;
        }
        if let Some(other) = manifest
            .skills
            .get(&row.name)
            .filter(|other| other.source != entry.source)
        {
            return Err(
                Error::failed(format!("the manifest has it from {}", other.source))
                    .hint("take it out of the manifest or the inventory"),
            );
        }
        let now = self
            .sources
            .require(&entry.source, entry.reference.as_deref())?
            .origin
            .clone();
        let versions = versions::list(
            self.sources,
            &now,
            entry.path.as_deref().unwrap_or_default(),
        )?;
        if versions.is_empty() {
            return Err(
                Error::failed(format!("its source has nothing at `{}`", row.path))
                    .run(&["add", "--list", "SOURCE"], "shows what a source holds"),
            );
        }
        Ok(Trail {
            row,
            entry,
            now,
            versions,
        })
    }

    fn gather<'a>(
        &self,
        Trail {
            row,
            entry,
            now,
            versions,
        }: Trail<'a>,
    ) -> Result<Evidence<'a>> {
        let harness = self.workspace.harness();
        let location = self
            .workspace
            .manifest
            .location(&row.name, entry.dest.as_deref());
        harness.confine(&harness.path(&location))?;
        let patch = edits::read(&self.places.patch(&row.name), harness.platform());
        // Files that look like litter count if upstream ships them or the patch adds them.
        let shipped = versions::read(self.sources, Some(&entry), &versions[..1])
            .find_map(|(_, tree)| tree.ok());
        let tracked = Tracked::of(&shipped).and(patch.iter().flatten().flat_map(Patch::paths));
        let live = match live::read(&harness.path(&location), &tracked, harness.platform())?
            .map(|scan| scan.content)
        {
            Some(Content::File(_)) => {
                return Err(Error::failed(format!(
                    "{location} is a file, where a folder belongs"
                )));
            }
            content => content.map(|content| content.to_tree("")),
        };
        Ok(Evidence {
            row,
            entry,
            now,
            live,
            patch,
            versions,
        })
    }

    fn base(&self, evidence: &Evidence) -> Result<Base> {
        let base = |(version, tree): (Version, Tree), note| Base {
            version,
            tree,
            lost: None,
            note,
        };
        let current = || self.current(evidence);
        let is_live = |tree: &Tree| self.is_live(evidence, tree);
        let Some(baseline) = &evidence.row.baseline else {
            if evidence.live.is_none() {
                return Ok(base(current()?, None));
            }
            let found = self
                .find(evidence, &evidence.versions, is_live)?
                .map(|found| base(found, None));
            return found.ok_or_else(|| {
                adopt_instead(
                    evidence,
                    "it has no baseline, and its folder is no copy of any upstream version",
                )
            });
        };
        if let Some((version, tree)) = self.with_hash(evidence, baseline)? {
            // The script wrote baselines last, so a run that was cut short left newer copies under old ones.
            let newer = &evidence.versions[..evidence
                .versions
                .iter()
                .position(|it| *it == version)
                .unwrap_or(0)];
            let ahead = if evidence.live.is_none() || is_live(&tree) {
                None
            } else {
                self.find(evidence, newer, is_live)?
            };
            let note = Some("it is a copy of a later version than its baseline");
            return Ok(ahead.map_or_else(|| base((version, tree), None), |found| base(found, note)));
        }
        if let Some(found) = self.find(evidence, &evidence.versions, is_live)? {
            return Ok(base(
                found,
                Some("no version has its baseline, so it was placed by its content"),
            ));
        }
        let gone = || {
            adopt_instead(
                evidence,
                &format!("no version in upstream's history has the baseline {baseline}"),
            )
        };
        let (lost, (version, tree)) = (
            self.lost_version(evidence, baseline).ok_or_else(gone)?,
            current()?,
        );
        let note = Some(
            "its baseline is gone from upstream, so the next sync moves it to the current version",
        );
        Ok(Base {
            lost: Some(merge::align(&lost, &tree)),
            version,
            tree,
            note,
        })
    }

    fn current(&self, evidence: &Evidence) -> Result<(Version, Tree)> {
        let newest =
            versions::read(self.sources, Some(&evidence.entry), &evidence.versions[..1]).next();
        match newest.filter(|(version, _)| version.origin == evidence.now) {
            Some((version, tree)) => Ok((version.clone(), tree?)),
            None => Err(Error::failed(format!(
                "its source no longer has `{}`",
                evidence.row.path
            ))),
        }
    }

    fn with_hash(&self, evidence: &Evidence, baseline: &str) -> Result<Option<(Version, Tree)>> {
        for is_it in [hash::matches, hash::matches_mixed] {
            if let Some(found) =
                self.find(evidence, &evidence.versions, |tree| is_it(tree, baseline))?
            {
                return Ok(Some(found));
            }
        }
        // The script may have read a branch that the catalog's pin is behind, or a folder that is a clone.
        let head = self
            .sources
            .repository(&evidence.now.repository)
            .and_then(|repository| repository.resolve(None));
        let Some(head) = head.ok().filter(|head| evidence.now.commit() != Some(head)) else {
            return Ok(None);
        };
        let origin = Origin {
            revision: crate::source::Revision::Commit(head),
            ..evidence.now.clone()
        };
        let versions = versions::list(
            self.sources,
            &origin,
            evidence.entry.path.as_deref().unwrap_or_default(),
        )?;
        self.find(evidence, &versions, |tree| hash::matches(tree, baseline))
    }

    /// The first version that fits. One that cannot be vendored is passed over, but not one that cannot be reached.
    fn find(
        &self,
        evidence: &Evidence,
        among: &[Version],
        fits: impl Fn(&Tree) -> bool,
    ) -> Result<Option<(Version, Tree)>> {
        let (mut failure, mut has_read) = (None, false);
        for (version, tree) in versions::read(self.sources, Some(&evidence.entry), among) {
            match tree {
                Ok(tree) if fits(&tree) => return Ok(Some((version.clone(), tree))),
                Ok(_) => has_read = true,
                Err(error) if error.kind == ErrorKind::Unreachable => return Err(error),
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        failure
            .filter(|_| !has_read && among.len() == evidence.versions.len())
            .map_or(Ok(None), Err)
    }

    /// Whether the live folder is this version, with or without the patch.
    fn is_live(&self, evidence: &Evidence, version: &Tree) -> bool {
        let is = |tree: &Tree| {
            evidence
                .live
                .iter()
                .any(|live| edits::is_copy(live, tree, self.workspace.harness().platform()))
        };
        is(version)
            || evidence
                .patch
                .iter()
                .flatten()
                .any(|patch| edits::patched(patch, version).is_ok_and(|tree| is(&tree)))
    }

    /// The baseline's files, if the live folder or one of the script's copies still has them.
    fn lost_version(&self, evidence: &Evidence, baseline: &str) -> Option<Tree> {
        let (live, path) = (evidence.live.as_ref()?, evidence.entry.path.as_deref()?);
        let copies = self
            .places
            .copies(evidence.row)
            .into_iter()
            .filter_map(|copy| {
                Some(
                    live::read(
                        &copy.join(path),
                        &Tracked::of([live]),
                        self.workspace.harness().platform(),
                    )
                    .ok()??
                    .content
                    .to_tree(""),
                )
            });
        [live.clone(), flag::removed(live)]
            .into_iter()
            .chain(copies)
            .find(|tree| hash::matches(tree, baseline))
    }

    /// `base` with those of the patch's edits that are still wanted.
    fn saved_edits(
        &self,
        evidence: &Evidence,
        base: &Tree,
        notes: &mut Vec<String>,
    ) -> Result<Tree> {
        let patched = evidence.patch.clone().and_then(|patch| {
            let Some(patch) = patch else {
                return Ok(base.clone());
            };
            // The script never rewrote a patch when it moved on, and the older one replayed it with fuzz.
            let from_older = || {
                versions::read(self.sources, Some(&evidence.entry), &evidence.versions).find_map(
                    |(_, older)| {
                        let older = older.ok()?;
                        Some(edits::carried(
                            &older,
                            &edits::patched(&patch, &older).ok()?,
                            base,
                        ))
                    },
                )?
            };
            edits::patched(&patch, base).or_else(|error| from_older().ok_or(error))
        });
        match (patched, &evidence.live) {
            (Ok(patched), Some(live)) => {
                let kept =
                    edits::unreverted(base, &patched, live, self.workspace.harness().platform());
                let reverted: Vec<&str> = kept
                    .changes(&patched)
                    .iter()
                    .map(|change| change.path)
                    .collect();
                if !reverted.is_empty() {
                    notes.push(format!(
                        "its patch's edits to {} were reverted, and stay so",
                        reverted.join(", ")
                    ));
                }
                Ok(kept)
            }
            (Err(error), Some(_)) => {
                notes.push(format!(
                    "its edits are kept as unsaved ones, since its patch does not apply ({error})"
                ));
                Ok(base.clone())
            }
            (patched, None) => {
                patched.map_err(|error| error.hint("mend or move the patch, then import again"))
            }
        }
    }
}

fn adopt_instead(evidence: &Evidence, why: &str) -> Error {
    let (name, source) = (
        shell_word(&evidence.row.name),
        evidence.entry.source.to_string(),
    );
    Error::failed(why).hint(match evidence.live {
        Some(_) => format!(
            "`skills adopt {name} --from {}` looks for the closest version",
            shell_word(&source)
        ),
        None => "write `-` as its baseline to take the current version".to_owned(),
    })
}
