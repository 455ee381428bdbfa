//! The run's HTTP client: the user's certificates, proxy and timeout, and a pool of connections.

use std::ffi::OsString;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ureq::config::Config;
use ureq::http::{Response, Uri};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{DefaultConnector, NextTimeout};
use ureq::{Agent, Proxy, ProxyProtocol, Timeout};

use crate::base::parallel::Memo;
use crate::{Error, Result};

const USER_AGENT: &str = concat!("skillsync/", env!("CARGO_PKG_VERSION"));

/// A server that asks for a longer pause is not waited for.
pub const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// Settings of one tool, such as git or npm, that take the place of the environment's.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Overrides {
    pub ca_file: Option<PathBuf>,
    pub ca_folder: Option<PathBuf>,
    /// Empty for no proxy at all. `NO_PROXY` still applies.
    pub proxy: Option<String>,
}

/// Making one costs nothing: certificates are loaded for the first request.
pub struct Client {
    environment: Vec<(OsString, OsString)>,
    timeout: Duration,
    agents: Memo<Overrides, Result<Agent>>,
    names: HostResolver,
}

/// Looks each host up once a run, so that a name cannot pass a check with one address and be
/// connected to at another.
#[derive(Clone, Default)]
struct HostResolver(Arc<Memo<String, Result<Vec<IpAddr>, LookupFailure>>>);

#[derive(Clone)]
enum LookupFailure {
    TimedOut,
    Other(String),
}

impl HostResolver {
    fn look_up(&self, host: &str, timeout: NextTimeout) -> Result<Vec<IpAddr>, LookupFailure> {
        let host = host.trim_matches(['[', ']']).to_ascii_lowercase();
        if let Ok(address) = host.parse() {
            return Ok(vec![address]);
        }
        self.0.get(host.clone(), || {
            let uri = format!("http://{host}/").parse::<Uri>();
            let uri = uri.map_err(|error| LookupFailure::Other(error.to_string()))?;
            match DefaultResolver::default().resolve(&uri, &Config::default(), timeout) {
                Ok(found) => Ok(found.iter().map(SocketAddr::ip).collect()),
                Err(ureq::Error::Timeout(_)) => Err(LookupFailure::TimedOut),
                Err(error) => Err(LookupFailure::Other(error.into_io().to_string())),
            }
        })
    }
}

impl std::fmt::Debug for HostResolver {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Names")
    }
}

impl Resolver for HostResolver {
    fn resolve(
        &self,
        uri: &Uri,
        _: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let addresses = match self.look_up(uri.host().unwrap_or_default(), timeout) {
            Ok(addresses) => addresses,
            Err(LookupFailure::TimedOut) => return Err(ureq::Error::Timeout(timeout.reason)),
            Err(LookupFailure::Other(cause)) => return Err(io::Error::other(cause).into()),
        };
        let mut resolved = self.empty();
        for address in addresses {
            resolved.push(SocketAddr::new(address, port_of(uri)));
        }
        Ok(resolved)
    }
}

pub(super) fn port_of(uri: &Uri) -> u16 {
    let is_secure = uri.scheme_str() == Some("https");
    uri.port_u16().unwrap_or(if is_secure { 443 } else { 80 })
}

impl Client {
    /// `timeout` is the longest silence, not the longest transfer.
    pub fn new(environment: Vec<(OsString, OsString)>, timeout: Duration) -> Self {
        Self {
            environment,
            timeout,
            agents: Memo::default(),
            names: HostResolver::default(),
        }
    }

    /// Where this run's agents connect to for `host`. Empty if the host is unknown here, as it may be behind a proxy.
    pub fn addresses(&self, host: &str) -> Vec<IpAddr> {
        let timeout = NextTimeout {
            after: self.timeout.into(),
            reason: Timeout::Resolve,
            ..NextTimeout::default()
        };
        self.names.look_up(host, timeout).unwrap_or_default()
    }

    /// The agent for requests to `uri`. It follows no redirect and takes no status for an error, so
    /// that the caller can judge where it is sent, and ask for that place's agent.
    pub fn agent(&self, uri: &Uri, overrides: &Overrides) -> Result<Agent> {
        let mut settled = overrides.clone();
        settled.proxy = self.proxy(uri, overrides);
        if settled.ca_file.is_none() && settled.ca_folder.is_none() {
            settled.ca_file = self.variable("SSL_CERT_FILE").map(PathBuf::from);
            settled.ca_folder = self.variable("SSL_CERT_DIR").map(PathBuf::from);
        }
        self.agents.get(settled.clone(), || {
            make_agent(&settled, self.timeout, self.names.clone())
        })
    }

    /// As in curl, the lower-case spelling wins.
    fn variable(&self, name: &str) -> Option<String> {
        self.environment
            .iter()
            .filter(|(key, value)| key.eq_ignore_ascii_case(name) && !value.is_empty())
            .max_by_key(|(key, _)| key)
            .map(|(_, value)| value.to_string_lossy().into_owned())
    }

    fn proxy(&self, uri: &Uri, overrides: &Overrides) -> Option<String> {
        let proxy = overrides
            .proxy
            .clone()
            .or_else(|| self.variable(&format!("{}_PROXY", uri.scheme_str()?)))
            .or_else(|| self.variable("ALL_PROXY"))?;
        let exempt = self.variable("NO_PROXY").unwrap_or_default();
        if proxy.is_empty() || is_listed(uri.host()?, &exempt) {
            return None;
        }
        Some(proxy)
    }
}

