//! Whom a run acts as, in which project, and who is billed. None of it may come as a surprise.

use serde_json::{Value, json};
use simulator::STATIC_TOKEN;

use crate::support::*;

const ROBOT: &str = "terraform@shop.iam.gserviceaccount.com";
const FIND: &str = "backends: {web: {service: shop/web}}";

/// With nothing but the metadata server.
fn tokenless<'a>(scene: &'a Scene, config: &str) -> Latch<'a> {
    scene.latch(config).without("CLOUDSDK_AUTH_ACCESS_TOKEN")
}

fn external(scene: &Scene) -> Latch<'_> {
    tokenless(scene, FIND).args("external").stdin("{}")
}

/// Who made the last call to Compute.
fn caller(scene: &Scene) -> String {
    let world = scene.world();
    world.tokens.identity(world.requests("/compute/").last().unwrap()).to_owned()
}

fn login(scene: &Scene) -> String {
    scene.world().user_login().to_string()
}

#[test]
fn external_takes_terraforms_credentials_as_json_or_as_a_path() {
    let (scene, backend) = Scene::with_web();
    let key = scene.world().service_account_key(ROBOT);
    let gclouds = "home/.config/gcloud/application_default_credentials.json";
    scene.write(gclouds, login(&scene));
    let terraform = || external(&scene).env("HOME", "home");
    scene.write("home/own.json", key.to_string());
    let path = scene.write("key.json", key.to_string());
    for value in [format!("{key:#}"), path, "~/own.json".to_owned()] {
        let run = terraform().env("GOOGLE_CREDENTIALS", &value).exits(0);
        assert!(run.never_says("warning").stdout.contains(&backend.id));
        assert_eq!(caller(&scene), ROBOT);
    }

    let both = [("GOOGLE_CREDENTIALS", "key.json"), ("GOOGLE_APPLICATION_CREDENTIALS", gclouds)];
    terraform().envs(both).exits(0);
    assert_eq!(caller(&scene), "user");
}

#[test]
fn broken_credentials_of_terraforms_give_way_to_no_others_and_are_not_printed() {
    let (scene, _) = Scene::with_web();
    for value in [r#"{"private_key": "s3cret"#, "missing.json", r#"{"type": "s3cret"#] {
        external(&scene).env("GOOGLE_CREDENTIALS", value).exits(1).says("GOOGLE_CREDENTIALS");
    }
    assert!(scene.world().log.is_empty());
}

