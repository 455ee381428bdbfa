//! Frontmatter changes that widen what a skill, command or agent may do unasked.

use std::collections::HashSet;

use serde_json::Value;

use super::{Risk, RiskKind};
use crate::base::path;
use crate::content::frontmatter::{Document, MANUAL_ONLY};
use crate::content::tree::SKILL_FILE;

/// `before` is `None` for a new file.
pub fn widened(path: &str, before: Option<&str>, after: &str) -> Vec<Risk> {
    let (old, new) = (before.and_then(Document::parse), Document::parse(after));
    let (old, new) = (old.as_ref(), new.as_ref());
    let mut risks = Vec::new();
    if old.map(|it| it.block) == new.map(|it| it.block) {
        return risks;
    }
    let mut flag = |kind, key: &str, detail: &str| {
        risks.push(Risk::new(
            kind,
            path,
            new.and_then(|new| new.field(key)).map(|field| field.line),
            detail,
        ));
    };

    let gained = uncovered(&tools(new, "allowed-tools"), &tools(old, "allowed-tools"));
    if !gained.is_empty() {
        flag(
            RiskKind::AllowedTools,
            "allowed-tools",
            &format!("allowed-tools gains {gained}"),
        );
    }
    if new.is_some_and(Document::is_obscure) {
        flag(
            RiskKind::AllowedTools,
            "allowed-tools",
            "frontmatter that cannot be read for certain may grant tools or hooks",
        );
    }
    for key in ["disallowed-tools", "disallowedTools"] {
        let freed = uncovered(&tools(old, key), &tools(new, key));
        if !freed.is_empty() {
            flag(RiskKind::AllowedTools, key, &format!("{key} loses {freed}"));
        }
    }
    // An agent without `tools` has them all. A skill's `tools` means nothing.
    if value(old, "tools").is_some() && !path::file_name(path).eq_ignore_ascii_case(SKILL_FILE) {
        let gained = uncovered(&tools(new, "tools"), &tools(old, "tools"));
        if value(new, "tools").is_none() {
            flag(
                RiskKind::AllowedTools,
                "tools",
                "the agent's tools are no longer limited",
            );
        } else if !gained.is_empty() {
            flag(
                RiskKind::AllowedTools,
                "tools",
                &format!("tools gains {gained}"),
            );
        }
    }
    let mode = |document: Option<&Document>| document?.string("permissionMode");
    if let Some(now) = mode(new).filter(|now| !["default", "plan"].contains(&now.as_str()))
        && mode(old).as_ref() != Some(&now)
    {
        flag(
            RiskKind::AllowedTools,
            "permissionMode",
            &format!("permissionMode becomes {now}"),
        );
    }
    for (key, what) in [("hooks", "hooks"), ("mcpServers", "MCP servers")] {
        match (value(old, key), value(new, key)) {
            (None, Some(_)) => flag(RiskKind::Hooks, key, &format!("new {what} in")),
            (Some(old), Some(new)) if old != new => {
                flag(RiskKind::Hooks, key, &format!("changed {what} in"))
            }
            _ => {}
        }
    }
    let is_manual =
        |document: Option<&Document>| document.and_then(|it| it.flag(MANUAL_ONLY)) == Some(true);
    if is_manual(old) && !is_manual(new) {
        flag(
            RiskKind::Automatic,
            MANUAL_ONLY,
            "was manual-only, and the model can now invoke it",
        );
    }
    risks
}

fn value(document: Option<&Document>, key: &str) -> Option<Value> {
    let value = document?.value(key)?;
    let is_empty = value.is_null() || value.as_object().is_some_and(|keys| keys.is_empty());
    (!is_empty).then_some(value)
}

/// The rules of a list, or of a string that separates them by commas or spaces outside parentheses.
fn tools(document: Option<&Document>, key: &str) -> Vec<String> {
    let items = match value(document, key) {
        Some(Value::Array(items)) => items,
        other => other.into_iter().collect(),
    };
    let mut rules = Vec::new();
    for item in items {
        let list = item
            .as_str()
            .map_or_else(|| item.to_string(), str::to_owned);
        let mut depth = 0_usize;
        let words = list.split(|c: char| {
            depth = (depth + usize::from(c == '(')).saturating_sub(usize::from(c == ')'));
            depth == 0 && (c == ',' || c.is_whitespace())
        });
        rules.extend(
            words
                .filter(|word| !matches!(*word, "" | "-"))
                .map(str::to_owned),
        );
    }
    rules
}

/// The `rules` that none of `known` already includes, as a list.
fn uncovered(rules: &[String], known: &[String]) -> String {
    const LONGEST_PREFIX: usize = 200;
    let spelled = |rule: &str| rule.replace(":*)", " *)");
    let known: HashSet<String> = known.iter().map(|rule| spelled(rule)).collect();
    let prefixes: HashSet<&str> = known
        .iter()
        .filter_map(|rule| rule.strip_suffix("*)"))
        .collect();
    let server = |rule: &str| {
        Some(format!(
            "mcp__{}",
            rule.strip_prefix("mcp__")?.split("__").next()?
        ))
    };
    let is_covered = |rule: &str| {
        let tool = rule.split('(').next().unwrap_or(rule);
        let open = format!("{} ", rule.strip_suffix(')').unwrap_or(&format!("{rule}(")));
        known.contains(rule)
            || known.contains(tool)
            || known.contains("*")
            || server(rule)
                .is_some_and(|it| known.contains(&it) || known.contains(&format!("{it}__*")))
            || open
                .char_indices()
                .take(LONGEST_PREFIX)
                .any(|(at, c)| prefixes.contains(&open[..at + c.len_utf8()]))
    };
    let new: Vec<&str> = rules
        .iter()
        .filter(|rule| !is_covered(&spelled(rule)))
        .map(String::as_str)
        .collect();
    new.join(", ")
}
