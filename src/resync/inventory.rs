//! `inventory.tsv`: a name, a source, a path, a baseline hash and perhaps a destination on each line.

use std::collections::HashSet;
use std::path::Path;

use crate::base::document::read_text;
use crate::base::{path, text};
use crate::model::manifest::{Entry, check_name};
use crate::source::Source;
use crate::source::{Address, Place, is_local};
use crate::{Error, Result};

#[derive(Debug, Default, PartialEq)]
pub struct Inventory {
    pub rows: Vec<Row>,
    /// The lines that are no rows, each under its first word.
    pub rejected: Vec<(String, Error)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub name: String,
    pub source: String,
    pub path: String,
    /// `None` for a row that was never vendored.
    pub baseline: Option<String>,
    /// From the skills folder.
    pub dest: Option<String>,
}

impl Inventory {
    pub fn read(file: &Path) -> Result<Self> {
        let missing = || Error::failed(format!("no inventory at {}", file.display()));
        Ok(Self::parse(&read_text(file)?.ok_or_else(missing)?))
    }

    pub fn parse(source: &str) -> Self {
        let (mut inventory, mut names) = (Self::default(), HashSet::new());
        for (line, number) in text::to_lf(text::without_bom(source))
            .split(['\n', '\r'])
            .zip(1..)
        {
            // Spreadsheets quote fields.
            let fields: Vec<&str> = line
                .split('\t')
                .map(|field| field.trim().trim_matches('"').trim())
                .collect();
            if fields
                .iter()
                .find(|field| !field.is_empty())
                .is_none_or(|first| first.starts_with('#'))
            {
                continue;
            }
            let problem = match fields[..] {
                [name, source, path, baseline, ref rest @ ..] if names.insert(name.to_owned()) => {
                    inventory.rows.push(Row {
                        name: name.to_owned(),
                        source: source.to_owned(),
                        path: path.to_owned(),
                        baseline: (baseline != "-").then(|| baseline.to_ascii_lowercase()),
                        dest: rest
                            .first()
                            .filter(|dest| !dest.is_empty())
                            .map(|dest| dest.replace('\\', "/")),
                    });
                    continue;
                }
                [_, _, _, _, ..] => "repeats the name of an earlier row",
                _ => "does not have a name, a source, a path and a baseline with tabs between them",
            };
            let name = fields[0].split([' ', ',', ';']).next().unwrap_or_default();
            inventory.rejected.push((
                name.to_owned(),
                Error::failed(format!("line {number} {problem}")),
            ));
        }
        inventory
    }
}

impl Row {
    /// Its source, ref and path as a manifest spells them.
    pub fn entry(&self) -> Result<Entry> {
        // It is not quoted, since a malformed address may hold a password anywhere.
        let malformed = |why: &str| Error::failed(format!("its source is malformed: {why}"));
        let (source, reference) = match self.source.strip_prefix("git+") {
            Some(rest) => {
                // In `ssh://git@host/kit` the last `@` is not a branch's.
                let is_whole = |place: &str| {
                    place
                        .split_once("://")
                        .map_or(!place.is_empty(), |(_, rest)| rest.contains('/'))
                };
                let parts = rest
                    .rsplit_once('@')
                    .filter(|(place, branch)| is_whole(place) && !branch.is_empty());
                let (place, branch) = parts.ok_or_else(|| malformed("write git+REPO@BRANCH"))?;
                let url = url_of(place)
                    .ok_or_else(|| malformed("write an SSH address as ssh://USER@HOST/PATH"))?;
                (url, Some(branch.to_owned()))
            }
            None => match Address::parse(&self.source).map(|address| address.place) {
                Ok(Place::Plugin { .. }) => (self.source.clone(), None),
                _ => return Err(malformed("write PLUGIN@MARKETPLACE or git+REPO@BRANCH")),
            },
        };
        Ok(Entry {
            reference,
            path: Some(path::clean(&self.path)?),
            ..Entry::new(Source::parse(&source)?)
        })
    }

