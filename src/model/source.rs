//! A source as a manifest, a lock or a command line names it.

use std::fmt;
use std::ops::Deref;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::address::{Address, Place};
use super::url::without_credentials;
use crate::Result;

/// A parsed source. It is shown, stored and compared without its credentials, which only
/// [`Self::address`] and [`Self::as_typed`] give.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String", inline)]
pub struct Source {
    typed: String,
    shown: String,
    address: Address,
}

impl Source {
    pub fn parse(typed: &str) -> Result<Self> {
        let typed = typed.trim();
        Ok(Self {
            address: Address::parse(typed)?,
            shown: without_credentials(typed),
            typed: typed.to_owned(),
        })
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    pub fn as_typed(&self) -> &str {
        &self.typed
    }

    /// The same source under the name that its plugin has now, if that differs.
    pub fn renamed_to(&self, new_name: &str) -> Option<Self> {
        let Place::Plugin { plugin, .. } = &self.address.place else {
            return None;
        };
        if plugin == new_name {
            return None;
        }
        let (_, marketplace) = self.typed.split_once('@')?;
        Self::parse(&format!("{new_name}@{marketplace}")).ok()
    }
}

impl Deref for Source {
    type Target = str;

    fn deref(&self) -> &str {
        &self.shown
    }
}

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        self.shown == other.shown
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.shown)
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.shown, f)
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
        source.shown
    }
}
