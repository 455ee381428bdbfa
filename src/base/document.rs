//! Reads TOML and JSON files within the size limit, with errors that name the file and line.

use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::base::fs::optional;
use crate::base::{limits, text};
use crate::{Error, Result};

pub fn read_text(path: &Path) -> Result<Option<String>> {
    let Some(metadata) = optional(fs_err::metadata(path))? else {
        return Ok(None);
    };
    if !metadata.is_file() {
        return Err(Error::failed(format!("{} is not a file", path.display())));
    }
    limits::check_size(path.display(), metadata.len(), limits::DOCUMENT_BYTES)?;
    let Some(bytes) = optional(fs_err::read(path))? else {
        return Ok(None);
    };
    let text = text_of(&bytes, &path.display().to_string())?;
    Ok(Some(text.to_owned()))
}

pub fn text_of<'a>(bytes: &'a [u8], name: &str) -> Result<&'a str> {
    limits::check_size(name, bytes.len() as u64, limits::DOCUMENT_BYTES)?;
    refuse_utf16(bytes, name)?;
    let not_utf8 = |_| Error::failed(format!("{name} is not UTF-8 text")).hint("save it as UTF-8");
    std::str::from_utf8(bytes).map_err(not_utf8)
}

/// UTF-16 starts with a byte-order mark or, since our formats start in ASCII, with a NUL in every other byte.
pub fn refuse_utf16(bytes: &[u8], name: &str) -> Result<()> {
    match bytes {
        [0xff, 0xfe, ..]
        | [0xfe, 0xff, ..]
        | [1..=127, 0, 1..=127, 0, ..]
        | [0, 1..=127, 0, 1..=127, ..] => {
            let cause =
                format!("{name} is UTF-16, as Windows PowerShell's `>` writes, and not UTF-8");
            Err(Error::failed(cause).hint(
                "save it as UTF-8; in PowerShell, `(Get-Content FILE) | Set-Content -Encoding utf8 FILE`",
            ))
        }
        _ => Ok(()),
    }
}

pub fn parse_json<T: DeserializeOwned>(source: &str, name: impl std::fmt::Display) -> Result<T> {
    serde_json::from_str(text::without_bom(source))
        .map_err(|error| Error::failed(error.to_string()).about(name))
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    read_text(path)?
        .map(|source| parse_json(&source, path.display()))
        .transpose()
}

pub fn to_json(value: &impl serde::Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|error| Error::failed(error.to_string()))
}

/// The offending line is not quoted, since it may hold a credential.
pub fn parse_toml<T: DeserializeOwned>(source: &str, name: &str) -> Result<T> {
    let source = text::to_lf(text::without_bom(source));
    toml::from_str(&source).map_err(|error| {
        if let Some(line) = source.lines().position(|line| line.starts_with("<<<<<<<")) {
            return Error::failed("holds merge conflict markers")
                .about(format_args!("{name}:{}", line + 1));
        }
        let before = error
            .span()
            .and_then(|span| source.get(..span.start))
            .unwrap_or_default();
        explain(error.message().trim())
            .about(format_args!("{name}:{}", before.matches('\n').count() + 1))
    })
}

/// Serde lists the known keys between backticks, after the unknown one.
fn explain(message: &str) -> Error {
    let mut quoted = message.split('`').skip(1).step_by(2);
    match quoted.next() {
        Some(key) if message.starts_with("unknown field") => {
            let known: Vec<&str> = quoted.collect();
            let error =
                Error::failed(format!("unknown key `{key}`")).suggest(key, known.iter().copied());
            if error.hints.is_empty() {
                error.hint(format!("known keys: {}", known.join(", ")))
            } else {
                error
            }
        }
        _ => Error::failed(message),
    }
}

/// Just the version of a file, which can be read even when the rest cannot.
#[derive(Deserialize)]
pub struct Versioned {
    pub version: u32,
}

impl Versioned {
    pub fn check(&self, name: impl std::fmt::Display, supported: u32) -> Result<()> {
        if self.version == supported {
            return Ok(());
        }
        let message = format!(
            "has format version {}, and this release reads version {supported}",
            self.version
        );
        Err(Error::failed(message)
            .about(name)
            .hint("upgrade skills; a newer release wrote this file"))
    }
}

/// Reads one of our own JSON files, refusing a version that this release does not know.
pub fn parse_versioned_json<T: DeserializeOwned>(
    source: &str,
    path: &Path,
    supported: u32,
) -> Result<T> {
    parse_json::<Versioned>(source, path.display())?.check(path.display(), supported)?;
    parse_json(source, path.display())
}

pub fn read_versioned_json<T: DeserializeOwned>(path: &Path, supported: u32) -> Result<Option<T>> {
    read_text(path)?
        .map(|source| parse_versioned_json(&source, path, supported))
        .transpose()
}
