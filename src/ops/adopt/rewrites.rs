//! Installers such as GSD's rewrite paths and command names to suit the place that they install to.
//! A later version needs the same to work there, so each rewrite becomes a rule.

use std::collections::HashSet;

use crate::base::{fs, path};
use crate::content::rules::{Replace, Rules};
use crate::content::tree::Tree;
use crate::harness::Harness;

#[derive(Clone)]
pub(super) struct Rewrites {
    /// The harness's absolute paths, which a manifest may not hold.
    absolute: Vec<String>,
    /// The harness as any machine finds it.
    portable: String,
}

impl Rewrites {
    pub fn new(harness: &Harness) -> Self {
        let machine = &harness.machine;
        let mut roots = vec![harness.root.clone()];
        let portable = match &harness.project {
            Some(project) => format!("./{}/", fs::relative(&harness.root, project)),
            None => {
                if fs::real_path(&machine.config_dir).is_ok_and(|own| own == harness.root) {
                    roots.insert(0, machine.config_dir.clone());
                }
                let shown = machine.abbreviate(&roots[0]).replace('\\', "/");
                path::strip(&shown, "~")
                    .map_or(format!("{shown}/"), |rest| format!("$HOME/{rest}/"))
            }
        };
        let absolute = roots
            .iter()
            .map(|root| root.display().to_string().replace('\\', "/"));
        Self {
            absolute: absolute.collect(),
            portable,
        }
    }

    /// The rules that `copy` shows to have been applied to `upstream`, and `copy` as they would leave it.
    pub fn detect(&self, copy: &Tree, upstream: &Tree) -> (Vec<Replace>, Tree) {
        let relocation = markdown_rule(r"(~|\$HOME)/\.claude/", &self.portable.replace('$', "$$"));
        let hyphens = markdown_rule(r"\bgsd:([a-z])", "gsd-${1}");
        let mut rules = vec![("/.claude/", relocation), ("gsd:", hyphens)];
        rules.retain(|(mark, _)| markdown(upstream).any(|(_, text)| text.contains(mark)));
        if rules.is_empty() {
            return (Vec::new(), copy.clone());
        }
        let folder = self.portable.trim_end_matches('/').replace('$', "$$");
        let to_portable = self.absolute.iter().map(|root| {
            let find = format!(r"{}($|[^\w.-]|\.\s)", regex::escape(root));
            markdown_rule(&find, &format!("{folder}${{1}}"))
        });
        let portable = applied(to_portable.collect(), copy);
        let with_all = applied(
            rules.iter().map(|(_, rule)| rule.clone()).collect(),
            upstream,
        );
        rules.retain(|(mark, rule)| {
            let with_one = applied(vec![rule.clone()], upstream);
            is_applied(mark, [upstream, &with_one, &with_all], copy, &portable)
        });
        let is_relocated = rules.iter().any(|(mark, _)| *mark == "/.claude/");
        let rules = rules.into_iter().map(|(_, rule)| rule).collect();
        (rules, if is_relocated { portable } else { copy.clone() })
    }
}

pub(super) fn applied(replace: Vec<Replace>, tree: &Tree) -> Tree {
    if replace.is_empty() {
        return tree.clone();
    }
    let rules = Rules {
        replace,
        ..Rules::default()
    };
    rules
        .apply(tree)
        .map_or_else(|_| tree.clone(), |applied| applied.tree)
}

fn markdown_rule(find: &str, with: &str) -> Replace {
    Replace {
        find: find.to_owned(),
        with: with.to_owned(),
        regex: true,
        files: vec!["*.md".to_owned()],
    }
}

fn markdown(tree: &Tree) -> impl Iterator<Item = (&str, &str)> {
    let files = tree.iter().filter(|(file, _)| path::is_markdown(file));
    files.filter_map(|(path, file)| Some((path, file.text()?)))
}

/// Whether, of upstream's lines with `mark`, the copy has more as a rule writes them than as they were.
/// `versions` are upstream, upstream with that rule, and upstream with every rule.
fn is_applied(mark: &str, versions: [&Tree; 3], copy: &Tree, portable: &Tree) -> bool {
    let mut balance = 0;
    for (file, _) in markdown(versions[0]) {
        let lines = |tree| Tree::text(tree, file).unwrap_or_default().lines();
        let as_found: HashSet<&str> = lines(copy).collect();
        let as_portable: HashSet<&str> = lines(portable).collect();
        let [old, with_one, with_all] = versions.map(lines);
        for (old, (with_one, with_all)) in old.zip(with_one.zip(with_all)) {
            if !old.contains(mark) {
                continue;
            }
            let is_rewritten = as_portable.contains(with_one) || as_portable.contains(with_all);
            match (as_found.contains(old), is_rewritten) {
                (false, true) => balance += 1,
                (true, false) => balance -= 1,
                _ => {}
            }
        }
    }
    balance > 0
}
