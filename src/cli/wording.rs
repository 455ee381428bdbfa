//! The sentences for what the library reports as data.

use serde_json::Value;
use skillsync::base::error::ErrorKind;
use skillsync::base::path;
use skillsync::base::text::count;
use skillsync::content::hunks::Flaw;
use skillsync::content::rules::Overridden;
use skillsync::content::stack::EditConflict;
use skillsync::entry::Staleness;
use skillsync::model::license::{self, License};
use skillsync::plan::{Exclusion, KeptFolder, Notice};
use skillsync::review::report::{Remark, Review};
use skillsync::source::{Component, Skip};

use super::plugin_wording;
use super::ui::{Ui, shorten};

/// `name` is the entry that the notice is about, if it is about one.
pub fn notice(ui: &Ui, name: &str, notice: &Notice) -> String {
    match notice {
        Notice::Moved { from, to } if path::parent(from) == path::parent(to) => {
            format!("upstream renamed it to {}", path::file_name(to))
        }
        Notice::Moved { to, .. } => format!("upstream moved it to {to}"),
        Notice::BecameSkill { location } => format!("it is a skill now, at {location}"),
        Notice::PluginRenamed { to } => format!("its plugin is now called {to}"),
        Notice::RepositoryChanged { to } => format!("it now comes from {to}"),
        Notice::TagMoved { tag } => format!("upstream has moved the tag {tag} to another commit"),
        Notice::HistoryRewritten => {
            "upstream went back, or its history was rewritten: it no longer builds on the locked commit".into()
        }
        Notice::LockedVersionGone => "the locked version is gone; its patches fit the new one as they are".into(),
        Notice::Gone { path, candidates } if candidates.is_empty() => {
            format!("upstream no longer has {path}; kept as it is")
        }
        Notice::Gone { path, candidates } => format!(
            "upstream no longer has {path}; kept as it is; if it became {}, set that as its `path` in the manifest",
            candidates.join(" or ")
        ),
        Notice::PluginWithdrawn => "its plugin has left the marketplace; kept as it is".into(),
        Notice::FetchNotNewer => "the last fetch is not known to be newer than the lock, so it stays; sync online".into(),
        Notice::Flawed { problem } => problem.clone(),
        Notice::Overridden(change) => overridden(change),
        Notice::ExcludedChanged { added, changed } => excluded(added, changed),

        Notice::Release { tag } => format!("release {tag}"),
        Notice::NewerRelease { tag } => format!("{tag} is out, beyond the `ref` or `version` in the manifest"),
        Notice::Waiting { version } => format!("{version} is waiting until it is as old as `min-age`"),
        Notice::LockIsNewer => "upstream has no newer version that is as old as `min-age`".into(),
        Notice::Undated => "its source gives no dates, so `min-age` cannot hold it back".into(),

        Notice::OtherLicense => "it has other terms than the rest of its source".into(),
        Notice::Relicensed => "only its licence changed".into(),
        Notice::MembersWaiting { source, names } => {
            format!("New in {source}, and waiting until as old as `min-age`: {}", first_of(names, 12))
        }
        Notice::WaitsFor { other } => format!("waits for {other}"),
        Notice::NeedDeclined { name, by } => {
            format!("{by} now calls {name}, which is not installed; {} adds it", ui.command(&["lint", "--fix", by]))
        }
        Notice::NewInSet => "new in the set that you follow".into(),
        Notice::Needed { by } => format!("{by} now needs it"),
        Notice::Withdrawn { renamed_to: Some(name) } => format!("upstream renamed it to {name}"),
        Notice::Withdrawn { .. } => "withdrawn from the set that you follow".into(),
        Notice::KeptForEdits => {
            format!("it has your edits, so it is not removed; {} removes it", ui.command(&["remove", name]))
        }
        Notice::RulesExtended => "it gets a rule that mends its references, as its siblings have".into(),
        Notice::NewUpstream { source, names } => format!(
            "New in {source}: {}; {} describes them",
            first_of(names, 12),
            ui.command(&["add", "--list", source])
        ),

        Notice::Parts { added, removed, renamed, changed, unused_files } => {
            plugin_wording::parts([added, removed, changed], renamed, *unused_files)
        }
        Notice::Runs { change, runner } => plugin_wording::runner(*change, runner),
        Notice::RulesFollowParts => "your rules follow the renamed parts".into(),
        Notice::Shadowed { by } => format!("Claude Code loads the installed plugin {by} instead; uninstall or disable that one"),
        Notice::NeedsPlugins { plugins } => {
            format!("it depends on plugins that nothing installs for it: {}; add each with --whole", plugins.join(", "))
        }
        Notice::NeedsPackages { packages, folder } => format!(
            "nothing installs the packages of its package.json: {}; if its hooks or servers need them, run `npm install --no-package-lock` in {folder}",
            plugin_wording::listed(packages)
        ),
        Notice::ExpectsInstaller { source, plugin } => format!(
            "it looks for its own files where an installer would put them; {} points it to its folder",
            ui.command(&["add", source, plugin, "--whole", "--fix"])
        ),

        Notice::HeldUpdate => "an update is waiting; remove `hold` from the manifest to take it".into(),
        Notice::HeldSourceChange => {
            "its source, ref or path has changed; remove `hold` from the manifest to follow that".into()
        }
        Notice::WaitsForGroup { group, member } => format!("waits for {member}, in its group {group}"),
        Notice::NotSelected => "not selected".into(),
        Notice::UnknownOrigin { is_locked: false, .. } => {
            format!("of unknown origin, so left alone; {} takes it over", ui.command(&["adopt", name]))
        }
        Notice::UnknownOrigin { has_update, .. } => format!(
            "of unknown origin, so left alone{}; {} keeps the difference, {} drops it",
            if *has_update { " though an update is waiting" } else { "" },
            ui.command(&["patch", "save", name]),
            ui.command(&["restore", name]),
        ),

        Notice::LeftOut { file, why } => left_out(ui, name, file, *why),
        Notice::PatchAdds { files } => format!("its patch adds {}", files.join(", ")),
        Notice::RulesSaved { keys, excluded, prefixes } => {
            let lists = [("frontmatter", keys), ("exclude", excluded), ("replace", prefixes)];
            let lists = lists.iter().filter(|(_, list)| !list.is_empty());
            let rules: Vec<String> = lists.map(|(kind, list)| format!("{kind} {}", list.join(", "))).collect();
            format!("saved as rules in the manifest: {}", rules.join("; "))
        }
        Notice::RulesRemoved { keys } => format!("upstream's again, so no longer a rule: {}", keys.join(", ")),
        Notice::EditReplaced { key, value } => {
            let edit = match value {
                Some(value) => format!("{key} \"{}\"", shorten(value, 300)),
                None => format!("removal of {key}"),
            };
            format!("this replaces your unsaved {edit}; {} brings it back", ui.command(&["undo"]))
        }
        Notice::ResolutionFlawed { file, flaw } => match flaw {
            Flaw::Misnumbered { line } => format!("{file}:{line} is out of sequence in its numbered list"),
            Flaw::Repeated { line } => format!("{file}:{line} now stands twice"),
            Flaw::UnclosedFence => format!("{file} now has a code block that is never closed"),
            Flaw::Frontmatter { problem } => format!("{file}: {problem}"),
        },
        Notice::LitterReplaced { file } => format!("upstream now ships {file}, which replaces the one here"),
        Notice::SecretKept { file } => format!("upstream no longer has {file}; your copy stays, untracked"),
        Notice::FolderTooLarge => "the folder is past the limits, so the files that you added are left as they are".into(),

        Notice::FolderKept { why } => match why {
            KeptFolder::Asked => "the folder is yours now",
            KeptFolder::TakenOver => "another entry has its place now",
            KeptFolder::UnknownOrigin => "the folder was not installed here, so it is left alone",
            KeptFolder::Edited => "it left the manifest; the folder has your edits, so it stays",
            KeptFolder::TrackedByGit => "it left the manifest; git tracks the folder, so it stays",
            KeptFolder::Unreadable => "the folder cannot be read whole, so it is left for you to delete",
        }
        .into(),
        Notice::PatchesKept { folder } => format!("its patch files are left alone in {folder}"),
        Notice::UnsavedEditsRemoved => format!("it had unsaved edits; {} brings them back", ui.command(&["undo"])),
        Notice::LeftManifest => "it left the manifest".into(),

        Notice::NextSyncRebuilds { undoes_installer: true } => "the next sync undoes its installer's rewrites".into(),
        Notice::NextSyncRebuilds { .. } => "the next sync applies the manifest's rules and patches".into(),
        Notice::AddedFilesLeft { files, folder: Some(folder) } => {
            format!("files that you added stay in {folder}, out of the patch: {}", files.join(", "))
        }
        Notice::AddedFilesLeft { files, .. } => format!(
            "files that you added stay unsaved edits until {}: {}",
            ui.command(&["patch", "save", name]),
            files.join(", ")
        ),
        Notice::LeftInCopy { file, why: Exclusion::Symlink, folder } => format!("{file} is a symlink, so it stays only in {folder}"),
        Notice::LeftInCopy { file, why, folder } => format!(
            "{file} looks like {}, so all your edits to it stay only in {folder}; to keep them, copy it over after {}, then run {}",
            if *why == Exclusion::Litter { "litter" } else { "a secret" },
            ui.command(&["install"]),
            ui.command(&["patch", "save", name, file]),
        ),
        Notice::EditsLeft { files, folder: Some(folder) } => {
            format!("its differences stay in {folder}, out of any patch: {}", files.join(", "))
        }
        Notice::EditsLeft { files, .. } => format!(
            "its differences stay unsaved edits until {}: {}",
            ui.command(&["patch", "save", name]),
            files.join(", ")
        ),
        Notice::HashUnmatched => "no version in its source has the recorded hash".into(),
        Notice::NoEarlierVersions => format!(
            "its site keeps no earlier versions, so what differs may be your edits or only its age; {} takes the site's files",
            ui.command(&["restore", name])
        ),
        Notice::OlderVersionTaken => {
            "a later version is a little closer, but would keep some of upstream's work out".into()
        }
        Notice::UncertainVersion => "the recorded version was not found, and the closest is uncertain".into(),
        Notice::ReadFromOtherAgent => format!("read from .agents/skills; {} makes its folder here", ui.command(&["install"])),
        Notice::NoFolderYet { is_recorded_version: true } => format!("has no folder yet; {} makes it", ui.command(&["install"])),
        Notice::NoFolderYet { .. } => {
            format!("has no folder, and the recorded version was not found; {} takes the newest", ui.command(&["install"]))
        }
        Notice::LaterThanBaseline => "it is a copy of a later version than its baseline".into(),
        Notice::PlacedByContent => "no version has its baseline, so it was placed by its content".into(),
        Notice::BaselineGone => {
            "its baseline is gone from upstream, so the next sync moves it to the current version".into()
        }
        Notice::PatchReverted { files } => format!("its patch's edits to {} were reverted, and stay so", files.join(", ")),
        Notice::PatchUnusable { error } => {
            format!("its edits are kept as unsaved ones, since its patch does not apply ({error})")
        }
        Notice::Recovery { text } => text.clone(),
        Notice::RecordUnread { error } => format!("an installer's record was not read: {error}"),
        Notice::RowDiffers { name, keys, manifest } => format!(
            "the row of {name} differs from its entry in {}; only the entry counts, so change it in {manifest}",
            keys.join(", ")
        ),

        Notice::CredentialsNotStored => {
            "the credentials in the URL are used once and not stored; for later, set up a git credential helper, or put a download's full URL in a manifest that you do not share".into()
        }
        Notice::SourceWillNotTravel { folder } => {
            format!("{folder} will not travel with the manifest: another machine needs it in the same place")
        }
        Notice::PassedOver { source, why, paths } => passed_over(ui, source, *why, paths),
        Notice::NotAdded { name, error } => not_added(ui, name, error),
        Notice::AlreadyAdded { path, name } => format!("{path} is here already, as `{name}`"),
        Notice::SubmodulesNotSearched { paths } => {
            format!("did not look in {} ({}); `--path` does", count(paths.len(), "submodule"), some_of(paths))
        }
        Notice::AlsoOffered { counts } => also_offered(counts),
        Notice::NoneOfKind { source, folder, scope: Some(scope) } => format!("{source} has no {folder} in `{scope}`"),
        Notice::NoneOfKind { source, folder, .. } => format!("{source} has no {folder}"),
        Notice::NotInstalled { parts } => {
            format!("not installed, since they run code: {}; `add --whole` vendors a plugin with them", some_of(parts))
        }
        Notice::LinkInTheWay { location } => {
            format!("{location} is not a link or an untouched copy of ours, so it is left alone")
        }
        Notice::IdleRule { skill: None, rule, pattern } => format!("the {rule} rule `{pattern}` matches nothing"),
        Notice::IdleRule { skill: Some(skill), rule, pattern } if pattern.is_empty() => {
            format!("{skill}: the {rule} rule matches nothing, as there is no SKILL.md")
        }
        Notice::IdleRule { skill: Some(skill), rule, pattern } => {
            format!("{skill}: the {rule} rule `{pattern}` matches nothing")
        }
        Notice::RuleNamesStranger { find, skill } => {
            format!("the replace rule `{find}` names `{skill}`, which is not in the manifest")
        }
    }
}

