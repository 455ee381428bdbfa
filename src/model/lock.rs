//! `skills.lock`: exactly what was built, so that any machine can build it again.

use std::collections::BTreeMap;
use std::fmt::Write;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::document::{Versioned, parse_toml};
use crate::base::platform::Platform;
use crate::base::{path, text};
use crate::content::patch::Patch;
use crate::content::rules::{Replace, Rules};
use crate::content::tree::{Digest, File, Mode, Tree};
use crate::harness::LOCK_FILE;
use crate::model::manifest::{self, Include};
use crate::source::git::ObjectId;
use crate::source::{Address, Origin, Place, Selection};
use crate::{Error, Result};

const VERSION: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lock {
    pub skills: BTreeMap<String, Locked>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Locked {
    /// As in the manifest, less any credentials.
    pub source: String,
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plugin: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub marketplace: Option<String>,
    pub repository: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<ObjectId>,
    /// The plugin's folder in the repository.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub root: String,
    /// From the top of the repository.
    pub path: String,
    /// A single file rather than a folder.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub file: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dest: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub include: Vec<Include>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub frontmatter: BTreeMap<String, serde_json::Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replace: Vec<Replace>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patches: Vec<LockedPatch>,
    /// The installed tree's executable files, for filesystems that cannot show them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub executable: Vec<String>,
    /// The installed tree's files with CRLF endings, for checkouts that change line endings.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub crlf: Vec<String>,
    /// The installed tree's files whose names would otherwise mark them as litter or secrets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tracked: Vec<String>,
    #[serde(rename = "upstream-sha256")]
    pub upstream: Digest,
    #[serde(rename = "installed-sha256")]
    pub installed: Digest,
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
        for (name, locked) in &stored.skills {
            locked
                .check(name)
                .map_err(|error| broken(error.about(name).about(LOCK_FILE)))?;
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
    fn check(&self, name: &str) -> Result<()> {
        manifest::check_name(name)?;
        let paths = [&self.root, &self.path]
            .into_iter()
            .filter(|path| !path.is_empty())
            .chain(&self.dest);
        paths
            .map(String::as_str)
            .chain(self.include.iter().map(Include::to))
            .try_for_each(path::check)?;
        path::strip(&self.path, &self.root)
            .map(drop)
            .ok_or_else(|| Error::failed("its path is outside its root"))
    }

    pub fn origin(&self) -> Origin {
        Origin {
            plugin: self.plugin.clone(),
            marketplace: self.marketplace.clone(),
            repository: self.repository.clone(),
            commit: self.commit.clone(),
            root: self.root.clone(),
        }
    }

    /// The path as the manifest spells it: from the plugin's folder.
    pub fn path_in_source(&self) -> &str {
        path::strip(&self.path, &self.root).unwrap_or(&self.path)
    }

    pub fn selection(&self) -> Selection {
        Selection {
            path: self.path_in_source().to_owned(),
            include: self.include.clone(),
            exclude: self.exclude.clone(),
        }
    }

    pub fn rules(&self) -> Rules {
        Rules {
            frontmatter: self.frontmatter.clone(),
            replace: self.replace.clone(),
        }
    }

    /// The installed tree, if `live` is that tree as a checkout with other line endings or without modes gives it.
    pub fn recognise(&self, live: &Tree, platform: Platform) -> Option<Tree> {
        let restored = |mends_endings: bool| -> Tree {
            let restore = |(path, file): (&str, &File)| {
                let lists = |paths: &[String]| paths.iter().any(|listed| listed == path);
                let ending = if lists(&self.crlf) { "\r\n" } else { "\n" };
                let mended = file
                    .text()
                    .filter(|_| mends_endings)
                    .map(|text| text::with_endings_of(text, ending));
                let mode = if !platform.has_executable_bit && lists(&self.executable) {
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
    pub fn answers(&self, entry: &manifest::Entry) -> bool {
        // A lock that names another repository than its source does would install something else unseen.
        let honest = || match Address::parse(&entry.source).map(|address| address.place) {
            Ok(Place::Git(named) | Place::Folder(named)) => {
                crate::source::git::without_credentials(&named) == self.repository
            }
            _ => true,
        };
        self.source == crate::source::git::without_credentials(&entry.source)
            && self.reference == entry.reference
            && entry
                .path
                .as_deref()
                .is_none_or(|path| path == self.path_in_source())
            && honest()
    }

    /// What in the manifest or the patch folder differs from this, named for the user.
    pub fn outdated_by(
        &self,
        entry: &manifest::Entry,
        rules: &Rules,
        series: &[Patch],
    ) -> Option<Outdated> {
        let same_rules = self.frontmatter == rules.frontmatter && self.replace == rules.replace;
        if !(self.answers(entry)
            && same_rules
            && self.exclude == entry.exclude
            && self.include == entry.include
            && self.dest == entry.dest)
        {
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

    fn locked(text: &str, patches: usize) -> Locked {
        Locked {
            source: "kit@shop".into(),
            reference: Some(text.into()),
            plugin: Some("kit".into()),
            marketplace: Some("shop".into()),
            repository: "https://example.com/kit.git".into(),
            commit: "0123456789012345678901234567890123456789".parse().ok(),
            root: "kit".into(),
            path: "kit/skills/a".into(),
            file: patches == 1,
            dest: None,
            exclude: vec![text.into(), "*.png".into()],
            include: vec![
                Include::Path("a/b".into()),
                Include::Placed {
                    from: text.into(),
                    to: "c".into(),
                },
            ],
            frontmatter: [(text.into(), serde_json::json!([text, 1, true, {"k": text}]))].into(),
            replace: vec![Replace {
                find: text.into(),
                ..Replace::default()
            }],
            patches: (0..patches)
                .map(|n| LockedPatch {
                    file: format!("{n}.patch"),
                    sha256: Digest::of(text),
                })
                .collect(),
            executable: vec!["run.sh".into()],
            crlf: Vec::new(),
            tracked: Vec::new(),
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
