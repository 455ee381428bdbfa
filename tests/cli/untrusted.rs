//! Upstreams, catalogs, patches and cloned projects stay in their place.

use serde_json::json;

use crate::world::{World, files, skill, write};

/// A skill outside every harness and source, which nothing may read or change.
fn with_marker() -> World {
    let world = World::new();
    write(&world.root.join("private/tidy/SKILL.md"), "MARKER\n");
    world
}

#[track_caller]
fn assert_refused(world: &World, line: &str) {
    let before = [
        files(&world.root.join("private")),
        files(&world.cwd),
        world.harness_files(),
    ];
    world.run(line).exits(1).never_says("MARKER");
    assert_eq!(
        [
            files(&world.root.join("private")),
            files(&world.cwd),
            world.harness_files()
        ],
        before,
        "{line}"
    );
}

#[cfg(unix)]
#[test]
fn a_link_out_of_the_source_is_refused_and_one_within_it_is_copied() {
    let world = with_marker();
    let upstream = world.upstream("acme/kit");
    let absolute = world
        .root
        .join("private/tidy/SKILL.md")
        .display()
        .to_string();
    let links = [
        ("absolute", absolute.as_str()),
        ("climbing", "../../../../private/tidy"),
        ("history", "../.git/config"),
        ("cycle", "."),
        ("inside", "SKILL.md"),
    ];
    for (name, target) in links {
        upstream.write(&format!("{name}/SKILL.md"), skill(name));
        std::os::unix::fs::symlink(target, upstream.path.join(name).join("link")).unwrap();
    }
    upstream.commit("Add");
    for (name, _) in &links[..4] {
        assert_refused(&world, &format!("add acme/kit {name}"));
        assert_refused(&world, &format!("add {} {name}", upstream.path.display()));
    }
    world.run("add acme/kit inside").ok();
    assert_eq!(
        files(&world.path("skills/inside"))["link"],
        skill("inside").as_bytes()
    );
}

#[test]
fn a_catalog_cannot_point_outside_itself_or_pass_options_to_git() {
    let world = with_marker();
    let private = world.upstream("acme/private");
    private.write("SKILL.md", "MARKER\n");
    private.commit("Add");
    let option = format!(
        "--upload-pack=touch {}",
        world.root.join("private/ran").display()
    );
    let sources = [
        json!("./../../../private"),
        json!({"source": "url", "url": format!("file://{}", private.path.display())}),
        json!({"source": "url", "url": private.path}),
        json!({"source": "git-subdir", "url": "acme/shop", "path": "../private.git"}),
        json!({"source": "url", "url": option}),
        json!({"source": "url", "url": "ext::touch ran"}),
        json!({"source": "github", "repo": "acme/shop", "ref": option}),
    ];
    let shop = world.upstream("acme/shop");
    let plugins: Vec<_> = sources
        .iter()
        .enumerate()
        .map(|(index, source)| json!({"name": format!("p{index}"), "source": source}))
        .collect();
    shop.write(
        ".claude-plugin/marketplace.json",
        json!({"plugins": plugins}).to_string(),
    );
    shop.commit("Publish");
    (0..sources.len()).for_each(|index| {
        assert_refused(
            &world,
            &format!("add p{index}@shop --marketplace acme/shop --all"),
        )
    });
}

#[test]
fn a_name_destination_or_patch_cannot_climb_out() {
    let world = with_marker();
    let upstream = world.upstream("acme/kit");
    upstream.write("tidy/SKILL.md", skill("tidy"));
    upstream.commit("Add");
    for options in [
        "--as ../../../private/new",
        "--dest ../../private/new",
        "--dest settings.json",
        "--path ../x",
    ] {
        assert_refused(&world, &format!("add acme/kit tidy {options}"));
    }
    world.run("add acme/kit tidy").ok();
    for path in ["../../../../private/new", ".git/config"] {
        world.write(
            "patches/tidy/0001-x.patch",
            format!("--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+x\n"),
        );
        assert_refused(&world, "install");
    }
}

