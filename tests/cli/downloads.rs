//! Sources that are not git: archives, npm packages, sites, and the catalogs that name them.

use base64::Engine;
use serde_json::{Value, json};
use skillsync::content::tree::Digest;

use crate::web::{Web, gzip, tar_gz, zip};
use crate::world::{World, files, skill, write};

const TIDY: &str = "skills/tidy/SKILL.md";
const INDEX: &str = "/.well-known/agent-skills/index.json";
/// Reserved for documentation, and only ever named to the proxy on loopback.
const PUBLIC: &str = "http://203.0.113.7";

fn updated() -> String {
    skill("tidy").replace("report back", "sum up")
}

/// Publishes `@acme/kit` with these versions of `tidy`; the last is the latest.
fn publish(registry: &Web, tarballs: &Web, versions: &[(&str, &str)]) {
    let mut document = json!({"dist-tags": {"latest": versions.last().unwrap().0}});
    for (version, text) in versions {
        let scripts = r#"{"scripts": {"postinstall": "touch ran"}}"#;
        let tarball = tar_gz(&[
            ("package/package.json", scripts),
            ("package/skills/tidy/SKILL.md", text),
        ]);
        let hash = ring::digest::digest(&ring::digest::SHA512, &tarball);
        document["versions"][version]["dist"] = json!({
            "tarball": tarballs.serve(&format!("/kit-{version}.tgz"), &tarball),
            "integrity": format!("sha512-{}", base64::engine::general_purpose::STANDARD.encode(hash)),
        });
    }
    let body = gzip(document.to_string().as_bytes());
    registry.reply("/@acme%2fkit", "200 OK\r\nContent-Encoding: gzip", &body);
}

fn with_registry() -> (World, Web) {
    let mut world = World::new();
    let web = Web::start();
    let url = web.url.clone();
    world.env.insert("npm_config_registry".into(), url);
    (world, web)
}

fn index(web: &Web, skills: &[(&str, &str, &[u8])]) {
    let entry = |(name, kind, bytes): &(&str, &str, &[u8])| {
        web.serve(&format!("/.well-known/files/{name}"), bytes);
        let digest = format!("sha256:{}", Digest::of(bytes));
        json!({"name": name, "type": kind, "url": format!("../files/{name}"), "digest": digest})
    };
    let schema = "https://schemas.agentskills.io/discovery/0.2.0/schema.json";
    let skills = Vec::from_iter(skills.iter().map(entry));
    web.serve(
        INDEX,
        json!({"$schema": schema, "skills": skills}).to_string(),
    );
}

fn old_index(web: &Web, base: &str, text: &str) {
    let folder = format!("{base}/.well-known/skills");
    let skills = json!([{"name": "tidy", "files": ["SKILL.md", "notes/a #1.md"]}]);
    web.serve(
        &format!("{folder}/index.json"),
        json!({"skills": skills}).to_string(),
    );
    web.serve(&format!("{folder}/tidy/SKILL.md"), text);
    web.serve(&format!("{folder}/tidy/notes/a%20%231.md"), "A note.\n");
}

fn catalog(web: &Web, source: Value) -> String {
    let plugins = json!([{"name": "kit", "source": source}, {"name": "near", "source": "./near"}]);
    web.serve(
        "/shop.json",
        json!({"name": "shop", "plugins": plugins}).to_string(),
    )
}