/// The pause that a busy server asks for, in seconds or until a date.
pub fn retry_after<T>(response: &Response<T>) -> Option<Duration> {
    if !matches!(response.status().as_u16(), 429 | 503) {
        return None;
    }
    let value = response.headers().get("Retry-After")?.to_str().ok()?.trim();
    if let Ok(seconds) = value.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value);
    let wait = date.ok()?.duration_since(jiff::Timestamp::now());
    Some(wait.try_into().unwrap_or_default())
}

fn make_agent(settings: &Overrides, timeout: Duration, names: HostResolver) -> Result<Agent> {
    let proxy = settings.proxy.as_deref().map(parse_proxy).transpose()?;
    let loaded = match (settings.ca_file.as_deref(), settings.ca_folder.as_deref()) {
        (None, None) => rustls_native_certs::load_native_certs(),
        (file, folder) => rustls_native_certs::load_certs_from_paths(file, folder),
    };
    log::debug!(
        "HTTP client: {} trusted certificates, proxy {}",
        loaded.certs.len(),
        proxy.as_ref().map_or("none", Proxy::host)
    );
    let roots = loaded
        .certs
        .iter()
        .map(|der| Certificate::from_der(der).to_owned())
        .collect();
    #[allow(deprecated, reason = "ring has no post-quantum key exchange")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(provider)
        .root_certs(RootCerts::Specific(Arc::new(roots)));
    let timeout = Some(timeout);
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .proxy(proxy)
        .max_redirects(0)
        .http_status_as_error(false)
        .user_agent(USER_AGENT)
        .max_idle_connections(64)
        .max_idle_connections_per_host(64)
        .timeout_resolve(timeout)
        .timeout_connect(timeout)
        .timeout_per_read(timeout)
        .timeout_per_write(timeout)
        .build();
    Ok(Agent::with_parts(
        config,
        DefaultConnector::default(),
        names,
    ))
}

/// The error does not repeat the proxy's URL, which may hold a password.
fn parse_proxy(url: &str) -> Result<Proxy> {
    match Proxy::new(url) {
        Ok(proxy) if matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https) => {
            Ok(proxy)
        }
        _ => Err(Error::failed("the proxy is not an http:// or https:// one")
            .hint("set HTTPS_PROXY to an HTTP proxy, or name the host in NO_PROXY")),
    }
}

/// Reads `NO_PROXY` as curl does: `*`, domains with their subdomains, addresses and networks.
pub(super) fn is_listed(host: &str, list: &str) -> bool {
    if list.trim() == "*" {
        return true;
    }
    let mut entries = list.split([',', ' ']).filter(|entry| !entry.is_empty());
    match host.trim_matches(['[', ']']).parse() {
        Ok(address) => entries.any(|network| is_in_network(address, network) == Some(true)),
        Err(_) => entries.any(|domain| is_in_domain(host, domain)),
    }
}

pub(super) fn is_in_domain(host: &str, domain: &str) -> bool {
    let dotted = |name: &str| format!(".{}", name.trim_matches('.').to_ascii_lowercase());
    dotted(host).ends_with(&dotted(domain))
}

fn is_in_network(address: IpAddr, network: &str) -> Option<bool> {
    let Some((base, prefix)) = network.split_once('/') else {
        return Some(network.parse() == Ok(address));
    };
    let shared_bits = match (address, base.parse().ok()?) {
        (IpAddr::V4(a), IpAddr::V4(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
        (IpAddr::V6(a), IpAddr::V6(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
        _ => return None,
    };
    Some(shared_bits >= prefix.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_covers_subdomains_and_networks() {
        let list = "corp.example, .Lab.Example,192.0.2.0/25 ::1";
        for host in [
            "corp.example",
            "git.corp.example",
            "lab.example",
            "192.0.2.127",
            "[::1]",
        ] {
            assert!(is_listed(host, list), "{host}");
        }
        for host in ["notcorp.example", "example", "192.0.2.128", "[::2]"] {
            assert!(!is_listed(host, list), "{host}");
            assert!(is_listed(host, "*") && !is_listed(host, ""));
        }
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let wait = |status: u16, value: &str| {
            let response = Response::builder()
                .status(status)
                .header("Retry-After", value);
            retry_after(&response.body(()).unwrap())
        };
        assert_eq!(wait(429, "3"), Some(Duration::from_secs(3)));
        assert_eq!(
            wait(503, "Thu, 01 Jan 2015 00:00:00 GMT"),
            Some(Duration::ZERO)
        );
        assert!(wait(429, "Wed, 01 Jan 3000 00:00:00 GMT").unwrap() > LONGEST_WAIT);
        assert_eq!(wait(429, "soon"), None);
        assert_eq!(wait(200, "3"), None);
    }

    #[test]
    fn the_proxy_is_chosen_by_scheme_and_the_lower_case_variable_wins() {
        let environment = [
            ("https_proxy", "lower"),
            ("HTTPS_PROXY", "upper"),
            ("ALL_PROXY", "all"),
        ];
        let environment = environment.map(|(name, value)| (name.into(), value.into()));
        let client = Client::new(environment.to_vec(), Duration::ZERO);
        let proxy = |url: &str, own: Option<&str>| {
            let overrides = Overrides {
                proxy: own.map(str::to_owned),
                ..Overrides::default()
            };
            client.proxy(&url.parse().unwrap(), &overrides)
        };
        assert_eq!(proxy("https://host.example", None).unwrap(), "lower");
        assert_eq!(proxy("http://host.example", None).unwrap(), "all");
        assert_eq!(proxy("https://host.example", Some("own")).unwrap(), "own");
        assert_eq!(proxy("https://host.example", Some("")), None);
    }
}
