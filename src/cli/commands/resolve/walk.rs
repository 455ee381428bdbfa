//! Goes through a round of conflicts hunk by hunk, with the user or with their program.

use std::time::Duration;

use skillsync::Result;
use skillsync::base::error::ErrorKind;
use skillsync::base::parallel;
use skillsync::content::hunks::Hunk;
use skillsync::content::merge::Side;
use skillsync::content::rules::Extracted;
use skillsync::content::tree::Tree;
use skillsync::harness::workspace::Workspace;
use skillsync::ops::resolve::proposal::{self, Refusal};
use skillsync::ops::resolve::{Attempt, Sheet};
use skillsync::review::{risk, words};

use super::{editor, program};
use crate::cli::commands::diff;
use crate::cli::session::Session;
use crate::cli::ui::{BOLD, CYAN, DIM, Line, Ui};
use crate::cli::wording;

const PROGRAMS_AT_ONCE: usize = 4;
const CONTEXT_LINES: usize = 2;

/// Where a walk through one round ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Walked {
    Settled,
    /// Some hunks are left.
    Partly,
    /// There are proposals, and nobody to accept them.
    Unasked,
    Quit,
}

pub struct Walk<'a> {
    pub session: &'a mut Session,
    pub workspace: &'a mut Workspace,
    pub attempt: &'a mut Attempt,
    pub name: &'a str,
    /// The program that proposes a text for each hunk.
    pub command: Option<&'a [String]>,
}

