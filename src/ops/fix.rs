//! `--fix`: turns lint's mechanical fixes into rules and entries of the manifest.
//!
//! What a fix brings in may need fixing too, so the entries are linted in memory until no fix is
//! new. The caller plans the result once, which makes it one transaction.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use crate::base::{fs, path};
use crate::content::rules::{Prefix, Replace, Rules};
use crate::content::tree::Tree;
use crate::harness::workspace::Workspace;
use crate::model::manifest::{self, Include, Manifest, ManifestText};
use crate::plan::{Operation, Pin, Plan, Request, Target};
use crate::review::lint::{EntryFiles, Finding, FindingKind, Linter, Remedy, share_prefixes};
use crate::review::surroundings::HarnessView;
use crate::source::git::Git;
use crate::source::{Selection, Sources, Upstream};
use crate::{Error, Result};

/// The manifest with the fixes in it, and the entries that a plan has to cover.
pub struct Fixes {
    pub text: ManifestText,
    /// The entries that the fixes add, each at the version of the entry that needs it.
    pub added: Vec<(String, Pin)>,
    /// The other entries that have new rules or includes.
    pub changed: Vec<String>,
}

impl Fixes {
    /// Adds to a command's own requests those that carry out the fixes.
    pub fn extend(&self, requests: &mut Vec<Request>) {
        let requested: BTreeSet<String> = requests.iter().map(|it| it.name.clone()).collect();
        for name in self.changed.iter().filter(|it| !requested.contains(*it)) {
            requests.push(Request::new(name, Target::Locked, Operation::Update));
        }
        for (name, pin) in &self.added {
            requests.push(Request::new(
                name,
                Target::from(pin.clone()),
                Operation::Add,
            ));
        }
    }
}

/// `skills lint --fix`, for these entries or for all.
pub fn plan(workspace: &Workspace, git: &Git, names: &[String]) -> Result<Plan> {
    workspace.require_manifest()?;
    let names = workspace.manifest.select(names)?;
    let sources = workspace.sources(git);
    let fixes = fixes(workspace, &sources, workspace.manifest_text()?, &names, &[])?;
    let mut requests = Vec::new();
    fixes.extend(&mut requests);
    let text = (!requests.is_empty()).then_some(fixes.text);
    Plan::make(workspace, &sources, text, &requests)
}

/// Fixes the `installed` entries and the `incoming` ones, which `text` has and the lock lacks.
/// Installed siblings follow an incoming skill that has a new name, and get no other fix.
pub fn fixes(
    workspace: &Workspace,
    sources: &Sources,
    text: ManifestText,
    installed: &[String],
    incoming: &[(String, Pin)],
) -> Result<Fixes> {
    let manifest = Manifest::parse(&text.render(), &workspace.harness().manifest_name)?;
    let mut fixer = Fixer {
        workspace,
        sources,
        manifest,
        text,
        pins: workspace.lock.pins(),
        drafts: BTreeMap::new(),
        added: Vec::new(),
        changed: BTreeSet::new(),
    };
    fixer.pins.extend(incoming.iter().cloned());
    for name in fixer.siblings_of_renamed(incoming) {
        fixer.draft_installed(&name, true)?;
    }
    for name in installed {
        fixer.draft_installed(name, false)?;
    }
    let mut pending: BTreeSet<String> = fixer.drafts.keys().cloned().collect();
    pending.extend(incoming.iter().map(|(name, _)| name.clone()));
    while !pending.is_empty() {
        fixer.draft_new(&pending)?;
        let findings = fixer.findings(&pending)?;
        pending.clear();
        let added_before = fixer.added.len();
        let mut blocked = Vec::new();
        for finding in findings {
            if !fixer.apply(&finding, &mut pending)? {
                blocked.push(finding.skill);
            }
        }
        // A new entry may be what was in the way, and then lint finds another fix.
        if fixer.added.len() > added_before {
            pending.extend(blocked);
        }
    }
    fixer.finish()
}

/// An entry's files while it is being fixed.
struct MendedFiles {
    /// Without the new replace rules, whose order is not known until the end.
    tree: Tree,
    is_file: bool,
    remedies: BTreeSet<Remedy>,
    only_follows_renames: bool,
}

impl MendedFiles {
    fn new(tree: Tree, is_file: bool) -> Self {
        Self {
            tree,
            is_file,
            remedies: BTreeSet::new(),
            only_follows_renames: false,
        }
    }

    fn with_new_rules(&self) -> Result<Tree> {
        let mut replace: Vec<Replace> = self.remedies.iter().filter_map(Remedy::rule).collect();
        replace.sort_by_key(rule_order);
        let rules = Rules {
            replace,
            ..Rules::default()
        };
        Ok(rules.apply(&self.tree)?.tree)
    }
}