    /// Its `dest` in a manifest with this skills folder; `None` if it lies there under its own name.
    pub fn destination(&self, skills_dir: &str) -> Result<Option<String>> {
        check_name(&self.name)?;
        let Some(dest) = &self.dest else {
            return Ok(None);
        };
        let inside = path::resolve(path::file_name(skills_dir), dest)
            .filter(|inside| !inside.is_empty() && !dest.contains(':'))
            .ok_or_else(|| {
                Error::failed(format!(
                    "the destination `{dest}` is outside the skills folder's parent"
                ))
            })?;
        path::check(&inside)?;
        let location = path::join(path::parent(skills_dir), &inside);
        Ok((location != path::join(skills_dir, &self.name)).then_some(location))
    }
}

/// `None` for `user@host:path`, which the script never fetched.
fn url_of(place: &str) -> Option<String> {
    if place.contains("://") || (is_local(place) && !place.starts_with(['.', '~'])) {
        return Some(place.to_owned());
    }
    let host = place.split('/').next()?;
    let is_host = !host.contains('@')
        && host
            .split_once(':')
            .is_none_or(|(_, port)| port.parse::<u16>().is_ok());
    is_host.then(|| format!("https://{place}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(source: &str, dest: &str) -> Row {
        Inventory::parse(&format!("tidy\t{source}\tskills/tidy\t-\t{dest}"))
            .rows
            .remove(0)
    }

    #[test]
    fn an_inventory_as_people_save_it_reads_the_same() {
        let clean =
            Inventory::parse("a\tkit@shop\tskills/a\t0123456789abcdef\nb\tkit@shop\tb\t-\t../b\n");
        let saved = "\u{feff}# names\r\n\r\n\"a\"\t kit@shop\tskills/a \t0123456789ABCDEF\t\r\n\t\t\t\rb\tkit@shop\tb\t-\t..\\b";
        assert_eq!((clean.rows.len(), &clean), (2, &Inventory::parse(saved)));
    }

    #[test]
    fn short_and_repeated_rows_are_named_with_their_lines() {
        let inventory = Inventory::parse("a\tk@s\tfirst\t-\nb k@s b -\na\tk@s\tsecond\t-\n");
        assert_eq!(
            inventory
                .rows
                .iter()
                .map(|row| row.path.as_str())
                .collect::<Vec<_>>(),
            ["first"]
        );
        let rejected = inventory
            .rejected
            .iter()
            .map(|(name, error)| (name.as_str(), &error.cause[..6]));
        assert_eq!(
            rejected.collect::<Vec<_>>(),
            [("b", "line 2"), ("a", "line 3")]
        );
    }

    #[test]
    fn a_git_row_gives_its_url_and_branch() {
        for (source, url, branch) in [
            (
                "git+git.example/acme/kit@main",
                "https://git.example/acme/kit",
                "main",
            ),
            (
                "git+git.example:8443/kit@v/2",
                "https://git.example:8443/kit",
                "v/2",
            ),
            (
                "git+ssh://git@git.example/kit@dev",
                "ssh://git@git.example/kit",
                "dev",
            ),
            ("git+C:/repos/kit@main", "C:/repos/kit", "main"),
            ("git+/srv/kit@main", "/srv/kit", "main"),
        ] {
            let entry = row(source, "").entry().unwrap();
            assert_eq!(
                (entry.source.as_typed(), entry.reference.as_deref()),
                (url, Some(branch))
            );
        }
        for source in [
            "git+git.example/kit",
            "git+git.example/kit@",
            "git+@main",
            "git+ssh://git@git.example/kit",
            "git+git@git.example:kit@main",
            "a/b",
        ] {
            assert!(
                row(source, "")
                    .entry()
                    .unwrap_err()
                    .to_string()
                    .contains("malformed"),
                "{source}"
            );
        }
    }

    #[test]
    fn a_destination_is_counted_from_the_skills_folder() {
        let destination = |dest| row("k@s", dest).destination("skills");
        assert_eq!(destination("../shared"), Ok(Some("shared".to_owned())));
        assert_eq!(destination("other"), Ok(Some("skills/other".to_owned())));
        assert_eq!(destination("./tidy/"), Ok(None));
        for outside in [
            "..",
            "../..",
            "../../x",
            "/x",
            "C:\\x",
            "../.git/hooks",
            "a\0b",
        ] {
            assert!(destination(outside).is_err(), "{outside}");
        }
    }
}
