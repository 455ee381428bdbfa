//! `skills.toml`: what the user wants.

mod check;
mod edit;
mod follow;
mod merge;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

pub use self::check::check_name;
pub use self::edit::ManifestText;
pub use self::follow::FollowedSet;
use crate::base::{document, path};
use crate::content::rules::{Replace, Rules};
use crate::model::accept::Accepted;
use crate::model::policy::Policy;
use crate::model::release;
use crate::model::source::Source;
use crate::{Error, Result};

/// The `reason` of a rule that the user did not write.
pub const MEND_REASON: &str = "Mends references that vendoring broke";

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Manifest {
    /// Where the live skills are, from the manifest's folder. The default is `skills`.
    pub skills_dir: Option<String>,
    /// Where the patches are, from the manifest's folder. The default is `patches`.
    pub patches_dir: Option<String>,
    /// Other agents' skill folders, such as `.agents/skills`, in which the skills also appear.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub link: Vec<String>,
    /// Like `link`, with copies in place of symlinks.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub link_copies: Vec<String>,
    /// How old a version must be before it is taken, such as `7d`.
    pub min_age: Option<String>,
    /// The only places that are fetched from, such as `acme/*` or `git.example.com/team`.
    pub allowed_sources: Option<Vec<String>>,
    /// The two keys above, parsed.
    #[serde(skip)]
    pub policy: Policy,
    /// The sources whose skills come and go with upstream.
    pub follow: BTreeMap<String, FollowedSet>,
    /// Marketplace names, and the repository or folder that holds each catalog.
    pub marketplaces: BTreeMap<String, Source>,
    pub skills: BTreeMap<String, Entry>,
    pub replace: Vec<ReplaceRule>,
    /// Lint findings that are known and accepted.
    pub accept: Vec<Accepted>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    /// `plugin@marketplace`, `owner/repo`, a git URL, or a folder starting with `./` or `../`.
    pub source: Source,
    /// A branch, tag or commit. The default is the catalog's pin, else the remote's HEAD.
    #[serde(rename = "ref", skip_serializing_if = "is_absent_or_range")]
    pub reference: Option<String>,
    /// A range of release tags to follow, such as `^4`, in place of a `ref`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The entry is a whole plugin, which Claude Code loads where it lies.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub whole: bool,
    /// With `whole`, which plugin of a repository. The default is the one with this entry's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plugin: Option<String>,
    /// The folder or file within the source. The default is the skill with this entry's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// Where it goes, from the manifest's folder. The default is its name in the skills folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dest: Option<String>,
    /// `sync` reports updates and leaves them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hold: bool,
    /// It came with a followed set, and goes when upstream withdraws it, unless it is edited.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub followed: bool,
    /// The members of a group update together or not at all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// With `whole`, the plugin's folder as an agent reaches it. Paths into `~/.claude` that mean
    /// the plugin's own files are pointed there, and calls of its agents get its prefix.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relocate: Option<String>,
    /// Frontmatter keys to set in every upstream version; in a plugin, each as `SKILL:KEY`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub frontmatter: BTreeMap<String, serde_json::Value>,
    /// Globs of upstream files to leave out; in a plugin, also parts as `PLUGIN:SKILL`.
    #[serde(
        default,
        deserialize_with = "one_or_many",
        skip_serializing_if = "Vec::is_empty"
    )]
    #[schemars(with = "OneOrMany")]
    pub exclude: Vec<String>,
    /// Files or folders to bring in from elsewhere in the same source.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub include: Vec<Include>,
}

impl Entry {
    pub fn new(source: Source) -> Self {
        Self {
            source,
            reference: None,
            version: None,
            followed: false,
            whole: false,
            plugin: None,
            relocate: None,
            path: None,
            dest: None,
            hold: false,
            group: None,
            frontmatter: BTreeMap::new(),
            exclude: Vec::new(),
            include: Vec::new(),
        }
    }

    /// An entry for something else of the same source and ref, in the same group.
    #[must_use]
    pub fn sibling(&self, place: &str, dest: Option<String>) -> Self {
        Self {
            path: Some(place.to_owned()),
            dest,
            group: self.group.clone(),
            ..Self::new(self.source.clone()).at_reference(self.reference.clone())
        }
    }

    /// A range is written as `version`, and is a ref to all but the manifest's text.
    #[must_use]
    pub fn at_reference(self, reference: Option<String>) -> Self {
        let range = reference.as_deref().and_then(release::range_of);
        Self {
            version: range.map(str::to_owned),
            reference,
            ..self
        }
    }
}

fn is_absent_or_range(reference: &Option<String>) -> bool {
    let reference = reference.as_deref();
    reference.is_none_or(|it| release::range_of(it).is_some())
}

/// A path from the source's root or, if it starts with `../`, from the skill's folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected a path, or a table with `from` and `to`"
)]
pub enum Include {
    /// Lands at the top of the skill under its own name.
    Path(String),
    Placed {
        from: String,
        to: String,
    },
}

