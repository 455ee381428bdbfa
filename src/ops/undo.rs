//! `skills undo`, `redo` and `history`.

use schemars::JsonSchema;
use serde::Serialize;

use crate::base::document::{text_of, to_json};
use crate::base::error::ErrorKind;
use crate::base::fs;
use crate::base::path;
use crate::content::merge::{self, Settlement, Side};
use crate::content::tree::{Digest, File};
use crate::harness::live::{self, Content, Scan, Tracked, as_edited};
use crate::harness::store::Store;
use crate::harness::transaction::history::{History, HistoryRecord, RecordedChange, Reversal};
use crate::harness::transaction::{Step, Transaction};
use crate::harness::{Harness, LOCK_FILE};
use crate::model::lock::Lock;
use crate::model::manifest::ManifestText;
use crate::model::state::{self, InstallRecord};
use crate::{Error, Result};

const FORCE_HINT: &str =
    "with --force the earlier text wins there, and reversing that brings your edit back";

#[derive(Debug, Serialize, JsonSchema)]
pub struct Log {
    /// Newest first.
    pub transactions: Vec<Logged>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Logged {
    pub id: u32,
    /// Seconds since 1970.
    pub time: i64,
    pub summary: String,
    pub reversed: bool,
    /// The files and folders that it changed, from the harness.
    pub paths: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Undone {
    pub transaction: Logged,
    /// What was edited since, and so is kept.
    pub kept: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Undo {
    /// Reverses the last undo.
    pub redo: bool,
    /// Where an edit made since conflicts, the earlier text wins.
    pub force: bool,
}

fn logged(record: &HistoryRecord, all: &[HistoryRecord]) -> Logged {
    let paths = record
        .changes
        .iter()
        .map(|change| change.location.clone())
        .filter(|location| {
            crate::base::path::strip(location, crate::model::STATE_FOLDER).is_none()
        });
    Logged {
        id: record.id,
        time: record.time,
        summary: record.summary.clone(),
        reversed: record.is_reversed(all),
        paths: paths.collect(),
    }
}

pub fn log(harness: &Harness) -> Result<Log> {
    let records = History::of(harness).records()?;
    Ok(Log {
        transactions: records
            .iter()
            .rev()
            .map(|record| logged(record, &records))
            .collect(),
    })
}

/// Needs neither manifest nor lock to be readable, and never the network.
pub fn plan(harness: &Harness, undo: Undo) -> Result<(Transaction, Undone)> {
    let history = History::of(harness);
    let verb = if undo.redo { "redo" } else { "undo" };
    let records = history.records()?;
    // Work done after an undo builds on it, so that undo can no longer be reversed on its own.
    let mut candidates = records
        .iter()
        .rev()
        .filter(|record| !record.is_reversed(&records))
        .take_while(|record| !undo.redo || record.reverses.is_some());
    let record = candidates
        .find(|record| record.is_undo() == undo.redo)
        .ok_or_else(|| {
            Error::failed(format!(
                "there is nothing to {verb} in {}",
                harness.display()
            ))
            .run(&["history"], "lists the transactions")
        })?;

    let original = record
        .summary
        .trim_start_matches("undo: ")
        .trim_start_matches("redo: ");
    let mut transaction = Transaction {
        summary: Some(format!("{verb}: {original}")),
        needs: record.needs.clone(),
        reverses: Some(if undo.redo {
            Reversal::Redo(record.id)
        } else {
            Reversal::Undo(record.id)
        }),
        ..Transaction::default()
    };
    let mut reverser = Reverser {
        harness,
        undo,
        kept: Vec::new(),
    };
    for (index, change) in record.changes.iter().enumerate() {
        let mut step = reverser.step(change)?;
        step.model = Some(history.kept_folder(record.id).join(index.to_string()))
            .filter(|kept| kept.exists());
        transaction.steps.push(step);
    }
    transaction.check(harness)?;
    Ok((
        transaction,
        Undone {
            transaction: logged(record, &records),
            kept: reverser.kept,
        },
    ))
}

struct Reverser<'a> {
    harness: &'a Harness,
    undo: Undo,
    kept: Vec<String>,
}

impl Reverser<'_> {
    fn step(&mut self, change: &RecordedChange) -> Result<Step> {
        let location = &change.location;
        let platform = self.harness.platform();
        let stored = |digest: Option<Digest>| {
            let lost = || {
                Error::failed(format!(
                    "the history's copy of {location} is missing or damaged"
                ))
            };
            digest
                .map(|digest| Store::of(self.harness).get(digest).ok_or_else(lost))
                .transpose()
        };
        let (before, after) = (stored(change.before)?, stored(change.after)?);
        let read = if change.is_link {
            live::read_exactly
        } else {
            live::read
        };
        let scan = read(
            &self.harness.path(location),
            &Tracked::of(before.iter().chain(&after)),
            platform,
        )?;
        let [before, after] = [before, after].map(|tree| tree.map(Content::from_tree));
        let restored = match &scan {
            Some(scan) => self.restore(location, before, after, scan)?,
            None => before,
        };
        Ok(Step {
            is_link: change.is_link,
            ..Step::new(location, scan.map(|scan| scan.content), restored)
        })
    }

    fn restore(
        &mut self,
        location: &str,
        before: Option<Content>,
        after: Option<Content>,
        now: &Scan,
    ) -> Result<Option<Content>> {
        let name = path::file_name(location);
        let platform = self.harness.platform();
        let base = after
            .as_ref()
            .map(|after| after.to_tree(name))
            .unwrap_or_default();
        let edited = as_edited(&now.content.to_tree(name), &base, platform);
        let gained_files = before.is_none()
            && !self.undo.redo
            && now
                .extras
                .iter()
                .any(|extra| !fs::is_litter(&self.harness.path(location), &fs::slashed(extra)));
        if (after.is_some() && edited == base && !gained_files)
            || before.as_ref() == Some(&now.content)
        {
            return Ok(before);
        }
        if let Content::File(file) = &now.content {
            match self.restore_entries(location, [&before, &after], file) {
                Ok(Some(bytes)) => {
                    if location != InstallRecord::LOCATION {
                        self.kept.push(location.to_owned());
                    }
                    return Ok(Some(Content::File(file.with_bytes(bytes))));
                }
                Ok(None) => {}
                Err(_) if self.undo.force => return Ok(before),
                Err(error) => {
                    return Err(Error {
                        hints: Vec::new(),
                        ..error
                    }
                    .hint(FORCE_HINT));
                }
            }
        }
        self.kept.push(location.to_owned());
        let Some(before) = before else {
            return Ok(Some(now.content.clone()));
        };
        let restored = before.to_tree(name);
        let merged = if self.undo.force {
            merge::trees_taking(&base, &edited, &restored, Side::Theirs)
        } else {
            merge::trees(&base, &edited, &restored, &Settlement::default())
        };
        let is_in_the_way = after.is_none()
            || std::mem::discriminant(&before) != std::mem::discriminant(&now.content);
        let clash = match merged.conflicts.first() {
            _ if is_in_the_way => {
                return Err(conflict(format!("something else is at {location} now"))
                    .hint("move it away, then run this again"));
            }
            Some(clash) if matches!(before, Content::Folder(_)) => {
                path::join(location, &clash.path)
            }
            Some(_) => location.to_owned(),
            None if matches!(before, Content::Folder(_)) => {
                return Ok(Some(Content::Folder(merged.tree)));
            }
            None => return Ok(merged.tree.get(name).cloned().map(Content::File)),
        };
        Err(conflict(format!(
            "{clash} has been edited since, where this would change it"
        ))
        .hint(FORCE_HINT))
    }

    /// Manifest, lock and state are taken back entry by entry, since other entries may have changed since.
    fn restore_entries(
        &self,
        location: &str,
        versions: [&Option<Content>; 2],
        now: &File,
    ) -> Result<Option<Vec<u8>>> {
        fn parsed<T>(
            versions: [&Option<Content>; 2],
            now: &File,
            name: &str,
            parse: impl Fn(Option<&str>) -> Result<T>,
        ) -> Result<[T; 3]> {
            let read = |content: &Option<Content>| match content {
                Some(Content::File(file)) => parse(Some(text_of(file.bytes(), name)?)),
                _ => parse(None),
            };
            Ok([
                read(versions[0])?,
                read(versions[1])?,
                parse(Some(text_of(now.bytes(), name)?))?,
            ])
        }
        if location == InstallRecord::LOCATION {
            let parse = |text: Option<&str>| {
                text.map_or_else(
                    || Ok(InstallRecord::default()),
                    |text| InstallRecord::parse(text, location.as_ref()),
                )
            };
            let [before, after, now] = parsed(versions, now, location, parse)?;
            to_json(&now.reverted(&before, &after)).map(Some)
        } else if location == LOCK_FILE {
            let [before, after, mut now] = parsed(versions, now, location, |text| {
                text.map_or_else(|| Ok(Lock::default()), Lock::parse)
            })?;
            // An entry that a pull has changed since stays as it came.
            let pulled = now
                .skills
                .iter()
                .filter(|(name, locked)| after.skills.get(*name) != Some(locked));
            let pulled: Vec<_> = pulled
                .map(|(name, locked)| (name.clone(), locked.clone()))
                .collect();
            state::revert(&mut now.skills, &before.skills, &after.skills);
            now.skills.extend(pulled);
            Ok(Some(now.render()?.into_bytes()))
        } else if location == self.harness.manifest_name {
            let parse = |text: Option<&str>| {
                ManifestText::new(text.unwrap_or_default()).map_err(|error| error.about(location))
            };
            let [before, after, mut now] = parsed(versions, now, location, parse)?;
            now.revert(&before, &after);
            Ok(Some(now.render().into_bytes()))
        } else {
            Ok(None)
        }
    }
}

fn conflict(message: String) -> Error {
    Error::new(ErrorKind::Conflict, message)
}
