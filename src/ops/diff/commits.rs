//! The upstream commits that touch one entry.

use crate::Result;
use crate::base::error::ErrorKind;
use crate::base::path;
use crate::model::lock::Locked;
use crate::review::report::{CommitLine, SkillReview};
use crate::source::git::{Commit, ObjectId};
use crate::source::{Origin, Sources};

#[derive(Default)]
pub struct History {
    commits: Vec<CommitLine>,
    remark: Option<String>,
}

impl History {
    /// From `old` to `path` in `new`. The files can be reviewed without it, so a failure is only remarked on.
    pub fn of(sources: &Sources, old: &Locked, new: &Origin, path: &str) -> Self {
        let range = old.commit.as_ref().zip(new.commit.as_ref());
        let Some((from, to)) =
            range.filter(|(from, to)| from != to && old.repository == new.repository)
        else {
            return Self::default();
        };
        let mut paths = vec![old.path.clone(), path::join(&new.root, path)];
        paths.dedup();
        paths.extend(
            old.include
                .iter()
                .filter_map(|it| Some(path::join(&new.root, &it.source(path)?))),
        );
        Self::read(sources, &new.repository, (from, to), &paths).unwrap_or_else(|error| {
            let remark = match error.kind {
                ErrorKind::Unreachable => "its commit subjects are not fetched yet".to_owned(),
                _ => format!("its commit subjects cannot be listed: {error}"),
            };
            Self {
                commits: Vec::new(),
                remark: Some(remark),
            }
        })
    }

    fn read(
        sources: &Sources,
        place: &str,
        (from, to): (&ObjectId, &ObjectId),
        paths: &[String],
    ) -> Result<Self> {
        let repository = sources.repository(place)?;
        let ids = |commit| {
            paths
                .iter()
                .map(|path| repository.id_at(commit, path))
                .collect::<Result<Vec<_>>>()
        };
        let range = repository.commits_between(from, to)?;
        let at_start = ids(from)?;
        let mut commits = Vec::new();
        for commit in &range {
            // As in `git log`, a merge that takes one side's version as it is has changed nothing.
            let own = ids(&commit.id)?;
            let inherits = |parent| ids(parent).as_ref().unwrap_or(&at_start) == &own;
            if !commit.parents.iter().any(inherits) && own.iter().any(Option::is_some) {
                commits.push(line(commit));
            }
        }
        Ok(Self {
            commits,
            remark: range
                .is_empty()
                .then(|| "this goes back to an older commit".to_owned()),
        })
    }

    pub fn added_to(self, mut review: SkillReview) -> SkillReview {
        review.commits = self.commits;
        review.remarks.extend(self.remark);
        review
    }
}

fn line(commit: &Commit) -> CommitLine {
    let date = jiff::Timestamp::from_second(commit.time)
        .unwrap_or_default()
        .strftime("%F")
        .to_string();
    CommitLine {
        id: commit.id.to_string(),
        date,
        subject: commit.subject.clone(),
    }
}
