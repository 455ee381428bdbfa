//! Merges the text of one file.

use std::collections::BTreeMap;

use super::{Hunk, Side, Step, Three, markers};
use crate::git::line_merge::{self, OnConflict};

pub struct Merged<'a> {
    texts: Three<&'a str>,
}

pub fn merge(texts: Three<&str>, _markdown: bool) -> Merged<'_> {
    Merged { texts }
}

impl Merged<'_> {
    fn run(&self, on_conflict: OnConflict) -> (String, bool) {
        let Three { base, ours, theirs } = self.texts;
        line_merge::merge(base, ours, theirs, on_conflict).unwrap_or_else(|| (markers::around(self.texts), false))
    }

    pub fn is_clean(&self) -> bool {
        self.run(OnConflict::Mark).1
    }

    pub fn text(&self, prefer: Option<Side>) -> String {
        self.run(match prefer {
            None => OnConflict::Mark,
            Some(Side::Ours) => OnConflict::Ours,
            Some(Side::Theirs) => OnConflict::Theirs,
        })
        .0
    }

    pub fn notes(&self, _prefer: Option<Side>) -> BTreeMap<Step, Vec<Hunk>> {
        BTreeMap::new()
    }
}
