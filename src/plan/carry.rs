//! Carries unsaved edits into a new build, and says how to put the result on disk.

use std::collections::BTreeMap;

use super::{Notice, Version};
use crate::base::{fs, path};
use crate::content::merge::{self, Settlement};
use crate::content::rules::{self, Overridden, Replace, Rules};
use crate::content::stack::Replay;
use crate::content::tree::{SKILL_FILE, Tree};
use crate::content::{plugin, secrets};
use crate::entry::{Edits, EntryState, LiveFiles, shaped};
use crate::harness::Harness;
use crate::harness::branches::{BranchEntry, Contest};
use crate::harness::live::{self, Content, Tracked};
use crate::harness::transaction::Step;
use crate::model::lock::Locked;
use crate::{Error, Result};

/// What changed beneath an edit by the user's own wish: new rules, and a single file's name. Made
/// to both sides of the edit before a merge, such a change cannot conflict with it.
#[derive(Default)]
pub(super) struct Adaptation {
    rules: Rules,
    /// The old name and the new one.
    rename: Option<(String, String)>,
    /// Where a plugin's parts were, and where upstream has them now.
    moves: BTreeMap<String, String>,
}

impl Adaptation {
    /// For edits to a build of `from`. `file_name` is the new name of an entry that is a single file.
    pub fn new(
        state: &EntryState,
        from: &Locked,
        enforced_keys: &[String],
        file_name: Option<&str>,
    ) -> Self {
        let mut rules = state.rules.clone();
        rules
            .replace
            .retain(|rule| !from.rules.replace.contains(rule));
        rules
            .frontmatter
            .retain(|key, _| enforced_keys.contains(key));
        if from.rules.relocate.is_some() {
            rules.relocate = None;
        }
        let new_name = file_name.filter(|name| from.is_file && *name != from.file_name());
        Self {
            rules,
            moves: BTreeMap::new(),
            rename: new_name.map(|name| (from.file_name().to_owned(), name.to_owned())),
        }
    }

    /// Takes the edits to a plugin's parts, and the files added to them, to where the parts are now.
    pub fn with_moved_parts(mut self, state: &EntryState, from: &Locked, new: &Tree) -> Self {
        if from.origin.whole.is_some()
            && from.upstream != new.digest()
            && let Ok(old) = state.upstream_of(from)
        {
            self.moves = plugin::moved_paths(&old, new);
        }
        self
    }

    /// A patch yields to a new frontmatter rule. An unsaved edit does not, since no file would keep its value.
    pub fn with_new_frontmatter(mut self, state: &EntryState, from: &Locked) -> Self {
        for (key, value) in &state.rules.frontmatter {
            let has_rule = |locked: &Locked| locked.rules.frontmatter.get(key) == Some(value);
            // A rule that some other lock has was made on a branch that never saw this series.
            let is_rival = || match state.contest() {
                Some(contest) => {
                    contest.sides().any(|side| has_rule(&side.locked))
                        && has_own_value(state, contest, from, key)
                }
                None => state.locked.is_some_and(has_rule),
            };
            if !has_rule(from) && !is_rival() {
                self.rules.frontmatter.insert(key.clone(), value.clone());
            }
        }
        self
    }

    /// Leaves out a replacement that the edit may have made already, if making it twice differs
    /// from making it once, as `npm` to `pnpm` does.
    pub fn fit_for(mut self, before: &Tree, after: &Tree) -> Self {
        let is_safe = |rule: &Replace| -> Result<bool> {
            let rules = Rules {
                replace: vec![rule.clone()],
                ..Rules::default()
            };
            let once = rules.apply(after)?.tree;
            let count = |tree: &Tree| -> usize {
                let texts = tree.iter().filter_map(|(_, file)| file.text());
                texts.map(|text| text.matches(&rule.with).count()).sum()
            };
            Ok(rules.apply(&once)?.tree == once || (!rule.regex && count(after) <= count(before)))
        };
        self.rules.replace.retain(|rule| is_safe(rule) == Ok(true));
        let is_taken = |tree: &Tree, to: &str| tree.contains(to) || tree.has_folder(to);
        self.moves
            .retain(|_, to| !is_taken(before, to) && !is_taken(after, to));
        self
    }