impl Walk<'_> {
    pub fn run(&mut self) -> Result<Walked> {
        let mut sheets = self.attempt.sheets(self.workspace)?;
        let mut proposals = self.proposals(&sheets)?.into_iter();
        let total: usize = sheets.iter().map(|sheet| sheet.hunks().len()).sum();
        let mut number = 0;
        let mut walked = Walked::Settled;
        for sheet in &mut sheets {
            for first_seen in sheet.hunks() {
                number += 1;
                let proposal = proposals.next();
                // Settling a hunk shifts the later ones, and an editor may have settled them too.
                let is_same = |hunk: &Hunk| {
                    [&hunk.ours, &hunk.base, &hunk.theirs]
                        == [&first_seen.ours, &first_seen.base, &first_seen.theirs]
                };
                let Some(hunk) = sheet.hunks().into_iter().find(is_same) else {
                    continue;
                };
                let title = format!(
                    "{}/{}, hunk {number} of {total}",
                    self.name, sheet.conflict.sides.path
                );
                self.show(sheet, &hunk, &title)?;
                match self.settle(sheet, &hunk, proposal, &title)? {
                    Walked::Settled => {}
                    Walked::Partly if walked == Walked::Unasked => {}
                    left @ (Walked::Partly | Walked::Unasked) => walked = left,
                    Walked::Quit => return Ok(Walked::Quit),
                }
            }
        }
        Ok(walked)
    }

    /// For each hunk in order: the program's text or why there is none. Empty without a program.
    fn proposals(&self, sheets: &[Sheet]) -> Result<Vec<Result<String, String>>> {
        let Some(command) = self.command else {
            return Ok(Vec::new());
        };
        let timeout = Duration::from_secs(self.session.global.timeout);
        let name = self.name;
        let propose = |(sheet, hunk): &(&Sheet, Hunk)| {
            if sheet.is_whole_file() {
                return Ok(Err("it is about the whole file".to_owned()));
            }
            let prompt = match proposal::prompt(name, sheet, hunk) {
                Ok(prompt) => prompt,
                Err(why) => return Ok(Err(refusal(why))),
            };
            match program::ask(command, prompt, timeout) {
                Ok(output) => Ok(proposal::check(sheet, hunk, &output).map_err(refusal)),
                Err(error) if error.kind == ErrorKind::Usage => Err(error),
                Err(error) => Ok(Err(error.to_string())),
            }
        };
        let hunks: Vec<_> = sheets
            .iter()
            .flat_map(|sheet| sheet.hunks().into_iter().map(move |hunk| (sheet, hunk)))
            .collect();
        hunks
            .chunks(PROGRAMS_AT_ONCE)
            .flat_map(|batch| parallel::map(batch, propose))
            .collect()
    }

    fn show(&self, sheet: &Sheet, hunk: &Hunk, title: &str) -> Result<()> {
        let ui = &self.session.ui;
        let is_update = self
            .attempt
            .plan
            .item(self.name)
            .is_some_and(|item| item.has_update());
        let mut lines = vec![Line::default(), Line::of(CYAN.bold(), title)];
        let description = wording::conflict(&sheet.conflict, is_update);
        lines.push(Line::of(
            DIM,
            description.trim_start_matches(&format!("{}: ", sheet.conflict.sides.path)),
        ));
        if sheet.conflict.sides.marked.is_some() {
            let [before, _] = proposal::context(sheet, hunk);
            let before = sheet.redacted(&before);
            let context: Vec<&str> = before
                .lines()
                .rev()
                .filter(|line| !line.trim().is_empty())
                .take(CONTEXT_LINES)
                .collect();
            lines.extend(context.iter().rev().map(|line| {
                Line::of(
                    DIM,
                    format_args!("  {}", crate::cli::ui::shorten(line, 100)),
                )
            }));
            lines.extend(word_diff(ui, sheet, "Your change", &hunk.base, &hunk.ours)?);
            let other = if is_update {
                "Upstream's change"
            } else {
                "The other change"
            };
            lines.extend(word_diff(ui, sheet, other, &hunk.base, &hunk.theirs)?);
        }
        ui.say_all(&lines);
        Ok(())
    }

    fn settle(
        &mut self,
        sheet: &mut Sheet,
        hunk: &Hunk,
        proposal: Option<Result<String, String>>,
        title: &str,
    ) -> Result<Walked> {
        let proposal = match proposal {
            Some(Ok(text)) => {
                let ui = &self.session.ui;
                ui.say_all(&word_diff(
                    ui,
                    sheet,
                    "Proposed, against upstream's text",
                    &hunk.theirs,
                    &text,
                )?);
                Some(text)
            }
            Some(Err(why)) => {
                self.session
                    .ui
                    .warn(format!("{title} has no proposal: {why}"));
                None
            }
            None => None,
        };
        let is_single_file = self
            .attempt
            .plan
            .item(self.name)
            .and_then(|item| item.build.as_ref())
            .is_some_and(|build| build.is_file);
        let rules = sheet.rules_for(hunk, is_single_file);
        let answer = if self.session.is_dry_run() {
            's'
        } else if self.command.is_some() && self.session.global.yes {
            if proposal.is_some() { 'y' } else { 's' }
        } else if self.session.ui.can_ask() {
            self.ask(sheet, proposal.is_some(), rules.as_ref())
        } else if proposal.is_some() {
            return Ok(Walked::Unasked);
        } else {
            's'
        };
        match (answer, proposal, rules) {
            ('y', Some(text), _) => sheet.replace(hunk, &text),
            ('m', ..) => sheet.take(hunk, Side::Ours),
            ('u', ..) => sheet.take(hunk, Side::Theirs),
            ('b', ..) => sheet.replace(hunk, &format!("{}{}", hunk.theirs, hunk.ours)),
            ('a', _, Some(rules)) => {
                self.attempt.always_mine(self.workspace, rules)?;
                sheet.take(hunk, Side::Ours);
            }
            ('e', ..) => {
                let hunks_before = sheet.hunks().len();
                editor::open_at(&sheet.path, hunk.line)?;
                sheet.reload(self.workspace)?;
                return Ok(if sheet.hunks().len() < hunks_before {
                    Walked::Settled
                } else {
                    Walked::Partly
                });
            }
            ('s', ..) => return Ok(Walked::Partly),
            _ => return Ok(Walked::Quit),
        }
        sheet.save(self.workspace)?;
        Ok(Walked::Settled)
    }

    fn ask(&self, sheet: &Sheet, has_proposal: bool, rules: Option<&Extracted>) -> char {
        let choices = [
            ('y', "[y]es, the proposal", has_proposal),
            ('m', "[m]ine", true),
            ('a', "[a]lways mine", rules.is_some()),
            ('u', "[u]pstream's", true),
            ('b', "[b]oth", !sheet.is_whole_file()),
            ('e', "[e]dit", sheet.conflict.sides.marked.is_some()),
            ('s', "[s]kip", true),
            ('q', "[q]uit", true),
        ];
        let offered = choices.into_iter().filter(|(.., is_offered)| *is_offered);
        let (letters, labels): (String, Vec<&str>) =
            offered.map(|(letter, label, _)| (letter, label)).unzip();
        self.session
            .ui
            .ask(&labels.join(" / "), &letters)
            .unwrap_or('q')
    }
}

fn word_diff(ui: &Ui, sheet: &Sheet, label: &str, old: &str, new: &str) -> Result<Vec<Line>> {
    let [old, new] = [old, new]
        .map(|text| Tree::from([(sheet.conflict.sides.path.as_str(), &*sheet.redacted(text))]));
    let mut lines = vec![Line::of(BOLD, format_args!("{label}:"))];
    for hunk in words::compare(&old, &new)?
        .iter()
        .flat_map(|file| &file.hunks)
    {
        lines.extend(diff::words::blocks(hunk, ui.width(), ui.has_colour()));
    }
    if lines.len() == 1 {
        lines.push(Line::of(DIM, "  none here"));
    }
    Ok(lines)
}

fn refusal(refusal: Refusal) -> String {
    match refusal {
        Refusal::Secret => "it holds a credential, so it was not sent".to_owned(),
        Refusal::Empty => "the answer was empty".to_owned(),
        Refusal::Markers => "the answer had conflict markers".to_owned(),
        Refusal::Context => "the answer repeated text from around the hunk".to_owned(),
        Refusal::Risks(risks) => format!(
            "the answer raised a risk that neither side did: {}",
            risk::summary(&risks)
        ),
    }
}
