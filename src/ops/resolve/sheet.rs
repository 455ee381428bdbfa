//! One conflicting file, settled hunk by hunk. Each step is written to the work folder, so none is lost on quitting.

use std::path::PathBuf;

use super::work::{PLACEHOLDER, WorkFolder, untouched};
use crate::Result;
use crate::base::{path, text};
use crate::content::frontmatter::Document;
use crate::content::hunks::{self, Hunk};
use crate::content::merge::{Conflict, ConflictKind, Side};
use crate::content::rules::{self, Extracted};
use crate::content::secrets::LocalSecrets;
use crate::content::stack::EditConflict;
use crate::content::tree::{File, SKILL_FILE, Tree};
use crate::harness::live;
use crate::harness::transaction::scratch;
use crate::harness::workspace::Workspace;

pub struct Sheet {
    pub conflict: EditConflict,
    /// The file in `merged/`.
    pub path: PathBuf,
    pub(super) content: Option<File>,
    /// Upstream's trees. The other side of a conflict may hold the user's patches too.
    public: Vec<Tree>,
    secrets: LocalSecrets,
}

fn secrets_of(sides: &Conflict, content: &Option<File>, public: &[Tree]) -> LocalSecrets {
    let files = [&sides.base, &sides.ours, &sides.theirs, content];
    LocalSecrets::of(files.into_iter().flatten(), &Vec::from_iter(public))
}

impl Sheet {
    pub(super) fn open(
        work: &WorkFolder,
        conflict: &EditConflict,
        public: &[Tree],
    ) -> Result<Self> {
        let sides = &conflict.sides;
        let typed = if work.is_laid_out() {
            work.answer(sides)?
        } else {
            None
        };
        let path = sides
            .path
            .split('/')
            .fold(work.path.join("merged"), |path, name| path.join(name));
        let content = typed.unwrap_or_else(|| Some(untouched(sides)));
        Ok(Self {
            conflict: conflict.clone(),
            path,
            secrets: secrets_of(sides, &content, public),
            public: public.to_vec(),
            content,
        })
    }

    /// Whether a hunk was answered, or the file was edited by hand.
    pub(super) fn has_progress(&self) -> bool {
        let untouched = untouched(&self.conflict.sides);
        self.content
            .as_ref()
            .is_none_or(|file| !file.same_bytes(&untouched))
    }

    /// Takes a side in each hunk that is still open.
    pub(super) fn take_rest(&mut self, side: Side) {
        // From the end, so that the earlier hunks keep their places.
        for hunk in self.hunks().iter().rev() {
            self.take(hunk, side);
        }
    }

    pub fn text(&self) -> &str {
        self.content
            .as_ref()
            .and_then(File::text)
            .unwrap_or_default()
    }

    /// Whether the choice is between two files, or a file and none, rather than between passages.
    pub fn is_whole_file(&self) -> bool {
        let sides = &self.conflict.sides;
        sides.marked.is_none()
            || !matches!(
                sides.kind,
                ConflictKind::BothEdited | ConflictKind::BothAdded
            )
    }

    /// The hunks that are not settled yet. A file that is not text has one, with empty sides.
    pub fn hunks(&self) -> Vec<Hunk> {
        if self.text() != PLACEHOLDER {
            return hunks::find(self.text());
        }
        let [ours, base, theirs] = Default::default();
        vec![Hunk {
            range: 0..PLACEHOLDER.len(),
            line: 1,
            ours,
            base,
            theirs,
        }]
    }

    pub fn take(&mut self, hunk: &Hunk, side: Side) {
        let sides = &self.conflict.sides;
        let (file, passage) = match side {
            Side::Ours => (&sides.ours, &hunk.ours),
            Side::Theirs => (&sides.theirs, &hunk.theirs),
        };
        if self.is_whole_file() {
            self.content = file.clone();
        } else {
            self.replace(hunk, passage);
        }
    }

    pub fn replace(&mut self, hunk: &Hunk, passage: &str) {
        let mut new = self.text().to_owned();
        let passage = text::with_endings_of(passage, &new[hunk.range.clone()]).into_owned();
        new.replace_range(hunk.range.clone(), &passage);
        self.content = self.content.as_ref().map(|file| file.with_bytes(new));
    }

    /// Local text as it may be shown.
    pub fn redacted(&self, passage: &str) -> String {
        let public = Vec::from_iter(&self.public);
        self.secrets
            .redact(&self.conflict.sides.path, passage, &public)
    }

    /// The rules that would keep the user's side of this hunk through every update, if rules can say it.
    pub fn rules_for(&self, hunk: &Hunk, is_single_file: bool) -> Option<Extracted> {
        let sides = &self.conflict.sides;
        let (upstream, mine) = if sides.kind == ConflictKind::DeletedHere {
            let rest = Tree::from([(SKILL_FILE, "")]);
            let mut with_file = rest.clone();
            with_file.set(&sides.path, sides.theirs.clone());
            (with_file, rest)
        } else if !self.is_whole_file()
            && (sides.path == SKILL_FILE || (is_single_file && path::is_markdown(&sides.path)))
        {
            let all = self.hunks();
            let upstream = hunks::settle(self.text(), &all, |other| &other.theirs);
            let mine = hunks::settle(self.text(), &all, |other| {
                if other == hunk {
                    &other.ours
                } else {
                    &other.theirs
                }
            });
            if Document::parse(&upstream)?.body != Document::parse(&mine)?.body {
                return None;
            }
            (
                Tree::from([(SKILL_FILE, &*upstream)]),
                Tree::from([(SKILL_FILE, &*mine)]),
            )
        } else {
            return None;
        };
        Some(rules::extract(&upstream, &mine, None)).filter(|rules| !rules.is_empty())
    }

    pub fn save(&self, workspace: &mut Workspace) -> Result<()> {
        let (harness, lock) = workspace.claim.hold()?;
        match &self.content {
            Some(file) => scratch::write_file(harness, lock, &self.path, file),
            None => scratch::remove(harness, lock, &self.path),
        }
    }

    /// After an editor has had the file.
    pub fn reload(&mut self, workspace: &Workspace) -> Result<()> {
        self.content = live::read_file(&self.path, workspace.harness().platform())?;
        self.secrets = secrets_of(&self.conflict.sides, &self.content, &self.public);
        Ok(())
    }
}
