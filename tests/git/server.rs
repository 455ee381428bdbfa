//! A git host on loopback: HTTPS in front of `git upload-pack`.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use sha2::{Digest, Sha256};

use crate::world::git_command;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Behaviour {
    #[default]
    Modern,
    /// Speaks only version 0 of the protocol.
    Old,
    /// Serves files, and knows nothing of git.
    Plain,
    /// Wants the user `me` with the password `hunter22`.
    Private,
    /// Turns away all but that user with status 429 and a `Retry-After` of so many seconds.
    LimitsByStatus(u32),
    /// Greets anyone, but answers the commands of all but that user with an error line.
    LimitsByErrorLine,
    /// Serves the repository only below `/moved`.
    Moved,
    Silent,
    /// Sends half of each pack, and hangs up.
    CutsPacks,
    /// Sends half of each pack, and waits.
    StallsInPacks,
    /// Answers with a pack of a few kilobytes whose one delta describes a gigabyte.
    SendsBomb,
}

#[derive(Clone, Default)]
pub struct Log {
    pub connections: usize,
    pub requests: usize,
    /// The requests that came from the git program.
    pub from_git: usize,
    pub bytes: usize,
}

#[derive(Default)]
pub struct State {
    pub behaviour: Behaviour,
    pub log: Log,
    /// Run once, before the next request is answered.
    pub interruption: Option<Box<dyn FnOnce() + Send>>,
}

pub struct Server {
    pub port: u16,
    pub authority_pem: String,
    pub state: Arc<Mutex<State>>,
}

pub fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, name);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

impl Server {
    pub fn start(repository: PathBuf) -> Self {
        let (authority, key) = (authority("Test authority"), KeyPair::generate().unwrap());
        let certificate = CertificateParams::new(["127.0.0.1".to_owned()])
            .unwrap()
            .signed_by(&key, &authority)
            .unwrap();
        #[allow(deprecated, reason = "the provider that the product uses")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(
                vec![certificate.der().clone()],
                PrivateKeyDer::Pkcs8(key.serialize_der().into()),
            );
        let tls = Arc::new(tls.unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            port: listener.local_addr().unwrap().port(),
            authority_pem: authority.pem(),
            state: Arc::default(),
        };
        let state = Arc::clone(&server.state);
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                state.lock().unwrap().log.connections += 1;
                let (tls, state, repository) =
                    (Arc::clone(&tls), Arc::clone(&state), repository.clone());
                std::thread::spawn(move || serve(socket, tls, &state, &repository));
            }
        });
        server
    }

    pub fn behave(&self, behaviour: Behaviour) {
        self.state.lock().unwrap().behaviour = behaviour;
    }

    /// What has happened since the last call.
    pub fn take_log(&self) -> Log {
        std::mem::take(&mut self.state.lock().unwrap().log)
    }
}

struct Request {
    path: String,
    headers: HashMap<String, String>,
    body: Vec<u8>,
}

fn serve(
    socket: TcpStream,
    tls: Arc<rustls::ServerConfig>,
    state: &Mutex<State>,
    repository: &Path,
) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let mut stream = BufReader::new(rustls::StreamOwned::new(
        rustls::ServerConnection::new(tls).unwrap(),
        socket,
    ));
    while let Some(request) = read_request(&mut stream)? {
        let (behaviour, interruption) = {
            let mut state = state.lock().unwrap();
            state.log.requests += 1;
            state.log.from_git += usize::from(!request.headers["user-agent"].contains("skillsync"));
            (state.behaviour, state.interruption.take())
        };
        interruption.into_iter().for_each(|interrupt| interrupt());
        let (head, body) = answer(&request, behaviour, repository)?;
        state.lock().unwrap().log.bytes += body.len();
        let is_pack = body.windows(9).any(|window| window == b"packfile\n");
        let cut = is_pack && matches!(behaviour, Behaviour::CutsPacks | Behaviour::StallsInPacks);
        if behaviour != Behaviour::Silent {
            write!(
                stream.get_mut(),
                "HTTP/1.1 {head}\r\nContent-Length: {}\r\n\r\n",
                body.len()
            )?;
            stream
                .get_mut()
                .write_all(&body[..body.len() / if cut { 2 } else { 1 }])?;
            stream.get_mut().flush()?;
        }
        if cut && behaviour == Behaviour::CutsPacks {
            break;
        }
    }
    Ok(())
}

