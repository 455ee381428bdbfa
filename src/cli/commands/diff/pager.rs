//! Long output, a screen at a time.

use std::io::Write;
use std::process::{Child, Command, Stdio};

use crate::cli::environment::variable;
use crate::cli::ui::{Line, Ui};

pub fn show(ui: &Ui, lines: &[Line]) {
    let height =
        terminal_size::terminal_size_of(std::io::stdout()).map(|(_, height)| usize::from(height.0));
    let Some(mut pager) = height
        .filter(|height| lines.len() >= *height)
        .and_then(|_| start())
    else {
        return ui.say_all(lines);
    };
    // The reader may quit before the end, which closes the pipe.
    if let Some(mut input) = pager.stdin.take() {
        let _ = input.write_all(ui.render(lines, ui.has_colour()).as_bytes());
    }
    let _ = pager.wait();
}

fn start() -> Option<Child> {
    let words = shlex::split(
        &variable("SKILLS_PAGER")
            .or_else(|| variable("PAGER"))
            .unwrap_or_else(|| "less".into()),
    )?;
    let (program, arguments) = words.split_first()?;
    // R passes colours through, and K leaves on Ctrl-C, as this process does.
    let options = format!("-RK {}", variable("LESS").unwrap_or_else(|| "-FX".into()));
    Command::new(program)
        .args(arguments)
        .env("LESS", options)
        .stdin(Stdio::piped())
        .spawn()
        .ok()
}
