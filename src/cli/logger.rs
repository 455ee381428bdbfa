//! `--verbose`: the library's log on standard error.

use std::time::Instant;

use log::{LevelFilter, Log, Metadata, Record};
use skillsync::base::text::escape_line;

struct Logger {
    started: Instant,
}

pub fn start(command: &str) {
    if log::set_logger(Box::leak(Box::new(Logger {
        started: Instant::now(),
    })))
    .is_ok()
    {
        log::set_max_level(LevelFilter::Debug);
    }
    let (os, arch) = (std::env::consts::OS, std::env::consts::ARCH);
    log::debug!(
        "skills {} on {os} {arch}: {command}",
        env!("CARGO_PKG_VERSION")
    );
}

impl Log for Logger {
    /// Other crates' lines may hold credentials.
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with("skills")
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            let milliseconds = self.started.elapsed().as_millis();
            anstream::eprintln!(
                "debug: {milliseconds:>5} ms  {}",
                escape_line(&record.args().to_string())
            );
        }
    }

    fn flush(&self) {}
}
