//! The terminal. All text reaches it through [`Line`], which spells out control characters.

use std::fmt::{Display, Write as _};
use std::io::{IsTerminal, Write};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use serde::Serialize;
use skillsync::base::text::{escape, escape_line, is_hidden, shell_word};
use skillsync::{Error, Hint};
use unicode_width::UnicodeWidthStr;

use super::Global;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

/// One line of styled text that is safe to print.
#[derive(Clone, Default)]
pub struct Line {
    plain: String,
    styled: String,
}

impl Line {
    pub fn of(style: Style, text: impl Display) -> Self {
        Self::default().then(style, text)
    }

    #[must_use]
    pub fn then(mut self, style: Style, text: impl Display) -> Self {
        let text = text.to_string();
        let text = escape_line(&text);
        self.plain.push_str(&text);
        let _ = write!(self.styled, "{style}{text}{style:#}");
        self
    }

    #[must_use]
    pub fn join(mut self, other: &Self) -> Self {
        self.plain.push_str(&other.plain);
        self.styled.push_str(&other.styled);
        self
    }

    /// Fills the line with spaces up to a column.
    #[must_use]
    pub fn pad(self, column: usize) -> Self {
        let missing = column.saturating_sub(self.width());
        self.then(PLAIN, " ".repeat(missing))
    }

    pub fn width(&self) -> usize {
        self.plain.width()
    }

    fn render(&self, colour: bool) -> &str {
        if colour { &self.styled } else { &self.plain }.trim_end_matches(' ')
    }
}

impl<T: Into<String>> From<T> for Line {
    fn from(text: T) -> Self {
        Self::of(PLAIN, text.into())
    }
}

pub struct Ui {
    choice: ColorChoice,
    /// `--json` or `--quiet`: no text on standard output.
    silent: bool,
    json: bool,
    /// The options that make a suggested command use the same harness.
    selector: Vec<String>,
    pub warnings: Vec<String>,
}

impl Ui {
    pub(in crate::cli) fn new(global: &Global) -> Self {
        let choice = match global.color {
            clap::ColorChoice::Auto => ColorChoice::Auto,
            clap::ColorChoice::Always => ColorChoice::Always,
            clap::ColorChoice::Never => ColorChoice::Never,
        };
        let selector = match &global.manifest {
            Some(path) => vec!["--manifest".to_owned(), path.display().to_string()],
            None if global.user => vec!["-g".to_owned()],
            None => Vec::new(),
        };
        Self {
            choice,
            silent: global.json || global.quiet,
            json: global.json,
            selector,
            warnings: Vec::new(),
        }
    }

    pub fn is_json(&self) -> bool {
        self.json
    }

    pub fn is_silent(&self) -> bool {
        self.silent
    }

    /// For a command whose text is the data that was asked for.
    pub fn ignore_quiet(&mut self) {
        self.silent = self.json;
    }

    pub fn can_ask(&self) -> bool {
        !self.json && std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
    }

