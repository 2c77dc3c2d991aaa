use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};
use simulator::{Authority, Fault, Reply};

use crate::support::*;

const ROBOT: &str = "latch@shop.iam.gserviceaccount.com";

fn with_file<'a>(scene: &'a Scene, credentials: &Value) -> Latch<'a> {
    let path = scene.write("credentials.json", credentials.to_string());
    scene
        .latch(GRANT)
        .without("CLOUDSDK_AUTH_ACCESS_TOKEN")
        .envs([("GOOGLE_APPLICATION_CREDENTIALS", path.as_str()), ("LATCH_LOG", "debug")])
}

#[track_caller]
fn assert_all_calls_by(scene: &Scene, identity: &str) {
    let world = scene.world();
    assert!(!world.writes().is_empty());
    for request in [world.requests("/compute/"), world.requests("/iap/")].concat() {
        assert_eq!(world.tokens.identity(request), identity);
    }
}

#[test]
fn each_kind_of_file_gives_its_identity_and_is_renewed_during_a_wait() {
    type Make = fn(&mut simulator::World) -> Value;
    let kinds: [(Make, &str); 6] = [
        (|world| world.service_account_key(ROBOT), ROBOT),
        (|world| world.user_login(), "user"),
        (|world| world.workforce_login(), "workforce"),
        (|world| world.github_credentials(), "federated"),
        (
            |world| {
                let mut file = world.github_credentials();
                file["service_account_impersonation_url"] = world.impersonation_url(ROBOT).into();
                file
            },
            ROBOT,
        ),
        (
            |world| {
                let url = world.impersonation_url(ROBOT);
                json!({
                    "type": "impersonated_service_account",
                    "source_credentials": world.user_login(),
                    "service_account_impersonation_url": url,
                    "delegates": ["mid@shop.iam.gserviceaccount.com"],
                })
            },
            ROBOT,
        ),
    ];
    for (make, identity) in kinds {
        let scene = Scene::new();
        scene.world().quirks.token_lifetime = Some(2);
        let file = make(&mut scene.world());
        let running = with_file(&scene, &file).spawn();
        scene.eventually("a second token", || {
            let world = scene.world();
            let calls = world.requests("/compute/");
            calls.iter().any(|call| call.bearer() != calls[0].bearer())
        });
        let backend = scene.world().add_ingress(&scene.prod, "shop/web", 80);
        running.exits(0);
        scene.assert_granted_only(&[&backend]);
        assert_all_calls_by(&scene, identity);
    }
}

#[test]
fn gclouds_login_comes_before_the_metadata_server_and_brings_its_quota_project() {
    let (scene, _) = Scene::with_web();
    let mut login = scene.world().user_login();
    login["quota_project_id"] = "billing".into();
    scene.write("home/.config/gcloud/application_default_credentials.json", login.to_string());
    scene.latch(GRANT).without("CLOUDSDK_AUTH_ACCESS_TOKEN").env("HOME", "home").converges();
    assert_all_calls_by(&scene, "user");
    assert_eq!(scene.world().writes()[0].header("x-goog-user-project"), "billing");
}

#[test]
fn a_static_token_comes_first_and_a_key_names_the_project() {
    let (scene, _) = Scene::with_web();
    let key = scene.world().service_account_key(ROBOT);
    with_file(&scene, &key).env("GOOGLE_OAUTH_ACCESS_TOKEN", simulator::STATIC_TOKEN).exits(0);
    assert_all_calls_by(&scene, "static");
    with_file(&scene, &key).without("LATCH_PROJECT").is_settled();
}

#[test]
fn an_identity_token_may_come_from_a_file() {
    let (scene, _) = Scene::with_web();
    scene.world().tokens.identity_tokens.push("s3cret-from-a-file".into());
    let mut file = scene.world().github_credentials();
    file["credential_source"] = json!({"file": scene.write("token", "s3cret-from-a-file\n")});
    with_file(&scene, &file).exits(0);
    assert_all_calls_by(&scene, "federated");
}

