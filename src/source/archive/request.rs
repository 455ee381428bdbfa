//! One download: every URL vetted, redirects followed by hand, and the size bounded.

use std::io::Read;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use iri_string::types::{UriAbsoluteStr, UriReferenceStr};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use ureq::Body;
use ureq::http::{Response, Uri};

use super::network::{Zone, host_of};
use crate::base::error::ErrorKind;
use crate::base::limits;
use crate::model::url::{redact, without_credentials};
use crate::source::git::{Git, Settings};
use crate::source::http::{self, Client, Overrides};
use crate::{Error, Result};

const REDIRECTS: usize = 10;
/// What people and servers leave in a URL although a URL cannot hold it.
const UNSAFE: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'\\')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

/// Who gave us a URL.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Sender {
    /// On the command line, in the manifest, or in another file on this machine.
    #[default]
    User,
    /// What this URL served.
    Url(String),
}

/// Headers that only one server may see.
#[derive(Clone, Default)]
pub struct Credentials {
    /// Any URL with the scheme, host and port of that server.
    pub server: String,
    pub headers: Vec<(String, String)>,
}

impl Credentials {
    /// The user and password in a URL, for all that its server is asked.
    pub(super) fn in_url(url: &str) -> Option<Self> {
        let uri: Uri = url.parse().ok()?;
        let (login, _) = uri.authority()?.as_str().rsplit_once('@')?;
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let pair = Vec::from_iter(percent_decode_str(&format!("{user}:{password}")));
        let value = format!("Basic {}", STANDARD.encode(pair));
        Some(Self {
            server: url.to_owned(),
            headers: vec![("Authorization".into(), value)],
        })
    }
}

#[derive(Clone, Default)]
pub(super) struct HttpRequest {
    pub url: String,
    pub sender: Sender,
    pub credentials: Credentials,
    pub overrides: Overrides,
    /// The media types of a document, which may then arrive compressed. `None` for a file that a digest covers.
    pub accept: Option<&'static str>,
    /// The ETag of a copy that we have.
    pub etag: Option<String>,
    pub limit: u64,
}

pub(super) struct Reply {
    /// After redirects.
    pub url: String,
    pub etag: Option<String>,
    /// The copy that the request's ETag names is current, and `body` is empty.
    pub is_unchanged: bool,
    pub body: Vec<u8>,
}

pub(super) struct Downloader {
    http: Arc<Client>,
    pub settings: Settings,
}

impl Downloader {
    pub fn new(git: &Git) -> Self {
        Self {
            http: Arc::clone(git.http()),
            settings: git.settings().clone(),
        }
    }

    /// The error is [`ErrorKind::Unreachable`] unless the server or we refused.
    pub fn get(&self, request: &HttpRequest) -> Result<Reply> {
        let shown = without_credentials(&request.url);
        if self.settings.offline {
            return Err(not_cached(&shown));
        }
        if let Some(progress) = &self.settings.progress {
            progress.started(&shown);
        }
        let reply = self.follow(request);
        if let Some(progress) = &self.settings.progress {
            progress.finished(&shown);
        }
        reply.map_err(|mut error| {
            error.cause = format!("cannot download {shown}: {}", error.cause);
            error
        })
    }

    /// Every URL passes through here before it is requested, each redirect's too.
    fn permit(&self, url: &str, sender: &Sender) -> Result<Uri> {
        let uri = url.parse::<Uri>().ok();
        let Some(uri) = uri.filter(|uri| matches!(uri.scheme_str(), Some("http" | "https"))) else {
            return Err(not_a_url(url));
        };
        self.check_zone(uri.host().unwrap_or_default(), sender)?;
        Ok(uri)
    }

    /// The client looks each name up once, so the addresses judged here are those that it connects to.
    pub fn check_zone(&self, host: &str, sender: &Sender) -> Result<()> {
        let Sender::Url(sender) = sender else {
            return Ok(());
        };
        let host = host.trim_matches(['[', ']']).to_ascii_lowercase();
        let sender = host_of(sender).unwrap_or_default();
        if host == sender {
            return Ok(());
        }
        let zone = Zone::of_destination(&self.http.addresses(&host));
        if zone == Zone::Public || Zone::of_sender(&self.http.addresses(&sender)).may_send_to(zone)
        {
            return Ok(());
        }
        Err(Error::failed(format!(
            "{sender} may not send us to {host}, which is a private address"
        ))
        .hint("if you trust that address, add its URL as the source yourself"))
    }

    fn follow(&self, request: &HttpRequest) -> Result<Reply> {
        let mut url = encode(&request.url);
        let mut sender = request.sender.clone();
        for _ in 0..=REDIRECTS {
            let uri = self.permit(&url, &sender)?;
            let mut response = self.send(&uri, request)?;
            if let Some(wait) = http::retry_after(&response)
                && wait <= http::LONGEST_WAIT
            {
                std::thread::sleep(wait);
                response = self.send(&uri, request)?;
            }
            let location = header(&response, "Location");
            let Some(location) = location.filter(|_| response.status().is_redirection()) else {
                return self.read(url, response, request);
            };
            let next = join(&url, &location)?;
            if url.starts_with("https:") && !next.starts_with("https:") {
                return Err(Error::failed(format!(
                    "it redirects to {}, which is not https",
                    without_credentials(&next)
                )));
            }
            sender = Sender::Url(std::mem::replace(&mut url, next));
        }
        Err(Error::failed(format!(
            "it redirects more than {REDIRECTS} times"
        )))
    }