/// What holds for any source. `release` makes the source serve this text as `tidy`, in place of the last.
fn lives_like_a_repository(world: &mut World, source: &str, release: impl Fn(&str)) {
    release(&skill("tidy"));
    world.run(&format!("add {source} tidy")).ok();
    world.edit(TIDY, "a plan", "a short plan");
    world.run("patch save tidy -m Short").ok();
    world.edit(TIDY, "the task", "the whole task");
    let lock = world.read("skills.lock");
    world.run("sync --yes").ok();
    assert_eq!(world.read("skills.lock"), lock);
    let first_home = world.home.clone();
    let before = world.harness_files();

    world.clone_harness_to("second");
    world
        .run("install --offline")
        .exits(1)
        .says("not in the cache");
    world.run("install --locked").ok();
    assert!(world.read(TIDY).contains("a short plan"));

    release(&updated());
    world.clone_harness_to("third");
    world
        .run("install")
        .exits(1)
        .says("gone")
        .says("skills sync tidy");
    assert!(!world.path(TIDY).exists());
    world.run("sync tidy --yes").ok();
    assert_eq!(
        world.read(TIDY),
        updated().replace("a plan", "a short plan")
    );

    world.home = first_home;
    world.run("diff").says("+Last, sum up.");
    world.run("diff --offline").says("+Last, sum up.");
    world.run("sync --out plan.json");
    release(&updated().replace("the work", "the job"));
    let saved = world.run("sync --plan plan.json");
    if world.read("skills.lock").contains("list-sha256") {
        // Without digests, a site's earlier files cannot be asked for.
        saved.exits(1).says("no longer what was reviewed");
        release(&updated());
        world.run("sync --yes").ok();
    }
    let merged = updated().replace("a plan", "a short plan");
    assert_eq!(
        world.read(TIDY),
        merged.replace("the task", "the whole task")
    );
    world.run("undo").ok();
    assert_eq!(world.harness_files(), before);

    let freed = |line: &str| world.run(line).ok().json()["repositories"].clone();
    assert_eq!(freed("clean --json"), json!([]));
    assert_ne!(freed("clean --cache --json"), json!([]));
    world
        .run("sync --offline --yes")
        .exits(1)
        .says("not in the cache");
}

#[test]
fn an_archive_lives_like_a_repository() {
    for (name, pack) in [
        ("/k.zip", zip as fn(&[(&str, &str)]) -> _),
        ("/k.tar.gz", tar_gz),
    ] {
        let web = Web::start();
        let url = web.redirect(name, "files/now");
        lives_like_a_repository(&mut World::new(), &url, |text| {
            // The folder around everything is named after the version.
            let file = format!("kit-{}/{TIDY}", text.len());
            web.serve("/files/now", pack(&[(&file, text)]));
        });
    }
}

#[test]
fn an_npm_package_lives_like_a_repository() {
    let (mut world, web) = with_registry();
    lives_like_a_repository(&mut world, "npm:@acme/kit@^1", |text| {
        publish(&web, &web, &[(&format!("1.{}.0", 900 - text.len()), text)]);
    });
}

#[test]
fn a_site_lives_like_a_repository() {
    let web = Web::start();
    lives_like_a_repository(&mut World::new(), &web.url, |text| {
        index(&web, &[("tidy", "skill-md", text.as_bytes())]);
    });
}

#[test]
fn a_site_without_digests_lives_like_a_repository() {
    let web = Web::start();
    let source = format!("{}/docs", web.url);
    lives_like_a_repository(&mut World::new(), &source, |text| {
        old_index(&web, "/docs", text)
    });
}

#[test]
fn a_catalogs_archive_lives_like_a_repository() {
    let web = Web::start();
    let source = format!("kit@shop --marketplace {}/shop.json", web.url);
    lives_like_a_repository(&mut World::new(), &source, |text| {
        let archive = zip(&[(TIDY, text)]);
        let digest = Digest::of(&archive).to_string().to_uppercase();
        let url = web.serve("/latest", archive);
        catalog(
            &web,
            json!({"source": "archive", "url": url, "sha256": digest}),
        );
    });
}

