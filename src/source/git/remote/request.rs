//! What can be asked of a remote, in terms that every transport understands.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use git2::ObjectFormat;

use super::ObjectId;

/// How many of a remote's references to list. Each includes the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum RefScope {
    Head,
    BranchesAndTags,
    All,
}

pub(super) struct RefListing {
    pub scope: RefScope,
    /// By full name, with tags peeled.
    pub refs: BTreeMap<String, ObjectId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Filter {
    CommitsOnly,
    NoBlobs,
    Everything,
}

impl Filter {
    pub fn spec(self) -> Option<&'static str> {
        match self {
            Self::CommitsOnly => Some("tree:0"),
            Self::NoBlobs => Some("blob:none"),
            Self::Everything => None,
        }
    }
}

#[derive(Clone)]
pub(super) struct FetchRequest {
    pub format: ObjectFormat,
    /// With none, every branch and tag is wanted.
    pub wants: Vec<ObjectId>,
    pub depth: Option<u32>,
    pub filter: Filter,
}

impl FetchRequest {
    pub fn of(first: &ObjectId, wants: Vec<ObjectId>, depth: Option<u32>, filter: Filter) -> Self {
        Self {
            format: first.format(),
            wants,
            depth,
            filter,
        }
    }

    pub fn all_refs(format: ObjectFormat, filter: Filter) -> Self {
        Self {
            format,
            wants: Vec::new(),
            depth: None,
            filter,
        }
    }
}

impl fmt::Display for FetchRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.wants.as_slice() {
            [] => write!(f, "fetch all branches and tags")?,
            [only] => write!(f, "fetch {}", only.short())?,
            wants => write!(f, "fetch {} objects", wants.len())?,
        }
        if let Some(depth) = self.depth {
            write!(f, ", depth {depth}")?;
        }
        if let Some(spec) = self.filter.spec() {
            write!(f, ", filter {spec}")?;
        }
        Ok(())
    }
}

/// Why an exchange failed. The texts are raw: they may hold credentials and control characters.
#[derive(Clone)]
pub(super) enum FetchFailure {
    /// The remote does not have this object.
    Gone(ObjectId),
    /// The remote answered, but will not serve a request of this shape.
    Unsupported(String),
    Denied(String),
    /// The server turned the request away without asking for credentials, as a rate limit does.
    Refused(String),
    Certificate(String),
    TimedOut(Duration),
    /// Git cannot work in a folder as deep as the cache.
    PathTooLong(String),
    Other(String),
    /// The fault is on this machine, and already worded.
    Local(crate::Error),
}

impl FetchFailure {
    /// Sorts what git or a server said.
    pub fn from_message(message: String) -> Self {
        let lower = message.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
        let gone = lower.split("not our ref ").nth(1).and_then(|rest| {
            rest.split(|c: char| !c.is_ascii_hexdigit())
                .next()?
                .parse()
                .ok()
        });
        if let Some(id) = gone {
            Self::Gone(id)
        } else if says(&[
            "file name too long",
            "filename too long",
            "git_dir' too big",
        ]) {
            Self::PathTooLong(message)
        } else if says(&["certificate"]) {
            Self::Certificate(message)
        } else if says(&[
            "could not read username",
            "could not read password",
            "unable to get password",
            "authentication failed",
            "permission denied (",
            "host key verification failed",
        ]) {
            Self::Denied(message)
        } else if says(&[
            "unadvertised object",
            "does not support",
            "not supported",
            "not valid",
            "unexpected line",
            "couldn't find remote ref",
            "did not send all necessary objects",
        ]) {
            Self::Unsupported(message)
        } else if says(&[
            "error: 403",
            "error: 429",
            "http 403",
            "http 429",
            "remote error",
            "protocol error",
            "expected flush",
            "expected 'packfile'",
            "expected 'acknowledgments'",
            "invalid server response",
        ]) {
            Self::Refused(message)
        } else {
            Self::Other(message)
        }
    }
}

impl From<std::io::Error> for FetchFailure {
    fn from(error: std::io::Error) -> Self {
        Self::Local(error.into())
    }
}

impl From<crate::Error> for FetchFailure {
    fn from(error: crate::Error) -> Self {
        Self::Other(error.to_string())
    }
}
