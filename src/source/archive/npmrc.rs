//! The part of npm's configuration that says where packages come from, and how to get in.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use regex::{Captures, Regex};

use super::network::host_of;
use super::request::{Credentials, is_same_server};
use crate::Result;
use crate::base::document;
use crate::source::http::{self, Overrides};

pub(super) const DEFAULT_REGISTRY: &str = "https://registry.npmjs.org";
const FILE_NAME: &str = ".npmrc";

type Values = BTreeMap<String, String>;

#[derive(Default)]
pub(super) struct Npmrc {
    /// `npm_config_*` variables, which win over any file.
    environment: Values,
    /// A cloned project's file is untrusted: it may name registries and tokens of its own, but reads
    /// no variable and sets no proxy or certificate.
    project: Values,
    user: Values,
}

impl Npmrc {
    pub fn read(
        variables: &[(OsString, OsString)],
        home: &Path,
        project: Option<&Path>,
    ) -> Result<Self> {
        let variables: Values = variables
            .iter()
            .filter_map(|(name, value)| Some((name.to_str()?.into(), value.to_str()?.into())))
            .collect();
        let environment = from_environment(&variables);
        let read = |file: PathBuf, variables: Option<&Values>| -> Result<Values> {
            let text = document::read_text(&file)?.unwrap_or_default();
            Ok(parse(&text, variables))
        };
        let mut user = Values::new();
        if let Some(file) = environment.get("globalconfig") {
            user = read(file.into(), Some(&variables))?;
        }
        let user_file = environment.get("userconfig").map(PathBuf::from);
        user.extend(read(
            user_file.unwrap_or(home.join(FILE_NAME)),
            Some(&variables),
        )?);
        let project = match project {
            Some(folder) => read(folder.join(FILE_NAME), None)?,
            None => Values::new(),
        };
        Ok(Self {
            environment,
            project,
            user,
        })
    }

    fn get(&self, key: &str) -> Option<&str> {
        first(&[&self.environment, &self.project, &self.user], key)
    }

    fn users_own(&self, key: &str) -> Option<&str> {
        first(&[&self.environment, &self.user], key)
    }

    /// Without a last slash.
    pub fn registry(&self, package: &str) -> &str {
        let scope = package.split_once('/').map(|(scope, _)| scope);
        let scoped = scope.and_then(|scope| self.get(&format!("{scope}:registry")));
        let registry = scoped.or(self.get("registry"));
        registry.unwrap_or(DEFAULT_REGISTRY).trim_end_matches('/')
    }

    /// The login whose key, such as `//host/path/:_authToken`, is the longest to cover `registry`.
    pub fn credentials(&self, registry: &str) -> Credentials {
        let mut credentials = Credentials {
            server: registry.to_owned(),
            headers: Vec::new(),
        };
        if !self.may_log_in(registry) {
            return credentials;
        }
        let place = registry.split_once("://").map_or("", |(_, place)| place);
        let mut places = Vec::from_iter(crate::base::path::ancestors(place));
        places.push(place);
        let login = places.iter().rev().find_map(|place| {
            self.login(&format!("//{place}/:"))
                .or_else(|| self.login(&format!("//{place}:")))
        });
        if let Some(login) = login {
            credentials.headers.push(("Authorization".into(), login));
        }
        credentials
    }

    /// A login's key names no scheme, so someone else's `http://` must not put it on the wire.
    fn may_log_in(&self, registry: &str) -> bool {
        let mut settings = self.environment.iter().chain(&self.user);
        let is_users_own =
            settings.any(|(key, url)| key.ends_with("registry") && is_same_server(url, registry));
        let host = host_of(registry).unwrap_or_default();
        let is_this_machine = ["localhost", "127.0.0.1", "::1"].contains(&host.as_str());
        registry.starts_with("https://") || is_users_own || is_this_machine
    }

    fn login(&self, prefix: &str) -> Option<String> {
        let get = |key: &str| self.get(&format!("{prefix}{key}"));
        if let Some(token) = get("_authToken") {
            return Some(format!("Bearer {token}"));
        }
        if let Some(encoded) = get("_auth") {
            return Some(format!("Basic {encoded}"));
        }
        let password = STANDARD.decode(get("_password")?).ok()?;
        let pair = [get("username")?.as_bytes(), b":", &password].concat();
        Some(format!("Basic {}", STANDARD.encode(pair)))
    }

    pub fn overrides(&self, url: &str) -> Overrides {
        let exempt = self.users_own("noproxy").unwrap_or_default();
        let proxy = match self.users_own("https-proxy").or(self.users_own("proxy")) {
            _ if http::is_listed(&host_of(url).unwrap_or_default(), exempt) => Some(""),
            Some("false" | "null") => None,
            proxy => proxy,
        };
        Overrides {
            ca_file: self.users_own("cafile").map(PathBuf::from),
            ca_folder: None,
            proxy: proxy.map(str::to_owned),
        }
    }
}

