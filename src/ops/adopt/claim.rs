//! From "this folder is a copy of that upstream version" to a plan that records it.
//!
//! Make a [`Claim::new`] for each folder, call [`plan`], report [`Claimed::refused`], and apply
//! [`Claimed::plan`] like any other. It writes manifest, lock and patches, and never a live folder.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rayon::prelude::*;
use serde_json::Value;

use super::installer::Installer;
use crate::base::path;
use crate::content::frontmatter::Document;
use crate::content::merge::{self, Settlement};
use crate::content::patch::Patch;
use crate::content::rules::{self, Rules, Suggestion};
use crate::content::secrets;
use crate::content::stack::Stack;
use crate::content::tree::{Mode, Tree};
use crate::harness::live::{self, Tracked, as_edited};
use crate::harness::workspace::Workspace;
use crate::model::manifest::{Entry, Manifest, ManifestText};
use crate::plan::{Notice, Operation, Pin, Plan, Request, Target};
use crate::source::Source;
use crate::source::{BUILT_IN, Selection, Sources};
use crate::{Error, Result};

#[derive(Clone, Debug)]
pub struct Claim {
    pub name: String,
    /// Its `path` is set from the pin. If the manifest has the name already, that entry is kept
    /// but for its `path` and the frontmatter rules that it lacks.
    pub entry: Entry,
    /// The version that the folder was copied from. If there is no folder, the entry is locked
    /// there and shows as missing until the next `sync` or `install`.
    pub pin: Pin,
    /// Edits that another tool saved, written for the pinned version with or without the entry's
    /// rules. They are rewritten where a rule touches them. If they do not apply, the claim is refused.
    pub patches: Vec<Patch>,
    /// A marketplace's name and address, declared unless the manifest has it or it is built in.
    pub marketplace: Option<(String, Source)>,
    /// Leaves what the folder holds beyond `patches` as unsaved edits, instead of rules and a patch.
    pub leaves_unsaved: bool,
    /// With `leaves_unsaved`: what the folder was built as, if that version is gone and the pin is a later one.
    pub stale: Option<Tree>,
    /// The tool that made the copy, whose own rewrites are no edits.
    pub installer: Option<Installer>,
    /// The folder to take the edits from, if that is not the entry's own.
    pub copy: Option<PathBuf>,
    /// The user is shown the files that they added and asked, so those may enter the patch.
    pub takes_added_files: bool,
}

impl Claim {
    pub fn new(name: impl Into<String>, entry: Entry, pin: Pin) -> Self {
        let (patches, marketplace, leaves_unsaved, stale, installer, copy, takes_added_files) =
            Default::default();
        Self {
            name: name.into(),
            entry,
            pin,
            patches,
            marketplace,
            leaves_unsaved,
            stale,
            installer,
            copy,
            takes_added_files,
        }
    }
}

pub struct Claimed {
    /// Has an item for each claim that stands, and none that is blocked. The caller sets its
    /// `trusted_sources` if the user named a local source.
    pub plan: Plan,
    /// The other claims by name. They leave no trace in the plan.
    pub refused: BTreeMap<String, Error>,
}

/// What a folder's difference from upstream comes to.
struct Difference {
    frontmatter: BTreeMap<String, Value>,
    patches: Vec<Patch>,
    /// The folder as it is, if the next sync is to bring it to what these build.
    stale: Option<Tree>,
    /// The files that the user added and no patch holds.
    left_out: Vec<String>,
}

pub fn plan(workspace: &Workspace, sources: &Sources, claims: &[Claim]) -> Result<Claimed> {
    let mut refused = BTreeMap::new();
    let (claims, manifest) = admitted(workspace, claims, &mut refused)?;
    let selection = |claim: &Claim| Selection::of(&manifest.skills[&claim.name], &claim.pin.path);
    sources.prefetch(&Vec::from_iter(
        claims
            .iter()
            .map(|claim| (claim.pin.origin.clone(), selection(claim))),
    ));
    let differences: Vec<_> = claims
        .par_iter()
        .map(|claim| difference(workspace, sources, &manifest, claim))
        .collect();
    let mut standing = Vec::new();
    for (claim, difference) in claims.into_iter().zip(differences) {
        match difference {
            Ok(difference) => standing.push((claim, difference)),
            Err(error) => drop(refused.insert(claim.name.clone(), error)),
        }
    }
    loop {
        let mut text = declare(workspace, standing.iter().map(|(claim, _)| *claim))?;
        let mut requests = Vec::new();
        for (
            claim,
            Difference {
                frontmatter,
                patches,
                stale,
                ..
            },
        ) in &standing
        {
            for (key, value) in frontmatter {
                text.set(&["skills", &claim.name, "frontmatter", key], value)?;
            }
            let task = Operation::Adopt {
                patches: patches.clone(),
                stale: stale.clone(),
            };
            requests.push(Request::new(
                &claim.name,
                Target::from(claim.pin.clone()),
                task,
            ));
        }
        let mut plan = Plan::make(
            workspace,
            sources,
            Some(text).filter(|_| !requests.is_empty()),
            &requests,
        )?;
        if !plan.items.iter().any(|item| item.is_blocked()) {
            for (item, (claim, difference)) in plan.items.iter_mut().zip(&standing) {
                if difference.stale.is_some() && !claim.leaves_unsaved {
                    item.notices.push(Notice::NextSyncRebuilds {
                        undoes_installer: claim.installer.is_some(),
                    });
                }
                if !difference.left_out.is_empty() && !claim.takes_added_files {
                    let folder = claim
                        .copy
                        .as_ref()
                        .map(|folder| folder.display().to_string());
                    item.notices.push(Notice::AddedFilesLeft {
                        files: difference.left_out.clone(),
                        folder,
                    });
                }
            }
            return Ok(Claimed { plan, refused });
        }
        for item in plan.items.into_iter().filter(|item| item.is_blocked()) {
            standing.retain(|(claim, _)| claim.name != item.name);
            refused.insert(
                item.name.clone(),
                item.error()
                    .cloned()
                    .unwrap_or_else(|| Error::failed("its edits conflict with its patches")),
            );
        }
    }
}

