//! What the user should know beside an outcome. The command line words these.

use schemars::JsonSchema;
use serde::Serialize;

use crate::Error;
use crate::content::hunks::Flaw;
use crate::content::plugin::{Runner, RunnerChange};
use crate::content::rules::Overridden;
use crate::content::secrets::Withheld;
use crate::source::{Component, Skip};

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Notice {
    // Upstream
    Moved {
        from: String,
        to: String,
    },
    /// A command became a skill, which lives at `location`.
    BecameSkill {
        location: String,
    },
    PluginRenamed {
        to: String,
    },
    RepositoryChanged {
        to: String,
    },
    TagMoved {
        tag: String,
    },
    /// The new version does not build on the locked commit.
    HistoryRewritten,
    /// The patches were applied as they are, since the version that they were written for is gone.
    LockedVersionGone,
    /// With the paths that it may have become.
    Gone {
        path: String,
        candidates: Vec<String>,
    },
    PluginWithdrawn,
    /// Its files are as they were, under other terms.
    Relicensed,
    /// Offline, the last fetch may be older than the lock.
    FetchNotNewer,
    /// A name that another system cannot hold, or frontmatter that will not load.
    Flawed {
        problem: String,
    },
    /// Upstream changed a value that a rule sets or removes.
    Overridden(Overridden),
    /// Upstream added or changed files that `exclude` leaves out.
    ExcludedChanged {
        added: Vec<String>,
        changed: Vec<String>,
    },

    // Releases and `min-age`
    /// The tag that a `version` chose.
    Release {
        tag: String,
    },
    /// It lies beyond the entry's `version`, or after the tag that is its `ref`.
    NewerRelease {
        tag: String,
    },
    /// A tag, version or commit that is younger than `min-age`.
    Waiting {
        version: String,
    },
    /// The lock has a version that is younger than `min-age`, and keeps it.
    LockIsNewer,
    /// The source has no dates, so `min-age` does not apply.
    Undated,

    // Entries that a sync adds or removes
    NewInSet,
    /// Its change makes no sense without that of another entry.
    WaitsFor {
        other: String,
    },
    NeedDeclined {
        name: String,
        by: String,
    },
    /// Its licence is not an open one, and no entry that the user chose from its source has it.
    OtherLicense,
    Needed {
        by: String,
    },
    /// Upstream took it out of a followed set.
    Withdrawn {
        renamed_to: Option<String>,
    },
    /// It would be removed, but for the user's edits.
    KeptForEdits,
    /// It gets a rule that mends its references.
    RulesExtended,
    /// What a followed set will gain once it is as old as `min-age`.
    MembersWaiting {
        source: String,
        names: Vec<String>,
    },
    /// What a source has gained, and the manifest lacks.
    NewUpstream {
        source: String,
        names: Vec<String>,
    },

    // A whole plugin
    /// Its skills, agents and commands that differ, each as `plugin:skill`.
    Parts {
        added: Vec<String>,
        removed: Vec<String>,
        renamed: std::collections::BTreeMap<String, String>,
        changed: Vec<String>,
        /// How many of its tests, documents and files for other tools differ.
        unused_files: usize,
    },
    Runs {
        change: RunnerChange,
        runner: Runner,
    },
    /// Upstream renamed a part, and the rules for the part have the new name.
    RulesFollowParts,
    /// Claude Code loads this installed plugin of the same name instead.
    Shadowed {
        by: String,
    },
    NeedsPlugins {
        plugins: Vec<String>,
    },
    NeedsPackages {
        packages: Vec<String>,
        folder: String,
    },
    /// Its text looks for its own files where an installer would put them.
    ExpectsInstaller {
        source: String,
        plugin: String,
    },

    // Why an entry stays as it is
    HeldUpdate,
    HeldSourceChange,
    WaitsForGroup {
        group: String,
        member: String,
    },
    NotSelected,
    UnknownOrigin {
        is_locked: bool,
        has_update: bool,
    },

    // Files
    /// The file is not in the patch, or not vendored from a local folder.
    LeftOut {
        file: String,
        #[serde(flatten)]
        why: Exclusion,
    },
    PatchAdds {
        files: Vec<String>,
    },
    /// The mechanical part of an edit went into the manifest.
    RulesSaved {
        keys: Vec<String>,
        excluded: Vec<String>,
        prefixes: Vec<String>,
    },
    /// The values are upstream's again, so their rules are gone.
    RulesRemoved {
        keys: Vec<String>,
    },
    /// A new rule took the place of an unsaved value, or of the key's removal.
    EditReplaced {
        key: String,
        value: Option<String>,
    },
    /// A settled conflict has a fault that neither side had.
    ResolutionFlawed {
        file: String,
        flaw: Flaw,
    },
    /// Upstream has started to ship a file where the folder had litter.
    LitterReplaced {
        file: String,
    },
    /// Upstream dropped a file in which the user keeps a secret.
    SecretKept {
        file: String,
    },
    /// Only the files that were installed were read, since the folder is past the limits.
    FolderTooLarge,

    // Removal
    FolderKept {
        why: KeptFolder,
    },
    PatchesKept {
        folder: String,
    },
    UnsavedEditsRemoved,
    LeftManifest,

    // Adopting and importing
    NextSyncRebuilds {
        undoes_installer: bool,
    },
    /// Files that the user added are in no patch. They stay in `folder`, or else as unsaved edits.
    AddedFilesLeft {
        files: Vec<String>,
        folder: Option<String>,
    },
    /// Differences that are in no patch, since they may not be the user's. They stay as with added files.
    EditsLeft {
        files: Vec<String>,
        folder: Option<String>,
    },
    /// The edits to a file of another agent's copy are in no patch, and stay only in `folder`.
    LeftInCopy {
        file: String,
        why: Exclusion,
        folder: String,
    },
    /// No upstream version has the hash that an installer recorded.
    HashUnmatched,
    /// The copy differs from a source that has only its current version.
    NoEarlierVersions,
    /// A later version is nearer to the copy, but would count some of upstream's work as undone by the user.
    OlderVersionTaken,
    UncertainVersion,
    ReadFromOtherAgent,
    NoFolderYet {
        is_recorded_version: bool,
    },
    /// The folder is a copy of a later version than the bash engine recorded.
    LaterThanBaseline,
    /// No version has the recorded baseline, and the folder is an exact copy of one.
    PlacedByContent,
    BaselineGone,
    /// The user had taken an imported patch's edits out of these files again.
    PatchReverted {
        files: Vec<String>,
    },
    PatchUnusable {
        error: Error,
    },
    RecordUnread {
        error: Error,
    },
    RowDiffers {
        name: String,
        keys: Vec<String>,
        manifest: String,
    },

    // The harness as a whole
    CredentialsNotStored,
    SourceWillNotTravel {
        folder: String,
    },
    /// `add --all` did not take what is at these paths.
    PassedOver {
        source: String,
        why: Skip,
        paths: Vec<String>,
    },
    /// `add --all` went on without it.
    NotAdded {
        name: String,
        error: Error,
    },
    /// The entry `name` holds this path of the source.
    AlreadyAdded {
        path: String,
        name: String,
    },
    SubmodulesNotSearched {
        paths: Vec<String>,
    },
    /// How many agents and commands `add --all` did not take.
    AlsoOffered {
        counts: Vec<(Component, usize)>,
    },
    NoneOfKind {
        source: String,
        folder: String,
        scope: Option<String>,
    },
    NotInstalled {
        parts: Vec<String>,
    },
    LinkInTheWay {
        location: String,
    },
    /// A rule that matches nothing. A replace rule belongs to no single skill.
    IdleRule {
        skill: Option<String>,
        rule: String,
        pattern: String,
    },
    RuleNamesStranger {
        find: String,
        skill: String,
    },
    /// What a transaction has to say of an interrupted run.
    Recovery {
        text: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "why", rename_all = "kebab-case")]
