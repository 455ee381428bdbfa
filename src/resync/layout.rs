//! The script's reports, column for column. Procedures read them, so nothing may be added.

use std::collections::BTreeSet;

use super::lint::ClassedLint;
use super::survey::{Regime, RowState, RowStatus};
use super::sweep::Sweep;
use crate::resync::run::Check;

const BUCKETS: [(&str, &[RowState], &str); 4] = [
    (
        "APPLIABLE",
        &[RowState::UpstreamChanged, RowState::Unvendored],
        "ask once, then pass these to --apply",
    ),
    (
        "REVIEW",
        &[RowState::Unsnapshotted, RowState::PatchStale],
        "edits that are in no patch; --snapshot saves them",
    ),
    (
        "REFRESH",
        &[RowState::RefreshNeeded],
        "upstream gave no answer; --refresh asks again",
    ),
    (
        "BLOCKED",
        &[
            RowState::NotVendored,
            RowState::UpstreamMissing,
            RowState::BadDest,
            RowState::Held,
        ],
        "each row says why",
    ),
];

pub fn check(check: &Check) -> Vec<String> {
    let row = |name: &str, regime: &str, rest: &str| format!("{name:32} {regime:6} {rest}");
    let mut lines = vec![row("SKILL", "REGIME", "STATE / DETAIL")];
    for RowStatus {
        name,
        regime,
        state,
        detail,
        ..
    } in &check.skills
    {
        lines.push(row(
            name,
            regime.map_or("-", |_| "slash"),
            format!("{state}  {detail}").trim_end(),
        ));
    }
    lines.push(String::new());
    for (bucket, states, hint) in BUCKETS {
        let members = check
            .skills
            .iter()
            .filter(|skill| states.contains(&skill.state));
        let names = members
            .map(|skill| skill.name.as_str())
            .collect::<Vec<_>>()
            .join(" ");
        lines.push(format!(
            "{bucket}: {}      # {hint}",
            if names.is_empty() { "none" } else { &names }
        ));
    }
    lines.push(format!(
        "UNMAPPED: {}   # skills that have no row",
        check.unmapped.join(" ")
    ));

    let count = |regime| {
        check
            .skills
            .iter()
            .filter(|skill| skill.regime == Some(regime))
            .count()
    };
    let [local, upstream, unresolvable] =
        [Regime::Local, Regime::Upstream, Regime::Unresolvable].map(count);
    let (flagged, mapped) = (
        local + upstream + unresolvable,
        check.skills.iter().filter(|it| !it.has_dest).count(),
    );
    let unresolvable = if unresolvable == 0 {
        String::new()
    } else {
        format!(" (+ {unresolvable} unresolvable)")
    };
    lines.push(format!(
        "REGIME: {flagged}/{mapped} mapped slash-only ({local} local, {upstream} upstream){unresolvable} \
         + {}/{} unmapped slash-only - the model cannot invoke these",
        check.unmapped_slash_only,
        check.unmapped.len()
    ));
    lines
}

pub fn lint(lint: &ClassedLint) -> Vec<String> {
    let rows = lint.findings.iter().map(|it| {
        format!(
            "{:30} {:32} {:6} {}",
            it.skill,
            format!("{}:{}", it.file, it.line),
            it.class,
            it.detail
        )
    });
    let (found, skills) = (
        lint.findings.len(),
        lint.findings
            .iter()
            .map(|it| &it.skill)
            .collect::<BTreeSet<_>>()
            .len(),
    );
    rows.chain([format!(
        "LINT: {found} finding(s) in {skills} skill(s) - some may be only prose"
    )])
    .collect()
}

pub fn sweep(sweep: &Sweep, minutes: u64, dry_run: bool) -> Vec<String> {
    let held = sweep.held_lock.iter().map(|lock| {
        format!(
            "clean: {} is held, so work directories stay",
            lock.display()
        )
    });
    let kept = sweep.kept.iter().map(|folder| {
        format!(
            "clean: KEPT {} may hold a skill's only copy",
            folder.display()
        )
    });
    let mut lines: Vec<String> = held.chain(kept).collect();
    if sweep.young_clones > 0 {
        lines.push(format!(
            "clean: {} temp_git_* younger than {minutes}m kept",
            sweep.young_clones
        ));
    }
    lines.extend(
        sweep
            .leftovers
            .iter()
            .map(|it| format!("{}K\t{}", it.bytes.div_ceil(1024), it.path.display())),
    );
    lines.push(format!(
        "clean: {} leftover path(s){}",
        sweep.leftovers.len(),
        if dry_run { " (dry run)" } else { "" }
    ));
    lines
}