    pub fn is_empty(&self) -> bool {
        self.rules == Rules::default() && self.rename.is_none() && self.moves.is_empty()
    }

    pub fn apply(&self, tree: &Tree) -> Result<Tree> {
        let moved = plugin::with_moves(&self.renamed(tree), &self.moves);
        Ok(self.rules.apply(&moved)?.tree)
    }

    pub fn renamed_version(&self, version: &Version) -> Version {
        Version {
            upstream: self.renamed(&version.upstream),
            built: self.renamed(&version.built),
        }
    }

    fn renamed(&self, tree: &Tree) -> Tree {
        let mut tree = tree.clone();
        if let Some((old, new)) = &self.rename
            && let Some(file) = tree.remove(old)
        {
            tree.insert(new, file);
        }
        tree
    }
}

/// Whether the branch with this lock has changed a frontmatter key since the branches parted.
fn has_own_value(state: &EntryState, contest: &Contest, locked: &Locked, key: &str) -> bool {
    let value = |side: &BranchEntry| {
        let stack = state.stack_of(&side.locked, side.series.patches().ok()?);
        Some(rules::value_of(stack.ok()?.top(), key))
    };
    let side = contest.sides().find(|side| side.locked == *locked);
    side.is_some_and(|side| value(side) != contest.base.as_ref().and_then(value))
}

pub(super) struct Carried {
    pub edits: Edits,
    /// The new build with the edits in it.
    pub merged: Tree,
    /// Like `merged`, but a file that needs no change keeps its bytes, line endings included.
    pub on_disk: Tree,
    pub notices: Vec<Notice>,
}

/// `discarded` names the files or folders whose edits are dropped; if it is empty, all are.
pub(super) fn carry(
    edits: Edits,
    built: &Tree,
    adaptation: &Adaptation,
    discarded: Option<&[String]>,
    settlement: &Settlement,
    replay: &mut Replay,
) -> Result<Carried> {
    let base = &edits.base.tree;
    let mut edited = edits.edited.clone();
    let mut untouched = edited.clone();
    if let Some(names) = discarded {
        check_named(names, &[&edits.live, base, built])?;
        for file in edits
            .live
            .paths()
            .chain(base.paths())
            .filter(|file| is_named(names, file))
        {
            edited.set(file, base.get(file).cloned());
            untouched.remove(file);
        }
    }
    let mut notices = Vec::new();
    let mut kept_secrets = Vec::new();
    for change in base
        .changes(&edited.clone())
        .into_iter()
        .filter(|change| change.after.is_some())
    {
        let file = change.path.to_owned();
        match (change.before, built.get(change.path)) {
            (Some(_), None) if path::is_secret_like(change.path) => {
                kept_secrets.push(file.clone());
                notices.push(Notice::SecretKept { file });
            }
            (None, Some(shipped))
                if is_generated(&edits.files, change.path) && change.after != Some(shipped) =>
            {
                notices.push(Notice::LitterReplaced { file });
            }
            _ => continue,
        }
        edited.set(change.path, change.before.cloned());
    }

    let merged = if edited == *base {
        built.clone()
    } else {
        notices.extend(replaced_values(&adaptation.rules, base, &edited));
        let base = adaptation.apply(base)?;
        // A new key may stand elsewhere in the edited file than where its rule puts it.
        let edited = merge::align(&adaptation.apply(&edited)?, &base);
        if base == *built {
            edited
        } else {
            replay.record(merge::trees(&base, &edited, built, settlement), None)
        }
    };
    let mut on_disk = merged.clone();
    for (path, file) in edits.live.iter() {
        let needs_no_change = untouched
            .get(path)
            .is_some_and(|same| merged.get(path) == Some(same));
        if needs_no_change || kept_secrets.iter().any(|secret| secret == path) {
            on_disk.insert(path, file.clone());
        }
    }
    // Once the files around it are rewritten, a script with a checkout's endings would pass for converted.
    let seen = merge::align(&on_disk, &merged);
    for (path, file) in merged.iter() {
        if untouched.get(path) == Some(file)
            && seen.get(path).is_some_and(|it| !it.same_bytes(file))
        {
            on_disk.insert(path, file.clone());
        }
    }
    if replay.conflicts.is_empty() {
        for extra in &edits.files.set_aside {
            live::can_cross(&edits.files.path, extra.as_ref(), &on_disk)?;
        }
    }
    Ok(Carried {
        edits,
        merged,
        on_disk,
        notices,
    })
}

