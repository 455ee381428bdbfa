//! `skills audit`.

use std::path::Path;

use clap::Args;
use skillsync::base::text::{count, shell_word};
use skillsync::harness::workspace::{Access, Workspace};
use skillsync::harness::{Harness, HarnessChoice, Machine};
use skillsync::review::audit::{Audit as Report, ItemKind, Loaded};
use skillsync::review::cost::grouped;
use skillsync::{Result, ops};

use crate::cli::environment::path_variable;
use crate::cli::output::Exit;
use crate::cli::session::Session;
use crate::cli::ui::{BOLD, CYAN, DIM, Line, PLAIN, shorten};

const RANKED: usize = 10;
const BAR: usize = 20;
const NAME_WIDTH: usize = 44;

#[derive(Args)]
pub struct Audit {
    /// Rank every item, not only the ten costliest
    #[arg(long)]
    all: bool,
}

impl Audit {
    pub fn run(self, session: &mut Session) -> Result<Exit> {
        let chosen = session.locate()?;
        let machine = chosen.machine.clone();
        let own = chosen
            .project
            .as_ref()
            .map(|_| Harness::locate(machine.clone(), &HarnessChoice::User))
            .transpose()?;
        let own = own
            .map(|own| Workspace::open(session.claim(own, Access::Read)?))
            .transpose()?;
        let chosen = Workspace::open(session.claim(chosen, Access::Read)?)?;
        let options = match &session.global.manifest {
            Some(path) => format!(" --manifest {}", shell_word(&path.to_string_lossy())),
            None => if session.global.user { " -g" } else { "" }.to_owned(),
        };
        let state = path_variable("CLAUDE_CONFIG_DIR")
            .unwrap_or_else(|| machine.home.clone())
            .join(".claude.json");
        let report = match &own {
            Some(own) => ops::audit::audit((own, " -g"), Some((&chosen, &options)), state, false),
            None => ops::audit::audit((&chosen, &options), None, state, !options.is_empty()),
        };
        report
            .unreadable
            .iter()
            .for_each(|problem| session.ui.warn(format!("left out of the audit: {problem}")));
        let view = View {
            report: &report,
            machine: &machine,
            limit: if self.all { usize::MAX } else { RANKED },
        };
        session.ui.say_all(&view.lines());
        session.done(&report)
    }
}

struct View<'a> {
    report: &'a Report,
    machine: &'a Machine,
    limit: usize,
}

