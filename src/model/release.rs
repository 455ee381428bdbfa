//! Release tags, and the ranges that choose among them.

use std::collections::BTreeSet;

use nodejs_semver::{Range, Version};

use crate::{Error, Result};

/// Marks a ref that is a range of releases, as in npm's git URLs. No git ref has a colon.
const RANGE_PREFIX: &str = "semver:";

/// The ref that stands for the manifest's `version`.
pub fn range_reference(version: &str) -> String {
    format!("{RANGE_PREFIX}{}", version.trim())
}

/// The `version` that a ref stands for, if it is a range.
pub fn range_of(reference: &str) -> Option<&str> {
    reference.strip_prefix(RANGE_PREFIX)
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ReleaseTag<'a> {
    pub version: Version,
    /// What comes before the version, less a `v` and separators: `cli` in `cli-v1.2.3`.
    pub family: &'a str,
    pub name: &'a str,
}

impl<'a> ReleaseTag<'a> {
    pub fn parse(name: &'a str) -> Option<Self> {
        let name = name.strip_prefix("refs/tags/").unwrap_or(name);
        let separators = ['-', '@', '/', '_'];
        let mut digits = name.match_indices(|c: char| c.is_ascii_digit());
        digits.find_map(|(start, _)| {
            let (prefix, number) = name.split_at(start);
            let prefix = prefix.strip_suffix(['v', 'V']).unwrap_or(prefix);
            if !prefix.is_empty() && !prefix.ends_with(separators) {
                return None;
            }
            Some(Self {
                version: version(number)?,
                family: prefix.trim_end_matches(separators),
                name,
            })
        })
    }

    /// The highest release of this tag's family, if that is a later one.
    pub fn successor<'t>(&self, tags: &[ReleaseTag<'t>]) -> Option<&'t str> {
        let family = tags.iter().filter(|tag| tag.family == self.family);
        let highest = family.filter(|tag| !tag.version.is_prerelease()).max()?;
        (highest.version > self.version).then_some(highest.name)
    }
}

/// `1.2.3`, or `1.2` for `1.2.0`. A lone number is more often a date or a moving tag.
fn version(number: &str) -> Option<Version> {
    let core = number.split(['-', '+']).next()?;
    if !core.chars().all(|c| c.is_ascii_digit() || c == '.') {
        return None;
    }
    match core.split('.').count() {
        3 => Version::parse(number).ok(),
        2 => Version::parse(number.replacen(core, &format!("{core}.0"), 1)).ok(),
        _ => None,
    }
}

/// A range such as `^4`, or `cli@^4` to name the family of tags.
pub struct ReleaseRange<'a> {
    typed: &'a str,
    family: Option<&'a str>,
    range: Range,
}

impl<'a> ReleaseRange<'a> {
    pub fn parse(typed: &'a str) -> Result<Self> {
        let (family, range) = match typed.rsplit_once('@') {
            Some((family, range)) => (Some(family), range),
            None => (None, typed),
        };
        let range = if range == "latest" { "*" } else { range };
        let range = Range::parse(range).map_err(|_| {
            Error::failed(format!("`{typed}` is not a range of versions"))
                .hint("write one such as ^4, ~4.2 or *; a branch, tag or commit is a `ref`")
        })?;
        Ok(Self {
            typed,
            family,
            range,
        })
    }