pub enum Exclusion {
    Secret {
        /// Of the first credential, counted from 1. Absent where the file's name is the reason.
        #[serde(skip_serializing_if = "Option::is_none")]
        line: Option<usize>,
    },
    Litter,
    Symlink,
    /// A local folder's file whose name suggests a secret.
    SecretInSource,
    /// A local folder's backup or editor's settings.
    LitterInSource,
}

impl From<Withheld> for Exclusion {
    fn from(withheld: Withheld) -> Self {
        match withheld {
            Withheld::Litter => Self::Litter,
            Withheld::SecretName => Self::Secret { line: None },
            Withheld::Credential { line } => Self::Secret { line: Some(line) },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum KeptFolder {
    Asked,
    TakenOver,
    UnknownOrigin,
    Edited,
    TrackedByGit,
    /// It is past the limits, or otherwise unreadable, so `undo` could not bring it back.
    Unreadable,
}

impl Notice {
    /// Whether something of the user's is left out or replaced, which `--quiet` does not hide.
    pub fn is_warning(&self) -> bool {
        matches!(
            self,
            Self::LeftOut { .. }
                | Self::LeftInCopy { .. }
                | Self::EditReplaced { .. }
                | Self::LitterReplaced { .. }
                | Self::FolderTooLarge
                | Self::ResolutionFlawed { .. }
                | Self::Shadowed { .. }
                | Self::NeedsPlugins { .. }
                | Self::NeedsPackages { .. }
                | Self::ExpectsInstaller { .. }
                | Self::UnsavedEditsRemoved
                | Self::AddedFilesLeft { .. }
                | Self::EditsLeft { .. }
                | Self::HashUnmatched
                | Self::NoEarlierVersions
                | Self::PatchUnusable { .. }
                | Self::UnknownOrigin {
                    has_update: true,
                    ..
                }
        )
    }
}