#[test]
fn impersonation_applies_on_top() {
    let (scene, _) = Scene::with_web();
    let latch = scene
        .latch(GRANT)
        .without("CLOUDSDK_AUTH_ACCESS_TOKEN")
        .env("GOOGLE_IMPERSONATE_SERVICE_ACCOUNT", ROBOT);
    latch.converges();
    assert_all_calls_by(&scene, ROBOT);
    scene.world().denied.insert((ROBOT.into(), "iam.serviceAccounts.getAccessToken".into()));
    latch.exits(1).says("roles/iam.serviceAccountTokenCreator");
}

#[test]
fn broken_credentials_fail_by_name_and_never_fall_through() {
    let (scene, _) = Scene::with_web();
    let edited = |mut file: Value, field: &str, value: Value| {
        file[field] = value;
        file
    };
    let key = scene.world().service_account_key(ROBOT);
    let (login, github) = (
        scene.world().user_login(),
        json!({"type": "external_account", "credential_source": {"executable": {}}}),
    );
    let cases = [
        (json!({"type": "gdch_service_account"}), "`gdch_service_account` is not supported"),
        (json!("s3cret"), "no `type`"),
        (edited(key.clone(), "private_key", "s3cret".into()), "create a new key"),
        (edited(key.clone(), "token_uri", "not a url".into()), "`token_uri` is not a URL"),
        (edited(login, "refresh_token", "s3cret-but-revoked".into()), "expired or revoked"),
        (github, "neither a file nor a URL"),
    ];
    for (file, message) in cases {
        with_file(&scene, &file).exits(1).says(message);
    }
    with_file(&scene, &key)
        .env("GOOGLE_APPLICATION_CREDENTIALS", "missing.json")
        .exits(1)
        .says("GOOGLE_APPLICATION_CREDENTIALS (missing.json)");
    with_file(&scene, &key)
        .env("GOOGLE_APPLICATION_CREDENTIALS", r#"{"private_key": "s3cret"}"#)
        .exits(1)
        .says("not the file's contents");
    assert!(scene.world().log.iter().all(|exchange| exchange.request.path == "/oauth2/token"));
}

#[test]
fn no_credentials_fail_at_once_and_a_flaky_metadata_server_is_waited_for() {
    let (scene, backend) = Scene::with_web();
    let latch = scene.latch(GRANT).without("CLOUDSDK_AUTH_ACCESS_TOKEN");
    // The simulator's own port, on a loopback address where it does not listen.
    let closed = scene.simulator.address.replace("127.0.0.1", "127.0.0.2");
    latch
        .clone()
        .env("GCE_METADATA_HOST", &closed)
        .exits(1)
        .says("could not find credentials")
        .says("gcloud auth application-default login");
    scene.world().fault("computeMetadata", 3, Fault::Reply(Reply::unavailable()));
    latch.converges();
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn tls_is_verified_and_goes_through_a_proxy() {
    use_real_binary();
    let (scene, backend) = Scene::with_web();
    let authority = Authority::generate();
    let port = scene.simulator.serve_tls(&authority);
    let latch = scene
        .latch(GRANT)
        .envs(simulator::endpoint_overrides(&format!("https://localhost:{port}")));
    latch
        .clone()
        .env("SSL_CERT_FILE", &scene.write("other.pem", Authority::generate().pem))
        .exits(1)
        .says("does not verify");
    assert!(scene.world().log.is_empty());

    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", proxy.local_addr().unwrap());
    let (tunnels, opened) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for mut client in proxy.incoming().flatten() {
            let head: Vec<_> = BufReader::new(&client)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let _ = tunnels.send(head[0].clone());
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
            for (mut from, mut to) in
                [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)]
            {
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    let proxied = latch.envs([
        ("SSL_CERT_FILE", scene.write("roots.pem", &authority.pem)),
        ("HTTPS_PROXY", address.clone()),
        ("HTTP_PROXY", address),
    ]);
    proxied.without("CLOUDSDK_AUTH_ACCESS_TOKEN").converges();
    scene.assert_granted_only(&[&backend]);
    let opened: Vec<_> = opened.try_iter().collect();
    assert!(
        !opened.is_empty()
            && opened.iter().all(|line| line.starts_with(&format!("CONNECT localhost:{port} "))),
        "{opened:?}"
    );
}
