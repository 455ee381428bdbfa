//! `skills.lock`: exactly what was built, so that any machine can build it again.

mod row;

use std::collections::BTreeMap;
use std::fmt::Write;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::row::LockRow;
use crate::base::document::{Versioned, parse_toml};
use crate::base::platform::Platform;
use crate::base::{path, text};
use crate::content::patch::Patch;
use crate::content::rules::Rules;
use crate::content::tree::{Digest, File, Mode, Tree};
use crate::model::LOCK_FILE;
use crate::model::address::Place;
use crate::model::license::License;
use crate::model::manifest;
use crate::model::origin::{Origin, Pin, Selection};
use crate::model::source::Source;
use crate::model::url::RepoUrl;
use crate::{Error, Result};

const VERSION: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lock {
    pub skills: BTreeMap<String, Locked>,
}

/// How one entry was built.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "LockRow", into = "LockRow")]
pub struct Locked {
    pub source: Source,
    pub reference: Option<String>,
    pub origin: Origin,
    pub selection: Selection,
    /// A single file rather than a folder.
    pub is_file: bool,
    pub dest: Option<String>,
    pub rules: Rules,
    pub patches: Vec<LockedPatch>,
    pub upstream: Digest,
    pub installed: Digest,
    pub special_files: SpecialFiles,
    /// `None` in a lock from before licences were recorded.
    pub license: Option<License>,
}

/// The files of the installed tree that a checkout or a scan may not show as they are.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SpecialFiles {
    /// Some filesystems have no executable bit.
    pub executable: Vec<String>,
    /// Some checkouts change line endings.
    pub crlf: Vec<String>,
    /// A scan would set these names aside as litter or secrets.
    pub tracked: Vec<String>,
}