#[test]
fn every_command_takes_the_first_source_that_is_present() {
    let (scene, backend) = Scene::with_web();
    let account = |name: &str| format!("{name}@shop.iam.gserviceaccount.com");
    let key = |name: &str| {
        let world = scene.world();
        let mut file = world.github_credentials();
        file["service_account_impersonation_url"] = world.impersonation_url(&account(name)).into();
        file.to_string()
    };
    let file = |name: &str| scene.write(&format!("{name}.json"), key(name));
    scene.write("home/.config/gcloud/application_default_credentials.json", login(&scene));
    let token_file = scene.write("token", format!("{STATIC_TOKEN}\n"));
    let last_first = [
        ("HOME", "home".to_owned(), "user".to_owned()),
        ("CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE", file("a"), account("a")),
        ("GCLOUD_KEYFILE_JSON", file("b"), account("b")),
        ("GOOGLE_CLOUD_KEYFILE_JSON", key("c"), account("c")),
        ("GOOGLE_CREDENTIALS", key("d"), account("d")),
        ("GOOGLE_APPLICATION_CREDENTIALS", file("e"), account("e")),
        ("CLOUDSDK_AUTH_ACCESS_TOKEN_FILE", token_file, "static".to_owned()),
    ];
    let mut latch = tokenless(&scene, GRANT);
    for (name, value, identity) in last_first {
        latch = latch.env(name, &value);
        let run = latch.exits(0).never_says("warning");
        assert_eq!(caller(&scene), identity, "{name}");
        assert!(run.stderr.lines().next().unwrap().contains(name) || name == "HOME", "{name}");
    }
    scene.write("token", "");
    latch.env("GOOGLE_OAUTH_ACCESS_TOKEN", STATIC_TOKEN).exits(0);
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn a_broken_file_of_gclouds_gives_way_to_no_other_identity() {
    let (scene, _) = Scene::with_web();
    scene.write("empty", "\n");
    for name in ["CLOUDSDK_AUTH_ACCESS_TOKEN_FILE", "CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE"] {
        for path in ["empty", "missing", r#"{"private_key": "s3cret"}"#] {
            tokenless(&scene, GRANT).env(name, path).exits(1).says(name);
        }
    }
    assert!(scene.world().log.is_empty());
}

#[test]
fn either_variable_for_impersonation_applies_and_they_must_agree() {
    let names = ["CLOUDSDK_AUTH_IMPERSONATE_SERVICE_ACCOUNT", "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT"];
    for given in [&names[..1], &names[1..], &names] {
        let (scene, backend) = Scene::with_web();
        tokenless(&scene, GRANT).envs(given.iter().map(|name| (*name, ROBOT))).exits(0);
        scene.assert_granted_only(&[&backend]);
        let world = scene.world();
        assert_eq!(world.tokens.identity(world.writes()[0]), ROBOT);
        assert_eq!(world.requests(":generateAccessToken").len(), 1);
    }
    let (scene, _) = Scene::with_web();
    let differing = [(names[0], "reader@shop.iam.gserviceaccount.com"), (names[1], ROBOT)];
    tokenless(&scene, GRANT).envs(differing).exits(2).says(names[0]).says(names[1]);
    assert!(scene.world().log.is_empty());
}

#[test]
fn the_variables_for_a_default_project_must_agree_if_it_is_needed() {
    for name in ["GOOGLE_PROJECT", "GCLOUD_PROJECT", "CLOUDSDK_CORE_PROJECT", "PROJECT_ID"] {
        let (scene, backend) = Scene::with_web();
        let alone = |config| tokenless(&scene, config).without("LATCH_PROJECT").env(name, "other");
        let both = |config| alone(config).env("GOOGLE_CLOUD_PROJECT", "shop");
        for command in ["apply", "list", "validate"] {
            both(GRANT).args(command).exits(2).says(name).says("LATCH_PROJECT");
        }
        assert!(scene.world().log.is_empty());
        let own_project = grant_with("project: shop");
        both(&own_project).exits(0).never_says("warning");
        both(GRANT).env("LATCH_PROJECT", "shop").exits(0).never_says("warning");
        scene.assert_granted_only(&[&backend]);
        alone(FIND).is_pending().says("no cluster prod in project other");
    }
}

#[test]
fn variables_that_agree_draw_no_warning() {
    let (scene, _) = Scene::with_web();
    let mut keyless = scene.world().github_credentials();
    keyless["service_account_impersonation_url"] = scene.world().impersonation_url(ROBOT).into();
    let file = scene.write("gha-creds-1.json", keyless.to_string());
    let agreeing = [
        ("GOOGLE_APPLICATION_CREDENTIALS", file.as_str()),
        ("CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE", &file),
        ("GOOGLE_CREDENTIALS", &format!("{keyless:#}")),
        ("CLOUDSDK_AUTH_IMPERSONATE_SERVICE_ACCOUNT", ROBOT),
        ("CLOUDSDK_CORE_PROJECT", "shop"),
        ("GCLOUD_PROJECT", "shop"),
        ("GOOGLE_CLOUD_PROJECT", "shop"),
    ];
    tokenless(&scene, FIND).without("LATCH_PROJECT").envs(agreeing).exits(0).never_says("warning");
    assert_eq!(caller(&scene), ROBOT);
}

#[test]
fn gclouds_words_for_a_quota_project_mean_what_they_do_there() {
    let (scene, _) = Scene::with_web();
    let mut login = scene.world().user_login();
    login["quota_project_id"] = "from-the-file".into();
    let file = scene.write("login.json", login.to_string());
    for (word, gclouds_project, billed) in [
        ("CURRENT_PROJECT", "", "shop"),
        ("CURRENT_PROJECT", "current", "current"),
        ("LEGACY", "", ""),
        ("billing", "current", "billing"),
    ] {
        let variables = [
            ("GOOGLE_APPLICATION_CREDENTIALS", file.as_str()),
            ("CLOUDSDK_BILLING_QUOTA_PROJECT", word),
            ("CLOUDSDK_CORE_PROJECT", gclouds_project),
        ];
        let earlier = scene.world().log.len();
        tokenless(&scene, GRANT).envs(variables).exits(0);
        let world = scene.world();
        let calls = world.log[earlier..].iter().map(|exchange| &exchange.request);
        for call in calls.filter(|call| !call.bearer().is_empty()) {
            assert_eq!(call.header("x-goog-user-project"), billed, "{word}: {}", call.path);
        }
    }
}

#[test]
fn a_file_of_another_universe_is_refused_by_name() {
    let (scene, backend) = Scene::with_web();
    let of = |mut file: Value, universe: &str| {
        file["universe_domain"] = universe.into();
        file
    };
    let with = |file: Value| {
        let path = scene.write("credentials.json", file.to_string());
        tokenless(&scene, GRANT).env("GOOGLE_APPLICATION_CREDENTIALS", &path)
    };
    let (login, keyless) = {
        let world = scene.world();
        (world.user_login(), world.github_credentials())
    };
    let nested = json!({
        "type": "impersonated_service_account",
        "source_credentials": of(login.clone(), "example.com"),
        "service_account_impersonation_url": scene.world().impersonation_url(ROBOT),
    });
    for file in [of(login.clone(), "example.com"), of(keyless, "example.com"), nested] {
        with(file).exits(1).says("`universe_domain`").says("example.com");
    }
    assert!(scene.world().log.is_empty());
    with(of(login, "googleapis.com")).exits(0);
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn a_files_token_lifetime_is_asked_for() {
    let (scene, _) = Scene::with_web();
    let mut file = scene.world().github_credentials();
    file["service_account_impersonation_url"] = scene.world().impersonation_url(ROBOT).into();
    for (options, lifetime) in [
        (json!({"token_lifetime_seconds": 600}), "600s"),
        (json!({"token_lifetime_seconds": "900"}), "900s"),
        (Value::Null, "3600s"),
    ] {
        file["service_account_impersonation"] = options;
        let path = scene.write("credentials.json", file.to_string());
        tokenless(&scene, FIND).env("GOOGLE_APPLICATION_CREDENTIALS", &path).exits(0);
        let asked = scene.world().requests(":generateAccessToken").last().unwrap().json().unwrap();
        assert_eq!(asked["lifetime"], lifetime);
    }
}

#[test]
fn a_file_that_powershell_wrote_is_read() {
    let (scene, _) = Scene::with_web();
    let text = format!("\u{feff}{}\r\n", login(&scene));
    let bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let path = scene.write("login.json", bytes);
    tokenless(&scene, FIND).env("GOOGLE_APPLICATION_CREDENTIALS", &path).exits(0);
    assert_eq!(caller(&scene), "user");
}

#[test]
fn a_login_in_a_folder_whose_name_is_not_utf8_gives_way_to_no_other_identity() {
    use_real_binary();
    let (scene, _) = Scene::with_web();
    scene.write("home/.config/gcloud/application_default_credentials.json", login(&scene));
    let script = r#"export HOME="$(printf 'caf\351')"; /bin/mv home "$HOME"; exec "$0""#;
    tokenless(&scene, FIND).program(&["/bin/sh", "-c", script, BINARY]).exits(0);
    assert_eq!(caller(&scene), "user");
}

#[test]
fn the_metadata_server_is_asked_for_the_scope_that_kubernetes_needs() {
    let (scene, _) = Scene::with_web();
    tokenless(&scene, FIND).exits(0);
    let query = scene.world().requests("/default/token")[0].query.clone();
    let scopes = ["cloud-platform", "userinfo.email"];
    let scopes = scopes.map(|name| format!("https://www.googleapis.com/auth/{name}"));
    assert_eq!(query.get("scopes"), Some(&scopes.join(",")));
}
