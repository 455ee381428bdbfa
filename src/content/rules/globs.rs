//! Path patterns, read as `.gitignore` reads them.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::{Error, Result};

const PATTERN_BYTES: usize = 1024;

#[derive(Clone, Debug, Default)]
pub struct Globs {
    set: GlobSet,
    /// For each glob of the set, whether its pattern began with `!`.
    negated: Vec<bool>,
}

/// A pattern without a slash matches at any depth, a folder takes all below it, and `!` takes a
/// path out again. No patterns match nothing.
pub fn globs(patterns: &[String]) -> Result<Globs> {
    let mut set = GlobSetBuilder::new();
    let mut negated = Vec::new();
    for pattern in patterns {
        let refuse = |why: &str| {
            Error::failed(format!(
                "the pattern `{pattern}` is not a valid glob: {why}"
            ))
        };
        let typed = pattern.trim().replace('\\', "/");
        let rest = typed.strip_prefix('!').unwrap_or(&typed);
        let body = rest.trim_start_matches("./").trim_matches('/');
        if body.split('/').any(|part| matches!(part, "" | "." | "..")) || body.len() > PATTERN_BYTES
        {
            return Err(refuse("it names no path inside the skill"));
        }
        let depth = if rest.trim_end_matches('/').contains('/') {
            ""
        } else {
            "**/"
        };
        let endings: &[&str] = if rest.ends_with('/') {
            &["/**"]
        } else {
            &["/**", ""]
        };
        for ending in endings {
            let glob = GlobBuilder::new(&format!("{depth}{body}{ending}"))
                .literal_separator(true)
                .build();
            set.add(glob.map_err(|error| refuse(&error.kind().to_string()))?);
            negated.push(typed.starts_with('!'));
        }
    }
    let set = set.build().map_err(|error| {
        Error::failed(format!("the patterns are too complex: {}", error.kind()))
    })?;
    Ok(Globs { set, negated })
}

impl Globs {
    /// The last pattern that matches decides.
    pub fn matches(&self, path: &str) -> bool {
        self.set
            .matches(path)
            .into_iter()
            .max()
            .is_some_and(|last| !self.negated[last])
    }
}
