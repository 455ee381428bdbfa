//! The upstream commits that touch one entry.

use crate::Result;
use crate::base::path;
use crate::model::lock::Locked;
use crate::review::links;
use crate::review::report::{CommitLine, Remark, SkillReview};
use crate::source::git::{Commit, ObjectId};
use crate::source::{Origin, Sources};

#[derive(Default)]
pub struct CommitLog {
    commits: Vec<CommitLine>,
    remark: Option<Remark>,
}

impl CommitLog {
    /// From `old` to `path` in `new`. The files can be reviewed without it, so a failure is only remarked on.
    pub fn of(sources: &Sources, old: &Locked, new: &Origin, path: &str) -> Self {
        let range = old.origin.commit().zip(new.commit());
        let Some((from, to)) =
            range.filter(|(from, to)| from != to && old.origin.repository == new.repository)
        else {
            return Self::default();
        };
        let mut paths = vec![old.repository_path(), path::join(&new.root, path)];
        paths.dedup();
        paths.extend(
            old.selection
                .include
                .iter()
                .filter_map(|it| Some(path::join(&new.root, &it.source(path)?))),
        );
        Self::read(sources, &new.repository, (from, to), &paths).unwrap_or_else(|error| {
            let remark = Remark::CommitsUnlisted { error };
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
                commits.push(line(place, commit));
            }
        }
        Ok(Self {
            commits,
            remark: range.is_empty().then_some(Remark::OlderCommit),
        })
    }

    pub fn added_to(self, mut review: SkillReview) -> SkillReview {
        // A host compares only forwards, and would show nothing.
        if matches!(self.remark, Some(Remark::OlderCommit)) {
            review.links.compare = None;
        }
        review.commits = self.commits;
        review.notices.extend(self.remark);
        review
    }
}

fn line(repository: &str, commit: &Commit) -> CommitLine {
    let date = jiff::Timestamp::from_second(commit.time)
        .unwrap_or_default()
        .strftime("%F")
        .to_string();
    CommitLine {
        id: commit.id.to_string(),
        date,
        subject: commit.subject.clone(),
        url: links::commit(repository, commit.id.as_str()),
    }
}