#[test]
fn a_range_is_followed_and_the_lock_works_through_another_mirror() {
    let (mut world, web) = with_registry();
    let (first, second) = (skill("tidy"), updated());
    publish(&web, &web, &[("1.0.0", &first), ("2.0.0", &second)]);
    world
        .run("add npm:@acme/kit@^3")
        .exits(1)
        .says("its latest version is 2.0.0");
    world.run("add npm:@acme/none").exits(1).says("404");
    world.run("add npm:@acme/kit@^1").ok();
    let lock = world.read("skills.lock");
    assert!(lock.contains("npm-version = \"1.0.0\"") && !lock.contains("127.0.0.1"));
    web.requests();
    world.run("sync --yes").ok();
    assert_eq!(web.requests().len(), 1);

    let mirror = Web::start();
    let versions = [
        ("1.0.0", &*first),
        ("1.10.0-a", &second),
        ("1.10.0", &second),
    ];
    publish(&mirror, &mirror, &versions);
    world.clone_harness_to("second");
    world.env.clear();
    write(
        &world.home.join(".npmrc"),
        format!("registry={}/", mirror.url),
    );
    world.run("install").ok();
    assert_eq!(world.read(TIDY), first);
    world.run("diff").says("1.0.0..1.10.0");
    world.run("sync --yes").ok();
    assert_eq!(world.read(TIDY), second);
    assert!(web.requests().is_empty());
    assert!(files(&world.root).keys().all(|file| !file.ends_with("ran")));
}

#[test]
fn a_token_goes_to_its_own_registry_alone_and_is_stored_nowhere() {
    let (mut world, other) = with_registry();
    let own = Web::start();
    publish(&own, &other, &[("1.0.0", &skill("tidy"))]);
    let place = own.url.trim_start_matches("http:");
    let npmrc = format!(
        "@acme:registry={}\n{place}/:_authToken=${{TOKEN}}\n",
        own.url
    );
    write(&world.home.join(".npmrc"), npmrc);
    world.env.insert("TOKEN".into(), "hunter22".into());
    world
        .run("add npm:@acme/kit --verbose")
        .ok()
        .never_says("hunter22");
    assert!(own.requests()[0].contains("authorization: bearer hunter22"));
    let elsewhere = other.requests();
    assert!(elsewhere.len() == 1 && !elsewhere[0].contains("authorization"));
    for (path, content) in files(&world.home) {
        assert!(
            !String::from_utf8_lossy(&content).contains("hunter22"),
            "{path}"
        );
    }
}

#[test]
fn a_download_that_lacks_its_digest_is_never_used() {
    let (world, web) = with_registry();
    let other = tar_gz(&[("package/skills/tidy/SKILL.md", &updated())]);
    publish(&web, &web, &[("1.0.0", &skill("tidy"))]);
    let url = web.serve("/kit-1.0.0.tgz", &other);
    index(&web, &[("tidy", "skill-md", skill("tidy").as_bytes())]);
    web.serve("/.well-known/files/tidy", updated());
    let shop = catalog(
        &web,
        json!({"source": "archive", "url": url, "sha256": Digest::of("x")}),
    );
    for source in [
        "npm:@acme/kit",
        &web.url,
        &format!("kit@shop --marketplace {shop}"),
    ] {
        world
            .run(&format!("add {source} tidy"))
            .exits(1)
            .says("does not have the digest");
    }
    assert!(world.harness_files().is_empty());
}

#[test]
fn a_path_or_link_that_leaves_is_refused_by_name() {
    let (world, web) = (World::new(), Web::start());
    let text = skill("tidy");
    let refuses = |archive: Vec<u8>, name: &str| {
        let url = web.serve("/k.zip", &archive);
        index(&web, &[("tidy", "archive", &archive)]);
        for source in [&url, &web.url] {
            world
                .run(&format!("add {source} --all"))
                .exits(1)
                .says(name);
        }
    };
    for (name, content) in [
        ("../out", "x"),
        ("a/../../out", "x"),
        ("..\\out", "x"),
        ("/tmp/out", "x"),
        ("C:/out", "x"),
        ("link", "->../out"),
        ("link", "->/etc"),
        ("SKILL.md/below", "x"),
    ] {
        let entries = [("SKILL.md", &*text), (name, content)];
        refuses(tar_gz(&entries), name);
        refuses(zip(&entries), name);
    }
    refuses(tar_gz(&[("SKILL.md", &text), ("hard", "=>../out")]), "hard");
    assert!(world.harness_files().is_empty());
}

