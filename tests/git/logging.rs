//! What `--verbose` tells about a fetch.

use std::sync::Mutex;

use crate::server::Behaviour;
use crate::world::{Transport, World, read};

/// The lines of all tests, since a process has one logger.
static LINES: Lines = Lines(Mutex::new(Vec::new()));

struct Lines(Mutex<Vec<String>>);

impl log::Log for Lines {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.target().starts_with("skillsync")
    }

    fn log(&self, record: &log::Record) {
        if self.enabled(record.metadata()) {
            self.0.lock().unwrap().push(record.args().to_string());
        }
    }

    fn flush(&self) {}
}

#[test]
fn the_log_names_each_request_and_its_transport_but_no_credential() {
    log::set_logger(&LINES).unwrap();
    log::set_max_level(log::LevelFilter::Debug);
    let mut world = World::new(Transport::HttpsInProcess);
    let commit = world.commit("first", &[("a", "1")]);
    let plain = world.url.clone();
    read(&world.run(), &commit, "a").unwrap();

    world.server.behave(Behaviour::Private);
    for password in ["hunter22", "hunter23"] {
        world.url = plain.replace("//", &format!("//me:{password}@"));
        assert_eq!(world.run().resolve(None).is_ok(), password == "hunter22");
    }
    world.url = plain.clone();
    world.configure(
        "http.https://hunter24@127.0.0.1.extraHeader",
        "X-Key: hunter25",
    );
    world.run().resolve(None).unwrap_err();

    let lines = LINES.0.lock().unwrap().clone();
    assert!(
        !lines.iter().any(|line| line.contains("hunter")),
        "{lines:#?}"
    );
    for expected in [
        "depth 1, filter blob:none",
        "answered in process",
        "bytes stored",
        "through git: the URL may hold credentials",
        "through git: the git config sets http.extraheader",
        "failed after",
    ] {
        let says = |line: &String| line.starts_with(&plain) && line.contains(expected);
        assert!(lines.iter().any(says), "{expected}: {lines:#?}");
    }
}