impl View<'_> {
    fn lines(&self) -> Vec<Line> {
        let report = self.report;
        let places: Vec<String> = report.places.iter().map(|place| self.path(place)).collect();
        let unknown = report
            .items
            .iter()
            .filter(|item| item.always.is_none())
            .count();
        let rest = if unknown == 0 {
            String::new()
        } else {
            format!(", and {} not determinable", count(unknown, "item"))
        };
        let mut lines = vec![
            Line::of(
                BOLD,
                format_args!(
                    "{} in {}",
                    count(report.items.len(), "item"),
                    places.join(" and ")
                ),
            ),
            format!(
                "About {} tokens are loaded in every turn{rest}",
                grouped(report.always)
            )
            .into(),
            Line::of(
                DIM,
                format_args!("Figures are estimates, at {}", report.estimate),
            ),
        ];
        let sections = [
            ("Inventory", self.inventory()),
            ("Enabled plugins", self.plugins()),
            (
                "Always loaded, estimated tokens",
                self.ranking(|item| item.always),
            ),
            (
                "Loaded on use, estimated tokens",
                self.ranking(|item| item.on_use),
            ),
            (
                "Descriptions that compete for the same request",
                self.competing(),
            ),
            ("Names that shadow each other", self.shadows()),
            (
                "Largest savings: make a skill manual-only, and invoke it as /NAME",
                self.savings(),
            ),
        ];
        for (title, rows) in sections.into_iter().filter(|(_, rows)| !rows.is_empty()) {
            lines.extend([Line::default(), Line::of(BOLD, title)]);
            lines.extend(rows);
        }
        lines
    }

    fn path(&self, path: &str) -> String {
        let path = Path::new(path);
        let here = &self.machine.working_dir;
        match path
            .strip_prefix(here)
            .ok()
            .filter(|_| !self.machine.home.starts_with(here) && path != here)
        {
            Some(inside) => inside.display().to_string(),
            None => self.machine.abbreviate(path),
        }
    }

    /// By origin, so that each is said once.
    fn inventory(&self) -> Vec<Line> {
        let mut items: Vec<&Loaded> = self.report.items.iter().collect();
        items.sort_by_key(|item| {
            (
                &item.plugin,
                item.scope,
                &item.source,
                item.kind,
                &item.name,
            )
        });
        let mut lines = Vec::new();
        for group in items
            .chunk_by(|a, b| (&a.plugin, a.scope, &a.source) == (&b.plugin, b.scope, &b.source))
        {
            let plugin = self
                .report
                .plugins
                .iter()
                .find(|plugin| group[0].plugin.as_ref() == Some(&plugin.name));
            let root = plugin.and_then(|plugin| plugin.path.as_ref());
            let column = 15 + name_width(group) + 2;
            lines.push(Line::of(CYAN, format_args!("  {}", group[0].origin())));
            lines.extend(group.iter().map(|item| {
                let inside = root.and_then(|root| Path::new(&item.path).strip_prefix(root).ok());
                let path = inside.map_or_else(
                    || self.path(&item.path),
                    |inside| inside.display().to_string(),
                );
                let unknown = item.always.is_none().then_some("cost not determinable");
                let notes: Vec<&str> = item.note.as_deref().into_iter().chain(unknown).collect();
                let row = Line::from(format!("    {:11}", item.kind.to_string()))
                    .then(PLAIN, &item.name)
                    .pad(column - 2);
                row.then(DIM, format_args!("  {path}"))
                    .then(PLAIN, format_args!("  {}", notes.join("; ")))
            }));
        }
        lines
    }

    fn plugins(&self) -> Vec<Line> {
        let rows = self.report.plugins.iter().map(|plugin| {
            let name = Line::from(format!("  {}  ", plugin.name));
            match &plugin.path {
                Some(path) => name
                    .then(
                        PLAIN,
                        format_args!("about {} tokens always  ", grouped(plugin.always)),
                    )
                    .then(DIM, self.path(path)),
                None => name.then(PLAIN, "not installed, so not determinable"),
            }
        });
        rows.collect()
    }

    fn ranking(&self, measure: fn(&Loaded) -> Option<usize>) -> Vec<Line> {
        let tokens = |item: &Loaded| measure(item).unwrap_or(0);
        let mut items: Vec<&Loaded> = self
            .report
            .items
            .iter()
            .filter(|item| tokens(item) > 0)
            .collect();
        items.sort_by_key(|item| std::cmp::Reverse(tokens(item)));
        let (shown, rest) = items.split_at(items.len().min(self.limit));
        let mut lines = Vec::new();
        for item in shown {
            let bar = "█".repeat((tokens(item) * BAR).div_ceil(tokens(shown[0])));
            let name = if item.kind == ItemKind::Memory {
                self.path(&item.path)
            } else {
                shorten(&item.name, NAME_WIDTH)
            };
            let row = Line::from(format!("  {:>7} ", grouped(tokens(item))))
                .then(CYAN, bar)
                .pad(11 + BAR);
            lines.push(
                row.then(PLAIN, name)
                    .then(DIM, format_args!("  {}", item.kind)),
            );
        }
        if !rest.is_empty() {
            let total = grouped(rest.iter().map(|item| tokens(item)).sum());
            lines.push(Line::of(
                DIM,
                format_args!("  {total:>7} in {} more; --all ranks them", rest.len()),
            ));
        }
        lines
    }

    fn competing(&self) -> Vec<Line> {
        let pairs = &self.report.competing;
        let rows = pairs.iter().take(self.limit).map(|pair| {
            let words = pair.words.join(", ");
            Line::from(format!("  {}", pair.skills.join(" and ")))
                .then(DIM, format_args!("  both say {words}"))
        });
        let more = pairs.len().checked_sub(self.limit).filter(|more| *more > 0);
        rows.chain(
            more.map(|more| Line::of(DIM, format_args!("  and {more} more; --all lists them"))),
        )
        .collect()
    }

    fn shadows(&self) -> Vec<Line> {
        let rows = self.report.shadows.iter().flat_map(|shadow| {
            let fate = if shadow.both_load {
                "also loads, under its plugin's prefix"
            } else {
                "is hidden"
            };
            [
                format!("  {}  is {}", shadow.name, self.path(&shadow.winner)).into(),
                Line::of(DIM, format_args!("    {} {fate}", self.path(&shadow.other))),
            ]
        });
        rows.collect()
    }

    fn savings(&self) -> Vec<Line> {
        self.report
            .savings
            .iter()
            .map(|it| format!("  {:>7}  {}", grouped(it.tokens), it.fix).into())
            .collect()
    }
}

fn name_width(items: &[&Loaded]) -> usize {
    items
        .iter()
        .map(|item| Line::from(&item.name).width())
        .max()
        .unwrap_or(0)
        .min(NAME_WIDTH)
}
