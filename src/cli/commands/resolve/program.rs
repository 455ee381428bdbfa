//! `resolve --with`: runs the user's program on one prompt.

use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use skillsync::base::platform::process;
use skillsync::{Error, Result};

const OUTPUT_BYTES: u64 = 1024 * 1024;

/// The program starts in an empty folder, so that it picks up no project's files or settings.
/// One that cannot be started is a usage error.
pub fn ask(command: &[String], prompt: String, timeout: Duration) -> Result<String> {
    let Some((program, arguments)) = command.split_first() else {
        return Err(Error::usage("--with needs a command"));
    };
    let is_path = program.contains('/');
    let program = if is_path {
        std::path::absolute(program)?.display().to_string()
    } else {
        program.clone()
    };
    let folder = tempfile::tempdir()?;
    let start = |program: &str| {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(folder.path());
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        process::detach(&mut command);
        command.spawn()
    };
    let mut child = super::editor::by_either_name(&program, start).map_err(|error| {
        Error::usage(format!("cannot start {program}: {error}"))
            .hint("--with takes a program that is on the PATH, or the path to one")
    })?;
    let deadline = Instant::now() + timeout;
    if let Some(mut input) = child.stdin.take() {
        // A program that does not read its input breaks the pipe, and its output says what it makes of that.
        std::thread::spawn(move || input.write_all(prompt.as_bytes()));
    }
    let output = read_in_background(child.stdout.take());
    let errors = read_in_background(child.stderr.take());
    let output = output.recv_timeout(timeout).ok();
    let mut status = None;
    while output.is_some() && status.is_none() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(5));
        status = child.try_wait()?;
    }
    let (Some(output), Some(status)) = (output, status) else {
        process::kill_tree(&mut child);
        return Err(Error::failed(format!(
            "{program} gave no answer in {} s; --timeout allows more",
            timeout.as_secs()
        )));
    };
    if output.len() as u64 >= OUTPUT_BYTES {
        return Err(Error::failed(format!(
            "{program} printed more than the limit of 1 MiB"
        )));
    }
    if !status.success() {
        let errors = errors
            .recv_timeout(Duration::from_secs(1))
            .unwrap_or_default();
        let errors = String::from_utf8_lossy(&errors);
        let last = errors
            .lines()
            .next_back()
            .map(|line| format!(": {line}"))
            .unwrap_or_default();
        return Err(Error::failed(format!(
            "{program} ended with {status}{last}"
        )));
    }
    String::from_utf8(output)
        .map_err(|_| Error::failed(format!("{program} printed text that is not UTF-8")))
}

fn read_in_background(pipe: Option<impl Read + Send + 'static>) -> mpsc::Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        pipe?.take(OUTPUT_BYTES).read_to_end(&mut bytes).ok()?;
        sender.send(bytes).ok()
    });
    receiver
}