/// The first few of a list that may be long.
pub fn some_of(names: &[String]) -> String {
    first_of(names, 4)
}

pub fn first_of(names: &[String], most: usize) -> String {
    if names.len() <= most {
        return names.join(", ");
    }
    let (shown, rest) = names.split_at(most - 1);
    format!("{} and {} more", shown.join(", "), rest.len())
}

pub fn license(name: &str) -> String {
    match name {
        License::NONE => "no licence".into(),
        License::UNKNOWN => "a licence that is not a known open one".into(),
        _ if license::is_open(name) => name.to_owned(),
        _ => format!("\"{name}\", which is not a known open licence"),
    }
}

fn excluded(added: &[String], changed: &[String]) -> String {
    let mut parts = Vec::new();
    for (verb, files) in [("added", added), ("changed", changed)] {
        if !files.is_empty() {
            parts.push(format!("{verb} {}", some_of(files)));
        }
    }
    format!(
        "upstream {}, which your `exclude` leaves out",
        parts.join(" and ")
    )
}

pub fn skip(why: Skip) -> &'static str {
    match why {
        Skip::Clash => "one name for different things",
        Skip::Unlisted => "not listed in the source's manifests",
        Skip::Internal => "marked internal",
        Skip::Sample => "a template or an example",
        Skip::Nested => "part of another skill",
        Skip::Fixture => "test data",
        Skip::Variant => "another build of a skill",
        Skip::Mirror => "a copy of a skill",
    }
}