impl Include {
    pub fn from(&self) -> &str {
        let (Self::Path(from) | Self::Placed { from, .. }) = self;
        from
    }

    /// Its path from the source's root, for a skill at `skill`; `None` if that leaves the source.
    pub fn source(&self, skill: &str) -> Option<String> {
        path::resolve(
            if self.from().starts_with("../") {
                skill
            } else {
                ""
            },
            self.from(),
        )
    }

    pub fn to(&self) -> &str {
        match self {
            Self::Path(from) => path::file_name(from),
            Self::Placed { to, .. } => to,
        }
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReplaceRule {
    /// The entries that it applies to. The default is all.
    pub skills: Option<Vec<String>>,
    pub find: String,
    pub with: String,
    #[serde(default)]
    pub regex: bool,
    /// Globs of the files that it applies to. The default is every text file.
    #[serde(default, deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub files: Vec<String>,
    pub reason: Option<String>,
}

impl ReplaceRule {
    pub fn applies_to(&self, name: &str) -> bool {
        self.skills
            .as_ref()
            .is_none_or(|names| names.iter().any(|listed| listed == name))
    }

    pub fn rule(&self) -> Replace {
        Replace {
            find: self.find.clone(),
            with: self.with.clone(),
            regex: self.regex,
            files: self.files.clone(),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

pub(crate) fn one_or_many<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<String>, D::Error> {
    Ok(match OneOrMany::deserialize(deserializer)? {
        OneOrMany::One(only) => vec![only],
        OneOrMany::Many(all) => all,
    })
}

impl Manifest {
    pub fn parse(source: &str, file_name: &str) -> Result<Self> {
        let mut manifest: Self = document::parse_toml(source, file_name)?;
        check::tidy(&mut manifest, file_name).map_err(|error| error.about(file_name))?;
        Ok(manifest)
    }

    pub fn skills_dir(&self) -> &str {
        self.skills_dir.as_deref().unwrap_or("skills")
    }

    pub fn patches_dir(&self) -> &str {
        self.patches_dir.as_deref().unwrap_or("patches")
    }

    pub fn entry(&self, name: &str) -> Result<&Entry> {
        self.skills.get(name).ok_or_else(|| {
            Error::failed(format!("no skill named `{name}` is in the manifest"))
                .suggest(name, self.skills.keys().map(String::as_str))
                .run(&["status"], "lists the skills")
        })
    }

    /// Fails if the manifest could not hold this entry too.
    pub fn admits(&self, name: &str, entry: Entry, file_name: &str) -> Result<()> {
        let mut extended = self.clone();
        extended.skills.insert(name.to_owned(), entry);
        check::tidy(&mut extended, file_name)
    }

    /// A name under which the manifest could hold `entry`. A skill's folder has its entry's name,
    /// and anything else can take a number.
    pub fn free_name(
        &self,
        name: &str,
        entry: &Entry,
        file_name: &str,
        is_taken: impl Fn(&str) -> bool,
    ) -> Option<String> {
        let mut names = vec![name.to_owned()];
        if entry.dest.is_some() {
            names.extend((2..10).map(|number| format!("{name}-{number}")));
        }
        let is_free = |name: &String| !self.skills.contains_key(name) && !is_taken(name);
        let name = names.into_iter().find(is_free)?;
        self.admits(&name, entry.clone(), file_name).ok()?;
        Some(name)
    }

    /// The followed set of the entry's source, if there is one.
    pub fn set_of(&self, entry: &Entry) -> Option<&FollowedSet> {
        self.follow.get(&*entry.source)
    }

    /// The entries that came with the followed set of `source`.
    pub fn members_of<'a>(
        &'a self,
        source: &'a Source,
    ) -> impl Iterator<Item = (&'a String, &'a Entry)> {
        let entries = self.skills.iter();
        entries.filter(move |(_, entry)| entry.followed && entry.source == *source)
    }

    /// The given names, checked, or all of them if none are given.
    pub fn select(&self, names: &[String]) -> Result<Vec<String>> {
        names
            .iter()
            .try_for_each(|name| self.entry(name).map(drop))?;
        Ok(self
            .skills
            .keys()
            .filter(|name| names.is_empty() || names.contains(name))
            .cloned()
            .collect())
    }

    /// Where an entry lives, as a location for [`crate::harness::Harness::path`].
    pub fn location(&self, name: &str, dest: Option<&str>) -> String {
        dest.map_or_else(|| path::join(self.skills_dir(), name), str::to_owned)
    }

    pub fn rules(&self, name: &str) -> Rules {
        Rules {
            frontmatter: self
                .skills
                .get(name)
                .map(|entry| entry.frontmatter.clone())
                .unwrap_or_default(),
            replace: self
                .replace
                .iter()
                .filter(|rule| rule.applies_to(name))
                .map(ReplaceRule::rule)
                .collect(),
            relocate: self.skills.get(name).and_then(|it| it.relocate.clone()),
        }
    }
}