    fn send(&self, uri: &Uri, request: &HttpRequest) -> Result<Response<Body>> {
        let mut call = self.http.agent(uri, &request.overrides)?.get(uri);
        if is_same_server(&uri.to_string(), &request.credentials.server) {
            for (name, value) in &request.credentials.headers {
                call = call.header(name, value);
            }
        }
        if let Some(accept) = request.accept {
            call = call
                .header("Accept", accept)
                .header("Accept-Encoding", "gzip");
        }
        if let Some(etag) = &request.etag {
            call = call.header("If-None-Match", etag);
        }
        let response = call.call();
        let response = response.map_err(|error| self.unreachable(error, &request.url))?;
        let shown = without_credentials(&uri.to_string());
        log::debug!("GET {shown}: {}", response.status());
        Ok(response)
    }

    fn read(&self, url: String, response: Response<Body>, request: &HttpRequest) -> Result<Reply> {
        let is_unchanged = response.status() == 304 && request.etag.is_some();
        if response.status() != 200 && !is_unchanged {
            return Err(refusal(&response));
        }
        let etag = header(&response, "ETag");
        let is_compressed = request.accept.is_some()
            && header(&response, "Content-Encoding").as_deref() == Some("gzip");
        let announced = response.body().content_length().unwrap_or_default();
        limits::check_size("it", announced, request.limit)?;

        let mut reader: Box<dyn Read> = Box::new(response.into_body().into_reader());
        if is_compressed && !is_unchanged {
            reader = Box::new(flate2::read::GzDecoder::new(reader));
        }
        let mut body = Vec::new();
        let read = reader.take(request.limit + 1).read_to_end(&mut body);
        read.map_err(|error| self.unreachable(error.into(), &request.url))?;
        limits::check_size("it", body.len() as u64, request.limit)?;
        Ok(Reply {
            url,
            etag,
            is_unchanged,
            body,
        })
    }

    fn unreachable(&self, error: ureq::Error, url: &str) -> Error {
        let cause = match error {
            ureq::Error::Timeout(_) => format!(
                "timed out after {} s without an answer",
                self.settings.timeout.as_secs_f32()
            ),
            ureq::Error::Io(error) => redact(&error.to_string(), url),
            error => redact(&error.to_string(), url),
        };
        let hint = if cause.contains("certificate") {
            "if you trust its issuer, name their certificate in SSL_CERT_FILE"
        } else {
            "check the URL and the connection, or pass `--offline` to use the last download"
        };
        Error::new(ErrorKind::Unreachable, cause).hint(hint)
    }
}

fn refusal(response: &Response<Body>) -> Error {
    let status = response.status();
    let cause = format!("the server answered {status}");
    if status.is_client_error() && status != 429 {
        return Error::failed(cause);
    }
    let when = match http::retry_after(response) {
        Some(wait) => format!("in {} s, as the server asks", wait.as_secs()),
        None => "later".to_owned(),
    };
    Error::new(ErrorKind::Unreachable, cause).hint(format!(
        "try again {when}, or pass `--offline` to use the last download"
    ))
}

pub(super) fn not_cached(what: &str) -> Error {
    Error::new(
        ErrorKind::Unreachable,
        format!("{what} is not in the cache"),
    )
    .hint("run the command once without `--offline`")
}

fn not_a_url(url: &str) -> Error {
    Error::failed(format!(
        "`{}` is not an http or https URL",
        without_credentials(url)
    ))
}

fn header(response: &Response<Body>, name: &str) -> Option<String> {
    let value = response.headers().get(name)?;
    Some(String::from_utf8_lossy(value.as_bytes()).into_owned())
}

fn encode(url: &str) -> String {
    let without_fragment = url.trim().split('#').next().unwrap_or_default();
    utf8_percent_encode(without_fragment, UNSAFE).to_string()
}

/// Where `reference` leads from the document at `base`.
pub(super) fn join(base: &str, reference: &str) -> Result<String> {
    let reference = encode(reference);
    // Browsers take more in a whole URL than the standard does, such as brackets in a query.
    if reference.starts_with("https://") || reference.starts_with("http://") {
        return Ok(reference);
    }
    let page = base.split('?').next().unwrap_or(base);
    let base = UriAbsoluteStr::new(page).map_err(|_| not_a_url(base))?;
    let relative = UriReferenceStr::new(&reference).map_err(|_| not_a_url(&reference))?;
    Ok(relative.resolve_against(base).to_string())
}

/// Whether two URLs have the same scheme, host and port.
pub(super) fn is_same_server(a: &str, b: &str) -> bool {
    let server = |url: &str| {
        let uri: Uri = url.parse().ok()?;
        let host = uri.host()?.to_ascii_lowercase();
        Some((uri.scheme()?.clone(), host, http::port_of(&uri)))
    };
    server(a).is_some_and(|own| Some(own) == server(b))
}
