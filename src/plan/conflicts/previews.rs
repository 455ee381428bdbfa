//! The conflicts that a dry run or a diff showed, so that `resolve` settles those and no others.
//!
//! A preview changes nothing in the harness, so its notes lie in the cache.

use std::path::PathBuf;

use super::ConflictRecord;
use crate::Result;
use crate::base::{document, fs};
use crate::content::tree::Digest;
use crate::harness::workspace::Workspace;
use crate::plan::{Action, Item, Operation, Plan, UpstreamState};
use crate::source::git::Git;

fn folder(workspace: &Workspace, git: &Git) -> PathBuf {
    let harness = workspace.harness();
    let manifest = harness.root.join(&harness.manifest_name);
    let key = Digest::of(manifest.as_os_str().as_encoded_bytes());
    git.cache_dir().join("previews").join(key.to_string())
}

/// `None` if no preview showed a conflict in the entry as it is now.
pub fn load(workspace: &Workspace, git: &Git, name: &str) -> Option<ConflictRecord> {
    let path = folder(workspace, git).join(format!("{name}.json"));
    ConflictRecord::read(workspace, name, &path).ok()?
}

/// Notes the conflicts of a preview, and drops the notes that `plan` has overtaken.
/// Without a note `resolve` only shows the conflict first, so a failure here is no error.
pub fn update(workspace: &Workspace, git: &Git, plan: &Plan, is_preview: bool) {
    if let Err(error) = try_update(workspace, git, plan, is_preview) {
        log::debug!("the preview was not noted: {error}");
    }
}

fn try_update(workspace: &Workspace, git: &Git, plan: &Plan, is_preview: bool) -> Result<()> {
    let folder = folder(workspace, git);
    let has_notes = folder.is_dir();
    for item in &plan.items {
        let path = folder.join(format!("{}.json", item.name));
        let is_conflict = item.action() == Action::Conflict;
        if is_preview && is_conflict && can_be_resolved(workspace, plan, item) {
            let note = ConflictRecord::of(workspace, plan, item)?;
            fs_err::create_dir_all(&folder)?;
            fs_err::write(path, document::to_json(&note)?)?;
        } else if has_notes && (is_conflict || item.upstream != UpstreamState::Unchecked) {
            fs::optional(fs_err::remove_file(path))?;
        }
    }
    Ok(())
}

/// Only an update can be. A diff also shows those that no sync would make: of a held entry, or
/// of one member of a group.
fn can_be_resolved(workspace: &Workspace, plan: &Plan, item: &Item) -> bool {
    if !matches!(item.operation, Operation::Update) || plan.text.is_some() {
        return false;
    }
    let skills = &workspace.manifest.skills;
    let Some(entry) = skills.get(&item.name) else {
        return false;
    };
    let lacks_mate = entry.group.is_some()
        && skills
            .iter()
            .any(|(name, other)| other.group == entry.group && plan.item(name).is_none());
    let locked = workspace.lock.skills.get(&item.name);
    let stays_at_lock = item.pin().and_then(|pin| pin.sha256) == locked.map(|it| it.upstream);
    stays_at_lock || !(entry.hold || lacks_mate)
}
