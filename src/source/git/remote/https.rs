//! Fetches public HTTPS repositories in this process, because starting git costs more than the fetch.
//!
//! It speaks version 2 of git's protocol and skips the greeting: each command is one POST. A server
//! that objects in any way is left to the git program.

use std::collections::BTreeMap;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;
use std::time::Duration;

use gix_packetline::blocking_io::{StreamingPeekableIter, encode};
use gix_packetline::{BandRef, PacketLineRef};
use ureq::http::Uri;

use super::objects;
use super::request::{FetchFailure, FetchRequest, RefListing, RefScope};
use crate::base::limits;
use crate::source::http;

/// Hosts route a request to git's protocol by this prefix.
const USER_AGENT: &str = concat!("git/2.0 (skillsync ", env!("CARGO_PKG_VERSION"), ")");
const RESULT_TYPE: &str = "application/x-git-upload-pack-result";

pub(super) struct Https {
    pub agent: ureq::Agent,
    pub endpoint: Uri,
    pub timeout: Duration,
}

pub(super) enum Stop {
    /// Git would fare no better.
    Final(FetchFailure),
    /// Git may know what to do: ask for a password, follow a redirect, speak an older protocol.
    AskGit(String),
    /// The server asks for this long a pause.
    Busy(Duration),
}

impl Https {
    pub fn list(&self, scope: RefScope) -> Result<RefListing, Stop> {
        let arguments: &[&str] = match scope {
            RefScope::Head => &["ref-prefix HEAD"],
            RefScope::BranchesAndTags => &[
                "peel",
                "ref-prefix HEAD",
                "ref-prefix refs/heads/",
                "ref-prefix refs/tags/",
            ],
            RefScope::All => &["peel"],
        };
        let mut reply = self.post(&["command=ls-refs"], arguments, limits::FILE_BYTES)?;
        let mut refs = BTreeMap::new();
        while let Some(line) = reply.line()? {
            let line = String::from_utf8_lossy(line);
            let mut words = line.trim_end().split(' ');
            let (id, name) = (
                words.next().unwrap_or_default(),
                words.next().ok_or_else(malformed)?,
            );
            let id = words
                .find_map(|word| word.strip_prefix("peeled:"))
                .unwrap_or(id);
            refs.insert(name.to_owned(), id.parse().map_err(|_| malformed())?);
        }
        reply.finish();
        Ok(RefListing { scope, refs })
    }

    /// Streams the pack to disk, where libgit2 hashes and indexes it.
    pub fn fetch(
        &self,
        request: &FetchRequest,
        scratch: &Path,
        advanced: &dyn Fn(u64, u64),
    ) -> Result<(), Stop> {
        let format = format!("object-format={}", request.format);
        let command = ["command=fetch", &format];
        // Servers older than SHA-256 do not know the line.
        let command = if request.format == git2::ObjectFormat::Sha1 {
            &command[..1]
        } else {
            &command
        };
        let mut arguments = vec!["ofs-delta".to_owned(), "no-progress".to_owned()];
        arguments.extend(request.depth.map(|depth| format!("deepen {depth}")));
        arguments.extend(request.filter.spec().map(|spec| format!("filter {spec}")));
        arguments.extend(request.wants.iter().map(|id| format!("want {id}")));
        arguments.push("done".to_owned());

        let mut reply = self.post(command, &arguments, limits::PACK_BYTES)?;
        while reply.line()?.ok_or_else(malformed)?.trim_ascii_end() != b"packfile" {}

        let unreadable = |error: &dyn std::fmt::Display| {
            let cause = error.to_string();
            // Git would unpack what libgit2 has refused, which is right only for files we did not ask for.
            if cause.contains(" large") && request.filter.spec().is_some() {
                return too_large("an object", limits::PACKED_OBJECT_BYTES);
            }
            Stop::AskGit(format!("cannot store what it sent: {cause}"))
        };
        let mut indexer =
            objects::indexer(scratch, request.format).map_err(|error| unreadable(&error))?;
        indexer.progress(|progress| {
            advanced(
                progress.received_objects() as u64,
                progress.total_objects() as u64,
            );
            true
        });
        while let Some(line) = reply.line()? {
            match PacketLineRef::Data(line)
                .decode_band()
                .map_err(|_| malformed())?
            {
                BandRef::Data(bytes) => indexer
                    .write_all(bytes)
                    .map_err(|error| unreadable(&error))?,
                BandRef::Progress(_) => {}
                BandRef::Error(message) => return Err(server_error(message)),
            }
        }
        reply.finish();
        indexer
            .commit()
            .map(drop)
            .map_err(|error| unreadable(&error))
    }

