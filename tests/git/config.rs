//! Which of the user's settings keep a fetch in process, and which send it to git.

use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::server::authority;
use crate::world::{Transport, World, read};

const HEADER: &str = "[http]\nextraHeader = X-Test: 1\n";

fn in_process() -> World {
    let world = World::new(Transport::HttpsInProcess);
    world.commit("first", &[("a", "1")]);
    world
}

/// Fetches with this as the user's git config, and tells whether the git program made the requests.
fn uses_git(world: &World, config: &str) -> bool {
    fs::write(world.path(".gitconfig"), config).unwrap();
    let _ = fs::remove_dir_all(&world.settings.cache_dir);
    let repository = world.run();
    let tip = repository.resolve(None).unwrap();
    assert_eq!(read(&repository, &tip, "a").unwrap(), "1");
    let log = world.server.take_log();
    assert!(
        log.from_git == 0 || log.from_git == log.requests,
        "{config}"
    );
    log.from_git > 0
}

#[test]
fn everyday_settings_stay_in_process() {
    let world = in_process();
    fs::write(world.path("identity"), "[user]\nname = Me\n").unwrap();
    fs::write(
        world.path("cookies"),
        "# A comment\n.example.com\tTRUE\t/\tTRUE\t0\ta\tb\n",
    )
    .unwrap();
    for config in [
        "[includeIf \"gitdir:~/\"]\npath = ~/identity\n[credential]\nhelper = store",
        "[includeIf \"gitdir:~/office/\"]\npath = absent",
        "[http]\nsslBackend = schannel\nschannelCheckRevoke = best-effort",
        "[http]\npostBuffer = 1\nsslVerify = false\nemptyAuth\nproxy =\ncookieFile = ~/cookies",
        "[http \"https://*.example.com\"]\nextraHeader = X-Test: 1",
        "[http \"https://127.0.0.12/kit\"]\nsslCert = mine.pem",
        "[url \"git@example.com:\"]\npushInsteadOf = https://",
    ] {
        assert!(!uses_git(&world, config), "{config}");
    }
}

#[test]
fn settings_that_only_git_knows_go_to_git() {
    let world = in_process();
    fs::write(
        world.path("cookies"),
        "#HttpOnly_127.0.0.1\tTRUE\t/\tTRUE\t0\ta\tb\n",
    )
    .unwrap();
    for config in [
        HEADER,
        "[http \"https://127.0.0.1\"]\nextraHeader = X-Test: 1",
        "[http \"https://*.0.0.1\"]\nextraHeader = X-Test: 1",
        "[http]\ncookieFile = ~/cookies",
        "[http]\nschannelCheckRevoke = true",
        "[protocol]\nversion = 0",
        "[transfer]\nfsckObjects",
        "[includeIf \"weather:fine\"]\npath = absent",
    ] {
        assert!(uses_git(&world, config), "{config}");
    }
}

#[test]
fn a_conditional_include_counts_exactly_when_git_would_read_it() {
    let mut world = in_process();
    fs::create_dir(world.path("more")).unwrap();
    fs::write(world.path("more/outer"), "[include]\npath = inner").unwrap();
    let rewrite = format!("[url \"{}\"]\ninsteadOf = work:team/kit", world.url);
    fs::write(world.path("more/inner"), rewrite).unwrap();
    world.url = "work:team/kit".to_owned();
    for (condition, applies) in [
        ("gitdir:~/", true),
        ("gitdir:./cache/", true),
        ("gitdir:repositories/", true),
        ("gitdir/i:~/CACHE/", true),
        ("hasconfig:remote.*.url:work:*/**", true),
        ("gitdir:~/CACHE/", false),
        ("gitdir:~/cache", false),
        ("gitdir:~/office/", false),
        ("hasconfig:remote.*.url:work:*", false),
        ("onbranch:**", false),
    ] {
        for extra in ["", HEADER] {
            let config = format!(
                "[protocol \"ssh\"]\nallow = never\n{extra}[includeIf \"{condition}\"]\npath = more/outer"
            );
            fs::write(world.path(".gitconfig"), config).unwrap();
            assert_eq!(world.run().resolve(None).is_ok(), applies, "{condition}");
            let by_git = world.server.take_log().from_git > 0;
            assert_eq!(by_git, applies && extra == HEADER, "{condition}");
        }
    }
}

#[test]
fn windows_tls_ignores_the_installers_bundle_unless_told_to_use_it() {
    let mut world = in_process();
    world.unset("GIT_SSL_CAINFO");
    world.set("PATH", world.path("empty"));
    world.set("SSL_CERT_FILE", world.path("authority.pem"));
    fs::write(world.path("bundle.pem"), authority("Another").pem()).unwrap();
    world.configure("http.sslCAInfo", "~/bundle.pem");
    world.configure("http.sslBackend", "schannel");
    assert!(world.run().resolve(None).is_ok());
    world.configure("http.schannelUseSSLCAInfo", "true");
    assert!(world.run().resolve(None).is_err());
}

#[test]
fn an_unknown_issuer_is_left_to_git_where_the_user_has_turned_its_check_off() {
    let world = in_process();
    fs::write(world.path("authority.pem"), authority("Another").pem()).unwrap();
    assert!(uses_git(&world, "[http]\nsslVerify = false"));
}

/// A proxy that tunnels every connection to `port`. Returns its URL and its count of tunnels.
fn start_proxy(port: u16) -> (String, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let tunnels = Arc::new(AtomicUsize::new(0));
    let count = Arc::clone(&tunnels);
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            count.fetch_add(1, Ordering::Relaxed);
            let mut lines = BufReader::new(&client).lines();
            lines.find(|line| line.as_ref().unwrap().is_empty());
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
            for (from, to) in [(&client, &server), (&server, &client)] {
                let mut from = from.try_clone().unwrap();
                let mut to = to.try_clone().unwrap();
                std::thread::spawn(move || io::copy(&mut from, &mut to));
            }
        }
    });
    (url, tunnels)
}

#[test]
fn an_http_proxy_is_used_in_process() {
    let mut world = in_process();
    let (proxy, tunnels) = start_proxy(world.server.port);
    let check = |world: &World, config: &str, expected: usize| {
        assert!(!uses_git(world, config));
        assert_eq!(tunnels.swap(0, Ordering::Relaxed), expected, "{config}");
    };
    check(&world, &format!("[http]\nproxy = {proxy}"), 1);
    world.set("HTTPS_PROXY", &proxy);
    check(&world, "", 1);
    check(&world, "[http]\nproxy =", 0);
    world.set("no_proxy", "example.com,127.0.0.1");
    check(&world, "", 0);
}