fn passed_over(ui: &Ui, source: &str, why: Skip, paths: &[String]) -> String {
    let text = format!("passed over ({}): {}", skip(why), some_of(paths));
    if why != Skip::Clash {
        return text;
    }
    let add = ui.command(&["add", source, "--path", &paths[0], "--as", "NAME"]);
    format!("{text}; {add} adds one")
}

fn not_added(ui: &Ui, name: &str, error: &skillsync::Error) -> String {
    let error = ui.for_this_harness(error.clone());
    let hints = error.hints.iter().map(|hint| format!("; {hint}"));
    format!("{name} is left out: {error}{}", String::from_iter(hints))
}

fn also_offered(counts: &[(Component, usize)]) -> String {
    let amounts = Vec::from_iter(counts.iter().map(|(kind, n)| count(*n, kind.noun())));
    let kinds = Vec::from_iter(counts.iter().map(|(kind, _)| kind.folder()));
    format!(
        "not taken: {}; `--with {}` adds them",
        amounts.join(" and "),
        kinds.join(",")
    )
}

fn left_out(ui: &Ui, name: &str, file: &str, why: Exclusion) -> String {
    let save = ui.command(&["patch", "save", name, file]);
    match why {
        Exclusion::Secret { line } => {
            let place = line
                .map(|line| format!(" at line {line}"))
                .unwrap_or_default();
            format!(
                "{file} looks like a secret{place}, so it is left out of the patch; {save} takes it"
            )
        }
        Exclusion::Litter => {
            format!("{file} looks like litter, so it is left out of the patch; {save} takes it")
        }
        Exclusion::Symlink => format!("{file} is a symlink, which no patch can hold"),
        Exclusion::LitterInSource => {
            format!("{file} looks like litter, so it is not copied from the source")
        }
        Exclusion::SecretInSource => {
            format!("{file} looks like a secret, so it is not copied from the source")
        }
    }
}

