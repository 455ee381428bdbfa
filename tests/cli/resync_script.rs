//! A machine as `resync.sh` leaves it: copied skills, an inventory and patches.

use std::fs;

use skillsync::resync::hash;

use crate::world::{self, Files, Upstream, World, skill};

pub const INVENTORY: &str = "skills/skills-resync/scripts/inventory.tsv";
pub const SOURCE: &str = "git+github.com/acme/kit@main";
pub const FLAG: &str = "disable-model-invocation: true\n";

pub struct Script {
    pub world: World,
    pub kit: Upstream,
}

impl std::ops::Deref for Script {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

pub fn flagged(text: &str) -> String {
    text.replacen("\n---\n", &format!("\n{FLAG}---\n"), 1)
}

pub fn live(name: &str) -> String {
    format!("skills/{name}/SKILL.md")
}

impl Script {
    /// `acme/kit` with these skills, each copied and given a row.
    pub fn with_skills(names: &[&str]) -> Self {
        let mut world = World::new();
        fs::create_dir(world.root.join("tmp")).unwrap();
        world.env.insert(
            "TMPDIR".into(),
            world.root.join("tmp").display().to_string(),
        );
        world.write(INVENTORY, "# name, source, path, baseline\n");
        let script = Self {
            kit: world.upstream("acme/kit"),
            world,
        };
        names
            .iter()
            .for_each(|name| script.kit.write(&live(name), skill(name)));
        script.kit.commit("Add skills");
        names.iter().for_each(|name| script.vendor(name, SOURCE));
        script
    }

    /// Copies a skill as upstream has it now, and gives it a row.
    pub fn vendor(&self, name: &str, source: &str) {
        let folder = format!("skills/{name}");
        world::files(&self.kit.path.join(&folder))
            .iter()
            .for_each(|(file, it)| self.write(&format!("{folder}/{file}"), it));
        self.row(&[name, source, &folder, &self.baseline(&folder)]);
    }

    pub fn baseline(&self, folder: &str) -> String {
        hash::of_folder(&self.kit.path.join(folder))
            .unwrap()
            .unwrap()
    }

    pub fn row(&self, fields: &[&str]) {
        self.append(INVENTORY, &(fields.join("\t") + "\n"));
    }

    pub fn write_patch(&self, name: &str, patch: impl AsRef<[u8]>) {
        self.write(
            &format!("skills/skills-resync/scripts/patches/{name}.patch"),
            patch,
        );
    }

    /// Writes the patch as the newer script does: without the flag on either side.
    pub fn snapshot(&self, name: &str) {
        let stage = tempfile::tempdir_in(&self.root).unwrap();
        for (side, root) in [("a", self.kit.path.clone()), ("b", self.path(""))] {
            for (file, content) in world::files(&root.join("skills").join(name)) {
                let text = String::from_utf8(content.clone())
                    .map(|text| text.replacen(FLAG, "", 1).into_bytes());
                world::write(&stage.path().join(side).join(file), text.unwrap_or(content));
            }
        }
        let mut git = std::process::Command::new("git");
        git.args([
            "diff",
            "--no-index",
            "--no-prefix",
            "--no-ext-diff",
            "--no-color",
            "a",
            "b",
        ]);
        git.env("HOME", &self.home)
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .current_dir(stage.path());
        self.write_patch(name, git.output().unwrap().stdout);
    }

    pub fn skills(&self) -> Files {
        world::files(&self.path("skills"))
    }

    /// The state that `--check` gives a skill.
    #[track_caller]
    pub fn state(&self, name: &str) -> String {
        let report = self.run("resync --check").ok();
        let row = report
            .stdout
            .lines()
            .find(|line| line.split(' ').next() == Some(name));
        row.unwrap_or_else(|| panic!("{report}"))
            .split_whitespace()
            .nth(2)
            .unwrap()
            .to_owned()
    }

    /// The harness's own patches.
    pub fn patches(&self) -> String {
        world::files(&self.path("patches"))
            .into_values()
            .map(|patch| String::from_utf8(patch).unwrap())
            .collect()
    }

    pub fn take_upstream_away(&self) {
        fs::rename(&self.kit.path, self.root.join("away")).unwrap();
    }
}