/// Paths come first, then new names, which may be in those paths or after a prefix, and then
/// prefixes. Within each, a rule comes before any that matches a part of its text.
fn rule_order(rule: &Replace) -> (bool, bool, Reverse<usize>) {
    let is_prefix = Prefix::of_rule(rule).is_some();
    (rule.regex, is_prefix, Reverse(rule.find.len()))
}

struct Fixer<'a> {
    workspace: &'a Workspace,
    sources: &'a Sources<'a>,
    /// Follows `text` in its entries, and lacks the new rules.
    manifest: Manifest,
    text: ManifestText,
    pins: BTreeMap<String, Pin>,
    drafts: BTreeMap<String, MendedFiles>,
    added: Vec<(String, Pin)>,
    changed: BTreeSet<String>,
}

impl Fixer<'_> {
    fn location(&self, name: &str) -> String {
        let dest = self
            .manifest
            .skills
            .get(name)
            .and_then(|it| it.dest.as_deref());
        self.manifest.location(name, dest)
    }

    fn siblings_of_renamed(&self, incoming: &[(String, Pin)]) -> Vec<String> {
        let renamed = incoming
            .iter()
            .filter(|(name, pin)| path::file_name(&pin.path) != name);
        let repositories: BTreeSet<String> = renamed
            .map(|(_, pin)| pin.origin.repository.to_string())
            .collect();
        let locked = self.workspace.lock.skills.keys();
        locked
            .filter(|name| repositories.contains(&self.pins[*name].origin.repository.to_string()))
            .cloned()
            .collect()
    }

    /// An entry that is not installed has no text to fix, and `lint` says so.
    fn draft_installed(&mut self, name: &str, only_follows_renames: bool) -> Result<()> {
        let path = self.workspace.harness().path(&self.location(name));
        if !path.exists()
            || !self.pins.contains_key(name)
            || !self.manifest.skills.contains_key(name)
        {
            return Ok(());
        }
        self.workspace.harness().confine(&path)?;
        let tree = super::lint::read(self.workspace, &path).map_err(|error| error.about(name))?;
        let draft = MendedFiles {
            only_follows_renames,
            ..MendedFiles::new(tree, path.is_file())
        };
        self.drafts.insert(name.to_owned(), draft);
        Ok(())
    }

    /// Reads the entries that are yet to be installed, in one request for each repository.
    fn draft_new(&mut self, names: &BTreeSet<String>) -> Result<()> {
        let new: Vec<&String> = names
            .iter()
            .filter(|it| !self.drafts.contains_key(*it))
            .collect();
        let selection = |name: &&String| {
            let pin = &self.pins[*name];
            (
                pin.origin.clone(),
                Selection::of(&self.manifest.skills[*name], &pin.path),
            )
        };
        let selections: Vec<_> = new.iter().map(selection).collect();
        self.sources.prefetch(&selections);
        for (name, (_, selection)) in new.into_iter().zip(selections) {
            let upstream = self.read(name, &selection)?;
            let tree = self.manifest.rules(name).apply(&upstream.tree)?.tree;
            self.drafts
                .insert(name.clone(), MendedFiles::new(tree, upstream.is_file));
        }
        Ok(())
    }

    fn read(&self, name: &str, selection: &Selection) -> Result<Upstream> {
        let upstream = self
            .sources
            .read(&self.pins[name].origin, selection)
            .and_then(|upstream| {
                upstream.ok_or_else(|| {
                    Error::failed(format!("its source has nothing at `{}`", selection.path))
                })
            });
        upstream.map_err(|error| error.about(name))
    }

    fn findings(&self, names: &BTreeSet<String>) -> Result<Vec<Finding>> {
        let harness = self.workspace.harness();
        let linter = Linter::new(harness, &self.manifest, self.sources, self.pins.clone());
        let mut view = HarnessView::on_disk(harness, &self.manifest);
        for (name, draft) in &self.drafts {
            view.suppose(&self.location(name), Some(&draft.tree));
        }
        let of_entry = |name: &String| {
            let draft = &self.drafts[name];
            let tree = draft.with_new_rules()?;
            let mut found = linter.check(name, EntryFiles::new(&tree, draft.is_file), &view);
            found.retain(|finding| {
                finding.kind != FindingKind::OptionalSkill
                    && !self.manifest.accept.iter().any(|it| it.covers(finding))
                    && (!draft.only_follows_renames
                        || finding.remedies.iter().all(Remedy::follows_rename))
            });
            Ok(found)
        };
        let found: Vec<Vec<Finding>> = names.par_iter().map(of_entry).collect::<Result<_>>()?;
        Ok(found.concat())
    }

    /// Whether nothing was in the way of the fix. Adds to `pending` each entry that has to be linted again.
    fn apply(&mut self, finding: &Finding, pending: &mut BTreeSet<String>) -> Result<bool> {
        let name = &finding.skill;
        for remedy in &finding.remedies {
            if self.drafts[name].remedies.contains(remedy) {
                continue;
            }
            match remedy {
                Remedy::Add {
                    name: new_name,
                    path,
                    dest,
                } => {
                    // The rules that follow would point at nothing.
                    if !self.add(name, new_name, path, dest.clone(), pending)? {
                        return Ok(false);
                    }
                    continue;
                }
                Remedy::Include { from, to } => {
                    if !self.include(name, from, to)? {
                        return Ok(false);
                    }
                }
                Remedy::Set { key, value } => self
                    .text
                    .set(&["skills", name, "frontmatter", key], value)?,
                Remedy::Replace { .. } => {
                    // A rule that the manifest has already did not mend the text the first time.
                    if remedy
                        .rule()
                        .is_some_and(|it| self.manifest.rules(name).replace.contains(&it))
                    {
                        continue;
                    }
                }
            }
            if let Some(draft) = self.drafts.get_mut(name) {
                draft.remedies.insert(remedy.clone());
            }
            self.changed.insert(name.clone());
            pending.insert(name.clone());
        }
        Ok(true)
    }

    /// Whether the manifest now has the entry. It does not if something else has its place.
    fn add(
        &mut self,
        needed_by: &str,
        name: &str,
        path: &str,
        dest: Option<String>,
        pending: &mut BTreeSet<String>,
    ) -> Result<bool> {
        let harness = self.workspace.harness();
        let origin = self.pins[needed_by].origin.clone();
        // A whole plugin has all that its folder upstream has.
        if origin.whole.is_some() {
            return Ok(false);
        }
        let location = self.manifest.location(name, dest.as_deref());
        let is_there = |(other, pin): (&String, &Pin)| {
            pin.path == path
                && pin.origin.repository == origin.repository
                && self.location(other) == location
        };
        if self.pins.iter().any(is_there) {
            return Ok(true);
        }
        let entry = self.manifest.skills[needed_by].sibling(path, dest);
        let name = self
            .manifest
            .free_name(name, &entry, &harness.manifest_name, |_| false);
        let Some(name) = name.filter(|_| !fs::exists(&harness.path(&location))) else {
            return Ok(false);
        };
        let pin = Pin {
            origin,
            path: path.to_owned(),
            sha256: None,
        };
        self.text.add_entry(&name, &entry)?;
        self.manifest.skills.insert(name.clone(), entry);
        self.pins.insert(name.clone(), pin.clone());
        self.added.push((name.clone(), pin));
        pending.insert(name);
        Ok(true)
    }

    /// Whether the entry now includes the file or folder. It does not if its own files are in the way.
    fn include(&mut self, name: &str, from: &str, to: &str) -> Result<bool> {
        let own = &self.drafts[name].tree;
        if own.contains(to) || own.has_folder(to) {
            return Ok(false);
        }
        let selection = Selection {
            path: from.to_owned(),
            ..Selection::default()
        };
        let upstream = self.read(name, &selection)?;
        let rules = Rules {
            replace: self.manifest.rules(name).replace,
            ..Rules::default()
        };
        let included = rules.apply(&upstream.tree)?.tree;
        let (Some(draft), Some(entry)) = (
            self.drafts.get_mut(name),
            self.manifest.skills.get_mut(name),
        ) else {
            return Ok(false);
        };
        for (file, content) in included.iter() {
            let inner = if upstream.is_file { "" } else { file };
            draft.tree.insert(path::join(to, inner), content.clone());
        }
        entry.include.push(Include::Placed {
            from: from.to_owned(),
            to: to.to_owned(),
        });
        self.text
            .set(&["skills", name, "include"], &entry.include)?;
        Ok(true)
    }

    fn finish(mut self) -> Result<Fixes> {
        let mut remedies = Vec::new();
        for (name, draft) in &self.drafts {
            remedies.extend(draft.remedies.iter().map(|it| (it.clone(), name.as_str())));
        }
        share_prefixes(remedies.iter_mut().map(|(remedy, _)| remedy));
        let mut users: BTreeMap<Remedy, BTreeSet<&str>> = BTreeMap::new();
        for (remedy, name) in remedies {
            users.entry(remedy).or_default().insert(name);
        }
        let mut rules: Vec<_> = users
            .into_iter()
            .filter_map(|(it, names)| Some((it.rule()?, Vec::from_iter(names))))
            .collect();
        rules.sort_by_key(|(rule, _)| rule_order(rule));
        for (rule, names) in rules {
            self.text
                .add_replace(&rule, &names, manifest::MEND_REASON)?;
        }
        for (name, _) in &self.added {
            self.changed.remove(name);
        }
        Ok(Fixes {
            text: self.text,
            added: self.added,
            changed: self.changed.into_iter().collect(),
        })
    }
}