fn read_request(stream: &mut impl BufRead) -> io::Result<Option<Request>> {
    let lines: Vec<String> = stream
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let Some(path) = lines.first().and_then(|line| line.split(' ').nth(1)) else {
        return Ok(None);
    };
    let headers: HashMap<String, String> = lines
        .iter()
        .filter_map(|line| line.split_once(": "))
        .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        .collect();
    let mut body = vec![
        0;
        headers
            .get("content-length")
            .map_or(0, |length| length.parse().unwrap())
    ];
    stream.read_exact(&mut body)?;
    if headers.contains_key("content-encoding") {
        let zipped = std::mem::take(&mut body);
        flate2::read::GzDecoder::new(&zipped[..]).read_to_end(&mut body)?;
    }
    Ok(Some(Request {
        path: path.to_owned(),
        headers,
        body,
    }))
}

fn answer(
    request: &Request,
    behaviour: Behaviour,
    repository: &Path,
) -> io::Result<(String, Vec<u8>)> {
    let header = |name: &str| request.headers.get(name).map_or("", String::as_str);
    let refusal = |head: &str| Ok((head.to_owned(), Vec::new()));
    let is_anonymous = header("authorization") != "Basic bWU6aHVudGVyMjI=";
    let greeting = request.path.contains("/info/refs");
    match behaviour {
        Behaviour::LimitsByStatus(seconds) if is_anonymous => {
            return refusal(&format!("429 Too Many Requests\r\nRetry-After: {seconds}"));
        }
        Behaviour::LimitsByErrorLine if is_anonymous && !greeting => {
            let head = "200 OK\r\nContent-Type: application/x-git-upload-pack-result";
            return Ok((head.to_owned(), b"0016ERR too many users".to_vec()));
        }
        Behaviour::Private if is_anonymous => {
            return refusal("401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"test\"");
        }
        Behaviour::Moved if !request.path.starts_with("/moved") => {
            return refusal(&format!(
                "301 Moved Permanently\r\nLocation: /moved{}",
                request.path
            ));
        }
        Behaviour::SendsBomb => {
            let pack = delta_bomb()?;
            let body = [
                format!("000dpackfile\n{:04x}\x01", pack.len() + 5).as_bytes(),
                &pack,
                b"0000",
            ]
            .concat();
            return Ok((
                "200 OK\r\nContent-Type: application/x-git-upload-pack-result".to_owned(),
                body,
            ));
        }
        Behaviour::Plain => {
            let file = request
                .path
                .split('?')
                .next()
                .unwrap()
                .splitn(3, '/')
                .last()
                .unwrap();
            let content = std::fs::read(repository.join(".git").join(file));
            return content.map_or(refusal("404 Not Found"), |bytes| {
                Ok(("200 OK".to_owned(), bytes))
            });
        }
        _ => {}
    }
    let mut child = git_command(repository)
        .args(["upload-pack", "--stateless-rpc", "."])
        .args(greeting.then_some("--advertise-refs"))
        .env(
            "GIT_PROTOCOL",
            if behaviour == Behaviour::Old {
                ""
            } else {
                header("git-protocol")
            },
        )
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let _ = child.stdin.take().unwrap().write_all(&request.body);
    let (kind, start) = if greeting {
        ("advertisement", "001e# service=git-upload-pack\n0000")
    } else {
        ("result", "")
    };
    let body = [start.as_bytes(), &child.wait_with_output()?.stdout].concat();
    Ok((
        format!("200 OK\r\nContent-Type: application/x-git-upload-pack-{kind}"),
        body,
    ))
}

fn delta_bomb() -> io::Result<Vec<u8>> {
    let deflate = |header: &[u8], bytes: &[u8]| {
        let mut encoder =
            flate2::write::ZlibEncoder::new(header.to_vec(), flate2::Compression::best());
        encoder.write_all(bytes)?;
        encoder.finish()
    };
    // A blob of 2^16 bytes, then a delta of 2^14 + 8: the two sizes, and 2^14 copies of the whole blob.
    let blob = deflate(&[0xb0, 0x80, 0x20], &[0; 1 << 16])?;
    let copies = [
        &[0x80, 0x80, 0x04, 0x80, 0x80, 0x80, 0x80, 0x04][..],
        &[0x80; 1 << 14],
    ]
    .concat();
    let delta = deflate(&[0xe8, 0x80, 0x08, blob.len() as u8], &copies)?;
    let pack = [b"PACK\0\0\0\x02\0\0\0\x02", &blob[..], &delta].concat();
    Ok([&pack[..], &Sha256::digest(&pack)].concat())
}