fn overridden(
    Overridden {
        key, new, yours, ..
    }: &Overridden,
) -> String {
    let rule = if yours.is_some() {
        "your rule overrides that"
    } else {
        "your rule removes it"
    };
    match new {
        Some(Value::String(text)) => {
            format!("upstream's {key} is now \"{}\"; {rule}", shorten(text, 300))
        }
        Some(value) => format!(
            "upstream's {key} is now {}; {rule}",
            shorten(&value.to_string(), 300)
        ),
        None => format!("upstream removed {key}; {rule}"),
    }
}

/// As in `SKILL.md: edited both here and upstream (your unsaved edit)`. Without `is_update`, the
/// other side is a change to the entry's own rules or patches.
pub fn conflict(conflict: &EditConflict, is_update: bool) -> String {
    let ours = match &conflict.patch {
        Some(patch) => format!(
            "patch {}: \"{}\"",
            patch.file_name(),
            shorten(patch.reason(), 100)
        ),
        None => "your unsaved edit".to_owned(),
    };
    let sides = &conflict.sides;
    match (is_update, &sides.theirs) {
        (true, _) => {
            let reasons: String = sides
                .reasons
                .iter()
                .map(|reason| format!("; {reason}"))
                .collect();
            format!("{}: {} ({ours}){reasons}", sides.path, sides.kind)
        }
        (false, None) => format!(
            "{}: edited here, but no longer installed ({ours})",
            sides.path
        ),
        (false, Some(_)) => format!(
            "{}: edited here, and changed by the lock, a rule or a patch ({ours})",
            sides.path
        ),
    }
}