    /// The terminal's width, if standard output is one.
    pub fn width(&self) -> Option<usize> {
        terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| usize::from(width.0))
    }

    pub fn has_colour(&self) -> bool {
        AutoStream::new(std::io::stdout(), self.choice).current_choice() != ColorChoice::Never
    }

    pub fn render(&self, lines: &[Line], colour: bool) -> String {
        lines
            .iter()
            .flat_map(|line| [line.render(colour), "\n"])
            .collect()
    }

    pub fn say(&self, line: impl Into<Line>) {
        self.say_all(&[line.into()]);
    }

    // A closed pipe is the reader's choice, so write errors are ignored throughout.
    pub fn say_all(&self, lines: &[Line]) {
        if !self.silent {
            let _ = AutoStream::new(std::io::stdout().lock(), self.choice)
                .write_all(self.render(lines, self.has_colour()).as_bytes());
        }
    }

    /// Output that another program reads: exact when piped, and escaped on a terminal.
    pub fn data(&self, text: &str) {
        let text = if std::io::stdout().is_terminal() {
            escape(text)
        } else {
            text.into()
        };
        let _ = std::io::stdout().write_all(text.as_bytes());
    }

    /// A pipe often ends on a terminal, and a reader must see hidden characters wherever it ends.
    pub fn diff(&self, diff: &str) {
        self.data(
            &diff
                .split("\r\n")
                .map(escape)
                .collect::<Vec<_>>()
                .join("\r\n"),
        );
    }

    pub fn tell(&self, lines: &[Line]) {
        let _ = AutoStream::new(std::io::stderr().lock(), self.choice)
            .write_all(self.render(lines, true).as_bytes());
    }

    /// For a command that chooses its harness in a way of its own.
    pub fn aim_at(&mut self, harness: &std::path::Path) {
        self.selector = vec!["--manifest".to_owned(), harness.display().to_string()];
    }

    /// A command to suggest, between backticks, for the harness in use.
    pub fn command(&self, arguments: &[&str]) -> String {
        Hint::run(arguments, "")
            .with_options(&self.selector)
            .to_string()
    }

    /// For text that names its commands in prose.
    pub fn aimed(&self, text: &str) -> String {
        let options: String = self
            .selector
            .iter()
            .map(|option| format!("{} ", shell_word(option)))
            .collect();
        text.replace("`skills ", &format!("`skills {options}"))
    }

    pub fn for_this_harness(&self, error: Error) -> Error {
        let hints = error
            .hints
            .iter()
            .map(|hint| hint.clone().with_options(&self.selector));
        Error {
            hints: hints.collect(),
            ..error
        }
    }

    pub fn hint(&self, hint: impl Into<Hint>) -> Line {
        Line::of(CYAN.bold(), "hint: ").then(PLAIN, hint.into().with_options(&self.selector))
    }

    pub fn warn(&mut self, text: String) {
        if !self.json {
            self.tell(&[Line::of(YELLOW.bold(), "warning: ").then(PLAIN, &text)]);
        }
        self.warnings.push(text);
    }

    pub fn error(&self, error: &Error) {
        let mut lines = vec![Line::of(RED.bold(), "error: ").then(PLAIN, error)];
        lines.extend(error.hints.iter().map(|hint| self.hint(hint.clone())));
        self.tell(&lines);
    }

    /// JSON leaves most hidden characters bare, and it may well be printed on a terminal.
    pub fn json(&self, document: &impl Serialize) {
        let text = serde_json::to_string_pretty(document).unwrap_or_default();
        let mut out = String::with_capacity(text.len() + 1);
        for c in text.chars() {
            if c >= '\u{7f}' && is_hidden(c) {
                out.extend(
                    c.encode_utf16(&mut [0; 2])
                        .iter()
                        .map(|unit| format!("\\u{unit:04x}")),
                );
            } else {
                out.push(c);
            }
        }
        out.push('\n');
        let _ = std::io::stdout().write_all(out.as_bytes());
    }

    /// Asks until the answer starts with one of `letters`. The end of input, or no letter, gives `None`.
    pub fn ask(&self, question: &str, letters: &str) -> Option<char> {
        loop {
            let _ = write!(
                AutoStream::new(std::io::stderr(), self.choice),
                "{} ",
                Line::of(BOLD, question).render(true)
            );
            let mut answer = String::new();
            std::io::stdin().read_line(&mut answer).ok()?;
            let letter = answer.trim().chars().next()?.to_ascii_lowercase();
            if letters.contains(letter) {
                return Some(letter);
            }
        }
    }

    /// Lets the user tick some of `labels`. `None` if they back out.
    pub fn pick(&self, prompt: &str, labels: &[String], ticked: bool) -> Option<Vec<usize>> {
        let room = self.width().unwrap_or(80).saturating_sub(8);
        let labels: Vec<String> = labels
            .iter()
            .map(|label| shorten(&escape_line(label), room))
            .collect();
        let mut picker = inquire::MultiSelect::new(prompt, labels)
            .with_help_message("type to filter, space ticks, enter confirms")
            .with_formatter(&|picked| picked.len().to_string())
            .with_page_size(20);
        if ticked {
            picker = picker.with_all_selected_by_default();
        }
        if !self.has_colour() {
            picker = picker.with_render_config(inquire::ui::RenderConfig::empty());
        }
        let picked = picker.raw_prompt().ok()?;
        Some(picked.into_iter().map(|option| option.index).collect())
    }
}

/// The text on one line, cut to about `width` columns.
pub fn shorten(text: &str, width: usize) -> String {
    let line = text.lines().map(str::trim).collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(width.saturating_sub(1)) {
        Some((end, _)) if line.chars().count() > width => format!("{}…", line[..end].trim_end()),
        _ => line,
    }
}
