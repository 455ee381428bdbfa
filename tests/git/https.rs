//! What goes over the wire, and when the git program takes over.

use std::fs;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use skillsync::base::error::ErrorKind;
use skillsync::source::git::Progress;

use crate::server::{Behaviour, authority};
use crate::world::{Transport, World, noise, on_both_https_transports, read};

const HELPER: &str = "!f() { echo username=me; echo password=hunter22; }; f";

fn in_process() -> World {
    let world = World::new(Transport::HttpsInProcess);
    world.commit("first", &[("a", "1")]);
    world
}

#[test]
fn a_sync_takes_three_requests_on_one_connection_and_no_git() {
    let mut world = in_process();
    world.set("PATH", world.path("empty"));
    for requests in [3, 1] {
        let repository = world.run();
        assert_eq!(
            read(&repository, &repository.resolve(None).unwrap(), "a").unwrap(),
            "1"
        );
        let log = world.server.take_log();
        assert_eq!((log.connections, log.requests), (1, requests));
    }
}

#[test]
fn unrelated_files_are_not_downloaded() {
    on_both_https_transports(|world| {
        let commit = world.commit("first", &[("a", "1"), ("large", &noise(200_000))]);
        read(&world.run(), &commit, "a").unwrap();
        assert!(world.server.take_log().bytes < 2000);
    });
}

#[test]
fn limited_servers_still_serve_old_commits() {
    let limits = [
        (Behaviour::Modern, "uploadpack.allowFilter", "false"),
        (Behaviour::Modern, "uploadpackfilter.allow", "false"),
        (Behaviour::Old, "uploadpack.allowFilter", "true"),
        (
            Behaviour::Old,
            "uploadpack.allowReachableSHA1InWant",
            "true",
        ),
        (Behaviour::Plain, "uploadpack.allowFilter", "false"),
        (Behaviour::Moved, "uploadpack.allowFilter", "true"),
    ];
    for (behaviour, key, value) in limits {
        let world = in_process();
        let (first, second) = (world.id("HEAD"), world.commit("second", &[("a", "2")]));
        world.git(&["config", key, value]);
        world.git(&["update-server-info"]);
        world.server.behave(behaviour);
        let repository = world.run();
        assert_eq!(
            read(&repository, &repository.resolve(None).unwrap(), "a").unwrap(),
            "2",
            "{key}"
        );
        assert_eq!(read(&repository, &first, "a").unwrap(), "1", "{key}");
        fs::remove_dir_all(&world.settings.cache_dir).unwrap();
        assert_eq!(
            world.run().commits_between(&first, &second).unwrap().len(),
            1,
            "{key}"
        );
    }
}

#[test]
fn instead_of_is_honoured_in_process() {
    let mut world = in_process();
    fs::write(
        world.path("more"),
        format!("[url \"{}\"]\ninsteadOf = short:name\n", world.url),
    )
    .unwrap();
    world.configure("include.path", "more");
    world.configure("url./nowhere/.insteadOf", "short:");
    world.url = "short:name".to_owned();
    assert_eq!(world.run().resolve(None).unwrap(), world.id("HEAD"));
    assert_eq!(world.server.take_log().from_git, 0);
}

#[test]
fn a_forbidden_protocol_is_not_used() {
    let (in_file, mut in_environment) = (in_process(), in_process());
    in_file.configure("protocol.allow", "never");
    for (name, value) in [
        ("COUNT", "1"),
        ("KEY_0", "protocol.https.allow"),
        ("VALUE_0", "never"),
    ] {
        in_environment.set(&format!("GIT_CONFIG_{name}"), value);
    }
    for world in [in_file, in_environment] {
        assert!(
            world
                .run()
                .resolve(None)
                .unwrap_err()
                .to_string()
                .contains("not allowed")
        );
        assert_eq!(world.server.take_log().connections, 0);
    }
}

#[test]
fn the_users_certificates_are_trusted() {
    let (mut by_config, mut by_variable) = (in_process(), in_process());
    by_config.configure("http.sslCAInfo", "~/authority.pem");
    by_variable.set("SSL_CERT_FILE", by_variable.path("authority.pem"));
    for world in [&mut by_config, &mut by_variable] {
        world.unset("GIT_SSL_CAINFO");
        world.run().resolve(None).unwrap();
        assert_eq!(world.server.take_log().from_git, 0);
    }
}

#[test]
fn an_untrusted_server_gets_no_request() {
    on_both_https_transports(|mut world| {
        fs::write(world.path("authority.pem"), authority("Another").pem()).unwrap();
        let error = world.run().resolve(None).unwrap_err();
        assert!(
            error.to_string().contains("certificate") && error.hints[0].text.contains("sslCAInfo"),
            "{error:?}"
        );
        world.set("PATH", world.path("empty"));
        assert_eq!(
            world.run().resolve(None).unwrap_err().kind,
            ErrorKind::Unreachable
        );
        assert_eq!(world.server.take_log().requests, 0);
    });
}