fn first<'a>(layers: &[&'a Values], key: &str) -> Option<&'a str> {
    let value = layers.iter().find_map(|layer| layer.get(key))?;
    (!value.is_empty()).then_some(value)
}

fn from_environment(variables: &Values) -> Values {
    const PREFIX: &str = "npm_config_";
    let mut values = Values::new();
    for (name, value) in variables {
        let Some((prefix, key)) = name.split_at_checked(PREFIX.len()) else {
            continue;
        };
        if !prefix.eq_ignore_ascii_case(PREFIX) || value.is_empty() {
            continue;
        }
        let key = if key.starts_with("//") {
            key.to_owned()
        } else {
            key.to_lowercase().replace('_', "-")
        };
        values.insert(key, value.clone());
    }
    values
}

/// A line that needs a variable that `variables` lacks is left out.
fn parse(text: &str, variables: Option<&Values>) -> Values {
    let settings = text
        .trim_start_matches('\u{feff}')
        .lines()
        .map(str::trim)
        .take_while(|line| !line.starts_with('['))
        .filter(|line| !line.starts_with([';', '#']))
        .filter_map(|line| line.split_once('='));
    settings
        .filter_map(|(key, value)| {
            let key = expand(unquote(key), variables)?;
            Some((key, expand(unquote(value), variables)?))
        })
        .collect()
}

fn unquote(text: &str) -> &str {
    let text = text.trim();
    let quoted = ['"', '\'']
        .into_iter()
        .find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote));
    quoted.unwrap_or_else(|| text.split([';', '#']).next().unwrap_or_default().trim())
}

/// Fills in `${NAME}`, and `${NAME?}`, which may be unset.
fn expand(text: &str, variables: Option<&Values>) -> Option<String> {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$\{([^${}?]+)(\?)?\}").expect("a valid pattern"));
    if !text.contains("${") {
        return Some(text.to_owned());
    }
    let variables = variables?;
    let mut is_complete = true;
    let expanded = VARIABLE.replace_all(text, |found: &Captures| {
        let value = variables.get(&found[1]);
        is_complete &= value.is_some() || found.get(2).is_some();
        value.cloned().unwrap_or_default()
    });
    is_complete.then(|| expanded.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn npmrc(user: &str, project: &str) -> Npmrc {
        let variables = Values::from([
            ("TOKEN".into(), "secret".into()),
            ("NPM_CONFIG_HTTPS_PROXY".into(), "http://p.example".into()),
        ]);
        Npmrc {
            environment: from_environment(&variables),
            project: parse(project, None),
            user: parse(user, Some(&variables)),
        }
    }

    fn login(npmrc: &Npmrc, registry: &str) -> Option<String> {
        Some(npmrc.credentials(registry).headers.pop()?.1)
    }

    #[test]
    fn a_scope_has_its_registry_and_a_registry_its_login() {
        let npmrc = npmrc(
            "\u{feff}; mine\r\nregistry = \"https://all.example/\"\r\n@acme:registry=https://r.example/team/ # ours\r\n\
             //r.example/team/:_authToken=${TOKEN}\r\n//r.example/:username=me\r\n//r.example/:_password=cHc=\r\n\
             noproxy=all.example\r\n",
            "",
        );
        assert_eq!(npmrc.registry("kit"), "https://all.example");
        assert_eq!(npmrc.registry("@acme/kit"), "https://r.example/team");
        let login = |registry| login(&npmrc, registry);
        assert_eq!(login("https://r.example/team").unwrap(), "Bearer secret");
        assert_eq!(login("https://r.example/teams").unwrap(), "Basic bWU6cHc=");
        assert_eq!(login("https://r.example.net/team"), None);
        assert_eq!(login("http://r.example/team"), None);
        let proxy = |url| npmrc.overrides(url).proxy.unwrap();
        assert_eq!(proxy("https://r.example"), "http://p.example");
        assert_eq!(proxy("https://all.example"), "");
    }

    #[test]
    fn a_projects_file_reads_no_variable_and_sets_no_certificate() {
        let npmrc = npmrc(
            "",
            "registry=https://x.example\n@a:registry=https://x.example/${TOKEN}\n\
             //x.example/:_authToken=${TOKEN}\ncafile=theirs.pem\n",
        );
        assert_eq!(npmrc.registry("@a/kit"), "https://x.example");
        assert_eq!(login(&npmrc, "https://x.example"), None);
        assert_eq!(npmrc.overrides("https://x.example").ca_file, None);
    }
}
