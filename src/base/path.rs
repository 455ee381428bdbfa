//! Paths inside a tree or a repository: relative, `/`-separated, and `""` for the root.

use crate::base::limits;
use crate::{Error, Result};

pub fn join(folder: &str, rest: &str) -> String {
    match (folder, rest) {
        ("", only) | (only, "") => only.to_owned(),
        _ => format!("{folder}/{rest}"),
    }
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// The folders that hold `path`, outermost first.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}

/// `path` as seen from `folder`, if it is that folder or lies in it.
pub fn strip<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    match path.strip_prefix(folder)? {
        rest if folder.is_empty() || rest.is_empty() => Some(rest),
        rest => rest.strip_prefix('/'),
    }
}

pub fn is_markdown(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, extension)| {
        ["md", "markdown", "mdc"]
            .iter()
            .any(|known| extension.eq_ignore_ascii_case(known))
    })
}

/// Follows `relative` from `folder`, or gives `None` if it is absolute or climbs out of the root.
pub fn resolve(folder: &str, relative: &str) -> Option<String> {
    if relative.starts_with('/') {
        return None;
    }
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

/// Cleans a path as a person typed it (`./a\b/`), refusing one that leaves its root.
pub fn clean(typed: &str) -> Result<String> {
    let path = resolve("", &typed.trim().replace('\\', "/"))
        .filter(|path| path.as_bytes().get(1) != Some(&b':'))
        .ok_or_else(|| Error::failed(format!("the path `{typed}` leads outside its folder")))?;
    if !path.is_empty() {
        check(&path)?;
    }
    Ok(path)
}

/// Refuses a path that, once joined to a folder, could land outside it or in a `.git`.
pub fn check(path: &str) -> Result<()> {
    let refuse = |why: &str| Err(Error::failed(format!("the path `{path}` {why}")));
    if path.split('/').count() > limits::PATH_DEPTH {
        return refuse(&format!(
            "is nested deeper than the limit of {}",
            limits::PATH_DEPTH
        ));
    }
    if path.contains(['\\', '\0']) {
        return refuse("holds a backslash or a NUL");
    }
    for part in path.split('/') {
        // Besides `..`, this catches `C:x`, which on Windows names another drive.
        let is_name = matches!(
            std::path::Path::new(part).components().next(),
            Some(std::path::Component::Normal(_))
        );
        if !is_name {
            return refuse("leads outside its folder");
        }
        if names_git_folder(part) {
            return refuse("leads into a .git folder");
        }
    }
    Ok(())
}

/// NTFS and HFS+ have several spellings of `.git`.
fn names_git_folder(name: &str) -> bool {
    let stem = name
        .split(':')
        .next()
        .unwrap_or(name)
        .trim_end_matches(['.', ' ']);
    let visible = || {
        stem.chars()
            .filter(|c| !crate::base::text::is_hidden(*c))
            .map(|c| c.to_ascii_lowercase())
    };
    visible().eq(".git".chars()) || visible().eq("git~1".chars())
}

/// Why Windows cannot hold a file of this path, if it cannot.
pub fn unportable(path: &str) -> Option<&'static str> {
    path.split('/').find_map(|name| {
        let stem = name
            .split('.')
            .next()
            .unwrap_or(name)
            .trim_end()
            .to_ascii_uppercase();
        let numbered = matches!(
            stem.as_bytes(),
            [b'C', b'O', b'M', b'1'..=b'9'] | [b'L', b'P', b'T', b'1'..=b'9']
        );
        if numbered || ["CON", "PRN", "AUX", "NUL"].contains(&stem.as_str()) {
            Some("is a reserved name on Windows")
        } else if name.contains(|c: char| c.is_ascii_control() || "<>:\"|?*".contains(c)) {
            Some("holds a character that Windows forbids")
        } else if name.ends_with(['.', ' ']) {
            Some("ends in a dot or a space, which Windows drops")
        } else {
            None
        }
    })
}

/// Files that tools drop beside a skill. They are never edits.
pub fn is_litter(path: &str) -> bool {
    const NAMES: [&str; 15] = [
        ".git",
        ".mcpb-cache",
        "__pycache__",
        "node_modules",
        ".venv",
        "venv",
        ".pytest_cache",
        ".mypy_cache",
        ".ruff_cache",
        ".idea",
        ".vscode",
        ".DS_Store",
        "Thumbs.db",
        "desktop.ini",
        ".directory",
    ];
    const ENDINGS: [&str; 8] = [
        ":Zone.Identifier",
        ".pyc",
        ".swp",
        ".swo",
        "~",
        ".orig",
        ".rej",
        ".bak",
    ];
    let name = file_name(path);
    path.split('/').any(|part| NAMES.contains(&part))
        || ENDINGS.iter().any(|ending| name.ends_with(ending))
        || name.starts_with(".#")
        || (name.starts_with('#') && name.ends_with('#'))
        || name.starts_with("._")
}

/// Litter that no program makes again: an editor's settings and a backup may be someone's work.
pub fn is_handmade_litter(path: &str) -> bool {
    let is_settings = path
        .split('/')
        .any(|part| matches!(part, ".vscode" | ".idea"));
    is_settings || path.ends_with(".bak") || path.ends_with(".orig")
}