    fn post(
        &self,
        command: &[&str],
        arguments: &[impl AsRef<str>],
        limit: u64,
    ) -> Result<PacketReply<impl Read>, Stop> {
        let body =
            encode_request(command, arguments).map_err(|error| Stop::AskGit(error.to_string()))?;
        let response = (self.agent.post(&self.endpoint))
            .header("User-Agent", USER_AGENT)
            .header("Git-Protocol", "version=2")
            .header("Accept", RESULT_TYPE)
            .content_type("application/x-git-upload-pack-request")
            .send(&body)
            .map_err(|error| network_error(error, self.timeout))?;
        if let Some(wait) = http::retry_after(&response) {
            return Err(Stop::Busy(wait));
        }
        if response.status() != 200 || response.body().mime_type() != Some(RESULT_TYPE) {
            return Err(Stop::AskGit(format!(
                "the server answered {}",
                response.status()
            )));
        }
        let body = BufReader::with_capacity(
            64 * 1024,
            response
                .into_body()
                .into_with_config()
                .limit(limit)
                .reader(),
        );
        Ok(PacketReply {
            lines: StreamingPeekableIter::new(body, &[PacketLineRef::Flush], false),
            timeout: self.timeout,
        })
    }
}

fn encode_request(command: &[&str], arguments: &[impl AsRef<str>]) -> io::Result<Vec<u8>> {
    let mut body = Vec::new();
    for line in command {
        encode::text_to_write(line.as_bytes(), &mut body)?;
    }
    encode::delim_to_write(&mut body)?;
    for line in arguments {
        encode::text_to_write(line.as_ref().as_bytes(), &mut body)?;
    }
    encode::flush_to_write(&mut body)?;
    Ok(body)
}

struct PacketReply<R> {
    lines: StreamingPeekableIter<R>,
    timeout: Duration,
}

impl<R: Read> PacketReply<R> {
    /// The next line, empty between sections. None at the reply's proper end; one cut short is an error.
    fn line(&mut self) -> Result<Option<&[u8]>, Stop> {
        let Some(line) = self.lines.read_line() else {
            return Ok(None);
        };
        let line = line
            .map_err(|error| network_error(error.into(), self.timeout))?
            .map_err(|_| malformed())?;
        match line.check_error() {
            Some(error) => Err(server_error(error.0)),
            None => Ok(Some(line.as_slice().unwrap_or_default())),
        }
    }

    /// Only a body that was read to its end gives its connection back.
    fn finish(self) {
        let _ = io::copy(&mut self.lines.into_inner().take(64), &mut io::sink());
    }
}

fn malformed() -> Stop {
    Stop::AskGit("the server's answer is not in version 2 of git's protocol".to_owned())
}

fn server_error(message: &[u8]) -> Stop {
    let message = String::from_utf8_lossy(message).into_owned();
    match FetchFailure::from_message(message.clone()) {
        gone @ FetchFailure::Gone(_) => Stop::Final(gone),
        _ => Stop::AskGit(message),
    }
}

fn network_error(error: ureq::Error, timeout: Duration) -> Stop {
    match error {
        ureq::Error::Timeout(_) => Stop::Final(FetchFailure::TimedOut(timeout)),
        ureq::Error::BodyExceedsLimit(limit) => too_large("the download", limit),
        error => Stop::AskGit(error.to_string()),
    }
}

fn too_large(what: &str, limit: u64) -> Stop {
    Stop::Final(FetchFailure::Other(format!(
        "{what} is larger than the limit of {} MiB",
        limit >> 20
    )))
}
