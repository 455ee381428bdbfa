//! Hooks, MCP servers and enabled plugins, from files that also hold secrets.
//!
//! Only names, a program's file name and a server's domain ever leave this module.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::gather::{Gatherer, Owner};
use super::{ItemKind, Level, real};
use crate::content::plugin::elements;

/// What a hook prints at these events enters the context.
const SPEAKING_EVENTS: [&str; 2] = ["SessionStart", "UserPromptSubmit"];

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

impl Gatherer<'_> {
    pub fn settings(&mut self) {
        let places = self.places;
        let mut files = vec![(Level::User, places.user.join("settings.json"))];
        let state = self.json(&places.user_state);
        self.servers(Level::User.into(), &places.user_state, &state["mcpServers"]);
        if let Some(root) = &places.project {
            files.push((Level::Project, root.join(".claude/settings.json")));
            files.push((Level::Local, root.join(".claude/settings.local.json")));
        }
        files.retain(|(scope, file)| self.is_new((*scope).into(), ItemKind::Hook, file));
        let all: Vec<Value> = files.iter().map(|(_, file)| self.json(file)).collect();
        if let Some(root) = &places.project {
            let records =
                entries(&state["projects"]).filter(|(path, _)| real(Path::new(path)) == real(root));
            let records: Vec<&Value> = records.map(|(_, record)| record).collect();
            let shared = root.join(".mcp.json");
            let mut servers = self
                .json(&shared)
                .get("mcpServers")
                .and_then(Value::as_object)
                .cloned()
                .unwrap_or_default();
            let disabled = all
                .iter()
                .chain(records.iter().copied())
                .flat_map(|it| elements(&it["disabledMcpjsonServers"]));
            disabled
                .filter_map(Value::as_str)
                .for_each(|name| drop(servers.remove(name)));
            self.servers(Level::Project.into(), &shared, &servers.into());
            for record in records {
                self.servers(
                    Level::Local.into(),
                    &places.user_state,
                    &record["mcpServers"],
                );
            }
        }
        let mut enabled = BTreeMap::new();
        for ((scope, file), settings) in files.into_iter().zip(&all) {
            self.hooks(scope.into(), &file, &settings["hooks"], true);
            let choices = entries(&settings["enabledPlugins"]);
            enabled.extend(choices.map(|(id, choice)| (id.clone(), (scope, *choice != false))));
        }
        self.enabled_plugins(
            enabled
                .into_iter()
                .filter(|(_, (_, is_on))| *is_on)
                .map(|(id, (scope, _))| (id, scope)),
        );
    }

    /// `from_the_start` is false for the hooks of a skill, which wait for it to be used.
    pub fn hooks(&mut self, owner: Owner, file: &Path, events: &Value, from_the_start: bool) {
        for (event, group) in
            entries(events).flat_map(|(event, all)| elements(all).iter().map(move |it| (event, it)))
        {
            let matcher = group["matcher"]
                .as_str()
                .filter(|matcher| !matches!(*matcher, "" | "*"));
            let name =
                matcher.map_or_else(|| event.clone(), |matcher| format!("{event}({matcher})"));
            for hook in elements(&group["hooks"]) {
                let item = self.add(owner, ItemKind::Hook, &name, file);
                item.always =
                    (!from_the_start || !SPEAKING_EVENTS.contains(&event.as_str())).then_some(0);
                item.note = target(hook);
            }
        }
    }

    pub fn servers(&mut self, owner: Owner, file: &Path, servers: &Value) {
        for (name, server) in entries(servers).filter(|(_, server)| server.is_object()) {
            self.add(owner, ItemKind::McpServer, name, file).note = target(server);
        }
    }
}

/// What a hook or server runs or calls, where that can be said without a doubt about secrets.
fn target(entry: &Value) -> Option<String> {
    let runs = entry["command"]
        .as_str()
        .and_then(program)
        .map(|program| format!("runs {program}"));
    runs.or_else(|| {
        entry["url"]
            .as_str()
            .and_then(host)
            .map(|host| format!("calls {host}"))
    })
}

fn is_plain(word: &str) -> bool {
    !word.is_empty()
        && word
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// A command that starts by setting a variable is not taken apart, since its value may run on.
fn program(command: &str) -> Option<String> {
    let first = shlex::Shlex::new(command)
        .next()
        .filter(|word| !word.contains(['=', ':', '(', '`']))?;
    first
        .rsplit('/')
        .next()
        .filter(|name| is_plain(name))
        .map(str::to_owned)
}

/// Tokens travel in paths and subdomains too, so the end of the host is all that is shown.
fn host(url: &str) -> Option<String> {
    let rest = url
        .split_once("://")
        .filter(|(scheme, _)| is_plain(scheme))?
        .1;
    let (authority, tail) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    // A later `@` may end a password that holds a slash.
    let address = authority
        .rsplit('@')
        .next()
        .filter(|_| !tail.contains('@'))?;
    let host = address
        .split(':')
        .next()
        .filter(|host| is_plain(host))?
        .trim_end_matches('.');
    Some(match host.rmatch_indices('.').nth(1) {
        Some((at, _)) if host.parse::<std::net::Ipv4Addr>().is_err() => format!("*{}", &host[at..]),
        _ => host.to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_program_name_or_a_host_is_shown() {
        for (entry, shown) in [
            (
                json!({"command": "\"$DIR\"/bin/notify --key SECRET"}),
                Some("runs notify"),
            ),
            (json!({"command": "KEY=$(echo SECRET) notify"}), None),
            (json!({"command": "KEY=a/SECRET notify"}), None),
            (
                json!({"url": "https://me:SECRET@SECRET.acme.dev:8/SECRET?key=SECRET"}),
                Some("calls *.acme.dev"),
            ),
            (json!({"url": "https://SECRET/rest@mcp.acme.dev"}), None),
            (json!({"type": "prompt", "prompt": "SECRET"}), None),
        ] {
            assert_eq!(target(&entry).as_deref(), shown, "{entry}");
        }
    }
}
