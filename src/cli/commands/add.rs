//! `skills add`.

use std::collections::BTreeMap;

use clap::{Args, ValueEnum};
use skillsync::base::text::{count, shell_word};
use skillsync::harness::workspace::{Access, Workspace};
use skillsync::model::{address, release};
use skillsync::ops::add::{OpenedSource, SourceArgs, Wanted};
use skillsync::ops::list::{self, Listed, Listing};
use skillsync::plan::{Notice, Plan};
use skillsync::source::{Component, Skip};
use skillsync::{Error, Result};

use crate::cli::apply::Messages;
use crate::cli::output::Exit;
use crate::cli::session::Session;
use crate::cli::ui::{BOLD, DIM, GREEN, Line, PLAIN, Ui, YELLOW, shorten};
use crate::cli::wording;

#[derive(Args)]
#[command(after_help = "Examples:
  skills add superpowers@claude-plugins-official brainstorming writing-plans
  skills add mattpocock/skills --list
  skills add agent-skills@addy-agent-skills --path references --dest references")]
pub struct Add {
    /// PLUGIN@MARKETPLACE, OWNER/REPO[@SKILL], npm:NAME, the URL of a repository, archive or site, or ./FOLDER; with --list also @MARKETPLACE
    source: String,
    /// The skills to add; on a terminal, leave them out to pick from a list
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// The same as a NAME, as other installers spell it; `*` is --all
    #[arg(short, long = "skill", value_name = "NAME", conflicts_with_all = ["all", "list"])]
    skills: Vec<String>,
    /// Add every skill that the source publishes
    #[arg(long, conflicts_with = "names")]
    all: bool,
    /// With --all, let each sync add what is new and remove what is withdrawn
    #[arg(long, requires = "all", conflicts_with_all = ["whole", "alias", "dest"])]
    follow: bool,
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
    #[arg(short, long, conflicts_with_all = ["all", "names"])]
    list: bool,
    /// Give the skill another name here
    #[arg(long = "as", value_name = "NAME")]
    alias: Option<String>,
    /// Follow this branch, or stay at this tag or commit
    #[arg(long = "ref", value_name = "REF")]
    reference: Option<String>,
    /// Follow the release tags in this range, such as ^4
    #[arg(long, value_name = "RANGE", conflicts_with = "reference")]
    version: Option<String>,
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
    /// Moves the names that were spelled as for other installers into `names`.
    fn gather_names(&mut self) {
        self.names.append(&mut self.skills);
        if let Some((source, skill)) = address::split_skill(&self.source) {
            self.names.push(skill.to_owned());
            self.source = source.to_owned();
        }
        if self.names == ["*"] {
            self.names.clear();
            self.all = true;
        }
    }