    /// The tags that the range allows, highest first. `own_names` are what the source is called,
    /// since a repository may release several things.
    pub fn select<'t>(
        &self,
        tags: &[ReleaseTag<'t>],
        own_names: &[&str],
    ) -> Result<Vec<ReleaseTag<'t>>> {
        let families = self.families(tags, own_names)?;
        for family in &families {
            let mut allowed = Vec::from_iter(tags.iter().cloned());
            allowed.retain(|tag| tag.family == *family && self.range.satisfies(&tag.version));
            if !allowed.is_empty() {
                allowed.sort_by(|a, b| b.cmp(a));
                return Ok(allowed);
            }
        }
        let error = Error::failed(format!("no release tag matches `{}`", self.typed));
        let own = tags.iter().filter(|tag| families.contains(&tag.family));
        Err(match own.max() {
            Some(highest) => error.hint(format!("the highest release is {}", highest.name)),
            None => error.hint("without a `version`, the entry follows the default branch"),
        })
    }

    /// The families to try, in order. Plain tags come last, for the years before a prefix was used.
    fn families<'t>(&self, tags: &[ReleaseTag<'t>], own_names: &[&str]) -> Result<Vec<&'t str>> {
        let all = BTreeSet::from_iter(tags.iter().map(|tag| tag.family));
        let named = |name: &str| all.iter().copied().find(|it| it.eq_ignore_ascii_case(name));
        if let Some(family) = self.family {
            return Ok(Vec::from_iter(named(family)));
        }
        let generic = ["skills", "skill", "plugin"];
        let own = own_names
            .iter()
            .chain(&generic)
            .find_map(|name| named(name));
        match (own, named(""), &Vec::from_iter(&all)[..]) {
            (Some(own), Some(plain), _) if was_continued(tags, own) => Ok(vec![plain, own]),
            (Some(own), plain, _) => Ok([own].into_iter().chain(plain).collect()),
            (None, Some(plain), _) => Ok(vec![plain]),
            (None, None, [first, _, ..]) => Err(Error::failed(format!(
                "its release tags are for several things: {}",
                Vec::from_iter(all.iter().copied()).join(", ")
            ))
            .hint(format!("name one, as in `{first}@{}`", self.typed))),
            (None, None, _) => Ok(Vec::from_iter(all)),
        }
    }
}

/// Whether the family's only release has a plain tag too, as when a prefix was tried and given up.
fn was_continued(tags: &[ReleaseTag], family: &str) -> bool {
    let own = Vec::from_iter(tags.iter().filter(|tag| tag.family == family));
    let plain = || tags.iter().filter(|tag| tag.family.is_empty());
    matches!(own[..], [only] if plain().any(|tag| tag.version == only.version))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pick(range: &str, tags: &str) -> Result<String> {
        let tags = Vec::from_iter(tags.split(' ').filter_map(ReleaseTag::parse));
        let allowed = ReleaseRange::parse(range)?.select(&tags, &["kit"])?;
        Ok(allowed[0].name.to_owned())
    }

    #[test]
    fn a_range_takes_the_highest_tag_of_the_right_family() {
        for (range, tags, picked) in [
            (
                "^4",
                "v4.9.0 v4.10.0 v5.0.0 v4.11.0-rc.1 cli-v4.99.0",
                "v4.10.0",
            ),
            ("*", "1.2 1.10 2026-03-04 v3", "1.10"),
            (
                "*",
                "v9.0.0 kit--v1.0.0 kit--v1.1.0 s3-kit-v7.0.0",
                "kit--v1.1.0",
            ),
            ("^2", "v2.4.0 kit-v3.0.0 cli-v2.9.0", "v2.4.0"),
            ("^1", "kit@1.0.0 v1.0.0 v1.1.0", "v1.1.0"),
            ("latest", "skill-v2.0.0 cli-v3.0.0", "skill-v2.0.0"),
            ("*", "other-1.2.3", "other-1.2.3"),
            ("cli@~3.0", "v3.0.5 cli-v3.0.1 cli-v3.1.0", "cli-v3.0.1"),
        ] {
            assert_eq!(pick(range, tags).as_deref(), Ok(picked), "{range} {tags}");
        }
    }

    #[test]
    fn no_match_and_no_clear_family_are_errors() {
        let error = pick("^6", "v5.0.0 cli-v6.0.0").unwrap_err();
        assert_eq!(error.hints, ["the highest release is v5.0.0".into()]);
        let error = pick("*", "cli-v1.0.0 ext-v2.0.0").unwrap_err();
        assert_eq!(error.hints, ["name one, as in `cli@*`".into()]);
        assert!(pick("main", "v1.0.0").is_err());
    }
}
