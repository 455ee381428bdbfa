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

    /// The highest later release of the same thing, which may be tagged in another way by now.
    pub fn successor<'t>(&self, tags: &[ReleaseTag<'t>], own_names: &[&str]) -> Option<&'t str> {
        let own = own_families(tags, own_names);
        let current = own.first().filter(|_| own.contains(&self.family));
        let releases = tags.iter().filter(|tag| !tag.version.is_prerelease());
        let related =
            releases.filter(|tag| tag.family == self.family || Some(&tag.family) == current);
        let highest = related.max()?;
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
        // The parser passes over a word that it cannot read.
        let is_term = |word: &str| {
            matches!(word, "||" | "-" | "<" | "<=" | ">" | ">=") || Range::parse(word).is_ok()
        };
        let is_whole = !range.trim().is_empty() && range.split_whitespace().all(is_term);
        let range = Range::parse(range)
            .ok()
            .filter(|_| is_whole)
            .ok_or_else(|| {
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

    fn families<'t>(&self, tags: &[ReleaseTag<'t>], own_names: &[&str]) -> Result<Vec<&'t str>> {
        if let Some(family) = self.family {
            return Ok(Vec::from_iter(family_named(tags, family)));
        }
        let own = own_families(tags, own_names);
        if !own.is_empty() {
            return Ok(own);
        }
        let all = Vec::from_iter(BTreeSet::from_iter(tags.iter().map(|tag| tag.family)));
        if let [first, _, ..] = all[..] {
            let cause = format!(
                "its release tags are for several things: {}",
                all.join(", ")
            );
            return Err(
                Error::failed(cause).hint(format!("name one, as in `{first}@{}`", self.typed))
            );
        }
        Ok(all)
    }
}

fn family_named<'t>(tags: &[ReleaseTag<'t>], name: &str) -> Option<&'t str> {
    let mut families = tags.iter().map(|tag| tag.family);
    families.find(|family| family.eq_ignore_ascii_case(name))
}

/// The source's own families, the current one first. Plain tags are for the years before a prefix was used.
fn own_families<'t>(tags: &[ReleaseTag<'t>], own_names: &[&str]) -> Vec<&'t str> {
    let mut names = own_names.iter().chain(&["skills", "skill", "plugin"]);
    let named = names.find_map(|name| family_named(tags, name));
    let mut families = Vec::from_iter(named.into_iter().chain(family_named(tags, "")));
    if named.is_some_and(|family| was_continued(tags, family)) {
        families.reverse();
    }
    families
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
        for range in ["main", "", "^1 foo"] {
            assert!(pick(range, "v1.0.0").is_err(), "{range}");
        }
    }

    #[test]
    fn a_successor_is_found_past_a_change_of_prefix() {
        let tags = [
            "v2.0.0",
            "kit-v2.1.0",
            "kit-v3.0.0",
            "cli-v1.0.0",
            "cli-v9.0.0",
        ];
        let tags = tags.map(|name| ReleaseTag::parse(name).unwrap());
        assert_eq!(tags[0].successor(&tags, &["kit"]), Some("kit-v3.0.0"));
        assert_eq!(tags[2].successor(&tags, &["kit"]), None);
        assert_eq!(tags[3].successor(&tags, &["kit"]), Some("cli-v9.0.0"));
    }
}