    pub fn run(mut self, session: &mut Session) -> Result<Exit> {
        self.gather_names();
        let mut workspace = session.open(if self.list {
            Access::Read
        } else {
            Access::Write
        })?;
        let git = session.git()?;
        let typed = SourceArgs {
            source: self.source,
            reference: self
                .version
                .as_deref()
                .map(release::range_reference)
                .or(self.reference),
            path: self.path,
            marketplace: self.marketplace,
            of_any_age: false,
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
            follow: self.follow,
        };
        let plan = {
            let opened = OpenedSource::open(&workspace, &git, &typed)?;
            if self.whole {
                opened.plan_whole(&workspace, &opened.choose_plugins(&wanted)?, &wanted)?
            } else {
                let offers = opened.choose(&wanted)?;
                if offers.is_empty() {
                    pick(session, &workspace, &opened, &wanted)?
                } else {
                    opened.plan(&workspace, &offers, &wanted)?
                }
            }
        };
        let idle = if plan.items.is_empty() {
            "Nothing chosen; space ticks a row"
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

/// Asks what to add: whole plugins, or single skills.
fn pick(
    session: &Session,
    workspace: &Workspace,
    opened: &OpenedSource,
    wanted: &Wanted,
) -> Result<Plan> {
    let mut plugins = opened.plugins().unwrap_or_default();
    plugins.retain(|plugin| plugin.offer.is_declared);
    if !session.ui.can_ask() || session.is_dry_run() {
        let skills = opened.skills()?;
        let distinct = skills.found.iter().filter(|skill| is_distinct(skill.skip));
        let skills = Vec::from_iter(distinct.map(|skill| skill.offer.name.as_str()));
        let error = Error::usage(format!(
            "{} has {}: {}",
            opened.source,
            count(skills.len(), "skill"),
            shorten(&skills.join(", "), 400)
        ))
        .hint("name the ones that you want, or pass --all");
        if plugins.is_empty() {
            return Err(error);
        }
        return Err(error.hint("--whole adds a plugin with its hooks, agents and commands"));
    }
    let choices: Vec<Listed> = list::of_opened(workspace, opened)?
        .skills
        .into_iter()
        .filter(|listed| !listed.added && is_distinct(listed.skipped))
        .collect();
    let width = choices
        .iter()
        .map(|listed| label(listed).len())
        .max()
        .unwrap_or(0);
    let mut labels = Vec::new();
    for plugin in &plugins {
        labels.push(format!(
            "{}: the whole plugin, with its hooks, agents and commands",
            plugin.offer.name
        ));
    }
    for listed in &choices {
        let description = shorten(listed.description.as_deref().unwrap_or_default(), 200);
        labels.push(format!("{:width$}  {description}", label(listed)));
    }
    let picked = session
        .ui
        .pick("What to add?", &labels, false)
        .unwrap_or_default();
    let (wholes, skills): (Vec<usize>, _) =
        picked.into_iter().partition(|index| *index < plugins.len());
    if wholes.is_empty() {
        let offers = skills
            .iter()
            .map(|index| choices[index - plugins.len()].offer.clone());
        return opened.plan(workspace, &Vec::from_iter(offers), wanted);
    }
    if !skills.is_empty() {
        return Err(
            Error::usage("both a whole plugin and single skills are ticked")
                .hint("add the plugin first; it may hold those skills"),
        );
    }
    let wholes = Vec::from_iter(wholes.into_iter().map(|index| plugins[index].clone()));
    opened.plan_whole(workspace, &wholes, wanted)
}

/// Whether a skill gets a row of its own.
fn is_distinct(skip: Option<Skip>) -> bool {
    !skip.is_some_and(Skip::is_copy)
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
    let rows = Vec::from_iter(listing.skills.iter().filter(|it| is_distinct(it.skipped)));
    if !rows.is_empty() || listing.marketplace.is_none() {
        let skills = rows.iter().filter(|it| it.offer.kind == Component::Skill);
        let skills = count(skills.count(), "skill");
        lines.push(format!("{} has {skills}", listing.source).into());
        lines.push(Line::default());
    }
    let mut namesakes: BTreeMap<String, usize> = BTreeMap::new();
    for listed in &listing.skills {
        *namesakes.entry(label(listed)).or_default() += 1;
    }
    for listed in rows {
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
        let mut remarks = Vec::new();
        let others = namesakes[&label(listed)] - 1;
        if others > 0 {
            let place = shell_word(&listed.offer.path);
            remarks.push(format!("--path {place}, and {others} more of this name"));
        }
        if let Some(why) = listed.skipped {
            remarks.push(format!("not in --all: {}", wording::skip(why)));
        }
        if !remarks.is_empty() {
            lines.push(below(DIM, &remarks.join("; ")));
        }
        if let Some(warning) = &listed.warning {
            lines.push(below(YELLOW, warning));
        }
    }
    let mut unsearched = Vec::new();
    for submodule in &listing.submodules {
        match &submodule.error {
            Some(error) => lines.push(Line::from("  ").then(YELLOW, error)),
            None => unsearched.push(submodule.path.clone()),
        }
    }
    if !unsearched.is_empty() {
        let notice = Notice::SubmodulesNotSearched { paths: unsearched };
        lines.push(Line::default());
        lines.push(Line::of(DIM, wording::notice(ui, "", &notice)));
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