/// The unsaved frontmatter values that `rules` overwrite.
fn replaced_values(rules: &Rules, base: &Tree, edited: &Tree) -> Vec<Notice> {
    let notice = |Overridden { key, new, .. }| {
        let value = new.map(|value| {
            let text = value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned);
            // The key may be what marks the value as a secret.
            let label = format!("{key}: ");
            let line = format!("{label}{text}");
            let shown = secrets::redact_text(SKILL_FILE, &line, &[base]);
            shown.strip_prefix(&label).unwrap_or(&shown).to_owned()
        });
        Notice::EditReplaced { key, value }
    };
    let replaced = rules::overridden(rules, base, edited);
    replaced.into_iter().map(notice).collect()
}

/// Litter that a program makes again.
pub(super) fn is_generated(files: &LiveFiles, file: &str) -> bool {
    fs::is_litter(&files.path, file) && !path::is_handmade_litter(file)
}

pub(super) fn is_named(names: &[String], file: &str) -> bool {
    names.is_empty() || names.iter().any(|name| path::strip(file, name).is_some())
}

pub(super) fn check_named(names: &[String], trees: &[&Tree]) -> Result<()> {
    let files = || trees.iter().flat_map(|tree| tree.paths());
    match names
        .iter()
        .find(|name| !files().any(|file| path::strip(file, name).is_some()))
    {
        Some(name) => Err(Error::failed(format!("it has no file `{name}`")).suggest(name, files())),
        None => Ok(()),
    }
}

/// The steps that put the carried files at `location`, or `built` if there are none.
pub(super) fn steps(
    harness: &Harness,
    carried: Option<&Carried>,
    location: &str,
    built: &Tree,
    is_file: bool,
) -> Result<Vec<Step>> {
    let Some(Carried { edits, on_disk, .. }) = carried else {
        return Ok(vec![Step::new(
            location,
            None,
            Some(shaped(built, is_file)?),
        )]);
    };
    let files = &edits.files;
    if files.is_partial {
        let step = |change: &crate::content::tree::FileChange| {
            let [before, after] =
                [change.before, change.after].map(|file| file.cloned().map(Content::File));
            Step::new(path::join(&files.location, change.path), before, after)
        };
        return Ok(edits.live.changes(on_disk).iter().map(step).collect());
    }
    let after = shaped(on_disk, is_file)?;
    Ok(if files.location != location {
        let keeps_shape = matches!(files.content, Content::File(_)) == is_file;
        let arrival = Step {
            model: keeps_shape.then(|| files.path.clone()),
            ..Step::new(location, None, Some(after))
        };
        vec![removal(harness, files)?, arrival]
    } else if after.fingerprint(files.platform) == files.content.fingerprint(files.platform) {
        Vec::new()
    } else {
        vec![Step::new(
            location,
            Some(files.content.clone()),
            Some(after),
        )]
    })
}

/// Of a skill that is a symlink, the link goes and what it leads to stays.
pub(super) fn removal(harness: &Harness, files: &LiveFiles) -> Result<Step> {
    if !files.path.is_symlink() {
        return Ok(Step::new(
            &files.location,
            Some(files.content.clone()),
            None,
        ));
    }
    let link = live::read_exactly(&files.path, &Tracked::default(), harness.platform())?;
    Ok(Step {
        is_link: true,
        ..Step::new(&files.location, link.map(|scan| scan.content), None)
    })
}
