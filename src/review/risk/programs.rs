//! Which files run, and which make an agent start a process by itself.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::{PLUGIN_MANIFEST, RiskKind};
use crate::base::{path, text};
use crate::content::tree::{File, Mode, Tree};

#[derive(Clone, Copy, PartialEq)]
pub enum ProgramKind {
    Script,
    Compiled,
}

impl ProgramKind {
    pub fn of(path: &str, file: &File) -> Option<Self> {
        const SCRIPTS: &str = "sh bash zsh fish ksh command py pyw js mjs cjs ts mts cts rb pl php \
                               lua ps1 psm1 bat cmd vbs applescript scpt";
        const COMPILED: &str = "exe dll so dylib node jar wasm pyc msi mcpb dxt";
        const RECIPES: &str = "makefile gnumakefile justfile rakefile dockerfile";
        const MAGIC: [&[u8]; 4] = [
            b"\x7fELF",
            b"\xcf\xfa\xed\xfe",
            b"\xca\xfe\xba\xbe",
            b"\0asm",
        ];
        let has_extension = path::file_name(path).contains('.');
        let is_compiled = (has_extension && ends_in(path, COMPILED))
            || MAGIC.iter().any(|magic| file.bytes().starts_with(magic));
        if is_compiled {
            return Some(Self::Compiled);
        }
        let mut folders = path::parent(path).split('/');
        let is_among_programs = folders.any(|it| matches!(it, "scripts" | "bin" | "hooks"));
        let is_script = (has_extension && ends_in(path, SCRIPTS))
            || ends_in(path, RECIPES)
            || (is_among_programs && !is_inert(path))
            || file.bytes().starts_with(b"#!");
        (is_script && !file.bytes().is_empty()).then_some(Self::Script)
    }

    /// Like [`Self::of`], and counts any other file that is marked executable and could be run.
    pub fn runnable(path: &str, file: &File) -> Option<Self> {
        let is_executable = file.mode == Mode::Executable && !is_inert(path);
        Self::of(path, file).or(is_executable.then_some(Self::Script))
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Script => "script",
            Self::Compiled => "compiled program",
        }
    }
}

fn is_inert(path: &str) -> bool {
    const INERT: &str = "md markdown mdc txt rst json yaml yml toml lock csv xml xsd svg png jpg \
                         jpeg gif license readme gitignore gitkeep";
    ends_in(path, INERT)
}

/// Whether the extension, or a whole name without a dot, is among the words of `known`.
fn ends_in(path: &str, known: &str) -> bool {
    let ending = path::file_name(path).rsplit('.').next().unwrap_or_default();
    known.split(' ').any(|it| it.eq_ignore_ascii_case(ending))
}

/// The commands of a `package.json`, by name.
pub fn package_scripts(path: &str, file: &File) -> Map<String, Value> {
    if path::file_name(path) != "package.json" {
        return Map::new();
    }
    match settings(file).map(|mut keys| keys.remove("scripts")) {
        Ok(Some(Value::Object(scripts))) => scripts,
        _ => Map::new(),
    }
}

/// Whether a package manager runs the script of this name unasked.
pub fn runs_on_install(name: &str) -> bool {
    let event = name.strip_prefix("post").unwrap_or(name);
    [
        "preinstall",
        "install",
        "prepublish",
        "preprepare",
        "prepare",
    ]
    .contains(&event)
}

/// The files of a tree that declare hooks and servers, each with its kind of risk and its noun.
pub fn configurations(tree: &Tree) -> BTreeMap<String, (RiskKind, &'static str)> {
    const HOOKS: (RiskKind, &str) = (RiskKind::Hooks, "hooks in");
    const SERVERS: (RiskKind, &str) = (RiskKind::PluginManifest, "server list");
    let mut found = BTreeMap::new();
    for (path, file) in tree.iter() {
        let name = path::file_name(path).to_ascii_lowercase();
        let folder = path::parent(path);
        let is_in_plugin_root = || tree.contains(&path::join(folder, PLUGIN_MANIFEST));
        let configuration = match name.as_str() {
            "hooks.json" | "monitors.json" => HOOKS,
            ".mcp.json" | ".lsp.json" => SERVERS,
            "settings.json" if is_in_plugin_root() => (RiskKind::PluginManifest, "plugin settings"),
            "plugin.json" if path::file_name(folder).eq_ignore_ascii_case(".claude-plugin") => {
                let manifest = settings(file).unwrap_or_default();
                for (key, declared) in [
                    ("hooks", HOOKS),
                    ("monitors", HOOKS),
                    ("mcpServers", SERVERS),
                    ("lspServers", SERVERS),
                ] {
                    let files = named_files(manifest.get(key), path::parent(folder));
                    found.extend(files.map(|file| (file, declared)));
                }
                (RiskKind::PluginManifest, "plugin manifest")
            }
            _ => continue,
        };
        found.insert(path.to_owned(), configuration);
    }
    found
}

/// A key of a plugin's manifest holds a path, a declaration, or a list of either.
fn named_files(value: Option<&Value>, root: &str) -> impl Iterator<Item = String> {
    let values = match value {
        Some(Value::Array(values)) => values.as_slice(),
        Some(value) => std::slice::from_ref(value),
        None => &[],
    };
    values
        .iter()
        .filter_map(move |value| path::resolve(root, value.as_str()?))
}

/// A configuration file without the keys that only describe it, so that a version bump is no flag.
/// A file that is no JSON object gives its bytes.
pub fn settings(file: &File) -> Result<Map<String, Value>, &[u8]> {
    const LABELS: [&str; 7] = [
        "version",
        "description",
        "author",
        "homepage",
        "repository",
        "license",
        "keywords",
    ];
    let source = text::without_bom(file.text().unwrap_or_default());
    let mut keys: Map<_, _> = serde_json::from_str(source).map_err(|_| file.bytes())?;
    // A server may be called `repository`.
    keys.retain(|key, value| {
        !LABELS.contains(&key.as_str())
            || value.get("command").is_some()
            || value.get("type").is_some_and(|it| it != "git")
    });
    Ok(keys)
}
