//! A source as a manifest, a lock or a command line names it.

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, LazyLock};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::address::{Address, Place};
use super::url::without_credentials;
use crate::Result;
use crate::base::parallel::Memo;

/// A parsed source. It is shown, stored and compared without its credentials, which only
/// [`Self::address`] and [`Self::as_typed`] give.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String", inline)]
pub struct Source(Arc<Parsed>);

struct Parsed {
    typed: String,
    shown: String,
    address: Address,
}

impl Source {
    pub fn parse(typed: &str) -> Result<Self> {
        // The manifest, the lock and the install record each repeat a source for every entry.
        static PARSED: LazyLock<Memo<String, Result<Source>>> = LazyLock::new(Memo::default);
        let typed = typed.trim();
        PARSED.get(typed.to_owned(), || {
            Ok(Self(Arc::new(Parsed {
                address: Address::parse(typed)?,
                shown: without_credentials(typed),
                typed: typed.to_owned(),
            })))
        })
    }

    pub fn address(&self) -> &Address {
        &self.0.address
    }

    pub fn as_typed(&self) -> &str {
        &self.0.typed
    }

    /// The same source under the name that its plugin has now, if that differs.
    pub fn renamed_to(&self, new_name: &str) -> Option<Self> {
        let Place::Plugin { plugin, .. } = &self.address().place else {
            return None;
        };
        if plugin == new_name {
            return None;
        }
        let (_, marketplace) = self.0.typed.split_once('@')?;
        Self::parse(&format!("{new_name}@{marketplace}")).ok()
    }
}

impl Deref for Source {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0.shown
    }
}

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        self.0.shown == other.0.shown
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.shown)
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0.shown, f)
    }
}

/// Serde's errors are one sentence, so the hints go into it.
impl TryFrom<String> for Source {
    type Error = String;

    fn try_from(typed: String) -> Result<Self, String> {
        Self::parse(&typed).map_err(|error| {
            let hints: String = error.hints.iter().map(|hint| format!("; {hint}")).collect();
            format!("{error}{hints}")
        })
    }
}

impl From<Source> for String {
    fn from(source: Source) -> Self {
        source.to_string()
    }
}
