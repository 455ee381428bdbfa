//! Holds the layers of `docs/architecture.md`: each imports only those before it.

use std::path::Path;

const LAYERS: [&str; 11] = [
    "base", "content", "model", "source", "harness", "entry", "plan", "review", "ops", "resync",
    "cli",
];

#[test]
fn each_layer_imports_only_those_before_it() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    // A path into a layer, alone or in a `crate::{…}` group. `super` could leave a layer only through the root.
    let imports = regex::Regex::new(r"\bcrate::(\w+|\{[^;]*\})").unwrap();
    let mut faults = Vec::new();
    for entry in walkdir::WalkDir::new(&source).min_depth(2) {
        let path = entry.unwrap().into_path();
        if path.extension().is_none_or(|extension| extension != "rs") {
            continue;
        }
        let inside = path.strip_prefix(&source).unwrap();
        let rank = LAYERS.iter().position(|layer| inside.starts_with(layer));
        let rank = rank.unwrap_or_else(|| panic!("{} is in no layer", inside.display()));
        let text = std::fs::read_to_string(&path).unwrap();
        let code: Vec<&str> = text
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"))
            .collect();
        let code = code.join("\n");
        for import in imports.captures_iter(&code) {
            let mut names = import[1].split(|c: char| !c.is_alphanumeric() && c != '_');
            if let Some(later) = names.find(|name| LAYERS[rank + 1..].contains(name)) {
                faults.push(format!("{} imports {later}", inside.display()));
            }
        }
        let above_tests = code.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let to_root =
            "super::".repeat(inside.components().count() - usize::from(inside.ends_with("mod.rs")));
        if above_tests.contains(&to_root) {
            faults.push(format!(
                "{} leaves its layer through `super`",
                inside.display()
            ));
        }
    }
    assert_eq!(faults, [""; 0]);
}
