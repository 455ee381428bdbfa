//! One error type: what went wrong, what it is about, and what to type next.

use std::borrow::Cow;
use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use super::text::shell_word;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ErrorKind {
    Failed,
    /// An upstream gave no answer, or is not in the cache while offline.
    Unreachable,
    /// Every version is younger than the manifest's `min-age`.
    TooYoung,
    Usage,
    Conflict,
}

/// Cloneable, because one unreachable repository fails every skill that comes from it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(into = "ErrorDocument")]
#[schemars(with = "ErrorDocument")]
pub struct Error {
    pub kind: ErrorKind,
    /// The skills and files that the error is about, outermost first.
    pub subjects: Vec<String>,
    pub cause: String,
    pub hints: Vec<Hint>,
}

/// A next step. Its command stays a list of arguments until it is shown, so that the command line
/// can add the options that choose the harness.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hint {
    /// The arguments of `skills`. Empty for advice that names no command.
    pub command: Vec<String>,
    /// What the command does, or the advice.
    pub text: Cow<'static, str>,
}

impl Hint {
    pub fn run(command: &[&str], effect: impl Into<Cow<'static, str>>) -> Self {
        Self {
            command: command.iter().map(ToString::to_string).collect(),
            text: effect.into(),
        }
    }

    /// Puts `options` before the arguments of the command, if there is one.
    #[must_use]
    pub fn with_options(mut self, options: &[String]) -> Self {
        if !self.command.is_empty() {
            self.command.splice(..0, options.iter().cloned());
        }
        self
    }
}

impl<T: Into<Cow<'static, str>>> From<T> for Hint {
    fn from(advice: T) -> Self {
        Self::run(&[], advice)
    }
}

impl fmt::Display for Hint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.command.is_empty() {
            return f.write_str(&self.text);
        }
        let words: Vec<_> = self.command.iter().map(|word| shell_word(word)).collect();
        let line = format!("`skills {}` {}", words.join(" "), self.text);
        f.write_str(line.trim_end())
    }
}

impl Error {
    pub fn new(kind: ErrorKind, cause: impl Into<String>) -> Self {
        Self {
            kind,
            subjects: Vec::new(),
            cause: cause.into(),
            hints: Vec::new(),
        }
    }

    pub fn failed(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Failed, cause)
    }

    pub fn usage(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, cause)
    }

    pub fn is_unreachable(&self) -> bool {
        self.kind == ErrorKind::Unreachable
    }

    pub fn is_too_young(&self) -> bool {
        self.kind == ErrorKind::TooYoung
    }

    #[must_use]
    pub fn hint(mut self, hint: impl Into<Hint>) -> Self {
        self.hints.push(hint.into());
        self
    }

    /// Hints at `skills COMMAND…`, and says what that does.
    #[must_use]
    pub fn run(self, command: &[&str], effect: &'static str) -> Self {
        self.hint(Hint::run(command, effect))
    }

    /// Names the skill or file that the error is about.
    #[must_use]
    pub fn about(mut self, subject: impl fmt::Display) -> Self {
        self.subjects.insert(0, subject.to_string());
        self
    }

    /// Hints at the known word nearest to a mistyped one, if any is near.
    #[must_use]
    pub fn suggest<'a>(self, typed: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let nearest = known
            .into_iter()
            .map(|word| (strsim::jaro_winkler(typed, word), word))
            .filter(|(likeness, _)| *likeness > 0.75)
            .max_by(|a, b| a.0.total_cmp(&b.0));
        match nearest {
            Some((_, word)) => self.hint(format!("did you mean `{word}`?")),
            None => self,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for subject in &self.subjects {
            write!(f, "{subject}: ")?;
        }
        f.write_str(&self.cause)
    }
}

impl std::error::Error for Error {}

/// File operations go through `fs_err`, whose errors already name the path.
impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::failed(error.to_string())
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Error")]
struct ErrorDocument {
    kind: ErrorKind,
    message: String,
    hints: Vec<String>,
    /// The arguments of each `skills` command that the hints name.
    commands: Vec<Vec<String>>,
}

impl From<Error> for ErrorDocument {
    fn from(error: Error) -> Self {
        let commands = error.hints.iter().map(|hint| hint.command.clone());
        Self {
            kind: error.kind,
            message: error.to_string(),
            hints: error.hints.iter().map(Hint::to_string).collect(),
            commands: commands.filter(|command| !command.is_empty()).collect(),
        }
    }
}
