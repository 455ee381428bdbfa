//! A text whose pieces are ranked, so that it can be cut to a size with its structure intact.

use std::collections::BTreeSet;

/// What a piece is, most important first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Blocker,
    Flag,
    Row,
    Note,
    MoreFlags,
    Commit,
    /// The start of the diff of a flagged file, or of a change that many skills share.
    KeyDiff,
    /// The start of the diff of a file that an agent loads, and the rest of a key diff.
    LoadedDiff,
    OtherDiff,
    OlderCommit,
    RestOfDiff,
    /// Of a plugin's tests and docs, or of an update that a sync does not apply.
    IdleDiff,
}

/// A heading, list or fold, which is written only if a piece inside it is.
#[derive(Clone, Copy)]
pub struct Group(usize);

struct Node {
    parent: Option<usize>,
    children: Vec<usize>,
    open: String,
    close: String,
    /// Follows the children if one of them is left out.
    gap: &'static str,
    is_piece: bool,
    is_kept: bool,
}

pub struct Outline {
    nodes: Vec<Node>,
    /// Each piece's rank, its turn within that rank, and its node.
    pieces: Vec<(Rank, usize, usize)>,
}

impl Outline {
    pub const ROOT: Group = Group(0);

    pub fn new() -> Self {
        let mut outline = Self {
            nodes: Vec::new(),
            pieces: Vec::new(),
        };
        outline.node(None, String::new(), String::new(), "");
        outline
    }

    pub fn group(&mut self, parent: Group, open: String, close: &str, gap: &'static str) -> Group {
        Group(self.node(Some(parent.0), open, close.to_owned(), gap))
    }

    /// Groups take turns within a rank, so that a long one cannot crowd out the others.
    pub fn add(&mut self, parent: Group, rank: Rank, text: String) {
        let turn = self.nodes[parent.0].children.len();
        let node = self.node(Some(parent.0), text, String::new(), "");
        self.nodes[node].is_piece = true;
        self.pieces.push((rank, turn, node));
    }

    fn node(
        &mut self,
        parent: Option<usize>,
        open: String,
        close: String,
        gap: &'static str,
    ) -> usize {
        let index = self.nodes.len();
        if let Some(parent) = parent {
            self.nodes[parent].children.push(index);
        }
        self.nodes.push(Node {
            parent,
            children: Vec::new(),
            open,
            close,
            gap,
            is_piece: false,
            is_kept: false,
        });
        index
    }

    /// The text within `room` bytes, and the ranks of which something is left out.
    pub fn fit(mut self, mut room: usize) -> (String, BTreeSet<Rank>) {
        let mut pieces = std::mem::take(&mut self.pieces);
        pieces.sort_unstable();
        let mut left_out = BTreeSet::new();
        // A group loses only its end, so that a diff never has a hole.
        let mut ended = BTreeSet::new();
        for &(rank, _, node) in &pieces {
            let path = std::iter::successors(Some(node), |&it| self.nodes[it].parent);
            let needed: Vec<usize> = path.filter(|&it| !self.nodes[it].is_kept).collect();
            let size: usize = needed.iter().map(|&it| self.nodes[it].size()).sum();
            let parent = self.nodes[node].parent;
            if size > room || ended.contains(&parent) {
                left_out.insert(rank);
                ended.insert(parent);
                continue;
            }
            room -= size;
            for index in needed {
                self.nodes[index].is_kept = true;
            }
        }
        let mut text = String::new();
        self.write(0, &mut text);
        (text, left_out)
    }

    fn write(&self, index: usize, out: &mut String) {
        let node = &self.nodes[index];
        if !node.is_kept {
            return;
        }
        out.push_str(&node.open);
        for &child in &node.children {
            self.write(child, out);
        }
        if node.children.iter().any(|&child| self.is_left_out(child)) {
            out.push_str(node.gap);
        }
        out.push_str(&node.close);
    }

    /// A group that never had a piece is not missed.
    fn is_left_out(&self, index: usize) -> bool {
        let node = &self.nodes[index];
        !node.is_kept && (node.is_piece || node.children.iter().any(|&it| self.is_left_out(it)))
    }
}

impl Node {
    fn size(&self) -> usize {
        self.open.len() + self.gap.len() + self.close.len()
    }
}
