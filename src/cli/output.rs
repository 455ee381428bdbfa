//! Exit codes, and the envelope of every `--json` document.

use std::process::ExitCode;

use schemars::JsonSchema;
use serde::Serialize;
use skillsync::Error;
use skillsync::base::error::ErrorKind;

const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    Conflict = 3,
    Findings = 4,
}

impl Exit {
    pub fn of(error: &Error) -> Self {
        match error.kind {
            ErrorKind::Failed | ErrorKind::Unreachable | ErrorKind::TooYoung => Self::Failed,
            ErrorKind::Usage => Self::Usage,
            ErrorKind::Conflict => Self::Conflict,
        }
    }

    pub fn findings_if(found: bool) -> Self {
        if found { Self::Findings } else { Self::Done }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Document<T> {
    /// Of this format. It changes only when a field is removed or changes its meaning.
    pub version: u32,
    pub command: String,
    pub exit_code: u8,
    /// The folder of the harness in use.
    pub harness: Option<String>,
    pub dry_run: bool,
    /// Upstreams are as of the last fetch.
    pub offline: bool,
    pub warnings: Vec<String>,
    pub error: Option<Error>,
    /// Absent if the command failed before it had anything to report.
    #[serde(flatten)]
    pub report: Option<T>,
}

impl<T> Document<T> {
    pub fn new(command: &str, exit: Exit, report: T) -> Self {
        let (command, exit_code, report) = (command.to_owned(), exit as u8, Some(report));
        Self {
            version: VERSION,
            command,
            exit_code,
            harness: None,
            dry_run: false,
            offline: false,
            warnings: Vec::new(),
            error: None,
            report,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Nothing {}