/// The claims that a manifest can hold together, and that manifest.
fn admitted<'a>(
    workspace: &Workspace,
    claims: &'a [Claim],
    refused: &mut BTreeMap<String, Error>,
) -> Result<(Vec<&'a Claim>, Manifest)> {
    let parse = |claims: &[&Claim]| {
        Manifest::parse(
            &declare(workspace, claims.iter().copied())?.render(),
            &workspace.harness().manifest_name,
        )
    };
    let mut all: Vec<&Claim> = Vec::new();
    for claim in claims {
        // Of two claims to one name the first stands.
        if all.iter().all(|other| other.name != claim.name) {
            all.push(claim);
        }
    }
    if let Ok(manifest) = parse(&all) {
        return Ok((all, manifest));
    }
    let mut admitted = Vec::new();
    for claim in all {
        admitted.push(claim);
        if let Err(error) = parse(&admitted) {
            admitted.pop();
            refused.insert(claim.name.clone(), error);
        }
    }
    parse(&admitted).map(|manifest| (admitted, manifest))
}

fn declare<'a>(
    workspace: &Workspace,
    claims: impl Iterator<Item = &'a Claim> + Clone,
) -> Result<ManifestText> {
    let (manifest, mut text) = (&workspace.manifest, workspace.manifest_text()?);
    for (name, address) in claims
        .clone()
        .filter_map(|claim| claim.marketplace.as_ref())
    {
        if !manifest.marketplaces.contains_key(name) && (name.as_str(), &**address) != BUILT_IN {
            text.set(&["marketplaces", name], address)?;
        }
    }
    for Claim {
        name, entry, pin, ..
    } in claims
    {
        let path = if pin.path.is_empty() { "." } else { &pin.path };
        if let Some(old) = manifest.skills.get(name) {
            for (key, value) in entry
                .frontmatter
                .iter()
                .filter(|(key, _)| !old.frontmatter.contains_key(*key))
            {
                text.set(&["skills", name, "frontmatter", key], value)?;
            }
        }
        match manifest.skills.get(name) {
            Some(old) if old.path.as_ref().is_none_or(|old| *old == pin.path) => {}
            Some(_) => text.set(&["skills", name, "path"], &path)?,
            None => {
                text.add_entry(
                    name,
                    &Entry {
                        path: Some(path.to_owned()),
                        ..entry.clone()
                    },
                )?;
            }
        }
    }
    Ok(text)
}