#[test]
fn modes_and_links_within_are_kept_and_a_packers_litter_is_not() {
    let web = Web::start();
    let text = skill("tidy");
    let entries = [
        ("./tidy/SKILL.md", &*text),
        ("tidy\\bin\\run.sh", "x:true\n"),
        ("tidy/alias.sh", "->bin/run.sh"),
        ("__MACOSX/tidy/._SKILL.md", "x"),
        ("tidy/.git/config", "x"),
    ];
    for archive in [zip(&entries), tar_gz(&entries)] {
        let world = World::new();
        world
            .run(&format!("add {}", web.serve("/tidy.skill", archive)))
            .ok();
        let installed = files(&world.path("skills/tidy"));
        assert_eq!(
            Vec::from_iter(installed.keys()),
            ["SKILL.md", "alias.sh", "bin/run.sh"]
        );
        assert!(world.read("skills.lock").contains("executable = ["));
    }
}

#[test]
fn what_is_too_large_damaged_or_no_archive_is_refused() {
    let (world, web) = (World::new(), Web::start());
    let mut header = tar::Header::new_gnu();
    header.set_path("huge").unwrap();
    header.set_size(1 << 40);
    header.set_cksum();
    let whole = tar_gz(&[("SKILL.md", &skill("tidy"))]);
    let add = format!("add {}/k.tgz", web.url);
    for (body, why) in [
        (&gzip(header.as_bytes())[..], "limit of 512 MiB"),
        (&whole[..whole.len() - 6], "cannot be read"),
        (b"PK\x03\x04", "cannot be read"),
        (b"<html>Sign in</html>", "neither a zip nor a tar.gz"),
    ] {
        web.serve("/k.tgz", body);
        world.run(&add).exits(1).says(why);
    }
    web.redirect("/k.tgz", "/k.tgz");
    world.run(&add).exits(1).says("redirects more than");
    web.redirect("/k.tgz", "file:///k.tgz");
    world.run(&add).exits(1).says("not an http or https URL");
}

#[test]
fn a_sites_skills_are_downloaded_and_fail_one_by_one() {
    let (mut world, web) = (World::new(), Web::start());
    let tidy = zip(&[("SKILL.md", &skill("tidy")), ("notes.md", "A note.\n")]);
    let skills = [
        ("tidy", "archive", &tidy[..]),
        ("broken", "archive", b"x"),
        ("odd", "image", b"x"),
    ];
    index(&web, &skills);
    world
        .run(&format!("add {} --list", web.url))
        .ok()
        .says("tidy")
        .never_says("odd");
    world
        .run(&format!("add {} broken", web.url))
        .exits(1)
        .says("neither a zip");
    world.run(&format!("add {}{INDEX} tidy", web.url)).ok();

    index(
        &web,
        &[skills[0], ("new", "skill-md", skill("new").as_bytes())],
    );
    let lock = world.read("skills.lock");
    web.requests();
    world.run("sync --yes").ok().says(": new;");
    assert_eq!(web.requests().len(), 1);
    assert_eq!(world.read("skills.lock"), lock);
    world.clone_harness_to("second");
    world.run("install").ok();
    assert_eq!(world.read("skills/tidy/notes.md"), "A note.\n");

    index(&web, &[]);
    world.run("sync --yes").says("orphaned");
    web.serve(INDEX, json!({"$schema": "next", "skills": []}).to_string());
    world.run("sync --yes").exits(1).says("the schema `next`");
}

