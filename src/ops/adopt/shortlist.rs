//! Drops the versions that cannot be a copy's base before their files are read, by the wording of
//! SKILL.md and by git's ids.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use super::copy::LocalCopy;
use super::index::Lead;
use super::verdict::{RENAMED_AT, TELLING_PAIRS};
use super::versions::UpstreamVersion;
use crate::base::{path, text};
use crate::content::tree::SKILL_FILE;
use crate::source::Sources;
use crate::source::git::NodeKind;

/// Versions times files. Up to this, every version is read.
const READ_ALL: usize = 1_000;
/// How many more of the copy's files than its base another version may have, by chance.
const SLACK: usize = 2;
/// By how much a skill's likeness may fall short of that of a sure match.
const LIKENESS_SLACK: f64 = 0.3;

pub(super) fn shorten(sources: &Sources, copy: &LocalCopy, leads: &mut Vec<Lead>) {
    if copy.names_its_version() {
        return;
    }
    let likenesses = leads.iter().filter_map(|lead| lead.likeness);
    let best = likenesses.fold(0.0, f64::max);
    if best >= RENAMED_AT && copy.wording.size() >= 2 * TELLING_PAIRS {
        leads.retain(|lead| lead.likeness.is_none_or(|own| own >= best - LIKENESS_SLACK));
    }
    by_ids(sources, copy, leads);
}

/// Where the ids tell nothing, as after a formatter has been over every file, all versions stay.
fn by_ids(sources: &Sources, copy: &LocalCopy, leads: &mut [Lead]) {
    let tree = copy.files.content.to_tree(SKILL_FILE);
    let count: usize = leads.iter().map(|lead| lead.versions.len()).sum();
    if copy.is_file() || count * tree.len() <= READ_ALL {
        return;
    }
    let mut numbers = HashMap::new();
    for (number, (name, file)) in tree.iter().enumerate() {
        let with_lf = file.text().map(text::to_lf);
        let forms = with_lf.as_deref().map(str::as_bytes).into_iter();
        for id in forms.chain([file.bytes()]).filter_map(blob_id) {
            numbers.insert((name.to_owned(), id), number);
        }
    }
    let versions = leads.iter().flat_map(|lead| &lead.versions);
    let shared = versions.map(|version| shared_files(sources, version, &numbers));
    let mut is_kept = worth_reading(&Vec::from_iter(shared)).into_iter();
    for lead in leads {
        lead.versions.retain(|_| is_kept.next().unwrap_or(true));
    }
}

fn blob_id(bytes: &[u8]) -> Option<String> {
    let id = git2::Oid::hash_object(git2::ObjectType::Blob, bytes).ok()?;
    Some(id.to_string())
}

/// The numbers of the copy's files that `version` has. `None` if its ids do not cover all its content.
fn shared_files(
    sources: &Sources,
    version: &UpstreamVersion,
    numbers: &HashMap<(String, String), usize>,
) -> Option<Vec<usize>> {
    let place = version.place();
    let nodes = sources.snapshot(&version.origin).ok()?.list(&place).ok()?;
    let mut shared = Vec::new();
    for node in &nodes {
        if matches!(node.kind, NodeKind::Symlink | NodeKind::Submodule) {
            return None;
        }
        let name = path::strip(&node.path, &place)?.to_owned();
        shared.extend(numbers.get(&(name, node.id.as_ref()?.as_str().to_owned())));
    }
    (!nodes.is_empty()).then_some(shared)
}

/// Those that share about the most files. A file that none of them has keeps a version that does,
/// since a copy whose files come from several versions is based on the oldest.
fn worth_reading(shared: &[Option<Vec<usize>>]) -> Vec<bool> {
    let mut ranked = Vec::new();
    for (position, files) in shared.iter().enumerate() {
        ranked.extend(files.as_ref().map(|files| (position, files)));
    }
    ranked.sort_by_key(|(_, files)| Reverse(files.len()));
    let most = ranked.first().map_or(0, |(_, files)| files.len());
    let mut is_kept = vec![true; shared.len()];
    let mut covered = BTreeSet::new();
    for (position, files) in ranked {
        let has_another = files.iter().any(|file| !covered.contains(file));
        is_kept[position] = has_another || files.len() + SLACK >= most;
        covered.extend(files.iter().copied());
    }
    is_kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_read_if_it_shares_about_the_most_files_or_one_that_the_others_lack() {
        let shared = [
            Some(vec![0]),
            Some(vec![0, 1, 2, 3, 4]),
            Some(vec![0, 1, 2]),
            Some(vec![5]),
            None,
        ];
        assert_eq!(worth_reading(&shared), [false, true, true, true, true]);
    }

    #[test]
    fn all_are_read_if_none_shares_a_file() {
        assert_eq!(worth_reading(&[Some(vec![]), Some(vec![])]), [true, true]);
    }
}
