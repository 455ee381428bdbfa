//! What a manifest lets in: from where, and how soon.

use globset::GlobBuilder;
use jiff::{Span, SpanRelativeTo};

use super::address::is_local;
use super::url;
use crate::base::path;
use crate::{Error, Result};

#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// In seconds.
    pub min_age: Option<i64>,
    /// `None` allows every source.
    allowed: Option<Vec<globset::GlobMatcher>>,
}

impl Policy {
    pub fn new(min_age: Option<&str>, allowed_sources: Option<&[String]>) -> Result<Self> {
        let mut policy = Self {
            min_age: min_age.map(seconds).transpose()?.filter(|age| *age > 0),
            allowed: None,
        };
        if let Some(patterns) = allowed_sources {
            let matchers = patterns.iter().map(|pattern| matcher(pattern));
            policy.allowed = Some(matchers.collect::<Result<_>>()?);
        }
        Ok(policy)
    }

    /// Refuses a repository, download or folder that `allowed-sources` does not cover.
    pub fn check(&self, place: &str) -> Result<()> {
        let Some(allowed) = &self.allowed else {
            return Ok(());
        };
        let spelled = plain_spelling(place);
        // A server would take `acme/../other` or `acme/%2e%2e/other` for another owner's.
        let mut segments = spelled
            .split('/')
            .skip_while(|it| matches!(*it, "." | ".."));
        let climbs = segments.any(|segment| segment == ".." || segment.contains("%2"));
        let mut enclosing = path::ancestors(&spelled).chain([spelled.as_str()]);
        if !climbs && enclosing.any(|place| allowed.iter().any(|it| it.is_match(place))) {
            return Ok(());
        }
        let shown = spelled.strip_prefix("github.com/").unwrap_or(&spelled);
        Err(
            Error::failed(format!("{shown} is not among the `allowed-sources`"))
                .hint("if you trust it, add it to that list in the manifest"),
        )
    }
}

fn seconds(typed: &str) -> Result<i64> {
    let span = typed.trim().parse::<Span>();
    match span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours())) {
        Ok(duration) if !duration.is_negative() => Ok(duration.as_secs()),
        _ => Err(Error::failed(format!("`min-age` cannot be `{typed}`"))
            .hint("write hours, days or weeks, as in \"36h\", \"7d\" or \"2w\"")),
    }
}

fn matcher(pattern: &str) -> Result<globset::GlobMatcher> {
    let pattern = pattern.trim();
    let pattern = pattern.strip_prefix("github:").unwrap_or(pattern);
    let first = pattern.split('/').next().unwrap_or_default();
    let names_host = first.contains(['.', ':']) || first == "localhost";
    let spelled = if names_host || is_local(pattern) || first.starts_with("**") {
        plain_spelling(pattern)
    } else {
        plain_spelling(&format!("github.com/{pattern}"))
    };
    let glob = GlobBuilder::new(&spelled).literal_separator(true).build();
    match glob {
        Ok(glob) => Ok(glob.compile_matcher()),
        Err(error) => Err(Error::failed(error.to_string()).about("allowed-sources")),
    }
}

fn plain_spelling(place: &str) -> String {
    let place = place.replace('\\', "/").to_lowercase();
    if is_local(&place) || place.starts_with("npm:") {
        return place.trim_end_matches('/').to_owned();
    }
    // The host is what a client would connect to, whatever a later `@` suggests.
    let Some((_, rest)) = place.split_once("://") else {
        return url::host_and_path(&place);
    };
    let page = rest.split(['?', '#']).next().unwrap_or_default();
    let (authority, inner) = page.split_once('/').unwrap_or((page, ""));
    let host = authority.rsplit('@').next().unwrap_or_default();
    let inner = inner.trim_end_matches('/').trim_end_matches(".git");
    format!("{host}/{inner}").trim_end_matches('/').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_every_spelling_of_its_places_and_no_other() {
        let patterns = [
            "acme/*",
            "Git.corp.example/team",
            "npm:@acme/*",
            "../kits/*",
        ];
        let policy = Policy::new(None, Some(&patterns.map(String::from))).unwrap();
        for place in [
            "https://github.com/acme/kit.git",
            "https://user:secret@GitHub.com/Acme/kit/",
            "git@github.com:acme/kit.git",
            "ssh://git@git.corp.example/team/sub/kit",
            "https://github.com/acme/kit/releases/download/v1/kit.zip",
            "npm:@acme/kit",
            "../kits/one",
        ] {
            assert_eq!(policy.check(place), Ok(()), "{place}");
        }
        for place in [
            "https://github.com/acme-evil/kit.git",
            "https://evil.example/acme/kit",
            "https://evil.example/github.com/acme/kit",
            "https://github.com.evil.example/acme/kit",
            "https://github.com@evil.example/acme/kit",
            "https://evil.example/x@github.com/acme/kit",
            "https://evil.example#@github.com/acme/kit",
            "https://evil.example\\@github.com/acme/kit",
            "https://evil.example:x/@github.com/acme/kit",
            "https://github.com/acme/../evil/kit",
            "https://github.com/acme/%2E%2E/evil/kit",
            "https://git.corp.example/teams/kit",
            "npm+https://evil.example/@acme/kit",
            "../kits/../secrets",
            "file:///github.com/acme/kit",
        ] {
            assert!(policy.check(place).is_err(), "{place}");
        }
    }

    #[test]
    fn an_age_has_a_unit_of_fixed_length() {
        assert_eq!(seconds(" 7d"), Ok(7 * 86_400));
        assert_eq!(seconds("2 weeks"), Ok(14 * 86_400));
        assert_eq!(seconds("36h"), Ok(36 * 3_600));
        for typed in ["7", "", "soon", "-1d", "1 month"] {
            assert!(seconds(typed).is_err(), "{typed}");
        }
    }
}