#[test]
fn a_cloned_project_reads_and_writes_only_inside_itself() {
    let world = with_marker();
    let upstream = world.upstream("acme/kit");
    upstream.write("tidy/SKILL.md", skill("tidy"));
    upstream.write("tidy/settings.json", "{}");
    upstream.commit("Add");
    let entry = "[skills.tidy]\nsource = 'acme/kit'\npath = 'tidy'\n";
    for manifest in [
        "[skills.tidy]\nsource = '../../private'\n".to_owned(),
        format!("[skills.tidy]\nsource = 'file://{}'\n", upstream.path.display()),
        "[marketplaces]\nm = '../../private'\n[skills.tidy]\nsource = 'p@m'\n".to_owned(),
        format!("skills-dir = '../../private/new'\n{entry}"),
        format!("skills-dir = '~/.claude/skills'\n{entry}"),
        format!("skills-dir = '../.git/hooks'\n{entry}"),
        format!("link = ['~/.agents/skills']\n{entry}"),
        "[skills.x]\nsource = 'acme/kit'\npath = 'tidy/settings.json'\ndest = 'settings.local.json'\n".to_owned(),
        "skills-dir = '../sub/.claude'\n[skills.'settings.json']\nsource = 'acme/kit'\npath = 'tidy/settings.json'\n"
            .to_owned(),
    ] {
        write(&world.cwd.join(".claude/skills.toml"), manifest);
        assert_refused(&world, "install");
    }
    #[cfg(unix)]
    for linked in ["skills", "skills.lock", ".skills"] {
        write(&world.cwd.join(".claude/skills.toml"), entry);
        let target = world.root.join(if linked == "skills.lock" {
            "private/tidy/SKILL.md"
        } else {
            "private"
        });
        std::os::unix::fs::symlink(target, world.cwd.join(".claude").join(linked)).unwrap();
        assert_refused(&world, "install");
        std::fs::remove_file(world.cwd.join(".claude").join(linked)).unwrap();
    }
}

#[test]
fn a_project_may_read_an_outside_folder_only_where_the_user_named_it() {
    let mut world = with_marker();
    world
        .run("add --project ../private tidy")
        .ok()
        .says("will not travel");
    world.run("sync").ok();
    world.move_to_new_home("teammate");
    std::fs::remove_dir_all(world.cwd.join(".claude/skills")).unwrap();
    assert_refused(&world, "install");
}

#[test]
fn a_lock_cannot_swap_in_another_repository_than_the_manifest_names() {
    let (mut world, _) = World::with_skills(&["tidy"]);
    world.edit(
        "skills.lock",
        "github.com/acme/kit",
        "github.com/acme/other",
    );
    world.clone_harness_to("second");
    world
        .run("install --locked")
        .exits(1)
        .says("differ from skills.lock");
}

#[test]
fn a_token_in_a_url_reaches_no_file_and_no_message() {
    let world = World::new();
    let upstream = world.upstream("acme/kit");
    upstream.write("tidy/SKILL.md", skill("tidy"));
    upstream.commit("Add");
    let rewrite = format!("url.file://{}/upstreams/.insteadOf", world.root.display());
    crate::world::git(
        &world.home,
        &world.home,
        &[
            "config",
            "--global",
            "--add",
            &rewrite,
            "https://me:hunter2@git.example/",
        ],
    );
    let url = "https://me:hunter2@git.example/acme";
    world
        .run(&format!("add {url}/kit.git tidy"))
        .ok()
        .never_says("hunter2");
    for line in [
        format!("add {url}/none.git tidy"),
        format!("add {url}/kit.git none --json"),
        format!("add {url}/kit.git#none tidy"),
    ] {
        world.run(&line).exits(1).never_says("hunter2");
    }
    let written = [
        world.harness_files(),
        files(&world.path(".skills")),
        files(&world.home.join(".cache")),
    ]
    .into_iter()
    .flatten();
    for (path, content) in written {
        assert!(
            !path.contains("hunter2") && !String::from_utf8_lossy(&content).contains("hunter2"),
            "{path}"
        );
    }
}

#[test]
fn a_skill_past_a_limit_is_refused_with_that_limit() {
    let world = World::new();
    let upstream = world.upstream("acme/kit");
    ["deep", "large"]
        .iter()
        .for_each(|name| upstream.write(&format!("{name}/SKILL.md"), skill(name)));
    upstream.write(&format!("deep/{}x", "d/".repeat(40)), "x");
    std::fs::File::create(upstream.path.join("large/zeros"))
        .unwrap()
        .set_len(65 << 20)
        .unwrap();
    upstream.commit("Add");
    world.run("add acme/kit deep").exits(1).says("limit of 32");
    world
        .run("add acme/kit large")
        .exits(1)
        .says("limit of 64 MiB");
    assert!(!world.path("").exists());
}