fn difference(
    workspace: &Workspace,
    sources: &Sources,
    manifest: &Manifest,
    claim: &Claim,
) -> Result<Difference> {
    let (harness, entry, rules) = (
        workspace.harness(),
        &manifest.skills[&claim.name],
        manifest.rules(&claim.name),
    );
    let upstream = super::versions::tree(sources, Some(entry), &claim.pin.origin, &claim.pin.path)?;
    let series = workspace.series(&claim.name)?;
    if !claim.patches.is_empty() && !series.patches()?.is_empty() {
        return Err(
            Error::failed(format!("{} already holds patches", series.location("")))
                .hint("move them away, then run the command again"),
        );
    }
    let patches = if claim.patches.is_empty() {
        series.patches()?
    } else {
        &claim.patches
    };
    let stack = Stack::replay(rules.apply(&upstream)?.tree, patches).or_else(|error| {
        let hint = format!(
            "the patch was written for another version; move it out of {}, then try again",
            series.location("")
        );
        let error = if claim.patches.is_empty() {
            error.hint(hint)
        } else {
            error
        };
        let bare = Stack::replay(upstream.clone(), patches).map_err(|_| error)?;
        under(&rules, &bare)
    })?;

    let own = harness.path(&manifest.location(&claim.name, entry.dest.as_deref()));
    let folder = claim.copy.clone().unwrap_or(own);
    harness.confine(&folder)?;
    let scan = live::read(&folder, &Tracked::of([stack.top()]), harness.platform())?;
    let live = scan.map(|scan| scan.content.to_tree(path::file_name(&claim.pin.path)));
    let is_added = |file: &&str| {
        !stack.top().contains(file) && !claim.stale.iter().any(|old| old.contains(file))
    };
    let mut left_out: Vec<String> = live
        .iter()
        .flat_map(Tree::paths)
        .filter(is_added)
        .map(str::to_owned)
        .collect();
    let Some(live) = live.filter(|_| !claim.leaves_unsaved) else {
        let (patches, stale) = (stack.patches, claim.stale.clone());
        return Ok(Difference {
            frontmatter: BTreeMap::new(),
            patches,
            stale,
            left_out,
        });
    };
    // A file of upstream's that a patch deletes is not one that the user added.
    let found = fit_for_a_patch(live, stack.top(), |file| {
        claim.takes_added_files || upstream.contains(file)
    });
    left_out.retain(|file| !found.contains(file));
    let aligned = |tree: &Tree, reference: &Tree| as_edited(tree, reference, harness.platform());
    let mut wanted = claim.installer.map_or_else(
        || found.clone(),
        |installer| installer.undo(&found, &upstream),
    );
    // The harness's own rules and patches say what is wanted: a copy that lacks them has not undone them.
    if claim.patches.is_empty()
        && *stack.top() != upstream
        && aligned(&wanted, stack.top()) != *stack.top()
    {
        let merged = merge::trees(
            &upstream,
            &aligned(&wanted, &upstream),
            stack.top(),
            &Settlement::default(),
        );
        if merged.conflicts.is_empty() {
            wanted = merged.tree;
        }
    }

    let frontmatter = frontmatter_rules(stack.top(), &aligned(&wanted, stack.top()));
    let with_rules = under(
        &Rules {
            frontmatter: frontmatter.clone(),
            replace: Vec::new(),
        },
        &stack,
    )?;
    let (mut patches, built) = (with_rules.patches.clone(), with_rules.top());
    let wanted = aligned(&wanted, built);
    if wanted != *built {
        let number = patches.iter().filter_map(Patch::number).max().unwrap_or(0) + 1;
        patches.push(Patch::create(number, "Local edits", built, &wanted)?);
    }
    let stale = (claim.copy.is_none() && aligned(&found, &wanted) != wanted).then_some(found);
    Ok(Difference {
        frontmatter,
        patches,
        stale,
        left_out,
    })
}

/// The series with `rules` applied beneath it. A patch that they make needless is left out.
fn under(rules: &Rules, stack: &Stack) -> Result<Stack> {
    let ruled = stack.map(|tree| Ok(rules.apply(tree)?.tree))?;
    Ok(ruled
        .rebase(ruled.base().clone(), None, &Settlement::default())?
        .0)
}

/// Takes back the edits that enter a patch only when named, or never. They stay as unsaved edits.
fn fit_for_a_patch(live: Tree, built: &Tree, may_add: impl Fn(&str) -> bool) -> Tree {
    let mut fit = live.clone();
    for change in built.changes(&live) {
        let is_unasked = change.before.is_none() && !may_add(change.path);
        if change.after.is_some_and(|file| {
            is_unasked || secrets::is_private(&change) || file.mode == Mode::Link
        }) {
            fit.set(change.path, change.before.cloned());
        }
    }
    fit
}

/// The keys that a rule would write just as the user did. Any other change is left for the patch.
fn frontmatter_rules(built: &Tree, edited: &Tree) -> BTreeMap<String, Value> {
    let is_faithful = |key: &String, value: &Value| {
        let rule = Rules {
            frontmatter: BTreeMap::from([(key.clone(), value.clone())]),
            replace: Vec::new(),
        };
        let ruled = rule.apply(built).ok()?.tree;
        let file = built.changes(&ruled).first()?.path;
        let line = |tree: &Tree| {
            Some(
                Document::parse(tree.text(file)?)?
                    .field(key)?
                    .text
                    .trim_end()
                    .to_owned(),
            )
        };
        Some(line(&ruled)? == line(edited)?)
    };
    let keys =
        rules::suggest(built, edited)
            .into_iter()
            .filter_map(|suggestion| match suggestion {
                Suggestion::Frontmatter { key, value } => Some((key, value)),
                _ => None,
            });
    keys.filter(|(key, value)| is_faithful(key, value) == Some(true))
        .collect()
}
