//! A web server on loopback, which also acts as a proxy for itself, and the archives that it serves.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Cursor, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use skillsync::content::tree::Digest;

#[derive(Default)]
struct State {
    /// By path: the status with any headers, and the body.
    routes: BTreeMap<String, (String, Vec<u8>)>,
    /// The head of each request, in lower case.
    requests: Vec<String>,
}

pub struct Web {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Web {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let web = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            state: Arc::default(),
        };
        let state = Arc::clone(&web.state);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = Arc::clone(&state);
                std::thread::spawn(move || answer(&stream, &state));
            }
        });
        web
    }

    /// Returns the file's URL.
    pub fn serve(&self, path: &str, body: impl AsRef<[u8]>) -> String {
        self.reply(path, "200 OK", body.as_ref())
    }

    pub fn redirect(&self, path: &str, to: &str) -> String {
        self.reply(path, &format!("302 Found\r\nLocation: {to}"), b"")
    }

    pub fn reply(&self, path: &str, head: &str, body: &[u8]) -> String {
        let route = (head.to_owned(), body.to_vec());
        self.state.lock().unwrap().routes.insert(path.into(), route);
        format!("{}{path}", self.url)
    }

    /// Those since the last call.
    pub fn requests(&self) -> Vec<String> {
        std::mem::take(&mut self.state.lock().unwrap().requests)
    }
}

fn answer(mut stream: &TcpStream, state: &Mutex<State>) {
    let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
    let mut read_head =
        || Vec::from_iter(lines.by_ref().take_while(|line| !line.is_empty())).join("\n");
    let mut head = read_head();
    if head.starts_with("CONNECT") {
        let _ = stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n");
        head = read_head();
    }
    let target = head.split(' ').nth(1).unwrap_or_default();
    let path = match target.strip_prefix("http://") {
        Some(rest) => &rest[rest.find('/').unwrap()..],
        None => target,
    };
    let mut state = state.lock().unwrap();
    state.requests.push(head.to_lowercase());
    let missing = ("404 Not Found".to_owned(), Vec::new());
    let (mut status, mut body) = state.routes.get(path).cloned().unwrap_or(missing);
    let etag = Digest::of(&body).to_string();
    if head.contains(&etag) {
        status = "304 Not Modified".into();
        body.clear();
    }
    let head = format!(
        "HTTP/1.1 {status}\r\nETag: \"{etag}\"\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
        body.len()
    );
    let _ = stream.write_all(&[head.as_bytes(), &body].concat());
}

/// A name is written as it is given. Content starts with `x:` for an executable, `->` for a symlink
/// and `=>` for a hard link.
pub fn tar_gz(files: &[(&str, &str)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, content) in files {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_mode(if content.starts_with("x:") {
            0o755
        } else {
            0o644
        });
        let mut data = content.trim_start_matches("x:");
        for (mark, kind) in [
            ("->", tar::EntryType::Symlink),
            ("=>", tar::EntryType::Link),
        ] {
            if let Some(target) = content.strip_prefix(mark) {
                header.set_entry_type(kind);
                header.set_link_name_literal(target).unwrap();
                data = "";
            }
        }
        header.set_size(data.len() as u64);
        header.set_cksum();
        builder.append(&header, data.as_bytes()).unwrap();
    }
    gzip(&builder.into_inner().unwrap())
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Like [`tar_gz`], without hard links.
pub fn zip(files: &[(&str, &str)]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        let mode = if content.starts_with("x:") {
            0o755
        } else {
            0o644
        };
        // A zip that is marked as made on Windows has no modes.
        let options = zip::write::SimpleFileOptions::default()
            .system(zip::System::Unix)
            .unix_permissions(mode);
        if let Some(target) = content.strip_prefix("->") {
            writer.add_symlink(name, target, options).unwrap();
            continue;
        }
        writer.start_file(name, options).unwrap();
        let data = content.trim_start_matches("x:");
        writer.write_all(data.as_bytes()).unwrap();
    }
    writer.finish().unwrap().into_inner()
}
