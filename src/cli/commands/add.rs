//! `skills add`.

use clap::{Args, ValueEnum};
use skillsync::base::text::{count, shell_word};
use skillsync::harness::workspace::{Access, Workspace};
use skillsync::ops::add::{OpenedSource, SourceArgs, Wanted};
use skillsync::ops::list::{self, Listed, Listing};
use skillsync::source::{Component, Offer};
use skillsync::{Error, Result};

use crate::cli::apply::Messages;
use crate::cli::output::Exit;
use crate::cli::session::Session;
use crate::cli::ui::{BOLD, DIM, GREEN, Line, PLAIN, Ui, YELLOW, shorten};

#[derive(Args)]
#[command(after_help = "Examples:
  skills add superpowers@claude-plugins-official brainstorming writing-plans
  skills add mattpocock/skills --list
  skills add agent-skills@addy-agent-skills --path references --dest references")]
pub struct Add {
    /// PLUGIN@MARKETPLACE, OWNER/REPO, a git or /tree/ URL, or ./FOLDER; with --list also @MARKETPLACE
    source: String,
    /// The skills to add; on a terminal, leave them out to pick from a list
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Add every skill in the source
    #[arg(long, conflicts_with = "names")]
    all: bool,
    /// Add a plugin as one entry, with its hooks, agents, commands and servers; a NAME is then a plugin's
    #[arg(long, conflicts_with_all = ["with", "dest", "list"])]
    whole: bool,
    /// Also add all of the source's agents or commands
    #[arg(long, value_name = "KINDS", value_delimiter = ',')]
    with: Vec<Extra>,
    /// Also write the rules and add the entries that mend their references
    #[arg(long, conflicts_with = "list")]
    fix: bool,
    /// Show what the source holds, and add nothing
    #[arg(long, conflicts_with_all = ["all", "names"])]
    list: bool,
    /// Give the skill another name here
    #[arg(long = "as", value_name = "NAME")]
    alias: Option<String>,
    /// Follow this branch, or stay at this tag or commit
    #[arg(long = "ref", value_name = "REF")]
    reference: Option<String>,
    /// The folder or file within the source
    #[arg(long)]
    path: Option<String>,
    /// Where it goes, from the harness, if not in the skills folder
    #[arg(long)]
    dest: Option<String>,
    /// Leave out the files that match; may be repeated
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Update these skills together or not at all
    #[arg(long, value_name = "NAME")]
    group: Option<String>,
    /// The repository or folder of a marketplace that is not known yet
    #[arg(long, value_name = "SOURCE")]
    marketplace: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Extra {
    Agents,
    Commands,
}

impl Add {
    pub fn run(self, session: &mut Session) -> Result<Exit> {
        let mut workspace = session.open(if self.list {
            Access::Read
        } else {
            Access::Write
        })?;
        let git = session.git()?;
        let typed = SourceArgs {
            source: self.source,
            reference: self.reference,
            path: self.path,
            marketplace: self.marketplace,
        };
        if self.list {
            let listing = list::list(&workspace, &git, &typed)?;
            let lines = render(&session.ui, &listing);
            // The list is what was asked for, so --quiet keeps it.
            if session.ui.is_silent() && !session.ui.is_json() {
                session.ui.data(&session.ui.render(&lines, false));
            }
            session.ui.say_all(&lines);
            return session.done(listing);
        }
        let with = self.with.iter().map(|extra| {
            if matches!(extra, Extra::Agents) {
                Component::Agent
            } else {
                Component::Command
            }
        });
        let wanted = Wanted {
            names: self.names,
            all: self.all,
            with: with.collect(),
            alias: self.alias,
            dest: self.dest,
            group: self.group,
            exclude: self.exclude,
            fix: self.fix,
        };
        let plan = {
            let opened = OpenedSource::open(&workspace, &git, &typed)?;
            if self.whole {
                opened.plan_whole(&workspace, &opened.choose_plugins(&wanted)?, &wanted)?
            } else {
                let mut offers = opened.choose(&wanted)?;
                if offers.is_empty() {
                    offers = pick(session, &workspace, &opened)?;
                }
                opened.plan(&workspace, &offers, &wanted)?
            }
        };
        let idle = if plan.items.is_empty() {
            "Nothing chosen"
        } else {
            "Already in {harness}"
        };
        let messages = Messages {
            verb: ("add", "Added"),
            idle,
        };
        Ok(session.carry_out(&mut workspace, &git, &plan, messages, false))
    }
}

fn pick(session: &Session, workspace: &Workspace, opened: &OpenedSource) -> Result<Vec<Offer>> {
    if !session.ui.can_ask() || session.is_dry_run() {
        let skills = opened
            .contents()?
            .offers
            .into_iter()
            .filter(|offer| offer.kind == Component::Skill)
            .map(|offer| offer.name)
            .collect::<Vec<_>>();
        return Err(Error::usage(format!(
            "{} has {}: {}",
            opened.source,
            count(skills.len(), "skill"),
            shorten(&skills.join(", "), 400)
        ))
        .hint("name the ones that you want, or pass --all"));
    }
    let choices: Vec<Listed> = list::of_opened(workspace, opened)?
        .skills
        .into_iter()
        .filter(|listed| !listed.added)
        .collect();
    let width = choices
        .iter()
        .map(|listed| label(listed).len())
        .max()
        .unwrap_or(0);
    let labels: Vec<String> = choices
        .iter()
        .map(|listed| {
            format!(
                "{:width$}  {}",
                label(listed),
                shorten(listed.description.as_deref().unwrap_or_default(), 200)
            )
        })
        .collect();
    let picked = session
        .ui
        .pick("Which skills?", &labels, false)
        .unwrap_or_default();
    Ok(picked
        .into_iter()
        .map(|index| choices[index].offer.clone())
        .collect())
}

fn label(listed: &Listed) -> String {
    match listed.offer.kind {
        Component::Skill => listed.offer.name.clone(),
        kind => format!("{} ({})", listed.offer.name, kind.noun()),
    }
}

fn render(ui: &Ui, listing: &Listing) -> Vec<Line> {
    let labels = listing
        .skills
        .iter()
        .map(label)
        .chain(listing.plugins.iter().map(|plugin| plugin.name.clone()));
    let column = labels.map(|label| label.len()).max().unwrap_or(0).min(40) + 4;
    let room = ui.width().unwrap_or(120).saturating_sub(column + 1).max(30);
    let row = |name: &str| {
        Line::from("  ")
            .then(BOLD, name)
            .then(PLAIN, "  ")
            .pad(column)
    };
    let below = |style, text: &str| Line::default().pad(column).then(style, text);
    let mut lines = Vec::new();
    if !listing.skills.is_empty() || listing.marketplace.is_none() {
        let skills = listing
            .skills
            .iter()
            .filter(|listed| listed.offer.kind == Component::Skill)
            .count();
        lines.extend([
            format!("{} has {}", listing.source, count(skills, "skill")).into(),
            Line::default(),
        ]);
    }
    for (index, listed) in listing.skills.iter().enumerate() {
        let mark = if listed.added { "added; " } else { "" };
        let description = shorten(
            listed.description.as_deref().unwrap_or_default(),
            room - mark.len(),
        );
        lines.push(
            row(&label(listed))
                .then(GREEN, mark)
                .then(PLAIN, description),
        );
        let neighbours = [index.wrapping_sub(1), index + 1].map(|other| listing.skills.get(other));
        if neighbours
            .into_iter()
            .flatten()
            .any(|other| label(other) == label(listed))
        {
            lines.push(below(
                DIM,
                &format!("--path {}", shell_word(&listed.offer.path)),
            ));
        }
        lines.extend(
            listed
                .warning
                .as_ref()
                .map(|warning| below(YELLOW, warning)),
        );
    }
    if !listing.never_installed.is_empty() {
        lines.extend([
            Line::default(),
            format!(
                "Never installed, since they run code: {}",
                listing.never_installed.join(", ")
            )
            .into(),
        ]);
    }
    if let Some(marketplace) = &listing.marketplace {
        lines.extend((!lines.is_empty()).then(Line::default));
        lines.extend([
            format!(
                "The marketplace {marketplace} has {}",
                count(listing.plugins.len(), "plugin")
            )
            .into(),
            Line::default(),
        ]);
        for plugin in &listing.plugins {
            lines.push(row(&plugin.name).then(
                PLAIN,
                shorten(plugin.description.as_deref().unwrap_or_default(), room),
            ));
            let skills = plugin.skills.as_ref().filter(|skills| !skills.is_empty());
            lines
                .extend(skills.map(|skills| below(DIM, &format!("skills: {}", skills.join(", ")))));
        }
        let plugin = format!("PLUGIN@{marketplace}");
        let mut command = vec!["add", "--list", &plugin];
        if !listing.source.starts_with('@') {
            command.extend(["--marketplace", &listing.source]);
        }
        lines.extend([
            Line::default(),
            ui.hint(skillsync::Hint::run(&command, "shows one plugin in full")),
        ]);
    }
    lines
}
