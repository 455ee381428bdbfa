//! Text that looks like a credential, whatever its file is called.

use std::collections::HashSet;

use crate::base::path;
use crate::content::tree::{Change, File};

const PREFIXES: [&str; 12] = [
    "ghp_",
    "gho_",
    "ghs_",
    "github_pat_",
    "glpat-",
    "sk-",
    "sk_live_",
    "xoxb-",
    "xoxp-",
    "AKIA",
    "AIza",
    "npm_",
];
const KEYS: [&str; 7] = [
    "token", "secret", "password", "passwd", "apikey", "api_key", "api-key",
];

/// Whether the file's name, or a line that the change brings in, says that it is not for committing.
pub fn is_private(change: &Change) -> bool {
    let lines = |file| {
        Option::<&File>::and_then(file, File::text)
            .unwrap_or_default()
            .lines()
    };
    let old: HashSet<&str> = lines(change.before).collect();
    path::is_secret_like(change.path)
        || path::is_litter(change.path)
        || lines(change.after).any(|line| !old.contains(line) && holds_credential(line))
}

/// A private key, a token with a well-known prefix, or a key such as `token` set to something random.
fn holds_credential(text: &str) -> bool {
    let is_word = |c: char| c.is_ascii_alphanumeric() || "_-+/".contains(c);
    text.contains(" PRIVATE KEY-----")
        || text.lines().any(|line| {
            let has_prefix = |word: &str| {
                PREFIXES
                    .iter()
                    .any(|prefix| word.strip_prefix(prefix).is_some_and(looks_random))
            };
            let is_assigned = |pair: &[&str]| {
                let key = pair[0]
                    .trim_end_matches(|c| !is_word(c))
                    .to_ascii_lowercase();
                let value = pair[1]
                    .trim_start_matches([' ', '"', '\''])
                    .split(|c| !is_word(c))
                    .next();
                KEYS.iter().any(|ending| key.ends_with(ending)) && value.is_some_and(looks_random)
            };
            line.split(|c| !is_word(c)).any(has_prefix)
                || line
                    .split([':', '='])
                    .collect::<Vec<_>>()
                    .windows(2)
                    .any(is_assigned)
        })
}

/// Placeholders such as `YOUR_TOKEN_HERE` and `xxxxxxxxxxxx` are not.
fn looks_random(word: &str) -> bool {
    word.len() >= 12
        && word.contains(|c: char| c.is_ascii_digit())
        && word.contains(|c: char| c.is_ascii_alphabetic())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_told_from_placeholders() {
        for secret in [
            "use ghp_made0up0for0a0test",
            "{\"api_key\": \"made0up0for0a0test\"}",
            "DB_PASSWORD=made0up0for0a0test",
        ] {
            assert!(holds_credential(secret), "{secret}");
        }
        for plain in [
            "token: YOUR_TOKEN_HERE",
            "sk-learn and a task-runner-2026",
            "max_tokens: 4096",
            "password = $PASSWORD",
        ] {
            assert!(!holds_credential(plain), "{plain}");
        }
    }
}