impl SpecialFiles {
    pub fn of(tree: &Tree) -> Self {
        let list = |test: fn(&str, &File) -> bool| {
            let files = tree.iter().filter(|(path, file)| test(path, file));
            files.map(|(path, _)| path.to_owned()).collect()
        };
        Self {
            executable: list(|_, file| file.mode == Mode::Executable),
            crlf: list(|_, file| file.text().is_some_and(|text| text.contains("\r\n"))),
            tracked: list(|name, _| path::is_litter(name) || path::is_secret_like(name)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LockedPatch {
    pub file: String,
    pub sha256: Digest,
}

impl From<&Patch> for LockedPatch {
    fn from(patch: &Patch) -> Self {
        Self {
            file: patch.file_name().to_owned(),
            sha256: patch.digest(),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    version: u32,
    #[serde(default)]
    skills: BTreeMap<String, Locked>,
    /// A lock cut off between two entries is still valid TOML; this last table shows that it is whole.
    end: Option<serde::de::IgnoredAny>,
}

impl Lock {
    pub fn pins(&self) -> BTreeMap<String, Pin> {
        let entries = self.skills.iter();
        entries
            .map(|(name, locked)| (name.clone(), locked.pin()))
            .collect()
    }

    pub fn parse(source: &str) -> Result<Self> {
        let broken = |error: Error| {
            error.hint(format!(
                "bring back {LOCK_FILE} from version control, or mend it by hand"
            ))
        };
        let stored = parse_toml::<Stored>(source, LOCK_FILE).or_else(|error| {
            parse_toml::<Versioned>(source, LOCK_FILE)
                .map_or(Ok(()), |found| found.check(LOCK_FILE, VERSION))?;
            Err(broken(error))
        })?;
        Versioned {
            version: stored.version,
        }
        .check(LOCK_FILE, VERSION)?;
        if stored.end.is_none() {
            return Err(broken(Error::failed(format!(
                "{LOCK_FILE} is truncated: its last line, `[end]`, is missing"
            ))));
        }
        for name in stored.skills.keys() {
            manifest::check_name(name).map_err(|error| broken(error.about(LOCK_FILE)))?;
        }
        Ok(Self {
            skills: stored.skills,
        })
    }

    /// One key a line and one table an entry, so that two people's changes merge in git.
    pub fn render(&self) -> Result<String> {
        let mut out =
            format!("# Written by `skills`. Commit it; do not edit it.\nversion = {VERSION}\n");
        for (name, locked) in &self.skills {
            let value = locked.serialize(toml_edit::ser::ValueSerializer::new());
            let value = value.map_err(|error| Error::failed(error.to_string()).about(name))?;
            let _ = writeln!(out, "\n[skills.{}]", toml_edit::Key::new(name));
            for (key, value) in value.as_inline_table().into_iter().flatten() {
                let _ = match value.as_array().filter(|items| items.len() > 1) {
                    Some(items) => {
                        let lines: String = items
                            .iter()
                            .map(|item| format!("  {},\n", item.to_string().trim()))
                            .collect();
                        writeln!(out, "{key} = [\n{lines}]")
                    }
                    None => writeln!(out, "{key} = {}", value.to_string().trim()),
                };
            }
        }
        Ok(out + "\n[end]\n")
    }
}

impl Locked {
    pub fn pin(&self) -> Pin {
        Pin {
            origin: self.origin.clone(),
            path: self.selection.path.clone(),
            sha256: Some(self.upstream),
        }
    }

    /// The entry's path from the top of the repository.
    pub fn repository_path(&self) -> String {
        path::join(&self.origin.root, &self.selection.path)
    }

    /// What a single file is called in the entry's trees.
    pub fn file_name(&self) -> &str {
        path::file_name(&self.selection.path)
    }

    /// The installed tree, if `live` is that tree as a checkout with other line endings or without modes gives it.
    pub fn recognise(&self, live: &Tree, platform: Platform) -> Option<Tree> {
        let restored = |mends_endings: bool| -> Tree {
            let restore = |(path, file): (&str, &File)| {
                let lists = |paths: &[String]| paths.iter().any(|listed| listed == path);
                let ending = if lists(&self.special_files.crlf) {
                    "\r\n"
                } else {
                    "\n"
                };
                let text = mends_endings.then(|| file.text()).flatten();
                let mended = text.map(|text| text::with_endings_of(text, ending));
                let mode = if !platform.has_executable_bit && lists(&self.special_files.executable)
                {
                    Mode::Executable
                } else {
                    file.mode
                };
                (
                    path.to_owned(),
                    mended.map_or_else(
                        || file.with_mode(mode),
                        |text| File::new(text.as_bytes(), mode),
                    ),
                )
            };
            live.iter().map(restore).collect()
        };
        [false, true]
            .into_iter()
            .map(restored)
            .find(|tree| tree.digest() == self.installed)
    }

    /// Whether this was locked for the source, ref and path that the manifest now names.
    pub fn satisfies(&self, entry: &manifest::Entry) -> bool {
        // A lock that names another repository than its source does would install something else unseen.
        let is_named_repository = match &entry.source.address().place {
            Place::Git(url) | Place::Download(url) | Place::Folder(url) => {
                RepoUrl::from(url) == self.origin.repository
            }
            Place::Plugin { .. } => true,
        };
        self.source == entry.source
            && self.reference == entry.reference
            && self.origin.whole.is_some() == entry.whole
            && (entry.plugin.is_none() || entry.plugin == self.origin.plugin)
            && entry
                .path
                .as_ref()
                .is_none_or(|path| *path == self.selection.path)
            && is_named_repository
    }

    /// What in the manifest or the patch folder differs from this lock entry.
    pub fn outdated_by(
        &self,
        entry: &manifest::Entry,
        rules: &Rules,
        series: &[Patch],
    ) -> Option<Outdated> {
        let is_as_wanted = self.satisfies(entry)
            && self.rules == *rules
            && self.selection == Selection::of(entry, &self.selection.path)
            && self.dest == entry.dest;
        if !is_as_wanted {
            return Some(Outdated::Manifest);
        }
        let now: Vec<LockedPatch> = series.iter().map(LockedPatch::from).collect();
        let changed = now.iter().find(|patch| !self.patches.contains(patch));
        let changed = changed.or_else(|| self.patches.iter().find(|patch| !now.contains(patch)));
        changed.map(|patch| Outdated::Patch(patch.file.clone()))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outdated {
    Manifest,
    Patch(String),
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::content::rules::Replace;
    use crate::model::manifest::Include;
    use crate::model::origin::Revision;

    fn locked(text: &str, patches: usize) -> Locked {
        Locked {
            source: Source::parse("kit@shop").unwrap(),
            reference: Some(text.into()),
            origin: Origin {
                plugin: Some("kit".into()),
                marketplace: Some("shop".into()),
                repository: "https://example.com/kit.git".into(),
                revision: Revision::Commit("0123456789".repeat(4).parse().unwrap()),
                root: "kit".into(),
                whole: None,
            },
            is_file: patches == 1,
            dest: None,
            selection: Selection {
                path: "skills/a".into(),
                exclude: vec![text.into(), "*.png".into()],
                include: vec![
                    Include::Path("a/b".into()),
                    Include::Placed {
                        from: text.into(),
                        to: "c".into(),
                    },
                ],
            },
            rules: Rules {
                frontmatter: [(text.into(), serde_json::json!([text, 1, true, {"k": text}]))]
                    .into(),
                replace: vec![Replace {
                    find: text.into(),
                    ..Replace::default()
                }],
                relocate: Some(text.into()),
            },
            patches: (0..patches)
                .map(|n| LockedPatch {
                    file: format!("{n}.patch"),
                    sha256: Digest::of(text),
                })
                .collect(),
            special_files: SpecialFiles {
                executable: vec!["run.sh".into()],
                ..SpecialFiles::default()
            },
            license: Some(License {
                name: text.into(),
                sha256: Digest::of("l"),
            }),
            upstream: Digest::of("u"),
            installed: Digest::of("i"),
        }
    }

    proptest! {
        #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_lock_reads_back_as_written_with_either_line_ending(
            entries in prop::collection::btree_map("[a-zé][a-z0-9. ]{3,8}x", ("(?s).{0,12}|[\r\n\"'\\\\ a]{0,8}", 0..3usize), 0..4),
        ) {
            let lock = Lock { skills: entries.iter().map(|(name, (text, n))| (format!("x{name}"), locked(text, *n))).collect() };
            let text = lock.render().unwrap();
            prop_assert_eq!(&Lock::parse(&text).unwrap(), &lock);
            prop_assert_eq!(&Lock::parse(&format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap(), &lock);
        }
    }

    #[test]
    fn a_lock_cut_off_anywhere_is_refused() {
        let text = Lock {
            skills: [("a".into(), locked("a", 2)), ("b".into(), locked("b", 0))].into(),
        }
        .render()
        .unwrap();
        for end in 0..text.trim_end().len() {
            assert!(Lock::parse(&text[..end]).is_err(), "{end}");
        }
    }
}