/// Files whose name suggests a credential. They enter a patch only when named.
pub fn is_secret_like(path: &str) -> bool {
    const NAMES: [&str; 13] = [
        "auth.json",
        "cookies.txt",
        "cookies.json",
        ".dev.vars",
        "settings.local.json",
        ".envrc",
        ".netrc",
        "_netrc",
        ".npmrc",
        ".pypirc",
        ".pgpass",
        ".git-credentials",
        ".htpasswd",
    ];
    const ENDINGS: [&str; 8] = [
        ".env",
        ".pem",
        ".key",
        ".p12",
        ".pfx",
        ".jks",
        ".keystore",
        ".ppk",
    ];
    const STARTS: [&str; 8] = [
        ".env.",
        ".env-",
        ".env_",
        "id_rsa",
        "id_dsa",
        "id_ecdsa",
        "id_ed25519",
        "client_secret",
    ];
    let path = path.to_ascii_lowercase();
    let name = file_name(&path);
    let mut words = name.split(['.', '-', '_']);
    if words.any(|word| ["example", "sample", "template", "schema", "pub"].contains(&word)) {
        return false;
    }
    let (stem, extension) = name
        .trim_start_matches('.')
        .rsplit_once('.')
        .unwrap_or((name, ""));
    let is_code = ["py", "js", "mjs", "ts", "go", "rs", "rb"].contains(&extension);
    let is_data = [
        "",
        "json",
        "yaml",
        "yml",
        "toml",
        "ini",
        "txt",
        "csv",
        "conf",
        "properties",
    ]
    .contains(&extension);
    NAMES.contains(&name)
        || ENDINGS.iter().any(|ending| name.ends_with(ending))
        || (!is_code && STARTS.iter().any(|start| name.starts_with(start)))
        || (is_data && names_credentials(stem, extension))
        || (!is_code && name != "skill.md" && ancestors(&path).any(holds_credentials))
}

/// A name is about its last noun: `api-token` is a token, and `token-budget` is not.
fn names_credentials(stem: &str, extension: &str) -> bool {
    const VARIANTS: [&str; 9] = [
        "",
        "local",
        "dev",
        "prod",
        "production",
        "staging",
        "test",
        "old",
        "backup",
    ];
    let words: Vec<&str> = stem
        .split(|c: char| !c.is_ascii_alphabetic())
        .filter(|word| !VARIANTS.contains(word))
        .collect();
    match words[..] {
        [
            ..,
            "design" | "color" | "theme" | "style",
            "token" | "tokens",
        ] => false,
        // In JSON or YAML, tokens are as often a design system's; the content tells.
        [.., "tokens"] if ["", "txt"].contains(&extension) => true,
        [
            ..,
            "api" | "auth" | "oauth" | "access" | "refresh",
            "tokens",
        ] => true,
        [
            ..,
            "api" | "access" | "private" | "secret" | "account",
            "key" | "keys",
        ] => true,
        ["secrets" | "credentials" | "passwords", ..] | [.., "service", "account"] => true,
        [.., last] => {
            let noun = last.trim_end_matches('s');
            let endings = ["secret", "credential", "password", "apikey", "accountkey"];
            last == "creds"
                || last.ends_with("token")
                || endings.iter().any(|it| noun.ends_with(it))
        }
        [] => false,
    }
}

fn holds_credentials(folder: &str) -> bool {
    let is_skill = file_name(parent(folder)) == "skills";
    match file_name(folder) {
        ".ssh" | ".aws" | ".gnupg" | ".kube" | ".secrets" | ".credentials" => true,
        "secrets" | "secret" | "credentials" | "creds" => !is_skill,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typed_paths_are_cleaned_or_refused() {
        assert_eq!(clean(" ./skills\\tidy/ ").unwrap(), "skills/tidy");
        assert_eq!(clean(".").unwrap(), "");
        for bad in [
            "../x",
            "a/../../x",
            "/etc",
            "C:\\x",
            "a/.git/config",
            "a/.GIT./x",
            "GIT~1/x",
            ".g\u{200c}it/x",
        ] {
            assert!(clean(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn secrets_are_told_from_writing_about_secrets() {
        for secret in [
            ".env",
            ".env.local",
            "certs/server.pem",
            "client_secret.json",
            ".token",
            ".aws/config",
            ".env-local",
            "secrets/db.txt",
            "config/Credentials/gcp.json",
            "github_token.prod.txt",
            "api-keys.yaml",
        ] {
            assert!(is_secret_like(secret), "{secret}");
        }
        for plain in [
            ".env.example",
            "references/secrets.md",
            "scripts/count_tokens.py",
            "design-tokens.json",
            "tokenizer.json",
            "password-policy.yaml",
            "secrets.example.json",
            "skills/secrets/references/vault.md",
        ] {
            assert!(!is_secret_like(plain), "{plain}");
        }
    }

    #[test]
    fn strip_matches_whole_folders_only() {
        assert_eq!(strip("ab/c", "a"), None);
        assert_eq!(strip("a/c", "a"), Some("c"));
        assert_eq!(strip("a", "a"), Some(""));
        assert_eq!(strip("a", ""), Some("a"));
    }
}