pub fn staleness(staleness: &Staleness) -> String {
    match staleness {
        Staleness::LeftManifest => "it left the manifest".into(),
        Staleness::NotLocked => "it is not in the lock".into(),
        Staleness::ManifestChanged => "its entry or rules changed".into(),
        Staleness::PatchChanged { file } => format!("{file} changed"),
        Staleness::Misplaced { location } => format!("it is still at {location}"),
        Staleness::Behind => "it is behind what the lock builds".into(),
        Staleness::NotInstalled => {
            "it is not installed here yet, and differs from what the lock builds".into()
        }
    }
}

/// Fills in the review's sentences, which the terminal, the page and the JSON document all show.
pub fn word_review(ui: &Ui, review: &mut Review) {
    for it in &mut review.not_taken {
        it.text = notice(ui, "", &it.notice);
        if !it.skills.is_empty() {
            it.text = format!("{}: {}", some_of(&it.skills), it.text);
        }
    }
    for skill in &mut review.skills {
        skill.remarks = skill
            .notices
            .iter()
            .map(|data| remark(ui, &skill.name, data))
            .collect();
        let describe = |edit: &EditConflict| {
            let ours = edit
                .patch
                .as_ref()
                .map_or("your unsaved edit".to_owned(), |it| {
                    format!("patch {}", it.file_name())
                });
            format!("{}: {} ({ours})", edit.sides.path, edit.sides.kind)
        };
        skill.conflicts = skill.edit_conflicts.iter().map(describe).collect();
    }
}

fn remark(ui: &Ui, name: &str, remark: &Remark) -> String {
    match remark {
        Remark::Plan(data) => notice(ui, name, data),
        Remark::Held => "it is held, so a sync leaves it as it is".into(),
        Remark::NoLockedVersion => {
            "there is no locked version to compare with, so all of it is shown".into()
        }
        Remark::UnsavedEditsKept { files } => {
            format!("a sync keeps your unsaved edits to {}", files.join(", "))
        }
        Remark::WithRules { count } => format!(
            "with {} from the manifest",
            skillsync::base::text::count(*count, "rule")
        ),
        Remark::WithUnsavedEdits { files } => format!("with unsaved edits to {}", files.join(", ")),
        Remark::SecretHidden { file } => format!("{file} may hold a secret, which is not shown"),
        Remark::PatchesAbsent { is_earlier } => format!(
            "the patches that the {} lock names are not here, so that side is without them",
            if *is_earlier { "earlier" } else { "current" }
        ),
        Remark::PathChanged { to } => format!("its path upstream is now {to}"),
        Remark::DestChanged { to } => format!("it now goes to {to}"),
        Remark::RulesChanged => "its rules changed".into(),
        Remark::NewInLock => "it is new in the lock".into(),
        Remark::LeftLock => "it left the lock".into(),
        Remark::OlderCommit => "this goes back to an older commit".into(),
        Remark::CommitsUnlisted { error } if error.kind == ErrorKind::Unreachable => {
            "its commit subjects are not fetched yet".into()
        }
        Remark::CommitsUnlisted { error } => {
            format!("its commit subjects cannot be listed: {error}")
        }
    }
}