#[test]
fn a_url_marketplace_gives_npm_plugins_and_keeps_its_headers_to_itself() {
    let (world, web) = (World::new(), Web::start());
    let registry = Web::start();
    publish(
        &registry,
        &registry,
        &[("1.0.0", &skill("tidy")), ("2.0.0", &updated())],
    );
    let plugin =
        json!({"source": "npm", "package": "@acme/kit", "version": "~1", "registry": registry.url});
    let url = web.redirect("/api/shop", &catalog(&web, plugin));
    let source = json!({"source": "url", "url": url, "headers": {"X-Key": "hunter22"}});
    let known = json!({"shop": {"source": source}});
    world.write("plugins/known_marketplaces.json", known.to_string());
    world.run("add near@shop").exits(1).says("one JSON file");
    world.run("add kit@shop").ok();
    assert_eq!(world.read(TIDY), skill("tidy"));
    assert!(web.requests().iter().all(|head| head.contains("hunter22")));
    assert!(!registry.requests().concat().contains("hunter22"));
    assert!(!world.read("skills.toml").contains("hunter22"));
}

#[test]
fn a_public_host_cannot_send_us_to_a_private_address() {
    let mut world = World::new();
    let (proxy, private) = (Web::start(), Web::start());
    world.env.insert("ALL_PROXY".into(), proxy.url.clone());
    world
        .env
        .insert("NO_PROXY".into(), "127.0.0.1,localhost".into());
    world
        .env
        .insert("npm_config_registry".into(), PUBLIC.into());
    let archive = zip(&[("SKILL.md", &skill("tidy"))]);
    let inside = private.serve("/k.zip", &archive);
    let refuses = |source: &str| {
        world
            .run(&format!("add {source} --all"))
            .exits(1)
            .says("is a private address");
    };
    for target in [&inside, &inside.replace("127.0.0.1", "localhost")] {
        proxy.redirect("/k.zip", target);
        refuses(&format!("{PUBLIC}/k.zip"));
    }
    for plugin in [
        json!({"source": "archive", "url": inside}),
        json!({"source": "npm", "package": "kit", "registry": private.url}),
        json!({"source": "url", "url": format!("{}/kit.git", private.url)}),
    ] {
        catalog(&proxy, plugin);
        refuses(&format!("kit@shop --marketplace {PUBLIC}/shop.json"));
    }
    index(&proxy, &[("tidy", "archive", &archive)]);
    proxy.redirect("/.well-known/files/tidy", &inside);
    refuses(PUBLIC);
    publish(&proxy, &private, &[("1.0.0", &skill("tidy"))]);
    refuses("npm:@acme/kit");
    assert!(private.requests().is_empty());

    proxy.serve("/k.zip", &archive);
    world.run(&format!("add {PUBLIC}/k.zip --as far")).ok();
    world.run(&format!("add {inside} --as near")).ok();
}

#[test]
fn a_well_known_row_is_imported_and_a_difference_is_not_taken_for_a_patch() {
    let web = Web::start();
    old_index(&web, "", &skill("tidy"));
    let url = format!("{}/.well-known/skills/tidy/SKILL.md", web.url);
    let row = json!({"source": "a.example", "sourceType": "well-known", "sourceUrl": url, "skillFolderHash": ""});
    for copy in [None, Some(skill("tidy")), Some(updated())] {
        let world = World::new();
        let lock = json!({"version": 3, "skills": {"tidy": row}});
        write(
            &world.home.join(".agents/.skill-lock.json"),
            lock.to_string(),
        );
        if let Some(text) = &copy {
            world.write(TIDY, text);
            world.write("skills/tidy/notes/a #1.md", "A note.\n");
        }
        let run = world.run("import ../home/.agents/.skill-lock.json");
        assert_eq!(
            run.to_string().contains("no earlier versions"),
            copy == Some(updated()),
            "{run}"
        );
        world.run("install").ok();
        assert_eq!(world.read(TIDY), copy.unwrap_or(skill("tidy")));
        assert!(world.read("skills.toml").contains(&web.url));
        assert!(!world.path("patches").exists());
    }
}