#[test]
fn a_private_repository_uses_the_credential_helper_and_never_prompts() {
    on_both_https_transports(|world| {
        let commit = world.commit("first", &[("a", "1")]);
        world.server.behave(Behaviour::Private);
        assert!(
            world
                .run()
                .resolve(None)
                .unwrap_err()
                .to_string()
                .contains("authentication is needed")
        );
        world.configure("credential.helper", HELPER);
        assert_eq!(read(&world.run(), &commit, "a").unwrap(), "1");
    });
}

#[derive(Default)]
struct Events(Mutex<Vec<String>>);

impl Progress for Events {
    fn started(&self, url: &str) {
        self.0.lock().unwrap().push(format!("started {url}"));
    }

    fn advanced(&self, _: &str, done: u64, total: u64) {
        assert!(done <= total);
    }

    fn finished(&self, url: &str) {
        self.0.lock().unwrap().push(format!("finished {url}"));
    }
}

#[test]
fn a_token_in_the_url_is_used_but_never_stored_or_shown() {
    let mut world = in_process();
    let (plain, events) = (world.url.clone(), Arc::new(Events::default()));
    world.settings.progress = Some(events.clone());
    world.url = plain.replace("//", "//me:hunter22@");
    world.server.behave(Behaviour::Private);
    let repository = world.run();
    assert_eq!(
        read(&repository, &repository.resolve(None).unwrap(), "a").unwrap(),
        "1"
    );
    assert_eq!(
        *events.0.lock().unwrap(),
        [(); 3]
            .map(|()| [format!("started {plain}"), format!("finished {plain}")])
            .concat()
    );
    for file in world.cached_files() {
        assert!(
            !format!(
                "{file:?} {}",
                String::from_utf8_lossy(&fs::read(&file).unwrap())
            )
            .contains("hunter22")
        );
    }
    for url in [
        plain.replace("//", "//hunter23@"),
        plain.replace("//", "//me:hunter23@"),
        plain + "?token=hunter23",
    ] {
        world.url = url;
        assert!(!format!("{:?}", world.run().resolve(None).unwrap_err()).contains("hunter23"));
    }
}

#[test]
fn a_silent_server_is_waited_for_once() {
    for behaviour in [Behaviour::Silent, Behaviour::StallsInPacks] {
        on_both_https_transports(|mut world| {
            let commit = world.commit("first", &[("a", "1")]);
            world.settings.timeout = Duration::from_millis(500);
            world.server.behave(behaviour);
            let repository = world.run();
            let error = read(&repository, &commit, "a").unwrap_err();
            assert!(
                error.kind == ErrorKind::Unreachable && error.to_string().contains("timed out"),
                "{error}"
            );
            world.server.behave(Behaviour::Modern);
            assert_eq!(repository.resolve(None).unwrap_err(), error);
        });
    }
}

#[test]
fn a_delta_bomb_is_refused_and_not_handed_to_git() {
    let world = in_process();
    world.server.behave(Behaviour::SendsBomb);
    let error = world
        .run()
        .fetch_blobs(&["1".repeat(64).parse().unwrap()])
        .unwrap_err();
    assert!(
        error.to_string().contains("larger than the limit"),
        "{error}"
    );
    assert_eq!(world.server.take_log().from_git, 0);
}

const LIMITS: [(Behaviour, &str); 2] = [
    (Behaviour::LimitsByStatus(3600), "429"),
    (Behaviour::LimitsByErrorLine, "too many users"),
];

#[test]
fn a_limit_on_anonymous_downloads_is_met_with_credentials() {
    let has_proactive_auth = in_process()
        .git(&["help", "--config"])
        .contains("http.proactiveAuth");
    for (limit, _) in LIMITS {
        on_both_https_transports(|world| {
            world.commit("first", &[("a", "1")]);
            world.server.behave(limit);
            world.configure("credential.helper", HELPER);
            let repository = world.run();
            let text = repository
                .resolve(None)
                .and_then(|tip| read(&repository, &tip, "a"));
            match text {
                Ok(text) => assert_eq!(text, "1"),
                Err(error) => {
                    assert!(
                        !has_proactive_auth && error.hints[0].text.contains("2.46"),
                        "{error:?}"
                    );
                }
            }
        });
    }
}

#[test]
fn a_limit_that_cannot_be_met_is_explained_after_one_retry() {
    for (limit, cause) in LIMITS {
        let world = in_process();
        world.server.behave(limit);
        let error = world.run().resolve(None).unwrap_err();
        assert!(error.to_string().contains("the server refused"), "{error}");
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(error.hints[0].text.contains("in 3600 s"), cause == "429");
        assert!(world.server.take_log().requests <= 5);
    }
}

#[test]
fn a_short_retry_after_is_waited_for() {
    let world = in_process();
    world.server.behave(Behaviour::LimitsByStatus(1));
    let state = Arc::clone(&world.server.state);
    let recover = move || state.lock().unwrap().behaviour = Behaviour::Modern;
    world.server.state.lock().unwrap().interruption = Some(Box::new(recover));
    let start = Instant::now();
    assert_eq!(world.run().resolve(None).unwrap(), world.id("HEAD"));
    assert!(start.elapsed() >= Duration::from_secs(1));
    let log = world.server.take_log();
    assert_eq!((log.requests, log.from_git), (2, 0));
}
